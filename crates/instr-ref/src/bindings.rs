//! Which value each variable has on entry to each block: data flow over the `DBG_INSTR_REF`s.
//!
//! A binding survives a join if all predecessors agree on it. Where they do not, it can still be what some place
//! holds there, if that place has the right value on every incoming edge.

use hashbrown::HashMap;
use limpid_ir::expression::Fragment;
use limpid_ir::graph::Graph;
use limpid_ir::{Groups, Id, IndexVec, List, clear_map, define_index};
use limpid_machine::contents::Contents;
use limpid_machine::debug::{MachineRecord, Step, VariableId};
use limpid_machine::persistent::{Map, Maps, Unmatched};
use limpid_machine::{MachineBlock, MachineFunction, Operand, RegisterSet, VReg};
use smallvec::SmallVec;

use crate::resolve::Recipes;

define_index! {
    /// One fragment of one variable.
    pub struct Key;
}

define_index! {
    /// An expression. Equal ones have one id.
    pub struct Binding;
}

/// After this many visits, a block where cycles close can only lose bindings, which makes the iteration end.
const MOST_FREE_VISITS: u8 = 4;

/// What a record, or the start of the function, does.
#[derive(Clone, Copy)]
pub struct Update {
    pub key: Key,
    pub binding: Option<Binding>,
}

#[derive(Default)]
pub struct Bindings {
    /// Sorted, so that the keys of a variable are together and in order.
    pub keys: IndexVec<Key, (VariableId, Option<Fragment>)>,
    pub keys_of: IndexVec<VariableId, List>,
    /// For each record, what it does if it is a `DBG_INSTR_REF`.
    pub updates: Vec<Option<Update>>,
    pub overlaps: Groups<Key, Key>,
    pub maps: Maps,
    pub entries: IndexVec<MachineBlock, Map>,
    exits: IndexVec<MachineBlock, Option<Map>>,
    pub records: IndexVec<MachineBlock, List>,
    expressions: IndexVec<Binding, List>,
    steps: Vec<Step>,
    of_value: IndexVec<VReg, Option<Binding>>,
    of_steps: HashMap<SmallVec<[Step; 3]>, Binding>,
}

pub fn encode(binding: Option<Binding>) -> u32 {
    binding.map_or(0, |binding| binding.index() as u32 + 1)
}

pub fn decode(word: u32) -> Option<Binding> {
    word.checked_sub(1).map(|index| Binding::new(index as usize))
}

/// For each of some sorted fragments of variables, those that it overlaps.
pub fn find_overlaps<V: Copy + PartialEq>(keys: &IndexVec<Key, (V, Option<Fragment>)>) -> Groups<Key, Key> {
    let mut pairs = Vec::new();
    for (key, &(variable, fragment)) in keys.entries() {
        let overlaps = |&other: &Key| {
            keys[other].0 == variable && fragment.zip(keys[other].1).is_none_or(|(own, later)| later.offset < own.end())
        };
        let later = (key.index() + 1..keys.len()).map(Key::new);
        pairs.extend(later.take_while(overlaps).flat_map(|other| [(key, other), (other, key)]));
    }
    Groups::new(keys.len(), pairs.iter().copied())
}

impl Bindings {
    #[inline]
    pub fn expression(&self, binding: Binding) -> &[Step] {
        self.expressions[binding].of(&self.steps)
    }

    fn intern(&mut self, steps: &[Step]) -> Option<Binding> {
        let mut add = || self.expressions.push(List::append(&mut self.steps, steps.iter().copied()));
        match *steps {
            [] => None,
            [Step::Value(value)] if value.index() < self.of_value.len() => {
                Some(*self.of_value[value].get_or_insert_with(add))
            }
            _ => Some(*self.of_steps.entry(SmallVec::from_slice(steps)).or_insert_with(&mut add)),
        }
    }

