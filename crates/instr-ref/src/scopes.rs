//! The tree of lexical blocks and inlined calls, and the addresses of each.

use std::ops::Range;

use hashbrown::HashMap;
use limpid_ir::metadata::{Key, NodeKind};
use limpid_ir::{Groups, IndexVec, List, Metadata, NodeId, clear_map};

use crate::lines::Run;
use crate::{FunctionDebug, Scope, ScopeId};

/// A local scope, and the call through which it was inlined.
pub type Instance = (NodeId, Option<NodeId>);

#[derive(Default)]
pub struct ScopeTree {
    /// Includes the nodes that only change the file, which stand for their parents.
    ids: HashMap<Instance, ScopeId>,
    depths: IndexVec<ScopeId, u32>,
    chain: Vec<Instance>,
}

pub fn parent_of(metadata: &Metadata, (node, inlined_at): Instance) -> Option<Instance> {
    let node = metadata.node(node);
    match node.kind() {
        NodeKind::Subprogram => {
            inlined_at.map(|call| metadata.location(call)).map(|call| (call.scope, call.inlined_at))
        }
        _ => Some((node.get(Key::Scope).node()?, inlined_at)),
    }
}

impl ScopeTree {
    pub fn build(
        &mut self,
        metadata: &Metadata,
        subprogram: NodeId,
        runs: &[Run],
        size: u32,
        output: &mut FunctionDebug,
    ) {
        clear_map(&mut self.ids);
        self.depths.clear();
        let root = self.intern(metadata, (subprogram, None), output);
        // Moving from one scope to another closes and opens only those below their common ancestor.
        let mut starts = IndexVec::<ScopeId, u32>::filled(1, 0);
        let mut closed: Vec<(ScopeId, (u32, u32))> = Vec::new();
        let (mut current, mut current_instance) = (root, (subprogram, None));
        for (address, location) in runs.iter().map(|run| (run.address, run.location)).chain([(size, None)]) {
            let instance = location
                .map(|id| metadata.location(id))
                .map_or((subprogram, None), |location| (location.scope, location.inlined_at));
            if instance == current_instance {
                continue;
            }
            let next = self.intern(metadata, instance, output);
            let (mut leaving, mut entering) = (current, next);
            while leaving != entering {
                if self.depths[leaving] >= self.depths[entering] {
                    closed.push((leaving, (starts[leaving], address)));
                    leaving = output.scopes[leaving].parent.expect("the root is never left");
                } else {
                    *starts.grow_to(entering) = address;
                    entering = output.scopes[entering].parent.expect("the root is never entered");
                }
            }
            (current, current_instance) = (next, instance);
        }
        closed.push((root, (0, size)));
        let ranges = Groups::new(output.scopes.len(), closed.iter().copied());
        for id in output.scopes.ids() {
            output.scopes[id].ranges =
                List::append(&mut output.ranges, ranges[id].iter().map(|&(start, end)| Range { start, end }));
        }
    }

    fn intern(&mut self, metadata: &Metadata, instance: Instance, output: &mut FunctionDebug) -> ScopeId {
        let (mut next, mut parent) = (Some(instance), None);
        while let Some(instance) = next {
            parent = self.ids.get(&instance).copied();
            next = if parent.is_some() { None } else { parent_of(metadata, instance) };
            self.chain.extend(parent.is_none().then_some(instance));
        }
        while let Some((node, inlined_at)) = self.chain.pop() {
            let id = parent.filter(|_| metadata.node(node).kind() == NodeKind::LexicalBlockFile).unwrap_or_else(|| {
                self.depths.push(parent.map_or(0, |parent| self.depths[parent] + 1));
                output.scopes.push(Scope { node, inlined_at, parent, ranges: List::EMPTY })
            });
            self.ids.insert((node, inlined_at), id);
            parent = Some(id);
        }
        parent.expect("the scope has been found or made")
    }

    /// `None` if the scope has no code.
    pub fn find(&self, metadata: &Metadata, mut instance: Instance) -> Option<ScopeId> {
        loop {
            match self.ids.get(&instance) {
                None if metadata.node(instance.0).kind() == NodeKind::LexicalBlockFile => {
                    instance = parent_of(metadata, instance)?
                }
                found => return found.copied(),
            }
        }
    }
}
