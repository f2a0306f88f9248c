//! The instructions that make constants.

use limpid_ir::Type;
use limpid_lower::Constant;
use limpid_machine::{Address, MachineInstruction, Operand, VReg, generic};

use super::{Matcher, access_size, width};
use crate::immediates;
use crate::opcodes::*;
use crate::registers::ZERO;

impl Matcher<'_, '_> {
    pub fn build_constant(&mut self, result: VReg, ty: Type, constant: Constant) -> MachineInstruction {
        match constant {
            Constant::Bits(0) if ty.is_integer_or_pointer() => {
                self.machine.build(generic::COPY, width(ty), (result, ZERO))
            }
            Constant::Bits(bits) if ty.is_integer_or_pointer() => {
                self.machine.build(CONSTANT, width(ty), (result, Operand::wide(bits as u64)))
            }
            Constant::Bits(bits) => self.build_float(result, access_size(ty).max(4), bits),
            Constant::Symbol { symbol, offset, binds_locally: true } => {
                let symbol = self.symbol(symbol, offset.into());
                self.machine.build(SYMBOL_ADDRESS, 8, (result, symbol))
            }
            Constant::Symbol { symbol, offset, binds_locally: false } => {
                let symbol = self.symbol(symbol, 0);
                self.machine.build(GOT_ADDRESS, 8, (result, symbol, offset))
            }
            Constant::Frame(object, offset) => self.machine.build(ADDRESS, 8, (result, Address::new(object, offset))),
            Constant::Undefined => self.machine.build(generic::UNDEFINED, 0, result),
        }
    }

    /// Puts `size` bytes in a vector register. The bytes above them may be anything.
    fn build_float(&mut self, result: VReg, size: u8, bits: u128) -> MachineInstruction {
        let low = bits as u64;
        let half = match size {
            4 => Some(low | low << 32),
            8 => Some(low),
            _ => Some(low).filter(|&low| u128::from(low) == bits >> 64),
        };
        if size <= 8
            && let Some(immediate) = immediates::float(low, size)
        {
            self.machine.build(FMOV_IMMEDIATE, size, (result, immediate))
        } else if let Some(operands) = half.and_then(immediates::vector) {
            self.machine.build(MOVI, size, (result, operands.map(Operand::Immediate)))
        } else if size <= 8 && immediates::steps(low).1.len() == 1 {
            self.machine.build(CONSTANT, size, (result, Operand::wide(low)))
        } else {
            let literal = self.literal(bits, size);
            self.machine.build(LOAD_LITERAL, size, (result, literal))
        }
    }

    /// The zero register in place of a value that is the integer zero.
    pub fn or_zero_register(&self, value: VReg) -> Operand {
        let constant = self.machine.values[value].constant;
        let is_zero = constant.is_some_and(|constant| self.machine.instructions[constant].opcode == generic::COPY);
        if is_zero { ZERO.into() } else { value.into() }
    }
}
