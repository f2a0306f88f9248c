//! The legal types, and the registers that a value of any other type occupies.
//!
//! | Type | Parts |
//! |---|---|
//! | `i24` | One `i32`, zero-extended |
//! | `i160` | Three `i64` limbs, lowest first, the top one zero-extended |
//! | `<6 x float>` | Two `<4 x float>`; the last two lanes are junk |
//! | `<4 x half>`, `<2 x ptr>` | One vector of integers of the same width, as both conventions pass them |
//! | `<4 x i1>` | One `<4 x i32>` whose lanes are all ones or zero |
//! | `<2 x i128>` | The parts of each lane in turn |
//! | `{ i8, i128 }` | The parts of each member in turn |

use limpid_ir::{Shape, Type, TypeKind, Types};

pub(crate) const VECTOR_BITS: u32 = 128;
pub(crate) const LIMB_BITS: u32 = 64;

/// One register of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// A legal type.
    pub ty: Type,
    /// In bytes, in the value's memory layout.
    pub offset: u64,
    /// The scalar or vector that this is part of.
    pub source: Type,
    /// Its place among the parts of `source`.
    pub index: u32,
}

/// Whether a value of this type is exactly one register. `void` is none, and so is not legal.
#[inline]
pub fn is_legal(ty: Type) -> bool {
    if ty.is_integer() {
        let bits = ty.element_bits();
        bits.is_power_of_two() && bits <= LIMB_BITS && bits != 2 && bits != 4
    } else if ty.is_pointer() {
        !is_short_pointer(ty)
    } else {
        ty.is_float() || matches!(ty, Type::V16I8 | Type::V8I16 | Type::V4I32 | Type::V2I64 | Type::V4F32 | Type::V2F64)
    }
}

/// Whether this is one of the two 32-bit pointer types of both targets' data layouts.
#[inline]
pub(crate) fn is_short_pointer(ty: Type) -> bool {
    ty == Type::pointer(270) || ty == Type::pointer(271)
}

/// Visits the registers that a value of this type occupies, in order.
pub fn for_each_part(types: &Types, ty: Type, mut visit: impl FnMut(Part)) {
    for_each_leaf(types, ty, 0, &mut |source, offset| {
        let layout = Layout::of(source);
        for index in 0..layout.count {
            visit(Part { ty: layout.part, offset: offset + u64::from(layout.bits(index).start / 8), source, index });
        }
    });
}

pub fn part_count(types: &Types, ty: Type) -> u32 {
    match types.aggregate(ty).map(|aggregate| &aggregate.shape) {
        None if types.is_sized(ty) => Layout::of(ty).count,
        Some(&Shape::Array { element, length: length @ 1.. }) => part_count(types, element) * length as u32,
        Some(Shape::Struct { fields, .. }) => fields.iter().map(|&field| part_count(types, field)).sum(),
        _ => 0,
    }
}

impl Part {
    /// The bits of the register that belong to the value. The others are padding.
    pub(crate) fn bits(self) -> u32 {
        Layout::of(self.source).bits(self.index).len() as u32
    }

    /// Whether the register has bits that must be kept in a normal form, which other compilers do not promise.
    pub(crate) fn has_spare_bits(self) -> bool {
        Form::of(self.source) == Form::Mask || self.ty.is_integer() && self.bits() < self.ty.bits()
    }
}

/// Visits the scalars and vectors in a type, with their offsets in bytes.
pub(crate) fn for_each_leaf(types: &Types, ty: Type, offset: u64, visit: &mut impl FnMut(Type, u64)) {
    if ty.is_aggregate() {
        types.members(ty).for_each(|(member, start)| for_each_leaf(types, member, offset + start, visit));
    } else if types.is_sized(ty) {
        visit(ty, offset);
    }
}

/// Whether a value of this type is replaced by its parts.
#[inline]
pub(crate) fn is_split(ty: Type) -> bool {
    !is_legal(ty) && !matches!(ty, Type::VOID | Type::LABEL | Type::TOKEN | Type::METADATA)
}

/// How a scalar or vector is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// A legal scalar.
    Scalar,
    /// An odd integer in the next legal width.
    Promoted,
    Limbs,
    /// A vector in 128-bit parts.
    Packed,
    Mask,
    /// A vector as the parts of each lane.
    Scalarized,
}

impl Form {
    pub(crate) fn of(ty: Type) -> Form {
        match ty.kind() {
            TypeKind::Vector { element: Type::I1, .. } => Form::Mask,
            TypeKind::Vector { element, .. } if is_lane(element) => Form::Packed,
            TypeKind::Vector { .. } => Form::Scalarized,
            TypeKind::Integer(bits) if bits > LIMB_BITS => Form::Limbs,
            TypeKind::Integer(_) if !is_legal(ty) => Form::Promoted,
            _ => Form::Scalar,
        }
    }
}

/// Whether this is a 16-bit float, which computes in a wider one.
pub(crate) fn is_short_float(ty: Type) -> bool {
    matches!(ty, Type::HALF | Type::BFLOAT)
}

/// Whether vector registers hold lanes of this type.
pub(crate) fn is_lane(element: Type) -> bool {
    element.is_scalar() && matches!(element.bits(), 8 | 16 | 32 | 64)
}

/// The legal vector that holds lanes of this type.
pub(crate) fn register_of(element: Type) -> Type {
    let element = if element.is_pointer() || is_short_float(element) { element.as_integer() } else { element };
    element.vector(VECTOR_BITS / element.bits())
}

/// The integer type of the lanes in which a mask is held unless a comparison suggests another.
pub(crate) fn mask_element(lanes: u32) -> Type {
    Type::integer((VECTOR_BITS / lanes.next_power_of_two()).clamp(8, LIMB_BITS))
}

/// The narrowest of `i8` to `i64` that holds this many bits.
pub(crate) fn promoted(bits: u32) -> Type {
    Type::integer(bits.next_power_of_two().max(8))
}

/// The parts of a scalar or vector, which all have one type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub(crate) form: Form,
    pub(crate) part: Type,
    pub(crate) count: u32,
    source: Type,
}

impl Layout {
    pub(crate) fn of(source: Type) -> Layout {
        let form = Form::of(source);
        let (part, count) = match form {
            Form::Scalar => (source, 1),
            Form::Promoted => (promoted(source.bits()), 1),
            Form::Limbs => (Type::I64, source.bits().div_ceil(LIMB_BITS)),
            Form::Packed | Form::Mask => {
                let part =
                    register_of(if form == Form::Mask { mask_element(source.lanes()) } else { source.element() });
                (part, source.lanes().div_ceil(part.lanes()))
            }
            Form::Scalarized => {
                let lane = Layout::of(source.element());
                (lane.part, lane.count * source.lanes())
            }
        };
        Layout { form, part, count, source }
    }

    /// The bits of the source that a part stands for.
    pub(crate) fn bits(self, index: u32) -> std::ops::Range<u32> {
        if self.form == Form::Scalarized {
            let lane = Layout::of(self.source.element());
            let (start, bits) = (index / lane.count * lane.source.bits(), lane.bits(index % lane.count));
            return start + bits.start..start + bits.end;
        }
        let stride = if self.form == Form::Mask { self.part.lanes() } else { self.part.bits() };
        index * stride..((index + 1) * stride).min(self.source.bits())
    }
}
