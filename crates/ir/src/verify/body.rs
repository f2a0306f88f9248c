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
    let mut checker = Checker {
        module,
        function,
        graph: &graph,
        dominators,
        definitions,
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
    /// For each predecessor, the last phi that named it and the value that it gave.
    incoming: IndexVec<Block, Option<(Value, Value)>>,
}

impl Checker<'_> {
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
            let first = function.instructions(edge.target).get(function.phis(edge.target).len());
            let is_landing = first.is_some_and(|&first| matches!(values.kind(first), Kind::LandingPad { .. }));
            let unwinds = index == 1 && matches!(values.kind(terminator), Kind::Invoke(..));
            self.require(
                is_landing == unwinds,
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
            let is_only_entry = |&from: &Block| from == home || self.dominators.dominates(normal, from);
            return self.dominators.dominates(normal, block)
                && self.graph.predecessors[normal].iter().all(is_only_entry);
        }
        if home == block { defined_at < position } else { self.dominators.dominates(home, block) }
    }

    fn check_phi(&mut self, block: Block, phi: Value) -> Result<()> {
        let (function, values) = (self.function, &self.function.values);
        let mut edge_count = 0;
        for (from, value) in function.incoming(phi).filter(|&(from, _)| self.graph.is_reachable(from)) {
            if let Some((last_phi, last_value)) = self.incoming[from].replace((phi, value)) {
                let is_same =
                    last_value == value || self.definitions[value].is_none() && values.kind(value).is_constant();
                self.require(last_phi != phi || is_same, phi, "a phi has two different values for one predecessor")?;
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
