//! The two targets and two optimisation levels, and the outside tools that build and run for them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;

use crate::process::{Run, command};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Target {
    #[value(name = "x86_64")]
    X86_64,
    #[value(name = "aarch64")]
    AArch64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Level {
    O0,
    O2,
}

/// How IR is handed to a backend.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Text,
    Bitcode,
}

#[derive(Clone, Copy)]
pub enum Addresses {
    PositionIndependent,
    /// The addresses in the file are those at run time.
    Fixed,
}

/// One of LLVM's tools, in the version that writes and judges our inputs.
pub fn llvm(tool: &str) -> Command {
    Command::new(format!("{tool}-22"))
}

impl Target {
    pub const ALL: [Self; 2] = [Self::X86_64, Self::AArch64];

    pub fn clang(self) -> Command {
        let mut clang = llvm("clang");
        clang.arg(format!("--target={self}-linux-gnu")).arg("-w");
        clang
    }

    pub fn gcc(self) -> Command {
        match self {
            Self::X86_64 => command!("gcc", "-w"),
            Self::AArch64 => command!("aarch64-linux-gnu-gcc", "-w"),
        }
    }

    pub fn qemu(self) -> Command {
        match self {
            Self::X86_64 => command!("qemu-x86_64"),
            Self::AArch64 => command!("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"),
        }
    }

    /// The command that runs `executable`, natively where the host can.
    pub fn runner(self, executable: &Path) -> Command {
        match self {
            Self::X86_64 => command!(executable),
            Self::AArch64 => command!(executable).under(self.qemu()),
        }
    }

    pub fn link(self, objects: &[PathBuf], addresses: Addresses, executable: &Path) -> Result<()> {
        let layout = match (addresses, self) {
            (Addresses::PositionIndependent, _) => "-pie",
            (Addresses::Fixed, Self::X86_64) => "-no-pie",
            // A debugger attached to qemu then needs no system root.
            (Addresses::Fixed, Self::AArch64) => "-static",
        };
        self.gcc().arg(layout).args(objects).args(["-lm", "-o"]).arg(executable).read()?;
        Ok(())
    }
}

impl Level {
    pub const ALL: [Self; 2] = [Self::O0, Self::O2];

    pub fn flag(self) -> String {
        format!("-{self}")
    }
}

impl Encoding {
    pub fn bitcode_if(bitcode: bool) -> Self {
        if bitcode { Self::Bitcode } else { Self::Text }
    }

    pub fn clang_flags(self) -> [&'static str; 2] {
        match self {
            Self::Text => ["-emit-llvm", "-S"],
            Self::Bitcode => ["-emit-llvm", "-c"],
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Text => "ll",
            Self::Bitcode => "bc",
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::X86_64 => "x86_64",
            Self::AArch64 => "aarch64",
        })
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}
