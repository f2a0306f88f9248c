//! The debug information of a function: its scopes, positions and variables, and what the variables hold.

use std::ops::Range;

use super::body::{Item, items};
use super::debug::{Node, UNIT, quoted};
use super::table::{Checked, Handle, Table, require};
use super::types::Kind;
use super::{Body, DebugType, File, Linkage, Type, Value};

/// A function of the source, or a block within one. A debugger shows a variable only in code of its scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope(Handle);

/// A variable of the source, or a [piece](Variable::piece) of one. Say what it holds in one of three ways:
///
/// - give it to a [`Local`](super::Local);
/// - call [`Body::debug_value`] wherever its value changes;
/// - call [`Body::debug_declare`] once, if it lives at one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    handle: Handle,
    /// The offset and size in bytes.
    piece: Option<(u64, u64)>,
}

impl Variable {
    /// The `bytes` at `offset` in the whole variable, for a structure whose fields are in separate values.
    #[must_use]
    pub fn piece(self, offset: u64, bytes: u64) -> Variable {
        Variable { piece: Some((offset, bytes)), ..self }
    }
}

/// How a debugger finds a variable's value or address from a [`Value`]. Whatever converts to a value converts to this.
///
/// It costs no code. If the value is gone by the time the debugger looks, the variable is shown as unavailable.
///
/// ```
/// # use limpid::builder::*;
/// # let mut module = Module::new();
/// # let file = module.debug_file("/home/ada", "task.toy");
/// # let int = module.debug_scalar("int", Type::I64, Encoding::Signed);
/// let signature = Signature::new(&[Type::POINTER], Type::VOID).passing(0, Passing::AsyncContext);
/// let resume = module.function("task.resume", &signature, Linkage::External);
/// let mut body = module.define(resume);
/// let scope = body.debug_function("task", file, 1, None);
///
/// // `count` lives 24 bytes into the state that the function was given.
/// let count = body.debug_variable(scope, "count", int, 2);
/// body.debug_declare(count, Expression::entry_value(body.parameter(0)).plus(24));
/// # body.return_void();
/// # module.to_ir()?;
/// # Ok::<(), limpid::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expression {
    value: Value,
    is_entry_value: bool,
    steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Plus(i64),
    Load,
}

impl<T: Into<Value>> From<T> for Expression {
    fn from(value: T) -> Expression {
        Expression { value: value.into(), is_entry_value: false, steps: Vec::new() }
    }
}

impl Expression {
    /// What the register of an integer or pointer `parameter` held when the function was entered.
    ///
    /// That of an [async context](super::Passing::AsyncContext) is known throughout the function. Another is known
    /// while the function still has it, and afterwards if the debugger can work it out from the caller.
    pub fn entry_value(parameter: Value) -> Expression {
        Expression { is_entry_value: true, ..parameter.into() }
    }

    /// Adds a constant to an integer, or that many bytes to a pointer.
    #[must_use]
    pub fn plus(mut self, amount: i64) -> Expression {
        self.steps.push(Step::Plus(amount));
        self
    }

    /// Reads memory at the address so far: a pointer, or the variable itself if this ends an expression for
    /// [`Body::debug_value`].
    #[must_use]
    pub fn load(mut self) -> Expression {
        self.steps.push(Step::Load);
        self
    }
}

#[derive(Debug, Default)]
pub(super) struct FunctionDebug {
    subprogram: Option<Subprogram>,
    scopes: Table<Node>,
    variables: Table<VariableData>,
}

#[derive(Clone, Copy, Debug)]
struct Subprogram {
    node: Node,
    file: Node,
    /// The position of its first line.
    start: Node,
    /// The tuples of its result's and parameters' types, and of its variables.
    types: Node,
    variables: Node,
    parameter_count: u16,
}

#[derive(Debug)]
struct VariableData {
    node: Node,
    /// Where it is declared, which is the position of its records.
    position: Node,
    bytes: u64,
    /// How each piece has been described.
    claims: Vec<(Range<u64>, Way)>,
}

