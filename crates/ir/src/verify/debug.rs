//! Checks that chains of scopes end, and that locations and variables belong to the function that uses them.

use super::nodes::{Kinds, check_node, check_reference};
use crate::metadata::{Key, Location, NodeKind};
use crate::{
    Error, Function, Global, GlobalId, Id, Metadata, Module, NodeId, RecordKind, Result, SourceOffset, expression,
};

/// How far a node's chain of parents has been followed.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Unvisited,
    Visiting,
    Finished,
}

/// Proof that a module's metadata is well formed: references have the right kinds and no chain of scopes is a cycle.
pub struct VerifiedMetadata {
    /// For a local scope, its subprogram. For the location of an inlined call, the subprogram that it finally went into.
    owners: Vec<Option<NodeId>>,
}

impl VerifiedMetadata {
    pub(super) fn new(metadata: &Metadata) -> Result<VerifiedMetadata> {
        let checks_text = metadata.may_have_zero_bytes();
        let (mut scopes, mut calls) = (Vec::new(), Vec::new());
        for node in metadata.numbered() {
            check_node(metadata, node, SourceOffset::default(), checks_text)?;
            match node.location() {
                Some(location) => calls.extend(location.inlined_at.filter(|call| calls.last() != Some(call))),
                None => scopes.extend(node.kind().is_scope().then_some(node.id)),
            }
        }
        for list in &metadata.lists {
            let accepted = if *list.name == *b"llvm.dbg.cu" { Kinds::one(NodeKind::CompileUnit) } else { Kinds::ANY };
            list.nodes.iter().try_for_each(|&id| check_reference(metadata, id, list.offset, accepted))?;
        }
        let mut verified = VerifiedMetadata { owners: vec![None; metadata.number_limit()] };
        let (mut progress, mut chain) = (vec![Progress::Unvisited; metadata.number_limit()], Vec::new());
        // The owners of locations are found from those of scopes.
        for id in scopes.into_iter().chain(calls) {
            verified.follow_chain(metadata, id, &mut progress, &mut chain)?;
        }
        Ok(verified)
    }

    #[inline]
    fn follow_chain(
        &mut self,
        metadata: &Metadata,
        start: NodeId,
        progress: &mut [Progress],
        chain: &mut Vec<NodeId>,
    ) -> Result<()> {
        let mut next = Some(start);
        while let Some(node) = next.map(|id| metadata.node(id)) {
            match progress.get_mut(node.id.index()) {
                Some(Progress::Finished) => break,
                Some(Progress::Visiting) => {
                    return Err(Error::at(node.offset(), "this node is, through others, its own scope"));
                }
                Some(own) => {
                    *own = Progress::Visiting;
                    chain.push(node.id);
                }
                None => {}
            }
            next = node.location().map_or(node.reference(Key::Scope), |location| location.inlined_at);
        }
        while let Some(id) = chain.pop() {
            (self.owners[id.index()], progress[id.index()]) = (self.owner(metadata, id), Progress::Finished);
        }
        Ok(())
    }

    #[inline]
    fn owner(&self, metadata: &Metadata, mut id: NodeId) -> Option<NodeId> {
        loop {
            if let Some(&Some(owner)) = self.owners.get(id.index()) {
                return Some(owner);
            }
            let node = metadata.node(id);
            id = match (node.kind(), node.location()) {
                (_, Some(location)) => location.inlined_at.unwrap_or(location.scope),
                (NodeKind::Subprogram, _) => return Some(id),
                (NodeKind::LexicalBlock | NodeKind::LexicalBlockFile, _) => node.reference(Key::Scope)?,
                _ => return None,
            };
        }
    }

    pub(super) fn check_global(&self, metadata: &Metadata, global: &Global) -> Result<()> {
        let expected =
            if global.function().is_some() { NodeKind::Subprogram } else { NodeKind::GlobalVariableExpression };
        for &id in &global.debug {
            check_reference(metadata, id, global.offset, Kinds::one(expected))?;
            if global.function().is_some_and(|header| header.has_body) && metadata.node(id).child(Key::Unit).is_none() {
                return Err(Error::at(metadata.node(id).offset(), "the subprogram of a defined function needs a unit"));
            }
        }
        Ok(())
    }

    /// Checks that `id` is a location in `function`.
    #[inline]
    pub fn check_location(&self, module: &Module, function: GlobalId, id: NodeId, offset: SourceOffset) -> Result<()> {
        self.check_location_in(&module.metadata, module.subprogram(function), id, offset).map(drop)
    }

    #[inline]
    fn check_location_in(
        &self,
        metadata: &Metadata,
        subprogram: Option<NodeId>,
        id: NodeId,
        offset: SourceOffset,
    ) -> Result<Location> {
        let node = metadata.node(id);
        let location = match node.location() {
            Some(location) if !id.is_inline() => location,
            _ => check_reference(metadata, id, offset, Kinds::LOCATIONS).map(|()| metadata.location(id))?,
        };
        if subprogram.is_some() && self.owner(metadata, location.inlined_at.unwrap_or(location.scope)) != subprogram {
            return Err(Error::at(offset, "the debug location belongs to another function"));
        }
        Ok(location)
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
        check_reference(metadata, id, offset, Kinds::of(&[NodeKind::LocalVariable, NodeKind::Label]))?;
        match (inlined_at, metadata.node(id).reference(Key::Scope)) {
            (Some(call), _) => self.check_location(module, function, call, offset),
            (None, Some(scope)) if self.owner(metadata, scope) == subprogram => Ok(()),
            _ => Err(Error::at(offset, "the variable belongs to another function")),
        }
    }

    pub(super) fn check_function(&self, module: &Module, function: &Function) -> Result<()> {
        let (metadata, subprogram) = (&module.metadata, module.subprogram(function.id));
        let check_location = |id, offset| self.check_location_in(metadata, subprogram, id, offset);
        for instruction in function.order.iter().map(|&value| &function.values[value]) {
            instruction.location.map(|id| check_location(id, instruction.offset)).transpose()?;
        }
        for record in &function.records {
            let expected = match record.kind {
                RecordKind::Stored => NodeKind::AssignId,
                RecordKind::Label => NodeKind::Label,
                _ => NodeKind::LocalVariable,
            };
            check_reference(metadata, record.subject, record.offset, Kinds::one(expected))?;
            if let RecordKind::Assign { id, .. } = record.kind {
                check_reference(metadata, id, record.offset, Kinds::one(NodeKind::AssignId))?;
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
            let location = check_location(location, record.offset)?;
            let scope = metadata.node(record.subject).reference(Key::Scope);
            if scope.and_then(|scope| self.owner(metadata, scope)) != self.owner(metadata, location.scope) {
                return Err(Error::at(
                    record.offset,
                    "the record's variable and location are in different subprograms",
                ));
            }
        }
        Ok(())
    }
}
