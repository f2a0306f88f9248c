//! The real programs: where their sources come from, and their IR and right output.
//!
//! To add one, write a driver in `drivers/` and a row in [`PROGRAMS`].

pub mod check;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use tempfile::TempDir;

use crate::backend::{Backend, Settings};
use crate::cache::Key;
use crate::process::Run;
use crate::toolchain::{Addresses, Encoding, Level, Target};
use crate::workspace::{asset, cargo, files_in, stem};

const RUN_SECONDS: u32 = 120;

pub struct Program {
    /// Also names the driver, `drivers/NAME_driver.c`.
    pub name: &'static str,
    /// The crate that carries the C sources.
    package: &'static str,
    version: &'static str,
    /// The folder in the crate whose C files make up the program.
    folder: &'static str,
    left_out: &'static [&'static str],
    flags: &'static [&'static str],
    /// The driver's argument for a run that is long enough to time.
    timed_size: u32,
    /// Nearly all of it is one source file, which only the backend's own threads can share out.
    pub is_one_module: bool,
}

pub const PROGRAMS: &[Program] = &[
    Program {
        name: "lua",
        package: "lua-src",
        version: "551.1.1",
        folder: "lua-5.4.9",
        left_out: &[],
        // Lua otherwise seeds its hashes and pivots from the clock, and no two runs would take the same path.
        flags: &["-DLUA_USE_POSIX", "-Dluai_makeseed(L)=0", "-Dl_randomizePivot()=0"],
        timed_size: 40,
        is_one_module: false,
    },
    Program {
        name: "sqlite",
        package: "libsqlite3-sys",
        version: "0.41.0",
        folder: "sqlite3",
        left_out: &["wasm32-wasi-vfs"],
        flags: &[],
        timed_size: 30,
        is_one_module: true,
    },
    Program {
        name: "zlib",
        package: "libz-sys",
        version: "1.1.33",
        folder: "src/zlib",
        left_out: &[],
        flags: &["-DHAVE_UNISTD_H"],
        timed_size: 11,
        is_one_module: false,
    },
];

#[derive(Clone, Copy)]
pub enum Workload {
    /// Reaches every part of the driver, and is quick under qemu.
    Short,
    Timed,
}

/// Which programs, and for which targets.
#[derive(clap::Args, Default)]
pub struct Selection {
    /// Only these programs [default: all]
    #[arg(long, value_delimiter = ',', value_parser = find)]
    program: Vec<&'static Program>,
    /// Only these targets [default: both]
    #[arg(long, value_delimiter = ',')]
    target: Vec<Target>,
}

impl Selection {
    pub fn programs(&self) -> Vec<&'static Program> {
        if self.program.is_empty() { PROGRAMS.iter().collect() } else { self.program.clone() }
    }

    pub fn targets(&self) -> &[Target] {
        if self.target.is_empty() { &Target::ALL } else { &self.target }
    }
}

fn find(name: &str) -> Result<&'static Program> {
    let names: Vec<_> = PROGRAMS.iter().map(|program| program.name).collect();
    let found = PROGRAMS.iter().find(|program| program.name == name);
    found.with_context(|| format!("the programs are {}", names.join(", ")))
}

impl Program {
    /// The folder of the C sources, which cargo fetches from whichever registry the user has set up.
    pub fn fetch(&self) -> Result<PathBuf> {
        let Self { package, version, .. } = self;
        let entry = Key::new(package).bytes(version).folder(|folder| {
            eprintln!("fetching {package} {version}");
            let manifest = folder.join("Cargo.toml");
            let dependency = format!("{package} = {{ version = '={version}', default-features = false }}");
            let header = "[workspace]\n[package]\nname = 'fetch'\nedition = '2024'\n[lib]\npath = 'lib.rs'";
            fs::write(&manifest, format!("{header}\n[dependencies]\n{dependency}\n"))?;
            fs::write(folder.join("lib.rs"), "")?;
            let mut vendor = cargo();
            vendor.args(["vendor", "--respect-source-config", "--manifest-path"]).arg(manifest);
            vendor.arg(folder.join("vendor")).read().map(drop)
        })?;
        Ok(entry.join("vendor").join(package).join(self.folder))
    }

    /// One file of IR with debug information for each source file, and one for the driver.
    pub fn modules(&self, target: Target, level: Level, encoding: Encoding) -> Result<Vec<PathBuf>> {
        let folder = self.fetch()?;
        let mut sources = files_in(&folder, "c")?;
        sources.retain(|source| !self.left_out.contains(&stem(source).as_str()));
        sources.push(asset(&format!("drivers/{}_driver.c", self.name)));
        let compile = |source: &PathBuf| {
            let mut clang = target.clang();
            clang.args(["-g", "-fdebug-compilation-dir=."]).arg(level.flag()).args(encoding.clang_flags());
            clang.args(self.flags).arg("-I").arg(&folder).arg(source);
            // The folder's name stands for the headers in it, since a published crate never changes.
            let key = Key::with_tools(&format!("ir-{}", self.name)).command(&clang).files([source])?;
            key.file(&format!("{}.{}", stem(source), encoding.extension()), |module| {
                clang.arg("-o").arg(module).read().map(drop)
            })
        };
        sources.par_iter().map(compile).collect()
    }

    /// The argument that selects `workload`.
    pub fn argument(&self, workload: Workload) -> String {
        match workload {
            Workload::Short => 1,
            Workload::Timed => self.timed_size,
        }
        .to_string()
    }

    pub fn output(&self, target: Target, executable: &Path, workload: Workload) -> Result<String> {
        target.runner(executable).arg(self.argument(workload)).within(RUN_SECONDS).read()
    }

    /// llc's objects for the unoptimised IR, which set the standard for behaviour.
    pub fn reference_objects(&self, target: Target, folder: &Path) -> Result<Vec<PathBuf>> {
        let modules = self.modules(target, Level::O0, Encoding::Text)?;
        let settings = Settings::plain(target, Level::O0);
        modules.par_iter().map(|module| Backend::llc().object(settings, module, folder)).collect()
    }

    /// Fails unless `executable` prints what llc's build prints.
    pub fn check_output(&self, target: Target, executable: &Path, workload: Workload) -> Result<()> {
        let folder = TempDir::new()?;
        let objects = self.reference_objects(target, folder.path())?;
        let expected = Key::with_tools("output").bytes(self.argument(workload)).files(&objects)?.text(|| {
            let reference = folder.path().join(self.name);
            target.link(&objects, Addresses::PositionIndependent, &reference)?;
            self.output(target, &reference, workload).context("llc's build fails")
        })?;
        compare_output(&self.output(target, executable, workload)?, &expected)
    }
}

/// Fails at the first line that differs.
pub fn compare_output(actual: &str, expected: &str) -> Result<()> {
    if actual == expected {
        return Ok(());
    }
    let same = actual.lines().zip(expected.lines()).take_while(|(left, right)| left == right).count();
    let [actual, expected] = [actual, expected].map(|text| text.lines().nth(same).unwrap_or("(the end)"));
    bail!("line {} of the output differs\nexpected: {expected}\nprinted:  {actual}", same + 1)
}
