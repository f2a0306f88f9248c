//! Builds the machine control-flow graph: a block for each IR block, parameters for phis, and a block for each edge
//! that may need copies.

use limpid_ir::graph::Graph;
use limpid_ir::{Block, Error, Groups, Id, IndexVec, Kind, List, Result, Type, Value};
use limpid_machine::{Clause, MCRegister, MachineBlock, Operand, Role, Successor, generic};

use crate::weights::Guesses;
use crate::{Lowering, fixed_def};

pub fn machine_block(block: Block) -> MachineBlock {
    MachineBlock::new(block.index())
}

/// The values that each edge gives its target's phis.
pub struct EdgeArguments {
    /// For each predecessor, its targets in order, each with a list in `values`.
    rows: Groups<Block, (Block, List)>,
    values: Vec<Option<Value>>,
}

impl EdgeArguments {
    fn get(&self, from: Block, to: Block) -> impl Iterator<Item = Value> {
        let rows = &self.rows[from];
        let row = rows.binary_search_by_key(&to, |row| row.0).map_or(List::EMPTY, |index| rows[index].1);
        row.of(&self.values).iter().map(|value| value.expect("every phi names every predecessor"))
    }
}

impl<'a> Lowering<'a> {
    fn live_phis(&self, block: Block) -> impl Iterator<Item = Value> + Clone {
        self.function.phis(block).iter().copied().filter(|&phi| self.scratch.usage[phi].count > 0)
    }

    fn landing_pad(&self, block: Block) -> Option<Value> {
        self.module.header(self.function.id).personality?;
        let first = self.function.instructions(block)[self.function.phis(block).len()];
        matches!(self.kind(first), Kind::LandingPad { .. }).then_some(first)
    }

    pub(crate) fn edge_arguments(&self, graph: &Graph<Block>) -> EdgeArguments {
        let (mut rows, mut values) =
            (Vec::with_capacity(self.function.edges.len()), Vec::with_capacity(self.function.phi_blocks.len()));
        let mut latest = IndexVec::<Block, Option<(Block, u32)>>::filled(self.function.blocks.len(), None);
        for block in self.function.blocks.ids().filter(|&block| graph.is_reachable(block)) {
            let phis = self.live_phis(block);
            let length = phis.clone().count() as u32;
            for (column, phi) in phis.enumerate() {
                for (from, value) in self.function.incoming(phi).filter(|&(from, _)| graph.is_reachable(from)) {
                    let start = latest[from].filter(|row| row.0 == block).map(|row| row.1).unwrap_or_else(|| {
                        let row = List::append(&mut values, std::iter::repeat_n(None, length as usize));
                        rows.push((from, (block, row)));
                        row.start
                    });
                    latest[from] = Some((block, start));
                    values[start as usize + column] = Some(value);
                }
            }
        }
        EdgeArguments { rows: Groups::new(self.function.blocks.len(), rows.iter().copied()), values }
    }

    /// Whether the block's phis need no parameters, because one edge decides them.
    fn has_plain_entry(&self, graph: &Graph<Block>, block: Block) -> bool {
        // Results arrive on the edges out of a call.
        let follows_call =
            |from: Block| self.function.terminator(from).is_some_and(|last| self.kind(last).call().is_some());
        let predecessors = &graph.predecessors[block];
        match *predecessors {
            [] => true,
            [only] => !follows_call(only),
            // Several entries of one jump table share an edge.
            [first, .., last] => {
                first == last
                    && self.function.terminator(first).is_some_and(|last| matches!(self.kind(last), Kind::JumpTable(_)))
            }
        }
    }

