//! Finds the joins where paths give a variable different values, and no record says which of them it has.
//!
//! This is SSA construction, with each record as a definition of its variable.

use std::collections::VecDeque;

use hashbrown::{HashMap, HashSet};
use limpid_ir::expression::Fragment;
use limpid_ir::graph::Graph;
use limpid_ir::metadata::{Key as Field, NodeKind};
use limpid_ir::{Block, Function, Groups, Id, IndexVec, Kind, Metadata, RecordKind, define_index};
use limpid_machine::debug::Variable;
use limpid_machine::persistent::{Map, Maps, Unmatched};
use smallvec::SmallVec;

use crate::bindings::{Key, find_overlaps};
use crate::scopes::{Instance, parent_of};

define_index! {
    pub struct JoinId;
}

/// A deep nest of loops can need a join for each variable at each level. Past this many for each instruction and record,
/// paths that disagree lose the variable.
const JOINS_PER_ITEM: usize = 2;

/// What gives a variable its value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    /// The first of the records that say the same.
    Record(usize),
    Join(JoinId),
}

impl Source {
    fn encode(self) -> u32 {
        match self {
            Source::Record(index) => 2 * index as u32 + 1,
            Source::Join(id) => 2 * id.index() as u32 + 2,
        }
    }

    fn decode(word: u32) -> Option<Source> {
        let index = word.checked_sub(1)? as usize / 2;
        Some(if word % 2 == 1 { Source::Record(index) } else { Source::Join(JoinId::new(index)) })
    }
}

pub struct Join {
    pub block: Block,
    pub key: Key,
    /// For each predecessor. There are none if the join has turned out to merge nothing.
    pub inputs: Vec<Source>,
    /// Whether code in the variable's scope runs while it has this value.
    pub is_seen: bool,
}

pub struct Joins {
    pub joins: IndexVec<JoinId, Join>,
    /// A record of each key.
    pub examples: IndexVec<Key, usize>,
}

type Subject = (Variable, Option<Fragment>);

struct Search<'a> {
    function: &'a Function,
    graph: &'a Graph<Block>,
    found: Joins,
    /// The key of each record of a variable.
    keys: Vec<Option<Key>>,
    overlaps: Groups<Key, Key>,
    /// What each record makes of its key.
    sources: Vec<Option<Source>>,
    maps: Maps,
    entries: IndexVec<Block, Map>,
    exits: IndexVec<Block, Option<Map>>,
    /// For a join of one source with itself, that source.
    replacements: IndexVec<JoinId, Option<Source>>,
}

/// `is_sound` says for each record whether its operands exist where it stands.
pub fn find_joins(metadata: &Metadata, function: &Function, graph: &Graph<Block>, is_sound: &[bool]) -> Joins {
    let (records, values) = (&function.records, &function.values);
    let subjects: Vec<Option<Subject>> = (records.iter())
        .map(|record| {
            let variable = Variable::of(metadata, record)?;
            (record.kind != RecordKind::Label).then_some((variable, record.fragment))
        })
        .collect();
    let mut sorted: IndexVec<Key, Subject> = subjects.iter().flatten().copied().collect();
    sorted.sort_unstable();
    sorted.dedup();
    let keys: Vec<Option<Key>> =
        subjects.iter().map(|subject| sorted.binary_search(subject.as_ref()?).ok().map(Key::new)).collect();
    let (mut examples, mut firsts) = (IndexVec::filled(sorted.len(), 0), HashMap::new());
    let sources = records.iter().zip(&keys).enumerate().map(|(index, (record, &key))| {
        examples[key?] = index;
        let meaning = (key, &values[record.operands], record.expression.of(&values.words));
        let is_value = matches!(record.kind, RecordKind::Value) && !record.operands.is_empty();
        (is_value && is_sound[index]).then(|| Source::Record(*firsts.entry(meaning).or_insert(index)))
    });
    let mut search = Search {
        function,
        graph,
        sources: sources.collect(),
        found: Joins { joins: IndexVec::default(), examples },
        keys,
        overlaps: find_overlaps(&sorted),
        maps: Maps::default(),
        entries: IndexVec::filled(function.blocks.len(), Map::EMPTY),
        exits: IndexVec::filled(function.blocks.len(), None),
        replacements: IndexVec::default(),
    };
    search.maps.reset(sorted.len());
    search.solve();
    let users = search.connect();
    search.remove_idle_joins(users);
    search.mark_seen(metadata);
    search.found
}

