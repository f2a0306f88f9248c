//! The debug information of a module: its unit, files, types and globals.

use std::fmt::{self, Display};

use limpid_ir::print::separated;

use super::table::{Checked, Handle, Table, require};
use super::types::Kind;
use super::{Contents, Global, Linkage, Module, Site, Type};

/// A source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct File(Handle);

/// A type of the source language, as a debugger shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DebugType(Handle);

/// How a debugger shows the bits of a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// A signed integer.
    Signed,
    /// An unsigned integer.
    Unsigned,
    /// `true` or `false`.
    Boolean,
    /// A Unicode code unit.
    Character,
    /// A floating-point number.
    Float,
}

/// The language in which a debugger reads expressions and prints values. Choose the nearest to yours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// C, which every debugger knows.
    C,
    /// C++.
    Cxx,
    /// Rust.
    Rust,
    /// Swift.
    Swift,
}

/// The number of a metadata node.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node(usize);

impl Display for Node {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "!{}", self.0)
    }
}

#[derive(Debug)]
enum NodeContents {
    Text(String),
    /// A list that can still grow.
    Tuple(Vec<Option<Node>>),
}

#[derive(Debug)]
struct TypeData {
    node: Node,
    /// The type whose `bytes` are this one's: itself, unless it is an alias.
    underlying: usize,
    /// Unknown for a structure that has no members yet.
    bytes: Option<u64>,
    /// Of a structure, as the IR spells it.
    name: Option<String>,
    encoding: Option<Encoding>,
}

#[derive(Debug, Default)]
pub(super) struct Nodes {
    /// Node 0 is the unit, so these start at 1.
    nodes: Vec<(NodeContents, Site)>,
    files: Table<Node>,
    types: Table<TypeData>,
    globals: Vec<Node>,
    unit: Option<(Node, Language, String)>,
}

pub(super) const UNIT: Node = Node(0);

pub(super) fn or_null(node: Option<Node>) -> String {
    node.map_or("null".to_owned(), |node| node.to_string())
}

/// A name between quotes.
pub(super) fn quoted(name: &str) -> Checked<impl Display> {
    require!(!name.contains('\0'), "a name cannot hold a zero byte");
    Ok(limpid_ir::print::quoted(name.as_bytes()))
}

impl Nodes {
    /// The lines of IR, each with the call that made it.
    pub fn lines(&self) -> impl Iterator<Item = (String, Option<Site>)> {
        let unit = self.files.first().map(|&first| {
            let (file, language, producer) = self.unit.clone().unwrap_or((first, Language::C, "\"\"".to_owned()));
            let language = match language {
                Language::C => "C11",
                Language::Cxx => "C_plus_plus_14",
                Language::Rust => "Rust",
                Language::Swift => "Swift",
            };
            let (globals, flags) = (separated(&self.globals), self.nodes.len() + 1);
            [
                format!("!llvm.dbg.cu = !{{{UNIT}}}"),
                format!("!llvm.module.flags = !{{!{flags}, !{}}}", flags + 1),
                format!("!{flags} = !{{i32 7, !\"Dwarf Version\", i32 5}}"),
                format!("!{} = !{{i32 2, !\"Debug Info Version\", i32 3}}", flags + 1),
                format!(
                    "{UNIT} = distinct !DICompileUnit(language: DW_LANG_{language}, file: {file}, producer: {producer}, \
                     isOptimized: true, emissionKind: FullDebug, globals: !{{{globals}}}, nameTableKind: None)"
                ),
            ]
        });
        let nodes = (1..).zip(&self.nodes).map(|(number, (contents, site))| match contents {
            NodeContents::Text(text) => (format!("!{number} = {text}"), Some(*site)),
            NodeContents::Tuple(items) => {
                (format!("!{number} = !{{{}}}", separated(items.iter().copied().map(or_null))), Some(*site))
            }
        });
        unit.into_iter().flatten().map(|line| (line, None)).chain(nodes)
    }

    pub fn extend_tuple(&mut self, tuple: Node, item: Node) {
        if let NodeContents::Tuple(items) = &mut self.nodes[tuple.0 - 1].0 {
            items.push(Some(item));
        }
    }

    pub fn file(&self, file: File) -> Checked<Node> {
        self.files.find(file.0, "the file belongs to another module").copied()
    }

    fn type_data(&self, ty: DebugType) -> Checked<&TypeData> {
        self.types.find(ty.0, "the debug type belongs to another module")
    }

    pub fn type_node(&self, ty: DebugType) -> Checked<Node> {
        Ok(self.type_data(ty)?.node)
    }

    /// The node and size of a type that is held by value. So no structure can come to hold itself.
    pub fn sized(&self, ty: DebugType) -> Checked<(Node, u64)> {
        let data = self.type_data(ty)?;
        let bytes = self.types[data.underlying].bytes;
        Ok((data.node, bytes.ok_or("until a structure has its members, it can only be pointed to")?))
    }
}

