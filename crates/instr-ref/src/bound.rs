//! The binding of each key at one point of the code.

use std::ops::Range;

use limpid_ir::{Id, IndexVec};

use crate::bindings::{Binding, Key};

const CHUNK: usize = 128;

#[derive(Default)]
pub struct Bound {
    bindings: IndexVec<Key, Option<Binding>>,
    /// How many keys of each chunk have a binding. A large array has many fragments, of which few are known at a time.
    counts: Vec<u8>,
}

impl Bound {
    pub fn reset(&mut self, key_count: usize) {
        self.bindings.reset(key_count, None);
        self.counts.clear();
        self.counts.resize(key_count.div_ceil(CHUNK), 0);
    }

    #[inline]
    pub fn set(&mut self, key: Key, binding: Option<Binding>) {
        let old = std::mem::replace(&mut self.bindings[key], binding);
        let count = &mut self.counts[key.index() / CHUNK];
        *count = *count + u8::from(binding.is_some()) - u8::from(old.is_some());
    }

    /// The first of `keys` that has a binding. The range goes on after it.
    #[inline]
    pub fn take_first(&self, keys: &mut Range<usize>) -> Option<(Key, Binding)> {
        while let Some(key) = keys.next().map(Key::new) {
            if let Some(binding) = self.bindings[key] {
                return Some((key, binding));
            } else if keys.len() > CHUNK && keys.start.is_multiple_of(CHUNK) {
                let chunks = &self.counts[keys.start / CHUNK..keys.end / CHUNK];
                keys.start += CHUNK * chunks.iter().take_while(|&&count| count == 0).count();
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_chunks_are_skipped_and_no_binding_is() {
        let (mut bound, present) = (Bound::default(), [3, 127, 512, 900, 999]);
        bound.reset(1000);
        (0..1000).for_each(|key| bound.set(Key::new(key), Some(Binding::new(key))));
        (0..1000).filter(|key| !present.contains(key)).for_each(|key| bound.set(Key::new(key), None));
        for range in [0..1000, 4..900, 128..512, 128..513, 513..999] {
            let mut keys = range.clone();
            let found = std::iter::from_fn(|| bound.take_first(&mut keys)).map(|(key, _)| key.index());
            assert!(found.eq(present.into_iter().filter(|key| range.contains(key))), "{range:?}");
        }
    }
}
