//! Why a fragment of a variable has no value: the record or join that ended its last binding.

use hashbrown::HashMap;
use limpid_ir::{Id, IndexVec};
use limpid_machine::MachineBlock;
use limpid_machine::debug::{Step, VariableId};
use limpid_machine::persistent::{Map, Maps, Unmatched};

use super::records::Records;
use super::{Blame, Cause, Layout};
use crate::bindings::{Binding, Bindings, Key, decode};

/// The words that a key maps to. Any other is an index into `blames`.
const NOT_ASSIGNED: u32 = 0;
/// It is bound, or an overlapping fragment has been since.
const ASSIGNED: u32 = 1;

pub struct Unbound<'a> {
    layout: &'a Layout<'a>,
    bindings: &'a Bindings,
    records: Records<'a>,
    blames: Vec<Blame>,
    maps: Maps,
    exits: IndexVec<MachineBlock, Map>,
    current: Map,
    /// The bindings on entry to the block, and what its records have changed so far.
    entry: Map,
    changed: HashMap<Key, Option<Binding>>,
    /// `current` and `entry` as they were when changes were last listed.
    listed: (Map, Map),
}

impl<'a> Unbound<'a> {
    pub fn new(layout: &'a Layout<'a>, bindings: &'a Bindings, records: Records<'a>) -> Unbound<'a> {
        let mut maps = Maps::default();
        maps.reset(bindings.keys.len());
        Unbound {
            layout,
            bindings,
            records,
            blames: vec![Cause::NotAssigned.into(); 2],
            maps,
            exits: IndexVec::filled(layout.function.blocks.len(), Map::EMPTY),
            current: Map::EMPTY,
            entry: Map::EMPTY,
            changed: HashMap::new(),
            listed: (Map::EMPTY, Map::EMPTY),
        }
    }

    fn word(&mut self, blame: Blame) -> u32 {
        self.blames.push(blame);
        self.blames.len() as u32 - 1
    }

    pub fn enter(&mut self, block: MachineBlock) {
        let (layout, bindings) = (self.layout, self.bindings);
        self.entry = bindings.entries[block];
        self.changed.clear();
        let Unbound { maps, blames, exits, .. } = self;
        let incoming = layout.forward_predecessors(block).map(|from| exits[from]);
        let joined = incoming.reduce(|left, right| {
            maps.merge(left, right, Unmatched::Drop, |_, left, right| {
                std::cmp::max_by_key(left, right, |&word| (blames[word as usize], word))
            })
        });
        self.current = joined.unwrap_or_default();
        // A path that had already lost the value keeps its own blame.
        let [partly, disagree] = [Cause::PartlyAssigned, Cause::PathsDisagree]
            .map(|cause| self.word(Blame { cause, culprit: layout.start(block) }));
        for from in layout.forward_predecessors(block) {
            bindings.maps.for_each_difference(bindings.exit(from), self.entry, |key, _, binding| {
                match (decode(binding), self.maps.get(self.current, key)) {
                    (None, NOT_ASSIGNED) => self.maps.set(&mut self.current, key, partly),
                    (None, ASSIGNED) => self.maps.set(&mut self.current, key, disagree),
                    _ => {}
                }
            });
        }
    }

    /// Applies a record, and returns the variable that it assigns.
    pub fn apply(&mut self, record: usize) -> Option<VariableId> {
        let bindings = self.bindings;
        let update = bindings.updates[record]?;
        let fragment @ (variable, _) = bindings.keys[update.key];
        let word = match update.binding {
            Some(_) => ASSIGNED,
            None => match self.records.cause(fragment, self.layout.function.debug.records[record].position) {
                Cause::NotAssigned => NOT_ASSIGNED,
                cause => self.word(cause.into()),
            },
        };
        for &key in bindings.overlaps[update.key].iter().chain([&update.key]) {
            self.maps.set(&mut self.current, key.index() as u32, word);
            self.changed.insert(key, update.binding.filter(|_| key == update.key));
        }
        Some(variable)
    }

    pub fn leave(&mut self, block: MachineBlock) {
        self.maps.freeze();
        self.exits[block] = self.current;
    }

    /// Tells of each variable whose blames, or whose bindings on entry to the block, differ from the last call's.
    pub fn for_each_change(&mut self, mut visit: impl FnMut(VariableId)) {
        self.maps.freeze();
        let (blames, entry) = std::mem::replace(&mut self.listed, (self.current, self.entry));
        let mut visit_key = |key: u32, _, _| visit(self.bindings.keys[Key::new(key as usize)].0);
        self.maps.for_each_difference(blames, self.current, &mut visit_key);
        self.bindings.maps.for_each_difference(entry, self.entry, visit_key);
    }

    /// For each fragment of the variable, its expression or why it has none.
    pub fn fragments(&self, variable: VariableId) -> impl Iterator<Item = Result<&[Step], Blame>> {
        self.bindings.keys_of[variable].range().map(|key| {
            let on_entry = || decode(self.bindings.maps.get(self.entry, key as u32));
            let binding = self.changed.get(&Key::new(key)).copied().unwrap_or_else(on_entry);
            let blame = || self.blames[self.maps.get(self.current, key as u32) as usize];
            binding.map(|binding| self.bindings.expression(binding)).ok_or_else(blame)
        })
    }
}
