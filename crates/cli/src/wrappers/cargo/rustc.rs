//! Limpid as the wrapper of rustc, and as rustdoc.
//!
//! Cargo starts a crate's dependents early with its metadata, but nothing reads its library until this process ends.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use super::cache::Cache;
use super::convert::{Converter, Input};
use super::invocation::Invocation;
use super::linker::Session;
use super::{BUILD, USER_RUSTDOC, USER_WRAPPER};
use crate::files;
use crate::wrappers::settings::{Settings, variable};
use crate::wrappers::{become_tool, run_tool, warn};

/// The cache of the `limpid cargo` that this process runs under.
pub fn inherited_cache() -> Result<Cache> {
    let build = variable(BUILD).context("this link is for the use of `limpid cargo` only")?;
    Cache::open(build.to_string_lossy().into_owned())
}

/// A line for rustc's version. Cargo names its files by the version, so it never mixes up different backends' work.
pub fn backend_line(cache: &Cache, settings: &Settings) -> String {
    let mut line = format!("backend: Limpid {} {}", limpid::VERSION, cache.build);
    line.extend(settings.keeps_variables.then_some(" keep-variables"));
    line.extend(settings.falls_back.then_some(" fallback"));
    line
}

/// `arguments` start with rustc, or with another wrapper and then rustc.
pub fn wrap(arguments: &[OsString]) -> Result<ExitCode> {
    let mut words = variable(USER_WRAPPER).into_iter().chain(arguments.iter().cloned());
    let mut rustc = Command::new(words.next().context("no compiler is named")?);
    rustc.args(words);
    let invocation = Invocation::read(arguments)?;
    if invocation.has("-vV") {
        run_tool(&mut rustc)?;
        let line = backend_line(&inherited_cache()?, &Settings::from_environment()) + "\n";
        files::write(Path::new("-"), line.as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    invocation.warnings().into_iter().for_each(warn);
    if !invocation.builds() {
        return become_tool(&mut rustc);
    }
    build(&mut rustc, &invocation)?;
    for path in invocation.archives() {
        // Cargo takes a crate whose wrapper has failed for unbuilt, whatever files there are.
        let input = Input::open(&path)?;
        let converted = Converter::new(&invocation, &|warning| warn(warning))?.convert(std::slice::from_ref(&input))?;
        if let [Some(archive)] = &converted[..] {
            files::write(&path, archive).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// rustdoc passes its `-C` options on to the rustc that compiles each test.
pub fn document(arguments: &[OsString]) -> Result<ExitCode> {
    let mut rustdoc = Command::new(variable(USER_RUSTDOC).unwrap_or_else(|| "rustdoc".into()));
    rustdoc.args(arguments);
    let invocation = Invocation::read(arguments)?;
    if !invocation.has("--test") {
        return become_tool(&mut rustdoc);
    }
    build(&mut rustdoc, &invocation).map(|()| ExitCode::SUCCESS)
}

fn build(command: &mut Command, invocation: &Invocation) -> Result<()> {
    command.args(invocation.additions());
    if !invocation.links() {
        return run_tool(command);
    }
    let session = Session::begin(invocation)?;
    let outcome = run_tool(command.arg("-C").arg(session.linker_option()));
    session.end(outcome)
}
