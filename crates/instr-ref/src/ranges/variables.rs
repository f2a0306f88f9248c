//! What comes before and after the walk: each variable's scope, the labels, and the list of all locations.

use limpid_ir::dwarf_names::flag;
use limpid_ir::metadata::{Key as Field, Node, NodeKind};
use limpid_ir::{Groups, Id, IndexVec, List};
use limpid_machine::debug::{MachineRecord, Operator, Step, VariableAddress, VariableDbgInfo};
use limpid_machine::{InstructionId, MCRegister, MachineFunction};

use super::{Inputs, Tracked, Tracker, add_piece};
use crate::{FunctionDebug, LocatedLabel, LocatedVariable, LocationRange, Locations, Piece};

impl Tracker<'_> {
    pub(super) fn find_scopes(&mut self) {
        let Inputs { module, function, scopes, .. } = self.inputs;
        let variables = &mut self.buffers.watches.variables;
        variables.clear();
        variables.extend(function.debug.variables.iter().map(|variable| {
            let node = module.metadata.node(variable.node).get(Field::Scope).node();
            let scope = node.and_then(|node| scopes.find(&module.metadata, (node, variable.inlined_at)));
            Tracked {
                scope,
                remaining: scope.map_or(List::EMPTY, |scope| self.output.scopes[scope].ranges),
                ..Tracked::default()
            }
        }));
        let mut has_fragments = IndexVec::filled(variables.len(), false);
        for record in &function.debug.records {
            if let MachineRecord::InstrRef { variable, fragment, .. } = record.kind {
                variables[variable].has_records = true;
                if fragment.is_some() && !std::mem::replace(&mut has_fragments[variable], true) {
                    variables[variable].indivisible_bits =
                        number_bits(module.metadata.node(function.debug.variables[variable].node));
                }
            }
        }
        for (_, info) in function.debug.entry_value_variables() {
            variables[info.variable].is_entry_value =
                variables[info.variable].scope.is_some() && !variables[info.variable].has_records;
        }
        function.debug.entry_rules.iter().for_each(|&(variable, rule)| variables[variable].entry_rule = Some(rule));
        self.buffers.finished.clear();
        self.buffers.losses.clear();
    }

    pub(super) fn place_labels(&mut self) {
        let Inputs { function, addresses, .. } = self.inputs;
        let debug = &function.debug;
        if !debug.records.iter().any(|record| matches!(record.kind, MachineRecord::Label(_))) {
            return;
        }
        let mut is_placed = IndexVec::filled(debug.variables.len(), false);
        for block in function.blocks.ids().filter(|&block| self.inputs.graph.is_reachable(block)) {
            for record in &debug.records[debug.records_in(function.blocks[block].positions)] {
                let MachineRecord::Label(label) = record.kind else { continue };
                let destination = function.destination(block);
                let passed = function
                    .instructions(destination)
                    .partition_point(|instruction| destination == block && instruction.position < record.position);
                let next = function.blocks[destination].instructions.range().nth(passed).map(InstructionId::new);
                if let (Some(scope), Some(next), false) =
                    (self.buffers.watches.variables[label].scope, next, std::mem::replace(&mut is_placed[label], true))
                {
                    self.output.labels.push(LocatedLabel {
                        node: debug.variables[label].node,
                        scope,
                        address: addresses.instructions[next].start,
                    });
                }
            }
        }
    }

    pub(super) fn list_variables(&mut self) {
        let Inputs { module, function, .. } = self.inputs;
        let (debug, output) = (&function.debug, &mut *self.output);
        let ranges = Groups::new(debug.variables.len(), self.buffers.finished.iter().copied());
        let homes = Groups::new(debug.variables.len(), debug.variable_info.iter().map(|info| (info.variable, *info)));
        for (variable, tracked) in self.buffers.watches.variables.entries() {
            let node = debug.variables[variable].node;
            let Some(scope) = tracked.scope.filter(|_| module.metadata.node(node).kind() == NodeKind::LocalVariable)
            else {
                continue;
            };
            let locations = if tracked.has_records || tracked.is_entry_value || homes[variable].is_empty() {
                let ranges = ranges[variable]
                    .iter()
                    .map(|&(start, end, pieces)| LocationRange { addresses: start..end, pieces });
                Locations::Ranges(List::append(&mut output.location_ranges, ranges))
            } else {
                // The bound of a variable-length array is a variable that the front end has made up.
                let is_made_up = |_: &MCRegister| module.metadata.node(node).has_flag(flag::ARTIFICIAL);
                let anchor = function.frame.anchor.first().filter(is_made_up);
                Locations::Everywhere(slot_pieces(function, &homes[variable], anchor, output))
            };
            output.variables.push(LocatedVariable { node, scope, locations });
        }
    }
}

/// The size of a variable that is one integer, enumerator or pointer.
fn number_bits(variable: Node) -> Option<u32> {
    let ty = variable.underlying_type()?;
    let is_number = match ty.kind() {
        NodeKind::BasicType => {
            !matches!(gimli::DwAte(ty.number(Field::Encoding) as u8), gimli::DW_ATE_float | gimli::DW_ATE_complex_float)
        }
        _ => matches!(
            gimli::DwTag(ty.number(Field::Tag) as u16),
            gimli::DW_TAG_pointer_type | gimli::DW_TAG_enumeration_type
        ),
    };
    variable.variable_bits().filter(|_| is_number)
}

/// `homes` are in order of their fragments. They are found from `anchor`, if there is one.
fn slot_pieces(
    function: &MachineFunction,
    homes: &[VariableDbgInfo],
    anchor: Option<MCRegister>,
    output: &mut FunctionDebug,
) -> List {
    let first = output.pieces.len();
    for home in homes {
        let VariableAddress::StackSlot(slot) = home.address else { continue };
        let (start, offset) = (output.steps.len(), function.frame.objects[slot].offset);
        match anchor {
            Some(anchor) => output.steps.extend([
                Step::Register(anchor),
                Step::Constant(i64::from(offset) as u64),
                Step::Apply(Operator::Add),
            ]),
            None => output.steps.push(Step::CallFrame(offset)),
        }
        home.expression.of(&function.debug.steps).iter().for_each(|step| step.fold_into(&mut output.steps, start));
        output.steps.push(Step::InMemory);
        add_piece(output, first, Piece { fragment: home.fragment, expression: List::since(start, &output.steps) });
    }
    List::since(first, &output.pieces)
}