    pub(crate) fn build_blocks(&mut self, graph: &Graph<Block>, arguments: &EdgeArguments) -> Result<()> {
        let function = self.function;
        for (block, data) in function.blocks.entries() {
            let id = self.machine.new_block();
            self.machine.blocks[id].positions = data.instructions;
            if !graph.is_reachable(block) || self.has_plain_entry(graph, block) {
                continue;
            }
            let mut parameters = std::mem::take(&mut self.scratch.operands);
            for &phi in function.phis(block) {
                if self.scratch.usage[phi].count > 0 {
                    parameters.push(Operand::new(self.register(phi), Role::Def, MCRegister::NONE));
                }
            }
            if let Some(pad) = self.landing_pad(block) {
                parameters.extend([0, 1].map(|index| Operand::new(self.part(pad, index), Role::Def, MCRegister::NONE)));
            }
            self.machine.blocks[id].parameters = List::append(&mut self.machine.operands, parameters.drain(..));
            self.scratch.operands = parameters;
        }
        let guesses = self.settings.optimize.then(|| Guesses::new(self.module, function, &graph.reverse_postorder));
        let mut edge_of = IndexVec::filled(function.blocks.len(), None);
        for &block in &graph.reverse_postorder {
            self.build_edges(graph, arguments, guesses.as_ref(), block, &mut edge_of)?;
        }
        for &(label, block) in &function.labels {
            let owner = self.selection.label_targets.get(&block).copied();
            let fallback = if graph.is_reachable(block) { machine_block(block) } else { MachineBlock::FIRST };
            self.machine.labels.push((label, owner.unwrap_or(fallback)));
        }
        Ok(())
    }

    /// `edge_of` has, for each target, the block that last led there and the index of that successor.
    fn build_edges(
        &mut self,
        graph: &Graph<Block>,
        arguments: &EdgeArguments,
        guesses: Option<&Guesses>,
        block: Block,
        edge_of: &mut IndexVec<Block, Option<(Block, usize)>>,
    ) -> Result<()> {
        let function = self.function;
        let terminator = function.terminator(block).expect("a reachable block has a terminator");
        let (kind, edges) = (self.kind(terminator), function.successors(block));
        let has_known_weights = edges.iter().any(|edge| edge.weight != 0) && self.origins[block] == block;
        let (first_successor, first_entry) = (self.machine.successors.len(), self.machine.jump_table_entries.len());
        (self.position, self.location) =
            (function.blocks[block].instructions.end() - 1, self.values[terminator].location);
        for (index, edge) in edges.iter().enumerate() {
            let weight = if edge.weight != 0 {
                edge.weight
            } else {
                guesses.map_or(1, |guesses| guesses.weight(function, block, index))
            };
            let is_shareable = matches!(kind, Kind::JumpTable(_) | Kind::IndirectBranch(_));
            let shared = edge_of[edge.target].filter(|&(from, _)| from == block && is_shareable);
            let successor = shared.map_or(self.machine.successors.len(), |(_, successor)| successor);
            if shared.is_none() {
                edge_of[edge.target] = Some((block, successor));
                let target = if kind == Kind::Jump || self.has_plain_entry(graph, edge.target) {
                    // A value that goes round a loop is selected before the jump that passes it.
                    arguments.get(self.origins[block], edge.target).for_each(|value| _ = self.register(value));
                    machine_block(edge.target)
                } else {
                    self.build_edge_block(arguments, block, edge.target)?
                };
                self.machine.successors.push(Successor { block: target, weight });
            }
            let target = self.machine.successors[successor].block;
            match kind {
                Kind::JumpTable(_) => self.machine.jump_table_entries.push(target),
                Kind::IndirectBranch(_) => _ = self.selection.label_targets.insert(edge.target, target),
                _ => {}
            }
        }
        if let Kind::JumpTable(_) = kind {
            let table = List::since(first_entry, &self.machine.jump_table_entries);
            self.machine.jump_tables.push(table);
            self.selection.jump_tables.insert(block, table);
        }
        let data = &mut self.machine.blocks[machine_block(block)];
        (data.successors, data.has_known_weights) =
            (List::since(first_successor, &self.machine.successors), has_known_weights);
        // An edge block's own successor is added only now, so that each block's successors are contiguous.
        for (edge_block, target) in self.selection.unlinked_edges.drain(..) {
            self.machine.set_successors(edge_block, [Successor { block: target, weight: 1 }]);
        }
        Ok(())
    }

