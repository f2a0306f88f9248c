//! Recognises the shuffles that SSE2 does in a few instructions.

use limpid_ir::{ANY_LANE, Type, Value, Values};
use limpid_lower::{Constant, Features};
use limpid_machine::{Opcode, VReg};

use super::Select;
use crate::features;
use crate::opcodes::*;

/// For each lane of the result, one of the two sources' lanes, unless any will do.
type Mask<const LANES: usize> = [Option<u8>; LANES];

/// A `usize` is the index of a source.
#[derive(Clone, Copy, Debug)]
pub enum Shuffle {
    Identity(usize),
    Interleave {
        opcode: Opcode,
        size: u8,
        sources: [usize; 2],
    },
    /// Any choice of 32-bit lanes.
    Words(Mask<4>),
    /// The even lanes of one source, then those of the other.
    Even {
        size: u8,
        sources: [usize; 2],
    },
    /// Of the whole register, by bytes.
    Shift {
        opcode: Opcode,
        bytes: u8,
        source: usize,
    },
    Splat {
        size: u8,
        lane: u8,
        source: usize,
    },
    /// 16-bit lanes that stay in their half.
    Halves {
        mask: Mask<8>,
        source: usize,
    },
    /// Any choice of bytes, with SSSE3.
    Bytes(Mask<16>),
}

/// The same shuffle over `LANES` wider lanes, if it moves those whole.
fn widen<const LANES: usize>(bytes: &Mask<16>) -> Option<Mask<LANES>> {
    let (size, mut wide) = (16 / LANES, [None; LANES]);
    for (position, byte) in bytes.iter().enumerate().filter_map(|(position, byte)| Some((position, (*byte)?))) {
        let lane = *wide[position / size].get_or_insert(byte / size as u8);
        (usize::from(lane) * size + position % size == usize::from(byte)).then_some(())?;
    }
    Some(wide)
}

/// The immediate that picks four lanes out of four.
fn selector(mask: &[Option<u8>]) -> i32 {
    (0..).zip(mask).map(|(position, lane)| i32::from(lane.unwrap_or(position) % 4) << (2 * position)).sum()
}

impl Shuffle {
    pub fn classify(features: Features, values: &Values, sources: [Value; 2], mask: &[u64]) -> Option<Shuffle> {
        let size = 16 / mask.len();
        let bytes: Mask<16> = std::array::from_fn(|position| {
            let lane = Some(mask[position / size]).filter(|&lane| lane != ANY_LANE)? as usize;
            let (source, byte) = (lane / mask.len(), (lane * size + position % size) as u8);
            (!values.kind(sources[source]).is_undefined()).then_some(if sources[0] == sources[1] {
                byte % 16
            } else {
                byte
            })
        });
        let is_zero = sources.map(|source| values.register_bits(source) == Some(0));
        Shuffle::of_bytes(&bytes, is_zero).or(features.has(features::SSSE3).then_some(Shuffle::Bytes(bytes)))
    }

    pub fn of_words(mask: Mask<4>) -> Shuffle {
        let bytes = std::array::from_fn(|position| mask[position / 4].map(|word| 4 * word + position as u8 % 4));
        Shuffle::of_bytes(&bytes, [false; 2]).expect("every shuffle of words has a form")
    }

    fn of_bytes(bytes: &Mask<16>, is_zero: [bool; 2]) -> Option<Shuffle> {
        // `expected` gives a source and a byte of it, or nothing for zero. Any byte of a zero source is as good.
        let matches = |expected: &dyn Fn(u8) -> Option<(usize, u8)>| {
            (0..).zip(bytes).all(|(position, byte)| {
                let Some((source, byte)) = byte.map(|byte| (usize::from(byte / 16), byte % 16)) else { return true };
                expected(position).map_or(is_zero[source], |wanted| {
                    wanted == (source, byte) || (is_zero[source] && is_zero[wanted.0])
                })
            })
        };
        let pairs = [[0, 0], [1, 1], [0, 1], [1, 0]];
        let words = widen::<4>(bytes);
        let only_source = (0..2).find(|&source| bytes.iter().flatten().all(|&byte| usize::from(byte / 16) == source));
        if let Some(source) = (0..2).find(|&source| matches(&|position| Some((source, position)))) {
            return Some(Shuffle::Identity(source));
        } else if let (Some(mask), Some(_)) = (words, only_source) {
            return Some(Shuffle::Words(mask));
        }
        for (size, sources, (opcode, half)) in [8, 4, 2, 1]
            .into_iter()
            .flat_map(|size| pairs.map(|pair| [(PUNPCKL, 0), (PUNPCKH, 8)].map(|form| (size, pair, form))))
            .flatten()
        {
            if matches(&|position| {
                Some((sources[usize::from(position / size % 2)], half + position / (2 * size) * size + position % size))
            }) {
                return Some(Shuffle::Interleave { opcode, size, sources });
            }
        }
        for (source, shift) in (0..2).flat_map(|source| (1..16).map(move |shift| (source, shift))) {
            if matches(&|position| (position + shift < 16).then_some((source, position + shift))) {
                return Some(Shuffle::Shift { opcode: PSRLDQ, bytes: shift, source });
            } else if matches(&|position| Some((source, position.checked_sub(shift)?))) {
                return Some(Shuffle::Shift { opcode: PSLLDQ, bytes: shift, source });
            }
        }
        if let Some(mask) = words {
            return Some(Shuffle::Words(mask));
        }
        let first = bytes.iter().flatten().next().map_or(0, |byte| byte % 16);
        for size in [2, 1] {
            let even = |sources: &[usize; 2]| {
                matches(&|position| {
                    Some((sources[usize::from(position / 8)], position % 8 / size * 2 * size + position % size))
                })
            };
            if let Some(source) =
                only_source.filter(|&source| matches(&|position| Some((source, first / size * size + position % size))))
            {
                return Some(Shuffle::Splat { size, lane: first / size, source });
            } else if let Some(sources) = pairs.into_iter().find(even) {
                return Some(Shuffle::Even { size, sources });
            }
        }
        let mask = widen::<8>(bytes).filter(|mask| {
            (0..).zip(mask).all(|(position, lane)| lane.is_none_or(|lane| lane % 8 / 4 == position / 4))
        })?;
        Some(Shuffle::Halves { mask, source: only_source? })
    }
}

