//! Reads a node's fields.

use super::{Field, Key, Location, Node, NodeId, NodeKind, Shard, StoredField};
use crate::{List, SourceOffset};

impl<'a> Node<'a> {
    #[inline]
    pub fn kind(self) -> NodeKind {
        self.header.kind
    }

    pub fn is_distinct(self) -> bool {
        self.header.marks & 1 != 0
    }

    pub fn offset(self) -> SourceOffset {
        self.header.offset
    }

    #[inline]
    pub fn location(self) -> Option<Location> {
        self.header.location()
    }

    /// Only for a node that has fields.
    #[inline]
    fn shard(self) -> &'a Shard {
        match self.id.is_inline() {
            false => &self.metadata.shards[usize::from(self.header.column_or_shard)],
            true => self.metadata.inline_shard(self.id),
        }
    }

    #[inline]
    pub fn stored_fields(self) -> &'a [(Key, StoredField)] {
        let [start, length, _] = self.header.words;
        let has_fields = self.kind() != NodeKind::Location && length != 0;
        if has_fields { List { start, length }.of(&self.shard().fields) } else { &[] }
    }

    #[inline(always)]
    pub fn decode(self, field: StoredField) -> Field<'a> {
        match field {
            StoredField::Null => Field::Null,
            StoredField::Boolean(value) => Field::Boolean(value),
            StoredField::Integer { halves: [low, high], is_negative, .. } => {
                let magnitude = i128::from(low) | i128::from(high) << 32;
                Field::Integer(if is_negative { -magnitude } else { magnitude })
            }
            StoredField::WideInteger(bytes) => {
                Field::Integer(i128::from_le_bytes(bytes.of(&self.shard().bytes).try_into().expect("sixteen bytes")))
            }
            StoredField::Node(id) => Field::Node(id),
            StoredField::Text(bytes) => Field::Text(bytes.of(&self.shard().bytes)),
            StoredField::Constant(bytes) => Field::Constant(bytes.of(&self.shard().bytes)),
        }
    }

    pub fn items(self) -> impl Iterator<Item = Field<'a>> + Clone {
        self.stored_fields().iter().map(move |field| self.decode(field.1))
    }

    #[inline]
    fn stored(self, key: Key) -> &'a StoredField {
        let [start, length, filter] = self.header.words;
        if filter & key.filter_bit() == 0 || self.kind() == NodeKind::Location {
            return &StoredField::Null;
        }
        let fields = List { start, length }.of(&self.shard().fields);
        fields.iter().find(|field| field.0 == key).map_or(&StoredField::Null, |field| &field.1)
    }

    #[inline]
    pub fn get(self, key: Key) -> Field<'a> {
        match self.header.scope {
            Some(scope) if key == Key::Scope => Field::Node(scope),
            _ => self.decode(*self.stored(key)),
        }
    }

    /// The node at `key`.
    #[inline]
    pub fn reference(self, key: Key) -> Option<NodeId> {
        if key == Key::Scope {
            return self.header.scope;
        }
        if let StoredField::Node(id) = *self.stored(key) { Some(id) } else { None }
    }

    #[inline]
    pub fn child(self, key: Key) -> Option<Node<'a>> {
        self.reference(key).map(|id| self.metadata.node(id))
    }

    /// The nodes in the tuple at `key`.
    pub fn children(self, key: Key) -> impl Iterator<Item = Node<'a>> + Clone {
        let items = self.child(key).map_or(&[][..], Node::stored_fields).iter();
        items.filter_map(
            move |item| if let StoredField::Node(id) = item.1 { Some(self.metadata.node(id)) } else { None },
        )
    }

    /// The string at `key`, unless it is absent or empty.
    #[inline]
    pub fn text(self, key: Key) -> Option<&'a [u8]> {
        match *self.stored(key) {
            StoredField::Text(text) if !text.is_empty() => Some(text.of(&self.shard().bytes)),
            _ => None,
        }
    }

    #[inline]
    pub fn integer(self, key: Key) -> Option<i128> {
        if let Field::Integer(value) = self.get(key) { Some(value) } else { None }
    }

    /// The integer at `key`, or zero.
    #[inline]
    pub fn number(self, key: Key) -> u64 {
        match *self.stored(key) {
            StoredField::Integer { halves: [low, high], is_negative: false, .. } => {
                u64::from(low) | u64::from(high) << 32
            }
            StoredField::Null => 0,
            _ => self.unusual_number(key),
        }
    }

    #[cold]
    fn unusual_number(self, key: Key) -> u64 {
        self.integer(key).unwrap_or(0) as u64
    }

    pub fn is_set(self, key: Key) -> bool {
        self.get(key) == Field::Boolean(true)
    }

    pub fn has_flag(self, flag: u64) -> bool {
        self.number(Key::Flags) & flag != 0
    }
}
