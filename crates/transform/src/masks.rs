//! Vectors of `i1`, and the comparisons and selects that make and use them.
//!
//! A mask is held as integer lanes of all ones or zero, at whatever width it was made. It is converted where it is
//! used at another, so a comparison that feeds a select or an extension of its own width costs nothing. In phis,
//! calls and aggregates it has the usual width for its number of lanes.

use limpid_ir::{BinaryOp, Build, CastOp, InstructionFlags, Kind, Predicate, Type, Value};

use crate::expander::{Expander, Parts};
use crate::parts::{Form, is_short_float, mask_element};
use crate::shuffles::Filler;

impl Expander<'_> {
    /// The parts of a vector, and for a mask those that it is held in.
    pub(crate) fn held_parts(&mut self, vector: Value) -> Parts {
        match self.arena().kind(vector) {
            Kind::Pack(list) => Parts::from_slice(&self.arena()[list]),
            _ => self.parts(vector),
        }
    }

    /// The lane type of the first of these masks that is not a constant.
    pub(crate) fn held_element(&self, masks: &[Value]) -> Type {
        let values = self.arena();
        let held = masks.iter().find_map(|&mask| match values.kind(mask) {
            Kind::Pack(parts) => Some(values.ty(values[parts][0]).element()),
            _ => None,
        });
        held.unwrap_or(mask_element(values.ty(masks[0]).lanes()))
    }

    /// The mask as the vector of integers that it is held in.
    pub(crate) fn spread_as_held(&mut self, mask: Value) -> Value {
        let parts = self.held_parts(mask);
        self.assemble(self.ty(mask).with_element(self.ty(parts[0]).element()), &parts)
    }

    /// The mask, sign-extended to lanes of a legal integer type.
    pub fn spread(&mut self, mask: Value, element: Type) -> Value {
        let held = self.spread_as_held(mask);
        self.resize_lanes(held, element, Filler::Itself)
    }

    /// The mask that is held in these lanes, which are all ones or zero.
    pub(crate) fn as_mask(&mut self, integers: Value) -> Value {
        self.retype(integers, self.ty(integers).with_element(Type::I1))
    }

    pub(crate) fn usual_mask_parts(&mut self, mask: Value) -> Parts {
        let spread = self.spread(mask, mask_element(self.ty(mask).lanes()));
        self.parts(spread)
    }

    /// Copies the lowest bit of each lane into its other bits.
    pub(crate) fn spread_low_bits(&mut self, integers: Value) -> Value {
        let low_bits = self.keep_low_bits(integers, 1);
        self.negate(low_bits)
    }

    pub(crate) fn mask_arithmetic(&mut self, kind: Kind, ty: Type) -> Value {
        use BinaryOp::*;
        let (op, left, right) = match kind {
            Kind::Binary(Xor | Add | Subtract, left, right) => (Xor, left, right),
            Kind::Binary(And | Multiply | UnsignedMinimum | SignedMaximum, left, right) => (And, left, right),
            Kind::Binary(Or | UnsignedMaximum | SignedMinimum, left, right) => (Or, left, right),
            _ => return self.lane_by_lane(kind, ty, InstructionFlags::empty()),
        };
        let element = self.held_element(&[left, right]);
        let [left, right] = [left, right].map(|mask| self.spread(mask, element));
        let result = self.binary(op, left, right);
        self.as_mask(result)
    }

    /// A select whose condition is a mask.
    pub(crate) fn select_lanes(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        let ty = self.ty(if_true);
        match Form::of(ty) {
            Form::Packed => {
                let condition = self.spread(condition, ty.element().as_integer());
                let [mut parts, if_true, if_false] = [condition, if_true, if_false].map(|vector| self.parts(vector));
                for (index, part) in parts.iter_mut().enumerate() {
                    *part = self.blend(*part, if_true[index], if_false[index]);
                }
                self.assemble(ty, &parts)
            }
            Form::Mask => {
                let element = self.held_element(&[condition, if_true, if_false]);
                let [if_true, if_false] = [if_true, if_false].map(|mask| self.spread(mask, element));
                let chosen = self.select_lanes(condition, if_true, if_false);
                self.as_mask(chosen)
            }
            _ => self.lane_by_lane(Kind::Select(condition, if_true, if_false), ty, InstructionFlags::empty()),
        }
    }

    /// Chooses between the lanes of two registers.
    pub(crate) fn blend(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        let (ty, integers) = (self.ty(if_true), self.ty(condition));
        let bits = [if_true, if_false].map(|register| self.vector_bits(register));
        let is_one_step = bits.contains(&Some(0)) || bits[0] == Some(u128::MAX);
        if !is_one_step && let Some(result) = self.offer(Kind::Select(condition, if_true, if_false), ty) {
            return result;
        }
        let [if_true, if_false] = [if_true, if_false].map(|register| self.cast(CastOp::Bit, register, integers));
        let taken = self.binary(BinaryOp::And, condition, if_true);
        let kept = if bits[0] == Some(u128::MAX) || bits[1] == Some(0) {
            if_false
        } else {
            let inverse = self.not(condition);
            self.binary(BinaryOp::And, inverse, if_false)
        };
        let merged = self.binary(BinaryOp::Or, taken, kept);
        self.cast(CastOp::Bit, merged, ty)
    }

    pub(crate) fn compare_vectors(&mut self, predicate: Predicate, left: Value, right: Value) -> Value {
        let ty = self.ty(left).with_element(Type::I1);
        if Form::of(self.ty(left)) == Form::Mask {
            let element = self.held_element(&[left, right]);
            let [left, right] = [left, right].map(|mask| self.spread(mask, element));
            return self.compare(predicate, left, right);
        }
        if Form::of(self.ty(left)) == Form::Packed && !is_short_float(self.ty(left).element()) {
            let pairs = self.parts(left).into_iter().zip(self.parts(right));
            let parts: Option<Parts> =
                pairs.map(|(left, right)| self.compare_registers(predicate, left, right)).collect();
            if let Some(parts) = parts {
                return self.assemble(ty, &parts);
            }
        }
        self.lane_by_lane(Kind::Compare(predicate, left, right), ty, InstructionFlags::empty())
    }

    /// A supported comparison, perhaps with its operands exchanged or its result inverted.
    pub(crate) fn compare_directly(&mut self, predicate: Predicate, left: Value, right: Value) -> Option<Value> {
        let ty = self.ty(left).as_integer();
        let mut either_way = |predicate: Predicate| {
            self.offer(Kind::Compare(predicate, left, right), ty)
                .or_else(|| self.offer(Kind::Compare(predicate.swapped(), right, left), ty))
        };
        if let Some(result) = either_way(predicate) {
            return Some(result);
        }
        let inverse = either_way(predicate.inverse())?;
        Some(self.not(inverse))
    }

    /// Gives `None` if the target's comparisons cannot make this one.
    fn compare_registers(&mut self, predicate: Predicate, left: Value, right: Value) -> Option<Value> {
        if let Some(result) = self.compare_directly(predicate, left, right) {
            return Some(result);
        }
        if predicate.is_float() {
            return self.compare_floats_by_outcome(predicate, left, right);
        }
        let ty = self.ty(left);
        if ty == Type::V2I64 && !self.supports(Kind::Compare(Predicate::SGT, left, right), ty) {
            return self.compare_by_halves(predicate, left, right);
        }
        if predicate.is_signed() || predicate.is_equality() {
            return None;
        }
        let extreme = if predicate.accepts_less() { BinaryOp::UnsignedMinimum } else { BinaryOp::UnsignedMaximum };
        if predicate.accepts_equal() && self.is_native(Kind::Binary(extreme, left, right), ty) {
            let chosen = self.binary(extreme, left, right);
            return self.compare_directly(Predicate::EQ, chosen, left);
        }
        // Against a constant, the comparison with its neighbour does the same and accepts equality.
        let (step, end) = if predicate.accepts_less() { (-1, 0) } else { (1, limpid_ir::low_mask(ty.element_bits())) };
        if let Some(bound) = self.constant(right).filter(|&bound| bound != end && !predicate.accepts_equal())
            && self.is_native(Kind::Binary(extreme, left, right), ty)
        {
            let neighbor = self.integer(ty, (bound as i64).wrapping_add(step));
            return self.compare_registers(predicate.toggle_equal(), left, neighbor);
        }
        let sign = self.signed_minimum(ty);
        let [left, right] = [left, right].map(|operand| self.binary(BinaryOp::Xor, operand, sign));
        self.compare_directly(predicate.signed(), left, right)
    }

    fn compare_floats_by_outcome(&mut self, predicate: Predicate, left: Value, right: Value) -> Option<Value> {
        let ordered = if predicate.accepts_unordered() { predicate.inverse() } else { predicate };
        let other = match ordered {
            Predicate::ONE => Predicate::OGT,
            Predicate::ORD => Predicate::OGE,
            _ => return None,
        };
        let (less, other) =
            (self.compare_directly(Predicate::OLT, left, right)?, self.compare_directly(other, left, right)?);
        let either = self.binary(BinaryOp::Or, less, other);
        Some(if ordered == predicate { either } else { self.not(either) })
    }

    /// Compares 64-bit lanes as pairs of 32-bit ones.
    fn compare_by_halves(&mut self, predicate: Predicate, left: Value, right: Value) -> Option<Value> {
        if predicate == Predicate::NE || predicate.accepts_equal() && predicate != Predicate::EQ {
            let inverse = self.compare_by_halves(predicate.inverse(), left, right)?;
            return Some(self.not(inverse));
        }
        let [left, right] = [left, right].map(|operand| self.cast(CastOp::Bit, operand, Type::V4I32));
        let equal = self.compare_directly(Predicate::EQ, left, right)?;
        let result = if predicate == Predicate::EQ {
            let exchanged = self.shuffle(equal, equal, [1, 0, 3, 2]);
            self.binary(BinaryOp::And, equal, exchanged)
        } else {
            let is_unsigned = |lane: u32| lane.is_multiple_of(2) || !predicate.is_signed();
            let signs = self.vector_constant(Type::V4I32, |lane| u64::from(is_unsigned(lane)) << 31);
            let [left, right] = [left, right].map(|operand| self.binary(BinaryOp::Xor, operand, signs));
            let holds = self.compare_directly(predicate.signed(), left, right)?;
            let in_low = self.shuffle(holds, holds, [0, 0, 2, 2]);
            let by_low = self.binary(BinaryOp::And, equal, in_low);
            let in_high = self.binary(BinaryOp::Or, holds, by_low);
            self.shuffle(in_high, in_high, [1, 1, 3, 3])
        };
        Some(self.cast(CastOp::Bit, result, Type::V2I64))
    }
}
