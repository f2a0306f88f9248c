//! Calls.

use limpid_ir::{Instruction, Kind, Result, TailKind, Type, Value};

use super::BodyReader;
use super::instruction::{Operands, fast_math_flags};
use crate::bitcode::metadata::Operand;
use crate::bitcode::types::Prototype;
use crate::errors::unsupported;
use crate::meaning::{CallForm, CallSite, Callee, Operation, numbered_convention};

/// In the second operand of a call.
mod flag {
    pub const TAIL: u64 = 1;
    pub const MUST_TAIL: u64 = 1 << 14;
    pub const NO_TAIL: u64 = 1 << 16;
    pub const FAST_MATH: u64 = 1 << 17;
}

const CONVENTION_MASK: u64 = 0x3ff;

impl<'r> BodyReader<'r> {
    /// Gives `None` for a call that became a debug record.
    pub(super) fn call(&mut self, operands: &mut Operands) -> Result<Option<Operation>> {
        let [attributes, flags] = operands.take()?;
        if flags & flag::FAST_MATH != 0 {
            self.state.flags = fast_math_flags(operands.next()?);
        }
        let form = CallForm::Plain(match flags {
            _ if flags & flag::NO_TAIL != 0 => TailKind::Forbidden,
            _ if flags & flag::MUST_TAIL != 0 => TailKind::Required,
            _ if flags & flag::TAIL != 0 => TailKind::Allowed,
            _ => TailKind::None,
        });
        let (prototype, callee) = self.callee(operands)?;
        if let Some(record) = callee.record_form(form, prototype.result) {
            return self.record_call(record, operands).map(|()| None);
        }
        self.arguments(form, attributes, flags >> 1, (prototype, callee), operands).map(Some)
    }

    pub(super) fn invoke(&mut self, operands: &mut Operands) -> Result<Operation> {
        let [attributes, convention, normal, unwind] = operands.take()?;
        self.successor(normal)?;
        self.successor(unwind)?;
        let callee = self.callee(operands)?;
        self.arguments(CallForm::Invoke, attributes, convention, callee, operands)
    }

    pub(super) fn call_branch(&mut self, operands: &mut Operands) -> Result<Operation> {
        let [attributes, flags, default, count] = operands.take()?;
        self.successor(default)?;
        (0..count).try_for_each(|_| self.successor(operands.next()?))?;
        let callee = self.callee(operands)?;
        self.arguments(CallForm::Branch, attributes, flags >> 1, callee, operands)
    }

    /// Only a call whose bundles are hints may have any, so their operands are not read.
    pub(super) fn bundle(&mut self, operands: &mut Operands) -> Result<()> {
        let tag = self.tables.bundle_tags.get(operands.next()? as usize);
        self.bundle.get_or_insert(tag.ok_or_else(|| operands.record.error("the bundle's tag is not defined"))?);
        Ok(())
    }

    #[inline(always)]
    fn callee(&mut self, operands: &mut Operands) -> Result<(Prototype<'r>, Callee)> {
        let prototype = self.tables.types.prototype(operands.next()?, operands.record)?;
        let (number, ty) = self.reference(operands)?;
        let callee = match self.tables.constants.global(number).and_then(|id| self.tables.builtins[id]) {
            Some(builtin) => Callee::Builtin(builtin),
            None => Callee::Value(self.value(number, ty)?),
        };
        self.bundle.take().map_or(Ok(()), |tag| callee.check_bundle(tag, self.state.start))?;
        Ok((prototype, callee))
    }

    fn arguments(
        &mut self,
        form: CallForm,
        attributes: u64,
        convention: u64,
        (prototype, callee): (Prototype, Callee),
        operands: &mut Operands,
    ) -> Result<Operation> {
        let list = self.tables.attributes.get(attributes, operands.record)?;
        let (mut next_attributes, ty) = (list.values(), prototype.result);
        let result = next_attributes().apply_to(ty)?;
        let first_attribute = self.builder().start_call(callee, form)?;
        let mut parameters = prototype.parameters.iter();
        loop {
            let value = match parameters.next() {
                Some(&Type::METADATA) => self.metadata_argument(operands)?,
                Some(&ty) => self.value_of(ty, operands)?,
                None if operands.rest.is_empty() => break,
                None if prototype.is_variadic => self.typed_value(operands)?,
                None => return Err(self.error("the call has more arguments than its type has parameters")),
            };
            let attributes = next_attributes().apply_to(self.values.ty(value))?;
            self.values.argument_attributes.push(attributes);
            self.buffers.stack.push(value);
        }
        let convention = numbered_convention(convention & CONVENTION_MASK, self.state.start)?;
        let (flags, fixed_arguments) =
            (list.function.flags, prototype.is_variadic.then_some(prototype.parameters.len() as u32));
        self.builder().finish_call(CallSite {
            form,
            callee,
            convention,
            flags,
            result,
            ty,
            fixed_arguments,
            first_attribute,
        })
    }

    /// A string becomes a tuple that holds it.
    fn metadata_argument(&mut self, operands: &mut Operands) -> Result<Value> {
        let (number, offset) = (self.relative(operands.next()?).into(), self.state.start);
        let node = match self.tables.metadata.get(number, self.extent.operands) {
            Some(Operand::Node(id)) => id,
            Some(Operand::Text(bytes)) => self.module.metadata.wrap_text(bytes, offset),
            _ => return Err(unsupported(offset, "a value as a metadata argument")),
        };
        Ok(self.values.instructions.push(Instruction { offset, ..Instruction::new(Kind::Node(node), Type::METADATA) }))
    }
}
