//! The module's block.
//!
//! Its parts are first only found, and then read in the order in which they need each other: types need the data
//! layout, for instance, which is written after them.

use limpid_ir::{Error, GlobalId, Module, Result, SourceOffset};

use super::body::{Bodies, Extent};
use super::constants::{Constants, Form, Labels};
use super::globals::{self, GlobalReader, GlobalRecords};
use super::metadata::MetadataReader;
use super::stream::{BlockInfo, Entry, Record, Span};
use super::{Tables, block, container, malformed};
use crate::TargetChoice;
use crate::errors::unsupported;
use crate::meaning::module;

mod code {
    pub const VERSION: u32 = 1;
    pub const TRIPLE: u32 = 2;
    pub const DATA_LAYOUT: u32 = 3;
    pub const ASSEMBLY: u32 = 4;
    pub const SECTION_NAME: u32 = 5;
    pub const COLLECTOR_NAME: u32 = 11;
    pub const VALUE_NAMES_OFFSET: u32 = 13;
    pub const SOURCE_NAME: u32 = 16;
    pub const HASH: u32 = 17;
}

/// The version that has a string table, as all have since LLVM 5.
const VERSION: u64 = 2;

#[derive(Default)]
struct Parts {
    triple: Option<(String, SourceOffset)>,
    layout: Option<(String, SourceOffset)>,
    source_name: Option<Box<[u8]>>,
    assembly: Vec<(SourceOffset, Box<[u8]>)>,
    records: GlobalRecords,
    blocks: Vec<Span>,
    bodies: Vec<Span>,
    block_info: BlockInfo,
}

impl Parts {
    fn find(input: &[u8], span: Span) -> Result<Parts> {
        let (mut parts, mut record, no_info) = (Parts::default(), Record::default(), BlockInfo::default());
        let mut module = no_info.enter(input, span);
        loop {
            match module.next(&mut record)? {
                Entry::Record => parts.add_record(&record)?,
                Entry::Block(span) => parts.add_block(input, span)?,
                Entry::End => return Ok(parts),
            }
        }
    }

    fn add_record(&mut self, record: &Record) -> Result<()> {
        let located = || Some((String::from_utf8_lossy(&record.text()).into_owned(), record.offset));
        match record.code {
            code::VERSION if record.operands == [VERSION] => {}
            code::VERSION => return Err(unsupported(record.offset, "this version of bitcode")),
            code::TRIPLE => self.triple = located(),
            code::DATA_LAYOUT => self.layout = located(),
            code::SOURCE_NAME => self.source_name = Some(record.text().into()),
            code::SECTION_NAME => self.records.sections.push(record.text()),
            code::ASSEMBLY => {
                let text = record.text();
                let lines = text.strip_suffix(b"\n").unwrap_or(&text).split(|&byte| byte == b'\n');
                self.assembly.extend(lines.map(|line| (record.offset, line.into())));
            }
            globals::COMDAT => self.records.comdats.push(record.clone()),
            globals::VARIABLE | globals::FUNCTION | globals::ALIAS | globals::INDIRECT_FUNCTION => {
                self.records.globals.push(record.clone());
            }
            code::COLLECTOR_NAME | code::VALUE_NAMES_OFFSET | code::HASH => {}
            _ => return Err(record.unknown("a record of a module")),
        }
        Ok(())
    }

    fn add_block(&mut self, input: &[u8], span: Span) -> Result<()> {
        use block::*;
        match span.kind {
            INFO => self.block_info = BlockInfo::read(input, span)?,
            FUNCTION => self.bodies.push(span),
            TYPES | ATTRIBUTE_GROUPS | ATTRIBUTE_LISTS | CONSTANTS | ATTACHMENT_NAMES | METADATA | BUNDLE_TAGS => {
                self.blocks.push(span);
            }
            // The only scope that matters, the single thread, always has the same number.
            VALUE_NAMES | USE_LISTS | THIN_SUMMARY | FULL_SUMMARY | SCOPE_NAMES => {}
            _ => return Err(span.unexpected()),
        }
        Ok(())
    }
}

