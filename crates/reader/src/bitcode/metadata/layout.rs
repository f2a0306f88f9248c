//! Which field each operand of a node's record is. The first operand, which holds flags, is not listed.

use limpid_ir::metadata::{Key, NodeKind};

/// How an operand is stored. As in text, a field that has its default value is left out.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    /// One more than the number of other metadata.
    Reference(Key),
    /// As a reference, but an absent one is the empty string.
    Text(Key),
    /// As a reference, where an integer is written without its type.
    Bound(Key),
    /// As a bound if the record has this flag, and otherwise a number.
    Size(Key, u64),
    Number(Key),
    /// A number that is kept even if it is zero.
    Always(Key),
    Signed(Key),
    /// A number, unless all of its lower 32 bits are set.
    UnlessOnes(Key),
    /// One more than a number.
    Successor(Key),
    Boolean(Key),
    /// A boolean whose default is true.
    Inverted(Key),
    /// Something that Limpid has no field for.
    Zero,
}

pub(super) struct Layout {
    pub kind: NodeKind,
    /// Flags of the first operand that every LLVM with this layout sets.
    pub version: u64,
    /// A field that the first operand's second bit holds.
    pub flag: Option<Key>,
    pub slots: &'static [Slot],
}

#[inline]
#[rustfmt::skip]
pub(super) fn layout_of(code: u32) -> Option<Layout> {
    use Key::*;
    use NodeKind as N;
    use Slot::{Always, Boolean, Bound, Inverted, Number, Reference as R, Signed, Successor, Text, UnlessOnes, Zero};
    let (kind, version, slots): (_, _, &'static [Slot]) = match code {
        13 => (N::Subrange, 4, &[Bound(Count), Bound(LowerBound), Bound(UpperBound), Bound(Stride)]),
        15 => (N::BasicType, 0, &[Number(Tag), R(Name), Slot::Size(Size, 2), Number(Align), Number(Encoding),
            Number(Flags), Number(ExtraInhabitants), Number(DataSize)]),
        16 => (N::File, 0, &[Text(Filename), Text(Directory), Number(ChecksumKind), R(Checksum), R(Source)]),
        17 => (N::DerivedType, 0, &[Always(Tag), R(Name), R(File), Number(Line), R(Scope), R(BaseType),
            Slot::Size(Size, 2), Number(Align), Slot::Size(Offset, 2), Number(Flags), R(ExtraData),
            Successor(DwarfAddressSpace), R(Annotations), Zero]),
        18 => (N::CompositeType, 2, &[Always(Tag), R(Name), R(File), Number(Line), R(Scope), R(BaseType),
            Slot::Size(Size, 4), Number(Align), Slot::Size(Offset, 4), Number(Flags), R(Elements),
            Number(RuntimeLanguage), R(VtableHolder), R(TemplateParameters), R(Identifier), R(Discriminator),
            R(DataLocation), R(Associated), R(Allocated), Bound(Rank), R(Annotations), Number(ExtraInhabitants),
            R(Specification), UnlessOnes(EnumKind), R(BitStride)]),
        19 => (N::SubroutineType, 2, &[Number(Flags), R(Types), Number(CallingConvention)]),
        20 => (N::CompileUnit, 0, &[Always(Language), R(File), R(Producer), Boolean(IsOptimized), R(Flags),
            Number(RuntimeVersion), R(SplitDebugFilename), Always(EmissionKind), R(Enums), R(RetainedTypes), Zero,
            R(Globals), R(Imports), Number(DwoId), R(Macros), Inverted(SplitDebugInlining),
            Boolean(DebugInfoForProfiling), Number(NameTableKind), Boolean(RangesBaseAddress), R(Sysroot), R(Sdk)]),
        21 => (N::Subprogram, 6, &[R(Scope), R(Name), R(LinkageName), R(File), Number(Line), R(Type),
            Number(ScopeLine), R(ContainingType), Always(SubprogramFlags), Number(VirtualIndex), Number(Flags), R(Unit),
            R(TemplateParameters), R(Declaration), R(RetainedNodes), Signed(ThisAdjustment), R(ThrownTypes),
            R(Annotations), R(TargetFunctionName), Boolean(KeyInstructions)]),
        22 => (N::LexicalBlock, 0, &[R(Scope), R(File), Number(Line), Number(Column)]),
        23 => (N::LexicalBlockFile, 0, &[R(Scope), R(File), Always(Discriminator)]),
        24 => (N::Namespace, 0, &[R(Scope), R(Name)]),
        25 => (N::TemplateTypeParameter, 0, &[R(Name), R(Type), Boolean(Defaulted)]),
        26 => (N::TemplateValueParameter, 0, &[Number(Tag), R(Name), R(Type), Boolean(Defaulted), R(Value)]),
        27 => (N::GlobalVariable, 4, &[R(Scope), R(Name), R(LinkageName), R(File), Number(Line), R(Type),
            Boolean(IsLocal), Inverted(IsDefinition), R(Declaration), R(TemplateParameters), Number(Align),
            R(Annotations)]),
        28 => (N::LocalVariable, 2, &[R(Scope), R(Name), R(File), Number(Line), R(Type), Number(Argument),
            Number(Flags), Number(Align), R(Annotations)]),
        31 => (N::ImportedEntity, 0, &[Always(Tag), R(Scope), R(Entity), Number(Line), R(Name), R(File), R(Elements)]),
        32 => (N::Module, 0, &[R(File), R(Scope), Text(Name), R(ConfigMacros), R(IncludePath), R(ApiNotes),
            Number(Line), Boolean(IsDeclaration)]),
        33 => (N::Macro, 0, &[Always(Type), Number(Line), Text(Name), R(Value)]),
        34 => (N::MacroFile, 0, &[Number(Type), Number(Line), R(File), R(Nodes)]),
        37 => (N::GlobalVariableExpression, 0, &[R(Variable), R(Expression)]),
        40 => (N::Label, 0, &[R(Scope), Text(Name), R(File), Always(Line), Number(Column),
            UnlessOnes(CoroutineSuspendIndex)]),
        41 => (N::StringType, 0, &[Number(Tag), R(Name), R(StringLength), R(StringLengthExpression),
            R(StringLocationExpression), Slot::Size(Size, 2), Number(Align), Number(Encoding)]),
        44 => (N::CommonBlock, 0, &[R(Scope), R(Declaration), R(Name), R(File), Number(Line)]),
        45 => (N::GenericSubrange, 0, &[Bound(Count), Bound(LowerBound), Bound(UpperBound), Bound(Stride)]),
        47 => (N::AssignId, 0, &[]),
        _ => return None,
    };
    let flag = match kind {
        N::Namespace => Some(ExportSymbols),
        N::Label => Some(IsArtificial),
        _ => None,
    };
    Some(Layout { kind, version, flag, slots })
}
