//! Recipes that hold only in part of a function, and where they do.
//!
//! - Past a branch on `rc == 0`, a `DBG_EQUAL` says that `rc` is zero.
//! - A loaded value is still at its address until the function may next have written memory. Another thread that
//!   wrote it sooner would race with the load.
//!
//! Like a place, a fact must hold on every path. So none about an older instance survives the way into a loop.

use limpid_ir::graph::Graph;
use limpid_ir::{Id, IndexVec, List};
use limpid_machine::debug::MachineRecord;
use limpid_machine::persistent::{Map, Maps, Unmatched};
use limpid_machine::{MachineBlock, MachineFunction, MachineInstruction, OpcodeFlags, VReg, generic};

/// Taking stack space or releasing it is as good as writing it.
#[inline]
fn may_write(function: &MachineFunction, instruction: &MachineInstruction) -> bool {
    function.flags(instruction).intersects(OpcodeFlags::STORES | OpcodeFlags::CALL | OpcodeFlags::EXIT)
        || matches!(instruction.opcode, generic::PROLOGUE | generic::EPILOGUE)
}

/// The facts at one point. Each map takes a value to the index of a record or load, plus one.
#[derive(Clone, Copy, Default)]
pub struct Known {
    equalities: Map,
    loads: Map,
}

#[derive(Default)]
pub struct Facts {
    maps: Maps,
    /// What `Known::loads` maps each value to, once it has been loaded.
    load_numbers: IndexVec<VReg, u32>,
    entries: IndexVec<MachineBlock, Known>,
    exits: IndexVec<MachineBlock, Option<Known>>,
}

fn equality(function: &MachineFunction, record: usize) -> Option<(VReg, List)> {
    match function.debug.records[record].kind {
        MachineRecord::Equal { value, expression } => Some((value, expression)),
        _ => None,
    }
}

impl Facts {
    /// `records` has the indices of each block's records.
    pub fn solve(
        &mut self,
        function: &MachineFunction,
        graph: &Graph<MachineBlock>,
        records: &IndexVec<MachineBlock, List>,
    ) {
        self.maps.reset(function.values.len());
        self.load_numbers.reset(function.values.len(), 0);
        (1..).zip(&function.debug.loads).for_each(|(number, load)| self.load_numbers[load.value] = number);
        self.entries.reset(function.blocks.len(), Known::default());
        self.exits.reset(function.blocks.len(), None);
        if function.debug.loads.is_empty()
            && !(0..function.debug.records.len()).any(|record| equality(function, record).is_some())
        {
            return;
        }
        graph.iterate_forwards(|block| {
            let mut known = self.join(&graph.predecessors[block]);
            let old = std::mem::replace(&mut self.entries[block], known);
            if self.exits[block].is_some() && self.are_equal(old, known) {
                return false;
            }
            records[block].range().for_each(|record| self.pass_record(function, record, &mut known, |_| {}));
            let mut instructions = function.instructions(block);
            if let Some(last) = instructions.iter().rposition(|each| may_write(function, each)) {
                (known.loads, instructions) = (Map::EMPTY, &instructions[last..]);
            }
            instructions.iter().for_each(|instruction| self.complete(function, instruction, &mut known));
            self.maps.freeze();
            self.exits[block].replace(known).is_none_or(|old| !self.are_equal(old, known))
        });
    }

    fn join(&mut self, predecessors: &[MachineBlock]) -> Known {
        let mut common = |left, right| self.maps.merge(left, right, Unmatched::Drop, |_, _, _| 0);
        let joined = predecessors.iter().filter_map(|&from| self.exits[from]).reduce(|left, right| Known {
            equalities: common(left.equalities, right.equalities),
            loads: common(left.loads, right.loads),
        });
        joined.unwrap_or_default()
    }

    fn are_equal(&self, left: Known, right: Known) -> bool {
        self.maps.are_equal(left.equalities, right.equalities) && self.maps.are_equal(left.loads, right.loads)
    }

    /// Moves to the start of `block`. Here and below, `changed` is told of each value whose facts have changed.
    #[inline]
    pub fn enter(&self, block: MachineBlock, known: &mut Known, mut changed: impl FnMut(VReg)) {
        let (old, new) = (std::mem::replace(known, self.entries[block]), self.entries[block]);
        for (old, new) in [(old.equalities, new.equalities), (old.loads, new.loads)] {
            self.maps.for_each_difference(old, new, |value, _, _| changed(VReg::new(value as usize)));
        }
    }

    #[inline]
    pub fn pass_record(
        &mut self,
        function: &MachineFunction,
        record: usize,
        known: &mut Known,
        changed: impl FnOnce(VReg),
    ) {
        if let Some((value, _)) = equality(function, record) {
            self.maps.set(&mut known.equalities, value.index() as u32, record as u32 + 1);
            changed(value);
        }
    }

    /// Forgets the loads that an instruction may outdate.
    #[inline]
    pub fn begin(
        &self,
        function: &MachineFunction,
        instruction: &MachineInstruction,
        known: &mut Known,
        mut changed: impl FnMut(VReg),
    ) {
        if may_write(function, instruction) {
            let outdated = std::mem::take(&mut known.loads);
            self.maps.for_each_difference(outdated, Map::EMPTY, |value, _, _| changed(VReg::new(value as usize)));
        }
    }

    /// Notes the values that an instruction loads.
    #[inline]
    pub fn complete(&mut self, function: &MachineFunction, instruction: &MachineInstruction, known: &mut Known) {
        let operands = function.operands(instruction);
        for value in operands.iter().take_while(|operand| operand.is_def()).filter_map(|result| result.value()) {
            // A copy, spill or reload reads the value that it writes.
            let is_moved = || operands.iter().any(|operand| !operand.is_def() && operand.value() == Some(value));
            if self.load_numbers[value] != 0 && !is_moved() {
                self.maps.set(&mut known.loads, value.index() as u32, self.load_numbers[value]);
            }
        }
    }

    /// The expressions that give `value` at this point only.
    #[inline]
    pub fn recipes(&self, function: &MachineFunction, known: Known, value: VReg) -> [Option<List>; 2] {
        let index_in = |map| (self.maps.get(map, value.index() as u32) as usize).checked_sub(1);
        [
            index_in(known.equalities).and_then(|record| equality(function, record)).map(|found| found.1),
            index_in(known.loads).map(|load| function.debug.loads[load].expression),
        ]
    }
}
