//! Instruction selection.
//!
//! Integers of up to 32 bits are worked on in W registers, with junk above their width unless
//! [`Matcher::clean_bits`] knows better. That function describes what the rest of this module emits, so the two must
//! change together.

mod arithmetic;
mod atomics;
mod bits;
mod branches;
mod conditions;
mod constants;
mod floats;
mod intrinsics;
mod legality;
mod memory;
mod native;
mod operands;
mod shuffles;
mod vectors;
mod widening;

use std::ops::{Deref, DerefMut};

pub use legality::{features, supports};
use limpid_ir::{BinaryOp, CastOp, Error, Intrinsic, Kind, Result, TernaryOp, Type, Value};
use limpid_lower::Lowering;
use limpid_machine::{Opcode, VReg};

use crate::opcodes::ALLOCATE;

/// The state of selection, with the methods that match AArch64's instructions.
pub struct Matcher<'a, 'b>(pub &'a mut Lowering<'b>);

impl<'b> Deref for Matcher<'_, 'b> {
    type Target = Lowering<'b>;

    #[inline]
    fn deref(&self) -> &Lowering<'b> {
        self.0
    }
}

impl<'b> DerefMut for Matcher<'_, 'b> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Lowering<'b> {
        self.0
    }
}

/// The bytes that a load or store of a legal type moves.
#[inline]
pub fn access_size(ty: Type) -> u8 {
    ty.bits().div_ceil(8).next_power_of_two() as u8
}

/// The bytes of the register in which a scalar is worked on.
#[inline]
fn width(ty: Type) -> u8 {
    if ty.element_bits() > 32 { 8 } else { 4 }
}

#[inline]
fn lane_size(ty: Type) -> u8 {
    (ty.element_bits() / 8) as u8
}

impl Matcher<'_, '_> {
    pub fn select(&mut self, value: Value) -> Result<()> {
        let (kind, ty) = (self.kind(value), self.ty(value));
        let moved = if let Kind::Store { value, .. } = kind { self.ty(value) } else { ty };
        match kind {
            _ if moved == Type::F80 => return Err(Error::new("'x86_fp80' is not supported on AArch64")),
            Kind::Store { value, address, access } => self.store(value, address, access),
            Kind::Branch(condition) => self.branch(condition),
            Kind::JumpTable(index) => self.jump_through_table(index),
            Kind::IndirectBranch(address) => self.indirect_branch(address),
            Kind::Intrinsic(Intrinsic::Native | Intrinsic::NativeEffect, operands) => self.native(value, operands),
            Kind::Intrinsic(intrinsic, operands) => return self.intrinsic(value, intrinsic, operands),
            Kind::Fence { ordering, single_thread } => self.fence(ordering, single_thread),
            Kind::Atomic { op, address, value: operand, access } => {
                self.atomic(value, op, address, operand, access.ordering)
            }
            Kind::CompareExchange { address, expected, replacement, ordering } => {
                self.compare_exchange(value, address, expected, replacement, ordering);
            }
            Kind::Overflow(op, left, right) => self.overflow(value, op, left, right),
            _ => return self.select_single(value, kind, ty),
        }
        Ok(())
    }

    /// Selects an instruction whose result is one register.
    #[inline]
    fn select_single(&mut self, value: Value, kind: Kind, ty: Type) -> Result<()> {
        let result = self.register(value);
        let is_integer = ty.is_integer_or_pointer();
        match kind {
            Kind::Load(address, access) => self.load(result, ty, address, access),
            Kind::Offset { .. } => self.offset(result, value),
            Kind::Binary(op, left, right) if is_integer => self.integer_binary(result, value, op, left, right),
            Kind::Cast(op @ (CastOp::ZeroExtend | CastOp::SignExtend), source) if is_integer => {
                self.extend(result, ty, source, op == CastOp::SignExtend);
            }
            Kind::Cast(CastOp::Truncate, source) if is_integer => self.lowest_bit(result, source),
            Kind::Compare(predicate, left, right) if is_integer => {
                let condition = self.compare(predicate, left, right);
                self.set_if(result, condition);
            }
            Kind::Select(condition, if_true, if_false) => self.choose(result, value, condition, if_true, if_false),

            Kind::Cast(op, source) => self.convert(result, ty, op, source),
            Kind::Compare(predicate, left, right) => self.compare_lanes(result, predicate, left, right),
            Kind::Binary(BinaryOp::CopySign, magnitude, sign) => self.copy_sign(result, ty, magnitude, sign),
            Kind::Binary(op, left, right) if op.is_float() => self.float_binary(result, ty, op, left, right),
            Kind::Binary(op, left, right) => self.vector_binary(result, ty, op, left, right),
            Kind::Unary(op, source) if op.is_float() => self.float_unary(result, ty, op, source),
            Kind::Unary(op, source) if is_integer => self.integer_unary(result, ty, op, source),
            Kind::Unary(op, source) => self.vector_unary(result, ty, op, source),
            Kind::Ternary(op @ (TernaryOp::FunnelLeft | TernaryOp::FunnelRight), high, low, amount) => {
                self.funnel(result, ty, op == TernaryOp::FunnelLeft, high, low, amount);
            }
            Kind::Ternary(_, left, right, addend) => self.multiply_add(result, ty, left, right, addend),
            Kind::ExtractElement(vector, lane) => self.extract_lane(result, ty, vector, lane),
            Kind::InsertElement(vector, element, lane) => self.insert_lane(result, vector, element, lane),
            Kind::Shuffle(..) if self.widen(result, value) => {}
            Kind::Shuffle(first, second, mask) => self.shuffle(result, ty, first, second, mask),
            Kind::Reduce(op, vector) => self.reduce(result, op, vector),
            Kind::Alloca { count, .. } => {
                self.machine.frame.is_dynamic = true;
                self.emit_plain(ALLOCATE, 8, result, [count]);
            }
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }

    /// Emits an instruction whose sources are the registers of these values.
    #[inline]
    fn emit_plain<const N: usize>(&mut self, opcode: Opcode, size: u8, result: VReg, sources: [Value; N]) {
        let sources = sources.map(|source| self.register(source).into());
        self.emit(opcode, size, (result, sources));
    }
}
