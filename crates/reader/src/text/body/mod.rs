//! Function bodies: blocks, local names and attachments.
//!
//! While a body is read, its edges and phis hold blocks in the order of first mention. They are renumbered to source
//! order at the end.

mod call;
mod hints;
mod instruction;
mod locals;
mod record;

use hashbrown::HashSet;
use limpid_ir::{
    Block, BlockData, Edge, Error, Function, GlobalId, Id, IndexVec, Instruction, InstructionFlags, Kind, Label, List,
    Module, NodeId, Result, SourceOffset, Type, Value,
};

use self::locals::{BlockMention, Locals, MentionedBlock, Slot};
use super::cursor::{Cursor, Name};
use super::metadata::NodeReader;
use super::{Parser, Scope, Symbols, claim_number, redefined, undefined};
use crate::errors::check_defined;
use crate::meaning::{Attachment, BodyBuilder, BodyState};

/// Where a function's body is in the input.
pub(super) struct Extent {
    pub function: GlobalId,
    /// Of the opening brace.
    pub start: SourceOffset,
    /// Past the closing brace.
    pub end: usize,
    pub parameter_names: List,
}

impl Extent {
    fn size(&self) -> usize {
        self.end - self.start.0 as usize
    }
}

pub(crate) struct Bodies<'a> {
    input: &'a [u8],
    symbols: Symbols<'a>,
    extents: Vec<Extent>,
    extent_indices: IndexVec<GlobalId, Option<u32>>,
    parameter_names: Vec<SourceOffset>,
}

#[derive(Default)]
pub(crate) struct Scratch {
    locals: Locals,
    stack: Vec<Value>,
    checked_tags: HashSet<NodeId>,
}

impl<'a> Bodies<'a> {
    pub(super) fn new(
        input: &'a [u8],
        symbols: Symbols<'a>,
        extents: Vec<Extent>,
        parameter_names: Vec<SourceOffset>,
    ) -> Bodies<'a> {
        let mut extent_indices = IndexVec::filled(symbols.globals.len(), None);
        for (index, extent) in extents.iter().enumerate() {
            extent_indices[extent.function] = Some(index as u32);
        }
        Bodies { input, symbols, extents, extent_indices, parameter_names }
    }

    pub fn functions(&self) -> impl Iterator<Item = (GlobalId, usize)> {
        self.extents.iter().map(|extent| (extent.function, extent.size()))
    }

    pub fn labels(&self) -> impl Iterator<Item = (Box<[u8]>, Label)> {
        self.symbols.labels.values().flatten().map(|(name, label)| (name.to_bytes(), label.0))
    }

    /// Fills in `function`, which is empty.
    pub fn read(&self, module: &Module, scratch: &mut Scratch, function: &mut Function) -> Result<()> {
        let extent = &self.extents[self.extent_indices[function.id].expect("the function has a body") as usize];
        let names = extent.parameter_names.of(&self.parameter_names);
        scratch.locals.reset(extent.size() + names.len());
        scratch.stack.clear();
        let mut parser = Parser {
            text: Cursor::new(&self.input[..extent.end], extent.start.0 as usize + 1),
            types: &module.types,
            values: std::mem::take(&mut function.values),
            stack: std::mem::take(&mut scratch.stack),
            depth: 0,
            scope: Body {
                module,
                symbols: &self.symbols,
                function,
                locals: &mut scratch.locals,
                state: BodyState { start: extent.start, ..BodyState::default() },
                is_in_metadata: false,
                missing_labels: 0,
                checked_tags: &mut scratch.checked_tags,
            },
        };
        let result = parser.body(names);
        (function.values, scratch.stack) = (parser.values, parser.stack);
        result
    }
}

struct Body<'a, 'b> {
    module: &'b Module,
    symbols: &'b Symbols<'a>,
    /// Without its values, which the parser holds.
    function: &'b mut Function,
    locals: &'b mut Locals,
    state: BodyState,
    /// Whether a constant expression read now is for debug information only, and must not become code.
    is_in_metadata: bool,
    /// How many block addresses in metadata have had no label.
    missing_labels: usize,
    /// The `!tbaa` nodes that this thread has found to be good.
    checked_tags: &'b mut HashSet<NodeId>,
}

type BodyParser<'a, 'b> = Parser<'a, 'b, Body<'a, 'b>>;

impl<'a> Scope<'a> for Body<'a, '_> {
    const IS_MODULE: bool = false;

    fn global(&mut self, name: Name<'a>, offset: SourceOffset) -> Result<GlobalId> {
        self.symbols.globals.get(&name).copied().ok_or_else(|| undefined(offset, '@', &name))
    }

