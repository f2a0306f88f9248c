//! The real programs: their sources, their IR and their right output.

pub mod check;
mod table;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use tempfile::TempDir;

use self::table::PROGRAMS;
use crate::backend::{Backend, Settings};
use crate::cache::Key;
use crate::process::{Run, command};
use crate::sources::Source;
use crate::toolchain::{Addresses, Encoding, Level, Target};
use crate::workspace::{asset, files_in, stem, subfolder};

const RUN_SECONDS: u32 = 120;
const PACKAGE_FILES: [&str; 2] = ["Cargo.toml", "src/main.rs"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
    Rust,
}

pub struct Program {
    /// Also names the driver, `drivers/NAME_driver.c` or `.cpp`. A Rust program is a package that is its own driver.
    pub name: &'static str,
    pub language: Language,
    source: Source,
    /// The folders of the source whose C files make up the program.
    folders: &'static [&'static str],
    left_out: &'static [&'static str],
    /// The folder of the source whose headers the driver includes.
    headers: &'static str,
    flags: &'static [&'static str],
    /// The driver's argument for a run that is long enough to time.
    timed_size: u32,
    /// Nearly all of it is one source file, which only the backend's own threads can share out.
    pub is_one_module: bool,
    /// Whether `cargo xtask test` has time for it.
    is_quick: bool,
}

/// The programs that `cargo xtask test` builds.
pub fn quick() -> impl Iterator<Item = &'static Program> {
    PROGRAMS.iter().filter(|program| program.is_quick)
}

#[derive(Clone, Copy)]
pub enum Workload {
    /// Reaches every part of the driver, and is quick under qemu.
    Short,
    Timed,
}

/// Which programs, and for which targets.
#[derive(clap::Args)]
pub struct Selection {
    /// Only these programs [default: all]
    #[arg(long, value_delimiter = ',', value_parser = find)]
    program: Vec<&'static Program>,
    /// Only these targets [default: both]
    #[arg(long, value_delimiter = ',')]
    target: Vec<Target>,
}

impl Selection {
    pub fn quick() -> Self {
        Self { program: quick().collect(), target: Vec::new() }
    }

    pub fn only(program: &'static Program) -> Self {
        Self { program: vec![program], target: Vec::new() }
    }

    pub fn programs(&self) -> Vec<&'static Program> {
        if self.program.is_empty() { PROGRAMS.iter().collect() } else { self.program.clone() }
    }

    pub fn targets(&self) -> &[Target] {
        if self.target.is_empty() { &Target::ALL } else { &self.target }
    }
}

pub fn find(name: &str) -> Result<&'static Program> {
    let names: Vec<_> = PROGRAMS.iter().map(|program| program.name).collect();
    let found = PROGRAMS.iter().find(|program| program.name == name);
    found.with_context(|| format!("the programs are {}", names.join(", ")))
}

impl Program {
    /// Rust's standard library is installed only for the host.
    pub fn runs_on(&self, target: Target) -> bool {
        self.language != Language::Rust || target == Target::X86_64
    }

    pub fn fetch(&self) -> Result<PathBuf> {
        self.source.fetch()
    }

    /// The files of a program in C or C++, with the driver last.
    pub fn sources(&self) -> Result<Vec<PathBuf>> {
        let (root, mut sources) = (self.fetch()?, Vec::new());
        for folder in self.folders {
            sources.extend(files_in(&root.join(folder), "c")?);
        }
        sources.retain(|source| !self.left_out.contains(&stem(source).as_str()));
        let extension = if self.language == Language::Cxx { "cpp" } else { "c" };
        sources.push(asset(&format!("drivers/{}_driver.{extension}", self.name)));
        Ok(sources)
    }

    /// What clang needs to compile them.
    pub fn flags(&self) -> Result<Vec<OsString>> {
        let headers = self.fetch()?.join(self.headers);
        Ok(self.flags.iter().map(OsString::from).chain(["-I".into(), headers.into()]).collect())
    }

