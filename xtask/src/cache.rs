//! Results of outside tools, kept under the target directory.
//!
//! An entry is a folder named by a hash of everything that went into it. It appears whole or not at all, so neither
//! an interrupted run nor a changed input can leave a stale one. What the backend under test makes is never cached.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::process::{Run, command};
use crate::toolchain::{Target, llvm};
use crate::workspace::{subfolder, target_directory};

/// The versions of the tools and of the C library's headers. A tool that is absent has made nothing.
static TOOL_VERSIONS: LazyLock<String> = LazyLock::new(|| {
    let tools = [llvm("clang"), llvm("llc"), Target::X86_64.gcc(), Target::AArch64.gcc(), command!("gdb")];
    let versions = tools.map(|mut tool| tool.arg("--version").read().unwrap_or_default());
    let headers = command!("dpkg-query", "--show", "libc6-dev", "libc6-dev-arm64-cross").read().unwrap_or_default();
    versions.concat() + &headers
});

pub struct Key {
    label: String,
    hasher: Sha256,
}

impl Key {
    /// A key for something that the installed tools do not affect.
    pub fn new(label: &str) -> Self {
        Self { label: label.to_owned(), hasher: Sha256::new() }
    }

    /// A key for something that the installed tools make.
    pub fn with_tools(label: &str) -> Self {
        Self::new(label).bytes(&*TOOL_VERSIONS)
    }

    pub fn bytes(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.hasher.update(bytes.as_ref().len().to_le_bytes());
        self.hasher.update(bytes);
        self
    }

    pub fn command(self, command: &Command) -> Self {
        self.bytes(command.quoted())
    }

    /// Adds the contents of files.
    pub fn files(self, files: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        files.into_iter().try_fold(self, |key, file| {
            let file = file.as_ref();
            Ok(key.bytes(fs::read(file).with_context(|| format!("cannot read {}", file.display()))?))
        })
    }

    /// The entry's folder. If there is none yet, `fill` is given an empty one to make it in.
    pub fn folder(self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        // Paths of entries go into other keys, and checkouts may share the folder through a link.
        let cache = subfolder(target_directory()?, "xtask-cache")?.canonicalize()?;
        let hash: String = self.hasher.finalize()[..12].iter().map(|byte| format!("{byte:02x}")).collect();
        let entry = cache.join(format!("{}-{hash}", self.label));
        if !entry.exists() {
            let draft = TempDir::with_prefix_in("draft-", &cache)?;
            fill(draft.path())?;
            // Another thread or process may have finished the same entry first.
            if let Err(error) = fs::rename(draft.path(), &entry)
                && !entry.exists()
            {
                return Err(error).with_context(|| format!("cannot create {}", entry.display()));
            }
        }
        Ok(entry)
    }

    /// An entry of one file, which `write` makes at the path that it is given.
    pub fn file(self, name: &str, write: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        Ok(self.bytes(name).folder(|folder| write(&folder.join(name)))?.join(name))
    }

    /// An entry that is a piece of text.
    pub fn text(self, make: impl FnOnce() -> Result<String>) -> Result<String> {
        Ok(fs::read_to_string(self.file("text", |file| Ok(fs::write(file, make()?)?))?)?)
    }
}
