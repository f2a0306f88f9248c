//! The part of `--keep-variables` that works on IR.
//!
//! Where paths give a variable different values and the program has no use for the result, no value exists that
//! could be kept. Such a join gets a phi, and a record that names it. Like any other value, the phi is then computed
//! only if a trial loses it.

use hashbrown::HashMap;
use limpid_ir::expression::{self, Fragment};
use limpid_ir::graph::{Dominators, Graph};
use limpid_ir::{
    BinaryOp, Block, Build, Builder, DebugRecord, Function, Groups, Id, IndexVec, Kind, List, Module, Predicate,
    RecordKind, Rewrite, Type, Value, low_mask,
};
use limpid_machine::VReg;
use limpid_machine::debug::{Operator, Step};

use super::joins::{JoinId, Joins, Source, find_joins};
use crate::bindings::Key;
use crate::emit::Steps;
use crate::emit::expression::{Shape, Term, describe};

/// How code gets what a record describes. Each operand stands in the steps as the value with its index.
struct Formula {
    operands: Vec<Value>,
    steps: Steps,
}

impl Formula {
    fn plain(&self) -> Option<Value> {
        if let [Step::Value(only)] = self.steps[..] { Some(self.operands[only.index()]) } else { None }
    }
}

struct Merger<'a> {
    graph: &'a Graph<Block>,
    found: Joins,
    /// By the index of their record.
    formulas: HashMap<usize, Formula>,
    /// The type of each key's phis.
    types: IndexVec<Key, Type>,
    /// For each join, those that it is an input of.
    users: Groups<JoinId, JoinId>,
    phis: IndexVec<JoinId, Option<Value>>,
}

/// Runs on legal IR.
pub fn add_missing_phis(module: &Module, function: &mut Function) {
    let graph = function.graph();
    let found = find_joins(&module.metadata, function, &graph, &find_sound(function, &graph));
    if !found.joins.iter().any(|join| join.is_seen) {
        return;
    }
    let mut merger = Merger::new(module, function, &graph, found);
    let wanted = merger.choose(function);
    merger.reuse_phis(function, &wanted);
    let made: Vec<JoinId> = wanted.iter().copied().filter(|&id| merger.phis[id].is_none()).collect();
    merger.place(function, &wanted);
    merger.fill(function, &made);
}