    /// Copies a Rust program into `folder`, and returns its manifest there.
    pub fn copy_package(&self, folder: &Path) -> Result<PathBuf> {
        subfolder(folder, "src")?;
        for file in PACKAGE_FILES {
            fs::copy(self.fetch()?.join(file), folder.join(file))?;
        }
        Ok(folder.join(PACKAGE_FILES[0]))
    }

    /// One file of IR with debug information for each source file.
    pub fn modules(&self, target: Target, level: Level, encoding: Encoding) -> Result<Vec<PathBuf>> {
        if self.language == Language::Rust {
            return Ok(vec![self.rust_module(level, encoding)?]);
        }
        self.modules_by(|| target.clang(), level, encoding)
    }

    /// The same for a program in C or C++, by a clang that has been told its target.
    pub fn modules_by(
        &self,
        clang: impl Fn() -> Command + Sync,
        level: Level,
        encoding: Encoding,
    ) -> Result<Vec<PathBuf>> {
        let flags = self.flags()?;
        let compile = |source: &PathBuf| {
            let mut clang = clang();
            clang.args(["-g", "-fdebug-compilation-dir=."]).arg(level.flag()).args(encoding.clang_flags());
            clang.args(&flags).arg(source);
            // The folder's name stands for the headers in it, since what has been fetched never changes.
            let key = Key::with_tools(&format!("ir-{}", self.name)).command(&clang).files([source])?;
            key.file(&format!("{}.{}", stem(source), encoding.extension()), |module| {
                clang.arg("-o").arg(module).read().map(drop)
            })
        };
        self.sources()?.par_iter().map(compile).collect()
    }

    /// Link-time optimisation puts a Rust program into one module, with what it uses of the standard library.
    fn rust_module(&self, level: Level, encoding: Encoding) -> Result<PathBuf> {
        let (root, name) = (self.fetch()?, format!("{}.{}", self.name, encoding.extension()));
        let key = Key::new(&format!("ir-{}", self.name)).bytes(command!("rustc", "-vV").read()?).bytes(level.flag());
        key.files(PACKAGE_FILES.map(|file| root.join(file)))?.file(&name, |module| {
            let folder = TempDir::new()?;
            let mut cargo = command!("cargo", "rustc", "--manifest-path", self.copy_package(folder.path())?);
            cargo.arg("--target-dir").arg(folder.path()).args((level == Level::O2).then_some("--release"));
            cargo.args(["--config=profile.dev.lto=true", "--config=profile.release.lto=true"]);
            // The user's own configuration may say otherwise.
            cargo.args(["--config=profile.dev.debug=true", "--config=profile.dev.opt-level=0"]);
            let kind = if encoding == Encoding::Text { "llvm-ir" } else { "llvm-bc" };
            cargo.args(["--", "-Ccodegen-units=1"]).arg(format!("--emit={kind}={}", module.display()));
            cargo.env("CARGO_INCREMENTAL", "0").read().map(drop)
        })
    }

    pub fn link(&self, target: Target, objects: &[PathBuf], addresses: Addresses, executable: &Path) -> Result<()> {
        target.link(&[objects, &self.libraries()].concat(), addresses, executable)
    }

    /// What the linker needs beside the program's objects.
    pub fn libraries(&self) -> Vec<PathBuf> {
        (self.language == Language::Cxx).then(|| "-lstdc++".into()).into_iter().collect()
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
        compare_output(&self.output(target, executable, workload)?, &self.expected_output(target, workload)?)
    }

    pub fn expected_output(&self, target: Target, workload: Workload) -> Result<String> {
        let folder = TempDir::new()?;
        let objects = self.reference_objects(target, folder.path())?;
        Key::with_tools("output").bytes(self.argument(workload)).files(&objects)?.text(|| {
            let reference = folder.path().join(self.name);
            self.link(target, &objects, Addresses::PositionIndependent, &reference)?;
            self.output(target, &reference, workload).context("llc's build fails")
        })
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
