//! Moving lanes: shuffles of any size, and changes of lane width, as shuffles of two registers.

use limpid_ir::{ANY_LANE, BinaryOp, Build, CastOp, Kind, List, Predicate, Type, Value, low_mask};
use smallvec::SmallVec;

use crate::constants::lane_of;
use crate::expander::{Expander, Parts};
use crate::idioms::{Excess, Idiom};
use crate::parts::{Form, Layout, is_legal, register_of};

/// For each lane of a register, a lane of the first or the second source, or `ANY_LANE`.
type Selection = SmallVec<[u64; 16]>;

/// What the upper half of a widened lane is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Filler {
    Zero,
    Sign,
    /// The lane is all ones or zero.
    Itself,
}

/// The lanes that matter, each with its source.
fn defined(selection: &[u64]) -> impl Iterator<Item = (u64, u64)> + Clone {
    (0..).zip(selection.iter().copied()).filter(|&(_, source)| source != ANY_LANE)
}

fn map_sources(selection: &[u64], map: impl Fn(u64) -> u64) -> Selection {
    selection.iter().map(|&source| if source == ANY_LANE { source } else { map(source) }).collect()
}

/// The same selection in lanes of twice the width, if it keeps pairs together.
fn in_pairs(selection: &[u64]) -> Option<Selection> {
    let merge = |pair: &[u64]| match *pair {
        [ANY_LANE, ANY_LANE] => Some(ANY_LANE),
        [ANY_LANE, high] => (high % 2 == 1).then_some(high / 2),
        [low, high] => (low % 2 == 0 && (high == ANY_LANE || high == low + 1)).then_some(low / 2),
        _ => None,
    };
    selection.chunks(2).map(merge).collect()
}

fn doubled(register: Type) -> Type {
    register_of(Type::integer(2 * register.element_bits()))
}

