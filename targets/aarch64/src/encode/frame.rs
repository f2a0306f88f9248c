//! Prologues, epilogues and dynamic allocation, with unwind rules that hold after every word.
//!
//! A prologue overwrites only the scratch registers and the frame pointer, and leaves the flags alone.

use limpid_machine::{ASYNC_FRAME_BIT, Address, MCRegister, Opcode, Operand, RelocationKind, STACK_ALIGN, UnwindRule};

use super::Writer;
use super::memory::Update;
use super::sequences::TWO_IMMEDIATES;
use crate::abi::SWIFT_ASYNC;
use crate::condition::Condition;
use crate::frame::{Save, frame_pointer_depth, saves, signs_return_address};
use crate::immediates::{is_pair_offset, logical};
use crate::opcodes::*;
use crate::registers::{FRAME_POINTER, LINK, SCRATCH, SECOND_SCRATCH, STACK_POINTER, ZERO};

const PAGE_BYTES: i32 = 4096;
/// How much of the bottom of a frame may stay untouched, leaving its callee room to save registers within a page.
const UNPROBED_BYTES: i32 = 1024;

/// Instructions that an older processor takes for `nop`.
#[derive(Clone, Copy)]
pub enum Hint {
    /// `xpaclri`.
    StripLink = 7,
    /// `autia1716`.
    AuthenticateScratch = 12,
    /// `paciasp`.
    SignLink = 25,
    /// `autiasp`.
    AuthenticateLink = 29,
    /// `bti c`.
    CallLanding = 34,
    /// `bti j`.
    JumpLanding = 36,
}

/// Whether the instruction for the lowest save can also move the stack pointer over all saves.
fn can_update(lowest: &Save, saved_bytes: i32) -> bool {
    let is_near =
        if lowest.second.is_some() { is_pair_offset(saved_bytes.into(), lowest.size) } else { saved_bytes < 256 };
    is_near && lowest.offset == 0
}

impl Writer<'_, '_> {
    pub fn prologue(&mut self) {
        let frame = &self.0.function.frame;
        let (saves, saved_bytes) = (saves(frame).0, frame.saved_bytes as i32);
        if signs_return_address(frame) {
            self.hint(Hint::SignLink);
            self.0.unwind(UnwindRule::ToggleSigning);
        }
        if frame.has_async_record {
            self.mask_frame_pointer(ORR_IMMEDIATE, 1 << ASYNC_FRAME_BIT);
        }
        let updates = saves.first().is_some_and(|lowest| can_update(lowest, saved_bytes));
        if !updates {
            self.move_stack(0, saved_bytes, true);
        }
        for save in &saves {
            let (first, size, offset) = (save.first, save.size, save.offset as i32);
            let is_update = updates && offset == 0;
            match (save.second, is_update) {
                (Some(second), true) => {
                    self.pair_at(STORE_PAIR, size, [first, second], STACK_POINTER, -saved_bytes, Update::Before)
                }
                (Some(second), false) => {
                    self.pair_at(STORE_PAIR, size, [first, second], STACK_POINTER, offset, Update::Never)
                }
                (None, true) => self.indexed(STORE_PRE, size, first.into(), STACK_POINTER, -saved_bytes),
                (None, false) => self.access(STORE, size, first.into(), Address::new(STACK_POINTER, offset)),
            }
            if is_update {
                self.0.unwind(UnwindRule::Frame(STACK_POINTER, saved_bytes));
            }
            for (register, place) in std::iter::once(first).chain(save.second).zip([offset, offset + i32::from(size)]) {
                self.0.unwind(UnwindRule::Saved(register, place - saved_bytes));
            }
        }
        if frame.uses_frame_pointer {
            let depth = frame_pointer_depth(frame) as i32;
            if frame.has_async_record {
                self.access(STORE, 8, SWIFT_ASYNC.into(), Address::new(STACK_POINTER, saved_bytes - depth - 8));
            }
            self.add_constant(FRAME_POINTER, STACK_POINTER, (saved_bytes - depth).into());
            self.0.unwind(UnwindRule::Frame(FRAME_POINTER, depth));
            frame.anchor.iter().for_each(|anchor| self.add_constant(anchor, FRAME_POINTER, depth.into()));
        }
        let local_bytes = frame.size as i32 - saved_bytes;
        if frame.probes_stack && local_bytes >= PAGE_BYTES {
            self.probe_pages(local_bytes / PAGE_BYTES);
        }
        self.move_stack(saved_bytes, frame.size as i32, !frame.uses_frame_pointer);
        if frame.outgoing_align > STACK_ALIGN {
            self.add_constant(SCRATCH, STACK_POINTER, 0);
            self.align_for_calls(STACK_POINTER);
        }
        if frame.probes_stack && local_bytes % PAGE_BYTES > UNPROBED_BYTES {
            self.touch(STACK_POINTER);
        }
    }

