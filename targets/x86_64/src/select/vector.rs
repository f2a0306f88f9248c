//! Lane-wise operations on 128-bit vectors.

use limpid_ir::{ANY_LANE, BinaryOp, CastOp, Kind, Predicate, Result, TernaryOp, Type, UnaryOp, Value, Values};
use limpid_lower::{Constant, Features, fixed_use};
use limpid_machine::{Opcode, OpcodeFlags, Operands, Role, VReg};

use super::float::{CURRENT_MODE, VCVTPH2PS, VCVTPS2PH, rounding_mode};
use super::native::with_role;
use super::shuffle::Shuffle;
use super::{Select, Source, exact_size};
use crate::encode::carried::Code;
use crate::features::{AVX, AVX2, F16C, FMA, SSE41, SSE42, SSSE3};
use crate::opcodes::*;
use crate::registers::xmm;

/// An instruction that has a row of the opcode table, or that carries its encoding.
#[derive(Clone, Copy)]
enum Operation {
    Row(Opcode),
    Carried(Code),
}

/// The one instruction for an operation, if there is one.
fn binary_operation(features: Features, op: BinaryOp, ty: Type) -> Option<Operation> {
    use BinaryOp::*;
    let (bits, has_sse41) = (ty.element_bits(), features.has(SSE41));
    let carried = |bytes| Some(Operation::Carried(Code::of(bytes)));
    let variable_shift = |bytes| Some(Operation::Carried(Code::of(bytes).widened(bits == 64)));
    Some(Operation::Row(match (op, bits) {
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
        (Multiply, 32) if has_sse41 => PMULLD,
        (SignedAddSaturating, 8 | 16) => PADDS,
        (UnsignedAddSaturating, 8 | 16) => PADDUS,
        (SignedSubtractSaturating, 8 | 16) => PSUBS,
        (UnsignedSubtractSaturating, 8 | 16) => PSUBUS,
        (UnsignedMinimum, 8) => PMINU,
        (UnsignedMaximum, 8) => PMAXU,
        (SignedMinimum, 16) => PMINS,
        (SignedMaximum, 16) => PMAXS,
        (UnsignedMultiplyHigh, 16) => return carried(0x660fe4),
        (SignedMultiplyHigh, 16) => return carried(0x660fe5),
        (SignedMinimum, 8) if has_sse41 => return carried(0x660f3838),
        (SignedMinimum, 32) if has_sse41 => return carried(0x660f3839),
        (UnsignedMinimum, 16) if has_sse41 => return carried(0x660f383a),
        (UnsignedMinimum, 32) if has_sse41 => return carried(0x660f383b),
        (SignedMaximum, 8) if has_sse41 => return carried(0x660f383c),
        (SignedMaximum, 32) if has_sse41 => return carried(0x660f383d),
        (UnsignedMaximum, 16) if has_sse41 => return carried(0x660f383e),
        (UnsignedMaximum, 32) if has_sse41 => return carried(0x660f383f),
        (ShiftRight, 32 | 64) if features.has(AVX2) => return variable_shift(0x660f3845),
        (ShiftRightSigned, 32) if features.has(AVX2) => return variable_shift(0x660f3846),
        (ShiftLeft, 32 | 64) if features.has(AVX2) => return variable_shift(0x660f3847),
        _ => return None,
    }))
}

/// The one instruction for a cast, if there is one.
fn conversion(features: Features, op: CastOp, from: Type, to: Type) -> Option<Code> {
    use CastOp::*;
    Some(Code::of(match (op, from, to) {
        (SignedToFloat, Type::V4I32, Type::V4F32) => 0x0f5b,
        (SignedToFloat, Type::V4I32, Type::V2F64) => 0xf30fe6,
        (FloatToSigned, Type::V4F32, Type::V4I32) => 0xf30f5b,
        (FloatToSigned, Type::V2F64, Type::V4I32) => 0x660fe6,
        (FloatExtend, Type::V4F32, Type::V2F64) => 0x0f5a,
        (FloatTruncate, Type::V2F64, Type::V4F32) => 0x660f5a,
        (FloatExtend, Type::V8I16, Type::V4F32) if features.has(F16C) => return Some(VCVTPH2PS),
        (FloatTruncate, Type::V4F32, Type::V8I16) if features.has(F16C) => return Some(VCVTPS2PH),
        (SignExtend | ZeroExtend, ..) if features.has(SSE41) => {
            let sizes = [(8, 16), (8, 32), (8, 64), (16, 32), (16, 64), (32, 64)];
            let row = sizes.iter().position(|&sizes| sizes == (from.element_bits(), to.element_bits()))?;
            row as u32 + if op == SignExtend { 0x660f3820 } else { 0x660f3830 }
        }
        _ => return None,
    }))
}

