//! Gives each intrinsic that a funclet starts or ends at a block of its own.
//!
//! ```text
//! %result = suspend          becomes    br %suspend
//! switch %result, ...                   suspend:  suspend; switch to %suspended, %resumed and %destroyed
//! ```
//!
//! The successors of a suspend's block have no other predecessor, and no instruction uses a switch-form suspend's
//! result. So each funclet is a set of whole blocks, and its entries are blocks that only a suspend leads to.

use hashbrown::{HashMap, HashSet};
use limpid_ir::graph::{Dominators, Graph};
use limpid_ir::{
    Access, Align, Block, Build, Builder, CastOp, CoroutineIntrinsic as Intrinsic, Edge, Error, Function, GlobalId,
    IndexVec, Instruction, InstructionFlags, Kind, Module, ParameterFlags, Result, Rewrite, Type, Value, Values,
    define_index,
};

use crate::survey::{find_transfers, identify, threaded_switches, used_saves};

define_index! {
    pub struct SuspendId;
}

#[derive(Clone, Copy)]
pub enum Form {
    /// `align` is what the allocator promises.
    Switch { promise: Option<Value>, align: Align },
    /// The frame follows `header_size` bytes of the context, whose alignment is `align`.
    Async { context: Value, header_size: u64, align: Align, descriptor: GlobalId },
}

pub struct Suspend {
    /// In the switch form its only argument, if it has one, is the coroutine that it transfers to.
    pub call: Value,
    pub block: Block,
    pub resumed: Block,
    pub destroyed: Option<Block>,
    pub is_final: bool,
}

/// An instruction that each funclet lowers in its own way.
#[derive(Clone, Copy)]
pub enum Marker {
    Begin,
    /// From here on, the coroutine can be resumed at this suspend.
    Save(SuspendId),
    Suspend(SuspendId),
    Free,
    End {
        unwinds: bool,
    },
}

pub struct Coroutine {
    pub function: Function,
    pub form: Form,
    pub begin: Value,
    pub suspends: IndexVec<SuspendId, Suspend>,
    pub markers: HashMap<Value, Marker>,
    /// Whether the caller may provide the frame.
    pub is_elidable: bool,
    /// The allocas of fixed size in the entry block. This and the next three lists hold values that are in no block.
    pub allocas: Vec<Value>,
    pub sizes: Vec<Value>,
    pub alignments: Vec<Value>,
    /// Flags that have one value in the ramp, which is given, and the opposite elsewhere.
    pub role_flags: HashMap<Value, bool>,
    /// What each phi takes from each predecessor. A funclet looks up only the edges that it has.
    pub incoming: HashMap<(Value, Block), Value>,
    pub graph: Graph<Block>,
    pub dominators: Dominators<Block>,
    /// The block in which each instruction's result comes to be.
    pub homes: IndexVec<Value, Option<Block>>,
}

impl Coroutine {
    pub fn new(module: &Module, mut function: Function) -> Result<Coroutine> {
        if !function.labels.is_empty() {
            return Err(Error::new("taking the address of a block in a coroutine is not supported"));
        }
        let graph = function.graph();
        let (form, begin) = identify(module, &function, &graph)?;
        let transfers = find_transfers(module, &mut function, &graph)?;
        let mut coroutine = Coroutine {
            form,
            begin,
            suspends: IndexVec::default(),
            markers: HashMap::new(),
            is_elidable: false,
            allocas: Vec::new(),
            sizes: Vec::new(),
            alignments: Vec::new(),
            role_flags: HashMap::new(),
            incoming: HashMap::new(),
            dominators: Dominators::new(&graph),
            graph,
            homes: IndexVec::default(),
            function: Function::default(),
        };
        coroutine.isolate(module, &mut function, &transfers)?;
        coroutine.function = function;
        coroutine.index_phis();
        coroutine.split_edges();
        coroutine.graph = coroutine.function.graph();
        coroutine.dominators = Dominators::new(&coroutine.graph);
        coroutine.restate();
        coroutine.check(module)?;
        Ok(coroutine)
    }

    pub fn arguments(&self, call: Value) -> &[Value] {
        let (operands, _) = self.function.values.kind(call).call().expect("it is a call");
        &self.function.values[operands][1..]
    }

    /// Which parameters of an async suspend's continuation are the context and `swiftself`.
    pub fn special_parameters(&self, suspend: Value) -> (usize, Option<usize>) {
        let packed = self.function.values.unsigned(self.arguments(suspend)[0]).expect("it is a constant") as usize;
        (packed & 0xff, Some(packed >> 8).filter(|&receiver| receiver != 0))
    }

    pub fn context(&self) -> Option<Value> {
        if let Form::Async { context, .. } = self.form { Some(context) } else { None }
    }

