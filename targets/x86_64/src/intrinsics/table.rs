//! One row for each intrinsic, or for its forms at each width: names, results, operands, and how it is done.

use limpid_ir::BinaryOp::{self, FloatAdd, FloatDivide, FloatMultiply, FloatSubtract};
use limpid_ir::{Access, Build, Kind, Predicate, TernaryOp, Type, UnaryOp};
use limpid_machine::MCRegister;
use limpid_transform::Parameter::{Between, OneOf, Value};

use super::Shape::{Exactly, Lanes, Mask};
use super::expansions::*;
use super::permutations::*;
use super::{Builder, Native, Recipe, Row, Shape};
use crate::encode::carried::Code;
use crate::registers::{Condition, RAX, RCX, RDX};
use crate::select::VCVTPS2PH;

const LEFT: BinaryOp = BinaryOp::ShiftLeft;
const RIGHT: BinaryOp = BinaryOp::ShiftRight;
const SIGNED: BinaryOp = BinaryOp::ShiftRightSigned;

// Vectors of the row's width, by the letters of the mnemonics.
const B: Shape = Lanes(Type::I8);
pub(super) const W: Shape = Lanes(Type::I16);
pub(super) const D: Shape = Lanes(Type::I32);
pub(super) const Q: Shape = Lanes(Type::I64);
pub(super) const PS: Shape = Lanes(Type::F32);
pub(super) const PD: Shape = Lanes(Type::F64);
// Vectors of 128 bits, whatever the row's width.
const XW: Shape = Exactly(Value(Type::V8I16));
const XD: Shape = Exactly(Value(Type::V4I32));
const XQ: Shape = Exactly(Value(Type::V2I64));
const XPS: Shape = Exactly(Value(Type::V4F32));
const I8: Shape = Exactly(Value(Type::I8));
const I16: Shape = Exactly(Value(Type::I16));
const I32: Shape = Exactly(Value(Type::I32));
const I64: Shape = Exactly(Value(Type::I64));
pub(super) const PTR: Shape = Exactly(Value(Type::PTR));
const BYTE: Shape = Exactly(Between(Type::I8, 0, 255));
pub(super) const WIDE_BYTE: Shape = Exactly(Between(Type::I32, 0, 255));
pub(super) const MODE: Shape = Exactly(Between(Type::I32, 0, 15));
const PREDICATE: Shape = Exactly(Between(Type::I8, 0, 31));
const WIDE_PREDICATE: Shape = Exactly(Between(Type::I32, 0, 31));
const SCALE: Shape = Exactly(OneOf(Type::I8, &[1, 2, 4, 8]));
/// The rounding operand of AVX-512 that asks for the current mode.
const CURRENT: Shape = Exactly(OneOf(Type::I32, &[4]));

const fn row(names: &'static str, results: &'static [Shape], parameters: &'static [Shape], native: Native) -> Row {
    Row { names, results, parameters, recipe: Recipe::Native(native) }
}

pub(super) const fn built(
    names: &'static str,
    results: &'static [Shape],
    parameters: &'static [Shape],
    build: Builder,
) -> Row {
    Row { names, results, parameters, recipe: Recipe::Built(build) }
}

const fn unary(bytes: u32) -> Native {
    Native::Unary(Code::of(bytes))
}

const fn unary_with(bytes: u32, flags: Code) -> Native {
    Native::Unary(Code::of(bytes).with(flags))
}

const fn binary(bytes: u32) -> Native {
    Native::Binary(Code::of(bytes))
}

const fn binary_with(bytes: u32, flags: Code) -> Native {
    Native::Binary(Code::of(bytes).with(flags))
}

const fn strings(bytes: u32, condition: Option<Condition>) -> Native {
    Native::Strings(Code::of(bytes).with(IMMEDIATE), condition)
}

const fn masked(bytes: u32) -> Native {
    Native::Masked(Code::of(bytes))
}

const fn memory(bytes: u32, digit: u32, flags: Code) -> Native {
    Native::Memory(Code::of(bytes).digit(digit).with(flags))
}

const fn read(bytes: u32, digit: u32, flags: Code) -> Native {
    Native::Read(Code::of(bytes).digit(digit).with(flags))
}

const fn bare(bytes: u32) -> Native {
    Native::Fixed(bytes, &[], &[])
}

const PLAIN: Code = Code(0);
const IMMEDIATE: Code = Code::IMMEDIATE;
const LEGACY: Code = Code::LEGACY;
const VEX: Code = Code::VEX;
const WIDE: Code = Code::WIDE;
const COUNTER: &[MCRegister] = &[RAX, RDX];

