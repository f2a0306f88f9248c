//! Goes through the blocks in order, keeping track of what each register holds.
//!
//! A value is in at most one register. It is *dirty* there if its spill slot may not hold it too. A live value that
//! is in no register is in its slot, or is a constant.

use limpid_ir::loops::Loop;
use limpid_ir::{IndexVec, List};
use limpid_machine::{
    Flow, MCRegister, MachineBlock, MachineFunction, MachineInstruction, Operand, RegisterMap, RegisterSet, Role, VReg,
    generic,
};

use crate::entries::Tally;
use crate::liveness::{Liveness, POINTS_PER_INSTRUCTION, Point, Span};
use crate::moves::{Move, Mover};
use crate::plan::Plan;

/// How many instructions ahead eviction looks for uses.
const LOOKAHEAD: usize = 48;

/// A value in a register at the start or end of a block.
#[derive(Clone, Copy)]
pub struct Held {
    pub value: VReg,
    pub register: MCRegister,
    pub is_dirty: bool,
}

#[derive(Clone, Copy, Default)]
pub struct BlockState {
    /// In `held`. Only a block with a jump into it has an entry.
    pub entry: List,
    pub exit: List,
    /// In `code`: all but the terminator; then the copies on its outgoing edge.
    pub body: List,
    pub edge: List,
    pub is_visited: bool,
}

/// What is known about one value's use of memory.
#[derive(Clone, Copy, Default)]
pub struct Spill {
    /// How often the stores at its evictions run.
    pub eviction_frequency: f32,
    /// For the leader of a bundle, the size of its slot, or zero if it needs none; and where it is accessed.
    pub slot_bytes: u8,
    pub accesses: Option<Span>,
}

#[derive(Clone, Copy)]
pub struct Emitted {
    pub instruction: MachineInstruction,
    /// The value that this stores on its eviction. It is left out if the value is stored at its definition.
    pub evicts: Option<VReg>,
}

#[derive(Default)]
pub struct Buffers {
    pub locations: IndexVec<VReg, MCRegister>,
    pub spills: IndexVec<VReg, Spill>,
    pub blocks: IndexVec<MachineBlock, BlockState>,
    pub held: Vec<Held>,
    pub code: Vec<Emitted>,
    pub moves: Vec<Move>,
    pub mover: Mover,
    pub tallies: IndexVec<VReg, Tally>,
    pub candidates: Vec<VReg>,
    /// The loops that the walk is in, each with the values whose homes it has changed, and their old ones.
    pub guests: Vec<(Loop, VReg, MCRegister)>,
}

pub struct Walk<'a> {
    pub function: &'a mut MachineFunction,
    pub flow: &'a Flow,
    pub liveness: &'a Liveness,
    pub plan: &'a mut Plan,
    pub buffers: &'a mut Buffers,
    pub allocatable: RegisterSet,
    pub holders: RegisterMap<Option<VReg>>,
    pub occupied: RegisterSet,
    pub dirty: RegisterSet,
    /// Registers with constants that nothing has planned to keep.
    pub cached: RegisterSet,
    pub block: MachineBlock,
    /// The instruction that new code is for, its index in the block, and its first point.
    pub current: MachineInstruction,
    pub index: usize,
    pub point: Point,
}

impl<'a> Walk<'a> {
    pub fn new(
        function: &'a mut MachineFunction,
        flow: &'a Flow,
        liveness: &'a Liveness,
        plan: &'a mut Plan,
        buffers: &'a mut Buffers,
        allocatable: RegisterSet,
    ) -> Self {
        let count = function.values.len();
        buffers.locations.reset(count, MCRegister::NONE);
        buffers.spills.reset(count, Spill::default());
        buffers.blocks.reset(function.blocks.len(), BlockState::default());
        buffers.tallies.grow_to(function.values.next_id());
        buffers.held.clear();
        buffers.code.clear();
        buffers.guests.clear();
        let (empty, current) = (RegisterSet::EMPTY, *function.terminator(MachineBlock::FIRST));
        Walk {
            function,
            flow,
            liveness,
            plan,
            buffers,
            allocatable,
            holders: RegisterMap::default(),
            occupied: empty,
            dirty: empty,
            cached: empty,
            block: MachineBlock::FIRST,
            current,
            index: 0,
            point: 0,
        }
    }

