//! `cargo xtask page`: writes some pages, and has `explain/browse.py` use them in headless Chromium.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use crate::backend::{Backend, Settings};
use crate::elf::Elf;
use crate::process::{Run, command};
use crate::programs;
use crate::tally::Tally;
use crate::toolchain::{Encoding, Level, Target};
use crate::workspace::{Scratch, asset};

const BROWSER_SECONDS: u32 = 1200;

#[derive(clap::Args)]
pub struct Options {
    /// The target of the pages' code
    #[arg(long, default_value = "x86_64")]
    target: Target,
    /// Leave the pages and screenshots in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

pub fn run(options: &Options, backend: &Backend, tally: &Tally) -> Result<()> {
    let (limpid, scratch) = (backend.limpid().context("only Limpid explains")?, Scratch::new(options.keep.as_deref())?);
    let (target, folder) = (options.target, scratch.path());
    // The JSON says what the page must show.
    let write = |name: &str, module: &Path, flags: &[&str]| -> Result<()> {
        let mut explain = command!(limpid, "explain", module, "--json", "--html", folder.join(format!("{name}.html")));
        explain.arg(format!("--target={target}-linux-gnu")).args(flags).current_dir(asset(".."));
        Ok(fs::write(folder.join(format!("{name}.json")), explain.read()?)?)
    };
    write("example", &asset("../examples/orders.ll"), &[])?;
    write("causes", &asset("../crates/cli/tests/explain/causes.ll"), &[])?;
    write("markup", &example_with_markup(folder)?, &[])?;
    let sqlite = programs::find("sqlite")?.modules(target, Level::O2, Encoding::Text)?.swap_remove(0);
    let object = Elf::open(&backend.object(Settings::plain(target, Level::O2), &sqlite, folder)?)?;
    let functions = object.symbols()?.into_iter().filter(|symbol| symbol.is_function);
    let largest = functions.max_by_key(|symbol| symbol.addresses.end - symbol.addresses.start);
    write("sqlite", &sqlite, &["--function", &largest.context("SQLite has no function")?.name])?;

    // Debian's packages are for its own Python, which need not be first on the path.
    let results = command!("/usr/bin/python3", asset("explain/browse.py"), folder).within(BROWSER_SECONDS).read()?;
    for (name, failure) in serde_json::from_str::<Vec<(String, Option<String>)>>(&results)? {
        tally.check(name, failure.map_or(Ok(()), |message| Err(anyhow!(message))));
    }
    Ok(())
}

const MARKUP: &str = "</script><!--<script>\"'><img src=x onerror=alert(1)>&amp;{data}${1}\\u003c";

/// The example, with markup in each kind of name and on each line of its source.
fn example_with_markup(folder: &Path) -> Result<PathBuf> {
    let (module, source) = (folder.join("<img src=x onerror=alert(2)>.ll"), folder.join("<b onclick=alert(3)>.c"));
    fs::write(folder.join("markup.txt"), MARKUP)?;
    let text = fs::read_to_string(asset("../examples/orders.c"))?;
    fs::write(&source, format!("\u{feff}{}", text.replace('\n', &format!(" // {MARKUP}\r\n"))))?;
    let escaped: String = MARKUP.bytes().map(|byte| format!("\\{byte:02X}")).collect();
    let mut ir = fs::read_to_string(asset("../examples/orders.ll"))?;
    for name in ["bill", "cost", "saved", "full", "order"] {
        ir = ir.replace(&format!("name: \"{name}\""), &format!("name: \"{name}{escaped}\""));
    }
    ir =
        ir.replace("@printf", &format!("@\"printf{escaped}\"")).replace("examples/orders.c", &source.to_string_lossy());
    fs::write(&module, ir)?;
    Ok(module)
}
