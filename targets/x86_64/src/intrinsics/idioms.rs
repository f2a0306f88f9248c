//! The [idioms](Idiom) that have instructions of their own.

use limpid_ir::{BinaryOp, Build, CastOp, Kind, Type, Value};
use limpid_lower::Features;
use limpid_transform::{Excess, Expander, Idiom, Parts};

use super::call;
use super::expansions::as_lanes;
use crate::features::{SSE41, SSSE3};

pub fn expand(features: Features, ir: &mut Expander, idiom: Idiom) -> Option<Value> {
    match idiom {
        Idiom::Average { operands, is_signed: false, rounds_up: true } => {
            let ty = ir.ty(operands[0]);
            let name = ["sse2.pavg.b", "sse2.pavg.w"].get(ty.element_bits() as usize / 16)?;
            Some(call(ir, name, &operands, ty))
        }
        Idiom::LongProduct { operands: [left, right], is_signed } if ir.ty(left).element() == Type::I16 => {
            let upper = if is_signed { BinaryOp::SignedMultiplyHigh } else { BinaryOp::UnsignedMultiplyHigh };
            let [low, high] = [BinaryOp::Multiply, upper].map(|op| ir.binary(op, left, right));
            let lanes = u64::from(ir.ty(left).lanes());
            let pairs = ir.shuffle(low, high, (0..2 * lanes).map(|lane| lane / 2 + lane % 2 * lanes));
            Some(as_lanes(ir, pairs, Type::I32))
        }
        Idiom::Extend { source, ty, is_signed } => extend(features, ir, source, ty, is_signed),
        Idiom::Narrow { source, ty, excess } => narrow(features, ir, source, ty, excess),
        _ => None,
    }
}

fn extend(features: Features, ir: &mut Expander, source: Value, ty: Type, is_signed: bool) -> Option<Value> {
    let (from, register) = (ir.ty(source), ty.element().vector(128 / ty.element_bits()));
    let (ratio, lanes) = (ty.element_bits() / from.element_bits(), u64::from(register.lanes()));
    if features.has(SSE41) && (is_signed || ratio > 2 || ty.bits() <= 128) {
        let op = if is_signed { CastOp::SignExtend } else { CastOp::ZeroExtend };
        let mut parts = Parts::new();
        for start in (0..u64::from(ty.lanes())).step_by(lanes as usize) {
            let piece = ir.shuffle(source, source, start..u64::from(ty.lanes()).min(start + lanes));
            let piece = ir.parts(piece)[0];
            parts.push(ir.offer(Kind::Cast(op, piece), register)?);
        }
        return Some(ir.assemble(ty, &parts));
    }
    // Each lane is repeated until it fills the wide one, and then shifted down.
    (is_signed && ty.element() != Type::I64).then(|| {
        let repeated = (0..ratio.ilog2()).fold(source, |vector, _| {
            let narrow = ir.ty(vector);
            let doubled = ir.shuffle(vector, vector, (0..2 * u64::from(narrow.lanes())).map(|lane| lane / 2));
            as_lanes(ir, doubled, Type::integer(2 * narrow.element_bits()))
        });
        ir.with_constant(BinaryOp::ShiftRightSigned, repeated, (ty.element_bits() - from.element_bits()).into())
    })
}

/// The packing instructions saturate, and halve lanes of 32 or 16 bits.
fn narrow(features: Features, ir: &mut Expander, mut source: Value, ty: Type, excess: Excess) -> Option<Value> {
    let (from, bits) = (ir.ty(source), ty.element_bits());
    let is_signed = matches!(excess, Excess::Absent { is_signed: true } | Excess::Saturates { is_signed: true });
    let saturates = matches!(excess, Excess::Saturates { .. });
    if !saturates && features.has(SSSE3) && from.bits() <= 128 && from.element_bits() > 2 * bits {
        let (lanes, step) = (as_lanes(ir, source, ty.element()), u64::from(from.element_bits() / bits));
        return Some(ir.shuffle(lanes, lanes, (0..u64::from(ty.lanes())).map(|lane| lane * step)));
    }
    if bits == 32 || saturates && from.element() == Type::I64 || bits == 16 && !is_signed && !features.has(SSE41) {
        return None;
    }
    if from.element() == Type::I64 {
        source = ir.resize(source, ty.with_element(Type::I32), false);
    }
    if excess == Excess::Wraps {
        source = ir.keep_low_bits(source, bits);
    }
    let mut parts = ir.parts(source);
    while ir.ty(parts[0]).element_bits() > bits {
        let (name, register) = match ir.ty(parts[0]) {
            Type::V4I32 if is_signed || bits == 8 => ("sse2.packssdw.128", Type::V8I16),
            Type::V4I32 => ("sse41.packusdw", Type::V8I16),
            _ if is_signed => ("sse2.packsswb.128", Type::V16I8),
            _ => ("sse2.packuswb.128", Type::V16I8),
        };
        parts = parts.chunks(2).map(|pair| call(ir, name, &[pair[0], pair[pair.len() - 1]], register)).collect();
    }
    Some(ir.assemble(ty, &parts))
}
