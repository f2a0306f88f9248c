//! Empty inline assembly on a value that takes several registers, such as an AVX vector.
//!
//! Libraries write `asm("" : "+x"(vector))` to hide a value from the optimiser, which by now has run. What remains of
//! it is that the value is computed, and that the output is the input.

use limpid_ir::{Access, Build, CallInfo, InlineAssembly, Kind, List, Type, Value};

use crate::expander::Expander;
use crate::parts::part_count;

impl Expander<'_> {
    /// Gives `None` for any other call.
    #[inline]
    pub(crate) fn expand_barrier(&mut self, operands: List, ty: Type) -> Option<Value> {
        let values = self.arena();
        let Kind::Assembly(id) = values.kind(values[operands][0]) else { return None };
        let (assembly, arguments) = (&values.assembly[id], &values[operands][1..]);
        let &input = arguments.last().filter(|&&input| part_count(&self.module.types, self.ty(input)) > 1)?;
        assembly.template.trim_ascii().is_empty().then_some(())?;
        let constraints = assembly.constraints.split(|&byte| byte == b',').filter(|each| !each.starts_with(b"~"));
        let destination = match (&constraints.collect::<Vec<_>>()[..], arguments) {
            ([[b'=', b'*', ..], [b'0', ..]], &[pointer, _]) if ty == Type::VOID && self.ty(pointer) == Type::PTR => {
                Some(pointer)
            }
            ([[b'=', ..], [b'0', ..]], [_]) if ty == self.ty(input) => None,
            ([[first, ..]], [_]) if ty == Type::VOID && *first != b'=' => None,
            _ => return None,
        };
        let (assembly, parts) = (assembly.clone(), self.parts(input));
        if let Some(pointer) = destination {
            self.store(input, pointer, Access::default());
        }
        let constraints = vec!["X"; parts.len()].join(",").into_bytes().into();
        let callee = Kind::Assembly(self.values().assembly.push(InlineAssembly { constraints, ..assembly }));
        let callee = self.builder.create(callee, Type::PTR);
        let call = self.call_kind(callee, &parts, CallInfo::default());
        let barrier = self.keep(call, Type::VOID);
        Some(if ty == Type::VOID { barrier } else { input })
    }
}
