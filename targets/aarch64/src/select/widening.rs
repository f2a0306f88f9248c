//! Vector instructions that read half of a register and widen its lanes.
//!
//! Legalisation widens lanes by interleaving them with zeros or with their signs. That shape is recognised here.

use limpid_ir::{ANY_LANE, BinaryOp, CastOp, Kind, Predicate, Type, Value, Values, low_mask, sign_extend};
use limpid_lower::Constant;
use limpid_machine::{Opcode, Operand, VReg};

use super::{Matcher, lane_size};
use crate::opcodes::*;

/// Which half of a register is widened, and how.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Widening {
    is_upper: bool,
    is_signed: bool,
}

impl Widening {
    fn operands(self) -> (i32, i32) {
        (self.is_upper.into(), (!self.is_signed).into())
    }
}

/// The source of a shuffle that widens lanes.
fn interleaving(values: &Values, shuffle: Value) -> Option<(Value, Widening)> {
    let (Kind::Shuffle(source, filler, mask), ty) = (values.kind(shuffle), values.ty(shuffle)) else { return None };
    let is_zero = |value: Value| values.uniform(value) == Some(0);
    let is_signed = match values.kind(filler) {
        _ if ty.element_bits() == 64 => return None,
        Kind::Compare(Predicate::SLT, compared, zero) if compared == source && is_zero(zero) => true,
        _ if is_zero(filler) => false,
        _ => return None,
    };
    let (mask, lanes) = (values.shuffle_mask(mask, ty), u64::from(ty.lanes()));
    let starts_at = |start: u64| {
        (0..).zip(mask).all(|(lane, &taken)| taken == ANY_LANE || taken == start + lane / 2 + lane % 2 * lanes)
    };
    let is_upper = [false, true].into_iter().find(|&is_upper| starts_at(u64::from(is_upper) * lanes / 2))?;
    Some((source, Widening { is_upper, is_signed }))
}

/// The vector whose lanes are widened to those of `value`.
fn widened(values: &Values, value: Value) -> Option<(Value, Widening)> {
    let Kind::Cast(CastOp::Bit, shuffle) = values.kind(value) else { return None };
    interleaving(values, shuffle).filter(|_| 2 * values.ty(shuffle).element_bits() == values.ty(value).element_bits())
}

/// An operand in lanes of half the width.
#[derive(Clone, Copy)]
pub enum Narrow {
    Vector(Value),
    /// All lanes have these bits.
    Uniform(u64),
}

/// Two operands in lanes of half the width, if both are widened alike.
pub fn narrow_pair(values: &Values, left: Value, right: Value) -> Option<([Narrow; 2], Widening)> {
    let (first, widening) = widened(values, left)?;
    let second = match (widened(values, right), values.uniform(right)) {
        (Some((second, other)), _) if other == widening => Narrow::Vector(second),
        (_, Some(bits)) => {
            let width = values.ty(left).element_bits();
            let low = bits & low_mask(width / 2);
            let extended = if widening.is_signed { sign_extend(low, width / 2) as u64 & low_mask(width) } else { low };
            Some(Narrow::Uniform(low)).filter(|_| extended == bits)?
        }
        _ => return None,
    };
    Some(([Narrow::Vector(first), second], widening))
}

impl Matcher<'_, '_> {
    /// Selects a shuffle that widens lanes, and returns whether it is one.
    pub fn widen(&mut self, result: VReg, shuffle: Value) -> bool {
        let Some((source, widening)) = interleaving(self.values, shuffle) else { return false };
        let (size, source) = (lane_size(self.ty(shuffle)), self.register(source));
        self.emit(SHLL, size, (result, source, 0, widening.operands()));
        true
    }

    /// Selects `op` together with the widening of its operands, and returns whether one instruction does both.
    pub fn widening_binary(&mut self, result: VReg, ty: Type, op: BinaryOp, left: Value, right: Value) -> bool {
        let size = lane_size(ty) / 2;
        let (long, wide, accumulating) = match op {
            BinaryOp::Add => (ADDL, ADDW, MLAL),
            BinaryOp::Subtract => (SUBL, SUBW, MLSL),
            BinaryOp::Multiply => return self.emit_long(MULL, size, result, None, left, right),
            _ => return false,
        };
        if let Some(Kind::Binary(BinaryOp::Multiply, first, second)) = self.foldable(right) {
            return self.emit_long(accumulating, size, result, Some(left), first, second);
        } else if self.emit_long(long, size, result, None, left, right) {
            return true;
        }
        let Some((narrow, widening)) = widened(self.values, right) else { return false };
        let sources = (self.register(left), self.register(narrow));
        self.emit(wide, size, (result, sources, widening.operands()));
        true
    }

    fn emit_long(
        &mut self,
        opcode: Opcode,
        size: u8,
        result: VReg,
        total: Option<Value>,
        left: Value,
        right: Value,
    ) -> bool {
        let Some((sources, widening)) = narrow_pair(self.values, left, right) else { return false };
        let total = total.map(|total| Operand::from(self.register(total)));
        let sources = sources.map(|source| match source {
            Narrow::Vector(vector) => Operand::from(self.register(vector)),
            Narrow::Uniform(bits) => {
                let ones = u128::MAX / u128::from(low_mask(8 * u32::from(size)));
                self.constant(Type::V16I8, Constant::Bits(u128::from(bits) * ones)).into()
            }
        });
        self.emit(opcode, size, (result, total.as_slice(), sources, widening.operands()));
        true
    }
}
