//! Places variables and aliases, and settles the differences of addresses in initializers.

use std::borrow::Cow;

use limpid_ir::{Align, Error, Global, GlobalId, GlobalKind, Kind, Linkage, Result, Type, Value, limits};
use limpid_machine::{Relocation, RelocationKind, Symbol};

use super::{Chunk, Definition, Layout, PendingDifference, SectionKey};
use crate::class::{Class, Variable};
use crate::data::{Data, Difference, check_file_size};
use crate::{Format, Options, elf, global_error, macho};

impl<'a> Layout<'a> {
    pub(super) fn add_variable(
        &mut self,
        id: GlobalId,
        ty: Type,
        initializer: Value,
        is_constant: bool,
        options: &Options,
        differences: &mut Vec<PendingDifference>,
    ) -> Result<()> {
        let module = self.module;
        let (global, size) = (&module.globals[id], module.types.size(ty));
        let data = Data::new(module, initializer, size)?;
        let variable = Variable { global, ty, is_constant, data: &data };
        let align = variable.align(module);
        let class = variable.class(module, options.is_position_independent || self.format == Format::MachO);
        if global.linkage == Linkage::Common && global.thread_local.is_none() && global.section.is_none() {
            if class != Class::Zeroed || global.comdat.is_some() {
                return Err(global_error(module, id, "is common, so it must be a zeroed variable in no comdat"));
            }
            self.definitions[id] = Definition::Common { size: size.max(1), align };
            return Ok(());
        }
        let (class, size) = match self.format {
            Format::Elf => (global.section.as_deref().and_then(elf::class_of_name).unwrap_or(class), size),
            // The linker tells definitions apart by their addresses.
            Format::MachO => (macho::class_of(global, class), size.max(1)),
        };
        if !class.is_zeroed() {
            check_file_size(size)?;
        } else if !data.is_zero() {
            return Err(global_error(module, id, "is not zero, but its section can hold only zeros"));
        }
        let key = self.key(id, class, options.data_sections && !class.is_mergeable());
        let place = self.add(key, align, size, Chunk { offset: 0, blob: Cow::Owned(data.blob), code: None });
        let section = &self.sections[place.section];
        if section.size > limits::TYPE_BYTES {
            return Err(global_error(module, id, "makes its section larger than the limit of 2^62 bytes"));
        }
        self.definitions[id] = Definition::Placed { place, size, base: id };
        let (section, chunk) = (place.section, section.chunks.len() - 1);
        let pending = |difference| PendingDifference { variable: id, section, chunk, difference };
        differences.extend(data.differences.into_iter().map(pending));
        if self.format == Format::MachO && global.thread_local.is_some() {
            self.thread_values.push((id, place));
            let (key, size) = (SectionKey::shared(Class::ThreadDescriptors), macho::DESCRIPTOR_BYTES);
            let place = self.add(key, Align::of(8), size, Chunk { offset: 0, blob: Cow::default(), code: None });
            self.definitions[id] = Definition::Placed { place, size, base: id };
        }
        Ok(())
    }

    /// Defines the aliases and indirect functions, each after its target.
    pub(super) fn add_aliases(&mut self) -> Result<()> {
        let module = self.module;
        let target_of = |id: GlobalId| match module.globals[id].kind {
            GlobalKind::Alias { target, .. } | GlobalKind::IndirectFunction { resolver: target } => {
                let Kind::Global(target, offset) = module.constants.kind(target) else { return None };
                module.globals[id].is_defined().then_some((target, offset))
            }
            _ => None,
        };
        let mut chain = Vec::new();
        for first in module.globals.ids() {
            let mut id = first;
            while let (Some((target, offset)), Definition::None) = (target_of(id), self.definitions[id]) {
                if chain.len() > module.globals.len() {
                    return Err(global_error(module, first, "leads to a cycle of aliases"));
                }
                chain.push((id, target, offset));
                id = target;
            }
            while let Some((id, target, offset)) = chain.pop() {
                let Definition::Placed { place, size, base } = self.definitions[target] else {
                    return Err(global_error(module, id, "must refer to a definition in this module"));
                };
                let (size, base) = match module.globals[id].kind {
                    GlobalKind::Alias { ty: Some(ty), .. } if module.types.is_sized(ty) => {
                        (module.types.size(ty), base)
                    }
                    GlobalKind::Alias { .. } => (if offset == 0 { size } else { 0 }, base),
                    _ => (size, id),
                };
                self.definitions[id] = Definition::Placed { place: place.plus(offset), size, base };
            }
        }
        Ok(())
    }

    /// Makes a difference a number if both ends are in one section, or else relative to its own field.
    pub(super) fn resolve_difference(&mut self, pending: &PendingDifference) -> Result<()> {
        let Difference { offset, bytes, plus, minus, addend } = pending.difference;
        let position = self.module.globals[pending.variable].offset;
        let fixed = |symbol| self.place(symbol, None).filter(|at| !self.sections[at.section].key.class.is_mergeable());
        let (end, start) = (fixed(plus), fixed(minus));
        let chunk = &mut self.sections[pending.section].chunks[pending.chunk];
        let (field, blob) = (chunk.offset + u64::from(offset), chunk.blob.to_mut());
        match (end, start) {
            (Some(end), Some(start)) if end.section == start.section => {
                let number = end.plus(addend).offset.wrapping_sub(start.offset).to_le_bytes();
                blob.bytes[offset as usize..][..bytes.into()].copy_from_slice(&number[..bytes.into()]);
            }
            (_, Some(start)) if start.section == pending.section && bytes >= 4 => {
                let kind = match (bytes, plus) {
                    (4, Symbol::Global(id)) if may_be_stub(&self.module.globals[id]) => {
                        RelocationKind::RelativeFunction
                    }
                    (4, _) => RelocationKind::Relative32,
                    _ => RelocationKind::Relative64,
                };
                let addend = addend.wrapping_add(field.wrapping_sub(start.offset) as i64);
                blob.relocations.push(Relocation { offset, kind, symbol: plus, addend });
            }
            _ => return Err(Error::at(position, "no relocation can express this difference of addresses")),
        }
        Ok(())
    }
}

/// Whether a function may be in another library, and has an address that does not matter, as a virtual one does.
fn may_be_stub(global: &Global) -> bool {
    global.function().is_some() && global.is_mergeable && !global.binds_locally()
}
