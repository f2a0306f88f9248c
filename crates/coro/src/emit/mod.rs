//! Writes one funclet: a copy of its blocks, in which whatever crosses a suspend goes through the frame.
//!
//! A value is stored where it is defined, and loaded in each block that lacks it. What is defined before the frame
//! exists is stored as soon as it does.

mod markers;

use hashbrown::{HashMap, HashSet};
use limpid_ir::{
    Block, Build, Builder, CastOp, Edge, Function, GlobalId, Id, IndexVec, Kind, Module, NodeId, Result, Type, Value,
};
use smallvec::SmallVec;

use crate::crossing::{Crossing, is_lifetime_marker};
use crate::debug::{Nodes, Recorder, Statement, Variables};
use crate::frame::Frame;
use crate::funclet::{Exit, Funclet, Node, Role};
use crate::import::Constants;
use crate::objects::{Objects, Residence};
use crate::shape::{Coroutine, Form};
use crate::{Helpers, Settings};

/// All that has been decided about a coroutine.
pub struct Plan<'a> {
    pub module: &'a Module,
    pub helpers: &'a Helpers<'a>,
    pub settings: Settings,
    pub coroutine: &'a Coroutine,
    pub crossing: &'a Crossing,
    pub objects: &'a Objects,
    pub frame: &'a Frame,
    pub variables: &'a Variables,
    /// The funclets' globals, the ramp's first.
    pub ids: &'a [GlobalId],
}

struct Writer<'a> {
    plan: &'a Plan<'a>,
    funclet: &'a Funclet,
    builder: Builder<'a>,
    recorder: Recorder<'a>,
    node: Node,
    /// Whether the frame exists where the builder stands.
    has_frame: bool,
    base: Option<Value>,
    /// The slot through which a debugger finds the frame, whatever has become of the registers.
    anchor: Option<Value>,
    /// While variables are still found from an entry value, the calls that may release what that leads through.
    releases: HashSet<Value>,
    copies: HashMap<Value, Value>,
    constants: Constants,
    /// In the ramp, addresses that were computed before their objects moved to the frame, computed again.
    moved: HashMap<Value, Value>,
    /// What the current node has taken from the frame.
    loaded: HashMap<Value, Value>,
    /// Values that have been defined, and are not yet stored.
    unstored: Vec<Value>,
    early_spills: Vec<Value>,
    /// The block that each node starts, unless it goes on in its predecessor's.
    heads: IndexVec<Node, Option<Block>>,
    tails: IndexVec<Node, Block>,
    phis: Vec<(Value, Node)>,
    given: HashMap<(Value, Node), Value>,
}

/// Gives the body and its subprogram.
pub fn write(plan: &Plan, nodes: &mut Nodes, funclet: &Funclet, id: GlobalId) -> Result<(Function, Option<NodeId>)> {
    let mut function = Function { id, ..Function::default() };
    for (index, parameter) in (0..).zip(&plan.module.header(id).signature.parameters) {
        function.parameters.push(function.values.add(Kind::Parameter(index), parameter.ty));
    }
    let mut writer = Writer {
        plan,
        funclet,
        builder: Builder::new(&mut function),
        recorder: Recorder::new(plan, nodes, funclet, id),
        node: Node::FIRST,
        has_frame: funclet.role != Role::Ramp,
        base: None,
        anchor: None,
        releases: HashSet::new(),
        copies: HashMap::new(),
        constants: Constants::default(),
        moved: HashMap::new(),
        loaded: HashMap::new(),
        unstored: Vec::new(),
        early_spills: Vec::new(),
        heads: IndexVec::filled(funclet.blocks.len(), None),
        tails: IndexVec::filled(funclet.blocks.len(), Block::FIRST),
        phis: Vec::new(),
        given: HashMap::new(),
    };
    writer.write_blocks()?;
    let subprogram = writer.recorder.finish();
    Ok((function, subprogram))
}

