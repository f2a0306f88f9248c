//! The intrinsics that are built from plain IR and other intrinsics. Their operands have the types of their rows.

use limpid_ir::{BinaryOp, Build, CastOp, Kind, Predicate, TernaryOp, Type, Value};
use limpid_transform::{Expander, NamedCall, Parts, Places};

use super::call;

/// The vector with the same bits and lanes of another type.
pub fn as_lanes(ir: &mut Expander, vector: Value, element: Type) -> Value {
    ir.cast(CastOp::Bit, vector, element.vector(ir.ty(vector).bits() / element.bits()))
}

fn as_integers(ir: &mut Expander, vector: Value) -> Value {
    ir.cast(CastOp::Bit, vector, ir.ty(vector).as_integer())
}

/// The constant of type `ty` whose lanes have these bits.
pub fn constant(ir: &mut Expander, ty: Type, bits: impl Fn(u32) -> i64) -> Value {
    let lanes: Parts = (0..ty.lanes()).map(|lane| ir.integer(ty.element(), bits(lane))).collect();
    ir.build_vector(ty, &lanes)
}

/// The mask of the lanes whose highest bit is set.
fn signs(ir: &mut Expander, vector: Value) -> Value {
    if ir.ty(vector).element() == Type::I1 {
        return vector;
    }
    let integers = as_integers(ir, vector);
    ir.compare_constant(Predicate::SLT, integers, 0)
}

fn mask_bits(ir: &mut Expander, mask: Value) -> Value {
    ir.cast(CastOp::Bit, mask, Type::integer(ir.ty(mask).lanes()))
}

pub fn sign_bits(ir: &mut Expander, vector: Value) -> Value {
    let mask = signs(ir, vector);
    let bits = mask_bits(ir, mask);
    ir.resize(bits, Type::I32, false)
}

pub fn blend(ir: &mut Expander, operands: &[Value], _: Type) -> Value {
    let mask = signs(ir, operands[2]);
    ir.select(mask, operands[1], operands[0])
}

pub fn add_masks(ir: &mut Expander, operands: &[Value], ty: Type) -> Value {
    let [left, right] = [0, 1].map(|index| mask_bits(ir, operands[index]));
    let sum = ir.binary(BinaryOp::Add, left, right);
    ir.cast(CastOp::Bit, sum, ty)
}

/// Whether no bit is set in both. Of floats, only the signs count.
pub fn are_disjoint(ir: &mut Expander, operands: &[Value], ty: Type) -> Value {
    let [left, right] = [0, 1].map(|index| as_integers(ir, operands[index]));
    let common = ir.binary(BinaryOp::And, left, right);
    if ir.ty(operands[1]).element() == Type::I64 {
        let parts = ir.parts(common);
        let either = ir.binary(BinaryOp::Or, parts[0], parts[1]);
        return call(ir, "sse41.ptestz", &[either, either], ty);
    }
    let mask = signs(ir, common);
    let bits = mask_bits(ir, mask);
    let is_clear = ir.compare_constant(Predicate::EQ, bits, 0);
    ir.cast(CastOp::ZeroExtend, is_clear, ty)
}

/// Whether every bit of the second is set in the first.
pub fn contains(ir: &mut Expander, operands: &[Value], ty: Type) -> Value {
    let first = as_integers(ir, operands[0]);
    let inverse = ir.not(first);
    are_disjoint(ir, &[inverse, operands[1]], ty)
}

pub fn overlaps_partly(ir: &mut Expander, operands: &[Value], ty: Type) -> Value {
    let (not_at_all, wholly) = (are_disjoint(ir, operands, ty), contains(ir, operands, ty));
    let either = ir.binary(BinaryOp::Or, not_at_all, wholly);
    ir.with_constant(BinaryOp::Xor, either, 1)
}

pub fn compare_lowest(ir: &mut Expander, operands: &[Value], predicate: Predicate) -> Value {
    let [left, right] = [0, 1].map(|index| ir.extract_lane(operands[index], 0));
    let holds = ir.compare(predicate, left, right);
    ir.cast(CastOp::ZeroExtend, holds, Type::I32)
}

pub fn compare_to_mask(ir: &mut Expander, operands: &[Value], _: Type) -> Value {
    let ty = ir.ty(operands[0]);
    let lanes = call(ir, if ty.element() == Type::F32 { "sse.cmp.ps" } else { "sse2.cmp.pd" }, &operands[..3], ty);
    let holds = signs(ir, lanes);
    ir.binary(BinaryOp::And, holds, operands[3])
}

