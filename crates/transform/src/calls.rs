//! Values of illegal type at calls and returns, which keep their types for ABI lowering.

use limpid_ir::{
    Architecture, Build, CallId, CastOp, Kind, List, ParameterAttributes, ParameterFlags, TailKind, Type, Types, Value,
};

use crate::expander::{Expander, Parts};
use crate::parts::{for_each_part, is_split, register_of};

/// Whether a result may take code before it can be used.
pub(crate) fn needs_accepting(types: &Types, ty: Type) -> bool {
    let mut found = false;
    for_each_part(types, ty, |part| found |= part.has_spare_bits() || stretched(part.source).is_some());
    found
}

fn is_sign_extended(attributes: ParameterAttributes) -> bool {
    attributes.flags.contains(ParameterFlags::SIGN_EXTEND)
}

/// The type as which LLVM passes a short vector of integers on AArch64: its lanes grow until they fill 64 bits.
fn stretched(ty: Type) -> Option<Type> {
    let is_short = matches!(ty.element(), Type::I1 | Type::I8 | Type::I16) && ty.bits() < 64;
    (is_short && matches!(ty.lanes(), 2 | 4 | 8)).then(|| Type::integer(64 / ty.lanes()).vector(ty.lanes()))
}

impl Expander<'_> {
    /// Changes the lanes of the registers of a value of type `ty` to those that the convention wants, or back.
    fn stretch(&mut self, ty: Type, registers: &mut [Value], is_outgoing: bool) {
        if self.module.triple.architecture() != Architecture::AArch64 {
            return;
        }
        let mut registers = registers.iter_mut();
        for_each_part(&self.module.types, ty, |part| {
            let (Some(register), Some(passed)) = (registers.next(), stretched(part.source)) else { return };
            let held = passed.with_element(part.ty.element());
            let (from, to) = if is_outgoing { (held, passed) } else { (passed, held) };
            let lanes = self.cast(CastOp::Bit, *register, register_of(from.element()));
            let lanes = self.assemble(from, &[lanes]);
            let resized = self.resize(lanes, to, false);
            let resized = self.parts(resized)[0];
            *register = self.cast(CastOp::Bit, resized, part.ty);
        });
    }

    /// What has been [received](Self::receive), in its normal form.
    pub(crate) fn accept(&mut self, received: Value) -> Value {
        let (ty, mut parts) = (self.ty(received), self.parts(received));
        if needs_accepting(&self.module.types, ty) && self.came_through_memory(received) {
            parts = self.read_images(received);
        } else {
            self.stretch(ty, &mut parts, false);
        }
        let value = self.assemble(ty, &parts);
        self.normalize(value)
    }

    /// A parameter or result as its `Part`s, whose spare bits are not yet normal.
    pub(crate) fn receive(&mut self, whole: Value, places_parts: bool) -> Value {
        let (ty, mut parts) = (self.ty(whole), Parts::new());
        for_each_part(&self.module.types, ty, |part| {
            let kind = Kind::Part(whole, parts.len() as u32);
            parts.push(if places_parts { self.keep(kind, part.ty) } else { self.builder.create(kind, part.ty) });
        });
        self.assemble(ty, &parts)
    }

    /// A value as it is passed: itself, or a placed `Pack`.
    pub(crate) fn pack(&mut self, value: Value, extends_sign: bool) -> Value {
        let ty = self.ty(value);
        if !is_split(ty) {
            return value;
        }
        let mut parts = self.parts(value);
        if let Some(top) = parts.last_mut().filter(|_| extends_sign && ty.is_integer()) {
            *top = self.extend_sign(*top, (ty.bits() - 1) % 64 + 1);
        }
        self.stretch(ty, &mut parts, true);
        self.pack_as_received(ty, parts)
    }

    fn pack_as_received(&mut self, ty: Type, parts: Parts) -> Value {
        let list = self.values().list(parts);
        self.keep(Kind::Pack(list), ty)
    }

    #[inline]
    pub(crate) fn expand_call(&mut self, kind: Kind, operands: List, id: CallId, ty: Type) -> Option<Value> {
        if matches!(kind, Kind::Call(..))
            && let Some(result) = self.expand_named_call(operands, ty).or_else(|| self.expand_barrier(operands, ty))
        {
            return Some(result);
        }
        for (argument, position) in operands.range().skip(1).enumerate() {
            let value = self.arena().operands[position];
            if is_split(self.ty(value)) {
                let extends_sign = is_sign_extended(self.arena().argument_attributes(id, argument));
                self.values().operands[position] = self.pack(value, extends_sign);
            } else if let Some(wide) = self.promoted_unnamed_type(self.ty(value))
                && self.arena().calls[id].fixed_arguments.is_some_and(|named| argument >= named as usize)
            {
                self.values().operands[position] = self.cast(CastOp::FloatExtend, value, wide);
            }
        }
        is_split(ty).then(|| self.call_for_parts(kind, id, ty))
    }

    fn call_for_parts(&mut self, kind: Kind, id: CallId, ty: Type) -> Value {
        let (call, tail) = (self.keep(kind, ty), self.arena().calls[id].tail);
        // Nothing may follow a terminator, and nothing should come between a tail call and its return.
        let parts =
            self.receive(call, !kind.is_terminator() && !matches!(tail, TailKind::Allowed | TailKind::Required));
        match kind {
            Kind::Call(..) if tail != TailKind::Required => self.accept(parts),
            Kind::CallBranch(..) if needs_accepting(&self.module.types, ty) => self
                .fail(ty, format!("callbr with a result of type {} is not supported", self.module.types.display(ty))),
            _ => parts,
        }
    }

    pub(crate) fn expand_return(&mut self, result: Value) -> Option<Value> {
        is_split(self.ty(result)).then(|| {
            let function = &*self.builder.function;
            let last =
                function.instructions(self.builder.block()).last().and_then(|&last| function.values.kind(last).call());
            let is_callees = last.is_some_and(|(_, id)| function.values.calls[id].tail == TailKind::Required);
            let signature = &self.module.header(function.id).signature;
            let (extends_sign, convention) = (is_sign_extended(signature.result.attributes), signature.convention);
            let result = match is_callees {
                true => {
                    let parts = self.parts(result);
                    self.pack_as_received(self.ty(result), parts)
                }
                false if self.goes_through_memory(convention, self.ty(result)) => {
                    let parts = self.write_images(result);
                    self.pack_as_received(self.ty(result), parts)
                }
                false => self.pack(result, extends_sign),
            };
            self.keep(Kind::Return(Some(result)), Type::VOID)
        })
    }

    pub(crate) fn resume(&mut self, exception: Value) -> Value {
        let object = self.extract_member(exception, 0, Type::PTR);
        self.call_runtime("_Unwind_Resume", &[object], Type::VOID);
        self.keep(Kind::Unreachable, Type::VOID)
    }
}
