//! The walk over a function.
//!
//! Blocks are visited in reverse postorder, so every operand but a phi's has been replaced before it is used. Phis
//! and debug records are completed afterwards. An instruction that is already legal keeps its value.

use std::ops::Range;

use limpid_ir::{
    Architecture, BinaryOp, Block, BlockData, Build, Builder, CastOp, Error, Function, Id, IndexVec, Instruction,
    Intrinsic, Kind, List, Module, Result, Rewrite, Type, TypeKind, Value, Values,
};

use crate::Legality;
use crate::aggregates::LARGE_INDEX;
use crate::calls::needs_accepting;
use crate::expander::{Buffers, Expander, Parts, State};
use crate::parts::{Form, is_legal, is_short_pointer, is_split};

/// Legalises one function after another, and reuses its buffers.
#[derive(Default)]
pub struct Legalizer {
    order: BlockOrder,
    rewrite: Rewrite,
    buffers: Buffers,
}

/// The order of `Graph::reverse_postorder`, for a fraction of the cost of a graph.
#[derive(Default)]
struct BlockOrder {
    postorder: Vec<Block>,
    is_seen: IndexVec<Block, bool>,
    /// Each block on the path, with the edges that are still to follow.
    path: Vec<(Block, Range<usize>)>,
}

impl BlockOrder {
    fn compute(&mut self, function: &Function) {
        self.postorder.clear();
        self.is_seen.reset(function.blocks.len(), false);
        self.path.push((Block::FIRST, function.blocks[Block::FIRST].successors.range()));
        while let Some((block, edges)) = self.path.last_mut() {
            let Some(next) = edges.next_back().map(|edge| function.edges[edge].target) else {
                self.postorder.push(*block);
                self.path.pop();
                continue;
            };
            if !std::mem::replace(&mut self.is_seen[next], true) {
                self.path.push((next, function.blocks[next].successors.range()));
            }
        }
    }
}

/// The rare things that a function has, each of which costs another look at it.
#[derive(Default)]
struct Survey {
    has_address_spaces: bool,
    has_split_invokes: bool,
    has_compound_phis: bool,
    builds_large_aggregates: bool,
}

impl Legalizer {
    /// Legalises a verified function. After an error the function is of no further use.
    pub fn run(
        &mut self,
        module: &Module,
        function: &mut Function,
        target: &dyn Legality,
        optimize: bool,
    ) -> Result<()> {
        self.buffers.clear();
        let survey = survey(&function.values, &mut self.buffers.states);
        if survey.has_address_spaces {
            check_address_spaces(module, function)?;
        }
        if survey.has_split_invokes {
            split_result_edges(module, function);
            self.buffers.states.resize(function.values.count(), State::Unchanged);
        }
        if survey.builds_large_aggregates {
            self.buffers.large.find_links(function);
        }
        let phi_constants =
            if survey.has_compound_phis { mark_phi_operands(function, &mut self.buffers.states) } else { Vec::new() };
        self.order.compute(function);

        self.rewrite.start(function);
        let mut expander = Expander::new(module, Builder::new(function), target, optimize, &mut self.buffers);
        for &block in self.order.postorder.iter().rev() {
            self.rewrite.enter(&mut expander.builder, block);
            if block == Block::FIRST {
                expander.start_function(&phi_constants);
            }
            expander.finish_invoke();
            while let Some(value) = self.rewrite.next(&mut expander.builder) {
                if expander.is_plainly_legal(value) {
                    expander.builder.place(value);
                } else {
                    expander.visit(value, block);
                }
            }
        }
        self.rewrite.finish(expander.builder.function);
        expander.complete_phis();
        expander.place_entry_allocas();
        expander.rewrite_records();
        expander.error.map_or(Ok(()), Err)
    }
}

