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

pub fn append(blob: &mut Blob, tail: &Blob) {
    let start = blob.bytes.len() as u32;
    blob.bytes.extend_from_slice(&tail.bytes);
    let moved = |relocation: &Relocation| Relocation { offset: start.wrapping_add(relocation.offset), ..*relocation };
    blob.relocations.extend(tail.relocations.iter().map(moved));
}

/// Keeps the first `length` bytes of a blob whose relocations are in order.
pub fn truncate(blob: &mut Blob, length: usize) {
    blob.bytes.truncate(length);
    while blob.relocations.pop_if(|relocation| relocation.offset as usize >= length).is_some() {}
}

/// What an address can be, given a global. gimli's symbols are plain numbers, so the two are packed into one.
#[derive(Clone, Copy)]
pub enum Target {
    Definition,
    ExceptionTable,
    Indirect,
}

impl Target {
    const ALL: [Target; 3] = [Self::Definition, Self::ExceptionTable, Self::Indirect];

    pub fn of(self, global: GlobalId, addend: i64) -> Address {
        Address::Symbol { symbol: global.index() * Self::ALL.len() + self as usize, addend }
    }

    fn unpack(number: usize) -> Symbol {
        let global = GlobalId::new(number / Self::ALL.len());
        match Self::ALL[number % Self::ALL.len()] {
            Target::Definition => Symbol::Definition(global),
            Target::ExceptionTable => Symbol::ExceptionTable(global),
            Target::Indirect => Symbol::Indirect(global),
        }
    }
}

/// The pointer encoding of unwind and exception tables: four bytes, relative to the field.
pub const RELATIVE_POINTER: DwEhPe = DwEhPe(gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0);
pub const INDIRECT_POINTER: DwEhPe = DwEhPe(gimli::DW_EH_PE_indirect.0 | RELATIVE_POINTER.0);
/// Eight bytes, which is what Apple's linkers expect in an unwind table.
pub const WIDE_RELATIVE_POINTER: DwEhPe = gimli::DW_EH_PE_pcrel;

pub fn encoding_error(error: write::Error) -> Error {
    Error::new(format!("cannot encode DWARF: {error}"))
}

/// Collects what gimli writes to one section.
#[derive(Clone, Debug, Default)]
pub struct BlobWriter {
    pub blob: Blob,
}

impl Writer for BlobWriter {
    type Endian = LittleEndian;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    #[inline]
    fn len(&self) -> usize {
        self.blob.bytes.len()
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) -> write::Result<()> {
        self.blob.bytes.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn write_uleb128(&mut self, value: u64) -> write::Result<()> {
        push_unsigned(&mut self.blob.bytes, value);
        Ok(())
    }

    #[inline]
    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> write::Result<()> {
        let field = self.blob.bytes.get_mut(offset..offset + bytes.len()).ok_or(write::Error::OffsetOutOfBounds)?;
        field.copy_from_slice(bytes);
        Ok(())
    }

    fn write_address(&mut self, address: Address, size: u8) -> write::Result<()> {
        match address {
            Address::Constant(value) => return self.write_udata(value, size),
            Address::Symbol { symbol, addend } => {
                push_relocated(&mut self.blob, RelocationKind::Absolute64, Target::unpack(symbol), addend)
            }
        }
        Ok(())
    }

    fn write_eh_pointer(&mut self, address: Address, encoding: DwEhPe, _size: u8) -> write::Result<()> {
        let (kind, symbol, addend) = match (address, encoding) {
            (Address::Symbol { symbol, addend }, RELATIVE_POINTER | INDIRECT_POINTER) => {
                (RelocationKind::Relative32, symbol, addend)
            }
            (Address::Symbol { symbol, addend }, WIDE_RELATIVE_POINTER) => (RelocationKind::Relative64, symbol, addend),
            _ => return Err(write::Error::UnsupportedPointerEncoding(encoding)),
        };
        push_relocated(&mut self.blob, kind, Target::unpack(symbol), addend);
        Ok(())
    }

    fn write_offset(&mut self, value: usize, section: SectionId, _size: u8) -> write::Result<()> {
        let SectionId::DebugLineStr = section else { return Err(write::Error::InvalidReference) };
        push_relocated(
            &mut self.blob,
            RelocationKind::Absolute32,
            Symbol::Section(InfoSection::LineStrings),
            value as i64,
        );
        Ok(())
    }
}
