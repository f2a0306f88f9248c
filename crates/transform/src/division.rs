//! Division and remainder by a constant, as shifts and multiplications.
//!
//! With `m = floor(2^p / d) + 1` and `e = m * d - 2^p`, the product `x * m / 2^p` exceeds `x / d` by
//! `x * e / (d * 2^p)`. Both have the same floor as long as `x * e < 2^p`.

use limpid_ir::{BinaryOp, Build, InstructionFlags, Predicate, Type, Value, low_mask, sign_extend};

use crate::expander::Expander;
use crate::parts::{Form, LIMB_BITS};

/// The multiplier `m` and its error `e`, for the power `p`.
fn reciprocal(divisor: u64, power: u32) -> (u128, u128) {
    let multiplier = (1u128 << power) / u128::from(divisor) + 1;
    (multiplier, multiplier * u128::from(divisor) - (1 << power))
}

/// The inverse of an odd number modulo 2^64. Each of Newton's steps doubles the bits that are right.
fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |guess, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))))
}

impl Expander<'_> {
    pub(crate) fn divide_by_constant(
        &mut self,
        op: BinaryOp,
        dividend: Value,
        divisor: Value,
        flags: InstructionFlags,
    ) -> Option<Value> {
        let ty = self.ty(dividend);
        let (bits, form) = (ty.element_bits(), Form::of(ty));
        if !self.optimize || bits == 1 || !matches!(form, Form::Scalar | Form::Limbs | Form::Packed) {
            return None;
        }
        let constant = self.constant(divisor).filter(|&constant| constant != 0)?;
        let is_signed = matches!(op, BinaryOp::SignedDivide | BinaryOp::SignedRemainder);
        let is_remainder = matches!(op, BinaryOp::UnsignedRemainder | BinaryOp::SignedRemainder);
        let is_negative = is_signed && bits <= LIMB_BITS && sign_extend(constant, bits) < 0;
        let magnitude = if is_negative { sign_extend(constant, bits).unsigned_abs() } else { constant };
        let zeros = magnitude.trailing_zeros();
        let shift = if is_signed { BinaryOp::ShiftRightSigned } else { BinaryOp::ShiftRight };
        let is_exact = flags.contains(InstructionFlags::EXACT) && !is_remainder;

        let quotient = if magnitude.is_power_of_two() {
            let biased = if is_signed && !is_exact { self.bias_towards_zero(dividend, zeros) } else { dividend };
            if is_remainder && !is_signed {
                return Some(self.keep_low_bits(dividend, zeros));
            } else if is_remainder {
                let multiple = self.with_constant(BinaryOp::And, biased, !low_mask(zeros) as i64);
                return Some(self.binary(BinaryOp::Subtract, dividend, multiple));
            }
            self.with_constant(shift, biased, zeros.into())
        } else if form == Form::Limbs || form == Form::Packed && bits == LIMB_BITS {
            return None;
        } else if is_exact {
            let odd = self.with_constant(shift, dividend, zeros.into());
            self.with_constant(BinaryOp::Multiply, odd, inverse(magnitude >> zeros) as i64)
        } else if is_signed {
            self.signed_quotient(dividend, magnitude)
        } else {
            self.unsigned_quotient(dividend, magnitude)
        };
        Some(if is_remainder {
            let multiple = self.with_constant(BinaryOp::Multiply, quotient, magnitude as i64);
            self.binary(BinaryOp::Subtract, dividend, multiple)
        } else if is_negative {
            self.negate(quotient)
        } else {
            quotient
        })
    }

    /// Adds `2^shift - 1` to a negative number, so that shifting it rounds up.
    fn bias_towards_zero(&mut self, dividend: Value, shift: u32) -> Value {
        if shift == 0 {
            return dividend;
        }
        let signs = if shift == 1 { dividend } else { self.sign_mask(dividend) };
        let bias = self.shift_right(signs, self.ty(dividend).element_bits() - shift);
        self.binary(BinaryOp::Add, dividend, bias)
    }

    /// `dividend * multiplier >> power` for a scalar, where the product fits in 64 bits.
    fn scale_in_word(&mut self, dividend: Value, multiplier: u128, power: u32, is_signed: bool) -> Value {
        let extended = self.resize(dividend, Type::I64, is_signed);
        let product = self.with_constant(BinaryOp::Multiply, extended, multiplier as i64);
        let shift = if is_signed { BinaryOp::ShiftRightSigned } else { BinaryOp::ShiftRight };
        let scaled = self.with_constant(shift, product, power.into());
        self.resize(scaled, self.ty(dividend), false)
    }

    fn unsigned_quotient(&mut self, dividend: Value, divisor: u64) -> Value {
        let ty = self.ty(dividend);
        let (bits, log) = (ty.element_bits(), divisor.ilog2());
        if log == bits - 1 {
            let fits = self.compare_constant(Predicate::UGE, dividend, divisor as i64);
            return self.resize(fits, ty, false);
        }
        let (multiplier, error) = reciprocal(divisor, bits + log);
        let is_precise = error <= 1 << log;
        if !ty.is_vector() && bits < LIMB_BITS {
            if is_precise {
                return self.scale_in_word(dividend, multiplier, bits + log, false);
            }
            let extended = self.resize(dividend, Type::I64, false);
            let high = self.with_constant(BinaryOp::UnsignedMultiplyHigh, extended, reciprocal(divisor, 64).0 as i64);
            return self.resize(high, ty, false);
        }
        if is_precise || divisor.is_multiple_of(2) {
            // Halving both leaves the dividend a bit short, which makes up for any error.
            let zeros = if is_precise { 0 } else { divisor.trailing_zeros() };
            let (multiplier, _) = reciprocal(divisor >> zeros, bits + log - zeros);
            let reduced = self.shift_right(dividend, zeros);
            let high = self.with_constant(BinaryOp::UnsignedMultiplyHigh, reduced, multiplier as i64);
            return self.shift_right(high, log - zeros);
        }
        // The multiplier has one bit more than the type. That bit adds the dividend, here without overflow.
        let (multiplier, _) = reciprocal(divisor, bits + log + 1);
        let high = self.with_constant(BinaryOp::UnsignedMultiplyHigh, dividend, multiplier as i64);
        let difference = self.binary(BinaryOp::Subtract, dividend, high);
        let half = self.shift_right(difference, 1);
        let mean = self.binary(BinaryOp::Add, half, high);
        self.shift_right(mean, log)
    }

    fn signed_quotient(&mut self, dividend: Value, divisor: u64) -> Value {
        let ty = self.ty(dividend);
        let (bits, log) = (ty.element_bits(), divisor.ilog2());
        let is_short = reciprocal(divisor, bits + log - 1).1 < 1 << log;
        let power = bits + log - u32::from(is_short);
        let (multiplier, _) = reciprocal(divisor, power);
        let floor = if !ty.is_vector() && bits < LIMB_BITS {
            self.scale_in_word(dividend, multiplier, power, true)
        } else {
            // A multiplier of the full width reads as negative, and so leaves out one dividend.
            let high = self.with_constant(BinaryOp::SignedMultiplyHigh, dividend, multiplier as i64);
            let high = if is_short { high } else { self.binary(BinaryOp::Add, high, dividend) };
            self.with_constant(BinaryOp::ShiftRightSigned, high, (power - bits).into())
        };
        let sign = self.shift_right(dividend, bits - 1);
        self.binary(BinaryOp::Add, floor, sign)
    }
}
