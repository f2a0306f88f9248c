//! The operands of each instruction other than calls. Whether their types fit the operation is left to the verifier.

use limpid_ir::{
    Access, Align, AtomicOp, BinaryOp, CastOp, Error, InstructionFlags as Flags, Kind, Ordering, Predicate, Result,
    TailKind, Type, UnaryOp, Value,
};
use smallvec::{SmallVec, smallvec};

use super::BodyParser;
use crate::meaning::{CallForm, Exchange, Operation, fast_math, promises};
use crate::text::{excerpt, unsupported};

impl BodyParser<'_, '_> {
    /// Gives `None` for a call that became a debug record.
    #[inline]
    pub(super) fn instruction(&mut self) -> Result<Option<Operation>> {
        let before = self.text;
        let operation = match self.text.word() {
            b"call" => return self.call(CallForm::Plain(TailKind::None)),
            word @ (b"tail" | b"musttail" | b"notail") if let Some(tail) = TailKind::from_spelling(word) => {
                self.text.expect_keyword(b"call")?;
                return self.call(CallForm::Plain(tail));
            }
            b"invoke" => return self.call(CallForm::Invoke),
            b"callbr" => return self.call(CallForm::Branch),
            b"load" => self.load(),
            b"store" => self.store(),
            b"getelementptr" => self.address(),
            b"br" => self.branch(),
            b"icmp" => self.compare(false),
            b"fcmp" => self.compare(true),
            b"phi" => self.phi(),
            b"alloca" => self.alloca(),
            b"select" => self.select(),
            b"ret" => self.return_value(),
            b"switch" => self.switch(),
            b"indirectbr" => self.indirect_branch(),
            b"unreachable" => Ok((Kind::Unreachable, Type::VOID)),
            b"resume" => self.typed_value().map(|exception| (Kind::Resume(exception), Type::VOID)),
            b"landingpad" => self.landing_pad(),
            b"extractvalue" => self.extract_value(),
            b"insertvalue" => self.insert_value(),
            b"extractelement" => self.extract_element(),
            b"insertelement" => self.insert_element(),
            b"shufflevector" => self.shuffle(),
            b"freeze" => self.unary(UnaryOp::Freeze),
            b"fneg" => self.unary(UnaryOp::FloatNegate),
            b"atomicrmw" => self.atomic_update(),
            b"cmpxchg" => self.compare_exchange(),
            b"fence" => self.fence(),
            b"va_arg" => self.variable_argument(),
            b"ptrtoaddr" => self.cast(CastOp::PointerToInteger),
            word @ (b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad" | b"cleanupret") => {
                Err(unsupported(before.offset(), format_args!("the funclet instruction {}", excerpt(word))))
            }
            // The operations whose spelling has a dot are intrinsics.
            [b'l', b'l' | b'i', ..] => Err(before.expected("an instruction")),
            word if let Some(op) = BinaryOp::from_spelling(word) => self.binary(op),
            word if let Some(op) = CastOp::from_spelling(word) => self.cast(op),
            _ => Err(before.expected("an instruction")),
        };
        operation.map(Some)
    }

    #[inline]
    fn flags(&mut self, allowed: Flags) {
        while matches!(self.text.peek(), b'n' | b'e' | b'd')
            && let Some(flag) =
                self.text.eat_word(|word| Flags::from_spelling(word).filter(|&flag| allowed.contains(flag)))
        {
            self.scope.state.flags |= flag;
        }
    }

    #[inline]
    pub(super) fn fast_math_flags(&mut self) {
        let meaning = |word: &[u8]| match word {
            b"fast" => Some(fast_math::ALL),
            b"nnan" => Some(Flags::NO_NANS),
            b"reassoc" => Some(Flags::REASSOCIATE),
            b"nsz" => Some(Flags::NO_SIGNED_ZEROS),
            b"ninf" | b"arcp" | b"contract" | b"afn" => Some(Flags::empty()),
            _ => None,
        };
        while matches!(self.text.peek(), b'f' | b'n' | b'r' | b'a' | b'c')
            && let Some(flags) = self.text.eat_word(meaning)
        {
            self.scope.state.flags |= flags;
        }
    }

