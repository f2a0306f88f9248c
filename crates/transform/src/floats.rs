//! Float arithmetic that the target lacks: on the bits, through `float`, or by a call of libgcc or libm.

use limpid_ir::{
    Access, Align, BinaryOp, Build, CastOp, FloatFormat, InstructionFlags, Intrinsic, Kind, Predicate, TernaryOp, Type,
    UnaryOp, Value,
};
use smallvec::SmallVec;

use crate::expander::{Expander, Parts};
use crate::parts::is_short_float;

pub(crate) fn format_of(ty: Type) -> FloatFormat {
    ty.float_format().expect("the verifier has checked that this is a float")
}

/// Whether these are the bits of a `float` or `double` other than a NaN.
fn is_number(bits: u64, format: FloatFormat) -> bool {
    let magnitude = bits & limpid_ir::low_mask(format.bits() - 1);
    format.bits() <= 64 && u128::from(magnitude) <= format.power_of_two(format.bias() + 1)
}

/// The name of the C function for `double` that an operation is named after.
fn function_name(spelling: &str) -> &str {
    spelling.trim_start_matches("llvm.")
}

impl Expander<'_> {
    pub(crate) fn float_power_of_two(&mut self, ty: Type, exponent: u32) -> Value {
        self.values().from_bits(ty, format_of(ty).power_of_two(exponent))
    }

    pub(crate) fn unsupported_float(
        &mut self,
        operation: impl std::fmt::Display,
        format: FloatFormat,
        ty: Type,
    ) -> Value {
        self.fail(ty, format!("'{operation}' on {format} is not supported on this target"))
    }

    /// A scalar operation that the target has refused.
    pub(crate) fn float_arithmetic(&mut self, mut kind: Kind, ty: Type) -> Value {
        if let Some(result) = self.float_arithmetic_in_line(kind, ty) {
            return result;
        }
        if let (Kind::Ternary(_, left, right, addend), Type::BFLOAT) = (kind, ty) {
            return self.fuse_bfloats([left, right, addend]);
        }
        if is_short_float(ty) {
            // These widths leave so many digits over that rounding twice does no harm.
            let wide = if matches!(kind, Kind::Ternary(..)) { Type::F64 } else { Type::F32 };
            kind.visit_operands(|operand| *operand = self.cast(CastOp::FloatExtend, *operand, wide));
            let result = self.emit(kind, wide);
            return self.cast(CastOp::FloatTruncate, result, ty);
        }
        match kind {
            Kind::Unary(op, source) => self.call_libm(function_name(op.spelling()), &[source], ty),
            Kind::Ternary(_, first, second, third) => self.call_libm("fma", &[first, second, third], ty),
            Kind::Binary(BinaryOp::FloatRemainder, left, right) => self.call_libm("fmod", &[left, right], ty),
            Kind::Binary(op, left, right) if ty == Type::F128 => {
                self.call_runtime(&format!("__{}tf3", op.spelling().trim_start_matches('f')), &[left, right], ty)
            }
            Kind::Binary(op, ..) => self.unsupported_float(op, format_of(ty), ty),
            _ => unreachable!("not arithmetic"),
        }
    }

    /// The operations that need no call, for scalars and vectors alike.
    pub(crate) fn float_arithmetic_in_line(&mut self, kind: Kind, ty: Type) -> Option<Value> {
        use BinaryOp::*;
        Some(match kind {
            Kind::Unary(UnaryOp::FloatNegate, source) => {
                let sign = self.sign_bits(ty, false);
                self.combine_bits(Xor, source, sign)
            }
            Kind::Unary(UnaryOp::FloatAbsolute, source) => {
                let others = self.sign_bits(ty, true);
                self.combine_bits(And, source, others)
            }
            Kind::Binary(CopySign, magnitude, signed) => {
                let (sign, others) = (self.sign_bits(ty, false), self.sign_bits(ty, true));
                let (magnitude, sign) =
                    (self.combine_bits(And, magnitude, others), self.combine_bits(And, signed, sign));
                let sign = self.float_bits(sign);
                self.combine_bits(Or, magnitude, sign)
            }
            _ if ty.is_vector() && is_short_float(ty.element()) => return None,
            Kind::Ternary(TernaryOp::MultiplyAdd, left, right, addend) => {
                let fused = Kind::Ternary(TernaryOp::FusedMultiplyAdd, left, right, addend);
                self.offer(fused, ty).unwrap_or_else(|| {
                    let product = self.binary(FloatMultiply, left, right);
                    self.binary(FloatAdd, product, addend)
                })
            }
            _ if is_short_float(ty) => return None,
            Kind::Unary(UnaryOp::RoundAway, source)
                if crate::is_legal(ty) && self.supports(Kind::Unary(UnaryOp::RoundToZero, source), ty) =>
            {
                // With one half itself, the sum for the float just below it would round up to one.
                let format = format_of(ty);
                let below_half =
                    self.values().from_bits(ty, format.power_of_two(0) - (1 << format.significand_bits()) - 1);
                let step = self.binary(CopySign, below_half, source);
                let moved = self.binary(FloatAdd, source, step);
                self.unary(UnaryOp::RoundToZero, moved)
            }
            Kind::Binary(op @ (MinimumNumber | MaximumNumber), left, right)
                if self.arena().uniform(right).is_some_and(|bits| is_number(bits, format_of(ty))) =>
            {
                let takes_left =
                    self.compare(if op == MinimumNumber { Predicate::OLT } else { Predicate::OGT }, left, right);
                self.select(takes_left, left, right)
            }
            Kind::Binary(op @ (MinimumNumber | MaximumNumber | Minimum | Maximum), left, right) => {
                let is_minimum = matches!(op, MinimumNumber | Minimum);
                let takes_right = self.compare(if is_minimum { Predicate::OLT } else { Predicate::OGT }, right, left);
                let chosen = self.select(takes_right, right, left);
                if matches!(op, MinimumNumber | MaximumNumber) {
                    let is_left_missing = self.compare(Predicate::UNO, left, left);
                    return Some(self.select(is_left_missing, right, chosen));
                }
                // Equal operands differ at most in the sign of zero.
                let right_bits = self.float_bits(right);
                let merged = self.combine_bits(if is_minimum { Or } else { And }, left, right_bits);
                let is_tied = self.compare(Predicate::OEQ, left, right);
                let ordered = self.select(is_tied, merged, chosen);
                let (has_nan, nan) = (self.compare(Predicate::UNO, left, right), self.binary(FloatAdd, left, right));
                self.select(has_nan, nan, ordered)
            }
            _ => return None,
        })
    }

    /// `llvm.minimumnum` and `llvm.maximumnum`, for scalars and vectors.
    pub(crate) fn extreme_number(
        &mut self,
        is_lesser: bool,
        left: Value,
        right: Value,
        flags: InstructionFlags,
    ) -> Value {
        use BinaryOp::*;
        let (skipping, ordering) = if is_lesser { (MinimumNumber, Minimum) } else { (MaximumNumber, Maximum) };
        // Where the target lacks the one it lacks the other, whose expansion passes over a signalling NaN too.
        if flags.contains(InstructionFlags::NO_SIGNED_ZEROS) {
            return self.binary(skipping, left, right);
        }
        let [left, right] = [(left, right), (right, left)].map(|(operand, other)| {
            let is_missing = self.compare(Predicate::UNO, operand, operand);
            self.select(is_missing, other, operand)
        });
        self.binary(ordering, left, right)
    }

    /// `llvm.round` in any rounding mode, since no step is inexact.
    pub(crate) fn round_away_exactly(&mut self, source: Value) -> Value {
        let (ty, whole) = (self.ty(source), self.unary(UnaryOp::RoundToZero, source));
        let fraction = self.binary(BinaryOp::FloatSubtract, source, whole);
        let fraction = self.unary(UnaryOp::FloatAbsolute, fraction);
        let (doubled, one) = (self.binary(BinaryOp::FloatAdd, fraction, fraction), self.float_power_of_two(ty, 0));
        let (moves, step) = (self.compare(Predicate::OGE, doubled, one), self.binary(BinaryOp::CopySign, one, source));
        let moved = self.binary(BinaryOp::FloatAdd, whole, step);
        self.select(moves, moved, whole)
    }

    /// A `double` holds the product, but may lose an addend that would break a tie. So the sum is rounded to odd.
    fn fuse_bfloats(&mut self, operands: [Value; 3]) -> Value {
        use BinaryOp::*;
        let [left, right, addend] = operands.map(|operand| self.cast(CastOp::FloatExtend, operand, Type::F64));
        let product = self.binary(FloatMultiply, left, right);
        let sum = self.binary(FloatAdd, product, addend);
        let of_addend = self.binary(FloatSubtract, sum, product);
        let of_product = self.binary(FloatSubtract, sum, of_addend);
        let lost =
            [(product, of_product), (addend, of_addend)].map(|(term, kept)| self.binary(FloatSubtract, term, kept));
        let (error, zero) = (self.binary(FloatAdd, lost[0], lost[1]), self.integer(Type::F64, 0));
        let is_inexact = self.compare(Predicate::ONE, error, zero);
        let [bits, error] = [sum, error].map(|float| self.float_bits(float));
        let signs = self.binary(Xor, bits, error);
        let went_up = self.shift_right(signs, 63);
        let truncated = self.binary(Subtract, bits, went_up);
        let odd = self.with_constant(Or, truncated, 1);
        let bits = self.select(is_inexact, odd, bits);
        let sum = self.cast(CastOp::Bit, bits, Type::F64);
        self.cast(CastOp::FloatTruncate, sum, Type::BFLOAT)
    }

    /// A float as integers in one register.
    fn float_bits(&mut self, float: Value) -> Value {
        let ty = self.ty(float);
        self.cast(CastOp::Bit, float, if ty.element_bits() > 64 { Type::V2I64 } else { ty.as_integer() })
    }

    /// The sign bits of a float type, or all its other bits, in the form of [`Self::float_bits`].
    fn sign_bits(&mut self, ty: Type, is_inverted: bool) -> Value {
        let sign = 1u128 << (ty.element_bits() - 1);
        let bits = if is_inverted { sign - 1 } else { sign };
        match ty.element_bits() > 64 {
            true => self.vector_constant(Type::V2I64, |lane| (bits >> (64 * lane)) as u64),
            false => self.values().from_bits(ty.as_integer(), bits),
        }
    }

    fn combine_bits(&mut self, op: BinaryOp, float: Value, bits: Value) -> Value {
        let own = self.float_bits(float);
        let combined = self.binary(op, own, bits);
        self.cast(CastOp::Bit, combined, self.ty(float))
    }

    /// Calls the form of a function that suits the type of its first argument.
    fn call_libm(&mut self, name: &str, arguments: &[Value], result: Type) -> Value {
        let is_apple = self.module.triple.is_apple();
        let suffix = match format_of(self.ty(arguments[0])) {
            FloatFormat::Single => "f",
            FloatFormat::Double => "",
            FloatFormat::Quad if is_apple => return self.unsupported_float(name, FloatFormat::Quad, result),
            format if format == self.target.long_double() => "l",
            FloatFormat::Quad => "f128",
            format => return self.unsupported_float(name, format, result),
        };
        let prefix = if is_apple && name == "exp10" { "__" } else { "" };
        self.call_runtime(&format!("{prefix}{name}{suffix}"), arguments, result)
    }

    pub(crate) fn expand_float_compare(&mut self, predicate: Predicate, left: Value, right: Value) -> Option<Value> {
        let ty = self.ty(left);
        if matches!(ty, Type::F32 | Type::F64) || self.supports(Kind::Compare(predicate, left, right), Type::I1) {
            return None;
        }
        if is_short_float(ty) {
            let [left, right] = [left, right].map(|operand| self.cast(CastOp::FloatExtend, operand, Type::F32));
            return Some(self.compare(predicate, left, right));
        }
        Some(match ty {
            Type::F128 => self.compare_by_call(predicate, left, right, false),
            _ => self.unsupported_float("fcmp", format_of(ty), Type::I1),
        })
    }

    fn compare_by_call(&mut self, predicate: Predicate, left: Value, right: Value, is_inverted: bool) -> Value {
        let (name, test) = match predicate {
            Predicate::OEQ => ("__eqtf2", Predicate::EQ),
            Predicate::OLT => ("__lttf2", Predicate::SLT),
            Predicate::OLE => ("__letf2", Predicate::SLE),
            Predicate::OGT => ("__gttf2", Predicate::SGT),
            Predicate::OGE => ("__getf2", Predicate::SGE),
            Predicate::UNO => ("__unordtf2", Predicate::NE),
            Predicate::UEQ => {
                let [unordered, equal] =
                    [Predicate::UNO, Predicate::OEQ].map(|half| self.compare_by_call(half, left, right, is_inverted));
                return self.binary(if is_inverted { BinaryOp::And } else { BinaryOp::Or }, unordered, equal);
            }
            _ => return self.compare_by_call(predicate.inverse(), left, right, true),
        };
        let order = self.call_runtime(name, &[left, right], Type::I32);
        self.compare_constant(if is_inverted { test.inverse() } else { test }, order, 0)
    }

    /// `llvm.is.fpclass`. Each class is a range of the bits below the sign.
    pub(crate) fn is_in_classes(&mut self, float: Value, classes: u64) -> Value {
        let (ty, format) = (self.ty(float).as_integer(), format_of(self.ty(float)));
        let explicit_one = u128::from(format == FloatFormat::X87) << 63;
        let infinity = format.power_of_two(format.bias() + 1);
        let quiet = infinity | 1 << (format.significand_bits() - 1 - u32::from(format == FloatFormat::X87));
        let sign = 1u128 << (format.bits() - 1);
        // Where each class starts, with its bits in `classes` for a positive and for a negative value.
        let starts = [
            (0, 6, 5),
            (1, 7, 4),
            (1 << format.significand_bits() | explicit_one, 8, 3),
            (infinity, 9, 2),
            (infinity + 1, 0, 0),
            (quiet, 1, 1),
        ];
        let mut runs: SmallVec<[_; 8]> = starts
            .iter()
            .map(|&(start, plus, minus)| (start, [plus, minus].map(|bit| classes >> bit & 1 != 0)))
            .collect();
        runs.dedup_by_key(|run| run.1);
        runs.push((sign, [false; 2]));

        let bits = self.cast(CastOp::Bit, float, ty);
        let mut result = self.integer(ty.with_element(Type::I1), 0);
        for (&(start, signs), &(end, _)) in runs.iter().zip(&runs[1..]) {
            let (tested, first) = match signs {
                [false, false] => continue,
                [true, false] => (bits, start),
                [false, true] => (bits, start | sign),
                [true, true] => {
                    let others = self.signed_maximum(ty);
                    (self.binary(BinaryOp::And, bits, others), start)
                }
            };
            let [first, length] = [first, end - start].map(|bits| self.values().from_bits(ty, bits));
            let distance = self.binary(BinaryOp::Subtract, tested, first);
            let is_inside = self.compare(Predicate::ULT, distance, length);
            result = self.binary(BinaryOp::Or, result, is_inside);
        }
        result
    }

    /// An intrinsic that is a function of libm. Gives its one or two results, whose types are `types`.
    pub(crate) fn mathematical_function(&mut self, intrinsic: Intrinsic, operands: &[Value], types: &[Type]) -> Parts {
        let ty = self.ty(operands[0]);
        if ty.is_vector() {
            let operands: Vec<Parts> =
                operands.iter().map(|&operand| self.lanes_or_copies(operand, ty.lanes())).collect();
            let elements: Vec<Type> = types.iter().map(|ty| ty.element()).collect();
            let mut results = vec![Parts::new(); types.len()];
            for lane in 0..ty.lanes() as usize {
                let operands: Parts = operands.iter().map(|lanes| lanes[lane]).collect();
                let scalars = self.mathematical_function(intrinsic, &operands, &elements);
                results.iter_mut().zip(scalars).for_each(|(lanes, scalar)| lanes.push(scalar));
                self.release_slots();
            }
            return types.iter().zip(&results).map(|(&ty, lanes)| self.build_vector(ty, lanes)).collect();
        }
        let float = if is_short_float(ty) { Type::F32 } else { ty };
        let mut arguments: Parts = operands
            .iter()
            .map(|&operand| match self.ty(operand).is_float() {
                true => self.cast(CastOp::FloatExtend, operand, float),
                false => self.clamp_to_int(operand),
            })
            .collect();
        let name = function_name(intrinsic.spelling());
        // Apple's library has no `sincos`.
        if intrinsic == Intrinsic::SineCosine && self.module.triple.is_apple() {
            let call = |name| {
                let result = self.call_libm(name, &arguments, float);
                self.cast(CastOp::FloatTruncate, result, ty)
            };
            return ["sin", "cos"].into_iter().map(call).collect();
        }
        let (returned, stored): (Type, &[Type]) = match intrinsic {
            Intrinsic::SplitExponent => (float, &[Type::I32]),
            Intrinsic::SplitFraction => (float, &[float]),
            Intrinsic::SineCosine => (Type::VOID, &[float, float]),
            _ if types[0].is_integer() => (Type::I64, &[]),
            _ => (float, &[]),
        };
        arguments.extend(stored.iter().map(|_| self.slot(16)));
        let call = match intrinsic {
            Intrinsic::PowerInteger => {
                self.call_runtime(&format!("__powi{}2", format_of(float).mode()), &arguments, float)
            }
            _ => self.call_libm(name, &arguments, returned),
        };
        let mut results: Parts = (returned != Type::VOID).then_some(call).into_iter().collect();
        for (&ty, &slot) in stored.iter().zip(&arguments[operands.len()..]) {
            results.push(self.load(ty, slot, Access::aligned(Align::of(16))));
        }
        for (result, &ty) in results.iter_mut().zip(types) {
            *result = if ty.is_float() {
                self.cast(CastOp::FloatTruncate, *result, ty)
            } else {
                self.resize(*result, ty, true)
            };
        }
        results
    }

    /// The nearest `i32` to a signed integer.
    fn clamp_to_int(&mut self, mut value: Value) -> Value {
        if self.ty(value).bits() > 32 {
            value = self.with_constant(BinaryOp::SignedMinimum, value, i32::MAX.into());
            value = self.with_constant(BinaryOp::SignedMaximum, value, i32::MIN.into());
        }
        self.resize(value, Type::I32, true)
    }
}
