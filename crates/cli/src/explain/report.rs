//! What the three forms share: the words for kinds and causes, a variable's ranges in one list, and the totals.

use std::collections::BTreeMap;
use std::ops::Range;

use limpid::explain::{Cause, Explanation, Gap, Instruction, Keeping, Source};
use limpid::locations::{Kind, Location, Variable};
use serde::Serialize;

/// Its name in JSON, which never changes.
pub fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Register => "register",
        Kind::Slot => "slot",
        Kind::Memory => "memory",
        Kind::Constant => "constant",
        Kind::EntryValue => "entry-value",
        Kind::Recipe => "recipe",
        Kind::Pieces => "pieces",
        _ => "other",
    }
}

pub fn keeping_name(keeping: Keeping) -> &'static str {
    match keeping {
        Keeping::Closes => "closes",
        Keeping::Narrows => "narrows",
        _ => "leaves",
    }
}

#[derive(Serialize)]
pub struct Wording {
    /// In JSON. It never changes.
    pub name: &'static str,
    pub title: &'static str,
    /// What comes before the culprit, for a cause that has one.
    pub lead: &'static str,
    pub detail: &'static str,
}

pub fn wording(cause: Cause) -> Wording {
    let (name, title, lead, detail) = match cause {
        Cause::NotAssigned => {
            ("not-assigned", "not yet assigned", "", "Some path gets here before anything assigns it.")
        }
        Cause::PartlyAssigned => (
            "partly-assigned",
            "assigned on only some paths",
            "assigned on only some of the paths that join at",
            "A location must hold on every path, and one of them has not assigned it.",
        ),
        Cause::Dropped => (
            "dropped",
            "dropped by the optimiser",
            "",
            "The optimiser discarded its value before Limpid saw the code. Only optimising less brings it back.",
        ),
        Cause::Overwritten => (
            "overwritten",
            "overwritten by an instruction",
            "overwritten by",
            "That took the last copy of its value, or of a value that it could be computed from.",
        ),
        Cause::Clobbered => (
            "clobbered",
            "clobbered by a call",
            "clobbered by",
            "Its value, or one that it could be computed from, was only in a register that the callee may change.",
        ),
        Cause::PathsDisagree => (
            "paths-disagree",
            "paths disagree at a join",
            "paths disagree where they join at",
            "No one register or slot holds the right value on all of the paths.",
        ),
        Cause::NotComputed => (
            "not-computed",
            "unused, or not computed yet",
            "",
            "The code has no use for its value, folds it into another instruction, or computes it later.",
        ),
        Cause::StaleMemory => (
            "stale-memory",
            "its memory may be stale",
            "",
            "The optimiser moved or deleted a store to it, so its memory may not hold the value that the source says.",
        ),
        Cause::NotAlive => {
            ("not-alive", "its lifetime has ended", "", "Its memory is free for other variables from here on.")
        }
        Cause::Epilogue => (
            "epilogue",
            "released by the epilogue",
            "released by the epilogue at",
            "The function is returning, and gives up its slots and saved registers.",
        ),
        Cause::Inexpressible => (
            "inexpressible",
            "cannot be expressed",
            "",
            "The input describes it in a way that is ambiguous, or that Limpid cannot put in DWARF.",
        ),
        _ => ("other", "unavailable", "", ""),
    };
    Wording { name, title, lead, detail }
}

#[derive(Clone, Copy)]
pub enum Span<'a> {
    Located(&'a Location),
    Missing(&'a Gap),
}

impl<'a> Span<'a> {
    pub fn addresses(self) -> &'a Range<u32> {
        match self {
            Span::Located(location) => &location.addresses,
            Span::Missing(gap) => &gap.addresses,
        }
    }
}

/// One variable of one function.
#[derive(Clone, Copy)]
pub struct Lane<'a> {
    explanation: &'a Explanation,
    pub variable: &'a Variable,
    gaps: &'a [Gap],
}

pub fn lanes(explanation: &Explanation) -> impl Iterator<Item = Lane<'_>> {
    let variables = explanation.function.variables.iter().zip(&explanation.gaps);
    variables.map(move |(variable, gaps)| Lane { explanation, variable, gaps })
}

