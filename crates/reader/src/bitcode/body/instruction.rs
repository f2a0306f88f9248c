//! The record of each instruction other than calls. Whether its types fit the operation is left to the verifier.

use limpid_ir::{
    Access, Align, AtomicOp, Error, InstructionFlags as Flags, Kind, Ordering, Predicate, Result, Type, UnaryOp, Value,
};

use super::BodyReader;
use crate::bitcode::constants::{binary_op, cast_op, number};
use crate::bitcode::globals::optional_alignment;
use crate::bitcode::stream::{Record, signed};
use crate::errors::unsupported;
use crate::meaning::{Exchange, Operation, RecordForm, fast_math, promised_alignment, promises, types};

mod code {
    pub const BLOCK_COUNT: u32 = 1;
    pub const BINARY: u32 = 2;
    pub const CAST: u32 = 3;
    pub const EXTRACT_ELEMENT: u32 = 6;
    pub const INSERT_ELEMENT: u32 = 7;
    pub const SHUFFLE: u32 = 8;
    pub const RETURN: u32 = 10;
    pub const BRANCH: u32 = 11;
    pub const SWITCH: u32 = 12;
    pub const INVOKE: u32 = 13;
    pub const UNREACHABLE: u32 = 15;
    pub const PHI: u32 = 16;
    pub const ALLOCA: u32 = 19;
    pub const LOAD: u32 = 20;
    pub const VA_ARG: u32 = 23;
    pub const EXTRACT_VALUE: u32 = 26;
    pub const INSERT_VALUE: u32 = 27;
    pub const COMPARE: u32 = 28;
    pub const SELECT: u32 = 29;
    pub const INDIRECT_BRANCH: u32 = 31;
    pub const SAME_LOCATION: u32 = 33;
    pub const CALL: u32 = 34;
    pub const LOCATION: u32 = 35;
    pub const FENCE: u32 = 36;
    pub const RESUME: u32 = 39;
    pub const ATOMIC_LOAD: u32 = 41;
    pub const ADDRESS: u32 = 43;
    pub const STORE: u32 = 44;
    pub const ATOMIC_STORE: u32 = 45;
    pub const COMPARE_EXCHANGE: u32 = 46;
    pub const LANDING_PAD: u32 = 47;
    pub const FIRST_FUNCLET: u32 = 48;
    pub const LAST_FUNCLET: u32 = 52;
    pub const BUNDLE: u32 = 55;
    pub const UNARY: u32 = 56;
    pub const CALL_BRANCH: u32 = 57;
    pub const FREEZE: u32 = 58;
    pub const ATOMIC_UPDATE: u32 = 59;
    pub const BLOCK_ADDRESS_USERS: u32 = 60;
    pub const DEBUG_VALUE: u32 = 61;
    pub const DEBUG_DECLARE: u32 = 62;
    pub const DEBUG_ASSIGN: u32 = 63;
    pub const DEBUG_PLAIN_VALUE: u32 = 64;
    pub const DEBUG_LABEL: u32 = 65;
    pub const DEBUG_DECLARE_VALUE: u32 = 66;
}

const SINGLE_THREAD: u64 = 0;

/// The operands of a record that have not been read yet.
pub(super) struct Operands<'r> {
    pub record: &'r Record,
    pub rest: &'r [u64],
}

impl Operands<'_> {
    #[inline(always)]
    pub fn next(&mut self) -> Result<u64> {
        self.rest.split_off_first().copied().ok_or_else(|| self.record.too_short())
    }

    #[inline(always)]
    pub fn take<const N: usize>(&mut self) -> Result<[u64; N]> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or_else(|| self.record.too_short())?;
        self.rest = rest;
        Ok(*taken)
    }

    /// A last operand that is left out if it is zero.
    #[inline(always)]
    fn optional(&self) -> u64 {
        self.rest.first().copied().unwrap_or(0)
    }
}

/// A value's number, with its type if it is not defined yet.
pub(super) type Reference = (u32, Option<Type>);

