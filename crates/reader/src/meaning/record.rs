//! Debug records. Their expressions and operands go into the function's pools.

use limpid_ir::expression::{self, Fragment};
use limpid_ir::metadata::NodeKind;
use limpid_ir::{DebugRecord, Error, List, NodeId, RecordKind, Result, SourceOffset, Type, Value};

use super::{BodyBuilder, RecordForm};
use crate::errors::check_defined;

const DW_OP_DEREF: u64 = 0x06;

impl BodyBuilder<'_> {
    /// A label's record, for the reader to fill in.
    #[inline]
    pub fn blank_record(&self, position: u32) -> DebugRecord {
        DebugRecord {
            position,
            kind: RecordKind::Label,
            subject: NodeId::FIRST,
            location: None,
            operands: List::EMPTY,
            expression: List::EMPTY,
            fragment: None,
            offset: self.state.start,
        }
    }

    /// Completes a variable's record. That of an assignment already has its kind.
    #[inline]
    pub fn finish_record(&mut self, record: &mut DebugRecord, form: RecordForm, is_available: bool) {
        match form {
            RecordForm::Assign => {}
            RecordForm::Declare => record.kind = RecordKind::Declare,
            _ => record.kind = RecordKind::Value,
        }
        if form == RecordForm::Address {
            self.values.words.push(DW_OP_DEREF);
            record.expression = List::since(self.values.words.len() - 1 - record.expression.len(), &self.values.words);
        }
        if !is_available {
            record.make_unavailable();
        }
    }

    pub fn assignment(&mut self, id: NodeId, address: Option<Value>, address_expression: List) -> RecordKind {
        let address = address.unwrap_or_else(|| self.values.poison(Type::PTR));
        RecordKind::Assign { id, address, address_expression }
    }

    /// Checks that a node which stands for a value is the `!{}` that says that it has been deleted.
    pub fn check_deleted_value(&self, id: NodeId, offset: SourceOffset) -> Result<()> {
        check_defined(&self.module.metadata, id, offset)?;
        let node = self.module.metadata.node(id);
        match (node.kind(), node.stored_fields()) {
            (NodeKind::Tuple, []) => Ok(()),
            _ => Err(Error::at(offset, "expected a value, an argument list or an empty node")),
        }
    }

    /// Puts an expression, without its fragment, at the end of the pool of words.
    #[inline]
    pub fn node_expression(&mut self, id: NodeId, offset: SourceOffset) -> Result<(List, Option<Fragment>)> {
        let (node, start) = (self.module.metadata.node(id), self.values.words.len());
        if node.kind() != NodeKind::Expression {
            check_defined(&self.module.metadata, id, offset)?;
            return Err(Error::at(offset, "expected a DIExpression"));
        }
        if node.stored_fields().is_empty() {
            return Ok((List::EMPTY, None));
        }
        self.values.words.extend(node.words());
        self.split_expression(start, offset)
    }

    /// Takes the fragment off the expression that the pool of words has from `start` on.
    pub fn split_expression(&mut self, start: usize, offset: SourceOffset) -> Result<(List, Option<Fragment>)> {
        let split = expression::split_fragment(&self.values.words[start..]);
        let (words, fragment) = split.ok_or_else(|| Error::at(offset, "the expression is malformed"))?;
        self.values.words.truncate(start + words.len());
        Ok((List::since(start, &self.values.words), fragment))
    }
}