/// Shifts every lane by one amount: a scalar, or the lowest lane of a vector.
pub fn shift_all(ir: &mut Expander, operands: &[Value], op: BinaryOp) -> Value {
    let (vector, ty) = (operands[0], ir.ty(operands[0]));
    let last = u64::from(ty.element_bits()) - 1;
    let amount = if ir.ty(operands[1]).is_vector() { ir.extract_lane(operands[1], 0) } else { operands[1] };
    match ir.constant(amount) {
        Some(amount) if amount > last && op != BinaryOp::ShiftRightSigned => ir.integer(ty, 0),
        Some(amount) => ir.with_constant(op, vector, amount.min(last) as i64),
        None if op == BinaryOp::ShiftRightSigned && ty.element() == Type::I64 => {
            let amount = ir.resize(amount, Type::I64, false);
            let amounts = ir.splat(ty, amount);
            shift_each(ir, vector, amounts, op)
        }
        None => {
            let direction = match op {
                BinaryOp::ShiftLeft => "ll",
                BinaryOp::ShiftRight => "rl",
                _ => "ra",
            };
            let size = ["w", "d", "q"][ty.element_bits() as usize / 32];
            let zero = ir.integer(Type::V4I32, 0);
            let count = ir.insert_lane(zero, amount, 0);
            call(ir, &format!("sse2.ps{direction}.{size}"), &[vector, count], ty)
        }
    }
}

/// An amount that is too large shifts every bit out.
pub fn shift_each(ir: &mut Expander, vector: Value, amounts: Value, op: BinaryOp) -> Value {
    let ty = ir.ty(vector);
    let last = i64::from(ty.element_bits()) - 1;
    let bounded = ir.with_constant(BinaryOp::UnsignedMinimum, amounts, last);
    let shifted = ir.binary(op, vector, bounded);
    if op == BinaryOp::ShiftRightSigned {
        return shifted;
    }
    let (is_in_range, zero) = (ir.compare(Predicate::EQ, amounts, bounded), ir.integer(ty, 0));
    ir.select(is_in_range, shifted, zero)
}

/// Each half has its own three bits of the immediate.
pub fn wide_block_differences(ir: &mut Expander, operands: &[Value], ty: Type) -> Value {
    let (left, right) = (ir.parts(operands[0]), ir.parts(operands[1]));
    let halves = [0, 1].map(|half| {
        let choice = ir.shift_right(operands[2], 3 * half as u32);
        call(ir, "sse41.mpsadbw", &[left[half], right[half], choice], Type::V8I16)
    });
    ir.assemble(ty, &halves)
}

pub fn ternary_logic(ir: &mut Expander, operands: &[Value], ty: Type) -> Value {
    let table = ir.constant(operands[3]).unwrap_or(0);
    truth_table(ir, &operands[..3], table, ty)
}

/// The function of `inputs` whose value, when their bits spell `n` with the first highest, is bit `n` of `table`.
fn truth_table(ir: &mut Expander, inputs: &[Value], table: u64, ty: Type) -> Value {
    let Some((&first, rest)) = inputs.split_first() else { return ir.integer(ty, -(table as i64)) };
    let (rows, all) = (1 << rest.len(), limpid_ir::low_mask(1 << rest.len()));
    let (if_clear, if_set) = (table & all, table >> rows);
    if if_set == all && if_clear != all {
        let other = truth_table(ir, rest, if_clear, ty);
        return ir.binary(BinaryOp::Or, first, other);
    }
    // Where the first input is set, flip the bits in which the two cases differ.
    let [base, differences] = [if_clear, if_clear ^ if_set].map(|table| truth_table(ir, rest, table, ty));
    let flips = ir.binary(BinaryOp::And, first, differences);
    ir.binary(BinaryOp::Xor, flips, base)
}

/// Subtracts the addend in the even lanes, and adds it in the odd ones.
pub fn multiply_alternate(ir: &mut Expander, operands: &[Value], ty: Type) -> Value {
    let flips = constant(ir, ty.as_integer(), |lane| i64::from(lane % 2 == 0) << (ty.element_bits() - 1));
    let addend = as_integers(ir, operands[2]);
    let addend = ir.binary(BinaryOp::Xor, addend, flips);
    let addend = ir.cast(CastOp::Bit, addend, ty);
    ir.emit(Kind::Ternary(TernaryOp::FusedMultiplyAdd, operands[0], operands[1], addend), ty)
}

pub fn dot_words(ir: &mut Expander, operands: &[Value], ty: Type) -> Value {
    let products = call(ir, "sse2.pmadd.wd", &operands[1..], ty);
    ir.binary(BinaryOp::Add, operands[0], products)
}