/// What a gap is blamed on.
pub struct Culprit<'a> {
    pub instruction: &'a Instruction,
    /// The file's name and the line.
    pub line: Option<(&'a str, u32)>,
}

impl<'a> Lane<'a> {
    /// Its whole scope, in order.
    pub fn spans(self) -> Vec<Span<'a>> {
        let located = self.variable.locations.iter().map(Span::Located);
        let mut spans: Vec<Span> = located.chain(self.gaps.iter().map(Span::Missing)).collect();
        spans.sort_by_key(|span| span.addresses().start);
        spans
    }

    /// Code that was inlined into the variable's function counts as the line of its call.
    fn source(self, instruction: &Instruction) -> Option<Source> {
        let sources = &instruction.sources;
        sources.get(self.variable.inlined.len()).or(sources.last()).copied().filter(|source| source.line != 0)
    }

    /// The lines that have code among these addresses, in order.
    pub fn lines(self, addresses: &Range<u32>) -> Vec<u32> {
        let instructions = &self.explanation.instructions[self.explanation.instructions_in(addresses)];
        let mut lines: Vec<u32> = instructions.iter().filter_map(|each| Some(self.source(each)?.line)).collect();
        lines.sort_unstable();
        lines.dedup();
        lines
    }

    pub fn culprit(self, gap: &Gap) -> Option<Culprit<'a>> {
        let (explanation, address) = (self.explanation, gap.culprit?);
        let instruction = &explanation.instructions[explanation.instructions_in(&(address..address + 1)).start];
        let line = self.source(instruction).map(|source| (&*explanation.files[source.file].name, source.line));
        Some(Culprit { instruction, line })
    }
}

/// Bytes of scope, summed over variables.
#[derive(Default)]
pub struct Totals {
    pub variables: usize,
    pub scope: u64,
    pub covered: u64,
    pub lost: BTreeMap<Cause, Loss>,
}

#[derive(Clone, Copy, Default)]
pub struct Loss {
    pub bytes: u64,
    /// Those in gaps that keeping variables closes.
    pub closable: u64,
}

impl Totals {
    pub fn of<'a>(lanes: impl IntoIterator<Item = Lane<'a>>) -> Totals {
        let mut totals = Totals::default();
        for Lane { variable, gaps, .. } in lanes {
            totals.variables += 1;
            totals.scope += variable.scope.iter().map(|part| part.len() as u64).sum::<u64>();
            totals.covered += variable.locations.iter().map(|each| each.addresses.len() as u64).sum::<u64>();
            for gap in gaps {
                let (loss, bytes) = (totals.lost.entry(gap.cause).or_default(), gap.addresses.len() as u64);
                loss.bytes += bytes;
                loss.closable += if gap.keeping == Keeping::Closes { bytes } else { 0 };
            }
        }
        totals
    }

    pub fn lost_bytes(&self) -> u64 {
        self.scope - self.covered
    }

    /// Rounded down, so that 100 means no gap at all.
    pub fn percent(&self) -> u64 {
        (100 * self.covered).checked_div(self.scope).unwrap_or(100)
    }

    /// The greatest first.
    pub fn causes(&self) -> Vec<(Cause, Loss)> {
        let mut causes: Vec<(Cause, Loss)> = self.lost.iter().map(|(&cause, &loss)| (cause, loss)).collect();
        causes.sort_by_key(|(_, loss)| std::cmp::Reverse(loss.bytes));
        causes
    }
}

/// The functions with their totals, those that lose the most bytes first.
pub fn worst_first(explanations: &[Explanation]) -> Vec<(&Explanation, Totals)> {
    let mut ranked: Vec<_> = explanations.iter().map(|each| (each, Totals::of(lanes(each)))).collect();
    ranked.sort_by_key(|(_, totals)| std::cmp::Reverse(totals.lost_bytes()));
    ranked
}

/// The file and line at which a function's code starts.
pub fn opening(explanation: &Explanation) -> Option<(&str, u32)> {
    let source = explanation.instructions.first()?.sources.first()?;
    Some((&explanation.files[source.file].name, source.line))
}
