//! One row for each intrinsic: its name, base types, results, operands, and how it is done.

use limpid_ir::{BinaryOp, Type};
use limpid_transform::Parameter::{Between, Value};

use super::Form::{Lookup, Plain, System, Tied, TiedLookup};
use super::Recipe::{Built, Vector};
use super::Size::{Fixed, Floats, Lanes, Left, Right, Whole};
use super::expansions::*;
use super::{Form, Recipe, Row, Shape, Size};

type Bases = &'static [&'static [Type]];

const HALF_BYTES: &[Type] = &[Type::I8.vector(8)];
const BYTES: &[Type] = &[Type::I8.vector(8), Type::V16I8];
const SHORTS: &[Type] = &[Type::I16.vector(4), Type::V8I16];
const WORDS: &[Type] = &[Type::I32.vector(2), Type::V4I32];
const LONGS: &[Type] = &[Type::I64.vector(1), Type::V2I64];
const FLOAT_VECTORS: &[Type] = &[Type::F32.vector(2), Type::V4F32, Type::V2F64];
const LONE_DOUBLE: &[Type] = &[Type::F64.vector(1)];
const FLOAT_SCALARS: &[Type] = &[Type::F32, Type::F64];

const SHORT_LANES: Bases = &[BYTES, SHORTS, WORDS];
const PAIRED: Bases = &[BYTES, SHORTS, WORDS, &[Type::V2I64]];
const INTEGER_VECTORS: Bases = &[BYTES, SHORTS, WORDS, LONGS];
const INTEGERS: Bases = &[BYTES, SHORTS, WORDS, LONGS, &[Type::I32, Type::I64]];
const SHIFTED: Bases = &[BYTES, SHORTS, WORDS, LONGS, &[Type::I64]];
const DOUBLING: Bases = &[SHORTS, WORDS, &[Type::I32]];
const HALVES: Bases = &[HALF_BYTES, &[Type::I16.vector(4), Type::I32.vector(2)]];
const NARROWED: Bases = &[HALF_BYTES, &[Type::I16.vector(4), Type::I32.vector(2), Type::I32]];
const MANY_LANES: Bases = &[BYTES, SHORTS, &[Type::V4I32]];
const TWO_WORDS: Bases = &[&[Type::I32.vector(2)]];
const TWO_LANES: Bases = &[&[Type::I32.vector(2), Type::V2I64]];
const FLOATS: Bases = &[FLOAT_VECTORS, LONE_DOUBLE, FLOAT_SCALARS];
const CONVERTED: Bases = &[FLOAT_VECTORS, LONE_DOUBLE];
const VECTORS: Bases = &[BYTES, SHORTS, WORDS, LONGS, FLOAT_VECTORS, LONE_DOUBLE];
const WHOLE_INTEGERS: Bases = &[&[Type::V16I8, Type::V8I16, Type::V4I32, Type::V2I64]];
const V16I8: Bases = &[&[Type::V16I8]];
const V4I32: Bases = &[&[Type::V4I32]];
const V2I64: Bases = &[&[Type::V2I64]];
const WORD: Bases = &[&[Type::I32]];
const LONG: Bases = &[&[Type::I64]];

/// The base type itself.
const T: Shape = Value;
const LANE: Shape = |base| Value(base.element());
const BITS: Shape = |base| Value(base.as_integer());
const WIDE: Shape = |base| Value(base.with_element(Type::integer(2 * base.element_bits())));
/// Half as many lanes, of twice the width.
const PAIRS: Shape = |base| Value(Type::integer(2 * base.element_bits()).vector(base.lanes() / 2));
const AS_BYTES: Shape = |base| Value(Type::I8.vector(base.bits() / 8));
const HALF_REGISTER: Shape = |base| Value(base.element().vector(64 / base.element_bits()));
const REGISTER: Shape = |base| Value(base.element().vector(128 / base.element_bits()));
/// What a reduction gives, which has at least 32 bits.
const TOTAL: Shape = |base| Value(Type::integer(base.element_bits().max(32)));
const LONG_TOTAL: Shape = |base| Value(Type::integer((2 * base.element_bits()).max(32)));
const I32: Shape = |_| Value(Type::I32);
const I64: Shape = |_| Value(Type::I64);
const PTR: Shape = |_| Value(Type::PTR);
const LEFT: Shape = |base| Between(Type::I32, 0, u64::from(base.element_bits()) - 1);
const LEFT_EACH: Shape = |base| Between(base, 0, u64::from(base.element_bits()) - 1);
const RIGHT: Shape = |base| Between(Type::I32, 1, base.element_bits().into());
const INDEX: Shape = |base| Between(Type::I64, 0, u64::from(base.lanes()) - 1);
const HALF_INDEX: Shape = |base| Between(Type::I32, 0, u64::from(64 / base.element_bits()) - 1);
const WHOLE_INDEX: Shape = |base| Between(Type::I32, 0, u64::from(128 / base.element_bits()) - 1);
const FLAG: Shape = |_| Between(Type::I32, 0, 1);
const OPTION: Shape = |_| Between(Type::I32, 0, 15);
const CODE: Shape = |_| Between(Type::I32, 0, 0xffff);