/// Finds the values that cannot be used as they are.
fn survey(values: &Values, states: &mut IndexVec<Value, State>) -> Survey {
    let mut survey = Survey::default();
    states.extend(values.instructions.iter().map(|&Instruction { kind, ty, .. }| {
        if matches!(ty, Type::PTR | Type::VOID | Type::I64 | Type::I32 | Type::I8 | Type::I1) {
            return State::Unchanged;
        }
        survey.has_address_spaces |= ty.element().is_pointer() && ty.element() != Type::PTR;
        let is_pending = match kind {
            Kind::Elements(lanes) if is_legal(ty) => {
                values[lanes].iter().any(|&lane| !matches!(values.kind(lane), Kind::Bits(_)))
            }
            _ => is_split(ty),
        };
        survey.has_split_invokes |= is_pending && matches!(kind, Kind::Invoke(..));
        survey.has_compound_phis |= !ty.is_scalar() && matches!(kind, Kind::Phi { .. });
        survey.builds_large_aggregates |= matches!(kind, Kind::InsertValue(_, _, LARGE_INDEX..));
        if is_pending { State::Pending } else { State::Unchanged }
    }));
    survey
}

pub(crate) const SHORT_POINTERS: &str = "32-bit pointers (address spaces 270 and 271) are not supported";

fn check_address_spaces(module: &Module, function: &Function) -> Result<()> {
    let values = &function.values;
    if function.parameters.iter().any(|&parameter| is_short_pointer(values.ty(parameter).element())) {
        return Err(Error::at(module.globals[function.id].offset, SHORT_POINTERS));
    }
    for &value in function.constant_expressions.iter().chain(&function.order) {
        let Instruction { kind, ty, offset, .. } = values[value];
        let mut has_short_pointer = is_short_pointer(ty.element());
        values.for_each_operand(value, |operand| has_short_pointer |= is_short_pointer(values.ty(operand).element()));
        if has_short_pointer {
            return Err(Error::at(offset, SHORT_POINTERS));
        }
        let addresses = match &kind {
            Kind::Load(address, _) | Kind::VaArg(address) => std::slice::from_ref(address),
            Kind::Store { address, .. } | Kind::Atomic { address, .. } | Kind::CompareExchange { address, .. } => {
                std::slice::from_ref(address)
            }
            Kind::Intrinsic(intrinsic, operands) if intrinsic.has_effect() || *intrinsic == Intrinsic::LoadRelative => {
                &values[*operands]
            }
            _ => &[],
        };
        for &address in addresses {
            if let TypeKind::Pointer { address_space: space @ 256..=258 } = values.ty(address).kind()
                && module.triple.architecture() == Architecture::X86_64
            {
                let segment = ["gs", "fs", "ss"][space as usize - 256];
                let message =
                    format!("accesses through the {segment} segment (address space {space}) are not supported");
                return Err(Error::at(offset, message));
            }
        }
    }
    Ok(())
}

/// Gives each invoke whose result needs code of its own a block for that code on its normal edge.
fn split_result_edges(module: &Module, function: &mut Function) {
    for block in function.blocks.ids() {
        let Some(invoke) = function.terminator(block).map(|value| function.values[value]) else { continue };
        if !matches!(invoke.kind, Kind::Invoke(..)) || !needs_accepting(&module.types, invoke.ty) {
            continue;
        }
        let edge = function.blocks[block].successors.start as usize;
        let normal = function.edges[edge].target;
        let jump = function.values.instructions.push(Instruction { kind: Kind::Jump, ty: Type::VOID, ..invoke });
        let between = function.blocks.push(BlockData {
            instructions: List::append(&mut function.order, [jump]),
            successors: List::append(&mut function.edges, [normal.into()]),
        });
        function.edges[edge].target = between;
        for position in function.blocks[normal].instructions.range() {
            let Kind::Phi { values, first_block } = function.values.kind(function.order[position]) else { break };
            let sources = &mut function.phi_blocks[List { start: first_block, ..values }.range()];
            sources.iter_mut().filter(|source| **source == block).for_each(|source| *source = between);
        }
    }
}

