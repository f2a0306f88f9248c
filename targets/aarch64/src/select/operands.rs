//! What can be folded into an integer operand, and what is known of the bits above a value's width.

use limpid_ir::{BinaryOp, CastOp, InstructionFlags, Kind, ParameterFlags, TernaryOp, Type, UnaryOp, Value, low_mask};
use limpid_machine::{Opcode, Operand, RegisterClass, VReg};
use smallvec::{SmallVec, smallvec};

use super::Matcher;
use crate::immediates::logical;
use crate::opcodes::*;
use crate::registers::ZERO;

/// These three bound the search for clean bits.
const DEEPEST_SEARCH: u32 = 3;
const WIDEST_PHI: usize = 6;
const LARGEST_WEB: usize = 16;

/// The largest shift of an extended register. Up to here, a shifted operand also costs no time.
pub const LONGEST_CHEAP_SHIFT: u32 = 4;

/// The low bits of a value's register, extended.
#[derive(Clone, Copy, Debug)]
pub struct Extension {
    pub source: Value,
    pub bits: u32,
    pub is_signed: bool,
}

/// The last operand of an arithmetic or logical instruction.
#[derive(Clone, Copy, Debug)]
pub enum Modified {
    Plain(Value),
    Shifted(Value, Shift, u32),
    /// Then shifted left.
    Extended(Extension, u32),
}

impl Modified {
    pub fn is_plain(self) -> bool {
        matches!(self, Modified::Plain(_))
    }
}

/// The forms of one arithmetic operation: with a shifted register, an extended register and an immediate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Family {
    pub shifted: Opcode,
    pub extended: Opcode,
    pub immediate: Opcode,
}

impl Family {
    pub const ADD: Family = Family { shifted: ADD, extended: ADD_EXTENDED, immediate: ADD_IMMEDIATE };
    pub const SUB: Family = Family { shifted: SUB, extended: SUB_EXTENDED, immediate: SUB_IMMEDIATE };
    pub const ADDS: Family = Family { shifted: ADDS, extended: ADDS_EXTENDED, immediate: ADDS_IMMEDIATE };
    pub const SUBS: Family = Family { shifted: SUBS, extended: SUBS_EXTENDED, immediate: SUBS_IMMEDIATE };

    /// The family that does the same with the negated operand.
    pub fn opposite(self) -> Family {
        match self {
            Family::ADD => Family::SUB,
            Family::SUB => Family::ADD,
            Family::ADDS => Family::SUBS,
            _ => Family::ADDS,
        }
    }
}

/// The immediate for a narrow mask that can be held only with ones above it.
pub fn filled_mask(ty: Type, mask: u64) -> Option<i32> {
    logical(mask | !low_mask(ty.bits()), 4).filter(|_| ty != Type::I1 && logical(mask, 4).is_none())
}

impl Matcher<'_, '_> {
    /// An integer's register, for a field in which number 31 is the zero register.
    #[inline]
    pub fn source(&mut self, value: Value) -> Operand {
        if self.kind(value) == Kind::Bits(0) { ZERO.into() } else { self.register(value).into() }
    }

    pub fn has_flag(&self, value: Value, flag: InstructionFlags) -> bool {
        self.values[value].flags.contains(flag)
    }

    /// The other operand and the constant, if `value` can be folded and is `op` with a constant.
    #[inline]
    pub fn with_constant(&self, value: Value, op: BinaryOp) -> Option<(Value, u64)> {
        match self.kind(value) {
            Kind::Binary(found, source, constant) if found == op && self.foldable(value).is_some() => {
                Some((source, self.values.unsigned(constant)?))
            }
            _ => None,
        }
    }

    /// Like [`Matcher::with_constant`], for a shift whose amount is in range.
    pub fn constant_shift(&self, value: Value, op: BinaryOp) -> Option<(Value, u32)> {
        let (source, amount) = self.with_constant(value, op)?;
        (amount < self.ty(value).bits().into()).then_some((source, amount as u32))
    }

    /// What `value` is the complement of. Narrow values are left alone, as that would disturb their upper bits.
    pub fn complemented(&self, value: Value) -> Option<Value> {
        let (source, mask) = self.with_constant(value, BinaryOp::Xor)?;
        let bits = self.ty(value).bits();
        (bits >= 32 && mask == low_mask(bits)).then_some(source)
    }

    /// What `value` is the negation of.
    pub fn negated(&self, value: Value) -> Option<Value> {
        match self.foldable(value)? {
            Kind::Binary(BinaryOp::Subtract, zero, source) if self.kind(zero) == Kind::Bits(0) => Some(source),
            _ => None,
        }
    }

