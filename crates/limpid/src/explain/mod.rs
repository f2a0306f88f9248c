//! Why a debugger says `<optimized out>`: what `limpid explain` prints, as data.
//!
//! [`explain`] compiles functions as [`compile`](crate::compile) would, and gives a [`Cause`] for every address at
//! which a variable in scope has no [location](crate::locations).

mod code;
mod keeping;

use std::collections::HashMap;
use std::ops::Range;

use limpid_instr_ref::{Subject, Turn};
use limpid_ir::metadata::Key;
use limpid_ir::{GlobalId, NodeId, Result};
use rayon::prelude::*;

use crate::locations::{Function, decode};
use crate::module::{compile_chosen_functions, with_job};
use crate::pipeline::{Job, Outcome};
use crate::target::Target;
use crate::{Emit, Error, Options};

/// One function's variables, gaps and code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// Where its variables are.
    pub function: Function,
    /// For each of those variables, all the rest of its scope, in order.
    pub gaps: Vec<Vec<Gap>>,
    /// In order of address. There is at least one.
    pub instructions: Vec<Instruction>,
    /// What [`Source::file`] indexes.
    pub files: Vec<SourceFile>,
}

/// Addresses at which a variable is unavailable, for one cause.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// Not empty.
    pub addresses: Range<u32>,
    /// Where several paths lose the variable, the cause on one of them.
    pub cause: Cause,
    /// The address of the instruction, call or join that the cause speaks of.
    pub culprit: Option<u32>,
    /// What [`Options::keep_variables`] would do for it.
    pub keeping: Keeping,
}

/// Why a variable is unavailable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// Some path gets here without assigning it.
    NotAssigned,
    /// Only some of the paths to a join assign it.
    PartlyAssigned,
    /// The input has no value for it: the optimiser dropped that before Limpid saw it.
    Dropped,
    /// An instruction overwrote the last copy of its value, or of what that could be computed from.
    Overwritten,
    /// A call did.
    Clobbered,
    /// The paths to a join give it different values, or keep its value in different places.
    PathsDisagree,
    /// No instruction has computed its value: that is unused, folded into another instruction, or computed later.
    NotComputed,
    /// It lives in memory that may not hold its current value.
    StaleMemory,
    /// The lifetime of its memory has ended.
    NotAlive,
    /// The epilogue has released its slot or restored its register.
    Epilogue,
    /// The input describes it in a way that is ambiguous, or that Limpid cannot put in DWARF.
    Inexpressible,
}

/// What becomes of a gap if variables are kept.
///
/// The code differs then, so this comes from compiling again and looking at the same source positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Keeping {
    /// It goes, except in epilogues.
    Closes,
    /// It goes at some of its positions.
    Narrows,
    /// It stays, or variables are kept already.
    Leaves,
}

/// A machine instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instruction {
    /// From the function's start.
    pub address: u32,
    /// Its disassembly, for people.
    pub text: String,
    /// The calls through which it was inlined, outermost first, and then its own position.
    pub sources: Vec<Source>,
}

/// A position in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Source {
    /// An index into [`Explanation::files`].
    pub file: usize,
    /// Zero for code that belongs to no line.
    pub line: u32,
    /// Zero if it is not known.
    pub column: u32,
}

/// A file that the debug information names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceFile {
    /// Its path, which may be relative to `directory`.
    pub name: String,
    /// Where the front end ran.
    pub directory: String,
    /// Its contents, if the module embeds them.
    pub text: Option<String>,
}

/// Explains the functions that have full debug information and that `is_wanted` accepts.
///
/// `is_wanted` is given each one's [symbol](Function::symbol) and [name](Function::name), in the module's order.
/// [`Options::emit`] and [`Options::stop`] play no part.
///
/// ```
/// # let ir = "define void @nothing() {\n  ret void\n}";
/// # let mut options = limpid::Options::default();
/// # options.target = Some(limpid::Target::X86_64_LINUX);
/// for explanation in limpid::explain::explain(ir.as_bytes(), &options, |_, name| name == "parse")? {
///     for (variable, gaps) in explanation.function.variables.iter().zip(&explanation.gaps) {
///         gaps.iter().for_each(|gap| println!("{} at {:x?}: {:?}", variable.name, gap.addresses, gap.cause));
///     }
/// }
/// # Ok::<(), limpid::Error>(())
/// ```
pub fn explain(
    input: &[u8],
    options: &Options,
    mut is_wanted: impl FnMut(&str, &str) -> bool + Send,
) -> Result<Vec<Explanation>, Error> {
    let options = Options { emit: Emit::Nothing, start: None, stop: None, ..options.clone() };
    with_job(input, &options, |job| {
        let mut functions = job.bodies.functions();
        functions.retain(|&id| {
            decode::described_subprogram(job.module, id).is_some_and(|subprogram| {
                is_wanted(&decode::text(Some(&job.module.globals[id].name)), &decode::text(subprogram.text(Key::Name)))
            })
        });
        let mut found = examine(job, &functions)?;
        let hopeful = found.iter().filter(|found| !options.keep_variables && keeping::could_help(&found.explanation));
        let hopeful: Vec<GlobalId> = hopeful.map(|found| found.id).collect();
        if !hopeful.is_empty() {
            let kept =
                examine(&Job { options: &Options { keep_variables: true, ..options.clone() }, ..*job }, &hopeful)?;
            let kept: HashMap<GlobalId, &Found> = kept.iter().map(|kept| (kept.id, kept)).collect();
            found.par_iter_mut().for_each(|found| _ = kept.get(&found.id).map(|kept| keeping::compare(found, kept)));
        }
        Ok(found.into_iter().map(|found| found.explanation).collect())
    })
}

