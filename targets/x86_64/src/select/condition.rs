//! Comparisons, and what consumes the flags.

use limpid_ir::{BinaryOp, CastOp, Kind, Predicate, Type, Value};
use limpid_machine::{Address, VReg};

use super::{Select, Source, exact_size, working_size};
use crate::opcodes::*;
use crate::registers::Condition;

impl Select<'_, '_> {
    /// Sets the flags from an `i1`, and returns the condition that then stands for it.
    pub fn condition(&mut self, value: Value) -> Condition {
        let (value, is_inverted) = match self.kind(value) {
            Kind::Binary(BinaryOp::Xor, source, one) if self.values.unsigned(one) == Some(1) => (source, true),
            _ => (value, false),
        };
        let condition = match (self.foldable_comparison(value), self.kind(value)) {
            (Some((predicate, left, right)), _) => self.comparison(predicate, left, right),
            (_, Kind::Part(whole, 1))
                if let Kind::Overflow(op, left, right) = self.kind(whole)
                    && self.is_in_current_block(whole) =>
            {
                let unused = self.0.temporary(self.ty(left));
                self.emit_overflowing(unused, op, left, right)
            }
            (_, Kind::Intrinsic(..)) if let Some(condition) = self.native_condition(value) => condition,
            (_, Kind::Cast(CastOp::Truncate, source)) => {
                let source = if self.is_in_current_block(value) {
                    self.register_or_memory(source)
                } else {
                    Source::Register(self.register(source))
                };
                self.emit(TEST, 1, (1, source));
                Condition::NOT_EQUAL
            }
            _ => {
                let source = self.register(value);
                self.emit(TEST, 1, (source, source));
                Condition::NOT_EQUAL
            }
        };
        if is_inverted { condition.inverse() } else { condition }
    }

    pub fn comparison(&mut self, predicate: Predicate, left: Value, right: Value) -> Condition {
        if predicate.is_float() {
            return self.float_comparison(predicate, left, right);
        }
        let (predicate, left, right) =
            if self.immediate(left).is_some() { (predicate.swapped(), right, left) } else { (predicate, left, right) };
        let size = exact_size(self.ty(left));
        let against_zero = match (predicate, self.immediate(right)) {
            (Predicate::SLT, Some(0)) => Some(Condition::SIGN),
            (Predicate::SGT, Some(-1)) => Some(Condition::NO_SIGN),
            (Predicate::SLT, Some(1)) => Some(Condition::LESS_OR_EQUAL),
            (_, Some(0)) => Some(Condition::of(predicate)),
            _ => None,
        };
        if let Some(condition) = against_zero {
            if let Some(Kind::Binary(BinaryOp::And, first, second)) =
                self.foldable(left).filter(|_| predicate.is_equality())
            {
                let is_set = self.test_bits(first, second);
                return if predicate == Predicate::NE { is_set } else { is_set.inverse() };
            }
            match self.register_or_memory(left) {
                Source::Register(source) => self.emit(TEST, size, (source, source)),
                memory => self.emit(CMP_REVERSED, size, (0, memory)),
            }
            return condition;
        }
        if let Some((size, source, constant)) = self.masked_comparison(predicate, left, right) {
            let source = self.register_or_memory(source);
            self.emit(CMP_REVERSED, size, (constant, source));
        } else if self.immediate(right).is_some() || self.foldable_load(left).is_some() {
            // A 16-bit immediate stalls the decoder, so a value that is extended already is compared at 32 bits.
            let wide_immediate = self
                .values
                .unsigned(right)
                .filter(|_| size == 2 && !predicate.is_signed() && self.is_zero_extended(left));
            let (size, operands) = match (self.register_or_memory(left), wide_immediate) {
                (left @ Source::Register(_), Some(immediate)) => (4, (Source::Immediate(immediate as i32), left)),
                (left, _) => (size, (self.register_or_immediate(right), left)),
            };
            self.emit(CMP_REVERSED, size, operands);
        } else {
            let operands = (self.register(left), self.register_or_memory(right));
            self.emit(CMP, size, operands);
        }
        Condition::of(predicate)
    }

    /// The size and operands of a narrower comparison that spares masking `left` down to its low byte or half.
    fn masked_comparison(&self, predicate: Predicate, left: Value, right: Value) -> Option<(u8, Value, i32)> {
        let Kind::Binary(BinaryOp::And, source, mask) = self.foldable(left)? else { return None };
        let (mask, constant) = (self.values.unsigned(mask)?, self.values.unsigned(right)?);
        match mask {
            _ if predicate.is_signed() || constant > mask => None,
            0xff => Some((1, source, (constant as i8).into())),
            0xffff_ffff => Some((4, source, constant as i32)),
            _ => None,
        }
    }

