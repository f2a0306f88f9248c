//! Encodes a layout as a Mach-O object.
//!
//! The linker cuts each section into *atoms* at its symbols, and keeps, drops and merges them one by one. That does the
//! work of ELF's groups and sections for single definitions. So every chunk of the layout has a symbol, and code and
//! data refer to a place only as an atom and an offset.
//!
//! All sections are in one segment, with addresses from zero. The file has the load commands, the contents at those
//! same distances from each other, the relocations, the symbols and their names.

mod commands;
mod relocations;
mod sections;
mod symbols;

use limpid_ir::{Architecture, Error, Result};
use object::write::macho::{DysymtabCommand, Encoder, MachHeader, SectionHeader, SegmentCommand, SymtabCommand};
use object::{LittleEndian, macho};

pub use self::commands::image_info;
use self::relocations::Relocator;
use self::sections::Sections;
pub use self::sections::class_of;
use self::symbols::SymbolTable;
use crate::layout::Layout;
use crate::names::Names;

/// A thread-local's descriptor holds the function that finds it, a key, and where its initial value is.
pub const DESCRIPTOR_BYTES: u64 = 24;
/// The segment, the build version and the two that describe the symbol table.
const FIXED_COMMANDS: usize = 4;

fn file_offset(offset: u64) -> Result<u32> {
    u32::try_from(offset).map_err(|_| Error::new("the object is larger than Mach-O's limit of 2^32 bytes"))
}

pub fn write(layout: &Layout) -> Result<Vec<u8>> {
    let (triple, encoder) = (&layout.module.triple, Encoder::new(LittleEndian, true));
    let (cputype, subtype) = match triple.architecture() {
        Architecture::X86_64 if triple.is_haswell() => (macho::CPU_TYPE_X86_64, macho::CPU_SUBTYPE_X86_64_H),
        Architecture::X86_64 => (macho::CPU_TYPE_X86_64, macho::CPU_SUBTYPE_X86_64_ALL),
        Architecture::AArch64 => (macho::CPU_TYPE_ARM64, macho::CPU_SUBTYPE_ARM64_ALL),
        Architecture::Other => return Err(Error::new(format!("object files for '{triple}' are not supported"))),
    };
    let (sections, names) = (Sections::new(layout)?, Names::new(layout.module, layout.format)?);
    let mut symbols = SymbolTable::new(layout, &sections, &names)?;
    let (options, nsects) = (commands::linker_options(layout.module)?, sections.outputs.len() as u32);
    let command_bytes = encoder.segment_command_size(nsects)
        + encoder.build_version_command_size(0)
        + options.iter().map(|option| encoder.load_command_size(option.len() as u64)).sum::<u64>()
        + encoder.symtab_command_size()
        + encoder.dysymtab_command_size();
    let start = encoder.mach_header_size() + command_bytes;

    let mut file = Vec::with_capacity(file_offset(start + sections.file_bytes)? as usize);
    for output in sections.outputs.iter().filter(|output| !output.kind.is_zeroed()) {
        for &id in &output.parts {
            file.resize((start + sections.starts[id].address) as usize, 0);
            layout.sections[id].append_to(&mut file, triple.architecture());
        }
    }
    file.resize((start + sections.file_bytes).next_multiple_of(8) as usize, 0);
    let relocations = Relocator::new(layout, &sections, &mut symbols, &mut file[start as usize..]).run()?;
    let order = symbols.order()?;

    let mut headers = Vec::new();
    for (output, entries) in sections.outputs.iter().zip(&relocations) {
        headers.push(SectionHeader {
            sectname: output.kind.name,
            segname: output.kind.segment,
            addr: output.address,
            size: output.size,
            offset: if output.kind.is_zeroed() { 0 } else { (start + output.address) as u32 },
            align: output.align.bytes().ilog2(),
            reloff: if entries.is_empty() { 0 } else { file.len() as u32 },
            nreloc: entries.len() as u32,
            flags: output.kind.flags,
            reserved1: 0,
            reserved2: 0,
            reserved3: 0,
        });
        // Linkers are quickest with the last field first, which is the order that assemblers write.
        for field in entries.chunk_by(|left, right| left.offset == right.offset).rev() {
            field.iter().for_each(|entry| encoder.relocation(&mut file, &entry.encode(&order.indices)));
        }
    }
    let (symoff, mut strings) = (file.len() as u32, vec![0]);
    order.symbols.iter().for_each(|&id| encoder.nlist(&mut file, &symbols.encode(id, &mut strings)));
    strings.resize(strings.len().next_multiple_of(8), 0);
    let table = SymtabCommand {
        symoff,
        nsyms: order.symbols.len() as u32,
        stroff: file.len() as u32,
        strsize: strings.len() as u32,
    };
    file.extend(strings);
    file_offset(file.len() as u64)?;

    let mut head = &mut file[..start as usize];
    let header = MachHeader {
        cputype,
        cpusubtype: subtype.into(),
        filetype: macho::MH_OBJECT,
        ncmds: (FIXED_COMMANDS + options.len()) as u32,
        sizeofcmds: command_bytes as u32,
        flags: macho::MH_SUBSECTIONS_VIA_SYMBOLS,
    };
    encoder.mach_header(&mut head, &header);
    let protection = macho::VM_PROT_READ | macho::VM_PROT_WRITE | macho::VM_PROT_EXECUTE;
    let segment = SegmentCommand {
        segname: [0; 16],
        vmaddr: 0,
        vmsize: sections.memory_bytes,
        fileoff: start,
        filesize: sections.file_bytes,
        maxprot: protection,
        initprot: protection,
        nsects,
        flags: macho::SegmentFlags(0),
    };
    encoder.segment_command(&mut head, &segment);
    headers.iter().for_each(|header| encoder.section_header(&mut head, header));
    encoder.build_version_command(&mut head, &commands::build_version(triple));
    options.iter().for_each(|option| encoder.load_command(&mut head, macho::LC_LINKER_OPTION, option));
    encoder.symtab_command(&mut head, &table);
    let [nlocalsym, nextdefsym, nundefsym] = order.counts;
    let (iextdefsym, iundefsym) = (nlocalsym, nlocalsym + nextdefsym);
    let ranges = DysymtabCommand { nlocalsym, iextdefsym, nextdefsym, iundefsym, nundefsym, ..Default::default() };
    encoder.dysymtab_command(&mut head, &ranges);
    Ok(file)
}
