//! Names IR values, and says how each can be computed from others.
//!
//! A recipe gives a value's own bits. Those above them are junk, except that an `i1` is zero or one.

use limpid_ir::{BinaryOp, CastOp, Id, Kind, Predicate, Type, UnaryOp, Value};
use limpid_machine::debug::{MachineRecord, Operator, Recipe, Step};
use limpid_machine::{MCRegister, Operand, RegisterClass, VReg, generic};

use super::expression::{Term, apply, compare, constant};
use super::{Emitter, Steps};

/// How many recipes may lie between a record and a value.
pub const DEEPEST: u8 = 4;
/// Only values that lie less deep than this are found from their users or from memory. Deeper ones gain nothing.
const NEAR: u8 = 2;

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
        self.record_operand(value, &mut steps)?;
        Some(Term::new(steps, ty))
    }

    /// Appends the steps that push an operand of a record.
    pub fn record_operand(&mut self, value: Value, steps: &mut Steps) -> Option<()> {
        let Some(copy) = self.zero_register_copy(value) else { return self.steps_of(value, 0, steps) };
        let bytes = RegisterClass::of(self.function.values.ty(value)).bytes();
        self.push(MachineRecord::Phi { register: MCRegister::ZERO, bytes, value: copy });
        steps.push(Step::Value(copy));
        Some(())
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

    /// The name of a value that has one, and its depth. A copy's name may stand for more bits than the copy has.
    pub fn own_name(&self, value: Value) -> Option<(VReg, u8)> {
        self.buffers.names[value]
            .filter(|_| self.selection.registers[value].is_none() || !self.is_copy_or_absent(value))
    }

    pub fn write_recipes(&mut self) {
        while let Some(value) = self.buffers.unexplained.pop_front() {
            let (name, depth) = self.buffers.names[value].expect("the value has been named");
            if depth < DEEPEST
                && !self.buffers.awaited.contains(&name)
                && let Some(steps) = self.definition(value, depth + 1)
            {
                self.add_recipe(name, &steps);
            }
            if depth < NEAR {
                self.describe_load(value, name, depth + 1);
            }
        }
        for &user in &self.function.order {
            if !self.is_copy_or_absent(user) {
                self.invert(user);
            }
        }
    }

    /// Says where `value` comes from, if the instruction that defines it is a load.
    fn describe_load(&mut self, value: Value, name: VReg, depth: u8) -> Option<()> {
        let (values, registers) = (&self.function.values, &self.selection.registers);
        let (load, is_signed) = match values.kind(value) {
            Kind::Cast(op @ (CastOp::ZeroExtend | CastOp::SignExtend), source) if registers[source].is_none() => {
                (source, op == CastOp::SignExtend)
            }
            _ => (value, false),
        };
        let (Kind::Load(address, access), bits @ (8 | 16 | 32 | 64)) = (values.kind(load), values.ty(load).bits())
        else {
            return None;
        };
        (access.is_plain() && registers[value].is_some() && !values.ty(value).is_vector()).then_some(())?;
        let mut steps = match values.kind(address) {
            Kind::Offset { .. } if registers[address].is_none() => self.definition(address, depth)?,
            _ => self.operand(address, depth)?,
        };
        steps.push(Step::Load(bits as u8 / 8));
        steps.extend(is_signed.then_some(Step::SignExtend(bits as u8)));
        let expression = self.list(&steps);
        self.machine.debug.loads.push(Recipe { value: name, expression });
        Some(())
    }

    pub fn operand(&mut self, value: Value, depth: u8) -> Option<Steps> {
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

    /// Gives each operand of `user` that is wanted the recipe that undoes it, if there is one.
    fn invert(&mut self, user: Value) {
        use BinaryOp::{Add, Subtract, Xor};
        let (values, ty) = (&self.function.values, self.function.values.ty(user));
        match values.kind(user) {
            _ if !ty.is_integer_or_pointer() || ty == Type::I1 => {}
            Kind::Cast(CastOp::ZeroExtend | CastOp::SignExtend, source) => self.undo(source, user, |_, result| {
                Some(if values.ty(source) == Type::I1 {
                    compare(Predicate::NE, 1, result, constant(0))
                } else {
                    result
                })
            }),
            Kind::Binary(Subtract, left, right) => {
                self.undo(left, user, |this, result| apply(Add, 64, result, this.operand(right, DEEPEST)?));
                self.undo(right, user, |this, result| apply(Subtract, 64, this.operand(left, DEEPEST)?, result));
            }
            Kind::Binary(op @ (Add | Xor), left, right) => {
                let inverse = if op == Add { Subtract } else { Xor };
                for (own, other) in [(left, right), (right, left)] {
                    self.undo(own, user, |this, result| apply(inverse, 64, result, this.operand(other, DEEPEST)?));
                }
            }
            Kind::Offset { base, index, scale } => {
                self.undo(base, user, |this, result| apply(Subtract, 64, result, this.scaled(index, scale, DEEPEST)?))
            }
            _ => {}
        }
    }

    /// `recipe` is given the steps that push `user`.
    #[inline]
    fn undo(&mut self, operand: Value, user: Value, recipe: impl FnOnce(&mut Self, Steps) -> Option<Steps>) {
        if let Some((name, depth)) = self.own_name(operand).filter(|&(_, depth)| depth < NEAR)
            && let Some(result) = self.name(user, depth + 1)
            && let Some(steps) = recipe(self, Steps::from_slice(&[Step::Value(result)]))
        {
            self.add_recipe(name, &steps);
        }
    }
}
