//! Compares the JSON of `limpid explain` with an object's DWARF, variable by variable and range by range.

use std::collections::{HashMap, HashSet};
use std::ops::{AddAssign, Range};

use anyhow::{Context, Result, bail, ensure};
use regex_lite::Regex;
use serde::Deserialize;

use super::dwarf::{self, DebugInfo, Identity};
use super::places::Spelled;
use crate::toolchain::Target;

#[derive(Deserialize)]
struct Report {
    functions: Vec<Function>,
}

#[derive(Deserialize)]
struct Function {
    symbol: String,
    variables: Vec<Variable>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    line: u64,
    parameter: bool,
    inlined: Vec<InlinedCall>,
    scope_bytes: u64,
    covered_bytes: u64,
    ranges: Vec<Span>,
}

#[derive(Deserialize)]
struct InlinedCall {
    callee: String,
    line: u64,
}

#[derive(Deserialize)]
struct Span {
    start: u64,
    end: u64,
    kind: String,
    /// A gap has none.
    place: Option<String>,
}

/// How much has been compared.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub variables: usize,
    pub locations: usize,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.variables += other.variables;
        self.locations += other.locations;
    }
}

/// The names and lines of a module's static variables, which can look like local ones in DWARF and are not explained.
pub fn statics(ir: &str) -> Result<HashSet<(String, u64)>> {
    let pattern = Regex::new(r#"^(?:name: "([^"]*)")?.*?, line: (\d+)"#)?;
    let nodes = ir.split("!DIGlobalVariable(").skip(1).filter_map(|rest| pattern.captures(rest.lines().next()?));
    nodes.map(|node| Ok((node.get(1).map_or("", |name| name.as_str()).to_owned(), node[2].parse()?))).collect()
}

pub fn compare(json: &str, statics: &HashSet<(String, u64)>, mut object: DebugInfo, target: Target) -> Result<Counts> {
    let mut counts = Counts::default();
    let is_local = |each: &&dwarf::Variable| !statics.contains(&(each.identity.name.clone(), each.identity.line));
    for function in serde_json::from_str::<Report>(json)?.functions {
        let symbol = &function.symbol;
        let address = object.symbols.get(symbol).with_context(|| format!("the object does not define {symbol}"))?;
        // Unnamed parameters, and two inlined calls on one line, can have the same identity.
        let mut written = HashMap::<Identity, Vec<dwarf::Variable>>::new();
        for variable in object.variables.remove(address).unwrap_or_default() {
            written.entry(variable.identity.clone()).or_default().push(variable);
        }
        for variable in &function.variables {
            let (identity, mut failure) = (variable.identity(), None);
            let candidates = written.entry(identity.clone()).or_default();
            let agrees = |candidate: &dwarf::Variable| {
                variable.compare(candidate, &object.symbols, target).map_err(|error| failure = Some(error)).is_ok()
            };
            let Some(index) = candidates.iter().position(agrees) else {
                let failure = failure.map_or("it is not in the object".to_owned(), |error| format!("{error:#}"));
                bail!("in {symbol}, {identity:?}: {failure}");
            };
            counts += Counts { variables: 1, locations: candidates.swap_remove(index).locations.len() };
        }
        if let Some(left) = written.values().flatten().find(is_local) {
            bail!("in {symbol}, {:?} is not explained", left.identity);
        }
    }
    match object.variables.values().flatten().find(is_local) {
        Some(left) => bail!("the function of {:?} is not explained", left.identity),
        None => Ok(counts),
    }
}

impl Variable {
    fn identity(&self) -> Identity {
        let parts = self.ranges.chunk_by(|before, after| before.end == after.start);
        Identity {
            name: self.name.clone(),
            line: self.line,
            is_parameter: self.parameter,
            inlined: self.inlined.iter().map(|call| (call.callee.clone(), call.line)).collect(),
            scope: parts.map(|part| part[0].start..part[part.len() - 1].end).collect(),
        }
    }

    fn compare(&self, written: &dwarf::Variable, symbols: &HashMap<String, u64>, target: Target) -> Result<()> {
        let located: Vec<_> = self.ranges.iter().filter_map(|span| Some((span, span.place.as_deref()?))).collect();
        let told: Vec<Range<u64>> = located.iter().map(|(span, _)| span.start..span.end).collect();
        let ranges: Vec<Range<u64>> = written.locations.iter().map(|(range, _)| range.clone()).collect();
        ensure!(told == ranges, "it is said to be at {told:?}, and the object has {ranges:?}");
        let bytes = |ranges: &[Range<u64>]| ranges.iter().map(|range| range.end - range.start).sum::<u64>();
        let totals = (bytes(&written.identity.scope), bytes(&ranges));
        ensure!((self.scope_bytes, self.covered_bytes) == totals, "its scope and coverage are {totals:?}");
        located.iter().zip(&written.locations).try_for_each(|(&(span, place), (range, description))| {
            let spelled = Spelled { target, symbols, kind: &span.kind, place };
            spelled.compare(description, written.bytes).with_context(|| format!("{} `{place}` at {range:?}", span.kind))
        })
    }
}
