//! Writes object files.
//!
//! This crate is internal to Limpid and has no stable interface.
//!
//! `data` turns initializers into bytes, `class` says what kind of section each belongs in, `names` what it is called,
//! and `layout` places everything. `elf` and `macho` each name the sections, build a symbol table and encode it all.

pub mod assembly;
mod class;
mod data;
mod elf;
mod layout;
mod macho;
mod names;
mod special;

use limpid_ir::{Error, GlobalId, Module, Result};
use limpid_machine::{Blob, Code, InfoSection};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub function_sections: bool,
    pub data_sections: bool,
    pub is_position_independent: bool,
    /// The compiler's name and version, which follow the module's `llvm.ident` in `.comment`.
    pub producer: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Elf,
    MachO,
}

#[derive(Clone, Debug)]
pub struct CompiledFunction {
    pub id: GlobalId,
    pub code: Code,
    pub exception_table: Option<Blob>,
}

/// The object file for a module, given its functions in input order and the sections that describe them.
pub fn write_object(
    module: &Module,
    functions: &[CompiledFunction],
    info: &[(InfoSection, Blob)],
    assembled: &assembly::Assembled,
    options: &Options,
) -> Result<Vec<u8>> {
    let lay_out = |format| layout::Layout::new(module, format, functions, info, assembled, options);
    match &module.triple {
        triple if triple.is_elf() => elf::write(&lay_out(Format::Elf)?, options),
        triple if triple.is_apple() => macho::write(&lay_out(Format::MachO)?),
        triple => Err(Error::new(format!("the object format of '{triple}' is not supported"))),
    }
}

/// An error about a global, at its position.
fn global_error(module: &Module, id: GlobalId, problem: &str) -> Error {
    let global = &module.globals[id];
    Error::at(global.offset, format!("'@{}' {problem}", global.display_name()))
}
