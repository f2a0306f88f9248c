//! What the analysis finds out about one function, in terms of no particular debug format.
//!
//! Addresses are offsets from the function's start. Expressions hold no `Step::Value` and no `Step::Frame`.

use std::ops::Range;

use limpid_ir::expression::Fragment;
use limpid_ir::{GlobalId, IndexVec, List, NodeId, define_index};
use limpid_machine::MCRegister;
use limpid_machine::debug::Step;

define_index! {
    /// The first is the function itself. A scope comes after its parent.
    pub struct ScopeId;
}

/// One row of the line table. It holds until the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineRow {
    pub address: u32,
    /// The local scope whose file, and discriminator if it has one, the row is in.
    pub scope: NodeId,
    /// Zero for code that belongs to no line.
    pub line: u32,
    pub column: u16,
    pub is_statement: bool,
    pub is_prologue_end: bool,
    pub is_epilogue_begin: bool,
}

/// A function, an inlined call or a lexical block that has code.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    /// A `DISubprogram` or `DILexicalBlock`.
    pub node: NodeId,
    /// The call through which it was inlined.
    pub inlined_at: Option<NodeId>,
    pub parent: Option<ScopeId>,
    /// In `ranges`: sorted, not empty, not touching, and within the parent's.
    pub ranges: List,
}

/// Where some bits of a variable are.
///
/// The expression is a lone `Step::Register` for a register, ends with `Step::InMemory` for memory, and otherwise
/// computes a value of at most 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// `None` for the whole variable.
    pub fragment: Option<Fragment>,
    /// In `steps`.
    pub expression: List,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocationRange {
    /// Not empty. It may end inside an instruction, such as one byte before a return address.
    pub addresses: Range<u32>,
    /// In `pieces`: sorted and disjoint. Bits that no piece covers are unavailable.
    pub pieces: List,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locations {
    /// These `pieces` hold throughout the variable's scope.
    Everywhere(List),
    /// In `location_ranges`: sorted and disjoint, and possibly none.
    Ranges(List),
}

#[derive(Clone, Copy, Debug)]
pub struct LocatedVariable {
    /// The `DILocalVariable`.
    pub node: NodeId,
    pub scope: ScopeId,
    pub locations: Locations,
}

#[derive(Clone, Copy, Debug)]
pub struct LocatedLabel {
    /// The `DILabel`.
    pub node: NodeId,
    pub scope: ScopeId,
    pub address: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Direct(GlobalId),
    /// An expression in `steps` for its address during the call. It is empty if there is none.
    Indirect(List),
    /// A run-time function that the source does not declare.
    Runtime,
}

/// What a register holds when a callee is entered, computed in the caller's frame while the call runs.
#[derive(Clone, Copy, Debug)]
pub struct CallArgument {
    pub register: MCRegister,
    /// In `steps`. It computes a value, and does not end with `Step::InMemory`.
    pub expression: List,
}

#[derive(Clone, Debug)]
pub struct CallSite {
    /// Of the call instruction, so its end is the return address.
    pub addresses: Range<u32>,
    pub is_tail: bool,
    pub callee: Callee,
    /// In `call_arguments`.
    pub arguments: List,
}

#[derive(Clone, Debug, Default)]
pub struct FunctionDebug {
    /// In order of address, starting at zero.
    pub lines: Vec<LineRow>,
    pub scopes: IndexVec<ScopeId, Scope>,
    pub ranges: Vec<Range<u32>>,
    /// Those that a record mentions and whose scope has code, in order of first mention.
    pub variables: Vec<LocatedVariable>,
    pub location_ranges: Vec<LocationRange>,
    pub pieces: Vec<Piece>,
    pub steps: Vec<Step>,
    pub labels: Vec<LocatedLabel>,
    /// Every call and tail call, or none if the function is not optimised.
    pub call_sites: Vec<CallSite>,
    pub call_arguments: Vec<CallArgument>,
}

impl FunctionDebug {
    pub(crate) fn clear(&mut self) {
        self.lines.clear();
        self.scopes.clear();
        self.ranges.clear();
        self.variables.clear();
        self.location_ranges.clear();
        self.pieces.clear();
        self.steps.clear();
        self.labels.clear();
        self.call_sites.clear();
        self.call_arguments.clear();
    }
}
