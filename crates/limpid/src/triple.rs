//! The name of a target.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use limpid_ir::{Culprit, Triple};

use crate::Error;

/// A processor and a system to compile for. It is parsed from a triple, in any of LLVM's spellings.
///
/// IR can be read and printed for any triple that parses. Asking for code is an error if Limpid has no such target.
///
/// ```
/// use limpid::Target;
///
/// let target: Target = "aarch64-unknown-linux-musl".parse()?;
/// assert_eq!(target.to_string(), "aarch64-unknown-linux-musl");
/// assert_eq!("abacus".parse::<Target>().unwrap_err().kind(), limpid::ErrorKind::Options);
/// # Ok::<(), limpid::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Target(Cow<'static, str>);

impl Target {
    /// `x86_64-linux-gnu`.
    pub const X86_64_LINUX: Target = Target(Cow::Borrowed("x86_64-linux-gnu"));
    /// `aarch64-linux-gnu`.
    pub const AARCH64_LINUX: Target = Target(Cow::Borrowed("aarch64-linux-gnu"));

    pub(crate) fn triple(&self) -> limpid_ir::Result<Triple> {
        Triple::parse(&self.0).map_err(|error| error.blaming(Culprit::Options))
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(triple: &str) -> Result<Target, Error> {
        let target = Target(triple.to_owned().into());
        target.triple().map(|_| target).map_err(|error| Error::new(&error, &[]))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}
