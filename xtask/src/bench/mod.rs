//! `cargo xtask bench`: a backend beside llc on the real programs, in one run.

mod builds;
mod frames;
mod plugin;
mod report;
mod stepping;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use rayon::prelude::*;

use self::plugin::Plugin;
use self::report::{Entry, Figure};
use self::stepping::{Rows, Walk};
use crate::backend::{Backend, Settings};
use crate::elf::{Coverage, Elf};
use crate::programs::{Program, Selection, Workload};
use crate::timing::{alternate, median, time, time_with_memory};
use crate::toolchain::{Addresses, Encoding, Level, Target};
use crate::workspace::{Scratch, stem, subfolder};

/// A module is compiled again, for a median, until its compilations have taken this many seconds.
const ENOUGH_SECONDS: f64 = 3.0;
const REPEATS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Measure {
    /// Processor time on one thread, and peak memory
    Compile,
    /// Processor time of a whole build through Limpid's wrappers, against plain clang or cargo
    Build,
    /// Wall time on two threads against one, for a program that is one large module
    Threads,
    /// Run time, on x86-64
    Run,
    /// Instructions executed, on AArch64
    Instructions,
    /// Bytes of code and of debug information
    Size,
    /// Stack frames, summed
    Frames,
    /// Variables' locations
    Coverage,
    /// Breakpoints and misleading steps
    Steps,
}

#[derive(clap::Args)]
pub struct Options {
    /// Only these measures [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Measure>,
    #[command(flatten)]
    selection: Selection,
    /// Threads, instructions, coverage and steps are measured at -O0 only if it is the sole level
    #[arg(long, value_delimiter = ',', default_value = "O2,O0")]
    level: Vec<Level>,
    /// Give the backends bitcode instead of text at -O0
    #[arg(long)]
    bitcode: bool,
    /// How many alternating pairs of runs to time
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..))]
    pairs: u32,
    /// Compare with this instead of llc; written as for --backend
    #[arg(long, value_name = "COMMAND")]
    against: Option<String>,
    /// Leave the executables, the lists of misleading steps, and the objects that are not cached, in this folder
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

impl Options {
    fn measures(&self, target: Target, level: Level) -> Vec<Measure> {
        let is_main_level = level == Level::O2 || self.level.len() == 1;
        let applies = |measure: &Measure| match measure {
            Measure::Compile | Measure::Size | Measure::Frames => true,
            Measure::Run | Measure::Build => target == Target::X86_64,
            Measure::Instructions => target == Target::AArch64 && is_main_level,
            Measure::Threads | Measure::Coverage | Measure::Steps => is_main_level,
        };
        let chosen =
            Measure::value_variants().iter().filter(|measure| self.only.is_empty() || self.only.contains(measure));
        chosen.copied().filter(applies).collect()
    }
}

pub fn run(options: &Options, backend: &Backend) -> Result<()> {
    let scratch = Scratch::new(options.keep.as_deref())?;
    let baseline = options.against.as_deref().map_or(Ok(Backend::llc()), Backend::from_template)?;
    for &target in options.selection.targets() {
        for &level in &options.level {
            let measures = options.measures(target, level);
            if measures.is_empty() {
                continue;
            }
            let mut columns = Vec::new();
            for program in options.selection.programs().into_iter().filter(|program| program.runs_on(target)) {
                let name = format!("{}-{target}-{level}", program.name);
                eprintln!("{name}: making IR");
                let encoding = Encoding::bitcode_if(options.bitcode && level == Level::O0);
                let folder = subfolder(scratch.path(), &name)?;
                let mut contest = Contest {
                    program,
                    settings: Settings::plain(target, level),
                    modules: program.modules(target, level, encoding)?,
                    sides: [Side::new(backend, &folder, "tested")?, Side::new(&baseline, &folder, "baseline")?],
                    pairs: options.pairs,
                };
                let mut entries = Vec::new();
                for &measure in &measures {
                    eprintln!("{name}: {}", format!("{measure:?}").to_lowercase());
                    entries.extend(contest.measure(measure).with_context(|| format!("cannot measure {name}"))?);
                }
                columns.push((program.name, entries));
            }
            let title = format!("{target} -{level}: {} / {}", backend.name(), baseline.name());
            println!("{}", report::table(&title, &columns));
        }
    }
    Ok(())
}

/// One backend's build of one program.
struct Side<'a> {
    backend: &'a Backend,
    folder: PathBuf,
    /// Empty until a measure needs them.
    objects: Vec<PathBuf>,
    is_linked: bool,
}

