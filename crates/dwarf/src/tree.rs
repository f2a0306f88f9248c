//! gimli's units and entries, with the file table of each unit.

use gimli::write::{
    Address, AttributeValue, DebugInfoRef, Dwarf, Expression, FileId, FileInfo, LineProgram, LineString, Unit,
    UnitEntryId, UnitId,
};
use gimli::{DebugMacinfoOffset, DebugMacroOffset, DwAt, DwLang, DwOp, DwTag, LineEncoding};
use hashbrown::HashMap;
use limpid_ir::metadata::{Key, Node};
use limpid_ir::{Align, GlobalId, IndexVec, List, NodeId, define_index, dwarf_names};
use limpid_machine::{Blob, RelocationKind, Symbol};

use crate::bytes::Target;
use crate::version::Version;

define_index! {
    pub struct UnitIndex;
}

/// A debugging information entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub unit: UnitIndex,
    id: UnitEntryId,
}

pub struct UnitData<'a> {
    pub node: Node<'a>,
    pub root: Entry,
    /// With their sizes.
    pub functions: Vec<(GlobalId, u32)>,
    id: UnitId,
    files: HashMap<NodeId, FileId>,
}

pub struct Tree<'a> {
    pub version: Version,
    pub dwarf: Dwarf,
    pub units: IndexVec<UnitIndex, UnitData<'a>>,
    instruction_align: Align,
}

/// DWARF's strings end at a null byte.
fn up_to_null(text: &[u8]) -> &[u8] {
    text.split(|&byte| byte == 0).next().unwrap_or(text)
}

fn md5(file: Node) -> Option<[u8; 16]> {
    let is_md5 = Some(file.number(Key::ChecksumKind)) == dwarf_names::number_of(b"CSK_MD5");
    let digits = file.text(Key::Checksum).filter(|digits| is_md5 && digits.len() == 32)?;
    u128::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok().map(u128::to_be_bytes)
}

