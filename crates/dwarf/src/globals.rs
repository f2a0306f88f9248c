//! Where global variables are.
//!
//! Optimisation may split a variable over several globals, shrink it, or leave only its constant value. Each such part
//! is a `DIGlobalVariableExpression`, which the unit lists and a global may carry.

use gimli::constants as dwarf;
use hashbrown::{HashMap, HashSet};
use limpid_ir::expression::{Fragment, split_fragment};
use limpid_ir::metadata::{Key, Node};
use limpid_ir::{Architecture, GlobalId, List, NodeId, Result};
use limpid_machine::{Blob, RelocationKind, Symbol};
use smallvec::SmallVec;

use crate::bytes::{append, push_relocated};
use crate::expression::{Composite, has_address, push_address, push_words};
use crate::nodes::IntegerType;
use crate::tree::{Entry, UnitIndex};
use crate::writer::DebugWriter;

/// A `DIExpression`, and the global whose address it starts from.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    global: Option<GlobalId>,
    expression: Node<'a>,
}

/// The parts that globals carry, for each `DIGlobalVariable`.
pub(crate) type Attached<'a> = HashMap<NodeId, SmallVec<[Part<'a>; 1]>>;

/// The variable and the expression of a verified `DIGlobalVariableExpression`.
fn split(node: Node) -> Option<(Node, Node)> {
    node.child(Key::Variable).zip(node.child(Key::Expression))
}

/// The value of an expression that is a constant, with or without a fragment.
fn constant(expression: Node) -> Option<u64> {
    let mut words = expression.words();
    let (op, value, end) = (words.next()?, words.next()?, words.next()?);
    let is_constant = [dwarf::DW_OP_constu, dwarf::DW_OP_consts].iter().any(|known| op == known.0.into());
    (is_constant && end == dwarf::DW_OP_stack_value.0.into()).then_some(value)
}

impl<'a> DebugWriter<'a> {
    pub(crate) fn attached_globals(&self) -> Attached<'a> {
        let module = self.module;
        let mut attached = Attached::new();
        for (id, global) in module.globals.entries().filter(|&(id, _)| has_address(module, id)) {
            for (variable, expression) in global.debug.iter().filter_map(|&node| split(module.metadata.node(node))) {
                attached.entry(variable.id).or_default().push(Part { global: Some(id), expression });
            }
        }
        attached
    }

    pub(crate) fn add_global_variables(
        &mut self,
        node: Node<'a>,
        unit: UnitIndex,
        attached: &Attached<'a>,
    ) -> Result<()> {
        let listed = node.children(Key::Globals).filter_map(split);
        let mut constants: HashMap<NodeId, Vec<Part>> = HashMap::new();
        for (variable, expression) in listed.clone().filter(|&(_, expression)| constant(expression).is_some()) {
            constants.entry(variable.id).or_default().push(Part { global: None, expression });
        }
        let mut done = HashSet::new();
        for (variable, _) in listed.filter(|(variable, _)| done.insert(variable.id)) {
            let entry = self.entry(variable, unit);
            self.describe_pending()?;
            let mut parts = attached.get(&variable.id).cloned().unwrap_or_default();
            parts.extend(constants.remove(&variable.id).unwrap_or_default());
            self.locate_global(variable, entry, &parts);
        }
        Ok(())
    }

    fn locate_global(&mut self, variable: Node<'a>, entry: Entry, parts: &[Part]) {
        if let [Part { expression, .. }] = *parts
            && expression.words().count() == 3
            && let Some(value) = constant(expression)
            && let Some(ty) = IntegerType::of(variable.child(Key::Type))
        {
            let is_negative = expression.words().next() == Some(dwarf::DW_OP_consts.0.into());
            let value = if is_negative { i128::from(value as i64) } else { value.into() };
            return self.tree.set_constant(entry, dwarf::DW_AT_const_value, ty.constant(value));
        }
        let mut encoded: SmallVec<[_; 1]> = parts.iter().filter_map(|&part| self.encode_part(part)).collect();
        encoded.sort_by_key(|part| part.0);
        let (bits, mut composite, mut location) = (variable.variable_bits(), Composite::default(), Blob::default());
        for (fragment, blob) in encoded {
            let Some(fragment) = fragment else {
                return self.tree.set_expression(entry, dwarf::DW_AT_location, &blob, List::since(0, &blob.bytes));
            };
            if composite.admits(fragment, bits) {
                composite.close_at(&mut location.bytes, fragment.offset);
                append(&mut location, &blob);
                composite.close_at(&mut location.bytes, fragment.end().min(bits.unwrap_or(u32::MAX)));
            }
        }
        if !location.bytes.is_empty() {
            composite.close_at(&mut location.bytes, bits.unwrap_or(0));
            self.tree.set_expression(entry, dwarf::DW_AT_location, &location, List::since(0, &location.bytes));
        }
    }

    /// `None` if the part has to stay unavailable.
    fn encode_part(&self, part: Part) -> Option<(Option<Fragment>, Blob)> {
        let words: SmallVec<[u64; 8]> = part.expression.words().collect();
        let (words, fragment) = split_fragment(&words)?;
        let (mut blob, triple) = (Blob::default(), &self.module.triple);
        match part.global.filter(|_| constant(part.expression).is_none()) {
            None => {}
            Some(global) if self.module.globals[global].thread_local.is_none() => push_address(&mut blob, global),
            // GNU ld rejects the relocation that AArch64 would need, so LLVM writes no location either.
            Some(_) if triple.architecture() == Architecture::AArch64 && triple.is_elf() => return None,
            Some(global) => {
                blob.bytes.push(dwarf::DW_OP_const8u.0);
                push_relocated(&mut blob, RelocationKind::ThreadOffset64, Symbol::Global(global), 0);
                blob.bytes
                    .push(self.tree.version.choose(dwarf::DW_OP_form_tls_address, dwarf::DW_OP_GNU_push_tls_address).0);
            }
        }
        push_words(&mut blob.bytes, words)?;
        Some((fragment, blob))
    }
}
