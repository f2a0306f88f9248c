//! `limpid cc`, `limpid c++` and `limpid cargo`: they have a front end stop at bitcode, and compile that in process.
//!
//! No code goes to LLVM's backend without a message that says so, and a refused module only if the user has asked.

mod cargo;
mod cc;
mod clang;
mod module;
mod settings;

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result};

use self::cc::Language;

/// Runs the wrapper that the command line names, if it names one.
pub fn run(command_line: &[OsString]) -> Option<ExitCode> {
    let (program, arguments) = command_line.split_first()?;
    let program = Path::new(program);
    let outcome = if let Some(role) = cargo::Role::of(program) {
        role.run(program, arguments)
    } else {
        // A link named `limpid-cc` serves tools that want a compiler's name to be one word.
        let (name, arguments) = match program.file_name()?.to_str().and_then(|name| name.strip_prefix("limpid-")) {
            Some(name @ ("cc" | "c++" | "cargo")) => (name, arguments),
            _ => (arguments.first()?.to_str()?, &arguments[1..]),
        };
        match name {
            "cc" => cc::run(Language::C, arguments),
            "c++" => cc::run(Language::Cxx, arguments),
            "cargo" => cargo::run(arguments),
            _ => return None,
        }
    };
    Some(outcome.unwrap_or_else(|error| match error.downcast_ref::<Failed>() {
        Some(&Failed(code)) => ExitCode::from(code),
        None => {
            say(format_args!("limpid: error: {error:#}"));
            ExitCode::FAILURE
        }
    }))
}

/// The exit code of a tool that has failed, and has said why.
#[derive(Debug)]
struct Failed(u8);

impl Display for Failed {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "exit code {}", self.0)
    }
}

impl std::error::Error for Failed {}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", command.get_program().display())
}

fn require_success(program: &OsStr, status: ExitStatus) -> Result<()> {
    match status.code() {
        Some(0) => Ok(()),
        Some(code) => Err(Failed(code as u8).into()),
        None => anyhow::bail!("{} ended on signal {}", program.display(), status.signal().unwrap_or_default()),
    }
}

/// Runs a tool on this process's streams.
fn run_tool(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| cannot_start(command))?;
    require_success(command.get_program(), status)
}

/// Replaces this process, so that signals and the exit status are the tool's own. Returns only if that fails.
fn become_tool(command: &mut Command) -> Result<ExitCode> {
    Err(command.exec()).with_context(|| cannot_start(command))
}

fn temporary_folder() -> Result<tempfile::TempDir> {
    tempfile::TempDir::with_prefix("limpid-").context("cannot create a temporary folder")
}

/// Writes a line in one piece, since the jobs of a parallel build share the stream.
fn say(message: impl Display) {
    // There is nowhere to report a failure to report.
    _ = std::io::stderr().write_all(format!("{message}\n").as_bytes());
}

fn warn(message: impl Display) {
    say(format_args!("limpid: warning: {message}"));
}
