//! The command line: Limpid's own spellings, and llc's.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{ArgAction, CommandFactory, Parser, ValueEnum};
use limpid::{Emit, FramePointer, OptimizationLevel, Options, Pass, RelocationModel, Stop};

use crate::assembler::Installed;

const WRAPPERS: &str = "\
To build a project through Limpid:
  limpid cc ARGS, limpid c++ ARGS   in place of clang and clang++
  limpid cargo ARGS                 in place of cargo";

const LLC: &str = "llc's spellings (with one dash or two)";

/// Compiles LLVM IR to an object file whose debug information never shows a wrong value.
#[derive(Parser)]
#[command(name = "limpid", version, args_override_self = true, after_help = WRAPPERS)]
pub struct Arguments {
    /// The module, or - for standard input
    #[arg(value_name = "IN")]
    pub input: PathBuf,

    /// The output, or - for standard output
    #[arg(short = 'o', value_name = "OUT")]
    pub output: Option<PathBuf>,

    /// 0 does not optimise; the other levels are all the same
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = ["0", "1", "2", "3", "s", "z"])]
    level: String,

    /// Threads to use [default: all cores]
    #[arg(short = 'j', value_name = "N")]
    threads: Option<NonZeroUsize>,

    /// The target, such as x86_64-linux-gnu or aarch64-linux-gnu [default: the module's, else the host's]
    #[arg(long, visible_alias = "mtriple", value_name = "TRIPLE")]
    target: Option<String>,

    /// What to write [default: obj]
    #[arg(long, visible_alias = "filetype", value_name = "KIND")]
    emit: Option<Kind>,

    /// Spend stores so that every value that the IR gives a variable stays visible
    #[arg(long)]
    keep_variables: bool,

    /// Print where the time and memory went
    #[arg(long)]
    time_passes: bool,

    /// Write the IR or MIR as it is after this pass
    #[arg(long, value_name = "PASS", value_parser = pass_parser())]
    stop_after: Option<Pass>,

    /// Write the IR or MIR as it is before this pass
    #[arg(long, value_name = "PASS", value_parser = pass_parser(), hide_possible_values = true, conflicts_with = "stop_after")]
    stop_before: Option<Pass>,

    /// Replace the target's architecture: x86-64 or aarch64
    #[arg(long, value_name = "ARCH", help_heading = LLC)]
    march: Option<String>,

    /// The processor, for functions that name none
    #[arg(long, value_name = "CPU", help_heading = LLC)]
    mcpu: Option<String>,

    /// Features to add or remove, such as +bmi2,-popcnt
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true, help_heading = LLC)]
    mattr: Vec<String>,

    /// Whether the code can be loaded at any address
    #[arg(long, value_name = "MODEL", default_value = "pic", help_heading = LLC)]
    relocation_model: Model,

    /// When to keep a frame pointer, in functions that do not say
    #[arg(long, value_name = "WHEN", default_value = "none", help_heading = LLC)]
    frame_pointer: Frames,

    /// Put each function in a section of its own
    #[arg(long, help_heading = LLC)]
    function_sections: bool,

    /// Put each variable in a section of its own
    #[arg(long, help_heading = LLC)]
    data_sections: bool,

    /// Check machine code, allocation and variable locations
    #[arg(long, help_heading = LLC)]
    verify_machineinstrs: bool,

    /// Accepted: Limpid always describes call sites
    #[arg(long, help_heading = LLC)]
    emit_call_site_info: bool,

    /// Accepted: Limpid always tracks variables by instruction references
    #[arg(long, help_heading = LLC)]
    experimental_debug_variable_locations: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// An object file
    Obj,
    /// A listing, with source lines and variable locations as comments
    Asm,
    /// Each function's stack slots, with the variables in them
    FrameLayout,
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

impl Arguments {
    /// Exits with a message if the command line is wrong.
    pub fn from_command_line() -> Arguments {
        let mut command = Arguments::command();
        let (mut words, mut is_past_options) = (Vec::<OsString>::new(), false);
        for word in std::env::args_os() {
            let is_value = words.last().is_some_and(|last| last == "--mattr");
            is_past_options |= word == "--";
            words.extend(if is_value || is_past_options { Some(word) } else { respell(&command, word) });
        }
        let arguments = Arguments::parse_from(words);
        if arguments.output.is_none() && arguments.emit != Some(Kind::Null) {
            command
                .error(
                    ErrorKind::MissingRequiredArgument,
                    "name the output with '-o <OUT>', or '-o -' for standard output",
                )
                .exit();
        }
        arguments
    }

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
        options.time_passes = self.time_passes;
        options.verify = self.verify_machineinstrs;
        options.stop = self.stop_after.map(Stop::After).or(self.stop_before.map(Stop::Before));
        options.emit = match self.emit {
            None | Some(Kind::Obj) => Emit::Object,
            Some(Kind::Asm) => Emit::Listing,
            Some(Kind::FrameLayout) => Emit::FrameLayout,
            Some(Kind::Mir) => Emit::Mir,
            Some(Kind::Ir) => Emit::Ir,
            Some(Kind::Null) => Emit::Nothing,
        };
        options
    }
}
