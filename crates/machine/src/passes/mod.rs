//! The passes that follow allocation, in the order in which they run.

mod assemble;
mod duplicate;
mod frame;
mod landings;
mod layout;
mod share;
mod unwind;
mod wanted;

pub use assemble::{Addresses, assemble};
pub(crate) use duplicate::LONGEST_DISPATCH;
pub use duplicate::duplicate_tails;
pub use frame::insert_frame;
pub use landings::mark_landings;
pub use layout::lay_out_blocks;
pub use wanted::{find_tied, store_wanted_values};
