//! Values of illegal type at calls and returns, which keep their types for ABI lowering.

use limpid_ir::{Build, CallId, CastOp, Kind, List, ParameterAttributes, ParameterFlags, TailKind, Type, Value};

use crate::expander::{Expander, Parts};
use crate::parts::{for_each_part, has_spare_bits, is_split};

fn is_sign_extended(attributes: ParameterAttributes) -> bool {
    attributes.flags.contains(ParameterFlags::SIGN_EXTEND)
}

impl Expander<'_> {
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
        let list = self.values().list(parts);
        self.keep(Kind::Pack(list), ty)
    }

    #[inline]
    pub(crate) fn expand_call(&mut self, kind: Kind, operands: List, id: CallId, ty: Type) -> Option<Value> {
        if matches!(kind, Kind::Call(..))
            && let Some(result) = self.expand_named_call(operands, ty)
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
            Kind::Call(..) if tail != TailKind::Required => self.normalize(parts),
            Kind::CallBranch(..) if has_spare_bits(&self.module.types, ty) => self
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
            let extends_sign = is_sign_extended(self.module.header(function.id).signature.result.attributes);
            let result = self.pack(result, extends_sign && !is_callees);
            self.keep(Kind::Return(Some(result)), Type::VOID)
        })
    }

    pub(crate) fn resume(&mut self, exception: Value) -> Value {
        let object = self.extract_member(exception, 0, Type::PTR);
        self.call_runtime("_Unwind_Resume", &[object], Type::VOID);
        self.keep(Kind::Unreachable, Type::VOID)
    }
}