/// A way to say what a variable holds. With two at once, either could show a value that the other has replaced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Way {
    Local,
    Values,
    Address,
    /// It goes with either of the first two.
    Forgetting,
}

pub(super) const VALUE_RECORD: &str = "#dbg_value(";

const FIRST: &str = "`debug_function` must come before the function's instructions and its other debug information";

impl FunctionDebug {
    pub fn node(&self) -> Option<Node> {
        self.subprogram.map(|subprogram| subprogram.node)
    }

    pub fn start(&self) -> Option<Node> {
        self.subprogram.map(|subprogram| subprogram.start)
    }

    /// The record that gives a variable, which has been checked, a plain value.
    pub fn assignment(&self, variable: Variable, value: Value) -> Vec<Item> {
        self.record(VALUE_RECORD, variable, value.into(), Vec::new())
    }

    /// Each of the `operations` starts with a comma.
    fn record(&self, keyword: &'static str, variable: Variable, value: Item, mut operations: Vec<Item>) -> Vec<Item> {
        let data = &self.variables[variable.handle.index()];
        if let Some((offset, bytes)) = variable.piece.filter(|&(_, bytes)| bytes != data.bytes) {
            operations.extend(items![", DW_OP_LLVM_fragment, ", 8 * offset, ", ", 8 * bytes]);
        }
        if let Some(Item::Text(first)) = operations.first_mut() {
            *first = first.trim_start_matches(", ");
        }
        let start = items![keyword, value, ", ", data.node, ", !DIExpression("];
        start.into_iter().chain(operations).chain(items!["), ", data.position, ")"]).collect()
    }

    fn subprogram(&self) -> Checked<Subprogram> {
        self.subprogram.ok_or_else(|| FIRST.to_owned())
    }

    fn scope(&self, scope: Scope) -> Checked<Node> {
        self.scopes.find(scope.0, "the scope belongs to another function").copied()
    }

    /// The variable, and the bytes of it that are meant.
    fn variable(&mut self, variable: Variable) -> Checked<(&mut VariableData, Range<u64>)> {
        let whole = self.variables.find(variable.handle, "the variable belongs to another function")?.bytes;
        let (offset, bytes) = variable.piece.unwrap_or((0, whole));
        let is_inside = bytes > 0 && offset.saturating_add(bytes) <= whole;
        require!(is_inside || variable.piece.is_none(), "the piece is empty, or reaches past the variable's end");
        Ok((&mut self.variables[variable.handle.index()], offset..offset + bytes))
    }
}