    /// Returns the condition that says that `left & right` is not zero.
    fn test_bits(&mut self, left: Value, right: Value) -> Condition {
        let is_one = |select: &Self, value: Value| select.values.unsigned(value) == Some(1);
        let single_bit =
            [(left, right), (right, left)].into_iter().find_map(|(first, second)| match self.foldable(first)? {
                Kind::Binary(BinaryOp::ShiftRight, source, index) if is_one(self, second) => Some((source, index)),
                Kind::Binary(BinaryOp::ShiftLeft, one, index) if is_one(self, one) => Some((second, index)),
                _ => None,
            });
        if let Some((source, index)) = single_bit {
            let operands = (self.register(source), self.register(index));
            self.0.emit(BT, working_size(self.ty(source)), operands);
            return Condition::BELOW;
        }
        let size = exact_size(self.ty(left));
        let lowest_byte = |mask: u64| mask.trailing_zeros() % 64 / 8;
        let (size, mask, tested) = match (self.values.unsigned(right), self.register_or_memory(left)) {
            (Some(mask), Source::Memory(address)) if mask >> (8 * lowest_byte(mask)) <= 0xff => {
                let byte = Address { offset: address.offset + lowest_byte(mask) as i32, ..address };
                (1, Source::Immediate((mask >> (8 * lowest_byte(mask))) as i32), Source::Memory(byte))
            }
            (Some(mask @ ..=0xff), tested) => (1, Source::Immediate(mask as i32), tested),
            (Some(mask @ ..=0xffff_ffff), tested) if size >= 4 || matches!(tested, Source::Register(_)) => {
                (4, Source::Immediate(mask as i32), tested)
            }
            (_, tested) => (size, self.register_or_immediate(right), tested),
        };
        self.emit(TEST, size, (mask, tested));
        Condition::NOT_EQUAL
    }

    /// An unordered result sets the zero, parity and carry flags, so it looks both equal and below.
    fn float_comparison(&mut self, predicate: Predicate, left: Value, right: Value) -> Condition {
        let (ordered, is_inverted) =
            if predicate.accepts_unordered() { (predicate.inverse(), true) } else { (predicate, false) };
        let (condition, left, right) = match ordered {
            Predicate::OGT => (Condition::ABOVE, left, right),
            Predicate::OGE => (Condition::ABOVE_OR_EQUAL, left, right),
            Predicate::OLT => (Condition::ABOVE, right, left),
            Predicate::OLE => (Condition::ABOVE_OR_EQUAL, right, left),
            Predicate::ONE => (Condition::NOT_EQUAL, left, right),
            Predicate::ORD => (Condition::NO_PARITY, left, right),
            _ => (Condition::EQUAL_AND_NO_PARITY, left, right),
        };
        if self.ty(left) == Type::F80 {
            self.push_x87(right);
            self.push_x87(left);
            self.emit(FUCOMIPP, 0, ());
        } else {
            let operands = (self.register(left), self.register_or_memory(right));
            self.0.emit(UCOMIS, exact_size(self.ty(left)), operands);
        }
        if is_inverted { condition.inverse() } else { condition }
    }

    pub fn set_if(&mut self, result: VReg, condition: Condition) {
        let (opcode, conditions) = match condition {
            Condition::NOT_EQUAL_OR_PARITY => (OR, [Condition::NOT_EQUAL, Condition::PARITY]),
            Condition::EQUAL_AND_NO_PARITY => (AND, [Condition::EQUAL, Condition::NO_PARITY]),
            _ => return self.emit(SETCC, 1, (result, condition)),
        };
        let [first, second] = conditions.map(|condition| self.compute(Type::I8, SETCC, 1, condition));
        self.emit(opcode, 4, (result, first, second));
    }

    pub fn select_choice(&mut self, value: Value, condition: Value, if_true: Value, if_false: Value) {
        let ty = self.ty(value);
        if self.select_float_extreme(value, condition, if_true, if_false) {
            return;
        }
        let (opcode, size) = if ty.is_integer_or_pointer() { (CMOV, working_size(ty)) } else { (FLOAT_CMOV, 16) };
        let mut condition = self.condition(condition);
        // The value that is kept is overwritten, which suits a constant, or a value with no other use, best.
        let is_expendable = |select: &Self, value: Value| {
            u8::from(select.has_one_use(value)) + u8::from(select.kind(value).is_constant())
        };
        let is_swapped = match condition {
            _ if condition.is_compound() => condition == Condition::EQUAL_AND_NO_PARITY,
            _ => is_expendable(self, if_true) > is_expendable(self, if_false),
        };
        let (mut kept, mut moved) = (self.register(if_false), self.register(if_true));
        if is_swapped {
            (kept, moved, condition) = (moved, kept, condition.inverse());
        }
        if condition.is_compound() {
            (kept, condition) =
                (self.compute(ty, opcode, size, (kept, Condition::PARITY, moved)), Condition::NOT_EQUAL);
        }
        self.define(value, opcode, size, (kept, condition, moved));
    }
}
