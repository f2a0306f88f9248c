//! Linking a judged object and running it under a debugger, by way of the scripts in `judge/`.

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::Serialize;
use tempfile::TempDir;

use super::trace::StopKind;
use crate::cache::Key;
use crate::elf::{Elf, Symbol};
use crate::process::{Run, command};
use crate::toolchain::{Addresses, Target, llvm};
use crate::workspace::{asset, stem};

const DEBUGGER_SECONDS: u32 = 120;
/// A core file is written at each of the first few faults.
const CORE_FILES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Debugger {
    Gdb,
    Lldb,
}

impl fmt::Display for Debugger {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Gdb => "gdb",
            Self::Lldb => "lldb",
        })
    }
}

/// Where the stops of kind [`StopKind::Statement`] come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Statements {
    /// Breakpoints wherever the line table starts a statement.
    LineTable,
    /// The calls of `judge_step` in an instrumented build.
    Steps,
}

/// The instructions for `judge/reader.py`.
#[derive(Serialize)]
pub struct Plan {
    #[serde(skip)]
    target: Target,
    executable: PathBuf,
    answer: PathBuf,
    socket: Option<PathBuf>,
    has_x87: bool,
    reads: Vec<StopKind>,
    cores: Vec<PathBuf>,
    statements: Vec<u64>,
    globals: Vec<(String, u64, u64)>,
    state: u64,
    objects: u64,
    stop: u64,
    step: Option<u64>,
}

/// The files that, with the object and the plan, decide a trace.
pub fn script_files() -> [PathBuf; 4] {
    ["probe.h", "runtime.c", "reader.py", "gdb_reader.py"].map(|name| asset("judge").join(name))
}

fn runtime(target: Target) -> Result<PathBuf> {
    let mut gcc = target.gcc();
    gcc.args(["-O1", "-c"]).arg(asset("judge/runtime.c"));
    let key = Key::with_tools("judge-runtime").command(&gcc).files(script_files())?;
    key.file("runtime.o", |object| gcc.arg("-o").arg(object).read().map(drop))
}

/// Where statements start, outside prologues: there a variable's own slot may not exist yet.
fn statement_addresses(executable: &Elf, symbols: &[Symbol]) -> Result<Vec<u64>> {
    let table = executable.line_rows()?;
    let mut addresses = Vec::new();
    for function in symbols.iter().filter(|symbol| symbol.is_function) {
        let rows = function.rows(&table);
        let body = rows.iter().find(|row| row.ends_prologue).map_or(function.addresses.start + 1, |row| row.address);
        let statements = rows.iter().filter(|row| row.is_statement && row.line != 0 && row.address >= body);
        addresses.extend(statements.map(|row| row.address));
    }
    addresses.sort_unstable();
    addresses.dedup();
    Ok(addresses)
}

impl Plan {
    /// Links `object` with the runtime, into an executable beside it.
    pub fn new(
        object: &Path,
        libraries: &[PathBuf],
        target: Target,
        reads: &[StopKind],
        statements: Statements,
    ) -> Result<Self> {
        let executable = object.with_extension("");
        target.link(&[&[object.to_owned(), runtime(target)?], libraries].concat(), Addresses::Fixed, &executable)?;
        if target == Target::AArch64 {
            // To write a core file for qemu, gdb would call `sbrk`, and the fault that is pending would be lost.
            command!("aarch64-linux-gnu-objcopy", "--strip-symbol=sbrk", executable).read()?;
        }
        let elf = Elf::open(&executable)?;
        let symbols = elf.symbols()?;
        let address = |name: &str| {
            let symbol = symbols.iter().find(|symbol| symbol.name == name);
            symbol.map(|symbol| symbol.addresses.start).with_context(|| format!("the runtime lacks `{name}`"))
        };
        // The optimiser may rename, split or merge what is not exported.
        let exported: Vec<_> = Elf::open(object)?.symbols()?.into_iter().filter(|symbol| symbol.is_global).collect();
        let globals =
            symbols.iter().filter(|symbol| symbol.is_global && exported.iter().any(|own| own.name == symbol.name));

        let core_count = if reads.contains(&StopKind::Core) { CORE_FILES } else { 0 };
        let cores: Vec<_> = (0..core_count).map(|index| object.with_extension(format!("core{index}"))).collect();
        cores.iter().filter(|core| core.exists()).try_for_each(fs::remove_file)?;
        let stops_at = |source| statements == source && reads.contains(&StopKind::Statement);
        Ok(Self {
            target,
            answer: object.with_extension("json"),
            socket: None,
            has_x87: target == Target::X86_64,
            reads: reads.to_vec(),
            cores,
            statements: if stops_at(Statements::LineTable) { statement_addresses(&elf, &symbols)? } else { Vec::new() },
            globals: globals
                .map(|symbol| (symbol.name.clone(), symbol.addresses.start, symbol.addresses.end))
                .collect(),
            state: address("judge_state")?,
            objects: address("judge_objects")?,
            stop: address("judge_stop")?,
            step: stops_at(Statements::Steps).then(|| address("judge_step")).transpose()?,
            executable,
        })
    }

