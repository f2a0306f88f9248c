//! Writes one funclet's debug records and locations.

use gimli::constants as dwarf;
use hashbrown::HashSet;
use limpid_ir::dwarf_names::flag;
use limpid_ir::expression::{self, ARGUMENT, ENTRY_VALUE};
use limpid_ir::metadata::{Field, Key, Location, NodeKind};
use limpid_ir::{Builder, DebugRecord, GlobalId, List, NodeId, RecordKind, Type, Value, low_mask};

use super::nodes::{Copies, Nodes};
use super::place::{Words, plus, word};
use super::{Instance, Statement, scopes_around};
use crate::emit::Plan;
use crate::funclet::{Funclet, Role};
use crate::import::Step;

/// How a debugger gets to the async context, or to a switch-form frame.
pub enum Anchor {
    /// These steps lead to it from what is in this stack slot.
    Slot(Value, Vec<Step>),
    /// It is this parameter of the ramp, which the function saves.
    Context(Value),
    /// These steps lead to it from the value that this parameter had on entry.
    EntryValue(Value, Vec<Step>),
}

pub struct Recorder<'a> {
    plan: &'a Plan<'a>,
    nodes: &'a mut Nodes,
    id: GlobalId,
    /// `None` in the ramp, which keeps the coroutine's own nodes.
    copies: Option<Copies>,
    subprogram: Option<NodeId>,
    line: u32,
    start: Option<NodeId>,
    /// The scopes that have code in the funclet.
    scopes: HashSet<Instance>,
    anchor: Option<(Value, Words)>,
    frame_variable: Option<NodeId>,
}