pub(crate) fn read_module<'a>(input: &'a [u8], target: &TargetChoice) -> Result<(Module, Bodies<'a>)> {
    let (span, names) = container::open(input)?;
    let Parts { triple, layout, source_name, assembly, records, blocks, bodies, block_info } =
        Parts::find(input, span)?;
    let mut module = Module { source_name, assembly, ..module::for_target(target, triple, layout)? };
    let (mut tables, mut labels) = (Tables { input, block_info, ..Tables::default() }, Labels::default());
    let of_kind = |kind| blocks.iter().copied().filter(move |span| span.kind == kind);
    let mut record = Record::default();

    for span in [block::TYPES, block::ATTRIBUTE_GROUPS, block::ATTRIBUTE_LISTS, block::BUNDLE_TAGS]
        .into_iter()
        .flat_map(of_kind)
    {
        let mut contents = tables.block_info.enter(input, span);
        match span.kind {
            block::TYPES => tables.types.read(contents, &module.types)?,
            block::ATTRIBUTE_GROUPS => tables.attributes.read_groups(contents, &tables.types)?,
            block::ATTRIBUTE_LISTS => tables.attributes.read_lists(contents)?,
            _ => {
                while contents.next_record(&mut record)? {
                    tables.bundle_tags.push(record.text());
                }
            }
        }
    }

    let mut reader = GlobalReader {
        module: &mut module,
        tables: &mut tables,
        labels: &mut labels,
        records: &records,
        names,
        copied: 0,
    };
    reader.declare()?;
    for span in of_kind(block::CONSTANTS) {
        let Tables { constants, block_info, types, .. } = &mut *reader.tables;
        constants.read(block_info.enter(input, span), types, &reader.module.types, &mut record)?;
    }
    reader.define()?;

    let functions: Vec<GlobalId> = module.globals.ids().filter(|&id| has_body(&module, id)).collect();
    if functions.len() != bodies.len() {
        return Err(malformed(
            span.offset(),
            format_args!("{} functions have {} bodies", functions.len(), bodies.len()),
        ));
    }
    let mut metadata = MetadataReader::new(&tables, &mut module);
    of_kind(block::ATTACHMENT_NAMES).try_for_each(|span| metadata.read_attachment_names(span))?;
    of_kind(block::METADATA).try_for_each(|span| metadata.read_shared(span))?;
    let (mut extents, mut label_users, mut constants) =
        (Vec::with_capacity(bodies.len()), Vec::new(), Constants::default());
    let has_spare_address = has_unlabelled_address(&tables.constants, &tables, &labels);
    for (function, span) in functions.into_iter().zip(bodies) {
        extents.push(start_body(function, span, &mut metadata, &mut constants, &mut record)?);
        if has_spare_address || has_unlabelled_address(&constants, &tables, &labels) {
            label_users.push(function);
        }
    }
    tables.metadata = metadata.finish();

    let mut bodies = Bodies::new(tables, extents, labels);
    let labels = bodies.find_labels(&module, &label_users)?;
    let orphans = labels.blocks.iter().filter(|(function, _)| !has_body(&module, **function));
    if let Some(offset) = orphans.flat_map(|(_, blocks)| blocks.values().map(|label| label.1)).min() {
        return Err(Error::at(offset, "blockaddress needs a function that the module defines"));
    }
    module.labels = labels.functions.clone();
    Ok((module, bodies))
}

fn has_body(module: &Module, id: GlobalId) -> bool {
    module.globals[id].function().is_some_and(|header| header.has_body)
}

/// Whether there is a block address that code may use, though no initialiser does.
fn has_unlabelled_address(constants: &Constants, tables: &Tables, labels: &Labels) -> bool {
    constants.list.iter().any(|constant| match constant.form {
        Form::BlockAddress(function, block) => {
            tables.constants.global(function).and_then(|id| labels.find(id, block)).is_none()
        }
        _ => false,
    })
}

/// Reads what a function's block adds to the module: the metadata before its instructions, and its own attachments.
fn start_body(
    function: GlobalId,
    span: Span,
    metadata: &mut MetadataReader,
    constants: &mut Constants,
    record: &mut Record,
) -> Result<Extent> {
    let tables = metadata.tables;
    let mut extent = Extent {
        function,
        span,
        nodes: None,
        attachments: super::attachments::find(tables.input, &tables.block_info, span, record),
        operands: metadata.start_function(),
    };
    let must_search = extent.attachments.is_none() && !metadata.module.metadata.named("llvm.dbg.cu").is_empty();
    let (mut contents, mut record_count) = (tables.block_info.enter(tables.input, span), 0);
    constants.reset(0);
    // The first record only gives the number of blocks.
    while record_count < 2 || must_search {
        match contents.next(record)? {
            Entry::Record => record_count += 1,
            Entry::Block(inner) if inner.kind == block::CONSTANTS => {
                constants.read(
                    tables.block_info.enter(tables.input, inner),
                    &tables.types,
                    &metadata.module.types,
                    record,
                )?;
            }
            Entry::Block(inner) if inner.kind == block::METADATA && extent.nodes.is_none() => {
                (extent.nodes, extent.operands) = (Some(inner), metadata.read_local(inner)?);
            }
            Entry::Block(inner) if inner.kind == block::ATTACHMENTS => extent.attachments = Some(inner),
            Entry::Block(_) => {}
            Entry::End => break,
        }
    }
    extent.attachments.map_or(Ok(()), |span| metadata.read_function_attachments(function, span))?;
    Ok(extent)
}
