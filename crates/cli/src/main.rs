//! The `limpid` command.

#[cfg(target_os = "linux")]
mod allocator;
mod arguments;
mod assembler;
mod explain;
mod files;
#[cfg(unix)]
mod wrappers;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use arguments::{Arguments, Subcommand};
use clap::CommandFactory;

/// How much of a long line an error shows on each side of its position.
const CONTEXT_CHARACTERS: usize = 100;

#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

fn main() -> ExitCode {
    // The library reports a panic in a pass as an error of its own, with the function's name.
    let usual_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if std::env::var_os("RUST_BACKTRACE").is_some() {
            usual_hook(panic);
        }
    }));
    std::panic::catch_unwind(run).unwrap_or_else(|_| {
        fail("limpid: internal error. Please report it, with the input and the output under RUST_BACKTRACE=1.")
    })
}

fn run() -> ExitCode {
    #[cfg(unix)]
    if let Some(code) = wrappers::run(&std::env::args_os().collect::<Vec<_>>()) {
        return code;
    }
    let arguments = Arguments::from_command_line();
    let outcome = match &arguments.subcommand {
        None => compile(&arguments),
        Some(Subcommand::Explain(arguments)) => explain::run(arguments),
        Some(Subcommand::Cc | Subcommand::Cxx | Subcommand::Cargo) => {
            Err("limpid: error: this command needs Unix".into())
        }
        Some(Subcommand::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "limpid", &mut script);
            write_output(Path::new("-"), &script)
        }
    };
    outcome.map_or_else(|message| fail(&message), |()| ExitCode::SUCCESS)
}

fn fail(message: &str) -> ExitCode {
    // There is nowhere to report a failure to report.
    _ = writeln!(std::io::stderr(), "{message}");
    ExitCode::FAILURE
}

fn compile(arguments: &Arguments) -> Result<(), String> {
    let (input_path, output_path) = arguments.paths();
    let (name, input) = read_input(input_path)?;
    let mut options = arguments.options();
    options.adopts_thread = has_large_stack();
    let output = limpid::compile((*input).as_ref(), &options).map_err(|error| describe(&name, &error))?;
    if let Some(timings) = &output.timings {
        _ = writeln!(std::io::stderr(), "{timings}");
    }
    output_path.map_or(Ok(()), |path| write_output(&path, &output.bytes))
}

/// Whether the main thread can do a worker's job, which spares a small module a twentieth of its time. An unoptimised
/// build needs more stack than it has.
fn has_large_stack() -> bool {
    #[cfg(all(target_os = "linux", not(debug_assertions)))]
    return rustix::process::getrlimit(rustix::process::Resource::Stack).current.is_none_or(|bytes| bytes >= 8 << 20);
    #[cfg(not(all(target_os = "linux", not(debug_assertions))))]
    false
}

/// The input's name in messages, and its bytes.
fn read_input(path: &Path) -> Result<(String, files::Contents), String> {
    let name = if files::is_standard_stream(path) { "<stdin>".into() } else { path.display().to_string() };
    let input = files::read(path).map_err(|error| format!("{name}: error: cannot read the input: {error}"))?;
    Ok((name, input))
}

fn write_output(path: &Path, bytes: &[u8]) -> Result<(), String> {
    let name = if files::is_standard_stream(path) { "<stdout>".into() } else { path.display().to_string() };
    files::write(path, bytes).map_err(|error| format!("{name}: error: cannot write the output: {error}"))
}

fn describe(name: &str, error: &limpid::Error) -> String {
    let Some(position) = error.position() else { return format!("{name}: error: {}", error.message()) };
    let skipped = position.column.saturating_sub(1 + CONTEXT_CHARACTERS);
    // Control characters in the input must not reach the terminal.
    let printable = position.text.chars().map(|character| if character.is_control() { ' ' } else { character });
    let excerpt: String = printable.skip(skipped).take(2 * CONTEXT_CHARACTERS).collect();
    let (line, column) = (position.line, position.column);
    format!("{name}:{line}:{column}: error: {}\n{excerpt}\n{:>width$}", error.message(), '^', width = column - skipped)
}
