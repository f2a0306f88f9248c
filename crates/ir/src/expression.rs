//! `DIExpression`s, which are stored as LLVM's words and decoded on demand.

use gimli::{DwOp, constants as dwarf};

pub const FRAGMENT: u64 = 0x1000;
pub const CONVERT: u64 = 0x1001;
pub const TAG_OFFSET: u64 = 0x1002;
pub const ENTRY_VALUE: u64 = 0x1003;
pub const IMPLICIT_POINTER: u64 = 0x1004;
pub const ARGUMENT: u64 = 0x1005;
pub const EXTRACT_BITS_SIGNED: u64 = 0x1006;
pub const EXTRACT_BITS_UNSIGNED: u64 = 0x1007;

/// The bits of a variable that a record describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fragment {
    pub offset: u32,
    pub size: u32,
}

impl Fragment {
    pub fn end(self) -> u32 {
        self.offset + self.size
    }

    pub fn overlaps(self, other: Fragment) -> bool {
        self.offset < other.end() && other.offset < self.end()
    }

    pub fn contains(self, other: Fragment) -> bool {
        self.offset <= other.offset && other.end() <= self.end()
    }
}

/// One operation with its operands.
#[derive(Clone, Copy, Debug)]
pub struct Operation<'a> {
    pub code: u64,
    pub operands: &'a [u64],
}

impl Operation<'_> {
    /// The operation, unless it is one of LLVM's extensions.
    pub fn standard(self) -> Option<DwOp> {
        u8::try_from(self.code).ok().map(DwOp)
    }
}

fn operand_count(code: u64) -> usize {
    match (code, DwOp(code as u8)) {
        (FRAGMENT | CONVERT | EXTRACT_BITS_SIGNED | EXTRACT_BITS_UNSIGNED, _) => 2,
        (TAG_OFFSET | ENTRY_VALUE | ARGUMENT, _) => 1,
        (0x100.., _) => 0,
        (_, dwarf::DW_OP_bregx) => 2,
        (_, dwarf::DW_OP_constu | dwarf::DW_OP_consts | dwarf::DW_OP_plus_uconst) => 1,
        (_, dwarf::DW_OP_deref_size | dwarf::DW_OP_regx) => 1,
        (_, op) => usize::from((dwarf::DW_OP_breg0..=dwarf::DW_OP_breg31).contains(&op)),
    }
}

/// The operations of an expression. It stops early where the words run out inside one.
pub fn operations(mut words: &[u64]) -> impl Iterator<Item = Operation<'_>> + Clone {
    std::iter::from_fn(move || {
        let (&code, rest) = words.split_first()?;
        let (operands, rest) = rest.split_at_checked(operand_count(code))?;
        words = rest;
        Some(Operation { code, operands })
    })
}

/// Separates an expression from the fragment at its end. Gives `None` if it is malformed.
pub fn split_fragment(words: &[u64]) -> Option<(&[u64], Option<Fragment>)> {
    let mut length = 0;
    for operation in operations(words) {
        if let (FRAGMENT, &[offset, size]) = (operation.code, operation.operands) {
            let fragment = Fragment { offset: offset.try_into().ok()?, size: size.try_into().ok()? };
            fragment.offset.checked_add(fragment.size)?;
            return (length + 3 == words.len()).then_some((&words[..length], Some(fragment)));
        }
        length += 1 + operation.operands.len();
    }
    (length == words.len()).then_some((words, None))
}

/// Whether the expression gives its only operand unchanged.
pub fn is_identity(words: &[u64]) -> bool {
    let words = words.strip_prefix(&[ARGUMENT, 0]).unwrap_or(words);
    words.is_empty() || words == [u64::from(dwarf::DW_OP_stack_value.0)]
}

/// Whether the expression pushes its operands itself, as one over an argument list does.
pub fn names_arguments(words: &[u64]) -> bool {
    operations(words).any(|operation| operation.code == ARGUMENT)
}
