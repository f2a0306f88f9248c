//! Finds each variable's place in the frame, and what must be said again after a suspend.
//!
//! A variable that is declared in a field of its own has a *home*, which each funclet announces once. Any other
//! binding that a resumed funclet can still describe is repeated after each suspend at which it holds on every path.
//!
//! In the switch form a home is a value record, not a declaration, so that it can end when the frame is freed.

mod frame_type;
mod nodes;
mod place;
mod recorder;

use gimli::DW_OP_deref;
use hashbrown::{HashMap, HashSet};
use limpid_ir::expression::{self, ARGUMENT, ENTRY_VALUE, Fragment};
use limpid_ir::metadata::{Key, NodeKind};
use limpid_ir::{Block, Kind, List, Metadata, Module, NodeId, RecordKind, SourceOffset, Value};
use smallvec::SmallVec;

pub use self::nodes::Nodes;
use self::place::{Place, Words};
pub use self::recorder::{Anchor, Recorder};
use crate::flow::{Paths, Problem};
use crate::frame::Frame;
use crate::objects::{Object, Objects, Residence, UseKind};
use crate::shape::{Coroutine, Form};

/// A scope or variable, and the call through which it was inlined.
type Instance = (NodeId, Option<NodeId>);

/// The scopes that a location is in, innermost first, through the calls that it was inlined into.
fn scopes_around(metadata: &Metadata, location: NodeId) -> impl Iterator<Item = Instance> {
    let instance_of = |id: NodeId| (metadata.location(id).scope, metadata.location(id).inlined_at);
    std::iter::successors(Some(instance_of(location)), move |&(scope, call)| match metadata.node(scope) {
        node if node.kind() == NodeKind::Subprogram => call.map(instance_of),
        node => node.get(Key::Scope).node().map(|outer| (outer, call)),
    })
}

/// For each scope, the position of the first suspend that comes after all its code, in reverse postorder.
fn suspends_after_scopes(metadata: &Metadata, coroutine: &Coroutine) -> HashMap<Instance, Option<u32>> {
    let function = &coroutine.function;
    let suspends: HashSet<Block> = coroutine.suspends.iter().map(|suspend| suspend.block).collect();
    let (mut found, mut next) = (HashMap::new(), None);
    for &block in coroutine.graph.reverse_postorder.iter().rev() {
        for location in function.instructions(block).iter().filter_map(|&value| function.values[value].location) {
            _ = scopes_around(metadata, location)
                .map_while(|scope| found.try_insert(scope, next).ok().map(drop))
                .last();
        }
        if suspends.contains(&block) {
            next = Some(function.blocks[block].instructions.start);
        }
    }
    found
}

/// A debug record of the coroutine, ready to be said in any funclet.
#[derive(Clone)]
pub struct Statement {
    pub position: u32,
    kind: RecordKind,
    variable: Instance,
    location: NodeId,
    fragment: Option<Fragment>,
    offset: SourceOffset,
    pub operands: SmallVec<[Value; 1]>,
    words: Words,
    pub place: Option<Place>,
    /// If it holds only in the ramp, or only elsewhere.
    pub in_ramp: Option<bool>,
    is_home: bool,
    /// Whether it comes before the frame exists.
    is_early: bool,
}

impl Statement {
    /// A declared home is only announced.
    pub fn is_said_in_place(&self) -> bool {
        !(self.is_home && self.kind == RecordKind::Declare)
    }

    /// Whether its expression is over a list of operands.
    pub fn names_arguments(&self) -> bool {
        expression::names_arguments(&self.words)
    }

    fn unavailable(&self) -> Statement {
        let (operands, words) = Default::default();
        Statement { kind: RecordKind::Value, operands, words, place: None, is_home: false, ..self.clone() }
    }

    /// Makes a declaration say the same from its position on only.
    fn loosen(&mut self) {
        if self.kind == RecordKind::Declare && !self.operands.is_empty() {
            self.kind = RecordKind::Value;
            self.words.push(DW_OP_deref.0.into());
            self.place.iter_mut().for_each(|place| place.words.push(DW_OP_deref.0.into()));
        }
    }

    fn scope(&self, metadata: &Metadata) -> Option<Instance> {
        Some((
            nodes::declaring_scope(metadata, metadata.node(self.variable.0).get(Key::Scope).node()?),
            self.variable.1,
        ))
    }
}

