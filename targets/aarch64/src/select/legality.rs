//! The optional instructions, and the operations beyond the baseline that selection has code for.

use limpid_ir::{BinaryOp, CastOp, Kind, TernaryOp, Type, UnaryOp, Values};
use limpid_lower::Features;

use super::widening::narrow_pair;
use crate::encode::LOOP_OPERATIONS;

/// The atomic instructions of Armv8.1.
pub const LARGE_SYSTEM_EXTENSIONS: Features = Features(1);

pub fn features(cpu: &str, list: &str) -> Features {
    const NONE: Features = Features(0);
    const LATER_PROCESSORS: [&str; 5] = ["neoverse-", "apple-m", "cortex-x", "ampere1", "a64fx"];
    let is_later_version = |item: &str| item.starts_with("+v8.") || item.starts_with("+v9");
    let is_later =
        LATER_PROCESSORS.iter().any(|prefix| cpu.starts_with(prefix)) || list.split(',').any(is_later_version);
    let implied = if is_later { LARGE_SYSTEM_EXTENSIONS } else { NONE };
    implied.with_list(list, &[("lse", LARGE_SYSTEM_EXTENSIONS, NONE)])
}

fn is_word(ty: Type) -> bool {
    matches!(ty, Type::I32 | Type::I64)
}

/// Whether it is a `float` or a `double`, or a vector of them.
fn has_plain_floats(ty: Type) -> bool {
    matches!(ty.element(), Type::F32 | Type::F64)
}

pub fn supports(values: &Values, kind: &Kind, ty: Type) -> bool {
    match *kind {
        Kind::Unary(op, _) if op.is_float() => has_plain_floats(ty),
        Kind::Unary(UnaryOp::LeadingZeros | UnaryOp::TrailingZeros, _) if ty.is_vector() => ty != Type::V2I64,
        Kind::Unary(UnaryOp::SwapBytes, _) => ty.element_bits() > 8,
        Kind::Unary(..) => ty.is_vector() || is_word(ty),
        Kind::Binary(op, ..) if op.is_float() => op != BinaryOp::FloatRemainder && has_plain_floats(ty),
        Kind::Binary(BinaryOp::Multiply, left, right) if ty == Type::V2I64 => {
            narrow_pair(values, left, right).is_some()
        }
        Kind::Binary(op, ..) => supports_integer_binary(op, ty),
        Kind::Ternary(TernaryOp::FunnelLeft | TernaryOp::FunnelRight, high, low, amount) => {
            is_word(ty) && (high == low || values.unsigned(amount).is_some())
        }
        Kind::Ternary(..) => has_plain_floats(ty),
        Kind::Overflow(_, left, _) => is_word(values.ty(left)),
        Kind::Cast(op, source) => supports_cast(op, values.ty(source), ty),
        Kind::Compare(_, left, _) => values.ty(left).is_vector(),
        Kind::Select(..) | Kind::Shuffle(..) | Kind::CompareExchange { .. } => true,
        Kind::Reduce(BinaryOp::Add, _) => true,
        Kind::Reduce(op, _) => (BinaryOp::SignedMinimum..=BinaryOp::UnsignedMaximum).contains(&op) && ty != Type::I64,
        Kind::Atomic { op, .. } => ty.is_integer_or_pointer() && LOOP_OPERATIONS.contains(&op),
        _ => false,
    }
}

fn supports_integer_binary(op: BinaryOp, ty: Type) -> bool {
    use BinaryOp::*;
    let has_short_lanes = ty.is_vector() && ty != Type::V2I64;
    match op {
        ShiftLeft | ShiftRight | ShiftRightSigned => true,
        Multiply | SignedMultiplyHigh | UnsignedMultiplyHigh => has_short_lanes,
        SignedMinimum | SignedMaximum | UnsignedMinimum | UnsignedMaximum => has_short_lanes || is_word(ty),
        UnsignedAddSaturating | UnsignedSubtractSaturating => ty.is_vector() || is_word(ty),
        SignedAddSaturating | SignedSubtractSaturating => ty.is_vector(),
        _ => false,
    }
}

fn supports_cast(op: CastOp, from: Type, to: Type) -> bool {
    use CastOp::*;
    let converts = |integer: Type, float: Type| {
        has_plain_floats(float) && if float.is_vector() { integer == float.as_integer() } else { is_word(integer) }
    };
    match op {
        FloatExtend | FloatTruncate => [from, to].iter().all(|&ty| has_plain_floats(ty) || ty == Type::HALF),
        SignedToFloat | UnsignedToFloat => converts(from, to),
        FloatToSigned | FloatToUnsigned | FloatToSignedSaturating | FloatToUnsignedSaturating => converts(to, from),
        _ => false,
    }
}
