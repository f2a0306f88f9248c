//! Arithmetic on floats and vectors of them, and conversions.

use limpid_ir::{BinaryOp, CastOp, Kind, Type, UnaryOp, Value};
use limpid_lower::Constant;
use limpid_machine::{Opcode, VReg};

use super::{Matcher, lane_size, width};
use crate::opcodes::*;

/// Chooses between an instruction's scalar and vector forms.
fn form(ty: Type, (scalar, vector): (Opcode, Opcode)) -> Opcode {
    if ty.is_vector() { vector } else { scalar }
}

impl Matcher<'_, '_> {
    pub fn float_binary(&mut self, result: VReg, ty: Type, op: BinaryOp, left: Value, right: Value) {
        let opcodes = match op {
            BinaryOp::FloatAdd => (FADD, FADD_VECTOR),
            BinaryOp::FloatSubtract => (FSUB, FSUB_VECTOR),
            BinaryOp::FloatMultiply => (FMUL, FMUL_VECTOR),
            BinaryOp::FloatDivide => (FDIV, FDIV_VECTOR),
            BinaryOp::MinimumNumber => (FMINNM, FMINNM_VECTOR),
            BinaryOp::MaximumNumber => (FMAXNM, FMAXNM_VECTOR),
            BinaryOp::LesserNumber => {
                return self.with_quiet_operands(result, ty, (FMINNM, FMINNM_VECTOR), [left, right]);
            }
            BinaryOp::GreaterNumber => {
                return self.with_quiet_operands(result, ty, (FMAXNM, FMAXNM_VECTOR), [left, right]);
            }
            BinaryOp::Minimum => (FMIN, FMIN_VECTOR),
            BinaryOp::Maximum => (FMAX, FMAX_VECTOR),
            _ => unreachable!("legalisation expands the other operations"),
        };
        self.emit_plain(form(ty, opcodes), lane_size(ty), result, [left, right]);
    }

    /// `fminnm` and `fmaxnm` pass over only a quiet NaN. Given one operand twice, they make it quiet.
    fn with_quiet_operands(&mut self, result: VReg, ty: Type, opcodes: (Opcode, Opcode), operands: [Value; 2]) {
        let (opcode, size) = (form(ty, opcodes), lane_size(ty));
        let [left, right] = operands.map(|operand| {
            let source = self.register(operand);
            self.compute(ty, opcode, size, (source, source))
        });
        self.emit(opcode, size, (result, left, right));
    }

    pub fn float_unary(&mut self, result: VReg, ty: Type, op: UnaryOp, source: Value) {
        let opcodes = match op {
            UnaryOp::FloatNegate => match self.foldable(source) {
                Some(Kind::Binary(BinaryOp::FloatMultiply, left, right)) if !ty.is_vector() => {
                    return self.emit_plain(FNMUL, lane_size(ty), result, [left, right]);
                }
                _ => (FNEG, FNEG_VECTOR),
            },
            UnaryOp::FloatAbsolute => (FABS, FABS_VECTOR),
            UnaryOp::SquareRoot => (FSQRT, FSQRT_VECTOR),
            UnaryOp::Floor => (FRINTM, FRINTM_VECTOR),
            UnaryOp::Ceiling => (FRINTP, FRINTP_VECTOR),
            UnaryOp::RoundToZero => (FRINTZ, FRINTZ_VECTOR),
            UnaryOp::RoundInexact => (FRINTX, FRINTX_VECTOR),
            UnaryOp::RoundQuietly => (FRINTI, FRINTI_VECTOR),
            UnaryOp::RoundAway => (FRINTA, FRINTA_VECTOR),
            UnaryOp::RoundEven => (FRINTN, FRINTN_VECTOR),
            _ => unreachable!("the operation is on floats"),
        };
        self.emit_plain(form(ty, opcodes), lane_size(ty), result, [source]);
    }

    pub fn copy_sign(&mut self, result: VReg, ty: Type, magnitude: Value, sign: Value) {
        let signs: u128 = if lane_size(ty) == 4 { 0x8000_0000_8000_0000 } else { 1 << 63 };
        let mask = self.constant(Type::V2I64, Constant::Bits(signs | signs << 64));
        let sources = (self.register(magnitude), self.register(sign));
        self.emit(BIT, 1, (result, sources, mask));
    }

