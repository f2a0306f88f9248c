//! Operations on vectors that IR spells in several steps, most often by way of wider lanes.
//!
//! The earlier steps have been legalised by the time that the last is seen. Selection drops them if they are unused.

use limpid_ir::{
    BinaryOp, Build, CastOp, InstructionFlags, Kind, Predicate, Type, UnaryOp, Value, low_mask, sign_extend,
};
use smallvec::SmallVec;

use crate::expander::Expander;
use crate::parts::{Form, VECTOR_BITS, register_of};

/// An operation on vectors of any length whose lanes are legal integers. A target may build it in its own way.
#[derive(Clone, Copy, Debug)]
pub enum Idiom {
    /// Half the sum, without overflow.
    Average {
        operands: [Value; 2],
        is_signed: bool,
        rounds_up: bool,
    },
    /// The absolute difference, as an unsigned number.
    Difference {
        operands: [Value; 2],
        is_signed: bool,
    },
    /// The full product, in lanes of twice the width.
    LongProduct {
        operands: [Value; 2],
        is_signed: bool,
    },
    Extend {
        source: Value,
        ty: Type,
        is_signed: bool,
    },
    Narrow {
        source: Value,
        ty: Type,
        excess: Excess,
    },
}

/// What becomes of a lane that is too large for a narrower one. The wide lane is signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excess {
    Wraps,
    /// There is none.
    Absent {
        is_signed: bool,
    },
    Saturates {
        is_signed: bool,
    },
}

