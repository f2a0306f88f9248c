//! The names that metadata uses for numbers: `DW_TAG_member`, `DIFlagPrototyped`, `FullDebug`.

use std::sync::LazyLock;

use gimli::{DwAte, DwCc, DwLang, DwOp, DwTag, DwVirtuality};
use hashbrown::HashMap;

use crate::expression;

/// The values of `flags:`.
pub mod flag {
    pub const ACCESSIBILITY: u64 = 3;
    pub const FORWARD_DECLARATION: u64 = 1 << 2;
    pub const VIRTUAL: u64 = 1 << 5;
    pub const ARTIFICIAL: u64 = 1 << 6;
    pub const EXPLICIT: u64 = 1 << 7;
    pub const PROTOTYPED: u64 = 1 << 8;
    pub const OBJECT_POINTER: u64 = 1 << 10;
    pub const VECTOR: u64 = 1 << 11;
    pub const STATIC_MEMBER: u64 = 1 << 12;
    pub const LVALUE_REFERENCE: u64 = 1 << 13;
    pub const RVALUE_REFERENCE: u64 = 1 << 14;
    pub const EXPORT_SYMBOLS: u64 = 1 << 15;
    pub const BIT_FIELD: u64 = 1 << 19;
    pub const NO_RETURN: u64 = 1 << 20;
    pub const PASS_BY_VALUE: u64 = 1 << 22;
    pub const PASS_BY_REFERENCE: u64 = 1 << 23;
    pub const ENUM_CLASS: u64 = 1 << 24;
    pub const BIG_ENDIAN: u64 = 1 << 27;
    pub const LITTLE_ENDIAN: u64 = 1 << 28;
    pub const ALL_CALLS_DESCRIBED: u64 = 1 << 29;
}

/// The values of `spFlags:`.
pub mod subprogram_flag {
    pub const VIRTUALITY: u64 = 3;
    pub const LOCAL: u64 = 1 << 2;
    pub const DEFINITION: u64 = 1 << 3;
    pub const OPTIMIZED: u64 = 1 << 4;
    pub const MAIN: u64 = 1 << 8;
    pub const DELETED: u64 = 1 << 9;
}

/// The values of `emissionKind:`.
pub mod emission {
    pub const NONE: u64 = 0;
    pub const FULL: u64 = 1;
    pub const LINE_TABLES: u64 = 2;
}

pub const CHECKSUM_KINDS: [(&str, u64); 3] = [("CSK_MD5", 1), ("CSK_SHA1", 2), ("CSK_SHA256", 3)];

const LLVM_OPERATIONS: [(&str, u64); 8] = [
    ("DW_OP_LLVM_fragment", expression::FRAGMENT),
    ("DW_OP_LLVM_convert", expression::CONVERT),
    ("DW_OP_LLVM_tag_offset", expression::TAG_OFFSET),
    ("DW_OP_LLVM_entry_value", expression::ENTRY_VALUE),
    ("DW_OP_LLVM_implicit_pointer", expression::IMPLICIT_POINTER),
    ("DW_OP_LLVM_arg", expression::ARGUMENT),
    ("DW_OP_LLVM_extract_bits_sext", expression::EXTRACT_BITS_SIGNED),
    ("DW_OP_LLVM_extract_bits_zext", expression::EXTRACT_BITS_UNSIGNED),
];