    /// Runs the program to its end and returns the trace, as JSON. lldb opens the core files of an earlier run in gdb.
    pub fn follow(&mut self, debugger: Debugger) -> Result<String> {
        let emulator = (self.target == Target::AArch64).then(|| Emulator::start(&self.executable)).transpose()?;
        self.socket = emulator.as_ref().map(|emulator| emulator.socket.clone());
        let plan_file = self.executable.with_extension("plan");
        fs::write(&plan_file, serde_json::to_string(self)?)?;
        if self.answer.exists() {
            fs::remove_file(&self.answer)?;
        }
        let mut command = self.command(debugger);
        command.env("JUDGE_PLAN", plan_file).env("PYTHONDONTWRITEBYTECODE", "1");
        // A debugger's exit status does not tell whether its script failed.
        let output = command.within(DEBUGGER_SECONDS).stdin(Stdio::null()).output()?;
        fs::read_to_string(&self.answer).ok().with_context(|| {
            let complaints = String::from_utf8_lossy(&output.stderr);
            let last_lines: Vec<_> = complaints.lines().rev().take(6).collect();
            let last_lines: Vec<_> = last_lines.into_iter().rev().collect();
            format!(
                "the debugger gave up on `{}` ({})\n{}",
                stem(&self.executable),
                output.status,
                last_lines.join("\n")
            )
        })
    }

    fn command(&self, debugger: Debugger) -> Command {
        match debugger {
            Debugger::Gdb => {
                let mut gdb = command!(if self.target == Target::X86_64 { "gdb" } else { "gdb-multiarch" });
                gdb.args(["-nx", "-batch", "-iex", "set auto-solib-add off", "-iex", "set debuginfod enabled off"]);
                gdb.arg("-x").arg(asset("judge/gdb_reader.py")).arg(&self.executable);
                gdb
            }
            Debugger::Lldb => {
                let mut lldb = llvm("lldb");
                lldb.args([
                    "--no-lldbinit",
                    "--batch",
                    "-O",
                    "settings set symbols.enable-external-lookup false",
                    "-o",
                ]);
                lldb.arg(format!("command script import '{}'", asset("judge/lldb_reader.py").display()));
                lldb
            }
        }
    }
}

/// An AArch64 program in qemu, waiting for gdb.
struct Emulator {
    process: Child,
    socket: PathBuf,
    /// A socket's path must be short, so it gets a folder of its own.
    _folder: TempDir,
}

impl Emulator {
    fn start(executable: &Path) -> Result<Self> {
        let folder = TempDir::new()?;
        let socket = folder.path().join("gdb");
        let mut qemu = Target::AArch64.qemu();
        // The default processor has wide vector registers, which slow every stop.
        qemu.args(["-cpu", "neoverse-n1", "-g"]).arg(&socket).arg(executable).current_dir(folder.path());
        let process = qemu.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let mut emulator = Self { process, socket, _folder: folder };
        while !emulator.socket.exists() {
            ensure!(emulator.process.try_wait()?.is_none(), "{} ended at once", qemu.quoted());
            sleep(Duration::from_millis(10));
        }
        Ok(emulator)
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        // It has usually ended already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
