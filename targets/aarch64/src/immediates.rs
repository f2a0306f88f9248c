//! Which constants each kind of instruction can hold, and how it holds them.

use limpid_ir::low_mask;
use smallvec::{SmallVec, smallvec};

/// Whether `add`, `sub` and `cmp` can hold it: twelve bits, perhaps shifted by twelve.
#[inline]
pub fn is_arithmetic(value: u64) -> bool {
    value & !0xfff == 0 || value & !0xfff000 == 0
}

/// Whether a load or store of `size` bytes can hold the offset.
#[inline]
pub fn is_offset(offset: i64, size: u8) -> bool {
    (-256..256).contains(&offset) || is_scaled_offset(offset, size)
}

#[inline]
pub fn is_scaled_offset(offset: i64, size: u8) -> bool {
    offset & !(0xfff * i64::from(size)) == 0
}

/// Whether a pair of accesses of `size` bytes each can hold the offset.
pub fn is_pair_offset(offset: i64, size: u8) -> bool {
    let size = i64::from(size);
    offset & (size - 1) == 0 && (-64 * size..64 * size).contains(&offset)
}

/// The position and length of the one run of ones in `mask`, if it has exactly one.
pub fn run_of_ones(mask: u64) -> Option<(u32, u32)> {
    let (start, length) = (mask.trailing_zeros(), mask.count_ones());
    (mask != 0 && mask >> start == low_mask(length)).then_some((start, length))
}

/// The thirteen bits with which a logical instruction of `size` bytes holds `value`: a rotated run of ones, repeated.
pub fn logical(value: u64, size: u8) -> Option<i32> {
    let value = if size == 4 { (value & low_mask(32)) * 0x1_0000_0001 } else { value };
    if value == 0 || value == u64::MAX {
        return None;
    }
    // Turning the start of a run to bit zero leaves that run's ones at the bottom and its zeros at the top.
    let start = (value & !value.rotate_left(1)).trailing_zeros();
    let turned = value.rotate_right(start);
    let ones = turned.trailing_ones();
    let period = ones + turned.leading_zeros();
    if !period.is_power_of_two() || value.rotate_right(period) != value {
        return None;
    }
    let rotation = start.wrapping_neg() & (period - 1);
    let length = ((2 * period).wrapping_neg() & 0x3f) | (ones - 1);
    Some((u32::from(period == 64) << 12 | rotation << 6 | length) as i32)
}

/// The eight bits with which `fmov` holds the float of `size` bytes that has these bits.
pub fn float(bits: u64, size: u8) -> Option<i32> {
    let (fraction_bits, exponent_bits) = if size == 4 { (23, 8) } else { (52, 11) };
    let exponent = (bits >> fraction_bits & low_mask(exponent_bits)) as i32 - low_mask(exponent_bits - 1) as i32;
    let sign = bits >> (fraction_bits + exponent_bits) & 1;
    let is_exact = bits & low_mask(fraction_bits - 4) == 0 && (-3..=4).contains(&exponent);
    is_exact.then(|| (sign as i32) << 7 | ((exponent - 1) & 7) << 4 | (bits >> (fraction_bits - 4) & 15) as i32)
}

/// The operands with which `movi` and its relatives fill both halves of a vector with `half`: the operation bit, the
/// mode, and eight bits.
pub fn vector(half: u64) -> Option<[i32; 3]> {
    let bytes = half.to_le_bytes();
    if bytes.iter().all(|&byte| byte == 0 || byte == 0xff) {
        return Some([1, 0b1110, bytes.iter().rev().fold(0, |bits, &byte| bits << 1 | i32::from(byte & 1))]);
    } else if half.rotate_left(8) == half {
        return Some([0, 0b1110, bytes[0].into()]);
    } else if half.rotate_left(32) != half {
        return float(half, 8).map(|bits| [1, 0b1111, bits]);
    }
    for (inverts, word) in [(0, half as u32), (1, !half as u32)] {
        let (lane, first_mode) = if word.rotate_left(16) == word { (word & 0xffff, 0b1000) } else { (word, 0) };
        if let Some(byte) = (0..4).find(|byte| lane & !(0xff << (8 * byte)) == 0) {
            return Some([inverts, first_mode + 2 * byte, (lane >> (8 * byte)) as i32]);
        }
        // These two modes shift ones in.
        if let Some(byte) = (1..3).find(|&byte| word & !(0xff << (8 * byte)) == low_mask(8 * byte) as u32) {
            return Some([inverts, 0b1011 + byte as i32, (word >> (8 * byte)) as i32]);
        }
    }
    float(half & low_mask(32), 4).map(|bits| [0, 0b1111, bits])
}

/// One instruction of a sequence that builds an integer. A piece is sixteen bits, and its index among four.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The piece, and zeros elsewhere.
    Zeros(u16, u8),
    /// The complement of that.
    Ones(u16, u8),
    Logical(i32),
    /// Replaces a piece and keeps the others.
    Keep(u16, u8),
}

