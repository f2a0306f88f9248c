//! What the encoder needs of an instruction's operands. Only MIR from outside is checked against it.

use limpid_machine::{Forms, MachineInstruction, Opcode, Operand, generic};

use crate::encode::LOOP_OPERATIONS;
use crate::opcodes::*;

pub fn of(opcode: Opcode) -> Forms {
    Forms::from(match *encoding(opcode) {
        _ if opcode == ADRP => "ry",
        Encoding::Word(_, _, fields) | Encoding::Test { fields, .. } => return of_fields(fields),
        Encoding::Access(_) => "rm|rs|im",
        Encoding::Pair(_) => "rrm*|rrs*",
        Encoding::Indexed(_) => "rrri",
        _ => match opcode {
            CONSTANT => "rii",
            ADDRESS => "rm",
            SYMBOL_ADDRESS | LOAD_LITERAL | INITIAL_EXEC | DESCRIPTOR_CALL | THREAD_VARIABLE_CALL => "ry*",
            GOT_ADDRESS => "ryi",
            LOCAL_EXEC => "rry",
            STRIP_SIGNATURE | ALLOCATE => "rr*",
            ATOMIC_LOOP => "rrriii",
            EXCHANGE_LOOP => "rrrrii",
            EXCHANGE_PAIR_LOOP => "rrrrrrrii",
            _ => "r*",
        },
    })
}

/// The immediates and implied operands at the end may be left out, and so may all after a word that can hold them.
fn of_fields(fields: &[Field]) -> Forms {
    let letters = fields.iter().map(|field| match field {
        Field::Register(_) => 'r',
        Field::Implied => '.',
        _ => 'i',
    });
    let letters: String = letters.collect();
    let rest = fields.iter().position(|field| matches!(field, Field::Rest));
    let shortest = rest.map_or(letters.trim_end_matches(['i', '.']).len(), |index| index + 1);
    let shorter = (shortest..letters.len()).map(|length| format!("{}|", &letters[..length]));
    format!("{}{letters}*", shorter.collect::<String>()).into()
}

/// The rules that forms cannot state.
pub fn check(instruction: &MachineInstruction, operands: &[Operand]) -> Result<(), &'static str> {
    let is_generic = usize::from(instruction.opcode.0) < generic::OPCODES.len();
    let is_access = instruction.opcode == generic::COPY
        || (!is_generic
            && matches!(encoding(instruction.opcode), Encoding::Access(_) | Encoding::Pair(_) | Encoding::Indexed(_)));
    let lacks_base = |pair: &[Operand]| matches!(pair, [Operand::Memory { .. }, Operand::None | Operand::Symbol(_)]);
    let is_pair = !is_generic && matches!(encoding(instruction.opcode), Encoding::Pair(_));
    let sizes: &[u8] = match instruction.opcode {
        ATOMIC_LOOP | EXCHANGE_LOOP => &[1, 2, 4, 8],
        _ if is_pair => &[4, 8, 16],
        _ if is_access => &[1, 2, 4, 8, 16],
        _ => &[instruction.size],
    };
    if !sizes.contains(&instruction.size) {
        Err("the opcode has no such size")
    } else if instruction.opcode == ATOMIC_LOOP && LOOP_OPERATIONS.get(operands[5].immediate() as usize).is_none() {
        Err("there is no such operation")
    } else if operands.windows(2).any(lacks_base) {
        Err("an address needs a register or a frame object as its base")
    } else if operands.iter().any(|operand| matches!(operand, Operand::Condition(16..))) {
        Err("there is no such condition")
    } else {
        Ok(())
    }
}
