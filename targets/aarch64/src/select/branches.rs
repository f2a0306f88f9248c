//! Conditional and indirect branches.

use limpid_ir::{BinaryOp, Kind, Predicate, Type, Value};
use limpid_machine::Address;

use super::{Matcher, width};
use crate::opcodes::*;

impl Matcher<'_, '_> {
    pub fn branch(&mut self, mut condition: Value) {
        if let Some((inner, 1)) = self.with_constant(condition, BinaryOp::Xor) {
            self.swap_successors();
            condition = inner;
        }
        let comparison = self.foldable_comparison(condition);
        if comparison.is_some_and(|(predicate, left, right)| self.branch_without_flags(predicate, left, right)) {
            return;
        }
        if comparison.is_some() || self.is_flag(condition) {
            let condition = self.condition(condition);
            return self.emit(B_CONDITION, 0, condition);
        }
        let (bit, is_inverted) = self.bit_of(condition);
        self.branch_on_bit(bit, 0, !is_inverted);
    }

    /// Branches on a comparison that tests for zero or tests one bit, and returns whether it is one.
    fn branch_without_flags(&mut self, predicate: Predicate, left: Value, right: Value) -> bool {
        let (Some(constant), ty) = (self.values.signed(right), self.ty(left)) else { return false };
        match (predicate, constant) {
            (Predicate::SLT, 0) | (Predicate::SLE, -1) => self.branch_on_bit(left, ty.bits() - 1, true),
            (Predicate::SGT, -1) | (Predicate::SGE, 0) => self.branch_on_bit(left, ty.bits() - 1, false),
            (Predicate::EQ | Predicate::NE, 0) => match self.tested_bits(left) {
                Some((source, mask)) if mask.is_power_of_two() => {
                    self.branch_on_bit(source, mask.ilog2(), predicate == Predicate::NE)
                }
                Some(_) => return false,
                None if ty.bits() >= 32 && matches!(self.foldable(left), Some(Kind::Binary(BinaryOp::And, ..))) => {
                    return false;
                }
                None => {
                    let source = self.register(left);
                    self.emit(if predicate == Predicate::EQ { CBZ } else { CBNZ }, width(ty), source);
                }
            },
            _ => return false,
        }
        true
    }

    fn branch_on_bit(&mut self, source: Value, bit: u32, is_set: bool) {
        let source = self.register(source);
        self.emit(if is_set { TBNZ } else { TBZ }, if bit < 32 { 4 } else { 8 }, (source, bit as i32));
    }

    pub fn indirect_branch(&mut self, address: Value) {
        let address = self.register(address);
        self.emit(BR, 8, address);
    }

    /// Each entry is the distance from the table to its block.
    pub fn jump_through_table(&mut self, index: Value) {
        let (symbol, table) = (self.jump_table(), self.temporary(Type::PTR));
        let instruction = self.machine.build(SYMBOL_ADDRESS, 8, (table, symbol));
        self.make_constant(table, instruction);
        let entry: Address = self.indexed(table, index, 2);
        let distance = self.compute(Type::I64, LOAD_SIGNED64, 4, entry);
        let target = self.compute(Type::PTR, ADD, 8, (table, distance));
        self.emit(BR, 8, (target, symbol));
    }
}
