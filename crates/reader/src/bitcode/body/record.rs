//! Locations and debug records, which follow the instruction that they are for, and the calls of `llvm.dbg.*` that
//! are the records' older spelling.

use limpid_ir::expression::Fragment;
use limpid_ir::{DebugRecord, Error, List, NodeId, Result, Type, Value};
use smallvec::SmallVec;

use super::instruction::Operands;
use super::{BodyReader, Slot};
use crate::bitcode::metadata::{Operand, location};
use crate::bitcode::stream::Record;
use crate::meaning::RecordForm;

impl BodyReader<'_> {
    #[inline(always)]
    fn node(&self, number: u64, record: &Record) -> Result<NodeId> {
        self.tables.metadata.node(number, self.extent.operands, record)
    }

    #[inline(always)]
    pub(super) fn location(&mut self, record: &Record) -> Result<()> {
        let [line, column, scope, inlined_at] = record.first()?;
        let inlined_at = if inlined_at == 0 { None } else { Some(self.node(inlined_at - 1, record)?) };
        let location =
            location(line, column, self.node(scope.wrapping_sub(1), record)?, inlined_at, &record.operands[4..]);
        let location = location.ok_or_else(|| record.error("the location is invalid"))?;
        let id = self.buffers.locations.add(&self.module.metadata, location);
        self.last_location = Some(id.ok_or_else(|| Error::at(record.offset, "the module has too many locations"))?);
        self.set_location()
    }

    /// Gives the latest instruction the latest location.
    #[inline(always)]
    pub(super) fn set_location(&mut self) -> Result<()> {
        match (self.buffers.positions.last(), self.function.records.last_mut()) {
            (Some(Some(_)), _) => {
                for &value in &self.function.order[self.last_start..] {
                    self.values[value].location = self.last_location;
                }
            }
            (Some(None), Some(record)) => record.location = self.last_location,
            _ => return Err(self.error("the location has no instruction")),
        }
        Ok(())
    }

    /// A record that takes effect before the latest instruction, with the location that is its first operand.
    #[inline(always)]
    fn start_record(&mut self, operands: &mut Operands) -> Result<DebugRecord> {
        if !matches!(self.buffers.positions.last(), Some(Some(_))) {
            return Err(self.error("the debug record has no instruction"));
        }
        let (location, position) = (Some(self.node(operands.next()?, operands.record)?), self.last_start as u32);
        Ok(DebugRecord { location, ..self.builder().blank_record(position) })
    }

    pub(super) fn debug_record(&mut self, form: RecordForm, operands: &mut Operands) -> Result<()> {
        let record = self.start_record(operands)?;
        self.record_operands(record, form, operands)
    }

    /// A `#dbg_value` whose one operand is written as an instruction's would be.
    pub(super) fn plain_value_record(&mut self, operands: &mut Operands) -> Result<()> {
        let mut record = self.start_record(operands)?;
        let [variable, expression, distance] = operands.take()?;
        let value = self.described_value(self.relative(distance), None)?;
        (record.subject, record.operands) = (self.node(variable, operands.record)?, self.values.list(value));
        (record.expression, record.fragment) = self.expression(expression, operands.record)?;
        self.builder().finish_record(&mut record, RecordForm::Value, value.is_some());
        self.function.records.push(record);
        Ok(())
    }

    /// The arguments of the call are a record's operands in another order.
    pub(super) fn record_call(&mut self, form: RecordForm, operands: &mut Operands) -> Result<()> {
        let mut numbers: SmallVec<[u64; 6]> =
            operands.rest.iter().map(|&distance| self.relative(distance).into()).collect();
        match (form, &mut numbers[..]) {
            (RecordForm::Label, _) => {}
            (RecordForm::Assign, [_, _, _, _, address, expression]) => {
                std::mem::swap(address, expression);
                numbers[..3].rotate_left(1);
            }
            (_, three @ [_, _, _]) => three.rotate_left(1),
            _ => return Err(self.error("the intrinsic is called with the wrong operands")),
        }
        let position = self.function.order.len() as u32;
        let record = self.builder().blank_record(position);
        self.buffers.positions.push(None);
        self.record_operands(record, form, &mut Operands { record: operands.record, rest: &numbers })
    }

    #[inline]
    fn record_operands(&mut self, mut record: DebugRecord, form: RecordForm, operands: &mut Operands) -> Result<()> {
        let written = operands.record;
        record.subject = self.node(operands.next()?, written)?;
        if form != RecordForm::Label {
            let [expression, values] = operands.take()?;
            let is_available = self.described_values(values)?;
            record.operands = self.builder().take_operands();
            (record.expression, record.fragment) = self.expression(expression, written)?;
            if form == RecordForm::Assign {
                let [id, expression, address] = operands.take()?;
                let (id, address) = (self.node(id, written)?, self.described_operand(address)?);
                let expression = self.expression(expression, written)?.0;
                record.kind = self.builder().assignment(id, address, expression);
            }
            self.builder().finish_record(&mut record, form, is_available);
        }
        self.function.records.push(record);
        Ok(())
    }

    #[inline]
    fn expression(&mut self, number: u64, record: &Record) -> Result<(List, Option<Fragment>)> {
        let node = self.node(number, record)?;
        self.tables.check_expansion(self.values.words.len() + self.values.operands.len(), record.offset)?;
        self.builder().node_expression(node, record.offset)
    }

    /// Pushes the values that a record reads on the stack, and says whether all are defined.
    #[inline]
    fn described_values(&mut self, number: u64) -> Result<bool> {
        let (metadata, mut is_available) = (&self.tables.metadata, true);
        let numbers = match metadata.get(number, self.extent.operands) {
            Some(Operand::Arguments(list)) => list.of(&metadata.arguments),
            _ => &[number],
        };
        for &number in numbers {
            let value = self.described_operand(number)?;
            is_available &= value.is_some();
            self.buffers.stack.extend(value);
        }
        Ok(is_available)
    }

    #[inline]
    fn described_operand(&mut self, number: u64) -> Result<Option<Value>> {
        match self.tables.metadata.get(number, self.extent.operands) {
            Some(Operand::Value(ty, value)) => self.described_value(value, Some(ty)),
            Some(Operand::Node(id)) => {
                let offset = self.state.start;
                self.builder().check_deleted_value(id, offset).map(|()| None)
            }
            _ => Err(self.error("expected a value as metadata")),
        }
    }

    /// A value, unless it is undefined.
    #[inline]
    fn described_value(&mut self, number: u32, ty: Option<Type>) -> Result<Option<Value>> {
        let slot = self.buffers.slots.get(number.wrapping_sub(self.first_local) as usize);
        if number >= self.first_local && !matches!(slot, Some(Slot::Constant)) {
            return self.value(number, ty).map(Some);
        }
        let (value, lacks_label) = self.constant(number, true)?;
        Ok((!lacks_label && !self.values.kind(value).is_undefined()).then_some(value))
    }
}
