//! What LLVM's constructs mean in Limpid's IR, whether they were written as text or as bitcode.
//!
//! A reader decodes operands, and leaves every choice of representation and every refusal to this module. That is why
//! the two forms of a module give the same object.

mod address;
mod attachment;
mod attributes;
mod body;
mod builtin;
mod call;
mod constant;
pub(crate) mod module;
mod record;
pub(crate) mod types;

use limpid_ir::{Instruction, Kind, SourceOffset, Type, Types, Value, Values};

pub(crate) use self::attachment::Attachment;
pub(crate) use self::attributes::{
    AttributeList, AttributeOperand, WrittenAttributes, alignment, numbered_convention, promised_alignment,
};
pub(crate) use self::body::{BodyBuilder, BodyState, Exchange, fast_math, promises};
pub(crate) use self::builtin::{Builtin, RecordForm};
pub(crate) use self::call::{CallForm, CallSite, Callee};
pub(crate) use self::constant::DATA_ELEMENTS;

/// An operation and the type of its result.
pub(crate) type Operation = (Kind, Type);

/// Makes the operations that one instruction or constant expression stands for.
pub(crate) struct Operations<'r> {
    pub types: &'r Types,
    pub values: &'r mut Values,
    /// Gets the operations that must become code, each after its operands.
    pub list: Option<&'r mut Vec<Value>>,
    pub offset: SourceOffset,
}

impl Operations<'_> {
    #[inline]
    pub fn constant(&mut self, kind: Kind, ty: Type) -> Value {
        self.values.instructions.push(Instruction { offset: self.offset, ..Instruction::new(kind, ty) })
    }

    #[inline]
    pub fn add(&mut self, kind: Kind, ty: Type) -> Value {
        let value = self.constant(kind, ty);
        if let Some(list) = &mut self.list {
            list.push(value);
        }
        value
    }
}
