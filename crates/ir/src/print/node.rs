//! Prints metadata.

use std::fmt::{self, Display};

use gimli::{DwAte, DwLang, DwTag};

use super::{quoted, separated};
use crate::expression::{self, Fragment};
use crate::metadata::{Field, Key, Node, NodeKind, StoredField};
use crate::{Id, Metadata, NodeId, dwarf_names};

/// A reference to a node: its number, or its contents if it was written in line.
pub fn display_node(metadata: &Metadata, id: NodeId) -> impl Display {
    fmt::from_fn(
        move |out| if id.is_inline() { write_contents(out, metadata, id) } else { write!(out, "!{}", id.index()) },
    )
}

pub fn display_expression(words: &[u64], fragment: Option<Fragment>) -> impl Display {
    let mut items = Vec::new();
    for operation in expression::operations(words) {
        items.push(
            dwarf_names::operation_name(operation.code).map_or_else(|| operation.code.to_string(), str::to_owned),
        );
        match (operation.code, operation.operands) {
            (expression::CONVERT, &[bits, encoding]) => {
                items.extend([bits.to_string(), DwAte(encoding as u8).to_string()])
            }
            (_, operands) => items.extend(operands.iter().map(u64::to_string)),
        }
    }
    items.extend(fragment.map(|Fragment { offset, size }| format!("DW_OP_LLVM_fragment, {offset}, {size}")));
    format!("!DIExpression({})", items.join(", "))
}

pub(super) fn write_all(out: &mut fmt::Formatter, metadata: &Metadata) -> fmt::Result {
    writeln!(out)?;
    for list in &metadata.lists {
        let nodes = separated(list.nodes.iter().map(|&id| display_node(metadata, id)));
        out.write_str("!")?;
        for (position, &byte) in list.name.iter().enumerate() {
            let is_plain =
                byte.is_ascii_alphabetic() || b"-$._".contains(&byte) || position > 0 && byte.is_ascii_digit();
            if is_plain { char::from(byte).fmt(out) } else { write!(out, "\\{byte:02X}") }?;
        }
        writeln!(out, " = !{{{nodes}}}")?;
    }
    for id in (0..metadata.number_limit()).map(NodeId::new).filter(|&id| metadata.node(id).kind() != NodeKind::Missing)
    {
        write!(out, "!{} = {}", id.index(), if metadata.node(id).is_distinct() { "distinct " } else { "" })?;
        write_contents(out, metadata, id)?;
        writeln!(out)?;
    }
    Ok(())
}

fn write_contents(out: &mut fmt::Formatter, metadata: &Metadata, id: NodeId) -> fmt::Result {
    let node = metadata.node(id);
    if let Some(location) = node.location() {
        let scope = display_node(metadata, location.scope);
        write!(out, "!DILocation(line: {}, column: {}, scope: {scope}", location.line, location.column)?;
        location.inlined_at.map_or(Ok(()), |caller| write!(out, ", inlinedAt: {}", display_node(metadata, caller)))?;
        if location.atom_rank != 0 {
            write!(out, ", atomGroup: {}, atomRank: {}", location.atom_group, location.atom_rank)?;
        }
        return out.write_str(")");
    }
    let is_missing = |(key, _): &&(Key, _)| node.stored_fields().iter().all(|field| field.0 != *key);
    let fields = node.stored_fields().iter().chain(required_defaults(node.kind()).iter().filter(is_missing));
    let fields =
        separated(fields.map(|&(key, field)| fmt::from_fn(move |out| write_field(out, metadata, node, key, field))));
    match node.kind() {
        NodeKind::Tuple => write!(out, "!{{{fields}}}"),
        NodeKind::Expression => display_expression(&node.words().collect::<Vec<_>>(), None).fmt(out),
        kind => write!(out, "!{kind}({fields})"),
    }
}

/// The fields that text must have even where they say nothing. Bitcode leaves them out.
fn required_defaults(kind: NodeKind) -> &'static [(Key, StoredField)] {
    const ZERO: StoredField = StoredField::Integer { halves: [0; 2], is_negative: false, bits: 0 };
    match kind {
        NodeKind::DerivedType => &[(Key::BaseType, StoredField::Null)],
        NodeKind::SubroutineType => &[(Key::Types, StoredField::Null)],
        NodeKind::TemplateTypeParameter => &[(Key::Type, StoredField::Null)],
        NodeKind::TemplateValueParameter => &[(Key::Value, StoredField::Null)],
        NodeKind::Namespace | NodeKind::Module | NodeKind::CommonBlock | NodeKind::ImportedEntity => {
            &[(Key::Scope, StoredField::Null)]
        }
        NodeKind::LexicalBlockFile => &[(Key::Discriminator, ZERO)],
        NodeKind::Label => &[(Key::File, StoredField::Null), (Key::Line, ZERO)],
        _ => &[],
    }
}

/// Whether a string or an integer in this field is written as in a tuple.
fn takes_metadata(node: Node, key: Key) -> bool {
    matches!(key, Key::Item | Key::ExtraData) || (key == Key::Value && node.kind() == NodeKind::TemplateValueParameter)
}

fn write_field(out: &mut fmt::Formatter, metadata: &Metadata, node: Node, key: Key, field: StoredField) -> fmt::Result {
    if key != Key::Item {
        write!(out, "{key}: ")?;
    }
    match field {
        StoredField::Integer { bits: bits @ 1.., .. } => write!(out, "i{bits} ")?,
        StoredField::WideInteger(_) if takes_metadata(node, key) => out.write_str("i128 ")?,
        _ => {}
    }
    match node.decode(field) {
        Field::Null => out.write_str("null"),
        Field::Boolean(value) => value.fmt(out),
        Field::Integer(value) => {
            let name = match key {
                Key::Tag => DwTag(value as u16).static_string(),
                Key::Encoding => DwAte(value as u8).static_string(),
                Key::Language => DwLang(value as u16).static_string(),
                Key::ChecksumKind => {
                    dwarf_names::CHECKSUM_KINDS.iter().find(|row| row.1 == value as u64).map(|row| row.0)
                }
                _ => None,
            };
            match name {
                Some(name) => out.write_str(name),
                None if key == Key::Value && node.is_set(Key::IsUnsigned) => (value as u128).fmt(out),
                None => value.fmt(out),
            }
        }
        Field::Node(id) => display_node(metadata, id).fmt(out),
        Field::Text(text) => write!(out, "{}{}", if takes_metadata(node, key) { "!" } else { "" }, quoted(text)),
        Field::Constant(text) => String::from_utf8_lossy(text).fmt(out),
    }
}