impl Module {
    /// Names a source file, which a debugger looks for at `name` within `directory`.
    #[track_caller]
    pub fn debug_file(&mut self, directory: &str, name: &str) -> File {
        File(self.attempt(Handle::NONE, |module| {
            require!(!name.is_empty(), "a file needs a name");
            let node = module.node(format!("!DIFile(filename: {}, directory: {})", quoted(name)?, quoted(directory)?));
            Ok(module.debug.files.add(node))
        }))
    }

    /// Names the module's main file, its language, and the compiler. Without this, they are the first file, C, and
    /// nothing.
    #[track_caller]
    pub fn debug_unit(&mut self, file: File, language: Language, producer: &str) {
        self.attempt((), |module| {
            module.debug.unit = Some((module.debug.file(file)?, language, quoted(producer)?.to_string()));
            Ok(())
        })
    }

    /// A source type for values of the integer or float type `ty`.
    #[track_caller]
    pub fn debug_scalar(&mut self, name: &str, ty: Type, encoding: Encoding) -> DebugType {
        self.attempt_type(|module| {
            let spelling = match (encoding, ty.0) {
                (Encoding::Signed, Kind::Integer(8..)) => "signed",
                (Encoding::Unsigned, Kind::Integer(_)) => "unsigned",
                (Encoding::Boolean, Kind::Integer(_)) => "boolean",
                (Encoding::Character, Kind::Integer(8)) => "unsigned_char",
                (Encoding::Character, Kind::Integer(16 | 32)) => "UTF",
                (Encoding::Float, Kind::Float(_)) => "float",
                _ => return Err(format!("{encoding:?} does not apply to {}", ty.text())),
            };
            let (name, bytes) = (quoted(name)?, module.layout(ty)?.bytes);
            let text = format!("!DIBasicType(name: {name}, size: {}, encoding: DW_ATE_{spelling})", 8 * bytes);
            Ok(TypeData { encoding: Some(encoding), ..module.new_type(text, Some(bytes)) })
        })
    }

    /// A pointer to `pointee`, or to nothing in particular.
    #[track_caller]
    pub fn debug_pointer(&mut self, pointee: Option<DebugType>) -> DebugType {
        self.attempt_type(|module| {
            let base = or_null(pointee.map(|pointee| module.debug.type_node(pointee)).transpose()?);
            let text = format!("!DIDerivedType(tag: DW_TAG_pointer_type, baseType: {base}, size: 64)");
            Ok(module.new_type(text, Some(8)))
        })
    }

    /// An array of a fixed length.
    #[track_caller]
    pub fn debug_array(&mut self, element: DebugType, length: u64) -> DebugType {
        self.attempt_type(|module| {
            let (base, stride) = module.debug.sized(element)?;
            let bytes = stride.saturating_mul(length);
            check_size(bytes.max(length))?;
            let text = format!(
                "!DICompositeType(tag: DW_TAG_array_type, baseType: {base}, size: {}, \
                 elements: !{{!DISubrange(count: {length})}})",
                8 * bytes
            );
            Ok(module.new_type(text, Some(bytes)))
        })
    }

    /// Another name for a type.
    #[track_caller]
    pub fn debug_alias(&mut self, name: &str, ty: DebugType) -> DebugType {
        self.attempt_type(|module| {
            let &TypeData { node, underlying, encoding, .. } = module.debug.type_data(ty)?;
            let text = format!("!DIDerivedType(tag: DW_TAG_typedef, name: {}, baseType: {node})", quoted(name)?);
            Ok(TypeData { underlying, encoding, ..module.new_type(text, None) })
        })
    }

    /// A type whose values are those of a signed or unsigned `integer`, and are shown by their names.
    #[track_caller]
    pub fn debug_enumeration(&mut self, name: &str, integer: DebugType, values: &[(&str, i128)]) -> DebugType {
        self.attempt_type(|module| {
            let (base, bytes) = module.debug.sized(integer)?;
            let (range, is_unsigned) = match module.debug.type_data(integer)?.encoding.filter(|_| bytes <= 8) {
                Some(Encoding::Signed) => (-1 << (8 * bytes - 1)..1 << (8 * bytes - 1), false),
                Some(Encoding::Unsigned) => (0..1 << (8 * bytes), true),
                _ => return Err("an enumeration needs a signed or unsigned integer of at most 64 bits".to_owned()),
            };
            let mut elements = Vec::new();
            for &(name, value) in values {
                require!(range.contains(&value), "{value} does not fit in the enumeration's integer");
                let text = format!("!DIEnumerator(name: {}, value: {value}, isUnsigned: {is_unsigned})", quoted(name)?);
                elements.push(module.node(text));
            }
            let text = format!(
                "!DICompositeType(tag: DW_TAG_enumeration_type, name: {}, baseType: {base}, size: {}, elements: !{{{}}})",
                quoted(name)?,
                8 * bytes,
                separated(&elements)
            );
            Ok(module.new_type(text, Some(bytes)))
        })
    }

