//! The things that turn IR into objects: Limpid, llc, or any command that the user gives.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cache::Key;
use crate::process::{Run, command};
use crate::toolchain::{Level, Target, llvm};
use crate::workspace::{cargo, stem, target_directory};

const COMPILE_SECONDS: u32 = 600;
const KEEP_VARIABLES: &str = "--keep-variables";

#[derive(clap::Args)]
pub struct BackendOptions {
    /// Test this instead of Limpid: 'COMMAND {in} -o {out}', with {level} for O0 or O2 and {jobs} for a thread count
    #[arg(long, value_name = "COMMAND")]
    backend: Option<String>,
    /// Test this build of Limpid instead of making one
    #[arg(long, value_name = "PROGRAM", conflicts_with = "backend")]
    limpid: Option<PathBuf>,
    /// One more argument for the backend, as in --flag=--keep-variables
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true)]
    flag: Vec<String>,
}

impl BackendOptions {
    /// The chosen backend. Limpid is built first, for release.
    pub fn prepare(&self) -> Result<Backend> {
        self.prepare_with(&["--release", "--package", "limpid-cli"], "release/limpid")
    }

    /// The same, with these arguments for `cargo build`, which puts Limpid at `binary` in the target directory.
    pub fn prepare_with(&self, arguments: &[&str], binary: &str) -> Result<Backend> {
        let tool = match &self.backend {
            Some(template) => Backend::from_template(template)?.tool,
            None if let Some(binary) = &self.limpid => Tool::Limpid(std::path::absolute(binary)?),
            None => {
                cargo().arg("build").args(arguments).show()?;
                Tool::Limpid(target_directory()?.join(binary))
            }
        };
        Ok(Backend { tool, flags: self.flag.clone() })
    }
}

enum Tool {
    Limpid(PathBuf),
    Llc,
    Template(Vec<String>),
}

pub struct Backend {
    tool: Tool,
    flags: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub target: Target,
    pub level: Level,
    pub threads: u32,
    /// Turns on the backend's checks of its own work.
    pub verify: bool,
}

impl Settings {
    pub fn plain(target: Target, level: Level) -> Self {
        Self { target, level, threads: 1, verify: false }
    }

    pub fn verified(target: Target, level: Level) -> Self {
        Self { verify: true, ..Self::plain(target, level) }
    }
}

impl Backend {
    /// llc with the options that give its best debug information.
    pub const fn llc() -> Self {
        Self { tool: Tool::Llc, flags: Vec::new() }
    }

    pub fn limpid_at(binary: &Path) -> Self {
        Self { tool: Tool::Limpid(binary.to_owned()), flags: Vec::new() }
    }

    /// The executable, if this is Limpid.
    pub fn limpid(&self) -> Option<&Path> {
        if let Tool::Limpid(binary) = &self.tool { Some(binary) } else { None }
    }

    pub fn from_template(template: &str) -> Result<Self> {
        let words = shlex::split(template).with_context(|| format!("unbalanced quotes in `{template}`"))?;
        for placeholder in ["{in}", "{out}"] {
            ensure!(template.contains(placeholder), "the backend `{template}` lacks {placeholder}");
        }
        Ok(Self { tool: Tool::Template(words), flags: Vec::new() })
    }

    /// Limpid with `--keep-variables`, if this is Limpid.
    pub fn keeping_variables(&self) -> Option<Self> {
        let Tool::Limpid(binary) = &self.tool else { return None };
        Some(Self { tool: Tool::Limpid(binary.clone()), flags: vec![KEEP_VARIABLES.into()] })
    }

    pub fn keeps_variables(&self) -> bool {
        self.flags.iter().any(|flag| flag == KEEP_VARIABLES)
    }

    pub fn name(&self) -> String {
        match &self.tool {
            Tool::Limpid(_) => "limpid".into(),
            Tool::Llc => "llc".into(),
            Tool::Template(words) => stem(Path::new(&words[0])),
        }
    }

    pub fn has_threads(&self) -> bool {
        match &self.tool {
            Tool::Limpid(_) => true,
            Tool::Llc => false,
            Tool::Template(words) => words.iter().any(|word| word.contains("{jobs}")),
        }
    }

    pub fn command(&self, settings: Settings, input: &Path, object: &Path) -> Command {
        let Settings { target, level, threads, verify } = settings;
        let mut command = match &self.tool {
            Tool::Limpid(binary) => {
                let mut limpid = command!(binary, level.flag(), "-j", threads.to_string(), input, "-o", object);
                limpid.args(verify.then_some("-verify-machineinstrs"));
                limpid
            }
            Tool::Llc => {
                let mut llc = llvm("llc");
                llc.arg(level.flag()).args(["-filetype=obj", "-relocation-model=pic"]);
                if level == Level::O2 {
                    llc.arg("-emit-call-site-info");
                    llc.args((target == Target::AArch64).then_some("-experimental-debug-variable-locations"));
                }
                llc.arg(input).arg("-o").arg(object);
                llc
            }
            Tool::Template(words) => {
                let fill = |word: &String| {
                    word.replace("{level}", &level.to_string())
                        .replace("{jobs}", &threads.to_string())
                        .replace("{in}", &input.to_string_lossy())
                        .replace("{out}", &object.to_string_lossy())
                };
                let mut command = command!(fill(&words[0]));
                command.args(words[1..].iter().map(fill));
                command
            }
        };
        command.args(&self.flags);
        command
    }

    pub fn compile(&self, settings: Settings, input: &Path, object: &Path) -> Result<()> {
        // An object from an earlier run must not stand in for one that was not written.
        if object.exists() {
            fs::remove_file(object)?;
        }
        let command = self.command(settings, input, object);
        command.within(COMPILE_SECONDS).read()?;
        ensure!(object.exists(), "{} wrote no object", command.quoted());
        Ok(())
    }

    /// The object for `input`: new in `folder`, or from the cache if this is llc.
    pub fn object(&self, settings: Settings, input: &Path, folder: &Path) -> Result<PathBuf> {
        let name = format!("{}.o", stem(input));
        if let Some(key) = self.cache_key(settings, input)? {
            return key.file(&name, |object| self.compile(settings, input, object));
        }
        let object = folder.join(name);
        self.compile(settings, input, &object)?;
        Ok(object)
    }

    /// Saves an object that was made by [`Self::command`], so that [`Self::object`] need not make it again.
    pub fn remember(&self, settings: Settings, input: &Path, object: &Path) -> Result<()> {
        if let Some(key) = self.cache_key(settings, input)? {
            key.file(&format!("{}.o", stem(input)), |entry| Ok(fs::copy(object, entry).map(drop)?))?;
        }
        Ok(())
    }

    fn cache_key(&self, settings: Settings, input: &Path) -> Result<Option<Key>> {
        let Tool::Llc = self.tool else { return Ok(None) };
        let options = self.command(settings, Path::new("in"), Path::new("out"));
        Key::with_tools("llc").command(&options).files([input]).map(Some)
    }
}
