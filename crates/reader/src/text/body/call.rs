//! Calls.

use limpid_ir::{Error, FunctionFlags, InlineAssembly, Kind, ParameterAttributes, Result, TailKind, Type, Value};

use super::BodyParser;
use crate::errors::{check_defined, unsupported};
use crate::meaning::{Builtin, CallForm, CallSite, Callee, Operation};
use crate::text::cursor::Name;
use crate::text::types::Prototype;
use crate::text::undefined;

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
        if let Some(record) = callee.record_form(form, ty) {
            return self.record_call(record).map(|()| None);
        }
        let first_attribute = self.builder().start_call(callee, form)?;
        self.arguments(prototype.as_ref(), tail)?;
        let flags = self.call_flags()?;
        if self.text.peek() == b'[' {
            self.operand_bundles(callee)?;
        }
        self.call_successors(form)?;
        let fixed_arguments =
            prototype.filter(|prototype| prototype.is_variadic).map(|prototype| prototype.parameters.len() as u32);
        let site = CallSite { form, callee, convention, flags, result, ty, fixed_arguments, first_attribute };
        self.builder().finish_call(site).map(Some)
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
                self.text.word();
                return self.text.expect(b')');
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
        Ok(groups.fold(list.own.attributes.flags, |all, &flags| all | flags))
    }

    fn operand_bundles(&mut self, callee: Callee) -> Result<()> {
        self.text.expect(b'[')?;
        loop {
            let offset = self.text.offset();
            let tag = self.text.raw_string()?;
            callee.check_bundle(tag, offset)?;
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
}
