//! Instruction selection: the driver, and everything that the targets share.
//!
//! This crate is internal to Limpid and has no stable interface.
//!
//! Selection runs backwards, over blocks in postorder, so it meets every use of a value before its definition. A
//! [`Selector`] folds what it can into the instruction at hand and asks for the rest with [`Lowering::register`]. An
//! instruction without effects whose register nobody has asked for is never selected.
//!
//! An `i1` is zero or one in its register's lowest byte. Above any value's width its register holds junk.
//! The condition flags never live from one IR instruction's code to the next.
//!
//! Nothing here reads a debug record.

mod address;
mod assembled;
mod assembly;
mod blocks;
mod call;
mod context;
mod driver;
mod entry;
mod finalize;
mod frame;
mod prepare;
mod selector;
mod slots;
mod tail_call;
mod usage;
mod weights;
mod wide_vectors;

pub use address::{AddressBase, AddressMode};
pub use assembled::AssembledLoad;
pub use context::{Lowering, Variadic};
pub use driver::{Argument, ArgumentHome, Delay, Kept, Selection, select};
pub use finalize::finalize_selection;
pub use prepare::prepare;
pub use selector::*;
