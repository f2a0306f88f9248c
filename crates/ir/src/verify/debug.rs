//! Checks metadata, and that locations and variables belong to the function that uses them.

use crate::dwarf_names::subprogram_flag;
use crate::metadata::{Field, Key, Node, NodeKind};
use crate::{
    Error, Function, Global, GlobalId, Id, Metadata, Module, NodeId, RecordKind, Result, SourceOffset, expression,
};

/// What is known about a scope or location while its chain of parents is followed.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Unvisited,
    Visiting,
    /// For a scope, its subprogram. For a location, the subprogram that it was finally inlined into.
    Known(Option<NodeId>),
}

/// Proof that a module's metadata is well formed: references have the right kinds and no chain of scopes is a cycle.
pub struct VerifiedMetadata {
    owners: Vec<Owner>,
}

impl VerifiedMetadata {
    pub(super) fn new(metadata: &Metadata) -> Result<VerifiedMetadata> {
        let ids = (0..metadata.number_limit()).map(NodeId::new);
        ids.clone().try_for_each(|id| check_node(metadata, metadata.node(id), SourceOffset::default()))?;
        for list in &metadata.lists {
            let is_unit_list = *list.name == *b"llvm.dbg.cu";
            for &id in &list.nodes {
                check_reference(metadata, id, list.offset, |kind| !is_unit_list || kind == NodeKind::CompileUnit)?;
            }
        }
        let mut verified = VerifiedMetadata { owners: vec![Owner::Unvisited; metadata.number_limit()] };
        let mut chain = Vec::new();
        // The owners of locations are found from those of scopes.
        for is_location_pass in [false, true] {
            for node in ids.clone().map(|id| metadata.node(id)) {
                if if is_location_pass { node.kind() == NodeKind::Location } else { node.kind().is_scope() } {
                    verified.follow_chain(metadata, node, &mut chain)?;
                }
            }
        }
        Ok(verified)
    }

