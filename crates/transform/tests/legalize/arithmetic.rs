//! What each operation means on one lane of up to 128 bits, in Rust's own arithmetic. `None` is poison.

use std::cmp::Ordering;

use limpid_ir::{BinaryOp, CastOp, OverflowOp, Predicate, TernaryOp, Type, UnaryOp};

pub fn ones(bits: u32) -> u128 {
    u128::MAX >> (128 - bits)
}

pub fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

pub fn float(value: u128, ty: Type) -> f64 {
    match ty {
        Type::BFLOAT => f32::from_bits((value as u32) << 16).into(),
        Type::F32 => f32::from_bits(value as u32).into(),
        _ => f64::from_bits(value as u64),
    }
}

pub fn float_bits(value: f64, ty: Type) -> u128 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits().into() }
}

fn clamp(value: i128, bits: u32) -> u128 {
    let maximum = (ones(bits) >> 1) as i128;
    value.clamp(!maximum, maximum) as u128
}

pub fn unary(op: UnaryOp, value: u128, ty: Type) -> u128 {
    use UnaryOp::*;
    let (bits, through) = (ty.bits(), |function: fn(f64) -> f64| float_bits(function(float(value, ty)), ty));
    match op {
        Freeze => value,
        FloatNegate => value ^ 1 << (bits - 1),
        FloatAbsolute => value & ones(bits - 1),
        Absolute => signed(value, bits).unsigned_abs(),
        CountOnes => value.count_ones().into(),
        LeadingZeros => (value.leading_zeros() + bits - 128).into(),
        TrailingZeros => value.trailing_zeros().min(bits).into(),
        SwapBytes => value.swap_bytes() >> (128 - bits),
        ReverseBits => value.reverse_bits() >> (128 - bits),
        SquareRoot => through(f64::sqrt),
        Floor => through(f64::floor),
        _ => panic!("{op} is not modelled"),
    }
}

pub fn binary(op: BinaryOp, left: u128, right: u128, ty: Type) -> Option<u128> {
    use BinaryOp::*;
    let bits = ty.bits();
    if op.is_float() {
        return float_binary(op, left, right, ty);
    }
    let (first, second, amount) =
        (signed(left, bits), signed(right, bits), (right < bits.into()).then_some(right as u32));
    let is_divisible = second != 0 && (second != -1 || left != 1 << (bits - 1));
    Some(match op {
        Add => left.wrapping_add(right),
        Subtract => left.wrapping_sub(right),
        Multiply => left.wrapping_mul(right),
        UnsignedDivide => left.checked_div(right)?,
        UnsignedRemainder => left.checked_rem(right)?,
        SignedDivide => is_divisible.then(|| first / second)? as u128,
        SignedRemainder => is_divisible.then(|| first % second)? as u128,
        ShiftLeft => left << amount?,
        ShiftRight => left >> amount?,
        ShiftRightSigned => (first >> amount?) as u128,
        And => left & right,
        Or => left | right,
        Xor => left ^ right,
        SignedMinimum => first.min(second) as u128,
        SignedMaximum => first.max(second) as u128,
        UnsignedMinimum => left.min(right),
        UnsignedMaximum => left.max(right),
        SignedAddSaturating => clamp(first.saturating_add(second), bits),
        SignedSubtractSaturating => clamp(first.saturating_sub(second), bits),
        UnsignedAddSaturating => left.saturating_add(right).min(ones(bits)),
        UnsignedSubtractSaturating => left.saturating_sub(right),
        SignedShiftSaturating => clamp((0..amount?).fold(first, |value, _| value.saturating_mul(2)), bits),
        UnsignedShiftSaturating => left.saturating_mul(1 << amount?).min(ones(bits)),
        SignedMultiplyHigh => ((first * second) >> bits) as u128,
        _ => (left * right) >> bits,
    })
}

fn float_binary(op: BinaryOp, left: u128, right: u128, ty: Type) -> Option<u128> {
    use BinaryOp::*;
    let (first, second, sign) = (float(left, ty), float(right, ty), 1 << (ty.bits() - 1));
    let result = match op {
        CopySign => return Some(left & !sign | right & sign),
        FloatAdd => first + second,
        FloatSubtract => first - second,
        FloatMultiply => first * second,
        FloatDivide => first / second,
        FloatRemainder => first % second,
        // Either zero may be chosen.
        MinimumNumber | MaximumNumber if first == second && left != right => return None,
        MinimumNumber | MaximumNumber | LesserNumber | GreaterNumber if first.is_nan() => second,
        MinimumNumber | MaximumNumber | LesserNumber | GreaterNumber if second.is_nan() => first,
        _ if first.is_nan() || second.is_nan() => f64::NAN,
        MinimumNumber | Minimum | LesserNumber => std::cmp::min_by(first, second, f64::total_cmp),
        _ => std::cmp::max_by(first, second, f64::total_cmp),
    };
    Some(float_bits(result, ty))
}

