//! What subprograms, expressions, variables and types say, where that takes more than one field.

use super::{Field, Key, Node, NodeKind};
use crate::dwarf_names::{emission, flag, subprogram_flag};

impl<'a> Node<'a> {
    /// A subprogram's `spFlags`, made from the separate fields of the older spelling if need be.
    pub fn subprogram_flags(self) -> u64 {
        self.integer(Key::SubprogramFlags).map(|flags| flags as u64).unwrap_or_else(|| {
            let when = |condition: bool, flag: u64| if condition { flag } else { 0 };
            when(self.get(Key::IsDefinition) != Field::Boolean(false), subprogram_flag::DEFINITION)
                | when(self.is_set(Key::IsLocal), subprogram_flag::LOCAL)
                | when(self.is_set(Key::IsOptimized), subprogram_flag::OPTIMIZED)
                | self.number(Key::Virtuality) & subprogram_flag::VIRTUALITY
        })
    }

    /// How much debug information the unit of a subprogram asks for.
    pub fn emission_kind(self) -> u64 {
        self.child(Key::Unit).map_or(emission::NONE, |unit| unit.number(Key::EmissionKind))
    }

    /// The words of an expression.
    pub fn words(self) -> impl Iterator<Item = u64> {
        self.items().map(|item| if let Field::Integer(word) = item { word as u64 } else { 0 })
    }

    /// The type of a variable, without typedefs and qualifiers.
    pub fn underlying_type(self) -> Option<Node<'a>> {
        self.child(Key::Type)?.unqualified()
    }

    fn unqualified(self) -> Option<Node<'a>> {
        let mut ty = self;
        for _ in 0..crate::limits::NESTING {
            let is_pointer = || {
                matches!(
                    gimli::DwTag(ty.number(Key::Tag) as u16),
                    gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type
                )
            };
            if ty.kind() != NodeKind::DerivedType || is_pointer() || ty.number(Key::Size) != 0 {
                return Some(ty);
            }
            ty = ty.child(Key::BaseType)?;
        }
        None
    }

    /// The size of a variable, if its type states one.
    pub fn variable_bits(self) -> Option<u32> {
        let of_type = || {
            let ty = self.underlying_type()?;
            match ty.number(Key::Size) {
                0 if ty.kind() == NodeKind::DerivedType => Some(64),
                0 => None,
                bits => bits.try_into().ok(),
            }
        };
        self.metadata.remember_bits(self.id, || self.metadata.remember_bits(self.reference(Key::Type)?, of_type))
    }

    /// Whether a variable or member has a type with only one value, such as `()` or an empty class.
    pub fn holds_no_data(self) -> bool {
        self.holds_no_data_within(&mut 64)
    }

    /// Gives up after looking at `budget` members, since types may be shared or cyclic.
    fn holds_no_data_within(self, budget: &mut u32) -> bool {
        let tag = |node: Node| gimli::DwTag(node.number(Key::Tag) as u16);
        let is_member = |node: Node| matches!(tag(node), gimli::DW_TAG_member | gimli::DW_TAG_inheritance);
        let ty = if is_member(self) { self.child(Key::BaseType) } else { self.child(Key::Type) };
        // C++ gives an empty class one byte.
        let Some(ty) = ty.and_then(Node::unqualified).filter(|ty| ty.number(Key::Size) <= 8) else { return false };
        match (ty.kind(), tag(ty)) {
            (NodeKind::BasicType, _) => ty.number(Key::Size) == 0 && ty.number(Key::Encoding) != 0,
            (NodeKind::CompositeType, gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type) => {
                let mut is_empty = |element: Node| match element.kind() {
                    NodeKind::Subprogram => true,
                    _ if element.has_flag(flag::STATIC_MEMBER) => true,
                    _ if is_member(element) && *budget > 0 => {
                        *budget -= 1;
                        element.holds_no_data_within(budget)
                    }
                    _ => false,
                };
                !ty.has_flag(flag::FORWARD_DECLARATION)
                    && ty.number(Key::RuntimeLanguage) == 0
                    && ty.children(Key::Elements).all(&mut is_empty)
            }
            _ => false,
        }
    }
}
