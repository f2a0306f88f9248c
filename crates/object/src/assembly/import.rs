//! Reads the ELF object that the assembler has written.

use hashbrown::HashMap;
use limpid_ir::{Align, Architecture, Error, GlobalId, Label, Module, Result};
use limpid_machine::assembly::{Rendered, StandIn, StatementCode, StatementId};
use limpid_machine::{Blob, InstructionSet, Relocation, RelocationKind, Symbol};
use object::read::elf::{FileHeader, Rela, SectionHeader, Sym};
use object::{LittleEndian as LE, elf};

use super::source::{END_SUFFIX, jump};

/// `SHT_LLVM_ADDRSIG`, a list of the assembler's own symbol numbers.
const SIGNIFICANT_ADDRESSES: u32 = 0x6fff_4c03;

#[derive(Debug, Default)]
pub struct Assembled {
    pub statements: HashMap<StatementId, StatementCode>,
    pub sections: Vec<AssembledSection>,
    /// What [`Symbol::Assembled`] indexes.
    pub symbols: Vec<AssembledSymbol>,
}

#[derive(Debug)]
pub struct AssembledSection {
    pub name: Vec<u8>,
    pub ty: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub entry_size: u64,
    pub align: Align,
    pub size: u64,
    pub blob: Blob,
    /// The symbol that names its group, and whether the linker keeps only one such.
    pub group: Option<(u32, bool)>,
    /// The section that it is kept and ordered with.
    pub link: Option<Home>,
}

#[derive(Debug)]
pub struct AssembledSymbol {
    /// Empty for one that stays out of the symbol table.
    pub name: Vec<u8>,
    pub binding: elf::SymbolBind,
    pub ty: elf::SymbolType,
    pub visibility: elf::SymbolVisibility,
    pub home: Home,
    /// The offset from its home.
    pub value: u64,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Home {
    Undefined,
    Absolute,
    Common,
    /// An index into `sections`.
    Section(u32),
    Statement(StatementId),
    Exit(StatementId, u32),
    Global(GlobalId),
    Label(Label),
}

impl From<StandIn> for Home {
    fn from(stand_in: StandIn) -> Home {
        match stand_in {
            StandIn::Global(global) => Home::Global(global),
            StandIn::Label(label) => Home::Label(label),
            StandIn::Statement(id) => Home::Statement(id),
            StandIn::Exit(id, exit) => Home::Exit(id, exit),
        }
    }
}

fn malformed(problem: impl std::fmt::Display) -> Error {
    Error::new(format!("the assembler's output cannot be used: {problem}"))
}

impl Assembled {
    pub fn read(module: &Module, target: &dyn InstructionSet, rendered: &[Rendered], file: &[u8]) -> Result<Assembled> {
        let header = elf::FileHeader64::<LE>::parse(file).map_err(malformed)?;
        let machine =
            if module.triple.architecture() == Architecture::X86_64 { elf::EM_X86_64 } else { elf::EM_AARCH64 };
        if header.e_machine(LE) != machine {
            return Err(malformed("it is for another architecture"));
        }
        let mut assembled = Assembled::default();
        let ends = assembled.import(module, header, file).map_err(malformed)?;
        let is_outside =
            |symbol| !matches!(symbol, Symbol::Assembled(index) if (index as usize) < assembled.symbols.len());
        let blobs = assembled
            .sections
            .iter()
            .map(|each| &each.blob)
            .chain(assembled.statements.values().map(|each| &each.text));
        if blobs.flat_map(|blob| &blob.relocations).any(|relocation| is_outside(relocation.symbol)) {
            return Err(malformed("a relocation has no symbol"));
        }
        let gap = jump(target, 0).len();
        for statement in rendered {
            let found = assembled.statements.get_mut(&statement.id).zip(ends.get(&statement.id));
            let (StatementCode { text: Blob { bytes, .. }, .. }, &end) =
                found.filter(|(code, end)| **end + gap <= code.text.bytes.len()).ok_or_else(|| {
                    Error::at(statement.offset, "inline assembly must end in the section that it starts in")
                })?;
            // A literal pool or a subsection comes after the end, and control must pass over it.
            let tail = bytes.split_off(end);
            if tail.len() > gap {
                bytes.extend(jump(target, tail.len()));
                bytes.extend(&tail[gap..]);
            }
            let instruction_bytes = target.description().instruction_align.bytes() as usize;
            if !bytes.len().is_multiple_of(instruction_bytes) {
                return Err(Error::at(statement.offset, "inline assembly must be a whole number of instructions long"));
            }
        }
        Ok(assembled)
    }

