//! Translates `DIExpression`s.
//!
//! The optimiser writes one for an instruction that it deletes, so each operation means what that instruction did, at
//! its operands' own width. Steps work on 64 bits, so operands are extended wherever the upper bits matter. Whatever
//! is ambiguous makes the variable unavailable.

use gimli::constants as dwarf;
use limpid_ir::expression::{self, Fragment, Operation};
use limpid_ir::metadata::{Key, Node, NodeKind};
use limpid_ir::{BinaryOp, Predicate, Type};
use limpid_machine::debug::{Operator, Step};
use smallvec::{SmallVec, smallvec};

use super::Steps;

/// Past this, repeating an operand could make an expression grow exponentially.
const LONGEST_OPERAND: usize = 64;

type Pieces = SmallVec<[(Option<Fragment>, Steps); 1]>;

/// What matters about a variable's type.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub variable: Node<'a>,
    pub bits: Option<u32>,
}

impl<'a> Shape<'a> {
    pub fn of(variable: Node<'a>) -> Shape<'a> {
        Shape { variable, bits: variable.variable_bits() }
    }

    /// Whether a value that is narrower than the variable stands for its zero extension.
    fn is_unsigned(self) -> bool {
        self.variable.underlying_type().is_some_and(|ty| match ty.kind() {
            NodeKind::BasicType => matches!(
                gimli::DwAte(ty.number(Key::Encoding) as u8),
                dwarf::DW_ATE_unsigned | dwarf::DW_ATE_unsigned_char | dwarf::DW_ATE_boolean | dwarf::DW_ATE_UTF
            ),
            kind => kind == NodeKind::DerivedType,
        })
    }
}

/// What the steps of a term leave out.
#[derive(Clone, PartialEq)]
enum Extent {
    /// Nothing: it is an integer of this many bits.
    Integer(u8),
    /// A constant without a type, which takes that of what it meets. It may say whether that is signed.
    Untyped { is_signed: Option<bool> },
    /// It has this many bits, and these steps give the upper word.
    Double(u32, Box<Steps>),
    /// A float or vector of this many bits, on which no arithmetic is done.
    Opaque(u32),
}

/// An entry of the expression's stack.
#[derive(Clone)]
pub struct Term {
    steps: Steps,
    extent: Extent,
}

impl Term {
    pub fn new(steps: Steps, ty: Type) -> Term {
        Term {
            steps,
            extent: if ty.is_integer_or_pointer() {
                Extent::Integer(ty.bits() as u8)
            } else {
                Extent::Opaque(ty.bits())
            },
        }
    }

    pub fn wide_constant(value: u128, bits: u32) -> Term {
        Term { steps: constant(value as u64), extent: Extent::Double(bits, Box::new(constant((value >> 64) as u64))) }
    }

    fn untyped(value: u64, is_signed: Option<bool>) -> Term {
        Term { steps: constant(value), extent: Extent::Untyped { is_signed } }
    }

    fn bits(&self) -> Option<u8> {
        match self.extent {
            Extent::Integer(bits) => Some(bits),
            Extent::Untyped { .. } => Some(64),
            _ => None,
        }
    }

