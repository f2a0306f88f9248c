//! The code for each funclet's entry, and for the intrinsics that depend on the funclet.

use hashbrown::HashSet;
use limpid_ir::{
    Access, Architecture, BinaryOp, Build, CallInfo, CastOp, Edge, Error, GlobalId, Intrinsic, Kind, List, Result,
    TailKind, Type, Value,
};

use super::Writer;
use crate::debug::Anchor;
use crate::funclet::{Exit, Node, Role};
use crate::handles::{CONVENTION, destroy_offset, load_pointer};
use crate::import::{Step, can_inline, inline, projection_steps, tail_kind};
use crate::objects::Residence;
use crate::shape::{Form, Marker, SuspendId};
use crate::symbols::global_of;

/// The operands of `llvm.coro.suspend.async`.
const PROJECTION: usize = 2;
const TAIL_CALL: usize = 3;

impl Writer<'_> {
    pub(super) fn write_entry(&mut self) -> Result<()> {
        let coroutine = self.plan.coroutine;
        self.builder.offset = self.plan.module.globals[coroutine.function.id].offset;
        self.write_allocas();
        match self.funclet.role {
            Role::Ramp => {
                let parameters = coroutine.function.parameters.iter().copied();
                self.copies.extend(parameters.clone().zip(self.builder.function.parameters.iter().copied()));
                parameters.for_each(|parameter| self.note_definition(parameter));
                if !self.has_context_register() {
                    self.add_anchor();
                }
                Ok(())
            }
            Role::Continuation(suspend) => self.enter_continuation(suspend),
            Role::Resume | Role::Destroy | Role::Cleanup => {
                let base = self.builder.function.parameters[0];
                self.add_anchor();
                self.copies.insert(coroutine.begin, base);
                self.base = Some(base);
                self.announce(base);
                self.dispatch();
                Ok(())
            }
        }
    }

    /// Whether the context arrives in a register that is reserved for it, and which the function saves.
    fn has_context_register(&self) -> bool {
        let module = self.plan.module;
        module.triple.architecture() != Architecture::Other && self.plan.coroutine.has_context_register(module)
    }

    fn add_anchor(&mut self) {
        let (count, align) = (self.builder.integer(Type::I32, 1), self.plan.module.types.align(Type::PTR));
        self.anchor = Some(self.builder.emit(Kind::Alloca { element: Type::PTR, count, align }, Type::PTR));
    }

    /// `start` is the async context, or a switch-form frame.
    fn announce(&mut self, start: Value) {
        self.save_anchor(start);
        let anchor = self.anchor.map_or(Anchor::Context(start), |slot| Anchor::Slot(slot, Vec::new()));
        self.recorder.announce(&mut self.builder, anchor);
    }

    fn save_anchor(&mut self, pointer: Value) {
        let access = Access::aligned(self.plan.module.types.align(Type::PTR));
        self.anchor.into_iter().for_each(|slot| self.builder.store(pointer, slot, access));
    }

    fn realign(&mut self, start: Value) -> Value {
        let Some(skipped) = self.plan.frame.realigned_after else { return start };
        let base = self.builder.offset(start, skipped as i64);
        let address = self.builder.cast(CastOp::PointerToInteger, base, self.word());
        let negated = self.builder.negate(address);
        let index = self.builder.with_constant(BinaryOp::And, negated, self.plan.frame.align.bytes() as i64 - 1);
        self.builder.emit(Kind::Offset { base, index, scale: 1 }, Type::PTR)
    }

    fn word(&self) -> Type {
        Type::integer(self.plan.module.types.bits(Type::PTR))
    }

    /// Goes to where the coroutine was suspended.
    fn dispatch(&mut self) {
        let funclet = self.funclet;
        self.builder.location = self.recorder.start();
        match funclet.entries.len() {
            0 => self.builder.terminate(Kind::Unreachable, []),
            1 => {}
            _ => {
                let (offset, ty) = self.plan.frame.index.expect("the switch form has an index");
                let index = self.load(ty, offset);
                let cases: Vec<Value> = funclet.entries[1..].iter().map(|&entry| self.index_of(entry)).collect();
                let cases = self.builder.values().list(cases);
                let edges: Vec<Edge> =
                    funclet.graph.successors[Node::FIRST].iter().map(|&node| self.head(node).into()).collect();
                self.builder.terminate(Kind::Switch(index, cases), edges);
            }
        }
    }

    fn enter_continuation(&mut self, suspend: SuspendId) -> Result<()> {
        let (plan, coroutine) = (self.plan, self.plan.coroutine);
        let (call, values) = (coroutine.suspends[suspend].call, &coroutine.function.values);
        let parameters = self.builder.function.parameters.clone();
        let received = parameters[coroutine.special_parameters(call).0];
        let projection = coroutine.arguments(call)[PROJECTION];
        let fail = || Error::at(values[call].offset, "the projection must be a function from a pointer to a pointer");
        let id = global_of(values, projection).ok_or_else(fail)?;
        let signature = &plan.module.globals[id].function().ok_or_else(fail)?.signature;
        if signature.result.ty != Type::PTR
            || !signature.parameters.iter().map(|parameter| parameter.ty).eq([Type::PTR])
        {
            return Err(fail());
        }
        let body = plan.helpers.get(&id).copied();
        let steps = body.and_then(projection_steps);
        let releases = match &steps {
            Some(steps) if steps.contains(&Step::Load) => self.releasing_calls(call, id),
            _ => HashSet::new(),
        };
        let is_lasting = releases.is_empty() || plan.settings.always_entry_values && self.has_context_register();
        if steps.is_none() || !is_lasting || !self.has_context_register() {
            self.add_anchor();
        }
        let context = match body {
            Some(body)
                if body.blocks.len() == 1
                    && projection_returns(body)
                    && can_inline(plan.module, self.builder.function, body, &[received], Type::PTR) =>
            {
                inline(plan.module, &mut self.builder, body, &[received]).expect("it returns a pointer")
            }
            _ => {
                let callee = self.builder.values().add(Kind::Global(id, 0), Type::PTR);
                let info = CallInfo { convention: signature.convention, ..CallInfo::default() };
                let kind = self.builder.call_kind(callee, &[received], info);
                self.builder.emit(kind, Type::PTR)
            }
        };
        let function = &mut *self.builder.function;
        for &value in &function.order {
            if function.values.kind(value).call().is_some() {
                function.values[value].location = self.recorder.start();
            }
        }
        self.copies.insert(coroutine.context().expect("the form is async"), context);
        self.base = Some(self.realign(context));
        match (steps, self.anchor) {
            (Some(steps), _) if self.has_context_register() => {
                self.save_anchor(context);
                self.releases = if is_lasting { HashSet::new() } else { releases };
                self.recorder.announce(&mut self.builder, Anchor::EntryValue(received, steps));
            }
            (Some(steps), Some(slot)) if is_lasting => {
                self.save_anchor(received);
                self.recorder.announce(&mut self.builder, Anchor::Slot(slot, steps));
            }
            _ => self.announce(context),
        }

        let mut result = self.builder.values().poison(values.ty(call));
        for (index, parameter) in (0..).zip(parameters) {
            result = self.builder.emit(Kind::InsertValue(result, parameter, index), values.ty(call));
        }
        self.copies.insert(call, result);
        self.note_definition(call);
        Ok(())
    }

    /// The calls by which this funclet may release the awaited function's context. The way from there to the
    /// coroutine's own context is then gone.
    fn releasing_calls(&self, suspend: Value, projection: GlobalId) -> HashSet<Value> {
        let (coroutine, values) = (self.plan.coroutine, &self.plan.coroutine.function.values);
        let may_be_context = |&value: &Value| {
            values.ty(value) == Type::PTR && !coroutine.is_everywhere(value) && self.plan.objects.root(value).is_none()
        };
        // The context may come back through memory, so any pointer may be it.
        let has_passed_one = coroutine.arguments(suspend)[TAIL_CALL + 1..].iter().any(may_be_context);
        let received = Kind::ExtractValue(suspend, coroutine.special_parameters(suspend).0 as u32);
        let is_context = |value: &Value| values.kind(*value) == received || has_passed_one && may_be_context(value);
        let releases = |value: &Value| {
            values.kind(*value).call().is_some_and(|(operands, _)| {
                global_of(values, values[operands][0]) != Some(projection)
                    && values[operands][1..].iter().any(is_context)
            })
        };
        let instructions = self.funclet.blocks.ids().flat_map(|node| self.funclet.instructions(coroutine, node));
        instructions.copied().filter(|value| !coroutine.markers.contains_key(value)).filter(releases).collect()
    }

    pub(super) fn write_marker(&mut self, call: Value, marker: Marker) -> Result<()> {
        let (plan, coroutine) = (self.plan, self.plan.coroutine);
        let (is_async, returns) = (coroutine.context().is_some(), self.funclet.exits[self.node] == Exit::Return);
        match marker {
            Marker::Begin if self.is_ramp() => self.begin(),
            Marker::Begin => return Err(Error::new("'llvm.coro.begin' cannot run again after a suspend")),
            Marker::Save(suspend) => self.save(Some(suspend), coroutine.suspends[suspend].is_final),
            Marker::Suspend(_) if is_async => self.tail_call(&coroutine.arguments(call)[TAIL_CALL..])?,
            Marker::Suspend(_) => {
                if let &[handle] = coroutine.arguments(call) {
                    let handle = self.operand(handle);
                    let callee = load_pointer(&mut self.builder, &plan.module.types, handle, 0);
                    // The ramp has its result still to return.
                    let tail = if returns { TailKind::Required } else { TailKind::None };
                    let info = CallInfo { convention: CONVENTION, tail, ..CallInfo::default() };
                    let kind = self.builder.call_kind(callee, &[handle], info);
                    self.builder.emit(kind, Type::VOID);
                }
                if returns {
                    self.builder.terminate(Kind::Return(None), []);
                }
            }
            Marker::Free => {
                self.recorder.withdraw_frame(&mut self.builder);
                let memory = match plan.frame.allocation {
                    _ if self.funclet.role == Role::Cleanup => self.builder.integer(Type::PTR, 0),
                    Some(offset) if self.has_frame => self.load(Type::PTR, offset),
                    _ => self.operand(coroutine.arguments(call)[0]),
                };
                self.copies.insert(call, memory);
                self.note_definition(call);
            }
            Marker::End { unwinds: true } if is_async || !self.has_frame => {}
            Marker::End { unwinds: true } => {
                let last = coroutine.suspends.ids().rfind(|&suspend| coroutine.suspends[suspend].is_final);
                self.save(last, true);
            }
            Marker::End { .. } if is_async => self.tail_call(coroutine.arguments(call))?,
            Marker::End { .. } => {
                // Whoever has the handle may have destroyed the frame by now.
                self.recorder.withdraw_frame(&mut self.builder);
                if returns {
                    self.builder.terminate(Kind::Return(None), []);
                }
            }
        }
        Ok(())
    }

    fn save(&mut self, suspend: Option<SuspendId>, is_done: bool) {
        if is_done {
            let null = self.builder.integer(Type::PTR, 0);
            self.store(null, 0);
        }
        if let (Some(suspend), Some((offset, _))) = (suspend, self.plan.frame.index) {
            let index = self.index_of(suspend);
            self.store(index, offset);
        }
    }

    /// Sets up the frame, and moves into it what was made before.
    fn begin(&mut self) {
        let (plan, coroutine) = (self.plan, self.plan.coroutine);
        let (values, block) = (&coroutine.function.values, self.funclet.blocks[self.node]);
        let start = match coroutine.form {
            Form::Async { context, .. } => self.copies[&context],
            Form::Switch { .. } => {
                let memory = self.operand(coroutine.arguments(coroutine.begin)[0]);
                let base = self.realign(memory);
                self.base = Some(base);
                self.copies.insert(coroutine.begin, base);
                plan.frame.allocation.into_iter().for_each(|offset| self.store(memory, offset));
                for (&id, offset) in plan.ids[1..].iter().zip([0, destroy_offset(&plan.module.types)]) {
                    let funclet = self.builder.values().add(Kind::Global(id, 0), Type::PTR);
                    self.store(funclet, offset);
                }
                base
            }
        };
        self.base = Some(if coroutine.context().is_some() { self.realign(start) } else { start });
        for object in plan.objects.all.iter().filter(|object| object.residence == Residence::Frame && object.is_early) {
            let is_made =
                coroutine.homes[object.address].is_none_or(|home| coroutine.dominators.dominates(home, block));
            let Some(&source) = self.copies.get(&object.address).filter(|_| is_made) else { continue };
            let target = self.field(plan.frame.objects[&object.address]);
            let size = self.builder.integer(self.word(), object.size.expect("it has a fixed size") as i64);
            let is_volatile = self.builder.integer(Type::I1, 0);
            let operands = self.builder.values().list([target, source, size, is_volatile]);
            self.builder.emit(Kind::Intrinsic(Intrinsic::MemoryCopy, operands), Type::VOID);
        }
        self.has_frame = true;
        self.announce(start);
        let earlier = coroutine.instructions().filter(|&(home, _, _)| coroutine.dominators.dominates(home, block));
        for (_, _, value) in earlier.filter(|&(_, _, value)| !matches!(values.kind(value), Kind::Alloca { .. })) {
            if plan.objects.in_frame(value).is_some() {
                let copy = self.copy(value);
                self.moved.insert(value, copy);
            }
        }
        self.unstored = std::mem::take(&mut self.early_spills);
        self.store_spills();
        self.restate(block);
    }

    /// Ends an async funclet. `operands` are a helper and its arguments, or nothing for a plain return.
    fn tail_call(&mut self, operands: &[Value]) -> Result<()> {
        let (plan, values) = (self.plan, &self.plan.coroutine.function.values);
        if let Some((&helper, arguments)) = operands.split_first() {
            let id = global_of(values, helper);
            let header = id.and_then(|id| plan.module.globals[id].function());
            let signature =
                &header.ok_or_else(|| Error::new("the function to call at the end must be named"))?.signature;
            let bits = |ty: Type| (!ty.is_aggregate()).then(|| plan.module.types.bits(ty));
            let fits = |(parameter, &argument): (&limpid_ir::Parameter, &Value)| {
                parameter.ty == values.ty(argument)
                    || bits(parameter.ty).is_some_and(|wanted| Some(wanted) == bits(values.ty(argument)))
            };
            if signature.result.ty != Type::VOID
                || signature.parameters.len() != arguments.len()
                || !signature.parameters.iter().zip(arguments).all(fits)
            {
                return Err(Error::new(
                    "the function to call at the end must take the arguments given, and have no result",
                ));
            }
            let mut passed = Vec::new();
            for (parameter, &argument) in signature.parameters.iter().zip(arguments) {
                let argument = self.operand(argument);
                passed.push(self.convert(argument, parameter.ty));
            }
            self.builder.location = self.builder.location.or_else(|| self.recorder.start());
            if let Some(body) = id.and_then(|id| plan.helpers.get(&id))
                && can_inline(plan.module, self.builder.function, body, &passed, Type::VOID)
            {
                inline(plan.module, &mut self.builder, body, &passed);
                return Ok(());
            }
            let callee = self.operand(helper);
            let attributes = signature.parameters.iter().map(|parameter| parameter.attributes);
            let info = CallInfo {
                convention: signature.convention,
                tail: tail_kind(plan.module, self.builder.function, signature.convention, &passed),
                arguments: List::append(&mut self.builder.values().argument_attributes, attributes),
                fixed_arguments: signature.is_variadic.then_some(passed.len() as u32),
                ..CallInfo::default()
            };
            let kind = self.builder.call_kind(callee, &passed, info);
            self.builder.emit(kind, Type::VOID);
        }
        self.builder.terminate(Kind::Return(None), []);
        Ok(())
    }

    /// Converts between types of one size. Unlike `reinterpret`, it does not take pointers to have 64 bits.
    fn convert(&mut self, value: Value, ty: Type) -> Value {
        let from = self.builder.type_of(value);
        if from == ty || !(from.is_pointer() || ty.is_pointer()) {
            return self.builder.reinterpret(value, ty);
        }
        let integer = Type::integer(self.plan.module.types.bits(ty));
        let bits =
            self.builder.cast(if from.is_pointer() { CastOp::PointerToInteger } else { CastOp::Bit }, value, integer);
        self.builder.cast(if ty.is_pointer() { CastOp::IntegerToPointer } else { CastOp::Bit }, bits, ty)
    }
}

fn projection_returns(body: &limpid_ir::Function) -> bool {
    body.order.last().is_some_and(|&last| matches!(body.values.kind(last), Kind::Return(Some(_))))
}
