//! `cargo xtask differential`: random programs behave the same through the backend as through another compiler.

pub mod signatures;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;
use rayon::prelude::*;

use crate::backend::{Backend, Settings};
use crate::elf::{Elf, verify_dwarf};
use crate::packages::CSMITH_HEADERS;
use crate::process::{Run, command};
use crate::programs::compare_output;
use crate::progress::Progress;
use crate::random::{Seeds, parse_seeds};
use crate::tally::Tally;
use crate::toolchain::{Addresses, Encoding, Level, Target};
use crate::workspace::{Scratch, stem, subfolder};

/// csmith's programs need not end. One whose reference build runs for longer than this is left out.
const REFERENCE_SECONDS: u32 = 1;
const RUN_SECONDS: u32 = 30;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Family {
    /// Whole programs from csmith, beside gcc's build
    Csmith,
    /// Calls with random signatures, to and from clang's code
    Calls,
}

#[derive(clap::Args)]
pub struct Options {
    /// N or FIRST-LAST
    #[arg(long, value_parser = parse_seeds, default_value = "1-10")]
    seeds: Seeds,
    #[arg(long, value_delimiter = ',', default_value = "csmith,calls")]
    only: Vec<Family>,
    #[arg(long, value_delimiter = ',', default_value = "x86_64,aarch64")]
    target: Vec<Target>,
    #[arg(long, value_delimiter = ',', default_value = "O0,O2")]
    level: Vec<Level>,
    /// Give the backend bitcode instead of text
    #[arg(long)]
    bitcode: bool,
    /// Leave all files in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

impl Options {
    pub fn everything(seeds: Seeds) -> Self {
        let (only, target, level) = (Family::value_variants().to_vec(), Target::ALL.to_vec(), Level::ALL.to_vec());
        Self { seeds, only, target, level, bitcode: false, keep: None }
    }
}

/// A source file to put through the backend, and the rest of its program.
struct Case {
    source: PathBuf,
    other_objects: Vec<PathBuf>,
    expected: String,
}

pub fn run(options: &Options, backend: &Backend, tally: &Tally) -> Result<()> {
    let scratch = Scratch::new(options.keep.as_deref())?;
    for &family in &options.only {
        let jobs = options.seeds.clone().flat_map(|seed| options.target.iter().map(move |&target| (seed, target)));
        let run_seed = |(seed, target)| -> Result<usize> {
            let folder = subfolder(scratch.path(), &format!("seed{seed}-{target}"))?;
            let cases = match family {
                Family::Csmith => csmith_cases(seed, target, &folder)?,
                Family::Calls => call_cases(seed, target, &folder)?,
            };
            for case in &cases {
                for &level in &options.level {
                    let outcome = case.check(backend, target, level, Encoding::bitcode_if(options.bitcode));
                    tally.check(format!("{} seed {seed} {target} -{level}", stem(&case.source)), outcome);
                }
            }
            scratch.release(&folder)?;
            Ok(cases.len())
        };
        let progress = Progress::new("programs", jobs.clone().count());
        let counts = jobs.par_bridge().map(run_seed).inspect(|_| progress.advance()).collect::<Result<Vec<_>>>()?;
        if counts.iter().all(|&count| count == 0) {
            tally.check::<()>("differential", Err(anyhow!("every seed was skipped")));
        }
    }
    Ok(())
}

fn with_common_flags(mut compiler: Command) -> Command {
    compiler.args(["-fPIC", "-I", CSMITH_HEADERS]);
    compiler
}

fn link_and_run(target: Target, objects: &[PathBuf], seconds: u32) -> Result<String> {
    let executable = objects[0].with_extension("exe");
    target.link(objects, Addresses::PositionIndependent, &executable)?;
    target.runner(&executable).within(seconds).read()
}

fn csmith_cases(seed: u64, target: Target, folder: &Path) -> Result<Vec<Case>> {
    let (source, reference) = (folder.join("csmith.c"), folder.join("csmith-gcc.o"));
    // csmith leaves a file in its working directory.
    command!("csmith", "--seed", seed.to_string(), "-o", source).current_dir(folder).read()?;
    with_common_flags(target.gcc()).arg("-c").arg(&source).arg("-o").arg(&reference).read()?;
    let Ok(expected) = link_and_run(target, &[reference], REFERENCE_SECONDS) else {
        println!("skipped csmith seed {seed} {target}: gcc's build does not finish");
        return Ok(Vec::new());
    };
    Ok(vec![Case { source, other_objects: Vec::new(), expected }])
}

fn call_cases(seed: u64, target: Target, folder: &Path) -> Result<Vec<Case>> {
    let program = signatures::generate(seed);
    let build = |name: &str, text: &str| -> Result<_> {
        let (source, object) = (folder.join(format!("{name}.c")), folder.join(format!("{name}-clang.o")));
        fs::write(&source, text)?;
        with_common_flags(target.clang()).args(["-O2", "-c"]).arg(&source).arg("-o").arg(&object).read()?;
        Ok((source, object))
    };
    let (caller, caller_object) = build("caller", &program.caller)?;
    let (callee, callee_object) = build("callee", &program.callee)?;
    let reference = link_and_run(target, &[caller_object.clone(), callee_object.clone()], RUN_SECONDS);
    if reference.ok().as_deref() != Some(signatures::ALL_ARRIVED) {
        println!("skipped calls seed {seed} {target}: clang disagrees with itself");
        return Ok(Vec::new());
    }
    let case = |source, other| Case { source, other_objects: vec![other], expected: signatures::ALL_ARRIVED.into() };
    Ok(vec![case(caller, callee_object), case(callee, caller_object)])
}

impl Case {
    fn check(&self, backend: &Backend, target: Target, level: Level, encoding: Encoding) -> Result<()> {
        let module = self.source.with_file_name(format!("{}-{level}.{}", stem(&self.source), encoding.extension()));
        let mut clang = with_common_flags(target.clang());
        clang
            .arg("-g")
            .arg(level.flag())
            .args(encoding.clang_flags())
            .arg(&self.source)
            .arg("-o")
            .arg(&module)
            .read()?;
        let object = module.with_extension("o");
        backend.compile(Settings::verified(target, level), &module, &object)?;
        let objects = [std::slice::from_ref(&object), &self.other_objects].concat();
        compare_output(&link_and_run(target, &objects, RUN_SECONDS)?, &self.expected)?;
        ensure!(Elf::open(&object)?.debug_size()? > 0, "the object has no debug information");
        verify_dwarf(&object)
    }
}
