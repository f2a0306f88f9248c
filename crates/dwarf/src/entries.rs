//! The tree of debugging information entries in two flat arrays, and its encoding as `.debug_info`.
//!
//! gimli's tree allocates twice for each entry and recurses on its depth. It took a sixth of the whole compilation.

use gimli::{DwAt, DwForm, DwTag};
use limpid_ir::{GlobalId, IndexVec, List, define_index};
use limpid_machine::{Blob, InfoSection, Relocation, RelocationKind, Symbol};

use crate::abbreviations::{Abbreviations, Shape};
use crate::bytes::{push_relocated, push_signed, push_unsigned};
use crate::lists::push_code_address;
use crate::version::Version;

define_index! {
    pub struct EntryId;
}

define_index! {
    struct AttributeId;
}

#[derive(Clone, Copy, Debug)]
pub enum Value {
    Flag,
    /// Little-endian bytes, which unlike a word need no alignment, and so keep an attribute small.
    Unsigned([u8; 8]),
    Signed([u8; 8]),
    /// Up to three bytes and their null, which take no more room than an offset and need no relocation.
    ShortText([u8; 4]),
    Offset(InfoSection, u32),
    /// An entry of the same unit.
    Near(EntryId),
    Far(EntryId),
    Code(GlobalId, u32),
    NullAddress,
    /// In `pool`, as is a block.
    Expression(List),
    Block(List),
}

impl Value {
    #[inline(always)]
    fn form(self) -> DwForm {
        match self {
            Value::Flag => gimli::DW_FORM_flag_present,
            Value::Unsigned(_) => gimli::DW_FORM_udata,
            Value::Signed(_) => gimli::DW_FORM_sdata,
            Value::ShortText(_) => gimli::DW_FORM_string,
            Value::Offset(InfoSection::Strings, _) => gimli::DW_FORM_strp,
            Value::Offset(..) => gimli::DW_FORM_sec_offset,
            Value::Near(_) => gimli::DW_FORM_ref4,
            Value::Far(_) => gimli::DW_FORM_ref_addr,
            Value::Code(..) | Value::NullAddress => gimli::DW_FORM_addr,
            Value::Expression(_) => gimli::DW_FORM_exprloc,
            Value::Block(_) => gimli::DW_FORM_block,
        }
    }
}

struct EntryData {
    shape: Shape,
    parent: Option<EntryId>,
    first_child: Option<EntryId>,
    last_child: Option<EntryId>,
    next: Option<EntryId>,
    first_attribute: Option<AttributeId>,
    last_attribute: Option<AttributeId>,
}

/// Its name is in its entry's shape. A flag needs nothing more, and so has no attribute.
struct Attribute {
    next: Option<AttributeId>,
    value: Value,
}

#[derive(Default)]
pub struct Entries {
    entries: IndexVec<EntryId, EntryData>,
    attributes: IndexVec<AttributeId, Attribute>,
    abbreviations: Abbreviations,
    pub pool: Blob,
}

/// `.debug_info`, with where each unit starts, and the one table of abbreviations that all units share.
#[derive(Default)]
pub struct Encoded {
    pub info: Blob,
    pub unit_starts: Vec<u32>,
    pub abbreviations: Blob,
}

impl Entries {
    pub fn reserve(&mut self, entries: usize) {
        self.entries.reserve(entries);
        self.attributes.reserve(3 * entries);
    }

    #[inline]
    pub fn add(&mut self, parent: Option<EntryId>, tag: DwTag) -> EntryId {
        let id = self.entries.push(EntryData {
            shape: self.abbreviations.start(tag),
            parent,
            first_child: None,
            last_child: None,
            next: None,
            first_attribute: None,
            last_attribute: None,
        });
        if let Some(parent) = parent {
            match self.entries[parent].last_child.replace(id) {
                Some(previous) => self.entries[previous].next = Some(id),
                None => self.entries[parent].first_child = Some(id),
            }
        }
        id
    }

    pub fn parent(&self, entry: EntryId) -> Option<EntryId> {
        self.entries[entry].parent
    }

    /// Adds an attribute, or replaces the one of the same name.
    #[inline(always)]
    pub fn set(&mut self, entry: EntryId, name: DwAt, value: Value) {
        self.set_in_form(entry, name, value.form(), value);
    }

    /// Each caller's form is a constant.
    fn set_in_form(&mut self, entry: EntryId, name: DwAt, form: DwForm, value: Value) {
        let data = &mut self.entries[entry];
        let Some(longer) = self.abbreviations.extend(data.shape, name, form) else {
            return self.replace(entry, name, value);
        };
        data.shape = longer;
        if !matches!(value, Value::Flag) {
            let new = self.attributes.push(Attribute { next: None, value });
            match data.last_attribute.replace(new) {
                Some(previous) => self.attributes[previous].next = Some(new),
                None => data.first_attribute = Some(new),
            }
        }
    }

    #[cold]
    fn replace(&mut self, entry: EntryId, name: DwAt, value: Value) {
        let data = &mut self.entries[entry];
        let (tag, names) = self.abbreviations.describe(data.shape);
        let mut next = data.first_attribute.take();
        (data.shape, data.last_attribute) = (self.abbreviations.start(tag), None);
        for (own_name, form) in names {
            let mut own_value = Value::Flag;
            if let Some(id) = next.filter(|_| form != own_value.form()) {
                (own_value, next) = (self.attributes[id].value, self.attributes[id].next);
            }
            self.set(entry, own_name, if own_name == name { value } else { own_value });
        }
    }

