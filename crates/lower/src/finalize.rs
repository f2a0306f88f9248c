//! Removes the copies through which selection gave one value several names.

use limpid_ir::IndexVec;
use limpid_machine::debug::{MachineRecord, Step};
use limpid_machine::{MachineFunction, Operand, VReg, generic};

pub fn finalize_selection(function: &mut MachineFunction) {
    let mut sources: IndexVec<VReg, VReg> = function.values.ids().collect();
    for data in function.blocks.iter_mut() {
        let instructions = function.instructions.as_mut_slice();
        let mut kept = data.instructions.start as usize;
        for index in data.instructions.range() {
            let instruction = instructions[index];
            match *instruction.operands.of(&function.operands) {
                [Operand::Register { value: result, .. }, Operand::Register { value: source, .. }]
                    if instruction.opcode == generic::COPY =>
                {
                    sources[result] = source;
                }
                _ => {
                    instructions[kept] = instruction;
                    kept += 1;
                }
            }
        }
        data.instructions.length = kept as u32 - data.instructions.start;
    }
    for value in sources.ids() {
        let mut root = value;
        while sources[root] != root {
            root = sources[root];
        }
        let mut link = value;
        while link != root {
            link = std::mem::replace(&mut sources[link], root);
        }
        // Copies and spills must keep as much of the register as any name reads.
        function.values[root].class = function.values[root].class.max(function.values[value].class);
    }
    for operand in &mut function.operands {
        if let Operand::Register { value, .. } = operand {
            *value = sources[*value];
        }
    }
    let wanted = function.wanted.iter_mut().map(|entry| &mut entry.0);
    function.kept.iter_mut().chain(wanted).for_each(|value| *value = sources[*value]);
    let debug = &mut function.debug;
    for step in &mut debug.steps {
        if let Step::Value(value) = step {
            *value = sources[*value];
        }
    }
    for record in &mut debug.records {
        if let MachineRecord::Phi { value, .. } = &mut record.kind {
            *value = sources[*value];
        }
    }
    // A recipe for a copy may give only the part of the source that the copy keeps.
    let is_root = |value: VReg| sources[value] == value;
    debug.recipes.retain(|recipe| is_root(recipe.value));
    debug.loads.retain(|load| is_root(load.value));
    debug.records.retain(|record| !matches!(record.kind, MachineRecord::Equal { value, .. } if !is_root(value)));
}
