//! Instructions that carry their own encoding, so that an intrinsic needs no opcode.
//!
//! The operands are the results, the sources, a [`Code`], an immediate, and last what the `r/m` field names.

use limpid_machine::{Encoder, MachineInstruction, Operand};

use super::form::{Form, Target, number};
use crate::opcodes::{Encoding, NATIVE_BYTES, Width};

/// An instruction's prefix, opcode, and which operand goes in which field. The first goes in `reg` unless it says
/// otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub u32);

const PREFIXES: [u8; 4] = [0, 0x66, 0xf3, 0xf2];
const ESCAPES: [u32; 3] = [0x0f, 0x0f38, 0x0f3a];

impl Code {
    const ESCAPE: u32 = 8;
    const PREFIX: u32 = 10;
    const REGISTER: u32 = 12;
    const EXTRA: u32 = 15;

    /// REX.W or VEX.W.
    pub const WIDE: Code = Code(1 << 17);
    pub const VEX: Code = Code(1 << 18);
    /// It has no VEX form.
    pub const LEGACY: Code = Code(1 << 19);
    pub const IMMEDIATE: Code = Code(1 << 20);
    /// The operand-size prefix, beside any mandatory one.
    pub const SHORT: Code = Code(1 << 21);
    pub const BYTE_SOURCE: Code = Code(1 << 22);
    /// The first operand goes in `r/m`, and the last in `reg`.
    pub const REVERSED: Code = Code(1 << 23);
    /// Its form with memory does something else.
    pub const NO_MEMORY: Code = Code(1 << 24);
    const DIGIT: Code = Code(1 << 25);
    /// The immediate names the register of the third operand.
    pub const FOUR_REGISTERS: Code = Code(1 << 26 | Code::IMMEDIATE.0);

    /// From the bytes as the manuals list them, with the mandatory prefix first: `0x66_0f38_00`.
    pub const fn of(bytes: u32) -> Code {
        let (escape, prefix) = match bytes >> 8 & 0xff {
            0x38 => (1, bytes >> 24),
            0x3a => (2, bytes >> 24),
            _ => (0, bytes >> 16),
        };
        let prefix = (prefix == 0x66) as u32 + 2 * (prefix == 0xf3) as u32 + 3 * (prefix == 0xf2) as u32;
        Code(bytes & 0xff | escape << Code::ESCAPE | prefix << Code::PREFIX)
    }

    pub const fn with(self, other: Code) -> Code {
        Code(self.0 | other.0)
    }

    pub const fn widened(self, is_wide: bool) -> Code {
        if is_wide { self.with(Code::WIDE) } else { self }
    }

    pub const fn has(self, flag: Code) -> bool {
        self.0 & flag.0 == flag.0
    }

    /// The `reg` field extends the opcode.
    pub const fn digit(self, digit: u32) -> Code {
        self.with(Code::DIGIT).register(digit)
    }

    /// The operand at this position goes in `reg`.
    pub const fn register(self, position: u32) -> Code {
        Code(self.0 | position << Code::REGISTER)
    }

    /// It has a VEX prefix, which names the operand at this position.
    pub const fn extra(self, position: u32) -> Code {
        Code(self.0 | Code::VEX.0 | position << Code::EXTRA)
    }

    fn field(self, start: u32, bits: u32) -> usize {
        (self.0 >> start & ((1 << bits) - 1)) as usize
    }
}

