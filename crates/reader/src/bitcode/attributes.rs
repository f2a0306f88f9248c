//! The tables of attributes. A group holds those of one function, result or parameter, and a list joins groups.

use std::sync::Arc;

use hashbrown::HashMap;
use limpid_ir::{Align, FunctionAttributes, Result};

use super::stream::{Block, Record, text};
use super::types::{TypeEntry, TypeTable};
use crate::errors::unsupported;
use crate::meaning::{AttributeList, AttributeOperand, WrittenAttributes, alignment, promised_alignment};

/// The name of each attribute, from number one on, ten to a row.
const NAMES: &str = "\
    align alwaysinline byval inlinehint inreg minsize naked nest noalias nobuiltin \
    nocapture noduplicate noimplicitfloat noinline nonlazybind noredzone noreturn nounwind optsize readnone \
    readonly returned returns_twice signext alignstack ssp sspreq sspstrong sret sanitize_address \
    sanitize_thread sanitize_memory uwtable zeroext builtin cold optnone inalloca nonnull jumptable \
    dereferenceable dereferenceable_or_null convergent safestack argmemonly swiftself swifterror norecurse \
        inaccessiblememonly inaccessiblemem_or_argmemonly \
    allocsize writeonly speculatable strictfp sanitize_hwaddress nocf_check optforfuzzing shadowcallstack \
        speculative_load_hardening immarg \
    willreturn nofree nosync sanitize_memtag preallocated nomerge null_pointer_is_valid noundef byref mustprogress \
    nocallback hot noprofile vscale_range swiftasync nosanitize_coverage elementtype \
        disable_sanitizer_instrumentation nosanitize_bounds allocalign \
    allocptr allockind presplitcoroutine fn_ret_thunk_extern skipprofile memory nofpclass optdebug writable \
        coro_only_destroy_when_complete \
    dead_on_unwind range sanitize_numerical_stability initializes hybrid_patchable sanitize_realtime \
        sanitize_realtime_blocking coro_elide_safe noext nodivergencesource \
    sanitize_type captures dead_on_return sanitize_alloc_token nocreateundeforpoison";

/// What follows an attribute's first number.
mod form {
    pub const PLAIN: u64 = 0;
    pub const NUMBER: u64 = 1;
    pub const KEY: u64 = 3;
    pub const SETTING: u64 = 4;
    pub const TYPE: u64 = 6;
    pub const RANGE: u64 = 7;
    pub const RANGES: u64 = 8;
}

const FUNCTION_SLOT: u64 = u32::MAX as u64;

enum Group {
    Function(Arc<FunctionAttributes>, Option<Align>),
    /// Slot zero is the result, and the parameters follow.
    Value(u64, WrittenAttributes),
}

#[derive(Default)]
pub(super) struct Attributes {
    pub function: Arc<FunctionAttributes>,
    pub align: Option<Align>,
    /// By slot, ascending.
    slots: Vec<(u64, WrittenAttributes)>,
}

impl Attributes {
    /// Those of the result, and then of each parameter, without end.
    #[inline]
    pub fn values(&self) -> impl FnMut() -> WrittenAttributes {
        let (mut slots, mut next) = (&self.slots[..], 0);
        move || {
            next += 1;
            match slots {
                [(slot, attributes), rest @ ..] if *slot == next - 1 => {
                    slots = rest;
                    *attributes
                }
                _ => WrittenAttributes::default(),
            }
        }
    }
}

pub(super) struct AttributeTable {
    groups: HashMap<u64, Group>,
    /// The first is empty.
    lists: Vec<Attributes>,
}

impl Default for AttributeTable {
    fn default() -> AttributeTable {
        AttributeTable { groups: HashMap::new(), lists: vec![Attributes::default()] }
    }
}

impl AttributeTable {
    #[inline]
    pub fn get(&self, number: u64, record: &Record) -> Result<&Attributes> {
        self.lists.get(number as usize).ok_or_else(|| record.error("the list of attributes is not defined"))
    }

    pub fn read_groups(&mut self, mut block: Block, types: &TypeTable) -> Result<()> {
        const GROUP: u32 = 3;
        let (mut record, names) = (Record::default(), NAMES.split(' ').collect::<Vec<_>>());
        while block.next_record(&mut record)? {
            if record.code != GROUP {
                return Err(record.unknown("a group of attributes"));
            }
            let [number, slot] = record.first()?;
            self.groups.insert(
                number,
                GroupReader { record: &record, rest: &record.operands[2..] }.read(slot, &names, types)?,
            );
        }
        Ok(())
    }

