//! Restates an expression over a value as one over the frame.
//!
//! ```text
//! #dbg_declare(%alloca)       plus_uconst 24
//! #dbg_value(%spilled)        plus_uconst 32, deref
//! #dbg_value(%spilled + 1)    plus_uconst 32, deref, constu 1, plus, stack_value
//! ```

use gimli::constants as dwarf;
use limpid_ir::expression::{self, CONVERT};
use limpid_ir::{BinaryOp, CastOp, Kind, RecordKind, Type, Value};
use smallvec::{SmallVec, smallvec};

use super::{Finder, Statement};
use crate::crossing::LONGEST_RECIPE;
use crate::shape::Form;

pub type Words = SmallVec<[u64; 6]>;

#[derive(Clone, PartialEq)]
pub struct Place {
    /// Whether the expression starts from the async context, and not from the frame's base.
    pub(super) is_from_context: bool,
    pub(super) words: Words,
    /// The value whose field it reads.
    pub(super) spilled: Option<Value>,
}

pub fn word(op: gimli::DwOp) -> u64 {
    op.0.into()
}

pub fn plus(bytes: u64) -> Words {
    if bytes == 0 { Words::new() } else { smallvec![word(dwarf::DW_OP_plus_uconst), bytes] }
}

pub(super) fn find(finder: &Finder, statement: &Statement) -> Option<Place> {
    let (&[mut value], false) = (&statement.operands[..], statement.names_arguments()) else {
        return None;
    };
    let (coroutine, frame, types) = (finder.coroutine, finder.frame, &finder.module.types);
    let values = &coroutine.function.values;
    let is_identity = statement.kind == RecordKind::Value && expression::is_identity(&statement.words);
    // The operations that lead from a value in the frame to the operand, last first.
    let mut operations = Vec::new();
    let mut place = loop {
        let at = |offset, is_from_context| Place { is_from_context, words: plus(offset), spilled: None };
        match (frame.objects.get(&value), frame.spills.get(&value), coroutine.form) {
            (Some(&offset), ..) => break at(offset, false),
            (_, Some(&offset), _) => break Place { spilled: Some(value), ..at(offset, false) },
            (.., Form::Async { context, .. }) if value == context => break at(0, true),
            (.., Form::Async { header_size, .. }) if value == coroutine.begin => break at(header_size, true),
            _ if value == coroutine.begin => break at(0, false),
            _ if operations.len() == LONGEST_RECIPE as usize => return None,
            _ => {}
        }
        let (source, words) = operation(finder, value)?;
        operations.push(words);
        value = source;
    };
    if place.spilled.is_some() {
        let ty = values.ty(value);
        let variable_bits = || finder.module.metadata.node(statement.variable.0).variable_bits();
        let wanted = statement.fragment.map(|fragment| fragment.size).or_else(variable_bits);
        let held = if ty.is_integer() { ty.bits().into() } else { 8 * types.size(ty) };
        if is_identity && operations.is_empty() && wanted.is_none_or(|wanted| u64::from(wanted) <= held) {
            place.words.push(word(dwarf::DW_OP_deref));
            return Some(place);
        }
        place.words.extend(load(finder, ty)?);
    }
    place.words.extend(operations.into_iter().rev().flatten());
    match is_identity {
        true => place.words.push(word(dwarf::DW_OP_stack_value)),
        false => place.words.extend_from_slice(&statement.words),
    }
    Some(place)
}

/// The width of a type that fits on a debugger's stack.
fn stack_bits(finder: &Finder, ty: Type) -> Option<u64> {
    let types = &finder.module.types;
    (ty.is_integer_or_pointer() && types.bits(ty) <= types.bits(Type::PTR)).then(|| types.bits(ty).into())
}

fn load(finder: &Finder, ty: Type) -> Option<Words> {
    let (bits, types) = (stack_bits(finder, ty)?, &finder.module.types);
    if bits == types.bits(Type::PTR).into() {
        return Some(smallvec![word(dwarf::DW_OP_deref)]);
    }
    let bytes = Some(types.store_size(ty)).filter(|bytes| bytes.is_power_of_two())?;
    Some(smallvec![word(dwarf::DW_OP_deref_size), bytes, CONVERT, bits, dwarf::DW_ATE_unsigned.0.into()])
}

/// If `value` is computed from one other value and constants: that value, and how.
fn operation(finder: &Finder, value: Value) -> Option<(Value, Words)> {
    let values = &finder.coroutine.function.values;
    let bits = stack_bits(finder, values.ty(value))?;
    let with_constant = |constant: u64, op| smallvec![word(dwarf::DW_OP_constu), constant, word(op)];
    Some(match values.kind(value) {
        Kind::Offset { base, index, scale } => match values.signed(index)?.checked_mul(scale.into())? {
            bytes @ 0.. => (base, plus(bytes as u64)),
            bytes => (base, with_constant(bytes.unsigned_abs(), dwarf::DW_OP_minus)),
        },
        Kind::Cast(CastOp::AddressSpace, _) => return None,
        Kind::Cast(op, source) => match stack_bits(finder, values.ty(source))? {
            from if from == bits => (source, Words::new()),
            from => {
                let encoding =
                    if op == CastOp::SignExtend { dwarf::DW_ATE_signed } else { dwarf::DW_ATE_unsigned }.0.into();
                (source, smallvec![CONVERT, from, encoding, CONVERT, bits, encoding])
            }
        },
        Kind::Binary(op, left, right) => {
            let op = match op {
                BinaryOp::Add => dwarf::DW_OP_plus,
                BinaryOp::Subtract => dwarf::DW_OP_minus,
                BinaryOp::Multiply => dwarf::DW_OP_mul,
                BinaryOp::And => dwarf::DW_OP_and,
                BinaryOp::Or => dwarf::DW_OP_or,
                BinaryOp::Xor => dwarf::DW_OP_xor,
                BinaryOp::ShiftLeft => dwarf::DW_OP_shl,
                BinaryOp::ShiftRight => dwarf::DW_OP_shr,
                BinaryOp::ShiftRightSigned => dwarf::DW_OP_shra,
                _ => return None,
            };
            (left, with_constant(values.unsigned(right)?, op))
        }
        _ => return None,
    })
}
