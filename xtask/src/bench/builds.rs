//! The time of a whole build from source: through Limpid's wrappers, and by plain clang or cargo.

use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;

use crate::process::{Run, command};
use crate::programs::{Language, Program};
use crate::timing::time;
use crate::toolchain::{Level, Target, llvm};

/// Processor seconds for each, from nothing to a linked program with debug information.
pub fn seconds(limpid: &Path, program: &Program, target: Target, level: Level) -> Result<[f64; 2]> {
    let tools = match program.language {
        Language::C => [command!(limpid, "cc"), llvm("clang")],
        Language::Cxx => [command!(limpid, "c++"), llvm("clang++")],
        Language::Rust => [command!(limpid, "cargo"), command!("cargo")],
    };
    let [wrapped, plain] = tools.map(|mut tool| {
        let folder = TempDir::new()?;
        if program.language == Language::Rust {
            let manifest = program.copy_package(folder.path())?;
            command!("cargo", "fetch", "--manifest-path", manifest).read()?;
            tool.args(["build", "--quiet", "--offline", "--target-dir=target"]).current_dir(&folder);
            tool.args((level == Level::O2).then_some("--release"));
        } else {
            tool.arg(format!("--target={target}-linux-gnu")).args(["-w", "-g", &level.flag()]);
            tool.args(program.flags()?).args(program.sources()?).args(["-lm", "-o"]).arg(folder.path().join("program"));
        }
        tool.env("LIMPID_CACHE", folder.path().join("cache")).env("LIMPID_FALLBACK", "0");
        anyhow::Ok(time(&mut tool)?.processor)
    });
    Ok([wrapped?, plain?])
}
