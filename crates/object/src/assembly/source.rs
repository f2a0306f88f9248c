//! Writes the assembler's input.

use hashbrown::HashSet;
use limpid_ir::{Error, Linkage, Module, Result, SourceOffset};
use limpid_machine::assembly::{Rendered, StandIn, global_name, is_name_character, strip_comments};
use limpid_machine::{Branch, InstructionSet};

/// Marks the end of a statement. Room for a jump follows it, in case the statement has put more in its section.
pub const END_SUFFIX: &str = ".end";

pub fn jump(target: &dyn InstructionSet, distance: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    target
        .encode_branch(Branch { test: None, is_inverted: false, is_long: true, distance: distance as i64 }, &mut bytes);
    bytes
}

#[derive(Default)]
pub struct Source {
    pub text: String,
    /// For each line, the place in the input that it comes from.
    origins: Vec<Option<SourceOffset>>,
}

impl Source {
    /// Gives `None` if there is nothing to assemble.
    pub fn new(module: &Module, statements: &[Rendered], target: &dyn InstructionSet) -> Result<Option<Source>> {
        let description = target.description();
        let (syntax, gap) =
            (description.syntax, jump(target, 0).len() / description.instruction_align.bytes() as usize);
        let lines = module.assembly.iter().map(|(offset, line)| {
            str::from_utf8(line).map_err(|_| Error::at(*offset, "module assembly must be UTF-8"))
        });
        let top = strip_comments(module, &lines.collect::<Result<Vec<_>>>()?.join("\n"), syntax);
        if top.trim().is_empty() && statements.is_empty() {
            return Ok(None);
        }
        if module.triple.is_apple() && !top.trim().is_empty() {
            return Err(Error::at(module.assembly[0].0, "module assembly is not supported for Mach-O"));
        }
        let mut source = Source::default();
        source.add(syntax.preamble(false), None);
        source.define_mentioned_globals(module, &top);
        source.add(".text", None);
        let mut origins =
            module.assembly.iter().flat_map(|(offset, line)| line.split(|&byte| byte == b'\n').map(|_| *offset));
        top.split('\n').for_each(|line| source.add(line, origins.next()));
        for statement in statements {
            let name = StandIn::Statement(statement.id).name();
            source.add(&format!("{}\n.section .{name},\"ax\",%progbits", syntax.preamble(false)), None);
            source.add(syntax.preamble(statement.is_intel), None);
            source.add(&statement.text, Some(statement.offset));
            source.add(&format!("{name}{END_SUFFIX}:{}", "\nnop".repeat(gap)), Some(statement.offset));
        }
        Ok(Some(source))
    }

    fn add(&mut self, text: &str, origin: Option<SourceOffset>) {
        for line in text.split('\n') {
            self.text += line;
            // Without this word the GNU assembler, unlike LLVM's, wants a `%` before each register.
            self.text += if line.trim() == ".intel_syntax" { " noprefix\n" } else { "\n" };
            self.origins.push(origin);
        }
    }

    /// `.symver` and `.set` give a second name only to a symbol that the assembler sees defined.
    fn define_mentioned_globals(&mut self, module: &Module, text: &str) {
        let words: HashSet<&str> = text.split(|character| !is_name_character(character)).collect();
        let candidates = module.globals.entries().filter(|(_, global)| {
            global.is_defined() && global.thread_local.is_none() && global.linkage != Linkage::Common
        });
        for (id, global) in candidates.filter(|_| !text.is_empty()) {
            let name = global_name(module, id);
            if words.contains(name.as_str()) {
                let kind = if global.function().is_some() { "function" } else { "object" };
                self.add(&format!(".section .{},\"ax\",%progbits", StandIn::Global(id).name()), None);
                if !global.linkage.is_local() {
                    self.add(&format!("{} {name}", if global.linkage.is_weak() { ".weak" } else { ".globl" }), None);
                }
                self.add(&format!(".type {name},%{kind}\n{name}:"), Some(global.offset));
            }
        }
    }

    /// An error for what the assembler has printed, at the statement whose line it names first.
    pub fn error(&self, complaint: &str) -> Error {
        let number = complaint.split(':').find_map(|word| word.parse::<usize>().ok());
        let origin = number.and_then(|number| *self.origins.get(number.checked_sub(1)?)?);
        let error = Error::new(format!("the assembler failed: {}", complaint.trim_end()));
        origin.into_iter().fold(error, Error::or_at)
    }
}
