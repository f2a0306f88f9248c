//! Which value each register and spill slot holds, found by running allocated code symbolically.
//!
//! A value is in every place that it was copied to until that place is overwritten, however long ago its last use
//! was. A place holds a value at a point only if it does so on every path there. That also settles loops, where
//! one name has many instances: a path from the entry reaches the definition with no older instance anywhere, so no
//! older instance survives the join with that path.

use limpid_ir::graph::Graph;
use limpid_ir::{Id, IndexVec};

use crate::persistent::{Map, Maps, Unmatched};
use crate::{
    FrameIndex, MCRegister, MachineBlock, MachineFunction, MachineInstruction, OpcodeFlags, Operand, RegisterClass,
    RegisterMap, RegisterSet, VReg, generic,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Register(MCRegister),
    Slot(FrameIndex),
}

impl Place {
    /// Where an operand of allocated code is.
    #[inline]
    pub fn of(function: &MachineFunction, operand: Operand) -> Option<Place> {
        match operand {
            Operand::Register { register, .. } => Some(Place::Register(register)),
            Operand::Spilled { value, .. } => Some(Place::Slot(function.slot(value))),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct State {
    pub registers: RegisterMap<Option<VReg>>,
    /// The registers that hold something.
    pub occupied: RegisterSet,
    pub slots: Map,
}

#[derive(Default)]
pub struct Contents {
    maps: Maps,
    value_count: usize,
    /// Indices into `states`. A block that changes nothing shares its predecessor's.
    entries: IndexVec<MachineBlock, u32>,
    exits: IndexVec<MachineBlock, u32>,
    /// The two states that are a block's own, once it has needed them.
    owned: IndexVec<MachineBlock, [u32; 2]>,
    states: Vec<State>,
    /// For a block at the end of a retreating edge, the registers whose contents have ever disagreed there.
    disputed: IndexVec<MachineBlock, RegisterSet>,
}

const UNVISITED: u32 = u32::MAX;

impl Contents {
    /// `arguments` names what registers hold on entry, beside what the code itself defines.
    pub fn compute(
        &mut self,
        function: &MachineFunction,
        graph: &Graph<MachineBlock>,
        arguments: &[(MCRegister, VReg)],
    ) {
        let block_count = function.blocks.len();
        self.maps.reset(function.frame.objects.len());
        self.value_count = function.values.len();
        self.entries.reset(block_count, UNVISITED);
        self.exits.reset(block_count, UNVISITED);
        self.owned.reset(block_count, [UNVISITED; 2]);
        self.disputed.reset(block_count, RegisterSet::EMPTY);
        self.states.clear();
        let mut initial = State::default();
        arguments
            .iter()
            .for_each(|&(register, value)| self.write(&mut initial, Place::Register(register), Some(value)));
        self.states.push(initial);
        graph.iterate_forwards(|block| self.visit(function, graph, block));
    }

    fn visit(&mut self, function: &MachineFunction, graph: &Graph<MachineBlock>, block: MachineBlock) -> bool {
        let mut has_changed = true;
        self.entries[block] = match graph.predecessors[block] {
            [] => 0,
            [only] if function.parameters(block).is_empty() => self.exits[only],
            _ => {
                let joined = self.join(function, graph, block);
                has_changed = self.keep(block, 0, &joined);
                self.owned[block][0]
            }
        };
        let instructions = function.instructions(block);
        if !has_changed || matches!(instructions, [only] if only.opcode == generic::JUMP) {
            if has_changed {
                self.exits[block] = self.entries[block];
            }
            return has_changed;
        }
        let mut state = *self.entry(block);
        instructions.iter().for_each(|instruction| self.step(function, instruction, &mut state));
        has_changed = self.keep(block, 1, &state);
        self.exits[block] = self.owned[block][1];
        has_changed
    }

    /// Stores one of the block's own states, and says whether it has changed.
    fn keep(&mut self, block: MachineBlock, which: usize, state: &State) -> bool {
        self.maps.freeze();
        let Some(old) = self.states.get_mut(self.owned[block][which] as usize) else {
            self.owned[block][which] = self.states.len() as u32;
            self.states.push(*state);
            return true;
        };
        let has_changed = old.registers != state.registers || !self.maps.are_equal(old.slots, state.slots);
        if has_changed {
            *old = *state;
        }
        has_changed
    }

    fn join(&mut self, function: &MachineFunction, graph: &Graph<MachineBlock>, block: MachineBlock) -> State {
        let predecessors = &graph.predecessors[block];
        let mut state = *self.exit(predecessors[0]);
        let mut disputed = self.disputed[block];
        for &predecessor in predecessors[1..].iter().filter(|&&predecessor| self.exits[predecessor] != UNVISITED) {
            let other = &self.states[self.exits[predecessor] as usize];
            disputed |= state.registers.differences(&other.registers);
            state.occupied &= other.occupied;
            state.slots = self.maps.merge(state.slots, other.slots, Unmatched::Drop, |_, _, _| 0);
        }
        // Remembering disputes where cycles close is what makes the iteration end.
        if predecessors.last().is_some_and(|&last| graph.is_retreating(last, block)) {
            self.disputed[block] = disputed;
        }
        for register in disputed.iter() {
            state.registers[register] = state.occupied.contains(register).then(|| self.merged_name(block, register));
        }
        for &parameter in function.parameters(block) {
            if let Some(place) = Place::of(function, parameter) {
                self.write(&mut state, place, parameter.value());
            }
        }
        state
    }

    /// The name for what `register` holds on entry to `block` when the predecessors put different values there.
    fn merged_name(&self, block: MachineBlock, register: MCRegister) -> VReg {
        VReg::new(self.value_count + block.index() * MCRegister::COUNT + register.index())
    }

    #[inline]
    pub fn entry(&self, block: MachineBlock) -> &State {
        &self.states[self.entries[block] as usize]
    }

    #[inline]
    pub fn exit(&self, block: MachineBlock) -> &State {
        &self.states[self.exits[block] as usize]
    }

    #[inline]
    pub fn read(&self, state: &State, place: Place) -> Option<VReg> {
        match place {
            Place::Register(register) => state.registers[register],
            Place::Slot(slot) => {
                self.maps.get(state.slots, slot.index() as u32).checked_sub(1).map(|index| VReg::new(index as usize))
            }
        }
    }

    #[inline]
    pub fn write(&mut self, state: &mut State, place: Place, value: Option<VReg>) {
        match place {
            Place::Register(register) => {
                state.registers[register] = value;
                state.occupied = if value.is_some() { state.occupied | register } else { state.occupied - register };
            }
            Place::Slot(slot) => {
                self.maps.set(&mut state.slots, slot.index() as u32, value.map_or(0, |value| value.index() as u32 + 1))
            }
        }
    }

    /// Calls `visit` with each value that is in a slot in only one of the states.
    pub fn for_each_moved_slot_value(&self, before: &State, after: &State, mut visit: impl FnMut(VReg)) {
        self.maps.for_each_difference(before.slots, after.slots, |_, old, new| {
            [old, new].into_iter().filter(|&word| word != 0).for_each(|word| visit(VReg::new(word as usize - 1)));
        });
    }

    /// Makes a state that has been advanced safe to copy.
    pub fn freeze(&mut self) {
        self.maps.freeze();
    }

    /// Advances `state` past an instruction.
    #[inline]
    pub fn step(&mut self, function: &MachineFunction, instruction: &MachineInstruction, state: &mut State) {
        self.begin(function, instruction, state, |_| {});
        self.complete(function, instruction, state, |_| {});
    }

    /// Applies what a call or a sequence overwrites while it runs, and tells `moved` of each value that loses a place.
    #[inline]
    pub fn begin(
        &self,
        function: &MachineFunction,
        instruction: &MachineInstruction,
        state: &mut State,
        mut moved: impl FnMut(VReg),
    ) {
        // A debugger shows the frame of a tail call with its callee's registers.
        let is_tail_call = instruction.opcode == generic::TAIL_CALL;
        if is_tail_call || function.flags(instruction).intersects(OpcodeFlags::CALL | OpcodeFlags::SEQUENCE) {
            let clobbered = if is_tail_call {
                state.occupied
            } else {
                self.clobbered(function, instruction, state) & state.occupied
            };
            clobbered.iter().filter_map(|register| state.registers[register].take()).for_each(&mut moved);
            state.occupied -= clobbered;
        }
    }

    /// Applies an instruction's results, and tells `moved` of each value that gains or loses a place.
    #[inline]
    pub fn complete(
        &mut self,
        function: &MachineFunction,
        instruction: &MachineInstruction,
        state: &mut State,
        mut moved: impl FnMut(VReg),
    ) {
        function.for_each_result(instruction, |operand| {
            let value = match instruction.opcode {
                generic::COPY => Place::of(function, function.operands(instruction)[1])
                    .map_or(operand.value(), |source| self.read(state, source)),
                _ => operand.value(),
            };
            let place = Place::of(function, operand).expect("a definition has a place");
            self.read(state, place).into_iter().chain(value).for_each(&mut moved);
            self.write(state, place, value);
        });
    }

    fn clobbered(&self, function: &MachineFunction, instruction: &MachineInstruction, state: &State) -> RegisterSet {
        let mut clobbered = RegisterSet::EMPTY;
        for &operand in function.operands(instruction) {
            match operand {
                Operand::Clobbers(bank, mask) => clobbered |= RegisterSet::of_bank(bank, mask),
                Operand::Register { role, register, .. } if role.is_def() => clobbered |= register,
                _ => {}
            }
        }
        if function.flags(instruction).contains(OpcodeFlags::CALL) {
            for register in (function.description.half_preserved & state.occupied).iter() {
                let data = state.registers[register].and_then(|value| function.values.get(value.index()));
                if data.is_none_or(|data| data.class == RegisterClass::Vector128) {
                    clobbered |= register;
                }
            }
        }
        clobbered
    }
}
