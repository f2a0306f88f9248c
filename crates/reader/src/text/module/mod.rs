//! The top level of a module.
//!
//! It is read once, in order. A global, comdat or label gets its index where it is first mentioned, and what can
//! only be checked against later text waits until the end.

mod global;
mod named_types;

use std::borrow::Cow;
use std::sync::Arc;

use hashbrown::HashMap;
use limpid_ir::metadata::NamedList;
use limpid_ir::{
    Align, Comdat, ComdatId, ComdatKind, Error, FunctionAttributes, Global, GlobalId, GlobalKind, IndexVec, Kind,
    Label, Metadata, Module, NodeId, Result, SourceOffset, Type, Values,
};
use smallvec::SmallVec;

use self::named_types::NamedTypes;
use super::attributes::WrittenList;
use super::body::{Bodies, Extent};
use super::cursor::{Cursor, Name};
use super::metadata::{Definitions, NodeReader};
use super::{BYTE_ORDER_MARK, Parser, Scope, Symbols, redefined, undefined};
use crate::TargetChoice;
use crate::errors::check_defined;
use crate::meaning::module;

#[derive(Default)]
struct TopLevel<'a> {
    symbols: Symbols<'a>,
    is_elf: bool,
    globals: IndexVec<GlobalId, Global>,
    next_global_number: u32,
    comdats: IndexVec<ComdatId, Comdat>,
    comdat_ids: HashMap<Cow<'a, [u8]>, ComdatId>,
    /// For a comdat that is not yet defined, its first mention.
    awaited_comdats: IndexVec<ComdatId, Option<SourceOffset>>,
    labels: IndexVec<Label, GlobalId>,
    named_types: NamedTypes<'a>,
    groups: HashMap<u32, (Arc<FunctionAttributes>, Option<Align>)>,
    group_uses: Vec<(GlobalId, SmallVec<[u32; 2]>)>,
    variable_attributes: Vec<(SourceOffset, WrittenList)>,
    no_attributes: Arc<FunctionAttributes>,
    metadata: Metadata,
    definitions: Definitions,
    list_indices: HashMap<Cow<'a, [u8]>, usize>,
    node_uses: Vec<(NodeId, SourceOffset)>,
    assembly: Vec<(SourceOffset, Box<[u8]>)>,
    extents: Vec<Extent>,
    parameter_names: Vec<SourceOffset>,
}

impl<'a> Scope<'a> for TopLevel<'a> {
    const IS_MODULE: bool = true;

    fn global(&mut self, name: Name<'a>, offset: SourceOffset) -> Result<GlobalId> {
        Ok(*self.symbols.globals.entry(name).or_insert_with_key(|name| {
            let is_numbered = matches!(name, Name::Number(_));
            self.symbols.builtins.push(None);
            self.globals.push(Global { name: name.to_bytes(), is_numbered, offset, ..Global::default() })
        }))
    }

    fn label(&mut self, function: GlobalId, block: Name<'a>, offset: SourceOffset) -> Result<Option<Label>> {
        let labels = self.symbols.labels.entry(function).or_default();
        Ok(Some(labels.entry(block).or_insert_with(|| (self.labels.push(function), offset)).0))
    }

    fn named_type(parser: &mut Parser<'a, '_, Self>, name: Name<'a>, offset: SourceOffset) -> Result<Type> {
        parser.named_type(name, offset)
    }

    fn note_pointee(&mut self, start: SourceOffset) {
        self.named_types.note_pointee(start);
    }
}