impl<'a> Tree<'a> {
    pub fn new(version: Version, instruction_align: Align) -> Tree<'a> {
        Tree { version, dwarf: Dwarf::new(), units: IndexVec::default(), instruction_align }
    }

    pub fn add_unit(&mut self, node: Node<'a>) -> UnitIndex {
        let file = node.child(Key::File).expect("a verified unit has a file");
        let (encoding, minimum_instruction_length) = (self.version.encoding(), self.instruction_align.bytes() as u8);
        let lines = LineEncoding { minimum_instruction_length, ..LineEncoding::default() };
        let directory = self.line_string(file.text(Key::Directory).unwrap_or_default());
        let (name, info) = self.file_entry(file);
        let mut program = LineProgram::new(encoding, lines, directory, None, name, Some(info));
        // Either every file has a checksum or none has.
        program.file_has_md5 = md5(file).is_some();
        let unit = Unit::new(encoding, program);
        let root = Entry { unit: self.units.next_id(), id: unit.root() };
        let id = self.dwarf.units.add(unit);
        self.units.push(UnitData { node, root, functions: Vec::new(), id, files: HashMap::new() });

        self.set_text(root, gimli::DW_AT_producer, node.text(Key::Producer));
        self.set(root, gimli::DW_AT_language, AttributeValue::Data2(node.number(Key::Language) as u16));
        self.set_text(root, gimli::DW_AT_name, file.text(Key::Filename));
        self.set_text(root, gimli::DW_AT_comp_dir, file.text(Key::Directory));
        root.unit
    }

    /// Whether a unit's language has functions without prototypes, and names that are not mangled.
    pub fn is_c(&self, unit: UnitIndex) -> bool {
        use gimli::{DW_LANG_C, DW_LANG_C11, DW_LANG_C17, DW_LANG_C89, DW_LANG_C99, DW_LANG_ObjC};
        let language = DwLang(self.units[unit].node.number(Key::Language) as u16);
        [DW_LANG_C, DW_LANG_C89, DW_LANG_C99, DW_LANG_C11, DW_LANG_C17, DW_LANG_ObjC].contains(&language)
    }

    #[inline]
    fn unit(&mut self, unit: UnitIndex) -> &mut Unit {
        self.dwarf.units.get_mut(self.units[unit].id)
    }

    pub fn line_program(&mut self, unit: UnitIndex) -> &mut LineProgram {
        &mut self.unit(unit).line_program
    }

    fn line_string(&mut self, text: &[u8]) -> LineString {
        LineString::new(up_to_null(text), self.version.encoding(), &mut self.dwarf.line_strings)
    }

    fn file_entry(&mut self, file: Node) -> (LineString, FileInfo) {
        let source = file.text(Key::Source).map(|source| self.line_string(source));
        let info = FileInfo { md5: md5(file).unwrap_or_default(), source, ..FileInfo::default() };
        (self.line_string(file.text(Key::Filename).unwrap_or(b"<stdin>")), info)
    }

    /// A file's number in a unit. No file means the unit's own.
    pub fn file(&mut self, unit: UnitIndex, file: Option<Node>) -> FileId {
        let own = || self.units[unit].node.child(Key::File).expect("a verified unit has a file");
        let file = file.unwrap_or_else(own);
        if let Some(&known) = self.units[unit].files.get(&file.id) {
            return known;
        }
        let directory = file.text(Key::Directory).map(|directory| self.line_string(directory));
        let (name, info) = self.file_entry(file);
        let program = self.line_program(unit);
        program.file_has_md5 &= md5(file).is_some();
        program.file_has_source |= info.source.is_some();
        let directory = directory.map_or(program.default_directory(), |directory| program.add_directory(directory));
        let id = program.add_file(name, directory, Some(info));
        self.units[unit].files.insert(file.id, id);
        id
    }

    #[inline]
    pub fn add(&mut self, parent: Entry, tag: DwTag) -> Entry {
        Entry { unit: parent.unit, id: self.unit(parent.unit).add(parent.id, tag) }
    }

    pub fn parent(&mut self, entry: Entry) -> Option<Entry> {
        self.unit(entry.unit).get(entry.id).parent().map(|id| Entry { id, ..entry })
    }

    /// Makes room for attributes, where growing by doubling would waste much of it.
    pub fn reserve(&mut self, entry: Entry, count: usize) {
        self.unit(entry.unit).get_mut(entry.id).reserve(count);
    }

    #[inline]
    pub fn set(&mut self, entry: Entry, name: DwAt, value: AttributeValue) {
        self.unit(entry.unit).get_mut(entry.id).set(name, value);
    }

    pub fn set_flag(&mut self, entry: Entry, name: DwAt, is_set: bool) {
        if is_set {
            self.set(entry, name, AttributeValue::FlagPresent);
        }
    }

    pub fn set_number(&mut self, entry: Entry, name: DwAt, number: u64) {
        self.set(entry, name, AttributeValue::Udata(number));
    }

    pub fn set_nonzero(&mut self, entry: Entry, name: DwAt, number: u64) {
        if number != 0 {
            self.set_number(entry, name, number);
        }
    }

    pub fn set_text(&mut self, entry: Entry, name: DwAt, text: Option<&[u8]>) {
        let value = match text.map(up_to_null) {
            None => return,
            // It is no longer than an offset, and needs no relocation.
            Some(text) if text.len() < 4 => AttributeValue::String(text.into()),
            Some(text) => AttributeValue::StringRef(self.dwarf.strings.add(text)),
        };
        self.set(entry, name, value);
    }

    #[inline]
    pub fn set_reference(&mut self, entry: Entry, name: DwAt, target: Entry) {
        let value = if target.unit == entry.unit {
            AttributeValue::UnitRef(target.id)
        } else {
            AttributeValue::DebugInfoRef(DebugInfoRef::Entry(self.units[target.unit].id, target.id))
        };
        self.set(entry, name, value);
    }

    pub fn set_file(&mut self, entry: Entry, name: DwAt, file: Option<Node>) {
        let file = self.file(entry.unit, file);
        self.set(entry, name, AttributeValue::FileIndex(Some(file)));
    }

    pub fn set_code_address(&mut self, entry: Entry, name: DwAt, function: GlobalId, offset: u32) {
        self.set(entry, name, AttributeValue::Address(Target::Definition.of(function, offset.into())));
    }

    pub fn set_bytes(&mut self, entry: Entry, name: DwAt, expression: Vec<u8>) {
        self.set(entry, name, AttributeValue::Exprloc(Expression::raw(expression)));
    }

    /// Sets an expression from a pool of them, where each relocation is the operand of an operation.
    pub fn set_expression(&mut self, entry: Entry, name: DwAt, pool: &Blob, list: List) {
        let first = pool.relocations.partition_point(|relocation| relocation.offset < list.start);
        let relocations = pool.relocations[first..].iter().take_while(|relocation| relocation.offset < list.end());
        if relocations.clone().next().is_none() {
            return self.set_bytes(entry, name, list.of(&pool.bytes).into());
        }
        // gimli takes raw bytes only at the start. After that, each passes for an operation without operands.
        let (mut expression, mut done) = (Expression::new(), list.start as usize);
        for relocation in relocations {
            let Symbol::Global(global) = relocation.symbol else { unreachable!("expressions name only globals") };
            let target =
                if relocation.kind == RelocationKind::ThreadOffset64 { Target::ThreadOffset } else { Target::Global };
            pool.bytes[done..relocation.offset as usize - 1].iter().for_each(|&byte| expression.op(DwOp(byte)));
            expression.op_addr(target.of(global, relocation.addend));
            done = relocation.offset as usize + 8;
        }
        pool.bytes[done..list.end() as usize].iter().for_each(|&byte| expression.op(DwOp(byte)));
        self.set(entry, name, AttributeValue::Exprloc(expression));
    }

    // gimli has no value for an offset into lists that it did not write. Its offsets into the two macro sections have
    // the right form, so they stand in, and `BlobWriter` relocates them to the lists.

    pub fn set_location_list(&mut self, entry: Entry, offset: usize) {
        self.set(entry, gimli::DW_AT_location, AttributeValue::DebugMacinfoRef(DebugMacinfoOffset(offset)));
    }

    pub fn set_range_list(&mut self, entry: Entry, offset: usize) {
        self.set(entry, gimli::DW_AT_ranges, AttributeValue::DebugMacroRef(DebugMacroOffset(offset)));
    }

    /// Gives a unit the list of its functions.
    pub fn set_unit_ranges(&mut self, unit: UnitIndex, offset: usize) {
        let root = self.units[unit].root;
        self.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        self.set_range_list(root, offset);
    }
}
