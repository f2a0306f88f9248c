//! The attributes and children of types, their members and their template parameters.

use gimli::{DwAt, constants as dwarf};
use limpid_ir::dwarf_names::flag;
use limpid_ir::metadata::{Field, Key, Node, NodeKind};
use limpid_ir::{Error, GlobalId, List, NodeId, Result};
use limpid_machine::Blob;

use crate::expression::{has_address, push_address, push_constant, push_words};
use crate::nodes::{IntegerType, integer_constant, stated_tag};
use crate::tree::{Constant, Entry};
use crate::writer::{DebugWriter, misplaced};

impl<'a> DebugWriter<'a> {
    pub(crate) fn describe_basic_type(&mut self, node: Node<'a>, entry: Entry) -> Result<()> {
        self.set_name(entry, node);
        if stated_tag(node) == dwarf::DW_TAG_unspecified_type {
            return Ok(());
        }
        self.tree.set_nonzero(entry, dwarf::DW_AT_encoding, node.number(Key::Encoding));
        if node.kind() == NodeKind::StringType {
            self.set_bound(entry, dwarf::DW_AT_string_length, node, Key::StringLength)?;
            self.set_bound(entry, dwarf::DW_AT_string_length, node, Key::StringLengthExpression)?;
            self.set_bound(entry, dwarf::DW_AT_data_location, node, Key::StringLocationExpression)?;
            self.tree.set_nonzero(entry, dwarf::DW_AT_byte_size, byte_size(node));
            return Ok(());
        }
        self.tree.set_number(entry, dwarf::DW_AT_byte_size, byte_size(node));
        if node.number(Key::DataSize) != node.number(Key::Size) {
            self.tree.set_nonzero(entry, dwarf::DW_AT_bit_size, node.number(Key::DataSize));
        }
        for (flag, order) in [(flag::BIG_ENDIAN, dwarf::DW_END_big), (flag::LITTLE_ENDIAN, dwarf::DW_END_little)] {
            if node.has_flag(flag) {
                self.tree.set_number(entry, dwarf::DW_AT_endianity, order.0.into());
            }
        }
        Ok(())
    }

    pub(crate) fn describe_derived_type(&mut self, node: Node<'a>, entry: Entry) -> Result<()> {
        let tag = stated_tag(node);
        self.set_name(entry, node);
        let base = if tag == dwarf::DW_TAG_friend { dwarf::DW_AT_friend } else { dwarf::DW_AT_type };
        self.refer(entry, base, node.child(Key::BaseType));
        self.set_source(entry, node);
        match tag {
            _ if is_static_member(node) => {
                self.tree.set_flag(entry, dwarf::DW_AT_external, true);
                self.tree.set_flag(entry, dwarf::DW_AT_declaration, true);
                self.set_constant(entry, node.get(Key::ExtraData), node.child(Key::BaseType));
                self.set_alignment(entry, node);
            }
            dwarf::DW_TAG_member | dwarf::DW_TAG_inheritance => self.describe_member(node, entry)?,
            dwarf::DW_TAG_ptr_to_member_type => {
                self.refer(entry, dwarf::DW_AT_containing_type, node.child(Key::ExtraData))
            }
            dwarf::DW_TAG_pointer_type | dwarf::DW_TAG_reference_type | dwarf::DW_TAG_rvalue_reference_type => {
                if let Some(space) = node.integer(Key::DwarfAddressSpace) {
                    self.tree.set_number(entry, dwarf::DW_AT_address_class, space as u64);
                }
            }
            dwarf::DW_TAG_template_alias => self.add_template_parameters(entry, node, Key::ExtraData),
            _ => {
                self.set_alignment(entry, node);
                self.tree.set_nonzero(entry, dwarf::DW_AT_byte_size, byte_size(node));
            }
        }
        let is_member = is_field(node) || is_static_member(node);
        self.tree.set_flag(entry, dwarf::DW_AT_artificial, is_member && node.has_flag(flag::ARTIFICIAL));
        self.set_accessibility(entry, node);
        Ok(())
    }

