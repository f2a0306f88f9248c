//! Vectors that cross calls in registers of more than 128 bits.
//!
//! Code only ever works on the lowest 128 bits of a register, and allocation knows no others. So the upper parts are
//! filled just before a call or a return, and on arrival they are saved to the frame before anything else runs.

use limpid_ir::{Align, Type, Value};
use limpid_machine::{Address, FrameObjectKind};

use crate::{ArgumentPlace, Assignment, Constant, Lowering, UpperPart};

const PART_BYTES: i32 = 16;

/// One part of a parameter or of a call's result.
pub(crate) struct Arrival {
    value: Value,
    part: u32,
    ty: Type,
    place: UpperPart,
}

/// Those among the places of `value` that are upper parts.
pub(crate) fn upper_arrivals(value: Value, places: &[(Type, ArgumentPlace)]) -> impl Iterator<Item = Arrival> {
    (0..).zip(places).filter_map(move |(part, &(ty, place))| match place {
        ArgumentPlace::Upper(place) => Some(Arrival { value, part, ty, place }),
        _ => None,
    })
}

impl Assignment {
    pub(crate) fn has_upper_parts(&self) -> bool {
        self.places.iter().any(|place| matches!(place.1, ArgumentPlace::Upper(_)))
    }
}

impl Lowering<'_> {
    /// Takes in the upper parts that have arrived, and releases all.
    pub(crate) fn receive_upper_parts(&mut self, arrivals: &[Arrival]) {
        let mut loads = Vec::new();
        for parts in arrivals.chunk_by(|first, next| first.place.register == next.place.register) {
            if self.is_needed(parts[0].value) {
                let slot = self.machine.frame.add(FrameObjectKind::Local, parts[0].place.bytes.into(), Align::of(16));
                let pointer = self.constant(Type::PTR, Constant::Frame(slot, 0));
                self.target.save_wide_register(self, parts[0].place, pointer);
                loads.extend(parts.iter().map(|arrival| (arrival, slot)));
            }
        }
        self.target.release_upper_parts(self);
        for (arrival, slot) in loads {
            let result = self.part(arrival.value, arrival.part);
            let address = Address::new(slot, PART_BYTES * i32::from(arrival.place.index));
            let load = self.target.load(self, result, arrival.ty, address);
            self.push(load);
        }
    }
}
