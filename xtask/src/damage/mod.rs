//! `cargo xtask damage`: libFuzzer damages text, bitcode and MIR, and steers towards code that has not yet run.
//!
//! The program that it runs is the package in `damage/`, which also says what counts as a fault.

mod seeds;

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use clap::ValueEnum;
use regex_lite::Regex;

use crate::backend::Backend;
use crate::process::{Run, command};
use crate::progress::while_waiting;
use crate::tally::Tally;
use crate::workspace::{asset, cargo, subfolder, target_directory};

/// Naming the target keeps the flags away from build scripts.
const HOST: &str = "x86_64-unknown-linux-gnu";
const INSTRUMENTATION: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table";
/// The program judges time and memory itself, once an input is done. These end one that is not.
const LIMITS: [&str; 2] = ["-timeout=40", "-rss_limit_mb=8192"];
const MOST_INPUT_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Reader {
    Text,
    Bitcode,
    Mir,
}

impl Reader {
    fn name(self) -> &'static str {
        ["text", "bitcode", "mir"][self as usize]
    }
}

#[derive(clap::Args)]
pub struct Options {
    /// How long to run for each reader
    #[arg(long, default_value_t = 30.0)]
    minutes: f64,
    #[arg(long, value_delimiter = ',', default_value = "text,bitcode,mir")]
    reader: Vec<Reader>,
}

pub fn run(options: &Options, backend: &Backend, tally: &Tally) -> Result<()> {
    let root = subfolder(target_directory()?, "damage")?;
    let mut build = cargo();
    build.args(["build", "--locked", "--target", HOST, "--manifest-path"]).arg(asset("damage/Cargo.toml"));
    build.arg("--target-dir").arg(root.join("build")).env("RUSTFLAGS", INSTRUMENTATION).show()?;
    let program = root.join(format!("build/{HOST}/debug/limpid-damage"));
    for &reader in &options.reader {
        let folder = subfolder(&root, reader.name())?;
        let (seeds, duration) = (seeds::folder(reader, backend)?, Duration::from_secs_f64(60.0 * options.minutes));
        let figures = while_waiting(reader.name(), || search(&program, &seeds, &folder, duration))?;
        let mut faults =
            fs::read_dir(folder.join("faults"))?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        faults.retain(|path| path.extension().is_none());
        faults.sort();
        for fault in &faults {
            tally.check::<()>(fault.display(), Err(anyhow!("{}", report(fault, &program))));
        }
        let verdict = if faults.is_empty() { Ok(()) } else { Err(anyhow!("{} faults", faults.len())) };
        tally.check(format!("{}: {figures}", reader.name()), verdict);
    }
    Ok(())
}

/// Runs libFuzzer, again if it is stopped early. The corpus in `folder` grows from run to run.
fn search(program: &Path, seeds: &Path, folder: &Path, duration: Duration) -> Result<String> {
    let (faults, corpus, log) = (subfolder(folder, "faults")?, subfolder(folder, "corpus")?, folder.join("log"));
    // Earlier faults are tried again, and are noted again if they are still there.
    let earlier = folder.join("earlier");
    for entry in fs::read_dir(&faults)? {
        let entry = entry?;
        fs::rename(entry.path(), subfolder(&earlier, "")?.join(entry.file_name()))?;
    }
    subfolder(&earlier, "")?;
    let status = Regex::new(r"(?m)^#(\d+)\s.* cov: (\d+) ")?;
    let (end, mut inputs, mut edges) = (Instant::now() + duration, 0, 0);
    while let seconds @ 1.. = end.saturating_duration_since(Instant::now()).as_secs() {
        let mut fuzzer = command!(program, corpus, seeds, earlier, "-artifact_prefix=faults/", "-report_slow_units=99");
        fuzzer.args(LIMITS).args([format!("-max_total_time={seconds}"), format!("-max_len={MOST_INPUT_BYTES}")]);
        // A change that an input does not survive makes any further ones useless.
        fuzzer.args(["-mutate_depth=2", "-len_control=0"]).env("RUST_BACKTRACE", "0");
        let ending = fuzzer.current_dir(folder).stderr(File::create(&log)?).status()?;
        let printed = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        if let Some(last) = status.captures_iter(&printed).last() {
            (inputs, edges) = (inputs + last[1].parse::<u64>()?, last[2].parse()?);
        }
        if ending.success() {
            break;
        }
        let stopper = match (last_input(&printed), ending.signal()) {
            (Some(saved), _) => saved,
            (None, Some(signal)) => {
                let saved = faults.join(format!("signal-{signal}"));
                fs::copy(folder.join("last-input"), &saved)?;
                saved
            }
            (None, None) => bail!("libFuzzer has failed with {ending}: see {}", log.display()),
        };
        forget(&fs::read(folder.join(&stopper))?, &[&corpus, &earlier])?;
        ensure!(!contains(seeds, &fs::read(folder.join(&stopper))?)?, "a seed ends the run: {}", stopper.display());
    }
    ensure!(inputs > 0, "no input was tried: see {}", log.display());
    Ok(format!("{inputs} inputs, which reach {edges} edges"))
}

fn last_input(log: &str) -> Option<PathBuf> {
    Some(log.rsplit_once("Test unit written to ")?.1.lines().next()?.into())
}

fn copies(folder: &Path, input: &[u8]) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| fs::read(path).is_ok_and(|bytes| bytes == input));
    Ok(paths)
}

fn contains(folder: &Path, input: &[u8]) -> Result<bool> {
    Ok(!copies(folder, input)?.is_empty())
}

/// Keeps an input that has ended one run from ending the next.
fn forget(input: &[u8], folders: &[&Path]) -> Result<()> {
    for folder in folders {
        copies(folder, input)?.iter().try_for_each(fs::remove_file)?;
    }
    Ok(())
}

fn report(fault: &Path, program: &Path) -> String {
    match fs::read_to_string(fault.with_extension("report")) {
        Ok(report) => report.lines().take(3).collect::<Vec<_>>().join("\n"),
        Err(_) => format!("it ends the process: {}", command!(program, fault).quoted()),
    }
}
