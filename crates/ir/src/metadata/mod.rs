//! Metadata nodes.
//!
//! A node is a kind and a list of keyed fields, so that one parser, printer and verifier serve every kind. Only
//! `DILocation`, which outnumbers all others, fits in its header. Fields live in shards that are filled in
//! parallel. A node that is written in line has no number in the text and gets a shard of its own, at any time;
//! its id depends on timing, so nothing may order by ids. The locations that bitcode writes among its instructions are
//! added likewise, a page at a time. Two of those may be equal and yet have different ids.

mod fields;
mod queries;
mod vocabulary;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

pub use self::vocabulary::{Key, NodeKind};
use crate::{Id, List, SourceOffset, define_index};

define_index! {
    /// For a node that the text numbers, its index is that number.
    pub struct NodeId;
}

const FIRST_INLINE_ID: usize = 1 << 31;
const FIRST_PAGED_ID: usize = 3 << 30;
const PAGE_LOCATIONS: usize = 128;

impl NodeId {
    pub fn is_inline(self) -> bool {
        self.index() >= FIRST_INLINE_ID
    }
}

/// A field as it is stored.
#[derive(Clone, Copy, Debug)]
pub enum StoredField {
    Null,
    Boolean(bool),
    /// The halves of a magnitude, which keep the field at twelve bytes. `bits` is the width of its integer type, or
    /// zero if it is written without one.
    Integer {
        halves: [u32; 2],
        is_negative: bool,
        bits: u8,
    },
    /// The sixteen bytes of an integer that is too large for the above.
    WideInteger(List),
    Node(NodeId),
    Text(List),
    /// Any other IR constant, as it is written.
    Constant(List),
}

impl StoredField {
    #[inline]
    pub fn unsigned(value: u64) -> StoredField {
        StoredField::Integer { halves: [value as u32, (value >> 32) as u32], is_negative: false, bits: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field<'a> {
    Null,
    Boolean(bool),
    Integer(i128),
    Node(NodeId),
    Text(&'a [u8]),
    Constant(&'a [u8]),
}

impl Field<'_> {
    pub fn node(self) -> Option<NodeId> {
        if let Field::Node(id) = self { Some(id) } else { None }
    }
}

/// A `DILocation`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub line: u32,
    pub column: u16,
    /// With `atom_group`, says which instruction of a statement is its key one: the lowest rank that is not zero.
    pub atom_rank: u8,
    pub atom_group: u32,
    pub scope: NodeId,
    pub inlined_at: Option<NodeId>,
}

/// A whole location, or what is most often asked of another node and where its fields are.
#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    kind: NodeKind,
    /// Whether it is distinct, in the lowest bit; above that, a location's rank.
    marks: u8,
    column_or_shard: u16,
    /// A location's line, group and inlined call. For others, the start and length of the fields, and a filter with a
    /// bit for each of their keys.
    words: [u32; 3],
    scope: Option<NodeId>,
    offset: SourceOffset,
}

impl Header {
    const MISSING: Header = Header {
        kind: NodeKind::Missing,
        marks: 0,
        column_or_shard: 0,
        words: [0; 3],
        scope: None,
        offset: SourceOffset(0),
    };

    #[inline]
    pub fn of_location(location: Location) -> Header {
        let inlined_at = location.inlined_at.map_or(0, |id| id.index() as u32 + 1);
        Header {
            kind: NodeKind::Location,
            marks: location.atom_rank.min(u8::MAX >> 1) << 1,
            column_or_shard: location.column,
            words: [location.line, location.atom_group, inlined_at],
            scope: Some(location.scope),
            ..Header::MISSING
        }
    }

    /// For a node whose fields are those of `shard` from `start` on.
    #[inline]
    pub fn of_fields(kind: NodeKind, shard: &Shard, start: usize) -> Header {
        let (fields, mut filter, mut scope) = (&shard.fields[start..], 0, None);
        for &(key, field) in fields {
            filter |= key.filter_bit();
            if let (Key::Scope, StoredField::Node(id)) = (key, field) {
                scope = Some(id);
            }
        }
        Header { kind, words: [start as u32, fields.len() as u32, filter], scope, ..Header::MISSING }
    }

