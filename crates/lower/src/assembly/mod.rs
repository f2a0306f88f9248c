//! Selects inline assembly.
//!
//! Plain register operands are left to the allocator. A statement that asks for more than that, or for nearly all
//! registers, has each one fixed here, where running out is an error that can be reported. What no machine operand
//! can express (the flags, the x87 stack, a reserved register) becomes a few more lines of the template.

mod constraints;

use constraints::{Access, Constraint, Constraints, Passing};
use limpid_ir::{Align, Error, Kind, Result, Type, Value};
use limpid_machine::assembly::{Argument, Statement, StatementCode, strip_comments};
use limpid_machine::{
    Address, Bank, FrameObjectKind, MCRegister, Operand, Operands, RegisterClass, RegisterSet, Role, Symbol, VReg,
    generic,
};

use crate::blocks::machine_block;
use crate::{AddressBase, Lowering, fixed_def};

/// What is left to do for an output once the statement has run.
enum Outcome {
    /// It is in this value, whose type this is.
    Register(VReg, Type, MCRegister),
    Slot(Address),
}

/// An `ASSEMBLY` instruction under construction.
struct Builder<'l, 'a, 'b> {
    lowering: &'l mut Lowering<'b>,
    constraints: &'a Constraints<'a>,
    operands: Vec<Operand>,
    arguments: Vec<Argument>,
    /// Lines for before and after the template.
    before: String,
    after: String,
    outcomes: Vec<(Constraint<'a>, Outcome)>,
    /// The registers that no operand has, if all are to be fixed here.
    free: Option<RegisterSet>,
    clobbers: RegisterSet,
}

fn bank_of(registers: RegisterSet) -> Bank {
    registers.first().expect("a constraint allows some register").bank()
}

/// Whether different values are fixed to one register at one time.
fn has_rivals(operands: &[Operand]) -> bool {
    let mut owners = hashbrown::HashMap::new();
    operands.iter().any(|operand| match (operand.register().and_then(MCRegister::get), operand.value()) {
        (Some(register), Some(value)) => *owners.entry((register, operand.is_def())).or_insert(value) != value,
        _ => false,
    })
}

