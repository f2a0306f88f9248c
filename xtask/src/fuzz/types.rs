//! The types of a random program, and their constants.

use std::fmt;

use fastrand::Rng;

use crate::random::Choose;
use crate::toolchain::Target;

/// No value is larger.
pub const MOST_BITS: u32 = 2048;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Element {
    Integer(u32),
    Half,
    Float,
    Double,
    Extended,
    Quad,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Type {
    pub element: Element,
    /// `None` for a scalar.
    pub lanes: Option<u32>,
}

impl Type {
    pub const fn integer(bits: u32) -> Type {
        Type { element: Element::Integer(bits), lanes: None }
    }

    pub fn random(rng: &mut Rng, target: Target) -> Type {
        let (usual, narrow, wide) = (8 << rng.u32(..4), rng.u32(1..64), rng.u32(65..300));
        let integers = [(12, usual), (1, 1), (4, narrow), (1, 128), (2, wide)];
        let integer = Element::Integer(rng.weighted(&integers));
        let long = if target == Target::X86_64 && rng.bool() { Element::Extended } else { Element::Quad };
        let element =
            rng.weighted(&[(20, integer), (3, Element::Float), (3, Element::Double), (1, Element::Half), (1, long)]);
        let scalar = Type { element, lanes: None };
        let (regular, odd) = (1 << rng.u32(..7), rng.u32(1..20));
        let lanes = rng.weighted(&[(3, regular), (2, odd), (2, (128 / scalar.element_bits()).max(1))]);
        if rng.bool() && scalar.suits(lanes) && lanes * scalar.element_bits() <= MOST_BITS / 2 {
            scalar.with_lanes(Some(lanes))
        } else {
            scalar
        }
    }

    /// Whether there may be a vector of this many of its elements.
    pub fn suits(self, lanes: u32) -> bool {
        self.element != Element::Extended && self.element_bits() <= 128 && lanes * self.element_bits() <= MOST_BITS
    }

    pub fn with_lanes(self, lanes: Option<u32>) -> Type {
        Type { lanes, ..self }
    }

    /// The integers of this shape that have `bits` bits each.
    pub fn with_bits(self, bits: u32) -> Type {
        Type { element: Element::Integer(bits), ..self }
    }

    pub fn is_float(self) -> bool {
        !matches!(self.element, Element::Integer(_))
    }

    pub fn element_bits(self) -> u32 {
        match self.element {
            Element::Integer(bits) => bits,
            Element::Half => 16,
            Element::Float => 32,
            Element::Double => 64,
            Element::Extended => 80,
            Element::Quad => 128,
        }
    }

    pub fn bits(self) -> u32 {
        self.element_bits() * self.lanes.unwrap_or(1)
    }

    /// As it is in the name of an intrinsic.
    pub fn mangled(self) -> String {
        let lanes = self.lanes.map(|lanes| format!("v{lanes}")).unwrap_or_default();
        format!("{lanes}{}{}", if self.is_float() { 'f' } else { 'i' }, self.element_bits())
    }

    /// The constant whose every lane is `scalar`.
    pub fn splat(self, scalar: impl fmt::Display) -> String {
        match self.lanes {
            Some(_) => format!("splat ({} {scalar})", self.with_lanes(None)),
            None => scalar.to_string(),
        }
    }

    /// The constant with a lane from each call of `lane`.
    pub fn constant(self, mut lane: impl FnMut() -> String) -> String {
        let Some(lanes) = self.lanes else { return lane() };
        let lanes: Vec<_> = (0..lanes).map(|_| format!("{} {}", self.with_lanes(None), lane())).collect();
        format!("<{}>", lanes.join(", "))
    }

    pub fn random_constant(self, rng: &mut Rng) -> String {
        if rng.percent(60) { self.splat(self.random_lane(rng)) } else { self.constant(|| self.random_lane(rng)) }
    }

    fn random_lane(self, rng: &mut Rng) -> String {
        let Element::Integer(bits) = self.element else {
            let magnitude = rng.pick(&[0.0, 0.375, 0.5, 1.0, 1.0, 2.0, 2.5, 3.0, 255.0, 32768.0, f64::INFINITY]);
            return self.float(if rng.percent(30) { -magnitude } else { magnitude });
        };
        let bits = bits.min(128);
        let (power, any, small) = (1i128 << rng.u32(..bits), rng.i128(..), rng.i128(-4..20));
        let top = 1i128 << (bits - 1);
        let choices = [small, small, power, power.wrapping_sub(1), !power, top, !top, any, any >> rng.u32(..128)];
        (rng.pick(&choices) << (128 - bits) >> (128 - bits)).to_string()
    }

    /// One lane of a float type. `number` must fit it, and not be subnormal.
    pub fn float(self, number: f64) -> String {
        let bits = number.to_bits();
        let (sign, fraction) = (bits >> 63 << 15, bits << 12);
        let exponent = match bits >> 52 & 0x7ff {
            0 => 0,
            0x7ff => 0x7fff,
            biased => biased + 16383 - 1023,
        };
        match self.element {
            Element::Extended => format!("0xK{:04X}{:016X}", sign | exponent, exponent.min(1) << 63 | fraction >> 1),
            Element::Quad => format!("0xL{:016X}{:016X}", fraction << 48, (sign | exponent) << 48 | fraction >> 16),
            _ => format!("0x{bits:016X}"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (self.lanes, self.element) {
            (Some(lanes), _) => write!(formatter, "<{lanes} x {}>", self.with_lanes(None)),
            (_, Element::Integer(bits)) => write!(formatter, "i{bits}"),
            (_, Element::Half) => formatter.write_str("half"),
            (_, Element::Float) => formatter.write_str("float"),
            (_, Element::Double) => formatter.write_str("double"),
            (_, Element::Extended) => formatter.write_str("x86_fp80"),
            (_, Element::Quad) => formatter.write_str("fp128"),
        }
    }
}