    /// `value` without its negation, and whether it had one.
    fn without_negation(&self, value: Value) -> (Value, bool) {
        match self.kind(value) {
            Kind::Unary(UnaryOp::FloatNegate, source) if !self.is_needed(value) => (source, true),
            _ => (value, false),
        }
    }

    pub fn multiply_add(&mut self, result: VReg, ty: Type, left: Value, right: Value, addend: Value) {
        let ((left, negates_left), (right, negates_right)) =
            (self.without_negation(left), self.without_negation(right));
        let is_subtracted = negates_left != negates_right;
        if ty.is_vector() {
            return self.emit_plain(
                if is_subtracted { FMLS } else { FMLA },
                lane_size(ty),
                result,
                [addend, left, right],
            );
        }
        let (addend, negates_addend) = self.without_negation(addend);
        let opcode = match (is_subtracted, negates_addend) {
            (false, false) => FMADD,
            (true, false) => FMSUB,
            (false, true) => FNMSUB,
            (true, true) => FNMADD,
        };
        self.emit_plain(opcode, lane_size(ty), result, [left, right, addend]);
    }

    pub fn convert(&mut self, result: VReg, ty: Type, op: CastOp, source: Value) {
        use CastOp::*;
        let from = self.ty(source);
        let (opcodes, integer, float) = match op {
            Bit if let Some(address) = self.foldable_load(source).filter(|_| ty.bits() >= 32) => {
                return self.load(result, ty, address, limpid_ir::Access::default());
            }
            Bit => {
                return self.emit_plain(
                    if ty.is_float() { FMOV_FROM_GENERAL } else { FMOV_TO_GENERAL },
                    width(ty),
                    result,
                    [source],
                );
            }
            FloatExtend
                if let Some(Kind::Shuffle(whole, _, mask)) = self.foldable(source)
                    && self.values.shuffle_mask(mask, from).starts_with(&[2, 3]) =>
            {
                let whole = self.register(whole);
                return self.emit(FCVTL, 4, (result, whole, 1));
            }
            FloatExtend | FloatTruncate => {
                let opcode = match ty {
                    Type::V2F64 => FCVTL,
                    Type::V4F32 => FCVTN,
                    Type::F64 => FCVT_TO_DOUBLE,
                    Type::F32 => FCVT_TO_SINGLE,
                    _ => FCVT_TO_HALF,
                };
                return self.emit_plain(opcode, lane_size(from), result, [source]);
            }
            SignedToFloat => ((SCVTF, SCVTF_VECTOR), from, ty),
            UnsignedToFloat => ((UCVTF, UCVTF_VECTOR), from, ty),
            FloatToSigned | FloatToSignedSaturating => {
                let (opcode, source) = match self.foldable(source).filter(|_| !ty.is_vector()) {
                    Some(Kind::Unary(UnaryOp::Floor, unrounded)) => (FCVTMS, unrounded),
                    Some(Kind::Unary(UnaryOp::Ceiling, unrounded)) => (FCVTPS, unrounded),
                    Some(Kind::Unary(UnaryOp::RoundAway, unrounded)) => (FCVTAS, unrounded),
                    _ => (form(ty, (FCVTZS, FCVTZS_VECTOR)), source),
                };
                let source = self.register(source);
                return self.emit_conversion(opcode, result, source, ty, from);
            }
            FloatToUnsigned | FloatToUnsignedSaturating => ((FCVTZU, FCVTZU_VECTOR), ty, from),
            _ => unreachable!("legalisation expands the other casts"),
        };
        let source = self.register(source);
        self.emit_conversion(form(ty, opcodes), result, source, integer, float);
    }

    fn emit_conversion(&mut self, opcode: Opcode, result: VReg, source: VReg, integer: Type, float: Type) {
        if float.is_vector() {
            self.emit(opcode, lane_size(float), (result, source));
        } else {
            self.emit(opcode, lane_size(float), (result, source, i32::from(integer == Type::I64)));
        }
    }
}
