//! Writes object files.
//!
//! This crate is internal to Limpid and has no stable interface.
//!
//! `data` turns initializers into bytes, `class` says what kind of section each belongs in, and `layout` places
//! everything. None of them knows a file format. `elf` names the sections, builds the symbol table and encodes it all.

pub mod assembly;
mod class;
mod data;
mod elf;
mod layout;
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
    if !module.triple.is_elf() {
        return Err(Error::new(format!("the object format of '{}' is not supported", module.triple)));
    }
    elf::write(&layout::Layout::new(module, functions, info, assembled, options)?, options)
}

/// An error about a global, at its position.
fn global_error(module: &Module, id: GlobalId, problem: &str) -> Error {
    let global = &module.globals[id];
    Error::at(global.offset, format!("'@{}' {problem}", global.display_name()))
}
