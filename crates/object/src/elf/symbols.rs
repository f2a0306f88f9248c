//! The symbol table, and the symbol that each relocation uses.
//!
//! Private globals, undefined globals and sections get an entry only when a relocation asks for one.

use std::borrow::Cow;

use hashbrown::HashMap;
use limpid_ir::{
    Architecture, CallingConvention, GlobalId, GlobalKind, IndexVec, Linkage, Result, Visibility, define_index,
};
use limpid_machine::{Code, Relocation, RelocationKind, Symbol};
use object::elf;

use super::relocations::is_direct;
use crate::assembly::{AssembledSymbol, Home};
use crate::class::Class;
use crate::layout::{Definition, Group, Layout, Place, SectionId};
use crate::names::Names;
use crate::{Options, global_error};

define_index! {
    /// In order of creation. The file has the local ones first.
    pub struct SymbolId;
}

#[derive(Clone, Copy)]
pub enum Position {
    Undefined,
    Absolute(u64),
    Common {
        align: u64,
    },
    In(Place),
    /// In the section that lists a group's members.
    Signature(Group),
}

pub struct Entry<'a> {
    pub name: Cow<'a, [u8]>,
    pub binding: elf::SymbolBind,
    pub ty: elf::SymbolType,
    pub visibility: elf::SymbolVisibility,
    pub position: Position,
    pub size: u64,
    /// AArch64: a function that keeps more registers than lazy binding does.
    pub has_variant_convention: bool,
}

impl<'a> Entry<'a> {
    fn local(name: impl Into<Cow<'a, [u8]>>, ty: elf::SymbolType, position: Position) -> Entry<'a> {
        Entry {
            name: name.into(),
            binding: elf::STB_LOCAL,
            ty,
            visibility: elf::STV_DEFAULT,
            position,
            size: 0,
            has_variant_convention: false,
        }
    }
}

pub struct SymbolTable<'a> {
    pub entries: IndexVec<SymbolId, Entry<'a>>,
    layout: &'a Layout<'a>,
    names: &'a Names<'a>,
    /// Whether `dso_local` is a promise that this object must keep, because it may become part of a shared library.
    must_bind_locally: bool,
    globals: IndexVec<GlobalId, Option<SymbolId>>,
    sections: IndexVec<SectionId, Option<SymbolId>>,
    externals: HashMap<&'a [u8], SymbolId>,
    /// The entry of each of the assembler's symbols that has a name.
    assembled: Vec<Option<SymbolId>>,
    cells: HashMap<GlobalId, SymbolId>,
    /// Stand-ins for places that have no name, where a section and an offset will not do.
    anonymous: HashMap<(SectionId, u64), SymbolId>,
}

