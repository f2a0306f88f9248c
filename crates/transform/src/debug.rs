//! Makes debug records name legal values. This runs last, and adds nothing but constants and records.
//!
//! ```text
//! #dbg_value(i128 %v, fragment 64, 128)    becomes    #dbg_value(i64 %v.0, fragment 64, 64)
//!                                                     #dbg_value(i64 %v.1, fragment 128, 64)
//! ```
//!
//! Arithmetic on a split value may carry from one part to the next, so it makes the variable unavailable.

use gimli::{DW_ATE_unsigned, DW_OP_plus_uconst, DW_OP_stack_value};
use limpid_ir::expression::{self, ARGUMENT, CONVERT, ENTRY_VALUE, Fragment};
use limpid_ir::{Build, DebugRecord, Function, Kind, List, Metadata, RecordKind, Type, Value};
use smallvec::SmallVec;

use crate::expander::{Expander, State};
use crate::parts::{Form, LIMB_BITS, Layout, for_each_part, is_legal, is_split};

const UNSIGNED: u64 = DW_ATE_unsigned.0 as u64;

/// A value that holds some bits of another. The fragment counts from the start of that other.
pub(crate) type Piece = (Value, Fragment);

/// Appends the records that say what `record` would if its value were these pieces, which ascend and do not overlap.
pub(crate) fn split_record(metadata: &Metadata, function: &mut Function, mut record: DebugRecord, pieces: &[Piece]) {
    let start = record.fragment.map_or(0, |fragment| fragment.offset);
    let in_variable = metadata.node(record.subject).variable_bits().map(|bits| bits.saturating_sub(start));
    let size = record.fragment.map(|fragment| fragment.size).into_iter().chain(in_variable).min();
    let limit = size.unwrap_or(u32::MAX - start);
    let pieces = pieces.iter().filter(|(_, bits)| bits.offset < limit);
    let pieces = pieces.map(|&(value, bits)| (value, Fragment { size: bits.size.min(limit - bits.offset), ..bits }));

    // A record ends only the fragments that it overlaps, and none that was known before may survive in a gap.
    record.make_unavailable();
    if size != Some(pieces.clone().map(|(_, bits)| bits.size).sum()) || size == Some(0) {
        function.records.push(record);
    }
    for (value, bits) in pieces {
        let is_whole = record.fragment.is_none() && Some(bits.size) == size;
        let fragment = (!is_whole).then_some(Fragment { offset: start + bits.offset, ..bits });
        let kind = match record.kind {
            RecordKind::Assign { .. } if !bits.offset.is_multiple_of(8) => RecordKind::Value,
            RecordKind::Assign { id, address, address_expression } if bits.offset != 0 => {
                let words = &mut function.values.words;
                let first = words.len();
                words.extend_from_within(address_expression.range());
                words.extend([u64::from(DW_OP_plus_uconst.0), u64::from(bits.offset / 8)]);
                RecordKind::Assign { id, address, address_expression: List::since(first, words) }
            }
            kind => kind,
        };
        let operands = function.values.list([value]);
        function.records.push(DebugRecord { kind, operands, fragment, ..record });
    }
}

