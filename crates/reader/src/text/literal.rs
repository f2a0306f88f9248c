//! Integer and floating-point literals, as bits.

use limpid_ir::{Error, FloatFormat, Result, low_mask};
use smallvec::{SmallVec, smallvec};

use super::cursor::Cursor;

impl Cursor<'_> {
    #[inline]
    pub fn sees_decimal(&self) -> bool {
        self.peek().is_ascii_digit() || self.peek() == b'-'
    }

    /// The lowest 64 bits of a decimal integer of any length.
    #[inline(always)]
    pub fn wrapping_integer(&mut self) -> Result<i64> {
        let is_negative = self.peek() == b'-';
        let start = self.position + usize::from(is_negative);
        let (mut end, mut value) = (start, 0i64);
        while let Some(digit @ 0..=9) = self.input.get(end).map(|byte| byte.wrapping_sub(b'0')) {
            value = value.wrapping_mul(10).wrapping_add(digit.into());
            end += 1;
        }
        if end == start {
            return Err(self.expected("an integer"));
        }
        self.advance(end - self.position);
        Ok(if is_negative { value.wrapping_neg() } else { value })
    }

    /// The words that hold the lowest `bits` bits of an integer: decimal, or hexadecimal after `u0x` or `s0x`.
    pub fn wide_integer(&mut self, bits: u32) -> Result<SmallVec<[u64; 4]>> {
        let (radix, prefix, is_signed) = match self.rest() {
            [sign @ (b'u' | b's'), b'0', b'x', ..] => (16, 3, *sign == b's'),
            [b'-', ..] => (10, 1, true),
            _ => (10, 0, false),
        };
        let mut words: SmallVec<[u64; 4]> = smallvec![0; bits.div_ceil(64) as usize];
        let mut length = prefix;
        while let Some(digit) = char::from(self.peek_at(length)).to_digit(radix) {
            let mut carry = u128::from(digit);
            for word in &mut words {
                carry += u128::from(*word) * u128::from(radix);
                (*word, carry) = (carry as u64, carry >> 64);
            }
            length += 1;
        }
        if length == prefix {
            return Err(self.expected("an integer"));
        }
        self.advance(length);
        if is_signed && radix == 10 {
            let mut carry = true;
            for word in &mut words {
                (*word, carry) = (!*word).overflowing_add(carry.into());
            }
        } else if is_signed && let Some(top) = words.iter().rposition(|&word| word != 0) {
            // After `s0x`, the highest bit that is set is the sign.
            words[top] |= u64::MAX << words[top].ilog2();
            words[top + 1..].fill(u64::MAX);
        }
        Ok(words)
    }

    /// A decimal integer of up to 128 bits. One above `i128::MAX` wraps.
    pub fn integer_128(&mut self) -> Result<i128> {
        let sign = usize::from(self.peek() == b'-');
        let digits = self.rest()[sign..].iter().take_while(|byte| byte.is_ascii_digit());
        let length = digits.clone().count();
        if length == 0 {
            return Err(self.expected("an integer"));
        }
        let magnitude =
            digits.copied().try_fold(0u128, |value, digit| value.checked_mul(10)?.checked_add((digit - b'0').into()));
        let magnitude = magnitude.ok_or_else(|| self.error("the number is wider than the limit of 128 bits"))? as i128;
        self.advance(sign + length);
        Ok(if sign == 1 { magnitude.wrapping_neg() } else { magnitude })
    }

    pub fn float(&mut self, format: FloatFormat) -> Result<u128> {
        let offset = self.offset();
        let (written, bits) = if self.rest().starts_with(b"0x") { self.hexadecimal_float()? } else { self.decimal()? };
        let converted = match written {
            _ if written == format => Some(bits),
            FloatFormat::Double if format.bits() < 64 => narrow(bits as u64, format).map(u128::from),
            _ => None,
        };
        converted.ok_or_else(|| Error::at(offset, format!("this constant is not exactly a value of type '{format}'")))
    }

    fn hexadecimal_float(&mut self) -> Result<(FloatFormat, u128)> {
        let format = match self.peek_at(2) {
            b'H' => FloatFormat::Half,
            b'R' => FloatFormat::BFloat,
            b'K' => FloatFormat::X87,
            b'L' => FloatFormat::Quad,
            _ => FloatFormat::Double,
        };
        let word = self.peek_word();
        let digits = &word[if format == FloatFormat::Double { 2 } else { 3 }..];
        let most = format.bits() as usize / 4;
        let bits =
            digits.iter().try_fold(0u128, |bits, &byte| Some(bits << 4 | u128::from(char::from(byte).to_digit(16)?)));
        let fits = if format.bits() > 64 { digits.len() == most } else { (1..=most).contains(&digits.len()) };
        let bits = bits.filter(|_| fits).ok_or_else(|| self.expected("a floating-point constant"))?;
        self.advance(word.len());
        // An fp128 is written with its low word first.
        Ok((format, if format == FloatFormat::Quad { bits.rotate_left(64) } else { bits }))
    }

    fn decimal(&mut self) -> Result<(FloatFormat, u128)> {
        let rest = self.rest();
        let length =
            rest.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-')).count();
        let text = std::str::from_utf8(&rest[..length]).ok().filter(|text| text.contains('.'));
        let value = text.and_then(|text| text.parse::<f64>().ok());
        let value = value.ok_or_else(|| self.expected("a floating-point constant"))?;
        self.advance(length);
        Ok((FloatFormat::Double, value.to_bits().into()))
    }
}

