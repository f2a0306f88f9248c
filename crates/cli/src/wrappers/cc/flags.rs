//! The flags that clang gives to its backend alone, and so leave no trace in the bitcode.
//!
//! Each is honoured, gets a warning or, if ignoring it would change the ABI, is an error.

use anyhow::{Result, bail};
use limpid::{OptimizationLevel, Options, RelocationModel};

use super::jobs::Job;
use crate::wrappers::warn;

/// A flag that changes which jobs there are, so that the driver must be asked again without it.
struct Override {
    /// How a word of a job starts if the flag is on.
    signs: &'static [&'static str],
    opposite: &'static [&'static str],
    warning: &'static str,
}

const OVERRIDES: &[Override] = &[
    Override {
        signs: &["-flto=", "-plugin-opt=mcpu=", "-plugin-opt=O"],
        opposite: &["-fno-lto", "-fno-whole-program-vtables", "-fno-virtual-function-elimination"],
        warning: "-flto is ignored: each file is optimised and compiled on its own",
    },
    Override {
        signs: &["-split-dwarf-file"],
        opposite: &["-gno-split-dwarf"],
        warning: "-gsplit-dwarf is ignored: debug information stays in the object, and no .dwo file is written",
    },
    Override {
        signs: &["-ftrap-function="],
        opposite: &["-ftrap-function="],
        warning: "-ftrap-function is ignored: a trap is an instruction",
    },
];

/// How a word of the front end's job starts, the driver's flag for it, and what happens instead.
const IGNORED: &[(&str, &str, &str)] = &[
    ("--compress-debug-sections=z", "-gz", "objects are not compressed, though a program linked with -gz is"),
    ("-dwarf-version=2", "-gdwarf-2", "the version is 4"),
    ("-dwarf-version=3", "-gdwarf-3", "the version is 4"),
    ("-gdwarf64", "-gdwarf64", "the format is 32-bit DWARF"),
    ("-gstrict-dwarf", "-gstrict-dwarf", "extensions may be used"),
    ("-gpubnames", "-gpubnames", "no index of names is written"),
    ("-ggnu-pubnames", "-ggnu-pubnames", "no index of names is written"),
    ("-generate-type-units", "-fdebug-types-section", "types stay in their compile units"),
    ("-fforce-dwarf-frame", "-fforce-dwarf-frame", "unwind tables are only in .eh_frame"),
    ("-fno-use-init-array", "-fno-use-init-array", "constructors are in .init_array"),
    ("-fno-unique-section-names", "-fno-unique-section-names", "sections are named after their symbols"),
    ("-fno-zero-initialized-in-bss", "-fno-zero-initialized-in-bss", "zeros are in .bss"),
    ("-mrelax-relocations=no", "-mrelax-relocations=no", "the linker may relax relocations"),
    ("-falign-loops=", "-falign-loops", "loops get the usual alignment"),
    ("-fbasic-block-sections=", "-fbasic-block-sections", "each function is in one section"),
    ("-fsplit-machine-functions", "-fsplit-machine-functions", "each function is in one section"),
    ("-fbasic-block-address-map", "-fbasic-block-address-map", "no map is written"),
    ("-fstack-size-section", "-fstack-size-section", "no such section is written"),
    ("-stack-usage-file", "-fstack-usage", "no .su file is written"),
    ("-fwarn-stack-size=", "-Wframe-larger-than", "the sizes of frames are not checked"),
    ("-fembed-bitcode=", "-fembed-bitcode", "objects hold no bitcode"),
    ("-ffat-lto-objects", "-ffat-lto-objects", "objects hold no bitcode"),
    ("-record-command-line", "-frecord-command-line", "objects hold no command line"),
    ("-enable-tlsdesc", "-mtls-dialect=gnu2", "thread-locals are found by __tls_get_addr"),
    ("-enable-machine-outliner", "-moutline", "nothing is outlined"),
    ("-x86-align-branch", "-malign-branch", "branches are not aligned"),
    ("-x86-branches-within-32B", "-mbranches-within-32B-boundaries", "branches are not aligned"),
];

/// How a word of the front end's job starts, and the driver's flag for it.
const REFUSED: &[(&str, &str)] =
    &[("-femulated-tls", "-femulated-tls"), ("-exception-model=sjlj", "-fsjlj-exceptions")];

/// Values of `-mllvm` that the driver adds for its own flags, and that ask for nothing that Limpid does not do.
const HARMLESS: &[&str] = &["-generate-arange-section", "-x86-asm-syntax=", "-enable-machine-outliner=never"];

/// Warns of the flags that must be turned off, and returns the arguments that do so.
pub fn overrides(jobs: &[Job]) -> Vec<&'static str> {
    let mut arguments = Vec::new();
    for Override { signs, opposite, warning } in OVERRIDES {
        if jobs.iter().flat_map(Job::words).any(|word| signs.iter().any(|sign| word.starts_with(sign))) {
            warn(warning);
            arguments.extend([&["--start-no-unused-arguments"], *opposite, &["--end-no-unused-arguments"]].concat());
        }
    }
    arguments
}

/// The options that stand for a front end's backend flags. Warns of those that have none.
pub fn options(job: &Job) -> Result<Options> {
    // For AArch64 the driver always asks for descriptors of thread-locals, and they are what Limpid uses.
    let is_x86 = job.values("-triple").any(|triple| triple.to_string_lossy().starts_with("x86_64"));
    let is_harmless =
        |word: &str| HARMLESS.iter().any(|start| word.starts_with(start)) || (word == "-enable-tlsdesc" && !is_x86);
    let is_given = |start: &str| job.words().any(|word| word.starts_with(start) && !is_harmless(word));
    if let Some((_, flag)) = REFUSED.iter().find(|(start, _)| is_given(start)) {
        bail!("{flag} is not supported");
    }
    for (_, flag, instead) in IGNORED.iter().filter(|(start, ..)| is_given(start)) {
        warn(format_args!("{flag} is ignored: {instead}"));
    }
    for value in job.values("-mllvm").map(|value| value.to_string_lossy()) {
        if !is_harmless(&value) && !IGNORED.iter().any(|(start, ..)| value.starts_with(start)) {
            warn(format_args!("-mllvm {value} reaches only clang's optimiser"));
        }
    }

    let mut options = Options::default();
    let is_level = |word: &&str| matches!(word.strip_prefix("-O"), Some(level) if level.len() == 1 || level == "fast");
    if job.words().rfind(is_level).is_none_or(|level| level == "-O0") {
        options.optimization = OptimizationLevel::None;
    }
    if job.values("-mrelocation-model").last().is_some_and(|model| model != "pic") {
        options.relocation_model = RelocationModel::Static;
    }
    options.function_sections = job.has("-ffunction-sections");
    options.data_sections = job.has("-fdata-sections");
    // Functions that a pass has made, such as a sanitizer's constructor, name no processor of their own.
    options.cpu = job.values("-target-cpu").last().map(|cpu| cpu.to_string_lossy().into_owned());
    Ok(options)
}
