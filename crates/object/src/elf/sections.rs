//! The names, types and flags of ELF sections.

use limpid_ir::Architecture;
use limpid_machine::InfoSection;
use object::elf;
use object::write::elf::SectionHeader;

use crate::class::Class;
use crate::layout::{Group, Layout, Section, SectionKey};
use crate::names::Names;
use crate::special::DEFAULT_PRIORITY;

/// Whether `name` is `family`, or `family` followed by a dot and more.
fn is_in(name: &[u8], family: &str) -> bool {
    name.strip_prefix(family.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]))
}

/// The class that linkers expect of a section with this name, whatever is in it.
pub fn class_of_name(name: &[u8]) -> Option<Class> {
    const FAMILIES: [(&str, Class); 8] = [
        (".bss", Class::Zeroed),
        (".sbss", Class::Zeroed),
        (".gnu.linkonce.b", Class::Zeroed),
        (".tdata", Class::ThreadData),
        (".tbss", Class::ThreadZeroed),
        (".init_array", Class::Data),
        (".fini_array", Class::Data),
        (".preinit_array", Class::Data),
    ];
    FAMILIES.iter().find(|family| is_in(name, family.0)).map(|family| family.1)
}

pub fn push_name(key: &SectionKey, names: &Names, out: &mut Vec<u8>) {
    if let Some(name) = key.name {
        return out.extend_from_slice(name);
    }
    let (family, suffix) = match key.class {
        Class::Text => (".text", None),
        Class::ReadOnly => (".rodata", None),
        Class::Strings { width, align } => (".rodata.str", Some(format!("{width}.{}", align.bytes()))),
        Class::Constants(size) => (".rodata.cst", Some(size.to_string())),
        Class::Relocated => (".data.rel.ro", None),
        Class::Data => (".data", None),
        Class::Zeroed => (".bss", None),
        Class::ThreadData => (".tdata", None),
        Class::ThreadZeroed => (".tbss", None),
        Class::ExceptionTables => (".gcc_except_table", None),
        Class::Constructors(DEFAULT_PRIORITY) => (".init_array", None),
        Class::Constructors(priority) => (".init_array.", Some(priority.to_string())),
        Class::Destructors(DEFAULT_PRIORITY) => (".fini_array", None),
        Class::Destructors(priority) => (".fini_array.", Some(priority.to_string())),
        Class::Info(section) => (info_name(section), None),
        Class::Assembled { .. } => unreachable!("the assembler names its sections"),
        Class::ThreadDescriptors => unreachable!("only Mach-O has descriptors"),
    };
    out.extend_from_slice(family.as_bytes());
    out.extend_from_slice(suffix.unwrap_or_default().as_bytes());
    if let Some(owner) = key.owner {
        out.push(b'.');
        out.extend_from_slice(names.of(owner));
    } else if let Some(Group::Cell(target)) = key.group {
        out.push(b'.');
        out.extend(names.of_cell(target));
    }
}

fn info_name(section: InfoSection) -> &'static str {
    match section {
        InfoSection::Unwind => ".eh_frame",
        InfoSection::CompactUnwind => unreachable!("only Mach-O has a compact unwind table"),
        InfoSection::Abbreviations => ".debug_abbrev",
        InfoSection::Addresses => ".debug_addr",
        InfoSection::AddressRanges => ".debug_aranges",
        InfoSection::Info => ".debug_info",
        InfoSection::Line => ".debug_line",
        InfoSection::LineStrings => ".debug_line_str",
        InfoSection::Macros => ".debug_macro",
        InfoSection::Strings => ".debug_str",
        InfoSection::Locations => ".debug_loc",
        InfoSection::LocationLists => ".debug_loclists",
        InfoSection::Ranges => ".debug_ranges",
        InfoSection::RangeLists => ".debug_rnglists",
    }
}

/// The header of a section, but for its name and its offset in the file.
pub fn header(layout: &Layout, section: &Section) -> SectionHeader {
    let (key, architecture) = (&section.key, layout.module.triple.architecture());
    let (strings, writable) = (elf::SHF_MERGE | elf::SHF_STRINGS, elf::SHF_ALLOC | elf::SHF_WRITE);
    let (mut sh_flags, sh_entsize) = match key.class {
        Class::Text => (elf::SHF_ALLOC | elf::SHF_EXECINSTR, 0),
        Class::ReadOnly | Class::ExceptionTables | Class::Info(InfoSection::Unwind) => (elf::SHF_ALLOC, 0),
        Class::Strings { width, .. } => (elf::SHF_ALLOC | strings, width.into()),
        Class::Constants(size) => (elf::SHF_ALLOC | elf::SHF_MERGE, size.into()),
        Class::Relocated | Class::Data | Class::Zeroed | Class::Constructors(_) | Class::Destructors(_) => {
            (writable, 0)
        }
        Class::ThreadData | Class::ThreadZeroed | Class::ThreadDescriptors => (writable | elf::SHF_TLS, 0),
        Class::Info(InfoSection::Strings | InfoSection::LineStrings) => (strings, 1),
        Class::Info(_) => (elf::SectionFlags(0), 0),
        Class::Assembled { index, .. } => {
            let original = &layout.assembled.sections[index as usize];
            (original.flags, original.entry_size)
        }
    };
    if key.group.is_some() {
        sh_flags |= elf::SHF_GROUP;
    }
    if key.is_retained {
        sh_flags |= elf::SHF_GNU_RETAIN;
    }
    if key.associate.is_some() {
        sh_flags |= elf::SHF_LINK_ORDER;
    }
    let name = key.name.unwrap_or_default();
    let sh_type = match key.class {
        Class::Assembled { index, .. } => layout.assembled.sections[index as usize].ty,
        Class::Zeroed | Class::ThreadZeroed => elf::SHT_NOBITS,
        Class::Constructors(_) => elf::SHT_INIT_ARRAY,
        Class::Destructors(_) => elf::SHT_FINI_ARRAY,
        Class::Info(InfoSection::Unwind) if architecture == Architecture::X86_64 => elf::SHT_X86_64_UNWIND,
        _ if is_in(name, ".init_array") => elf::SHT_INIT_ARRAY,
        _ if is_in(name, ".fini_array") => elf::SHT_FINI_ARRAY,
        _ if is_in(name, ".preinit_array") => elf::SHT_PREINIT_ARRAY,
        _ if name.starts_with(b".note") => elf::SHT_NOTE,
        _ => elf::SHT_PROGBITS,
    };
    let (sh_size, sh_addralign) = (section.size, section.align.bytes());
    SectionHeader { sh_type, sh_flags, sh_size, sh_addralign, sh_entsize, ..SectionHeader::default() }
}