impl Writer<'_> {
    fn is_ramp(&self) -> bool {
        self.funclet.role == Role::Ramp
    }

    /// The successor that goes on in the same block, because no jump in the source separates them.
    fn continuation(&self, node: Node) -> Option<Node> {
        let (funclet, function) = (self.funclet, &self.plan.coroutine.function);
        let &[next] = &funclet.graph.successors[node] else { return None };
        let is_silent = node == Node::FIRST
            || funclet.exits[node] != Exit::Terminator
            || function.terminator(funclet.blocks[node]).is_some_and(|last| {
                function.values.kind(last) == Kind::Jump && function.values[last].location.is_none()
            });
        (is_silent && funclet.graph.predecessors[next].len() == 1).then_some(next)
    }

    fn write_blocks(&mut self) -> Result<()> {
        let (funclet, source) = (self.funclet, &self.plan.coroutine.function);
        let joined: HashSet<Node> = funclet.blocks.ids().filter_map(|node| self.continuation(node)).collect();
        let mut heads: Vec<Node> = funclet.blocks.ids().filter(|node| !joined.contains(node)).collect();
        heads[1..].sort_unstable_by_key(|&node| source.blocks[funclet.blocks[node]].instructions.start);
        heads.into_iter().for_each(|node| self.heads[node] = Some(self.builder.new_block()));
        for &head in &funclet.graph.reverse_postorder {
            let Some(block) = self.heads[head] else { continue };
            self.builder.begin(block);
            let mut next = Some(head);
            while let Some(node) = next {
                (self.node, self.tails[node], next) = (node, block, self.continuation(node));
                limpid_ir::clear_map(&mut self.loaded);
                if node == Node::FIRST { self.write_entry() } else { self.write_node() }?;
            }
        }
        for &(phi, node) in &self.phis {
            let incoming =
                funclet.graph.predecessors[node].iter().map(|&from| (self.tails[from], self.given[&(phi, from)]));
            self.builder.function.values[self.copies[&phi]].kind = self.builder.function.phi_kind(incoming);
        }
        Ok(())
    }

    /// Gives the funclet its own copy of each alloca that stays on the stack and that it uses.
    fn write_allocas(&mut self) {
        let (plan, values) = (self.plan, &self.plan.coroutine.function.values);
        let mut used = Vec::new();
        for &user in self.funclet.blocks.ids().flat_map(|node| self.funclet.instructions(plan.coroutine, node)) {
            values.for_each_operand(user, |operand| used.extend(plan.objects.roots[operand]));
        }
        used.sort_unstable();
        used.dedup();
        for object in used.into_iter().map(|id| &plan.objects.all[id]) {
            let is_on_stack = object.residence != Residence::Frame || (object.is_early && self.is_ramp());
            let is_hoisted = plan.coroutine.homes[object.address].is_none();
            if is_on_stack
                && is_hoisted
                && let Kind::Alloca { count, .. } = values.kind(object.address)
            {
                let count = self.operand(count);
                let copy = self.builder.values().copy_from(values, object.address, &[count]);
                self.builder.values()[copy].location = None;
                self.builder.place(copy);
                self.copies.insert(object.address, copy);
            }
        }
    }

    fn write_node(&mut self) -> Result<()> {
        let (coroutine, node) = (self.plan.coroutine, self.node);
        let (source, block) = (&coroutine.function, self.funclet.blocks[node]);
        self.has_frame = !self.is_ramp() || coroutine.has_frame(block);
        match self.funclet.graph.predecessors[node] {
            [Node::FIRST] if !self.is_ramp() => self.restate(coroutine.graph.predecessors[block][0]),
            [Node::FIRST] => {}
            // The result of an invoke exists from here on.
            [from]
                if let from = self.funclet.blocks[from]
                    && let Some(last) = source.terminator(from)
                    && (source.successors(from)[0].target == block
                        || matches!(source.values.kind(last), Kind::CallBranch(..))) =>
            {
                self.note_definition(last);
            }
            _ => {}
        }
        let positions = source.blocks[block].instructions;
        let mut statements = self.plan.variables.in_block(positions);
        for position in positions.range() {
            let value = source.order[position];
            let kind = source.values.kind(value);
            if !matches!(kind, Kind::Phi { .. } | Kind::LandingPad { .. }) {
                self.store_spills();
                let here;
                (here, statements) =
                    statements.split_at(statements.partition_point(|next| next.position as usize <= position));
                here.iter()
                    .filter(|statement| statement.is_said_in_place())
                    .for_each(|statement| self.state(statement));
            }
            let ends_block = kind.is_terminator() && self.continuation(node).is_none();
            if !self.releases.is_empty() && (ends_block || self.releases.contains(&value)) {
                self.releases.clear();
                self.recorder.hand_over(&mut self.builder, self.anchor.expect("the funclet has saved its context"));
            }
            self.builder.offset = source.values[value].offset;
            self.builder.location = source.values[value].location.map(|location| self.recorder.location(location));
            match coroutine.markers.get(&value) {
                Some(&marker) => self.write_marker(value, marker).map_err(|error| error.or_at(self.builder.offset))?,
                None if kind.is_terminator() => self.write_terminator(value),
                None => self.write_instruction(value),
            }
            if self.funclet.exits[node] == Exit::Return {
                break;
            }
        }
        Ok(())
    }

    fn write_instruction(&mut self, value: Value) {
        let (plan, values) = (self.plan, &self.plan.coroutine.function.values);
        let is_needed = self.is_ramp() || plan.crossing.is_needed[value];
        let mut has_operands = true;
        let copy = match values.kind(value) {
            Kind::Phi { .. } if !is_needed => return,
            Kind::Phi { .. } if self.heads[self.node].is_none() => {
                self.given[&(value, self.funclet.graph.predecessors[self.node][0])]
            }
            kind @ Kind::Phi { .. } => {
                self.phis.push((value, self.node));
                self.builder.emit(kind, values.ty(value))
            }
            Kind::Alloca { .. }
                if plan.objects.in_frame(value).is_some_and(|object| !object.is_early || self.has_frame) =>
            {
                return;
            }
            _ if is_lifetime_marker(values, value) || !is_needed => {
                let is_marker = is_lifetime_marker(values, value);
                values.for_each_operand(value, |operand| {
                    let is_in_frame = plan.objects.in_frame(operand).is_some();
                    has_operands &= !(is_marker && is_in_frame) && self.is_at_hand(operand);
                });
                if !has_operands {
                    return;
                }
                self.copy(value)
            }
            _ => self.copy(value),
        };
        self.copies.insert(value, copy);
        self.note_definition(value);
    }

    fn write_terminator(&mut self, value: Value) {
        let (coroutine, funclet, node) = (self.plan.coroutine, self.funclet, self.node);
        let (source, block) = (&coroutine.function, funclet.blocks[node]);
        for &next in &funclet.graph.successors[node] {
            for &phi in source.phis(funclet.blocks[next]) {
                if self.is_ramp() || self.plan.crossing.is_needed[phi] {
                    let given = self.operand(coroutine.incoming[&(phi, block)]);
                    self.given.insert((phi, node), given);
                }
            }
        }
        if self.continuation(node).is_some() {
            return;
        }
        match (funclet.exits[node], source.values.kind(value)) {
            (Exit::Only(_), _) => self.builder.jump(self.head(funclet.graph.successors[node][0])),
            (_, Kind::Return(_)) if !self.is_ramp() => self.builder.terminate(Kind::Return(None), []),
            _ => {
                let copy = self.copy(value);
                self.copies.insert(value, copy);
                let edges = source.successors(block).iter();
                let edges: SmallVec<[Edge; 2]> =
                    edges.map(|edge| Edge { target: self.head(funclet.nodes[&edge.target]), ..*edge }).collect();
                self.builder.function.set_successors(self.tails[node], edges);
            }
        }
    }

    fn head(&self, node: Node) -> Block {
        self.heads[node].expect("a node that is branched to starts a block")
    }

    fn copy(&mut self, value: Value) -> Value {
        let (module, values) = (self.plan.module, &self.plan.coroutine.function.values);
        let mut operands = SmallVec::<[Value; 4]>::new();
        values.for_each_operand(value, |operand| operands.push(self.operand(operand)));
        let copy = self.builder.values().copy_from(values, value, &operands);
        let mut location = self.builder.location;
        // LLVM requires one on a call that could be inlined, and an intrinsic that became such a call may have none.
        let callee =
            values.kind(value).call().and_then(|_| crate::symbols::global_of(self.builder.values(), operands[0]));
        if location.is_none() && callee.is_some_and(|callee| module.subprogram(callee).is_some()) {
            location = self.recorder.start();
        }
        self.builder.values()[copy].location = location;
        self.builder.place(copy);
        copy
    }

    /// Whether the value can be had here without a field of its own in the frame.
    fn is_at_hand(&self, value: Value) -> bool {
        let coroutine = self.plan.coroutine;
        self.plan.frame.objects.contains_key(&value)
            || coroutine.is_everywhere(value)
            || (self.funclet.has(coroutine, value, self.node) && self.copies.contains_key(&value))
    }

    /// What stands for `value` where the builder is. Any code that this takes is placed there.
    fn operand(&mut self, value: Value) -> Value {
        let (plan, coroutine) = (self.plan, self.plan.coroutine);
        let values = &coroutine.function.values;
        if let Some(&known) = self.loaded.get(&value).or(self.moved.get(&value).filter(|_| self.has_frame)) {
            return known;
        }
        let made = match (plan.frame.objects.get(&value), coroutine.form) {
            (Some(&offset), _) if self.has_frame => {
                let address = self.field(offset);
                self.builder.cast(CastOp::AddressSpace, address, values.ty(value))
            }
            (_, Form::Async { context, header_size, .. }) if value == coroutine.begin => {
                self.builder.offset(self.copies[&context], header_size as i64)
            }
            _ if !self.funclet.has(coroutine, value, self.node) => {
                self.load(values.ty(value), plan.frame.spills[&value])
            }
            _ if let Some(&copy) = self.copies.get(&value) => return copy,
            _ if let Some(flag) = self.role_flag(value) => return flag,
            _ => return self.constants.for_code(values, value, self.builder.function),
        };
        self.loaded.insert(value, made);
        made
    }

    fn role_flag(&mut self, value: Value) -> Option<Value> {
        let is_set = *self.plan.coroutine.role_flags.get(&value)? == self.is_ramp();
        Some(self.builder.integer(Type::I1, is_set.into()))
    }

    fn field(&mut self, offset: u64) -> Value {
        self.builder.offset(self.base.expect("the frame exists"), offset as i64)
    }

    fn load(&mut self, ty: Type, offset: u64) -> Value {
        let address = self.field(offset);
        self.builder.load(ty, address, self.plan.frame.access(self.plan.module, ty, offset))
    }

    fn store(&mut self, value: Value, offset: u64) {
        let (address, ty) = (self.field(offset), self.builder.type_of(value));
        self.builder.store(value, address, self.plan.frame.access(self.plan.module, ty, offset));
    }

    fn note_definition(&mut self, value: Value) {
        if self.plan.frame.spills.contains_key(&value) {
            if self.has_frame { &mut self.unstored } else { &mut self.early_spills }.push(value);
        }
    }

    fn store_spills(&mut self) {
        for value in std::mem::take(&mut self.unstored) {
            // These may still be described by the field, which is about to hold the next iteration's value.
            for statement in self.plan.variables.outdated_by(value) {
                self.recorder.withdraw(&mut self.builder, statement);
            }
            let copy = self.operand(value);
            self.store(copy, self.plan.frame.spills[&value]);
        }
    }

    /// Repeats what is known about variables at a suspend, or at `llvm.coro.begin`.
    fn restate(&mut self, block: Block) {
        for statement in self.plan.variables.holding_at(block) {
            if self.recorder.is_visible(statement) {
                self.state(statement);
            }
        }
    }

    fn state(&mut self, statement: &Statement) {
        if statement.in_ramp.is_some_and(|in_ramp| in_ramp != self.is_ramp()) {
            return;
        }
        if statement.place.is_some() && self.has_frame {
            return self.recorder.state_in_frame(&mut self.builder, statement);
        }
        let operands: Option<SmallVec<[(Value, u64); 2]>> = (statement.operands.iter())
            .map(|&operand| match (self.plan.frame.objects.get(&operand), self.base) {
                (Some(&offset), Some(base)) if self.has_frame && statement.names_arguments() => Some((base, offset)),
                _ => Some((self.described(operand)?, 0)),
            })
            .collect();
        match operands {
            Some(operands) => self.recorder.state(&mut self.builder, statement, &operands),
            None => self.recorder.withdraw(&mut self.builder, statement),
        }
    }

    /// What stands for `value` in a record, if that takes no code.
    fn described(&mut self, value: Value) -> Option<Value> {
        let (coroutine, values) = (self.plan.coroutine, &self.plan.coroutine.function.values);
        if self.has_frame && self.plan.objects.in_frame(value).is_some()
            || !self.funclet.has(coroutine, value, self.node)
        {
            return None;
        }
        let is_constant = |value| crate::debug::is_constant(coroutine, value);
        (self.copies.get(&value).copied())
            .or_else(|| self.role_flag(value))
            .or_else(|| is_constant(value).then(|| self.constants.for_record(values, value, self.builder.function)))
    }

    fn index_of(&mut self, suspend: crate::shape::SuspendId) -> Value {
        let (_, ty) = self.plan.frame.index.expect("the switch form has an index");
        self.builder.integer(ty, suspend.index() as i64)
    }
}