pub fn ternary(op: TernaryOp, [high, low, amount]: [u128; 3], ty: Type) -> u128 {
    let bits = ty.bits();
    match (op, (amount % u128::from(bits)) as u32) {
        (TernaryOp::FunnelLeft, 0) => high,
        (TernaryOp::FunnelRight, 0) => low,
        (TernaryOp::FunnelLeft, amount) => high << amount | low >> (bits - amount),
        (TernaryOp::FunnelRight, amount) => high << (bits - amount) | low >> amount,
        _ => panic!("{op} is not modelled"),
    }
}

pub fn overflows(op: OverflowOp, left: u128, right: u128, bits: u32) -> bool {
    let (first, second) = (signed(left, bits), signed(right, bits));
    let is_outside = |result: Option<i128>| result.is_none_or(|result| signed(result as u128, bits) != result);
    let is_above = |result: Option<u128>| result.is_none_or(|result| result > ones(bits));
    match op {
        OverflowOp::SignedAdd => is_outside(first.checked_add(second)),
        OverflowOp::SignedSubtract => is_outside(first.checked_sub(second)),
        OverflowOp::SignedMultiply => is_outside(first.checked_mul(second)),
        OverflowOp::UnsignedAdd => is_above(left.checked_add(right)),
        OverflowOp::UnsignedSubtract => is_above(left.checked_sub(right)),
        OverflowOp::UnsignedMultiply => is_above(left.checked_mul(right)),
    }
}

pub fn compare(predicate: Predicate, left: u128, right: u128, ty: Type) -> bool {
    let order = match predicate.is_signed() {
        _ if predicate.is_float() => float(left, ty).partial_cmp(&float(right, ty)),
        true => Some(signed(left, ty.bits()).cmp(&signed(right, ty.bits()))),
        false => Some(left.cmp(&right)),
    };
    match order {
        None => predicate.accepts_unordered(),
        Some(Ordering::Less) => predicate.accepts_less(),
        Some(Ordering::Equal) => predicate.accepts_equal(),
        Some(Ordering::Greater) => predicate.accepts_greater(),
    }
}

pub fn cast(op: CastOp, value: u128, from: Type, to: Type) -> Option<u128> {
    use CastOp::*;
    let (number, limit) = (float(value, from), 2f64.powi(to.bits() as i32));
    Some(match op {
        SignExtend => signed(value, from.bits()) as u128,
        FloatExtend | FloatTruncate => float_bits(number, to),
        FloatToUnsigned => (0.0..limit).contains(&number.trunc()).then_some(number as u128)?,
        FloatToSigned => (-limit..limit).contains(&(2.0 * number.trunc())).then_some(number as i128 as u128)?,
        FloatToUnsignedSaturating => (number as u128).min(ones(to.bits())),
        FloatToSignedSaturating => clamp(number as i128, to.bits()),
        UnsignedToFloat if to == Type::F32 => (value as f32).to_bits().into(),
        UnsignedToFloat => float_bits(value as f64, to),
        SignedToFloat if to == Type::F32 => (signed(value, from.bits()) as f32).to_bits().into(),
        SignedToFloat => float_bits(signed(value, from.bits()) as f64, to),
        _ => value,
    })
}

/// The bit of `llvm.is.fpclass` that a `float` or `double` belongs to.
pub fn class(value: u128, ty: Type) -> u32 {
    use std::num::FpCategory::*;
    let category = if ty == Type::F32 { f32::from_bits(value as u32).classify() } else { float(value, ty).classify() };
    let distance = match category {
        Nan => return (value >> if ty == Type::F32 { 22 } else { 51 }) as u32 & 1,
        Zero => 0,
        Subnormal => 1,
        Normal => 2,
        Infinite => 3,
    };
    if signed(value, ty.bits()) < 0 { 5 - distance } else { 6 + distance }
}
