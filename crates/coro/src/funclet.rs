//! Finds the blocks that each funclet can run, and which of them dominate which.
//!
//! A funclet has a value in hand exactly where the value's definition dominates in the funclet's own graph. Anywhere
//! else, an earlier activation may have defined it.
//!
//! Branches on what is constant in the funclet are folded. That keeps the body of a C++ coroutine out of its destroy
//! function, although both share each cleanup and leave it through a switch on a phi.

use hashbrown::HashMap;
use limpid_ir::graph::{Dominators, Graph};
use limpid_ir::{Block, Edge, IndexVec, Kind, Value, define_index};

use crate::shape::{Coroutine, Form, Marker, SuspendId};

define_index! {
    /// A block of one funclet. The first stands for no block of the coroutine, and leads to the entries.
    pub struct Node;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Ramp,
    Resume,
    Destroy,
    /// As `Destroy`, for a frame that it must not free.
    Cleanup,
    /// What follows one async suspend.
    Continuation(SuspendId),
}

impl Role {
    pub fn destroys(self) -> bool {
        matches!(self, Role::Destroy | Role::Cleanup)
    }
}

/// How a funclet leaves a block.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Terminator,
    /// Always to the successor with this index.
    Only(usize),
    /// The marker in the block ends the funclet.
    Return,
}

pub struct Funclet {
    pub role: Role,
    /// The suspends that it continues from, in the order of the first node's successors.
    pub entries: Vec<SuspendId>,
    pub blocks: IndexVec<Node, Block>,
    pub nodes: HashMap<Block, Node>,
    pub exits: IndexVec<Node, Exit>,
    pub graph: Graph<Node>,
    dominators: Dominators<Node>,
}

/// After this many visits a block's phis count as unknown, so that the work does not grow with their number.
const MOST_VISITS: u8 = 3;

impl Funclet {
    /// The ramp comes first.
    pub fn find_all(coroutine: &Coroutine) -> Vec<Funclet> {
        let mut roles = vec![Role::Ramp];
        match coroutine.form {
            Form::Async { .. } => roles.extend(coroutine.suspends.ids().map(Role::Continuation)),
            Form::Switch { .. } if coroutine.is_elidable => roles.extend([Role::Resume, Role::Destroy, Role::Cleanup]),
            Form::Switch { .. } => roles.extend([Role::Resume, Role::Destroy]),
        }
        roles.into_iter().map(|role| Funclet::new(coroutine, role)).collect()
    }

    fn new(coroutine: &Coroutine, role: Role) -> Funclet {
        let suspends = &coroutine.suspends;
        let entries: Vec<SuspendId> = match role {
            Role::Ramp => Vec::new(),
            Role::Resume => suspends.ids().filter(|&id| !suspends[id].is_final).collect(),
            Role::Destroy | Role::Cleanup => suspends.ids().collect(),
            Role::Continuation(id) => vec![id],
        };
        let destroys = role.destroys();
        let starts =
            entries.iter().map(|&id| suspends[id].destroyed.filter(|_| destroys).unwrap_or(suspends[id].resumed));
        let starts: Vec<Block> = starts.chain((role == Role::Ramp).then_some(Block::FIRST)).collect();
        let mut search = Search {
            coroutine,
            role,
            blocks: vec![Block::FIRST].into(),
            nodes: HashMap::new(),
            exits: vec![Exit::Terminator].into(),
            visits: vec![0].into(),
            constants: HashMap::new(),
            pending: Vec::new(),
        };
        starts.iter().for_each(|&start| search.reach(start));
        while let Some(node) = search.pending.pop() {
            search.visit(node);
        }
        let Search { blocks, nodes, exits, .. } = search;
        let inner = blocks.ids().skip(1).flat_map(|from| {
            let nodes = &nodes;
            taken(coroutine, blocks[from], exits[from]).iter().map(move |edge| (from, nodes[&edge.target]))
        });
        let graph = Graph::new(blocks.len(), starts.iter().map(|start| (Node::FIRST, nodes[start])).chain(inner));
        Funclet { role, entries, dominators: Dominators::new(&graph), graph, blocks, nodes, exits }
    }

    /// Whether, in `node` or at its end, the funclet has `value` without looking in the frame.
    pub fn has(&self, coroutine: &Coroutine, value: Value, node: Node) -> bool {
        self.role == Role::Ramp || coroutine.is_everywhere(value) || self.defines(coroutine, value, node)
    }

    /// Whether an instruction of this funclet defines `value` on every path through `node`.
    pub fn defines(&self, coroutine: &Coroutine, value: Value, node: Node) -> bool {
        let home = coroutine.homes[value].and_then(|home| self.nodes.get(&home));
        home.is_some_and(|&home| self.dominators.dominates(home, node))
    }