#[derive(Default)]
pub struct Variables {
    /// Sorted by position. The other members hold indices of these.
    statements: Vec<Statement>,
    homes: HashMap<Instance, Vec<usize>>,
    /// One for each variable or fragment that is ever said to be in the frame.
    framed: Vec<usize>,
    /// For the block of each suspend, and of `llvm.coro.begin`.
    holding: HashMap<Block, Vec<usize>>,
    outdated: HashMap<Value, Vec<usize>>,
    frame_type: Option<NodeId>,
}

/// Whether a value is a defined constant, or one operation on constants that is in no block.
pub fn is_constant(coroutine: &Coroutine, value: Value) -> bool {
    let (values, kind) = (&coroutine.function.values, coroutine.function.values.kind(value));
    let mut is_expression =
        coroutine.homes[value].is_none() && matches!(kind, Kind::Cast(..) | Kind::Binary(..) | Kind::Offset { .. });
    values.for_each_operand(value, |operand| is_expression &= values.kind(operand).is_constant());
    is_expression || (kind.is_constant() && !kind.is_undefined())
}

impl Variables {
    pub fn find(
        module: &Module,
        nodes: &mut Nodes,
        coroutine: &Coroutine,
        objects: &Objects,
        frame: &Frame,
    ) -> Variables {
        let mut variables = Variables::default();
        let Some(subprogram) = module.subprogram(coroutine.function.id) else { return variables };
        let mut blocks = vec![Block::FIRST; coroutine.function.order.len()];
        coroutine.instructions().for_each(|(block, position, _)| blocks[position as usize] = block);
        let positions = coroutine.instructions().map(|(_, position, value)| (value, position)).collect();
        let finder = Finder { module, coroutine, objects, frame, blocks, positions };
        let mut statements = finder.read_records();
        finder.find_homes(&mut statements);
        if let Form::Switch { promise, .. } = coroutine.form {
            variables.frame_type = frame_type::describe(&finder, nodes, subprogram, promise, &statements);
        }
        finder.follow_objects(&mut statements);
        statements.sort_by_key(|statement| statement.position);
        variables.statements = statements;
        variables.index(&module.metadata);
        variables.follow_bindings(&module.metadata, coroutine, &finder.positions);
        variables
    }

    pub fn in_block(&self, positions: List) -> &[Statement] {
        let first_at = |position| self.statements.partition_point(|statement| statement.position < position);
        &self.statements[first_at(positions.start)..first_at(positions.end())]
    }

    pub fn holding_at(&self, block: Block) -> impl Iterator<Item = &Statement> {
        self.holding.get(&block).into_iter().flatten().map(|&index| &self.statements[index])
    }

    pub fn outdated_by(&self, spilled: Value) -> impl Iterator<Item = &Statement> {
        self.outdated.get(&spilled).into_iter().flatten().map(|&index| &self.statements[index])
    }

    fn index(&mut self, metadata: &Metadata) {
        let mut seen = HashSet::new();
        for (index, statement) in self.statements.iter().enumerate().filter(|(_, statement)| statement.place.is_some())
        {
            if seen.insert((statement.variable, statement.fragment, statement.is_home)) {
                self.framed.push(index);
                if let Some(scope) = statement.scope(metadata).filter(|_| statement.is_home) {
                    self.homes.entry(scope).or_default().push(index);
                }
            }
        }
    }