    pub fn has_context_register(&self, module: &Module) -> bool {
        self.context()
            .is_some_and(|context| self.parameter_flags(module, context).contains(ParameterFlags::SWIFT_ASYNC))
    }

    pub fn parameter_flags(&self, module: &Module, value: Value) -> ParameterFlags {
        let Kind::Parameter(index) = self.function.values.kind(value) else { return ParameterFlags::empty() };
        module.header(self.function.id).signature.parameters[index as usize].attributes.flags
    }

    /// Whether every funclet has the value without looking in the frame.
    pub fn is_everywhere(&self, value: Value) -> bool {
        match self.function.values.kind(value) {
            Kind::Parameter(_) => Some(value) == self.context(),
            _ => value == self.begin || self.homes[value].is_none(),
        }
    }

    /// Whether the frame exists on every path to `block`.
    pub fn has_frame(&self, block: Block) -> bool {
        self.homes[self.begin].is_some_and(|begin| begin != block && self.dominators.dominates(begin, block))
    }

    /// The marker that a block starts with.
    pub fn marker_of(&self, block: Block) -> Option<Marker> {
        self.function.instructions(block).first().and_then(|first| self.markers.get(first)).copied()
    }

    /// The instructions, with their blocks and positions. An operand comes before its users, unless they are phis.
    pub fn instructions(&self) -> impl Iterator<Item = (Block, u32, Value)> {
        self.graph.reverse_postorder.iter().flat_map(move |&block| {
            let positions = self.function.blocks[block].instructions.range();
            positions.map(move |position| (block, position as u32, self.function.order[position]))
        })
    }

    /// Brings the phis and `homes` up to date with `incoming` and the instructions.
    pub fn restate(&mut self) {
        for &block in &self.graph.reverse_postorder {
            for phi in self.function.phis(block).to_vec() {
                let edges = self.graph.predecessors[block].iter().map(|&from| (from, self.incoming[&(phi, from)]));
                self.function.values[phi].kind = self.function.phi_kind(edges);
            }
        }
        let mut homes = IndexVec::filled(self.function.values.count(), None);
        self.instructions().for_each(|(block, _, value)| homes[value] = Some(block));
        self.suspends.iter().for_each(|suspend| homes[suspend.call] = Some(suspend.resumed));
        self.homes = homes;
    }

    fn index_phis(&mut self) {
        let function = &self.function;
        for &phi in function.blocks.ids().flat_map(|block| function.phis(block)) {
            self.incoming.extend(function.incoming(phi).map(|(from, value)| ((phi, from), value)));
        }
    }

    /// Rewrites the reachable blocks. A switch-form suspend is left with the successors of the switch on it.
    fn isolate(&mut self, module: &Module, function: &mut Function, transfers: &HashMap<Value, Value>) -> Result<()> {
        let threaded = threaded_switches(module, function);
        let saves = used_saves(module, function, &self.graph)?;
        let mut error_slots = HashMap::new();
        let mut rewrite = Rewrite::default();
        rewrite.start(function);
        let builder = &mut Builder::new(function);
        for block in builder.function.blocks.ids() {
            if !self.graph.is_reachable(block) {
                continue;
            }
            rewrite.enter(builder, block);
            while let Some(value) = rewrite.next(builder) {
                let values = builder.values();
                let Some((intrinsic, arguments)) = Intrinsic::called_by(module, values, value) else {
                    match values.kind(value) {
                        Kind::Alloca { count, .. } if block == Block::FIRST && values.unsigned(count).is_some() => {
                            self.allocas.push(value);
                        }
                        _ => self.place_ordinary(module, builder, value, &mut error_slots),
                    }
                    continue;
                };
                let arguments = values[arguments].to_vec();
                match intrinsic {
                    Intrinsic::Id | Intrinsic::IdAsync => values[value].kind = Kind::Zero,
                    Intrinsic::Allocate => (values[value].kind, self.is_elidable) = (Kind::Bits(1), true),
                    Intrinsic::Size => self.sizes.push(make_constant(values, value)),
                    Intrinsic::Align => self.alignments.push(make_constant(values, value)),
                    Intrinsic::Continuation => values[value].kind = Kind::Undefined,
                    Intrinsic::IsInRamp => _ = self.role_flags.insert(make_constant(values, value), true),
                    Intrinsic::Frame => {
                        values[value].kind = Kind::Cast(CastOp::Bit, self.begin);
                        builder.place(value);
                    }
                    Intrinsic::Save if !saves.contains(&value) => values[value].kind = Kind::Zero,
                    Intrinsic::Save => {
                        keep_arguments(values, value, &[]);
                        builder.place(value);
                    }
                    Intrinsic::Free => {
                        self.markers.insert(keep_arguments(values, value, &arguments[1..2]), Marker::Free);
                        builder.place(value);
                    }
                    Intrinsic::Begin => {
                        self.markers.insert(keep_arguments(values, value, &arguments[1..2]), Marker::Begin);
                        place_alone(builder, value);
                    }
                    Intrinsic::End | Intrinsic::EndAsync => {
                        let unwinds = values.unsigned(arguments[1]) != Some(0);
                        let tail_call = if intrinsic == Intrinsic::EndAsync { &arguments[2..] } else { &[] };
                        let end = values.instructions.push(Instruction { ty: Type::VOID, ..values[value] });
                        self.markers.insert(keep_arguments(values, end, tail_call), Marker::End { unwinds });
                        self.role_flags.insert(make_constant(values, value), false);
                        place_alone(builder, end);
                    }
                    Intrinsic::Suspend | Intrinsic::SuspendAsync
                        if self.context().is_some() != (intrinsic == Intrinsic::SuspendAsync) =>
                    {
                        return Err(Error::at(
                            builder.offset,
                            format!("'{intrinsic}' belongs to the other form of coroutine"),
                        ));
                    }
                    Intrinsic::Suspend => {
                        let transfer = transfers.get(&value).copied();
                        self.place_suspend(builder, value, &arguments, transfer, threaded.contains(&value));
                    }
                    Intrinsic::SuspendAsync => {
                        let block = place_alone(builder, value);
                        let suspend =
                            Suspend { call: value, block, resumed: builder.block(), destroyed: None, is_final: false };
                        self.markers.insert(value, Marker::Suspend(self.suspends.push(suspend)));
                    }
                    _ => unreachable!("the other intrinsics have been lowered"),
                }
            }
        }
        rewrite.finish(function);
        Ok(())
    }

