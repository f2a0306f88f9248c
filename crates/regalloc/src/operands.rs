//! Gives the operands of one instruction their places.

use limpid_machine::{MCRegister, MachineBlock, OpcodeFlags, Operand, RegisterClass, RegisterSet, Role, VReg, generic};

use crate::moves::{Move, Site};
use crate::walk::Walk;

/// The registers that an instruction names itself.
#[derive(Clone, Copy, Default)]
struct Demands {
    /// Those that hold its fixed uses.
    read: RegisterSet,
    /// Those that it overwrites before it has read its other operands.
    written_early: RegisterSet,
    /// All that it overwrites.
    written: RegisterSet,
    has_tied_or_early: bool,
    /// Those that now hold its other uses.
    held: RegisterSet,
    has_missing_use: bool,
    /// Whether it has a use that must be in a slot, or that may be and is in no register.
    has_memory_use: bool,
}

impl Walk<'_> {
    pub fn allocate_instruction(&mut self) {
        let (instruction, range) = (self.current, self.current.operands.range());
        let flags = self.function.flags(&instruction);
        if flags.contains(OpcodeFlags::COMMUTES) {
            self.commute();
        }
        let demands = self.demands(flags);
        let has_fixed = !(demands.read | demands.written).is_empty();
        let mut locked = demands.held;
        if has_fixed {
            self.meet_demands(demands, flags.contains(OpcodeFlags::CALL));
            locked = demands.read | demands.written_early;
            for &operand in self.function.operands(&instruction) {
                if let Operand::Register { value, role: Role::Use | Role::UseOrSlot, register, .. } = operand
                    && register == MCRegister::NONE
                {
                    locked |= self.buffers.locations[value];
                }
            }
        }
        let may_move = has_fixed || demands.has_memory_use;
        let (mut dying, mut follows_tie) = (RegisterSet::EMPTY, false);
        for index in range.clone() {
            let Operand::Register { value, role, register, is_last } = self.function.operands[index] else { continue };
            let is_tied = std::mem::replace(&mut follows_tie, role == Role::TiedDef);
            let location = match role {
                Role::Use if is_tied => self.buffers.locations[value],
                Role::Use if register == MCRegister::NONE => self.load(index, value, locked),
                Role::UseOrSlot if !may_move => self.load(index, value, locked),
                _ => continue,
            };
            locked |= if is_tied { MCRegister::NONE } else { location };
            dying |= if is_last { location } else { MCRegister::NONE };
        }
        if may_move {
            locked |= self.place_memory_uses(locked);
        }
        let mut defined = demands.written;
        if demands.has_tied_or_early {
            defined |= self.place_early_definitions(locked, defined);
        }
        if may_move || (demands.has_tied_or_early && demands.has_missing_use) {
            dying = self.dying_registers();
        }
        self.release_all(dying | defined);
        self.place_definitions(locked, defined);
        self.emit(instruction);
        // Arguments stay where they are for as long as they can, so that early exits need no frame.
        let are_arguments = instruction.opcode == generic::ARRIVE && self.block == MachineBlock::FIRST;
        if !demands.written.is_empty() && !are_arguments {
            self.send_results_home();
        }
    }

    fn dying_registers(&self) -> RegisterSet {
        self.function.operands(&self.current).iter().fold(RegisterSet::EMPTY, |dying, &operand| match operand {
            Operand::Register { value, role, is_last: true, .. } if !role.is_def() => {
                dying | self.buffers.locations[value]
            }
            _ => dying,
        })
    }

    #[inline]
    fn demands(&self, flags: OpcodeFlags) -> Demands {
        let mut demands = Demands::default();
        for &operand in self.function.operands(&self.current) {
            match operand {
                Operand::Register { value, role, register: MCRegister::NONE, .. } => {
                    let location = self.buffers.locations[value];
                    let is_missing = location == MCRegister::NONE && !role.is_def();
                    demands.held |= if role == Role::SlotUse { MCRegister::NONE } else { location };
                    demands.has_tied_or_early |= matches!(role, Role::TiedDef | Role::EarlyDef);
                    demands.has_missing_use |= is_missing;
                    demands.has_memory_use |= role == Role::SlotUse || (role == Role::UseOrSlot && is_missing);
                }
                Operand::Register { role, register, .. } => {
                    demands.has_tied_or_early |= matches!(role, Role::TiedDef | Role::EarlyDef);
                    *(if role.is_def() { &mut demands.written } else { &mut demands.read }) |= register;
                    demands.written_early |= if role == Role::EarlyDef { register } else { MCRegister::NONE };
                }
                Operand::Clobbers(bank, mask) => {
                    demands.written |= RegisterSet::of_bank(bank, mask);
                    demands.written_early |=
                        RegisterSet::of_bank(bank, if flags.contains(OpcodeFlags::CALL) { 0 } else { mask });
                }
                _ => {}
            }
        }
        if flags.contains(OpcodeFlags::CALL) {
            for register in (self.function.description.half_preserved & self.occupied).iter() {
                let is_wide = self.holders[register]
                    .is_some_and(|value| self.function.values[value].class == RegisterClass::Vector128);
                demands.written |= if is_wide { register } else { MCRegister::NONE };
            }
        }
        demands
    }

    /// Exchanges the sources if the second is the better one to overwrite.
    fn commute(&mut self) {
        let [result, first, second] = &mut self.function.operands[self.current.operands.range()] else { return };
        let (
            Some(result),
            Operand::Register { value: left, is_last: left_dies, .. },
            Operand::Register { value: right, is_last: right_dies, .. },
        ) = (result.value(), first, second)
        else {
            return;
        };
        let (locations, home) = (&self.buffers.locations, self.plan.homes[result]);
        let merit = |value: VReg, dies: bool| match locations[value].get() {
            Some(register) if dies || self.cached.contains(register) => 2 + u8::from(register == home),
            Some(_) => 0,
            None => 1,
        };
        if merit(*right, *right_dies) > merit(*left, *left_dies) {
            std::mem::swap(left, right);
            std::mem::swap(left_dies, right_dies);
        }
    }

    /// Fills the fixed registers, and gets what is still needed out of them and of those that are overwritten.
    fn meet_demands(&mut self, demands: Demands, is_call: bool) {
        let (mut dying, mut still_read, mut in_place) = (RegisterSet::EMPTY, RegisterSet::EMPTY, RegisterSet::EMPTY);
        for index in self.current.operands.range() {
            let Operand::Register { value, role, register, is_last } = self.function.operands[index] else { continue };
            let location = self.buffers.locations[value];
            dying |= if is_last && !role.is_def() { location } else { MCRegister::NONE };
            match register.get() {
                _ if role.is_def() => {}
                Some(register) if register == location => in_place |= register,
                Some(register) => {
                    self.buffers.moves.push(Move { value, from: self.site(value), to: Site::Register(register) })
                }
                None => still_read |= location,
            }
        }
        let lost_before = (demands.read - in_place) | demands.written_early;
        let must_survive = self.occupied - dying - self.cached;
        let displaced = (must_survive & (lost_before | demands.written)) | (still_read & lost_before);
        let mut taken = (must_survive | still_read) - displaced;
        let mut arrivals = smallvec::SmallVec::<[(VReg, MCRegister, bool); 8]>::new();
        let mut vacated = lost_before - in_place;
        for register in displaced.iter() {
            let Some(value) = self.holders[register] else { continue };
            let (home, survives) = (self.plan.homes[value], must_survive.contains(register));
            let is_wide = is_call && self.function.values[value].class == RegisterClass::Vector128;
            let unsafe_after =
                demands.written | if is_wide { self.function.description.half_preserved } else { RegisterSet::EMPTY };
            let safe = self.bank_of(value)
                - demands.read
                - demands.written_early
                - if survives { unsafe_after } else { RegisterSet::EMPTY };
            let squatter = self.holders[home]
                .filter(|&other| (safe & (taken - still_read)).contains(home) && self.plan.homes[other] != home);
            if squatter.is_some() && arrivals.iter().all(|arrival| arrival.1 != home) {
                self.clean(home);
                taken -= home;
            }
            let refuge = match (safe - taken).contains(home) {
                true => Some(home),
                false if is_call && survives => None,
                false => self.rank(value, safe - taken - self.unopened()),
            };
            match refuge {
                Some(refuge) => {
                    self.buffers.moves.push(Move { value, from: Site::Register(register), to: Site::Register(refuge) });
                    arrivals.push((value, refuge, self.dirty.contains(register)));
                    taken |= refuge;
                    vacated |= RegisterSet::from(register) | refuge;
                }
                None => {
                    self.clean(register);
                    taken |= if lost_before.contains(register) { MCRegister::NONE } else { register };
                    vacated |= lost_before & register;
                }
            }
        }
        let scratched = self.emit_moves(taken | in_place);
        self.release_all(vacated | scratched);
        arrivals.into_iter().for_each(|(value, register, is_dirty)| self.hold(value, register, is_dirty));
    }

    /// Gives the use at `index` the register that its value is in, loading it if need be.
    #[inline]
    fn load(&mut self, index: usize, value: VReg, locked: RegisterSet) -> MCRegister {
        let location = self.buffers.locations[value].get().unwrap_or_else(|| {
            let register = self.take_register(value, locked, locked);
            self.emit_copy(value, register, MCRegister::NONE);
            self.hold(value, register, false);
            register
        });
        self.assign(index, location);
        location
    }

    #[inline]
    fn assign(&mut self, index: usize, chosen: MCRegister) {
        if let Operand::Register { register, .. } = &mut self.function.operands[index] {
            *register = chosen;
        }
    }

    fn place_memory_uses(&mut self, mut locked: RegisterSet) -> RegisterSet {
        for index in self.current.operands.range() {
            let Operand::Register { value, role, is_last, .. } = self.function.operands[index] else { continue };
            let location = self.buffers.locations[value];
            let is_better_loaded = self.is_constant(value) || (self.plan.homes[value] != MCRegister::NONE && !is_last);
            match role {
                Role::UseOrSlot if location != MCRegister::NONE || is_better_loaded => {
                    locked |= self.load(index, value, locked)
                }
                Role::SlotUse if self.is_constant(value) => {
                    let register = self.load(index, value, locked);
                    self.emit_transfer(value, Site::Register(register), Site::Slot(value));
                    self.function.operands[index] = self.slot_operand(value, false);
                }
                Role::UseOrSlot | Role::SlotUse => {
                    self.clean(location);
                    self.function.operands[index] = self.slot_operand(value, false);
                    self.release_all(RegisterSet::from(if is_last { location } else { MCRegister::NONE }) - locked);
                }
                _ => {}
            }
        }
        locked
    }

    /// Chooses the registers that are written while uses are still needed, and returns them.
    fn place_early_definitions(&mut self, locked: RegisterSet, written: RegisterSet) -> RegisterSet {
        let mut chosen = RegisterSet::EMPTY;
        for index in self.function.result_range(&self.current) {
            let Operand::Register { value, role, register: MCRegister::NONE, .. } = self.function.operands[index]
            else {
                continue;
            };
            let avoided = locked | written | chosen;
            let register = match (role, self.function.operands.get(index + 1)) {
                (Role::EarlyDef, _) => self.take_register(value, avoided, avoided),
                (Role::TiedDef, Some(&Operand::Register { value: source, is_last, .. })) => {
                    let (location, home) = (self.buffers.locations[source], self.plan.homes[value]);
                    let can_overwrite = (is_last || self.cached.contains(location))
                        && (self.occupied - written - chosen).contains(location);
                    let should_go_home = !self.plan.is_brief[value]
                        && (self.allocatable - avoided - (self.occupied - self.cached)).contains(home);
                    let register = match can_overwrite && !should_go_home {
                        true => location,
                        false => {
                            let register = self.take_register(value, avoided, avoided);
                            self.emit_copy(source, register, location);
                            register
                        }
                    };
                    self.assign(index + 1, register);
                    register
                }
                _ => continue,
            };
            self.assign(index, register);
            chosen |= register;
        }
        chosen
    }

    #[inline]
    fn place_definitions(&mut self, locked: RegisterSet, mut defined: RegisterSet) {
        let mut unused = RegisterSet::EMPTY;
        for index in self.function.result_range(&self.current) {
            let Operand::Register { value, role, register, is_last } = self.function.operands[index] else { continue };
            if role == Role::SlotDef {
                self.function.operands[index] = self.slot_operand(value, true);
            } else if role.is_def() {
                let register = register.get().unwrap_or_else(|| self.take_register(value, defined, locked));
                self.assign(index, register);
                self.hold(value, register, true);
                defined |= register;
                unused |= if is_last { register } else { MCRegister::NONE };
            }
        }
        self.release_all(unused);
    }

    /// Moves long-lived results out of their fixed registers now, rather than on each path that needs those.
    fn send_results_home(&mut self) {
        for index in self.function.result_range(&self.current) {
            if let Operand::Register { value, role: Role::Def | Role::EarlyDef, is_last: false, .. } =
                self.function.operands[index]
                && !self.plan.is_brief[value]
                && (self.allocatable - (self.occupied - self.cached)).contains(self.plan.homes[value])
            {
                self.relocate(value, self.plan.homes[value]);
            }
        }
    }
}
