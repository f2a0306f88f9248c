//! Loops of exclusive loads and stores. Each is one machine instruction, since a spill inside it could make the store
//! fail for ever.

use limpid_ir::AtomicOp;
use limpid_machine::Operand;

use super::Writer;
use crate::condition::Condition;
use crate::opcodes::*;
use crate::registers::{SCRATCH, SECOND_SCRATCH as STATUS, ZERO};

/// What `ATOMIC_LOOP` can do.
pub const LOOP_OPERATIONS: [AtomicOp; 11] = {
    use AtomicOp::*;
    [Exchange, Add, Subtract, And, Nand, Or, Xor, SignedMaximum, SignedMinimum, UnsignedMaximum, UnsignedMinimum]
};

impl Writer<'_, '_> {
    pub fn atomic_loop(&mut self, size: u8, operands: &[Operand]) {
        let &[old, operand, address, acquires, releases, operation] = operands else {
            unreachable!("the operands are as the table says")
        };
        let (operation, width, again) = (LOOP_OPERATIONS[operation.immediate() as usize], size.max(4), self.here());
        put!(self, LDXR, size, old, address, acquires);
        let mut keep_old_if = |condition: Condition, is_signed: bool| {
            let mut extended = old;
            if is_signed && size < 4 {
                put!(self, SBFM, 4, SCRATCH, old, 0, 8 * i32::from(size) - 1);
                extended = SCRATCH.into();
            }
            put!(self, SUBS_EXTENDED, width, ZERO, extended, operand, extension(8 * u32::from(size), is_signed));
            put!(self, CSEL, width, SCRATCH, old, operand, condition);
        };
        match operation {
            AtomicOp::SignedMaximum => keep_old_if(Condition::GT, true),
            AtomicOp::SignedMinimum => keep_old_if(Condition::LT, true),
            AtomicOp::UnsignedMaximum => keep_old_if(Condition::HI, false),
            AtomicOp::UnsignedMinimum => keep_old_if(Condition::LO, false),
            AtomicOp::Add => put!(self, ADD, width, SCRATCH, old, operand),
            AtomicOp::Subtract => put!(self, SUB, width, SCRATCH, old, operand),
            AtomicOp::And | AtomicOp::Nand => put!(self, AND, width, SCRATCH, old, operand),
            AtomicOp::Or => put!(self, ORR, width, SCRATCH, old, operand),
            AtomicOp::Xor => put!(self, EOR, width, SCRATCH, old, operand),
            _ => {}
        }
        if operation == AtomicOp::Nand {
            put!(self, ORN, width, SCRATCH, ZERO, SCRATCH);
        }
        let new = if operation == AtomicOp::Exchange { operand } else { SCRATCH.into() };
        put!(self, STXR, size, STATUS, new, address, releases);
        self.branch_to(again, CBNZ, 4, STATUS);
    }

    pub fn exchange_loop(&mut self, size: u8, operands: &[Operand]) {
        let &[old, expected, new, address, acquires, releases] = operands else {
            unreachable!("the operands are as the table says")
        };
        let again = self.here();
        put!(self, LDXR, size, old, address, acquires);
        put!(self, SUBS_EXTENDED, size.max(4), ZERO, old, expected, extension(8 * u32::from(size), false));
        self.branch_to(self.here() + 3, B_CONDITION, 0, Condition::NE);
        put!(self, STXR, size, STATUS, new, address, releases);
        self.branch_to(again, CBNZ, 4, STATUS);
    }

    /// A pair is read atomically only if a store then succeeds, so a failed comparison stores the old value back.
    pub fn exchange_pair_loop(&mut self, operands: &[Operand]) {
        let &[low, high, expected_low, expected_high, new_low, new_high, address, acquires, releases] = operands else {
            unreachable!("the operands are as the table says")
        };
        let again = self.here();
        put!(self, LDXP, 8, low, high, address, acquires);
        put!(self, SUBS, 8, ZERO, low, expected_low);
        put!(self, CCMP, 8, high, expected_high, Condition::NE.satisfying_flags(), Condition::EQ);
        self.branch_to(self.here() + 3, B_CONDITION, 0, Condition::NE);
        put!(self, STXP, 8, STATUS, new_low, new_high, address, releases);
        put!(self, B, 0, 2);
        put!(self, STXP, 8, STATUS, low, high, address, releases);
        self.branch_to(again, CBNZ, 4, STATUS);
    }
}
