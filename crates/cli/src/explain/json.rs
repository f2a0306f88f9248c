//! The JSON form, which `docs/debugging.md` describes. Within one version, fields and names are only ever added.

use std::collections::BTreeMap;
use std::io::{self, Write};

use limpid::explain::Explanation;
use serde::Serialize;

use super::names::FunctionName;
use super::report::{Lane, Span, Totals, keeping_name, kind_name, lanes, opening, wording, worst_first};

const VERSION: u32 = 1;

#[derive(Serialize)]
struct Report<'a> {
    version: u32,
    #[serde(flatten)]
    coverage: Coverage,
    functions: Vec<Function<'a>>,
}

#[derive(Serialize)]
struct Coverage {
    scope_bytes: u64,
    covered_bytes: u64,
    lost_bytes: BTreeMap<&'static str, u64>,
}

#[derive(Serialize)]
struct Function<'a> {
    symbol: &'a str,
    name: String,
    file: Option<&'a str>,
    line: Option<u32>,
    size: u32,
    #[serde(flatten)]
    coverage: Coverage,
    variables: Vec<Variable<'a>>,
}

#[derive(Serialize)]
struct Variable<'a> {
    name: &'a str,
    line: u32,
    parameter: bool,
    inlined: Vec<InlinedCall<'a>>,
    #[serde(flatten)]
    coverage: Coverage,
    ranges: Vec<Range<'a>>,
}

#[derive(Serialize)]
struct InlinedCall<'a> {
    callee: &'a str,
    line: u32,
}

#[derive(Serialize)]
struct Range<'a> {
    start: u32,
    end: u32,
    lines: Vec<u32>,
    kind: &'static str,
    #[serde(flatten)]
    contents: Contents<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Contents<'a> {
    Place { place: &'a str },
    Gap { cause: &'static str, culprit: Option<Culprit<'a>>, keep_variables: &'static str },
}

#[derive(Serialize)]
struct Culprit<'a> {
    address: u32,
    instruction: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
}

impl From<Totals> for Coverage {
    fn from(totals: Totals) -> Coverage {
        let lost_bytes = totals.lost.iter().map(|(&cause, loss)| (wording(cause).name, loss.bytes)).collect();
        Coverage { scope_bytes: totals.scope, covered_bytes: totals.covered, lost_bytes }
    }
}

pub fn write(mut out: impl Write, explanations: &[Explanation]) -> io::Result<()> {
    let functions = worst_first(explanations).into_iter().map(|(explanation, totals)| Function {
        symbol: &explanation.function.symbol,
        name: FunctionName::new(&explanation.function.symbol, &explanation.function.name).full,
        file: opening(explanation).map(|(file, _)| file),
        line: opening(explanation).map(|(_, line)| line),
        size: explanation.function.size,
        coverage: totals.into(),
        variables: lanes(explanation).map(variable).collect(),
    });
    let coverage = Totals::of(explanations.iter().flat_map(lanes)).into();
    let report = Report { version: VERSION, coverage, functions: functions.collect() };
    serde_json::to_writer(&mut out, &report)?;
    writeln!(out)?;
    out.flush()
}

fn variable(lane: Lane<'_>) -> Variable<'_> {
    let variable = lane.variable;
    Variable {
        name: &variable.name,
        line: variable.line,
        parameter: variable.is_parameter,
        inlined: variable.inlined.iter().map(|call| InlinedCall { callee: &call.callee, line: call.line }).collect(),
        coverage: Totals::of([lane]).into(),
        ranges: lane.spans().into_iter().map(|span| range(lane, span)).collect(),
    }
}

fn range<'a>(lane: Lane<'a>, span: Span<'a>) -> Range<'a> {
    let (kind, contents) = match span {
        Span::Located(location) => (kind_name(location.kind), Contents::Place { place: &location.place }),
        Span::Missing(gap) => {
            let culprit = lane.culprit(gap).map(|culprit| {
                let (instruction, (file, line)) = (culprit.instruction, culprit.line.unzip());
                Culprit { address: instruction.address, instruction: &instruction.text, file, line }
            });
            (
                "gap",
                Contents::Gap { cause: wording(gap.cause).name, culprit, keep_variables: keeping_name(gap.keeping) },
            )
        }
    };
    let addresses = span.addresses();
    Range { start: addresses.start, end: addresses.end, lines: lane.lines(addresses), kind, contents }
}
