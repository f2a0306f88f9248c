//! Targets to legalise for, and a check that a function keeps to what one of them can select.

use limpid_ir::graph::Dominators;
use limpid_ir::{
    ANY_LANE, BinaryOp, CastOp, FloatFormat, Function, IndexVec, Intrinsic, Kind, Module, Predicate, Type, UnaryOp,
    Value, Values,
};
use limpid_transform::{Legality, for_each_part, is_legal};

#[derive(Clone, Copy, Debug)]
pub enum Target {
    Baseline,
    /// Roughly what SSE2 has.
    Sparse,
    Generous,
}

impl Target {
    pub const ALL: [Target; 3] = [Target::Baseline, Target::Sparse, Target::Generous];
}

impl Legality for Target {
    fn supports(&self, values: &Values, kind: &Kind, ty: Type) -> bool {
        match self {
            Target::Baseline => false,
            Target::Sparse => is_in_sse2(values, kind, ty),
            Target::Generous if ty == Type::BFLOAT => false,
            Target::Generous => !(ty.is_vector() && matches!(kind, Kind::Binary(op, ..) if op.is_division())),
        }
    }

    fn long_double(&self) -> FloatFormat {
        FloatFormat::X87
    }
}

fn is_in_sse2(values: &Values, kind: &Kind, ty: Type) -> bool {
    let bits = ty.element_bits();
    match *kind {
        Kind::Intrinsic(Intrinsic::SignBits | Intrinsic::FullProduct, _) => true,
        _ if !ty.is_vector() => matches!(kind, Kind::Ternary(limpid_ir::TernaryOp::FunnelLeft, ..) if bits >= 32),
        Kind::Compare(predicate, ..) if predicate.is_float() => {
            matches!(predicate, Predicate::OEQ | Predicate::OLT | Predicate::OLE)
        }
        Kind::Compare(predicate, ..) => bits < 64 && matches!(predicate, Predicate::SGT | Predicate::EQ),
        Kind::Binary(BinaryOp::Multiply, ..) => bits > 8,
        Kind::Binary(BinaryOp::UnsignedMinimum | BinaryOp::UnsignedMaximum, ..) => bits == 8,
        Kind::Binary(BinaryOp::ShiftRightSigned, ..) if bits == 64 => false,
        Kind::Binary(op, _, amount) => op.is_shift() && bits > 8 && values.uniform(amount).is_some(),
        Kind::Cast(CastOp::SignedToFloat | CastOp::FloatToSigned, _) => bits == 32,
        Kind::Cast(op, _) => matches!(op, CastOp::FloatExtend | CastOp::FloatTruncate),
        Kind::Shuffle(_, _, start) => {
            let (mask, width) = (values.shuffle_mask(start, ty), u64::from(ty.lanes()));
            let is = |source: &dyn Fn(u64) -> u64| {
                (0..).zip(mask).all(|(lane, &chosen)| chosen == ANY_LANE || chosen == source(lane))
            };
            bits >= 32
                || is(&|lane| 2 * lane)
                || is(&|_| 0)
                || [0, width / 2].iter().any(|half| is(&|lane| half + lane / 2 + lane % 2 * width))
        }
        _ => false,
    }
}

