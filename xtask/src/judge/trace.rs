//! What a debugger showed during one run of a program.

use std::collections::BTreeMap;
use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
pub enum StopKind {
    /// Every caller's frame, from inside probe()
    Call,
    /// The innermost frame, wherever a statement starts
    Statement,
    /// Every frame, at a store that faults
    Fault,
    /// Every frame, in a core file written at a fault
    Core,
}

#[derive(Deserialize)]
pub struct Trace {
    pub stops: Vec<Stop>,
    pub exit_code: i32,
}

#[derive(Deserialize)]
pub struct Stop {
    pub kind: StopKind,
    pub pc: u64,
    /// How many events the runtime has counted. No compiler may reorder events, so this is a clock for all builds.
    pub events: u64,
    /// A hash of every value that the program has handed to the runtime.
    pub checksum: u64,
    /// Innermost first.
    pub frames: Vec<Frame>,
}

#[derive(Deserialize)]
pub struct Frame {
    pub function: String,
    pub line: u32,
    /// At a statement, the line of each caller. It tells apart the inlined copies of a function, whose code may mingle.
    #[serde(default)]
    call_lines: Vec<u32>,
    pub variables: Vec<Variable>,
}

#[derive(Deserialize)]
pub struct Variable {
    pub name: String,
    /// The line of the declaration.
    pub line: u32,
    pub is_parameter: bool,
    /// By path within the variable, such as `.m0` or `[2]`. A failure may stand for all scalars under its path.
    pub scalars: BTreeMap<String, Reading>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub enum Reading {
    /// An integer or floating-point number, in hexadecimal digits.
    Bits(String),
    /// A pointer, as an object and an offset.
    Pointer(String),
    /// A pointer into no known object.
    Address(u64),
    /// The variable is said to be in memory that does not exist.
    BadAddress,
    Unavailable,
    /// The debugger could not evaluate the location.
    Rejected(String),
}

/// What names a variable in every build.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct VariableId<'a> {
    pub function: &'a str,
    pub name: &'a str,
    pub line: u32,
    call_lines: &'a [u32],
}

impl Trace {
    pub fn stops_of(&self, kind: StopKind) -> impl Iterator<Item = &Stop> {
        self.stops.iter().filter(move |stop| stop.kind == kind)
    }

    /// The stop at the same probe or fault as `stop`, which comes from another build.
    pub fn counterpart(&self, stop: &Stop) -> Option<&Stop> {
        let kind = if stop.kind == StopKind::Core { StopKind::Fault } else { stop.kind };
        self.stops_of(kind).find(|candidate| candidate.events == stop.events)
    }

    /// Everything that the program did that others can see.
    pub fn behaviour(&self) -> impl PartialEq + use<> {
        let stops = self.stops.iter().filter(|stop| matches!(stop.kind, StopKind::Call | StopKind::Fault));
        (stops.map(|stop| (stop.kind, stop.events, stop.checksum)).collect::<Vec<_>>(), self.exit_code)
    }
}

impl Stop {
    /// How many older frames run the same function as frame `index`.
    pub fn recursion_depth(&self, index: usize) -> usize {
        self.frames[index + 1..].iter().filter(|frame| frame.function == self.frames[index].function).count()
    }

    pub fn reading(&self, id: VariableId, recursion_depth: usize, path: &str) -> &Reading {
        let frame = self.frames.iter().rev().filter(|frame| frame.function == id.function).nth(recursion_depth);
        let variable = frame.and_then(|frame| frame.variables.iter().find(|variable| frame.id(variable) == id));
        variable.map_or(&Reading::Unavailable, |variable| variable.reading(path))
    }
}

impl Frame {
    pub fn id<'a>(&'a self, variable: &'a Variable) -> VariableId<'a> {
        VariableId { function: &self.function, name: &variable.name, line: variable.line, call_lines: &self.call_lines }
    }

    /// Whether `variable` is the program's own, and this frame's line lies past its initialiser.
    pub fn has_initialised(&self, variable: &Variable) -> bool {
        !variable.name.starts_with("__") && (variable.is_parameter || variable.line < self.line)
    }
}

impl Variable {
    pub fn reading(&self, path: &str) -> &Reading {
        let encloses = |outer: &str| path.strip_prefix(outer).is_some_and(|rest| rest.starts_with(['.', '[']));
        let failure = || self.scalars.iter().find_map(|(outer, reading)| encloses(outer).then_some(reading));
        self.scalars.get(path).or_else(failure).unwrap_or(&Reading::Unavailable)
    }
}

impl Reading {
    /// Whether this means the same in every build.
    pub fn is_comparable(&self) -> bool {
        matches!(self, Self::Bits(_) | Self::Pointer(_))
    }

    /// The 64-bit words of a number, lowest first, since code may store them one at a time.
    pub fn words(&self) -> impl Iterator<Item = &[u8]> {
        let digits = if let Self::Bits(digits) = self { digits.as_bytes() } else { &[] };
        digits.rchunks(16)
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bits(digits) => write!(formatter, "0x{digits}"),
            Self::Pointer(place) => write!(formatter, "{place}"),
            Self::Address(address) => write!(formatter, "address {address:#x}"),
            Self::BadAddress => write!(formatter, "<unreadable memory>"),
            Self::Unavailable => write!(formatter, "<unavailable>"),
            Self::Rejected(message) => write!(formatter, "<{message}>"),
        }
    }
}

impl fmt::Display for StopKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}
