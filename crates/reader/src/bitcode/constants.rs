//! Constants.
//!
//! A constant may refer to a later one, and most of a module's are used by few functions. So a block of them is only
//! decoded into a table, and a [`ConstantMaker`] makes a value for each use, as the text reader does.

use hashbrown::HashMap;
use limpid_ir::{
    BinaryOp, CastOp, GlobalId, IndexVec, InlineAssembly, Kind, Label, List, Result, Shape, SourceOffset, Type, Types,
    Value, limits,
};
use smallvec::SmallVec;

use super::attributes::after_range;
use super::stream::{Block, Record, signed, text};
use super::types::TypeTable;
use super::{Tables, malformed};
use crate::errors::{too_deep, unsupported, wrong_type};
use crate::meaning::{DATA_ELEMENTS, Operations};

mod code {
    pub const SET_TYPE: u32 = 1;
    pub const NULL: u32 = 2;
    pub const UNDEFINED: u32 = 3;
    pub const INTEGER: u32 = 4;
    pub const WIDE_INTEGER: u32 = 5;
    pub const FLOAT: u32 = 6;
    pub const AGGREGATE: u32 = 7;
    pub const STRING: u32 = 8;
    pub const TERMINATED_STRING: u32 = 9;
    pub const BINARY: u32 = 10;
    pub const CAST: u32 = 11;
    pub const OLD_ADDRESS: u32 = 12;
    pub const OLD_ADDRESS_IN_BOUNDS: u32 = 20;
    pub const BLOCK_ADDRESS: u32 = 21;
    pub const DATA: u32 = 22;
    pub const OLD_ADDRESS_IN_RANGE: u32 = 24;
    pub const POISON: u32 = 26;
    pub const LOCAL_EQUIVALENT: u32 = 27;
    pub const NO_CFI: u32 = 29;
    pub const ASSEMBLY: u32 = 30;
    pub const ADDRESS_IN_RANGE: u32 = 31;
    pub const ADDRESS: u32 = 32;
}

/// Numbers are those of other values, and lists are in the pools of [`Constants`].
#[derive(Clone, Copy)]
pub(super) enum Form {
    Global(GlobalId),
    /// A scalar, or each lane of a vector.
    Integer(i64),
    Words(List),
    Zero,
    Undefined,
    Poison,
    Elements(List),
    Bytes(List),
    Binary(BinaryOp, u32, u32),
    Cast(CastOp, u32),
    /// The source type, and the base and indices.
    Address(Type, List),
    /// A function and one of its blocks.
    BlockAddress(u32, u32),
    Same(u32),
    Assembly(u32),
}

#[derive(Clone, Copy)]
pub(super) struct Constant {
    pub form: Form,
    pub ty: Type,
    pub offset: SourceOffset,
}

#[derive(Default)]
pub(super) struct Constants {
    /// The number of the first as a value.
    pub first: usize,
    pub list: Vec<Constant>,
    pub words: Vec<u64>,
    bytes: Vec<u8>,
    assembly: Vec<InlineAssembly>,
}

pub(super) fn cast_op(number: u64) -> Option<CastOp> {
    use CastOp::*;
    const OPS: [CastOp; 14] = [
        Truncate,
        ZeroExtend,
        SignExtend,
        FloatToUnsigned,
        FloatToSigned,
        UnsignedToFloat,
        SignedToFloat,
        FloatTruncate,
        FloatExtend,
        PointerToInteger,
        IntegerToPointer,
        Bit,
        AddressSpace,
        PointerToInteger,
    ];
    OPS.get(number as usize).copied()
}

#[inline]
pub(super) fn binary_op(number: u64, ty: Type) -> Option<BinaryOp> {
    use BinaryOp::*;
    const ON_INTEGERS: [BinaryOp; 13] = [
        Add,
        Subtract,
        Multiply,
        UnsignedDivide,
        SignedDivide,
        UnsignedRemainder,
        SignedRemainder,
        ShiftLeft,
        ShiftRight,
        ShiftRightSigned,
        And,
        Or,
        Xor,
    ];
    match (ON_INTEGERS.get(number as usize)?, ty.element().is_float()) {
        (&op, false) => Some(op),
        (Add, _) => Some(FloatAdd),
        (Subtract, _) => Some(FloatSubtract),
        (Multiply, _) => Some(FloatMultiply),
        (SignedDivide, _) => Some(FloatDivide),
        (SignedRemainder, _) => Some(FloatRemainder),
        _ => None,
    }
}

