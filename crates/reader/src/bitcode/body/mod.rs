//! Function bodies: their blocks, the numbering of their values, and attachments.
//!
//! A function's values are numbered after the module's: parameters, constants, and then each instruction that has a
//! result. An operand is usually written as its distance back from the next number.

mod call;
mod instruction;
mod record;

use limpid_ir::metadata::LocationWriter;
use limpid_ir::{
    Block, BlockData, Edge, Error, Function, GlobalId, Id, IndexVec, Instruction, InstructionFlags, Kind, List, Module,
    NodeId, RecordKind, Result, Type, Value, Values,
};

use super::constants::{ConstantMaker, Constants, Form, LabelAccess, Labels};
use super::stream::{Entry, Record, Span};
use super::{Tables, block, malformed};
use crate::errors::wrong_type;
use crate::meaning::{Attachment, BodyBuilder, BodyState, Operation, Operations};

/// Where a function's body is, and the parts of it that the module has read.
pub(super) struct Extent {
    pub function: GlobalId,
    pub span: Span,
    pub nodes: Option<Span>,
    pub attachments: Option<Span>,
    /// Its own metadata.
    pub operands: List,
}

pub(crate) struct Bodies<'a> {
    tables: Tables<'a>,
    extents: Vec<Extent>,
    extent_indices: IndexVec<GlobalId, Option<u32>>,
    labels: Labels,
}

/// What the number of one of a function's values stands for.
#[derive(Clone, Copy)]
enum Slot {
    Unused,
    Value(Value),
    /// Used, and not yet defined. The value's offset is that of the first use.
    Awaited(Value),
    Constant,
}

#[derive(Default)]
pub(crate) struct Scratch {
    record: Record,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    slots: Vec<Slot>,
    constants: Constants,
    stack: Vec<Value>,
    /// For each instruction as it is written, the position of its last operation, unless it became a debug record.
    positions: Vec<Option<u32>>,
    locations: LocationWriter,
}

impl<'a> Bodies<'a> {
    pub(super) fn new(tables: Tables<'a>, extents: Vec<Extent>, labels: Labels) -> Bodies<'a> {
        let mut extent_indices = IndexVec::filled(tables.builtins.len(), None);
        for (index, extent) in extents.iter().enumerate() {
            extent_indices[extent.function] = Some(index as u32);
        }
        Bodies { tables, extents, extent_indices, labels }
    }

    pub fn functions(&self) -> impl Iterator<Item = (GlobalId, usize)> {
        self.extents.iter().map(|extent| (extent.function, extent.span.bytes()))
    }

    /// Labels the blocks whose address these functions take. That must be known before any body is read for good,
    /// since one function may take the address of another's block.
    pub(super) fn find_labels(&mut self, module: &Module, users: &[GlobalId]) -> Result<&Labels> {
        let (mut labels, mut scratch, mut function) =
            (std::mem::take(&mut self.labels), Scratch::default(), Function::default());
        for &id in users {
            function.reset(id);
            self.read_with(module, &mut scratch, &mut function, LabelAccess::Create(&mut labels))?;
        }
        self.labels = labels;
        Ok(&self.labels)
    }

    /// Fills in `function`, which is empty.
    pub fn read(&self, module: &Module, scratch: &mut Scratch, function: &mut Function) -> Result<()> {
        self.read_with(module, scratch, function, LabelAccess::Find(&self.labels))
    }

    fn read_with<'r>(
        &'r self,
        module: &'r Module,
        scratch: &mut Scratch,
        function: &'r mut Function,
        labels: LabelAccess<'r>,
    ) -> Result<()> {
        let extent = &self.extents[self.extent_indices[function.id].expect("the function has a body") as usize];
        let first_local = self.tables.constants.list.len() as u32;
        let mut reader = BodyReader {
            module,
            tables: &self.tables,
            extent,
            labels,
            values: std::mem::take(&mut function.values),
            function,
            buffers: std::mem::take(&mut scratch.buffers),
            state: BodyState { start: extent.span.offset(), ..BodyState::default() },
            first_local,
            next: first_local,
            awaited: 0,
            block_count: 0,
            block_start: (0, 0),
            last_start: 0,
            last_location: None,
            bundle: None,
        };
        let result = reader.body(&mut scratch.record);
        reader.buffers.locations.flush(&module.metadata);
        (reader.function.values, scratch.buffers) = (reader.values, reader.buffers);
        result
    }
}

