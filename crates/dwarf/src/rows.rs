//! Encodes the rows of a function's line table, on its worker.
//!
//! Files get their numbers in the order of the output, so a worker only notes where the file changes. gimli writes each
//! table's header. Its own program would store every instruction before encoding it, and on one thread.

use gimli::{LineEncoding, constants as dwarf};
use limpid_instr_ref::LineRow;
use limpid_ir::metadata::{Key, NodeKind};
use limpid_ir::{Align, GlobalId, Metadata, NodeId};
use limpid_machine::Blob;

use crate::bytes::{push_signed, push_unsigned};
use crate::lists::push_code_address;

/// A special opcode, from the first on, adds one of these steps to the line and some units to the address.
const FIRST_SPECIAL: u32 = 13;
const LOWEST_LINE_STEP: i64 = -5;
const LINE_STEPS: u32 = 14;
/// The units that `DW_LNS_const_add_pc` adds.
const CONSTANT_UNITS: u32 = (255 - FIRST_SPECIAL) / LINE_STEPS;

pub fn encoding(instruction_align: Align) -> LineEncoding {
    LineEncoding {
        minimum_instruction_length: instruction_align.bytes() as u8,
        maximum_operations_per_instruction: 1,
        default_is_stmt: true,
        line_base: LOWEST_LINE_STEP as i8,
        line_range: LINE_STEPS as u8,
    }
}

/// One sequence of a line program, without its address and its changes of file.
#[derive(Default)]
pub struct Sequence {
    bytes: Vec<u8>,
    /// Where each stretch of `bytes` with one file starts.
    files: Vec<(usize, Option<NodeId>)>,
}

impl Sequence {
    pub fn new(metadata: &Metadata, rows: &[LineRow], code_size: u32, instruction_align: Align) -> Sequence {
        let mut sequence = Sequence { bytes: Vec::with_capacity(5 * rows.len() + 8), files: Vec::new() };
        let Sequence { bytes, files } = &mut sequence;
        let (mut address, mut line, mut column, mut is_statement) = (0, 1, 0, true);
        let (mut scope, mut discriminator, shift) = (None, 0, instruction_align.bytes().ilog2());
        for row in rows.iter().take_while(|row| row.address < code_size) {
            if scope.replace(row.scope) != Some(row.scope) {
                let node = metadata.node(row.scope);
                let (file, changes_file) = (node.reference(Key::File), node.kind() == NodeKind::LexicalBlockFile);
                discriminator = if changes_file { node.number(Key::Discriminator) as u32 } else { 0 };
                if files.last().is_none_or(|last| last.1 != file) {
                    files.push((bytes.len(), file));
                }
            }
            if discriminator != 0 && row.line != 0 {
                bytes.extend([0, 2 + (discriminator.ilog2() / 7) as u8, dwarf::DW_LNE_set_discriminator.0]);
                push_unsigned(bytes, discriminator.into());
            }
            if row.is_prologue_end {
                bytes.push(dwarf::DW_LNS_set_prologue_end.0);
            }
            if row.is_epilogue_begin {
                bytes.push(dwarf::DW_LNS_set_epilogue_begin.0);
            }
            if std::mem::replace(&mut is_statement, row.is_statement) != row.is_statement {
                bytes.push(dwarf::DW_LNS_negate_stmt.0);
            }
            if std::mem::replace(&mut column, row.column) != row.column {
                bytes.push(dwarf::DW_LNS_set_column.0);
                push_unsigned(bytes, column.into());
            }
            let units = whole_units(bytes, row.address - std::mem::replace(&mut address, row.address), shift);
            add_row(bytes, units, i64::from(row.line) - i64::from(std::mem::replace(&mut line, row.line)));
        }
        let units = whole_units(bytes, code_size - address, shift);
        bytes.push(dwarf::DW_LNS_advance_pc.0);
        push_unsigned(bytes, units.into());
        bytes.extend([0, 1, dwarf::DW_LNE_end_sequence.0]);
        sequence
    }

    /// Appends it to a program, unless it has no rows.
    pub fn append_to(&self, program: &mut Blob, function: GlobalId, mut number_of: impl FnMut(Option<NodeId>) -> u64) {
        if self.files.is_empty() {
            return;
        }
        program.bytes.extend([0, 9, dwarf::DW_LNE_set_address.0]);
        push_code_address(program, function, 0);
        let (ends, mut current) = (self.files[1..].iter().map(|next| next.0).chain([self.bytes.len()]), 1);
        for (&(start, file), end) in self.files.iter().zip(ends) {
            let number = number_of(file);
            if std::mem::replace(&mut current, number) != number {
                program.bytes.push(dwarf::DW_LNS_set_file.0);
                push_unsigned(&mut program.bytes, number);
            }
            program.bytes.extend_from_slice(&self.bytes[start..end]);
        }
    }
}

/// The instruction units in `distance`. Data in inline assembly can leave a remainder, which this adds at once.
#[inline]
fn whole_units(bytes: &mut Vec<u8>, distance: u32, shift: u32) -> u32 {
    let remainder = distance & ((1 << shift) - 1);
    if remainder != 0 {
        bytes.extend([dwarf::DW_LNS_fixed_advance_pc.0, remainder as u8, 0]);
    }
    distance >> shift
}

#[inline]
fn add_row(bytes: &mut Vec<u8>, mut units: u32, mut lines: i64) {
    if !(0..i64::from(LINE_STEPS)).contains(&(lines - LOWEST_LINE_STEP)) {
        bytes.push(dwarf::DW_LNS_advance_line.0);
        push_signed(bytes, std::mem::take(&mut lines));
    }
    let first = FIRST_SPECIAL + (lines - LOWEST_LINE_STEP) as u32;
    let reach = (255 - first) / LINE_STEPS;
    if units > reach + CONSTANT_UNITS {
        bytes.push(dwarf::DW_LNS_advance_pc.0);
        push_unsigned(bytes, std::mem::take(&mut units).into());
    } else if units > reach {
        bytes.push(dwarf::DW_LNS_const_add_pc.0);
        units -= CONSTANT_UNITS;
    }
    bytes.push((first + units * LINE_STEPS) as u8);
}