impl Body<'_> {
    /// Says which function of the source this is, and returns its outermost scope. It comes before the body's
    /// instructions and its other debug information.
    #[track_caller]
    pub fn debug_function(&mut self, name: &str, file: File, line: u32, result: Option<DebugType>) -> Scope {
        Scope(self.attempt(Handle::NONE, |body| {
            require!(body.data().debug.subprogram.is_none(), "the function is already described");
            require!(body.data().blocks.iter().all(|block| block.lines.is_empty()), "{FIRST}");
            let visibility = if body.data().linkage == Linkage::Internal { " | DISPFlagLocalToUnit" } else { "" };
            let module = &mut *body.module;
            let (name, file) = (quoted(name)?, module.debug.file(file)?);
            let result = result.map(|ty| module.debug.type_node(ty)).transpose()?;
            let (types, variables) = (module.tuple(vec![result]), module.tuple(Vec::new()));
            let node = module.node(format!(
                "distinct !DISubprogram(name: {name}, scope: {file}, file: {file}, line: {line}, \
                 type: !DISubroutineType(types: {types}), scopeLine: {line}, \
                 flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized{visibility}, \
                 unit: {UNIT}, retainedNodes: {variables})"
            ));
            let start = body.location(node, line, 0);
            let debug = &mut body.data_mut().debug;
            debug.subprogram = Some(Subprogram { node, file, start, types, variables, parameter_count: 0 });
            Ok(debug.scopes.add(node))
        }))
    }

    /// A scope within `parent`, for a block of the source that starts at this position.
    #[track_caller]
    pub fn debug_scope(&mut self, parent: Scope, line: u32, column: u32) -> Scope {
        Scope(self.attempt(Handle::NONE, |body| {
            let (parent, file) = (body.data().debug.scope(parent)?, body.data().debug.subprogram()?.file);
            let column = known_column(column);
            let text =
                format!("distinct !DILexicalBlock(scope: {parent}, file: {file}, line: {line}, column: {column})");
            let node = body.module.node(text);
            Ok(body.data_mut().debug.scopes.add(node))
        }))
    }

    /// Says where in the source the next instructions come from. Lines and columns count from one, and zero is unknown.
    ///
    /// Instructions before the first position are part of the prologue, so a breakpoint on the function stops after
    /// them. That is the place to store parameters in their slots.
    #[track_caller]
    pub fn debug_position(&mut self, scope: Scope, line: u32, column: u32) {
        self.attempt((), |body| {
            body.position = Some(body.location(body.data().debug.scope(scope)?, line, column));
            Ok(())
        })
    }

    /// The next parameter of the source's function. These need not match the [`Signature`](super::Signature)'s.
    #[track_caller]
    pub fn debug_parameter(&mut self, name: &str, ty: DebugType, line: u32) -> Variable {
        let handle = self.attempt(Handle::NONE, |body| {
            let subprogram = body.data().debug.subprogram()?;
            let number = subprogram.parameter_count.checked_add(1).ok_or("the limit is 65,535 parameters")?;
            let handle = body.new_variable(subprogram.node, name, ty, line, number)?;
            body.module.debug.extend_tuple(subprogram.types, body.module.debug.type_node(ty)?);
            body.data_mut().debug.subprogram = Some(Subprogram { parameter_count: number, ..subprogram });
            Ok(handle)
        });
        Variable { handle, piece: None }
    }

    /// A variable of `scope`. It is shown as unavailable until it has a value or an address.
    #[track_caller]
    pub fn debug_variable(&mut self, scope: Scope, name: &str, ty: DebugType, line: u32) -> Variable {
        let handle =
            self.attempt(Handle::NONE, |body| body.new_variable(body.data().debug.scope(scope)?, name, ty, line, 0));
        Variable { handle, piece: None }
    }

    /// From here on, `variable` has this value, which must be of its size.
    #[track_caller]
    pub fn debug_value(&mut self, variable: Variable, value: impl Into<Expression>) {
        self.attempt((), |body| {
            let expression = value.into();
            let mut operations = body.operations(&expression)?;
            let ty = match expression.steps.last() {
                Some(Step::Load) => None,
                Some(Step::Plus(_)) => {
                    operations.extend(items![", DW_OP_stack_value"]);
                    Some(expression.value.ty)
                }
                None => Some(expression.value.ty),
            };
            body.claim(variable, Way::Values, ty)?;
            body.append(body.data().debug.record(VALUE_RECORD, variable, expression.value.into(), operations))
        })
    }

    /// From here on, `variable` is unavailable, as one is that has been moved from.
    #[track_caller]
    pub fn debug_forget(&mut self, variable: Variable) {
        self.attempt((), |body| {
            body.claim(variable, Way::Forgetting, None)?;
            body.append(body.data().debug.record(VALUE_RECORD, variable, "i1 poison".into(), Vec::new()))
        })
    }

    /// Throughout its scope, `variable` is in memory at this address, which as a rule is that of a [slot](Body::slot).
    #[track_caller]
    pub fn debug_declare(&mut self, variable: Variable, address: impl Into<Expression>) {
        self.attempt((), |body| {
            let expression = address.into();
            let operations = body.operations(&expression)?;
            expression.value.ty.expect(Type::POINTER, "the address")?;
            body.claim(variable, Way::Address, None)?;
            body.append(body.data().debug.record("#dbg_declare(", variable, expression.value.into(), operations))
        })
    }

    /// Checks that a variable can be described in this way, and that values of type `ty` would fill it.
    pub(super) fn claim(&mut self, variable: Variable, way: Way, ty: Option<Type>) -> Checked<()> {
        let given = ty.map(|ty| self.module.layout(ty)).transpose()?.map(|layout| layout.bytes);
        let (data, bytes) = self.data_mut().debug.variable(variable)?;
        for (known, known_way) in &data.claims {
            let overlaps = known.start < bytes.end && bytes.start < known.end;
            match (*known_way, way) {
                // An address holds for the whole scope, so not even another piece can have values.
                (Way::Address, Way::Address) => {
                    require!(!overlaps, "the variable already has an address");
                }
                (Way::Address, _) | (_, Way::Address) => {
                    return Err("a variable cannot have both values and a declared address".to_owned());
                }
                (Way::Local, Way::Local | Way::Values) | (Way::Values, Way::Local) => {
                    require!(!overlaps, "a variable that belongs to a local can get its values from nothing else");
                }
                _ => {}
            }
        }
        let (wanted, claim) = (bytes.end - bytes.start, (bytes, way));
        if !data.claims.contains(&claim) {
            data.claims.push(claim);
        }
        match given {
            Some(given) if given != wanted => {
                Err(format!("the variable has {wanted} bytes, but the value has {given}"))
            }
            _ => Ok(()),
        }
    }

    fn operations(&self, expression: &Expression) -> Checked<Vec<Item>> {
        let (value, mut operations) = (self.operand(expression.value)?, Vec::new());
        require!(
            matches!(value.ty.0, Kind::Pointer | Kind::Integer(8..=64)) || *expression == value.into(),
            "an expression cannot compute with {}",
            value.ty.text()
        );
        if expression.is_entry_value {
            require!(self.data().is_parameter(value), "only a parameter has an entry value");
            operations.extend(items![", DW_OP_LLVM_entry_value, 1"]);
        }
        for &step in &expression.steps {
            match step {
                Step::Plus(amount @ 0..) => operations.extend(items![", DW_OP_plus_uconst, ", amount.unsigned_abs()]),
                Step::Plus(amount) => {
                    operations.extend(items![", DW_OP_constu, ", amount.unsigned_abs(), ", DW_OP_minus"])
                }
                Step::Load => {
                    value.ty.expect(Type::POINTER, "the address")?;
                    operations.extend(items![", DW_OP_deref"]);
                }
            }
        }
        Ok(operations)
    }

    /// `number` counts parameters from one, and is zero for other variables.
    fn new_variable(&mut self, scope: Node, name: &str, ty: DebugType, line: u32, number: u16) -> Checked<Handle> {
        let (Subprogram { file, variables, .. }, (ty, bytes)) =
            (self.data().debug.subprogram()?, self.module.debug.sized(ty)?);
        let node = self.module.node(format!(
            "distinct !DILocalVariable(name: {}, arg: {number}, scope: {scope}, file: {file}, line: {line}, type: {ty})",
            quoted(name)?
        ));
        self.module.debug.extend_tuple(variables, node);
        let position = self.location(scope, line, 0);
        let data = VariableData { node, position, bytes, claims: Vec::new() };
        Ok(self.data_mut().debug.variables.add(data))
    }

    fn location(&mut self, scope: Node, line: u32, column: u32) -> Node {
        self.module.node(format!("!DILocation(line: {line}, column: {}, scope: {scope})", known_column(column)))
    }
}

/// The IR has 16 bits for a column. A longer line is no mistake of the caller's.
fn known_column(column: u32) -> u16 {
    column.try_into().unwrap_or(0)
}
