//! Walks a function backwards and selects what is needed.

use hashbrown::HashMap;
use limpid_ir::{
    Block, CastOp, Function, GlobalId, IndexVec, Intrinsic, Kind, List, Module, Result, Type, UnaryOp, Value,
};
use limpid_machine::{
    FrameIndex, MCRegister, MachineBlock, MachineFunction, Operand, RegisterClass, RegisterSet, Role, Symbol, VReg,
    generic,
};

use crate::blocks::{EdgeArguments, machine_block};
use crate::context::Scratch;
use crate::usage::{count_uses, find_cycle_epochs, is_lifetime_marker};
use crate::{Lowering, Selector, Settings, slots};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentHome {
    Register(MCRegister),
    /// A slot that holds the value for as long as the function runs.
    Slot(FrameIndex),
    /// A `byval` argument: the value is the slot's address.
    Copied(FrameIndex),
}

/// Where one part of a parameter arrives.
#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub parameter: Value,
    pub part: u32,
    pub ty: Type,
    pub home: ArgumentHome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Delay {
    /// It comes earlier, or nothing that has an effect lies between.
    None,
    PastEffect,
    LaterBlock,
    /// In a cycle that is entered later, so it may be defined many times.
    LaterCycle,
}

/// Values to compute and keep, whether or not the code needs them. Both lists are sorted.
#[derive(Default)]
pub struct Kept {
    pub values: Vec<Value>,
    /// The blocks that must have one of `values`. One that has none here is kept throughout.
    pub wanted: Vec<(Value, Block)>,
}

/// How a function's IR values map to its machine code. Reused between functions.
#[derive(Default)]
pub struct Selection {
    /// `None` for a value that is unused, or folded into all its uses. The parts of a value follow its first.
    pub registers: IndexVec<Value, Option<VReg>>,
    /// The slots of static allocas and `byval` parameters.
    pub slots: IndexVec<Value, Option<FrameIndex>>,
    /// The allocas that share their slot with another, and so own it only between their lifetime markers.
    pub shared_allocas: Vec<Value>,
    pub arguments: Vec<Argument>,
    /// Set by the caller.
    pub kept: Kept,
    /// For each IR block, the one that preparation split it off from, or itself.
    pub(crate) origins: IndexVec<Block, Block>,
    pub(crate) needed_parts: IndexVec<VReg, bool>,
    pub(crate) jump_tables: HashMap<Block, List>,
    /// Where indirect branches go to reach each block.
    pub(crate) label_targets: HashMap<Block, MachineBlock>,
    pub(crate) exception_indices: HashMap<Option<limpid_ir::GlobalId>, u32>,
    pub(crate) unlinked_edges: Vec<(MachineBlock, MachineBlock)>,
    /// Stores that copy an argument to the slot that it is in already.
    pub(crate) elided_stores: Vec<Value>,
    /// The incoming slots that those stores' allocas have taken over.
    pub(crate) reused_argument_slots: Vec<FrameIndex>,
    /// The alloca that holds the stack protector's secret.
    pub(crate) guard: Option<Value>,
    scratch: Scratch,
}

