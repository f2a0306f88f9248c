//! Attributes, by their names, and calling conventions. Hints for the optimiser are dropped.

use limpid_ir::{
    Align, CallingConvention, Error, FunctionAttributes, FunctionFlags, ParameterAttributes, ParameterFlags, Result,
    SourceOffset, Type, limits,
};

use crate::errors::{excerpt, unsupported};

/// The operand of an attribute, if it is of a kind that can matter.
#[derive(Clone, Copy)]
pub(crate) enum AttributeOperand {
    None,
    Align(Align),
    Type(Type),
}

#[inline]
pub(crate) fn alignment(bytes: u64, offset: SourceOffset) -> Result<Align> {
    if !bytes.is_power_of_two() || bytes > limits::ALIGNMENT {
        return Err(Error::at(offset, "an alignment must be a power of two, up to the limit of 2^28"));
    }
    Ok(Align::of(bytes))
}

/// The alignment that a pointer is said to have. LLVM says 2^32 of null, which is more than anything can ask for.
#[inline]
pub(crate) fn promised_alignment(bytes: u64, offset: SourceOffset) -> Result<Align> {
    const LLVM_LIMIT: u64 = 1 << 32;
    if !bytes.is_power_of_two() || bytes > LLVM_LIMIT {
        return Err(Error::at(offset, "an alignment must be a power of two, up to the limit of 2^32"));
    }
    Ok(Align::of(bytes))
}

#[inline]
pub(crate) fn numbered_convention(number: u64, offset: SourceOffset) -> Result<CallingConvention> {
    use CallingConvention::*;
    Ok(match number {
        0 => C,
        8 => Fast,
        9 => Cold,
        14 => PreserveMost,
        15 => PreserveAll,
        16 => Swift,
        17 => ThreadLocalAccess,
        18 => Tail,
        20 => SwiftTail,
        21 => PreserveNone,
        78 => SystemV,
        79 => Win64,
        91 => AmdGpuKernel,
        97 => VectorPcs,
        100 => AmdGpuGraphics,
        _ => return Err(unsupported(offset, format_args!("the calling convention 'cc {number}'"))),
    })
}

/// The attributes of a parameter, argument or result, with what they demand of its type.
#[derive(Clone, Copy, Default)]
pub(crate) struct WrittenAttributes {
    kept: ParameterAttributes,
    first: Option<SourceOffset>,
    needs_pointer: Option<SourceOffset>,
    needs_integer: Option<SourceOffset>,
}

impl WrittenAttributes {
    /// Says whether `name` is an attribute that a parameter can have.
    #[inline]
    pub fn add(&mut self, name: &[u8], operand: AttributeOperand, offset: SourceOffset) -> Result<bool> {
        let here = Some(offset);
        match (name, operand) {
            (b"noundef" | b"returned" | b"immarg" | b"nofree" | b"noext" | b"nofpclass", _) => {}
            (b"readnone" | b"writeonly" | b"initializes", _) => {
                (self.kept.is_unread, self.needs_pointer) = (true, here)
            }
            (b"nonnull" | b"noalias" | b"nocapture" | b"captures" | b"readonly" | b"writable" | b"allocptr", _)
            | (b"dead_on_unwind" | b"dead_on_return" | b"dereferenceable" | b"dereferenceable_or_null" | b"byref", _) =>
            {
                self.needs_pointer = here;
            }
            (b"allocalign" | b"range", _) => self.needs_integer = here,
            (b"align", AttributeOperand::Align(align)) => (self.kept.align, self.needs_pointer) = (Some(align), here),
            (b"alignstack", AttributeOperand::Align(align)) => self.kept.stack_align = Some(align),
            (b"byval" | b"sret" | b"elementtype", _) => {
                let AttributeOperand::Type(pointee) = operand else { return Ok(false) };
                self.kept.flags |= ParameterFlags::from_spelling(name).unwrap_or_default();
                (self.kept.pointee, self.needs_pointer) = (Some(pointee), here);
            }
            (b"inalloca" | b"preallocated", _) => return Err(unsupported(offset, excerpt(name))),
            _ => {
                let Some(flag) = ParameterFlags::from_spelling(name) else { return Ok(false) };
                if flag.intersects(ParameterFlags::ZERO_EXTEND | ParameterFlags::SIGN_EXTEND) {
                    self.needs_integer = here;
                }
                self.kept.flags |= flag;
            }
        }
        self.first = self.first.or(here);
        Ok(true)
    }

