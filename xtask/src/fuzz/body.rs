//! A function that is being written: its text, and the values that the next instruction may use.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use super::coroutines::Form;
use super::program::Program;
use super::types::Type;
use crate::random::Choose;

#[derive(Clone, PartialEq)]
pub struct Value {
    pub ty: Type,
    /// A register or a constant.
    pub name: String,
}

impl Value {
    pub fn splat(ty: Type, scalar: impl Display) -> Value {
        Value { ty, name: ty.splat(scalar) }
    }
}

impl Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", self.ty, self.name)
    }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub struct Body<'a> {
    pub program: &'a mut Program,
    pub text: String,
    /// The block that is being written.
    pub label: String,
    /// The values that dominate it.
    pub pool: Vec<Value>,
    /// Those of its own that nothing uses yet.
    pub unused: Vec<Value>,
    /// Pointers to initialised memory.
    pub windows: Vec<String>,
    pub form: Option<Form>,
    pub may_call: bool,
    /// The number of the function's subprogram, and of its variable of each type.
    scope: usize,
    variables: BTreeMap<Type, usize>,
}

impl<'a> Body<'a> {
    pub fn new(program: &'a mut Program, scope: usize, form: Option<Form>, may_call: bool) -> Body<'a> {
        let (text, pool, unused, windows, variables) = Default::default();
        Body { program, text, label: "entry".into(), pool, unused, windows, form, may_call, scope, variables }
    }

    fn location(&self) -> String {
        format!("!DILocation(line: {}, scope: !{})", self.program.numbers, self.scope)
    }

    pub fn statement(&mut self, instruction: impl Display) {
        self.text += &format!("  {instruction}, !dbg {}\n", self.location());
    }

    /// Writes an instruction with a result, and gives its name.
    pub fn define(&mut self, instruction: impl Display) -> String {
        let name = format!("%v{}", self.program.number());
        self.statement(format_args!("{name} = {instruction}"));
        name
    }

    pub fn emit(&mut self, ty: Type, instruction: impl Display) -> Value {
        Value { ty, name: self.define(instruction) }
    }

    pub fn new_label(&mut self) -> String {
        format!("b{}", self.program.number())
    }

    pub fn start_block(&mut self, label: &str) {
        self.text += &format!("{label}:\n");
        label.clone_into(&mut self.label);
    }

    pub fn binary(&mut self, op: &str, left: &Value, right: &Value) -> Value {
        self.emit(left.ty, format_args!("{op} {left}, {}", right.name))
    }

    /// `op` is such as `icmp eq`.
    pub fn compare(&mut self, op: &str, left: &Value, right: &Value) -> Value {
        Value { ty: left.ty.with_bits(1), ..self.binary(op, left, right) }
    }

    pub fn select(&mut self, condition: &Value, yes: &Value, no: &Value) -> Value {
        self.emit(yes.ty, format_args!("select {condition}, {yes}, {no}"))
    }

    pub fn cast(&mut self, op: &str, value: &Value, ty: Type) -> Value {
        if value.ty == ty { value.clone() } else { self.emit(ty, format_args!("{op} {value} to {ty}")) }
    }

    /// Truncates, or extends in either way.
    pub fn resize(&mut self, value: &Value, bits: u32) -> Value {
        let extension = self.program.rng.pick(&["zext", "sext"]);
        self.cast(if bits < value.ty.element_bits() { "trunc" } else { extension }, value, value.ty.with_bits(bits))
    }

    /// Calls an intrinsic whose name ends with the types in `overloads`.
    pub fn intrinsic(&mut self, name: &str, overloads: &[Type], result: impl Display, operands: &[Value]) -> String {
        let suffix: String = overloads.iter().map(|ty| format!(".{}", ty.mangled())).collect();
        let callee = format!("{result} @llvm.{name}{suffix}");
        self.program.declare(&callee, list(operands.iter().map(|operand| operand.ty)));
        self.define(format_args!("call {callee}({})", list(operands)))
    }

    /// Calls an intrinsic that has its first operand's type.
    pub fn apply(&mut self, name: &str, operands: &[Value]) -> Value {
        let ty = operands[0].ty;
        if let Some(symbol) = self.program.stand_in(name, ty) {
            return self.emit(ty, format_args!("call {ty} {symbol}({})", list(operands)));
        }
        Value { ty, name: self.intrinsic(name, &[ty], ty, operands) }
    }

    /// Replaces each NaN with one whose bits are known.
    pub fn definite(&mut self, value: &Value) -> Value {
        if !value.ty.is_float() {
            return value.clone();
        }
        let is_nan = self.compare("fcmp uno", value, value);
        self.select(&is_nan, &Value::splat(value.ty, value.ty.float(f64::NAN)), value)
    }

    /// One of the program's types.
    pub fn any_type(&mut self) -> Type {
        self.program.rng.pick(&self.program.palette)
    }

    /// One of the program's elements, in the shape of `ty`.
    pub fn related_type(&mut self, ty: Type) -> Type {
        let other = self.any_type();
        if ty.lanes.is_none_or(|lanes| other.suits(lanes)) { other.with_lanes(ty.lanes) } else { ty.with_bits(8) }
    }

    /// A value that exists, a constant, or something new.
    pub fn operand(&mut self, ty: Type) -> Value {
        if self.program.rng.percent(12) { self.constant(ty) } else { self.variable_operand(ty) }
    }

    pub fn constant(&mut self, ty: Type) -> Value {
        Value { ty, name: ty.random_constant(&mut self.program.rng) }
    }

    pub fn variable_operand(&mut self, ty: Type) -> Value {
        let rng = &mut self.program.rng;
        // A value with one use is one that selection can fold.
        if let Some(index) = self.unused.iter().rposition(|value| value.ty == ty).filter(|_| rng.percent(55)) {
            return self.unused.remove(index);
        }
        let candidates: Vec<&Value> = self.pool.iter().filter(|value| value.ty == ty).collect();
        match candidates.is_empty() || rng.percent(15) {
            false => rng.pick(&candidates).clone(),
            true => self.load(ty),
        }
    }

    /// Lets later instructions use the value. If none does, the program prints it.
    pub fn offer(&mut self, value: Value) {
        if self.program.rng.percent(40) {
            self.describe(&value);
        }
        self.unused.push(value.clone());
        self.pool.push(value);
    }

    /// Assigns the value to a source variable, which gives the location checker something to check.
    fn describe(&mut self, value: &Value) {
        let (scope, ty) = (self.scope, value.ty);
        let variable = *self.variables.entry(ty).or_insert_with(|| {
            let (name, size) = (ty.mangled(), ty.bits().next_multiple_of(8));
            let described = format!("!DIBasicType(name: \"{name}\", size: {size}, encoding: DW_ATE_unsigned)");
            self.program.node(format!("!DILocalVariable(name: \"last_{name}\", scope: !{scope}, type: {described})"))
        });
        self.text += &format!("    #dbg_value({value}, !{variable}, !DIExpression(), {})\n", self.location());
    }

    /// Prints the values that nothing has used.
    pub fn report(&mut self) {
        let (values, mut offset) = (std::mem::take(&mut self.unused), 0);
        let at = |offset: u32| format!("ptr getelementptr (i8, ptr @journal, i64 {offset}), align 1");
        for value in &values {
            let number: u64 = value.name.strip_prefix("%v").and_then(|number| number.parse().ok()).unwrap_or(0);
            let bytes = match value.ty.is_float() {
                true => self.definite(value),
                false if value.ty.lanes.is_none() => self.resize(value, value.ty.bits().next_multiple_of(8)),
                false => self.resize(value, value.ty.element_bits().next_power_of_two().max(8)),
            };
            let size = bytes.ty.bits() / 8;
            self.statement(format_args!("store i64 {}, {}", u64::from(size) << 32 | number, at(offset)));
            self.statement(format_args!("store {bytes}, {}", at(offset + 8)));
            offset += 8 + size;
        }
        self.statement(format_args!("call void @report(i32 {})", values.len()));
    }
}