impl<'a> Merger<'a> {
    fn new(module: &Module, function: &Function, graph: &'a Graph<Block>, found: Joins) -> Merger<'a> {
        let (mut formulas, mut uses) = (HashMap::new(), Vec::new());
        let mut types = IndexVec::<Key, Option<Type>>::filled(found.examples.len(), None);
        for (id, join) in found.joins.entries() {
            for &input in &join.inputs {
                match input {
                    Source::Join(other) => uses.push((other, id)),
                    Source::Record(index) if formulas.contains_key(&index) => {}
                    Source::Record(index) => {
                        let Some(formula) = formula_of(module, function, &function.records[index]) else { continue };
                        let plain = formula.plain().map(|value| function.values.ty(value));
                        types[join.key] = types[join.key].or(plain.filter(|&ty| ty != Type::I1));
                        formulas.insert(index, formula);
                    }
                }
            }
        }
        Merger {
            graph,
            formulas,
            types: types.iter().map(|ty| ty.unwrap_or(Type::I64)).collect(),
            users: Groups::new(found.joins.len(), uses.iter().copied()),
            phis: IndexVec::filled(found.joins.len(), None),
            found,
        }
    }

    fn inputs(&self, id: JoinId) -> impl Iterator<Item = (Block, Source)> {
        let join = &self.found.joins[id];
        self.graph.predecessors[join.block].iter().copied().zip(join.inputs.iter().copied())
    }

    /// What a phi of this join can take from a source as it is.
    fn ready_value(&self, function: &Function, id: JoinId, source: Source) -> Option<Value> {
        let ty = self.types[self.found.joins[id].key];
        match source {
            Source::Record(index) => {
                self.formulas.get(&index)?.plain().filter(|&value| function.values.ty(value) == ty)
            }
            Source::Join(other) => self.phis[other],
        }
    }

    /// The joins that are seen, and those that they need, unless an input cannot be had.
    fn choose(&self, function: &Function) -> Vec<JoinId> {
        let (joins, values) = (&self.found.joins, &function.values);
        let can_have = |id: JoinId, (from, source): (Block, Source)| {
            let Source::Record(index) = source else { return true };
            let is_integer = |&value: &Value| values.ty(value).is_integer_or_pointer();
            let last = function.terminator(from).map(|last| values.kind(last));
            self.ready_value(function, id, source).is_some()
                || self.formulas.get(&index).is_some_and(|formula| formula.operands.iter().all(is_integer))
                    && self.types[joins[id].key].is_integer_or_pointer()
                    && matches!(last, Some(Kind::Jump | Kind::Branch(_) | Kind::Switch(..)))
        };
        let mut is_hopeless = IndexVec::filled(joins.len(), false);
        let mut pending: Vec<JoinId> =
            joins.ids().filter(|&id| !self.inputs(id).all(|input| can_have(id, input))).collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_hopeless[id], true) {
                pending.extend(&self.users[id]);
            }
        }
        let mut is_wanted = IndexVec::filled(joins.len(), false);
        pending.extend(joins.ids().filter(|&id| joins[id].is_seen && !is_hopeless[id]));
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_wanted[id], true) {
                pending.extend(joins[id].inputs.iter().filter_map(|&input| match input {
                    Source::Join(other) => Some(other),
                    Source::Record(_) => None,
                }));
            }
        }
        let mut wanted: Vec<JoinId> = joins.ids().filter(|&id| is_wanted[id]).collect();
        wanted.sort_by_key(|&id| self.graph.rank[joins[id].block]);
        wanted
    }

    /// The optimiser often makes a phi and no record for it. Each is chosen by the edges from earlier blocks, and
    /// given up if a cycle then disagrees.
    fn reuse_phis(&mut self, function: &Function, wanted: &[JoinId]) {
        for &id in wanted {
            let mut phis = function.phis(self.found.joins[id].block).iter().copied();
            self.phis[id] = phis.find(|&phi| self.agrees(function, id, phi, false));
        }
        let mut pending = wanted.to_vec();
        while let Some(id) = pending.pop() {
            if self.phis[id].is_some_and(|phi| !self.agrees(function, id, phi, true)) {
                self.phis[id] = None;
                pending.extend(&self.users[id]);
            }
        }
    }

    fn agrees(&self, function: &Function, id: JoinId, phi: Value, is_final: bool) -> bool {
        let (join, values) = (&self.found.joins[id], &function.values);
        let predecessors = &self.graph.predecessors[join.block];
        let original = |value: Value| {
            let only = |&value: &Value| match values.kind(value) {
                Kind::Phi { values: incoming, .. } if incoming.len() == 1 => Some(values[incoming][0]),
                _ => None,
            };
            std::iter::successors(Some(value), only).take(8).last().unwrap_or(value)
        };
        let is_same = |left: Value, right: Value| {
            left == right || values.kind(left).is_constant() && values.kind(left) == values.kind(right)
        };
        values.ty(phi) == self.types[join.key]
            && function.incoming(phi).filter(|&(from, _)| self.graph.is_reachable(from)).all(|(from, value)| {
                let rank = self.graph.rank[from];
                let source = join.inputs[predecessors.partition_point(|&other| self.graph.rank[other] < rank)];
                let is_pending =
                    matches!(source, Source::Join(_)) && !is_final && self.graph.is_retreating(from, join.block);
                is_pending
                    || self.ready_value(function, id, source).is_some_and(|own| is_same(original(own), original(value)))
            })
    }

    /// Adds the records, and the phis that do not exist, as yet without their inputs.
    fn place(&mut self, function: &mut Function, wanted: &[JoinId]) {
        let joins = &self.found.joins;
        let by_block = Groups::new(function.blocks.len(), wanted.iter().map(|&id| (joins[id].block, id)));
        let examples: IndexVec<Key, DebugRecord> =
            self.found.examples.iter().map(|&index| function.records[index]).collect();
        let phi_counts: IndexVec<Block, usize> =
            function.blocks.ids().map(|block| function.phis(block).len()).collect();
        let mut rewrite = Rewrite::default();
        rewrite.start(function);
        let mut builder = Builder::new(function);
        for &block in &self.graph.reverse_postorder {
            rewrite.enter(&mut builder, block);
            builder.location = None;
            for &id in &by_block[block] {
                let empty = Kind::Phi { values: List::EMPTY, first_block: 0 };
                self.phis[id].get_or_insert_with(|| builder.emit(empty, self.types[joins[id].key]));
            }
            // They come before the block's own records, which may overrule them.
            let (first, position) =
                (builder.function.records.len(), (builder.function.order.len() + phi_counts[block]) as u32);
            for &id in &by_block[block] {
                let operands = builder.values().list(self.phis[id]);
                let (kind, expression) = (RecordKind::Value, List::EMPTY);
                builder.function.records.push(DebugRecord {
                    kind,
                    operands,
                    expression,
                    position,
                    ..examples[joins[id].key]
                });
            }
            while let Some(value) = rewrite.next(&mut builder) {
                builder.place(value);
            }
            builder.function.records[first..]
                .iter_mut()
                .for_each(|record| record.position = record.position.max(position));
        }
        rewrite.finish(function);
    }

    /// An input that must be computed is so in a block on its edge, where it costs no other path anything.
    fn fill(&self, function: &mut Function, made: &[JoinId]) {
        let mut inputs = HashMap::<(JoinId, Block), Value>::new();
        let mut computed = Vec::new();
        for &id in made {
            for (from, source) in self.inputs(id) {
                match (self.ready_value(function, id, source), source) {
                    (Some(value), _) => _ = inputs.insert((id, from), value),
                    (None, Source::Record(index)) => computed.push(((from, self.found.joins[id].block), id, index)),
                    (None, Source::Join(_)) => unreachable!("a wanted join's inputs are wanted"),
                }
            }
        }
        computed.sort_unstable();
        computed.dedup();
        let (mut builder, mut detours) = (Builder::new(function), HashMap::new());
        for edge in computed.chunk_by(|left, right| left.0 == right.0) {
            let ((from, to), between) = (edge[0].0, builder.new_block());
            builder.stand_for(builder.function.terminator(from).expect("a predecessor has a terminator"));
            builder.begin(between);
            for &(_, id, index) in edge {
                let (Formula { operands, steps }, ty) = (&self.formulas[&index], self.types[self.found.joins[id].key]);
                let word = compute(&mut builder, operands, steps).expect("a formula can be computed");
                let value =
                    if ty.is_pointer() { builder.reinterpret(word, ty) } else { builder.resize(word, ty, false) };
                inputs.insert((id, from), value);
            }
            builder.jump(to);
            let edges = builder.function.blocks[from].successors.range();
            builder.function.edges[edges]
                .iter_mut()
                .filter(|edge| edge.target == to)
                .for_each(|edge| edge.target = between);
            detours.insert((from, to), between);
        }
        for &id in made {
            let incoming = self.inputs(id).map(|(from, _)| (from, inputs[&(id, from)]));
            function.values[self.phis[id].expect("it has been placed")].kind = function.phi_kind(incoming);
        }
        for &block in self.graph.reverse_postorder.iter().filter(|_| !detours.is_empty()) {
            for position in function.blocks[block].instructions.range() {
                let Kind::Phi { values, first_block } = function.values.kind(function.order[position]) else { break };
                for from in &mut function.phi_blocks[List { start: first_block, ..values }.range()] {
                    *from = detours.get(&(*from, block)).copied().unwrap_or(*from);
                }
            }
        }
    }
}