    /// The instructions of a node whose operands the funclet uses.
    pub fn instructions<'a>(&self, coroutine: &'a Coroutine, node: Node) -> &'a [Value] {
        let instructions = coroutine.function.instructions(self.blocks[node]);
        match self.exits[node] {
            _ if node == Node::FIRST => &[],
            Exit::Terminator => instructions,
            Exit::Only(_) | Exit::Return => &instructions[..instructions.len() - 1],
        }
    }

    /// Visits each operand that `user` reads, with the node that reads it: for a phi, the predecessor.
    pub fn for_each_use(&self, coroutine: &Coroutine, node: Node, user: Value, mut visit: impl FnMut(Value, Node)) {
        if let Kind::Phi { .. } = coroutine.function.values.kind(user) {
            let predecessors = self.graph.predecessors[node].iter();
            predecessors.for_each(|&from| visit(coroutine.incoming[&(user, self.blocks[from])], from));
        } else {
            coroutine.function.values.for_each_operand(user, |operand| visit(operand, node));
        }
    }
}

fn taken(coroutine: &Coroutine, block: Block, exit: Exit) -> &[Edge] {
    let successors = coroutine.function.successors(block);
    match exit {
        Exit::Terminator => successors,
        Exit::Only(index) => &successors[index..=index],
        Exit::Return => &[],
    }
}

struct Search<'a> {
    coroutine: &'a Coroutine,
    role: Role,
    blocks: IndexVec<Node, Block>,
    nodes: HashMap<Block, Node>,
    exits: IndexVec<Node, Exit>,
    visits: IndexVec<Node, u8>,
    /// For each phi, the constant that it has on every edge seen so far, if there is one.
    constants: HashMap<Value, Option<u64>>,
    pending: Vec<Node>,
}

impl Search<'_> {
    fn reach(&mut self, block: Block) {
        self.nodes.entry(block).or_insert_with(|| {
            self.exits.push(Exit::Return);
            self.visits.push(0);
            self.pending.push(self.blocks.next_id());
            self.blocks.push(block)
        });
    }

    /// A phi of another block may be from an earlier activation, so it is never known.
    fn constant(&self, value: Value, node: Node) -> Option<u64> {
        match self.coroutine.role_flags.get(&value) {
            Some(&in_ramp) => Some((in_ramp == (self.role == Role::Ramp)).into()),
            None if self.coroutine.homes[value] != Some(self.blocks[node]) => {
                self.coroutine.function.values.unsigned(value)
            }
            None if self.visits[node] < MOST_VISITS => self.constants.get(&value).copied().flatten(),
            None => None,
        }
    }

    fn exit(&self, node: Node) -> Exit {
        let (coroutine, block, values) = (self.coroutine, self.blocks[node], &self.coroutine.function.values);
        let (is_async, is_ramp) = (coroutine.context().is_some(), self.role == Role::Ramp);
        match coroutine.marker_of(block) {
            Some(Marker::Suspend(id)) => {
                let transfers = !is_ramp && !coroutine.arguments(coroutine.suspends[id].call).is_empty();
                return if is_async || transfers { Exit::Return } else { Exit::Only(0) };
            }
            Some(Marker::End { unwinds: false }) if is_async || !is_ramp => return Exit::Return,
            _ => {}
        }
        let index = match coroutine.function.terminator(block).map(|last| values.kind(last)) {
            Some(Kind::Branch(condition)) => self.constant(condition, node).map(|bits| usize::from(bits == 0)),
            Some(Kind::Switch(selector, cases)) => self.constant(selector, node).map(|bits| {
                values[cases].iter().position(|&case| values.unsigned(case) == Some(bits)).map_or(0, |case| case + 1)
            }),
            _ => None,
        };
        index.map_or(Exit::Terminator, Exit::Only)
    }

    fn visit(&mut self, node: Node) {
        let (coroutine, block) = (self.coroutine, self.blocks[node]);
        if self.visits[node] == MOST_VISITS {
            return;
        }
        self.visits[node] += 1;
        self.exits[node] = self.exit(node);
        for edge in taken(coroutine, block, self.exits[node]) {
            let mut has_changed = false;
            for &phi in coroutine.function.phis(edge.target) {
                let given = self.constant(coroutine.incoming[&(phi, block)], node);
                let known = self.constants.entry(phi).or_insert(given);
                has_changed |= *known != given && known.take().is_some();
            }
            self.reach(edge.target);
            if has_changed {
                self.pending.push(self.nodes[&edge.target]);
            }
        }
    }
}
