//! Integers of more than 64 bits, as limbs.
//!
//! The code for an operation is linear in the number of limbs: what would be quadratic is a loop. Carries are
//! written as `add x, zext(icmp ult a, b)`, and borrows likewise, which selection recognises.

use limpid_ir::{
    Access, Align, BinaryOp, Build, CastOp, InstructionFlags, Kind, Predicate, TernaryOp, Type, UnaryOp, Value,
};

use crate::expander::{Expander, Parts};
use crate::parts::LIMB_BITS;

/// The most limbs that are multiplied without a loop.
const UNROLLED_LIMBS: usize = 4;

/// The integer type that fills the same limbs.
fn padded(ty: Type) -> Type {
    Type::integer(ty.bits().next_multiple_of(LIMB_BITS))
}

impl Expander<'_> {
    pub(crate) fn wide_arithmetic(&mut self, kind: Kind, ty: Type) -> Value {
        use BinaryOp::*;
        match kind {
            Kind::Binary(And | Or | Xor, ..) => self.part_by_part(kind, ty, InstructionFlags::empty()),
            Kind::Binary(op @ (Add | Subtract), left, right) => self.wide_sum(op, left, right),
            Kind::Binary(Multiply, left, right) => self.wide_multiply(left, right),
            Kind::Binary(UnsignedMultiplyHigh, left, right) => self.wide_multiply_high(left, right),
            Kind::Binary(SignedMultiplyHigh, left, right) => {
                let high = self.wide_multiply_high(left, right);
                [(left, right), (right, left)].into_iter().fold(high, |high, (factor, other)| {
                    let signs = self.sign_mask(factor);
                    let excess = self.binary(And, signs, other);
                    self.binary(Subtract, high, excess)
                })
            }
            Kind::Binary(op, left, right) if op.is_shift() => self.wide_shift(op, left, right),
            Kind::Binary(op, left, right) if op.is_division() => self.wide_divide(op, left, right),
            Kind::Unary(op @ (UnaryOp::SwapBytes | UnaryOp::ReverseBits), source) => {
                let limbs: Parts = self.parts(source).into_iter().rev().map(|limb| self.unary(op, limb)).collect();
                let reversed = self.assemble(padded(ty), &limbs);
                let lowered = self.shift_right(reversed, padded(ty).bits() - ty.bits());
                self.retype(lowered, ty)
            }
            Kind::Unary(op, source) if op != UnaryOp::Absolute => {
                let count = self.wide_count(op, source);
                self.resize(count, ty, false)
            }
            _ => self.integer_arithmetic(kind, ty),
        }
    }

    /// One if `left` is below `right`, and otherwise zero.
    fn carry(&mut self, left: Value, right: Value) -> Value {
        let is_below = self.compare(Predicate::ULT, left, right);
        self.cast(CastOp::ZeroExtend, is_below, Type::I64)
    }

    fn wide_sum(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let (ty, mut limbs) = (self.ty(left), self.parts(left));
        let (top, mut carry) = (limbs.len() - 1, self.integer(Type::I64, 0));
        for (index, right) in self.parts(right).into_iter().enumerate() {
            let left = limbs[index];
            let partial = self.binary(op, left, right);
            limbs[index] = self.binary(op, partial, carry);
            if index < top {
                let (first, second) = match op {
                    BinaryOp::Add => (self.carry(partial, left), self.carry(limbs[index], partial)),
                    _ => (self.carry(left, right), self.carry(partial, carry)),
                };
                carry = self.binary(BinaryOp::Or, first, second);
            }
        }
        self.wrap(ty, limbs)
    }

    /// Both halves of a product, from one instruction if the target has it.
    fn multiply_limbs(&mut self, left: Value, right: Value) -> (Value, Option<Value>) {
        let operands = self.values().list([left, right]);
        if [left, right].iter().all(|&factor| self.arena().unsigned(factor).is_none_or(|number| number > 1))
            && let Some(product) = self.offer(Kind::Intrinsic(limpid_ir::Intrinsic::FullProduct, operands), Type::I128)
        {
            return (self.keep(Kind::Part(product, 0), Type::I64), Some(self.keep(Kind::Part(product, 1), Type::I64)));
        }
        (self.binary(BinaryOp::Multiply, left, right), Some(self.binary(BinaryOp::UnsignedMultiplyHigh, left, right)))
    }

    /// Adds `factor * limb` to `sum`, and gives the limb that is carried out of it, if that is wanted.
    fn multiply_row(&mut self, sum: &mut [Value], factor: &[Value], limb: Value, wants_carry: bool) -> Value {
        let (top, mut carried) = (sum.len() - 1, self.integer(Type::I64, 0));
        for (index, (sum, &factor)) in sum.iter_mut().zip(factor).enumerate() {
            let has_high = wants_carry || index < top;
            let (mut low, mut high) = match has_high {
                true => self.multiply_limbs(factor, limb),
                false => (self.binary(BinaryOp::Multiply, factor, limb), None),
            };
            for addend in [*sum, carried] {
                low = self.binary(BinaryOp::Add, low, addend);
                high = high.map(|high| {
                    let carry = self.carry(low, addend);
                    self.binary(BinaryOp::Add, high, carry)
                });
            }
            (*sum, carried) = (low, high.unwrap_or(carried));
        }
        carried
    }

    fn wide_multiply(&mut self, left: Value, right: Value) -> Value {
        let (ty, factor, limbs) = (self.ty(left), self.parts(left), self.parts(right));
        if limbs.len() > UNROLLED_LIMBS {
            let [low, _] = self.full_product(left, right);
            return self.resize(low, ty, false);
        }
        let mut product = Parts::from_elem(self.integer(Type::I64, 0), limbs.len());
        if self.is_extended_word(&factor) && self.is_extended_word(&limbs) {
            product[0] = self.binary(BinaryOp::Multiply, factor[0], limbs[0]);
            product[1] = self.binary(BinaryOp::SignedMultiplyHigh, factor[0], limbs[0]);
        } else {
            for (index, &limb) in limbs.iter().enumerate() {
                self.multiply_row(&mut product[index..], &factor, limb, false);
            }
        }
        self.wrap(ty, product)
    }

    /// Whether these are two limbs, of which the upper is the sign of the lower.
    fn is_extended_word(&self, limbs: &[Value]) -> bool {
        let (&[low, high], values) = (limbs, self.arena()) else { return false };
        match values.kind(high) {
            Kind::Binary(BinaryOp::ShiftRightSigned, source, amount) => {
                source == low && values.unsigned(amount) == Some(63)
            }
            Kind::Bits(bits) => values.signed(low).is_some_and(|low| low >> 63 == bits as i64),
            _ => false,
        }
    }

    fn wide_multiply_high(&mut self, left: Value, right: Value) -> Value {
        let ty = self.ty(left);
        let left = self.retype(left, padded(ty));
        let raised = self.shift_left(left, padded(ty).bits() - ty.bits());
        let [_, high] = self.full_product(raised, right);
        self.retype(high, ty)
    }

    /// The low and high halves of the product of whole limbs. The low half takes the multiplier's place as that is
    /// used up.
    fn full_product(&mut self, left: Value, right: Value) -> [Value; 2] {
        let (ty, factor) = (padded(self.ty(left)), self.parts(left));
        let step = |this: &mut Self, [low, high]: [Value; 2]| {
            let (mut low, mut high) = (this.parts(low), this.parts(high));
            let carried = this.multiply_row(&mut high, &factor, low.remove(0), true);
            low.push(high.remove(0));
            high.push(carried);
            [this.assemble(ty, &low), this.assemble(ty, &high)]
        };
        let start = [self.retype(right, ty), self.integer(ty, 0)];
        if factor.len() <= UNROLLED_LIMBS {
            return factor.iter().fold(start, |halves, _| step(self, halves));
        }
        let rounds = self.integer(Type::I32, factor.len() as i64);
        self.repeat_counted(rounds, start, step)
    }

    /// Applies `step` as many times as the `i32` `rounds` says, which is at least once.
    fn repeat_counted(
        &mut self,
        rounds: Value,
        start: [Value; 2],
        step: impl FnOnce(&mut Self, [Value; 2]) -> [Value; 2],
    ) -> [Value; 2] {
        let [first, second, _] = self.repeat([start[0], start[1], rounds], |this, [first, second, rounds]| {
            let [first, second] = step(this, [first, second]);
            let rounds = this.with_constant(BinaryOp::Add, rounds, -1);
            ([first, second, rounds], this.compare_constant(Predicate::NE, rounds, 0))
        });
        [first, second]
    }

    fn wide_divide(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let ty = self.ty(left);
        let is_signed = matches!(op, BinaryOp::SignedDivide | BinaryOp::SignedRemainder);
        let is_remainder = matches!(op, BinaryOp::UnsignedRemainder | BinaryOp::SignedRemainder);
        if ty.bits() <= 128 {
            let name = [["__udivti3", "__umodti3"], ["__divti3", "__modti3"]][usize::from(is_signed)]
                [usize::from(is_remainder)];
            let operands = [left, right].map(|operand| self.resize(operand, Type::I128, is_signed));
            let result = self.call_runtime(name, &operands, Type::I128);
            return self.resize(result, ty, false);
        }
        if !is_signed {
            return self.long_division(left, right)[usize::from(is_remainder)];
        }
        let [dividend, divisor] = [left, right].map(|operand| self.unary(UnaryOp::Absolute, operand));
        let magnitude = self.long_division(dividend, divisor)[usize::from(is_remainder)];
        let signed = if is_remainder { left } else { self.binary(BinaryOp::Xor, left, right) };
        let signs = self.sign_mask(signed);
        self.apply_sign(magnitude, signs)
    }

    /// The quotient and the remainder, a bit at a time. The quotient takes the dividend's place as that is used up.
    fn long_division(&mut self, dividend: Value, divisor: Value) -> [Value; 2] {
        let ty = self.ty(dividend);
        let nonzero = self.with_constant(BinaryOp::Or, dividend, 1);
        let skipped = self.unary(UnaryOp::LeadingZeros, nonzero);
        let start = [self.binary(BinaryOp::ShiftLeft, dividend, skipped), self.integer(ty, 0)];
        let (width, skipped) = (self.integer(Type::I32, ty.bits().into()), self.resize(skipped, Type::I32, false));
        let rounds = self.binary(BinaryOp::Subtract, width, skipped);
        self.repeat_counted(rounds, start, |this, [quotient, remainder]| {
            // The remainder has no more bits than have been brought down, so this loses none.
            let one = this.integer(ty, 1);
            let remainder = this.emit(Kind::Ternary(TernaryOp::FunnelLeft, remainder, quotient, one), ty);
            let fits = this.compare(Predicate::UGE, remainder, divisor);
            let reduced = this.binary(BinaryOp::Subtract, remainder, divisor);
            let (quotient, digit) = (this.shift_left(quotient, 1), this.cast(CastOp::ZeroExtend, fits, ty));
            [this.binary(BinaryOp::Or, quotient, digit), this.select(fits, reduced, remainder)]
        })
    }

    fn wide_shift(&mut self, op: BinaryOp, value: Value, amount: Value) -> Value {
        let (ty, is_left) = (self.ty(value), op == BinaryOp::ShiftLeft);
        let extended = self.resize(value, padded(ty), op == BinaryOp::ShiftRightSigned);
        let (mut limbs, amount) = (self.parts(extended), self.parts(amount)[0]);
        let top = limbs.len() - 1;
        let filler =
            if op == BinaryOp::ShiftRightSigned { self.sign_mask(limbs[top]) } else { self.integer(Type::I64, 0) };
        let whole_limbs = self.shift_right(amount, LIMB_BITS.ilog2());
        let bits = self.keep_low_bits(amount, LIMB_BITS.ilog2());
        // From here on, bits move towards the start of the list in either direction.
        if is_left {
            limbs.reverse();
        }
        if let Some(skipped) = self.arena().unsigned(whole_limbs) {
            limbs.drain(..skipped.min(top as u64) as usize);
            self.shift_within_limbs(op, &mut limbs, bits);
            limbs.resize(top + 1, filler);
        } else if top == 1 {
            self.shift_within_limbs(op, &mut limbs, bits);
            let far = self.with_constant(BinaryOp::And, amount, LIMB_BITS.into());
            let is_far = self.compare_constant(Predicate::NE, far, 0);
            limbs[0] = self.select(is_far, limbs[1], limbs[0]);
            limbs[1] = self.select(is_far, filler, limbs[1]);
        } else {
            self.skip_limbs(&mut limbs, filler, whole_limbs);
            self.shift_within_limbs(op, &mut limbs, bits);
        }
        if is_left {
            limbs.reverse();
        }
        if op == BinaryOp::ShiftRight { self.assemble(ty, &limbs) } else { self.wrap(ty, limbs) }
    }

    /// Shifts by less than a limb, with each limb fed by the next in the list.
    fn shift_within_limbs(&mut self, op: BinaryOp, limbs: &mut [Value], bits: Value) {
        if self.arena().unsigned(bits) == Some(0) {
            return;
        }
        for index in 0..limbs.len() {
            let limb = limbs[index];
            let Some(&next) = limbs.get(index + 1) else {
                limbs[index] = self.binary(op, limb, bits);
                break;
            };
            let is_left = op == BinaryOp::ShiftLeft;
            let (funnel, plain) = match is_left {
                true => (Kind::Ternary(TernaryOp::FunnelLeft, limb, next, bits), op),
                false => (Kind::Ternary(TernaryOp::FunnelRight, next, limb, bits), BinaryOp::ShiftRight),
            };
            let is_unfed = self.arena().unsigned(next) == Some(0);
            limbs[index] = if is_unfed { self.binary(plain, limb, bits) } else { self.emit(funnel, Type::I64) };
        }
    }

    /// Drops a variable number of limbs from the start of the list and fills it up again, through memory.
    fn skip_limbs(&mut self, limbs: &mut [Value], filler: Value, count: Value) {
        let (length, access) = (limbs.len(), Access::aligned(Align::of(8)));
        let slot = self.slot(16 * length as u64);
        for index in 0..2 * length - 1 {
            let address = self.offset(slot, 8 * index as i64);
            self.store(limbs.get(index).copied().unwrap_or(filler), address, access);
        }
        // Too large an amount gives poison, but must not read outside the slot.
        let index = self.with_constant(BinaryOp::UnsignedMinimum, count, length as i64 - 1);
        let first = self.emit(Kind::Offset { base: slot, index, scale: 8 }, Type::PTR);
        for (index, limb) in limbs.iter_mut().enumerate() {
            let address = self.offset(first, 8 * index as i64);
            *limb = self.load(Type::I64, address, access);
        }
    }

    /// Counts ones, or zeros at either end, as an `i64`.
    fn wide_count(&mut self, op: UnaryOp, source: Value) -> Value {
        let (bits, limbs) = (i64::from(self.ty(source).bits()), self.parts(source));
        let mut count = self.integer(Type::I64, if op == UnaryOp::CountOnes { 0 } else { bits });
        for step in 0..limbs.len() {
            // The limb that is looked at last has the last word.
            let index = if op == UnaryOp::TrailingZeros { limbs.len() - 1 - step } else { step };
            let start = index as i64 * i64::from(LIMB_BITS);
            if op == UnaryOp::CountOnes {
                let ones = self.unary(op, limbs[index]);
                count = self.binary(BinaryOp::Add, count, ones);
                continue;
            }
            let zeros = self.emit_with(Kind::Unary(op, limbs[index]), Type::I64, InstructionFlags::ZERO_IS_POISON);
            let passed = if op == UnaryOp::TrailingZeros { start } else { bits - start - i64::from(LIMB_BITS) };
            let total = self.with_constant(BinaryOp::Add, zeros, passed);
            let has_ones = self.compare_constant(Predicate::NE, limbs[index], 0);
            count = self.select(has_ones, total, count);
        }
        count
    }

    pub(crate) fn wide_compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let ty = padded(self.ty(left));
        let [left, right] = [left, right].map(|operand| {
            let extended = self.resize(operand, ty, predicate.is_signed());
            self.parts(extended)
        });
        if predicate.is_equality() {
            let mut difference = self.integer(Type::I64, 0);
            for (&left, &right) in left.iter().zip(&right) {
                let differing = self.binary(BinaryOp::Xor, left, right);
                difference = self.binary(BinaryOp::Or, difference, differing);
            }
            return self.compare_constant(predicate, difference, 0);
        }
        // Low limbs cannot matter if they are compared with the extreme value, as in a test of the sign.
        let top = left.len() - 1;
        let extreme = if predicate.accepts_less() == predicate.accepts_equal() { u64::MAX } else { 0 };
        let first = right[..top].iter().take_while(|&&limb| self.arena().unsigned(limb) == Some(extreme)).count();
        let strict = if predicate.accepts_equal() { predicate.toggle_equal() } else { predicate };
        let for_limb = |predicate: Predicate, index| if index == top { predicate } else { predicate.unsigned() };
        let lowest = self.compare(for_limb(predicate, first), left[first], right[first]);
        (first + 1..=top).fold(lowest, |below, index| {
            let is_tied = self.compare(Predicate::EQ, left[index], right[index]);
            let by_lower = self.binary(BinaryOp::And, is_tied, below);
            let by_this = self.compare(for_limb(strict, index), left[index], right[index]);
            self.binary(BinaryOp::Or, by_this, by_lower)
        })
    }
}
