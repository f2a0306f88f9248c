//! The state of selection, and what a target does with it.

use hashbrown::{HashMap, HashSet};
use limpid_ir::{
    Block, CastOp, Error, Function, GlobalId, Id, IndexVec, Kind, Linkage, List, Module, NodeId, ThreadLocalModel,
    Type, Value, Values, Visibility,
};
use limpid_machine::{
    Bank, FrameIndex, Literal, MCRegister, MachineBlock, MachineFunction, MachineInstruction, Opcode, Operands,
    RegisterClass, RegisterSet, Symbol, SymbolId, VReg, generic,
};

use crate::usage::Usage;
use crate::{Assignment, Constant, Selection, Selector, Settings};

/// Where a variadic function keeps its arguments.
#[derive(Clone, Copy, Debug)]
pub struct Variadic {
    /// All general argument registers at eight bytes each, then all vector ones at sixteen. There is none if
    /// unnamed arguments never come in registers.
    pub save_area: Option<FrameIndex>,
    /// The first unnamed argument on the stack.
    pub stack: FrameIndex,
    pub general_used: usize,
    pub vector_used: usize,
}

/// Buffers that outlive one function.
#[derive(Default)]
pub(crate) struct Scratch {
    pub usage: IndexVec<Value, Usage>,
    pub cycle_epochs: IndexVec<Block, u32>,
    pub constants: HashMap<(RegisterClass, Constant), VReg>,
    pub partial_constants: HashMap<Constant, VReg>,
    /// The results of freezes, and the values that those are other names for.
    pub frozen: HashSet<VReg>,
    /// The code of the current IR instruction, in order.
    pub pending: Vec<MachineInstruction>,
    /// The code of the current block so far, last first.
    pub reversed: Vec<MachineInstruction>,
    pub assignment: Assignment,
    pub results: Assignment,
    pub operands: Vec<limpid_machine::Operand>,
}

pub struct Lowering<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub values: &'a Values,
    pub machine: &'a mut MachineFunction,
    pub settings: Settings,
    pub variadic: Option<Variadic>,
    pub(crate) target: &'a dyn Selector,
    pub(crate) selection: &'a mut Selection,
    pub(crate) scratch: &'a mut Scratch,
    /// For a block that preparation split off, the block that it came from.
    pub(crate) origins: &'a IndexVec<Block, Block>,
    pub(crate) block: Block,
    pub(crate) epoch: u32,
    pub(crate) position: u32,
    pub(crate) location: Option<NodeId>,
    /// The pointer to the function's result, if that is returned through memory.
    pub(crate) result_pointer: Option<VReg>,
    pub(crate) incoming_stack_bytes: u32,
    /// What a variadic function finds in the argument registers that its named parameters leave.
    pub(crate) unnamed_arguments: Vec<(VReg, MCRegister)>,
    /// The slot that a `swifterror` parameter points to.
    pub(crate) error_slot: Option<FrameIndex>,
    /// The registers that inline assembly names.
    pub(crate) named_registers: RegisterSet,
    /// The first operand that could not be given a register.
    pub(crate) failure: Option<Error>,
}

