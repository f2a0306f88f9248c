//! A map from metadata nodes, in which those that have numbers need no hashing.

use hashbrown::HashMap;
use limpid_ir::{Id, Metadata, NodeId};

pub struct NodeMap<T> {
    numbered: Vec<Option<T>>,
    others: HashMap<NodeId, Option<T>>,
}

impl<T: Copy> NodeMap<T> {
    pub fn new(metadata: &Metadata) -> NodeMap<T> {
        NodeMap { numbered: vec![None; metadata.number_limit()], others: HashMap::new() }
    }

    #[inline]
    pub fn get(&self, node: &NodeId) -> Option<&T> {
        self.numbered.get(node.index()).or_else(|| self.others.get(node))?.as_ref()
    }

    #[inline]
    pub fn contains_key(&self, node: &NodeId) -> bool {
        self.get(node).is_some()
    }

    #[inline]
    fn slot(&mut self, node: NodeId) -> &mut Option<T> {
        self.numbered.get_mut(node.index()).unwrap_or_else(|| self.others.entry(node).or_default())
    }

    #[inline]
    pub fn insert(&mut self, node: NodeId, value: T) {
        *self.slot(node) = Some(value);
    }

    pub fn remove(&mut self, node: &NodeId) {
        *self.slot(*node) = None;
    }
}
