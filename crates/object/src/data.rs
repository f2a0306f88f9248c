//! Turns initializers into bytes and relocations.
//!
//! The difference of two addresses has a meaning only once both are placed, so it is left for the layout to resolve.

use limpid_ir::{BinaryOp, CastOp, Error, GlobalKind, Kind, Module, Result, Value, Values, limits};
use limpid_machine::{Blob, Relocation, RelocationKind, Symbol};

/// A field that holds `plus - minus + addend`.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    pub offset: u32,
    pub bytes: u8,
    pub plus: Symbol,
    pub minus: Symbol,
    pub addend: i64,
}

#[derive(Debug, Default)]
pub struct Data {
    /// Its bytes are empty if all are zero.
    pub blob: Blob,
    pub differences: Vec<Difference>,
}

impl Data {
    pub fn new(module: &Module, initializer: Value, size: u64) -> Result<Data> {
        let mut data = Data::default();
        if !is_zero(&module.constants, initializer) {
            check_file_size(size)?;
            data.blob.bytes = vec![0; size as usize];
            Evaluator { module, values: &module.constants, data: &mut data }.write(initializer, 0)?;
        }
        Ok(data)
    }

    pub fn is_zero(&self) -> bool {
        self.blob.bytes.is_empty()
    }

    pub fn holds_addresses(&self) -> bool {
        !self.blob.relocations.is_empty() || !self.differences.is_empty()
    }
}

pub fn check_file_size(size: u64) -> Result<()> {
    if size > limits::INITIALIZED_BYTES {
        return Err(Error::new("the initializer is larger than the limit of 2^31 bytes"));
    }
    Ok(())
}

pub fn check_object_size(sizes: impl Iterator<Item = u64>) -> Result<()> {
    if sizes.fold(0, u64::saturating_add) > limits::OBJECT_BYTES {
        return Err(Error::new("the object file would be larger than the limit of 2^32 bytes"));
    }
    Ok(())
}

/// Refuses initializers that no object could hold, before any memory is spent on them.
pub fn check_initializers(module: &Module) -> Result<()> {
    let sizes = module.globals.iter().filter(|global| global.is_defined()).filter_map(|global| match global.kind {
        GlobalKind::Variable { ty, initializer: Some(value), .. } if !is_zero(&module.constants, value) => {
            // One that is too large by itself gets an error of its own.
            Some(module.types.size(ty)).filter(|&size| size <= limits::INITIALIZED_BYTES)
        }
        _ => None,
    });
    check_object_size(sizes)
}

fn is_zero(values: &Values, value: Value) -> bool {
    match values.kind(value) {
        Kind::Zero | Kind::Undefined | Kind::Poison | Kind::Bits(0) => true,
        Kind::WideBits(words) => words.of(&values.words).iter().all(|&word| word == 0),
        Kind::Data(bytes) => bytes.of(&values.bytes).iter().all(|&byte| byte == 0),
        Kind::Elements(elements) => values[elements].iter().all(|&element| is_zero(values, element)),
        _ => false,
    }
}

/// `plus - minus + addend`, of which only as many bits count as its type has.
#[derive(Clone, Copy, Default)]
struct Sum {
    plus: Option<Symbol>,
    minus: Option<Symbol>,
    addend: i128,
}

impl Sum {
    fn number(addend: i128) -> Sum {
        Sum { addend, ..Sum::default() }
    }

    fn as_number(self) -> Option<i128> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.addend)
    }

    fn negated(self) -> Sum {
        Sum { plus: self.minus, minus: self.plus, addend: self.addend.wrapping_neg() }
    }

    fn add(mut self, mut other: Sum) -> Option<Sum> {
        for (plus, minus) in [(&mut self.plus, &mut other.minus), (&mut other.plus, &mut self.minus)] {
            if plus == minus {
                (*plus, *minus) = (None, None);
            }
        }
        let only = |left: Option<Symbol>, right: Option<Symbol>| left.and(right).is_none().then_some(left.or(right));
        let addend = self.addend.wrapping_add(other.addend);
        Some(Sum { plus: only(self.plus, other.plus)?, minus: only(self.minus, other.minus)?, addend })
    }
}

fn signed(number: i128, bits: u32) -> i128 {
    number << (128 - bits) >> (128 - bits)
}

fn unsigned(number: i128, bits: u32) -> i128 {
    (number as u128 & u128::MAX >> (128 - bits)) as i128
}

struct Evaluator<'a> {
    module: &'a Module,
    values: &'a Values,
    data: &'a mut Data,
}