/// The bits of a double in a narrower format, if no information is lost. A NaN keeps its payload.
fn narrow(double: u64, format: FloatFormat) -> Option<u64> {
    let (exponent, fraction) = ((double >> 52 & 0x7ff) as i32, double & low_mask(52));
    let (width, highest) = (format.significand_bits(), low_mask(format.exponent_bits()) as i32);
    let rebiased = exponent - 1023 + format.bias() as i32;
    let (exponent, significand, shift) = match exponent {
        0x7ff => (highest, fraction, 52 - width),
        0 if fraction == 0 => (0, 0, 0),
        _ if rebiased >= highest => return None,
        _ if rebiased > 0 => (rebiased, fraction, 52 - width),
        _ => (0, fraction | 1 << 52, 52 - width + (1 - rebiased) as u32),
    };
    (significand.trailing_zeros() >= shift)
        .then(|| double >> 63 << (format.bits() - 1) | (exponent as u64) << width | significand >> shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowing_is_exact_or_refused() {
        for bits in (0..=u32::MAX).step_by(65_521).chain([1, 0x7f_ffff, 0x80_0000, 0x7f80_0000, 0x8000_0000]) {
            let double = f64::from(f32::from_bits(bits));
            if !double.is_nan() {
                assert_eq!(narrow(double.to_bits(), FloatFormat::Single), Some(bits.into()));
                assert_eq!(narrow(double.to_bits() ^ 1, FloatFormat::Single), None);
            }
        }
        assert_eq!(narrow(0x7ff4 << 48, FloatFormat::Single), Some(0x7fa0_0000));
        assert_eq!(narrow(65504f64.to_bits(), FloatFormat::Half), Some(0x7bff));
        assert_eq!(narrow(65536f64.to_bits(), FloatFormat::Half), None);
    }

    #[test]
    fn wide_integers_wrap_to_their_width() {
        let read = |text: &str| Cursor::new(text.as_bytes(), 0).wide_integer(128).unwrap().to_vec();
        assert_eq!(read("-1"), [u64::MAX, u64::MAX]);
        assert_eq!(read("-18446744073709551616"), [0, u64::MAX]);
        assert_eq!(read("340282366920938463463374607431768211457"), [1, 0]);
        assert_eq!(read("u0x20000000000000003"), [3, 2]);
        assert_eq!(read("s0x0E"), [u64::MAX - 1, u64::MAX]);
    }
}
