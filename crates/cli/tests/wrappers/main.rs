//! The wrappers around real compilers, and what other tools make of the programs that they build.
//!
//! These tests need an x86-64 Linux host with the tools that `cargo xtask test` installs.

mod cargo;
mod cc;
mod frames;
mod tools;

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

const LIMPID: &str = env!("CARGO_BIN_EXE_limpid");
const TARGETS: [&str; 2] = ["x86_64-linux-gnu", "aarch64-linux-gnu"];

/// A temporary copy of the fixtures, in which commands run.
struct Folder(TempDir);

/// What a command has printed, and whether it has succeeded.
struct Ran {
    is_success: bool,
    output: String,
    errors: String,
}

impl Folder {
    fn new() -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        folder
            .command("cp", "-r")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/wrappers/fixtures/."))
            .arg(".")
            .succeed();
        folder
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path().join(name)).unwrap()
    }

    /// A command that is stopped if it hangs, and that has none of the settings of the build that runs the tests.
    fn command(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        let mut command = Command::new("timeout");
        command.arg("300").arg(program).args(arguments.split_whitespace()).current_dir(self.path());
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if ["LIMPID_", "CARGO_", "RUST"].iter().any(|start| text.starts_with(start))
                && !text.starts_with("RUSTUP_")
                && text != "CARGO_HOME"
            {
                command.env_remove(name);
            }
        }
        command.env("LIMPID_CACHE", self.path().join("cache")).stdin(Stdio::null());
        command
    }

    fn limpid(&self, arguments: &str) -> Command {
        self.command(LIMPID, arguments)
    }

    fn run_on(&self, target: &str, program: &str) -> String {
        match target {
            "aarch64-linux-gnu" => self.command("qemu-aarch64", "-L /usr/aarch64-linux-gnu").arg(program).succeed(),
            _ => self.command(program, "").succeed(),
        }
    }

    /// Whether an object or a program holds code from Limpid.
    fn is_limpids(&self, name: &str) -> bool {
        self.command("readelf", "-p .comment").arg(name).run().output.contains("Limpid")
    }

    /// The values that gdb prints, one on each line.
    fn debug(&self, debugger: &str, program: &str, commands: &[&str]) -> String {
        let mut gdb = self.command(debugger, "-nx -batch -iex");
        gdb.args(["set debuginfod enabled off", program]);
        for command in ["set print address off", "break probe", "run", "up"].iter().chain(commands) {
            gdb.args(["-ex", command]);
        }
        let Ran { output, errors, .. } = gdb.run();
        let values = output.lines().filter_map(|line| Some(line.strip_prefix('$')?.split_once(" = ")?.1));
        values.map(|value| format!("{value}\n")).collect::<String>() + &errors
    }
}

trait Run {
    fn run(&mut self) -> Ran;

    /// Returns the standard output.
    #[track_caller]
    fn succeed(&mut self) -> String {
        let Ran { is_success, output, errors } = self.run();
        assert!(is_success, "{output}{errors}");
        output
    }
}

impl Run for Command {
    fn run(&mut self) -> Ran {
        let result = self.output().expect("`timeout` is installed");
        let [output, errors] = [result.stdout, result.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ran { is_success: result.status.success(), output, errors }
    }
}
