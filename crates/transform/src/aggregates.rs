//! Members of structures and arrays. An aggregate is the list of its members' parts, so these take no code.
//!
//! A large aggregate may be built or read one member at a time, and no such step may cost as much as the whole.

use hashbrown::HashMap;
use limpid_ir::{Build, Function, Id, IndexVec, Kind, List, Shape, Type, Value};

use crate::expander::{Expander, Parts};
use crate::parts::part_count;

/// An aggregate is large if it has a member with this index.
pub(crate) const LARGE_INDEX: u32 = 32;

/// What is known of a function's large aggregates.
#[derive(Default)]
pub(crate) struct LargeAggregates {
    /// For each value, whether it is an `insertvalue` with only one use. Empty if no large aggregate is built.
    is_link: IndexVec<Value, bool>,
    /// For a structure, how many parts come before each field.
    field_starts: HashMap<Type, Vec<u32>>,
}

impl LargeAggregates {
    pub(crate) fn clear(&mut self) {
        self.is_link.clear();
    }

    pub(crate) fn find_links(&mut self, function: &Function) {
        let values = &function.values;
        let mut uses = IndexVec::filled(values.count(), 0u8);
        let mut count = |operand: Value| uses[operand] = uses[operand].saturating_add(1);
        function.order.iter().for_each(|&value| values.for_each_operand(value, &mut count));
        function.records.iter().flat_map(|record| &values[record.operands]).copied().for_each(count);
        let is_link = |(value, &uses)| uses == 1 && matches!(values.kind(value), Kind::InsertValue(..));
        self.is_link = uses.entries().map(is_link).collect();
    }
}

impl Expander<'_> {
    /// Which of an aggregate's parts belong to one member.
    fn member_parts(&mut self, ty: Type, index: u32) -> List {
        let types = &self.module.types;
        let count_of = |index: u32| types.member(ty, index.into()).map_or(0, |member| part_count(types, member.0));
        let length = count_of(index);
        let start = match types.aggregate(ty).map(|aggregate| &aggregate.shape) {
            Some(Shape::Struct { fields, .. }) if index >= LARGE_INDEX => {
                let running = |sum: &mut u32, &field| Some(std::mem::replace(sum, *sum + part_count(types, field)));
                let starts = self.buffers.large.field_starts.entry(ty);
                starts.or_insert_with(|| fields.iter().scan(0, running).collect())[index as usize]
            }
            Some(Shape::Struct { .. }) => (0..index).map(count_of).sum(),
            _ => index * length,
        };
        List { start, length }
    }

    pub(crate) fn extract_member(&mut self, aggregate: Value, index: u32, ty: Type) -> Value {
        let member = self.member_parts(self.ty(aggregate), index);
        let parts = match self.arena().kind(aggregate) {
            Kind::Pack(list) => Parts::from_slice(member.of(&self.arena()[list])),
            _ => Parts::from_slice(member.of(&self.parts(aggregate))),
        };
        self.assemble(ty, &parts)
    }

    pub(crate) fn insert_member(&mut self, aggregate: Value, member: Value, index: u32) -> Value {
        let (ty, mut parts) = (self.ty(aggregate), self.parts(aggregate));
        parts[self.member_parts(ty, index).range()].copy_from_slice(&self.parts(member));
        self.assemble(ty, &parts)
    }

    /// The same for operands of the input, by overwriting the list of an aggregate that nothing else reads.
    pub(crate) fn insert_in_place(&mut self, aggregate: Value, member: Value, index: u32) -> Option<Value> {
        self.buffers.large.is_link.get(aggregate.index()).filter(|&&is_link| is_link)?;
        let (aggregate, member) = (self.resolve(aggregate), self.resolve(member));
        let Kind::Pack(list) = self.arena().kind(aggregate) else { return None };
        let (place, parts) = (self.member_parts(self.ty(aggregate), index), self.parts(member));
        self.values().operands[list.range()][place.range()].copy_from_slice(&parts);
        Some(aggregate)
    }
}
