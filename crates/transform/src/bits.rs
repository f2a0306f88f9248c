//! Counting, reversing and rotating bits with shifts and masks.

use limpid_ir::{BinaryOp, Build, CastOp, Kind, TernaryOp, Type, UnaryOp, Value};

use crate::expander::Expander;
use crate::parts::is_legal;

/// The word in which runs of `run` ones and `run` zeros alternate, ones lowest.
fn alternating(run: u32) -> i64 {
    (u64::MAX / ((1 << run) + 1)) as i64
}

impl Expander<'_> {
    /// For scalars or lanes of 8, 16, 32 or 64 bits.
    pub(crate) fn bit_operation(&mut self, op: UnaryOp, source: Value) -> Value {
        let ty = self.ty(source);
        let bits = ty.element_bits();
        match op {
            UnaryOp::CountOnes => self.count_ones(source),
            UnaryOp::LeadingZeros => {
                let smeared = (0..bits.ilog2()).fold(source, |value, step| {
                    let shifted = self.shift_right(value, 1 << step);
                    self.binary(BinaryOp::Or, value, shifted)
                });
                let above = self.not(smeared);
                self.unary(UnaryOp::CountOnes, above)
            }
            UnaryOp::TrailingZeros => {
                let is_native = |this: &Self, op| is_legal(ty) && this.is_native(Kind::Unary(op, source), ty);
                if is_native(self, UnaryOp::ReverseBits) && is_native(self, UnaryOp::LeadingZeros) {
                    let reversed = self.unary(UnaryOp::ReverseBits, source);
                    return self.unary(UnaryOp::LeadingZeros, reversed);
                }
                let (inverted, lowered) = (self.not(source), self.with_constant(BinaryOp::Add, source, -1));
                let below = self.binary(BinaryOp::And, inverted, lowered);
                self.unary(UnaryOp::CountOnes, below)
            }
            UnaryOp::SwapBytes if ty.is_vector() => {
                let last = u64::from(bits / 8 - 1);
                let bytes = self.cast(CastOp::Bit, source, Type::I8.vector(ty.bits() / 8));
                let swapped = self.shuffle(bytes, bytes, (0..u64::from(ty.bits() / 8)).map(|lane| lane ^ last));
                self.cast(CastOp::Bit, swapped, ty)
            }
            UnaryOp::SwapBytes => (3..bits.ilog2()).fold(source, |value, step| self.swap_runs(value, 1 << step)),
            UnaryOp::ReverseBits => {
                let swapped = if bits > 8 { self.unary(UnaryOp::SwapBytes, source) } else { source };
                [4, 2, 1].into_iter().fold(swapped, |value, run| self.swap_runs(value, run))
            }
            _ => unreachable!("{op} is not an operation on bits"),
        }
    }

    /// The even and the odd runs of `run` bits, both at the even places.
    fn separate_runs(&mut self, value: Value, run: u32) -> [Value; 2] {
        let shifted = self.shift_right(value, run);
        [value, shifted].map(|runs| self.with_constant(BinaryOp::And, runs, alternating(run)))
    }

    fn swap_runs(&mut self, value: Value, run: u32) -> Value {
        let [even, odd] = self.separate_runs(value, run);
        let raised = self.shift_left(even, run);
        self.binary(BinaryOp::Or, raised, odd)
    }

    fn count_ones(&mut self, source: Value) -> Value {
        let ty = self.ty(source);
        let bits = ty.element_bits();
        let in_bytes = if is_legal(ty)
            && ty.is_vector()
            && self.is_native_at(Kind::Unary(UnaryOp::CountOnes, source), Type::V16I8)
        {
            let bytes = self.cast(CastOp::Bit, source, Type::V16I8);
            let counts = self.unary(UnaryOp::CountOnes, bytes);
            self.cast(CastOp::Bit, counts, ty)
        } else {
            let odd = self.shift_right(source, 1);
            let odd = self.with_constant(BinaryOp::And, odd, alternating(1));
            let in_pairs = self.binary(BinaryOp::Subtract, source, odd);
            let [even, odd] = self.separate_runs(in_pairs, 2);
            let in_nibbles = self.binary(BinaryOp::Add, even, odd);
            let upper = self.shift_right(in_nibbles, 4);
            let sums = self.binary(BinaryOp::Add, in_nibbles, upper);
            self.with_constant(BinaryOp::And, sums, alternating(4))
        };
        let in_top_byte = match ty.is_vector() {
            true => (3..bits.ilog2()).fold(in_bytes, |sums, step| {
                let raised = self.shift_left(sums, 1 << step);
                self.binary(BinaryOp::Add, sums, raised)
            }),
            false => self.with_constant(BinaryOp::Multiply, in_bytes, 0x0101_0101_0101_0101),
        };
        self.shift_right(in_top_byte, bits - 8)
    }

    /// Shifts `high` and `low` as one number. A left shift gives the upper half, and a right shift the lower.
    pub(crate) fn funnel(&mut self, is_left: bool, high: Value, low: Value, amount: Value) -> Value {
        let ty = self.ty(high);
        let bits = ty.element_bits();
        let opposite = if is_left { TernaryOp::FunnelRight } else { TernaryOp::FunnelLeft };
        if let Some(amount) = self.constant(amount).or((bits == 1).then_some(0)) {
            let amount = (amount % u64::from(bits)) as u32;
            if amount == 0 {
                return if is_left { high } else { low };
            }
            let complement = self.integer(ty, (bits - amount).into());
            if is_legal(ty)
                && let Some(result) = self.offer(Kind::Ternary(opposite, high, low, complement), ty)
            {
                return result;
            }
            let left = if is_left { amount } else { bits - amount };
            if high == low && ty.is_vector() && is_legal(ty) && left % 8 == 0 {
                let (size, bytes) = (u64::from(bits / 8), self.cast(CastOp::Bit, high, Type::V16I8));
                let source = |byte: u64| byte - byte % size + (byte + size - u64::from(left / 8)) % size;
                let selection: [u64; 16] = std::array::from_fn(|byte| source(byte as u64));
                if let Some(rotated) = self.offer_shuffle(bytes, bytes, &selection) {
                    return self.cast(CastOp::Bit, rotated, ty);
                }
            }
            // For vectors, a shift and a sum may be one instruction.
            let (upper, lower) = (self.shift_left(high, left), self.shift_right(low, bits - left));
            return self.binary(if ty.is_vector() { BinaryOp::Add } else { BinaryOp::Or }, upper, lower);
        }
        if high == low && is_legal(ty) && self.supports(Kind::Ternary(opposite, high, low, amount), ty) {
            let negated = self.negate(amount);
            return self.keep(Kind::Ternary(opposite, high, low, negated), ty);
        }
        let last = self.integer(ty, (bits - 1).into());
        let amount = match bits.is_power_of_two() {
            true => self.binary(BinaryOp::And, amount, last),
            false => self.with_constant(BinaryOp::UnsignedRemainder, amount, bits.into()),
        };
        // The other half moves in two steps, because one by the whole width would be poison.
        let rest = self.binary(BinaryOp::Subtract, last, amount);
        let (high, low) = if is_left { (high, self.shift_right(low, 1)) } else { (self.shift_left(high, 1), low) };
        let upper = self.binary(BinaryOp::ShiftLeft, high, if is_left { amount } else { rest });
        let lower = self.binary(BinaryOp::ShiftRight, low, if is_left { rest } else { amount });
        self.binary(BinaryOp::Or, upper, lower)
    }
}