#[rustfmt::skip]
pub(super) static ROWS: &[Row] = &[
    // Integer lanes.
    row("sse2.packsswb.128 avx2.packsswb avx512.packsswb.512", &[B], &[W, W], binary(0x660f63)),
    row("sse2.packssdw.128 avx2.packssdw avx512.packssdw.512", &[W], &[D, D], binary(0x660f6b)),
    row("sse2.packuswb.128 avx2.packuswb avx512.packuswb.512", &[B], &[W, W], binary(0x660f67)),
    row("sse41.packusdw avx2.packusdw avx512.packusdw.512", &[W], &[D, D], binary(0x660f382b)),
    row("sse2.pavg.b avx2.pavg.b avx512.pavg.b.512", &[B], &[B, B], binary(0x660fe0)),
    row("sse2.pavg.w avx2.pavg.w avx512.pavg.w.512", &[W], &[W, W], binary(0x660fe3)),
    row("sse2.pmadd.wd avx2.pmadd.wd avx512.pmaddw.d.512", &[D], &[W, W], binary(0x660ff5)),
    row("sse2.pmulh.w avx2.pmulh.w avx512.pmulh.w.512", &[W], &[W, W], binary(0x660fe5)),
    row("sse2.pmulhu.w avx2.pmulhu.w avx512.pmulhu.w.512", &[W], &[W, W], binary(0x660fe4)),
    row("sse2.psad.bw avx2.psad.bw avx512.psad.bw.512", &[Q], &[B, B], binary(0x660ff6)),
    row("ssse3.pshuf.b.128 avx2.pshuf.b avx512.pshuf.b.512", &[B], &[B, B], binary(0x660f3800)),
    row("ssse3.phadd.w.128 avx2.phadd.w", &[W], &[W, W], binary(0x660f3801)),
    row("ssse3.phadd.d.128 avx2.phadd.d", &[D], &[D, D], binary(0x660f3802)),
    row("ssse3.phadd.sw.128 avx2.phadd.sw", &[W], &[W, W], binary(0x660f3803)),
    row("ssse3.pmadd.ub.sw.128 avx2.pmadd.ub.sw avx512.pmaddubs.w.512", &[W], &[B, B], binary(0x660f3804)),
    row("ssse3.phsub.w.128 avx2.phsub.w", &[W], &[W, W], binary(0x660f3805)),
    row("ssse3.phsub.d.128 avx2.phsub.d", &[D], &[D, D], binary(0x660f3806)),
    row("ssse3.phsub.sw.128 avx2.phsub.sw", &[W], &[W, W], binary(0x660f3807)),
    row("ssse3.psign.b.128 avx2.psign.b", &[B], &[B, B], binary(0x660f3808)),
    row("ssse3.psign.w.128 avx2.psign.w", &[W], &[W, W], binary(0x660f3809)),
    row("ssse3.psign.d.128 avx2.psign.d", &[D], &[D, D], binary(0x660f380a)),
    row("ssse3.pmul.hr.sw.128 avx2.pmul.hr.sw avx512.pmul.hr.sw.512", &[W], &[W, W], binary(0x660f380b)),
    row("sse41.phminposuw", &[W], &[W], unary(0x660f3841)),
    row("sse41.mpsadbw", &[W], &[B, B, BYTE], binary_with(0x660f3a42, IMMEDIATE)),
    built("- avx2.mpsadbw", &[W], &[B, B, BYTE], wide_block_differences),
    built("avx512.pternlog.d.*", &[D], &[D, D, D, WIDE_BYTE], ternary_logic),
    built("avx512.pternlog.q.*", &[Q], &[Q, Q, Q, WIDE_BYTE], ternary_logic),
    built("avx512.vpdpbusd.*", &[D], &[D, B, B], |ir, all, ty| dot_bytes(ir, all, ty, BinaryOp::Add)),
    built("avx512.vpdpbusds.*", &[D], &[D, B, B], |ir, all, ty| dot_bytes(ir, all, ty, BinaryOp::SignedAddSaturating)),
    built("avx512.vpdpwssd.*", &[D], &[D, W, W], dot_words),
    built("avx512.vpmadd52l.uq.*", &[Q], &[Q, Q, Q], |ir, all, ty| multiply_52(ir, all, ty, 0)),
    built("avx512.vpmadd52h.uq.*", &[Q], &[Q, Q, Q], |ir, all, ty| multiply_52(ir, all, ty, 52)),
    built("avx512.conflict.d.*", &[D], &[D], conflicts),
    built("avx512.conflict.q.*", &[Q], &[Q], conflicts),

    // Shifts: by the low 64 bits of a vector, by a scalar, and lane by lane.
    row("sse2.psll.w avx2.psll.w avx512.psll.w.512", &[W], &[W, XW], binary(0x660ff1)),
    row("sse2.psll.d avx2.psll.d avx512.psll.d.512", &[D], &[D, XD], binary(0x660ff2)),
    row("sse2.psll.q avx2.psll.q avx512.psll.q.512", &[Q], &[Q, XQ], binary(0x660ff3)),
    row("sse2.psrl.w avx2.psrl.w avx512.psrl.w.512", &[W], &[W, XW], binary(0x660fd1)),
    row("sse2.psrl.d avx2.psrl.d avx512.psrl.d.512", &[D], &[D, XD], binary(0x660fd2)),
    row("sse2.psrl.q avx2.psrl.q avx512.psrl.q.512", &[Q], &[Q, XQ], binary(0x660fd3)),
    row("sse2.psra.w avx2.psra.w avx512.psra.w.512", &[W], &[W, XW], binary(0x660fe1)),
    row("sse2.psra.d avx2.psra.d avx512.psra.d.512", &[D], &[D, XD], binary(0x660fe2)),
    built("avx512.psra.q.*", &[Q], &[Q, XQ], |ir, all, _| shift_all(ir, all, SIGNED)),
    built("sse2.pslli.w avx2.pslli.w avx512.pslli.w.512", &[W], &[W, I32], |ir, all, _| shift_all(ir, all, LEFT)),
    built("sse2.pslli.d avx2.pslli.d avx512.pslli.d.512", &[D], &[D, I32], |ir, all, _| shift_all(ir, all, LEFT)),
    built("sse2.pslli.q avx2.pslli.q avx512.pslli.q.512", &[Q], &[Q, I32], |ir, all, _| shift_all(ir, all, LEFT)),
    built("sse2.psrli.w avx2.psrli.w avx512.psrli.w.512", &[W], &[W, I32], |ir, all, _| shift_all(ir, all, RIGHT)),
    built("sse2.psrli.d avx2.psrli.d avx512.psrli.d.512", &[D], &[D, I32], |ir, all, _| shift_all(ir, all, RIGHT)),
    built("sse2.psrli.q avx2.psrli.q avx512.psrli.q.512", &[Q], &[Q, I32], |ir, all, _| shift_all(ir, all, RIGHT)),
    built("sse2.psrai.w avx2.psrai.w avx512.psrai.w.512", &[W], &[W, I32], |ir, all, _| shift_all(ir, all, SIGNED)),
    built("sse2.psrai.d avx2.psrai.d avx512.psrai.d.512", &[D], &[D, I32], |ir, all, _| shift_all(ir, all, SIGNED)),
    built("avx512.psrai.q.*", &[Q], &[Q, I32], |ir, all, _| shift_all(ir, all, SIGNED)),
    row("avx2.psllv.d avx2.psllv.d.256 avx512.psllv.d.512", &[D], &[D, D], binary_with(0x660f3847, VEX)),
    row("avx2.psllv.q avx2.psllv.q.256 avx512.psllv.q.512", &[Q], &[Q, Q], binary_with(0x660f3847, VEX.with(WIDE))),
    row("avx2.psrlv.d avx2.psrlv.d.256 avx512.psrlv.d.512", &[D], &[D, D], binary_with(0x660f3845, VEX)),
    row("avx2.psrlv.q avx2.psrlv.q.256 avx512.psrlv.q.512", &[Q], &[Q, Q], binary_with(0x660f3845, VEX.with(WIDE))),
    row("avx2.psrav.d avx2.psrav.d.256 avx512.psrav.d.512", &[D], &[D, D], binary_with(0x660f3846, VEX)),
    built("avx512.psllv.w.*", &[W], &[W, W], |ir, all, _| shift_each(ir, all[0], all[1], LEFT)),
    built("avx512.psrlv.w.*", &[W], &[W, W], |ir, all, _| shift_each(ir, all[0], all[1], RIGHT)),
    built("avx512.psrav.w.*", &[W], &[W, W], |ir, all, _| shift_each(ir, all[0], all[1], SIGNED)),
    built("avx512.psrav.q.*", &[Q], &[Q, Q], |ir, all, _| shift_each(ir, all[0], all[1], SIGNED)),

    // Float lanes.
    row("sse.min.ps avx.min.ps.256", &[PS], &[PS, PS], binary(0x0f5d)),
    row("sse.max.ps avx.max.ps.256", &[PS], &[PS, PS], binary(0x0f5f)),
    row("sse2.min.pd avx.min.pd.256", &[PD], &[PD, PD], binary(0x660f5d)),
    row("sse2.max.pd avx.max.pd.256", &[PD], &[PD, PD], binary(0x660f5f)),
    row("- - avx512.min.ps.512", &[PS], &[PS, PS, CURRENT], binary(0x0f5d)),
    row("- - avx512.max.ps.512", &[PS], &[PS, PS, CURRENT], binary(0x0f5f)),
    row("- - avx512.min.pd.512", &[PD], &[PD, PD, CURRENT], binary(0x660f5d)),
    row("- - avx512.max.pd.512", &[PD], &[PD, PD, CURRENT], binary(0x660f5f)),
    row("sse.min.ss", &[PS], &[PS, PS], binary(0xf30f5d)),
    row("sse.max.ss", &[PS], &[PS, PS], binary(0xf30f5f)),
    row("sse2.min.sd", &[PD], &[PD, PD], binary(0xf20f5d)),
    row("sse2.max.sd", &[PD], &[PD, PD], binary(0xf20f5f)),
    row("sse.rcp.ps avx.rcp.ps.256", &[PS], &[PS], unary(0x0f53)),
    row("sse.rsqrt.ps avx.rsqrt.ps.256", &[PS], &[PS], unary(0x0f52)),
    row("sse.rcp.ss", &[PS], &[PS], Native::Merging(Code::of(0xf30f53))),
    row("sse.rsqrt.ss", &[PS], &[PS], Native::Merging(Code::of(0xf30f52))),
    row("sse3.addsub.ps avx.addsub.ps.256", &[PS], &[PS, PS], binary(0xf20fd0)),
    row("sse3.addsub.pd avx.addsub.pd.256", &[PD], &[PD, PD], binary(0x660fd0)),
    row("sse3.hadd.ps avx.hadd.ps.256", &[PS], &[PS, PS], binary(0xf20f7c)),
    row("sse3.hadd.pd avx.hadd.pd.256", &[PD], &[PD, PD], binary(0x660f7c)),
    row("sse3.hsub.ps avx.hsub.ps.256", &[PS], &[PS, PS], binary(0xf20f7d)),
    row("sse3.hsub.pd avx.hsub.pd.256", &[PD], &[PD, PD], binary(0x660f7d)),
    row("sse41.dpps avx.dp.ps.256", &[PS], &[PS, PS, BYTE], binary_with(0x660f3a40, IMMEDIATE)),
    row("sse41.dppd", &[PD], &[PD, PD, BYTE], binary_with(0x660f3a41, IMMEDIATE)),
    row("sse41.round.ps avx.round.ps.256", &[PS], &[PS, MODE], unary_with(0x660f3a08, IMMEDIATE)),
    row("sse41.round.pd avx.round.pd.256", &[PD], &[PD, MODE], unary_with(0x660f3a09, IMMEDIATE)),
    row("sse41.round.ss", &[PS], &[PS, PS, MODE], binary_with(0x660f3a0a, IMMEDIATE)),
    row("sse41.round.sd", &[PD], &[PD, PD, MODE], binary_with(0x660f3a0b, IMMEDIATE)),
    built("fma.vfmaddsub.ps fma.vfmaddsub.ps.256", &[PS], &[PS, PS, PS], multiply_alternate),
    built("fma.vfmaddsub.pd fma.vfmaddsub.pd.256", &[PD], &[PD, PD, PD], multiply_alternate),
    built("- - avx512.vfmaddsub.ps.512", &[PS], &[PS, PS, PS, CURRENT], multiply_alternate),
    built("- - avx512.vfmaddsub.pd.512", &[PD], &[PD, PD, PD, CURRENT], multiply_alternate),
    built("- - avx512.vfmadd.ps.512", &[PS], &[PS, PS, PS, CURRENT], FUSED),
    built("- - avx512.vfmadd.pd.512", &[PD], &[PD, PD, PD, CURRENT], FUSED),
    built("- - avx512.add.ps.512", &[PS], &[PS, PS, CURRENT], |ir, all, _| ir.binary(FloatAdd, all[0], all[1])),
    built("- - avx512.add.pd.512", &[PD], &[PD, PD, CURRENT], |ir, all, _| ir.binary(FloatAdd, all[0], all[1])),
    built("- - avx512.sub.ps.512", &[PS], &[PS, PS, CURRENT], |ir, all, _| ir.binary(FloatSubtract, all[0], all[1])),
    built("- - avx512.sub.pd.512", &[PD], &[PD, PD, CURRENT], |ir, all, _| ir.binary(FloatSubtract, all[0], all[1])),
    built("- - avx512.mul.ps.512", &[PS], &[PS, PS, CURRENT], |ir, all, _| ir.binary(FloatMultiply, all[0], all[1])),
    built("- - avx512.mul.pd.512", &[PD], &[PD, PD, CURRENT], |ir, all, _| ir.binary(FloatMultiply, all[0], all[1])),
    built("- - avx512.div.ps.512", &[PS], &[PS, PS, CURRENT], |ir, all, _| ir.binary(FloatDivide, all[0], all[1])),
    built("- - avx512.div.pd.512", &[PD], &[PD, PD, CURRENT], |ir, all, _| ir.binary(FloatDivide, all[0], all[1])),
    built("- - avx512.sqrt.ps.512", &[PS], &[PS, CURRENT], |ir, all, _| ir.unary(UnaryOp::SquareRoot, all[0])),
    built("- - avx512.sqrt.pd.512", &[PD], &[PD, CURRENT], |ir, all, _| ir.unary(UnaryOp::SquareRoot, all[0])),

    // Conversions.
    row("sse2.cvtps2dq avx.cvt.ps2dq.256", &[D], &[PS], unary(0x660f5b)),
    row("sse2.cvttps2dq avx.cvtt.ps2dq.256", &[D], &[PS], unary(0xf30f5b)),
    row("sse2.cvtpd2dq avx.cvt.pd2dq.256", &[XD], &[PD], unary(0xf20fe6)),
    row("sse2.cvttpd2dq avx.cvtt.pd2dq.256", &[XD], &[PD], unary(0x660fe6)),
    row("sse2.cvtpd2ps avx.cvt.pd2.ps.256", &[XPS], &[PD], unary(0x660f5a)),
    row("sse2.cvtsd2ss", &[PS], &[PS, PD], binary(0xf20f5a)),
    row("sse.cvtss2si", &[I32], &[PS], unary(0xf30f2d)),
    row("sse.cvtss2si64", &[I64], &[PS], unary_with(0xf30f2d, WIDE)),
    row("sse.cvttss2si", &[I32], &[PS], unary(0xf30f2c)),
    row("sse.cvttss2si64", &[I64], &[PS], unary_with(0xf30f2c, WIDE)),
    row("sse2.cvtsd2si", &[I32], &[PD], unary(0xf20f2d)),
    row("sse2.cvtsd2si64", &[I64], &[PD], unary_with(0xf20f2d, WIDE)),
    row("sse2.cvttsd2si", &[I32], &[PD], unary(0xf20f2c)),
    row("sse2.cvttsd2si64", &[I64], &[PD], unary_with(0xf20f2c, WIDE)),
    row("vcvtps2ph.128 vcvtps2ph.256", &[XW], &[PS, WIDE_BYTE], Native::Unary(VCVTPS2PH)),

    // Comparisons and tests.
    row("sse.cmp.ps avx.cmp.ps.256", &[PS], &[PS, PS, PREDICATE], Native::Compare(Code::of(0x0fc2))),
    row("sse2.cmp.pd avx.cmp.pd.256", &[PD], &[PD, PD, PREDICATE], Native::Compare(Code::of(0x660fc2))),
    row("sse.cmp.ss", &[PS], &[PS, PS, PREDICATE], Native::Compare(Code::of(0xf30fc2))),
    row("sse2.cmp.sd", &[PD], &[PD, PD, PREDICATE], Native::Compare(Code::of(0xf20fc2))),
    built("avx512.mask.cmp.ps.128 avx512.mask.cmp.ps.256", &[K32], &[PS, PS, WIDE_PREDICATE, K32], compare_to_mask),
    built("avx512.mask.cmp.pd.128 avx512.mask.cmp.pd.256", &[K64], &[PD, PD, WIDE_PREDICATE, K64], compare_to_mask),
    built("- - avx512.mask.cmp.ps.512", &[K32], &[PS, PS, WIDE_PREDICATE, K32, CURRENT], compare_to_mask),
    built("- - avx512.mask.cmp.pd.512", &[K64], &[PD, PD, WIDE_PREDICATE, K64, CURRENT], compare_to_mask),
    built("sse.comieq.ss", &[I32], &[PS, PS], EQUAL),
    built("sse.comineq.ss", &[I32], &[PS, PS], UNEQUAL),
    built("sse.comilt.ss", &[I32], &[PS, PS], LESS),
    built("sse.comile.ss", &[I32], &[PS, PS], AT_MOST),
    built("sse.comigt.ss", &[I32], &[PS, PS], GREATER),
    built("sse.comige.ss", &[I32], &[PS, PS], AT_LEAST),
    built("sse.ucomieq.ss", &[I32], &[PS, PS], EQUAL),
    built("sse.ucomineq.ss", &[I32], &[PS, PS], UNEQUAL),
    built("sse.ucomilt.ss", &[I32], &[PS, PS], LESS),
    built("sse.ucomile.ss", &[I32], &[PS, PS], AT_MOST),
    built("sse.ucomigt.ss", &[I32], &[PS, PS], GREATER),
    built("sse.ucomige.ss", &[I32], &[PS, PS], AT_LEAST),
    built("sse2.comieq.sd", &[I32], &[PD, PD], EQUAL),
    built("sse2.comineq.sd", &[I32], &[PD, PD], UNEQUAL),
    built("sse2.comilt.sd", &[I32], &[PD, PD], LESS),
    built("sse2.comile.sd", &[I32], &[PD, PD], AT_MOST),
    built("sse2.comigt.sd", &[I32], &[PD, PD], GREATER),
    built("sse2.comige.sd", &[I32], &[PD, PD], AT_LEAST),
    built("sse2.ucomieq.sd", &[I32], &[PD, PD], EQUAL),
    built("sse2.ucomineq.sd", &[I32], &[PD, PD], UNEQUAL),
    built("sse2.ucomilt.sd", &[I32], &[PD, PD], LESS),
    built("sse2.ucomile.sd", &[I32], &[PD, PD], AT_MOST),
    built("sse2.ucomigt.sd", &[I32], &[PD, PD], GREATER),
    built("sse2.ucomige.sd", &[I32], &[PD, PD], AT_LEAST),
    built("sse2.pmovmskb.128 avx2.pmovmskb", &[I32], &[B], |ir, all, _| sign_bits(ir, all[0])),
    built("sse.movmsk.ps avx.movmsk.ps.256", &[I32], &[PS], |ir, all, _| sign_bits(ir, all[0])),
    built("sse2.movmsk.pd avx.movmsk.pd.256", &[I32], &[PD], |ir, all, _| sign_bits(ir, all[0])),
    row("sse41.ptestz", &[I32], &[Q, Q], Native::Test(Code::of(0x660f3817), Condition::EQUAL)),
    row("sse41.ptestc", &[I32], &[Q, Q], Native::Test(Code::of(0x660f3817), Condition::BELOW)),
    row("sse41.ptestnzc", &[I32], &[Q, Q], Native::Test(Code::of(0x660f3817), Condition::ABOVE)),
    built("- avx.ptestz.256", &[I32], &[Q, Q], are_disjoint),
    built("- avx.ptestc.256", &[I32], &[Q, Q], contains),
    built("- avx.ptestnzc.256", &[I32], &[Q, Q], overlaps_partly),
    built("avx.vtestz.ps avx.vtestz.ps.256", &[I32], &[PS, PS], are_disjoint),
    built("avx.vtestz.pd avx.vtestz.pd.256", &[I32], &[PD, PD], are_disjoint),
    built("avx.vtestc.ps avx.vtestc.ps.256", &[I32], &[PS, PS], contains),
    built("avx.vtestc.pd avx.vtestc.pd.256", &[I32], &[PD, PD], contains),
    built("avx.vtestnzc.ps avx.vtestnzc.ps.256", &[I32], &[PS, PS], overlaps_partly),
    built("avx.vtestnzc.pd avx.vtestnzc.pd.256", &[I32], &[PD, PD], overlaps_partly),
    built("avx512.ktestz.w avx512.ktestz.d avx512.ktestz.q", &[I32], &[K8, K8], are_disjoint),
    built("avx512.ktestc.w avx512.ktestc.d avx512.ktestc.q", &[I32], &[K8, K8], contains),
    built("avx512.kadd.w avx512.kadd.d avx512.kadd.q", &[K8], &[K8, K8], add_masks),
    built("avx512.ktestz.b", &[I32], &[K16, K16], are_disjoint),
    built("avx512.ktestc.b", &[I32], &[K16, K16], contains),
    built("avx512.kadd.b", &[K16], &[K16, K16], add_masks),
    row("sse42.pcmpestrm128", &[B], &[B, I32, B, I32, BYTE], strings(0x660f3a60, None)),
    row("sse42.pcmpestri128", &[I32], &[B, I32, B, I32, BYTE], strings(0x660f3a61, None)),
    row("sse42.pcmpestria128", &[I32], &[B, I32, B, I32, BYTE], strings(0x660f3a61, Some(Condition::ABOVE))),
    row("sse42.pcmpestric128", &[I32], &[B, I32, B, I32, BYTE], strings(0x660f3a61, Some(Condition::BELOW))),
    row("sse42.pcmpestrio128", &[I32], &[B, I32, B, I32, BYTE], strings(0x660f3a61, Some(Condition::OVERFLOW))),
    row("sse42.pcmpestris128", &[I32], &[B, I32, B, I32, BYTE], strings(0x660f3a61, Some(Condition::SIGN))),
    row("sse42.pcmpestriz128", &[I32], &[B, I32, B, I32, BYTE], strings(0x660f3a61, Some(Condition::EQUAL))),
    row("sse42.pcmpistrm128", &[B], &[B, B, BYTE], strings(0x660f3a62, None)),
    row("sse42.pcmpistri128", &[I32], &[B, B, BYTE], strings(0x660f3a63, None)),
    row("sse42.pcmpistria128", &[I32], &[B, B, BYTE], strings(0x660f3a63, Some(Condition::ABOVE))),
    row("sse42.pcmpistric128", &[I32], &[B, B, BYTE], strings(0x660f3a63, Some(Condition::BELOW))),
    row("sse42.pcmpistrio128", &[I32], &[B, B, BYTE], strings(0x660f3a63, Some(Condition::OVERFLOW))),
    row("sse42.pcmpistris128", &[I32], &[B, B, BYTE], strings(0x660f3a63, Some(Condition::SIGN))),
    row("sse42.pcmpistriz128", &[I32], &[B, B, BYTE], strings(0x660f3a63, Some(Condition::EQUAL))),

    // Moving lanes.
    built("sse41.pblendvb avx2.pblendvb", &[B], &[B, B, B], blend),
    built("sse41.blendvps avx.blendv.ps.256", &[PS], &[PS, PS, PS], blend),
    built("sse41.blendvpd avx.blendv.pd.256", &[PD], &[PD, PD, PD], blend),
    row("sse41.insertps", &[PS], &[PS, PS, BYTE], binary_with(0x660f3a21, IMMEDIATE.with(Code::NO_MEMORY))),
    row("avx.vpermilvar.ps avx.vpermilvar.ps.256 avx512.vpermilvar.ps.512", &[PS], &[PS, D], binary_with(0x660f380c, VEX)),
    row("avx.vpermilvar.pd avx.vpermilvar.pd.256 avx512.vpermilvar.pd.512", &[PD], &[PD, Q], binary_with(0x660f380d, VEX)),
    built("avx512.permvar.qi.*", &[B], &[B, B], permute),
    built("avx512.permvar.hi.*", &[W], &[W, W], permute),
    built("- avx2.permd avx512.permvar.si.512", &[D], &[D, D], permute),
    built("- avx2.permps avx512.permvar.sf.512", &[PS], &[PS, D], permute),
    built("- avx512.permvar.di.256 avx512.permvar.di.512", &[Q], &[Q, Q], permute),
    built("- avx512.permvar.df.256 avx512.permvar.df.512", &[PD], &[PD, Q], permute),
    built("avx512.vpermi2var.qi.*", &[B], &[B, B, B], permute),
    built("avx512.vpermi2var.hi.*", &[W], &[W, W, W], permute),
    built("avx512.vpermi2var.d.*", &[D], &[D, D, D], permute),
    built("avx512.vpermi2var.q.*", &[Q], &[Q, Q, Q], permute),
    built("avx512.vpermi2var.ps.*", &[PS], &[PS, D, PS], permute),
    built("avx512.vpermi2var.pd.*", &[PD], &[PD, Q, PD], permute),
    built("avx512.pmultishift.qb.*", &[B], &[B, B], |ir, all, _| pick_fields(ir, all[1], all[0])),
    built("avx512.vpshufbitqmb.*", &[K8], &[B, B], pick_bits),
    built(COMPRESS, &[B], &[B, B, K8], compress),
    built(COMPRESS, &[W], &[W, W, K16], compress),
    built(COMPRESS, &[D], &[D, D, K32], compress),
    built(COMPRESS, &[Q], &[Q, Q, K64], compress),
    built(COMPRESS, &[PS], &[PS, PS, K32], compress),
    built(COMPRESS, &[PD], &[PD, PD, K64], compress),
    built(EXPAND, &[B], &[B, B, K8], decompress),
    built(EXPAND, &[W], &[W, W, K16], decompress),
    built(EXPAND, &[D], &[D, D, K32], decompress),
    built(EXPAND, &[Q], &[Q, Q, K64], decompress),
    built(EXPAND, &[PS], &[PS, PS, K32], decompress),
    built(EXPAND, &[PD], &[PD, PD, K64], decompress),

    // Memory.
    built("sse3.ldu.dq avx.ldu.dq.256", &[B], &[PTR], |ir, all, ty| ir.load(ty, all[0], Access::default())),
    built("sse2.maskmov.dqu", &[], &[B, B, PTR], store_bytes),
    row("avx.maskload.ps avx.maskload.ps.256", &[PS], &[PTR, D], masked(0x660f382c)),
    row("avx.maskload.pd avx.maskload.pd.256", &[PD], &[PTR, Q], masked(0x660f382d)),
    row("avx2.maskload.d avx2.maskload.d.256", &[D], &[PTR, D], masked(0x660f382c)),
    row("avx2.maskload.q avx2.maskload.q.256", &[Q], &[PTR, Q], masked(0x660f382d)),
    row("avx.maskstore.ps avx.maskstore.ps.256", &[], &[PTR, D, PS], masked(0x660f382e)),
    row("avx.maskstore.pd avx.maskstore.pd.256", &[], &[PTR, Q, PD], masked(0x660f382f)),
    row("avx2.maskstore.d avx2.maskstore.d.256", &[], &[PTR, D, D], masked(0x660f382e)),
    row("avx2.maskstore.q avx2.maskstore.q.256", &[], &[PTR, Q, Q], masked(0x660f382f)),
    built("avx2.gather.d.d avx2.gather.d.d.256", &[D], &[D, PTR, D, D, SCALE], gather),
    built("avx2.gather.d.ps avx2.gather.d.ps.256", &[PS], &[PS, PTR, D, PS, SCALE], gather),
    built("avx2.gather.d.q avx2.gather.d.q.256", &[Q], &[Q, PTR, XD, Q, SCALE], gather),
    built("avx2.gather.d.pd avx2.gather.d.pd.256", &[PD], &[PD, PTR, XD, PD, SCALE], gather),
    built("avx2.gather.q.d avx2.gather.q.d.256", &[XD], &[XD, PTR, Q, XD, SCALE], gather),
    built("avx2.gather.q.ps avx2.gather.q.ps.256", &[XPS], &[XPS, PTR, Q, XPS, SCALE], gather),
    built("avx2.gather.q.q avx2.gather.q.q.256", &[Q], &[Q, PTR, Q, Q, SCALE], gather),
    built("avx2.gather.q.pd avx2.gather.q.pd.256", &[PD], &[PD, PTR, Q, PD, SCALE], gather),

    // Cryptography and checksums.
    row("aesni.aesenc aesni.aesenc.256 aesni.aesenc.512", &[Q], &[Q, Q], binary(0x660f38dc)),
    row("aesni.aesenclast aesni.aesenclast.256 aesni.aesenclast.512", &[Q], &[Q, Q], binary(0x660f38dd)),
    row("aesni.aesdec aesni.aesdec.256 aesni.aesdec.512", &[Q], &[Q, Q], binary(0x660f38de)),
    row("aesni.aesdeclast aesni.aesdeclast.256 aesni.aesdeclast.512", &[Q], &[Q, Q], binary(0x660f38df)),
    row("aesni.aesimc", &[Q], &[Q], unary(0x660f38db)),
    row("aesni.aeskeygenassist", &[Q], &[Q, BYTE], unary_with(0x660f3adf, IMMEDIATE)),
    row("pclmulqdq pclmulqdq.256 pclmulqdq.512", &[Q], &[Q, Q, BYTE], binary_with(0x660f3a44, IMMEDIATE)),
    row("sha1rnds4", &[D], &[D, D, Exactly(Between(Type::I8, 0, 3))], binary_with(0x0f3acc, LEGACY.with(IMMEDIATE))),
    row("sha1nexte", &[D], &[D, D], binary_with(0x0f38c8, LEGACY)),
    row("sha1msg1", &[D], &[D, D], binary_with(0x0f38c9, LEGACY)),
    row("sha1msg2", &[D], &[D, D], binary_with(0x0f38ca, LEGACY)),
    row("sha256rnds2", &[D], &[D, D, D], binary_with(0x0f38cb, LEGACY)),
    row("sha256msg1", &[D], &[D, D], binary_with(0x0f38cc, LEGACY)),
    row("sha256msg2", &[D], &[D, D], binary_with(0x0f38cd, LEGACY)),
    row("vgf2p8mulb.*", &[B], &[B, B], binary_with(0x660f38cf, LEGACY)),
    row("vgf2p8affineqb.*", &[B], &[B, B, BYTE], binary_with(0x660f3ace, LEGACY.with(IMMEDIATE))),
    row("vgf2p8affineinvqb.*", &[B], &[B, B, BYTE], binary_with(0x660f3acf, LEGACY.with(IMMEDIATE))),
    row("sse42.crc32.32.8", &[I32], &[I32, I8], binary_with(0xf20f38f0, LEGACY.with(Code::BYTE_SOURCE))),
    row("sse42.crc32.32.16", &[I32], &[I32, I16], binary_with(0xf20f38f1, LEGACY.with(Code::SHORT))),
    row("sse42.crc32.32.32", &[I32], &[I32, I32], binary_with(0xf20f38f1, LEGACY)),
    row("sse42.crc32.64.64", &[I64], &[I64, I64], binary_with(0xf20f38f1, LEGACY.with(WIDE))),

    // Scalars.
    row("bmi.bextr.32", &[I32], &[I32, I32], Native::Swapped(Code::of(0x0f38f7))),
    row("bmi.bextr.64", &[I64], &[I64, I64], Native::Swapped(Code::of(0x0f38f7).with(WIDE))),
    row("bmi.bzhi.32", &[I32], &[I32, I32], Native::Swapped(Code::of(0x0f38f5))),
    row("bmi.bzhi.64", &[I64], &[I64, I64], Native::Swapped(Code::of(0x0f38f5).with(WIDE))),
    row("bmi.pdep.32", &[I32], &[I32, I32], binary_with(0xf20f38f5, VEX)),
    row("bmi.pdep.64", &[I64], &[I64, I64], binary_with(0xf20f38f5, VEX.with(WIDE))),
    row("bmi.pext.32", &[I32], &[I32, I32], binary_with(0xf30f38f5, VEX)),
    row("bmi.pext.64", &[I64], &[I64, I64], binary_with(0xf30f38f5, VEX.with(WIDE))),
    row("addcarry.32", &[I8, I32], &[I8, I32, I32], Native::Carrying { is_subtraction: false }),
    row("addcarry.64", &[I8, I64], &[I8, I64, I64], Native::Carrying { is_subtraction: false }),
    row("subborrow.32", &[I8, I32], &[I8, I32, I32], Native::Carrying { is_subtraction: true }),
    row("subborrow.64", &[I8, I64], &[I8, I64, I64], Native::Carrying { is_subtraction: true }),

    // The processor's state.
    row("sse2.pause", &[], &[], bare(0xf390)),
    row("sse2.lfence", &[], &[], bare(0x0faee8)),
    row("sse2.mfence", &[], &[], bare(0x0faef0)),
    row("sse.sfence", &[], &[], bare(0x0faef8)),
    row("serialize", &[], &[], bare(0x0f01e8)),
    // What `vzeroall` does to the lower halves cannot be seen from IR.
    row("avx.vzeroupper avx.vzeroall", &[], &[], bare(0xc5f877)),
    row("sse3.monitor", &[], &[PTR, I32, I32], Native::Fixed(0x0f01c8, &[], &[RAX, RCX, RDX])),
    row("sse3.mwait", &[], &[I32, I32], Native::Fixed(0x0f01c9, &[], &[RCX, RAX])),
    row("xgetbv", &[I64], &[I32], Native::Fixed(0x0f01d0, COUNTER, &[RCX])),
    row("rdtsc", &[I64], &[], Native::Fixed(0x0f31, COUNTER, &[])),
    row("rdtscp", &[I64, I32], &[], Native::Fixed(0x0f01f9, &[RAX, RDX, RCX], &[])),
    row("rdpmc", &[I64], &[I32], Native::Fixed(0x0f33, COUNTER, &[RCX])),
    row("rdpid", &[I32], &[], read(0xf30fc7, 7, PLAIN)),
    row("rdrand.16", &[I16, I32], &[], read(0x0fc7, 6, Code::SHORT)),
    row("rdrand.32", &[I32, I32], &[], read(0x0fc7, 6, PLAIN)),
    row("rdrand.64", &[I64, I32], &[], read(0x0fc7, 6, WIDE)),
    row("rdseed.16", &[I16, I32], &[], read(0x0fc7, 7, Code::SHORT)),
    row("rdseed.32", &[I32, I32], &[], read(0x0fc7, 7, PLAIN)),
    row("rdseed.64", &[I64, I32], &[], read(0x0fc7, 7, WIDE)),
    row("rdfsbase.32", &[I32], &[], read(0xf30fae, 0, PLAIN)),
    row("rdfsbase.64", &[I64], &[], read(0xf30fae, 0, WIDE)),
    row("rdgsbase.32", &[I32], &[], read(0xf30fae, 1, PLAIN)),
    row("rdgsbase.64", &[I64], &[], read(0xf30fae, 1, WIDE)),
    row("sse.ldmxcsr", &[], &[PTR], memory(0x0fae, 2, PLAIN)),
    row("sse.stmxcsr", &[], &[PTR], memory(0x0fae, 3, PLAIN)),
    row("sse2.clflush", &[], &[PTR], memory(0x0fae, 7, PLAIN)),
    row("clflushopt", &[], &[PTR], memory(0x660fae, 7, PLAIN)),
    row("clwb", &[], &[PTR], memory(0x660fae, 6, PLAIN)),
    row("cldemote", &[], &[PTR], memory(0x0f1c, 0, PLAIN)),
    row("fxsave", &[], &[PTR], memory(0x0fae, 0, PLAIN)),
    row("fxsave64", &[], &[PTR], memory(0x0fae, 0, WIDE)),
    row("fxrstor", &[], &[PTR], memory(0x0fae, 1, PLAIN)),
    row("fxrstor64", &[], &[PTR], memory(0x0fae, 1, WIDE)),
    row("xsave", &[], &[PTR, I32, I32], memory(0x0fae, 4, PLAIN)),
    row("xsave64", &[], &[PTR, I32, I32], memory(0x0fae, 4, WIDE)),
    row("xrstor", &[], &[PTR, I32, I32], memory(0x0fae, 5, PLAIN)),
    row("xrstor64", &[], &[PTR, I32, I32], memory(0x0fae, 5, WIDE)),
    row("xsaveopt", &[], &[PTR, I32, I32], memory(0x0fae, 6, PLAIN)),
    row("xsaveopt64", &[], &[PTR, I32, I32], memory(0x0fae, 6, WIDE)),
    row("xsavec", &[], &[PTR, I32, I32], memory(0x0fc7, 4, PLAIN)),
    row("xsavec64", &[], &[PTR, I32, I32], memory(0x0fc7, 4, WIDE)),
];

const K8: Shape = Mask(Type::I8);
const K16: Shape = Mask(Type::I16);
pub(super) const K32: Shape = Mask(Type::I32);
pub(super) const K64: Shape = Mask(Type::I64);
const COMPRESS: &str = "avx512.mask.compress avx512.mask.compress avx512.mask.compress";
const EXPAND: &str = "avx512.mask.expand avx512.mask.expand avx512.mask.expand";
const FUSED: Builder = |ir, all, ty| ir.emit(Kind::Ternary(TernaryOp::FusedMultiplyAdd, all[0], all[1], all[2]), ty);
const EQUAL: Builder = |ir, all, _| compare_lowest(ir, all, Predicate::OEQ);
const UNEQUAL: Builder = |ir, all, _| compare_lowest(ir, all, Predicate::UNE);
const LESS: Builder = |ir, all, _| compare_lowest(ir, all, Predicate::OLT);
const AT_MOST: Builder = |ir, all, _| compare_lowest(ir, all, Predicate::OLE);
const GREATER: Builder = |ir, all, _| compare_lowest(ir, all, Predicate::OGT);
const AT_LEAST: Builder = |ir, all, _| compare_lowest(ir, all, Predicate::OGE);