impl Select<'_, '_> {
    /// `register_of` is asked only for the sources that are used.
    pub fn emit_shuffle(&mut self, shuffle: Shuffle, register_of: &mut dyn FnMut(&mut Self, usize) -> VReg) -> VReg {
        match shuffle {
            Shuffle::Identity(source) => register_of(self, source),
            Shuffle::Interleave { opcode, size, sources } => {
                let [first, second] = sources.map(|source| register_of(self, source));
                self.vector(opcode, size, (first, second))
            }
            Shuffle::Words(mask) => self.shuffle_words(mask, register_of),
            Shuffle::Even { size, sources } => {
                // Packing saturates, so each lane is first extended over its odd neighbour.
                let mut narrow = |source: usize| {
                    let source = register_of(self, source);
                    if size == 1 {
                        let low_bytes = self.constant(Type::V8I16, Constant::Bits(u128::MAX / 0xffff * 0xff));
                        return self.vector(ANDPS, 16, (source, low_bytes));
                    }
                    let raised = self.vector(PSLL, 4, (source, 16));
                    self.vector(PSRA, 4, (raised, 16))
                };
                let first = narrow(sources[0]);
                let second = if sources[1] == sources[0] { first } else { narrow(sources[1]) };
                self.vector(if size == 1 { PACKUS } else { PACKSS }, 2 * size, (first, second))
            }
            Shuffle::Shift { opcode, bytes, source } => {
                let source = register_of(self, source);
                self.vector(opcode, 8, (source, i32::from(bytes)))
            }
            Shuffle::Splat { size, lane, source } => {
                let (mut source, mut lane) = (register_of(self, source), lane);
                for size in [1, 2].into_iter().filter(|&step| step >= size) {
                    source = self.vector(if lane * size < 8 { PUNPCKL } else { PUNPCKH }, size, (source, source));
                    lane %= 8 / size;
                }
                self.vector(PSHUFD, 4, (selector(&[Some(lane); 4]), source))
            }
            Shuffle::Halves { mask, source } => {
                let source = register_of(self, source);
                let steps = [(PSHUFLW, selector(&mask[..4])), (PSHUFHW, selector(&mask[4..]))];
                steps
                    .into_iter()
                    .filter(|step| step.1 != selector(&[None; 4]))
                    .fold(source, |source, (opcode, lanes)| self.vector(opcode, 2, (lanes, source)))
            }
            Shuffle::Bytes(mask) => {
                const CLEARED: u8 = 0x80;
                let mut picked = None;
                for source in (0..2).filter(|&source| mask.iter().flatten().any(|byte| byte / 16 == source)) {
                    let control =
                        mask.map(|byte| byte.filter(|byte| byte / 16 == source).map_or(CLEARED, |byte| byte % 16));
                    let sources = (
                        register_of(self, source.into()),
                        self.constant(Type::V16I8, Constant::Bits(u128::from_le_bytes(control))),
                    );
                    let bytes = self.vector(PSHUFB, 1, sources);
                    picked = Some(picked.map_or(bytes, |earlier| self.vector(ORPS, 16, (earlier, bytes))));
                }
                picked.expect("a shuffle that reads nothing is the identity")
            }
        }
    }

    fn shuffle_words(&mut self, mask: Mask<4>, register_of: &mut dyn FnMut(&mut Self, usize) -> VReg) -> VReg {
        let source_of = |lanes: &[Option<u8>]| {
            (0..2).find(|&source| lanes.iter().flatten().all(|&lane| usize::from(lane / 4) == source))
        };
        if let Some(source) = source_of(&mask) {
            let source = register_of(self, source);
            return self.vector(PSHUFD, 4, (selector(&mask), source));
        }
        // `shufps` takes each half from one source, so a half that mixes them is gathered first.
        let mut lanes = mask;
        let [low, high] =
            [0, 2].map(|start| match (source_of(&mask[start..start + 2]), mask[start], mask[start + 1]) {
                (None, Some(first), Some(second)) => {
                    lanes[start..start + 2].copy_from_slice(&[Some(0), Some(2)]);
                    let [left, right] = [first, second].map(|lane| register_of(self, usize::from(lane / 4)));
                    self.vector(SHUFPS, 4, (left, selector(&[first, first, second, second].map(Some)), right))
                }
                (source, ..) => register_of(self, source.unwrap_or(0)),
            });
        self.vector(SHUFPS, 4, (low, selector(&lanes), high))
    }
}