impl Lowering<'_> {
    pub(crate) fn select_assembly(&mut self, call: Value) -> Result<()> {
        let (values, description) = (self.values, self.machine.description);
        let (operands, _) = values.kind(call).call().expect("the value is a call");
        let Kind::Assembly(id) = values.kind(values[operands][0]) else { unreachable!("the callee is assembly") };
        let (assembly, is_branch) = (&values.assembly[id], matches!(values.kind(call), Kind::CallBranch(..)));
        let (Ok(template), Ok(text)) = (str::from_utf8(&assembly.template), str::from_utf8(&assembly.constraints))
        else {
            return Err(Error::new("inline assembly must be UTF-8"));
        };
        if matches!(values.kind(call), Kind::Invoke(..)) {
            return Err(Error::new("inline assembly that may unwind is not supported"));
        }
        let constraints = self.read_constraints(call, text)?;
        let index = self.machine.statements.len() as i32;
        let mut builder = Builder::new(self, &constraints, index, is_branch);
        builder.add_operands()?;
        builder.add_float_stack();
        let Builder { mut operands, arguments, before, after, outcomes, mut clobbers, .. } = builder;
        if has_rivals(&operands) {
            return Err(Error::new("two inputs or two outputs of the inline assembly need the same register"));
        }

        let mut template = format!("{before}{template}\n{after}");
        if strip_comments(self.module, &template, description.syntax)
            .chars()
            .all(|each| each.is_whitespace() || each == ';')
        {
            template.clear();
        }
        let reserved = clobbers - description.allocatable - description.stack_pointer;
        // A call overwrites the link register. Naming the stack pointer keeps the statement within the frame.
        if (assembly.aligns_stack && !template.is_empty()) || !reserved.is_empty() {
            self.machine.frame.has_calls = true;
            operands.push(description.stack_pointer.into());
        }
        self.named_registers |= clobbers;
        if is_branch && !outcomes.is_empty() {
            clobbers |= description.allocatable - description.frame_pointer;
        }
        operands.extend(Operand::clobbers(clobbers & description.allocatable));
        let (is_intel, offset) = (assembly.is_intel, values[call].offset);
        self.machine.statements.push(Statement {
            template,
            arguments,
            is_intel,
            offset,
            code: StatementCode::default(),
        });
        if is_branch {
            self.finish_branch(call, operands, &outcomes);
        } else {
            self.emit(generic::ASSEMBLY, 0, &operands[..]);
            outcomes.iter().for_each(|(constraint, outcome)| self.deliver(call, constraint, outcome));
        }
        Ok(())
    }

    fn scratch_slot(&mut self) -> Address {
        Address::new(self.machine.frame.add(FrameObjectKind::Local, 16, Align::of(16)), 0)
    }

    /// The same bits as another type, which may be of the other bank.
    fn reinterpret(&mut self, source: VReg, from: Type, to: Type) -> VReg {
        if RegisterClass::of(from).bank() == RegisterClass::of(to).bank() {
            return source;
        }
        let slot = self.scratch_slot();
        self.target.store(self, source, from, slot);
        self.load_from(to, slot)
    }

    fn deliver(&mut self, call: Value, constraint: &Constraint, outcome: &Outcome) {
        let ty = constraint.ty;
        let source = match *outcome {
            Outcome::Register(value, held_as, _) => self.reinterpret(value, held_as, ty),
            Outcome::Slot(slot) => self.load_from(ty, slot),
        };
        match constraint.access {
            Access::Result(part) => {
                let result = self.part(call, part);
                if ty == Type::I1 {
                    self.target.extend(self, result, source, 1, false)
                } else {
                    self.alias(result, source)
                }
            }
            Access::Indirect(pointer) => {
                let address = Address::new(self.register(pointer), 0);
                self.target.store(self, source, ty, address);
            }
            Access::Input(_) | Access::Label => unreachable!("the operand is an output"),
        }
    }

    /// A terminator defines nothing, and its results are needed on all its edges. So each edge stores them, and they
    /// are loaded again wherever they are used. Since the statement clobbers every register, no older load survives.
    fn finish_branch(&mut self, call: Value, mut operands: Vec<Operand>, outcomes: &[(Constraint, Outcome)]) {
        for operand in operands.iter_mut().filter(|operand| operand.is_def()) {
            *operand = Operand::Physical(operand.register().expect("every register is fixed"));
        }
        self.emit(generic::ASSEMBLY_BRANCH, 0, &operands[..]);
        let mut slots = Vec::new();
        for (constraint, outcome) in outcomes {
            let slot = if let Outcome::Slot(slot) = *outcome { slot } else { self.scratch_slot() };
            slots.push(slot);
            if let Access::Result(part) = constraint.access {
                let result = self.part(call, part);
                let load = self.target.load(self, result, constraint.ty, slot);
                self.make_constant(result, load);
            }
        }
        for index in self.machine.blocks[machine_block(self.block)].successors.range() {
            let (edge, start) = (self.machine.successors[index].block, self.scratch.pending.len());
            let mut arrivals = Vec::new();
            for ((constraint, outcome), &slot) in outcomes.iter().zip(&slots) {
                if let Outcome::Register(_, ty, register) = *outcome {
                    let value = self.temporary(ty);
                    arrivals.push(fixed_def(value, register));
                    self.target.store(self, value, ty, slot);
                }
                if let Access::Indirect(_) = constraint.access {
                    self.deliver(call, constraint, &Outcome::Slot(slot));
                }
            }
            self.emit(generic::ARRIVE, 0, &arrivals[..]);
            self.scratch.pending[start..].rotate_right(1);
            let jump = *self.machine.terminator(edge);
            self.machine.set_instructions(edge, self.scratch.pending.drain(start..).chain([jump]));
        }
    }
}

impl<'l, 'a, 'b> Builder<'l, 'a, 'b> {
    fn new(lowering: &'l mut Lowering<'b>, constraints: &'a Constraints, index: i32, is_branch: bool) -> Self {
        let description = lowering.machine.description;
        let (mut named, mut is_plain, mut demand) = (RegisterSet::EMPTY, !is_branch, 0);
        for constraint in &constraints.operands {
            demand += u32::from(!matches!(constraint.passing, Passing::Constant(_) | Passing::Tied(_)));
            match constraint.passing {
                Passing::Register(registers) if registers.count() == 1 => {
                    named |= registers;
                    is_plain = false;
                }
                Passing::Register(registers) => {
                    is_plain &= (description.allocatable & bank_of(registers).registers()) == registers;
                }
                Passing::Tied(output) => is_plain &= !constraints.operands[output].is_early,
                _ => {}
            }
        }
        lowering.named_registers |= named;
        let free = description.allocatable - named - constraints.clobbers;
        // One more may become the frame pointer, and a copy may need another.
        is_plain &= [Bank::General, Bank::Vector].iter().all(|bank| demand + 2 <= (free & bank.registers()).count());
        Builder {
            lowering,
            constraints,
            operands: vec![index.into()],
            arguments: vec![Argument::Integer(0); constraints.operands.len()],
            before: String::new(),
            after: String::new(),
            outcomes: Vec::new(),
            free: (!is_plain).then_some(free),
            clobbers: constraints.clobbers - (named & description.allocatable),
        }
    }