    fn convert(self, bits: u64, is_signed: bool) -> Option<Term> {
        let from = if let Extent::Double(..) = self.extent { 64 } else { self.bits()? };
        let steps = if u64::from(from) < bits { extended(self.steps, from, is_signed) } else { self.steps };
        let extent = match (bits, self.extent) {
            (1..=64, _) => Extent::Integer(bits as u8),
            (65..=128, Extent::Double(own, upper)) => {
                Extent::Double(bits as u32, Some(upper).filter(|_| u64::from(own) >= bits)?)
            }
            (65..=128, _) if is_signed => Extent::Double(
                bits as u32,
                Box::new(apply(BinaryOp::ShiftRightSigned, 64, steps.clone(), constant(63))?),
            ),
            (65..=128, _) => Extent::Double(bits as u32, Box::new(constant(0))),
            _ => return None,
        };
        Some(Term { steps, extent })
    }
}

pub fn constant(value: u64) -> Steps {
    smallvec![Step::Constant(value)]
}

fn extended(mut steps: Steps, bits: u8, is_signed: bool) -> Steps {
    steps.push(if is_signed { Step::SignExtend(bits) } else { Step::ZeroExtend(bits) });
    steps
}

fn joined(mut left: Steps, right: Steps, operator: Operator) -> Steps {
    left.extend(right);
    left.push(Step::Apply(operator));
    left
}

/// An integer operation of `bits` bits, if steps can do it.
pub fn apply(op: BinaryOp, bits: u8, left: Steps, right: Steps) -> Option<Steps> {
    let amount = |right: Steps| joined(right, constant(63), Operator::And);
    let is_signed = matches!(op, BinaryOp::SignedDivide | BinaryOp::SignedRemainder);
    Some(match op {
        _ if left.len() + right.len() > LONGEST_OPERAND => return None,
        BinaryOp::Add => joined(left, right, Operator::Add),
        BinaryOp::Subtract => joined(left, right, Operator::Subtract),
        BinaryOp::Multiply => joined(left, right, Operator::Multiply),
        BinaryOp::And => joined(left, right, Operator::And),
        BinaryOp::Or => joined(left, right, Operator::Or),
        BinaryOp::Xor => joined(left, right, Operator::Xor),
        BinaryOp::ShiftLeft => joined(left, amount(right), Operator::ShiftLeft),
        BinaryOp::ShiftRight => joined(extended(left, bits, false), amount(right), Operator::ShiftRight),
        BinaryOp::ShiftRightSigned => joined(extended(left, bits, true), amount(right), Operator::ShiftRightSigned),
        // There is only a signed division, which serves for unsigned numbers that have a bit to spare.
        _ if op.is_division() && (is_signed || bits < 64) && right[..] != [Step::Constant(0)] => {
            let (left, right) = (extended(left, bits, is_signed), extended(right, bits, is_signed));
            let quotient = joined(left.clone(), right.clone(), Operator::Divide);
            match op {
                BinaryOp::SignedDivide | BinaryOp::UnsignedDivide => quotient,
                _ => joined(left, joined(quotient, right, Operator::Multiply), Operator::Subtract),
            }
        }
        _ => return None,
    })
}

pub fn compare(predicate: Predicate, bits: u8, left: Steps, right: Steps) -> Steps {
    let operator = match predicate.unsigned() {
        Predicate::EQ => Operator::Equal,
        Predicate::NE => Operator::NotEqual,
        Predicate::ULT => Operator::Less,
        Predicate::ULE => Operator::LessOrEqual,
        Predicate::UGT => Operator::Greater,
        _ => Operator::GreaterOrEqual,
    };
    // Flipping the sign bits makes a signed comparison of full words an unsigned one.
    let is_flipped = bits == 64 && !predicate.is_signed() && !predicate.is_equality();
    let [left, right] = [left, right].map(|steps| match is_flipped {
        true => joined(steps, constant(1 << 63), Operator::Xor),
        false => extended(steps, bits, predicate.is_signed()),
    });
    joined(left, right, operator)
}

/// Runs the operations, and returns what they leave on top.
fn evaluate<'a>(
    operands: &[Term],
    pushes_first: bool,
    operations: impl Iterator<Item = Operation<'a>>,
) -> Option<Term> {
    let mut stack = SmallVec::<[Term; 3]>::new();
    stack.extend(operands.first().filter(|_| pushes_first).cloned());
    for operation in operations {
        let result = match (operation.code, operation.standard(), operation.operands) {
            (expression::ARGUMENT, _, &[index]) => operands.get(usize::try_from(index).ok()?)?.clone(),
            (expression::CONVERT, _, &[bits, encoding]) => stack.pop()?.convert(
                bits,
                matches!(gimli::DwAte(encoding as u8), dwarf::DW_ATE_signed | dwarf::DW_ATE_signed_char),
            )?,
            (
                code @ (expression::EXTRACT_BITS_SIGNED | expression::EXTRACT_BITS_UNSIGNED),
                _,
                &[offset @ 0..64, size @ 1..=64],
            ) => {
                let whole =
                    stack.pop().filter(|whole| whole.bits().is_some_and(|bits| offset + size <= bits.into()))?;
                let field = apply(BinaryOp::ShiftRight, 64, whole.steps, constant(offset))?;
                Term {
                    steps: extended(field, size as u8, code == expression::EXTRACT_BITS_SIGNED),
                    extent: Extent::Integer(64),
                }
            }
            (_, Some(op), operands) => standard_operation(&mut stack, op, operands)?,
            _ => return None,
        };
        stack.push(result);
    }
    stack.pop()
}

