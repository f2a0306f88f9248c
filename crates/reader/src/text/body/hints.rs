//! Checks of attachments that are dropped, and so are out of the verifier's reach.

use limpid_ir::metadata::{Field, Node, NodeKind};
use limpid_ir::{Metadata, limits};

fn item(node: Node<'_>, index: usize) -> Option<Field<'_>> {
    node.stored_fields().get(index).filter(|_| node.kind() == NodeKind::Tuple).map(|field| node.decode(field.1))
}

/// Whether a `!tbaa` names a scalar type that its base type has at its offset.
pub(super) fn is_access_tag(metadata: &Metadata, tag: Node) -> bool {
    match [0, 1, 2].map(|index| item(tag, index)) {
        // The oldest form, in which the tag is the type.
        [Some(Field::Text(_)), ..] | [Some(Field::Node(_)), _, None] => true,
        [Some(Field::Node(base)), Some(Field::Node(access)), Some(Field::Integer(offset))] => {
            let access = metadata.node(access);
            let has_sizes = matches!(item(access, 0), Some(Field::Node(_)));
            has_sizes || leads_to_scalar(metadata, metadata.node(base), offset, access).is_some()
        }
        _ => false,
    }
}

/// Follows members, and then the parents of scalars, up to the root.
fn leads_to_scalar<'a>(metadata: &'a Metadata, mut ty: Node<'a>, mut offset: i128, access: Node) -> Option<()> {
    let mut has_met_access = false;
    for _ in 0..limits::NESTING {
        let count = ty.stored_fields().len();
        if count < 2 {
            return has_met_access.then_some(());
        }
        let start = |member: usize| match item(ty, 2 + 2 * member) {
            Some(Field::Integer(start)) => Some(start),
            _ => (count == 2).then_some(0),
        };
        has_met_access |= ty.id == access.id;
        let is_scalar = count <= 3 && offset == 0 && start(0) == Some(0);
        if !matches!(item(ty, 0)?, Field::Text(_)) || (has_met_access && !is_scalar) {
            return None;
        }
        // The last member that starts at or before the offset.
        let (mut member, mut beyond) = (0, count / 2);
        while member + 1 < beyond {
            let middle = member.midpoint(beyond);
            *(if start(middle)? <= offset { &mut member } else { &mut beyond }) = middle;
        }
        offset = offset.checked_sub(start(member)?)?;
        ty = metadata.node(item(ty, 1 + 2 * member)?.node()?);
    }
    // Types nested this deeply are not followed further.
    Some(())
}
