//! Turns the indices of a `getelementptr`, as an instruction or as a constant, into a chain of `Kind::Offset`.
//!
//! Each variable index is one link. All constant indices are summed into a last link, where selection can fold it
//! into an address.

use std::cmp::Ordering;

use limpid_ir::{BinaryOp, CastOp, Error, Kind, Result, Shape, Type, Value};

use super::{Operation, Operations};

impl Operations<'_> {
    /// Returns the last link, and adds any others.
    #[inline]
    pub fn address_chain(&mut self, source: Type, mut base: Value, indices: &[Value]) -> Result<Operation> {
        let offset = self.offset;
        let fail = |problem: &str| Error::at(offset, format!("getelementptr {problem}"));
        let mut result = self.values.ty(base);
        if !result.element().is_pointer() {
            return Err(fail("needs a pointer"));
        }
        if !indices.is_empty() && !self.types.is_sized(source) {
            return Err(fail("needs a type with a size"));
        }
        let (mut current, mut constant, mut last) = (source, 0u64, None);
        for (position, &index) in indices.iter().enumerate() {
            let index_type = self.values.ty(index);
            if !index_type.element().is_integer() {
                return Err(fail("needs integer indices"));
            }
            if index_type.is_vector() {
                if result.is_vector() && result.lanes() != index_type.lanes() {
                    return Err(fail("needs vectors of one length"));
                }
                result = index_type.with_element(result.element());
            }
            if position > 0 {
                current = match self.types.aggregate(current).map(|aggregate| &aggregate.shape) {
                    Some(Shape::Array { element, .. }) => *element,
                    Some(_) => {
                        let field = self.values.uniform(index).filter(|_| index_type.element() == Type::I32);
                        let member = field.and_then(|field| self.types.member(current, field));
                        let (ty, field_offset) =
                            member.ok_or_else(|| fail("needs a constant i32 that names a field"))?;
                        (current, constant) = (ty, constant.wrapping_add(field_offset));
                        continue;
                    }
                    None if current.is_vector() => current.element(),
                    None => return Err(fail("has more indices than its type has levels")),
                };
            }
            let size = self.types.size(current);
            if let Some(count) = self.values.signed(index) {
                constant = constant.wrapping_add((count as u64).wrapping_mul(size));
            } else if let Kind::WideBits(words) = self.values.kind(index) {
                constant = constant.wrapping_add(words.of(&self.values.words)[0].wrapping_mul(size));
            } else if size != 0 {
                if let Some((kind, ty)) = last {
                    base = self.add(kind, ty);
                }
                let (index, scale) = match u32::try_from(size) {
                    Ok(scale) => (index, scale),
                    Err(_) => (self.multiply_index(index, size), 1),
                };
                let shape = if index_type.is_vector() { index_type } else { self.values.ty(base) };
                last = Some((Kind::Offset { base, index, scale }, shape.with_element(result.element())));
            }
        }
        match last {
            Some((kind, ty)) if constant == 0 && ty == result => return Ok((kind, ty)),
            Some((kind, ty)) => base = self.add(kind, ty),
            None => {}
        }
        let index_type = if self.values.ty(base) == result { Type::I64 } else { result.with_element(Type::I64) };
        Ok((Kind::Offset { base, index: self.values.integer(index_type, constant as i64), scale: 1 }, result))
    }

    #[cold]
    fn multiply_index(&mut self, index: Value, size: u64) -> Value {
        let ty = self.values.ty(index).with_element(Type::I64);
        let index = match self.values.ty(index).element_bits().cmp(&64) {
            Ordering::Less => self.add(Kind::Cast(CastOp::SignExtend, index), ty),
            Ordering::Equal => index,
            Ordering::Greater => self.add(Kind::Cast(CastOp::Truncate, index), ty),
        };
        let size = self.values.integer(ty, size as i64);
        self.add(Kind::Binary(BinaryOp::Multiply, index, size), ty)
    }
}
