//! The AVX-512 intrinsics that take a mask, and that are built from IR.

use limpid_ir::CastOp::{FloatToSigned, FloatToUnsigned};
use limpid_ir::UnaryOp::{RoundInexact, RoundToZero};
use limpid_ir::{BinaryOp, Build, CastOp, Predicate, Type, UnaryOp, Value, low_mask};
use limpid_transform::Parameter::OneOf;
use limpid_transform::{Expander, Parts, Places};

use self::Clamp::{Signed, Unsigned, Wrap};
use super::Shape::{Exactly, MaskBits, Narrowed, Rounding};
use super::expansions::{constant, gather, indexed_addresses};
use super::table::{D, K32, K64, MODE, PD, PS, PTR, Q, W, WIDE_BYTE, built};
use super::{Builder, Row, Shape, call};

const SCALE: Shape = Exactly(OneOf(Type::I32, &[1, 2, 4, 8]));
const BITS_W: Shape = MaskBits(Type::I16);
const BITS_D: Shape = MaskBits(Type::I32);
const BITS_Q: Shape = MaskBits(Type::I64);
const W_TO_B: Shape = Narrowed(Type::I16, Type::I8);
const D_TO_B: Shape = Narrowed(Type::I32, Type::I8);
const D_TO_W: Shape = Narrowed(Type::I32, Type::I16);
const Q_TO_B: Shape = Narrowed(Type::I64, Type::I8);
const Q_TO_W: Shape = Narrowed(Type::I64, Type::I16);
const HALF_D: Shape = Narrowed(Type::I64, Type::I32);
const HALF_PS: Shape = Narrowed(Type::I64, Type::F32);

const ROUND: Builder = |ir, all, ty| to_integers(ir, all, ty, RoundInexact, FloatToSigned);
const ROUND_UNSIGNED: Builder = |ir, all, ty| to_integers(ir, all, ty, RoundInexact, FloatToUnsigned);
const TRUNCATE: Builder = |ir, all, ty| to_integers(ir, all, ty, RoundToZero, FloatToSigned);
const TRUNCATE_UNSIGNED: Builder = |ir, all, ty| to_integers(ir, all, ty, RoundToZero, FloatToUnsigned);

