//! A compiler backend that turns LLVM IR into object files whose debug information never shows a wrong value.
//!
//! ```
//! let ir = "define i32 @answer() {\n  ret i32 42\n}";
//! let mut options = limpid::Options::default();
//! options.target = Some("aarch64-linux-gnu".to_owned());
//! let object = limpid::compile(ir.as_bytes(), &options)?.bytes;
//! assert!(object.starts_with(b"\x7fELF"));
//! # Ok::<(), limpid::Error>(())
//! ```
//!
//! The library never prints, exits or touches files.

#![warn(missing_docs)]

mod assembler;
mod bodies;
mod error;
pub mod explain;
mod frame_layout;
mod listing;
pub mod locations;
mod module;
mod options;
mod pipeline;
mod target;
mod timing;
mod workers;

pub use assembler::Assembler;
pub use error::{Error, Position};
pub use options::{Emit, EntryValues, FramePointer, OptimizationLevel, Options, Pass, RelocationModel, Stop};
pub use timing::{StageTiming, Timings};

/// Limpid's version, as it appears in the `.comment` section of objects.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What [`compile`] returns.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// The object file, or the text that [`Options::emit`] asks for.
    pub bytes: Vec<u8>,
    /// Present if [`Options::locations`] is set.
    pub locations: Option<locations::Locations>,
    /// Present if [`Options::time_passes`] is set.
    pub timings: Option<Timings>,
}

/// Compiles a module of LLVM IR text to what [`Options::emit`] asks for.
///
/// The bytes depend only on `input` and `options`, and not on [`Options::threads`].
pub fn compile(input: &[u8], options: &Options) -> Result<Output, Error> {
    module::with_job(input, options, module::compile)
}