impl Search<'_> {
    fn apply(&mut self, map: &mut Map, record: usize) {
        let Some(key) = self.keys[record] else { return };
        self.overlaps[key].iter().for_each(|other| self.maps.set(map, other.index() as u32, 0));
        self.maps.set(map, key.index() as u32, self.sources[record].map_or(0, Source::encode));
    }

    fn solve(&mut self) {
        let (function, graph) = (self.function, self.graph);
        let most_joins = JOINS_PER_ITEM * (function.order.len() + function.records.len());
        let mut joined_keys = HashSet::<(Block, Key)>::new();
        let mut joins_of = IndexVec::<Block, SmallVec<[JoinId; 2]>>::filled(function.blocks.len(), SmallVec::new());
        graph.iterate_forwards(|block| {
            let own = Function::records_in(&function.records, function.blocks[block].instructions);
            let Search { maps, exits, found: Joins { joins, .. }, .. } = self;
            let incoming = graph.predecessors[block].iter().filter_map(|&from| exits[from]);
            let joined = incoming.reduce(|left, right| {
                maps.merge(left, right, Unmatched::Drop, |key, left, _| {
                    let key = Key::new(key as usize);
                    if joins.len() >= most_joins {
                        return if joined_keys.contains(&(block, key)) { left } else { 0 };
                    } else if joined_keys.insert((block, key)) {
                        joins_of[block].push(joins.push(Join { block, key, inputs: Vec::new(), is_seen: false }));
                    }
                    left
                })
            });
            // A join that has once been needed stays, which makes the iteration end.
            let mut map = joined.unwrap_or_default();
            for &id in &joins_of[block] {
                let key = joins[id].key.index() as u32;
                if maps.get(map, key) != 0 {
                    maps.set(&mut map, key, Source::Join(id).encode());
                }
            }
            self.maps.freeze();
            self.entries[block] = map;
            own.for_each(|record| self.apply(&mut map, record));
            self.maps.freeze();
            self.exits[block].replace(map).is_none_or(|old| !self.maps.are_equal(old, map))
        });
    }

    fn source(&self, map: Map, key: Key) -> Option<Source> {
        Source::decode(self.maps.get(map, key.index() as u32)).map(|source| self.replaced(source))
    }

    fn replaced(&self, mut source: Source) -> Source {
        while let Source::Join(id) = source
            && let Some(replacement) = self.replacements[id]
        {
            source = replacement;
        }
        source
    }

    /// Gives the joins their inputs, and returns for each join those that it is an input of.
    fn connect(&mut self) -> IndexVec<JoinId, Vec<JoinId>> {
        self.replacements.reset(self.found.joins.len(), None);
        let mut users = IndexVec::filled(self.found.joins.len(), Vec::new());
        for id in self.found.joins.ids() {
            let Join { block, key, .. } = self.found.joins[id];
            if self.source(self.entries[block], key) != Some(Source::Join(id)) {
                continue;
            }
            let exits = self.graph.predecessors[block].iter().filter_map(|&from| self.exits[from]);
            self.found.joins[id].inputs = exits.filter_map(|exit| self.source(exit, key)).collect();
            for &input in &self.found.joins[id].inputs {
                if let Source::Join(input) = input {
                    users[input].push(id);
                }
            }
        }
        users
    }

    /// A join that only an unfinished iteration needed merges nothing, and without it nor may its users.
    fn remove_idle_joins(&mut self, mut users: IndexVec<JoinId, Vec<JoinId>>) {
        let (mut pending, mut removed) = (self.found.joins.ids().collect::<VecDeque<_>>(), Vec::new());
        let mut is_pending = IndexVec::filled(users.len(), true);
        while let Some(id) = pending.pop_front() {
            let mut inputs = std::mem::take(&mut self.found.joins[id].inputs);
            inputs.iter_mut().for_each(|input| *input = self.replaced(*input));
            let mut others = inputs.iter().copied().filter(|&input| input != Source::Join(id));
            let Some(only) = others.next().filter(|&first| others.all(|other| other == first)) else {
                (self.found.joins[id].inputs, is_pending[id]) = (inputs, false);
                continue;
            };
            self.replacements[id] = Some(only);
            removed.push(id);
            let mut own = std::mem::take(&mut users[id]);
            own.retain(|&user| self.replacements[user].is_none());
            pending.extend(own.iter().filter(|&&user| !std::mem::replace(&mut is_pending[user], true)));
            if let Source::Join(heir) = only {
                users[heir].append(&mut own);
            }
        }
        for id in removed.into_iter().rev() {
            self.replacements[id] = self.replacements[id].map(|source| self.replaced(source));
        }
    }

    fn mark_seen(&mut self, metadata: &Metadata) {
        let function = self.function;
        let mut residents = HashMap::<Instance, Residents>::new();
        let mut is_listed = IndexVec::filled(self.found.examples.len(), false);
        for join in self.found.joins.iter().filter(|join| !join.inputs.is_empty()) {
            let record = &function.records[self.found.examples[join.key]];
            let scopes = std::iter::successors(metadata.node(record.subject).child(Field::Scope), |scope| {
                scope.child(Field::Scope)
            });
            if !std::mem::replace(&mut is_listed[join.key], true)
                && let Some(scope) = { scopes }.find(|scope| scope.kind() != NodeKind::LexicalBlockFile)
                && let Some(location) = record.location
            {
                residents.entry((scope.id, metadata.location(location).inlined_at)).or_default().keys.push(join.key);
            }
        }
        if residents.is_empty() {
            return;
        }
        residents.values_mut().for_each(|residents| residents.keys.sort_unstable());
        for &block in &self.graph.reverse_postorder {
            let (positions, mut map) = (function.blocks[block].instructions, self.entries[block]);
            let mut records = Function::records_in(&function.records, positions).peekable();
            let mut entered = HashSet::new();
            for (position, &value) in (positions.start..).zip(function.instructions(block)) {
                while let Some(record) = records.next_if(|&record| function.records[record].position <= position) {
                    self.apply(&mut map, record);
                }
                let is_work = !matches!(function.values.kind(value), Kind::Phi { .. } | Kind::Jump | Kind::Return(_));
                let location = function.values[value].location.filter(|_| is_work).map(|id| metadata.location(id));
                let innermost = location.map(|location| (location.scope, location.inlined_at));
                let scopes = std::iter::successors(innermost, |&scope| parent_of(metadata, scope));
                // A join's value lasts from a block's start, so a scope's first instruction there decides.
                for scope in scopes.take_while(|&scope| entered.insert(scope)) {
                    residents.get_mut(&scope).into_iter().for_each(|residents| self.see(residents, map));
                }
            }
        }
    }

    /// Marks the joins that give a scope's variables their values in `map`. It looks only at what has changed since the
    /// last time, unless that is more.
    fn see(&mut self, residents: &mut Residents, map: Map) {
        self.maps.freeze();
        let (mut changed, before) = (SmallVec::<[Key; 16]>::new(), std::mem::replace(&mut residents.last_seen, map));
        let is_much = self.maps.any_difference(before, map, |key, _, _| {
            changed.push(Key::new(key as usize));
            changed.len() > residents.keys.len()
        });
        changed.retain(|key| residents.keys.binary_search(key).is_ok());
        for &key in if is_much { &residents.keys[..] } else { &changed } {
            if let Some(Source::Join(id)) = self.source(map, key) {
                self.found.joins[id].is_seen = true;
            }
        }
    }
}

/// The keys with joins that belong to one scope.
#[derive(Default)]
struct Residents {
    keys: Vec<Key>,
    last_seen: Map,
}
