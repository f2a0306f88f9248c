//! Atomic operations that the target lacks: as loops round a compare-and-exchange, or as calls of libatomic.
//!
//! Only libatomic's functions for any size are called. They are lock-free wherever its others are, so the two mix.

use limpid_ir::{Access, Align, AtomicOp, BinaryOp, Build, Kind, Ordering, Predicate, Type, Value};

use crate::expander::Expander;
use crate::parts::is_legal;

/// The integer that has the size of a type.
fn integer_for(ty: Type) -> Type {
    Type::integer(ty.bits())
}

fn is_aligned(ty: Type, access: Access) -> bool {
    access.align.bytes() * 8 >= ty.bits().into()
}

fn is_register(ty: Type) -> bool {
    ty.is_integer_or_pointer() && is_legal(ty)
}

fn in_slot() -> Access {
    Access::aligned(Align::of(16))
}

impl Expander<'_> {
    /// C's `memory_order`, as an argument.
    fn memory_order(&mut self, acquires: bool, releases: bool, ordering: Ordering) -> Value {
        let order = match (acquires && ordering.acquires(), releases && ordering.releases()) {
            _ if ordering == Ordering::SequentiallyConsistent => 5,
            (true, true) => 4,
            (false, true) => 3,
            (true, false) => 2,
            (false, false) => 0,
        };
        self.integer(Type::I32, order)
    }

    fn size_of(&mut self, ty: Type) -> Value {
        self.integer(Type::I64, (ty.bits() / 8).into())
    }

    /// A slot that holds `value`.
    fn spill(&mut self, value: Value) -> Value {
        let slot = self.slot((self.ty(value).bits() / 8).into());
        self.store(value, slot, in_slot());
        slot
    }

    /// Whether an instruction compares and exchanges an aligned value of this type.
    fn has_exchange(&mut self, ty: Type, address: Value, ordering: Ordering) -> bool {
        is_register(ty)
            || ty == Type::I128 && {
                let zero = self.integer(ty, 0);
                let zero = self.reassemble(zero);
                let kind = Kind::CompareExchange { address, expected: zero, replacement: zero, ordering };
                self.supports(kind, self.module.types.pair(ty, Type::I1))
            }
    }

    /// The old value, and whether it was replaced. The address is naturally aligned.
    pub(crate) fn compare_exchange(
        &mut self,
        address: Value,
        expected: Value,
        replacement: Value,
        ordering: Ordering,
    ) -> (Value, Value) {
        let (ty, ordering) = (self.ty(expected), ordering.max(Ordering::Monotonic));
        if !self.has_exchange(ty, address, ordering) {
            return self.compare_exchange_by_call(address, expected, replacement, ordering);
        }
        let [expected, replacement] = [expected, replacement].map(|operand| self.pack(operand, false));
        let both = self.keep(
            Kind::CompareExchange { address, expected, replacement, ordering },
            self.module.types.pair(ty, Type::I1),
        );
        let both = self.receive(both, true);
        (self.extract_member(both, 0, ty), self.extract_member(both, 1, Type::I1))
    }

    fn compare_exchange_by_call(
        &mut self,
        address: Value,
        expected: Value,
        replacement: Value,
        ordering: Ordering,
    ) -> (Value, Value) {
        let ty = self.ty(expected);
        let (size, old, new) = (self.size_of(ty), self.spill(expected), self.spill(replacement));
        let [success, failure] = [true, false].map(|writes| self.memory_order(true, writes, ordering));
        let is_replaced =
            self.call_runtime("__atomic_compare_exchange", &[size, address, old, new, success, failure], Type::I8);
        (self.load(ty, old, in_slot()), self.compare_constant(Predicate::NE, is_replaced, 0))
    }

    pub(crate) fn expand_atomic_load(&mut self, ty: Type, address: Value, access: Access) -> Option<Value> {
        if is_register(ty) && is_aligned(ty, access) {
            return None;
        }
        let integer = integer_for(ty);
        let bits = if !is_aligned(ty, access) || !self.has_exchange(integer, address, access.ordering) {
            let (size, slot) = (self.size_of(ty), self.slot((ty.bits() / 8).into()));
            let order = self.memory_order(true, false, access.ordering);
            self.call_runtime("__atomic_load", &[size, address, slot, order], Type::VOID);
            self.load(integer, slot, in_slot())
        } else if is_register(integer) {
            self.load(integer, address, access)
        } else {
            let zero = self.integer(integer, 0);
            self.compare_exchange(address, zero, zero, access.ordering).0
        };
        Some(self.reinterpret(bits, ty))
    }

    pub(crate) fn expand_atomic_store(&mut self, value: Value, address: Value, access: Access) -> Option<Value> {
        let ty = self.ty(value);
        if is_register(ty) && is_aligned(ty, access) {
            return None;
        }
        let bits = self.reinterpret(value, integer_for(ty));
        if !is_aligned(ty, access) || !self.has_exchange(integer_for(ty), address, access.ordering) {
            let (size, slot, order) =
                (self.size_of(ty), self.spill(bits), self.memory_order(false, true, access.ordering));
            self.call_runtime("__atomic_store", &[size, address, slot, order], Type::VOID);
        } else if is_register(integer_for(ty)) {
            self.store(bits, address, access);
        } else {
            self.update_in_loop(AtomicOp::Exchange, address, bits, access);
        }
        Some(self.nothing())
    }

    pub(crate) fn expand_atomic(
        &mut self,
        op: AtomicOp,
        address: Value,
        value: Value,
        access: Access,
    ) -> Option<Value> {
        let ty = self.ty(value);
        if is_legal(ty)
            && ty.bits() <= 64
            && is_aligned(ty, access)
            && self.supports(Kind::Atomic { op, address, value, access }, ty)
        {
            return None;
        }
        if op == AtomicOp::Exchange && !ty.is_integer() {
            let value = self.reinterpret(value, integer_for(ty));
            let old = self.emit(Kind::Atomic { op, address, value, access }, integer_for(ty));
            return Some(self.reinterpret(old, ty));
        }
        Some(self.update_in_loop(op, address, value, access))
    }

    fn update_in_loop(&mut self, op: AtomicOp, address: Value, operand: Value, access: Access) -> Value {
        let ty = self.ty(operand);
        // This is only a guess, so it may be torn.
        let guess =
            self.load(integer_for(ty), address, Access { ordering: Ordering::NotAtomic, is_volatile: true, ..access });
        let [old] = self.repeat([guess], |this, [expected]| {
            let old = this.reinterpret(expected, ty);
            let new = updated(this, op, old, operand);
            let new = this.reinterpret(new, integer_for(ty));
            let (found, is_replaced) = match is_aligned(ty, access) {
                true => this.compare_exchange(address, expected, new, access.ordering),
                false => this.compare_exchange_by_call(address, expected, new, access.ordering),
            };
            ([found], this.not(is_replaced))
        });
        self.reinterpret(old, ty)
    }
}