fn is_baseline(values: &Values, kind: Kind, ty: Type) -> bool {
    use BinaryOp::*;
    let is_plain_float = |ty: Type| matches!(ty, Type::F32 | Type::F64);
    let is_word = |ty: Type| matches!(ty, Type::I32 | Type::I64);
    let is_number = |ty: Type| ty.is_integer() && ty != Type::I1;
    match kind {
        Kind::Unary(UnaryOp::Freeze, _) | Kind::Binary(And | Or | Xor, ..) => true,
        Kind::Unary(UnaryOp::FloatNegate | UnaryOp::FloatAbsolute | UnaryOp::SquareRoot, _) => is_plain_float(ty),
        Kind::Binary(Add | Subtract, ..) => ty != Type::I1,
        Kind::Binary(FloatAdd | FloatSubtract | FloatMultiply | FloatDivide, ..) => is_plain_float(ty.element()),
        Kind::Binary(Multiply | ShiftLeft | ShiftRight | ShiftRightSigned, ..) => is_number(ty),
        Kind::Binary(SignedMultiplyHigh | UnsignedMultiplyHigh, ..) => ty == Type::I64,
        Kind::Binary(op, ..) => op.is_division() && is_word(ty),
        Kind::Compare(_, left, _) => {
            is_number(values.ty(left)) || values.ty(left).is_pointer() || is_plain_float(values.ty(left))
        }
        Kind::Select(condition, ..) => values.ty(condition) == Type::I1,
        Kind::Cast(op, source) => match (op, values.ty(source)) {
            (CastOp::Truncate | CastOp::ZeroExtend | CastOp::SignExtend, _) => ty.is_integer(),
            (CastOp::PointerToInteger | CastOp::IntegerToPointer, from) => from.is_scalar() && from.bits() == ty.bits(),
            (CastOp::FloatExtend | CastOp::FloatTruncate, from) => is_plain_float(from) && is_plain_float(ty),
            (CastOp::FloatToSigned, from) => is_plain_float(from) && is_word(ty),
            (CastOp::SignedToFloat, from) => is_word(from) && is_plain_float(ty),
            (CastOp::Bit, from) if from.is_vector() == ty.is_vector() => {
                from.is_vector() || from.is_float() != ty.is_float()
            }
            (CastOp::Bit, from) => [from, ty].contains(&Type::V2I64),
            _ => false,
        },
        Kind::ExtractElement(_, index) | Kind::InsertElement(_, _, index) => values.unsigned(index).is_some(),
        Kind::Offset { index, .. } => ty.is_pointer() && values.ty(index) == Type::I64,
        Kind::Switch(selector, _) => is_number(values.ty(selector)),
        Kind::Unary(..) | Kind::Ternary(..) | Kind::Overflow(..) | Kind::Shuffle(..) | Kind::Atomic { .. } => false,
        Kind::Reduce(..) | Kind::Intrinsic(Intrinsic::SignBits | Intrinsic::FullProduct, _) => false,
        Kind::ExtractValue(..) | Kind::InsertValue(..) | Kind::VaArg(_) | Kind::Resume(_) => {
            panic!("{kind:?} remains")
        }
        _ => true,
    }
}

impl Target {
    /// Panics unless every instruction can be selected, and every operand is defined before it.
    pub fn check(self, module: &Module, function: &Function) {
        let (values, dominators) = (&function.values, Dominators::new(&function.graph()));
        let mut places = IndexVec::filled(values.count(), None);
        for (block, data) in function.blocks.entries() {
            for position in data.instructions.range() {
                assert!(places[function.order[position]].replace((block, position)).is_none(), "placed twice");
            }
        }
        let check_operand = |operand: Value, block, position| match (values.kind(operand), places[operand]) {
            (_, Some((home, defined))) => {
                assert!(if home == block { defined < position } else { dominators.dominates(home, block) })
            }
            (Kind::Elements(lanes), _) => {
                assert!(values[lanes].iter().all(|&lane| matches!(values.kind(lane), Kind::Bits(_))))
            }
            (kind, _) => assert!(
                kind.is_constant() || matches!(kind, Kind::Parameter(_) | Kind::Part(..)),
                "{kind:?} is not placed"
            ),
        };
        for (value, (block, position)) in function.order.iter().filter_map(|&value| Some((value, places[value]?))) {
            let (kind, ty) = (values.kind(value), values.ty(value));
            assert!(is_baseline(values, kind, ty) || self.supports(values, &kind, ty), "{kind:?} on {ty:?}");
            let gives_parts = matches!(
                kind,
                Kind::Pack(_)
                    | Kind::Overflow(..)
                    | Kind::CompareExchange { .. }
                    | Kind::LandingPad { .. }
                    | Kind::Intrinsic(Intrinsic::FullProduct, _)
            );
            assert!(is_legal(ty) || ty == Type::VOID || gives_parts || kind.call().is_some(), "{kind:?} gives {ty:?}");
            match kind {
                Kind::Pack(parts) => {
                    let mut expected = Vec::new();
                    for_each_part(&module.types, ty, |part| expected.push(part.ty));
                    assert!(values[parts].iter().map(|&part| values.ty(part)).eq(expected));
                }
                Kind::Binary(_, left, right) => assert_eq!([values.ty(left), values.ty(right)], [ty; 2]),
                Kind::Part(..) | Kind::LandingPad { .. } => continue,
                Kind::Phi { .. } => {
                    for (from, operand) in
                        function.incoming(value).filter(|&(from, _)| function.terminator(from).is_some())
                    {
                        assert!(
                            values.ty(operand) == ty
                                && function.successors(from).iter().any(|edge| edge.target == block)
                        );
                        check_operand(operand, from, usize::MAX);
                    }
                    continue;
                }
                _ => {}
            }
            values.for_each_operand(value, |operand| {
                let takes_packs =
                    kind.call().is_some() || matches!(kind, Kind::Return(_) | Kind::CompareExchange { .. });
                assert!(
                    is_legal(values.ty(operand)) || takes_packs && matches!(values.kind(operand), Kind::Pack(_)),
                    "{kind:?}"
                );
                check_operand(operand, block, position);
            });
        }
        assert!(
            function.constant_expressions.is_empty() && function.records.is_sorted_by_key(|record| record.position)
        );
    }
}
