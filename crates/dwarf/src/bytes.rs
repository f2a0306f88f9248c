//! Appends numbers and relocated fields to blobs, directly or on gimli's behalf.

use gimli::write::{self, Address, Writer};
use gimli::{DwEhPe, LittleEndian, SectionId};
use limpid_ir::{Error, GlobalId, Id};
use limpid_machine::{Blob, InfoSection, Relocation, RelocationKind, Symbol};

#[inline]
pub fn push_unsigned(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

#[inline]
pub fn push_signed(bytes: &mut Vec<u8>, mut value: i64) {
    while !(-0x40..0x40).contains(&value) {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8 & 0x7f);
}

/// Appends a field that the linker fills in.
#[inline]
pub fn push_relocated(blob: &mut Blob, kind: RelocationKind, symbol: Symbol, addend: i64) {
    blob.relocate(kind, symbol, addend);
    match kind {
        RelocationKind::Absolute32 | RelocationKind::Relative32 => blob.bytes.extend_from_slice(&[0; 4]),
        _ => blob.bytes.extend_from_slice(&[0; 8]),
    }
}

/// What an address can be, given a global. gimli's symbols are plain numbers, so the two are packed into one.
#[derive(Clone, Copy)]
pub enum Target {
    Definition,
    Global,
    ThreadOffset,
    ExceptionTable,
    Indirect,
}

impl Target {
    const ALL: [Target; 5] = [Self::Definition, Self::Global, Self::ThreadOffset, Self::ExceptionTable, Self::Indirect];

    pub fn of(self, global: GlobalId, addend: i64) -> Address {
        Address::Symbol { symbol: global.index() * Self::ALL.len() + self as usize, addend }
    }

    fn unpack(number: usize) -> (RelocationKind, Symbol) {
        let global = GlobalId::new(number / Self::ALL.len());
        match Self::ALL[number % Self::ALL.len()] {
            Target::Definition => (RelocationKind::Absolute64, Symbol::Definition(global)),
            Target::Global => (RelocationKind::Absolute64, Symbol::Global(global)),
            Target::ThreadOffset => (RelocationKind::ThreadOffset64, Symbol::Global(global)),
            Target::ExceptionTable => (RelocationKind::Absolute64, Symbol::ExceptionTable(global)),
            Target::Indirect => (RelocationKind::Absolute64, Symbol::Indirect(global)),
        }
    }
}

/// The pointer encoding of unwind and exception tables: four bytes, relative to the field.
pub const RELATIVE_POINTER: DwEhPe = DwEhPe(gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0);
pub const INDIRECT_POINTER: DwEhPe = DwEhPe(gimli::DW_EH_PE_indirect.0 | RELATIVE_POINTER.0);

pub fn encoding_error(error: write::Error) -> Error {
    Error::new(format!("cannot encode DWARF: {error}"))
}

/// Collects what gimli writes to one section.
#[derive(Clone, Debug, Default)]
pub struct BlobWriter(pub Blob);

impl Writer for BlobWriter {
    type Endian = LittleEndian;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    #[inline]
    fn len(&self) -> usize {
        self.0.bytes.len()
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) -> write::Result<()> {
        self.0.bytes.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn write_uleb128(&mut self, value: u64) -> write::Result<()> {
        push_unsigned(&mut self.0.bytes, value);
        Ok(())
    }

    #[inline]
    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> write::Result<()> {
        let field = self.0.bytes.get_mut(offset..offset + bytes.len()).ok_or(write::Error::OffsetOutOfBounds)?;
        field.copy_from_slice(bytes);
        Ok(())
    }

    fn write_address(&mut self, address: Address, size: u8) -> write::Result<()> {
        match address {
            Address::Constant(value) => return self.write_udata(value, size),
            Address::Symbol { symbol, addend } => {
                let (kind, symbol) = Target::unpack(symbol);
                push_relocated(&mut self.0, kind, symbol, addend);
            }
        }
        Ok(())
    }

    fn write_eh_pointer(&mut self, address: Address, encoding: DwEhPe, _size: u8) -> write::Result<()> {
        let (Address::Symbol { symbol, addend }, RELATIVE_POINTER | INDIRECT_POINTER) = (address, encoding) else {
            return Err(write::Error::UnsupportedPointerEncoding(encoding));
        };
        push_relocated(&mut self.0, RelocationKind::Relative32, Target::unpack(symbol).1, addend);
        Ok(())
    }

    fn write_offset(&mut self, value: usize, section: SectionId, size: u8) -> write::Result<()> {
        self.write_offset_at(self.len(), value, section, size)?;
        self.write_udata(0, size)
    }

    fn write_offset_at(&mut self, offset: usize, value: usize, section: SectionId, _size: u8) -> write::Result<()> {
        let symbol = Symbol::Section(info_section(section).ok_or(write::Error::InvalidReference)?);
        let (offset, addend) = (offset as u32, value as i64);
        self.0.relocations.push(Relocation { offset, kind: RelocationKind::Absolute32, symbol, addend });
        Ok(())
    }
}

pub fn info_section(section: SectionId) -> Option<InfoSection> {
    Some(match section {
        SectionId::DebugAbbrev => InfoSection::Abbreviations,
        SectionId::DebugInfo => InfoSection::Info,
        SectionId::DebugLine => InfoSection::Line,
        SectionId::DebugLineStr => InfoSection::LineStrings,
        SectionId::DebugStr => InfoSection::Strings,
        SectionId::DebugLoc => InfoSection::Locations,
        SectionId::DebugLocLists => InfoSection::LocationLists,
        SectionId::DebugRanges => InfoSection::Ranges,
        SectionId::DebugRngLists => InfoSection::RangeLists,
        _ => return None,
    })
}
