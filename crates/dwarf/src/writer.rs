//! The debug writer, and how a metadata node gets its entry.
//!
//! Asking for a node's entry creates it, and those of its scopes, without attributes. A worklist fills them in later,
//! which may ask for more, so no chain of types or scopes is followed by recursion. Entries are created in the order
//! in which they are asked for, and that depends only on the input.

use std::collections::VecDeque;

use gimli::DwTag;
use hashbrown::{HashMap, HashSet};
use limpid_ir::dwarf_names::emission;
use limpid_ir::metadata::{Key, Node, NodeKind};
use limpid_ir::{Error, GlobalId, List, Mentions, Module, NodeId, Result};
use limpid_machine::{Blob, Description, InfoSection};
use smallvec::SmallVec;

use crate::macros::Macros;
use crate::node_map::NodeMap;
use crate::nodes::{is_fully_described, scope_of, stated_tag};
use crate::survey::Survey;
use crate::tree::{Entry, Tree, UnitIndex};
use crate::version::{Version, has_debug_information};
use crate::{apple, lists, sections};

/// Builds the debug sections of one module.
pub struct DebugWriter<'a> {
    pub(crate) module: &'a Module,
    pub(crate) tree: Tree<'a>,
    pub(crate) survey: Survey,
    pub(crate) location_lists: Blob,
    pub(crate) range_lists: Blob,
    macros: Macros,
    /// The entry that describes each node. For the nodes of a function that is inlined, it is the abstract one.
    pub(crate) entries: NodeMap<Entry>,
    /// Every unit has its own entry for a namespace. Types are shared.
    namespaces: HashMap<(NodeId, UnitIndex), Entry>,
    units: HashMap<NodeId, UnitIndex>,
    /// Entries that still lack their attributes and children.
    pending: VecDeque<(NodeId, Entry)>,
    pub(crate) abstract_subprograms: HashSet<NodeId>,
    /// For each subprogram whose own entry has code, the nodes in `concrete_nodes` whose entries are part of it.
    pub(crate) concrete_subprograms: HashMap<NodeId, List>,
    pub(crate) concrete_nodes: Vec<NodeId>,
    /// The entry that has, or will have, a function's addresses.
    pub(crate) definitions: HashMap<GlobalId, Entry>,
    /// Entries that only give call sites the name of a symbol.
    pub(crate) symbols: HashMap<GlobalId, Entry>,
    pub(crate) index_types: HashMap<UnitIndex, Entry>,
    /// For the template arguments that name a global.
    pub(crate) mentions: Mentions,
}

impl<'a> DebugWriter<'a> {
    /// Describes the units, with their global variables, enumerations, retained types and imports.
    pub fn new(module: &'a Module, description: &'static Description) -> Result<Self> {
        let version = Version::of(module);
        let mut writer = DebugWriter {
            module,
            tree: Tree::new(version, description.instruction_align),
            survey: Survey::default(),
            location_lists: lists::begin_section(version),
            range_lists: lists::begin_section(version),
            macros: Macros::default(),
            entries: NodeMap::new(&module.metadata),
            namespaces: HashMap::new(),
            units: HashMap::new(),
            pending: VecDeque::new(),
            abstract_subprograms: HashSet::new(),
            concrete_subprograms: HashMap::new(),
            concrete_nodes: Vec::new(),
            definitions: HashMap::new(),
            symbols: HashMap::new(),
            index_types: HashMap::new(),
            mentions: Mentions::default(),
        };
        if has_debug_information(module) {
            writer.survey = Survey::new(&module.metadata);
            // Real modules have a little fewer entries than half of their nodes.
            writer.tree.entries.reserve(module.metadata.number_limit() / 2);
            writer.add_units()?;
        }
        Ok(writer)
    }

    /// The finished sections. None is empty.
    pub fn finish(mut self) -> Result<Vec<(InfoSection, Blob)>> {
        self.describe_pending()?;
        let addresses = self.module.triple.is_apple().then(|| apple::complete_units(&mut self.tree)).flatten();
        let mut sections = sections::write(self.tree, self.location_lists, self.range_lists, self.macros)?;
        sections.extend(addresses.map(|table| (InfoSection::Addresses, table)));
        Ok(sections)
    }

