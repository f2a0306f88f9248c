//! A function's body: its blocks, and the lines of IR in them.
//!
//! A line is kept as items, not as text, because what a read of a local stands for is known only at the end.

use std::ops::Range;
use std::panic::Location;

use super::debug::Node;
use super::locals::Locals;
use super::table::{Checked, Handle, Table, require};
use super::value::Source;
use super::variables::{FunctionDebug, VALUE_RECORD};
use super::{Contents, Function, Linkage, Module, Signature, Site, Type, Value};

/// Adds blocks and instructions to a function. Instructions go at the end of the current block, which at first is the
/// function's entry.
///
/// Each block that the entry leads to must end with one of [`jump`](Body::jump), [`branch`](Body::branch),
/// [`switch`](Body::switch), [`return_value`](Body::return_value), [`return_void`](Body::return_void),
/// [`tail_call`](Body::tail_call) and [`unreachable`](Body::unreachable). The other blocks are dropped, so the code
/// after a `return` can go in a new block. There is nothing to call at the end.
#[derive(Debug)]
pub struct Body<'a> {
    pub(super) module: &'a mut Module,
    /// Among the module's bodies.
    index: usize,
    entry: Handle,
    pub(super) block: usize,
    /// The source position of new instructions.
    pub(super) position: Option<Node>,
}

/// A run of instructions in a [`Body`] that is entered only at its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(super) Handle);

#[derive(Debug)]
pub(super) struct Definition {
    pub signature: Signature,
    pub linkage: Linkage,
    /// The parameters come first.
    pub values: Table<()>,
    pub blocks: Table<BlockData>,
    /// They go before the first block's own lines.
    pub slots: Vec<Line>,
    pub items: Vec<Item>,
    pub locals: Locals,
    pub debug: FunctionDebug,
    pub site: Site,
}

#[derive(Debug)]
pub(super) struct BlockData {
    pub lines: Vec<Line>,
    /// One for each edge, once the block has ended.
    pub successors: Option<Vec<usize>>,
    pub site: Site,
}

