//! Names IR values, and says how each can be computed from others.
//!
//! A recipe gives a value's own bits. Those above them are junk, except that an `i1` is zero or one.

use limpid_ir::{BinaryOp, CastOp, Id, Kind, Predicate, Type, UnaryOp, Value};
use limpid_machine::debug::{MachineRecord, Operator, Recipe, Step};
use limpid_machine::{MCRegister, Operand, RegisterClass, VReg, generic};

use super::expression::{Term, apply, compare};
use super::{Emitter, Steps};

/// How many recipes may lie between a record and a value.
pub const DEEPEST: u8 = 4;

impl Emitter<'_> {
    pub fn add_recipe(&mut self, value: VReg, steps: &[Step]) {
        let expression = self.list(steps);
        self.machine.debug.recipes.push(Recipe { value, expression });
    }

    /// An operand of a record.
    pub fn term(&mut self, value: Value) -> Option<Term> {
        let (values, ty) = (&self.function.values, self.function.values.ty(value));
        if ty.bits() > 64 && values.kind(value).is_constant() {
            return (!values.kind(value).is_undefined())
                .then_some(Term::wide_constant(values.register_bits(value)?, ty.bits()));
        }
        let mut steps = Steps::new();
        match self.zero_register_copy(value) {
            Some(copy) => {
                self.push(MachineRecord::Phi {
                    register: MCRegister::ZERO,
                    bytes: RegisterClass::of(ty).bytes(),
                    value: copy,
                });
                steps.push(Step::Value(copy));
            }
            None => self.steps_of(value, 0, &mut steps)?,
        }
        Some(Term::new(steps, ty))
    }

    /// The register of `value`, if that is a copy of the constant register, which no instruction defines.
    fn zero_register_copy(&self, value: Value) -> Option<VReg> {
        let register = self.selection.registers[value].filter(|_| self.function.values.kind(value) == Kind::Bits(0))?;
        let definition = &self.machine.instructions[self.machine.values[register].constant?];
        (definition.opcode == generic::COPY
            && self.machine.operands(definition)[1] == Operand::Physical(MCRegister::ZERO))
        .then_some(register)
    }

    /// Appends the steps that push `value`.
    pub fn steps_of(&mut self, mut value: Value, depth: u8, steps: &mut Steps) -> Option<()> {
        let values = &self.function.values;
        // These casts keep the bits, and so need no name. The limit is for chains that nothing has simplified.
        for _ in 0..16 {
            value = match values.kind(value) {
                Kind::Cast(CastOp::PointerToInteger | CastOp::IntegerToPointer | CastOp::AddressSpace, source)
                | Kind::Unary(UnaryOp::Freeze, source) => source,
                Kind::Cast(CastOp::Truncate, source)
                    if values.ty(value) != Type::I1 && self.is_copy_or_absent(value) =>
                {
                    source
                }
                Kind::Cast(CastOp::Bit, source)
                    if values.ty(value).bits() == values.ty(source).bits() && self.is_copy_or_absent(value) =>
                {
                    source
                }
                Kind::Phi { values: incoming, .. } if incoming.len() == 1 => values[incoming][0],
                _ => break,
            };
        }
        match values.kind(value) {
            _ if let Some(slot) = self.selection.slots[value] => steps.push(Step::Frame(slot)),
            Kind::Bits(bits) => steps.push(Step::Constant(bits)),
            // dsymutil copies a location list without relocating it, so only the code's own copies can be used.
            Kind::Global(global, offset) if self.module.triple.is_apple() => {
                steps.push(Step::Value(self.selection.address_register(global, offset)?))
            }
            // A reference to what only another object defines could be the only one, and break the link.
            Kind::Global(global, offset)
                if self.module.globals[global].is_defined() && self.module.globals[global].thread_local.is_none() =>
            {
                steps.extend([Step::Global(global), Step::Constant(offset as u64), Step::Apply(Operator::Add)]);
            }
            kind if kind.is_constant() => return None,
            Kind::Offset { .. } if let Some(address) = self.frame_address(value) => steps.extend(address),
            // The source's register has the upper bits clear, but its recipes need not.
            Kind::Cast(CastOp::ZeroExtend, source) if self.is_copy_or_absent(value) && depth < 2 * DEEPEST => {
                self.steps_of(source, depth + 1, steps)?;
                steps.push(Step::ZeroExtend(values.ty(source).bits() as u8));
            }
            _ => steps.push(Step::Value(self.name(value, depth)?)),
        }
        Some(())
    }

    fn is_copy_or_absent(&self, value: Value) -> bool {
        self.selection.registers[value]
            .is_none_or(|register| self.buffers.sources.get(register.index()).is_some_and(Option::is_some))
    }

    fn name(&mut self, value: Value, depth: u8) -> Option<VReg> {
        if let Some((name, known_depth)) = &mut self.buffers.names[value] {
            *known_depth = depth.min(*known_depth);
            return Some(*name);
        }
        let (values, registers) = (&self.function.values, &self.selection.registers);
        limpid_transform::is_legal(values.ty(value)).then_some(())?;
        let (whole, index) =
            if let Kind::Part(whole, index) = values.kind(value) { (whole, index) } else { (value, 0) };
        let selected = self
            .buffers
            .parts
            .get(&(whole, index))
            .copied()
            .or(registers[whole].map(|first| VReg::new(first.index() + index as usize)));
        let name = match (selected, values.kind(value)) {
            // A target may compute an operation into a temporary, and copy that.
            (Some(register), Kind::Binary(..) | Kind::Unary(..)) => self.buffers.sources[register].unwrap_or(register),
            (Some(register), _) => register,
            (None, _) => self.machine.new_value(RegisterClass::of(values.ty(value))),
        };
        self.buffers.names[value] = Some((name, depth));
        self.buffers.unexplained.push_back(value);
        Some(name)
    }

    pub fn write_recipes(&mut self) {
        while let Some(value) = self.buffers.unexplained.pop_front() {
            let (name, depth) = self.buffers.names[value].expect("the value has been named");
            if depth < DEEPEST
                && let Some(steps) = self.definition(value, depth + 1)
            {
                self.add_recipe(name, &steps);
            }
        }
        for &user in &self.function.order {
            if self.selection.registers[user].is_some() {
                self.invert(user);
            }
        }
        self.buffers.unexplained.clear();
    }

    fn operand(&mut self, value: Value, depth: u8) -> Option<Steps> {
        let mut steps = Steps::new();
        self.steps_of(value, depth, &mut steps).map(|()| steps)
    }

    /// The operation that defines `value`.
    fn definition(&mut self, value: Value, depth: u8) -> Option<Steps> {
        let (values, ty) = (&self.function.values, self.function.values.ty(value));
        let bits_of = |value: Value| values.ty(value).bits() as u8;
        let then = |mut steps: Steps, rest: &[Step]| {
            steps.extend_from_slice(rest);
            steps
        };
        match values.kind(value) {
            Kind::Cast(CastOp::Bit, source) if ty.bits() <= 64 => self.operand(source, depth),
            Kind::Unary(UnaryOp::FloatNegate, source) if ty.bits() <= 64 => Some(then(
                self.operand(source, depth)?,
                &[Step::Constant(1 << (ty.bits() - 1)), Step::Apply(Operator::Xor)],
            )),
            Kind::ExtractElement(vector, lane) if values.unsigned(lane) == Some(0) => self.operand(vector, depth),
            _ if !ty.is_integer_or_pointer() => None,
            Kind::Cast(CastOp::Truncate, source) => {
                Some(then(self.operand(source, depth)?, &[Step::ZeroExtend(bits_of(value))]))
            }
            Kind::Cast(CastOp::ZeroExtend, source) => {
                Some(then(self.operand(source, depth)?, &[Step::ZeroExtend(bits_of(source))]))
            }
            Kind::Cast(CastOp::SignExtend, source) => {
                Some(then(self.operand(source, depth)?, &[Step::SignExtend(bits_of(source))]))
            }
            Kind::Binary(op, left, right) => {
                apply(op, bits_of(value), self.operand(left, depth)?, self.operand(right, depth)?)
            }
            Kind::Part(whole, 0) if let Kind::Overflow(op, left, right) = values.kind(whole) => {
                apply(op.operation(), bits_of(value), self.operand(left, depth)?, self.operand(right, depth)?)
            }
            Kind::Compare(predicate, left, right) if !predicate.is_float() => {
                Some(compare(predicate, bits_of(left), self.operand(left, depth)?, self.operand(right, depth)?))
            }
            Kind::Offset { base, index, scale } => {
                apply(BinaryOp::Add, 64, self.operand(base, depth)?, self.scaled(index, scale, depth)?)
            }
            // `b ^ ((a ^ b) & -condition)`.
            Kind::Select(condition, if_true, if_false) => {
                let (mask, if_false) =
                    (then(self.operand(condition, depth)?, &[Step::SignExtend(1)]), self.operand(if_false, depth)?);
                let difference = apply(BinaryOp::Xor, 64, self.operand(if_true, depth)?, if_false.clone())?;
                apply(BinaryOp::Xor, 64, if_false, apply(BinaryOp::And, 64, difference, mask)?)
            }
            _ => None,
        }
    }

    fn scaled(&mut self, index: Value, scale: u32, depth: u8) -> Option<Steps> {
        let index = self.operand(index, depth)?;
        if scale == 1 {
            Some(index)
        } else {
            apply(BinaryOp::Multiply, 64, index, Steps::from_slice(&[Step::Constant(scale.into())]))
        }
    }

    /// Gives an operand of `user` the recipe that undoes it, if that operand is wanted and there is one.
    fn invert(&mut self, user: Value) -> Option<()> {
        let values = &self.function.values;
        let (operand, undo, other, scale) = match values.kind(user) {
            _ if !values.ty(user).is_integer_or_pointer() || values.ty(user) == Type::I1 => return None,
            Kind::Cast(CastOp::ZeroExtend | CastOp::SignExtend, source) => (source, BinaryOp::And, None, 1),
            Kind::Binary(BinaryOp::Add, left, right) => (left, BinaryOp::Subtract, Some(right), 1),
            Kind::Binary(BinaryOp::Subtract, left, right) => (left, BinaryOp::Add, Some(right), 1),
            Kind::Binary(BinaryOp::Xor, left, right) => (left, BinaryOp::Xor, Some(right), 1),
            Kind::Offset { base, index, scale } => (base, BinaryOp::Subtract, Some(index), scale),
            _ => return None,
        };
        // A copy's name may stand for more bits than the copy has.
        let is_own_name = self.selection.registers[operand].is_none() || !self.is_copy_or_absent(operand);
        let (name, depth) = self.buffers.names[operand].filter(|&(_, depth)| depth < 2 && is_own_name)?;
        (!self.is_copy_or_absent(user)).then_some(())?;
        let result = Steps::from_slice(&[Step::Value(self.name(user, depth + 1)?)]);
        let steps = match other {
            Some(other) => apply(undo, 64, result, self.scaled(other, scale, DEEPEST)?)?,
            None if values.ty(operand) == Type::I1 => {
                compare(Predicate::NE, 1, result, Steps::from_slice(&[Step::Constant(0)]))
            }
            None => result,
        };
        self.add_recipe(name, &steps);
        Some(())
    }
}
