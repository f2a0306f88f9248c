//! Reads what the printer writes: blocks, instructions, frame objects and all debug information.
//!
//! The text does not carry what only later passes need, such as the frame's flags and the jump tables.

use std::str::FromStr;

use limpid_ir::expression::Fragment;
use limpid_ir::metadata::NodeKind;
use limpid_ir::{Align, Error, GlobalId, Id, Label, List, Module, NodeId, Result, SourceOffset};

use super::print::global_name;
use crate::debug::{
    MachineRecord, Operator, Recipe, Record, Step, Variable, VariableAddress, VariableDbgInfo, VariableId,
};
use crate::*;

/// Parses one function of `module`.
pub fn parse_function(text: &str, module: &Module, description: &'static Description) -> Result<MachineFunction> {
    let function = MachineFunction::new(GlobalId::FIRST, description);
    let mut parser = Parser { text, rest: "", module, function, block: None, position: 0 };
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && *line != "}") {
        parser.rest = line;
        parser.line()?;
        if !parser.rest.is_empty() {
            return Err(parser.error("the end of the line"));
        }
    }
    Ok(parser.function)
}

struct Parser<'a> {
    text: &'a str,
    /// What is left of the current line.
    rest: &'a str,
    module: &'a Module,
    function: MachineFunction,
    block: Option<MachineBlock>,
    position: u32,
}

impl<'a> Parser<'a> {
    fn error(&self, expected: &str) -> Error {
        Error::at(
            SourceOffset((self.rest.as_ptr().addr() - self.text.as_ptr().addr()) as u32),
            format!("expected {expected}"),
        )
    }

    fn accept(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).inspect(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn expect(&mut self, prefix: &str) -> Result<()> {
        if self.accept(prefix) { Ok(()) } else { Err(self.error(&format!("'{prefix}'"))) }
    }

    /// Takes the next word, if `read` makes something of it.
    fn word<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let length = match self.rest.strip_prefix("@\"") {
            Some(quoted) => quoted.find('"')? + 3,
            None => self.rest.find([' ', ',', '(', ')', ':']).unwrap_or(self.rest.len()),
        };
        read(&self.rest[..length]).inspect(|_| self.rest = self.rest[length..].trim_start())
    }

    fn require<T>(&mut self, expected: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        self.word(read).ok_or_else(|| self.error(expected))
    }

    fn number<T: FromStr>(&mut self) -> Result<T> {
        self.require("a number", |word| word.parse().ok())
    }

    fn hexadecimal(&mut self) -> Result<u128> {
        self.require("a hexadecimal number", |word| u128::from_str_radix(word.strip_prefix("0x")?, 16).ok())
    }

    /// An index that the length of the text can account for, so that a typing mistake cannot exhaust memory.
    fn index<I: Id>(&mut self) -> Result<I> {
        let limit = self.text.len() + (1 << 16);
        self.require("an index", |word| word.parse().ok().filter(|&index| index < limit).map(I::new))
    }

    fn list<T>(&mut self, ends: impl Fn(&str) -> bool, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !ends(self.rest) {
            items.push(item(self)?);
            self.accept(",");
        }
        Ok(items)
    }

    fn line(&mut self) -> Result<()> {
        if self.accept("function ") {
            self.function.id = self.global()?;
            self.function.is_allocated = self.accept("allocated");
            self.expect("{")
        } else if self.accept("frame.") {
            self.frame_object()
        } else if self.accept("variable ") {
            let (variable, fragment) = self.variable(NodeKind::LocalVariable)?;
            let address = match self.accept("entry-value") {
                true => VariableAddress::EntryValue(self.register()?.0),
                false => self.expect("stack-slot").and_then(|()| self.frame_index()).map(VariableAddress::StackSlot)?,
            };
            let expression = self.steps()?;
            self.function.debug.variable_info.push(VariableDbgInfo { variable, fragment, address, expression });
            Ok(())
        } else if self.accept("constant ") {
            let instruction = self.instruction()?;
            let result = self.function.operands(&instruction).first().and_then(|result| result.value());
            let result = result.ok_or_else(|| self.error("a constant with a result"))?;
            self.function.values[result].constant = Some(self.function.instructions.push(instruction));
            Ok(())
        } else if self.accept("recipe %") {
            let recipe = Recipe { value: self.value()?, expression: self.steps()? };
            self.function.debug.recipes.push(recipe);
            Ok(())
        } else if self.rest.starts_with("bb.") {
            self.block_header()
        } else {
            self.block_item()
        }
    }

    fn frame_object(&mut self) -> Result<()> {
        let next = self.function.frame.objects.len();
        self.require("the next frame object's number", |word| (word.parse() == Ok(next)).then_some(()))?;
        let kind = self.require("a kind of frame object", |word| FrameObjectKind::from_spelling(word.as_bytes()))?;
        let size = self.expect("size").and_then(|()| self.number())?;
        let align: u32 = self.expect("align").and_then(|()| self.number())?;
        let offset = self.expect("offset").and_then(|()| self.number())?;
        self.function.frame.objects.push(FrameObject { kind, size, align: Align::of(align.into()), offset });
        Ok(())
    }

