//! The kinds of operand that an opcode can be encoded with, for checking MIR from outside.
//!
//! A *form* has a letter for each operand: a `r`egister, a spill `s`lot, `m`emory, an `i`mmediate or condition, a
//! s`y`mbol, or a `f`rame object. `x` is any of the first three, `.` is anything, and a final `*` is any number more.
//! `|` separates an opcode's forms.

use std::borrow::Cow;

use crate::{Address, InstructionSet, MachineFunction, MachineInstruction, Opcode, Operand, Role, generic};

pub type Forms = Cow<'static, str>;

/// For a call, they start after its results.
fn of_generic(opcode: Opcode) -> Option<&'static str> {
    Some(match opcode {
        generic::COPY => "rr|rs|sr",
        generic::UNDEFINED => "r|s",
        generic::ASSEMBLY | generic::ASSEMBLY_BRANCH => "i*",
        generic::CALL | generic::INVOKE | generic::TAIL_CALL => "yi*|ri*|si*",
        _ if usize::from(opcode.0) < generic::OPCODES.len() => "*",
        _ => return None,
    })
}

pub(crate) fn is_address(address: Address) -> bool {
    let is_register = |operand| matches!(operand, Operand::Physical(_) | Operand::Register { role: Role::Use, .. });
    let is_other_base = matches!(address.base, Operand::Frame(_) | Operand::Spilled { .. });
    let is_allowed = |operand| is_register(operand) || matches!(operand, Operand::None | Operand::Symbol(_));
    (is_allowed(address.base) || is_other_base) && is_allowed(address.index)
}

/// A source that the allocator may leave in its slot has the letter `either`.
fn letters(function: &MachineFunction, mut operands: &[Operand], either: u8) -> Vec<u8> {
    let mut letters = Vec::new();
    while let Some(&operand) = operands.first() {
        letters.push(match operand {
            Operand::Register { role: Role::UseOrSlot, .. } if !function.is_allocated => either,
            Operand::Register { role: Role::SlotUse | Role::SlotDef, .. } if !function.is_allocated => b's',
            Operand::Register { .. } | Operand::Physical(_) => b'r',
            Operand::Spilled { .. } => b's',
            Operand::Memory { .. } => b'm',
            Operand::Immediate(_) | Operand::Condition(_) => b'i',
            Operand::Symbol(_) => b'y',
            Operand::Frame(_) => b'f',
            Operand::None | Operand::Passed(_) | Operand::Clobbers(..) => b'.',
        });
        operands = &operands[if let Operand::Memory { .. } = operand { 3 } else { 1 }..];
    }
    letters
}

fn fits(form: &str, letters: &[u8]) -> bool {
    let fixed = form.trim_end_matches('*');
    let is_allowed = |(wanted, letter): (u8, &u8)| {
        wanted == *letter || wanted == b'.' || (wanted == b'x' && b"rsm".contains(letter))
    };
    (letters.len() == fixed.len() || (letters.len() > fixed.len() && fixed != form))
        && fixed.bytes().zip(letters).all(is_allowed)
}

fn describe(form: &str) -> String {
    let words = form.chars().map(|letter| match letter {
        'r' => "register",
        's' => "slot",
        'm' => "address",
        'x' => "register/slot/address",
        'i' => "immediate",
        'y' => "symbol",
        'f' => "frame object",
        '.' => "any",
        _ => "...",
    });
    format!("({})", words.collect::<Vec<_>>().join(", "))
}

/// Each address among the operands must be whole.
pub(crate) fn check(
    function: &MachineFunction,
    target: &dyn InstructionSet,
    instruction: &MachineInstruction,
) -> Result<(), String> {
    let (opcode, operands) = (instruction.opcode, function.operands(instruction));
    let forms = of_generic(opcode).map_or_else(|| target.operand_forms(opcode), Forms::from);
    let results = operands.iter().take_while(|operand| opcode == generic::CALL && operand.is_def()).count();
    let choices = [b'r', b's'].map(|either| letters(function, &operands[results..], either));
    if choices.iter().all(|letters| forms.split('|').any(|form| fits(form, letters))) {
        return target.check_encoding(instruction, operands).map_err(str::to_owned);
    }
    let (name, forms) = (function.description.info(opcode).name, forms.split('|').map(describe).collect::<Vec<_>>());
    Err(format!("the operands of {name} must be {}", forms.join(" or ")))
}
