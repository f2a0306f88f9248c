//! Encodes expressions.
//!
//! They use only the untyped 64-bit stack, and only in ways on which gdb and lldb agree. lldb gives each word on its
//! stack a C type, usually an unsigned one, and that type decides how it compares and shifts. Dividing a word by one
//! makes it signed there. The result of a comparison is 32 bits wide there, until something is added to it.

use gimli::{DwOp, constants as dwarf};
use limpid_instr_ref::Piece;
use limpid_ir::expression::{Fragment, operations};
use limpid_ir::{GlobalId, Linkage, Module, low_mask};
use limpid_machine::debug::{Operator, Step};
use limpid_machine::{Bank, Blob, Description, MCRegister, RelocationKind, Symbol};

use crate::bytes::{push_relocated, push_signed, push_unsigned, truncate};
use crate::version::Version;

/// Whether debug information may hold a global's address. For one that is defined elsewhere, the linker would fail or
/// write a wrong one.
pub fn has_address(module: &Module, id: GlobalId) -> bool {
    let global = &module.globals[id];
    global.is_defined()
        && global.linkage != Linkage::Appending
        && global.section.as_deref() != Some(b"llvm.metadata")
        && !matches!(global.kind, limpid_ir::GlobalKind::IndirectFunction { .. })
}

pub fn push_address(out: &mut Blob, global: GlobalId) {
    out.bytes.push(dwarf::DW_OP_addr.0);
    push_relocated(out, RelocationKind::Absolute64, Symbol::Global(global), 0);
}

pub fn push_constant(bytes: &mut Vec<u8>, value: u64) {
    let mut fixed = |op: DwOp, size: usize| {
        bytes.push(op.0);
        bytes.extend_from_slice(&value.to_le_bytes()[..size]);
    };
    match value as i64 {
        0..32 => bytes.push(dwarf::DW_OP_lit0.0 + value as u8),
        32..0x100 => fixed(dwarf::DW_OP_const1u, 1),
        0x100..0x1_0000 => fixed(dwarf::DW_OP_const2u, 2),
        0x1000_0000..0x1_0000_0000 => fixed(dwarf::DW_OP_const4u, 4),
        0x1_0000..0x100_0000_0000_0000 => {
            bytes.push(dwarf::DW_OP_constu.0);
            push_unsigned(bytes, value);
        }
        negative @ -0x80_0000_0000_0000..0 => {
            bytes.push(dwarf::DW_OP_consts.0);
            push_signed(bytes, negative);
        }
        _ => fixed(dwarf::DW_OP_const8u, 8),
    }
}

/// Writes the pieces of one variable, in order, with empty ones for the gaps.
#[derive(Default)]
pub struct Composite {
    /// The bits described so far.
    end: u32,
}

impl Composite {
    /// Ends a piece that reaches up to `end`. Where nothing came before it, those bits are unavailable.
    pub fn close_at(&mut self, bytes: &mut Vec<u8>, end: u32) {
        if end <= self.end {
            return;
        }
        let size = u64::from(end - self.end);
        if end.is_multiple_of(8) && self.end.is_multiple_of(8) {
            bytes.push(dwarf::DW_OP_piece.0);
            push_unsigned(bytes, size / 8);
        } else {
            bytes.push(dwarf::DW_OP_bit_piece.0);
            push_unsigned(bytes, size);
            bytes.push(0);
        }
        self.end = end;
    }

    /// Whether a fragment comes after those so far, and lies within a variable of this size.
    pub fn admits(&self, fragment: Fragment, variable_bits: Option<u32>) -> bool {
        fragment.size != 0 && fragment.offset >= self.end && variable_bits.is_none_or(|bits| fragment.offset < bits)
    }
}

