//! Instruction selection.

mod condition;
mod float;
mod integer;
mod intrinsic;
mod lanes;
mod memory;
mod native;
mod products;
mod shuffle;
mod vector;
mod x87;

use std::ops::{Deref, DerefMut};

use limpid_ir::{
    AtomicOp, BinaryOp, CallingConvention, CastOp, FloatFormat, Intrinsic, Kind, OverflowOp, Parameter, Result,
    TernaryOp, Type, Types, UnaryOp, Value, Values,
};
use limpid_lower::{Assignment, CallRegisters, Constant, Features, Lowering, Selector, UpperPart};
use limpid_machine::{Address, MachineInstruction, Opcode, Operand, Operands, RegisterSet, VReg};

use limpid_transform::{Expander, Idiom, NamedCall};

pub(crate) use self::float::VCVTPS2PH;
use crate::opcodes::*;
use crate::{X86_64, abi, features};

/// The shared selection state, with this target's patterns as methods.
struct Select<'a, 'b>(&'a mut Lowering<'b>);

impl<'b> Deref for Select<'_, 'b> {
    type Target = Lowering<'b>;

    fn deref(&self) -> &Lowering<'b> {
        self.0
    }
}

impl<'b> DerefMut for Select<'_, 'b> {
    fn deref_mut(&mut self) -> &mut Lowering<'b> {
        self.0
    }
}

/// An instruction's last operand.
#[derive(Clone, Copy)]
enum Source {
    Register(VReg),
    Immediate(i32),
    Memory(Address),
}

impl Operands for Source {
    #[inline]
    fn append_to(self, pool: &mut Vec<Operand>) {
        match self {
            Source::Register(value) => value.append_to(pool),
            Source::Immediate(value) => value.append_to(pool),
            Source::Memory(address) => address.append_to(pool),
        }
    }
}

/// The bytes of a scalar, or of one lane.
#[inline]
fn exact_size(ty: Type) -> u8 {
    ty.element_bits().div_ceil(8) as u8
}

/// The size at which an integer is computed when the bits above it do not matter.
#[inline]
fn working_size(ty: Type) -> u8 {
    exact_size(ty).max(4)
}

impl Select<'_, '_> {
    /// Emits the instruction that defines `value`.
    #[inline]
    fn define(&mut self, value: Value, opcode: Opcode, size: u8, sources: impl Operands) {
        let result = self.register(value);
        self.emit(opcode, size, (result, sources));
    }

    /// Defines `value` as what is in `source` already.
    fn define_as(&mut self, value: Value, source: VReg) {
        let result = self.register(value);
        self.alias(result, source);
    }

    fn has(&self, feature: Features) -> bool {
        self.settings.features.has(feature)
    }

    /// The opcode for a sum whose second operand may be spilled. As `ADD`, that would need the peephole pass.
    fn addition(&self) -> Opcode {
        if self.settings.optimize { ADD } else { ADD_TIED }
    }

