//! Addition, multiplication and division of integers.

use limpid_ir::{BinaryOp, CastOp, InstructionFlags, Kind, OverflowOp, Predicate, Type, Value, sign_extend};
use limpid_machine::{Opcode, Operand, VReg};

use super::operands::{Family, Modified};
use super::{Matcher, width};
use crate::condition::Condition;
use crate::immediates::{is_arithmetic, steps};
use crate::opcodes::*;
use crate::registers::ZERO;

/// One side of a multiplication.
#[derive(Clone, Copy)]
pub enum Factor {
    Value(Value),
    Constant(i64),
}

impl Matcher<'_, '_> {
    pub fn integer_binary(&mut self, result: VReg, value: Value, op: BinaryOp, mut left: Value, mut right: Value) {
        use BinaryOp::*;
        let ty = self.ty(value);
        if op.is_commutative() && matches!(self.kind(left), Kind::Bits(_)) {
            (left, right) = (right, left);
        }
        match op {
            Add => self.add(result, ty, left, right),
            Subtract => self.subtract(result, ty, left, right),
            Multiply => self.multiply(result, ty, left, right),
            And | Or | Xor => self.logical(result, value, op, left, right),
            ShiftLeft | ShiftRight | ShiftRightSigned => self.shift(result, ty, op, left, right),
            SignedMultiplyHigh => self.emit_plain(SMULH, 8, result, [left, right]),
            UnsignedMultiplyHigh => self.emit_plain(UMULH, 8, result, [left, right]),
            SignedDivide => self.emit_plain(SDIV, width(ty), result, [left, right]),
            UnsignedDivide => self.emit_plain(UDIV, width(ty), result, [left, right]),
            SignedRemainder | UnsignedRemainder => {
                let (left, right) = (self.register(left), self.register(right));
                let quotient =
                    self.compute(ty, if op == SignedRemainder { SDIV } else { UDIV }, width(ty), (left, right));
                self.emit(MSUB, width(ty), (result, quotient, right, left));
            }
            SignedMinimum => self.extremum(result, ty, Predicate::SLT, left, right),
            SignedMaximum => self.extremum(result, ty, Predicate::SGT, left, right),
            UnsignedMinimum => self.extremum(result, ty, Predicate::ULT, left, right),
            UnsignedMaximum => self.extremum(result, ty, Predicate::UGT, left, right),
            UnsignedAddSaturating | UnsignedSubtractSaturating => {
                let (exact, is_sum) = (self.temporary(ty), op == UnsignedAddSaturating);
                self.arithmetic(if is_sum { Family::ADDS } else { Family::SUBS }, width(ty), exact.into(), left, right);
                let (opcode, is_in_range) = if is_sum { (CSINV, Condition::LO) } else { (CSEL, Condition::HS) };
                self.emit(opcode, width(ty), (result, exact, ZERO, is_in_range));
            }
            _ => unreachable!("legalisation expands the other operations"),
        }
    }

    /// Emits exactly one instruction of the family, so its flags are those of the whole operation.
    pub fn arithmetic(&mut self, family: Family, size: u8, result: Operand, left: Value, right: Value) {
        let immediate = self.values.signed(right).filter(|constant| is_arithmetic(constant.unsigned_abs()));
        if let Some(constant) = immediate {
            let left = self.register(left);
            return self.emit_immediate(family, size, result, left, constant);
        }
        let commutes = family == Family::ADD || family == Family::ADDS;
        let (left, right) = match self.modified(right) {
            Modified::Plain(_) if commutes && !self.modified(left).is_plain() => (right, self.modified(left)),
            modified => (left, modified),
        };
        let left = if let Modified::Extended(..) = right { self.register(left).into() } else { self.source(left) };
        self.emit_modified(family, size, result, left, right);
    }

    /// The magnitude of `constant` must be an immediate.
    pub fn emit_immediate(&mut self, family: Family, size: u8, result: Operand, left: VReg, constant: i64) {
        let family = if constant < 0 { family.opposite() } else { family };
        self.emit(family.immediate, size, (result, left, constant.abs() as i32));
    }

    pub fn add_constant(&mut self, result: VReg, ty: Type, base: VReg, constant: i64) {
        let (size, magnitude) = (width(ty), constant.unsigned_abs());
        if is_arithmetic(magnitude) {
            self.emit_immediate(Family::ADD, size, result.into(), base, constant);
        } else if magnitude < 1 << 24 && steps(magnitude).1.len() > 1 {
            let (near, low) = (self.temporary(ty), constant % 0x1000);
            self.emit_immediate(Family::ADD, size, near.into(), base, constant - low);
            self.emit_immediate(Family::ADD, size, result.into(), near, low);
        } else {
            let constant = self.integer(ty, constant);
            self.emit(ADD, size, (result, base, constant));
        }
    }

