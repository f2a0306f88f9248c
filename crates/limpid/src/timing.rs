//! Measures where the time and memory of a compilation go.
//!
//! Each thread calls [`Clock::lap`] when it ends a stage, which charges the stage with all that the thread has used
//! since its previous lap. So the stages add up to the whole, and a clock that is off costs one branch a stage.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::Pass;

/// Where the time and memory of a compilation went. It displays as a table.
///
/// ```
/// let mut options = limpid::Options::default();
/// options.time_passes = true;
/// # options.target = Some(limpid::Target::X86_64_LINUX);
/// let output = limpid::compile(b"define void @f() {\n  ret void\n}", &options)?;
/// assert!(output.timings.unwrap().stages.iter().any(|stage| stage.name == "regalloc"));
/// # Ok::<(), limpid::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Timings {
    /// The stages that ran, in the order of the pipeline.
    pub stages: Vec<StageTiming>,
    /// From the start of the compilation to its end, by the wall clock.
    pub elapsed: Duration,
}

/// What one stage has cost, over all functions and threads.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageTiming {
    /// The name of a [`Pass`], or of other work such as `read-bodies`. Later versions may have other stages.
    pub name: &'static str,
    /// Processor time on Unix, and wall time elsewhere.
    pub time: Duration,
    /// The bytes by which the process's peak of resident memory rose during it. Known only on Unix.
    ///
    /// With several threads, a rise is charged to the stage that ends next.
    pub memory: u64,
}

impl fmt::Display for Timings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let milliseconds = |time: Duration| time.as_secs_f64() * 1e3;
        let time: Duration = self.stages.iter().map(|stage| stage.time).sum();
        let total = StageTiming { name: "total", time, memory: self.stages.iter().map(|stage| stage.memory).sum() };
        writeln!(out, "{:20} {:>10} {:>7} {:>10}", "stage", "cpu ms", "share", "peak +MiB")?;
        for stage in self.stages.iter().chain([&total]) {
            let share = 100.0 * stage.time.div_duration_f64(time.max(Duration::from_nanos(1)));
            let mebibytes = stage.memory as f64 / f64::from(1 << 20);
            writeln!(out, "{:20} {:10.2} {share:6.1}% {mebibytes:10.1}", stage.name, milliseconds(stage.time))?;
        }
        write!(out, "{:20} {:10.2}", "wall clock", milliseconds(self.elapsed))
    }
}

/// A pass, or other work that is worth a row of its own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    Pass(Pass),
    ReadModule,
    VerifyModule,
    ReadBodies,
    VerifyBodies,
    Encode,
    LocateVariables,
    Check,
    PrepareDebugInfo,
    CollectDebugInfo,
    RunAssembler,
    WriteDebugInfo,
    WriteOutput,
}

const BEFORE_PASSES: [(Stage, &str); 4] = [
    (Stage::ReadModule, "read-module"),
    (Stage::VerifyModule, "verify-module"),
    (Stage::ReadBodies, "read-bodies"),
    (Stage::VerifyBodies, "verify-bodies"),
];

const AFTER_PASSES: [(Stage, &str); 8] = [
    (Stage::Encode, "encode"),
    (Stage::LocateVariables, "locate-variables"),
    (Stage::Check, "verify-machine-code"),
    (Stage::PrepareDebugInfo, "prepare-debug-info"),
    (Stage::CollectDebugInfo, "collect-debug-info"),
    (Stage::RunAssembler, "assembler"),
    (Stage::WriteDebugInfo, "write-debug-info"),
    (Stage::WriteOutput, "write-output"),
];

/// Shared by the threads of one compilation's pool.
pub(crate) struct Clock(Option<Running>);

struct Running {
    start: Instant,
    /// For each thread, its time in nanoseconds at its previous lap.
    previous_times: Vec<AtomicU64>,
    previous_peak: AtomicU64,
    accounts: Vec<Account>,
}

struct Account {
    stage: Stage,
    name: &'static str,
    nanoseconds: AtomicU64,
    bytes: AtomicU64,
}

impl Clock {
    /// To be called on the pool.
    pub fn new(is_on: bool) -> Clock {
        Clock(is_on.then(|| {
            let start = Instant::now();
            let passes = Pass::ALL.iter().map(|&pass| (Stage::Pass(pass), pass.name()));
            let account = |(stage, name)| Account { stage, name, nanoseconds: 0.into(), bytes: 0.into() };
            let accounts = BEFORE_PASSES.into_iter().chain(passes).chain(AFTER_PASSES).map(account).collect();
            let previous_times = rayon::broadcast(|_| usage(start).0.into());
            Running { start, previous_times, previous_peak: usage(start).1.into(), accounts }
        }))
    }

    /// The current thread has just ended `stage`.
    #[inline]
    pub fn lap(&self, stage: Stage) {
        if let Some(running) = &self.0 {
            running.lap(stage);
        }
    }

    /// A stage has just ended that any of the threads may have helped with.
    pub fn lap_all(&self, stage: Stage) {
        if let Some(running) = &self.0 {
            rayon::broadcast(|_| running.lap(stage));
        }
    }

    pub fn timings(&self) -> Option<Timings> {
        let running = self.0.as_ref()?;
        let stages = running.accounts.iter().map(|account| StageTiming {
            name: account.name,
            time: Duration::from_nanos(account.nanoseconds.load(Relaxed)),
            memory: account.bytes.load(Relaxed),
        });
        let stages = stages.filter(|stage| !stage.time.is_zero()).collect();
        Some(Timings { stages, elapsed: running.start.elapsed() })
    }
}

impl Running {
    #[cold]
    fn lap(&self, stage: Stage) {
        let (time, peak) = usage(self.start);
        let previous_time = self.previous_times[rayon::current_thread_index().unwrap_or(0)].swap(time, Relaxed);
        let account = self.accounts.iter().find(|account| account.stage == stage).expect("every stage has a name");
        // A stage that has run has a row, however coarse the system's clock is.
        account.nanoseconds.fetch_add(time.saturating_sub(previous_time).max(1), Relaxed);
        account.bytes.fetch_add(peak.saturating_sub(self.previous_peak.fetch_max(peak, Relaxed)), Relaxed);
    }
}

/// The current thread's time in nanoseconds, and the process's peak of resident memory in bytes.
#[cfg(unix)]
fn usage(_: Instant) -> (u64, u64) {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::time::ClockId;
    const PEAK_UNIT: u64 = if cfg!(target_vendor = "apple") { 1 } else { 1024 };

    let time = ClockId::CLOCK_THREAD_CPUTIME_ID.now().map_or(Duration::ZERO, Duration::from);
    (time.as_nanos() as u64, getrusage(UsageWho::RUSAGE_SELF).map_or(0, |usage| usage.max_rss() as u64 * PEAK_UNIT))
}

#[cfg(not(unix))]
fn usage(start: Instant) -> (u64, u64) {
    (start.elapsed().as_nanos() as u64, 0)
}
