//! Attributes and calling conventions. The operands of hints are checked and dropped.

use limpid_ir::{Align, CallingConvention, Result};
use smallvec::SmallVec;

use super::cursor::Cursor;
use super::{Parser, Scope, excerpt, unsupported};
use crate::meaning::{
    AttributeList, AttributeOperand, WrittenAttributes, alignment, numbered_convention, promised_alignment,
};

/// Function attributes as they are written, before groups are resolved.
#[derive(Default)]
pub(super) struct WrittenList {
    pub own: AttributeList,
    pub groups: SmallVec<[u32; 2]>,
}

impl<'a, S: Scope<'a>> Parser<'a, '_, S> {
    #[inline]
    pub(super) fn parameter_attributes(&mut self) -> Result<WrittenAttributes> {
        let (mut written, offset) = (WrittenAttributes::default(), self.text.offset());
        // clang gives this to nearly every argument.
        if self.text.eat_keyword(b"noundef") {
            written.add(b"noundef", AttributeOperand::None, offset)?;
        }
        while matches!(self.text.peek(), b'a'..=b'z' | b'"') && self.parameter_attribute(&mut written)? {}
        Ok(written)
    }

    /// Takes one attribute, if one is next.
    fn parameter_attribute(&mut self, written: &mut WrittenAttributes) -> Result<bool> {
        let before = self.text;
        let (word, mut operand) = (self.text.word(), AttributeOperand::None);
        match word {
            b"" => return self.text.setting().map(|_| true),
            b"align" if self.text.peek() != b'(' => operand = AttributeOperand::Align(self.text.promised_alignment()?),
            b"align" | b"alignstack" => operand = AttributeOperand::Align(self.text.enclosed_alignment()?),
            b"dereferenceable" | b"dereferenceable_or_null" => _ = self.text.enclosed_number()?,
            b"captures" => {
                let parts: [&[u8]; 5] = [b"none", b"address", b"address_is_null", b"provenance", b"read_provenance"];
                self.text.located_words(&[b"ret"], &parts)?;
            }
            b"range" => {
                self.text.expect(b'(')?;
                self.ty()?;
                self.text.range_contents()?;
            }
            b"initializes" => {
                self.text.expect(b'(')?;
                self.text.range()?;
                while self.text.has_more(b')')? {
                    self.text.range()?;
                }
            }
            b"nofpclass" => self.text.skip_list(b'(', b')')?,
            b"byval" | b"sret" | b"elementtype" | b"byref" => {
                self.text.expect(b'(')?;
                operand = AttributeOperand::Type(self.ty()?);
                self.text.expect(b')')?;
            }
            _ => {}
        }
        let is_attribute = written.add(word, operand, before.offset())?;
        if !is_attribute {
            self.text = before;
        }
        Ok(is_attribute)
    }
}

impl Cursor<'_> {
    #[inline]
    pub fn alignment(&mut self) -> Result<Align> {
        let offset = self.offset();
        alignment(self.unsigned()?, offset)
    }

    #[inline]
    pub fn promised_alignment(&mut self) -> Result<Align> {
        let offset = self.offset();
        promised_alignment(self.unsigned()?, offset)
    }

    fn enclosed_alignment(&mut self) -> Result<Align> {
        self.expect(b'(')?;
        let align = self.alignment()?;
        self.expect(b')').map(|()| align)
    }

    /// Takes `(low, high)`.
    pub fn range(&mut self) -> Result<()> {
        self.expect(b'(')?;
        self.range_contents()
    }

    fn range_contents(&mut self) -> Result<()> {
        self.wrapping_integer()?;
        self.expect(b',')?;
        self.wrapping_integer()?;
        self.expect(b')')
    }

    /// Takes a list such as `(read, argmem: write)`.
    fn located_words(&mut self, places: &[&[u8]], words: &[&[u8]]) -> Result<()> {
        self.expect(b'(')?;
        loop {
            if self.eat_word(|word| places.contains(&word).then_some(())).is_some() {
                self.expect(b':')?;
            }
            self.expect_word("a kind of access", |word| words.contains(&word).then_some(()))?;
            if !self.has_more(b')')? {
                return Ok(());
            }
        }
    }

    /// A `"key"` or `"key"="value"`.
    fn setting(&mut self) -> Result<(String, String)> {
        let key = self.string()?;
        let value = if self.eat(b'=') { self.string()? } else { Default::default() };
        Ok((String::from_utf8_lossy(&key).into_owned(), String::from_utf8_lossy(&value).into_owned()))
    }

    /// Takes as many function attributes as are next.
    #[inline]
    pub fn function_attributes(&mut self) -> Result<WrittenList> {
        let mut list = WrittenList::default();
        loop {
            match self.peek() {
                b'#' if self.peek_at(1).is_ascii_digit() => {
                    self.position += 1;
                    list.groups.push(self.number()?);
                }
                b'"' | b'a'..=b'z' if self.function_attribute(&mut list.own)? => {}
                _ => return Ok(list),
            }
        }
    }

    /// Takes one attribute, if one is next.
    fn function_attribute(&mut self, list: &mut AttributeList) -> Result<bool> {
        let before = *self;
        let (word, mut operand) = (self.word(), AttributeOperand::None);
        match word {
            b"" => {
                let (key, value) = self.setting()?;
                return list.add_setting(key, value, before.offset()).map(|()| true);
            }
            b"align" => {
                self.eat(b'=');
                operand = AttributeOperand::Align(self.alignment()?);
            }
            b"alignstack" => {
                let align = if self.eat(b'=') { self.alignment() } else { self.enclosed_alignment() }?;
                operand = AttributeOperand::Align(align);
            }
            b"uwtable" if self.peek() == b'(' => self.located_words(&[], &[b"sync", b"async"])?,
            b"memory" => self.located_words(
                &[b"argmem", b"inaccessiblemem", b"errnomem", b"target_mem0", b"target_mem1"],
                &[b"none", b"read", b"write", b"readwrite"],
            )?,
            b"allockind" => {
                self.expect(b'(')?;
                self.raw_string()?;
                self.expect(b')')?;
            }
            b"allocsize" | b"vscale_range" => {
                self.expect(b'(')?;
                self.unsigned()?;
                if self.eat(b',') {
                    self.unsigned()?;
                }
                self.expect(b')')?;
            }
            _ => {}
        }
        let is_attribute = list.add(word, operand, before.offset())?;
        if !is_attribute {
            *self = before;
        }
        Ok(is_attribute)
    }

    /// An optional calling convention.
    #[inline]
    pub fn convention(&mut self) -> Result<CallingConvention> {
        let offset = self.offset();
        let word = self.peek_word();
        if let Some(convention) = CallingConvention::from_spelling(word) {
            self.advance(word.len());
            return Ok(convention);
        }
        if word.strip_prefix(b"cc").is_some_and(|digits| digits.iter().all(u8::is_ascii_digit)) {
            self.advance(2);
            return numbered_convention(self.unsigned()?, offset);
        }
        let families: [&[u8]; 6] = [b"amdgpu_", b"aarch64_", b"ptx_", b"spir_", b"riscv_", b"intel_"];
        if word.ends_with(b"cc") || families.iter().any(|family| word.starts_with(family)) {
            return Err(unsupported(offset, format_args!("the calling convention {}", excerpt(word))));
        }
        Ok(CallingConvention::C)
    }
}
