//! Modules and their globals.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::metadata::{Field, NodeKind};
use crate::{
    Align, DataLayout, FunctionAttributes, IndexVec, Metadata, NodeId, Signature, SourceOffset, Triple, Type, Types,
    Value, Values, define_index, spelled_enum,
};

define_index! {
    pub struct GlobalId;
}

define_index! {
    pub struct ComdatId;
}

define_index! {
    /// A block whose address is taken.
    pub struct Label;
}

spelled_enum! {
    #[derive(Default)]
    pub enum Linkage {
        #[default]
        External = b"external",
        ExternalWeak = b"extern_weak",
        AvailableExternally = b"available_externally",
        Private = b"private",
        Internal = b"internal",
        LinkOnce = b"linkonce",
        LinkOnceOdr = b"linkonce_odr",
        Weak = b"weak",
        WeakOdr = b"weak_odr",
        Common = b"common",
        Appending = b"appending",
    }
}

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Linkage::Private | Linkage::Internal)
    }

    pub fn is_weak(self) -> bool {
        use Linkage::*;
        matches!(self, ExternalWeak | LinkOnce | LinkOnceOdr | Weak | WeakOdr)
    }
}

spelled_enum! {
    #[derive(Default)]
    pub enum Visibility {
        #[default]
        Default = b"default",
        Hidden = b"hidden",
        Protected = b"protected",
    }
}

spelled_enum! {
    /// From the most general to the most efficient.
    pub enum ThreadLocalModel {
        GeneralDynamic = b"generaldynamic",
        LocalDynamic = b"localdynamic",
        InitialExec = b"initialexec",
        LocalExec = b"localexec",
    }
}

spelled_enum! {
    pub enum ComdatKind {
        Any = b"any",
        ExactMatch = b"exactmatch",
        Largest = b"largest",
        NoDeduplicate = b"nodeduplicate",
        SameSize = b"samesize",
    }
}

#[derive(Clone, Debug)]
pub struct Comdat {
    pub name: Box<[u8]>,
    pub kind: ComdatKind,
}

#[derive(Clone, Debug, Default)]
pub struct Global {
    pub name: Box<[u8]>,
    /// Whether it is written `@7`, and so has no name of its own.
    pub is_numbered: bool,
    pub kind: GlobalKind,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub is_dso_local: bool,
    /// `unnamed_addr`: it may share its address with equal constants.
    pub is_mergeable: bool,
    pub thread_local: Option<ThreadLocalModel>,
    pub address_space: u32,
    pub section: Option<Box<[u8]>>,
    pub comdat: Option<ComdatId>,
    pub align: Option<Align>,
    /// A function's `DISubprogram`, or a variable's `DIGlobalVariableExpression`s.
    pub debug: SmallVec<[NodeId; 2]>,
    /// `!associated`: a tuple with the global that the linker must keep or drop this one with.
    pub associated: Option<NodeId>,
    /// `!func_sanitize`: a tuple with two words that precede a function, by which a caller checks its type.
    pub type_check: Option<NodeId>,
    pub offset: SourceOffset,
}

/// Values here are the module's constants.
#[derive(Clone, Debug, Default)]
pub enum GlobalKind {
    /// Mentioned, and not yet read.
    #[default]
    Pending,
    Variable {
        ty: Type,
        initializer: Option<Value>,
        is_constant: bool,
    },
    Function(Box<FunctionHeader>),
    /// The type is `None` for a function.
    Alias {
        ty: Option<Type>,
        target: Value,
    },
    IndirectFunction {
        resolver: Value,
    },
}

#[derive(Clone, Debug)]
pub struct FunctionHeader {
    pub signature: Signature,
    pub attributes: Arc<FunctionAttributes>,
    pub personality: Option<Value>,
    pub has_body: bool,
}

impl Global {
    pub fn function(&self) -> Option<&FunctionHeader> {
        if let GlobalKind::Function(header) = &self.kind { Some(header) } else { None }
    }

    /// Whether the object file defines it.
    pub fn is_defined(&self) -> bool {
        let has_definition = match &self.kind {
            GlobalKind::Pending => false,
            GlobalKind::Variable { initializer, .. } => initializer.is_some(),
            GlobalKind::Function(header) => header.has_body,
            GlobalKind::Alias { .. } | GlobalKind::IndirectFunction { .. } => true,
        };
        has_definition && self.linkage != Linkage::AvailableExternally
    }

    /// Whether it is certain to end up in the same executable or library as the code that refers to it.
    pub fn binds_locally(&self) -> bool {
        self.is_dso_local || self.linkage.is_local() || self.visibility != Visibility::Default
    }

    pub fn display_name(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.name)
    }
}

/// Everything but the function bodies, which are read and compiled one at a time.
#[derive(Debug)]
pub struct Module {
    pub source_name: Option<Box<[u8]>>,
    pub triple: Triple,
    /// Where the triple is written, if it is the input's own.
    pub triple_offset: Option<SourceOffset>,
    pub types: Types,
    pub globals: IndexVec<GlobalId, Global>,
    pub constants: Values,
    pub comdats: IndexVec<ComdatId, Comdat>,
    /// The function of each label.
    pub labels: IndexVec<Label, GlobalId>,
    pub metadata: Metadata,
    /// Each line of `module asm`.
    pub assembly: Vec<(SourceOffset, Box<[u8]>)>,
}

impl Module {
    pub fn new(triple: Triple, layout: DataLayout) -> Module {
        Module {
            source_name: None,
            triple,
            triple_offset: None,
            types: Types::new(layout),
            globals: IndexVec::default(),
            constants: Values::default(),
            comdats: IndexVec::default(),
            labels: IndexVec::default(),
            metadata: Metadata::default(),
            assembly: Vec::new(),
        }
    }

    pub fn header(&self, function: GlobalId) -> &FunctionHeader {
        self.globals[function].function().expect("the global is a function")
    }

    /// The `DISubprogram` that describes a function.
    pub fn subprogram(&self, function: GlobalId) -> Option<NodeId> {
        let attached = self.globals[function].debug.first().copied();
        attached.filter(|&node| self.metadata.node(node).kind() == NodeKind::Subprogram)
    }

    /// The value of a module flag that is an integer.
    pub fn flag(&self, name: &str) -> Option<u64> {
        self.metadata.named("llvm.module.flags").iter().find_map(|&flag| {
            let flag = self.metadata.node(flag);
            let mut items = flag.items().skip(1);
            match (items.next()?, items.next()?) {
                (Field::Text(key), Field::Integer(value)) if key == name.as_bytes() => Some(value as u64),
                _ => None,
            }
        })
    }
}
