//! Scalar `float` and `double` operations.

use limpid_ir::{BinaryOp, CastOp, Kind, Predicate, Result, TernaryOp, Type, UnaryOp, Value, Values};
use limpid_lower::{Constant, Features};
use limpid_machine::{Opcode, Operands, Role};

use super::native::with_role;
use super::{Select, exact_size, working_size};
use crate::encode::carried::Code;
use crate::features;
use crate::opcodes::*;

pub const VCVTPH2PS: Code = Code::of(0x660f3813).with(Code::VEX);
pub const VCVTPS2PH: Code =
    Code::of(0x660f3a1d).with(Code::VEX).with(Code::IMMEDIATE).with(Code::REVERSED).with(Code::NO_MEMORY);
/// The immediate that makes a rounding instruction use the current mode.
pub const CURRENT_MODE: i32 = 4;

/// The immediate of `roundss` and its like: the mode, and bit 3 to keep quiet about an inexact result.
pub fn rounding_mode(op: UnaryOp) -> Option<i32> {
    Some(match op {
        UnaryOp::RoundEven => 8,
        UnaryOp::Floor => 9,
        UnaryOp::Ceiling => 10,
        UnaryOp::RoundToZero => 11,
        UnaryOp::RoundInexact => CURRENT_MODE,
        UnaryOp::RoundQuietly => 8 | CURRENT_MODE,
        _ => return None,
    })
}

pub fn supports(features: Features, values: &Values, kind: &Kind, ty: Type) -> bool {
    match (*kind, ty) {
        (Kind::Binary(BinaryOp::CopySign, ..), Type::F32 | Type::F64) => true,
        (Kind::Ternary(TernaryOp::FusedMultiplyAdd, ..), Type::F32 | Type::F64) => features.has(features::FMA),
        (Kind::Cast(CastOp::FloatExtend | CastOp::FloatTruncate, source), _) => {
            matches!((values.ty(source), ty), (Type::HALF, Type::F32) | (Type::F32, Type::HALF))
                && features.has(features::F16C)
        }
        _ => false,
    }
}

impl Select<'_, '_> {
    fn define_float(&mut self, value: Value, opcode: Opcode, size: u8, sources: impl Operands) {
        let result = self.register(value);
        self.emit_vector(result, opcode, size, sources);
    }

