//! Checks a function's control flow and that every value is defined before it is used.

use super::{VerifiedMetadata, typing};
use crate::graph::{Dominators, Graph};
use crate::{Block, Error, Function, Id, IndexVec, Kind, Module, Result, TailKind, Type, Value};

pub fn verify_function(module: &Module, metadata: &VerifiedMetadata, function: &Function) -> Result<()> {
    let values = &function.values;
    for (value, instruction) in values.instructions.entries() {
        typing::check(module, values, value)?;
        if instruction.ty.is_aggregate() {
            typing::check_part_count(module, instruction.ty).map_err(|error| error.or_at(instruction.offset))?;
        }
    }
    let graph = function.graph();
    let mut definitions = IndexVec::filled(values.count(), None);
    for (block, data) in function.blocks.entries() {
        for position in data.instructions.range() {
            definitions[function.order[position]] = Some((block, position as u32));
        }
    }
    let dominators = Dominators::new(&graph);
    // Of the edges into a block, those from blocks that it dominates are taken only after one of the others.
    let entry_count =
        |block| graph.predecessors[block].iter().filter(|&&from| !dominators.dominates(block, from)).count();
    let has_one_entry = function.blocks.ids().map(|block| entry_count(block) == 1).collect();
    let starts_with_landing_pad = |block| {
        let first = function.instructions(block).get(function.phis(block).len());
        first.is_some_and(|&first| matches!(values.kind(first), Kind::LandingPad { .. }))
    };
    let mut checker = Checker {
        module,
        function,
        graph: &graph,
        dominators,
        definitions,
        has_one_entry,
        is_landing: function.blocks.ids().map(starts_with_landing_pad).collect(),
        incoming: IndexVec::filled(function.blocks.len(), None),
    };
    for block in function.blocks.ids() {
        checker.check_block(block)?;
    }
    metadata.check_function(module, function)
}

struct Checker<'a> {
    module: &'a Module,
    function: &'a Function,
    graph: &'a Graph<Block>,
    dominators: Dominators<Block>,
    definitions: IndexVec<Value, Option<(Block, u32)>>,
    has_one_entry: IndexVec<Block, bool>,
    is_landing: IndexVec<Block, bool>,
    /// For each predecessor, the last phi that named it and the value that it gave.
    incoming: IndexVec<Block, Option<(Value, Value)>>,
}

