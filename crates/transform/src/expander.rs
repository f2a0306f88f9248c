//! The recursive builder: whatever it is asked to emit is legalised at once.
//!
//! An expansion is therefore ordinary IR building, and one text serves every width and vectors too. A value of an
//! illegal type is a constant, or an unplaced `Pack` of its parts. Each expansion must use only simpler operations
//! or narrower types than the one that it replaces, which bounds the recursion.

use hashbrown::{HashMap, HashSet};
use limpid_ir::{
    Align, BinaryOp, Block, Build, Builder, DebugRecord, Error, Id, IndexVec, InstructionFlags, Kind, List, Module,
    Type, UnaryOp, Value, Values, low_mask,
};
use smallvec::{SmallVec, smallvec};

use crate::Legality;
use crate::aggregates::LargeAggregates;
use crate::parts::{Form, for_each_part, is_legal};

pub type Parts = SmallVec<[Value; 4]>;

/// What has become of a value of the input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum State {
    Unchanged,
    /// It has an illegal type, or is a vector constant with more than plain bits in it.
    Pending,
    /// Pending, and a phi will need it with the usual width of lane.
    MaskForPhi,
    Replaced(Value),
    /// Replaced by a value that serves its users but is not equal to it, and so must not reach a debugger.
    Approximated(Value),
}

/// Stack memory for the expansion of one instruction.
struct Slot {
    address: Value,
    bytes: u64,
}

#[derive(Default)]
pub(crate) struct Buffers {
    pub(crate) states: IndexVec<Value, State>,
    pub(crate) phis: Vec<Value>,
    /// Allocas that are put at the start of the function when all else is done.
    pub(crate) entry_allocas: Vec<Value>,
    /// What `llvm.swift.async.context.addr` gives.
    pub(crate) context_slot: Option<Value>,
    pub(crate) records: Vec<DebugRecord>,
    /// See [`Expander::origin`].
    pub(crate) origins: HashMap<Value, Kind>,
    pub(crate) large: LargeAggregates,
    free_slots: Vec<Slot>,
    busy_slots: Vec<Slot>,
}

impl Buffers {
    pub(crate) fn clear(&mut self) {
        self.states.clear();
        self.phis.clear();
        limpid_ir::clear_map(&mut self.origins);
        self.entry_allocas.clear();
        self.context_slot = None;
        self.large.clear();
        self.free_slots.clear();
        self.busy_slots.clear();
    }
}

pub struct Expander<'a> {
    pub(crate) module: &'a Module,
    pub(crate) builder: Builder<'a>,
    pub(crate) target: &'a dyn Legality,
    pub(crate) optimize: bool,
    pub(crate) buffers: &'a mut Buffers,
    /// The first error. Building goes on with poison, so that no expansion has to check.
    pub(crate) error: Option<Error>,
    /// An invoke whose result is normalised at the start of the next block.
    pub(crate) unfinished_invoke: Option<Value>,
    /// The calls whose results are used other than in a test for zero. Found when first needed.
    pub(crate) inspected_calls: Option<HashSet<Value>>,
}

impl Build for Expander<'_> {
    #[inline]
    fn values(&mut self) -> &mut Values {
        &mut self.builder.function.values
    }

    fn emit(&mut self, kind: Kind, ty: Type) -> Value {
        self.emit_with(kind, ty, InstructionFlags::empty())
    }
}

