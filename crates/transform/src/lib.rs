//! Legalisation: rewrites a function so that selection meets only legal types and supported operations.
//!
//! [`split_fat_pointers`] does the like for AMDGPU's buffer pointers, over a whole module.
//!
//! This crate is internal to Limpid and has no stable interface.
//!
//! # Types
//!
//! The legal types are `i1`, `i8` to `i64`, 64-bit pointers, the six floats and the six 128-bit vectors. A value of
//! any other type is replaced by its [parts](for_each_part). Signatures, calls and returns keep their types: an
//! argument or returned value is a `Pack` of its parts, and each part of a parameter or result is a `Part`, which
//! only names a register and need not be placed. Vector constants hold plain bits.
//!
//! # The baseline
//!
//! Every target selects these. [`Legality::supports`] is never asked about them.
//!
//! | Types | Operations |
//! |---|---|
//! | All | Phi, select on an `i1`, freeze, load, store, call, return |
//! | `i1` | And, or, xor, casts to and from other integers |
//! | `i8` to `i64` | Add, subtract, multiply, and, or, xor, shifts, compare, casts, switch |
//! | `i8` to `i64`, `ptr` | Compare-and-exchange; atomic load and store if naturally aligned |
//! | `i32`, `i64` | Division and remainder |
//! | `i64` | Both high multiplications, casts to and from `ptr`, the index of an offset, the count of an alloca |
//! | `float`, `double` | Arithmetic, negate, absolute, square root, compare |
//! | `float`, `double` | Conversion to each other, and to and from signed `i32` and `i64` |
//! | Vectors | And, or, xor, add, subtract, float arithmetic, extract and insert at a constant lane |
//! | Bit casts | A float and the integer of its width; among vectors; `fp128` or `x86_fp80` and `<2 x i64>` |
//!
//! # What is offered
//!
//! Any other operation on legal types is offered to the target, and expanded if it is refused. Vectors have some
//! forms that the input cannot:
//!
//! - a comparison gives the integer vector of its operands' shape, with lanes of all ones or zero;
//! - a select takes such a vector as its condition;
//! - a cast to wider lanes reads only the low ones of its operand, and a conversion to narrower lanes writes only those;
//! - halves are converted from and to `<8 x i16>`.
//!
//! A 128-bit compare-and-exchange is offered with `Pack` operands. A reduction is offered once it is down to one full
//! register, and only if the order of its lanes does not matter.

mod aggregates;
mod async_context;
mod atomics;
mod barriers;
mod bitcasts;
mod bits;
mod bulk;
mod calls;
mod catalog;
mod constants;
mod conversions;
mod debug;
mod division;
mod expander;
mod fat_pointers;
mod floats;
mod idioms;
mod integers;
mod intrinsics;
mod lanes;
mod masked;
mod masks;
mod memory;
mod named;
mod parts;
mod pass;
mod results;
mod shuffles;
mod variadic;
mod vectors;
mod wide;

use limpid_ir::{CallingConvention, FloatFormat, Kind, Module, Type, Value, Values};

pub use catalog::{Catalog, Declaration, NamedCall, Parameter};
pub use expander::{Expander, Parts};
pub use fat_pointers::{forget_fat_intrinsics, may_have_fat_pointers, split_fat_pointers};
pub use idioms::{Excess, Idiom};
pub use masked::Places;
pub use parts::{Part, for_each_part, is_legal, part_count};
pub use pass::Legalizer;

/// What a target can select beyond the baseline.
pub trait Legality {
    /// Asked about operations on legal types that are not in the baseline. `ty` is the type of the result.
    ///
    /// The operands may be stand-ins of the right type, and the operation may never be emitted.
    fn supports(&self, values: &Values, kind: &Kind, ty: Type) -> bool;

    /// The format whose functions take the suffix `l` in the C library.
    fn long_double(&self) -> FloatFormat;

    /// Whether a result of this type is too large for the registers that return one.
    fn returns_in_memory(&self, _module: &Module, _convention: CallingConvention, _ty: Type) -> bool {
        false
    }

    /// Builds what replaces a call of an intrinsic. Gives `None` to leave it to the generic expansions.
    fn expand_intrinsic(&self, _expander: &mut Expander, _call: &NamedCall) -> Option<Value> {
        None
    }

    /// Builds an idiom, if the target has a better way than the generic one.
    fn expand_idiom(&self, _expander: &mut Expander, _idiom: Idiom) -> Option<Value> {
        None
    }
}