/// A value's number. One that is too large stays so.
#[inline]
pub(super) fn number(operand: u64) -> u32 {
    operand.try_into().unwrap_or(u32::MAX)
}

/// The type and number of the elements of an array or vector.
fn sequence(types: &Types, ty: Type) -> Option<(Type, u64)> {
    match types.aggregate(ty).map(|aggregate| &aggregate.shape) {
        Some(&Shape::Array { element, length }) => Some((element, length)),
        _ => ty.is_vector().then(|| (ty.element(), ty.lanes().into())),
    }
}

impl Constants {
    pub fn reset(&mut self, first: usize) {
        self.first = first;
        self.list.clear();
        self.words.clear();
        self.bytes.clear();
        self.assembly.clear();
    }

    #[inline]
    pub fn get(&self, number: u32) -> Option<&Constant> {
        self.list.get((number as usize).wrapping_sub(self.first))
    }

    pub fn global(&self, number: u32) -> Option<GlobalId> {
        if let Form::Global(id) = self.get(number)?.form { Some(id) } else { None }
    }

    pub fn read(&mut self, mut block: Block, table: &TypeTable, types: &Types, record: &mut Record) -> Result<()> {
        let mut ty = Type::I32;
        while block.next_record(record)? {
            if record.code == code::SET_TYPE {
                ty = table.get(record.first::<1>()?[0], record)?;
                continue;
            }
            let form = self.form(record, ty, table, types)?.filter(|_| !matches!(ty, Type::LABEL | Type::METADATA));
            let form = form.ok_or_else(|| record.error("the constant does not fit its type"))?;
            self.list.push(Constant { form, ty, offset: record.offset });
        }
        Ok(())
    }

    fn form(&mut self, record: &Record, ty: Type, table: &TypeTable, types: &Types) -> Result<Option<Form>> {
        let (lane, operands) = (ty.element(), &record.operands[..]);
        Ok(match (record.code, operands) {
            (code::NULL, _) => Some(if ty.is_scalar() { Form::Integer(0) } else { Form::Zero }),
            (code::UNDEFINED, _) => Some(Form::Undefined),
            (code::POISON, _) => Some(Form::Poison),
            (code::INTEGER, &[value]) if lane.is_integer() => Some(Form::Integer(signed(value))),
            (code::WIDE_INTEGER, _) if lane.is_integer() => {
                Some(Form::Words(List::append(&mut self.words, operands.iter().map(|&word| signed(word) as u64))))
            }
            (code::FLOAT, &[upper, lowest]) if lane == Type::F80 => {
                Some(Form::Words(List::append(&mut self.words, [upper << 16 | lowest & 0xffff, upper >> 48])))
            }
            (code::FLOAT, &[low, high]) if lane == Type::F128 => {
                Some(Form::Words(List::append(&mut self.words, [low, high])))
            }
            (code::FLOAT, &[bits]) if lane.is_float() && lane.bits() <= 64 => Some(Form::Integer(bits as i64)),
            (code::AGGREGATE, _) => {
                let count = types.aggregate(ty).map(|aggregate| aggregate.member_count());
                (count.or(ty.is_vector().then(|| ty.lanes().into())) == Some(operands.len() as u64))
                    .then(|| Form::Elements(List::append(&mut self.words, operands.iter().copied())))
            }
            (code::STRING | code::TERMINATED_STRING | code::DATA, _) => self.data(record, sequence(types, ty)),
            (code::BINARY, &[op, left, right, ..]) => match binary_op(op, ty) {
                Some(op @ (BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Xor)) => {
                    Some(Form::Binary(op, number(left), number(right)))
                }
                op => {
                    return op.map_or(Ok(None), |op| {
                        Err(unsupported(record.offset, format_args!("the constant expression '{op}'")))
                    });
                }
            },
            (code::CAST, &[op, _, source]) => cast_op(op).map(|op| Form::Cast(op, number(source))),
            (code::ADDRESS | code::OLD_ADDRESS_IN_RANGE, &[source, _, ref pairs @ ..])
            | (code::OLD_ADDRESS | code::OLD_ADDRESS_IN_BOUNDS, &[source, ref pairs @ ..]) => {
                self.address(table.get(source, record)?, pairs)
            }
            (code::ADDRESS_IN_RANGE, &[source, _, bits, ref rest @ ..]) => {
                self.address(table.get(source, record)?, after_range(rest, bits).unwrap_or_default())
            }
            (code::BLOCK_ADDRESS, &[_, function, block]) if ty.is_pointer() => {
                Some(Form::BlockAddress(number(function), number(block)))
            }
            (code::LOCAL_EQUIVALENT | code::NO_CFI, &[_, global]) => Some(Form::Same(number(global))),
            (code::ASSEMBLY, &[_, flags, ref strings @ ..]) if ty.is_pointer() => {
                if flags >> 3 != 0 {
                    return Err(unsupported(record.offset, "inline assembly that can unwind"));
                }
                self.inline_assembly(flags, strings)
            }
            (code::INTEGER | code::WIDE_INTEGER | code::FLOAT, _) => None,
            _ => return Err(record.unknown("a constant")),
        })
    }

