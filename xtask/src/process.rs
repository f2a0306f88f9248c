//! Running other programs, with errors that can be pasted into a shell.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail};

use crate::progress::while_waiting;

/// Builds a [`Command`] from a program and arguments of mixed types.
macro_rules! command {
    ($program:expr $(, $argument:expr)* $(,)?) => {{
        #[allow(unused_mut)]
        let mut command = std::process::Command::new(&$program);
        $(command.arg(&$argument);)*
        command
    }};
}
pub(crate) use command;

/// The exit status with which `timeout` reports that time ran out.
const TIMED_OUT: i32 = 124;
const LINES_OF_DIAGNOSIS: usize = 12;
const WORDS_OF_PROGRESS: usize = 6;

pub trait Run {
    /// Runs to a successful end and returns standard output.
    fn read(&mut self) -> Result<String>;
    /// Runs to a successful end, with both streams on our standard error.
    fn show(&mut self) -> Result<()>;
    /// This command as the arguments of `wrapper`.
    fn under(&self, wrapper: Command) -> Command;
    /// This command, ended with all its children after `seconds`.
    fn within(&self, seconds: u32) -> Command;
    fn quoted(&self) -> String;
}

impl Run for Command {
    fn read(&mut self) -> Result<String> {
        let output = while_waiting(&brief(self), || self.stdin(Stdio::null()).output());
        let output = output.with_context(|| format!("cannot start {}", self.quoted()))?;
        if !output.status.success() {
            bail!("{}\n{}", self.quoted(), diagnosis(&output));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn show(&mut self) -> Result<()> {
        let status =
            self.stdout(std::io::stderr()).status().with_context(|| format!("cannot start {}", self.quoted()))?;
        if !status.success() {
            bail!("{}: {status}", self.quoted());
        }
        Ok(())
    }

    fn under(&self, mut wrapper: Command) -> Command {
        wrapper.arg(self.get_program()).args(self.get_args());
        wrapper.envs(self.get_envs().filter_map(|(name, value)| Some((name, value?))));
        if let Some(folder) = self.get_current_dir() {
            wrapper.current_dir(folder);
        }
        wrapper
    }

    fn within(&self, seconds: u32) -> Command {
        self.under(command!("timeout", "--kill-after=2", seconds.to_string()))
    }

    fn quoted(&self) -> String {
        let words: Vec<_> =
            [self.get_program()].into_iter().chain(self.get_args()).map(OsStr::to_string_lossy).collect();
        shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_else(|_| words.join(" "))
    }
}

/// A command's first words, without folders or the `timeout` around it.
fn brief(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words = words.skip(if command.get_program() == "timeout" { 3 } else { 0 }).take(WORDS_OF_PROGRESS);
    words.map(|word| Path::new(word).file_name().unwrap_or(word).to_string_lossy()).collect::<Vec<_>>().join(" ")
}

fn diagnosis(output: &Output) -> String {
    let ending = if output.status.code() == Some(TIMED_OUT) { "timed out".into() } else { output.status.to_string() };
    let text = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    let lines: Vec<_> = text.lines().collect();
    // Compilers give the cause first and scripts give it last.
    let excerpt = if lines.len() > 2 * LINES_OF_DIAGNOSIS {
        [&lines[..LINES_OF_DIAGNOSIS], &["..."], &lines[lines.len() - LINES_OF_DIAGNOSIS..]].concat()
    } else {
        lines
    };
    format!("{ending}\n{}", excerpt.join("\n")).trim_end().to_owned()
}