    fn block_name(&mut self) -> Result<MachineBlock> {
        let block = self.expect("bb.").and_then(|()| self.index())?;
        self.function.blocks.grow_to(block);
        self.expect("(").map(|()| block)
    }

    fn block_header(&mut self) -> Result<()> {
        let block = self.block_name()?;
        let parameters = self.list(|rest| rest.starts_with(')'), |parser| parser.operand(Role::Def))?;
        self.expect("):")?;
        self.accept("->");
        let successors = self.list(str::is_empty, |parser| {
            let successor = Successor { block: parser.block_name()?, weight: parser.number()? };
            parser.expect(")").map(|()| successor)
        })?;
        self.function.set_successors(block, successors);
        self.function.set_instructions(block, []);
        self.position += 1;
        self.function.blocks[block].parameters = List::append(&mut self.function.operands, parameters);
        self.function.blocks[block].positions = List { start: self.position, length: 1 };
        self.block = Some(block);
        Ok(())
    }

    fn block_item(&mut self) -> Result<()> {
        let block = self.block.ok_or_else(|| self.error("a block"))?;
        let kind = if self.accept("DBG_INSTR_REF") {
            let (variable, fragment) = self.variable(NodeKind::LocalVariable)?;
            MachineRecord::InstrRef { variable, fragment, expression: self.expect(",").and_then(|()| self.steps())? }
        } else if self.accept("DBG_PHI") {
            let (register, bytes) = self.register()?;
            MachineRecord::Phi { register, bytes, value: self.expect(",").and_then(|()| self.value())? }
        } else if self.accept("DBG_LABEL") {
            MachineRecord::Label(self.variable(NodeKind::Label)?.0)
        } else {
            let instruction = self.instruction()?;
            self.function.instructions.push(instruction);
            self.position += 1;
            let data = &mut self.function.blocks[block];
            (data.instructions.length, data.positions.length) =
                (data.instructions.length + 1, data.positions.length + 1);
            return Ok(());
        };
        self.function.debug.records.push(Record { position: self.position, kind });
        Ok(())
    }

    fn instruction(&mut self) -> Result<MachineInstruction> {
        let mut operands = Vec::new();
        if self.rest.contains(" = ") {
            operands = self.list(|rest| rest.starts_with('='), |parser| parser.operand(Role::Def))?;
            self.expect("=")?;
        }
        let mut rows = generic::OPCODES.iter().chain(self.function.description.opcodes);
        let (opcode, size) = self.require("an opcode", |word| {
            let (name, size) = word.split_once('.').unwrap_or((word, "0"));
            Some((Opcode(rows.position(|row| row.name == name)? as u16), size.parse().ok()?))
        })?;
        operands
            .extend(self.list(|rest| rest.is_empty() || rest.starts_with("!dbg"), |parser| parser.operand(Role::Use))?);
        let location = if self.accept("!dbg") { Some(self.node(NodeKind::Location)?) } else { None };
        let operands = List::append(&mut self.function.operands, operands);
        Ok(MachineInstruction { opcode, size, operands, position: self.position, location })
    }

    fn operand(&mut self, usual_role: Role) -> Result<Operand> {
        let role = self.word(|word| Role::from_spelling(word.as_bytes())).unwrap_or(usual_role);
        if self.accept("%") {
            return self.value_operand(role);
        } else if self.accept("_") {
            return Ok(Operand::None);
        } else if self.rest.starts_with('$') {
            return Ok(Operand::Physical(self.register()?.0));
        } else if self.rest.starts_with("frame.") {
            return self.frame_index().map(Operand::Frame);
        }
        let operand = if self.accept("address(") {
            let (offset, shift) = (self.number()?, self.word(|word| word.parse().ok()).unwrap_or(0));
            Operand::Memory {
                offset,
                shift,
                extension: self.word(|word| IndexExtension::from_spelling(word.as_bytes())).unwrap_or_default(),
            }
        } else if self.accept("condition(") {
            Operand::Condition(self.number()?)
        } else if self.accept("passed(") {
            Operand::Passed(self.value()?)
        } else if self.accept("clobbers(") {
            Operand::Clobbers(
                self.require("a bank", |word| Bank::from_spelling(word.as_bytes()))?,
                self.hexadecimal()? as u32,
            )
        } else if self.accept("symbol(") {
            let symbol = (self.symbol()?, self.word(|word| word.parse().ok()).unwrap_or(0));
            Operand::Symbol(self.function.symbols.push(symbol))
        } else {
            return self.require("an operand", |word| word.parse().ok()).map(Operand::Immediate);
        };
        self.expect(")").map(|()| operand)
    }

