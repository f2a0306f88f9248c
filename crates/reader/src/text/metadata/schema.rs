//! Which fields each kind of node has, and how each is written. What they may refer to is the verifier's business.

use limpid_ir::metadata::{Key, NodeKind};

/// A set of keys.
#[derive(Clone, Copy, Default)]
pub(super) struct Keys([u64; 2]);

impl Keys {
    const fn of(mut keys: &[Key]) -> Keys {
        let mut bits = [0; 2];
        while let [key, rest @ ..] = keys {
            bits[*key as usize / 64] |= 1 << (*key as u32 % 64);
            keys = rest;
        }
        Keys(bits)
    }

    #[inline]
    pub fn contains(&self, key: Key) -> bool {
        self.0[key as usize / 64] >> (key as u32 % 64) & 1 != 0
    }

    #[inline]
    pub fn insert(&mut self, key: Key) {
        self.0[key as usize / 64] |= 1 << (key as u32 % 64);
    }
}

/// The fields that a kind of node must have, and all that it may have.
#[rustfmt::skip]
pub(super) fn fields_of(kind: NodeKind) -> (&'static [Key], Keys) {
    use Key::*;
    use NodeKind as N;
    macro_rules! fields {
        ($($required:ident)*; $($optional:ident)*) => {
            (&[$($required),*], const { Keys::of(&[$($required,)* $($optional,)*]) })
        };
    }
    match kind {
        N::Missing | N::Tuple | N::Expression | N::AssignId => fields!(;),
        N::Location => fields!(Scope; Line Column InlinedAt IsImplicitCode AtomGroup AtomRank),
        N::CompileUnit => fields!(Language File; Producer IsOptimized Flags RuntimeVersion SplitDebugFilename
            EmissionKind Enums RetainedTypes Globals Imports Macros DwoId SplitDebugInlining DebugInfoForProfiling
            NameTableKind RangesBaseAddress Sysroot Sdk),
        N::File => fields!(Filename Directory; ChecksumKind Checksum Source),
        N::Subprogram => fields!(; Scope Name LinkageName File Line Type IsLocal IsDefinition ScopeLine ContainingType
            Virtuality VirtualIndex ThisAdjustment Flags SubprogramFlags IsOptimized Unit TemplateParameters
            Declaration RetainedNodes ThrownTypes Annotations TargetFunctionName KeyInstructions),
        N::LexicalBlock => fields!(Scope; File Line Column),
        N::LexicalBlockFile => fields!(Scope Discriminator; File),
        N::Namespace => fields!(Scope; Name ExportSymbols),
        N::Module => fields!(Scope Name; ConfigMacros IncludePath ApiNotes File Line IsDeclaration),
        N::CommonBlock => fields!(Scope; Declaration Name File Line),
        N::LocalVariable => fields!(Scope; Name Argument File Line Type Flags Align Annotations),
        N::Label => fields!(Scope Name File Line; Column IsArtificial CoroutineSuspendIndex),
        N::GlobalVariable => fields!(; Name Scope LinkageName File Line Type IsLocal IsDefinition TemplateParameters
            Declaration Align Annotations),
        N::GlobalVariableExpression => fields!(Variable Expression;),
        N::ImportedEntity => fields!(Tag Scope; Entity File Line Name Elements),
        N::BasicType => fields!(; Tag Name Size Align DataSize Encoding ExtraInhabitants Flags),
        N::StringType => fields!(; Tag Name StringLength StringLengthExpression StringLocationExpression Size Align
            Encoding),
        N::DerivedType => fields!(Tag BaseType; Name File Line Scope Size Align Offset Flags ExtraData
            DwarfAddressSpace Annotations),
        N::CompositeType => fields!(Tag; Name File Line Scope BaseType Size Align Offset Flags Elements
            RuntimeLanguage EnumKind VtableHolder TemplateParameters Identifier Discriminator DataLocation Associated
            Allocated Rank Annotations ExtraInhabitants Specification BitStride),
        N::SubroutineType => fields!(Types; Flags CallingConvention),
        N::Subrange | N::GenericSubrange => fields!(; Count LowerBound UpperBound Stride),
        N::Enumerator => fields!(Name Value; IsUnsigned),
        N::TemplateTypeParameter => fields!(Type; Name Defaulted),
        N::TemplateValueParameter => fields!(Value; Tag Name Type Defaulted),
        N::Macro => fields!(Type Name; Line Value),
        N::MacroFile => fields!(File; Type Line Nodes),
    }
}

/// How a field's value is written.
#[derive(Clone, Copy)]
pub(super) enum Syntax {
    Text,
    Boolean,
    Unsigned,
    Signed,
    /// A node, `null`, a `!"string"` or an IR constant.
    Metadata,
    SignedOrMetadata,
    /// A number, or a name with this prefix.
    Symbol(&'static str),
    /// Such symbols, joined by `|`.
    Flags(&'static str),
    /// A number, or one of these names.
    Choice(&'static [&'static str]),
}

#[inline]
#[rustfmt::skip]
pub(super) fn syntax_of(kind: NodeKind, key: Key) -> Syntax {
    use Key::*;
    match key {
        Flags if kind == NodeKind::CompileUnit => Syntax::Text,
        Value if kind == NodeKind::Macro => Syntax::Text,
        Value if kind == NodeKind::Enumerator => Syntax::Signed,
        Type if matches!(kind, NodeKind::Macro | NodeKind::MacroFile) => Syntax::Symbol("DW_MACINFO_"),
        Discriminator if kind == NodeKind::LexicalBlockFile => Syntax::Unsigned,
        ApiNotes | Checksum | ConfigMacros | Directory | Filename | Identifier | IncludePath | LinkageName | Name
        | Producer | Sdk | Source | SplitDebugFilename | Sysroot | TargetFunctionName => Syntax::Text,
        DebugInfoForProfiling | Defaulted | ExportSymbols | IsArtificial | IsDeclaration | IsDefinition
        | IsImplicitCode | IsLocal | IsOptimized | IsUnsigned | KeyInstructions | RangesBaseAddress
        | SplitDebugInlining => Syntax::Boolean,
        Align | Argument | AtomGroup | AtomRank | Column | CoroutineSuspendIndex | DataSize | DwarfAddressSpace
        | DwoId | ExtraInhabitants | Line | RuntimeVersion | ScopeLine | VirtualIndex => Syntax::Unsigned,
        ThisAdjustment => Syntax::Signed,
        Count | LowerBound | Offset | Rank | Size | Stride | UpperBound => Syntax::SignedOrMetadata,
        CallingConvention => Syntax::Symbol("DW_CC_"),
        ChecksumKind => Syntax::Symbol("CSK_"),
        Encoding => Syntax::Symbol("DW_ATE_"),
        EnumKind => Syntax::Symbol("DW_APPLE_ENUM_KIND_"),
        Language | RuntimeLanguage => Syntax::Symbol("DW_LANG_"),
        Tag => Syntax::Symbol("DW_TAG_"),
        Virtuality => Syntax::Symbol("DW_VIRTUALITY_"),
        Flags => Syntax::Flags("DIFlag"),
        SubprogramFlags => Syntax::Flags("DISPFlag"),
        EmissionKind => Syntax::Choice(&["NoDebug", "FullDebug", "LineTablesOnly", "DebugDirectivesOnly"]),
        NameTableKind => Syntax::Choice(&["Default", "GNU", "None", "Apple"]),
        _ => Syntax::Metadata,
    }
}
