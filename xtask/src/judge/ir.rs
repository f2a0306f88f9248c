//! The little that the judge needs to know of clang's IR text, and the steps that it adds to the unoptimised build.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex_lite::Regex;

use super::trace::VariableId;

pub const STEP_DECLARATION: &str = "declare void @judge_step()\n";

/// A call at which the debugger reads the variables that are in scope at `location`.
pub fn step_call(location: &str) -> String {
    format!("  call void @judge_step(), !dbg {location}\n")
}

/// Splits at the commas that are outside all brackets.
pub fn split_operands(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |character| {
        depth += i32::from("([{<".contains(character)) - i32::from(")]}>".contains(character));
        character == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).filter(|operand| !operand.is_empty()).collect()
}

/// What is between the brackets in `name(...)`.
fn arguments_of<'a>(name: &str, text: &'a str) -> Option<Vec<&'a str>> {
    Some(split_operands(text.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')?))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RecordKind<'a> {
    Value,
    Declare,
    Assign { link: &'a str, address: &'a str },
}

/// A debug record.
#[derive(Clone)]
pub struct Record<'a> {
    pub kind: RecordKind<'a>,
    /// The first argument, as written.
    pub value: &'a str,
    pub variable: &'a str,
    /// The expression, without its fragment.
    pub operations: Vec<&'a str>,
    pub fragment: Vec<&'a str>,
    pub location: &'a str,
}

impl<'a> Record<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let text = line.trim().strip_prefix("#dbg_")?;
        let (name, _) = text.split_once('(')?;
        let arguments = arguments_of(name, text)?;
        let kind = match (name, arguments.as_slice()) {
            ("value", [_, _, _, _]) => RecordKind::Value,
            ("declare", [_, _, _, _]) => RecordKind::Declare,
            ("assign", &[_, _, _, link, address, _, _]) => RecordKind::Assign { link, address },
            _ => return None,
        };
        let mut operations = arguments_of("!DIExpression", arguments[2])?;
        let fragment_start = operations.iter().position(|&word| word == "DW_OP_LLVM_fragment");
        let fragment = operations.split_off(fragment_start.unwrap_or(operations.len()));
        Some(Self {
            kind,
            value: arguments[0],
            variable: arguments[1],
            operations,
            fragment,
            location: arguments.last()?,
        })
    }

    /// Each operand, as a type and a value.
    pub fn operands(&self) -> Vec<&'a str> {
        arguments_of("!DIArgList", self.value).unwrap_or_else(|| vec![self.value])
    }

    /// A record of kind `name` for the same piece of the same variable.
    pub fn restated(&self, name: &str, value: &str, operations: &[&str]) -> String {
        let expression = [operations, &self.fragment].concat().join(", ");
        format!("    #dbg_{name}({value}, {}, !DIExpression({expression}), {})\n", self.variable, self.location)
    }
}

/// The numbered metadata nodes of a module.
pub struct Metadata<'a>(HashMap<&'a str, &'a str>);

impl<'a> Metadata<'a> {
    pub fn of(module: &'a str) -> Self {
        Self(module.lines().filter(|line| line.starts_with('!')).filter_map(|line| line.split_once(" = ")).collect())
    }

    pub fn field(&self, node: &str, name: &str) -> Option<&'a str> {
        let (_, fields) = self.0.get(node)?.strip_suffix(')')?.split_once('(')?;
        split_operands(fields).into_iter().find_map(|field| field.strip_prefix(name)?.strip_prefix(": "))
    }
}

/// Which variables live in memory, by name and line.
pub enum Homes {
    /// All do, and the code runs in the order of the source.
    Unoptimised,
    /// There is no IR to tell.
    Unknown,
    Optimised {
        declared: HashSet<(String, u32)>,
        tracked: HashSet<(String, u32)>,
    },
}

impl Homes {
    pub fn in_optimised(module: &str) -> Self {
        let metadata = Metadata::of(module);
        let (mut declared, mut tracked) = (HashSet::new(), HashSet::new());
        for record in module.lines().filter_map(Record::parse) {
            let set = match record.kind {
                RecordKind::Declare => &mut declared,
                RecordKind::Assign { address, .. } if address.starts_with("ptr %") => &mut tracked,
                _ => continue,
            };
            let name = metadata.field(record.variable, "name").map(|name| name.trim_matches('"').to_owned());
            set.extend(name.zip(metadata.field(record.variable, "line").and_then(|line| line.parse().ok())));
        }
        Self::Optimised { declared, tracked }
    }

    pub fn keeps_order(&self) -> bool {
        matches!(self, Self::Unoptimised)
    }

    /// Whether `variable` may be in memory whose stores do not keep their place among the statements.
    pub fn may_be_reordered(&self, variable: VariableId) -> bool {
        let key = (variable.name.to_owned(), variable.line);
        match self {
            Self::Unoptimised => false,
            Self::Unknown => true,
            Self::Optimised { declared, tracked } => declared.contains(&key) || tracked.contains(&key),
        }
    }

    /// Whether optimised IR leaves a backend no choice about `variable`'s value.
    pub fn is_described_by_ir(&self, variable: VariableId) -> bool {
        matches!(self, Self::Optimised { tracked, .. } if !tracked.contains(&(variable.name.to_owned(), variable.line)))
    }
}

/// Adds steps to unoptimised IR, so that every value that a variable ever has is seen while it is in scope.
pub fn with_steps(module: &str) -> String {
    static EFFECT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^  (?:%\S+ = )?(store|atomicrmw|cmpxchg|call|ret) .*, !dbg (!\d+)").expect("the pattern is valid")
    });
    let mut output = String::new();
    for line in module.split_inclusive('\n') {
        let Some(effect) = EFFECT.captures(line) else {
            output += line;
            continue;
        };
        output += &step_call(&effect[2]);
        output += line;
        // A scope may end straight after a store.
        if !matches!(&effect[1], "call" | "ret") || line.contains("@llvm.mem") {
            output += &step_call(&effect[2]);
        }
    }
    output + STEP_DECLARATION
}
