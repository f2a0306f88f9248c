//! `cargo xtask judge`: every value that a debugger shows for a backend's code, beside the true one.
//!
//! The truth comes from clang's unoptimised build of the same program. `docs/testing.md` describes the method.

mod ceiling;
mod compare;
mod debugger;
mod expression;
mod generator;
mod ir;
pub mod rust;
mod trace;
mod windows;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use rayon::prelude::*;

use self::compare::{Verdict, compare};
pub use self::debugger::Debugger;
use self::debugger::{Plan, Statements, script_files};
use self::ir::Homes;
use self::trace::{StopKind, Trace};
use crate::backend::{Backend, BackendOptions, Settings};
use crate::cache::Key;
use crate::process::{Run, command};
use crate::progress::Progress;
use crate::random::{Seeds, parse_seeds};
use crate::table::markdown;
use crate::tally::Tally;
use crate::toolchain::{Encoding, Level, Target, llvm};
use crate::workspace::{Scratch, asset, files_in, stem, subfolder};

const DEFAULT_SEEDS: Seeds = 1..=20;

#[derive(clap::Args)]
pub struct Options {
    /// Programs to judge, in C, C++ (.cpp) or Rust, written against xtask/judge/probe.h or probe.rs
    files: Vec<PathBuf>,
    /// Judge the programs in xtask/judge/cases
    #[arg(long)]
    cases: bool,
    /// Random programs: N or FIRST-LAST [default: 1-20, if no other program is given]
    #[arg(long, value_parser = parse_seeds)]
    seeds: Option<Seeds>,
    #[arg(long, value_delimiter = ',', default_value = "x86_64,aarch64")]
    target: Vec<Target>,
    /// The level of both the IR and the backend
    #[arg(long, default_value = "O2")]
    level: Level,
    /// lldb runs on x86-64 only
    #[arg(long, default_value = "gdb")]
    debugger: Debugger,
    /// Where to read variables
    #[arg(long, value_delimiter = ',', default_value = "call,statement,fault,core")]
    reads: Vec<StopKind>,
    /// Judge the IR itself, with every value that it names kept alive
    #[arg(long, conflicts_with_all = ["backend", "flag", "compiler"])]
    ceiling: bool,
    /// Judge a whole C compiler, such as 'gcc -O2'
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["backend", "flag"])]
    compiler: Option<String>,
    /// Also print the inherited, zero-filled and undecided reads
    #[arg(long)]
    excused: bool,
    /// Leave the sources, IR, executables and core files in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

impl Options {
    pub fn new(seeds: Seeds, level: Level, debugger: Debugger) -> Self {
        Self {
            files: Vec::new(),
            cases: false,
            seeds: Some(seeds),
            target: Target::ALL.to_vec(),
            level,
            debugger,
            reads: StopKind::value_variants().to_vec(),
            ceiling: false,
            compiler: None,
            excused: false,
            keep: None,
        }
    }

    pub fn with_cases(self) -> Self {
        Self { cases: true, ..self }
    }

    /// Each program's file name and text.
    fn programs(&self) -> Result<Vec<(String, String)>> {
        let mut files = self.files.clone();
        if self.cases {
            for extension in ["c", "cpp", "rs"] {
                files.extend(files_in(&asset("judge/cases"), extension)?);
            }
        }
        let seeds = self.seeds.clone().or(files.is_empty().then_some(DEFAULT_SEEDS));
        let mut programs: Vec<_> =
            seeds.into_iter().flatten().map(|seed| (format!("seed{seed}.c"), generator::generate(seed))).collect();
        for file in &files {
            let name = file.file_name().unwrap_or_default().display().to_string();
            ensure!(
                programs.iter().all(|(other, _)| stem(other.as_ref()) != stem(file)),
                "two programs are named `{name}`"
            );
            programs.push((name, fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?));
        }
        Ok(programs)
    }
}

/// What makes the object that is judged.
pub enum Subject<'a> {
    Backend(&'a Backend),
    Ceiling,
    Compiler(Vec<String>),
}

type Counts = BTreeMap<(StopKind, Verdict), usize>;

/// Judges whatever the command line names.
pub fn run_chosen(options: &Options, backend: &BackendOptions, tally: &Tally) -> Result<()> {
    if let Some(compiler) = &options.compiler {
        ensure!(options.target.len() == 1, "--compiler needs --target, to say what it compiles for");
        let words = shlex::split(compiler).filter(|words| !words.is_empty()).context("--compiler needs a command")?;
        run(options, &Subject::Compiler(words), tally)
    } else if options.ceiling {
        run(options, &Subject::Ceiling, tally)
    } else {
        run(options, &Subject::Backend(&backend.prepare()?), tally)
    }
}