struct Found {
    id: GlobalId,
    explanation: Explanation,
    /// For each variable, what it is in any compilation of this module: its node, and the call that inlined it.
    identities: Vec<(NodeId, Option<NodeId>)>,
}

fn examine(job: &Job, functions: &[GlobalId]) -> Result<Vec<Found>> {
    let (target, mut all) = (Target::of(job.module)?, Vec::new());
    let finish = |id, outcome: Outcome| examine_function(job, target, id, outcome);
    compile_chosen_functions(job, target, functions, finish, |found| {
        all.extend(found?);
        Ok(())
    })?;
    Ok(all)
}

fn examine_function(job: &Job, target: Target, id: GlobalId, outcome: Outcome) -> Result<Option<Found>> {
    let Outcome::Code(code, machine, Some(debug), remains) = outcome else { return Ok(None) };
    let (module, size) = (job.module, code.text.bytes.len() as u32);
    let Some((function, origins)) = decode::function(module, target.instructions.description(), id, size, debug) else {
        return Ok(None);
    };
    let mut original = limpid_ir::Function::default();
    job.bodies.read(module, id, &mut limpid_reader::Scratch::default(), &mut original)?;
    let mut located_gaps = vec![Vec::new(); debug.variables.len()];
    for (variable, origin) in function.variables.iter().zip(&origins) {
        origin.index.into_iter().for_each(|index| located_gaps[index] = variable.gaps());
    }
    let subject =
        Subject { module, original: &original, selected: remains.function, machine, addresses: remains.addresses };
    let turns = remains.analysis.find_causes(subject, &located_gaps);
    let gaps = function
        .variables
        .iter()
        .zip(&origins)
        .map(|(variable, origin)| split_gaps(&variable.gaps(), origin.index.map_or(&[], |index| &turns[index])));
    let (instructions, files) = code::decode(module, target.instructions, &code, debug);
    let explanation = Explanation { gaps: gaps.collect(), function, instructions, files };
    let identities = origins.iter().map(|origin| (origin.node, debug.scopes[origin.scope].inlined_at)).collect();
    Ok(Some(Found { id, explanation, identities }))
}

/// Cuts gaps where their blame changes. A variable has no turns if the input never gives it a value.
fn split_gaps(ranges: &[Range<u32>], turns: &[Turn]) -> Vec<Gap> {
    let (mut gaps, mut turns) = (Vec::<Gap>::new(), turns.iter().peekable());
    let mut blame = (Cause::Dropped, None);
    for range in ranges {
        let mut start = range.start;
        while start < range.end {
            while let Some(turn) = turns.next_if(|turn| turn.address <= start) {
                blame = (public_cause(turn.blame.cause), turn.blame.culprit);
            }
            let end = turns.peek().map_or(range.end, |next| next.address.min(range.end));
            match gaps.last_mut().filter(|last| last.addresses.end == start && (last.cause, last.culprit) == blame) {
                Some(last) => last.addresses.end = end,
                None => {
                    gaps.push(Gap { addresses: start..end, cause: blame.0, culprit: blame.1, keeping: Keeping::Leaves })
                }
            }
            start = end;
        }
    }
    gaps
}

fn public_cause(cause: limpid_instr_ref::Cause) -> Cause {
    use limpid_instr_ref::Cause as Found;
    match cause {
        Found::NotAssigned => Cause::NotAssigned,
        Found::PartlyAssigned => Cause::PartlyAssigned,
        Found::Dropped => Cause::Dropped,
        Found::Overwritten => Cause::Overwritten,
        Found::Clobbered => Cause::Clobbered,
        Found::PathsDisagree => Cause::PathsDisagree,
        Found::NotComputed => Cause::NotComputed,
        Found::StaleMemory => Cause::StaleMemory,
        Found::NotAlive => Cause::NotAlive,
        Found::Epilogue => Cause::Epilogue,
        Found::Inexpressible => Cause::Inexpressible,
    }
}

impl Explanation {
    /// The indices of the instructions that have a byte among `addresses`.
    pub fn instructions_in(&self, addresses: &Range<u32>) -> Range<usize> {
        let first = self.instructions.partition_point(|instruction| instruction.address <= addresses.start);
        first.saturating_sub(1)..self.instructions.partition_point(|instruction| instruction.address < addresses.end)
    }
}
