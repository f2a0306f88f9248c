//! Where things are: the repository, this package's data files, and room for generated files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::process::Run;

/// A file or folder of this package, such as `drivers/lua.c`.
pub fn asset(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The cargo that started us, at the repository's root.
pub fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(asset(".."));
    cargo
}

pub fn target_directory() -> Result<&'static Path> {
    static DIRECTORY: OnceLock<PathBuf> = OnceLock::new();
    if let Some(directory) = DIRECTORY.get() {
        return Ok(directory);
    }
    let metadata = cargo().args(["metadata", "--no-deps", "--format-version=1"]).read()?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let directory = metadata["target_directory"].as_str().context("cargo names no target directory")?;
    Ok(DIRECTORY.get_or_init(|| directory.into()))
}

/// Creates the folder `name` in `parent`, unless it is there.
pub fn subfolder(parent: &Path, name: &str) -> Result<PathBuf> {
    let folder = parent.join(name);
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder)
}

/// The files in `folder` whose names end in `.extension`, sorted.
pub fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}

/// The name of a file without its folder and extension.
pub fn stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The folder for one command's files: the user's, which stays, or a temporary one.
pub enum Scratch {
    Kept(PathBuf),
    Temporary(TempDir),
}

impl Scratch {
    pub fn new(keep: Option<&Path>) -> Result<Self> {
        Ok(match keep {
            Some(folder) => Self::Kept(subfolder(folder, "")?.canonicalize()?),
            None => Self::Temporary(TempDir::with_prefix("limpid-")?),
        })
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Kept(folder) => folder,
            Self::Temporary(folder) => folder.path(),
        }
    }

    /// Frees the space of a finished job, unless the user keeps the files.
    pub fn release(&self, folder: &Path) -> Result<()> {
        if let Self::Temporary(_) = self {
            fs::remove_dir_all(folder)?;
        }
        Ok(())
    }
}
