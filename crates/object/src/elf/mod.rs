//! Encodes a layout as a relocatable ELF file.
//!
//! The section table has the groups first, as it must, then each section followed by its relocations, then the notes
//! and tables. One string table serves sections and symbols.

mod properties;
mod relocations;
mod sections;
mod symbols;

use hashbrown::HashMap;
use limpid_ir::metadata::Field;
use limpid_ir::{Architecture, ComdatKind, Error, IndexVec, Result};
use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, Rel, SectionHeader, Sym};
use object::{LittleEndian, elf};
pub use relocations::relocation_kind;
pub use sections::class_of_name;
use symbols::{Position, SymbolId, SymbolTable};

use crate::layout::{Group, Layout, Section, SectionId};
use crate::names::Names;
use crate::{Options, global_error};

/// A group, with the indices of its sections.
struct Members {
    group: Group,
    signature: SymbolId,
    sections: Vec<u32>,
}

struct Writer<'a> {
    layout: &'a Layout<'a>,
    names: &'a Names<'a>,
    architecture: Architecture,
    encoder: Encoder<LittleEndian>,
    symbols: SymbolTable<'a>,
    groups: Vec<Members>,
    /// Each group's place in `groups`.
    group_positions: HashMap<Group, usize>,
    section_indices: IndexVec<SectionId, u32>,
    symbol_table_index: u32,
    symbol_indices: IndexVec<SymbolId, u32>,
    /// The symbol and the addend of each relocation that is still to be written.
    targets: std::vec::IntoIter<(SymbolId, i64)>,
    /// All but the null one.
    headers: Vec<SectionHeader>,
    strings: Vec<u8>,
    file: Vec<u8>,
}

pub fn write(layout: &Layout, options: &Options) -> Result<Vec<u8>> {
    let triple = &layout.module.triple;
    let e_machine = match triple.architecture() {
        Architecture::X86_64 => elf::EM_X86_64,
        Architecture::AArch64 => elf::EM_AARCH64,
        Architecture::Other => return Err(Error::new(format!("object files for '{triple}' are not supported"))),
    };
    let names = Names::new(layout.module, layout.format)?;
    let mut writer = Writer {
        layout,
        names: &names,
        architecture: triple.architecture(),
        encoder: Encoder::new(LittleEndian, true, e_machine),
        symbols: SymbolTable::new(layout, &names, options)?,
        groups: Vec::new(),
        group_positions: HashMap::new(),
        section_indices: IndexVec::default(),
        symbol_table_index: 0,
        symbol_indices: IndexVec::default(),
        targets: Default::default(),
        headers: Vec::new(),
        strings: vec![0],
        file: Vec::new(),
    };
    writer.plan()?;
    writer.write_groups()?;
    layout.sections.ids().try_for_each(|id| writer.write_section(id))?;
    writer.write_notes(&options.producer);
    writer.write_symbols();
    writer.finish(e_machine)
}

fn relocation_count(section: &Section) -> usize {
    section.chunks.iter().map(|chunk| chunk.blob.relocations.len()).sum()
}

impl<'a> Writer<'a> {
    /// Creates every symbol, and numbers the sections and symbols.
    fn plan(&mut self) -> Result<()> {
        let layout = self.layout;
        let mut targets = Vec::with_capacity(layout.sections.iter().map(relocation_count).sum());
        for chunk in layout.sections.iter().flat_map(|section| &section.chunks) {
            for relocation in &chunk.blob.relocations {
                targets.push(self.symbols.resolve(relocation, chunk.code)?);
            }
        }
        self.targets = targets.into_iter();
        for group in layout.sections.iter().filter_map(|section| section.key.group) {
            self.group_positions.entry(group).or_insert_with(|| {
                self.groups.push(Members { group, signature: self.symbols.signature(group), sections: Vec::new() });
                self.groups.len() - 1
            });
        }
        let (mut next, mut size) = (1 + self.groups.len() as u32, 0);
        for section in layout.sections.iter() {
            let relocations = relocation_count(section);
            let indices = next..next + 1 + u32::from(relocations != 0);
            self.section_indices.push(next);
            next = indices.end;
            if let Some(group) = section.key.group {
                self.groups[self.group_positions[&group]].sections.extend(indices);
            }
            let bytes = if section.key.class.is_zeroed() { 0 } else { section.size as usize };
            size += bytes + relocations * self.encoder.rel_size(true) as usize;
        }
        // `.comment` and the notes come between.
        self.symbol_table_index = next + 2 + u32::from(properties::note(layout).is_some());

        let entries = &self.symbols.entries;
        let local_count = entries.iter().filter(|entry| entry.binding == elf::STB_LOCAL).count() as u32;
        let mut last = [0, local_count];
        self.symbol_indices.extend(entries.iter().map(|entry| {
            let last = &mut last[usize::from(entry.binding != elf::STB_LOCAL)];
            *last += 1;
            *last
        }));
        // An estimate that is a little too high saves copying the whole file as it grows.
        size += entries.iter().map(|entry| 32 + 4 * entry.name.len()).sum::<usize>() + 128 * next as usize + 4096;
        self.file.reserve(size);
        self.file.resize(self.encoder.file_header_size() as usize, 0);
        Ok(())
    }

