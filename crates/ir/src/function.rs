//! Function bodies.

use crate::expression::Fragment;
use crate::graph::Graph;
use crate::{GlobalId, Groups, IndexVec, Kind, Label, List, NodeId, SourceOffset, Value, Values, define_index};

define_index! {
    /// A basic block. The first is the entry.
    pub struct Block;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct BlockData {
    /// Positions in the function's `order`. Empty for a block that a rewrite found unreachable.
    pub instructions: List,
    pub successors: List,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub target: Block,
    /// From `branch_weights`. Zero where nothing is known.
    pub weight: u32,
}

impl From<Block> for Edge {
    fn from(target: Block) -> Edge {
        Edge { target, weight: 0 }
    }
}

/// A statement about a variable or label. It takes effect just before the instruction at `position`.
#[derive(Clone, Copy, Debug)]
pub struct DebugRecord {
    pub position: u32,
    pub kind: RecordKind,
    /// The `DILocalVariable` or `DILabel`; for [`RecordKind::Stored`], the `DIAssignID`.
    pub subject: NodeId,
    pub location: Option<NodeId>,
    /// The values that the expression reads. With none and no expression, the variable is unavailable.
    pub operands: List,
    /// Words of a `DIExpression`, without its fragment.
    pub expression: List,
    pub fragment: Option<Fragment>,
    pub offset: SourceOffset,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RecordKind {
    Value,
    /// The expression gives the variable's address.
    Declare,
    /// A value, and the memory that holds it once the store with this `DIAssignID` has run.
    Assign {
        id: NodeId,
        address: Value,
        address_expression: List,
    },
    /// The instruction before this position carries a `DIAssignID`.
    Stored,
    Label,
}

impl DebugRecord {
    pub fn make_unavailable(&mut self) {
        (self.operands, self.expression) = (List::EMPTY, List::EMPTY);
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    pub id: GlobalId,
    pub values: Values,
    pub parameters: Vec<Value>,
    pub blocks: IndexVec<Block, BlockData>,
    /// The instructions of all blocks, which a pass may build in any order. An operation that is not here is a
    /// constant expression, or has been deleted and remains only for debug records to compute with.
    pub order: Vec<Value>,
    pub edges: Vec<Edge>,
    pub phi_blocks: Vec<Block>,
    /// Sorted by position.
    pub records: Vec<DebugRecord>,
    /// The blocks whose address is taken.
    pub labels: Vec<(Label, Block)>,
    /// Operations that are written in line as operands, each after its own operands.
    pub constant_expressions: Vec<Value>,
}

impl Default for Function {
    fn default() -> Function {
        Function {
            id: GlobalId::FIRST,
            values: Values::default(),
            parameters: Vec::new(),
            blocks: IndexVec::default(),
            order: Vec::new(),
            edges: Vec::new(),
            phi_blocks: Vec::new(),
            records: Vec::new(),
            labels: Vec::new(),
            constant_expressions: Vec::new(),
        }
    }
}

impl Function {
    /// Makes this the empty body of `id`, keeping its memory.
    pub fn reset(&mut self, id: GlobalId) {
        self.id = id;
        self.values.clear();
        self.parameters.clear();
        self.blocks.clear();
        self.order.clear();
        self.edges.clear();
        self.phi_blocks.clear();
        self.records.clear();
        self.labels.clear();
        self.constant_expressions.clear();
    }

    #[inline]
    pub fn instructions(&self, block: Block) -> &[Value] {
        self.blocks[block].instructions.of(&self.order)
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Option<Value> {
        self.instructions(block).last().copied()
    }

    #[inline]
    pub fn successors(&self, block: Block) -> &[Edge] {
        self.blocks[block].successors.of(&self.edges)
    }

    pub fn set_successors(&mut self, block: Block, edges: impl IntoIterator<Item = Edge>) {
        self.blocks[block].successors = List::append(&mut self.edges, edges);
    }

    #[inline]
    pub fn phis(&self, block: Block) -> &[Value] {
        let instructions = self.instructions(block);
        let count =
            instructions.iter().take_while(|&&value| matches!(self.values[value].kind, Kind::Phi { .. })).count();
        &instructions[..count]
    }

    /// The predecessors that `phi` names, each with its value.
    pub fn incoming(&self, phi: Value) -> impl Iterator<Item = (Block, Value)> + Clone {
        let Kind::Phi { values, first_block } = self.values[phi].kind else { unreachable!("not a phi") };
        self.phi_blocks[first_block as usize..].iter().copied().zip(self.values[values].iter().copied())
    }

    pub fn phi_kind(&mut self, incoming: impl IntoIterator<Item = (Block, Value)>) -> Kind {
        let (start, first_block) = (self.values.operands.len(), self.phi_blocks.len() as u32);
        for (block, value) in incoming {
            self.phi_blocks.push(block);
            self.values.operands.push(value);
        }
        Kind::Phi { values: List::since(start, &self.values.operands), first_block }
    }

    pub fn graph(&self) -> Graph<Block> {
        let lists = self.blocks.iter().map(|data| data.successors.of(&self.edges).iter().map(|edge| edge.target));
        Graph::of_successors(Groups::of_lists(self.edges.len(), lists))
    }

    /// The records at the positions in `positions`, as indices.
    pub fn records_in(records: &[DebugRecord], positions: List) -> std::ops::Range<usize> {
        let first_at = |position| records.partition_point(|record| record.position < position);
        first_at(positions.start)..first_at(positions.end())
    }
}