    fn label(&mut self, function: GlobalId, block: Name<'a>, offset: SourceOffset) -> Result<Option<Label>> {
        let label = self.symbols.labels.get(&function).and_then(|labels| labels.get(&block));
        if label.is_none() && !self.is_in_metadata {
            return Err(undefined(offset, '%', &block));
        }
        self.missing_labels += usize::from(label.is_none());
        Ok(label.map(|label| label.0))
    }

    fn named_type(parser: &mut Parser<'a, '_, Self>, name: Name<'a>, offset: SourceOffset) -> Result<Type> {
        let ty = parser.scope.symbols.types.get(&name).copied();
        ty.ok_or_else(|| Error::at(offset, format!("expected a type, but no type is named '%{name}'")))
    }

    fn expressions(&mut self) -> Option<&mut Vec<Value>> {
        (!self.is_in_metadata).then_some(&mut self.function.constant_expressions)
    }
}

impl<'a> BodyParser<'a, '_> {
    #[inline(always)]
    fn builder(&mut self) -> BodyBuilder<'_> {
        let Body { module, function, state, .. } = &mut self.scope;
        BodyBuilder { module, function, state, values: &mut self.values, stack: &mut self.stack }
    }

    fn body(&mut self, parameter_names: &[SourceOffset]) -> Result<()> {
        let parameters = &self.scope.module.header(self.scope.function.id).signature.parameters;
        for (position, (parameter, &offset)) in parameters.iter().zip(parameter_names).enumerate() {
            let mut text = self.text.at(offset);
            let name = if text.peek() == b'%' { Some(text.name()?) } else { None };
            let value = self.define(
                name,
                Instruction { offset, ..Instruction::new(Kind::Parameter(position as u32), parameter.ty) },
            )?;
            self.scope.function.parameters.push(value);
        }
        loop {
            self.block()?;
            while self.text.peek() == b'u' && !self.sees_label() && self.text.eat_use_list_order()? {}
            if self.text.eat(b'}') {
                return self.finish();
            }
        }
    }

    fn sees_label(&self) -> bool {
        let mut ahead = self.text;
        ahead.token().is_ok() && ahead.peek() == b':'
    }

    fn block(&mut self) -> Result<()> {
        let offset = self.text.offset();
        let mut ahead = self.text;
        let name = if let Some(number) = ahead.eat_numbered(b"")
            && ahead.eat(b':')
        {
            self.text = ahead;
            Some(Name::Number(number))
        } else if self.sees_label() {
            let is_number = self.text.peek().is_ascii_digit() && self.text.peek_word().iter().all(u8::is_ascii_digit);
            let name = if is_number { Name::Number(self.text.number()?) } else { Name::Text(self.text.text_name()?) };
            self.text.expect(b':')?;
            Some(name)
        } else {
            None
        };
        let name = self.claim_name(name, offset)?;
        let mentioned = self.mention_block(&name, offset)?;
        let function = &*self.scope.function;
        if self.scope.locals.blocks[mentioned].definition.replace(function.blocks.next_id()).is_some() {
            return Err(redefined(offset, '%', &name));
        }
        let (first_instruction, first_edge) = (function.order.len(), function.edges.len());
        while !self.statement()? {}
        let function = &mut *self.scope.function;
        function.blocks.push(BlockData {
            instructions: List::since(first_instruction, &function.order),
            successors: List::since(first_edge, &function.edges),
        });
        Ok(())
    }

    /// Reads an instruction or a debug record, and says whether it ends the block.
    #[inline]
    fn statement(&mut self) -> Result<bool> {
        let offset = self.text.offset();
        (self.scope.state.start, self.scope.state.flags) = (offset, InstructionFlags::empty());
        let name = match self.text.peek() {
            b'#' => return self.record().map(|()| false),
            b'%' if let Some(number) = self.text.eat_usual_definition(b"%") => Some(Name::Number(number)),
            b'%' => {
                let name = self.text.name()?;
                self.text.expect(b'=')?;
                Some(name)
            }
            _ => None,
        };
        let (first, first_edge) = (self.scope.function.order.len(), self.scope.function.edges.len());
        let operation = self.instruction()?;
        if name.is_some() && operation.is_none_or(|(_, ty)| ty == Type::VOID) {
            return Err(Error::at(offset, "an instruction without a result cannot have a name"));
        }
        let Some((kind, ty)) = operation else { return Ok(false) };
        let is_terminator = kind.is_terminator();
        let location = self.attachments(is_terminator.then_some(first_edge))?;
        for &link in &self.scope.function.order[first..] {
            self.values[link].location = location;
        }
        let instruction = Instruction { kind, ty, flags: self.scope.state.flags, location, offset };
        let value =
            if ty == Type::VOID { self.values.instructions.push(instruction) } else { self.define(name, instruction)? };
        self.scope.function.order.push(value);
        Ok(is_terminator)
    }

    /// The name of a definition: the next number, if none is written.
    #[inline(always)]
    fn claim_name(&mut self, written: Option<Name<'a>>, offset: SourceOffset) -> Result<Name<'a>> {
        let name = written.unwrap_or(Name::Number(self.scope.locals.next_number));
        if let Name::Number(number) = name {
            claim_number(&mut self.scope.locals.next_number, number, offset, '%')?;
        }
        Ok(name)
    }

    #[inline(always)]
    fn define(&mut self, name: Option<Name<'a>>, instruction: Instruction) -> Result<Value> {
        let name = self.claim_name(name, instruction.offset)?;
        let slot = self.scope.locals.slot(&name);
        match *slot {
            Slot::Unused => {
                let value = self.values.instructions.push(instruction);
                *slot = Slot::Value(value);
                Ok(value)
            }
            Slot::AwaitedValue(value) => {
                *slot = Slot::Value(value);
                self.scope.locals.awaited_values -= 1;
                match std::mem::replace(&mut self.values[value], instruction) {
                    first_use if first_use.ty == instruction.ty => Ok(value),
                    first_use => Err(self.wrong_type(first_use.offset, instruction.ty, first_use.ty)),
                }
            }
            Slot::Block(block) => Err(match self.scope.locals.blocks[block] {
                BlockMention { offset, definition: None } => self.wrong_type(offset, instruction.ty, Type::LABEL),
                _ => redefined(instruction.offset, '%', &name),
            }),
            Slot::Value(_) => Err(redefined(instruction.offset, '%', &name)),
        }
    }

    #[inline(always)]
    fn typed_value(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.value(ty)
    }

    /// A comma, then a type and a value.
    fn next_typed_value(&mut self) -> Result<Value> {
        self.text.expect_spaced(b',')?;
        self.typed_value()
    }

    #[inline(always)]
    fn value(&mut self, ty: Type) -> Result<Value> {
        // Most operands are numbered values that have been defined.
        let mut ahead = self.text;
        if let Some(value) = ahead.eat_numbered(b"%").and_then(|number| self.scope.locals.numbered_value(number))
            && self.values.ty(value) == ty
        {
            self.text.position = ahead.position;
            self.text.advance(0);
            return Ok(value);
        }
        self.any_value(ty)
    }

    #[inline(never)]
    fn any_value(&mut self, ty: Type) -> Result<Value> {
        if self.text.peek() != b'%' {
            return self.constant(ty);
        }
        let offset = self.text.offset();
        let name = self.text.name()?;
        let slot = self.scope.locals.slot(&name);
        match *slot {
            Slot::Value(value) | Slot::AwaitedValue(value) => match self.values.ty(value) {
                found if found == ty => Ok(value),
                found => Err(self.wrong_type(offset, found, ty)),
            },
            Slot::Unused => {
                let value = self.values.instructions.push(Instruction { offset, ..Instruction::new(Kind::Poison, ty) });
                *slot = Slot::AwaitedValue(value);
                self.scope.locals.awaited_values += 1;
                Ok(value)
            }
            Slot::Block(_) => Err(Error::at(offset, format!("'%{name}' is a block, but a value is expected"))),
        }
    }

    #[inline]
    fn mention_block(&mut self, name: &Name, offset: SourceOffset) -> Result<MentionedBlock> {
        let next = self.scope.locals.blocks.next_id();
        let slot = self.scope.locals.slot(name);
        match *slot {
            Slot::Block(block) => Ok(block),
            Slot::Unused => {
                *slot = Slot::Block(next);
                Ok(self.scope.locals.blocks.push(BlockMention { offset, definition: None }))
            }
            _ => Err(Error::at(offset, format!("'%{name}' is a value, but a block is expected"))),
        }
    }

    /// A block's name, as its provisional index.
    fn block_name(&mut self) -> Result<Block> {
        let offset = self.text.offset();
        let name = self.text.expect_name(b'%', "a block")?;
        self.mention_block(&name, offset).map(|block| Block::new(block.index()))
    }

    /// Adds the edge to a `label %block`.
    fn successor(&mut self) -> Result<()> {
        self.text.expect_keyword(b"label")?;
        let target = self.block_name()?;
        self.scope.function.edges.push(Edge::from(target));
        Ok(())
    }

    /// Adds the edges to a bracketed list of blocks.
    fn successor_list(&mut self) -> Result<()> {
        self.text.expect(b'[')?;
        let mut has_more = !self.text.eat(b']');
        while has_more {
            self.successor()?;
            has_more = self.text.has_more(b']')?;
        }
        Ok(())
    }

    #[inline(always)]
    fn node(&mut self) -> Result<NodeId> {
        if self.text.sees_node_number() { self.text.node_number() } else { self.read_node(|reader| reader.reference()) }
    }

    fn read_node(&mut self, rule: fn(&mut NodeReader) -> Result<NodeId>) -> Result<NodeId> {
        let mut reader = NodeReader::new(self.text, &self.scope.module.metadata);
        let id = rule(&mut reader)?;
        self.text = reader.text;
        if !reader.constants.is_empty() {
            let was_in_metadata = std::mem::replace(&mut self.scope.is_in_metadata, true);
            self.check_node_constants(&reader.constants)?;
            self.scope.is_in_metadata = was_in_metadata;
        }
        Ok(id)
    }

    /// Reads the attachments of an instruction that is not yet placed, and returns its location. A terminator gives
    /// the index of its first edge.
    #[inline(always)]
    fn attachments(&mut self, first_edge: Option<usize>) -> Result<Option<NodeId>> {
        let mut location = None;
        while self.text.peek() == b',' {
            if let Some(number) = self.text.eat_numbered(b", !dbg !") {
                location = Some(NodeId::new(number as usize));
                if self.text.peek() != b',' {
                    self.text.end_line();
                }
            } else if self.text.eat_bytes(b", !tbaa ") {
                self.text.advance(0);
                self.access_tag()?;
            } else {
                location = self.attachment(first_edge)?.or(location);
            }
        }
        Ok(location)
    }

    /// Reads any one attachment, and returns it if it is the location.
    fn attachment(&mut self, first_edge: Option<usize>) -> Result<Option<NodeId>> {
        self.text.advance(1);
        if self.text.eat_keyword(b"!tbaa") {
            return self.access_tag().map(|()| None);
        }
        let attachment = self.text.attachment()?;
        let offset = self.text.offset();
        let node = self.node()?;
        check_defined(&self.scope.module.metadata, node, offset)?;
        if attachment == Attachment::Debug {
            return Ok(Some(node));
        }
        let function = &*self.scope.function;
        let position = function.order.len() as u32;
        let block = first_edge.map(|first| (function.blocks.next_id(), List::since(first, &function.edges)));
        let flags = self.builder().attach(attachment, node, position, block, offset)?;
        self.scope.state.flags |= flags;
        Ok(None)
    }

    /// The node of a `!tbaa`, which is a hint.
    fn access_tag(&mut self) -> Result<()> {
        let (before, metadata) = (self.text, &self.scope.module.metadata);
        let id = self.node()?;
        if self.scope.checked_tags.contains(&id) {
            return Ok(());
        } else if hints::is_access_tag(metadata, metadata.node(id)) {
            self.scope.checked_tags.insert(id);
            return Ok(());
        }
        check_defined(metadata, id, before.offset())?;
        Err(before.expected("a well-formed TBAA access tag"))
    }

    fn finish(&mut self) -> Result<()> {
        if !self.text.is_at_end() {
            return Err(self.text.expected("the end of the function"));
        }
        let Body { locals, function, symbols, state, .. } = &mut self.scope;
        if let Some(offset) = locals.first_undefined(&self.values) {
            return Err(undefined(offset, '%', &self.text.at(offset).name()?));
        }
        let mut labels: Vec<_> = symbols.labels.get(&function.id).into_iter().flatten().collect();
        labels.sort_unstable_by_key(|(_, (label, _))| *label);
        for (name, &(label, offset)) in labels {
            let Slot::Block(block) = *locals.slot(name) else { return Err(undefined(offset, '%', name)) };
            let block = locals.blocks[block].definition.filter(|&block| block != Block::FIRST);
            let block = block.ok_or_else(|| Error::at(offset, "the address of an entry block cannot be taken"))?;
            function.labels.push((label, block));
        }
        let targets = function.edges.iter_mut().map(|edge| &mut edge.target);
        let unwind_targets = state.dropped_edges.values_mut();
        for block in targets.chain(function.phi_blocks.iter_mut()).chain(unwind_targets) {
            *block = locals.blocks[MentionedBlock::new(block.index())].definition.expect("every block is defined");
        }
        self.builder().finish();
        Ok(())
    }
}
