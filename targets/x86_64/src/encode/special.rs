//! The generic opcodes, and those whose encoding no table row can give.

use limpid_machine::{Address, Bank, Encoder, MachineInstruction, Operand, RelocationKind, SymbolId, generic};

use super::form::{Form, Target, emit_arithmetic_immediate, emit_short, number};
use super::frame;
use crate::opcodes::*;
use crate::registers::{Condition, RDI, RSP};

const LOCK: u8 = 0xf0;
const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

pub fn generic_instruction(instruction: &MachineInstruction, operands: &[Operand], encoder: &mut Encoder) {
    match instruction.opcode {
        generic::COPY => copy(instruction.size, operands, encoder),
        generic::PROLOGUE => frame::prologue(encoder),
        generic::EPILOGUE => frame::epilogue(encoder),
        generic::CALL | generic::INVOKE | generic::TAIL_CALL => {
            let first_use = operands.iter().position(|operand| !operand.is_def()).expect("a call has a callee");
            let (is_tail, moved) = (instruction.opcode == generic::TAIL_CALL, operands[first_use + 1].immediate());
            if is_tail {
                frame::leave(encoder, moved);
            }
            match operands[first_use] {
                Operand::Symbol(callee) => {
                    relocated(encoder, &[if is_tail { 0xe9 } else { 0xe8 }], RelocationKind::Call, callee)
                }
                callee => {
                    Form::integer(4, 0xff).emit_digit(encoder, if is_tail { 4 } else { 2 }, Target::last_of(&[callee]))
                }
            }
            if !is_tail && moved != 0 {
                encoder.mark_return_address();
                emit_arithmetic_immediate(encoder, 5, 8, RSP, moved);
            }
        }
        generic::RETURN => {
            frame::leave(encoder, 0);
            match encoder.function.frame.popped_bytes {
                0 => encoder.text.bytes.push(0xc3),
                popped => frame::return_and_pop(encoder, popped),
            }
        }
        generic::CALL_LANDING | generic::JUMP_LANDING => encoder.text.bytes.extend(ENDBR64),
        opcode => unreachable!("{opcode:?} has no code"),
    }
}

fn copy(size: u8, operands: &[Operand], encoder: &mut Encoder) {
    let (register, other, is_store) = match operands[0].register() {
        Some(destination) => (destination, Target::last_of(operands), false),
        None => (operands[1].register().expect("a copy has a register"), Target::last_of(&operands[..1]), true),
    };
    let form = match (register.bank(), other) {
        (Bank::General, _) => Form::integer(size, if is_store { 0x89 } else { 0x8b }),
        (Bank::Vector, Target::Register(_)) => Form::new(Width::Fixed(0), size, 0x0f28),
        (Bank::Vector, Target::Memory(_)) => vector_access(size, is_store),
    };
    form.emit(encoder, register.number(), other);
}

fn vector_access(size: u8, is_store: bool) -> Form {
    Form::new(if size == 16 { Width::Fixed(0) } else { Width::Scalar }, size, 0x0f10 + u32::from(is_store))
}

/// Emits `start`, then a four-byte field that is relative to its own end.
fn relocated(encoder: &mut Encoder, start: &[u8], kind: RelocationKind, symbol: SymbolId) {
    encoder.text.bytes.extend_from_slice(start);
    encoder.relocate(kind, symbol, -4);
    encoder.text.bytes.extend([0; 4]);
}

/// A 64-bit operation between a register and what a relocation finds.
fn with_table_entry(encoder: &mut Encoder, opcode: u8, register: u8, kind: RelocationKind, symbol: Operand) {
    relocated(encoder, &[0x48 | register >> 3 << 2, opcode, (register & 7) << 3 | 5], kind, symbol_of(symbol));
}

fn symbol_of(operand: Operand) -> SymbolId {
    let Operand::Symbol(symbol) = operand else { unreachable!("the operand is a symbol") };
    symbol
}

fn thread_pointer(encoder: &mut Encoder, register: u8) {
    const FS: u8 = 0x64;
    encoder.text.bytes.push(FS);
    Form::integer(8, 0x8b).emit(encoder, register, Address::new(Operand::None, 0));
}

