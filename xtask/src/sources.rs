//! Other people's source code, fetched into the cache from whichever registry or mirror the user has set up.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::cache::Key;
use crate::process::{Run, command};
use crate::workspace::{asset, cargo, subfolder};

#[derive(Clone, Copy)]
pub enum Source {
    /// A name and a version.
    Crate(&'static str, &'static str),
    /// A source package, in the version of the installed release.
    Debian(&'static str),
    /// A folder of this package.
    Own(&'static str),
}

impl Source {
    /// Its folder, which nothing may change.
    pub fn fetch(self) -> Result<PathBuf> {
        match self {
            Self::Crate(package, version) => fetch_crate(package, version),
            Self::Debian(package) => fetch_debian(package),
            Self::Own(folder) => Ok(asset(folder)),
        }
    }
}

fn fetch_crate(package: &str, version: &str) -> Result<PathBuf> {
    let entry = Key::new(package).bytes(version).folder(|folder| {
        eprintln!("fetching {package} {version}");
        let manifest = folder.join("Cargo.toml");
        let dependency = format!("{package} = {{ version = '={version}', default-features = false }}");
        let header = "[workspace]\n[package]\nname = 'fetch'\nedition = '2024'\n[lib]\npath = 'lib.rs'";
        fs::write(&manifest, format!("{header}\n[dependencies]\n{dependency}\n"))?;
        fs::write(folder.join("lib.rs"), "")?;
        let mut vendor = cargo();
        vendor.args(["vendor", "--respect-source-config", "--manifest-path"]).arg(manifest);
        vendor.arg(folder.join("vendor")).read().map(drop)
    })?;
    Ok(entry.join("vendor").join(package))
}

/// Uses lists of its own, since few systems are set up for source packages.
fn fetch_debian(package: &str) -> Result<PathBuf> {
    let targets = command!("apt-get", "indextargets", "--format", "$(LABEL) $(REPO_URI) $(RELEASE)").read()?;
    let main_archive = targets.lines().filter_map(|line| line.strip_prefix("Debian ")).min();
    let list = format!("deb-src {} main\n", main_archive.context("apt knows no Debian archive")?);
    let apt_get = |state: &std::path::Path| {
        let mut apt_get = command!("apt-get", "-qq");
        for (option, name) in [
            ("Etc::SourceList", "sources.list"),
            ("Etc::SourceParts", "none"),
            ("State::Lists", "lists"),
            ("Cache", ""),
        ] {
            apt_get.arg("-o").arg(format!("Dir::{option}={}", state.join(name).display()));
        }
        apt_get
    };
    let entry = Key::new(package).bytes(&list).folder(|folder| {
        eprintln!("fetching {package}");
        let state = Key::new("apt").bytes(&list).folder(|state| {
            subfolder(state, "lists/partial")?;
            subfolder(state, "none")?;
            fs::write(state.join("sources.list"), &list)?;
            apt_get(state).arg("update").read().map(drop)
        })?;
        apt_get(&state).args(["source", package]).current_dir(folder).read()?;
        let unpacked = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).find(|path| path.is_dir());
        Ok(fs::rename(unpacked.context("nothing was unpacked")?, folder.join("source"))?)
    })?;
    Ok(entry.join("source"))
}