    fn copy_sign(&mut self, value: Value, magnitude: Value, signed: Value) {
        let (ty, sign) = (self.ty(value), 1u128 << (self.ty(value).bits() - 1));
        let parts =
            [(signed, sign), (magnitude, sign - 1)].map(|(operand, mask)| match self.values.register_bits(operand) {
                Some(bits) => self.constant(ty, Constant::Bits(bits & mask)),
                None => {
                    let (part, sources) =
                        (self.temporary(ty), (self.register(operand), self.constant(ty, Constant::Bits(mask))));
                    self.emit_vector(part, ANDPS, 16, sources);
                    part
                }
            });
        self.define_float(value, ORPS, 16, (parts[0], parts[1]));
    }
    pub fn select_float_arithmetic(&mut self, value: Value) -> Result<()> {
        let (ty, size) = (self.ty(value), exact_size(self.ty(value)));
        match self.kind(value) {
            Kind::Binary(BinaryOp::CopySign, magnitude, signed) => self.copy_sign(value, magnitude, signed),
            Kind::Binary(op, mut left, mut right) => {
                let opcode = match op {
                    BinaryOp::FloatAdd => ADDS,
                    BinaryOp::FloatSubtract => SUBS,
                    BinaryOp::FloatMultiply => MULS,
                    BinaryOp::FloatDivide => DIVS,
                    _ => return Err(self.unsupported(value)),
                };
                if op.is_commutative() && self.foldable_load(left).is_some() {
                    (left, right) = (right, left);
                }
                let sources = (self.register(left), self.register_or_memory(right));
                self.define_float(value, opcode, size, sources);
            }
            Kind::Unary(op @ (UnaryOp::FloatNegate | UnaryOp::FloatAbsolute), source) => {
                self.change_sign(value, op, source)
            }
            Kind::Unary(UnaryOp::SquareRoot, source) => {
                let source = self.register(source);
                self.define_float(value, SQRTS, size, (source, source));
            }
            Kind::Unary(op, source) => {
                let source = self.register(source);
                let mode = rounding_mode(op).ok_or_else(|| self.unsupported(value))?;
                self.define_float(value, if ty == Type::F32 { ROUNDSS } else { ROUNDSD }, size, (source, mode, source));
            }
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }

    /// Negates a float or each lane of a vector, or takes the absolute value.
    pub fn change_sign(&mut self, value: Value, op: UnaryOp, source: Value) {
        let (ty, source) = (self.ty(value), self.register(source));
        let signs = (0..ty.lanes()).fold(0u128, |bits, lane| bits | 1 << ((lane + 1) * ty.element_bits() - 1));
        let (opcode, mask) =
            if op == UnaryOp::FloatNegate { (XORPS, signs) } else { (ANDPS, signs ^ u128::MAX >> (128 - ty.bits())) };
        let mask = self.constant(ty, Constant::Bits(mask));
        self.define_float(value, opcode, 16, (source, mask));
    }

    pub fn select_float_cast(&mut self, value: Value, op: CastOp, operand: Value) -> Result<()> {
        let (from, ty) = (self.ty(operand), self.ty(value));
        match op {
            CastOp::Bit => {
                let source = self.register(operand);
                self.define(
                    value,
                    if ty.is_float() { MOVD_TO_VECTOR } else { MOVD_FROM_VECTOR },
                    working_size(ty),
                    source,
                );
            }
            CastOp::FloatExtend | CastOp::FloatTruncate if from == Type::HALF || ty == Type::HALF => {
                let code = if ty == Type::HALF { VCVTPS2PH } else { VCVTPH2PS.with(Code::NO_MEMORY) };
                let result = with_role(self.register(value), Role::Def);
                self.emit_carried(code, result, CURRENT_MODE, operand);
            }
            CastOp::FloatExtend | CastOp::FloatTruncate => {
                let source = self.register(operand);
                self.define_float(value, CVTS2S, exact_size(from), (source, source));
            }
            CastOp::SignedToFloat => {
                // The instruction keeps the rest of its destination. Zeroing that breaks the dependency on it.
                let (zero, source) = (self.compute(ty, VECTOR_ZERO, 16, ()), self.register_or_memory(operand));
                self.define_float(
                    value,
                    if ty == Type::F32 { CVTSI2SS } else { CVTSI2SD },
                    exact_size(from),
                    (zero, source),
                );
            }
            CastOp::FloatToSigned => {
                let source = self.register_or_memory(operand);
                self.define(value, if from == Type::F32 { CVTTSS2SI } else { CVTTSD2SI }, exact_size(ty), source);
            }
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }

    /// Selects `a < b ? a : b` or `a > b ? a : b` as the instruction that does exactly that, if the select is one.
    pub fn select_float_extreme(&mut self, value: Value, condition: Value, if_true: Value, if_false: Value) -> bool {
        let (Type::F32 | Type::F64, Kind::Compare(predicate, left, right)) =
            (self.ty(value).element(), self.kind(condition))
        else {
            return false;
        };
        let predicate = match (left, right) {
            operands if operands == (if_true, if_false) => predicate,
            operands if operands == (if_false, if_true) => predicate.swapped(),
            _ => return false,
        };
        let opcode = match predicate {
            Predicate::OLT if self.ty(value).is_vector() => MINP,
            Predicate::OGT if self.ty(value).is_vector() => MAXP,
            Predicate::OLT => MINS,
            Predicate::OGT => MAXS,
            _ => return false,
        };
        let sources = (self.register(if_true), self.register(if_false));
        self.define_float(value, opcode, exact_size(self.ty(value)), sources);
        true
    }
}
