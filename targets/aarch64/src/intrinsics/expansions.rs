//! The intrinsics that are more than one instruction, or that plain IR does as well.

use limpid_ir::{Access, BinaryOp, Build, Kind, Type, Value};
use limpid_transform::{Expander, Parts};

use super::{Call, Form, Size};

pub const WHOLE: u32 = 1 << 30;

pub fn binary(ir: &mut Expander, call: Call, op: BinaryOp) -> Value {
    ir.binary(op, call.operands[0], call.operands[1])
}

/// As IR, selection can join it with a sum.
pub fn multiply_long(ir: &mut Expander, call: Call, is_signed: u32) -> Value {
    let [left, right] = [0, 1].map(|index| ir.resize(call.operands[index], call.ty, is_signed != 0));
    ir.binary(BinaryOp::Multiply, left, right)
}

/// Applies an instruction on neighbouring lanes until one is left.
pub fn across_pairs(ir: &mut Expander, call: Call, word: u32) -> Value {
    let word = word | if call.base.element().is_float() { Size::Floats } else { Size::Lanes }.bits(call.base, 0);
    let step = |vector, _| Form::Plain.emit_on_vectors(ir, word, &[vector, vector], call.base);
    let total = (0..call.base.lanes().ilog2()).fold(call.operands[0], step);
    ir.extract_lane(total, 0)
}

/// An instruction that combines all lanes into one of the same width, or else twice the width. As in LLVM, even
/// a signed result is extended with zeros.
fn across(ir: &mut Expander, call: Call, word: u32, element: Type) -> Value {
    let total = Form::Plain.emit_on_vectors(ir, word | Size::Lanes.bits(call.base, 0), call.operands, element);
    ir.resize(total, call.ty, false)
}

pub fn across_lanes(ir: &mut Expander, call: Call, word: u32) -> Value {
    across(ir, call, word, call.base.element())
}

pub fn sum_long(ir: &mut Expander, call: Call, word: u32) -> Value {
    across(ir, call, word, Type::integer(2 * call.base.element_bits()))
}

/// The second source is one lane of a vector.
pub fn by_lane(ir: &mut Expander, call: Call, word: u32) -> Value {
    let lane = ir.constant(call.operands[2]).unwrap_or(0);
    let copies = ir.shuffle(call.operands[1], call.operands[1], (0..call.ty.lanes()).map(|_| lane));
    Form::Plain.emit_on_vectors(ir, word | Size::Lanes.bits(call.base, 0), &[call.operands[0], copies], call.ty)
}

/// Reads the upper halves of two vectors directly, if that is where the operands come from.
pub fn multiply_polynomials(ir: &mut Expander, call: Call, word: u32) -> Value {
    let upper_of = |value: Value| match ir.arena().kind(value) {
        Kind::ExtractElement(vector, lane) if ir.constant(lane) == Some(1) => Some(vector),
        _ => None,
    };
    match [0, 1].map(|index| upper_of(call.operands[index])) {
        [Some(left), Some(right)] => Form::Plain.emit_on_vectors(ir, word | WHOLE, &[left, right], call.ty),
        _ => Form::Plain.emit_on_vectors(ir, word, call.operands, call.ty),
    }
}

/// From a float to a general register.
pub fn to_general(ir: &mut Expander, call: Call, word: u32) -> Value {
    let word = word | u32::from(call.ty == Type::I64) << 31 | u32::from(call.base == Type::F64) << 22;
    Form::Plain.emit(ir, word, call.operands, call.ty)
}

/// An instruction with a constant from bit 10 on, or from bit 12 on if it has three sources.
pub fn with_immediate(ir: &mut Expander, call: Call, word: u32) -> Value {
    let (&last, sources) = call.operands.split_last().expect("the row has an immediate");
    let (form, start) = if sources.len() == 3 { (Form::Tied, 12) } else { (Form::Plain, 10) };
    let word = word | (ir.constant(last).unwrap_or(0) as u32) << start;
    form.emit_on_vectors(ir, word, sources, call.ty)
}