    pub fn visit_blocks(&mut self) {
        for &block in &self.liveness.order {
            self.point = self.liveness.starts[block];
            let previous = Some(std::mem::replace(&mut self.block, block)).filter(|&previous| previous != block);
            self.enter_block(previous);
            let first = self.buffers.code.len();
            for (index, id) in self.function.instruction_ids(block).enumerate() {
                (self.current, self.index) = (self.function.instructions[id], index);
                self.point += POINTS_PER_INSTRUCTION;
                if self.current.opcode == generic::JUMP {
                    self.emit(self.current);
                } else {
                    self.allocate_instruction();
                }
            }
            let mut body = List::since(first, &self.buffers.code);
            body.length -= 1;
            let exit = self.snapshot();
            let state = &mut self.buffers.blocks[block];
            (state.exit, state.body, state.is_visited) = (exit, body, true);
        }
        self.release_all(RegisterSet::ALL);
    }

    pub fn snapshot(&mut self) -> List {
        let (start, held) = (self.buffers.held.len(), &mut self.buffers.held);
        for register in self.occupied.iter() {
            let value = self.holders[register].expect("the register is occupied");
            held.push(Held { value, register, is_dirty: self.dirty.contains(register) });
        }
        List::since(start, held)
    }

    #[inline]
    pub fn is_constant(&self, value: VReg) -> bool {
        self.function.values[value].constant.is_some()
    }

    #[inline]
    pub fn bank_of(&self, value: VReg) -> RegisterSet {
        self.allocatable & self.function.values[value].class.bank().registers()
    }

    /// The registers whose first use would cost a save and a restore.
    #[inline]
    pub fn unopened(&self) -> RegisterSet {
        self.function.frame.preserved - self.plan.opened
    }

    #[inline]
    pub fn hold(&mut self, value: VReg, register: MCRegister, is_dirty: bool) {
        debug_assert!(!self.occupied.contains(register) && self.buffers.locations[value] == MCRegister::NONE);
        self.holders[register] = Some(value);
        self.buffers.locations[value] = register;
        self.occupied |= register;
        if self.is_constant(value) {
            self.cached |= if self.plan.homes[value] == MCRegister::NONE { register } else { MCRegister::NONE };
        } else if is_dirty {
            self.dirty |= register;
        }
    }

    #[inline]
    pub fn release_all(&mut self, registers: RegisterSet) {
        for register in (registers & self.occupied).iter() {
            if let Some(value) = self.holders[register].take() {
                self.buffers.locations[value] = MCRegister::NONE;
            }
        }
        self.occupied -= registers;
        self.dirty -= registers;
        self.cached -= registers;
    }

    /// The best of some available registers for a value that has no home among them.
    #[inline]
    pub fn rank(&self, value: VReg, available: RegisterSet) -> Option<MCRegister> {
        let mut choices = available.prefer(RegisterSet::ALL - self.unopened());
        if self.plan.exists {
            let soon = Span { start: self.point, end: self.point + 8 * POINTS_PER_INSTRUCTION };
            choices = choices.prefer(RegisterSet::ALL - self.plan.occupancy.during(soon));
        }
        choices.prefer(self.liveness.values[value].hint).prefer(RegisterSet::ALL - self.cached).first()
    }

    /// Frees a register for `value`. It is none of `avoided`, and no other value is moved to one of `locked`.
    #[inline]
    pub fn take_register(&mut self, value: VReg, avoided: RegisterSet, locked: RegisterSet) -> MCRegister {
        let (candidates, home) = (self.bank_of(value) - avoided, self.plan.homes[value]);
        let available = candidates - (self.occupied - self.cached);
        let is_home_worth_clearing =
            candidates.contains(home) && (!self.plan.is_brief[value] || (available - self.unopened()).is_empty());
        let register = match available.contains(home) || is_home_worth_clearing {
            true => home,
            false => self.rank(value, available).unwrap_or_else(|| self.choose_victim(candidates)),
        };
        if self.occupied.contains(register) {
            self.evict(register, avoided | locked);
        }
        self.plan.opened |= register;
        register
    }

