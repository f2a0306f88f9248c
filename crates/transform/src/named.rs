//! Calls of the intrinsics that are known only by name: the target's own, and the rarer generic ones.
//!
//! The verifier has seen these as plain calls, so each expansion checks its operands.

use limpid_ir::metadata::Field;
use limpid_ir::{
    Align, BinaryOp, Build, CastOp, Intrinsic, Kind, List, Module, Predicate, TernaryOp, Type, UnaryOp, Value, Values,
};
use smallvec::SmallVec;

use crate::catalog::NamedCall;
use crate::expander::{Expander, Parts};
use crate::parts::is_split;

/// The longest vector that can be made on the way to a result.
const MOST_LANES: u32 = 1 << 13;

/// The string that is a metadata operand.
fn text_operand<'m>(module: &'m Module, values: &Values, operand: Value) -> Option<&'m [u8]> {
    let Kind::Node(id) = values.kind(operand) else { return None };
    module.metadata.node(id).items().find_map(|item| if let Field::Text(text) = item { Some(text) } else { None })
}

impl Expander<'_> {
    /// Gives `None` for any other call. Selection reports an intrinsic that is left.
    #[inline]
    pub(crate) fn expand_named_call(&mut self, operands: List, ty: Type) -> Option<Value> {
        let Kind::Global(callee, 0) = self.arena().kind(self.arena()[operands][0]) else { return None };
        let name = &self.module.globals[callee].name;
        if !name.starts_with(b"llvm.") {
            return None;
        }
        let operands = Parts::from_slice(&self.arena()[operands][1..]);
        let call = NamedCall { name: std::str::from_utf8(name).ok()?, operands: &operands, ty };
        let target = self.target;
        target.expand_intrinsic(self, &call).or_else(|| self.expand_generic(&call))
    }

    fn expand_generic(&mut self, call: &NamedCall) -> Option<Value> {
        let stem = call.stem().strip_prefix("llvm.")?;
        let stem = stem.strip_prefix("experimental.").unwrap_or(stem);
        let result = match stem.split_once('.') {
            Some(("masked", operation)) => self.expand_masked(operation, call),
            Some(("vector", operation)) => self.rearrange(operation, call),
            // Selection folds nothing through a freeze, so the operation stays before any later change of mode.
            Some(("constrained", operation)) => {
                self.constrained(operation, call).map(|result| self.unary(UnaryOp::Freeze, result))
            }
            Some(("memset", "pattern")) => self.fill_with_pattern(call),
            Some(("get", "dynamic.area.offset")) => (call.ty == Type::I64).then(|| self.dynamic_area_offset()),
            Some(("swift", "async.context.addr")) => (call.ty == Type::PTR).then(|| self.async_context_address()),
            _ if matches!(stem, "stepvector" | "get.active.lane.mask" | "cttz.elts") => self.count_lanes(stem, call),
            _ if matches!(stem, "stackaddress" | "read_register" | "read_volatile_register") => {
                self.read_stack_pointer(call)
            }
            // The optimiser has not turned the check off.
            Some(("allow", "runtime.check" | "ubsan.check")) => {
                (call.ty == Type::I1).then(|| self.integer(Type::I1, 1))
            }
            _ => return None,
        };
        Some(result.unwrap_or_else(|| self.refuse(call, "with these types or operands")))
    }

    /// It is the only register that can be read by name.
    fn read_stack_pointer(&mut self, call: &NamedCall) -> Option<Value> {
        let is_named = |&name: &Value| matches!(text_operand(self.module, self.arena(), name), Some(b"sp" | b"rsp"));
        (call.operands.iter().all(is_named) && matches!(call.ty, Type::I64 | Type::PTR)).then_some(())?;
        let pointer = self.keep(Kind::Intrinsic(Intrinsic::StackSave, List::EMPTY), Type::PTR);
        Some(self.reinterpret(pointer, call.ty))
    }

    /// The outgoing arguments lie between the stack pointer and the latest dynamic alloca, where an empty one starts too.
    fn dynamic_area_offset(&mut self) -> Value {
        let zero = self.integer(Type::I64, 0);
        let count = self.unary(UnaryOp::Freeze, zero);
        let latest = self.keep(Kind::Alloca { element: Type::I8, count, align: Align::BYTE }, Type::PTR);
        let pointer = self.keep(Kind::Intrinsic(Intrinsic::StackSave, List::EMPTY), Type::PTR);
        let [latest, pointer] = [latest, pointer].map(|address| self.reinterpret(address, Type::I64));
        self.binary(BinaryOp::Subtract, latest, pointer)
    }

    /// Records an error, and gives a value to go on with.
    #[cold]
    pub(crate) fn refuse(&mut self, call: &NamedCall, circumstance: &str) -> Value {
        let (name, function) = (call.name.escape_debug(), self.module.globals[self.builder.function.id].display_name());
        self.fail(
            call.ty,
            format!("the intrinsic '{name}', in the function '{function}', is not supported {circumstance}"),
        )
    }

    /// The members of a structure, nothing for `void`, or else the type itself.
    pub(crate) fn member_types(&self, ty: Type) -> SmallVec<[Type; 4]> {
        const MOST_MEMBERS: usize = 9;
        match ty {
            Type::VOID => SmallVec::new(),
            _ if ty.is_aggregate() => self.module.types.members(ty).take(MOST_MEMBERS).map(|member| member.0).collect(),
            _ => smallvec::smallvec![ty],
        }
    }

    /// The structure of type `ty` that has these members.
    pub fn structure(&mut self, ty: Type, members: &[Value]) -> Value {
        let parts: Parts = members.iter().flat_map(|&member| self.parts(member)).collect();
        self.assemble(ty, &parts)
    }

    /// Emits the instruction that the target knows by `code`. Its operands and the parts of its result are legal.
    pub fn native(&mut self, code: u64, has_effect: bool, operands: &[Value], ty: Type) -> Value {
        let code = self.integer(Type::I64, code as i64);
        let operands = self.values().list(std::iter::once(code).chain(operands.iter().copied()));
        let intrinsic = if has_effect { Intrinsic::NativeEffect } else { Intrinsic::Native };
        let result = self.keep(Kind::Intrinsic(intrinsic, operands), ty);
        if is_split(ty) { self.receive(result, true) } else { result }
    }

    /// Two vectors of one element type, one after the other.
    pub fn concatenate(&mut self, first: Value, second: Value) -> Value {
        let [low, high] = [first, second].map(|vector| u64::from(self.ty(vector).lanes()));
        let width = low.max(high);
        let [first, second] = [(first, low), (second, high)].map(|(vector, lanes)| match lanes == width {
            true => vector,
            false => self.shuffle(vector, vector, (0..width).map(|lane| lane % lanes)),
        });
        self.shuffle(first, second, (0..low).chain(width..width + high))
    }

    /// The `llvm.vector.*` intrinsics other than reductions.
    fn rearrange(&mut self, operation: &str, call: &NamedCall) -> Option<Value> {
        let (ty, &first) = (call.ty, call.operands.first()?);
        let from = Some(self.ty(first)).filter(|from| from.is_vector())?;
        let lanes = u64::from(from.lanes());
        let is_alike = |other: Type| other.is_vector() && other.element() == from.element();
        let factor =
            |prefix: &str| operation.strip_prefix(prefix)?.parse().ok().filter(|factor| (2..=8u64).contains(factor));
        Some(match (operation, call.operands) {
            ("reverse", [_]) if ty == from => self.shuffle(first, first, (0..lanes).rev()),
            ("splice" | "splice.left" | "splice.right", &[_, second, offset])
                if ty == from && self.ty(second) == ty =>
            {
                let offset = self.arena().signed(offset).filter(|offset| offset.unsigned_abs() <= lanes)?;
                let is_from_end = offset < 0 || operation == "splice.right";
                let start = if is_from_end { lanes - offset.unsigned_abs() } else { offset as u64 };
                self.shuffle(first, second, start..start + lanes)
            }
            ("extract", &[_, start]) if is_alike(ty) => {
                let start = self.constant(start).filter(|start| start.saturating_add(ty.lanes().into()) <= lanes)?;
                self.shuffle(first, first, start..start + u64::from(ty.lanes()))
            }
            ("insert", &[_, piece, start]) if ty == from && is_alike(self.ty(piece)) => {
                let count = u64::from(self.ty(piece).lanes());
                let start = self.constant(start).filter(|start| start.saturating_add(count) <= lanes)?;
                let source = |lane| if (start..start + count).contains(&lane) { lanes + lane - start } else { lane };
                let both = self.concatenate(first, piece);
                self.shuffle(both, both, (0..lanes).map(source))
            }
            ("compress", &[_, mask, others]) if self.can_mask(ty, mask) && ty == from && self.ty(others) == ty => {
                self.compress(first, mask, others)
            }
            ("partial.reduce.add", &[_, terms])
                if ty == from && ty.element().is_integer() && is_alike(self.ty(terms)) =>
            {
                let count = Some(u64::from(self.ty(terms).lanes())).filter(|count| count % lanes == 0)?;
                (0..count / lanes).fold(first, |sum, index| {
                    let term = self.shuffle(terms, terms, index * lanes..(index + 1) * lanes);
                    self.binary(BinaryOp::Add, sum, term)
                })
            }
            ("extract.last.active", &[_, mask, otherwise])
                if self.can_mask(from, mask) && ty == from.element() && self.ty(otherwise) == ty =>
            {
                let pairs = self.lanes(first).into_iter().zip(self.conditions(mask));
                pairs.fold(otherwise, |earlier, (lane, is_active)| self.select(is_active, lane, earlier))
            }
            (_, [_, others @ ..]) if let Some(factor) = factor("interleave") => {
                let fits = is_alike(ty) && u64::from(ty.lanes()) == factor * lanes && ty.lanes() <= MOST_LANES;
                (fits && others.len() as u64 + 1 == factor && others.iter().all(|&other| self.ty(other) == from))
                    .then_some(())?;
                let all = others.iter().fold(first, |all, &next| self.concatenate(all, next));
                self.shuffle(all, all, (0..factor * lanes).map(|lane| lane % factor * lanes + lane / factor))
            }
            (_, [_]) if let Some(factor) = factor("deinterleave") => {
                let members = self.member_types(ty);
                let fits = |&member: &Type| is_alike(member) && u64::from(member.lanes()) * factor == lanes;
                (members.len() as u64 == factor && members.iter().all(fits)).then_some(())?;
                let members: Parts = (0..factor)
                    .map(|start| self.shuffle(first, first, (start..lanes).step_by(factor as usize)))
                    .collect();
                self.structure(ty, &members)
            }
            _ => return None,
        })
    }

    /// The constant vector whose lanes count up from zero.
    fn steps(&mut self, ty: Type) -> Value {
        let lanes: Parts = (0..ty.lanes()).map(|lane| self.integer(ty.element(), lane.into())).collect();
        self.build_vector(ty, &lanes)
    }

    fn count_lanes(&mut self, operation: &str, call: &NamedCall) -> Option<Value> {
        let ty = Some(call.ty).filter(|ty| ty.element().is_integer())?;
        Some(match (operation, call.operands) {
            ("stepvector", []) if ty.is_vector() => self.steps(ty),
            ("get.active.lane.mask", &[base, count]) if ty.is_vector() && ty.element() == Type::I1 => {
                let index = Some(self.ty(base)).filter(|&index| index.is_integer() && index == self.ty(count))?;
                let left = self.binary(BinaryOp::UnsignedSubtractSaturating, count, base);
                let left = if index.bits() < 16 { self.resize(left, Type::I16, false) } else { left };
                let indices = ty.with_element(self.ty(left));
                let (steps, left) = (self.steps(indices), self.splat(indices, left));
                self.compare(Predicate::ULT, steps, left)
            }
            ("cttz.elts", &[vector, _]) if ty.is_integer() => {
                let from = Some(self.ty(vector)).filter(|from| from.is_vector() && from.element().is_integer())?;
                let mask = self.compare_constant(Predicate::NE, vector, 0);
                let bits = self.cast(CastOp::Bit, mask, Type::integer(from.lanes()));
                let count = self.unary(UnaryOp::TrailingZeros, bits);
                self.resize(count, ty, false)
            }
            _ => return None,
        })
    }

    /// Limpid never computes a float at compile time, so the plain operation obeys the current rounding mode. It may
    /// drop, repeat or add one, though, so exceptions must be ignored.
    fn constrained(&mut self, operation: &str, call: &NamedCall) -> Option<Value> {
        let (ty, module) = (call.ty, self.module);
        let text = |values: &Values, operand| text_operand(module, values, operand);
        if text(self.arena(), *call.operands.last()?)? != b"fpexcept.ignore" {
            return Some(self.refuse(call, "with strict exceptions or traps"));
        }
        let count = call.operands.iter().take_while(|&&operand| self.ty(operand) != Type::METADATA).count();
        let (operands, from) = (&call.operands[..count], self.ty(call.operands[0]));
        let (is_float, is_integer) = (|ty: Type| ty.element().is_float(), |ty: Type| ty.element().is_integer());
        let has_one_type = is_float(from) && operands.iter().all(|&operand| self.ty(operand) == from);
        let qualified = format!("llvm.{operation}");
        let spellings = [operation.as_bytes(), qualified.as_bytes()];
        (ty.lanes() == from.lanes() && ty.is_vector() == from.is_vector()).then_some(())?;
        let kind = match *operands {
            [source] if let Some(op) = CastOp::from_spelling(spellings[0]) => {
                let is_valid = match op {
                    CastOp::FloatExtend => is_float(from) && is_float(ty) && from.bits() < ty.bits(),
                    CastOp::FloatTruncate => is_float(from) && is_float(ty) && from.bits() > ty.bits(),
                    CastOp::FloatToSigned | CastOp::FloatToUnsigned => is_float(from) && is_integer(ty),
                    CastOp::SignedToFloat | CastOp::UnsignedToFloat => is_integer(from) && is_float(ty),
                    _ => false,
                };
                let kind = is_valid.then_some(Kind::Cast(op, source))?;
                // The shortcuts for whole vectors assume rounding to nearest.
                return Some(if ty.is_vector() {
                    self.lane_by_lane(kind, ty, Default::default())
                } else {
                    self.emit(kind, ty)
                });
            }
            [left, right] if matches!(operation, "fcmp" | "fcmps") && has_one_type && ty.element() == Type::I1 => {
                Kind::Compare(Predicate::from_spelling(true, text(self.arena(), *call.operands.get(2)?)?)?, left, right)
            }
            _ if let Some(function) = Intrinsic::from_spelling(spellings[1]) => {
                let fits = match (function, operands) {
                    (Intrinsic::PowerInteger | Intrinsic::ScaleExponent, &[_, exponent]) => {
                        is_float(from) && ty == from && self.ty(exponent).is_integer()
                    }
                    (Intrinsic::ArcTangent2 | Intrinsic::Power, [_, _]) => has_one_type && ty == from,
                    (_, [_]) if (Intrinsic::Sine..Intrinsic::RoundToLong).contains(&function) => {
                        has_one_type && ty == from
                    }
                    (_, [_]) if (Intrinsic::RoundToLong..Intrinsic::ArcTangent2).contains(&function) => {
                        has_one_type && is_integer(ty)
                    }
                    _ => false,
                };
                return fits.then(|| self.mathematical_function(function, operands, &[ty])[0]);
            }
            _ if !has_one_type || ty != from => return None,
            [source] if operation == "round" => return Some(self.round_away_exactly(source)),
            [source] => Kind::Unary(UnaryOp::from_spelling(spellings[1]).filter(|op| op.is_float())?, source),
            [left, right] => Kind::Binary(
                spellings.into_iter().find_map(BinaryOp::from_spelling).filter(|op| op.is_float())?,
                left,
                right,
            ),
            [left, right, addend] => {
                let op = TernaryOp::from_spelling(spellings[1]).filter(|&op| op >= TernaryOp::FusedMultiplyAdd)?;
                Kind::Ternary(op, left, right, addend)
            }
            _ => return None,
        };
        Some(self.emit(kind, ty))
    }
}
