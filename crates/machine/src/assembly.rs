//! Inline assembly: its statements, each target's syntax for operands, and the text that the assembler is given.
//!
//! Selection turns a statement's operands into those of an `ASSEMBLY` instruction. Once they have registers and the
//! frame is laid out, [`render`] writes the text, and the assembler's result comes back as the statement's `code`.

use std::fmt::Write;

use limpid_ir::{Align, Error, GlobalId, Id, Linkage, Module, Result, SourceOffset};

use crate::{
    Address, Blob, InstructionId, MCRegister, MachineBlock, MachineFunction, MachineInstruction, Operand, RegisterSet,
    Symbol, generic,
};

#[derive(Clone, Debug)]
pub struct Statement {
    /// In LLVM's form, where `$0` and `${0:w}` name arguments. Empty if it has no code, and so needs no assembler.
    pub template: String,
    pub arguments: Vec<Argument>,
    pub is_intel: bool,
    pub offset: SourceOffset,
    pub code: StatementCode,
}

#[derive(Clone, Debug, Default)]
pub struct StatementCode {
    pub text: Blob,
    pub align: Align,
}

/// What a template's `$N` stands for.
#[derive(Clone, Copy, Debug)]
pub enum Argument {
    /// The register, slot or address at this index among the instruction's operands, and the size of its value.
    Operand(usize, u8),
    /// A register that is never allocated.
    Reserved(MCRegister, u8),
    /// This many below the top of the x87 stack.
    FloatStack(u8),
    Integer(i64),
    Symbol(Symbol, i64),
    /// The successor after this many that the statement may jump to.
    Exit(u32),
}

/// What one letter of a constraint allows.
#[derive(Clone, Copy)]
pub enum Choice {
    Registers(RegisterSet),
    Memory,
    /// A constant that passes this test, given its value and its width.
    Integer(fn(i64, u32) -> bool),
    Symbol,
    /// Any constant, symbols included.
    Constant,
    /// A place on the x87 stack: this one, or else any.
    FloatStack(Option<u8>),
    /// A register that Limpid keeps nothing in, which can therefore be overwritten but cannot hold an operand.
    Foreign,
}

/// An argument whose place is known.
pub enum Placed {
    Register(MCRegister, u8),
    FloatStack(u8),
    Memory(MCRegister, i64),
    /// The memory at a symbol, whose text includes its addend.
    SymbolMemory(String),
    Integer(i64),
    Symbol(String),
}

/// A target's assembly language.
pub trait Syntax: Sync {
    /// What a constraint's code allows, such as `r`, or `{rax}` with its braces.
    fn choice(&self, code: &str) -> Option<Choice>;

    /// A template that sets the register argument `index` to whether a condition, such as `nz`, holds.
    fn flag_output(&self, condition: &str, index: usize) -> String;

    /// A template that copies one general register argument to another.
    fn copy(&self, to: usize, from: usize) -> String;

    /// A template that pushes a memory argument of this size onto the x87 stack, or pops that into it or into nothing.
    fn float_stack_transfer(&self, _pops: bool, _memory: Option<(usize, u8)>) -> String {
        unreachable!("no constraint of the target names an x87 stack")
    }

    /// Whether a memory argument can be more than a register.
    fn folds_addresses(&self) -> bool;

    /// The register and offset by which a frame object's address is found.
    fn frame_address(&self, function: &MachineFunction, address: &Address) -> (MCRegister, i64);

    /// The text of an argument, unless it cannot have this modifier.
    fn argument(&self, argument: &Placed, modifier: Option<char>, is_intel: bool) -> Option<String>;

    /// What starts a comment that runs to the end of the line, beside `//`.
    fn comment_start(&self) -> Option<char>;

    /// Directives that select a dialect, and allow every instruction.
    fn preamble(&self, is_intel: bool) -> &'static str;
}

/// The index of an `ASSEMBLY` instruction's statement.
pub fn index_of(function: &MachineFunction, instruction: &MachineInstruction) -> u32 {
    function.operands(instruction)[0].immediate() as u32
}

/// The `ASSEMBLY` instructions that have a template, in the order of their addresses.
pub fn instructions(function: &MachineFunction) -> impl Iterator<Item = (MachineBlock, InstructionId)> {
    let blocks = if function.statements.is_empty() { &[] } else { &function.layout[..] };
    blocks.iter().flat_map(|&block| function.instruction_ids(block).map(move |id| (block, id))).filter(|&(_, id)| {
        let instruction = &function.instructions[id];
        matches!(instruction.opcode, generic::ASSEMBLY | generic::ASSEMBLY_BRANCH)
            && !function.statements[index_of(function, instruction) as usize].template.is_empty()
    })
}

