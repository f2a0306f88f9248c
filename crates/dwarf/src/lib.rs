//! Writes DWARF: debug information, unwind tables and exception tables.
//!
//! This crate is internal to Limpid and has no stable interface.
//!
//! The worker that compiles a function also encodes its line rows, expressions and location lists, with
//! [`prepare_function`]. A [`DebugWriter`] then takes the functions in order, and builds the tree of entries.

mod abbreviations;
mod apple;
mod bytes;
mod declarations;
mod entries;
mod exceptions;
mod expression;
mod function;
mod globals;
mod lists;
mod macros;
mod node_map;
mod nodes;
mod prepare;
mod rows;
mod sections;
mod survey;
mod tree;
mod types;
mod unwind;
mod version;
mod writer;

pub use exceptions::exception_table;
pub use prepare::{PreparedFunction, prepare_function};
pub use unwind::unwind_tables;
pub use version::has_debug_information;
pub use writer::DebugWriter;
