//! The unwind tables: `.eh_frame`, and Apple's compact one, which spares most functions an entry in the other.
//!
//! Every function is described, whatever its attributes say, so that a debugger can always find its caller.

use gimli::write::{CallFrameInstruction, CommonInformationEntry, EhFrame, FrameDescriptionEntry, FrameTable};
use gimli::{DwEhPe, Encoding, Format, Register};
use hashbrown::HashMap;
use limpid_ir::{Architecture, Error, GlobalId, Kind, Module, Result};
use limpid_machine::{Blob, Code, Description, InfoSection, MCRegister, RelocationKind, Symbol, UnwindRule};

use crate::bytes::{
    BlobWriter, INDIRECT_POINTER, RELATIVE_POINTER, Target, WIDE_RELATIVE_POINTER, encoding_error, push_relocated,
};

/// In a compact entry's word: the function has an exception table.
const HAS_EXCEPTION_TABLE: u32 = 0x4000_0000;

/// The tables for these functions. Those with guarded calls refer to their personality and exception table.
pub fn unwind_tables<'a>(
    module: &Module,
    description: &Description,
    functions: impl Iterator<Item = (GlobalId, &'a Code)> + Clone,
) -> Result<Vec<(InfoSection, Blob)>> {
    let functions = functions.filter(|(_, code)| !code.text.bytes.is_empty());
    let mut tables = Vec::new();
    if module.triple.is_apple() {
        tables.push((InfoSection::CompactUnwind, compact_table(module, functions.clone())?));
    }
    let others = functions.filter(|&(id, code)| compact_word(module, id, code).is_none());
    tables.push((InfoSection::Unwind, frame_table(module, description, others)?));
    Ok(tables)
}

/// A program's compact table has room for only three personalities, so it is left to those of the system's languages.
fn compact_word(module: &Module, id: GlobalId, code: &Code) -> Option<u32> {
    let is_usual = |function: GlobalId| {
        matches!(&*module.globals[function].name, b"__gxx_personality_v0" | b"__objc_personality_v0")
    };
    code.compact_unwind.filter(|_| code.guarded_calls.is_empty() || personality(module, id).is_ok_and(is_usual))
}

/// A function that has no word of its own gets one that sends the unwinder on to `.eh_frame`.
fn compact_table<'a>(module: &Module, functions: impl Iterator<Item = (GlobalId, &'a Code)>) -> Result<Blob> {
    let see_dwarf = if module.triple.architecture() == Architecture::AArch64 { 0x0300_0000 } else { 0x0400_0000 };
    let mut table = Blob::default();
    for (id, code) in functions {
        let own = compact_word(module, id, code);
        let has_table = own.is_some() && !code.guarded_calls.is_empty();
        let word = own.unwrap_or(see_dwarf) | if has_table { HAS_EXCEPTION_TABLE } else { 0 };
        push_relocated(&mut table, RelocationKind::Absolute64, Symbol::Definition(id), 0);
        table.bytes.extend([code.text.bytes.len() as u32, word].into_iter().flat_map(u32::to_le_bytes));
        if has_table {
            push_relocated(&mut table, RelocationKind::Absolute64, Symbol::Global(personality(module, id)?), 0);
            push_relocated(&mut table, RelocationKind::Absolute64, Symbol::ExceptionTable(id), 0);
        } else {
            table.bytes.extend([0; 16]);
        }
    }
    Ok(table)
}

fn frame_table<'a>(
    module: &Module,
    description: &Description,
    functions: impl Iterator<Item = (GlobalId, &'a Code)>,
) -> Result<Blob> {
    let mut table = FrameTable::default();
    let mut common_entries = HashMap::new();
    let pointer = if module.triple.is_apple() { WIDE_RELATIVE_POINTER } else { RELATIVE_POINTER };
    for (id, code) in functions {
        let personality = if code.guarded_calls.is_empty() { None } else { Some(personality(module, id)?) };
        let common = *common_entries
            .entry(personality)
            .or_insert_with(|| table.add_cie(common_entry(description, pointer, personality)));
        let mut entry = function_entry(description, id, code);
        entry.lsda = personality.map(|_| Target::ExceptionTable.of(id, 0));
        table.add_fde(common, entry);
    }
    let mut section = EhFrame(BlobWriter::default());
    table.write_eh_frame(&mut section).map_err(encoding_error)?;
    Ok(section.0.blob)
}

fn personality(module: &Module, function: GlobalId) -> Result<GlobalId> {
    match module.header(function).personality.map(|value| module.constants.kind(value)) {
        Some(Kind::Global(personality, 0)) => Ok(personality),
        _ => Err(Error::at(module.globals[function].offset, "a function with an invoke needs a personality function")),
    }
}

fn column(description: &Description, register: MCRegister) -> Register {
    Register((description.dwarf_number)(register))
}

fn common_entry(description: &Description, pointer: DwEhPe, personality: Option<GlobalId>) -> CommonInformationEntry {
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
    let (return_address, pushed) =
        (Register(description.return_address_column), description.return_address_bytes as i32);
    let code_factor = description.instruction_align.bytes() as u8;
    let mut entry = CommonInformationEntry::new(encoding, code_factor, -8, return_address);
    entry.fde_address_encoding = pointer;
    entry.personality = personality.map(|function| (INDIRECT_POINTER, Target::Indirect.of(function, 0)));
    entry.lsda_encoding = personality.map(|_| pointer);
    entry.add_instruction(CallFrameInstruction::Cfa(column(description, description.stack_pointer), pushed));
    if pushed != 0 {
        entry.add_instruction(CallFrameInstruction::Offset(return_address, -pushed));
    }
    entry
}

fn function_entry(description: &Description, id: GlobalId, code: &Code) -> FrameDescriptionEntry {
    let size = code.text.bytes.len() as u32;
    let mut entry = FrameDescriptionEntry::new(Target::Definition.of(id, 0), size);
    let mut frame = (description.stack_pointer, description.return_address_bytes as i32);
    for &(address, rule) in code.unwind.iter().filter(|rule| rule.0 < size) {
        let instruction = match rule {
            UnwindRule::Frame(register, offset) => {
                let (old_register, old_offset) = std::mem::replace(&mut frame, (register, offset));
                match (register == old_register, offset == old_offset) {
                    (true, true) => continue,
                    (true, false) => CallFrameInstruction::CfaOffset(offset),
                    (false, true) => CallFrameInstruction::CfaRegister(column(description, register)),
                    (false, false) => CallFrameInstruction::Cfa(column(description, register), offset),
                }
            }
            UnwindRule::Saved(register, offset) => CallFrameInstruction::Offset(column(description, register), offset),
            UnwindRule::ToggleSigning => CallFrameInstruction::NegateRaState,
            UnwindRule::Restored(register) => CallFrameInstruction::Restore(column(description, register)),
        };
        entry.add_instruction(address, instruction);
    }
    entry
}