/// Copies the words of a `DIExpression`. Gives `None` if they use something that DWARF has no operation for.
pub fn push_words(bytes: &mut Vec<u8>, words: &[u64]) -> Option<()> {
    for operation in operations(words) {
        match (operation.standard()?, operation.operands) {
            (dwarf::DW_OP_constu | dwarf::DW_OP_consts, &[value]) => push_constant(bytes, value),
            (op @ dwarf::DW_OP_plus_uconst, &[value]) => {
                bytes.push(op.0);
                push_unsigned(bytes, value);
            }
            (op @ dwarf::DW_OP_deref_size, &[size @ 1..=8]) => bytes.extend([op.0, size as u8]),
            (op, []) if has_no_operands(op) => bytes.push(op.0),
            _ => return None,
        }
    }
    Some(())
}

fn has_no_operands(op: DwOp) -> bool {
    let is_in = |first: DwOp, last: DwOp| (first..=last).contains(&op);
    matches!(op, dwarf::DW_OP_deref | dwarf::DW_OP_push_object_address | dwarf::DW_OP_stack_value)
        || is_in(dwarf::DW_OP_dup, dwarf::DW_OP_over)
        || is_in(dwarf::DW_OP_swap, dwarf::DW_OP_plus)
        || is_in(dwarf::DW_OP_shl, dwarf::DW_OP_xor)
        || is_in(dwarf::DW_OP_eq, dwarf::DW_OP_ne)
        || is_in(dwarf::DW_OP_lit0, dwarf::DW_OP_lit31)
}

/// Encodes the expressions of one function.
#[derive(Clone, Copy)]
pub struct Encoder<'a> {
    pub module: &'a Module,
    pub description: &'a Description,
    pub version: Version,
    /// The pool that pieces refer to.
    pub steps: &'a [Step],
}

