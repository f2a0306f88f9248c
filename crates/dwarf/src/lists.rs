//! Encodes location lists and range lists.
//!
//! gimli's own tables allocate for every entry and hash every list, which costs more than all the rest of the writer.
//! A list here needs one relocation, for its base, and can be moved as bytes from a worker's blob to the section.

use std::ops::Range;

use limpid_ir::GlobalId;
use limpid_machine::{Blob, RelocationKind, Symbol};

use crate::bytes::{append, push_relocated, push_unsigned};
use crate::version::Version;

/// Version 5's codes for the entries of one kind of list. Both kinds end with zero.
pub struct Codes {
    base_address: u8,
    offset_pair: u8,
    start_length: u8,
}

pub const LOCATIONS: Codes = Codes {
    base_address: gimli::DW_LLE_base_address.0,
    offset_pair: gimli::DW_LLE_offset_pair.0,
    start_length: gimli::DW_LLE_start_length.0,
};

pub const RANGES: Codes = Codes {
    base_address: gimli::DW_RLE_base_address.0,
    offset_pair: gimli::DW_RLE_offset_pair.0,
    start_length: gimli::DW_RLE_start_length.0,
};

/// An empty section for lists of either kind. All units share it.
pub fn begin_section(version: Version) -> Blob {
    // The length, the version, the sizes of an address and a segment, and the count of an offset table.
    let header: &[u8] = version.choose(&[0, 0, 0, 0, 5, 0, 8, 0, 0, 0, 0, 0], &[]);
    Blob { bytes: header.to_vec(), relocations: Vec::new() }
}

/// `None` if the section has no lists.
pub fn end_section(version: Version, mut section: Blob) -> Option<Blob> {
    if section.bytes.len() == begin_section(version).bytes.len() {
        return None;
    }
    if version == Version::Five {
        let length = section.bytes.len() as u32 - 4;
        section.bytes[..4].copy_from_slice(&length.to_le_bytes());
    }
    Some(section)
}

pub fn push_code_address(out: &mut Blob, function: GlobalId, offset: u32) {
    push_relocated(out, RelocationKind::Absolute64, Symbol::Definition(function), offset.into());
}

/// Writes one list, whose ranges are all in one function and in ascending order.
pub struct ListWriter<'a> {
    out: &'a mut Blob,
    version: Version,
    codes: &'static Codes,
    function: GlobalId,
    base: Option<u32>,
}

impl<'a> ListWriter<'a> {
    pub fn new(out: &'a mut Blob, version: Version, codes: &'static Codes, function: GlobalId) -> ListWriter<'a> {
        ListWriter { out, version, codes, function, base: None }
    }

    /// `is_only` says that no other range will come, which allows a shorter form.
    pub fn range(&mut self, range: &Range<u32>, is_only: bool) {
        let out = &mut *self.out;
        if is_only && self.version == Version::Five {
            out.bytes.push(self.codes.start_length);
            push_code_address(out, self.function, range.start);
            return push_unsigned(&mut out.bytes, range.len() as u64);
        }
        let base = *self.base.get_or_insert_with(|| {
            out.bytes.extend_from_slice(self.version.choose(&[self.codes.base_address][..], &[0xff; 8]));
            push_code_address(out, self.function, range.start);
            range.start
        });
        let offsets = [range.start - base, range.end - base].map(u64::from);
        if self.version == Version::Five {
            out.bytes.push(self.codes.offset_pair);
            offsets.into_iter().for_each(|offset| push_unsigned(&mut out.bytes, offset));
        } else {
            out.bytes.extend(offsets.into_iter().flat_map(u64::to_le_bytes));
        }
    }

    /// Adds a range with its location, unless that is too long for version 4 to hold.
    pub fn location(&mut self, range: &Range<u32>, is_only: bool, expression: &Blob) {
        match (self.version, u16::try_from(expression.bytes.len())) {
            (Version::Five, _) => {
                self.range(range, is_only);
                push_unsigned(&mut self.out.bytes, expression.bytes.len() as u64);
            }
            (Version::Four, Ok(length)) => {
                self.range(range, is_only);
                self.out.bytes.extend(length.to_le_bytes());
            }
            (Version::Four, Err(_)) => return,
        }
        append(self.out, expression);
    }

    pub fn finish(self) {
        end_list(self.out, self.version);
    }
}

fn end_list(out: &mut Blob, version: Version) {
    out.bytes.extend_from_slice(version.choose(&[0][..], &[0; 16]));
}

/// Appends the list of a unit's functions, with their sizes.
pub fn push_unit_ranges(out: &mut Blob, version: Version, functions: &[(GlobalId, u32)]) {
    for &(function, size) in functions {
        if version == Version::Five {
            ListWriter::new(out, version, &RANGES, function).range(&(0..size), true);
        } else {
            // With both ends relocated, the range is empty if the linker drops the function.
            push_code_address(out, function, 0);
            push_code_address(out, function, size);
        }
    }
    end_list(out, version);
}
