//! Copying, filling and comparing memory: in line for small constant lengths, and otherwise by the C library.

use hashbrown::HashSet;
use limpid_ir::{
    Access, BinaryOp, Build, CastOp, FunctionFlags, Intrinsic, Kind, List, Predicate, Type, Value, Values,
};
use smallvec::SmallVec;

use crate::catalog::NamedCall;
use crate::expander::{Expander, Parts};

/// The most accesses of the widest kind that a copy or fill is written as.
const UNROLLED_ACCESSES: u64 = 8;
const COMPARED_BYTES: u64 = 32;

type Accesses = SmallVec<[(u64, Type); 16]>;

/// The accesses of at most `widest` bytes that cover `length` bytes. The last may go back over those before it.
fn cover(length: u64, widest: u64, may_overlap: bool) -> Accesses {
    let (mut accesses, mut done) = (Accesses::new(), 0);
    while done < length {
        let left = length - done;
        let overlaps = may_overlap && done > 0 && left < widest;
        let size = if overlaps { left.next_power_of_two() } else { widest.min(1 << left.ilog2()) };
        let start = done.min(length - size);
        accesses.push((start, if size == 16 { Type::V16I8 } else { Type::integer(8 * size as u32) }));
        done = start + size;
    }
    accesses
}

/// The calls that have a user other than a comparison with zero for equality.
fn find_inspected_calls(values: &Values) -> HashSet<Value> {
    let mut calls = HashSet::new();
    for (user, instruction) in values.instructions.entries() {
        let is_test = match instruction.kind {
            Kind::Compare(predicate, _, right) => predicate.is_equality() && values.unsigned(right) == Some(0),
            _ => false,
        };
        values.for_each_operand(user, |operand| {
            if !is_test && values.ty(operand) == Type::I32 && matches!(values.kind(operand), Kind::Call(..)) {
                calls.insert(operand);
            }
        });
    }
    calls
}

