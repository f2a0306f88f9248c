//! Orders the blocks so that likely edges fall through.
//!
//! Edges are taken from the most frequent down, and each joins two chains of blocks if it can (Pettis and Hansen).
//! Chains keep the order of the loop nest, and cold ones go last.

use limpid_ir::{Id, IndexVec};

use crate::{Flow, MachineBlock, MachineFunction, OpcodeFlags, generic};

/// A chain that runs less often than this, for each call of the function, is cold.
const COLD: f32 = 1.0 / 256.0;
/// A loop that runs at least this often is aligned.
const HOT: f32 = 6.0;

pub fn lay_out_blocks(function: &mut MachineFunction, flow: &Flow, optimize: bool) {
    skip_empty_blocks(function, flow, optimize);
    let has_code =
        |&block: &MachineBlock| flow.graph.is_reachable(block) && function.blocks[block].forwards_to.is_none();
    if !optimize {
        // The order of the source, with each edge's block after the block that it leaves.
        let mut blocks: Vec<_> = function.blocks.ids().filter(has_code).collect();
        blocks.sort_by_key(
            |&block| if function.blocks[block].is_edge { flow.graph.predecessors[block][0] } else { block },
        );
        function.layout = blocks;
        return;
    }
    let mut blocks = flow.loops.order.clone();
    blocks.retain(has_code);
    blocks.iter().for_each(|&block| settle_weights(function, flow, block));
    let (next, has_previous) = form_chains(function, flow, &blocks);
    let chain = |head: MachineBlock| std::iter::successors(Some(head), |&block| next[block]);
    let is_cold = |head: MachineBlock| chain(head).all(|block| flow.frequency[block] < COLD);
    blocks.retain(|&block| !has_previous[block]);
    function.layout.extend(blocks.extract_if(.., |&mut head| !is_cold(head)).flat_map(chain));
    function.layout.extend(blocks.into_iter().flat_map(chain));
    align_loops(function, flow);
}

/// Puts what is known of loops into a branch's weights, by which it chooses the successor that takes one jump.
fn settle_weights(function: &mut MachineFunction, flow: &Flow, block: MachineBlock) {
    const CERTAIN: f32 = 65536.0;
    let data = function.blocks[block];
    if data.successors.len() == 2 && !data.has_known_weights && flow.loops.innermost[block].is_some() {
        let first = flow.probabilities(function, block).next().map_or(0.0, |edge| edge.1);
        for (edge, probability) in function.successors[data.successors.range()].iter_mut().zip([first, 1.0 - first]) {
            edge.weight = (CERTAIN * probability) as u32;
        }
        function.blocks[block].has_known_weights = true;
    }
}

fn skip_empty_blocks(function: &mut MachineFunction, flow: &Flow, optimize: bool) {
    let has_no_code = |opcode| matches!(opcode, generic::JUMP | generic::ARRIVE | generic::UNDEFINED);
    for &block in flow.loops.order[1..].iter().rev() {
        let data = function.blocks[block];
        // Without optimisation a jump of the source's own stays, so that its line can be stopped at.
        if (optimize || data.is_edge)
            && function.instructions(block).iter().all(|instruction| has_no_code(instruction.opcode))
        {
            let successor = function.successors(block)[0].block;
            // The target of a retreating edge is not decided yet, so it must keep its place.
            let is_header = flow.graph.predecessors[block].iter().any(|&from| flow.graph.is_retreating(from, block));
            if !is_header {
                function.blocks[block].forwards_to = Some(function.destination(successor));
            }
        }
    }
}

/// Each block's successor in its chain, and whether it has a predecessor there.
fn form_chains(
    function: &MachineFunction,
    flow: &Flow,
    blocks: &[MachineBlock],
) -> (IndexVec<MachineBlock, Option<MachineBlock>>, IndexVec<MachineBlock, bool>) {
    let mut edges = Vec::with_capacity(2 * blocks.len());
    for &from in blocks {
        let terminator = function.terminator(from);
        let is_conditional = function.flags(terminator).contains(OpcodeFlags::CONDITIONAL);
        let candidates = if is_conditional { 2 } else { usize::from(generic::falls_through(terminator.opcode)) };
        for (successor, probability) in flow.probabilities(function, from).take(candidates) {
            let to = function.destination(successor);
            let is_backward = flow.loops.position[to] <= flow.loops.position[from];
            // A loop that ends in a test is best as it is. One that ends in a jump gains from starting elsewhere.
            if !(is_backward && is_conditional) {
                // Falling through saves a whole instruction where the alternative is a jump.
                let gain = if is_conditional {
                    1.0
                } else if is_backward {
                    1.02
                } else {
                    1.01
                };
                edges.push((flow.frequency[from] * probability * gain, from, to));
            }
        }
    }
    // Frequencies are never negative, so their bits order them.
    edges.sort_by_key(|edge| std::cmp::Reverse(edge.0.to_bits()));
    let mut next = IndexVec::filled(function.blocks.len(), None);
    let mut has_previous = IndexVec::filled(function.blocks.len(), false);
    // For the first and last block of each chain, the block at its other end.
    let mut other_end: IndexVec<MachineBlock, MachineBlock> = function.blocks.ids().collect();
    for (frequency, from, to) in edges {
        let is_cold_entry = frequency < COLD && flow.frequency[to] > 16.0 * frequency;
        if next[from].is_none() && !has_previous[to] && other_end[from] != to && !is_cold_entry {
            (next[from], has_previous[to]) = (Some(to), true);
            let (head, tail) = (other_end[from], other_end[to]);
            (other_end[head], other_end[tail]) = (tail, head);
        }
    }
    (next, has_previous)
}

/// Aligns the first block of each hot loop, unless the padding would itself run often.
fn align_loops(function: &mut MachineFunction, flow: &Flow) {
    let mut is_seen = vec![false; flow.loops.loops.len()];
    for position in 1..function.layout.len() {
        let (previous, block) = (function.layout[position - 1], function.layout[position]);
        let Some(inner) = flow.loops.innermost[block] else { continue };
        let is_top = !std::mem::replace(&mut is_seen[inner.index()], true);
        function.blocks[block].is_aligned = is_top && flow.frequency[block] >= HOT.max(4.0 * flow.frequency[previous]);
    }
}
