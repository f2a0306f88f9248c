//! Gives the blocks that jump to a short final block, or to an interpreter's dispatch, their own copy of it.
//!
//! A copied return lets paths that need no frame stay apart from those that do. A copied indirect branch gets its
//! own history in the branch predictor.

use limpid_ir::Metadata;

use crate::{Flow, MachineBlock, MachineFunction, MachineInstruction, OpcodeFlags, Operand, Successor, generic};

pub const LONGEST_DISPATCH: usize = 20;
const FEWEST_HANDLERS: usize = 8;
const LONGEST_RETURN: usize = 2;

pub fn duplicate_tails(metadata: &Metadata, function: &mut MachineFunction, flow: &mut Flow) {
    let block_count = function.blocks.len();
    let is_frameless = frameless_blocks(function, flow);
    for &block in &flow.loops.order {
        let predecessors = &flow.graph.predecessors[block];
        let (terminator, length) = (*function.terminator(block), function.instructions(block).len());
        if predecessors.len() < 2 || !is_short(function, block, LONGEST_DISPATCH) {
            continue;
        }
        if terminator.opcode == generic::RETURN && length <= LONGEST_RETURN && !uses_frame(function, block) {
            let early: Vec<_> = predecessors.iter().copied().filter(|&from| is_frameless[from]).collect();
            if !early.is_empty() && early.len() < predecessors.len() {
                let copy = function.clone_block(block);
                early.into_iter().for_each(|from| redirect(function, from, copy));
            }
        } else if is_dispatch(function, block, &terminator) {
            // The copies share one set of outgoing edges, or the graph would be quadratic.
            let hub = function.new_block();
            let stand_in = function.build_beside(&terminator, terminator.opcode, terminator.size, ());
            function.set_instructions(hub, [stand_in]);
            function.blocks[hub].successors = function.blocks[block].successors;
            function.blocks[hub].forwards_to = Some(hub);
            function.set_successors(block, [Successor { block: hub, weight: 1 }]);
            spread(function, flow, &[block], LONGEST_DISPATCH - length);
        }
    }
    if super::share::share_edges(metadata, function, flow) || function.blocks.len() > block_count {
        *flow = Flow::new(function);
    }
}

/// Whether a block may be copied. Assembly may define labels, so it must appear only once.
fn is_short(function: &MachineFunction, block: MachineBlock, limit: usize) -> bool {
    let instructions = function.instructions(block);
    instructions.len() <= limit && instructions.iter().all(|each| each.opcode != generic::ASSEMBLY)
}

/// Gives each block that jumps to a path its own copy of it. The optimiser may have gathered an interpreter's handlers
/// in a block before the dispatch, so such a block is taken into the path, if it has at most `room` instructions.
fn spread(function: &mut MachineFunction, flow: &Flow, path: &[MachineBlock], room: usize) {
    for (index, &from) in flow.graph.predecessors[path[0]].iter().enumerate() {
        let mut longer = vec![from];
        for &block in path {
            let own = if index == 0 { block } else { function.clone_block(block) };
            redirect(function, longer[longer.len() - 1], own);
            longer.push(own);
        }
        if flow.graph.predecessors[from].len() >= FEWEST_HANDLERS && is_short(function, from, room) {
            spread(function, flow, &longer, room - function.instructions(from).len());
        }
    }
}

fn redirect(function: &mut MachineFunction, from: MachineBlock, to: MachineBlock) {
    function.set_successors(from, [Successor { block: to, weight: 1 }]);
}

/// Whether `block` ends in a computed `goto`.
fn is_dispatch(function: &MachineFunction, block: MachineBlock, terminator: &MachineInstruction) -> bool {
    let is_direct = function.flags(terminator).intersects(OpcodeFlags::CONDITIONAL | OpcodeFlags::CALL);
    !is_direct && function.successors(block).len() > 1 && terminator.operands.len() == 1 && !function.labels.is_empty()
}

fn uses_frame(function: &MachineFunction, block: MachineBlock) -> bool {
    function.instructions(block).iter().any(|instruction| {
        function.flags(instruction).contains(OpcodeFlags::CALL)
            || function.operands(instruction).iter().any(|&operand| match operand {
                Operand::Register { role, register, .. } => {
                    role.is_def() && function.frame.preserved.contains(register)
                }
                _ => matches!(operand, Operand::Spilled { .. } | Operand::Frame(_)),
            })
    })
}

/// The blocks that no path reaches, or leaves, with a need for the frame.
fn frameless_blocks(function: &MachineFunction, flow: &Flow) -> limpid_ir::IndexVec<MachineBlock, bool> {
    let mut is_frameless = limpid_ir::IndexVec::filled(function.blocks.len(), false);
    for &block in &flow.loops.order {
        let follows_frameless = flow.graph.predecessors[block].iter().all(|&from| is_frameless[from]);
        is_frameless[block] = follows_frameless && !uses_frame(function, block);
    }
    is_frameless
}