/// Selects a function that has been legalised and prepared.
pub fn select(
    module: &Module,
    function: &Function,
    target: &dyn Selector,
    settings: Settings,
    selection: &mut Selection,
    machine: &mut MachineFunction,
) -> Result<()> {
    machine.reset(function.id);
    let (mut scratch, origins) = (std::mem::take(&mut selection.scratch), std::mem::take(&mut selection.origins));
    let graph = function.graph();
    count_uses(function, &graph.reverse_postorder, &selection.kept.values, &mut scratch.usage);
    find_cycle_epochs(function, &graph, &scratch.usage, &mut scratch.cycle_epochs);
    limpid_ir::clear_map(&mut scratch.constants);
    limpid_ir::clear_map(&mut scratch.partial_constants);
    scratch.frozen.clear();
    scratch.pending.clear();
    scratch.reversed.clear();
    selection.reset(function.values.count());
    let mut lowering = Lowering {
        module,
        function,
        values: &function.values,
        machine,
        settings,
        variadic: None,
        target,
        selection,
        scratch: &mut scratch,
        origins: &origins,
        block: Block::FIRST,
        epoch: 0,
        position: 0,
        location: None,
        result_pointer: None,
        incoming_stack_bytes: 0,
        unnamed_arguments: Vec::new(),
        error_slot: None,
        named_registers: RegisterSet::EMPTY,
        failure: None,
    };
    lowering.describe_frame()?;
    let parameters = lowering.assign_parameters();
    slots::assign_slots(&mut lowering, &graph);
    let kept_phis = lowering.request_kept_values();
    let arguments = lowering.edge_arguments(&graph);
    lowering.build_blocks(&graph, &arguments)?;
    for &block in graph.reverse_postorder.iter().rev() {
        lowering.select_block(block, &arguments)?;
        (lowering.position, lowering.location) = (function.blocks[block].instructions.start, None);
        match block {
            Block::FIRST => lowering.receive_parameters(&parameters),
            _ => lowering.copy_phis(&graph, &arguments, block),
        }
        // A parameter that nothing reads would not be passed.
        kept_phis[block]
            .iter()
            .for_each(|&phi| lowering.emit(generic::BARRIER, 0, Operand::new(phi, Role::UseOrSlot, MCRegister::NONE)));
        let Scratch { pending, reversed, .. } = &mut *lowering.scratch;
        lowering.machine.set_instructions(machine_block(block), pending.drain(..).chain(reversed.drain(..).rev()));
    }
    lowering.settle_frame()?;
    (selection.scratch, selection.origins) = (scratch, origins);
    Ok(())
}

impl Selection {
    /// The constants that code uses, in no particular order.
    pub fn constants(&self) -> impl Iterator<Item = (VReg, crate::Constant)> {
        self.scratch.constants.iter().map(|(key, &register)| (register, key.1))
    }

    /// The register that code has for an address in a global, if it has one.
    pub fn address_register(&self, global: GlobalId, offset: i64) -> Option<VReg> {
        let (symbol, offset) = (Symbol::Global(global), i32::try_from(offset).ok()?);
        let key =
            |binds_locally| (RegisterClass::of(Type::PTR), crate::Constant::Symbol { symbol, offset, binds_locally });
        [true, false].into_iter().find_map(|binds_locally| self.scratch.constants.get(&key(binds_locally)).copied())
    }

    /// How far `value` is defined after the instruction `start`, in reverse postorder.
    #[inline]
    pub fn delay(&self, start: Value, value: Value) -> Delay {
        let (start, value) = (self.scratch.usage[start], self.scratch.usage[value]);
        match start.block {
            Some(_) if start.epoch < value.epoch && start.block == value.block => Delay::PastEffect,
            Some(_) if value.block.is_some_and(|block| start.epoch < self.scratch.cycle_epochs[block]) => {
                Delay::LaterCycle
            }
            Some(_) if start.epoch < value.epoch => Delay::LaterBlock,
            _ => Delay::None,
        }
    }

    fn reset(&mut self, value_count: usize) {
        self.registers.reset(value_count, None);
        self.slots.reset(value_count, None);
        self.shared_allocas.clear();
        self.arguments.clear();
        self.needed_parts.clear();
        self.unlinked_edges.clear();
        self.elided_stores.clear();
        self.reused_argument_slots.clear();
        limpid_ir::clear_map(&mut self.jump_tables);
        limpid_ir::clear_map(&mut self.label_targets);
    }
}