/// Identifies a statement within its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StatementId {
    pub function: GlobalId,
    pub index: u32,
}

/// A statement, ready for the assembler.
#[derive(Clone, Debug)]
pub struct Rendered {
    pub id: StatementId,
    pub text: String,
    pub is_intel: bool,
    pub offset: SourceOffset,
}

/// What the assembler knows by a made-up name, since it has none that would survive in an object file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StandIn {
    Global(GlobalId),
    Label(limpid_ir::Label),
    Statement(StatementId),
    /// Where a statement jumps to.
    Exit(StatementId, u32),
}

impl StandIn {
    pub fn name(self) -> String {
        match self {
            StandIn::Global(global) => format!("limpid.global.{}", global.index()),
            StandIn::Label(label) => format!("limpid.label.{}", label.index()),
            StandIn::Statement(id) => format!("limpid.statement.{}.{}", id.function.index(), id.index),
            StandIn::Exit(id, exit) => format!("limpid.exit.{}.{}.{exit}", id.function.index(), id.index),
        }
    }

    pub fn from_name(module: &Module, name: &[u8]) -> Option<StandIn> {
        let mut words = std::str::from_utf8(name).ok()?.strip_prefix("limpid.")?.split('.');
        let kind = words.next()?;
        let numbers: Vec<u32> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
        let global = |number: u32| ((number as usize) < module.globals.len()).then(|| GlobalId::new(number as usize));
        Some(match (kind, &numbers[..]) {
            ("global", &[number]) => StandIn::Global(global(number)?),
            ("label", &[number]) if (number as usize) < module.labels.len() => StandIn::Label(Id::new(number as usize)),
            ("statement", &[function, index]) => StandIn::Statement(StatementId { function: global(function)?, index }),
            ("exit", &[function, index, exit]) => {
                StandIn::Exit(StatementId { function: global(function)?, index }, exit)
            }
            _ => return None,
        })
    }
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '.' | '$')
}

/// A global's name for the assembler. One that could be taken for anything else gets a stand-in.
pub fn global_name(module: &Module, id: GlobalId) -> String {
    let global = &module.globals[id];
    let name = match global.name.strip_prefix(&[1]) {
        Some(verbatim) => String::from_utf8_lossy(verbatim),
        None if module.triple.is_apple() => format!("_{}", global.display_name()).into(),
        None => global.display_name(),
    };
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(is_name_character);
    let is_own = is_plain && !global.is_numbered && global.linkage != Linkage::Private;
    if is_own { name.into_owned() } else { StandIn::Global(id).name() }
}

/// The text without its comments, in which assemblers differ. Its lines stay where they are.
pub fn strip_comments(module: &Module, text: &str, syntax: &dyn Syntax) -> String {
    // Apple's AArch64 dialect starts comments with `;`, and so separates statements with `%%`.
    let has_semicolon_comments = module.triple.is_apple() && syntax.comment_start().is_none();
    let comment_start = if has_semicolon_comments { Some(';') } else { syntax.comment_start() };
    let (mut stripped, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(first) = rest.chars().next() {
        let through = |end: &str, from: usize| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
        let (length, is_comment) = match first {
            '/' if rest.starts_with("/*") => (through("*/", 2), true),
            _ if rest.starts_with("//") || Some(first) == comment_start => (through("\n", 1), true),
            '%' if has_semicolon_comments && rest.starts_with("%%") => {
                stripped.push(';');
                rest = &rest[2..];
                continue;
            }
            '"' => {
                let mut is_escaped = false;
                let closes = |character| {
                    !std::mem::replace(&mut is_escaped, false) && {
                        is_escaped = character == '\\';
                        character == '"'
                    }
                };
                (rest[1..].find(closes).map_or(rest.len(), |at| at + 2), false)
            }
            '\'' if rest.as_bytes().get(2) == Some(&b'\'') => (3, false),
            _ => (first.len_utf8(), false),
        };
        let (piece, after) = rest.split_at(length);
        match is_comment {
            true => stripped.extend(std::iter::once(" ").chain(piece.matches('\n'))),
            false => stripped.push_str(piece),
        }
        rest = after;
    }
    stripped
}

/// The statements of a function that is laid out.
pub fn render(module: &Module, function: &MachineFunction) -> Result<Vec<Rendered>> {
    let rendered = instructions(function).map(|(_, instruction)| {
        let instruction = &function.instructions[instruction];
        let id = StatementId { function: function.id, index: index_of(function, instruction) };
        let statement @ &Statement { is_intel, offset, .. } = &function.statements[id.index as usize];
        let renderer = Renderer { module, function, operands: function.operands(instruction), statement, id };
        let text = renderer.expand().map_err(|problem| Error::at(offset, format!("the inline assembly {problem}")))?;
        Ok(Rendered { id, text: strip_comments(module, &text, function.description.syntax), is_intel, offset })
    });
    rendered.collect()
}

struct Renderer<'a> {
    module: &'a Module,
    function: &'a MachineFunction,
    operands: &'a [Operand],
    statement: &'a Statement,
    id: StatementId,
}