impl Expander<'_> {
    pub(crate) fn rewrite_records(&mut self) {
        let Some(first) = self.builder.function.records.iter().position(|record| self.is_affected(record)) else {
            return;
        };
        let mut records = std::mem::take(&mut self.buffers.records);
        records.extend(self.builder.function.records.drain(first..));
        for record in records.drain(..) {
            if self.is_affected(&record) {
                self.rewrite_record(record)
            } else {
                self.builder.function.records.push(record)
            }
        }
        self.buffers.records = records;
    }

    #[inline]
    fn is_affected(&self, record: &DebugRecord) -> bool {
        let has_changed = |value: Value| !matches!(self.buffers.states[value], State::Unchanged);
        self.arena()[record.operands].iter().copied().any(has_changed)
            || matches!(record.kind, RecordKind::Assign { address, .. } if has_changed(address))
    }

    /// What stands for a value, if a debugger may see it and it takes no code to make.
    fn debug_value(&mut self, value: Value) -> Option<Value> {
        match self.state(value) {
            State::Unchanged => Some(value),
            State::Replaced(replacement) => Some(replacement),
            State::Pending if self.splits_without_code(value) => Some(self.resolve(value)),
            State::Pending | State::MaskForPhi | State::Approximated(_) => None,
        }
    }

    fn rewrite_record(&mut self, mut record: DebugRecord) {
        if let RecordKind::Assign { address, .. } = &mut record.kind {
            let known = self.debug_value(*address).filter(|&address| is_legal(self.ty(address)));
            *address = known.unwrap_or_else(|| self.poison(Type::PTR));
        }
        let operands: Option<SmallVec<[Value; 4]>> =
            record.operands.range().map(|index| self.debug_value(self.arena().operands[index])).collect();
        match operands {
            Some(operands) if !self.has_split(&operands) => record.operands = self.values().list(operands),
            Some(operands) if self.can_describe(record, &operands) => {
                if let [only] = *operands
                    && Form::of(self.ty(only)) != Form::Promoted
                    && let Some(bits) = self.bits_taken(record.expression, only)
                {
                    let pieces = self.pieces(only, bits);
                    return split_record(&self.module.metadata, self.builder.function, record, &pieces);
                }
                if self.use_low_parts(&mut record, &operands).is_none() {
                    record.make_unavailable();
                }
            }
            _ => record.make_unavailable(),
        }
        self.builder.function.records.push(record);
    }

    fn has_split(&self, operands: &[Value]) -> bool {
        operands.iter().any(|&operand| is_split(self.ty(operand)))
    }

    fn can_describe(&self, record: DebugRecord, operands: &[Value]) -> bool {
        let values = self.arena();
        let is_hidden =
            |&operand: &Value| values.kind(operand).is_undefined() || Form::of(values.ty(operand)) == Form::Mask;
        record.kind != RecordKind::Declare
            && !operands.iter().any(is_hidden)
            && expression::operations(record.expression.of(&values.words))
                .all(|operation| operation.code != ENTRY_VALUE)
    }

    /// How many low bits of its operand an expression gives, if that is all it does.
    fn bits_taken(&self, expression: List, operand: Value) -> Option<u32> {
        let (words, ty) = (expression.of(&self.arena().words), self.ty(operand));
        if expression::is_identity(words) {
            return Some(u32::MAX);
        }
        match *words.strip_prefix(&[ARGUMENT, 0]).unwrap_or(words) {
            [CONVERT, from, _, CONVERT, to, _, last] if last == u64::from(DW_OP_stack_value.0) && ty.is_integer() => {
                (u64::from(LIMB_BITS) < to && to <= from.min(ty.bits().into())).then_some(to as u32)
            }
            _ => None,
        }
    }

    /// The parts that hold a value's bits below `limit`, without those of masks, whose bits are spread out.
    fn pieces(&mut self, value: Value, limit: u32) -> SmallVec<[Piece; 4]> {
        let (mut parts, mut pieces) = (self.parts(value).into_iter(), SmallVec::new());
        for_each_part(&self.module.types, self.ty(value), |part| {
            let layout = Layout::of(part.source);
            let offset = part.offset.saturating_mul(8).saturating_add((layout.bits(part.index).start % 8).into());
            if let Some(register) = parts.next().filter(|_| layout.form != Form::Mask && offset < limit.into()) {
                pieces
                    .push((register, Fragment { offset: offset as u32, size: part.bits().min(limit - offset as u32) }));
            }
        });
        pieces.retain(|piece: &mut Piece| self.arena().kind(piece.0) != Kind::Poison);
        pieces
    }

    /// Rewrites an expression whose operands are legal, or promoted, or truncated to a limb as soon as pushed.
    fn use_low_parts(&mut self, record: &mut DebugRecord, operands: &[Value]) -> Option<()> {
        let old = record.expression.of(&self.arena().words);
        if operands.iter().any(|&operand| is_split(self.ty(operand)) && !self.ty(operand).is_integer()) {
            return None;
        }
        let mut new = Vec::with_capacity(old.len() + 3);
        let mut rest = old;
        let mut pushed = (!expression::names_arguments(old)).then_some(0);
        loop {
            let ty = pushed.map(|index| operands.get(index).map(|&operand| self.ty(operand)));
            match (ty.map(|ty| ty.map(|ty| (Form::of(ty), ty.bits()))), rest) {
                (Some(None), _) => return None,
                (Some(Some((Form::Promoted, bits))), _) if !expression::is_identity(old) => {
                    new.extend([CONVERT, bits.into(), UNSIGNED]);
                }
                (Some(Some((Form::Limbs, _))), &[CONVERT, from, encoding, CONVERT, to, ..])
                    if from.min(to) <= LIMB_BITS.into() =>
                {
                    new.extend([CONVERT, from.min(LIMB_BITS.into()), encoding]);
                    rest = &rest[3..];
                }
                (Some(Some((Form::Limbs, _))), _) => return None,
                _ => {}
            }
            let Some(operation) = expression::operations(rest).next() else { break };
            let (words, after) = rest.split_at(1 + operation.operands.len());
            new.extend_from_slice(words);
            (rest, pushed) = (after, (operation.code == ARGUMENT).then(|| operation.operands[0] as usize));
        }
        let low_parts: SmallVec<[Value; 4]> = operands.iter().map(|&operand| self.parts(operand)[0]).collect();
        record.operands = self.values().list(low_parts);
        record.expression = List::append(&mut self.values().words, new);
        Some(())
    }
}
