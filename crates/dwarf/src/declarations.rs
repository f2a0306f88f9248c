//! The attributes of subprograms, variables, namespaces and imports: all that does not depend on code.

use gimli::constants as dwarf;
use limpid_ir::dwarf_names::{flag, subprogram_flag};
use limpid_ir::metadata::{Field, Key, Node, NodeKind};

use crate::bytes::push_unsigned;
use crate::nodes::is_fully_described;
use crate::tree::Entry;
use crate::writer::DebugWriter;

impl<'a> DebugWriter<'a> {
    pub(crate) fn set_name(&mut self, entry: Entry, node: Node) {
        self.tree.set_text(entry, dwarf::DW_AT_name, node.text(Key::Name));
    }

    fn set_linkage_name(&mut self, entry: Entry, node: Node) {
        let name = node.text(Key::LinkageName).map(|name| name.strip_prefix(&[1]).unwrap_or(name));
        self.tree.set_text(entry, dwarf::DW_AT_linkage_name, name);
    }

    pub(crate) fn set_source(&mut self, entry: Entry, node: Node) {
        let line = node.number(Key::Line);
        if line != 0 {
            self.tree.set_file(entry, dwarf::DW_AT_decl_file, node.child(Key::File));
            self.tree.set_number(entry, dwarf::DW_AT_decl_line, line);
        }
    }

    pub(crate) fn set_alignment(&mut self, entry: Entry, node: Node) {
        self.tree.set_nonzero(entry, dwarf::DW_AT_alignment, node.number(Key::Align) / 8);
    }

    pub(crate) fn set_accessibility(&mut self, entry: Entry, node: Node) {
        let access = match node.number(Key::Flags) & flag::ACCESSIBILITY {
            0 => return,
            1 => dwarf::DW_ACCESS_private,
            2 => dwarf::DW_ACCESS_protected,
            _ => dwarf::DW_ACCESS_public,
        };
        self.tree.set_number(entry, dwarf::DW_AT_accessibility, access.0.into());
    }

    pub(crate) fn set_convention(&mut self, entry: Entry, signature: Node) {
        let convention = signature.number(Key::CallingConvention);
        if convention != dwarf::DW_CC_normal.0.into() {
            self.tree.set_nonzero(entry, dwarf::DW_AT_calling_convention, convention);
        }
    }

    pub(crate) fn set_reference_qualifiers(&mut self, entry: Entry, node: Node) {
        self.tree.set_flag(entry, dwarf::DW_AT_reference, node.has_flag(flag::LVALUE_REFERENCE));
        self.tree.set_flag(entry, dwarf::DW_AT_rvalue_reference, node.has_flag(flag::RVALUE_REFERENCE));
    }

    pub(crate) fn describe_subprogram(&mut self, node: Node<'a>, entry: Entry) {
        let is_definition = node.child(Key::Unit).is_some();
        if is_definition && !is_fully_described(node) {
            return self.set_name(entry, node);
        }
        self.add_template_parameters(entry, node, Key::TemplateParameters);
        for retained in node.children(Key::RetainedNodes) {
            if retained.kind().is_type() || retained.kind() == NodeKind::ImportedEntity {
                self.declare(retained, entry.unit);
            }
        }
        match node.child(Key::Declaration).filter(|declaration| declaration.id != node.id) {
            Some(declaration) => self.describe_differences(node, declaration, entry),
            None => self.describe_interface(node, entry),
        }
    }

    /// Describes a definition by how it differs from its declaration.
    fn describe_differences(&mut self, node: Node<'a>, declaration: Node<'a>, entry: Entry) {
        let result = |subprogram: Node<'a>| subprogram.child(Key::Type).and_then(|ty| self.result_type(ty));
        let (own_result, declared_result) = (result(node), result(declaration));
        // The declaration may say `auto`.
        if own_result.map(|ty| ty.id) != declared_result.map(|ty| ty.id) {
            self.refer(entry, dwarf::DW_AT_type, own_result);
        }
        if node.get(Key::File) != declaration.get(Key::File) {
            self.tree.set_file(entry, dwarf::DW_AT_decl_file, node.child(Key::File));
        }
        if node.number(Key::Line) != declaration.number(Key::Line) {
            self.tree.set_number(entry, dwarf::DW_AT_decl_line, node.number(Key::Line));
        }
        if node.text(Key::LinkageName) != declaration.text(Key::LinkageName) {
            self.set_linkage_name(entry, node);
        }
        self.refer(entry, dwarf::DW_AT_specification, Some(declaration));
    }