/// Whether this is a shuffle that repeats one lane.
fn is_splat(values: &Values, vector: Value) -> bool {
    let Kind::Shuffle(_, _, mask) = values.kind(vector) else { return false };
    let mask = values.shuffle_mask(mask, values.ty(vector));
    mask[0] != ANY_LANE && mask.iter().all(|&lane| lane == mask[0])
}

/// The instruction that shifts every lane by the low 64 bits of a register.
fn shift_by_register(op: BinaryOp, bits: u32) -> Option<Code> {
    let first = match (op, bits) {
        (_, 8) | (BinaryOp::ShiftRightSigned, 64) => return None,
        (BinaryOp::ShiftLeft, _) => 0x660ff1,
        (BinaryOp::ShiftRight, _) => 0x660fd1,
        _ => 0x660fe1,
    };
    Some(Code::of(first + bits / 32))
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
    use BinaryOp::*;
    let bits = ty.element_bits();
    match *kind {
        Kind::Binary(op, ..) if binary_operation(features, op, ty).is_some() => true,
        Kind::Binary(op, _, amount) if op.is_shift() => match values.kind(amount).is_constant() {
            true => values.uniform(amount).is_some() && (op != ShiftRightSigned || bits != 8),
            false => (op, bits) == (ShiftLeft, 32) || is_splat(values, amount) && shift_by_register(op, bits).is_some(),
        },
        Kind::Binary(op, ..) => {
            matches!((op, bits), (Multiply, 32 | 64) | (SignedMultiplyHigh | UnsignedMultiplyHigh, 32))
        }
        Kind::Unary(UnaryOp::Absolute, _) => bits < 64 && features.has(SSSE3),
        Kind::Unary(op, _) if rounding_mode(op).is_some() => features.has(SSE41),
        Kind::Unary(op, _) => matches!(op, UnaryOp::FloatNegate | UnaryOp::FloatAbsolute | UnaryOp::SquareRoot),
        Kind::Ternary(op, ..) => op == TernaryOp::FusedMultiplyAdd && features.has(FMA),
        Kind::Compare(predicate, ..) if predicate.is_float() => float_predicate(predicate).is_some(),
        Kind::Compare(predicate, ..) => matches!(predicate, Predicate::EQ | Predicate::SGT),
        Kind::Select(..) => true,
        Kind::Cast(op, source) => conversion(features, op, values.ty(source), ty).is_some(),
        Kind::Shuffle(first, second, mask) => {
            Shuffle::classify(features, values, [first, second], values.shuffle_mask(mask, ty)).is_some()
        }
        _ => false,
    }
}

impl Select<'_, '_> {
    /// With AVX, no result is tied to a source.
    pub fn emit_vector(&mut self, result: VReg, opcode: Opcode, size: u8, sources: impl Operands) {
        let role = if ties_result(opcode) && !self.has(AVX) { Role::TiedDef } else { Role::Def };
        self.emit(opcode, size, (with_role(result, role), sources));
    }

    pub fn vector(&mut self, opcode: Opcode, size: u8, sources: impl Operands) -> VReg {
        let result = self.temporary(Type::V2I64);
        self.emit_vector(result, opcode, size, sources);
        result
    }

    /// `value` as the last operand of a row that ties its result.
    fn vector_source(&mut self, value: Value) -> Source {
        match self.foldable_vector_load(value, self.has(AVX)) {
            Some(pointer) => Source::Memory(self.address(pointer)),
            None => Source::Register(self.register(value)),
        }
    }

    /// The operands, with a load last if there is one.
    fn commuted(&self, left: Value, right: Value) -> [Value; 2] {
        if self.foldable_vector_load(left, self.has(AVX)).is_some() { [right, left] } else { [left, right] }
    }

    pub fn lanewise(&mut self, opcode: Opcode, size: u8, left: Value, right: Value) -> VReg {
        let commutes = self.machine.description.info(opcode).flags.contains(OpcodeFlags::COMMUTES);
        let [left, right] = if commutes { self.commuted(left, right) } else { [left, right] };
        let sources = (self.register(left), self.vector_source(right));
        self.vector(opcode, size, sources)
    }