    #[inline]
    pub fn apply_to(self, ty: Type) -> Result<ParameterAttributes> {
        let misfit = (self.needs_pointer.filter(|_| !ty.element().is_pointer()))
            .or(self.needs_integer.filter(|_| !ty.element().is_integer()))
            .or(self.first.filter(|_| ty == Type::VOID));
        match misfit {
            Some(offset) => Err(Error::at(offset, "the attribute does not apply to a value of this type")),
            None if self.kept.flags.contains(ParameterFlags::BY_VALUE) => {
                self.kept.align.zip(self.first).map(|(align, offset)| alignment(align.bytes(), offset)).transpose()?;
                Ok(self.kept)
            }
            None => Ok(ParameterAttributes { align: None, ..self.kept }),
        }
    }
}

/// The attributes of a function, call or variable.
#[derive(Default)]
pub(crate) struct AttributeList {
    pub attributes: FunctionAttributes,
    pub align: Option<Align>,
}

impl AttributeList {
    /// Says whether `name` is an attribute that a function can have.
    pub fn add(&mut self, name: &[u8], operand: AttributeOperand, offset: SourceOffset) -> Result<bool> {
        match (name, operand) {
            (b"align", AttributeOperand::Align(align)) => self.align = Some(alignment(align.bytes(), offset)?),
            (b"alignstack", AttributeOperand::Align(align)) => {
                self.attributes.flags |= FunctionFlags::STACK_REALIGN;
                self.attributes.settings.push(("alignstack".to_owned(), align.bytes().to_string()));
            }
            (b"preallocated" | b"hybrid_patchable" | b"sanitize_memtag", _) => {
                return Err(unsupported(offset, excerpt(name)));
            }
            _ if is_hint(name) => {}
            _ => match FunctionFlags::from_spelling(name) {
                Some(flag) if !FunctionFlags::SETTINGS.contains(flag) => self.attributes.flags |= flag,
                _ => return Ok(false),
            },
        }
        Ok(true)
    }

    /// Adds a `"key"="value"`.
    pub fn add_setting(&mut self, key: String, value: String, offset: SourceOffset) -> Result<()> {
        self.attributes.flags |=
            FunctionFlags::from_spelling(key.as_bytes()).unwrap_or_default() & FunctionFlags::SETTINGS;
        // These change a call too, whose settings are not kept. The first are the modes and state of Arm's SME.
        if key.starts_with("aarch64_") || matches!(key.as_str(), "no_callee_saved_registers" | "trap-func-name") {
            return Err(unsupported(offset, format_args!("the attribute {}", excerpt(key.as_bytes()))));
        }
        let is_feature = |feature: &str| feature.is_empty() || feature.starts_with(['+', '-']);
        if key == "target-features" && !value.split(',').all(is_feature) {
            return Err(Error::at(offset, "each target feature must start with '+' or '-'"));
        }
        // These hints are valid only together with `allockind`, which is dropped.
        if !key.starts_with("alloc-") {
            self.attributes.settings.push((key, value));
        }
        Ok(())
    }
}

/// Whether the word is a function attribute that says nothing about code generation.
#[rustfmt::skip]
fn is_hint(word: &[u8]) -> bool {
    matches!(
        word,
        b"allockind" | b"allocsize" | b"memory" | b"vscale_range"
            | b"argmemonly" | b"builtin" | b"coro_elide_safe" | b"coro_only_destroy_when_complete"
            | b"disable_sanitizer_instrumentation" | b"hot" | b"inaccessiblemem_or_argmemonly" | b"inaccessiblememonly"
            | b"inlinehint" | b"jumptable" | b"mustprogress" |  b"nocallback" | b"nocreateundeforpoison"
            | b"nodivergencesource" | b"noduplicate" | b"nofree" | b"noprofile" | b"norecurse" | b"nosanitize_bounds"
            | b"nosanitize_coverage" | b"nosync" | b"null_pointer_is_valid" | b"optdebug" | b"optforfuzzing"
            | b"readnone" | b"readonly" | b"sanitize_address" | b"sanitize_alloc_token" | b"sanitize_hwaddress"
            | b"sanitize_memory" | b"sanitize_numerical_stability" | b"sanitize_realtime"
            | b"sanitize_realtime_blocking" | b"sanitize_thread" | b"sanitize_type" | b"skipprofile" | b"speculatable"
            | b"strictfp" | b"willreturn" | b"writeonly"
    )
}
