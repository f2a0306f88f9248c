//! Checks that each field of a metadata node holds what it may.

use crate::dwarf_names::subprogram_flag;
use crate::metadata::{Field, Key, Node, NodeKind, StoredField};
use crate::{Error, Id, Metadata, NodeId, Result, SourceOffset, expression};

/// A set of kinds of node.
#[derive(Clone, Copy)]
pub struct Kinds(u32);

impl Kinds {
    pub const ANY: Kinds = Kinds(!Kinds::one(NodeKind::Missing).0);
    pub const LOCATIONS: Kinds = Kinds::one(NodeKind::Location);
    const TUPLES: Kinds = Kinds::one(NodeKind::Tuple);
    const TYPES: Kinds = Kinds::between(NodeKind::BasicType, NodeKind::SubroutineType);
    const LOCAL_SCOPES: Kinds = Kinds::between(NodeKind::Subprogram, NodeKind::LexicalBlockFile);
    const SCOPES: Kinds = Kinds(Kinds::TYPES.0 | Kinds::between(NodeKind::CompileUnit, NodeKind::CommonBlock).0);

    pub const fn one(kind: NodeKind) -> Kinds {
        Kinds(1 << kind as u32)
    }

    pub const fn of(kinds: &[NodeKind]) -> Kinds {
        match kinds {
            [] => Kinds(0),
            [first, rest @ ..] => Kinds(Kinds::one(*first).0 | Kinds::of(rest).0),
        }
    }

    const fn between(first: NodeKind, last: NodeKind) -> Kinds {
        Kinds((Kinds::one(last).0 << 1) - Kinds::one(first).0)
    }

    #[inline]
    fn contains(self, kind: NodeKind) -> bool {
        self.0 & Kinds::one(kind).0 != 0
    }
}

#[inline(always)]
pub fn check_reference(metadata: &Metadata, id: NodeId, offset: SourceOffset, accepted: Kinds) -> Result<()> {
    check_kind(metadata, id, offset, accepted)?;
    if id.is_inline() { check_inline_node(metadata, id, offset) } else { Ok(()) }
}

/// The reader limits how deep this goes.
#[cold]
fn check_inline_node(metadata: &Metadata, id: NodeId, user: SourceOffset) -> Result<()> {
    check_node(metadata, metadata.node(id), user, true)
}

#[inline(always)]
fn check_kind(metadata: &Metadata, id: NodeId, offset: SourceOffset, accepted: Kinds) -> Result<()> {
    let kind = metadata.node(id).kind();
    if accepted.contains(kind) { Ok(()) } else { Err(misplaced(id, kind, offset)) }
}

#[cold]
fn misplaced(id: NodeId, kind: NodeKind, offset: SourceOffset) -> Error {
    match kind {
        NodeKind::Missing => Error::at(offset, format!("'!{}' is used but never defined", id.index())),
        NodeKind::Tuple => Error::at(offset, "a tuple is not allowed here"),
        _ => Error::at(offset, format!("a {kind} is not allowed here")),
    }
}

/// Errors are reported at `user` for a node that has no position of its own.
#[inline]
pub fn check_node(metadata: &Metadata, node: Node, user: SourceOffset, checks_text: bool) -> Result<()> {
    let offset = if node.offset() == SourceOffset::default() { user } else { node.offset() };
    let Some(location) = node.location() else { return check_fields(metadata, node, offset, checks_text) };
    check_reference(metadata, location.scope, offset, Kinds::LOCAL_SCOPES)?;
    location.inlined_at.map_or(Ok(()), |id| check_reference(metadata, id, offset, Kinds::LOCATIONS))
}