/// No code can be added for a phi's operands once their blocks are written. Marks the masks among them, and returns
/// the constants that may need code.
fn mark_phi_operands(function: &Function, states: &mut IndexVec<Value, State>) -> Vec<Value> {
    let mut constants = Vec::new();
    for &phi in function.blocks.ids().flat_map(|block| function.phis(block)) {
        for (_, operand) in function.incoming(phi) {
            let Instruction { kind, ty, .. } = function.values[operand];
            match kind {
                Kind::Elements(_) if states[operand] == State::Pending => constants.push(operand),
                _ if !kind.is_constant() && Form::of(ty) == Form::Mask => states[operand] = State::MaskForPhi,
                _ => {}
            }
        }
    }
    constants
}

impl Expander<'_> {
    fn start_function(&mut self, phi_constants: &[Value]) {
        self.builder.offset = self.module.globals[self.builder.function.id].offset;
        for index in 0..self.builder.function.parameters.len() {
            let parameter = self.builder.function.parameters[index];
            if self.buffers.states[parameter] != State::Unchanged {
                let received = self.receive(parameter, true);
                self.buffers.states[parameter] = State::Replaced(self.accept(received));
            }
        }
        for index in 0..self.builder.function.constant_expressions.len() {
            let expression = self.builder.function.constant_expressions[index];
            self.builder.stand_for(expression);
            self.visit(expression, Block::FIRST);
        }
        self.builder.function.constant_expressions.clear();
        for &constant in phi_constants {
            let resolved = self.resolve(constant);
            self.buffers.states[constant] = State::Replaced(self.reassemble(resolved));
        }
    }

    /// The block that [`split_result_edges`] made follows its invoke at once in reverse postorder.
    #[inline]
    fn finish_invoke(&mut self) {
        if let Some(invoke) = self.unfinished_invoke.take() {
            self.builder.stand_for(invoke);
            let received = self.resolve(invoke);
            self.buffers.states[invoke] = State::Replaced(self.accept(received));
        }
    }

    /// A short cut for the commonest instructions, of which [`Self::visit`] would change nothing.
    #[inline]
    fn is_plainly_legal(&self, value: Value) -> bool {
        let (values, is_unchanged) = (self.arena(), |value| matches!(self.buffers.states[value], State::Unchanged));
        let is_word = |ty| matches!(ty, Type::I32 | Type::I64 | Type::PTR | Type::I8);
        let instruction = &values[value];
        match instruction.kind {
            Kind::Jump => true,
            Kind::Branch(condition) => is_unchanged(condition),
            Kind::Load(address, access) => !access.is_atomic() && is_unchanged(value) && is_unchanged(address),
            Kind::Store { value, address, access } => {
                !access.is_atomic() && is_unchanged(value) && is_unchanged(address)
            }
            Kind::Offset { base, index, .. } => {
                values.ty(index) == Type::I64 && is_unchanged(base) && is_unchanged(index) && is_unchanged(value)
            }
            Kind::Compare(_, left, right) => is_word(values.ty(left)) && is_unchanged(left) && is_unchanged(right),
            Kind::Binary(op, left, right) => {
                let is_basic = op <= BinaryOp::Xor && !op.is_division();
                is_basic && is_word(instruction.ty) && is_unchanged(left) && is_unchanged(right)
            }
            _ => false,
        }
    }

    fn visit(&mut self, value: Value, block: Block) {
        let Instruction { mut kind, ty, flags, .. } = self.arena()[value];
        match kind {
            Kind::Phi { .. } => return self.start_phi(value, ty),
            // Its clauses are constants of any type, and stay as they are.
            Kind::LandingPad { .. } => {
                self.builder.place(value);
                self.buffers.states[value] = State::Replaced(self.receive(value, true));
                return;
            }
            Kind::InsertValue(aggregate, member, index) => {
                if let Some(result) = self.insert_in_place(aggregate, member, index) {
                    self.buffers.states[value] = State::Replaced(result);
                    return;
                }
            }
            Kind::Call(operands, _) if self.optimize && operands.length == 4 => {
                if let Some(difference) = self.compare_memory(value, operands) {
                    self.buffers.states[value] = State::Approximated(difference);
                    return;
                }
            }
            _ => {}
        }
        let mut has_changed = false;
        let list = kind.visit_operands(|operand| {
            if self.buffers.states[*operand] != State::Unchanged {
                (*operand, has_changed) = (self.resolve(*operand), true);
            }
        });
        for index in list.range() {
            let operand = self.arena().operands[index];
            self.values().operands[index] = self.resolve(operand);
        }
        let first_new = self.arena().count();
        let may_be_idiom = self.optimize && (ty.is_vector() || has_changed && matches!(kind, Kind::Compare(..)));
        let idiom = if may_be_idiom { self.expand_idiom(kind, ty, flags) } else { None };
        let Some(result) = idiom.or_else(|| self.expand(kind, ty, flags)) else {
            if has_changed {
                self.values()[value].kind = kind;
            }
            return self.keep_in_place(value, kind, block);
        };
        self.release_slots();
        // An older value may be used where this instruction's operands are not defined.
        if self.optimize
            && result.index() >= first_new
            && (ty.is_vector() || matches!(kind, Kind::Cast(CastOp::Bit, _)))
        {
            self.buffers.origins.insert(result, kind);
        }
        if matches!(kind, Kind::Invoke(..)) && needs_accepting(&self.module.types, ty) {
            self.unfinished_invoke = Some(value);
        }
        let result = if self.buffers.states[value] == State::MaskForPhi { self.reassemble(result) } else { result };
        self.buffers.states[value] = State::Replaced(result);
    }

    #[inline]
    fn keep_in_place(&mut self, value: Value, kind: Kind, block: Block) {
        // An expansion has split the entry block, and this must remain a part of the fixed frame.
        if let Kind::Alloca { count, .. } = kind
            && block == Block::FIRST
            && self.builder.block() != block
            && self.arena().unsigned(count).is_some()
        {
            self.buffers.entry_allocas.push(value);
        } else {
            self.builder.place(value);
        }
    }

    fn start_phi(&mut self, phi: Value, ty: Type) {
        self.buffers.phis.push(phi);
        if is_legal(ty) {
            self.builder.place(phi);
        } else {
            self.buffers.states[phi] = State::Replaced(self.empty_phi(ty));
        }
    }

    fn complete_phis(&mut self) {
        let mut incoming: Vec<(Block, Parts)> = Vec::new();
        for index in 0..self.buffers.phis.len() {
            let phi = self.buffers.phis[index];
            let Kind::Phi { values, first_block } = self.arena().kind(phi) else { unreachable!("not a phi") };
            let State::Replaced(replacement) = self.buffers.states[phi] else {
                for position in values.range() {
                    let operand = self.arena().operands[position];
                    self.values().operands[position] = self.resolve(operand);
                }
                continue;
            };
            incoming.clear();
            for (position, source) in values.range().zip(first_block as usize..) {
                let operand = self.resolve(self.arena().operands[position]);
                incoming.push((self.builder.function.phi_blocks[source], self.parts(operand)));
            }
            self.fill_phi(replacement, &incoming);
        }
    }

    fn place_entry_allocas(&mut self) {
        let (function, count) = (&mut *self.builder.function, self.buffers.entry_allocas.len() as u32);
        if count == 0 {
            return;
        }
        function.order.splice(0..0, self.buffers.entry_allocas.drain(..));
        for (block, data) in function.blocks.iter_mut().enumerate() {
            if block == Block::FIRST.index() {
                data.instructions.length += count;
            } else if !data.instructions.is_empty() {
                data.instructions.start += count;
            }
        }
        function.records.iter_mut().for_each(|record| record.position += count);
    }
}
