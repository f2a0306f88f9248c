//! Bit casts between any two types of one size, by way of 64-bit words.

use limpid_ir::{BinaryOp, Build, CastOp, Intrinsic, Kind, Predicate, Type, Value, low_mask};

use crate::expander::{Expander, Parts};
use crate::parts::{Form, LIMB_BITS, Layout, is_lane, is_legal, mask_element, register_of};

fn is_baseline(from: Type, to: Type) -> bool {
    let goes_one_way = |from: Type, to: Type| match from {
        Type::F80 | Type::F128 => to == Type::V2I64,
        _ => from.is_float() && to == from.as_integer(),
    };
    is_legal(from)
        && is_legal(to)
        && (from.is_vector() && to.is_vector() || goes_one_way(from, to) || goes_one_way(to, from))
}

impl Expander<'_> {
    pub(crate) fn expand_bit_cast(&mut self, source: Value, ty: Type) -> Option<Value> {
        let from = self.ty(source);
        if from == ty {
            return Some(source);
        }
        if is_baseline(from, ty) {
            return None;
        }
        let layout = Layout::of(ty);
        Some(match (Form::of(from), layout.form) {
            (Form::Packed, Form::Packed) => {
                let parts: Parts =
                    self.parts(source).into_iter().map(|part| self.cast(CastOp::Bit, part, layout.part)).collect();
                self.assemble(ty, &parts)
            }
            (Form::Mask, _)
                if ty.is_integer()
                    && ty.bits() <= 32
                    && let Some(words) = self.gather_registers(source, Type::I32, 1) =>
            {
                let register = self.held_parts(source)[0];
                let is_exact = self.ty(register).lanes() <= ty.bits() && ty.bits().is_power_of_two();
                if is_exact { self.narrow_exactly(words[0], ty) } else { self.resize(words[0], ty, false) }
            }
            (Form::Packed, Form::Scalar) if is_lane(ty) => {
                let vector = self.cast(CastOp::Bit, source, ty.vector(1));
                self.extract_lane(vector, 0)
            }
            (Form::Scalar, Form::Packed) if is_lane(from) => {
                let vector = self.build_vector(from.vector(1), &[source]);
                self.cast(CastOp::Bit, vector, ty)
            }
            _ if (from == Type::F128 || ty == Type::F128) && is_legal(from) && is_legal(ty) => {
                let register = self.cast(CastOp::Bit, source, Type::V2I64);
                self.cast(CastOp::Bit, register, ty)
            }
            _ => {
                let words = self.words_of(source);
                self.value_of_words(ty, &words)
            }
        })
    }

    /// The bits of a scalar or vector as `i64`s, lowest first. Above them is zero, or a vector's padding.
    pub(crate) fn words_of(&mut self, value: Value) -> Parts {
        let ty = self.ty(value);
        let count = ty.bits().div_ceil(LIMB_BITS) as usize;
        match Form::of(ty) {
            Form::Scalar if ty.bits() > LIMB_BITS => {
                let register = self.cast(CastOp::Bit, value, Type::V2I64);
                let mut words = self.lanes(register);
                words[1] = self.keep_low_bits(words[1], ty.bits() - LIMB_BITS);
                words
            }
            Form::Scalar | Form::Promoted | Form::Limbs => {
                let integer = self.reinterpret(value, ty.as_integer());
                self.parts(integer).into_iter().map(|part| self.resize(part, Type::I64, false)).collect()
            }
            Form::Packed => {
                let registers: Parts =
                    self.parts(value).into_iter().map(|part| self.cast(CastOp::Bit, part, Type::V2I64)).collect();
                (0..count).map(|index| self.read_register_lane(registers[index / 2], index as u32 % 2)).collect()
            }
            Form::Mask => self.gather_mask(value, count),
            Form::Scalarized => {
                let (mut words, lane_bits) = (Parts::from_elem(self.integer(Type::I64, 0), count), ty.element_bits());
                for (lane, scalar) in (0..).zip(self.lanes(value)) {
                    for (start, word) in (0..lane_bits).step_by(LIMB_BITS as usize).zip(self.words_of(scalar)) {
                        self.deposit(&mut words, lane * lane_bits + start, (lane_bits - start).min(LIMB_BITS), word);
                    }
                }
                words
            }
        }
    }

    /// Adds a zero-extended field of up to 64 bits to words that are zero there.
    fn deposit(&mut self, words: &mut [Value], start: u32, bits: u32, field: Value) {
        let (index, shift) = ((start / LIMB_BITS) as usize, start % LIMB_BITS);
        let low = self.shift_left(field, shift);
        words[index] = self.binary(BinaryOp::Or, words[index], low);
        if shift + bits > LIMB_BITS {
            let high = self.shift_right(field, LIMB_BITS - shift);
            words[index + 1] = self.binary(BinaryOp::Or, words[index + 1], high);
        }
    }

    /// A field of up to 64 bits, with junk above it.
    fn field(&mut self, words: &[Value], start: u32, bits: u32) -> Value {
        let (index, shift) = ((start / LIMB_BITS) as usize, start % LIMB_BITS);
        let low = self.shift_right(words[index], shift);
        if shift + bits <= LIMB_BITS {
            return low;
        }
        let high = self.shift_left(words[index + 1], LIMB_BITS - shift);
        self.binary(BinaryOp::Or, low, high)
    }

    pub(crate) fn has_sign_bits(&mut self, register: Value) -> bool {
        let operands = self.values().list([register]);
        self.supports(Kind::Intrinsic(Intrinsic::SignBits, operands), Type::I32)
    }

    pub(crate) fn sign_bits_of(&mut self, register: Value) -> Value {
        let operands = self.values().list([register]);
        self.keep(Kind::Intrinsic(Intrinsic::SignBits, operands), Type::I32)
    }

    /// One bit for each lane of a mask's register, if the target can take their signs or add them.
    fn register_bits(&mut self, register: Value) -> Option<Value> {
        if self.has_sign_bits(register) {
            return Some(self.sign_bits_of(register));
        }
        let ty = self.ty(register);
        self.supports(Kind::Reduce(BinaryOp::Add, register), ty.element()).then(|| {
            let weights = self.vector_constant(ty, |lane| 1 << (lane % 8));
            let mut weighted = self.binary(BinaryOp::And, register, weights);
            if ty == Type::V16I8 {
                // A byte would not hold the sixteen bits, so the two halves become the two bytes of words.
                let upper = self.shuffle(weighted, weighted, (8..16).chain(0..8));
                let pairs = self.shuffle(weighted, upper, (0..16).map(|lane| lane / 2 + lane % 2 * 16));
                weighted = self.cast(CastOp::Bit, pairs, Type::V8I16);
            }
            let sum = self.keep(Kind::Reduce(BinaryOp::Add, weighted), self.ty(weighted).element());
            self.resize(sum, Type::I32, false)
        })
    }

    /// The lanes of a mask as the bits of `count` integers of type `word`, with junk above them.
    fn gather_registers(&mut self, mask: Value, word: Type, count: usize) -> Option<Parts> {
        let registers = self.held_parts(mask);
        let (width, mut words) = (self.ty(registers[0]).lanes(), Parts::from_elem(self.integer(word, 0), count));
        for (first, register) in (0..).step_by(width as usize).zip(registers) {
            let bits = self.register_bits(register)?;
            let bits = self.cast(CastOp::ZeroExtend, bits, word);
            self.deposit(&mut words, first, width, bits);
        }
        Some(words)
    }

    /// Leaves one bit of each lane, a different one for each lane of a word, and sums the lanes by a multiplication.
    fn gather_mask(&mut self, mask: Value, count: usize) -> Parts {
        let (lanes, registers) = (self.ty(mask).lanes(), self.held_parts(mask));
        let register = self.ty(registers[0]);
        if let Some(mut words) = self.gather_registers(mask, Type::I64, count) {
            if !lanes.is_multiple_of(register.lanes()) {
                words[count - 1] = self.keep_low_bits(words[count - 1], lanes % LIMB_BITS);
            }
            return words;
        }
        let (width, bits) = (register.lanes() / 2, register.element_bits());
        let mut words = Parts::from_elem(self.integer(Type::I64, 0), count);
        for (first, part) in (0..).step_by(register.lanes() as usize).zip(registers) {
            let weights = self.vector_constant(register, |lane| u64::from(first + lane < lanes) << (lane % width));
            let weighted = self.binary(BinaryOp::And, part, weights);
            let halves = self.cast(CastOp::Bit, weighted, Type::V2I64);
            for half in (0..2).filter(|half| first + half * width < lanes) {
                let word = self.read_register_lane(halves, half);
                let sums = self.with_constant(BinaryOp::Multiply, word, (u64::MAX / low_mask(bits)) as i64);
                let gathered = self.shift_right(sums, LIMB_BITS - bits);
                self.deposit(&mut words, first + half * width, width, gathered);
            }
        }
        words
    }

    /// The scalar or vector that has the low bits of these words.
    pub(crate) fn value_of_words(&mut self, ty: Type, words: &[Value]) -> Value {
        let layout = Layout::of(ty);
        match layout.form {
            Form::Scalar if ty.bits() > LIMB_BITS => {
                let register = self.build_vector(Type::V2I64, words);
                self.cast(CastOp::Bit, register, ty)
            }
            Form::Scalar | Form::Promoted => {
                let integer = self.resize(words[0], ty.as_integer(), false);
                self.reinterpret(integer, ty)
            }
            Form::Limbs => self.wrap(ty, Parts::from_slice(words)),
            Form::Packed => {
                let registers = self.parts_from_lanes(Type::I64.vector(words.len() as u32), words);
                let parts: Parts =
                    registers.into_iter().map(|part| self.cast(CastOp::Bit, part, layout.part)).collect();
                self.assemble(ty, &parts)
            }
            Form::Mask => self.scatter_mask(ty, words),
            Form::Scalarized => {
                let (mut lanes, lane_bits) = (Parts::new(), ty.element_bits());
                for lane in 0..ty.lanes() {
                    let fields: Parts = (0..lane_bits)
                        .step_by(LIMB_BITS as usize)
                        .map(|start| self.field(words, lane * lane_bits + start, (lane_bits - start).min(LIMB_BITS)))
                        .collect();
                    lanes.push(self.value_of_words(ty.element(), &fields));
                }
                self.build_vector(ty, &lanes)
            }
        }
    }

    /// Gives each lane a copy of its register's bits, and tests its own. A byte would not hold the sixteen bits.
    fn scatter_mask(&mut self, ty: Type, words: &[Value]) -> Value {
        let register = register_of(Type::integer(mask_element(ty.lanes()).bits().clamp(16, 32)));
        let weights = self.vector_constant(register, |lane| 1 << lane);
        let mut parts = Parts::new();
        for first in (0..ty.lanes()).step_by(register.lanes() as usize) {
            let bits = self.field(words, first, register.lanes());
            let bits = self.resize(bits, register.element(), false);
            let copies = self.splat(register, bits);
            let own = self.binary(BinaryOp::And, copies, weights);
            let is_set = self.compare(Predicate::EQ, own, weights);
            parts.push(self.spread(is_set, register.element()));
        }
        self.assemble(ty, &parts)
    }
}
