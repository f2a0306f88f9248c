//! Limpid's intermediate representation: LLVM IR, in flat arrays.
//!
//! This crate is internal to Limpid and has no stable interface.
//!
//! A [`Module`] holds what functions share, and is frozen while they compile. Each [`Function`] owns its values,
//! constants included, so a worker needs no lock to build or rewrite one. Debug records sit in a side table of the
//! function, where no pass counts or trips over them.

mod attributes;
mod builder;
mod copy;
mod coroutine;
pub mod dwarf_names;
mod error;
pub mod expression;
mod function;
pub mod graph;
mod index;
mod instruction;
mod intrinsic;
mod layout;
pub mod loops;
mod mentions;
pub mod metadata;
mod module;
pub mod print;
mod triple;
mod types;
mod values;
pub mod verify;

pub use attributes::*;
pub use builder::*;
pub use copy::*;
pub use coroutine::*;
pub use error::*;
pub use function::*;
pub use index::*;
pub use instruction::*;
pub use intrinsic::*;
pub use layout::*;
pub use mentions::*;
pub use metadata::{Metadata, NodeId};
pub use module::*;
pub use triple::*;
pub use types::*;
pub use values::*;