    fn add(&mut self, result: VReg, ty: Type, left: Value, right: Value) {
        let size = width(ty);
        for (base, term) in [(left, right), (right, left)] {
            if self.accumulate(result, ty, base, term, false) {
                return;
            }
        }
        match self.values.signed(right) {
            Some(constant) => {
                let base = self.register(left);
                self.add_constant(result, ty, base, constant);
            }
            None => self.arithmetic(Family::ADD, size, result.into(), left, right),
        }
    }

    fn subtract(&mut self, result: VReg, ty: Type, left: Value, right: Value) {
        if self.accumulate(result, ty, left, right, true) {
            return;
        }
        if self.kind(left) == Kind::Bits(0) {
            let right = self.shifted(right, false);
            return self.emit_modified(Family::SUB, width(ty), result.into(), ZERO.into(), right);
        }
        self.arithmetic(Family::SUB, width(ty), result.into(), left, right);
    }

    /// Adds or subtracts a `term` that is a product or a condition, and returns whether it was one.
    #[inline]
    fn accumulate(&mut self, result: VReg, ty: Type, base: Value, term: Value, is_subtracted: bool) -> bool {
        match self.foldable(term) {
            Some(Kind::Binary(BinaryOp::Multiply, left, right)) if !self.is_needed(term) => {
                let (base, right) = (self.source(base), self.factor(right));
                self.multiply_accumulate(result, ty, base, left, right, is_subtracted);
            }
            Some(Kind::Cast(op @ (CastOp::ZeroExtend | CastOp::SignExtend), bit)) if self.is_flag(bit) => {
                return self.add_condition(result, width(ty), base, bit, (op == CastOp::SignExtend) != is_subtracted);
            }
            _ => return false,
        }
        true
    }

    /// Adds or subtracts one if `bit` is set, where that takes one instruction beside the comparison.
    fn add_condition(&mut self, result: VReg, size: u8, base: Value, bit: Value, is_down: bool) -> bool {
        let carry = self.carry_condition(bit);
        if is_down && carry != Some(Condition::LO) {
            return false;
        }
        let condition = self.condition(bit);
        if carry != Some(if is_down { Condition::LO } else { Condition::HS }) {
            let base = self.source(base);
            self.emit(CSINC, size, (result, base, base, condition.inverse()));
            return true;
        }
        debug_assert_eq!(Some(condition), carry);
        let (opcode, inner) = if is_down { (SBC, BinaryOp::Subtract) } else { (ADC, BinaryOp::Add) };
        let sources = match self.foldable(base) {
            Some(Kind::Binary(op, left, right)) if op == inner => [self.source(left), self.source(right)],
            _ => [self.source(base), ZERO.into()],
        };
        self.emit(opcode, size, (result, sources));
        true
    }

    pub fn factor(&self, value: Value) -> Factor {
        self.values.signed(value).map_or(Factor::Value(value), Factor::Constant)
    }

    fn multiply(&mut self, result: VReg, ty: Type, left: Value, right: Value) {
        let (size, factor) = (width(ty), self.factor(right));
        let is_long = ty == Type::I64 && self.foldable_extension(left).is_some();
        match factor {
            Factor::Constant(constant @ 1..) if constant & (constant - 1) == 0 => {
                self.shift_by_constant(result, ty, BinaryOp::ShiftLeft, left, constant.ilog2());
            }
            Factor::Constant(constant @ 3..)
                if !is_long && ((constant >> constant.trailing_zeros()) - 1).count_ones() == 1 =>
            {
                let (source, zeros) = (self.register(left), constant.trailing_zeros());
                let odd = if zeros == 0 { result } else { self.temporary(ty) };
                self.emit(ADD, size, (odd, source, source, Shift::Left, (constant >> zeros).ilog2() as i32));
                if zeros != 0 {
                    self.place_field(result, size, odd, zeros, 8 * u32::from(size) - zeros, false);
                }
            }
            Factor::Constant(constant @ ..-1) if (1 - i128::from(constant)).count_ones() == 1 => {
                let source = self.register(left);
                self.emit(SUB, size, (result, source, source, Shift::Left, (1 - i128::from(constant)).ilog2() as i32));
            }
            _ => self.multiply_accumulate(result, ty, ZERO.into(), left, factor, false),
        }
    }