pub(super) fn fast_math_flags(bits: u64) -> Flags {
    let when = |bit: u32, flags| if bits >> bit & 1 != 0 { flags } else { Flags::empty() };
    when(0, fast_math::ALL) | when(1, Flags::NO_NANS) | when(3, Flags::NO_SIGNED_ZEROS) | when(7, Flags::REASSOCIATE)
}

/// The first bit is `nuw` or the operation's only flag, and the second is `nsw`.
#[inline]
fn integer_flags(bits: u64, allowed: Flags) -> Flags {
    let when = |bit: u32, flags| if bits >> bit & 1 != 0 { flags } else { Flags::empty() };
    allowed & (when(0, !Flags::NO_SIGNED_WRAP) | when(1, Flags::NO_SIGNED_WRAP))
}

#[inline]
fn predicate(number: u64) -> Option<Predicate> {
    use Predicate as P;
    const FIRST_INTEGER: u64 = 32;
    if let Some(index) = number.checked_sub(FIRST_INTEGER) {
        return [P::EQ, P::NE, P::UGT, P::UGE, P::ULT, P::ULE, P::SGT, P::SGE, P::SLT, P::SLE]
            .get(index as usize)
            .copied();
    }
    let ordered = [P::FALSE, P::OEQ, P::OGT, P::OGE, P::OLT, P::OLE, P::ONE, P::ORD];
    match number as usize {
        index @ 0..8 => Some(ordered[index]),
        index @ 8..16 => Some(ordered[15 - index].inverse()),
        _ => None,
    }
}

fn atomic_op(number: u64) -> Option<AtomicOp> {
    use AtomicOp::*;
    const OPS: [AtomicOp; 21] = [
        Exchange,
        Add,
        Subtract,
        And,
        Nand,
        Or,
        Xor,
        SignedMaximum,
        SignedMinimum,
        UnsignedMaximum,
        UnsignedMinimum,
        FloatAdd,
        FloatSubtract,
        MaximumNumber,
        MinimumNumber,
        IncrementWrapping,
        DecrementWrapping,
        SubtractConditionally,
        SubtractSaturating,
        Maximum,
        Minimum,
    ];
    OPS.get(number as usize).copied()
}

