//! A compiler for Toy, a language of 64-bit integers, whose programs can be debugged when they are optimised.
//!
//! ```text
//! cargo run -p limpid --example toy -- crates/limpid/examples/toy/collatz.toy collatz.o
//! cc collatz.o -o collatz
//! gdb collatz -ex 'break 12' -ex run -ex 'info locals'
//! ```
//!
//! `syntax` has the grammar. `generate` is the part that uses Limpid.

mod generate;
mod syntax;

use std::error::Error;
use std::process::ExitCode;
use std::{env, fs};

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let result = match &arguments[..] {
        [input, output] => compile(input, output),
        _ => Err("usage: toy IN.toy OUT.o".into()),
    };
    result.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn compile(input: &str, output: &str) -> Result<(), Box<dyn Error>> {
    let source = fs::read_to_string(input).map_err(|error| format!("{input}: {error}"))?;
    let directory = env::current_dir()?;
    let module = syntax::parse(&source)
        .and_then(|program| generate::module(&program, &directory.to_string_lossy(), input))
        .map_err(|error| format!("{input}:{error}"))?;
    let object = module.compile(&limpid::Options::default())?.bytes;
    Ok(fs::write(output, object).map_err(|error| format!("{output}: {error}"))?)
}
