//! Accesses to fat pointers in memory, and through them to buffers.
//!
//! A buffer intrinsic has no ordering, so an atomic access gets fences around it.

use limpid_ir::{
    Access, AtomicOp, BinaryOp, Build, CastOp, Edge, FloatFormat, Kind, Ordering, Predicate, Result, Type, TypeKind,
    Value,
};

use super::body::{Split, Splitter, unsupported};
use super::{OFFSET, is_fat};
use crate::atomics::updated;

/// In the intrinsics' last operand.
const VOLATILE: i64 = 1 << 31;
/// The sizes of access that a buffer has, in bytes.
const WIDTHS: [u64; 6] = [16, 12, 8, 4, 2, 1];

/// A scalar or vector type, as it is in the name of an intrinsic.
pub(super) fn mangled(ty: Type) -> String {
    match ty.kind() {
        TypeKind::Vector { element, lanes } => format!("v{lanes}{}", mangled(element)),
        TypeKind::Pointer { address_space } => format!("p{address_space}"),
        TypeKind::Float(FloatFormat::BFloat) => "bf16".to_owned(),
        TypeKind::Float(format) => format!("f{}", format.bits()),
        _ => format!("i{}", ty.bits()),
    }
}

/// Whether the intrinsics take this type as it is.
fn is_native(ty: Type) -> bool {
    match ty.element() {
        Type::I32 | Type::F32 => !ty.is_vector() || (2..=4).contains(&ty.lanes()),
        _ => [Type::I8, Type::I16, Type::HALF].contains(&ty),
    }
}

/// The accesses that cover `size` bytes: each one's offset and type.
fn chunks(size: u64) -> impl Iterator<Item = (u64, Type)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, width) = (next, WIDTHS.into_iter().find(|width| next + width <= size)?);
        next += width;
        Some((start, if width > 4 { Type::I32.vector(width as u32 / 4) } else { Type::integer(8 * width as u32) }))
    })
}

