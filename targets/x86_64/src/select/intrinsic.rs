//! The intrinsics that legalisation leaves.

use limpid_ir::{Align, CallingConvention, Error, Intrinsic, Kind, Result, ThreadLocalModel, Type, Value};
use limpid_lower::{Constant, Variadic};
use limpid_machine::{Address, FrameObjectKind, Operand, Symbol, VReg};

use super::Select;
use crate::abi::{self, CALL_REGISTERS};
use crate::opcodes::*;
use crate::registers::{DESCRIPTION, RBP, RSP};

/// The deepest frame whose address can be asked for.
const DEEPEST_FRAME: u64 = 1 << 12;

impl Select<'_, '_> {
    pub fn select_intrinsic(&mut self, value: Value, intrinsic: Intrinsic, operands: &[Value]) -> Result<()> {
        let number = |select: &Self, index: usize| {
            operands.get(index).and_then(|&operand| select.values.unsigned(operand)).unwrap_or(0)
        };
        match intrinsic {
            Intrinsic::Trap => self.emit(UD2, 0, ()),
            Intrinsic::DebugTrap => self.emit(INT3, 0, ()),
            Intrinsic::SanitizerTrap => self.0.emit(UD1, 0, number(self, 0) as i32),
            Intrinsic::Prefetch => {
                let (hint, address) = ([0, 3, 2, 1][number(self, 2) as usize % 4], self.address(operands[0]));
                self.emit(PREFETCH, 0, (hint, address));
            }
            Intrinsic::StackSave => self.define(value, MOVZX, 8, RSP),
            Intrinsic::StackRestore => {
                let source = self.register(operands[0]);
                self.machine.frame.is_dynamic = true;
                self.emit(SET_STACK, 8, (RSP, source));
            }
            Intrinsic::VaStart => self.select_va_start(operands[0])?,
            Intrinsic::ReadCycleCounter => {
                let [low, high] = [(); 2].map(|()| self.temporary(Type::I64));
                self.emit(RDTSC, 0, (low, high));
                let shifted = self.compute(Type::I64, SHL, 8, (high, 32));
                self.define(value, OR, 8, (shifted, low));
            }
            Intrinsic::GetRounding => self.select_rounding_mode(value),
            Intrinsic::ThreadPointer => self.define(value, THREAD_POINTER, 8, ()),
            Intrinsic::ThreadLocalAddress => self.select_thread_local(value, operands[0])?,
            Intrinsic::CallFrameAddress => {
                let start = self.machine.frame.add_argument(0, 0);
                self.define(value, LEA, 8, Address::new(start, number(self, 0) as i32));
            }
            Intrinsic::ReturnAddress if number(self, 0) == 0 => {
                let slot = self.machine.frame.add_argument(8, -8);
                self.define(value, MOVZX, 8, Address::new(slot, 0));
            }
            Intrinsic::FrameAddress | Intrinsic::ReturnAddress if number(self, 0) <= DEEPEST_FRAME => {
                let frame = self.frame_address(number(self, 0));
                match intrinsic {
                    Intrinsic::FrameAddress => self.define_as(value, frame),
                    _ => self.define(value, MOVZX, 8, Address::new(frame, 8)),
                }
            }
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }

    fn frame_address(&mut self, depth: u64) -> VReg {
        self.machine.frame.uses_frame_pointer = true;
        let own = self.compute(Type::PTR, MOVZX, 8, RBP);
        (0..depth).fold(own, |frame, _| self.compute(Type::PTR, MOVZX, 8, Address::new(frame, 0)))
    }

    fn select_va_start(&mut self, list: Value) -> Result<()> {
        let Some(Variadic { save_area: Some(save_area), stack, general_used, vector_used }) = self.variadic else {
            return Err(Error::new("'llvm.va_start' needs a variadic function"));
        };
        let address = self.address(list);
        let field = |offset: i32| Address { offset: address.offset + offset, ..address };
        self.emit(STORE, 4, (8 * general_used as i32, field(0)));
        self.emit(STORE, 4, ((8 * CALL_REGISTERS.general_arguments.len() + 16 * vector_used) as i32, field(4)));
        for (object, offset) in [(stack, 8), (save_area, 16)] {
            let pointer = self.constant(Type::PTR, Constant::Frame(object, 0));
            self.emit(STORE, 8, (pointer, field(offset)));
        }
        Ok(())
    }

    /// Translates the x87's rounding field to the values of `FLT_ROUNDS` through a table of two-bit entries.
    fn select_rounding_mode(&mut self, value: Value) {
        const TABLE: i64 = 0b00_10_11_01;
        let slot = Address::new(self.machine.frame.add(FrameObjectKind::Local, 2, Align::of(2)), 0);
        self.emit(FNSTCW, 2, slot);
        let control = self.compute(Type::I32, MOVZX, 2, slot);
        let field = self.compute(Type::I32, SHR, 4, (control, 9));
        let (amount, table) = (self.compute(Type::I32, AND, 4, (field, 6)), self.integer(Type::I32, TABLE));
        let entry = self.compute(Type::I32, SHR, 4, (table, amount));
        self.define(value, AND, 4, (entry, 3));
    }

    fn select_thread_local(&mut self, value: Value, variable: Value) -> Result<()> {
        let Kind::Global(global, 0) = self.kind(variable) else { return Err(self.unsupported(value)) };
        let symbol = self.symbol(Symbol::Global(global), 0);
        match self.thread_local_model(global) {
            // The descriptor's function keeps what C++'s access functions do.
            _ if self.module.triple.is_apple() => {
                let clobbered = DESCRIPTION.allocatable - abi::preserved(CallingConvention::ThreadLocalAccess)?;
                self.machine.frame.has_calls = true;
                self.define(value, THREAD_VARIABLE_CALL, 8, (symbol, Operand::clobbers(clobbered)));
            }
            ThreadLocalModel::LocalExec => self.define(value, TLS_LOCAL_EXEC, 8, symbol),
            ThreadLocalModel::InitialExec => self.define(value, TLS_INITIAL_EXEC, 8, symbol),
            ThreadLocalModel::GeneralDynamic | ThreadLocalModel::LocalDynamic => {
                let resolver = self.machine.external("__tls_get_addr");
                let (resolver, preserved) = (self.symbol(resolver, 0), abi::preserved(CallingConvention::C)?);
                self.machine.frame.has_calls = true;
                self.define(
                    value,
                    TLS_GENERAL_DYNAMIC,
                    8,
                    (symbol, resolver, Operand::clobbers(DESCRIPTION.allocatable - preserved)),
                );
            }
        }
        Ok(())
    }
}
