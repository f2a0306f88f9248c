//! The symbol table, and the atom that each place is in.

use std::borrow::Cow;

use hashbrown::HashMap;
use limpid_ir::{Error, GlobalId, GlobalKind, IndexVec, Linkage, Result, Visibility, define_index};
use limpid_machine::{Code, InfoSection, Symbol};
use object::macho::{self, SymbolDesc, SymbolFlags};
use object::write::macho::Nlist;

use super::sections::Sections;
use crate::assembly::Home;
use crate::class::Class;
use crate::layout::{Definition, Layout, Place, SectionId};
use crate::names::{Names, mangle};
use crate::{Format, global_error};

define_index! {
    /// In order of creation.
    pub struct SymbolId;
}

/// A relocation has 24 bits for the number of its symbol.
const MOST_SYMBOLS: usize = 1 << 24;
/// A common symbol has four bits for the logarithm of its alignment.
const LARGEST_COMMON_ALIGN: u64 = 1 << 15;

/// The runs of the table, in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Run {
    Local,
    Exported,
    Undefined,
}

struct Entry<'a> {
    name: Cow<'a, [u8]>,
    run: Run,
    is_hidden: bool,
    description: SymbolDesc,
    place: Option<Place>,
    common_size: u64,
}

impl<'a> Entry<'a> {
    fn new(name: impl Into<Cow<'a, [u8]>>, place: Option<Place>) -> Entry<'a> {
        let run = if place.is_some() { Run::Local } else { Run::Undefined };
        Entry { name: name.into(), run, is_hidden: false, description: SymbolDesc(0), place, common_size: 0 }
    }
}

/// The symbols as the file has them.
pub struct Order {
    pub symbols: Vec<SymbolId>,
    pub indices: IndexVec<SymbolId, u32>,
    /// Of each run.
    pub counts: [u32; 3],
}

pub struct SymbolTable<'a> {
    layout: &'a Layout<'a>,
    sections: &'a Sections,
    names: &'a Names<'a>,
    entries: IndexVec<SymbolId, Entry<'a>>,
    globals: IndexVec<GlobalId, Option<SymbolId>>,
    externals: HashMap<Vec<u8>, SymbolId>,
    /// The symbol at the start of each chunk, with its offset. The linker cuts some sections by itself.
    atoms: IndexVec<SectionId, Vec<(u64, SymbolId)>>,
}

impl<'a> SymbolTable<'a> {
    pub fn new(layout: &'a Layout<'a>, sections: &'a Sections, names: &'a Names<'a>) -> Result<SymbolTable<'a>> {
        let module = layout.module;
        let mut table = SymbolTable {
            layout,
            sections,
            names,
            entries: IndexVec::default(),
            globals: IndexVec::filled(module.globals.len(), None),
            externals: HashMap::new(),
            atoms: IndexVec::default(),
        };
        let mut owners = HashMap::new();
        for (id, &definition) in layout.definitions.entries().filter(|(_, each)| !matches!(each, Definition::None)) {
            let symbol = table.global(id)?;
            if let Definition::Placed { place, base, .. } = definition
                && base == id
            {
                owners.insert((place.section, place.offset), symbol);
            }
        }
        for &(id, place) in &layout.thread_values {
            let symbol = table.entries.push(Entry::new([names.of(id), b"$tlv$init"].concat(), Some(place)));
            owners.insert((place.section, place.offset), symbol);
        }
        layout.sections.ids().for_each(|id| table.add_atoms(id, &owners));
        let is_exported = |symbol: &&crate::assembly::AssembledSymbol| {
            symbol.binding != object::elf::STB_LOCAL && symbol.home != Home::Undefined && !symbol.name.is_empty()
        };
        if let Some(symbol) = layout.assembled.symbols.iter().find(is_exported) {
            let name = String::from_utf8_lossy(&symbol.name);
            return Err(Error::new(format!("inline assembly exports '{name}', which is not supported for Mach-O")));
        }
        Ok(table)
    }

    /// Gives a symbol to each chunk of a section that has no owner.
    fn add_atoms(&mut self, id: SectionId, owners: &HashMap<(SectionId, u64), SymbolId>) {
        let section = &self.layout.sections[id];
        // The linker leaves names that start with `l` out of its output.
        let stem = match section.key.class {
            _ if section.size == 0 => None,
            Class::Info(InfoSection::Unwind) => Some("l_unwind"),
            Class::Info(_) | Class::Constructors(_) | Class::Destructors(_) => None,
            Class::ExceptionTables => Some("GCC_except_table"),
            _ => Some("l_anonymous"),
        };
        let (mut atoms, mut follows_prefix) = (Vec::new(), false);
        for (stem, chunk) in stem.into_iter().flat_map(|stem| section.chunks.iter().map(move |chunk| (stem, chunk))) {
            match owners.get(&(id, chunk.offset)) {
                Some(&symbol) => {
                    if follows_prefix {
                        self.entries[symbol].description |= macho::N_ALT_ENTRY;
                    }
                    atoms.push((chunk.offset, symbol));
                }
                None if follows_prefix => {}
                None => {
                    let name = format!("{stem}{}", self.entries.len()).into_bytes();
                    let place = Place { section: id, offset: chunk.offset };
                    atoms.push((chunk.offset, self.entries.push(Entry::new(name, Some(place)))));
                }
            }
            // What comes before a function must stay with it.
            follows_prefix = section.key.class == Class::Text && chunk.code.is_none();
        }
        self.atoms.push(atoms);
    }

    fn global(&mut self, id: GlobalId) -> Result<SymbolId> {
        let id = self.names.owner(id);
        if let Some(symbol) = self.globals[id] {
            return Ok(symbol);
        }
        let symbol = self.entries.push(self.entry(id)?);
        Ok(*self.globals[id].insert(symbol))
    }

    fn entry(&self, id: GlobalId) -> Result<Entry<'a>> {
        let (layout, module) = (self.layout, self.layout.module);
        let global = &module.globals[id];
        let mut entry = Entry::new(self.names.of(id), layout.place(Symbol::Global(id), None));
        entry.is_hidden = global.visibility == Visibility::Hidden && global.is_defined();
        match layout.definitions[id] {
            _ if matches!(global.kind, GlobalKind::IndirectFunction { .. }) => {
                return Err(global_error(module, id, "is an ifunc, which is not supported for Mach-O"));
            }
            Definition::None if global.is_defined() => return Err(layout.missing(Symbol::Global(id))),
            Definition::None if global.linkage == Linkage::ExternalWeak => entry.description |= macho::N_WEAK_REF,
            Definition::None => {}
            Definition::Common { align, .. } if align.bytes() > LARGEST_COMMON_ALIGN => {
                return Err(global_error(module, id, "is common, and so cannot be aligned to more than 2^15 bytes"));
            }
            Definition::Common { size, align } => {
                entry.common_size = size;
                entry.description = entry.description.with_common_alignment(align.bytes().ilog2() as u8);
            }
            Definition::Placed { place, base, .. } => {
                if layout.place(Symbol::Global(base), None).is_some_and(|start| start.offset != place.offset) {
                    if layout.sections[place.section].key.class == Class::ThreadDescriptors {
                        return Err(global_error(module, id, "names a part of a thread-local, which Mach-O cannot"));
                    }
                    entry.description |= macho::N_ALT_ENTRY;
                }
                if !global.linkage.is_local() {
                    entry.run = Run::Exported;
                }
                if global.linkage.is_weak() || global.linkage == Linkage::Common {
                    entry.description |= macho::N_WEAK_DEF;
                }
                // On a definition this lets the linker hide it, since every library has a copy that will do.
                if global.linkage == Linkage::LinkOnceOdr && global.is_mergeable && !entry.is_hidden {
                    entry.description |= macho::N_WEAK_REF;
                }
                if layout.is_retained[id] {
                    entry.description |= macho::N_NO_DEAD_STRIP;
                }
            }
        }
        Ok(entry)
    }