/// The width to work at, and a short sequence that puts `value` in all 64 bits of a register.
pub fn steps(value: u64) -> (u8, SmallVec<[Step; 4]>) {
    let size = if value >> 32 == 0 { 4 } else { 8 };
    let piece = |index: u8| (value >> (16 * index)) as u16;
    let differing = |filler: u16| (0..size / 2).filter(move |&index| piece(index) != filler);
    let filler = if differing(u16::MAX).count() < differing(0).count() { u16::MAX } else { 0 };
    let mut rest = differing(filler);
    let first = rest.next().unwrap_or(0);
    let start = if filler == 0 { Step::Zeros(piece(first), first) } else { Step::Ones(!piece(first), first) };
    let mut plain: SmallVec<[Step; 4]> = smallvec![start];
    plain.extend(rest.map(|index| Step::Keep(piece(index), index)));
    if plain.len() > 1
        && let Some(bits) = logical(value, size)
    {
        return (size, smallvec![Step::Logical(bits)]);
    }
    // A repeating pattern often differs in only one piece.
    for index in (0..4).filter(|_| plain.len() > 2) {
        let patched = value & !(0xffff << (16 * index)) | u64::from(piece(index ^ 2)) << (16 * index);
        if let Some(bits) = logical(patched, 8) {
            return (8, smallvec![Step::Logical(bits), Step::Keep(piece(index), index)]);
        }
    }
    (size, plain)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use limpid_machine::Operand;

    use super::*;
    use crate::encode::word;
    use crate::listing::disassemble;
    use crate::opcodes::{AND_IMMEDIATE, FMOV_IMMEDIATE};
    use crate::registers::x;

    /// The immediate that ends the decoded instruction.
    fn decoded_immediate(word: u32) -> String {
        disassemble(&word.to_le_bytes())[0].1.rsplit('#').next().unwrap().to_owned()
    }

    fn decoded_mask(bits: i32, size: u8) -> u64 {
        let text = decoded_immediate(word(AND_IMMEDIATE, size, &[x(1).into(), x(2).into(), Operand::Immediate(bits)]));
        u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap() & low_mask(8 * u32::from(size))
    }

    #[test]
    fn exactly_the_repeated_runs_are_logical() {
        let mut masks = HashSet::new();
        for period in [2, 4, 8, 16, 32, 64] {
            for ones in 1..period {
                let repeated = (0..64).step_by(period as usize).fold(0, |mask, start| mask | low_mask(ones) << start);
                masks.extend((0..period).map(|turn| repeated.rotate_left(turn)));
            }
        }
        assert_eq!(masks.len(), 5334);
        for &mask in &masks {
            assert_eq!(decoded_mask(logical(mask, 8).unwrap(), 8), mask);
            if mask.rotate_left(32) == mask {
                assert_eq!(decoded_mask(logical(mask >> 32, 4).unwrap(), 4), mask >> 32);
            }
            for neighbor in (0..64).map(|bit| mask ^ 1 << bit) {
                assert_eq!(logical(neighbor, 8).is_some(), masks.contains(&neighbor), "{neighbor:#x}");
            }
        }
    }

    #[test]
    fn floats_decode_to_themselves() {
        let mut count = 0;
        for value in (0..1 << 18).map(|high: u64| f64::from_bits(high << 46)) {
            let Some(bits) = float(value.to_bits(), 8) else { continue };
            assert_eq!(float((value as f32).to_bits().into(), 4), Some(bits));
            assert_eq!(decoded_immediate(word(FMOV_IMMEDIATE, 8, &[x(1).into(), bits.into()])).parse(), Ok(value));
            count += 1;
        }
        assert_eq!(count, 256);
    }

    /// The architecture's expansion of a vector immediate that is not a float.
    fn expanded([inverts, mode, byte]: [i32; 3]) -> u64 {
        let byte = byte as u64;
        let half = match mode {
            0..8 => (byte << (4 * mode)) * 0x1_0000_0001,
            8..12 => (byte << (4 * (mode - 8))) * 0x1_0001_0001_0001,
            12 | 13 => (((byte + 1) << (8 * (mode - 11))) - 1) * 0x1_0000_0001,
            _ if inverts == 0 => return byte * 0x0101_0101_0101_0101,
            _ => return (0..8).map(|bit| ((byte >> bit & 1) * 0xff) << (8 * bit)).sum(),
        };
        if inverts == 1 { !half } else { half }
    }

    #[test]
    fn every_vector_immediate_is_found() {
        for (inverts, byte) in (0..2).flat_map(|inverts| (0..256).map(move |byte| (inverts, byte))) {
            for half in [0, 2, 4, 6, 8, 10, 12, 13, 14].map(|mode| expanded([inverts, mode, byte])) {
                assert_eq!(vector(half).map(expanded), Some(half));
            }
        }
        assert_eq!(vector(0x0102_0000_0102_0000), None);
    }

    #[test]
    fn steps_build_their_value() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let pieces = [0, 0xffff, 0x0ff0, 0x5555, random.u16(..)];
            let value = (0..4).fold(0, |value, _| value << 16 | u64::from(pieces[random.usize(..pieces.len())]));
            let (size, steps) = steps(value);
            let built = steps.iter().fold(0xdead, |built, &step| {
                let placed = |piece: u16, index: u8| u64::from(piece) << (16 * index);
                low_mask(8 * u32::from(size))
                    & match step {
                        Step::Zeros(piece, index) => placed(piece, index),
                        Step::Ones(piece, index) => !placed(piece, index),
                        Step::Logical(bits) => decoded_mask(bits, size),
                        Step::Keep(piece, index) => built & !placed(0xffff, index) | placed(piece, index),
                    }
            });
            assert_eq!(built, value, "{steps:?}");
        }
    }
}
