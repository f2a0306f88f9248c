//! Logical operations, shifts, extensions and bit fields.

use limpid_ir::{BinaryOp, CastOp, InstructionFlags, Kind, Type, UnaryOp, Value, low_mask};
use limpid_machine::{Operand, VReg};

use super::operands::filled_mask;
use super::{Matcher, access_size, width};
use crate::condition::Condition;
use crate::immediates::{self, run_of_ones};
use crate::opcodes::*;
use crate::registers::ZERO;

impl Matcher<'_, '_> {
    /// Moves `length` bits from `start` to the bottom, and extends them.
    pub fn extract_field(&mut self, result: VReg, size: u8, source: VReg, start: u32, length: u32, is_signed: bool) {
        if (start, length, is_signed) == (0, 32, false) {
            // Processors do a move without an execution unit.
            return self.emit(ORR, 4, (result, ZERO, source));
        }
        self.emit(
            if is_signed { SBFM } else { UBFM },
            size,
            (result, source, start as i32, (start + length - 1) as i32),
        );
    }

    /// Extends the low `length` bits, and moves them up to `start`.
    pub fn place_field(&mut self, result: VReg, size: u8, source: VReg, start: u32, length: u32, is_signed: bool) {
        let bits = 8 * u32::from(size);
        let fields = (((bits - start) % bits) as i32, length.min(bits - start) as i32 - 1);
        self.emit(if is_signed { SBFM } else { UBFM }, size, (result, source, fields));
    }

    pub fn lowest_bit(&mut self, result: VReg, source: Value) {
        let source = self.register(source);
        self.extract_field(result, 4, source, 0, 1, false);
    }

    pub fn extend(&mut self, result: VReg, ty: Type, source: Value, is_signed: bool) {
        let (size, from) = (width(ty), self.ty(source));
        if !is_signed && (self.clean_bits(source) == 64 || self.keep_phi_clean(source)) {
            let source = self.register(source);
            return self.alias(result, source);
        }
        if self.is_flag(source) {
            let condition = self.condition(source);
            return self.emit(if is_signed { CSINV } else { CSINC }, size, (result, ZERO, ZERO, condition.inverse()));
        }
        if let Some(address) = self.foldable_load(source).filter(|_| from != Type::I1) {
            let address = self.address(address, access_size(from));
            return self.emit(
                if size == 8 { LOAD_SIGNED64 } else { LOAD_SIGNED32 },
                access_size(from),
                (result, address),
            );
        }
        // The low bits of a shifted value are a field of the original.
        let whole = match self.foldable(source) {
            Some(Kind::Cast(CastOp::Truncate, whole)) => whole,
            _ => source,
        };
        let shift = if is_signed && whole == source { BinaryOp::ShiftRightSigned } else { BinaryOp::ShiftRight };
        let (source, start, length) = match self.constant_shift(whole, shift) {
            Some((inner, start)) if whole == source => (inner, start, from.bits() - start),
            Some((inner, start))
                if start + from.bits() <= self.ty(whole).bits() && start + from.bits() <= 8 * u32::from(size) =>
            {
                (inner, start, from.bits())
            }
            _ => (source, 0, from.bits()),
        };
        let source = self.register(source);
        self.extract_field(result, size, source, start, length, is_signed);
    }

    pub fn logical(&mut self, result: VReg, value: Value, op: BinaryOp, left: Value, right: Value) {
        let ty = self.ty(value);
        if ty == Type::I1 && self.is_compound_flag(value) {
            let condition = self.compound_condition(value);
            return self.set_if(result, condition);
        }
        if op == BinaryOp::Or
            && let Some(load) = self.assembled_load(left, right)
        {
            return self.load_bytes(result, load);
        }
        if op == BinaryOp::Or
            && ty.bits() >= 32
            && (self.insert_field(result, value, left, right) || self.insert_field(result, value, right, left))
        {
            return;
        }
        let size = width(ty);
        let (plain, complementing, immediate) = match op {
            BinaryOp::And => (AND, BIC, AND_IMMEDIATE),
            BinaryOp::Or => (ORR, ORN, ORR_IMMEDIATE),
            _ => (EOR, EON, EOR_IMMEDIATE),
        };
        if let Some(mask) = self.values.unsigned(right) {
            if op == BinaryOp::And && self.mask_shifted(result, ty, left, mask) {
                return;
            } else if op == BinaryOp::Xor && mask == low_mask(8 * u32::from(size)) {
                let operand = self.shifted(left, true);
                let operand = self.modified_operands(operand);
                return self.emit(ORN, size, (result, ZERO, operand));
            } else if let Some(mask) =
                immediates::logical(mask, size).or_else(|| filled_mask(ty, mask).filter(|_| op == BinaryOp::And))
            {
                let source = self.register(left);
                return self.emit(immediate, size, (result, source, mask));
            }
        }
        self.logical_registers([plain, complementing], size, result.into(), left, right);
    }

