//! The [idioms](Idiom) that have instructions of their own.

use limpid_ir::{BinaryOp, Build, CastOp, Kind, Type, Value};
use limpid_transform::{Excess, Expander, Idiom, Parts};

use super::expansions::WHOLE;
use super::{Form, Size, register_type};

const UNSIGNED: u32 = 1 << 29;
const SHADD: u32 = 0x0e20_0400;
const SRHADD: u32 = 0x0e20_1400;
const SABD: u32 = 0x0e20_7400;
const SHRN: u32 = 0x0f00_8400;
const SQXTN: u32 = 0x0e21_4800;
const SQXTUN: u32 = 0x2e21_2800;

pub fn expand(ir: &mut Expander, idiom: Idiom) -> Option<Value> {
    match idiom {
        Idiom::Average { operands, is_signed, rounds_up } => {
            Some(on_each_part(ir, if rounds_up { SRHADD } else { SHADD }, is_signed, operands))
        }
        Idiom::Difference { operands, is_signed } => Some(on_each_part(ir, SABD, is_signed, operands)),
        // Selection knows a product of two operands that are widened alike.
        Idiom::LongProduct { operands, is_signed } => {
            let ty = ir.ty(operands[0]);
            let ty = ty.with_element(Type::integer(2 * ty.element_bits()));
            let [left, right] = operands.map(|operand| ir.resize(operand, ty, is_signed));
            Some(ir.binary(BinaryOp::Multiply, left, right))
        }
        Idiom::Narrow { mut source, ty, excess: Excess::Saturates { is_signed } } => {
            while ir.ty(source) != ty {
                let is_last = ir.ty(source).element_bits() == 2 * ty.element_bits();
                source = halve(ir, if is_last && !is_signed { SQXTUN } else { SQXTN }, Size::Lanes, 0, source);
            }
            Some(source)
        }
        Idiom::Narrow { source, ty, .. } => {
            let Kind::Binary(BinaryOp::ShiftRight | BinaryOp::ShiftRightSigned, shifted, amount) = ir.origin(source)
            else {
                return None;
            };
            let half = ir.ty(source).element_bits() / 2;
            let amount = ir.constant(amount).filter(|amount| (1..=half.into()).contains(amount))?;
            let halved = if amount == half.into() {
                let halves = ir.cast(CastOp::Bit, shifted, Type::integer(half).vector(2 * ty.lanes()));
                ir.shuffle(halves, halves, (0..ty.lanes().into()).map(|lane: u64| 2 * lane + 1))
            } else {
                halve(ir, SHRN, Size::Right, amount, shifted)
            };
            Some(ir.resize(halved, ty, false))
        }
        Idiom::Extend { .. } => None,
    }
}

fn on_each_part(ir: &mut Expander, word: u32, is_signed: bool, operands: [Value; 2]) -> Value {
    let (ty, register) = (ir.ty(operands[0]), register_type(ir.ty(operands[0])));
    let word = word | Size::Lanes.bits(register, 0) | if is_signed { 0 } else { UNSIGNED };
    let pairs = ir.parts(operands[0]).into_iter().zip(ir.parts(operands[1]));
    let parts: Parts = pairs.map(|(left, right)| Form::Plain.emit(ir, word, &[left, right], register)).collect();
    ir.assemble(ty, &parts)
}

/// Applies a narrowing instruction to each register. Every second one fills the upper half of a result.
fn halve(ir: &mut Expander, word: u32, size: Size, amount: u64, source: Value) -> Value {
    let element = Type::integer(ir.ty(source).element_bits() / 2);
    let (word, register) = (word | size.bits(element, amount), register_type(element));
    let mut parts = Parts::new();
    for pair in ir.parts(source).chunks(2) {
        let low = Form::Plain.emit(ir, word, &pair[..1], register);
        parts.push(pair.get(1).map_or(low, |&high| Form::Tied.emit(ir, word | WHOLE, &[low, high], register)));
    }
    ir.assemble(ir.ty(source).with_element(element), &parts)
}
