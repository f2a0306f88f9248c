//! The lines before the first block.

use limpid_ir::{Error, List, Result, limits};

use super::Parser;
use crate::assembly::{Argument, Statement, StatementCode};
use crate::debug::{EntryRule, Recipe};
use crate::text::settings::{self, SIGNINGS, Setting};
use crate::{Clause, FrameObject, FrameObjectKind, RegisterSet, Role};

impl Parser<'_> {
    pub fn table(&mut self) -> Result<()> {
        if self.accept("frame.") {
            self.frame_object()?;
        } else if self.keyword("frame") {
            self.rest_of_line(Self::frame_setting)?;
        } else if self.keyword("literals") {
            self.rest_of_line(Self::literal)?;
        } else if self.keyword("jump-table") {
            let entries = self.rest_of_line(Self::target)?;
            self.function.jump_tables.push(List::append(&mut self.function.jump_table_entries, entries));
        } else if self.keyword("labels") {
            let labels = self.rest_of_line(|parser| Ok((parser.label()?, parser.block()?)))?;
            self.function.labels.extend(labels);
        } else if self.keyword("exception-types") {
            let types = self.rest_of_line(|parser| (!parser.keyword("null")).then(|| parser.global()).transpose())?;
            self.function.exception_types.extend(types);
        } else if self.keyword("landing-pad") {
            let pad = (self.block()?, self.expect(":").and_then(|()| self.rest_of_line(Self::clause))?);
            self.function.landing_pads.push(pad);
        } else if self.keyword("statement") {
            self.statement()?;
        } else if self.keyword("kept") {
            let kept = self.rest_of_line(|parser| parser.expect("%").and_then(|()| parser.value()))?;
            self.function.kept.extend(kept);
        } else if self.keyword("wanted") {
            let wanted =
                self.rest_of_line(|parser| Ok((parser.expect("%").and_then(|()| parser.value())?, parser.block()?)))?;
            self.function.wanted.extend(wanted);
        } else if self.keyword("values") {
            self.rest_of_line(|parser| parser.expect("%").and_then(|()| parser.value_operand(Role::Def)))?;
        } else if self.keyword("variables") {
            self.rest_of_line(Self::variable)?;
        } else if self.keyword("entry-rules") {
            let rule = |word: &str| EntryRule::from_spelling(word.as_bytes());
            let rules = self.rest_of_line(|parser| Ok((parser.variable()?, parser.require("a rule", rule)?)))?;
            self.function.debug.entry_rules.extend(rules);
        } else if self.keyword("variable") {
            self.variable_address()?;
        } else if self.keyword("constant") {
            self.constant()?;
        } else if self.keyword("recipe") {
            self.named_recipe().map(|recipe| self.function.debug.recipes.push(recipe))?;
        } else if self.keyword("loaded") {
            self.named_recipe().map(|load| self.function.debug.loads.push(load))?;
        } else {
            return Err(self.error("a block"));
        }
        Ok(())
    }

    fn named_recipe(&mut self) -> Result<Recipe> {
        Ok(Recipe { value: self.expect("%").and_then(|()| self.value())?, expression: self.recipe()? })
    }

    fn frame_object(&mut self) -> Result<()> {
        let next = self.function.frame.objects.len();
        self.number_where("the next frame object's number", |&number: &usize| number == next)?;
        let kind = self.require("a kind of frame object", |word| FrameObjectKind::from_spelling(word.as_bytes()))?;
        let size = self.expect("size").and_then(|()| self.frame_bytes())?.into();
        let align = self.expect("align").and_then(|()| self.align())?;
        let offset = self.expect("offset").and_then(|()| self.number())?;
        self.function.frame.objects.push(FrameObject { kind, size, align, offset });
        Ok(())
    }

    fn frame_bytes(&mut self) -> Result<u32> {
        self.number_where("a size within the limit of a frame", |&bytes| u64::from(bytes) <= limits::FRAME_BYTES)
    }

    fn frame_setting(&mut self) -> Result<()> {
        let mut frame = std::mem::take(&mut self.function.frame);
        let mut settings = settings::of_frame(&mut frame).into_iter();
        match self.require("a setting of the frame", |word| settings.find(|row| row.0 == word))?.1 {
            Setting::Flag(is_set) => *is_set = true,
            Setting::Bytes(bytes) => *bytes = self.enclosed(Self::frame_bytes)?,
            Setting::Align(align) => *align = self.enclosed(Self::align)?,
            Setting::Registers(set) => {
                let registers = self.enclosed(|parser| parser.list(")", Self::register))?;
                *set = registers.into_iter().fold(RegisterSet::EMPTY, |set, register| set | register);
            }
            Setting::Signing(signing) => {
                let find = |word: &str| SIGNINGS.iter().find(|row| row.0 == word);
                *signing = self.enclosed(|parser| parser.require("'if-saved' or 'always'", find))?.1;
            }
        }
        drop(settings);
        self.function.frame = frame;
        Ok(())
    }

    fn clause(&mut self) -> Result<Clause> {
        let count = self.function.exception_types.len();
        let index = |parser: &mut Self| {
            parser.number_where("the index of an exception type", |&index: &u32| (index as usize) < count)
        };
        if self.keyword("catch") {
            self.enclosed(index).map(Clause::Catch)
        } else if self.keyword("filter") {
            self.enclosed(|parser| parser.list(")", index)).map(Clause::Filter)
        } else {
            self.require("a clause", |word| (word == "cleanup").then_some(Clause::Cleanup))
        }
    }

    fn statement(&mut self) -> Result<()> {
        let (next, offset) = (self.function.statements.len(), self.offset());
        self.number_where("the next statement's number", |&number: &usize| number == next)?;
        let (is_intel, template) = (self.keyword("intel"), self.string()?);
        self.accept(",");
        let arguments = self.rest_of_line(Self::argument)?;
        let code = StatementCode::default();
        self.function.statements.push(Statement { template, arguments, is_intel, offset, code });
        Ok(())
    }

    fn argument(&mut self) -> Result<Argument> {
        if self.keyword("operand") {
            self.enclosed(|parser| Ok(Argument::Operand(parser.number()?, parser.number()?)))
        } else if self.keyword("reserved") {
            self.enclosed(|parser| Ok(Argument::Reserved(parser.register()?, parser.number()?)))
        } else if self.keyword("float-stack") {
            self.enclosed(Self::number).map(Argument::FloatStack)
        } else if self.keyword("integer") {
            self.enclosed(Self::number).map(Argument::Integer)
        } else if self.keyword("symbol") {
            self.enclosed(Self::symbol).map(|(symbol, addend)| Argument::Symbol(symbol, addend))
        } else if self.keyword("exit") {
            self.enclosed(Self::number).map(Argument::Exit)
        } else {
            Err(self.error("an argument of the statement"))
        }
    }

    fn constant(&mut self) -> Result<()> {
        let (offset, id) = (self.offset(), self.instruction(0)?);
        match self.function.operands(&self.function.instructions[id]) {
            [result, rest @ ..]
                if let Some(value) = result.value().filter(|_| result.is_def())
                    && rest.iter().all(|operand| operand.value().is_none()) =>
            {
                self.function.values[value].constant = Some(id);
                Ok(())
            }
            _ => Err(Error::at(offset, "a constant must define one value, and read none")),
        }
    }
}
