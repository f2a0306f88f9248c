//! The ELF relocation types.

use limpid_ir::Architecture;
use limpid_machine::RelocationKind;
use object::elf;

/// `None` if the architecture has no such relocation.
#[inline]
pub fn relocation_type(architecture: Architecture, kind: RelocationKind) -> Option<elf::RelocationType> {
    use RelocationKind::*;
    Some(match architecture {
        _ if let Assembled(number) = kind => elf::RelocationType(number.into()),
        Architecture::X86_64 => match kind {
            Absolute32 => elf::R_X86_64_32,
            Absolute64 => elf::R_X86_64_64,
            Relative32 => elf::R_X86_64_PC32,
            Relative64 => elf::R_X86_64_PC64,
            ThreadOffset64 => elf::R_X86_64_DTPOFF64,
            Call | Jump | RelativeFunction => elf::R_X86_64_PLT32,
            GotRelative => elf::R_X86_64_GOTPCRELX,
            GotRelativeRex => elf::R_X86_64_REX_GOTPCRELX,
            GeneralDynamic => elf::R_X86_64_TLSGD,
            InitialExec => elf::R_X86_64_GOTTPOFF,
            LocalExec => elf::R_X86_64_TPOFF32,
            _ => return None,
        },
        Architecture::AArch64 => match kind {
            Absolute32 => elf::R_AARCH64_ABS32,
            Absolute64 => elf::R_AARCH64_ABS64,
            Relative32 => elf::R_AARCH64_PREL32,
            Relative64 => elf::R_AARCH64_PREL64,
            RelativeFunction => elf::R_AARCH64_PLT32,
            ThreadOffset64 => elf::R_AARCH64_TLS_DTPREL,
            Call => elf::R_AARCH64_CALL26,
            Jump => elf::R_AARCH64_JUMP26,
            Page => elf::R_AARCH64_ADR_PREL_PG_HI21,
            PageOffset { shift: 0 } => elf::R_AARCH64_LDST8_ABS_LO12_NC,
            PageOffset { shift: 1 } => elf::R_AARCH64_LDST16_ABS_LO12_NC,
            PageOffset { shift: 2 } => elf::R_AARCH64_LDST32_ABS_LO12_NC,
            PageOffset { shift: 3 } => elf::R_AARCH64_LDST64_ABS_LO12_NC,
            PageOffset { shift: 4 } => elf::R_AARCH64_LDST128_ABS_LO12_NC,
            PageOffsetAdd => elf::R_AARCH64_ADD_ABS_LO12_NC,
            GotPage => elf::R_AARCH64_ADR_GOT_PAGE,
            GotPageOffset => elf::R_AARCH64_LD64_GOT_LO12_NC,
            DescriptorPage => elf::R_AARCH64_TLSDESC_ADR_PAGE21,
            DescriptorLoad => elf::R_AARCH64_TLSDESC_LD64_LO12,
            DescriptorAdd => elf::R_AARCH64_TLSDESC_ADD_LO12,
            DescriptorCall => elf::R_AARCH64_TLSDESC_CALL,
            InitialExecPage => elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21,
            InitialExecPageOffset => elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC,
            LocalExecHigh => elf::R_AARCH64_TLSLE_ADD_TPREL_HI12,
            LocalExecLow => elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC,
            _ => return None,
        },
        Architecture::Other => return None,
    })
}

/// What a relocation that the assembler made means, if that is the same in any object format.
pub fn relocation_kind(architecture: Architecture, number: u16) -> Option<RelocationKind> {
    use RelocationKind::*;
    let ty = elf::RelocationType(number.into());
    if (architecture, ty) == (Architecture::X86_64, elf::R_X86_64_GOTPCREL) {
        return Some(GotRelative);
    }
    let kinds =
        [Absolute64, Relative32, Call, Jump, GotRelative, GotRelativeRex, Page, PageOffsetAdd, GotPage, GotPageOffset];
    let mut kinds = kinds.into_iter().chain((0..=4).map(|shift| PageOffset { shift }));
    kinds.find(|&kind| relocation_type(architecture, kind) == Some(ty))
}

/// Whether the linker only adds up the symbol and the addend, so that a section and an offset can stand for them.
#[inline]
pub fn is_direct(kind: RelocationKind) -> bool {
    use RelocationKind::*;
    matches!(kind, Absolute32 | Absolute64 | Relative32 | Relative64 | Call | Jump)
        || matches!(kind, Page | PageOffset { .. } | PageOffsetAdd)
}
