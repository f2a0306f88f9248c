//! Instructions that are checked or expanded as they are read.

use hashbrown::HashMap;
use limpid_ir::{
    ANY_LANE, Access, Align, AtomicOp, Block, Error, Function, InstructionFlags, Kind, List, Module, Ordering, Result,
    Shape, SourceOffset, Type, Value, Values,
};
use smallvec::SmallVec;

use super::{Operation, Operations};
use crate::errors::unsupported;

/// The flags that operations on integers can have.
pub(crate) mod promises {
    use limpid_ir::{BinaryOp, CastOp, InstructionFlags as Flags};

    pub const WRAPPING: Flags = Flags::NO_UNSIGNED_WRAP.union(Flags::NO_SIGNED_WRAP);

    #[inline]
    pub fn of_binary(op: BinaryOp) -> Flags {
        use BinaryOp::*;
        match op {
            Add | Subtract | Multiply | ShiftLeft => WRAPPING,
            UnsignedDivide | SignedDivide | ShiftRight | ShiftRightSigned => Flags::EXACT,
            Or => Flags::DISJOINT,
            _ => Flags::empty(),
        }
    }

    #[inline]
    pub fn of_cast(op: CastOp) -> Flags {
        match op {
            CastOp::Truncate => WRAPPING,
            CastOp::ZeroExtend | CastOp::UnsignedToFloat => Flags::NON_NEGATIVE,
            _ => Flags::empty(),
        }
    }
}

/// The flags that operations on floats can have.
pub(crate) mod fast_math {
    use limpid_ir::{CastOp, InstructionFlags as Flags};

    pub const ALL: Flags = Flags::NO_NANS.union(Flags::REASSOCIATE).union(Flags::NO_SIGNED_ZEROS);

    #[inline]
    pub fn applies_to_cast(op: CastOp) -> bool {
        matches!(op, CastOp::FloatTruncate | CastOp::FloatExtend)
    }
}

#[derive(Default)]
pub(crate) struct BodyState {
    /// Where the current instruction starts.
    pub start: SourceOffset,
    /// Those of the current instruction.
    pub flags: InstructionFlags,
    /// For a block whose `invoke` became a jump, the block that it would have unwound to.
    pub dropped_edges: HashMap<Block, Block>,
}

/// A view of the body that is being read. Its methods return an instruction's last operation for the reader to place,
/// and place any earlier ones themselves.
pub(crate) struct BodyBuilder<'r> {
    pub module: &'r Module,
    /// Without its values.
    pub function: &'r mut Function,
    pub values: &'r mut Values,
    /// The list of operands of the current instruction. Empty between instructions.
    pub stack: &'r mut Vec<Value>,
    pub state: &'r mut BodyState,
}

/// The operands of a `cmpxchg`.
pub(crate) struct Exchange {
    pub address: Value,
    pub expected: Value,
    pub replacement: Value,
    pub on_success: Ordering,
    pub on_failure: Ordering,
    pub align: Option<Align>,
}

