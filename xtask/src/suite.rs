//! `cargo xtask test`: the workspace's tests, the real programs, and a few seeds of each random check.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow};
use regex_lite::Regex;

use crate::backend::BackendOptions;
use crate::judge::{self, Debugger, Subject};
use crate::tally::Tally;
use crate::toolchain::Level;
use crate::workspace::cargo;
use crate::{backtraces, differential, explain, fuzz, programs};

const WORKSPACE: &[&str] = &["--workspace", "--features", "limpid-tests/tools,limpid-cli/tools"];

pub fn run(backend: &BackendOptions, tally: &Tally) -> Result<()> {
    tally.require("cargo test", cargo_test(tally));
    // The tests have made this build already, and it has assertions.
    let backend = backend.prepare_with(&[&["--tests"], WORKSPACE].concat(), "debug/limpid");
    let Some(backend) = tally.require("the backend builds", backend) else { return Ok(()) };
    tally.require("programs", programs::check::run(&programs::check::Options::quick(), &backend, tally));
    for options in [
        judge::Options::new(1..=1, Level::O0, Debugger::Gdb),
        judge::Options::new(1..=4, Level::O2, Debugger::Gdb).with_cases(),
        judge::Options::new(1..=2, Level::O2, Debugger::Lldb),
    ] {
        tally.require("judge", judge::run(&options, &Subject::Backend(&backend), tally));
    }
    if let Some(keeping) = backend.keeping_variables() {
        let options = judge::Options::new(1..=1, Level::O2, Debugger::Gdb).with_cases();
        tally.require("judge with --keep-variables", judge::run(&options, &Subject::Backend(&keeping), tally));
    }
    if backend.limpid().is_some() {
        tally.require("explain", explain::run(&explain::Options::quick()?, &backend, tally));
    }
    tally.require("differential", differential::run(&differential::Options::everything(1..=4), &backend, tally));
    tally.require("fuzz", fuzz::run(&fuzz::Options::everything(1..=3), &backend, tally));
    tally.require("backtraces", backtraces::run(&backtraces::Options::quick(), &backend, tally));
    Ok(())
}

/// Passes cargo's output on, and counts each of its tests.
fn cargo_test(tally: &Tally) -> Result<()> {
    let summary = Regex::new(r"^test result: .* (\d+) passed; (\d+) failed")?;
    let mut test = cargo();
    test.args(["test", "--no-fail-fast"]).args(WORKSPACE);
    let mut child = test.stdout(Stdio::piped()).spawn()?;
    let mut failures = 0;
    for line in BufReader::new(child.stdout.take().context("cargo has no output")?).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        println!("{line}");
        if let Some(counts) = summary.captures(&line) {
            let failed = counts[2].parse()?;
            tally.add(counts[1].parse()?, failed);
            failures += failed;
        }
    }
    let status = child.wait()?;
    // A failed build or a crash shows in no summary.
    if status.success() || failures > 0 { Ok(()) } else { Err(anyhow!("{status}")) }
}
