//! Constants, addresses and calls: the instructions that may take several words.

use limpid_machine::{Address, Bank, MCRegister, Opcode, Operand, RelocationKind};

use super::frame::Hint;
use super::{Writer, memory, register};
use crate::frame::resolve;
use crate::immediates::{Step, is_arithmetic, steps};
use crate::opcodes::*;
use crate::registers::{LINK, SCRATCH, STACK_POINTER, ZERO};

/// What two additions of immediates can add.
pub const TWO_IMMEDIATES: u64 = 1 << 24;

impl Writer<'_, '_> {
    pub fn expand(&mut self, opcode: Opcode, size: u8, operands: &[Operand]) {
        use RelocationKind::*;
        let result = register(operands[0]);
        match opcode {
            CONSTANT if result.bank() == Bank::General => self.constant(result, Operand::wide_value(&operands[1..])),
            CONSTANT => {
                self.constant(SCRATCH, Operand::wide_value(&operands[1..]));
                put!(self, FMOV_FROM_GENERAL, size, result, SCRATCH);
            }
            ADDRESS => {
                let fits = |offset: i64| is_arithmetic(offset.unsigned_abs());
                let (base, offset) = resolve(self.0.function, &memory::address(&operands[1..]), fits);
                self.add_constant(result, base, offset);
            }
            SYMBOL_ADDRESS => {
                self.page(Page, result, operands[1]);
                self.add_relocated(PageOffsetAdd, result, result, operands[1]);
            }
            GOT_ADDRESS => {
                self.page(GotPage, result, operands[1]);
                self.load_relocated(GotPageOffset, result, result, operands[1]);
                self.add_constant(result, result, operands[2].immediate().into());
            }
            LOAD_LITERAL => {
                self.page(Page, SCRATCH, operands[1]);
                self.access(LOAD, size, operands[0], Address { index: operands[1], ..Address::new(SCRATCH, 0) });
            }
            LOCAL_EXEC => {
                const SHIFTS_BY_TWELVE: u32 = 1 << 22;
                self.relocate(LocalExecHigh, operands[2]);
                self.append(super::word(ADD_IMMEDIATE, 8, &operands[..2]) | SHIFTS_BY_TWELVE);
                self.add_relocated(LocalExecLow, result, result, operands[2]);
            }
            INITIAL_EXEC => {
                self.page(InitialExecPage, result, operands[1]);
                self.load_relocated(InitialExecPageOffset, result, result, operands[1]);
            }
            DESCRIPTOR_CALL => {
                self.page(DescriptorPage, result, operands[1]);
                self.load_relocated(DescriptorLoad, SCRATCH, result, operands[1]);
                self.add_relocated(DescriptorAdd, result, result, operands[1]);
                self.relocate(DescriptorCall, operands[1]);
                put!(self, BLR, 0, SCRATCH);
            }
            THREAD_VARIABLE_CALL => {
                self.page(ThreadVariablePage, result, operands[1]);
                self.load_relocated(ThreadVariablePageOffset, result, result, operands[1]);
                self.access(LOAD, 8, SCRATCH.into(), Address::new(result, 0));
                put!(self, BLR, 0, SCRATCH);
            }
            STRIP_SIGNATURE => {
                self.add_constant(LINK, register(operands[1]), 0);
                self.hint(Hint::StripLink);
                self.add_constant(result, LINK, 0);
            }
            ALLOCATE => self.allocate(result, register(operands[1])),
            ATOMIC_LOOP => self.atomic_loop(size, operands),
            EXCHANGE_LOOP => self.exchange_loop(size, operands),
            EXCHANGE_PAIR_LOOP => self.exchange_pair_loop(operands),
            _ => unreachable!("every expanded opcode has code here"),
        }
    }

    pub fn page(&mut self, kind: RelocationKind, result: MCRegister, symbol: Operand) {
        self.relocate(kind, symbol);
        put!(self, ADRP, 8, result);
    }

    fn add_relocated(&mut self, kind: RelocationKind, result: MCRegister, base: MCRegister, symbol: Operand) {
        self.relocate(kind, symbol);
        put!(self, ADD_IMMEDIATE, 8, result, base);
    }

    fn load_relocated(&mut self, kind: RelocationKind, result: MCRegister, base: MCRegister, symbol: Operand) {
        self.relocate(kind, symbol);
        self.access(LOAD, 8, result.into(), Address::new(base, 0));
    }

    pub fn constant(&mut self, result: MCRegister, value: u64) {
        let (size, steps) = steps(value);
        for step in steps {
            match step {
                Step::Zeros(piece, index) => put!(self, MOVZ, size, result, i32::from(piece), i32::from(index)),
                Step::Ones(piece, index) => put!(self, MOVN, size, result, i32::from(piece), i32::from(index)),
                Step::Keep(piece, index) => put!(self, MOVK, size, result, i32::from(piece), i32::from(index)),
                Step::Logical(bits) => put!(self, ORR_IMMEDIATE, size, result, ZERO, bits),
            }
        }
    }

    /// Either register may be the stack pointer, but `base` not the scratch register if the offset is very large.
    pub fn add_constant(&mut self, result: MCRegister, mut base: MCRegister, offset: i64) {
        let (distance, is_down) = (offset.unsigned_abs(), offset < 0);
        if distance >= TWO_IMMEDIATES {
            self.constant(SCRATCH, distance);
            let opcode = if is_down { SUB_EXTENDED } else { ADD_EXTENDED };
            return put!(self, opcode, 8, result, base, SCRATCH, extension(64, false));
        }
        let opcode = if is_down { SUB_IMMEDIATE } else { ADD_IMMEDIATE };
        if distance > 0xfff {
            put!(self, opcode, 8, result, base, (distance & !0xfff) as i32);
            base = result;
        }
        if distance & 0xfff != 0 || base != result {
            put!(self, opcode, 8, result, base, (distance & 0xfff) as i32);
        }
    }

    pub fn call(&mut self, operands: &[Operand]) {
        let results = operands.iter().take_while(|operand| operand.is_def()).count();
        self.transfer(operands[results], RelocationKind::Call, BL, BLR);
        if let popped @ 1.. = operands[results + 1].immediate() {
            self.0.mark_return_address();
            self.add_constant(STACK_POINTER, STACK_POINTER, -i64::from(popped));
        }
    }

    pub fn transfer(&mut self, callee: Operand, kind: RelocationKind, direct: Opcode, indirect: Opcode) {
        if let Operand::Symbol(_) = callee {
            self.relocate(kind, callee);
            put!(self, direct, 0);
        } else {
            put!(self, indirect, 0, callee);
        }
    }
}