fn standard_operation(stack: &mut SmallVec<[Term; 3]>, op: gimli::DwOp, operands: &[u64]) -> Option<Term> {
    let (left, right, op) = match (op, operands) {
        (dwarf::DW_OP_constu | dwarf::DW_OP_consts, &[value]) => {
            return Some(Term::untyped(value, Some(op == dwarf::DW_OP_consts)));
        }
        _ if (dwarf::DW_OP_lit0..=dwarf::DW_OP_lit31).contains(&op) => {
            return Some(Term::untyped((op.0 - dwarf::DW_OP_lit0.0).into(), None));
        }
        (dwarf::DW_OP_dup, _) => return stack.last().cloned(),
        (dwarf::DW_OP_over, _) => return stack.iter().rev().nth(1).cloned(),
        (dwarf::DW_OP_swap, _) => return Some(stack.remove(stack.len().checked_sub(2)?)),
        (dwarf::DW_OP_deref, []) | (dwarf::DW_OP_deref_size, [1 | 2 | 4 | 8]) => {
            let mut address = stack.pop().filter(|address| address.bits() == Some(64))?;
            address.steps.push(Step::Load(operands.first().map_or(8, |&bytes| bytes as u8)));
            return Some(Term { extent: Extent::Integer(64), ..address });
        }
        (dwarf::DW_OP_plus_uconst, &[value]) => (stack.pop()?, Term::untyped(value, None), dwarf::DW_OP_plus),
        (dwarf::DW_OP_not, _) => (stack.pop()?, Term::untyped(u64::MAX, None), dwarf::DW_OP_xor),
        (dwarf::DW_OP_neg, _) => (Term::untyped(0, None), stack.pop()?, dwarf::DW_OP_minus),
        _ => {
            let right = stack.pop()?;
            (stack.pop()?, right, op)
        }
    };
    let (extent, stated_sign) = match (&left.extent, &right.extent) {
        (Extent::Integer(_) | Extent::Untyped { .. }, &Extent::Untyped { is_signed }) => {
            (left.extent.clone(), is_signed)
        }
        (Extent::Untyped { .. }, Extent::Integer(_)) => (right.extent.clone(), None),
        (Extent::Integer(own), Extent::Integer(other)) if own == other => (left.extent.clone(), None),
        _ => return None,
    };
    let bits = left.bits()?.min(right.bits()?);
    let predicate = match op {
        dwarf::DW_OP_eq => Predicate::EQ,
        dwarf::DW_OP_ne => Predicate::NE,
        dwarf::DW_OP_lt => Predicate::ULT,
        dwarf::DW_OP_le => Predicate::ULE,
        dwarf::DW_OP_gt => Predicate::UGT,
        dwarf::DW_OP_ge => Predicate::UGE,
        _ => return Some(Term { steps: apply(arithmetic(op)?, bits, left.steps, right.steps)?, extent }),
    };
    // Signed and unsigned orderings are written alike. Only the spelling of a constant tells them apart.
    let is_extended = |term: &Term| matches!(term.steps.last(), Some(&Step::ZeroExtend(from)) if from < bits);
    let is_signed =
        !predicate.is_equality() && stated_sign.or((is_extended(&left) && is_extended(&right)).then_some(false))?;
    Some(Term {
        steps: compare(if is_signed { predicate.signed() } else { predicate }, bits, left.steps, right.steps),
        extent: Extent::Integer(1),
    })
}

