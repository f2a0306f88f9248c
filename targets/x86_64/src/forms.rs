//! What the encoder needs of an instruction's operands. Only MIR from outside is checked against it.

use limpid_machine::{MachineInstruction, Opcode, Operand, Role, generic};

use crate::encode::carried;
use crate::opcodes::*;

pub fn of(opcode: Opcode) -> &'static str {
    match (ENCODINGS[usize::from(opcode.0) - generic::OPCODES.len()], ties_result(opcode)) {
        (Encoding::Register(..), true) => "rrx|rrix",
        (Encoding::Register(..), false) => "rx|rix",
        (Encoding::Reversed(..), true) => "rrrr|rrri",
        (Encoding::Reversed(..), false) => "rr",
        (Encoding::Digit(..), true) => "rr|rrr|rri",
        (Encoding::Digit(..), false) => "x|rrrx",
        (Encoding::Lanes(_) | Encoding::FlaglessShift(_), _) => "rrx",
        (Encoding::LaneShift(_), _) => "rri",
        (Encoding::Arithmetic(_), true) => "rrx|rri",
        (Encoding::Arithmetic(_), false) => "rx|ri",
        (Encoding::ArithmeticInPlace(_), _) => "rx|ix",
        (Encoding::X87(_), _) => "s|m",
        _ => match opcode {
            ZERO | THREAD_POINTER | VECTOR_ZERO | VECTOR_ONES => "r",
            JCC | UD1 => "i",
            MOVZX | MOVSX32 | MOVSX64 | VECTOR_LOAD | VECTOR_STORE => "rx",
            STORE | TEST => "rx|ix",
            BSWAP => "rr",
            ALLOCA => "rrr",
            SETCC | STORE_WIDE => "ri",
            PREFETCH => "im",
            FISTP => "sf",
            MOV_IMMEDIATE | INSERT_UPPER => "rii",
            LOAD_GOT => "ryi",
            ADD => "rrx|rri",
            IMUL_IMMEDIATE => "rix",
            DIV | IDIV => "rrrx",
            FLOAT_CMOV => "rrir",
            LOCK_XADD => "rrm",
            LOCK_CMPXCHG => "rrrm",
            LOCK_CMPXCHG16B => "rrrrrrm",
            TLS_LOCAL_EXEC | TLS_INITIAL_EXEC => "ry",
            THREAD_VARIABLE_CALL => "ry*",
            TLS_GENERAL_DYNAMIC => "ryy*",
            _ => "*",
        },
    }
}

/// The rules that forms cannot state.
pub fn check(instruction: &MachineInstruction, operands: &[Operand]) -> Result<(), &'static str> {
    let Some(row) = usize::from(instruction.opcode.0).checked_sub(generic::OPCODES.len()) else { return Ok(()) };
    let (size, is_lane) = (instruction.size, [1, 2, 4, 8].contains(&instruction.size));
    let has_size = match ENCODINGS[row] {
        Encoding::Lanes(opcodes) => is_lane && opcodes[size.ilog2() as usize] != 0,
        Encoding::LaneShift(_) | Encoding::Arithmetic(_) | Encoding::ArithmeticInPlace(_) => is_lane,
        _ if matches!(instruction.opcode, ADD | STORE | TEST | MOVZX | MOVSX32 | MOVSX64) => is_lane,
        _ => instruction.opcode != NATIVE_BYTES || (1..=4).contains(&size),
    };
    let has_immediate = operands.iter().any(|operand| matches!(operand, Operand::Immediate(_)));
    let has_vex_form = match ENCODINGS[row] {
        Encoding::Register(width, _) => width != Width::Integer,
        encoding => matches!(encoding, Encoding::Lanes(_) | Encoding::LaneShift(_)),
    };
    let is_untied = matches!(operands.first(), Some(Operand::Register { role: Role::Def | Role::EarlyDef, .. }));
    let is_tied = matches!(operands.first(), Some(Operand::Register { role: Role::TiedDef, .. }));
    if ties_result(instruction.opcode) && is_untied && !has_vex_form {
        Err("the result must be 'tied'")
    } else if is_tied && !ties_result(instruction.opcode) && !matches!(ENCODINGS[row], Encoding::Carried) {
        Err("the result cannot be 'tied'")
    } else if !has_size {
        Err("the opcode has no such size")
    } else if matches!(ENCODINGS[row], Encoding::Carried) && !carried::is_complete(instruction, operands) {
        Err("the opcode needs its encoding as an immediate, and the operands that this names")
    } else if matches!(instruction.opcode, JCC | SETCC | FLOAT_CMOV) && has_immediate {
        Err("the opcode needs a condition")
    } else if operands.iter().any(|operand| matches!(operand, Operand::Condition(18..))) {
        Err("there is no such condition")
    } else {
        Ok(())
    }
}
