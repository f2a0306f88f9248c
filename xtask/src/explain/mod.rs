//! `cargo xtask explain`: what `limpid explain` says of each variable is what the object tells a debugger.

mod agreement;
mod dwarf;
pub mod page;
mod places;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use self::agreement::Counts;
use self::dwarf::DebugInfo;
use crate::backend::Backend;
use crate::cache::Key;
use crate::elf::Elf;
use crate::judge::rust;
use crate::process::{Run, command};
use crate::programs::{self, Selection};
use crate::progress::Progress;
use crate::tally::Tally;
use crate::toolchain::{Encoding, Level, Target};
use crate::workspace::{Scratch, asset, files_in, stem, subfolder};

/// The cases that cover what no front end here emits: async contexts, fragments and old spellings.
const CASES: [&str; 6] = ["async-coro", "const-zero", "entry-value-declare", "fragments", "legacy", "stack-sharing"];

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// Only at this level [default: both]
    #[arg(long)]
    level: Option<Level>,
}

impl Options {
    pub fn quick() -> Result<Self> {
        Ok(Self { selection: Selection::only(programs::find("zlib")?), level: None })
    }
}

/// Some modules, and how to compile them.
struct Subject {
    name: &'static str,
    modules: Vec<PathBuf>,
    target: Target,
    level: Level,
    keeps_variables: bool,
}

pub fn run(options: &Options, backend: &Backend, tally: &Tally) -> Result<()> {
    let (limpid, scratch) = (backend.limpid().context("only Limpid explains")?, Scratch::new(None)?);
    let mut subjects = Vec::new();
    for &target in options.selection.targets() {
        for level in options.level.map_or(Level::ALL.to_vec(), |level| vec![level]) {
            let subject = |name, modules, keeps_variables| Subject { name, modules, target, level, keeps_variables };
            let samples = samples(target, level, scratch.path())?;
            subjects.extend((level == Level::O2).then(|| subject("samples", samples.clone(), true)));
            subjects.push(subject("samples", samples, false));
            for program in options.selection.programs().into_iter().filter(|program| program.runs_on(target)) {
                subjects.push(subject(program.name, program.modules(target, level, Encoding::Text)?, false));
            }
        }
    }
    let progress = Progress::new("builds", subjects.len());
    subjects.par_iter().with_max_len(1).for_each(|subject| {
        let (Subject { name, target, .. }, outcome) = (subject, subject.compare(limpid));
        let counts = outcome
            .as_ref()
            .map(|counts| format!(" on {} locations of {} variables", counts.locations, counts.variables));
        let (flags, counts) = (subject.flags().join(" "), counts.unwrap_or_default());
        tally.check(format!("{name} {target} {flags}: explain agrees with the DWARF{counts}"), outcome);
        progress.advance();
    });
    Ok(())
}

/// The judge's cases, which are in C, C++ and Rust, and some modules that are written by hand.
fn samples(target: Target, level: Level, scratch: &Path) -> Result<Vec<PathBuf>> {
    let cases = asset("judge/cases");
    let make = |source: &PathBuf| {
        let (name, probe) = (format!("{}.ll", stem(source)), [asset("judge/probe.h"), asset("judge/probe.rs")]);
        let key = Key::with_tools("sample").bytes(level.flag()).files(probe.iter().chain([source]))?;
        if rust::is_rust(source) {
            let copy = subfolder(scratch, "rust")?.join(format!("{}.rs", stem(source)));
            fs::copy(source, &copy)?;
            let key = key.bytes(command!("rustc", "-vV").read()?);
            return key.file(&name, |module| Ok(fs::write(module, rust::module(&copy, level)?)?));
        }
        let mut clang = target.clang();
        clang.args(["-g", &level.flag()]).args(Encoding::Text.clang_flags()).arg("-I").arg(asset("judge")).arg(source);
        key.bytes(target.to_string()).file(&name, |module| clang.arg("-o").arg(module).read().map(drop))
    };
    let sources = [files_in(&cases, "c")?, files_in(&cases, "cpp")?, files_in(&cases, "rs")?].concat();
    let mut modules: Vec<PathBuf> = sources.par_iter().map(make).collect::<Result<_>>()?;
    modules.extend(CASES.map(|name| asset(&format!("../tests/cases/{name}.ll"))));
    modules.extend(["../examples/orders.ll", "../crates/cli/tests/explain/causes.ll"].map(asset));
    Ok(modules)
}

impl Subject {
    fn flags(&self) -> Vec<String> {
        [self.level.flag()].into_iter().chain(self.keeps_variables.then(|| "--keep-variables".to_owned())).collect()
    }

    fn compare(&self, limpid: &Path) -> Result<Counts> {
        let (scratch, mut counts) = (Scratch::new(None)?, Counts::default());
        for module in &self.modules {
            let object = scratch.path().join("module.o");
            counts += self.compare_module(limpid, module, &object).with_context(|| module.display().to_string())?;
        }
        ensure!(counts.locations > 0, "there was nothing to compare");
        Ok(counts)
    }

    fn compare_module(&self, limpid: &Path, module: &Path, object: &Path) -> Result<Counts> {
        let flags = [self.flags(), vec![format!("--target={}-linux-gnu", self.target), "-j1".into()]].concat();
        command!(limpid, module, "-o", object).args(&flags).read()?;
        let written = DebugInfo::read(&Elf::open(object)?.parse()?)?;
        match command!(limpid, "explain", "--json", module).args(&flags).read() {
            // A module of tables has nothing to explain, and says so.
            Err(_) if written.variables.is_empty() => Ok(Counts::default()),
            json => {
                agreement::compare(&json?, &agreement::statics(&fs::read_to_string(module)?)?, written, self.target)
            }
        }
    }
}
