//! Stores each wanted value on the ways to the blocks that would otherwise not have it.
//!
//! This follows allocation, and so costs no register. A value is stored where it is defined, or at the starts of
//! some blocks that still find it in a register, whichever runs less often: a value that only a slow path or the code
//! after a loop loses costs the fast path or the loop nothing.

use std::ops::Range;

use limpid_ir::graph::{Dominators, Graph};
use limpid_ir::{Align, Groups, IndexVec};

use crate::contents::{Contents, Place, State};
use crate::{
    Flow, FrameObjectKind, MCRegister, MachineBlock, MachineFunction, Operand, Role, SpillSlots, VReg, generic,
};

/// A value whose stores could be anywhere in more blocks than this is stored where it is defined.
const MOST_BLOCKS: usize = 1024;
/// Later stores take more code, so together they must run less often by this factor.
const LEAST_GAIN: f32 = 0.95;
/// A value that is wanted across more blocks than this never gives up its slot: a trial may not have listed them all.
const LONGEST_LIFE: u32 = 128;
/// Slots are shared only once so many are free, since a value may also be of use where no trial has asked for it.
const RESTING_SLOTS: usize = 32;

/// A store of the value in a register, before a block's instruction with this index.
#[derive(Clone, Copy)]
struct Store {
    block: MachineBlock,
    index: usize,
    value: VReg,
    register: MCRegister,
}

/// A block on the way from a value's definition to a block that wants it, in the dominator tree.
#[derive(Clone, Copy, Default)]
struct Choice {
    is_on_way: bool,
    /// How often stores must run below it, if it has none itself.
    cost_below: f32,
    store: Option<Store>,
    is_served: bool,
}

struct Placer<'a> {
    function: &'a MachineFunction,
    flow: &'a Flow,
    contents: Contents,
    dominators: Dominators<MachineBlock>,
    choices: IndexVec<MachineBlock, Choice>,
    stores: Vec<Store>,
}

pub fn store_wanted_values(function: &mut MachineFunction, flow: &Flow) {
    if function.wanted.is_empty() {
        return;
    }
    let wanted = Groups::new(function.values.len(), std::mem::take(&mut function.wanted).iter().copied());
    let mut definitions = find_definitions(function, flow);
    let (is_spilled, is_tied) = (find_spilled(function, flow), find_tied(function));
    for value in function.values.ids().filter(|&value| !wanted[value].is_empty()) {
        if is_tied[value] || function.values[value].constant.is_some() {
            definitions[value] = None;
        } else if is_spilled[value] {
            give_own_slot(function, value);
        } else {
            function.values[value].slot = None;
        }
    }
    let mut contents = Contents::default();
    contents.compute(function, &flow.graph, &[]);
    let choices = IndexVec::filled(function.blocks.len(), Choice::default());
    let mut placer =
        Placer { function, flow, contents, dominators: Dominators::new(&flow.graph), choices, stores: Vec::new() };
    for definition in definitions.iter().flatten().filter(|definition| !wanted[definition.value].is_empty()) {
        placer.place(*definition, &wanted[definition.value]);
    }
    let mut stores = placer.stores;
    share_slots(function, &flow.graph, &stores, &wanted);
    stores.sort_by_key(|store| (store.block, store.index));
    stores.chunk_by(|left, right| left.block == right.block).for_each(|stores| insert(function, stores));
}

/// For each value that is defined in a register, the store that would follow at once.
fn find_definitions(function: &MachineFunction, flow: &Flow) -> IndexVec<VReg, Option<Store>> {
    let mut definitions = IndexVec::filled(function.values.len(), None);
    // Backwards, since reloads and copies define a value again.
    for &block in flow.graph.reverse_postorder.iter().rev() {
        let instructions = function.instructions(block).iter().enumerate().rev();
        let results = instructions.map(|(index, instruction)| (index + 1, function.operands(instruction)));
        for (index, operands) in results.chain([(0, function.parameters(block))]) {
            for &operand in operands.iter().filter(|operand| operand.is_def()) {
                let value = operand.value().expect("a definition has a value");
                definitions[value] = operand.register().map(|register| Store { block, index, value, register });
            }
        }
    }
    definitions
}

/// Which values the code has in their slots.
fn find_spilled(function: &MachineFunction, flow: &Flow) -> IndexVec<VReg, bool> {
    let mut is_spilled = IndexVec::filled(function.values.len(), false);
    for &block in &flow.graph.reverse_postorder {
        let operands = function.instructions(block).iter().flat_map(|instruction| function.operands(instruction));
        for &operand in operands.chain(function.parameters(block)) {
            if let Operand::Spilled { value, .. } = operand {
                is_spilled[value] = true;
            }
        }
    }
    is_spilled
}

/// Which values share a slot across an edge, as a parameter and its argument. Such a slot cannot also keep one of them.
pub fn find_tied(function: &MachineFunction) -> IndexVec<VReg, bool> {
    let mut is_tied = IndexVec::filled(function.values.len(), false);
    for block in function.blocks.ids() {
        let ([target], [.., jump]) = (function.successors(block), function.instructions(block)) else { continue };
        for (&parameter, &argument) in function.parameters(target.block).iter().zip(function.operands(jump)) {
            if let (Operand::Spilled { value: owner, .. }, Operand::Passed(value)) = (parameter, argument)
                && function.values[owner].slot == function.values[value].slot
            {
                (is_tied[owner], is_tied[value]) = (true, true);
            }
        }
    }
    is_tied
}

fn give_own_slot(function: &mut MachineFunction, value: VReg) {
    let data = &mut function.values[value];
    let bytes = data.slot.map_or(data.class.bytes().into(), |shared| function.frame.objects[shared].size);
    data.slot = Some(function.frame.add(FrameObjectKind::Spill, bytes, Align::of(bytes)));
}

