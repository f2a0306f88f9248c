//! The blocks in which a trial has lost a value that a variable in scope has.

use std::ops::Range;

use limpid_ir::{Block, Function, Groups, Id, Value};
use limpid_machine::debug::VariableId;
use limpid_machine::passes::Addresses;
use limpid_machine::{MachineFunction, OpcodeFlags, VReg, generic};

use crate::{Analysis, ScopeId};

/// Of a longer gap, the next trial finds the rest.
const MOST_BLOCKS: usize = 256;

/// From this address until the variable's next, it lacks a value or, with none, lacks nothing.
#[derive(Clone, Copy)]
pub struct Loss {
    pub variable: VariableId,
    pub scope: ScopeId,
    pub address: u32,
    pub value: Option<VReg>,
}

/// Where a variable lacks its value, whether or not it is in scope there.
#[derive(Clone, Copy)]
struct Gap {
    scope: ScopeId,
    start: u32,
    end: u32,
}

/// Each lost value with each block that it is lost in, sorted.
pub fn find(
    analysis: &Analysis,
    function: &Function,
    machine: &MachineFunction,
    addresses: &Addresses,
) -> Vec<(Value, Block)> {
    let (output, gaps) = (&analysis.output, find_gaps(&analysis.tracker.losses, machine, addresses));
    let stretches = find_stretches(function, machine, addresses);
    let (mut lost, mut blocks) = (Vec::new(), Vec::new());
    for (value, name) in analysis.emitter.names() {
        for &Gap { scope, start, end } in &gaps[name] {
            let scope = output.scopes[scope].ranges.of(&output.ranges);
            let later = &scope[scope.partition_point(|part| part.end <= start)..];
            let parts = later.iter().take_while(|part| part.start < end);
            let covered = parts.flat_map(|part| blocks_in(&stretches, part.start.max(start)..part.end.min(end)));
            blocks.extend(covered.take(MOST_BLOCKS));
        }
        blocks.sort_unstable();
        blocks.dedup();
        lost.extend(blocks.drain(..).map(|block| (value, block)));
    }
    lost
}

fn find_gaps(losses: &[Loss], machine: &MachineFunction, addresses: &Addresses) -> Groups<VReg, Gap> {
    let by_variable = Groups::new(machine.debug.variables.len(), losses.iter().map(|loss| (loss.variable, *loss)));
    let mut gaps = Vec::new();
    for variable in machine.debug.variables.ids() {
        let own = &by_variable[variable];
        for (index, &Loss { scope, address: start, value, .. }) in own.iter().enumerate() {
            // A higher number names what a register holds at a join, which is no value of the IR.
            let Some(name) = value.filter(|name| name.index() < machine.values.len()) else { continue };
            let end = own[index..].iter().map(|next| next.address).find(|&next| next > start);
            gaps.push((name, Gap { scope, start, end: end.unwrap_or(addresses.size) }));
        }
    }
    Groups::new(machine.values.len(), gaps.iter().copied())
}

/// The addresses of a block's code, up to the epilogue.
struct Stretch {
    addresses: Range<u32>,
    block: Block,
}

fn blocks_in(stretches: &[Stretch], addresses: Range<u32>) -> impl Iterator<Item = Block> {
    let later = &stretches[stretches.partition_point(|stretch| stretch.addresses.end <= addresses.start)..];
    later.iter().take_while(move |stretch| stretch.addresses.start < addresses.end).map(|stretch| stretch.block)
}

/// Leaves out the blocks of edges, which only copy values to where the next block has them.
fn find_stretches(function: &Function, machine: &MachineFunction, addresses: &Addresses) -> Vec<Stretch> {
    let stretches = machine.layout.iter().filter_map(|&block| {
        // Selection gives a machine block the number of its IR block, and numbers the blocks of edges after those.
        let original = machine.blocks[block].copy_of.unwrap_or(block).index();
        let body = machine.instruction_ids(block).take_while(|&id| {
            let instruction = &machine.instructions[id];
            instruction.opcode != generic::EPILOGUE && !machine.flags(instruction).contains(OpcodeFlags::EXIT)
        });
        let code = body.map(|id| addresses.instructions[id].clone()).filter(|bytes| !bytes.is_empty());
        let addresses = code.reduce(|first, next| first.start..next.end)?;
        (original < function.blocks.len()).then(|| Stretch { addresses, block: Block::new(original) })
    });
    stretches.collect()
}
