//! Limpid as rustc's linker: it compiles the inputs that hold bitcode, and then runs the real one.
//!
//! The wrapper of rustc shares a temporary folder with it. That holds the link through which it is started, rustc's
//! arguments, its warnings, which rustc would not show, and its error, which rustc would bury in a command line.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;

use super::Role;
use super::convert::{Converter, Input};
use super::invocation::Invocation;
use crate::wrappers::{run_tool, temporary_folder, warn};

const ARGUMENTS: &str = "rustc-arguments";
const WARNINGS: &str = "warnings";
const ERROR: &str = "error";

/// The wrapper's end of the shared folder.
pub struct Session {
    folder: TempDir,
    link: PathBuf,
}

impl Session {
    pub fn begin(invocation: &Invocation) -> Result<Session> {
        let folder = temporary_folder()?;
        // rustc tells from a linker's name which arguments it takes.
        let name = Path::new(invocation.linker()).file_name().context("the linker has no name")?;
        let link = Role::Linker.install(folder.path(), name)?;
        fs::write(folder.path().join(ARGUMENTS), invocation.words.join("\0"))
            .context("cannot write a temporary file")?;
        Ok(Session { folder, link })
    }

    pub fn linker_option(&self) -> OsString {
        [OsStr::new("linker="), self.link.as_os_str()].into_iter().collect()
    }

    /// Shows the linker's warnings. If rustc has failed because a module could not be compiled, the error says why.
    pub fn end(self, outcome: Result<()>) -> Result<()> {
        let read = |name| fs::read_to_string(self.folder.path().join(name));
        read(WARNINGS).unwrap_or_default().lines().for_each(warn);
        outcome.map_err(|failure| read(ERROR).map_or(failure, |cause| anyhow!(cause)))
    }
}

pub fn link(program: &Path, arguments: &[OsString]) -> Result<ExitCode> {
    let shared = program.ancestors().nth(2).context("this link is not where it was made")?;
    let words = fs::read_to_string(shared.join(ARGUMENTS)).context("cannot read rustc's arguments")?;
    let invocation = Invocation::new(words.split('\0').map(str::to_owned).collect());
    let warnings = File::options().create(true).append(true).open(shared.join(WARNINGS))?;
    let warn = |warning: &str| _ = (&warnings).write_all(format!("{}\n", warning.replace('\n', " ")).as_bytes());

    // rustc moves all arguments to a file if they are too long for the system.
    let file = arguments.last().and_then(|last| last.as_bytes().strip_prefix(b"@")).map(OsStr::from_bytes);
    let file = file.map(Path::new).filter(|file| file.ends_with("linker-arguments"));
    let (leading, mut words) = match file {
        Some(file) => (&arguments[..arguments.len() - 1], read_response_file(file)?),
        None => (&[][..], arguments.to_vec()),
    };
    words.retain(|word| {
        !word.as_bytes().starts_with(b"-plugin-opt=") && !word.as_bytes().starts_with(b"-Wl,-plugin-opt=")
    });

    let folder = temporary_folder()?;
    let is_input = |word: &OsString| {
        Path::new(word).extension().is_some_and(|extension| extension == "o" || extension == "rlib")
            && Path::new(word).is_file()
    };
    let mut paths: Vec<_> = words.iter_mut().filter(|word| is_input(word)).collect();
    let inputs = paths.iter().map(|path| Input::open(Path::new(path))).collect::<Result<Vec<_>>>()?;
    let converted = Converter::new(&invocation, &warn)?.convert(&inputs);
    let converted = converted.inspect_err(|error| _ = fs::write(shared.join(ERROR), format!("{error:#}")))?;
    for (index, (path, contents)) in paths.iter_mut().zip(converted).enumerate() {
        // The originals stay as they are, since incremental compilation has other links to them.
        let Some(contents) = contents else { continue };
        let copy = folder.path().join(format!("{index}-{}", Path::new(path).file_name().unwrap_or_default().display()));
        fs::write(&copy, contents).with_context(|| format!("cannot write {}", copy.display()))?;
        **path = copy.into();
    }
    if file.is_some() {
        words = vec![write_response_file(&folder.path().join("arguments"), &words)?];
    }
    run_tool(Command::new(invocation.linker()).args(leading).args(words)).map(|()| ExitCode::SUCCESS)
}

/// rustc writes an argument on each line, with a backslash before each space and backslash.
fn read_response_file(path: &Path) -> Result<Vec<OsString>> {
    let text = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let unescape = |line: &[u8]| {
        let mut bytes = line.iter().copied();
        let next = || bytes.next().and_then(|byte| if byte == b'\\' { bytes.next() } else { Some(byte) });
        OsString::from_vec(std::iter::from_fn(next).collect())
    };
    Ok(text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).map(unescape).collect())
}

/// Returns the argument that names the file.
fn write_response_file(path: &Path, words: &[OsString]) -> Result<OsString> {
    let escape = |&byte: &u8| b" \\\"'".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
    let text: Vec<_> = words.iter().flat_map(|word| word.as_bytes().iter().flat_map(escape).chain(*b"\n")).collect();
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    Ok([OsStr::new("@"), path.as_os_str()].into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_survive_a_response_file() {
        let folder = TempDir::new().unwrap();
        let (path, words) = (folder.path().join("file"), ["-o", "my files/a\\b.o", "it's"].map(OsString::from));
        write_response_file(&path, &words).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "-o\nmy\\ files/a\\\\b.o\nit\\'s\n");
        assert_eq!(read_response_file(&path).unwrap(), words);
    }
}
