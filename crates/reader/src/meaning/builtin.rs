//! Finds, by name, the intrinsics whose calls become something other than a call.

use limpid_ir::{BinaryOp, CastOp, Intrinsic, OverflowOp, TernaryOp, UnaryOp};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Builtin {
    Cast(CastOp),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Ternary(TernaryOp),
    Overflow(OverflowOp),
    Reduce(BinaryOp),
    Intrinsic(Intrinsic),
    Record(RecordForm),
}

/// How a debug record is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RecordForm {
    Value,
    Declare,
    Assign,
    Label,
    /// A value that is given by its address.
    Address,
}

impl Builtin {
    pub(crate) fn from_name(name: &[u8]) -> Option<Builtin> {
        if !name.starts_with(b"llvm.") {
            return None;
        }
        let name = without_type_suffixes(name);
        let reduction_prefixes: [&[u8]; 3] =
            [b"llvm.vector.reduce.", b"llvm.experimental.vector.reduce.v2.", b"llvm.experimental.vector.reduce."];
        if let Some(operation) = reduction_prefixes.iter().find_map(|prefix| name.strip_prefix(*prefix)) {
            return reduction(operation).map(Builtin::Reduce);
        }
        Some(match name {
            b"llvm.dbg.value" => Builtin::Record(RecordForm::Value),
            b"llvm.dbg.declare" => Builtin::Record(RecordForm::Declare),
            b"llvm.dbg.assign" => Builtin::Record(RecordForm::Assign),
            b"llvm.dbg.label" => Builtin::Record(RecordForm::Label),
            b"llvm.dbg.addr" => Builtin::Record(RecordForm::Address),
            b"llvm.expect.with.probability" => Builtin::Intrinsic(Intrinsic::Expect),
            b"llvm.flt.rounds" => Builtin::Intrinsic(Intrinsic::GetRounding),

            _ => (Intrinsic::from_spelling(name).map(Builtin::Intrinsic))
                .or_else(|| CastOp::from_spelling(name).map(Builtin::Cast))
                .or_else(|| UnaryOp::from_spelling(name).map(Builtin::Unary))
                .or_else(|| BinaryOp::from_spelling(name).map(Builtin::Binary))
                .or_else(|| TernaryOp::from_spelling(name).map(Builtin::Ternary))
                .or_else(|| OverflowOp::from_spelling(name).map(Builtin::Overflow))?,
        })
    }
}

fn reduction(name: &[u8]) -> Option<BinaryOp> {
    Some(match name {
        b"add" | b"mul" | b"and" | b"or" | b"xor" | b"fadd" | b"fmul" => BinaryOp::from_spelling(name)?,
        b"smin" => BinaryOp::SignedMinimum,
        b"smax" => BinaryOp::SignedMaximum,
        b"umin" => BinaryOp::UnsignedMinimum,
        b"umax" => BinaryOp::UnsignedMaximum,
        b"fmin" => BinaryOp::MinimumNumber,
        b"fmax" => BinaryOp::MaximumNumber,
        b"fminimum" => BinaryOp::Minimum,
        b"fmaximum" => BinaryOp::Maximum,
        _ => return None,
    })
}

/// Cuts at the first component that is a mangled type. Later ones may be parts of a structure's name.
fn without_type_suffixes(name: &[u8]) -> &[u8] {
    let is_type = |rest: &[u8]| match rest {
        [b'v', b'2', b'.', ..] => false,
        [b'i' | b'f' | b'p' | b'v' | b'a', digit, ..] | [b'b', b'f', digit, ..] => digit.is_ascii_digit(),
        _ => rest.starts_with(b"s_") || rest.starts_with(b"sl_"),
    };
    memchr::memchr_iter(b'.', name).find(|&dot| is_type(&name[dot + 1..])).map_or(name, |dot| &name[..dot])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_type_suffixes_are_ignored() {
        let find = |name: &str| Builtin::from_name(name.as_bytes());
        assert_eq!(find("llvm.memcpy.p0i8.p0i8.i64"), Some(Builtin::Intrinsic(Intrinsic::MemoryCopy)));
        assert_eq!(find("llvm.memcpy.inline.p0.p0.i64"), Some(Builtin::Intrinsic(Intrinsic::MemoryCopyInline)));
        assert_eq!(find("llvm.lifetime.end.p0s_struct.boxs"), Some(Builtin::Intrinsic(Intrinsic::LifetimeEnd)));
        assert_eq!(
            find("llvm.experimental.vector.reduce.v2.fadd.f32.v4f32"),
            Some(Builtin::Reduce(BinaryOp::FloatAdd))
        );
        assert_eq!(find("llvm.fabs"), Some(Builtin::Unary(UnaryOp::FloatAbsolute)));
        assert_eq!(find("llvm.memcpy.element.unordered.atomic.p0.p0.i64"), None);
        assert_eq!(find("add"), None);
    }
}
