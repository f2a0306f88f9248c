//! `cargo xtask apple`: the checks of Mach-O and of Apple's conventions that need no Mac.

mod places;
mod tools;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use rayon::prelude::*;

use self::tools::Mac;
use crate::backend::{Backend, Settings};
use crate::differential::signatures;
use crate::elf::Coverage;
use crate::process::Run;
use crate::programs::check::Build;
use crate::programs::{self, Language, Program, Workload, compare_output};
use crate::random::{Seeds, parse_seeds};
use crate::tally::Tally;
use crate::toolchain::{Addresses, Encoding, Level, Target};
use crate::workspace::{Scratch, subfolder};

/// In percentage points.
const LARGEST_COVERAGE_GAP: f64 = 3.0;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Check {
    /// Real programs link, run, and keep their debug information through dsymutil
    Programs,
    /// Calls with random C signatures run, to and from clang's code
    Calls,
    /// Random IR signatures put each argument and result where llc does
    Places,
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, value_delimiter = ',', default_value = "programs,calls,places")]
    only: Vec<Check>,
    #[arg(long, value_delimiter = ',', value_parser = programs::find, default_value = "lua,sqlite,zlib,json")]
    program: Vec<&'static Program>,
    /// N or FIRST-LAST
    #[arg(long, value_parser = parse_seeds, default_value = "1-10")]
    seeds: Seeds,
    #[arg(long, value_delimiter = ',', default_value = "x86_64,aarch64")]
    target: Vec<Target>,
    #[arg(long, value_delimiter = ',', default_value = "O0,O2")]
    level: Vec<Level>,
    /// The version of macOS. clang asks for DWARF 4 before 15
    #[arg(long, default_value_t = 15)]
    macos: u32,
    /// Leave all files in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

pub fn run(options: &Options, backend: &Backend, tally: &Tally) -> Result<()> {
    let scratch = Scratch::new(options.keep.as_deref())?;
    let wants = |check| options.only.contains(&check);
    for &target in &options.target {
        let mac = Mac::new(target, options.macos)?;
        for &program in options.program.iter().filter(|_| wants(Check::Programs)) {
            ensure!(program.language != Language::Rust, "only programs in C and C++ can be built for macOS");
            for &level in &options.level {
                let folder = subfolder(scratch.path(), &format!("{}-{target}-{level}", program.name))?;
                check_program(
                    &mac,
                    &Build { program, backend, settings: Settings::verified(target, level), folder },
                    tally,
                );
            }
        }
        options.seeds.clone().into_par_iter().try_for_each(|seed| {
            let folder = subfolder(scratch.path(), &format!("seed{seed}-{target}"))?;
            if wants(Check::Places) {
                tally.check(format!("places seed {seed} {target}"), places::check(&mac, backend, seed, &folder));
            }
            if wants(Check::Calls) {
                check_calls(&mac, backend, &options.level, seed, &folder, tally)?;
            }
            scratch.release(&folder)
        })?;
    }
    Ok(())
}

fn check_program(mac: &Mac, build: &Build, tally: &Tally) -> Option<()> {
    let Build { program, backend, settings: settings @ Settings { target, level, .. }, ref folder } = *build;
    let name = |check: &str| format!("{} {target} -{level}: {check}", program.name);
    let modules = program.modules_by(|| mac.clang(program.language), level, Encoding::Text);
    let modules = tally.require(name("clang makes IR"), modules)?;
    let objects = modules.par_iter().map(|module| backend.object(settings, module, folder));
    let objects: Vec<_> = tally.check(name("compiles"), objects.collect())?;
    build.check_reproducible(&modules, &objects, name, tally);

    let executable = folder.join(program.name);
    tally.check(name("links"), mac.link(&objects, &executable))?;
    let printed = mac.run(&executable, &program.argument(Workload::Short));
    let same = printed.and_then(|printed| compare_output(&printed, &program.expected_output(target, Workload::Short)?));
    tally.check(name("prints the right output"), same);
    let bundle =
        tally.check(name("dsymutil is silent, and its DWARF verifies"), tools::link_debug_information(&executable))?;
    let (own, elf) =
        tally.require(name("coverage"), Coverage::of(&bundle).and_then(|own| Ok((own, elf_coverage(build)?))))?;
    let gap = (own.percent - elf.percent).abs();
    let figures = format!(
        "coverage is {:.2}% of {} variables, and for ELF {:.2}% of {}",
        own.percent, own.variables_processed, elf.percent, elf.variables_processed
    );
    let is_close = (gap <= LARGEST_COVERAGE_GAP).then_some(());
    tally.check(name(&figures), is_close.ok_or_else(|| anyhow::anyhow!("they are {gap:.2} points apart")))
}

fn elf_coverage(build: &Build) -> Result<Coverage> {
    let Build { program, backend, settings: Settings { target, level, .. }, ref folder } = *build;
    let (modules, folder) = (program.modules(target, level, Encoding::Text)?, subfolder(folder, "elf")?);
    let objects = modules.par_iter().map(|module| backend.object(Settings::plain(target, level), module, &folder));
    let executable = folder.join(program.name);
    program.link(target, &objects.collect::<Result<Vec<_>>>()?, Addresses::PositionIndependent, &executable)?;
    Coverage::of(&executable)
}

fn check_calls(mac: &Mac, backend: &Backend, levels: &[Level], seed: u64, folder: &Path, tally: &Tally) -> Result<()> {
    let (program, target) = (signatures::generate(seed), mac.target);
    let run = |objects: &[PathBuf]| {
        let executable = folder.join("calls");
        mac.link(objects, &executable)?;
        compare_output(&mac.run(&executable, "")?, signatures::ALL_ARRIVED)
    };
    let clang = |side: &str, flags: &[&str], result: String| -> Result<PathBuf> {
        mac.clang(Language::C).args(flags).arg(format!("{side}.c")).args(["-o", &result]).current_dir(folder).read()?;
        Ok(folder.join(result))
    };
    let mut references = Vec::new();
    for (side, text) in [("caller", &program.caller), ("callee", &program.callee)] {
        fs::write(folder.join(format!("{side}.c")), text)?;
        references.push(clang(side, &["-O2", "-c"], format!("{side}-clang.o"))?);
    }
    if run(&references).is_err() {
        println!("skipped calls seed {seed} {target}: clang disagrees with itself");
        return Ok(());
    }
    for (side, other) in ["callee", "caller"].into_iter().zip(references) {
        for &level in levels {
            let module = clang(side, &["-g", &level.flag(), "-S", "-emit-llvm"], format!("{side}-{level}.ll"))?;
            let object = backend.object(Settings::verified(target, level), &module, folder);
            tally.check(
                format!("{side} seed {seed} {target} -{level}"),
                object.and_then(|own| run(&[own, other.clone()])),
            );
        }
    }
    Ok(())
}
