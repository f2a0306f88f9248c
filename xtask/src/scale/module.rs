//! Writes the text of a module with debug information. Each instruction is on a source line of its own.

use std::fmt::{Display, Write};

use crate::toolchain::Target;

const PRELUDE: &str = r#"
declare i64 @source(i64)
declare void @sink(i64)
declare void @fill(ptr)
declare i32 @__gxx_personality_v0(...)
!llvm.module.flags = !{!4, !5}
!1 = !DIFile(filename: "shape.c", directory: "/")
!2 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
!3 = !DISubroutineType(types: !{!2})
!4 = !{i32 2, !"Debug Info Version", i32 3}
!5 = !{i32 7, !"Dwarf Version", i32 5}
"#;
pub const UNIT: &str = "distinct !DICompileUnit(language: DW_LANG_C_plus_plus_14, file: !1, isOptimized: true, \
                        emissionKind: FullDebug";
pub const LONG: Node = Node(2);

/// The number of a metadata node.
#[derive(Clone, Copy)]
pub struct Node(usize);

impl Display for Node {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "!{}", self.0)
    }
}

/// A variable, with the value that it has been given last.
#[derive(Clone)]
pub struct Variable {
    pub node: Node,
    pub value: String,
}

pub struct Module {
    code: String,
    metadata: String,
    last_node: Node,
    /// More fields of the first unit, each after a comma.
    pub unit_fields: String,
    /// All units. New functions belong to the last.
    pub units: Vec<Node>,
    pub variable_count: usize,
    pub scope: Node,
    pub inlined_at: Option<Node>,
}

/// Adds a formatted instruction to a module.
macro_rules! emit {
    ($module:expr, $($text:tt)*) => {
        $module.instruction(format_args!($($text)*))
    };
}
pub(super) use emit;

/// The items for `0..count`, with commas between them.
pub fn list<T: Display>(count: usize, item: impl FnMut(usize) -> T) -> String {
    joined(count, ", ", item)
}

pub fn joined<T: Display>(count: usize, separator: &str, item: impl FnMut(usize) -> T) -> String {
    (0..count).map(item).map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

impl Module {
    pub fn new(target: Target) -> Self {
        Self {
            code: format!("target triple = \"{target}-unknown-linux-gnu\"{PRELUDE}"),
            metadata: String::new(),
            last_node: Node(5),
            unit_fields: String::new(),
            units: vec![Node(0)],
            variable_count: 0,
            scope: Node(1),
            inlined_at: None,
        }
    }

    pub fn into_text(self) -> String {
        let units = list(self.units.len(), |index| self.units[index]);
        format!("{}!llvm.dbg.cu = !{{{units}}}\n!0 = {UNIT}{})\n{}", self.code, self.unit_fields, self.metadata)
    }

    pub fn line(&mut self, text: impl Display) {
        writeln!(self.code, "{text}").expect("a string takes any text");
    }

    pub fn label(&mut self, name: impl Display) {
        self.line(format_args!("{name}:"));
    }

    /// Ends the block with a jump to a new one.
    pub fn fall_into(&mut self, name: impl Display) {
        emit!(self, "br label %{name}");
        self.label(name);
    }

    /// The number that a later node will have: the next if `skipped` is zero.
    pub fn later_node(&self, skipped: usize) -> Node {
        Node(self.last_node.0 + 1 + skipped)
    }

    pub fn node(&mut self, text: impl Display) -> Node {
        self.last_node.0 += 1;
        writeln!(self.metadata, "{} = {text}", self.last_node).expect("a string takes any text");
        self.last_node
    }

    pub fn enter_subprogram(&mut self, name: impl Display) {
        let unit = self.units[self.units.len() - 1];
        self.scope = self.node(format_args!(
            "distinct !DISubprogram(name: \"{name}\", file: !1, line: 1, type: !3, flags: DIFlagAllCallsDescribed, \
             spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: {unit})"
        ));
    }

    pub fn enter_block(&mut self, parent: Node) {
        self.scope = self.node(format_args!("distinct !DILexicalBlock(scope: {parent}, file: !1, line: 1)"));
    }

    /// Starts a function, whose header goes from its linkage to its personality.
    pub fn define(&mut self, name: impl Display, header: impl Display) {
        self.enter_subprogram(name);
        let scope = self.scope;
        self.line(format_args!("define {header} !dbg {scope} {{\nentry:"));
    }

    /// Starts a function of `ptr %p` and `i64 %x`.
    pub fn function(&mut self, name: impl Display) {
        self.define(&name, format_args!("i64 @{name}(ptr %p, i64 %x) uwtable personality ptr @__gxx_personality_v0"));
    }

    pub fn location(&mut self) -> Node {
        let (line, scope) = (self.last_node.0, self.scope);
        match self.inlined_at {
            Some(call) => self.node(format_args!("!DILocation(line: {line}, scope: {scope}, inlinedAt: {call})")),
            None => self.node(format_args!("!DILocation(line: {line}, scope: {scope})")),
        }
    }

    pub fn instruction(&mut self, text: impl Display) {
        let location = self.location();
        self.line(format_args!("  {text}, !dbg {location}"));
    }

    pub fn variable_of(&mut self, ty: Node) -> Node {
        self.variable_count += 1;
        let (number, scope) = (self.variable_count, self.scope);
        self.node(format_args!("!DILocalVariable(name: \"v{number}\", scope: {scope}, file: !1, type: {ty})"))
    }

    /// Writes a debug record, given all its operands but the location.
    pub fn record(&mut self, kind: &str, operands: impl Display) {
        let location = self.location();
        self.line(format_args!("  #dbg_{kind}({operands}, {location})"));
    }

    pub fn assign(&mut self, variable: &mut Variable, value: impl Display) {
        variable.value = value.to_string();
        self.record("value", format_args!("i64 {value}, {}, !DIExpression()", variable.node));
    }

    /// A new variable with this value.
    pub fn variable(&mut self, value: impl Display) -> Variable {
        let mut variable = Variable { node: self.variable_of(LONG), value: String::new() };
        self.assign(&mut variable, value);
        variable
    }

    /// New variables, whose values come from opaque calls.
    pub fn sources(&mut self, count: usize) -> Vec<Variable> {
        let source = |index| {
            emit!(self, "%source{index} = call i64 @source(i64 {index})");
            self.variable(format_args!("%source{index}"))
        };
        (0..count).map(source).collect()
    }

    /// Uses the values of `live`, and returns.
    pub fn leave(&mut self, live: &[Variable]) {
        for variable in live {
            emit!(self, "call void @sink(i64 {})", variable.value);
        }
        emit!(self, "ret i64 0");
    }

    /// The same, and ends the function.
    pub fn finish(&mut self, live: &[Variable]) {
        self.leave(live);
        self.line("}");
    }

    /// Ends the block with a branch on an opaque condition, whose values are named after `name`.
    pub fn branch(&mut self, name: impl Display, taken: impl Display, other: impl Display) {
        emit!(self, "%{name}.word = load volatile i64, ptr %p");
        emit!(self, "%{name}.test = icmp slt i64 %{name}.word, %x");
        emit!(self, "br i1 %{name}.test, label %{taken}, label %{other}");
    }
}
