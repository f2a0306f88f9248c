//! Forward data flow over bits that are set if they are on any path.
//!
//! Bits are solved 64 at a time, and a batch visits only the blocks that one of its bits reaches. So no table is
//! dense in both blocks and bits, and facts that hold only briefly cost only that much.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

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

    pub fn clear_at(&self, checkpoint: u32) -> impl Iterator<Item = usize> {
        self.members(!self.state(checkpoint))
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

    /// All bits are clear at the entry. Every bit is set on entering a block of `sources`.
    pub fn solve(mut self, coroutine: &Coroutine, bit_count: usize, sources: &[Block], mut report: impl FnMut(&Batch)) {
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
            sources.iter().for_each(|&source| entering[source] = u64::MAX);
            let seeds = events.iter().filter(|event| event.is_set).map(|event| blocks[event.position as usize]);
            let seeds =
                seeds.chain(sources.iter().copied()).filter(|&seed| !std::mem::replace(&mut is_pending[seed], true));
            let mut pending: BinaryHeap<_> = seeds.map(|seed| Reverse((graph.rank[seed], seed))).collect();
            while let Some(Reverse((_, block))) = pending.pop() {
                is_pending[block] = false;
                visited.push(block);
                let positions = function.blocks[block].instructions;
                let leaving = run(entering[block], positions.start, positions.end());
                for &next in &graph.successors[block] {
                    if leaving & !entering[next] != 0 && !std::mem::replace(&mut is_pending[next], true) {
                        pending.push(Reverse((graph.rank[next], next)));
                    }
                    entering[next] |= leaving;
                }
            }
            visited.sort_unstable_by_key(|&block| function.blocks[block].instructions.start);
            visited.dedup();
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
