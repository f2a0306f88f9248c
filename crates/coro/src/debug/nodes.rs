//! Makes metadata. A subprogram describes one function, so each resumed funclet gets a copy of the coroutine's, with
//! the scopes, variables and locations that it uses.

use hashbrown::HashMap;
use limpid_ir::metadata::{Field, Header, Key, Location, Node, NodeKind, Shard, StoredField};
use limpid_ir::{Id, List, Metadata, NodeId, SourceOffset};

/// New numbered nodes. They cannot be read until they are finished.
pub struct Nodes {
    first: usize,
    headers: Vec<(NodeId, Header)>,
    shard: Shard,
    /// For each subprogram that has been copied, what it retains, by scope.
    retained: HashMap<NodeId, HashMap<NodeId, Vec<NodeId>>>,
}

impl Nodes {
    pub fn new(metadata: &Metadata) -> Nodes {
        Nodes { first: metadata.number_limit(), headers: Vec::new(), shard: Shard::default(), retained: HashMap::new() }
    }

    pub fn finish(self, metadata: &mut Metadata) {
        metadata.add_shard(self.shard, &self.headers).expect("the numbers are new");
    }

    fn reserve(&mut self) -> NodeId {
        let id = NodeId::new(self.first + self.headers.len());
        self.headers.push((id, Header::default()));
        id
    }

    fn define(&mut self, id: NodeId, header: Header, is_distinct: bool) -> NodeId {
        self.headers[id.index() - self.first].1 = header.written(SourceOffset::default(), is_distinct);
        id
    }

    fn push_field(&mut self, key: Key, field: Field, bits: u8) {
        let mut bytes = |bytes: &[u8]| List::append(&mut self.shard.bytes, bytes.iter().copied());
        let stored = match field {
            Field::Null => StoredField::Null,
            Field::Boolean(value) => StoredField::Boolean(value),
            Field::Integer(value) => match u64::try_from(value.unsigned_abs()) {
                Ok(size) => {
                    StoredField::Integer { halves: [size as u32, (size >> 32) as u32], is_negative: value < 0, bits }
                }
                Err(_) => StoredField::WideInteger(bytes(&value.to_le_bytes())),
            },
            Field::Node(id) => StoredField::Node(id),
            Field::Text(text) => StoredField::Text(bytes(text)),
            Field::Constant(text) => StoredField::Constant(bytes(text)),
        };
        self.shard.fields.push((key, stored));
    }

    pub fn add<'a>(&mut self, kind: NodeKind, fields: impl IntoIterator<Item = (Key, Field<'a>)>) -> NodeId {
        let (id, start) = (self.reserve(), self.shard.fields.len());
        fields.into_iter().for_each(|(key, field)| self.push_field(key, field, 0));
        self.define(id, Header::of_fields(kind, &self.shard, start), false)
    }

    pub fn tuple(&mut self, items: impl IntoIterator<Item = Field<'static>>) -> NodeId {
        self.add(NodeKind::Tuple, items.into_iter().map(|item| (Key::Item, item)))
    }

    pub fn location(&mut self, location: Location, is_distinct: bool) -> NodeId {
        let id = self.reserve();
        self.define(id, Header::of_location(location), is_distinct)
    }

    /// Makes `id` a copy of `node` with some fields changed.
    fn copy_to(&mut self, id: NodeId, node: Node, changes: &[(Key, Field)]) -> NodeId {
        let start = self.shard.fields.len();
        for &(key, field) in node.stored_fields().iter().filter(|own| changes.iter().all(|change| change.0 != own.0)) {
            self.push_field(
                key,
                node.decode(field),
                if let StoredField::Integer { bits, .. } = field { bits } else { 0 },
            );
        }
        changes.iter().for_each(|&(key, field)| self.push_field(key, field, 0));
        self.define(id, Header::of_fields(node.kind(), &self.shard, start), node.is_distinct())
    }

    fn copy_into_scope(&mut self, node: Node, scope: NodeId) -> NodeId {
        let id = self.reserve();
        self.copy_to(id, node, &[(Key::Scope, Field::Node(scope))])
    }
}