/// Unsigned bytes times signed ones, as the even and the odd bytes of words.
pub fn dot_bytes(ir: &mut Expander, operands: &[Value], ty: Type, addition: BinaryOp) -> Value {
    let [unsigned, signed] = [1, 2].map(|index| as_lanes(ir, operands[index], Type::I16));
    let raised = ir.shift_left(signed, 8);
    let [even, odd] = [(ir.keep_low_bits(unsigned, 8), raised), (ir.shift_right(unsigned, 8), signed)].map(|pair| {
        let signed = ir.with_constant(BinaryOp::ShiftRightSigned, pair.1, 8);
        call(ir, "sse2.pmadd.wd", &[pair.0, signed], ty)
    });
    let products = ir.binary(BinaryOp::Add, even, odd);
    ir.binary(addition, operands[0], products)
}

/// Adds 52 bits, from `start` on, of the product of two 52-bit numbers.
pub fn multiply_52(ir: &mut Expander, operands: &[Value], ty: Type, start: u32) -> Value {
    let [left, right] = [1, 2].map(|index| {
        let factor = ir.keep_low_bits(operands[index], 52);
        ir.cast(CastOp::ZeroExtend, factor, ty.with_element(Type::I128))
    });
    let product = ir.binary(BinaryOp::Multiply, left, right);
    let product = ir.shift_right(product, start);
    let product = ir.cast(CastOp::Truncate, product, ty);
    let product = ir.keep_low_bits(product, 52);
    ir.binary(BinaryOp::Add, operands[0], product)
}

/// Gives each lane a bit for every earlier lane that equals it.
pub fn conflicts(ir: &mut Expander, operands: &[Value], ty: Type) -> Value {
    let (vector, zero) = (operands[0], ir.integer(ty, 0));
    (0..ty.lanes() - 1).fold(zero, |found, earlier| {
        let copies = ir.shuffle(vector, vector, (0..ty.lanes()).map(|_| earlier.into()));
        let is_equal = ir.compare(Predicate::EQ, vector, copies);
        let bits = constant(ir, ty, |lane| i64::from(lane > earlier) << earlier);
        let bits = ir.select(is_equal, bits, zero);
        ir.binary(BinaryOp::Or, found, bits)
    })
}

pub fn store_bytes(ir: &mut Expander, operands: &[Value], _: Type) -> Value {
    let mask = signs(ir, operands[1]);
    ir.store_masked(Places::InOrder(operands[2]), mask, operands[0])
}

pub fn indexed_addresses(ir: &mut Expander, base: Value, indices: Value, scale: Value, count: u32) -> Parts {
    let scale = ir.constant(scale).unwrap_or(1) as u32;
    let address = |lane| {
        let index = ir.extract_lane(indices, lane);
        ir.emit(Kind::Offset { base, index, scale }, Type::PTR)
    };
    (0..count).map(address).collect()
}

/// As many lanes are loaded as both the result and the indices have. Any others are zero.
pub fn gather(ir: &mut Expander, operands: &[Value], ty: Type) -> Value {
    let [others, base, indices, mask, scale] = [0, 1, 2, 3, 4].map(|index| operands[index]);
    let count = ty.lanes().min(ir.ty(indices).lanes());
    let addresses = indexed_addresses(ir, base, indices, scale, count);
    let [mask, others] = [signs(ir, mask), others].map(|vector| ir.shuffle(vector, vector, 0..count.into()));
    let (loaded, zero) = (ir.load_masked(Places::Scattered(&addresses), mask, others), ir.integer(ir.ty(others), 0));
    ir.shuffle(loaded, zero, 0..ty.lanes().into())
}

/// Does an `llvm.masked.load` or `llvm.masked.store` with AVX's instructions, if they suit it.
pub fn generic_masked_move(ir: &mut Expander, access: &NamedCall) -> Option<Value> {
    let (address, mask, vector, is_load) = match (access.stem(), access.operands) {
        ("llvm.masked.load", &[address, mask, others]) => (address, mask, others, true),
        ("llvm.masked.store", &[vector, address, mask]) => (address, mask, vector, false),
        _ => return None,
    };
    let ty = ir.ty(vector);
    let is_valid = ir.ty(address) == Type::PTR
        && ir.ty(mask) == ty.with_element(Type::I1)
        && access.ty == if is_load { ty } else { Type::VOID };
    let names = match ty.element() {
        _ if !is_valid || !ty.bits().is_multiple_of(128) => return None,
        Type::I32 | Type::F32 => ["avx.maskload.ps", "avx.maskstore.ps"],
        Type::I64 | Type::F64 => ["avx.maskload.pd", "avx.maskstore.pd"],
        _ => return None,
    };
    let lanes = ir.spread(mask, ty.element().as_integer());
    if !is_load {
        return Some(call(ir, names[1], &[address, lanes, vector], Type::VOID));
    }
    let loaded = call(ir, names[0], &[address, lanes], ty);
    let is_done = ir.arena().kind(vector).is_undefined() || ir.constant(vector) == Some(0);
    Some(if is_done { loaded } else { ir.select(mask, loaded, vector) })
}
