//! What Apple's tools expect of a unit.

use limpid_ir::metadata::Key;
use limpid_machine::{Blob, InfoSection};

use crate::tree::Tree;
use crate::version::Version;

const DW_AT_APPLE_SDK: gimli::DwAt = gimli::DwAt(0x3fef);
/// A table of no addresses: its length, its version, and the sizes of an address and a segment.
const EMPTY_ADDRESS_TABLE: [u8; 8] = [4, 0, 0, 0, 5, 0, 8, 0];

/// Adds the units' attributes, and returns `.debug_addr` if they refer to it.
///
/// dsymutil rewrites version 5's lists to index a table of addresses, but tells a unit where that is only by changing
/// an attribute that it already has.
pub fn complete_units(tree: &mut Tree) -> Option<Blob> {
    let has_table = tree.version == Version::Five && !tree.units.is_empty();
    for unit in tree.units.ids() {
        let (root, node) = (tree.units[unit].root, tree.units[unit].node);
        tree.set_text(root, gimli::DW_AT_LLVM_isysroot, node.text(Key::Sysroot));
        tree.set_text(root, DW_AT_APPLE_SDK, node.text(Key::Sdk));
        tree.set_flag(root, gimli::DW_AT_APPLE_optimized, node.is_set(Key::IsOptimized));
        if has_table {
            tree.set_section_offset(root, gimli::DW_AT_addr_base, InfoSection::Addresses, EMPTY_ADDRESS_TABLE.len());
        }
    }
    has_table.then(|| Blob { bytes: EMPTY_ADDRESS_TABLE.to_vec(), relocations: Vec::new() })
}
