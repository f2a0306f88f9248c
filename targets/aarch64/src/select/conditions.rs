//! Comparisons, and the instructions that read the flags.

use limpid_ir::{
    BinaryOp, CastOp, InstructionFlags, Kind, OverflowOp, Predicate, Type, UnaryOp, Value, low_mask, sign_extend,
};
use limpid_machine::{Opcode, Operand, VReg};

use super::operands::{Extension, Family, Modified};
use super::{Matcher, width};
use crate::condition::Condition;
use crate::immediates::{self, is_arithmetic};
use crate::opcodes::*;
use crate::registers::ZERO;

/// The most comparisons that are chained with `ccmp`.
const LONGEST_CHAIN: u32 = 6;

type Comparison = (Predicate, Value, Value);

/// An `i1` that is made of others.
enum Compound {
    Not(Value),
    /// The second is a comparison that can be made conditional.
    Both {
        first: Value,
        second: Comparison,
        is_conjunction: bool,
    },
}

impl Matcher<'_, '_> {
    pub fn set_if(&mut self, result: VReg, condition: Condition) {
        self.emit(CSINC, 4, (result, ZERO, ZERO, condition.inverse()));
    }

    /// Whether `value` is an `i1` that is best computed in the flags, where it is used.
    pub fn is_flag(&self, value: Value) -> bool {
        self.is_flag_within(value, LONGEST_CHAIN)
    }

    fn is_flag_within(&self, value: Value, depth: u32) -> bool {
        match self.kind(value) {
            _ if self.ty(value) != Type::I1 => false,
            Kind::Compare(..) => self.is_in_current_block(value) && !self.is_needed(value),
            Kind::Part(..) => self.overflow_of(value).is_some(),
            _ => self.foldable(value).is_some() && self.compound(value, depth).is_some(),
        }
    }

    pub fn is_compound_flag(&self, value: Value) -> bool {
        self.compound(value, LONGEST_CHAIN).is_some()
    }

    fn compound(&self, value: Value, depth: u32) -> Option<Compound> {
        let depth = depth.checked_sub(1)?;
        let (is_conjunction, left, right) = match self.kind(value) {
            Kind::Binary(BinaryOp::Xor, inner, one) if self.kind(one) == Kind::Bits(1) => {
                return self.is_flag_within(inner, depth).then_some(Compound::Not(inner));
            }
            Kind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => (op == BinaryOp::And, left, right),
            Kind::Select(left, right, zero) if self.kind(zero) == Kind::Bits(0) => (true, left, right),
            Kind::Select(left, one, right) if self.kind(one) == Kind::Bits(1) => (false, left, right),
            _ => return None,
        };
        let chained = |value: Value| match self.foldable(value)? {
            Kind::Compare(predicate, left, right) => Condition::of(predicate).map(|_| (predicate, left, right)),
            _ => None,
        };
        // A conditional comparison has few immediates and no masks, so the simpler of the two goes second.
        let is_simple = |&(_, left, right): &Comparison| {
            self.values.signed(right).is_none_or(|constant| constant.unsigned_abs() < 32)
                && !matches!(self.foldable(left), Some(Kind::Binary(BinaryOp::And, ..)))
        };
        let (first, second) = match (chained(left), chained(right)) {
            (Some(second), Some(other)) if !is_simple(&other) => (right, second),
            (_, Some(second)) => (left, second),
            (second, None) => (right, second?),
        };
        self.is_flag_within(first, depth).then_some(Compound::Both { first, second, is_conjunction })
    }

    /// The operation whose overflow `value` is, if that can be repeated here.
    fn overflow_of(&self, value: Value) -> Option<(OverflowOp, Value, Value)> {
        let Kind::Part(whole, 1) = self.kind(value) else { return None };
        match self.kind(whole) {
            Kind::Overflow(op, left, right) if self.is_in_current_block(whole) => Some((op, left, right)),
            _ => None,
        }
    }

