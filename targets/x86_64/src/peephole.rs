//! Rewrites that depend on which registers were chosen, and on whether the flags are needed.

use limpid_ir::List;
use limpid_machine::{MCRegister, MachineFunction, MachineInstruction, OpcodeFlags, Operand, Role, generic};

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
    let mut reversed = Vec::new();
    for block in function.blocks.ids() {
        let (mut need, ids) = (Need::Nothing, function.blocks[block].instructions);
        for index in ids.range().rev() {
            let mut instruction = function.instructions.as_slice()[index];
            let (flags, operands) = (function.flags(&instruction), function.operands(&instruction));
            match (instruction.opcode, operands) {
                (MOV_IMMEDIATE, [_, Operand::Immediate(0), Operand::Immediate(0)]) if need == Need::Nothing => {
                    (instruction.opcode, instruction.operands.length) = (ZERO, 1);
                }
                (TEST, &[left, right])
                    if need <= Need::ZeroOrSign && left.register().is_some() && left.register() == right.register() =>
                {
                    let earlier = &function.instructions.as_slice()[ids.start as usize..index];
                    if flags_describe(function, earlier, left.register(), instruction.size) {
                        continue;
                    }
                }
                (ADD, &[result, left, slot @ Operand::Spilled { value, .. }])
                    if result.register() != left.register() =>
                {
                    let register = result.register().expect("the result is in a register");
                    let [loaded, reloaded] = [Role::Def, Role::Use].map(|role| Operand::new(value, role, register));
                    reversed.push(function.build_beside(&instruction, ADD, instruction.size, (result, reloaded, left)));
                    instruction = function.build_beside(
                        &instruction,
                        generic::COPY,
                        function.values[value].class.bytes(),
                        (loaded, slot),
                    );
                }
                _ => {}
            }
            if flags.contains(OpcodeFlags::WRITES_FLAGS) {
                need = Need::Nothing;
            }
            if flags.contains(OpcodeFlags::READS_FLAGS) {
                need = need.max(need_of(function.operands(&instruction)));
            }
            reversed.push(instruction);
        }
        if reversed.len() <= ids.len() {
            let kept = List { length: reversed.len() as u32, ..ids };
            function.instructions.as_mut_slice()[kept.range()]
                .iter_mut()
                .zip(reversed.drain(..).rev())
                .for_each(|(old, new)| *old = new);
            function.blocks[block].instructions = kept;
        } else {
            function.set_instructions(block, reversed.drain(..).rev());
        }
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
