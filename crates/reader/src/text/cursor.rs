//! Reads tokens straight from the input.
//!
//! A cursor always rests on the first byte of a token, or at the end: whatever takes a token also takes the blanks
//! and comments after it. Past the end it sees zero bytes, which start no token.

use std::borrow::Cow;

use limpid_ir::{Error, Result, SourceOffset, print};

use super::excerpt;

/// One in each byte of a word.
const ONES: u64 = u64::MAX / 0xff;

const NAME: u8 = 1;
/// Starts white space, or may start a comment.
const BLANK: u8 = 2;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'$' | b'.' | b'_' => NAME,
            b' ' | b'\t' | b'\n' | b'\r' | b';' | b'/' => BLANK,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[inline(always)]
pub(super) fn is_name_byte(byte: u8) -> bool {
    CLASSES[usize::from(byte)] == NAME
}

#[inline(always)]
fn is_blank(byte: u8) -> bool {
    CLASSES[usize::from(byte)] == BLANK
}

/// What follows a sigil.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl Name<'_> {
    pub fn to_bytes(&self) -> Box<[u8]> {
        match self {
            Name::Number(number) => number.to_string().into_bytes().into(),
            Name::Text(text) => text[..].into(),
        }
    }
}

impl std::fmt::Display for Name<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Name::Number(number) => number.fmt(formatter),
            Name::Text(text) => print::identifier(text).fmt(formatter),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub input: &'a [u8],
    pub position: usize,
}

impl<'a> Cursor<'a> {
    /// A cursor on the first token at or after `position`.
    pub fn new(input: &'a [u8], position: usize) -> Cursor<'a> {
        let mut cursor = Cursor { input, position };
        cursor.advance(0);
        cursor
    }

    pub fn at(self, offset: SourceOffset) -> Cursor<'a> {
        Cursor::new(self.input, offset.0 as usize)
    }

    #[inline(always)]
    pub fn offset(&self) -> SourceOffset {
        SourceOffset(self.position as u32)
    }

