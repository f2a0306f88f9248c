//! Addresses, loads, stores and atomics.

use limpid_ir::{Access, AtomicOp, BinaryOp, Kind, Ordering, Type, Value};
use limpid_lower::{AddressBase, AddressMode};
use limpid_machine::{Address, MachineInstruction, Operand, Symbol, VReg};

use super::{Select, Source, exact_size, working_size};
use crate::opcodes::*;
use crate::registers::Condition;

/// An address that is relative to the instruction pointer has no index.
fn is_encodable(mode: &AddressMode) -> bool {
    mode.shift <= 3 && !(mode.index.is_some() && matches!(mode.base, AddressBase::Global(_)))
}

impl Select<'_, '_> {
    pub fn address(&mut self, pointer: Value) -> Address {
        let mode = self.address_mode(pointer, is_encodable);
        self.realize(mode)
    }

    fn realize(&mut self, mode: AddressMode) -> Address {
        let base: Operand = match mode.base {
            AddressBase::Value(base) => self.register(base).into(),
            AddressBase::Frame(object) => object.into(),
            AddressBase::Global(global) => self.symbol(Symbol::Global(global), 0).into(),
        };
        let index = mode.index.map_or(Operand::None, |index| self.register(index).into());
        Address { index, shift: mode.shift, ..Address::new(base, mode.offset) }
    }

    /// A constant that an instruction of its type can hold.
    #[inline]
    pub fn immediate(&self, value: Value) -> Option<i32> {
        let constant =
            if self.ty(value) == Type::I1 { self.values.unsigned(value)? as i64 } else { self.values.signed(value)? };
        i32::try_from(constant).ok()
    }

    /// `value` as an operand that is read with exactly its own size.
    #[inline]
    pub fn register_or_memory(&mut self, value: Value) -> Source {
        match self.foldable_load(value) {
            Some(pointer) => Source::Memory(self.address(pointer)),
            None => Source::Register(self.register(value)),
        }
    }

    /// `value` as the last operand of an operation of `size` bytes.
    #[inline]
    pub fn source(&mut self, value: Value, size: u8) -> Source {
        match self.immediate(value) {
            Some(immediate) => Source::Immediate(immediate),
            None if exact_size(self.ty(value)) == size => self.register_or_memory(value),
            None => Source::Register(self.register(value)),
        }
    }

    pub fn register_or_immediate(&mut self, value: Value) -> Source {
        self.immediate(value).map_or_else(|| Source::Register(self.register(value)), Source::Immediate)
    }

    pub fn select_offset(&mut self, value: Value, base: Value, index: Value, scale: u32) {
        let address = match self.offset_mode(value, is_encodable) {
            Some(mode) => self.realize(mode),
            None => {
                let shift = scale.max(1).trailing_zeros().min(3) as u8;
                let index = match self.values.signed(index) {
                    Some(count) => self.integer(Type::I64, count.wrapping_mul(i64::from(scale >> shift))),
                    None => {
                        let index = self.register(index);
                        self.multiply_by_constant(index, i64::from(scale >> shift), Type::I64)
                    }
                };
                Address::indexed(self.register(base), index, shift)
            }
        };
        match address {
            Address { base: Operand::Register { .. }, index: Operand::None, offset, .. } => {
                self.define(value, ADD, 8, (address.base, offset))
            }
            Address { base: Operand::Register { .. }, shift: 0, offset: 0, .. } => {
                self.define(value, self.addition(), 8, (address.base, address.index))
            }
            _ => self.define(value, LEA, 8, address),
        }
    }

    pub fn select_load(&mut self, value: Value, pointer: Value) {
        let (ty, address, result) = (self.ty(value), self.address(pointer), self.register(value));
        if ty == Type::F80 {
            self.emit(FLD, 10, address);
            return self.emit(FSTP, 10, result);
        }
        let load = self.build_load(result, ty, address);
        self.push(load);
    }

    /// An `x86_fp80` is read with its padding, which the stack and demoted results have.
    pub fn build_load(&mut self, result: VReg, ty: Type, address: Address) -> MachineInstruction {
        match ty.bits() {
            _ if ty.is_integer_or_pointer() => self.machine.build(MOVZX, exact_size(ty), (result, address)),
            16 => self.machine.build(LOAD_WORD, 2, (result, 0, address)),
            bits => self.machine.build(VECTOR_LOAD, (bits / 8).next_power_of_two() as u8, (result, address)),
        }
    }

