//! Reads a statement's constraints, and decides how each operand is passed.

use limpid_ir::{Error, Kind, Result, Type, Value};
use limpid_machine::assembly::{Argument, Choice, Syntax};
use limpid_machine::{RegisterClass, RegisterSet, Symbol};

use crate::Lowering;

/// Where an operand's value comes from or goes to.
#[derive(Clone, Copy)]
pub enum Access {
    Input(Value),
    /// The part of the call's result with this index.
    Result(u32),
    /// The memory at a pointer.
    Indirect(Value),
    Label,
}

/// How the template gets at an operand.
#[derive(Clone, Copy)]
pub enum Passing<'a> {
    /// In one of these.
    Register(RegisterSet),
    /// An input in the place of the output with this index.
    Tied(usize),
    /// An output that is this condition of the flags.
    Flag(&'a str),
    Memory,
    FloatStack(Option<u8>),
    Constant(Argument),
    /// An output that nothing reads, in a register that Limpid does not use.
    Discarded,
}

#[derive(Clone, Copy)]
pub struct Constraint<'a> {
    pub access: Access,
    pub passing: Passing<'a>,
    /// The type as it is in a register.
    pub ty: Type,
    /// The size of the value itself, which for a short vector is less than its register's.
    pub bytes: u8,
    pub is_output: bool,
    /// It is written before all inputs have been read.
    pub is_early: bool,
}

#[derive(Default)]
pub struct Constraints<'a> {
    pub operands: Vec<Constraint<'a>>,
    pub clobbers: RegisterSet,
    /// A bit for each place on the x87 stack that is clobbered, which for an input means that it is popped.
    pub float_clobbers: u8,
}

/// The codes of a constraint: letters, `{register}`, numbers, `^` with two letters, and `@3` with three.
fn codes(mut text: &str) -> impl Iterator<Item = &str> + Clone {
    std::iter::from_fn(move || {
        let (start, end) = match text.as_bytes() {
            [b'{', ..] => (0, text.find('}')? + 1),
            [b'^', ..] => (1, 3),
            [b'@', count @ b'1'..=b'9', ..] => (2, 2 + usize::from(count - b'0')),
            [b'0'..=b'9', ..] => (0, text.find(|next: char| !next.is_ascii_digit()).unwrap_or(text.len())),
            _ => (0, 1),
        };
        let code = text.get(start..end)?;
        text = &text[end..];
        Some(code)
    })
}