    pub fn is_at_end(&self) -> bool {
        self.position >= self.input.len()
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.input.get(self.position..).unwrap_or_default()
    }

    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline(always)]
    pub fn peek_at(&self, distance: usize) -> u8 {
        self.input.get(self.position + distance).copied().unwrap_or(0)
    }

    /// Moves past `length` bytes and the blanks after them.
    #[inline(always)]
    pub fn advance(&mut self, length: usize) {
        self.position += length;
        match self.window() {
            Some(&[first, _]) if !is_blank(first) => {}
            Some(&[b' ', second]) if !is_blank(second) => self.position += 1,
            _ => self.position = skip_blanks(self.input, self.position),
        }
    }

    #[inline(always)]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let is_next = self.peek() == punctuation;
        if is_next {
            self.advance(1);
        }
        is_next
    }

    #[inline(always)]
    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.expected_bytes(&[punctuation])) }
    }

    /// The same as [`Cursor::expect`], for punctuation that LLVM follows with one space.
    #[inline(always)]
    pub fn expect_spaced(&mut self, punctuation: u8) -> Result<()> {
        match self.window() {
            Some(&[first, b' ', next]) if first == punctuation && !is_blank(next) => self.position += 2,
            _ => return self.expect(punctuation),
        }
        Ok(())
    }

    /// Takes the blanks here, which as a rule are the end of a line and the indentation of the next.
    #[inline(always)]
    pub fn end_line(&mut self) {
        self.position += match self.window() {
            Some(&[b'\n', b' ', b' ', next]) if !is_blank(next) => 3,
            Some(&[b'\n', next, ..]) if !is_blank(next) => 1,
            _ => skip_blanks(self.input, self.position) - self.position,
        }
    }

    #[inline(always)]
    pub fn window<const N: usize>(&self) -> Option<&'a [u8; N]> {
        // Inputs are smaller than this, and saying so spares a test for overflow.
        let start = self.position as u32 as usize;
        self.input.get(start..start + N)?.first_chunk()
    }

    /// Takes `prefix` and a short number, or nothing. Like [`Cursor::eat_bytes`], it leaves the blanks after them.
    #[inline(always)]
    pub fn eat_numbered<const N: usize>(&mut self, prefix: &[u8; N]) -> Option<u32> {
        let mut ahead = *self;
        let (number, length) = if ahead.eat_bytes(prefix) { ahead.peek_short_number()? } else { return None };
        self.position = ahead.position + length;
        Some(number)
    }

    /// Takes the start of a definition, such as `%12 = `, if it is written as LLVM writes it.
    #[inline(always)]
    pub fn eat_usual_definition(&mut self, sigil: &[u8; 1]) -> Option<u32> {
        let mut ahead = *self;
        let number = ahead.eat_numbered(sigil)?;
        matches!(ahead.window()?, &[b' ', b'=', b' ', next] if !is_blank(next)).then(|| {
            self.position = ahead.position + 3;
            number
        })
    }

    /// The length is a constant so that this compiles to a few comparisons of words.
    #[inline(always)]
    fn sees_bytes<const N: usize>(&self, bytes: &[u8; N]) -> bool {
        self.window() == Some(bytes)
    }

    /// Takes exactly these bytes and nothing after them. For fast paths, which must finish the token themselves.
    #[inline(always)]
    pub fn eat_bytes<const N: usize>(&mut self, bytes: &[u8; N]) -> bool {
        let is_next = self.sees_bytes(bytes);
        if is_next {
            self.position += bytes.len();
        }
        is_next
    }

    #[inline(always)]
    pub fn sees_keyword<const N: usize>(&self, keyword: &[u8; N]) -> bool {
        self.sees_bytes(keyword) && !is_name_byte(self.peek_at(keyword.len()))
    }

    #[inline(always)]
    pub fn eat_keyword<const N: usize>(&mut self, keyword: &[u8; N]) -> bool {
        let is_next = self.sees_keyword(keyword);
        if is_next {
            self.advance(keyword.len());
        }
        is_next
    }

    #[inline(always)]
    pub fn expect_keyword<const N: usize>(&mut self, keyword: &[u8; N]) -> Result<()> {
        if self.eat_keyword(keyword) { Ok(()) } else { Err(self.expected_bytes(keyword)) }
    }

    /// The run of name bytes here, which may be empty.
    #[inline(always)]
    pub fn peek_word(&self) -> &'a [u8] {
        // Most words are a few letters, which are counted without a branch for each.
        if let Some(window) = self.window()
            && let length @ ..8 = leading_letters(u64::from_le_bytes(*window))
            && !is_name_byte(window[length])
        {
            return &window[..length];
        }
        self.peek_long_word()
    }

    #[inline(never)]
    fn peek_long_word(self) -> &'a [u8] {
        let rest = self.rest();
        // A mangled name has hundreds of bytes.
        let is_all_name =
            |chunk: &&[u8; 8]| chunk.iter().fold(NAME, |all, &byte| all & CLASSES[usize::from(byte)]) != 0;
        let start = 8 * rest.as_chunks().0.iter().take_while(is_all_name).count();
        &rest[..start + rest[start..].iter().take_while(|&&byte| is_name_byte(byte)).count()]
    }

    #[inline(always)]
    pub fn word(&mut self) -> &'a [u8] {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    /// Takes the next word if `meaning` knows it.
    #[inline]
    pub fn eat_word<T>(&mut self, meaning: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let word = Some(self.peek_word()).filter(|word| !word.is_empty())?;
        meaning(word).inspect(|_| self.advance(word.len()))
    }

    #[inline]
    pub fn expect_word<T>(&mut self, what: &str, meaning: impl FnOnce(&[u8]) -> Option<T>) -> Result<T> {
        self.eat_word(meaning).ok_or_else(|| self.expected(what))
    }

    /// Takes a comma unless metadata follows it, which ends an instruction's operands.
    #[inline]
    pub fn eat_operand_comma(&mut self) -> bool {
        let mut ahead = *self;
        let is_next = ahead.eat(b',') && ahead.peek() != b'!';
        if is_next {
            self.position = ahead.position;
        }
        is_next
    }

    /// After an item of a list: takes either a comma, and says that more follow, or the bracket `close`.
    #[inline(always)]
    pub fn has_more(&mut self, close: u8) -> Result<bool> {
        if let Some(&[b',', b' ', next]) = self.window()
            && !is_blank(next)
        {
            self.position += 2;
            return Ok(true);
        }
        let next = self.peek();
        if next != b',' && next != close {
            return Err(self.expected_comma_or(close));
        }
        self.advance(1);
        Ok(next == b',')
    }

    /// The value and length of a number of one to seven digits, found without a branch for each digit.
    #[inline(always)]
    pub fn peek_short_number(&self) -> Option<(u32, usize)> {
        let digits = u64::from_le_bytes(*self.window()?) ^ (ONES * u64::from(b'0'));
        // The top bit of each byte that is above nine. A carry only reaches bytes after the first such.
        let others = (digits.wrapping_add(ONES * (0x80 - 10)) | digits) & (ONES * 0x80);
        let length = others.trailing_zeros() as usize / 8;
        if !(1..8).contains(&length) {
            return None;
        }
        let digits = digits << (64 - 8 * length);
        let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let quads = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        Some(((quads.wrapping_mul(10_000 << 32 | 1) >> 32) as u32, length))
    }

    #[inline(always)]
    pub fn unsigned(&mut self) -> Result<u64> {
        let (value, length) = match self.peek_short_number() {
            Some((value, length)) => (value.into(), length),
            None => self.peek_any_number()?,
        };
        self.advance(length);
        Ok(value)
    }

    #[inline(never)]
    fn peek_any_number(self) -> Result<(u64, usize)> {
        let length = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        let digits = String::from_utf8_lossy(&self.rest()[..length]);
        digits.parse().map(|value| (value, length)).map_err(|_| match length {
            0 => self.expected("a number"),
            _ => self.error("the number is too large"),
        })
    }

    /// An unsigned number that fits in `T`.
    #[inline(always)]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let offset = self.offset();
        self.unsigned()?.try_into().map_err(|_| Error::at(offset, "the number is too large"))
    }

    /// A number between parentheses.
    pub fn enclosed_number(&mut self) -> Result<u64> {
        self.expect(b'(')?;
        let number = self.unsigned()?;
        self.expect(b')').map(|()| number)
    }

    /// The bytes between double quotes, with their escapes still in them.
    #[inline]
    pub fn raw_string(&mut self) -> Result<&'a [u8]> {
        let [b'"', rest @ ..] = self.rest() else { return Err(self.expected("a string")) };
        let length = memchr::memchr(b'"', rest).ok_or_else(|| self.error("the string has no closing quote"))?;
        self.advance(length + 2);
        Ok(&rest[..length])
    }

    /// Appends what a string stands for. One search serves for a string without escapes.
    #[inline]
    pub fn append_string(&mut self, bytes: &mut Vec<u8>) -> Result<()> {
        if let [b'"', rest @ ..] = self.rest()
            && let Some(length) = memchr::memchr2(b'"', b'\\', rest).filter(|&length| rest[length] == b'"')
        {
            bytes.extend_from_slice(&rest[..length]);
            self.advance(length + 2);
            return Ok(());
        }
        self.raw_string().map(|raw| append_unescaped(bytes, raw))
    }

    pub fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        self.raw_string().map(unescaped)
    }

    /// The name after the sigil that the cursor rests on.
    #[inline(always)]
    pub fn name(&mut self) -> Result<Name<'a>> {
        self.position += 1;
        if self.peek().is_ascii_digit() { self.number().map(Name::Number) } else { self.text_name().map(Name::Text) }
    }

    #[inline]
    pub fn expect_name(&mut self, sigil: u8, what: &str) -> Result<Name<'a>> {
        if self.peek() == sigil { self.name() } else { Err(self.expected(what)) }
    }

    /// A word or a quoted string, as a name.
    pub fn text_name(&mut self) -> Result<Cow<'a, [u8]>> {
        let offset = self.offset();
        let name = if self.peek() == b'"' { self.string()? } else { Cow::Borrowed(self.word()) };
        match &name {
            Cow::Owned(bytes) if bytes.contains(&0) => Err(Error::at(offset, "a name cannot contain a zero byte")),
            _ if name.is_empty() => Err(Error::at(offset, "expected a name")),
            _ => Ok(name),
        }
    }

    #[cold]
    pub fn error(self, message: impl Into<String>) -> Error {
        Error::at(self.offset(), message)
    }

    #[cold]
    pub fn expected(self, what: &str) -> Error {
        let Some((&first, rest)) = self.rest().split_first() else {
            return self.error(format!("expected {what}, found the end of the input"));
        };
        let continues = is_name_byte(first) || b"%@!#^".contains(&first);
        let length = 1 + rest.iter().take_while(|&&byte| continues && is_name_byte(byte)).count();
        self.error(format!("expected {what}, found {}", excerpt(&self.rest()[..length])))
    }

    #[cold]
    fn expected_bytes(self, bytes: &[u8]) -> Error {
        self.expected(&excerpt(bytes))
    }

    #[cold]
    fn expected_comma_or(self, close: u8) -> Error {
        self.expected(&format!("',' or '{}'", char::from(close)))
    }
}