/// For each record, whether code at its position could read its operands.
fn find_sound(function: &Function, graph: &Graph<Block>) -> Vec<bool> {
    let (values, dominators) = (&function.values, Dominators::new(graph));
    let mut definitions = IndexVec::<Value, Option<(Block, u32)>>::filled(values.count(), None);
    for &block in &graph.reverse_postorder {
        let positions = function.blocks[block].instructions;
        (positions.start..)
            .zip(function.instructions(block))
            .for_each(|(position, &value)| definitions[value] = Some((block, position)));
    }
    let is_sound = |record: &DebugRecord| {
        let next = function.order[record.position as usize];
        let is_defined = |&operand: &Value| match (definitions[operand], definitions[next]) {
            (Some((home, position)), Some((block, _))) if home == block => position < record.position,
            (Some((home, _)), Some((block, _))) => {
                dominators.dominates(home, block) && !values.kind(operand).is_terminator()
            }
            _ => matches!(values.kind(operand), Kind::Bits(_) | Kind::Parameter(_)),
        };
        values[record.operands]
            .iter()
            .all(|operand| is_defined(operand) && limpid_transform::is_legal(values.ty(*operand)))
    };
    function.records.iter().map(is_sound).collect()
}

fn formula_of(module: &Module, function: &Function, record: &DebugRecord) -> Option<Formula> {
    let values = &function.values;
    let (operands, words) = (values[record.operands].to_vec(), record.expression.of(&values.words));
    let term = |(position, &operand): (usize, &Value)| {
        Term::new(Steps::from_slice(&[Step::Value(VReg::new(position))]), values.ty(operand))
    };
    let (terms, shape): (Vec<Term>, _) =
        (operands.iter().enumerate().map(term).collect(), Shape::of(module.metadata.node(record.subject)));
    let is_trusted = !expression::operations(words).any(|operation| operation.code == expression::ENTRY_VALUE);
    let pieces = describe(&terms, words, false, shape, record.fragment).filter(|_| is_trusted)?;
    let [(fragment, steps)]: &[(Option<Fragment>, Steps); 1] = pieces[..].try_into().ok()?;
    let is_computable = |step: &Step| !matches!(step, Step::InMemory | Step::Load(_) | Step::Apply(Operator::Divide));
    let has_size = fragment.is_some() || shape.bits.is_some();
    (*fragment == record.fragment && has_size && steps.iter().all(is_computable))
        .then(|| Formula { operands, steps: steps.clone() })
}

