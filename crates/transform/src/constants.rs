//! Splitting constants into parts, and folding the instructions that expansions emit.
//!
//! Folding lets an expansion be written for the general case: the arithmetic on limbs that are known to be zero
//! falls away here. Instructions of the input are never folded.

use limpid_ir::{BinaryOp, Build, CastOp, Kind, List, Predicate, Type, Value, low_mask, sign_extend};

use crate::expander::{Expander, Parts, State};
use crate::parts::{Form, LIMB_BITS, Layout, for_each_part, is_legal};

impl Expander<'_> {
    /// The parts of a constant. Emits code only if [`Self::splits_without_code`] says so.
    pub(crate) fn split_constant(&mut self, constant: Value) -> Parts {
        let (types, ty) = (&self.module.types, self.ty(constant));
        let mut parts = Parts::new();
        match self.arena().kind(constant) {
            Kind::Bits(_) | Kind::WideBits(_) => {
                let layout = Layout::of(ty);
                for index in 0..layout.count as usize {
                    let word = self.arena().word(constant, index).unwrap_or(0);
                    parts.push(self.integer(layout.part, word as i64));
                }
            }
            Kind::Elements(_) if ty.is_vector() => {
                let lanes = self.lanes(constant);
                parts = self.parts_from_lanes(ty, &lanes);
            }
            Kind::Elements(members) => {
                for position in members.range() {
                    let member = self.resolve(self.arena().operands[position]);
                    parts.extend(self.parts(member));
                }
            }
            Kind::Data(bytes) => {
                for (member, offset) in types.members(ty) {
                    let bytes = List { start: bytes.start + offset as u32, length: types.store_size(member) as u32 };
                    let word = |chunk: &[u8]| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
                    let words: smallvec::SmallVec<[u64; 2]> =
                        bytes.of(&self.arena().bytes).chunks(8).map(word).collect();
                    let member = self.values().wide(member, words);
                    parts.extend(self.parts(member));
                }
            }
            kind => for_each_part(types, ty, |part| {
                // An undefined value may be any value, but its spare bits must still be normal.
                let is_zero = kind == Kind::Zero || kind == Kind::Undefined && part.has_spare_bits();
                parts.push(if is_zero { self.values().zero(part.ty) } else { self.poison(part.ty) });
            }),
        }
        parts
    }

    /// Whether this is a constant that has no address, and no expression, in a lane of a vector.
    pub(crate) fn splits_without_code(&self, constant: Value) -> bool {
        let values = self.arena();
        match values.kind(constant) {
            Kind::Elements(lanes) if values.ty(constant).is_vector() => {
                values[lanes].iter().all(|&lane| values.word(lane, 0).is_some())
            }
            Kind::Elements(members) => values[members]
                .iter()
                .all(|&member| self.state(member) == State::Unchanged || self.splits_without_code(member)),
            kind => kind.is_constant(),
        }
    }

    /// The bits of a constant scalar, or of every lane of a constant vector, if they fit in a word.
    pub fn constant(&self, value: Value) -> Option<u64> {
        let values = self.arena();
        let Kind::Pack(list) = values.kind(value) else { return values.uniform(value) };
        let (&first, others) = values[list].split_first()?;
        let bits = values.uniform(first)?;
        let expected = match Form::of(values.ty(value)) {
            Form::Promoted | Form::Limbs => 0,
            Form::Packed => bits,
            _ => return None,
        };
        others.iter().all(|&part| values.uniform(part) == Some(expected)).then_some(bits)
    }

    /// The integer of type `ty` whose every lane has only this bit set.
    pub(crate) fn single_bit(&mut self, ty: Type, bit: u32) -> Value {
        let words = std::iter::repeat_n(0, (bit / LIMB_BITS) as usize).chain([1 << (bit % LIMB_BITS)]);
        let lane = self.values().wide(ty.element(), words);
        self.values().splat(ty, lane)
    }

    pub(crate) fn signed_minimum(&mut self, ty: Type) -> Value {
        self.single_bit(ty, ty.element_bits() - 1)
    }

    pub(crate) fn signed_maximum(&mut self, ty: Type) -> Value {
        let bits = ty.element_bits() - 1;
        let words = (0..bits).step_by(LIMB_BITS as usize).map(|start| low_mask(bits - start));
        let lane = self.values().wide(ty.element(), words);
        self.values().splat(ty, lane)
    }

    /// The constant of a legal vector type that has these bits in each lane.
    pub fn vector_constant(&mut self, ty: Type, lane_bits: impl Fn(u32) -> u64) -> Value {
        let lanes: Parts = (0..ty.lanes()).map(|lane| self.integer(ty.element(), lane_bits(lane) as i64)).collect();
        let list = self.values().list(lanes);
        self.values().add(Kind::Elements(list), ty)
    }

    /// The bits of a constant of a legal vector type, unless it is undefined.
    pub fn vector_bits(&self, vector: Value) -> Option<u128> {
        let is_constant = matches!(self.arena().kind(vector), Kind::Elements(_) | Kind::Zero);
        (is_constant && is_legal(self.ty(vector))).then(|| self.arena().register_bits(vector))?
    }

    /// A value that exists already, or a constant, that equals the result of an operation.
    pub(crate) fn fold(&mut self, kind: Kind, ty: Type) -> Option<Value> {
        let bits = ty.element_bits();
        match kind {
            Kind::Select(_, if_true, if_false) if if_true == if_false => Some(if_true),
            Kind::Select(condition, if_true, if_false) => {
                Some(if self.arena().unsigned(condition)? != 0 { if_true } else { if_false })
            }
            _ if !is_legal(ty) => None,
            Kind::Binary(op, left, right) if ty.is_vector() => {
                let operands = self.vector_bits(left).zip(self.vector_bits(right));
                let Some((left, right)) = operands else { return self.fold_identity(op, left, right) };
                let result = |lane| op.evaluate(lane_of(left, bits, lane), lane_of(right, bits, lane), bits);
                result(0)?;
                Some(self.vector_constant(ty, |lane| result(lane).unwrap_or(0)))
            }
            Kind::Binary(op, left, right) => match self.arena().unsigned(left).zip(self.arena().unsigned(right)) {
                Some((first, second)) if let Some(result) = op.evaluate(first, second, bits) => {
                    Some(self.integer(ty, result as i64))
                }
                _ => self.fold_identity(op, left, right),
            },
            Kind::Compare(predicate, left, right) if !predicate.is_float() && is_legal(self.ty(left)) => {
                let holds = self.fold_compare(predicate, left, right)?;
                Some(self.integer(ty, holds.into()))
            }
            Kind::Cast(CastOp::Bit, source) if ty.is_vector() => match self.arena().kind(source) {
                Kind::Cast(CastOp::Bit, original) if self.ty(original) == ty => Some(original),
                Kind::Undefined | Kind::Poison => Some(self.poison(ty)),
                _ => {
                    let register = self.vector_bits(source)?;
                    Some(self.vector_constant(ty, |lane| lane_of(register, bits, lane)))
                }
            },
            Kind::Cast(op, source) if ty.is_scalar() && bits <= 64 && is_legal(self.ty(source)) => {
                self.fold_cast(op, source, ty)
            }
            _ => None,
        }
    }

    fn fold_identity(&mut self, op: BinaryOp, left: Value, right: Value) -> Option<Value> {
        use BinaryOp::*;
        let (values, ones) = (self.arena(), low_mask(self.ty(left).element_bits()));
        match (op, values.uniform(left), values.uniform(right)) {
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight | ShiftRightSigned, _, Some(0)) => Some(left),
            (And | Multiply | UnsignedMultiplyHigh, _, Some(0)) | (Add | Or | Xor, Some(0), _) => Some(right),
            (And | Multiply | UnsignedMultiplyHigh | ShiftLeft | ShiftRight | ShiftRightSigned, Some(0), _) => {
                Some(left)
            }
            (Multiply, _, Some(1)) => Some(left),
            (And, _, Some(mask)) if mask == ones => Some(left),
            (And, Some(mask), _) if mask == ones => Some(right),
            _ => None,
        }
    }

    fn fold_compare(&self, predicate: Predicate, left: Value, right: Value) -> Option<bool> {
        let values = self.arena();
        if left == right {
            return Some(predicate.accepts_equal());
        }
        if matches!(predicate, Predicate::ULT | Predicate::UGE) && values.unsigned(right) == Some(0) {
            return Some(predicate == Predicate::UGE);
        }
        let order = match predicate.is_signed() {
            true => values.signed(left)?.cmp(&values.signed(right)?),
            false => values.unsigned(left)?.cmp(&values.unsigned(right)?),
        };
        Some(match order {
            std::cmp::Ordering::Less => predicate.accepts_less(),
            std::cmp::Ordering::Equal => predicate.accepts_equal(),
            std::cmp::Ordering::Greater => predicate.accepts_greater(),
        })
    }

    fn fold_cast(&mut self, op: CastOp, source: Value, ty: Type) -> Option<Value> {
        use CastOp::*;
        match (op, self.arena().kind(source)) {
            (Truncate | ZeroExtend | Bit | PointerToInteger | IntegerToPointer, Kind::Bits(bits)) => {
                Some(self.integer(ty, bits as i64))
            }
            (SignExtend, Kind::Bits(bits)) => Some(self.integer(ty, sign_extend(bits, self.ty(source).bits()))),
            (Truncate, Kind::Cast(ZeroExtend | SignExtend, original))
            | (Bit, Kind::Cast(Bit, original))
            | (PointerToInteger, Kind::Cast(IntegerToPointer, original))
            | (IntegerToPointer, Kind::Cast(PointerToInteger, original)) => {
                (self.ty(original) == ty).then_some(original)
            }
            _ => None,
        }
    }
}

pub(crate) fn lane_of(register: u128, bits: u32, lane: u32) -> u64 {
    (register >> (lane * bits)) as u64 & low_mask(bits)
}