    pub fn read_lists(&mut self, mut block: Block) -> Result<()> {
        const LIST: u32 = 2;
        let mut record = Record::default();
        while block.next_record(&mut record)? {
            if record.code != LIST {
                return Err(record.unknown("a list of attributes"));
            }
            let (mut list, mut function_groups) =
                (Attributes { function: Arc::clone(&self.lists[0].function), align: None, slots: Vec::new() }, 0);
            for number in &record.operands {
                match self.groups.get(number).ok_or_else(|| record.error("the group of attributes is not defined"))? {
                    Group::Function(attributes, align) => {
                        (list.function, list.align) = (Arc::clone(attributes), *align);
                        function_groups += 1;
                    }
                    &Group::Value(slot, attributes) => list.slots.push((slot, attributes)),
                }
            }
            if function_groups > 1 || !list.slots.is_sorted_by(|first, second| first.0 < second.0) {
                return Err(record.error("the groups of attributes are out of order"));
            }
            self.lists.push(list);
        }
        Ok(())
    }
}

struct GroupReader<'r> {
    record: &'r Record,
    rest: &'r [u64],
}

impl GroupReader<'_> {
    fn read(mut self, slot: u64, names: &[&str], types: &TypeTable) -> Result<Group> {
        let offset = self.record.offset;
        let (mut function, mut value) = (AttributeList::default(), WrittenAttributes::default());
        while let Some(&form) = self.rest.split_off_first() {
            if let form::KEY | form::SETTING = form {
                let key = self.string()?;
                function.add_setting(
                    key,
                    if form == form::SETTING { self.string()? } else { String::new() },
                    offset,
                )?;
                continue;
            }
            let number = self.number()?;
            let name = names.get((number as usize).wrapping_sub(1));
            let name =
                *name.ok_or_else(|| unsupported(offset, format_args!("the attribute with the number {number}")))?;
            let operand = self.operand(form, name, types)?;
            let is_known = match slot {
                FUNCTION_SLOT => function.add(name.as_bytes(), operand, offset)?,
                _ => value.add(name.as_bytes(), operand, offset)?,
            };
            if !is_known {
                return Err(unsupported(offset, format_args!("the attribute '{name}' in this place")));
            }
        }
        Ok(match slot {
            FUNCTION_SLOT => Group::Function(Arc::new(function.attributes), function.align),
            _ => Group::Value(slot, value),
        })
    }

    fn operand(&mut self, form: u64, name: &str, types: &TypeTable) -> Result<AttributeOperand> {
        match form {
            form::PLAIN => {}
            form::NUMBER if name == "align" => {
                return promised_alignment(self.number()?, self.record.offset).map(AttributeOperand::Align);
            }
            form::NUMBER if name == "alignstack" => {
                return alignment(self.number()?, self.record.offset).map(AttributeOperand::Align);
            }
            form::NUMBER => _ = self.number()?,
            form::TYPE => {
                if let TypeEntry::Plain(ty) = types.entry(self.number()?, self.record)? {
                    return Ok(AttributeOperand::Type(ty));
                }
            }
            form::RANGE | form::RANGES => {
                let (count, bits) = (if form == form::RANGE { 1 } else { self.number()? }, self.number()?);
                for _ in 0..count {
                    self.rest = after_range(self.rest, bits).ok_or_else(|| self.record.too_short())?;
                }
            }
            _ => return Err(unsupported(self.record.offset, format_args!("this form of the attribute '{name}'"))),
        }
        Ok(AttributeOperand::None)
    }

    fn number(&mut self) -> Result<u64> {
        self.rest.split_off_first().copied().ok_or_else(|| self.record.too_short())
    }

    fn string(&mut self) -> Result<String> {
        let length = self.rest.iter().position(|&byte| byte == 0).ok_or_else(|| self.record.too_short())?;
        let bytes = text(&self.rest[..length]);
        self.rest = &self.rest[length + 1..];
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Passes over the bounds of a range of integers that are `bits` wide.
pub(super) fn after_range(operands: &[u64], bits: u64) -> Option<&[u64]> {
    let word_counts = *operands.first()?;
    operands.get(if bits <= 64 { 2 } else { 1 + (word_counts >> 32) as usize + word_counts as u32 as usize }..)
}
