//! Checks everything that later stages rely on. It always runs, and its errors have positions.

mod body;
mod debug;
mod typing;

pub use body::verify_function;
pub use debug::VerifiedMetadata;

use crate::{Error, GlobalKind, Id, Linkage, Module, Result, limits};

/// Checks all but the function bodies, and returns what checking those needs.
pub fn verify_module(module: &Module) -> Result<VerifiedMetadata> {
    for value in module.constants.instructions.ids() {
        typing::check(module, &module.constants, value)?;
    }
    let metadata = VerifiedMetadata::new(&module.metadata)?;
    for (id, global) in module.globals.entries() {
        let fail = |problem: &str| Err(Error::at(global.offset, format!("'@{}' {problem}", global.display_name())));
        match &global.kind {
            GlobalKind::Pending => return fail("is used but never defined or declared"),
            GlobalKind::Variable { ty, initializer: Some(_), .. } if !module.types.is_sized(*ty) => {
                return fail("has a type without a size");
            }
            GlobalKind::Variable { ty, .. } if module.types.size(*ty) > limits::ZEROED_BYTES => {
                return fail("is larger than the limit of 2^47 bytes");
            }
            GlobalKind::Function(_) if matches!(global.linkage, Linkage::Common | Linkage::Appending) => {
                return fail("has a linkage that only variables can have");
            }
            GlobalKind::Function(header) => {
                let types = header.signature.parameters.iter().chain([&header.signature.result]).map(|item| item.ty);
                if header.has_body && types.clone().any(|ty| ty.is_aggregate() && !module.types.is_sized(ty)) {
                    return fail("has a parameter or result without a size");
                }
                types
                    .into_iter()
                    .try_for_each(|ty| typing::check_part_count(module, ty))
                    .map_err(|error| error.or_at(global.offset))?;
            }
            GlobalKind::Alias { target, .. } | GlobalKind::IndirectFunction { resolver: target } => {
                if !matches!(module.constants.kind(*target), crate::Kind::Global(other, _) if other.index() != id.index())
                {
                    return fail("must refer to another global");
                }
            }
            GlobalKind::Variable { .. } => {}
        }
        let is_declaration = !global.is_defined() && global.linkage != Linkage::AvailableExternally;
        if is_declaration != (global.linkage == Linkage::ExternalWeak) && global.linkage != Linkage::External {
            return fail(if is_declaration {
                "is only declared, so its linkage must be external"
            } else {
                "is defined, so it cannot be extern_weak"
            });
        }
        metadata.check_global(&module.metadata, global)?;
    }
    Ok(metadata)
}
