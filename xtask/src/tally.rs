//! Counting checks, and printing each as it ends.

use std::fmt::Display;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;

#[derive(Default)]
pub struct Tally {
    passed: AtomicUsize,
    failed: AtomicUsize,
}

impl Tally {
    /// Counts one check and passes on its value.
    pub fn check<T>(&self, name: impl Display, outcome: Result<T>) -> Option<T> {
        match outcome {
            Ok(value) => {
                self.add(1, 0);
                println!("ok      {name}");
                Some(value)
            }
            Err(error) => {
                self.add(0, 1);
                println!("FAILED  {name}\n        {}", format!("{error:#}").replace('\n', "\n        "));
                None
            }
        }
    }

    /// Passes on the value of a step that leads up to checks, and counts it only if it fails.
    pub fn require<T>(&self, name: impl Display, outcome: Result<T>) -> Option<T> {
        if outcome.is_ok() { outcome.ok() } else { self.check(name, outcome) }
    }

    pub fn add(&self, passed: usize, failed: usize) {
        self.passed.fetch_add(passed, Relaxed);
        self.failed.fetch_add(failed, Relaxed);
    }

    /// Prints the totals. A run that checked nothing has not succeeded.
    pub fn finish(self) -> ExitCode {
        let (passed, failed) = (self.passed.into_inner(), self.failed.into_inner());
        println!("{passed} passed, {failed} failed");
        if failed == 0 && passed > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