impl Splitter<'_> {
    /// Rewrites a load, store or atomic operation, and gives its packed result, unless it can stay as it is.
    pub(super) fn access(&mut self, value: Value) -> Result<Option<Value>> {
        let (source, ty) = (&self.source.values, self.source.values.ty(value));
        let (address, accessed, ordering) = match source.kind(value) {
            Kind::Load(address, access) => (address, ty, access.ordering),
            Kind::Store { value, address, access } | Kind::Atomic { value, address, access, .. } => {
                (address, source.ty(value), access.ordering)
            }
            Kind::CompareExchange { address, expected, ordering, .. } => (address, source.ty(expected), ordering),
            _ => unreachable!("it is an access"),
        };
        let has_fat = self.types.has_fat(&self.module.types, accessed);
        if !has_fat && !is_fat(source.ty(address)) {
            return Ok(None);
        }
        if ordering != Ordering::NotAtomic && ![8, 16, 32, 64].contains(&self.module.types.bits(accessed)) {
            return Err(unsupported("an atomic access of this width"));
        }
        let address = self.get(address);
        self.fence(ordering.releases(), Ordering::Release, ordering);
        let result = match source.kind(value) {
            Kind::Load(_, access) => self.load(ty, address, 0, access)?,
            Kind::Store { value, access, .. } => {
                let packed = self.pack(value);
                self.store(packed, accessed, address, 0, access)?;
                self.builder.values().poison(Type::VOID)
            }
            Kind::Atomic { op, value, access, .. } => self.update(op, value, address, access),
            Kind::CompareExchange { expected, replacement, .. } => {
                let [replacement, expected] = [replacement, expected].map(|value| {
                    let value = self.pack(value);
                    self.bits_of(value)
                });
                let old = match self.builder.type_of(expected).bits() {
                    32.. => self.exchange(address, expected, replacement, Access::default()),
                    _ => self.update_in_loop(address, expected, Access::default(), |this, old| {
                        let is_expected = this.builder.compare(Predicate::EQ, old, expected);
                        this.builder.select(is_expected, replacement, old)
                    }),
                };
                let has_swapped = self.builder.compare(Predicate::EQ, old, expected);
                let (empty, old) = (self.builder.values().poison(ty), self.value_of(old, accessed));
                let pair = self.builder.emit(Kind::InsertValue(empty, old, 0), ty);
                self.builder.emit(Kind::InsertValue(pair, has_swapped, 1), ty)
            }
            _ => unreachable!("it is an access"),
        };
        self.fence(ordering.acquires(), Ordering::Acquire, ordering);
        Ok(Some(result))
    }

    fn fence(&mut self, is_needed: bool, half: Ordering, whole: Ordering) {
        let ordering = if whole == Ordering::SequentiallyConsistent { whole } else { half };
        if is_needed {
            self.builder.emit(Kind::Fence { ordering, single_thread: false }, Type::VOID);
        }
    }

    /// Calls `llvm.amdgcn.raw.ptr.NAME`, which is overloaded on its first operand or else on its result.
    fn buffer(&mut self, name: &str, data: &[Value], result: Type, address: Split, at: u64, access: Access) -> Value {
        let Split::Fat([resource, offset]) = address else { unreachable!("the address is a fat pointer") };
        let distance = self.builder.integer(OFFSET, at as i64);
        let offset = self.add_offsets(offset, distance);
        let rest = [0, if access.is_volatile { VOLATILE } else { 0 }].map(|bits| self.builder.integer(Type::I32, bits));
        let ty = data.first().map_or(result, |&first| self.builder.type_of(first));
        let name = format!("llvm.amdgcn.raw.ptr.{name}.{}", mangled(ty));
        self.call_intrinsic(&name, &[data, &[resource, offset], &rest].concat(), result)
    }

    /// The integer of as many bytes as a scalar or vector takes in memory.
    fn stored_integer(&self, ty: Type) -> Result<Type> {
        let bits = u32::try_from(8 * self.module.types.store_size(ty))
            .ok()
            .filter(|&bits| bits <= limpid_ir::limits::INTEGER_BITS);
        bits.map(Type::integer).ok_or_else(|| unsupported("an access of this width"))
    }

    /// The integers of a type's shape. Unlike `Type::as_integer`, it knows the widths of pointers.
    fn integers_like(&self, ty: Type) -> Type {
        ty.with_element(Type::integer(self.module.types.bits(ty.element())))
    }

    fn bits_of(&mut self, mut value: Value) -> Value {
        let ty = self.builder.type_of(value);
        if ty.element().is_pointer() {
            value = self.builder.cast(CastOp::PointerToInteger, value, self.integers_like(ty));
        }
        self.builder.cast(CastOp::Bit, value, Type::integer(self.module.types.bits(ty)))
    }

    fn value_of(&mut self, bits: Value, ty: Type) -> Value {
        let bits = self.builder.resize(bits, Type::integer(self.module.types.bits(ty)), false);
        if !ty.element().is_pointer() {
            return self.builder.cast(CastOp::Bit, bits, ty);
        }
        let integers = self.builder.cast(CastOp::Bit, bits, self.integers_like(ty));
        self.builder.cast(CastOp::IntegerToPointer, integers, ty)
    }

    /// Reads what had the type `ty`, from `at` bytes past the address.
    fn load(&mut self, ty: Type, address: Split, at: u64, access: Access) -> Result<Value> {
        let packed = self.types.packed(&self.module.types, ty);
        let name = if access.is_atomic() { "atomic.buffer.load" } else { "buffer.load" };
        match address {
            Split::Whole(base) if packed == ty || !ty.is_aggregate() => {
                let address = self.builder.offset(base, at as i64);
                Ok(self.builder.load(packed, address, access.at_offset(at)))
            }
            _ if ty.is_aggregate() => {
                let mut whole = self.builder.values().poison(packed);
                for (index, (member, offset)) in (0..).zip(self.module.types.members(ty).collect::<Vec<_>>()) {
                    let member = self.load(member, address, at + offset, access)?;
                    whole = self.builder.emit(Kind::InsertValue(whole, member, index), packed);
                }
                Ok(whole)
            }
            _ if is_native(ty) => Ok(self.buffer(name, &[], ty, address, at, access)),
            _ => {
                let (integer, mut whole) = (self.stored_integer(packed)?, None);
                for (offset, chunk) in chunks(self.module.types.store_size(packed)) {
                    let bits = self.buffer(name, &[], chunk, address, at + offset, access);
                    let bits = self.bits_of(bits);
                    let bits = self.builder.resize(bits, integer, false);
                    let bits = self.builder.with_constant(BinaryOp::ShiftLeft, bits, 8 * offset as i64);
                    whole = Some(whole.map_or(bits, |lower| self.builder.binary(BinaryOp::Or, lower, bits)));
                }
                Ok(self.value_of(whole.expect("a scalar has a byte"), packed))
            }
        }
    }

    fn store(&mut self, value: Value, ty: Type, address: Split, at: u64, access: Access) -> Result<()> {
        let packed = self.builder.type_of(value);
        match address {
            Split::Whole(base) if packed == ty || !ty.is_aggregate() => {
                let address = self.builder.offset(base, at as i64);
                self.builder.store(value, address, access.at_offset(at));
            }
            _ if ty.is_aggregate() => {
                for (index, (member, offset)) in (0..).zip(self.module.types.members(ty).collect::<Vec<_>>()) {
                    let part = self
                        .builder
                        .emit(Kind::ExtractValue(value, index), self.types.packed(&self.module.types, member));
                    self.store(part, member, address, at + offset, access)?;
                }
            }
            _ if is_native(ty) => _ = self.buffer("buffer.store", &[value], Type::VOID, address, at, access),
            _ => {
                let (integer, whole) = (self.stored_integer(packed)?, self.bits_of(value));
                let whole = self.builder.resize(whole, integer, false);
                for (offset, chunk) in chunks(self.module.types.store_size(packed)) {
                    let bits = self.builder.with_constant(BinaryOp::ShiftRight, whole, 8 * offset as i64);
                    let bits = self.value_of(bits, chunk);
                    self.buffer("buffer.store", &[bits], Type::VOID, address, at + offset, access);
                }
            }
        }
        Ok(())
    }

    fn update(&mut self, op: AtomicOp, value: Value, address: Split, access: Access) -> Value {
        let name = match op {
            AtomicOp::Exchange => Some("swap"),
            AtomicOp::SignedMaximum => Some("smax"),
            AtomicOp::SignedMinimum => Some("smin"),
            AtomicOp::IncrementWrapping => Some("inc"),
            AtomicOp::DecrementWrapping => Some("dec"),
            AtomicOp::Add | AtomicOp::Subtract | AtomicOp::And | AtomicOp::Or | AtomicOp::Xor => Some(op.spelling()),
            AtomicOp::UnsignedMaximum | AtomicOp::UnsignedMinimum => Some(op.spelling()),
            // Only some processors have instructions for floats.
            _ => None,
        };
        let (ty, value) = (self.source.values.ty(value), self.pack(value));
        let bits = self.bits_of(value);
        let integer = self.builder.type_of(bits);
        let old = match name.filter(|_| integer.bits() >= 32) {
            Some(name) => self.buffer(&format!("buffer.atomic.{name}"), &[bits], integer, address, 0, access),
            None => self.update_in_loop(address, bits, access, |this, old| {
                let old = this.value_of(old, ty);
                let new = updated(&mut this.builder, op, old, value);
                this.bits_of(new)
            }),
        };
        self.value_of(old, ty)
    }

    /// Gives what was in the buffer.
    fn exchange(&mut self, address: Split, expected: Value, replacement: Value, access: Access) -> Value {
        let ty = self.builder.type_of(expected);
        self.buffer("buffer.atomic.cmpswap", &[replacement, expected], ty, address, 0, access)
    }

    /// Replaces an integer of the type of `like` with what `change` makes of it, and gives the old one. A narrow one is
    /// changed within its 32-bit word.
    fn update_in_loop(
        &mut self,
        address: Split,
        like: Value,
        access: Access,
        change: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let (Split::Fat([resource, mut offset]), ty) = (address, self.builder.type_of(like)) else {
            unreachable!("the address is a fat pointer")
        };
        let word = Type::integer(ty.bits().max(32));
        let mut shift = None;
        if ty != word {
            let byte = self.builder.with_constant(BinaryOp::And, offset, 3);
            shift = Some(self.builder.with_constant(BinaryOp::ShiftLeft, byte, 3));
            offset = self.builder.with_constant(BinaryOp::And, offset, !3);
        }
        let address = Split::Fat([resource, offset]);
        let guess = self.buffer("buffer.load", &[], word, address, 0, Access { is_volatile: true, ..access });
        let (before, [body, after]) = (self.builder.block(), [(); 2].map(|()| self.builder.new_block()));
        self.builder.jump(body);
        self.builder.begin(body);
        let expected = self.builder.emit(Kind::Poison, word);
        let old = shift.map_or(expected, |shift| self.builder.binary(BinaryOp::ShiftRight, expected, shift));
        let old = self.builder.resize(old, ty, false);
        let new = change(self, old);
        let replacement = shift.map_or(new, |shift| {
            let flipped = self.builder.binary(BinaryOp::Xor, old, new);
            let flipped = self.builder.resize(flipped, word, false);
            let flipped = self.builder.binary(BinaryOp::ShiftLeft, flipped, shift);
            self.builder.binary(BinaryOp::Xor, expected, flipped)
        });
        let found = self.exchange(address, expected, replacement, access);
        let is_replaced = self.builder.compare(Predicate::EQ, found, expected);
        self.builder.terminate(Kind::Branch(is_replaced), [after, body].map(Edge::from));
        self.builder.values()[expected].kind = self.builder.function.phi_kind([(before, guess), (body, found)]);
        self.builder.begin(after);
        old
    }

    /// Writes `memcpy` or `memset` as a loop over bytes, since nothing is known about alignment.
    pub(super) fn fill(&mut self, operands: &[Value]) -> Result<()> {
        let access = Access { is_volatile: self.source.values.unsigned(operands[3]) != Some(0), ..Access::default() };
        let length = self.pack(operands[2]);
        let length = self.builder.resize(length, Type::I64, false);
        let (before, [header, body, after]) = (self.builder.block(), [(); 3].map(|()| self.builder.new_block()));
        self.builder.jump(header);
        self.builder.begin(header);
        let index = self.builder.emit(Kind::Poison, Type::I64);
        let has_more = self.builder.compare(Predicate::ULT, index, length);
        self.builder.terminate(Kind::Branch(has_more), [body, after].map(Edge::from));
        self.builder.begin(body);
        let byte = match self.source.values.ty(operands[1]).is_pointer() {
            true => {
                let address = self.element(operands[1], index);
                self.load(Type::I8, address, 0, access)?
            }
            false => self.pack(operands[1]),
        };
        let address = self.element(operands[0], index);
        self.store(byte, Type::I8, address, 0, access)?;
        let (first, next) = (self.builder.integer(Type::I64, 0), self.builder.with_constant(BinaryOp::Add, index, 1));
        self.builder.jump(header);
        self.builder.values()[index].kind = self.builder.function.phi_kind([(before, first), (body, next)]);
        self.builder.begin(after);
        Ok(())
    }

    fn element(&mut self, pointer: Value, index: Value) -> Split {
        match self.get(pointer) {
            Split::Whole(base) => {
                Split::Whole(self.builder.emit(Kind::Offset { base, index, scale: 1 }, self.source.values.ty(pointer)))
            }
            Split::Fat([resource, offset]) => {
                let distance = self.builder.resize(index, OFFSET, false);
                Split::Fat([resource, self.add_offsets(offset, distance)])
            }
        }
    }
}
