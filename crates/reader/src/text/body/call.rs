//! Calls, and the operations that calls of intrinsics stand for.

use limpid_ir::{
    BinaryOp, CallInfo, CastOp, Error, FunctionFlags, GlobalId, InlineAssembly, InstructionFlags, Intrinsic, Kind,
    List, ParameterAttributes, Result, TailKind, Type, UnaryOp, Value, limits,
};

use super::BodyParser;
use super::instruction::Operation;
use crate::builtin::Builtin;
use crate::text::cursor::Name;
use crate::text::metadata::check_defined;
use crate::text::types::Prototype;
use crate::text::{excerpt, undefined, unsupported};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CallForm {
    Plain(TailKind),
    Invoke,
    Branch,
}

#[derive(Clone, Copy, PartialEq)]
enum Callee {
    Value(Value),
    Builtin(Builtin),
}

impl BodyParser<'_, '_> {
    /// Gives `None` for a call that became a debug record.
    pub(super) fn call(&mut self, form: CallForm) -> Result<Option<Operation>> {
        let tail = if let CallForm::Plain(tail) = form { tail } else { TailKind::None };
        self.fast_math_flags();
        let convention = self.text.convention()?;
        let written = self.parameter_attributes()?;
        let callee_type = Type::pointer(self.address_space()?);
        let (ty, prototype) = self.type_or_function()?;
        let result = written.apply_to(ty)?;
        let callee = self.callee(callee_type)?;
        match (callee, form) {
            (Callee::Builtin(Builtin::Record(record)), CallForm::Plain(_)) if ty == Type::VOID => {
                return self.record_call(record).map(|()| None);
            }
            (Callee::Value(value), _) => self.stack.push(value),
            (Callee::Builtin(_), CallForm::Plain(_)) => {}
            (Callee::Builtin(Builtin::Intrinsic(Intrinsic::DoNothing)), CallForm::Invoke) => {}
            (Callee::Builtin(_), _) => return Err(Error::at(self.scope.start, "this intrinsic can only be called")),
        }
        let first_attribute = self.values.argument_attributes.len();
        self.arguments(prototype.as_ref(), tail)?;
        let flags = self.call_flags()?;
        if self.text.peek() == b'[' {
            self.operand_bundles(callee)?;
        }
        self.call_successors(form)?;
        let callee = match callee {
            Callee::Value(value) => value,
            Callee::Builtin(builtin) => {
                self.values.argument_attributes.truncate(first_attribute);
                let operation =
                    if form == CallForm::Invoke { self.drop_unwind_edge(ty) } else { self.expand(builtin, ty) };
                self.stack.clear();
                let invalid = || Error::at(self.scope.start, "the intrinsic is called with the wrong operands");
                return operation.map(Some).ok_or_else(invalid);
            }
        };
        let fixed_arguments =
            prototype.filter(|prototype| prototype.is_variadic).map(|prototype| prototype.parameters.len() as u32);
        let arguments = List::since(first_attribute, &self.values.argument_attributes);
        let mut info = CallInfo { convention, tail, flags, result, arguments, fixed_arguments };
        match self.values.kind(callee) {
            Kind::Global(function, 0) => self.inherit_attributes(function, ty, &mut info),
            Kind::Assembly(_) => {}
            _ if form == CallForm::Branch => return Err(Error::at(self.scope.start, "callbr needs inline assembly")),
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
        Ok(Some((kind, ty)))
    }

    fn callee(&mut self, ty: Type) -> Result<Callee> {
        let offset = self.text.offset();
        if self.text.eat_keyword(b"asm") {
            let kind = self.inline_assembly()?;
            return Ok(Callee::Value(self.add_at(offset, kind, ty)));
        }
        if self.text.peek() != b'@' {
            return self.value(ty).map(Callee::Value);
        }
        let name = self.text.name()?;
        match (self.scope.symbols.globals.get(&name), &name) {
            (Some(&id), _) => Ok(match self.scope.symbols.builtins[id] {
                Some(builtin) => Callee::Builtin(builtin),
                None => Callee::Value(self.add_at(offset, Kind::Global(id, 0), ty)),
            }),
            (None, Name::Text(text)) if text.starts_with(b"llvm.") => Builtin::from_name(text)
                .map(Callee::Builtin)
                .ok_or_else(|| unsupported(offset, format_args!("the undeclared intrinsic '@{name}'"))),
            (None, _) => Err(undefined(offset, '@', &name)),
        }
    }

    fn inline_assembly(&mut self) -> Result<Kind> {
        let has_effect = self.text.eat_keyword(b"sideeffect");
        let aligns_stack = self.text.eat_keyword(b"alignstack");
        let is_intel = self.text.eat_keyword(b"inteldialect");
        if self.text.sees_keyword(b"unwind") {
            return Err(unsupported(self.text.offset(), "inline assembly that can unwind"));
        }
        let template = self.text.string()?.into();
        self.text.expect(b',')?;
        let constraints = self.text.string()?.into();
        let assembly = InlineAssembly { template, constraints, has_effect, aligns_stack, is_intel };
        Ok(Kind::Assembly(self.values.assembly.push(assembly)))
    }

    /// Pushes the arguments on the stack, and their attributes on their pool.
    fn arguments(&mut self, prototype: Option<&Prototype>, tail: TailKind) -> Result<()> {
        let (start, first) = (self.text.offset(), self.stack.len());
        self.text.expect(b'(')?;
        let mut has_more = !self.text.eat(b')');
        while has_more {
            let offset = self.text.offset();
            if tail == TailKind::Required && self.text.sees_keyword(b"...") {
                return Err(unsupported(offset, "a musttail call that forwards variable arguments"));
            }
            let ty = self.ty()?;
            match prototype.and_then(|prototype| prototype.parameters.get(self.stack.len() - first)) {
                Some(&expected) if expected != ty => return Err(self.wrong_type(offset, ty, expected)),
                _ => {}
            }
            let (attributes, value) = match ty {
                Type::METADATA => (ParameterAttributes::default(), self.metadata_argument()?),
                _ => (self.parameter_attributes()?.apply_to(ty)?, self.value(ty)?),
            };
            self.values.argument_attributes.push(attributes);
            self.stack.push(value);
            has_more = self.text.has_more(b')')?;
        }
        let count = self.stack.len() - first;
        match prototype.map(|prototype| (prototype.parameters.len(), prototype.is_variadic)) {
            Some((named, is_variadic)) if count < named || (count > named && !is_variadic) => {
                Err(Error::at(start, format!("the call has {count} arguments, but its type has {named} parameters")))
            }
            _ => Ok(()),
        }
    }

    fn metadata_argument(&mut self) -> Result<Value> {
        let offset = self.text.offset();
        let node = self.read_node(|reader| reader.operand_as_node())?;
        check_defined(&self.scope.module.metadata, node, offset)?;
        Ok(self.add_at(offset, Kind::Node(node), Type::METADATA))
    }

    pub(super) fn call_flags(&mut self) -> Result<FunctionFlags> {
        let list = self.text.function_attributes()?;
        let groups = list.groups.iter().filter_map(|number| self.scope.symbols.group_flags.get(number));
        Ok(groups.fold(list.attributes.flags, |all, &flags| all | flags))
    }

    /// The bundles of an assumption are hints. Any others change what the call does.
    fn operand_bundles(&mut self, callee: Callee) -> Result<()> {
        self.text.expect(b'[')?;
        loop {
            let offset = self.text.offset();
            let tag = self.text.raw_string()?;
            if callee != Callee::Builtin(Builtin::Intrinsic(Intrinsic::Assume)) {
                return Err(unsupported(offset, format_args!("the operand bundle {}", excerpt(tag))));
            }
            self.text.expect(b'(')?;
            let mut has_more = !self.text.eat(b')');
            while has_more {
                self.typed_value()?;
                has_more = self.text.has_more(b')')?;
            }
            if !self.text.has_more(b']')? {
                return Ok(());
            }
        }
    }

    fn call_successors(&mut self, form: CallForm) -> Result<()> {
        if let CallForm::Plain(_) = form {
            return Ok(());
        }
        self.text.expect_keyword(b"to")?;
        self.successor()?;
        if form == CallForm::Branch {
            return self.successor_list();
        }
        self.text.expect_keyword(b"unwind")?;
        self.successor()
    }

    /// As in LLVM, a direct call that matches its callee's type also has the attributes of the callee's parameters.
    fn inherit_attributes(&mut self, callee: GlobalId, result: Type, info: &mut CallInfo) {
        let Some(signature) = self.scope.module.globals[callee].function().map(|header| &header.signature) else {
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
        let unwind = self.scope.function.edges.pop()?;
        self.scope.dropped_edges.insert(self.scope.function.blocks.next_id(), unwind.target);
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
                self.scope.flags.set(InstructionFlags::ZERO_IS_POISON, self.values.unsigned(is_poison)? != 0);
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
