//! The values that variables take between one event and the next.
//!
//! Optimised code may reach a statement early, late, twice or never, so a stop at a statement has no twin in the
//! unoptimised run. Events are never reordered, though. The stretch between two of them is a *window*, and what a
//! debugger shows anywhere in a window must be a value that the variable had at some time in that window.

use std::collections::{BTreeMap, HashMap};

use super::trace::{Reading, StopKind, Trace, VariableId};

/// One variable during one window.
#[derive(Default)]
pub struct Span<'a> {
    /// By path, the values of each scalar. A variable that comes or goes may also still show the last value that it
    /// had in an earlier window.
    pub values: BTreeMap<&'a str, Vec<&'a Reading>>,
    /// The steps of the window at which the variable was in scope and initialised.
    live_steps: usize,
    window_steps: usize,
}

impl Span<'_> {
    pub fn is_ever_live(&self) -> bool {
        self.live_steps > 0
    }

    pub fn is_always_live(&self) -> bool {
        self.live_steps == self.window_steps
    }
}

/// Whether `shown` is one of `values`, or a wide number that is part-way from one of them to another.
pub fn is_among(shown: &Reading, values: &[&Reading]) -> bool {
    let has_word = |(index, word)| values.iter().any(|value| value.words().nth(index) == Some(word));
    values.contains(&shown) || shown.words().count() > 1 && shown.words().enumerate().all(has_word)
}

pub struct Windows<'a> {
    spans: HashMap<(u64, VariableId<'a>), Span<'a>>,
}

impl<'a> Windows<'a> {
    /// Reads the trace of an unoptimised build that took a step around every store and before every call.
    pub fn new(truth: &'a Trace) -> Self {
        let steps: Vec<_> = truth.stops_of(StopKind::Statement).collect();
        let mut spans = HashMap::new();
        let mut latest: HashMap<(VariableId, &str), &Reading> = HashMap::new();
        let mut previous_frame = None;
        for window in steps.chunk_by(|left, right| left.events == right.events) {
            let mut current: HashMap<VariableId, Span> = HashMap::new();
            let mut earlier = Vec::new();
            for frame in window.iter().filter_map(|step| step.frames.first()) {
                let before = previous_frame.replace(frame);
                for variable in &frame.variables {
                    let id = frame.id(variable);
                    let span =
                        current.entry(id).or_insert_with(|| Span { window_steps: window.len(), ..Span::default() });
                    let is_live = frame.has_initialised(variable);
                    span.live_steps += usize::from(is_live);
                    let before = before.and_then(|frame| frame.variables.iter().find(|old| frame.id(old) == id));
                    for (path, value) in &variable.scalars {
                        // On the declaration's own line, as in a `for`, only a store tells a value from garbage.
                        if !is_live && before.is_none_or(|before| before.reading(path) == value) {
                            continue;
                        }
                        let values = span.values.entry(path).or_default();
                        let last = latest.insert((id, path), value);
                        if values.is_empty() {
                            earlier.extend(last.map(|last| (id, path.as_str(), last)));
                        }
                        if !values.contains(&value) {
                            values.push(value);
                        }
                    }
                }
            }
            for (id, path, value) in earlier {
                if let Some(span) = current.get_mut(&id).filter(|span| !span.is_always_live()) {
                    let values = span.values.entry(path).or_default();
                    values.extend((!values.contains(&value)).then_some(value));
                }
            }
            spans.extend(current.into_iter().map(|(id, span)| ((window[0].events, id), span)));
        }
        Self { spans }
    }

    pub fn span(&self, events: u64, id: VariableId<'a>) -> Option<&Span<'a>> {
        self.spans.get(&(events, id))
    }
}

/// What `trace` shows for a scalar on entering the window that follows `events`, and at each step in it.
pub fn shown_in_window<'a>(trace: &'a Trace, events: u64, id: VariableId, path: &str) -> Vec<&'a Reading> {
    let mut shown = Vec::new();
    for step in trace.stops_of(StopKind::Statement).take_while(|step| step.events <= events) {
        let Some(frame) = step.frames.first() else { continue };
        let Some(variable) = frame.variables.iter().find(|variable| frame.id(variable) == id) else { continue };
        if step.events < events {
            shown.clear();
        }
        shown.push(variable.reading(path));
    }
    shown
}
