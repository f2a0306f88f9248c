//! Decides when the variables of an async function are described by the entry value of its context.

use hashbrown::HashMap;
use limpid_ir::expression::{self, ENTRY_VALUE};
use limpid_ir::{Function, Module, ParameterFlags, RecordKind};
use limpid_machine::MachineFunction;
use limpid_machine::debug::{EntryRule, Variable};

/// A variable that the IR finds from an entry value gets one in the epilogue, or with `always` throughout, which is
/// LLVM's form. One that it finds from the context itself, as in a coroutine's ramp, never does.
pub fn choose_entry_values(module: &Module, function: &Function, always: bool, machine: &mut MachineFunction) {
    let mut parameters = module.header(function.id).signature.parameters.iter().zip(&function.parameters);
    let context = parameters.find(|(declared, _)| declared.attributes.flags.contains(ParameterFlags::SWIFT_ASYNC));
    let context = context.map(|(_, &context)| context);
    if context.is_none() && !always {
        return;
    }
    let mut rules = HashMap::new();
    for record in &function.records {
        let (words, Some(location)) = (record.expression.of(&function.values.words), record.location) else { continue };
        let variable = Variable { node: record.subject, inlined_at: module.metadata.location(location).inlined_at };
        let is_derived = record.kind == RecordKind::Declare || !expression::is_identity(words);
        if words.starts_with(&[ENTRY_VALUE]) {
            rules.insert(variable, if always { EntryRule::Always } else { EntryRule::InEpilogue });
        } else if is_derived && function.values[record.operands].iter().any(|&operand| Some(operand) == context) {
            rules.entry(variable).or_insert(EntryRule::Never);
        }
    }
    let variables = machine.debug.variables.entries();
    machine.debug.entry_rules.extend(variables.filter_map(|(id, variable)| Some((id, *rules.get(variable)?))));
}
