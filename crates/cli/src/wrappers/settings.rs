//! What a user can set for the wrappers. Settings are environment variables, so that they reach every job of a build.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

pub const CLANG: &str = "LIMPID_CLANG";
pub const FALLBACK: &str = "LIMPID_FALLBACK";
pub const KEEP_VARIABLES: &str = "LIMPID_KEEP_VARIABLES";
pub const CACHE: &str = "LIMPID_CACHE";
pub const SAVE_MODULES: &str = "LIMPID_SAVE_MODULES";

pub struct Settings {
    /// Whether a module that Limpid refuses is left to clang.
    pub falls_back: bool,
    pub keeps_variables: bool,
    /// A folder that gets a copy of each module.
    pub saved_modules: Option<PathBuf>,
}

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

impl Settings {
    pub fn from_environment() -> Settings {
        let is_on = |name| variable(name).is_some_and(|value| value != "0");
        Settings {
            falls_back: is_on(FALLBACK),
            keeps_variables: is_on(KEEP_VARIABLES),
            saved_modules: variable(SAVE_MODULES).map(PathBuf::from),
        }
    }

    /// Also reads Limpid's own flag, and returns the arguments that are left for the wrapped tool.
    pub fn from_command_line(arguments: &[OsString]) -> (Settings, Vec<OsString>) {
        let (options, rest) = arguments.split_at(end_of_options(arguments));
        let others = options.iter().filter(|&option| option != "--keep-variables");
        let remaining: Vec<_> = others.chain(rest).cloned().collect();
        let mut settings = Settings::from_environment();
        settings.keeps_variables |= remaining.len() < arguments.len();
        (settings, remaining)
    }
}

/// The index of `--`, after which nothing is an option.
pub fn end_of_options(arguments: &[OsString]) -> usize {
    arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len())
}
