//! The table of types. A typed pointer becomes `ptr`, so no type refers to a later one.

use limpid_ir::{List, Result, Shape, Type, Types};

use super::stream::{Block, Record};
use crate::errors::unsupported;
use crate::meaning::types;

mod code {
    pub const COUNT: u32 = 1;
    pub const VOID: u32 = 2;
    pub const FLOAT: u32 = 3;
    pub const DOUBLE: u32 = 4;
    pub const LABEL: u32 = 5;
    pub const OPAQUE: u32 = 6;
    pub const INTEGER: u32 = 7;
    pub const TYPED_POINTER: u32 = 8;
    pub const HALF: u32 = 10;
    pub const ARRAY: u32 = 11;
    pub const VECTOR: u32 = 12;
    pub const X87: u32 = 13;
    pub const QUAD: u32 = 14;
    pub const DOUBLE_DOUBLE: u32 = 15;
    pub const METADATA: u32 = 16;
    pub const MMX: u32 = 17;
    pub const STRUCTURE: u32 = 18;
    pub const NAME: u32 = 19;
    pub const NAMED_STRUCTURE: u32 = 20;
    pub const FUNCTION: u32 = 21;
    pub const TOKEN: u32 = 22;
    pub const BFLOAT: u32 = 23;
    pub const AMX: u32 = 24;
    pub const POINTER: u32 = 25;
    pub const TARGET: u32 = 26;
}

#[derive(Clone, Copy)]
pub(super) enum TypeEntry {
    Plain(Type),
    Function { result: Type, parameters: List, is_variadic: bool },
}

pub(super) struct Prototype<'t> {
    pub result: Type,
    pub parameters: &'t [Type],
    pub is_variadic: bool,
}

#[derive(Default)]
pub(super) struct TypeTable {
    entries: Vec<TypeEntry>,
    parameters: Vec<Type>,
}

impl TypeTable {
    #[inline]
    pub fn entry(&self, number: u64, record: &Record) -> Result<TypeEntry> {
        self.entries.get(number as usize).copied().ok_or_else(|| record.error("the type is not defined"))
    }

    /// A type that a value can have.
    #[inline]
    pub fn get(&self, number: u64, record: &Record) -> Result<Type> {
        match self.entries.get(number as usize) {
            Some(&TypeEntry::Plain(ty)) if ty != Type::VOID => Ok(ty),
            _ => Err(record.error("expected the type of a value")),
        }
    }

    #[inline]
    pub fn prototype(&self, number: u64, record: &Record) -> Result<Prototype<'_>> {
        match self.entries.get(number as usize) {
            Some(&TypeEntry::Function { result, parameters, is_variadic }) => {
                Ok(Prototype { result, parameters: parameters.of(&self.parameters), is_variadic })
            }
            _ => Err(record.error("expected the type of a function")),
        }
    }

    pub fn read(&mut self, mut block: Block, types: &Types) -> Result<()> {
        let (mut record, mut name, mut unnamed) = (Record::default(), None, 0..);
        while block.next_record(&mut record)? {
            let entry = match record.code {
                code::COUNT => continue,
                code::NAME => {
                    name = Some(record.text());
                    continue;
                }
                code::FUNCTION => self.function(&record)?,
                code::OPAQUE | code::NAMED_STRUCTURE => {
                    let shape = if record.code == code::OPAQUE { Shape::Opaque } else { self.structure(&record)? };
                    let name = name.take().or_else(|| unnamed.next().map(|number: u64| number.to_string().into()));
                    TypeEntry::Plain(
                        types.add(shape, name.map(Into::into)).map_err(|error| error.or_at(record.offset))?,
                    )
                }
                _ => TypeEntry::Plain(self.unnamed(&record, types)?),
            };
            self.entries.push(entry);
        }
        Ok(())
    }

    fn unnamed(&self, record: &Record, types: &Types) -> Result<Type> {
        let offset = record.offset;
        let intern = |shape| types.intern(shape).map_err(|error| error.or_at(offset));
        Ok(match (record.code, &record.operands[..]) {
            (code::VOID, _) => Type::VOID,
            (code::LABEL, _) => Type::LABEL,
            (code::METADATA, _) => Type::METADATA,
            (code::TOKEN, _) => Type::TOKEN,
            (code::HALF, _) => Type::HALF,
            (code::BFLOAT, _) => Type::BFLOAT,
            (code::FLOAT, _) => Type::F32,
            (code::DOUBLE, _) => Type::F64,
            (code::X87, _) => Type::F80,
            (code::QUAD, _) => Type::F128,
            (code::INTEGER, &[bits]) => types::integer(bits, offset)?,
            (code::POINTER, &[space]) | (code::TYPED_POINTER, &[_, space]) => {
                Type::pointer(types::address_space(space, offset)?)
            }
            (code::ARRAY, &[length, element]) => {
                intern(Shape::Array { element: self.member(element, record)?, length })?
            }
            (code::VECTOR, &[lanes, element] | &[lanes, element, 0]) => {
                types::vector(self.get(element, record)?, lanes, offset)?
            }
            (code::STRUCTURE, _) => intern(self.structure(record)?)?,
            (code::VECTOR, [_, _, _]) => return Err(unsupported(offset, "a scalable vector")),
            (code::DOUBLE_DOUBLE, _) => return Err(unsupported(offset, "the type 'ppc_fp128'")),
            (code::MMX, _) => return Err(unsupported(offset, "the type 'x86_mmx'")),
            (code::AMX, _) => return Err(unsupported(offset, "the type 'x86_amx'")),
            (code::TARGET, _) => return Err(unsupported(offset, "the type 'target'")),
            _ => return Err(record.unknown("a type")),
        })
    }

    fn member(&self, number: u64, record: &Record) -> Result<Type> {
        types::member(self.get(number, record)?, record.offset)
    }

    fn structure(&self, record: &Record) -> Result<Shape> {
        let [packed] = record.first()?;
        let fields = record.operands[1..].iter().map(|&field| self.member(field, record)).collect::<Result<_>>()?;
        Ok(Shape::Struct { fields, packed: packed != 0 })
    }

    fn function(&mut self, record: &Record) -> Result<TypeEntry> {
        let ([is_variadic, result], start) = (record.first()?, self.parameters.len());
        let TypeEntry::Plain(result) = self.entry(result, record)? else {
            return Err(record.error("a function cannot return a function"));
        };
        for &parameter in &record.operands[2..] {
            self.parameters.push(self.get(parameter, record)?);
        }
        Ok(TypeEntry::Function {
            result,
            parameters: List::since(start, &self.parameters),
            is_variadic: is_variadic != 0,
        })
    }
}
