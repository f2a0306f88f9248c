//! Finds the records that compute with a constant which the optimiser has shrunk.
//!
//! Where users need few bits of an instruction, the optimiser may change an operand's other bits, and later delete the
//! instruction. A record of it is then restated with the changed operand, though its variable has all the bits.

use limpid_ir::expression::{Operation, operations};
use limpid_ir::{DebugRecord, Function, Kind, Values};

pub(super) fn distrust_shrunk_constants(function: &mut Function) {
    for index in 0..function.records.len() {
        let (values, record) = (&function.values, &function.records[index]);
        let words = record.expression.of(&values.words);
        if computes_with_zero(values, record, words) || has_lost_its_operation(values, record, words) {
            super::withdraw(function, index);
        }
    }
}

/// An operand of which no user needs any bit becomes zero.
fn computes_with_zero(values: &Values, record: &DebugRecord, words: &[u64]) -> bool {
    let is_arithmetic = |operation: Operation| operation.standard().is_some_and(|op| op != gimli::DW_OP_stack_value);
    // A zero on the right of a deleted instruction has gone into the expression.
    let masks_with_zero = |(first, second): (Operation, Operation)| {
        matches!((first.standard(), first.operands), (Some(gimli::DW_OP_lit0), _) | (Some(gimli::DW_OP_constu), [0]))
            && matches!(second.standard(), Some(gimli::DW_OP_or | gimli::DW_OP_xor | gimli::DW_OP_and))
    };
    operations(words).any(is_arithmetic)
        && (values[record.operands].iter().any(|&operand| values.kind(operand) == Kind::Bits(0))
            || operations(words).zip(operations(words).skip(1)).any(masks_with_zero))
}

/// When `x * 17` becomes `x * 1`, the neutral operation is folded away, and a lone `DW_OP_stack_value` is all that
/// tells. Strength reduction rightly leaves the same expression on a phi.
fn has_lost_its_operation(values: &Values, record: &DebugRecord, words: &[u64]) -> bool {
    *words == [u64::from(gimli::DW_OP_stack_value.0)]
        && matches!(values[record.operands], [operand] if values.ty(operand).is_integer()
            && !values.kind(operand).is_constant()
            && !matches!(values.kind(operand), Kind::Phi { .. }))
}
