//! Where each value is defined and how much it is used, counting only the uses that can have an effect.

use limpid_ir::graph::Graph;
use limpid_ir::{Block, Function, IndexVec, Intrinsic, Kind, Value};

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub count: u32,
    /// `None` for constants and parameters.
    pub block: Option<Block>,
    /// Two instructions of one block have the same epoch if nothing between them can write memory.
    pub epoch: u32,
    pub feeds_phi: bool,
}

pub fn is_lifetime_marker(kind: &Kind) -> bool {
    matches!(kind, Kind::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, _))
}

pub fn count_uses(function: &Function, blocks: &[Block], kept: &[Value], usage: &mut IndexVec<Value, Usage>) {
    let values = &function.values;
    usage.reset(values.count(), Usage::default());
    let mut work = Vec::with_capacity(function.order.len());
    let mut epoch = 0;
    for &block in blocks {
        epoch += 1;
        for &value in function.instructions(block) {
            (usage[value].block, usage[value].epoch) = (Some(block), epoch);
            let kind = &values[value].kind;
            if kind.has_effect() {
                // A lifetime's end counts as a write, since its slot may be given to another.
                epoch += 1;
                if !is_lifetime_marker(kind) {
                    work.push(value);
                }
            }
        }
    }
    for &value in kept {
        usage[value].count += 2;
        work.extend((!values[value].kind.has_effect()).then_some(value));
    }
    while let Some(user) = work.pop() {
        let is_phi = matches!(values[user].kind, Kind::Phi { .. });
        values.for_each_operand(user, |operand| {
            let entry = &mut usage[operand];
            entry.count += 1;
            entry.feeds_phi |= is_phi;
            if entry.count == 1 && !values[operand].kind.has_effect() && !values[operand].kind.is_constant() {
                work.push(operand);
            }
        });
    }
}

/// For each block, the epoch at which the innermost cycle that may run through it is entered, or zero.
pub fn find_cycle_epochs(
    function: &Function,
    graph: &Graph<Block>,
    usage: &IndexVec<Value, Usage>,
    epochs: &mut IndexVec<Block, u32>,
) {
    epochs.reset(function.blocks.len(), 0);
    // Each cycle's epoch, and the rank of the last block that goes back to its start.
    let mut open: Vec<(u32, u32)> = Vec::new();
    for &block in &graph.reverse_postorder {
        while open.pop_if(|&mut (_, last)| last < graph.rank[block]).is_some() {}
        if let Some(&from) = graph.predecessors[block].last().filter(|&&from| graph.is_retreating(from, block)) {
            open.push((usage[function.instructions(block)[0]].epoch, graph.rank[from]));
        }
        epochs[block] = open.last().map_or(0, |&(epoch, _)| epoch);
    }
}