impl Encoder<'_> {
    /// Appends where a variable is. Returns whether any of it is anywhere, and appends nothing if not.
    pub fn location(&self, out: &mut Blob, pieces: &[Piece], variable_bits: Option<u32>) -> bool {
        let start = out.bytes.len();
        let (mut composite, mut is_anywhere) = (Composite::default(), false);
        for piece in pieces {
            let steps = piece.expression.of(self.steps);
            if !self.can_encode(steps) {
                continue;
            }
            // A debugger would take further bits from the next register, or make them up.
            let capacity = match steps {
                [.., Step::InMemory] => u32::MAX,
                [Step::Register(register)] if register.bank() == Bank::Vector => 128,
                _ => 64,
            };
            let whole = Fragment { offset: 0, size: variable_bits.unwrap_or(capacity) };
            let fragment = piece.fragment.unwrap_or(whole);
            if fragment == whole && whole.size <= capacity && !is_anywhere {
                self.simple_location(out, steps);
                return true;
            }
            if composite.admits(fragment, variable_bits) {
                composite.close_at(&mut out.bytes, fragment.offset);
                self.simple_location(out, steps);
                let end = fragment.offset + fragment.size.min(capacity);
                composite.close_at(&mut out.bytes, end.min(variable_bits.unwrap_or(end)));
                is_anywhere = true;
            }
        }
        // gdb rejects a composite that is smaller than its variable.
        composite.close_at(&mut out.bytes, variable_bits.unwrap_or(0));
        if !is_anywhere {
            truncate(out, start);
        }
        is_anywhere
    }

    pub fn can_encode(&self, steps: &[Step]) -> bool {
        !steps.is_empty()
            && steps.iter().all(|step| match *step {
                // dsymutil copies a location list without relocating it, so the address would be a wrong one.
                Step::Global(global) => has_address(self.module, global) && !self.module.triple.is_apple(),
                Step::Value(_) | Step::Frame(_) => false,
                _ => true,
            })
    }

    fn simple_location(&self, out: &mut Blob, steps: &[Step]) {
        match *steps {
            [Step::Register(register)] if register != MCRegister::ZERO => self.register(&mut out.bytes, register),
            [ref address @ .., Step::InMemory] => self.value(out, address),
            _ => {
                self.value(out, steps);
                out.bytes.push(dwarf::DW_OP_stack_value.0);
            }
        }
    }

    /// Appends the location that is a register.
    pub fn register(&self, bytes: &mut Vec<u8>, register: MCRegister) {
        self.register_operation(bytes, register, dwarf::DW_OP_reg0, dwarf::DW_OP_regx);
    }

    fn register_operation(&self, bytes: &mut Vec<u8>, register: MCRegister, first: DwOp, extended: DwOp) {
        match (self.description.dwarf_number)(register) {
            number @ 0..32 => bytes.push(first.0 + number as u8),
            number => {
                bytes.push(extended.0);
                push_unsigned(bytes, number.into());
            }
        }
    }

    /// Appends operations that leave a value on the stack.
    pub fn value(&self, out: &mut Blob, mut steps: &[Step]) {
        let (all, mut signs, mut done) = (steps, Signs::default(), 0);
        while let [step, rest @ ..] = steps {
            let position = all.len() - steps.len();
            all[std::mem::replace(&mut done, position)..position].iter().for_each(|&step| signs.apply(step));
            steps = rest;
            let bytes = &mut out.bytes;
            match *step {
                // Its number would name the stack pointer.
                Step::Register(MCRegister::ZERO) | Step::EntryValue(MCRegister::ZERO) => push_constant(bytes, 0),
                Step::Register(register) => {
                    self.register_operation(bytes, register, dwarf::DW_OP_breg0, dwarf::DW_OP_bregx);
                    push_signed(bytes, take_offset(&mut steps));
                }
                Step::CallFrame(offset) => {
                    bytes.push(dwarf::DW_OP_fbreg.0);
                    push_signed(bytes, take_offset(&mut steps).wrapping_add(offset.into()));
                }
                Step::EntryValue(register) => {
                    bytes.extend([self.version.choose(dwarf::DW_OP_entry_value, dwarf::DW_OP_GNU_entry_value).0, 0]);
                    let start = bytes.len();
                    self.register(bytes, register);
                    bytes[start - 1] = (bytes.len() - start) as u8;
                }
                Step::Global(global) => push_address(out, global),
                Step::Constant(value) if let [Step::Apply(Operator::Add), rest @ ..] = steps => {
                    steps = rest;
                    push_addition(bytes, value);
                }
                Step::Constant(value)
                    if let [Step::Apply(operator), rest @ ..] = steps
                        && needs_sign(*operator, signs.is_positive(0), value as i64 >= 0) =>
                {
                    steps = rest;
                    bytes.extend(MAKE_SIGNED);
                    push_signed_constant(bytes, value as i64);
                    push_operator(bytes, *operator);
                }
                Step::Constant(value) => push_constant(bytes, value),
                Step::Load(8) => bytes.push(dwarf::DW_OP_deref.0),
                Step::Load(size) => bytes.extend([dwarf::DW_OP_deref_size.0, size]),
                Step::ZeroExtend(64..) | Step::SignExtend(64..) => {}
                Step::ZeroExtend(bits) => push_with(bytes, low_mask(bits.into()), dwarf::DW_OP_and),
                Step::SignExtend(bits) => {
                    let sign = 1 << bits.saturating_sub(1);
                    push_with(bytes, low_mask(bits.into()), dwarf::DW_OP_and);
                    push_with(bytes, sign, dwarf::DW_OP_xor);
                    push_with(bytes, sign, dwarf::DW_OP_minus);
                }
                Step::Apply(operator) => {
                    if needs_sign(operator, signs.is_positive(1), signs.is_positive(0)) {
                        bytes.extend(
                            [MAKE_SIGNED, MAKE_SIGNED]
                                .iter()
                                .flat_map(|&[one, divide]| [one, divide, dwarf::DW_OP_swap.0]),
                        );
                    }
                    push_operator(bytes, operator);
                }
                Step::Value(_) | Step::Frame(_) | Step::InMemory => unreachable!("{step:?} computes no value"),
            }
        }
    }
}

