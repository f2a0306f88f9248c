//! Metadata nodes.
//!
//! A node is a kind and a list of keyed fields, so that one parser, printer and verifier serve every kind. Only
//! `DILocation`, which outnumbers all others, fits in its header. Fields live in shards that are filled in
//! parallel. A node that is written in line has no number in the text and gets a shard of its own, at any time;
//! its id depends on timing, so nothing may order by ids. The locations that bitcode writes among its instructions are
//! added likewise, a page at a time. Two of those may be equal and yet have different ids.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::dwarf_names::{emission, subprogram_flag};
use crate::{Id, List, SourceOffset, define_index, spelled_enum};

define_index! {
    /// For a node that the text numbers, its index is that number.
    pub struct NodeId;
}

const FIRST_INLINE_ID: usize = 1 << 31;
const FIRST_PAGED_ID: usize = 3 << 30;
const PAGE_LOCATIONS: usize = 128;

impl NodeId {
    pub fn is_inline(self) -> bool {
        self.index() >= FIRST_INLINE_ID
    }
}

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

/// A field as it is stored.
#[derive(Clone, Copy, Debug)]
pub enum StoredField {
    Null,
    Boolean(bool),
    /// The halves of a magnitude, which keep the field at twelve bytes. `bits` is the width of its integer type, or
    /// zero if it is written without one.
    Integer {
        halves: [u32; 2],
        is_negative: bool,
        bits: u8,
    },
    /// The sixteen bytes of an integer that is too large for the above.
    WideInteger(List),
    Node(NodeId),
    Text(List),
    /// Any other IR constant, as it is written.
    Constant(List),
}

impl StoredField {
    #[inline]
    pub fn unsigned(value: u64) -> StoredField {
        StoredField::Integer { halves: [value as u32, (value >> 32) as u32], is_negative: false, bits: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field<'a> {
    Null,
    Boolean(bool),
    Integer(i128),
    Node(NodeId),
    Text(&'a [u8]),
    Constant(&'a [u8]),
}

impl Field<'_> {
    pub fn node(self) -> Option<NodeId> {
        if let Field::Node(id) = self { Some(id) } else { None }
    }
}

/// A `DILocation`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub line: u32,
    pub column: u16,
    /// With `atom_group`, says which instruction of a statement is its key one: the lowest rank that is not zero.
    pub atom_rank: u8,
    pub atom_group: u32,
    pub scope: NodeId,
    pub inlined_at: Option<NodeId>,
}

/// A whole location, or what is most often asked of another node and where its fields are.
#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    kind: NodeKind,
    /// Whether it is distinct, in the lowest bit; above that, a location's rank.
    marks: u8,
    column_or_shard: u16,
    /// A location's line, group and inlined call. For others, the start and length of the fields, and a filter with a
    /// bit for each of their keys.
    words: [u32; 3],
    scope: Option<NodeId>,
    offset: SourceOffset,
}

impl Header {
    const MISSING: Header = Header {
        kind: NodeKind::Missing,
        marks: 0,
        column_or_shard: 0,
        words: [0; 3],
        scope: None,
        offset: SourceOffset(0),
    };

    #[inline]
    pub fn of_location(location: Location) -> Header {
        let inlined_at = location.inlined_at.map_or(0, |id| id.index() as u32 + 1);
        Header {
            kind: NodeKind::Location,
            marks: location.atom_rank.min(u8::MAX >> 1) << 1,
            column_or_shard: location.column,
            words: [location.line, location.atom_group, inlined_at],
            scope: Some(location.scope),
            ..Header::MISSING
        }
    }

    /// For a node whose fields are those of `shard` from `start` on.
    #[inline]
    pub fn of_fields(kind: NodeKind, shard: &Shard, start: usize) -> Header {
        let (fields, mut filter, mut scope) = (&shard.fields[start..], 0, None);
        for &(key, field) in fields {
            filter |= key.filter_bit();
            if let (Key::Scope, StoredField::Node(id)) = (key, field) {
                scope = Some(id);
            }
        }
        Header { kind, words: [start as u32, fields.len() as u32, filter], scope, ..Header::MISSING }
    }

