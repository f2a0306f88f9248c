//! The command line: Limpid's own spellings, and llc's.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{ArgAction, Args, CommandFactory, FromArgMatches, Parser, ValueEnum, ValueHint};
use limpid::{Emit, EntryValues, FramePointer, OptimizationLevel, Options, Pass, RelocationModel, Start, Stop};

use crate::assembler::Installed;
use crate::files;

const USAGE: &str = "limpid [OPTIONS] <IN> -o <OUT>\n       limpid <COMMAND> ...";

const EXAMPLES: &str = "\
Examples:
  clang -O2 -g -c -emit-llvm main.c && limpid main.bc -o main.o
  limpid cc -O2 -g main.c -o main

A long option may have one dash, as llc's do.";

const OUTPUT: &str = "Output";
const CODE: &str = "Code generation";
const TARGET: &str = "Target";
const DEBUGGING: &str = "Debug information";
const PIPELINE: &str = "Looking into Limpid";

/// Compiles LLVM IR to an object file whose debug information never shows a wrong value.
#[derive(Parser)]
#[command(name = "limpid", bin_name = "limpid", version, override_usage = USAGE, after_help = EXAMPLES)]
#[command(args_override_self = true, args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Arguments {
    #[command(subcommand)]
    pub subcommand: Option<Subcommand>,

    /// LLVM IR as text or bitcode, MIR, or - for standard input
    #[arg(value_name = "IN", value_hint = ValueHint::FilePath)]
    input: Option<PathBuf>,

    /// The output, or - for standard output
    #[arg(short = 'o', value_name = "OUT", value_hint = ValueHint::FilePath, help_heading = OUTPUT)]
    output: Option<PathBuf>,

    /// What to write [default: obj]
    #[arg(long, visible_alias = "filetype", value_name = "KIND", help_heading = OUTPUT)]
    emit: Option<Kind>,

    #[command(flatten)]
    code: CodeOptions,

    /// Print where the time and memory went
    #[arg(long, help_heading = PIPELINE)]
    time_passes: bool,

    /// Write the IR or MIR as it is after this pass
    #[arg(long, value_name = "PASS", value_parser = pass_parser(), help_heading = PIPELINE)]
    stop_after: Option<Pass>,

    /// Write the IR or MIR as it is before this pass
    #[arg(long, value_name = "PASS", value_parser = pass_parser(), help_heading = PIPELINE)]
    #[arg(hide_possible_values = true, conflicts_with = "stop_after")]
    stop_before: Option<Pass>,

    /// Go on from the MIR that --stop-after wrote at this pass
    #[arg(long, value_name = "PASS", value_parser = pass_parser(), help_heading = PIPELINE)]
    #[arg(hide_possible_values = true)]
    start_after: Option<Pass>,

    /// Go on from the MIR that --stop-before wrote at this pass
    #[arg(long, value_name = "PASS", value_parser = pass_parser(), help_heading = PIPELINE)]
    #[arg(hide_possible_values = true, conflicts_with = "start_after")]
    start_before: Option<Pass>,

    /// Run only this pass, and write the result. With none, only check MIR and print it
    #[arg(long, value_name = "PASS", value_parser = lone_pass_parser(), help_heading = PIPELINE)]
    #[arg(hide_possible_values = true, conflicts_with_all = ["start_after", "start_before", "stop_after", "stop_before"])]
    run_pass: Option<(Start, Stop)>,
}

/// The wrappers are here for the help and the completions. They take their command lines before it is parsed.
#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Say where each variable is, and why it is missing wherever it is
    Explain(Box<crate::explain::Arguments>),
    /// Stand in for clang, with Limpid as its backend
    Cc,
    /// Stand in for clang++
    #[command(name = "c++")]
    Cxx,
    /// Stand in for cargo, with Limpid as rustc's backend
    Cargo,
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

