//! `limpid cargo`.
//!
//! Cargo runs with Limpid as the wrapper of rustc and as rustdoc, so it reads the user's flags and configuration as it
//! always does. The wrapper has rustc write bitcode wherever it would write an object. It compiles a library's
//! bitcode when rustc has finished, and a program's by standing in for the linker.
//!
//! In each of these roles Limpid is started through a symbolic link, whose folder names the role.

mod cache;
mod convert;
mod invocation;
mod linker;
mod rustc;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result};
use xxhash_rust::xxh3::xxh3_64;

use self::cache::Cache;
use super::settings::{self, Settings, end_of_options, variable};
use super::{become_tool, warn};
use crate::files;

// What the roles are told, besides the user's settings.
/// A hash of Limpid's executable.
const BUILD: &str = "LIMPID_INTERNAL_BUILD";
const USER_WRAPPER: &str = "LIMPID_INTERNAL_RUSTC_WRAPPER";
const USER_RUSTDOC: &str = "LIMPID_INTERNAL_RUSTDOC";

#[derive(Clone, Copy)]
pub enum Role {
    RustcWrapper,
    Rustdoc,
    Linker,
}

impl Role {
    fn folder_name(self) -> &'static str {
        match self {
            Role::RustcWrapper => "limpid-as-rustc-wrapper",
            Role::Rustdoc => "limpid-as-rustdoc",
            Role::Linker => "limpid-as-linker",
        }
    }

    pub fn of(program: &Path) -> Option<Role> {
        let folder = program.parent()?.file_name()?;
        [Role::RustcWrapper, Role::Rustdoc, Role::Linker].into_iter().find(|role| folder == role.folder_name())
    }

    pub fn run(self, program: &Path, arguments: &[OsString]) -> Result<ExitCode> {
        match self {
            Role::RustcWrapper => rustc::wrap(arguments),
            Role::Rustdoc => rustc::document(arguments),
            Role::Linker => linker::link(program, arguments),
        }
    }

    /// Makes a link called `name`, somewhere in `parent`, that starts Limpid in this role.
    fn install(self, parent: &Path, name: &OsStr) -> Result<PathBuf> {
        let (folder, limpid) = (parent.join(self.folder_name()), executable()?);
        let link = folder.join(name);
        if !fs::read_link(&link).is_ok_and(|target| target == limpid) {
            // Another build may be using the link, so it is replaced in one step.
            fs::create_dir_all(&folder)
                .and_then(|()| tempfile::Builder::new().make_in(&folder, |at| std::os::unix::fs::symlink(&limpid, at)))
                .and_then(|draft| draft.persist(&link).map_err(|failure| failure.error))
                .with_context(|| format!("cannot create {}", link.display()))?;
        }
        Ok(link)
    }
}

fn executable() -> Result<PathBuf> {
    env::current_exe().context("cannot find Limpid's own executable")
}

pub fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let (settings, arguments) = Settings::from_command_line(arguments);
    let limpid = executable()?;
    let build = xxh3_64((*files::read(&limpid).context("cannot read Limpid's own executable")?).as_ref());
    let cache = Cache::open(format!("{build:016x}"))?;
    cache.trim();

    // Cargo remembers what rustc's version is for as long as the wrapper has the same path.
    let identity = xxh3_64(format!("{limpid:?} {}", rustc::backend_line(&cache, &settings)).as_bytes());
    let links = cache.folder.join(format!("links/{identity:016x}"));
    let install = |role: Role, name: &str| {
        role.install(&links, name.as_ref()).with_context(|| format!("set {} to a folder that works", settings::CACHE))
    };
    let mut cargo = Command::new("cargo");
    cargo.args(&arguments).env(BUILD, &cache.build).env(settings::CACHE, &cache.folder);
    cargo.env("RUSTC_WRAPPER", install(Role::RustcWrapper, "limpid")?);
    cargo.env("RUSTDOC", install(Role::Rustdoc, "rustdoc")?);
    cargo.envs(settings.keeps_variables.then_some((settings::KEEP_VARIABLES, "1")));
    if let Some(folder) = &settings.saved_modules {
        cargo.env(settings::SAVE_MODULES, std::path::absolute(folder)?);
    }

    let configured = cargo_config2::Config::load().context("cannot read cargo's configuration")?.build;
    for (name, program) in [(USER_WRAPPER, configured.rustc_wrapper), (USER_RUSTDOC, configured.rustdoc)] {
        // Under another `limpid cargo`, the user's own program is already in the variable.
        let program = program.filter(|program| Role::of(program).is_none()).map(OsString::from);
        cargo.envs(program.or_else(|| variable(name)).map(|program| (name, program)));
    }
    let options = arguments[..end_of_options(&arguments)].iter().map(|option| option.to_string_lossy());
    for option in options.filter(|option| option.contains("build.rustc-wrapper") || option.contains("build.rustdoc=")) {
        warn(format_args!("{option} is ignored: set it in a configuration file or in the environment"));
    }
    become_tool(&mut cargo)
}
