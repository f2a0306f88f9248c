//! How each kind of project is built and tested.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use regex_lite::Regex;

use super::Build;
use crate::backend::{Backend, Settings};
use crate::process::{Run, command};
use crate::programs::{self, Workload};
use crate::toolchain::{Encoding, Level, Target};
use crate::workspace::{asset, subfolder};

const TEST_SECONDS: u32 = 3600;

/// A program in the build's folder and its arguments, separated by spaces.
type Test = &'static str;

pub enum Recipe {
    Make {
        folder: &'static str,
        /// Each is also a goal.
        tests: &'static [Test],
    },
    CMake {
        definitions: &'static [&'static str],
        /// Each names a target too.
        tests: &'static [Test],
    },
    /// The whole build, and then ctest.
    CTest { definitions: &'static [&'static str] },
    /// The benchmark's program of this name, compiled and linked by one command.
    Driver(&'static str),
    Cargo {
        /// Development dependencies that only benchmarks and ignored tests use, and that take long to build.
        /// Each is in the words of `cargo remove`.
        unused: &'static [&'static str],
        /// Modules of tests that the published crate names and leaves out. Empty files take their place.
        unpackaged: &'static [&'static str],
        arguments: &'static str,
    },
    /// Limpid's release build, which must write the same objects as the one that built it.
    Bootstrap,
}

impl Recipe {
    pub fn applies(&self, target: Target, level: Level) -> bool {
        match self {
            Self::Cargo { .. } => target == Target::X86_64,
            Self::Bootstrap => target == Target::X86_64 && level == Level::O2,
            _ => true,
        }
    }

    /// Returns a summary of what has passed.
    pub(super) fn follow(&self, build: &Build) -> Result<String> {
        match *self {
            Self::Make { folder, tests } => {
                let folder = build.source().join(folder);
                let mut make = build.command("make");
                make.current_dir(&folder).env("CFLAGS", format!("-g {}", build.level.flag()));
                make.arg(format!("-j{}", build.jobs)).args(tests.iter().map(|test| goal(test))).read()?;
                build.run_tests(&folder, tests)
            }
            Self::CMake { definitions, tests } => {
                build.cmake(definitions)?.arg("--target").args(tests.iter().map(|test| goal(test))).read()?;
                build.run_tests(&build.folder.join("build"), tests)
            }
            Self::CTest { definitions } => {
                build.cmake(definitions)?.read()?;
                build.emulate_programs()?;
                let mut ctest = command!("ctest", "--no-tests=error", "--output-on-failure", "--test-dir");
                let report = ctest.arg(build.folder.join("build")).within(TEST_SECONDS).read()?;
                Ok(report.lines().find(|line| line.contains("tests passed")).unwrap_or_default().to_owned())
            }
            Self::Driver(name) => {
                let (program, executable) = (programs::find(name)?, build.folder.join(name));
                let mut compiler = build.command(build.limpid);
                compiler.args(["cc", &format!("--target={}-linux-gnu", build.target), "-g", &build.level.flag()]);
                compiler.args(program.flags()?).args(program.sources()?).args(["-lm", "-o"]).arg(&executable).read()?;
                program.check_output(build.target, &executable, Workload::Short)?;
                Ok("the driver prints the right output".to_owned())
            }
            Self::Cargo { unused, unpackaged, arguments } => {
                unpackaged.iter().try_for_each(|module| fs::write(build.source().join(module), ""))?;
                build.cargo_test(unused, arguments)
            }
            Self::Bootstrap => build.bootstrap(),
        }
    }
}

fn goal(test: &str) -> &str {
    let program = test.split(' ').next().unwrap_or(test);
    program.rsplit('/').next().unwrap_or(program)
}