    /// LLVM wants an alloca as a `swifterror` argument, so a call gets a local one, and the original may go to the frame.
    fn place_ordinary(
        &mut self,
        module: &Module,
        builder: &mut Builder,
        value: Value,
        error_slots: &mut HashMap<Value, Value>,
    ) {
        let values = builder.values();
        let error_operand = values.kind(value).call().and_then(|(operands, id)| {
            let is_error =
                |&index: &usize| values.argument_attributes(id, index).flags.contains(ParameterFlags::SWIFT_ERROR);
            (0..operands.len() - 1).find(is_error).map(|index| operands.start as usize + 1 + index)
        });
        let is_alloca = |&operand: &usize| matches!(values.kind(values.operands[operand]), Kind::Alloca { .. });
        let Some(operand) = error_operand.filter(is_alloca).filter(|_| !values.kind(value).is_terminator()) else {
            return builder.place(value);
        };
        let original = values.operands[operand];
        let local = *error_slots.entry(original).or_insert_with(|| {
            let flags = InstructionFlags::OUTSIDE_FRAME;
            let local = values.instructions.push(Instruction { flags, ..values[original] });
            self.allocas.push(local);
            local
        });
        values.operands[operand] = local;
        let access = Access::aligned(module.types.align(Type::PTR));
        let before = builder.load(Type::PTR, original, access);
        builder.store(before, local, access);
        builder.place(value);
        let after = builder.load(Type::PTR, local, access);
        builder.store(after, original, access);
    }

    /// Places a suspend of the switch form. Unless a switch on its result follows, the result becomes a phi.
    fn place_suspend(
        &mut self,
        builder: &mut Builder,
        result: Value,
        arguments: &[Value],
        transfer: Option<Value>,
        is_threaded: bool,
    ) {
        let (id, values) = (self.suspends.next_id(), builder.values());
        let is_final = values.unsigned(arguments[1]) != Some(0);
        let mut save = arguments[0];
        if values.kind(save).is_constant() {
            save = builder.emit(Kind::Intrinsic(limpid_ir::Intrinsic::DoNothing, limpid_ir::List::EMPTY), Type::VOID);
        }
        let values = builder.values();
        let call = if is_threaded { result } else { values.instructions.push(values[result]) };
        keep_arguments(values, call, transfer.as_slice());
        self.markers.extend([(save, Marker::Save(id)), (call, Marker::Suspend(id))]);
        let block = start_block(builder);
        builder.place(call);
        // `split_edges` gives it its entries.
        self.suspends.push(Suspend { call, block, resumed: block, destroyed: None, is_final });
        if is_threaded {
            return;
        }
        let [suspended, resumed, destroyed, join] = [(); 4].map(|()| builder.new_block());
        let outcomes = [-1, 0, 1].map(|outcome| builder.integer(Type::I8, outcome));
        let cases = builder.values().list(outcomes[1..].iter().copied());
        builder.location = None;
        builder.terminate(Kind::Switch(call, cases), [suspended, resumed, destroyed].map(Edge::from));
        for edge in [suspended, resumed, destroyed] {
            builder.begin(edge);
            builder.jump(join);
        }
        builder.begin(join);
        builder.values()[result].kind =
            builder.function.phi_kind([suspended, resumed, destroyed].into_iter().zip(outcomes));
        builder.place(result);
    }

