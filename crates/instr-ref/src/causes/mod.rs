//! Says why a variable has no location, wherever it has none.
//!
//! This runs only on request, after [`Analysis::locate`], and changes nothing that that found. It follows the same
//! two questions through the same solutions: a variable either has no value, and `unbound` says why, or its value is
//! nowhere, and `losses` says what took it.
//!
//! Blocks are visited once, in reverse postorder. A blame is therefore true of some path from the entry that repeats
//! no block, except that a value which does not survive a loop is blamed on the loop's instruction that takes it.

mod losses;
mod records;
mod unbound;

use std::ops::Range;

use hashbrown::HashMap;
use limpid_ir::graph::Graph;
use limpid_ir::metadata::Key as Field;
use limpid_ir::{Function, IndexVec, Module};
use limpid_machine::debug::{MachineRecord, Variable, VariableId};
use limpid_machine::passes::Addresses;
use limpid_machine::{MachineBlock, MachineFunction};

use self::losses::Losses;
use self::records::Records;
use self::unbound::Unbound;
use crate::Analysis;

/// Where paths or fragments have different causes, the greatest is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    NotAssigned,
    /// Only some of the paths to a join assign it.
    PartlyAssigned,
    /// Its memory is outside its lifetime markers.
    NotAlive,
    /// The paths to a join give it different values, or keep one value in different places.
    PathsDisagree,
    /// Neither its memory nor its last assigned value can be trusted.
    StaleMemory,
    Inexpressible,
    Dropped,
    Epilogue,
    NotComputed,
    Overwritten,
    Clobbered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Blame {
    pub cause: Cause,
    /// The address of the instruction or join that is to blame, if one is.
    pub culprit: Option<u32>,
}

impl From<Cause> for Blame {
    fn from(cause: Cause) -> Blame {
        Blame { cause, culprit: None }
    }
}

/// From this address until the next turn, any gap of the variable has this blame.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    pub address: u32,
    pub blame: Blame,
}

/// The function that was last located, in each of its forms.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub module: &'a Module,
    /// As it was read, before any pass.
    pub original: &'a Function,
    /// As selection saw it.
    pub selected: &'a Function,
    pub machine: &'a MachineFunction,
    pub addresses: &'a Addresses,
}

/// The final code's blocks, and where they are.
struct Layout<'a> {
    function: &'a MachineFunction,
    addresses: &'a Addresses,
    graph: Graph<MachineBlock>,
}

impl Layout<'_> {
    /// Where execution goes on when it enters a block, which may itself have no code.
    fn start(&self, block: MachineBlock) -> Option<u32> {
        let first = self.function.instruction_ids(self.function.destination(block)).next()?;
        Some(self.addresses.instructions[first].start)
    }

    fn forward_predecessors(&self, block: MachineBlock) -> impl Iterator<Item = MachineBlock> + Clone {
        self.graph.predecessors[block].iter().copied().filter(move |&from| !self.graph.is_retreating(from, block))
    }
}

struct Search<'a> {
    unbound: Unbound<'a>,
    losses: Losses<'a>,
    gaps: &'a [Vec<Range<u32>>],
    /// Each variable's index in `gaps` and `turns`.
    indices: IndexVec<VariableId, Option<usize>>,
    turns: Vec<Vec<Turn>>,
}

impl Analysis {
    /// Takes the sorted gaps of each of [`FunctionDebug::variables`](crate::FunctionDebug::variables), and gives its
    /// turns in order of address.
    pub fn find_causes(&self, subject: Subject, gaps: &[Vec<Range<u32>>]) -> Vec<Vec<Turn>> {
        let Subject { machine: function, addresses, .. } = subject;
        let turns = vec![Vec::new(); gaps.len()];
        // Without these, the bindings may not have been solved.
        if !has_references(function) || gaps.iter().all(Vec::is_empty) {
            return turns;
        }
        let layout = Layout { function, addresses, graph: limpid_machine::Flow::new(function).graph };
        let mut search = Search {
            unbound: Unbound::new(&layout, &self.bindings, Records::new(subject)),
            losses: Losses::new(&layout),
            gaps,
            indices: self.located_indices(subject),
            turns,
        };
        let questions = search.questions(&layout);
        let mut has_code = IndexVec::filled(function.blocks.len(), false);
        function.layout.iter().for_each(|&block| has_code[block] = true);
        for &block in &layout.graph.reverse_postorder {
            search.visit(&layout, block, &questions, has_code[block]);
        }
        for turns in &mut search.turns {
            turns.sort_by_key(|turn| turn.address);
        }
        search.turns
    }