const OTHERS: &[(&str, u64)] = &[
    ("DIFlagZero", 0),
    ("DIFlagPrivate", 1),
    ("DIFlagProtected", 2),
    ("DIFlagPublic", 3),
    ("DIFlagFwdDecl", flag::FORWARD_DECLARATION),
    ("DIFlagAppleBlock", 1 << 3),
    ("DIFlagReservedBit4", 1 << 4),
    ("DIFlagVirtual", flag::VIRTUAL),
    ("DIFlagIndirectVirtualBase", flag::FORWARD_DECLARATION | flag::VIRTUAL),
    ("DIFlagArtificial", flag::ARTIFICIAL),
    ("DIFlagExplicit", flag::EXPLICIT),
    ("DIFlagPrototyped", flag::PROTOTYPED),
    ("DIFlagObjcClassComplete", 1 << 9),
    ("DIFlagObjectPointer", flag::OBJECT_POINTER),
    ("DIFlagVector", flag::VECTOR),
    ("DIFlagStaticMember", flag::STATIC_MEMBER),
    ("DIFlagLValueReference", flag::LVALUE_REFERENCE),
    ("DIFlagRValueReference", flag::RVALUE_REFERENCE),
    ("DIFlagExportSymbols", flag::EXPORT_SYMBOLS),
    ("DIFlagSingleInheritance", 1 << 16),
    ("DIFlagMultipleInheritance", 2 << 16),
    ("DIFlagVirtualInheritance", 3 << 16),
    ("DIFlagIntroducedVirtual", 1 << 18),
    ("DIFlagBitField", flag::BIT_FIELD),
    ("DIFlagNoReturn", flag::NO_RETURN),
    ("DIFlagNameIsSimplified", 1 << 21),
    ("DIFlagTypePassByValue", flag::PASS_BY_VALUE),
    ("DIFlagTypePassByReference", flag::PASS_BY_REFERENCE),
    ("DIFlagEnumClass", flag::ENUM_CLASS),
    ("DIFlagThunk", 1 << 25),
    ("DIFlagNonTrivial", 1 << 26),
    ("DIFlagBigEndian", flag::BIG_ENDIAN),
    ("DIFlagLittleEndian", flag::LITTLE_ENDIAN),
    ("DIFlagAllCallsDescribed", flag::ALL_CALLS_DESCRIBED),
    ("DISPFlagZero", 0),
    ("DISPFlagVirtual", 1),
    ("DISPFlagPureVirtual", 2),
    ("DISPFlagLocalToUnit", subprogram_flag::LOCAL),
    ("DISPFlagDefinition", subprogram_flag::DEFINITION),
    ("DISPFlagOptimized", subprogram_flag::OPTIMIZED),
    ("DISPFlagPure", 1 << 5),
    ("DISPFlagElemental", 1 << 6),
    ("DISPFlagRecursive", 1 << 7),
    ("DISPFlagMainSubprogram", subprogram_flag::MAIN),
    ("DISPFlagDeleted", subprogram_flag::DELETED),
    ("DISPFlagObjCDirect", 1 << 11),
    ("NoDebug", emission::NONE),
    ("FullDebug", emission::FULL),
    ("LineTablesOnly", emission::LINE_TABLES),
    ("DebugDirectivesOnly", 3),
    ("Default", 0),
    ("GNU", 1),
    ("None", 2),
    ("Apple", 3),
    ("DW_MACINFO_define", 1),
    ("DW_MACINFO_undef", 2),
    ("DW_MACINFO_start_file", 3),
    ("DW_MACINFO_end_file", 4),
    ("DW_LANG_Mips_Assembler", 0x8001),
    ("DW_APPLE_ENUM_KIND_Closed", 0),
    ("DW_APPLE_ENUM_KIND_Open", 1),
    ("DW_CC_LLVM_vectorcall", 0xc0),
    ("DW_CC_LLVM_Win64", 0xc1),
    ("DW_CC_LLVM_X86_64SysV", 0xc2),
    ("DW_CC_LLVM_AAPCS", 0xc3),
    ("DW_CC_LLVM_AAPCS_VFP", 0xc4),
    ("DW_CC_LLVM_Swift", 0xc8),
    ("DW_CC_LLVM_PreserveMost", 0xc9),
    ("DW_CC_LLVM_PreserveAll", 0xca),
    ("DW_CC_LLVM_X86RegCall", 0xcb),
    ("DW_CC_LLVM_PreserveNone", 0xcd),
    ("DW_CC_LLVM_SwiftTail", 0xcf),
];

static NUMBERS: LazyLock<HashMap<&[u8], u64>> = LazyLock::new(|| {
    let mut numbers = HashMap::with_capacity(600);
    let mut add = |name: Option<&'static str>, number: u64| {
        numbers.extend(name.map(|name| (name.as_bytes(), number)));
    };
    for byte in 0..=u8::MAX {
        add(DwOp(byte).static_string(), byte.into());
        add(DwAte(byte).static_string(), byte.into());
        add(DwCc(byte).static_string(), byte.into());
        add(DwVirtuality(byte).static_string(), byte.into());
        add(DwLang(byte.into()).static_string(), byte.into());
        for tag in [0, 0x4100, 0x4200].map(|vendor: u16| vendor + u16::from(byte)) {
            add(DwTag(tag).static_string(), tag.into());
        }
    }
    for &(name, number) in OTHERS.iter().chain(&LLVM_OPERATIONS).chain(&CHECKSUM_KINDS) {
        add(Some(name), number);
    }
    numbers
});

pub fn number_of(name: &[u8]) -> Option<u64> {
    NUMBERS.get(name).copied()
}

pub fn operation_name(code: u64) -> Option<&'static str> {
    match u8::try_from(code) {
        Ok(standard) => DwOp(standard).static_string(),
        Err(_) => LLVM_OPERATIONS.iter().find(|row| row.1 == code).map(|row| row.0),
    }
}