    #[inline]
    pub fn written(self, offset: SourceOffset, is_distinct: bool) -> Header {
        Header { offset, marks: self.marks | u8::from(is_distinct), ..self }
    }

    #[inline]
    fn location(&self) -> Option<Location> {
        let [line, atom_group, inlined_at] = self.words;
        Some(Location {
            scope: self.scope.filter(|_| self.kind == NodeKind::Location)?,
            line,
            column: self.column_or_shard,
            atom_rank: self.marks >> 1,
            atom_group,
            inlined_at: inlined_at.checked_sub(1).map(|index| NodeId::new(index as usize)),
        })
    }
}

impl Key {
    #[inline]
    fn filter_bit(self) -> u32 {
        1 << (self as u32 % u32::BITS)
    }
}

#[derive(Debug, Default)]
pub struct Shard {
    pub fields: Vec<(Key, StoredField)>,
    pub bytes: Vec<u8>,
}

impl Shard {
    /// The field for an integer whose type has `bits` bits, or zero if it has no type.
    #[inline]
    pub fn integer(&mut self, value: i128, bits: u8) -> StoredField {
        match u64::try_from(value.unsigned_abs()) {
            Ok(magnitude) => StoredField::Integer {
                halves: [magnitude as u32, (magnitude >> 32) as u32],
                is_negative: value < 0,
                bits,
            },
            Err(_) => StoredField::WideInteger(List::append(&mut self.bytes, value.to_le_bytes())),
        }
    }
}

/// Adds locations to metadata that other threads are using.
#[derive(Default)]
pub struct LocationWriter {
    page: usize,
    locations: Vec<Header>,
}

impl LocationWriter {
    /// The id is valid after the next [`LocationWriter::flush`]. There is none if the ids have run out.
    #[inline]
    pub fn add(&mut self, metadata: &Metadata, location: Location) -> Option<NodeId> {
        if self.locations.len().is_multiple_of(PAGE_LOCATIONS) {
            self.flush(metadata);
            self.page = metadata.pages.push(OnceLock::new());
        }
        let index = FIRST_PAGED_ID + self.page * PAGE_LOCATIONS + self.locations.len();
        self.locations.push(Header::of_location(location));
        (index < u32::MAX as usize).then(|| NodeId::new(index))
    }

    pub fn flush(&mut self, metadata: &Metadata) {
        if !self.locations.is_empty() {
            metadata.pages[self.page].get_or_init(|| self.locations[..].into());
            self.locations.clear();
        }
    }
}

#[derive(Debug, Default)]
pub struct Metadata {
    headers: Vec<Header>,
    shards: Vec<Shard>,
    inline: boxcar::Vec<(Header, Shard)>,
    pages: boxcar::Vec<OnceLock<Box<[Header]>>>,
    /// For each variable and type that has been asked about, one more than its size. Inlining repeats the question.
    known_bits: OnceLock<Box<[AtomicU32]>>,
    pub lists: Vec<NamedList>,
}

/// Named metadata, such as `!llvm.dbg.cu`.
#[derive(Debug)]
pub struct NamedList {
    pub name: Box<[u8]>,
    pub nodes: Vec<NodeId>,
    pub offset: SourceOffset,
}

impl Metadata {
    /// Makes room for so many more numbered nodes.
    pub fn reserve(&mut self, count: usize) {
        self.headers.reserve(count);
    }

    /// Adds numbered nodes. Fails with the position of one whose number is taken.
    pub fn add_shard(&mut self, shard: Shard, nodes: &[(NodeId, Header)]) -> Result<(), SourceOffset> {
        let number = self.shards.len() as u16;
        for &(id, mut header) in nodes {
            header.column_or_shard = if header.kind == NodeKind::Location { header.column_or_shard } else { number };
            if id.index() > self.headers.len() {
                self.headers.resize(id.index(), Header::MISSING);
            }
            match self.headers.get_mut(id.index()) {
                None => self.headers.push(header),
                Some(unused) if unused.kind == NodeKind::Missing => *unused = header,
                Some(_) => return Err(header.offset),
            }
        }
        self.shards.push(shard);
        Ok(())
    }

