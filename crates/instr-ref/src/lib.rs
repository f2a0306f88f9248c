//! Finds where each variable is, at each address of the final code.
//!
//! This crate is internal to Limpid and has no stable interface.
//!
//! Just after selection, [`Analysis::emit_records`] restates the IR's debug records in terms of machine values, and
//! gives those values *recipes*: ways to compute them from others. Nothing then touches the records until the code
//! has its addresses, when [`Analysis::locate`] answers two questions apart and joins the answers:
//!
//! - *Which value has the variable?* See `bindings`.
//! - *Where is that value?* See `limpid_machine::contents` for places, `resolve` for recipes, and `facts` for those
//!   recipes that hold only in part of the function.
//!
//! A location is given only where both are certain on every path.

mod assignments;
mod bindings;
mod bound;
mod causes;
mod checker;
mod emit;
mod entry_values;
mod facts;
mod keep;
mod lines;
mod output;
mod ranges;
mod resolve;
mod scopes;

pub use assignments::track_assignments;
pub use causes::{Blame, Cause, Subject, Turn};
pub use checker::check_locations;
pub use entry_values::choose_entry_values;
pub use keep::{Keeper, Verdict, add_missing_phis};
use limpid_ir::dwarf_names::emission;
use limpid_ir::graph::Graph;
use limpid_ir::{Function, GlobalId, Module};
use limpid_lower::Selection;
use limpid_machine::contents::Contents;
use limpid_machine::passes::Addresses;
use limpid_machine::{MachineBlock, MachineFunction};
pub use output::*;

pub fn has_debug_info(module: &Module, function: GlobalId) -> bool {
    emission_kind(module, function) != emission::NONE
}

fn emission_kind(module: &Module, function: GlobalId) -> u64 {
    module.subprogram(function).map_or(emission::NONE, |subprogram| module.metadata.node(subprogram).emission_kind())
}

/// Buffers that are reused between functions.
#[derive(Default)]
pub struct Analysis {
    emitter: emit::Buffers,
    scopes: scopes::ScopeTree,
    contents: Contents,
    bindings: bindings::Bindings,
    tracker: ranges::Buffers,
    output: FunctionDebug,
}

impl Analysis {
    /// What the last call of [`Analysis::locate`] found.
    pub fn output(&self) -> &FunctionDebug {
        &self.output
    }

    /// Whether [`Analysis::locate`] is to note what a [`Keeper`] learns from.
    pub fn set_on_trial(&mut self, is_on_trial: bool) {
        self.tracker.notes_losses = is_on_trial;
    }

    pub fn emit_records(
        &mut self,
        module: &Module,
        function: &Function,
        selection: &Selection,
        optimize: bool,
        machine: &mut MachineFunction,
    ) {
        if emission_kind(module, function.id) == emission::FULL {
            emit::emit_records(module, function, selection, optimize, machine, &mut self.emitter);
        }
    }

    pub fn locate(
        &mut self,
        module: &Module,
        function: &MachineFunction,
        graph: &Graph<MachineBlock>,
        addresses: &Addresses,
        optimize: bool,
    ) -> &FunctionDebug {
        let output = &mut self.output;
        output.clear();
        let subprogram = module.subprogram(function.id).expect("the function has debug information");
        let runs = lines::find_runs(function, addresses);
        self.scopes.build(&module.metadata, subprogram, &runs, addresses.size, output);
        lines::write_rows(&module.metadata, subprogram, &runs, &mut output.lines);
        if emission_kind(module, function.id) == emission::FULL {
            let inputs =
                ranges::Inputs { module, function, graph, addresses, scopes: &self.scopes, describes_calls: optimize };
            ranges::track(inputs, &mut self.contents, &mut self.bindings, &mut self.tracker, output);
        }
        output
    }
}