    /// Returns where each statement ends.
    fn import(
        &mut self,
        module: &Module,
        header: &elf::FileHeader64<LE>,
        file: &[u8],
    ) -> object::Result<HashMap<StatementId, usize>> {
        let table = header.sections(LE, file)?;
        let mut homes = vec![Home::Undefined; table.len()];
        for (index, section) in table.enumerate() {
            let (name, ty) = (table.section_name(LE, section)?, section.sh_type(LE));
            let is_table = matches!(ty, elf::SHT_NULL | elf::SHT_SYMTAB | elf::SHT_STRTAB | elf::SHT_SYMTAB_SHNDX)
                || matches!(ty, elf::SHT_RELA | elf::SHT_GROUP | elf::SectionType(SIGNIFICANT_ADDRESSES));
            if is_table || name == b".note.GNU-stack" {
                continue;
            }
            let blob = Blob { bytes: section.data(LE, file)?.to_vec(), relocations: Vec::new() };
            let align = Align::of(1 << section.sh_addralign(LE).max(1).ilog2().min(28));
            homes[index.0] = match StandIn::from_name(module, name.strip_prefix(b".").unwrap_or_default()) {
                Some(stand_in @ StandIn::Statement(id)) => {
                    self.statements.insert(id, StatementCode { text: blob, align });
                    stand_in.into()
                }
                Some(stand_in) => stand_in.into(),
                None => {
                    let (flags, entry_size, size) = (section.sh_flags(LE), section.sh_entsize(LE), section.sh_size(LE));
                    let (name, group, link) = (name.to_vec(), None, None);
                    self.sections.push(AssembledSection {
                        name,
                        ty,
                        flags,
                        entry_size,
                        align,
                        size,
                        blob,
                        group,
                        link,
                    });
                    Home::Section(self.sections.len() as u32 - 1)
                }
            };
        }
        let home = |index: u32| homes.get(index as usize).copied().unwrap_or(Home::Undefined);
        for (index, section) in table.enumerate() {
            if let Some((entries, _)) = section.rela(LE, file)? {
                let blob = match home(section.sh_info(LE)) {
                    Home::Section(index) => &mut self.sections[index as usize].blob,
                    Home::Statement(id) if let Some(code) = self.statements.get_mut(&id) => &mut code.text,
                    _ => continue,
                };
                blob.relocations.extend(entries.iter().map(|entry| Relocation {
                    offset: entry.r_offset(LE) as u32,
                    kind: RelocationKind::Assembled(entry.r_type(LE, false).0 as u16),
                    symbol: Symbol::Assembled(entry.r_sym(LE, false)),
                    addend: entry.r_addend(LE),
                }));
            } else if let Some((flags, members)) = section.group(LE, file)? {
                for member in members {
                    if let Home::Section(member) = home(member.get(LE)) {
                        self.sections[member as usize].group =
                            Some((section.sh_info(LE), flags.contains(elf::GRP_COMDAT)));
                    }
                }
            } else if let Home::Section(own) = homes[index.0]
                && section.sh_flags(LE).contains(elf::SHF_LINK_ORDER)
            {
                self.sections[own as usize].link = Some(home(section.sh_link(LE)));
            }
        }
        let (symbols, mut ends) = (table.symbols(LE, file, elf::SHT_SYMTAB)?, HashMap::new());
        for (index, symbol) in symbols.enumerate() {
            let (mut name, value) = (symbols.symbol_name(LE, symbol)?, symbol.st_value(LE));
            let mut found = match symbols.symbol_section(LE, symbol, index)? {
                Some(section) => home(section.0 as u32),
                None if symbol.is_common(LE) => Home::Common,
                None if symbol.is_undefined(LE) => Home::Undefined,
                None => Home::Absolute,
            };
            let stand_in = StandIn::from_name(module, name.strip_suffix(END_SUFFIX.as_bytes()).unwrap_or(name));
            match stand_in {
                Some(StandIn::Statement(id)) if found == Home::Statement(id) => _ = ends.insert(id, value as usize),
                Some(stand_in) if found == Home::Undefined => found = stand_in.into(),
                _ => {}
            }
            if stand_in.is_some() || matches!(symbol.st_type(), elf::STT_SECTION | elf::STT_FILE) {
                name = &[];
            }
            let (binding, ty, visibility, size) =
                (symbol.st_bind(), symbol.st_type(), symbol.st_visibility(), symbol.st_size(LE));
            self.symbols.push(AssembledSymbol {
                name: name.to_vec(),
                binding,
                ty,
                visibility,
                home: found,
                value,
                size,
            });
        }
        Ok(ends)
    }
}