impl BodyReader<'_> {
    #[inline(always)]
    pub(super) fn statement(&mut self, record: &Record) -> Result<()> {
        let (operands, start) = (&mut Operands { record, rest: &record.operands }, self.function.order.len());
        let operation = match record.code {
            code::LOCATION => return self.location(record),
            code::SAME_LOCATION => return self.set_location(),
            code::DEBUG_VALUE | code::DEBUG_DECLARE_VALUE => return self.debug_record(RecordForm::Value, operands),
            code::DEBUG_PLAIN_VALUE => return self.plain_value_record(operands),
            code::DEBUG_DECLARE => return self.debug_record(RecordForm::Declare, operands),
            code::DEBUG_ASSIGN => return self.debug_record(RecordForm::Assign, operands),
            code::DEBUG_LABEL => return self.debug_record(RecordForm::Label, operands),
            code::BLOCK_COUNT if self.block_count == 0 => {
                return operands.next().map(|count| self.block_count = number(count));
            }
            code::BUNDLE => return self.bundle(operands),
            code::BLOCK_ADDRESS_USERS => return Ok(()),
            code::CALL => match self.call(operands)? {
                Some(operation) => operation,
                None => return Ok(()),
            },
            code::INVOKE => self.invoke(operands)?,
            code::CALL_BRANCH => self.call_branch(operands)?,
            code::LOAD | code::ATOMIC_LOAD => {
                let (address, ty) = (self.typed_value(operands)?, self.ty(operands)?);
                (Kind::Load(address, self.access(operands, record.code == code::ATOMIC_LOAD, ty)?), ty)
            }
            code::STORE | code::ATOMIC_STORE => {
                let (address, value) = (self.reference(operands)?, self.typed_value(operands)?);
                let access = self.access(operands, record.code == code::ATOMIC_STORE, self.values.ty(value))?;
                (Kind::Store { value, address: self.value(address.0, address.1)?, access }, Type::VOID)
            }
            code::ADDRESS => self.address(operands)?,
            code::BINARY => self.binary(operands)?,
            code::CAST => self.cast(operands)?,
            code::COMPARE => self.compare(operands)?,
            code::BRANCH => self.branch(operands)?,
            code::PHI => self.phi(operands)?,
            code::ALLOCA => self.alloca(operands)?,
            _ => self.rarer_instruction(operands)?,
        };
        self.place(operation, start)
    }

    fn rarer_instruction(&mut self, operands: &mut Operands) -> Result<Operation> {
        match operands.record.code {
            code::RETURN if operands.rest.is_empty() => Ok((Kind::Return(None), Type::VOID)),
            code::RETURN => Ok((Kind::Return(Some(self.typed_value(operands)?)), Type::VOID)),
            code::UNREACHABLE => Ok((Kind::Unreachable, Type::VOID)),
            code::RESUME => Ok((Kind::Resume(self.typed_value(operands)?), Type::VOID)),
            code::SELECT => {
                let ((ty, left, right), condition) = (self.operand_pair(operands)?, self.typed_value(operands)?);
                self.state.flags = fast_math_flags(operands.optional());
                Ok((Kind::Select(condition, left, right), ty))
            }
            code::SWITCH => self.switch(operands),
            code::INDIRECT_BRANCH => {
                let address = self.stated_value(operands)?;
                operands.rest.iter().try_for_each(|&block| self.successor(block))?;
                Ok((Kind::IndirectBranch(address), Type::VOID))
            }
            code::LANDING_PAD => self.landing_pad(operands),
            code::EXTRACT_VALUE => {
                let aggregate = self.typed_value(operands)?;
                self.builder().extract_value(aggregate, operands.rest)
            }
            code::INSERT_VALUE => {
                let (aggregate, member) = (self.typed_value(operands)?, self.typed_value(operands)?);
                self.builder().insert_value(aggregate, member, operands.rest)
            }
            code::EXTRACT_ELEMENT => {
                let (vector, index) = (self.typed_value(operands)?, self.typed_value(operands)?);
                Ok((Kind::ExtractElement(vector, index), self.values.ty(vector).element()))
            }
            code::INSERT_ELEMENT => {
                let vector = self.typed_value(operands)?;
                let element = self.value_of(self.values.ty(vector).element(), operands)?;
                Ok((Kind::InsertElement(vector, element, self.typed_value(operands)?), self.values.ty(vector)))
            }
            code::SHUFFLE => {
                let ((_, first, second), mask) = (self.operand_pair(operands)?, self.relative(operands.next()?));
                let mask = self.constant(mask, false)?.0;
                self.builder().shuffle(first, second, mask, operands.record.offset)
            }
            code::FREEZE => {
                self.typed_value(operands).map(|source| (Kind::Unary(UnaryOp::Freeze, source), self.values.ty(source)))
            }
            code::UNARY => {
                let (source, 0) = (self.typed_value(operands)?, operands.next()?) else {
                    return Err(self.unknown_operation());
                };
                self.state.flags = fast_math_flags(operands.optional());
                Ok((Kind::Unary(UnaryOp::FloatNegate, source), self.values.ty(source)))
            }
            code::VA_ARG => Ok((Kind::VaArg(self.stated_value(operands)?), self.ty(operands)?)),
            code::ATOMIC_UPDATE => self.atomic_update(operands),
            code::COMPARE_EXCHANGE => self.compare_exchange(operands),
            code::FENCE => {
                let [ordering, scope] = operands.take()?;
                let ordering = self.ordering(ordering)?;
                self.builder().fence(ordering, scope == SINGLE_THREAD)
            }
            code::FIRST_FUNCLET..=code::LAST_FUNCLET => Err(unsupported(self.state.start, "a funclet instruction")),
            _ => Err(operands.record.unknown("an instruction")),
        }
    }

    #[cold]
    fn unknown_operation(&self) -> Error {
        self.error("the instruction's operation is invalid")
    }

    #[inline(always)]
    fn ty(&self, operands: &mut Operands) -> Result<Type> {
        self.tables.types.get(operands.next()?, operands.record)
    }

    #[inline(always)]
    pub(super) fn reference(&self, operands: &mut Operands) -> Result<Reference> {
        let number = self.relative(operands.next()?);
        Ok((number, if number < self.next { None } else { Some(self.ty(operands)?) }))
    }

    /// A value that is followed by its type unless it is already defined.
    #[inline(always)]
    pub(super) fn typed_value(&mut self, operands: &mut Operands) -> Result<Value> {
        let (number, ty) = self.reference(operands)?;
        self.value(number, ty)
    }

    #[inline(always)]
    pub(super) fn value_of(&mut self, ty: Type, operands: &mut Operands) -> Result<Value> {
        self.value(self.relative(operands.next()?), Some(ty))
    }

    /// A type, and then a value.
    fn stated_value(&mut self, operands: &mut Operands) -> Result<Value> {
        self.value_of(self.ty(operands)?, operands)
    }

    /// Two operands that share one type.
    #[inline(always)]
    fn operand_pair(&mut self, operands: &mut Operands) -> Result<(Type, Value, Value)> {
        let left = self.typed_value(operands)?;
        let ty = self.values.ty(left);
        Ok((ty, left, self.value_of(ty, operands)?))
    }

    #[inline]
    fn binary(&mut self, operands: &mut Operands) -> Result<Operation> {
        let (ty, left, right) = self.operand_pair(operands)?;
        let (op, flags) =
            (binary_op(operands.next()?, ty).ok_or_else(|| self.unknown_operation())?, operands.optional());
        self.state.flags =
            if op.is_float() { fast_math_flags(flags) } else { integer_flags(flags, promises::of_binary(op)) };
        Ok((Kind::Binary(op, left, right), ty))
    }

    #[inline]
    fn cast(&mut self, operands: &mut Operands) -> Result<Operation> {
        let (source, ty) = (self.typed_value(operands)?, self.ty(operands)?);
        let (op, flags) = (cast_op(operands.next()?).ok_or_else(|| self.unknown_operation())?, operands.optional());
        self.state.flags = if fast_math::applies_to_cast(op) {
            fast_math_flags(flags)
        } else {
            integer_flags(flags, promises::of_cast(op))
        };
        Ok((Kind::Cast(op, source), ty))
    }

    #[inline]
    fn compare(&mut self, operands: &mut Operands) -> Result<Operation> {
        let (ty, left, right) = self.operand_pair(operands)?;
        let predicate = predicate(operands.next()?).ok_or_else(|| self.unknown_operation())?;
        if predicate.is_float() {
            self.state.flags = fast_math_flags(operands.optional());
        }
        Ok((Kind::Compare(predicate, left, right), ty.with_element(Type::I1)))
    }

    #[inline]
    fn address(&mut self, operands: &mut Operands) -> Result<Operation> {
        const NO_UNSIGNED_WRAP: u64 = 4;
        let (flags, source, base) = (operands.next()?, self.ty(operands)?, self.typed_value(operands)?);
        while !operands.rest.is_empty() {
            let index = self.typed_value(operands)?;
            self.buffers.stack.push(index);
        }
        let flags = if flags & NO_UNSIGNED_WRAP != 0 { Flags::NO_UNSIGNED_WRAP } else { Flags::empty() };
        self.builder().address(source, base, flags)
    }

    fn phi(&mut self, operands: &mut Operands) -> Result<Operation> {
        let (ty, first_block) = (self.ty(operands)?, self.function.phi_blocks.len() as u32);
        let (pairs, flags) = operands.rest.as_chunks();
        for &[distance, block] in pairs {
            let value = self.value(self.relative(signed(distance) as u64), Some(ty))?;
            self.buffers.stack.push(value);
            self.function.phi_blocks.push(self.block(block)?);
        }
        self.state.flags = fast_math_flags(flags.first().copied().unwrap_or(0));
        Ok((Kind::Phi { values: self.builder().take_operands(), first_block }, ty))
    }

    fn alloca(&mut self, operands: &mut Operands) -> Result<Operation> {
        const IN_ALLOCA: u64 = 1 << 5;
        let (element, count_type, [count, flags]) = (self.ty(operands)?, self.ty(operands)?, operands.take()?);
        if flags & IN_ALLOCA != 0 {
            return Err(unsupported(self.state.start, "an alloca with 'inalloca'"));
        }
        let align = optional_alignment(flags & 0x1f | flags >> 8 << 5, self.state.start)?
            .unwrap_or_else(|| self.module.types.align(element));
        let ty = Type::pointer(types::address_space(operands.optional(), self.state.start)?);
        Ok((Kind::Alloca { element, count: self.value(number(count), Some(count_type))?, align }, ty))
    }

    #[inline(always)]
    fn alignment(&self, operand: u64, ty: Type) -> Result<Align> {
        Ok(self.written_alignment(operand)?.unwrap_or_else(|| self.module.types.align(ty)))
    }

    #[inline(always)]
    fn written_alignment(&self, operand: u64) -> Result<Option<Align>> {
        operand.checked_sub(1).map(|power| promised_alignment(1 << power.min(63), self.state.start)).transpose()
    }

    fn ordering(&self, number: u64) -> Result<Ordering> {
        use Ordering::*;
        let all = [Unordered, Monotonic, Acquire, Release, AcquireRelease, SequentiallyConsistent];
        all.get((number as usize).wrapping_sub(1)).copied().ok_or_else(|| self.error("the ordering is invalid"))
    }

    /// What follows the operands of a load or store.
    #[inline(always)]
    fn access(&self, operands: &mut Operands, is_atomic: bool, ty: Type) -> Result<Access> {
        let [align, is_volatile] = operands.take()?;
        let ordering = if is_atomic { self.ordering(operands.next()?)? } else { Ordering::NotAtomic };
        Ok(Access { align: self.alignment(align, ty)?, ordering, is_volatile: is_volatile != 0 })
    }

    fn atomic_update(&mut self, operands: &mut Operands) -> Result<Operation> {
        let (address, value) = (self.typed_value(operands)?, self.typed_value(operands)?);
        let [op, is_volatile, ordering, _, align] = operands.take()?;
        let (op, align) =
            (atomic_op(op).ok_or_else(|| self.unknown_operation())?, self.alignment(align, self.values.ty(value))?);
        let access = Access { align, ordering: self.ordering(ordering)?, is_volatile: is_volatile != 0 };
        self.builder().atomic_update(op, address, value, access)
    }

    fn compare_exchange(&mut self, operands: &mut Operands) -> Result<Operation> {
        let (address, (_, expected, replacement)) = (self.typed_value(operands)?, self.operand_pair(operands)?);
        let [_, on_success, _, on_failure, _] = operands.take()?;
        let (on_success, on_failure) = (self.ordering(on_success)?, self.ordering(on_failure)?);
        let align = self.written_alignment(operands.optional())?;
        self.builder().compare_exchange(Exchange { address, expected, replacement, on_success, on_failure, align })
    }

    fn landing_pad(&mut self, operands: &mut Operands) -> Result<Operation> {
        const CATCH: u64 = 0;
        let (ty, [is_cleanup, count]) = (self.ty(operands)?, operands.take()?);
        for _ in 0..count {
            let [kind, clause] = operands.take()?;
            let clause = self.constant(self.relative(clause), false)?.0;
            self.builder().add_clause(clause, kind == CATCH, operands.record.offset)?;
        }
        self.builder().landing_pad(ty, is_cleanup != 0)
    }

    #[inline]
    fn branch(&mut self, operands: &mut Operands) -> Result<Operation> {
        self.successor(operands.next()?)?;
        if operands.rest.is_empty() {
            return Ok((Kind::Jump, Type::VOID));
        }
        self.successor(operands.next()?)?;
        Ok((Kind::Branch(self.value_of(Type::I1, operands)?), Type::VOID))
    }

    fn switch(&mut self, operands: &mut Operands) -> Result<Operation> {
        let selector = self.stated_value(operands)?;
        self.successor(operands.next()?)?;
        while !operands.rest.is_empty() {
            let [case, block] = operands.take()?;
            let case = self.constant(number(case), false)?.0;
            self.buffers.stack.push(case);
            self.successor(block)?;
        }
        Ok((Kind::Switch(selector, self.builder().take_operands()), Type::VOID))
    }
}
