//! Moves between a scalar and one lane of a vector.

use limpid_ir::{Kind, Type, Value};
use limpid_machine::{Role, VReg};

use super::native::with_role;
use super::shuffle::Shuffle;
use super::{Select, exact_size};
use crate::encode::carried::Code;
use crate::features;
use crate::opcodes::*;

const PINSRB: Code = Code::of(0x660f3a20).with(Code::IMMEDIATE);
const PINSRD: Code = Code::of(0x660f3a22).with(Code::IMMEDIATE);
const INSERTPS: Code = Code::of(0x660f3a21).with(Code::IMMEDIATE);
const EXTRACTION: Code = Code::IMMEDIATE.with(Code::REVERSED).with(Code::NO_MEMORY);
const PEXTRB: Code = Code::of(0x660f3a14).with(EXTRACTION);
const PEXTRD: Code = Code::of(0x660f3a16).with(EXTRACTION);

impl Select<'_, '_> {
    pub fn lane(&self, index: Value, vector: Type) -> u8 {
        (self.values.unsigned(index).unwrap_or(0) % u64::from(vector.lanes())) as u8
    }

    pub fn select_extract(&mut self, value: Value, vector: Value, index: Value) {
        let (ty, lane) = (self.ty(value), self.lane(index, self.ty(vector)));
        let (size, byte) = (exact_size(ty), i32::from(lane * exact_size(ty)));
        if lane > 0 && size != 2 && ty.is_integer() && self.has(features::SSE41) {
            let code = if size == 1 { PEXTRB } else { PEXTRD.widened(size == 8) };
            let result = with_role(self.register(value), Role::Def);
            return self.emit_carried(self.preferred(code), result, lane.into(), vector);
        }
        let source = self.register(vector);
        if size < 4 && lane > 0 {
            let word = self.compute(Type::I32, PEXTRW, 2, (byte / 2, source));
            return if byte % 2 == 0 { self.define_as(value, word) } else { self.define(value, SHR, 4, (word, 8)) };
        }
        let lowest = if lane == 0 { source } else { self.vector(PSHUFD, 4, (0b11_10_01_00 >> (byte / 2), source)) };
        if ty.is_float() {
            self.define_as(value, lowest)
        } else {
            self.define(value, MOVD_FROM_VECTOR, size.max(4), lowest)
        }
    }

    pub fn insert_lane(&mut self, vector: Value, element: Value, lane: u8) -> VReg {
        let (ty, size) = (self.ty(element), exact_size(self.ty(element)));
        let is_first = lane == 0 && self.kind(vector).is_undefined();
        let is_alone = is_first || (lane == 0 && size >= 4 && self.values.register_bits(vector) == Some(0));
        if !is_alone && size != 2 && ty != Type::F64 && self.has(features::SSE41) {
            let (code, place) = match ty {
                Type::I8 => (PINSRB, lane),
                Type::F32 => (INSERTPS, lane << 4),
                _ => (PINSRD.widened(size == 8), lane),
            };
            return self.carried(code, [vector, element], place.into());
        } else if size == 2 && !is_first {
            let sources = (self.register(vector), i32::from(lane), self.register_or_memory(element));
            return self.vector(PINSRW, 2, sources);
        } else if size == 1 && !is_first {
            return self.insert_byte(vector, element, lane);
        }
        // All but a float that is in a register already leave the other lanes zero.
        let (scalar, has_zeros) = match self.foldable_load(element).filter(|_| size >= 4) {
            Some(pointer) => {
                let address = self.address(pointer);
                (self.vector(VECTOR_LOAD, size, address), true)
            }
            None if ty.is_float() => {
                let (whole, source) = (self.temporary(Type::V2I64), self.register(element));
                self.alias(whole, source);
                (whole, false)
            }
            None => {
                let source = self.register(element);
                (self.vector(MOVD_TO_VECTOR, size.max(4), source), true)
            }
        };
        if is_first || (is_alone && has_zeros) {
            return scalar;
        }
        let source = self.register(vector);
        if lane == 0 {
            return self.vector(MOVS, size, (source, scalar));
        }
        let words = size / 4;
        let mask = [0, 1, 2, 3].map(|word| Some(if word / words == lane { 4 + word % words } else { word }));
        self.emit_shuffle(Shuffle::of_words(mask), &mut |_, index| [source, scalar][index])
    }

    /// SSE2 inserts only words. The other byte of this one is the last to have been inserted, or else is read back.
    fn insert_byte(&mut self, vector: Value, element: Value, lane: u8) -> VReg {
        let (index, byte) = (i32::from(lane / 2), self.register(element));
        let (source, kept) = match self.foldable(vector) {
            Some(Kind::InsertElement(earlier, low, place))
                if lane % 2 == 1 && self.lane(place, Type::V16I8) == lane - 1 =>
            {
                let (is_extended, mut low) = (self.is_zero_extended(low), self.register(low));
                if !is_extended {
                    low = self.compute(Type::I32, MOVZX, 1, low);
                }
                (self.register(earlier), low)
            }
            _ => {
                let source = self.register(vector);
                let old = self.compute(Type::I32, PEXTRW, 2, (index, source));
                (source, self.compute(Type::I32, AND, 4, (old, if lane.is_multiple_of(2) { 0xff00 } else { 0xff })))
            }
        };
        let placed = match lane % 2 {
            0 => self.compute(Type::I32, MOVZX, 1, byte),
            _ => self.compute(Type::I32, SHL, 4, (byte, 8)),
        };
        let word = self.compute(Type::I32, OR, 4, (kept, placed));
        self.vector(PINSRW, 2, (source, index, word))
    }
}