pub fn run(options: &Options, subject: &Subject, tally: &Tally) -> Result<()> {
    let scratch = Scratch::new(options.keep.as_deref())?;
    let programs = options.programs()?;
    let mut targets = options.target.clone();
    targets.retain(|&target| options.debugger == Debugger::Gdb || target == Target::X86_64);
    ensure!(!targets.is_empty(), "lldb can judge x86-64 code only");
    let progress = Progress::new("programs", targets.len() * programs.len());
    for target in targets {
        let setting = format!("{target} -{} in {}", options.level, options.debugger);
        let judge = |(file, text): &(String, String)| -> Result<Counts> {
            if rust::is_rust(file.as_ref()) && (target != Target::X86_64 || matches!(subject, Subject::Compiler(_))) {
                return Ok(Counts::new());
            }
            let name = stem(file.as_ref());
            let folder = subfolder(scratch.path(), &format!("{name}-{target}"))?;
            let source = folder.join(file);
            fs::write(&source, text)?;
            let outcome = Trial { options, target, source }.judge(subject);
            let title = format!("judge {name} {setting}");
            let counts = tally.require(&title, outcome);
            counts.as_ref().map(|counts| tally.check(&title, acceptable(counts, options)));
            scratch.release(&folder)?;
            Ok(counts.unwrap_or_default())
        };
        let mut totals = Counts::new();
        let judged = programs.iter().par_bridge().map(judge).inspect(|_| progress.advance());
        for (key, count) in judged.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            *totals.entry(key).or_default() += count;
        }
        println!("\n{}", summary(&setting, &totals, &options.reads));
    }
    Ok(())
}

fn acceptable(counts: &Counts, options: &Options) -> Result<()> {
    let count =
        |verdict| counts.iter().filter(|((_, found), _)| *found == verdict).map(|(_, count)| count).sum::<usize>();
    let (wrong, rejected, unavailable) = (count(Verdict::Wrong), count(Verdict::Rejected), count(Verdict::Unavailable));
    ensure!(wrong + rejected == 0, "{wrong} wrong, {rejected} rejected");
    ensure!(options.level != Level::O0 || unavailable == 0, "{unavailable} unavailable in unoptimised code");
    Ok(())
}

fn summary(title: &str, totals: &Counts, kinds: &[StopKind]) -> String {
    let header = [title, "reads", "share right"]
        .map(String::from)
        .into_iter()
        .chain(Verdict::ALL.map(|verdict| verdict.to_string()));
    let mut rows = vec![header.collect::<Vec<_>>()];
    for &kind in kinds {
        let count = |verdict| totals.get(&(kind, verdict)).copied().unwrap_or(0);
        let reads: usize = Verdict::ALL.map(count).iter().sum();
        let share = format!("{:.1}%", 100.0 * count(Verdict::Right) as f64 / reads.max(1) as f64);
        let counts = Verdict::ALL.map(|verdict| count(verdict).to_string());
        rows.push([kind.to_string(), reads.to_string(), share].into_iter().chain(counts).collect());
    }
    markdown(&rows)
}

/// One program on one target. Its files go beside its source.
struct Trial<'a> {
    options: &'a Options,
    target: Target,
    source: PathBuf,
}

