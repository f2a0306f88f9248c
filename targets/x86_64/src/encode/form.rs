//! Prefixes, ModRM and SIB: what all instructions share.

use limpid_machine::{Address, Encoder, MCRegister, Operand, RelocationKind};

use crate::opcodes::Width;
use crate::registers::{RBP, RSP};

/// What the `r/m` field names.
#[derive(Clone, Copy)]
pub enum Target {
    Register(u8),
    Memory(Address),
}

impl Target {
    /// The register, slot or address that `operands` end with.
    #[inline]
    pub fn last_of(operands: &[Operand]) -> Target {
        let start = operands.len().checked_sub(3).filter(|&start| matches!(operands[start], Operand::Memory { .. }));
        let tail = &operands[start.unwrap_or(operands.len() - 1)..];
        Address::from_operands(tail).map_or_else(|| Target::Register(number(tail[0])), Target::Memory)
    }
}

impl From<MCRegister> for Target {
    fn from(register: MCRegister) -> Target {
        Target::Register(register.number())
    }
}

impl From<Address> for Target {
    fn from(address: Address) -> Target {
        Target::Memory(address)
    }
}

#[inline]
pub fn number(operand: Operand) -> u8 {
    operand.register().expect("the operand is in a register").number()
}

/// One instruction, up to its operands.
#[derive(Clone, Copy, Default)]
pub struct Form {
    pub prefix: u8,
    pub is_wide: bool,
    /// With its escape bytes, first byte highest.
    pub opcode: u32,
    /// Whether the `reg` field, and the `r/m` field, name byte registers. Some of those need an empty REX prefix.
    pub has_byte_register: bool,
    pub has_byte_target: bool,
    /// Its size in bytes, and its value.
    pub immediate: (u8, i32),
}

impl Form {
    #[inline]
    pub fn new(width: Width, size: u8, opcode: u32) -> Form {
        let (prefix, is_wide) = match width {
            Width::Integer => (if size == 2 { 0x66 } else { 0 }, size == 8),
            Width::Prefixed(prefix) => (prefix, size == 8),
            Width::Fixed(prefix) => (prefix, false),
            Width::Scalar => (if size == 4 { 0xf3 } else { 0xf2 }, false),
            Width::Packed => (if size == 4 { 0 } else { 0x66 }, false),
        };
        let is_byte = width == Width::Integer && size == 1;
        Form {
            prefix,
            is_wide,
            opcode: opcode - u32::from(is_byte),
            has_byte_register: is_byte,
            has_byte_target: is_byte,
            immediate: (0, 0),
        }
    }

    #[inline]
    pub fn integer(size: u8, opcode: u32) -> Form {
        Form::new(Width::Integer, size, opcode)
    }

    #[inline]
    pub fn with_immediate(self, size: u8, value: i32) -> Form {
        Form { immediate: (size, value), ..self }
    }

    /// Emits the instruction with `digit` in the `reg` field.
    #[inline]
    pub fn emit_digit(self, encoder: &mut Encoder, digit: u8, target: impl Into<Target>) {
        Form { has_byte_register: false, ..self }.emit(encoder, digit, target);
    }

    pub fn emit(self, encoder: &mut Encoder, register: u8, target: impl Into<Target>) {
        let operand = Resolved::new(encoder, target.into());
        let needs_empty_rex = (self.has_byte_register && register >= 4)
            || matches!(operand, Resolved::Register(4..) if self.has_byte_target);
        let rex = u8::from(self.is_wide) << 3 | register >> 3 << 2 | operand.extension_bits();
        let bytes = &mut encoder.text.bytes;
        if self.prefix != 0 {
            bytes.push(self.prefix);
        }
        if rex != 0 || needs_empty_rex {
            bytes.push(0x40 | rex);
        }
        if self.opcode > 0xffff {
            bytes.push((self.opcode >> 16) as u8);
        }
        if self.opcode > 0xff {
            bytes.push((self.opcode >> 8) as u8);
        }
        bytes.push(self.opcode as u8);
        operand.emit(encoder, register, self.immediate.0);
        match self.immediate {
            (0, _) => {}
            (1, value) => encoder.text.bytes.push(value as u8),
            (size, value) => encoder.text.bytes.extend_from_slice(&value.to_le_bytes()[..size.into()]),
        }
    }

    /// Emits it with the VEX prefix that stands for its own prefix and escape bytes. `extra` is one more register.
    pub fn emit_extended(self, encoder: &mut Encoder, register: u8, extra: u8, target: Target) {
        self.emit_wide(encoder, 16, register, extra, target);
    }

    /// The same, for registers of `size` bytes. 64 takes an EVEX prefix, with which an address must have no offset.
    pub fn emit_wide(self, encoder: &mut Encoder, size: u8, register: u8, extra: u8, target: Target) {
        let operand = Resolved::new(encoder, target);
        let extensions = register >> 3 << 2 | operand.extension_bits();
        let prefix = [0x66, 0xf3, 0xf2].iter().position(|&prefix| prefix == self.prefix).map_or(0, |row| row as u8 + 1);
        let last = u8::from(self.is_wide) << 7 | (!extra & 15) << 3 | u8::from(size > 16) << 2 | prefix;
        let escape = self.opcode >> 8;
        let map = 1 + u8::from(escape >= 0x0f38) + u8::from(escape == 0x0f3a);
        let bytes = &mut encoder.text.bytes;
        if size == 64 {
            // The first sixteen registers, all 512 bits, and no mask.
            bytes.extend([0x62, !extensions << 5 | 0x10 | map, last, 0x48]);
        } else if map == 1 && extensions & 3 == 0 && !self.is_wide {
            bytes.extend([0xc5, !extensions >> 2 << 7 | last]);
        } else {
            bytes.extend([0xc4, !extensions << 5 | map, last]);
        }
        bytes.push(self.opcode as u8);
        operand.emit(encoder, register, self.immediate.0);
        if self.immediate.0 != 0 {
            encoder.text.bytes.push(self.immediate.1 as u8);
        }
    }

