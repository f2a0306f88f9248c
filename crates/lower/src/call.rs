//! Calls, tail calls and invokes.

use limpid_ir::{
    Block, CallId, CallingConvention, Error, FunctionFlags, Kind, List, Parameter, ParameterFlags, Result, TailKind,
    Type, Value,
};
use limpid_machine::{Address, FrameIndex, FrameObjectKind, Operand, RegisterSet, STACK_ALIGN, Symbol, VReg, generic};
use smallvec::SmallVec;

use crate::blocks::machine_block;
use crate::entry::hidden_result_pointer;
use crate::usage::is_lifetime_marker;
use crate::weights::call_flags;
use crate::{ArgumentPlace, Assignment, Constant, Lowering, fixed_def, fixed_use};

/// A larger `byval` argument is copied by `memcpy`.
const LONGEST_INLINE_COPY: u32 = 256;

type OperandList = SmallVec<[Operand; 16]>;

/// A call whose arguments and results have been given places.
struct Call {
    value: Value,
    operands: List,
    id: CallId,
    arguments: Assignment,
    results: Assignment,
    /// Whether the result comes back through memory, in which case the first place is that of its address.
    is_demoted: bool,
}

impl Lowering<'_> {
    fn analyze_call(&mut self, value: Value) -> Call {
        let (operands, id) = self.kind(value).call().expect("the value is a call");
        let (values, types) = (self.values, &self.module.types);
        let (mut arguments, mut results) =
            (std::mem::take(&mut self.scratch.assignment), std::mem::take(&mut self.scratch.results));
        let is_demoted = !self.fits_in_registers(values.calls[id].convention, values.ty(value), &mut results);
        arguments.clear();
        if is_demoted {
            self.target.assign_argument(types, hidden_result_pointer(), &mut arguments);
        }
        for (index, &argument) in values[operands][1..].iter().enumerate() {
            let parameter = Parameter { ty: values.ty(argument), attributes: values.argument_attributes(id, index) };
            self.target.assign_argument(types, parameter, &mut arguments);
        }
        Call { value, operands, id, arguments, results, is_demoted }
    }

    fn recycle(&mut self, call: Call) {
        (self.scratch.assignment, self.scratch.results) = (call.arguments, call.results);
    }

    /// The position of the call that ends `block`, if it can replace the return after it.
    pub(crate) fn tail_call(&mut self, block: Block) -> Option<usize> {
        let (function, values) = (self.function, self.values);
        let mut positions = function.blocks[block].instructions.range().rev();
        let Kind::Return(result) = values.kind(function.order[positions.next()?]) else { return None };
        let is_passed_over = |kind: Kind| !kind.has_effect() || is_lifetime_marker(&kind);
        let position = positions.find(|&position| !is_passed_over(values.kind(function.order[position])))?;
        let value = function.order[position];
        let Kind::Call(operands, id) = values.kind(value) else { return None };
        let (info, header) = (values.calls[id], self.module.header(function.id));
        if matches!(values.kind(values[operands][0]), Kind::Assembly(_))
            || !matches!(info.tail, TailKind::Allowed | TailKind::Required)
        {
            return None;
        } else if info.tail == TailKind::Required {
            return Some(position);
        }
        let returns_it = match result.map(|result| (result, values.kind(result))) {
            None => {
                values.ty(value) == Type::VOID
                    || limpid_transform::is_legal(values.ty(value)) && values.ty(value) != Type::F80
            }
            Some((result, Kind::Pack(parts))) => {
                values.ty(result) == values.ty(value)
                    && (0..).zip(&values[parts]).all(|(index, &part)| values.kind(part) == Kind::Part(value, index))
            }
            Some((result, _)) => result == value,
        };
        let signature = &header.signature;
        let is_guaranteed = signature.convention.guarantees_tail_calls();
        let is_plain = |convention| matches!(convention, CallingConvention::C | CallingConvention::Fast);
        let has_same_convention =
            info.convention == signature.convention || (is_plain(info.convention) && is_plain(signature.convention));
        let keeps_extension = result.is_none() || info.result.flags.contains(signature.result.attributes.flags);
        // A call that never returns stays in the backtrace, which then says which check failed.
        let is_wanted = (self.settings.optimize || is_guaranteed)
            && header.attributes.setting("disable-tail-calls") != Some("true")
            && !call_flags(self.module, function, value).intersects(FunctionFlags::NO_RETURN | FunctionFlags::NO_MERGE);
        if !(returns_it && has_same_convention && keeps_extension && is_wanted)
            || self.result_pointer.is_some()
            || self.machine.frame.returns_twice
        {
            return None;
        }
        let call = self.analyze_call(value);
        let fits = !call.is_demoted
            && if is_guaranteed { self.fits_incoming_area(&call) } else { call.arguments.stack_bytes == 0 };
        // The epilogue would restore a preserved register over an argument.
        let is_restored = |place: &(Type, ArgumentPlace)| matches!(place.1, ArgumentPlace::Register(register) if self.machine.frame.preserved.contains(register));
        let fits = fits && !call.arguments.places.iter().any(is_restored);
        self.recycle(call);
        fits.then_some(position)
    }

    /// Whether a tail call's stack arguments can take the place of the function's own.
    fn fits_incoming_area(&self, call: &Call) -> bool {
        let copies = call.arguments.places.iter().any(|place| matches!(place.1, ArgumentPlace::Copied { .. }));
        let has_room = match self.values.calls[call.id].convention.guarantees_tail_calls() {
            true => self.target.popped_bytes(call.arguments.stack_bytes) == self.machine.frame.popped_bytes,
            false => call.arguments.stack_bytes <= self.incoming_stack_bytes && self.machine.frame.popped_bytes == 0,
        };
        has_room && !copies
    }

    pub(crate) fn select_call(&mut self, value: Value, is_tail: bool) -> Result<()> {
        let (operands, _) = self.kind(value).call().expect("the value is a call");
        match self.kind(self.values[operands][0]) {
            Kind::Assembly(_) => return self.select_assembly(value),
            Kind::Global(global, _) if self.module.globals[global].name.starts_with(b"llvm.") => {
                let (name, target) = (self.module.globals[global].display_name(), self.target);
                return target.select_target_intrinsic(self, value, &name).unwrap_or_else(|| {
                    let function = self.module.globals[self.function.id].display_name();
                    Err(Error::new(format!("the intrinsic '{name}', in the function '{function}', is not supported")))
                });
            }
            _ => {}
        }
        let call = self.analyze_call(value);
        let result = self.emit_call(&call, is_tail);
        self.recycle(call);
        result
    }

    fn emit_call(&mut self, call: &Call, is_tail: bool) -> Result<()> {
        let (info, types) = (self.values.calls[call.id], &self.module.types);
        if is_tail
            && (call.is_demoted
                || !self.fits_incoming_area(call)
                || info.fixed_arguments.is_some() && info.tail == TailKind::Required)
        {
            return Err(Error::new(
                "a musttail call that is variadic, passes byval, or needs another size of stack arguments is not supported",
            ));
        }
        let ty = self.ty(call.value);
        let result_slot = call
            .is_demoted
            .then(|| self.machine.frame.add(FrameObjectKind::Local, types.size(ty), types.align(ty).min(STACK_ALIGN)));
        let uses = self.pass_arguments(call, result_slot, is_tail)?;
        let callee = self.callee(self.values[call.operands][0], is_tail);
        if is_tail {
            self.emit(generic::TAIL_CALL, 0, (callee, 0, &uses[..]));
            return Ok(());
        }
        let popped = if info.convention.guarantees_tail_calls() {
            self.target.popped_bytes(call.arguments.stack_bytes)
        } else {
            0
        };
        let frame = &mut self.machine.frame;
        frame.has_calls = true;
        frame.outgoing_bytes = frame.outgoing_bytes.max(call.arguments.stack_bytes).max(popped);
        frame.outgoing_align = frame.outgoing_align.max(call.arguments.stack_align);
        frame.is_dynamic |= popped != 0 || frame.outgoing_align > STACK_ALIGN;
        // The second return of `setjmp` restores registers to values that the code may since have moved elsewhere.
        let returns_twice = call_flags(self.module, self.function, call.value).contains(FunctionFlags::RETURNS_TWICE);
        let preserved = if returns_twice { RegisterSet::EMPTY } else { self.target.preserved(info.convention)? };
        let description = self.machine.description;
        let kept_frame_pointer = if returns_twice { description.frame_pointer.into() } else { RegisterSet::EMPTY };
        self.machine.frame.uses_frame_pointer |= returns_twice;
        let rest = (
            callee,
            popped as i32,
            &uses[..],
            Operand::clobbers(description.allocatable - preserved - kept_frame_pointer),
        );
        let mut received = SmallVec::<[(VReg, VReg); 4]>::new();
        let mut definitions = OperandList::new();
        for (index, &(ty, place)) in (0..)
            .zip(&call.results.places)
            .filter(|_| !call.is_demoted && self.is_needed(call.value))
            .collect::<SmallVec<[_; 4]>>()
        {
            if let ArgumentPlace::Register(register) = place {
                let result = self.part(call.value, index);
                let raw = self.unmasked(result, ty, info.result);
                definitions.push(fixed_def(raw, register));
                received.push((result, raw));
            }
        }
        let is_invoke = matches!(self.kind(call.value), Kind::Invoke(..));
        if is_invoke {
            self.emit(generic::INVOKE, 0, rest);
        } else {
            self.emit(generic::CALL, 0, (&definitions[..], rest));
        }
        let after_call = self.scratch.pending.len();
        if is_invoke {
            self.emit(generic::ARRIVE, 0, &definitions[..]);
        }
        received
            .into_iter()
            .filter(|(result, raw)| result != raw)
            .for_each(|(result, raw)| self.target.extend(self, result, raw, 1, false));
        self.receive_remaining_results(call, result_slot);
        if is_invoke {
            let edge = self.machine.successors(machine_block(self.block))[0].block;
            let jump = *self.machine.terminator(edge);
            self.machine.set_instructions(edge, self.scratch.pending.drain(after_call..).chain([jump]));
        }
        Ok(())
    }

    fn receive_remaining_results(&mut self, call: &Call, result_slot: Option<FrameIndex>) {
        if let Some(slot) = result_slot {
            let mut index = 0;
            return limpid_transform::for_each_part(&self.module.types, self.ty(call.value), |part| {
                let (result, ty) = (self.part(call.value, index), self.memory_type(&part));
                let load = self.target.load(self, result, ty, Address::new(slot, part.offset as i32));
                self.push(load);
                index += 1;
            });
        }
        for (index, &(ty, _)) in (0..).zip(&call.results.places).filter(|(_, place)| place.1 == ArgumentPlace::Special)
        {
            let result = self.part(call.value, index);
            self.target.receive_special(self, result, ty);
        }
    }

    fn callee(&mut self, callee: Value, is_tail: bool) -> Operand {
        let is_direct = match self.kind(callee) {
            Kind::Global(global, 0) => {
                let skips_linkage_table = self.module.globals[global]
                    .function()
                    .is_some_and(|header| header.attributes.flags.contains(FunctionFlags::NON_LAZY_BIND));
                !skips_linkage_table
                    || self.binds_locally(global)
                    || self.target.call_registers().returned_pointer.is_none()
            }
            kind => matches!(kind, Kind::Runtime(_)),
        };
        match is_direct.then(|| self.symbol_constant(callee)) {
            Some(Constant::Symbol { symbol, .. }) => self.symbol(symbol, 0).into(),
            _ if is_tail => fixed_use(self.register(callee), self.target.call_registers().tail_callee),
            _ => self.register(callee).into(),
        }
    }

    /// Emits the stores of stack arguments, and returns the uses of the others.
    fn pass_arguments(&mut self, call: &Call, result_slot: Option<FrameIndex>, is_tail: bool) -> Result<OperandList> {
        let values = self.values;
        let mut places = call.arguments.places.iter();
        let mut uses = OperandList::new();
        if let (Some(slot), Some(&(_, ArgumentPlace::Register(register)))) =
            (result_slot, result_slot.and_then(|_| places.next()))
        {
            uses.push(fixed_use(self.constant(Type::PTR, Constant::Frame(slot, 0)), register));
        }
        for (index, &argument) in values[call.operands][1..].iter().enumerate() {
            let attributes = values.argument_attributes(call.id, index);
            if attributes.flags.contains(ParameterFlags::SWIFT_ERROR) {
                return Err(Error::new("'swifterror' is not supported"));
            }
            let ty = values.ty(argument);
            let part_count =
                if limpid_transform::is_legal(ty) { 1 } else { limpid_transform::part_count(&self.module.types, ty) };
            for (part, &(ty, place)) in (0..part_count).zip(&mut places) {
                let (source, ty) = self.outgoing(argument, part, ty, attributes);
                match place {
                    ArgumentPlace::Register(register) => uses.push(fixed_use(source, register)),
                    ArgumentPlace::Stack(offset) => {
                        let address = match is_tail {
                            true => Address::new(
                                self.machine.frame.add_argument(self.module.types.size(ty), offset as i32),
                                0,
                            ),
                            false => Address::new(self.machine.description.stack_pointer, offset as i32),
                        };
                        self.target.store(self, source, ty, address);
                    }
                    ArgumentPlace::Copied { offset, size } => self.copy_argument(source, offset, size)?,
                    ArgumentPlace::Special => unreachable!("only results have special places"),
                }
            }
        }
        if let (Some(_), Some(register)) =
            (values.calls[call.id].fixed_arguments, self.target.call_registers().vector_count)
        {
            uses.push(fixed_use(self.integer(Type::I32, call.arguments.vector_used as i64), register));
        }
        Ok(uses)
    }

    fn copy_argument(&mut self, source: VReg, offset: u32, size: u32) -> Result<()> {
        let description = self.machine.description;
        let destination = |copied: u32| Address::new(description.stack_pointer, (offset + copied) as i32);
        if size > LONGEST_INLINE_COPY {
            let (pointer, length) = (self.temporary(Type::PTR), self.integer(Type::I64, size.into()));
            self.target.address(self, pointer, destination(0));
            let registers = self.target.call_registers().general_arguments;
            let uses = [0, 1, 2].map(|index| fixed_use([pointer, source, length][index], registers[index]));
            let (copy, preserved): (Symbol, _) =
                (self.machine.external("memcpy"), self.target.preserved(CallingConvention::C)?);
            let callee = self.symbol(copy, 0);
            self.emit(generic::CALL, 0, (callee, 0, uses, Operand::clobbers(description.allocatable - preserved)));
            return Ok(());
        }
        let mut copied = 0;
        for ty in [Type::V2I64, Type::I64, Type::I32, Type::I16, Type::I8] {
            while size - copied >= ty.bits() / 8 {
                let chunk = self.temporary(ty);
                let load = self.target.load(self, chunk, ty, Address::new(source, copied as i32));
                self.push(load);
                self.target.store(self, chunk, ty, destination(copied));
                copied += ty.bits() / 8;
            }
        }
        Ok(())
    }

    /// Selects inline assembly that has no instructions: a barrier to the optimiser, whose work is done by now.
    fn select_assembly(&mut self, value: Value) -> Result<()> {
        let (Kind::Call(operands, _), values) = (self.kind(value), self.values) else {
            return Err(Error::new("inline assembly that may unwind is not supported"));
        };
        let Kind::Assembly(id) = values.kind(values[operands][0]) else { unreachable!("the callee is assembly") };
        let assembly = &values.assembly[id];
        let constraints = String::from_utf8_lossy(&assembly.constraints);
        let constraints =
            constraints.split(',').filter(|constraint| !constraint.is_empty() && !constraint.starts_with('~'));
        let is_result = |constraint: &&str| constraint.starts_with('=') && !constraint.contains('*');
        let result_count = constraints.clone().filter(is_result).count() as u32;
        let has_plain_results = result_count == limpid_transform::part_count(&self.module.types, values.ty(value));
        if !assembly.template.trim_ascii().is_empty()
            || !has_plain_results
            || constraints.clone().any(|constraint| constraint.contains('{'))
        {
            return Err(Error::new("inline assembly is not supported, unless it is empty and names no register"));
        }
        let mut sources = vec![None; result_count as usize];
        for (constraint, &argument) in
            constraints.clone().filter(|constraint| !is_result(constraint)).zip(&values[operands][1..])
        {
            let tied = constraint.parse().ok().map(|output| constraints.clone().take(output).filter(is_result).count());
            if let Some(source) = tied.and_then(|index| sources.get_mut(index)) {
                *source = Some(self.part(argument, 0));
            }
        }
        for (index, source) in (0..).zip(sources) {
            let result = self.part(value, index);
            match source {
                Some(source) if self.machine.values[source].class == self.machine.values[result].class => {
                    self.alias(result, source)
                }
                Some(source)
                    if self.machine.values[source].class.bank() == self.machine.values[result].class.bank() =>
                {
                    self.emit(
                        generic::BARRIER,
                        0,
                        (Operand::new(result, limpid_machine::Role::TiedDef, limpid_machine::MCRegister::NONE), source),
                    );
                }
                Some(_) => {
                    return Err(Error::new("tied operands of inline assembly must both be integers or both be floats"));
                }
                None => self.emit(generic::UNDEFINED, 0, result),
            }
        }
        Ok(())
    }
}
