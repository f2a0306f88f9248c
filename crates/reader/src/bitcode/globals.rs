//! The records of variables, functions, aliases and comdats.

use std::sync::Arc;

use hashbrown::HashSet;
use limpid_ir::{
    Align, Comdat, ComdatId, ComdatKind, Error, FunctionHeader, Global, GlobalId, GlobalKind, Id, Linkage, Module,
    Parameter, Result, Signature, SourceOffset, ThreadLocalModel, Type, Value, Visibility,
};

use super::Tables;
use super::constants::{Constant, ConstantMaker, Form, LabelAccess, Labels, number};
use super::stream::Record;
use super::types::TypeEntry;
use crate::errors::{unsupported, wrong_type};
use crate::meaning::{Builtin, Operations, alignment, module, numbered_convention, types};

pub(super) const VARIABLE: u32 = 7;
pub(super) const FUNCTION: u32 = 8;
pub(super) const COMDAT: u32 = 12;
pub(super) const ALIAS: u32 = 14;
pub(super) const INDIRECT_FUNCTION: u32 = 18;

/// An alignment that is written as one more than its logarithm, or as zero if there is none.
#[inline]
pub(super) fn optional_alignment(operand: u64, offset: SourceOffset) -> Result<Option<Align>> {
    operand.checked_sub(1).map(|power| alignment(1 << power.min(63), offset)).transpose()
}

/// The records that define globals, in the order of their values.
#[derive(Default)]
pub(super) struct GlobalRecords {
    pub globals: Vec<Record>,
    pub comdats: Vec<Record>,
    pub sections: Vec<Vec<u8>>,
}

pub(super) struct GlobalReader<'r, 'a> {
    pub module: &'r mut Module,
    pub tables: &'r mut Tables<'a>,
    pub labels: &'r mut Labels,
    pub records: &'r GlobalRecords,
    pub names: &'a [u8],
    /// The bytes of names and the parameters that have been copied.
    pub copied: usize,
}

/// The fields that all kinds of global have in some place.
#[derive(Default)]
struct Properties {
    linkage: u64,
    visibility: u64,
    storage_class: u64,
    thread_local: u64,
    unnamed_address: u64,
    is_dso_local: u64,
    partition_length: u64,
    align: u64,
    section: u64,
    comdat: u64,
}

impl GlobalReader<'_, '_> {
    /// The records in the order in which text has their definitions, each with its number as a value.
    fn in_text_order(records: &GlobalRecords) -> impl Iterator<Item = (usize, &Record)> {
        let of_kind = |code| records.globals.iter().enumerate().filter(move |(_, record)| record.code == code);
        [VARIABLE, ALIAS, INDIRECT_FUNCTION, FUNCTION].into_iter().flat_map(of_kind)
    }

    /// Makes the globals values, so that constants can be numbered after them.
    pub fn declare(&mut self) -> Result<()> {
        let unset = Constant { form: Form::Poison, ty: Type::PTR, offset: SourceOffset(0) };
        self.tables.constants.list.resize(self.records.globals.len(), unset);
        for (index, (value, record)) in Self::in_text_order(self.records).enumerate() {
            let space = match (record.code, record.first::<4>()?[3]) {
                (VARIABLE, flags) => flags >> 2,
                (FUNCTION, _) => record.operands.get(18).copied().unwrap_or(0),
                (_, space) => space,
            };
            let ty = Type::pointer(types::address_space(space, record.offset)?);
            self.tables.constants.list[value] =
                Constant { form: Form::Global(GlobalId::new(index)), ty, offset: record.offset };
        }
        Ok(())
    }

    /// Adds the comdats and globals to the module, once all constants have been read.
    pub fn define(&mut self) -> Result<()> {
        use ComdatKind::*;
        for record in &self.records.comdats {
            let [_, _, kind] = record.padded(3)?;
            let kind =
                [Any, ExactMatch, Largest, NoDeduplicate, SameSize].get((kind as usize).wrapping_sub(1)).copied();
            let comdat = Comdat {
                name: self.name(record)?,
                kind: kind.ok_or_else(|| record.error("the kind of comdat is invalid"))?,
            };
            self.module.comdats.push(comdat);
        }
        let mut numbers = 0u32..;
        for (value, record) in Self::in_text_order(self.records) {
            let mut global = Global { name: self.name(record)?, offset: record.offset, ..Global::default() };
            if global.name.is_empty()
                && let Some(number) = numbers.next()
            {
                (global.name, global.is_numbered) = (number.to_string().into_bytes().into(), true);
            }
            if let limpid_ir::TypeKind::Pointer { address_space } = self.tables.constants.list[value].ty.kind() {
                global.address_space = address_space;
            }
            let properties = match record.code {
                VARIABLE => self.variable(record, &mut global)?,
                FUNCTION => self.function(record, &mut global)?,
                _ => self.alias(record, &mut global)?,
            };
            self.apply(&properties, record, &mut global)?;
            self.tables.builtins.push(global.function().and_then(|_| Builtin::from_name(&global.name)));
            self.module.globals.push(global);
        }
        let mut names = HashSet::with_capacity(self.module.globals.len());
        match self.module.globals.iter().find(|global| !global.is_numbered && !names.insert(&global.name)) {
            Some(global) => Err(Error::at(global.offset, format!("'@{}' is defined twice", global.display_name()))),
            None => Ok(()),
        }
    }