    /// Emits it with a three-byte VEX prefix for the `0f 38` map, which names one more register.
    pub fn emit_vex(self, encoder: &mut Encoder, register: u8, extra: u8, target: Target) {
        let operand = Resolved::new(encoder, target);
        let extensions = register >> 3 << 2 | operand.extension_bits();
        encoder.text.bytes.extend([
            0xc4,
            !extensions << 5 | 2,
            u8::from(self.is_wide) << 7 | (!extra & 15) << 3 | self.prefix,
            self.opcode as u8,
        ]);
        operand.emit(encoder, register, 0);
    }
}

/// A target whose frame objects have become offsets from a register.
#[derive(Clone, Copy)]
enum Resolved {
    Register(u8),
    Based { base: Option<u8>, index: Option<u8>, shift: u8, offset: i32 },
    Relative(limpid_machine::SymbolId, i32),
}

impl Resolved {
    #[inline]
    fn new(encoder: &Encoder, target: Target) -> Resolved {
        let address = match target {
            Target::Register(register) => return Resolved::Register(register),
            Target::Memory(Address { base: Operand::Symbol(symbol), offset, .. }) => {
                return Resolved::Relative(symbol, offset);
            }
            Target::Memory(address) => address,
        };
        let frame = &encoder.function.frame;
        let (base, offset) = match encoder.function.frame_object(address.base) {
            Some(object) if frame.uses_frame_pointer => {
                (Some(RBP), frame.objects[object].offset + super::frame::frame_pointer_depth(frame))
            }
            Some(object) => (Some(RSP), frame.objects[object].offset.wrapping_add(frame.size as i32)),
            None => (address.base.register(), 0),
        };
        let (base, index) = (base.map(MCRegister::number), address.index.register().map(MCRegister::number));
        Resolved::Based { base, index, shift: address.shift, offset: offset.wrapping_add(address.offset) }
    }

    /// The X and B bits of a REX prefix.
    #[inline]
    fn extension_bits(self) -> u8 {
        match self {
            Resolved::Register(register) => register >> 3,
            Resolved::Based { base, index, .. } => index.unwrap_or(0) >> 3 << 1 | base.unwrap_or(0) >> 3,
            Resolved::Relative(..) => 0,
        }
    }

    #[inline]
    fn emit(self, encoder: &mut Encoder, register: u8, immediate_size: u8) {
        const SIB: u8 = 4;
        const NO_BASE: u8 = 5;
        let pack = |top: u8, middle: u8, bottom: u8| top << 6 | (middle & 7) << 3 | bottom & 7;
        let bytes = &mut encoder.text.bytes;
        match self {
            Resolved::Register(target) => bytes.push(pack(3, register, target)),
            Resolved::Relative(symbol, offset) => {
                bytes.push(pack(0, register, NO_BASE));
                encoder.relocate(RelocationKind::Relative32, symbol, i64::from(offset) - 4 - i64::from(immediate_size));
                encoder.text.bytes.extend([0; 4]);
            }
            Resolved::Based { base, index, shift, offset } => {
                let (mode, offset_size) = match base {
                    None => (0, 4),
                    Some(base) if offset == 0 && base & 7 != NO_BASE => (0, 0),
                    Some(_) if i8::try_from(offset).is_ok() => (1, 1),
                    Some(_) => (2, 4),
                };
                match (base, index) {
                    (Some(base), None) if base & 7 != SIB => bytes.push(pack(mode, register, base)),
                    _ => bytes.extend([
                        pack(mode, register, SIB),
                        pack(shift, index.unwrap_or(SIB), base.unwrap_or(NO_BASE)),
                    ]),
                }
                match offset_size {
                    0 => {}
                    1 => bytes.push(offset as u8),
                    _ => bytes.extend(offset.to_le_bytes()),
                }
            }
        }
    }
}

/// An instruction with a register in the low bits of its opcode's last byte.
pub fn emit_short(encoder: &mut Encoder, is_wide: bool, opcode: &[u8], register: u8) {
    let bytes = &mut encoder.text.bytes;
    if is_wide || register >= 8 {
        bytes.push(0x40 | u8::from(is_wide) << 3 | register >> 3);
    }
    bytes.extend_from_slice(opcode);
    *bytes.last_mut().expect("an opcode has a byte") += register & 7;
}

/// One of the eight classic operations, with an immediate.
pub fn emit_arithmetic_immediate(
    encoder: &mut Encoder,
    operation: u8,
    size: u8,
    target: impl Into<Target>,
    value: i32,
) {
    let form = match size {
        2.. if i8::try_from(value).is_ok() => Form::integer(size, 0x83).with_immediate(1, value),
        _ => Form::integer(size, 0x81).with_immediate(size.min(4), value),
    };
    match target.into() {
        // The accumulator has a form without ModRM.
        Target::Register(0) if form.opcode != 0x83 && size != 2 => {
            emit_short(encoder, size == 8, &[8 * operation + if size == 1 { 4 } else { 5 }], 0);
            encoder.text.bytes.extend_from_slice(&value.to_le_bytes()[..size.min(4).into()]);
        }
        target => form.emit_digit(encoder, operation, target),
    }
}
