//! The library's error, and the net under its own faults.

use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, Location, catch_unwind};

use limpid_ir::Culprit;

/// Why a module could not be compiled.
///
/// ```
/// let error = limpid::compile(b"define i32 @f() {\n  ret i32 %absent\n}", &Default::default()).unwrap_err();
/// assert_eq!(error.kind(), limpid::ErrorKind::Input);
/// assert_eq!(error.to_string(), "2:11: '%absent' is used but never defined");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    position: Option<Position>,
    offset: Option<usize>,
    call_site: Option<&'static Location<'static>>,
}

/// Where the fault lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The module is malformed, uses what Limpid does not support, or is past one of its limits.
    Input,
    /// The [`Options`](crate::Options) are wrong in themselves, or for this module.
    Options,
    /// The [`Assembler`](crate::Assembler) has failed, perhaps because of the module's assembly.
    Assembler,
    /// The system would not start a thread.
    System,
    /// Limpid has a fault, which should be reported.
    Internal,
}

/// A place in IR or MIR text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// Counted from one.
    pub line: usize,
    /// In characters, counted from one.
    pub column: usize,
    /// The text of the line.
    pub text: String,
}

impl Error {
    pub(crate) fn new(error: &limpid_ir::Error, input: &[u8]) -> Error {
        let (mut message, offset) = (error.message().to_owned(), error.offset());
        let mut position = None;
        if limpid_reader::is_bitcode(input) {
            message.extend(offset.map(|offset| format!(" (at byte {})", offset.0)));
            message.extend(limpid_reader::newer_producer(input).map(|remark| format!("; {remark}")));
        } else if let Some(found) = offset.map(|offset| limpid_reader::locate(input, offset)) {
            position = Some(Position { line: found.line, column: found.column, text: found.text });
        }
        let kind = match error.culprit() {
            Culprit::Input => ErrorKind::Input,
            Culprit::Options => ErrorKind::Options,
            Culprit::Assembler => ErrorKind::Assembler,
            Culprit::System => ErrorKind::System,
            Culprit::Limpid => ErrorKind::Internal,
        };
        Error { kind, message, position, offset: offset.map(|offset| offset.0 as usize), call_site: None }
    }

    pub(crate) fn made_at(self, call_site: Option<&'static Location<'static>>) -> Error {
        Error { call_site, ..self }
    }

    /// Where the fault lies. Match on this, since the wording of messages may change.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause. For bitcode, which has no [`Position`], it also gives the offset.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Where the fault is, in bytes from the start of text or bitcode.
    pub fn offset(&self) -> Option<usize> {
        self.offset
    }

    /// Where the fault is in text, unless it lies in the options or in the input as a whole.
    ///
    /// For a module that was built, the text is that of [`Module::to_ir`](crate::builder::Module::to_ir).
    pub fn position(&self) -> Option<&Position> {
        self.position.as_ref()
    }

    /// For a module that was built, the call of the [builder](crate::builder) that added what is wrong.
    pub fn call_site(&self) -> Option<&'static Location<'static>> {
        self.call_site
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(call_site) = self.call_site {
            write!(formatter, "{call_site}: ")?;
        } else if let Some(Position { line, column, .. }) = &self.position {
            write!(formatter, "{line}:{column}: ")?;
        }
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// `place` completes "internal error in".
pub(crate) fn internal(place: impl Display, problem: &str) -> limpid_ir::Error {
    let plea = "This is a fault in Limpid. Please report it, with the input and the command.";
    limpid_ir::Error::new(format!("internal error in {place}: {problem}\n{plea}")).blaming(Culprit::Limpid)
}

/// Runs `work`, and returns the message of its panic if it has one.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        text.unwrap_or("a panic").to_owned()
    })
}
