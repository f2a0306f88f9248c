//! `cargo xtask projects`: other people's projects, built through the wrappers by their own build systems, pass their
//! own tests.

mod recipes;
mod table;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use self::recipes::Recipe;
use self::table::PROJECTS;
use crate::backend::Backend;
use crate::process::{Run, command};
use crate::progress::Progress;
use crate::sources::Source;
use crate::tally::Tally;
use crate::toolchain::{Level, Target};
use crate::workspace::{Scratch, files_in, subfolder};

#[derive(clap::Args)]
pub struct Options {
    /// Only these projects [default: all]
    #[arg(long, value_delimiter = ',', value_parser = find)]
    project: Vec<&'static Project>,
    /// Only these targets. Rust is built for x86-64 alone
    #[arg(long, value_delimiter = ',', default_value = "x86_64,aarch64")]
    target: Vec<Target>,
    /// O0 is also cargo's dev profile, and O2 its release profile
    #[arg(long, value_delimiter = ',', default_value = "O0,O2")]
    level: Vec<Level>,
    /// How many jobs a build may run at once [default: all cores]
    #[arg(long, short)]
    jobs: Option<usize>,
    /// Leave the builds in this folder, each with its modules' bitcode. A later run goes on from there
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

pub struct Project {
    name: &'static str,
    /// `None` if the recipe knows where it is.
    source: Option<Source>,
    recipe: Recipe,
}

fn find(name: &str) -> Result<&'static Project> {
    let names: Vec<_> = PROJECTS.iter().map(|project| project.name).collect();
    let found = PROJECTS.iter().find(|project| project.name == name);
    found.with_context(|| format!("the projects are {}", names.join(", ")))
}

pub fn run(options: &Options, backend: &Backend, tally: &Tally) -> Result<()> {
    let limpid = backend.limpid().context("only Limpid has wrappers")?;
    let scratch = Scratch::new(options.keep.as_deref())?;
    let jobs = options.jobs.map_or_else(|| std::thread::available_parallelism().map(usize::from), Ok)?;
    let projects = if options.project.is_empty() { PROJECTS.iter().collect() } else { options.project.clone() };
    let progress = Progress::new("projects", projects.len());
    for project in projects {
        for &target in &options.target {
            for &level in options.level.iter().filter(|&&level| project.recipe.applies(target, level)) {
                let name = format!("{}-{target}-{level}", project.name);
                let folder = subfolder(scratch.path(), &name)?;
                let build = Build { limpid, target, level, jobs, folder: &folder, shared: scratch.path() };
                match build.check(project) {
                    Ok(summary) => tally.check(format_args!("{name}: {summary}"), Ok(())),
                    Err(error) => tally.check(name, Err(error)),
                };
                scratch.release(&folder)?;
            }
        }
        progress.advance();
    }
    Ok(())
}

/// One project's build for one target and level.
struct Build<'a> {
    limpid: &'a Path,
    target: Target,
    level: Level,
    jobs: usize,
    folder: &'a Path,
    /// Where crates share their dependencies.
    shared: &'a Path,
}

impl Build<'_> {
    /// Returns a summary of what has passed.
    fn check(&self, project: &Project) -> Result<String> {
        match project.source {
            Some(source) if !self.source().exists() => {
                _ = command!("cp", "-r", source.fetch()?, self.source()).read()?
            }
            _ => _ = subfolder(&self.source(), "")?,
        }
        let summary = project.recipe.follow(self)?;
        let modules = files_in(&subfolder(self.folder, "modules")?, "bc")?.len();
        ensure!(modules > 0, "no module went through Limpid");
        Ok(format!("{summary}; {modules} modules"))
    }

    /// A copy of the project.
    fn source(&self) -> PathBuf {
        self.folder.join("source")
    }

    /// A command in that copy, for which the wrappers leave nothing to clang.
    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.source()).env("LIMPID_FALLBACK", "0");
        command.env("LIMPID_SAVE_MODULES", self.folder.join("modules")).env("LIMPID_CACHE", self.shared.join("cache"));
        for (variable, wrapper) in [("CC", "cc"), ("CXX", "c++")] {
            command.env(variable, format!("{} {wrapper} --target={}-linux-gnu", self.limpid.display(), self.target));
        }
        command
    }
}