    fn unary(&mut self, op: UnaryOp) -> Result<Operation> {
        if op.is_float() {
            self.fast_math_flags();
        }
        self.typed_value().map(|source| (Kind::Unary(op, source), self.values.ty(source)))
    }

    /// Two operands that share one type.
    #[inline]
    fn operand_pair(&mut self) -> Result<(Type, Value, Value)> {
        let ty = self.ty()?;
        let left = self.value(ty)?;
        self.text.expect_spaced(b',')?;
        Ok((ty, left, self.value(ty)?))
    }

    fn binary(&mut self, op: BinaryOp) -> Result<Operation> {
        if op.is_float() {
            self.fast_math_flags();
        } else {
            self.flags(promises::of_binary(op));
        }
        self.operand_pair().map(|(ty, left, right)| (Kind::Binary(op, left, right), ty))
    }

    fn cast(&mut self, op: CastOp) -> Result<Operation> {
        if fast_math::applies_to_cast(op) {
            self.fast_math_flags();
        } else {
            self.flags(promises::of_cast(op));
        }
        let source = self.typed_value()?;
        self.text.expect_keyword(b"to")?;
        Ok((Kind::Cast(op, source), self.ty()?))
    }

    fn compare(&mut self, is_float: bool) -> Result<Operation> {
        if is_float {
            self.fast_math_flags();
        } else {
            self.text.eat_keyword(b"samesign");
        }
        let predicate = self.text.expect_word("a predicate", |word| Predicate::from_spelling(is_float, word))?;
        let (ty, left, right) = self.operand_pair()?;
        Ok((Kind::Compare(predicate, left, right), ty.with_element(Type::I1)))
    }

    fn select(&mut self) -> Result<Operation> {
        self.fast_math_flags();
        let (condition, left, right) = (self.typed_value()?, self.next_typed_value()?, self.next_typed_value()?);
        Ok((Kind::Select(condition, left, right), self.values.ty(left)))
    }

    fn phi(&mut self) -> Result<Operation> {
        let function = &*self.scope.function;
        if let Some(record) = function.records.last().filter(|record| record.position as usize == function.order.len())
        {
            return Err(Error::at(record.offset, "a debug record cannot come before a phi"));
        }
        let first_block = function.phi_blocks.len() as u32;
        self.fast_math_flags();
        let ty = self.ty()?;
        let mut has_more = self.text.peek() == b'[';
        while has_more {
            self.text.expect(b'[')?;
            let value = self.value(ty)?;
            self.text.expect(b',')?;
            let block = self.block_name()?;
            self.text.expect(b']')?;
            self.stack.push(value);
            self.scope.function.phi_blocks.push(block);
            has_more = self.text.eat_operand_comma();
        }
        Ok((Kind::Phi { values: self.builder().take_operands(), first_block }, ty))
    }

    fn address(&mut self) -> Result<Operation> {
        let flags = self.address_flags();
        let source = self.ty()?;
        let base = self.next_typed_value()?;
        while self.text.eat_operand_comma() {
            let index = self.typed_value()?;
            self.stack.push(index);
        }
        self.builder().address(source, base, flags)
    }

    /// An optional `, align N`.
    #[inline]
    fn written_alignment(&mut self) -> Result<Option<Align>> {
        if let Some([start @ .., digit, b',']) = self.text.window::<10>()
            && start == b", align "
            && let bytes @ 1..=8 = digit.wrapping_sub(b'0')
            && bytes.is_power_of_two()
        {
            self.text.position += start.len() + 1;
            return Ok(Some(Align::of(bytes.into())));
        } else if self.text.eat_operand_comma() {
            self.text.expect_keyword(b"align")?;
        } else {
            return Ok(None);
        }
        self.text.promised_alignment().map(Some)
    }