impl Trial<'_> {
    fn judge(&self, subject: &Subject) -> Result<Counts> {
        let truth = self.truth().context("cannot read the unoptimised build")?;
        ensure!(
            truth.stops.iter().any(|stop| stop.kind != StopKind::Statement),
            "the program reaches no probe or fault"
        );

        let object = self.source.with_file_name("judged.o");
        let homes = self.build(subject, &object)?;
        let mut plan = Plan::new(&object, &self.libraries()?, self.target, &self.options.reads, Statements::LineTable)?;
        let in_gdb: Trace = serde_json::from_str(&plan.follow(Debugger::Gdb)?)?;
        let in_lldb: Option<Trace> = match self.options.debugger {
            Debugger::Gdb => None,
            Debugger::Lldb => Some(serde_json::from_str(&plan.follow(Debugger::Lldb)?)?),
        };
        let seen = in_lldb.as_ref().unwrap_or(&in_gdb);
        ensure!(seen.behaviour() == truth.behaviour(), "the program behaves differently from its unoptimised build");
        self.require_every_kind_of_stop(&truth, seen)?;

        let mut reads = compare(&truth, seen, &homes);
        reads.retain(|read| self.options.reads.contains(&read.stop.kind));
        if in_lldb.is_some() {
            reads
                .iter_mut()
                .filter(|read| read.is_zero_filled(&in_gdb))
                .for_each(|read| read.verdict = Verdict::ZeroFilled);
        }
        if reads.iter().any(|read| read.may_be_inherited(&homes)) {
            let ceiling = self.ceiling().context("cannot read the ceiling build")?;
            let inherited = reads.iter_mut().filter(|read| read.may_be_inherited(&homes) && read.is_also_in(&ceiling));
            inherited.for_each(|read| read.verdict = Verdict::Inherited);
        }

        let (mut counts, mut listing) = (Counts::new(), String::new());
        for read in &reads {
            *counts.entry((read.stop.kind, read.verdict)).or_default() += 1;
            let is_listed = match read.verdict {
                Verdict::Right => false,
                Verdict::Unavailable => self.options.level == Level::O0,
                Verdict::Wrong | Verdict::Rejected => true,
                Verdict::Inherited | Verdict::ZeroFilled | Verdict::Undecided => self.options.excused,
            };
            if is_listed {
                listing += &format!("{} {}-{} {read}\n", read.verdict, stem(&self.source), self.target);
            }
        }
        print!("{listing}");
        Ok(counts)
    }

    /// Having nothing to read must not pass for having nothing wrong.
    fn require_every_kind_of_stop(&self, truth: &Trace, seen: &Trace) -> Result<()> {
        for (kind, cause) in [(StopKind::Statement, StopKind::Statement), (StopKind::Core, StopKind::Fault)] {
            let is_due = self.options.reads.contains(&kind) && truth.stops_of(cause).next().is_some();
            ensure!(!is_due || seen.stops_of(kind).next().is_some(), "the debugger read no {kind}");
        }
        Ok(())
    }

    fn build(&self, subject: &Subject, object: &Path) -> Result<Homes> {
        let level = self.options.level;
        let module = match subject {
            Subject::Compiler(words) => {
                let mut compiler = command!(words[0]);
                compiler.args(&words[1..]);
                self.with_source(compiler).arg("-c").arg("-o").arg(object).read()?;
                return Ok(Homes::Unknown);
            }
            Subject::Ceiling => {
                let module = self.module(level)?;
                self.compile_plainly(&ceiling::rewrite(&module), object)?;
                module
            }
            Subject::Backend(backend) => {
                let (module, input) = (self.module(level)?, object.with_extension("ll"));
                fs::write(&input, &module)?;
                backend.compile(Settings::verified(self.target, level), &input, object)?;
                module
            }
        };
        Ok(if level == Level::O0 { Homes::Unoptimised } else { Homes::in_optimised(&module) })
    }

    /// Paths in the IR are relative, so that it is the same in any folder.
    fn with_source(&self, mut compiler: Command) -> Command {
        compiler.args(["-g", "-w", "-ffp-contract=off", "-I"]).arg(asset("judge"));
        compiler.args(self.source.file_name()).current_dir(self.source.with_file_name(""));
        compiler
    }

    /// What the program is linked with, besides the judge's runtime.
    fn libraries(&self) -> Result<Vec<PathBuf>> {
        Ok(match self.source.extension().and_then(|extension| extension.to_str()) {
            Some("cpp") => vec!["-lstdc++".into()],
            Some("rs") => vec![rust::core_library()?],
            _ => Vec::new(),
        })
    }

    fn module(&self, level: Level) -> Result<String> {
        if rust::is_rust(&self.source) {
            return rust::module(&self.source, level);
        }
        let mut clang = self.with_source(self.target.clang());
        clang.arg(level.flag()).args(Encoding::Text.clang_flags()).args(["-fdebug-compilation-dir=.", "-o", "-"]).read()
    }

    /// The fast instruction selectors drop some debug records.
    fn compile_plainly(&self, module: &str, object: &Path) -> Result<()> {
        let input = object.with_extension("ll");
        fs::write(&input, module)?;
        let mut llc = llvm("llc");
        llc.args(["-O0", "-fast-isel=false", "-global-isel=false", "-filetype=obj", "-relocation-model=pic"]);
        llc.arg(input).arg("-o").arg(object).read().map(drop)
    }

    fn takes_steps(&self) -> bool {
        self.options.reads.contains(&StopKind::Statement)
    }

    fn truth(&self) -> Result<Trace> {
        let module = self.module(Level::O0)?;
        let module = if self.takes_steps() { ir::with_steps(&module) } else { module };
        self.reference_trace("truth", &module, |object| {
            let input = object.with_extension("ll");
            fs::write(&input, &module)?;
            self.target.clang().args(["-O0", "-c"]).arg(input).arg("-o").arg(object).read().map(drop)
        })
    }

    fn ceiling(&self) -> Result<Trace> {
        let module = ceiling::rewrite(&self.module(self.options.level)?);
        self.reference_trace("ceiling", &module, |object| self.compile_plainly(&module, object))
    }

    fn reference_trace(&self, name: &str, module: &str, compile: impl FnOnce(&Path) -> Result<()>) -> Result<Trace> {
        let mut reads = vec![StopKind::Call, StopKind::Fault];
        reads.extend(self.takes_steps().then_some(StopKind::Statement));
        let key = Key::with_tools(name).bytes(module).bytes(format!("{reads:?}")).files(script_files())?;
        // How the module is compiled, linked and run is written in these two files.
        let key = key.bytes(include_str!("mod.rs")).bytes(include_str!("debugger.rs"));
        let trace = key.text(|| {
            let object = self.source.with_file_name(format!("{name}.o"));
            compile(&object)?;

            Plan::new(&object, &self.libraries()?, self.target, &reads, Statements::Steps)?.follow(Debugger::Gdb)
        })?;
        Ok(serde_json::from_str(&trace)?)
    }
}
