//! Finds a function's block of attachments without reading the instructions before it.
//!
//! The module needs each function's own attachments before any body is read, and they come last. A bitstream cannot be
//! read backwards, so this looks from the end for the block's header. Other bits may look like one, so a candidate
//! counts only if all from there to the function's end reads as it should. The reader of the body confirms the answer.

use super::block;
use super::stream::{BlockInfo, ENTER_BLOCK, Entry, Record, Span, WORD_BITS};

/// The width that LLVM gives the block's abbreviation numbers.
const WIDTH: u32 = 3;
const ATTACHMENT: u32 = 11;

pub(super) fn find(input: &[u8], info: &BlockInfo, function: Span, record: &mut Record) -> Option<Span> {
    let header = u64::from(WIDTH << 8 | block::ATTACHMENTS) << function.width | ENTER_BLOCK;
    let (words, _) = input[..function.end / 8].as_chunks::<4>();
    let word = |index: usize| u64::from(u32::from_le_bytes(words[index]));
    let candidates = (function.start / WORD_BITS + 1..words.len()).rev().filter_map(|index| {
        let end = index + 1 + word(index) as usize;
        if end >= words.len() {
            return None;
        }
        let before = word(index - 1) << WORD_BITS | word(index - 2);
        let is_header = before.checked_shr(before.checked_ilog2()?.checked_sub(header.ilog2())?)? == header;
        let (start, end) = ((index + 1) * WORD_BITS, end * WORD_BITS);
        is_header.then_some(Span { kind: block::ATTACHMENTS, width: WIDTH, start, end })
    });
    // Each trial may read to the function's end, so their number is bounded. Without an answer, the caller reads all.
    candidates.take(8).find(|&span| {
        holds_only(input, info, span, record, |entry, record| {
            matches!(entry, Entry::Record) && record.code == ATTACHMENT
        }) && holds_only(input, info, Span { start: span.end, ..function }, record, |entry, _| {
            matches!(entry, Entry::Block(_))
        })
    })
}

fn holds_only(
    input: &[u8],
    info: &BlockInfo,
    span: Span,
    record: &mut Record,
    is_expected: fn(Entry, &Record) -> bool,
) -> bool {
    let mut contents = info.enter(input, span);
    loop {
        match contents.next(record) {
            Ok(Entry::End) => return true,
            Ok(entry) if is_expected(entry, record) => {}
            _ => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A header of five, eight and four bits, for a function whose abbreviation numbers have five.
    const fn header(kind: u32) -> u32 {
        1 | kind << 5 | WIDTH << 13
    }

    /// A record with the operands 0 and 1, and the end of the block.
    const ATTACHED: u32 = 3 | ATTACHMENT << 3 | 2 << 9 | 1 << 21;

    fn start_in(words: &[u32]) -> Option<usize> {
        let input: Vec<u8> = [0, 0].iter().chain(words).flat_map(|word| word.to_le_bytes()).collect();
        let function = Span { kind: block::FUNCTION, width: 5, start: 2 * WORD_BITS, end: 8 * input.len() };
        find(&input, &BlockInfo::default(), function, &mut Record::default()).map(|span| span.start / WORD_BITS - 2)
    }

    #[test]
    fn bits_in_a_later_block_that_look_like_the_header_are_passed_over() {
        let (attachments, use_lists) = (header(block::ATTACHMENTS), header(18));
        assert_eq!(start_in(&[attachments, 1, ATTACHED, 0]), Some(2));
        assert_eq!(start_in(&[attachments, 1, ATTACHED, use_lists, 2, attachments, 0, 0]), Some(2));
        assert_eq!(start_in(&[attachments, 1, ATTACHED, use_lists, 4, attachments, 1, ATTACHED, 7, 0]), Some(2));
        assert_eq!(start_in(&[use_lists, 3, attachments, 1, 3 | 1 << 3, 0]), None);
    }
}
