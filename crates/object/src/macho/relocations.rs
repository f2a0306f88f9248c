//! Makes each section's relocations, and fills in the fields that hold their addends.
//!
//! | Field | Entries | It holds |
//! |---|---|---|
//! | A pointer | `UNSIGNED` | The addend |
//! | A distance, in data | `SUBTRACTOR` of where it starts, then `UNSIGNED` of where it ends | The addend |
//! | In x86-64 code | One | The addend, from the end of the field |
//! | In AArch64 code | `ADDEND` if there is one, then one more | Only the instruction |
//! | An address in debug information | `UNSIGNED` of a section | The address in this object, which dsymutil maps |
//! | An offset in debug information | None | The offset |

use limpid_ir::{Architecture, Error, IndexVec, Result};
use limpid_machine::{Code, InfoSection, Relocation, RelocationKind, Symbol};
use object::elf;
use object::macho::{self, RelocationInfo, RelocationType};

use super::sections::Sections;
use super::symbols::{SymbolId, SymbolTable};
use crate::class::Class;
use crate::data::Difference;
use crate::layout::{Layout, PendingDifference, Place};

/// What an `ADDEND` entry can hold.
const ADDENDS: std::ops::Range<i64> = -(1 << 23)..1 << 23;

#[derive(Clone, Copy)]
enum Target {
    Symbol(SymbolId),
    /// The ordinal of a section, or an addend.
    Number(u32),
}

#[derive(Clone, Copy)]
pub struct Entry {
    /// In the file's section.
    pub offset: u32,
    ty: RelocationType,
    target: Target,
    bytes: u8,
    is_relative: bool,
}

impl Entry {
    pub fn encode(&self, indices: &IndexVec<SymbolId, u32>) -> RelocationInfo {
        let (r_extern, r_symbolnum) = match self.target {
            Target::Symbol(symbol) => (true, indices[symbol]),
            Target::Number(number) => (false, number),
        };
        let (r_address, r_pcrel, r_length) = (self.offset, self.is_relative, self.bytes.ilog2() as u8);
        RelocationInfo { r_address, r_symbolnum, r_pcrel, r_length, r_extern, r_type: self.ty }
    }
}

pub struct Relocator<'a, 'b> {
    layout: &'a Layout<'a>,
    sections: &'a Sections,
    symbols: &'b mut SymbolTable<'a>,
    /// By address.
    contents: &'b mut [u8],
    architecture: Architecture,
    /// For each of the file's sections.
    entries: Vec<Vec<Entry>>,
}

impl<'a, 'b> Relocator<'a, 'b> {
    pub fn new(
        layout: &'a Layout<'a>,
        sections: &'a Sections,
        symbols: &'b mut SymbolTable<'a>,
        contents: &'b mut [u8],
    ) -> Self {
        let (architecture, entries) = (layout.module.triple.architecture(), vec![Vec::new(); sections.outputs.len()]);
        Relocator { layout, sections, symbols, contents, architecture, entries }
    }

    pub fn run(mut self) -> Result<Vec<Vec<Entry>>> {
        let layout = self.layout;
        for (id, section) in layout.sections.entries() {
            for chunk in &section.chunks {
                for relocation in &chunk.blob.relocations {
                    let field = Place { section: id, offset: chunk.offset + u64::from(relocation.offset) };
                    let added = match section.key.class {
                        Class::Text => self.in_code(field, relocation, chunk.code),
                        Class::Info(info) if info != InfoSection::Unwind => {
                            self.in_description(field, relocation, info)
                        }
                        _ => self.in_data(field, relocation, chunk.code),
                    };
                    added.map_err(|error| self.at_owner(error, Place { section: id, offset: chunk.offset }))?;
                }
            }
        }
        layout.differences.iter().try_for_each(|pending| self.difference(pending))?;
        for &(id, value) in &layout.thread_values {
            let descriptor = layout.place(Symbol::Global(id), None).expect("a thread-local has a descriptor");
            let (finder, (value, _)) = (self.symbols.external(b"__tlv_bootstrap")?, self.symbols.atom(value));
            self.pointer(descriptor, Target::Symbol(finder), 0);
            self.pointer(Place { offset: descriptor.offset + 16, ..descriptor }, Target::Symbol(value), 0);
        }
        Ok(self.entries)
    }

    /// Gives an error the position of the global that starts at `start`.
    fn at_owner(&self, error: Error, start: Place) -> Error {
        let is_there = |place: Place| (place.section, place.offset) == (start.section, start.offset);
        let mut globals = self.layout.module.globals.entries();
        let owner = globals.find(|&(id, _)| self.layout.place(Symbol::Global(id), None).is_some_and(is_there));
        owner.into_iter().fold(error, |error, (_, global)| error.or_at(global.offset))
    }