impl Lowering<'_> {
    pub(super) fn read_constraints<'a>(&mut self, call: Value, text: &'a str) -> Result<Constraints<'a>> {
        let (values, types, syntax) = (self.values, &self.module.types, self.machine.description.syntax);
        let (operands, id) = values.kind(call).call().expect("the value is a call");
        let mut arguments = values[operands][1..].iter().copied().enumerate();
        let result = values.ty(call);
        let mut results: Vec<Type> = types.members(result).map(|member| member.0).collect();
        results.extend((!result.is_aggregate() && result != Type::VOID).then_some(result));
        let (mut results, mut next_part, mut exits) = (results.into_iter(), 0, 0);
        let mismatch = || Error::new("the constraints of the inline assembly do not match its operands");
        let mut constraints = Constraints::default();
        for whole in text.split(',').filter(|whole| !whole.is_empty()) {
            let body = whole.trim_start_matches(['=', '&', '*', '%', '~', '!']);
            let has = |mark: char| whole[..whole.len() - body.len()].contains(mark);
            if has('~') {
                match syntax.choice(body) {
                    Some(Choice::Registers(registers)) => constraints.clobbers |= registers,
                    Some(Choice::FloatStack(Some(depth))) => constraints.float_clobbers |= 1 << depth,
                    Some(_) => {}
                    None if matches!(body, "{memory}" | "{cc}") => {}
                    None => return Err(Error::new(format!("inline assembly clobbers the unknown register {body}"))),
                }
                continue;
            }
            let (access, ty) = if has('!') {
                (Access::Label, Type::PTR)
            } else if has('=') && !has('*') {
                let ty = results.next().ok_or_else(mismatch)?;
                let first = next_part;
                next_part += limpid_transform::part_count(types, ty);
                (Access::Result(first), ty)
            } else {
                match arguments.next().ok_or_else(mismatch)? {
                    (index, pointer) if has('*') && values.ty(pointer) == Type::PTR => {
                        (Access::Indirect(pointer), values.argument_attributes(id, index).pointee.unwrap_or(Type::PTR))
                    }
                    _ if has('*') => return Err(mismatch()),
                    (_, value) => (Access::Input(value), values.ty(value)),
                }
            };
            let mut part = None;
            if limpid_transform::part_count(types, ty) == 1 {
                limpid_transform::for_each_part(types, ty, |only| part = Some(only.ty));
            }
            let mut constraint = Constraint {
                access,
                passing: Passing::Constant(Argument::Exit(exits)),
                ty: part.unwrap_or(Type::VOID),
                bytes: part.map_or(0, |part| types.store_size(if part.is_vector() { ty } else { part }) as u8),
                is_output: has('='),
                is_early: has('&'),
            };
            if has('!') {
                exits += 1;
            } else {
                let is_dead = matches!(access, Access::Result(part) if !self.is_result_needed(call, part));
                // Any one of several alternatives will do, if all operands take the same.
                let body = body.split('|').next().unwrap_or_default();
                constraint.passing =
                    self.choose(&constraint, body, is_dead, &constraints.operands, syntax).ok_or_else(|| {
                        let ty = types.display(ty);
                        Error::new(format!(
                            "the constraint '{whole}' of inline assembly is not supported for this {ty}"
                        ))
                    })?;
            }
            constraints.operands.push(constraint);
        }
        let successors = self.function.successors(self.block).len() as u32;
        let wanted_exits = if matches!(values.kind(call), Kind::CallBranch(..)) { successors - 1 } else { 0 };
        (arguments.next().is_none() && results.next().is_none() && exits == wanted_exits)
            .then_some(constraints)
            .ok_or_else(mismatch)
    }

    pub(super) fn is_result_needed(&self, call: Value, part: u32) -> bool {
        if limpid_transform::is_legal(self.ty(call)) { self.is_needed(call) } else { self.is_part_needed(call, part) }
    }

    /// The cheapest of the ways that a constraint allows.
    fn choose<'a>(
        &self,
        constraint: &Constraint,
        body: &'a str,
        is_dead: bool,
        earlier: &[Constraint],
        syntax: &dyn Syntax,
    ) -> Option<Passing<'a>> {
        let (fits_register, values) = (constraint.ty != Type::VOID, self.values);
        if let Some(condition) = body.strip_prefix("{@cc").and_then(|rest| rest.strip_suffix('}')) {
            let is_valid =
                constraint.is_output && constraint.ty.is_integer() && condition.chars().all(char::is_alphabetic);
            return is_valid.then_some(Passing::Flag(condition));
        }
        if let Some(output) = codes(body).find_map(|code| code.parse::<usize>().ok()) {
            let is_place = |output: &Constraint| {
                output.is_output
                    && matches!(output.passing, Passing::Register(_) | Passing::FloatStack(_) | Passing::Memory)
            };
            let is_valid = fits_register && !constraint.is_output && earlier.get(output).is_some_and(is_place);
            return is_valid.then_some(Passing::Tied(output));
        }
        let choices = codes(body).flat_map(|code| match code {
            "i" => [Some(Choice::Constant), None, None],
            "n" => [Some(Choice::Integer(|_, _| true)), None, None],
            "s" => [Some(Choice::Symbol), None, None],
            "m" | "o" | "V" => [Some(Choice::Memory), None, None],
            "g" | "X" => [Some(Choice::Constant), syntax.choice("r"), Some(Choice::Memory)],
            _ => [syntax.choice(code), None, None],
        });
        let (integer, symbol) = match constraint.access {
            Access::Input(value) => match values.kind(value) {
                Kind::Bits(bits) if values.ty(value) == Type::I1 => (Some(bits as i64), None),
                Kind::Global(global, addend) => (None, Some(Argument::Symbol(Symbol::Global(global), addend))),
                Kind::BlockAddress(label) => (None, Some(Argument::Symbol(Symbol::Label(label), 0))),
                _ => (values.signed(value).filter(|_| values.ty(value).is_integer_or_pointer()), None),
            },
            _ => (None, None),
        };
        let is_indirect = matches!(constraint.access, Access::Indirect(_));
        let ranked = choices.flatten().filter_map(|choice| match choice {
            Choice::Constant => {
                integer.map(Argument::Integer).or(symbol).map(|argument| (0, Passing::Constant(argument)))
            }
            Choice::Symbol => symbol.map(|argument| (0, Passing::Constant(argument))),
            Choice::Integer(fits) => {
                let value = integer.filter(|&value| fits(value, constraint.ty.bits()))?;
                Some((0, Passing::Constant(Argument::Integer(value))))
            }
            Choice::Memory if is_indirect => Some((1, Passing::Memory)),
            Choice::Registers(registers) if fits_register => {
                let is_own_bank = !(registers & RegisterClass::of(constraint.ty).bank().registers()).is_empty();
                (is_own_bank || constraint.bytes <= 8)
                    .then_some((3 - u8::from(is_own_bank), Passing::Register(registers)))
            }
            Choice::FloatStack(depth) if constraint.ty.is_float() => Some((4, Passing::FloatStack(depth))),
            Choice::Memory if fits_register => Some((5, Passing::Memory)),
            Choice::Foreign if is_dead => Some((6, Passing::Discarded)),
            _ => None,
        });
        ranked.min_by_key(|choice| choice.0).map(|choice| choice.1)
    }
}