impl<'a> Expander<'a> {
    pub(crate) fn new(
        module: &'a Module,
        builder: Builder<'a>,
        target: &'a dyn Legality,
        optimize: bool,
        buffers: &'a mut Buffers,
    ) -> Expander<'a> {
        Expander {
            module,
            builder,
            target,
            optimize,
            buffers,
            error: None,
            unfinished_invoke: None,
            inspected_calls: None,
        }
    }

    #[inline]
    pub fn arena(&self) -> &Values {
        &self.builder.function.values
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.arena().ty(value)
    }

    pub(crate) fn emit_with(&mut self, kind: Kind, ty: Type, flags: InstructionFlags) -> Value {
        self.fold(kind, ty).or_else(|| self.expand(kind, ty, flags)).unwrap_or_else(|| {
            let value = self.keep(kind, ty);
            self.values()[value].flags = flags;
            value
        })
    }

    /// Appends an instruction that is known to be legal.
    pub(crate) fn keep(&mut self, kind: Kind, ty: Type) -> Value {
        self.builder.emit(kind, ty)
    }

    /// Emits what replaces an instruction, and gives its result. Gives `None` if it is legal as it stands.
    #[inline]
    pub(crate) fn expand(&mut self, kind: Kind, ty: Type, flags: InstructionFlags) -> Option<Value> {
        match kind {
            Kind::Load(address, access) => self.expand_load(ty, address, access),
            Kind::Store { value, address, access } => self.expand_store(value, address, access),
            Kind::Offset { base, index, scale } => self.expand_offset(base, index, scale, ty),
            Kind::Alloca { element, count, align } => self.expand_alloca(element, count, align, ty),
            Kind::Cast(op, source) => self.expand_cast(op, source, ty),
            Kind::Unary(UnaryOp::Freeze, source) => (!is_legal(ty)).then(|| self.freeze_parts(source)),
            Kind::Unary(..) | Kind::Binary(..) | Kind::Ternary(..) => self.expand_arithmetic(kind, ty, flags),
            Kind::Overflow(op, left, right) => Some(self.expand_overflow(op, left, right, ty)),
            Kind::Compare(predicate, left, right) => self.expand_compare(predicate, left, right),
            Kind::Select(condition, if_true, if_false) => self.expand_select(condition, if_true, if_false),
            Kind::ExtractElement(vector, index) => self.expand_extract(vector, index),
            Kind::InsertElement(vector, element, index) => self.expand_insert(vector, element, index),
            Kind::Shuffle(first, second, mask) => self.expand_shuffle(first, second, mask, ty),
            Kind::Reduce(op, vector) => Some(self.reduce(op, vector, flags)),
            Kind::ExtractValue(aggregate, index) => Some(self.extract_member(aggregate, index, ty)),
            Kind::InsertValue(aggregate, member, index) => Some(self.insert_member(aggregate, member, index)),
            Kind::Atomic { op, address, value, access } => self.expand_atomic(op, address, value, access),
            Kind::CompareExchange { address, expected, replacement, ordering } => {
                let (old, is_replaced) = self.compare_exchange(address, expected, replacement, ordering);
                Some(self.pair(ty, old, is_replaced))
            }
            Kind::VaArg(list) => Some(self.next_argument(list, ty)),
            Kind::Call(operands, id) | Kind::Invoke(operands, id) | Kind::CallBranch(operands, id) => {
                self.expand_call(kind, operands, id, ty)
            }
            Kind::Intrinsic(intrinsic, operands) => self.expand_intrinsic(intrinsic, operands, ty),
            Kind::Switch(selector, cases) => self.expand_switch(selector, cases),
            Kind::Return(Some(result)) => self.expand_return(result),
            Kind::Resume(exception) => Some(self.resume(exception)),
            _ => None,
        }
    }

    #[inline]
    fn expand_arithmetic(&mut self, kind: Kind, ty: Type, flags: InstructionFlags) -> Option<Value> {
        if let Kind::Binary(op, left, right) = kind
            && op.is_division()
            && let Some(result) = self.divide_by_constant(op, left, right, flags)
        {
            return Some(result);
        }
        if is_legal(ty) && self.is_native(kind, ty) {
            return None;
        }
        if let Kind::Binary(op @ (BinaryOp::LesserNumber | BinaryOp::GreaterNumber), left, right) = kind
            && !(ty.is_vector() && self.is_native_at(kind, ty.element()))
        {
            return Some(self.extreme_number(op == BinaryOp::LesserNumber, left, right, flags));
        }
        Some(match Form::of(ty) {
            Form::Scalar if ty.is_float() => self.float_arithmetic(kind, ty),
            Form::Scalar | Form::Promoted => self.narrow_arithmetic(kind, ty, flags),
            Form::Limbs => self.wide_arithmetic(kind, ty),
            Form::Packed => self.packed_arithmetic(kind, ty, flags),
            Form::Mask => self.mask_arithmetic(kind, ty),
            Form::Scalarized => self.lane_by_lane(kind, ty, flags),
        })
    }

    /// Whether a unary, binary or ternary operation on a legal type needs no expansion.
    #[inline]
    pub(crate) fn is_native(&self, kind: Kind, ty: Type) -> bool {
        use BinaryOp::*;
        let is_plain_float = matches!(ty.element(), Type::F32 | Type::F64);
        let is_baseline = match kind {
            Kind::Binary(And | Or | Xor, ..) => true,
            _ if ty == Type::I1 => return false,
            Kind::Binary(Add | Subtract, ..) => true,
            Kind::Binary(FloatAdd | FloatSubtract | FloatMultiply | FloatDivide, ..) => is_plain_float,
            Kind::Ternary(limpid_ir::TernaryOp::MultiplyAdd, ..) => return false,
            _ if ty.is_vector() => false,
            Kind::Binary(Multiply | ShiftLeft | ShiftRight | ShiftRightSigned, ..) => true,
            Kind::Binary(SignedMultiplyHigh | UnsignedMultiplyHigh, ..) => ty == Type::I64,
            Kind::Binary(op, ..) => op.is_division() && ty.bits() >= 32,
            Kind::Unary(UnaryOp::FloatNegate | UnaryOp::FloatAbsolute | UnaryOp::SquareRoot, _) => is_plain_float,
            _ => false,
        };
        is_baseline || self.supports(kind, ty)
    }

    /// Whether the same operation would be native with all its operands of the legal type `ty`.
    pub(crate) fn is_native_at(&mut self, mut kind: Kind, ty: Type) -> bool {
        let stand_in = self.poison(ty);
        kind.visit_operands(|operand| *operand = stand_in);
        self.is_native(kind, ty)
    }

    pub(crate) fn supports(&self, kind: Kind, ty: Type) -> bool {
        self.target.supports(self.arena(), &kind, ty)
    }

    /// Emits the operation if the target supports it.
    pub fn offer(&mut self, kind: Kind, ty: Type) -> Option<Value> {
        self.supports(kind, ty).then(|| self.keep(kind, ty))
    }

    /// Records an error at the current instruction, and gives a value to go on with.
    #[cold]
    pub(crate) fn fail(&mut self, ty: Type, message: impl Into<String>) -> Value {
        self.error.get_or_insert(Error::at(self.builder.offset, message));
        self.poison(ty)
    }

    pub fn poison(&mut self, ty: Type) -> Value {
        self.values().poison(ty)
    }

    /// The result of an expansion that has none.
    pub fn nothing(&mut self) -> Value {
        self.poison(Type::VOID)
    }

    #[inline]
    pub(crate) fn state(&self, value: Value) -> State {
        self.buffers.states.get(value.index()).copied().unwrap_or(State::Unchanged)
    }

    /// What now stands for a value of the input.
    #[inline]
    pub(crate) fn resolve(&mut self, value: Value) -> Value {
        match self.state(value) {
            State::Unchanged => value,
            State::Replaced(replacement) | State::Approximated(replacement) => replacement,
            State::Pending | State::MaskForPhi => self.resolve_pending(value),
        }
    }

    fn resolve_pending(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        match self.arena().kind(value) {
            Kind::Elements(_) if is_legal(ty) => self.split_constant(value)[0],
            kind if kind.is_constant() => value,
            // It is defined in a block that is never reached.
            _ => self.poison(ty),
        }
    }

    /// The registers of a value, as [`for_each_part`] describes them.
    pub fn parts(&mut self, value: Value) -> Parts {
        let ty = self.ty(value);
        match self.arena().kind(value) {
            _ if is_legal(ty) => smallvec![value],
            Kind::Pack(_) if Form::of(ty) == Form::Mask => self.usual_mask_parts(value),
            Kind::Pack(list) => Parts::from_slice(&self.arena()[list]),
            _ => self.split_constant(value),
        }
    }

    /// The value of type `ty` that has these parts.
    pub fn assemble(&mut self, ty: Type, parts: &[Value]) -> Value {
        if is_legal(ty) {
            return parts[0];
        }
        let list = self.values().list(parts.iter().copied());
        self.values().add(Kind::Pack(list), ty)
    }

    /// The same value, such that asking for its parts emits no code.
    pub(crate) fn reassemble(&mut self, value: Value) -> Value {
        self.retype(value, self.ty(value))
    }

    /// The value of another type that has the same parts.
    pub fn retype(&mut self, value: Value, ty: Type) -> Value {
        let parts = self.parts(value);
        self.assemble(ty, &parts)
    }

    /// Puts spare bits, which may be junk, into their normal form.
    pub(crate) fn normalize(&mut self, value: Value) -> Value {
        let (ty, mut parts) = (self.ty(value), self.parts(value));
        let mut registers = parts.iter_mut();
        for_each_part(&self.module.types, ty, |part| match registers.next() {
            Some(register) if part.has_spare_bits() && part.ty.is_vector() => {
                *register = self.spread_low_bits(*register)
            }
            Some(register) if part.has_spare_bits() => *register = self.keep_low_bits(*register, part.bits()),
            _ => {}
        });
        self.assemble(ty, &parts)
    }

    pub fn keep_low_bits(&mut self, register: Value, bits: u32) -> Value {
        self.with_constant(BinaryOp::And, register, low_mask(bits) as i64)
    }

    /// Applies an operation to the corresponding parts of its operands, which all have type `ty` but for a select's
    /// condition.
    pub(crate) fn part_by_part(&mut self, mut kind: Kind, ty: Type, flags: InstructionFlags) -> Value {
        let mut operands: SmallVec<[Option<Parts>; 3]> = SmallVec::new();
        kind.visit_operands(|operand| operands.push((self.ty(*operand) == ty).then(|| self.parts(*operand))));
        let mut results = operands.iter().flatten().next().cloned().unwrap_or_default();
        for (index, result) in results.iter_mut().enumerate() {
            let mut operands = operands.iter();
            kind.visit_operands(|operand| {
                if let Some(Some(parts)) = operands.next() {
                    *operand = parts[index];
                }
            });
            *result = self.emit_with(kind, self.ty(*result), flags);
        }
        self.assemble(ty, &results)
    }

    fn freeze_parts(&mut self, source: Value) -> Value {
        let frozen =
            self.part_by_part(Kind::Unary(UnaryOp::Freeze, source), self.ty(source), InstructionFlags::empty());
        self.normalize(frozen)
    }

    #[inline]
    fn expand_select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
        let ty = self.ty(if_true);
        if self.ty(condition) != Type::I1 {
            return Some(self.select_lanes(condition, if_true, if_false));
        }
        let kind = Kind::Select(condition, if_true, if_false);
        (!is_legal(ty)).then(|| self.part_by_part(kind, ty, InstructionFlags::empty()))
    }

    /// The structure of type `ty` with these two members.
    pub(crate) fn pair(&mut self, ty: Type, first: Value, second: Value) -> Value {
        let mut parts = self.parts(first);
        parts.extend(self.parts(second));
        self.assemble(ty, &parts)
    }

    /// Places a phi for each part of `ty`, to be completed by [`Self::fill_phi`].
    pub(crate) fn empty_phi(&mut self, ty: Type) -> Value {
        let mut phis = Parts::new();
        let empty = Kind::Phi { values: List::EMPTY, first_block: 0 };
        for_each_part(&self.module.types, ty, |part| phis.push(self.keep(empty, part.ty)));
        self.assemble(ty, &phis)
    }

    pub(crate) fn fill_phi(&mut self, phi: Value, incoming: &[(Block, Parts)]) {
        for (index, part) in self.parts(phi).into_iter().enumerate() {
            let kind = self.builder.function.phi_kind(incoming.iter().map(|(block, parts)| (*block, parts[index])));
            self.values()[part].kind = kind;
        }
    }

    /// Emits a loop that runs at least once. `body` gives the next state and whether to go round again.
    pub(crate) fn repeat<const COUNT: usize>(
        &mut self,
        initial: [Value; COUNT],
        body: impl FnOnce(&mut Self, [Value; COUNT]) -> ([Value; COUNT], Value),
    ) -> [Value; COUNT] {
        let entering = initial.map(|value| self.parts(value));
        let (before, header) = (self.builder.block(), self.builder.new_block());
        self.builder.jump(header);
        self.builder.begin(header);
        let phis = initial.map(|value| self.empty_phi(self.ty(value)));
        let (next, goes_on) = body(self, phis);
        for ((phi, entering), next) in phis.into_iter().zip(entering).zip(next) {
            let incoming = [(before, entering), (self.builder.block(), self.parts(next))];
            self.fill_phi(phi, &incoming);
        }
        let after = self.builder.new_block();
        self.builder.terminate(Kind::Branch(goes_on), [header.into(), after.into()]);
        self.builder.begin(after);
        next
    }

    /// The address of stack memory, aligned for any register, that lasts until the next instruction of the input.
    pub(crate) fn slot(&mut self, bytes: u64) -> Value {
        let bytes = bytes.next_power_of_two().max(16);
        let free = self.buffers.free_slots.iter().rposition(|slot| slot.bytes == bytes);
        let slot = free.map(|index| self.buffers.free_slots.swap_remove(index)).unwrap_or_else(|| {
            let count = self.integer(Type::I64, bytes as i64);
            let address =
                self.builder.create(Kind::Alloca { element: Type::I8, count, align: Align::of(16) }, Type::PTR);
            self.values()[address].location = None;
            self.buffers.entry_allocas.push(address);
            Slot { address, bytes }
        });
        let address = slot.address;
        self.buffers.busy_slots.push(slot);
        address
    }

    pub(crate) fn release_slots(&mut self) {
        self.buffers.free_slots.append(&mut self.buffers.busy_slots);
    }
}