    /// The symbol of this name, which need not be in the module.
    pub fn external(&mut self, name: &[u8]) -> Result<SymbolId> {
        if let Some(global) = self.names.find(name) {
            return self.global(global);
        }
        Ok(*self.externals.entry_ref(name).or_insert_with(|| self.entries.push(Entry::new(name.to_vec(), None))))
    }

    /// The atom that a place is in, and how far into it.
    pub fn atom(&self, place: Place) -> (SymbolId, i64) {
        let atoms = &self.atoms[place.section];
        let (start, symbol) = atoms[atoms.partition_point(|atom| atom.0 <= place.offset) - 1];
        (symbol, (place.offset - start) as i64)
    }

    /// What a relocation names, as a symbol and an offset from it. `code` is the function that it is in.
    pub fn resolve(&mut self, symbol: Symbol, code: Option<&Code>) -> Result<(SymbolId, i64)> {
        let layout = self.layout;
        let assembled =
            if let Symbol::Assembled(index) = symbol { layout.assembled.symbols.get(index as usize) } else { None };
        let id = match (symbol, assembled.map(|symbol| (symbol.home, &symbol.name))) {
            (Symbol::Global(id) | Symbol::Definition(id) | Symbol::Indirect(id), _)
            | (_, Some((Home::Global(id), _))) => self.global(id)?,
            (_, Some((Home::Undefined, name))) => self.external(name)?,
            (Symbol::External(index), _) if let Some(code) = code => {
                self.external(&mangle(Format::MachO, code.externals[index as usize].as_bytes(), false))?
            }
            _ => return layout.place(symbol, code).map(|place| self.atom(place)).ok_or_else(|| layout.missing(symbol)),
        };
        Ok((id, 0))
    }

    /// Local symbols stay as they were made, and the others are sorted by name.
    pub fn order(&self) -> Result<Order> {
        if self.entries.len() > MOST_SYMBOLS {
            return Err(Error::new("the object has more than Mach-O's limit of 2^24 symbols"));
        }
        let mut symbols: Vec<SymbolId> = self.entries.ids().collect();
        symbols.sort_by_key(|&id| {
            let entry = &self.entries[id];
            (entry.run, (entry.run != Run::Local).then_some(&entry.name))
        });
        let (mut indices, mut counts) = (IndexVec::filled(symbols.len(), 0), [0; 3]);
        for (index, &id) in (0..).zip(&symbols) {
            indices[id] = index;
            counts[self.entries[id].run as usize] += 1;
        }
        Ok(Order { symbols, indices, counts })
    }

    /// A symbol's entry. Its name is added to `strings`.
    pub fn encode(&self, id: SymbolId, strings: &mut Vec<u8>) -> Nlist {
        let (entry, n_strx) = (&self.entries[id], strings.len() as u32);
        strings.extend(entry.name.iter().chain([&0]));
        let scope = match (entry.run, entry.is_hidden) {
            (Run::Local, _) => SymbolFlags(0),
            (_, false) => macho::N_EXT,
            (_, true) => macho::N_EXT | macho::N_PEXT,
        };
        let (ty, n_sect, n_value) = match entry.place {
            Some(place) => (macho::N_SECT, self.sections.ordinal(place), self.sections.address(place)),
            None => (macho::N_UNDF, 0, entry.common_size),
        };
        Nlist { n_strx, n_type: scope.with_type(ty), n_sect, n_desc: entry.description, n_value }
    }
}