impl Expander<'_> {
    pub(crate) fn expand_shuffle(&mut self, first: Value, second: Value, start: u32, ty: Type) -> Option<Value> {
        let from = self.ty(first);
        if ty == from && is_legal(ty) && self.supports(Kind::Shuffle(first, second, start), ty) {
            return None;
        }
        let selection = Selection::from_slice(self.arena().shuffle_mask(start, ty));
        Some(match Form::of(ty) {
            Form::Packed => self.shuffle_parts(first, second, &selection, ty),
            Form::Mask => {
                let element = self.held_element(&[first, second]);
                let [first, second] = [first, second].map(|mask| self.spread(mask, element));
                let shuffled = self.shuffle_parts(first, second, &selection, ty.with_element(element));
                self.as_mask(shuffled)
            }
            _ => {
                let (mut sources, missing) = (self.lanes(first), self.poison(ty.element()));
                sources.extend(self.lanes(second));
                let lanes: Parts =
                    selection.iter().map(|&source| *sources.get(source as usize).unwrap_or(&missing)).collect();
                self.build_vector(ty, &lanes)
            }
        })
    }

    fn shuffle_parts(&mut self, first: Value, second: Value, selection: &[u64], ty: Type) -> Value {
        let register = Layout::of(ty).part;
        let (width, first_lanes) = (u64::from(register.lanes()), u64::from(self.ty(first).lanes()));
        let (first, second) = (self.parts(first), self.parts(second));
        let locate = |source: u64| {
            let (parts, lane) = if source < first_lanes { (&first, source) } else { (&second, source - first_lanes) };
            (parts[(lane / width) as usize], lane % width)
        };
        let mut parts = Parts::new();
        for wanted in selection.chunks(width as usize) {
            let mut sources = Parts::new();
            for (source, _) in defined(wanted).map(|(_, source)| locate(source)) {
                if !sources.contains(&source) && !self.arena().kind(source).is_undefined() {
                    sources.push(source);
                }
            }
            // The first step takes two sources, and each later one adds another to what there is.
            let mut result = sources.first().copied().unwrap_or_else(|| self.values().zero(register));
            for step in 1..sources.len().max(2) {
                let mut selection = Selection::from_elem(ANY_LANE, width as usize);
                for (lane, (source, within)) in defined(wanted).map(|(lane, source)| (lane, locate(source))) {
                    selection[lane as usize] = match sources.iter().position(|&known| known == source) {
                        Some(0) if step == 1 => within,
                        Some(position) if position < step => lane,
                        Some(position) if position == step => width + within,
                        _ => ANY_LANE,
                    };
                }
                result = self.permute(result, sources.get(step).copied().unwrap_or(result), &selection);
            }
            parts.push(result);
        }
        self.assemble(ty, &parts)
    }

    pub(crate) fn offer_shuffle(&mut self, first: Value, second: Value, selection: &[u64]) -> Option<Value> {
        let start = List::append(&mut self.values().words, selection.iter().copied()).start;
        self.offer(Kind::Shuffle(first, second, start), self.ty(first))
    }

    /// A shuffle of two registers of one type.
    pub(crate) fn permute(&mut self, first: Value, second: Value, selection: &[u64]) -> Value {
        let ty = self.ty(first);
        let (width, bits) = (u64::from(ty.lanes()), ty.element_bits());
        for (register, start) in [(first, 0), (second, width)] {
            if defined(selection).all(|(lane, source)| source == start + lane) {
                return register;
            }
        }
        if let (Some(first), Some(second)) = (self.vector_bits(first), self.vector_bits(second)) {
            let filler = defined(selection).next().map_or(0, |(_, source)| source);
            return self.vector_constant(ty, |lane| {
                let source = Some(selection[lane as usize]).filter(|&source| source != ANY_LANE).unwrap_or(filler);
                lane_of(if source < width { first } else { second }, bits, (source % width) as u32)
            });
        }
        let offered = self
            .offer_shuffle(first, second, selection)
            .or_else(|| self.offer_shuffle(second, first, &map_sources(selection, |source| source ^ width)));
        if let Some(result) = offered {
            return result;
        }
        if let Some(pairs) = in_pairs(selection).filter(|_| bits < 64) {
            let [first, second] = [first, second].map(|register| self.cast(CastOp::Bit, register, doubled(ty)));
            let shuffled = self.permute(first, second, &pairs);
            return self.cast(CastOp::Bit, shuffled, ty);
        }
        if defined(selection).all(|(lane, source)| source % width == lane) {
            let takes_first = |lane: u32| if selection[lane as usize] < width { u64::MAX } else { 0 };
            let condition = self.vector_constant(ty.as_integer(), takes_first);
            return self.blend(condition, first, second);
        }
        if bits < 32 && self.shifts_uniformly(doubled(ty)) {
            return self.permute_as_pairs(first, second, selection);
        }
        let in_place = |start| defined(selection).filter(|&(lane, source)| source == start + lane).count();
        let (mut result, start) = if in_place(0) >= in_place(width) { (first, 0) } else { (second, width) };
        for (lane, source) in defined(selection).filter(|&(lane, source)| source != start + lane) {
            let element = self.read_register_lane(if source < width { first } else { second }, (source % width) as u32);
            result = self.insert_lane(result, element, lane as u32);
        }
        result
    }

    /// Shuffles narrow lanes within lanes of twice the width. Those that go from one half of a pair to one half of a
    /// pair move together, by a shuffle and a shift.
    fn permute_as_pairs(&mut self, first: Value, second: Value, selection: &[u64]) -> Value {
        let ty = self.ty(first);
        let (wide, bits) = (doubled(ty), ty.element_bits());
        let pairs = [first, second].map(|register| self.cast(CastOp::Bit, register, wide));
        let evens: Selection = (0..u64::from(ty.lanes())).map(|lane| 2 * lane).collect();
        if defined(selection).count() > 1 && defined(selection).all(|(lane, source)| source == 2 * lane + 1) {
            let [first, second] = pairs.map(|pairs| {
                let lowered = self.shift_right(pairs, bits);
                self.cast(CastOp::Bit, lowered, ty)
            });
            return self.permute(first, second, &evens);
        }
        let mut result = self.integer(wide, 0);
        for (to, from) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let is_member = |&(lane, source): &(u64, u64)| lane % 2 == to && source % 2 == from;
            let mut moves = Selection::from_elem(ANY_LANE, wide.lanes() as usize);
            defined(selection).filter(is_member).for_each(|(lane, source)| moves[lane as usize / 2] = source / 2);
            if defined(&moves).next().is_none() {
                continue;
            }
            let moved = self.permute(pairs[0], pairs[1], &moves);
            let op = if to > from { BinaryOp::ShiftLeft } else { BinaryOp::ShiftRight };
            let mut placed = self.with_constant(op, moved, if to == from { 0 } else { bits.into() });
            // A shift has cleared the other half already.
            let is_in_the_way = |other: (u64, u64)| !is_member(&other) && (to == from || other.0 % 2 == to);
            if defined(selection).any(is_in_the_way) {
                let half = low_mask(bits) << (to as u32 * bits);
                let members =
                    self.vector_constant(wide, |pair| if moves[pair as usize] == ANY_LANE { 0 } else { half });
                placed = self.binary(BinaryOp::And, placed, members);
            }
            result = self.binary(BinaryOp::Or, result, placed);
        }
        self.cast(CastOp::Bit, result, ty)
    }

    /// Extends or truncates integer lanes of one legal width to another, doubling or halving at each step.
    pub(crate) fn resize_lanes(&mut self, vector: Value, element: Type, filler: Filler) -> Value {
        let ty = self.ty(vector);
        if ty.element() == element {
            return vector;
        }
        let (source, result) = (vector, ty.with_element(element));
        let idiom = match (ty.element_bits() < element.bits(), filler) {
            (true, Filler::Itself) => None,
            (true, _) => Some(Idiom::Extend { source, ty: result, is_signed: filler == Filler::Sign }),
            (false, Filler::Itself) => {
                Some(Idiom::Narrow { source, ty: result, excess: Excess::Absent { is_signed: true } })
            }
            (false, _) => Some(Idiom::Narrow { source, ty: result, excess: Excess::Wraps }),
        };
        if let Some(resized) = idiom.and_then(|idiom| self.offer_idiom(idiom)) {
            return resized;
        }
        let mut parts = self.parts(vector);
        while self.ty(parts[0]).element() != element {
            let register = self.ty(parts[0]);
            parts = match register.element_bits() < element.bits() {
                true => self.widen_registers(&parts, ty.lanes().div_ceil(register.lanes() / 2) as usize, filler),
                false => self.narrow_registers(&parts),
            };
        }
        self.assemble(ty.with_element(element), &parts)
    }

    /// Interleaves each register with its filler, to give `count` registers.
    fn widen_registers(&mut self, registers: &[Value], count: usize, filler: Filler) -> Parts {
        let ty = self.ty(registers[0]);
        let (width, zero) = (u64::from(ty.lanes()), self.integer(ty, 0));
        let mut widened = Parts::new();
        for &register in registers {
            let upper = match filler {
                Filler::Zero => zero,
                Filler::Itself => register,
                Filler::Sign if self.vector_bits(register).is_some() => self.sign_mask(register),
                Filler::Sign => {
                    self.compare_directly(Predicate::SLT, register, zero).unwrap_or_else(|| self.sign_mask(register))
                }
            };
            for start in [0, width / 2].into_iter().take(count - widened.len()) {
                let selection: Selection = (0..width).map(|lane| start + lane / 2 + lane % 2 * width).collect();
                let interleaved = self.permute(register, upper, &selection);
                widened.push(self.cast(CastOp::Bit, interleaved, doubled(ty)));
            }
        }
        widened
    }

    /// Keeps the low half of each lane.
    fn narrow_registers(&mut self, registers: &[Value]) -> Parts {
        let ty = register_of(Type::integer(self.ty(registers[0]).element_bits() / 2));
        let evens: Selection = (0..u64::from(ty.lanes())).map(|lane| 2 * lane).collect();
        let mut narrowed = Parts::new();
        for pair in registers.chunks(2) {
            let first = self.cast(CastOp::Bit, pair[0], ty);
            let second = pair.get(1).map_or(first, |&second| self.cast(CastOp::Bit, second, ty));
            narrowed.push(self.permute(first, second, &evens));
        }
        narrowed
    }
}
