//! Nodes, variables, records and expressions.

use limpid_ir::expression::Fragment;
use limpid_ir::metadata::NodeKind;
use limpid_ir::{Error, Id, List, NodeId, Result};

use super::Parser;
use crate::debug::{MachineRecord, Operator, Step, Variable, VariableAddress, VariableDbgInfo, VariableId};

impl Parser<'_> {
    /// A node of one of these kinds, by its number or written in line.
    pub fn node(&mut self, kinds: &[NodeKind]) -> Result<NodeId> {
        let (metadata, start) = (&self.module.metadata, self.offset());
        let id = if self.rest.starts_with("!DI") {
            let (start, line_end) = (start.0 as usize, start.0 as usize + self.rest.len());
            let (id, end) = (self.names.read_node)(self.module, &self.text.as_bytes()[..line_end], start)?;
            self.rest = &self.text[end..line_end];
            Some(*self.nodes.entry(self.text[start..end].trim_end()).or_insert(id))
        } else {
            let number = self.word(|word| word.strip_prefix('!')?.parse().ok());
            number.filter(|&number| number < metadata.number_limit()).map(NodeId::new)
        };
        id.filter(|&id| kinds.contains(&metadata.node(id).kind()))
            .ok_or_else(|| Error::at(start, format!("expected the number of a {}", kinds[0])))
    }

    /// A variable or a label.
    pub fn variable(&mut self) -> Result<VariableId> {
        self.variable_of(&[NodeKind::LocalVariable, NodeKind::Label])
    }

    fn variable_of(&mut self, kinds: &[NodeKind]) -> Result<VariableId> {
        let (offset, node) = (self.offset(), self.node(kinds)?);
        let inlined_at = self.keyword("inlined-at").then(|| self.node(&[NodeKind::Location])).transpose()?;
        Ok(*self.variables.entry(Variable { node, inlined_at }).or_insert_with_key(|&variable| {
            self.places.variables.push(offset);
            self.function.debug.variables.push(variable)
        }))
    }

    fn fragment(&mut self) -> Result<(VariableId, Option<Fragment>)> {
        let variable = self.variable_of(&[NodeKind::LocalVariable])?;
        if !self.keyword("fragment") {
            return Ok((variable, None));
        }
        let offset: u32 = self.number()?;
        let size = self.number_where("a fragment's size", |&size| size != 0 && offset.checked_add(size).is_some())?;
        Ok((variable, Some(Fragment { offset, size })))
    }

    pub fn variable_address(&mut self) -> Result<()> {
        let (variable, fragment) = self.fragment()?;
        let address = match self.keyword("entry-value") {
            true => VariableAddress::EntryValue(self.register()?),
            false => VariableAddress::StackSlot(self.expect("stack-slot").and_then(|()| self.frame_index())?),
        };
        let expression = self.expression(1, |steps| steps.iter().all(|step| step.is_arithmetic()))?;
        self.function.debug.variable_info.push(VariableDbgInfo { variable, fragment, address, expression });
        Ok(())
    }

    /// `None` if the line is not a record.
    pub fn record(&mut self) -> Result<Option<MachineRecord>> {
        Ok(Some(if self.keyword("DBG_INSTR_REF") {
            let (variable, fragment) = self.fragment()?;
            self.expect(",")?;
            let is_allowed = |steps: &[Step]| !steps.iter().rev().skip(1).any(|&step| step == Step::InMemory);
            let expression = if self.accept("()") { List::EMPTY } else { self.expression(0, is_allowed)? };
            MachineRecord::InstrRef { variable, fragment, expression }
        } else if self.keyword("DBG_PHI") {
            let (register, bytes) = self.sized_register()?;
            MachineRecord::Phi { register, bytes, value: self.expect(",").and_then(|()| self.value())? }
        } else if self.keyword("DBG_EQUAL") {
            let value = self.expect("%").and_then(|()| self.value())?;
            MachineRecord::Equal { value, expression: self.expect(",").and_then(|()| self.recipe())? }
        } else if self.keyword("DBG_LABEL") {
            MachineRecord::Label(self.variable_of(&[NodeKind::Label])?)
        } else {
            return Ok(None);
        }))
    }

    pub fn recipe(&mut self) -> Result<List> {
        self.expression(0, |steps| !steps.contains(&Step::InMemory))
    }

    /// Steps that start with `depth` words on the stack, and must leave one.
    fn expression(&mut self, depth: usize, is_allowed: fn(&[Step]) -> bool) -> Result<List> {
        let (offset, steps) = (self.offset(), self.enclosed(|parser| parser.list(")", Self::step))?);
        let depth = steps.iter().try_fold(depth, |depth, step| Some(depth.checked_sub(step.operand_count())? + 1));
        if depth != Some(1) {
            return Err(Error::at(offset, "the expression must give each step its operands, and leave one result"));
        } else if !is_allowed(&steps) {
            return Err(Error::at(offset, "the expression has a step that is not allowed here"));
        }
        Ok(List::append(&mut self.function.debug.steps, steps))
    }

    fn step(&mut self) -> Result<Step> {
        if self.keyword("dbg-instr-ref") {
            return self.enclosed(Self::value).map(Step::Value);
        } else if self.keyword("entry") {
            return self.enclosed(Self::register).map(Step::EntryValue);
        }
        let bits = |text: &str| text.parse().ok().filter(|bits| (1..=64).contains(bits));
        match self.rest.as_bytes() {
            [b'$', ..] => self.register().map(Step::Register),
            [b'@', ..] => self.global().map(Step::Global),
            [b'f', ..] => self.frame_index().map(Step::Frame),
            _ => self.require("a step of an expression", |word| match word.split_once('.') {
                Some(("const", value)) => value.parse().ok().map(|value: i64| Step::Constant(value as u64)),
                Some(("cfa", offset)) => offset.parse().ok().map(Step::CallFrame),
                Some(("load", bytes)) => bytes.parse().ok().filter(|bytes| (1..=8).contains(bytes)).map(Step::Load),
                Some(("zext", width)) => bits(width).map(Step::ZeroExtend),
                Some(("sext", width)) => bits(width).map(Step::SignExtend),
                _ if word == "in-memory" => Some(Step::InMemory),
                _ => Operator::from_spelling(word.as_bytes()).map(Step::Apply),
            }),
        }
    }
}

impl Step {
    fn operand_count(self) -> usize {
        match self {
            Step::Apply(_) => 2,
            Step::Load(_) | Step::ZeroExtend(_) | Step::SignExtend(_) | Step::InMemory => 1,
            _ => 0,
        }
    }

    /// Whether it reads no place, and does not end the expression.
    fn is_arithmetic(self) -> bool {
        matches!(self, Step::Constant(_)) || (self.operand_count() != 0 && self != Step::InMemory)
    }
}
