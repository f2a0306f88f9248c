//! Data flow over bits.
//!
//! Bits are solved 64 at a time, and a batch visits only the blocks that one of its bits reaches. So no table is
//! dense in both blocks and bits, and facts that hold only briefly cost only that much.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use hashbrown::{HashMap, HashSet};
use limpid_ir::graph::Graph;
use limpid_ir::{Block, Groups, IndexVec};

use crate::shape::Coroutine;

const BATCH: usize = u64::BITS as usize;

/// Some bits of one batch.
#[derive(Clone, Copy)]
pub struct Bits {
    batch: usize,
    mask: u64,
}

impl From<usize> for Bits {
    fn from(bit: usize) -> Bits {
        Bits { batch: bit / BATCH, mask: 1 << (bit % BATCH) }
    }
}

impl Bits {
    /// Adds a bit, if it is in the same batch.
    pub fn try_add(&mut self, bit: usize) -> bool {
        let other = Bits::from(bit);
        self.mask |= if other.batch == self.batch { other.mask } else { 0 };
        other.batch == self.batch
    }
}

#[derive(Clone, Copy)]
struct Event {
    bits: Bits,
    position: u32,
    is_set: bool,
}

/// What happens to the bits, at positions of the coroutine. Events at one position happen in the order of adding.
#[derive(Default)]
pub struct Problem {
    events: Vec<Event>,
    checkpoints: Vec<u32>,
    barriers: HashSet<Block>,
}

/// On which of the paths to a point a bit must be set, to be set there.
#[derive(Clone, Copy, PartialEq)]
pub enum Paths {
    Any,
    Every,
}

/// The solution for some of the bits.
pub struct Batch<'a> {
    pub bits: std::ops::Range<usize>,
    /// The checkpoints at which any is set, ascending, each with those that are.
    states: &'a [(u32, u64)],
}

impl Batch<'_> {
    fn state(&self, checkpoint: u32) -> u64 {
        self.states.binary_search_by_key(&checkpoint, |state| state.0).map_or(0, |index| self.states[index].1)
    }

    fn members(&self, mut state: u64) -> impl Iterator<Item = usize> {
        let indices = std::iter::from_fn(move || {
            let lowest = (state != 0).then(|| state.trailing_zeros() as usize);
            state &= state.wrapping_sub(1);
            lowest
        });
        indices.map(|index| self.bits.start + index).take_while(|bit| self.bits.contains(bit))
    }

    pub fn is_set(&self, bit: usize, checkpoint: u32) -> bool {
        self.state(checkpoint) >> (bit - self.bits.start) & 1 != 0
    }

    /// Each bit with each checkpoint at which it is set.
    pub fn set_bits(&self) -> impl Iterator<Item = (usize, u32)> {
        self.states.iter().flat_map(|&(checkpoint, state)| self.members(state).map(move |bit| (bit, checkpoint)))
    }

    /// Visits each bit with the first and with the last checkpoint at which it is set.
    pub fn for_each_extreme(&self, mut visit: impl FnMut(usize, u32)) {
        let mut sweep = |states: &mut dyn Iterator<Item = &(u32, u64)>| {
            states.fold(0, |seen, &(checkpoint, state)| {
                self.members(state & !seen).for_each(|bit| visit(bit, checkpoint));
                seen | state
            })
        };
        sweep(&mut self.states.iter());
        sweep(&mut self.states.iter().rev());
    }
}

impl Problem {
    pub fn assign(&mut self, bits: impl Into<Bits>, position: u32, is_set: bool) {
        self.events.push(Event { bits: bits.into(), position, is_set });
    }

    /// Asks for the state before any events at `position`.
    pub fn observe(&mut self, position: u32) {
        self.checkpoints.push(position);
    }

    /// No bit flows into these blocks.
    pub fn stop_at(&mut self, blocks: impl IntoIterator<Item = Block>) {
        self.barriers.extend(blocks);
    }

