//! A function's own parameters and returns.

use limpid_ir::{
    Align, CallingConvention, Intrinsic, Kind, Parameter, ParameterAttributes, ParameterFlags, TailKind, Type, Value,
};
use limpid_machine::{Address, Bank, FrameObjectKind, MCRegister, VReg, generic};

use crate::wide_vectors::{Arrival, upper_arrivals};
use crate::{Argument, ArgumentHome, ArgumentPlace, Assignment, Constant, Lowering, Variadic, fixed_def, fixed_use};

/// The pointer through which a result that does not fit in registers is returned.
pub fn hidden_result_pointer() -> Parameter {
    Parameter {
        ty: Type::PTR,
        attributes: ParameterAttributes { flags: ParameterFlags::STRUCT_RETURN, ..Default::default() },
    }
}

fn whole_register_type(register: MCRegister) -> Type {
    if register.bank() == Bank::General { Type::I64 } else { Type::V2I64 }
}

/// What the entry block must do, once it is known which parameters are used.
pub struct Parameters {
    hidden_pointer: Option<ArgumentPlace>,
    /// Whether the incoming stack arguments keep their values, so that they can be loaded again at any time.
    is_stack_constant: bool,
    upper_parts: Vec<Arrival>,
}

impl Lowering<'_> {
    pub(crate) fn fits_in_registers(
        &self,
        convention: CallingConvention,
        ty: Type,
        assignment: &mut Assignment,
    ) -> bool {
        assignment.start(&self.module.triple, self.settings.features, convention);
        ty == Type::VOID || self.target.assign_result(&self.module.types, ty, assignment)
    }

    pub(crate) fn assign_parameters(&mut self) -> Parameters {
        let (function, types) = (self.function, &self.module.types);
        let signature = &self.module.header(function.id).signature;
        let mut assignment = std::mem::take(&mut self.scratch.assignment);
        let is_demoted = !self.fits_in_registers(signature.convention, signature.result.ty, &mut assignment);
        assignment.start(&self.module.triple, self.settings.features, signature.convention);
        assignment.is_variadic = signature.is_variadic;
        let (mut hidden_pointer, mut upper_parts) = (None, Vec::new());
        if is_demoted {
            self.target.assign_argument(types, hidden_result_pointer(), &mut assignment);
            hidden_pointer = Some(assignment.places[0].1);
            self.result_pointer = Some(self.temporary(Type::PTR));
        }
        for (&parameter, &declared) in function.parameters.iter().zip(&signature.parameters) {
            let first = assignment.places.len();
            self.target.assign_argument(types, declared, &mut assignment);
            // The error travels in a register, and the function's code knows it by its address.
            if declared.attributes.flags.contains(ParameterFlags::SWIFT_ERROR) {
                let slot = self.machine.frame.add(FrameObjectKind::Local, 8, Align::of(8));
                (self.error_slot, self.selection.slots[parameter]) = (Some(slot), Some(slot));
                self.selection.registers[parameter] = Some(self.constant(Type::PTR, Constant::Frame(slot, 0)));
                self.machine.frame.preserved -= self.target.call_registers().swift_error;
                continue;
            }
            upper_parts.extend(upper_arrivals(parameter, &assignment.places[first..]));
            for (part, &(ty, place)) in (0..).zip(&assignment.places[first..]) {
                let frame = &mut self.machine.frame;
                let home = match place {
                    ArgumentPlace::Register(register) => ArgumentHome::Register(register),
                    ArgumentPlace::Stack(offset) => {
                        ArgumentHome::Slot(frame.add_argument(types.size(ty), offset as i32))
                    }
                    ArgumentPlace::Copied { offset, size } => {
                        ArgumentHome::Copied(frame.add_argument(size.into(), offset as i32))
                    }
                    ArgumentPlace::Upper(_) => continue,
                    ArgumentPlace::Special => unreachable!("only results have special places"),
                };
                if let ArgumentHome::Copied(slot) = home {
                    self.selection.slots[parameter] = Some(slot);
                    self.selection.registers[parameter] = Some(self.constant(Type::PTR, Constant::Frame(slot, 0)));
                }
                self.selection.arguments.push(Argument { parameter, part, ty, home });
            }
            // A debugger finds an async function's variables from its context, and has no caller to ask for that.
            if declared.attributes.flags.contains(ParameterFlags::SWIFT_ASYNC)
                && limpid_transform::is_legal(declared.ty)
            {
                let context = self.register(parameter);
                self.machine.kept.push(context);
                self.machine.frame.has_async_record = self.module.triple.is_apple();
            }
            if declared.attributes.flags.contains(ParameterFlags::STRUCT_RETURN)
                && self.target.call_registers().returned_pointer.is_some()
            {
                self.result_pointer = Some(self.register(parameter));
            }
        }
        self.incoming_stack_bytes = assignment.stack_bytes;
        if signature.convention.guarantees_tail_calls() {
            self.machine.frame.popped_bytes = self.target.popped_bytes(assignment.stack_bytes);
        }
        let has_required_tail_call = self.values.calls.iter().any(|call| call.tail == TailKind::Required);
        if signature.is_variadic {
            self.assign_unnamed_arguments(&assignment, has_required_tail_call);
        }
        self.scratch.assignment = assignment;
        let reuses_stack = signature.convention.guarantees_tail_calls() || has_required_tail_call;
        Parameters { hidden_pointer, is_stack_constant: !reuses_stack, upper_parts }
    }

    /// A variadic function saves its unnamed arguments for `va_start`, and hands them on in a `musttail` call.
    fn assign_unnamed_arguments(&mut self, named: &Assignment, is_forwarding: bool) {
        let (registers, &Assignment { general_used, vector_used, .. }) = (self.target.call_registers(), named);
        let (mut save_area, has_registers) = (None, !self.packs_arguments());
        if self.function.order.iter().any(|&value| matches!(self.kind(value), Kind::Intrinsic(Intrinsic::VaStart, _))) {
            let size = 8 * registers.general_arguments.len() + 16 * registers.vector_arguments.len();
            save_area =
                has_registers.then(|| self.machine.frame.add(FrameObjectKind::Local, size as u64, Align::of(16)));
            self.variadic = Some(Variadic {
                save_area,
                stack: self.machine.frame.add_argument(0, named.stack_bytes.next_multiple_of(8) as i32),
                general_used,
                vector_used,
            });
        }
        if save_area.is_none() && !is_forwarding {
            return;
        }
        let general = registers.general_arguments.iter().skip(general_used);
        let vector = registers.vector_arguments.iter().skip(vector_used);
        for &register in general.chain(vector).chain(registers.vector_count.iter().filter(|_| is_forwarding)) {
            let value = self.temporary(whole_register_type(register));
            self.unnamed_arguments.push((value, register));
        }
    }

    pub(crate) fn receive_parameters(&mut self, parameters: &Parameters) {
        let signature = &self.module.header(self.function.id).signature;
        let mut arrivals = Vec::new();
        if let (Some(ArgumentPlace::Register(register)), Some(pointer)) =
            (parameters.hidden_pointer, self.result_pointer)
        {
            arrivals.push(fixed_def(pointer, register));
        }
        if !parameters.upper_parts.is_empty() {
            self.receive_upper_parts(&parameters.upper_parts);
        }
        for index in 0..self.selection.arguments.len() {
            let Argument { parameter, part, ty, home } = self.selection.arguments[index];
            if !self.is_needed(parameter) || matches!(home, ArgumentHome::Copied(_)) {
                continue;
            }
            let Kind::Parameter(position) = self.kind(parameter) else { unreachable!("the value is a parameter") };
            let result = self.part(parameter, part);
            let raw = self.unmasked(result, ty, signature.parameters[position as usize].attributes);
            match home {
                ArgumentHome::Register(register) => arrivals.push(fixed_def(raw, register)),
                ArgumentHome::Slot(slot) | ArgumentHome::Copied(slot) => {
                    let load = self.target.load(self, raw, ty, Address::new(slot, 0));
                    let is_variable = self.selection.reused_argument_slots.contains(&slot);
                    if parameters.is_stack_constant && !is_variable && ty != Type::F80 {
                        self.make_constant(raw, load)
                    } else {
                        self.push(load)
                    }
                }
            }
            if raw != result {
                self.target.extend(self, result, raw, 1, false);
            }
        }
        self.save_variadic_registers();
        arrivals.extend(self.unnamed_arguments.iter().map(|&(value, register)| fixed_def(value, register)));
        if let Some(slot) = self.error_slot {
            let error = self.temporary(Type::PTR);
            arrivals.push(fixed_def(error, self.target.call_registers().swift_error));
            self.target.store(self, error, Type::PTR, Address::new(slot, 0));
        }
        let arrive = self.machine.build(generic::ARRIVE, 0, &arrivals[..]);
        self.push(arrive);
        self.scratch.pending.rotate_right(1);
        // A slot that the function overwrites is no home for its first value.
        let reused = &self.selection.reused_argument_slots;
        let is_overwritten = |slot| !parameters.is_stack_constant || reused.contains(&slot);
        self.selection
            .arguments
            .retain(|argument| !matches!(argument.home, ArgumentHome::Slot(slot) if is_overwritten(slot)));
    }

    /// Where to receive `result`: in another register if it is an `i1` whose upper bits the sender may have left.
    pub(crate) fn unmasked(&mut self, result: VReg, ty: Type, attributes: ParameterAttributes) -> VReg {
        if ty == Type::I1 && !attributes.flags.contains(ParameterFlags::ZERO_EXTEND) {
            self.temporary(Type::I8)
        } else {
            result
        }
    }

    fn save_variadic_registers(&mut self) {
        let Some(Variadic { save_area: Some(save_area), .. }) = self.variadic else { return };
        let registers = self.target.call_registers();
        let mut offset = 0;
        for &register in registers.general_arguments.iter().chain(registers.vector_arguments) {
            let ty = whole_register_type(register);
            if let Some(&(value, _)) = self.unnamed_arguments.iter().find(|unnamed| unnamed.1 == register) {
                self.target.store(self, value, ty, Address::new(save_area, offset));
            }
            offset += ty.bits() as i32 / 8;
        }
    }

    /// The register that passes one part of a value, extended as its attributes ask.
    pub(crate) fn outgoing(
        &mut self,
        value: Value,
        part: u32,
        ty: Type,
        attributes: ParameterAttributes,
    ) -> (VReg, Type) {
        let is_signed = attributes.flags.contains(ParameterFlags::SIGN_EXTEND);
        let is_narrow = ty.is_integer() && ty.bits() < 32;
        if !is_narrow || !(is_signed || attributes.flags.contains(ParameterFlags::ZERO_EXTEND)) {
            return (self.part(value, part), ty);
        }
        let constant =
            if is_signed { self.values.signed(value) } else { self.values.unsigned(value).map(|bits| bits as i64) };
        if let Some(constant) = constant {
            return (self.integer(Type::I32, constant), Type::I32);
        }
        let source = self.part(value, part);
        if !is_signed && self.is_zero_extended(value) {
            return (source, Type::I32);
        }
        let result = self.temporary(Type::I32);
        self.target.extend(self, result, source, ty.bits(), is_signed);
        (result, Type::I32)
    }

    /// The type as which one part of a result goes through memory, if it does. It must not reach beyond what it is
    /// part of. Legalisation has put a vector of one byte in an `i8`.
    pub(crate) fn memory_type(&self, part: &limpid_transform::Part) -> Option<Type> {
        let (types, size) = (&self.module.types, self.module.types.store_size(part.ty));
        match types.size(part.source).saturating_sub(u64::from(part.index) * size) {
            0 => None,
            room if room >= size => Some(part.ty),
            1 => Some(Type::I8),
            2 => Some(Type::HALF),
            4 => Some(Type::F32),
            _ => Some(Type::F64),
        }
    }

    pub(crate) fn select_return(&mut self, result: Option<Value>) {
        let signature = &self.module.header(self.function.id).signature;
        let (mut assignment, mut operands) =
            (std::mem::take(&mut self.scratch.assignment), std::mem::take(&mut self.scratch.operands));
        let fits = self.fits_in_registers(signature.convention, signature.result.ty, &mut assignment);
        match (result, self.result_pointer) {
            (Some(result), Some(pointer)) if !fits => {
                let mut index = 0;
                limpid_transform::for_each_part(&self.module.types, signature.result.ty, |part| {
                    if let Some(ty) = self.memory_type(&part) {
                        let source = self.part(result, index);
                        self.target.store(self, source, ty, Address::new(pointer, part.result_offset() as i32));
                    }
                    index += 1;
                });
            }
            (Some(result), _) => {
                for (index, &(ty, place)) in assignment.places.iter().enumerate().rev() {
                    match (place, self.kind(result)) {
                        (ArgumentPlace::Register(register), _) => {
                            let (source, _) = self.outgoing(result, index as u32, ty, signature.result.attributes);
                            operands.insert(0, fixed_use(source, register));
                        }
                        (ArgumentPlace::Upper(place), _) => {
                            let source = self.part(result, index as u32);
                            self.target.fill_upper_part(self, place, source);
                        }
                        (_, Kind::Pack(parts)) => self.target.send_special(self, self.values[parts][index]),
                        _ => self.target.send_special(self, result),
                    }
                }
            }
            (None, _) => {}
        }
        if let (Some(pointer), Some(register), []) =
            (self.result_pointer, self.target.call_registers().returned_pointer, &operands[..])
            && !self.machine.frame.preserved.contains(register)
        {
            operands.push(fixed_use(pointer, register));
        }
        if let Some(slot) = self.error_slot {
            let error = self.load_from(Type::PTR, Address::new(slot, 0));
            operands.push(fixed_use(error, self.target.call_registers().swift_error));
        }
        self.emit(generic::RETURN, 0, &operands[..]);
        operands.clear();
        (self.scratch.assignment, self.scratch.operands) = (assignment, operands);
    }
}
