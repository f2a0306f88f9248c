//! The units: their entries, their strings, and the line program and file table of each.

use std::hash::BuildHasher;

use gimli::write::{FileId, FileInfo, LineProgram, LineString, LineStringTable};
use gimli::{DwAt, DwLang, DwTag};
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use limpid_ir::metadata::{Key, Node};
use limpid_ir::{Align, GlobalId, IndexVec, List, Metadata, NodeId, define_index, dwarf_names};
use limpid_machine::{Blob, InfoSection};

use crate::entries::{Entries, EntryId, Value, append_part};
use crate::rows::{self, Sequence};
use crate::version::Version;

define_index! {
    pub struct UnitIndex;
}

/// A debugging information entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub unit: UnitIndex,
    pub id: EntryId,
}

pub enum Constant {
    Unsigned(u64),
    Signed(i64),
    Block(Vec<u8>),
}

pub struct UnitData<'a> {
    pub node: Node<'a>,
    pub root: Entry,
    /// With their sizes.
    pub functions: Vec<(GlobalId, u32)>,
    /// The header of its line table, with the files.
    pub lines: LineProgram,
    /// The program that follows that header.
    pub rows: Blob,
    is_c: bool,
    /// Each file with its number, which gimli keeps to itself.
    files: HashMap<NodeId, u64>,
    file_numbers: HashMap<FileId, u64>,
}

pub struct Tree<'a> {
    pub version: Version,
    pub entries: Entries,
    pub strings: Vec<u8>,
    pub line_strings: LineStringTable,
    pub units: IndexVec<UnitIndex, UnitData<'a>>,
    instruction_align: Align,
    /// Where each of `strings` is, with its hash.
    interned: HashTable<(List, u32)>,
    hasher: DefaultHashBuilder,
}

/// DWARF's strings end at a null byte.
pub fn up_to_null(text: &[u8]) -> &[u8] {
    memchr::memchr(0, text).map_or(text, |end| &text[..end])
}

fn md5(file: Node) -> Option<[u8; 16]> {
    let is_md5 = Some(file.number(Key::ChecksumKind)) == dwarf_names::number_of(b"CSK_MD5");
    let digits = file.text(Key::Checksum).filter(|digits| is_md5 && digits.len() == 32)?;
    u128::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok().map(u128::to_be_bytes)
}

fn is_c(language: DwLang) -> bool {
    use gimli::{DW_LANG_C, DW_LANG_C11, DW_LANG_C17, DW_LANG_C89, DW_LANG_C99, DW_LANG_ObjC};
    [DW_LANG_C, DW_LANG_C89, DW_LANG_C99, DW_LANG_C11, DW_LANG_C17, DW_LANG_ObjC].contains(&language)
}

