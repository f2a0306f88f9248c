//! What a caller can choose.

use std::num::NonZeroUsize;
use std::sync::Arc;

use crate::{Assembler, Target};

/// How to compile a module. Start from [`Options::default`] and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How hard to work on the code.
    pub optimization: OptimizationLevel,
    /// Overrides the module's target. With neither, the target is the host.
    pub target: Option<Target>,
    /// Replaces the architecture of the triple: `x86-64` or `aarch64`.
    pub architecture: Option<String>,
    /// The processor, for functions that name none.
    pub cpu: Option<String>,
    /// Features such as `+bmi2,-popcnt`, which are applied after each function's own.
    pub features: Option<String>,
    /// Whether the code can be loaded at any address.
    pub relocation_model: RelocationModel,
    /// For functions that do not say themselves.
    pub frame_pointer: FramePointer,
    /// Whether each function gets a section of its own.
    pub function_sections: bool,
    /// Whether each variable gets a section of its own.
    pub data_sections: bool,
    /// How many threads to use. `None` is one for each core.
    pub threads: Option<NonZeroUsize>,
    /// For the `limpid` command alone, and not a stable interface: makes the calling thread one of those, for good.
    #[doc(hidden)]
    pub adopts_thread: bool,
    /// Whether to check machine code after each pass, and to check its allocation and its variable locations.
    pub verify: bool,
    /// Whether to spend stores so that every value that the IR gives a variable stays visible throughout its scope.
    pub keep_variables: bool,
    /// How variables that are found from a register's value on entry are described.
    pub entry_values: EntryValues,
    /// Whether to measure the compilation, for [`Output::timings`](crate::Output::timings).
    pub time_passes: bool,
    /// What assembles inline and module assembly. Without one, a module that has any is an error.
    pub assembler: Option<Arc<dyn Assembler>>,
    /// What to produce.
    pub emit: Emit,
    /// Whether to return [where the variables are](crate::locations) as well.
    pub locations: bool,
    /// Skips the first passes. The input is then MIR, as `stop` writes it, unless [`Pass::Select`] still runs. IR
    /// always goes through the passes before that, which find nothing to do in what they have already seen.
    pub start: Option<Start>,
    /// Ends the pipeline early. The output is then the IR or MIR at that point, unless `emit` is [`Emit::Nothing`].
    pub stop: Option<Stop>,
}

/// How hard to work on the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptimizationLevel {
    /// `-O0`.
    None,
    /// `-O2`. Functions that are marked `optnone` are still not optimised.
    #[default]
    Full,
}

/// Whether code can be loaded at any address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelocationModel {
    /// For shared libraries and position-independent executables.
    #[default]
    PositionIndependent,
    /// For executables at a fixed address.
    Static,
}

/// When a function keeps a frame pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FramePointer {
    /// Only if its frame has no fixed size.
    #[default]
    IfNeeded,
    /// If it makes calls.
    NonLeaf,
    /// Always.
    Always,
}

/// How a variable is described that is found from a register's value on entry, as those of Swift's async functions are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EntryValues {
    /// [`EntryValues::Always`] for Apple's targets, and [`EntryValues::Auto`] for others.
    #[default]
    ForTarget,
    /// By the register or the stack slot that holds the value, while one does. Stock gdb and lldb can print this.
    Auto,
    /// By `DW_OP_entry_value` throughout the function, as LLVM does. Apple's debugger expects this.
    Always,
}

impl EntryValues {
    pub(crate) fn is_always(self, triple: &limpid_ir::Triple) -> bool {
        self == EntryValues::Always || self == EntryValues::ForTarget && triple.has_apple_vendor()
    }
}

/// What [`compile`](crate::compile) returns. The kinds of text are for people, and may change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emit {
    /// A relocatable object file.
    #[default]
    Object,
    /// A listing of the code, with source lines and variable locations as comments.
    Listing,
    /// A table of each function's stack slots, with the variables in them.
    FrameLayout,
    /// The text form of [`Locations`](crate::locations::Locations), which unlike the others will not change.
    Locations,
    /// Machine IR, which [`Options::start`] reads back.
    Mir,
    /// LLVM IR, as it was read.
    Ir,
    /// No bytes, though all the work is done.
    Nothing,
}

/// Where the pipeline starts. With a [`Stop`], it runs one pass alone:
///
/// ```
/// use limpid::{Pass, Start, Stop};
///
/// let mir = "
/// function @identity {
/// bb.0():
///   %0:g64:$rdi = ARRIVE
///   RETURN %0:$rax
/// }";
/// let mut options = limpid::Options::default();
/// options.target = Some(limpid::Target::X86_64_LINUX);
/// (options.start, options.stop) = (Some(Start::Before(Pass::Allocate)), Some(Stop::After(Pass::Allocate)));
/// let allocated = limpid::compile(mir.as_bytes(), &options)?.bytes;
/// assert!(String::from_utf8_lossy(&allocated).contains("%0:g64:$rax = COPY.8 any %0:$rdi"));
/// # Ok::<(), limpid::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// With this pass.
    Before(Pass),
    /// With the one after this pass.
    After(Pass),
}

/// Where the pipeline ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// Just before this pass.
    Before(Pass),
    /// Just after this pass.
    After(Pass),
}

macro_rules! passes {
    ($($variant:ident $name:literal $description:literal,)*) => {
        /// A step of the pipeline. Later versions may add steps anywhere.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Pass {
            $(#[doc = $description] $variant,)*
        }

        impl Pass {
            /// All passes, in the order in which they run.
            pub const ALL: &[Pass] = &[$(Pass::$variant,)*];

            /// Its name on the command line.
            pub fn name(self) -> &'static str {
                [$($name,)*][self as usize]
            }

            /// What it does, in a line.
            pub fn description(self) -> &'static str {
                [$($description,)*][self as usize]
            }
        }
    };
}

passes! {
    SplitCoroutines "coro-split" "Splits coroutines at their suspends, and gives each a frame",
    SplitFatPointers "split-fat-pointers" "Splits AMDGPU's buffer fat pointers into a resource and an offset",
    TrackAssignments "track-assignments" "Chooses between each variable's memory and its last value",
    Legalize "legalize" "Splits and expands the types and operations that the target lacks",
    KeepVariables "keep-variables" "Gives a phi to variables that paths disagree on, if variables are to be kept",
    Select "isel" "Selects machine instructions",
    InstrRef "instr-ref" "Writes DBG_PHI, DBG_INSTR_REF and recipes",
    FinalizeSelection "finalize-isel" "Removes the copies that selection left",
    Allocate "regalloc" "Allocates registers and spill slots",
    DuplicateTails "tail-duplication" "Copies short returns and indirect branches into their predecessors",
    InsertFrame "prologepilog" "Lays out the frame, and inserts prologues and epilogues",
    Peephole "peephole" "Improves allocated code",
    LayOutBlocks "block-placement" "Orders the blocks",
}

impl Start {
    /// Whether the pipeline has started by `pass`.
    pub(crate) fn allows(self, pass: Pass) -> bool {
        match self {
            Start::Before(limit) => pass >= limit,
            Start::After(limit) => pass > limit,
        }
    }
}

impl Stop {
    /// Whether `pass` runs before the pipeline ends.
    pub(crate) fn allows(self, pass: Pass) -> bool {
        match self {
            Stop::Before(limit) => pass < limit,
            Stop::After(limit) => pass <= limit,
        }
    }
}