    fn alloca(&mut self) -> Result<Operation> {
        if self.text.sees_keyword(b"inalloca") {
            return Err(unsupported(self.text.offset(), "an alloca with 'inalloca'"));
        }
        self.text.eat_keyword(b"swifterror");
        let element = self.ty()?;
        let (mut count, mut align, mut address_space) = (None, None, 0);
        while self.text.eat_operand_comma() {
            if self.text.sees_keyword(b"addrspace") {
                address_space = self.address_space()?;
                break;
            } else if align.is_none() && self.text.eat_keyword(b"align") {
                align = Some(self.text.alignment()?);
            } else if count.is_none() && align.is_none() {
                count = Some(self.typed_value()?);
            } else {
                return Err(self.text.expected("'align', 'addrspace' or an attachment"));
            }
        }
        let count = count.unwrap_or_else(|| self.values.integer(Type::I32, 1));
        let align = align.unwrap_or_else(|| self.types.align(element));
        Ok((Kind::Alloca { element, count, align }, Type::pointer(address_space)))
    }

    /// An optional `syncscope`. Says whether it is the single thread. Any other is treated as the whole system.
    fn synchronization_scope(&mut self) -> Result<bool> {
        if !self.text.eat_keyword(b"syncscope") {
            return Ok(false);
        }
        self.text.expect(b'(')?;
        let name = self.text.raw_string()?;
        self.text.expect(b')').map(|()| name == b"singlethread")
    }

    fn ordering(&mut self) -> Result<Ordering> {
        self.text.expect_word("an ordering", Ordering::from_spelling)
    }

    /// What follows the address of a load or store.
    #[inline]
    fn access(&mut self, ty: Type, is_atomic: bool, is_volatile: bool) -> Result<Access> {
        let mut ordering = Ordering::NotAtomic;
        if is_atomic {
            self.synchronization_scope()?;
            ordering = self.ordering()?;
        }
        let align = match self.written_alignment()? {
            Some(align) => align,
            None if is_atomic => {
                return Err(Error::at(self.scope.state.start, "an atomic load or store needs an alignment"));
            }
            None => self.types.align(ty),
        };
        Ok(Access { align, ordering, is_volatile })
    }

    fn load(&mut self) -> Result<Operation> {
        let (is_atomic, is_volatile) = (self.text.eat_keyword(b"atomic"), self.text.eat_keyword(b"volatile"));
        let ty = self.ty()?;
        let address = self.next_typed_value()?;
        Ok((Kind::Load(address, self.access(ty, is_atomic, is_volatile)?), ty))
    }

    fn store(&mut self) -> Result<Operation> {
        let (is_atomic, is_volatile) = (self.text.eat_keyword(b"atomic"), self.text.eat_keyword(b"volatile"));
        let (value, address) = (self.typed_value()?, self.next_typed_value()?);
        let access = self.access(self.values.ty(value), is_atomic, is_volatile)?;
        Ok((Kind::Store { value, address, access }, Type::VOID))
    }

    fn atomic_update(&mut self) -> Result<Operation> {
        let is_volatile = self.text.eat_keyword(b"volatile");
        let op = self.text.expect_word("an atomic operation", AtomicOp::from_spelling)?;
        let (address, value) = (self.typed_value()?, self.next_typed_value()?);
        let ty = self.values.ty(value);
        self.synchronization_scope()?;
        let ordering = self.ordering()?;
        let align = self.written_alignment()?.unwrap_or(Align::of(self.types.store_size(ty)));
        self.builder().atomic_update(op, address, value, Access { align, ordering, is_volatile })
    }

    fn compare_exchange(&mut self) -> Result<Operation> {
        self.text.eat_keyword(b"weak");
        self.text.eat_keyword(b"volatile");
        let (address, expected, replacement) =
            (self.typed_value()?, self.next_typed_value()?, self.next_typed_value()?);
        self.synchronization_scope()?;
        let (on_success, on_failure, align) = (self.ordering()?, self.ordering()?, self.written_alignment()?);
        self.builder().compare_exchange(Exchange { address, expected, replacement, on_success, on_failure, align })
    }