    /// Makes these the only numbered nodes, in order.
    pub fn set_nodes(&mut self, headers: Vec<Header>, shard: Shard) {
        (self.headers, self.shards) = (headers, vec![shard]);
    }

    /// A new tuple that holds a string of the shard that [`Metadata::set_nodes`] was given.
    pub fn wrap_text(&self, text: List, offset: SourceOffset) -> NodeId {
        let mut shard = Shard::default();
        let item = StoredField::Text(List::append(&mut shard.bytes, text.of(&self.shards[0].bytes).iter().copied()));
        shard.fields.push((Key::Item, item));
        self.add_inline(Header::of_fields(NodeKind::Tuple, &shard, 0).written(offset, false), shard)
    }

    pub fn add_inline(&self, header: Header, contents: Shard) -> NodeId {
        NodeId::new(FIRST_INLINE_ID + self.inline.push((header, contents)))
    }

    /// One more than the highest number that a node has.
    pub fn number_limit(&self) -> usize {
        self.headers.len()
    }

    /// The numbered nodes, with those that are missing among them.
    pub fn numbered(&self) -> impl Iterator<Item = Node<'_>> {
        self.headers.iter().enumerate().map(|(index, header)| Node { id: NodeId::new(index), header, metadata: self })
    }

    /// False if no string of a numbered node has a zero byte.
    pub fn may_have_zero_bytes(&self) -> bool {
        self.shards.iter().any(|shard| memchr::memchr(0, &shard.bytes).is_some())
    }

    #[inline]
    pub fn node(&self, id: NodeId) -> Node<'_> {
        Node { id, header: self.headers.get(id.index()).unwrap_or_else(|| self.unnumbered(id)), metadata: self }
    }

    #[inline(never)]
    fn unnumbered(&self, id: NodeId) -> &Header {
        if let Some(index) = id.index().checked_sub(FIRST_PAGED_ID) {
            let page = self.pages[index / PAGE_LOCATIONS].get().expect("the page has been flushed");
            return &page[index % PAGE_LOCATIONS];
        }
        if id.is_inline() { &self.inline[id.index() - FIRST_INLINE_ID].0 } else { &Header::MISSING }
    }

    #[inline]
    fn remember_bits(&self, id: NodeId, find: impl FnOnce() -> Option<u32>) -> Option<u32> {
        let table = self.known_bits.get_or_init(|| self.headers.iter().map(|_| AtomicU32::new(0)).collect());
        let entry = table.get(id.index());
        if let Some(known) = entry.and_then(|entry| entry.load(Ordering::Relaxed).checked_sub(1)) {
            return Some(known).filter(|&bits| bits != 0);
        }
        let bits = find();
        entry.inspect(|entry| entry.store(bits.unwrap_or(0).wrapping_add(1), Ordering::Relaxed));
        bits
    }

    #[cold]
    fn inline_shard(&self, id: NodeId) -> &Shard {
        &self.inline[id.index() - FIRST_INLINE_ID].1
    }

    /// The `DILocation` that the verifier has found `id` to be.
    #[inline]
    pub fn location(&self, id: NodeId) -> Location {
        self.node(id).location().expect("the node is a verified location")
    }

    pub fn named(&self, name: &str) -> &[NodeId] {
        self.lists.iter().find(|list| *list.name == *name.as_bytes()).map_or(&[], |list| &list.nodes)
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub id: NodeId,
    header: &'a Header,
    metadata: &'a Metadata,
}

impl<'a> Node<'a> {
    #[inline]
    pub fn kind(self) -> NodeKind {
        self.header.kind
    }

    pub fn is_distinct(self) -> bool {
        self.header.marks & 1 != 0
    }

    pub fn offset(self) -> SourceOffset {
        self.header.offset
    }

    #[inline]
    pub fn location(self) -> Option<Location> {
        self.header.location()
    }

