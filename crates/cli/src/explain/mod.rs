//! `limpid explain`: where each variable is, and why it is missing wherever it is.
//!
//! The library finds the facts. This chooses among them by name, and writes them for a terminal, as JSON or as a page.

mod json;
mod names;
mod page;
mod query;
mod report;
mod terminal;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::ValueHint;

use self::query::{Failure, Query};
use crate::arguments::CodeOptions;

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Arguments {
    /// LLVM IR with debug information, or - for standard input
    #[arg(value_name = "IN", value_hint = ValueHint::FilePath)]
    input: PathBuf,

    /// The function, by its symbol or its name in the source [default: a summary of all]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,

    /// Only the variables of this name
    #[arg(long, value_name = "NAME")]
    variable: Option<String>,

    /// Print every range and gap as JSON
    #[arg(long)]
    json: bool,

    /// Write a self-contained page with the source, the code and a lane for each variable
    #[arg(long, value_name = "OUT", value_hint = ValueHint::FilePath)]
    html: Option<PathBuf>,

    #[command(flatten)]
    code: CodeOptions,
}

pub fn run(arguments: &Arguments) -> Result<(), String> {
    let (name, input) = crate::read_input(&arguments.input)?;
    let options = arguments.code.options();
    let query = Query { function: arguments.function.as_deref(), variable: arguments.variable.as_deref() };
    let mut explanations = query.answer((*input).as_ref(), &options).map_err(|failure| match failure {
        Failure::Compilation(error) => crate::describe(&name, &error),
        Failure::NothingFound(message) => format!("{name}: error: {message}"),
    })?;
    for instruction in explanations.iter_mut().flat_map(|explanation| &mut explanation.instructions) {
        instruction.text = names::demangled(&instruction.text);
    }
    let is_keeping = options.keep_variables;
    if let Some(path) = &arguments.html {
        crate::write_output(path, page::render(&name, &explanations, is_keeping).as_bytes())?;
    }
    // This stream drops the colours unless it is a terminal that wants them.
    let mut terminal = anstream::stdout();
    let written = match query {
        _ if arguments.json => json::write(BufWriter::new(io::stdout()), &explanations),
        _ if arguments.html.is_some() => Ok(()),
        Query { function: None, variable: None } => {
            terminal.write_all(terminal::summary(&name, &explanations, is_keeping).to_string().as_bytes())
        }
        _ => terminal.write_all(terminal::details(&explanations, is_keeping).to_string().as_bytes()),
    };
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("<stdout>: error: cannot write the output: {error}"))
        }
        _ => Ok(()),
    }
}
