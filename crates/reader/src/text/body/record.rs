//! Debug records, and the calls of `llvm.dbg.*` that are their older spelling.
//!
//! Expressions and argument lists go straight into the function's pools, and make no metadata nodes.

use limpid_ir::expression::Fragment;
use limpid_ir::{DebugRecord, Error, List, RecordKind, Result, Value};

use super::BodyParser;
use crate::meaning::RecordForm;

/// How the operands of a record are written.
#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    Record,
    /// Each after the type `metadata`.
    Call,
}

impl BodyParser<'_, '_> {
    pub(super) fn record(&mut self) -> Result<()> {
        let before = self.text;
        self.text.position += 1;
        let form = if self.text.eat_keyword(b"dbg_value") {
            RecordForm::Value
        } else {
            match self.text.word() {
                b"dbg_declare" => RecordForm::Declare,
                b"dbg_assign" => RecordForm::Assign,
                b"dbg_label" => RecordForm::Label,
                b"dbg_declare_value" => RecordForm::Value,
                _ => return Err(before.expected("a debug record")),
            }
        };
        self.text.expect(b'(')?;
        let mut record = self.record_operands(form, Spelling::Record)?;
        self.text.expect_spaced(b',')?;
        record.location = Some(self.node()?);
        self.scope.function.records.push(record);
        self.text.expect(b')')
    }

    /// What follows the callee.
    pub(super) fn record_call(&mut self, form: RecordForm) -> Result<()> {
        self.text.expect(b'(')?;
        self.text.expect_keyword(b"metadata")?;
        let mut record = self.record_operands(form, Spelling::Call)?;
        self.text.expect(b')')?;
        self.call_flags()?;
        let record_count = self.scope.function.records.len();
        record.location = self.attachments(None)?;
        if self.scope.function.records.len() != record_count {
            return Err(Error::at(record.offset, "a debug intrinsic cannot have a DIAssignID"));
        }
        self.scope.function.records.push(record);
        Ok(())
    }

    #[inline(always)]
    fn next_operand(&mut self, spelling: Spelling) -> Result<()> {
        self.text.expect_spaced(b',')?;
        if spelling == Spelling::Call { self.text.expect_keyword(b"metadata") } else { Ok(()) }
    }

    /// Reads all operands but the location.
    #[inline(always)]
    fn record_operands(&mut self, form: RecordForm, spelling: Spelling) -> Result<DebugRecord> {
        let position = self.scope.function.order.len() as u32;
        let mut record = self.builder().blank_record(position);
        if form == RecordForm::Label {
            return Ok(DebugRecord { subject: self.node()?, ..record });
        }
        self.scope.is_in_metadata = true;
        let mut is_available = self.described_values()?;
        record.operands = self.builder().take_operands();
        if spelling == Spelling::Call {
            is_available &= self.old_offset()? == 0;
        }
        self.next_operand(spelling)?;
        record.subject = self.node()?;
        self.next_operand(spelling)?;
        (record.expression, record.fragment) = self.expression()?;
        if form == RecordForm::Assign {
            record.kind = self.assignment(spelling)?;
        }
        self.builder().finish_record(&mut record, form, is_available);
        self.scope.is_in_metadata = false;
        Ok(record)
    }

    /// The offset that the oldest `llvm.dbg.value` has as its second argument. LLVM gives no meaning to any but zero.
    fn old_offset(&mut self) -> Result<i64> {
        let mut ahead = self.text;
        if !ahead.eat(b',') || !ahead.eat_keyword(b"i64") {
            return Ok(0);
        }
        self.text = ahead;
        self.text.wrapping_integer()
    }

    fn assignment(&mut self, spelling: Spelling) -> Result<RecordKind> {
        self.next_operand(spelling)?;
        let id = self.node()?;
        self.next_operand(spelling)?;
        let address =
            if self.text.peek() == b'!' { self.empty_operand().map(|()| None) } else { self.described_value() }?;
        self.next_operand(spelling)?;
        let expression = self.expression()?.0;
        Ok(self.builder().assignment(id, address, expression))
    }

    /// Pushes the values that a record reads on the stack, and says whether all are defined.
    #[inline(always)]
    fn described_values(&mut self) -> Result<bool> {
        if self.text.peek() != b'!' {
            let value = self.described_value()?;
            self.stack.extend(value);
            return Ok(value.is_some());
        }
        if !self.text.eat_keyword(b"!DIArgList") {
            return self.empty_operand().map(|()| false);
        }
        self.text.expect(b'(')?;
        let (mut is_available, mut has_more) = (true, !self.text.eat(b')'));
        while has_more {
            let value = self.described_value()?;
            is_available &= value.is_some();
            self.stack.extend(value);
            has_more = self.text.has_more(b')')?;
        }
        Ok(is_available)
    }

    /// A typed value, unless it is undefined.
    #[inline]
    fn described_value(&mut self) -> Result<Option<Value>> {
        let ty = self.ty()?;
        if self.text.eat_keyword(b"poison") || self.text.eat_keyword(b"undef") {
            return Ok(None);
        }
        let missing_labels = self.scope.missing_labels;
        let value = self.value(ty)?;
        Ok((self.scope.missing_labels == missing_labels).then_some(value))
    }

    /// The `!{}` that stands where a value has been deleted.
    fn empty_operand(&mut self) -> Result<()> {
        let mut ahead = self.text;
        if b"!{}".iter().all(|&punctuation| ahead.eat(punctuation)) {
            self.text = ahead;
            return Ok(());
        }
        let (offset, node) = (self.text.offset(), self.node()?);
        self.builder().check_deleted_value(node, offset)
    }

    /// Puts an expression, without its fragment, at the end of the pool of words.
    #[inline]
    fn expression(&mut self) -> Result<(List, Option<Fragment>)> {
        if self.text.eat_bytes(b"!DIExpression()") {
            self.text.advance(0);
            return Ok((List::EMPTY, None));
        }
        self.any_expression()
    }

    fn any_expression(&mut self) -> Result<(List, Option<Fragment>)> {
        let (offset, start) = (self.text.offset(), self.values.words.len());
        if !self.text.eat_keyword(b"!DIExpression") {
            let node = self.node()?;
            return self.builder().node_expression(node, offset);
        }
        self.text.expression_words(|word| self.values.words.push(word))?;
        self.builder().split_expression(start, offset)
    }
}
