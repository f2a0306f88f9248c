//! Constants and constant expressions.

use limpid_ir::{
    BinaryOp, CastOp, Error, GlobalId, InstructionFlags, Kind, List, Result, Shape, SourceOffset, Type, TypeKind, Value,
};
use smallvec::SmallVec;

use super::cursor::append_unescaped;
use super::{Parser, Scope, excerpt, unsupported};
use crate::meaning::DATA_ELEMENTS;

impl<'a, S: Scope<'a>> Parser<'a, '_, S> {
    pub(super) fn typed_constant(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    #[inline]
    pub(super) fn constant(&mut self, ty: Type) -> Result<Value> {
        if self.text.sees_decimal() && ty.is_integer() && ty.element_bits() <= 64 {
            let value = self.text.wrapping_integer()?;
            return Ok(self.values.integer(ty, value));
        }
        self.other_constant(ty)
    }

    fn other_constant(&mut self, ty: Type) -> Result<Value> {
        let offset = self.text.offset();
        match (self.text.peek(), ty.kind()) {
            (b'@', TypeKind::Pointer { .. }) => {
                let global = self.global()?;
                Ok(self.add_at(offset, Kind::Global(global, 0), ty))
            }
            (b'0'..=b'9' | b'-' | b'u' | b's', TypeKind::Integer(bits))
                if self.text.sees_decimal() || self.text.peek_at(1) == b'0' =>
            {
                let words = self.text.wide_integer(bits)?;
                Ok(self.values.wide(ty, words))
            }
            (b'0'..=b'9' | b'-' | b'+', TypeKind::Float(format)) => {
                let bits = self.text.float(format)?;
                Ok(self.values.from_bits(ty, bits))
            }
            (b'[' | b'{' | b'<', TypeKind::Aggregate | TypeKind::Vector { .. }) => {
                let kind = self.nested(|parser| parser.elements(ty))?;
                Ok(self.add_at(offset, kind, ty))
            }
            (b'c', TypeKind::Aggregate) if self.text.peek_at(1) == b'"' => {
                let kind = self.characters(ty)?;
                Ok(self.add_at(offset, kind, ty))
            }
            _ => self.keyword_constant(ty),
        }
    }

    pub(super) fn global(&mut self) -> Result<GlobalId> {
        let offset = self.text.offset();
        let name = self.text.expect_name(b'@', "a global")?;
        self.scope.global(name, offset)
    }

    #[inline]
    pub(super) fn add_at(&mut self, offset: SourceOffset, kind: Kind, ty: Type) -> Value {
        let value = self.values.add(kind, ty);
        self.values[value].offset = offset;
        value
    }

    fn keyword_constant(&mut self, ty: Type) -> Result<Value> {
        let before = self.text;
        let offset = before.offset();
        let has_values = !matches!(ty, Type::LABEL | Type::METADATA);
        let value = match self.text.word() {
            b"null" if ty.is_pointer() => self.values.integer(ty, 0),
            b"true" if ty == Type::I1 => self.values.integer(ty, 1),
            b"false" if ty == Type::I1 => self.values.integer(ty, 0),
            b"undef" if has_values => self.add_at(offset, Kind::Undefined, ty),
            b"poison" if has_values => self.add_at(offset, Kind::Poison, ty),
            b"zeroinitializer" if ty.is_scalar() => self.values.integer(ty, 0),
            b"zeroinitializer" if has_values => self.add_at(offset, Kind::Zero, ty),
            b"none" if ty == Type::TOKEN => self.add_at(offset, Kind::Zero, ty),
            b"dso_local_equivalent" | b"no_cfi" if ty.is_pointer() => {
                let global = self.global()?;
                self.add_at(offset, Kind::Global(global, 0), ty)
            }
            b"blockaddress" if ty.is_pointer() => {
                let kind = self.block_address()?;
                self.add_at(offset, kind, ty)
            }
            b"splat" if ty.is_vector() => {
                self.text.expect(b'(')?;
                let lane = self.nested(|parser| parser.element(ty.element()))?;
                self.text.expect(b')')?;
                self.values.splat(ty, lane)
            }
            b"getelementptr" => self.nested(|parser| parser.address_expression(offset))?,
            b"ptrtoaddr" => self.nested(|parser| parser.cast_expression(offset, CastOp::PointerToInteger))?,
            word @ (b"bitcast" | b"ptrtoint" | b"inttoptr" | b"trunc" | b"addrspacecast")
                if let Some(op) = CastOp::from_spelling(word) =>
            {
                self.nested(|parser| parser.cast_expression(offset, op))?
            }
            word @ (b"add" | b"sub" | b"xor") if let Some(op) = BinaryOp::from_spelling(word) => {
                self.nested(|parser| parser.binary_expression(offset, op))?
            }
            word if is_other_operation(word) => {
                return Err(unsupported(offset, format_args!("the constant expression {}", excerpt(word))));
            }
            _ => return Err(before.expected(&format!("a value of type '{}'", self.types.display(ty)))),
        };
        match self.values.ty(value) {
            found if found != ty => Err(self.wrong_type(offset, found, ty)),
            _ => Ok(value),
        }
    }

    /// What follows the keyword `blockaddress`.
    pub(super) fn block_address(&mut self) -> Result<Kind> {
        self.text.expect(b'(')?;
        let function = self.global()?;
        self.text.expect(b',')?;
        let offset = self.text.offset();
        let block = self.text.expect_name(b'%', "a block")?;
        self.text.expect(b')')?;
        Ok(self.scope.label(function, block, offset)?.map_or(Kind::Poison, Kind::BlockAddress))
    }

    #[inline]
    fn expect_type(&mut self, expected: Type) -> Result<()> {
        let offset = self.text.offset();
        match self.ty()? {
            found if found != expected => Err(self.wrong_type(offset, found, expected)),
            _ => Ok(()),
        }
    }

    fn element(&mut self, ty: Type) -> Result<Value> {
        self.expect_type(ty)?;
        self.constant(ty)
    }

    fn elements(&mut self, ty: Type) -> Result<Kind> {
        let start = self.text.offset();
        let aggregate = self.types.aggregate(ty);
        let count = aggregate.map_or(ty.lanes().into(), |aggregate| aggregate.member_count());
        let (is_packed, open, close) = match aggregate.map(|aggregate| &aggregate.shape) {
            None => (false, b'<', b'>'),
            Some(&Shape::Array { element, .. }) => match self.plain_data(element, count)? {
                Some(bytes) => return Ok(Kind::Data(bytes)),
                None => (false, b'[', b']'),
            },
            Some(shape) => (matches!(shape, Shape::Struct { packed: true, .. }), b'{', b'}'),
        };
        if is_packed {
            self.text.expect(b'<')?;
        }
        self.text.expect(open)?;
        let wrong_count = || Error::at(start, format!("the constant must have {count} elements, as its type has"));
        let first = self.stack.len();
        let mut has_more = !self.text.eat(close);
        while has_more {
            let index = (self.stack.len() - first) as u64;
            if index == count {
                return Err(wrong_count());
            }
            let value = self.element(self.types.member(ty, index).map_or(ty.element(), |member| member.0))?;
            self.stack.push(value);
            has_more = self.text.has_more(close)?;
        }
        if is_packed {
            self.text.expect(b'>')?;
        }
        if (self.stack.len() - first) as u64 != count {
            return Err(wrong_count());
        }
        Ok(Kind::Elements(self.values.list(self.stack.drain(first..))))
    }

    /// Takes an array in an initialiser as bytes, if it has `count` elements and all are literals.
    fn plain_data(&mut self, element: Type, count: u64) -> Result<Option<List>> {
        let (before, start) = (self.text, self.values.bytes.len());
        if !S::IS_MODULE || !DATA_ELEMENTS.contains(&element) || !self.text.eat(b'[') {
            return Ok(None);
        }
        let size = element.bits() as usize / 8;
        for remaining in (0..count).rev() {
            if self.text.peek() == b']' || self.ty()? != element || !self.text.sees_decimal() {
                break;
            }
            let bits = match element.float_format() {
                Some(format) => self.text.float(format)? as u64,
                None => self.text.wrapping_integer()? as u64,
            };
            let end = self.values.bytes.len() + size;
            self.values.bytes.extend_from_slice(&bits.to_le_bytes());
            self.values.bytes.truncate(end);
            match (self.text.has_more(b']')?, remaining) {
                (false, 0) => return Ok(Some(List::since(start, &self.values.bytes))),
                (false, _) => break,
                (true, _) => {}
            }
        }
        self.text = before;
        self.values.bytes.truncate(start);
        Ok(None)
    }

    /// A `c"..."`.
    fn characters(&mut self, ty: Type) -> Result<Kind> {
        let (offset, start) = (self.text.offset(), self.values.bytes.len());
        self.text.position += 1;
        append_unescaped(&mut self.values.bytes, self.text.raw_string()?);
        let bytes = List::since(start, &self.values.bytes);
        let shape = Shape::Array { element: Type::I8, length: bytes.length.into() };
        if self.types.aggregate(ty).is_none_or(|aggregate| aggregate.shape != shape) {
            return Err(self.wrong_type(offset, self.types.intern(shape)?, ty));
        }
        if S::IS_MODULE {
            return Ok(Kind::Data(bytes));
        }
        let first = self.stack.len();
        for position in bytes.range() {
            self.stack.push(self.values.integer(Type::I8, self.values.bytes[position].into()));
        }
        Ok(Kind::Elements(self.values.list(self.stack.drain(first..))))
    }

    /// The promises before the source type.
    #[inline]
    pub(super) fn address_flags(&mut self) -> InstructionFlags {
        let mut flags = InstructionFlags::empty();
        loop {
            if self.text.eat_keyword(b"nuw") {
                flags |= InstructionFlags::NO_UNSIGNED_WRAP;
            } else if !self.text.eat_keyword(b"inbounds") && !self.text.eat_keyword(b"nusw") {
                return flags;
            }
        }
    }

    fn address_expression(&mut self, offset: SourceOffset) -> Result<Value> {
        self.address_flags();
        if self.text.eat_keyword(b"inrange") {
            self.text.range()?;
        }
        self.text.expect(b'(')?;
        let source = self.ty()?;
        self.text.expect(b',')?;
        let base = self.typed_constant()?;
        let first = self.stack.len();
        while self.text.has_more(b')')? {
            // The older place of this hint.
            self.text.eat_keyword(b"inrange");
            let index = self.typed_constant()?;
            self.stack.push(index);
        }
        let indices: SmallVec<[Value; 4]> = self.stack.drain(first..).collect();
        self.operations(offset).constant_address(source, base, &indices)
    }

    fn cast_expression(&mut self, offset: SourceOffset, op: CastOp) -> Result<Value> {
        self.text.expect(b'(')?;
        let source = self.typed_constant()?;
        self.text.expect_keyword(b"to")?;
        let to = self.ty()?;
        self.text.expect(b')')?;
        Ok(self.operations(offset).constant_cast(op, source, to))
    }

    fn binary_expression(&mut self, offset: SourceOffset, op: BinaryOp) -> Result<Value> {
        while op != BinaryOp::Xor && (self.text.eat_keyword(b"nuw") || self.text.eat_keyword(b"nsw")) {}
        self.text.expect(b'(')?;
        let left = self.typed_constant()?;
        self.text.expect(b',')?;
        let ty = self.values.ty(left);
        let right = self.element(ty)?;
        self.text.expect(b')')?;
        Ok(self.operations(offset).add(Kind::Binary(op, left, right), ty))
    }
}

/// Whether the word is a constant expression that LLVM has, or once had, and Limpid does not.
fn is_other_operation(word: &[u8]) -> bool {
    CastOp::from_spelling(word).is_some()
        || BinaryOp::from_spelling(word).is_some()
        || matches!(
            word,
            b"icmp" | b"fcmp" | b"select" | b"ptrauth" | b"extractelement" | b"insertelement" | b"shufflevector"
        )
}