    fn fence(&mut self) -> Result<Operation> {
        let (single_thread, ordering) = (self.synchronization_scope()?, self.ordering()?);
        self.builder().fence(ordering, single_thread)
    }

    fn variable_argument(&mut self) -> Result<Operation> {
        let list = self.typed_value()?;
        self.text.expect(b',')?;
        Ok((Kind::VaArg(list), self.ty()?))
    }

    /// The indices that lead to a member of an aggregate.
    fn path(&mut self) -> Result<SmallVec<[u64; 4]>> {
        self.text.expect(b',')?;
        let mut path = smallvec![self.text.unsigned()?];
        while self.text.eat_operand_comma() {
            path.push(self.text.unsigned()?);
        }
        Ok(path)
    }

    fn extract_value(&mut self) -> Result<Operation> {
        let (aggregate, path) = (self.typed_value()?, self.path()?);
        self.builder().extract_value(aggregate, &path)
    }

    fn insert_value(&mut self) -> Result<Operation> {
        let (aggregate, member, path) = (self.typed_value()?, self.next_typed_value()?, self.path()?);
        self.builder().insert_value(aggregate, member, &path)
    }

    fn extract_element(&mut self) -> Result<Operation> {
        let (vector, index) = (self.typed_value()?, self.next_typed_value()?);
        Ok((Kind::ExtractElement(vector, index), self.values.ty(vector).element()))
    }

    fn insert_element(&mut self) -> Result<Operation> {
        let (vector, element, index) = (self.typed_value()?, self.next_typed_value()?, self.next_typed_value()?);
        Ok((Kind::InsertElement(vector, element, index), self.values.ty(vector)))
    }

    fn shuffle(&mut self) -> Result<Operation> {
        let (first, second) = (self.typed_value()?, self.next_typed_value()?);
        self.text.expect(b',')?;
        let offset = self.text.offset();
        let mask = self.typed_constant()?;
        self.builder().shuffle(first, second, mask, offset)
    }

    fn landing_pad(&mut self) -> Result<Operation> {
        let ty = self.ty()?;
        let is_cleanup = self.text.eat_keyword(b"cleanup");
        while let word @ (b"catch" | b"filter") = self.text.peek_word() {
            let offset = self.text.offset();
            self.text.advance(word.len());
            let clause = self.typed_constant()?;
            self.builder().add_clause(clause, word == b"catch", offset)?;
        }
        self.builder().landing_pad(ty, is_cleanup)
    }

    fn return_value(&mut self) -> Result<Operation> {
        let result = match self.result_type()? {
            Type::VOID => None,
            ty => Some(self.value(ty)?),
        };
        Ok((Kind::Return(result), Type::VOID))
    }

    fn branch(&mut self) -> Result<Operation> {
        if self.text.sees_keyword(b"label") {
            return self.successor().map(|()| (Kind::Jump, Type::VOID));
        }
        let condition = self.typed_value()?;
        for _ in 0..2 {
            self.text.expect_spaced(b',')?;
            self.successor()?;
        }
        Ok((Kind::Branch(condition), Type::VOID))
    }

    fn switch(&mut self) -> Result<Operation> {
        let selector = self.typed_value()?;
        self.text.expect(b',')?;
        self.successor()?;
        self.text.expect(b'[')?;
        while !self.text.eat(b']') {
            let case = self.typed_constant()?;
            self.stack.push(case);
            self.text.expect(b',')?;
            self.successor()?;
        }
        Ok((Kind::Switch(selector, self.builder().take_operands()), Type::VOID))
    }

    fn indirect_branch(&mut self) -> Result<Operation> {
        let address = self.typed_value()?;
        self.text.expect(b',')?;
        self.successor_list().map(|()| (Kind::IndirectBranch(address), Type::VOID))
    }
}
