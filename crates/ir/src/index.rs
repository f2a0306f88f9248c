//! Typed indices, the vectors that they index, and enums with a spelling.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut, Range};

/// A typed position in an [`IndexVec`].
pub trait Id: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Defines a `u32` index type whose `Option` is four bytes too.
#[macro_export]
macro_rules! define_index {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident;) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(std::num::NonZeroU32);

        impl $name {
            /// The index zero.
            #[allow(unused)]
            pub const FIRST: Self = Self(std::num::NonZeroU32::MIN);
        }

        impl $crate::Id for $name {
            #[inline]
            fn new(index: usize) -> Self {
                debug_assert!(index < u32::MAX as usize);
                Self(std::num::NonZeroU32::MIN.saturating_add(index as u32))
            }

            #[inline]
            fn index(self) -> usize {
                (self.0.get() - 1) as usize
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(formatter, "{}({})", stringify!($name), self.0.get() - 1)
            }
        }
    };
}

/// Defines an enum together with the spelling of each variant.
#[macro_export]
macro_rules! spelled_enum {
    ($(#[$attribute:meta])* $visibility:vis enum $name:ident {
        $($(#[$variant_attribute:meta])* $variant:ident = $spelling:literal,)*
    }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility enum $name {
            $($(#[$variant_attribute])* $variant,)*
        }

        impl $name {
            /// In the order of their numbers.
            #[allow(unused)]
            pub const VARIANTS: &[Self] = &[$(Self::$variant,)*];

            #[inline]
            pub fn from_spelling(spelling: &[u8]) -> Option<Self> {
                match spelling {
                    $($spelling => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub fn spelling(self) -> &'static str {
                let bytes: &[u8] = match self {
                    $(Self::$variant => $spelling,)*
                };
                std::str::from_utf8(bytes).expect("spellings are ASCII")
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str(self.spelling())
            }
        }
    };
}

/// A vector that is indexed by `I`.
#[derive(Clone, Debug, PartialEq)]
pub struct IndexVec<I, T> {
    items: Vec<T>,
    marker: PhantomData<fn(I)>,
}

impl<I, T> Default for IndexVec<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I: Id, T> IndexVec<I, T> {
    pub fn filled(length: usize, item: T) -> Self
    where
        T: Clone,
    {
        vec![item; length].into()
    }

    /// Makes this `length` copies of `item`, keeping the allocation.
    pub fn reset(&mut self, length: usize, item: T)
    where
        T: Clone,
    {
        self.items.clear();
        self.items.resize(length, item);
    }

    #[inline]
    pub fn push(&mut self, item: T) -> I {
        let id = self.next_id();
        self.items.push(item);
        id
    }

    #[inline]
    pub fn next_id(&self) -> I {
        I::new(self.items.len())
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone + use<I, T> {
        (0..self.items.len()).map(I::new)
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> + Clone {
        self.ids().zip(&self.items)
    }

    /// The item at `id`, after growing the vector with default items to reach it.
    #[inline]
    pub fn grow_to(&mut self, id: I) -> &mut T
    where
        T: Default,
    {
        if id.index() >= self.items.len() {
            self.items.resize_with(id.index() + 1, T::default);
        }
        &mut self.items[id.index()]
    }
}

impl<I, T> From<Vec<T>> for IndexVec<I, T> {
    fn from(items: Vec<T>) -> Self {
        Self { items, marker: PhantomData }
    }
}

impl<I, T> FromIterator<T> for IndexVec<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<I, T> Deref for IndexVec<I, T> {
    type Target = Vec<T>;

    #[inline]
    fn deref(&self) -> &Vec<T> {
        &self.items
    }
}

impl<I, T> DerefMut for IndexVec<I, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.items
    }
}

impl<I: Id, T> Index<I> for IndexVec<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.items[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for IndexVec<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.items[id.index()]
    }
}

/// A run of items in a pool that many lists share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct List {
    pub start: u32,
    pub length: u32,
}

impl List {
    pub const EMPTY: List = List { start: 0, length: 0 };

    /// The items that were added to `pool` since it had `start` items.
    #[inline]
    pub fn since<T>(start: usize, pool: &[T]) -> List {
        List { start: start as u32, length: (pool.len() - start) as u32 }
    }

    #[inline]
    pub fn append<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> List {
        let start = pool.len();
        pool.extend(items);
        List::since(start, pool)
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.length as usize
    }

    #[inline]
    pub fn of<T>(self, pool: &[T]) -> &[T] {
        &pool[self.range()]
    }

    #[inline]
    pub fn end(self) -> u32 {
        self.start + self.length
    }

    #[inline]
    pub fn len(self) -> usize {
        self.length as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.length == 0
    }
}

/// For each key, a list of items, all in two flat arrays.
#[derive(Clone, Debug)]
pub struct Groups<I, T> {
    starts: Vec<u32>,
    items: Vec<T>,
    marker: PhantomData<fn(I)>,
}

impl<I, T> Default for Groups<I, T> {
    fn default() -> Self {
        Self { starts: Vec::new(), items: Vec::new(), marker: PhantomData }
    }
}

impl<I: Id, T: Copy> Groups<I, T> {
    /// Groups `pairs` by key in linear time. Items with one key keep their order.
    pub fn new(keys: usize, pairs: impl Iterator<Item = (I, T)> + Clone) -> Self {
        let mut counts = vec![0u32; keys + 2];
        let mut filler = None;
        pairs.clone().for_each(|(key, item)| {
            counts[key.index() + 2] += 1;
            filler = Some(item);
        });
        let Some(filler) = filler else {
            counts.pop();
            return Self { starts: counts, items: Vec::new(), marker: PhantomData };
        };
        let mut groups = GroupFiller::new(counts, filler);
        pairs.for_each(|(key, item)| groups.add(key, item));
        groups.finish()
    }

    /// From the items of each key in turn, of which there are about `capacity` in all.
    pub fn of_lists(capacity: usize, lists: impl ExactSizeIterator<Item = impl Iterator<Item = T>>) -> Self {
        let (mut starts, mut items) = (Vec::with_capacity(lists.len() + 1), Vec::with_capacity(capacity));
        starts.push(0);
        starts.extend(lists.map(|list| {
            list.for_each(|item| items.push(item));
            items.len() as u32
        }));
        Self { starts, items, marker: PhantomData }
    }

    pub fn key_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// Where the items of `key` stand among all items.
    #[inline]
    pub fn range(&self, key: I) -> Range<usize> {
        self.starts[key.index()] as usize..self.starts[key.index() + 1] as usize
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }
}

impl<I: Id, T: Copy> Index<I> for Groups<I, T> {
    type Output = [T];

    #[inline]
    fn index(&self, key: I) -> &[T] {
        &self.items[self.range(key)]
    }
}

/// Fills groups whose sizes are known. Until it is finished, each key's start is where its predecessor's next item goes.
pub(crate) struct GroupFiller<I, T>(Groups<I, T>);

impl<I: Id, T: Copy> GroupFiller<I, T> {
    /// `counts` has two zeros, and then the size of each group.
    pub fn new(mut counts: Vec<u32>, filler: T) -> Self {
        let mut total = 0;
        for count in &mut counts {
            total += *count;
            *count = total;
        }
        GroupFiller(Groups { starts: counts, items: vec![filler; total as usize], marker: PhantomData })
    }

    #[inline]
    pub fn add(&mut self, key: I, item: T) {
        let next = &mut self.0.starts[key.index() + 1];
        self.0.items[*next as usize] = item;
        *next += 1;
    }

    pub fn finish(mut self) -> Groups<I, T> {
        self.0.starts.pop();
        self.0
    }
}
