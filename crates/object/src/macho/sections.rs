//! Names the layout's sections, joins those of one name, and gives them addresses.

use hashbrown::HashMap;
use limpid_ir::{Align, Error, Global, IndexVec, Result};
use limpid_machine::InfoSection;
use object::macho::{self, SectionFlags, SectionType};

use crate::class::Class;
use crate::global_error;
use crate::layout::{Layout, Place, SectionId};

const TYPES: [(&str, SectionType); 14] = [
    ("regular", macho::S_REGULAR),
    ("zerofill", macho::S_ZEROFILL),
    ("cstring_literals", macho::S_CSTRING_LITERALS),
    ("4byte_literals", macho::S_4BYTE_LITERALS),
    ("8byte_literals", macho::S_8BYTE_LITERALS),
    ("16byte_literals", macho::S_16BYTE_LITERALS),
    ("literal_pointers", macho::S_LITERAL_POINTERS),
    ("mod_init_funcs", macho::S_MOD_INIT_FUNC_POINTERS),
    ("mod_term_funcs", macho::S_MOD_TERM_FUNC_POINTERS),
    ("coalesced", macho::S_COALESCED),
    ("interposing", macho::S_INTERPOSING),
    ("thread_local_regular", macho::S_THREAD_LOCAL_REGULAR),
    ("thread_local_zerofill", macho::S_THREAD_LOCAL_ZEROFILL),
    ("thread_local_variables", macho::S_THREAD_LOCAL_VARIABLES),
];

const ATTRIBUTES: [(&str, SectionFlags); 8] = [
    ("none", SectionFlags(0)),
    ("pure_instructions", macho::S_ATTR_PURE_INSTRUCTIONS),
    ("no_toc", macho::S_ATTR_NO_TOC),
    ("strip_static_syms", macho::S_ATTR_STRIP_STATIC_SYMS),
    ("no_dead_strip", macho::S_ATTR_NO_DEAD_STRIP),
    ("live_support", macho::S_ATTR_LIVE_SUPPORT),
    ("self_modifying_code", macho::S_ATTR_SELF_MODIFYING_CODE),
    ("debug", macho::S_ATTR_DEBUG),
];

/// The sections whose names imply a type. Debug information is apart from these.
const STANDARD: [&str; 15] = [
    "__TEXT,__text,regular,pure_instructions",
    "__TEXT,__cstring,cstring_literals",
    "__TEXT,__literal4,4byte_literals",
    "__TEXT,__literal8,8byte_literals",
    "__TEXT,__literal16,16byte_literals",
    "__TEXT,__eh_frame,coalesced,no_toc+strip_static_syms+live_support",
    "__DATA,__bss,zerofill",
    "__DATA,__common,zerofill",
    "__DATA,__thread_data,thread_local_regular",
    "__DATA,__thread_bss,thread_local_zerofill",
    "__DATA,__thread_vars,thread_local_variables",
    "__DATA,__mod_init_func,mod_init_funcs",
    "__DATA,__mod_term_func,mod_term_funcs",
    "__DATA,__interpose,interposing",
    "__LD,__compact_unwind,regular,debug",
];

#[derive(Clone, Copy)]
pub struct Kind {
    pub segment: [u8; 16],
    pub name: [u8; 16],
    pub flags: SectionFlags,
}