    pub fn select_vector(&mut self, value: Value) -> Result<()> {
        let (ty, size, features) = (self.ty(value), exact_size(self.ty(value)), self.settings.features);
        let result = match self.kind(value) {
            Kind::Binary(op, left, right) => self.vector_binary(op, ty, left, right),
            Kind::Unary(UnaryOp::SquareRoot, source) => {
                let source = self.register(source);
                self.vector(SQRTP, size, source)
            }
            Kind::Unary(UnaryOp::Absolute, source) => {
                self.carried_unary(Code::of(0x660f381c + size.ilog2()), source, 0)
            }
            Kind::Unary(op, source) if let Some(mode) = rounding_mode(op) => {
                self.carried_unary(Code::of(0x660f3a08 + u32::from(size == 8)).with(Code::IMMEDIATE), source, mode)
            }
            Kind::Unary(op, source) => {
                self.change_sign(value, op, source);
                return Ok(());
            }
            Kind::Compare(predicate, left, right) => self.compare_lanes(predicate, left, right),
            Kind::Select(mask, if_true, if_false) if self.select_float_extreme(value, mask, if_true, if_false) => {
                return Ok(());
            }
            Kind::Select(mask, if_true, if_false) => self.blend(mask, if_true, if_false),
            Kind::Cast(op, source) if let Some(code) = conversion(features, op, self.ty(source), ty) => {
                self.convert(code, source, ty.lanes() * self.ty(source).element_bits())
            }
            Kind::InsertElement(vector, element, lane) => self.insert_lane(vector, element, self.lane(lane, ty)),
            Kind::Shuffle(first, second, mask) => {
                let shuffle =
                    Shuffle::classify(features, self.values, [first, second], self.values.shuffle_mask(mask, ty));
                let shuffle = shuffle.ok_or_else(|| self.unsupported(value))?;
                self.emit_shuffle(shuffle, &mut |select, index| select.register([first, second][index]))
            }
            _ => return Err(self.unsupported(value)),
        };
        self.define_as(value, result);
        Ok(())
    }

    fn vector_binary(&mut self, op: BinaryOp, ty: Type, left: Value, right: Value) -> VReg {
        let size = exact_size(ty);
        let inverted = |value: Value| match self.kind(value) {
            Kind::Binary(BinaryOp::Xor, source, ones) if self.values.register_bits(ones) == Some(u128::MAX) => {
                Some(source)
            }
            _ => None,
        };
        match binary_operation(self.settings.features, op, ty) {
            _ if op.is_shift()
                && let Some(amount) = self.values.uniform(right) =>
            {
                self.shift_lanes(op, left, amount)
            }
            _ if op == BinaryOp::And
                && let Some(source) = inverted(left) =>
            {
                self.lanewise(ANDNPS, 16, source, right)
            }
            _ if op == BinaryOp::And
                && let Some(source) = inverted(right) =>
            {
                self.lanewise(ANDNPS, 16, source, left)
            }
            Some(Operation::Row(opcode)) => self.lanewise(opcode, size, left, right),
            Some(Operation::Carried(code)) if op.is_shift() => self.carried(code, [left, right], 0),
            Some(Operation::Carried(code)) => self.carried(code, self.commuted(left, right), 0),
            None if op.is_shift() => self.shift_by_variable(op, size, left, right),
            None if size == 8 => self.multiply_longs(left, right),
            None => self.multiply_words(op, left, right),
        }
    }

    /// Applies an instruction that reads the low `bits` bits of its source, and can load just those.
    fn convert(&mut self, code: Code, mut source: Value, bits: u32) -> VReg {
        let mut inner = source;
        while let Some(Kind::Cast(CastOp::Bit, uncast)) = self.foldable(inner) {
            inner = uncast;
        }
        if let Some(Kind::InsertElement(_, piece, lane)) = self.foldable(inner)
            && self.values.unsigned(lane) == Some(0)
            && self.ty(piece).bits() == bits
            && self.foldable_load(piece).is_some()
        {
            source = piece;
        }
        self.carried_unary(code, source, CURRENT_MODE)
    }

