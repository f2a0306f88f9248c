//! Addresses, and loads and stores of illegal types. No access touches a byte that its type does not have.

use limpid_ir::{Access, Align, BinaryOp, Build, CastOp, Kind, Type, Value};

use crate::expander::{Expander, Parts};
use crate::parts::{Form, Layout, for_each_leaf, is_legal, is_short_pointer, register_of};
use crate::pass::SHORT_POINTERS;

/// The offsets and sizes of the accesses that make up at most 15 bytes, largest first.
fn pieces(bytes: u32) -> impl Iterator<Item = (u32, u32)> {
    [8, 4, 2, 1].into_iter().filter(move |size| bytes & size != 0).map(move |size| (bytes & !(2 * size - 1), size))
}

/// The scalar in which a piece of a vector register moves. Floats stay floats.
fn piece_type(register: Type, bytes: u32) -> Type {
    match (register.element().is_float(), bytes) {
        (true, 8) => Type::F64,
        (true, _) => Type::F32,
        (false, _) => Type::integer(8 * bytes),
    }
}

/// Whether lanes share bytes in memory.
fn is_bit_packed(ty: Type) -> bool {
    ty.is_vector() && !ty.element_bits().is_multiple_of(8)
}

impl Expander<'_> {
    #[inline]
    pub(crate) fn expand_offset(&mut self, base: Value, index: Value, scale: u32, ty: Type) -> Option<Value> {
        if ty.is_vector() {
            return Some(self.offset_lanes(base, index, scale, ty));
        }
        (self.ty(index) != Type::I64).then(|| {
            let index = self.resize(index, Type::I64, true);
            self.keep(Kind::Offset { base, index, scale }, ty)
        })
    }

    fn offset_lanes(&mut self, base: Value, index: Value, scale: u32, ty: Type) -> Value {
        let index = self.resize(index, self.ty(index).with_element(Type::I64), true);
        let distance = match scale.is_power_of_two() {
            true => self.shift_left(index, scale.ilog2()),
            false => self.with_constant(BinaryOp::Multiply, index, scale.into()),
        };
        let base = self.cast(CastOp::PointerToInteger, base, self.ty(base).as_integer());
        let [base, distance] = [base, distance]
            .map(|term| if self.ty(term).is_vector() { term } else { self.splat(ty.as_integer(), term) });
        let sum = self.binary(BinaryOp::Add, base, distance);
        self.retype(sum, ty)
    }

    #[inline]
    pub(crate) fn expand_alloca(&mut self, element: Type, count: Value, align: Align, ty: Type) -> Option<Value> {
        let from = self.ty(count);
        if from == Type::I64 || is_legal(from) && self.arena().unsigned(count).is_some() {
            return None;
        }
        let count = self.resize(count, Type::I64, false);
        Some(self.keep(Kind::Alloca { element, count, align }, ty))
    }

    #[inline]
    pub(crate) fn expand_load(&mut self, ty: Type, address: Value, access: Access) -> Option<Value> {
        if access.is_atomic() {
            return self.expand_atomic_load(ty, address, access);
        }
        (!is_legal(ty)).then(|| {
            let mut parts = Parts::new();
            for_each_leaf(&self.module.types, ty, 0, &mut |leaf, offset| {
                parts.extend(self.load_leaf(leaf, address, offset, access));
            });
            self.assemble(ty, &parts)
        })
    }

    #[inline]
    pub(crate) fn expand_store(&mut self, value: Value, address: Value, access: Access) -> Option<Value> {
        if access.is_atomic() {
            return self.expand_atomic_store(value, address, access);
        }
        let ty = self.ty(value);
        (!is_legal(ty)).then(|| {
            if ty.is_aggregate() {
                let (parts, mut next) = (self.parts(value), 0);
                for_each_leaf(&self.module.types, ty, 0, &mut |leaf, offset| {
                    let count = Layout::of(leaf).count as usize;
                    let member = self.assemble(leaf, &parts[next..next + count]);
                    self.store_leaf(member, address, offset, access);
                    next += count;
                });
            } else {
                self.store_leaf(value, address, 0, access);
            }
            self.nothing()
        })
    }

    /// `access` describes `base`.
    pub(crate) fn load_at(&mut self, ty: Type, base: Value, offset: u64, access: Access) -> Value {
        let address = self.offset(base, offset as i64);
        self.keep(Kind::Load(address, access.at_offset(offset)), ty)
    }

    pub(crate) fn store_at(&mut self, value: Value, base: Value, offset: u64, access: Access) {
        let address = self.offset(base, offset as i64);
        self.keep(Kind::Store { value, address, access: access.at_offset(offset) }, Type::VOID);
    }

    fn load_leaf(&mut self, ty: Type, base: Value, offset: u64, access: Access) -> Parts {
        if is_short_pointer(ty.element()) {
            self.fail(ty, SHORT_POINTERS);
        }
        if is_bit_packed(ty) {
            let bytes = ty.bits().div_ceil(8);
            let words: Parts = (0..bytes)
                .step_by(8)
                .map(|start| {
                    self.load_register(Type::I64, (bytes - start).min(8), base, offset + u64::from(start), access)
                })
                .collect();
            let vector = self.value_of_words(ty, &words);
            return self.parts(vector);
        }
        let (layout, mut parts) = (Layout::of(ty), Parts::new());
        for bits in (0..layout.count).map(|index| layout.bits(index)) {
            let (start, length) = (offset + u64::from(bits.start / 8), bits.len() as u32);
            let loaded = self.load_register(layout.part, length.div_ceil(8), base, start, access);
            let has_spare_bits = layout.form != Form::Scalar && !length.is_multiple_of(8);
            parts.push(if has_spare_bits { self.keep_low_bits(loaded, length) } else { loaded });
        }
        parts
    }

    fn store_leaf(&mut self, value: Value, base: Value, offset: u64, access: Access) {
        let ty = self.ty(value);
        if is_short_pointer(ty.element()) {
            self.fail(ty, SHORT_POINTERS);
        } else if is_bit_packed(ty) {
            let bytes = ty.bits().div_ceil(8);
            for (start, word) in (0..bytes).step_by(8).zip(self.words_of(value)) {
                self.store_register(word, (bytes - start).min(8), base, offset + u64::from(start), access);
            }
        } else {
            for (index, part) in (0..).zip(self.parts(value)) {
                let bits = Layout::of(ty).bits(index);
                self.store_register(
                    part,
                    bits.len().div_ceil(8) as u32,
                    base,
                    offset + u64::from(bits.start / 8),
                    access,
                );
            }
        }
    }

    /// Loads the low bytes of a register. The rest of an integer is zero, and the rest of a vector is junk.
    fn load_register(&mut self, ty: Type, bytes: u32, base: Value, offset: u64, access: Access) -> Value {
        if bytes == ty.bits().div_ceil(8) {
            return self.load_at(ty, base, offset, access);
        }
        let mut register = if ty.is_vector() { self.poison(ty) } else { self.integer(ty, 0) };
        for (start, size) in pieces(bytes) {
            let piece = self.load_at(piece_type(ty, size), base, offset + u64::from(start), access);
            register = if ty.is_vector() {
                let lanes = self.cast(CastOp::Bit, register, register_of(self.ty(piece)));
                self.insert_lane(lanes, piece, start / size)
            } else {
                let extended = self.resize(piece, ty, false);
                let placed = self.shift_left(extended, 8 * start);
                self.binary(BinaryOp::Or, register, placed)
            };
        }
        self.cast(CastOp::Bit, register, ty)
    }

    fn store_register(&mut self, register: Value, bytes: u32, base: Value, offset: u64, access: Access) {
        let ty = self.ty(register);
        if bytes == ty.bits().div_ceil(8) {
            return self.store_at(register, base, offset, access);
        }
        for (start, size) in pieces(bytes) {
            let piece = if ty.is_vector() {
                let lanes = self.cast(CastOp::Bit, register, register_of(piece_type(ty, size)));
                self.read_register_lane(lanes, start / size)
            } else {
                let lowered = self.shift_right(register, 8 * start);
                self.resize(lowered, piece_type(ty, size), false)
            };
            self.store_at(piece, base, offset + u64::from(start), access);
        }
    }
}
