//! Runs functions before and after legalisation, for targets that support little, some or all, and compares them.

mod arithmetic;
mod interpreter;
mod operations;
mod shapes;
mod targets;

use limpid_ir::verify::{verify_function, verify_module};
use limpid_ir::{Function, Module, Result, Triple};
use limpid_reader::{Scratch, TargetChoice, read_module};
use limpid_transform::Legalizer;

use crate::targets::Target;

/// The module and its functions, verified.
fn read(text: &str, triple: &str) -> (Module, Vec<Function>) {
    let attempt = || -> Result<_> {
        let (module, bodies) = read_module(text.as_bytes(), &TargetChoice::Triple(Triple::parse(triple)?))?;
        let metadata = verify_module(&module)?;
        let mut functions = Vec::new();
        for (id, _) in bodies.functions() {
            let mut function = Function::default();
            bodies.read(&module, id, &mut Scratch::default(), &mut function)?;
            verify_function(&module, &metadata, &function)?;
            functions.push(function);
        }
        Ok((module, functions))
    };
    attempt().unwrap_or_else(|error| panic!("{error} at {:?} in\n{text}", error.offset()))
}

fn legalize(module: &Module, function: &Function, target: Target) -> Result<Function> {
    let mut function = function.clone();
    Legalizer::default().run(module, &mut function, &target, true)?;
    target.check(module, &function);
    Ok(function)
}