/// The options that decide what code is generated.
#[derive(Args)]
pub struct CodeOptions {
    /// 0 does not optimise; the other levels are all the same
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = ["0", "1", "2", "3", "s", "z"])]
    #[arg(help_heading = CODE)]
    level: String,

    /// Threads to use [default: all cores]
    #[arg(short = 'j', value_name = "N", help_heading = CODE)]
    threads: Option<NonZeroUsize>,

    /// Whether the code can be loaded at any address
    #[arg(long, value_name = "MODEL", default_value = "pic", help_heading = CODE)]
    relocation_model: Model,

    /// When to keep a frame pointer, in functions that do not say
    #[arg(long, value_name = "WHEN", default_value = "none", help_heading = CODE)]
    frame_pointer: Frames,

    /// Put each function in a section of its own
    #[arg(long, help_heading = CODE)]
    function_sections: bool,

    /// Put each variable in a section of its own
    #[arg(long, help_heading = CODE)]
    data_sections: bool,

    /// The target, such as x86_64-linux-gnu or aarch64-linux-gnu [default: the module's, else the host's]
    #[arg(long, visible_alias = "mtriple", value_name = "TRIPLE", help_heading = TARGET)]
    target: Option<limpid::Target>,

    /// Replace the target's architecture: x86-64 or aarch64
    #[arg(long, value_name = "ARCH", help_heading = TARGET)]
    march: Option<String>,

    /// The processor, for functions that name none
    #[arg(long, value_name = "CPU", help_heading = TARGET)]
    mcpu: Option<String>,

    /// Features to add or remove, such as +bmi2,-popcnt
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true, help_heading = TARGET)]
    mattr: Vec<String>,

    /// Spend stores so that every value that the IR gives a variable stays visible
    #[arg(long, help_heading = DEBUGGING)]
    keep_variables: bool,

    /// How to describe the variables of async functions [default: always for Apple's targets, else auto]
    #[arg(long, value_name = "WHEN", help_heading = DEBUGGING)]
    entry_values: Option<Entries>,

    /// Check machine code, allocation and variable locations
    #[arg(long, help_heading = PIPELINE)]
    verify_machineinstrs: bool,

    /// Accepted for llc's sake: Limpid always describes call sites
    #[arg(long, hide_short_help = true, help_heading = DEBUGGING)]
    emit_call_site_info: bool,

    /// Accepted for llc's sake: Limpid always tracks variables by instruction references
    #[arg(long, hide_short_help = true, help_heading = DEBUGGING)]
    experimental_debug_variable_locations: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Entries {
    /// By a register or stack slot while one holds the context, which stock gdb and lldb can print
    Auto,
    /// By DW_OP_entry_value throughout, as LLVM does
    Always,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// An object file
    Obj,
    /// A listing, with source lines and variable locations as comments
    Asm,
    /// Each function's stack slots, with the variables in them
    FrameLayout,
    /// Where each variable is, in a form that stays the same from version to version
    Locations,
    /// Machine IR
    Mir,
    /// LLVM IR
    Ir,
    /// Nothing
    Null,
}

#[derive(Clone, Copy, ValueEnum)]
enum Model {
    Pic,
    #[value(alias = "dynamic-no-pic")]
    Static,
}

#[derive(Clone, Copy, ValueEnum)]
enum Frames {
    None,
    #[value(alias = "non-leaf-no-reserve")]
    NonLeaf,
    #[value(alias = "reserved")]
    All,
}

fn pass_parser() -> impl TypedValueParser<Value = Pass> {
    let names = Pass::ALL.iter().map(|pass| PossibleValue::new(pass.name()).help(pass.description()));
    PossibleValuesParser::new(names)
        .try_map(|name| Pass::ALL.iter().copied().find(|pass| pass.name() == name).ok_or("unknown pass"))
}

fn lone_pass_parser() -> impl TypedValueParser<Value = (Start, Stop)> {
    let last = Pass::ALL[Pass::ALL.len() - 1];
    PossibleValuesParser::new(Pass::ALL.iter().map(|pass| pass.name()).chain(["none"])).map(move |name| {
        let pass = Pass::ALL.iter().copied().find(|pass| pass.name() == name);
        (pass.map_or(Start::After(last), Start::Before), Stop::After(pass.unwrap_or(last)))
    })
}

/// Rewrites what llc allows and clap does not: a long option with one dash, and a flag with `=true` or `=false`.
fn respell(command: &clap::Command, word: OsString) -> Option<OsString> {
    let Some(option) = word.to_str().and_then(|text| text.strip_prefix("--").or(text.strip_prefix('-'))) else {
        return Some(word);
    };
    let (name, value) = option.split_once('=').unwrap_or((option, "true"));
    let has_name =
        |argument: &&clap::Arg| argument.get_long_and_visible_aliases().is_some_and(|names| names.contains(&name));
    match (command.get_arguments().find(has_name).map(clap::Arg::get_action), value) {
        (Some(ArgAction::SetTrue), "true" | "1") => Some(format!("--{name}").into()),
        (Some(ArgAction::SetTrue), "false" | "0") => None,
        (Some(_), _) => Some(format!("--{option}").into()),
        // Left alone, `-options` would be `-o ptions`.
        (None, _) if name.len() > 2 && !name.starts_with(['j', 'O']) => Some(format!("--{option}").into()),
        (None, _) => Some(word),
    }
}

