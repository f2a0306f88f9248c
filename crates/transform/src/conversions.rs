//! Casts that change a scalar's value or width. Each conversion to a float rounds once.

use limpid_ir::{Architecture, BinaryOp, Build, CastOp, FloatFormat, Kind, Predicate, Type, UnaryOp, Value};

use crate::expander::Expander;
use crate::floats::format_of;
use crate::parts::{is_legal, is_short_float};

fn is_baseline(op: CastOp, from: Type, to: Type) -> bool {
    let is_plain_float = |ty| matches!(ty, Type::F32 | Type::F64);
    match op {
        CastOp::FloatExtend | CastOp::FloatTruncate => is_plain_float(from) && is_plain_float(to),
        CastOp::FloatToSigned => is_plain_float(from) && matches!(to, Type::I32 | Type::I64),
        CastOp::SignedToFloat => matches!(from, Type::I32 | Type::I64) && is_plain_float(to),
        _ => false,
    }
}

/// The narrowest integer that instructions or libgcc convert and that has at least this many bits, and its name.
fn machine_integer(bits: u32) -> (Type, &'static str) {
    match bits {
        ..=32 => (Type::I32, "si"),
        33..=64 => (Type::I64, "di"),
        _ => (Type::I128, "ti"),
    }
}

impl Expander<'_> {
    #[inline]
    pub(crate) fn expand_cast(&mut self, op: CastOp, source: Value, ty: Type) -> Option<Value> {
        use CastOp::*;
        let from = self.ty(source);
        match op {
            Bit => self.expand_bit_cast(source, ty),
            _ if ty.is_vector() => self.expand_vector_cast(op, source, ty),
            Truncate | ZeroExtend | SignExtend => {
                (!is_legal(from) || !is_legal(ty)).then(|| self.resize_parts(source, ty, op == SignExtend))
            }
            PointerToInteger => (ty != Type::I64).then(|| {
                let address = self.cast(op, source, Type::I64);
                self.resize(address, ty, false)
            }),
            IntegerToPointer => (from != Type::I64).then(|| {
                let address = self.resize(source, Type::I64, false);
                self.cast(op, address, ty)
            }),
            AddressSpace => None,
            _ => self.expand_conversion(op, source, ty),
        }
    }

    fn expand_conversion(&mut self, op: CastOp, source: Value, ty: Type) -> Option<Value> {
        use CastOp::*;
        let from = self.ty(source);
        let can_offer = [from, ty].iter().all(|&ty| is_legal(ty) && ty != Type::I1);
        if is_baseline(op, from, ty) || can_offer && self.supports(Kind::Cast(op, source), ty) {
            return None;
        }
        Some(match op {
            FloatExtend | FloatTruncate => self.change_format(op, source, ty),
            SignedToFloat | UnsignedToFloat => self.integer_to_float(op, source, ty),
            FloatToSigned | FloatToUnsigned => self.float_to_integer(op, source, ty),
            _ => self.convert_saturating(source, ty, op == FloatToSignedSaturating),
        })
    }

    fn change_format(&mut self, op: CastOp, source: Value, ty: Type) -> Value {
        let from = self.ty(source);
        match (from, ty) {
            (Type::BFLOAT, Type::F32) => {
                let bits = self.cast(CastOp::Bit, source, Type::I16);
                let bits = self.resize(bits, Type::I32, false);
                let bits = self.shift_left(bits, 16);
                self.cast(CastOp::Bit, bits, ty)
            }
            (Type::F32, Type::BFLOAT) => self.round_to_bfloat(source),
            (_, Type::BFLOAT) => {
                let single = self.round_to_odd(source);
                self.cast(op, single, ty)
            }
            _ if is_short_float(from) && ty != Type::F32 => {
                let single = self.cast(op, source, Type::F32);
                self.cast(op, single, ty)
            }
            (Type::F80, Type::F32 | Type::F64) | (Type::F32 | Type::F64, Type::F80) => {
                self.unsupported_float(op, FloatFormat::X87, ty)
            }
            _ => {
                let verb = if op == CastOp::FloatExtend { "extend" } else { "trunc" };
                let name = format!("__{verb}{}{}2", format_of(from).mode(), format_of(ty).mode());
                // Apple's x86-64 library is older than the rule that passes a `half` in a vector register.
                let has_integer_halves =
                    self.module.triple.is_apple() && self.module.triple.architecture() == Architecture::X86_64;
                match (from, ty) {
                    (Type::HALF, _) if has_integer_halves => {
                        let bits = self.cast(CastOp::Bit, source, Type::I16);
                        let bits = self.resize(bits, Type::I32, false);
                        self.call_runtime(&name, &[bits], ty)
                    }
                    (Type::F32 | Type::F64, Type::HALF) if has_integer_halves => {
                        let bits = self.call_runtime(&name, &[source], Type::I16);
                        self.cast(CastOp::Bit, bits, ty)
                    }
                    _ => self.call_runtime(&name, &[source], ty),
                }
            }
        }
    }

    fn round_to_bfloat(&mut self, single: Value) -> Value {
        let bits = self.cast(CastOp::Bit, single, Type::I32);
        let upper = self.shift_right(bits, 16);
        let is_odd = self.keep_low_bits(upper, 1);
        let almost_half = self.with_constant(BinaryOp::Add, bits, 0x7fff);
        let rounded = self.binary(BinaryOp::Add, almost_half, is_odd);
        let rounded = self.shift_right(rounded, 16);
        let (is_nan, quiet) =
            (self.compare(Predicate::UNO, single, single), self.with_constant(BinaryOp::Or, upper, 0x40));
        let result = self.select(is_nan, quiet, rounded);
        let result = self.resize(result, Type::I16, false);
        self.cast(CastOp::Bit, result, Type::BFLOAT)
    }

    /// Rounds to whichever neighbouring `float` is odd, after which rounding to fewer digits is still right.
    fn round_to_odd(&mut self, source: Value) -> Value {
        let nearest = self.cast(CastOp::FloatTruncate, source, Type::F32);
        let back = self.cast(CastOp::FloatExtend, nearest, self.ty(source));
        let [rounded, exact] = [back, source].map(|value| self.unary(UnaryOp::FloatAbsolute, value));
        let [went_up, is_inexact] = [Predicate::OGT, Predicate::ONE].map(|predicate| {
            let holds = self.compare(predicate, rounded, exact);
            self.resize(holds, Type::I32, false)
        });
        let bits = self.cast(CastOp::Bit, nearest, Type::I32);
        let truncated = self.binary(BinaryOp::Subtract, bits, went_up);
        let odd = self.binary(BinaryOp::Or, truncated, is_inexact);
        self.cast(CastOp::Bit, odd, Type::F32)
    }

    fn integer_to_float(&mut self, op: CastOp, source: Value, ty: Type) -> Value {
        let (from, is_signed) = (self.ty(source), op == CastOp::SignedToFloat);
        let (machine, mode) = machine_integer(from.bits());
        if is_short_float(ty) {
            // An integer that `float` has to round is infinite as a `half`, but not as a `bfloat`.
            let single = match ty == Type::BFLOAT && from.bits() > 24 {
                true => self.convert_leading_bits(source, Type::F32, 24, is_signed),
                false => self.cast(op, source, Type::F32),
            };
            return self.cast(CastOp::FloatTruncate, single, ty);
        }
        if from.bits() > 128 {
            return self.convert_leading_bits(source, ty, 128, is_signed);
        }
        if from != machine {
            let extended = self.resize(source, machine, is_signed);
            return self.cast(CastOp::SignedToFloat, extended, ty);
        }
        if from == Type::I128 || ty == Type::F128 {
            let name = format!("__float{}{mode}{}", if is_signed { "" } else { "un" }, format_of(ty).mode());
            return self.call_runtime(&name, &[source], ty);
        }
        if is_signed {
            return self.unsupported_float(op, format_of(ty), ty);
        }
        if from == Type::I32 {
            let extended = self.resize(source, Type::I64, false);
            return self.cast(CastOp::SignedToFloat, extended, ty);
        }
        let is_large = self.compare_constant(Predicate::SLT, source, 0);
        if ty == Type::F80 {
            let (converted, wrap) = (self.cast(CastOp::SignedToFloat, source, ty), self.float_power_of_two(ty, 64));
            let corrected = self.binary(BinaryOp::FloatAdd, converted, wrap);
            return self.select(is_large, corrected, converted);
        }
        // The bit that halving drops is kept, since it may break a tie.
        let (half, dropped) = (self.shift_right(source, 1), self.keep_low_bits(source, 1));
        let half = self.binary(BinaryOp::Or, half, dropped);
        let small = self.select(is_large, half, source);
        let converted = self.cast(CastOp::SignedToFloat, small, ty);
        let doubled = self.binary(BinaryOp::FloatAdd, converted, converted);
        self.select(is_large, doubled, converted)
    }

    /// Converts the `window` most significant bits, with the last set if any below it is, and scales the result.
    fn convert_leading_bits(&mut self, source: Value, ty: Type, window: u32, is_signed: bool) -> Value {
        let (from, format) = (self.ty(source), format_of(ty));
        let magnitude = if is_signed { self.unary(UnaryOp::Absolute, source) } else { source };
        let zeros = self.unary(UnaryOp::LeadingZeros, magnitude);
        let (zeros, most) =
            (self.resize(zeros, Type::I32, false), self.integer(Type::I32, (from.bits() - window).into()));
        let excess = self.binary(BinaryOp::UnsignedSubtractSaturating, most, zeros);

        let amount = self.resize(excess, from, false);
        let leading = self.binary(BinaryOp::ShiftRight, magnitude, amount);
        let trailing = self.unary(UnaryOp::TrailingZeros, magnitude);
        let trailing = self.resize(trailing, Type::I32, false);
        let is_inexact = self.compare(Predicate::ULT, trailing, excess);
        let [leading, sticky] = [leading, is_inexact].map(|bits| self.resize(bits, Type::integer(window), false));
        let leading = self.binary(BinaryOp::Or, leading, sticky);
        let converted = self.cast(CastOp::UnsignedToFloat, leading, ty);

        let exponent = self.with_constant(BinaryOp::UnsignedMinimum, excess, i64::from(format.bias()) + 1);
        let exponent = self.resize(exponent, ty.as_integer(), false);
        let exponent = self.shift_left(exponent, format.significand_bits());
        let one = self.values().from_bits(ty.as_integer(), format.power_of_two(0));
        let scale = self.binary(BinaryOp::Add, one, exponent);
        let scale = self.cast(CastOp::Bit, scale, ty);
        let scaled = self.binary(BinaryOp::FloatMultiply, converted, scale);
        if !is_signed {
            return scaled;
        }
        let (is_negative, negated) =
            (self.compare_constant(Predicate::SLT, source, 0), self.unary(UnaryOp::FloatNegate, scaled));
        self.select(is_negative, negated, scaled)
    }

    fn float_to_integer(&mut self, op: CastOp, source: Value, ty: Type) -> Value {
        let (from, is_signed) = (self.ty(source), op == CastOp::FloatToSigned);
        let (machine, mode) = machine_integer(ty.bits());
        if is_short_float(from) {
            let single = self.cast(CastOp::FloatExtend, source, Type::F32);
            return self.cast(op, single, ty);
        }
        if ty.bits() > 128 {
            return self.shift_significand(source, ty, is_signed);
        }
        if ty == Type::I128 || ty == machine && from == Type::F128 {
            let name = format!("__fix{}{}{mode}", if is_signed { "" } else { "uns" }, format_of(from).mode());
            return self.call_runtime(&name, &[source], ty);
        }
        if ty != machine || ty == Type::I32 && !is_signed {
            let converted = self.cast(CastOp::FloatToSigned, source, machine_integer(ty.bits() + 1).0);
            return self.resize(converted, ty, false);
        }
        if is_signed {
            return self.unsupported_float(op, format_of(from), ty);
        }
        self.unsigned_through_signed(source, ty)
    }

    /// For scalars and vectors. The upper half of the range is moved down before it is converted.
    pub(crate) fn unsigned_through_signed(&mut self, source: Value, ty: Type) -> Value {
        let (limit, sign) = (self.float_power_of_two(self.ty(source), ty.element_bits() - 1), self.signed_minimum(ty));
        let reduced = self.binary(BinaryOp::FloatSubtract, source, limit);
        let [small, large] = [source, reduced].map(|value| self.cast(CastOp::FloatToSigned, value, ty));
        let large = self.binary(BinaryOp::Xor, large, sign);
        let is_small = self.compare(Predicate::OLT, source, limit);
        self.select(is_small, small, large)
    }

    /// Converts to an integer of more than 128 bits by moving the significand to where the exponent says.
    fn shift_significand(&mut self, source: Value, ty: Type, is_signed: bool) -> Value {
        let (format, bits_type) = (format_of(self.ty(source)), self.ty(source).as_integer());
        let fraction_bits = format.significand_bits() - u32::from(format == FloatFormat::X87);
        let bits = self.cast(CastOp::Bit, source, bits_type);
        let one = self.single_bit(bits_type, fraction_bits);
        let fraction_mask = self.values().from_bits(bits_type, (1 << fraction_bits) - 1);
        let fraction = self.binary(BinaryOp::And, bits, fraction_mask);
        let significand = self.binary(BinaryOp::Or, fraction, one);

        let exponent = self.shift_right(bits, format.significand_bits());
        let exponent = self.resize(exponent, Type::I32, false);
        let exponent = self.keep_low_bits(exponent, format.exponent_bits());
        let whole = self.integer(Type::I32, (format.bias() + fraction_bits).into());
        let up = self.binary(BinaryOp::UnsignedSubtractSaturating, exponent, whole);
        let down = self.binary(BinaryOp::UnsignedSubtractSaturating, whole, exponent);
        let down = self.with_constant(BinaryOp::UnsignedMinimum, down, i64::from(fraction_bits) + 1);

        let (down, up) = (self.resize(down, bits_type, false), self.resize(up, ty, false));
        let truncated = self.binary(BinaryOp::ShiftRight, significand, down);
        let truncated = self.resize(truncated, ty, false);
        let magnitude = self.binary(BinaryOp::ShiftLeft, truncated, up);
        if !is_signed {
            return magnitude;
        }
        let signs = self.sign_mask(bits);
        let signs = self.resize(signs, ty, true);
        self.apply_sign(magnitude, signs)
    }

    /// For scalars and vectors. The plain conversion's result is used only where it is not poison.
    pub(crate) fn convert_saturating(&mut self, source: Value, ty: Type, is_signed: bool) -> Value {
        let from = self.ty(source);
        if is_short_float(from) {
            let single = self.cast(CastOp::FloatExtend, source, Type::F32);
            let op = if is_signed { CastOp::FloatToSignedSaturating } else { CastOp::FloatToUnsignedSaturating };
            return self.cast(op, single, ty);
        }
        let plain = self.cast(if is_signed { CastOp::FloatToSigned } else { CastOp::FloatToUnsigned }, source, ty);
        let (format, exponent) = (format_of(from), ty.element_bits() - u32::from(is_signed));
        let (limit, zero) = (self.float_power_of_two(from, exponent), self.integer(ty, 0));
        let maximum = if is_signed { self.signed_maximum(ty) } else { self.integer(ty, -1) };
        let is_large = self.compare(Predicate::OGE, source, limit);
        let capped = self.select(is_large, maximum, plain);
        if !is_signed {
            let float_zero = self.values().zero(from);
            let is_positive = self.compare(Predicate::OGT, source, float_zero);
            return self.select(is_positive, capped, zero);
        }
        let lowest = self.values().from_bits(from, format.power_of_two(exponent) | 1 << (format.bits() - 1));
        let (is_small, minimum) = (self.compare(Predicate::OLE, source, lowest), self.signed_minimum(ty));
        let clamped = self.select(is_small, minimum, capped);
        let is_nan = self.compare(Predicate::UNO, source, source);
        self.select(is_nan, zero, clamped)
    }
}
