//! Stack frames.
//!
//! ```text
//! incoming arguments
//! ------------------ the call frame address, which all offsets are from
//! return address, room for tail calls, frame pointer, saved registers
//! the stack protector's guard, and the arrays that it watches
//! locals
//! spill slots
//! outgoing arguments
//! ------------------ the stack pointer
//! ```
//!
//! A frame is aligned to 16 bytes. A local that needs more gets a larger slot and rounds its address up.

use limpid_ir::{Align, IndexVec, define_index, spelled_enum};

use crate::RegisterSet;

define_index! {
    pub struct FrameIndex;
}

pub const STACK_ALIGN: Align = Align::of(16);
pub const ASYNC_FRAME_BIT: u8 = 60;

spelled_enum! {
    pub enum FrameObjectKind {
        Local = b"local",
        Spill = b"spill",
        /// The stack protector's secret.
        Guard = b"guard",
        /// A local with an array in it, which lies next to the guard so that it overflows into nothing else.
        Buffer = b"buffer",
        /// In the caller's frame, at a given offset.
        Argument = b"argument",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameObject {
    pub kind: FrameObjectKind,
    pub size: u64,
    pub align: Align,
    /// From the call frame address. Known for all objects once the frame is laid out.
    pub offset: i32,
}

/// When a function signs its return address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Signing {
    #[default]
    Never,
    IfSaved,
    Always,
}

#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub objects: IndexVec<FrameIndex, FrameObject>,
    /// The registers that the function's convention preserves.
    pub preserved: RegisterSet,
    pub has_calls: bool,
    pub uses_frame_pointer: bool,
    /// Whether the stack pointer is unknown, so that objects must be found from the frame pointer.
    pub is_dynamic: bool,
    /// Whether a call may return twice, as `setjmp` does.
    pub returns_twice: bool,
    pub may_use_red_zone: bool,
    /// Whether each page of a large frame must be touched in turn.
    pub probes_stack: bool,
    pub outgoing_bytes: u32,
    pub outgoing_align: Align,
    /// The bytes of incoming arguments that the function releases when it returns.
    pub popped_bytes: u32,
    /// How far the arguments of a guaranteed tail call reach below the function's own. The epilogue leaves these
    /// bytes for the instruction after it to release.
    pub tail_call_bytes: u32,
    pub signing: Signing,
    /// Whether each place that an indirect branch may reach must say so.
    pub marks_landings: bool,
    /// Whether registers must be saved where Apple's compact unwind table can describe them.
    pub is_apple: bool,
    /// Whether the frame record is extended as Apple's debuggers expect of an async function: the context lies just
    /// below it, and [`ASYNC_FRAME_BIT`] of the caller's frame pointer in it is set.
    pub has_async_record: bool,

    /// Whether the objects have their offsets, and the fields below are final.
    pub is_laid_out: bool,
    /// The preserved registers that the code overwrites. The frame pointer is not among them when it is used as one.
    pub saved: RegisterSet,
    /// At most one of those, which holds the call frame address between the prologue and the epilogue.
    pub anchor: RegisterSet,
    /// The bytes from the call frame address down to the last saved register.
    pub saved_bytes: u32,
    /// The bytes from the call frame address down to the stack pointer.
    pub size: u32,
}

impl Frame {
    pub fn add(&mut self, kind: FrameObjectKind, size: u64, align: Align) -> FrameIndex {
        self.objects.push(FrameObject { kind, size, align, offset: 0 })
    }

    pub fn add_argument(&mut self, size: u64, offset: i32) -> FrameIndex {
        let align = STACK_ALIGN.at_offset(offset as u64);
        self.objects.push(FrameObject { kind: FrameObjectKind::Argument, size, align, offset })
    }
}