impl Lowering<'_> {
    #[inline]
    pub fn kind(&self, value: Value) -> Kind {
        self.values.kind(value)
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values.ty(value)
    }

    #[inline]
    pub fn emit(&mut self, opcode: Opcode, size: u8, operands: impl Operands) {
        let instruction = self.machine.build(opcode, size, operands);
        self.push(instruction);
    }

    #[inline]
    pub fn push(&mut self, instruction: MachineInstruction) {
        self.scratch.pending.push(MachineInstruction {
            position: self.position,
            location: self.location,
            ..instruction
        });
    }

    /// Emits an instruction whose first operand is a new value of type `ty`, and returns that.
    #[inline]
    pub fn compute(&mut self, ty: Type, opcode: Opcode, size: u8, sources: impl Operands) -> VReg {
        let result = self.temporary(ty);
        self.emit(opcode, size, (result, sources));
        result
    }

    #[inline]
    pub fn temporary(&mut self, ty: Type) -> VReg {
        self.machine.new_value(RegisterClass::of(ty))
    }

    /// Makes `result` another name for `source`, in the same bank. This costs no code. If `result` is wider, the
    /// definition of `source` must have set the whole of it.
    pub fn alias(&mut self, result: VReg, source: VReg) {
        let source = if self.scratch.frozen.contains(&result) { self.freeze(source) } else { source };
        self.emit(generic::COPY, self.machine.values[result].class.bytes(), (result, source));
    }

    /// An undefined value may differ at each use, so zero stands for it. The definition of any other is selected later,
    /// and may yet make it a name for an undefined one.
    fn freeze(&mut self, source: VReg) -> VReg {
        let data = &self.machine.values[source];
        if data.constant.is_some_and(|constant| self.machine.instructions[constant].opcode == generic::UNDEFINED) {
            let ty = if data.class.bank() == Bank::General { Type::I64 } else { Type::V2I64 };
            return self.constant(ty, Constant::Bits(0));
        }
        self.scratch.frozen.insert(source);
        source
    }

    /// The register of a value: to use it, or to define the instruction that is being selected. For one with several
    /// parts it is the first part's. This emits nothing.
    #[inline]
    pub fn register(&mut self, value: Value) -> VReg {
        self.selection.registers[value].unwrap_or_else(|| {
            let register = self.first_register(value);
            self.selection.registers[value] = Some(register);
            register
        })
    }

    /// The register of one part of a value that has several.
    pub fn part(&mut self, value: Value, index: u32) -> VReg {
        match self.kind(value) {
            Kind::Pack(parts) => self.register(self.values[parts][index as usize]),
            _ => VReg::new(self.register(value).index() + index as usize),
        }
    }

    /// Whether any selected code reads this part of a value.
    pub fn is_part_needed(&self, value: Value, index: u32) -> bool {
        self.selection.registers[value]
            .is_some_and(|first| self.selection.needed_parts.get(first.index() + index as usize) == Some(&true))
    }

    fn first_register(&mut self, value: Value) -> VReg {
        let ty = self.ty(value);
        let constant = match self.kind(value) {
            Kind::Part(whole, index) => {
                let part = self.part(whole, index);
                *self.selection.needed_parts.grow_to(part) = true;
                return part;
            }
            Kind::Alloca { .. } if let Some(slot) = self.selection.slots[value] => Constant::Frame(slot, 0),
            Kind::Offset { base, index, scale: 1 } if let Some((slot, offset)) = self.frame_offset(base, index) => {
                Constant::Frame(slot, offset)
            }
            // Even a meaningless `i1` must be zero or one.
            Kind::Undefined | Kind::Poison if ty != Type::I1 => Constant::Undefined,
            Kind::Global(..) | Kind::Runtime(_) | Kind::BlockAddress(_) => self.symbol_constant(value),
            kind if kind.is_constant() => Constant::Bits(self.values.register_bits(value).unwrap_or_else(|| {
                self.failure.get_or_insert(Error::new("this kind of constant cannot be used as a value"));
                0
            })),
            _ if limpid_transform::is_legal(ty) => return self.temporary(ty),
            _ => {
                let first = self.machine.values.next_id();
                limpid_transform::for_each_part(&self.module.types, ty, |part| {
                    _ = self.machine.new_value(RegisterClass::of(part.ty))
                });
                return first;
            }
        };
        self.constant(ty, constant)
    }

    fn frame_offset(&self, base: Value, index: Value) -> Option<(FrameIndex, i32)> {
        let offset = self.values.signed(index)?;
        Some((
            self.selection.slots[base]?,
            i32::try_from(offset).ok().filter(|offset| offset.unsigned_abs() < 1 << 19)?,
        ))
    }

    pub(crate) fn symbol_constant(&mut self, value: Value) -> Constant {
        let (symbol, offset, binds_locally) = match self.kind(value) {
            Kind::Global(global, offset) => (Symbol::Global(global), offset, self.binds_locally(global)),
            Kind::Runtime(function) => (self.machine.external(self.values.runtime_name(function)), 0, false),
            Kind::BlockAddress(label) => (Symbol::Label(label), 0, true),
            _ => unreachable!("the value is a symbol"),
        };
        let offset = i32::try_from(offset).expect("preparation splits off large offsets");
        Constant::Symbol { symbol, offset, binds_locally }
    }

    /// Whether code can address the global relative to itself.
    pub fn binds_locally(&self, id: GlobalId) -> bool {
        let global = &self.module.globals[id];
        let may_be_absent = global.linkage == Linkage::ExternalWeak;
        if self.module.triple.is_apple() {
            // Only a weak or common definition can give way to another library's.
            let is_strong = !global.linkage.is_weak() && global.linkage != Linkage::Common;
            let is_final = global.is_defined() && (is_strong || global.is_dso_local);
            return (is_final || global.visibility == Visibility::Hidden) && !may_be_absent;
        }
        let is_resolved_at_run_time = matches!(global.kind, limpid_ir::GlobalKind::IndirectFunction { .. });
        let is_final = global.binds_locally() || (!self.settings.is_position_independent && global.is_defined());
        // Such a function may be in a shared library even if it is `dso_local`. For a relative reference, GNU ld then
        // gives the address of a stub, which is not the address that the library uses.
        let may_be_stub =
            global.function().is_some() && !global.is_defined() && global.visibility == Visibility::Default;
        is_final && !may_be_absent && !is_resolved_at_run_time && !may_be_stub
    }

    pub fn thread_local_model(&self, id: GlobalId) -> ThreadLocalModel {
        let global = &self.module.globals[id];
        let possible = match (self.settings.is_executable, global.is_defined() || global.binds_locally()) {
            (true, true) => ThreadLocalModel::LocalExec,
            (true, false) => ThreadLocalModel::InitialExec,
            (false, _) => ThreadLocalModel::GeneralDynamic,
        };
        global.thread_local.map_or(possible, |requested| requested.max(possible))
    }

    /// The one register that stands for a constant throughout the function.
    pub fn constant(&mut self, ty: Type, constant: Constant) -> VReg {
        // A number that is the same at both widths is made only once.
        let ty = if ty.is_integer_or_pointer() && matches!(constant, Constant::Bits(..0x8000_0000)) {
            Type::I64
        } else {
            ty
        };
        let key = (RegisterClass::of(ty), constant);
        if let Some(&known) = self.scratch.constants.get(&key) {
            return known;
        }
        let result = self.temporary(ty);
        let instruction = match constant {
            Constant::Undefined => self.machine.build(generic::UNDEFINED, 0, result),
            _ => self.target.constant(self, result, ty, constant),
        };
        self.make_constant(result, instruction);
        self.scratch.constants.insert(key, result);
        result
    }

    /// The one register that stands for the part of an address that `build` makes, such as its page.
    pub fn partial_constant(
        &mut self,
        whole: Constant,
        build: impl FnOnce(&mut Self, VReg) -> MachineInstruction,
    ) -> VReg {
        self.scratch.partial_constants.get(&whole).copied().unwrap_or_else(|| {
            let result = self.temporary(Type::PTR);
            let instruction = build(self, result);
            self.make_constant(result, instruction);
            self.scratch.partial_constants.insert(whole, result);
            result
        })
    }

    /// Lets allocation make `result` with this instruction wherever it is needed.
    pub fn make_constant(&mut self, result: VReg, instruction: MachineInstruction) {
        self.machine.values[result].constant = Some(self.machine.instructions.push(instruction));
    }

    pub fn integer(&mut self, ty: Type, value: i64) -> VReg {
        self.constant(ty, Constant::Bits((value as u64 & limpid_ir::low_mask(ty.bits().max(32))).into()))
    }

    pub fn symbol(&mut self, symbol: Symbol, addend: i64) -> SymbolId {
        self.machine.symbols.push((symbol, addend))
    }

    /// A constant in memory.
    pub fn literal(&mut self, bits: u128, size: u8) -> SymbolId {
        self.machine.literals.push(Literal { bits, size });
        self.symbol(Symbol::Literal(self.machine.literals.len() as u32 - 1), 0)
    }

    /// The table of the `JumpTable` that is being selected.
    pub fn jump_table(&mut self) -> SymbolId {
        let table: List = self.selection.jump_tables[&self.block];
        self.symbol(Symbol::FunctionData(self.function.id), 4 * i64::from(table.start))
    }

    /// Makes the conditional branch that is being selected go to its second successor when its condition holds.
    pub fn swap_successors(&mut self) {
        let successors = self.machine.blocks[MachineBlock::new(self.block.index())].successors;
        self.machine.successors[successors.range()].reverse();
    }

    #[inline]
    pub fn has_one_use(&self, value: Value) -> bool {
        self.scratch.usage[value].count == 1
    }

    /// Whether code that is already selected, or a phi, needs the value in a register anyway.
    #[inline]
    pub fn is_needed(&self, value: Value) -> bool {
        self.selection.registers[value].is_some()
    }

    #[inline]
    pub fn is_in_current_block(&self, value: Value) -> bool {
        self.scratch.usage[value].block.is_some_and(|block| self.origins[block] == self.origins[self.block])
    }

    /// What `value` is, if doing that as part of the current instruction saves doing it alone.
    #[inline]
    pub fn foldable(&self, value: Value) -> Option<Kind> {
        (self.has_one_use(value) && self.is_in_current_block(value)).then(|| self.kind(value))
    }

    /// The address of `value`, if that is a load that can be made part of the current instruction.
    #[inline]
    pub fn foldable_load(&self, value: Value) -> Option<Value> {
        match self.kind(value) {
            Kind::Load(address, access)
                if access.is_plain() && self.has_one_use(value) && self.scratch.usage[value].epoch == self.epoch =>
            {
                Some(address)
            }
            _ => None,
        }
    }

    /// What `condition` is, if it is a comparison that is better repeated here than kept in a register.
    pub fn foldable_comparison(&self, condition: Value) -> Option<(limpid_ir::Predicate, Value, Value)> {
        let Kind::Compare(predicate, left, right) = self.kind(condition) else { return None };
        (self.is_in_current_block(condition) || self.kind(right).is_constant()).then_some((predicate, left, right))
    }

    /// Whether the register of an integer is zero from the value's width up to 64 bits.
    ///
    /// Targets guarantee this for loads, and for the 32-bit operations named here.
    pub fn is_zero_extended(&self, value: Value) -> bool {
        use limpid_ir::BinaryOp::*;
        match self.kind(value) {
            Kind::Load(..) => true,
            Kind::Binary(
                Add | Subtract | Multiply | And | Or | Xor | ShiftLeft | ShiftRight | ShiftRightSigned,
                ..,
            )
            | Kind::Cast(CastOp::ZeroExtend | CastOp::SignExtend, _) => self.ty(value) == Type::I32,
            _ => false,
        }
    }

    /// An error for an instruction that the target cannot select.
    #[cold]
    pub fn unsupported(&self, value: Value) -> Error {
        let name = match self.kind(value) {
            Kind::Intrinsic(intrinsic, _) => format!("'{intrinsic}' with these operands"),
            kind => format!("the operation {kind:?} on {}", self.module.types.display(self.ty(value))),
        };
        Error::at(self.values[value].offset, format!("{name} is not supported on this target"))
    }
}