    fn build_edge_block(&mut self, arguments: &EdgeArguments, from: Block, to: Block) -> Result<MachineBlock> {
        let edge_block = self.machine.new_block();
        self.machine.blocks[edge_block].is_edge = true;
        self.selection.unlinked_edges.push((edge_block, machine_block(to)));
        let mut exception = Vec::new();
        if let Some(pad) = self.landing_pad(to) {
            let [pointer, selector] = [Type::PTR, Type::I32].map(|ty| self.temporary(ty));
            let registers = self.target.call_registers().exception;
            self.emit(generic::ARRIVE, 0, (fixed_def(pointer, registers[0]), fixed_def(selector, registers[1])));
            exception = vec![pointer.into(), selector.into()];
            let clauses = self.clauses(pad).map_err(|error| error.or_at(self.values[pad].offset))?;
            self.machine.landing_pads.push((edge_block, clauses));
        }
        self.emit_jump(arguments, from, to, &exception);
        self.machine.set_instructions(edge_block, self.scratch.pending.drain(..));
        Ok(edge_block)
    }

    pub(crate) fn emit_jump(&mut self, arguments: &EdgeArguments, from: Block, to: Block, extra: &[Operand]) {
        let mut operands = std::mem::take(&mut self.scratch.operands);
        if !self.machine.parameters(machine_block(to)).is_empty() {
            operands.extend(arguments.get(self.origins[from], to).map(|value| Operand::from(self.register(value))));
        }
        self.emit(generic::JUMP, 0, (&operands[..], extra));
        operands.clear();
        self.scratch.operands = operands;
    }

    /// Defines the phis of a block that has no parameters.
    pub(crate) fn copy_phis(&mut self, graph: &Graph<Block>, arguments: &EdgeArguments, block: Block) {
        let Some(&from) = graph.predecessors[block].first().filter(|_| self.has_plain_entry(graph, block)) else {
            return;
        };
        let mut sources = arguments.get(self.origins[from], block);
        for &phi in self.function.phis(block) {
            if self.scratch.usage[phi].count > 0 {
                let (result, source) =
                    (self.register(phi), self.register(sources.next().expect("each live phi has a value")));
                self.alias(result, source);
            }
        }
    }

    fn clauses(&mut self, pad: Value) -> Result<Vec<Clause>> {
        let Kind::LandingPad { clauses, is_cleanup } = self.kind(pad) else {
            unreachable!("the value is a landing pad")
        };
        let (values, types) = (self.values, &self.module.types);
        let mut result = Vec::new();
        for &clause in &values[clauses] {
            result.push(match values.kind(clause) {
                _ if values.ty(clause).is_pointer() => Clause::Catch(self.exception_type(clause)?),
                Kind::Elements(items) => {
                    Clause::Filter(values[items].iter().map(|&item| self.exception_type(item)).collect::<Result<_>>()?)
                }
                _ if types.size(values.ty(clause)) == 0 => Clause::Filter(Vec::new()),
                _ => Clause::Filter(vec![self.exception_index(None)]),
            });
        }
        result.extend(is_cleanup.then_some(Clause::Cleanup));
        Ok(result)
    }

    /// The index of a type among the function's `exception_types`.
    pub(crate) fn exception_type(&mut self, value: Value) -> Result<u32> {
        match self.kind(value) {
            Kind::Global(global, 0) => Ok(self.exception_index(Some(global))),
            Kind::Bits(0) => Ok(self.exception_index(None)),
            _ => Err(Error::new("an exception type must be a global or null")),
        }
    }

    fn exception_index(&mut self, global: Option<limpid_ir::GlobalId>) -> u32 {
        let known = &mut self.machine.exception_types;
        if known.is_empty() {
            limpid_ir::clear_map(&mut self.selection.exception_indices);
        }
        *self.selection.exception_indices.entry(global).or_insert_with(|| {
            known.push(global);
            known.len() as u32 - 1
        })
    }
}
