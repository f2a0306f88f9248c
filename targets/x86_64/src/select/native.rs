//! The instructions that [intrinsics](crate::intrinsics) name.

use limpid_ir::{Intrinsic, Kind, Type, Value};
use limpid_lower::{fixed_def, fixed_use};
use limpid_machine::{MCRegister, Operand, Operands, Role, VReg};
use smallvec::SmallVec;

use super::{Select, Source, exact_size};
use crate::encode::carried::Code;
use crate::features;
use crate::intrinsics::{self, Native};
use crate::opcodes::*;
use crate::registers::{Condition, RAX, RCX, RDX, xmm};

pub fn with_role(value: VReg, role: Role) -> Operand {
    Operand::new(value, role, MCRegister::NONE)
}

impl Select<'_, '_> {
    /// The instruction, and its operands, if `operands` are those of a native intrinsic.
    fn native<'a>(&self, operands: &'a [Value]) -> (Native, &'a [Value]) {
        (intrinsics::native(self.values.unsigned(operands[0]).expect("the code is a constant")), &operands[1..])
    }

    /// Emits an instruction that has no effect. `leading` is its results and all its sources but `last`.
    pub fn emit_carried(&mut self, code: Code, leading: impl Operands, immediate: i32, last: Value) {
        let may_fold = code.has(Code::VEX) || !self.ty(last).is_vector();
        let last = match self.foldable_vector_load(last, may_fold) {
            _ if code.has(Code::NO_MEMORY) => Source::Register(self.register(last)),
            Some(pointer) => Source::Memory(self.address(pointer)),
            None => {
                let last = with_role(self.register(last), Role::UseOrSlot);
                return self.emit(NATIVE, 0, (leading, code.0 as i32, immediate, last));
            }
        };
        self.emit(NATIVE, 0, (leading, code.0 as i32, immediate, last));
    }

    /// The address of a load that can be an instruction's operand. Without a VEX prefix, it must be aligned.
    pub fn foldable_vector_load(&self, mut value: Value, allows_any_alignment: bool) -> Option<Value> {
        while let Some(Kind::Cast(limpid_ir::CastOp::Bit, source)) = self.foldable(value)
            && self.ty(source).is_vector()
        {
            value = source;
        }
        let Kind::Load(_, access) = self.kind(value) else { return None };
        self.foldable_load(value).filter(|_| allows_any_alignment || access.align.bytes() >= 16)
    }

    /// The instruction with a VEX prefix if the function may have one, since that spares copies.
    pub fn preferred(&self, code: Code) -> Code {
        if self.has(features::AVX) && !code.has(Code::LEGACY) { code.with(Code::VEX) } else { code }
    }

    /// The form of an instruction that overwrites its first source unless it has a VEX prefix, and its result.
    fn binary_form(&self, code: Code, result: VReg) -> (Code, Operand) {
        match self.preferred(code) {
            code if code.has(Code::VEX) => (code.extra(1), with_role(result, Role::Def)),
            code => (code, with_role(result, Role::TiedDef)),
        }
    }

    fn emit_binary(&mut self, code: Code, result: VReg, [left, right]: [Value; 2], immediate: i32) {
        let ((code, result), left) = (self.binary_form(code, result), self.register(left));
        self.emit_carried(code, (result, left), immediate, right);
    }

    /// The vector that an instruction of two sources gives. Selection uses this for those that came after SSE2.
    pub fn carried(&mut self, code: Code, sources: [Value; 2], immediate: i32) -> VReg {
        let result = self.temporary(Type::V2I64);
        self.emit_binary(code, result, sources, immediate);
        result
    }

    pub fn carried_on_registers(&mut self, code: Code, [left, right]: [VReg; 2], immediate: i32) -> VReg {
        let result = self.temporary(Type::V2I64);
        let (code, defined) = self.binary_form(code, result);
        self.emit(NATIVE, 0, (defined, left, code.0 as i32, immediate, right));
        result
    }

    /// The same for an instruction of one source.
    pub fn carried_unary(&mut self, code: Code, source: Value, immediate: i32) -> VReg {
        let result = self.temporary(Type::V2I64);
        self.emit_carried(self.preferred(code), with_role(result, Role::Def), immediate, source);
        result
    }

    pub fn select_native(&mut self, value: Value, operands: &[Value]) {
        let (native, sources) = self.native(operands);
        let immediate = sources.last().and_then(|&last| self.values.unsigned(last)).unwrap_or(0) as i32;
        let has_result = self.ty(value) != Type::VOID;
        let result = has_result.then(|| self.register(value));
        let result = || result.expect("the row has a result");
        match native {
            Native::Unary(code) => {
                self.emit_carried(self.preferred(code), with_role(result(), Role::Def), immediate, sources[0]);
            }
            Native::Binary(code) if sources.get(2).is_some_and(|&third| self.ty(third).is_vector()) => {
                let (left, third) = (self.register(sources[0]), fixed_use(self.register(sources[2]), xmm(0)));
                self.emit_carried(code, (with_role(result(), Role::TiedDef), left, third), 0, sources[1]);
            }
            Native::Binary(code) => self.emit_binary(code, result(), [sources[0], sources[1]], immediate),
            Native::Compare(code) => {
                let code = if immediate < 8 { code } else { code.with(Code::VEX) };
                self.emit_binary(code.with(Code::IMMEDIATE), result(), [sources[0], sources[1]], immediate);
            }
            Native::Merging(code) => self.emit_binary(code.with(Code::NO_MEMORY), result(), [sources[0]; 2], 0),
            Native::Swapped(code) => self.emit_binary(code.with(Code::VEX), result(), [sources[1], sources[0]], 0),
            Native::Strings(code, None) => {
                let place = if self.ty(value).is_vector() { xmm(0) } else { RCX };
                self.compare_strings(code, fixed_def(result(), place), sources);
            }
            Native::Test(..) | Native::Strings(..) => {
                let condition = self.emit_test(native, sources).expect("the instruction sets the flags");
                self.set_if(result(), condition);
            }
            Native::Masked(code) => {
                let (address, mask) = (self.address(sources[0]), self.register(sources[1]));
                let (opcode, moved) = match sources.get(2) {
                    Some(&stored) => (NATIVE_EFFECT, self.register(stored).into()),
                    None => (NATIVE, with_role(result(), Role::Def)),
                };
                self.emit(opcode, 0, (moved, mask, code.extra(1).0 as i32, 0, address));
            }
            Native::Memory(code) => {
                let (fixed, address) = (self.fixed_uses(&sources[1..], &[RDX, RAX]), self.address(sources[0]));
                self.emit(NATIVE_EFFECT, 0, (&fixed[..], code.0 as i32, 0, address));
            }
            Native::Read(code) => {
                self.emit(NATIVE_EFFECT, 0, (with_role(result(), Role::Def), code.0 as i32, 0));
                if self.ty(value).is_aggregate() {
                    let (flag, succeeded) = (self.temporary(Type::I1), self.part(value, 1));
                    self.set_if(flag, Condition::BELOW);
                    self.emit(MOVZX, 1, (succeeded, flag));
                }
            }
            Native::Carrying { is_subtraction } => self.select_carrying(value, is_subtraction, sources),
            Native::Fixed(bytes, results, places) => self.select_fixed(value, bytes, results, sources, places),
        }
    }

    fn fixed_uses(&mut self, sources: &[Value], places: &[MCRegister]) -> SmallVec<[Operand; 4]> {
        sources.iter().zip(places).map(|(&source, &place)| fixed_use(self.register(source), place)).collect()
    }

    /// The first two `results` are the halves of a 64-bit number.
    fn select_fixed(
        &mut self,
        value: Value,
        bytes: u32,
        results: &[MCRegister],
        sources: &[Value],
        places: &[MCRegister],
    ) {
        let registers: SmallVec<[VReg; 4]> = results.iter().map(|_| self.temporary(Type::I64)).collect();
        let defined: SmallVec<[Operand; 4]> =
            registers.iter().zip(results).map(|(&value, &place)| fixed_def(value, place)).collect();
        let used = self.fixed_uses(sources, places);
        self.emit(NATIVE_BYTES, bytes.ilog2() as u8 / 8 + 1, (&defined[..], &used[..], bytes as i32));
        if let [low, high, ..] = *registers {
            let shifted = self.compute(Type::I64, SHL, 8, (high, 32));
            self.define(value, OR, 8, (shifted, low));
        }
        if let [_, _, third] = *registers {
            let second_result = self.part(value, 1);
            self.alias(second_result, third);
        }
    }

    fn select_carrying(&mut self, value: Value, is_subtraction: bool, sources: &[Value]) {
        let size = exact_size(self.ty(sources[1]));
        let (result, left, right) = (self.part(value, 1), self.register(sources[1]), self.source(sources[2], size));
        let opcode = if self.values.unsigned(sources[0]) == Some(0) {
            if is_subtraction { SUB } else { ADD_TIED }
        } else {
            // Any carry but zero overflows.
            let carry = self.register(sources[0]);
            self.compute(Type::I8, ADD_TIED, 1, (carry, -1));
            if is_subtraction { SBB } else { ADC }
        };
        self.emit(opcode, size, (result, left, right));
        if self.is_part_needed(value, 0) {
            let carry = self.part(value, 0);
            self.set_if(carry, Condition::BELOW);
        }
    }

    fn compare_strings(&mut self, code: Code, result: Operand, sources: &[Value]) {
        let (first, second, lengths) = match *sources {
            [first, first_length, second, second_length, _] => {
                (first, second, self.fixed_uses(&[first_length, second_length], &[RAX, RDX]))
            }
            _ => (sources[0], sources[1], SmallVec::new()),
        };
        let (first, mode) = (self.register(first), self.values.unsigned(sources[sources.len() - 1]).unwrap_or(0));
        self.emit_carried(self.preferred(code).register(1), (result, first, &lengths[..]), mode as i32, second);
    }

    fn emit_test(&mut self, native: Native, sources: &[Value]) -> Option<Condition> {
        match native {
            Native::Test(code, condition) => {
                let left = self.register(sources[0]);
                self.emit_carried(self.preferred(code), left, 0, sources[1]);
                Some(condition)
            }
            Native::Strings(code, Some(condition)) => {
                let unused = self.temporary(Type::I32);
                self.compare_strings(code, fixed_def(unused, RCX), sources);
                Some(condition)
            }
            _ => None,
        }
    }

    /// Sets the flags from `value`, if that is an instruction that does so and has no other use.
    pub fn native_condition(&mut self, value: Value) -> Option<Condition> {
        let Kind::Intrinsic(Intrinsic::Native, operands) = self.foldable(value)? else { return None };
        let (native, sources) = self.native(&self.0.values[operands]);
        self.emit_test(native, sources)
    }

    /// A register whose lanes have the signs of this mask's: what it compares with zero, or itself.
    pub fn signs_of(&self, mask: Value) -> Value {
        match self.kind(mask) {
            Kind::Compare(limpid_ir::Predicate::SGT, zero, source) if self.values.register_bits(zero) == Some(0) => {
                source
            }
            _ => mask,
        }
    }

    pub fn select_sign_bits(&mut self, value: Value, mask: Value) {
        let (size, source) = (exact_size(self.ty(mask)), self.signs_of(mask));
        let mut source = self.register(source);
        if size == 2 {
            let zero = self.constant(Type::V8I16, limpid_lower::Constant::Bits(0));
            source = self.vector(PACKSS, 2, (source, zero));
        }
        self.define(value, if size <= 2 { PMOVMSKB } else { MOVMSKP }, size, source);
    }
}
