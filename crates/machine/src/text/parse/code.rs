//! Blocks, instructions and operands.

use limpid_ir::metadata::NodeKind;
use limpid_ir::{Error, Id, Label, List, Result};

use super::Parser;
use crate::debug::Record;
use crate::text::settings;
use crate::{
    Bank, FrameObjectKind, IndexExtension, InstructionId, Literal, MCRegister, MachineInstruction, Opcode, Operand,
    RegisterClass, Role, Successor, Symbol,
};

impl Parser<'_> {
    pub fn block_header(&mut self) -> Result<()> {
        let (offset, block) = (self.offset(), self.block()?);
        if self.places.blocks[block].replace(offset).is_some() {
            return Err(Error::at(offset, format!("'bb.{}' is defined twice", block.index())));
        }
        let parameters = self.enclosed(|parser| parser.list(")", |parser| parser.operand(Role::Def)))?;
        let mut data = self.function.blocks[block];
        while !self.accept(":") {
            if self.keyword("forwards-to") {
                data.forwards_to = Some(self.target()?);
            } else if self.keyword("copy-of") {
                data.copy_of = Some(self.block()?);
            } else {
                let mut flags = settings::of_block(&mut data).into_iter();
                *self.require("':'", |word| flags.find(|row| row.0 == word))?.1 = true;
            }
        }
        self.accept("->");
        let successors = self
            .rest_of_line(|parser| Ok(Successor { block: parser.target()?, weight: parser.enclosed(Self::number)? }))?;

        // The parameters have a position of their own, which is before any record's.
        data.positions = List { start: self.position + 1, length: 1 + u32::from(!parameters.is_empty()) };
        (self.position, self.previous_position) = (data.positions.end() - 1, None);
        data.parameters = List::append(&mut self.function.operands, parameters);
        self.function.blocks[block] = data;
        self.function.set_successors(block, successors);
        self.function.set_instructions(block, []);
        self.order.push(block);
        Ok(())
    }

    pub fn block_item(&mut self) -> Result<()> {
        if let Some(kind) = self.record()? {
            self.function.debug.records.push(Record { position: self.position, kind });
            self.previous_position = None;
            return Ok(());
        }
        let position = self.previous_position.filter(|_| self.accept("&")).unwrap_or(self.position);
        self.instruction(position)?;
        (self.position, self.previous_position) = (position + 1, Some(position));
        let data = &mut self.function.blocks[*self.order.last().expect("a block has begun")];
        data.instructions.length += 1;
        data.positions.length = self.position + 1 - data.positions.start;
        Ok(())
    }

    pub fn instruction(&mut self, position: u32) -> Result<InstructionId> {
        self.places.instructions.push(self.offset());
        let mut operands = Vec::new();
        if self.rest.starts_with(|first: char| first == '%' || first.is_ascii_lowercase()) {
            operands = self.list("=", |parser| parser.operand(Role::Def))?;
            self.expect("=")?;
        }
        let mut rows = self.function.description.opcodes.iter();
        let (opcode, size) = self.require("an opcode", |word| {
            let (name, size) = word.split_once('.').unwrap_or((word, "0"));
            Some((Opcode(rows.position(|row| row.name == name)? as u16), size.parse().ok()?))
        })?;
        operands.extend(self.list("!dbg", |parser| parser.operand(Role::Use))?);
        let location = self.accept("!dbg").then(|| self.node(&[NodeKind::Location])).transpose()?;
        let operands = List::append(&mut self.function.operands, operands);
        Ok(self.function.instructions.push(MachineInstruction { opcode, size, operands, position, location }))
    }

    fn operand(&mut self, usual_role: Role) -> Result<Operand> {
        let role = self.word(|word| Role::from_spelling(word.as_bytes())).unwrap_or(usual_role);
        if self.accept("%") {
            self.value_operand(role)
        } else if self.keyword("_") {
            Ok(Operand::None)
        } else if self.rest.starts_with('$') {
            self.register().map(Operand::Physical)
        } else if self.rest.starts_with("frame.") {
            self.frame_index().map(Operand::Frame)
        } else if self.keyword("address") {
            self.enclosed(|parser| {
                let offset = parser.number()?;
                let shift = parser.word(|word| word.parse().ok().filter(|&shift| shift <= 4)).unwrap_or(0);
                let extension = parser.word(|word| IndexExtension::from_spelling(word.as_bytes())).unwrap_or_default();
                Ok(Operand::Memory { offset, shift, extension })
            })
        } else if self.keyword("condition") {
            self.enclosed(Self::number).map(Operand::Condition)
        } else if self.keyword("passed") {
            self.enclosed(Self::value).map(Operand::Passed)
        } else if self.keyword("clobbers") {
            self.enclosed(|parser| {
                let bank = parser.require("a bank", |word| Bank::from_spelling(word.as_bytes()))?;
                Ok(Operand::Clobbers(bank, parser.hexadecimal()?))
            })
        } else if self.keyword("symbol") {
            let symbol = self.enclosed(Self::symbol)?;
            Ok(Operand::Symbol(*self.symbols.entry(symbol).or_insert_with(|| self.function.symbols.push(symbol))))
        } else {
            self.require("an operand", |word| word.parse().ok()).map(Operand::Immediate)
        }
    }

    /// What follows a `%`.
    pub fn value_operand(&mut self, role: Role) -> Result<Operand> {
        let value = self.value()?;
        let mut operand = Operand::new(value, role, MCRegister::NONE);
        while self.accept(":") {
            let offset = self.offset();
            if let Some(class) = self.word(|word| RegisterClass::from_spelling(word.as_bytes())) {
                self.function.values[value].class = class;
            } else if self.rest.starts_with("frame.") {
                let slot = self.frame_index()?;
                if self.function.frame.objects[slot].kind != FrameObjectKind::Spill {
                    return Err(Error::at(offset, "a value can be only in a spill slot"));
                } else if self.function.values[value].slot.replace(slot).is_some_and(|known| known != slot) {
                    return Err(Error::at(offset, "the value already has another slot"));
                }
                operand = Operand::Spilled { value, is_def: role.is_def() };
            } else {
                operand = Operand::new(value, role, self.register()?);
            }
        }
        Ok(operand)
    }

    /// With its addend.
    pub fn symbol(&mut self) -> Result<(Symbol, i64)> {
        let symbol = if self.keyword("start") {
            Symbol::Definition(self.function.id)
        } else if self.keyword("tables") {
            Symbol::FunctionData(self.function.id)
        } else if self.keyword("runtime") {
            let name = self.require("a name", |word| Some(word).filter(|word| !word.is_empty()))?;
            self.function.external(name)
        } else if self.keyword("label") {
            Symbol::Label(self.label()?)
        } else if self.keyword("literal") {
            Symbol::Literal(self.literal()?)
        } else {
            Symbol::Global(self.global()?)
        };
        Ok((symbol, self.word(|word| word.parse().ok()).unwrap_or(0)))
    }

    pub fn label(&mut self) -> Result<Label> {
        let names = self.names;
        self.require("a label of the module", |word| names.labels.get(&word.parse::<usize>().ok()?).copied())
    }

    /// Its index among the function's.
    pub fn literal(&mut self) -> Result<u32> {
        let size = self.number_where("a size of 4, 8 or 16", |size| [4, 8, 16].contains(size))?;
        let (literal, literals) = (Literal { size, bits: self.hexadecimal()? }, &mut self.function.literals);
        Ok(*self.literals.entry(literal).or_insert_with(|| {
            literals.push(literal);
            literals.len() as u32 - 1
        }))
    }
}
