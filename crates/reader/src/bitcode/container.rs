//! The outermost level of a bitcode file: its wrapper, its producer, and where its module and names are.

use limpid_ir::{Result, SourceOffset};

use super::stream::{Block, BlockInfo, Entry, Record, Span};
use super::{block, malformed};
use crate::errors::{excerpt, unsupported};

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
/// The latest major version of LLVM whose bitcode is known.
const KNOWN_VERSION: u32 = 22;

pub fn is_bitcode(input: &[u8]) -> bool {
    input.starts_with(MAGIC) || input.starts_with(WRAPPER_MAGIC)
}

/// A remark for errors, if the input is bitcode from a later LLVM than Limpid knows.
pub fn newer_producer(input: &[u8]) -> Option<String> {
    let info = BlockInfo::default();
    let Entry::Block(span) = outermost(input, &info).ok()?.0.next(&mut Record::default()).ok()? else { return None };
    let (producer, _) =
        identification(input, &info, Some(span).filter(|span| span.kind == block::IDENTIFICATION)?).ok()?;
    let major = producer.strip_prefix(b"LLVM")?.split(|byte| !byte.is_ascii_digit()).next()?;
    (std::str::from_utf8(major).ok()?.parse::<u32>().ok()? > KNOWN_VERSION).then(|| {
        format!("the bitcode was written by {}, and Limpid knows LLVM up to {KNOWN_VERSION}", excerpt(&producer))
    })
}

/// The module's block, and the table of its symbols' names.
pub(super) fn open(input: &[u8]) -> Result<(Span, &[u8])> {
    /// No block fits in this, so it is padding.
    const PADDING_BITS: usize = 64;
    let (info, mut record) = (BlockInfo::default(), Record::default());
    let ((mut file, end), mut module, mut names) = (outermost(input, &info)?, None, None);
    while file.bits.position + PADDING_BITS < end {
        let Entry::Block(span) = file.next(&mut record)? else { return Err(record.error("expected a block")) };
        match span.kind {
            block::IDENTIFICATION => {
                if identification(input, &info, span)?.1 != 0 {
                    return Err(unsupported(span.offset(), "bitcode of a later epoch"));
                }
            }
            block::MODULE if module.is_some() => return Err(unsupported(span.offset(), "a file with two modules")),
            block::MODULE => module = Some(span),
            block::STRINGS => {
                record.blob = 0..0;
                info.enter(input, span).next_record(&mut record)?;
                names = Some(&input[record.blob.clone()]);
            }
            block::SYMBOLS => {}
            _ => return Err(span.unexpected()),
        }
    }
    let missing = |what| malformed(SourceOffset((end / 8) as u32), format_args!("the file ends without {what}"));
    Ok((module.ok_or_else(|| missing("a module"))?, names.ok_or_else(|| missing("a string table"))?))
}

/// What follows the magic number, as a block, and the bit at which that ends.
fn outermost<'a>(input: &'a [u8], info: &'a BlockInfo) -> Result<(Block<'a>, usize)> {
    let (mut start, mut end) = (0, input.len());
    if input.starts_with(WRAPPER_MAGIC) {
        let [_, _, offset, size, ..] = *input.as_chunks().0 else {
            return Err(malformed(SourceOffset(0), "the wrapper is cut short"));
        };
        start = u32::from_le_bytes(offset) as usize;
        end = start + u32::from_le_bytes(size) as usize;
    }
    if !start.is_multiple_of(4) || !input.get(start..end).is_some_and(|contents| contents.starts_with(MAGIC)) {
        return Err(malformed(SourceOffset(0), "the wrapper does not hold bitcode"));
    }
    if !end.is_multiple_of(4) {
        return Err(malformed(SourceOffset(end as u32), "the file ends inside a word"));
    }
    Ok((
        info.enter(input, Span { kind: block::INFO, width: 2, start: 8 * (start + MAGIC.len()), end: 8 * end }),
        8 * end,
    ))
}

/// The producer's name, and the epoch, which changes when old readers must not try to read.
fn identification(input: &[u8], info: &BlockInfo, span: Span) -> Result<(Vec<u8>, u64)> {
    const PRODUCER: u32 = 1;
    const EPOCH: u32 = 2;
    let (mut block, mut record) = (info.enter(input, span), Record::default());
    let (mut producer, mut epoch) = (Vec::new(), 0);
    while block.next_record(&mut record)? {
        match record.code {
            PRODUCER => producer = record.text(),
            EPOCH => [epoch] = record.first()?,
            _ => return Err(record.unknown("an identification record")),
        }
    }
    Ok((producer, epoch))
}
