//! Turns the finished tree into sections.

use std::sync::mpsc;
use std::thread;

use gimli::write::{Dwarf, Sections};
use limpid_ir::{Error, GlobalId, Result};
use limpid_machine::{Blob, InfoSection, RelocationKind, Symbol};

use crate::bytes::{BlobWriter, encoding_error, info_section, push_relocated};
use crate::lists;
use crate::tree::Tree;
use crate::version::Version;

/// gimli recurses on the depth of the tree. This is ample for one level, even in an unoptimised build.
const STACK_BYTES_PER_LEVEL: usize = 2048;
/// A tree within both limits is written and freed on the caller's thread.
const SMALL_DEPTH: usize = 64;
const SMALL_COUNT: usize = 20_000;

type Written = Vec<(InfoSection, Blob)>;

pub fn write(mut tree: Tree, location_lists: Blob, mut range_lists: Blob) -> Result<Written> {
    let version = tree.version;
    for unit in tree.units.ids() {
        if !tree.units[unit].functions.is_empty() {
            tree.set_unit_ranges(unit, range_lists.bytes.len());
            lists::push_unit_ranges(&mut range_lists, version, &tree.units[unit].functions);
        }
    }
    let mut sections = write_tree(tree.dwarf, version)?;
    sections.extend(lists::end_section(version, location_lists).map(|blob| (version.location_section(), blob)));
    sections.extend(lists::end_section(version, range_lists).map(|blob| (version.range_section(), blob)));
    if let Some((_, info)) = sections.iter().find(|section| section.0 == InfoSection::Info) {
        let ranges = address_ranges(info, tree.units.iter().map(|unit| &unit.functions[..]));
        sections.push((InfoSection::AddressRanges, ranges));
    }
    sections.retain(|section| !section.1.bytes.is_empty());
    if sections.iter().any(|section| u32::try_from(section.1.bytes.len()).is_err()) {
        return Err(Error::new("a debug section is larger than the limit of 2^32 bytes"));
    }
    sections.sort_by_key(|section| section.0);
    Ok(sections)
}

/// A large tree gets a thread whose stack suits its depth, and which frees it while the caller goes on.
fn write_tree(mut dwarf: Dwarf, version: Version) -> Result<Written> {
    let (depth, count) = (depth(&dwarf), dwarf.units.iter().map(|(_, unit)| unit.count()).sum::<usize>());
    if depth <= SMALL_DEPTH && count <= SMALL_COUNT {
        return encode(&mut dwarf, version);
    }
    let (sender, receiver) = mpsc::channel();
    let builder = thread::Builder::new().name("dwarf".into()).stack_size((1 << 20) + depth * STACK_BYTES_PER_LEVEL);
    let started = builder.spawn(move || _ = sender.send(encode(&mut dwarf, version)));
    let thread = started.map_err(|error| Error::new(format!("cannot start a thread to write DWARF: {error}")))?;
    receiver.recv().unwrap_or_else(|_| std::panic::resume_unwind(thread.join().expect_err("it sent nothing")))
}

fn depth(dwarf: &Dwarf) -> usize {
    let mut deepest = 0;
    for (_, unit) in dwarf.units.iter() {
        let mut open = vec![unit.get(unit.root()).children()];
        while let Some(children) = open.last_mut() {
            match children.next() {
                Some(&child) => open.push(unit.get(child).children()),
                None => _ = open.pop(),
            }
            deepest = deepest.max(open.len());
        }
    }
    deepest
}

fn encode(dwarf: &mut Dwarf, version: Version) -> Result<Written> {
    let mut sections = Sections::new(BlobWriter { blob: Blob::default(), version });
    dwarf.write(&mut sections).map_err(encoding_error)?;
    let mut written = Vec::new();
    sections.for_each_mut(|id, writer| {
        written.extend(info_section(id, version).map(|section| (section, std::mem::take(&mut writer.blob))));
        Ok(())
    })?;
    Ok(written)
}

/// `.debug_aranges`, from each unit's functions and their sizes.
fn address_ranges<'a>(info: &Blob, units: impl Iterator<Item = &'a [(GlobalId, u32)]>) -> Blob {
    let (mut out, mut unit_start) = (Blob::default(), 0);
    for functions in units {
        // The header and the final pair of zeros each take as much as a range. The length does not count itself.
        out.bytes.extend((16 * (functions.len() as u32 + 2) - 4).to_le_bytes());
        out.bytes.extend(2u16.to_le_bytes());
        push_relocated(&mut out, RelocationKind::Absolute32, Symbol::Section(InfoSection::Info), unit_start as i64);
        // The sizes of an address and a segment, then padding.
        out.bytes.extend([8, 0, 0, 0, 0, 0]);
        for &(function, size) in functions {
            lists::push_code_address(&mut out, function, 0);
            out.bytes.extend(u64::from(size).to_le_bytes());
        }
        out.bytes.extend([0; 16]);
        let length = info.bytes[unit_start..].first_chunk().expect("a unit starts with its length");
        unit_start += 4 + u32::from_le_bytes(*length) as usize;
    }
    out
}
