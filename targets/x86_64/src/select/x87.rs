//! `x86_fp80`. Its operations go from spill slot to spill slot; a copy may pass through a vector register.

use limpid_ir::{Align, BinaryOp, CastOp, Kind, Result, UnaryOp, Value};
use limpid_machine::{Address, FrameObjectKind};

use super::{Select, Source, exact_size};
use crate::opcodes::*;

impl Select<'_, '_> {
    /// Pushes a float or an integer onto the x87 stack.
    pub fn push_x87(&mut self, value: Value) {
        let (ty, size) = (self.ty(value), exact_size(self.ty(value)));
        let source = match self.values.register_bits(value).filter(|_| self.kind(value).is_constant()) {
            Some(bits) => Source::Memory(Address::new(self.literal(bits, size.next_power_of_two()), 0)),
            None => self.register_or_memory(value),
        };
        self.emit(if ty.is_float() { FLD } else { FILD }, size, source);
    }

    pub fn select_x87_arithmetic(&mut self, value: Value) -> Result<()> {
        let opcode = match self.kind(value) {
            Kind::Binary(BinaryOp::FloatAdd, ..) => FADDP,
            Kind::Binary(BinaryOp::FloatSubtract, ..) => FSUBP,
            Kind::Binary(BinaryOp::FloatMultiply, ..) => FMULP,
            Kind::Binary(BinaryOp::FloatDivide, ..) => FDIVP,
            Kind::Unary(UnaryOp::FloatNegate, _) => FCHS,
            Kind::Unary(UnaryOp::FloatAbsolute, _) => FABS,
            Kind::Unary(UnaryOp::SquareRoot, _) => FSQRT,
            _ => return Err(self.unsupported(value)),
        };
        self.0.values.for_each_operand(value, |operand| self.push_x87(operand));
        self.emit(opcode, 0, ());
        self.define(value, FSTP, 10, ());
        Ok(())
    }

    pub fn select_x87_cast(&mut self, value: Value, op: CastOp, source: Value) {
        let ty = self.ty(value);
        self.push_x87(source);
        if op == CastOp::FloatToSigned {
            let control_words = self.machine.frame.add(FrameObjectKind::Local, 4, Align::of(2));
            self.define(value, FISTP, exact_size(ty), control_words);
        } else {
            self.define(value, FSTP, exact_size(ty), ());
        }
    }
}