#[derive(Debug)]
pub(super) struct Line {
    pub items: Range<usize>,
    pub site: Site,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Item {
    Text(&'static str),
    Number(u64),
    Type(Type),
    /// A value after its type.
    Typed(Value),
    Bare(Value),
    Block(Block),
    Node(Node),
}

macro_rules! item_conversions {
    ($($variant:ident($from:ty),)*) => {$(
        impl From<$from> for Item {
            fn from(from: $from) -> Item {
                Item::$variant(from)
            }
        }
    )*};
}

item_conversions!(Text(&'static str), Number(u64), Type(Type), Typed(Value), Block(Block), Node(Node),);

/// An array of whatever converts to items.
macro_rules! items {
    ($($item:expr),*) => {
        [$($crate::builder::body::Item::from($item)),*]
    };
}
pub(super) use items;

impl Definition {
    pub fn is_parameter(&self, value: Value) -> bool {
        matches!(value.source, Source::Computed(handle) if handle.index() < self.signature.parameters.len())
    }

    /// Whether the line is a debug record of a parameter's value.
    pub fn describes_parameter(&self, line: &Line) -> bool {
        matches!(self.items[line.items.clone()], [Item::Text(VALUE_RECORD), Item::Typed(value), ..] if self.is_parameter(value))
    }
}

impl Module {
    /// Starts the body of a function that has none.
    #[track_caller]
    pub fn define(&mut self, function: Function) -> Body<'_> {
        let (index, site) = (self.bodies.len(), Location::caller());
        let (signature, linkage) = self.attempt((Signature::new(&[], Type::VOID), Linkage::External), |module| {
            let signature = module.signature(function)?.clone();
            match &mut module.symbols[function.0.index()].contents {
                Contents::Code { body: body @ None, .. } => *body = Some(index),
                _ => return Err("the function is already defined".to_owned()),
            }
            Ok((signature, module.symbol(function.0)?.linkage))
        });
        let (mut values, mut blocks) = (Table::default(), Table::default());
        signature.parameters.iter().for_each(|_| _ = values.add(()));
        let entry = blocks.add(BlockData { lines: Vec::new(), successors: None, site });
        let (slots, items, locals, debug) = Default::default();
        self.bodies.push(Definition { signature, linkage, values, blocks, slots, items, locals, debug, site });
        Body { module: self, index, entry, block: 0, position: None }
    }
}

impl Body<'_> {
    /// The module, for what turns out to be needed on the way: a string, a type, or a whole other function.
    pub fn module(&mut self) -> &mut Module {
        self.module
    }

    /// The function's parameter `index`, counted from zero.
    #[track_caller]
    pub fn parameter(&self, index: usize) -> Value {
        let parameter = self.definition().and_then(|definition| {
            let parameters = &definition.signature.parameters;
            require!(index < parameters.len(), "there is no parameter {index} among {}", parameters.len());
            Ok(Value { ty: parameters[index].0, source: Source::Computed(definition.values.handle(index)) })
        });
        self.module.or_note(Value::VOID, parameter)
    }

    /// Makes an empty block. It does not become the current one.
    #[track_caller]
    pub fn block(&mut self) -> Block {
        Block(self.attempt(Handle::NONE, |body| {
            let site = body.module.site;
            Ok(body.data_mut().blocks.add(BlockData { lines: Vec::new(), successors: None, site }))
        }))
    }

    /// The block that instructions are added to.
    #[track_caller]
    pub fn current_block(&self) -> Block {
        Block(self.module.or_note(Handle::NONE, self.definition().map(|data| data.blocks.handle(self.block))))
    }

    /// Makes `block` the current one. You may leave a block that has not ended, and come back to it.
    #[track_caller]
    pub fn switch_to(&mut self, block: Block) {
        self.attempt((), |body| body.check_block(block).map(|index| body.block = index))
    }

    /// Serves a call, which returns `otherwise` if it is a mistake. Only `serve` may use [`Body::data`].
    #[track_caller]
    pub(super) fn attempt<T>(&mut self, otherwise: T, serve: impl FnOnce(&mut Self) -> Checked<T>) -> T {
        self.module.site = Location::caller();
        let result = self.definition().map(drop).and_then(|()| serve(self));
        self.module.or_note(otherwise, result)
    }

    /// [`Body::module`] lets the caller put another module in this one's place.
    fn definition(&self) -> Checked<&Definition> {
        let definition = self.module.bodies.get(self.index).filter(|data| data.blocks.handle(0) == self.entry);
        definition.ok_or_else(|| "the body belongs to another module".to_owned())
    }

    pub(super) fn data(&self) -> &Definition {
        &self.module.bodies[self.index]
    }

    pub(super) fn data_mut(&mut self) -> &mut Definition {
        &mut self.module.bodies[self.index]
    }

    pub(super) fn check_block(&self, block: Block) -> Checked<usize> {
        self.data().blocks.find(block.0, "the block belongs to another function").map(|_| block.0.index())
    }

    /// Checks that an instruction of this function can use the value, wherever that is.
    pub(super) fn operand(&self, value: impl Into<Value>) -> Checked<Value> {
        let value = value.into();
        match value.source {
            Source::Computed(handle) => _ = self.data().values.find(handle, "the value belongs to another function")?,
            _ => self.module.check_constant(value)?,
        }
        Ok(value)
    }

    /// The same, for `what` must have this type.
    pub(super) fn typed_operand(&self, value: impl Into<Value>, ty: Type, what: &str) -> Checked<Value> {
        self.operand(value).and_then(|value| value.ty.expect(ty, what).map(|()| value))
    }

    pub(super) fn new_value(&mut self, ty: Type) -> Value {
        Value { ty, source: Source::Computed(self.data_mut().values.add(())) }
    }

    pub(super) fn new_line(&mut self, items: impl IntoIterator<Item = Item>) -> Line {
        let site = self.module.site;
        let pool = &mut self.data_mut().items;
        let start = pool.len();
        pool.extend(items);
        Line { items: start..pool.len(), site }
    }

    pub(super) fn require_open_block(&self) -> Checked<()> {
        require!(self.data().blocks[self.block].successors.is_none(), "the current block has already ended");
        Ok(())
    }

    pub(super) fn append(&mut self, items: impl IntoIterator<Item = Item>) -> Checked<()> {
        self.require_open_block()?;
        let (line, block) = (self.new_line(items), self.block);
        self.data_mut().blocks[block].lines.push(line);
        Ok(())
    }

    /// Appends an instruction at the current source position, and returns its result.
    pub(super) fn instruction(&mut self, ty: Type, items: impl IntoIterator<Item = Item>) -> Checked<Value> {
        let result = (ty != Type::VOID).then(|| self.new_value(ty));
        let name = result.map(|result| items![Item::Bare(result), " = "]);
        let position = self.position.map(|position| items![", !dbg ", position]);
        self.append(name.into_iter().flatten().chain(items).chain(position.into_iter().flatten()))?;
        Ok(result.unwrap_or(Value::VOID))
    }
}