    fn describe_member(&mut self, node: Node<'a>, entry: Entry) -> Result<()> {
        let offset = node.number(Key::Offset);
        if stated_tag(node) == dwarf::DW_TAG_inheritance && node.has_flag(flag::VIRTUAL) {
            // The base's offset in the object is this many bytes before the object's virtual table.
            let mut bytes = vec![dwarf::DW_OP_dup.0, dwarf::DW_OP_deref.0];
            push_constant(&mut bytes, offset);
            bytes.extend([dwarf::DW_OP_minus.0, dwarf::DW_OP_deref.0, dwarf::DW_OP_plus.0]);
            self.tree.set_bytes(entry, dwarf::DW_AT_data_member_location, bytes);
            self.tree.set_number(entry, dwarf::DW_AT_virtuality, dwarf::DW_VIRTUALITY_virtual.0.into());
        } else if node.child(Key::Offset).is_some() || node.child(Key::Size).is_some() {
            self.set_bound(entry, dwarf::DW_AT_bit_size, node, Key::Size)?;
            self.set_bound(entry, dwarf::DW_AT_data_bit_offset, node, Key::Offset)?;
        } else if is_bit_field(node) {
            self.tree.set_number(entry, dwarf::DW_AT_bit_size, node.number(Key::Size));
            self.tree.set_number(entry, dwarf::DW_AT_data_bit_offset, offset);
        } else {
            self.set_alignment(entry, node);
            self.tree.set_number(entry, dwarf::DW_AT_data_member_location, offset / 8);
        }
        Ok(())
    }

    pub(crate) fn describe_composite_type(&mut self, node: Node<'a>, entry: Entry) -> Result<()> {
        let tag = stated_tag(node);
        self.set_name(entry, node);
        self.refer(entry, dwarf::DW_AT_type, node.child(Key::BaseType));
        match tag {
            dwarf::DW_TAG_array_type => return self.describe_array(node, entry),
            dwarf::DW_TAG_variant_part => return self.describe_variant_part(node, entry),
            dwarf::DW_TAG_enumeration_type => self.add_enumerators(node, entry)?,
            _ => self.describe_record(node, entry)?,
        }
        let is_declaration = node.has_flag(flag::FORWARD_DECLARATION);
        if node.child(Key::Size).is_some() {
            self.set_bound(entry, dwarf::DW_AT_bit_size, node, Key::Size)?;
        } else if !is_declaration || (tag == dwarf::DW_TAG_enumeration_type && byte_size(node) != 0) {
            self.tree.set_number(entry, dwarf::DW_AT_byte_size, byte_size(node));
        }
        self.tree.set_flag(entry, dwarf::DW_AT_declaration, is_declaration);
        self.set_accessibility(entry, node);
        if !is_declaration {
            self.set_source(entry, node);
        }
        self.set_alignment(entry, node);
        Ok(())
    }

    fn describe_array(&mut self, node: Node<'a>, entry: Entry) -> Result<()> {
        if node.has_flag(flag::VECTOR) {
            self.tree.set_flag(entry, dwarf::DW_AT_GNU_vector, true);
            // It may be padded, as one of three lanes is.
            self.tree.set_nonzero(entry, dwarf::DW_AT_byte_size, byte_size(node));
        }
        self.set_bound(entry, dwarf::DW_AT_data_location, node, Key::DataLocation)?;
        self.set_bound(entry, dwarf::DW_AT_associated, node, Key::Associated)?;
        self.set_bound(entry, dwarf::DW_AT_allocated, node, Key::Allocated)?;
        self.set_bound(entry, dwarf::DW_AT_rank, node, Key::Rank)?;
        self.set_bound(entry, dwarf::DW_AT_bit_stride, node, Key::BitStride)?;
        for dimension in node.children(Key::Elements) {
            if !matches!(dimension.kind(), NodeKind::Subrange | NodeKind::GenericSubrange) {
                return Err(misplaced(dimension));
            }
            self.add_child(dimension, entry);
        }
        Ok(())
    }