    /// Fills in `holding` and `outdated`. Equal statements are one *fact*.
    fn follow_bindings(&mut self, metadata: &Metadata, coroutine: &Coroutine, positions: &HashMap<Value, u32>) {
        let mut facts = Vec::new();
        let mut by_variable = HashMap::<Instance, Vec<usize>>::new();
        let mut known = HashMap::new();
        let mut fact_of = vec![None; self.statements.len()];
        for (index, statement) in self.statements.iter().enumerate() {
            let is_lasting = statement.place.is_some()
                || (!statement.operands.is_empty()
                    && statement.operands.iter().all(|&operand| is_constant(coroutine, operand)));
            if is_lasting && statement.kind == RecordKind::Value && !statement.is_home {
                let key = (statement.variable, statement.fragment, &statement.operands, &statement.words);
                fact_of[index] = Some(*known.entry(key).or_insert_with(|| {
                    by_variable.entry(statement.variable).or_default().push(facts.len());
                    facts.push(index);
                    facts.len() - 1
                }));
            }
        }
        let bindings =
            Bindings { statements: &self.statements, facts: &facts, fact_of: &fact_of, by_variable: &by_variable };

        let start_of = |block: Block| coroutine.function.blocks[block].instructions.start;
        let cuts = coroutine.suspends.iter().map(|suspend| suspend.block).chain(coroutine.homes[coroutine.begin]);
        let cuts: HashMap<u32, Block> = cuts.map(|block| (start_of(block), block)).collect();
        let mut certain = bindings.problem();
        cuts.keys().for_each(|&position| certain.observe(position));
        // What is out of scope for good is not repeated, or each suspend would cost as much as all earlier ones.
        let ends = suspends_after_scopes(metadata, coroutine);
        for (fact, &index) in facts.iter().enumerate() {
            if let Some(&Some(end)) = self.statements[index].scope(metadata).and_then(|scope| ends.get(&scope)) {
                certain.assign(fact, end, false);
            }
        }
        certain.solve(coroutine, facts.len(), Paths::Every, |batch| {
            for (fact, position) in batch.set_bits() {
                self.holding.entry(cuts[&position]).or_default().push(facts[fact]);
            }
        });

        let definition = |fact: usize| {
            let spilled = self.statements[facts[fact]].place.as_ref()?.spilled?;
            Some((spilled, *positions.get(&spilled)?))
        };
        let mut possible = bindings.problem();
        (0..facts.len()).filter_map(definition).for_each(|(_, position)| possible.observe(position));
        possible.solve(coroutine, facts.len(), Paths::Any, |batch| {
            for fact in batch.bits.clone() {
                if let Some((spilled, _)) = definition(fact).filter(|&(_, position)| batch.is_set(fact, position)) {
                    self.outdated.entry(spilled).or_default().push(facts[fact]);
                }
            }
        });
    }
}

struct Bindings<'a> {
    statements: &'a [Statement],
    facts: &'a [usize],
    fact_of: &'a [Option<usize>],
    by_variable: &'a HashMap<Instance, Vec<usize>>,
}

impl Bindings<'_> {
    /// The problem in which a fact's bit is set from where it is stated until it is overruled.
    fn problem(&self) -> Problem {
        let mut problem = Problem::default();
        // One event serves all of a variable's facts about one fragment that lie in one batch.
        let mut groups = HashMap::<Instance, Vec<(Option<Fragment>, crate::flow::Bits)>>::new();
        for (&variable, facts) in self.by_variable {
            let groups = groups.entry(variable).or_default();
            for &fact in facts {
                let fragment = self.statements[self.facts[fact]].fragment;
                if !groups.iter_mut().rev().take(8).any(|group| group.0 == fragment && group.1.try_add(fact)) {
                    groups.push((fragment, fact.into()));
                }
            }
        }
        for (statement, fact) in self.statements.iter().zip(self.fact_of) {
            let overlaps =
                |other: Option<Fragment>| statement.fragment.zip(other).is_none_or(|(own, other)| own.overlaps(other));
            for &(_, bits) in groups.get(&statement.variable).into_iter().flatten().filter(|group| overlaps(group.0)) {
                problem.assign(bits, statement.position, false);
            }
            fact.iter().for_each(|&fact| problem.assign(fact, statement.position, true));
        }
        problem
    }
}

struct Finder<'a> {
    module: &'a Module,
    coroutine: &'a Coroutine,
    objects: &'a Objects,
    frame: &'a Frame,
    /// The block of each position.
    blocks: Vec<Block>,
    positions: HashMap<Value, u32>,
}