    fn data(&mut self, record: &Record, sequence: Option<(Type, u64)>) -> Option<Form> {
        let (element, length) =
            sequence.filter(|&(element, _)| element == Type::BFLOAT || DATA_ELEMENTS.contains(&element))?;
        let (start, size) = (self.bytes.len(), element.bits() as usize / 8);
        match size {
            1 => self.bytes.extend(record.operands.iter().map(|&byte| byte as u8)),
            _ => record.operands.iter().for_each(|bits| self.bytes.extend_from_slice(&bits.to_le_bytes()[..size])),
        }
        self.bytes.extend((record.code == code::TERMINATED_STRING).then_some(0));
        ((self.bytes.len() - start) as u64 == length * size as u64)
            .then(|| Form::Bytes(List::since(start, &self.bytes)))
    }

    /// Each of `pairs` is a type and a value.
    fn address(&mut self, source: Type, pairs: &[u64]) -> Option<Form> {
        let (pairs @ [_, ..], []) = pairs.as_chunks::<2>() else { return None };
        Some(Form::Address(source, List::append(&mut self.words, pairs.iter().map(|pair| pair[1]))))
    }

    fn inline_assembly(&mut self, flags: u64, mut strings: &[u64]) -> Option<Form> {
        let mut string = || {
            let length = *strings.split_off_first()?;
            strings.split_off(..length as usize).map(|bytes| text(bytes).into())
        };
        let (template, constraints) = (string()?, string()?);
        let [has_effect, aligns_stack, is_intel] = [1, 2, 4].map(|flag| flags & flag != 0);
        self.assembly.push(InlineAssembly { template, constraints, has_effect, aligns_stack, is_intel });
        Some(Form::Assembly(self.assembly.len() as u32 - 1))
    }
}

/// The blocks whose address code or data takes. A label changes code, so debug information never makes one.
#[derive(Default)]
pub(super) struct Labels {
    pub functions: IndexVec<Label, GlobalId>,
    /// For each function, by the number of the block.
    pub blocks: HashMap<GlobalId, HashMap<u32, (Label, SourceOffset)>>,
}

impl Labels {
    pub fn find(&self, function: GlobalId, block: u32) -> Option<Label> {
        Some(self.blocks.get(&function)?.get(&block)?.0)
    }
}

pub(super) enum LabelAccess<'r> {
    Create(&'r mut Labels),
    Find(&'r Labels),
}

impl LabelAccess<'_> {
    pub fn labels(&self) -> &Labels {
        match self {
            LabelAccess::Create(labels) => labels,
            LabelAccess::Find(labels) => labels,
        }
    }
}

pub(super) struct ConstantMaker<'r> {
    pub tables: &'r Tables<'r>,
    /// Those of the function, unless an initialiser is being made.
    pub local: Option<&'r Constants>,
    pub operations: Operations<'r>,
    pub labels: LabelAccess<'r>,
    /// Whether a block address had no label, and became poison.
    pub lacks_label: bool,
}

