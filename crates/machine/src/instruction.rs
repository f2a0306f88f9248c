//! The one instruction type of all targets, and the opcode table that gives it meaning.

use bitflags::bitflags;
use limpid_ir::{List, NodeId, define_index, spelled_enum};

use crate::{Bank, FrameIndex, MCRegister, RegisterSet, SymbolId, VReg};

define_index! {
    pub struct InstructionId;
}

/// A row of the target's table. The generic opcodes come first in every table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opcode(pub u16);

#[derive(Clone, Copy, Debug)]
pub struct MachineInstruction {
    pub opcode: Opcode,
    /// The width of the operation, or of each of its lanes, in bytes.
    pub size: u8,
    pub operands: List,
    /// Orders it among the debug records: it follows those whose position is at most this. A pass that adds or moves
    /// an instruction gives it its neighbour's position, and so never has to touch a record.
    pub position: u32,
    /// Its `DILocation`.
    pub location: Option<NodeId>,
}

spelled_enum! {
    pub enum Role {
        Use = b"use",
        /// Read from a register or straight from its spill slot.
        UseOrSlot = b"any",
        /// Read from its spill slot.
        SlotUse = b"memory",
        /// Written after all uses have been read.
        Def = b"def",
        /// Written while uses are still needed, so it shares a register with none.
        EarlyDef = b"early",
        /// Written to the register of the operand that follows it.
        TiedDef = b"tied",
        /// Written to its spill slot.
        SlotDef = b"stored",
    }
}

impl Role {
    #[inline]
    pub fn is_def(self) -> bool {
        self >= Role::Def
    }
}

spelled_enum! {
    /// How an address widens its index.
    #[derive(Default)]
    pub enum IndexExtension {
        #[default]
        None = b"whole",
        Zero32 = b"zext",
        Sign32 = b"sext",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    None,
    /// A value in a register. Before allocation, `register` is [`MCRegister::NONE`] unless the operand is fixed.
    Register {
        value: VReg,
        role: Role,
        register: MCRegister,
        /// Set by allocation on a value's last use, and on a definition that has none.
        is_last: bool,
    },
    /// A value in its spill slot. Only allocation creates it.
    Spilled {
        value: VReg,
        is_def: bool,
    },
    /// An argument of a jump that has been put in its parameter's spill slot. Only allocation creates it.
    Passed(VReg),
    /// A register that is never allocated, such as the stack pointer.
    Physical(MCRegister),
    Immediate(i32),
    /// Starts an address, whose base and index are the next two operands.
    Memory {
        offset: i32,
        shift: u8,
        extension: IndexExtension,
    },
    Frame(FrameIndex),
    Symbol(SymbolId),
    /// A condition code, in the target's numbering.
    Condition(u8),
    Clobbers(Bank, u32),
}

impl Operand {
    #[inline]
    pub fn new(value: VReg, role: Role, register: MCRegister) -> Operand {
        Operand::Register { value, role, register, is_last: false }
    }

    /// The value that the operand reads or writes.
    #[inline]
    pub fn value(self) -> Option<VReg> {
        match self {
            Operand::Register { value, .. } | Operand::Spilled { value, .. } => Some(value),
            _ => None,
        }
    }

    #[inline]
    pub fn is_def(self) -> bool {
        match self {
            Operand::Register { role, .. } => role.is_def(),
            Operand::Spilled { is_def, .. } => is_def,
            _ => false,
        }
    }

    #[inline]
    pub fn register(self) -> Option<MCRegister> {
        match self {
            Operand::Register { register, .. } | Operand::Physical(register) => register.get(),
            _ => None,
        }
    }

    /// The immediate that the opcode's table row promises.
    #[inline]
    pub fn immediate(self) -> i32 {
        match self {
            Operand::Immediate(value) => value,
            Operand::Condition(code) => code.into(),
            _ => panic!("expected an immediate, found {self:?}"),
        }
    }

    /// A 64-bit immediate takes two operands, low half first.
    pub fn wide(value: u64) -> [Operand; 2] {
        [Operand::Immediate(value as i32), Operand::Immediate((value >> 32) as i32)]
    }

    pub fn wide_value(halves: &[Operand]) -> u64 {
        u64::from(halves[0].immediate() as u32) | u64::from(halves[1].immediate() as u32) << 32
    }

    pub fn clobbers(registers: RegisterSet) -> [Operand; 2] {
        [Bank::General, Bank::Vector].map(|bank| Operand::Clobbers(bank, registers.mask(bank)))
    }
}

/// `base + (index << shift) + offset`. It is always an instruction's last operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// A register, a frame object, a symbol, or none.
    pub base: Operand,
    pub index: Operand,
    pub shift: u8,
    pub extension: IndexExtension,
    pub offset: i32,
}

