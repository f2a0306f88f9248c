//! The unwind table, `.eh_frame`.
//!
//! Every function has an entry, whatever its attributes say, so that a debugger can always find its caller.

use gimli::write::{CallFrameInstruction, CommonInformationEntry, EhFrame, FrameDescriptionEntry, FrameTable};
use gimli::{Encoding, Format, Register};
use hashbrown::HashMap;
use limpid_ir::{Error, GlobalId, Kind, Module, Result};
use limpid_machine::{Blob, Code, Description, MCRegister, UnwindRule};

use crate::bytes::{BlobWriter, INDIRECT_POINTER, RELATIVE_POINTER, Target, encoding_error};

/// The unwind table for these functions. Those with guarded calls refer to their personality and exception table.
pub fn unwind_table<'a>(
    module: &Module,
    description: &Description,
    functions: impl Iterator<Item = (GlobalId, &'a Code)>,
) -> Result<Blob> {
    let mut table = FrameTable::default();
    let mut common_entries = HashMap::new();
    for (id, code) in functions.filter(|(_, code)| !code.text.bytes.is_empty()) {
        let personality = if code.guarded_calls.is_empty() { None } else { Some(personality(module, id)?) };
        let common =
            *common_entries.entry(personality).or_insert_with(|| table.add_cie(common_entry(description, personality)));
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

fn common_entry(description: &Description, personality: Option<GlobalId>) -> CommonInformationEntry {
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
    let (return_address, pushed) =
        (Register(description.return_address_column), description.return_address_bytes as i32);
    let code_factor = description.instruction_align.bytes() as u8;
    let mut entry = CommonInformationEntry::new(encoding, code_factor, -8, return_address);
    entry.fde_address_encoding = RELATIVE_POINTER;
    entry.personality = personality.map(|function| (INDIRECT_POINTER, Target::Indirect.of(function, 0)));
    entry.lsda_encoding = personality.map(|_| RELATIVE_POINTER);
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