impl BodyBuilder<'_> {
    /// Adds an instruction that the current one expands to, before it.
    pub(super) fn place(&mut self, kind: Kind, ty: Type) -> Value {
        let list = Some(&mut self.function.order);
        Operations { types: &self.module.types, values: self.values, list, offset: self.state.start }.add(kind, ty)
    }

    #[inline]
    pub fn take_operands(&mut self) -> List {
        self.values.list(self.stack.drain(..))
    }

    #[cold]
    pub(super) fn error(&self, message: &str) -> Error {
        Error::at(self.state.start, message)
    }

    /// A `getelementptr` whose indices are on the stack.
    #[inline]
    pub fn address(&mut self, source: Type, base: Value, flags: InstructionFlags) -> Result<Operation> {
        let (placed, list) = (self.function.order.len(), Some(&mut self.function.order));
        let mut operations =
            Operations { types: &self.module.types, values: self.values, list, offset: self.state.start };
        let operation = operations.address_chain(source, base, self.stack)?;
        self.stack.clear();
        // The promise is about the sum in its written order, which a chain does not keep.
        if self.function.order.len() == placed {
            self.state.flags = flags;
        }
        Ok(operation)
    }

    fn check_ordering(&self, is_allowed: bool) -> Result<()> {
        if is_allowed { Ok(()) } else { Err(self.error("this instruction cannot have this ordering")) }
    }

    pub fn atomic_update(&self, op: AtomicOp, address: Value, value: Value, access: Access) -> Result<Operation> {
        self.check_ordering(access.ordering >= Ordering::Monotonic)?;
        Ok((Kind::Atomic { op, address, value, access }, self.values.ty(value)))
    }

    pub fn compare_exchange(&self, exchange: Exchange) -> Result<Operation> {
        use Ordering::{Acquire, Monotonic, SequentiallyConsistent};
        let Exchange { address, expected, replacement, on_success, on_failure, align } = exchange;
        let (types, ty) = (&self.module.types, self.values.ty(expected));
        if !ty.is_integer_or_pointer() {
            return Err(self.error("cmpxchg needs integers or pointers"));
        }
        self.check_ordering(
            on_success >= Monotonic && matches!(on_failure, Monotonic | Acquire | SequentiallyConsistent),
        )?;
        if align.is_some_and(|align| align.bytes() < types.store_size(ty)) {
            return Err(unsupported(self.state.start, "a cmpxchg that is aligned to less than its size"));
        }
        let ordering = on_success.join(on_failure);
        Ok((Kind::CompareExchange { address, expected, replacement, ordering }, types.pair(ty, Type::I1)))
    }

    pub fn fence(&self, ordering: Ordering, single_thread: bool) -> Result<Operation> {
        self.check_ordering(ordering >= Ordering::Acquire)?;
        Ok((Kind::Fence { ordering, single_thread }, Type::VOID))
    }

    /// The index and type of a member.
    fn member(&self, aggregate: Value, index: Option<&u64>) -> Result<(u32, Type)> {
        let find = |&index: &u64| {
            Some((index.try_into().ok()?, self.module.types.member(self.values.ty(aggregate), index)?.0))
        };
        index.and_then(find).ok_or_else(|| self.error("the value has no member with this index"))
    }

    pub fn extract_value(&mut self, mut aggregate: Value, path: &[u64]) -> Result<Operation> {
        let mut path = path.iter();
        loop {
            let (index, ty) = self.member(aggregate, path.next())?;
            if path.len() == 0 {
                return Ok((Kind::ExtractValue(aggregate, index), ty));
            }
            aggregate = self.place(Kind::ExtractValue(aggregate, index), ty);
        }
    }

    pub fn insert_value(&mut self, mut aggregate: Value, member: Value, path: &[u64]) -> Result<Operation> {
        let (mut path, mut outer) = (path.iter(), SmallVec::<[(Value, u32); 4]>::new());
        let mut operation = loop {
            let (index, ty) = self.member(aggregate, path.next())?;
            if path.len() == 0 {
                break (Kind::InsertValue(aggregate, member, index), self.values.ty(aggregate));
            }
            outer.push((aggregate, index));
            aggregate = self.place(Kind::ExtractValue(aggregate, index), ty);
        };
        while let Some((aggregate, index)) = outer.pop() {
            let inner = self.place(operation.0, operation.1);
            operation = (Kind::InsertValue(aggregate, inner, index), self.values.ty(aggregate));
        }
        Ok(operation)
    }

    /// `offset` is that of the mask.
    pub fn shuffle(&mut self, first: Value, second: Value, mask: Value, offset: SourceOffset) -> Result<Operation> {
        let (source_type, mask_type) = (self.values.ty(first), self.values.ty(mask));
        let invalid = || Error::at(offset, "shufflevector needs two vectors and a mask of i32 literals");
        if !source_type.is_vector() || !mask_type.is_vector() || mask_type.element() != Type::I32 {
            return Err(invalid());
        }
        let start = self.values.words.len() as u32;
        for lane in 0..mask_type.lanes() as usize {
            let item = if let Kind::Elements(lanes) = self.values.kind(mask) { self.values[lanes][lane] } else { mask };
            let word = match self.values.kind(item) {
                Kind::Bits(source_lane) => source_lane,
                Kind::Zero => 0,
                Kind::Undefined | Kind::Poison => ANY_LANE,
                _ => return Err(invalid()),
            };
            self.values.words.push(word);
        }
        Ok((Kind::Shuffle(first, second, start), mask_type.with_element(source_type.element())))
    }

    /// Pushes a clause of a landing pad on the stack.
    pub fn add_clause(&mut self, clause: Value, is_catch: bool, offset: SourceOffset) -> Result<()> {
        let ty = self.values.ty(clause);
        let is_valid = match self.module.types.aggregate(ty).map(|aggregate| &aggregate.shape) {
            Some(Shape::Array { element, .. }) => !is_catch && element.is_pointer(),
            _ => is_catch && ty.is_pointer(),
        };
        if !is_valid {
            return Err(Error::at(offset, "'catch' needs a pointer, and 'filter' an array of pointers"));
        }
        self.stack.push(clause);
        Ok(())
    }

    pub fn landing_pad(&mut self, ty: Type, is_cleanup: bool) -> Result<Operation> {
        if !is_cleanup && self.stack.is_empty() {
            return Err(self.error("a landing pad needs 'cleanup', 'catch' or 'filter'"));
        }
        Ok((Kind::LandingPad { clauses: self.take_operands(), is_cleanup }, ty))
    }

    /// Removes the dropped edges from phis, once all blocks are read.
    pub fn finish(&mut self) {
        if self.state.dropped_edges.is_empty() {
            return;
        }
        let function = &mut *self.function;
        for (block, data) in function.blocks.entries() {
            for &phi in data.instructions.of(&function.order) {
                let Kind::Phi { values, first_block } = &mut self.values.instructions[phi].kind else { break };
                let operands = &mut self.values.operands[values.range()];
                let sources = &mut function.phi_blocks[*first_block as usize..];
                values.length = 0;
                for index in 0..operands.len() {
                    if self.state.dropped_edges.get(&sources[index]) != Some(&block) {
                        (operands[values.len()], sources[values.len()]) = (operands[index], sources[index]);
                        values.length += 1;
                    }
                }
            }
        }
    }
}