fn check_fields(metadata: &Metadata, node: Node, offset: SourceOffset, checks_text: bool) -> Result<()> {
    for &(key, field) in node.stored_fields() {
        let is_valid = match (field, sort_of(node.kind(), key)) {
            (StoredField::Node(id), Sort::Reference(accepted)) => {
                check_reference(metadata, id, offset, accepted).map(|()| true)?
            }
            (StoredField::Node(id), Sort::List(accepted)) => {
                check_reference(metadata, id, offset, Kinds::TUPLES)?;
                // Checking the tuple has checked the contents of any items that are written in line.
                node.children(key)
                    .try_for_each(|item| check_kind(metadata, item.id, offset, accepted))
                    .map(|()| true)?
            }
            (StoredField::Node(id), Sort::Any) => check_reference(metadata, id, offset, Kinds::ANY).map(|()| true)?,
            (StoredField::Null, Sort::Reference(_) | Sort::List(_)) | (_, Sort::Any) => true,
            (StoredField::Text(_), Sort::Text) => {
                !checks_text || matches!(node.decode(field), Field::Text(text) if !text.contains(&0))
            }
            (StoredField::Integer { halves: [low, 0], is_negative: false, .. }, Sort::Number(most)) => low <= most,
            _ => false,
        };
        if !is_valid {
            return Err(Error::at(offset, format!("the field '{key}' has a value that it cannot have")));
        }
    }
    let is_absent = |&&key: &&Key| node.reference(key).is_none() && node.get(key) == Field::Null;
    if let Some(key) = required_fields(node.kind()).iter().find(is_absent) {
        return Err(Error::at(offset, format!("a {} needs the field '{key}'", node.kind())));
    }
    let must_be_distinct = || match node.kind() {
        NodeKind::Subprogram => node.subprogram_flags() & subprogram_flag::DEFINITION != 0,
        kind => matches!(kind, NodeKind::CompileUnit | NodeKind::AssignId),
    };
    if !node.is_distinct() && must_be_distinct() {
        return Err(Error::at(offset, format!("this {} must be distinct", node.kind())));
    }
    if node.kind() == NodeKind::Expression && expression::split_fragment(&node.words().collect::<Vec<_>>()).is_none() {
        return Err(Error::at(offset, "the expression is malformed"));
    }
    Ok(())
}

/// What a field may hold.
#[derive(Clone, Copy)]
enum Sort {
    Any,
    Text,
    Number(u32),
    Reference(Kinds),
    List(Kinds),
}

#[inline]
fn sort_of(owner: NodeKind, key: Key) -> Sort {
    use NodeKind as N;
    static SORTS: [Sort; Key::VARIANTS.len()] = {
        let (mut sorts, mut index) = ([Sort::Any; Key::VARIANTS.len()], 0);
        while index < sorts.len() {
            sorts[index] = usual_sort(Key::VARIANTS[index]);
            index += 1;
        }
        sorts
    };
    const LOCALS: Kinds = Kinds::of(&[N::LexicalBlock, N::LexicalBlockFile, N::LocalVariable, N::Label]);
    match key {
        Key::Scope if LOCALS.contains(owner) => Sort::Reference(Kinds::LOCAL_SCOPES),
        Key::Type if owner == N::Subprogram => Sort::Reference(Kinds::one(N::SubroutineType)),
        Key::Type if matches!(owner, N::Macro | N::MacroFile) => Sort::Any,
        _ => SORTS[key as usize],
    }
}

const fn usual_sort(key: Key) -> Sort {
    use NodeKind as N;
    match key {
        Key::Scope => Sort::Reference(Kinds::SCOPES),
        Key::File => Sort::Reference(Kinds::one(N::File)),
        Key::Unit => Sort::Reference(Kinds::one(N::CompileUnit)),
        Key::Type | Key::BaseType | Key::ContainingType | Key::VtableHolder => Sort::Reference(Kinds::TYPES),
        Key::Variable => Sort::Reference(Kinds::one(N::GlobalVariable)),
        Key::Expression => Sort::Reference(Kinds::one(N::Expression)),
        Key::Declaration => Sort::Reference(Kinds::of(&[N::Subprogram, N::DerivedType, N::GlobalVariable])),
        Key::Types | Key::Enums => Sort::List(Kinds::TYPES),
        Key::Globals => Sort::List(Kinds::one(N::GlobalVariableExpression)),
        Key::Imports => Sort::List(Kinds::one(N::ImportedEntity)),
        Key::TemplateParameters => Sort::List(Kinds::of(&[N::TemplateTypeParameter, N::TemplateValueParameter])),
        Key::Elements | Key::RetainedNodes | Key::RetainedTypes => Sort::Reference(Kinds::TUPLES),
        Key::Name | Key::LinkageName | Key::Filename | Key::Directory | Key::Producer | Key::Checksum => Sort::Text,
        Key::Line | Key::ScopeLine | Key::Align | Key::SubprogramFlags => Sort::Number(u32::MAX),
        Key::Tag | Key::Language | Key::Argument | Key::Column => Sort::Number(u16::MAX as u32),
        Key::Encoding => Sort::Number(u8::MAX as u32),
        Key::EmissionKind => Sort::Number(3),
        _ => Sort::Any,
    }
}

fn required_fields(kind: NodeKind) -> &'static [Key] {
    use NodeKind as N;
    match kind {
        N::CompileUnit => &[Key::Language, Key::File],
        N::File => &[Key::Filename, Key::Directory],
        N::LexicalBlock | N::LexicalBlockFile | N::LocalVariable | N::Label => &[Key::Scope],
        N::GlobalVariableExpression => &[Key::Variable, Key::Expression],
        N::DerivedType | N::CompositeType | N::ImportedEntity => &[Key::Tag],
        N::Enumerator => &[Key::Name, Key::Value],
        _ => &[],
    }
}
