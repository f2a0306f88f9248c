//! Rewrites that depend on which registers were chosen, and on whether the flags are needed.

use limpid_ir::List;
use limpid_machine::{
    MCRegister, MachineBlock, MachineFunction, MachineInstruction, OpcodeFlags, Operand, Role, generic,
};

use crate::opcodes::*;
use crate::registers::Condition;

/// What later instructions need of the flags.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Nothing,
    /// Any arithmetic sets these two as a test of its result would.
    ZeroOrSign,
    All,
}

pub fn run(function: &mut MachineFunction) {
    for block in function.blocks.ids() {
        // A terminator alone has nothing to gain.
        if function.blocks[block].instructions.len() > 1 {
            improve(function, block);
        }
    }
}

/// Works backwards, and keeps the instructions that it has passed at the end of the block's own space.
fn improve(function: &mut MachineFunction, block: MachineBlock) {
    let ids = function.blocks[block].instructions;
    let (mut need, mut kept, mut reloads) = (Need::Nothing, ids.end() as usize, Vec::new());
    for index in ids.range().rev() {
        let mut instruction = function.instructions.as_slice()[index];
        let flags = function.flags(&instruction);
        match instruction.opcode {
            MOV_IMMEDIATE
                if let [_, Operand::Immediate(0), Operand::Immediate(0)] = function.operands(&instruction)
                    && need == Need::Nothing =>
            {
                (instruction.opcode, instruction.operands.length) = (ZERO, 1);
            }
            TEST if let &[left, right] = function.operands(&instruction)
                && need <= Need::ZeroOrSign
                && left.register().is_some()
                && left.register() == right.register() =>
            {
                let earlier = &function.instructions.as_slice()[ids.start as usize..index];
                if flags_describe(function, earlier, left.register(), instruction.size) {
                    continue;
                }
            }
            ADD if let &[result, left, slot @ Operand::Spilled { value, .. }] = function.operands(&instruction)
                && result.register() != left.register() =>
            {
                let register = result.register().expect("the result is in a register");
                let [loaded, reloaded] = [Role::Def, Role::Use].map(|role| Operand::new(value, role, register));
                let sum = function.build_beside(&instruction, ADD, instruction.size, (result, reloaded, left));
                let bytes = function.values[value].class.bytes();
                reloads.push((kept - 1, function.build_beside(&instruction, generic::COPY, bytes, (loaded, slot))));
                instruction = sum;
            }
            _ => {}
        }
        if flags.contains(OpcodeFlags::WRITES_FLAGS) {
            need = Need::Nothing;
        }
        if flags.contains(OpcodeFlags::READS_FLAGS) {
            need = need.max(need_of(function.operands(&instruction)));
        }
        kept -= 1;
        function.instructions.as_mut_slice()[kept] = instruction;
    }
    function.blocks[block].instructions = List { start: kept as u32, length: ids.end() - kept as u32 };
    if !reloads.is_empty() {
        let mut merged = Vec::new();
        for (index, &instruction) in (kept..).zip(function.instructions(block)) {
            merged.extend(reloads.pop_if(|reload| reload.0 == index).map(|reload| reload.1));
            merged.push(instruction);
        }
        function.set_instructions(block, merged);
    }
}

fn need_of(operands: &[Operand]) -> Need {
    let is_simple =
        |code| [Condition::EQUAL, Condition::NOT_EQUAL, Condition::SIGN, Condition::NO_SIGN].contains(&Condition(code));
    if operands.iter().any(|operand| matches!(*operand, Operand::Condition(code) if is_simple(code))) {
        Need::ZeroOrSign
    } else {
        Need::All
    }
}

/// Whether the last of `earlier` to set the flags computed what `register` still holds.
fn flags_describe(
    function: &MachineFunction,
    earlier: &[MachineInstruction],
    register: Option<MCRegister>,
    size: u8,
) -> bool {
    for instruction in earlier.iter().rev().take(4) {
        let operands = function.operands(instruction);
        let writes_it = operands.iter().any(|operand| operand.is_def() && operand.register() == register);
        if function.flags(instruction).contains(OpcodeFlags::WRITES_FLAGS) {
            let is_arithmetic = match instruction.opcode {
                ADD => operands[1].register() == register,
                opcode => matches!(opcode, ADD_TIED | SUB | AND | OR | XOR | NEG),
            };
            return is_arithmetic && writes_it && instruction.size == size;
        } else if writes_it {
            break;
        }
    }
    false
}