    fn select(&mut self, value: Value) -> Result<()> {
        let ty = self.ty(value);
        match self.kind(value) {
            Kind::Load(address, _) => self.select_load(value, address),
            Kind::Store { value, address, access } => self.select_store(value, address, access),
            Kind::Offset { base, index, scale } => self.select_offset(value, base, index, scale),
            Kind::Branch(condition) => {
                let condition = self.condition(condition);
                self.emit(JCC, 0, condition);
            }
            Kind::Select(condition, if_true, if_false) if !self.ty(condition).is_vector() => {
                self.select_choice(value, condition, if_true, if_false)
            }
            Kind::Intrinsic(Intrinsic::Native | Intrinsic::NativeEffect, operands) => {
                self.select_native(value, &self.0.values[operands])
            }
            Kind::Intrinsic(Intrinsic::SignBits, operands) => self.select_sign_bits(value, self.values[operands][0]),
            Kind::Intrinsic(Intrinsic::FullProduct, operands) => {
                self.select_full_product(value, &self.0.values[operands])
            }
            Kind::Ternary(TernaryOp::FusedMultiplyAdd, left, right, addend) => {
                self.select_fused(value, [left, right, addend])
            }
            Kind::ExtractElement(vector, index) => self.select_extract(value, vector, index),
            Kind::Cast(op, source) if ty == Type::F80 || self.ty(source) == Type::F80 => {
                self.select_x87_cast(value, op, source)
            }
            _ if ty.is_vector() => self.select_vector(value)?,
            Kind::Compare(predicate, left, right) => {
                let condition = self.comparison(predicate, left, right);
                let result = self.register(value);
                self.set_if(result, condition);
            }
            Kind::Binary(..) | Kind::Unary(..) if ty == Type::F80 => self.select_x87_arithmetic(value)?,
            Kind::Binary(..) | Kind::Unary(..) if ty.is_float() => self.select_float_arithmetic(value)?,
            Kind::Cast(op, source) if ty.is_float() || self.ty(source).is_float() => {
                self.select_float_cast(value, op, source)?
            }
            Kind::Cast(op, source) => self.select_integer_cast(value, op, source),
            Kind::Binary(op, left, right) => self.select_binary(value, op, left, right)?,
            Kind::Unary(op, source) => self.select_unary(value, op, source)?,
            Kind::Ternary(op, high, low, amount) => {
                self.select_funnel(value, op == TernaryOp::FunnelLeft, high, low, amount)
            }
            Kind::Overflow(op, left, right) => self.select_overflow(value, op, left, right),
            Kind::Atomic { op, address, value: operand, .. } => self.select_atomic(value, op, address, operand),
            Kind::CompareExchange { address, expected, replacement, .. } => {
                self.select_compare_exchange(value, address, expected, replacement)
            }
            Kind::Fence { ordering, single_thread } => {
                if ordering == limpid_ir::Ordering::SequentiallyConsistent && !single_thread {
                    self.emit(MFENCE, 0, ());
                }
            }
            Kind::JumpTable(index) => self.select_jump_table(index),
            Kind::IndirectBranch(address) => {
                let target = self.register(address);
                self.emit(JMP_INDIRECT, 8, target);
            }
            Kind::Alloca { count, .. } => {
                let bytes = self.register(count);
                self.machine.frame.is_dynamic = true;
                self.define(value, ALLOCA, 8, (bytes, crate::registers::RSP));
            }
            Kind::Intrinsic(intrinsic, operands) => {
                self.select_intrinsic(value, intrinsic, &self.0.values[operands])?
            }
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }
}

impl Selector for X86_64 {
    fn features(&self, cpu: &str, list: &str) -> Features {
        features::parse(cpu, list)
    }

    fn supports(&self, features: Features, values: &Values, kind: &Kind, ty: Type) -> bool {
        use UnaryOp::*;
        let is_word = |ty: Type| matches!(ty, Type::I32 | Type::I64);
        let is_sse_float = |ty: Type| matches!(ty, Type::F32 | Type::F64);
        match *kind {
            _ if ty.is_vector() => vector::supports(features, values, kind, ty),
            _ if float::supports(features, values, kind, ty) => true,
            Kind::Unary(FloatNegate | FloatAbsolute | SquareRoot, _) => ty == Type::F80,
            Kind::Unary(Floor | Ceiling | RoundToZero | RoundInexact | RoundQuietly | RoundEven, _) => {
                is_sse_float(ty) && features.has(features::SSE41)
            }
            Kind::Unary(CountOnes, _) => is_word(ty) && features.has(features::POPCNT),
            Kind::Unary(LeadingZeros | TrailingZeros | Absolute, _) => is_word(ty),
            Kind::Unary(SwapBytes, _) => is_word(ty) || ty == Type::I16,
            Kind::Binary(op, ..) => ty == Type::F80 && (BinaryOp::FloatAdd..=BinaryOp::FloatDivide).contains(&op),
            Kind::Compare(_, left, _) => values.ty(left) == Type::F80,
            Kind::Cast(CastOp::FloatExtend | CastOp::SignedToFloat, source) => {
                ty == Type::F80 && (is_sse_float(values.ty(source)) || is_word(values.ty(source)))
            }
            Kind::Cast(CastOp::FloatTruncate | CastOp::FloatToSigned, source) => {
                values.ty(source) == Type::F80 && (is_sse_float(ty) || is_word(ty))
            }
            Kind::Ternary(TernaryOp::FunnelLeft | TernaryOp::FunnelRight, high, low, _) => {
                is_word(ty) || (high == low && ty != Type::I1)
            }
            Kind::Overflow(OverflowOp::SignedMultiply | OverflowOp::UnsignedMultiply, left, _) => {
                is_word(values.ty(left))
            }
            Kind::Overflow(_, left, _) => values.ty(left).is_integer() && values.ty(left) != Type::I1,
            Kind::Atomic { op: AtomicOp::Exchange | AtomicOp::Add | AtomicOp::Subtract, .. } => {
                ty.is_integer_or_pointer() && ty.bits() <= 64
            }
            Kind::Intrinsic(Intrinsic::SignBits | Intrinsic::FullProduct, _) => true,
            Kind::CompareExchange { .. } => features.has(features::CX16),
            _ => false,
        }
    }

