//! Machine instructions to bytes.

pub mod carried;
mod form;
mod frame;
mod special;
#[cfg(test)]
mod tests;

use form::{Form, Target, emit_arithmetic_immediate, number};
use limpid_machine::{Branch, Encoder, MachineInstruction, Operand, Role, generic};

use crate::opcodes::{ENCODINGS, Encoding, Width, ties_result};
use crate::registers::Condition;

pub use frame::frame_pointer_depth;

pub const BREAKPOINT: u8 = 0xcc;

pub fn instruction(instruction: &MachineInstruction, encoder: &mut Encoder) {
    let (operands, size) = (encoder.function.operands(instruction), instruction.size);
    let Some(row) = usize::from(instruction.opcode.0).checked_sub(generic::OPCODES.len()) else {
        return special::generic_instruction(instruction, operands, encoder);
    };
    let is_tied = matches!(operands.first(), Some(Operand::Register { role: Role::TiedDef, .. }));
    let after_first = operands.get(1 + usize::from(is_tied)..).unwrap_or_default();
    let lane = size.max(1).ilog2() as usize;
    match ENCODINGS[row] {
        encoding
            if !is_tied
                && ties_result(instruction.opcode)
                && matches!(operands[0], Operand::Register { role: Role::Def, .. }) =>
        {
            carried::untied(encoding, size, operands, encoder)
        }
        Encoding::Register(width, opcode) => {
            let form = match after_first[0] {
                Operand::Immediate(value) => Form::new(width, size, opcode).with_immediate(1, value),
                Operand::Condition(code) => Form::new(width, size, opcode + u32::from(code)),
                _ => Form::new(width, size, opcode),
            };
            form.emit(encoder, number(operands[0]), Target::last_of(operands));
        }
        Encoding::Reversed(width, opcode) => {
            let form = match after_first {
                // A double shift by an immediate is the opcode before the one by `cl`.
                &[_, Operand::Immediate(amount)] => Form::new(width, size, opcode - 1).with_immediate(1, amount),
                _ => Form::new(width, size, opcode),
            };
            form.emit(encoder, number(after_first[0]), Target::Register(number(operands[0])));
        }
        Encoding::Digit(width, opcode, digit) => {
            let form = match after_first {
                [Operand::Immediate(1)] => Form::new(width, size, 0xd1),
                &[Operand::Immediate(amount)] => Form::new(width, size, 0xc1).with_immediate(1, amount),
                _ => Form::new(width, size, opcode),
            };
            form.emit_digit(encoder, digit, Target::last_of(if is_tied { &operands[..1] } else { operands }));
        }
        Encoding::Lanes(opcodes) => {
            debug_assert_ne!(opcodes[lane], 0, "the operation exists for this lane size");
            Form::new(Width::Fixed(0x66), size, 0x0f00 | u32::from(opcodes[lane])).emit(
                encoder,
                number(operands[0]),
                Target::last_of(operands),
            );
        }
        Encoding::LaneShift(digit) => {
            let form =
                Form::new(Width::Fixed(0x66), size, 0x0f70 + lane as u32).with_immediate(1, after_first[0].immediate());
            form.emit_digit(encoder, digit, Target::Register(number(operands[0])));
        }
        Encoding::Arithmetic(operation) => match after_first[0] {
            Operand::Immediate(value) => {
                emit_arithmetic_immediate(encoder, operation, size, Target::Register(number(operands[0])), value)
            }
            _ => Form::integer(size, u32::from(8 * operation + 3)).emit(
                encoder,
                number(operands[0]),
                Target::last_of(operands),
            ),
        },
        Encoding::ArithmeticInPlace(operation) => match operands[0] {
            Operand::Immediate(value) => {
                emit_arithmetic_immediate(encoder, operation, size, Target::last_of(operands), value)
            }
            source => Form::integer(size, u32::from(8 * operation + 1)).emit(
                encoder,
                number(source),
                Target::last_of(operands),
            ),
        },
        Encoding::FlaglessShift(prefix) => {
            Form::new(Width::Prefixed(prefix), size, 0xf7).emit_vex(
                encoder,
                number(operands[0]),
                number(operands[1]),
                Target::last_of(operands),
            );
        }
        Encoding::X87(forms) => {
            let (opcode, digit) = forms[usize::from(size > 4) + usize::from(size > 8)];
            Form::new(Width::Fixed(0), size, opcode.into()).emit_digit(encoder, digit, Target::last_of(operands));
        }
        Encoding::Carried => carried::instruction(instruction, operands, encoder),
        Encoding::Bytes(bytes) => encoder.text.bytes.extend_from_slice(bytes),
        Encoding::Special => special::target_instruction(instruction, operands, encoder),
    }
}

pub fn branch(branch: Branch, bytes: &mut Vec<u8>) -> bool {
    let start = bytes.len();
    let emit = |condition: Option<Condition>, bytes: &mut Vec<u8>| {
        match (condition, branch.is_long) {
            (None, false) => bytes.push(0xeb),
            (None, true) => bytes.push(0xe9),
            (Some(condition), false) => bytes.push(0x70 + condition.0),
            (Some(condition), true) => bytes.extend([0x0f, 0x80 + condition.0]),
        }
        let size = if branch.is_long { 4 } else { 1 };
        let displacement = branch.distance - (bytes.len() + size - start) as i64;
        if branch.is_long {
            bytes.extend((displacement as i32).to_le_bytes());
            i32::try_from(displacement).is_ok()
        } else {
            bytes.push(displacement as u8);
            i8::try_from(displacement).is_ok()
        }
    };
    match branch.test.map(|(_, operands)| Condition(operands[0].immediate() as u8 ^ u8::from(branch.is_inverted))) {
        Some(Condition::NOT_EQUAL_OR_PARITY) => {
            emit(Some(Condition::NOT_EQUAL), bytes) & emit(Some(Condition::PARITY), bytes)
        }
        Some(Condition::EQUAL_AND_NO_PARITY) => {
            bytes.extend([0x70 + Condition::PARITY.0, if branch.is_long { 6 } else { 2 }]);
            emit(Some(Condition::EQUAL), bytes)
        }
        condition => emit(condition, bytes),
    }
}

/// The multi-byte `nop`s that Intel's and AMD's manuals recommend.
pub fn pad(mut count: usize, bytes: &mut Vec<u8>) {
    const NOPS: [&[u8]; 10] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while count > 0 {
        let nop = NOPS[count.min(NOPS.len()) - 1];
        bytes.extend_from_slice(nop);
        count -= nop.len();
    }
}
