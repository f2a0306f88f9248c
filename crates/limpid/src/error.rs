//! The library's error.

use std::fmt;

/// Why a module could not be compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    position: Option<Position>,
    offset: Option<usize>,
}

/// A place in IR text.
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
        Error { message, position, offset: offset.map(|offset| offset.0 as usize) }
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