impl Expander<'_> {
    /// `memcpy`, `memmove`, `memset` and their forms that must not call anything.
    pub(crate) fn transfer_memory(&mut self, intrinsic: Intrinsic, operands: [Value; 4]) {
        use Intrinsic::*;
        let [destination, source, length, is_volatile] = operands;
        let is_fill = matches!(intrinsic, MemorySet | MemorySetInline);
        let access = Access { is_volatile: self.arena().unsigned(is_volatile) != Some(0), ..Access::default() };
        let flags = self.module.header(self.builder.function.id).attributes.flags;
        let widest = if flags.contains(FunctionFlags::NO_IMPLICIT_FLOAT) { 8 } else { 16 };
        let is_in_line = |&bytes: &u64| {
            bytes <= UNROLLED_ACCESSES * widest || matches!(intrinsic, MemoryCopyInline | MemorySetInline)
        };
        let Some(bytes) = self.constant(length).filter(is_in_line) else {
            let name = if is_fill {
                "memset"
            } else if intrinsic == MemoryMove {
                "memmove"
            } else {
                "memcpy"
            };
            let source = if is_fill { self.resize(source, Type::I32, false) } else { source };
            let length = self.resize(length, Type::I64, false);
            self.call_runtime(name, &[destination, source, length], Type::PTR);
            return;
        };
        let pattern = (is_fill && bytes > 0).then(|| self.fill_pattern(source, bytes.min(widest)));
        let fetch = |this: &mut Self, ty: Type, base: Value, offset: u64| match pattern {
            Some([_, vector]) if ty.is_vector() => vector,
            Some([word, _]) => this.resize(word, ty, false),
            None => this.load_at(ty, base, offset, access),
        };
        // A fill has no source, and steps through the destination instead.
        let mut bases = [destination, if is_fill { destination } else { source }];
        let mut left = bytes;
        if bytes > 2 * UNROLLED_ACCESSES * widest {
            left = bytes % widest;
            let end = self.offset(destination, (bytes - left) as i64);
            bases = self.repeat(bases, |this, [destination, source]| {
                let value = fetch(this, cover(widest, widest, false)[0].1, source, 0);
                this.store(value, destination, access);
                let next = [destination, source].map(|base| this.offset(base, widest as i64));
                (next, this.compare(Predicate::NE, next[0], end))
            });
        }
        let accesses = cover(left, widest, !access.is_volatile);
        // A move must read everything before it writes anything.
        for batch in accesses.chunks(if intrinsic == MemoryMove { usize::MAX } else { 2 }) {
            let values: Parts = batch.iter().map(|&(offset, ty)| fetch(self, ty, bases[1], offset)).collect();
            for (value, &(offset, _)) in values.into_iter().zip(batch) {
                self.store_at(value, bases[0], offset, access);
            }
        }
    }

    /// `llvm.experimental.memset.pattern`, which stores one value a number of times.
    pub(crate) fn fill_with_pattern(&mut self, call: &NamedCall) -> Option<Value> {
        const LIBRARY_PATTERN_BYTES: u64 = 16;
        let &[start, pattern, count, is_volatile] = call.operands else { return None };
        let (types, ty) = (&self.module.types, self.ty(pattern));
        let is_valid = self.ty(start) == Type::PTR && self.ty(count).is_integer() && call.ty == Type::VOID;
        let size = (is_valid && types.is_sized(ty)).then(|| types.size(ty)).filter(|&size| size != 0)?;
        let access = Access { is_volatile: self.constant(is_volatile)? != 0, ..Access::default() };
        let (count, slot) = (self.resize(count, Type::I64, false), self.slot(size));
        let bytes = self.with_constant(BinaryOp::Multiply, count, size as i64);
        if self.module.triple.is_apple() && LIBRARY_PATTERN_BYTES.is_multiple_of(size) && access.is_plain() {
            for offset in (0..LIBRARY_PATTERN_BYTES as i64).step_by(size as usize) {
                let address = self.offset(slot, offset);
                self.store(pattern, address, access);
            }
            return Some(self.call_runtime("memset_pattern16", &[start, slot, bytes], Type::VOID));
        }
        // The loop runs at least once, so with nothing to fill it fills the slot.
        let is_empty = self.compare_constant(Predicate::EQ, count, 0);
        let start = self.select(is_empty, slot, start);
        let end = self.emit(Kind::Offset { base: start, index: bytes, scale: 1 }, Type::PTR);
        self.repeat([start], |this, [address]| {
            this.store(pattern, address, access);
            let next = this.offset(address, size as i64);
            ([next], this.compare(Predicate::ULT, next, end))
        });
        Some(self.nothing())
    }

    /// A byte repeated throughout a word, and throughout a vector if that many bytes are stored at once.
    fn fill_pattern(&mut self, byte: Value, widest: u64) -> [Value; 2] {
        let byte = self.resize(byte, Type::I8, false);
        let word = self.resize(byte, Type::I64, false);
        let word = self.with_constant(BinaryOp::Multiply, word, 0x0101_0101_0101_0101);
        if widest < 16 {
            return [word; 2];
        }
        let words = self.splat(Type::V2I64, word);
        [word, self.cast(CastOp::Bit, words, Type::V16I8)]
    }

    /// For a short `memcmp` or `bcmp` that is only tested for zero, gives a value that is zero when its result is.
    #[inline]
    pub(crate) fn compare_memory(&mut self, call: Value, operands: List) -> Option<Value> {
        let values = self.arena();
        let &[callee, first, second, length] = &values[operands] else { return None };
        let bytes = values.unsigned(length).filter(|&bytes| bytes <= COMPARED_BYTES)?;
        let Kind::Global(callee, 0) = values.kind(callee) else { return None };
        let callee = &self.module.globals[callee];
        if !matches!(&*callee.name, b"memcmp" | b"bcmp")
            || callee.is_defined()
            || [call, first, second].map(|value| values.ty(value)) != [Type::I32, Type::PTR, Type::PTR]
        {
            return None;
        }
        let attributes = &self.module.header(self.builder.function.id).attributes;
        let flags = values.calls[values.kind(call).call()?.1].flags | callee.function()?.attributes.flags;
        let is_forbidden = flags.contains(FunctionFlags::NO_BUILTIN)
            || ["no-builtins", "no-builtin-memcmp", "no-builtin-bcmp"]
                .iter()
                .any(|key| attributes.setting(key).is_some());
        let values = &self.builder.function.values;
        if is_forbidden || self.inspected_calls.get_or_insert_with(|| find_inspected_calls(values)).contains(&call) {
            return None;
        }
        let (bases, accesses) = ([first, second].map(|base| self.resolve(base)), cover(bytes, 8, true));
        let widest = accesses.first().map_or(Type::I32, |access| access.1);
        let mut difference = self.integer(widest, 0);
        for (offset, ty) in accesses {
            let [first, second] = bases.map(|base| self.load_at(ty, base, offset, Access::default()));
            let differing = self.binary(BinaryOp::Xor, first, second);
            let differing = self.resize(differing, widest, false);
            difference = self.binary(BinaryOp::Or, difference, differing);
        }
        if widest == Type::I64 {
            difference = self.compare_constant(Predicate::NE, difference, 0);
        }
        Some(self.resize(difference, Type::I32, false))
    }
}