#[rustfmt::skip]
pub(super) static ROWS: &[Row] = &[
    // Gathers and scatters. `siv` and `d` have indices of 32 bits.
    built("avx512.mask.gather3siv4.si avx512.mask.gather3siv8.si avx512.mask.gather.dpi.512", &[D], &[D, PTR, D, K32, SCALE], gather),
    built("avx512.mask.gather3siv4.sf avx512.mask.gather3siv8.sf avx512.mask.gather.dps.512", &[PS], &[PS, PTR, D, K32, SCALE], gather),
    built("avx512.mask.gather3siv2.di avx512.mask.gather3siv4.di avx512.mask.gather.dpq.512", &[Q], &[Q, PTR, HALF_D, K64, SCALE], gather),
    built("avx512.mask.gather3siv2.df avx512.mask.gather3siv4.df avx512.mask.gather.dpd.512", &[PD], &[PD, PTR, HALF_D, K64, SCALE], gather),
    built("avx512.mask.gather3div2.di avx512.mask.gather3div4.di avx512.mask.gather.qpq.512", &[Q], &[Q, PTR, Q, K64, SCALE], gather),
    built("avx512.mask.gather3div2.df avx512.mask.gather3div4.df avx512.mask.gather.qpd.512", &[PD], &[PD, PTR, Q, K64, SCALE], gather),
    built("avx512.mask.gather3div4.si avx512.mask.gather3div8.si avx512.mask.gather.qpi.512", &[HALF_D], &[HALF_D, PTR, Q, K64, SCALE], gather),
    built("avx512.mask.gather3div4.sf avx512.mask.gather3div8.sf avx512.mask.gather.qps.512", &[HALF_PS], &[HALF_PS, PTR, Q, K64, SCALE], gather),
    built("avx512.mask.scattersiv4.si avx512.mask.scattersiv8.si avx512.mask.scatter.dpi.512", &[], &[PTR, K32, D, D, SCALE], scatter),
    built("avx512.mask.scattersiv4.sf avx512.mask.scattersiv8.sf avx512.mask.scatter.dps.512", &[], &[PTR, K32, D, PS, SCALE], scatter),
    built("avx512.mask.scattersiv2.di avx512.mask.scattersiv4.di avx512.mask.scatter.dpq.512", &[], &[PTR, K64, HALF_D, Q, SCALE], scatter),
    built("avx512.mask.scattersiv2.df avx512.mask.scattersiv4.df avx512.mask.scatter.dpd.512", &[], &[PTR, K64, HALF_D, PD, SCALE], scatter),
    built("avx512.mask.scatterdiv2.di avx512.mask.scatterdiv4.di avx512.mask.scatter.qpq.512", &[], &[PTR, K64, Q, Q, SCALE], scatter),
    built("avx512.mask.scatterdiv2.df avx512.mask.scatterdiv4.df avx512.mask.scatter.qpd.512", &[], &[PTR, K64, Q, PD, SCALE], scatter),
    built("avx512.mask.scatterdiv4.si avx512.mask.scatterdiv8.si avx512.mask.scatter.qpi.512", &[], &[PTR, K64, Q, HALF_D, SCALE], scatter),
    built("avx512.mask.scatterdiv4.sf avx512.mask.scatterdiv8.sf avx512.mask.scatter.qps.512", &[], &[PTR, K64, Q, HALF_PS, SCALE], scatter),

    // Narrowing, to a register or to memory.
    built("avx512.mask.pmov.wb.128", &[W_TO_B], &[W, W_TO_B, BITS_W], |ir, all, ty| narrow(ir, all, ty, Wrap)),
    built("avx512.mask.pmov.wb.mem.*", &[], &[PTR, W, BITS_W], |ir, all, _| store_narrow(ir, all, Type::I8, Wrap)),
    built("avx512.mask.pmov.db.*", &[D_TO_B], &[D, D_TO_B, BITS_D], |ir, all, ty| narrow(ir, all, ty, Wrap)),
    built("avx512.mask.pmov.db.mem.*", &[], &[PTR, D, BITS_D], |ir, all, _| store_narrow(ir, all, Type::I8, Wrap)),
    built("avx512.mask.pmov.dw.*", &[D_TO_W], &[D, D_TO_W, BITS_D], |ir, all, ty| narrow(ir, all, ty, Wrap)),
    built("avx512.mask.pmov.dw.mem.*", &[], &[PTR, D, BITS_D], |ir, all, _| store_narrow(ir, all, Type::I16, Wrap)),
    built("avx512.mask.pmov.qb.*", &[Q_TO_B], &[Q, Q_TO_B, BITS_Q], |ir, all, ty| narrow(ir, all, ty, Wrap)),
    built("avx512.mask.pmov.qb.mem.*", &[], &[PTR, Q, BITS_Q], |ir, all, _| store_narrow(ir, all, Type::I8, Wrap)),
    built("avx512.mask.pmov.qw.*", &[Q_TO_W], &[Q, Q_TO_W, BITS_Q], |ir, all, ty| narrow(ir, all, ty, Wrap)),
    built("avx512.mask.pmov.qw.mem.*", &[], &[PTR, Q, BITS_Q], |ir, all, _| store_narrow(ir, all, Type::I16, Wrap)),
    built("avx512.mask.pmov.qd.128", &[HALF_D], &[Q, HALF_D, BITS_Q], |ir, all, ty| narrow(ir, all, ty, Wrap)),
    built("avx512.mask.pmov.qd.mem.*", &[], &[PTR, Q, BITS_Q], |ir, all, _| store_narrow(ir, all, Type::I32, Wrap)),
    built("avx512.mask.pmovs.wb.*", &[W_TO_B], &[W, W_TO_B, BITS_W], |ir, all, ty| narrow(ir, all, ty, Signed)),
    built("avx512.mask.pmovs.wb.mem.*", &[], &[PTR, W, BITS_W], |ir, all, _| store_narrow(ir, all, Type::I8, Signed)),
    built("avx512.mask.pmovs.db.*", &[D_TO_B], &[D, D_TO_B, BITS_D], |ir, all, ty| narrow(ir, all, ty, Signed)),
    built("avx512.mask.pmovs.db.mem.*", &[], &[PTR, D, BITS_D], |ir, all, _| store_narrow(ir, all, Type::I8, Signed)),
    built("avx512.mask.pmovs.dw.*", &[D_TO_W], &[D, D_TO_W, BITS_D], |ir, all, ty| narrow(ir, all, ty, Signed)),
    built("avx512.mask.pmovs.dw.mem.*", &[], &[PTR, D, BITS_D], |ir, all, _| store_narrow(ir, all, Type::I16, Signed)),
    built("avx512.mask.pmovs.qb.*", &[Q_TO_B], &[Q, Q_TO_B, BITS_Q], |ir, all, ty| narrow(ir, all, ty, Signed)),
    built("avx512.mask.pmovs.qb.mem.*", &[], &[PTR, Q, BITS_Q], |ir, all, _| store_narrow(ir, all, Type::I8, Signed)),
    built("avx512.mask.pmovs.qw.*", &[Q_TO_W], &[Q, Q_TO_W, BITS_Q], |ir, all, ty| narrow(ir, all, ty, Signed)),
    built("avx512.mask.pmovs.qw.mem.*", &[], &[PTR, Q, BITS_Q], |ir, all, _| store_narrow(ir, all, Type::I16, Signed)),
    built("avx512.mask.pmovs.qd.*", &[HALF_D], &[Q, HALF_D, BITS_Q], |ir, all, ty| narrow(ir, all, ty, Signed)),
    built("avx512.mask.pmovs.qd.mem.*", &[], &[PTR, Q, BITS_Q], |ir, all, _| store_narrow(ir, all, Type::I32, Signed)),
    built("avx512.mask.pmovus.wb.*", &[W_TO_B], &[W, W_TO_B, BITS_W], |ir, all, ty| narrow(ir, all, ty, Unsigned)),
    built("avx512.mask.pmovus.wb.mem.*", &[], &[PTR, W, BITS_W], |ir, all, _| store_narrow(ir, all, Type::I8, Unsigned)),
    built("avx512.mask.pmovus.db.*", &[D_TO_B], &[D, D_TO_B, BITS_D], |ir, all, ty| narrow(ir, all, ty, Unsigned)),
    built("avx512.mask.pmovus.db.mem.*", &[], &[PTR, D, BITS_D], |ir, all, _| store_narrow(ir, all, Type::I8, Unsigned)),
    built("avx512.mask.pmovus.dw.*", &[D_TO_W], &[D, D_TO_W, BITS_D], |ir, all, ty| narrow(ir, all, ty, Unsigned)),
    built("avx512.mask.pmovus.dw.mem.*", &[], &[PTR, D, BITS_D], |ir, all, _| store_narrow(ir, all, Type::I16, Unsigned)),
    built("avx512.mask.pmovus.qb.*", &[Q_TO_B], &[Q, Q_TO_B, BITS_Q], |ir, all, ty| narrow(ir, all, ty, Unsigned)),
    built("avx512.mask.pmovus.qb.mem.*", &[], &[PTR, Q, BITS_Q], |ir, all, _| store_narrow(ir, all, Type::I8, Unsigned)),
    built("avx512.mask.pmovus.qw.*", &[Q_TO_W], &[Q, Q_TO_W, BITS_Q], |ir, all, ty| narrow(ir, all, ty, Unsigned)),
    built("avx512.mask.pmovus.qw.mem.*", &[], &[PTR, Q, BITS_Q], |ir, all, _| store_narrow(ir, all, Type::I16, Unsigned)),
    built("avx512.mask.pmovus.qd.*", &[HALF_D], &[Q, HALF_D, BITS_Q], |ir, all, ty| narrow(ir, all, ty, Unsigned)),
    built("avx512.mask.pmovus.qd.mem.*", &[], &[PTR, Q, BITS_Q], |ir, all, _| store_narrow(ir, all, Type::I32, Unsigned)),

    // Conversions. `cvtt` rounds to zero, and `cvt` as the current mode says.
    built("avx512.mask.cvtps2dq.*", &[D], &[PS, D, BITS_D, Rounding], ROUND),
    built("avx512.mask.cvtps2udq.*", &[D], &[PS, D, BITS_D, Rounding], ROUND_UNSIGNED),
    built("avx512.mask.cvtpd2dq.128 - avx512.mask.cvtpd2dq.512", &[HALF_D], &[PD, HALF_D, BITS_Q, Rounding], ROUND),
    built("avx512.mask.cvtpd2udq.*", &[HALF_D], &[PD, HALF_D, BITS_Q, Rounding], ROUND_UNSIGNED),
    built("avx512.mask.cvtps2qq.*", &[Q], &[HALF_PS, Q, BITS_Q, Rounding], ROUND),
    built("avx512.mask.cvtps2uqq.*", &[Q], &[HALF_PS, Q, BITS_Q, Rounding], ROUND_UNSIGNED),
    built("avx512.mask.cvtpd2qq.*", &[Q], &[PD, Q, BITS_Q, Rounding], ROUND),
    built("avx512.mask.cvtpd2uqq.*", &[Q], &[PD, Q, BITS_Q, Rounding], ROUND_UNSIGNED),
    built("- - avx512.mask.cvttps2dq.512", &[D], &[PS, D, BITS_D, Rounding], TRUNCATE),
    built("avx512.mask.cvttps2udq.*", &[D], &[PS, D, BITS_D, Rounding], TRUNCATE_UNSIGNED),
    built("avx512.mask.cvttpd2dq.128 - avx512.mask.cvttpd2dq.512", &[HALF_D], &[PD, HALF_D, BITS_Q, Rounding], TRUNCATE),
    built("avx512.mask.cvttpd2udq.*", &[HALF_D], &[PD, HALF_D, BITS_Q, Rounding], TRUNCATE_UNSIGNED),
    built("avx512.mask.cvttps2qq.*", &[Q], &[HALF_PS, Q, BITS_Q, Rounding], TRUNCATE),
    built("avx512.mask.cvttps2uqq.*", &[Q], &[HALF_PS, Q, BITS_Q, Rounding], TRUNCATE_UNSIGNED),
    built("avx512.mask.cvttpd2qq.*", &[Q], &[PD, Q, BITS_Q, Rounding], TRUNCATE),
    built("avx512.mask.cvttpd2uqq.*", &[Q], &[PD, Q, BITS_Q, Rounding], TRUNCATE_UNSIGNED),
    built("- - avx512.mask.cvtpd2ps.512", &[HALF_PS], &[PD, HALF_PS, BITS_Q, Rounding], to_singles),
    built("avx512.mask.vcvtps2ph.*", &[D_TO_W], &[PS, WIDE_BYTE, D_TO_W, BITS_D], to_halves),

    // Rounding to whole numbers only, and estimates, which are exact here.
    built("avx512.mask.rndscale.ps.*", &[PS], &[PS, MODE, PS, BITS_D, Rounding], round),
    built("avx512.mask.rndscale.pd.*", &[PD], &[PD, MODE, PD, BITS_Q, Rounding], round),
    built("avx512.rcp14.ps.*", &[PS], &[PS, PS, BITS_D], reciprocal),
    built("avx512.rsqrt14.ps.*", &[PS], &[PS, PS, BITS_D], reciprocal_root),
    built("avx512.rcp14.pd.*", &[PD], &[PD, PD, BITS_Q], reciprocal),
    built("avx512.rsqrt14.pd.*", &[PD], &[PD, PD, BITS_Q], reciprocal_root),
];