    /// A register out of `allowed`, or none if the allocator is to choose.
    fn take(&mut self, allowed: RegisterSet) -> Result<MCRegister> {
        let Some(free) = &mut self.free else { return Ok(MCRegister::NONE) };
        let (frame, description) = (&self.lowering.machine.frame, self.lowering.machine.description);
        if allowed.count() == 1 {
            return Ok(allowed.first().expect("the set has one register"));
        }
        let choices = (*free & allowed).prefer(RegisterSet::ALL - description.frame_pointer);
        let register = choices.prefer(RegisterSet::ALL - frame.preserved).first();
        let register = register.ok_or_else(|| Error::new("the inline assembly needs more registers than there are"))?;
        *free -= register;
        self.lowering.named_registers |= register;
        Ok(register)
    }

    fn push(&mut self, operand: impl Operands, bytes: u8) -> Argument {
        let index = self.operands.len();
        operand.append_to(&mut self.operands);
        Argument::Operand(index, bytes)
    }

    /// Makes an argument that only the added lines use, and returns its number.
    fn hide(&mut self, argument: Argument) -> usize {
        self.arguments.push(argument);
        self.arguments.len() - 1
    }

    fn input(&mut self, constraint: &Constraint) -> VReg {
        match constraint.access {
            Access::Input(value) => self.lowering.part(value, 0),
            Access::Indirect(pointer) => {
                let address = Address::new(self.lowering.register(pointer), 0);
                self.lowering.load_from(constraint.ty, address)
            }
            Access::Result(_) | Access::Label => unreachable!("the operand is an input"),
        }
    }