impl Kind {
    /// Reads `SEGMENT,SECTION[,TYPE[,ATTRIBUTE+...]]`.
    fn parse(specifier: &[u8]) -> Option<Kind> {
        fn find<T: Copy>(table: &[(&str, T)], word: &[u8]) -> Option<T> {
            table.iter().find(|row| row.0.as_bytes() == word.trim_ascii()).map(|row| row.1)
        }
        let padded = |name: &[u8]| {
            (1..=16).contains(&name.len()).then(|| std::array::from_fn(|index| name.get(index).copied().unwrap_or(0)))
        };
        let mut fields = specifier.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
        let (segment, name) = (fields.next()?, fields.next()?);
        let Some(ty) = fields.next() else {
            let is_namesake = |known: &&str| known.split(',').take(2).map(str::as_bytes).eq([segment, name]);
            return match STANDARD.into_iter().find(is_namesake) {
                Some(known) => Kind::parse(known.as_bytes()),
                None => Some(Kind { segment: padded(segment)?, name: padded(name)?, flags: SectionFlags(0) }),
            };
        };
        let mut attributes = fields.next().into_iter().flat_map(|list| list.split(|&byte| byte == b'+'));
        let flags =
            attributes.try_fold(find(&TYPES, ty)?.to_flags(), |flags, word| Some(flags | find(&ATTRIBUTES, word)?))?;
        fields.next().is_none().then_some(Kind { segment: padded(segment)?, name: padded(name)?, flags })
    }

    pub fn is_zeroed(&self) -> bool {
        matches!(self.flags.typ(), macho::S_ZEROFILL | macho::S_THREAD_LOCAL_ZEROFILL)
    }
}

/// The class of a variable that would have `class` in any format.
pub fn class_of(global: &Global, class: Class) -> Class {
    match class {
        _ if global.section.as_deref().and_then(Kind::parse).is_some_and(|kind| kind.is_zeroed()) => Class::Zeroed,
        // The linker chooses between weak definitions only if they have contents.
        Class::Zeroed if global.linkage.is_weak() => Class::Data,
        // It merges literals by their contents, with no regard for names.
        _ if class.is_mergeable() && !global.linkage.is_local() => Class::ReadOnly,
        _ => class,
    }
}

fn specifier(class: Class) -> &'static str {
    match class {
        Class::Text => "__TEXT,__text",
        Class::Strings { width: 1, align } if align.bytes() <= 16 => "__TEXT,__cstring",
        Class::Constants(4) => "__TEXT,__literal4",
        Class::Constants(8) => "__TEXT,__literal8",
        Class::Constants(16) => "__TEXT,__literal16",
        Class::ReadOnly | Class::Strings { .. } | Class::Constants(_) => "__TEXT,__const",
        Class::ExceptionTables => "__TEXT,__gcc_except_tab",
        Class::Relocated => "__DATA,__const",
        Class::Data => "__DATA,__data",
        Class::Zeroed => "__DATA,__bss",
        Class::ThreadData => "__DATA,__thread_data",
        Class::ThreadZeroed => "__DATA,__thread_bss",
        Class::ThreadDescriptors => "__DATA,__thread_vars",
        Class::Constructors(_) => "__DATA,__mod_init_func",
        Class::Destructors(_) => "__DATA,__mod_term_func",
        Class::Info(InfoSection::Unwind) => "__TEXT,__eh_frame",
        Class::Info(InfoSection::CompactUnwind) => "__LD,__compact_unwind",
        Class::Info(InfoSection::Abbreviations) => "__DWARF,__debug_abbrev,regular,debug",
        Class::Info(InfoSection::Addresses) => "__DWARF,__debug_addr,regular,debug",
        Class::Info(InfoSection::AddressRanges) => "__DWARF,__debug_aranges,regular,debug",
        Class::Info(InfoSection::Info) => "__DWARF,__debug_info,regular,debug",
        Class::Info(InfoSection::Line) => "__DWARF,__debug_line,regular,debug",
        Class::Info(InfoSection::LineStrings) => "__DWARF,__debug_line_str,regular,debug",
        Class::Info(InfoSection::Macros) => "__DWARF,__debug_macro,regular,debug",
        Class::Info(InfoSection::Strings) => "__DWARF,__debug_str,regular,debug",
        Class::Info(InfoSection::Locations) => "__DWARF,__debug_loc,regular,debug",
        Class::Info(InfoSection::LocationLists) => "__DWARF,__debug_loclists,regular,debug",
        Class::Info(InfoSection::Ranges) => "__DWARF,__debug_ranges,regular,debug",
        Class::Info(InfoSection::RangeLists) => "__DWARF,__debug_rnglists,regular,debug",
        Class::Assembled { .. } => unreachable!("the assembler's sections are refused"),
    }
}

