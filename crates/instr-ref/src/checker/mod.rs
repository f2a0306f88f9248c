//! Confirms variable locations by replaying paths through the final code. It shares no logic with the analysis.
//!
//! The analysis reasons about all paths at once, in terms of names. The checker takes one path at a time, with a
//! random word for each *instance* of a value, and asks at each instruction what a debugger would read:
//!
//! - `walks` chooses the paths;
//! - `replay` runs the instructions and the records on one;
//! - `instances` knows which instance a name means;
//! - `compare` evaluates a location, and decides whether that gave the variable's value.
//!
//! The records and recipes are taken as true. Memory other than spill slots is not modelled, so a location there is
//! confirmed only to have the right address, in a frame that has not been released; and a loaded value only to be
//! read from its address, with no store since.
//!
//! Each instruction replayed, piece evaluated and recipe tried costs one unit of work. No walk starts, or goes on,
//! once [`WORK_PER_ITEM`] units have been spent for each instruction, record and range, so some edges may go untaken.

mod compare;
mod instances;
mod replay;
#[cfg(test)]
mod tests;
mod walks;

use std::ops::Range;

use hashbrown::HashMap;
use limpid_ir::expression::Fragment;
use limpid_ir::{Groups, Id, IndexVec, List, Module, define_index};
use limpid_machine::debug::{MachineRecord, Step, Variable, VariableAddress, VariableId};
use limpid_machine::passes::Addresses;
use limpid_machine::{MCRegister, MachineFunction, VReg};

use crate::{CallSite, FunctionDebug, Locations};

const WORK_PER_ITEM: usize = 200;

/// Returns a description of the first wrong location that it finds.
pub fn check_locations(
    module: &Module,
    function: &MachineFunction,
    addresses: &Addresses,
    output: &FunctionDebug,
) -> Result<(), String> {
    let subject = Subject::new(module, function, addresses, output)?;
    let mut replay = replay::Replay::new(&subject);
    replay.check_declared_slots()?;
    if output.location_ranges.is_empty() && output.call_sites.is_empty() {
        return Ok(());
    }
    let size = function.instructions.len() + function.debug.records.len() + output.location_ranges.len();
    walks::explore(function, &mut replay, WORK_PER_ITEM * size)
}

define_index! {
    /// A node of a binary tree whose leaves are the function's bytes. The children of `n` are `2n` and `2n + 1`.
    struct Span;
}

/// A `VariableDbgInfo`, restated as a record would put it.
struct Home {
    variable: VariableId,
    fragment: Option<Fragment>,
    steps: Vec<Step>,
}

/// The checker's inputs, indexed.
struct Subject<'a> {
    module: &'a Module,
    function: &'a MachineFunction,
    addresses: &'a Addresses,
    output: &'a FunctionDebug,
    recipes: Groups<VReg, List>,
    loads: HashMap<VReg, List>,
    variable_bits: IndexVec<VariableId, Option<u32>>,
    slot_homes: Vec<Home>,
    entry_homes: Vec<Home>,
    /// The variables that are said to be in one place throughout, and their pieces.
    settled: Vec<(VariableId, List)>,
    /// The pieces of each range, at the few spans that make it up.
    claims: Groups<Span, (VariableId, List)>,
    /// By their return addresses.
    call_sites: HashMap<u32, &'a CallSite>,
}

impl<'a> Subject<'a> {
    fn new(
        module: &'a Module,
        function: &'a MachineFunction,
        addresses: &'a Addresses,
        output: &'a FunctionDebug,
    ) -> Result<Self, String> {
        let debug = &function.debug;
        let ids: HashMap<Variable, VariableId> = debug.variables.entries().map(|(id, &key)| (key, id)).collect();
        let (mut settled, mut claims) = (Vec::new(), Vec::new());
        for located in &output.variables {
            let key = Variable { node: located.node, inlined_at: output.scopes[located.scope].inlined_at };
            let fail = |problem: &str| format!("variable !{} {problem}", located.node.index());
            let variable = *ids.get(&key).ok_or_else(|| fail("is not one of the function's"))?;
            match located.locations {
                Locations::Everywhere(pieces) => settled.push((variable, pieces)),
                Locations::Ranges(ranges) => {
                    let mut end = 0;
                    for range in ranges.of(&output.location_ranges) {
                        let bytes = range.addresses.clone();
                        if bytes.start < end || bytes.is_empty() || bytes.end > addresses.size {
                            return Err(fail("has a range that is empty, out of order or outside the function"));
                        }
                        end = bytes.end;
                        for_each_span(bytes, addresses.size, |span| claims.push((span, (variable, range.pieces))));
                    }
                }
            }
        }
        let (slot_homes, entry_homes) = homes(function);
        let bits = |variable: &Variable| module.metadata.node(variable.node).variable_bits();
        Ok(Subject {
            module,
            function,
            addresses,
            output,
            recipes: Groups::new(
                function.values.len(),
                debug.recipes.iter().map(|recipe| (recipe.value, recipe.expression)),
            ),
            loads: debug.loads.iter().map(|load| (load.value, load.expression)).collect(),
            variable_bits: debug.variables.iter().map(bits).collect(),
            slot_homes,
            entry_homes,
            settled,
            claims: Groups::new(2 * addresses.size as usize, claims.iter().copied()),
            call_sites: output.call_sites.iter().map(|site| (site.addresses.end, site)).collect(),
        })
    }

    /// The pieces of each range that covers `address`.
    fn claims_at(&self, address: u32) -> impl Iterator<Item = (VariableId, List)> {
        let leaf = self.addresses.size as usize + address as usize;
        std::iter::successors(Some(leaf), |&span| (span > 1).then_some(span / 2))
            .flat_map(|span| self.claims[Span::new(span)].iter().copied())
    }
}

fn for_each_span(bytes: Range<u32>, size: u32, mut visit: impl FnMut(Span)) {
    let (mut low, mut high) = (size as usize + bytes.start as usize, size as usize + bytes.end as usize);
    while low < high {
        if low % 2 == 1 {
            visit(Span::new(low));
        }
        if high % 2 == 1 {
            visit(Span::new(high - 1));
        }
        (low, high) = (low.div_ceil(2), high / 2);
    }
}

/// The homes in stack slots, and those that are found from an argument.
fn homes(function: &MachineFunction) -> (Vec<Home>, Vec<Home>) {
    let debug = &function.debug;
    let argument = |wanted: MCRegister| {
        debug.records.iter().find_map(|record| match record.kind {
            MachineRecord::Phi { register, value, .. } if register == wanted => Some(Step::Value(value)),
            _ => None,
        })
    };
    let (mut in_slots, mut from_arguments) = (Vec::new(), Vec::new());
    for info in &debug.variable_info {
        let (homes, base) = match info.address {
            VariableAddress::StackSlot(slot) => (&mut in_slots, Some(Step::Frame(slot))),
            VariableAddress::EntryValue(register) => (&mut from_arguments, argument(register)),
        };
        homes.extend(base.map(|base| Home {
            variable: info.variable,
            fragment: info.fragment,
            steps: [&[base], info.expression.of(&debug.steps), &[Step::InMemory]].concat(),
        }));
    }
    (in_slots, from_arguments)
}

/// Scatters the bits of a number, so that different numbers give unrelated words.
fn scramble(number: u64) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    (0..2).fold(number.wrapping_add(ODD), |word, _| (word ^ word >> 31).wrapping_mul(ODD)).rotate_left(29)
}