fn first_lanes(ir: &mut Expander, vector: Value, count: u32) -> Value {
    if ir.ty(vector).lanes() == count { vector } else { ir.shuffle(vector, vector, 0..count.into()) }
}

/// The lowest bits of an integer, as a mask.
fn mask_of(ir: &mut Expander, bits: Value, count: u32) -> Value {
    let bits = ir.resize(bits, Type::integer(count), false);
    ir.cast(CastOp::Bit, bits, Type::I1.vector(count))
}

/// The lanes of `computed` that `bits` picks, and otherwise those of `others`. Any lanes beyond are zero.
fn merge(ir: &mut Expander, computed: Value, others: Value, bits: Value) -> Value {
    let (count, total) = (ir.ty(computed).lanes(), ir.ty(others).lanes());
    let (mask, others) = (mask_of(ir, bits, count), first_lanes(ir, others, count));
    let (merged, zero) = (ir.select(mask, computed, others), ir.integer(ir.ty(computed), 0));
    if count == total { merged } else { ir.shuffle(merged, zero, (0..total).map(|lane| lane.min(count).into())) }
}

fn scatter(ir: &mut Expander, operands: &[Value], _: Type) -> Value {
    let [base, mask, indices, vector, scale] = [0, 1, 2, 3, 4].map(|index| operands[index]);
    let count = ir.ty(mask).lanes();
    let (addresses, vector) = (indexed_addresses(ir, base, indices, scale, count), first_lanes(ir, vector, count));
    ir.store_masked(Places::Scattered(&addresses), mask, vector)
}