    fn describe_interface(&mut self, node: Node<'a>, entry: Entry) {
        let flags = node.subprogram_flags();
        let is_declaration = flags & subprogram_flag::DEFINITION == 0;
        self.set_linkage_name(entry, node);
        self.set_name(entry, node);
        self.set_source(entry, node);
        let is_prototyped = node.has_flag(flag::PROTOTYPED) && self.tree.is_c(entry.unit);
        self.tree.set_flag(entry, dwarf::DW_AT_prototyped, is_prototyped);
        if let Some(signature) = node.child(Key::Type) {
            self.set_convention(entry, signature);
            self.refer(entry, dwarf::DW_AT_type, self.result_type(signature));
            // A definition's parameters are its variables.
            if is_declaration && let Some(object) = self.add_parameter_types(entry, signature) {
                self.tree.set_reference(entry, dwarf::DW_AT_object_pointer, object);
            }
        }
        if flags & subprogram_flag::VIRTUALITY != 0 {
            self.tree.set_number(entry, dwarf::DW_AT_virtuality, flags & subprogram_flag::VIRTUALITY);
            let index = node.number(Key::VirtualIndex);
            if index != u32::MAX.into() {
                // lldb and gdb both look for exactly this operation.
                let mut bytes = vec![dwarf::DW_OP_constu.0];
                push_unsigned(&mut bytes, index);
                self.tree.set_bytes(entry, dwarf::DW_AT_vtable_elem_location, bytes);
            }
            self.refer(entry, dwarf::DW_AT_containing_type, node.child(Key::ContainingType));
        }
        for ty in node.children(Key::ThrownTypes) {
            let thrown = self.tree.add(entry, dwarf::DW_TAG_thrown_type);
            self.refer(thrown, dwarf::DW_AT_type, Some(ty));
        }
        for (name, is_set) in [
            (dwarf::DW_AT_declaration, is_declaration),
            (dwarf::DW_AT_artificial, node.has_flag(flag::ARTIFICIAL)),
            (dwarf::DW_AT_external, flags & subprogram_flag::LOCAL == 0),
            (dwarf::DW_AT_noreturn, node.has_flag(flag::NO_RETURN)),
            (dwarf::DW_AT_explicit, node.has_flag(flag::EXPLICIT)),
            (dwarf::DW_AT_main_subprogram, flags & subprogram_flag::MAIN != 0),
            (dwarf::DW_AT_deleted, flags & subprogram_flag::DELETED != 0),
        ] {
            self.tree.set_flag(entry, name, is_set);
        }
        self.set_reference_qualifiers(entry, node);
        self.set_accessibility(entry, node);
    }

    /// Describes a local variable or a label.
    pub(crate) fn describe_local(&mut self, node: Node<'a>, entry: Entry) {
        self.set_name(entry, node);
        self.set_alignment(entry, node);
        self.set_source(entry, node);
        let ty = node.child(Key::Type);
        self.refer(entry, dwarf::DW_AT_type, ty);
        let has_flag = |flag| node.has_flag(flag) || ty.is_some_and(|ty| ty.has_flag(flag));
        self.tree.set_flag(
            entry,
            dwarf::DW_AT_artificial,
            has_flag(flag::ARTIFICIAL) || node.is_set(Key::IsArtificial),
        );
        if has_flag(flag::OBJECT_POINTER)
            && node.number(Key::Argument) != 0
            && let Some(function) = self.tree.parent(entry)
        {
            self.tree.set_reference(function, dwarf::DW_AT_object_pointer, entry);
        }
    }

    pub(crate) fn describe_global_variable(&mut self, node: Node<'a>, entry: Entry) {
        if let Some(member) = node.child(Key::Declaration) {
            self.refer(entry, dwarf::DW_AT_specification, Some(member));
            // The definition may complete the type, as with the length of an array.
            if node.get(Key::Type) != member.get(Key::BaseType) {
                self.refer(entry, dwarf::DW_AT_type, node.child(Key::Type));
            }
        } else {
            self.set_name(entry, node);
            self.refer(entry, dwarf::DW_AT_type, node.child(Key::Type));
            self.tree.set_flag(entry, dwarf::DW_AT_external, !node.is_set(Key::IsLocal));
            self.set_source(entry, node);
        }
        let is_declaration = node.get(Key::IsDefinition) == Field::Boolean(false);
        self.tree.set_flag(entry, dwarf::DW_AT_declaration, is_declaration);
        self.set_alignment(entry, node);
        self.set_linkage_name(entry, node);
        self.add_template_parameters(entry, node, Key::TemplateParameters);
    }

    pub(crate) fn describe_import(&mut self, node: Node<'a>, entry: Entry) {
        self.set_source(entry, node);
        self.refer(entry, dwarf::DW_AT_import, node.child(Key::Entity));
        self.set_name(entry, node);
        for renamed in node.children(Key::Elements) {
            self.entry_in(renamed, entry);
        }
    }

    /// Describes a namespace, a module or a common block.
    pub(crate) fn describe_namespace(&mut self, node: Node<'a>, entry: Entry) {
        self.set_name(entry, node);
        self.tree.set_flag(entry, dwarf::DW_AT_export_symbols, node.is_set(Key::ExportSymbols));
        if node.kind() != NodeKind::Namespace {
            self.set_source(entry, node);
            self.tree.set_flag(entry, dwarf::DW_AT_declaration, node.is_set(Key::IsDeclaration));
        }
    }
}
