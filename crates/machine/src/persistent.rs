//! Persistent maps from small integers to words, for data flow that must not be quadratic.
//!
//! A table of blocks by values is too large for a large function, yet neighbouring blocks differ in few entries.
//! Here a map is a radix tree that shares what it has not changed, so a copy costs nothing, and merging or
//! comparing two maps costs only as much as they differ. Absent keys map to zero.

use std::cell::Cell;

const FAN_OUT_BITS: u32 = 4;
const FAN_OUT: usize = 1 << FAN_OUT_BITS;

type Node = [u32; FAN_OUT];

/// One map in a [`Maps`] arena.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Map(u32);

impl Map {
    pub const EMPTY: Map = Map(0);
}

#[derive(Default)]
pub struct Maps {
    /// Node zero is empty at every level.
    nodes: Vec<Node>,
    /// How far a key is shifted to index the root.
    root_shift: u32,
    /// Nodes from here on belong to the one map that is being changed, and are updated in place.
    first_private: u32,
    /// Where the last two unequal maps differed.
    witness: Cell<u32>,
}

/// What a merge does with a key that only one map has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unmatched {
    Keep,
    Drop,
}

impl Maps {
    /// Forgets all maps, and makes room for keys below `key_count`.
    pub fn reset(&mut self, key_count: usize) {
        self.nodes.clear();
        self.nodes.push([0; FAN_OUT]);
        self.root_shift = key_count.saturating_sub(1).max(1).ilog2() / FAN_OUT_BITS * FAN_OUT_BITS;
        (self.first_private, self.witness) = (1, Cell::new(0));
    }

    /// Makes all existing maps safe to copy. Call it before keeping a map that has been changed.
    #[inline]
    pub fn freeze(&mut self) {
        self.first_private = self.nodes.len() as u32;
    }

    #[inline]
    pub fn get(&self, map: Map, key: u32) -> u32 {
        let (mut node, mut shift) = (map.0, self.root_shift);
        loop {
            node = self.nodes[node as usize][(key >> shift) as usize % FAN_OUT];
            if shift == 0 {
                return node;
            }
            shift -= FAN_OUT_BITS;
        }
    }

    #[inline]
    pub fn set(&mut self, map: &mut Map, key: u32, value: u32) {
        if self.get(*map, key) != value {
            self.change(map, key, value);
        }
    }

    fn change(&mut self, map: &mut Map, key: u32, value: u32) {
        map.0 = self.private(map.0);
        let (mut node, mut shift) = (map.0 as usize, self.root_shift);
        while shift > 0 {
            let branch = (key >> shift) as usize % FAN_OUT;
            let child = self.private(self.nodes[node][branch]);
            self.nodes[node][branch] = child;
            (node, shift) = (child as usize, shift - FAN_OUT_BITS);
        }
        self.nodes[node][key as usize % FAN_OUT] = value;
        if value == 0 && self.root_shift > 0 && self.is_empty(node) {
            self.prune(map.0 as usize, self.root_shift, key);
        }
    }

    #[inline]
    fn is_empty(&self, node: usize) -> bool {
        self.nodes[node].iter().fold(0, |any, word| any | word) == 0
    }

    /// Unlinks the empty nodes on the way to `key`, which every later merge would otherwise walk through.
    fn prune(&mut self, node: usize, shift: u32, key: u32) {
        let branch = (key >> shift) as usize % FAN_OUT;
        let child = self.nodes[node][branch] as usize;
        if shift > FAN_OUT_BITS {
            self.prune(child, shift - FAN_OUT_BITS, key);
        }
        if self.is_empty(child) {
            self.nodes[node][branch] = 0;
        }
    }

    #[inline]
    fn private(&mut self, node: u32) -> u32 {
        if node >= self.first_private {
            return node;
        }
        self.nodes.push(self.nodes[node as usize]);
        self.nodes.len() as u32 - 1
    }

    /// Merges two maps. `resolve` is given the key and both values wherever those are present and differ.
    #[inline]
    pub fn merge(
        &mut self,
        left: Map,
        right: Map,
        unmatched: Unmatched,
        mut resolve: impl FnMut(u32, u32, u32) -> u32,
    ) -> Map {
        let merged = Map(self.merge_nodes(left.0, right.0, self.root_shift as i32, 0, unmatched, &mut resolve));
        self.freeze();
        merged
    }