    /// Computes `base` plus or minus `left * right`.
    pub fn multiply_accumulate(
        &mut self,
        result: VReg,
        ty: Type,
        base: Operand,
        left: Value,
        right: Factor,
        is_subtracted: bool,
    ) {
        if let Factor::Constant(constant) = right
            && constant.unsigned_abs().is_power_of_two()
        {
            let family = if is_subtracted == (constant < 0) { Family::ADD } else { Family::SUB };
            let scaled = Modified::Shifted(left, Shift::Left, constant.trailing_zeros());
            return self.emit_modified(family, width(ty), result.into(), base, scaled);
        }
        let is_signed = [false, true].into_iter().filter(|_| width(ty) == 8).find(|&is_signed| {
            [Factor::Value(left), right].iter().all(|&factor| self.half_factor(factor, is_signed).is_some())
        });
        let opcodes: [Opcode; 2] = match is_signed {
            None => [MADD, MSUB],
            Some(false) => [UMADDL, UMSUBL],
            Some(true) => [SMADDL, SMSUBL],
        };
        let factors = [Factor::Value(left), right].map(|factor| {
            Operand::from(match is_signed.and_then(|is_signed| self.half_factor(factor, is_signed)).unwrap_or(factor) {
                Factor::Value(value) => self.register(value),
                Factor::Constant(constant) => self.integer(if is_signed.is_some() { Type::I32 } else { ty }, constant),
            })
        });
        self.emit(opcodes[usize::from(is_subtracted)], width(ty), (result, factors, base));
    }

    /// A factor whose low 32 bits extend to this one.
    fn half_factor(&self, factor: Factor, is_signed: bool) -> Option<Factor> {
        let value = match factor {
            Factor::Value(value) => value,
            Factor::Constant(constant) => {
                let fits = if is_signed { sign_extend(constant as u64, 32) == constant } else { constant >> 32 == 0 };
                return fits.then_some(factor);
            }
        };
        let is_either = self.has_flag(value, InstructionFlags::NON_NEGATIVE);
        match self.as_extension(value).filter(|found| found.bits == 32 && (is_either || found.is_signed == is_signed)) {
            Some(found) if self.is_in_current_block(value) && !self.is_needed(value) => {
                Some(Factor::Value(found.source))
            }
            Some(_) => Some(factor),
            None => self.fits(value, 32 - u32::from(is_signed)).then_some(factor),
        }
    }

    fn extremum(&mut self, result: VReg, ty: Type, predicate: Predicate, left: Value, right: Value) {
        if predicate.is_signed() && self.kind(right) == Kind::Bits(0) {
            let (source, opcode) = (self.register(left), if predicate == Predicate::SGT { BIC } else { AND });
            return self.emit(opcode, width(ty), (result, source, source, Shift::RightSigned, ty.bits() as i32 - 1));
        }
        let condition = self.compare(predicate, left, right);
        self.choose_integer(result, ty, condition, left, right);
    }

    pub fn overflow(&mut self, value: Value, op: OverflowOp, left: Value, right: Value) {
        let (result, flag, ty) = (self.part(value, 0), self.part(value, 1), self.ty(left));
        let is_product = op.operation() == BinaryOp::Multiply;
        if is_product && self.is_part_needed(value, 0) {
            self.multiply(result, ty, left, right);
        }
        if self.is_part_needed(value, 1) {
            let condition = self.overflow_condition(result.into(), op, left, right);
            self.set_if(flag, condition);
        } else if !is_product {
            let family = if op.operation() == BinaryOp::Add { Family::ADD } else { Family::SUB };
            self.arithmetic(family, width(ty), result.into(), left, right);
        }
    }

    /// Sets the flags, and gives the condition for overflow. A sum or difference also goes to `result`.
    pub fn overflow_condition(&mut self, result: Operand, op: OverflowOp, left: Value, right: Value) -> Condition {
        let (size, is_signed) = (width(self.ty(left)), op.is_signed());
        if op.operation() != BinaryOp::Multiply {
            let (family, carry) = if op.operation() == BinaryOp::Add {
                (Family::ADDS, Condition::HS)
            } else {
                (Family::SUBS, Condition::LO)
            };
            self.arithmetic(family, size, result, left, right);
            return if is_signed { Condition::VS } else { carry };
        }
        let factors = (self.register(left), self.register(right));
        if size == 4 {
            let product = self.compute(Type::I64, if is_signed { SMADDL } else { UMADDL }, 8, (factors, ZERO));
            self.emit(SUBS_EXTENDED, 8, (ZERO, product, product, extension(32, is_signed)));
        } else if is_signed {
            let low = self.compute(Type::I64, MADD, 8, (factors, ZERO));
            let high = self.compute(Type::I64, SMULH, 8, factors);
            self.emit(SUBS, 8, (ZERO, high, low, Shift::RightSigned, 63));
        } else {
            let high = self.compute(Type::I64, UMULH, 8, factors);
            self.emit(SUBS_IMMEDIATE, 8, (ZERO, high, 0));
        }
        Condition::NE
    }
}