/// Whether the program was started as `llc` or `llc-22`.
fn is_named_llc() -> bool {
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    program.file_stem().and_then(OsStr::to_str).is_some_and(|name| name.split('-').next() == Some("llc"))
}

fn refuse(message: &str) -> ! {
    Arguments::command().error(ErrorKind::MissingRequiredArgument, message).exit()
}

impl Arguments {
    /// Exits with a message if the command line is wrong.
    pub fn from_command_line() -> Arguments {
        let command = Arguments::command();
        let subcommand = std::env::args_os().nth(1).and_then(|name| command.find_subcommand(name));
        let (mut words, mut is_past_options) = (Vec::<OsString>::new(), false);
        for word in std::env::args_os() {
            let is_value = words.last().is_some_and(|last| last == "--mattr");
            is_past_options |= word == "--";
            let is_kept = is_value || is_past_options;
            words.extend(if is_kept { Some(word) } else { respell(subcommand.unwrap_or(&command), word) });
        }
        Arguments::from_arg_matches(&command.get_matches_from(words)).unwrap_or_else(|error| error.exit())
    }

    /// The input, and the output if there is to be one. Exits with a message if either is missing.
    pub fn paths(&self) -> (&Path, Option<PathBuf>) {
        let is_llc = is_named_llc();
        let input = self.input.as_deref().or(is_llc.then_some(Path::new("-")));
        let input = input.unwrap_or_else(|| refuse("name the input <IN>, or '-' for standard input"));
        let is_object = matches!(self.emit, None | Some(Kind::Obj)) && self.stop().is_none();
        let output = match &self.output {
            _ if self.emit == Some(Kind::Null) => None,
            // llc would write assembly here, and whatever runs next expects that.
            Some(path) if is_llc && is_object && self.emit.is_none() && path.extension() == Some("s".as_ref()) => {
                refuse("Limpid writes no input for an assembler: ask for an object with '-filetype=obj'")
            }
            Some(path) => Some(path.clone()),
            None if !is_llc => refuse("name the output with '-o <OUT>', or '-o -' for standard output"),
            None if files::is_standard_stream(input) => Some(input.to_owned()),
            None => {
                let extension = if is_object { "o" } else { "s" };
                Some(match input.extension().and_then(OsStr::to_str) {
                    Some("ll" | "bc" | "mir") => input.with_extension(extension),
                    _ => input.with_added_extension(extension),
                })
            }
        };
        (input, output)
    }

    fn stop(&self) -> Option<Stop> {
        self.stop_after.map(Stop::After).or(self.stop_before.map(Stop::Before)).or(self.run_pass.map(|(_, stop)| stop))
    }

    pub fn options(&self) -> Options {
        let mut options = self.code.options();
        options.time_passes = self.time_passes;
        let start = self.start_after.map(Start::After).or(self.start_before.map(Start::Before));
        (options.start, options.stop) = (start.or(self.run_pass.map(|(start, _)| start)), self.stop());
        options.emit = match self.emit {
            None | Some(Kind::Obj) => Emit::Object,
            Some(Kind::Asm) => Emit::Listing,
            Some(Kind::FrameLayout) => Emit::FrameLayout,
            Some(Kind::Locations) => Emit::Locations,
            Some(Kind::Mir) => Emit::Mir,
            Some(Kind::Ir) => Emit::Ir,
            Some(Kind::Null) => Emit::Nothing,
        };
        options
    }
}

impl CodeOptions {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.optimization = if self.level == "0" { OptimizationLevel::None } else { OptimizationLevel::Full };
        options.threads = self.threads;
        options.target.clone_from(&self.target);
        options.architecture.clone_from(&self.march);
        options.cpu.clone_from(&self.mcpu);
        options.features = (!self.mattr.is_empty()).then(|| self.mattr.join(","));
        options.relocation_model = match self.relocation_model {
            Model::Pic => RelocationModel::PositionIndependent,
            Model::Static => RelocationModel::Static,
        };
        options.frame_pointer = match self.frame_pointer {
            Frames::None => FramePointer::IfNeeded,
            Frames::NonLeaf => FramePointer::NonLeaf,
            Frames::All => FramePointer::Always,
        };
        (options.function_sections, options.data_sections) = (self.function_sections, self.data_sections);
        options.keep_variables = self.keep_variables;
        options.assembler = Some(Arc::new(Installed::from_environment()));
        options.entry_values = match self.entry_values {
            None => EntryValues::ForTarget,
            Some(Entries::Auto) => EntryValues::Auto,
            Some(Entries::Always) => EntryValues::Always,
        };
        options.verify = self.verify_machineinstrs;
        options
    }
}