    /// Emits the first opcode, or the second if one operand is a complement.
    pub fn logical_registers(
        &mut self,
        opcodes: [limpid_machine::Opcode; 2],
        size: u8,
        result: Operand,
        left: Value,
        right: Value,
    ) {
        let (opcode, left, right) = match (self.complemented(left), self.complemented(right)) {
            (_, Some(right)) => (opcodes[1], left, right),
            (Some(left), None) => (opcodes[1], right, left),
            _ if self.shifted(right, true).is_plain() && !self.shifted(left, true).is_plain() => {
                (opcodes[0], right, left)
            }
            _ => (opcodes[0], left, right),
        };
        let right = self.shifted(right, true);
        let (left, right) = (self.source(left), self.modified_operands(right));
        self.emit(opcode, size, (result, left, right));
    }

    /// Selects `value & mask` as a bit field, if `value` is a shift or an extension that allows it.
    fn mask_shifted(&mut self, result: VReg, ty: Type, value: Value, mask: u64) -> bool {
        let Some((start, length)) = run_of_ones(mask) else { return false };
        let whole = match self.foldable(value) {
            Some(Kind::Cast(CastOp::Truncate, whole)) => whole,
            _ => value,
        };
        let (bits, size) = (self.ty(whole).bits(), width(self.ty(whole)));
        let unsigned = self.constant_shift(whole, BinaryOp::ShiftRight);
        let signed = || self.constant_shift(whole, BinaryOp::ShiftRightSigned).filter(|shift| shift.1 + length <= bits);
        if let Some((source, amount)) = unsigned.or_else(signed).filter(|_| start == 0) {
            let source = self.register(source);
            self.extract_field(result, size, source, amount, length.min(bits - amount), false);
        } else if let Some((source, _)) =
            self.constant_shift(value, BinaryOp::ShiftLeft).filter(|shift| shift.1 == start)
        {
            let source = self.register(source);
            self.place_field(result, width(ty), source, start, length, false);
        } else {
            return false;
        }
        true
    }

    /// Selects `value`, which is `rest | field`, as the insertion of a bit field if it is one.
    fn insert_field(&mut self, result: VReg, value: Value, rest: Value, field: Value) -> bool {
        let bits = self.ty(value).bits();
        let (shifted, start) = self.constant_shift(field, BinaryOp::ShiftLeft).unwrap_or((field, 0));
        let (source, mask) = match self.foldable(shifted) {
            Some(Kind::Binary(BinaryOp::And, source, mask)) if let Some(mask) = self.values.unsigned(mask) => {
                (source, mask)
            }
            Some(Kind::Cast(CastOp::ZeroExtend, source)) if self.ty(source) != Type::I1 => {
                (source, low_mask(self.ty(source).bits()))
            }
            _ => (shifted, low_mask(bits)),
        };
        let covered = mask << start & low_mask(bits);
        let Some((lowest, length)) = run_of_ones(covered).filter(|run| run.1 < bits) else { return false };
        // A mask after a shift is the other spelling of a field.
        let (source, from) =
            match (self.constant_shift(source, BinaryOp::ShiftLeft), self.constant_shift(source, BinaryOp::ShiftRight))
            {
                (Some((inner, amount)), _) if start == 0 && amount == lowest && self.ty(source).bits() == bits => {
                    (inner, 0)
                }
                (_, Some((inner, amount))) if lowest == 0 && amount + length <= self.ty(source).bits() => {
                    (inner, amount)
                }
                _ if lowest == start => (source, 0),
                _ => return false,
            };
        let kept = self.with_constant(rest, BinaryOp::And).filter(|&(_, kept)| kept == !covered & low_mask(bits));
        let is_clear = self.has_flag(value, InstructionFlags::DISJOINT) && self.possible_bits(rest) & covered == 0;
        let saves_mask = matches!(self.foldable(shifted), Some(Kind::Binary(BinaryOp::And, ..)));
        let rest = match kept {
            Some((rest, _)) => rest,
            None if is_clear && saves_mask && self.has_one_use(rest) && !self.kind(rest).is_constant() => rest,
            None => return false,
        };
        let (rest, source) = (self.register(rest), self.register(source));
        let fields = if lowest == 0 {
            (from as i32, (from + length - 1) as i32)
        } else {
            ((bits - lowest) as i32, length as i32 - 1)
        };
        self.emit(BFM, (bits / 8) as u8, (result, rest, source, fields));
        true
    }

    pub fn shift(&mut self, result: VReg, ty: Type, op: BinaryOp, source: Value, amount: Value) {
        if let Some(amount) = self.values.unsigned(amount) {
            return self.shift_by_constant(result, ty, op, source, amount as u32 % ty.bits());
        }
        let (opcode, source) = match op {
            BinaryOp::ShiftLeft => (LSLV, self.register(source)),
            BinaryOp::ShiftRight => (LSRV, self.extended(source, false)),
            _ => (ASRV, self.extended(source, true)),
        };
        let amount = self.shift_amount(amount, width(ty));
        self.emit(opcode, width(ty), (result, source, amount));
    }