    /// Numbers the fragments and expressions. `initial` holds from the function's start, and `is_wanted` says which
    /// variables matter. Returns the bindings on entry.
    pub fn prepare(
        &mut self,
        function: &MachineFunction,
        initial: &[(VariableId, Option<Fragment>, Vec<Step>)],
        is_wanted: impl Fn(VariableId) -> bool,
    ) -> Map {
        let debug = &function.debug;
        self.expressions.clear();
        self.steps.clear();
        self.of_value.reset(function.values.len(), None);
        clear_map(&mut self.of_steps);
        let subject = |kind: MachineRecord| match kind {
            MachineRecord::InstrRef { variable, fragment, expression } if is_wanted(variable) => {
                Some((variable, fragment, expression))
            }
            _ => None,
        };
        let mut has_whole = IndexVec::filled(debug.variables.len(), false);
        self.keys.clear();
        let subjects = debug.records.iter().filter_map(|record| subject(record.kind)).map(|found| (found.0, found.1));
        let all = subjects.chain(initial.iter().map(|item| (item.0, item.1)));
        self.keys.extend(
            all.filter(|&(variable, fragment)| {
                fragment.is_some() || !std::mem::replace(&mut has_whole[variable], true)
            }),
        );
        self.keys.sort_unstable();
        self.keys.dedup();
        self.keys_of.reset(debug.variables.len(), List::EMPTY);
        for (key, &(variable, _)) in self.keys.entries().rev() {
            self.keys_of[variable] = List { start: key.index() as u32, length: self.keys_of[variable].length + 1 };
        }
        self.overlaps = find_overlaps(&self.keys);
        self.updates.clear();
        for record in &debug.records {
            let update = subject(record.kind)
                .map(|(variable, fragment, expression)| self.update(variable, fragment, expression.of(&debug.steps)));
            self.updates.push(update);
        }
        self.records.clear();
        self.records.extend(
            function
                .blocks
                .iter()
                .map(|data| debug.records_in(data.positions))
                .map(|range| List { start: range.start as u32, length: range.len() as u32 }),
        );
        self.maps.reset(self.keys.len());
        let mut map = Map::EMPTY;
        for (variable, fragment, steps) in initial {
            let update = self.update(*variable, *fragment, steps);
            self.apply(&mut map, update);
        }
        self.maps.freeze();
        map
    }

    fn update(&mut self, variable: VariableId, fragment: Option<Fragment>, steps: &[Step]) -> Update {
        let keys = self.keys_of[variable];
        let key = Key::new(keys.start as usize + keys.of(&self.keys).partition_point(|other| other.1 < fragment));
        Update { key, binding: self.intern(steps) }
    }

    #[inline]
    pub fn apply(&mut self, map: &mut Map, update: Update) {
        self.overlaps[update.key].iter().for_each(|other| self.maps.set(map, other.index() as u32, 0));
        self.maps.set(map, update.key.index() as u32, encode(update.binding));
    }

    pub fn solve(
        &mut self,
        function: &MachineFunction,
        graph: &Graph<MachineBlock>,
        contents: &Contents,
        recipes: &Recipes,
        initial: Map,
    ) {
        self.entries.reset(function.blocks.len(), initial);
        self.exits.reset(function.blocks.len(), None);
        let mut visits = IndexVec::filled(function.blocks.len(), 0u8);
        let mut disputed = Vec::new();
        let mut guesses = Vec::new();
        let mut visit = |block: MachineBlock, guesses: &mut Vec<MachineBlock>| {
            let predecessors = &graph.predecessors[block];
            let mut map = predecessors.first().and_then(|&first| self.exits[first]).unwrap_or(initial);
            for other in predecessors.iter().skip(1).filter_map(|&from| self.exits[from]) {
                map = self.maps.merge(map, other, Unmatched::Drop, |key, _, _| {
                    disputed.push(key);
                    0
                });
            }
            for key in disputed.drain(..) {
                let join = Join { function, contents, recipes, block, predecessors };
                let merged = self.merge(join, key).or_else(|| {
                    let guess = self.guess(graph, join, key).filter(|_| visits[block] < MOST_FREE_VISITS)?;
                    guesses.push(block);
                    Some(guess)
                });
                self.maps.set(&mut map, key, encode(merged));
            }
            self.maps.freeze();
            visits[block] = visits[block].saturating_add(1);
            if visits[block] > MOST_FREE_VISITS
                && predecessors.last().is_some_and(|&last| graph.is_retreating(last, block))
            {
                map = self.maps.merge(map, self.entries[block], Unmatched::Drop, |_, _, _| 0);
            }
            if visits[block] > 1 && self.maps.are_equal(map, self.entries[block]) {
                return false;
            }
            self.entries[block] = map;
            for index in self.records[block].range() {
                self.updates[index].into_iter().for_each(|update| self.apply(&mut map, update));
            }
            self.maps.freeze();
            self.exits[block].replace(map).is_none_or(|old| !self.maps.are_equal(old, map))
        };
        graph.iterate_forwards(|block| visit(block, &mut guesses));
        // A guess stands only if its block finds the same again without one.
        while !guesses.is_empty() {
            let guessed = std::mem::take(&mut guesses);
            graph.iterate_forwards_from(&guessed, |block| visit(block, &mut guesses));
        }
    }

