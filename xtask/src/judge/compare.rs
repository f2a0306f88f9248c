//! Setting what a debugger showed beside the truth, one scalar at a time.

use std::fmt;

use super::ir::Homes;
use super::trace::{Reading, Stop, StopKind, Trace, VariableId};
use super::windows::{Windows, is_among, shown_in_window};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Right,
    Unavailable,
    Wrong,
    /// The debugger could not evaluate the location.
    Rejected,
    /// Wrong, but the optimised IR already says so.
    Inherited,
    /// Wrong in lldb, which prints zeros for the pieces of a variable that have no location.
    ZeroFilled,
    /// Not a value of the window, but the variable may not have begun or may have ended.
    Undecided,
}

/// One scalar in one frame at one stop.
pub struct Read<'a> {
    pub verdict: Verdict,
    pub stop: &'a Stop,
    variable: VariableId<'a>,
    recursion_depth: usize,
    path: &'a str,
    /// The line that the variable's frame is at.
    line: u32,
    true_values: Vec<&'a Reading>,
    shown: &'a Reading,
}

/// Judges every read in `seen`.
pub fn compare<'a>(truth: &'a Trace, seen: &'a Trace, homes: &Homes) -> Vec<Read<'a>> {
    let windows = Windows::new(truth);
    let mut reads = Vec::new();
    for stop in &seen.stops {
        if stop.kind == StopKind::Statement {
            compare_in_window(&windows, stop, homes, &mut reads);
        } else if let Some(true_stop) = truth.counterpart(stop) {
            compare_exactly(true_stop, stop, &mut reads);
        }
    }
    reads
}

fn verdict(shown: &Reading, true_values: &[&Reading]) -> Verdict {
    match shown {
        Reading::Unavailable => Verdict::Unavailable,
        Reading::Rejected(_) => Verdict::Rejected,
        _ if is_among(shown, true_values) => Verdict::Right,
        _ => Verdict::Wrong,
    }
}

/// The truth decides what is read, so a variable or a frame that is left out counts as unavailable.
fn compare_exactly<'a>(true_stop: &'a Stop, stop: &'a Stop, reads: &mut Vec<Read<'a>>) {
    for (index, frame) in true_stop.frames.iter().enumerate() {
        let (recursion_depth, line) = (true_stop.recursion_depth(index), frame.line);
        for declared in frame.variables.iter().filter(|variable| frame.has_initialised(variable)) {
            let variable = frame.id(declared);
            for (path, true_value) in declared.scalars.iter().filter(|(_, value)| value.is_comparable()) {
                let (shown, true_values) = (stop.reading(variable, recursion_depth, path), vec![true_value]);
                let verdict = verdict(shown, &true_values);
                reads.push(Read { verdict, stop, variable, recursion_depth, path, line, true_values, shown });
            }
        }
    }
}

fn compare_in_window<'a>(windows: &Windows<'a>, stop: &'a Stop, homes: &Homes, reads: &mut Vec<Read<'a>>) {
    let Some(frame) = stop.frames.first() else { return };
    for declared in &frame.variables {
        let variable = frame.id(declared);
        let Some(span) = windows.span(stop.events, variable) else { continue };
        if !(span.is_always_live() || span.is_ever_live() && frame.has_initialised(declared)) {
            continue;
        }
        for (&path, values) in span.values.iter().filter(|(_, values)| values.iter().all(|value| value.is_comparable()))
        {
            let shown = declared.reading(path);
            let mut verdict = verdict(shown, values);
            // Moved code may run before a slot's first store or after its reuse. Likewise a pointer that is left
            // from an earlier round gets the name of whatever object is at its address now.
            let is_pointer = matches!(values[0], Reading::Pointer(_));
            let may_be_garbage = homes.may_be_reordered(variable) || is_pointer && !homes.keeps_order();
            if verdict == Verdict::Wrong && may_be_garbage && !span.is_always_live() {
                verdict = Verdict::Undecided;
            }
            let (line, true_values) = (frame.line, values.clone());
            reads.push(Read { verdict, stop, variable, recursion_depth: 0, path, line, true_values, shown });
        }
    }
}