const MAKE_SIGNED: [u8; 2] = [dwarf::DW_OP_lit1.0, dwarf::DW_OP_div.0];

/// Which words on the stack are known not to be negative: one bit for each, the top one lowest.
#[derive(Default)]
struct Signs(u64);

impl Signs {
    fn is_positive(&self, depth: u32) -> bool {
        self.0 >> depth & 1 != 0
    }

    fn apply(&mut self, step: Step) {
        let (popped, is_positive) = match step {
            Step::Constant(value) => (0, value as i64 >= 0),
            Step::Load(size) => (1, size < 8),
            Step::ZeroExtend(bits) => (1, bits < 64),
            Step::SignExtend(_) => (1, false),
            Step::Apply(Operator::And) => (2, self.is_positive(0) || self.is_positive(1)),
            Step::Apply(Operator::ShiftRight | Operator::ShiftRightSigned) => (2, self.is_positive(1)),
            Step::Apply(operator) => (2, is_comparison(operator)),
            _ => (0, false),
        };
        self.0 = self.0 >> popped << 1 | u64::from(is_positive);
    }
}

fn is_comparison(operator: Operator) -> bool {
    use Operator::*;
    matches!(operator, Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual)
}

/// Whether the result could differ if the operands were taken as unsigned.
fn needs_sign(operator: Operator, is_left_positive: bool, is_right_positive: bool) -> bool {
    match operator {
        Operator::ShiftRightSigned => !is_left_positive,
        Operator::Equal | Operator::NotEqual => false,
        _ => is_comparison(operator) && !(is_left_positive && is_right_positive),
    }
}

fn push_signed_constant(bytes: &mut Vec<u8>, value: i64) {
    if (0..32).contains(&value) {
        return push_constant(bytes, value as u64);
    }
    bytes.push(dwarf::DW_OP_consts.0);
    push_signed(bytes, value);
}

fn push_operator(bytes: &mut Vec<u8>, operator: Operator) {
    bytes.push(operation(operator).0);
    if is_comparison(operator) {
        push_addition(bytes, 0);
    }
}

/// Takes the addition of a constant from the front of `steps`.
fn take_offset(steps: &mut &[Step]) -> i64 {
    let [Step::Constant(offset), Step::Apply(Operator::Add), rest @ ..] = *steps else { return 0 };
    *steps = rest;
    *offset as i64
}

fn push_with(bytes: &mut Vec<u8>, constant: u64, op: DwOp) {
    push_constant(bytes, constant);
    bytes.push(op.0);
}

fn push_addition(bytes: &mut Vec<u8>, value: u64) {
    if (value as i64) < 0 {
        push_with(bytes, value.wrapping_neg(), dwarf::DW_OP_minus);
    } else {
        bytes.push(dwarf::DW_OP_plus_uconst.0);
        push_unsigned(bytes, value);
    }
}

fn operation(operator: Operator) -> DwOp {
    match operator {
        Operator::Add => dwarf::DW_OP_plus,
        Operator::Subtract => dwarf::DW_OP_minus,
        Operator::Multiply => dwarf::DW_OP_mul,
        Operator::Divide => dwarf::DW_OP_div,
        Operator::And => dwarf::DW_OP_and,
        Operator::Or => dwarf::DW_OP_or,
        Operator::Xor => dwarf::DW_OP_xor,
        Operator::ShiftLeft => dwarf::DW_OP_shl,
        Operator::ShiftRight => dwarf::DW_OP_shr,
        Operator::ShiftRightSigned => dwarf::DW_OP_shra,
        Operator::Equal => dwarf::DW_OP_eq,
        Operator::NotEqual => dwarf::DW_OP_ne,
        Operator::Less => dwarf::DW_OP_lt,
        Operator::LessOrEqual => dwarf::DW_OP_le,
        Operator::Greater => dwarf::DW_OP_gt,
        Operator::GreaterOrEqual => dwarf::DW_OP_ge,
    }
}
