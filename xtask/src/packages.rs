//! The Debian packages that the commands need, and how to get the missing ones.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};

use crate::process::{Run, command};

pub const CSMITH_HEADERS: &str = "/usr/include/csmith";

/// What a package is needed for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Building,
    Debugging,
    RandomPrograms,
    Measuring,
    /// Debian's source packages.
    Sources,
    Projects,
    Browsing,
    IntegrationTests,
}

impl Purpose {
    pub const FOR_TESTS: [Self; 4] = [Self::Building, Self::Debugging, Self::RandomPrograms, Self::IntegrationTests];
}

/// How to tell that a package, or an equivalent from elsewhere, is installed.
enum Evidence {
    Program(&'static str),
    File(&'static str),
}

const PACKAGES: &[(&str, Evidence, Purpose)] = &[
    ("clang-22", Evidence::Program("clang-22"), Purpose::Building),
    ("llvm-22", Evidence::Program("llc-22"), Purpose::Building),
    ("gcc", Evidence::Program("gcc"), Purpose::Building),
    ("libc6-dev", Evidence::File("/usr/include/stdio.h"), Purpose::Building),
    ("gcc-aarch64-linux-gnu", Evidence::Program("aarch64-linux-gnu-gcc"), Purpose::Building),
    ("libc6-dev-arm64-cross", Evidence::File("/usr/aarch64-linux-gnu/include/stdio.h"), Purpose::Building),
    ("qemu-user", Evidence::Program("qemu-aarch64"), Purpose::Building),
    ("gdb", Evidence::Program("gdb"), Purpose::Debugging),
    ("gdb-multiarch", Evidence::Program("gdb-multiarch"), Purpose::Debugging),
    ("lldb-22", Evidence::Program("lldb-22"), Purpose::Debugging),
    ("csmith", Evidence::Program("csmith"), Purpose::RandomPrograms),
    ("libcsmith-dev", Evidence::File(CSMITH_HEADERS), Purpose::RandomPrograms),
    ("time", Evidence::Program("time"), Purpose::Measuring),
    ("lld-22", Evidence::Program("ld.lld-22"), Purpose::IntegrationTests),
    ("llvm-22-tools", Evidence::Program("FileCheck-22"), Purpose::IntegrationTests),
    ("g++-aarch64-linux-gnu", Evidence::Program("aarch64-linux-gnu-g++"), Purpose::Building),
    ("g++", Evidence::Program("g++"), Purpose::Building),
    ("valgrind", Evidence::Program("valgrind"), Purpose::IntegrationTests),
    ("linux-perf", Evidence::Program("perf"), Purpose::IntegrationTests),
    ("libclang-rt-22-dev", Evidence::File("/usr/lib/llvm-22/lib/clang/22/lib"), Purpose::IntegrationTests),
    ("dpkg-dev", Evidence::Program("dpkg-source"), Purpose::Sources),
    ("chromium", Evidence::Program("chromium"), Purpose::Browsing),
    ("chromium-driver", Evidence::Program("chromedriver"), Purpose::Browsing),
    ("python3-selenium", Evidence::File("/usr/lib/python3/dist-packages/selenium"), Purpose::Browsing),
    ("make", Evidence::Program("make"), Purpose::Projects),
    ("cmake", Evidence::Program("cmake"), Purpose::Projects),
    ("googletest", Evidence::File("/usr/src/googletest"), Purpose::Projects),
];

fn missing(purposes: &[Purpose]) -> Vec<&'static str> {
    let is_present = |evidence: &Evidence| match evidence {
        Evidence::Program(name) => which::which(name).is_ok(),
        Evidence::File(path) => Path::new(path).exists(),
    };
    let needed = PACKAGES.iter().filter(|(_, _, purpose)| purposes.contains(purpose));
    needed.filter(|(_, evidence, _)| !is_present(evidence)).map(|&(name, ..)| name).collect()
}

/// Installs what is missing for `purposes`, or fails and names it.
pub fn install(purposes: &[Purpose]) -> Result<()> {
    ensure!(cfg!(all(target_os = "linux", target_arch = "x86_64")), "these commands need an x86-64 Linux host");
    let packages = missing(purposes);
    if packages.is_empty() {
        return Ok(());
    }
    let names = packages.join(" ");
    let is_root = command!("id", "-u").read()?.trim() == "0";
    if which::which("apt-get").is_err() || !is_root && command!("sudo", "-n", "true").read().is_err() {
        bail!("these Debian packages are missing, and installing them needs apt-get and root: {names}");
    }
    let apt_get = || -> Command {
        let apt_get = command!("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq");
        if is_root { apt_get } else { apt_get.under(command!("sudo", "-n")) }
    };
    eprintln!("installing {names}");
    apt_get().arg("update").show()?;
    apt_get().args(["install", "-y", "--no-install-recommends"]).args(&packages).read()?;
    let still_missing = missing(purposes);
    ensure!(still_missing.is_empty(), "installed but not found: {}", still_missing.join(" "));
    Ok(())
}
