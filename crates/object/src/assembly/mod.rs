//! A module's assembly: the one file that the assembler is given, and what it makes of it.
//!
//! Each inline statement has a section of its own, from which its bytes are taken into its function. All other
//! sections and symbols pass into the object as they are. What assembly refers to in the compiled code is an
//! undefined symbol, or a label in a section that stands in for it.

mod import;
mod source;

pub use import::{Assembled, AssembledSection, AssembledSymbol, Home};
pub use source::Source;