    #[inline]
    pub fn written(self, offset: SourceOffset, is_distinct: bool) -> Header {
        Header { offset, marks: self.marks | u8::from(is_distinct), ..self }
    }

    #[inline]
    fn location(&self) -> Option<Location> {
        let [line, atom_group, inlined_at] = self.words;
        Some(Location {
            scope: self.scope.filter(|_| self.kind == NodeKind::Location)?,
            line,
            column: self.column_or_shard,
            atom_rank: self.marks >> 1,
            atom_group,
            inlined_at: inlined_at.checked_sub(1).map(|index| NodeId::new(index as usize)),
        })
    }
}

impl Key {
    #[inline]
    fn filter_bit(self) -> u32 {
        1 << (self as u32 % u32::BITS)
    }
}

#[derive(Debug, Default)]
pub struct Shard {
    pub fields: Vec<(Key, StoredField)>,
    pub bytes: Vec<u8>,
}

impl Shard {
    /// The field for an integer whose type has `bits` bits, or zero if it has no type.
    #[inline]
    pub fn integer(&mut self, value: i128, bits: u8) -> StoredField {
        match u64::try_from(value.unsigned_abs()) {
            Ok(magnitude) => StoredField::Integer {
                halves: [magnitude as u32, (magnitude >> 32) as u32],
                is_negative: value < 0,
                bits,
            },
            Err(_) => StoredField::WideInteger(List::append(&mut self.bytes, value.to_le_bytes())),
        }
    }
}

/// Adds locations to metadata that other threads are using.
#[derive(Default)]
pub struct LocationWriter {
    page: usize,
    locations: Vec<Header>,
}

impl LocationWriter {
    /// The id is valid after the next [`LocationWriter::flush`]. There is none if the ids have run out.
    #[inline]
    pub fn add(&mut self, metadata: &Metadata, location: Location) -> Option<NodeId> {
        if self.locations.len().is_multiple_of(PAGE_LOCATIONS) {
            self.flush(metadata);
            self.page = metadata.pages.push(OnceLock::new());
        }
        let index = FIRST_PAGED_ID + self.page * PAGE_LOCATIONS + self.locations.len();
        self.locations.push(Header::of_location(location));
        (index < u32::MAX as usize).then(|| NodeId::new(index))
    }

    pub fn flush(&mut self, metadata: &Metadata) {
        if !self.locations.is_empty() {
            metadata.pages[self.page].get_or_init(|| self.locations[..].into());
            self.locations.clear();
        }
    }
}

#[derive(Debug, Default)]
pub struct Metadata {
    headers: Vec<Header>,
    shards: Vec<Shard>,
    inline: boxcar::Vec<(Header, Shard)>,
    pages: boxcar::Vec<OnceLock<Box<[Header]>>>,
    /// For each variable and type that has been asked about, one more than its size. Inlining repeats the question.
    known_bits: OnceLock<Box<[AtomicU32]>>,
    pub lists: Vec<NamedList>,
}

/// Named metadata, such as `!llvm.dbg.cu`.
#[derive(Debug)]
pub struct NamedList {
    pub name: Box<[u8]>,
    pub nodes: Vec<NodeId>,
    pub offset: SourceOffset,
}

impl Metadata {
    /// Makes room for so many more numbered nodes.
    pub fn reserve(&mut self, count: usize) {
        self.headers.reserve(count);
    }

    /// Adds numbered nodes. Fails with the position of one whose number is taken.
    pub fn add_shard(&mut self, shard: Shard, nodes: &[(NodeId, Header)]) -> Result<(), SourceOffset> {
        let number = self.shards.len() as u16;
        for &(id, mut header) in nodes {
            header.column_or_shard = if header.kind == NodeKind::Location { header.column_or_shard } else { number };
            if id.index() > self.headers.len() {
                self.headers.resize(id.index(), Header::MISSING);
            }
            match self.headers.get_mut(id.index()) {
                None => self.headers.push(header),
                Some(unused) if unused.kind == NodeKind::Missing => *unused = header,
                Some(_) => return Err(header.offset),
            }
        }
        self.shards.push(shard);
        Ok(())
    }

