//! MIR as text, which holds all that later passes need. `docs/mir.md` describes it.
//!
//! ```text
//! function @half {
//!   frame preserved($rbx $rbp) may-use-red-zone
//!   frame.0 local size 8 align 8 offset 0
//!   variable !13 stack-slot frame.0 ()
//!   constant %2:g64 = COPY.8 $xzr
//!   recipe %5 (%0 const.4 add)
//! bb.0(): -> bb.1(3), bb.2(5)
//!   DBG_PHI $w0, 0
//!   %0:g32:$w0 = ARRIVE
//!   DBG_INSTR_REF !12, (dbg-instr-ref(0))
//!   tied %1:g32 = SHR.4 %0, 1, !dbg !20
//! ```

mod check;
mod parse;
mod print;
mod settings;
mod tables;

pub use check::check_input;
pub use parse::{Names, Places, parse_function, read_function};
pub use print::{display_function, display_steps, global_name};
