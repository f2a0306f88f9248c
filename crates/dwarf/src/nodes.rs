//! Questions about metadata nodes that several parts of the writer ask.

use gimli::{DwAte, DwTag};
use limpid_ir::dwarf_names::emission;
use limpid_ir::limits;
use limpid_ir::metadata::{Key, Node, NodeKind};

use crate::tree::Constant;

pub fn stated_tag(node: Node) -> DwTag {
    DwTag(node.number(Key::Tag) as u16)
}

/// The scope of a node. A `DILexicalBlockFile` only changes the file, so it does not count.
pub fn scope_of(node: Node) -> Option<Node> {
    let mut scope = node.child(Key::Scope)?;
    while scope.kind() == NodeKind::LexicalBlockFile {
        scope = scope.child(Key::Scope)?;
    }
    Some(scope)
}

/// Whether the unit of a defined subprogram asks for more than line tables.
pub fn is_fully_described(subprogram: Node) -> bool {
    subprogram.emission_kind() == emission::FULL
}

/// Sorts parameters by position, and before everything else.
pub fn argument_order(variable: Node) -> u16 {
    (variable.number(Key::Argument) as u16).wrapping_sub(1)
}

/// What a type is, as far as the encoding of a constant depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntegerType {
    pub bits: u32,
    pub is_signed: bool,
}

impl IntegerType {
    /// `None` unless it is an integer, enumeration or pointer of up to 128 bits, behind any typedefs and qualifiers.
    pub fn of(ty: Option<Node>) -> Option<IntegerType> {
        let chain = std::iter::successors(ty, |ty| ty.child(Key::BaseType));
        for ty in chain.take(limits::NESTING as usize) {
            let (bits, is_signed) = match (ty.kind(), stated_tag(ty)) {
                (NodeKind::BasicType, _) => match DwAte(ty.number(Key::Encoding) as u8) {
                    gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => (ty.number(Key::Size), true),
                    gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char => (ty.number(Key::Size), false),
                    gimli::DW_ATE_boolean | gimli::DW_ATE_UTF => (ty.number(Key::Size), false),
                    _ => return None,
                },
                (_, gimli::DW_TAG_pointer_type) => (64, false),
                (_, gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type) => return None,
                (_, gimli::DW_TAG_ptr_to_member_type) => return None,
                (NodeKind::DerivedType, _) | (_, gimli::DW_TAG_enumeration_type) => continue,
                _ => return None,
            };
            return (1..=128).contains(&bits).then_some(IntegerType { bits: bits as u32, is_signed });
        }
        None
    }

    /// The constant of this type that has the low bits of `value`.
    pub fn constant(self, value: i128) -> Constant {
        let unused = 128 - self.bits;
        let (signed, unsigned) = (value << unused >> unused, (value as u128) << unused >> unused);
        match (self.is_signed, i64::try_from(signed), u64::try_from(unsigned)) {
            (true, Ok(value), _) => Constant::Signed(value),
            (false, _, Ok(value)) => Constant::Unsigned(value),
            (true, ..) => Constant::Block(signed.to_le_bytes().into()),
            (false, ..) => Constant::Block(unsigned.to_le_bytes().into()),
        }
    }
}

/// A constant of the type `ty`, or of its own sign if that is not an integer type.
pub fn integer_constant(value: i128, ty: Option<IntegerType>) -> Constant {
    ty.unwrap_or(IntegerType { bits: 128, is_signed: value < 0 }).constant(value)
}
