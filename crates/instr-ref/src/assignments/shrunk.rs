//! Finds the records whose only operation has vanished.
//!
//! Where users need few bits of `x * 17`, the optimiser may make it `x * 1` before it deletes it. A record of the product
//! is restated over `x`, the neutral operation is folded away, and a lone `DW_OP_stack_value` is all that tells.

use limpid_ir::{Function, Kind};

pub(super) fn distrust_vanished_operations(function: &mut Function) {
    let values = &function.values;
    for record in &mut function.records {
        // Strength reduction rightly leaves the same expression on a phi.
        if *record.expression.of(&values.words) == [u64::from(gimli::DW_OP_stack_value.0)]
            && let [operand] = values[record.operands]
            && values.ty(operand).is_integer()
            && !values.kind(operand).is_constant()
            && !matches!(values.kind(operand), Kind::Phi { .. })
        {
            record.make_unavailable();
        }
    }
}
