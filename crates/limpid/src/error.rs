//! The library's error.

use std::fmt;

/// Why a module could not be compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    position: Option<Position>,
}

/// A place in the input.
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
        let position = error.offset().map(|offset| limpid_reader::locate(input, offset));
        let position = position.map(|found| Position { line: found.line, column: found.column, text: found.text });
        Error { message: error.message().to_owned(), position }
    }

    /// The cause, without the position.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Where the fault is, unless it lies in the options or in the input as a whole.
    pub fn position(&self) -> Option<&Position> {
        self.position.as_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { line, column, .. }) = &self.position {
            write!(formatter, "{line}:{column}: ")?;
        }
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
