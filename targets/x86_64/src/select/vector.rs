//! Lane-wise operations on 128-bit vectors.

use limpid_ir::{BinaryOp, CastOp, Kind, Predicate, Result, Type, UnaryOp, Value, Values};
use limpid_lower::{Constant, Features};
use limpid_machine::{Opcode, VReg};

use super::shuffle::Shuffle;
use super::{Select, exact_size};
use crate::features;
use crate::opcodes::*;

/// The one instruction for an operation, if there is one.
fn binary_opcode(features: Features, op: BinaryOp, ty: Type) -> Option<Opcode> {
    use BinaryOp::*;
    Some(match (op, ty.element_bits()) {
        (And, _) => ANDPS,
        (Or, _) => ORPS,
        (Xor, _) => XORPS,
        (Add, _) => PADD,
        (Subtract, _) => PSUB,
        (FloatAdd, _) => ADDP,
        (FloatSubtract, _) => SUBP,
        (FloatMultiply, _) => MULP,
        (FloatDivide, _) => DIVP,
        (Multiply, 16) => PMULL,
        (Multiply, 32) if features.has(features::SSE41) => PMULLD,
        (SignedAddSaturating, 8 | 16) => PADDS,
        (UnsignedAddSaturating, 8 | 16) => PADDUS,
        (SignedSubtractSaturating, 8 | 16) => PSUBS,
        (UnsignedSubtractSaturating, 8 | 16) => PSUBUS,
        (UnsignedMinimum, 8) => PMINU,
        (UnsignedMaximum, 8) => PMAXU,
        (SignedMinimum, 16) => PMINS,
        (SignedMaximum, 16) => PMAXS,
        _ => return None,
    })
}

/// The immediate of `cmpps`, and whether the operands are exchanged.
fn float_predicate(predicate: Predicate) -> Option<(i32, bool)> {
    let codes = [Predicate::OEQ, Predicate::OLT, Predicate::OLE, Predicate::UNO];
    [(predicate, false), (predicate.swapped(), true)].into_iter().find_map(|(predicate, is_swapped)| {
        let position = codes.into_iter().chain(codes.map(Predicate::inverse)).position(|known| known == predicate)?;
        Some((position as i32, is_swapped))
    })
}

pub fn supports(features: Features, values: &Values, kind: &Kind, ty: Type) -> bool {
    let bits = ty.element_bits();
    match *kind {
        Kind::Binary(op, _, amount) if op.is_shift() => {
            values.uniform(amount).is_some() && (op != BinaryOp::ShiftRightSigned || bits != 8)
        }
        Kind::Binary(op, ..) => binary_opcode(features, op, ty).is_some() || (op == BinaryOp::Multiply && bits >= 32),
        Kind::Unary(op, _) => matches!(op, UnaryOp::FloatNegate | UnaryOp::FloatAbsolute | UnaryOp::SquareRoot),
        Kind::Compare(predicate, ..) if predicate.is_float() => float_predicate(predicate).is_some(),
        Kind::Compare(predicate, ..) => matches!(predicate, Predicate::EQ | Predicate::SGT),
        Kind::Select(..) => true,
        Kind::Cast(CastOp::SignedToFloat | CastOp::FloatToSigned, _) => bits == 32,
        Kind::Cast(CastOp::FloatExtend | CastOp::FloatTruncate, _) => true,
        Kind::Shuffle(first, second, mask) => {
            Shuffle::classify(features, values, [first, second], values.shuffle_mask(mask, ty)).is_some()
        }
        _ => false,
    }
}

impl Select<'_, '_> {
    pub fn vector(&mut self, opcode: Opcode, size: u8, sources: impl limpid_machine::Operands) -> VReg {
        self.compute(Type::V2I64, opcode, size, sources)
    }

