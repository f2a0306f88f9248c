//! A function of machine instructions.

use std::ops::Range;

use limpid_ir::graph::Graph;
use limpid_ir::{GlobalId, Groups, Id, IndexVec, Label, List, NodeId, define_index};

use crate::assembly::Statement;
use crate::debug::DebugInfo;
use crate::{
    Description, Frame, FrameIndex, InstructionId, Literal, MachineInstruction, Opcode, OpcodeFlags, Operand, Operands,
    RegisterClass, Role, Symbol, VReg,
};

define_index! {
    /// The first is the entry.
    pub struct MachineBlock;
}

define_index! {
    /// A symbol with an addend.
    pub struct SymbolId;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct MachineBlockData {
    /// Operands that define values. Allocation replaces an unused one with [`Operand::None`].
    pub parameters: List,
    pub instructions: List,
    pub successors: List,
    /// The positions of the debug records that belong to this block.
    pub positions: List,
    /// Whether it was made only to hold what must happen on one edge.
    pub is_edge: bool,
    /// Whether its successors' weights come from the input, not from guesses.
    pub has_known_weights: bool,
    /// Whether the prologue has run when it is entered.
    pub has_frame: bool,
    pub is_aligned: bool,
    /// Set by layout on a block without code, which branches skip. It stays in the graph for its records' sake.
    pub forwards_to: Option<MachineBlock>,
    /// The block that it was cloned from, whose values it defines again.
    pub copy_of: Option<MachineBlock>,
}

#[derive(Clone, Copy, Debug)]
pub struct Successor {
    pub block: MachineBlock,
    pub weight: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct ValueData {
    pub class: RegisterClass,
    /// For a constant, the instruction that makes it. That is in no block: allocation copies it to where the value
    /// is needed. It reads no value, and leaves the flags alone.
    pub constant: Option<InstructionId>,
    pub slot: Option<FrameIndex>,
}

/// What an invoke's landing pad handles.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Clause {
    /// An index into the function's `exception_types`.
    Catch(u32),
    Filter(Vec<u32>),
    Cleanup,
}

/// A block with several successors is the only predecessor of each, so every edge has a place for copies.
#[derive(Clone, Debug)]
pub struct MachineFunction {
    pub id: GlobalId,
    pub description: &'static Description,
    pub blocks: IndexVec<MachineBlock, MachineBlockData>,
    /// A pass that rewrites a block appends its new instructions, and leaves the old ones unused.
    pub instructions: IndexVec<InstructionId, MachineInstruction>,
    pub operands: Vec<Operand>,
    pub successors: Vec<Successor>,
    pub values: IndexVec<VReg, ValueData>,
    pub frame: Frame,
    pub symbols: IndexVec<SymbolId, (Symbol, i64)>,
    /// What [`Symbol::External`] indexes.
    pub externals: Vec<String>,
    /// What [`Symbol::Literal`] indexes.
    pub literals: Vec<Literal>,
    /// The entries of all jump tables. A table is [`Symbol::FunctionData`] plus four times its first index.
    pub jump_table_entries: Vec<MachineBlock>,
    pub jump_tables: Vec<List>,
    pub labels: Vec<(Label, MachineBlock)>,
    pub statements: Vec<Statement>,
    /// Sorted by block.
    pub landing_pads: Vec<(MachineBlock, Vec<Clause>)>,
    /// `None` catches everything. A type's selector is its index plus one.
    pub exception_types: Vec<Option<GlobalId>>,
    /// The blocks that have code, in the order of their addresses.
    pub layout: Vec<MachineBlock>,
    /// Values that are stored where they are defined, in a slot of their own, so that they never cease to exist.
    pub kept: Vec<VReg>,
    /// Values that should still exist at the end of a block, until allocation has seen to that.
    pub wanted: Vec<(VReg, MachineBlock)>,
    pub is_allocated: bool,
    pub debug: DebugInfo,
}

impl MachineFunction {
    pub fn new(id: GlobalId, description: &'static Description) -> MachineFunction {
        MachineFunction {
            id,
            description,
            blocks: IndexVec::default(),
            instructions: IndexVec::default(),
            operands: Vec::new(),
            successors: Vec::new(),
            values: IndexVec::default(),
            frame: Frame::default(),
            symbols: IndexVec::default(),
            externals: Vec::new(),
            literals: Vec::new(),
            jump_table_entries: Vec::new(),
            jump_tables: Vec::new(),
            labels: Vec::new(),
            statements: Vec::new(),
            landing_pads: Vec::new(),
            exception_types: Vec::new(),
            layout: Vec::new(),
            kept: Vec::new(),
            wanted: Vec::new(),
            is_allocated: false,
            debug: DebugInfo::default(),
        }
    }

    /// Makes this the empty function `id`, keeping the memory of its large arrays.
    pub fn reset(&mut self, id: GlobalId) {
        let mut old = std::mem::replace(self, MachineFunction::new(id, self.description));
        macro_rules! keep {
            ($($($field:ident).+),*) => {$(
                old.$($field).+.clear();
                self.$($field).+ = old.$($field).+;
            )*};
        }
        keep!(blocks, instructions, operands, successors, values, symbols, layout, frame.objects);
        keep!(debug.variables, debug.records, debug.steps, debug.variable_info, debug.entry_rules);
        keep!(debug.recipes, debug.loads);
    }

    #[inline]
    pub fn new_value(&mut self, class: RegisterClass) -> VReg {
        self.values.push(ValueData { class, constant: None, slot: None })
    }

    pub fn new_block(&mut self) -> MachineBlock {
        self.blocks.push(MachineBlockData::default())
    }

    pub fn external(&mut self, name: &str) -> Symbol {
        let index = self.externals.iter().position(|known| known == name).unwrap_or_else(|| {
            self.externals.push(name.to_owned());
            self.externals.len() - 1
        });
        Symbol::External(index as u32)
    }

    /// Makes an instruction that is in no block yet. Its operands take the roles in the opcode's table row.
    #[inline]
    pub fn build(&mut self, opcode: Opcode, size: u8, operands: impl Operands) -> MachineInstruction {
        let start = self.operands.len();
        operands.append_to(&mut self.operands);
        for (operand, constraint) in self.operands[start..].iter_mut().zip(self.description.info(opcode).constraints) {
            if let Operand::Register { role: role @ Role::Use, register, .. } = operand {
                *role = constraint.role;
                *register = register.get().unwrap_or(constraint.fixed);
            }
        }
        MachineInstruction { opcode, size, operands: List::since(start, &self.operands), position: 0, location: None }
    }

    /// Makes an instruction that stands with `neighbor` among the debug records and in the line table.
    #[inline]
    pub fn build_beside(
        &mut self,
        neighbor: &MachineInstruction,
        opcode: Opcode,
        size: u8,
        operands: impl Operands,
    ) -> MachineInstruction {
        MachineInstruction {
            position: neighbor.position,
            location: neighbor.location,
            ..self.build(opcode, size, operands)
        }
    }

    #[inline]
    pub fn flags(&self, instruction: &MachineInstruction) -> OpcodeFlags {
        self.description.info(instruction.opcode).flags
    }

    #[inline]
    pub fn operands(&self, instruction: &MachineInstruction) -> &[Operand] {
        instruction.operands.of(&self.operands)
    }

    /// The first operands of an instruction, among which are all its results.
    #[inline]
    pub fn result_range(&self, instruction: &MachineInstruction) -> Range<usize> {
        let (start, operands) = (instruction.operands.start as usize, self.operands(instruction));
        let is_mixed = self.flags(instruction).contains(OpcodeFlags::LATE_RESULTS);
        start..start + operands.iter().take_while(|operand| operand.is_def() || is_mixed).count()
    }

    /// Calls `visit` with each operand that an instruction writes.
    #[inline(always)]
    pub fn for_each_result(&self, instruction: &MachineInstruction, mut visit: impl FnMut(Operand)) {
        for &operand in self.operands(instruction) {
            if operand.is_def() {
                visit(operand);
            } else if !self.flags(instruction).contains(OpcodeFlags::LATE_RESULTS) {
                break;
            }
        }
    }

    #[inline]
    pub fn instructions(&self, block: MachineBlock) -> &[MachineInstruction] {
        self.blocks[block].instructions.of(&self.instructions)
    }

    #[inline]
    pub fn instruction_ids(
        &self,
        block: MachineBlock,
    ) -> impl DoubleEndedIterator<Item = InstructionId> + Clone + use<> {
        self.blocks[block].instructions.range().map(InstructionId::new)
    }

    #[inline]
    pub fn terminator(&self, block: MachineBlock) -> &MachineInstruction {
        self.instructions(block).last().expect("a reachable block has a terminator")
    }

    #[inline]
    pub fn parameters(&self, block: MachineBlock) -> &[Operand] {
        self.blocks[block].parameters.of(&self.operands)
    }

    #[inline]
    pub fn successors(&self, block: MachineBlock) -> &[Successor] {
        self.blocks[block].successors.of(&self.successors)
    }

    pub fn set_instructions(
        &mut self,
        block: MachineBlock,
        instructions: impl IntoIterator<Item = MachineInstruction>,
    ) {
        self.blocks[block].instructions = List::append(&mut self.instructions, instructions);
    }

    pub fn set_successors(&mut self, block: MachineBlock, successors: impl IntoIterator<Item = Successor>) {
        self.blocks[block].successors = List::append(&mut self.successors, successors);
    }

    /// A copy of `block`, with its debug records, that nothing leads to yet. The copy defines the same values, so
    /// this is for allocated code only.
    pub fn clone_block(&mut self, block: MachineBlock) -> MachineBlock {
        let mut data = self.blocks[block];
        data.copy_of.get_or_insert(block);
        let (instructions, successors) = (self.instructions.len(), self.successors.len());
        self.instructions.extend_from_within(data.instructions.range());
        self.successors.extend_from_within(data.successors.range());
        data.instructions = List::since(instructions, &self.instructions);
        data.successors = List::since(successors, &self.successors);
        for index in data.instructions.range() {
            let (operands, start) = (&mut self.instructions[InstructionId::new(index)].operands, self.operands.len());
            self.operands.extend_from_within(operands.range());
            *operands = List::since(start, &self.operands);
        }
        self.blocks.push(data)
    }

    /// The block whose code runs first on the way through `block`.
    #[inline]
    pub fn destination(&self, block: MachineBlock) -> MachineBlock {
        self.blocks[block].forwards_to.unwrap_or(block)
    }

    pub fn graph(&self) -> Graph<MachineBlock> {
        let lists = self.blocks.iter().map(|data| data.successors.of(&self.successors).iter().map(|edge| edge.block));
        Graph::of_successors(Groups::of_lists(self.successors.len(), lists))
    }

    /// The spill slot of an allocated value.
    #[inline]
    pub fn slot(&self, value: VReg) -> FrameIndex {
        self.values[value].slot.expect("a spilled value has a slot")
    }

    /// The frame object that an operand names, if any.
    #[inline]
    pub fn frame_object(&self, operand: Operand) -> Option<FrameIndex> {
        match operand {
            Operand::Frame(object) => Some(object),
            Operand::Spilled { value, .. } => Some(self.slot(value)),
            _ => None,
        }
    }

    /// The first location in `block`, for code that is added at its start.
    pub fn first_location(&self, block: MachineBlock) -> Option<NodeId> {
        self.instructions(block).iter().find_map(|instruction| instruction.location)
    }
}