impl ConstantMaker<'_> {
    pub fn make(&mut self, number: u32, depth: u32) -> Result<Value> {
        let (tables, user) = (self.tables, self.operations.offset);
        let table = self.local.filter(|local| number as usize >= local.first).unwrap_or(&tables.constants);
        let constant = table.get(number).ok_or_else(|| malformed(user, "expected a constant"))?;
        if depth > limits::NESTING {
            return Err(too_deep(constant.offset));
        }
        let values = &self.operations.values;
        tables.check_expansion(
            2 * values.count() + values.operands.len() + values.words.len() + values.bytes.len() / 8,
            user,
        )?;
        self.operations.offset = constant.offset;
        let value = self.value(table, constant, depth + 1)?;
        self.operations.offset = user;
        self.check_type(value, constant.ty)
    }

    fn check_type(&self, value: Value, expected: Type) -> Result<Value> {
        match self.operations.values.ty(value) {
            found if found == expected => Ok(value),
            found => Err(wrong_type(self.operations.types, self.operations.offset, found, expected)),
        }
    }

    fn value(&mut self, table: &Constants, &Constant { form, ty, offset }: &Constant, depth: u32) -> Result<Value> {
        let values = &mut *self.operations.values;
        let kind = match form {
            Form::Global(id) => Kind::Global(id, 0),
            Form::Integer(value) => return Ok(values.integer(ty, value)),
            Form::Words(words) => {
                let lane = values.wide(ty.element(), words.of(&table.words).iter().copied());
                return Ok(values.splat(ty, lane));
            }
            Form::Zero => Kind::Zero,
            Form::Undefined => Kind::Undefined,
            Form::Poison => Kind::Poison,
            Form::Elements(numbers) => {
                let mut elements = self.make_all(numbers.of(&table.words), depth)?;
                for (index, &element) in (0..).zip(&elements) {
                    self.check_type(
                        element,
                        self.operations.types.member(ty, index).map_or(ty.element(), |member| member.0),
                    )?;
                }
                Kind::Elements(self.operations.values.list(elements.drain(..)))
            }
            Form::Bytes(bytes) => self.data(bytes.of(&table.bytes), ty),
            Form::Binary(op, left, right) => {
                let kind = Kind::Binary(op, self.make(left, depth)?, self.make(right, depth)?);
                return Ok(self.operations.add(kind, ty));
            }
            Form::Cast(op, source) => {
                return self.make(source, depth).map(|source| self.operations.constant_cast(op, source, ty));
            }
            Form::Address(source, numbers) => {
                let operands = self.make_all(numbers.of(&table.words), depth)?;
                return self.operations.constant_address(source, operands[0], &operands[1..]);
            }
            Form::BlockAddress(function, block) => {
                let function = self.tables.constants.global(function);
                self.block_address(function.ok_or_else(|| malformed(offset, "expected a function"))?, block)
            }
            Form::Same(global) => return self.make(global, depth),
            Form::Assembly(index) => {
                let assembly = &table.assembly[index as usize];
                // Each use has a copy, which must count towards the limit.
                values.bytes.resize(values.bytes.len() + assembly.template.len() + assembly.constraints.len(), 0);
                Kind::Assembly(values.assembly.push(assembly.clone()))
            }
        };
        Ok(self.operations.constant(kind, ty))
    }

    fn make_all(&mut self, numbers: &[u64], depth: u32) -> Result<SmallVec<[Value; 16]>> {
        numbers.iter().map(|&operand| self.make(number(operand), depth)).collect()
    }

    fn data(&mut self, bytes: &[u8], ty: Type) -> Kind {
        let (element, _) = sequence(self.operations.types, ty).expect("the constant was checked against its type");
        let values = &mut *self.operations.values;
        if self.local.is_none() && ty.is_aggregate() && DATA_ELEMENTS.contains(&element) {
            return Kind::Data(List::append(&mut values.bytes, bytes.iter().copied()));
        }
        let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte));
        let elements: SmallVec<[Value; 16]> =
            bytes.chunks(element.bits() as usize / 8).map(|bytes| values.integer(element, bits(bytes))).collect();
        Kind::Elements(values.list(elements))
    }

    fn block_address(&mut self, function: GlobalId, block: u32) -> Kind {
        let label = match &mut self.labels {
            LabelAccess::Find(labels) => labels.find(function, block),
            LabelAccess::Create(Labels { functions, blocks }) => {
                let entry = blocks.entry(function).or_default().entry(block);
                Some(entry.or_insert_with(|| (functions.push(function), self.operations.offset)).0)
            }
        };
        self.lacks_label |= label.is_none();
        label.map_or(Kind::Poison, Kind::BlockAddress)
    }
}
