//! Attributes and calling conventions. Hints for the optimiser are checked and dropped.

use limpid_ir::{
    Align, CallingConvention, Error, FunctionAttributes, FunctionFlags, ParameterAttributes, ParameterFlags, Result,
    SourceOffset, Type, limits,
};
use smallvec::SmallVec;

use super::cursor::Cursor;
use super::{Parser, Scope, excerpt, unsupported};

/// Function attributes as they are written, before groups are resolved.
#[derive(Default)]
pub(super) struct AttributeList {
    pub attributes: FunctionAttributes,
    pub align: Option<Align>,
    pub groups: SmallVec<[u32; 2]>,
}

/// The attributes of a parameter, argument or result, with what they demand of its type.
#[derive(Default)]
pub(super) struct WrittenAttributes {
    kept: ParameterAttributes,
    first: Option<SourceOffset>,
    needs_pointer: Option<SourceOffset>,
    needs_integer: Option<SourceOffset>,
}

impl WrittenAttributes {
    #[inline]
    pub fn apply_to(self, ty: Type) -> Result<ParameterAttributes> {
        let misfit = (self.needs_pointer.filter(|_| !ty.element().is_pointer()))
            .or(self.needs_integer.filter(|_| !ty.element().is_integer()))
            .or(self.first.filter(|_| ty == Type::VOID));
        match misfit {
            Some(offset) => Err(Error::at(offset, "the attribute does not apply to a value of this type")),
            None if self.kept.flags.contains(ParameterFlags::BY_VALUE) => Ok(self.kept),
            None => Ok(ParameterAttributes { align: None, ..self.kept }),
        }
    }
}

impl<'a, S: Scope<'a>> Parser<'a, '_, S> {
    #[inline]
    pub(super) fn parameter_attributes(&mut self) -> Result<WrittenAttributes> {
        let mut written = WrittenAttributes::default();
        while matches!(self.text.peek(), b'a'..=b'z' | b'"') && self.parameter_attribute(&mut written)? {}
        Ok(written)
    }

    /// Takes one attribute, if one is next.
    fn parameter_attribute(&mut self, written: &mut WrittenAttributes) -> Result<bool> {
        let before = self.text;
        let here = Some(before.offset());
        match self.text.word() {
            b"" => self.text.setting().map(drop)?,
            b"noundef" | b"returned" | b"immarg" | b"nofree" | b"noext" => {}
            b"readnone" | b"writeonly" => (written.kept.is_unread, written.needs_pointer) = (true, here),
            b"nonnull" | b"noalias" | b"nocapture" | b"readonly" | b"writable" | b"allocptr" | b"dead_on_unwind"
            | b"dead_on_return" => written.needs_pointer = here,
            b"allocalign" => written.needs_integer = here,
            b"align" => {
                let is_enclosed = self.text.peek() == b'(';
                let align = if is_enclosed { self.text.enclosed_alignment() } else { self.text.alignment() };
                (written.kept.align, written.needs_pointer) = (Some(align?), here);
            }
            b"alignstack" => written.kept.stack_align = Some(self.text.enclosed_alignment()?),
            b"dereferenceable" | b"dereferenceable_or_null" => {
                self.text.enclosed_number()?;
                written.needs_pointer = here;
            }
            b"captures" => {
                let parts: [&[u8]; 5] = [b"none", b"address", b"address_is_null", b"provenance", b"read_provenance"];
                self.text.located_words(&[b"ret"], &parts)?;
                written.needs_pointer = here;
            }
            b"range" => {
                self.text.expect(b'(')?;
                self.ty()?;
                self.text.range_contents()?;
                written.needs_integer = here;
            }
            b"initializes" => {
                written.kept.is_unread = true;
                self.text.expect(b'(')?;
                self.text.range()?;
                while self.text.has_more(b')')? {
                    self.text.range()?;
                }
            }
            b"nofpclass" => self.text.skip_list(b'(', b')')?,
            word @ (b"byval" | b"sret" | b"elementtype" | b"byref") => {
                self.text.expect(b'(')?;
                let pointee = self.ty()?;
                self.text.expect(b')')?;
                written.kept.flags |= ParameterFlags::from_spelling(word).unwrap_or_default();
                written.kept.pointee = Some(pointee).filter(|_| word != b"byref");
                written.needs_pointer = here;
            }
            word @ (b"inalloca" | b"preallocated") => return Err(unsupported(before.offset(), excerpt(word))),
            word => {
                let Some(flag) = ParameterFlags::from_spelling(word) else {
                    self.text = before;
                    return Ok(false);
                };
                if flag.intersects(ParameterFlags::ZERO_EXTEND | ParameterFlags::SIGN_EXTEND) {
                    written.needs_integer = here;
                }
                written.kept.flags |= flag;
            }
        }
        written.first = written.first.or(here);
        Ok(true)
    }
}