fn compute(builder: &mut Builder, operands: &[Value], steps: &[Step]) -> Option<Value> {
    let mut stack = Vec::new();
    for &step in steps {
        let result = match step {
            Step::Value(index) if builder.type_of(operands[index.index()]).is_pointer() => {
                builder.reinterpret(operands[index.index()], Type::I64)
            }
            Step::Value(index) => builder.resize(operands[index.index()], Type::I64, false),
            Step::Constant(value) => builder.integer(Type::I64, value as i64),
            Step::ZeroExtend(bits) => builder.with_constant(BinaryOp::And, stack.pop()?, low_mask(bits.into()) as i64),
            Step::SignExtend(bits) => {
                let raised = builder.with_constant(BinaryOp::ShiftLeft, stack.pop()?, 64 - i64::from(bits));
                builder.with_constant(BinaryOp::ShiftRightSigned, raised, 64 - i64::from(bits))
            }
            Step::Apply(operator) => {
                let (right, left) = (stack.pop()?, stack.pop()?);
                apply(builder, operator, left, right)?
            }
            _ => return None,
        };
        stack.push(result);
    }
    stack.pop()
}

fn apply(builder: &mut Builder, operator: Operator, left: Value, right: Value) -> Option<Value> {
    let mut compare = |predicate: Predicate| {
        let outcome = builder.compare(predicate, left, right);
        Some(builder.resize(outcome, Type::I64, false))
    };
    let op = match operator {
        Operator::Add => BinaryOp::Add,
        Operator::Subtract => BinaryOp::Subtract,
        Operator::Multiply => BinaryOp::Multiply,
        Operator::And => BinaryOp::And,
        Operator::Or => BinaryOp::Or,
        Operator::Xor => BinaryOp::Xor,
        Operator::ShiftLeft => BinaryOp::ShiftLeft,
        Operator::ShiftRight => BinaryOp::ShiftRight,
        Operator::ShiftRightSigned => BinaryOp::ShiftRightSigned,
        Operator::Equal => return compare(Predicate::EQ),
        Operator::NotEqual => return compare(Predicate::NE),
        Operator::Less => return compare(Predicate::SLT),
        Operator::LessOrEqual => return compare(Predicate::SLE),
        Operator::Greater => return compare(Predicate::SGT),
        Operator::GreaterOrEqual => return compare(Predicate::SGE),
        // It could trap.
        Operator::Divide => return None,
    };
    Some(builder.binary(op, left, right))
}
