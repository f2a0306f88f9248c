//! Finished code and data: bytes, symbols, relocations and unwind rules, in no particular object format.

use std::ops::Range;

use limpid_ir::{Align, GlobalId, Label};

use crate::{Clause, MCRegister};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Global(GlobalId),
    /// The start of a global's definition in this object, whichever definition the linker binds its name to.
    Definition(GlobalId),
    /// A run-time function: an index into the `externals` of the code that refers to it.
    External(u32),
    /// An index into the `literals` of the code that refers to it.
    Literal(u32),
    Label(Label),
    /// A function's read-only data, which holds its jump tables.
    FunctionData(GlobalId),
    ExceptionTable(GlobalId),
    /// A pointer-sized cell that holds a global's address, for unwind and exception tables.
    Indirect(GlobalId),
    /// The start of one of the sections that describe the code.
    Section(InfoSection),
    /// An index into the symbols of what the assembler made of the module's assembly.
    Assembled(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InfoSection {
    Unwind,
    /// Mach-O's table of one word for each function.
    CompactUnwind,
    Abbreviations,
    Addresses,
    AddressRanges,
    Info,
    Line,
    LineStrings,
    Macros,
    Strings,
    /// DWARF 4's location lists; likewise `Ranges`.
    Locations,
    LocationLists,
    Ranges,
    RangeLists,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RelocationKind {
    Absolute32,
    Absolute64,
    /// The symbol minus the address of the field.
    Relative32,
    Relative64,
    /// As `Relative32`, for a function or its entry in the procedure linkage table.
    RelativeFunction,
    /// A thread-local's offset in its module's block, for debug information.
    ThreadOffset64,
    /// A call or jump, through the procedure linkage table if need be.
    Call,
    /// Only AArch64 tells this from a call.
    Jump,

    /// x86-64: the global offset table entry, relative to the field, in an instruction that the linker may relax.
    GotRelative,
    /// The same, in an instruction with a REX prefix.
    GotRelativeRex,
    GeneralDynamic,
    InitialExec,
    LocalExec,
    /// Apple's descriptor of a thread-local, relative to the field.
    ThreadVariable,

    /// AArch64: the 4 KiB page, for `adrp`.
    Page,
    /// The offset in the page, for an access of `1 << shift` bytes.
    PageOffset {
        shift: u8,
    },
    /// The offset in the page, for `add`.
    PageOffsetAdd,
    GotPage,
    GotPageOffset,
    DescriptorPage,
    DescriptorLoad,
    DescriptorAdd,
    DescriptorCall,
    InitialExecPage,
    InitialExecPageOffset,
    LocalExecHigh,
    LocalExecLow,
    ThreadVariablePage,
    ThreadVariablePageOffset,

    /// The object format's own number, for a relocation that the assembler made.
    Assembled(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    pub offset: u32,
    pub kind: RelocationKind,
    pub symbol: Symbol,
    /// Complete: for a relative field it includes the distance to the end of the instruction.
    pub addend: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Blob {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

impl Blob {
    pub fn append(&mut self, other: &Blob) {
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(&other.bytes);
        self.relocations
            .extend(other.relocations.iter().map(|each| Relocation { offset: start + each.offset, ..*each }));
    }
    /// Relocates the field that is appended next.
    #[inline]
    pub fn relocate(&mut self, kind: RelocationKind, symbol: Symbol, addend: i64) {
        self.relocations.push(Relocation { offset: self.bytes.len() as u32, kind, symbol, addend });
    }
}

/// A constant of 4, 8 or 16 bytes that code loads, aligned to its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Literal {
    pub bits: u128,
    pub size: u8,
}

/// A change in how the caller's frame is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnwindRule {
    /// The call frame address is this register plus this offset.
    Frame(MCRegister, i32),
    /// The caller's value of the register is at this offset from the call frame address.
    Saved(MCRegister, i32),
    /// The register holds the caller's value again.
    Restored(MCRegister),
    /// The return address becomes signed if it was not, and the other way round.
    ToggleSigning,
}

/// Where a statement of inline assembly is, and where each of its labels is.
#[derive(Clone, Debug)]
pub struct PlacedStatement {
    pub index: u32,
    pub offset: u32,
    pub exits: Vec<u32>,
}

/// A call that may unwind to a landing pad.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GuardedCall {
    pub range: Range<u32>,
    pub landing_pad: u32,
    pub clauses: Vec<Clause>,
}

/// A compiled function. Offsets are from its start.
#[derive(Clone, Debug, Default)]
pub struct Code {
    pub text: Blob,
    pub align: Align,
    /// What [`Symbol::FunctionData`] names. It is aligned to four bytes.
    pub data: Blob,
    pub externals: Vec<String>,
    pub literals: Vec<Literal>,
    pub labels: Vec<(Label, u32)>,
    pub statements: Vec<PlacedStatement>,
    /// Each rule holds from its offset on. On entry the frame is the stack pointer plus the bytes that a call pushes.
    pub unwind: Vec<(u32, UnwindRule)>,
    /// For Apple's systems: the word that describes the frame at every call, if one can.
    pub compact_unwind: Option<u32>,
    /// In order. An exception passes through any other call.
    pub guarded_calls: Vec<GuardedCall>,
    /// What clauses index. `None` catches everything.
    pub exception_types: Vec<Option<GlobalId>>,
}