pub fn target_instruction(instruction: &MachineInstruction, operands: &[Operand], encoder: &mut Encoder) {
    let size = instruction.size;
    let (first, last) = (|| number(operands[0]), || Target::last_of(operands));
    let extension =
        |is_wide: bool, opcode: u32| Form { is_wide, opcode, has_byte_target: size == 1, ..Form::default() };
    match instruction.opcode {
        MOV_IMMEDIATE => move_immediate(encoder, first(), Operand::wide_value(&operands[1..])),
        ZERO => Form::integer(4, 0x31).emit(encoder, first(), Target::Register(first())),
        MOVZX if size >= 4 => Form::integer(size, 0x8b).emit(encoder, first(), last()),
        MOVZX => extension(false, 0x0fb5 + u32::from(size)).emit(encoder, first(), last()),
        MOVSX64 if size == 4 => extension(true, 0x63).emit(encoder, first(), last()),
        MOVSX32 | MOVSX64 => {
            extension(instruction.opcode == MOVSX64, 0x0fbd + u32::from(size)).emit(encoder, first(), last())
        }
        STORE | TEST => {
            match (operands[0], instruction.opcode == STORE) {
                (Operand::Immediate(value), is_store) => {
                    Form::integer(size, if is_store { 0xc7 } else { 0xf7 })
                        .with_immediate(size.min(4), value)
                        .emit_digit(encoder, 0, last());
                }
                (_, is_store) => Form::integer(size, if is_store { 0x89 } else { 0x85 }).emit(encoder, first(), last()),
            }
        }
        LOAD_GOT => {
            with_table_entry(encoder, 0x8b, first(), RelocationKind::GotRelativeRex, operands[1]);
            if operands[2].immediate() != 0 {
                Form::integer(8, 0x8d).emit(encoder, first(), Address::new(operands[0], operands[2].immediate()));
            }
        }
        ADD => add(size, operands, encoder),
        IMUL_IMMEDIATE => {
            let (value, is_short) = (operands[1].immediate(), i8::try_from(operands[1].immediate()).is_ok());
            Form::integer(size, if is_short { 0x6b } else { 0x69 })
                .with_immediate(if is_short { 1 } else { 4 }, value)
                .emit(encoder, first(), last());
        }
        DIV => {
            encoder.text.bytes.extend([0x31, 0xd2]);
            Form::integer(size, 0xf7).emit_digit(encoder, 6, last());
        }
        IDIV => {
            emit_short(encoder, size == 8, &[0x99], 0);
            Form::integer(size, 0xf7).emit_digit(encoder, 7, last());
        }
        BSWAP => emit_short(encoder, size == 8, &[0x0f, 0xc8], first()),
        SETCC => Form { opcode: 0x0f90 + operands[1].immediate() as u32, has_byte_target: true, ..Form::default() }
            .emit_digit(encoder, 0, Target::Register(first())),
        FLOAT_CMOV => {
            let skip = frame::forward_branch(encoder, Condition(operands[2].immediate() as u8).inverse());
            copy(16, operands, encoder);
            frame::land(encoder, skip);
        }
        UD1 => encoder.text.bytes.extend([0x67, 0x0f, 0xb9, 0x40, operands[0].immediate() as u8]),
        PREFETCH => Form::integer(4, 0x0f18).emit_digit(encoder, operands[0].immediate() as u8, last()),
        LOCK_XADD | LOCK_CMPXCHG | LOCK_CMPXCHG16B => {
            encoder.text.bytes.push(LOCK);
            match instruction.opcode {
                LOCK_XADD => Form::integer(size, 0x0fc1).emit(encoder, first(), last()),
                LOCK_CMPXCHG => Form::integer(size, 0x0fb1).emit(encoder, number(operands[2]), last()),
                _ => Form::integer(8, 0x0fc7).emit_digit(encoder, 1, last()),
            }
        }
        THREAD_POINTER => thread_pointer(encoder, first()),
        TLS_LOCAL_EXEC => {
            thread_pointer(encoder, first());
            // The offset only forces a four-byte field.
            Form::integer(8, 0x8d).emit(encoder, first(), Address::new(operands[0], i32::MAX));
            encoder.text.bytes.truncate(encoder.text.bytes.len() - 4);
            encoder.relocate(RelocationKind::LocalExec, symbol_of(operands[1]), 0);
            encoder.text.bytes.extend([0; 4]);
        }
        TLS_INITIAL_EXEC => {
            thread_pointer(encoder, first());
            with_table_entry(encoder, 0x03, first(), RelocationKind::InitialExec, operands[1]);
        }
        // The linker recognises exactly these bytes, whose redundant prefixes leave it room to rewrite them.
        TLS_GENERAL_DYNAMIC => {
            relocated(encoder, &[0x66, 0x48, 0x8d, 0x3d], RelocationKind::GeneralDynamic, symbol_of(operands[1]));
            relocated(encoder, &[0x66, 0x66, 0x48, 0xe8], RelocationKind::Call, symbol_of(operands[2]));
        }
        THREAD_VARIABLE_CALL => {
            with_table_entry(encoder, 0x8b, RDI.number(), RelocationKind::ThreadVariable, operands[1]);
            Form::integer(4, 0xff).emit_digit(encoder, 2, Address::new(RDI, 0));
        }
        ALLOCA => frame::allocate(encoder, operands[0], operands[1]),
        VECTOR_LOAD | VECTOR_STORE => {
            vector_access(size, instruction.opcode == VECTOR_STORE).emit(encoder, first(), last())
        }
        INSERT_UPPER => {
            let (whole, index) = (operands[1].immediate() as u8, operands[2].immediate());
            let form = Form::new(Width::Fixed(0x66), size, 0x0f3a18).with_immediate(1, index);
            form.emit_wide(encoder, size, whole, whole, Target::Register(first()));
        }
        STORE_WIDE => {
            let (whole, address) = (operands[1].immediate() as u8, Address::new(operands[0], 0));
            vector_access(16, true).emit_wide(encoder, size, whole, 0, address.into());
        }
        VECTOR_ZERO => Form::new(Width::Fixed(0), size, 0x0f57).emit(encoder, first(), Target::Register(first())),
        VECTOR_ONES => Form::new(Width::Fixed(0x66), size, 0x0f76).emit(encoder, first(), Target::Register(first())),
        FISTP => truncate_x87(size, operands, encoder),
        opcode => unreachable!("{opcode:?} has a table encoding, or is a branch"),
    }
}

