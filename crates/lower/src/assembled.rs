//! Finds integers that are put together from neighbouring bytes in memory, as portable code reads big-endian numbers.

use limpid_ir::{BinaryOp, CastOp, Kind, Type, Value};
use smallvec::{SmallVec, smallvec};

use crate::Lowering;

const MOST_BYTES: usize = 8;

/// An integer that one zero-extending load can give.
#[derive(Clone, Copy, Debug)]
pub struct AssembledLoad {
    pub address: Value,
    /// Two, four or eight.
    pub size: u8,
    /// Whether the byte at `address` is the most significant.
    pub is_swapped: bool,
}

impl Lowering<'_> {
    /// `left | right` as one load, if all its terms are shifted bytes that can be folded into the current instruction.
    pub fn assembled_load(&self, left: Value, right: Value) -> Option<AssembledLoad> {
        let constant =
            |value: Value| self.values.unsigned(value).filter(|&amount| amount < self.ty(value).bits().into());
        let mut terms: SmallVec<[Value; MOST_BYTES]> = smallvec![left, right];
        let mut addresses = [None; MOST_BYTES];
        for _ in 0..2 * MOST_BYTES {
            let Some(term) = terms.pop() else { break };
            let (extended, shift) = match self.foldable(term)? {
                Kind::Binary(BinaryOp::Or, first, second) => {
                    terms.extend([first, second]);
                    continue;
                }
                Kind::Binary(BinaryOp::ShiftLeft, extended, amount) => (extended, constant(amount)?),
                _ => (term, 0),
            };
            let Kind::Cast(CastOp::ZeroExtend, byte) = self.foldable(extended)? else { return None };
            let address = self.foldable_load(byte).filter(|_| self.ty(byte) == Type::I8 && shift % 8 == 0)?;
            if addresses[shift as usize / 8].replace(address).is_some() {
                return None;
            }
        }
        let size = addresses.iter().flatten().count();
        let (least, most) = (addresses[0]?, addresses[size.checked_sub(1)?]?);
        let distance = |address: Option<Value>| self.distance(least, address?);
        let is_swapped = distance(Some(most))? < 0;
        let is_in_order = (0..size)
            .all(|byte| distance(addresses[byte]) == Some(if is_swapped { -(byte as i64) } else { byte as i64 }));
        let address = if is_swapped { most } else { least };
        (terms.is_empty() && size.is_power_of_two() && is_in_order).then_some(AssembledLoad {
            address,
            size: size as u8,
            is_swapped,
        })
    }

    /// How far `to` is above `from`, if both are constant offsets from one pointer.
    fn distance(&self, from: Value, to: Value) -> Option<i64> {
        let split = |mut address: Value| {
            let mut offset = 0i64;
            for _ in 0..3 {
                let Kind::Offset { base, index, scale } = self.kind(address) else { break };
                let Some(count) = self.values.signed(index) else { break };
                (address, offset) = (base, offset.wrapping_add(count.wrapping_mul(scale.into())));
            }
            (address, offset)
        };
        let (from, to) = (split(from), split(to));
        (from.0 == to.0).then(|| to.1.wrapping_sub(from.1))
    }
}