    fn count_copies(&mut self, items: usize, record: &Record) -> Result<()> {
        self.copied += items;
        self.tables.check_expansion(self.copied, record.offset)
    }

    fn name(&mut self, record: &Record) -> Result<Box<[u8]>> {
        let [start, length] = record.first()?;
        let name = self.names.get(start as usize..).and_then(|rest| rest.get(..length as usize));
        let name = name.ok_or_else(|| record.error("the name is not in the string table"))?;
        if memchr::memchr(0, name).is_some() {
            return Err(Error::at(record.offset, "a name cannot contain a zero byte"));
        }
        self.count_copies(name.len(), record).map(|()| name.into())
    }

    fn constant(&mut self, value: u64, record: &Record) -> Result<Value> {
        let Module { types, constants: values, .. } = &mut *self.module;
        let operations = Operations { types, values, list: None, offset: record.offset };
        let labels = LabelAccess::Create(self.labels);
        ConstantMaker { tables: self.tables, local: None, operations, labels, lacks_label: false }
            .make(number(value), 0)
    }

    /// A constant whose number is written one higher, so that zero means none.
    fn optional_constant(&mut self, operand: u64, record: &Record) -> Result<Option<Value>> {
        operand.checked_sub(1).map(|value| self.constant(value, record)).transpose()
    }

    fn check_type(&self, value: Value, expected: Type, record: &Record) -> Result<()> {
        match self.module.constants.ty(value) {
            found if found == expected => Ok(()),
            found => Err(wrong_type(&self.module.types, record.offset, found, expected)),
        }
    }

    fn variable(&mut self, record: &Record, global: &mut Global) -> Result<Properties> {
        const IS_CONSTANT: u64 = 1;
        const IS_TAGGED: u64 = 4;
        const CODE_MODELS: [&str; 6] = ["small", "tiny", "small", "kernel", "medium", "large"];
        #[rustfmt::skip]
        let [_, _, ty, flags, initializer, linkage, align, section, visibility, thread_local, unnamed_address, _,
            storage_class, comdat, attributes, is_dso_local, _, partition_length, sanitizer, code_model] = record.padded(8)?;
        if sanitizer & IS_TAGGED != 0 {
            return Err(unsupported(record.offset, "'sanitize_memtag'"));
        }
        module::check_code_model(CODE_MODELS.get(code_model as usize).unwrap_or(&"unknown").as_bytes(), record.offset)?;
        module::check_variable_attributes(&self.tables.attributes.get(attributes, record)?.function, record.offset)?;
        let (ty, initializer) = (self.tables.types.get(ty, record)?, self.optional_constant(initializer, record)?);
        initializer.map_or(Ok(()), |value| self.check_type(value, ty, record))?;
        global.kind = GlobalKind::Variable { ty, initializer, is_constant: flags & IS_CONSTANT != 0 };
        Ok(Properties {
            linkage,
            visibility,
            storage_class,
            thread_local,
            unnamed_address,
            is_dso_local,
            partition_length,
            align,
            section,
            comdat,
        })
    }

