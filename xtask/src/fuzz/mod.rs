//! `cargo xtask fuzz`: random IR that no C compiler writes prints the same through the backend as through llc.
//!
//! A program has no undefined behaviour and no poison, and never shows a NaN's sign or payload.

mod body;
mod control;
mod coroutines;
mod memory;
mod operations;
mod program;
mod stand_ins;
mod types;

use std::cell::LazyCell;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use rayon::prelude::*;

use self::program::Audience;
use crate::backend::{Backend, Settings};
use crate::elf::verify_dwarf;
use crate::process::Run;
use crate::programs::compare_output;
use crate::random::{Seeds, parse_seeds};
use crate::tally::Tally;
use crate::toolchain::{Addresses, Level, Target, llvm};
use crate::workspace::{Scratch, asset, subfolder};

const REFERENCE_SECONDS: u32 = 60;
const RUN_SECONDS: u32 = 30;

#[derive(clap::Args)]
pub struct Options {
    /// N or FIRST-LAST
    #[arg(long, value_parser = parse_seeds, default_value = "1-20")]
    seeds: Seeds,
    #[arg(long, value_delimiter = ',', default_value = "x86_64,aarch64")]
    target: Vec<Target>,
    #[arg(long, value_delimiter = ',', default_value = "O0,O2")]
    level: Vec<Level>,
    /// Leave all files in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

impl Options {
    pub fn everything(seeds: Seeds) -> Self {
        Self { seeds, target: Target::ALL.to_vec(), level: Level::ALL.to_vec(), keep: None }
    }
}

pub fn run(options: &Options, backend: &Backend, tally: &Tally) -> Result<()> {
    let (scratch, mut compared) = (Scratch::new(options.keep.as_deref())?, 0);
    for &target in &options.target {
        let runtime = scratch.path().join(format!("runtime-{target}.o"));
        target.gcc().args(["-O1", "-fPIC", "-c"]).arg(asset("fuzz/runtime.c")).arg("-o").arg(&runtime).read()?;
        let run_seed = |seed| -> Result<usize> {
            let folder = subfolder(scratch.path(), &format!("seed{seed}-{target}"))?;
            let count = Trial { seed, target, folder: &folder, runtime: &runtime }.check(options, backend, tally)?;
            scratch.release(&folder)?;
            Ok(count)
        };
        compared += options.seeds.clone().par_bridge().map(run_seed).sum::<Result<usize>>()?;
    }
    if compared == 0 {
        tally.check::<()>("fuzz", Err(anyhow!("every seed was skipped")));
    }
    Ok(())
}

/// The program that the backend is given for a seed.
pub fn module(seed: u64, target: Target) -> String {
    program::generate(seed, target, Audience::Backend)
}

/// A way for llc to build a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reference {
    Unoptimized,
    /// With vectors split into their lanes first, since most of llc's faults are in odd vectors.
    Scalar,
    Optimized,
    /// Like `Scalar`, but with loads and stores left whole: `opt` takes lanes of `i24` to be four bytes apart.
    ScalarArithmetic,
}

impl Reference {
    const ALL: [Self; 4] = [Self::Unoptimized, Self::Scalar, Self::Optimized, Self::ScalarArithmetic];

    /// The passes of `opt` that come first.
    fn passes(self) -> Option<&'static str> {
        match self {
            Self::Unoptimized | Self::Optimized => None,
            Self::Scalar => Some("scalarizer<load-store>"),
            Self::ScalarArithmetic => Some("scalarizer"),
        }
    }
}

/// One seed on one target.
struct Trial<'a> {
    seed: u64,
    target: Target,
    folder: &'a Path,
    runtime: &'a Path,
}

impl Trial<'_> {
    /// Gives the number of builds that were judged.
    fn check(&self, options: &Options, backend: &Backend, tally: &Tally) -> Result<usize> {
        let Self { seed, target, .. } = *self;
        let module = self.folder.join("program.ll");
        fs::write(&module, self::module(seed, target))?;
        fs::write(self.folder.join("reference.ll"), program::generate(seed, target, Audience::Reference))?;
        let (opinions, mut count) = (Reference::ALL.map(|each| LazyCell::new(move || self.reference(each).ok())), 0);
        for &level in &options.level {
            let (name, object) =
                (format!("fuzz seed {seed} {target} -{level}"), self.folder.join(format!("{level}.o")));
            let built = backend.compile(Settings::verified(target, level), &module, &object);
            let printed = built.and_then(|()| verify_dwarf(&object)).and_then(|()| self.link_and_run(&object));
            // llc has faults of its own in such code, so a difference counts only if two of its builds agree.
            let expected = || opinions.iter().filter_map(|opinion| opinion.as_deref());
            let outcome = match printed {
                Ok(printed) if expected().all(|expected| expected != printed) => {
                    match expected().find(|one| expected().filter(|other| other == one).count() > 1) {
                        Some(expected) => compare_output(&printed, expected),
                        None => {
                            println!("skipped {name}: {} of llc's builds run, and no two agree", expected().count());
                            continue;
                        }
                    }
                }
                printed => printed.map(drop),
            };
            tally.check(name, outcome);
            count += 1;
        }
        Ok(count)
    }

    fn reference(&self, reference: Reference) -> Result<String> {
        let (mut input, object) = (self.folder.join("reference.ll"), self.folder.join(format!("llc-{reference:?}.o")));
        if let Some(passes) = reference.passes() {
            let scalar = object.with_extension("bc");
            llvm("opt").arg(format!("-passes={passes}")).arg(input).arg("-o").arg(&scalar).read()?;
            input = scalar;
        }
        let (level, mut llc) = (if reference == Reference::Optimized { Level::O2 } else { Level::O0 }, llvm("llc"));
        llc.arg(level.flag()).args([
            "-fast-isel=false",
            "-global-isel=false",
            "-filetype=obj",
            "-relocation-model=pic",
        ]);
        llc.arg("--disable-symbolication").arg(input).arg("-o").arg(&object);
        llc.within(REFERENCE_SECONDS).read()?;
        self.link_and_run(&object)
    }

    fn link_and_run(&self, object: &Path) -> Result<String> {
        let executable = object.with_extension("exe");
        self.target.link(&[object.to_owned(), self.runtime.to_owned()], Addresses::PositionIndependent, &executable)?;
        self.target.runner(&executable).within(RUN_SECONDS).read()
    }
}