/// A section of the file.
pub struct Output {
    pub kind: Kind,
    pub parts: Vec<SectionId>,
    pub align: Align,
    pub address: u64,
    pub size: u64,
}

/// Where a section of the layout is.
#[derive(Clone, Copy, Default)]
pub struct Start {
    /// An index into `outputs`.
    pub output: u8,
    pub address: u64,
}

pub struct Sections {
    /// By address, which puts those without contents last.
    pub outputs: Vec<Output>,
    pub starts: IndexVec<SectionId, Start>,
    pub file_bytes: u64,
    pub memory_bytes: u64,
}

impl Sections {
    pub fn new(layout: &Layout) -> Result<Sections> {
        let mut outputs = join(layout)?;
        if outputs.len() > usize::from(u8::MAX) {
            return Err(Error::new("the object has more than Mach-O's limit of 255 sections"));
        }
        outputs.sort_by_key(|output| output.kind.is_zeroed());
        let (mut starts, mut end, mut file_bytes) = (IndexVec::filled(layout.sections.len(), Start::default()), 0, 0);
        for (index, output) in (0..=u8::MAX).zip(&mut outputs) {
            output.address = output.align.round_up(end);
            end = output.address;
            for &id in &output.parts {
                starts[id] = Start { output: index, address: layout.sections[id].align.round_up(end) };
                end = starts[id].address + layout.sections[id].size;
                if end > 1 << 62 {
                    return Err(Error::new("the object's variables are too large"));
                }
            }
            output.size = end - output.address;
            file_bytes = if output.kind.is_zeroed() { file_bytes } else { end };
        }
        Ok(Sections { outputs, starts, file_bytes, memory_bytes: end })
    }

    pub fn address(&self, place: Place) -> u64 {
        self.starts[place.section].address.wrapping_add(place.offset)
    }

    /// What symbols and relocations call the section of a place.
    pub fn ordinal(&self, place: Place) -> u8 {
        self.starts[place.section].output + 1
    }
}

fn join(layout: &Layout) -> Result<Vec<Output>> {
    let (mut outputs, mut positions) = (Vec::new(), HashMap::new());
    for (id, section) in layout.sections.entries().filter(|(_, section)| section.size != 0) {
        let (class, name) = (section.key.class, section.key.name);
        let refusal = |problem: &str| {
            let (module, shown) = (layout.module, String::from_utf8_lossy(name.unwrap_or_default()));
            match module.globals.entries().find(|(_, global)| name.is_some() && global.section.as_deref() == name) {
                Some((user, _)) => global_error(module, user, &format!("is in the section '{shown}', which {problem}")),
                None => Error::new(format!("the section '{shown}' {problem}")),
            }
        };
        if let Class::Assembled { .. } = class {
            return Err(refusal("is made by inline assembly, which cannot add sections to Mach-O"));
        }
        let kind = Kind::parse(name.unwrap_or_else(|| specifier(class).as_bytes()));
        let kind = kind.ok_or_else(|| refusal("is not of Mach-O's form 'SEGMENT,SECTION[,TYPE[,ATTRIBUTES]]'"))?;
        let position = *positions.entry((kind.segment, kind.name)).or_insert_with(|| {
            outputs.push(Output { kind, parts: Vec::new(), align: Align::BYTE, address: 0, size: 0 });
            outputs.len() - 1
        });
        let output = &mut outputs[position];
        let types = [output.kind, kind].map(|kind| kind.flags.typ());
        if kind.is_zeroed() != class.is_zeroed()
            || kind.is_zeroed() != output.kind.is_zeroed()
            || (types[0] != types[1] && !types.contains(&macho::S_REGULAR))
        {
            return Err(refusal("is of a type that cannot hold all that is in it"));
        }
        output.kind.flags |= kind.flags;
        if class == Class::Text {
            output.kind.flags |= macho::S_ATTR_SOME_INSTRUCTIONS;
        }
        output.align = output.align.max(section.align);
        output.parts.push(id);
    }
    Ok(outputs)
}