/// What becomes of a lane that is too large for a narrower one.
#[derive(Clone, Copy)]
enum Clamp {
    Wrap,
    Signed,
    Unsigned,
}

fn narrowed(ir: &mut Expander, vector: Value, element: Type, clamp: Clamp) -> Value {
    let ones = low_mask(element.bits()) as i64;
    let bounded = match clamp {
        Wrap => vector,
        Unsigned => ir.with_constant(BinaryOp::UnsignedMinimum, vector, ones),
        Signed => {
            let capped = ir.with_constant(BinaryOp::SignedMinimum, vector, ones >> 1);
            ir.with_constant(BinaryOp::SignedMaximum, capped, !(ones >> 1))
        }
    };
    ir.cast(CastOp::Truncate, bounded, ir.ty(vector).with_element(element))
}

fn narrow(ir: &mut Expander, operands: &[Value], ty: Type, clamp: Clamp) -> Value {
    let lanes = narrowed(ir, operands[0], ty.element(), clamp);
    merge(ir, lanes, operands[1], operands[2])
}

fn store_narrow(ir: &mut Expander, operands: &[Value], element: Type, clamp: Clamp) -> Value {
    let lanes = narrowed(ir, operands[1], element, clamp);
    let mask = mask_of(ir, operands[2], ir.ty(lanes).lanes());
    ir.store_masked(Places::InOrder(operands[0]), mask, lanes)
}

