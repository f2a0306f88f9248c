//! Lets edges into one block share their copies, where those are the same.
//!
//! An edge's block holds no debug record, and the copies name the same values, so no variable can get a value from
//! another path. The shared copies keep their line only if every edge has it.

use limpid_ir::{List, Metadata};
use smallvec::SmallVec;

use crate::contents::Place;
use crate::{Flow, MachineBlock, MachineFunction, MachineInstruction, Operand, Successor, VReg, generic};

/// Each edge is compared with at most this many different ones.
const MOST_CANDIDATES: usize = 16;

/// Returns whether the graph has changed.
pub fn share_edges(metadata: &Metadata, function: &mut MachineFunction, flow: &Flow) -> bool {
    let mut has_changed = false;
    let mut candidates = SmallVec::<[MachineBlock; MOST_CANDIDATES]>::new();
    for &join in flow.loops.order.iter().filter(|&&join| flow.graph.predecessors[join].len() > 1) {
        candidates.clear();
        for &edge in &flow.graph.predecessors[join] {
            // Tail duplication may have sent it elsewhere.
            if !function.blocks[edge].is_edge
                || function.successors(edge)[0].block != join
                || !has_only_copies(function, edge)
            {
                continue;
            }
            // An edge that closes a loop must not meet one that enters it.
            let is_twin = |&&other: &&MachineBlock| {
                flow.graph.is_retreating(other, join) == flow.graph.is_retreating(edge, join)
                    && are_same(function, edge, other)
            };
            match candidates.iter().find(is_twin) {
                Some(&twin) => {
                    forward(metadata, function, edge, twin);
                    has_changed = true;
                }
                None if candidates.len() < MOST_CANDIDATES => candidates.push(edge),
                None => {}
            }
        }
    }
    has_changed
}

/// The `ARRIVE` that a landing pad's edge starts with, and the rest of its instructions.
fn split(function: &MachineFunction, edge: MachineBlock) -> (&[MachineInstruction], &[MachineInstruction]) {
    let instructions = function.instructions(edge);
    instructions.split_at(usize::from(instructions[0].opcode == generic::ARRIVE))
}

fn has_only_copies(function: &MachineFunction, edge: MachineBlock) -> bool {
    let is_copy = |instruction: &MachineInstruction| {
        let result =
            function.operands(instruction).first().filter(|first| first.is_def()).and_then(|first| first.value());
        instruction.opcode == generic::COPY || result.is_some_and(|value| function.values[value].constant.is_some())
    };
    let ((arrival, rest), from) =
        (split(function, edge), function.landing_pads.binary_search_by_key(&edge, |pad| pad.0));
    let body = &rest[..rest.len() - 1];
    // What arrives on any other edge is a value that variables may have.
    (arrival.is_empty() || from.is_ok())
        && body.iter().all(is_copy)
        && body.iter().any(|instruction| instruction.opcode != generic::UNDEFINED)
}

/// An exception has a name of its own on each edge, which makes no difference.
fn are_same(function: &MachineFunction, first: MachineBlock, second: MachineBlock) -> bool {
    let ((first_arrival, first), (second_arrival, second)) = (split(function, first), split(function, second));
    let arrivals = first_arrival.iter().zip(second_arrival).flat_map(|(left, right)| {
        function.operands(left).iter().zip(function.operands(right)).map(|(left, right)| (left.value(), right.value()))
    });
    let is_same_value =
        |left: VReg, right: VReg| left == right || arrivals.clone().any(|pair| pair == (Some(left), Some(right)));
    let is_same_operand = |(&left, &right): (&Operand, &Operand)| match (left, right) {
        (Operand::Passed(left), Operand::Passed(right)) => is_same_value(left, right),
        _ if let Some((one, other)) = left.value().zip(right.value()) => {
            Place::of(function, left) == Place::of(function, right) && is_same_value(one, other)
        }
        _ => left == right,
    };
    (first.len(), first_arrival.len()) == (second.len(), second_arrival.len())
        && first.iter().zip(second).all(|(left, right)| {
            (left.opcode, left.size, left.operands.len()) == (right.opcode, right.size, right.operands.len())
                && function.operands(left).iter().zip(function.operands(right)).all(is_same_operand)
        })
}

/// Leaves `edge` with only a jump to `twin`.
fn forward(metadata: &Metadata, function: &mut MachineFunction, edge: MachineBlock, twin: MachineBlock) {
    let jump = MachineInstruction { operands: List::EMPTY, ..*function.terminator(edge) };
    // In bitcode, equal locations may have different ids.
    let location = |block| function.first_location(block).map(|id| metadata.location(id));
    if location(edge) != location(twin) {
        function.instruction_ids(twin).for_each(|id| function.instructions[id].location = None);
    }
    let arrival = split(function, edge).0.first().copied();
    function.set_instructions(edge, arrival.into_iter().chain([jump]));
    function.set_successors(edge, [Successor { block: twin, weight: 1 }]);
}
