//! Tests of the text reader, through its interface and the printer.

mod errors;
mod mapping;
mod variants;

use limpid_ir::verify::{verify_function, verify_module};
use limpid_ir::{Function, Module, Result, Triple, print};
use limpid_reader::{Scratch, TargetChoice, locate, read_module};

const TOUR: &str = include_str!("tour.ll");

/// Reads and verifies everything.
fn read(input: impl AsRef<[u8]>) -> Result<(Module, Vec<Function>)> {
    let (module, bodies) = read_module(input.as_ref(), &TargetChoice::Triple(Triple::parse("x86_64-linux-gnu")?))?;
    let metadata = verify_module(&module)?;
    let (mut scratch, mut function, mut functions) = (Scratch::default(), Function::default(), Vec::new());
    for (id, _) in bodies.functions() {
        bodies.read(&module, id, &mut scratch, &mut function)?;
        verify_function(&module, &metadata, &function)?;
        functions.push(function.clone());
    }
    Ok((module, functions))
}

/// The printed module, or the error as `line:column: message`.
fn outcome(input: &str) -> std::result::Result<String, String> {
    match read(input) {
        Ok((module, functions)) => Ok(print::display_module(&module, &functions).to_string()),
        Err(error) => {
            let position = locate(input.as_bytes(), error.offset().expect("the error has a position"));
            Err(format!("{}:{}: {error}", position.line, position.column))
        }
    }
}

/// A function whose body starts on line 2.
fn function(body: &str) -> String {
    format!("define void @f(ptr %p, i32 %x) {{\n{body}\nret void\n}}\n")
}
