//! Blocks of metadata.
//!
//! Strings, values and nodes share one sequence of numbers, which each function continues from the end of the
//! module's. Only nodes become [`NodeId`]s. A block's nodes get consecutive ids, so a reference to a later one needs no
//! patching. All go into one shard, where each string is stored once.

mod layout;
mod node;

use hashbrown::HashMap;
use limpid_ir::metadata::{Header, NamedList, Shard};
use limpid_ir::{GlobalId, Id, List, Module, NodeId, Result, SourceOffset, Type};

use super::constants::number;
use super::stream::{Bits, Record, Span, text};
use super::{Tables, malformed};
use crate::meaning::Attachment;

pub(super) use self::node::location;

mod code {
    pub const VALUE: u32 = 2;
    pub const NAME: u32 = 4;
    pub const ATTACHMENT_NAME: u32 = 6;
    pub const NAMED_LIST: u32 = 10;
    pub const STRINGS: u32 = 35;
    pub const GLOBAL_ATTACHMENTS: u32 = 36;
    pub const INDEX_OFFSET: u32 = 38;
    pub const INDEX: u32 = 39;
    pub const ARGUMENTS: u32 = 46;
}

/// What a number stands for.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    Node(NodeId),
    /// Bytes of the shard.
    Text(List),
    Value(Type, u32),
    /// A `DIArgList`: numbers in [`MetadataTable::arguments`].
    Arguments(List),
}

#[derive(Default)]
pub(super) struct MetadataTable {
    /// The module's, and then those of each function.
    operands: Vec<Operand>,
    shared_count: usize,
    pub arguments: Vec<u64>,
    /// By number, the name of each kind of attachment that is not a hint.
    attachment_names: HashMap<u64, Result<Attachment, Vec<u8>>>,
}

impl MetadataTable {
    /// `local` are the operands of the function.
    #[inline(always)]
    pub fn get(&self, number: u64, local: List) -> Option<Operand> {
        let index = match (number as usize).checked_sub(self.shared_count) {
            None => number as usize,
            Some(index) if index < local.len() => local.start as usize + index,
            Some(_) => return None,
        };
        self.operands.get(index).copied()
    }

    #[inline(always)]
    pub fn node(&self, number: u64, local: List, record: &Record) -> Result<NodeId> {
        match self.get(number, local) {
            Some(Operand::Node(id)) => Ok(id),
            _ => Err(record.error("expected a metadata node")),
        }
    }

    #[inline]
    pub fn attachment(&self, number: u64, record: &Record) -> Result<Attachment> {
        match self.attachment_names.get(&number) {
            Some(Ok(attachment)) => Ok(*attachment),
            Some(Err(name)) => Attachment::from_name(name, record.offset),
            None => Err(record.error("the kind of attachment is not defined")),
        }
    }
}

pub(super) struct MetadataReader<'r> {
    pub tables: &'r Tables<'r>,
    pub module: &'r mut Module,
    table: MetadataTable,
    /// The operands of the function or module that is being read start here.
    start: usize,
    headers: Vec<Header>,
    shard: Shard,
    /// The first node of this block: its index among the operands, and among the headers.
    first_node: Option<(usize, usize)>,
    /// The highest index of a header that has been referred to before it was read, and where that was.
    furthest: Option<(usize, SourceOffset)>,
}

