//! Machine code, for any target, and the passes over it that need to know no target.
//!
//! This crate is internal to Limpid and has no stable interface.
//!
//! A [`MachineFunction`] is in SSA form with block parameters. Allocation fills in each operand's place but keeps
//! its value's name, so the final code still says which value every instruction reads and writes. The allocation
//! checker and the location analysis both build on that, through [`contents`].

pub mod assembly;
mod code;
pub mod contents;
pub mod debug;
mod flow;
mod forms;
mod frame;
mod function;
mod instruction;
pub mod passes;
pub mod persistent;
mod register;
mod spill_slots;
mod target;
pub mod text;
mod verify;

pub use code::*;
pub use flow::*;
pub use forms::Forms;
pub use frame::*;
pub use function::*;
pub use instruction::*;
pub use register::*;
pub use spill_slots::SpillSlots;
pub use target::*;
pub use verify::{Fault, verify};
