//! `cargo xtask scale`: ten times the input costs at most fifteen times the time and memory, and keeps its variables.
//!
//! A *shape* is a module that grows in one way. Its right object must grow no faster than its text does.

mod control;
mod globals;
mod module;
mod values;
mod variables;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use self::module::Module;
use crate::backend::{Backend, Settings};
use crate::elf::Coverage;
use crate::process::{Run, command};
use crate::tally::Tally;
use crate::timing::time_with_memory;
use crate::toolchain::{Level, Target, llvm};
use crate::workspace::Scratch;

const FACTOR: usize = 10;
const MOST_GROWTH: f64 = 15.0;
/// Smaller costs are mostly noise, and are rounded up to this.
const FLOOR: Cost = Cost { seconds: 0.04, mebibytes: 16.0 };
/// The share of the smaller module's locations that the larger must keep.
const LEAST_KEPT: f64 = 0.9;
/// A busy machine only ever adds time, so a time that is too long is taken again, and the least counts.
const MOST_SAMPLES: usize = 3;
/// A run is ended when it has taken this long, or this much address space, for each unit of `--size`.
const MOST_SECONDS: f64 = 10.0;
const MOST_BYTES: f64 = 4e9;

pub struct Shape {
    name: &'static str,
    /// The smaller of the two sizes.
    size: usize,
    write: fn(&mut Module, usize),
}

/// Makes a table of shapes from their functions and sizes.
macro_rules! shapes {
    ($($write:ident: $size:expr,)*) => {
        pub const SHAPES: &[super::Shape] = &[$(super::Shape { name: stringify!($write), size: $size, write: $write },)*];
    };
}
use shapes;

fn all_shapes() -> impl Iterator<Item = &'static Shape> {
    [control::SHAPES, values::SHAPES, variables::SHAPES, globals::SHAPES].into_iter().flatten()
}

/// The name and text of a tiny module of each shape.
pub fn samples() -> impl Iterator<Item = (&'static str, String)> {
    all_shapes().zip(Target::ALL.into_iter().cycle()).map(|(shape, target)| {
        let mut module = Module::new(target);
        (shape.write)(&mut module, 3);
        (shape.name, module.into_text())
    })
}

fn find(name: &str) -> Result<&'static Shape> {
    let names: Vec<_> = all_shapes().map(|shape| shape.name).collect();
    all_shapes().find(|shape| shape.name == name).with_context(|| format!("the shapes are {}", names.join(", ")))
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "verbatim")]
enum Mode {
    O0,
    O2,
    /// -O2 with --keep-variables
    #[value(name = "keep")]
    Keep,
}

#[derive(clap::Args)]
pub struct Options {
    /// Only these shapes [default: all]
    #[arg(long, value_delimiter = ',', value_parser = find)]
    shape: Vec<&'static Shape>,
    #[arg(long, value_delimiter = ',', default_value = "x86_64,aarch64")]
    target: Vec<Target>,
    #[arg(long, value_delimiter = ',', default_value = "O0,O2,keep")]
    mode: Vec<Mode>,
    /// Multiply every size by this
    #[arg(long, default_value_t = 1.0)]
    size: f64,
    /// Give the backend bitcode instead of text
    #[arg(long)]
    bitcode: bool,
    /// Leave the modules in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

#[derive(Clone, Copy)]
struct Cost {
    /// In user mode. The system's share is mostly for clearing pages, whose speed varies widely.
    seconds: f64,
    mebibytes: f64,
}

/// One size of a shape.
struct Input {
    path: PathBuf,
    variables: usize,
}

/// One way to compile.
struct Trial<'a> {
    backend: &'a Backend,
    settings: Settings,
    object: PathBuf,
    size: f64,
}