    /// A register that equals `amount` in the five or six bits that a shift reads.
    fn shift_amount(&mut self, mut amount: Value, size: u8) -> VReg {
        let read = 8 * u64::from(size) - 1;
        for _ in 0..3 {
            amount = match self.kind(amount) {
                _ if !self.is_in_current_block(amount) || self.is_needed(amount) => break,
                Kind::Cast(CastOp::ZeroExtend, source) => source,
                Kind::Binary(BinaryOp::And, source, mask)
                    if self.values.unsigned(mask).is_some_and(|mask| mask & read == read) =>
                {
                    source
                }
                Kind::Binary(BinaryOp::Subtract, whole, source)
                    if self.has_one_use(amount)
                        && self.values.unsigned(whole).is_some_and(|whole| whole & read == 0) =>
                {
                    let source = self.register(source);
                    return self.compute(Type::I32, SUB, 4, (ZERO, source));
                }
                _ => break,
            };
        }
        self.register(amount)
    }

    pub fn shift_by_constant(&mut self, result: VReg, ty: Type, op: BinaryOp, source: Value, amount: u32) {
        let (bits, size, is_signed) = (ty.bits(), width(ty), op == BinaryOp::ShiftRightSigned);
        let extension = self.foldable_extension(source);
        if op == BinaryOp::ShiftLeft {
            let masked =
                self.with_constant(source, BinaryOp::And).and_then(|(inner, mask)| Some((inner, run_of_ones(mask)?)));
            let (source, length, is_signed) = match (extension, masked) {
                (Some(found), _) => (found.source, found.bits, found.is_signed),
                (_, Some((inner, (0, length)))) => (inner, length, false),
                _ => (source, 64, false),
            };
            let source = self.register(source);
            return self.place_field(result, size, source, amount, length, is_signed);
        }
        let (source, start, end) = match (self.constant_shift(source, BinaryOp::ShiftLeft), extension) {
            (Some((inner, raised)), _) if raised > amount => {
                let inner = self.register(inner);
                return self.place_field(result, size, inner, raised - amount, bits - raised, is_signed);
            }
            (Some((inner, raised)), _) => (inner, amount - raised, bits - raised),
            (_, Some(found)) if found.is_signed == is_signed && amount < found.bits => {
                (found.source, amount, found.bits)
            }
            _ => (source, amount, bits),
        };
        let source = self.register(source);
        self.extract_field(result, size, source, start, end - start, is_signed);
    }

    /// A funnel shift by a constant, or a rotation.
    pub fn funnel(&mut self, result: VReg, ty: Type, is_left: bool, high: Value, low: Value, amount: Value) {
        let (bits, size) = (u64::from(ty.bits()), width(ty));
        if let Some(amount) = self.values.unsigned(amount).map(|amount| amount % bits) {
            let low = if is_left && amount == 0 { high } else { low };
            let (high, low) = (self.source(high), self.source(low));
            return self.emit(
                EXTR,
                size,
                (result, high, low, if is_left { (bits - amount) % bits } else { amount } as i32),
            );
        }
        let (source, mut amount) = (self.register(high), self.shift_amount(amount, size));
        if is_left {
            amount = self.compute(Type::I32, SUB, 4, (ZERO, amount));
        }
        self.emit(RORV, size, (result, source, amount));
    }

    /// Reverses the low two, four or eight bytes. Zeros above them stay zeros.
    pub fn swap_bytes(&mut self, result: VReg, count: u8, source: VReg) {
        self.emit([REV16, REV32, REV64][count.ilog2() as usize - 1], count.max(4), (result, source));
    }

    pub fn integer_unary(&mut self, result: VReg, ty: Type, op: UnaryOp, source: Value) {
        let (size, source) = (width(ty), self.register(source));
        match op {
            UnaryOp::Absolute => {
                self.emit(SUBS_IMMEDIATE, size, (ZERO, source, 0));
                self.emit(CSNEG, size, (result, source, source, Condition::PL));
            }
            UnaryOp::CountOnes => {
                let bytes = self.compute(Type::V16I8, FMOV_FROM_GENERAL, size, source);
                let counts = self.compute(Type::V16I8, CNT, 1, bytes);
                let total = self.compute(Type::V16I8, ADDV, 1, counts);
                self.emit(FMOV_TO_GENERAL, 4, (result, total));
            }
            UnaryOp::LeadingZeros => self.emit(CLZ, size, (result, source)),
            UnaryOp::TrailingZeros => {
                let reversed = self.compute(ty, RBIT, size, source);
                self.emit(CLZ, size, (result, reversed));
            }
            UnaryOp::ReverseBits => self.emit(RBIT, size, (result, source)),
            UnaryOp::SwapBytes => self.swap_bytes(result, access_size(ty), source),
            _ => unreachable!("the operation is on integers"),
        }
    }
}
