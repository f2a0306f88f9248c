//! Removes comparisons whose flags another instruction sets, or could set.

use limpid_ir::{Id, IndexVec};
use limpid_machine::{InstructionId, MachineFunction, MachineInstruction, Opcode, OpcodeFlags, Operand, RegisterSet};

use super::{Entry, Peephole};
use crate::condition::Condition;
use crate::opcodes::*;
use crate::registers::ZERO;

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

impl Peephole<'_> {
    /// The form of `operation` that sets the flags, if it then does all that `comparison` does.
    fn covering_opcode(&self, operation: &MachineInstruction, comparison: &MachineInstruction) -> Option<Opcode> {
        let opcode = flag_setting(operation.opcode).filter(|&opcode| opcode == comparison.opcode)?;
        let has_result = self.function.operands(operation)[0].is_def();
        (has_result && have_same_sources(self.function, operation, comparison)).then_some(opcode)
    }

    /// Lets an operation stand in for an earlier comparison of its sources.
    pub fn merge_comparison(&mut self, operation: &Entry) -> bool {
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
    pub fn set_flags_earlier(&mut self, comparison: &Entry, rest: std::ops::Range<usize>) -> bool {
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

/// The operands of an instruction that decide the flags, if it sets them from nothing else.
fn compared_operands<'a>(function: &'a MachineFunction, instruction: &MachineInstruction) -> Option<&'a [Operand]> {
    let results = usize::from(!matches!(instruction.opcode, FCMP | FCMP_ZERO));
    (function.flags(instruction) == OpcodeFlags::WRITES_FLAGS).then(|| &function.operands(instruction)[results..])
}

/// Whether two instructions set the flags from the same registers in the same way.
fn have_same_sources(function: &MachineFunction, own: &MachineInstruction, comparison: &MachineInstruction) -> bool {
    let is_same = |(own, other): (&Operand, &Operand)| {
        own == other || (own.register().is_some() && own.register() == other.register())
    };
    let Some(compared) = compared_operands(function, comparison) else { return false };
    let (own_operands, operands) = (function.operands(own), function.operands(comparison));
    let is_alike = own.size == comparison.size && own_operands.len() == operands.len() && !operands[0].is_def();
    is_alike && own_operands.iter().rev().zip(compared.iter().rev()).all(is_same)
}

/// Removes each comparison that the flags still hold, from its own block or from its only predecessor.
pub fn remove_repeats(function: &mut MachineFunction) {
    let mut predecessor_counts = IndexVec::filled(function.blocks.len(), 0u8);
    for edge in function.blocks.ids().flat_map(|block| function.successors(block)) {
        predecessor_counts[edge.block] = predecessor_counts[edge.block].saturating_add(1);
    }
    let mut on_entry = IndexVec::filled(function.blocks.len(), None);
    for block in function.blocks.ids() {
        // What set the flags, and the registers that it read.
        let mut known: Option<(InstructionId, RegisterSet)> = on_entry[block];
        let list = function.blocks[block].instructions;
        let mut kept = list.start as usize;
        for index in list.range() {
            let instruction = function.instructions[InstructionId::new(index)];
            if function.flags(&instruction).contains(OpcodeFlags::WRITES_FLAGS) {
                let setter = known.map(|known| &function.instructions[known.0]);
                if setter.is_some_and(|setter| {
                    setter.opcode == instruction.opcode && have_same_sources(function, setter, &instruction)
                }) {
                    continue;
                }
                known = compared_operands(function, &instruction).map(|sources| {
                    let registers = sources.iter().filter_map(|source| source.register());
                    (InstructionId::new(kept), registers.fold(RegisterSet::EMPTY, |set, register| set | register))
                });
            }
            known = known.filter(|&(_, sources)| {
                let overwrites = |operand: &Operand| {
                    operand.is_def() && operand.register().is_some_and(|register| sources.contains(register))
                };
                !function.operands(&instruction).iter().any(overwrites)
            });
            function.instructions[InstructionId::new(kept)] = instruction;
            kept += 1;
        }
        function.blocks[block].instructions.length = kept as u32 - list.start;
        for edge in function.successors(block).iter().filter(|edge| predecessor_counts[edge.block] == 1) {
            on_entry[edge.block] = known;
        }
    }
}
