//! Accesses to the lanes that a mask picks.
//!
//! Every lane is accessed, without branches: one that is not picked goes to a slot of the frame instead.

use limpid_ir::{Access, BinaryOp, Build, CastOp, Kind, Predicate, Type, Value};

use crate::catalog::NamedCall;
use crate::expander::{Expander, Parts};
use crate::parts::LIMB_BITS;

/// Where the lanes of an access are.
#[derive(Clone, Copy)]
pub enum Places<'a> {
    /// Each at its own offset from this address.
    InOrder(Value),
    /// The picked ones only, one after another from this address.
    Packed(Value),
    /// One address for each.
    Scattered(&'a [Value]),
}

impl Expander<'_> {
    /// The `llvm.masked.*` intrinsics. Before LLVM 22, four of them had an alignment before the mask.
    pub(crate) fn expand_masked(&mut self, operation: &str, call: &NamedCall) -> Option<Value> {
        let is_load = matches!(operation, "load" | "gather" | "expandload");
        let (address, mask, vector) = match (is_load, call.operands) {
            (true, &([address, mask, others] | [address, _, mask, others])) => (address, mask, others),
            (false, &([vector, address, mask] | [vector, address, _, mask])) => (address, mask, vector),
            _ => return None,
        };
        let ty = self.ty(vector);
        (self.can_mask(ty, mask) && call.ty == if is_load { ty } else { Type::VOID }).then_some(())?;
        let addresses;
        let places = match (operation, self.ty(address)) {
            ("load" | "store", Type::PTR) => Places::InOrder(address),
            ("expandload" | "compressstore", Type::PTR) => Places::Packed(address),
            ("gather" | "scatter", pointers) if pointers == ty.with_element(Type::PTR) => {
                addresses = self.lanes(address);
                Places::Scattered(&addresses)
            }
            _ => return None,
        };
        Some(if is_load { self.load_masked(places, mask, vector) } else { self.store_masked(places, mask, vector) })
    }

    /// Whether `ty` is a vector whose lanes are whole bytes, and `mask` has a bit for each.
    pub(crate) fn can_mask(&self, ty: Type, mask: Value) -> bool {
        ty.is_vector() && ty.element_bits().is_multiple_of(8) && self.ty(mask) == ty.with_element(Type::I1)
    }

    /// The lanes of a mask.
    pub(crate) fn conditions(&mut self, mask: Value) -> Parts {
        let lanes = self.ty(mask).lanes();
        let first = self.held_parts(mask)[0];
        if self.arena().kind(first).is_constant() || !self.has_sign_bits(first) {
            return self.lanes(mask);
        }
        let words = self.words_of(mask);
        let test = |lane: u32| {
            let bit = self.with_constant(BinaryOp::And, words[(lane / LIMB_BITS) as usize], 1 << (lane % LIMB_BITS));
            self.compare_constant(Predicate::NE, bit, 0)
        };
        (0..lanes).map(test).collect()
    }

    /// Visits each lane that may be picked, with the address to use for it.
    fn for_each_place(
        &mut self,
        places: Places,
        mask: Value,
        element: Type,
        mut visit: impl FnMut(&mut Self, usize, Value),
    ) {
        let (bytes, mut count, mut elsewhere) = (element.bits() / 8, self.integer(Type::I64, 0), None);
        for (lane, is_picked) in self.conditions(mask).into_iter().enumerate() {
            let known = self.arena().word(is_picked, 0);
            if known == Some(0) {
                continue;
            }
            let mut address = match places {
                Places::InOrder(base) => self.offset(base, lane as i64 * i64::from(bytes)),
                Places::Packed(base) => {
                    let (index, step) = (count, self.cast(CastOp::ZeroExtend, is_picked, Type::I64));
                    count = self.binary(BinaryOp::Add, count, step);
                    self.emit(Kind::Offset { base, index, scale: bytes }, Type::PTR)
                }
                Places::Scattered(addresses) => addresses[lane],
            };
            if known.is_none() {
                let elsewhere = *elsewhere.get_or_insert_with(|| self.slot(bytes.into()));
                address = self.select(is_picked, address, elsewhere);
            }
            visit(self, lane, address);
        }
    }

    /// Lanes that are not picked come from `others`.
    pub fn load_masked(&mut self, places: Places, mask: Value, others: Value) -> Value {
        let ty = self.ty(others);
        let mut lanes = Parts::from_elem(self.poison(ty.element()), ty.lanes() as usize);
        self.for_each_place(places, mask, ty.element(), |this, lane, address| {
            lanes[lane] = this.load(ty.element(), address, Access::default());
        });
        let loaded = self.build_vector(ty, &lanes);
        if self.arena().kind(others) == Kind::Poison || self.constant(mask) == Some(1) {
            return loaded;
        }
        self.select(mask, loaded, others)
    }

    pub fn store_masked(&mut self, places: Places, mask: Value, vector: Value) -> Value {
        let (element, lanes) = (self.ty(vector).element(), self.lanes(vector));
        self.for_each_place(places, mask, element, |this, lane, address| {
            this.store(lanes[lane], address, Access::default())
        });
        self.nothing()
    }

    fn copy_to_slot(&mut self, vector: Value) -> Value {
        let slot = self.slot((self.ty(vector).bits() / 8).into());
        self.store(vector, slot, Access::default());
        slot
    }

    /// Moves the picked lanes to the start of `others`.
    pub fn compress(&mut self, vector: Value, mask: Value, others: Value) -> Value {
        let slot = self.copy_to_slot(others);
        self.store_masked(Places::Packed(slot), mask, vector);
        self.load(self.ty(vector), slot, Access::default())
    }

    /// Moves the first lanes to the picked ones of `others`.
    pub fn decompress(&mut self, vector: Value, mask: Value, others: Value) -> Value {
        let slot = self.copy_to_slot(vector);
        self.load_masked(Places::Packed(slot), mask, others)
    }
}