    fn located_indices(&self, Subject { module, machine, .. }: Subject) -> IndexVec<VariableId, Option<usize>> {
        let located = self.output.variables.iter().enumerate();
        let indices: HashMap<_, _> = located.map(|(index, each)| ((each.node, each.scope), index)).collect();
        let index_of = |variable: &Variable| {
            let scope = module.metadata.node(variable.node).get(Field::Scope).node()?;
            indices.get(&(variable.node, self.scopes.find(&module.metadata, (scope, variable.inlined_at))?)).copied()
        };
        machine.debug.variables.iter().map(index_of).collect::<Vec<_>>().into()
    }
}

fn has_references(function: &MachineFunction) -> bool {
    function.debug.records.iter().any(|record| matches!(record.kind, MachineRecord::InstrRef { .. }))
}

impl Search<'_> {
    /// Where a gap begins, or goes on into a block. It can otherwise change its cause only at a record.
    fn questions(&self, layout: &Layout) -> Vec<(u32, VariableId)> {
        let mut starts: Vec<u32> = layout.function.layout.iter().filter_map(|&block| layout.start(block)).collect();
        starts.sort_unstable();
        starts.dedup();
        let mut questions = Vec::new();
        for (variable, index) in self.indices.entries() {
            for gap in index.iter().flat_map(|&index| &self.gaps[index]) {
                let later = &starts[starts.partition_point(|&start| start <= gap.start)..];
                let addresses = later.iter().copied().take_while(|&start| start < gap.end).chain([gap.start]);
                questions.extend(addresses.map(|address| (address, variable)));
            }
        }
        questions.sort_unstable();
        questions
    }

    fn visit(&mut self, layout: &Layout, block: MachineBlock, questions: &[(u32, VariableId)], has_code: bool) {
        let function = layout.function;
        self.unbound.enter(block);
        self.losses.enter(block);
        let mut records = function.debug.records_in(function.blocks[block].positions).peekable();
        let mut assigned = Vec::new();
        for id in function.instruction_ids(block) {
            let position = function.instructions[id].position;
            while let Some(record) = records.next_if(|&record| function.debug.records[record].position <= position) {
                assigned.extend(self.unbound.apply(record));
            }
            let range = if has_code { layout.addresses.instructions[id].clone() } else { 0..0 };
            let between = |start: u32, end: u32| {
                let rest = &questions[questions.partition_point(|question| question.0 < start)..];
                rest.iter().take_while(move |question| question.0 < end)
            };
            self.losses.approach(id);
            if !range.is_empty() {
                assigned.extend(between(range.start, range.start + 1).map(|question| question.1));
                assigned.drain(..).for_each(|variable| self.answer(function, variable, range.start));
            }
            self.losses.begin(id);
            for &(address, variable) in between(range.start + 1, range.end) {
                self.answer(function, variable, address);
            }
            self.losses.complete(id);
        }
        records.for_each(|record| _ = self.unbound.apply(record));
        self.unbound.leave(block);
        self.losses.leave(block);
    }

    fn answer(&mut self, function: &MachineFunction, variable: VariableId, address: u32) {
        let Some(index) = self.indices[variable] else { return };
        let gaps = &self.gaps[index];
        if gaps.get(gaps.partition_point(|gap| gap.end <= address)).is_none_or(|gap| address < gap.start) {
            return;
        }
        let is_inlined = function.debug.variables[variable].inlined_at.is_some();
        let blames = self.unbound.fragments(variable).map(|fragment| match fragment {
            Ok(expression) => self.losses.blame(expression, is_inlined),
            Err(blame) => blame,
        });
        self.turns[index].extend(blames.max().map(|blame| Turn { address, blame }));
    }
}
