//! Atomic updates and fences.

use limpid_ir::{AtomicOp, Ordering, Type, Value};
use limpid_machine::generic;

use super::legality::LARGE_SYSTEM_EXTENSIONS;
use super::{Matcher, access_size, width};
use crate::condition::Condition;
use crate::encode::LOOP_OPERATIONS;
use crate::opcodes::*;
use crate::registers::ZERO;

/// The options of `dmb` for the inner shareable domain.
const ORDER_LOADS: i32 = 0b1001;
const ORDER_ALL: i32 = 0b1011;

/// The two operands that say whether an instruction acquires and releases.
fn ordering_operands(ordering: Ordering) -> (i32, i32) {
    (ordering.acquires().into(), ordering.releases().into())
}

impl Matcher<'_, '_> {
    pub fn fence(&mut self, ordering: Ordering, single_thread: bool) {
        match ordering {
            _ if single_thread => self.emit(generic::BARRIER, 0, ()),
            Ordering::Acquire => self.emit(DMB, 0, ORDER_LOADS),
            _ => self.emit(DMB, 0, ORDER_ALL),
        }
    }

    pub fn atomic(&mut self, value: Value, op: AtomicOp, address: Value, operand: Value, ordering: Ordering) {
        let (ty, ordering) = (self.ty(value), ordering_operands(ordering));
        let (result, operand, address) = (self.register(value), self.register(operand), self.register(address));
        let (opcode, operand) = match op {
            _ if op == AtomicOp::Nand || !self.settings.features.has(LARGE_SYSTEM_EXTENSIONS) => {
                let row =
                    LOOP_OPERATIONS.iter().position(|&known| known == op).expect("legalisation expands the others");
                return self.emit(ATOMIC_LOOP, access_size(ty), (result, operand, address, ordering, row as i32));
            }
            AtomicOp::Exchange => (SWP, operand),
            AtomicOp::Add => (LDADD, operand),
            AtomicOp::Subtract => (LDADD, self.compute(ty, SUB, width(ty), (ZERO, operand))),
            AtomicOp::And => (LDCLR, self.compute(ty, ORN, width(ty), (ZERO, operand))),
            AtomicOp::Or => (LDSET, operand),
            AtomicOp::Xor => (LDEOR, operand),
            AtomicOp::SignedMaximum => (LDSMAX, operand),
            AtomicOp::SignedMinimum => (LDSMIN, operand),
            AtomicOp::UnsignedMaximum => (LDUMAX, operand),
            AtomicOp::UnsignedMinimum => (LDUMIN, operand),
            _ => unreachable!("legalisation expands the other operations"),
        };
        self.emit(opcode, access_size(ty), (result, operand, address, ordering));
    }

    pub fn compare_exchange(
        &mut self,
        value: Value,
        address: Value,
        expected: Value,
        replacement: Value,
        ordering: Ordering,
    ) {
        let (ty, rest) = (self.ty(expected), (self.register(address), ordering_operands(ordering)));
        let flag_part = if ty == Type::I128 { 2 } else { 1 };
        if ty == Type::I128 {
            let [old, expected, replacement] =
                [value, expected, replacement].map(|pair| (self.part(pair, 0), self.part(pair, 1)));
            self.emit(EXCHANGE_PAIR_LOOP, 8, (old, expected, replacement, rest));
        } else {
            let (old, expected, replacement) = (self.part(value, 0), self.register(expected), self.source(replacement));
            let is_native = self.settings.features.has(LARGE_SYSTEM_EXTENSIONS);
            self.emit(if is_native { CAS } else { EXCHANGE_LOOP }, access_size(ty), (old, expected, replacement, rest));
            if is_native && self.is_part_needed(value, flag_part) {
                self.emit(SUBS_EXTENDED, width(ty), (ZERO, old, expected, extension(ty.bits(), false)));
            }
        }
        if self.is_part_needed(value, flag_part) {
            let flag = self.part(value, flag_part);
            self.set_if(flag, Condition::EQ);
        }
    }
}
