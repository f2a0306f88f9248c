//! Shuffles. A mask is matched byte by byte, so that an instruction is found whatever the size of its lanes.

use limpid_ir::{ANY_LANE, Kind, Type, Value};
use limpid_lower::Constant;
use limpid_machine::{Opcode, VReg};

use super::vectors::reversal;
use super::{Matcher, lane_size};
use crate::opcodes::*;

const BYTES: usize = 16;
const LANE_SIZES: [usize; 4] = [8, 4, 2, 1];
/// An index that makes a table lookup give zero, or keep what it has.
const OUT_OF_RANGE: u8 = 0xff;

/// For each byte of the result, the byte of the two sources that it takes, if that matters.
#[derive(Clone, Copy)]
struct Mask([Option<u8>; BYTES]);

/// The lane of two concatenated sources that an instruction puts in a lane, given the number of lanes.
type Pattern = fn(usize, usize) -> usize;

const PERMUTATIONS: [(Opcode, Pattern); 6] = [
    (ZIP1, |lane, lanes| lane / 2 + lane % 2 * lanes),
    (ZIP2, |lane, lanes| lanes / 2 + lane / 2 + lane % 2 * lanes),
    (UZP1, |lane, _| 2 * lane),
    (UZP2, |lane, _| 2 * lane + 1),
    (TRN1, |lane, lanes| (lane & !1) + lane % 2 * lanes),
    (TRN2, |lane, lanes| (lane | 1) + lane % 2 * lanes),
];

impl Mask {
    /// The bytes that are not what `pattern` gives for lanes of `size` bytes, when its two sources are `order`.
    fn mismatches(
        &self,
        size: usize,
        order: [usize; 2],
        pattern: impl Fn(usize) -> usize,
    ) -> impl Iterator<Item = usize> {
        (0..BYTES).filter(move |&byte| {
            let taken = pattern(byte / size) * size + byte % size;
            self.0[byte].is_some_and(|wanted| usize::from(wanted) != order[taken / BYTES] * BYTES + taken % BYTES)
        })
    }

    fn matches(&self, size: usize, order: [usize; 2], pattern: impl Fn(usize) -> usize) -> bool {
        self.mismatches(size, order, pattern).next().is_none()
    }

    /// The indices with which a table lookup in one source gives that source's bytes.
    fn table(&self, source: usize) -> u128 {
        let index = |byte: Option<u8>| {
            byte.filter(|&byte| usize::from(byte) / BYTES == source).map_or(OUT_OF_RANGE, |byte| byte % BYTES as u8)
        };
        u128::from_le_bytes(self.0.map(index))
    }
}

impl Matcher<'_, '_> {
    pub fn shuffle(&mut self, result: VReg, ty: Type, first: Value, second: Value, mask: u32) {
        let (lanes, size, sources) = (self.values.shuffle_mask(mask, ty), usize::from(lane_size(ty)), [first, second]);
        let is_zero = sources.map(|source| self.values.uniform(source) == Some(0));
        let mask = Mask(std::array::from_fn(|byte| {
            let taken = Some(lanes[byte / size]).filter(|&lane| lane != ANY_LANE)? as usize * size + byte % size;
            let taken = if first == second { taken % BYTES } else { taken };
            (!self.kind(sources[taken / BYTES]).is_undefined()).then_some(taken as u8)
        }));
        if let Some(element) = self.repeated_element(&mask, size, first) {
            return self.splat(result, element);
        }
        let reads = [0, 1].map(|source| mask.0.iter().flatten().any(|&byte| usize::from(byte) / BYTES == source));
        let orders: &[[usize; 2]] = match reads {
            [true, true] => &[[0, 1], [1, 0]],
            [_, false] => &[[0, 0]],
            [false, true] => &[[1, 1]],
        };
        if orders.iter().any(|&order| self.permute(result, &mask, order, sources)) {
            return;
        }
        // A lookup gives zeros for nothing.
        let [head, tail] = if is_zero[orders[0][0]] { [orders[0][1], orders[0][0]] } else { orders[0] };
        let partial = if head == tail || is_zero[tail] { result } else { self.temporary(ty) };
        let operands = (self.register(sources[head]), self.constant(ty, Constant::Bits(mask.table(head))));
        self.emit(TBL, 1, (partial, operands));
        if partial != result {
            let operands = (self.register(sources[tail]), self.constant(ty, Constant::Bits(mask.table(tail))));
            self.emit(TBX, 1, (result, partial, operands));
        }
    }

    /// The scalar that has just been inserted in `vector`, if the mask takes nothing else.
    fn repeated_element(&self, mask: &Mask, size: usize, vector: Value) -> Option<Value> {
        let Kind::InsertElement(_, element, index) = self.kind(vector) else { return None };
        mask.matches(size, [0, 0], |_| self.lane(vector, index) as usize).then_some(element)
    }

    /// Emits the one instruction that does a shuffle with its sources in this order, and returns whether there is one.
    fn permute(&mut self, result: VReg, mask: &Mask, order: [usize; 2], sources: [Value; 2]) -> bool {
        let [first, second] = order.map(|source| sources[source]);
        let Some((position, taken)) = (0..)
            .zip(mask.0)
            .find_map(|(position, byte)| Some((position, usize::from(byte?) % BYTES)))
            .filter(|_| !mask.matches(1, order, |byte| byte))
        else {
            let source = self.register(first);
            self.alias(result, source);
            return true;
        };
        for size in LANE_SIZES {
            let lanes = BYTES / size;
            if mask.matches(size, order, |_| taken / size) {
                let source = self.register(first);
                self.emit(DUP_LANE, size as u8, (result, source, (taken / size) as i32));
                return true;
            }
            if let Some(&(opcode, _)) =
                PERMUTATIONS.iter().find(|row| mask.matches(size, order, |lane| row.1(lane, lanes)))
            {
                self.emit_plain(opcode, size as u8, result, [first, second]);
                return true;
            }
            if let Some(&group) = LANE_SIZES
                .iter()
                .find(|&&group| group > size && mask.matches(size, order, |lane| lane ^ (group / size - 1)))
            {
                self.emit_plain(reversal(group as u8), size as u8, result, [first]);
                return true;
            }
        }
        let start = (taken + BYTES - position) % BYTES;
        if mask.matches(1, order, |byte| byte + start) {
            let sources = (self.register(first), self.register(second));
            self.emit(EXT, 1, (result, sources, start as i32));
            return true;
        }
        let changed = mask.mismatches(1, order, |byte| byte).next().expect("the shuffle changes something");
        let taken = usize::from(mask.0[changed].expect("a changed byte matters"));
        let pattern = |size: usize, lane: usize| match lane == changed / size {
            true => (usize::from(taken / BYTES != order[0]) * BYTES + taken % BYTES) / size,
            false => lane,
        };
        let Some(size) = LANE_SIZES.into_iter().find(|&size| mask.matches(size, order, |lane| pattern(size, lane)))
        else {
            return false;
        };
        let (kept, source) = (self.register(first), self.register(sources[taken / BYTES]));
        self.emit(INS_LANE, size as u8, (result, kept, (changed / size) as i32, source, (taken % BYTES / size) as i32));
        true
    }
}
