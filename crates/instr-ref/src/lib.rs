//! Finds where each variable is.

mod output;

pub use output::*;