    fn follow_chain<'a>(&mut self, metadata: &'a Metadata, start: Node<'a>, chain: &mut Vec<Node<'a>>) -> Result<()> {
        let mut next = Some(start);
        while let Some(node) = next {
            match self.owners.get_mut(node.id.index()) {
                Some(Owner::Known(_)) => break,
                Some(Owner::Visiting) => {
                    return Err(Error::at(node.offset(), "this node is, through others, its own scope"));
                }
                Some(owner) => *owner = Owner::Visiting,
                None => {}
            }
            chain.push(node);
            next = match node.location() {
                Some(location) => location.inlined_at.map(|id| metadata.node(id)),
                None => node.child(Key::Scope),
            };
        }
        while let Some(node) = chain.pop() {
            if !node.id.is_inline() {
                self.owners[node.id.index()] = Owner::Known(self.owner(metadata, node.id));
            }
        }
        Ok(())
    }

    #[inline]
    fn owner(&self, metadata: &Metadata, mut id: NodeId) -> Option<NodeId> {
        loop {
            if let Some(&Owner::Known(owner)) = self.owners.get(id.index()) {
                return owner;
            }
            let node = metadata.node(id);
            id = match (node.kind(), node.location()) {
                (_, Some(location)) => location.inlined_at.unwrap_or(location.scope),
                (NodeKind::Subprogram, _) => return Some(id),
                (NodeKind::LexicalBlock | NodeKind::LexicalBlockFile, _) => node.get(Key::Scope).node()?,
                _ => return None,
            };
        }
    }

    pub(super) fn check_global(&self, metadata: &Metadata, global: &Global) -> Result<()> {
        let expected =
            if global.function().is_some() { NodeKind::Subprogram } else { NodeKind::GlobalVariableExpression };
        for &id in &global.debug {
            check_reference(metadata, id, global.offset, |kind| kind == expected)?;
            if global.function().is_some_and(|header| header.has_body) && metadata.node(id).child(Key::Unit).is_none() {
                return Err(Error::at(metadata.node(id).offset(), "the subprogram of a defined function needs a unit"));
            }
        }
        Ok(())
    }

    /// Checks that `id` is a location in `function`.
    #[inline]
    pub fn check_location(&self, module: &Module, function: GlobalId, id: NodeId, offset: SourceOffset) -> Result<()> {
        self.check_location_in(&module.metadata, module.subprogram(function), id, offset)
    }

    #[inline]
    fn check_location_in(
        &self,
        metadata: &Metadata,
        subprogram: Option<NodeId>,
        id: NodeId,
        offset: SourceOffset,
    ) -> Result<()> {
        check_reference(metadata, id, offset, |kind| kind == NodeKind::Location)?;
        if subprogram.is_some() && self.owner(metadata, id) != subprogram {
            return Err(Error::at(offset, "the debug location belongs to another function"));
        }
        Ok(())
    }

    /// Checks that a variable or label is one of `function`, or of a call that was inlined into it.
    pub fn check_variable(
        &self,
        module: &Module,
        function: GlobalId,
        id: NodeId,
        inlined_at: Option<NodeId>,
        offset: SourceOffset,
    ) -> Result<()> {
        let (metadata, subprogram) = (&module.metadata, module.subprogram(function));
        check_reference(metadata, id, offset, |kind| matches!(kind, NodeKind::LocalVariable | NodeKind::Label))?;
        match (inlined_at, metadata.node(id).get(Key::Scope).node()) {
            (Some(call), _) => self.check_location(module, function, call, offset),
            (None, Some(scope)) if self.owner(metadata, scope) == subprogram => Ok(()),
            _ => Err(Error::at(offset, "the variable belongs to another function")),
        }
    }

    pub(super) fn check_function(&self, module: &Module, function: &Function) -> Result<()> {
        let (metadata, subprogram) = (&module.metadata, module.subprogram(function.id));
        let check_location = |id, offset| self.check_location_in(metadata, subprogram, id, offset);
        // Only a location's scopes can be wrong, and neighbours mostly share those.
        let mut previous = None;
        for instruction in function.order.iter().map(|&value| &function.values[value]) {
            let Some(id) = instruction.location else { continue };
            let scopes = metadata.node(id).location().map(|location| (location.scope, location.inlined_at));
            if std::mem::replace(&mut previous, scopes) != scopes || scopes.is_none() {
                check_location(id, instruction.offset)?;
            }
        }
        for record in &function.records {
            let expected = match record.kind {
                RecordKind::Stored => NodeKind::AssignId,
                RecordKind::Label => NodeKind::Label,
                _ => NodeKind::LocalVariable,
            };
            check_reference(metadata, record.subject, record.offset, |kind| kind == expected)?;
            if let RecordKind::Assign { id, .. } = record.kind {
                check_reference(metadata, id, record.offset, |kind| kind == NodeKind::AssignId)?;
            }
            if record.kind == RecordKind::Stored {
                continue;
            }
            let mut operations = expression::operations(record.expression.of(&function.values.words));
            if operations
                .any(|step| step.code == expression::ARGUMENT && step.operands[0] >= record.operands.length.into())
            {
                return Err(Error::at(record.offset, "the expression reads an operand that the record does not have"));
            }
            let location =
                record.location.ok_or_else(|| Error::at(record.offset, "a debug record needs a location"))?;
            check_location(location, record.offset)?;
            let scope = metadata.node(record.subject).get(Key::Scope).node();
            if scope.and_then(|scope| self.owner(metadata, scope))
                != self.owner(metadata, metadata.location(location).scope)
            {
                return Err(Error::at(
                    record.offset,
                    "the record's variable and location are in different subprograms",
                ));
            }
        }
        Ok(())
    }
}

#[inline]
fn check_reference(
    metadata: &Metadata,
    id: NodeId,
    offset: SourceOffset,
    accepts: impl Fn(NodeKind) -> bool,
) -> Result<()> {
    check_kind(metadata, id, offset, accepts)?;
    // The reader limits how deep this goes.
    if id.is_inline() { check_node(metadata, metadata.node(id), offset) } else { Ok(()) }
}

#[inline]
fn check_kind(metadata: &Metadata, id: NodeId, offset: SourceOffset, accepts: impl Fn(NodeKind) -> bool) -> Result<()> {
    match metadata.node(id).kind() {
        NodeKind::Missing => Err(Error::at(offset, format!("'!{}' is used but never defined", id.index()))),
        NodeKind::Tuple if !accepts(NodeKind::Tuple) => Err(Error::at(offset, "a tuple is not allowed here")),
        kind if !accepts(kind) => Err(Error::at(offset, format!("a {kind} is not allowed here"))),
        _ => Ok(()),
    }
}

