//! Checks everything that later stages rely on. It always runs, and its errors have positions.

mod body;
mod debug;
mod nodes;
mod suspends;
mod typing;

pub use body::verify_function;
pub use debug::VerifiedMetadata;
pub use suspends::verify_suspends;

use crate::metadata::{Field, NodeKind};
use crate::{Error, GlobalId, GlobalKind, IndexVec, Kind, Linkage, Module, Result, Type, Value, Values, limits};

/// Checks all but the function bodies, and returns what checking those needs.
pub fn verify_module(module: &Module) -> Result<VerifiedMetadata> {
    for value in module.constants.instructions.ids() {
        typing::check(module, &module.constants, value)?;
    }
    let metadata = VerifiedMetadata::new(&module.metadata)?;
    check_flags(module)?;
    let mut reached_from = IndexVec::filled(module.globals.len(), None);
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
            GlobalKind::Variable { initializer: Some(value), .. }
                if global.linkage == Linkage::Common && !is_zero(&module.constants, *value) =>
            {
                return fail("is common, so its initialiser must be zero");
            }
            GlobalKind::Function(_) if matches!(global.linkage, Linkage::Common | Linkage::Appending) => {
                return fail("has a linkage that only variables can have");
            }
            GlobalKind::Function(header) => {
                let types = header.signature.parameters.iter().chain([&header.signature.result]).map(|item| item.ty);
                if header.has_body && types.clone().any(|ty| ty != Type::VOID && !module.types.is_sized(ty)) {
                    return fail("has a parameter or result without a size");
                }
                let frame_pointer = header.attributes.setting("frame-pointer");
                if !matches!(
                    frame_pointer,
                    None | Some("all" | "non-leaf" | "non-leaf-no-reserve" | "reserved" | "none")
                ) {
                    return fail("has an unknown value for \"frame-pointer\"");
                }
                let parameters = header.signature.parameters.iter().copied();
                if let Some(rule) = typing::broken_attribute_rule(&module.types, parameters) {
                    return fail(&format!("is invalid: {rule}"));
                }
                types
                    .into_iter()
                    .try_for_each(|ty| typing::check_part_count(module, ty))
                    .map_err(|error| error.or_at(global.offset))?;
            }
            GlobalKind::Alias { .. } | GlobalKind::IndirectFunction { .. } => {
                if !leads_to_definition(module, id, &mut reached_from) {
                    return fail("must lead to a function or variable that the module defines");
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
        if is_declaration && global.comdat.is_some() {
            return fail("is only declared, so it cannot be in a comdat");
        }
        metadata.check_global(&module.metadata, global)?;
    }
    Ok(metadata)
}

fn is_zero(constants: &Values, value: Value) -> bool {
    match constants.kind(value) {
        Kind::Data(bytes) => bytes.of(&constants.bytes).iter().all(|&byte| byte == 0),
        Kind::Elements(elements) => constants[elements].iter().all(|&element| is_zero(constants, element)),
        kind => kind == Kind::Zero || constants.unsigned(value) == Some(0),
    }
}

/// Follows aliases from `start`. A chain that joins one followed earlier is known to be good.
fn leads_to_definition(
    module: &Module,
    start: GlobalId,
    reached_from: &mut IndexVec<GlobalId, Option<GlobalId>>,
) -> bool {
    let mut id = start;
    loop {
        let global = &module.globals[id];
        let (GlobalKind::Alias { target, .. } | GlobalKind::IndirectFunction { resolver: target }) = global.kind else {
            return global.is_defined() || global.linkage == Linkage::AvailableExternally;
        };
        if let Some(earlier) = reached_from[id].replace(start) {
            return earlier != start;
        }
        let Kind::Global(next, _) = module.constants.kind(target) else { return false };
        id = next;
    }
}

fn check_flags(module: &Module) -> Result<()> {
    for flag in module.metadata.named("llvm.module.flags").iter().map(|&id| module.metadata.node(id)) {
        let items: Vec<Field> = flag.items().take(4).collect();
        if flag.kind() != NodeKind::Tuple || !matches!(items[..], [Field::Integer(1..=8), Field::Text(_), _]) {
            return Err(Error::at(flag.offset(), "a module flag must be a behaviour, a name and a value"));
        }
    }
    Ok(())
}
