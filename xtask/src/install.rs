//! `cargo xtask install`: Limpid installs from git and from its packages, and then needs nothing else to run.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::{Run, command};
use crate::tally::Tally;
use crate::toolchain::{Addresses, Target};
use crate::workspace::{Scratch, asset, cargo, files_in, stem, subfolder, target_directory};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const EXAMPLE_OUTPUT: &str = "3 apples: 108\n2 pears: 99\n12 plums: 162\ntotal: 369\n";

#[derive(clap::Args)]
pub struct Options {
    /// Build without optimisation, and leave out cargo's own build of each package
    #[arg(long)]
    quick: bool,
}

pub fn run(options: &Options, tally: &Tally) -> Result<()> {
    let installer = Installer { options, scratch: Scratch::new(None)?, builds: target_directory()?.join("install") };
    if let Some(root) = tally.check("installs from git", installer.install_from_git()) {
        tally.check("from git: works with nothing on PATH", try_out(&root));
    }
    if let Some(packages) = tally.check("the packages are complete", installer.package())
        && let Some(root) = tally.check("installs from the packages", installer.install_from(&packages))
    {
        tally.check("from the packages: works with nothing on PATH", try_out(&root));
    }
    Ok(())
}

struct Installer<'a> {
    options: &'a Options,
    scratch: Scratch,
    /// One target directory for all builds, so that they share their dependencies.
    builds: PathBuf,
}

impl Installer<'_> {
    fn cargo(&self, verb: &str) -> Command {
        let mut cargo = cargo();
        cargo.args([verb, "--locked", "--target-dir"]).arg(&self.builds);
        cargo.args(["--config=profile.dev.opt-level=0", "--config=profile.dev.debug=0"]);
        cargo.env("CARGO_INCREMENTAL", "0");
        cargo
    }

    /// Returns the folder that it has installed into.
    fn install(&self, name: &str, source: &[String]) -> Result<PathBuf> {
        let root = subfolder(self.scratch.path(), name)?;
        let mut install = self.cargo("install");
        install.current_dir(&root).args(source).args(self.options.quick.then_some("--debug"));
        install.arg("--root").arg(&root).show()?;
        Ok(root)
    }

    /// This takes the last commit, and not the files as they are.
    fn install_from_git(&self) -> Result<PathBuf> {
        let url = format!("file://{}", asset("..").canonicalize()?.display());
        self.install("git", &["--git".into(), url, "limpid-cli".into()])
    }

    /// Returns each package's folder, unpacked outside the checkout.
    fn package(&self) -> Result<Vec<PathBuf>> {
        let (archives, unpacked) = (self.builds.join("package"), subfolder(self.scratch.path(), "unpacked")?);
        if archives.exists() {
            fs::remove_dir_all(&archives)?;
        }
        let mut package = self.cargo("package");
        package.args(["--workspace", "--exclude=xtask", "--exclude=limpid-tests", "--allow-dirty"]);
        package.args(self.options.quick.then_some("--no-verify")).show()?;
        let unpack = |archive: &PathBuf| {
            command!("tar", "-xzf", archive, "-C", unpacked).read()?;
            let folder = unpacked.join(stem(archive));
            let (name, manifest) = (name_of(&folder), fs::read_to_string(folder.join("Cargo.toml"))?);
            let is_public = matches!(&*name, "limpid" | "limpid-cli");
            for file in ["LICENSE-APACHE", "LICENSE-MIT"].into_iter().chain(is_public.then_some("README.md")) {
                ensure!(
                    fs::read(folder.join(file)).ok() == Some(fs::read(asset("..").join(file))?),
                    "{name} lacks {file}"
                );
            }
            ensure!(is_public || manifest.contains("Internal to Limpid"), "{name} does not say that it is internal");
            Ok(folder)
        };
        files_in(&archives, "crate")?.iter().map(unpack).collect()
    }

    /// The packages stand in for the registry's.
    fn install_from(&self, packages: &[PathBuf]) -> Result<PathBuf> {
        let argument = |folder: &PathBuf| match &*name_of(folder) {
            "limpid-cli" => format!("--path={}", folder.display()),
            name => format!("--config=patch.crates-io.{name}.path={folder:?}"),
        };
        self.install("packages", &packages.iter().map(argument).collect::<Vec<_>>())
    }
}

fn name_of(package: &Path) -> String {
    package.file_name().unwrap_or_default().to_string_lossy().replace(&format!("-{VERSION}"), "")
}

/// Uses an installation from its own folder, with no environment but an empty `PATH`.
fn try_out(root: &Path) -> Result<()> {
    let alone = |program: &str, arguments: &str| {
        command!(root.join(program)).args(arguments.split(' ')).current_dir(root).env_clear().env("PATH", "").read()
    };
    fs::copy(asset("../examples/orders.ll"), root.join("orders.ll"))?;
    symlink("limpid", root.join("bin/llc"))?;
    ensure!(alone("bin/limpid", "--version")? == format!("limpid {VERSION}\n"), "the version is wrong");
    for target in Target::ALL {
        let (object, executable) = (root.join(format!("{target}.o")), root.join("orders"));
        alone("bin/limpid", &format!("--target {target}-linux-gnu orders.ll -o {target}.o"))?;
        alone("bin/llc", &format!("-mtriple={target}-linux-gnu -filetype=obj orders.ll"))?;
        ensure!(fs::read(root.join("orders.o"))? == fs::read(&object)?, "as llc, it writes another object");
        target.link(&[object], Addresses::PositionIndependent, &executable)?;
        let output = target.runner(&executable).read()?;
        ensure!(output == EXAMPLE_OUTPUT, "on {target}, the example prints\n{output}");
    }
    ensure!(alone("bin/limpid", "explain orders.ll --html -")?.contains("discount"), "the page lacks a variable");
    Ok(())
}