    /// Encodes a unit for each of `roots`.
    pub fn encode(mut self, version: Version, roots: impl Iterator<Item = EntryId>) -> Encoded {
        let mut encoder = Encoder {
            abbreviations: std::mem::take(&mut self.abbreviations),
            tree: &self,
            out: Encoded::default(),
            offsets: IndexVec::filled(self.entries.len(), 0),
            near: Vec::with_capacity(self.entries.len()),
            far: Vec::new(),
        };
        encoder.out.info.bytes.reserve(5 * self.attributes.len());
        encoder.out.info.relocations.reserve(self.attributes.len() / 2);
        roots.for_each(|root| encoder.unit(version, root));
        let Encoder { mut out, offsets, far, abbreviations, .. } = encoder;
        for (relocation, target) in far {
            out.info.relocations[relocation].addend = offsets[target].into();
        }
        out.abbreviations.bytes = abbreviations.finish();
        out
    }
}

struct Encoder<'a> {
    tree: &'a Entries,
    out: Encoded,
    offsets: IndexVec<EntryId, u32>,
    abbreviations: Abbreviations,
    /// References that are completed once their targets are placed: fields of this unit, and relocations.
    near: Vec<(u32, EntryId)>,
    far: Vec<(usize, EntryId)>,
}

impl Encoder<'_> {
    fn unit(&mut self, version: Version, root: EntryId) {
        let (info, entries) = (&mut self.out.info, &self.tree.entries);
        let start = info.bytes.len();
        self.out.unit_starts.push(start as u32);
        // The length, the version, and from version 5 on the unit's type and the size of an address.
        info.bytes
            .extend_from_slice(version.choose(&[0, 0, 0, 0, 5, 0, gimli::DW_UT_compile.0, 8], &[0, 0, 0, 0, 4, 0]));
        push_relocated(info, RelocationKind::Absolute32, Symbol::Section(InfoSection::Abbreviations), 0);
        info.bytes.extend(version.choose(None, Some(8)));
        let mut next = Some(root);
        while let Some(mut id) = next {
            self.entry(id);
            next = entries[id].first_child.or(entries[id].next);
            while let (None, Some(parent)) = (next, entries[id].parent) {
                self.out.info.bytes.push(0);
                (id, next) = (parent, entries[parent].next);
            }
        }
        let bytes = &mut self.out.info.bytes;
        let length = (bytes.len() - start - 4) as u32;
        bytes[start..][..4].copy_from_slice(&length.to_le_bytes());
        for (field, target) in self.near.drain(..) {
            bytes[field as usize..][..4]
                .copy_from_slice(&self.offsets[target].wrapping_sub(start as u32).to_le_bytes());
        }
    }

    #[inline]
    fn entry(&mut self, id: EntryId) {
        let (tree, data) = (self.tree, &self.tree.entries[id]);
        self.offsets[id] = self.out.info.bytes.len() as u32;
        push_unsigned(&mut self.out.info.bytes, self.abbreviations.code(data.shape, data.first_child.is_some()).into());
        let mut next = data.first_attribute;
        while let Some(attribute) = next.map(|id| &tree.attributes[id]) {
            self.value(attribute.value);
            next = attribute.next;
        }
    }

    #[inline]
    fn value(&mut self, value: Value) {
        let (info, pool) = (&mut self.out.info, &self.tree.pool);
        match value {
            Value::Flag => {}
            Value::Unsigned(number) => push_unsigned(&mut info.bytes, u64::from_le_bytes(number)),
            Value::Signed(number) => push_signed(&mut info.bytes, i64::from_le_bytes(number)),
            Value::ShortText(text) => info.bytes.extend(text.into_iter().take_while(|&byte| byte != 0).chain([0])),
            Value::Offset(section, offset) => {
                push_relocated(info, RelocationKind::Absolute32, Symbol::Section(section), offset.into());
            }
            Value::Near(target) => {
                self.near.push((info.bytes.len() as u32, target));
                info.bytes.extend_from_slice(&[0; 4]);
            }
            Value::Far(target) => {
                self.far.push((info.relocations.len(), target));
                push_relocated(info, RelocationKind::Absolute32, Symbol::Section(InfoSection::Info), 0);
            }
            Value::Code(function, offset) => push_code_address(info, function, offset),
            Value::NullAddress => info.bytes.extend_from_slice(&[0; 8]),
            Value::Expression(list) | Value::Block(list) => {
                push_unsigned(&mut info.bytes, list.length.into());
                append_part(info, pool, list);
            }
        }
    }
}

/// Appends some of the bytes of a blob whose relocations are in order, and says where they are.
#[inline]
pub fn append_part(out: &mut Blob, pool: &Blob, part: List) -> List {
    let start = out.bytes.len();
    match part.of(&pool.bytes) {
        &[only] => out.bytes.push(only),
        &[first, second] => out.bytes.extend([first, second]),
        bytes => out.bytes.extend_from_slice(bytes),
    }
    // A relocated field has eight bytes, so most expressions are too short to have one.
    if part.len() >= 8 {
        let first = pool.relocations.partition_point(|relocation| relocation.offset < part.start);
        let inside = pool.relocations[first..].iter().take_while(|relocation| relocation.offset < part.end());
        let moved = |relocation: &Relocation| Relocation {
            offset: relocation.offset - part.start + start as u32,
            ..*relocation
        };
        out.relocations.extend(inside.map(moved));
    }
    List::since(start, &out.bytes)
}
