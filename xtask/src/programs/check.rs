//! `cargo xtask programs`: the real programs run rightly, with sound and reproducible objects.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::{Program, Selection, Workload};
use crate::backend::{Backend, Settings};
use crate::cache::Key;
use crate::elf::{Coverage, Elf, verify_dwarf};
use crate::process::Run;
use crate::progress::Progress;
use crate::tally::Tally;
use crate::toolchain::{Addresses, Encoding, Level, llvm};
use crate::workspace::{Scratch, stem, subfolder};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// Only at this level [default: both]
    #[arg(long)]
    level: Option<Level>,
    /// Leave the objects and executables in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

impl Options {
    pub fn quick() -> Self {
        Self { selection: Selection::quick(), level: None, keep: None }
    }
}

pub fn run(options: &Options, backend: &Backend, tally: &Tally) -> Result<()> {
    let scratch = Scratch::new(options.keep.as_deref())?;
    let mut builds = Vec::new();
    for program in options.selection.programs() {
        program.fetch()?;
        for &target in options.selection.targets().iter().filter(|&&target| program.runs_on(target)) {
            for level in options.level.map_or(Level::ALL.to_vec(), |level| vec![level]) {
                let folder = subfolder(scratch.path(), &format!("{}-{target}-{level}", program.name))?;
                builds.push(Build { program, backend, settings: Settings::verified(target, level), folder });
            }
        }
    }
    let progress = Progress::new("builds", builds.len());
    builds.par_iter().with_max_len(1).for_each(|build| {
        build.check(tally);
        progress.advance();
    });
    Ok(())
}

pub struct Build<'a> {
    pub program: &'a Program,
    pub backend: &'a Backend,
    pub settings: Settings,
    pub folder: PathBuf,
}

impl Build<'_> {
    fn check(&self, tally: &Tally) -> Option<()> {
        let Settings { target, level, .. } = self.settings;
        let name = |check: &str| format!("{} {target} -{level}: {check}", self.program.name);
        let modules = tally.require(name("clang makes IR"), self.program.modules(target, level, Encoding::Text))?;
        let objects = modules.par_iter().map(|module| self.backend.object(self.settings, module, &self.folder));
        let objects: Vec<_> = tally.check(name("compiles"), objects.collect())?;

        tally.check(name("DWARF verifies"), objects.par_iter().try_for_each(|object| verify_dwarf(object)));
        self.check_reproducible(&modules, &objects, name, tally);

        let executable = self.folder.join(self.program.name);
        tally
            .require(name("links"), self.program.link(target, &objects, Addresses::PositionIndependent, &executable))?;
        tally.check(name("prints the right output"), self.program.check_output(target, &executable, Workload::Short));
        tally.check(name("variables have locations"), enough_coverage(&executable, level))
    }

    /// Threads may not change the code, and nor may debug information, unless `--keep-variables` asks it to.
    pub fn check_reproducible(
        &self,
        modules: &[PathBuf],
        objects: &[PathBuf],
        name: impl Fn(&str) -> String,
        tally: &Tally,
    ) {
        let pairs = || modules.par_iter().zip(objects);
        if !self.backend.keeps_variables() {
            let same_code = pairs().try_for_each(|(module, object)| self.same_code_when_stripped(module, object));
            tally.check(name("same code without debug information"), same_code);
        }
        if self.backend.has_threads() {
            let same_object = pairs().try_for_each(|(module, object)| self.same_object_on_threads(module, object));
            tally.check(name("same object on four threads"), same_object);
        }
    }

    fn same_code_when_stripped(&self, module: &Path, object: &Path) -> Result<()> {
        let mut strip = llvm("opt");
        strip.args(["-strip-debug", "-S"]);
        let key = Key::with_tools("stripped").command(&strip).files([module])?;
        let stripped = key.file(&format!("{}.ll", stem(module)), |stripped| {
            strip.arg(module).arg("-o").arg(stripped).read().map(drop)
        })?;
        let bare = object.with_extension("stripped.o");
        self.backend.compile(Settings { verify: false, ..self.settings }, &stripped, &bare)?;
        let same = Elf::open(object)?.code()? == Elf::open(&bare)?.code()?;
        ensure!(same, "the code for {} differs from that for {}", module.display(), stripped.display());
        Ok(())
    }

    fn same_object_on_threads(&self, module: &Path, object: &Path) -> Result<()> {
        let threaded = object.with_extension("threads.o");
        self.backend.compile(Settings { threads: 4, verify: false, ..self.settings }, module, &threaded)?;
        ensure!(fs::read(object)? == fs::read(threaded)?, "the objects for {} differ", module.display());
        Ok(())
    }
}

fn enough_coverage(executable: &Path, level: Level) -> Result<()> {
    let least = match level {
        Level::O0 => 99.0,
        Level::O2 => 50.0,
    };
    let coverage = Coverage::of(executable)?.percent;
    ensure!(coverage >= least, "coverage is {coverage:.2}%, under {least}%");
    Ok(())
}
