//! Full products, fused multiply-add, and the multiplications of vectors that take several instructions.

use limpid_ir::{BinaryOp, CastOp, Kind, Type, UnaryOp, Value};
use limpid_machine::{Role, VReg};

use super::Select;
use super::native::with_role;
use crate::encode::carried::Code;
use crate::features;
use crate::opcodes::*;

const PMULDQ: Code = Code::of(0x660f3828);
const ODD_LANES: i32 = 0b11_11_01_01;
const EVEN_LANES: i32 = 0b10_00_10_00;
const LOW_HALF: u64 = 0xffff_ffff;

impl Select<'_, '_> {
    /// A register with the lower halves of these 64-bit lanes, if their upper halves are zero.
    fn unsigned_halves(&self, value: Value) -> Option<Value> {
        let constant = |value| self.values.uniform(value);
        match self.kind(value) {
            Kind::Binary(BinaryOp::And, source, mask) if constant(mask)? == LOW_HALF => Some(source),
            Kind::Binary(BinaryOp::And, _, mask) if constant(mask)? < LOW_HALF => Some(value),
            Kind::Binary(BinaryOp::ShiftRight, _, amount) if constant(amount)? >= 32 => Some(value),
            Kind::Cast(CastOp::ZeroExtend, _) => Some(value),
            Kind::Cast(CastOp::Bit, words) if self.ty(words) == Type::V4I32 => {
                let Kind::Shuffle(_, filler, mask) = self.kind(words) else { return None };
                let mask = self.values.shuffle_mask(mask, Type::V4I32);
                (constant(filler)? == 0 && [1, 3].iter().all(|&lane| (4..8).contains(&mask[lane]))).then_some(value)
            }
            _ => (constant(value)? <= LOW_HALF).then_some(value),
        }
    }

    /// The same, if their upper halves repeat the signs of the lower ones.
    fn signed_halves(&self, value: Value) -> Option<Value> {
        let constant = |value| self.values.uniform(value);
        match self.kind(value) {
            Kind::Binary(BinaryOp::ShiftRightSigned, shifted, amount) if constant(amount)? == 32 => {
                match self.kind(shifted) {
                    Kind::Binary(BinaryOp::ShiftLeft, source, amount) if constant(amount) == Some(32) => Some(source),
                    _ => Some(value),
                }
            }
            Kind::Cast(CastOp::SignExtend, _) => Some(value),
            _ => i32::try_from(constant(value)? as i64).ok().map(|_| value),
        }
    }

    /// The odd 32-bit lanes, at the even places.
    fn odd_lanes(&mut self, value: Value) -> VReg {
        let (ty, source) = (self.ty(value), self.register(value));
        match self.values.register_bits(value) {
            Some(_) if ty == Type::V4I32 && self.values.uniform(value).is_some() => source,
            Some(bits) => self.constant(ty, limpid_lower::Constant::Bits(bits >> 32)),
            None => self.vector(PSHUFD, 4, (ODD_LANES, source)),
        }
    }

    /// Multiplies 64-bit lanes with the instruction that gives two full 32-bit products.
    pub fn multiply_longs(&mut self, left: Value, right: Value) -> VReg {
        let halves = [left, right].map(|operand| self.unsigned_halves(operand));
        if let [Some(left), Some(right)] = halves {
            return self.lanewise(PMULUDQ, 8, left, right);
        } else if let [Some(left), Some(right)] = [left, right].map(|operand| self.signed_halves(operand))
            && self.has(features::SSE41)
        {
            return self.carried(PMULDQ, [left, right], 0);
        }
        let sources = [halves[0].unwrap_or(left), halves[1].unwrap_or(right)].map(|operand| self.register(operand));
        let mut crossed = None;
        for (index, operand) in [left, right].into_iter().enumerate().filter(|&(index, _)| halves[index].is_none()) {
            let upper = self.odd_lanes(operand);
            let product = self.vector(PMULUDQ, 8, (upper, sources[1 - index]));
            crossed = Some(crossed.map_or(product, |other| self.vector(PADD, 8, (other, product))));
        }
        let high = self.vector(PSLL, 8, (crossed.expect("an operand has an upper half"), 32));
        let low = self.vector(PMULUDQ, 8, (sources[0], sources[1]));
        self.vector(PADD, 8, (low, high))
    }

