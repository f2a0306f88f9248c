//! Describes a switch-form frame as a structure, with the names that clang gives it and that debugger scripts expect.
//!
//! It lists the variables that have a field to themselves. A shared field holds another's bytes at times.

use gimli::constants as dwarf;
use hashbrown::HashSet;
use limpid_ir::dwarf_names::{emission, flag};
use limpid_ir::metadata::{Field, Key, NodeKind};
use limpid_ir::{NodeId, Type, Value};

use super::{Finder, Nodes, Statement};
use crate::handles::destroy_offset;

struct Member {
    name: Vec<u8>,
    ty: NodeId,
    offset: u64,
    size: u64,
}

fn number(value: impl Into<i128>) -> Field<'static> {
    Field::Integer(value.into())
}

pub(super) fn describe(
    finder: &Finder,
    nodes: &mut Nodes,
    subprogram: NodeId,
    promise: Option<Value>,
    statements: &[Statement],
) -> Option<NodeId> {
    let (module, frame) = (finder.module, finder.frame);
    let (subprogram, (index_offset, index_type)) = (module.metadata.node(subprogram), frame.index?);
    if subprogram.emission_kind() != emission::FULL {
        return None;
    }
    let pointer_size = module.types.size(Type::PTR);
    let pointer_to = |nodes: &mut Nodes, pointee: Field| {
        let fields = [
            (Key::Tag, number(dwarf::DW_TAG_pointer_type.0)),
            (Key::BaseType, pointee),
            (Key::Size, number(8 * pointer_size)),
        ];
        nodes.add(NodeKind::DerivedType, fields)
    };
    let opaque = pointer_to(nodes, Field::Null);
    let types = nodes.tuple([Field::Null, Field::Node(opaque)]);
    let signature = nodes.add(NodeKind::SubroutineType, [(Key::Types, Field::Node(types))]);
    let funclet = pointer_to(nodes, Field::Node(signature));
    let index = nodes.add(
        NodeKind::BasicType,
        [
            (Key::Name, Field::Text(b"__coro_index")),
            (Key::Size, number(index_type.bits())),
            (Key::Encoding, number(dwarf::DW_ATE_unsigned.0)),
        ],
    );
    let mut members = vec![
        Member { name: b"__resume_fn".into(), ty: funclet, offset: 0, size: pointer_size },
        Member { name: b"__destroy_fn".into(), ty: funclet, offset: destroy_offset(&module.types), size: pointer_size },
        Member { name: b"__coro_index".into(), ty: index, offset: index_offset, size: module.types.size(index_type) },
    ];
    let mut offsets = HashSet::new();
    for statement in statements.iter().filter(|statement| statement.is_home && statement.fragment.is_none()) {
        let (variable, address) = (module.metadata.node(statement.variable.0), statement.operands[0]);
        let name = if Some(address) == promise { Some(&b"__promise"[..]) } else { variable.text(Key::Name) };
        let is_whole = statement.words[..] == [u64::from(dwarf::DW_OP_deref.0)];
        if let (Some(name), Some(ty), Some(&offset)) =
            (name, variable.get(Key::Type).node(), frame.objects.get(&address))
            && let Some(size) = finder.objects.root(address).and_then(|object| object.size)
            && is_whole
            && offsets.insert(offset)
        {
            members.push(Member { name: name.into(), ty, offset, size });
        }
    }
    members.sort_by_key(|member| member.offset);
    let mut names = HashSet::new();
    let mut elements = Vec::new();
    for Member { mut name, ty, offset, size } in members {
        if !names.insert(name.clone()) {
            name.extend(format!("_{offset}").bytes());
        }
        let fields = [
            (Key::Tag, number(dwarf::DW_TAG_member.0)),
            (Key::Name, Field::Text(&name)),
            (Key::BaseType, Field::Node(ty)),
            (Key::Size, number(8 * size)),
            (Key::Offset, number(8 * offset)),
        ];
        elements.push(Field::Node(nodes.add(NodeKind::DerivedType, fields)));
    }
    let name = [&module.globals[finder.coroutine.function.id].name, &b".coro_frame_ty"[..]].concat();
    let fields = [
        (Key::Tag, number(dwarf::DW_TAG_structure_type.0)),
        (Key::Name, Field::Text(&name)),
        (Key::Size, number(8 * module.types.align(Type::PTR).round_up(frame.end))),
        (Key::Flags, number(flag::ARTIFICIAL)),
        (Key::Elements, Field::Node(nodes.tuple(elements))),
    ];
    Some(nodes.add(NodeKind::CompositeType, fields))
}