/// How many of the bytes of a word, lowest first, are letters.
#[inline(always)]
fn leading_letters(word: u64) -> usize {
    let ordinals = (word | (ONES * 0x20)) ^ (ONES * 0x60);
    // The top bit of each byte that is zero, or above 26. A carry only reaches bytes after the first such.
    let others = ordinals.wrapping_sub(ONES) | ordinals.wrapping_add(ONES * (0x80 - 27)) | ordinals;
    (others & (ONES * 0x80)).trailing_zeros() as usize / 8
}

/// The first position from `position` on that is not in white space or a comment.
pub(super) fn skip_blanks(input: &[u8], mut position: usize) -> usize {
    loop {
        match input.get(position) {
            Some(b' ' | b'\n' | b'\t' | b'\r') => {
                position += 1;
                // Indentation, a word at a time.
                if let Some(&window) = input[position..].first_chunk() {
                    position +=
                        (u64::from_le_bytes(window) ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() as usize / 8;
                }
            }
            Some(b';' | b'/') => match comment_length(&input[position..]) {
                Some(length) => position += length,
                None => return position,
            },
            _ => return position,
        }
    }
}

#[inline(never)]
fn comment_length(text: &[u8]) -> Option<usize> {
    match text {
        [b';', ..] => Some(memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())),
        [b'/', b'*', inside @ ..] => memchr::memmem::find(inside, b"*/").map(|length| length + 4),
        _ => None,
    }
}

