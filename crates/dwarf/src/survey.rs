//! What the writer must know about local scopes before it has seen every function.
//!
//! One pass over the numbered nodes finds it. Nodes that are written in line are missed, so the writer treats the
//! answers as advice and stays correct without them.

use hashbrown::HashMap;
use limpid_ir::metadata::{Key, Node, NodeKind};
use limpid_ir::{Id, Metadata, NodeId};

use crate::nodes::scope_of;

#[derive(Clone, Copy, Default)]
struct Facts {
    is_inlined: bool,
    has_declarations: bool,
}

#[derive(Default)]
pub struct Survey {
    facts: Vec<Facts>,
    /// For blocks that declare nothing, the nearest scope around them that does.
    enclosing: HashMap<NodeId, NodeId>,
}

impl Survey {
    pub fn new(metadata: &Metadata) -> Survey {
        let mut facts = vec![Facts::default(); metadata.number_limit()];
        for node in metadata.numbered() {
            if let Some(location) = node.location() {
                let mut next = location.inlined_at.map(|_| location.scope);
                while let Some(id) = next {
                    if facts.get_mut(id.index()).is_some_and(|facts| std::mem::replace(&mut facts.is_inlined, true)) {
                        break;
                    }
                    let scope = metadata.node(id);
                    next = scope.reference(Key::Scope).filter(|_| scope.kind() != NodeKind::Subprogram);
                }
            } else if !matches!(node.kind(), NodeKind::Tuple | NodeKind::LexicalBlock | NodeKind::LexicalBlockFile)
                && let Some(facts) = scope_of(node).and_then(|scope| facts.get_mut(scope.id.index()))
            {
                facts.has_declarations = true;
            }
        }
        Survey { facts, enclosing: HashMap::new() }
    }

    /// Whether some location lies in an inlined copy of the subprogram.
    pub fn is_inlined(&self, subprogram: NodeId) -> bool {
        self.facts.get(subprogram.index()).is_some_and(|facts| facts.is_inlined)
    }

    /// The nearest scope around a block that is a subprogram or declares something.
    pub fn enclosing_scope<'a>(&mut self, metadata: &'a Metadata, block: Node<'a>) -> Option<Node<'a>> {
        let mut skipped = smallvec::SmallVec::<[NodeId; 8]>::new();
        let mut scope = scope_of(block)?;
        while scope.kind() == NodeKind::LexicalBlock
            && self.facts.get(scope.id.index()).is_some_and(|facts| !facts.has_declarations)
        {
            if let Some(&known) = self.enclosing.get(&scope.id) {
                scope = metadata.node(known);
                break;
            }
            skipped.push(scope.id);
            scope = scope_of(scope)?;
        }
        self.enclosing.extend(skipped.into_iter().map(|id| (id, scope.id)));
        Some(scope)
    }
}
