//! The note by which an object says which of the processor's control-flow checks its code can run under.

use limpid_ir::Architecture;
use object::elf;

use crate::layout::Layout;

pub const SECTION: &[u8] = b".note.gnu.property";

/// The words of the note, if the module asks for any check.
pub fn note(layout: &Layout) -> Option<[u32; 8]> {
    // Each list is in the order of its property's bits.
    let (property, flags): (_, &[&str]) = match layout.module.triple.architecture() {
        Architecture::X86_64 => {
            (elf::GNU_PROPERTY_X86_FEATURE_1_AND, &["cf-protection-branch", "cf-protection-return"])
        }
        _ => (
            elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND,
            &["branch-target-enforcement", "sign-return-address", "guarded-control-stack"],
        ),
    };
    let is_set = |flag| layout.module.flag(flag).is_some_and(|value| value != 0);
    let bits = flags.iter().rev().fold(0, |bits, flag| bits << 1 | u32::from(is_set(flag)));
    let name = u32::from_le_bytes(*b"GNU\0");
    (bits != 0).then_some([4, 16, elf::NT_GNU_PROPERTY_TYPE_0.0, name, property.0, 4, bits, 0])
}
