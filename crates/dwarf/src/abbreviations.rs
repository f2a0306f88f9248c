//! The shapes of entries, and `.debug_abbrev`.
//!
//! Shapes form a tree: each is a tag, or another shape with one more attribute. An entry moves down that tree as it gets
//! its attributes, so no list of them is ever built or compared.

use gimli::{DwAt, DwForm, DwTag};
use hashbrown::HashMap;
use limpid_ir::{Id, IndexVec, define_index};

use crate::bytes::push_unsigned;

define_index! {
    pub struct Shape;
}

#[derive(Clone, Copy)]
enum Origin {
    Tag(DwTag),
    Extension(Shape, DwAt, DwForm),
}

impl Origin {
    #[inline]
    fn key(self) -> u64 {
        match self {
            Origin::Tag(tag) => tag.0.into(),
            Origin::Extension(shape, name, form) => {
                (shape.index() as u64 + 1) << 32 | u64::from(name.0) << 16 | u64::from(form.0)
            }
        }
    }
}

const RECENT_BITS: u32 = 9;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// The latest answer for each hash of a key, which saves most searches.
struct Recent(Box<[(u64, Option<Shape>); 1 << RECENT_BITS]>);

impl Default for Recent {
    fn default() -> Recent {
        Recent(Box::new([(u64::MAX, None); _]))
    }
}

#[derive(Default)]
pub struct Abbreviations {
    shapes: HashMap<u64, Shape>,
    recent: Recent,
    origins: IndexVec<Shape, Origin>,
    /// Without children and with them. Zero until it is used.
    codes: IndexVec<Shape, [u32; 2]>,
    last_code: u32,
    table: Vec<u8>,
}

impl Abbreviations {
    #[inline]
    pub fn start(&mut self, tag: DwTag) -> Shape {
        self.find(Origin::Tag(tag)).expect("any tag starts a shape")
    }

    /// `None` if the shape already has an attribute of this name.
    #[inline]
    pub fn extend(&mut self, shape: Shape, name: DwAt, form: DwForm) -> Option<Shape> {
        self.find(Origin::Extension(shape, name, form))
    }

    #[inline]
    fn find(&mut self, origin: Origin) -> Option<Shape> {
        let key = origin.key();
        let place = (key.wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - RECENT_BITS)) as usize;
        if self.recent.0[place].0 != key {
            self.recent.0[place] = (key, self.search(origin));
        }
        self.recent.0[place].1
    }

    #[cold]
    fn search(&mut self, origin: Origin) -> Option<Shape> {
        self.shapes.get(&origin.key()).copied().or_else(|| self.add(origin))
    }

    fn add(&mut self, origin: Origin) -> Option<Shape> {
        if let Origin::Extension(shape, name, _) = origin
            && self.describe(shape).1.iter().any(|attribute| attribute.0 == name)
        {
            return None;
        }
        self.shapes.insert(origin.key(), self.origins.push(origin));
        Some(self.codes.push([0; 2]))
    }

    pub fn describe(&self, mut shape: Shape) -> (DwTag, Vec<(DwAt, DwForm)>) {
        let mut attributes = Vec::with_capacity(16);
        loop {
            match self.origins[shape] {
                Origin::Extension(shorter, name, form) => {
                    attributes.push((name, form));
                    shape = shorter;
                }
                Origin::Tag(tag) => {
                    attributes.reverse();
                    return (tag, attributes);
                }
            }
        }
    }

    #[inline]
    pub fn code(&mut self, shape: Shape, has_children: bool) -> u32 {
        match self.codes[shape][usize::from(has_children)] {
            0 => self.declare(shape, has_children),
            code => code,
        }
    }

    #[cold]
    fn declare(&mut self, shape: Shape, has_children: bool) -> u32 {
        let (tag, attributes) = self.describe(shape);
        self.last_code += 1;
        self.codes[shape][usize::from(has_children)] = self.last_code;
        push_unsigned(&mut self.table, self.last_code.into());
        let pairs = attributes.iter().map(|(name, form)| [name.0, form.0]);
        for number in [[tag.0, has_children.into()]].into_iter().chain(pairs).chain([[0, 0]]).flatten() {
            push_unsigned(&mut self.table, number.into());
        }
        self.last_code
    }

    /// The section, which is empty if no code has been used.
    pub fn finish(mut self) -> Vec<u8> {
        self.table.extend((self.last_code != 0).then_some(0));
        self.table
    }
}