impl<'a> Tree<'a> {
    pub fn new(version: Version, instruction_align: Align) -> Tree<'a> {
        Tree {
            version,
            entries: Entries::default(),
            strings: Vec::new(),
            line_strings: LineStringTable::default(),
            interned: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            units: IndexVec::default(),
            instruction_align,
        }
    }

    pub fn add_unit(&mut self, node: Node<'a>) -> UnitIndex {
        let file = node.child(Key::File).expect("a verified unit has a file");
        let (encoding, lines) = (self.version.encoding(), rows::encoding(self.instruction_align));
        let directory = self.line_string(file.text(Key::Directory).unwrap_or_default());
        let (name, info) = self.file_entry(file);
        let mut program = LineProgram::new(encoding, lines, directory, None, name, Some(info));
        // Either every file has a checksum or none has.
        program.file_has_md5 = md5(file).is_some();
        let root = Entry { unit: self.units.next_id(), id: self.entries.add(None, gimli::DW_TAG_compile_unit) };
        let (is_c, files) = (is_c(DwLang(node.number(Key::Language) as u16)), HashMap::new());
        let file_numbers = program.files().map(|file| file.0).zip(self.version.choose(0, 1)..).collect();
        let (functions, rows) = Default::default();
        self.units.push(UnitData { node, root, functions, lines: program, rows, is_c, files, file_numbers });

        self.set_text(root, gimli::DW_AT_producer, node.text(Key::Producer));
        self.set_number(root, gimli::DW_AT_language, node.number(Key::Language));
        self.set_text(root, gimli::DW_AT_name, file.text(Key::Filename));
        self.set_text(root, gimli::DW_AT_comp_dir, file.text(Key::Directory));
        root.unit
    }

    /// Whether a unit's language has functions without prototypes, and names that are not mangled.
    pub fn is_c(&self, unit: UnitIndex) -> bool {
        self.units[unit].is_c
    }

    pub fn add_rows(&mut self, unit: UnitIndex, function: GlobalId, sequence: &Sequence, metadata: &Metadata) {
        let mut rows = std::mem::take(&mut self.units[unit].rows);
        sequence.append_to(&mut rows, function, |file| self.file(unit, file.map(|file| metadata.node(file))));
        self.units[unit].rows = rows;
    }

    fn line_string(&mut self, text: &[u8]) -> LineString {
        LineString::new(up_to_null(text), self.version.encoding(), &mut self.line_strings)
    }

    fn file_entry(&mut self, file: Node) -> (LineString, FileInfo) {
        let source = file.text(Key::Source).map(|source| self.line_string(source));
        let info = FileInfo { md5: md5(file).unwrap_or_default(), source, ..FileInfo::default() };
        (self.line_string(file.text(Key::Filename).unwrap_or(b"<stdin>")), info)
    }

    /// A file's number in a unit. No file means the unit's own.
    #[inline]
    pub fn file(&mut self, unit: UnitIndex, file: Option<Node>) -> u64 {
        let known = file.and_then(|file| self.units[unit].files.get(&file.id));
        known.copied().unwrap_or_else(|| self.add_file(unit, file))
    }

    fn add_file(&mut self, unit: UnitIndex, file: Option<Node>) -> u64 {
        let own = || self.units[unit].node.child(Key::File).expect("a verified unit has a file");
        let file = file.unwrap_or_else(own);
        if let Some(&known) = self.units[unit].files.get(&file.id) {
            return known;
        }
        let directory = file.text(Key::Directory).map(|directory| self.line_string(directory));
        let (name, info) = self.file_entry(file);
        let program = &mut self.units[unit].lines;
        program.file_has_md5 &= md5(file).is_some();
        program.file_has_source |= info.source.is_some();
        let directory = directory.map_or(program.default_directory(), |directory| program.add_directory(directory));
        let id = program.add_file(name, directory, Some(info));
        let data = &mut self.units[unit];
        let next = data.file_numbers.len() as u64 + self.version.choose(0, 1);
        let number = *data.file_numbers.entry(id).or_insert(next);
        data.files.insert(file.id, number);
        number
    }

    #[inline]
    pub fn add(&mut self, parent: Entry, tag: DwTag) -> Entry {
        Entry { unit: parent.unit, id: self.entries.add(Some(parent.id), tag) }
    }

    pub fn parent(&self, entry: Entry) -> Option<Entry> {
        self.entries.parent(entry.id).map(|id| Entry { id, ..entry })
    }

    #[inline]
    pub fn set_flag(&mut self, entry: Entry, name: DwAt, is_set: bool) {
        if is_set {
            self.entries.set(entry.id, name, Value::Flag);
        }
    }

    #[inline]
    pub fn set_number(&mut self, entry: Entry, name: DwAt, number: u64) {
        self.entries.set(entry.id, name, Value::Unsigned(number.to_le_bytes()));
    }

    #[inline]
    pub fn set_nonzero(&mut self, entry: Entry, name: DwAt, number: u64) {
        if number != 0 {
            self.set_number(entry, name, number);
        }
    }

    pub fn set_constant(&mut self, entry: Entry, name: DwAt, constant: Constant) {
        let value = match constant {
            Constant::Unsigned(number) => Value::Unsigned(number.to_le_bytes()),
            Constant::Signed(number) => Value::Signed(number.to_le_bytes()),
            Constant::Block(bytes) => Value::Block(List::append(&mut self.entries.pool.bytes, bytes)),
        };
        self.entries.set(entry.id, name, value);
    }

    /// The offset of a string in `.debug_str`.
    pub fn intern(&mut self, text: &[u8]) -> u32 {
        let (hash, strings) = (self.hasher.hash_one(text) as u32, &mut self.strings);
        // The table uses both ends of a word.
        let widen = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let is_same = |known: &(List, u32)| known.1 == hash && known.0.of(strings) == text;
        let found = self.interned.entry(widen(hash), is_same, |known| widen(known.1));
        let add = || {
            let place = List { start: strings.len() as u32, length: text.len() as u32 };
            strings.extend_from_slice(text);
            strings.push(0);
            (place, hash)
        };
        found.or_insert_with(add).get().0.start
    }

    pub fn set_text(&mut self, entry: Entry, name: DwAt, text: Option<&[u8]>) {
        let value = match text {
            None => return,
            Some(text) if text.len() < 4 => {
                Value::ShortText(std::array::from_fn(|at| text.get(at).copied().unwrap_or(0)))
            }
            Some(text) => Value::Offset(InfoSection::Strings, self.intern(text)),
        };
        self.entries.set(entry.id, name, value);
    }

    #[inline]
    pub fn set_reference(&mut self, entry: Entry, name: DwAt, target: Entry) {
        let value = if target.unit == entry.unit { Value::Near(target.id) } else { Value::Far(target.id) };
        self.entries.set(entry.id, name, value);
    }

    pub fn set_file(&mut self, entry: Entry, name: DwAt, file: Option<Node>) {
        let number = self.file(entry.unit, file);
        self.set_number(entry, name, number);
    }

    pub fn set_code_address(&mut self, entry: Entry, name: DwAt, function: GlobalId, offset: u32) {
        self.entries.set(entry.id, name, Value::Code(function, offset));
    }

    pub fn set_bytes(&mut self, entry: Entry, name: DwAt, expression: impl IntoIterator<Item = u8>) {
        let bytes = List::append(&mut self.entries.pool.bytes, expression);
        self.entries.set(entry.id, name, Value::Expression(bytes));
    }

    /// Sets an expression from a pool of them.
    pub fn set_expression(&mut self, entry: Entry, name: DwAt, pool: &Blob, list: List) {
        let bytes = append_part(&mut self.entries.pool, pool, list);
        self.entries.set(entry.id, name, Value::Expression(bytes));
    }

    pub fn set_section_offset(&mut self, entry: Entry, name: DwAt, section: InfoSection, offset: usize) {
        self.entries.set(entry.id, name, Value::Offset(section, offset as u32));
    }

    pub fn set_location_list(&mut self, entry: Entry, offset: usize) {
        self.set_section_offset(entry, gimli::DW_AT_location, self.version.location_section(), offset);
    }

    pub fn set_range_list(&mut self, entry: Entry, offset: usize) {
        self.set_section_offset(entry, gimli::DW_AT_ranges, self.version.range_section(), offset);
    }

    /// Gives a unit the list of its functions.
    pub fn set_unit_ranges(&mut self, unit: UnitIndex, offset: usize) {
        let root = self.units[unit].root;
        self.entries.set(root.id, gimli::DW_AT_low_pc, Value::NullAddress);
        self.set_range_list(root, offset);
    }

    /// Whether a unit has rows, or entries that name a file.
    pub fn uses_lines(&self, unit: UnitIndex) -> bool {
        !self.units[unit].files.is_empty()
    }
}
