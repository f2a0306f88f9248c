//! `cargo xtask backtraces`: at each instruction that a program runs, its unwind tables lead to the true callers.
//!
//! The program checks itself, by `backtraces/stepper.c`. This file builds it, and tells it where its instructions are.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use iced_x86::{Decoder, DecoderOptions};
use object::{Object, ObjectSection};
use rayon::prelude::*;

use crate::backend::{Backend, Settings};
use crate::cache::Key;
use crate::elf::Elf;
use crate::process::Run;
use crate::programs::{Program, Selection, Workload, compare_output};
use crate::random::{Seeds, parse_seeds};
use crate::tally::Tally;
use crate::toolchain::{Addresses, Encoding, Level, Target};
use crate::workspace::{Scratch, asset, stem, subfolder};

const RUN_SECONDS: u32 = 1800;
/// Programs with the frames that the real ones lack. None has threads.
const CASES: [&str; 4] = ["fixtures/unwinding.c", "programs/calls.c", "programs/control.c", "programs/memory.c"];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Kind {
    Programs,
    Cases,
    Fuzz,
}

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    #[arg(long, value_delimiter = ',', default_value = "programs,cases,fuzz")]
    only: Vec<Kind>,
    #[arg(long, value_delimiter = ',', default_value = "O0,O2")]
    level: Vec<Level>,
    /// The programs of `cargo xtask fuzz`: N or FIRST-LAST
    #[arg(long, value_parser = parse_seeds, default_value = "1-10")]
    seeds: Seeds,
    /// Stop watching a function after so many calls in a row that run nothing new
    #[arg(long, default_value_t = 100)]
    patience: u32,
    /// Leave all files in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

impl Options {
    pub fn quick() -> Self {
        let (only, level) = (vec![Kind::Cases], vec![Level::O2]);
        Self { selection: Selection::quick(), only, level, seeds: 1..=1, patience: 2, keep: None }
    }
}