    fn add_units(&mut self) -> Result<()> {
        let metadata = &self.module.metadata;
        let nodes = metadata.named("llvm.dbg.cu").iter().map(|&id| metadata.node(id));
        let units: Vec<_> = nodes.filter_map(|node| Some((node, self.unit(node)?))).collect();
        let attached = self.attached_globals();
        for (node, unit) in units.into_iter().filter(|unit| unit.0.number(Key::EmissionKind) == emission::FULL) {
            self.macros.add_unit(&mut self.tree, unit)?;
            self.add_global_variables(node, unit, &attached)?;
            let retained = node.children(Key::RetainedTypes).filter(|retained| retained.kind().is_type());
            for declaration in node.children(Key::Enums).chain(retained).chain(node.children(Key::Imports)) {
                self.declare(declaration, unit);
                self.describe_pending()?;
            }
        }
        Ok(())
    }

    /// The unit for a `DICompileUnit`, unless that asks for no debug information.
    pub(crate) fn unit(&mut self, node: Node<'a>) -> Option<UnitIndex> {
        let is_wanted = node.number(Key::EmissionKind) != emission::NONE;
        is_wanted.then(|| *self.units.entry(node.id).or_insert_with(|| self.tree.add_unit(node)))
    }

    /// Gives a node an entry even though nothing refers to it. An import of something that is gone needs none.
    pub(crate) fn declare(&mut self, node: Node<'a>, unit: UnitIndex) {
        if node.kind() != NodeKind::ImportedEntity || node.child(Key::Entity).is_some() {
            self.entry(node, unit);
        }
    }

    /// A node's entry. If neither it nor any of its scopes has one, they go in `unit`.
    #[inline]
    pub(crate) fn entry(&mut self, node: Node<'a>, unit: UnitIndex) -> Entry {
        self.entries.get(&node.id).copied().unwrap_or_else(|| self.add_with_scopes(node, unit))
    }

    fn add_with_scopes(&mut self, node: Node<'a>, mut unit: UnitIndex) -> Entry {
        let mut missing = SmallVec::<[Node; 4]>::new();
        let mut next = Some(node);
        let mut parent = loop {
            let Some(node) = next.filter(|node| !matches!(node.kind(), NodeKind::CompileUnit | NodeKind::File)) else {
                break self.tree.units[unit].root;
            };
            if let Some(&known) = self.entries.get(&node.id).or_else(|| self.namespaces.get(&(node.id, unit))) {
                break known;
            }
            missing.push(node);
            next = match node.kind() {
                NodeKind::Subprogram if let Some(own) = node.child(Key::Unit) => {
                    unit = self.unit(own).unwrap_or(unit);
                    // A definition with a declaration is found through that.
                    scope_of(node).filter(|_| is_fully_described(node) && node.child(Key::Declaration).is_none())
                }
                NodeKind::LexicalBlock => self.survey.enclosing_scope(&self.module.metadata, node),
                _ => scope_of(node),
            };
        };
        while let Some(node) = missing.pop() {
            parent = match node.kind() {
                NodeKind::Namespace | NodeKind::Module => {
                    let entry = self.add_child(node, parent);
                    self.namespaces.insert((node.id, unit), entry);
                    entry
                }
                _ => self.entry_in(node, parent),
            };
        }
        parent
    }

    /// A node's entry, which goes under `parent` if it is new.
    pub(crate) fn entry_in(&mut self, node: Node<'a>, parent: Entry) -> Entry {
        self.entries.get(&node.id).copied().unwrap_or_else(|| {
            let entry = self.add_child(node, parent);
            self.entries.insert(node.id, entry);
            if node.kind() == NodeKind::CompositeType {
                self.add_members(node, entry);
            }
            entry
        })
    }