pub fn run(options: &Options, backend: &Backend, tally: &Tally) -> Result<()> {
    let (scratch, keeping) = (Scratch::new(options.keep.as_deref())?, backend.keeping_variables());
    let shapes = if options.shape.is_empty() { all_shapes().collect() } else { options.shape.clone() };
    for &target in &options.target {
        let empty = Shape { name: "empty", size: 0, write: |_, _| () };
        let empty = generate(options, scratch.path(), &empty, 0, target)?;
        for shape in &shapes {
            let size = (shape.size as f64 * options.size).ceil() as usize;
            let [small, large] =
                [size, FACTOR * size].map(|size| generate(options, scratch.path(), shape, size, target));
            let (small, large) = (small?, large?);
            for &mode in &options.mode {
                let (backend, level, flag) = match (mode, &keeping) {
                    (Mode::O0, _) => (backend, Level::O0, "-O0"),
                    (Mode::O2, _) => (backend, Level::O2, "-O2"),
                    (Mode::Keep, Some(keeping)) => (keeping, Level::O2, "--keep-variables"),
                    (Mode::Keep, None) => continue,
                };
                let trial = Trial {
                    backend,
                    settings: Settings::plain(target, level),
                    object: scratch.path().join("out.o"),
                    size: options.size.max(1.0),
                };
                let mut name = format!("{} {target} {flag}, size {size}:", shape.name);
                let outcome = trial.check(&empty, &small, &large, &mut name);
                tally.check(name, outcome);
            }
            if options.keep.is_none() {
                [small, large].iter().try_for_each(|input| fs::remove_file(&input.path))?;
            }
        }
    }
    Ok(())
}

fn generate(options: &Options, folder: &Path, shape: &Shape, size: usize, target: Target) -> Result<Input> {
    let mut module = Module::new(target);
    (shape.write)(&mut module, size);
    let (mut path, variables) = (folder.join(format!("{}-{target}-{size}.ll", shape.name)), module.variable_count);
    fs::write(&path, module.into_text())?;
    if options.bitcode {
        llvm("llvm-as").arg("--disable-verify").arg(&path).read()?;
        fs::remove_file(&path)?;
        path.set_extension("bc");
    }
    Ok(Input { path, variables })
}

impl Trial<'_> {
    /// Adds its figures to `report`.
    fn check(&self, empty: &Input, small: &Input, large: &Input, report: &mut String) -> Result<()> {
        let idle = self.cost(empty)?;
        let before = self.cost(small)?;
        let located_before = self.located(small)?;
        let seconds = (before.seconds - idle.seconds).max(FLOOR.seconds);
        let allowed = idle.seconds + MOST_GROWTH * seconds;
        *report += &format!(" {:.2}", before.seconds);
        let mut after = self.cost(large).context("the larger module fails, or takes far too long")?;
        for _ in 1..MOST_SAMPLES {
            if (allowed..2.0 * allowed).contains(&after.seconds) {
                after.seconds = after.seconds.min(self.cost(large)?.seconds);
            }
        }
        let time = (after.seconds - idle.seconds) / seconds;
        let memory = (after.mebibytes - idle.mebibytes) / (before.mebibytes - idle.mebibytes).max(FLOOR.mebibytes);
        *report += &format!(" to {:.2} s ({time:.1}x)", after.seconds);
        *report += &format!(", {:.0} to {:.0} MiB ({memory:.1}x)", before.mebibytes, after.mebibytes);
        ensure!(time <= MOST_GROWTH, "the time grows more than {MOST_GROWTH} times");
        ensure!(memory <= MOST_GROWTH, "the memory grows more than {MOST_GROWTH} times");
        for ((name, before), (_, after)) in located_before.into_iter().zip(self.located(large)?) {
            *report += &format!(", {name} {before:.0} to {after:.0}%");
            ensure!(after > 0.0 && after >= LEAST_KEPT * before, "variables are lost");
        }
        Ok(())
    }

    fn cost(&self, input: &Input) -> Result<Cost> {
        let limits = command!(
            "prlimit",
            format!("--cpu={:.0}", self.size * MOST_SECONDS),
            format!("--as={:.0}", self.size * MOST_BYTES)
        );
        let mut compile = self.backend.command(self.settings, &input.path, &self.object).under(limits);
        let (times, mebibytes) = time_with_memory(compile.env("RUST_BACKTRACE", "0"))?;
        Ok(Cost { seconds: times.user, mebibytes })
    }

    /// In the last object, the percentages of variables with a location and of their scopes that it covers.
    fn located(&self, input: &Input) -> Result<Vec<(&'static str, f64)>> {
        if input.variables == 0 {
            return Ok(Vec::new());
        }
        let coverage = Coverage::of(&self.object)?;
        let located = 100.0 * coverage.variables_with_location / input.variables as f64;
        Ok(vec![("located", located), ("coverage", coverage.percent)])
    }
}