    /// Makes these the only numbered nodes, in order.
    pub fn set_nodes(&mut self, headers: Vec<Header>, shard: Shard) {
        (self.headers, self.shards) = (headers, vec![shard]);
    }

    /// A new tuple that holds a string of the shard that [`Metadata::set_nodes`] was given.
    pub fn wrap_text(&self, text: List, offset: SourceOffset) -> NodeId {
        let mut shard = Shard::default();
        let item = StoredField::Text(List::append(&mut shard.bytes, text.of(&self.shards[0].bytes).iter().copied()));
        shard.fields.push((Key::Item, item));
        self.add_inline(Header::of_fields(NodeKind::Tuple, &shard, 0).written(offset, false), shard)
    }

    pub fn add_inline(&self, header: Header, contents: Shard) -> NodeId {
        NodeId::new(FIRST_INLINE_ID + self.inline.push((header, contents)))
    }

    /// One more than the highest number that a node has.
    pub fn number_limit(&self) -> usize {
        self.headers.len()
    }

    /// The numbered nodes, with those that are missing among them.
    pub fn numbered(&self) -> impl Iterator<Item = Node<'_>> {
        self.headers.iter().enumerate().map(|(index, header)| Node { id: NodeId::new(index), header, metadata: self })
    }

    /// False if no string of a numbered node has a zero byte.
    pub fn may_have_zero_bytes(&self) -> bool {
        self.shards.iter().any(|shard| memchr::memchr(0, &shard.bytes).is_some())
    }

    #[inline]
    pub fn node(&self, id: NodeId) -> Node<'_> {
        Node { id, header: self.headers.get(id.index()).unwrap_or_else(|| self.unnumbered(id)), metadata: self }
    }

    #[inline(never)]
    fn unnumbered(&self, id: NodeId) -> &Header {
        if let Some(index) = id.index().checked_sub(FIRST_PAGED_ID) {
            let page = self.pages[index / PAGE_LOCATIONS].get().expect("the page has been flushed");
            return &page[index % PAGE_LOCATIONS];
        }
        if id.is_inline() { &self.inline[id.index() - FIRST_INLINE_ID].0 } else { &Header::MISSING }
    }

    #[inline]
    fn remember_bits(&self, id: NodeId, find: impl FnOnce() -> Option<u32>) -> Option<u32> {
        let table = self.known_bits.get_or_init(|| self.headers.iter().map(|_| AtomicU32::new(0)).collect());
        let entry = table.get(id.index());
        if let Some(known) = entry.and_then(|entry| entry.load(Ordering::Relaxed).checked_sub(1)) {
            return Some(known).filter(|&bits| bits != 0);
        }
        let bits = find();
        entry.inspect(|entry| entry.store(bits.unwrap_or(0).wrapping_add(1), Ordering::Relaxed));
        bits
    }

    #[cold]
    fn inline_shard(&self, id: NodeId) -> &Shard {
        &self.inline[id.index() - FIRST_INLINE_ID].1
    }

    /// The `DILocation` that the verifier has found `id` to be.
    #[inline]
    pub fn location(&self, id: NodeId) -> Location {
        self.node(id).location().expect("the node is a verified location")
    }

    pub fn named(&self, name: &str) -> &[NodeId] {
        self.lists.iter().find(|list| *list.name == *name.as_bytes()).map_or(&[], |list| &list.nodes)
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub id: NodeId,
    header: &'a Header,
    metadata: &'a Metadata,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hot_types_stay_small() {
        assert_eq!(size_of::<(Key, StoredField)>(), 16);
        assert_eq!(size_of::<Header>(), 24);
    }
}