    fn string(&mut self, text: &[u8]) -> u32 {
        if text.is_empty() {
            return 0;
        }
        let start = self.strings.len() as u32;
        self.strings.extend_from_slice(text);
        self.strings.push(0);
        start
    }

    /// Pads the file for a section and gives its offset. Nothing maps an object, so a page is as good as more.
    fn align_file(&mut self, align: u64) -> usize {
        self.file.resize(self.file.len().next_multiple_of(align.clamp(1, 4096) as usize), 0);
        self.file.len()
    }

    /// Adds the header of a section that runs from `start` to the end of the file.
    fn end_section(&mut self, sh_name: u32, start: usize, header: SectionHeader) {
        let (sh_offset, sh_size) = (start as u64, (self.file.len() - start) as u64);
        self.headers.push(SectionHeader { sh_name, sh_offset, sh_size, ..header });
    }

    fn write_groups(&mut self) -> Result<()> {
        let module = self.layout.module;
        let name = if self.groups.is_empty() { 0 } else { self.string(b".group") };
        for members in std::mem::take(&mut self.groups) {
            let is_deduplicated = match members.group {
                Group::Cell(_) => true,
                Group::Assembled(_, is_comdat) => is_comdat,
                Group::Comdat(id) => {
                    let comdat = &module.comdats[id];
                    if !matches!(comdat.kind, ComdatKind::Any | ComdatKind::NoDeduplicate) || comdat.name.contains(&0) {
                        let mut users = module.globals.entries().filter(|(_, global)| global.comdat == Some(id));
                        let user = users.next().expect("a group comes from a global").0;
                        let problem = format!("is in a comdat that ELF cannot express, of the kind '{}'", comdat.kind);
                        return Err(global_error(module, user, &problem));
                    }
                    comdat.kind == ComdatKind::Any
                }
            };
            let start = self.align_file(4);
            let flags = if is_deduplicated { elf::GRP_COMDAT.0 } else { 0 };
            self.file.extend([flags].iter().chain(&members.sections).flat_map(|word| word.to_le_bytes()));
            let (sh_link, sh_info) = (self.symbol_table_index, self.symbol_indices[members.signature]);
            self.end_section(name, start, SectionHeader { sh_link, sh_info, ..self.encoder.comdat_section_header() });
        }
        Ok(())
    }

    fn write_section(&mut self, id: SectionId) -> Result<()> {
        let section = &self.layout.sections[id];
        let has_relocations = relocation_count(section) != 0;
        // The section's name is the end of that of its relocations.
        let relocations_name = self.strings.len() as u32;
        if has_relocations {
            self.strings.extend_from_slice(b".rela");
        }
        let sh_name = self.strings.len() as u32;
        sections::push_name(&section.key, self.names, &mut self.strings);
        self.strings.push(0);

        let mut header = sections::header(self.layout, section);
        header.sh_link = self.layout.linked_section(&section.key).map_or(0, |linked| self.section_indices[linked]);
        let start = self.align_file(if section.key.class.is_zeroed() { 1 } else { header.sh_addralign });
        if !section.key.class.is_zeroed() {
            section.append_to(&mut self.file, self.architecture);
        }
        self.headers.push(SectionHeader { sh_name, sh_offset: start as u64, ..header });
        if has_relocations {
            self.write_relocations(id, relocations_name)?;
        }
        Ok(())
    }

    fn write_relocations(&mut self, id: SectionId, name: u32) -> Result<()> {
        let section = &self.layout.sections[id];
        let start = self.align_file(8);
        for chunk in &section.chunks {
            for (relocation, (symbol, r_addend)) in chunk.blob.relocations.iter().zip(&mut self.targets) {
                let r_type = relocations::relocation_type(self.architecture, relocation.kind).ok_or_else(|| {
                    Error::new(format!("{:?} has no {:?} relocation", self.architecture, relocation.kind))
                })?;
                let (r_offset, r_sym) = (chunk.offset + u64::from(relocation.offset), self.symbol_indices[symbol]);
                self.encoder.relocation(&mut self.file, true, &Rel { r_offset, r_sym, r_type, r_addend });
            }
        }
        let mut header = self.encoder.relocation_section_header(true);
        (header.sh_link, header.sh_info) = (self.symbol_table_index, self.section_indices[id]);
        if section.key.group.is_some() {
            header.sh_flags |= elf::SHF_GROUP;
        }
        self.end_section(name, start, header);
        Ok(())
    }

