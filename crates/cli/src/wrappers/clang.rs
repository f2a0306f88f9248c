//! Finds the installed clang.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::settings;

/// The version whose bitcode Limpid is tested with.
const PREFERRED_VERSION: u32 = 22;
/// How far from it a versioned name is looked for.
const VERSION_DISTANCE: u32 = 8;

/// The clang that the user has set, or else the best one on `PATH`.
pub fn find() -> Result<PathBuf> {
    if let Some(chosen) = settings::variable(settings::CLANG) {
        let absent = || format!("{} is {}, which is not a program", settings::CLANG, chosen.display());
        return which::which(&chosen).ok().with_context(absent);
    }
    let versioned = |version| format!("clang-{version}");
    let others =
        (1..=VERSION_DISTANCE).flat_map(|distance| [PREFERRED_VERSION - distance, PREFERRED_VERSION + distance]);
    let mut names = [versioned(PREFERRED_VERSION), "clang".to_owned()].into_iter().chain(others.map(versioned));
    names.find_map(|name| which::which(name).ok()).with_context(|| {
        format!(
            "there is no clang on PATH. Install clang {PREFERRED_VERSION} (on Debian and Ubuntu: apt install \
             clang-{PREFERRED_VERSION}), or set {} to its path",
            settings::CLANG
        )
    })
}