fn move_immediate(encoder: &mut Encoder, register: u8, value: u64) {
    if let Ok(value) = u32::try_from(value) {
        emit_short(encoder, false, &[0xb8], register);
        encoder.text.bytes.extend(value.to_le_bytes());
    } else if let Ok(value) = i32::try_from(value as i64) {
        Form::integer(8, 0xc7).with_immediate(4, value).emit_digit(encoder, 0, Target::Register(register));
    } else {
        emit_short(encoder, true, &[0xb8], register);
        encoder.text.bytes.extend(value.to_le_bytes());
    }
}

fn add(size: u8, operands: &[Operand], encoder: &mut Encoder) {
    let &[result, left, right, ..] = operands else { unreachable!("an addition has three operands") };
    let (register, is_in_place) = (number(result), result.register() == left.register());
    match right {
        Operand::Immediate(value @ (1 | -1)) if is_in_place => {
            Form::integer(size, 0xff).emit_digit(encoder, u8::from(value < 0), Target::Register(register))
        }
        Operand::Immediate(value) if is_in_place => {
            emit_arithmetic_immediate(encoder, 0, size, Target::Register(register), value)
        }
        Operand::Immediate(value) => Form::integer(size, 0x8d).emit(encoder, register, Address::new(left, value)),
        _ if is_in_place => Form::integer(size, 0x03).emit(encoder, register, Target::last_of(operands)),
        Operand::Register { .. } if right.register() != result.register() => {
            // As a base, rbp and r13 cost a byte.
            let (base, index) = if number(left) & 7 == 5 { (right, left) } else { (left, right) };
            Form::integer(size, 0x8d).emit(encoder, register, Address { index, ..Address::new(base, 0) });
        }
        _ => {
            if right.register() != result.register() {
                Form::integer(size, 0x8b).emit(encoder, register, Target::last_of(operands));
            }
            Form::integer(size, 0x03).emit(encoder, register, Target::Register(number(left)));
        }
    }
}

/// The x87 rounds as its control word says, so that is changed for the one instruction.
fn truncate_x87(size: u8, operands: &[Operand], encoder: &mut Encoder) {
    const ROUND_TO_ZERO: i32 = 0x0c00;
    let (saved, changed) = (Address::new(operands[1], 0), Address::new(operands[1], 2));
    let x87 = |encoder: &mut Encoder, opcode: u32, digit: u8, address: Address| {
        Form::integer(4, opcode).emit_digit(encoder, digit, address)
    };
    x87(encoder, 0xd9, 7, saved);
    x87(encoder, 0xd9, 7, changed);
    emit_arithmetic_immediate(encoder, 1, 2, changed, ROUND_TO_ZERO);
    x87(encoder, 0xd9, 5, changed);
    let (opcode, digit) = if size == 8 { (0xdf, 7) } else { (0xdb, 3) };
    x87(encoder, opcode, digit, Address::new(operands[0], 0));
    x87(encoder, 0xd9, 5, saved);
}
