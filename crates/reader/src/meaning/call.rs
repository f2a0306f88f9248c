//! Calls, and the operations that calls of intrinsics stand for.

use limpid_ir::{
    BinaryOp, CallInfo, CallingConvention, CastOp, FunctionFlags, GlobalId, InstructionFlags, Intrinsic, Kind, List,
    ParameterAttributes, Result, SourceOffset, TailKind, Type, UnaryOp, Value, limits,
};

use super::{BodyBuilder, Builtin, Operation, RecordForm};
use crate::errors::{excerpt, unsupported};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CallForm {
    Plain(TailKind),
    Invoke,
    Branch,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Callee {
    Value(Value),
    Builtin(Builtin),
}

impl Callee {
    /// The debug record that a call with the result type `ty` is the older spelling of.
    #[inline]
    pub fn record_form(self, form: CallForm, ty: Type) -> Option<RecordForm> {
        match (self, form, ty) {
            (Callee::Builtin(Builtin::Record(record)), CallForm::Plain(_), Type::VOID) => Some(record),
            _ => None,
        }
    }

    /// The bundles of an assumption are hints. Any others change what the call does.
    pub fn check_bundle(self, tag: &[u8], offset: SourceOffset) -> Result<()> {
        if self != Callee::Builtin(Builtin::Intrinsic(Intrinsic::Assume)) {
            return Err(unsupported(offset, format_args!("the operand bundle {}", excerpt(tag))));
        }
        Ok(())
    }
}

/// A call, but for its arguments and successors.
pub(crate) struct CallSite {
    pub form: CallForm,
    pub callee: Callee,
    pub convention: CallingConvention,
    pub flags: FunctionFlags,
    pub result: ParameterAttributes,
    pub ty: Type,
    pub fixed_arguments: Option<u32>,
    /// What [`BodyBuilder::start_call`] gave.
    pub first_attribute: usize,
}

impl BodyBuilder<'_> {
    /// After this, the reader pushes each argument on the stack and its attributes on their pool, and adds the edges.
    #[inline]
    pub fn start_call(&mut self, callee: Callee, form: CallForm) -> Result<usize> {
        match (callee, form) {
            (Callee::Value(value), _) => self.stack.push(value),
            (Callee::Builtin(_), CallForm::Plain(_)) => {}
            (Callee::Builtin(Builtin::Intrinsic(Intrinsic::DoNothing)), CallForm::Invoke) => {}
            (Callee::Builtin(_), _) => return Err(self.error("this intrinsic can only be called")),
        }
        Ok(self.values.argument_attributes.len())
    }

    #[inline]
    pub fn finish_call(&mut self, site: CallSite) -> Result<Operation> {
        let CallSite { form, callee, convention, flags, result, ty, fixed_arguments, first_attribute } = site;
        let callee = match callee {
            Callee::Value(value) => value,
            Callee::Builtin(builtin) => {
                self.values.argument_attributes.truncate(first_attribute);
                let operation =
                    if form == CallForm::Invoke { self.drop_unwind_edge(ty) } else { self.expand(builtin, ty) };
                self.stack.clear();
                return operation.ok_or_else(|| self.error("the intrinsic is called with the wrong operands"));
            }
        };
        let tail = if let CallForm::Plain(tail) = form { tail } else { TailKind::None };
        let arguments = List::since(first_attribute, &self.values.argument_attributes);
        let mut info = CallInfo { convention, tail, flags, result, arguments, fixed_arguments };
        match self.values.kind(callee) {
            Kind::Global(function, 0) => self.inherit_attributes(function, ty, &mut info),
            Kind::Assembly(_) => {}
            _ if form == CallForm::Branch => return Err(self.error("callbr needs inline assembly")),
            _ => {}
        }
        if arguments.of(&self.values.argument_attributes).iter().all(|&item| item == ParameterAttributes::default()) {
            self.values.argument_attributes.truncate(first_attribute);
            info.arguments = List::EMPTY;
        }
        let (operands, id) = (self.take_operands(), self.values.calls.push(info));
        let kind = match form {
            CallForm::Plain(_) => Kind::Call(operands, id),
            CallForm::Invoke => Kind::Invoke(operands, id),
            CallForm::Branch => Kind::CallBranch(operands, id),
        };
        Ok((kind, ty))
    }

    /// As in LLVM, a direct call that matches its callee's type also has the attributes of the callee's parameters.
    fn inherit_attributes(&mut self, callee: GlobalId, result: Type, info: &mut CallInfo) {
        let Some(signature) = self.module.globals[callee].function().map(|header| &header.signature) else {
            return;
        };
        let named = &self.stack[1..][..info.fixed_arguments.unwrap_or(info.arguments.length) as usize];
        let is_match = signature.result.ty == result
            && signature.is_variadic == info.fixed_arguments.is_some()
            && signature
                .parameters
                .iter()
                .map(|parameter| parameter.ty)
                .eq(named.iter().map(|&value| self.values.ty(value)));
        if is_match {
            let own = self.values.argument_attributes[info.arguments.range()].iter_mut();
            for (own, declared) in own.zip(&signature.parameters).chain([(&mut info.result, &signature.result)]) {
                if own.flags.is_empty() {
                    own.flags = declared.attributes.flags;
                    own.pointee = own.pointee.or(declared.attributes.pointee);
                    own.align = declared.attributes.align;
                }
            }
        }
    }

    /// Turns an invoke of `llvm.donothing`, whose edges have been added, into a jump.
    fn drop_unwind_edge(&mut self, ty: Type) -> Option<Operation> {
        let unwind = self.function.edges.pop()?;
        self.state.dropped_edges.insert(self.function.blocks.next_id(), unwind.target);
        (ty == Type::VOID).then_some((Kind::Jump, ty))
    }

    /// The operation for a call whose arguments are on the stack, unless their number is wrong.
    fn expand(&mut self, builtin: Builtin, ty: Type) -> Option<Operation> {
        use UnaryOp::{Absolute, LeadingZeros, TrailingZeros};
        let kind = match (builtin, &self.stack[..]) {
            _ if ty == Type::VOID && !matches!(builtin, Builtin::Intrinsic(_)) => return None,
            (Builtin::Cast(op), &[source]) => Kind::Cast(op, source),
            (Builtin::Unary(op), &[source]) => Kind::Unary(op, source),
            (Builtin::Unary(op @ (Absolute | LeadingZeros | TrailingZeros)), &[source, is_poison]) => {
                self.state.flags.set(InstructionFlags::ZERO_IS_POISON, self.values.unsigned(is_poison)? != 0);
                Kind::Unary(op, source)
            }
            (Builtin::Binary(op), &[left, right]) => Kind::Binary(op, left, right),
            (Builtin::Ternary(op), &[first, second, third]) => Kind::Ternary(op, first, second, third),
            (Builtin::Overflow(op), &[left, right]) => Kind::Overflow(op, left, right),
            (Builtin::Reduce(op @ (BinaryOp::FloatAdd | BinaryOp::FloatMultiply)), operands) => {
                let &[start, vector] = operands else { return None };
                self.reduce_from(op, start, vector, ty)?
            }
            (Builtin::Reduce(op), &[vector]) => Kind::Reduce(op, vector),
            (Builtin::Intrinsic(intrinsic), _) => {
                self.upgrade_operands(intrinsic);
                Kind::Intrinsic(intrinsic, self.take_operands())
            }
            _ => return None,
        };
        Some((kind, ty))
    }

    /// A reduction with a start value, which is combined with the first lane so that the order is kept.
    fn reduce_from(&mut self, op: BinaryOp, start: Value, mut vector: Value, ty: Type) -> Option<Kind> {
        let format = ty.float_format().filter(|_| ty.is_scalar() && self.values.ty(start) == ty)?;
        let identity = if op == BinaryOp::FloatAdd { 1 << (format.bits() - 1) } else { format.power_of_two(0) };
        if self.values.register_bits(start) != Some(identity) {
            let first_lane = self.values.integer(Type::I64, 0);
            let lane = self.place(Kind::ExtractElement(vector, first_lane), ty);
            let lane = self.place(Kind::Binary(op, start, lane), ty);
            vector = self.place(Kind::InsertElement(vector, lane, first_lane), self.values.ty(vector));
        }
        Some(Kind::Reduce(op, vector))
    }

    /// Looks through the operations that once changed only the type of a pointer.
    fn without_pointer_casts(&self, pointer: Value) -> Value {
        let source = |&value: &Value| match self.values.kind(value) {
            Kind::Cast(CastOp::Bit, source) => Some(source),
            Kind::Offset { base, index, .. } if self.values.unsigned(index) == Some(0) => Some(base),
            _ => None,
        };
        // Unreachable code may hold a cycle of them.
        std::iter::successors(Some(pointer), source).take(limits::NESTING as usize).last().unwrap_or(pointer)
    }

    /// Gives the older forms of an intrinsic the operands of the current one.
    fn upgrade_operands(&mut self, intrinsic: Intrinsic) {
        use Intrinsic::*;
        match (intrinsic, self.stack.len()) {
            // The size, and the cast that a typed pointer needed.
            (LifetimeStart | LifetimeEnd, 2) => {
                self.stack.remove(0);
                self.stack[0] = self.without_pointer_casts(self.stack[0]);
            }
            // The alignment.
            (MemoryCopy | MemoryMove | MemorySet, 5) => _ = self.stack.remove(3),
            // The probability.
            (Expect, 3) => self.stack.truncate(2),
            (ObjectSize, 2 | 3) => self.stack.resize(4, self.values.integer(Type::I1, 0)),
            _ => {}
        }
    }
}
