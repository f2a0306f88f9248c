//! A compiler backend that turns LLVM IR into object files whose debug information never shows a wrong value.
//!
//! ```
//! let ir = "define i32 @answer() {\n  ret i32 42\n}";
//! let mut options = limpid::Options::default();
//! options.target = Some(limpid::Target::AARCH64_LINUX);
//! let object = limpid::compile(ir.as_bytes(), &options)?.bytes;
//! assert!(object.starts_with(b"\x7fELF"));
//! # Ok::<(), limpid::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Compile LLVM IR, as text or bitcode | [`compile`] and [`Options`] |
//! | Make a module by calls instead | [`builder`] |
//! | Test where your variables end up | [`locations`] |
//! | Learn why one is unavailable | [`explain`] |
//!
//! The library never prints, exits, touches files or starts a program. A panic within it is a fault of its own, which
//! reaches your panic hook and is then returned as an [`ErrorKind::Internal`].

#![warn(missing_docs, missing_debug_implementations, unnameable_types)]

mod assembler;
mod bodies;
pub mod builder;
mod error;
pub mod explain;
mod frame_layout;
mod listing;
pub mod locations;
mod mir;
mod module;
mod options;
mod pipeline;
mod target;
mod timing;
mod triple;
mod workers;

pub use assembler::Assembler;
pub use error::{Error, ErrorKind, Position};
pub use options::{Emit, EntryValues, FramePointer, OptimizationLevel, Options, Pass, RelocationModel, Start, Stop};
pub use timing::{StageTiming, Timings};
pub use triple::Target;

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

/// Compiles a module of LLVM IR, as text or bitcode, to what [`Options::emit`] asks for.
///
/// With [`Options::start`], the input may be machine IR instead.
///
/// The bytes depend only on `input` and `options`, and not on [`Options::threads`].
pub fn compile(input: &[u8], options: &Options) -> Result<Output, Error> {
    module::with_job(input, options, module::compile)
}
