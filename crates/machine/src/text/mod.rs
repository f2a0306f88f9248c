//! MIR as text.
//!
//! ```text
//! function @half {
//!   frame.0 local size 8 align 8 offset 0
//!   variable !13 stack-slot frame.0 ()
//!   variable !11 entry-value $x22 (const.24 add)
//!   constant %2:g64 = COPY.8 $xzr
//!   recipe %5 (%0 const.4 add)
//! bb.0(): -> bb.1(3), bb.2(5)
//!   DBG_PHI $w0, 0
//!   %0:g32:$w0 = ARRIVE
//!   DBG_INSTR_REF !12, (dbg-instr-ref(0))
//!   tied %1:g32 = SHR.4 %0, 1, !dbg !20
//! ```
//!
//! An opcode's suffix is its size. A value is followed by its class where it is defined, and by its register where it
//! has one. A debug record names a value by its number.

mod parse;
mod print;

pub use parse::parse_function;
pub use print::{display_function, display_steps};