    fn write_notes(&mut self, producer: &str) {
        let metadata = &self.layout.module.metadata;
        let fields = metadata.named("llvm.ident").iter().flat_map(|&node| metadata.node(node).items());
        let identities = fields.filter_map(|field| if let Field::Text(text) = field { Some(text) } else { None });
        let start = self.file.len();
        for text in [&b""[..]].into_iter().chain(identities).chain([producer.as_bytes()]) {
            self.file.extend_from_slice(text);
            self.file.push(0);
        }
        let plain = SectionHeader { sh_type: elf::SHT_PROGBITS, sh_addralign: 1, ..SectionHeader::default() };
        let comment = SectionHeader { sh_flags: elf::SHF_MERGE | elf::SHF_STRINGS, sh_entsize: 1, ..plain };
        let name = self.string(b".comment");
        self.end_section(name, start, comment);
        let name = self.string(b".note.GNU-stack");
        self.end_section(name, self.file.len(), plain.clone());
        if let Some(note) = properties::note(self.layout) {
            let (name, start) = (self.string(properties::SECTION), self.align_file(8));
            self.file.extend(note.iter().flat_map(|word| word.to_le_bytes()));
            let header = SectionHeader { sh_type: elf::SHT_NOTE, sh_flags: elf::SHF_ALLOC, sh_addralign: 8, ..plain };
            self.end_section(name, start, header);
        }
    }

    fn write_symbols(&mut self) {
        let entries = std::mem::take(&mut *self.symbols.entries);
        let locals = entries.iter().filter(|entry| entry.binding == elf::STB_LOCAL);
        let first_global = 1 + locals.clone().count() as u32;
        let start = self.align_file(8);
        self.encoder.null_symbol(&mut self.file);
        let mut large_indices = vec![0u32];
        for entry in locals.chain(entries.iter().filter(|entry| entry.binding != elf::STB_LOCAL)) {
            let (section, st_shndx, st_value) = match entry.position {
                Position::Undefined => (None, elf::SHN_UNDEF, 0),
                Position::Absolute(value) => (None, elf::SHN_ABS, value),
                Position::Common { align } => (None, elf::SHN_COMMON, align),
                Position::In(place) => (Some(self.section_indices[place.section]), elf::SHN_UNDEF, place.offset),
                Position::Signature(group) => (Some(1 + self.group_positions[&group] as u32), elf::SHN_UNDEF, 0),
            };
            let other = if entry.has_variant_convention { elf::STO_AARCH64_VARIANT_PCS } else { elf::SymbolOther(0) };
            let symbol = Sym {
                section,
                st_name: self.string(&entry.name),
                st_info: elf::SymbolInfo::new(entry.binding, entry.ty),
                st_other: other.with_visibility(entry.visibility),
                st_shndx,
                st_value,
                st_size: entry.size,
            };
            large_indices.push(self.encoder.symbol(&mut self.file, &symbol).unwrap_or(0));
        }
        *self.symbols.entries = entries;
        let has_large_indices = large_indices.iter().any(|&index| index != 0);
        let strings_index = self.symbol_table_index + 1 + u32::from(has_large_indices);
        let name = self.string(b".symtab");
        self.end_section(name, start, self.encoder.symtab_section_header(strings_index, first_global));
        if has_large_indices {
            let (name, start) = (self.string(b".symtab_shndx"), self.file.len());
            self.file.extend(large_indices.iter().flat_map(|index| index.to_le_bytes()));
            self.end_section(name, start, self.encoder.symtab_shndx_section_header(self.symbol_table_index));
        }
    }

    /// Writes the string table, the section table and the file's header.
    fn finish(mut self, e_machine: elf::Machine) -> Result<Vec<u8>> {
        let (name, start) = (self.string(b".strtab"), self.file.len());
        if u32::try_from(self.strings.len()).is_err() {
            return Err(Error::new("the names of symbols and sections take more than 2^32 bytes"));
        }
        self.file.extend_from_slice(&self.strings);
        self.end_section(name, start, self.encoder.strtab_section_header());

        let (e_shoff, last) = (self.align_file(8) as u64, self.headers.len() as u32);
        let table = FileHeaderLayout { e_shoff, section_num: last + 1, shstrtab_index: last, ..Default::default() };
        self.encoder.null_section_header(&mut self.file, &table);
        self.headers.iter().for_each(|header| self.encoder.section_header(&mut self.file, header));

        let uses_gnu_extensions = self.headers.iter().any(|header| header.sh_flags.contains(elf::SHF_GNU_RETAIN))
            || self.symbols.entries.iter().any(|entry| entry.ty == elf::STT_GNU_IFUNC);
        let os_abi = if uses_gnu_extensions { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE };
        let header = FileHeader { os_abi, e_type: elf::ET_REL, e_machine, ..FileHeader::default() };
        let written = self.encoder.file_header(&mut &mut self.file[..], &header, &table);
        written.map_err(|error| Error::new(format!("cannot write the ELF header: {error}")))?;
        Ok(self.file)
    }
}