    /// The factors are in the even lanes. Without SSE4.1, they are unsigned whatever `op` says.
    pub fn multiply_word_pairs(&mut self, op: BinaryOp, even: [VReg; 2], odd: [VReg; 2]) -> VReg {
        let [low, high] = [even, odd].map(|[left, right]| {
            let products = match op == BinaryOp::SignedMultiplyHigh && self.has(features::SSE41) {
                true => self.carried_on_registers(PMULDQ, [left, right], 0),
                false => self.vector(PMULUDQ, 8, (left, right)),
            };
            self.vector(PSHUFD, 4, (if op == BinaryOp::Multiply { EVEN_LANES } else { 0b11_01_11_01 }, products))
        });
        self.vector(PUNPCKL, 4, (low, high))
    }

    /// Either half of the products of 32-bit lanes.
    pub fn multiply_words(&mut self, op: BinaryOp, left: Value, right: Value) -> VReg {
        let is_signed = op == BinaryOp::SignedMultiplyHigh;
        let odd = [left, right].map(|operand| self.odd_lanes(operand));
        let even = [left, right].map(|operand| self.register(operand));
        let mut result = self.multiply_word_pairs(op, even, odd);
        if is_signed && !self.has(features::SSE41) {
            // Read as unsigned, a negative factor adds the other one to the upper half.
            for (index, factor) in [left, right].into_iter().enumerate() {
                if self.values.uniform(factor).is_none_or(|number| number >> 31 != 0) {
                    let signs = self.vector(PSRA, 4, (even[index], 31));
                    let excess = self.vector(ANDPS, 16, (signs, even[1 - index]));
                    result = self.vector(PSUB, 4, (result, excess));
                }
            }
        }
        result
    }

    pub fn select_full_product(&mut self, value: Value, operands: &[Value]) {
        let is_swapped = self.foldable_load(operands[0]).is_some() || self.kind(operands[0]).is_constant();
        let (left, right) = (operands[usize::from(is_swapped)], operands[usize::from(!is_swapped)]);
        let operands = (self.part(value, 0), self.part(value, 1), self.register(left), self.register_or_memory(right));
        self.emit(MUL_WIDE, 8, operands);
    }

    /// For scalars and vectors.
    pub fn select_fused(&mut self, value: Value, operands: [Value; 3]) {
        let ty = self.ty(value);
        let [(mut left, first), (mut right, second), (addend, subtracts)] =
            operands.map(|operand| match self.kind(operand) {
                Kind::Unary(UnaryOp::FloatNegate, source) if self.is_in_current_block(operand) => (source, true),
                _ => (operand, false),
            });
        let is_loaded = |select: &Self, operand| select.foldable_vector_load(operand, true).is_some();
        let is_spent = |select: &Self, operand| select.has_one_use(operand) && select.is_in_current_block(operand);
        // One form overwrites the addend and reads a factor from memory, and the other does the opposite.
        let accumulates = is_spent(self, addend) && !is_loaded(self, addend);
        if if accumulates { is_loaded(self, left) } else { !is_spent(self, left) } {
            (left, right) = (right, left);
        }
        let (opcode, [tied, extra, last]) =
            if accumulates { (0xb8, [addend, left, right]) } else { (0xa8, [left, right, addend]) };
        let opcode = opcode + u32::from(!ty.is_vector()) + 2 * u32::from(subtracts) + 4 * u32::from(first != second);
        let code = Code::of(0x660f_3800 | opcode).widened(ty.element() == Type::F64).extra(2);
        let leading = (with_role(self.register(value), Role::TiedDef), self.register(tied), self.register(extra));
        self.emit_carried(code, leading, 0, last);
    }
}