impl<'a> SymbolTable<'a> {
    pub fn new(layout: &'a Layout<'a>, names: &'a Names<'a>, options: &Options) -> Result<SymbolTable<'a>> {
        let module = layout.module;
        let mut table = SymbolTable {
            entries: IndexVec::default(),
            layout,
            names,
            must_bind_locally: options.is_position_independent && module.flag("PIE Level").unwrap_or(0) == 0,
            globals: IndexVec::filled(module.globals.len(), None),
            sections: IndexVec::filled(layout.sections.len(), None),
            externals: HashMap::new(),
            assembled: Vec::new(),
            cells: HashMap::new(),
            anonymous: HashMap::new(),
        };
        if let Some(path) = module.source_name.as_deref() {
            let name = path.rsplit(|&byte| byte == b'/' || byte == 0).next().unwrap_or(path);
            table.entries.push(Entry::local(name, elf::STT_FILE, Position::Absolute(0)));
        }
        if module.triple.architecture() == Architecture::AArch64 {
            table.add_mapping_symbols();
        }
        for (id, global) in module.globals.entries() {
            if global.linkage != Linkage::Private && !matches!(layout.definitions[id], Definition::None) {
                table.global(id)?;
            }
        }
        for &target in &layout.shared_cells {
            let place = layout.place(Symbol::Indirect(target), None).expect("a cell has a place");
            let entry = Entry::local(names.of_cell(target), elf::STT_OBJECT, Position::In(place));
            let entry = Entry { binding: elf::STB_WEAK, visibility: elf::STV_HIDDEN, size: 8, ..entry };
            table.cells.insert(target, table.entries.push(entry));
        }
        for (index, symbol) in (0..).zip(&layout.assembled.symbols) {
            let entry = (!symbol.name.is_empty()).then(|| table.import(index, symbol)).transpose()?;
            table.assembled.push(entry);
        }
        Ok(table)
    }

    /// Joins a symbol of the assembler's with the global of the same name, if there is one.
    fn import(&mut self, index: u32, symbol: &'a AssembledSymbol) -> Result<SymbolId> {
        let AssembledSymbol { binding, ty, visibility, home, value, size, .. } = *symbol;
        let position = match (home, self.layout.place(Symbol::Assembled(index), None)) {
            (_, Some(place)) => Position::In(place),
            (Home::Absolute, _) => Position::Absolute(value),
            (Home::Common, _) => Position::Common { align: value },
            _ => Position::Undefined,
        };
        let entry = Entry { binding, visibility, size, ..Entry::local(&symbol.name[..], ty, position) };
        let Some(global) = self.names.find(&symbol.name[..]) else {
            let id = self.entries.push(entry);
            self.externals.insert(&symbol.name, id);
            return Ok(id);
        };
        let (id, module) = (self.global(global)?, self.layout.module);
        let own = &mut self.entries[id];
        let visibility = if visibility == elf::STV_DEFAULT { own.visibility } else { visibility };
        match home {
            Home::Undefined if binding == elf::STB_WEAK => own.binding = binding,
            Home::Undefined => {}
            Home::Global(same) if same == global => own.binding = binding,
            _ if module.globals[global].is_defined() => {
                return Err(global_error(module, global, "is defined by assembly too"));
            }
            _ => *own = Entry { has_variant_convention: own.has_variant_convention, ..entry },
        }
        own.visibility = visibility;
        Ok(id)
    }

    /// Tells AArch64 tools which sections hold instructions. None holds both instructions and data.
    fn add_mapping_symbols(&mut self) {
        for (id, section) in self.layout.sections.entries() {
            let name: &[u8] = match section.key.class {
                Class::Text => b"$x",
                Class::Assembled { .. } | Class::Info(_) | Class::ThreadData | Class::ThreadZeroed | Class::Zeroed => {
                    continue;
                }
                _ => b"$d",
            };
            if section.size != 0 {
                self.entries.push(Entry::local(name, elf::STT_NOTYPE, Position::In(Place { section: id, offset: 0 })));
            }
        }
    }

    #[inline]
    fn global(&mut self, id: GlobalId) -> Result<SymbolId> {
        let id = self.names.owner(id);
        if let Some(symbol) = self.globals[id] {
            return Ok(symbol);
        }
        let symbol = self.entries.push(self.entry(id)?);
        Ok(*self.globals[id].insert(symbol))
    }

    fn entry(&self, id: GlobalId) -> Result<Entry<'a>> {
        let module = self.layout.module;
        let global = &module.globals[id];
        let (position, size, ty) = match self.layout.definitions[id] {
            Definition::None if global.is_defined() => return Err(self.layout.missing(Symbol::Global(id))),
            Definition::None if global.thread_local.is_some() => (Position::Undefined, 0, elf::STT_TLS),
            Definition::None => (Position::Undefined, 0, elf::STT_NOTYPE),
            Definition::Common { size, align } => (Position::Common { align: align.bytes() }, size, elf::STT_OBJECT),
            Definition::Placed { place, size, base } => {
                let ty = match (&module.globals[base].kind, self.layout.sections[place.section].key.class) {
                    (GlobalKind::IndirectFunction { .. }, _) => elf::STT_GNU_IFUNC,
                    (_, Class::Text) => elf::STT_FUNC,
                    (_, Class::ThreadData | Class::ThreadZeroed) => elf::STT_TLS,
                    _ => elf::STT_OBJECT,
                };
                (Position::In(place), size, ty)
            }
        };
        let binding = match global.linkage {
            linkage if linkage.is_local() => elf::STB_LOCAL,
            linkage if linkage.is_weak() => elf::STB_WEAK,
            Linkage::Common if matches!(position, Position::In(_)) => elf::STB_WEAK,
            _ => elf::STB_GLOBAL,
        };
        let visibility = match global.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        let named = if let Definition::Placed { base, .. } = self.layout.definitions[id] { base } else { id };
        let has_variant_convention = module.triple.architecture() == Architecture::AArch64
            && module.globals[named].function().is_some_and(|header| {
                use CallingConvention::*;
                matches!(header.signature.convention, VectorPcs | PreserveMost | PreserveAll)
            });
        Ok(Entry { name: self.names.of(id).into(), binding, ty, visibility, position, size, has_variant_convention })
    }

    fn external(&mut self, name: &'a str) -> Result<SymbolId> {
        if let Some(global) = self.names.find(name.as_bytes()) {
            return self.global(global);
        }
        let entry =
            Entry { binding: elf::STB_GLOBAL, ..Entry::local(name.as_bytes(), elf::STT_NOTYPE, Position::Undefined) };
        Ok(*self.externals.entry(name.as_bytes()).or_insert_with(|| self.entries.push(entry)))
    }

    /// The symbol whose name identifies a group.
    pub fn signature(&mut self, group: Group) -> SymbolId {
        let name = match group {
            Group::Cell(target) => return self.cells[&target],
            Group::Assembled(index, _) => match self.assembled.get(index as usize) {
                Some(&Some(id)) => {
                    if let Entry { binding: elf::STB_LOCAL, position: position @ Position::Undefined, .. } =
                        &mut self.entries[id]
                    {
                        *position = Position::Signature(group);
                    }
                    return id;
                }
                // It is named after one of its sections.
                _ => self
                    .layout
                    .assembled
                    .sections
                    .iter()
                    .find(|each| each.group.is_some_and(|own| own.0 == index))
                    .map_or(&[][..], |each| &each.name),
            },
            Group::Comdat(comdat) => &*self.layout.module.comdats[comdat].name,
        };
        let name = name.strip_prefix(&[1]).unwrap_or(name);
        let namesake = self.names.find(name).and_then(|global| self.globals[global]);
        namesake.unwrap_or_else(|| self.entries.push(Entry::local(name, elf::STT_NOTYPE, Position::Signature(group))))
    }

    /// Whether a direct reference to a global can go to this object's definition without naming it.
    fn can_bypass_name(&self, id: GlobalId, kind: RelocationKind) -> bool {
        let globals = &self.layout.module.globals;
        let Definition::Placed { base, .. } = self.layout.definitions[id] else { return false };
        let global = &globals[id];
        let is_promised = self.must_bind_locally
            && kind != RelocationKind::Absolute64
            && global.is_dso_local
            && (global.linkage, global.visibility, globals[base].comdat)
                == (Linkage::External, Visibility::Default, None);
        (is_promised || global.linkage == Linkage::Private)
            && !matches!(globals[base].kind, GlobalKind::IndirectFunction { .. })
    }

    /// The symbol and the addend of a relocation. `code` is the function that it is in.
    #[inline]
    pub fn resolve(&mut self, relocation: &Relocation, code: Option<&'a Code>) -> Result<(SymbolId, i64)> {
        let Relocation { kind, symbol, addend, .. } = *relocation;
        if let Symbol::Assembled(index) = symbol {
            return self.resolve_assembled(index, addend);
        }
        let place = self.layout.place(symbol, code);
        // The linker finds the piece of a merged section from the symbol, so an addend must not lead to another.
        let by_section = place.filter(|place| {
            is_direct(kind) && (addend == 0 || !self.layout.sections[place.section].key.class.is_mergeable())
        });
        let resolved = match (symbol, by_section) {
            (Symbol::Global(id), Some(_)) if !self.can_bypass_name(id, kind) => self.global(id)?,
            (Symbol::Indirect(target), _) if let Some(&cell) = self.cells.get(&target) => cell,
            (_, Some(place)) => return Ok(self.by_section(place, addend)),
            (Symbol::Global(id) | Symbol::Definition(id), None) => self.global(id)?,
            (Symbol::External(index), _) if let Some(code) = code => self.external(&code.externals[index as usize])?,
            (_, None) => {
                let place = place.ok_or_else(|| self.layout.missing(symbol))?;
                *self.anonymous.entry((place.section, place.offset)).or_insert_with(|| {
                    let name = format!(".Lplace{}", self.entries.len()).into_bytes();
                    self.entries.push(Entry::local(name, elf::STT_NOTYPE, Position::In(place)))
                })
            }
        };
        Ok((resolved, addend))
    }

    #[inline]
    fn by_section(&mut self, Place { section, offset }: Place, addend: i64) -> (SymbolId, i64) {
        let start = Position::In(Place { section, offset: 0 });
        let new_entry = || self.entries.push(Entry::local(&b""[..], elf::STT_SECTION, start));
        (*self.sections[section].get_or_insert_with(new_entry), addend.wrapping_add(offset as i64))
    }

    fn resolve_assembled(&mut self, index: u32, addend: i64) -> Result<(SymbolId, i64)> {
        let symbol = Symbol::Assembled(index);
        match (self.assembled[index as usize], self.layout.assembled.symbols[index as usize].home) {
            (Some(id), _) => Ok((id, addend)),
            (None, Home::Global(global)) => Ok((self.global(global)?, addend)),
            _ => self
                .layout
                .place(symbol, None)
                .map(|place| self.by_section(place, addend))
                .ok_or_else(|| self.layout.missing(symbol)),
        }
    }
}