    /// The register whose value is needed last, or failing that is worth least.
    fn choose_victim(&self, mut candidates: RegisterSet) -> MCRegister {
        let upcoming = self.function.instructions(self.block)[self.index + 1..].iter().take(LOOKAHEAD);
        let is_at_home =
            |register: MCRegister| self.holders[register].is_some_and(|value| self.plan.homes[value] == register);
        candidates = candidates.prefer(
            candidates
                .iter()
                .filter(|&register| !is_at_home(register))
                .fold(RegisterSet::EMPTY, |set, register| set | register),
        );
        for operand in upcoming.flat_map(|instruction| self.function.operands(instruction)).take(8 * LOOKAHEAD) {
            let remaining =
                candidates - operand.value().map_or(MCRegister::NONE, |value| self.buffers.locations[value]);
            if remaining.is_empty() {
                break;
            }
            candidates = remaining;
        }
        let cost = |register: MCRegister| {
            let weight = self.holders[register].map_or(0.0, |value| self.liveness.values[value].weight);
            if self.dirty.contains(register) { 2.0 * weight } else { weight }
        };
        candidates
            .iter()
            .min_by(|&left, &right| cost(left).total_cmp(&cost(right)))
            .expect("an instruction leaves some register to spare")
    }

    /// Empties a register, moving its value to another if one that is not `locked` is free.
    pub fn evict(&mut self, register: MCRegister, locked: RegisterSet) {
        let Some(value) = self.holders[register] else { return };
        let free = self.bank_of(value) - (self.occupied - self.cached) - locked;
        let home = self.plan.homes[value];
        let is_worth_moving = self.dirty.contains(register) || home != MCRegister::NONE;
        match if free.contains(home) {
            Some(home)
        } else {
            self.rank(value, free - self.unopened()).filter(|_| is_worth_moving)
        } {
            Some(refuge) => self.relocate(value, refuge),
            None => {
                self.clean(register);
                self.release_all(register.into());
            }
        }
    }

    /// Moves a value from its register to one that holds nothing of worth.
    pub fn relocate(&mut self, value: VReg, destination: MCRegister) {
        let source = self.buffers.locations[value];
        let is_dirty = self.dirty.contains(source);
        self.release_all(RegisterSet::from(source) | destination);
        self.emit_copy(value, destination, source);
        self.hold(value, destination, is_dirty);
    }

    /// Makes sure that the value in `register` is in its slot too.
    pub fn clean(&mut self, register: MCRegister) {
        if let Some(value) = self.holders[register].filter(|_| self.dirty.contains(register)) {
            self.emit_eviction(value, register);
            self.dirty -= register;
        }
    }

    pub fn emit_eviction(&mut self, value: VReg, register: MCRegister) {
        let operands = (self.slot_operand(value, true), Operand::new(value, Role::Use, register));
        let instruction = self.function.build_beside(&self.current, generic::COPY, self.bytes(value), operands);
        self.buffers.code.push(Emitted { instruction, evicts: Some(value) });
        self.buffers.spills[value].eviction_frequency += self.flow.frequency[self.block];
    }

    #[inline]
    pub fn bytes(&self, value: VReg) -> u8 {
        self.function.values[value].class.bytes()
    }

    /// Names a value's slot, which makes sure that it gets one.
    pub fn slot_operand(&mut self, value: VReg, is_def: bool) -> Operand {
        self.reserve_slot(value, self.bytes(value));
        Operand::Spilled { value, is_def }
    }

    pub fn reserve_slot(&mut self, value: VReg, bytes: u8) {
        let (here, slot) = (
            Span { start: self.point, end: self.point + POINTS_PER_INSTRUCTION },
            &mut self.buffers.spills[self.plan.leaders[value]],
        );
        slot.slot_bytes = slot.slot_bytes.max(bytes);
        slot.accesses = Some(
            slot.accesses.map_or(here, |span| Span { start: span.start.min(here.start), end: span.end.max(here.end) }),
        );
    }

    #[inline]
    pub fn emit(&mut self, instruction: MachineInstruction) {
        self.buffers.code.push(Emitted { instruction, evicts: None });
    }

    /// Copies `value` to a register from another or, if `source` is none, from its slot or its definition.
    pub fn emit_copy(&mut self, value: VReg, destination: MCRegister, source: MCRegister) {
        let result = Operand::new(value, Role::Def, destination);
        let instruction = match (source.get(), self.function.values[value].constant) {
            (None, Some(constant)) => {
                let (template, start) = (self.function.instructions[constant], self.function.operands.len());
                self.function.operands.extend_from_within(template.operands.range());
                self.function.operands[start] = result;
                MachineInstruction {
                    opcode: template.opcode,
                    size: template.size,
                    operands: List::since(start, &self.function.operands),
                    ..self.current
                }
            }
            (source, _) => {
                let source = source
                    .map_or_else(|| self.slot_operand(value, false), |source| Operand::new(value, Role::Use, source));
                self.function.build_beside(&self.current, generic::COPY, self.bytes(value), (result, source))
            }
        };
        self.emit(instruction);
    }
}
