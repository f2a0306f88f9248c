//! Loads, stores and copies. An offset that is out of range goes through the scratch register.

use limpid_machine::{Address, Bank, IndexExtension, MCRegister, Opcode, Operand, RelocationKind};

use super::{Writer, register};
use crate::frame::resolve;
use crate::immediates::{is_offset, is_pair_offset, is_scaled_offset};
use crate::opcodes::{self, Encoding, FMOV, LOAD, ORR, ORR_VECTOR, STORE, extension};
use crate::registers::{SCRATCH, ZERO};

const SINGLE: u32 = 0x3800_0000;
const SCALED_OFFSET: u32 = 1 << 24;
const REGISTER_OFFSET: u32 = 0x0020_0800;
const PAIR: u32 = 0x2800_0000;
const VECTOR_BANK: u32 = 1 << 26;

/// When a pair of accesses adds its offset to its base register.
#[derive(Clone, Copy)]
pub enum Update {
    After = 1,
    Never,
    Before,
}

pub fn address(operands: &[Operand]) -> Address {
    Address::from_operands(operands).expect("the instruction has an address")
}

/// The bits of a single access, but for its address.
#[inline]
fn single_bits(opcode: Opcode, size: u8, data: Operand) -> u32 {
    let (Encoding::Access(bits) | Encoding::Indexed(bits)) = *opcodes::encoding(opcode) else {
        unreachable!("the opcode is a single access")
    };
    let data = match data.register() {
        Some(data) if data.bank() == Bank::Vector => VECTOR_BANK | u32::from(data.number()),
        Some(data) => data.number().into(),
        None => data.immediate() as u32,
    };
    SINGLE | bits | data | if size == 16 { 1 << 23 } else { size.trailing_zeros() << 30 }
}

impl Writer<'_, '_> {
    pub fn copy(&mut self, size: u8, to: Operand, from: Operand) {
        match (to.register(), from.register()) {
            (None, _) => self.access(STORE, size, from, Address::new(to, 0)),
            (_, None) => self.access(LOAD, size, to, Address::new(from, 0)),
            (Some(to), Some(from)) if to.bank() == Bank::General => put!(self, ORR, size, to, ZERO, from),
            _ if size == 16 => put!(self, ORR_VECTOR, size, to, from, from),
            _ => put!(self, FMOV, size, to, from),
        }
    }

    pub fn access(&mut self, opcode: Opcode, size: u8, data: Operand, address: Address) {
        let (mut base, mut offset) = resolve(self.0.function, &address, |offset| is_offset(offset, size));
        let (shift, mut far) = (size.trailing_zeros(), None);
        let mode = match address.index {
            Operand::None => {
                if !is_offset(offset, size) {
                    let near = Some(offset & 0xfff).filter(|&near| is_offset(near, size)).unwrap_or(0);
                    // Spills and reloads come in runs, which mostly stay within one page.
                    if !self.0.is_in_scratch(base, offset - near) {
                        self.add_constant(SCRATCH, base, offset - near);
                    }
                    (far, base, offset) = (Some((base, offset - near)), SCRATCH, near);
                }
                match is_scaled_offset(offset, size) {
                    true => SCALED_OFFSET | (offset as u32 >> shift) << 10,
                    false => (offset as u32 & 0x1ff) << 12,
                }
            }
            Operand::Symbol(_) => {
                self.relocate(RelocationKind::PageOffset { shift: shift as u8 }, address.index);
                SCALED_OFFSET
            }
            index => {
                let option = match address.extension {
                    IndexExtension::None => extension(64, false),
                    IndexExtension::Zero32 => extension(32, false),
                    IndexExtension::Sign32 => extension(32, true),
                };
                let index = u32::from(register(index).number());
                REGISTER_OFFSET | index << 16 | (option as u32) << 13 | u32::from(address.shift != 0) << 12
            }
        };
        self.append(single_bits(opcode, size, data) | mode | u32::from(base.number()) << 5);
        if let Some((base, offset)) = far
            && base != SCRATCH
            && data.register().is_none_or(|data| data != base && data != SCRATCH)
        {
            self.0.mark_scratch(base, offset);
        }
    }

    pub fn indexed(&mut self, opcode: Opcode, size: u8, data: Operand, base: MCRegister, step: i32) {
        self.append(single_bits(opcode, size, data) | (step as u32 & 0x1ff) << 12 | u32::from(base.number()) << 5);
    }

    pub fn pair(&mut self, opcode: Opcode, size: u8, operands: &[Operand]) {
        let fits = |offset| is_pair_offset(offset, size);
        let (mut base, mut offset) = resolve(self.0.function, &address(&operands[2..]), fits);
        if !fits(offset) {
            self.add_constant(SCRATCH, base, offset);
            (base, offset) = (SCRATCH, 0);
        }
        self.pair_at(opcode, size, [register(operands[0]), register(operands[1])], base, offset as i32, Update::Never);
    }

    pub fn pair_at(
        &mut self,
        opcode: Opcode,
        size: u8,
        data: [MCRegister; 2],
        base: MCRegister,
        offset: i32,
        update: Update,
    ) {
        let Encoding::Pair(bits) = *opcodes::encoding(opcode) else { unreachable!("the opcode is a pair") };
        debug_assert!(is_pair_offset(offset.into(), size));
        let width = match data[0].bank() {
            Bank::General => u32::from(size == 8) << 31,
            Bank::Vector => VECTOR_BANK | (size.trailing_zeros() - 2) << 30,
        };
        let [first, second, base] = [data[0], data[1], base].map(|register| u32::from(register.number()));
        let offset = (offset / i32::from(size)) as u32 & 0x7f;
        self.append(PAIR | bits | width | (update as u32) << 23 | offset << 15 | second << 10 | base << 5 | first);
    }
}
