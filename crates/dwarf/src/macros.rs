//! `.debug_macro`: each unit's macros, in the order of the source and within the files that define them.
//!
//! DWARF 4 gets the GNU extension from which version 5's section was made. The two differ only in their numbers.

use gimli::constants as dwarf;
use hashbrown::HashMap;
use limpid_ir::metadata::{Key, Node, NodeKind};
use limpid_ir::{Error, Result, limits};
use limpid_machine::{Blob, InfoSection, RelocationKind, Symbol};

use crate::bytes::{push_relocated, push_unsigned};
use crate::tree::{Tree, UnitIndex, up_to_null};
use crate::writer::misplaced;

/// Says that the header has the offset of a line table.
const HAS_LINE_TABLE: u8 = 2;
/// Files that share their nodes could otherwise make a small input describe exponentially many macros.
const MOST_RECORDS: usize = 1 << 22;

enum Record<'a> {
    Macro(Node<'a>),
    Enter { line: u64, file: u64 },
    Leave,
}

#[derive(Default)]
pub struct Macros {
    pub section: Blob,
    /// For each unit that has macros, the relocation that names its line table.
    line_tables: HashMap<UnitIndex, usize>,
}

impl Macros {
    pub fn add_unit(&mut self, tree: &mut Tree, unit: UnitIndex) -> Result<()> {
        let records = records(tree, unit)?;
        if records.is_empty() {
            return Ok(());
        }
        let (out, version) = (&mut self.section, tree.version);
        let name = version.choose(dwarf::DW_AT_macros, dwarf::DW_AT_GNU_macros);
        tree.set_section_offset(tree.units[unit].root, name, InfoSection::Macros, out.bytes.len());
        out.bytes.extend(version.encoding().version.to_le_bytes());
        out.bytes.push(HAS_LINE_TABLE);
        self.line_tables.insert(unit, out.relocations.len());
        push_relocated(out, RelocationKind::Absolute32, Symbol::Section(InfoSection::Line), 0);

        let out = &mut out.bytes;
        for record in records {
            match record {
                Record::Macro(node) => push_macro(out, node),
                Record::Enter { line, file } => {
                    out.push(dwarf::DW_MACRO_start_file.0);
                    push_unsigned(out, line);
                    push_unsigned(out, file);
                }
                Record::Leave => out.push(dwarf::DW_MACRO_end_file.0),
            }
        }
        out.push(0);
        Ok(())
    }

    pub fn describes(&self, unit: UnitIndex) -> bool {
        self.line_tables.contains_key(&unit)
    }

    pub fn set_line_table(&mut self, unit: UnitIndex, offset: usize) {
        if let Some(&relocation) = self.line_tables.get(&unit) {
            self.section.relocations[relocation].addend = offset as i64;
        }
    }
}

fn records<'a>(tree: &mut Tree<'a>, unit: UnitIndex) -> Result<Vec<Record<'a>>> {
    let (mut records, mut open) = (Vec::new(), vec![tree.units[unit].node.children(Key::Macros)]);
    while let Some(nodes) = open.last_mut() {
        let Some(node) = nodes.next() else {
            open.pop();
            records.extend((!open.is_empty()).then_some(Record::Leave));
            continue;
        };
        if open.len() > limits::NESTING as usize || records.len() >= MOST_RECORDS {
            return Err(Error::at(node.offset(), "there are too many macros, or their files nest too deeply"));
        }
        match node.kind() {
            NodeKind::Macro => records.push(Record::Macro(node)),
            NodeKind::MacroFile => {
                let file = tree.file(unit, node.child(Key::File));
                records.push(Record::Enter { line: node.number(Key::Line), file });
                open.push(node.children(Key::Nodes));
            }
            _ => return Err(misplaced(node)),
        }
    }
    Ok(records)
}

fn push_macro(out: &mut Vec<u8>, node: Node) {
    let is_removal = node.number(Key::Type) == dwarf::DW_MACINFO_undef.0.into();
    out.push(if is_removal { dwarf::DW_MACRO_undef.0 } else { dwarf::DW_MACRO_define.0 });
    push_unsigned(out, node.number(Key::Line));
    out.extend(up_to_null(node.text(Key::Name).unwrap_or_default()));
    if !is_removal {
        out.push(b' ');
        out.extend(up_to_null(node.text(Key::Value).unwrap_or_default()));
    }
    out.push(0);
}