    /// The offset of a place in the file's section.
    fn offset(&self, place: Place) -> u64 {
        let output = &self.sections.outputs[usize::from(self.sections.starts[place.section].output)];
        self.sections.address(place) - output.address
    }

    fn add(&mut self, field: Place, ty: RelocationType, target: Target, bytes: u8, is_relative: bool) {
        let entry = Entry { offset: self.offset(field) as u32, ty, target, bytes, is_relative };
        self.entries[usize::from(self.sections.starts[field.section].output)].push(entry);
    }

    /// Merges a number into a field, whose bits for it are still zero.
    fn fill(&mut self, field: Place, bytes: u8, number: i64) {
        let field = &mut self.contents[self.sections.address(field) as usize..][..bytes.into()];
        field.iter_mut().zip(number.to_le_bytes()).for_each(|(byte, bits)| *byte |= bits);
    }

    fn choose<T>(&self, x86_64: T, aarch64: T) -> T {
        if self.architecture == Architecture::X86_64 { x86_64 } else { aarch64 }
    }

    fn pointer(&mut self, field: Place, target: Target, addend: i64) {
        self.add(field, self.choose(macho::X86_64_RELOC_UNSIGNED, macho::ARM64_RELOC_UNSIGNED), target, 8, false);
        self.fill(field, 8, addend);
    }

    /// Makes a field `end - start + addend`, each of which is a symbol and an offset.
    fn distance(&mut self, field: Place, bytes: u8, end: (SymbolId, i64), start: (SymbolId, i64), addend: i64) {
        if end.0 != start.0 {
            let (minus, plus) = self.choose(
                (macho::X86_64_RELOC_SUBTRACTOR, macho::X86_64_RELOC_UNSIGNED),
                (macho::ARM64_RELOC_SUBTRACTOR, macho::ARM64_RELOC_UNSIGNED),
            );
            self.add(field, minus, Target::Symbol(start.0), bytes, false);
            self.add(field, plus, Target::Symbol(end.0), bytes, false);
        }
        self.fill(field, bytes, addend.wrapping_add(end.1 - start.1));
    }

    fn difference(&mut self, pending: &PendingDifference) -> Result<()> {
        let (layout, Difference { offset, bytes, plus, minus, addend }) = (self.layout, pending.difference);
        let chunk = &layout.sections[pending.section].chunks[pending.chunk];
        let (end, start) = (self.symbols.resolve(plus, None)?, self.symbols.resolve(minus, None)?);
        if end.0 != start.0 && (bytes < 4 || layout.place(minus, None).is_none()) {
            let position = layout.module.globals[pending.variable].offset;
            return Err(Error::at(position, "no relocation can express this difference of addresses"));
        }
        let field = Place { section: pending.section, offset: chunk.offset + u64::from(offset) };
        self.distance(field, bytes, end, start, addend);
        Ok(())
    }

    /// In debug information or the compact unwind table, which describe this object's own definitions.
    fn in_description(&mut self, field: Place, relocation: &Relocation, section: InfoSection) -> Result<()> {
        let Relocation { symbol, addend, .. } = *relocation;
        let is_personality = section == InfoSection::CompactUnwind && matches!(symbol, Symbol::Global(_));
        if let Symbol::Section(_) = symbol {
            self.fill(field, 4, addend);
        } else if let Some(place) = self.layout.place(symbol, None).filter(|_| !is_personality) {
            let address = self.sections.address(place) as i64;
            self.pointer(field, Target::Number(self.sections.ordinal(place).into()), address.wrapping_add(addend));
        } else {
            let (symbol, _) = self.symbols.resolve(symbol, None)?;
            self.pointer(field, Target::Symbol(symbol), addend);
        }
        Ok(())
    }

    fn in_data(&mut self, field: Place, relocation: &Relocation, code: Option<&Code>) -> Result<()> {
        let Relocation { kind, symbol, addend, .. } = *relocation;
        let target = self.symbols.resolve(symbol, code)?;
        match kind {
            RelocationKind::Absolute64 => self.pointer(field, Target::Symbol(target.0), addend.wrapping_add(target.1)),
            RelocationKind::Relative32 if let Symbol::Indirect(_) = symbol => {
                let ty = self.choose(macho::X86_64_RELOC_GOT, macho::ARM64_RELOC_POINTER_TO_GOT);
                self.add(field, ty, Target::Symbol(target.0), 4, true);
                self.fill(field, 4, self.choose(4, -(self.offset(field) as i64)));
            }
            RelocationKind::Relative32 => self.distance(field, 4, target, self.symbols.atom(field), addend),
            // Only `__eh_frame` has these. For x86-64, linkers expect to find its addresses by parsing it.
            RelocationKind::Relative64 if self.architecture == Architecture::X86_64 => {
                let end = self.layout.place(symbol, code).ok_or_else(|| self.layout.missing(symbol))?;
                self.fill(field, 8, self.sections.address(end) as i64 + addend - self.sections.address(field) as i64);
            }
            RelocationKind::Relative64 => self.distance(field, 8, target, self.symbols.atom(field), addend),
            _ => return Err(Error::new("Mach-O cannot hold an address in fewer than 64 bits")),
        }
        Ok(())
    }

