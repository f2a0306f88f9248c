//! Finds the records that the optimiser has carried past a later assignment to their variable.
//!
//! When InstCombine sinks an instruction, it repeats the records that name it just after its new place, whatever the
//! variables were assigned in between. It leaves each original behind, as poison or restated over the instruction's
//! operands. So a record is distrusted if such an original comes before it, and between the two is another record, at
//! a place in the source that the instruction precedes.

use std::cell::OnceCell;

use hashbrown::HashMap;
use limpid_ir::{DebugRecord, Function, Kind, List, Metadata, NodeId, RecordKind, Value};
use limpid_machine::debug::Variable;

/// How many of a variable's earlier records are looked at, which keeps the cost linear.
const MOST_RECORDS: usize = 32;
/// And how many inlined calls around an instruction.
const MOST_CALLS: usize = 64;
/// And how many instructions beside a record, for one that has a line.
const MOST_NEIGHBORS: usize = 8;

pub fn distrust_sunk_records(metadata: &Metadata, function: &mut Function) {
    // Each variable's last record, from its first that could be an original. `previous` leads on from there.
    let (mut latest, mut previous) = (HashMap::<Variable, usize>::new(), Vec::new());
    let blocks = OnceCell::new();
    for index in 0..function.records.len() {
        let record = function.records[index];
        let (RecordKind::Value, Some(variable)) = (record.kind, Variable::of(metadata, &record)) else { continue };
        let last = latest.get_mut(&variable).map(|last| std::mem::replace(last, index));
        if last.is_none() {
            if is_poison(function, &record) || !record.expression.is_empty() {
                latest.insert(variable, index);
            }
            continue;
        }
        previous.resize(function.records.len(), None);
        previous[index] = last;
        let earlier = std::iter::successors(last, |&index| previous[index]).map(|index| &function.records[index]);
        let checker = Checker { metadata, function, blocks: &blocks, instance: variable.inlined_at };
        if checker.stale_operand(&record, earlier.take(MOST_RECORDS)).is_some() {
            super::withdraw(function, index);
        }
    }
}

fn is_poison(function: &Function, record: &DebugRecord) -> bool {
    let operands = &function.values[record.operands];
    (operands.is_empty() && record.expression.is_empty())
        || operands.iter().any(|&operand| function.values.kind(operand).is_undefined())
}

struct Checker<'a> {
    metadata: &'a Metadata,
    function: &'a Function,
    /// The positions of each block, in ascending order.
    blocks: &'a OnceCell<Vec<List>>,
    /// The call through which the variable was inlined.
    instance: Option<NodeId>,
}

impl<'a> Checker<'a> {
    /// The instruction that `record` was sunk with, if that took it past one of `earlier`, which come latest first.
    fn stale_operand(
        &self,
        record: &DebugRecord,
        earlier: impl Iterator<Item = &'a DebugRecord> + Clone,
    ) -> Option<Value> {
        let values = &self.function.values;
        let &value = self.code_before(record).last()?;
        if !values[record.operands].contains(&value) || matches!(values.kind(value), Kind::Phi { .. }) {
            return None;
        }
        let place = self.place(value)?;
        let is_later = |other: &DebugRecord| {
            self.code_before(other).iter().rev().take(MOST_NEIGHBORS).find_map(|&each| self.place(each)) > Some(place)
        };
        let earlier = earlier.filter(|other| {
            other.position < record.position && other.fragment.zip(record.fragment).is_none_or(|(a, b)| a.overlaps(b))
        });
        // Most instructions are where the source has them, which the latest record is enough to show.
        if !is_later(earlier.clone().next()?) {
            return None;
        }
        // A sunk instruction goes to the start of a later block. Its original is still ahead of the code that followed it.
        let start = self.block_at(record.position - 1).start;
        let earlier = earlier.filter(|other| other.position < start);
        let is_original = |other: &&DebugRecord| {
            let following = &self.function.order[other.position as usize..self.block_at(other.position).end() as usize];
            other.fragment == record.fragment
                && self.is_left_by(value, other)
                && following.iter().take(MOST_NEIGHBORS).any(|&each| self.place(each) >= Some(place))
        };
        let original = earlier.clone().filter(is_original).last()?;
        let mut between = earlier.take_while(|other| other.position > original.position);
        between.any(|other| !self.repeats(other, original) && is_later(other)).then_some(value)
    }

    /// The positions of the block that has this one.
    fn block_at(&self, position: u32) -> List {
        let blocks = self.blocks.get_or_init(|| {
            let mut blocks: Vec<_> = self.function.blocks.iter().map(|block| block.instructions).collect();
            blocks.sort_unstable_by_key(|block| block.end());
            blocks
        });
        let later = &blocks[blocks.partition_point(|block| block.end() <= position)..];
        *later.iter().find(|block| block.length > 0).expect("each position is in a block")
    }

    fn code_before(&self, record: &DebugRecord) -> &[Value] {
        &self.function.order[..record.position as usize]
    }

    /// Whether `record` is what one that named `value` would become when that is taken away.
    fn is_left_by(&self, value: Value, record: &DebugRecord) -> bool {
        let (values, mut shares_operand) = (&self.function.values, false);
        values.for_each_operand(value, |operand| shares_operand |= values[record.operands].contains(&operand));
        is_poison(self.function, record) || (shares_operand && !record.expression.is_empty())
    }

    /// An instruction that is sunk in several steps leaves a copy of the original at each.
    fn repeats(&self, record: &DebugRecord, original: &DebugRecord) -> bool {
        let values = &self.function.values;
        !is_poison(self.function, record)
            && values[record.operands] == values[original.operands]
            && record.expression.of(&values.words) == original.expression.of(&values.words)
    }

    /// The line and column of an instruction in the variable's function. A caller's instruction comes before all.
    fn place(&self, instruction: Value) -> Option<(u32, u16)> {
        let own = self.metadata.location(self.function.values[instruction].location?);
        let calls = std::iter::successors(Some(own), |inner| Some(self.metadata.location(inner.inlined_at?)));
        match calls.take(MOST_CALLS).find(|location| location.inlined_at == self.instance) {
            Some(location) => Some((location.line, location.column)).filter(|place| place.0 != 0),
            None => Some((0, 0)),
        }
    }
}
