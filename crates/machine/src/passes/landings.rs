//! Marks the places that indirect calls and jumps may reach, with `endbr64` or `bti`.

use limpid_ir::IndexVec;

use crate::{Bank, MachineBlock, MachineFunction, MachineInstruction, Operand, generic};

/// The blocks must be laid out, since a branch to an empty one lands in another.
pub fn mark_landings(function: &mut MachineFunction) {
    let mut marks = IndexVec::filled(function.blocks.len(), None);
    let labels = function.labels.iter().map(|label| label.1);
    let pads = function.landing_pads.iter().map(|pad| pad.0);
    // Assembly may reach its labels through a register.
    let branches =
        function.layout.iter().filter(|&&block| function.terminator(block).opcode == generic::ASSEMBLY_BRANCH);
    let exits = branches.flat_map(|&block| &function.successors(block)[1..]).map(|exit| exit.block);
    for block in labels.chain(pads).chain(exits).chain(function.jump_table_entries.iter().copied()) {
        marks[function.destination(block)] = Some(generic::JUMP_LANDING);
    }
    marks[MachineBlock::FIRST] = Some(generic::CALL_LANDING);
    for block in function.layout.clone() {
        let old = function.instructions(block).to_vec();
        let mut new = Vec::with_capacity(old.len() + 1);
        let (arrival, rest) = old.split_at(usize::from(old[0].opcode == generic::ARRIVE));
        new.extend(arrival);
        if let Some(opcode) = marks[block] {
            let location = function.first_location(block).filter(|_| block != MachineBlock::FIRST);
            new.push(MachineInstruction { location, ..function.build_beside(&old[0], opcode, 0, ()) });
        }
        for instruction in rest {
            new.push(*instruction);
            if returns_twice(function, instruction) {
                new.push(function.build_beside(instruction, generic::JUMP_LANDING, 0, ()));
            }
        }
        function.set_instructions(block, new);
    }
}

/// `longjmp` comes back to such a call by a jump. It is the only kind that preserves no register.
fn returns_twice(function: &MachineFunction, instruction: &MachineInstruction) -> bool {
    let description = function.description;
    let all = (description.allocatable - description.frame_pointer).mask(Bank::General);
    instruction.opcode == generic::CALL
        && function.operands(instruction).contains(&Operand::Clobbers(Bank::General, all))
}