impl Cursor<'_> {
    #[inline]
    pub fn alignment(&mut self) -> Result<Align> {
        let offset = self.offset();
        match self.unsigned()? {
            bytes if bytes.is_power_of_two() && bytes <= limits::ALIGNMENT => Ok(Align::of(bytes)),
            _ => Err(Error::at(offset, "an alignment must be a power of two, up to the limit of 2^28")),
        }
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
    pub fn function_attributes(&mut self) -> Result<AttributeList> {
        let mut list = AttributeList::default();
        loop {
            match self.peek() {
                b'#' if self.peek_at(1).is_ascii_digit() => {
                    self.position += 1;
                    list.groups.push(self.number()?);
                }
                b'"' | b'a'..=b'z' if self.function_attribute(&mut list)? => {}
                _ => return Ok(list),
            }
        }
    }

    /// Takes one attribute, if one is next.
    fn function_attribute(&mut self, list: &mut AttributeList) -> Result<bool> {
        let before = *self;
        let attributes = &mut list.attributes;
        match self.word() {
            b"" => {
                let setting = self.setting()?;
                if setting.0 == "stackrealign" {
                    attributes.flags |= FunctionFlags::STACK_REALIGN;
                }
                let is_feature = |feature: &str| feature.is_empty() || feature.starts_with(['+', '-']);
                if setting.0 == "target-features" && !setting.1.split(',').all(is_feature) {
                    return Err(before.error("each target feature must start with '+' or '-'"));
                }
                // These hints are valid only together with `allockind`, which is dropped.
                if !setting.0.starts_with("alloc-") {
                    attributes.settings.push(setting);
                }
            }
            b"align" => {
                self.eat(b'=');
                list.align = Some(self.alignment()?);
            }
            b"alignstack" => {
                let align = if self.eat(b'=') { self.alignment() } else { self.enclosed_alignment() }?;
                attributes.flags |= FunctionFlags::STACK_REALIGN;
                attributes.settings.push(("alignstack".to_owned(), align.bytes().to_string()));
            }
            b"uwtable" => {
                attributes.flags |= FunctionFlags::UNWIND_TABLE;
                if self.peek() == b'(' {
                    self.located_words(&[], &[b"sync", b"async"])?;
                }
            }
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
            word @ (b"preallocated" | b"hybrid_patchable" | b"sanitize_memtag") => {
                return Err(unsupported(before.offset(), excerpt(word)));
            }
            word if is_hint(word) => {}
            word => match FunctionFlags::from_spelling(word) {
                Some(flag) if flag != FunctionFlags::STACK_REALIGN => attributes.flags |= flag,
                _ => {
                    *self = before;
                    return Ok(false);
                }
            },
        }
        Ok(true)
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
            return match self.unsigned()? {
                0 => Ok(CallingConvention::C),
                8 => Ok(CallingConvention::Fast),
                9 => Ok(CallingConvention::Cold),
                number => Err(unsupported(offset, format_args!("the calling convention 'cc {number}'"))),
            };
        }
        let families: [&[u8]; 6] = [b"amdgpu_", b"aarch64_", b"ptx_", b"spir_", b"riscv_", b"intel_"];
        if word.ends_with(b"cc") || families.iter().any(|family| word.starts_with(family)) {
            return Err(unsupported(offset, format_args!("the calling convention {}", excerpt(word))));
        }
        Ok(CallingConvention::C)
    }
}

/// Whether the word is a function attribute without operands that says nothing about code generation.
#[rustfmt::skip]
fn is_hint(word: &[u8]) -> bool {
    matches!(
        word,
        b"argmemonly" | b"builtin" | b"convergent" | b"coro_elide_safe" | b"coro_only_destroy_when_complete"
            | b"disable_sanitizer_instrumentation" | b"hot" | b"inaccessiblemem_or_argmemonly" | b"inaccessiblememonly"
            | b"inlinehint" | b"jumptable" | b"mustprogress" | b"nobuiltin" | b"nocallback" | b"nocreateundeforpoison"
            | b"nodivergencesource" | b"noduplicate" | b"nofree" | b"noprofile" | b"norecurse" | b"nosanitize_bounds"
            | b"nosanitize_coverage" | b"nosync" | b"null_pointer_is_valid" | b"optdebug" | b"optforfuzzing"
            | b"readnone" | b"readonly" | b"sanitize_address" | b"sanitize_alloc_token" | b"sanitize_hwaddress"
            | b"sanitize_memory" | b"sanitize_numerical_stability" | b"sanitize_realtime"
            | b"sanitize_realtime_blocking" | b"sanitize_thread" | b"sanitize_type" | b"skipprofile" | b"speculatable"
            | b"strictfp" | b"willreturn" | b"writeonly"
    )
}
