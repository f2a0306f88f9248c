//! Time and memory of child processes.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use wait4::Wait4;

use crate::process::{Run, command};

/// In seconds.
#[derive(Clone, Copy)]
pub struct Times {
    pub user: f64,
    pub processor: f64,
    pub wall: f64,
}

pub fn time(command: &mut Command) -> Result<Times> {
    let start = Instant::now();
    let child = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn();
    let usage = child.with_context(|| format!("cannot start {}", command.quoted()))?.wait4()?;
    let wall = start.elapsed().as_secs_f64();
    ensure!(usage.status.success(), "{}: {}", command.quoted(), usage.status);
    Ok(Times {
        user: usage.rusage.utime.as_secs_f64(),
        processor: (usage.rusage.utime + usage.rusage.stime).as_secs_f64(),
        wall,
    })
}

/// Also returns the peak resident memory, in MiB.
///
/// Linux counts the memory of the process that starts a child towards the child's peak, so a small one must start it.
pub fn time_with_memory(command: &Command) -> Result<(Times, f64)> {
    let report = NamedTempFile::new()?;
    let times = time(&mut command.under(command!("time", "--format=%M", "--output", report.path())))?;
    Ok((times, fs::read_to_string(&report)?.trim().parse::<f64>()? / 1024.0))
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() - 1) / 2].midpoint(samples[samples.len() / 2])
}

/// The medians of two series and of their ratios.
pub struct Paired {
    pub first: f64,
    pub second: f64,
    pub ratio: f64,
}

/// Takes samples in pairs, in alternating order, so that a machine's changing load bears on both sides alike.
pub fn alternate(pairs: u32, first: impl Fn() -> Result<f64>, second: impl Fn() -> Result<f64>) -> Result<Paired> {
    let pair = |index: u32| -> Result<(f64, f64)> {
        if index.is_multiple_of(2) {
            return Ok((first()?, second()?));
        }
        let earlier = second()?;
        Ok((first()?, earlier))
    };
    let samples = (0..pairs).map(pair).collect::<Result<Vec<_>>>()?;
    let median_of = |select: fn(&(f64, f64)) -> f64| median(samples.iter().map(select).collect());
    Ok(Paired {
        first: median_of(|pair| pair.0),
        second: median_of(|pair| pair.1),
        ratio: median_of(|pair| pair.0 / pair.1),
    })
}
