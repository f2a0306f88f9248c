//! Decides where spilled values are stored, gives them slots, and writes the allocated code back.

use std::ops::Range;

use limpid_ir::{Id, IndexVec, List};
use limpid_machine::{MachineInstruction, Operand, Role, SpillSlots, VReg, generic};

use crate::liveness::{Point, Span};
use crate::walk::{BlockState, Emitted, Walk};

/// How many dead values may stay in the frame for a debugger.
const RESTING_SLOTS: usize = 4;

impl Walk<'_> {
    pub fn finish(&mut self) {
        self.pin_kept_values();
        self.assign_slots();
        let mut defines_stored = IndexVec::filled(self.function.blocks.len(), false);
        for (_, info) in self.liveness.values.entries().filter(|&(value, _)| self.is_stored_at_definition(value)) {
            info.block.into_iter().for_each(|home| defines_stored[home] = true);
        }
        for &block in &self.liveness.order {
            let BlockState { body, edge, .. } = self.buffers.blocks[block];
            let first = self.function.instructions.len();
            let mut neighbor = self.buffers.code[body.start as usize].instruction;
            neighbor.position = neighbor.position.min(self.function.blocks[block].positions.start);
            let defines_stored = defines_stored[block];
            if defines_stored {
                self.store_definitions(self.function.blocks[block].parameters.range(), &neighbor);
            }
            for part in [body, edge, List { start: body.end(), length: 1 }] {
                for index in part.range() {
                    let Emitted { instruction, evicts } = self.buffers.code[index];
                    if evicts.is_some_and(|value| self.is_stored_at_definition(value)) {
                        continue;
                    }
                    self.function.instructions.push(instruction);
                    if defines_stored && instruction.opcode != generic::COPY {
                        self.store_definitions(self.function.result_range(&instruction), &instruction);
                    }
                }
            }
            self.function.blocks[block].instructions = List::since(first, &self.function.instructions);
        }
    }

    fn pin_kept_values(&mut self) {
        for index in 0..self.function.kept.len() {
            let value = self.function.kept[index];
            if self.liveness.values[value].block.is_some() {
                self.reserve_slot(value, self.bytes(value));
                self.buffers.spills[value].eviction_frequency = f32::INFINITY;
                self.buffers.spills[self.plan.leaders[value]].accesses = Some(Span { start: 0, end: Point::MAX });
            }
        }
    }

    #[inline]
    fn is_stored_at_definition(&self, value: VReg) -> bool {
        let evictions = self.buffers.spills[value].eviction_frequency;
        // One store is also less code than several, and keeps the value visible for longer.
        evictions > 0.0
            && self.liveness.values[value].block.is_some_and(|home| self.flow.frequency[home] <= 1.25 * evictions)
    }

    #[inline]
    fn store_definitions(&mut self, operands: Range<usize>, neighbor: &MachineInstruction) {
        for index in operands {
            if let Operand::Register { value, role, register, .. } = self.function.operands[index]
                && role.is_def()
                && self.is_stored_at_definition(value)
            {
                let operands = (Operand::Spilled { value, is_def: true }, Operand::new(value, Role::Use, register));
                let store = self.function.build_beside(neighbor, generic::COPY, self.bytes(value), operands);
                self.function.instructions.push(store);
            }
        }
    }

    /// Bundles whose lives do not interleave share a slot.
    fn assign_slots(&mut self) {
        let spills = &mut self.buffers.spills;
        for (value, &leader) in self.plan.leaders.entries().take(self.liveness.values.len()) {
            if let (Some(hull), spans @ [last, ..]) = (&mut spills[leader].accesses, &self.liveness.spans[value]) {
                *hull = Span { start: hull.start.min(spans[spans.len() - 1].start), end: hull.end.max(last.end) };
            }
        }
        let mut needs: Vec<(Point, Point, VReg)> = spills
            .entries()
            .filter_map(|(leader, spill)| spill.accesses.map(|hull| (hull.start, hull.end, leader)))
            .collect();
        if needs.is_empty() {
            return;
        }
        needs.sort_unstable();
        let (mut pool, mut slots) = (SpillSlots::new(RESTING_SLOTS), IndexVec::filled(spills.len(), None));
        for (start, end, leader) in needs {
            slots[leader] = Some(pool.take(&mut self.function.frame, start..end, spills[leader].slot_bytes.into()));
        }
        for (index, data) in self.function.values.iter_mut().enumerate() {
            data.slot = slots[self.plan.leaders[VReg::new(index)]];
        }
    }
}