    fn value_operand(&mut self, role: Role) -> Result<Operand> {
        let value = self.value()?;
        let mut operand = Operand::new(value, role, MCRegister::NONE);
        while self.accept(":") {
            if let Some(class) = self.word(|word| RegisterClass::from_spelling(word.as_bytes())) {
                self.function.values[value].class = class;
            } else if self.rest.starts_with('$') {
                operand = Operand::new(value, role, self.register()?.0);
            } else {
                self.function.values[value].slot = Some(self.frame_index()?);
                operand = Operand::Spilled { value, is_def: role.is_def() };
            }
        }
        Ok(operand)
    }

    fn value(&mut self) -> Result<VReg> {
        let value: VReg = self.index()?;
        while self.function.values.len() <= value.index() {
            self.function.new_value(RegisterClass::General64);
        }
        Ok(value)
    }

    fn symbol(&mut self) -> Result<Symbol> {
        Ok(if self.accept("start") {
            Symbol::Definition(self.function.id)
        } else if self.accept("tables") {
            Symbol::FunctionData(self.function.id)
        } else if self.accept("runtime ") {
            let name = self.require("a name", Some)?;
            self.function.external(name)
        } else if self.accept("label ") {
            Symbol::Label(self.index::<Label>()?)
        } else if self.accept("literal ") {
            let literal = Literal { size: self.number()?, bits: self.hexadecimal()? };
            self.function.literals.push(literal);
            Symbol::Literal(self.function.literals.len() as u32 - 1)
        } else {
            Symbol::Global(self.global()?)
        })
    }

    fn global(&mut self) -> Result<GlobalId> {
        let module = self.module;
        self.require("a global of the module", |word| module.globals.ids().find(|&id| global_name(module, id) == word))
    }

    fn frame_index(&mut self) -> Result<FrameIndex> {
        let count = self.function.frame.objects.len();
        self.require("a frame object", |word| {
            word.strip_prefix("frame.")?.parse().ok().filter(|&index| index < count).map(FrameIndex::new)
        })
    }

    /// A register, and the size that its name implies.
    fn register(&mut self) -> Result<(MCRegister, u8)> {
        let name_of = self.function.description.register_name;
        let mut named = RegisterSet::ALL
            .iter()
            .chain([MCRegister::ZERO])
            .flat_map(|register| [8, 4, 16, 2, 1].map(|bytes| (register, bytes)));
        self.require("a register", |word| {
            named.find(|&(register, bytes)| word.strip_prefix('$') == Some(&name_of(register, bytes)))
        })
    }

    fn node(&mut self, kind: NodeKind) -> Result<NodeId> {
        let metadata = &self.module.metadata;
        self.require(&format!("the number of a {kind}"), |word| {
            let number = word.strip_prefix('!')?.parse().ok().filter(|&number| number < metadata.number_limit())?;
            Some(NodeId::new(number)).filter(|&id| metadata.node(id).kind() == kind)
        })
    }

    fn variable(&mut self, kind: NodeKind) -> Result<(VariableId, Option<Fragment>)> {
        let node = self.node(kind)?;
        let inlined_at = if self.accept("inlined-at") { Some(self.node(NodeKind::Location)?) } else { None };
        let fragment = if self.accept("fragment") {
            Some(Fragment { offset: self.number()?, size: self.number()? })
        } else {
            None
        };
        let (variable, variables) = (Variable { node, inlined_at }, &mut self.function.debug.variables);
        let known = variables.iter().position(|&other| other == variable).map(VariableId::new);
        Ok((known.unwrap_or_else(|| variables.push(variable)), fragment))
    }

    fn steps(&mut self) -> Result<List> {
        self.expect("(")?;
        let steps = self.list(|rest| rest.starts_with(')'), Self::step)?;
        self.expect(")").map(|()| List::append(&mut self.function.debug.steps, steps))
    }

    fn step(&mut self) -> Result<Step> {
        if self.accept("dbg-instr-ref(") {
            return self.value().and_then(|value| self.expect(")").map(|()| Step::Value(value)));
        } else if self.accept("entry(") {
            return self.register().and_then(|(register, _)| self.expect(")").map(|()| Step::EntryValue(register)));
        }
        match self.rest.as_bytes() {
            [b'$', ..] => Ok(Step::Register(self.register()?.0)),
            [b'@', ..] => self.global().map(Step::Global),
            [b'f', ..] => self.frame_index().map(Step::Frame),
            _ => self.require("a step of an expression", |word| match word.split_once('.') {
                Some(("const", value)) => value.parse().ok().map(|value: i64| Step::Constant(value as u64)),
                Some(("cfa", offset)) => offset.parse().ok().map(Step::CallFrame),
                Some(("load", bytes)) => bytes.parse().ok().map(Step::Load),
                Some(("zext", bits)) => bits.parse().ok().map(Step::ZeroExtend),
                Some(("sext", bits)) => bits.parse().ok().map(Step::SignExtend),
                _ if word == "in-memory" => Some(Step::InMemory),
                _ => Operator::from_spelling(word.as_bytes()).map(Step::Apply),
            }),
        }
    }
}