    /// Below the leaves, where `shift` is negative, `left` and `right` are values.
    #[inline(always)]
    fn merge_nodes(
        &mut self,
        left: u32,
        right: u32,
        shift: i32,
        key: u32,
        unmatched: Unmatched,
        resolve: &mut impl FnMut(u32, u32, u32) -> u32,
    ) -> u32 {
        if left == right {
            return left;
        } else if left == 0 || right == 0 {
            return if unmatched == Unmatched::Keep { left | right } else { 0 };
        } else if shift < 0 {
            return resolve(key, left, right);
        }
        self.merge_branches(left, right, shift, key, unmatched, resolve)
    }

    fn merge_branches(
        &mut self,
        left: u32,
        right: u32,
        shift: i32,
        key: u32,
        unmatched: Unmatched,
        resolve: &mut impl FnMut(u32, u32, u32) -> u32,
    ) -> u32 {
        let (left_node, right_node) = (self.nodes[left as usize], self.nodes[right as usize]);
        let (mut merged, mut is_left, mut is_right) = (left_node, true, true);
        for branch in differing_branches(&left_node, &right_node) {
            let (shift, key) = (shift - FAN_OUT_BITS as i32, key | (branch as u32) << shift);
            merged[branch] = self.merge_nodes(left_node[branch], right_node[branch], shift, key, unmatched, resolve);
            is_left &= merged[branch] == left_node[branch];
            is_right &= merged[branch] == right_node[branch];
        }
        if is_left && is_right {
            // Each round of a data flow builds equal trees anew. Going back to the older lets them share again.
            return left.min(right);
        } else if is_left || is_right {
            return if is_left { left } else { right };
        } else if merged.iter().fold(0, |any, word| any | word) == 0 {
            return 0;
        }
        self.nodes.push(merged);
        self.nodes.len() as u32 - 1
    }

    /// Calls `visit` with the key and both values wherever the maps differ, in order of keys.
    #[inline]
    pub fn for_each_difference(&self, left: Map, right: Map, mut visit: impl FnMut(u32, u32, u32)) {
        self.any_difference(left, right, |key, left, right| {
            visit(key, left, right);
            false
        });
    }

    /// The same, until `stops` returns true.
    #[inline]
    pub fn any_difference(&self, left: Map, right: Map, mut stops: impl FnMut(u32, u32, u32) -> bool) -> bool {
        left != right && self.find_difference(left.0, right.0, self.root_shift, 0, &mut stops)
    }

    /// A later round of a data flow carries one difference through many blocks, and builds the rest of each map anew,
    /// equal but not shared. Trying the last difference first saves walking all that at each block.
    #[inline]
    pub fn are_equal(&self, left: Map, right: Map) -> bool {
        let witness = self.witness.get();
        if left != right && self.get(left, witness) != self.get(right, witness) {
            return false;
        }
        !self.any_difference(left, right, |key, _, _| {
            self.witness.set(key);
            true
        })
    }

    fn find_difference(
        &self,
        left: u32,
        right: u32,
        shift: u32,
        key: u32,
        stops: &mut impl FnMut(u32, u32, u32) -> bool,
    ) -> bool {
        let (left_node, right_node) = (&self.nodes[left as usize], &self.nodes[right as usize]);
        differing_branches(left_node, right_node).any(|branch| {
            let (left, right, key) = (left_node[branch], right_node[branch], key | (branch as u32) << shift);
            if shift == 0 {
                stops(key, left, right)
            } else {
                self.find_difference(left, right, shift - FAN_OUT_BITS, key, stops)
            }
        })
    }
}

#[inline(always)]
fn differing_branches(left: &Node, right: &Node) -> impl Iterator<Item = usize> + use<> {
    let mut mask = difference_mask(left, right);
    std::iter::from_fn(move || {
        let branch = (mask != 0).then(|| mask.trailing_zeros() as usize % FAN_OUT);
        mask &= mask.wrapping_sub(1);
        branch
    })
}

