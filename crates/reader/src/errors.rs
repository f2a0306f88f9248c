//! The messages that both readers give.

use limpid_ir::metadata::NodeKind;
use limpid_ir::{Error, Id, Metadata, NodeId, Result, SourceOffset, Type, Types, limits};

#[cold]
pub(crate) fn too_deep(offset: SourceOffset) -> Error {
    Error::at(offset, format!("this is nested deeper than the limit of {}", limits::NESTING))
}

#[cold]
pub(crate) fn unsupported(offset: SourceOffset, construct: impl std::fmt::Display) -> Error {
    Error::at(offset, format!("{construct} is not supported"))
}

/// Bytes of the input for a message: quoted, and cut short if there are many.
pub(crate) fn excerpt(bytes: &[u8]) -> String {
    const LONGEST: usize = 60;
    let shown = String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST)]);
    let shown: String = shown.chars().map(|letter| if letter.is_control() { '?' } else { letter }).collect();
    format!("'{shown}{}'", if bytes.len() > LONGEST { "..." } else { "" })
}

#[cold]
pub(crate) fn wrong_type(types: &Types, offset: SourceOffset, found: Type, expected: Type) -> Error {
    let (found, expected) = (types.display(found), types.display(expected));
    Error::at(offset, format!("this has the type '{found}', but '{expected}' is expected"))
}

#[inline]
pub(crate) fn check_defined(metadata: &Metadata, id: NodeId, offset: SourceOffset) -> Result<()> {
    match metadata.node(id).kind() {
        NodeKind::Missing => Err(Error::at(offset, format!("'!{}' is used but never defined", id.index()))),
        _ => Ok(()),
    }
}