    /// `value` as an extension of 8, 16 or 32 bits, wherever it is defined.
    pub fn as_extension(&self, value: Value) -> Option<Extension> {
        let (source, bits, is_signed) = match self.kind(value) {
            Kind::Cast(op @ (CastOp::ZeroExtend | CastOp::SignExtend), source) => {
                (source, self.ty(source).bits(), op == CastOp::SignExtend)
            }
            Kind::Binary(BinaryOp::And, source, mask) => match self.values.unsigned(mask)? {
                mask @ (0xff | 0xffff | 0xffff_ffff) => (source, mask.count_ones(), false),
                _ => return None,
            },
            Kind::Binary(BinaryOp::ShiftRightSigned, raised, amount) => {
                let (source, spare) = self.constant_shift(raised, BinaryOp::ShiftLeft)?;
                let is_same = self.values.unsigned(amount) == Some(spare.into());
                (source, Some(self.ty(value).bits() - spare).filter(|_| is_same)?, true)
            }
            _ => return None,
        };
        (matches!(bits, 8 | 16 | 32) && bits < self.ty(value).bits()).then_some(Extension { source, bits, is_signed })
    }

    /// `value` as an extension that would take an instruction of its own if it were not folded.
    pub fn foldable_extension(&self, value: Value) -> Option<Extension> {
        let extension =
            self.as_extension(value).filter(|_| self.is_in_current_block(value) && !self.is_needed(value))?;
        let is_cast = matches!(self.kind(value), Kind::Cast(..));
        let is_free = match extension.is_signed {
            true => self.foldable_load(extension.source).is_some(),
            false => self.clean_bits(extension.source) == 64,
        };
        (!is_cast || !is_free).then_some(extension)
    }

    /// `value` with a shift by a constant folded in, for a logical instruction if `allows_rotation`.
    pub fn shifted(&self, value: Value, allows_rotation: bool) -> Modified {
        let bits = self.ty(value).bits();
        let (source, shift, amount) = match self.kind(value) {
            Kind::Binary(BinaryOp::ShiftLeft, source, amount) => (source, Shift::Left, amount),
            Kind::Binary(BinaryOp::ShiftRight, source, amount) if bits >= 32 => (source, Shift::Right, amount),
            Kind::Binary(BinaryOp::ShiftRightSigned, source, amount) if bits >= 32 => {
                (source, Shift::RightSigned, amount)
            }
            Kind::Ternary(TernaryOp::FunnelLeft | TernaryOp::FunnelRight, high, low, amount)
                if allows_rotation && high == low =>
            {
                (high, Shift::Rotate, amount)
            }
            _ => return Modified::Plain(value),
        };
        let Some(mut amount) =
            self.values.unsigned(amount).filter(|&amount| amount < bits.into()).map(|amount| amount as u32)
        else {
            return Modified::Plain(value);
        };
        if let Kind::Ternary(TernaryOp::FunnelLeft, ..) = self.kind(value) {
            amount = (bits - amount) % bits;
        }
        let is_cheap = shift == Shift::Left && amount <= LONGEST_CHEAP_SHIFT && !self.is_needed(value);
        let is_folded = self.is_in_current_block(value) && (is_cheap || self.has_one_use(value));
        if is_folded { Modified::Shifted(source, shift, amount) } else { Modified::Plain(value) }
    }

    /// `value` as the last operand of an addition, subtraction or comparison.
    pub fn modified(&self, value: Value) -> Modified {
        match (self.foldable_extension(value), self.shifted(value, false)) {
            (Some(extension), _) => Modified::Extended(extension, 0),
            (None, Modified::Shifted(source, Shift::Left, amount)) => self.scaled(source, amount),
            (None, other) => other,
        }
    }

    /// `value << amount` as the last operand of an addition, subtraction or comparison.
    pub fn scaled(&self, value: Value, amount: u32) -> Modified {
        match self.foldable_extension(value).filter(|_| amount <= LONGEST_CHEAP_SHIFT) {
            Some(extension) => Modified::Extended(extension, amount),
            None => Modified::Shifted(value, Shift::Left, amount),
        }
    }

    /// The register of `operand`, and the two immediates that modify it.
    pub fn modified_operands(&mut self, operand: Modified) -> [Operand; 3] {
        let (source, kind, amount) = match operand {
            Modified::Plain(source) => (source, Shift::Left as i32, 0),
            Modified::Shifted(source, shift, amount) => (source, shift as i32, amount),
            Modified::Extended(found, amount) => (found.source, extension(found.bits, found.is_signed), amount),
        };
        [self.source(source), kind.into(), Operand::Immediate(amount as i32)]
    }

    /// `left` may be the zero register only if `right` is not extended.
    pub fn emit_modified(&mut self, family: Family, size: u8, result: Operand, left: Operand, right: Modified) {
        let opcode = if let Modified::Extended(..) = right { family.extended } else { family.shifted };
        let right = self.modified_operands(right);
        self.emit(opcode, size, (result, left, right));
    }

    /// An integer's register, extended from its width to at least 32 bits.
    pub fn extended(&mut self, value: Value, is_signed: bool) -> VReg {
        let bits = self.ty(value).bits();
        if bits >= 32 || (!is_signed && self.clean_bits(value) >= 32) {
            return self.register(value);
        } else if let Some(constant) = self.values.signed(value) {
            return self.integer(Type::I32, constant);
        }
        let result = self.temporary(Type::I32);
        self.extend(result, Type::I32, value, is_signed);
        result
    }

