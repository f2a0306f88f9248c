//! Integers of up to 64 bits, and the expansions that hold for integers of any width and for vectors of them.

use limpid_ir::{
    BinaryOp, Build, CastOp, InstructionFlags, Kind, List, OverflowOp, Predicate, TernaryOp, Type, UnaryOp, Value,
};

use crate::expander::{Expander, Parts};
use crate::parts::{Form, LIMB_BITS, Layout, is_legal, promoted};

impl Expander<'_> {
    /// Extends or truncates a scalar where either type is illegal.
    pub(crate) fn resize_parts(&mut self, source: Value, ty: Type, is_signed: bool) -> Value {
        let (from, layout) = (self.ty(source), Layout::of(ty));
        let mut parts = self.parts(source);
        parts.truncate(layout.count as usize);
        let top = parts.len() - 1;
        parts[top] = self.resize(parts[top], layout.part, is_signed && is_legal(from));
        if is_signed && !is_legal(from) {
            parts[top] = self.extend_sign(parts[top], from.bits() - top as u32 * LIMB_BITS);
        }
        if parts.len() < layout.count as usize {
            let filler = if is_signed { self.sign_mask(parts[top]) } else { self.integer(Type::I64, 0) };
            parts.resize(layout.count as usize, filler);
        }
        if is_signed || from.bits() > ty.bits() { self.wrap(ty, parts) } else { self.assemble(ty, &parts) }
    }

    /// The integer with these parts, the top one of which may have junk above its width.
    pub(crate) fn wrap(&mut self, ty: Type, mut parts: Parts) -> Value {
        let top = parts.len() - 1;
        parts[top] = self.keep_low_bits(parts[top], ty.bits() - top as u32 * LIMB_BITS);
        self.assemble(ty, &parts)
    }

    /// Copies the highest of a register's low `bits` into all above it.
    pub(crate) fn extend_sign(&mut self, register: Value, bits: u32) -> Value {
        let spare = self.ty(register).bits() - bits;
        let raised = self.shift_left(register, spare);
        self.with_constant(BinaryOp::ShiftRightSigned, raised, spare.into())
    }

    pub fn shift_left(&mut self, value: Value, amount: u32) -> Value {
        self.with_constant(BinaryOp::ShiftLeft, value, amount.into())
    }

    pub fn shift_right(&mut self, value: Value, amount: u32) -> Value {
        self.with_constant(BinaryOp::ShiftRight, value, amount.into())
    }

    /// Negates `value` where `signs` is all ones, and not where it is zero.
    pub(crate) fn apply_sign(&mut self, value: Value, signs: Value) -> Value {
        let flipped = self.binary(BinaryOp::Xor, value, signs);
        self.binary(BinaryOp::Subtract, flipped, signs)
    }

    /// An operation that the target lacks, on a scalar of up to 64 bits.
    pub(crate) fn narrow_arithmetic(&mut self, kind: Kind, ty: Type, flags: InstructionFlags) -> Value {
        use BinaryOp::*;
        if matches!(ty, Type::I32 | Type::I64) {
            return self.integer_arithmetic(kind, ty);
        }
        let wide = if is_legal(ty) { Type::I32 } else { promoted(ty.bits()) };
        let spare = wide.bits() - ty.bits();
        let (op, left, right) = match kind {
            Kind::Binary(op, left, right) => (op, left, right),
            Kind::Unary(op, source) => return self.narrow_unary(op, source, wide, flags),
            _ => return self.integer_arithmetic(kind, ty),
        };
        let (is_signed, stays_in_range) = match op {
            Add | Subtract | Multiply | ShiftLeft => (false, false),
            And | Or | Xor | ShiftRight | UnsignedDivide | UnsignedRemainder => (false, true),
            ShiftRightSigned | SignedDivide | SignedRemainder => (true, false),
            SignedMultiplyHigh | UnsignedMultiplyHigh => return self.integer_arithmetic(kind, ty),
            _ if !self.is_native_at(kind, wide) => return self.integer_arithmetic(kind, ty),
            UnsignedMinimum | UnsignedMaximum | UnsignedSubtractSaturating => (false, true),
            SignedMinimum | SignedMaximum => (true, false),
            // At the top of the register, a value saturates where the register does.
            _ => {
                let [left, right] = [left, right].map(|operand| self.resize(operand, wide, false));
                let is_shift = matches!(op, SignedShiftSaturating | UnsignedShiftSaturating);
                let (left, right) =
                    (self.shift_left(left, spare), self.shift_left(right, if is_shift { 0 } else { spare }));
                let result = self.binary(op, left, right);
                let result = self.shift_right(result, spare);
                return self.narrow_exactly(result, ty);
            }
        };
        let left = self.resize(left, wide, is_signed);
        let right = self.resize(right, wide, is_signed && !op.is_shift());
        let result = self.emit_with(Kind::Binary(op, left, right), wide, flags & InstructionFlags::EXACT);
        if stays_in_range { self.narrow_exactly(result, ty) } else { self.resize(result, ty, false) }
    }

    /// Truncates a register whose upper bits are known to be zero.
    pub(crate) fn narrow_exactly(&mut self, register: Value, ty: Type) -> Value {
        let part = self.resize(register, Layout::of(ty).part, false);
        self.assemble(ty, &[part])
    }

    fn narrow_unary(&mut self, op: UnaryOp, source: Value, wide: Type, flags: InstructionFlags) -> Value {
        let ty = self.ty(source);
        let spare = wide.bits() - ty.bits();
        if op == UnaryOp::Absolute {
            let extended = self.resize(source, wide, true);
            let result = self.unary(op, extended);
            return self.narrow_exactly(result, ty);
        }
        let mut extended = self.resize(source, wide, false);
        let mut flags = flags & InstructionFlags::ZERO_IS_POISON;
        if op == UnaryOp::TrailingZeros && flags.is_empty() {
            let stop = self.single_bit(wide, ty.bits());
            (extended, flags) = (self.binary(BinaryOp::Or, extended, stop), InstructionFlags::ZERO_IS_POISON);
        }
        let result = self.emit_with(Kind::Unary(op, extended), wide, flags);
        let result = match op {
            UnaryOp::LeadingZeros => self.with_constant(BinaryOp::Subtract, result, spare.into()),
            UnaryOp::SwapBytes | UnaryOp::ReverseBits => self.shift_right(result, spare),
            _ => result,
        };
        self.narrow_exactly(result, ty)
    }

    /// Builds an operation from the basic ones of the same type. It must not be one of those itself.
    pub(crate) fn integer_arithmetic(&mut self, kind: Kind, ty: Type) -> Value {
        use BinaryOp::*;
        let (op, left, right) = match kind {
            Kind::Unary(UnaryOp::Absolute, source) if ty.is_vector() || !is_legal(ty) => {
                let signs = self.sign_mask(source);
                return self.apply_sign(source, signs);
            }
            Kind::Unary(UnaryOp::Absolute, source) => {
                let negated = self.negate(source);
                let is_negative = self.compare_constant(Predicate::SLT, source, 0);
                return self.select(is_negative, negated, source);
            }
            Kind::Unary(op, source) => return self.bit_operation(op, source),
            Kind::Ternary(op, high, low, amount) => return self.funnel(op == TernaryOp::FunnelLeft, high, low, amount),
            Kind::Binary(op, left, right) => (op, left, right),
            _ => unreachable!("not arithmetic"),
        };
        let mut choose = |predicate| {
            let takes_left = self.compare(predicate, left, right);
            self.select(takes_left, left, right)
        };
        match op {
            SignedMinimum => choose(Predicate::SLT),
            SignedMaximum => choose(Predicate::SGT),
            UnsignedMinimum => choose(Predicate::ULT),
            UnsignedMaximum => choose(Predicate::UGT),
            SignedMultiplyHigh | UnsignedMultiplyHigh => {
                let bits = ty.element_bits();
                let double = (2 * bits).next_power_of_two().max(if ty.is_vector() { 16 } else { 32 });
                let double = ty.with_element(Type::integer(double));
                let [left, right] = [left, right].map(|factor| self.resize(factor, double, op == SignedMultiplyHigh));
                let product = self.binary(Multiply, left, right);
                let high = self.shift_right(product, bits);
                self.resize(high, ty, false)
            }
            _ => self.saturate(op, left, right),
        }
    }

    fn saturate(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        use BinaryOp::*;
        let ty = self.ty(left);
        let (result, overflows) = match op {
            SignedAddSaturating => self.checked(OverflowOp::SignedAdd, left, right),
            UnsignedAddSaturating => self.checked(OverflowOp::UnsignedAdd, left, right),
            SignedSubtractSaturating => self.checked(OverflowOp::SignedSubtract, left, right),
            UnsignedSubtractSaturating => self.checked(OverflowOp::UnsignedSubtract, left, right),
            SignedShiftSaturating | UnsignedShiftSaturating => {
                let shifted = self.binary(ShiftLeft, left, right);
                let back = self.binary(
                    if op == SignedShiftSaturating { ShiftRightSigned } else { ShiftRight },
                    shifted,
                    right,
                );
                (shifted, self.compare(Predicate::NE, back, left))
            }
            _ => unreachable!("{op} is a basic operation"),
        };
        let limit = match op {
            UnsignedSubtractSaturating => self.integer(ty, 0),
            UnsignedAddSaturating | UnsignedShiftSaturating => self.integer(ty, -1),
            // A signed result can overflow only on the side of its left operand.
            _ => {
                let (signs, maximum) = (self.sign_mask(left), self.signed_maximum(ty));
                self.binary(Xor, signs, maximum)
            }
        };
        self.select(overflows, limit, result)
    }

    pub(crate) fn expand_overflow(&mut self, op: OverflowOp, left: Value, right: Value, ty: Type) -> Value {
        let (result, overflows) = self.checked(op, left, right);
        self.pair(ty, result, overflows)
    }

    /// The wrapped result, and whether it differs from the true one.
    fn checked(&mut self, op: OverflowOp, left: Value, right: Value) -> (Value, Value) {
        let ty = self.ty(left);
        if matches!(ty, Type::I8 | Type::I16 | Type::I32 | Type::I64)
            && let Some(both) = self.offer(Kind::Overflow(op, left, right), self.module.types.pair(ty, Type::I1))
        {
            return (self.keep(Kind::Part(both, 0), ty), self.keep(Kind::Part(both, 1), Type::I1));
        }
        let result = self.binary(op.operation(), left, right);
        let overflows = match op {
            OverflowOp::UnsignedAdd => self.compare(Predicate::ULT, result, left),
            OverflowOp::UnsignedSubtract => self.compare(Predicate::ULT, left, right),
            OverflowOp::SignedAdd | OverflowOp::SignedSubtract => {
                let changed = self.binary(BinaryOp::Xor, result, left);
                let differing =
                    self.binary(BinaryOp::Xor, if op == OverflowOp::SignedAdd { result } else { left }, right);
                let both = self.binary(BinaryOp::And, changed, differing);
                self.compare_constant(Predicate::SLT, both, 0)
            }
            OverflowOp::UnsignedMultiply => {
                let high = self.binary(BinaryOp::UnsignedMultiplyHigh, left, right);
                self.compare_constant(Predicate::NE, high, 0)
            }
            OverflowOp::SignedMultiply => {
                let (high, signs) = (self.binary(BinaryOp::SignedMultiplyHigh, left, right), self.sign_mask(result));
                self.compare(Predicate::NE, high, signs)
            }
        };
        (result, overflows)
    }

    #[inline]
    pub(crate) fn expand_compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Option<Value> {
        match self.ty(left) {
            Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::PTR => None,
            ty => self.expand_rare_compare(predicate, left, right, ty),
        }
    }

    fn expand_rare_compare(&mut self, predicate: Predicate, left: Value, right: Value, ty: Type) -> Option<Value> {
        if matches!(predicate, Predicate::FALSE | Predicate::TRUE) {
            return Some(self.integer(ty.with_element(Type::I1), (predicate == Predicate::TRUE).into()));
        }
        Some(match Form::of(ty) {
            Form::Scalar if ty.is_float() => return self.expand_float_compare(predicate, left, right),
            Form::Scalar if ty.is_pointer() => return None,
            Form::Scalar if predicate.is_equality() => {
                let differs = self.binary(BinaryOp::Xor, left, right);
                if predicate == Predicate::NE { differs } else { self.not(differs) }
            }
            Form::Scalar | Form::Promoted => {
                let wide = promoted(ty.bits());
                let [left, right] = [left, right].map(|operand| self.resize(operand, wide, predicate.is_signed()));
                self.compare(predicate, left, right)
            }
            Form::Limbs => self.wide_compare(predicate, left, right),
            Form::Packed | Form::Mask | Form::Scalarized => self.compare_vectors(predicate, left, right),
        })
    }

    pub(crate) fn expand_switch(&mut self, selector: Value, cases: List) -> Option<Value> {
        let ty = self.ty(selector);
        if is_legal(ty) && ty != Type::I1 {
            return None;
        }
        let mut cases = self.arena()[cases].to_vec();
        let selector = if ty.bits() <= LIMB_BITS {
            cases.iter_mut().for_each(|case| *case = self.cast(CastOp::ZeroExtend, *case, promoted(ty.bits())));
            self.cast(CastOp::ZeroExtend, selector, promoted(ty.bits()))
        } else {
            self.narrow_selector(selector, &mut cases)
        };
        let cases = self.values().list(cases);
        Some(self.keep(Kind::Switch(selector, cases), Type::VOID))
    }

    /// Gives an `i64` selector, and changes the cases to match.
    fn narrow_selector(&mut self, selector: Value, cases: &mut [Value]) -> Value {
        let mut narrow = self.integer(Type::I64, -1);
        if cases.iter().all(|&case| self.arena().unsigned(case).is_some_and(|bits| bits != u64::MAX)) {
            cases.iter_mut().for_each(|case| *case = self.resize(*case, Type::I64, false));
            let upper = self.shift_right(selector, LIMB_BITS);
            let (fits, low) = (self.compare_constant(Predicate::EQ, upper, 0), self.resize(selector, Type::I64, false));
            return self.select(fits, low, narrow);
        }
        for (number, case) in cases.iter_mut().enumerate() {
            let matches = self.compare(Predicate::EQ, selector, *case);
            *case = self.integer(Type::I64, number as i64);
            narrow = self.select(matches, *case, narrow);
        }
        narrow
    }
}
