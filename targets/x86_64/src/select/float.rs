//! Scalar `float` and `double` operations.

use limpid_ir::{BinaryOp, CastOp, Kind, Predicate, Result, Type, UnaryOp, Value};
use limpid_lower::Constant;

use super::{Select, exact_size, working_size};
use crate::opcodes::*;

impl Select<'_, '_> {
    pub fn select_float_arithmetic(&mut self, value: Value) -> Result<()> {
        let (ty, size) = (self.ty(value), exact_size(self.ty(value)));
        match self.kind(value) {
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
                self.define(value, opcode, size, sources);
            }
            Kind::Unary(op @ (UnaryOp::FloatNegate | UnaryOp::FloatAbsolute), source) => {
                self.change_sign(value, op, source)
            }
            Kind::Unary(UnaryOp::SquareRoot, source) => {
                let source = self.register(source);
                self.define(value, SQRTS, size, (source, source));
            }
            Kind::Unary(op, source) => {
                let source = self.register(source);
                // The mode, and bit 3 to keep quiet about an inexact result.
                let mode = match op {
                    UnaryOp::RoundEven => 8,
                    UnaryOp::Floor => 9,
                    UnaryOp::Ceiling => 10,
                    UnaryOp::RoundToZero => 11,
                    UnaryOp::RoundInexact => 4,
                    UnaryOp::RoundQuietly => 12,
                    _ => return Err(self.unsupported(value)),
                };
                self.define(value, if ty == Type::F32 { ROUNDSS } else { ROUNDSD }, size, (source, mode, source));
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
        self.define(value, opcode, 16, (source, mask));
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
            CastOp::FloatExtend | CastOp::FloatTruncate => {
                let source = self.register(operand);
                self.define(value, CVTS2S, exact_size(from), (source, source));
            }
            CastOp::SignedToFloat => {
                // The instruction keeps the rest of its destination. Zeroing that breaks the dependency on it.
                let (zero, source) = (self.compute(ty, VECTOR_ZERO, 16, ()), self.register_or_memory(operand));
                self.define(value, if ty == Type::F32 { CVTSI2SS } else { CVTSI2SD }, exact_size(from), (zero, source));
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
        let (Type::F32 | Type::F64, Kind::Compare(predicate, left, right)) = (self.ty(value), self.kind(condition))
        else {
            return false;
        };
        let predicate = match (left, right) {
            operands if operands == (if_true, if_false) => predicate,
            operands if operands == (if_false, if_true) => predicate.swapped(),
            _ => return false,
        };
        let opcode = match predicate {
            Predicate::OLT => MINS,
            Predicate::OGT => MAXS,
            _ => return false,
        };
        let sources = (self.register(if_true), self.register(if_false));
        self.define(value, opcode, exact_size(self.ty(value)), sources);
        true
    }
}