    /// The bit up to which an integer's register is zero above the value's width: 64, 32, or 0 if that is unknown.
    #[inline]
    pub fn clean_bits(&self, value: Value) -> u32 {
        self.search_clean_bits(value, value, DEEPEST_SEARCH)
    }

    fn search_clean_bits(&self, value: Value, root: Value, depth: u32) -> u32 {
        use BinaryOp::*;
        let (kind, bits) = (self.kind(value), self.ty(value).bits());
        let of = |operand: Value| if depth == 0 { 0 } else { self.search_clean_bits(operand, root, depth - 1) };
        let promised = |flags: ParameterFlags| if flags.contains(ParameterFlags::ZERO_EXTEND) { 32 } else { 0 };
        match kind {
            _ if bits == 64 => 64,
            Kind::Bits(_) | Kind::Load(..) | Kind::Compare(..) | Kind::Atomic { .. } => 64,
            Kind::ExtractElement(..) | Kind::Reduce(..) | Kind::Binary(ShiftRight, ..) => 64,
            Kind::Cast(CastOp::ZeroExtend, _) => 64,
            Kind::Cast(CastOp::Truncate, _) if bits == 1 => 64,
            Kind::Cast(CastOp::Truncate, source)
                if self.fits(source, bits) || self.has_flag(value, InstructionFlags::NO_UNSIGNED_WRAP) =>
            {
                of(source)
            }
            Kind::Cast(CastOp::Truncate, _) | Kind::Unary(UnaryOp::Freeze, _) if bits == 32 => 32,
            Kind::Binary(..) | Kind::Unary(..) | Kind::Ternary(..) | Kind::Select(..) if bits == 32 => 64,
            Kind::Cast(op, _) if bits == 32 && op != CastOp::Bit => 64,
            _ if bits == 32 => 32,
            // The instruction writes a W register, so it is clean throughout or not at all.
            Kind::Binary(And, left, right) if self.masks_upper_bits(left, of) || self.masks_upper_bits(right, of) => 64,
            Kind::Binary(Or | Xor, left, right) | Kind::Select(_, left, right) if of(right) >= 32 && of(left) >= 32 => {
                64
            }
            // Copies and spills of a narrow value keep only 32 bits.
            Kind::Phi { .. } if value == root && depth < DEEPEST_SEARCH => 32,
            Kind::Phi { values, .. }
                if values.len() <= WIDEST_PHI && self.values[values].iter().all(|&input| of(input) >= 32) =>
            {
                32
            }
            Kind::Parameter(index) => {
                promised(self.module.header(self.function.id).signature.parameters[index as usize].attributes.flags)
            }
            Kind::Call(operands, id) if !matches!(self.kind(self.values[operands][0]), Kind::Assembly(_)) => {
                promised(self.values.calls[id].result.flags)
            }
            _ => 0,
        }
    }

    /// Whether `and` with a narrow `value` clears the bits above it. `clean_bits` tells for any but a constant.
    fn masks_upper_bits(&self, value: Value, clean_bits: impl Fn(Value) -> u32) -> bool {
        self.values
            .unsigned(value)
            .map_or_else(|| clean_bits(value) >= 32, |mask| filled_mask(self.ty(value), mask).is_none())
    }

    /// Whether `value` is a phi whose inputs are all clean up to 64 bits. If so, has their copies keep all those bits.
    pub fn keep_phi_clean(&mut self, value: Value) -> bool {
        let values = self.values;
        let mut web: SmallVec<[Value; LARGEST_WEB]> = smallvec![value];
        let mut next = 0;
        while let Some(&member) = web.get(next) {
            match values.kind(member) {
                Kind::Phi { values: inputs, .. } if web.len() + inputs.len() <= LARGEST_WEB => {
                    for &input in &values[inputs] {
                        if !web.contains(&input) {
                            web.push(input);
                        }
                    }
                }
                _ if self.clean_bits(member) == 64 => {}
                _ => return false,
            }
            next += 1;
        }
        for member in web {
            let register = self.register(member);
            self.machine.values[register].class = RegisterClass::General64;
        }
        true
    }

    /// The bits of an integer that may be set.
    pub fn possible_bits(&self, value: Value) -> u64 {
        let all = low_mask(self.ty(value).bits());
        let constant = |operand: Value| self.values.unsigned(operand);
        match self.kind(value) {
            Kind::Bits(bits) => bits,
            Kind::Cast(CastOp::ZeroExtend, source) => low_mask(self.ty(source).bits()),
            Kind::Binary(BinaryOp::And, _, mask) => constant(mask).unwrap_or(all),
            Kind::Binary(BinaryOp::ShiftRight, _, amount) if let Some(amount @ ..64) = constant(amount) => {
                all >> amount
            }
            _ => all,
        }
    }

    /// Whether an integer is known to be below two to the power `bits`.
    pub fn fits(&self, value: Value, bits: u32) -> bool {
        self.possible_bits(value) & !low_mask(bits) == 0
    }
}
