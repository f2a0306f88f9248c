//! Constant expressions.
//!
//! One that is an address plus a constant, or a plain number, is folded. Any other stays an operation that no block
//! holds.

use limpid_ir::{CastOp, Kind, Result, Type, Value, low_mask};

use super::Operations;

/// In an initialiser, an array of literals of one of these types is kept as its bytes.
pub(crate) const DATA_ELEMENTS: [Type; 7] =
    [Type::I8, Type::I16, Type::I32, Type::I64, Type::HALF, Type::F32, Type::F64];

impl Operations<'_> {
    pub fn constant_address(&mut self, source: Type, base: Value, indices: &[Value]) -> Result<Value> {
        let (kind, ty) = self.address_chain(source, base, indices)?;
        if let Kind::Offset { base, index, scale: 1 } = kind
            && let Some(distance) = self.values.signed(index)
        {
            match self.values.kind(base) {
                Kind::Global(id, start) => {
                    return Ok(self.constant(Kind::Global(id, start.wrapping_add(distance)), ty));
                }
                Kind::Bits(bits) if self.types.bits(ty) == 64 => {
                    return Ok(self.values.integer(ty, (bits as i64).wrapping_add(distance)));
                }
                _ => {}
            }
        }
        Ok(self.add(kind, ty))
    }

    pub fn constant_cast(&mut self, op: CastOp, source: Value, to: Type) -> Value {
        let from = self.values.ty(source);
        let (from_bits, to_bits) = (self.types.bits(from), self.types.bits(to));
        // An invalid cast is left for the verifier to report.
        let keeps_bits = match op {
            CastOp::Bit if from == to => return source,
            CastOp::Bit => to.is_scalar() && !from.is_pointer() && !to.is_pointer() && from_bits == to_bits,
            CastOp::Truncate => from.is_integer() && to.is_integer() && from_bits > to_bits,
            CastOp::PointerToInteger => from.is_pointer() && to.is_integer(),
            CastOp::IntegerToPointer => from.is_integer() && to.is_pointer(),
            _ => false,
        };
        let is_whole_address = from_bits == 64 && to_bits == 64 && (from == Type::PTR || to == Type::PTR);
        match self.values.kind(source) {
            Kind::Bits(bits) if keeps_bits => self.values.wide(to, [bits & low_mask(to_bits)]),
            Kind::WideBits(words) if keeps_bits && !to.is_pointer() => {
                let words = words.of(&self.values.words).to_vec();
                self.values.wide(to, words)
            }
            address @ Kind::Global(..) if keeps_bits && is_whole_address => self.constant(address, to),
            _ => self.add(Kind::Cast(op, source), to),
        }
    }
}