impl<'a> Side<'a> {
    fn new(backend: &'a Backend, parent: &Path, name: &str) -> Result<Self> {
        Ok(Self { backend, folder: subfolder(parent, name)?, objects: Vec::new(), is_linked: false })
    }

    fn object_for(&self, module: &Path) -> PathBuf {
        self.folder.join(format!("{}.o", stem(module)))
    }

    fn executable(&self) -> PathBuf {
        self.folder.join("program")
    }
}

/// Both backends on one program, for one target and level.
struct Contest<'a> {
    program: &'a Program,
    settings: Settings,
    modules: Vec<PathBuf>,
    sides: [Side<'a>; 2],
    pairs: u32,
}

impl Contest<'_> {
    fn measure(&mut self, measure: Measure) -> Result<Vec<Entry>> {
        if !matches!(measure, Measure::Compile | Measure::Build | Measure::Threads) {
            self.link()?;
        }
        match measure {
            Measure::Compile => self.compile(),
            Measure::Build => self.build(),
            Measure::Threads => self.threads(),
            Measure::Run => self.run_time(),
            Measure::Instructions => self.instructions(),
            Measure::Size => self.size(),
            Measure::Frames => self.frames(),
            Measure::Coverage => self.coverage(),
            Measure::Steps => self.steps(),
        }
    }

    fn both<T>(&self, measure: impl Fn(&Side) -> Result<T>) -> Result<[T; 2]> {
        Ok([measure(&self.sides[0])?, measure(&self.sides[1])?])
    }

    /// Builds both programs, once. Figures for a program that misbehaves would mean nothing.
    fn link(&mut self) -> Result<()> {
        let target = self.settings.target;
        for side in self.sides.iter_mut().filter(|side| !side.is_linked) {
            if side.objects.is_empty() {
                let objects =
                    self.modules.par_iter().map(|module| side.backend.object(self.settings, module, &side.folder));
                side.objects = objects.collect::<Result<_>>()?;
            }
            self.program.link(target, &side.objects, Addresses::Fixed, &side.executable())?;
            let outcome = self.program.check_output(target, &side.executable(), Workload::Short);
            outcome.with_context(|| format!("{}'s build is wrong", side.backend.name()))?;
            side.is_linked = true;
        }
        Ok(())
    }

    /// Both sides take turns on a module, so that a machine's changing load bears on them alike. Returns each one's
    /// processor time and peak memory.
    fn compile_module(&self, module: &Path) -> Result<[(f64, f64); 2]> {
        let (mut samples, mut peaks) = ([Vec::new(), Vec::new()], [0.0; 2]);
        for _ in 0..REPEATS {
            for ((side, samples), peak) in self.sides.iter().zip(&mut samples).zip(&mut peaks) {
                if samples.iter().sum::<f64>() >= ENOUGH_SECONDS {
                    continue;
                }
                // Some file systems write out a file at once if it replaces another, so each run has a new one.
                let object = side.object_for(module);
                _ = fs::remove_file(&object);
                let mut command = side.backend.command(self.settings, module, &object);
                if samples.is_empty() {
                    let (times, memory) = time_with_memory(&command)?;
                    side.backend.remember(self.settings, module, &object)?;
                    samples.push(times.processor);
                    *peak = memory;
                } else {
                    samples.push(time(&mut command)?.processor);
                }
            }
        }
        let seconds = samples.map(median);
        Ok([0, 1].map(|side| (seconds[side], peaks[side])))
    }

    fn compile(&mut self) -> Result<Vec<Entry>> {
        let mut costs = [(0.0, 0.0_f64); 2];
        for module in &self.modules {
            for (total, (seconds, peak)) in costs.iter_mut().zip(self.compile_module(module)?) {
                *total = (total.0 + seconds, total.1.max(peak));
            }
        }
        for side in &mut self.sides {
            side.objects = self.modules.iter().map(|module| side.object_for(module)).collect();
        }
        Ok(vec![
            Figure::speedup("compile time, CPU seconds").of(costs.map(|(seconds, _)| seconds)),
            Figure::ratio("peak memory, MiB", 1).of(costs.map(|(_, peak)| peak)),
        ])
    }

    fn build(&self) -> Result<Vec<Entry>> {
        let Some(limpid) = self.sides[0].backend.limpid() else { return Ok(Vec::new()) };
        let seconds = builds::seconds(limpid, self.program, self.settings.target, self.settings.level)?;
        Ok(vec![Figure::speedup("whole build / clang's or cargo's, CPU seconds").of(seconds)])
    }

    fn threads(&self) -> Result<Vec<Entry>> {
        let side = &self.sides[0];
        if !self.program.is_one_module || !side.backend.has_threads() {
            return Ok(Vec::new());
        }
        let on = |threads| {
            let settings = Settings { threads, ..self.settings };
            let compile =
                move |module: &PathBuf| time(&mut side.backend.command(settings, module, &side.object_for(module)));
            move || self.modules.iter().map(|module| Ok(compile(module)?.wall)).sum()
        };
        let paired = alternate(self.pairs.min(REPEATS as u32), on(1), on(2))?;
        let figure = Figure::speedup("wall seconds, two threads / one");
        Ok(vec![figure.compared_as([paired.second, paired.first], paired.ratio)])
    }

    fn run_time(&self) -> Result<Vec<Entry>> {
        let (target, argument) = (self.settings.target, &self.program.argument(Workload::Timed));
        self.both(|side| self.program.check_output(target, &side.executable(), Workload::Timed))?;
        let run =
            |side: usize| move || Ok(time(target.runner(&self.sides[side].executable()).arg(argument))?.processor);
        let paired = alternate(self.pairs, run(0), run(1))?;
        Ok(vec![Figure::ratio("run time, CPU seconds", 3).compared_as([paired.first, paired.second], paired.ratio)])
    }

    fn instructions(&self) -> Result<Vec<Entry>> {
        let Some(plugin) = plugin_or_notice("instructions")? else { return Ok(Vec::new()) };
        let argument = self.program.argument(Workload::Timed);
        let millions = self.both(|side| {
            Ok(plugin.run(self.settings.target, &side.executable(), &argument, "")?.trim().parse::<f64>()? / 1e6)
        })?;
        Ok(vec![Figure::ratio("instructions executed, millions", 1).of(millions)])
    }

    fn size(&self) -> Result<Vec<Entry>> {
        let code =
            self.both(|side| side.objects.iter().map(|object| Ok(Elf::open(object)?.code()?.len() as f64)).sum())?;
        let debug =
            self.both(|side| side.objects.iter().map(|object| Ok(Elf::open(object)?.debug_size()? as f64)).sum())?;
        Ok(vec![Figure::ratio(".text, bytes", 0).of(code), Figure::ratio("debug sections, bytes", 0).of(debug)])
    }

    fn frames(&self) -> Result<Vec<Entry>> {
        let bytes =
            self.both(|side| Ok(frames::total(self.settings.target, &side.executable(), &side.objects)? as f64))?;
        Ok(vec![Figure::ratio("stack frames, bytes", 0).of(bytes)])
    }

    fn coverage(&self) -> Result<Vec<Entry>> {
        let coverage = self.both(|side| Coverage::of(&side.executable()))?;
        let values = |select: fn(&Coverage) -> f64| coverage.each_ref().map(select);
        Ok(vec![
            Figure::percentage("coverage, %").of(values(|coverage| coverage.percent)),
            Figure::percentage("coverage without entry values, %")
                .of(values(|coverage| coverage.percent_without_entry_values)),
            Figure::ratio("variables with a location", 0).of(values(|coverage| coverage.variables_with_location)),
            Figure::ratio("variables processed", 0).of(values(|coverage| coverage.variables_processed)),
        ])
    }

    fn steps(&self) -> Result<Vec<Entry>> {
        let Some(plugin) = plugin_or_notice("steps")? else { return Ok(Vec::new()) };
        let (target, argument) = (self.settings.target, self.program.argument(Workload::Short));
        let folder = &self.sides[1].folder;
        let unoptimised = folder.join("unoptimised");
        self.program.link(target, &self.program.reference_objects(target, folder)?, Addresses::Fixed, &unoptimised)?;
        let source = Walk::take(&plugin, target, &unoptimised, &argument, Rows::All)?;
        let stepping = self.both(|side| {
            let stepping =
                Walk::take(&plugin, target, &side.executable(), &argument, Rows::Statements)?.beside(&source);
            fs::write(side.folder.join("steps.txt"), stepping.listing())?;
            Ok(stepping)
        })?;
        let values = |select: fn(&stepping::Stepping) -> usize| stepping.each_ref().map(|side| select(side) as f64);
        Ok(vec![
            Figure::ratio("lines that take a breakpoint", 0).of(values(|side| side.breakpoint_lines)),
            Figure::ratio("steps backwards", 0).of(values(|side| side.backward_steps.len())),
            Figure::ratio("steps to a line that did not run", 0).of(values(|side| side.false_steps.len())),
        ])
    }
}

fn plugin_or_notice(name: &str) -> Result<Option<Plugin>> {
    let plugin = Plugin::build(name)?;
    if plugin.is_none() {
        println!("The installed qemu does not load plugins, so {name} are not counted.\n");
    }
    Ok(plugin)
}