    /// Sets the flags, and gives the condition that holds if the `i1` is true.
    pub fn condition(&mut self, value: Value) -> Condition {
        if let Some((predicate, left, right)) = self.foldable_comparison(value) {
            return self.compare(predicate, left, right);
        } else if let Some((op, left, right)) = self.overflow_of(value) {
            return self.overflow_condition(ZERO.into(), op, left, right);
        } else if self.is_in_current_block(value) && self.is_compound_flag(value) {
            return self.compound_condition(value);
        }
        let (bit, is_inverted) = self.bit_of(value);
        self.test_mask(4, bit, 1);
        Condition::NE.inverted_if(is_inverted)
    }

    /// A value whose lowest bit is the `i1`, and whether it is that bit's complement instead.
    pub fn bit_of(&self, value: Value) -> (Value, bool) {
        let complement = self.with_constant(value, BinaryOp::Xor).filter(|&(_, mask)| mask == 1);
        let bit = complement.map_or(value, |(bit, _)| bit);
        match self.kind(bit) {
            Kind::Cast(CastOp::Truncate, whole) if !self.is_needed(bit) => (whole, complement.is_some()),
            _ => (bit, complement.is_some()),
        }
    }

    pub fn compound_condition(&mut self, value: Value) -> Condition {
        let (first, (predicate, left, right), is_conjunction) = match self.compound(value, LONGEST_CHAIN) {
            Some(Compound::Not(inner)) => return self.condition(inner).inverse(),
            Some(Compound::Both { first, second, is_conjunction }) => (first, second, is_conjunction),
            None => unreachable!("the value is a compound"),
        };
        let (ty, condition) = (self.ty(left), Condition::of(predicate).expect("the predicate has one code"));
        let (opcode, sources): (Opcode, [Operand; 2]) = if predicate.is_float() {
            (FCCMP, [left, right].map(|operand| self.register(operand).into()))
        } else {
            let left = self.extended(left, predicate.is_signed()).into();
            match self.compared_constant(right, predicate.is_signed()) {
                Some(constant @ 0..32) => (CCMP_IMMEDIATE, [left, (constant as i32).into()]),
                Some(constant @ -31..0) => (CCMN_IMMEDIATE, [left, (-constant as i32).into()]),
                _ => (CCMP, [left, self.extended(right, predicate.is_signed()).into()]),
            }
        };
        // Where the first decides the answer, the second is skipped and the flags are set to give that answer.
        let is_undecided = self.condition(first).inverted_if(!is_conjunction);
        self.emit(opcode, width(ty), (sources, condition.inverted_if(is_conjunction).satisfying_flags(), is_undecided));
        condition
    }

    /// What [`Matcher::condition`] gives for `value`, if that is sure to be the carry flag or its inverse.
    pub fn carry_condition(&self, value: Value) -> Option<Condition> {
        match (self.overflow_of(value), self.foldable_comparison(value)) {
            (Some((OverflowOp::UnsignedAdd, ..)), _) => Some(Condition::HS),
            (Some((OverflowOp::UnsignedSubtract, ..)), _) => Some(Condition::LO),
            (_, Some((Predicate::ULT, left, right))) if self.wrapped_sum(left, right).is_some() => Some(Condition::HS),
            (_, Some((Predicate::ULT, left, right)))
                if self.values.signed(right).is_none() && !self.is_swapped(left, right) =>
            {
                Some(Condition::LO)
            }
            _ => None,
        }
    }

    /// The terms of `sum`, if `term` is one of them and so `sum < term` is their carry.
    fn wrapped_sum(&self, sum: Value, term: Value) -> Option<(Value, Value)> {
        match self.kind(sum) {
            Kind::Binary(BinaryOp::Add, left, right)
                if (left == term || right == term) && self.ty(sum).bits() >= 32 =>
            {
                self.is_in_current_block(sum).then_some((left, right))
            }
            _ => None,
        }
    }

