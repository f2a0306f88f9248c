//! Spells a place for people. Users' snapshots hold these spellings, so they must not change.

use limpid_instr_ref::FunctionDebug;
use limpid_ir::expression::Fragment;
use limpid_ir::metadata::{Key, Node, NodeKind};
use limpid_ir::{List, Module, low_mask, sign_extend};
use limpid_machine::debug::{Operator, Step};
use limpid_machine::{Bank, Description};

use super::Kind;
use super::decode::text;

pub struct Speller<'a> {
    pub module: &'a Module,
    pub description: &'a Description,
    pub debug: &'a FunctionDebug,
}

/// An expression in infix form.
#[derive(Default)]
struct Term {
    text: String,
    is_compound: bool,
}

impl Term {
    fn simple(text: String) -> Term {
        Term { text, is_compound: false }
    }

    fn operand(self) -> String {
        if self.is_compound { format!("({})", self.text) } else { self.text }
    }

    fn plus(self, offset: i64) -> Term {
        let sign = if offset < 0 { '-' } else { '+' };
        Term { text: format!("{} {sign} {}", self.operand(), unsigned(offset.unsigned_abs())), is_compound: true }
    }
}

fn unsigned(value: u64) -> String {
    if value < 0x1_0000 { value.to_string() } else { format!("{value:#x}") }
}

/// A constant as the variable's type would print it.
fn constant(variable: Node, value: u64, bits: u32) -> String {
    let basic = variable.underlying_type().filter(|ty| ty.kind() == NodeKind::BasicType);
    match (basic.map(|ty| gimli::DwAte(ty.number(Key::Encoding) as u8)), bits) {
        (Some(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char), _) => sign_extend(value, bits).to_string(),
        (Some(gimli::DW_ATE_float), 32) => format!("{:?}", f32::from_bits(value as u32)),
        (Some(gimli::DW_ATE_float), 64) => format!("{:?}", f64::from_bits(value)),
        _ => unsigned(value & low_mask(bits)),
    }
}

fn symbol(operator: Operator) -> &'static str {
    match operator {
        Operator::Add => "+",
        Operator::Subtract => "-",
        Operator::Multiply => "*",
        Operator::Divide => "/",
        Operator::And => "&",
        Operator::Or => "|",
        Operator::Xor => "^",
        Operator::ShiftLeft => "<<",
        Operator::ShiftRight => ">>",
        Operator::ShiftRightSigned => ">>s",
        Operator::Equal => "==",
        Operator::NotEqual => "!=",
        Operator::Less => "<",
        Operator::LessOrEqual => "<=",
        Operator::Greater => ">",
        Operator::GreaterOrEqual => ">=",
    }
}

fn kind_of(steps: &[Step]) -> Kind {
    let is_fixed = |step: &Step| matches!(step, Step::Constant(_) | Step::Global(_) | Step::Apply(_));
    match steps {
        [Step::Register(_)] => Kind::Register,
        [Step::CallFrame(_), Step::InMemory] => Kind::Slot,
        _ if steps.iter().any(|step| matches!(step, Step::EntryValue(_))) => Kind::EntryValue,
        [.., Step::InMemory] => Kind::Memory,
        _ if steps.iter().all(is_fixed) => Kind::Constant,
        _ => Kind::Recipe,
    }
}

impl Speller<'_> {
    /// `None` if the object can hold none of the pieces.
    pub fn place(&self, variable: Node, pieces: List) -> Option<(Kind, String)> {
        let size = variable.variable_bits().filter(|&bits| bits != 0);
        let (mut parts, mut end) = (Vec::new(), 0);
        let missing = |start: u32, end: u32| (start < end).then(|| format!("{start}..{end}: unavailable"));
        for piece in pieces.of(&self.debug.pieces) {
            let steps = piece.expression.of(&self.debug.steps);

            let capacity = match steps {
                [.., Step::InMemory] => u32::MAX,
                [Step::Register(register)] if register.bank() == Bank::Vector => 128,
                _ => 64,
            };
            let whole = Fragment { offset: 0, size: size.unwrap_or(capacity) };
            let fragment = piece.fragment.unwrap_or(whole);
            let held = Fragment { size: fragment.size.min(capacity), ..fragment };
            if held == whole {
                let place = match *steps {
                    [Step::Constant(value)] => constant(variable, value, held.size),
                    _ => self.expression(steps, held.size),
                };
                return Some((kind_of(steps), place));
            }
            parts.extend(missing(end, held.offset));
            end = held.end();
            parts.push(format!("{}..{end}: {}", held.offset, self.expression(steps, held.size)));
        }
        (!parts.is_empty()).then(|| {
            parts.extend(size.and_then(|size| missing(end, size)));
            (Kind::Pieces, format!("{{{}}}", parts.join(", ")))
        })
    }

    fn expression(&self, steps: &[Step], bits: u32) -> String {
        let name = self.description.register_name;
        if let [Step::Register(register)] = *steps {
            return name(register, bits.div_ceil(8) as u8);
        }
        let (mut stack, mut previous) = (Vec::<Term>::new(), None);
        for &step in steps {
            let mut pop = || stack.pop().unwrap_or_default();
            let term = match (step, previous.replace(step)) {
                (Step::Constant(value), _) if (-0xffff..0).contains(&(value as i64)) => {
                    Term::simple((value as i64).to_string())
                }
                (Step::Constant(value), _) => Term::simple(unsigned(value)),
                (Step::Register(register), _) => Term::simple(name(register, 8)),
                (Step::EntryValue(register), _) => Term::simple(format!("entry({})", name(register, 8))),
                (Step::CallFrame(0), _) => Term::simple("cfa".to_owned()),
                (Step::CallFrame(offset), _) => Term::simple("cfa".to_owned()).plus(offset.into()),
                (Step::Global(global), _) => {
                    Term::simple(format!("&{}", text(Some(&self.module.globals[global].name))))
                }
                (Step::Load(bytes), _) => Term::simple(format!("load{}({})", 8 * bytes, pop().text)),
                (Step::ZeroExtend(bits), _) => Term::simple(format!("zext{bits}({})", pop().text)),
                (Step::SignExtend(bits), _) => Term::simple(format!("sext{bits}({})", pop().text)),
                (Step::InMemory, _) => Term::simple(format!("[{}]", pop().text)),
                (Step::Apply(Operator::Add), Some(Step::Constant(offset))) => {
                    pop();
                    pop().plus(offset as i64)
                }
                (Step::Apply(operator), _) => {
                    let (right, left) = (pop().operand(), pop().operand());
                    Term { text: format!("{left} {} {right}", symbol(operator)), is_compound: true }
                }
                (Step::Value(_) | Step::Frame(_), _) => unreachable!("the analysis has replaced these"),
            };
            stack.push(term);
        }
        stack.pop().unwrap_or_default().text
    }
}