    fn tied_input(&self, output: usize) -> Option<Constraint<'a>> {
        let is_tied = |input: &&Constraint| matches!(input.passing, Passing::Tied(other) if other == output);
        self.constraints.operands.iter().find(is_tied).copied()
    }

    /// Narrow choices go first, so that they find their registers free.
    fn add_operands(&mut self) -> Result<()> {
        let mut order: Vec<_> = self.constraints.operands.iter().copied().enumerate().collect();
        order.sort_by_key(|(_, constraint)| match constraint.passing {
            Passing::Register(registers) => registers.count(),
            Passing::Tied(_) => u32::MAX,
            _ => u32::MAX - 1,
        });
        let description = self.lowering.machine.description;
        let general = description.allocatable & Bank::General.registers();
        for (index, constraint) in order {
            self.arguments[index] = match constraint.passing {
                Passing::Register(registers) => self.add_register(index, constraint, registers)?,
                Passing::Flag(condition) => {
                    self.after += &description.syntax.flag_output(condition, index);
                    self.add_register(index, Constraint { is_early: false, ..constraint }, general)?
                }
                Passing::Memory => self.add_memory(index, constraint, general)?,
                Passing::Tied(output) => self.arguments[output],
                Passing::Constant(argument) => argument,
                Passing::FloatStack(_) | Passing::Discarded => continue,
            };
        }
        Ok(())
    }

    fn add_register(&mut self, index: usize, constraint: Constraint<'a>, allowed: RegisterSet) -> Result<Argument> {
        let (description, bank) = (self.lowering.machine.description, bank_of(allowed));
        let held_as = |ty: Type| match bank {
            _ if RegisterClass::of(ty).bank() == bank => ty,
            Bank::General => Type::I64,
            Bank::Vector => Type::F64,
        };
        let input = if constraint.is_output { self.tied_input(index) } else { Some(constraint) };
        let reserved = allowed.first().filter(|&register| !description.allocatable.contains(register));
        let register =
            self.take(if reserved.is_some() { description.allocatable & bank.registers() } else { allowed })?;
        let source = input.map(|input| {
            let value = self.input(&input);
            Operand::new(self.lowering.reinterpret(value, input.ty, held_as(input.ty)), Role::Use, register)
        });
        let argument = Argument::Operand(self.operands.len(), constraint.bytes);
        if constraint.is_output {
            let role = match (self.free, source) {
                (None, Some(_)) => Role::TiedDef,
                (None, None) if constraint.is_early => Role::EarlyDef,
                _ => Role::Def,
            };
            let value = self.lowering.temporary(held_as(constraint.ty));
            self.operands.push(Operand::new(value, role, register));
            self.outcomes.push((constraint, Outcome::Register(value, held_as(constraint.ty), register)));
        }
        self.operands.extend(source);
        let Some(reserved) = reserved else { return Ok(argument) };
        let [carrier, named] = [register, reserved].map(|each| self.hide(Argument::Reserved(each, 8)));
        let copy = |to: usize, from: usize| description.syntax.copy(to, from);
        // As an operand, the stack pointer stands for itself.
        if reserved != description.stack_pointer {
            self.clobbers |= reserved;
            self.before.extend(source.map(|_| copy(named, carrier)));
        }
        self.after.extend(constraint.is_output.then(|| copy(carrier, named)));
        Ok(Argument::Reserved(reserved, constraint.bytes))
    }

    fn add_memory(&mut self, index: usize, constraint: Constraint<'a>, general: RegisterSet) -> Result<Argument> {
        let folds = self.lowering.machine.description.syntax.folds_addresses();
        let input = if constraint.is_output { self.tied_input(index) } else { Some(constraint) };
        let mut address = match constraint.access {
            Access::Indirect(pointer) => {
                let mode = self.lowering.address_mode(pointer, |mode| folds && mode.index.is_none());
                let base: Operand = match mode.base {
                    AddressBase::Value(base) => self.lowering.register(base).into(),
                    AddressBase::Frame(object) => object.into(),
                    AddressBase::Global(global) => self.lowering.symbol(Symbol::Global(global), 0).into(),
                };
                Address::new(base, mode.offset)
            }
            _ => self.slot_for(constraint),
        };
        if let Some(input @ Constraint { access: Access::Input(_), .. }) = input {
            let value = self.input(&input);
            self.lowering.target.store(self.lowering, value, input.ty, address);
        }
        if !folds && address.base.value().is_none() {
            let base = self.lowering.temporary(Type::PTR);
            self.lowering.target.address(self.lowering, base, address);
            address = Address::new(base, 0);
        }
        if let Some(base) = address.base.value() {
            address.base = Operand::new(base, Role::Use, self.take(general)?);
        }
        Ok(self.push(address, constraint.bytes))
    }

    /// A slot that an output is taken from.
    fn slot_for(&mut self, constraint: Constraint<'a>) -> Address {
        let slot = self.lowering.scratch_slot();
        self.outcomes.extend(constraint.is_output.then_some((constraint, Outcome::Slot(slot))));
        slot
    }

    /// Pushes the x87 inputs before the template. After it, pops the outputs and then the inputs that it has left.
    fn add_float_stack(&mut self) {
        let (all, syntax) = (&self.constraints.operands, self.lowering.machine.description.syntax);
        let place = |constraint: &Constraint| match constraint.passing {
            Passing::Tied(output) if let Passing::FloatStack(depth) = all[output].passing => Some(depth),
            Passing::FloatStack(depth) => Some(depth),
            _ => None,
        };
        let mut stacked: Vec<_> =
            (0..all.len()).filter_map(|index| Some((place(&all[index])?.unwrap_or(u8::MAX), index))).collect();
        stacked.sort_unstable();
        let (mut depths, mut left) = ([0, 0], 0);
        for (_, index) in stacked {
            let constraint = all[index];
            let (depth, slot) = (&mut depths[usize::from(constraint.is_output)], self.slot_for(constraint));
            self.arguments[index] = Argument::FloatStack(*depth);
            let is_popped =
                matches!(constraint.passing, Passing::Tied(_)) || self.constraints.float_clobbers >> *depth & 1 != 0;
            *depth = (*depth + 1).min(7);
            let memory = self.push(slot, constraint.bytes);
            let line = syntax.float_stack_transfer(constraint.is_output, Some((self.hide(memory), constraint.bytes)));
            if constraint.is_output {
                self.after += &line;
            } else {
                let value = self.input(&constraint);
                self.lowering.target.store(self.lowering, value, constraint.ty, slot);
                self.before.insert_str(0, &line);
                left += usize::from(!is_popped);
            }
        }
        self.after.extend((0..left).map(|_| syntax.float_stack_transfer(true, None)));
    }
}
