//! Merges neighbouring instructions, once registers and frame offsets are known.
//!
//! Each instruction looks a short way back in its block for a partner. The merged instruction defines all that the
//! two did, under the same names, so the location analysis follows it like any other.
//!
//! That analysis does not see stores to memory other than spill slots. Such a store therefore moves past other
//! instructions only while they have its own position, where no debug record can tell.

use limpid_ir::Id;
use limpid_machine::{
    Address, InstructionId, MCRegister, MachineBlock, MachineFunction, MachineInstruction, Opcode, OpcodeFlags,
    Operand, Operands, RegisterSet, Role, generic,
};

use crate::condition::Condition;
use crate::frame::resolve;
use crate::immediates::is_pair_offset;
use crate::opcodes::*;
use crate::registers::{STACK_POINTER, ZERO};

/// How many instructions back a partner is sought.
const WINDOW: usize = 12;

/// Each instruction, and its form that sets the flags.
const FLAG_SETTING: [(Opcode, Opcode); 9] = [
    (ADD, ADDS),
    (SUB, SUBS),
    (ADD_IMMEDIATE, ADDS_IMMEDIATE),
    (SUB_IMMEDIATE, SUBS_IMMEDIATE),
    (ADD_EXTENDED, ADDS_EXTENDED),
    (SUB_EXTENDED, SUBS_EXTENDED),
    (AND, ANDS),
    (BIC, BICS),
    (AND_IMMEDIATE, ANDS_IMMEDIATE),
];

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

    fn pair(&mut self, later: &Entry, second: Access) -> bool {
        let size = later.instruction.size;
        let opcode = match (second.opcode, size) {
            (LOAD, 4..) => LOAD_PAIR,
            (LOAD_SIGNED64, 4) => LOAD_SIGNED_PAIR,
            (STORE, 4..) => STORE_PAIR,
            _ => return false,
        };
        let bank = |access: &Access| access.data.register().map(MCRegister::bank);
        let partner = self.window().find_map(|index| {
            let first = self.entries[index]
                .access
                .filter(|first| first.base == second.base && first.offset.abs_diff(second.offset) == size.into())?;
            let is_alike = first.opcode == second.opcode
                && self.entries[index].instruction.size == size
                && bank(&first) == bank(&second);
            (is_alike && is_pair_offset(first.offset.min(second.offset), size)).then_some((index, first))
        });
        let Some((index, first)) = partner else { return false };
        let (earlier, between) = (self.entries[index], &self.entries[index + 1..]);
        let can_move = |entry: &Entry, access: &Access| {
            let is_seen = access.opcode == STORE && !access.is_spill();
            between.iter().all(|other| {
                entry.can_pass(other) && !(is_seen && other.instruction.position != entry.instruction.position)
            })
        };
        let is_independent = (earlier.writes & (later.reads | later.writes)).is_empty();
        let rises = opcode != STORE_PAIR && can_move(later, &second);
        if !is_independent || !(rises || can_move(&earlier, &first)) {
            return false;
        }
        let (low, high) = if first.offset < second.offset { (first, second) } else { (second, first) };
        let (mut address, mut count) = (
            [
                Operand::Memory { offset: low.address.offset, shift: 0, extension: Default::default() },
                low.address.base,
                Operand::None,
                Operand::None,
            ],
            3,
        );
        if low.is_spill() {
            (address[0], count) = (low.address.base, 1);
        }
        if high.is_spill() {
            (address[count], count) = (high.address.base, count + 1);
        }
        let model = if rises { earlier.instruction } else { later.instruction };
        let mut merged = self.rebuild(&model, opcode, size, (low.data, high.data, &address[..count]));
        merged.reads |= low.base;
        if rises {
            self.entries[index] = merged;
        } else {
            self.entries.remove(index);
            self.entries.push(merged);
        }
        true
    }

    /// The new and old values of a register, and the step between them, if that is all that `entry` does.
    fn step(&self, entry: &Entry) -> Option<(Operand, Operand, i32)> {
        let sign = match entry.instruction.opcode {
            ADD_IMMEDIATE => 1,
            SUB_IMMEDIATE => -1,
            _ => return None,
        };
        let &[Operand::Register { value, register, is_last, .. }, old, Operand::Immediate(amount)] =
            self.function.operands(&entry.instruction)
        else {
            return None;
        };
        let is_step =
            entry.instruction.size == 8 && old.register() == Some(register) && (-256..256).contains(&(sign * amount));
        is_step.then_some((Operand::Register { value, role: Role::TiedDef, register, is_last }, old, sign * amount))
    }

    /// Folds a step into the access before it.
    fn index_after(&mut self, stepping: &Entry) -> bool {
        let Some((new, old, step)) = self.step(stepping) else { return false };
        let Some(index) = self.window().find(|&index| !stepping.is_independent_of(&self.entries[index])) else {
            return false;
        };
        let Entry { instruction, access: Some(access), .. } = self.entries[index] else { return false };
        let is_before = access.offset == step.into();
        if !can_update(&access, old) || !(is_before || access.offset == 0) {
            return false;
        }
        self.entries[index] = self.rebuild(
            &instruction,
            updating(access.opcode, is_before),
            instruction.size,
            (access.data, new, old, step),
        );
        true
    }

    /// Folds a step into the access after it.
    fn index_before(&mut self, entry: &Entry, access: Access) -> bool {
        let touches_base = |other: &Entry| (other.reads | other.writes).contains(access.base);
        let Some(index) = self.window().find(|&index| touches_base(&self.entries[index])) else { return false };
        let Some((new, old, step)) = self.step(&self.entries[index]) else { return false };
        if !can_update(&access, old) || !(access.offset == 0 || access.offset == (-step).into()) {
            return false;
        }
        let opcode = updating(access.opcode, access.offset == 0);
        let merged = self.rebuild(&entry.instruction, opcode, entry.instruction.size, (access.data, new, old, step));
        self.entries.remove(index);
        self.entries.push(merged);
        true
    }

    /// The form of `operation` that sets the flags, if it then does all that `comparison` does.
    fn covering_opcode(&self, operation: &MachineInstruction, comparison: &MachineInstruction) -> Option<Opcode> {
        let opcode = flag_setting(operation.opcode)
            .filter(|&opcode| opcode == comparison.opcode && operation.size == comparison.size)?;
        let (own, compared) = (self.function.operands(operation), self.function.operands(comparison));
        let is_same = |(own, compared): (&Operand, &Operand)| {
            own == compared || (own.register().is_some() && own.register() == compared.register())
        };
        let has_same_sources = own.len() == compared.len() && own[1..].iter().zip(&compared[1..]).all(is_same);
        (has_same_sources && own[0].value().is_some() && compared[0] == ZERO.into()).then_some(opcode)
    }

    /// Lets an operation stand in for an earlier comparison of its sources.
    fn merge_comparison(&mut self, operation: &Entry) -> bool {
        let is_in_the_way = |other: &Entry| other.uses_flags() || !(other.writes & operation.reads).is_empty();
        let Some(index) = self.window().find(|&index| is_in_the_way(&self.entries[index])) else { return false };
        let Some(opcode) = self.covering_opcode(&operation.instruction, &self.entries[index].instruction) else {
            return false;
        };
        self.entries.remove(index);
        self.entries.push(self.describe(MachineInstruction { opcode, ..operation.instruction }));
        true
    }

    /// Drops a comparison whose flags an earlier operation can set. `rest` is the code after it.
    fn set_flags_earlier(&mut self, comparison: &Entry, rest: std::ops::Range<usize>) -> bool {
        for index in self.window() {
            let other = self.entries[index];
            let changes_source = !(other.writes & comparison.reads).is_empty();
            let opcode = match changes_source {
                true => flag_setting(other.instruction.opcode)
                    .filter(|_| self.tests_result(&other, comparison, rest.clone())),
                false => self.covering_opcode(&other.instruction, &comparison.instruction),
            };
            if let Some(opcode) = opcode {
                self.entries[index] = self.describe(MachineInstruction { opcode, ..other.instruction });
                return true;
            } else if changes_source || other.uses_flags() {
                break;
            }
        }
        false
    }

    /// Whether `comparison` only asks if the result of `operation` is zero or negative.
    fn tests_result(&self, operation: &Entry, comparison: &Entry, rest: std::ops::Range<usize>) -> bool {
        let (function, instruction) = (&*self.function, &comparison.instruction);
        let is_with_zero =
            matches!(function.operands(instruction), [Operand::Physical(ZERO), _, Operand::Immediate(0)]);
        if instruction.opcode != SUBS_IMMEDIATE
            || !is_with_zero
            || instruction.size != operation.instruction.size
            || operation.writes.count() != 1
        {
            return false;
        }
        let is_plain = |operand: &Operand| match *operand {
            Operand::Condition(code) => {
                matches!(Condition(code), Condition::EQ | Condition::NE | Condition::MI | Condition::PL)
            }
            _ => true,
        };
        // Selection gives each comparison one reader.
        let reader = function.instructions.as_slice()[rest]
            .iter()
            .find(|later| function.flags(later).contains(OpcodeFlags::READS_FLAGS));
        reader
            .is_some_and(|reader| !matches!(reader.opcode, ADC | SBC) && function.operands(reader).iter().all(is_plain))
    }
}

fn flag_setting(opcode: Opcode) -> Option<Opcode> {
    FLAG_SETTING.iter().find(|row| row.0 == opcode).map(|row| row.1)
}

/// Whether the access is based on `base`, and may write it back.
fn can_update(access: &Access, base: Operand) -> bool {
    matches!(access.address.base, Operand::Register { .. })
        && base.register() == Some(access.base)
        && access.data.register() != Some(access.base)
}

fn updating(opcode: Opcode, is_before: bool) -> Opcode {
    let forms = match opcode {
        LOAD => [LOAD_POST, LOAD_PRE],
        LOAD_SIGNED32 => [LOAD_SIGNED32_POST, LOAD_SIGNED32_PRE],
        LOAD_SIGNED64 => [LOAD_SIGNED64_POST, LOAD_SIGNED64_PRE],
        _ => [STORE_POST, STORE_PRE],
    };
    forms[usize::from(is_before)]
}
