//! Random operations, with their operands bounded so that the result is defined.

use super::body::{Body, Value};
use super::types::{Element, Type};
use crate::random::Choose;
use crate::toolchain::Target;

const INTEGER_PREDICATES: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];
const FLOAT_PREDICATES: [&str; 14] =
    ["oeq", "one", "olt", "ole", "ogt", "oge", "ord", "ueq", "une", "ult", "ule", "ugt", "uge", "uno"];

impl Body<'_> {
    pub fn compute(&mut self, ty: Type) -> Value {
        match self.program.rng.u32(..100) {
            0..8 => {
                let shape = if self.program.rng.percent(25) { ty.with_lanes(None) } else { ty };
                let (condition, [yes, no]) = (self.condition(shape), self.operands(ty));
                self.select(&condition, &yes, &no)
            }
            8..20 => self.convert(ty),
            20..24 => self.reinterpret(ty),
            24..38 if ty.lanes.is_some() => self.rearrange(ty),
            24..30 if ty.suits(2) => self.collapse(ty),
            38..42 => self.load(ty),
            42 => {
                let value = self.operand(ty);
                self.emit(ty, format_args!("freeze {value}"))
            }
            _ if ty.is_float() => self.float_operation(ty),
            _ => self.integer_operation(ty),
        }
    }

    fn operands<const COUNT: usize>(&mut self, ty: Type) -> [Value; COUNT] {
        std::array::from_fn(|_| self.operand(ty))
    }

    fn choose(&mut self, names: &[&'static str]) -> &'static str {
        self.program.rng.pick(names)
    }

    /// An `i1` for each lane of `shape`.
    pub fn condition(&mut self, shape: Type) -> Value {
        let ty = if self.program.rng.bool() { shape } else { self.related_type(shape) };
        let (left, right) = (self.variable_operand(ty), self.operand(ty));
        match self.program.rng.u32(..12) {
            0 => {
                let (op, [first, second]) =
                    (self.choose(&["and", "or", "xor"]), [ty, shape].map(|ty| self.condition(ty)));
                self.binary(op, &first, &second)
            }
            1 | 2 if ty.is_float() => {
                // The two lowest bits tell the kinds of NaN apart.
                let classes =
                    Value::splat(Type::integer(32), self.program.rng.u32(..256) << 2 | self.program.rng.pick(&[0, 3]));
                let flags = ty.with_bits(1);
                Value { ty: flags, name: self.intrinsic("is.fpclass", &[ty], flags, &[left, classes]) }
            }
            1 => self.resize(&left, 1),
            2 | 3 if !ty.is_float() => {
                let mask = self.constant(ty);
                let (masked, op) = (self.binary("and", &left, &mask), self.choose(&["icmp eq", "icmp ne"]));
                self.compare(op, &masked, &Value::splat(ty, 0))
            }
            _ => self.comparison(&left, &right),
        }
    }

    fn comparison(&mut self, left: &Value, right: &Value) -> Value {
        let op = match left.ty.is_float() {
            true => format!("fcmp {}", self.choose(&FLOAT_PREDICATES)),
            false => format!("icmp {}", self.choose(&INTEGER_PREDICATES)),
        };
        self.compare(&op, left, right)
    }

    /// A number of type `ty` below `limit`, which that type must be able to hold.
    pub fn below(&mut self, ty: Type, limit: u32) -> Value {
        let rng = &mut self.program.rng;
        match rng.u32(..5) {
            0 | 1 => Value::splat(ty, rng.u32(..limit)),
            2 => Value { ty, name: ty.constant(|| rng.u32(..limit).to_string()) },
            _ => {
                let (any, mask) = (self.variable_operand(ty), Value::splat(ty, (1u32 << limit.ilog2()) - 1));
                match limit.is_power_of_two() || self.program.rng.bool() {
                    true => self.binary("and", &any, &mask),
                    false => self.apply("umin", &[any, Value::splat(ty, limit - 1)]),
                }
            }
        }
    }

    fn integer_operation(&mut self, ty: Type) -> Value {
        let (bits, left) = (ty.element_bits(), self.variable_operand(ty));
        let never_poison = Value::splat(Type::integer(1), false);
        match self.program.rng.u32(..40) {
            0..6 => {
                let (op, amount) = (self.choose(&["shl", "lshr", "ashr"]), self.below(ty, bits));
                self.binary(op, &left, &amount)
            }
            6..9 if bits > 1 => self.division(&left),
            9..14 => {
                let name =
                    self.choose(&["smax", "smin", "umax", "umin", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"]);
                let right = self.operand(ty);
                self.apply(name, &[left, right])
            }
            14..17 => match self.choose(&["ctpop", "bitreverse", "bswap", "ctlz", "cttz", "abs"]) {
                "bswap" if !bits.is_multiple_of(16) => self.apply("bitreverse", &[left]),
                name @ ("ctlz" | "cttz" | "abs") => self.apply(name, &[left, never_poison]),
                name => self.apply(name, &[left]),
            },
            17 | 18 => {
                let (name, [other, amount]) = (self.choose(&["fshl", "fshr"]), self.operands(ty));
                let right = if self.program.rng.bool() { left.clone() } else { other };
                self.apply(name, &[left, right, amount])
            }
            19 if bits > 1 => {
                let (name, amount) = (self.choose(&["sshl.sat", "ushl.sat"]), self.below(ty, bits));
                self.apply(name, &[left, amount])
            }
            20 | 21 => {
                let name = format!("{}.with.overflow", self.choose(&["sadd", "uadd", "ssub", "usub", "smul", "umul"]));
                let (flags, right) = (ty.with_bits(1), self.operand(ty));
                let pair = format!("{{ {ty}, {flags} }}");
                let both = self.intrinsic(&name, &[ty], &pair, &[left, right]);
                let overflow = self.emit(flags, format_args!("extractvalue {pair} {both}, 1"));
                self.offer(overflow);
                self.emit(ty, format_args!("extractvalue {pair} {both}, 0"))
            }
            22 if bits > 1 => {
                let (name, right) = (self.choose(&["scmp", "ucmp"]), self.operand(ty));
                Value { ty, name: self.intrinsic(name, &[ty, ty], ty, &[left, right]) }
            }
            23 | 24 => {
                let (condition, op) = (self.condition(ty), self.choose(&["add", "sub", "and", "or"]));
                let extended = self.resize(&condition, bits);
                self.binary(op, &left, &extended)
            }
            25 | 26 if bits <= 64 && ty.bits() <= 512 => {
                let (op, right) = (self.choose(&["mul", "mul", "add", "sub"]), self.operand(ty));
                let [left, right] = [left, right].map(|half| self.resize(&half, 2 * bits));
                let (whole, shift) = (self.binary(op, &left, &right), self.program.rng.pick(&[1, bits]));
                let upper = self.binary("lshr", &whole, &Value::splat(whole.ty, shift));
                self.resize(&upper, bits)
            }
            _ => {
                let op = self.choose(&["add", "sub", "mul", "and", "or", "xor"]);
                let right = if self.program.rng.percent(25) { self.constant(ty) } else { self.operand(ty) };
                if self.program.rng.percent(80) {
                    self.binary(op, &left, &right)
                } else {
                    self.binary(op, &right, &left)
                }
            }
        }
    }

    /// The divisor is never 0 or -1.
    fn division(&mut self, dividend: &Value) -> Value {
        let (ty, op, rng) = (dividend.ty, self.choose(&["udiv", "sdiv", "urem", "srem"]), &mut self.program.rng);
        let divisor = if ty.element_bits() > 2 && rng.bool() {
            let bits = rng.u32(2..ty.element_bits().min(127));
            let (any, power) = (rng.i128(2..1 << bits), 1 << (bits - 1));
            // llc cannot divide very wide integers by a power of two.
            let (any, power) = if ty.element_bits() > 128 { (any | 1, power | 1) } else { (any, power) };
            Value::splat(ty, rng.pick(&[any, any, -any, power, -power]))
        } else {
            let (any, one) = (self.variable_operand(ty), Value::splat(ty, 1));
            let next = self.binary("add", &any, &one);
            let is_safe = self.compare("icmp ugt", &next, &one);
            self.select(&is_safe, &any, &one)
        };
        self.binary(op, dividend, &divisor)
    }

    fn float_operation(&mut self, ty: Type) -> Value {
        let (left, right) = (self.variable_operand(ty), self.operand(ty));
        match self.program.rng.u32(..16) {
            0 => self.emit(ty, format_args!("fneg {left}")),
            1 => {
                let sign = self.definite(&right);
                self.apply("copysign", &[left, sign])
            }
            2..5 => {
                let name =
                    self.choose(&["fabs", "sqrt", "floor", "ceil", "trunc", "round", "roundeven", "rint", "nearbyint"]);
                self.apply(name, &[left])
            }
            5 => {
                let name = self.choose(&["minimum", "maximum", "minimumnum", "maximumnum"]);
                self.apply(name, &[left, right])
            }
            6 => {
                let name = self.choose(&["minnum", "maxnum"]);
                let result = self.apply(name, &[left, right]);
                self.without_negative_zero(&result)
            }
            7 => {
                let addend = self.operand(ty);
                self.apply("fma", &[left, right, addend])
            }
            8 => {
                let condition = self.comparison(&left, &right);
                self.select(&condition, &left, &right)
            }
            _ => {
                let op = self.choose(&["fadd", "fadd", "fsub", "fsub", "fmul", "fmul", "fdiv", "frem"]);
                self.binary(op, &left, &right)
            }
        }
    }

    /// For operations that may give either zero.
    fn without_negative_zero(&mut self, value: &Value) -> Value {
        self.binary("fadd", value, &Value::splat(value.ty, value.ty.float(0.0)))
    }

    fn convert(&mut self, ty: Type) -> Value {
        let from = self.related_type(ty);
        // On AArch64, llc cannot convert between floats and integers of more than 128 bits.
        let is_too_wide = from.is_float() != ty.is_float() && from.element_bits().max(ty.element_bits()) > 128;
        let from = if is_too_wide && self.program.target == Target::AArch64 { ty.with_bits(128) } else { from };
        let source = self.variable_operand(from);
        match (from.is_float(), ty.is_float()) {
            (false, false) => self.resize(&source, ty.element_bits()),
            (false, true) => {
                let op = self.choose(&["sitofp", "uitofp"]);
                // llc's expansion for such a width goes wrong where the result should be infinite.
                let source = if from.element_bits() > 128 && ty.element <= Element::Float {
                    let bounded = self.resize(&source, 100);
                    self.cast(if op == "sitofp" { "sext" } else { "zext" }, &bounded, from)
                } else {
                    source
                };
                self.cast(op, &source, ty)
            }
            // llc cannot saturate to such a width.
            (true, false) if ty.element_bits() > 128 => {
                let limit = if from.element == Element::Half { f64::INFINITY } else { 2f64.powi(127) };
                let size = self.apply("fabs", std::slice::from_ref(&source));
                let fits = self.compare("fcmp olt", &size, &Value::splat(from, from.float(limit)));
                let source = self.select(&fits, &source, &Value::splat(from, from.float(1.0)));
                self.cast("fptosi", &source, ty)
            }
            (true, false) => {
                let name = self.choose(&["fptosi.sat", "fptoui.sat"]);
                Value { ty, name: self.intrinsic(name, &[ty, from], ty, &[source]) }
            }
            (true, true) => self.cast(if from.element < ty.element { "fpext" } else { "fptrunc" }, &source, ty),
        }
    }

    fn reinterpret(&mut self, ty: Type) -> Value {
        // Not all patterns of 80 bits are numbers.
        if ty.element == Element::Extended {
            return self.convert(ty);
        }
        let other = self.any_type();
        let lanes = ty.bits() / other.element_bits();
        let from = match ty.bits().is_multiple_of(other.element_bits()) && lanes <= 64 && other.suits(lanes) {
            true => other.with_lanes(Some(lanes)),
            false => other,
        };
        let source = self.variable_operand(from);
        let mut source = self.definite(&source);
        if from.bits() != ty.bits() {
            source = self.cast("bitcast", &source, Type::integer(from.bits()));
            source = self.resize(&source, ty.bits());
        }
        let result = self.cast("bitcast", &source, ty);
        self.definite(&result)
    }

    /// A vector of the elements of `ty`, by preference one of the program's types.
    fn vector_of(&mut self, ty: Type) -> Value {
        let (other, lanes) = (self.any_type(), self.program.rng.u32(1..10));
        let lanes = other.lanes.filter(|&lanes| ty.suits(lanes)).unwrap_or(lanes);
        self.variable_operand(ty.with_lanes(Some(lanes)))
    }

    fn lane_of(&mut self, vector: &Value) -> Value {
        let bits = self.program.rng.pick(&[8, 32, 64]);
        self.below(Type::integer(bits), vector.ty.lanes.unwrap_or(1))
    }

    fn rearrange(&mut self, ty: Type) -> Value {
        let first = if self.program.rng.percent(70) { self.variable_operand(ty) } else { self.vector_of(ty) };
        if first.ty == ty && self.program.rng.percent(35) {
            let (element, lane) = (self.operand(ty.with_lanes(None)), self.lane_of(&first));
            return self.emit(ty, format_args!("insertelement {first}, {element}, {lane}"));
        }
        let (second, lanes, rng) = (self.operand(first.ty), first.ty.lanes.unwrap_or(1), &mut self.program.rng);
        let (pattern, start, mut indices) = (rng.u32(..8), rng.u32(..2 * lanes), 0..);
        let mask = ty.with_bits(32).constant(|| {
            let index = indices.next().unwrap_or(0);
            let lane = match pattern {
                0 => start,
                1 => start + index,
                2 => 2 * index + start % 2,
                3 => index / 2 + index % 2 * lanes + start % 2 * (lanes / 2),
                4 => index + rng.u32(..2) * lanes,
                5 => index ^ start,
                6 => rng.u32(..lanes),
                _ => rng.u32(..2 * lanes),
            };
            (lane % (2 * lanes)).to_string()
        });
        self.emit(ty, format_args!("shufflevector {first}, {second}, {} {mask}", ty.with_bits(32)))
    }

    /// A scalar from a vector.
    fn collapse(&mut self, ty: Type) -> Value {
        let vector = self.vector_of(ty);
        if self.program.rng.bool() {
            let lane = self.lane_of(&vector);
            return self.emit(ty, format_args!("extractelement {vector}, {lane}"));
        }
        let op = match ty.is_float() {
            true => self.choose(&["fadd", "fmul", "fmin", "fmax", "fminimum", "fmaximum"]),
            false => self.choose(&["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"]),
        };
        let start = matches!(op, "fadd" | "fmul").then(|| self.operand(ty));
        let (overloads, operands) = ([vector.ty], start.into_iter().chain([vector]).collect::<Vec<_>>());
        let result = Value { ty, name: self.intrinsic(&format!("vector.reduce.{op}"), &overloads, ty, &operands) };
        if matches!(op, "fmin" | "fmax") { self.without_negative_zero(&result) } else { result }
    }
}
