//! `llvm.swift.async.context.addr`, through which a continuation notes its own context for backtraces.

use limpid_ir::{Access, Align, Build, Intrinsic, Kind, ParameterFlags, Type, Value};

use crate::expander::Expander;

impl Expander<'_> {
    /// The address of a slot that starts with the function's async context, or with null if it has none.
    pub(crate) fn async_context_address(&mut self) -> Value {
        if let Some(address) = self.buffers.context_slot {
            return address;
        }
        let declared = &self.module.header(self.builder.function.id).signature.parameters;
        let position = declared.iter().position(|each| each.attributes.flags.contains(ParameterFlags::SWIFT_ASYNC));
        let context = position.map(|position| self.builder.function.parameters[position]);
        // Apple's tools look just below the frame record, where the prologue has put it.
        if context.is_some() && self.module.triple.is_apple() {
            let depth = self.integer(Type::I32, 0);
            let operands = self.values().list([depth]);
            let record = self.emit(Kind::Intrinsic(Intrinsic::FrameAddress, operands), Type::PTR);
            return self.offset(record, -8);
        }
        let value =
            context.filter(|&context| self.ty(context) == Type::PTR).unwrap_or_else(|| self.integer(Type::PTR, 0));
        let (count, align) = (self.integer(Type::I64, 1), Align::of(8));
        let address = self.builder.create(Kind::Alloca { element: Type::PTR, count, align }, Type::PTR);
        let store = self.builder.create(Kind::Store { value, address, access: Access::aligned(align) }, Type::VOID);
        for made in [address, store] {
            self.values()[made].location = None;
            self.buffers.entry_allocas.push(made);
        }
        *self.buffers.context_slot.insert(address)
    }
}
