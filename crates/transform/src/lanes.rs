//! Taking vectors apart and putting them together, one lane at a time.

use limpid_ir::{Access, Align, BinaryOp, Build, CastOp, InstructionFlags, Kind, Predicate, Type, Value};
use smallvec::SmallVec;

use crate::expander::{Expander, Parts};
use crate::parts::{Form, Layout, is_legal, mask_element, register_of};

impl Expander<'_> {
    pub fn lanes(&mut self, vector: Value) -> Parts {
        let ty = self.ty(vector);
        let (element, count) = (ty.element(), ty.lanes() as usize);
        match (self.arena().kind(vector), Form::of(ty)) {
            (Kind::Elements(lanes), _) => {
                lanes.range().map(|index| self.resolve(self.arena().operands[index])).collect()
            }
            (Kind::Zero, _) => Parts::from_elem(self.integer(element, 0), count),
            (kind @ (Kind::Undefined | Kind::Poison), _) => Parts::from_elem(self.values().add(kind, element), count),
            (_, Form::Scalarized) => {
                let parts = self.parts(vector);
                parts.chunks(parts.len() / count).map(|lane| self.assemble(element, lane)).collect()
            }
            _ => {
                let parts = self.held_parts(vector);
                (0..ty.lanes()).map(|lane| self.read_lane(&parts, lane, element)).collect()
            }
        }
    }

    pub(crate) fn lanes_or_copies(&mut self, value: Value, count: u32) -> Parts {
        if self.ty(value).is_vector() { self.lanes(value) } else { Parts::from_elem(value, count as usize) }
    }

    /// One lane of a vector that is held in vector registers.
    fn read_lane(&mut self, parts: &[Value], lane: u32, element: Type) -> Value {
        let register = self.ty(parts[0]);
        let held = self.read_register_lane(parts[(lane / register.lanes()) as usize], lane % register.lanes());
        if element == Type::I1 { self.cast(CastOp::Truncate, held, element) } else { self.reinterpret(held, element) }
    }

    /// Looks through the inserts that made the register, so that a run of scalar steps stays in scalars.
    pub(crate) fn read_register_lane(&mut self, mut register: Value, lane: u32) -> Value {
        let ty = self.ty(register);
        for _ in 0..=ty.lanes() {
            match self.arena().kind(register) {
                Kind::InsertElement(_, element, index) if self.arena().unsigned(index) == Some(lane.into()) => {
                    return element;
                }
                Kind::InsertElement(earlier, ..) => register = earlier,
                Kind::Elements(lanes) => return self.arena()[lanes][lane as usize],
                Kind::Zero => return self.integer(ty.element(), 0),
                Kind::Undefined | Kind::Poison => return self.poison(ty.element()),
                _ => break,
            }
        }
        self.extract_lane(register, lane)
    }

    /// A scalar as it is held in a lane of `register`.
    fn as_lane(&mut self, scalar: Value, register: Type) -> Value {
        match self.ty(scalar) {
            Type::I1 => self.cast(CastOp::SignExtend, scalar, register.element()),
            _ => self.reinterpret(scalar, register.element()),
        }
    }

    pub fn build_vector(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let parts = self.parts_from_lanes(ty, lanes);
        self.assemble(ty, &parts)
    }

    pub(crate) fn parts_from_lanes(&mut self, ty: Type, lanes: &[Value]) -> Parts {
        let layout = Layout::of(ty);
        if layout.form == Form::Scalarized {
            return lanes.iter().flat_map(|&lane| self.parts(lane)).collect();
        }
        lanes.chunks(layout.part.lanes() as usize).map(|lanes| self.build_register(layout.part, lanes)).collect()
    }

    /// Lanes that are missing or undefined repeat a constant one, which keeps a uniform constant uniform.
    fn build_register(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let lanes: SmallVec<[Option<Value>; 16]> = lanes
            .iter()
            .map(|&lane| (!self.arena().kind(lane).is_undefined()).then(|| self.as_lane(lane, ty)))
            .collect();
        let bits: SmallVec<[Option<u64>; 16]> = lanes.iter().map(|&lane| self.arena().unsigned(lane?)).collect();
        let mut register = match bits.iter().flatten().next() {
            Some(&filler) => {
                self.vector_constant(ty, |lane| bits.get(lane as usize).copied().flatten().unwrap_or(filler))
            }
            None if lanes.iter().all(Option::is_none) => self.values().zero(ty),
            None => self.poison(ty),
        };
        for (index, (lane, bits)) in lanes.into_iter().zip(bits).enumerate() {
            if let (Some(lane), None) = (lane, bits) {
                register = self.insert_lane(register, lane, index as u32);
            }
        }
        register
    }

    /// The vector of type `ty` whose every lane is `scalar`.
    pub fn splat(&mut self, ty: Type, scalar: Value) -> Value {
        if self.arena().word(scalar, 0).is_some() {
            return self.build_vector(ty, &Parts::from_elem(scalar, ty.lanes() as usize));
        }
        let first = self.build_vector(ty.element().vector(1), &[scalar]);
        self.shuffle(first, first, std::iter::repeat_n(0, ty.lanes() as usize))
    }

    /// The last resort: the same operation on scalars, for the lanes that the type has and no others.
    pub(crate) fn lane_by_lane(&mut self, mut kind: Kind, ty: Type, flags: InstructionFlags) -> Value {
        let mut operands: SmallVec<[Parts; 3]> = SmallVec::new();
        kind.visit_operands(|operand| operands.push(self.lanes_or_copies(*operand, ty.lanes())));
        let mut results = Parts::new();
        for lane in 0..ty.lanes() as usize {
            let mut operands = operands.iter();
            kind.visit_operands(|operand| *operand = operands.next().map_or(*operand, |lanes| lanes[lane]));
            results.push(self.emit_with(kind, ty.element(), flags));
        }
        self.build_vector(ty, &results)
    }

    fn is_legal_lane(&self, vector: Value, index: Value) -> bool {
        let ty = self.ty(vector);
        is_legal(ty)
            && is_legal(self.ty(index))
            && self.arena().unsigned(index).is_some_and(|lane| lane < ty.lanes().into())
    }

    pub(crate) fn expand_extract(&mut self, vector: Value, index: Value) -> Option<Value> {
        if self.is_legal_lane(vector, index) {
            return None;
        }
        let ty = self.ty(vector);
        let element = ty.element();
        Some(match (self.constant(index), Form::of(ty)) {
            (Some(lane), _) if lane >= ty.lanes().into() => self.poison(element),
            (Some(lane), Form::Scalarized) => {
                let (parts, count) = (self.parts(vector), Layout::of(element).count as usize);
                self.assemble(element, &parts[lane as usize * count..][..count])
            }
            (Some(lane), _) => {
                let parts = self.held_parts(vector);
                self.read_lane(&parts, lane as u32, element)
            }
            (None, Form::Scalarized) => {
                let (lanes, index) = (self.lanes(vector), self.resize(index, Type::I32, false));
                lanes.iter().enumerate().skip(1).fold(lanes[0], |chosen, (number, &lane)| {
                    let is_this = self.compare_constant(Predicate::EQ, index, number as i64);
                    self.select(is_this, lane, chosen)
                })
            }
            (None, Form::Mask) => {
                let integers = self.spread_as_held(vector);
                let lane = self.emit(Kind::ExtractElement(integers, index), self.ty(integers).element());
                self.cast(CastOp::Truncate, lane, element)
            }
            (None, _) => {
                let (_, address) = self.spill_for_index(vector, index);
                self.load(element, address, Access::aligned(Align::of((element.bits() / 8).into())))
            }
        })
    }

    pub(crate) fn expand_insert(&mut self, vector: Value, element: Value, index: Value) -> Option<Value> {
        if self.is_legal_lane(vector, index) {
            return None;
        }
        let ty = self.ty(vector);
        Some(match (self.constant(index), Form::of(ty)) {
            (Some(lane), _) if lane >= ty.lanes().into() => self.poison(ty),
            (Some(lane), Form::Scalarized) => {
                let (mut parts, inserted) = (self.parts(vector), self.parts(element));
                parts[lane as usize * inserted.len()..][..inserted.len()].copy_from_slice(&inserted);
                self.assemble(ty, &parts)
            }
            (Some(lane), _) => {
                let mut parts = self.held_parts(vector);
                let register = self.ty(parts[0]);
                let (part, element) =
                    (&mut parts[(lane as u32 / register.lanes()) as usize], self.as_lane(element, register));
                *part = self.insert_lane(*part, element, lane as u32 % register.lanes());
                self.assemble(ty, &parts)
            }
            (None, Form::Scalarized) => {
                let (mut lanes, index) = (self.lanes(vector), self.resize(index, Type::I32, false));
                for (number, lane) in lanes.iter_mut().enumerate() {
                    let is_this = self.compare_constant(Predicate::EQ, index, number as i64);
                    *lane = self.select(is_this, element, *lane);
                }
                self.build_vector(ty, &lanes)
            }
            (None, Form::Mask) => {
                let integers = self.spread(vector, mask_element(ty.lanes()));
                let element = self.as_lane(element, self.ty(integers));
                let changed = self.emit(Kind::InsertElement(integers, element, index), self.ty(integers));
                self.as_mask(changed)
            }
            (None, _) => {
                let (slot, address) = self.spill_for_index(vector, index);
                self.store(element, address, Access::aligned(Align::of((ty.element_bits() / 8).into())));
                let reloaded = self.load(whole_registers(ty), slot, Access::aligned(Align::of(16)));
                self.retype(reloaded, ty)
            }
        })
    }

    /// Stores a vector in a slot. Gives the slot and the address of a lane, which is within it whatever the index.
    fn spill_for_index(&mut self, vector: Value, index: Value) -> (Value, Value) {
        let ty = self.ty(vector);
        let (lanes, scale) = (ty.lanes().next_power_of_two(), ty.element_bits() / 8);
        let (slot, padded) = (self.slot((lanes * scale).into()), self.retype(vector, whole_registers(ty)));
        self.store(padded, slot, Access::aligned(Align::of(16)));
        let index = self.resize(index, Type::I64, false);
        let index = self.with_constant(BinaryOp::And, index, (lanes - 1).into());
        (slot, self.emit(Kind::Offset { base: slot, index, scale }, Type::PTR))
    }
}

/// The vector type that has the same parts and no padding.
fn whole_registers(ty: Type) -> Type {
    let register = register_of(ty.element());
    register.element().vector(ty.lanes().next_multiple_of(register.lanes()))
}
