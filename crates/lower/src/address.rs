//! Folds address arithmetic into addressing modes.

use limpid_ir::{BinaryOp, CastOp, GlobalId, Kind, Value};
use limpid_machine::FrameIndex;

use crate::Lowering;

/// How far a chain of offsets is followed, which keeps selection linear.
const LONGEST_CHAIN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressBase {
    Value(Value),
    Frame(FrameIndex),
    /// One that binds locally.
    Global(GlobalId),
}

/// `base + (index << shift) + offset`, over IR values. The index has 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddressMode {
    pub base: AddressBase,
    pub index: Option<Value>,
    pub shift: u8,
    pub offset: i32,
}

impl AddressMode {
    fn plus(self, count: i64, scale: i64) -> Option<AddressMode> {
        let offset = count.checked_mul(scale)?.checked_add(self.offset.into())?;
        // The margin leaves room for the offset of a frame object or symbol.
        (offset.unsigned_abs() < 1 << 19).then_some(AddressMode { offset: offset as i32, ..self })
    }
}

impl Lowering<'_> {
    /// The mode that covers the most of `address`, among those that the target `accepts`. It must accept a lone value.
    #[inline]
    pub fn address_mode(&self, address: Value, accepts: impl Fn(&AddressMode) -> bool) -> AddressMode {
        let mut mode = AddressMode { base: AddressBase::Value(address), index: None, shift: 0, offset: 0 };
        for _ in 0..LONGEST_CHAIN {
            let AddressBase::Value(base) = mode.base else { break };
            let Some(wider) = self.absorb_base(mode, base, false).filter(&accepts) else { break };
            mode = wider;
        }
        self.refine_index(mode, accepts)
    }

    /// Like [`Lowering::address_mode`], for computing the `Offset` itself. Gives `None` if no mode covers it.
    pub fn offset_mode(&self, offset: Value, accepts: impl Fn(&AddressMode) -> bool) -> Option<AddressMode> {
        let start = AddressMode { base: AddressBase::Value(offset), index: None, shift: 0, offset: 0 };
        let mut mode = self.absorb_base(start, offset, true).filter(&accepts)?;
        for _ in 0..LONGEST_CHAIN {
            let AddressBase::Value(base) = mode.base else { break };
            let is_cheap = self.has_one_use(base)
                || !matches!(self.kind(base), Kind::Offset { index, .. } if self.values.signed(index).is_none());
            let Some(wider) = self.absorb_base(mode, base, false).filter(|wider| is_cheap && accepts(wider)) else {
                break;
            };
            mode = wider;
        }
        Some(self.refine_index(mode, accepts))
    }

    #[inline]
    fn absorb_base(&self, mode: AddressMode, value: Value, is_root: bool) -> Option<AddressMode> {
        match self.kind(value) {
            // What feeds a phi has a register anyway. Using that lets the phi's old value die sooner.
            Kind::Offset { .. } if !is_root && self.scratch.usage[value].feeds_phi => None,
            Kind::Offset { base, index, scale } => {
                let rest = AddressMode { base: AddressBase::Value(base), ..mode };
                if let Some(count) = self.values.signed(index) {
                    return rest.plus(count, scale.into());
                }
                let is_near = is_root || self.is_in_current_block(value);
                (is_near && mode.index.is_none() && scale.is_power_of_two()).then(|| AddressMode {
                    index: Some(index),
                    shift: scale.ilog2() as u8,
                    ..rest
                })
            }
            Kind::Alloca { .. } => Some(AddressMode { base: AddressBase::Frame(self.selection.slots[value]?), ..mode }),
            Kind::Global(global, offset) if self.binds_locally(global) => {
                AddressMode { base: AddressBase::Global(global), ..mode }.plus(offset, 1)
            }
            Kind::Cast(CastOp::Bit | CastOp::AddressSpace, source) if self.ty(source).is_pointer() => {
                Some(AddressMode { base: AddressBase::Value(source), ..mode })
            }
            _ => None,
        }
    }

    #[inline]
    fn refine_index(&self, mut mode: AddressMode, accepts: impl Fn(&AddressMode) -> bool) -> AddressMode {
        for _ in 0..2 {
            let Some(index) = mode.index.filter(|&index| !self.scratch.usage[index].feeds_phi) else { break };
            let Kind::Binary(op, source, amount) = self.kind(index) else { break };
            let is_sum =
                op == BinaryOp::Add || self.values[index].flags.contains(limpid_ir::InstructionFlags::DISJOINT);
            let rest = AddressMode { index: Some(source), ..mode };
            let wider = match self.values.signed(amount) {
                Some(amount) if is_sum => rest.plus(amount, 1 << mode.shift),
                Some(amount @ 0..8) if op == BinaryOp::ShiftLeft => {
                    Some(AddressMode { shift: mode.shift + amount as u8, ..rest })
                }
                _ => None,
            };
            let Some(wider) = wider.filter(|wider| self.is_in_current_block(index) && accepts(wider)) else { break };
            mode = wider;
        }
        mode
    }
}
