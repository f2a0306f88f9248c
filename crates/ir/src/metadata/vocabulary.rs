//! The kinds of node and the names of their fields, as the text spells them.

use crate::spelled_enum;

spelled_enum! {
    #[derive(Default)]
    pub enum NodeKind {
        /// A number that no node has.
        #[default]
        Missing = b"(missing)",
        Tuple = b"",
        Location = b"DILocation",
        Expression = b"DIExpression",
        AssignId = b"DIAssignID",
        CompileUnit = b"DICompileUnit",
        File = b"DIFile",
        Subprogram = b"DISubprogram",
        LexicalBlock = b"DILexicalBlock",
        LexicalBlockFile = b"DILexicalBlockFile",
        Namespace = b"DINamespace",
        Module = b"DIModule",
        CommonBlock = b"DICommonBlock",
        LocalVariable = b"DILocalVariable",
        Label = b"DILabel",
        GlobalVariable = b"DIGlobalVariable",
        GlobalVariableExpression = b"DIGlobalVariableExpression",
        ImportedEntity = b"DIImportedEntity",
        BasicType = b"DIBasicType",
        StringType = b"DIStringType",
        DerivedType = b"DIDerivedType",
        CompositeType = b"DICompositeType",
        SubroutineType = b"DISubroutineType",
        Subrange = b"DISubrange",
        GenericSubrange = b"DIGenericSubrange",
        Enumerator = b"DIEnumerator",
        TemplateTypeParameter = b"DITemplateTypeParameter",
        TemplateValueParameter = b"DITemplateValueParameter",
        Macro = b"DIMacro",
        MacroFile = b"DIMacroFile",
    }
}

impl NodeKind {
    pub fn is_type(self) -> bool {
        (NodeKind::BasicType..=NodeKind::SubroutineType).contains(&self)
    }

    pub fn is_local_scope(self) -> bool {
        (NodeKind::Subprogram..=NodeKind::LexicalBlockFile).contains(&self)
    }

    pub fn is_scope(self) -> bool {
        self.is_type() || (NodeKind::CompileUnit..=NodeKind::CommonBlock).contains(&self)
    }
}

spelled_enum! {
    pub enum Key {
        /// An item of a tuple or a word of an expression.
        Item = b"",
        Align = b"align",
        Allocated = b"allocated",
        Annotations = b"annotations",
        ApiNotes = b"apinotes",
        Argument = b"arg",
        Associated = b"associated",
        AtomGroup = b"atomGroup",
        AtomRank = b"atomRank",
        BaseType = b"baseType",
        BitStride = b"bitStride",
        CallingConvention = b"cc",
        Checksum = b"checksum",
        ChecksumKind = b"checksumkind",
        Column = b"column",
        ConfigMacros = b"configMacros",
        ContainingType = b"containingType",
        CoroutineSuspendIndex = b"coroSuspendIdx",
        Count = b"count",
        DataLocation = b"dataLocation",
        DataSize = b"dataSize",
        DebugInfoForProfiling = b"debugInfoForProfiling",
        Declaration = b"declaration",
        Defaulted = b"defaulted",
        Directory = b"directory",
        Discriminator = b"discriminator",
        DwarfAddressSpace = b"dwarfAddressSpace",
        DwoId = b"dwoId",
        Elements = b"elements",
        EmissionKind = b"emissionKind",
        Encoding = b"encoding",
        Entity = b"entity",
        EnumKind = b"enumKind",
        Enums = b"enums",
        ExportSymbols = b"exportSymbols",
        Expression = b"expr",
        ExtraData = b"extraData",
        File = b"file",
        Filename = b"filename",
        Flags = b"flags",
        Globals = b"globals",
        Identifier = b"identifier",
        Imports = b"imports",
        IncludePath = b"includePath",
        InlinedAt = b"inlinedAt",
        IsArtificial = b"isArtificial",
        IsDeclaration = b"isDecl",
        IsDefinition = b"isDefinition",
        IsImplicitCode = b"isImplicitCode",
        IsLocal = b"isLocal",
        IsOptimized = b"isOptimized",
        IsUnsigned = b"isUnsigned",
        KeyInstructions = b"keyInstructions",
        Language = b"language",
        Line = b"line",
        LinkageName = b"linkageName",
        LowerBound = b"lowerBound",
        Macros = b"macros",
        Name = b"name",
        NameTableKind = b"nameTableKind",
        Nodes = b"nodes",
        ExtraInhabitants = b"num_extra_inhabitants",
        Offset = b"offset",
        Producer = b"producer",
        RangesBaseAddress = b"rangesBaseAddress",
        Rank = b"rank",
        RetainedNodes = b"retainedNodes",
        RetainedTypes = b"retainedTypes",
        RuntimeLanguage = b"runtimeLang",
        RuntimeVersion = b"runtimeVersion",
        Scope = b"scope",
        ScopeLine = b"scopeLine",
        Sdk = b"sdk",
        Size = b"size",
        Source = b"source",
        Specification = b"specification",
        SubprogramFlags = b"spFlags",
        SplitDebugFilename = b"splitDebugFilename",
        SplitDebugInlining = b"splitDebugInlining",
        Stride = b"stride",
        StringLength = b"stringLength",
        StringLengthExpression = b"stringLengthExpression",
        StringLocationExpression = b"stringLocationExpression",
        Sysroot = b"sysroot",
        Tag = b"tag",
        TargetFunctionName = b"targetFuncName",
        TemplateParameters = b"templateParams",
        ThisAdjustment = b"thisAdjustment",
        ThrownTypes = b"thrownTypes",
        Type = b"type",
        Types = b"types",
        Unit = b"unit",
        UpperBound = b"upperBound",
        Value = b"value",
        Variable = b"var",
        VirtualIndex = b"virtualIndex",
        Virtuality = b"virtuality",
        VtableHolder = b"vtableHolder",
    }
}