/// What an operation leaves in memory.
pub(crate) fn updated(builder: &mut impl Build, op: AtomicOp, old: Value, operand: Value) -> Value {
    let op = match op {
        AtomicOp::Exchange => return operand,
        AtomicOp::Nand => {
            let both = builder.binary(BinaryOp::And, old, operand);
            return builder.not(both);
        }
        AtomicOp::IncrementWrapping => {
            let (wraps, ty) = (builder.compare(Predicate::UGE, old, operand), builder.type_of(old));
            let zero = builder.integer(ty, 0);
            let next = builder.with_constant(BinaryOp::Add, old, 1);
            return builder.select(wraps, zero, next);
        }
        AtomicOp::DecrementWrapping => {
            // Zero wraps to the largest value, which no operand is above.
            let previous = builder.with_constant(BinaryOp::Add, old, -1);
            return builder.binary(BinaryOp::UnsignedMinimum, previous, operand);
        }
        AtomicOp::SubtractConditionally => {
            let (fits, reduced) =
                (builder.compare(Predicate::UGE, old, operand), builder.binary(BinaryOp::Subtract, old, operand));
            return builder.select(fits, reduced, old);
        }
        AtomicOp::Add => BinaryOp::Add,
        AtomicOp::Subtract => BinaryOp::Subtract,
        AtomicOp::And => BinaryOp::And,
        AtomicOp::Or => BinaryOp::Or,
        AtomicOp::Xor => BinaryOp::Xor,
        AtomicOp::SignedMaximum => BinaryOp::SignedMaximum,
        AtomicOp::SignedMinimum => BinaryOp::SignedMinimum,
        AtomicOp::UnsignedMaximum => BinaryOp::UnsignedMaximum,
        AtomicOp::UnsignedMinimum => BinaryOp::UnsignedMinimum,
        AtomicOp::SubtractSaturating => BinaryOp::UnsignedSubtractSaturating,
        AtomicOp::FloatAdd => BinaryOp::FloatAdd,
        AtomicOp::FloatSubtract => BinaryOp::FloatSubtract,
        AtomicOp::MaximumNumber => BinaryOp::MaximumNumber,
        AtomicOp::MinimumNumber => BinaryOp::MinimumNumber,
        AtomicOp::Maximum => BinaryOp::Maximum,
        AtomicOp::Minimum => BinaryOp::Minimum,
    };
    builder.binary(op, old, operand)
}
