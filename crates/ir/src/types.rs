//! Types.
//!
//! Scalars and vectors are packed into the [`Type`] handle itself, so the common questions need no table. Only
//! arrays and structures are interned. That table can grow while functions compile; its indices then depend on
//! timing, so nothing may order by them.

use std::sync::RwLock;

use hashbrown::HashMap;

use crate::{Align, DataLayout, Error, Result, limits, spelled_enum};

spelled_enum! {
    pub enum FloatFormat {
        Half = b"half",
        BFloat = b"bfloat",
        Single = b"float",
        Double = b"double",
        X87 = b"x86_fp80",
        Quad = b"fp128",
    }
}

impl FloatFormat {
    const ALL: [FloatFormat; 6] = [Self::Half, Self::BFloat, Self::Single, Self::Double, Self::X87, Self::Quad];

    pub fn bits(self) -> u32 {
        [16, 16, 32, 64, 80, 128][self as usize]
    }

    pub fn exponent_bits(self) -> u32 {
        [5, 8, 8, 11, 15, 15][self as usize]
    }

    /// The bits below the exponent, which for x87 include the integer bit.
    pub fn significand_bits(self) -> u32 {
        self.bits() - 1 - self.exponent_bits()
    }

    pub fn bias(self) -> u32 {
        (1 << (self.exponent_bits() - 1)) - 1
    }

    /// The encoding of two to the power `exponent`, which is infinity if that is too large.
    pub fn power_of_two(self, exponent: u32) -> u128 {
        let biased = (self.bias() + exponent).min((1 << self.exponent_bits()) - 1);
        u128::from(biased) << self.significand_bits() | u128::from(self == FloatFormat::X87) << 63
    }
}

/// Four bits of tag; then either an aggregate's index, or 14 bits of lane count (zero for a scalar) and 14 bits of
/// width, float format or address space.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeKind {
    Void,
    Label,
    Token,
    Metadata,
    Integer(u32),
    Float(FloatFormat),
    Pointer { address_space: u32 },
    Vector { element: Type, lanes: u32 },
    Aggregate,
}

const FIELD_BITS: u32 = 14;
const FIELD_MASK: u32 = (1 << FIELD_BITS) - 1;
const TAG_SHIFT: u32 = 2 * FIELD_BITS;
const TAG_SPECIAL: u32 = 0;
const TAG_INTEGER: u32 = 1;
const TAG_FLOAT: u32 = 2;
const TAG_POINTER: u32 = 3;
const TAG_AGGREGATE: u32 = 4;

impl Type {
    pub const VOID: Type = Type(0);
    pub const LABEL: Type = Type(1);
    pub const TOKEN: Type = Type(2);
    pub const METADATA: Type = Type(3);
    pub const I1: Type = Type::integer(1);
    pub const I8: Type = Type::integer(8);
    pub const I16: Type = Type::integer(16);
    pub const I32: Type = Type::integer(32);
    pub const I64: Type = Type::integer(64);
    pub const I128: Type = Type::integer(128);
    pub const HALF: Type = Type::float(FloatFormat::Half);
    pub const BFLOAT: Type = Type::float(FloatFormat::BFloat);
    pub const F32: Type = Type::float(FloatFormat::Single);
    pub const F64: Type = Type::float(FloatFormat::Double);
    pub const F80: Type = Type::float(FloatFormat::X87);
    pub const F128: Type = Type::float(FloatFormat::Quad);
    pub const PTR: Type = Type::pointer(0);
    pub const V16I8: Type = Type::I8.vector(16);
    pub const V8I16: Type = Type::I16.vector(8);
    pub const V4I32: Type = Type::I32.vector(4);
    pub const V2I64: Type = Type::I64.vector(2);
    pub const V4F32: Type = Type::F32.vector(4);
    pub const V2F64: Type = Type::F64.vector(2);

    pub const fn integer(bits: u32) -> Type {
        debug_assert!(bits > 0 && bits <= FIELD_MASK);
        Type(TAG_INTEGER << TAG_SHIFT | bits)
    }

    pub const fn float(format: FloatFormat) -> Type {
        Type(TAG_FLOAT << TAG_SHIFT | format as u32)
    }

    pub const fn pointer(address_space: u32) -> Type {
        Type(TAG_POINTER << TAG_SHIFT | address_space)
    }

    /// A vector of this scalar.
    pub const fn vector(self, lanes: u32) -> Type {
        debug_assert!(lanes > 0 && lanes <= FIELD_MASK);
        Type(self.0 | lanes << FIELD_BITS)
    }

    #[inline]
    fn tag(self) -> u32 {
        self.0 >> TAG_SHIFT
    }

