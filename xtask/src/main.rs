//! Limpid's development commands. They drive the `limpid` binary from outside, as they would any other backend.

mod apple;
mod backend;
mod backtraces;
mod bench;
mod cache;
mod damage;
mod differential;
mod elf;
mod explain;
mod fuzz;
mod install;
mod judge;
mod packages;
mod process;
mod programs;
mod progress;
mod projects;
mod random;
mod scale;
mod sources;
mod suite;
mod table;
mod tally;
mod timing;
mod toolchain;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::backend::BackendOptions;
use crate::packages::Purpose;
use crate::tally::Tally;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Install the tools that are missing, and run every kind of test
    Test {
        #[command(flatten)]
        backend: BackendOptions,
    },
    /// Build the real programs from IR, run them, and check their objects
    Programs {
        #[command(flatten)]
        options: programs::check::Options,
        #[command(flatten)]
        backend: BackendOptions,
    },
    /// Build real projects through `limpid cc`, `limpid c++` and `limpid cargo`, and run their tests
    Projects {
        #[command(flatten)]
        options: projects::Options,
        #[command(flatten)]
        backend: BackendOptions,
    },
    /// Link Mach-O objects, run them under a loader, and compare their conventions with llc's
    Apple {
        #[command(flatten)]
        options: apple::Options,
        #[command(flatten)]
        backend: BackendOptions,
    },
    /// Measure speed, size and debug information beside llc
    Bench {
        #[command(flatten)]
        options: bench::Options,
        #[command(flatten)]
        backend: BackendOptions,
    },
    /// Compare every value that a debugger shows with the true one
    Judge {
        #[command(flatten)]
        options: judge::Options,
        #[command(flatten)]
        backend: BackendOptions,
    },
    /// Compare what `limpid explain` says with the DWARF in the object
    Explain {
        #[command(flatten)]
        options: explain::Options,
        #[command(flatten)]
        backend: BackendOptions,
    },
    /// Try the page of `limpid explain --html` in Chromium
    Page {
        #[command(flatten)]
        options: explain::page::Options,
        #[command(flatten)]
        backend: BackendOptions,
    },
    /// Install Limpid from git and from its packages, and use it
    Install {
        #[command(flatten)]
        options: install::Options,
    },
    /// Run random programs and random calls beside gcc's and clang's builds
    Differential {
        #[command(flatten)]
        options: differential::Options,
        #[command(flatten)]
        backend: BackendOptions,
    },
    /// Run random IR that C does not produce beside llc's build
    Fuzz {
        #[command(flatten)]
        options: fuzz::Options,
        #[command(flatten)]
        backend: BackendOptions,
    },
    /// Damage text, bitcode and MIR under a coverage-guided fuzzer, and look for panics, hangs and blow-ups
    Damage {
        #[command(flatten)]
        options: damage::Options,
        #[command(flatten)]
        backend: BackendOptions,
    },
    /// Check the backtrace at each instruction that programs run
    Backtraces {
        #[command(flatten)]
        options: backtraces::Options,
        #[command(flatten)]
        backend: BackendOptions,
    },
    /// Check that time, memory and variables hold up when an input grows tenfold
    Scale {
        #[command(flatten)]
        options: scale::Options,
        #[command(flatten)]
        backend: BackendOptions,
    },
}

fn main() -> ExitCode {
    run(Task::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(task: Task) -> Result<ExitCode> {
    let tally = Tally::default();
    match task {
        Task::Test { backend } => {
            packages::install(&Purpose::FOR_TESTS)?;
            suite::run(&backend, &tally)?;
        }
        Task::Bench { options, backend } => {
            packages::install(&[Purpose::Building, Purpose::Sources, Purpose::Measuring])?;
            bench::run(&options, &backend.prepare()?)?;
            return Ok(ExitCode::SUCCESS);
        }
        Task::Programs { options, backend } => {
            packages::install(&[Purpose::Building, Purpose::Sources])?;
            programs::check::run(&options, &backend.prepare()?, &tally)?;
        }
        Task::Apple { options, backend } => {
            packages::install(&[Purpose::Building, Purpose::Sources, Purpose::IntegrationTests])?;
            apple::run(&options, &backend.prepare()?, &tally)?;
        }
        Task::Projects { options, backend } => {
            packages::install(&[Purpose::Building, Purpose::Sources, Purpose::Projects])?;
            projects::run(&options, &backend.prepare()?, &tally)?;
        }
        Task::Judge { options, backend } => {
            packages::install(&[Purpose::Building, Purpose::Debugging])?;
            judge::run_chosen(&options, &backend, &tally)?;
        }
        Task::Explain { options, backend } => {
            packages::install(&[Purpose::Building, Purpose::Sources])?;
            explain::run(&options, &backend.prepare()?, &tally)?;
        }
        Task::Page { options, backend } => {
            packages::install(&[Purpose::Building, Purpose::Browsing])?;
            explain::page::run(&options, &backend.prepare()?, &tally)?;
        }
        Task::Install { options } => {
            packages::install(&[Purpose::Building])?;
            install::run(&options, &tally)?;
        }
        Task::Differential { options, backend } => {
            packages::install(&[Purpose::Building, Purpose::RandomPrograms])?;
            differential::run(&options, &backend.prepare()?, &tally)?;
        }
        Task::Fuzz { options, backend } => {
            packages::install(&[Purpose::Building])?;
            fuzz::run(&options, &backend.prepare()?, &tally)?;
        }
        Task::Damage { options, backend } => {
            packages::install(&[Purpose::Building])?;
            damage::run(&options, &backend.prepare()?, &tally)?;
        }
        Task::Backtraces { options, backend } => {
            packages::install(&[Purpose::Building, Purpose::Sources])?;
            backtraces::run(&options, &backend.prepare()?, &tally)?;
        }
        Task::Scale { options, backend } => {
            packages::install(&[Purpose::Building, Purpose::Measuring])?;
            scale::run(&options, &backend.prepare()?, &tally)?;
        }
    }
    Ok(tally.finish())
}
