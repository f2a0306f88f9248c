//! Adds a compiled function: its line rows, and the entries of its scopes, variables and calls.
//!
//! A subprogram that is never inlined has one tree of entries, with both names and places. One that is inlined has an
//! abstract tree with the names, and each copy of its code has a tree of places that refers to that one.

use std::ops::Range;

use gimli::constants as dwarf;
use limpid_instr_ref::{Callee, Scope, ScopeId};
use limpid_ir::dwarf_names::{emission, flag};
use limpid_ir::metadata::{Key, Node, NodeKind};
use limpid_ir::{GlobalId, IndexVec, List, Result};

use crate::bytes::append;
use crate::lists::{ListWriter, RANGES};
use crate::nodes::{argument_order, is_fully_described};
use crate::prepare::{Call, Contents, Local, Place, PreparedFunction};
use crate::tree::{Entry, UnitIndex};
use crate::types::parameter_types;
use crate::writer::{DebugWriter, tag_of};

/// Where the contents of a scope go.
#[derive(Clone, Copy)]
struct Home {
    /// The scope's own entry, or the nearest one around it.
    entry: Entry,
    /// Whether its entries refer to abstract ones.
    is_copy: bool,
    has_variables: bool,
}

/// The function that is being added.
struct Current<'a> {
    id: GlobalId,
    contents: &'a Contents,
    /// Where its location lists start in their section.
    lists_start: usize,
}

impl<'a> DebugWriter<'a> {
    /// Adds a function. The output depends on the order of the calls, so that must be the order of the input.
    pub fn add_function(&mut self, function: PreparedFunction) -> Result<()> {
        let (module, id) = (self.module, function.id);
        let Some((contents, subprogram)) = function.contents.as_ref().zip(self.described_definition(id)) else {
            return Ok(());
        };
        let entry = self.definition(id, subprogram);
        // This may create entries in the function's blocks, such as a lambda's class, so it comes before them.
        for scope in contents.scopes.iter().filter(|scope| scope.inlined_at.is_some()) {
            let node = module.metadata.node(scope.node);
            if node.kind() == NodeKind::Subprogram {
                self.abstract_entry(node, entry.unit);
            }
        }
        self.describe_pending()?;

        self.tree.units[entry.unit].functions.push((id, function.size));
        self.tree.add_rows(entry.unit, id, &contents.rows, &module.metadata);
        let current = Current { id, contents, lists_start: self.location_lists.bytes.len() };
        append(&mut self.location_lists, &contents.location_lists);
        self.set_ranges(entry, id, std::slice::from_ref(&(0..function.size)));
        if is_fully_described(subprogram) {
            self.tree.set_bytes(entry, dwarf::DW_AT_frame_base, [dwarf::DW_OP_call_frame_cfa.0]);
        }
        self.add_scopes(&current, subprogram, entry);
        if !contents.calls.is_empty() {
            let (all, tail) = self.tree.version.choose(
                (dwarf::DW_AT_call_all_calls, dwarf::DW_AT_call_all_tail_calls),
                (dwarf::DW_AT_GNU_all_call_sites, dwarf::DW_AT_GNU_all_tail_call_sites),
            );
            self.tree.set_flag(entry, if subprogram.has_flag(flag::ALL_CALLS_DESCRIBED) { all } else { tail }, true);
        }
        // lldb looks for call sites only directly under the function, and LLVM's verifier hangs on any other.
        contents.calls.iter().for_each(|call| self.add_call(&current, call, entry));
        self.describe_pending()
    }