impl Address {
    #[inline]
    pub fn new(base: impl Into<Operand>, offset: i32) -> Address {
        Address { base: base.into(), index: Operand::None, shift: 0, extension: IndexExtension::None, offset }
    }

    pub fn indexed(base: impl Into<Operand>, index: VReg, shift: u8) -> Address {
        Address { index: index.into(), shift, ..Address::new(base, 0) }
    }

    /// The address that `operands` start with. A spill slot counts as one.
    #[inline]
    pub fn from_operands(operands: &[Operand]) -> Option<Address> {
        match *operands {
            [Operand::Memory { offset, shift, extension }, base, index, ..] => {
                Some(Address { base, index, shift, extension, offset })
            }
            [slot @ Operand::Spilled { .. }, ..] => Some(Address::new(slot, 0)),
            _ => None,
        }
    }
}

/// Whatever can stand for some of an instruction's operands.
pub trait Operands {
    fn append_to(self, pool: &mut Vec<Operand>);
}

macro_rules! single_operand {
    ($($source:ty => $convert:expr;)*) => {$(
        impl From<$source> for Operand {
            #[inline]
            fn from(source: $source) -> Operand {
                $convert(source)
            }
        }

        impl Operands for $source {
            #[inline]
            fn append_to(self, pool: &mut Vec<Operand>) {
                pool.push(self.into());
            }
        }
    )*};
}

single_operand! {
    VReg => |value| Operand::new(value, Role::Use, MCRegister::NONE);
    MCRegister => Operand::Physical;
    i32 => Operand::Immediate;
    FrameIndex => Operand::Frame;
    SymbolId => Operand::Symbol;
}

impl Operands for Operand {
    #[inline]
    fn append_to(self, pool: &mut Vec<Operand>) {
        pool.push(self);
    }
}

impl Operands for Address {
    #[inline]
    fn append_to(self, pool: &mut Vec<Operand>) {
        pool.extend([
            Operand::Memory { offset: self.offset, shift: self.shift, extension: self.extension },
            self.base,
            self.index,
        ]);
    }
}

impl<const N: usize> Operands for [Operand; N] {
    #[inline]
    fn append_to(self, pool: &mut Vec<Operand>) {
        pool.extend(self);
    }
}

impl Operands for &[Operand] {
    #[inline]
    fn append_to(self, pool: &mut Vec<Operand>) {
        pool.extend_from_slice(self);
    }
}

macro_rules! operand_tuples {
    ($(($($part:ident $position:tt),*))*) => {$(
        impl<$($part: Operands),*> Operands for ($($part,)*) {
            #[inline]
            fn append_to(self, _pool: &mut Vec<Operand>) {
                $(self.$position.append_to(_pool);)*
            }
        }
    )*};
}