    /// Gives a block to each outcome of a switch-form suspend, and to each result of an invoke, to store it in.
    fn split_edges(&mut self) {
        let incoming = &mut self.incoming;
        let builder = &mut Builder::new(&mut self.function);
        let mut split = |builder: &mut Builder, from: Block, edge: Edge| {
            let middle = builder.new_block();
            builder.begin(middle);
            builder.jump(edge.target);
            for &phi in builder.function.phis(edge.target) {
                incoming.insert((phi, middle), incoming[&(phi, from)]);
            }
            Edge { target: middle, ..edge }
        };
        for block in builder.function.blocks.ids() {
            let terminator = builder.function.terminator(block).map(|last| builder.function.values[last]);
            if let Some(Instruction { kind: Kind::Invoke(..) | Kind::CallBranch(..), ty, .. }) = terminator
                && ty != Type::VOID
            {
                let mut edges = builder.function.successors(block).to_vec();
                let with_result = if matches!(terminator, Some(Instruction { kind: Kind::Invoke(..), .. })) {
                    1
                } else {
                    edges.len()
                };
                edges[..with_result].iter_mut().for_each(|edge| *edge = split(builder, block, *edge));
                builder.function.set_successors(block, edges);
            }
        }
        for suspend in self.suspends.iter_mut().filter(|_| matches!(self.form, Form::Switch { .. })) {
            let function = &*builder.function;
            let switch = function.terminator(suspend.block).expect("the block is reachable");
            let Kind::Switch(_, cases) = function.values.kind(switch) else { unreachable!("it ends in a switch") };
            let edges = [-1, 0, 1].map(|outcome| {
                let case =
                    function.values[cases].iter().position(|&case| function.values.signed(case) == Some(outcome));
                function.successors(suspend.block)[case.map_or(0, |case| case + 1)]
            });
            let edges = edges.map(|edge| split(builder, suspend.block, edge));
            let cases = [0, 1].map(|outcome| builder.integer(Type::I8, outcome));
            builder.values()[switch].kind = Kind::Switch(suspend.call, builder.values().list(cases));
            builder.function.set_successors(suspend.block, edges);
            (suspend.resumed, suspend.destroyed) = (edges[1].target, Some(edges[2].target));
        }
    }

    fn check(&self, module: &Module) -> Result<()> {
        let values = &self.function.values;
        let mut continuations = HashSet::new();
        for (block, _, value) in self.instructions() {
            let fail = |problem| Err(Error::at(values[value].offset, problem));
            let needs_frame = matches!(self.markers.get(&value), Some(Marker::Save(_) | Marker::Suspend(_)));
            if (needs_frame || values.kind(value) == Kind::Cast(CastOp::Bit, self.begin)) && !self.has_frame(block) {
                return fail("'llvm.coro.begin' must run on every path to this call");
            }
            if !needs_frame || self.context().is_none() {
                continue;
            }
            let address = self.arguments(value)[1];
            if values.kind(address) != Kind::Undefined || !continuations.insert(address) {
                return fail("each async suspend needs an 'llvm.coro.async.resume' of its own");
            }
            let (context, receiver) = self.special_parameters(value);
            let is_pointer = |at: usize| {
                module.types.member(values.ty(value), at as u64).is_some_and(|member| member.0 == Type::PTR)
            };
            if !is_pointer(context) || receiver.is_some_and(|receiver| !is_pointer(receiver) || receiver == context) {
                return fail("the suspend's first operand must name a pointer in its result as the context");
            }
        }
        Ok(())
    }
}

fn make_constant(values: &mut Values, value: Value) -> Value {
    values[value].kind = Kind::Poison;
    value
}

/// Leaves a call with only the arguments that its lowering uses.
fn keep_arguments(values: &mut Values, call: Value, arguments: &[Value]) -> Value {
    let (operands, id) = values.kind(call).call().expect("it is a call");
    let callee = values[operands][0];
    values[call].kind = Kind::Call(values.list(std::iter::once(callee).chain(arguments.iter().copied())), id);
    call
}

/// Goes on in a new block. The jump has no location, which lets the blocks be joined again.
fn start_block(builder: &mut Builder) -> Block {
    let (block, location) = (builder.new_block(), builder.location.take());
    builder.jump(block);
    builder.begin(block);
    builder.location = location;
    block
}

fn place_alone(builder: &mut Builder, value: Value) -> Block {
    let block = start_block(builder);
    builder.place(value);
    start_block(builder);
    block
}