    /// A structure, which is opaque until [`Module::debug_members`] fills it. Meanwhile it can be pointed to.
    ///
    /// ```
    /// # use limpid::builder::*;
    /// # let mut module = Module::new();
    /// let layout = module.structure(&[Type::I32, Type::POINTER]);
    /// let int = module.debug_scalar("int", Type::I32, Encoding::Signed);
    /// let list = module.debug_structure("List");
    /// let link = module.debug_pointer(Some(list));
    /// let members = [("head", int, module.offset_of(layout, 0)), ("tail", link, module.offset_of(layout, 1))];
    /// module.debug_members(list, module.size_of(layout), &members);
    /// # module.to_ir()?;
    /// # Ok::<(), limpid::Error>(())
    /// ```
    #[track_caller]
    pub fn debug_structure(&mut self, name: &str) -> DebugType {
        self.attempt_type(|module| {
            let name = quoted(name)?.to_string();
            let text =
                format!("distinct !DICompositeType(tag: DW_TAG_structure_type, name: {name}, flags: DIFlagFwdDecl)");
            Ok(TypeData { name: Some(name), ..module.new_type(text, None) })
        })
    }

    /// Gives a structure its size in `bytes`, and each member's name, type and offset in bytes. Members may overlap, as
    /// those of a union do.
    #[track_caller]
    pub fn debug_members(&mut self, structure: DebugType, bytes: u64, members: &[(&str, DebugType, u64)]) {
        self.attempt((), |module| {
            let TypeData { node, bytes: None, name: Some(name), .. } = module.debug.type_data(structure)? else {
                return Err("the type is not a structure, or already has its members".to_owned());
            };
            let (node, name, mut elements) = (*node, name.clone(), Vec::new());
            check_size(bytes)?;
            for &(name, ty, offset) in members {
                let ((base, size), name) = (module.debug.sized(ty)?, quoted(name)?);
                require!(offset.saturating_add(size) <= bytes, "the member {name} reaches past the structure's end");
                elements.push(module.node(format!(
                    "!DIDerivedType(tag: DW_TAG_member, name: {name}, scope: {node}, baseType: {base}, size: {}, offset: {})",
                    8 * size,
                    8 * offset
                )));
            }
            module.debug.nodes[node.0 - 1].0 = NodeContents::Text(format!(
                "distinct !DICompositeType(tag: DW_TAG_structure_type, name: {name}, size: {}, elements: !{{{}}})",
                8 * bytes,
                separated(&elements)
            ));
            module.debug.types[structure.0.index()].bytes = Some(bytes);
            Ok(())
        })
    }

    /// Lets a debugger show a global that this module defines, as the variable `name`.
    #[track_caller]
    pub fn debug_global(&mut self, global: Global, name: &str, ty: DebugType, file: File, line: u32) {
        self.attempt((), |module| {
            let (symbol, (base, bytes)) = (module.symbol(global.0)?, module.debug.sized(ty)?);
            let Contents::Data { ty, debug: None, .. } = symbol.contents else {
                return Err("the global is a string, or is already described".to_owned());
            };
            let room = module.layout(ty)?.bytes;
            require!(bytes <= room, "the variable has {bytes} bytes, but the global has only {room}");
            let variable = module.node(format!(
                "distinct !DIGlobalVariable(name: {}, scope: {UNIT}, file: {}, line: {line}, type: {base}, isLocal: {}, \
                 isDefinition: true)",
                quoted(name)?,
                module.debug.file(file)?,
                symbol.linkage == Linkage::Internal
            ));
            let node = module.node(format!("!DIGlobalVariableExpression(var: {variable}, expr: !DIExpression())"));
            module.debug.globals.push(node);
            if let Contents::Data { debug, .. } = &mut module.symbols[global.0.index()].contents {
                *debug = Some(node);
            }
            Ok(())
        })
    }

    pub(super) fn node(&mut self, text: String) -> Node {
        self.debug.nodes.push((NodeContents::Text(text), self.site));
        Node(self.debug.nodes.len())
    }

    pub(super) fn tuple(&mut self, items: Vec<Option<Node>>) -> Node {
        self.debug.nodes.push((NodeContents::Tuple(items), self.site));
        Node(self.debug.nodes.len())
    }

    fn new_type(&mut self, text: String, bytes: Option<u64>) -> TypeData {
        TypeData { node: self.node(text), underlying: self.debug.types.len(), bytes, name: None, encoding: None }
    }

    #[track_caller]
    fn attempt_type(&mut self, make: impl FnOnce(&mut Module) -> Checked<TypeData>) -> DebugType {
        DebugType(self.attempt(Handle::NONE, |module| make(module).map(|data| module.debug.types.add(data))))
    }
}

fn check_size(bytes: u64) -> Checked<()> {
    require!(bytes <= limpid_ir::limits::ZEROED_BYTES, "the type is larger than the limit of 128 TiB");
    Ok(())
}
