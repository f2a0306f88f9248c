//! Tests that link, run and debug what Limpid writes. They need an x86-64 Linux host, and run AArch64 code in qemu.

mod apple;
mod assembly;
mod bitcode;
mod builder;
mod conformance;
mod conventions;
mod coroutines;
mod debuggers;
mod fat_pointers;
mod hardening;
mod intrinsics;
mod linking;
mod mir;
mod programs;
mod signatures;
mod vectors;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use limpid::Options;
use tempfile::TempDir;

use crate::support::{Target, compile};

/// A command that is stopped if it hangs.
fn tool(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.arg("300").arg(program).stdin(Stdio::null());
    command
}

/// Runs a command, which must succeed, and returns what it prints.
#[track_caller]
fn output(command: &mut Command) -> String {
    let result = command.output().expect("`timeout` is installed");
    let [printed, complaints] = [&result.stdout, &result.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(result.status.success(), "{command:?}: {}\n{printed}{complaints}", result.status);
    printed.into_owned()
}

#[derive(Debug)]
enum Assembler {
    Gnu,
    Clang,
}

impl limpid::Assembler for Assembler {
    fn assemble(&self, triple: &str, source: &str) -> Result<Vec<u8>, String> {
        let workshop = Workshop::new(if triple.starts_with("x86_64") { Target::X86_64 } else { Target::AArch64 });
        fs::write(workshop.path("in.s"), source).unwrap();
        let mut driver = if let Assembler::Gnu = self { workshop.gnu("gcc") } else { workshop.clang() };
        let result = driver.args(["-c", "in.s"]).output().unwrap();
        fs::read(workshop.path("in.o")).map_err(|_| String::from_utf8_lossy(&result.stderr).into_owned())
    }
}

/// A temporary folder in which to build for one target. Files in it are known by their names.
struct Workshop {
    target: Target,
    folder: TempDir,
}

impl Workshop {
    fn new(target: Target) -> Workshop {
        Workshop { target, folder: TempDir::new().unwrap() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn tool(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = tool(program);
        command.current_dir(&self.folder);
        command
    }

    fn clang(&self) -> Command {
        let mut clang = self.tool("clang-22");
        clang.arg(format!("--target={}", self.target.triple())).arg("-w");
        clang
    }

    /// `gcc` or `g++`.
    fn gnu(&self, driver: &str) -> Command {
        self.tool(format!("{}-{driver}", self.target.triple()))
    }

    /// clang's IR for a source file, with debug information.
    fn ir(&self, source: &Path, flags: &[&str]) -> String {
        output(self.clang().args(["-g", "-S", "-emit-llvm", "-o", "-"]).args(flags).arg(source))
    }

    /// Compiles with Limpid, and has the debug information verified.
    fn compile(&self, ir: &str, options: &Options, object: &str) {
        let mut options = options.clone();
        options.assembler.get_or_insert(Arc::new(Assembler::Gnu));
        fs::write(self.path(object), compile(ir, &options)).unwrap();
        output(self.tool("llvm-dwarfdump-22").args(["--verify", object]));
    }

    fn run(&self, executable: &str) -> String {
        match self.target {
            Target::X86_64 => output(&mut self.tool(self.path(executable))),
            Target::AArch64 => output(self.tool("qemu-aarch64").args(["-L", "/usr/aarch64-linux-gnu", executable])),
        }
    }
}