    /// Flows forwards. All bits are clear at the entry.
    pub fn solve(mut self, coroutine: &Coroutine, bit_count: usize, paths: Paths, mut report: impl FnMut(&Batch)) {
        let (function, graph) = (&coroutine.function, &coroutine.graph);
        let mut blocks = vec![Block::FIRST; function.order.len()];
        function.blocks.entries().for_each(|(block, data)| blocks[data.instructions.range()].fill(block));
        self.checkpoints.sort_unstable();
        self.checkpoints.dedup();
        let checkpoints =
            Groups::new(function.blocks.len(), self.checkpoints.iter().map(|&at| (blocks[at as usize], at)));
        self.events.sort_by_key(|event| (event.bits.batch, event.position));
        let mut entering = IndexVec::<Block, u64>::filled(function.blocks.len(), 0);
        let mut is_pending = IndexVec::filled(function.blocks.len(), false);
        let (mut remaining, mut states, mut visited) = (&self.events[..], Vec::new(), Vec::new());
        for first in (0..bit_count).step_by(BATCH) {
            let events;
            (events, remaining) =
                remaining.split_at(remaining.partition_point(|event| event.bits.batch == first / BATCH));
            let run = |state: u64, from: u32, to: u32| {
                let later = events[events.partition_point(|event| event.position < from)..].iter();
                later.take_while(|event| event.position < to).fold(state, |state, event| {
                    if event.is_set { state | event.bits.mask } else { state & !event.bits.mask }
                })
            };
            let leaving = |block: Block, state: u64| {
                let positions = function.blocks[block].instructions;
                run(state, positions.start, positions.end())
            };
            let seeds = events.iter().filter(|event| event.is_set).map(|event| blocks[event.position as usize]);
            let seeds = seeds.filter(|&seed| !std::mem::replace(&mut is_pending[seed], true));
            let mut pending: BinaryHeap<_> = seeds.map(|seed| Reverse((graph.rank[seed], seed))).collect();
            while let Some(Reverse((_, block))) = pending.pop() {
                is_pending[block] = false;
                visited.push(block);
                let leaving = leaving(block, entering[block]);
                for &next in graph.successors[block].iter().filter(|next| !self.barriers.contains(*next)) {
                    if leaving & !entering[next] != 0 && !std::mem::replace(&mut is_pending[next], true) {
                        pending.push(Reverse((graph.rank[next], next)));
                    }
                    entering[next] |= leaving;
                }
            }
            visited.sort_unstable_by_key(|&block| function.blocks[block].instructions.start);
            visited.dedup();
            if paths == Paths::Every {
                keep_certain(graph, &visited, &mut entering, leaving);
            }
            states.clear();
            for block in visited.drain(..) {
                let (mut state, mut from) =
                    (std::mem::take(&mut entering[block]), function.blocks[block].instructions.start);
                for &checkpoint in &checkpoints[block] {
                    (state, from) = (run(state, from, checkpoint), checkpoint);
                    states.extend((state != 0).then_some((checkpoint, state)));
                }
            }
            report(&Batch { bits: first..bit_count.min(first + BATCH), states: &states });
        }
    }
}

/// Narrows the solution for any path to that for every path. No bit is set outside `visited`.
fn keep_certain(
    graph: &Graph<Block>,
    visited: &[Block],
    entering: &mut IndexVec<Block, u64>,
    leaving: impl Fn(Block, u64) -> u64,
) {
    let is_visited: HashSet<Block> = visited.iter().copied().collect();
    for &block in visited {
        if !graph.predecessors[block].iter().all(|from| is_visited.contains(from)) {
            entering[block] = 0;
        }
    }
    let mut pending: BTreeSet<_> = visited.iter().map(|&block| (graph.rank[block], block)).collect();
    while let Some((_, block)) = pending.pop_first() {
        let leaving = leaving(block, entering[block]);
        for &next in &graph.successors[block] {
            if entering[next] & !leaving != 0 {
                entering[next] &= leaving;
                pending.insert((graph.rank[next], next));
            }
        }
    }
}

/// A read of one of some objects, or a write of all of it.
pub struct Access {
    pub block: Block,
    pub position: u32,
    pub is_read: bool,
}

/// Flows backwards through `region`, and says for each object whether it is live on entering any of `entries`.
pub fn live_at_entries<Accesses: Iterator<Item = Access>>(
    graph: &Graph<Block>,
    region: &HashSet<Block>,
    entries: &HashSet<Block>,
    objects: impl Iterator<Item = Accesses>,
) -> Vec<bool> {
    let (mut objects, mut answers) = (objects.peekable(), Vec::new());
    while objects.peek().is_some() {
        // For each block, the objects that are live at its start, and those that it overwrites.
        let (mut states, mut count) = (HashMap::<Block, (u64, u64)>::new(), 0);
        for accesses in objects.by_ref().take(BATCH) {
            let mut accesses: Vec<Access> = accesses.filter(|access| region.contains(&access.block)).collect();
            // One instruction reads before it writes.
            accesses.sort_by_key(|access| (access.position, !access.is_read));
            for access in accesses {
                let (live, overwritten) = states.entry(access.block).or_default();
                if access.is_read { *live |= 1 << count & !*overwritten } else { *overwritten |= 1 << count }
            }
            count += 1;
        }
        let mut pending: BTreeSet<_> = states.keys().map(|&block| (graph.rank[block], block)).collect();
        let mut found = 0;
        while let Some((_, block)) = pending.pop_last() {
            let wanted = states[&block].0 & !found;
            if wanted == 0 || entries.contains(&block) {
                found |= wanted;
                continue;
            }
            for &from in graph.predecessors[block].iter().filter(|from| region.contains(*from)) {
                let (live, overwritten) = states.entry(from).or_default();
                if wanted & !*overwritten & !*live != 0 {
                    *live |= wanted & !*overwritten;
                    pending.insert((graph.rank[from], from));
                }
            }
        }
        answers.extend((0..count).map(|bit| found >> bit & 1 != 0));
    }
    answers
}
