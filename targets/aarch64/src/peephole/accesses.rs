//! Pairs loads and stores, and folds the steps of their base registers into them.
//!
//! A debugger may read what a store writes, and must not stop where a delayed store seems to have run. So the pair,
//! and all that its first store is moved past, take that store's position and source location.

use limpid_machine::{IndexExtension, MCRegister, Opcode, Operand, Role};
use smallvec::{SmallVec, smallvec};

use super::{Access, Entry, Peephole};
use crate::immediates::{is_offset, is_pair_offset};
use crate::opcodes::*;
use crate::registers::ZERO;

impl Peephole<'_> {
    /// Merges an access with an earlier one to the memory beside it.
    pub fn pair(&mut self, later: &Entry, second: Access) -> bool {
        let size = later.instruction.size;
        let is_zero = |access: &Access| access.data == ZERO.into();
        let opcode = match (second.opcode, size) {
            (LOAD, 4..) => LOAD_PAIR,
            (LOAD_SIGNED64, 4) => LOAD_SIGNED_PAIR,
            (STORE, 4..) => STORE_PAIR,
            (STORE, _) if is_zero(&second) => STORE,
            _ => return false,
        };
        let widens = |first: &Access| {
            size < 8 && is_zero(first) && is_zero(&second) && is_offset(first.offset.min(second.offset), 2 * size)
        };
        let bank = |access: &Access| access.data.register().map(MCRegister::bank);
        let partner = self.window().find_map(|index| {
            let entry = &self.entries[index];
            let first = entry
                .access
                .as_ref()
                .filter(|first| first.base == second.base && first.offset.abs_diff(second.offset) == size.into())?;
            let is_alike =
                first.opcode == second.opcode && entry.instruction.size == size && bank(first) == bank(&second);
            let fits = widens(first) || (opcode != STORE && is_pair_offset(first.offset.min(second.offset), size));
            (is_alike && fits).then_some((index, *first))
        });
        let Some((index, first)) = partner else { return false };
        let earlier = self.entries[index];
        let is_visible = first.opcode == STORE && !first.is_spill();
        // An access keeps its own location, since it may fault.
        let can_join = |other: &Entry| {
            !is_visible || !other.touches_memory || other.instruction.position == earlier.instruction.position
        };
        let can_move =
            |entry: &Entry| self.entries[index + 1..].iter().all(|other| entry.can_pass(other) && can_join(other));
        let rises = second.opcode != STORE && can_move(later);
        if !(earlier.writes & (later.reads | later.writes)).is_empty() || !(rises || can_move(&earlier)) {
            return false;
        }
        let (low, high) = if first.offset < second.offset { (first, second) } else { (second, first) };
        let model = if rises || is_visible { earlier.instruction } else { later.instruction };
        let mut merged = match widens(&first) {
            true => self.rebuild(&model, STORE, 2 * size, (ZERO, low.address)),
            false => self.rebuild(&model, opcode, size, (low.data, high.data, &pair_address(&low, &high)[..])),
        };
        merged.reads |= low.base;
        if rises {
            self.entries[index] = merged;
            return true;
        }
        self.entries.remove(index);
        for passed in self.entries[index..].iter_mut().filter(|_| is_visible) {
            (passed.instruction.position, passed.instruction.location) = (model.position, model.location);
        }
        // A wider store of zeros may have a partner of its own.
        if !merged.access.is_some_and(|access| self.pair(&merged, access)) {
            self.entries.push(merged);
        }
        true
    }

    /// The new and old values of a register, and the step between them, if that is all that `entry` does.
    fn step(&self, entry: &Entry) -> Option<(Operand, Operand, i32)> {
        let sign = match entry.instruction.opcode {
            ADD_IMMEDIATE => 1,
            SUB_IMMEDIATE => -1,
            _ => return None,
        };
        let &[Operand::Register { value, register, is_last, .. }, old, Operand::Immediate(amount)] =
            self.function.operands(&entry.instruction)
        else {
            return None;
        };
        let is_step =
            entry.instruction.size == 8 && old.register() == Some(register) && (-256..256).contains(&(sign * amount));
        is_step.then_some((Operand::Register { value, role: Role::TiedDef, register, is_last }, old, sign * amount))
    }

    /// Folds a step into the access before it.
    pub fn index_after(&mut self, stepping: &Entry) -> bool {
        let Some((new, old, step)) = self.step(stepping) else { return false };
        let Some(index) = self.window().find(|&index| !stepping.is_independent_of(&self.entries[index])) else {
            return false;
        };
        let Entry { instruction, access: Some(access), .. } = self.entries[index] else { return false };
        let is_before = access.offset == step.into();
        if !can_update(&access, old) || !(is_before || access.offset == 0) {
            return false;
        }
        self.entries[index] = self.rebuild(
            &instruction,
            updating(access.opcode, is_before),
            instruction.size,
            (access.data, new, old, step),
        );
        true
    }

    /// Folds a step into the access after it.
    pub fn index_before(&mut self, entry: &Entry, access: Access) -> bool {
        let touches_base = |other: &Entry| (other.reads | other.writes).contains(access.base);
        let Some(index) = self.window().find(|&index| touches_base(&self.entries[index])) else { return false };
        let Some((new, old, step)) = self.step(&self.entries[index]) else { return false };
        if !can_update(&access, old) || !(access.offset == 0 || access.offset == (-step).into()) {
            return false;
        }
        let opcode = updating(access.opcode, access.offset == 0);
        let merged = self.rebuild(&entry.instruction, opcode, entry.instruction.size, (access.data, new, old, step));
        self.entries.remove(index);
        self.entries.push(merged);
        true
    }
}

/// The operands that say where a pair is. Each spill slot among them is named.
fn pair_address(low: &Access, high: &Access) -> SmallVec<[Operand; 4]> {
    let start = Operand::Memory { offset: low.address.offset, shift: 0, extension: IndexExtension::None };
    let mut operands =
        if low.is_spill() { smallvec![low.address.base] } else { smallvec![start, low.address.base, Operand::None] };
    operands.extend(high.is_spill().then_some(high.address.base));
    operands
}

/// Whether the access is based on `base`, and may write it back.
fn can_update(access: &Access, base: Operand) -> bool {
    matches!(access.address.base, Operand::Register { .. })
        && base.register() == Some(access.base)
        && access.data.register() != Some(access.base)
}

fn updating(opcode: Opcode, is_before: bool) -> Opcode {
    let forms = match opcode {
        LOAD => [LOAD_POST, LOAD_PRE],
        LOAD_SIGNED32 => [LOAD_SIGNED32_POST, LOAD_SIGNED32_PRE],
        LOAD_SIGNED64 => [LOAD_SIGNED64_POST, LOAD_SIGNED64_PRE],
        _ => [STORE_POST, STORE_PRE],
    };
    forms[usize::from(is_before)]
}