    /// When what enters a loop has changed, its cycles still bring the old binding round. Taking that for a
    /// disagreement would lose the variable for good, so this assumes that they will bring the new one.
    fn guess(&self, graph: &Graph<MachineBlock>, join: Join, key: u32) -> Option<Binding> {
        let word_of = |from: &MachineBlock| self.exits[*from].map(|exit| self.maps.get(exit, key));
        let forward_count = join.predecessors.partition_point(|&from| !graph.is_retreating(from, join.block));
        let (entering, cycles) = join.predecessors.split_at(forward_count);
        let old = self.exits[join.block].map(|_| self.maps.get(self.entries[join.block], key))?;
        let new = word_of(entering.first()?).filter(|&new| new != old)?;
        let agree = |edges: &[MachineBlock], word: u32| edges.iter().filter_map(word_of).all(|own| own == word);
        decode(new).filter(|_| agree(entering, new) && agree(cycles, old))
    }

    pub fn exit(&self, block: MachineBlock) -> Map {
        self.exits[block].expect("the block is reachable")
    }

    /// The binding after a join whose predecessors' bindings differ only in their first operand.
    fn merge(&mut self, join: Join, key: u32) -> Option<Binding> {
        let Join { function, contents, recipes, block, predecessors } = join;
        let parameters = function.parameters(block);
        let mut registers = contents.entry(block).occupied;
        let mut spilled: SmallVec<[usize; 8]> = (0..parameters.len().min(64))
            .filter(|&index| matches!(parameters[index], Operand::Spilled { .. }))
            .collect();
        let mut suffix = None;
        for (&from, map) in predecessors.iter().filter_map(|from| Some((from, self.exits[*from]?))) {
            let (&first, rest) = self.expression(decode(self.maps.get(map, key))?).split_first()?;
            let is_it = |held: Option<VReg>| {
                held.is_some_and(|held| first == Step::Value(held) || recipes.constant(held) == Some(first))
            };
            let exit = contents.exit(from);
            registers = registers
                .iter()
                .filter(|&register| is_it(exit.registers[register]))
                .fold(RegisterSet::EMPTY, |set, register| set | register);
            spilled.retain(|&mut index| matches!(function.operands(function.terminator(from))[index], Operand::Passed(value) if is_it(Some(value))));
            if *suffix.get_or_insert(rest) != rest || (registers.is_empty() && spilled.is_empty()) {
                return None;
            }
        }
        let merged = match registers.prefer(function.frame.preserved).first() {
            Some(register) => contents.entry(block).registers[register]?,
            None => parameters[spilled[0]].value()?,
        };
        let steps: SmallVec<[Step; 8]> = std::iter::once(Step::Value(merged)).chain(suffix?.iter().copied()).collect();
        self.intern(&steps)
    }
}

#[derive(Clone, Copy)]
struct Join<'a> {
    function: &'a MachineFunction,
    contents: &'a Contents,
    recipes: &'a Recipes,
    block: MachineBlock,
    predecessors: &'a [MachineBlock],
}