    fn function(&mut self, record: &Record, global: &mut Global) -> Result<Properties> {
        #[rustfmt::skip]
        let [_, _, ty, convention, is_declaration, linkage, attributes, align, section, visibility, collector,
            unnamed_address, prologue, storage_class, comdat, prefix, personality, is_dso_local, _, _,
            partition_length] = record.padded(10)?;
        if let Some((_, name)) =
            [(collector, "'gc'"), (prologue, "'prologue'"), (prefix, "'prefix'")].iter().find(|field| field.0 != 0)
        {
            return Err(unsupported(record.offset, name));
        }
        let personality = self.optional_constant(personality, record)?;
        self.count_copies(4 * self.tables.types.prototype(ty, record)?.parameters.len(), record)?;
        let (prototype, list) =
            (self.tables.types.prototype(ty, record)?, self.tables.attributes.get(attributes, record)?);
        let mut next_attributes = list.values();
        let mut parameter = |&ty: &Type| next_attributes().apply_to(ty).map(|attributes| Parameter { ty, attributes });
        let signature = Signature {
            convention: numbered_convention(convention, record.offset)?,
            result: parameter(&prototype.result)?,
            parameters: prototype.parameters.iter().map(parameter).collect::<Result<_>>()?,
            is_variadic: prototype.is_variadic,
        };
        let has_body = is_declaration == 0;
        if has_body {
            module::check_definable(global)?;
        }
        global.align = list.align;
        global.kind = GlobalKind::Function(Box::new(FunctionHeader {
            signature,
            attributes: Arc::clone(&list.function),
            personality,
            has_body,
        }));
        Ok(Properties {
            linkage,
            visibility,
            storage_class,
            thread_local: 0,
            unnamed_address,
            is_dso_local,
            partition_length,
            align,
            section,
            comdat,
        })
    }

    fn alias(&mut self, record: &Record, global: &mut Global) -> Result<Properties> {
        let [_, _, ty, _, target, linkage, visibility] = record.first()?;
        let (target, common) =
            (self.constant(target, record)?, Properties { linkage, visibility, ..Properties::default() });
        self.check_type(target, Type::pointer(global.address_space), record)?;
        if record.code == INDIRECT_FUNCTION {
            let [.., is_dso_local, _, partition_length] = record.padded::<10>(7)?;
            global.kind = GlobalKind::IndirectFunction { resolver: target };
            return Ok(Properties { is_dso_local, partition_length, ..common });
        }
        let [.., storage_class, thread_local, unnamed_address, is_dso_local, _, partition_length] =
            record.padded::<13>(7)?;
        let ty = if let TypeEntry::Plain(ty) = self.tables.types.entry(ty, record)? { Some(ty) } else { None };
        global.kind = GlobalKind::Alias { ty, target };
        Ok(Properties { storage_class, thread_local, unnamed_address, is_dso_local, partition_length, ..common })
    }

    fn apply(&mut self, properties: &Properties, record: &Record, global: &mut Global) -> Result<()> {
        use ThreadLocalModel::*;
        let invalid = |field: &str| record.error(&format!("the global's {field} is invalid"));
        global.linkage = linkage(properties.linkage).ok_or_else(|| invalid("linkage"))?;
        let visibilities = [Visibility::Default, Visibility::Hidden, Visibility::Protected];
        global.visibility = *visibilities.get(properties.visibility as usize).ok_or_else(|| invalid("visibility"))?;
        module::check_visibility(global, record.offset)?;
        let models = [None, Some(GeneralDynamic), Some(LocalDynamic), Some(InitialExec), Some(LocalExec)];
        global.thread_local =
            *models.get(properties.thread_local as usize).ok_or_else(|| invalid("thread-local model"))?;
        // Text leaves out what the linkage or the visibility implies.
        let is_implied = global.binds_locally() && global.linkage != Linkage::ExternalWeak;
        global.is_dso_local = properties.is_dso_local != 0 && !is_implied;
        global.is_mergeable = properties.unnamed_address == 1;
        global.align = global.align.or(optional_alignment(properties.align, record.offset)?);
        if let Some(index) = properties.section.checked_sub(1) {
            let name = self.records.sections.get(index as usize).ok_or_else(|| invalid("section"))?;
            self.count_copies(name.len(), record)?;
            global.section = (!name.is_empty()).then(|| name[..].into());
        }
        global.comdat = match properties.comdat as usize {
            0 => None,
            number if number <= self.module.comdats.len() => Some(ComdatId::new(number - 1)),
            _ => return Err(invalid("comdat")),
        };
        if properties.storage_class != 0 {
            module::check_storage_class(self.module.triple.is_elf(), record.offset)?;
        }
        if properties.partition_length != 0 { Err(unsupported(record.offset, "'partition'")) } else { Ok(()) }
    }
}

fn linkage(number: u64) -> Option<Linkage> {
    Some(match number {
        0 => Linkage::External,
        2 => Linkage::Appending,
        3 => Linkage::Internal,
        7 => Linkage::ExternalWeak,
        8 => Linkage::Common,
        9 => Linkage::Private,
        12 => Linkage::AvailableExternally,
        16 => Linkage::Weak,
        17 => Linkage::WeakOdr,
        18 => Linkage::LinkOnce,
        19 => Linkage::LinkOnceOdr,
        _ => return None,
    })
}
