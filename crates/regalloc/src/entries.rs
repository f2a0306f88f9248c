//! Decides what the registers hold at the start of each block.

use limpid_ir::loops::Loop;
use limpid_machine::{MCRegister, MachineBlock, Operand, RegisterSet, Role, VReg};

use crate::walk::{Buffers, Held, Walk};

/// The predecessors of a join that have a value in a register.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    frequency: f32,
    count: u32,
    /// Its register in the most frequent of them, and whether it is in another anywhere.
    register: Option<MCRegister>,
    is_scattered: bool,
    is_dirty: bool,
}

impl Walk<'_> {
    pub fn enter_block(&mut self, mut previous: Option<MachineBlock>) {
        let (block, flow) = (self.block, self.flow);
        while let Some((_, value, home)) = self.buffers.guests.pop_if(|guest| !flow.loops.contains(guest.0, block)) {
            (self.plan.homes[value], previous) = (home, None);
        }
        // The registers are as this block's only predecessor has left them.
        if flow.graph.predecessors[block] == previous.as_slice()[..] && self.function.parameters(block).is_empty() {
            let is_dead = |value: VReg| !self.is_constant(value) && !self.liveness.is_live_in(block, value);
            let dead = self.occupied.iter().filter(|&register| self.holders[register].is_some_and(is_dead));
            return self.release_all(dead.fold(RegisterSet::EMPTY, |set, register| set | register));
        }
        self.release_all(RegisterSet::ALL);
        match flow.graph.predecessors[block] {
            [] => return,
            [only] if self.function.parameters(block).is_empty() => {
                for index in self.buffers.blocks[only].exit.range() {
                    let Held { value, register, is_dirty } = self.buffers.held[index];
                    if self.is_constant(value) || self.liveness.is_live_in(block, value) {
                        self.hold(value, register, is_dirty);
                    }
                }
                return;
            }
            _ => {}
        }
        let (leader, visited_count, total_frequency) = self.tally_predecessors();
        match flow.loops.headed_by(block).filter(|_| self.plan.exists) {
            Some(inner) => self.enter_loop(inner),
            None => self.enter_join(leader, visited_count, total_frequency),
        }
        for value in self.buffers.candidates.drain(..) {
            self.buffers.tallies[value] = Tally::default();
        }
        for index in self.function.blocks[block].parameters.range() {
            let Operand::Register { value, is_last, .. } = self.function.operands[index] else { continue };
            let register = self.buffers.locations[value];
            self.function.operands[index] = match register.get() {
                _ if is_last => {
                    self.release_all(register.into());
                    Operand::None
                }
                Some(register) => Operand::new(value, Role::Def, register),
                None => self.slot_operand(value, true),
            };
        }
        self.buffers.blocks[block].entry = self.snapshot();
    }

    /// Returns the most frequent predecessor, and the number and frequency of those that have been visited.
    fn tally_predecessors(&mut self) -> (MachineBlock, u32, f32) {
        let Buffers { blocks, held, tallies, candidates, .. } = &mut *self.buffers;
        let visited = self.flow.graph.predecessors[self.block].iter().copied().filter(|&from| blocks[from].is_visited);
        let frequency = |block: MachineBlock| self.flow.frequency[block];
        let leader = visited
            .clone()
            .max_by(|&left, &right| frequency(left).total_cmp(&frequency(right)))
            .expect("blocks follow a predecessor");
        for from in std::iter::once(leader).chain(visited.clone().filter(|&from| from != leader)) {
            for &Held { value, register, is_dirty } in blocks[from].exit.of(held) {
                let tally = &mut tallies[value];
                if tally.count == 0 {
                    candidates.push(value);
                }
                tally.is_scattered |= *tally.register.get_or_insert(register) != register;
                (tally.frequency, tally.count, tally.is_dirty) =
                    (tally.frequency + frequency(from), tally.count + 1, tally.is_dirty | is_dirty);
            }
        }
        (leader, visited.clone().count() as u32, visited.map(frequency).sum())
    }

    /// A loop starts with exactly what the plan has in registers there.
    fn enter_loop(&mut self, inner: Loop) {
        for index in 0..self.plan.residents[inner].len() {
            let resident = self.plan.residents[inner][index];
            if resident.is_guest {
                let home = std::mem::replace(&mut self.plan.homes[resident.value], resident.register);
                self.buffers.guests.push((inner, resident.value, home));
            }
            let is_parameter = self.liveness.values[resident.value].block == Some(self.block);
            self.hold(resident.value, resident.register, is_parameter || self.buffers.tallies[resident.value].is_dirty);
        }
    }

    /// A join keeps in registers what most of its traffic has there.
    fn enter_join(&mut self, leader: MachineBlock, visited_count: u32, total_frequency: f32) {
        let (block, parameters) = (self.block, self.function.blocks[self.block].parameters.range());
        for index in parameters.clone() {
            if let Operand::Register { value, is_last: false, .. } = self.function.operands[index]
                && let Some(home) = self.plan.homes[value].get().filter(|&home| !self.occupied.contains(home))
            {
                self.hold(value, home, true);
            }
        }
        // Without a plan, what a cycle starts with in registers would only be loaded again on each edge that closes it.
        let closes_cycles = (visited_count as usize) < self.flow.graph.predecessors[block].len();
        // First those that must move anyway go home; then the others stay where they are.
        for is_staying in [false, true] {
            for index in 0..self.buffers.candidates.len() {
                let value = self.buffers.candidates[index];
                let (tally, home) = (self.buffers.tallies[value], self.plan.homes[value]);
                let is_unanimous = tally.count == visited_count && !tally.is_scattered;
                if (is_unanimous || home == MCRegister::NONE) != is_staying {
                    continue;
                }
                let is_wanted = match (self.is_constant(value), home.get()) {
                    _ if closes_cycles && !self.plan.exists => false,
                    (true, None) => is_unanimous && !closes_cycles,
                    (false, _) if !self.liveness.is_live_in(block, value) => false,
                    (_, Some(_)) => tally.frequency >= 0.4 * total_frequency,
                    (_, None) => tally.count == visited_count || tally.frequency >= 0.97 * total_frequency,
                };
                let current = tally.register.unwrap_or(MCRegister::NONE);
                let choices = if is_staying { [current, home] } else { [home, current] };
                if let Some(register) =
                    choices.into_iter().find(|&choice| is_wanted && (self.allocatable - self.occupied).contains(choice))
                {
                    self.hold(value, register, tally.is_dirty);
                }
            }
        }
        let arguments = self.function.terminator(leader).operands.range();
        for (parameter, argument) in parameters.zip(arguments) {
            let (Operand::Register { value, is_last: false, .. }, Some(argument)) =
                (self.function.operands[parameter], self.function.operands[argument].value())
            else {
                continue;
            };
            let arrives_in = self.buffers.tallies[argument].register;
            if self.buffers.locations[value] == MCRegister::NONE
                && (arrives_in.is_some() || self.is_constant(argument) || !self.plan.exists)
            {
                let free = self.bank_of(value) - (self.occupied - self.cached) - self.unopened();
                if let Some(register) = self.rank(value, free.prefer(arrives_in.unwrap_or(MCRegister::NONE))) {
                    self.release_all(register.into());
                    self.hold(value, register, true);
                }
            }
        }
    }
}
