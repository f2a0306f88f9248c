//! The record of one node.

use limpid_ir::metadata::{Header, Key, Location, NodeKind, StoredField};
use limpid_ir::{FloatFormat, List, NodeId, Result, Type, print};

use super::layout::{Layout, Slot, layout_of};
use super::{MetadataReader, Operand};
use crate::bitcode::constants::Form;
use crate::bitcode::stream::{Record, signed};
use crate::errors::unsupported;

const TUPLE: u32 = 3;
const DISTINCT_TUPLE: u32 = 5;
const LOCATION: u32 = 7;
const ENUMERATOR: u32 = 14;
const EXPRESSION: u32 = 29;

/// A location, from what follows its scopes in a record.
#[inline(always)]
pub(in crate::bitcode) fn location(
    line: u64,
    column: u64,
    scope: NodeId,
    inlined_at: Option<NodeId>,
    rest: &[u64],
) -> Option<Location> {
    let (atom_group, atom_rank) = if let &[_, group, rank] = rest { (group, rank) } else { (0, 0) };
    let (atom_group, atom_rank) = (atom_group.try_into().ok()?, atom_rank.try_into().ok()?);
    Some(Location {
        line: line.try_into().ok()?,
        column: column.try_into().ok()?,
        scope,
        inlined_at,
        atom_group,
        atom_rank,
    })
}

