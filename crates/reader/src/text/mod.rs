//! The reader for IR text.
//!
//! There is no token stream: each rule reads bytes through a [`Cursor`]. Types, constants and attributes are written
//! alike inside and outside functions, so one [`Parser`] reads them, and its [`Scope`] says what names mean.

mod attributes;
mod body;
mod constant;
mod cursor;
mod literal;
mod metadata;
mod module;
mod skim;
mod types;

use hashbrown::HashMap;
use limpid_ir::{
    Error, FunctionFlags, GlobalId, IndexVec, Label, Module, NodeId, Result, SourceOffset, Type, Types, Value, Values,
    limits,
};

use self::cursor::{Cursor, Name};
use crate::errors::{excerpt, too_deep, unsupported};
use crate::meaning::{Builtin, Operations};

pub(crate) use self::body::{Bodies, Scratch};
pub(crate) use self::module::read_module;

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Reads the node that is written in line at `start`, and says where it ends. The caller must verify it.
pub fn read_inline_node(module: &Module, input: &[u8], start: usize) -> Result<(NodeId, usize)> {
    let mut reader = metadata::NodeReader::new(Cursor::new(input, start), &module.metadata);
    reader.reference().map(|id| (id, reader.text.position))
}

/// What the names of a module stand for. Frozen before any body is read.
#[derive(Default)]
struct Symbols<'a> {
    globals: HashMap<Name<'a>, GlobalId>,
    builtins: IndexVec<GlobalId, Option<Builtin>>,
    types: HashMap<Name<'a>, Type>,
    group_flags: HashMap<u32, FunctionFlags>,
    /// For each function, the blocks whose address is taken, and where that first happens.
    labels: HashMap<GlobalId, HashMap<Name<'a>, (Label, SourceOffset)>>,
}

/// Where a parser is: at the top level, where a name may be defined later, or in a body.
trait Scope<'a>: Sized {
    const IS_MODULE: bool;

    fn global(&mut self, name: Name<'a>, offset: SourceOffset) -> Result<GlobalId>;

    /// Gives `None` for a block whose address only debug information takes.
    fn label(&mut self, function: GlobalId, block: Name<'a>, offset: SourceOffset) -> Result<Option<Label>>;

    fn named_type(parser: &mut Parser<'a, '_, Self>, name: Name<'a>, offset: SourceOffset) -> Result<Type>;

    /// Says that the type which starts at `start` turned out to be only pointed to.
    fn note_pointee(&mut self, _start: SourceOffset) {}

    /// The list of the constant expressions that must become code, if those read now must.
    fn expressions(&mut self) -> Option<&mut Vec<Value>> {
        None
    }
}

struct Parser<'a, 't, S> {
    text: Cursor<'a>,
    types: &'t Types,
    values: Values,
    /// The operands of the lists that are being read, which nest.
    stack: Vec<Value>,
    depth: u32,
    scope: S,
}

impl<'a, S: Scope<'a>> Parser<'a, '_, S> {
    /// For a constant expression that starts at `offset`.
    fn operations(&mut self, offset: SourceOffset) -> Operations<'_> {
        Operations { types: self.types, values: &mut self.values, list: self.scope.expressions(), offset }
    }

    /// Runs a rule that may lead back to its caller.
    #[inline]
    fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= limits::NESTING {
            return Err(too_deep(self.text.offset()));
        }
        self.depth += 1;
        let result = rule(self);
        self.depth -= 1;
        result
    }
}

#[cold]
fn undefined(offset: SourceOffset, sigil: char, name: &Name) -> Error {
    Error::at(offset, format!("'{sigil}{name}' is used but never defined"))
}

#[cold]
fn redefined(offset: SourceOffset, sigil: char, name: &Name) -> Error {
    Error::at(offset, format!("'{sigil}{name}' is defined twice"))
}

/// Checks the number of a definition against `next`, the lowest that is free, and moves that past it.
#[inline]
fn claim_number(next: &mut u32, number: u32, offset: SourceOffset, sigil: char) -> Result<()> {
    if number < *next {
        return Err(Error::at(offset, format!("numbers must rise: expected '{sigil}{next}' or greater")));
    }
    *next = number.checked_add(1).ok_or_else(|| Error::at(offset, "the number is too large"))?;
    Ok(())
}
