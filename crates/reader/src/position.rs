//! Turns an offset in text input into a line and column.

use limpid_ir::SourceOffset;

use crate::text::BYTE_ORDER_MARK;

/// A place in the input. Lines and columns count from one, and columns count characters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    /// The whole line, without its ending.
    pub text: String,
}

pub fn locate(input: &[u8], offset: SourceOffset) -> Position {
    let content = input.strip_prefix(BYTE_ORDER_MARK).unwrap_or(input);
    let offset = (offset.0 as usize).saturating_sub(input.len() - content.len()).min(content.len());
    let (before, after) = content.split_at(offset);
    let start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
    let line = &content[start..offset + memchr::memchr(b'\n', after).unwrap_or(after.len())];
    Position {
        line: memchr::memchr_iter(b'\n', before).count() + 1,
        column: String::from_utf8_lossy(&before[start..]).chars().count() + 1,
        text: String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(line)).into_owned(),
    }
}