#[derive(Clone, Copy)]
enum Subject {
    Program(&'static Program),
    Case { source: &'static str, is_hardened: bool },
    Fuzz(u64),
}

impl Subject {
    fn name(self) -> String {
        match self {
            Self::Program(program) => program.name.into(),
            Self::Case { source, is_hardened } => stem(Path::new(source)) + if is_hardened { "-hardened" } else { "" },
            Self::Fuzz(seed) => format!("seed{seed}"),
        }
    }

    fn modules(self, target: Target, level: Level, folder: &Path) -> Result<Vec<PathBuf>> {
        let module = folder.join("module.ll");
        match self {
            Self::Program(program) => return program.modules(target, level, Encoding::Text),
            Self::Fuzz(seed) => fs::write(&module, crate::fuzz::module(seed, target))?,
            Self::Case { source, is_hardened } => {
                let mut clang = target.clang();
                clang.arg(level.flag()).args(Encoding::Text.clang_flags());
                if is_hardened {
                    clang.args(["-fno-omit-frame-pointer", "-fstack-clash-protection", "-fstack-protector-strong"]);
                    clang.arg(if target == Target::X86_64 { "-fcf-protection" } else { "-mbranch-protection=pac-ret" });
                }
                clang.arg(asset("../tests").join(source)).arg("-o").arg(&module).read()?;
            }
        }
        Ok(vec![module])
    }
}

pub fn run(options: &Options, backend: &Backend, tally: &Tally) -> Result<()> {
    let scratch = Scratch::new(options.keep.as_deref())?;
    for &target in options.selection.targets() {
        let stepper = Stepper { target, patience: options.patience, object: compiled(target, "backtraces/stepper.c")? };
        tally.check(format!("backtraces {target}: a wrong table is noticed"), stepper.check_control(scratch.path()));
        let mut subjects = Vec::new();
        for kind in &options.only {
            match kind {
                Kind::Programs => {
                    let programs = options.selection.programs().into_iter();
                    subjects.extend(programs.filter(|program| program.runs_on(target)).map(Subject::Program));
                }
                Kind::Cases => subjects.extend(
                    CASES
                        .iter()
                        .flat_map(|&source| [false, true].map(|is_hardened| Subject::Case { source, is_hardened })),
                ),
                Kind::Fuzz => subjects.extend(options.seeds.clone().map(Subject::Fuzz)),
            }
        }
        let builds: Vec<_> =
            options.level.iter().flat_map(|&level| subjects.iter().map(move |&each| (each, level))).collect();
        builds.into_par_iter().with_max_len(1).try_for_each(|(subject, level)| {
            let folder = subfolder(scratch.path(), &format!("{}-{target}-{level}", subject.name()))?;
            let outcome = stepper.check(subject, level, backend, &folder);
            let figures = outcome.as_ref().map(|figures| format!(": {figures}")).unwrap_or_default();
            tally.check(format!("backtraces {} {target} -{level}{figures}", subject.name()), outcome);
            scratch.release(&folder)
        })?;
    }
    Ok(())
}

fn compiled(target: Target, source: &str) -> Result<PathBuf> {
    let mut gcc = target.gcc();
    gcc.args(["-O1", "-fPIC", "-c"]).arg(asset(source));
    let key = Key::with_tools("stepper").command(&gcc).files([asset(source)])?;
    key.file("support.o", |object| gcc.arg("-o").arg(object).read().map(drop))
}

struct Stepper {
    target: Target,
    patience: u32,
    object: PathBuf,
}

impl Stepper {
    fn check_control(&self, folder: &Path) -> Result<()> {
        let control = [compiled(self.target, "backtraces/control.c")?];
        let error = self.step(&control, &[], "", folder).err().context("the control passes")?;
        ensure!(format!("{error:#}").contains("of forgetful unwinds to the wrong value of register"), "{error:#}");
        Ok(())
    }

    /// Returns the figures.
    fn check(&self, subject: Subject, level: Level, backend: &Backend, folder: &Path) -> Result<String> {
        let (target, modules) = (self.target, subject.modules(self.target, level, folder)?);
        let objects = modules.iter().map(|module| backend.object(Settings::plain(target, level), module, folder));
        let objects = objects.collect::<Result<Vec<_>>>()?;
        let (others, argument) = match subject {
            Subject::Program(program) => (program.libraries(), program.argument(Workload::Short)),
            Subject::Case { .. } => Default::default(),
            Subject::Fuzz(_) => (vec![compiled(target, "fuzz/runtime.c")?], String::new()),
        };
        let (printed, figures) = self.step(&objects, &others, &argument, folder)?;
        // Nothing may depend on the memory below the stack that each stop overwrites.
        let plain = folder.join("plain");
        target.link(&[objects, others].concat(), Addresses::PositionIndependent, &plain)?;
        compare_output(&printed, &target.runner(&plain).arg(argument).within(RUN_SECONDS).read()?)?;
        Ok(figures)
    }

    /// Links a program and steps through the functions of `objects`. Returns what it prints, and the figures.
    fn step(&self, objects: &[PathBuf], others: &[PathBuf], argument: &str, folder: &Path) -> Result<(String, String)> {
        let [executable, table, result] = ["stepped", "instructions", "result"].map(|name| folder.join(name));
        let inputs = [objects, std::slice::from_ref(&self.object), others].concat();
        self.target.link(&inputs, Addresses::PositionIndependent, &executable)?;
        let (text, total) = self.instructions(objects, &executable)?;
        fs::write(&table, text)?;
        let mut run = self.target.runner(&executable);
        run.arg(argument).env("INSTRUCTIONS", table).env("RESULT", &result).env("PATIENCE", self.patience.to_string());
        let printed = run.within(RUN_SECONDS).read()?;
        let result = fs::read_to_string(result)?;
        let (stops, frames) = result.trim().split_once(' ').context("the result is incomplete")?;
        ensure!(stops != "0" && frames != "0", "nothing was checked");
        Ok((printed, format!("{stops} of {total} instructions, {frames} frames")))
    }

    /// The stepper's table, and the number of instructions in it.
    fn instructions(&self, objects: &[PathBuf], executable: &Path) -> Result<(String, usize)> {
        let mut names = HashSet::new();
        for object in objects {
            names.extend(
                Elf::open(object)?.symbols()?.into_iter().filter(|each| each.is_function).map(|each| each.name),
            );
        }
        let elf = Elf::open(executable)?;
        // A name that the stepper has too is left out, since it must not stop in itself.
        let own: HashSet<_> = Elf::open(&self.object)?.symbols()?.into_iter().map(|symbol| symbol.name).collect();
        let symbols = elf.symbols()?.into_iter().filter(|each| names.contains(&each.name) && !own.contains(&each.name));
        let functions: BTreeMap<_, _> =
            symbols.filter(|symbol| symbol.is_function).map(|symbol| (symbol.addresses.start, symbol)).collect();
        let file = elf.parse()?;
        let code = file.section_by_name(".text").context("there is no code")?;
        let (mut text, mut total) = (String::new(), 0);
        for (start, symbol) in functions {
            let end = symbol.addresses.end;
            let Some(bytes) = code.data_range(start, end - start)? else { continue };
            let addresses: Vec<u64> = match self.target {
                Target::X86_64 => {
                    Decoder::with_ip(64, bytes, start, DecoderOptions::NONE).into_iter().map(|each| each.ip()).collect()
                }
                Target::AArch64 => (start..end).step_by(4).collect(),
            };
            total += addresses.len();
            write!(text, "{} {}", symbol.name.replace(' ', "_"), addresses.len())?;
            addresses.iter().try_for_each(|address| write!(text, " {address}"))?;
            writeln!(text, " {end}")?;
        }
        Ok((text, total))
    }
}
