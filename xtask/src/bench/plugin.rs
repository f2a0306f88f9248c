//! Running a program under qemu with one of the plugins in `plugins/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::cache::Key;
use crate::process::{Run, command};
use crate::toolchain::Target;
use crate::workspace::asset;

const NEWEST_INTERFACE: u32 = 6;
const RUN_SECONDS: u32 = 900;

pub struct Plugin {
    library: PathBuf,
}

impl Plugin {
    /// Builds `plugins/NAME.c`, or returns nothing if the installed qemu will not load it.
    pub fn build(name: &str) -> Result<Option<Self>> {
        let source = asset(&format!("plugins/{name}.c"));
        for version in 1..=NEWEST_INTERFACE {
            let mut gcc = Target::X86_64.gcc();
            gcc.args(["-O2", "-shared", "-fPIC"]).arg(format!("-DINTERFACE_VERSION={version}")).arg(&source);
            let key = Key::with_tools("plugin").command(&gcc).files([&source, &asset("plugins/qemu.h")])?;
            let plugin =
                Self { library: key.file("plugin.so", |library| gcc.arg("-o").arg(library).read().map(drop))? };
            if plugin.run_afresh(Target::X86_64, &which::which("true")?, "", "").is_ok() {
                return Ok(Some(plugin));
            }
        }
        Ok(None)
    }

    /// What the plugin writes for one run of `executable`, given `marks` to read.
    pub fn run(&self, target: Target, executable: &Path, argument: &str, marks: &str) -> Result<String> {
        let qemu = target.qemu().arg("--version").read()?;
        let key = Key::new("emulated").bytes(qemu).bytes(argument).bytes(marks).files([executable, &self.library])?;
        key.text(|| self.run_afresh(target, executable, argument, marks))
    }

    fn run_afresh(&self, target: Target, executable: &Path, argument: &str, marks: &str) -> Result<String> {
        let folder = TempDir::new()?;
        fs::write(folder.path().join("marks"), marks)?;
        let mut qemu = target.qemu();
        qemu.arg("-plugin").arg(format!("{},result=result,marks=marks", self.library.display())).current_dir(&folder);
        command!(executable, argument).under(qemu).within(RUN_SECONDS).read()?;
        fs::read_to_string(folder.path().join("result")).context("the plugin wrote nothing")
    }
}
