//! Where a function does not read all the memory that it is passed, its callers need not have filled that.

use limpid_ir::{Function, Kind, Module, Parameter, ParameterFlags, RecordKind, Value};

use super::base_of;
use crate::emit::expression::reads_memory;

pub(super) fn distrust_unread_arguments(module: &Module, function: &mut Function) {
    let parameters = &module.header(function.id).signature.parameters;
    let is_unfilled = |parameter: &Parameter| {
        parameter.attributes.is_unread && !parameter.attributes.flags.contains(ParameterFlags::STRUCT_RETURN)
    };
    if !parameters.iter().any(is_unfilled) {
        return;
    }
    for index in 0..function.records.len() {
        let (record, values) = (function.records[index], &function.values);
        let is_suspect = |&operand: &Value| {
            base_of(function, operand).is_some_and(|(base, _)| matches!(values.kind(base), Kind::Parameter(position) if is_unfilled(&parameters[position as usize])))
        };
        let reads_memory = record.kind == RecordKind::Declare || reads_memory(record.expression.of(&values.words));
        if reads_memory && values[record.operands].iter().any(is_suspect) {
            function.records[index].make_unavailable();
        }
    }
}