impl Renderer<'_> {
    fn expand(&self) -> Result<String, String> {
        let (mut text, mut rest) = (String::new(), self.statement.template.as_str());
        // Within `$(`, `$|` and `$)`, the number of the dialect whose text this is.
        let mut variant = None;
        while !rest.is_empty() {
            let is_active = variant.is_none_or(|variant| variant == usize::from(self.statement.is_intel));
            let (plain, escape) = rest.split_at(rest.find('$').unwrap_or(rest.len()));
            text.push_str(if is_active { plain } else { "" });
            let Some(escape) = escape.strip_prefix('$') else { break };
            let length = match escape.chars().next() {
                Some('{') => escape.find('}').ok_or("has an operand without its '}'")? + 1,
                Some('0'..='9') => escape.find(|next: char| !next.is_ascii_digit()).unwrap_or(escape.len()),
                Some('$' | '(' | '|' | ')') => 1,
                _ => return Err("has a '$' that names no operand".to_owned()),
            };
            rest = &escape[length..];
            match escape[..length].trim_matches(['{', '}']) {
                "(" => variant = Some(0),
                "|" if variant.is_some() => variant = variant.map(|number| number + 1),
                ")" if variant.is_some() => variant = None,
                _ if !is_active => {}
                "|" => text.push('|'),
                ")" => text.push('}'),
                "$" => text.push_str(if self.statement.is_intel { "" } else { "$" }),
                ":uid" => _ = write!(text, "{}{:06}", self.id.function.index() + 1, self.id.index),
                ":comment" => text.push_str("//"),
                ":private" => text.push_str(".L"),
                name => text += &self.argument(name).ok_or_else(|| format!("has the invalid operand '${{{name}}}'"))?,
            }
        }
        Ok(text)
    }

    fn argument(&self, name: &str) -> Option<String> {
        let (number, modifier) = match name.split_once(':') {
            Some((number, modifier)) => (number, Some(modifier.parse().ok()?)),
            None => (name, None),
        };
        let syntax = self.function.description.syntax;
        let placed = match *self.statement.arguments.get(number.parse::<usize>().ok()?)? {
            Argument::Operand(index, bytes) => match Address::from_operands(&self.operands[index..]) {
                None => Placed::Register(self.operands[index].register()?, bytes),
                Some(Address { base: Operand::Symbol(symbol), offset, .. }) => {
                    Placed::SymbolMemory(self.symbol(self.function.symbols[symbol].0, offset.into())?)
                }
                Some(address) => {
                    let based = address.base.register().map(|base| (base, address.offset.into()));
                    let (base, offset) = based.unwrap_or_else(|| syntax.frame_address(self.function, &address));
                    Placed::Memory(base, offset)
                }
            },
            Argument::Reserved(register, bytes) => Placed::Register(register, bytes),
            Argument::FloatStack(depth) => Placed::FloatStack(depth),
            Argument::Integer(value) => Placed::Integer(value),
            Argument::Symbol(Symbol::Label(label), _) if modifier == Some('l') => {
                return Some(StandIn::Label(label).name());
            }
            Argument::Symbol(symbol, addend) => Placed::Symbol(self.symbol(symbol, addend)?),
            Argument::Exit(exit) => return Some(StandIn::Exit(self.id, exit).name()),
        };
        syntax.argument(&placed, modifier, self.statement.is_intel)
    }

    fn symbol(&self, symbol: Symbol, addend: i64) -> Option<String> {
        let name = match symbol {
            Symbol::Global(global) => global_name(self.module, global),
            Symbol::Label(label) => StandIn::Label(label).name(),
            _ => return None,
        };
        Some(if addend == 0 { name } else { format!("{name}{addend:+}") })
    }
}
