//! Reads what the printer writes, a line at a time. [`check_input`](super::check_input) says whether it makes sense.

mod code;
mod debug;
mod tables;
mod words;

use std::ops::Range;

use hashbrown::HashMap;
use limpid_ir::{Error, GlobalId, Id, IndexVec, Label, Module, NodeId, Result, SourceOffset};

use super::print::global_name;
use crate::debug::{Variable, VariableId};
use crate::{Description, InstructionId, MCRegister, MachineBlock, MachineFunction, RegisterSet, Symbol, SymbolId};

/// Reads the node that is written in line at an offset in some text, and says where it ends.
pub type NodeReader = fn(&Module, &[u8], usize) -> Result<(NodeId, usize)>;

/// What the names in the functions of one module stand for.
pub struct Names {
    description: &'static Description,
    pub globals: HashMap<String, GlobalId>,
    /// With the size that each name implies.
    registers: HashMap<String, (MCRegister, u8)>,
    pub labels: HashMap<usize, Label>,
    pub read_node: NodeReader,
}

impl Names {
    /// It knows no labels, and reads no nodes.
    pub fn new(module: &Module, description: &'static Description) -> Names {
        let mut registers = HashMap::new();
        for register in RegisterSet::ALL.iter().chain(description.has_zero_register.then_some(MCRegister::ZERO)) {
            for bytes in [8, 4, 16] {
                let name = format!("${}", (description.register_name)(register, bytes));
                registers.entry(name).or_insert((register, bytes));
            }
        }
        Names {
            description,
            globals: module.globals.ids().map(|id| (global_name(module, id), id)).collect(),
            registers,
            labels: HashMap::new(),
            read_node: |_, _, offset| Err(Error::at(SourceOffset(offset as u32), "expected the number of a node")),
        }
    }
}

/// Where the parts of a function are in its text.
#[derive(Default)]
pub struct Places {
    pub function: SourceOffset,
    /// `None` for a number that no block has.
    pub blocks: IndexVec<MachineBlock, Option<SourceOffset>>,
    pub instructions: IndexVec<InstructionId, SourceOffset>,
    pub variables: IndexVec<VariableId, SourceOffset>,
}

/// Parses text that holds one function of `module`.
pub fn parse_function(text: &str, module: &Module, description: &'static Description) -> Result<MachineFunction> {
    read_function(text, 0..text.len(), module, &Names::new(module, description)).map(|(function, _)| function)
}

/// Parses the function in these lines of `text`.
pub fn read_function(
    text: &str,
    lines: Range<usize>,
    module: &Module,
    names: &Names,
) -> Result<(MachineFunction, Places)> {
    let mut parser = Parser {
        text,
        rest: &text[lines.start..lines.start],
        module,
        names,
        function: MachineFunction::new(GlobalId::FIRST, names.description),
        places: Places::default(),
        index_limit: lines.len() + (1 << 16),
        order: Vec::new(),
        targets: Vec::new(),
        position: 0,
        previous_position: None,
        symbols: HashMap::new(),
        literals: HashMap::new(),
        variables: HashMap::new(),
        nodes: HashMap::new(),
    };
    let mut lines = text[lines].lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(';'));
    parser.rest = lines.next().unwrap_or(parser.rest);
    let is_placed = parser.whole_line(Parser::header)?;
    loop {
        parser.rest =
            lines.next().ok_or_else(|| Error::at(parser.places.function, "the function has no closing '}'"))?;
        if !parser.whole_line(Parser::line)? {
            break;
        }
    }
    if let Some(extra) = lines.next() {
        parser.rest = extra;
        return Err(parser.error("'function' or '---'"));
    }
    parser.finish(is_placed)
}

struct Parser<'a> {
    text: &'a str,
    /// What is left of the current line.
    rest: &'a str,
    module: &'a Module,
    names: &'a Names,
    function: MachineFunction,
    places: Places,
    /// What the length of the text can account for, so that a typing mistake cannot exhaust memory.
    index_limit: usize,
    /// The blocks so far. The last is being read.
    order: Vec<MachineBlock>,
    /// The blocks that control goes to, which must be defined.
    targets: Vec<(MachineBlock, SourceOffset)>,
    /// That of the next record or instruction.
    position: u32,
    /// That of the line before, if it is an instruction.
    previous_position: Option<u32>,
    symbols: HashMap<(Symbol, i64), SymbolId>,
    literals: HashMap<crate::Literal, u32>,
    variables: HashMap<Variable, VariableId>,
    /// Nodes that are written in line are the same if their text is.
    nodes: HashMap<&'a str, NodeId>,
}

impl Parser<'_> {
    fn whole_line<T>(&mut self, read: fn(&mut Self) -> Result<T>) -> Result<T> {
        let result = read(self)?;
        if self.is_at_end() { Ok(result) } else { Err(self.error("the end of the line")) }
    }

    /// Returns whether the blocks are in the order of their addresses.
    fn header(&mut self) -> Result<bool> {
        self.places.function = self.offset();
        self.require("'function'", |word| (word == "function").then_some(()))?;
        self.function.id = self.global()?;
        self.function.is_allocated = self.keyword("allocated");
        let is_placed = self.keyword("placed");
        self.expect("{").map(|()| is_placed)
    }

    /// Returns whether more lines follow.
    fn line(&mut self) -> Result<bool> {
        if self.accept("}") {
            return Ok(false);
        } else if self.rest.starts_with("bb.") {
            self.block_header()?;
        } else if !self.order.is_empty() {
            self.block_item()?;
        } else {
            self.table()?;
        }
        Ok(true)
    }

    fn finish(mut self, is_placed: bool) -> Result<(MachineFunction, Places)> {
        if let Some((block, offset)) = self.targets.iter().find(|target| self.places.blocks[target.0].is_none()) {
            return Err(Error::at(*offset, format!("'bb.{}' is used but never defined", block.index())));
        }
        self.function.landing_pads.sort_by_key(|pad| pad.0);
        if is_placed {
            self.order.retain(|&block| self.function.blocks[block].forwards_to.is_none());
            self.function.layout = self.order;
        }
        Ok((self.function, self.places))
    }
}
