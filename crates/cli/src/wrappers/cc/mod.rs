//! `limpid cc` and `limpid c++`.
//!
//! Only clang's driver knows what a command line means, so it is asked (`-###`) for the jobs that it would run. They
//! are then run here, and each one that would generate code writes optimised bitcode instead. A command line without
//! such a job is handed to clang whole.

mod flags;
mod jobs;

use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::Arc;

use anyhow::{Context, Result};

use self::jobs::{Job, Plan};
use super::module::{Module, Outcome};
use super::settings::{Settings, end_of_options, variable};
use super::{become_tool, clang, say, temporary_folder, warn};
use crate::assembler::Installed;
use crate::files;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
}

pub fn run(language: Language, arguments: &[OsString]) -> Result<ExitCode> {
    let (settings, mut arguments) = Settings::from_command_line(arguments);
    let clang = clang::find()?;
    let driver = || {
        let mut driver = Command::new(&clang);
        driver.args((language == Language::Cxx).then_some("--driver-mode=g++"));
        driver
    };
    if arguments.iter().any(|argument| argument == "-###") {
        return become_tool(driver().args(&arguments));
    }
    let folder = temporary_folder()?;
    // The driver will see a pipe, so it cannot tell.
    let is_coloured = std::io::stderr().is_terminal()
        && variable("NO_COLOR").is_none()
        && variable("TERM").is_some_and(|terminal| terminal != "dumb");
    let colour = is_coloured.then_some("-fcolor-diagnostics");
    let ask = |arguments: &[OsString]| Plan::ask(driver().args(colour), arguments, folder.path());
    let mut plan = ask(&arguments)?;
    let overrides = flags::overrides(&plan.jobs);
    if !overrides.is_empty() {
        let end = end_of_options(&arguments);
        arguments.splice(end..end, overrides.iter().map(OsString::from));
        plan = ask(&arguments)?;
    }

    let steps = steps(&plan.jobs);
    if plan.jobs.iter().filter(|job| job.writes_assembly()).count()
        > steps.iter().filter(|step| step.is_joined()).count()
    {
        warn("-S: the assembly is clang's own, because Limpid writes only objects");
    }
    if steps.iter().all(|step| matches!(step, Step::Plain(_))) {
        drop(folder);
        return become_tool(driver().args(&arguments));
    }
    if arguments.iter().any(|argument| argument.as_encoded_bytes().starts_with(b"-MJ")) {
        warn("-MJ is ignored: no entry of a compilation database is written");
    }
    let is_verbose = plan.jobs.iter().any(|job| job.is_front_end() && job.has("-v"));
    plan.messages(is_verbose).for_each(say);
    for step in steps {
        match step {
            Step::Plain(job) => job.run(is_verbose, folder.path())?,
            Step::Compile { job, assembler } => compile(job, assembler, &settings, is_verbose, folder.path())?,
        }
    }
    Ok(ExitCode::SUCCESS)
}

enum Step<'a> {
    Plain(&'a Job),
    /// A job that generates code, and the one that assembles it, unless the first writes an object itself.
    Compile {
        job: &'a Job,
        assembler: Option<&'a Job>,
    },
}

impl Step<'_> {
    fn is_joined(&self) -> bool {
        matches!(self, Step::Compile { assembler: Some(_), .. })
    }
}

fn steps(jobs: &[Job]) -> Vec<Step<'_>> {
    let (mut steps, mut jobs) = (Vec::new(), jobs.iter().peekable());
    while let Some(job) = jobs.next() {
        let reads_output = |next: &&Job| job.output().is_some_and(|output| next.reads(output));
        let assembler = jobs.next_if(|next| job.writes_assembly() && reads_output(next));
        let generates_code = job.writes_object() || assembler.is_some();
        steps.push(if generates_code { Step::Compile { job, assembler } } else { Step::Plain(job) });
    }
    steps
}

fn compile(job: &Job, assembler: Option<&Job>, settings: &Settings, is_verbose: bool, folder: &Path) -> Result<()> {
    let output = Path::new(assembler.unwrap_or(job).output().context("clang names no output")?);
    let origin = job.input().map(OsStr::to_string_lossy).unwrap_or_default();
    let mut options = flags::options(job)?;
    options.keep_variables = settings.keeps_variables;
    options.assembler = Some(Arc::new(Installed::named(assembler.unwrap_or(job).program().into()).unless_overridden()));

    let path = folder.join("module.bc");
    job.writing_bitcode(&path).run(is_verbose, folder)?;
    let bitcode = std::fs::read(&path).context("cannot read clang's bitcode")?;
    let module = Module { origin: &origin, bitcode: &bitcode };
    module.save(settings)?;
    match module.compile(&options, settings)? {
        Outcome::Object(object) => {
            files::write(output, &object).with_context(|| format!("cannot write {}", output.display()))
        }
        Outcome::LeftToClang(warning) => {
            warn(warning);
            job.reading_bitcode(&path).run(is_verbose, folder)?;
            assembler.map_or(Ok(()), |assembler| assembler.run(is_verbose, folder))
        }
    }
}