    pub(crate) fn describe_subrange(&mut self, node: Node<'a>, entry: Entry) -> Result<()> {
        let index_type = *self.index_types.entry(entry.unit).or_insert_with(|| {
            let ty = self.tree.add(self.tree.units[entry.unit].root, dwarf::DW_TAG_base_type);
            self.tree.set_text(ty, dwarf::DW_AT_name, Some(b"__ARRAY_SIZE_TYPE__"));
            self.tree.set_number(ty, dwarf::DW_AT_byte_size, 8);
            self.tree.set_number(ty, dwarf::DW_AT_encoding, dwarf::DW_ATE_unsigned.0.into());
            ty
        });
        self.tree.set_reference(entry, dwarf::DW_AT_type, index_type);
        self.set_bound(entry, dwarf::DW_AT_lower_bound, node, Key::LowerBound)?;
        // That is how an array without a length is written.
        if node.integer(Key::Count) != Some(-1) {
            self.set_bound(entry, dwarf::DW_AT_count, node, Key::Count)?;
        }
        self.set_bound(entry, dwarf::DW_AT_upper_bound, node, Key::UpperBound)?;
        self.set_bound(entry, dwarf::DW_AT_byte_stride, node, Key::Stride)
    }

    /// Sets a property that may be a number, a variable or an expression.
    fn set_bound(&mut self, entry: Entry, name: DwAt, node: Node<'a>, key: Key) -> Result<()> {
        if let Some(number) = node.integer(key) {
            self.tree.set_constant(entry, name, integer_constant(number, None));
        }
        let Some(bound) = node.child(key) else { return Ok(()) };
        match bound.kind() {
            NodeKind::LocalVariable | NodeKind::GlobalVariable => self.refer(entry, name, Some(bound)),
            NodeKind::Expression => {
                let mut bytes = Vec::new();
                push_words(&mut bytes, &bound.words().collect::<Vec<_>>())
                    .ok_or_else(|| Error::at(bound.offset(), "this expression cannot be a property of a type"))?;
                self.tree.set_bytes(entry, name, bytes);
            }
            _ => return Err(misplaced(bound)),
        }
        Ok(())
    }

    fn add_enumerators(&mut self, node: Node<'a>, entry: Entry) -> Result<()> {
        self.tree.set_flag(entry, dwarf::DW_AT_enum_class, node.has_flag(flag::ENUM_CLASS));
        let base = IntegerType::of(node.child(Key::BaseType));
        for enumerator in node.children(Key::Elements) {
            match (enumerator.kind(), enumerator.integer(Key::Value)) {
                (NodeKind::Enumerator, Some(value)) => {
                    let child = self.tree.add(entry, dwarf::DW_TAG_enumerator);
                    self.set_name(child, enumerator);
                    self.tree.set_constant(child, dwarf::DW_AT_const_value, integer_constant(value, base));
                }
                _ => self.add_member(enumerator, entry)?,
            }
        }
        Ok(())
    }

    /// Creates the entries of a new record's members, before anything can ask for one of them out of turn. lldb lays
    /// out the virtual table by their order.
    pub(crate) fn add_members(&mut self, node: Node<'a>, entry: Entry) {
        let others = [dwarf::DW_TAG_array_type, dwarf::DW_TAG_variant_part, dwarf::DW_TAG_enumeration_type];
        if others.contains(&stated_tag(node)) {
            return;
        }
        self.add_template_parameters(entry, node, Key::TemplateParameters);
        for member in node.children(Key::Elements) {
            if is_field(member) {
                self.add_child(member, entry);
            } else if is_member_declaration(member) {
                self.entry_in(member, entry);
            }
        }
    }

    fn describe_record(&mut self, node: Node<'a>, entry: Entry) -> Result<()> {
        for member in node.children(Key::Elements).filter(|&member| !is_field(member)) {
            self.add_member(member, entry)?;
        }
        self.tree.set_flag(entry, dwarf::DW_AT_export_symbols, node.has_flag(flag::EXPORT_SYMBOLS));
        self.refer(entry, dwarf::DW_AT_containing_type, node.child(Key::VtableHolder));
        self.refer(entry, dwarf::DW_AT_specification, node.child(Key::Specification));
        let conventions = [
            (flag::PASS_BY_VALUE, dwarf::DW_CC_pass_by_value),
            (flag::PASS_BY_REFERENCE, dwarf::DW_CC_pass_by_reference),
        ];
        if let Some((_, convention)) = conventions.into_iter().find(|convention| node.has_flag(convention.0)) {
            self.tree.set_number(entry, dwarf::DW_AT_calling_convention, convention.0.into());
        }
        Ok(())
    }

