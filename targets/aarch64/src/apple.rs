//! Apple's frames, and the word of the compact unwind table that describes one.
//!
//! ```text
//! ------------------ the call frame address
//! room for tail calls
//! x29, x30           the frame pointer points here
//! async context      in sixteen bytes, if the function has one
//! x20, x19
//! x22, x21           and so on, with the vector registers last
//! ------------------
//! ```
//!
//! The word has one bit for each such pair. So a register is saved with its partner, unless that carries a result.

use limpid_machine::{Frame, MCRegister, RegisterSet, STACK_ALIGN};
use smallvec::SmallVec;

use crate::frame::{Save, save_size, signs_return_address};
use crate::registers::{FRAME_POINTER, LINK, v, x};

pub const RECORD_BYTES: u32 = 16;

const MODE_FRAMELESS: u32 = 0x0200_0000;
const MODE_FRAME: u32 = 0x0400_0000;
/// The size of a frame without a record is in these twelve bits, in units of the stack's alignment.
const SIZE_SHIFT: u32 = 12;

/// Each pair, from the highest address down, with its bit.
const PAIRS: [([MCRegister; 2], u32); 9] = [
    ([x(19), x(20)], 0x1),
    ([x(21), x(22)], 0x2),
    ([x(23), x(24)], 0x4),
    ([x(25), x(26)], 0x8),
    ([x(27), x(28)], 0x10),
    ([v(8), v(9)], 0x100),
    ([v(10), v(11)], 0x200),
    ([v(12), v(13)], 0x400),
    ([v(14), v(15)], 0x800),
];

/// Only a leaf that saves nothing goes without a frame record.
pub fn plan_saves(frame: &mut Frame) {
    frame.uses_frame_pointer |= frame.has_calls || !frame.saved.is_empty();
    for pair in PAIRS.map(|row| RegisterSet::of(&row.0)) {
        if !(frame.saved & pair).is_empty() {
            frame.saved |= pair & frame.preserved;
        }
    }
}

/// The saves, lowest first, and the bytes that they take.
pub fn saves(frame: &Frame) -> (SmallVec<[Save; 12]>, u32) {
    let (mut saves, mut end, mut remaining) = (SmallVec::new(), 0, frame.saved);
    while let Some(first) = remaining.last() {
        remaining -= first;
        let second = remaining.last().filter(|next| next.bank() == first.bank());
        remaining -= second.map_or(RegisterSet::EMPTY, RegisterSet::from);
        let size = save_size(frame, first);
        saves.push(Save { first, second, size, offset: end });
        end += 2 * u32::from(size);
    }
    if frame.has_async_record {
        end += STACK_ALIGN.bytes() as u32;
    }
    if frame.uses_frame_pointer {
        saves.push(Save { first: FRAME_POINTER, second: Some(LINK), size: 8, offset: end });
        end += RECORD_BYTES;
    }
    (saves, end)
}

pub fn compact_unwind(frame: &Frame) -> Option<u32> {
    if frame.tail_call_bytes != 0 || signs_return_address(frame) {
        return None;
    } else if !frame.uses_frame_pointer {
        let units = frame.size / STACK_ALIGN.bytes() as u32;
        return (units < 1 << 12).then_some(MODE_FRAMELESS | units << SIZE_SHIFT);
    }
    let (mut word, mut remaining) = (MODE_FRAME, frame.saved);
    for (registers, bit) in PAIRS {
        if registers.iter().all(|&register| remaining.contains(register) && save_size(frame, register) == 8) {
            remaining -= RegisterSet::of(&registers);
            word |= bit;
        }
    }
    let is_displaced = frame.has_async_record && !frame.saved.is_empty();
    (remaining.is_empty() && !is_displaced).then_some(word)
}
