//! Builds for macOS and runs the result, on Linux.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cache::Key;
use crate::elf::verify_dwarf;
use crate::process::Run;
use crate::programs::Language;
use crate::toolchain::{Target, llvm};
use crate::workspace::{asset, files_in};

const RUN_SECONDS: u32 = 120;

pub struct Mac {
    pub target: Target,
    version: u32,
    loader: PathBuf,
    /// Where the host's compiler finds the headers of C and C++, apart from its own.
    headers: Vec<String>,
}

impl Mac {
    pub fn new(target: Target, version: u32) -> Result<Self> {
        let folder = asset("../tests/apple");
        let (sources, headers) = (files_in(&folder, "c")?, files_in(&folder, "h")?);
        let loader = Key::with_tools("loader").bytes(target.to_string()).files(sources.iter().chain(&headers))?;
        let loader = loader.file("loader", |loader| {
            target.gcc().args(&sources).args(["-O1", "-rdynamic", "-lm", "-o"]).arg(loader).read().map(drop)
        })?;
        let search = target.clang().args(["-v", "-fsyntax-only", "-xc++", "/dev/null"]).output()?.stderr;
        let search = String::from_utf8_lossy(&search);
        let folders =
            search.lines().skip_while(|line| !line.starts_with("#include <")).filter_map(|line| line.strip_prefix(' '));
        Ok(Self { target, version, loader, headers: folders.map(str::to_owned).collect() })
    }

    fn architecture(&self) -> &'static str {
        if self.target == Target::X86_64 { "x86_64" } else { "arm64" }
    }

    pub fn triple(&self) -> String {
        format!("{}-apple-macos{}", self.architecture(), self.version)
    }

    /// The code takes the host's headers, since the loader gives it the host's libraries.
    pub fn clang(&self, language: Language) -> Command {
        let mut clang = llvm("clang");
        clang.arg(format!("--target={}", self.triple())).args(["-w", "-nostdinc", "-fno-blocks"]);
        clang.args(["-U__APPLE__", "-U__MACH__", "-U__nonnull", "-D__linux__", "-Dlinux"]);
        clang.args((language == Language::Cxx).then_some("-D_GNU_SOURCE"));
        for folder in self.headers.iter().filter(|folder| language == Language::Cxx || !folder.contains("c++")) {
            clang.args(["-isystem", folder]);
        }
        clang
    }

    pub fn link(&self, objects: &[PathBuf], executable: &Path) -> Result<()> {
        let (mut linker, version) = (llvm("ld64.lld"), self.version.to_string());
        linker.args(["-arch", self.architecture(), "-platform_version", "macos", &version, &version]);
        linker.args(["-fatal_warnings", "-fixup_chains", "-undefined", "dynamic_lookup"]);
        linker.args(objects).arg("-o").arg(executable).read().map(drop)
    }

    pub fn run(&self, executable: &Path, argument: &str) -> Result<String> {
        self.target.runner(&self.loader).arg(executable).arg(argument).within(RUN_SECONDS).read()
    }
}

/// Runs dsymutil, which must print nothing, and verifies the bundle that it makes.
pub fn link_debug_information(executable: &Path) -> Result<PathBuf> {
    let result = llvm("dsymutil").arg(executable).output()?;
    let printed = [result.stdout, result.stderr].concat();
    ensure!(result.status.success() && printed.is_empty(), "{}: {}", result.status, String::from_utf8_lossy(&printed));
    let bundle = executable.with_extension("dSYM");
    verify_dwarf(&bundle)?;
    Ok(bundle)
}
