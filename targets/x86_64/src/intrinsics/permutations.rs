//! The intrinsics that move lanes between 128-bit parts, or bits between bytes, as run-time indices say.

use limpid_ir::{BinaryOp, Build, CastOp, Kind, Predicate, TernaryOp, Type, Value};
use limpid_transform::Expander;

use super::call;
use super::expansions::{as_lanes, constant};

fn shuffle_bytes(ir: &mut Expander, table: Value, indices: Value) -> Value {
    call(ir, "ssse3.pshuf.b.128", &[table, indices], ir.ty(indices))
}

/// A table, the indices, and any second half of the table. Only the low bits of an index count.
pub fn permute(ir: &mut Expander, operands: &[Value], ty: Type) -> Value {
    let table = operands.get(2).map_or(operands[0], |&second| ir.concatenate(operands[0], second));
    let (count, size) = (ir.ty(table).lanes(), ty.element_bits() / 8);
    if ir.arena().kind(operands[1]).is_constant() {
        let lanes = ir.lanes(operands[1]);
        let known: Option<Vec<u64>> = lanes.iter().map(|&lane| Some(ir.constant(lane)? % u64::from(count))).collect();
        if let Some(known) = known {
            return ir.shuffle(table, table, known);
        }
    }
    let indices = ir.with_constant(BinaryOp::And, operands[1], (count - 1).into());
    let starts = ir.shift_left(indices, size.ilog2());
    let starts = as_lanes(ir, starts, Type::I8);
    let bytes = ir.ty(starts);
    let starts = ir.shuffle(starts, starts, (0..bytes.lanes()).map(|byte| (byte - byte % size).into()));
    let offsets = constant(ir, bytes, |byte| (byte % size).into());
    let wanted = ir.binary(BinaryOp::Or, starts, offsets);

    // `pshufb` gives zero where an index has its highest bit set, which the sum has unless it is for this part.
    let (table, mut result) = (as_lanes(ir, table, Type::I8), ir.integer(bytes, 0));
    for (start, part) in (0..).step_by(16).zip(ir.parts(table)) {
        let within = ir.with_constant(BinaryOp::Xor, wanted, start);
        let within = ir.with_constant(BinaryOp::UnsignedAddSaturating, within, 0x70);
        let found = shuffle_bytes(ir, part, within);
        result = ir.binary(BinaryOp::Or, result, found);
    }
    ir.cast(CastOp::Bit, result, ty)
}

/// For each byte of `positions`, the eight bits from there on of its own 64-bit lane of `source`, going round.
pub fn pick_fields(ir: &mut Expander, source: Value, positions: Value) -> Value {
    let ty = ir.ty(source);
    let lane_starts = constant(ir, ty, |byte| (byte & 8).into());
    let first = ir.shift_right(positions, 3);
    let [low, high] = [0, 1].map(|step| {
        let index = ir.with_constant(BinaryOp::Add, first, step);
        let index = ir.keep_low_bits(index, 3);
        let index = ir.binary(BinaryOp::Or, index, lane_starts);
        shuffle_bytes(ir, source, index)
    });
    let amounts = ir.keep_low_bits(positions, 3);
    ir.emit(Kind::Ternary(TernaryOp::FunnelRight, high, low, amounts), ty)
}

pub fn pick_bits(ir: &mut Expander, operands: &[Value], _: Type) -> Value {
    let fields = pick_fields(ir, operands[0], operands[1]);
    let bits = ir.keep_low_bits(fields, 1);
    ir.compare_constant(Predicate::EQ, bits, 1)
}

pub fn compress(ir: &mut Expander, operands: &[Value], _: Type) -> Value {
    ir.compress(operands[0], operands[2], operands[1])
}

pub fn decompress(ir: &mut Expander, operands: &[Value], _: Type) -> Value {
    ir.decompress(operands[0], operands[2], operands[1])
}