    pub fn epilogue(&mut self) {
        let frame = &self.0.function.frame;
        let (saves, saved_bytes) = (saves(frame).0, frame.saved_bytes as i32);
        if !frame.uses_frame_pointer {
            self.move_stack(frame.size as i32, saved_bytes, true);
        } else if frame.is_dynamic || frame.size != frame.saved_bytes {
            self.add_constant(
                STACK_POINTER,
                FRAME_POINTER,
                i64::from(frame_pointer_depth(frame)) - i64::from(saved_bytes),
            );
        }
        let left = frame.tail_call_bytes as i32;
        let updates = left == 0 && saves.first().is_some_and(|lowest| can_update(lowest, saved_bytes));
        for save in saves.iter().rev() {
            let (first, size, offset) = (save.first, save.size, save.offset as i32);
            let is_update = updates && offset == 0;
            match (save.second, is_update) {
                (Some(second), true) => {
                    self.pair_at(LOAD_PAIR, size, [first, second], STACK_POINTER, saved_bytes, Update::After)
                }
                (Some(second), false) => {
                    self.pair_at(LOAD_PAIR, size, [first, second], STACK_POINTER, offset, Update::Never)
                }
                (None, true) => self.indexed(LOAD_POST, size, first.into(), STACK_POINTER, saved_bytes),
                (None, false) => self.access(LOAD, size, first.into(), Address::new(STACK_POINTER, offset)),
            }
            if offset == 0 || first == FRAME_POINTER {
                self.0.unwind(UnwindRule::Frame(STACK_POINTER, if is_update { 0 } else { saved_bytes }));
            }
            std::iter::once(first)
                .chain(save.second)
                .for_each(|register| self.0.unwind(UnwindRule::Restored(register)));
        }
        if frame.has_async_record {
            self.mask_frame_pointer(AND_IMMEDIATE, !(1 << ASYNC_FRAME_BIT));
        }
        if !updates {
            self.move_stack(saved_bytes, left, true);
        }
        if signs_return_address(frame) {
            self.authenticate(left);
        }
    }

    fn mask_frame_pointer(&mut self, opcode: Opcode, mask: u64) {
        put!(self, opcode, 8, FRAME_POINTER, FRAME_POINTER, logical(mask, 8).expect("one bit is an immediate"));
    }

    /// The signature depends on the stack pointer at the entry, which is `depth` above the present one.
    fn authenticate(&mut self, depth: i32) {
        if depth == 0 {
            self.hint(Hint::AuthenticateLink);
        } else {
            self.add_constant(SCRATCH, STACK_POINTER, depth.into());
            self.add_constant(SECOND_SCRATCH, LINK, 0);
            self.hint(Hint::AuthenticateScratch);
            self.add_constant(LINK, SECOND_SCRATCH, 0);
        }
        self.0.unwind(UnwindRule::ToggleSigning);
    }

    pub fn hint(&mut self, hint: Hint) {
        self.append(super::word(NOP, 0, &[]) | (hint as u32) << 5);
    }

    pub fn leave(&mut self) {
        let frame = &self.0.function.frame;
        self.move_stack(frame.tail_call_bytes as i32, -(frame.popped_bytes as i32), true);
        put!(self, RET, 0);
    }

    pub fn tail_call(&mut self, mut callee: Operand, shift: i32) {
        let frame = &self.0.function.frame;
        self.move_stack(frame.tail_call_bytes as i32, -shift, true);
        // A function's mark admits a jump only through a scratch register.
        if let Some(register) = callee.register().filter(|_| frame.marks_landings) {
            self.add_constant(SCRATCH, register, 0);
            callee = SCRATCH.into();
        }
        self.transfer(callee, RelocationKind::Jump, B, BR);
    }

    /// Moves the stack pointer between two depths below the call frame address, one word at a time.
    fn move_stack(&mut self, mut depth: i32, wanted: i32, is_described: bool) {
        while depth != wanted {
            let distance = wanted - depth;
            let is_one_step = !(0x1000..TWO_IMMEDIATES).contains(&distance.unsigned_abs().into());
            let step = if is_one_step { distance } else { distance - distance % 0x1000 };
            self.add_constant(STACK_POINTER, STACK_POINTER, -i64::from(step));
            depth += step;
            if is_described {
                self.0.unwind(UnwindRule::Frame(STACK_POINTER, depth));
            }
        }
    }

    /// Sets `result` to the scratch register, rounded down as outgoing arguments need.
    fn align_for_calls(&mut self, result: MCRegister) {
        let mask = self.0.function.frame.outgoing_align.bytes().wrapping_neg();
        put!(self, AND_IMMEDIATE, 8, result, SCRATCH, logical(mask, 8).expect("a mask of high bits is an immediate"));
    }

    fn touch(&mut self, base: MCRegister) {
        self.access(LOAD, 8, ZERO.into(), Address::new(base, 0));
    }

    /// Touches the pages below the stack pointer without moving it, so that the unwind rule stays as it is.
    fn probe_pages(&mut self, count: i32) {
        self.add_constant(SCRATCH, STACK_POINTER, 0);
        self.constant(SECOND_SCRATCH, count as u64);
        let again = self.here();
        put!(self, SUB_IMMEDIATE, 8, SCRATCH, SCRATCH, PAGE_BYTES);
        self.touch(SCRATCH);
        put!(self, SUB_IMMEDIATE, 4, SECOND_SCRATCH, SECOND_SCRATCH, 1);
        self.branch_to(again, CBNZ, 4, SECOND_SCRATCH);
    }

    pub fn allocate(&mut self, result: MCRegister, bytes: MCRegister) {
        let frame = &self.0.function.frame;
        put!(self, SUB_EXTENDED, 8, SCRATCH, STACK_POINTER, bytes, extension(64, false));
        if frame.outgoing_align > STACK_ALIGN {
            self.align_for_calls(SCRATCH);
        }
        if frame.probes_stack {
            let again = self.here();
            self.touch(STACK_POINTER);
            put!(self, SUB_IMMEDIATE, 8, STACK_POINTER, STACK_POINTER, PAGE_BYTES);
            put!(self, SUBS_EXTENDED, 8, ZERO, STACK_POINTER, SCRATCH, extension(64, false));
            self.branch_to(again, B_CONDITION, 0, Condition::HI);
        }
        self.add_constant(STACK_POINTER, SCRATCH, 0);
        if frame.probes_stack {
            self.touch(STACK_POINTER);
        }
        self.add_constant(result, STACK_POINTER, STACK_ALIGN.round_up(frame.outgoing_bytes.into()) as i64);
    }
}
