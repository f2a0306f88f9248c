//! Runs the installed assembler, for modules that have assembly in them.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::{fs, io};

/// Names an assembler in place of the GNU one.
pub const VARIABLE: &str = "LIMPID_AS";

#[derive(Clone, Debug)]
pub enum Installed {
    /// `as` for the host, and `ARCHITECTURE-linux-gnu-as` for another target.
    Gnu,
    /// A program that takes `IN -o OUT`.
    Named(OsString),
    /// This clang's own.
    Clang(OsString),
}

impl Installed {
    pub fn named(program: OsString) -> Installed {
        let name = std::path::Path::new(&program).file_name().unwrap_or_default();
        if name.to_string_lossy().contains("clang") { Installed::Clang(program) } else { Installed::Named(program) }
    }

    pub fn from_environment() -> Installed {
        // Apple's `as` writes only Mach-O.
        if cfg!(target_os = "macos") { Installed::Clang("clang".into()) } else { Installed::Gnu }.unless_overridden()
    }

    /// The one that the user has named, or else this one.
    pub fn unless_overridden(self) -> Installed {
        std::env::var_os(VARIABLE).filter(|name| !name.is_empty()).map_or(self, Installed::named)
    }

    fn command(&self, triple: &str) -> Command {
        let architecture =
            if triple.starts_with("x86_64") || triple.starts_with("amd64") { "x86_64" } else { "aarch64" };
        match self {
            Installed::Gnu if architecture == std::env::consts::ARCH => Command::new("as"),
            Installed::Gnu => Command::new(format!("{architecture}-linux-gnu-as")),
            Installed::Named(program) => Command::new(program),
            Installed::Clang(program) => {
                let mut clang = Command::new(program);
                clang.arg(format!("--target={triple}")).args(["-fintegrated-as", "-c"]);
                clang
            }
        }
    }
}

impl limpid::Assembler for Installed {
    fn assemble(&self, triple: &str, source: &str) -> Result<Vec<u8>, String> {
        let mut command = self.command(triple);
        let program = command.get_program().to_string_lossy().into_owned();
        let describe =
            |error: io::Error| format!("cannot run '{program}': {error}. Install it, or name another in {VARIABLE}");
        let folder = tempfile::tempdir().map_err(describe)?;
        let (input, output) = (folder.path().join("assembly.s"), folder.path().join("assembly.o"));
        fs::write(&input, source).map_err(describe)?;
        // It runs in the current folder, where `.incbin` and `.include` look for files.
        let result = command.arg(&input).arg("-o").arg(&output).stdin(Stdio::null()).output().map_err(describe)?;
        if !result.status.success() {
            let printed = String::from_utf8_lossy(&result.stderr).replace(&*input.to_string_lossy(), "<assembly>");
            return Err(if printed.is_empty() { format!("'{program}' ended with {}", result.status) } else { printed });
        }
        fs::read(output).map_err(describe)
    }
}