    /// A constant as the register that it is compared with would hold it.
    fn compared_constant(&self, value: Value, is_signed: bool) -> Option<i64> {
        let is_zero_extended = !is_signed && self.ty(value).bits() < 32;
        if is_zero_extended { self.values.unsigned(value).map(|bits| bits as i64) } else { self.values.signed(value) }
    }

    /// Whether only the left operand of a comparison can be folded, which must then go on the right.
    fn is_swapped(&self, left: Value, right: Value) -> bool {
        let is_narrow = self.ty(left).bits() < 32;
        let folds =
            |value: Value| if is_narrow { self.clean_bits(value) < 32 } else { !self.modified(value).is_plain() };
        let is_constant = |value: Value| matches!(self.kind(value), Kind::Bits(_));
        !is_constant(right) && (is_constant(left) || (folds(left) && !folds(right)))
    }

    pub fn compare(&mut self, mut predicate: Predicate, mut left: Value, mut right: Value) -> Condition {
        if predicate.is_float() {
            return self.compare_floats(predicate, left, right);
        }
        let (bits, size) = (self.ty(left).bits(), width(self.ty(left)));
        if predicate == Predicate::ULT
            && let Some((first, second)) = self.wrapped_sum(left, right)
        {
            self.arithmetic(Family::ADDS, size, ZERO.into(), first, second);
            return Condition::HS;
        }
        if self.is_swapped(left, right) {
            (predicate, left, right) = (predicate.swapped(), right, left);
        }
        let is_signed = predicate.is_signed();
        let code = |predicate| Condition::of(predicate).expect("every predicate on integers has a code");
        if let Some(constant) = self.compared_constant(right, is_signed) {
            if constant == 0 && predicate.is_equality() && self.test_zero(left) {
                return code(predicate);
            }
            if let Some(condition) = self.test_single_bit(predicate, left, constant) {
                return condition;
            }
            if let Some((predicate, constant)) = comparable(predicate, constant, size) {
                let left =
                    self.range_index(predicate, left, constant).unwrap_or_else(|| self.extended(left, is_signed));
                self.emit_immediate(Family::SUBS, size, ZERO.into(), left, constant);
                return code(predicate);
            }
        }
        let (family, right) = match self.negated(right) {
            _ if bits < 32 => {
                let is_ready =
                    bits == 1 || self.kind(right).is_constant() || (!is_signed && self.clean_bits(right) >= 32);
                if is_ready {
                    let sources = (self.extended(left, is_signed), self.extended(right, is_signed));
                    self.emit(SUBS, 4, (ZERO, sources));
                    return code(predicate);
                }
                (Family::SUBS, Modified::Extended(Extension { source: right, bits, is_signed }, 0))
            }
            Some(negated) if predicate.is_equality() => (Family::ADDS, self.modified(negated)),
            _ => (Family::SUBS, self.modified(right)),
        };
        let left = self.extended(left, is_signed);
        self.emit_modified(family, size, ZERO.into(), left.into(), right);
        code(predicate)
    }

    /// Compares a count of ones with one or two without counting, which would go through a vector register.
    fn test_single_bit(&mut self, predicate: Predicate, count: Value, constant: i64) -> Option<Condition> {
        let Kind::Unary(UnaryOp::CountOnes, source) = self.kind(count) else { return None };
        let condition = match (predicate, constant) {
            (Predicate::ULT, 2) => Condition::EQ,
            (Predicate::UGT, 1) => Condition::NE,
            (Predicate::EQ, 1) => Condition::HI,
            (Predicate::NE, 1) => Condition::LS,
            _ => return None,
        };
        let (ty, source) = (self.ty(source), self.register(source));
        let below = self.compute(ty, SUB_IMMEDIATE, width(ty), (source, 1));
        if predicate.is_equality() {
            let changed = self.compute(ty, EOR, width(ty), (source, below));
            self.emit(SUBS, width(ty), (ZERO, changed, below));
        } else {
            self.emit(ANDS, width(ty), (ZERO, source, below));
        }
        Some(condition)
    }

