//! The options for an input. They follow from its bytes, so that a saved input needs nothing else.

use std::fmt::{self, Display};
use std::hash::{DefaultHasher, Hasher};
use std::num::NonZeroUsize;

use fastrand::Rng;
use limpid::{Emit, OptimizationLevel, Options, Pass, Start};

const TARGETS: [&str; 6] = [
    "x86_64-linux-gnu",
    "aarch64-linux-gnu",
    "x86_64-linux-gnu",
    "aarch64-linux-gnu",
    "x86_64-apple-macos",
    "arm64-apple-macos",
];
const TEXTS: [(Emit, &str); 5] = [
    (Emit::Listing, "asm"),
    (Emit::FrameLayout, "frame-layout"),
    (Emit::Locations, "locations"),
    (Emit::Mir, "mir"),
    (Emit::Ir, "ir"),
];

pub struct Choice {
    target: Option<&'static str>,
    optimizes: bool,
    keeps_variables: bool,
    emit: (Emit, &'static str),
    explains: bool,
    /// For MIR, the pass that it has been through last.
    after: Option<Pass>,
}

/// The pass that a function's first lines say that it has been through.
fn last_pass(input: &[u8]) -> Option<Pass> {
    let code = String::from_utf8_lossy(input.trim_ascii_start().strip_prefix(b"function")?);
    let marks = [(" placed", Pass::LayOutBlocks), (" laid-out", Pass::InsertFrame), (" allocated", Pass::Allocate)];
    Some(marks.into_iter().find(|mark| code.contains(mark.0)).map_or(Pass::InstrRef, |mark| mark.1))
}

impl Choice {
    pub fn of(input: &[u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(input);
        let (mut random, after) = (Rng::with_seed(hasher.finish()), last_pass(input));
        let texts = &TEXTS[..if after.is_some() { TEXTS.len() - 1 } else { TEXTS.len() }];
        Self {
            target: random.choice(TARGETS).filter(|_| after.is_none() && random.u8(..3) > 0),
            optimizes: random.u8(..4) > 0,
            keeps_variables: random.u8(..8) == 0,
            emit: random.choice(texts).copied().filter(|_| random.u8(..8) == 0).unwrap_or((Emit::Object, "obj")),
            explains: after.is_none() && random.u8(..32) == 0,
            after,
        }
    }

    /// Returns the size of the output.
    pub fn run(&self, input: &[u8]) -> Result<usize, limpid::Error> {
        let mut options = Options::default();
        options.target = self.target.map(|triple| triple.parse().expect("the triple is well formed"));
        options.optimization = if self.optimizes { OptimizationLevel::Full } else { OptimizationLevel::None };
        (options.keep_variables, options.emit) = (self.keeps_variables, self.emit.0);
        (options.start, options.threads, options.verify) =
            (self.after.map(Start::After), Some(NonZeroUsize::MIN), true);
        if self.explains {
            let explanations = limpid::explain::explain(input, &options, |_, _| true)?;
            return Ok(format!("{explanations:?}").len());
        }
        Ok(limpid::compile(input, &options)?.bytes.len())
    }
}

/// As arguments of the command.
impl Display for Choice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let words = [
            Some(if self.explains {
                "explain".into()
            } else {
                format!("-verify-machineinstrs --emit {}", self.emit.1)
            }),
            Some(if self.optimizes { "-O2" } else { "-O0" }.into()),
            self.target.map(|triple| format!("--target {triple}")),
            self.keeps_variables.then(|| "--keep-variables".into()),
            self.after.map(|pass| format!("--start-after {}", pass.name())),
        ];
        formatter.write_str(&words.into_iter().flatten().collect::<Vec<String>>().join(" "))
    }
}
