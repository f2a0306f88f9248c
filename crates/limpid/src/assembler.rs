//! The one outside tool that compiling can need.

use std::fmt::Debug;

use limpid_ir::{Architecture, Culprit, Error, Module, Result};
use limpid_machine::assembly::Rendered;
use limpid_object::assembly::{Assembled, Source};

use crate::Options;
use crate::target::Target;

/// Assembles a module's inline and module-level assembly. It is called once for a module that has any.
pub trait Assembler: Debug + Send + Sync {
    /// Turns `source`, in the GNU assembler's language, into a relocatable ELF object for the target `triple`.
    ///
    /// An error is what the tool has printed. If it names a line as `FILE:LINE:`, Limpid reports that statement.
    fn assemble(&self, triple: &str, source: &str) -> Result<Vec<u8>, String>;
}

pub fn assemble(module: &Module, target: Target, statements: &[Rendered], options: &Options) -> Result<Assembled> {
    let Some(source) = Source::new(module, statements, target.instructions)? else { return Ok(Assembled::default()) };
    let Some(assembler) = &options.assembler else {
        let first = statements.first().map(|statement| statement.offset).unwrap_or_else(|| module.assembly[0].0);
        return Err(
            Error::at(first, "assembly needs an assembler, and the options have none").blaming(Culprit::Options)
        );
    };
    // Statements for Mach-O are assembled as ELF too, since only their bytes and relocations are wanted.
    let triple = match (module.triple.is_apple(), module.triple.architecture()) {
        (false, _) => module.triple.to_string(),
        (true, Architecture::X86_64) => "x86_64-unknown-linux-gnu".to_owned(),
        (true, _) => "aarch64-unknown-linux-gnu".to_owned(),
    };
    let file = assembler.assemble(&triple, &source.text);
    let file = file.map_err(|printed| source.error(&printed).blaming(Culprit::Assembler))?;
    Assembled::read(module, target.instructions, statements, &file)
}
