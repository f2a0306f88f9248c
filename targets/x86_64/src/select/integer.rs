//! Integer arithmetic.

use limpid_ir::{BinaryOp, CastOp, InstructionFlags, Kind, OverflowOp, Predicate, Result, Type, UnaryOp, Value};
use limpid_machine::{Address, Opcode, Operand, VReg};

use super::{Select, Source, exact_size, working_size};
use crate::features;
use crate::opcodes::*;
use crate::registers::Condition;

impl Select<'_, '_> {
    pub fn select_binary(&mut self, value: Value, op: BinaryOp, mut left: Value, mut right: Value) -> Result<()> {
        let (ty, size) = (self.ty(value), working_size(self.ty(value)));
        let is_better_last =
            |select: &Self, value: Value| select.kind(value).is_constant() || select.foldable_load(value).is_some();
        if op.is_commutative() && is_better_last(self, left) && !is_better_last(self, right) {
            (left, right) = (right, left);
        }
        let is_disjoint = self.values[value].flags.contains(InstructionFlags::DISJOINT);
        match (op, self.values.signed(right)) {
            (BinaryOp::Add, _) => self.select_add(value, left, right),
            (BinaryOp::Xor, _) if self.select_highest_bit(value, left, right) => {}
            (BinaryOp::Subtract, _) if self.select_highest_bit(value, right, left) => {}
            (BinaryOp::Or, _) if is_disjoint && self.scaled(left).or(self.scaled(right)).is_some() => {
                self.select_add(value, left, right)
            }
            (BinaryOp::Subtract, _) if self.values.unsigned(left) == Some(0) => {
                let source = self.register(right);
                self.define(value, NEG, size, source);
            }
            (BinaryOp::Subtract, _) if self.with_carry(value, SBB, left, right) => {}
            (BinaryOp::Subtract, _) => self.select_tied(value, SUB, size, left, right),
            (BinaryOp::Multiply, Some(factor)) if factor != 1 => {
                let source = self.register(left);
                let product = self.multiply_by_constant(source, factor, ty);
                self.define_as(value, product);
            }
            (BinaryOp::Multiply, _) => {
                let sources = (self.register(left), self.variable_source(right, size));
                self.define(value, IMUL, size, sources);
            }
            (BinaryOp::And, _) => self.select_and(value, left, right),
            (BinaryOp::Or, _) => self.select_tied(value, OR, size, left, right),
            (BinaryOp::Xor, Some(-1)) if ty != Type::I1 => {
                let source = self.register(left);
                self.define(value, NOT, size, source);
            }
            (BinaryOp::Xor, _) => self.select_tied(value, XOR, size, left, right),
            _ if op.is_shift() => self.select_shift(value, op, left, right),
            (BinaryOp::SignedDivide, _) => self.select_double_width(value, IDIV, 0, left, right),
            (BinaryOp::SignedRemainder, _) => self.select_double_width(value, IDIV, 1, left, right),
            (BinaryOp::UnsignedDivide, _) => self.select_double_width(value, DIV, 0, left, right),
            (BinaryOp::UnsignedRemainder, _) => self.select_double_width(value, DIV, 1, left, right),
            (BinaryOp::SignedMultiplyHigh, _) => self.select_double_width(value, IMUL_WIDE, 1, left, right),
            (BinaryOp::UnsignedMultiplyHigh, _) => self.select_double_width(value, MUL_WIDE, 1, left, right),
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }

    /// Selects `count ^ last` or `last - count` as one scan, if that is the index of a value's highest bit.
    fn select_highest_bit(&mut self, value: Value, count: Value, last: Value) -> bool {
        let count = if let Kind::Cast(CastOp::Truncate, wide) = self.kind(count) { wide } else { count };
        let Kind::Unary(UnaryOp::LeadingZeros, source) = self.kind(count) else { return false };
        let is_index = self.values.unsigned(last) == Some(u64::from(self.ty(source).bits()) - 1)
            && self.values[count].flags.contains(InstructionFlags::ZERO_IS_POISON)
            && self.is_in_current_block(count)
            && !self.has(features::LZCNT);
        if is_index {
            let (size, source) = (exact_size(self.ty(source)), self.register(source));
            self.define(value, BSR, size, source);
        }
        is_index
    }

    fn select_tied(&mut self, value: Value, opcode: Opcode, size: u8, left: Value, right: Value) {
        let sources = (self.register(left), self.source(right, size));
        self.define(value, opcode, size, sources);
    }

    /// For an instruction that takes no immediate.
    fn variable_source(&mut self, value: Value, size: u8) -> Source {
        if self.immediate(value).is_some() { Source::Register(self.register(value)) } else { self.source(value, size) }
    }

    /// `value` as an index and the shift of an address.
    fn scaled(&self, value: Value) -> Option<(Value, u8)> {
        match self.foldable(value)? {
            Kind::Binary(BinaryOp::ShiftLeft, index, amount) => {
                Some((index, self.values.unsigned(amount).filter(|&amount| amount <= 3)? as u8))
            }
            _ => None,
        }
    }

    fn select_add(&mut self, value: Value, left: Value, right: Value) {
        let size = working_size(self.ty(value));
        if self.with_carry(value, ADC, left, right) || self.with_carry(value, ADC, right, left) {
            return;
        }
        let (left, right, offset) = match (self.foldable(left), self.immediate(right)) {
            (Some(Kind::Binary(BinaryOp::Add, first, second)), Some(offset))
                if [first, second].iter().all(|&term| self.foldable_load(term).is_none()) =>
            {
                (first, second, offset)
            }
            _ => (left, right, 0),
        };
        let indexed = self.scaled(right).map(|scaled| (left, scaled)).or_else(|| Some((right, self.scaled(left)?)));
        match (indexed, offset) {
            (None, 0) => match (self.register(left), self.source(right, size)) {
                (left, right @ Source::Memory(_)) => self.define(value, ADD_TIED, size, (left, right)),
                sources @ (_, Source::Register(_)) => self.define(value, self.addition(), size, sources),
                sources => self.define(value, ADD, size, sources),
            },
            (indexed, _) => {
                let (base, (index, shift)) = indexed.unwrap_or((left, (right, 0)));
                let (base, offset) = match self.immediate(base).and_then(|constant| constant.checked_add(offset)) {
                    Some(offset) => (Operand::None, offset),
                    None => (self.register(base).into(), offset),
                };
                let index = self.register(index);
                self.define(value, LEA, size, Address { offset, ..Address::indexed(base, index, shift) });
            }
        }
    }

    /// Selects the addition or subtraction of an unsigned comparison's outcome with the carry flag, if it is one.
    fn with_carry(&mut self, value: Value, opcode: Opcode, base: Value, carry: Value) -> bool {
        let Some(Kind::Cast(CastOp::ZeroExtend, condition)) = self.foldable(carry) else { return false };
        let (smaller, larger) = match self.foldable_comparison(condition) {
            Some((Predicate::ULT, left, right)) => (left, right),
            Some((Predicate::UGT, left, right)) => (right, left),
            _ => return false,
        };
        let (size, compared_size) = (working_size(self.ty(value)), exact_size(self.ty(smaller)));
        let sources = match self.foldable(base) {
            Some(Kind::Binary(op, left, right))
                if op == if opcode == ADC { BinaryOp::Add } else { BinaryOp::Subtract } =>
            {
                (self.register(left), self.source(right, size))
            }
            _ => (self.register(base), Source::Immediate(0)),
        };
        let compared = (self.register(smaller), self.source(larger, compared_size));
        self.emit(CMP, compared_size, compared);
        self.define(value, opcode, size, sources);
        true
    }

    /// For a factor of one, this is `source` itself.
    pub fn multiply_by_constant(&mut self, source: VReg, factor: i64, ty: Type) -> VReg {
        let size = working_size(ty);
        let times = |select: &mut Self, source: VReg, factor: i64| {
            select.compute(ty, LEA, size, Address::indexed(source, source, (factor - 1).ilog2() as u8))
        };
        let shift = factor.trailing_zeros() % 64;
        match (factor >> shift, shift) {
            (1, 0) => source,
            (1, 1) => self.compute(ty, ADD, size, (source, source)),
            (1, _) => self.compute(ty, SHL, size, (source, shift as i32)),
            (odd @ (3 | 5 | 9), _) => {
                let product = times(self, source, odd);
                self.multiply_by_constant(product, 1 << shift, ty)
            }
            _ => match i32::try_from(factor) {
                Ok(factor) => self.compute(ty, IMUL_IMMEDIATE, size, (factor, source)),
                Err(_) => {
                    let factor = self.integer(ty, factor);
                    self.compute(ty, IMUL, size, (source, factor))
                }
            },
        }
    }

    fn select_and(&mut self, value: Value, left: Value, right: Value) {
        let size = working_size(self.ty(value));
        match self.values.unsigned(right) {
            // Memory is little-endian, so the low bytes of a load are at its address.
            Some(mask @ (0xff | 0xffff | 0xffff_ffff)) => {
                let source = self.register_or_memory(left);
                self.define(value, MOVZX, (mask.count_ones() / 8) as u8, source);
            }
            Some(mask @ ..=0xffff_ffff) if size == 8 => {
                let source = self.register(left);
                self.define(value, AND, 4, (source, mask as i32));
            }
            _ => self.select_tied(value, AND, size, left, right),
        }
    }

    /// The amount of a shift, without any masking that the hardware does too.
    fn shift_amount(&mut self, mut amount: Value, ty: Type) -> Source {
        if let Some(constant) = self.values.unsigned(amount) {
            return Source::Immediate((constant % u64::from(ty.bits())) as i32);
        }
        let hardware_mask = u64::from(ty.bits().max(32)) - 1;
        for _ in 0..3 {
            amount = match self.kind(amount) {
                Kind::Cast(CastOp::ZeroExtend | CastOp::SignExtend, source) if self.ty(source) != Type::I1 => source,
                Kind::Binary(BinaryOp::And, source, mask)
                    if self.values.unsigned(mask).is_some_and(|mask| mask & hardware_mask == hardware_mask) =>
                {
                    source
                }
                _ => break,
            };
        }
        Source::Register(self.register(amount))
    }

    fn select_shift(&mut self, value: Value, op: BinaryOp, left: Value, right: Value) {
        let ty = self.ty(value);
        let (opcode, flagless, size) = match op {
            BinaryOp::ShiftLeft => (SHL, SHLX, working_size(ty)),
            BinaryOp::ShiftRight if self.is_zero_extended(left) => (SHR, SHRX, working_size(ty)),
            BinaryOp::ShiftRight => (SHR, SHRX, exact_size(ty)),
            _ => (SAR, SARX, exact_size(ty)),
        };
        match (self.register(left), self.shift_amount(right, ty)) {
            (source, Source::Immediate(1)) if opcode == SHL => self.define(value, ADD, size, (source, source)),
            (source, Source::Register(amount)) if size >= 4 && self.has(features::BMI2) => {
                self.define(value, flagless, size, (amount, source))
            }
            // Unlike any other, a shift by nothing might leave the upper half of the register alone.
            (source, Source::Immediate(0)) => self.define(value, MOVZX, size, source),
            sources => self.define(value, opcode, size, sources),
        }
    }

    pub fn select_funnel(&mut self, value: Value, is_left: bool, high: Value, low: Value, amount: Value) {
        let ty = self.ty(value);
        let (size, amount) = (exact_size(ty), self.shift_amount(amount, ty));
        match (self.register(high), self.register(low)) {
            (source, _) if high == low => self.define(value, if is_left { ROL } else { ROR }, size, (source, amount)),
            (high, low) if is_left => self.define(value, SHLD, size, (high, low, amount)),
            (high, low) => self.define(value, SHRD, size, (low, high, amount)),
        }
    }

    /// Selects an instruction that has results in `rax` and `rdx`, of which `value` is the one with this index.
    fn select_double_width(&mut self, value: Value, opcode: Opcode, index: usize, left: Value, right: Value) {
        let (ty, size) = (self.ty(value), exact_size(self.ty(value)));
        let mut results = [self.temporary(ty); 2];
        results[index] = self.register(value);
        let (left, right) = if opcode == MUL_WIDE || opcode == IMUL_WIDE { (right, left) } else { (left, right) };
        let sources = (self.register(left), self.variable_source(right, size));
        self.emit(opcode, size, (results[0], results[1], sources));
    }

    pub fn select_unary(&mut self, value: Value, op: UnaryOp, operand: Value) -> Result<()> {
        let (ty, source) = (self.ty(value), self.register(operand));
        let (size, bits) = (exact_size(ty), i64::from(ty.bits()));
        let may_be_zero = !self.values[value].flags.contains(InstructionFlags::ZERO_IS_POISON);
        // The scans leave their result undefined for zero.
        let scan = |select: &mut Self, opcode: Opcode, for_zero: i64| {
            let found = select.compute(ty, opcode, size, source);
            let for_zero = select.integer(ty, for_zero);
            if may_be_zero { select.compute(ty, CMOV, size, (found, Condition::EQUAL, for_zero)) } else { found }
        };
        match op {
            UnaryOp::SwapBytes if ty == Type::I16 => self.define(value, ROL, 2, (source, 8)),
            UnaryOp::SwapBytes => self.define(value, BSWAP, size, source),
            UnaryOp::CountOnes => self.define(value, POPCNT, size, source),
            UnaryOp::TrailingZeros if !may_be_zero || self.has(features::BMI) => {
                self.define(value, TZCNT, size, source)
            }
            UnaryOp::TrailingZeros => {
                let count = scan(self, BSF, bits);
                self.define_as(value, count);
            }
            UnaryOp::LeadingZeros if self.has(features::LZCNT) => self.define(value, LZCNT, size, source),
            UnaryOp::LeadingZeros => {
                let highest = scan(self, BSR, 2 * bits - 1);
                self.define(value, XOR, size, (highest, bits as i32 - 1));
            }
            UnaryOp::Absolute => {
                let negated = self.compute(ty, NEG, size, source);
                self.define(value, CMOV, size, (negated, Condition::SIGN, source));
            }
            _ => return Err(self.unsupported(value)),
        }
        Ok(())
    }

    pub fn select_overflow(&mut self, value: Value, op: OverflowOp, left: Value, right: Value) {
        let result = self.register(value);
        let condition = self.emit_overflowing(result, op, left, right);
        if self.is_part_needed(value, 1) {
            let flag = self.part(value, 1);
            self.set_if(flag, condition);
        }
    }

    /// Emits the operation, and returns the condition that says whether it overflowed.
    pub fn emit_overflowing(&mut self, result: VReg, op: OverflowOp, left: Value, right: Value) -> Condition {
        let (ty, size, source) = (self.ty(left), exact_size(self.ty(left)), self.register(left));
        let other = if op.operation() == BinaryOp::Multiply {
            Source::Register(self.register(right))
        } else {
            self.register_or_immediate(right)
        };
        match (op, op.operation()) {
            (OverflowOp::UnsignedMultiply, _) => {
                let high = self.temporary(ty);
                self.emit(MUL_WIDE, size, (result, high, source, other));
            }
            (_, BinaryOp::Multiply) => self.emit(IMUL, size, (result, source, other)),
            (_, BinaryOp::Add) => self.emit(ADD_TIED, size, (result, source, other)),
            _ => self.emit(SUB, size, (result, source, other)),
        }
        if op.is_signed() { Condition::OVERFLOW } else { Condition::BELOW }
    }

    pub fn select_integer_cast(&mut self, value: Value, op: CastOp, source: Value) {
        let (from, ty) = (self.ty(source), self.ty(value));
        let size = exact_size(from);
        match op {
            CastOp::Truncate => {
                let source = self.register(source);
                self.define(value, AND, 4, (source, 1));
            }
            CastOp::SignExtend if from == Type::I1 => {
                let source = self.register(source);
                let bit = self.compute(Type::I64, MOVZX, 1, source);
                self.define(value, NEG, working_size(ty), bit);
            }
            CastOp::SignExtend => {
                let source = self.register_or_memory(source);
                self.define(value, if ty == Type::I64 { MOVSX64 } else { MOVSX32 }, size, source);
            }
            _ if self.is_zero_extended(source) || (from == Type::I1 && ty == Type::I8) => {
                let source = self.register(source);
                self.define_as(value, source);
            }
            _ => {
                let source = self.register(source);
                self.define(value, MOVZX, size, source);
            }
        }
    }
}
