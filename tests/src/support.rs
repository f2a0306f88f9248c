//! Targets, inputs and options that all tests share.

use std::path::{Path, PathBuf};

use limpid::{OptimizationLevel, Options, Pass, Stop};
use limpid_ir::{Module, Triple};
use limpid_machine::{Description, InstructionSet};
use limpid_reader::TargetChoice;

pub const TARGETS: [Target; 2] = [Target::X86_64, Target::AArch64];
pub const LEVELS: [OptimizationLevel; 2] = [OptimizationLevel::None, OptimizationLevel::Full];
pub const CASES: [&str; 5] = ["const-zero", "entry-value-declare", "stack-sharing", "fragments", "legacy"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    X86_64,
    AArch64,
}

impl Target {
    pub fn triple(self) -> &'static str {
        match self {
            Target::X86_64 => "x86_64-linux-gnu",
            Target::AArch64 => "aarch64-linux-gnu",
        }
    }

    pub fn description(self) -> &'static Description {
        match self {
            Target::X86_64 => limpid_x86_64::X86_64.description(),
            Target::AArch64 => limpid_aarch64::AArch64.description(),
        }
    }

    pub fn options(self, level: OptimizationLevel) -> Options {
        let mut options = Options::default();
        options.target = Some(self.triple().parse().unwrap());
        options.optimization = level;
        options.verify = true;
        options
    }

    pub fn optimized(self) -> Options {
        self.options(OptimizationLevel::Full)
    }

    /// The module that MIR for `ir` refers to.
    pub fn module(self, ir: &str) -> Module {
        let choice = TargetChoice::Triple(Triple::parse(self.triple()).unwrap());
        limpid_reader::read_module(ir.as_bytes(), &choice).unwrap().0
    }
}

/// Each target at each level.
pub fn configurations() -> impl Iterator<Item = (Target, OptimizationLevel)> {
    TARGETS.into_iter().flat_map(|target| LEVELS.map(|level| (target, level)))
}

/// A path in this package.
pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub fn read(relative: &str) -> String {
    std::fs::read_to_string(path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
}

pub fn case(name: &str) -> String {
    read(&format!("cases/{name}.ll"))
}

pub fn example() -> String {
    read("../examples/orders.ll")
}

/// The cases and the example, by name.
pub fn modules() -> impl Iterator<Item = (&'static str, String)> {
    CASES.into_iter().map(|name| (name, case(name))).chain([("orders", example())])
}

#[track_caller]
pub fn compile(ir: &str, options: &Options) -> Vec<u8> {
    match limpid::compile(ir.as_bytes(), options) {
        Ok(output) => output.bytes,
        Err(error) => panic!("{error}\nwith {options:?}"),
    }
}

/// The IR after a pass that works for any triple.
#[track_caller]
pub fn ir_after(pass: Pass, ir: &str, triple: &str) -> String {
    let mut options = Options::default();
    (options.target, options.stop) = (Some(triple.parse().unwrap()), Some(Stop::After(pass)));
    String::from_utf8(compile(ir, &options)).unwrap()
}

/// The definition of a function in printed IR.
#[track_caller]
pub fn definition<'a>(module: &'a str, name: &str) -> &'a str {
    let is_named = |text: &&str| text.lines().next().is_some_and(|header| header.contains(&format!(" @{name}(")));
    let text = module.split("\ndefine").skip(1).find(is_named).unwrap_or_else(|| panic!("no @{name} in\n{module}"));
    text.split_once("\n}").expect("the body ends").0
}