/// Errors are reported at `user` for a node that has no position of its own.
fn check_node(metadata: &Metadata, node: Node, user: SourceOffset) -> Result<()> {
    let offset = if node.offset() == SourceOffset::default() { user } else { node.offset() };
    if let Some(location) = node.location() {
        check_reference(metadata, location.scope, offset, NodeKind::is_local_scope)?;
        return location
            .inlined_at
            .map_or(Ok(()), |id| check_reference(metadata, id, offset, |kind| kind == NodeKind::Location));
    }
    for &(key, field) in node.stored_fields() {
        let field = node.decode(field);
        let is_valid = match (field, sort_of(node.kind(), key)) {
            (Field::Node(id), Sort::Reference(accepts)) => {
                check_reference(metadata, id, offset, accepts).map(|()| true)?
            }
            (Field::Node(id), Sort::List(accepts)) => {
                check_reference(metadata, id, offset, |kind| kind == NodeKind::Tuple)?;
                // Checking the tuple has checked the contents of any items that are written in line.
                let mut items = metadata.node(id).items().filter_map(Field::node);
                items.try_for_each(|item| check_kind(metadata, item, offset, accepts)).map(|()| true)?
            }
            (Field::Node(id), Sort::Any) => check_reference(metadata, id, offset, |_| true).map(|()| true)?,
            (Field::Null, Sort::Reference(_) | Sort::List(_)) | (_, Sort::Any) => true,
            (Field::Text(text), Sort::Text) => !text.contains(&0),
            (Field::Integer(value), Sort::Number(maximum)) => (0..=maximum.into()).contains(&value),
            _ => false,
        };
        if !is_valid {
            return Err(Error::at(offset, format!("the field '{key}' has a value that it cannot have")));
        }
    }
    if let Some(key) = required_fields(node.kind()).iter().find(|&&key| node.get(key) == Field::Null) {
        return Err(Error::at(offset, format!("a {} needs the field '{key}'", node.kind())));
    }
    let is_definition =
        node.kind() == NodeKind::Subprogram && node.subprogram_flags() & subprogram_flag::DEFINITION != 0;
    if !node.is_distinct() && (is_definition || matches!(node.kind(), NodeKind::CompileUnit | NodeKind::AssignId)) {
        return Err(Error::at(offset, format!("this {} must be distinct", node.kind())));
    }
    if node.kind() == NodeKind::Expression && expression::split_fragment(&node.words().collect::<Vec<_>>()).is_none() {
        return Err(Error::at(offset, "the expression is malformed"));
    }
    Ok(())
}

/// What a field may hold.
enum Sort {
    Any,
    Text,
    Number(u64),
    Reference(fn(NodeKind) -> bool),
    List(fn(NodeKind) -> bool),
}

fn sort_of(owner: NodeKind, key: Key) -> Sort {
    use NodeKind as N;
    match key {
        Key::Scope if matches!(owner, N::LexicalBlock | N::LexicalBlockFile | N::LocalVariable | N::Label) => {
            Sort::Reference(N::is_local_scope)
        }
        Key::Scope => Sort::Reference(N::is_scope),
        Key::File => Sort::Reference(|kind| kind == N::File),
        Key::Unit => Sort::Reference(|kind| kind == N::CompileUnit),
        Key::Type if owner == N::Subprogram => Sort::Reference(|kind| kind == N::SubroutineType),
        Key::Type if matches!(owner, N::Macro | N::MacroFile) => Sort::Any,
        Key::Type | Key::BaseType | Key::ContainingType | Key::VtableHolder => Sort::Reference(N::is_type),
        Key::Variable => Sort::Reference(|kind| kind == N::GlobalVariable),
        Key::Expression => Sort::Reference(|kind| kind == N::Expression),
        Key::Declaration => Sort::Reference(|kind| matches!(kind, N::Subprogram | N::DerivedType | N::GlobalVariable)),
        Key::Types | Key::Enums => Sort::List(N::is_type),
        Key::Globals => Sort::List(|kind| kind == N::GlobalVariableExpression),
        Key::Imports => Sort::List(|kind| kind == N::ImportedEntity),
        Key::TemplateParameters => {
            Sort::List(|kind| matches!(kind, N::TemplateTypeParameter | N::TemplateValueParameter))
        }
        Key::Elements | Key::RetainedNodes | Key::RetainedTypes => Sort::Reference(|kind| kind == N::Tuple),
        Key::Name | Key::LinkageName | Key::Filename | Key::Directory | Key::Producer | Key::Checksum => Sort::Text,
        Key::Line | Key::ScopeLine | Key::Align | Key::SubprogramFlags => Sort::Number(u32::MAX.into()),
        Key::Tag | Key::Language | Key::Argument | Key::Column => Sort::Number(u16::MAX.into()),
        Key::Encoding => Sort::Number(u8::MAX.into()),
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