    fn add_member(&mut self, member: Node<'a>, parent: Entry) -> Result<()> {
        match (member.kind(), stated_tag(member)) {
            _ if is_field(member) => self.add_child(member, parent),
            _ if is_member_declaration(member) => self.entry_in(member, parent),
            (NodeKind::CompositeType, dwarf::DW_TAG_variant_part) => self.entry_in(member, parent),
            (NodeKind::Subprogram | NodeKind::DerivedType | NodeKind::CompositeType, _) => {
                self.entry(member, parent.unit)
            }
            _ => return Err(misplaced(member)),
        };
        Ok(())
    }

    /// The alternatives of a Rust enumeration. Each member says which value of the discriminant selects it.
    fn describe_variant_part(&mut self, node: Node<'a>, entry: Entry) -> Result<()> {
        let discriminant = node.child(Key::Discriminator);
        if let Some(member) = discriminant {
            if member.kind() != NodeKind::DerivedType {
                return Err(misplaced(member));
            }
            let child = self.add_child(member, entry);
            self.tree.set_reference(entry, dwarf::DW_AT_discr, child);
        }
        let ty = IntegerType::of(discriminant.and_then(|member| member.child(Key::BaseType)));
        for member in node.children(Key::Elements) {
            let variant = self.tree.add(entry, dwarf::DW_TAG_variant);
            match member.get(Key::ExtraData) {
                Field::Null => {}
                Field::Integer(value) => {
                    self.tree.set_constant(variant, dwarf::DW_AT_discr_value, integer_constant(value, ty))
                }
                _ => return Err(Error::at(member.offset(), "a variant must be selected by one integer")),
            }
            self.add_member(member, variant)?;
        }
        Ok(())
    }

    pub(crate) fn describe_subroutine_type(&mut self, node: Node<'a>, entry: Entry) {
        self.refer(entry, dwarf::DW_AT_type, self.result_type(node));
        self.add_parameter_types(entry, node);
        let is_prototyped = !parameter_types(node).eq([None]);
        self.tree.set_flag(entry, dwarf::DW_AT_prototyped, is_prototyped && self.tree.is_c(entry.unit));
        self.set_convention(entry, node);
        self.set_reference_qualifiers(entry, node);
    }

