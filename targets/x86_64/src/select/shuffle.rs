//! Recognises the shuffles that take only a few instructions.

use limpid_ir::{ANY_LANE, Type, Value, Values};
use limpid_lower::{Constant, Features};
use limpid_machine::{Opcode, Role, VReg};

use super::Select;
use super::native::with_role;
use crate::encode::carried::Code;
use crate::features;
use crate::opcodes::*;

const PALIGNR: Code = Code::of(0x660f3a0f).with(Code::IMMEDIATE);
const PBLENDW: Code = Code::of(0x660f3a0e).with(Code::IMMEDIATE);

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
    /// The upper bytes of the first source, from this one on, then the lower ones of the second. Needs SSSE3.
    Align {
        start: u8,
        sources: [usize; 2],
    },
    /// Each 16-bit lane from the source that its bit names. Needs SSE4.1.
    Blend(u8),
    /// The lowest lane of this size in every lane. Needs AVX2.
    Broadcast {
        size: u8,
        source: usize,
    },
    /// Any choice of bytes, and zeros in place of none. Needs SSSE3.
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
        let basic = Shuffle::of_bytes(&bytes, is_zero);
        let is_one_source =
            bytes.iter().flatten().all(|&byte| byte < 16) || bytes.iter().flatten().all(|&byte| byte >= 16);
        match basic {
            _ if !features.has(features::SSSE3) => basic,
            Some(Shuffle::Identity(_) | Shuffle::Interleave { .. } | Shuffle::Shift { .. }) => basic,
            Some(Shuffle::Words(_)) if is_one_source => basic,
            Some(Shuffle::Splat { size, lane: 0, source }) if features.has(features::AVX2) => {
                Some(Shuffle::Broadcast { size, source })
            }
            _ if let Some(later) = Shuffle::of_later_extensions(features, &bytes) => Some(later),
            Some(_) if !is_one_source => basic,
            _ => {
                // A lookup gives zeros for nothing.
                let is_needed = |&byte: &u8| !is_zero[usize::from(byte / 16)];
                let needed = bytes.map(|byte| byte.filter(is_needed));
                Some(Shuffle::Bytes(if needed == [None; 16] { bytes } else { needed }))
            }
        }
    }

    fn of_later_extensions(features: Features, bytes: &Mask<16>) -> Option<Shuffle> {
        let defined = || (0u8..).zip(bytes).filter_map(|(position, byte)| Some((position, (*byte)?)));
        if let Some(words) = widen::<8>(bytes).filter(|_| features.has(features::SSE41))
            && defined().all(|(position, byte)| byte % 16 == position)
        {
            return Some(Shuffle::Blend((0..).zip(words).map(|(lane, word)| (word.unwrap_or(0) / 8) << lane).sum()));
        }
        let start = defined().next().map(|(position, byte)| (byte + 16 - position) % 16)?;
        let is_from = |sources: &[usize; 2]| {
            let source = |place: u8| 16 * sources[usize::from(place / 16)] as u8 + place % 16;
            defined().all(|(position, byte)| byte == source(start + position))
        };
        [[0, 0], [1, 1], [0, 1], [1, 0]].into_iter().find(is_from).map(|sources| Shuffle::Align { start, sources })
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
            Shuffle::Align { start, sources } => {
                let [low, high] = sources.map(|source| register_of(self, source));
                self.carried_on_registers(PALIGNR, [high, low], start.into())
            }
            Shuffle::Blend(choices) => {
                let sources = [0, 1].map(|source| register_of(self, source));
                self.carried_on_registers(PBLENDW, sources, choices.into())
            }
            Shuffle::Broadcast { size, source } => {
                let (result, source) = (self.temporary(Type::V2I64), register_of(self, source));
                let code = Code::of(0x660f3877 + u32::from(size)).with(Code::VEX);
                self.emit(NATIVE, 0, (with_role(result, Role::Def), code.0 as i32, 0, source));
                result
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