fn arithmetic(op: gimli::DwOp) -> Option<BinaryOp> {
    Some(match op {
        dwarf::DW_OP_plus => BinaryOp::Add,
        dwarf::DW_OP_minus => BinaryOp::Subtract,
        dwarf::DW_OP_mul => BinaryOp::Multiply,
        dwarf::DW_OP_div => BinaryOp::SignedDivide,
        dwarf::DW_OP_mod => BinaryOp::SignedRemainder,
        dwarf::DW_OP_and => BinaryOp::And,
        dwarf::DW_OP_or => BinaryOp::Or,
        dwarf::DW_OP_xor => BinaryOp::Xor,
        dwarf::DW_OP_shl => BinaryOp::ShiftLeft,
        dwarf::DW_OP_shr => BinaryOp::ShiftRight,
        dwarf::DW_OP_shra => BinaryOp::ShiftRightSigned,
        _ => return None,
    })
}

/// The address that a declaration's expression makes of `base`.
pub fn address(base: Steps, words: &[u64]) -> Option<Steps> {
    let base = Term::new(base, Type::PTR);
    evaluate(&[base], !expression::names_arguments(words), expression::operations(words))
        .filter(|term| term.bits() == Some(64))
        .map(|term| term.steps)
}

/// Whether a value record's expression may read what its operand points to.
pub fn reads_memory(words: &[u64]) -> bool {
    let operations = || expression::operations(words).filter_map(Operation::standard);
    operations().any(|op| matches!(op, dwarf::DW_OP_deref | dwarf::DW_OP_deref_size))
        || operations().last().is_some_and(|last| last != dwarf::DW_OP_stack_value)
}

/// The steps for `fragment` of a variable, or for those parts of it that the expression settles.
pub fn describe(
    operands: &[Term],
    words: &[u64],
    is_address: bool,
    shape: Shape,
    fragment: Option<Fragment>,
) -> Option<Pieces> {
    let is_identity = expression::is_identity(words) && !is_address;
    let last = expression::operations(words).last().and_then(Operation::standard);
    let (words, is_in_memory) = match last {
        _ if is_identity => (&[][..], false),
        Some(dwarf::DW_OP_stack_value) => (&words[..words.len() - 1], false),
        Some(dwarf::DW_OP_deref) if !is_address => (&words[..words.len() - 1], true),
        _ => (words, true),
    };
    let Term { mut steps, extent } =
        evaluate(operands, !expression::names_arguments(words), expression::operations(words))?;
    if is_in_memory {
        steps.push(Step::InMemory);
        return matches!(extent, Extent::Integer(64) | Extent::Untyped { .. }).then(|| smallvec![(fragment, steps)]);
    }
    let (start, wanted) =
        (fragment.map_or(0, |fragment| fragment.offset), fragment.map(|fragment| fragment.size).or(shape.bits));
    let low = |size: u32| Some(Fragment { offset: start, size });
    let is_exact = |bits: u32| wanted.is_none_or(|wanted| wanted <= bits);
    let halves = |lower: Steps, upper: Steps, bits: u32| {
        smallvec![(low(64), lower), (Some(Fragment { offset: start + 64, size: bits - 64 }), upper)]
    };
    Some(match extent {
        // An `x86_fp80` has padding, which is no part of its value.
        Extent::Opaque(bits) if is_exact(bits.next_power_of_two()) => smallvec![(fragment, steps)],
        Extent::Opaque(bits) => smallvec![(low(bits), steps)],
        Extent::Double(..) | Extent::Untyped { .. } if is_exact(64) => smallvec![(fragment, steps)],
        Extent::Double(80, upper) => halves(steps, *upper, wanted?.min(128)),
        Extent::Double(bits, upper) if bits.is_multiple_of(8) => halves(steps, *upper, wanted?.min(bits)),
        Extent::Double(..) | Extent::Untyped { .. } => smallvec![(low(64), steps)],
        Extent::Integer(1) if is_identity && is_exact(8) => smallvec![(fragment, steps)],
        Extent::Integer(bits) if is_exact(bits.into()) => smallvec![(fragment, steps)],
        Extent::Integer(bits) if bits == 1 || (fragment.is_none() && shape.is_unsigned()) => match wanted? {
            ..=64 => smallvec![(fragment, extended(steps, bits, false))],
            size => halves(extended(steps, bits, false), constant(0), size.min(128)),
        },
        Extent::Integer(bits) => smallvec![(low(bits.into()), steps)],
    })
}