impl Read<'_> {
    /// Whether the IR could be to blame. The backend chooses between a tracked variable's memory and its value.
    pub fn may_be_inherited(&self, homes: &Homes) -> bool {
        self.verdict == Verdict::Wrong && homes.is_described_by_ir(self.variable)
    }

    /// Whether the ceiling build shows the very same value at this point.
    pub fn is_also_in(&self, ceiling: &Trace) -> bool {
        if self.stop.kind == StopKind::Statement {
            return is_among(self.shown, &shown_in_window(ceiling, self.stop.events, self.variable, self.path));
        }
        let stop = ceiling.counterpart(self.stop);
        stop.is_some_and(|stop| stop.reading(self.variable, self.recursion_depth, self.path) == self.shown)
    }

    /// Whether this wrong read is the true value with bytes of zero in it, where gdb sees that a piece is missing.
    pub fn is_zero_filled(&self, in_gdb: &Trace) -> bool {
        let fits = |true_value: &&Reading| match (self.shown, true_value) {
            (Reading::Bits(shown), Reading::Bits(digits)) => {
                let mut bytes = shown.as_bytes().chunks(2).zip(digits.as_bytes().chunks(2));
                bytes.all(|(shown, true_byte)| shown == b"00" || shown == true_byte)
            }
            (Reading::Pointer(place), _) => place == "null",
            _ => false,
        };
        let place = |stop: &Stop| (stop.kind, stop.events, stop.pc);
        let is_unavailable_in_gdb = |stop: &Stop| {
            place(stop) == place(self.stop)
                && stop.reading(self.variable, self.recursion_depth, self.path) == &Reading::Unavailable
        };
        self.verdict == Verdict::Wrong
            && self.true_values.iter().any(fits)
            && in_gdb.stops.iter().any(is_unavailable_in_gdb)
    }
}

impl Verdict {
    pub const ALL: [Self; 7] = [
        Self::Right,
        Self::Unavailable,
        Self::Wrong,
        Self::Rejected,
        Self::Inherited,
        Self::ZeroFilled,
        Self::Undecided,
    ];
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::ZeroFilled => formatter.write_str("zero-filled"),
            _ => formatter.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

impl fmt::Display for Read<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { stop: Stop { kind, events, pc, .. }, variable, path, line, shown, .. } = self;
        let VariableId { function, name, line: declared, .. } = variable;
        let true_values: Vec<_> = self.true_values.iter().map(ToString::to_string).collect();
        write!(formatter, "{kind} at event {events}, pc {pc:#x}: in {function} at line {line}, ")?;
        write!(formatter, "{name}{path} (line {declared}) shows {shown}, is {}", true_values.join(" or "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A stop at `line` of a function whose one variable is declared on line 2.
    fn stop(kind: &str, events: u64, line: u32, bits: &str) -> Value {
        let variable = json!({"name": "x", "line": 2, "is_parameter": false, "scalars": {"": {"Bits": bits}}});
        let frame = json!({"function": "f", "line": line, "variables": [variable]});
        json!({"kind": kind, "pc": 0, "events": events, "checksum": 0, "frames": [frame]})
    }

    /// Judges `seen` against a run in which the variable holds garbage, 1 and 2, and then after an event 3.
    fn verdicts(seen: Value, homes: &Homes) -> Vec<Verdict> {
        let steps = [(0, 2, "ee"), (0, 2, "01"), (0, 3, "01"), (0, 3, "02"), (1, 5, "03")];
        let mut truth = steps.map(|(events, line, bits)| stop("Statement", events, line, bits)).to_vec();
        truth.push(stop("Fault", 0, 4, "02"));
        let trace = |stops| serde_json::from_value(json!({"stops": stops, "exit_code": 0})).unwrap();
        let (truth, seen) = (trace(truth), trace(vec![seen]));
        compare(&truth, &seen, homes).iter().map(|read| read.verdict).collect()
    }

    #[test]
    fn a_statement_may_show_any_value_of_its_window_and_no_other() {
        let judge = |events, line, bits| verdicts(stop("Statement", events, line, bits), &Homes::Unoptimised);
        assert_eq!(judge(0, 4, "01"), [Verdict::Right]);
        assert_eq!(judge(0, 3, "02"), [Verdict::Right]);
        assert_eq!(judge(0, 3, "03"), [Verdict::Wrong]);
        assert_eq!(judge(0, 3, "ee"), [Verdict::Wrong]);
        assert_eq!(judge(1, 5, "02"), [Verdict::Wrong]);
        assert_eq!(judge(0, 2, "77"), []);
    }

    #[test]
    fn a_slot_is_excused_only_in_a_window_where_its_variable_comes_or_goes() {
        assert_eq!(verdicts(stop("Statement", 0, 3, "77"), &Homes::Unknown), [Verdict::Undecided]);
        assert_eq!(verdicts(stop("Statement", 1, 5, "77"), &Homes::Unknown), [Verdict::Wrong]);
    }

    #[test]
    fn faults_and_core_files_must_show_the_exact_value() {
        assert_eq!(verdicts(stop("Fault", 0, 4, "01"), &Homes::Unknown), [Verdict::Wrong]);
        assert_eq!(verdicts(stop("Core", 0, 4, "02"), &Homes::Unknown), [Verdict::Right]);
    }
}
