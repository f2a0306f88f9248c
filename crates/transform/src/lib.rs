//! Legalisation: rewrites a function so that selection meets only legal types and supported operations.
//!
//! This crate is internal to Limpid and has no stable interface.

mod parts;

use limpid_ir::{Error, FloatFormat, Function, Kind, Module, Result, Type, Values};

pub use parts::{Part, for_each_part, is_legal, part_count};

/// What a target can select beyond the baseline.
pub trait Legality {
    /// Asked about operations on legal types that are not in the baseline.
    fn supports(&self, values: &Values, kind: &Kind, ty: Type) -> bool;

    /// The format whose functions take the suffix `l` in the C library.
    fn long_double(&self) -> FloatFormat;
}

/// Buffers that are reused between functions.
#[derive(Default)]
pub struct Legalizer {}

impl Legalizer {
    pub fn run(&mut self, _: &Module, _: &mut Function, _: &dyn Legality, _optimize: bool) -> Result<()> {
        Err(Error::new("legalisation is not implemented"))
    }
}
