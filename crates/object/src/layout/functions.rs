//! Places functions, with their literals and tables.

use std::borrow::Cow;

use limpid_ir::{Align, Result};
use limpid_machine::assembly::StatementId;
use limpid_machine::{Blob, Symbol};

use super::{Chunk, Definition, Group, Layout, SectionKey};
use crate::assembly::Home;
use crate::class::Class;
use crate::special::type_check;
use crate::{CompiledFunction, Format, Options};

impl<'a> Layout<'a> {
    pub(super) fn add_function(&mut self, function: &'a CompiledFunction, options: &Options) -> Result<()> {
        let (id, code) = (function.id, &function.code);
        let key = self.key(id, Class::Text, options.function_sections);
        let align = code.align.max(self.module.globals[id].align.unwrap_or_default());
        let bytes = type_check(self.module, id)?;
        if !bytes.is_empty() {
            // Padding comes first, so that these bytes end where the aligned function starts.
            let size = bytes.len() as u64;
            let blank = Chunk { offset: 0, blob: Cow::default(), code: None };
            self.add(key, align, align.round_up(size) - size, blank);
            self.add_blob(key, Align::BYTE, Cow::Owned(Blob { bytes, relocations: Vec::new() }), None);
        }
        let place = self.add_blob(key, align, Cow::Borrowed(&code.text), Some(code));
        self.definitions[id] = Definition::Placed { place, size: code.text.bytes.len() as u64, base: id };
        for &(label, offset) in &code.labels {
            self.labels[label] = Some(place.plus(offset.into()));
        }
        for statement in &code.statements {
            let own = StatementId { function: id, index: statement.index };
            self.homes.insert(Home::Statement(own), place.plus(statement.offset.into()));
            for (exit, &offset) in (0..).zip(&statement.exits) {
                self.homes.insert(Home::Exit(own, exit), place.plus(offset.into()));
            }
        }
        for &literal in &code.literals {
            if !self.literals.contains_key(&literal) {
                let bytes = literal.bits.to_le_bytes()[..literal.size.into()].to_vec();
                let blob = Cow::Owned(Blob { bytes, relocations: Vec::new() });
                let key = SectionKey::shared(Class::Constants(literal.size));
                let place = self.add_blob(key, Align::of(literal.size.into()), blob, None);
                self.literals.insert(literal, place);
            }
        }
        // Tables refer to their function, so they must go when it goes and must not keep it alive.
        let owner = (options.function_sections || key.group.is_some()).then_some(id);
        let mut add_table = |class, symbol, blob| {
            let key = SectionKey { owner, group: key.group, ..SectionKey::shared(class) };
            let place = self.add_blob(key, Align::of(4), Cow::Borrowed(blob), Some(code));
            self.others.insert(symbol, place);
        };
        if !code.data.bytes.is_empty() {
            add_table(Class::ReadOnly, Symbol::FunctionData(id), &code.data);
        }
        if let Some(table) = &function.exception_table {
            add_table(Class::ExceptionTables, Symbol::ExceptionTable(id), table);
            self.add_cells(table);
        }
        Ok(())
    }

    /// Adds the cells that a table refers to. Mach-O uses the global offset table instead.
    pub(super) fn add_cells(&mut self, table: &Blob) {
        if self.format == Format::MachO {
            return;
        }
        for relocation in &table.relocations {
            if let Symbol::Indirect(target) = relocation.symbol
                && !self.others.contains_key(&relocation.symbol)
            {
                let global = &self.module.globals[target];
                let group = if global.linkage.is_local() {
                    global.comdat.map(Group::Comdat)
                } else {
                    self.shared_cells.push(target);
                    Some(Group::Cell(target))
                };
                let place = self.add_pointer(SectionKey { group, ..SectionKey::shared(Class::Data) }, target);
                self.others.insert(relocation.symbol, place);
            }
        }
    }
}
