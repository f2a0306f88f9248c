//! Moves over text without reading it. Everything here respects strings and comments, and assumes no formatting.

use limpid_ir::Result;

use super::cursor::{Cursor, is_name_byte, skip_blanks};

impl<'a> Cursor<'a> {
    /// Takes one token of any kind, but not the blanks after it. A sigil is taken with its name.
    pub fn token(&mut self) -> Result<&'a [u8]> {
        let rest = self.rest();
        let length = match rest {
            [] => return Err(self.expected("a closing bracket")),
            [b'/', ..] => return Err(self.expected("a token or a closed comment")),
            [b'"', ..] => self.clone().raw_string()?.len() + 2,
            [first, tail @ ..] if is_name_byte(*first) || b"%@!#".contains(first) => {
                1 + tail.iter().take_while(|&&byte| is_name_byte(byte)).count()
            }
            _ => 1,
        };
        self.position += length;
        Ok(&rest[..length])
    }

    pub fn skip_token(&mut self) -> Result<()> {
        self.token().map(|_| self.advance(0))
    }

    /// Moves to the next comma or closing bracket that is not inside brackets of its own.
    pub fn skip_operand(&mut self) -> Result<()> {
        let mut depth = 0usize;
        loop {
            match self.peek() {
                b',' | b')' | b']' | b'}' | b'>' if depth == 0 => return Ok(()),
                b')' | b']' | b'}' | b'>' => depth -= 1,
                b'(' | b'[' | b'{' | b'<' => depth += 1,
                _ => {}
            }
            self.skip_token()?;
        }
    }

    /// Takes a list between the brackets `open` and `close`.
    pub fn skip_list(&mut self, open: u8, close: u8) -> Result<()> {
        self.expect(open)?;
        self.skip_operand()?;
        while self.has_more(close)? {
            self.skip_operand()?;
        }
        Ok(())
    }

    /// Takes a `uselistorder` or `uselistorder_bb` directive, which only the optimiser cares about.
    pub fn eat_use_list_order(&mut self) -> Result<bool> {
        let operands = match self.peek_word() {
            b"uselistorder" => 1,
            b"uselistorder_bb" => 2,
            _ => return Ok(false),
        };
        self.word();
        for _ in 0..operands {
            self.skip_operand()?;
            self.expect(b',')?;
        }
        self.skip_list(b'{', b'}').map(|()| true)
    }
}

/// The position after the brace that closes the one at `open`.
pub(super) fn find_body_end(input: &[u8], open: usize) -> Option<usize> {
    let (mut position, mut depth) = (open, 0usize);
    'search: loop {
        // One search finds at most three bytes, so the two others are sought in the stretch before its result.
        let stop = position + memchr::memchr3(b'}', b'"', b';', &input[position..])?;
        while let Some(distance) = memchr::memchr2(b'{', b'/', &input[position..stop]) {
            position += distance;
            if input[position..].starts_with(b"/*") {
                position = Some(skip_blanks(input, position)).filter(|&end| end > position)?;
                if position > stop {
                    continue 'search;
                }
            } else {
                depth += usize::from(input[position] == b'{');
                position += 1;
            }
        }
        position = match input[stop] {
            b'"' => stop + 2 + memchr::memchr(b'"', &input[stop + 1..])?,
            b';' => skip_blanks(input, stop),
            _ if depth == 1 => return Some(stop + 1),
            _ => {
                depth -= 1;
                stop + 1
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_in_strings_and_comments_do_not_count() {
        for body in ["{}", "{ { a } \"}\" ; } \" {\n }", "{ /* } \" ; */ { /* { */ } }", "{ \";\" / }"] {
            assert_eq!(find_body_end(format!("{body} }} rest").as_bytes(), 0), Some(body.len()), "{body}");
        }
        for body in ["{", "{ { }", "{ \" }", "{ ; }", "{ /* }"] {
            assert_eq!(find_body_end(body.as_bytes(), 0), None, "{body}");
        }
    }
}