pub fn prefetch(ir: &mut Expander, call: Call, word: u32) -> Value {
    let [is_write, level, is_streamed, is_data] =
        [1, 2, 3, 4].map(|index| ir.constant(call.operands[index]).unwrap_or(0));
    let kind = is_write << 4 | (is_data ^ 1) << 3 | level << 1 | is_streamed;
    Form::Store.emit(ir, word | kind as u32, &call.operands[..1], Type::VOID)
}

/// The bits of `ld2` to `ld4`, or of their stores, that say what is moved.
fn structure_bits(base: Type, count: u32) -> u32 {
    u32::from(base.bits() == 128) << 30 | (4 - count) << 14 | (base.element_bits() / 8).ilog2() << 10
}

fn access_each(ir: &mut Expander, address: Value, ty: Type, count: u32) -> Parts {
    (0..count).map(|index| ir.offset(address, (index * ty.bits() / 8).into())).collect()
}

fn load_each(ir: &mut Expander, address: Value, ty: Type, count: u32) -> Parts {
    access_each(ir, address, ty, count).into_iter().map(|place| ir.load(ty, place, Access::default())).collect()
}

fn store_each(ir: &mut Expander, address: Value, values: &[Value]) -> Value {
    let places = access_each(ir, address, ir.ty(values[0]), values.len() as u32);
    values.iter().zip(places).for_each(|(&value, place)| ir.store(value, place, Access::default()));
    ir.nothing()
}

pub fn load_in_turn(ir: &mut Expander, call: Call, count: u32) -> Value {
    let vectors = load_each(ir, call.operands[0], call.base, count);
    ir.structure(call.ty, &vectors)
}

pub fn store_in_turn(ir: &mut Expander, call: Call, count: u32) -> Value {
    store_each(ir, call.operands[count as usize], &call.operands[..count as usize])
}

pub fn load_interleaved(ir: &mut Expander, call: Call, count: u32) -> Value {
    if call.base.lanes() == 1 {
        return load_in_turn(ir, call, count);
    }
    Form::Load.emit(ir, 0x0c40_0000 | structure_bits(call.base, count), call.operands, call.ty)
}

pub fn store_interleaved(ir: &mut Expander, call: Call, count: u32) -> Value {
    if call.base.lanes() == 1 {
        return store_in_turn(ir, call, count);
    }
    let registers: Parts = call.operands.iter().map(|&operand| ir.parts(operand)[0]).collect();
    Form::Store.emit(ir, 0x0c00_0000 | structure_bits(call.base, count), &registers, Type::VOID)
}

pub fn load_copies(ir: &mut Expander, call: Call, count: u32) -> Value {
    let lanes = load_each(ir, call.operands[0], call.base.element(), count);
    let vectors: Parts = lanes.into_iter().map(|lane| ir.splat(call.base, lane)).collect();
    ir.structure(call.ty, &vectors)
}

pub fn load_lanes(ir: &mut Expander, call: Call, count: u32) -> Value {
    let [index, address] = [0, 1].map(|position| call.operands[count as usize + position]);
    let pairs = load_each(ir, address, call.base.element(), count).into_iter().zip(call.operands);
    let vectors: Parts =
        pairs.map(|(lane, &vector)| ir.emit(Kind::InsertElement(vector, lane, index), call.base)).collect();
    ir.structure(call.ty, &vectors)
}

pub fn store_lanes(ir: &mut Expander, call: Call, count: u32) -> Value {
    let (vectors, rest) = call.operands.split_at(count as usize);
    let lanes: Parts =
        vectors.iter().map(|&vector| ir.emit(Kind::ExtractElement(vector, rest[0]), call.base.element())).collect();
    store_each(ir, rest[1], &lanes)
}
