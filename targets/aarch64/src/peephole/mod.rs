//! Merges neighbouring instructions, once registers and frame offsets are known.
//!
//! Each instruction looks a short way back in its block for a partner. The merged instruction defines all that the
//! two did, under the same names, so the location analysis follows it like any other.

mod accesses;
mod flags;
#[cfg(test)]
mod tests;

use limpid_ir::Id;
use limpid_machine::{
    Address, InstructionId, MCRegister, MachineBlock, MachineFunction, MachineInstruction, Opcode, OpcodeFlags,
    Operand, Operands, RegisterSet, generic,
};

use crate::frame::resolve;
use crate::immediates::is_pair_offset;
use crate::opcodes::*;
use crate::registers::STACK_POINTER;

/// How many instructions back a partner is sought.
const WINDOW: usize = 12;

/// A load or store at a constant offset from a register.
#[derive(Clone, Copy)]
struct Access {
    opcode: Opcode,
    data: Operand,
    address: Address,
    base: MCRegister,
    offset: i64,
}

impl Access {
    fn is_spill(&self) -> bool {
        matches!(self.address.base, Operand::Spilled { .. })
    }
}

/// An instruction, with what it touches.
#[derive(Clone, Copy)]
struct Entry {
    instruction: MachineInstruction,
    flags: OpcodeFlags,
    reads: RegisterSet,
    writes: RegisterSet,
    access: Option<Access>,
    touches_memory: bool,
}

impl Entry {
    fn uses_flags(&self) -> bool {
        self.flags.intersects(OpcodeFlags::READS_FLAGS | OpcodeFlags::WRITES_FLAGS)
    }

    /// Whether the two may change places, as far as registers go.
    fn is_independent_of(&self, other: &Entry) -> bool {
        (self.writes & (other.reads | other.writes)).is_empty() && (self.reads & other.writes).is_empty()
    }

    /// Whether this access may change places with `other`.
    fn can_pass(&self, other: &Entry) -> bool {
        let Some(access) = self.access else { return false };
        let is_apart = other.access.is_some_and(|passed| {
            let is_disjoint = access.offset + i64::from(self.instruction.size) <= passed.offset
                || passed.offset + i64::from(other.instruction.size) <= access.offset;
            if access.base == passed.base { is_disjoint } else { access.is_spill() != passed.is_spill() }
        });
        let is_conflict =
            if access.opcode == STORE { other.touches_memory } else { other.flags.contains(OpcodeFlags::STORES) };
        self.is_independent_of(other) && (is_apart || !is_conflict)
    }
}

struct Peephole<'a> {
    function: &'a mut MachineFunction,
    /// The code of the block since the last instruction that nothing moves past.
    entries: Vec<Entry>,
}

pub fn run(function: &mut MachineFunction) {
    let mut peephole = Peephole { function, entries: Vec::new() };
    for block in peephole.function.blocks.ids() {
        if peephole.function.blocks[block].instructions.len() > 2 {
            peephole.improve(block);
        }
    }
    flags::remove_repeats(function);
}

impl Peephole<'_> {
    fn improve(&mut self, block: MachineBlock) {
        let list = self.function.blocks[block].instructions;
        let mut kept = list.start as usize;
        for index in list.range() {
            let instruction = self.function.instructions[InstructionId::new(index)];
            let flags = self.function.flags(&instruction);
            let is_barrier = flags.intersects(OpcodeFlags::CALL | OpcodeFlags::TERMINATOR)
                || matches!(instruction.opcode, generic::PROLOGUE | generic::EPILOGUE | generic::ARRIVE | ALLOCATE);
            if is_barrier {
                for instruction in self.entries.drain(..).map(|entry| entry.instruction).chain([instruction]) {
                    self.function.instructions[InstructionId::new(kept)] = instruction;
                    kept += 1;
                }
                continue;
            }
            let entry = self.describe(instruction);
            let is_merged = match (entry.access, instruction.opcode) {
                _ if self.entries.is_empty() => false,
                (Some(access), _) => self.pair(&entry, access) || self.index_before(&entry, access),
                (None, ADD_IMMEDIATE | SUB_IMMEDIATE) => self.index_after(&entry) || self.merge_comparison(&entry),
                (None, ADD | SUB) => self.merge_comparison(&entry),
                _ if flags == OpcodeFlags::WRITES_FLAGS => {
                    self.set_flags_earlier(&entry, index + 1..list.end() as usize)
                }
                _ => false,
            };
            if !is_merged {
                self.entries.push(entry);
            }
        }
        self.function.blocks[block].instructions.length = kept as u32 - list.start;
    }

    #[inline]
    fn describe(&self, instruction: MachineInstruction) -> Entry {
        let (operands, flags) = (self.function.operands(&instruction), self.function.flags(&instruction));
        let (reads, writes, touches_memory) =
            (RegisterSet::EMPTY, RegisterSet::EMPTY, flags.contains(OpcodeFlags::STORES));
        let mut entry = Entry { instruction, flags, reads, writes, access: None, touches_memory };
        for (index, &operand) in operands.iter().enumerate() {
            match operand {
                Operand::Register { role, register, .. } if role.is_def() => entry.writes |= register,
                Operand::Physical(STACK_POINTER) if index == 0 => entry.writes = RegisterSet::ALL,
                Operand::Register { register, .. } | Operand::Physical(register) => entry.reads |= register,
                Operand::Memory { .. } => entry.touches_memory |= instruction.opcode != ADDRESS,
                Operand::Spilled { is_def, .. } => {
                    entry.touches_memory = true;
                    entry.flags |= if is_def { OpcodeFlags::STORES } else { OpcodeFlags::empty() };
                }
                _ => {}
            }
        }
        let access = match (instruction.opcode, operands) {
            // A pair names what it moves, so it cannot stand for a copy that gives a value another name.
            (generic::COPY, [to, from]) if to.value() != from.value() => None,
            (generic::COPY, &[slot @ Operand::Spilled { .. }, data]) => Some((STORE, data, Address::new(slot, 0))),
            (generic::COPY, &[data, slot @ Operand::Spilled { .. }]) => Some((LOAD, data, Address::new(slot, 0))),
            (opcode @ (LOAD | LOAD_SIGNED32 | LOAD_SIGNED64 | STORE), [data, address @ ..]) => {
                Address::from_operands(address)
                    .filter(|address| address.index == Operand::None)
                    .map(|address| (opcode, *data, address))
            }
            (
                LOAD_PRE | LOAD_POST | LOAD_SIGNED32_PRE | LOAD_SIGNED32_POST | LOAD_SIGNED64_PRE | LOAD_SIGNED64_POST,
                _,
            ) => {
                entry.touches_memory = true;
                None
            }
            _ => None,
        };
        entry.access = access.map(|(opcode, data, address)| {
            let (base, offset) = resolve(self.function, &address, |offset| is_pair_offset(offset, instruction.size));
            entry.reads |= base;
            Access { opcode, data, address, base, offset }
        });
        entry
    }

    /// The indices of the latest entries, last first.
    fn window(&self) -> impl Iterator<Item = usize> + use<> {
        (self.entries.len().saturating_sub(WINDOW)..self.entries.len()).rev()
    }

    /// Makes the entry of an instruction that takes the place of `model`.
    fn rebuild(&mut self, model: &MachineInstruction, opcode: Opcode, size: u8, operands: impl Operands) -> Entry {
        let instruction = self.function.build_beside(model, opcode, size, operands);
        self.describe(instruction)
    }
}