impl Evaluator<'_> {
    fn write(&mut self, value: Value, offset: usize) -> Result<()> {
        let (values, types) = (self.values, &self.module.types);
        let ty = values.ty(value);
        match values.kind(value) {
            Kind::Zero | Kind::Undefined | Kind::Poison => {}
            Kind::Data(bytes) => self.data.blob.bytes[offset..][..bytes.len()].copy_from_slice(bytes.of(&values.bytes)),
            Kind::Elements(lanes) if ty.is_vector() => {
                let width = types.bits(ty.element()) as usize;
                for (index, &lane) in values[lanes].iter().enumerate() {
                    self.write_scalar(lane, 8 * offset + index * width)?;
                }
            }
            Kind::Elements(elements) => {
                for (&element, (_, start)) in values[elements].iter().zip(types.members(ty)) {
                    self.write(element, offset + start as usize)?;
                }
            }
            Kind::Cast(CastOp::Bit, source) => self.write(source, offset)?,
            _ => self.write_scalar(value, 8 * offset)?,
        }
        Ok(())
    }

    fn write_scalar(&mut self, value: Value, first_bit: usize) -> Result<()> {
        let width = self.module.types.bits(self.values.ty(value)) as usize;
        if self.values.word(value, 0).is_some() {
            let values = self.values;
            self.write_bits(first_bit, width, |index| values.word(value, index).unwrap_or(0));
            return Ok(());
        }
        let inexpressible = || Error::new("no relocation can express this constant expression");
        let sum = self.evaluate(value).ok_or_else(inexpressible)?;
        let (offset, addend) = ((first_bit / 8) as u32, signed(sum.addend, width.min(64) as u32) as i64);
        match (sum.plus, sum.minus, width) {
            (None, None, _) => self.write_bits(first_bit, width, |index| (sum.addend >> (64 * index)) as u64),
            _ if !first_bit.is_multiple_of(8) => return Err(inexpressible()),
            (Some(symbol), None, 32 | 64..) => {
                let kind = if width == 32 { RelocationKind::Absolute32 } else { RelocationKind::Absolute64 };
                self.data.blob.relocations.push(Relocation { offset, kind, symbol, addend });
            }
            (Some(plus), Some(minus), 8 | 16 | 32 | 64) => {
                self.data.differences.push(Difference { offset, bytes: (width / 8) as u8, plus, minus, addend });
            }
            _ => return Err(inexpressible()),
        }
        Ok(())
    }

    /// Stores `width` bits, which `word` gives 64 at a time, where all are still zero.
    fn write_bits(&mut self, first_bit: usize, width: usize, word: impl Fn(usize) -> u64) {
        for (index, start) in (0..width).step_by(64).enumerate() {
            let (count, position) = ((width - start).min(64), first_bit + start);
            let shifted = u128::from(word(index) & limpid_ir::low_mask(count as u32)) << (position % 8);
            let bytes = &mut self.data.blob.bytes[position / 8..(position + count).div_ceil(8)];
            bytes.iter_mut().zip(shifted.to_le_bytes()).for_each(|(byte, bits)| *byte |= bits);
        }
    }

    fn width(&self, value: Value) -> u32 {
        self.module.types.bits(self.values.ty(value))
    }

    /// `None` for anything but a sum of at most 128 bits.
    fn evaluate(&self, value: Value) -> Option<Sum> {
        let (values, width) = (self.values, self.width(value));
        if !(1..=128).contains(&width) {
            return None;
        }
        let address = |symbol, addend: i64| Some(Sum { plus: Some(symbol), minus: None, addend: addend.into() });
        match values.kind(value) {
            Kind::Global(global, addend) => address(Symbol::Global(global), addend),
            Kind::BlockAddress(label) => address(Symbol::Label(label), 0),
            Kind::Cast(CastOp::Bit, source) => self.evaluate(source),
            Kind::Cast(..) | Kind::Binary(..) | Kind::Offset { .. } if values.ty(value).is_vector() => None,
            Kind::Cast(op, source) => self.cast(op, source, width),
            Kind::Binary(op, left, right) => {
                let (left, right) = (self.evaluate(left)?, self.evaluate(right)?);
                match op {
                    // An address is 64 bits wide, and a relocation does not carry out of them.
                    _ if width > 64 && left.as_number().and(right.as_number()).is_none() => None,
                    BinaryOp::Add => left.add(right),
                    BinaryOp::Subtract => left.add(right.negated()),
                    _ => fold(op, left.as_number()?, right.as_number()?, width).map(Sum::number),
                }
            }
            Kind::Offset { base, index, scale } => {
                let mut offset = self.evaluate(index)?;
                match offset.as_number() {
                    Some(number) => offset.addend = signed(number, self.width(index)).wrapping_mul(scale.into()),
                    None if scale == 1 && self.width(index) == 64 => {}
                    None => return None,
                }
                self.evaluate(base)?.add(offset)
            }
            _ => values.register_bits(value).map(|bits| Sum::number(bits as i128)),
        }
    }

    fn cast(&self, op: CastOp, source: Value, width: u32) -> Option<Sum> {
        use CastOp::*;
        let (sum, source_width) = (self.evaluate(source)?, self.width(source));
        match (op, sum.as_number()) {
            (SignExtend, Some(number)) => Some(Sum::number(signed(number, source_width))),
            (Truncate | ZeroExtend | PointerToInteger | IntegerToPointer | AddressSpace, number) => match number {
                Some(number) => Some(Sum::number(unsigned(number, source_width))),
                None => (width <= source_width || source_width == 64).then_some(sum),
            },
            _ => None,
        }
    }
}

fn fold(op: BinaryOp, left: i128, right: i128, width: u32) -> Option<i128> {
    let amount = || u32::try_from(unsigned(right, width)).ok().filter(|&amount| amount < width);
    Some(match op {
        BinaryOp::Multiply => left.wrapping_mul(right),
        BinaryOp::And => left & right,
        BinaryOp::Or => left | right,
        BinaryOp::Xor => left ^ right,
        BinaryOp::ShiftLeft => left << amount()?,
        BinaryOp::ShiftRight => (unsigned(left, width) as u128 >> amount()?) as i128,
        BinaryOp::ShiftRightSigned => signed(left, width) >> amount()?,
        _ => return None,
    })
}