impl Expander<'_> {
    /// The instruction of the input that a value stands for, with its operands replaced.
    pub fn origin(&self, value: Value) -> Kind {
        self.buffers.origins.get(&value).copied().unwrap_or(self.arena().kind(value))
    }

    /// Constants are left to the generic expansions, which fold them.
    pub(crate) fn offer_idiom(&mut self, idiom: Idiom) -> Option<Value> {
        if let Idiom::Extend { source, .. } | Idiom::Narrow { source, .. } = idiom {
            let first = self.parts(source)[0];
            (!self.arena().kind(first).is_constant()).then_some(())?;
        }
        let target = self.target;
        target.expand_idiom(self, idiom)
    }

    /// What replaces an instruction of the input, if it ends an idiom.
    pub(crate) fn expand_idiom(&mut self, kind: Kind, ty: Type, flags: InstructionFlags) -> Option<Value> {
        use BinaryOp::*;
        match kind {
            Kind::Compare(predicate, bits, constant) if ty == Type::I1 => self.test_mask(predicate, bits, constant),
            _ if Form::of(ty) != Form::Packed => None,
            Kind::Cast(CastOp::Truncate, source) if Form::of(self.ty(source)) == Form::Packed => {
                self.narrow_idiom(source, ty, flags)
            }
            Kind::Binary(Multiply, left, right) => {
                let (operands, is_signed) = self.narrow_both(left, right, ty.element_bits() / 2)?;
                self.offer_idiom(Idiom::LongProduct { operands, is_signed })
            }
            Kind::Binary(Add, left, right) => [(left, right), (right, left)].into_iter().find_map(|(total, term)| {
                let Kind::Cast(CastOp::ZeroExtend, mask) = self.origin(term) else { return None };
                let negated = (Form::of(self.ty(mask)) == Form::Mask).then(|| self.spread(mask, ty.element()))?;
                Some(self.binary(Subtract, total, negated))
            }),
            Kind::Unary(UnaryOp::Absolute, source) => {
                let Kind::Binary(Subtract, left, right) = self.origin(source) else { return None };
                let (narrow, _) = self.extension(left)?;
                let (operands, is_signed) = self.narrow_both(left, right, self.ty(narrow).element_bits())?;
                let difference = self.difference(operands, is_signed)?;
                Some(self.resize(difference, ty, false))
            }
            _ => None,
        }
    }

    fn difference(&mut self, operands @ [left, right]: [Value; 2], is_signed: bool) -> Option<Value> {
        use BinaryOp::*;
        let ops = if is_signed { [SignedMaximum, SignedMinimum] } else { [UnsignedMaximum, UnsignedMinimum] };
        self.offer_idiom(Idiom::Difference { operands, is_signed }).or_else(|| {
            self.is_native_at(Kind::Binary(ops[0], left, right), register_of(self.ty(left).element())).then(|| {
                let [larger, smaller] = ops.map(|op| self.binary(op, left, right));
                self.binary(Subtract, larger, smaller)
            })
        })
    }

    /// The vector that `value` extends, and whether with its signs.
    fn extension(&self, value: Value) -> Option<(Value, bool)> {
        let Kind::Cast(op @ (CastOp::ZeroExtend | CastOp::SignExtend), source) = self.origin(value) else {
            return None;
        };
        let from = self.ty(source);
        (Form::of(from) == Form::Packed && from.lanes() == self.ty(value).lanes())
            .then_some((source, op == CastOp::SignExtend))
    }

    fn fits(&self, value: Value, bits: u32, is_signed: bool) -> bool {
        match (self.extension(value), self.constant(value)) {
            (Some((source, true)), _) => is_signed && self.ty(source).element_bits() <= bits,
            (Some((source, false)), _) => self.ty(source).element_bits() + u32::from(is_signed) <= bits,
            (_, Some(number)) if is_signed => {
                sign_extend(number, self.ty(value).element_bits()) == sign_extend(number, bits)
            }
            (_, Some(number)) => number <= low_mask(bits),
            _ => false,
        }
    }

    /// Two operands in lanes of `bits` bits, if both fit, and whether as signed numbers. The first is no constant.
    fn narrow_both(&mut self, left: Value, right: Value, bits: u32) -> Option<([Value; 2], bool)> {
        self.extension(left)?;
        let is_signed =
            [false, true].into_iter().find(|&sign| self.fits(left, bits, sign) && self.fits(right, bits, sign))?;
        let ty = self.ty(left).with_element(Type::integer(bits));
        let narrow = [left, right].map(|operand| match self.extension(operand) {
            Some((source, is_signed)) => self.resize(source, ty, is_signed),
            None => self.integer(ty, self.constant(operand).unwrap_or(0) as i64),
        });
        Some((narrow, is_signed))
    }

    fn narrow_idiom(&mut self, source: Value, ty: Type, flags: InstructionFlags) -> Option<Value> {
        if let Kind::Binary(BinaryOp::ShiftRight | BinaryOp::ShiftRightSigned, shifted, amount) = self.origin(source) {
            let found = match (self.constant(amount), self.origin(shifted)) {
                (Some(1), Kind::Binary(BinaryOp::Add, left, right)) => self.average(left, right, ty),
                (Some(amount), Kind::Binary(BinaryOp::Multiply, left, right)) if amount == ty.element_bits().into() => {
                    self.high_product(left, right, ty)
                }
                _ => None,
            };
            if found.is_some() {
                return found;
            }
        }
        if let Some((source, is_signed)) = self.clamped(source, ty.element_bits())
            && let Some(result) =
                self.offer_idiom(Idiom::Narrow { source, ty, excess: Excess::Saturates { is_signed } })
        {
            return Some(result);
        }
        let promises = [(InstructionFlags::NO_SIGNED_WRAP, true), (InstructionFlags::NO_UNSIGNED_WRAP, false)];
        let (_, is_signed) = promises.into_iter().find(|promise| flags.contains(promise.0))?;
        self.offer_idiom(Idiom::Narrow { source, ty, excess: Excess::Absent { is_signed } })
    }

    fn average(&mut self, left: Value, right: Value, ty: Type) -> Option<Value> {
        let mut terms: SmallVec<[Value; 4]> = SmallVec::new();
        for term in [left, right] {
            match self.origin(term) {
                Kind::Binary(BinaryOp::Add, first, second) => terms.extend([first, second]),
                _ => terms.push(term),
            }
        }
        let one = terms.iter().position(|&term| self.constant(term) == Some(1));
        let rounds_up = one.map(|position| terms.remove(position)).is_some();
        let [left, right] = *terms else { return None };
        let (operands, is_signed) = self.narrow_both(left, right, ty.element_bits())?;
        self.offer_idiom(Idiom::Average { operands, is_signed, rounds_up })
    }

    fn high_product(&mut self, left: Value, right: Value, ty: Type) -> Option<Value> {
        let ([left, right], is_signed) = self.narrow_both(left, right, ty.element_bits())?;
        let op = if is_signed { BinaryOp::SignedMultiplyHigh } else { BinaryOp::UnsignedMultiplyHigh };
        self.is_native_at(Kind::Binary(op, left, right), register_of(ty.element()))
            .then(|| self.binary(op, left, right))
    }

    /// What `value` holds within the range of `bits` bits, and whether that is the signed range.
    fn clamped(&self, value: Value, bits: u32) -> Option<(Value, bool)> {
        use BinaryOp::*;
        let bound = |value: Value| match self.origin(value) {
            Kind::Binary(op, source, limit) => {
                Some((op, source, sign_extend(self.constant(limit)?, self.ty(value).element_bits())))
            }
            _ => None,
        };
        let (outer, inner) = bound(value).and_then(|outer| Some((outer, bound(outer.1)?)))?;
        let range = match (inner.0, outer.0) {
            (SignedMaximum, SignedMinimum) => (inner.2, outer.2),
            (SignedMaximum, UnsignedMinimum) if inner.2 == 0 => (0, outer.2),
            (SignedMinimum, SignedMaximum) => (outer.2, inner.2),
            _ => return None,
        };
        let is_signed = range.0 != 0;
        let highest = low_mask(bits - u32::from(is_signed)) as i64;
        (range == (if is_signed { !highest } else { 0 }, highest)).then_some((inner.1, is_signed))
    }

    /// A comparison of a mask's bits with none or all of them.
    fn test_mask(&mut self, predicate: Predicate, bits: Value, constant: Value) -> Option<Value> {
        let Kind::Cast(CastOp::Bit, mask) = self.origin(bits) else { return None };
        if !predicate.is_equality() || Form::of(self.ty(mask)) != Form::Mask {
            return None;
        }
        let wants_all = match self.arena().signed(constant)? {
            0 => false,
            -1 => true,
            _ => return None,
        };
        // One register's bits are as cheap as any test, and may be needed anyway.
        if let [only] = *self.held_parts(mask)
            && self.has_sign_bits(only)
        {
            return None;
        }
        self.compare_mask(predicate, mask, wants_all)
    }

    /// Whether a mask equals, or does not equal, the one with all lanes set or with none.
    pub(crate) fn compare_mask(&mut self, predicate: Predicate, mask: Value, is_set: bool) -> Option<Value> {
        let held = self.spread_as_held(mask);
        let (bits, registers) = (self.ty(held).bits(), self.parts(held));
        let summary = if matches!(bits, 16 | 32 | 64) {
            self.cast(CastOp::Bit, held, Type::integer(bits))
        } else if bits.is_multiple_of(VECTOR_BITS) {
            let op = if is_set { BinaryOp::And } else { BinaryOp::Or };
            let merged = registers[1..].iter().fold(registers[0], |merged, &next| self.binary(op, merged, next));
            if self.has_sign_bits(merged) {
                let all = low_mask(self.ty(merged).lanes()) as i64;
                let signs = self.sign_bits_of(merged);
                return Some(self.compare_constant(predicate, signs, if is_set { all } else { 0 }));
            }
            let words = self.cast(CastOp::Bit, merged, Type::V4I32);
            let op = if is_set { BinaryOp::UnsignedMinimum } else { BinaryOp::UnsignedMaximum };
            self.offer(Kind::Reduce(op, words), Type::I32)?
        } else {
            return None;
        };
        Some(self.compare_constant(predicate, summary, -i64::from(is_set)))
    }
}