impl Build<'_> {
    fn run_tests(&self, folder: &Path, tests: &[Test]) -> Result<String> {
        for test in tests {
            let words: Vec<_> = test.split(' ').collect();
            let mut runner = self.target.runner(&folder.join(words[0]));
            runner.args(&words[1..]).current_dir(folder).within(TEST_SECONDS).read()?;
        }
        Ok(format!("{} passed", tests.iter().map(|test| goal(test)).collect::<Vec<_>>().join(", ")))
    }

    /// Puts a script in the place of each foreign program, since a test may start it without CMake's emulator.
    fn emulate_programs(&self) -> Result<()> {
        if self.target == Target::X86_64 {
            return Ok(());
        }
        let mut find = command!("find", self.folder.join("build"), "-type", "f", "-executable");
        for program in find.args(["!", "-name", "*.so*", "!", "-name", "*.elf"]).read()?.lines() {
            if fs::read(program)?.starts_with(b"\x7fELF") {
                fs::copy(program, format!("{program}.elf"))?;
                let qemu = self.target.qemu().quoted();
                fs::write(program, format!("#!/bin/sh\nexec {qemu} -0 \"$0\" \"$0.elf\" \"$@\"\n"))?;
            }
        }
        Ok(())
    }

    /// Configures, and returns the command that builds.
    fn cmake(&self, definitions: &[&str]) -> Result<Command> {
        let (mut configure, folder) = (self.command("cmake"), self.folder.join("build"));
        let kind = if self.level == Level::O0 { "Debug" } else { "RelWithDebInfo" };
        configure.arg("-B").arg(&folder).arg(format!("-DCMAKE_BUILD_TYPE={kind}")).args(definitions);
        // These projects are older than the compiler, and some make its new warnings errors.
        configure.env("CXXFLAGS", "-w");
        if self.target != Target::X86_64 {
            configure.args(["-DCMAKE_SYSTEM_NAME=Linux", &format!("-DCMAKE_SYSTEM_PROCESSOR={}", self.target)]);
        }
        configure.read()?;
        let mut build = self.command("cmake");
        build.arg("--build").arg(folder).arg(format!("-j{}", self.jobs));
        Ok(build)
    }

    /// `limpid cargo`, with debug information in either profile.
    fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = self.command(self.limpid);
        cargo.args(["cargo", subcommand, "--quiet"]).args((self.level == Level::O2).then_some("--release"));
        cargo.arg(format!("-j{}", self.jobs)).arg("--target-dir").arg(self.shared.join("cargo"));
        cargo.env_remove("CC").env_remove("CXX").env("CARGO_INCREMENTAL", "0");
        cargo
    }

    fn cargo_test(&self, unused: &[&str], arguments: &str) -> Result<String> {
        let manifest = self.source().join("Cargo.toml");
        let text = fs::read_to_string(&manifest)?;
        if !text.contains("[workspace]") {
            // With the newest version of each dependency, the crates share their builds.
            _ = fs::remove_file(self.source().join("Cargo.lock"));
            fs::write(&manifest, text + "\n[workspace]\n")?;
            for dependency in unused {
                self.command("cargo").args(["remove", "--dev"]).args(dependency.split(' ')).read()?;
            }
        }
        let mut test = self.cargo("test");
        test.args(arguments.split_whitespace()).env("CARGO_PROFILE_RELEASE_DEBUG", "true");
        let report = test.within(TEST_SECONDS).read()?;
        let summary = Regex::new(r"test result: ok\. (\d+) passed")?;
        let passed = summary.captures_iter(&report).map(|counts| counts[1].parse::<u32>()).sum::<Result<u32, _>>()?;
        ensure!(passed > 0, "no test ran");
        Ok(format!("{passed} tests passed"))
    }

    fn bootstrap(&self) -> Result<String> {
        self.cargo("build").args(["--package", "limpid-cli"]).current_dir(asset("..")).read()?;
        let compilers = [self.limpid, &self.shared.join("cargo/release/limpid")].map(Backend::limpid_at);
        let folder = subfolder(self.folder, "objects")?;
        let mut count = 0;
        for (target, level) in Target::ALL.into_iter().flat_map(|target| Level::ALL.map(|level| (target, level))) {
            let encoding = Encoding::bitcode_if(level == Level::O0);
            for program in programs::quick() {
                for module in program.modules(target, level, encoding)? {
                    let settings = Settings { threads: self.jobs as u32, ..Settings::plain(target, level) };
                    let object =
                        |compiler: &Backend| anyhow::Ok(fs::read(compiler.object(settings, &module, &folder)?)?);
                    ensure!(object(&compilers[0])? == object(&compilers[1])?, "{} differs", module.display());
                    count += 1;
                }
            }
        }
        Ok(format!("{count} objects are the same"))
    }
}
