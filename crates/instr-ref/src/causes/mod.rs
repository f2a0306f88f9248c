//! Says why a variable has no location, wherever it has none.
//!
//! This runs only on request, after [`Analysis::locate`], and changes nothing that that found. It follows the same
//! two questions through the same solutions: a variable either has no value, and `unbound` says why, or its value is
//! nowhere, and `losses` says what took it.
//!
//! Blames flow through the blocks once, in reverse postorder. One is therefore true of some path from the entry that
//! repeats no block, except that a value which does not survive a loop is blamed on the loop's instruction that takes
//! it. A second visit, in order of address, reads them off. At each block it asks again only about the variables for
//! which something differs from the block before, so a gap costs nothing for the blocks that it merely spans.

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
use limpid_machine::{MachineBlock, MachineFunction, VReg};

use self::losses::{Inquiry, Losses};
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
    /// The gaps that are yet to begin, the next one last.
    starts: Vec<(u32, VariableId)>,
    /// The variables whose last blame may not hold at the start of the next block, whatever differs there.
    unsettled: Vec<VariableId>,
    /// For each value, the variables whose last blame depends on what became of it.
    watchers: HashMap<VReg, Vec<VariableId>>,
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
            starts: Vec::new(),
            unsettled: Vec::new(),
            watchers: HashMap::new(),
        };
        for &block in &layout.graph.reverse_postorder {
            search.visit(&layout, block, false);
            search.unbound.leave(block);
            search.losses.leave(block);
        }
        for (variable, index) in search.indices.entries() {
            search.starts.extend(index.iter().flat_map(|&index| &gaps[index]).map(|gap| (gap.start, variable)));
        }
        search.starts.sort_unstable_by(|left, right| right.cmp(left));
        for &block in function.layout.iter().filter(|&&block| layout.graph.is_reachable(block)) {
            search.visit(&layout, block, true);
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
    /// A blame can change where a gap begins, at a record, and at the start of a block.
    fn visit(&mut self, layout: &Layout, block: MachineBlock, is_asking: bool) {
        let function = layout.function;
        self.unbound.enter(block);
        self.losses.enter(block);
        let mut records = function.debug.records_in(function.blocks[block].positions).peekable();
        let (mut asked, mut is_first) = (Vec::new(), true);
        for id in function.instruction_ids(block) {
            let position = function.instructions[id].position;
            while let Some(record) = records.next_if(|&record| function.debug.records[record].position <= position) {
                asked.extend(self.unbound.apply(record));
            }
            let range = if is_asking { layout.addresses.instructions[id].clone() } else { 0..0 };
            self.losses.approach(id);
            if !range.is_empty() {
                if std::mem::take(&mut is_first) {
                    self.changed_variables().into_iter().for_each(|each| self.answer(function, each, range.start));
                }
                asked.extend(std::iter::from_fn(|| Some(self.starts.pop_if(|start| start.0 <= range.start)?.1)));
                asked.iter().for_each(|&variable| self.answer(function, variable, range.start));
                self.unsettled.append(&mut asked);
            }
            self.losses.begin(id);
            while let Some((address, variable)) = self.starts.pop_if(|start| start.0 < range.end) {
                self.answer(function, variable, address);
                self.unsettled.push(variable);
            }
            self.losses.complete(id);
        }
        records.for_each(|record| _ = self.unbound.apply(record));
    }

    /// Those whose blame at this block's first instruction may not be the last that they were given.
    fn changed_variables(&mut self) -> Vec<VariableId> {
        let mut variables = std::mem::take(&mut self.unsettled);
        self.unbound.for_each_change(|variable| variables.push(variable));
        self.losses.for_each_change(|value| variables.extend(self.watchers.remove(&value).into_iter().flatten()));
        variables.sort_unstable();
        variables.dedup();
        variables
    }

    fn answer(&mut self, function: &MachineFunction, variable: VariableId, address: u32) {
        let Some(index) = self.indices[variable] else { return };
        let gaps = &self.gaps[index];
        if gaps.get(gaps.partition_point(|gap| gap.end <= address)).is_none_or(|gap| address < gap.start) {
            return;
        }
        let mut inquiry = Inquiry::new(function.debug.variables[variable].inlined_at.is_some());
        let blames = self.unbound.fragments(variable).map(|fragment| match fragment {
            Ok(expression) => self.losses.blame(expression, &mut inquiry),
            Err(blame) => blame,
        });
        self.turns[index].extend(blames.max().map(|blame| Turn { address, blame }));
        self.unsettled.extend(inquiry.depends_on_epilogue.then_some(variable));
        inquiry.values.into_iter().for_each(|value| self.watchers.entry(value).or_default().push(variable));
    }
}