    /// `value` worked out in 32 bits, if it is a narrow difference that compares with `limit` the same either way.
    fn range_index(&mut self, predicate: Predicate, value: Value, limit: i64) -> Option<VReg> {
        let (source, addend) = self.with_constant(value, BinaryOp::Add)?;
        let all = Some(self.ty(value).bits()).filter(|&bits| bits < 32 && !predicate.is_signed()).map(low_mask)?;
        // A source below the range wraps to above the limit at both widths.
        let lowest = addend.wrapping_neg() & all;
        if lowest + limit as u64 > all || !is_arithmetic(lowest) || self.clean_bits(source) < 32 {
            return None;
        }
        let source = self.register(source);
        Some(self.compute(Type::I32, SUB_IMMEDIATE, 4, (source, lowest as i32)))
    }

    /// Sets the zero flag from `value` with a `tst`, if that saves an instruction.
    fn test_zero(&mut self, value: Value) -> bool {
        let size = width(self.ty(value));
        match (self.tested_bits(value), self.foldable(value)) {
            (Some((source, mask)), _) => self.test_mask(if mask >> 32 == 0 { 4 } else { 8 }, source, mask),
            (None, Some(Kind::Binary(BinaryOp::And, left, right))) if self.ty(value).bits() >= 32 => {
                self.logical_registers([ANDS, BICS], size, ZERO.into(), left, right);
            }
            _ => return false,
        }
        true
    }

    /// A value and a mask whose conjunction is zero exactly if `value` is, unless comparing `value` is as good.
    pub fn tested_bits(&self, value: Value) -> Option<(Value, u64)> {
        let all = low_mask(self.ty(value).bits());
        let is_spared = self.is_in_current_block(value) && !self.is_needed(value);
        match self.kind(value) {
            Kind::Binary(BinaryOp::And, source, mask) if is_spared && let Some(mask) = self.values.unsigned(mask) => {
                let is_whole = |&(_, amount): &(Value, u32)| (mask << amount & all) >> amount == mask;
                let shifted = self.constant_shift(source, BinaryOp::ShiftRight).filter(is_whole);
                Some(shifted.map_or((source, mask), |(inner, amount)| (inner, mask << amount)))
            }
            _ => (all < low_mask(32) && self.clean_bits(value) < 32).then_some((value, all)),
        }
    }

    fn test_mask(&mut self, size: u8, source: Value, mask: u64) {
        let source = self.register(source);
        match immediates::logical(mask, size) {
            Some(mask) => self.emit(ANDS_IMMEDIATE, size, (ZERO, source, mask)),
            None => {
                let mask = self.integer(Type::I64, mask as i64);
                self.emit(ANDS, size, (ZERO, source, mask));
            }
        }
    }

    fn compare_floats(&mut self, predicate: Predicate, left: Value, right: Value) -> Condition {
        if matches!(predicate, Predicate::TRUE | Predicate::FALSE) {
            self.emit(SUBS, 4, (ZERO, ZERO, ZERO));
            return Condition::EQ.inverted_if(predicate == Predicate::FALSE);
        }
        let (size, left, code) = (width(self.ty(left)), self.register(left), Condition::of(predicate));
        if let Some(code) = code.filter(|_| self.kind(right) == Kind::Bits(0)) {
            self.emit(FCMP_ZERO, size, left);
            return code;
        }
        let right = self.register(right);
        self.emit(FCMP, size, (left, right));
        code.unwrap_or_else(|| {
            // This makes equal operands look unordered.
            self.emit(FCCMP, size, (left, right, Condition::VS.satisfying_flags(), Condition::NE));
            Condition::VS.inverted_if(predicate == Predicate::ONE)
        })
    }

