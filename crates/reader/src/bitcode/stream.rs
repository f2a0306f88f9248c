//! The bitstream: nested blocks of records, each a code and a list of numbers.
//!
//! Bits past the end of the input read as zero, and a record is checked against the end of its block only once it has
//! been read. That keeps the checks out of the inner loops.

use std::ops::Range;

use limpid_ir::{Error, Result, SourceOffset};

use super::malformed;
use crate::errors::unsupported;

const END_BLOCK: u64 = 0;
pub(super) const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const UNABBREVIATED: u64 = 3;
/// Fields that take no bits would otherwise make a record's cost independent of its size.
const MOST_FIELDS: u64 = 64;
pub(super) const WORD_BITS: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Bits<'a> {
    input: &'a [u8],
    pub position: usize,
}

impl<'a> Bits<'a> {
    pub fn new(input: &'a [u8], position: usize) -> Bits<'a> {
        Bits { input, position }
    }

    #[inline(always)]
    fn offset(self) -> SourceOffset {
        SourceOffset((self.position / 8) as u32)
    }

    /// The next 57 bits or more.
    #[inline(always)]
    fn peek(self) -> u64 {
        let byte = self.position / 8;
        let word = match self.input.get(byte..byte + 8).and_then(<[u8]>::first_chunk) {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => last_word(self.input, byte),
        };
        word >> (self.position % 8)
    }

    /// Takes up to 32 bits.
    #[inline(always)]
    fn fixed(&mut self, width: u32) -> u64 {
        let value = self.peek() & ((1 << width) - 1);
        self.position += width as usize;
        value
    }

    /// Takes a number in chunks of `width` bits, the highest of which says that another chunk follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let mut chunk = self.fixed(width);
        let (mut value, mut shift) = (chunk & (more - 1), 0);
        while chunk & more != 0 {
            (chunk, shift) = (self.fixed(width), shift + width - 1);
            if shift >= 64 {
                // No record can end from here.
                self.position = 8 * self.input.len() + 1;
                break;
            }
            value |= (chunk & (more - 1)) << shift;
        }
        value
    }

    /// Appends `count` numbers in chunks of six bits, as most operands are.
    #[inline(always)]
    fn extend_variable(&mut self, operands: &mut Vec<u64>, count: usize) {
        let mut bits = *self;
        operands.extend((0..count).map(|_| {
            let word = bits.peek();
            if word & 0x20 == 0 {
                bits.position += 6;
                return word & 0x1f;
            }
            let length = (!word & 0x82_0800).trailing_zeros() + 1;
            if length > 24 {
                return bits.variable(6);
            }
            bits.position += length as usize;
            let word = word & ((1 << length) - 1);
            word & 0x1f | word >> 1 & 0x3e0 | word >> 2 & 0x7c00 | word >> 3 & 0xf_8000
        }));
        self.position = bits.position;
    }

    #[inline(always)]
    fn scalar(&mut self, encoding: Encoding) -> u64 {
        const LETTERS: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match encoding {
            Encoding::Literal(value) => value,
            Encoding::Fixed(width) => self.fixed(width),
            Encoding::Variable(width) => self.variable(width),
            Encoding::Letter => LETTERS[self.fixed(6) as usize].into(),
        }
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(WORD_BITS);
    }
}

#[cold]
fn last_word(input: &[u8], byte: usize) -> u64 {
    input.get(byte..).unwrap_or_default().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Letter,
}

#[derive(Clone, Copy)]
enum Tail {
    None,
    Array(Encoding),
    Blob,
}

struct Abbreviation {
    code: Encoding,
    fields: Box<[Encoding]>,
    tail: Tail,
}

/// The abbreviations that every block of a kind starts with.
#[derive(Default)]
pub(super) struct BlockInfo {
    abbreviations: [Vec<Abbreviation>; 32],
}

impl BlockInfo {
    pub fn read(input: &[u8], span: Span) -> Result<BlockInfo> {
        const SET_BLOCK: u32 = 1;
        let (mut info, empty) = (BlockInfo::default(), BlockInfo::default());
        let (mut block, mut record, mut subject) = (empty.enter(input, span), Record::default(), u64::MAX);
        loop {
            let has_more = block.next_record(&mut record)?;
            let defined = block.own.drain(..);
            if let Some(list) = usize::try_from(subject).ok().and_then(|kind| info.abbreviations.get_mut(kind)) {
                list.extend(defined);
            }
            if !has_more {
                return Ok(info);
            }
            if record.code == SET_BLOCK {
                [subject] = record.first()?;
            }
        }
    }