    fn expand_intrinsic(&self, features: Features, expander: &mut Expander, call: &NamedCall) -> Option<Value> {
        crate::intrinsics::expand(features, expander, call)
    }

    fn expand_idiom(&self, features: Features, expander: &mut Expander, idiom: Idiom) -> Option<Value> {
        crate::intrinsics::idioms::expand(features, expander, idiom)
    }

    fn long_double(&self) -> FloatFormat {
        FloatFormat::X87
    }

    fn call_registers(&self) -> &'static CallRegisters {
        &abi::CALL_REGISTERS
    }

    fn preserved(&self, convention: CallingConvention) -> Result<RegisterSet> {
        abi::preserved(convention)
    }

    fn assign_argument(&self, types: &Types, argument: Parameter, assignment: &mut Assignment) {
        abi::assign_argument(types, argument, assignment);
    }

    fn assign_result(&self, types: &Types, ty: Type, assignment: &mut Assignment) -> bool {
        abi::assign_result(types, ty, assignment)
    }

    fn popped_bytes(&self, stack_bytes: u32) -> u32 {
        abi::popped_bytes(stack_bytes)
    }

    fn select(&self, lowering: &mut Lowering, value: Value) -> Result<()> {
        Select(lowering).select(value)
    }

    fn constant(&self, lowering: &mut Lowering, result: VReg, ty: Type, constant: Constant) -> MachineInstruction {
        match constant {
            Constant::Bits(bits) if ty.is_integer_or_pointer() => {
                lowering.machine.build(MOV_IMMEDIATE, working_size(ty), (result, Operand::wide(bits as u64)))
            }
            Constant::Bits(0) | Constant::Undefined => lowering.machine.build(VECTOR_ZERO, 16, result),
            Constant::Bits(u128::MAX) => lowering.machine.build(VECTOR_ONES, 16, result),
            Constant::Bits(bits) => {
                let size = lowering.machine.values[result].class.bytes();
                let literal = lowering.literal(bits, size);
                lowering.machine.build(VECTOR_LOAD, size, (result, Address::new(literal, 0)))
            }
            Constant::Symbol { symbol, offset, binds_locally } => {
                let symbol = lowering.symbol(symbol, 0);
                match binds_locally {
                    true => lowering.machine.build(LEA, 8, (result, Address::new(symbol, offset))),
                    false => lowering.machine.build(LOAD_GOT, 8, (result, symbol, offset)),
                }
            }
            Constant::Frame(object, offset) => lowering.machine.build(LEA, 8, (result, Address::new(object, offset))),
        }
    }

    fn load(&self, lowering: &mut Lowering, result: VReg, ty: Type, address: Address) -> MachineInstruction {
        Select(lowering).build_load(result, ty, address)
    }

    fn store(&self, lowering: &mut Lowering, source: VReg, ty: Type, address: Address) {
        Select(lowering).emit_store(source, ty, address);
    }

    fn address(&self, lowering: &mut Lowering, result: VReg, address: Address) {
        lowering.emit(LEA, 8, (result, address));
    }

    fn extend(&self, lowering: &mut Lowering, result: VReg, source: VReg, bits: u32, is_signed: bool) {
        match (bits, is_signed) {
            (1, false) => lowering.emit(AND, 4, (result, source, 1)),
            (1, true) => {
                let bit = lowering.compute(Type::I32, AND, 4, (source, 1));
                lowering.emit(NEG, 4, (result, bit));
            }
            _ => lowering.emit(if is_signed { MOVSX32 } else { MOVZX }, (bits / 8) as u8, (result, source)),
        }
    }

    fn receive_special(&self, lowering: &mut Lowering, result: VReg, ty: Type) {
        lowering.emit(FSTP, exact_size(ty), result);
    }

    fn send_special(&self, lowering: &mut Lowering, source: Value) {
        Select(lowering).push_x87(source);
    }

    /// Moves and constants have no VEX prefix, and so leave the upper parts alone.
    fn fill_upper_part(&self, lowering: &mut Lowering, part: UpperPart, source: VReg) {
        lowering.emit(INSERT_UPPER, part.bytes, (source, i32::from(part.register.number()), i32::from(part.index)));
    }

    fn save_wide_register(&self, lowering: &mut Lowering, part: UpperPart, pointer: VReg) {
        lowering.emit(STORE_WIDE, part.bytes, (pointer, i32::from(part.register.number())));
    }

    fn release_upper_parts(&self, lowering: &mut Lowering) {
        lowering.emit(VZEROUPPER, 0, ());
    }
}