impl MetadataReader<'_> {
    #[inline]
    pub(super) fn node(&mut self, record: &Record) -> Result<Header> {
        let (start, flags) = (self.shard.fields.len(), record.operands.first().copied().unwrap_or(0));
        let mut is_distinct = flags & 1 != 0;
        let kind = match record.code {
            LOCATION => {
                let location = self.location(record).ok_or_else(|| record.error("the location is invalid"))?;
                return Ok(Header::of_location(location).written(record.offset, is_distinct));
            }
            TUPLE | DISTINCT_TUPLE => {
                for &operand in &record.operands {
                    let item = self.reference(operand, record)?;
                    self.shard.fields.push((Key::Item, item));
                }
                is_distinct = record.code == DISTINCT_TUPLE;
                NodeKind::Tuple
            }
            EXPRESSION if flags >> 1 == 3 => {
                self.shard
                    .fields
                    .extend(record.operands[1..].iter().map(|&word| (Key::Item, StoredField::unsigned(word))));
                NodeKind::Expression
            }
            ENUMERATOR if flags & 4 != 0 => self.enumerator(record).map(|()| NodeKind::Enumerator)?,
            code => {
                let layout = layout_of(code).filter(|layout| flags & layout.version == layout.version);
                let layout = layout.ok_or_else(|| record.unknown("this form of the metadata record"))?;
                self.fields(&layout, flags, record).map(|()| layout.kind)?
            }
        };
        Ok(Header::of_fields(kind, &self.shard, start).written(record.offset, is_distinct))
    }

    fn location(&mut self, record: &Record) -> Option<Location> {
        let (&[_, line, column, scope, inlined_at], rest) = record.operands.split_first_chunk()?;
        let mut node = |number| if let Operand::Node(id) = self.operand(number, record) { Some(id) } else { None };
        location(line, column, node(scope)?, if inlined_at == 0 { None } else { Some(node(inlined_at - 1)?) }, rest)
    }

    fn enumerator(&mut self, record: &Record) -> Result<()> {
        let [flags, bits, name] = record.first()?;
        let (is_unsigned, words) = (flags & 2 != 0, record.operands[3..].iter().map(|&word| signed(word) as u64));
        if !(1..=128).contains(&bits) {
            return Err(unsupported(record.offset, "an enumerator that is wider than 128 bits"));
        }
        let name = if name == 0 { StoredField::Text(List::EMPTY) } else { self.reference(name, record)? };
        let value = self.shard.integer(extended(words, bits as u32, !is_unsigned), 0);
        self.shard.fields.extend([(Key::Name, name), (Key::Value, value)]);
        self.shard.fields.extend(is_unsigned.then_some((Key::IsUnsigned, StoredField::Boolean(true))));
        Ok(())
    }

    #[inline]
    fn fields(&mut self, layout: &Layout, flags: u64, record: &Record) -> Result<()> {
        record.check_known(1 + layout.slots.len())?;
        for (&slot, &operand) in layout.slots.iter().zip(record.operands.iter().skip(1)) {
            let field = match (slot, operand) {
                (Slot::Text(key), 0) => (key, StoredField::Text(List::EMPTY)),
                (Slot::Inverted(key), 0) => (key, StoredField::Boolean(false)),
                (Slot::UnlessOnes(_), _) if operand as u32 == u32::MAX => continue,
                (Slot::Always(key) | Slot::UnlessOnes(key), _) => (key, StoredField::unsigned(operand)),
                (_, 0) | (Slot::Inverted(_), _) => continue,
                (Slot::Reference(key) | Slot::Text(key), _) => (key, self.reference(operand, record)?),
                (Slot::Number(key), _) => (key, StoredField::unsigned(operand)),
                (Slot::Size(key, flag), _) if flags & flag == 0 => (key, StoredField::unsigned(operand)),
                (Slot::Size(key, _) | Slot::Bound(key), _) => match self.reference(operand, record)? {
                    StoredField::Integer { halves: [0, 0], .. } if matches!(slot, Slot::Size(..)) => continue,
                    StoredField::Integer { halves, is_negative, .. } => {
                        (key, StoredField::Integer { halves, is_negative, bits: 0 })
                    }
                    other => (key, other),
                },
                (Slot::Signed(key), _) => (key, self.shard.integer((operand as i32).into(), 0)),
                (Slot::Successor(key), _) => (key, StoredField::unsigned(operand - 1)),
                (Slot::Boolean(key), _) => (key, StoredField::Boolean(true)),
                (Slot::Zero, _) => {
                    return Err(unsupported(record.offset, format_args!("a field of this {}", layout.kind)));
                }
            };
            self.shard.fields.push(field);
        }
        self.shard.fields.extend(layout.flag.filter(|_| flags & 2 != 0).map(|key| (key, StoredField::Boolean(true))));
        Ok(())
    }

    /// `operand` is one more than a number, or zero for `null`.
    #[inline(always)]
    fn reference(&mut self, operand: u64, record: &Record) -> Result<StoredField> {
        let Some(number) = operand.checked_sub(1) else { return Ok(StoredField::Null) };
        match self.operand(number, record) {
            Operand::Node(id) => Ok(StoredField::Node(id)),
            Operand::Text(bytes) => Ok(StoredField::Text(bytes)),
            Operand::Value(_, value) => self.constant(value, record),
            Operand::Arguments(_) => Err(record.error("a node cannot hold an argument list")),
        }
    }

    /// Any constant but an integer is stored as text. Only scalars and plain addresses have a use, so others are poison.
    fn constant(&mut self, value: u32, record: &Record) -> Result<StoredField> {
        let constants = &self.tables.constants;
        let constant =
            constants.get(value).ok_or_else(|| record.error("a node can hold only the module's constants"))?;
        let (ty, bits) = (constant.ty, constant.ty.bits());
        let number = match constant.form {
            _ if !ty.is_scalar() || bits > 128 => None,
            Form::Integer(number) => {
                Some(extended([number as u64, (number >> 63) as u64], bits, bits > 1 && ty.is_integer()))
            }
            Form::Words(words) => Some(extended(words.of(&constants.words).iter().copied(), bits, ty.is_integer())),
            _ => None,
        };
        let spelling = match (number, ty.float_format(), constant.form) {
            (Some(number), ..) if ty.is_integer() => return Ok(self.shard.integer(number, bits as u8)),
            (Some(bits), Some(format), _) => float_literal(bits as u128, format),
            (Some(_), ..) => "null".to_owned(),
            (_, _, Form::Global(id)) => match &self.module.globals[id] {
                global if global.is_numbered => format!("@{}", global.display_name()),
                global => format!("@{}", print::identifier(&global.name)),
            },
            _ => "poison".to_owned(),
        };
        // An aggregate's spelling can be far longer than its record.
        let ty = if ty.is_aggregate() { Type::I8 } else { ty };
        let text = format!("{} {spelling}", self.module.types.display(ty));
        self.tables.check_expansion(self.shard.bytes.len(), record.offset)?;
        Ok(StoredField::Constant(List::append(&mut self.shard.bytes, text.bytes())))
    }
}

/// The integer of `bits` bits that has these words, lowest first.
#[inline]
fn extended(words: impl IntoIterator<Item = u64>, bits: u32, is_signed: bool) -> i128 {
    let value = words.into_iter().zip([0, 64]).fold(0, |value, (word, shift)| value | u128::from(word) << shift);
    let unused = 128 - bits;
    if is_signed { (value << unused) as i128 >> unused } else { (value << unused >> unused) as i128 }
}

fn float_literal(bits: u128, format: FloatFormat) -> String {
    match format {
        FloatFormat::Half => format!("0xH{bits:04X}"),
        FloatFormat::BFloat => format!("0xR{bits:04X}"),
        FloatFormat::Single => format!("0x{:016X}", f64::from(f32::from_bits(bits as u32)).to_bits()),
        FloatFormat::Double => format!("0x{bits:016X}"),
        FloatFormat::X87 => format!("0xK{bits:020X}"),
        FloatFormat::Quad => format!("0xL{:032X}", bits.rotate_left(64)),
    }
}
