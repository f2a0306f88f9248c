//! Types. A typed pointer becomes `ptr`, and a function type exists only while a call or an alias is read.

use limpid_ir::{Error, FloatFormat, Result, Shape, SourceOffset, Type};
use smallvec::SmallVec;

use super::{Parser, Scope, excerpt, unsupported};
use crate::errors::wrong_type;
use crate::meaning::types;

/// The parameters of a function type.
pub(super) struct Prototype {
    pub parameters: SmallVec<[Type; 8]>,
    pub is_variadic: bool,
}

impl<'a, S: Scope<'a>> Parser<'a, '_, S> {
    /// A type that a value can have.
    #[inline(always)]
    pub(super) fn ty(&mut self) -> Result<Type> {
        match self.common_type() {
            Some(ty) => Ok(ty),
            None => self.any_type(),
        }
    }

    /// Takes one of the few types that make up nearly all of real input, if no suffix can follow it.
    #[inline(always)]
    fn common_type(&mut self) -> Option<Type> {
        let window: &[u8; 6] = self.text.rest().first_chunk()?;
        let (ty, length) = match &window[..3] {
            b"ptr" => (Type::PTR, 3),
            b"i32" => (Type::I32, 3),
            b"i64" => (Type::I64, 3),
            b"i16" => (Type::I16, 3),
            [b'i', b'8', _] => (Type::I8, 2),
            [b'i', b'1', _] => (Type::I1, 2),
            _ => return None,
        };
        self.text.position += match (window[length], window[length + 1]) {
            (b' ', b'%' | b'@' | b'0'..=b'9' | b'-' | b'[' | b'b'..=b'z') => length + 1,
            (b',', _) => length,
            _ => return None,
        };
        Some(ty)
    }

    fn any_type(&mut self) -> Result<Type> {
        let start = self.text.offset();
        match self.result_type()? {
            Type::VOID => Err(Error::at(start, "only a function's result can have the type 'void'")),
            ty => Ok(ty),
        }
    }

    /// A type that a value can have, or `void`.
    pub(super) fn result_type(&mut self) -> Result<Type> {
        let start = self.text.offset();
        match self.type_or_function()? {
            (ty, None) => Ok(ty),
            _ => Err(Error::at(start, "a function type is not allowed here")),
        }
    }

    /// Any type. A function type is given as its result and its prototype.
    #[inline]
    pub(super) fn type_or_function(&mut self) -> Result<(Type, Option<Prototype>)> {
        if self.text.eat_bytes(b"void @") {
            self.text.position -= 1;
            return Ok((Type::VOID, None));
        }
        self.common_type().map_or_else(|| self.any_type_or_function(), |ty| Ok((ty, None)))
    }

    fn any_type_or_function(&mut self) -> Result<(Type, Option<Prototype>)> {
        let start = self.text.offset();
        let is_opaque_pointer = self.text.peek() == b'p';
        let (mut ty, mut prototype) = (self.base_type()?, None);
        loop {
            if self.text.peek() == b'(' && prototype.is_none() {
                prototype = Some(self.nested(Self::prototype)?);
            } else if self.text.peek() == b'*' || self.text.sees_keyword(b"addrspace") {
                if prototype.take().is_none() && (is_opaque_pointer || matches!(ty, Type::VOID | Type::LABEL)) {
                    return Err(self.text.error("this type cannot be pointed to: use 'ptr'"));
                }
                ty = Type::pointer(self.address_space()?);
                self.text.expect(b'*')?;
                self.scope.note_pointee(start);
            } else {
                return Ok((ty, prototype));
            }
        }
    }

    fn base_type(&mut self) -> Result<Type> {
        let start = self.text.offset();
        match self.text.peek() {
            b'i' if self.text.peek_at(1).is_ascii_digit() => {
                self.text.position += 1;
                types::integer(self.text.unsigned()?, start)
            }
            b'%' => {
                let name = self.text.name()?;
                S::named_type(self, name, start)
            }
            _ if self.sees_structure() => {
                let shape = self.nested(Self::structure)?;
                self.types.intern(shape).map_err(|error| error.or_at(start))
            }
            b'[' => self.nested(Self::array),
            b'<' => self.nested(Self::vector),
            _ => self.keyword_type(),
        }
    }

    fn keyword_type(&mut self) -> Result<Type> {
        let before = self.text;
        Ok(match self.text.word() {
            b"ptr" => Type::pointer(self.address_space()?),
            b"void" => Type::VOID,
            b"label" => Type::LABEL,
            b"token" => Type::TOKEN,
            b"metadata" => Type::METADATA,
            word @ (b"ppc_fp128" | b"x86_amx" | b"x86_mmx" | b"target") => {
                return Err(unsupported(before.offset(), format_args!("the type {}", excerpt(word))));
            }
            word => Type::float(FloatFormat::from_spelling(word).ok_or_else(|| before.expected("a type"))?),
        })
    }

    /// An optional `addrspace(N)`.
    #[inline]
    pub(super) fn address_space(&mut self) -> Result<u32> {
        let offset = self.text.offset();
        if !self.text.eat_keyword(b"addrspace") {
            return Ok(0);
        }
        types::address_space(self.text.enclosed_number()?, offset)
    }

    pub(super) fn sees_structure(&self) -> bool {
        let mut ahead = self.text;
        ahead.eat(b'<');
        ahead.peek() == b'{'
    }

    pub(super) fn structure(&mut self) -> Result<Shape> {
        let packed = self.text.eat(b'<');
        self.text.expect(b'{')?;
        let mut fields = Vec::new();
        let mut has_more = !self.text.eat(b'}');
        while has_more {
            fields.push(self.member_type()?);
            has_more = self.text.has_more(b'}')?;
        }
        if packed {
            self.text.expect(b'>')?;
        }
        Ok(Shape::Struct { fields: fields.into(), packed })
    }

    fn member_type(&mut self) -> Result<Type> {
        let start = self.text.offset();
        types::member(self.ty()?, start)
    }

    /// The `[N x T]` or `<N x T>` that the cursor rests on.
    fn sequence(&mut self, close: u8) -> Result<(u64, Type)> {
        self.text.advance(1);
        if self.text.sees_keyword(b"vscale") {
            return Err(unsupported(self.text.offset(), "a scalable vector"));
        }
        let length = self.text.unsigned()?;
        self.text.expect_keyword(b"x")?;
        let element = self.member_type()?;
        self.text.expect(close).map(|()| (length, element))
    }

    fn array(&mut self) -> Result<Type> {
        let start = self.text.offset();
        let (length, element) = self.sequence(b']')?;
        self.types.intern(Shape::Array { element, length }).map_err(|error| error.or_at(start))
    }

    fn vector(&mut self) -> Result<Type> {
        let start = self.text.offset();
        let (lanes, element) = self.sequence(b'>')?;
        types::vector(element, lanes, start)
    }

    fn prototype(&mut self) -> Result<Prototype> {
        self.text.expect(b'(')?;
        let mut parameters = SmallVec::new();
        let mut has_more = !self.text.eat(b')');
        while has_more {
            if self.text.eat_keyword(b"...") {
                return self.text.expect(b')').map(|()| Prototype { parameters, is_variadic: true });
            }
            parameters.push(self.ty()?);
            has_more = self.text.has_more(b')')?;
        }
        Ok(Prototype { parameters, is_variadic: false })
    }

    #[cold]
    pub(super) fn wrong_type(&self, offset: SourceOffset, found: Type, expected: Type) -> Error {
        wrong_type(self.types, offset, found, expected)
    }
}
