//! Writes DWARF: debug information, unwind tables and exception tables.
//!
//! This crate is internal to Limpid and has no stable interface.

mod bytes;
mod exceptions;
mod unwind;

pub use exceptions::exception_table;
pub use unwind::unwind_table;
