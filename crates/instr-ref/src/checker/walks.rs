//! Chooses the paths to replay.
//!
//! Each walk follows a shortest path from the entry to an edge that has been taken too seldom, and wanders on from
//! there, mostly by the least used edge, until it leaves the function or stops finding such edges. An edge is wanted
//! several times, so a walk that meets a new loop goes round it again. The choices depend only on the function.

use limpid_ir::IndexVec;
use limpid_machine::{MachineBlock, MachineFunction};

use super::replay::Replay;
use super::scramble;

/// How often each edge is taken, if the budget allows.
const ROUNDS: u32 = 3;
/// A walk ends after this many edges in a row that had been taken often enough.
const PATIENCE: u32 = 12;

/// An edge, as its block and its index in the function's `successors`.
type Edge = (MachineBlock, usize);

struct Explorer<'a> {
    function: &'a MachineFunction,
    /// The last edge of a shortest path to each block.
    approaches: IndexVec<MachineBlock, Option<Edge>>,
    /// Whether a block has been checked at the end of that path. Doing so again would find the same.
    is_approached: IndexVec<MachineBlock, bool>,
    uses: Vec<u32>,
    draws: u64,
    budget: usize,
}

pub fn explore(function: &MachineFunction, replay: &mut Replay, budget: usize) -> Result<(), String> {
    let mut approaches = IndexVec::filled(function.blocks.len(), None);
    let (mut blocks, mut edges) = (vec![MachineBlock::FIRST], Vec::new());
    let mut next = 0;
    while let Some(&from) = blocks.get(next) {
        next += 1;
        for index in function.blocks[from].successors.range() {
            let to = function.successors[index].block;
            edges.push((from, index));
            if to != MachineBlock::FIRST && approaches[to].is_none() {
                approaches[to] = Some((from, index));
                blocks.push(to);
            }
        }
    }
    let (is_approached, uses) = (IndexVec::filled(function.blocks.len(), false), vec![0; function.successors.len()]);
    let mut explorer = Explorer { function, approaches, is_approached, uses, draws: 0, budget };
    explorer.walk(None, replay)?;
    for round in 1..=ROUNDS {
        // The way to a distant edge takes in nearer ones.
        for &edge in edges.iter().rev() {
            if explorer.uses[edge.1] < round && replay.work < budget {
                explorer.walk(Some(edge), replay)?;
            }
        }
    }
    Ok(())
}

impl Explorer<'_> {
    fn walk(&mut self, goal: Option<Edge>, replay: &mut Replay) -> Result<(), String> {
        let mut route: Vec<Edge> = std::iter::successors(goal, |edge| self.approaches[edge.0]).collect();
        let (mut block, mut idle) = (MachineBlock::FIRST, 0);
        replay.restart();
        loop {
            replay.is_checking = route.is_empty() || !std::mem::replace(&mut self.is_approached[block], true);
            replay.run_block(block)?;
            let planned = route.pop().map(|edge| edge.1);
            let Some(edge) = planned.or_else(|| self.choose(block, &mut replay.work)) else { return Ok(()) };
            idle = if planned.is_some() || self.uses[edge] < ROUNDS { 0 } else { idle + 1 };
            if idle > PATIENCE || replay.work >= self.budget {
                return Ok(());
            }
            self.uses[edge] += 1;
            let next = self.function.successors[edge].block;
            replay.take_edge(block, next);
            block = next;
        }
    }

    fn choose(&mut self, block: MachineBlock, work: &mut usize) -> Option<usize> {
        let edges = self.function.blocks[block].successors.range();
        self.draws += 1;
        let draw = scramble(self.draws);
        let first = edges.start + ((draw >> 32) as usize).checked_rem(edges.len())?;
        if draw.is_multiple_of(4) {
            return Some(first);
        }
        *work += edges.len();
        (first..edges.end).chain(edges.start..first).min_by_key(|&edge| self.uses[edge])
    }
}