/// The scope itself, or the one around it if it only changes the file.
pub fn declaring_scope(metadata: &Metadata, scope: NodeId) -> NodeId {
    let outer =
        |node: &Node<'_>| (node.kind() == NodeKind::LexicalBlockFile).then(|| node.get(Key::Scope).node()).flatten();
    std::iter::successors(Some(scope), |&id| outer(&metadata.node(id))).last().unwrap_or(scope)
}

/// The copies for one resumed funclet.
pub struct Copies {
    original: NodeId,
    pub subprogram: NodeId,
    known: HashMap<NodeId, NodeId>,
    /// The original scopes, in the order of copying.
    scopes: Vec<NodeId>,
}

impl Copies {
    pub fn new(nodes: &mut Nodes, original: NodeId) -> Copies {
        let subprogram = nodes.reserve();
        Copies { original, subprogram, known: HashMap::from([(original, subprogram)]), scopes: vec![original] }
    }

    /// The copy of a scope, variable or label of the coroutine itself.
    pub fn local(&mut self, metadata: &Metadata, nodes: &mut Nodes, id: NodeId) -> NodeId {
        let chain = std::iter::successors(Some(metadata.node(id)), |node| node.child(Key::Scope));
        let missing: Vec<Node> = chain.take_while(|node| !self.known.contains_key(&node.id)).collect();
        for node in missing.into_iter().rev() {
            let scope = node.get(Key::Scope).node().expect("the verifier found it to be in the coroutine");
            self.known.insert(node.id, nodes.copy_into_scope(node, self.known[&scope]));
            self.scopes.extend(node.kind().is_local_scope().then_some(node.id));
        }
        self.known[&id]
    }

    /// Code that was inlined keeps its scopes, but the call that it came through is now the funclet's.
    pub fn location(&mut self, metadata: &Metadata, nodes: &mut Nodes, id: NodeId) -> NodeId {
        let chain = std::iter::successors(Some(id), |&id| metadata.location(id).inlined_at);
        let missing: smallvec::SmallVec<[NodeId; 4]> = chain.take_while(|id| !self.known.contains_key(id)).collect();
        for id in missing.into_iter().rev() {
            let mut location = metadata.location(id);
            match &mut location.inlined_at {
                Some(call) => *call = self.known[call],
                None => location.scope = self.local(metadata, nodes, location.scope),
            }
            self.known.insert(id, nodes.location(location, metadata.node(id).is_distinct()));
        }
        self.known[&id]
    }

    /// Defines the subprogram. It retains what the original does, in the scopes that the funclet has.
    pub fn finish(mut self, metadata: &Metadata, nodes: &mut Nodes, symbol: &[u8], line: u32) -> NodeId {
        let original = metadata.node(self.original);
        let by_scope = nodes.retained.entry(self.original).or_insert_with(|| {
            let mut by_scope = HashMap::<NodeId, Vec<NodeId>>::new();
            let is_local = |node: &Node| {
                matches!(node.kind(), NodeKind::LocalVariable | NodeKind::Label | NodeKind::ImportedEntity)
            };
            for node in original.children(Key::RetainedNodes).filter(is_local) {
                let scope = node.get(Key::Scope).node().map(|scope| declaring_scope(metadata, scope));
                scope.into_iter().for_each(|scope| by_scope.entry(scope).or_default().push(node.id));
            }
            by_scope
        });
        let wanted: Vec<NodeId> =
            self.scopes.iter().filter_map(|scope| by_scope.get(scope)).flatten().copied().collect();
        let copies: Vec<Field> = wanted.into_iter().map(|id| Field::Node(self.local(metadata, nodes, id))).collect();
        let changes = [
            (Key::LinkageName, Field::Text(symbol)),
            (Key::ScopeLine, Field::Integer(line.into())),
            (Key::RetainedNodes, Field::Node(nodes.tuple(copies))),
        ];
        nodes.copy_to(self.subprogram, original, &changes)
    }
}
