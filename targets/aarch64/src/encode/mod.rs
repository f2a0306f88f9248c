//! Turns instructions into words.
//!
//! Sequences are built from the same table rows as single instructions, so each bit pattern is written down once.

/// Appends the instruction with this opcode, size and operands.
macro_rules! put {
    ($writer:expr, $opcode:expr, $size:expr $(, $operand:expr)*) => {
        $writer.append($crate::encode::word($opcode, $size, &[$(limpid_machine::Operand::from($operand)),*]))
    };
}

mod atomics;
mod frame;
mod memory;
mod sequences;
#[cfg(test)]
mod tests;

pub use atomics::LOOP_OPERATIONS;
use limpid_ir::low_mask;
use limpid_machine::{Branch, Encoder, MCRegister, MachineInstruction, Opcode, Operand, RelocationKind, generic};

use crate::opcodes::{self, B, Encoding, Field, Width};

const WORD_BYTES: i64 = 4;
const JUMP_DISTANCE_BITS: u8 = 26;

/// An encoder, with the methods that write AArch64 code.
struct Writer<'a, 'b>(&'a mut Encoder<'b>);

pub fn encode(instruction: &MachineInstruction, encoder: &mut Encoder) {
    let (opcode, size, operands) = (instruction.opcode, instruction.size, encoder.function.operands(instruction));
    let mut writer = Writer(encoder);
    match opcode {
        generic::COPY => writer.copy(size, operands[0], operands[1]),
        generic::PROLOGUE => writer.prologue(),
        generic::EPILOGUE => writer.epilogue(),
        generic::CALL | generic::INVOKE => writer.call(operands),
        generic::TAIL_CALL => writer.tail_call(operands[0], operands[1].immediate()),
        generic::CALL_LANDING => writer.hint(frame::Hint::CallLanding),
        generic::JUMP_LANDING => writer.hint(frame::Hint::JumpLanding),
        generic::RETURN => writer.leave(),
        opcodes::ADRP => writer.page(RelocationKind::Page, register(operands[0]), operands[1]),
        _ => match *opcodes::encoding(opcode) {
            Encoding::Word(bits, width, fields) => writer.append(fill(bits, width, fields, size, operands)),
            Encoding::Access(_) => writer.access(opcode, size, operands[0], memory::address(&operands[1..])),
            Encoding::Pair(_) => writer.pair(opcode, size, operands),
            Encoding::Indexed(_) => {
                writer.indexed(opcode, size, operands[0], register(operands[1]), operands[3].immediate());
            }
            Encoding::Expanded => writer.expand(opcode, size, operands),
            Encoding::Test { .. } => unreachable!("a conditional branch is encoded with its distance"),
        },
    }
}

pub fn encode_branch(branch: Branch, bytes: &mut Vec<u8>) -> bool {
    let mut words = branch.distance / WORD_BYTES;
    let fits = |words: i64, bits: u8| (-1 << (bits - 1)..1 << (bits - 1)).contains(&words);
    if let Some((test, operands)) = branch.test {
        let distance = if branch.is_long { 2 } else { words as i32 };
        let (word, bits) = test_word(test.opcode, test.size, operands, branch.is_inverted != branch.is_long, distance);
        bytes.extend(word.to_le_bytes());
        if !branch.is_long {
            return fits(words, bits);
        }
        words -= 1;
    }
    bytes.extend(word(B, 0, &[Operand::Immediate(words as i32)]).to_le_bytes());
    fits(words, JUMP_DISTANCE_BITS)
}

/// A conditional branch over this many words, and the width of the field that holds them.
fn test_word(opcode: Opcode, size: u8, operands: &[Operand], is_inverted: bool, words: i32) -> (u32, u8) {
    let Encoding::Test { bits, width, fields, inverting_bit, distance_bits } = *opcodes::encoding(opcode) else {
        unreachable!("the opcode is a conditional branch")
    };
    let distance = (words as u32 & low_mask(distance_bits.into()) as u32) << 5;
    ((fill(bits, width, fields, size, operands) ^ u32::from(is_inverted) << inverting_bit) | distance, distance_bits)
}

/// The encoding of an opcode that is one word.
#[inline]
pub fn word(opcode: Opcode, size: u8, operands: &[Operand]) -> u32 {
    let Encoding::Word(bits, width, fields) = *opcodes::encoding(opcode) else {
        unreachable!("the opcode is one word")
    };
    fill(bits, width, fields, size, operands)
}

fn fill(bits: u32, width: Width, fields: &[Field], size: u8, operands: &[Operand]) -> u32 {
    let (is_wide, size) = (u32::from(size == 8), u32::from(size));
    let size_bits = match width {
        Width::Fixed => 0,
        Width::General => is_wide << 31,
        Width::Doubled => is_wide << 31 | is_wide << 22,
        Width::Float if size == 2 => 3 << 22,
        Width::Float | Width::FloatLanes => is_wide << 22,
        Width::Lanes => size.trailing_zeros() << 22,
        Width::Memory => size.trailing_zeros() << 30,
        Width::Element => size << 16 | is_wide << 30,
        Width::Shifted => size << 19,
    };
    fields.iter().zip(operands).fold(bits | size_bits, |word, (&field, &operand)| {
        let number = || operand.immediate() as u32;
        word | match field {
            Field::Register(start) => u32::from(register(operand).number()) << start,
            Field::Bits(start, width) => (number() & ((1 << width) - 1)) << start,
            Field::Implied => 0,
            Field::Rest => number(),
            Field::Arithmetic if number() > 0xfff => 1 << 22 | number() >> 2,
            Field::Arithmetic => number() << 10,
            Field::BitNumber => (number() >> 5) << 31 | (number() & 31) << 19,
            Field::Lane => number().wrapping_mul(size) << 17,
            Field::SourceLane => number().wrapping_mul(size) << 11,
            Field::Left => number() << 16,
            Field::Right => (8 * size).wrapping_sub(number()) << 16,
            Field::VectorByte => (number() >> 5) << 16 | (number() & 31) << 5,
        }
    })
}

#[inline]
fn register(operand: Operand) -> MCRegister {
    operand.register().expect("the operand has been given a register")
}

impl Writer<'_, '_> {
    #[inline]
    fn append(&mut self, word: u32) {
        self.0.text.bytes.extend_from_slice(&word.to_le_bytes());
    }

    /// The number of words so far.
    fn here(&self) -> i32 {
        (self.0.text.bytes.len() as i64 / WORD_BYTES) as i32
    }

    /// A conditional branch within a sequence, to the word with this number.
    fn branch_to(&mut self, target: i32, opcode: Opcode, size: u8, operand: impl Into<Operand>) {
        self.append(test_word(opcode, size, &[operand.into()], false, target - self.here()).0);
    }

    /// Relocates the next word.
    fn relocate(&mut self, kind: RelocationKind, symbol: Operand) {
        let Operand::Symbol(symbol) = symbol else { unreachable!("the operand is a symbol") };
        self.0.relocate(kind, symbol, 0);
    }
}
