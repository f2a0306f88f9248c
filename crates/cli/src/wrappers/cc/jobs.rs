//! The jobs that clang's driver lists for `-###`: each is a line of quoted words.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::wrappers::{cannot_start, require_success, run_tool, say};

/// What the driver would do.
pub struct Plan {
    pub jobs: Vec<Job>,
    /// Its version, the installations that it has found, and its diagnostics.
    remarks: Vec<String>,
}

#[derive(Clone)]
pub struct Job {
    program: OsString,
    arguments: Vec<OsString>,
}

impl Plan {
    /// The files that pass between the jobs get names in `folder`.
    pub fn ask(driver: &mut Command, arguments: &[OsString], folder: &Path) -> Result<Plan> {
        driver.arg("-###").args(arguments).env("TMPDIR", folder).stdin(Stdio::null());
        let output = driver.output().with_context(|| cannot_start(driver))?;
        let plan = Plan::parse(&output.stderr);
        require_success(driver.get_program(), output.status).inspect_err(|_| plan.messages(false).for_each(say))?;
        Ok(plan)
    }

    fn parse(mut text: &[u8]) -> Plan {
        let mut plan = Plan { jobs: Vec::new(), remarks: Vec::new() };
        while !text.is_empty() {
            let mut words = std::iter::from_fn(|| take_word(&mut text));
            let job = words.next().map(|program| Job { program, arguments: words.collect() });
            let line = text.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
            text = &text[line.len()..];
            match job {
                Some(job) => plan.jobs.push(job),
                None => plan.remarks.push(String::from_utf8_lossy(line).trim_end().to_owned()),
            }
        }
        plan
    }

    /// What the driver would have printed if it had run the jobs itself.
    pub fn messages(&self, is_verbose: bool) -> impl Iterator<Item = &String> {
        let is_diagnostic = |line: &str| ["error: ", "warning: ", "note: "].iter().any(|kind| line.contains(kind));
        self.remarks.iter().filter(move |line| is_verbose || is_diagnostic(line))
    }
}

/// Takes a space and a word in double quotes. The word may hold a line break.
fn take_word(text: &mut &[u8]) -> Option<OsString> {
    let (mut rest, mut word) = (text.strip_prefix(b" \"")?.iter(), Vec::new());
    loop {
        match *rest.next()? {
            b'"' => break,
            b'\\' => word.push(*rest.next()?),
            byte => word.push(byte),
        }
    }
    *text = rest.as_slice();
    Some(OsString::from_vec(word))
}

/// The inverse of [`take_word`], which also suits response files.
fn quote(word: &OsStr) -> Vec<u8> {
    let escape = |&byte: &u8| b"\"\\$".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
    b" \"".iter().copied().chain(word.as_bytes().iter().flat_map(escape)).chain(*b"\"").collect()
}

impl Job {
    pub fn program(&self) -> &OsStr {
        &self.program
    }

    /// The arguments that are text, which all options are.
    pub fn words(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.arguments.iter().filter_map(|argument| argument.to_str())
    }

    pub fn has(&self, flag: &str) -> bool {
        self.arguments.iter().any(|argument| argument == flag)
    }

    /// The argument after each `option`.
    pub fn values(&self, option: &str) -> impl Iterator<Item = &OsStr> {
        self.arguments.windows(2).filter(move |pair| pair[0] == option).map(|pair| &*pair[1])
    }

    pub fn is_front_end(&self) -> bool {
        self.arguments.first().is_some_and(|first| first == "-cc1")
    }

    /// The last of these flags decides, and `-Xclang` may add one.
    fn action(&self) -> Option<&str> {
        let actions = ["-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc", "-E", "-fsyntax-only", "-ast-dump"];
        self.words().rfind(|word| actions.contains(word)).filter(|_| self.is_front_end())
    }

    pub fn writes_object(&self) -> bool {
        self.action() == Some("-emit-obj")
    }

    pub fn writes_assembly(&self) -> bool {
        self.action() == Some("-S")
    }

    pub fn output(&self) -> Option<&OsStr> {
        self.values("-o").last()
    }

    pub fn reads(&self, file: &OsStr) -> bool {
        self.output() != Some(file) && self.arguments.iter().any(|argument| argument == file)
    }

    /// Where a front end's `-x LANGUAGE FILE` starts.
    fn input_position(&self) -> Option<usize> {
        self.arguments.windows(3).rposition(|words| words[0] == "-x")
    }

    pub fn input(&self) -> Option<&OsStr> {
        Some(&self.arguments[self.input_position()? + 2])
    }

    /// This front end, stopped before code generation.
    pub fn writing_bitcode(&self, path: &Path) -> Job {
        let mut job = self.clone();
        job.arguments.retain(|argument| Some(argument.as_os_str()) != self.action().map(OsStr::new));
        // With SVE, the vectoriser would otherwise make vectors of no fixed length.
        if self.has("+sve") {
            job.arguments.extend(["-mllvm".into(), "-scalable-vectorization=off".into()]);
        }
        job.arguments.extend(["-emit-llvm-bc".into(), "-o".into(), path.into()]);
        job
    }

    /// The rest of this front end's work, after [`Self::writing_bitcode`].
    pub fn reading_bitcode(&self, path: &Path) -> Job {
        let mut job = self.clone();
        let input = self.input_position().map_or(0..0, |start| start..start + 3);
        job.arguments.splice(input, ["-disable-llvm-passes".into(), "-x".into(), "ir".into(), path.into()]);
        job
    }

    pub fn run(&self, is_verbose: bool, folder: &Path) -> Result<()> {
        if is_verbose {
            // CMake reads the linker's search path from this, and takes quotes only around the program.
            let is_plain = |word: &OsStr| !word.as_bytes().iter().any(|byte| b" \"\\$".contains(byte));
            let show = |word: &OsString| if is_plain(word) { [b" ", word.as_bytes()].concat() } else { quote(word) };
            let line: Vec<_> = quote(&self.program).into_iter().chain(self.arguments.iter().flat_map(show)).collect();
            say(String::from_utf8_lossy(&line));
        }
        let is_too_long = |error: &anyhow::Error| {
            error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::ArgumentListTooLong)
        };
        match run_tool(Command::new(&self.program).args(&self.arguments)) {
            Err(error) if is_too_long(&error) => {
                let (path, mut reference) = (folder.join("arguments"), OsString::from("@"));
                let contents: Vec<_> = self.arguments.iter().flat_map(|word| quote(word)).collect();
                std::fs::write(&path, contents).context("cannot write a response file")?;
                reference.push(path);
                run_tool(Command::new(&self.program).arg(reference))
            }
            outcome => outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_survive_quoting() {
        let words =
            [&b"/bin/clang"[..], b"-cc1", b"-DA=\"$b\\\"", b"two\n \"lines", b"", b"\xff"].map(OsStr::from_bytes);
        let line = words.map(quote).concat();
        let plan = Plan::parse(&[b"clang version 22\nclang: warning: unused\n", &*line, b"\n", &*line, b"\n"].concat());
        assert_eq!(plan.jobs.len(), 2);
        assert!(plan.jobs.iter().all(|job| job.program == words[0] && job.arguments == words[1..]));
        assert_eq!(plan.messages(false).collect::<Vec<_>>(), ["clang: warning: unused"]);
    }
}
