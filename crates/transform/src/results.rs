//! Results that are too large for registers. They go through memory, part by part, in the layout of their type.
//!
//! The registers of some vectors do not look like their memory. Their parts then carry the vector's *image*: its bits,
//! from the first part on. Parts that are left over are neither stored nor read.

use limpid_ir::{BinaryOp, Build, CallingConvention, CastOp, Kind, Type, Value};
use smallvec::SmallVec;

use crate::expander::{Expander, Parts};
use crate::parts::{Form, Layout, Part, for_each_leaf};

/// An image is computed as one integer, and no type of whole limbs is wider than this.
const MOST_IMAGE_BITS: u32 = 16_320;

fn has_image(ty: Type) -> bool {
    match Form::of(ty) {
        Form::Mask => true,
        Form::Scalarized => ty.element().is_integer(),
        // No store writes one byte of a vector register.
        Form::Packed => ty.bits() == 8,
        Form::Scalar | Form::Promoted | Form::Limbs => false,
    }
}

impl Part {
    /// Where it lies in a result that is returned through memory.
    pub fn result_offset(self) -> u64 {
        if !has_image(self.source) {
            return self.offset;
        }
        let start = self.offset - u64::from(Layout::of(self.source).bits(self.index).start / 8);
        start + u64::from(self.index * self.ty.bits() / 8)
    }
}

impl Expander<'_> {
    /// Whether `received` is the result of a call, and came through memory.
    pub(crate) fn came_through_memory(&mut self, received: Value) -> bool {
        let Some(&first) = self.parts(received).first() else { return false };
        let Kind::Part(whole, _) = self.arena().kind(first) else { return false };
        let convention = self.arena().kind(whole).call().map(|(_, id)| self.arena().calls[id].convention);
        convention.is_some_and(|convention| self.goes_through_memory(convention, self.ty(received)))
    }

    pub(crate) fn goes_through_memory(&self, convention: CallingConvention, ty: Type) -> bool {
        self.target.returns_in_memory(self.module, convention, ty)
    }

    /// The parts that a return stores.
    pub(crate) fn write_images(&mut self, result: Value) -> Parts {
        self.convert_images(result, |this, layout, ty, parts| {
            let (whole, bits) = (this.assemble(ty, parts), layout.part.bits());
            let whole = this.cast(CastOp::Bit, whole, Type::integer(ty.bits()));
            if ty.bits() <= 8 && layout.count == 1 {
                return Parts::from_slice(&[this.resize(whole, Type::I8, false)]);
            }
            let chunks = (0..layout.count).map(|index| {
                let start = if index * bits < ty.bits() { index * bits } else { 0 };
                let chunk = this.with_constant(BinaryOp::ShiftRight, whole, start.into());
                let chunk = this.resize(chunk, Type::integer(bits), false);
                this.cast(CastOp::Bit, chunk, layout.part)
            });
            chunks.collect()
        })
    }

    /// The inverse of `write_images`, for the parts that a call has loaded.
    pub(crate) fn read_images(&mut self, received: Value) -> Parts {
        self.convert_images(received, |this, layout, ty, parts| {
            let (integer, bits) = (Type::integer(ty.bits()), layout.part.bits());
            let mut whole = this.integer(integer, 0);
            for (start, &part) in (0..ty.bits()).step_by(bits as usize).zip(parts) {
                let chunk = this.cast(CastOp::Bit, part, Type::integer(bits));
                let chunk = this.resize(chunk, integer, false);
                let chunk = this.with_constant(BinaryOp::ShiftLeft, chunk, start.into());
                whole = this.binary(BinaryOp::Or, whole, chunk);
            }
            let vector = this.cast(CastOp::Bit, whole, ty);
            this.parts(vector)
        })
    }

    fn convert_images(&mut self, value: Value, convert: impl Fn(&mut Self, Layout, Type, &[Value]) -> Parts) -> Parts {
        let (mut leaves, parts) = (SmallVec::<[Type; 8]>::new(), self.parts(value));
        for_each_leaf(&self.module.types, self.ty(value), 0, &mut |leaf, _| leaves.push(leaf));
        let (mut remaining, mut converted) = (&parts[..], Parts::new());
        for leaf in leaves {
            let layout = Layout::of(leaf);
            let own = remaining.split_off(..layout.count as usize).expect("each leaf has its parts");
            let fits = leaf.bits() <= MOST_IMAGE_BITS;
            if has_image(leaf) && !fits {
                self.fail(Type::I8, format!("returning {} is not supported", self.module.types.display(leaf)));
            }
            converted.extend(if has_image(leaf) && fits { convert(self, layout, leaf, own) } else { own.into() });
        }
        converted
    }
}