const fn row(
    name: &'static str,
    bases: Bases,
    results: &'static [Shape],
    parameters: &'static [Shape],
    recipe: Recipe,
) -> Row {
    Row { name, bases, results, parameters, recipe }
}

const fn plain(word: u32, size: Size) -> Recipe {
    Recipe::Vector(Plain, word, size)
}

const fn tied(word: u32, size: Size) -> Recipe {
    Recipe::Vector(Tied, word, size)
}

const fn general(form: Form, word: u32) -> Recipe {
    Recipe::General(form, word, None)
}

const fn system(word: u32, operand_start: u8) -> Recipe {
    Recipe::General(System, word, Some(operand_start))
}

#[rustfmt::skip]
pub(super) static ROWS: &[Row] = &[
    // Integer lanes.
    row("neon.smax", SHORT_LANES, &[T], &[T, T], Built(|ir, call, _| binary(ir, call, BinaryOp::SignedMaximum), 0)),
    row("neon.smin", SHORT_LANES, &[T], &[T, T], Built(|ir, call, _| binary(ir, call, BinaryOp::SignedMinimum), 0)),
    row("neon.umax", SHORT_LANES, &[T], &[T, T], Built(|ir, call, _| binary(ir, call, BinaryOp::UnsignedMaximum), 0)),
    row("neon.umin", SHORT_LANES, &[T], &[T, T], Built(|ir, call, _| binary(ir, call, BinaryOp::UnsignedMinimum), 0)),
    row("neon.shadd", SHORT_LANES, &[T], &[T, T], plain(0x0e20_0400, Lanes)),
    row("neon.uhadd", SHORT_LANES, &[T], &[T, T], plain(0x2e20_0400, Lanes)),
    row("neon.srhadd", SHORT_LANES, &[T], &[T, T], plain(0x0e20_1400, Lanes)),
    row("neon.urhadd", SHORT_LANES, &[T], &[T, T], plain(0x2e20_1400, Lanes)),
    row("neon.shsub", SHORT_LANES, &[T], &[T, T], plain(0x0e20_2400, Lanes)),
    row("neon.uhsub", SHORT_LANES, &[T], &[T, T], plain(0x2e20_2400, Lanes)),
    row("neon.sabd", SHORT_LANES, &[T], &[T, T], plain(0x0e20_7400, Lanes)),
    row("neon.uabd", SHORT_LANES, &[T], &[T, T], plain(0x2e20_7400, Lanes)),
    row("neon.smaxp", SHORT_LANES, &[T], &[T, T], plain(0x0e20_a400, Lanes)),
    row("neon.umaxp", SHORT_LANES, &[T], &[T, T], plain(0x2e20_a400, Lanes)),
    row("neon.sminp", SHORT_LANES, &[T], &[T, T], plain(0x0e20_ac00, Lanes)),
    row("neon.uminp", SHORT_LANES, &[T], &[T, T], plain(0x2e20_ac00, Lanes)),
    row("neon.sqadd", INTEGERS, &[T], &[T, T], plain(0x0e20_0c00, Lanes)),
    row("neon.uqadd", INTEGERS, &[T], &[T, T], plain(0x2e20_0c00, Lanes)),
    row("neon.sqsub", INTEGERS, &[T], &[T, T], plain(0x0e20_2c00, Lanes)),
    row("neon.uqsub", INTEGERS, &[T], &[T, T], plain(0x2e20_2c00, Lanes)),
    row("neon.sqshl", INTEGERS, &[T], &[T, T], plain(0x0e20_4c00, Lanes)),
    row("neon.uqshl", INTEGERS, &[T], &[T, T], plain(0x2e20_4c00, Lanes)),
    row("neon.sqrshl", INTEGERS, &[T], &[T, T], plain(0x0e20_5c00, Lanes)),
    row("neon.uqrshl", INTEGERS, &[T], &[T, T], plain(0x2e20_5c00, Lanes)),
    row("neon.sshl", SHIFTED, &[T], &[T, T], plain(0x0e20_4400, Lanes)),
    row("neon.ushl", SHIFTED, &[T], &[T, T], plain(0x2e20_4400, Lanes)),
    row("neon.srshl", SHIFTED, &[T], &[T, T], plain(0x0e20_5400, Lanes)),
    row("neon.urshl", SHIFTED, &[T], &[T, T], plain(0x2e20_5400, Lanes)),
    row("neon.addp", PAIRED, &[T], &[T, T], plain(0x0e20_bc00, Lanes)),
    row("neon.pmul", &[BYTES], &[T], &[T, T], plain(0x2e20_9c00, Lanes)),
    row("neon.suqadd", INTEGERS, &[T], &[T, T], tied(0x0e20_3800, Lanes)),
    row("neon.usqadd", INTEGERS, &[T], &[T, T], tied(0x2e20_3800, Lanes)),
    row("neon.abs", SHIFTED, &[T], &[T], plain(0x0e20_b800, Lanes)),
    row("neon.sqabs", INTEGERS, &[T], &[T], plain(0x0e20_7800, Lanes)),
    row("neon.sqneg", INTEGERS, &[T], &[T], plain(0x2e20_7800, Lanes)),
    row("neon.cls", SHORT_LANES, &[T], &[T], plain(0x0e20_4800, Lanes)),
    row("neon.urecpe", &[WORDS], &[T], &[T], plain(0x0e21_c800, Lanes)),
    row("neon.ursqrte", &[WORDS], &[T], &[T], plain(0x2e21_c800, Lanes)),
    row("neon.sqdmulh", DOUBLING, &[T], &[T, T], plain(0x0e20_b400, Lanes)),
    row("neon.sqrdmulh", DOUBLING, &[T], &[T, T], plain(0x2e20_b400, Lanes)),
    row("neon.sqrdmlah", DOUBLING, &[T], &[T, T, T], tied(0x2e00_8400, Lanes)),
    row("neon.sqrdmlsh", DOUBLING, &[T], &[T, T, T], tied(0x2e00_8c00, Lanes)),
    row("neon.sqdmulh.lane", &[SHORTS, WORDS], &[T], &[T, HALF_REGISTER, HALF_INDEX], Built(by_lane, 0x0e20_b400)),
    row("neon.sqrdmulh.lane", &[SHORTS, WORDS], &[T], &[T, HALF_REGISTER, HALF_INDEX], Built(by_lane, 0x2e20_b400)),
    row("neon.sqdmulh.laneq", &[SHORTS, WORDS], &[T], &[T, REGISTER, WHOLE_INDEX], Built(by_lane, 0x0e20_b400)),
    row("neon.sqrdmulh.laneq", &[SHORTS, WORDS], &[T], &[T, REGISTER, WHOLE_INDEX], Built(by_lane, 0x2e20_b400)),
    row("neon.sdot", &[WORDS], &[T], &[T, AS_BYTES, AS_BYTES], tied(0x0e80_9400, Whole)),
    row("neon.udot", &[WORDS], &[T], &[T, AS_BYTES, AS_BYTES], tied(0x2e80_9400, Whole)),
    row("neon.usdot", &[WORDS], &[T], &[T, AS_BYTES, AS_BYTES], tied(0x0e80_9c00, Whole)),
    row("neon.smmla", V4I32, &[T], &[T, AS_BYTES, AS_BYTES], tied(0x4e80_a400, Fixed)),
    row("neon.ummla", V4I32, &[T], &[T, AS_BYTES, AS_BYTES], tied(0x6e80_a400, Fixed)),
    row("neon.usmmla", V4I32, &[T], &[T, AS_BYTES, AS_BYTES], tied(0x4e80_ac00, Fixed)),
    row("neon.sqshlu", INTEGERS, &[T], &[T, LEFT_EACH], plain(0x2f00_6400, Left)),
    row("neon.vsli", INTEGER_VECTORS, &[T], &[T, T, LEFT], tied(0x2f00_5400, Left)),
    row("neon.vsri", INTEGER_VECTORS, &[T], &[T, T, RIGHT], tied(0x2f00_4400, Right)),

    // Widening and narrowing. The base type is the narrow one.
    row("neon.smull", HALVES, &[WIDE], &[T, T], Built(multiply_long, 1)),
    row("neon.umull", HALVES, &[WIDE], &[T, T], Built(multiply_long, 0)),
    row("neon.pmull", &[HALF_BYTES], &[WIDE], &[T, T], plain(0x0e20_e000, Lanes)),
    row("neon.pmull64", V16I8, &[T], &[I64, I64], Built(multiply_polynomials, 0x0ee0_e000)),
    row("neon.sqdmull", &[&[Type::I16.vector(4), Type::I32.vector(2)]], &[WIDE], &[T, T], plain(0x0e20_d000, Lanes)),
    row("neon.sqdmulls.scalar", WORD, &[WIDE], &[T, T], plain(0x0e20_d000, Lanes)),
    row("neon.saddlp", SHORT_LANES, &[PAIRS], &[T], plain(0x0e20_2800, Lanes)),
    row("neon.uaddlp", SHORT_LANES, &[PAIRS], &[T], plain(0x2e20_2800, Lanes)),
    row("neon.addhn", HALVES, &[T], &[WIDE, WIDE], plain(0x0e20_4000, Lanes)),
    row("neon.raddhn", HALVES, &[T], &[WIDE, WIDE], plain(0x2e20_4000, Lanes)),
    row("neon.subhn", HALVES, &[T], &[WIDE, WIDE], plain(0x0e20_6000, Lanes)),
    row("neon.rsubhn", HALVES, &[T], &[WIDE, WIDE], plain(0x2e20_6000, Lanes)),
    row("neon.sqxtn", HALVES, &[T], &[WIDE], plain(0x0e21_4800, Lanes)),
    row("neon.uqxtn", HALVES, &[T], &[WIDE], plain(0x2e21_4800, Lanes)),
    row("neon.sqxtun", HALVES, &[T], &[WIDE], plain(0x2e21_2800, Lanes)),
    row("neon.scalar.sqxtn", WORD, &[T], &[WIDE], plain(0x0e21_4800, Lanes)),
    row("neon.scalar.uqxtn", WORD, &[T], &[WIDE], plain(0x2e21_4800, Lanes)),
    row("neon.scalar.sqxtun", WORD, &[T], &[WIDE], plain(0x2e21_2800, Lanes)),
    row("neon.rshrn", HALVES, &[T], &[WIDE, RIGHT], plain(0x0f00_8c00, Right)),
    row("neon.sqshrn", NARROWED, &[T], &[WIDE, RIGHT], plain(0x0f00_9400, Right)),
    row("neon.uqshrn", NARROWED, &[T], &[WIDE, RIGHT], plain(0x2f00_9400, Right)),
    row("neon.sqrshrn", NARROWED, &[T], &[WIDE, RIGHT], plain(0x0f00_9c00, Right)),
    row("neon.uqrshrn", NARROWED, &[T], &[WIDE, RIGHT], plain(0x2f00_9c00, Right)),
    row("neon.sqshrun", NARROWED, &[T], &[WIDE, RIGHT], plain(0x2f00_8400, Right)),
    row("neon.sqrshrun", NARROWED, &[T], &[WIDE, RIGHT], plain(0x2f00_8c00, Right)),

    // Reductions. Two lanes have only the instructions for pairs.
    row("neon.saddv", MANY_LANES, &[TOTAL], &[T], Built(across_lanes, 0x0e31_b800)),
    row("neon.smaxv", MANY_LANES, &[TOTAL], &[T], Built(across_lanes, 0x0e30_a800)),
    row("neon.umaxv", MANY_LANES, &[TOTAL], &[T], Built(across_lanes, 0x2e30_a800)),
    row("neon.sminv", MANY_LANES, &[TOTAL], &[T], Built(across_lanes, 0x0e31_a800)),
    row("neon.uminv", MANY_LANES, &[TOTAL], &[T], Built(across_lanes, 0x2e31_a800)),
    row("neon.uaddv", MANY_LANES, &[TOTAL], &[T], Built(across_lanes, 0x0e31_b800)),
    row("neon.saddv", &[BYTES, SHORTS], &[LANE], &[T], Built(across_lanes, 0x0e31_b800)),
    row("neon.smaxv", &[BYTES, SHORTS], &[LANE], &[T], Built(across_lanes, 0x0e30_a800)),
    row("neon.umaxv", &[BYTES, SHORTS], &[LANE], &[T], Built(across_lanes, 0x2e30_a800)),
    row("neon.sminv", &[BYTES, SHORTS], &[LANE], &[T], Built(across_lanes, 0x0e31_a800)),
    row("neon.uminv", &[BYTES, SHORTS], &[LANE], &[T], Built(across_lanes, 0x2e31_a800)),
    row("neon.uaddv", &[BYTES, SHORTS], &[LANE], &[T], Built(across_lanes, 0x0e31_b800)),
    row("neon.saddv", TWO_LANES, &[TOTAL], &[T], Built(across_pairs, 0x0e20_bc00)),
    row("neon.uaddv", TWO_LANES, &[TOTAL], &[T], Built(across_pairs, 0x0e20_bc00)),
    row("neon.smaxv", TWO_WORDS, &[TOTAL], &[T], Built(across_pairs, 0x0e20_a400)),
    row("neon.umaxv", TWO_WORDS, &[TOTAL], &[T], Built(across_pairs, 0x2e20_a400)),
    row("neon.sminv", TWO_WORDS, &[TOTAL], &[T], Built(across_pairs, 0x0e20_ac00)),
    row("neon.uminv", TWO_WORDS, &[TOTAL], &[T], Built(across_pairs, 0x2e20_ac00)),
    row("neon.saddlv", MANY_LANES, &[LONG_TOTAL], &[T], Built(sum_long, 0x0e30_3800)),
    row("neon.uaddlv", MANY_LANES, &[LONG_TOTAL], &[T], Built(sum_long, 0x2e30_3800)),
    row("neon.saddlv", TWO_WORDS, &[LONG_TOTAL], &[T], Built(sum_long, 0x0e20_2800)),
    row("neon.uaddlv", TWO_WORDS, &[LONG_TOTAL], &[T], Built(sum_long, 0x2e20_2800)),
    row("neon.faddv", &[FLOAT_VECTORS], &[LANE], &[T], Built(across_pairs, 0x2e20_d400)),
    row("neon.fmaxv", &[FLOAT_VECTORS], &[LANE], &[T], Built(across_pairs, 0x2e20_f400)),
    row("neon.fminv", &[FLOAT_VECTORS], &[LANE], &[T], Built(across_pairs, 0x2ea0_f400)),
    row("neon.fmaxnmv", &[FLOAT_VECTORS], &[LANE], &[T], Built(across_pairs, 0x2e20_c400)),
    row("neon.fminnmv", &[FLOAT_VECTORS], &[LANE], &[T], Built(across_pairs, 0x2ea0_c400)),

    // Floats.
    row("neon.fmax", FLOATS, &[T], &[T, T], plain(0x0e20_f400, Floats)),
    row("neon.fmin", FLOATS, &[T], &[T, T], plain(0x0ea0_f400, Floats)),
    row("neon.fmaxnm", FLOATS, &[T], &[T, T], plain(0x0e20_c400, Floats)),
    row("neon.fminnm", FLOATS, &[T], &[T, T], plain(0x0ea0_c400, Floats)),
    row("neon.fmulx", FLOATS, &[T], &[T, T], plain(0x0e20_dc00, Floats)),
    row("neon.frecps", FLOATS, &[T], &[T, T], plain(0x0e20_fc00, Floats)),
    row("neon.frsqrts", FLOATS, &[T], &[T, T], plain(0x0ea0_fc00, Floats)),
    row("neon.fabd", CONVERTED, &[T], &[T, T], plain(0x2ea0_d400, Floats)),
    row("sisd.fabd", &[FLOAT_SCALARS], &[T], &[T, T], plain(0x2ea0_d400, Floats)),
    row("neon.faddp", &[FLOAT_VECTORS], &[T], &[T, T], plain(0x2e20_d400, Floats)),
    row("neon.fmaxp", &[FLOAT_VECTORS], &[T], &[T, T], plain(0x2e20_f400, Floats)),
    row("neon.fminp", &[FLOAT_VECTORS], &[T], &[T, T], plain(0x2ea0_f400, Floats)),
    row("neon.fmaxnmp", &[FLOAT_VECTORS], &[T], &[T, T], plain(0x2e20_c400, Floats)),
    row("neon.fminnmp", &[FLOAT_VECTORS], &[T], &[T, T], plain(0x2ea0_c400, Floats)),
    row("neon.facge", FLOATS, &[BITS], &[T, T], plain(0x2e20_ec00, Floats)),
    row("neon.facgt", FLOATS, &[BITS], &[T, T], plain(0x2ea0_ec00, Floats)),
    row("neon.frecpe", FLOATS, &[T], &[T], plain(0x0ea1_d800, Floats)),
    row("neon.frsqrte", FLOATS, &[T], &[T], plain(0x2ea1_d800, Floats)),
    row("neon.frecpx", &[FLOAT_SCALARS], &[T], &[T], plain(0x5ea1_f800, Floats)),
    row("neon.frint32z", CONVERTED, &[T], &[T], plain(0x0e21_e800, Floats)),
    row("neon.frint32x", CONVERTED, &[T], &[T], plain(0x2e21_e800, Floats)),
    row("neon.frint64z", CONVERTED, &[T], &[T], plain(0x0e21_f800, Floats)),
    row("neon.frint64x", CONVERTED, &[T], &[T], plain(0x2e21_f800, Floats)),
    row("frint32z", &[FLOAT_SCALARS], &[T], &[T], plain(0x0e21_e800, Floats)),
    row("frint32x", &[FLOAT_SCALARS], &[T], &[T], plain(0x2e21_e800, Floats)),
    row("frint64z", &[FLOAT_SCALARS], &[T], &[T], plain(0x0e21_f800, Floats)),
    row("frint64x", &[FLOAT_SCALARS], &[T], &[T], plain(0x2e21_f800, Floats)),
    row("neon.vcadd.rot90", &[FLOAT_VECTORS], &[T], &[T, T], plain(0x2e00_e400, Lanes)),
    row("neon.vcadd.rot270", &[FLOAT_VECTORS], &[T], &[T, T], plain(0x2e00_f400, Lanes)),
    row("neon.vcmla.rot0", &[FLOAT_VECTORS], &[T], &[T, T, T], tied(0x2e00_c400, Lanes)),
    row("neon.vcmla.rot90", &[FLOAT_VECTORS], &[T], &[T, T, T], tied(0x2e00_cc00, Lanes)),
    row("neon.vcmla.rot180", &[FLOAT_VECTORS], &[T], &[T, T, T], tied(0x2e00_d400, Lanes)),
    row("neon.vcmla.rot270", &[FLOAT_VECTORS], &[T], &[T, T, T], tied(0x2e00_dc00, Lanes)),

    // Conversions.
    row("neon.fcvtns", CONVERTED, &[BITS], &[T], plain(0x0e21_a800, Floats)),
    row("neon.fcvtnu", CONVERTED, &[BITS], &[T], plain(0x2e21_a800, Floats)),
    row("neon.fcvtms", CONVERTED, &[BITS], &[T], plain(0x0e21_b800, Floats)),
    row("neon.fcvtmu", CONVERTED, &[BITS], &[T], plain(0x2e21_b800, Floats)),
    row("neon.fcvtas", CONVERTED, &[BITS], &[T], plain(0x0e21_c800, Floats)),
    row("neon.fcvtau", CONVERTED, &[BITS], &[T], plain(0x2e21_c800, Floats)),
    row("neon.fcvtps", CONVERTED, &[BITS], &[T], plain(0x0ea1_a800, Floats)),
    row("neon.fcvtpu", CONVERTED, &[BITS], &[T], plain(0x2ea1_a800, Floats)),
    row("neon.fcvtzs", CONVERTED, &[BITS], &[T], plain(0x0ea1_b800, Floats)),
    row("neon.fcvtzu", CONVERTED, &[BITS], &[T], plain(0x2ea1_b800, Floats)),
    row("neon.fcvtns", &[FLOAT_SCALARS], &[I32], &[T], Built(to_general, 0x1e20_0000)),
    row("neon.fcvtnu", &[FLOAT_SCALARS], &[I32], &[T], Built(to_general, 0x1e21_0000)),
    row("neon.fcvtms", &[FLOAT_SCALARS], &[I32], &[T], Built(to_general, 0x1e30_0000)),
    row("neon.fcvtmu", &[FLOAT_SCALARS], &[I32], &[T], Built(to_general, 0x1e31_0000)),
    row("neon.fcvtas", &[FLOAT_SCALARS], &[I32], &[T], Built(to_general, 0x1e24_0000)),
    row("neon.fcvtau", &[FLOAT_SCALARS], &[I32], &[T], Built(to_general, 0x1e25_0000)),
    row("neon.fcvtps", &[FLOAT_SCALARS], &[I32], &[T], Built(to_general, 0x1e28_0000)),
    row("neon.fcvtpu", &[FLOAT_SCALARS], &[I32], &[T], Built(to_general, 0x1e29_0000)),
    row("neon.fcvtzs", &[FLOAT_SCALARS], &[I32], &[T], Built(to_general, 0x1e38_0000)),
    row("neon.fcvtzu", &[FLOAT_SCALARS], &[I32], &[T], Built(to_general, 0x1e39_0000)),
    row("neon.fcvtns", &[FLOAT_SCALARS], &[I64], &[T], Built(to_general, 0x1e20_0000)),
    row("neon.fcvtnu", &[FLOAT_SCALARS], &[I64], &[T], Built(to_general, 0x1e21_0000)),
    row("neon.fcvtms", &[FLOAT_SCALARS], &[I64], &[T], Built(to_general, 0x1e30_0000)),
    row("neon.fcvtmu", &[FLOAT_SCALARS], &[I64], &[T], Built(to_general, 0x1e31_0000)),
    row("neon.fcvtas", &[FLOAT_SCALARS], &[I64], &[T], Built(to_general, 0x1e24_0000)),
    row("neon.fcvtau", &[FLOAT_SCALARS], &[I64], &[T], Built(to_general, 0x1e25_0000)),
    row("neon.fcvtps", &[FLOAT_SCALARS], &[I64], &[T], Built(to_general, 0x1e28_0000)),
    row("neon.fcvtpu", &[FLOAT_SCALARS], &[I64], &[T], Built(to_general, 0x1e29_0000)),
    row("neon.fcvtzs", &[FLOAT_SCALARS], &[I64], &[T], Built(to_general, 0x1e38_0000)),
    row("neon.fcvtzu", &[FLOAT_SCALARS], &[I64], &[T], Built(to_general, 0x1e39_0000)),
    row("neon.vcvtfp2fxs", FLOATS, &[BITS], &[T, RIGHT], plain(0x0f00_fc00, Right)),
    row("neon.vcvtfp2fxu", FLOATS, &[BITS], &[T, RIGHT], plain(0x2f00_fc00, Right)),
    row("neon.vcvtfxs2fp", FLOATS, &[T], &[BITS, RIGHT], plain(0x0f00_e400, Right)),
    row("neon.vcvtfxu2fp", FLOATS, &[T], &[BITS, RIGHT], plain(0x2f00_e400, Right)),
    row("neon.vcvtfp2hf", &[&[Type::I16.vector(4)]], &[T], &[|_| Value(Type::V4F32)], plain(0x0e21_6800, Fixed)),
    row("neon.vcvthf2fp", &[&[Type::I16.vector(4)]], &[|_| Value(Type::V4F32)], &[T], plain(0x0e21_7800, Fixed)),
    row("neon.fcvtxn", &[&[Type::F32.vector(2)]], &[T], &[|_| Value(Type::V2F64)], plain(0x2e61_6800, Fixed)),
    row("sisd.fcvtxn", &[&[Type::F32]], &[T], &[|_| Value(Type::F64)], plain(0x2e61_6800, Fixed)),

    // Tables.
    row("neon.tbl1", &[BYTES], &[T], &[REGISTER, T], plain(0x0e00_0000, Whole)),
    row("neon.tbl2", &[BYTES], &[T], &[REGISTER, REGISTER, T], Vector(Lookup, 0x0e00_2000, Whole)),
    row("neon.tbl3", &[BYTES], &[T], &[REGISTER, REGISTER, REGISTER, T], Vector(Lookup, 0x0e00_4000, Whole)),
    row("neon.tbl4", &[BYTES], &[T], &[REGISTER, REGISTER, REGISTER, REGISTER, T], Vector(Lookup, 0x0e00_6000, Whole)),
    row("neon.tbx1", &[BYTES], &[T], &[T, REGISTER, T], tied(0x0e00_1000, Whole)),
    row("neon.tbx2", &[BYTES], &[T], &[T, REGISTER, REGISTER, T], Vector(TiedLookup, 0x0e00_3000, Whole)),
    row("neon.tbx3", &[BYTES], &[T], &[T, REGISTER, REGISTER, REGISTER, T], Vector(TiedLookup, 0x0e00_5000, Whole)),
    row("neon.tbx4", &[BYTES], &[T], &[T, REGISTER, REGISTER, REGISTER, REGISTER, T], Vector(TiedLookup, 0x0e00_7000, Whole)),

    // Memory.
    row("neon.ld1x2", VECTORS, &[T, T], &[PTR], Built(load_in_turn, 2)),
    row("neon.ld1x3", VECTORS, &[T, T, T], &[PTR], Built(load_in_turn, 3)),
    row("neon.ld1x4", VECTORS, &[T, T, T, T], &[PTR], Built(load_in_turn, 4)),
    row("neon.ld2", VECTORS, &[T, T], &[PTR], Built(load_interleaved, 2)),
    row("neon.ld3", VECTORS, &[T, T, T], &[PTR], Built(load_interleaved, 3)),
    row("neon.ld4", VECTORS, &[T, T, T, T], &[PTR], Built(load_interleaved, 4)),
    row("neon.ld2r", VECTORS, &[T, T], &[PTR], Built(load_copies, 2)),
    row("neon.ld3r", VECTORS, &[T, T, T], &[PTR], Built(load_copies, 3)),
    row("neon.ld4r", VECTORS, &[T, T, T, T], &[PTR], Built(load_copies, 4)),
    row("neon.ld2lane", VECTORS, &[T, T], &[T, T, INDEX, PTR], Built(load_lanes, 2)),
    row("neon.ld3lane", VECTORS, &[T, T, T], &[T, T, T, INDEX, PTR], Built(load_lanes, 3)),
    row("neon.ld4lane", VECTORS, &[T, T, T, T], &[T, T, T, T, INDEX, PTR], Built(load_lanes, 4)),
    row("neon.st1x2", VECTORS, &[], &[T, T, PTR], Built(store_in_turn, 2)),
    row("neon.st1x3", VECTORS, &[], &[T, T, T, PTR], Built(store_in_turn, 3)),
    row("neon.st1x4", VECTORS, &[], &[T, T, T, T, PTR], Built(store_in_turn, 4)),
    row("neon.st2", VECTORS, &[], &[T, T, PTR], Built(store_interleaved, 2)),
    row("neon.st3", VECTORS, &[], &[T, T, T, PTR], Built(store_interleaved, 3)),
    row("neon.st4", VECTORS, &[], &[T, T, T, T, PTR], Built(store_interleaved, 4)),
    row("neon.st2lane", VECTORS, &[], &[T, T, INDEX, PTR], Built(store_lanes, 2)),
    row("neon.st3lane", VECTORS, &[], &[T, T, T, INDEX, PTR], Built(store_lanes, 3)),
    row("neon.st4lane", VECTORS, &[], &[T, T, T, T, INDEX, PTR], Built(store_lanes, 4)),
    row("prefetch", WORD, &[], &[PTR, FLAG, |_| Between(Type::I32, 0, 3), FLAG, FLAG], Built(prefetch, 0xf980_0000)),

    // Cryptography and checksums.
    row("crypto.aese", V16I8, &[T], &[T, T], tied(0x4e28_4800, Fixed)),
    row("crypto.aesd", V16I8, &[T], &[T, T], tied(0x4e28_5800, Fixed)),
    row("crypto.aesmc", V16I8, &[T], &[T], plain(0x4e28_6800, Fixed)),
    row("crypto.aesimc", V16I8, &[T], &[T], plain(0x4e28_7800, Fixed)),
    row("crypto.sha1c", V4I32, &[T], &[T, I32, T], tied(0x5e00_0000, Fixed)),
    row("crypto.sha1p", V4I32, &[T], &[T, I32, T], tied(0x5e00_1000, Fixed)),
    row("crypto.sha1m", V4I32, &[T], &[T, I32, T], tied(0x5e00_2000, Fixed)),
    row("crypto.sha1h", WORD, &[T], &[T], plain(0x5e28_0800, Fixed)),
    row("crypto.sha1su0", V4I32, &[T], &[T, T, T], tied(0x5e00_3000, Fixed)),
    row("crypto.sha256h", V4I32, &[T], &[T, T, T], tied(0x5e00_4000, Fixed)),
    row("crypto.sha256h2", V4I32, &[T], &[T, T, T], tied(0x5e00_5000, Fixed)),
    row("crypto.sha256su1", V4I32, &[T], &[T, T, T], tied(0x5e00_6000, Fixed)),
    row("crypto.sm3partw1", V4I32, &[T], &[T, T, T], tied(0xce60_c000, Fixed)),
    row("crypto.sm3partw2", V4I32, &[T], &[T, T, T], tied(0xce60_c400, Fixed)),
    row("crypto.sha1su1", V4I32, &[T], &[T, T], tied(0x5e28_1800, Fixed)),
    row("crypto.sha256su0", V4I32, &[T], &[T, T], tied(0x5e28_2800, Fixed)),
    row("crypto.sm4e", V4I32, &[T], &[T, T], tied(0xcec0_8400, Fixed)),
    row("crypto.sha512h", V2I64, &[T], &[T, T, T], tied(0xce60_8000, Fixed)),
    row("crypto.sha512h2", V2I64, &[T], &[T, T, T], tied(0xce60_8400, Fixed)),
    row("crypto.sha512su1", V2I64, &[T], &[T, T, T], tied(0xce60_8800, Fixed)),
    row("crypto.sha512su0", V2I64, &[T], &[T, T], tied(0xcec0_8000, Fixed)),
    row("crypto.rax1", V2I64, &[T], &[T, T], plain(0xce60_8c00, Fixed)),
    row("crypto.xar", V2I64, &[T], &[T, T, |_| Between(Type::I64, 0, 63)], Built(with_immediate, 0xce80_0000)),
    row("crypto.eor3s", WHOLE_INTEGERS, &[T], &[T, T, T], plain(0xce00_0000, Fixed)),
    row("crypto.eor3u", WHOLE_INTEGERS, &[T], &[T, T, T], plain(0xce00_0000, Fixed)),
    row("crypto.bcaxs", WHOLE_INTEGERS, &[T], &[T, T, T], plain(0xce20_0000, Fixed)),
    row("crypto.bcaxu", WHOLE_INTEGERS, &[T], &[T, T, T], plain(0xce20_0000, Fixed)),
    row("crypto.sm3ss1", V4I32, &[T], &[T, T, T], plain(0xce40_0000, Fixed)),
    row("crypto.sm4ekey", V4I32, &[T], &[T, T], plain(0xce60_c800, Fixed)),
    row("crypto.sm3tt1a", V4I32, &[T], &[T, T, T, INDEX], Built(with_immediate, 0xce40_8000)),
    row("crypto.sm3tt1b", V4I32, &[T], &[T, T, T, INDEX], Built(with_immediate, 0xce40_8400)),
    row("crypto.sm3tt2a", V4I32, &[T], &[T, T, T, INDEX], Built(with_immediate, 0xce40_8800)),
    row("crypto.sm3tt2b", V4I32, &[T], &[T, T, T, INDEX], Built(with_immediate, 0xce40_8c00)),
    row("crc32b", WORD, &[T], &[T, T], general(Plain, 0x1ac0_4000)),
    row("crc32h", WORD, &[T], &[T, T], general(Plain, 0x1ac0_4400)),
    row("crc32w", WORD, &[T], &[T, T], general(Plain, 0x1ac0_4800)),
    row("crc32cb", WORD, &[T], &[T, T], general(Plain, 0x1ac0_5000)),
    row("crc32ch", WORD, &[T], &[T, T], general(Plain, 0x1ac0_5400)),
    row("crc32cw", WORD, &[T], &[T, T], general(Plain, 0x1ac0_5800)),
    row("crc32x", WORD, &[T], &[T, I64], general(Plain, 0x9ac0_4c00)),
    row("crc32cx", WORD, &[T], &[T, I64], general(Plain, 0x9ac0_5c00)),

    // Scalars, and the state of the processor.
    row("cls", WORD, &[T], &[T], general(Plain, 0x5ac0_1400)),
    row("cls64", LONG, &[I32], &[T], general(Plain, 0xdac0_1400)),
    row("sdiv", WORD, &[T], &[T, T], general(Plain, 0x1ac0_0c00)),
    row("udiv", WORD, &[T], &[T, T], general(Plain, 0x1ac0_0800)),
    row("sdiv", LONG, &[T], &[T, T], general(Plain, 0x9ac0_0c00)),
    row("udiv", LONG, &[T], &[T, T], general(Plain, 0x9ac0_0800)),
    row("fjcvtzs", &[&[Type::F64]], &[I32], &[T], general(Plain, 0x1e7e_0000)),
    row("hint", WORD, &[], &[|_| Between(Type::I32, 0, 127)], system(0xd503_201f, 5)),
    row("isb", WORD, &[], &[OPTION], system(0xd503_30df, 8)),
    row("dmb", WORD, &[], &[OPTION], system(0xd503_30bf, 8)),
    row("dsb", WORD, &[], &[OPTION], system(0xd503_309f, 8)),
    row("break", WORD, &[], &[CODE], system(0xd420_0000, 5)),
    row("hlt", WORD, &[], &[CODE], system(0xd440_0000, 5)),
    row("clrex", WORD, &[], &[], general(System, 0xd503_3f5f)),
    row("get.fpcr", LONG, &[T], &[], general(System, 0xd53b_4400)),
    row("get.fpsr", LONG, &[T], &[], general(System, 0xd53b_4420)),
    row("set.fpcr", LONG, &[], &[T], general(System, 0xd51b_4400)),
    row("set.fpsr", LONG, &[], &[T], general(System, 0xd51b_4420)),
];
