//! What target-neutral code knows about a target.

use std::fmt;

use limpid_ir::{Align, Architecture};

use crate::assembly::Syntax;
use crate::{
    Blob, Code, Forms, Frame, MCRegister, MachineFunction, MachineInstruction, Opcode, OpcodeInfo, Operand,
    RegisterSet, RelocationKind, SymbolId, UnwindRule,
};

pub struct Description {
    pub architecture: Architecture,
    /// The generic rows, and then the target's own.
    pub opcodes: &'static [OpcodeInfo],
    /// A register's name when it holds this many bytes.
    pub register_name: fn(MCRegister, u8) -> String,
    pub dwarf_number: fn(MCRegister) -> u16,
    /// The unwind table's column for the return address.
    pub return_address_column: u16,
    /// The bytes that a call pushes.
    pub return_address_bytes: u32,
    /// Includes the frame pointer, for functions that do not use it as one.
    pub allocatable: RegisterSet,
    /// Preserved registers of which a callee keeps only the lower eight bytes.
    pub half_preserved: RegisterSet,
    pub stack_pointer: MCRegister,
    pub frame_pointer: MCRegister,
    pub has_zero_register: bool,
    /// Registers that building a large frame overwrites.
    pub prologue_clobbers: RegisterSet,
    /// The bytes below the stack pointer that a leaf function may use.
    pub red_zone_bytes: u32,
    pub function_align: Align,
    pub loop_align: Align,
    pub instruction_align: Align,
    pub syntax: &'static dyn Syntax,
}

impl Description {
    #[inline]
    pub fn info(&self, opcode: Opcode) -> &'static OpcodeInfo {
        &self.opcodes[usize::from(opcode.0)]
    }
}

impl fmt::Debug for Description {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.architecture.fmt(formatter)
    }
}

/// A branch to a block, whose form depends on how far away that is.
#[derive(Clone, Copy, Debug)]
pub struct Branch<'a> {
    /// The conditional terminator, or `None` for a plain jump.
    pub test: Option<(&'a MachineInstruction, &'a [Operand])>,
    /// Whether to branch when the condition is false.
    pub is_inverted: bool,
    pub is_long: bool,
    /// From the branch's first byte to its target.
    pub distance: i64,
}

/// A target, from allocation onwards.
pub trait InstructionSet: Sync {
    fn description(&self) -> &'static Description;

    /// Sets `frame.saved_bytes`, and may decide to save more or to use a frame pointer.
    fn plan_saves(&self, frame: &mut Frame);

    /// Apple's compact encoding of the frame that `code` builds, if it has one.
    fn compact_unwind(&self, frame: &Frame, code: &Code) -> Option<u32>;

    /// Improves allocated code, once the frame is laid out.
    fn peephole(&self, function: &mut MachineFunction);

    /// The kinds of operand that one of the target's own opcodes can have.
    fn operand_forms(&self, opcode: Opcode) -> Forms;

    /// What else the encoder would not accept in an instruction that has one of its opcode's forms.
    fn check_encoding(&self, instruction: &MachineInstruction, operands: &[Operand]) -> Result<(), &'static str>;

    /// Encodes anything but a jump or conditional branch between blocks.
    fn encode(&self, instruction: &MachineInstruction, encoder: &mut Encoder);

    /// Encodes a branch, whose size must not depend on the distance. Returns whether that was within reach.
    fn encode_branch(&self, branch: Branch, bytes: &mut Vec<u8>) -> bool;

    /// Appends `count` bytes that do nothing.
    fn pad(&self, count: usize, bytes: &mut Vec<u8>);

    /// Appends an instruction that stops the program.
    fn trap(&self, bytes: &mut Vec<u8>);

    /// Whether a jump table's entries are offsets from the function's start, not from the table's.
    fn has_function_relative_tables(&self) -> bool;

    /// Decodes machine code for a listing: each instruction's offset and text.
    fn disassemble(&self, bytes: &[u8]) -> Vec<(u32, String)>;
}

/// Where a target puts the code of one instruction.
pub struct Encoder<'a> {
    pub function: &'a MachineFunction,
    pub text: Blob,
    pub(crate) unwind: Vec<(u32, UnwindRule)>,
    pub(crate) return_address: Option<usize>,
    /// A length of the code, and the register and offset whose sum the scratch register holds there.
    pub(crate) scratch: Option<(usize, MCRegister, i64)>,
}

impl<'a> Encoder<'a> {
    pub fn new(function: &'a MachineFunction) -> Encoder<'a> {
        Encoder { function, text: Blob::default(), unwind: Vec::new(), return_address: None, scratch: None }
    }

    /// Says that a call returns to the end of the code so far, though more of its code may follow.
    pub fn mark_return_address(&mut self) {
        self.return_address = Some(self.text.bytes.len());
    }

    /// Says that the target's scratch register holds this sum, until more code is appended or a block starts.
    pub fn mark_scratch(&mut self, base: MCRegister, offset: i64) {
        self.scratch = Some((self.text.bytes.len(), base, offset));
    }

    pub fn is_in_scratch(&self, base: MCRegister, offset: i64) -> bool {
        self.scratch == Some((self.text.bytes.len(), base, offset))
    }

    /// States a rule that holds after the code so far.
    pub fn unwind(&mut self, rule: UnwindRule) {
        self.unwind.push((self.text.bytes.len() as u32, rule));
    }

    /// The rules so far, each with the offset from which it holds.
    pub fn unwind_rules(&self) -> &[(u32, UnwindRule)] {
        &self.unwind
    }

    /// Relocates the field that is appended next.
    #[inline]
    pub fn relocate(&mut self, kind: RelocationKind, symbol: SymbolId, addend: i64) {
        let (symbol, own_addend) = self.function.symbols[symbol];
        self.text.relocate(kind, symbol, own_addend.wrapping_add(addend));
    }
}
