//! Arithmetic, casts and reductions on vectors.
//!
//! An operation is done on whole registers, padding included, only if that cannot trap or call a function.

use limpid_ir::{
    ANY_LANE, BinaryOp, Build, CastOp, InstructionFlags, Kind, Predicate, TernaryOp, Type, UnaryOp, Value,
};

use crate::expander::{Expander, Parts};
use crate::parts::{Form, Layout, is_legal, is_short_float, register_of};
use crate::shuffles::Filler;

impl Expander<'_> {
    /// An operation on a vector in vector registers, which is not legal as it stands.
    pub(crate) fn packed_arithmetic(&mut self, kind: Kind, ty: Type, flags: InstructionFlags) -> Value {
        use BinaryOp::*;
        if !is_legal(ty) && self.suits_whole_registers(kind, ty) {
            return self.part_by_part(kind, ty, flags);
        }
        let expanded = match kind {
            _ if ty.element().is_float() => self.float_arithmetic_in_line(kind, ty),
            Kind::Binary(op, ..) if op.is_division() => None,
            Kind::Binary(op, value, amount) if op.is_shift() => {
                is_legal(ty).then(|| self.shift_lanes(op, value, amount)).flatten()
            }
            Kind::Binary(Multiply, left, right) => {
                (ty == Type::V16I8).then(|| self.multiply_bytes(left, right)).flatten()
            }
            Kind::Binary(SignedMultiplyHigh | UnsignedMultiplyHigh, ..) if ty.element() == Type::I64 => None,
            _ => Some(self.integer_arithmetic(kind, ty)),
        };
        expanded.unwrap_or_else(|| self.lane_by_lane(kind, ty, flags))
    }

    /// Whether to split an operation into one on each register before looking at it further.
    fn suits_whole_registers(&mut self, mut kind: Kind, ty: Type) -> bool {
        match kind {
            _ if is_short_float(ty.element()) => return false,
            Kind::Binary(op, ..) if op.is_division() => return false,
            Kind::Ternary(TernaryOp::MultiplyAdd, ..) | Kind::Unary(UnaryOp::CountOnes, _) => return true,
            Kind::Binary(op, _, amount)
                if op.is_shift() && (ty.element_bits() <= 16 || self.constant(amount).is_some()) =>
            {
                return true;
            }
            Kind::Binary(BinaryOp::Multiply, ..) if ty.element() == Type::I8 => return true,
            _ if ty.bits().is_multiple_of(128)
                && !matches!(kind, Kind::Binary(BinaryOp::SignedMultiplyHigh | BinaryOp::UnsignedMultiplyHigh, ..)) =>
            {
                return true;
            }
            _ => {}
        }
        kind.visit_operands(|operand| *operand = self.parts(*operand)[0]);
        self.is_native(kind, Layout::of(ty).part)
    }

    /// Whether the target shifts all lanes of a register by one constant.
    pub(crate) fn shifts_uniformly(&mut self, ty: Type) -> bool {
        let (value, amount) = (self.poison(ty), self.integer(ty, 1));
        [BinaryOp::ShiftLeft, BinaryOp::ShiftRight].iter().all(|&op| self.supports(Kind::Binary(op, value, amount), ty))
    }

    fn shift_lanes(&mut self, op: BinaryOp, value: Value, amount: Value) -> Option<Value> {
        let ty = self.ty(value);
        let bits = ty.element_bits();
        if !self.shifts_uniformly(if ty == Type::V16I8 { Type::V8I16 } else { ty }) {
            return None;
        }
        if let Some(amount) = self.constant(amount) {
            return self.shift_uniformly(op, value, (amount % u64::from(bits)) as u32);
        }
        if let Some(amounts) = self.vector_bits(amount)
            && op == BinaryOp::ShiftLeft
            && self.is_native_at(Kind::Binary(BinaryOp::Multiply, value, value), ty)
        {
            let powers = self.vector_constant(ty, |lane| 1 << ((amounts >> (lane * bits)) as u32 % bits));
            return Some(self.binary(BinaryOp::Multiply, value, powers));
        }
        // With many lanes, a step for each bit of the amount is shorter than one for each lane.
        (bits <= 16).then(|| {
            (0..bits.ilog2()).fold(value, |value, step| {
                let bit = self.with_constant(BinaryOp::And, amount, 1 << step);
                let (stays, shifted) =
                    (self.compare_constant(Predicate::EQ, bit, 0), self.with_constant(op, value, 1 << step));
                self.select(stays, value, shifted)
            })
        })
    }

    fn shift_uniformly(&mut self, op: BinaryOp, value: Value, amount: u32) -> Option<Value> {
        let ty = self.ty(value);
        let last = ty.element_bits() - 1;
        if op != BinaryOp::ShiftRightSigned {
            return (ty == Type::V16I8).then(|| {
                let pairs = self.cast(CastOp::Bit, value, Type::V8I16);
                let shifted = self.with_constant(op, pairs, amount.into());
                let shifted = self.cast(CastOp::Bit, shifted, ty);
                self.with_constant(
                    BinaryOp::And,
                    shifted,
                    if op == BinaryOp::ShiftLeft { 0xff << amount } else { 0xff >> amount },
                )
            });
        }
        let zero = self.integer(ty, 0);
        if amount == last
            && let Some(signs) = self.compare_directly(Predicate::SLT, value, zero)
        {
            return Some(signs);
        }
        let lowered = self.shift_right(value, amount);
        if amount == last {
            return Some(self.negate(lowered));
        }
        let sign = self.single_bit(ty, last - amount);
        Some(self.apply_sign(lowered, sign))
    }

    fn multiply_bytes(&mut self, left: Value, right: Value) -> Option<Value> {
        if !self.is_native_at(Kind::Binary(BinaryOp::Multiply, left, right), Type::V8I16) {
            return None;
        }
        let [left, right] = [left, right].map(|bytes| self.cast(CastOp::Bit, bytes, Type::V8I16));
        let low = self.binary(BinaryOp::Multiply, left, right);
        let low = self.keep_low_bits(low, 8);
        let (left, right) = (self.shift_right(left, 8), self.with_constant(BinaryOp::And, right, 0xff00));
        let high = self.binary(BinaryOp::Multiply, left, right);
        let both = self.binary(BinaryOp::Or, low, high);
        Some(self.cast(CastOp::Bit, both, Type::V16I8))
    }

    /// Any cast of a vector but a bit cast.
    pub(crate) fn expand_vector_cast(&mut self, op: CastOp, source: Value, ty: Type) -> Option<Value> {
        use CastOp::*;
        let from = self.ty(source);
        if is_legal(from) && is_legal(ty) && self.supports(Kind::Cast(op, source), ty) {
            return None;
        }
        let expanded = match (op, Form::of(from), Form::of(ty)) {
            (PointerToInteger, ..) => {
                let addresses = self.retype(source, from.as_integer());
                Some(self.resize(addresses, ty, false))
            }
            (IntegerToPointer, ..) => {
                let addresses = self.resize(source, ty.as_integer(), false);
                Some(self.retype(addresses, ty))
            }
            (AddressSpace, ..) => Some(self.retype(source, ty)),
            (_, Form::Scalarized, _) | (_, _, Form::Scalarized) => None,
            (FloatExtend, ..) if from.element() != Type::BFLOAT => self.convert_to_wider(op, source, ty),
            (FloatTruncate, ..) if ty.element() != Type::BFLOAT => self.convert_to_narrower(op, source, ty),
            _ if is_short_float(from.element()) || is_short_float(ty.element()) => None,
            (SignExtend, Form::Mask, _) => Some(self.spread(source, ty.element())),
            (ZeroExtend, Form::Mask, _) => {
                let spread = self.spread(source, ty.element());
                Some(self.keep_low_bits(spread, 1))
            }
            (Truncate, _, Form::Mask) => {
                let spread = self.spread_low_bits(source);
                Some(self.as_mask(spread))
            }
            (SignExtend, ..) => Some(self.resize_lanes(source, ty.element(), Filler::Sign)),
            (ZeroExtend | Truncate, ..) => Some(self.resize_lanes(source, ty.element(), Filler::Zero)),
            (SignedToFloat | UnsignedToFloat, ..) => self.lanes_to_floats(op, source, ty),
            _ => self.lanes_to_integers(op, source, ty),
        };
        Some(expanded.unwrap_or_else(|| self.lane_by_lane(Kind::Cast(op, source), ty, InstructionFlags::empty())))
    }

    fn supports_cast(&mut self, op: CastOp, from: Type, to: Type) -> bool {
        let stand_in = self.poison(register_of(from.element()));
        self.supports(Kind::Cast(op, stand_in), register_of(to.element()))
    }

    /// A cast between lanes of one width, if the target has it.
    fn cast_registers(&mut self, op: CastOp, source: Value, ty: Type) -> Option<Value> {
        let from = self.ty(source);
        (from.element_bits() == ty.element_bits() && self.supports_cast(op, from, ty)).then(|| {
            let register = register_of(ty.element());
            let parts: Parts =
                self.parts(source).into_iter().map(|part| self.keep(Kind::Cast(op, part), register)).collect();
            self.assemble(ty, &parts)
        })
    }

    /// A conversion to lanes of twice the width, if the target has it.
    fn convert_to_wider(&mut self, op: CastOp, source: Value, ty: Type) -> Option<Value> {
        let (from, register) = (self.ty(source), register_of(ty.element()));
        (2 * from.element_bits() == ty.element_bits() && self.supports_cast(op, from, ty)).then(|| {
            let (narrow, half, mut wide) = (self.parts(source), u64::from(register.lanes()), Parts::new());
            for index in 0..Layout::of(ty).count as usize {
                let start = half * (index as u64 % 2);
                let selection: Vec<u64> = (start..start + half).chain((0..half).map(|_| ANY_LANE)).collect();
                let low = self.permute(narrow[index / 2], narrow[index / 2], &selection);
                wide.push(self.keep(Kind::Cast(op, low), register));
            }
            self.assemble(ty, &wide)
        })
    }

    /// A conversion to lanes of half the width, if the target has it.
    fn convert_to_narrower(&mut self, op: CastOp, source: Value, ty: Type) -> Option<Value> {
        let (from, register) = (self.ty(source), register_of(ty.element()));
        (from.element_bits() == 2 * ty.element_bits() && self.supports_cast(op, from, ty)).then(|| {
            let (half, mut narrow) = (u64::from(register.lanes() / 2), Parts::new());
            for pair in self.parts(source).chunks(2) {
                let halves: Parts = pair.iter().map(|&part| self.keep(Kind::Cast(op, part), register)).collect();
                let low_halves = (0..half).chain(2 * half..3 * half);
                narrow.push(halves.get(1).map_or(halves[0], |&high| self.shuffle(halves[0], high, low_halves)));
            }
            self.assemble(ty, &narrow)
        })
    }

    fn lanes_to_floats(&mut self, op: CastOp, source: Value, ty: Type) -> Option<Value> {
        let (from, integers, is_signed) = (self.ty(source), ty.as_integer(), op == CastOp::SignedToFloat);
        if let Some(result) = self.cast_registers(op, source, ty) {
            return Some(result);
        }
        let is_narrower = from.element_bits() < ty.element_bits();
        if self.supports_cast(CastOp::SignedToFloat, integers, ty) {
            if is_narrower {
                let extended = self.resize(source, integers, is_signed);
                return self.cast_registers(CastOp::SignedToFloat, extended, ty);
            }
            if from == integers && ty.element() == Type::F32 {
                // Both halves convert exactly, so only their sum is rounded.
                let halves = [self.shift_right(source, 16), self.keep_low_bits(source, 16)];
                let [high, low] = halves.map(|half| self.cast(CastOp::SignedToFloat, half, ty));
                let scale = self.float_power_of_two(ty, 16);
                let high = self.binary(BinaryOp::FloatMultiply, high, scale);
                return Some(self.binary(BinaryOp::FloatAdd, high, low));
            }
        }
        let fits_word = from.element_bits() + u32::from(!is_signed) <= 32;
        if fits_word && ty.element() == Type::F64 && self.supports_cast(CastOp::SignedToFloat, Type::I32, ty) {
            let words = self.resize(source, ty.with_element(Type::I32), is_signed);
            return self.convert_to_wider(CastOp::SignedToFloat, words, ty);
        }
        (is_narrower && ty.element() == Type::F64).then(|| {
            // With these upper bits, a `double` is 2^52 plus its lower ones. Flipping the sign adds 2^31.
            let bias = 0x4330_0000_0000_0000 | if is_signed { 1 << 31 } else { 0 };
            let words = self.resize(source, ty.with_element(Type::I32), is_signed);
            let words = self.resize(words, integers, false);
            let biased = self.with_constant(BinaryOp::Xor, words, bias);
            let (biased, bias) = (self.cast(CastOp::Bit, biased, ty), self.integer(ty, bias));
            self.binary(BinaryOp::FloatSubtract, biased, bias)
        })
    }

    fn lanes_to_integers(&mut self, op: CastOp, source: Value, ty: Type) -> Option<Value> {
        let from = self.ty(source);
        if let Some(result) = self.cast_registers(op, source, ty) {
            return Some(result);
        }
        let fits_word = op == CastOp::FloatToSigned && ty.element_bits() <= 32
            || op == CastOp::FloatToUnsigned && ty.element_bits() < 32;
        if fits_word
            && let Some(words) = self.convert_to_narrower(CastOp::FloatToSigned, source, ty.with_element(Type::I32))
        {
            return Some(self.resize(words, ty, false));
        }
        if ty.element_bits() > from.element_bits()
            || !self.supports_cast(CastOp::FloatToSigned, from, from.as_integer())
        {
            return None;
        }
        if matches!(op, CastOp::FloatToSignedSaturating | CastOp::FloatToUnsignedSaturating) {
            return Some(self.convert_saturating(source, ty, op == CastOp::FloatToSignedSaturating));
        }
        if ty.element_bits() == from.element_bits() {
            return Some(self.unsigned_through_signed(source, ty));
        }
        let converted = self.cast(CastOp::FloatToSigned, source, from.as_integer());
        Some(self.resize(converted, ty, false))
    }

    pub(crate) fn reduce(&mut self, op: BinaryOp, mut vector: Value, flags: InstructionFlags) -> Value {
        let is_in_order = matches!(op, BinaryOp::FloatAdd | BinaryOp::FloatMultiply)
            && !flags.contains(InstructionFlags::REASSOCIATE);
        if Form::of(self.ty(vector)) == Form::Mask && matches!(op, BinaryOp::And | BinaryOp::Or) {
            let predicate = if op == BinaryOp::And { Predicate::EQ } else { Predicate::NE };
            if let Some(result) = self.compare_mask(predicate, vector, op == BinaryOp::And) {
                return result;
            }
        }
        let mut left_over = Parts::new();
        while !is_in_order && Form::of(self.ty(vector)) != Form::Scalarized && self.ty(vector).lanes() > 1 {
            let (ty, lanes) = (self.ty(vector), self.ty(vector).lanes());
            if is_legal(ty)
                && let Some(result) = self.offer(Kind::Reduce(op, vector), ty.element())
            {
                return left_over.iter().fold(result, |result, &lane| self.binary(op, result, lane));
            }
            if lanes % 2 == 1 {
                left_over.push(self.extract_lane(vector, lanes - 1));
            }
            let half = u64::from(lanes / 2);
            let [low, high] = [0, half].map(|start| self.shuffle(vector, vector, start..start + half));
            vector = self.binary(op, low, high);
        }
        let lanes = self.lanes(vector);
        lanes[1..].iter().chain(&left_over).fold(lanes[0], |result, &lane| self.binary(op, result, lane))
    }
}