    #[inline]
    pub fn kind(self) -> TypeKind {
        let payload = self.0 & FIELD_MASK;
        match self.tag() {
            TAG_SPECIAL => [TypeKind::Void, TypeKind::Label, TypeKind::Token, TypeKind::Metadata][payload as usize],
            TAG_AGGREGATE => TypeKind::Aggregate,
            _ if self.is_vector() => TypeKind::Vector { element: self.element(), lanes: self.lanes() },
            TAG_INTEGER => TypeKind::Integer(payload),
            TAG_FLOAT => TypeKind::Float(FloatFormat::ALL[payload as usize]),
            _ => TypeKind::Pointer { address_space: payload },
        }
    }

    #[inline]
    pub fn is_aggregate(self) -> bool {
        self.tag() == TAG_AGGREGATE
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        !self.is_aggregate() && self.0 >> FIELD_BITS & FIELD_MASK != 0
    }

    #[inline]
    pub fn is_integer(self) -> bool {
        self.0 >> FIELD_BITS == TAG_INTEGER << FIELD_BITS
    }

    #[inline]
    pub fn is_float(self) -> bool {
        self.0 >> FIELD_BITS == TAG_FLOAT << FIELD_BITS
    }

    #[inline]
    pub fn is_pointer(self) -> bool {
        self.0 >> FIELD_BITS == TAG_POINTER << FIELD_BITS
    }

    #[inline]
    pub fn is_integer_or_pointer(self) -> bool {
        self.is_integer() || self.is_pointer()
    }

    #[inline]
    pub fn is_scalar(self) -> bool {
        self.is_integer_or_pointer() || self.is_float()
    }

    /// A vector's element type; any other type is its own.
    #[inline]
    pub fn element(self) -> Type {
        if self.is_aggregate() { self } else { Type(self.0 & !(FIELD_MASK << FIELD_BITS)) }
    }

    /// A vector's lane count; any other type has one lane.
    #[inline]
    pub fn lanes(self) -> u32 {
        if self.is_vector() { self.0 >> FIELD_BITS & FIELD_MASK } else { 1 }
    }

    /// This scalar or vector with another element type.
    pub fn with_element(self, element: Type) -> Type {
        if self.is_vector() { element.vector(self.lanes()) } else { element }
    }

    pub fn float_format(self) -> Option<FloatFormat> {
        (self.tag() == TAG_FLOAT).then(|| FloatFormat::ALL[(self.0 & FIELD_MASK) as usize])
    }

    /// The width of one lane, taking pointers as 64 bits wide, as they are on every target with an emitter.
    #[inline]
    pub fn element_bits(self) -> u32 {
        match self.tag() {
            TAG_INTEGER => self.0 & FIELD_MASK,
            TAG_FLOAT => FloatFormat::ALL[(self.0 & FIELD_MASK) as usize].bits(),
            TAG_POINTER => 64,
            _ => 0,
        }
    }

    /// The width of all lanes together.
    #[inline]
    pub fn bits(self) -> u32 {
        self.element_bits() * self.lanes()
    }

    /// The integer scalar or vector of the same shape.
    pub fn as_integer(self) -> Type {
        self.with_element(Type::integer(self.element_bits()))
    }
}

impl std::fmt::Debug for Type {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.kind().fmt(formatter)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Array { element: Type, length: u64 },
    Struct { fields: Box<[Type]>, packed: bool },
    Opaque,
}

/// An array or structure, with its layout.
#[derive(Debug)]
pub struct Aggregate {
    pub shape: Shape,
    pub name: Option<Box<[u8]>>,
    pub size: u64,
    pub align: Align,
    /// The scalars and vector lanes in it, saturating.
    pub leaf_count: u64,
    is_sized: bool,
    field_offsets: Box<[u64]>,
    depth: u32,
}

impl Aggregate {
    pub fn member_count(&self) -> u64 {
        match &self.shape {
            Shape::Array { length, .. } => *length,
            Shape::Struct { fields, .. } => fields.len() as u64,
            Shape::Opaque => 0,
        }
    }
}

#[derive(Debug)]
pub struct Types {
    pub layout: DataLayout,
    aggregates: boxcar::Vec<Aggregate>,
    unnamed: RwLock<HashMap<Shape, Type>>,
}

impl Types {
    pub fn new(layout: DataLayout) -> Types {
        Types { layout, aggregates: boxcar::Vec::new(), unnamed: RwLock::default() }
    }

    pub fn intern(&self, shape: Shape) -> Result<Type> {
        const POISONED: &str = "no code panics while it holds the type table";
        if let Some(&ty) = self.unnamed.read().expect(POISONED).get(&shape) {
            return Ok(ty);
        }
        let ty = self.add(shape.clone(), None)?;
        Ok(*self.unnamed.write().expect(POISONED).entry(shape).or_insert(ty))
    }

    /// The unnamed, unpacked structure of two scalars or vectors.
    pub fn pair(&self, first: Type, second: Type) -> Type {
        self.intern(Shape::Struct { fields: [first, second].into(), packed: false }).expect("a pair is within limits")
    }

