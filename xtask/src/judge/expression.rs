//! Turning a `DIExpression` into the instructions that compute it, at the widths of its own operands.

/// IR text under construction.
#[derive(Default)]
pub struct Emitter {
    pub text: String,
    values: usize,
}

/// An entry of the expression's stack.
#[derive(Clone)]
enum Term {
    /// Takes the width of whatever it meets.
    Constant(i64),
    Value {
        bits: u32,
        name: String,
    },
}

impl Term {
    fn bits(&self) -> Option<u32> {
        match self {
            Self::Constant(_) => None,
            Self::Value { bits, .. } => Some(*bits),
        }
    }
}

impl Emitter {
    fn instruction(&mut self, instruction: &str) -> String {
        self.values += 1;
        self.text += &format!("  %computed.{} = {instruction}\n", self.values);
        format!("%computed.{}", self.values)
    }

    fn resize(&mut self, term: Term, to: u32, is_signed: bool) -> String {
        let (from, name, is_signed) = match term {
            Term::Constant(value) => (64, value.to_string(), true),
            Term::Value { bits, name } => (bits, name, is_signed),
        };
        let cast = match from.cmp(&to) {
            std::cmp::Ordering::Equal => return name,
            std::cmp::Ordering::Greater => "trunc",
            std::cmp::Ordering::Less if is_signed => "sext",
            std::cmp::Ordering::Less => "zext",
        };
        self.instruction(&format!("{cast} i{from} {name} to i{to}"))
    }

    fn binary(&mut self, instruction: &str, left: Term, right: Term) -> Term {
        // The IR does not say whether a comparison was signed, and a debugger compares whole words.
        let is_comparison = instruction.starts_with("icmp");
        let bits = left.bits().or(right.bits()).filter(|_| !is_comparison).unwrap_or(64);
        let (left, right) = (self.resize(left, bits, false), self.resize(right, bits, false));
        let name = self.instruction(&format!("{instruction} i{bits} {left}, {right}"));
        Term::Value { bits: if is_comparison { 1 } else { bits }, name }
    }

    fn integer(&mut self, operand: &str) -> Option<Term> {
        let (of, name) = operand.split_once(' ')?;
        let (cast, bits) = match of {
            "ptr" => ("ptrtoint", 64),
            "float" => ("bitcast", 32),
            "double" => ("bitcast", 64),
            _ => return Some(Term::Value { bits: of.strip_prefix('i')?.parse().ok()?, name: name.to_owned() }),
        };
        Some(Term::Value { bits, name: self.instruction(&format!("{cast} {operand} to i{bits}")) })
    }
}

fn binary_instruction(operation: &str) -> Option<&'static str> {
    Some(match operation {
        "plus" => "add",
        "minus" => "sub",
        "mul" => "mul",
        "div" => "sdiv",
        "mod" => "srem",
        "and" => "and",
        "or" => "or",
        "xor" => "xor",
        "shl" => "shl",
        "shr" => "lshr",
        "shra" => "ashr",
        "eq" => "icmp eq",
        "ne" => "icmp ne",
        "lt" => "icmp slt",
        "le" => "icmp sle",
        "gt" => "icmp sgt",
        "ge" => "icmp sge",
        _ => return None,
    })
}

/// Returns the result as a type and a value, or nothing for an expression that reads memory or is not understood.
pub fn evaluate(operands: &[&str], operations: &[&str], emitter: &mut Emitter) -> Option<String> {
    if operations.is_empty() && !operands.first()?.starts_with('i') {
        return Some(operands[0].to_owned());
    }
    if !operations.is_empty() && !operations.contains(&"DW_OP_stack_value") {
        return None;
    }
    let operands: Vec<_> = operands.iter().map(|operand| emitter.integer(operand)).collect::<Option<_>>()?;
    let mut stack = if operations.contains(&"DW_OP_LLVM_arg") { Vec::new() } else { operands.clone() };
    let constant = |word: &str| word.parse::<i128>().ok().map(|number| Term::Constant(number as i64));
    let mut words = operations.iter().copied();
    while let Some(word) = words.next() {
        let term = match word.strip_prefix("DW_OP_")? {
            "stack_value" => continue,
            "LLVM_arg" => operands.get(words.next()?.parse::<usize>().ok()?)?.clone(),
            "constu" | "consts" => constant(words.next()?)?,
            "lit0" => Term::Constant(0),
            "plus_uconst" => emitter.binary("add", stack.pop()?, constant(words.next()?)?),
            "not" => emitter.binary("xor", stack.pop()?, Term::Constant(-1)),
            "LLVM_convert" => {
                let bits = words.next()?.parse().ok()?;
                Term::Value { bits, name: emitter.resize(stack.pop()?, bits, words.next()? == "DW_ATE_signed") }
            }
            operation => {
                let (right, left) = (stack.pop()?, stack.pop()?);
                emitter.binary(binary_instruction(operation)?, left, right)
            }
        };
        stack.push(term);
    }
    // The variable may be wider than the value.
    Some(format!("i128 {}", emitter.resize(stack.pop()?, 128, false)))
}
