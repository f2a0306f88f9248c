//! The intrinsics that legalisation leaves to the target.

use limpid_ir::{Error, Intrinsic, Kind, List, Result, ThreadLocalModel, Type, Value};
use limpid_lower::{Constant, Variadic};
use limpid_machine::{Address, Operand, Signing, Symbol, VReg};

use super::Matcher;
use crate::abi::ARGUMENT_REGISTERS;
use crate::opcodes::*;
use crate::registers::{FRAME_POINTER, LINK, STACK_POINTER};

/// System registers, as `mrs` numbers them.
const THREAD_POINTER: i32 = 0x5e82;
const VIRTUAL_COUNTER: i32 = 0x5f02;
const FLOAT_CONTROL: i32 = 0x5a20;

const DEBUG_TRAP_CODE: i32 = 0xf000;
const SANITIZER_TRAP_CODE: i32 = 0x5500;
/// Each step up the chain of frames is an instruction.
const DEEPEST_FRAME: u64 = 1 << 16;

impl Matcher<'_, '_> {
    pub fn intrinsic(&mut self, value: Value, intrinsic: Intrinsic, operands: List) -> Result<()> {
        use Intrinsic::*;
        let (values, ty) = (self.values, self.ty(value));
        let operands = &values[operands];
        let immediate = |index: usize| values.unsigned(operands[index]).unwrap_or(0);
        match intrinsic {
            Trap => self.emit(BRK, 0, TRAP_CODE),
            DebugTrap => self.emit(BRK, 0, DEBUG_TRAP_CODE),
            SanitizerTrap => self.emit(BRK, 0, SANITIZER_TRAP_CODE | immediate(0) as i32 & 0xff),
            VaStart => return self.start_arguments(operands[0]),
            StackRestore => {
                self.machine.frame.is_dynamic = true;
                let saved = self.register(operands[0]);
                self.emit(ADD_IMMEDIATE, 8, (STACK_POINTER, saved, 0));
            }
            Prefetch => {
                let (is_write, locality, is_data) = (immediate(1) != 0, immediate(2).min(3) as i32, immediate(3) != 0);
                let access = if !is_data { 1 } else { 2 * i32::from(is_write) };
                let cache = if locality == 0 { 1 } else { 2 * (3 - locality) };
                let address = self.address(operands[0], 8);
                self.emit(PREFETCH, 8, (access << 3 | cache, address));
            }
            _ if ty.is_integer_or_pointer() => return self.valued_intrinsic(value, intrinsic, operands),
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }

    fn valued_intrinsic(&mut self, value: Value, intrinsic: Intrinsic, operands: &[Value]) -> Result<()> {
        use Intrinsic::*;
        let result = self.register(value);
        match intrinsic {
            StackSave => self.emit(ADD_IMMEDIATE, 8, (result, STACK_POINTER, 0)),
            ThreadPointer => self.emit(MRS, 8, (result, THREAD_POINTER)),
            ReadCycleCounter => self.emit(MRS, 8, (result, VIRTUAL_COUNTER)),
            GetRounding => {
                // C numbers the rounding modes one higher than the hardware, modulo four.
                let control = self.compute(Type::I64, MRS, 8, FLOAT_CONTROL);
                let raised = self.compute(Type::I32, ADD_IMMEDIATE, 4, (control, 1 << 22));
                self.extract_field(result, 4, raised, 22, 2, false);
            }
            ThreadLocalAddress => self.thread_local_address(result, operands[0]),
            CallFrameAddress => {
                let top = self.machine.frame.add_argument(0, 0);
                self.emit(ADDRESS, 8, (result, Address::new(top, 0)));
            }
            FrameAddress | ReturnAddress => {
                let depth = self.values.unsigned(operands[0]).filter(|&depth| depth <= DEEPEST_FRAME);
                self.machine.frame.uses_frame_pointer = true;
                let mut record = Operand::from(FRAME_POINTER);
                for _ in 0..depth.ok_or_else(|| self.unsupported(value))? {
                    record = self.compute(Type::PTR, LOAD, 8, Address::new(record, 0)).into();
                }
                if intrinsic == FrameAddress {
                    self.emit(ADDRESS, 8, (result, Address::new(record, 0)));
                } else if self.settings.signing == Signing::Never && depth == Some(0) {
                    self.emit(LOAD, 8, (result, Address::new(record, 8)));
                } else {
                    let signed = self.compute(Type::PTR, LOAD, 8, Address::new(record, 8));
                    self.emit(STRIP_SIGNATURE, 8, (result, signed, LINK));
                }
            }
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }

    fn thread_local_address(&mut self, result: VReg, variable: Value) {
        let Kind::Global(global, 0) = self.kind(variable) else {
            unreachable!("preparation leaves whole thread-locals")
        };
        let symbol = self.symbol(Symbol::Global(global), 0);
        if self.module.triple.is_apple() {
            self.machine.frame.has_calls = true;
            return self.emit(THREAD_VARIABLE_CALL, 8, (result, symbol, LINK));
        }
        let offset = match self.thread_local_model(global) {
            ThreadLocalModel::LocalExec => None,
            ThreadLocalModel::InitialExec => Some(self.compute(Type::I64, INITIAL_EXEC, 8, symbol)),
            ThreadLocalModel::GeneralDynamic | ThreadLocalModel::LocalDynamic => {
                self.machine.frame.has_calls = true;
                // Naming the link register keeps the call within the frame that saves it.
                Some(self.compute(Type::I64, DESCRIPTOR_CALL, 8, (symbol, LINK)))
            }
        };
        let thread = self.compute(Type::PTR, MRS, 8, THREAD_POINTER);
        match offset {
            Some(offset) => self.emit(ADD, 8, (result, thread, offset)),
            None => self.emit(LOCAL_EXEC, 8, (result, thread, symbol)),
        }
    }

    /// Fills a `va_list`: the stack arguments, the end of each bank's saved registers, and the distance back from each
    /// end to the next argument. Apple's is only the first of these.
    fn start_arguments(&mut self, list: Value) -> Result<()> {
        let Variadic { save_area, stack, general_used, vector_used } =
            self.variadic.ok_or_else(|| Error::new("'llvm.va_start' is in a function that is not variadic"))?;
        let (list, count) = (self.register(list), ARGUMENT_REGISTERS as i32);
        let Some(save_area) = save_area else {
            let pointer = self.constant(Type::PTR, Constant::Frame(stack, 0));
            self.emit(STORE, 8, (pointer, Address::new(list, 0)));
            return Ok(());
        };
        for (field, object, offset) in [(0, stack, 0), (8, save_area, 8 * count), (16, save_area, 24 * count)] {
            let pointer = self.constant(Type::PTR, Constant::Frame(object, offset));
            self.emit(STORE, 8, (pointer, Address::new(list, field)));
        }
        let (general, vector) = (8 * (general_used as i32 - count), 16 * (vector_used as i32 - count));
        let distances = self.integer(Type::I64, i64::from(vector) << 32 | i64::from(general as u32));
        self.emit(STORE, 8, (distances, Address::new(list, 24)));
        Ok(())
    }
}
