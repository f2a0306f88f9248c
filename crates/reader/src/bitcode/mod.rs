//! The reader for bitcode.
//!
//! Bitcode names types, values and metadata by their positions in tables. The main thread reads those into [`Tables`],
//! and also the metadata that precedes each function's instructions, since all nodes must be numbered before the
//! module freezes. A worker reads the rest of a body.
//!
//! No count in the input is trusted: memory grows only as records are read, and what a short record can expand to is
//! bounded by [`Tables::expansion_limit`].

mod attachments;
mod attributes;
mod body;
mod constants;
mod container;
mod globals;
mod metadata;
mod module;
mod stream;
mod types;

use limpid_ir::{Error, GlobalId, IndexVec, SourceOffset};

use self::attributes::AttributeTable;
use self::constants::Constants;
use self::metadata::MetadataTable;
use self::stream::BlockInfo;
use self::types::TypeTable;
use crate::meaning::Builtin;

pub(crate) use self::body::{Bodies, Scratch};
pub use self::container::{is_bitcode, newer_producer};
pub(crate) use self::module::read_module;

/// The numbers of the kinds of block.
mod block {
    pub const INFO: u32 = 0;
    pub const MODULE: u32 = 8;
    pub const ATTRIBUTE_LISTS: u32 = 9;
    pub const ATTRIBUTE_GROUPS: u32 = 10;
    pub const CONSTANTS: u32 = 11;
    pub const FUNCTION: u32 = 12;
    pub const IDENTIFICATION: u32 = 13;
    pub const VALUE_NAMES: u32 = 14;
    pub const METADATA: u32 = 15;
    pub const ATTACHMENTS: u32 = 16;
    pub const TYPES: u32 = 17;
    pub const USE_LISTS: u32 = 18;
    pub const THIN_SUMMARY: u32 = 20;
    pub const BUNDLE_TAGS: u32 = 21;
    pub const ATTACHMENT_NAMES: u32 = 22;
    pub const STRINGS: u32 = 23;
    pub const FULL_SUMMARY: u32 = 24;
    pub const SYMBOLS: u32 = 25;
    pub const SCOPE_NAMES: u32 = 26;
}

/// What the numbers in a module's records stand for. Frozen before any body is read.
#[derive(Default)]
struct Tables<'a> {
    input: &'a [u8],
    block_info: BlockInfo,
    types: TypeTable,
    attributes: AttributeTable,
    /// The module's values: its globals, and then its other constants.
    constants: Constants,
    builtins: IndexVec<GlobalId, Option<Builtin>>,
    metadata: MetadataTable,
    bundle_tags: Vec<Vec<u8>>,
}

impl Tables<'_> {
    /// How many items a pool may hold. Bitcode writes once what Limpid's IR repeats for each use, so a small input
    /// could otherwise ask for any amount of memory.
    fn expansion_limit(&self) -> usize {
        ((1 << 22) + 64 * self.input.len()).min(1 << 31)
    }

    #[inline]
    fn check_expansion(&self, items: usize, offset: SourceOffset) -> limpid_ir::Result<()> {
        if items > self.expansion_limit() {
            return Err(Error::at(offset, "the bitcode expands to more than the limit of 64 items for each byte"));
        }
        Ok(())
    }
}

#[cold]
fn malformed(offset: SourceOffset, problem: impl std::fmt::Display) -> Error {
    Error::at(offset, format!("malformed bitcode: {problem}"))
}