    pub fn emit_store(&mut self, source: VReg, ty: Type, address: Address) {
        match ty.bits() {
            _ if ty.is_integer_or_pointer() => self.emit(STORE, exact_size(ty), (source, address)),
            16 => {
                let bits = self.compute(Type::I32, MOVD_FROM_VECTOR, 4, source);
                self.emit(STORE, 2, (bits, address));
            }
            80 => {
                self.emit(FLD, 10, source);
                self.emit(FSTP, 10, address);
            }
            bits => self.emit(VECTOR_STORE, (bits / 8) as u8, (source, address)),
        }
    }

    pub fn select_store(&mut self, value: Value, pointer: Value, access: Access) {
        let (ty, address) = (self.ty(value), self.address(pointer));
        let size = exact_size(ty);
        if access.ordering == Ordering::SequentiallyConsistent {
            let source = self.register(value);
            self.compute(ty, XCHG, size, (source, address));
        } else if let Some(immediate) = self.immediate(value) {
            self.emit(STORE, size, (immediate, address));
        } else if !(access.is_plain() && self.update_in_place(value, pointer, address)) {
            match self.kind(value) {
                Kind::ExtractElement(vector, lane) if self.values.unsigned(lane) == Some(0) && size >= 4 => {
                    let source = self.register(vector);
                    self.emit(VECTOR_STORE, size, (source, address));
                }
                _ if ty == Type::F80 => {
                    self.push_x87(value);
                    self.emit(FSTP, 10, address);
                }
                _ => {
                    let source = self.register(value);
                    self.emit_store(source, ty, address);
                }
            }
        }
    }

    /// Selects a store of an operation on what was loaded from the same address as one instruction, if it is one.
    fn update_in_place(&mut self, value: Value, pointer: Value, address: Address) -> bool {
        let Some(Kind::Binary(op, left, right)) = self.foldable(value).filter(|_| self.ty(value).is_integer()) else {
            return false;
        };
        let opcode = match op {
            BinaryOp::Add => ADD_TO,
            BinaryOp::Subtract => SUB_FROM,
            BinaryOp::And => AND_TO,
            BinaryOp::Or => OR_TO,
            BinaryOp::Xor => XOR_TO,
            _ => return false,
        };
        let operand = match (self.foldable_load(left) == Some(pointer), self.foldable_load(right) == Some(pointer)) {
            (true, _) => right,
            (_, true) if op.is_commutative() => left,
            _ => return false,
        };
        let operand = self.register_or_immediate(operand);
        self.0.emit(opcode, exact_size(self.ty(value)), (operand, address));
        true
    }

    pub fn select_atomic(&mut self, value: Value, op: AtomicOp, pointer: Value, operand: Value) {
        let (ty, address) = (self.ty(value), self.address(pointer));
        let source = match (op, self.values.signed(operand)) {
            (AtomicOp::Subtract, Some(constant)) => self.integer(ty, constant.wrapping_neg()),
            (AtomicOp::Subtract, None) => {
                let source = self.register(operand);
                self.compute(ty, NEG, working_size(ty), source)
            }
            _ => self.register(operand),
        };
        self.define(value, if op == AtomicOp::Exchange { XCHG } else { LOCK_XADD }, exact_size(ty), (source, address));
    }

    pub fn select_compare_exchange(&mut self, value: Value, pointer: Value, expected: Value, replacement: Value) {
        let (ty, address) = (self.ty(expected), self.address(pointer));
        let flag = if ty == Type::I128 {
            let [results, old, new] =
                [value, expected, replacement].map(|whole| [0, 1].map(|index| Operand::from(self.part(whole, index))));
            self.emit(LOCK_CMPXCHG16B, 8, (results, old, new, address));
            2
        } else {
            let sources = (self.register(expected), self.register(replacement), address);
            self.define(value, LOCK_CMPXCHG, exact_size(ty), sources);
            1
        };
        if self.is_part_needed(value, flag) {
            let result = self.part(value, flag);
            self.set_if(result, Condition::EQUAL);
        }
    }

    pub fn select_jump_table(&mut self, index: Value) {
        let (table, base, index) = (self.jump_table(), self.temporary(Type::PTR), self.register(index));
        let load_base = self.machine.build(LEA, 8, (base, Address::new(table, 0)));
        self.make_constant(base, load_base);
        let entry = self.compute(Type::I64, MOVSX64, 4, Address::indexed(base, index, 2));
        let target = self.compute(Type::I64, ADD, 8, (entry, base));
        self.emit(JMP_INDIRECT, 8, target);
    }
}
