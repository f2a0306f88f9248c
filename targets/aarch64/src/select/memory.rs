//! Loads, stores and addresses.

use limpid_ir::{Access, BinaryOp, CastOp, GlobalId, GlobalKind, Kind, Ordering, Type, Value};
use limpid_lower::{AddressBase, AddressMode, AssembledLoad, Constant};
use limpid_machine::{Address, IndexExtension, Operand, Symbol, VReg};

use super::arithmetic::Factor;
use super::operands::Family;
use super::{Matcher, access_size};
use crate::immediates::{is_arithmetic, is_offset};
use crate::opcodes::*;
use crate::registers::ZERO;

const PAGE_BYTES: u64 = 4096;

impl Matcher<'_, '_> {
    pub fn load(&mut self, result: VReg, ty: Type, address: Value, access: Access) {
        let size = access_size(ty);
        if access.ordering > Ordering::Monotonic {
            return self.emit_plain(LDAR, size, result, [address]);
        }
        let address = self.address(address, size);
        self.emit(if access.is_plain() { LOAD } else { LOAD_EXACT }, size, (result, address));
    }

    pub fn load_bytes(&mut self, result: VReg, load: AssembledLoad) {
        let AssembledLoad { address, size, is_swapped } = load;
        let (address, loaded) =
            (self.address(address, size), if is_swapped { self.temporary(Type::I64) } else { result });
        self.emit(LOAD, size, (loaded, address));
        if is_swapped {
            self.swap_bytes(result, size, loaded);
        }
    }

    pub fn store(&mut self, value: Value, address: Value, access: Access) {
        let size = access_size(self.ty(value));
        let data = self.stored_register(value, size);
        if access.ordering > Ordering::Monotonic {
            let address = self.register(address);
            return self.emit(STLR, size, (data, address));
        }
        let address = self.address(address, size);
        self.emit(if access.is_plain() { STORE } else { STORE_EXACT }, size, (data, address));
    }

    /// A register of either bank whose low `size` bytes are those of `value`.
    fn stored_register(&mut self, value: Value, size: u8) -> Operand {
        match self.kind(value) {
            Kind::Bits(0) => ZERO.into(),
            Kind::Undefined | Kind::Poison if size <= 8 => ZERO.into(),
            Kind::Bits(bits) if self.ty(value).is_float() => {
                self.constant(Type::I64, Constant::Bits(bits.into())).into()
            }
            Kind::Cast(CastOp::Bit, source) if !self.is_needed(value) && self.ty(value).is_float() => {
                self.register(source).into()
            }
            _ => self.register(value).into(),
        }
    }

    /// The address of an access of `size` bytes.
    pub fn address(&mut self, address: Value, size: u8) -> Address {
        if self.is_needed(address)
            && matches!(self.kind(address), Kind::Offset { index, .. } if !self.kind(index).is_constant())
        {
            return Address::new(self.register(address), 0);
        }
        let mode = self.address_mode(address, |mode| {
            let is_constant_base = !matches!(mode.base, AddressBase::Value(_));
            match mode.index {
                // A constant base takes the offset in. Whether there is one may show only further up the chain.
                Some(_) => [0, size.ilog2()].contains(&mode.shift.into()) && (mode.offset == 0 || is_constant_base),
                None => is_constant_base || is_offset(mode.offset.into(), size),
            }
        });
        match (mode.base, mode.index) {
            (AddressBase::Value(base), None) => Address::new(self.register(base), mode.offset),
            (AddressBase::Frame(object), None) => Address::new(object, mode.offset),
            (AddressBase::Global(global), None) => self.global_address(global, mode.offset, size),
            (_, Some(index)) => {
                let base = self.base_register(&mode);
                self.indexed(base, index, mode.shift)
            }
        }
    }

    /// A mode's base, plus its offset if the base is a constant.
    fn base_register(&mut self, mode: &AddressMode) -> VReg {
        match mode.base {
            AddressBase::Value(base) => self.register(base),
            AddressBase::Frame(object) => self.constant(Type::PTR, Constant::Frame(object, mode.offset)),
            AddressBase::Global(global) => self.local_address(global, mode.offset),
        }
    }

    fn local_address(&mut self, global: GlobalId, offset: i32) -> VReg {
        self.constant(Type::PTR, Constant::Symbol { symbol: Symbol::Global(global), offset, binds_locally: true })
    }

    fn global_address(&mut self, id: GlobalId, offset: i32, size: u8) -> Address {
        let (global, types) = (&self.module.globals[id], &self.module.types);
        if let GlobalKind::Variable { ty, .. } = global.kind {
            let align = global.align.unwrap_or_else(|| types.align(ty));
            if align.at_offset(offset as u64).bytes() >= size.into() {
                // Offsets within one unit of alignment are in one page.
                let page_offset = offset & -(align.bytes().min(PAGE_BYTES) as i32);
                let symbol = Symbol::Global(id);
                let page = self.partial_constant(
                    Constant::Symbol { symbol, offset: page_offset, binds_locally: true },
                    |lowering, page| {
                        let symbol = lowering.symbol(symbol, page_offset.into());
                        lowering.machine.build(ADRP, 8, (page, symbol))
                    },
                );
                return Address { index: self.symbol(symbol, offset.into()).into(), ..Address::new(page, 0) };
            }
        }
        let near = if is_offset(offset.into(), size) { offset } else { 0 };
        Address::new(self.local_address(id, offset - near), near)
    }

    /// `base + (index << shift)`, with any extension of the index from 32 bits folded in.
    pub fn indexed(&mut self, base: VReg, index: Value, shift: u8) -> Address {
        let (index, extension) = match self.foldable_extension(index).filter(|found| found.bits == 32) {
            Some(found) => {
                (found.source, if found.is_signed { IndexExtension::Sign32 } else { IndexExtension::Zero32 })
            }
            None => (index, IndexExtension::None),
        };
        Address { extension, ..Address::indexed(base, self.register(index), shift) }
    }

    /// Computes an address.
    pub fn offset(&mut self, result: VReg, value: Value) {
        let accepts = |mode: &AddressMode| match (mode.base, mode.index) {
            (AddressBase::Value(_), Some(_)) => mode.offset == 0,
            (AddressBase::Value(_), None) => is_arithmetic(mode.offset.unsigned_abs().into()),
            _ => true,
        };
        let Some(mode) = self.offset_mode(value, accepts) else {
            let Kind::Offset { base, index, scale } = self.kind(value) else { unreachable!("the value is an offset") };
            let base = self.register(base);
            return match self.values.signed(index) {
                Some(count) => self.add_constant(result, Type::I64, base, count.wrapping_mul(scale.into())),
                None => self.multiply_accumulate(
                    result,
                    Type::I64,
                    base.into(),
                    index,
                    Factor::Constant(scale.into()),
                    false,
                ),
            };
        };
        let base = self.base_register(&mode);
        let Some(index) = mode.index else {
            return match mode.base {
                AddressBase::Value(_) if mode.offset != 0 => {
                    self.add_constant(result, Type::I64, base, mode.offset.into())
                }
                _ => self.alias(result, base),
            };
        };
        if let (0, Some(Kind::Binary(BinaryOp::Multiply, left, right))) = (mode.shift, self.foldable(index)) {
            let right = self.factor(right);
            return self.multiply_accumulate(result, Type::I64, base.into(), left, right, false);
        }
        let (family, index) = self.negated(index).map_or((Family::ADD, index), |index| (Family::SUB, index));
        let index = if mode.shift == 0 { self.modified(index) } else { self.scaled(index, mode.shift.into()) };
        self.emit_modified(family, 8, result.into(), base.into(), index);
    }
}