/// A bit for each place where two arrays differ. This form compiles to a few vector operations.
#[inline(always)]
pub(crate) fn difference_mask<T: PartialEq>(left: &[T; 16], right: &[T; 16]) -> u32 {
    (0..16).fold(0, |mask, index| mask | u32::from(left[index] != right[index]) << index)
}

/// Sets of small integers, as maps from each group of 32 to its bits.
#[derive(Default)]
pub struct Sets(Maps);

impl Sets {
    pub fn reset(&mut self, member_count: usize) {
        self.0.reset(member_count.div_ceil(32));
    }

    #[inline]
    pub fn freeze(&mut self) {
        self.0.freeze();
    }

    #[inline]
    pub fn contains(&self, set: Map, member: u32) -> bool {
        self.0.get(set, member / 32) >> (member % 32) & 1 != 0
    }

    #[inline]
    pub fn assign(&mut self, set: &mut Map, member: u32, is_present: bool) {
        let old = self.0.get(*set, member / 32);
        let new = old & !(1 << (member % 32)) | u32::from(is_present) << (member % 32);
        if new != old {
            self.0.change(set, member / 32, new);
        }
    }

    #[inline]
    pub fn union(&mut self, left: Map, right: Map) -> Map {
        self.0.merge(left, right, Unmatched::Keep, |_, left, right| left | right)
    }

    pub fn are_equal(&self, left: Map, right: Map) -> bool {
        self.0.are_equal(left, right)
    }

    /// Calls `visit` for each member of only one set, saying whether that is the right one.
    #[inline]
    pub fn for_each_difference(&self, left: Map, right: Map, mut visit: impl FnMut(u32, bool)) {
        self.0.for_each_difference(left, right, |key, left, right| {
            let mut changed = left ^ right;
            while changed != 0 {
                let bit = changed.trailing_zeros();
                visit(32 * key + bit, right >> bit & 1 != 0);
                changed &= changed - 1;
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maps_behave_like_copied_arrays() {
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let keys = random.usize(1..700);
            let mut maps = Maps::default();
            maps.reset(keys);
            let mut versions = vec![(Map::EMPTY, vec![0; keys])];
            for _ in 0..60 {
                let (mut map, mut model) = versions[random.usize(..versions.len())].clone();
                let (other, other_model) = versions[random.usize(..versions.len())].clone();
                let mut differences = Vec::new();
                maps.for_each_difference(map, other, |key, _, _| differences.push(key as usize));
                assert!(differences.into_iter().eq((0..keys).filter(|&key| model[key] != other_model[key])));
                assert_eq!(maps.are_equal(map, other), model == other_model);
                if random.bool() {
                    let unmatched = if random.bool() { Unmatched::Keep } else { Unmatched::Drop };
                    map = maps.merge(map, other, unmatched, |_, left, right| left.max(right));
                    for (value, &other) in model.iter_mut().zip(&other_model) {
                        *value =
                            if unmatched == Unmatched::Drop && other.min(*value) == 0 { 0 } else { other.max(*value) };
                    }
                }
                for _ in 0..random.usize(..30) {
                    let (key, value) = (random.usize(..keys), random.u32(..4));
                    maps.set(&mut map, key as u32, value);
                    model[key] = value;
                }
                maps.freeze();
                versions.push((map, model));
            }
            for (map, model) in versions {
                assert!((0..keys).all(|key| maps.get(map, key as u32) == model[key]));
            }
        }
    }

    fn filled(maps: &mut Maps, keys: std::ops::Range<u32>) -> Map {
        let mut map = Map::EMPTY;
        keys.for_each(|key| maps.set(&mut map, key, 1));
        maps.freeze();
        map
    }

    #[test]
    fn equal_maps_merge_into_the_older() {
        let mut maps = Maps::default();
        maps.reset(5000);
        let (older, newer) = (filled(&mut maps, 0..5000), filled(&mut maps, 0..5000));
        assert_eq!(maps.merge(newer, older, Unmatched::Drop, |_, _, _| 0), older);
    }

    #[test]
    fn a_map_keeps_no_empty_branch() {
        let mut maps = Maps::default();
        maps.reset(5000);
        let mut map = filled(&mut maps, 0..5000);
        (0..5000).for_each(|key| maps.set(&mut map, key, 0));
        assert!(maps.is_empty(map.0 as usize));
    }
}