/// Gives slots to the values that only a debugger reads from them. `stores` are in order of value and then of rank.
fn share_slots(
    function: &mut MachineFunction,
    graph: &Graph<MachineBlock>,
    stores: &[Store],
    wanted: &Groups<VReg, MachineBlock>,
) {
    let firsts = stores.chunk_by(|left, right| left.value == right.value).map(|own| own[0]);
    let mut lives: Vec<(Range<u32>, VReg)> = firsts
        .filter(|first| function.values[first.value].slot.is_none())
        .map(|first| (life(graph, first.block, &wanted[first.value]), first.value))
        .collect();
    lives.sort_by_key(|(life, _)| life.start);
    let mut pool = SpillSlots::new(RESTING_SLOTS);
    for (life, value) in lives {
        let data = &mut function.values[value];
        data.slot = Some(pool.take(&mut function.frame, life, data.class.bytes().into()));
    }
}

/// The ranks of the blocks that may run between a value's stores and the blocks that want it.
fn life(graph: &Graph<MachineBlock>, first_store: MachineBlock, wanted: &[MachineBlock]) -> Range<u32> {
    let start = graph.rank[first_store];
    let mut last = wanted.iter().map(|&block| graph.rank[block]).filter(|&rank| rank != u32::MAX).fold(start, u32::max);
    // A cycle that starts after the store goes round without it.
    for rank in start + 1..=start + LONGEST_LIFE {
        if rank > last {
            return start..rank;
        }
        let latest = graph.predecessors[graph.reverse_postorder[rank as usize]].last();
        last = latest.map_or(last, |&from| last.max(graph.rank[from]));
    }
    start..u32::MAX
}

impl Placer<'_> {
    fn register_of(state: &State, value: VReg) -> Option<MCRegister> {
        state.occupied.iter().find(|&register| state.registers[register] == Some(value))
    }

    fn is_held(&self, state: &State, value: VReg) -> bool {
        let slot = self.function.values[value].slot.map(Place::Slot);
        Self::register_of(state, value).is_some()
            || slot.is_some_and(|slot| self.contents.read(state, slot) == Some(value))
    }

    /// Nothing may come before the instruction that results or an exception arrive by, so no store goes there.
    fn store_at_start(&self, block: MachineBlock, value: VReg) -> Option<Store> {
        let register = Self::register_of(self.contents.entry(block), value)?;
        let first = &self.function.instructions(block)[0];
        let is_arrival = first.opcode == generic::ARRIVE;
        let is_overwritten =
            is_arrival && self.function.operands(first).iter().any(|result| result.register() == Some(register));
        (!is_overwritten).then_some(Store { block, index: is_arrival.into(), value, register })
    }

    fn place(&mut self, definition: Store, wanted: &[MachineBlock]) {
        let (Store { block: home, value, .. }, mut way) = (definition, Vec::new());
        let mut last_lacking = None;
        for &block in wanted {
            // The stores for a block also serve those that it dominates.
            if last_lacking.is_some_and(|lacking| self.dominators.dominates(lacking, block))
                || !self.dominators.dominates(home, block)
                || self.is_held(self.contents.exit(block), value)
            {
                continue;
            }
            last_lacking = Some(block);
            self.choices[block].cost_below = f32::INFINITY;
            let mut next = Some(block);
            while let Some(block) = next.filter(|&block| !std::mem::replace(&mut self.choices[block].is_on_way, true)) {
                way.push(block);
                next = self.dominators.parent[block].filter(|_| block != home && way.len() <= MOST_BLOCKS);
            }
        }
        if way.len() > MOST_BLOCKS {
            self.stores.push(definition);
        } else {
            way.sort_unstable_by_key(|&block| self.flow.graph.rank[block]);
            self.choose(definition, &way);
        }
        way.into_iter().for_each(|block| self.choices[block] = Choice::default());
    }

    /// Finds the cheapest cut of the tree that `way` lists, parents first.
    fn choose(&mut self, definition: Store, way: &[MachineBlock]) {
        for &block in way.iter().rev() {
            let is_home = block == definition.block;
            let (below, here) = (self.choices[block].cost_below, self.flow.frequency[block]);
            let store = if is_home { Some(definition) } else { self.store_at_start(block, definition.value) };
            self.choices[block].store = store.filter(|_| below > LEAST_GAIN * here);
            if let Some(parent) = self.dominators.parent[block].filter(|_| !is_home) {
                self.choices[parent].cost_below += if self.choices[block].store.is_some() { here } else { below };
            }
        }
        for &block in way {
            let is_served = self.dominators.parent[block].is_some_and(|parent| self.choices[parent].is_served);
            let choice = &mut self.choices[block];
            self.stores.extend(choice.store.filter(|_| !is_served));
            choice.is_served = is_served || choice.store.is_some();
        }
    }
}

/// `stores` are for one block, in order.
fn insert(function: &mut MachineFunction, stores: &[Store]) {
    let block = stores[0].block;
    let old = function.instructions(block).to_vec();
    let (mut new, mut copied) = (Vec::with_capacity(old.len() + stores.len()), 0);
    for &Store { index, value, register, .. } in stores {
        new.extend_from_slice(&old[std::mem::replace(&mut copied, index)..index]);
        let mut neighbor = old[index.saturating_sub(1)];
        if index == 0 {
            neighbor.position = neighbor.position.min(function.blocks[block].positions.start);
        }
        let operands = (Operand::Spilled { value, is_def: true }, Operand::new(value, Role::Use, register));
        new.push(function.build_beside(&neighbor, generic::COPY, function.values[value].class.bytes(), operands));
    }
    new.extend_from_slice(&old[copied..]);
    function.set_instructions(block, new);
}