operand_tuples! {
    ()
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

/// What a table row demands of one operand, if that operand is a value.
#[derive(Clone, Copy, Debug)]
pub struct Constraint {
    pub role: Role,
    pub fixed: MCRegister,
}

impl Constraint {
    const fn new(role: Role) -> Constraint {
        Constraint { role, fixed: MCRegister::NONE }
    }

    pub const fn at(self, fixed: MCRegister) -> Constraint {
        Constraint { role: self.role, fixed }
    }
}

/// Short names for the rows of opcode tables.
pub mod table {
    use super::{Constraint, OpcodeFlags, Role};

    pub const USE: Constraint = Constraint::new(Role::Use);
    pub const ANY: Constraint = Constraint::new(Role::UseOrSlot);
    pub const SLOT: Constraint = Constraint::new(Role::SlotUse);
    pub const DEF: Constraint = Constraint::new(Role::Def);
    pub const EARLY: Constraint = Constraint::new(Role::EarlyDef);
    pub const TIED: Constraint = Constraint::new(Role::TiedDef);
    pub const TO_SLOT: Constraint = Constraint::new(Role::SlotDef);
    /// An operand that is not a value.
    pub const OTHER: Constraint = USE;

    pub const fn union(flags: &[OpcodeFlags]) -> OpcodeFlags {
        match flags {
            [] => OpcodeFlags::empty(),
            [first, rest @ ..] => first.union(union(rest)),
        }
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct OpcodeFlags: u16 {
        /// Ends a block.
        const TERMINATOR = 1 << 0;
        /// Goes to its block's first successor if a condition holds, and else to the second.
        const CONDITIONAL = 1 << 1;
        /// Leaves the function, so the epilogue goes before it.
        const EXIT = 1 << 2;
        const CALL = 1 << 3;
        /// Its two sources may be exchanged.
        const COMMUTES = 1 << 4;
        /// Its code is shorter if the result takes the first source's register.
        const PREFERS_TIE = 1 << 5;
        /// Encodes as several instructions, so what it overwrites is gone after the first.
        const SEQUENCE = 1 << 6;
        const READS_FLAGS = 1 << 7;
        const WRITES_FLAGS = 1 << 8;
        /// Writes memory other than a spill slot.
        const STORES = 1 << 9;
        /// Its results need not be its first operands.
        const LATE_RESULTS = 1 << 10;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct OpcodeInfo {
    pub name: &'static str,
    /// For the leading operands. Other values are plain uses, unless the selector says otherwise.
    pub constraints: &'static [Constraint],
    pub flags: OpcodeFlags,
}

/// Defines opcodes from `$first` on, with one row for each: `NAME [constraints] [flags] => encoding;`.
///
/// It makes a constant for each name, `OPCODES`, and `ENCODINGS` in the same order.
#[macro_export]
macro_rules! opcode_table {
    (first = $first:expr, encoding = $encoding_type:ty;
     $($(#[$attribute:meta])* $name:ident [$($constraint:expr),*] [$($flag:ident)*] => $encoding:expr;)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Row {
            $($name,)*
        }

        $($(#[$attribute])* pub const $name: $crate::Opcode = $crate::Opcode($first as u16 + Row::$name as u16);)*

        pub const OPCODES: &[$crate::OpcodeInfo] = &[$($crate::OpcodeInfo {
            name: stringify!($name),
            constraints: &[$($constraint),*],
            flags: $crate::table::union(&[$($crate::OpcodeFlags::$flag),*]),
        },)*];

        pub const ENCODINGS: &[$encoding_type] = &[$($encoding,)*];
    };
}

/// The opcodes that every target has and encodes.
pub mod generic {
    use super::table::*;

    opcode_table! {
        first = 0, encoding = ();
        /// Between registers of one bank, or between a register and a spill slot.
        COPY [DEF, ANY] [] => ();
        /// No code. Defines the fixed registers that arguments, an invoke's results or an exception arrive in.
        ARRIVE [] [] => ();
        /// No code. Defines a value whose bits do not matter.
        UNDEFINED [DEF] [] => ();
        /// No code. Reads its operands, so that they exist here.
        BARRIER [] [STORES WRITES_FLAGS] => ();
        /// Inline assembly: the index of its [`Statement`](crate::assembly::Statement); its operands; clobbers.
        ASSEMBLY [] [SEQUENCE STORES WRITES_FLAGS LATE_RESULTS] => ();
        /// The same without results. It falls through to its first successor, or jumps to another.
        ASSEMBLY_BRANCH [] [SEQUENCE STORES WRITES_FLAGS TERMINATOR] => ();
        /// Lets an indirect call land here, on a processor that checks; the next does so for a jump.
        CALL_LANDING [] [] => ();
        JUMP_LANDING [] [] => ();
        /// Builds the frame that the function's `Frame` describes.
        PROLOGUE [] [SEQUENCE WRITES_FLAGS] => ();
        EPILOGUE [] [SEQUENCE WRITES_FLAGS] => ();
        /// Results; the callee; the bytes that it pops; arguments; clobbers.
        CALL [] [CALL STORES WRITES_FLAGS] => ();
        /// A call without results. Its successors are the return and the landing pad.
        INVOKE [] [CALL STORES WRITES_FLAGS TERMINATOR] => ();
        /// The callee; how far its call frame address lies above this one; arguments.
        TAIL_CALL [] [TERMINATOR EXIT] => ();
        RETURN [] [TERMINATOR EXIT] => ();
        /// Its operands are the arguments of its successor's parameters.
        JUMP [] [TERMINATOR] => ();
        /// No code. Control never gets here.
        UNREACHABLE [] [TERMINATOR] => ();
    }

    /// A target's whole table, of `N` rows.
    pub const fn followed_by<const N: usize>(own: &[super::OpcodeInfo]) -> [super::OpcodeInfo; N] {
        let mut rows = [OPCODES[0]; N];
        let (first, rest) = rows.split_at_mut(OPCODES.len());
        first.copy_from_slice(OPCODES);
        rest.copy_from_slice(own);
        rows
    }

    /// Whether a terminator goes on to its first successor once its own code has run.
    pub fn falls_through(opcode: super::Opcode) -> bool {
        matches!(opcode, JUMP | INVOKE | ASSEMBLY_BRANCH)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hot_types_stay_small() {
        assert_eq!(size_of::<Operand>(), 8);
        assert_eq!(size_of::<MachineInstruction>(), 20);
    }
}
