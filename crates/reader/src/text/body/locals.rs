//! The names of one function's values and blocks.
//!
//! Numbered names index a vector; only the others are hashed. A value gets its slot, and a block a provisional
//! index, where it is first mentioned.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use limpid_ir::{Block, IndexVec, List, SourceOffset, Value, Values, define_index};

use crate::text::cursor::Name;

define_index! {
    /// A block, in the order of first mention.
    pub(super) struct MentionedBlock;
}

#[derive(Clone, Copy, Default)]
pub(super) enum Slot {
    #[default]
    Unused,
    Value(Value),
    /// Used, and not yet defined. The value's offset is that of the first use.
    AwaitedValue(Value),
    Block(MentionedBlock),
}

#[derive(Clone, Copy)]
pub(super) struct BlockMention {
    pub offset: SourceOffset,
    pub definition: Option<Block>,
}

#[derive(Default)]
pub(super) struct Locals {
    numbered: Vec<Slot>,
    /// Numbers may have gaps, so those from here on are hashed like names.
    dense_limit: usize,
    named: HashTable<(List, Slot)>,
    name_bytes: Vec<u8>,
    hasher: DefaultHashBuilder,
    pub next_number: u32,
    pub awaited_values: usize,
    pub blocks: IndexVec<MentionedBlock, BlockMention>,
}

impl Locals {
    pub fn reset(&mut self, dense_limit: usize) {
        self.numbered.clear();
        // Clearing costs as much as the table's capacity, which must not be out of proportion to this function.
        if self.named.capacity() > dense_limit.max(1024) {
            self.named = HashTable::new();
        }
        self.named.clear();
        self.name_bytes.clear();
        self.blocks.clear();
        (self.dense_limit, self.next_number, self.awaited_values) = (dense_limit, 0, 0);
    }

    #[inline(always)]
    pub fn slot(&mut self, name: &Name) -> &mut Slot {
        match *name {
            Name::Number(number) if (number as usize) < self.numbered.len() => &mut self.numbered[number as usize],
            Name::Number(number) => self.new_numbered_slot(number),
            Name::Text(ref text) => self.named_slot(text),
        }
    }

    #[inline(always)]
    pub fn numbered_value(&self, number: u32) -> Option<Value> {
        if let Some(&Slot::Value(value)) = self.numbered.get(number as usize) { Some(value) } else { None }
    }

    fn new_numbered_slot(&mut self, number: u32) -> &mut Slot {
        const HEADROOM: usize = 64;
        if number as usize >= self.dense_limit {
            // No name contains a zero byte.
            return self.named_slot(&u64::from(number).to_le_bytes());
        }
        self.numbered.resize((number as usize + HEADROOM).min(self.dense_limit), Slot::Unused);
        &mut self.numbered[number as usize]
    }

    fn named_slot(&mut self, name: &[u8]) -> &mut Slot {
        let (bytes, hasher) = (&mut self.name_bytes, &self.hasher);
        let entry = self.named.entry(
            hasher.hash_one(name),
            |known| known.0.of(bytes) == name,
            |known| hasher.hash_one(known.0.of(bytes)),
        );
        &mut entry.or_insert_with(|| (List::append(bytes, name.iter().copied()), Slot::Unused)).into_mut().1
    }

    /// The first mention of a value or block that has no definition.
    pub fn first_undefined(&self, values: &Values) -> Option<SourceOffset> {
        let blocks = self.blocks.iter().filter(|block| block.definition.is_none()).map(|block| block.offset);
        if self.awaited_values == 0 {
            return blocks.min();
        }
        let slots = self.numbered.iter().chain(self.named.iter().map(|entry| &entry.1));
        let awaited = slots.filter_map(|slot| if let Slot::AwaitedValue(value) = slot { Some(*value) } else { None });
        awaited.map(|value| values[value].offset).chain(blocks).min()
    }
}
