//! Reads runs of numbered metadata, in parallel when they are long.
//!
//! Once a run has filled one shard, the rest of the input is cut at lines that look like definitions, and all pieces
//! are read at once. A cut may be wrong, for instance inside a string, so a piece counts only if the one before it
//! ended exactly at its start. The result and the first error are therefore those of reading in order.

use std::ops::Range;

use limpid_ir::metadata::{Header, Shard};
use limpid_ir::{Error, Id, Metadata, NodeId, Result};
use rayon::prelude::*;

use super::NodeReader;
use crate::text::cursor::Cursor;

const SHARD_BYTES: usize = 64 << 10;
/// A little under what LLVM's nodes take on average.
const BYTES_PER_NODE: usize = 64;
/// A node's number is an index, so the numbers may exceed the length of the input only by this much.
const SPARE_NUMBERS: usize = 1 << 20;

/// The definitions in some stretches of the input.
#[derive(Default)]
struct Piece {
    shard: Shard,
    nodes: Vec<(NodeId, Header)>,
    constants: Vec<Range<usize>>,
}

impl Piece {
    /// How many fields and bytes the next piece should make room for.
    fn next_sizes(&self) -> (usize, usize) {
        (self.shard.fields.len().min(SHARD_BYTES / 8) * 9 / 8, self.shard.bytes.len().min(SHARD_BYTES) * 9 / 8)
    }

    /// Adds the definitions that follow each other at `text` and start before `end`. Returns the position after them.
    fn read(&mut self, text: Cursor, end: usize, metadata: &Metadata) -> Result<usize> {
        let mut reader = NodeReader::new(text, metadata);
        if self.nodes.is_empty() {
            let bytes = end.min(text.input.len()).saturating_sub(text.position).min(SHARD_BYTES);
            self.nodes.reserve(bytes / BYTES_PER_NODE);
        }
        let highest = text.input.len() + SPARE_NUMBERS;
        while reader.text.position < end && reader.text.sees_node_number() {
            let offset = reader.text.offset();
            let id = match reader.text.eat_usual_definition(b"!") {
                Some(number) => NodeId::new(number as usize),
                None => reader.text.node_number().and_then(|id| reader.text.expect(b'=').map(|()| id))?,
            };
            if id.index() > highest {
                return Err(Error::at(offset, format!("the number is above the limit of {highest} for this input")));
            }
            let is_distinct = reader.text.eat_keyword(b"distinct");
            let header = reader.node(&mut self.shard)?;
            self.nodes.push((id, header.written(offset, is_distinct)));
        }
        self.constants.append(&mut reader.constants);
        Ok(reader.text.position)
    }
}

#[derive(Default)]
pub(in crate::text) struct Definitions {
    /// Gathers all that is read in order, so that many short runs do not make many shards.
    open: Piece,
    /// Work is wasted on what follows a run, so only one run is split.
    has_split: bool,
    pub constants: Vec<Range<usize>>,
}

impl Definitions {
    /// Takes definitions from the run at `text`: at least one, and usually all.
    pub fn read_run(&mut self, text: &mut Cursor, metadata: &mut Metadata) -> Result<()> {
        text.position = self.open.read(*text, text.position + SHARD_BYTES, metadata)?;
        if self.has_split || !text.sees_node_number() {
            return Ok(());
        }
        self.has_split = true;
        metadata.reserve(self.open.nodes.len() + text.rest().len() / BYTES_PER_NODE);
        let mut sizes = self.open.next_sizes();
        self.flush(metadata)?;
        // Batches keep the lists of headers, which are dropped after each, small and in the cache.
        for batch in cut(text.input, text.position).chunks(16 * (rayon::current_num_threads() - 1) + 1) {
            let read = |range: &Range<usize>| {
                // Neighbouring pieces hold nodes of the same kinds.
                let shard = Shard { fields: Vec::with_capacity(sizes.0), bytes: Vec::with_capacity(sizes.1) };
                let mut piece = Piece { shard, ..Piece::default() };
                (piece.read(Cursor::new(text.input, range.start), range.end, metadata), piece)
            };
            let pieces: Vec<_> = batch.par_iter().map(read).collect();
            for (range, (end, piece)) in batch.iter().zip(pieces) {
                if range.start != text.position {
                    return Ok(());
                }
                text.position = end?;
                (sizes, self.open) = (piece.next_sizes(), piece);
                self.flush(metadata)?;
            }
        }
        Ok(())
    }

    /// Gives `metadata` the nodes that it does not have yet.
    pub fn flush(&mut self, metadata: &mut Metadata) -> Result<()> {
        let Piece { shard, nodes, mut constants } = std::mem::take(&mut self.open);
        self.constants.append(&mut constants);
        metadata.add_shard(shard, &nodes).map_err(|offset| Error::at(offset, "this node's number is defined twice"))
    }
}

/// Cuts the input from `start` on at lines that begin like a definition.
fn cut(input: &[u8], mut start: usize) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    while start < input.len() {
        let earliest = input.len().min(start + SHARD_BYTES);
        let mut lines = memchr::memchr_iter(b'\n', &input[earliest..]).map(|newline| earliest + newline + 1);
        let is_definition = |&position: &usize| {
            let mut text = Cursor { input, position };
            text.sees_node_number() && text.node_number().is_ok() && text.peek() == b'='
        };
        let end = lines.find(is_definition).unwrap_or(input.len());
        ranges.push(start..end);
        start = end;
    }
    ranges
}