    pub fn enter<'a>(&'a self, input: &'a [u8], span: Span) -> Block<'a> {
        let inherited = self.abbreviations.get(span.kind as usize).map_or(&[][..], Vec::as_slice);
        Block { bits: Bits::new(input, span.start), end: span.end, width: span.width, inherited, own: Vec::new() }
    }
}

/// Where the contents of a block are, in bits.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Span {
    pub kind: u32,
    /// Of the number that starts each entry.
    pub width: u32,
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn offset(self) -> SourceOffset {
        SourceOffset((self.start / 8) as u32)
    }

    pub fn bytes(self) -> usize {
        (self.end - self.start) / 8
    }

    #[cold]
    pub fn unexpected(self) -> Error {
        unsupported(self.offset(), format_args!("a bitcode block of kind {} in this place", self.kind))
    }
}

#[derive(Clone, Default)]
pub(super) struct Record {
    pub code: u32,
    pub operands: Vec<u64>,
    /// Bytes of the input.
    pub blob: Range<usize>,
    pub offset: SourceOffset,
}

impl Record {
    #[cold]
    pub fn error(&self, problem: &str) -> Error {
        malformed(self.offset, problem)
    }

    #[cold]
    pub fn too_short(&self) -> Error {
        self.error("the record has too few operands")
    }

    #[cold]
    pub fn unknown(&self, what: &str) -> Error {
        unsupported(self.offset, format_args!("{what} with the bitcode number {}", self.code))
    }

    #[inline(always)]
    pub fn first<const N: usize>(&self) -> Result<[u64; N]> {
        self.operands.first_chunk().copied().ok_or_else(|| self.too_short())
    }

    /// At least `least` operands, with zeros for those that the writer has left out.
    pub fn padded<const N: usize>(&self, least: usize) -> Result<[u64; N]> {
        if self.operands.len() < least {
            return Err(self.too_short());
        }
        self.check_known(N)?;
        Ok(std::array::from_fn(|index| self.operands.get(index).copied().unwrap_or(0)))
    }

    /// Checks that any operands after the first `known`, which a later LLVM may have added, say nothing.
    #[inline]
    pub fn check_known(&self, known: usize) -> Result<()> {
        if self.operands.iter().skip(known).any(|&operand| operand != 0) {
            return Err(unsupported(self.offset, format_args!("a record with more than {known} operands here")));
        }
        Ok(())
    }

    pub fn text(&self) -> Vec<u8> {
        text(&self.operands)
    }
}

pub(super) fn text(operands: &[u64]) -> Vec<u8> {
    operands.iter().map(|&byte| byte as u8).collect()
}

/// A number whose sign is in its lowest bit. Minus zero is the lowest number.
#[inline]
pub(super) fn signed(operand: u64) -> i64 {
    match operand {
        1 => i64::MIN,
        _ if operand & 1 == 0 => (operand >> 1) as i64,
        _ => -((operand >> 1) as i64),
    }
}

#[derive(Clone, Copy)]
pub(super) enum Entry {
    Record,
    /// A block, which has been passed over.
    Block(Span),
    End,
}

pub(super) struct Block<'a> {
    pub bits: Bits<'a>,
    end: usize,
    width: u32,
    inherited: &'a [Abbreviation],
    own: Vec<Abbreviation>,
}

