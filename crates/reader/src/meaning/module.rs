//! The module's target, and the rules for globals.

use limpid_ir::{DataLayout, Error, FunctionAttributes, Global, Module, Result, SourceOffset, Visibility};

use crate::TargetChoice;
use crate::errors::{excerpt, unsupported};

/// An empty module for the chosen target, given the triple and layout that are written, with their positions.
pub(crate) fn for_target(
    choice: &TargetChoice,
    triple: Option<(String, SourceOffset)>,
    layout: Option<(String, SourceOffset)>,
) -> Result<Module> {
    let triple_offset = triple.as_ref().map(|written| written.1).filter(|_| matches!(choice, TargetChoice::FromModule));
    let triple = choice.resolve(triple.as_ref().map(|(text, offset)| (text.as_str(), *offset)))?;
    let layout = match layout {
        Some((written, offset)) if !written.is_empty() => check_layout_syntax(&written)
            .and_then(|()| DataLayout::new(&triple, Some(&written)))
            .map_err(|error| error.or_at(offset))?,
        _ => DataLayout::new(&triple, None)?,
    };
    Ok(Module { triple_offset, ..Module::new(triple, layout) })
}

/// Most targets override the written layout, so nothing else would notice a malformed one.
fn check_layout_syntax(layout: &str) -> Result<()> {
    let is_valid = |item: &[u8]| match item {
        [b'e' | b'E'] | [b'm', b':', _] => true,
        [b'n' | b'F', b'i', rest @ ..] | [b'F', b'n', rest @ ..] | [b'p', b'u' | b'e', rest @ ..] | [_, rest @ ..] => {
            b"pifvansSPAGF".contains(&item[0]) && rest.iter().all(|byte| matches!(byte, b'0'..=b'9' | b':'))
        }
        [] => false,
    };
    match layout.split('-').find(|item| !is_valid(item.as_bytes())) {
        Some(item) => Err(Error::new(format!("malformed data layout item {}", excerpt(item.as_bytes())))),
        None => Ok(()),
    }
}

pub(crate) fn check_visibility(global: &Global, offset: SourceOffset) -> Result<()> {
    if global.linkage.is_local() && global.visibility != Visibility::Default {
        return Err(Error::at(offset, "a global with local linkage must have default visibility"));
    }
    Ok(())
}

/// For `dllimport` and `dllexport`, which mean nothing in ELF.
pub(crate) fn check_storage_class(is_elf: bool, offset: SourceOffset) -> Result<()> {
    if is_elf { Ok(()) } else { Err(unsupported(offset, "a DLL storage class")) }
}

pub(crate) fn check_code_model(model: &[u8], offset: SourceOffset) -> Result<()> {
    if model == b"small" { Ok(()) } else { Err(unsupported(offset, format_args!("the code model {}", excerpt(model)))) }
}

pub(crate) fn check_definable(function: &Global) -> Result<()> {
    if function.name.starts_with(b"llvm.") {
        return Err(Error::at(function.offset, "an intrinsic cannot be defined"));
    }
    Ok(())
}

/// A variable's attributes matter only when they choose its section, as `#pragma clang section` makes them do.
pub(crate) fn check_variable_attributes(attributes: &FunctionAttributes, offset: SourceOffset) -> Result<()> {
    match attributes.settings.iter().find(|setting| setting.0.ends_with("-section")) {
        Some((key, _)) => Err(unsupported(offset, format_args!("the attribute \"{key}\""))),
        None => Ok(()),
    }
}