    pub fn choose(&mut self, result: VReg, value: Value, selector: Value, if_true: Value, if_false: Value) {
        let ty = self.ty(value);
        if ty == Type::I1 && self.is_compound_flag(value) {
            let condition = self.compound_condition(value);
            return self.set_if(result, condition);
        } else if self.ty(selector).is_vector() {
            return self.emit_plain(BSL, 1, result, [selector, if_true, if_false]);
        }
        let condition = self.condition(selector);
        if ty.is_integer_or_pointer() {
            return self.choose_integer(result, ty, condition, if_true, if_false);
        }
        let sources = (self.register(if_true), self.register(if_false));
        if ty.bits() <= 64 {
            return self.emit(FCSEL, width(ty), (result, sources, condition));
        }
        let word = self.compute(Type::I32, CSINV, 4, (ZERO, ZERO, condition.inverse()));
        let mask = self.compute(Type::V4I32, DUP_GENERAL, 4, word);
        self.emit(BSL, 1, (result, mask, sources));
    }

    pub fn choose_integer(&mut self, result: VReg, ty: Type, condition: Condition, if_true: Value, if_false: Value) {
        let (condition, kept, (opcode, other)) =
            match (self.derived(if_false, if_true), self.derived(if_true, if_false)) {
                (Some(derived), _) => (condition, if_true, derived),
                (None, Some(derived)) => (condition.inverse(), if_false, derived),
                (None, None) => (condition, if_true, (CSEL, Some(if_false))),
            };
        let sources = (self.source(kept), other.map_or(ZERO.into(), |other| self.source(other)));
        self.emit(opcode, width(ty), (result, sources, condition));
    }

    /// A conditional instruction that makes `value` itself, and its source, which is `None` for zero.
    fn derived(&self, value: Value, other: Value) -> Option<(Opcode, Option<Value>)> {
        let is_word = self.ty(value).bits() >= 32;
        if let Some(constant) = self.values.unsigned(value) {
            let (all, other_constant) = (low_mask(self.ty(value).bits()), self.values.unsigned(other));
            return match constant {
                0 => None,
                1 => Some((CSINC, None)),
                _ if is_word && constant == all => Some((CSINV, None)),
                _ if other_constant == Some(constant - 1) => Some((CSINC, Some(other))),
                _ if is_word && other_constant == Some(!constant & all) => Some((CSINV, Some(other))),
                _ if is_word && other_constant == Some(constant.wrapping_neg() & all) => Some((CSNEG, Some(other))),
                _ => None,
            };
        }
        let is_odd = |&(_, bit): &(Value, u64)| bit == 1 && is_word && self.has_flag(value, InstructionFlags::DISJOINT);
        let sum =
            self.with_constant(value, BinaryOp::Add).or_else(|| self.with_constant(value, BinaryOp::Or).filter(is_odd));
        match (sum, self.complemented(value), self.negated(value)) {
            (Some((source, 1)), ..) => Some((CSINC, Some(source))),
            (_, Some(source), _) => Some((CSINV, Some(source))),
            (_, _, source) => Some((CSNEG, Some(source?))),
        }
    }
}

/// The same comparison with a constant whose magnitude is an immediate: `x < 4097` is `x <= 4096`.
fn comparable(predicate: Predicate, constant: i64, size: u8) -> Option<(Predicate, i64)> {
    if is_arithmetic(constant.unsigned_abs()) {
        return Some((predicate, constant));
    }
    // The ends of both ranges are far from any immediate or are immediates, so a neighbour that fits has not wrapped.
    let step = if predicate.accepts_less() == predicate.accepts_equal() { 1 } else { -1 };
    let neighbor = sign_extend(constant.wrapping_add(step) as u64, 8 * u32::from(size));
    (!predicate.is_equality() && is_arithmetic(neighbor.unsigned_abs())).then(|| (predicate.toggle_equal(), neighbor))
}