impl Checker<'_> {
    #[inline]
    fn require(&self, condition: bool, value: Value, rule: &str) -> Result<()> {
        if condition { Ok(()) } else { Err(Error::at(self.function.values[value].offset, rule)) }
    }

    fn check_block(&mut self, block: Block) -> Result<()> {
        let (function, values) = (self.function, &self.function.values);
        let positions = function.blocks[block].instructions.range();
        let first_ordinary = positions.start + function.phis(block).len();
        let is_reachable = self.graph.is_reachable(block);
        for position in positions.clone() {
            let value = function.order[position];
            match values.kind(value) {
                Kind::Phi { .. } => {
                    self.require(
                        position < first_ordinary,
                        value,
                        "a phi must come before the other instructions of its block",
                    )?;
                    if is_reachable {
                        self.check_phi(block, value)?;
                    }
                    continue;
                }
                Kind::LandingPad { .. } => {
                    self.require(
                        position == first_ordinary && block != Block::FIRST,
                        value,
                        "a landingpad must start a block that is unwound to",
                    )?;
                    self.require(
                        self.module.header(function.id).personality.is_some(),
                        value,
                        "a function with a landingpad needs a personality",
                    )?;
                }
                Kind::CallBranch(operands, _) if let Kind::Assembly(id) = values.kind(values[operands][0]) => {
                    let constraints = values.assembly[id].constraints.split(|&byte| byte == b',');
                    let labels = constraints.filter(|constraint| constraint.starts_with(b"!")).count();
                    let has_all = labels + 1 == function.successors(block).len();
                    self.require(has_all, value, "callbr needs one '!' constraint for each block that it may jump to")?;
                }
                Kind::Resume(_) => {
                    let has_personality = self.module.header(function.id).personality.is_some();
                    self.require(has_personality, value, "a function with a resume needs a personality")?;
                }
                Kind::Return(result) => {
                    let expected = self.module.header(function.id).signature.result.ty;
                    let returned = result.map_or(Type::VOID, |result| values.ty(result));
                    self.require(
                        returned == expected,
                        value,
                        "the returned value does not have the function's result type",
                    )?;
                }
                Kind::Call(_, id) if values.calls[id].tail == TailKind::Required => {
                    let next = function.order.get(position + 1).map(|&next| values.kind(next));
                    let returns_it = next == Some(Kind::Return(None)) || next == Some(Kind::Return(Some(value)));
                    self.require(returns_it, value, "a musttail call must be followed by a return of its result")?;
                }
                Kind::Switch(_, cases) => {
                    let words = |&case: &Value| {
                        (0..values.ty(case).bits().div_ceil(64) as usize).map(move |index| values.word(case, index))
                    };
                    let mut sorted = values[cases].to_vec();
                    sorted.sort_unstable_by(|left, right| words(left).cmp(words(right)));
                    self.require(
                        sorted.windows(2).all(|pair| words(&pair[0]).ne(words(&pair[1]))),
                        value,
                        "two cases of the switch are equal",
                    )?;
                }
                _ => {}
            }
            let mut is_dominated = true;
            values
                .for_each_operand(value, |operand| is_dominated &= self.is_available(operand, block, position as u32));
            self.require(
                is_dominated || !is_reachable,
                value,
                "an operand is not defined on every path to this instruction",
            )?;
        }
        let Some(terminator) = function.terminator(block) else { return Ok(()) };
        for (index, edge) in function.successors(block).iter().enumerate() {
            self.require(edge.target != Block::FIRST, terminator, "the entry block cannot be branched to")?;
            let unwinds = index == 1 && matches!(values.kind(terminator), Kind::Invoke(..));
            self.require(
                self.is_landing[edge.target] == unwinds,
                terminator,
                "an invoke must unwind to a landingpad, and nothing else may lead to one",
            )?;
        }
        Ok(())
    }

    #[inline]
    fn is_available(&self, operand: Value, block: Block, position: u32) -> bool {
        let Some((home, defined_at)) = self.definitions[operand] else { return true };
        if let Kind::Invoke(..) = self.function.values[operand].kind {
            // The result exists only beyond the normal edge.
            let normal = self.function.successors(home)[0].target;
            return self.has_one_entry[normal]
                && self.dominators.parent[normal] == Some(home)
                && self.dominators.dominates(normal, block);
        }
        if home == block { defined_at < position } else { self.dominators.dominates(home, block) }
    }

    /// Only scalar constants are shared, so others are compared by their outermost form.
    fn may_be_same(&self, first: Value, second: Value) -> bool {
        match (self.function.values.kind(first), self.function.values.kind(second)) {
            _ if self.definitions[first].is_some() || self.definitions[second].is_some() => first == second,
            (left @ (Kind::Bits(_) | Kind::Global(..) | Kind::Parameter(_)), right) => left == right,
            (left, right) => std::mem::discriminant(&left) == std::mem::discriminant(&right),
        }
    }

    fn check_phi(&mut self, block: Block, phi: Value) -> Result<()> {
        let function = self.function;
        let mut edge_count = 0;
        for (from, value) in function.incoming(phi).filter(|&(from, _)| self.graph.is_reachable(from)) {
            if let Some((last_phi, last_value)) = self.incoming[from].replace((phi, value)) {
                self.require(
                    last_phi != phi || self.may_be_same(last_value, value),
                    phi,
                    "a phi has two different values for one predecessor",
                )?;
            }
            let is_own_result = function.terminator(from) == Some(value)
                && function.successors(from)[0].target.index() == block.index();
            let is_available = is_own_result || self.is_available(value, from, u32::MAX);
            self.require(is_available, phi, "a value of this phi is not defined on every path to its predecessor")?;
            edge_count += 1;
        }
        let predecessors = &self.graph.predecessors[block];
        let names_all = predecessors.iter().all(|&from| self.incoming[from].is_some_and(|last| last.0 == phi));
        self.require(
            names_all && edge_count == predecessors.len() && edge_count > 0,
            phi,
            "a phi needs one value for each edge into its block",
        )
    }
}