fn floats(ir: &mut Expander, ty: Type, number: f64) -> Value {
    let bits = if ty.element() == Type::F32 { (number as f32).to_bits().into() } else { number.to_bits() };
    constant(ir, ty, |_| bits as i64)
}

/// A lane that is out of range becomes the lowest signed number, or the highest unsigned one.
fn to_integers(ir: &mut Expander, operands: &[Value], ty: Type, rounding: UnaryOp, cast: CastOp) -> Value {
    let count = ty.lanes().min(ir.ty(operands[0]).lanes());
    let source = first_lanes(ir, operands[0], count);
    let (whole, integers) = (ir.unary(rounding, source), ty.element().vector(count));
    let span = 2f64.powi(ty.element_bits() as i32);
    let (start, otherwise) =
        if cast == FloatToSigned { (-span / 2.0, -1 << (ty.element_bits() - 1)) } else { (0.0, -1) };
    let [start, end] = [start, start + span].map(|bound| floats(ir, ir.ty(source), bound));
    let (is_above, is_below) = (ir.compare(Predicate::OGE, whole, start), ir.compare(Predicate::OLT, whole, end));
    let fits = ir.binary(BinaryOp::And, is_above, is_below);
    let (converted, otherwise) = (ir.cast(cast, whole, integers), ir.integer(integers, otherwise));
    let lanes = ir.select(fits, converted, otherwise);
    merge(ir, lanes, operands[1], operands[2])
}

fn to_singles(ir: &mut Expander, operands: &[Value], ty: Type) -> Value {
    let lanes = ir.cast(CastOp::FloatTruncate, operands[0], ty);
    merge(ir, lanes, operands[1], operands[2])
}

fn to_halves(ir: &mut Expander, operands: &[Value], _: Type) -> Value {
    let parts = ir.parts(operands[0]);
    let convert = |part| {
        let halves = call(ir, "vcvtps2ph.128", &[part, operands[1]], Type::V8I16);
        first_lanes(ir, halves, 4)
    };
    let quarters: Parts = parts.into_iter().map(convert).collect();
    let lanes = quarters[1..].iter().fold(quarters[0], |all, &next| ir.concatenate(all, next));
    merge(ir, lanes, operands[2], operands[3])
}

fn round(ir: &mut Expander, operands: &[Value], ty: Type) -> Value {
    let name = if ty.element() == Type::F32 { "sse41.round.ps" } else { "sse41.round.pd" };
    let lanes = call(ir, name, &operands[..2], ty);
    merge(ir, lanes, operands[2], operands[3])
}

fn reciprocal(ir: &mut Expander, operands: &[Value], ty: Type) -> Value {
    let one = floats(ir, ty, 1.0);
    let lanes = ir.binary(BinaryOp::FloatDivide, one, operands[0]);
    merge(ir, lanes, operands[1], operands[2])
}

fn reciprocal_root(ir: &mut Expander, operands: &[Value], ty: Type) -> Value {
    let root = ir.unary(UnaryOp::SquareRoot, operands[0]);
    reciprocal(ir, &[root, operands[1], operands[2]], ty)
}
