//! Limpid's development commands. They drive the `limpid` binary from outside, as they would any other backend.

mod backend;
mod cache;
mod differential;
mod elf;
mod packages;
mod process;
mod programs;
mod random;
mod table;
mod tally;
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
    /// Build Lua, SQLite and zlib, run them, and check their objects
    Programs {
        #[command(flatten)]
        options: programs::check::Options,
        #[command(flatten)]
        backend: BackendOptions,
    },
    /// Run random programs and random calls beside gcc's and clang's builds
    Differential {
        #[command(flatten)]
        options: differential::Options,
        #[command(flatten)]
        backend: BackendOptions,
    },
}

fn main() -> Result<ExitCode> {
    let tally = Tally::default();
    match Task::parse() {
        Task::Programs { options, backend } => {
            packages::install(&[Purpose::Building])?;
            programs::check::run(&options, &backend.prepare()?, &tally)?;
        }
        Task::Differential { options, backend } => {
            packages::install(&[Purpose::Building, Purpose::RandomPrograms])?;
            differential::run(&options, &backend.prepare()?, &tally)?;
        }
    }
    Ok(tally.finish())
}