    /// The subprogram of a function whose code gets an entry.
    fn described_definition(&self, function: GlobalId) -> Option<Node<'a>> {
        let module = self.module;
        let subprogram = module.metadata.node(module.subprogram(function)?);
        (module.globals[function].is_defined() && subprogram.emission_kind() != emission::NONE).then_some(subprogram)
    }

    /// The entry for a function's own code.
    fn definition(&mut self, function: GlobalId, subprogram: Node<'a>) -> Entry {
        if let Some(&entry) = self.definitions.get(&function) {
            return entry;
        }
        let unit = subprogram.child(Key::Unit).and_then(|unit| self.unit(unit)).expect("the function is described");
        let is_shared = self.survey.is_inlined(subprogram.id)
            || self.abstract_subprograms.contains(&subprogram.id)
            || self.concrete_subprograms.contains_key(&subprogram.id);
        let entry = if is_shared {
            let origin = self.abstract_entry(subprogram, unit);
            let entry = self.tree.add(self.tree.units[unit].root, dwarf::DW_TAG_subprogram);
            self.tree.set_reference(entry, dwarf::DW_AT_abstract_origin, origin);
            entry
        } else {
            self.concrete_subprograms.insert(subprogram.id, List::EMPTY);
            self.entry(subprogram, unit)
        };
        self.definitions.insert(function, entry);
        entry
    }

    fn abstract_entry(&mut self, subprogram: Node<'a>, unit: UnitIndex) -> Entry {
        if !self.abstract_subprograms.insert(subprogram.id) {
            return self.entry(subprogram, unit);
        }
        // If the survey missed that it is inlined, its entries hold places. A copy must not inherit those.
        if let Some(nodes) = self.concrete_subprograms.remove(&subprogram.id) {
            for node in nodes.of(&self.concrete_nodes).iter().chain([&subprogram.id]) {
                self.entries.remove(node);
            }
        }
        let entry = self.entry(subprogram, unit);
        self.tree.set_number(entry, dwarf::DW_AT_inline, dwarf::DW_INL_inlined.0.into());
        if is_fully_described(subprogram) {
            let retained = subprogram.children(Key::RetainedNodes);
            let mut locals: Vec<_> =
                retained.filter(|node| matches!(node.kind(), NodeKind::LocalVariable | NodeKind::Label)).collect();
            locals.sort_by_key(|&node| argument_order(node));
            locals.into_iter().for_each(|node| _ = self.entry(node, entry.unit));
            self.add_ellipsis(subprogram, entry);
        }
        entry
    }

    fn add_ellipsis(&mut self, subprogram: Node<'a>, entry: Entry) {
        if subprogram.child(Key::Type).is_some_and(|signature| parameter_types(signature).last() == Some(None)) {
            self.tree.add(entry, dwarf::DW_TAG_unspecified_parameters);
        }
    }

    fn set_ranges(&mut self, entry: Entry, function: GlobalId, ranges: &[Range<u32>]) {
        if let [only] = ranges {
            self.tree.set_code_address(entry, dwarf::DW_AT_low_pc, function, only.start);
            return self.tree.set_number(entry, dwarf::DW_AT_high_pc, only.len() as u64);
        }
        self.tree.set_range_list(entry, self.range_lists.bytes.len());
        let mut list = ListWriter::new(&mut self.range_lists, self.tree.version, &RANGES, function);
        ranges.iter().for_each(|range| list.range(range, false));
        list.finish();
    }

    /// Adds the scopes with their variables and labels. Blocks that declare nothing are left out.
    fn add_scopes(&mut self, current: &Current, subprogram: Node<'a>, entry: Entry) {
        let (contents, first_concrete) = (current.contents, self.concrete_nodes.len());
        let is_copy = self.entries.get(&subprogram.id) != Some(&entry);
        let function = Home { entry, is_copy, has_variables: is_fully_described(subprogram) };
        let mut homes: IndexVec<ScopeId, Home> = Vec::with_capacity(contents.scopes.len()).into();
        let mut remaining = &contents.locals[..];
        for (id, scope) in contents.scopes.entries() {
            let locals;
            (locals, remaining) = remaining.split_at(remaining.iter().take_while(|local| local.scope == id).count());
            let node = self.module.metadata.node(scope.node);
            let home = match scope.parent.map(|parent| homes[parent]) {
                None => function,
                Some(outer) if node.kind() == NodeKind::Subprogram => {
                    let entry = self.add_inlined_call(current, scope, node, outer.entry);
                    Home { entry, is_copy: true, has_variables: function.has_variables && is_fully_described(node) }
                }
                Some(outer) if outer.has_variables && (!locals.is_empty() || self.entries.contains_key(&node.id)) => {
                    let entry = self.add_instance(node, outer);
                    self.set_ranges(entry, current.id, scope.ranges.of(&contents.ranges));
                    Home { entry, ..outer }
                }
                Some(outer) => outer,
            };
            if home.has_variables {
                locals.iter().for_each(|local| self.add_local(current, local, home));
                if scope.parent.is_none() {
                    self.add_ellipsis(subprogram, entry);
                }
            }
            homes.push(home);
        }
        if !is_copy {
            self.concrete_subprograms.insert(subprogram.id, List::since(first_concrete, &self.concrete_nodes));
        }
    }

    fn add_inlined_call(&mut self, current: &Current, scope: &Scope, callee: Node<'a>, parent: Entry) -> Entry {
        let metadata = &self.module.metadata;
        let (entry, ranges) = (self.tree.add(parent, dwarf::DW_TAG_inlined_subroutine), scope.ranges);

        self.refer(entry, dwarf::DW_AT_abstract_origin, Some(callee));
        self.set_ranges(entry, current.id, ranges.of(&current.contents.ranges));
        if let Some(call) = scope.inlined_at.map(|call| metadata.location(call)) {
            let caller = metadata.node(call.scope);
            self.tree.set_file(entry, dwarf::DW_AT_call_file, caller.child(Key::File));
            self.tree.set_number(entry, dwarf::DW_AT_call_line, call.line.into());
            self.tree.set_nonzero(entry, dwarf::DW_AT_call_column, call.column.into());
            self.tree.set_nonzero(entry, dwarf::DW_AT_GNU_discriminator, caller.number(Key::Discriminator));
        }
        entry
    }

    /// The entry that holds the place of a block, variable or label in this code.
    fn add_instance(&mut self, node: Node<'a>, home: Home) -> Entry {
        if !home.is_copy {
            self.concrete_nodes.push(node.id);
            return self.entry_in(node, home.entry);
        }
        let entry = self.tree.add(home.entry, tag_of(node));
        self.refer(entry, dwarf::DW_AT_abstract_origin, Some(node));
        entry
    }

    fn add_local(&mut self, current: &Current, local: &Local, home: Home) {
        let node = self.module.metadata.node(local.node);
        let entry = self.add_instance(node, home);
        let tree = &mut self.tree;

        match local.place {
            Place::Nowhere => {}
            Place::Expression(list) => {
                tree.set_expression(entry, dwarf::DW_AT_location, &current.contents.expressions, list)
            }
            Place::List(offset) => tree.set_location_list(entry, current.lists_start + offset as usize),
            Place::Constant(value, ty) => tree.set_constant(entry, dwarf::DW_AT_const_value, ty.constant(value.into())),
            Place::Code(address) => tree.set_code_address(entry, dwarf::DW_AT_low_pc, current.id, address),
        }
    }

    fn add_call(&mut self, current: &Current, call: &Call, parent: Entry) {
        let (version, expressions) = (self.tree.version, &current.contents.expressions);
        let entry = self.tree.add(parent, version.choose(dwarf::DW_TAG_call_site, dwarf::DW_TAG_GNU_call_site));
        match call.callee {
            Callee::Direct(callee) => {
                let origin = self.callee(callee, entry.unit);
                self.tree.set_reference(
                    entry,
                    version.choose(dwarf::DW_AT_call_origin, dwarf::DW_AT_abstract_origin),
                    origin,
                );
            }
            Callee::Indirect(target) if !target.is_empty() => {
                let name = version.choose(dwarf::DW_AT_call_target, dwarf::DW_AT_GNU_call_site_target);
                self.tree.set_expression(entry, name, expressions, target);
            }
            Callee::Indirect(_) | Callee::Runtime => {}
        }
        // gdb ignores a tail call that lacks this, though nothing returns there.
        let return_address = version.choose(dwarf::DW_AT_call_return_pc, dwarf::DW_AT_low_pc);
        self.tree.set_code_address(entry, return_address, current.id, call.addresses.end);
        self.tree.set_flag(
            entry,
            version.choose(dwarf::DW_AT_call_tail_call, dwarf::DW_AT_GNU_tail_call),
            call.is_tail,
        );
        for &(register, value) in call.arguments.of(&current.contents.arguments) {
            let (tag, name) = version.choose(
                (dwarf::DW_TAG_call_site_parameter, dwarf::DW_AT_call_value),
                (dwarf::DW_TAG_GNU_call_site_parameter, dwarf::DW_AT_GNU_call_site_value),
            );
            let parameter = self.tree.add(entry, tag);
            self.tree.set_expression(parameter, dwarf::DW_AT_location, expressions, register);
            self.tree.set_expression(parameter, name, expressions, value);
        }
    }

    /// The entry by which a debugger recognises a callee. gdb takes the address of a definition, or else looks up the
    /// symbol that a declaration names.
    fn callee(&mut self, function: GlobalId, unit: UnitIndex) -> Entry {
        let module = self.module;
        let global = &module.globals[function];
        let subprogram = module.subprogram(function).map(|id| module.metadata.node(id));
        // The linker may prefer another object's copy of a weak definition.
        if !global.linkage.is_weak()
            && let Some(subprogram) = self.described_definition(function)
        {
            return self.definition(function, subprogram);
        }
        let symbol = global.name.strip_prefix(&[1]).unwrap_or(&global.name);
        let declaration = subprogram.and_then(|node| match node.child(Key::Unit) {
            Some(_) => node.child(Key::Declaration),
            None => Some(node),
        });
        let names_symbol = |node: &Node| {
            node.text(Key::LinkageName).or(node.text(Key::Name).filter(|_| self.tree.is_c(unit))) == Some(symbol)
        };
        if let Some(declaration) = declaration.filter(names_symbol) {
            return self.entry(declaration, unit);
        }
        *self.symbols.entry(function).or_insert_with(|| {
            let entry = self.tree.add(self.tree.units[unit].root, dwarf::DW_TAG_subprogram);
            self.tree.set_text(entry, dwarf::DW_AT_linkage_name, Some(symbol));
            self.tree.set_flag(entry, dwarf::DW_AT_declaration, true);
            self.tree.set_flag(entry, dwarf::DW_AT_external, !global.linkage.is_local());
            entry
        })
    }
}
