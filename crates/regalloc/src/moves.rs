//! Orders copies that must seem to happen at once.

use limpid_ir::Id;
use limpid_machine::{MCRegister, Operand, RegisterClass, RegisterSet, Role, VReg, generic};

use crate::walk::{Spill, Walk};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Register(MCRegister),
    /// The spill slot of this value.
    Slot(VReg),
    /// The value's own definition, for a constant.
    Constant,
}

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub value: VReg,
    pub from: Site,
    pub to: Site,
}

#[derive(Clone, Copy, Default)]
struct Traffic {
    /// How many moves that have not been made read the site.
    readers: u32,
    /// The move that writes it, if that has not been made.
    writer: Option<u32>,
}

#[derive(Default)]
pub struct Mover {
    /// For registers, then for slots. All blank between uses.
    traffic: Vec<Traffic>,
    ready: Vec<u32>,
    /// The registers that hold something, counting the sources of moves that have not been made.
    busy: RegisterSet,
    scratched: RegisterSet,
}

impl Walk<'_> {
    /// Where the walk has a value now.
    pub fn site(&self, value: VReg) -> Site {
        let elsewhere = if self.is_constant(value) { Site::Constant } else { Site::Slot(value) };
        self.buffers.locations[value].get().map_or(elsewhere, Site::Register)
    }

    fn traffic(&mut self, site: Site) -> &mut Traffic {
        let key = match site {
            Site::Register(register) => register.index(),
            Site::Constant => MCRegister::COUNT,
            Site::Slot(value) => MCRegister::COUNT + 1 + self.plan.leaders[value].index(),
        };
        let traffic = &mut self.buffers.mover.traffic;
        if key >= traffic.len() {
            traffic.resize(2 * key + 1, Traffic::default());
        }
        &mut traffic[key]
    }

    /// Makes the moves in the buffer, leaving `kept` registers alone unless they are written. Returns the other
    /// registers that it has used.
    #[inline]
    pub fn emit_moves(&mut self, kept: RegisterSet) -> RegisterSet {
        match self.buffers.moves[..] {
            [] => RegisterSet::EMPTY,
            [only @ Move { to: Site::Register(_), .. }] if only.from != only.to => {
                self.buffers.moves.clear();
                self.emit_move(only);
                RegisterSet::EMPTY
            }
            _ => self.order_moves(kept),
        }
    }

    fn order_moves(&mut self, kept: RegisterSet) -> RegisterSet {
        self.buffers.mover.scratched = RegisterSet::EMPTY;
        let mut moves = std::mem::take(&mut self.buffers.moves);
        let register_of = |site: Site| if let Site::Register(register) = site { register } else { MCRegister::NONE };
        let mut settled = moves.iter().fold(kept, |kept, item| kept - register_of(item.to));
        let mut sources = RegisterSet::EMPTY;
        for (index, item) in (0..).zip(&moves) {
            self.traffic(item.from).readers += 1;
            self.traffic(item.to).writer = Some(index);
            sources |= register_of(item.from);
        }
        // Loads into registers go last, which leaves those free as scratch for as long as possible.
        for is_load in [true, false] {
            for (index, item) in (0..moves.len() as u32).zip(&moves).rev() {
                let fills_register =
                    matches!((item.from, item.to), (Site::Slot(_) | Site::Constant, Site::Register(_)));
                if fills_register == is_load && self.traffic(item.to).readers == 0 {
                    self.buffers.mover.ready.push(index);
                }
            }
        }
        for next in 0..moves.len() {
            while let Some(index) =
                self.buffers.mover.ready.pop().or_else(|| self.break_cycle(&mut moves, next, settled, &mut sources))
            {
                let item = moves[index as usize];
                self.buffers.mover.busy = settled | sources;
                self.emit_move(item);
                settled |= register_of(item.to);
                self.traffic(item.to).writer = None;
                let source = self.traffic(item.from);
                source.readers -= 1;
                if source.readers == 0 {
                    let unblocked = source.writer;
                    sources -= register_of(item.from);
                    self.buffers.mover.ready.extend(unblocked);
                }
            }
        }
        moves.clear();
        self.buffers.moves = moves;
        self.buffers.mover.scratched
    }

    /// If the move at `index` has not been made though nothing is ready, it is on a cycle. Sets its source aside,
    /// and returns the move that this frees.
    fn break_cycle(
        &mut self,
        moves: &mut [Move],
        index: usize,
        settled: RegisterSet,
        sources: &mut RegisterSet,
    ) -> Option<u32> {
        let item = moves[index];
        self.traffic(item.to).writer?;
        self.buffers.mover.busy = settled | *sources;
        let aside = self
            .scratch(item.value)
            .map_or_else(|| Site::Slot(self.temporary_slot(self.function.values[item.value].class)), Site::Register);
        self.emit_move(Move { to: aside, ..item });
        moves[index].from = aside;
        self.traffic(aside).readers += 1;
        self.traffic(item.from).readers -= 1;
        if let Site::Register(register) = aside {
            *sources |= register;
        }
        self.traffic(item.from).writer
    }

    fn scratch(&mut self, value: VReg) -> Option<MCRegister> {
        let register =
            (self.bank_of(value) - self.buffers.mover.busy).prefer(RegisterSet::ALL - self.unopened()).first()?;
        self.buffers.mover.scratched |= register;
        Some(register)
    }

    fn temporary_slot(&mut self, class: RegisterClass) -> VReg {
        let temporary = self.function.new_value(class);
        self.plan.leaders.push(temporary);
        self.buffers.spills.push(Spill::default());
        temporary
    }

    fn emit_move(&mut self, Move { value, from, to }: Move) {
        match (from, to) {
            (Site::Constant, Site::Register(register)) => self.emit_copy(value, register, MCRegister::NONE),
            (Site::Register(_), _) | (_, Site::Register(_)) => self.emit_transfer(value, from, to),
            _ => {
                let through = |walk: &mut Self, register: MCRegister| {
                    walk.emit_move(Move { value, from, to: Site::Register(register) });
                    walk.emit_transfer(value, Site::Register(register), to);
                };
                if let Some(register) = self.scratch(value) {
                    return through(self, register);
                }
                let borrowed = self.bank_of(value).first().expect("a bank has registers");
                let widest = if borrowed.bank() == RegisterClass::General64.bank() {
                    RegisterClass::General64
                } else {
                    RegisterClass::Vector128
                };
                let temporary = self.temporary_slot(widest);
                self.emit_transfer(temporary, Site::Register(borrowed), Site::Slot(temporary));
                through(self, borrowed);
                self.emit_transfer(temporary, Site::Slot(temporary), Site::Register(borrowed));
            }
        }
    }

    /// Copies all of `value`, even to a narrower parameter, since a debugger may read it from the copy.
    pub fn emit_transfer(&mut self, value: VReg, from: Site, to: Site) {
        let bytes = self.bytes(value);
        let operands = [(to, Role::Def), (from, Role::Use)].map(|(site, role)| match site {
            Site::Register(register) => Operand::new(value, role, register),
            Site::Slot(owner) => {
                self.reserve_slot(owner, bytes.max(self.bytes(owner)));
                Operand::Spilled { value: owner, is_def: role.is_def() }
            }
            Site::Constant => unreachable!("a constant is made, not copied"),
        });
        let instruction = self.function.build_beside(&self.current, generic::COPY, bytes, operands);
        self.emit(instruction);
    }
}