/// Whether [`instruction`] will find all that it reads.
pub fn is_complete(instruction: &MachineInstruction, operands: &[Operand]) -> bool {
    let start = operands.iter().position(|operand| matches!(operand, Operand::Immediate(_)));
    let (code, last) = match &operands[start.unwrap_or(operands.len())..] {
        [_, ..] if instruction.opcode == NATIVE_BYTES => return true,
        [Operand::Immediate(code), Operand::Immediate(_), last @ ..] => (Code(*code as u32), last),
        _ => return false,
    };
    let is_register =
        |position: usize| matches!(operands.get(position), Some(Operand::Register { .. } | Operand::Physical(_)));
    let is_target = matches!(last, [Operand::Memory { .. }, _, _] | [Operand::Spilled { .. }])
        || (last.len() == 1 && is_register(operands.len() - 1));
    let has_fields = match last {
        [] => is_register(0),
        _ if code.has(Code::DIGIT) => is_target,
        _ if code.has(Code::REVERSED) => is_register(0) && is_register(operands.len() - last.len()),
        _ => is_target && is_register(code.field(Code::REGISTER, 3)),
    };
    let extra = code.field(Code::EXTRA, 2);
    has_fields
        && code.field(Code::ESCAPE, 2) < ESCAPES.len()
        && (extra == 0 || is_register(extra))
        && (!code.has(Code::FOUR_REGISTERS) || is_register(2))
}

pub fn instruction(instruction: &MachineInstruction, operands: &[Operand], encoder: &mut Encoder) {
    let start = operands.iter().position(|operand| matches!(operand, Operand::Immediate(_)));
    let carried = &operands[start.expect("the instruction carries its encoding")..];
    let code = Code(carried[0].immediate() as u32);
    if instruction.opcode == NATIVE_BYTES {
        return encoder.text.bytes.extend_from_slice(&code.0.to_be_bytes()[4 - usize::from(instruction.size)..]);
    }
    let immediate =
        if code.has(Code::FOUR_REGISTERS) { i32::from(number(operands[2])) << 4 } else { carried[1].immediate() };
    let form = Form {
        prefix: PREFIXES[code.field(Code::PREFIX, 2)],
        is_wide: code.has(Code::WIDE),
        opcode: ESCAPES[code.field(Code::ESCAPE, 2)] << 8 | code.0 & 0xff,
        has_byte_register: false,
        has_byte_target: code.has(Code::BYTE_SOURCE),
        immediate: (code.has(Code::IMMEDIATE).into(), immediate),
    };
    let (register, target) = match (code.field(Code::REGISTER, 3), &carried[2..]) {
        (digit, []) => (digit as u8, Target::Register(number(operands[0]))),
        (digit, last) if code.has(Code::DIGIT) => (digit as u8, Target::last_of(last)),
        (_, last) if code.has(Code::REVERSED) => (number(last[0]), Target::Register(number(operands[0]))),
        (position, last) => (number(operands[position]), Target::last_of(last)),
    };
    if code.has(Code::VEX) {
        let extra = Some(code.field(Code::EXTRA, 2)).filter(|&position| position != 0);
        return form.emit_extended(encoder, register, extra.map_or(0, |position| number(operands[position])), target);
    }
    if code.has(Code::SHORT) {
        encoder.text.bytes.push(0x66);
    }
    form.emit(encoder, register, target);
}

/// The VEX form of a row that ties its result, which selection asks for by leaving the result untied.
pub fn untied(encoding: Encoding, size: u8, operands: &[Operand], encoder: &mut Encoder) {
    let (result, first, lane) = (number(operands[0]), number(operands[1]), size.ilog2());
    let form = match encoding {
        Encoding::Register(width, opcode) => Form::new(width, size, opcode),
        Encoding::Lanes(opcodes) => Form::new(Width::Fixed(0x66), size, 0x0f00 | u32::from(opcodes[lane as usize])),
        Encoding::LaneShift(_) => Form::new(Width::Fixed(0x66), size, 0x0f70 + lane),
        _ => unreachable!("only the rows for vector registers have a VEX form"),
    };
    let form = if let Operand::Immediate(value) = operands[2] { form.with_immediate(1, value) } else { form };
    match encoding {
        Encoding::LaneShift(digit) => form.emit_extended(encoder, digit, result, Target::Register(first)),
        _ => form.emit_extended(encoder, result, first, Target::last_of(operands)),
    }
}