    /// Adds an entry that nothing else will refer to, for a node that several parents may share.
    pub(crate) fn add_child(&mut self, node: Node<'a>, parent: Entry) -> Entry {
        let entry = self.tree.add(parent, tag_of(node));
        self.pending.push_back((node.id, entry));
        entry
    }

    /// Sets an attribute to refer to a node's entry, if there is a node.
    pub(crate) fn refer(&mut self, entry: Entry, name: gimli::DwAt, node: Option<Node<'a>>) {
        if let Some(node) = node {
            let target = self.entry(node, entry.unit);
            self.tree.set_reference(entry, name, target);
        }
    }

    pub(crate) fn describe_pending(&mut self) -> Result<()> {
        while let Some((id, entry)) = self.pending.pop_front() {
            let node = self.module.metadata.node(id);
            match node.kind() {
                _ if tag_of(node) == gimli::DW_TAG_null => return Err(misplaced(node)),
                NodeKind::BasicType | NodeKind::StringType => self.describe_basic_type(node, entry)?,
                NodeKind::DerivedType => self.describe_derived_type(node, entry)?,
                NodeKind::CompositeType => self.describe_composite_type(node, entry)?,
                NodeKind::SubroutineType => self.describe_subroutine_type(node, entry),
                NodeKind::Subrange | NodeKind::GenericSubrange => self.describe_subrange(node, entry)?,
                NodeKind::TemplateTypeParameter | NodeKind::TemplateValueParameter => {
                    self.describe_template_parameter(node, entry)?;
                }
                NodeKind::Subprogram => self.describe_subprogram(node, entry),
                NodeKind::LocalVariable | NodeKind::Label => self.describe_local(node, entry),
                NodeKind::GlobalVariable => self.describe_global_variable(node, entry),
                NodeKind::ImportedEntity => self.describe_import(node, entry),
                NodeKind::Namespace | NodeKind::Module | NodeKind::CommonBlock => self.describe_namespace(node, entry),
                NodeKind::LexicalBlock => {}
                _ => return Err(misplaced(node)),
            }
        }
        Ok(())
    }
}

pub(crate) fn misplaced(node: Node) -> Error {
    let what = if node.kind() == NodeKind::Tuple { "tuple" } else { node.kind().spelling() };
    Error::at(node.offset(), format!("this {what} cannot be described where it is used"))
}

/// `DW_TAG_null` for a node that has no entry of its own.
pub(crate) fn tag_of(node: Node) -> DwTag {
    let stated_or = |default| Some(stated_tag(node)).filter(|&tag| tag != gimli::DW_TAG_null).unwrap_or(default);
    match node.kind() {
        NodeKind::BasicType => stated_or(gimli::DW_TAG_base_type),
        NodeKind::StringType => gimli::DW_TAG_string_type,
        NodeKind::DerivedType | NodeKind::CompositeType | NodeKind::ImportedEntity => stated_tag(node),
        NodeKind::SubroutineType => gimli::DW_TAG_subroutine_type,
        NodeKind::Subrange => gimli::DW_TAG_subrange_type,
        NodeKind::GenericSubrange => gimli::DW_TAG_generic_subrange,
        NodeKind::TemplateTypeParameter => gimli::DW_TAG_template_type_parameter,
        NodeKind::TemplateValueParameter => stated_or(gimli::DW_TAG_template_value_parameter),
        NodeKind::Subprogram => gimli::DW_TAG_subprogram,
        NodeKind::LexicalBlock => gimli::DW_TAG_lexical_block,
        NodeKind::LocalVariable if node.number(Key::Argument) != 0 => gimli::DW_TAG_formal_parameter,
        NodeKind::LocalVariable | NodeKind::GlobalVariable => gimli::DW_TAG_variable,
        NodeKind::Label => gimli::DW_TAG_label,
        NodeKind::Namespace => gimli::DW_TAG_namespace,
        NodeKind::Module => gimli::DW_TAG_module,
        NodeKind::CommonBlock => gimli::DW_TAG_common_block,
        _ => gimli::DW_TAG_null,
    }
}
