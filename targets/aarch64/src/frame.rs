//! The layout of the saved registers, and how frame objects are addressed.
//!
//! ```text
//! ------------------ the call frame address
//! room for tail calls
//! vector registers
//! general registers
//! x29, x30           the frame pointer points here
//! ------------------ aligned to sixteen bytes
//! ```
//!
//! With the frame record lowest, one instruction both stores it and makes room for the rest. Apple's order is
//! another: see [`apple`].

use limpid_machine::{Address, Bank, Frame, MCRegister, MachineFunction, STACK_ALIGN, Signing};
use smallvec::SmallVec;

use crate::apple;
use crate::registers::{FRAME_POINTER, HALF_PRESERVED, LINK, STACK_POINTER, v};

/// One or two registers that one instruction saves.
#[derive(Clone, Copy, Debug)]
pub struct Save {
    pub first: MCRegister,
    pub second: Option<MCRegister>,
    /// Of each register.
    pub size: u8,
    /// From the lowest.
    pub offset: u32,
}

/// Whether the function's convention preserves all sixteen bytes of vector registers. The one that preserves even
/// the argument registers keeps only eight bytes of each.
fn preserves_whole_vectors(frame: &Frame) -> bool {
    frame.preserved.contains(v(16)) && !frame.preserved.contains(v(7))
}

pub fn save_size(frame: &Frame, register: MCRegister) -> u8 {
    if register.bank() == Bank::Vector && preserves_whole_vectors(frame) { 16 } else { 8 }
}

/// How far the frame pointer is below the call frame address.
#[inline]
pub fn frame_pointer_depth(frame: &Frame) -> u32 {
    if frame.is_apple { frame.tail_call_bytes + apple::RECORD_BYTES } else { frame.saved_bytes }
}

pub fn plan_saves(frame: &mut Frame) {
    if preserves_whole_vectors(frame) && frame.has_calls {
        frame.saved |= HALF_PRESERVED;
    }
    if frame.is_apple {
        apple::plan_saves(frame);
    }
    frame.saved_bytes = STACK_ALIGN.round_up(saves(frame).1.into()) as u32 + frame.tail_call_bytes;
}

pub fn signs_return_address(frame: &Frame) -> bool {
    frame.signing == Signing::Always || (frame.signing == Signing::IfSaved && saves_link(frame))
}

fn saves_link(frame: &Frame) -> bool {
    frame.uses_frame_pointer || frame.has_calls
}

/// The saves, lowest first, and the bytes that they take.
pub fn saves(frame: &Frame) -> (SmallVec<[Save; 12]>, u32) {
    if frame.is_apple {
        return apple::saves(frame);
    }
    let record = [(FRAME_POINTER, frame.uses_frame_pointer), (LINK, saves_link(frame))];
    let record = record.into_iter().filter_map(|(register, is_saved)| is_saved.then_some(register));
    let mut registers = record.chain(frame.saved.iter()).peekable();
    let (mut saves, mut end) = (SmallVec::new(), 0u32);
    while let Some(first) = registers.next() {
        let second = registers.next_if(|next| next.bank() == first.bank());
        let size = save_size(frame, first);
        let offset = end.next_multiple_of(size.into());
        saves.push(Save { first, second, size, offset });
        end = offset + (u32::from(size) << u32::from(second.is_some()));
    }
    (saves, end)
}

/// The base register and the offset of an address. A frame object is found from the stack pointer, unless only its
/// offset from the frame pointer `fits`.
#[inline]
pub fn resolve(function: &MachineFunction, address: &Address, fits: impl Fn(i64) -> bool) -> (MCRegister, i64) {
    let Some(object) = function.frame_object(address.base) else {
        return (address.base.register().expect("an address has a base"), address.offset.into());
    };
    let frame = &function.frame;
    let offset = i64::from(frame.objects[object].offset) + i64::from(address.offset);
    let (from_stack, from_frame) = (offset + i64::from(frame.size), offset + i64::from(frame_pointer_depth(frame)));
    if frame.is_dynamic || (frame.uses_frame_pointer && !fits(from_stack) && fits(from_frame)) {
        (FRAME_POINTER, from_frame)
    } else {
        (STACK_POINTER, from_stack)
    }
}