    fn blend(&mut self, mask: Value, if_true: Value, if_false: Value) -> VReg {
        if !self.has(SSE41) {
            let [mask, if_true, if_false] = [mask, if_true, if_false].map(|operand| self.register(operand));
            let (taken, kept) = (self.vector(ANDPS, 16, (if_true, mask)), self.vector(ANDNPS, 16, (mask, if_false)));
            return self.vector(ORPS, 16, (taken, kept));
        }
        // The instructions read only the sign of each byte, single or double.
        let (signs, legacy, extended) = match exact_size(self.ty(mask)) {
            1 => (self.signs_of(mask), 0x660f3810, 0x660f3a4c),
            2 => (mask, 0x660f3810, 0x660f3a4c),
            4 => (self.signs_of(mask), 0x660f3814, 0x660f3a4a),
            _ => (self.signs_of(mask), 0x660f3815, 0x660f3a4b),
        };
        let (result, kept, signs) = (self.temporary(Type::V2I64), self.register(if_false), self.register(signs));
        let (code, leading) = match self.has(AVX) {
            true => (
                Code::of(extended).with(Code::FOUR_REGISTERS).extra(1),
                (with_role(result, Role::Def), kept, signs.into()),
            ),
            false => (Code::of(legacy), (with_role(result, Role::TiedDef), kept, fixed_use(signs, xmm(0)))),
        };
        self.emit_carried(code, leading, 0, if_true);
        result
    }

    fn shift_by_variable(&mut self, op: BinaryOp, size: u8, operand: Value, amounts: Value) -> VReg {
        let (bits, source, count) = (8 * u32::from(size), self.register(operand), self.register(amounts));
        if let Some(code) = shift_by_register(op, bits).filter(|_| is_splat(self.values, amounts)) {
            let count = if size == 8 { count } else { self.vector(PSRL, 8, (count, 64 - bits as i32)) };
            return self.carried_on_registers(code, [source, count], 0);
        }
        // An amount becomes the exponent of a float, and that a power of two.
        let (exponents, one) = (self.vector(PSLL, 4, (count, 23)), u128::MAX / 0xffff_ffff * 0x3f80_0000);
        let one = self.constant(Type::V4I32, Constant::Bits(one));
        let floats = self.vector(PADD, 4, (exponents, one));
        let powers = self.vector(CVTTPS2DQ, 4, floats);
        if self.has(SSE41) {
            return self.vector(PMULLD, 4, (powers, source));
        }
        let odd = [source, powers].map(|factor| self.vector(PSRL, 8, (factor, 32)));
        self.multiply_word_pairs(BinaryOp::Multiply, [source, powers], odd)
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

    fn compare_lanes(&mut self, predicate: Predicate, left: Value, right: Value) -> VReg {
        const SWAP_HALVES: i32 = 0b10_11_00_01;
        const LOW_HALVES: i32 = 0b10_10_00_00;
        const HIGH_HALVES: i32 = 0b11_11_01_01;
        let size = exact_size(self.ty(left));
        match (predicate, size) {
            _ if let Some((code, is_swapped)) = float_predicate(predicate) => {
                let (left, right) = if is_swapped { (right, left) } else { (left, right) };
                let sources = (self.register(left), code, self.vector_source(right));
                self.vector(CMPP, size, sources)
            }
            (Predicate::EQ, 8) if self.has(SSE41) => self.carried(Code::of(0x660f3829), self.commuted(left, right), 0),
            (Predicate::SGT, 8) if self.has(SSE42) => self.carried(Code::of(0x660f3837), [left, right], 0),
            (Predicate::EQ, 8) => {
                let halves = self.lanewise(PCMPEQ, 4, left, right);
                let swapped = self.vector(PSHUFD, 4, (SWAP_HALVES, halves));
                self.vector(ANDPS, 16, (halves, swapped))
            }
            // The upper halves decide unless they are equal; the lower ones are compared as unsigned.
            (_, 8) => {
                let (left, right) = (self.register(left), self.register(right));
                let low_signs = self.constant(Type::V2I64, Constant::Bits(1 << 95 | 1 << 31));
                let operands = (self.vector(XORPS, 16, (left, low_signs)), self.vector(XORPS, 16, (right, low_signs)));
                let (greater, equal) = (self.vector(PCMPGT, 4, operands), self.vector(PCMPEQ, 4, operands));
                let [low_greater, high_equal, high_greater] =
                    [(LOW_HALVES, greater), (HIGH_HALVES, equal), (HIGH_HALVES, greater)]
                        .map(|sources| self.vector(PSHUFD, 4, sources));
                let by_low = self.vector(ANDPS, 16, (low_greater, high_equal));
                self.vector(ORPS, 16, (by_low, high_greater))
            }
            _ => self.lanewise(if predicate == Predicate::EQ { PCMPEQ } else { PCMPGT }, size, left, right),
        }
    }
}
