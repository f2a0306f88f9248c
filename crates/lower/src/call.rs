//! Calls and invokes.

use limpid_ir::{
    CallId, CallingConvention, Error, FunctionFlags, Kind, List, Parameter, ParameterFlags, Result, Type, Value,
};
use limpid_machine::{Address, FrameIndex, FrameObjectKind, Operand, RegisterSet, STACK_ALIGN, Symbol, VReg, generic};
use smallvec::SmallVec;

use crate::blocks::machine_block;
use crate::entry::hidden_result_pointer;
use crate::weights::call_flags;
use crate::wide_vectors::upper_arrivals;
use crate::{ArgumentPlace, Assignment, Constant, Lowering, fixed_def, fixed_use};

/// A larger `byval` argument is copied by `memcpy`.
const LONGEST_INLINE_COPY: u32 = 256;

type OperandList = SmallVec<[Operand; 16]>;

/// A call whose arguments and results have been given places.
pub(crate) struct Call {
    pub value: Value,
    pub operands: List,
    pub id: CallId,
    pub arguments: Assignment,
    pub results: Assignment,
    /// Whether the result comes back through memory, in which case the first place is that of its address.
    pub is_demoted: bool,
}

impl Lowering<'_> {
    pub(crate) fn analyze_call(&mut self, value: Value) -> Call {
        let (operands, id) = self.kind(value).call().expect("the value is a call");
        let (values, types) = (self.values, &self.module.types);
        let (mut arguments, mut results) =
            (std::mem::take(&mut self.scratch.assignment), std::mem::take(&mut self.scratch.results));
        let is_demoted = !self.fits_in_registers(values.calls[id].convention, values.ty(value), &mut results);
        arguments.start(&self.module.triple, self.settings.features, values.calls[id].convention);
        arguments.is_variadic = values.calls[id].fixed_arguments.is_some();
        if is_demoted {
            self.target.assign_argument(types, hidden_result_pointer(), &mut arguments);
        }
        for (index, &argument) in values[operands][1..].iter().enumerate() {
            let parameter = Parameter { ty: values.ty(argument), attributes: values.argument_attributes(id, index) };
            arguments.is_past_named = values.calls[id].fixed_arguments.is_some_and(|named| index >= named as usize);
            self.target.assign_argument(types, parameter, &mut arguments);
        }
        Call { value, operands, id, arguments, results, is_demoted }
    }

    /// See [`Selector::packs_apple_arguments`](crate::Selector::packs_apple_arguments).
    pub(crate) fn packs_arguments(&self) -> bool {
        self.module.triple.is_apple() && self.target.packs_apple_arguments()
    }

    pub(crate) fn recycle(&mut self, call: Call) {
        (self.scratch.assignment, self.scratch.results) = (call.arguments, call.results);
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
            Kind::Global(global, _)
                if let Some(header) = self.module.globals[global].function()
                    && header.attributes.flags.contains(FunctionFlags::MUST_NOT_BE_CALLED) =>
            {
                let (name, note) =
                    (self.module.globals[global].display_name(), header.attributes.setting("dontcall-error"));
                return Err(Error::new(format!(
                    "'{name}' must not be called: {}",
                    note.unwrap_or_default().escape_debug()
                )));
            }
            _ => {}
        }
        let call = self.analyze_call(value);
        let result = if is_tail { self.emit_tail_call(&call) } else { self.emit_call(&call) };
        self.recycle(call);
        result
    }

    /// The pointer that a call is given as its `swifterror` argument.
    pub(crate) fn error_argument(&self, call: &Call) -> Option<Value> {
        let attributes = self.values.calls[call.id].arguments.of(&self.values.argument_attributes);
        let index = attributes.iter().position(|each| each.flags.contains(ParameterFlags::SWIFT_ERROR))?;
        Some(self.values[call.operands][1 + index])
    }

    pub(crate) fn load_from(&mut self, ty: Type, address: Address) -> VReg {
        let result = self.temporary(ty);
        let load = self.target.load(self, result, ty, address);
        self.push(load);
        result
    }

    fn emit_call(&mut self, call: &Call) -> Result<()> {
        let (info, types) = (self.values.calls[call.id], &self.module.types);
        if self.settings.marks_landings && info.flags.contains(FunctionFlags::NO_CF_CHECK) {
            return Err(Error::new("a 'nocf_check' call is not supported"));
        }
        let ty = self.ty(call.value);
        // Each part is read as a whole register, which may reach beyond the result.
        let result_slot = call.is_demoted.then(|| {
            self.machine.frame.add(FrameObjectKind::Local, types.size(ty) + 15, types.align(ty).min(STACK_ALIGN))
        });
        let hidden_pointer = result_slot.map(|slot| self.constant(Type::PTR, Constant::Frame(slot, 0)));
        let uses = self.pass_arguments(call, hidden_pointer, None)?;
        let callee = self.callee(self.values[call.operands][0]);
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
        // An access function keeps more than C's registers, but of some of them only a part.
        let convention = if info.convention == CallingConvention::ThreadLocalAccess {
            CallingConvention::C
        } else {
            info.convention
        };
        let mut preserved = if returns_twice { RegisterSet::EMPTY } else { self.target.preserved(convention)? };
        let error = self.error_argument(call).map(|pointer| (pointer, self.temporary(Type::PTR)));
        let error_register = self.target.call_registers().swift_error;
        preserved -= call.results.registers() | error.map_or(RegisterSet::EMPTY, |_| error_register.into());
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
        let mut definitions: OperandList = error.iter().map(|error| fixed_def(error.1, error_register)).collect();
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
        if call.arguments.has_upper_parts() || !call.is_demoted && call.results.has_upper_parts() {
            let arrivals = upper_arrivals(call.value, &call.results.places).filter(|_| !call.is_demoted);
            self.receive_upper_parts(&arrivals.collect::<Vec<_>>());
        }
        received
            .into_iter()
            .filter(|(result, raw)| result != raw)
            .for_each(|(result, raw)| self.target.extend(self, result, raw, 1, false));
        self.receive_remaining_results(call, result_slot);
        if let Some((pointer, error)) = error {
            let address = Address::new(self.register(pointer), 0);
            self.target.store(self, error, Type::PTR, address);
        }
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
                let offset = self.memory_type(&part).map_or(0, |_| part.result_offset());
                let result = self.part(call.value, index);
                let load = self.target.load(self, result, part.ty, Address::new(slot, offset as i32));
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

    pub(crate) fn callee(&mut self, callee: Value) -> Operand {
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

            _ => self.register(callee).into(),
        }
    }

    /// Emits the stores of stack arguments, and returns the uses of the others. A tail call has a `shift`.
    pub(crate) fn pass_arguments(
        &mut self,
        call: &Call,
        hidden_pointer: Option<VReg>,
        shift: Option<i32>,
    ) -> Result<OperandList> {
        let values = self.values;
        let mut places = call.arguments.places.iter();
        let mut uses = OperandList::new();
        let mut upper_parts = Vec::new();
        let mut stacked = SmallVec::<[(VReg, Type, ArgumentPlace); 8]>::new();
        if let Some(pointer) = hidden_pointer
            && let Some(&(_, ArgumentPlace::Register(register))) = places.next()
        {
            uses.push(fixed_use(pointer, register));
        }
        for (index, &argument) in values[call.operands][1..].iter().enumerate() {
            let (attributes, ty) = (values.argument_attributes(call.id, index), values.ty(argument));
            let part_count =
                if limpid_transform::is_legal(ty) { 1 } else { limpid_transform::part_count(&self.module.types, ty) };
            let is_packed = self.packs_arguments()
                && values.calls[call.id].fixed_arguments.is_none_or(|named| index < named as usize);
            for (part, &(narrow, place)) in (0..part_count).zip(&mut places) {
                let (mut source, ty) = self.outgoing(argument, part, narrow, attributes);
                if attributes.flags.contains(ParameterFlags::SWIFT_ERROR) {
                    source = self.load_from(Type::PTR, Address::new(source, 0));
                }
                match place {
                    ArgumentPlace::Register(register) => uses.push(fixed_use(source, register)),
                    ArgumentPlace::Upper(place) => upper_parts.push((place, source)),
                    ArgumentPlace::Copied { size, .. } if shift.is_some() => {
                        stacked.push((self.stage_copy(source, size)?, ty, place))
                    }
                    _ => stacked.push((source, if is_packed { narrow } else { ty }, place)),
                }
            }
        }
        for (source, ty, place) in stacked {
            let (offset, size) = match place {
                ArgumentPlace::Stack(offset) => (offset as i32, self.module.types.size(ty) as u32),
                ArgumentPlace::Copied { offset, size } => (offset as i32, size),
                _ => unreachable!("only results have special places"),
            };
            let address = match shift {
                Some(shift) => Address::new(self.machine.frame.add_argument(size.into(), shift + offset), 0),
                None => Address::new(self.machine.description.stack_pointer, offset),
            };
            match place {
                ArgumentPlace::Stack(_) => self.target.store(self, source, ty, address),
                _ => self.copy_bytes(source, address, size)?,
            }
        }
        // These come last, since a copy to the stack may be a call.
        upper_parts.into_iter().for_each(|(place, source)| self.target.fill_upper_part(self, place, source));
        if let (Some(_), Some(register)) =
            (values.calls[call.id].fixed_arguments, self.target.call_registers().vector_count)
        {
            uses.push(fixed_use(self.integer(Type::I32, call.arguments.vector_used as i64), register));
        }
        Ok(uses)
    }

    pub(crate) fn copy_bytes(&mut self, source: VReg, destination: Address, size: u32) -> Result<()> {
        if size > LONGEST_INLINE_COPY {
            let (pointer, length) = (self.temporary(Type::PTR), self.integer(Type::I64, size.into()));
            self.target.address(self, pointer, destination);
            let registers = self.target.call_registers().general_arguments;
            let uses = [0, 1, 2].map(|index| fixed_use([pointer, source, length][index], registers[index]));
            let (copy, preserved): (Symbol, _) =
                (self.machine.external("memcpy"), self.target.preserved(CallingConvention::C)?);
            let (callee, clobbered) = (self.symbol(copy, 0), self.machine.description.allocatable - preserved);
            self.machine.frame.has_calls = true;
            self.emit(generic::CALL, 0, (callee, 0, uses, Operand::clobbers(clobbered)));
            return Ok(());
        }
        let mut copied = 0;
        let is_scalar =
            self.module.header(self.function.id).attributes.flags.contains(FunctionFlags::NO_IMPLICIT_FLOAT);
        for ty in [Type::V2I64, Type::I64, Type::I32, Type::I16, Type::I8].into_iter().skip(is_scalar.into()) {
            while size - copied >= ty.bits() / 8 {
                let chunk = self.load_from(ty, Address::new(source, copied as i32));
                self.target.store(
                    self,
                    chunk,
                    ty,
                    Address { offset: destination.offset + copied as i32, ..destination },
                );
                copied += ty.bits() / 8;
            }
        }
        Ok(())
    }
}