    /// Only for a node that has fields.
    #[inline]
    fn shard(self) -> &'a Shard {
        match self.id.is_inline() {
            false => &self.metadata.shards[usize::from(self.header.column_or_shard)],
            true => self.metadata.inline_shard(self.id),
        }
    }

    #[inline]
    pub fn stored_fields(self) -> &'a [(Key, StoredField)] {
        let [start, length, _] = self.header.words;
        let has_fields = self.kind() != NodeKind::Location && length != 0;
        if has_fields { List { start, length }.of(&self.shard().fields) } else { &[] }
    }

    #[inline(always)]
    pub fn decode(self, field: StoredField) -> Field<'a> {
        match field {
            StoredField::Null => Field::Null,
            StoredField::Boolean(value) => Field::Boolean(value),
            StoredField::Integer { halves: [low, high], is_negative, .. } => {
                let magnitude = i128::from(low) | i128::from(high) << 32;
                Field::Integer(if is_negative { -magnitude } else { magnitude })
            }
            StoredField::WideInteger(bytes) => {
                Field::Integer(i128::from_le_bytes(bytes.of(&self.shard().bytes).try_into().expect("sixteen bytes")))
            }
            StoredField::Node(id) => Field::Node(id),
            StoredField::Text(bytes) => Field::Text(bytes.of(&self.shard().bytes)),
            StoredField::Constant(bytes) => Field::Constant(bytes.of(&self.shard().bytes)),
        }
    }

    pub fn items(self) -> impl Iterator<Item = Field<'a>> + Clone {
        self.stored_fields().iter().map(move |field| self.decode(field.1))
    }

    #[inline]
    fn stored(self, key: Key) -> &'a StoredField {
        let [start, length, filter] = self.header.words;
        if filter & key.filter_bit() == 0 || self.kind() == NodeKind::Location {
            return &StoredField::Null;
        }
        let fields = List { start, length }.of(&self.shard().fields);
        fields.iter().find(|field| field.0 == key).map_or(&StoredField::Null, |field| &field.1)
    }

    #[inline]
    pub fn get(self, key: Key) -> Field<'a> {
        match self.header.scope {
            Some(scope) if key == Key::Scope => Field::Node(scope),
            _ => self.decode(*self.stored(key)),
        }
    }

    /// The node at `key`.
    #[inline]
    pub fn reference(self, key: Key) -> Option<NodeId> {
        if key == Key::Scope {
            return self.header.scope;
        }
        if let StoredField::Node(id) = *self.stored(key) { Some(id) } else { None }
    }

    #[inline]
    pub fn child(self, key: Key) -> Option<Node<'a>> {
        self.reference(key).map(|id| self.metadata.node(id))
    }

    /// The nodes in the tuple at `key`.
    pub fn children(self, key: Key) -> impl Iterator<Item = Node<'a>> + Clone {
        let items = self.child(key).map_or(&[][..], Node::stored_fields).iter();
        items.filter_map(
            move |item| if let StoredField::Node(id) = item.1 { Some(self.metadata.node(id)) } else { None },
        )
    }

    /// The string at `key`, unless it is absent or empty.
    #[inline]
    pub fn text(self, key: Key) -> Option<&'a [u8]> {
        match *self.stored(key) {
            StoredField::Text(text) if !text.is_empty() => Some(text.of(&self.shard().bytes)),
            _ => None,
        }
    }

    #[inline]
    pub fn integer(self, key: Key) -> Option<i128> {
        if let Field::Integer(value) = self.get(key) { Some(value) } else { None }
    }

    /// The integer at `key`, or zero.
    #[inline]
    pub fn number(self, key: Key) -> u64 {
        match *self.stored(key) {
            StoredField::Integer { halves: [low, high], is_negative: false, .. } => {
                u64::from(low) | u64::from(high) << 32
            }
            StoredField::Null => 0,
            _ => self.unusual_number(key),
        }
    }

    #[cold]
    fn unusual_number(self, key: Key) -> u64 {
        self.integer(key).unwrap_or(0) as u64
    }

    pub fn is_set(self, key: Key) -> bool {
        self.get(key) == Field::Boolean(true)
    }

    pub fn has_flag(self, flag: u64) -> bool {
        self.number(Key::Flags) & flag != 0
    }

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
        use crate::dwarf_names::flag;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hot_types_stay_small() {
        assert_eq!(size_of::<(Key, StoredField)>(), 16);
        assert_eq!(size_of::<Header>(), 24);
    }
}