impl Block<'_> {
    /// For a block that holds no others. Says whether there was a record.
    #[inline(always)]
    pub fn next_record(&mut self, record: &mut Record) -> Result<bool> {
        match self.next(record)? {
            Entry::Record => Ok(true),
            Entry::Block(span) => Err(span.unexpected()),
            Entry::End => Ok(false),
        }
    }

    #[inline(always)]
    pub fn next(&mut self, record: &mut Record) -> Result<Entry> {
        loop {
            record.offset = self.bits.offset();
            match self.bits.fixed(self.width) {
                END_BLOCK if self.bits.position.next_multiple_of(WORD_BITS) == self.end => return Ok(Entry::End),
                END_BLOCK => return Err(record.error("the block does not end where its length says")),
                ENTER_BLOCK => return self.pass_block(record.offset).map(Entry::Block),
                DEFINE_ABBREVIATION => self.define(record.offset)?,
                number => return self.record(number, record).map(|()| Entry::Record),
            }
        }
    }

    fn record(&mut self, number: u64, record: &mut Record) -> Result<()> {
        let (mut bits, end) = (self.bits, self.end);
        let overrun = |offset| malformed(offset, "the record runs past the end of its block");
        // Every element takes at least one bit.
        let count = |bits: &mut Bits, offset| match bits.variable(6) {
            count if count <= end.saturating_sub(bits.position) as u64 => Ok(count as usize),
            _ => Err(overrun(offset)),
        };
        record.operands.clear();
        let code = if number == UNABBREVIATED {
            let (code, count) = (bits.variable(6), count(&mut bits, record.offset)?);
            bits.extend_variable(&mut record.operands, count);
            code
        } else {
            let index = (number - UNABBREVIATED - 1) as usize;
            let abbreviation = self.inherited.get(index).or_else(|| self.own.get(index - self.inherited.len()));
            let abbreviation = abbreviation.ok_or_else(|| record.error("the abbreviation is not defined"))?;
            let code = bits.scalar(abbreviation.code);
            record.operands.extend(abbreviation.fields.iter().map(|&field| bits.scalar(field)));
            match abbreviation.tail {
                Tail::None => {}
                Tail::Array(element) => {
                    let count = count(&mut bits, record.offset)?;
                    record.operands.extend((0..count).map(|_| bits.scalar(element)));
                }
                Tail::Blob => {
                    let length = count(&mut bits, record.offset)?;
                    bits.align();
                    record.blob = bits.position / 8..bits.position / 8 + length;
                    bits.position += 8 * length;
                    bits.align();
                }
            }
            code
        };
        (record.code, self.bits.position) = (code.try_into().unwrap_or(u32::MAX), bits.position);
        if bits.position <= end { Ok(()) } else { Err(overrun(record.offset)) }
    }

    fn pass_block(&mut self, offset: SourceOffset) -> Result<Span> {
        let (kind, width) = (self.bits.variable(8), self.bits.variable(4));
        self.bits.align();
        let length = self.bits.fixed(32) as usize * WORD_BITS;
        let (start, end) = (self.bits.position, self.bits.position + length);
        if end > self.end {
            return Err(malformed(offset, "the block is cut short"));
        }
        let (Ok(kind), 2..=32) = (kind.try_into(), width) else {
            return Err(malformed(offset, "the block's header is invalid"));
        };
        self.bits.position = end;
        Ok(Span { kind, width: width as u32, start, end })
    }

    fn define(&mut self, offset: SourceOffset) -> Result<()> {
        let abbreviation = self.abbreviation().filter(|_| self.bits.position <= self.end);
        self.own.push(abbreviation.ok_or_else(|| malformed(offset, "the abbreviation is invalid"))?);
        Ok(())
    }

    fn abbreviation(&mut self) -> Option<Abbreviation> {
        let count = Some(self.bits.variable(5)).filter(|count| (1..=MOST_FIELDS).contains(count))?;
        let (code, mut tail) = (self.field()?.ok()?, Tail::None);
        let mut fields = Vec::with_capacity(count as usize);
        for remaining in (0..count - 1).rev() {
            tail = match (self.field()?, remaining) {
                (Ok(encoding), _) => {
                    fields.push(encoding);
                    continue;
                }
                (Err(Compound::Array), 1) => match self.field()?.ok()? {
                    Encoding::Literal(_) => return None,
                    element => Tail::Array(element),
                },
                (Err(Compound::Blob), 0) => Tail::Blob,
                _ => return None,
            };
            break;
        }
        Some(Abbreviation { code, fields: fields.into(), tail })
    }

    fn field(&mut self) -> Option<Result<Encoding, Compound>> {
        if self.bits.fixed(1) == 1 {
            return Some(Ok(Encoding::Literal(self.bits.variable(8))));
        }
        Some(match self.bits.fixed(3) {
            kind @ (1 | 2) => Ok(match (kind, self.bits.variable(5)) {
                (_, 0) => Encoding::Literal(0),
                (1, width @ 1..=32) => Encoding::Fixed(width as u32),
                (2, width @ 2..=32) => Encoding::Variable(width as u32),
                _ => return None,
            }),
            3 => Err(Compound::Array),
            4 => Ok(Encoding::Letter),
            5 => Err(Compound::Blob),
            _ => return None,
        })
    }
}

/// A field of an abbreviation that is not one number.
enum Compound {
    Array,
    Blob,
}
