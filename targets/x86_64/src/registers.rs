//! Registers and condition codes.

use limpid_ir::{Align, Architecture, Predicate};
use limpid_machine::{Bank, Description, MCRegister, Operand, Operands, RegisterSet, generic};

use crate::opcodes::OPCODES;

pub const RAX: MCRegister = MCRegister::general(0);
pub const RCX: MCRegister = MCRegister::general(1);
pub const RDX: MCRegister = MCRegister::general(2);
pub const RBX: MCRegister = MCRegister::general(3);
pub const RSP: MCRegister = MCRegister::general(4);
pub const RBP: MCRegister = MCRegister::general(5);
pub const RSI: MCRegister = MCRegister::general(6);
pub const RDI: MCRegister = MCRegister::general(7);
pub const R8: MCRegister = MCRegister::general(8);
pub const R9: MCRegister = MCRegister::general(9);
pub const R10: MCRegister = MCRegister::general(10);
pub const R11: MCRegister = MCRegister::general(11);
pub const R12: MCRegister = MCRegister::general(12);
pub const R13: MCRegister = MCRegister::general(13);
pub const R14: MCRegister = MCRegister::general(14);
pub const R15: MCRegister = MCRegister::general(15);

pub const fn xmm(number: u8) -> MCRegister {
    MCRegister::vector(number)
}

pub static DESCRIPTION: Description = Description {
    architecture: Architecture::X86_64,
    opcodes: &generic::followed_by::<{ generic::OPCODES.len() + OPCODES.len() }>(OPCODES),
    register_name,
    dwarf_number,
    return_address_column: 16,
    return_address_bytes: 8,
    allocatable: RegisterSet::of_bank(Bank::General, 0xffff & !(1 << RSP.number()))
        .union(RegisterSet::of_bank(Bank::Vector, 0xffff)),
    half_preserved: RegisterSet::EMPTY,
    stack_pointer: RSP,
    frame_pointer: RBP,
    has_zero_register: false,
    prologue_clobbers: RegisterSet::of(&[R11]),
    red_zone_bytes: 128,
    function_align: Align::of(16),
    loop_align: Align::of(16),
    instruction_align: Align::BYTE,
    syntax: &crate::X86_64,
};

fn register_name(register: MCRegister, bytes: u8) -> String {
    let (number, is_narrow) = (register.number(), (1..=4).contains(&bytes));
    match (register.bank(), ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].get(usize::from(number))) {
        (Bank::Vector, _) => format!("xmm{number}"),
        (Bank::General, Some(name)) => format!("{}{name}", if is_narrow { 'e' } else { 'r' }),
        (Bank::General, None) => format!("r{number}{}", if is_narrow { "d" } else { "" }),
    }
}

fn dwarf_number(register: MCRegister) -> u16 {
    let number = u16::from(register.number());
    match register.bank() {
        Bank::General => [0, 2, 1, 3, 7, 6, 4, 5].get(usize::from(number)).copied().unwrap_or(number),
        Bank::Vector => 17 + number,
    }
}

/// The hardware's condition codes, and two for floats that take a pair of branches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(pub u8);

impl Condition {
    pub const OVERFLOW: Condition = Condition(0);
    pub const BELOW: Condition = Condition(2);
    pub const ABOVE_OR_EQUAL: Condition = Condition(3);
    pub const EQUAL: Condition = Condition(4);
    pub const NOT_EQUAL: Condition = Condition(5);
    pub const BELOW_OR_EQUAL: Condition = Condition(6);
    pub const ABOVE: Condition = Condition(7);
    pub const SIGN: Condition = Condition(8);
    pub const NO_SIGN: Condition = Condition(9);
    pub const PARITY: Condition = Condition(10);
    pub const NO_PARITY: Condition = Condition(11);
    pub const LESS: Condition = Condition(12);
    pub const LESS_OR_EQUAL: Condition = Condition(14);
    pub const NOT_EQUAL_OR_PARITY: Condition = Condition(16);
    pub const EQUAL_AND_NO_PARITY: Condition = Condition(17);

    /// For an integer predicate, after `cmp`.
    pub fn of(predicate: Predicate) -> Condition {
        match predicate {
            Predicate::EQ => Condition::EQUAL,
            Predicate::ULT => Condition::BELOW,
            Predicate::ULE => Condition::BELOW_OR_EQUAL,
            Predicate::SLT => Condition::LESS,
            Predicate::SLE => Condition::LESS_OR_EQUAL,
            _ => Condition::of(predicate.inverse()).inverse(),
        }
    }

    pub fn inverse(self) -> Condition {
        Condition(self.0 ^ 1)
    }

    pub fn is_compound(self) -> bool {
        self.0 >= 16
    }
}

impl Operands for Condition {
    fn append_to(self, pool: &mut Vec<Operand>) {
        pool.push(Operand::Condition(self.0));
    }
}