impl Finder<'_> {
    fn read_records(&self) -> Vec<Statement> {
        let (function, values) = (&self.coroutine.function, &self.coroutine.function.values);
        let mut statements = Vec::new();
        for record in function.records.iter().filter(|record| record.kind != RecordKind::Stored) {
            let Some(location) = record.location else { continue };
            let mut statement = Statement {
                position: record.position,
                kind: record.kind,
                variable: (record.subject, self.module.metadata.location(location).inlined_at),
                location,
                fragment: record.fragment,
                offset: record.offset,
                operands: values[record.operands].into(),
                words: record.expression.of(&values.words).into(),
                place: None,
                in_ramp: None,
                is_home: false,
                is_early: false,
            };
            if statement.operands.len() == 1
                && let Some(rest) =
                    statement.words.strip_prefix(&[ARGUMENT, 0]).filter(|rest| !expression::names_arguments(rest))
            {
                statement.words = rest.into();
            }
            let block = self.blocks[record.position as usize];
            let is_defined = |operand: &Value| match self.coroutine.homes[*operand] {
                Some(home) if home == block => self.positions[operand] < record.position,
                Some(home) => self.coroutine.dominators.dominates(home, block),
                None => true,
            };
            let has_entry_value =
                expression::operations(&statement.words).any(|operation| operation.code == ENTRY_VALUE);
            match record.kind {
                RecordKind::Assign { .. } => statement = statement.unavailable(),
                RecordKind::Declare if statement.operands.is_empty() => continue,
                // Only the ramp has the coroutine's own entry values.
                _ if has_entry_value => {
                    statements.push(Statement { in_ramp: Some(false), ..statement.unavailable() });
                    statement.in_ramp = Some(true);
                }
                _ if statement.operands.iter().all(is_defined) => statement.place = place::find(self, &statement),
                _ => statement = statement.unavailable(),
            }
            statements.push(statement);
        }
        statements
    }

    fn has_frame(&self, statement: &Statement) -> bool {
        self.coroutine.has_frame(self.blocks[statement.position as usize])
    }

    fn object_of(&self, statement: &Statement) -> Option<&Object> {
        statement.operands.iter().find_map(|&operand| self.objects.root(operand))
    }

    /// A declaration is a home if its address never changes, and nothing else is said once the frame exists.
    fn find_homes(&self, statements: &mut [Statement]) {
        let is_candidate = |statement: &Statement| {
            let is_shared = self.object_of(statement).is_some_and(|object| self.frame.shared.contains(&object.address));
            statement.kind == RecordKind::Declare
                && !is_shared
                && statement.place.as_ref().is_some_and(|place| place.spilled.is_none())
        };
        let (mut unsettled, mut described_early, mut places) = (HashSet::new(), HashSet::new(), HashMap::new());
        for statement in statements.iter() {
            if is_candidate(statement) {
                let first = *places.entry((statement.variable, statement.fragment)).or_insert(&statement.place);
                unsettled.extend((*first != statement.place).then_some(statement.variable));
            } else if self.has_frame(statement) {
                unsettled.insert(statement.variable);
            } else {
                described_early.insert(statement.variable);
            }
        }
        drop(places);
        let is_async = self.coroutine.context().is_some();
        for statement in statements.iter_mut() {
            statement.is_home = is_candidate(statement) && !unsettled.contains(&statement.variable);
            let is_copy = statement.is_home && described_early.contains(&statement.variable);
            if is_copy && self.has_frame(statement) {
                statement.position = self.after_first_use(statement);
            }
            let is_on_stack = self.object_of(statement).is_some_and(|object| object.residence != Residence::Frame);
            statement.is_early = !self.has_frame(statement);
            if !(is_on_stack || (statement.is_home && is_async && !is_copy)) {
                statement.loosen();
            }
        }
    }

    /// A parameter's copy is declared before it is made. Until then the parameter itself is right.
    fn after_first_use(&self, statement: &Statement) -> u32 {
        let block = self.blocks[statement.position as usize];
        let last = self.coroutine.function.blocks[block].instructions.end() - 1;
        let uses = self.object_of(statement).into_iter().flat_map(|object| &object.uses);
        let mut later = uses
            .filter(|item| item.block == block && item.position >= statement.position && item.kind != UseKind::Start);
        later.next().map_or(statement.position, |item| last.min(item.position + 1))
    }

    /// Bounds each variable in memory by the time for which that memory is its own.
    fn follow_objects(&self, statements: &mut Vec<Statement>) {
        let mut seen = HashSet::new();
        for index in 0..statements.len() {
            let statement = statements[index].clone();
            let Some(object) = self.object_of(&statement) else { continue };
            let is_first = seen.insert((statement.variable, statement.fragment, object.address));
            match object.residence {
                Residence::Frame if is_first && statement.kind == RecordKind::Value => {
                    let has_ends = statement.is_home || self.frame.shared.contains(&object.address);
                    let ends = object.uses(UseKind::End).filter(|_| has_ends);
                    statements.extend(ends.map(|end| Statement { position: end.position, ..statement.unavailable() }));
                }
                Residence::StackUntilSuspend => {
                    statements[index].in_ramp = Some(true);
                    statements.push(Statement { in_ramp: Some(false), ..statement.unavailable() });
                    if statement.kind == RecordKind::Declare && is_first {
                        let mut stored = Statement { in_ramp: Some(false), ..statement };
                        stored.loosen();
                        let writes =
                            object.uses(UseKind::Overwrite).filter(|write| self.coroutine.has_frame(write.block));
                        statements
                            .extend(writes.map(|write| Statement { position: write.position + 1, ..stored.clone() }));
                    }
                }
                _ => {}
            }
        }
    }
}