struct BodyReader<'r> {
    module: &'r Module,
    tables: &'r Tables<'r>,
    extent: &'r Extent,
    labels: LabelAccess<'r>,
    /// Without its values.
    function: &'r mut Function,
    values: Values,
    buffers: Buffers,
    state: BodyState,
    /// The number of the first of the function's values, and of the next.
    first_local: u32,
    next: u32,
    awaited: usize,
    block_count: u32,
    /// The first position and the first edge of the current block.
    block_start: (usize, usize),
    /// The position of the latest instruction's first operation.
    last_start: usize,
    last_location: Option<NodeId>,
    /// The tag of an operand bundle that waits for its call.
    bundle: Option<&'r [u8]>,
}

impl BodyReader<'_> {
    #[inline(always)]
    fn builder(&mut self) -> BodyBuilder<'_> {
        let BodyReader { module, function, values, buffers, state, .. } = self;
        BodyBuilder { module, function, values, stack: &mut buffers.stack, state }
    }

    #[cold]
    fn error(&self, problem: &str) -> Error {
        malformed(self.state.start, problem)
    }

    fn body(&mut self, record: &mut Record) -> Result<()> {
        let (tables, parameters) = (self.tables, &self.module.header(self.function.id).signature.parameters);
        self.buffers.slots.clear();
        self.buffers.stack.clear();
        self.buffers.positions.clear();
        for (position, parameter) in parameters.iter().enumerate() {
            let value = self.define(Kind::Parameter(position as u32), parameter.ty)?;
            self.function.parameters.push(value);
        }
        self.buffers.constants.reset(self.next as usize);
        let (mut contents, mut attachments) = (tables.block_info.enter(tables.input, self.extent.span), None);
        loop {
            match contents.next(record)? {
                Entry::Record => {
                    self.state.start = record.offset;
                    self.statement(record)?;
                }
                Entry::Block(span) => match span.kind {
                    block::CONSTANTS if self.buffers.slots.len() == parameters.len() => self.constants(span, record)?,
                    block::METADATA if self.extent.nodes == Some(span) => {}
                    block::ATTACHMENTS if attachments.is_none() => attachments = Some(span),
                    block::VALUE_NAMES | block::USE_LISTS => {}
                    _ => return Err(span.unexpected()),
                },
                Entry::End => break,
            }
        }
        self.state.start = record.offset;
        self.check_complete()?;
        self.attachments(attachments, record)?;
        self.builder().finish();
        self.place_labels()
    }

    fn constants(&mut self, span: Span, record: &mut Record) -> Result<()> {
        let (tables, Buffers { constants, slots, .. }) = (self.tables, &mut self.buffers);
        constants.read(tables.block_info.enter(tables.input, span), &tables.types, &self.module.types, record)?;
        slots.extend(constants.list.iter().map(|constant| match constant.form {
            Form::Integer(value) if constant.ty.is_scalar() && constant.ty.bits() <= 64 => {
                Slot::Value(self.values.integer(constant.ty, value))
            }
            _ => Slot::Constant,
        }));
        self.next = self.first_local + slots.len() as u32;
        Ok(())
    }

    /// Adds the last operation of an instruction whose first is at `start`.
    #[inline(always)]
    fn place(&mut self, (kind, ty): Operation, start: usize) -> Result<()> {
        let value = self.define(kind, ty)?;
        let function = &mut *self.function;
        self.buffers.positions.push(Some(function.order.len() as u32));
        function.order.push(value);
        self.last_start = start;
        if kind.is_terminator() {
            let instructions = List::since(self.block_start.0, &function.order);
            function
                .blocks
                .push(BlockData { instructions, successors: List::since(self.block_start.1, &function.edges) });
            self.block_start = (function.order.len(), function.edges.len());
        }
        Ok(())
    }

    /// Adds a value, and gives it the next number unless it has no type.
    #[inline(always)]
    fn define(&mut self, kind: Kind, ty: Type) -> Result<Value> {
        let flags = std::mem::replace(&mut self.state.flags, InstructionFlags::empty());
        let instruction = Instruction { kind, ty, flags, location: None, offset: self.state.start };
        if ty == Type::VOID {
            return Ok(self.values.instructions.push(instruction));
        }
        let index = (self.next - self.first_local) as usize;
        self.next += 1;
        let Some(slot) = self.buffers.slots.get_mut(index) else {
            let value = self.values.instructions.push(instruction);
            self.buffers.slots.push(Slot::Value(value));
            return Ok(value);
        };
        let value = match *slot {
            Slot::Awaited(value) => {
                let first_use = std::mem::replace(&mut self.values[value], instruction);
                if first_use.ty != ty {
                    return Err(wrong_type(&self.module.types, first_use.offset, ty, first_use.ty));
                }
                self.awaited -= 1;
                value
            }
            _ => self.values.instructions.push(instruction),
        };
        *slot = Slot::Value(value);
        Ok(value)
    }

    /// The number of the value that is this far back.
    #[inline(always)]
    fn relative(&self, distance: u64) -> u32 {
        self.next.wrapping_sub(distance as u32)
    }

    /// A value that is already defined, or else that will have the type `ty`.
    #[inline(always)]
    fn value(&mut self, number: u32, ty: Option<Type>) -> Result<Value> {
        let value = match self.buffers.slots.get(number.wrapping_sub(self.first_local) as usize) {
            Some(&Slot::Value(value)) => value,
            _ => self.other_value(number, ty)?,
        };
        match ty {
            Some(ty) if self.values.ty(value) != ty => {
                Err(wrong_type(&self.module.types, self.state.start, self.values.ty(value), ty))
            }
            _ => Ok(value),
        }
    }

    fn other_value(&mut self, number: u32, ty: Option<Type>) -> Result<Value> {
        if number < self.next {
            return Ok(self.constant(number, false)?.0);
        }
        // Each value takes at least two bits.
        let index = (number - self.first_local) as usize;
        let ty = ty.filter(|_| (number - self.next) as usize <= 4 * self.extent.span.bytes());
        let ty = ty.ok_or_else(|| self.error("the value is not defined"))?;
        if self.buffers.slots.len() <= index {
            self.buffers.slots.resize(index + 1, Slot::Unused);
        }
        if let Slot::Awaited(value) = self.buffers.slots[index] {
            return Ok(value);
        }
        let value = self
            .values
            .instructions
            .push(Instruction { offset: self.state.start, ..Instruction::new(Kind::Poison, ty) });
        self.buffers.slots[index] = Slot::Awaited(value);
        self.awaited += 1;
        Ok(value)
    }

    /// Makes a constant, and says whether it lacks a label. One for debug information must not become code.
    fn constant(&mut self, number: u32, is_for_debugging: bool) -> Result<(Value, bool)> {
        let list = (!is_for_debugging).then_some(&mut self.function.constant_expressions);
        let mut operations =
            Operations { types: &self.module.types, values: &mut self.values, list, offset: self.state.start };
        match self.tables.constants.get(number).map(|constant| (constant.form, constant.ty)) {
            Some((Form::Global(id), ty)) => return Ok((operations.constant(Kind::Global(id, 0), ty), false)),
            Some((Form::Integer(value), ty)) if ty.is_scalar() && ty.bits() <= 64 => {
                return Ok((self.values.integer(ty, value), false));
            }
            _ => {}
        }
        let labels = match &mut self.labels {
            LabelAccess::Create(labels) if !is_for_debugging => LabelAccess::Create(labels),
            access => LabelAccess::Find(access.labels()),
        };
        let mut maker = ConstantMaker {
            tables: self.tables,
            local: Some(&self.buffers.constants),
            operations,
            labels,
            lacks_label: false,
        };
        Ok((maker.make(number, 0)?, maker.lacks_label))
    }

    #[inline]
    fn block(&self, number: u64) -> Result<Block> {
        if number < self.block_count.into() {
            Ok(Block::new(number as usize))
        } else {
            Err(self.error("the block is not defined"))
        }
    }

    #[inline]
    fn successor(&mut self, number: u64) -> Result<()> {
        self.block(number).map(|target| self.function.edges.push(Edge::from(target)))
    }

    fn check_complete(&self) -> Result<()> {
        let blocks = self.function.blocks.len();
        if blocks == 0 || blocks != self.block_count as usize || self.block_start.0 != self.function.order.len() {
            return Err(self.error("the function does not have the blocks that it declares"));
        }
        if self.bundle.is_some()
            || self.function.records.last().is_some_and(|last| last.position as usize == self.block_start.0)
        {
            return Err(self.error("the function ends without the instruction that a record is for"));
        }
        match self.buffers.slots.iter().filter(|_| self.awaited != 0).find(|slot| matches!(slot, Slot::Awaited(_))) {
            Some(&Slot::Awaited(value)) => Err(malformed(self.values[value].offset, "the value is not defined")),
            _ => Ok(()),
        }
    }

    fn attachments(&mut self, span: Option<Span>, record: &mut Record) -> Result<()> {
        let (tables, record_count) = (self.tables, self.function.records.len());
        if self.extent.attachments.is_some_and(|assumed| Some(assumed) != span) {
            return Err(self.error("the function seems to have two blocks of attachments"));
        }
        let Some(span) = span else { return Ok(()) };
        let (mut contents, mut is_read) =
            (tables.block_info.enter(tables.input, span), self.extent.attachments.is_some());
        while contents.next_record(record)? {
            self.state.start = record.offset;
            match record.operands.as_rchunks() {
                (&[instruction], pairs) => self.attach(instruction, pairs, record)?,
                _ if is_read => {}
                _ => return Err(self.error("the function's own attachments are out of place")),
            }
            is_read = false;
        }
        if self.function.records.len() != record_count {
            // Those that say which store has run come first at their position.
            self.function.records.sort_by_key(|record| (record.position, record.kind != RecordKind::Stored));
        }
        Ok(())
    }

    fn attach(&mut self, instruction: u64, pairs: &[[u64; 2]], record: &Record) -> Result<()> {
        for &[kind, node] in pairs {
            let attachment = self.tables.metadata.attachment(kind, record)?;
            if attachment == Attachment::Hint {
                continue;
            }
            let node = self.tables.metadata.node(node, self.extent.operands, record)?;
            let position = self.buffers.positions.get(instruction as usize).copied().flatten();
            let position = position.ok_or_else(|| self.error("the attachment has no instruction"))?;
            let (value, blocks) = (self.function.order[position as usize], &self.function.blocks);
            let terminated = self.values.kind(value).is_terminator().then(|| {
                let block = Block::new(blocks.partition_point(|block| block.instructions.end() <= position));
                (block, blocks[block].successors)
            });
            let flags = self.builder().attach(attachment, node, position, terminated, record.offset)?;
            self.values[value].flags |= flags;
        }
        Ok(())
    }

    fn place_labels(&mut self) -> Result<()> {
        let Some(blocks) = self.labels.labels().blocks.get(&self.function.id) else { return Ok(()) };
        let mut labels: Vec<_> = blocks.iter().map(|(&block, &(label, offset))| (label, block, offset)).collect();
        labels.sort_unstable();
        for (label, block, offset) in labels {
            if !(1..self.block_count).contains(&block) {
                return Err(Error::at(offset, "blockaddress needs a block other than the entry"));
            }
            self.function.labels.push((label, Block::new(block as usize)));
        }
        Ok(())
    }
}
