//! What a judged program in Rust needs. It is built for x86-64 alone, since `core` is installed only for the host.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::process::{Run, command};
use crate::toolchain::{Level, llvm};
use crate::workspace::{asset, files_in, stem};

pub fn is_rust(source: &Path) -> bool {
    source.extension().is_some_and(|extension| extension == "rs")
}

/// The program's IR, with numbered values like clang's.
pub fn module(source: &Path, level: Level) -> Result<String> {
    let (bitcode, folder) = (source.with_extension("bc"), source.with_file_name(""));
    let mut rustc = command!("rustc", "--edition=2024", "--crate-type=lib", "-g", "--cap-lints=allow");
    rustc.args(["-Cpanic=abort", "-Cdebug-assertions=off", "-Ccodegen-units=1", "--emit=llvm-bc"]);
    rustc.args((level == Level::O2).then_some("-O")).env("JUDGE_PROBE", asset("judge/probe.rs"));
    rustc.arg(format!("--remap-path-prefix={}=", folder.display())).arg(source).arg("-o").arg(&bitcode).read()?;
    let text = llvm("opt").args(["-S", "--discard-value-names"]).arg(&bitcode).read()?;
    // That comment names the file.
    Ok(text.split_inclusive('\n').filter(|line| !line.starts_with("; ModuleID")).collect())
}

/// The precompiled `core`.
pub fn core_library() -> Result<PathBuf> {
    let folder = command!("rustc", "--print=target-libdir").read()?;
    let libraries = files_in(Path::new(folder.trim_end()), "rlib")?;
    libraries.into_iter().find(|library| stem(library).starts_with("libcore-")).context("rustc has no `core`")
}