pub(super) fn unescaped(raw: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\\', raw).is_none() {
        return Cow::Borrowed(raw);
    }
    let mut bytes = Vec::with_capacity(raw.len());
    append_unescaped(&mut bytes, raw);
    Cow::Owned(bytes)
}

/// A backslash that starts no escape stands for itself, as in LLVM.
pub(super) fn append_unescaped(bytes: &mut Vec<u8>, mut raw: &[u8]) {
    let digit = |byte: Option<&u8>| char::from(*byte?).to_digit(16);
    while let Some(backslash) = if raw.first() == Some(&b'\\') { Some(0) } else { memchr::memchr(b'\\', raw) } {
        bytes.extend_from_slice(&raw[..backslash]);
        raw = &raw[backslash + 1..];
        let (byte, length) = match (digit(raw.first()), digit(raw.get(1))) {
            (Some(high), Some(low)) => ((high << 4 | low) as u8, 2),
            _ => (b'\\', usize::from(raw.first() == Some(&b'\\'))),
        };
        bytes.push(byte);
        raw = &raw[length..];
    }
    bytes.extend_from_slice(raw);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_ends_at_the_first_byte_that_no_name_has() {
        for (position, byte) in (0..10).flat_map(|position| (0..=u8::MAX).map(move |byte| (position, byte))) {
            let mut input = *b"aZzAmnopqr";
            input[position] = byte;
            let length = if is_name_byte(byte) { input.len() } else { position };
            assert_eq!(Cursor { input: &input, position: 0 }.peek_word(), &input[..length]);
        }
    }
}