impl<'r> MetadataReader<'r> {
    pub fn new(tables: &'r Tables<'r>, module: &'r mut Module) -> MetadataReader<'r> {
        let (table, headers, shard) = Default::default();
        MetadataReader { tables, module, table, start: 0, headers, shard, first_node: None, furthest: None }
    }

    pub fn finish(self) -> MetadataTable {
        self.module.metadata.set_nodes(self.headers, self.shard);
        self.table
    }

    /// The operands that have been read since `start`.
    #[inline(always)]
    fn local(&self) -> List {
        List::since(self.start, &self.table.operands)
    }

    pub fn read_attachment_names(&mut self, span: Span) -> Result<()> {
        let (mut block, mut record) = (self.tables.block_info.enter(self.tables.input, span), Record::default());
        while block.next_record(&mut record)? {
            let (code::ATTACHMENT_NAME, [number, name @ ..]) = (record.code, &record.operands[..]) else {
                return Err(record.unknown("a kind of attachment"));
            };
            // All kinds are listed, so one is refused only where it is used.
            let name = text(name);
            self.table.attachment_names.insert(*number, Attachment::from_name(&name, record.offset).map_err(|_| name));
        }
        Ok(())
    }

    pub fn read_shared(&mut self, span: Span) -> Result<()> {
        self.read(span)?;
        self.table.shared_count = self.start_function().start as usize;
        Ok(())
    }

    /// Returns the function's operands, of which there are none yet.
    pub fn start_function(&mut self) -> List {
        self.start = self.table.operands.len();
        self.local()
    }

    pub fn read_local(&mut self, span: Span) -> Result<List> {
        self.read(span).map(|()| self.local())
    }

    /// Of the records in a function's block of attachments, only the first can be the function's own.
    pub fn read_function_attachments(&mut self, function: GlobalId, span: Span) -> Result<()> {
        let (mut block, mut record) = (self.tables.block_info.enter(self.tables.input, span), Record::default());
        match (block.next_record(&mut record)?, record.operands.as_chunks()) {
            (true, (pairs, [])) => self.attach(function, pairs, &record),
            _ => Ok(()),
        }
    }

    fn attach(&mut self, global: GlobalId, pairs: &[[u64; 2]], record: &Record) -> Result<()> {
        for &[kind, node] in pairs {
            let node = self.table.node(node, self.local(), record)?;
            self.table.attachment(kind, record)?.apply_to(&mut self.module.globals[global], node);
        }
        Ok(())
    }

    fn read(&mut self, span: Span) -> Result<()> {
        let (mut block, mut record) = (self.tables.block_info.enter(self.tables.input, span), Record::default());
        let mut name = Vec::new();
        (self.first_node, self.furthest) = (None, None);
        while block.next_record(&mut record)? {
            match record.code {
                code::STRINGS => {
                    self.strings(&record).ok_or_else(|| record.error("the table of strings is invalid"))?
                }
                code::VALUE => {
                    let [ty, value] = record.first()?;
                    self.table.operands.push(Operand::Value(self.tables.types.get(ty, &record)?, number(value)));
                }
                code::ARGUMENTS => {
                    let list = List::append(&mut self.table.arguments, record.operands.iter().copied());
                    self.table.operands.push(Operand::Arguments(list));
                }
                code::NAME => name = record.text(),
                code::NAMED_LIST => {
                    let nodes = record.operands.iter().map(|&node| self.table.node(node, self.local(), &record));
                    let list = NamedList {
                        nodes: nodes.collect::<Result<_>>()?,
                        name: std::mem::take(&mut name).into(),
                        offset: record.offset,
                    };
                    self.module.metadata.lists.push(list);
                }
                code::GLOBAL_ATTACHMENTS => {
                    let global = self.tables.constants.global(number(record.first::<1>()?[0]));
                    let global = global.ok_or_else(|| record.error("expected a global"))?;
                    self.attach(global, record.operands[1..].as_chunks().0, &record)?;
                }
                code::INDEX_OFFSET | code::INDEX => {}
                _ => self.add_node(&record)?,
            }
            record.blob = 0..0;
        }
        match self.furthest {
            Some((index, offset)) if index >= self.headers.len() => {
                Err(malformed(offset, "the node refers to metadata that is not defined"))
            }
            _ => Ok(()),
        }
    }

    /// The blob holds the lengths of the strings, and then their bytes.
    fn strings(&mut self, record: &Record) -> Option<()> {
        let [count, lengths_size] = *record.operands.first_chunk()?;
        let (lengths, bytes) = self.tables.input[record.blob.clone()].split_at_checked(lengths_size as usize)?;
        let (mut bits, mut start) = (Bits::new(lengths, 0), self.shard.bytes.len() as u32);
        self.shard.bytes.extend_from_slice(bytes);
        for _ in 0..count {
            let length =
                bits.variable(6).try_into().ok().filter(|&length| length <= self.shard.bytes.len() as u32 - start)?;
            if bits.position > 8 * lengths.len() {
                return None;
            }
            self.table.operands.push(Operand::Text(List { start, length }));
            start += length;
        }
        Some(())
    }

    fn add_node(&mut self, record: &Record) -> Result<()> {
        let (first_operand, first_header) =
            *self.first_node.get_or_insert((self.table.operands.len(), self.headers.len()));
        let index = first_header + self.table.operands.len() - first_operand;
        let header = self.node(record)?;
        if index != self.headers.len() {
            // What is not a node, but is written between nodes, leaves a gap.
            self.headers.resize(index, Header::default());
        }
        self.headers.push(header);
        self.table.operands.push(Operand::Node(NodeId::new(index)));
        self.tables.check_expansion(self.shard.fields.len() + self.shard.bytes.len(), record.offset)
    }

    /// What a node refers to. A number that is not defined yet can only be that of a later node.
    #[inline(always)]
    fn operand(&mut self, number: u64, record: &Record) -> Operand {
        self.table.get(number, self.local()).unwrap_or_else(|| {
            let (first_operand, first_header) = self.first_node.unwrap_or_default();
            let index =
                (number as usize - self.table.shared_count).saturating_add(self.start).saturating_add(first_header)
                    - first_operand;
            self.furthest = self.furthest.max(Some((index, record.offset)));
            Operand::Node(NodeId::new(index.min(i32::MAX as usize)))
        })
    }
}