    fn in_code(&mut self, field: Place, relocation: &Relocation, code: Option<&Code>) -> Result<()> {
        use RelocationKind::*;
        let (symbol, offset) = self.symbols.resolve(relocation.symbol, code)?;
        let (mut kind, addend) = (relocation.kind, relocation.addend.wrapping_add(offset));
        let inexpressible =
            |kind| Error::new(format!("Mach-O has no relocation for {kind:?} with an addend of {addend}"));
        if let Assembled(number) = kind {
            let (own, position) = self.symbols.atom(field);
            if let Some(bits) = local_branch(self.architecture, number, addend - position).filter(|_| own == symbol) {
                self.fill(field, 4, bits);
                return Ok(());
            }
            kind = crate::elf::relocation_kind(self.architecture, number).ok_or_else(|| inexpressible(kind))?;
        }
        let target = Target::Symbol(symbol);
        if kind == Absolute64 {
            self.pointer(field, target, addend);
        } else if self.architecture == Architecture::X86_64 {
            let addend = addend.wrapping_add(4);
            let ty = match (kind, addend) {
                // These say that an immediate follows, so that the address is not before its atom.
                (Relative32, -1) => macho::X86_64_RELOC_SIGNED_1,
                (Relative32, -2) => macho::X86_64_RELOC_SIGNED_2,
                (Relative32, -4) => macho::X86_64_RELOC_SIGNED_4,
                (Relative32, _) => macho::X86_64_RELOC_SIGNED,
                (Call, _) => macho::X86_64_RELOC_BRANCH,
                (GotRelative, _) => macho::X86_64_RELOC_GOT,
                (GotRelativeRex, 0) if self.contents[self.sections.address(field) as usize - 2] == MOVE => {
                    macho::X86_64_RELOC_GOT_LOAD
                }
                (GotRelativeRex, _) => macho::X86_64_RELOC_GOT,
                (ThreadVariable, 0) => macho::X86_64_RELOC_TLV,
                _ => return Err(inexpressible(kind)),
            };
            self.add(field, ty, target, 4, true);
            self.fill(field, 4, addend);
        } else {
            let (ty, is_relative) = match (kind, addend) {
                _ if !ADDENDS.contains(&addend) => return Err(inexpressible(kind)),
                (Call | Jump, _) => (macho::ARM64_RELOC_BRANCH26, true),
                (Page, _) => (macho::ARM64_RELOC_PAGE21, true),
                (PageOffset { .. } | PageOffsetAdd, _) => (macho::ARM64_RELOC_PAGEOFF12, false),
                (GotPage, 0) => (macho::ARM64_RELOC_GOT_LOAD_PAGE21, true),
                (GotPageOffset, 0) => (macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12, false),
                (ThreadVariablePage, 0) => (macho::ARM64_RELOC_TLVP_LOAD_PAGE21, true),
                (ThreadVariablePageOffset, 0) => (macho::ARM64_RELOC_TLVP_LOAD_PAGEOFF12, false),
                _ => return Err(inexpressible(kind)),
            };
            if addend != 0 {
                self.add(field, macho::ARM64_RELOC_ADDEND, Target::Number(addend as u32 & 0xff_ffff), 4, false);
            }
            self.add(field, ty, target, 4, is_relative);
        }
        Ok(())
    }
}

/// The opcode of x86-64's `mov` from memory, the only instruction that the linker rewrites to avoid the table.
const MOVE: u8 = 0x8b;

/// The bits of an instruction of inline assembly that reaches this far within its function, given the type of its ELF
/// relocation. Mach-O has none for most of these.
fn local_branch(architecture: Architecture, number: u16, distance: i64) -> Option<i64> {
    let words = |bits: u32| {
        (-2 << bits..2 << bits).contains(&distance).then_some((distance >> 2) & limpid_ir::low_mask(bits) as i64)
    };
    match (architecture, elf::RelocationType(number.into())) {
        (Architecture::X86_64, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32) => Some(distance),
        (Architecture::AArch64, elf::R_AARCH64_JUMP26) => words(26),
        (Architecture::AArch64, elf::R_AARCH64_CONDBR19) => Some(words(19)? << 5),
        (Architecture::AArch64, elf::R_AARCH64_TSTBR14) => Some(words(14)? << 5),
        (Architecture::AArch64, elf::R_AARCH64_ADR_PREL_LO21) => Some(words(19)? << 5 | (distance & 3) << 29),
        _ => None,
    }
}