    pub fn select_vector(&mut self, value: Value) -> Result<()> {
        let (ty, size) = (self.ty(value), exact_size(self.ty(value)));
        let result = match self.kind(value) {
            Kind::Binary(op, left, amount) if op.is_shift() => {
                self.shift_lanes(op, left, self.values.uniform(amount).unwrap_or(0))
            }
            Kind::Binary(op, left, right) => {
                let (left, right) = (self.register(left), self.register(right));
                match binary_opcode(self.settings.features, op, ty) {
                    Some(opcode) => self.vector(opcode, size, (left, right)),
                    None => self.multiply_lanes(size, left, right),
                }
            }
            Kind::Unary(UnaryOp::SquareRoot, source) => self.convert(SQRTP, size, source),
            Kind::Unary(op, source) => {
                self.change_sign(value, op, source);
                return Ok(());
            }
            Kind::Compare(predicate, left, right) => self.compare_lanes(predicate, left, right),
            Kind::Select(mask, if_true, if_false) => {
                let [mask, if_true, if_false] = [mask, if_true, if_false].map(|operand| self.register(operand));
                let (taken, kept) =
                    (self.vector(ANDPS, 16, (if_true, mask)), self.vector(ANDNPS, 16, (mask, if_false)));
                self.vector(ORPS, 16, (taken, kept))
            }
            Kind::Cast(CastOp::SignedToFloat, source) => self.convert(CVTDQ2PS, 4, source),
            Kind::Cast(CastOp::FloatToSigned, source) => self.convert(CVTTPS2DQ, 4, source),
            Kind::Cast(CastOp::FloatExtend | CastOp::FloatTruncate, source) => {
                self.convert(CVTP2P, exact_size(self.ty(source)), source)
            }
            Kind::InsertElement(vector, element, lane) => self.insert_lane(vector, element, self.lane(lane, ty)),
            Kind::Shuffle(first, second, mask) => {
                let shuffle = Shuffle::classify(
                    self.settings.features,
                    self.values,
                    [first, second],
                    self.values.shuffle_mask(mask, ty),
                );
                let shuffle = shuffle.ok_or_else(|| self.unsupported(value))?;
                self.emit_shuffle(shuffle, &mut |select, index| select.register([first, second][index]))
            }
            _ => return Err(self.unsupported(value)),
        };
        self.define_as(value, result);
        Ok(())
    }

    fn lane(&self, index: Value, vector: Type) -> u8 {
        (self.values.unsigned(index).unwrap_or(0) % u64::from(vector.lanes())) as u8
    }

    fn convert(&mut self, opcode: Opcode, size: u8, source: Value) -> VReg {
        let source = self.register(source);
        self.vector(opcode, size, source)
    }

    fn shift_lanes(&mut self, op: BinaryOp, operand: Value, amount: u64) -> VReg {
        let (size, source) = (exact_size(self.ty(operand)), self.register(operand));
        let amount = amount.min(u64::from(8 * size - 1)) as i32;
        match (op, size) {
            // There is no such shift of 64-bit lanes: shift logically, then extend the sign from where it now is.
            (BinaryOp::ShiftRightSigned, 8) => {
                let sign = u128::from(1u64 << (63 - amount));
                let (shifted, sign) = (
                    self.vector(PSRL, 8, (source, amount)),
                    self.constant(Type::V2I64, Constant::Bits(sign << 64 | sign)),
                );
                let flipped = self.vector(XORPS, 16, (shifted, sign));
                self.vector(PSUB, 8, (flipped, sign))
            }
            (BinaryOp::ShiftRightSigned, _) => self.vector(PSRA, size, (source, amount)),
            // Nor any of bytes: shift words, then clear what crossed over.
            (_, 1) => {
                let (opcode, kept) =
                    if op == BinaryOp::ShiftLeft { (PSLL, 0xffu8 << amount) } else { (PSRL, 0xff >> amount) };
                let (shifted, mask) = (
                    self.vector(opcode, 2, (source, amount)),
                    self.constant(Type::V16I8, Constant::Bits(u128::from_ne_bytes([kept; 16]))),
                );
                self.vector(ANDPS, 16, (shifted, mask))
            }
            _ => self.vector(if op == BinaryOp::ShiftLeft { PSLL } else { PSRL }, size, (source, amount)),
        }
    }

    /// Multiplies 32-bit or 64-bit lanes with the instruction that gives two full 32-bit products.
    fn multiply_lanes(&mut self, size: u8, left: VReg, right: VReg) -> VReg {
        const ODD_LANES: i32 = 0b11_11_01_01;
        const EVEN_LANES: i32 = 0b10_00_10_00;
        let [left_high, right_high] = [left, right].map(|source| self.vector(PSHUFD, 4, (ODD_LANES, source)));
        let low = self.vector(PMULUDQ, 8, (left, right));
        if size == 4 {
            let high = self.vector(PMULUDQ, 8, (left_high, right_high));
            let [even, odd] = [low, high].map(|products| self.vector(PSHUFD, 4, (EVEN_LANES, products)));
            return self.vector(PUNPCKL, 4, (even, odd));
        }
        let cross = (self.vector(PMULUDQ, 8, (left_high, right)), self.vector(PMULUDQ, 8, (right_high, left)));
        let sum = self.vector(PADD, 8, cross);
        let high = self.vector(PSLL, 8, (sum, 32));
        self.vector(PADD, 8, (low, high))
    }