    /// Adds a type that is distinct from all others.
    pub fn add(&self, shape: Shape, name: Option<Box<[u8]>>) -> Result<Type> {
        let (members, repeats, packed) = match &shape {
            Shape::Array { element, length } => (std::slice::from_ref(element), *length, false),
            Shape::Struct { fields, packed } => (&fields[..], 1, *packed),
            Shape::Opaque => (&[][..], 0, false),
        };
        let too_large = || Error::new("the type is larger than the limit of 2^62 bytes");
        let (mut size, mut align, mut leaf_count, mut depth) = (0, Align::BYTE, 0u64, 0);
        let mut field_offsets = Vec::with_capacity(members.len());
        for &member in members {
            let member_align = if packed { Align::BYTE } else { self.align(member) };
            align = align.max(member_align);
            size = member_align.round_up(size);
            field_offsets.push(size);
            size = Some(size + self.size(member)).filter(|&end| end <= limits::TYPE_BYTES).ok_or_else(too_large)?;
            leaf_count = leaf_count.saturating_add(self.leaf_count(member));
            depth = depth.max(self.aggregate(member).map_or(0, |inner| inner.depth));
        }
        if depth >= limits::NESTING {
            return Err(Error::new(format!("types are nested deeper than the limit of {}", limits::NESTING)));
        }
        let size = align.round_up(size).checked_mul(repeats).filter(|&size| size <= limits::TYPE_BYTES);
        let index = self.aggregates.push(Aggregate {
            size: size.ok_or_else(too_large)?,
            is_sized: shape != Shape::Opaque && members.iter().all(|&member| self.is_sized(member)),
            shape,
            name,
            align,
            leaf_count: leaf_count.max(1).saturating_mul(repeats),
            field_offsets: field_offsets.into(),
            depth: depth + 1,
        });
        Ok(Type(TAG_AGGREGATE << TAG_SHIFT | index as u32))
    }

    #[inline]
    pub fn aggregate(&self, ty: Type) -> Option<&Aggregate> {
        ty.is_aggregate().then(|| &self.aggregates[(ty.0 & ((1 << TAG_SHIFT) - 1)) as usize])
    }

    /// Each type that has a name.
    pub fn named(&self) -> impl Iterator<Item = (Type, &Aggregate)> {
        let named = self.aggregates.iter().filter(|(_, aggregate)| aggregate.name.is_some());
        named.map(|(index, aggregate)| (Type(TAG_AGGREGATE << TAG_SHIFT | index as u32), aggregate))
    }

    /// Keeps the definition of a type that a pass has replaced out of printed IR.
    pub fn forget_name(&mut self, aggregate: Type) {
        self.aggregates.get_mut((aggregate.0 & ((1 << TAG_SHIFT) - 1)) as usize).expect("the type exists").name = None;
    }

    /// The type and byte offset of an aggregate's member.
    pub fn member(&self, ty: Type, index: u64) -> Option<(Type, u64)> {
        let aggregate = self.aggregate(ty).filter(|aggregate| index < aggregate.member_count())?;
        match &aggregate.shape {
            Shape::Array { element, .. } => Some((*element, index * self.size(*element))),
            Shape::Struct { fields, .. } => Some((fields[index as usize], aggregate.field_offsets[index as usize])),
            Shape::Opaque => None,
        }
    }

    pub fn members(&self, ty: Type) -> impl Iterator<Item = (Type, u64)> {
        (0..).map_while(move |index| self.member(ty, index))
    }

    pub fn leaf_count(&self, ty: Type) -> u64 {
        self.aggregate(ty).map_or(ty.lanes().into(), |aggregate| aggregate.leaf_count)
    }

    #[inline]
    pub fn is_sized(&self, ty: Type) -> bool {
        self.aggregate(ty).map_or(ty.tag() != TAG_SPECIAL, |aggregate| aggregate.is_sized)
    }

    /// The width of a scalar or vector under this module's data layout.
    #[inline]
    pub fn bits(&self, ty: Type) -> u32 {
        match ty.element().kind() {
            TypeKind::Pointer { address_space } => self.layout.pointer_bits(address_space) * ty.lanes(),
            _ => ty.bits(),
        }
    }

    /// The bytes that a store of this type writes.
    pub fn store_size(&self, ty: Type) -> u64 {
        self.aggregate(ty).map_or_else(|| self.bits(ty).div_ceil(8).into(), |aggregate| aggregate.size)
    }

    /// The distance between elements of an array of this type.
    #[inline]
    pub fn size(&self, ty: Type) -> u64 {
        if ty == Type::I8 { 1 } else { self.align(ty).round_up(self.store_size(ty)) }
    }

    pub fn align(&self, ty: Type) -> Align {
        match ty.kind() {
            TypeKind::Integer(bits) => self.layout.integer_align(bits),
            TypeKind::Float(format) => self.layout.float_align(format.bits()),
            TypeKind::Pointer { address_space } => self.layout.pointer_align(address_space),
            TypeKind::Vector { .. } => Align::of(self.store_size(ty)),
            _ => self.aggregate(ty).map_or(Align::BYTE, |aggregate| aggregate.align),
        }
    }
}