pub(crate) fn read_module<'a>(input: &'a [u8], target: &TargetChoice) -> Result<(Module, Bodies<'a>)> {
    let mut text = Cursor::new(input, if input.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
    let empty = read_preamble(&mut text, target)?;
    let scope = TopLevel { is_elf: empty.triple.is_elf(), ..TopLevel::default() };
    let mut parser =
        Parser { text, types: &empty.types, values: Values::default(), stack: Vec::new(), depth: 0, scope };
    while !parser.text.is_at_end() {
        parser.entity()?;
    }
    parser.finish()?;
    let Parser { values: constants, scope, .. } = parser;
    let TopLevel { symbols, globals, comdats, labels, metadata, assembly, extents, parameter_names, .. } = scope;
    let module = Module { globals, constants, comdats, labels, metadata, assembly, ..empty };
    Ok((module, Bodies::new(input, symbols, extents, parameter_names)))
}

/// Reads what must come before all else, because the layout of types depends on it.
fn read_preamble(text: &mut Cursor, target: &TargetChoice) -> Result<Module> {
    let (mut source_name, mut triple, mut layout) = (None, None, None);
    loop {
        if text.eat_keyword(b"source_filename") {
            text.expect(b'=')?;
            source_name = Some(text.string()?.into());
        } else if text.eat_keyword(b"target") {
            let is_triple = text.eat_keyword(b"triple");
            if !is_triple && !text.eat_keyword(b"datalayout") {
                return Err(text.expected("'triple' or 'datalayout'"));
            }
            text.expect(b'=')?;
            let offset = text.offset();
            let value = String::from_utf8_lossy(&text.string()?).into_owned();
            *(if is_triple { &mut triple } else { &mut layout }) = Some((value, offset));
        } else {
            break;
        }
    }
    Ok(Module { source_name, ..module::for_target(target, triple, layout)? })
}

impl<'a> Parser<'a, '_, TopLevel<'a>> {
    fn entity(&mut self) -> Result<()> {
        let offset = self.text.offset();
        match self.text.peek() {
            b'@' => self.variable_or_alias(),
            b'%' => self.type_definition(),
            b'$' => self.comdat_definition(),
            b'!' if self.text.sees_node_number() => {
                self.scope.definitions.read_run(&mut self.text, &mut self.scope.metadata)
            }
            b'!' => self.named_metadata(),
            b'^' => self.summary_entry(),
            _ if self.text.eat_keyword(b"define") => self.function(true),
            _ if self.text.eat_keyword(b"declare") => self.function(false),
            _ if self.text.eat_keyword(b"attributes") => self.attribute_group(),
            _ if self.text.eat_keyword(b"module") => {
                self.text.expect_keyword(b"asm")?;
                self.scope.assembly.push((offset, self.text.string()?.into()));
                Ok(())
            }
            _ if self.text.eat_use_list_order()? => Ok(()),
            _ if self.text.sees_keyword(b"target") || self.text.sees_keyword(b"source_filename") => {
                Err(self.text.error("the target and the source's name must come before all definitions"))
            }
            _ => Err(self.text.expected("a definition or declaration of LLVM IR")),
        }
    }

    /// Skips an entry of a ThinLTO summary.
    fn summary_entry(&mut self) -> Result<()> {
        self.text.name()?;
        self.text.expect(b'=')?;
        self.text.expect_word("a kind of summary entry", |_| Some(()))?;
        self.text.expect(b':')?;
        if self.text.peek() == b'(' { self.text.skip_list(b'(', b')') } else { self.text.unsigned().map(drop) }
    }

    fn comdat_name(&mut self) -> Result<Cow<'a, [u8]>> {
        if self.text.eat_bytes(b"$") { self.text.text_name() } else { Err(self.text.expected("a comdat")) }
    }

    fn comdat(&mut self, name: Cow<'a, [u8]>, offset: SourceOffset) -> ComdatId {
        *self.scope.comdat_ids.entry(name).or_insert_with_key(|name| {
            self.scope.awaited_comdats.push(Some(offset));
            self.scope.comdats.push(Comdat { name: name[..].into(), kind: ComdatKind::Any })
        })
    }

    fn comdat_definition(&mut self) -> Result<()> {
        let offset = self.text.offset();
        let name = self.comdat_name()?;
        self.text.expect(b'=')?;
        self.text.expect_keyword(b"comdat")?;
        let id = self.comdat(name.clone(), offset);
        self.scope.comdats[id].kind = self.text.expect_word("a kind of comdat", ComdatKind::from_spelling)?;
        self.scope.awaited_comdats[id].take().map(drop).ok_or_else(|| redefined(offset, '$', &Name::Text(name)))
    }

    fn attribute_group(&mut self) -> Result<()> {
        let offset = self.text.offset();
        if !self.text.eat_bytes(b"#") {
            return Err(self.text.expected("the number of an attribute group"));
        }
        let number = self.text.number()?;
        self.text.expect(b'=')?;
        self.text.expect(b'{')?;
        let is_empty = self.text.peek() == b'}';
        let list = self.text.function_attributes()?;
        if !self.text.eat(b'}') {
            return Err(self.text.expected("a function attribute or '}'"));
        }
        if is_empty || !list.groups.is_empty() {
            return Err(Error::at(offset, "an attribute group must hold attributes, and no other group"));
        }
        let (attributes, align) = self.scope.groups.entry(number).or_default();
        Arc::make_mut(attributes).merge(&list.own.attributes);
        *align = list.own.align.or(*align);
        self.scope.symbols.group_flags.insert(number, attributes.flags);
        Ok(())
    }

    /// A node, which the end of the module must find defined.
    fn node(&mut self) -> Result<NodeId> {
        let mut reader = NodeReader::new(self.text, &self.scope.metadata);
        let id = reader.reference()?;
        self.scope.node_uses.push((id, self.text.offset()));
        self.scope.definitions.constants.append(&mut reader.constants);
        self.text = reader.text;
        Ok(id)
    }

    fn named_metadata(&mut self) -> Result<()> {
        let offset = self.text.offset();
        let name = self.text.metadata_name()?;
        b"=!{".iter().try_for_each(|&punctuation| self.text.expect(punctuation))?;
        let lists = &mut self.scope.metadata.lists;
        let index = *self.scope.list_indices.entry(name).or_insert_with_key(|name| {
            lists.push(NamedList { name: name[..].into(), nodes: Vec::new(), offset });
            lists.len() - 1
        });
        let mut has_more = !self.text.eat(b'}');
        while has_more {
            let node = self.node()?;
            self.scope.metadata.lists[index].nodes.push(node);
            has_more = self.text.has_more(b'}')?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.scope.definitions.flush(&mut self.scope.metadata)?;
        self.resolve_remaining_types()?;
        let constants = std::mem::take(&mut self.scope.definitions.constants);
        self.check_node_constants(&constants)?;
        self.scope.apply_groups();
        self.scope.check_variable_attributes()?;
        self.scope.check_mentions()?;
        self.renumber_globals();
        Ok(())
    }

    /// Numbers the globals in the order of their definitions, which unlike that of their mentions bitcode has too.
    fn renumber_globals(&mut self) {
        let TopLevel { globals, symbols, labels, extents, .. } = &mut self.scope;
        let mut order: Vec<GlobalId> = globals.ids().collect();
        order.sort_by_key(|&id| globals[id].offset);
        if order.is_sorted() {
            return;
        }
        let mut new_ids = IndexVec::filled(globals.len(), GlobalId::FIRST);
        order.iter().zip(globals.ids()).for_each(|(&old, new)| new_ids[old] = new);
        *globals = order.iter().map(|&id| std::mem::take(&mut globals[id])).collect();
        symbols.builtins = order.iter().map(|&id| symbols.builtins[id]).collect();
        symbols.labels = symbols.labels.drain().map(|(id, labels)| (new_ids[id], labels)).collect();
        let addresses = self.values.instructions.iter_mut().filter_map(|constant| match &mut constant.kind {
            Kind::Global(id, _) => Some(id),
            _ => None,
        });
        let functions = labels.iter_mut().chain(extents.iter_mut().map(|extent| &mut extent.function));
        addresses.chain(functions).chain(symbols.globals.values_mut()).for_each(|id| *id = new_ids[*id]);
    }
}

impl TopLevel<'_> {
    /// A group that is never defined is empty, as in LLVM, whose own tests rely on that.
    fn apply_groups(&mut self) {
        for (id, numbers) in &self.group_uses {
            let global = &mut self.globals[*id];
            let GlobalKind::Function(header) = &mut global.kind else { continue };
            for (attributes, align) in numbers.iter().filter_map(|number| self.groups.get(number)) {
                if Arc::ptr_eq(&header.attributes, &self.no_attributes) {
                    header.attributes = Arc::clone(attributes);
                } else {
                    Arc::make_mut(&mut header.attributes).merge(attributes);
                }
                global.align = align.or(global.align);
            }
        }
    }

    fn check_variable_attributes(&self) -> Result<()> {
        for (offset, list) in &self.variable_attributes {
            let groups = list.groups.iter().filter_map(|number| self.groups.get(number)).map(|group| &*group.0);
            groups
                .chain([&list.own.attributes])
                .try_for_each(|attributes| module::check_variable_attributes(attributes, *offset))?;
        }
        Ok(())
    }

    /// Checks that all that was mentioned has been defined.
    fn check_mentions(&self) -> Result<()> {
        if let Some(global) = self.globals.iter().find(|global| matches!(global.kind, GlobalKind::Pending)) {
            return Err(Error::at(global.offset, format!("'@{}' is used but never defined", global.display_name())));
        }
        for (comdat, mention) in self.comdats.iter().zip(self.awaited_comdats.iter()) {
            mention.map_or(Ok(()), |offset| Err(undefined(offset, '$', &Name::Text(comdat.name[..].into()))))?;
        }
        let has_body = |id: GlobalId| self.globals[id].function().is_some_and(|header| header.has_body);
        let orphans = self.symbols.labels.iter().filter(|(function, _)| !has_body(**function));
        if let Some(offset) = orphans.flat_map(|(_, labels)| labels.values().map(|label| label.1)).min() {
            return Err(Error::at(offset, "blockaddress needs a function that the module defines"));
        }
        self.node_uses.iter().try_for_each(|&(id, offset)| check_defined(&self.metadata, id, offset))
    }
}
