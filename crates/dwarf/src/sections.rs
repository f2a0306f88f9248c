//! Turns the finished tree into sections.

use gimli::write::{DebugLine, DebugLineStr, StringTable};
use limpid_ir::{Error, GlobalId, Result};
use limpid_machine::{Blob, InfoSection, RelocationKind, Symbol};

use crate::bytes::{BlobWriter, append, encoding_error, push_relocated};
use crate::lists;
use crate::macros::Macros;
use crate::tree::Tree;

pub fn write(
    mut tree: Tree,
    location_lists: Blob,
    mut range_lists: Blob,
    mut macros: Macros,
) -> Result<Vec<(InfoSection, Blob)>> {
    let version = tree.version;
    let (mut lines, mut line_strings) = (DebugLine(BlobWriter::default()), DebugLineStr(BlobWriter::default()));
    for unit in tree.units.ids() {
        if !tree.units[unit].functions.is_empty() {
            tree.set_unit_ranges(unit, range_lists.bytes.len());
            lists::push_unit_ranges(&mut range_lists, version, &tree.units[unit].functions);
        }
        if tree.uses_lines(unit) || macros.describes(unit) {
            let (program, unused) = (&tree.units[unit].lines, &mut StringTable::default());
            let offset = program.write(&mut lines, version.encoding(), &mut tree.line_strings, unused);
            let (root, offset) = (tree.units[unit].root, offset.map_err(encoding_error)?);
            // The table's length, which does not count itself, grows by the rows.
            let section = &mut lines.0.blob;
            append(section, &std::mem::take(&mut tree.units[unit].rows));
            let length = (section.bytes.len() - offset.0 - 4) as u32;
            section.bytes[offset.0..][..4].copy_from_slice(&length.to_le_bytes());
            tree.set_section_offset(root, gimli::DW_AT_stmt_list, InfoSection::Line, offset.0);
            macros.set_line_table(unit, offset.0);
        }
    }
    tree.line_strings.write(&mut line_strings).map_err(encoding_error)?;
    let encoded = tree.entries.encode(version, tree.units.iter().map(|unit| unit.root.id));
    let functions = tree.units.iter().map(|unit| &unit.functions[..]);
    let mut sections = vec![
        (InfoSection::Abbreviations, encoded.abbreviations),
        (InfoSection::AddressRanges, address_ranges(encoded.unit_starts.into_iter().zip(functions))),
        (InfoSection::Info, encoded.info),
        (InfoSection::Line, lines.0.blob),
        (InfoSection::LineStrings, line_strings.0.blob),
        (InfoSection::Macros, macros.section),
        (InfoSection::Strings, Blob { bytes: tree.strings, relocations: Vec::new() }),
    ];
    sections.extend(lists::end_section(version, location_lists).map(|blob| (version.location_section(), blob)));
    sections.extend(lists::end_section(version, range_lists).map(|blob| (version.range_section(), blob)));
    sections.retain(|section| !section.1.bytes.is_empty());
    if sections.iter().any(|section| u32::try_from(section.1.bytes.len()).is_err()) {
        return Err(Error::new("a debug section is larger than the limit of 2^32 bytes"));
    }
    Ok(sections)
}

/// `.debug_aranges`, from where each unit starts, and its functions with their sizes.
fn address_ranges<'a>(units: impl Iterator<Item = (u32, &'a [(GlobalId, u32)])>) -> Blob {
    let mut out = Blob::default();
    for (unit_start, functions) in units {
        // The header and the final pair of zeros each take as much as a range. The length does not count itself.
        out.bytes.extend((16 * (functions.len() as u32 + 2) - 4).to_le_bytes());
        out.bytes.extend(2u16.to_le_bytes());
        push_relocated(&mut out, RelocationKind::Absolute32, Symbol::Section(InfoSection::Info), unit_start.into());
        // The sizes of an address and a segment, then padding.
        out.bytes.extend([8, 0, 0, 0, 0, 0]);
        for &(function, size) in functions {
            lists::push_code_address(&mut out, function, 0);
            out.bytes.extend(u64::from(size).to_le_bytes());
        }
        out.bytes.extend([0; 16]);
    }
    out
}