    fn compare_lanes(&mut self, predicate: Predicate, left: Value, right: Value) -> VReg {
        const SWAP_HALVES: i32 = 0b10_11_00_01;
        const LOW_HALVES: i32 = 0b10_10_00_00;
        const HIGH_HALVES: i32 = 0b11_11_01_01;
        let (size, left, right) = (exact_size(self.ty(left)), self.register(left), self.register(right));
        match (predicate, size) {
            _ if let Some((code, is_swapped)) = float_predicate(predicate) => {
                self.vector(CMPP, size, if is_swapped { (right, code, left) } else { (left, code, right) })
            }
            (Predicate::EQ, 8) => {
                let halves = self.vector(PCMPEQ, 4, (left, right));
                let swapped = self.vector(PSHUFD, 4, (SWAP_HALVES, halves));
                self.vector(ANDPS, 16, (halves, swapped))
            }
            // The upper halves decide unless they are equal; the lower ones are compared as unsigned.
            (_, 8) => {
                let low_signs = self.constant(Type::V2I64, Constant::Bits(1 << 95 | 1 << 31));
                let operands = (self.vector(XORPS, 16, (left, low_signs)), self.vector(XORPS, 16, (right, low_signs)));
                let (greater, equal) = (self.vector(PCMPGT, 4, operands), self.vector(PCMPEQ, 4, operands));
                let [low_greater, high_equal, high_greater] =
                    [(LOW_HALVES, greater), (HIGH_HALVES, equal), (HIGH_HALVES, greater)]
                        .map(|sources| self.vector(PSHUFD, 4, sources));
                let by_low = self.vector(ANDPS, 16, (low_greater, high_equal));
                self.vector(ORPS, 16, (by_low, high_greater))
            }
            _ => self.vector(if predicate == Predicate::EQ { PCMPEQ } else { PCMPGT }, size, (left, right)),
        }
    }

    pub fn select_extract(&mut self, value: Value, vector: Value, index: Value) {
        let (ty, lane, source) = (self.ty(value), self.lane(index, self.ty(vector)), self.register(vector));
        let (size, byte) = (exact_size(ty), i32::from(lane * exact_size(ty)));
        if size < 4 && lane > 0 {
            let word = self.compute(Type::I32, PEXTRW, 2, (byte / 2, source));
            return if byte % 2 == 0 { self.define_as(value, word) } else { self.define(value, SHR, 4, (word, 8)) };
        }
        let lowest = if lane == 0 { source } else { self.vector(PSHUFD, 4, (0b11_10_01_00 >> (byte / 2), source)) };
        if ty.is_float() {
            self.define_as(value, lowest)
        } else {
            self.define(value, MOVD_FROM_VECTOR, size.max(4), lowest)
        }
    }

    fn insert_lane(&mut self, vector: Value, element: Value, lane: u8) -> VReg {
        let (ty, size) = (self.ty(element), exact_size(self.ty(element)));
        let is_first = lane == 0 && self.kind(vector).is_undefined();
        if size < 4 && !is_first {
            let (source, mut word, index) = (self.register(vector), self.register(element), i32::from(lane * size / 2));
            if size == 1 {
                let old = self.compute(Type::I32, PEXTRW, 2, (index, source));
                let kept = self.compute(Type::I32, AND, 4, (old, if lane.is_multiple_of(2) { 0xff00 } else { 0xff }));
                let placed = if lane.is_multiple_of(2) {
                    self.compute(Type::I32, MOVZX, 1, word)
                } else {
                    self.compute(Type::I32, SHL, 4, (word, 8))
                };
                word = self.compute(Type::I32, OR, 4, (kept, placed));
            }
            return self.vector(PINSRW, 2, (source, index, word));
        }
        // All but a float that is in a register already leave the other lanes zero.
        let (scalar, has_zeros) = match self.foldable_load(element).filter(|_| size >= 4) {
            Some(pointer) => {
                let address = self.address(pointer);
                (self.vector(VECTOR_LOAD, size, address), true)
            }
            None if ty.is_float() => {
                let (whole, source) = (self.temporary(Type::V2I64), self.register(element));
                self.alias(whole, source);
                (whole, false)
            }
            None => (self.convert(MOVD_TO_VECTOR, size.max(4), element), true),
        };
        if is_first || (lane == 0 && has_zeros && self.values.register_bits(vector) == Some(0)) {
            return scalar;
        }
        let source = self.register(vector);
        if lane == 0 {
            return self.vector(MOVS, size, (source, scalar));
        }
        let words = size / 4;
        let mask = [0, 1, 2, 3].map(|word| Some(if word / words == lane { 4 + word % words } else { word }));
        self.emit_shuffle(Shuffle::of_words(mask), &mut |_, index| [source, scalar][index])
    }
}