impl<'a> Recorder<'a> {
    pub fn new(plan: &'a Plan<'a>, nodes: &'a mut Nodes, funclet: &Funclet, id: GlobalId) -> Recorder<'a> {
        let (coroutine, metadata) = (plan.coroutine, &plan.module.metadata);
        let (values, original) = (&coroutine.function.values, plan.module.subprogram(coroutine.function.id));
        let copies = original.filter(|_| funclet.role != Role::Ramp).map(|original| Copies::new(nodes, original));
        let subprogram = copies.as_ref().map(|copies| copies.subprogram).or(original);
        let mut line = original
            .map(|id| metadata.node(id))
            .map_or(0, |node| node.integer(Key::ScopeLine).or(node.integer(Key::Line)).unwrap_or(0) as u32);
        if let Role::Continuation(suspend) = funclet.role {
            let calls = std::iter::successors(values[coroutine.suspends[suspend].call].location, |&id| {
                metadata.location(id).inlined_at
            });
            line = calls.last().map_or(line, |id| metadata.location(id).line);
        }
        let mut scopes: HashSet<Instance> = original.map(|original| (original, None)).into_iter().collect();
        let instructions = funclet.blocks.iter().skip(1).flat_map(|&block| coroutine.function.instructions(block));
        for location in instructions.filter_map(|&value| values[value].location).filter(|_| original.is_some()) {
            _ = scopes_around(metadata, location).take_while(|&scope| scopes.insert(scope)).last();
        }
        Recorder { plan, nodes, id, copies, subprogram, line, start: None, scopes, anchor: None, frame_variable: None }
    }

    pub fn finish(self) -> Option<NodeId> {
        let module = self.plan.module;
        let copied = self
            .copies
            .map(|copies| copies.finish(&module.metadata, self.nodes, &module.globals[self.id].name, self.line));
        copied.or(self.subprogram)
    }

    pub fn location(&mut self, id: NodeId) -> NodeId {
        self.copies.as_mut().map_or(id, |copies| copies.location(&self.plan.module.metadata, self.nodes, id))
    }

    /// The location of the funclet's first line.
    pub fn start(&mut self) -> Option<NodeId> {
        let location = Location {
            line: self.line,
            column: 0,
            atom_rank: 0,
            atom_group: 0,
            scope: self.subprogram?,
            inlined_at: None,
        };
        Some(*self.start.get_or_insert_with(|| self.nodes.location(location, false)))
    }

    pub fn is_visible(&self, statement: &Statement) -> bool {
        statement.scope(&self.plan.module.metadata).is_some_and(|scope| self.scopes.contains(&scope))
    }

    /// Says where the frame is, and which variables have a home in it.
    pub fn announce(&mut self, builder: &mut Builder, anchor: Anchor) {
        let (variables, deref) = (self.plan.variables, word(dwarf::DW_OP_deref));
        let follow = |start: &[u64], steps: Vec<Step>| {
            let step = |step| if let Step::Add(bytes) = step { plus(bytes) } else { Words::from_slice(&[deref]) };
            start.iter().copied().chain(steps.into_iter().flat_map(step)).collect()
        };
        let (value, words): (Value, Words) = match anchor {
            Anchor::Slot(slot, steps) => (slot, follow(&[deref], steps)),
            Anchor::Context(context) => (context, Words::new()),
            Anchor::EntryValue(parameter, steps) => (parameter, follow(&[ENTRY_VALUE, 1], steps)),
        };
        if let (Some(ty), Some(scope)) = (variables.frame_type, self.subprogram) {
            let fields = [
                (Key::Name, Field::Text(b"__coro_frame")),
                (Key::Scope, Field::Node(scope)),
                (Key::Type, Field::Node(ty)),
                (Key::Flags, Field::Integer(flag::ARTIFICIAL.into())),
            ];
            self.frame_variable = Some(self.nodes.add(NodeKind::LocalVariable, fields));
            self.describe_frame(builder, &[value], &[&words[..], &[deref]].concat());
        }
        self.anchor = Some((value, words));
        let mut homes: Vec<usize> =
            self.scopes.iter().filter_map(|scope| variables.homes.get(scope)).flatten().copied().collect();
        homes.sort_unstable();
        for home in homes.into_iter().map(|index| &variables.statements[index]) {
            // The ramp comes to the others in their turn.
            if self.copies.is_some() || home.is_early || !home.is_said_in_place() {
                self.state_in_frame(builder, home);
            }
        }
    }

    /// Gives up the entry value for a slot that holds the context, and says again all that has depended on it. The
    /// funclet must still be in its first block.
    pub fn hand_over(&mut self, builder: &mut Builder, slot: Value) {
        let deref = word(dwarf::DW_OP_deref);
        let Some((_, old)) = self.anchor.replace((slot, Words::from_slice(&[deref]))) else { return };
        let rest_of = |builder: &Builder, record: &DebugRecord| {
            record.expression.of(&builder.function.values.words).strip_prefix(&old[..]).map(Words::from_slice)
        };
        let said = builder.function.records.clone();
        let affected: HashSet<NodeId> =
            said.iter().filter(|said| rest_of(builder, said).is_some()).map(|said| said.subject).collect();
        for said in said.into_iter().filter(|said| affected.contains(&said.subject)) {
            let again = match rest_of(builder, &said) {
                Some(rest) => {
                    let end: &[u64] = if said.kind == RecordKind::Declare { &[deref] } else { &[] };
                    let again = record(builder, said.subject, &[slot], &[&[deref], &rest[..], end].concat());
                    DebugRecord { location: said.location, fragment: said.fragment, ..again }
                }
                None => DebugRecord { position: builder.function.order.len() as u32, ..said },
            };
            builder.function.records.push(again);
        }
    }

    pub fn state_in_frame(&mut self, builder: &mut Builder, statement: &Statement) {
        let (Some((anchor, mut words)), Some(place)) = (self.anchor.clone(), &statement.place) else { return };
        let (frame, is_async) = (self.plan.frame, self.plan.coroutine.context().is_some());
        if let Some(skipped) = frame.realigned_after.filter(|_| is_async && !place.is_from_context) {
            let mask = frame.align.bytes().wrapping_neg() & low_mask(self.plan.module.types.bits(Type::PTR));
            words.extend(plus(skipped + frame.align.bytes() - 1));
            words.extend([word(dwarf::DW_OP_constu), mask, word(dwarf::DW_OP_and)]);
        }
        words.extend_from_slice(&place.words);
        self.push(builder, statement, statement.kind, &[anchor], &words);
    }

    /// Each operand is a value and the bytes that are added to it.
    pub fn state(&mut self, builder: &mut Builder, statement: &Statement, operands: &[(Value, u64)]) {
        let mut words = Words::new();
        for operation in expression::operations(&statement.words) {
            words.push(operation.code);
            words.extend_from_slice(operation.operands);
            if let (ARGUMENT, &[index]) = (operation.code, operation.operands) {
                words.extend(operands.get(index as usize).into_iter().flat_map(|operand| plus(operand.1)));
            }
        }
        let values: Vec<Value> = operands.iter().map(|operand| operand.0).collect();
        self.push(builder, statement, statement.kind, &values, &words);
    }

    pub fn withdraw(&mut self, builder: &mut Builder, statement: &Statement) {
        self.push(builder, statement, RecordKind::Value, &[], &[]);
    }

    /// Ends every variable that may be in the frame.
    pub fn withdraw_frame(&mut self, builder: &mut Builder) {
        let variables = self.plan.variables;
        for statement in variables.framed.iter().map(|&index| &variables.statements[index]) {
            if self.is_visible(statement) {
                self.withdraw(builder, statement);
            }
        }
        self.describe_frame(builder, &[], &[]);
    }

    fn describe_frame(&mut self, builder: &mut Builder, operands: &[Value], words: &[u64]) {
        if let Some(subject) = self.frame_variable {
            let record = DebugRecord { location: self.start(), ..record(builder, subject, operands, words) };
            builder.function.records.push(record);
        }
    }

    fn push(
        &mut self,
        builder: &mut Builder,
        statement: &Statement,
        kind: RecordKind,
        operands: &[Value],
        words: &[u64],
    ) {
        let subject = match (&mut self.copies, statement.variable) {
            (Some(copies), (own, None)) => copies.local(&self.plan.module.metadata, self.nodes, own),
            (_, (subject, _)) => subject,
        };
        let (location, fragment, offset) =
            (Some(self.location(statement.location)), statement.fragment, statement.offset);
        let record = DebugRecord { kind, location, fragment, offset, ..record(builder, subject, operands, words) };
        builder.function.records.push(record);
    }
}

/// A value record for the builder's position.
fn record(builder: &mut Builder, subject: NodeId, operands: &[Value], words: &[u64]) -> DebugRecord {
    let function = &mut *builder.function;
    DebugRecord {
        position: function.order.len() as u32,
        kind: RecordKind::Value,
        subject,
        location: None,
        operands: function.values.list(operands.iter().copied()),
        expression: List::append(&mut function.values.words, words.iter().copied()),
        fragment: None,
        offset: builder.offset,
    }
}
