//! The words for what a frame and a block say of themselves, for both the printer and the parser.
//!
//! No pattern here ends in `..`, so that a new field cannot be left out of the text.

use limpid_ir::Align;

use crate::{Frame, MachineBlockData, RegisterSet, Signing};

/// One that has its default value is not printed.
pub enum Setting<'a> {
    Flag(&'a mut bool),
    Bytes(&'a mut u32),
    Align(&'a mut Align),
    Registers(&'a mut RegisterSet),
    Signing(&'a mut Signing),
}

pub const SIGNINGS: [(&str, Signing); 2] = [("if-saved", Signing::IfSaved), ("always", Signing::Always)];

pub fn of_frame(frame: &mut Frame) -> Vec<(&'static str, Setting<'_>)> {
    macro_rules! settings {
        ($($field:ident: $kind:ident $word:literal,)*) => {{
            let Frame { objects: _, $($field),* } = frame;
            vec![$(($word, Setting::$kind($field))),*]
        }};
    }
    settings! {
        preserved: Registers "preserved",
        has_calls: Flag "has-calls",
        uses_frame_pointer: Flag "uses-frame-pointer",
        is_dynamic: Flag "dynamic",
        returns_twice: Flag "returns-twice",
        may_use_red_zone: Flag "may-use-red-zone",
        probes_stack: Flag "probes-stack",
        outgoing_bytes: Bytes "outgoing",
        outgoing_align: Align "outgoing-align",
        popped_bytes: Bytes "popped",
        tail_call_bytes: Bytes "tail-call",
        signing: Signing "signs",
        marks_landings: Flag "marks-landings",
        is_apple: Flag "apple",
        has_async_record: Flag "async-record",
        is_laid_out: Flag "laid-out",
        saved: Registers "saved",
        anchor: Registers "anchor",
        saved_bytes: Bytes "saved-size",
        size: Bytes "size",
    }
}

pub fn of_block(block: &mut MachineBlockData) -> [(&'static str, &mut bool); 4] {
    let MachineBlockData {
        parameters: _,
        instructions: _,
        successors: _,
        positions: _,
        forwards_to: _,
        copy_of: _,
        is_edge,
        has_known_weights,
        has_frame,
        is_aligned,
    } = block;
    [("edge", is_edge), ("known-weights", has_known_weights), ("has-frame", has_frame), ("aligned", is_aligned)]
}
