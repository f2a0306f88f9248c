//! Adds the copies that take each jump from its block's registers to those that its target expects.

use limpid_ir::List;
use limpid_machine::{MCRegister, MachineBlock, Operand, RegisterSet, Role, generic};

use crate::liveness::POINTS_PER_INSTRUCTION;
use crate::moves::{Move, Site};
use crate::walk::{Held, Walk};

impl Walk<'_> {
    pub fn connect_edges(&mut self) {
        for &block in &self.liveness.order {
            let &[target] = &self.flow.graph.successors[block] else { continue };
            if self.flow.graph.predecessors[target].len() == 1 && self.function.parameters(target).is_empty() {
                continue;
            }
            (self.block, self.current) = (block, *self.function.terminator(block));
            debug_assert_eq!(self.current.opcode, generic::JUMP);
            self.point = self.liveness.end(self.function, block) - POINTS_PER_INSTRUCTION;
            let first = self.buffers.code.len();
            self.connect(target);
            self.buffers.blocks[block].edge = List::since(first, &self.buffers.code);
        }
    }

    fn connect(&mut self, target: MachineBlock) {
        for index in self.buffers.blocks[self.block].exit.range() {
            let Held { value, register, is_dirty } = self.buffers.held[index];
            self.hold(value, register, is_dirty);
        }
        let (mut kept, mut may_stay_dirty) = (RegisterSet::EMPTY, RegisterSet::EMPTY);
        for index in self.buffers.blocks[target].entry.range() {
            let Held { value, register, is_dirty } = self.buffers.held[index];
            kept |= register;
            if self.liveness.values[value].block != Some(target) {
                may_stay_dirty |= if is_dirty { self.buffers.locations[value] } else { MCRegister::NONE };
                self.add_move(Move { value, from: self.site(value), to: Site::Register(register) });
            }
        }
        for register in (self.dirty - may_stay_dirty).iter() {
            if self.holders[register].is_some_and(|value| self.liveness.is_live_in(target, value)) {
                self.clean(register);
            }
        }
        let mut sharing_slots = RegisterSet::EMPTY;
        for (parameter, argument) in self.function.blocks[target].parameters.range().zip(self.current.operands.range())
        {
            let Some(value) = self.function.operands[argument].value() else { continue };
            let from = self.site(value);
            self.function.operands[argument] = match self.function.operands[parameter] {
                Operand::Register { register, .. } => {
                    self.add_move(Move { value, from, to: Site::Register(register) });
                    Operand::new(value, Role::Use, register)
                }
                Operand::Spilled { value: owner, .. } => {
                    self.reserve_slot(owner, self.bytes(owner));
                    if self.plan.leaders[owner] == self.plan.leaders[value] {
                        sharing_slots |= self.buffers.locations[value];
                    } else {
                        self.add_move(Move { value, from, to: Site::Slot(owner) });
                    }
                    Operand::Passed(value)
                }
                _ => Operand::None,
            };
        }
        // An argument that shares its parameter's slot is alive here, so nothing else can still need that slot.
        sharing_slots.iter().for_each(|register| self.clean(register));
        self.emit_moves(kept);
        self.release_all(RegisterSet::ALL);
    }

    fn add_move(&mut self, item: Move) {
        if item.from != item.to {
            self.buffers.moves.push(item);
        }
    }
}