impl Lowering<'_> {
    /// Returns those that are phis, by block.
    fn request_kept_values(&mut self) -> limpid_ir::Groups<Block, VReg> {
        let (mut phis, mut own) = (Vec::new(), 0..0);
        for index in 0..self.selection.kept.values.len() {
            let Kept { values, wanted } = &self.selection.kept;
            let value = values[index];
            own = own.end..own.end + wanted[own.end..].iter().take_while(|entry| entry.0 == value).count();
            let (kind, block) = (self.kind(value), self.scratch.usage[value].block);
            // An operation in no block has been deleted.
            if block.is_some() || matches!(kind, Kind::Parameter(_) | Kind::Part(..)) {
                let register = self.register(value);
                match &self.selection.kept.wanted[own.clone()] {
                    [] => self.machine.kept.push(register),
                    own => self.machine.wanted.extend(own.iter().map(|entry| (register, machine_block(entry.1)))),
                }
                phis.extend(block.filter(|_| matches!(kind, Kind::Phi { .. })).map(|block| (block, register)));
            }
        }
        limpid_ir::Groups::new(self.function.blocks.len(), phis.iter().copied())
    }

    fn select_block(&mut self, block: Block, arguments: &EdgeArguments) -> Result<()> {
        self.block = block;
        let positions = self.function.blocks[block].instructions.range();
        let tail_call = self.tail_call(block);
        let end = tail_call.map_or(positions.end, |position| position + 1);
        for position in (positions.start..end).rev() {
            let value = self.function.order[position];
            let instruction = &self.values[value];
            if !self.is_needed(value) && !instruction.kind.has_effect() && !instruction.kind.is_constant() {
                continue;
            }
            (self.position, self.location, self.epoch) =
                (position as u32, instruction.location, self.scratch.usage[value].epoch);
            let result = self.select_instruction(value, arguments, tail_call == Some(position));
            result
                .and_then(|()| self.failure.take().map_or(Ok(()), Err))
                .map_err(|error| error.or_at(instruction.offset))?;
            let Scratch { pending, reversed, .. } = &mut *self.scratch;
            reversed.extend(pending.drain(..).rev());
        }
        Ok(())
    }

    #[inline]
    fn select_instruction(&mut self, value: Value, arguments: &EdgeArguments, is_tail_call: bool) -> Result<()> {
        let ty = self.ty(value);
        let is_constant = self.selection.registers[value].is_some_and(|register| {
            self.machine.values.get(limpid_ir::Id::index(register)).is_some_and(|data| data.constant.is_some())
        });
        match self.kind(value) {
            Kind::Phi { .. } | Kind::Part(..) | Kind::Pack(_) | Kind::LandingPad { .. } => {}
            Kind::Alloca { .. } | Kind::Offset { .. } if is_constant => {}
            // Unoptimised code keeps every variable's address, as it does for one with a slot.
            Kind::Alloca { .. } if !self.settings.optimize => {
                let address = self.register(value);
                self.machine.kept.push(address);
                self.target.select(self, value)?;
            }
            // An instruction that preparation has folded.
            kind if kind.is_constant() => _ = self.register(value),
            kind if is_lifetime_marker(&kind) => {}
            Kind::Store { .. } if self.selection.elided_stores.contains(&value) => {}
            Kind::Cast(op, source) if changes_no_bits(op, self.ty(source), ty) => self.select_alias(value, source),
            Kind::Unary(UnaryOp::Freeze, source) => {
                let result = self.register(value);
                self.scratch.frozen.insert(result);
                self.select_alias(value, source);
            }
            Kind::Intrinsic(Intrinsic::FakeUse, operands) => {
                let used = self.register(self.values[operands][0]);
                if self.machine.values[used].constant.is_none() {
                    self.emit(generic::BARRIER, 0, Operand::new(used, Role::UseOrSlot, MCRegister::NONE));
                }
            }
            Kind::Intrinsic(Intrinsic::TypeIdFor, operands) => {
                let index = self.exception_type(self.values[operands][0])?;
                self.select_constant(value, u128::from(index) + 1);
            }
            Kind::Intrinsic(Intrinsic::UnwindInit, _) => {
                self.machine.frame.saved |= self.machine.frame.preserved & self.machine.description.allocatable
            }
            Kind::Call(..) | Kind::Invoke(..) | Kind::CallBranch(..) => self.select_call(value, is_tail_call)?,
            Kind::Return(result) => self.select_return(result),
            Kind::Jump => self.emit_jump(arguments, self.block, self.function.successors(self.block)[0].target, &[]),
            Kind::Unreachable => self.emit(generic::UNREACHABLE, 0, ()),
            _ => self.target.select(self, value)?,
        }
        Ok(())
    }

    fn select_alias(&mut self, value: Value, source: Value) {
        let (result, source) = (self.register(value), self.register(source));
        self.alias(result, source);
    }

    fn select_constant(&mut self, value: Value, bits: u128) {
        let (result, source) = (self.register(value), self.constant(self.ty(value), crate::Constant::Bits(bits)));
        self.alias(result, source);
    }
}

fn changes_no_bits(op: CastOp, from: Type, to: Type) -> bool {
    match op {
        CastOp::Truncate => to != Type::I1 && !to.is_vector(),
        CastOp::PointerToInteger | CastOp::IntegerToPointer | CastOp::AddressSpace => true,
        CastOp::Bit => RegisterClass::of(from).bank() == RegisterClass::of(to).bank(),
        _ => false,
    }
}