    pub(crate) fn result_type(&self, signature: Node<'a>) -> Option<Node<'a>> {
        let first = signature.child(Key::Types)?.items().next()?;
        first.node().map(|id| self.module.metadata.node(id))
    }

    /// Adds a child for each parameter of a signature, and returns the one that is `this`.
    pub(crate) fn add_parameter_types(&mut self, entry: Entry, signature: Node<'a>) -> Option<Entry> {
        let mut object = None;
        for ty in parameter_types(signature) {
            let Some(ty) = ty.map(|id| self.module.metadata.node(id)) else {
                self.tree.add(entry, dwarf::DW_TAG_unspecified_parameters);
                continue;
            };
            let parameter = self.tree.add(entry, dwarf::DW_TAG_formal_parameter);
            self.refer(parameter, dwarf::DW_AT_type, Some(ty));
            self.tree.set_flag(parameter, dwarf::DW_AT_artificial, ty.has_flag(flag::ARTIFICIAL));
            object = object.or(ty.has_flag(flag::OBJECT_POINTER).then_some(parameter));
        }
        object
    }

    pub(crate) fn add_template_parameters(&mut self, entry: Entry, node: Node<'a>, key: Key) {
        for parameter in node.children(key).filter(|parameter| is_template_parameter(*parameter)) {
            self.add_child(parameter, entry);
        }
    }

    pub(crate) fn describe_template_parameter(&mut self, node: Node<'a>, entry: Entry) -> Result<()> {
        self.refer(entry, dwarf::DW_AT_type, node.child(Key::Type));
        self.set_name(entry, node);
        self.tree.set_flag(entry, dwarf::DW_AT_default_value, node.is_set(Key::Defaulted));
        match node.get(Key::Value) {
            Field::Text(name) => self.tree.set_text(entry, dwarf::DW_AT_GNU_template_name, Some(name)),
            Field::Node(_) => {
                // A pack in a pack could be itself.
                if let Some(inner) = node.children(Key::Value).find(|inner| inner.child(Key::Value).is_some()) {
                    return Err(misplaced(inner));
                }
                self.add_template_parameters(entry, node, Key::Value);
            }
            value => self.set_constant(entry, value, node.child(Key::Type)),
        }
        Ok(())
    }

    /// Sets the value of a static member or template parameter. As in LLVM, one that is not a scalar is left out.
    fn set_constant(&mut self, entry: Entry, value: Field<'a>, ty: Option<Node<'a>>) {
        let value = match value {
            Field::Integer(number) => integer_constant(number, IntegerType::of(ty)),
            Field::Boolean(truth) => Constant::Unsigned(truth.into()),
            Field::Constant(text) if text.ends_with(b" null") => Constant::Unsigned(0),
            Field::Constant(text) if let Some(bytes) = float_bytes(text) => Constant::Block(bytes),
            Field::Constant(text) if let Some(global) = self.named_global(text) => {
                let mut blob = Blob::default();
                push_address(&mut blob, global);
                blob.bytes.push(dwarf::DW_OP_stack_value.0);
                return self.tree.set_expression(entry, dwarf::DW_AT_location, &blob, List::since(0, &blob.bytes));
            }
            _ => return,
        };
        self.tree.set_constant(entry, dwarf::DW_AT_const_value, value);
    }

    /// The global in a constant such as `ptr @name`, if debug information can hold its address.
    fn named_global(&mut self, constant: &[u8]) -> Option<GlobalId> {
        let (module, global) = (self.module, self.mentions.find(self.module, constant)?);
        (has_address(module, global) && module.globals[global].thread_local.is_none()).then_some(global)
    }
}

fn byte_size(node: Node) -> u64 {
    node.number(Key::Size).div_ceil(8)
}

fn is_static_member(node: Node) -> bool {
    node.has_flag(flag::STATIC_MEMBER) && matches!(stated_tag(node), dwarf::DW_TAG_member | dwarf::DW_TAG_variable)
}

/// Whether it is part of one record only, and nothing refers to it.
fn is_field(node: Node) -> bool {
    node.kind() == NodeKind::DerivedType
        && matches!(stated_tag(node), dwarf::DW_TAG_member | dwarf::DW_TAG_inheritance | dwarf::DW_TAG_friend)
        && !is_static_member(node)
}

/// Whether it declares a method or static member, to which a definition may refer.
fn is_member_declaration(node: Node) -> bool {
    match node.kind() {
        NodeKind::Subprogram => node.child(Key::Unit).is_none(),
        kind => kind == NodeKind::DerivedType && is_static_member(node),
    }
}

fn is_bit_field(member: Node) -> bool {
    member.has_flag(flag::BIT_FIELD) || !member.number(Key::Offset).is_multiple_of(8)
}

fn is_template_parameter(node: Node) -> bool {
    matches!(node.kind(), NodeKind::TemplateTypeParameter | NodeKind::TemplateValueParameter)
}

/// The types of a signature's parameters. `None` stands for `...`.
pub(crate) fn parameter_types(signature: Node) -> impl Iterator<Item = Option<NodeId>> {
    signature.child(Key::Types).into_iter().flat_map(|types| types.items().skip(1).map(Field::node))
}

/// The bytes of a constant such as `float 1.5` or `x86_fp80 0xK3FFF8000000000000000`.
fn float_bytes(constant: &[u8]) -> Option<Vec<u8>> {
    let (ty, literal) = std::str::from_utf8(constant).ok()?.split_once(' ')?;
    let hexadecimal = |prefix: &str| u128::from_str_radix(literal.strip_prefix(prefix)?, 16).ok();
    let double = || hexadecimal("0x").map(|bits| f64::from_bits(bits as u64)).or_else(|| literal.parse().ok());
    let (bits, size) = match ty {
        "half" => (hexadecimal("0xH")?, 2),
        "bfloat" => (hexadecimal("0xR")?, 2),
        "float" => ((double()? as f32).to_bits().into(), 4),
        "double" => (double()?.to_bits().into(), 8),
        "x86_fp80" => (hexadecimal("0xK")?, 16),
        // Its lower half is written first.
        "fp128" => (hexadecimal("0xL")?.rotate_left(64), 16),
        _ => return None,
    };
    Some(bits.to_le_bytes()[..size].into())
}
