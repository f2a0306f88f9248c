//! The registers, and the description that target-neutral code reads.

use limpid_ir::{Align, Architecture};
use limpid_machine::{Bank, Description, MCRegister, RegisterSet, generic};

use crate::opcodes::OPCODES;

pub const fn x(number: u8) -> MCRegister {
    MCRegister::general(number)
}

pub const fn v(number: u8) -> MCRegister {
    MCRegister::vector(number)
}

/// The registers of `bank` from `first` to `last`.
pub const fn span(bank: Bank, first: u32, last: u32) -> RegisterSet {
    RegisterSet::of_bank(bank, (u32::MAX >> (31 - last)) & (u32::MAX << first))
}

pub const SCRATCH: MCRegister = x(16);
pub const SECOND_SCRATCH: MCRegister = x(17);
pub const FRAME_POINTER: MCRegister = x(29);
pub const LINK: MCRegister = x(30);
/// It shares its number with [`ZERO`]: each field of an instruction can name only one of the two.
pub const STACK_POINTER: MCRegister = x(31);
pub const ZERO: MCRegister = MCRegister::ZERO;

pub const HALF_PRESERVED: RegisterSet = span(Bank::Vector, 8, 15);

pub static DESCRIPTION: Description = Description {
    architecture: Architecture::AArch64,
    opcodes: &generic::followed_by::<{ generic::OPCODES.len() + OPCODES.len() }>(OPCODES),
    register_name,
    dwarf_number,
    return_address_column: LINK.number() as u16,
    return_address_bytes: 0,
    allocatable: span(Bank::General, 0, 15).union(span(Bank::General, 19, 28)).union(span(Bank::Vector, 0, 31)),
    half_preserved: HALF_PRESERVED,
    stack_pointer: STACK_POINTER,
    frame_pointer: FRAME_POINTER,
    has_zero_register: true,
    prologue_clobbers: RegisterSet::EMPTY,
    red_zone_bytes: 0,
    function_align: Align::of(4),
    loop_align: Align::of(4),
    instruction_align: Align::of(4),
    syntax: &crate::AArch64,
};

fn register_name(register: MCRegister, bytes: u8) -> String {
    let prefix = match (register.bank(), bytes) {
        (Bank::General, 1..=4) => 'w',
        (Bank::General, _) => 'x',
        (Bank::Vector, 1..=4) => 's',
        (Bank::Vector, 8) => 'd',
        (Bank::Vector, _) => 'q',
    };
    match register {
        STACK_POINTER => "sp".to_owned(),
        ZERO => format!("{prefix}zr"),
        _ => format!("{prefix}{}", register.number()),
    }
}

fn dwarf_number(register: MCRegister) -> u16 {
    u16::from(register.number()) + if register.bank() == Bank::Vector { 64 } else { 0 }
}
