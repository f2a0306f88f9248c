//! The page: one file that holds its own styles, script, data and excerpts of the source.
//!
//! Nothing from the input is ever written as markup. It all goes into JSON with every `<` escaped, and the script
//! puts it on the page only as text. That JSON is private to `page.js`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use limpid::explain::{Explanation, SourceFile};
use serde_json::{Value, json};

use super::names::{FunctionName, printable, shortened};
use super::report::{Lane, Span, Totals, keeping_name, kind_name, lanes, wording, worst_first};

/// How many lines are shown on each side of one that has code.
const CONTEXT_LINES: u32 = 24;

/// The files of all functions, and the lines of each that the page needs.
#[derive(Default)]
struct Files<'a> {
    numbers: HashMap<(&'a str, &'a str), usize>,
    used: Vec<(&'a SourceFile, BTreeSet<u32>)>,
}

pub fn render(input: &str, explanations: &[Explanation], is_keeping: bool) -> String {
    let (mut files, mut index, mut data) = (Files::default(), Vec::new(), String::new());
    // Each function has its own element, so that only the one on show is parsed.
    for (explanation, totals) in worst_first(explanations) {
        let name = FunctionName::new(&explanation.function.symbol, &explanation.function.name).brief();
        index.push(json!({ "name": printable(&name), "percent": totals.percent() }));
        data += &embed("function", &function(explanation, &totals, &mut files));
    }
    let totals = Totals::of(explanations.iter().flat_map(lanes));
    let causes: BTreeMap<_, _> = totals.lost.keys().map(|&cause| (wording(cause).name, wording(cause))).collect();
    let files: Vec<Value> = files.used.iter().map(|(file, lines)| excerpt(file, lines)).collect();
    let input = printable(input);
    let module =
        json!({ "input": input, "isKeeping": is_keeping, "functions": index, "causes": causes, "files": files });
    data += &embed("module", &module);
    let (style, script) = (include_str!("page.css"), include_str!("page.js"));
    format!(include_str!("page.html"), style = style, data = data, script = script)
}

fn embed(class: &str, value: &Value) -> String {
    let text = value.to_string().replace('<', "\\u003c");
    format!("<script type=\"application/json\" class=\"{class}\">{text}</script>\n")
}

fn function<'a>(explanation: &'a Explanation, totals: &Totals, files: &mut Files<'a>) -> Value {
    let numbers: Vec<usize> = explanation.files.iter().map(|file| files.number(file)).collect();
    let instructions = explanation.instructions.iter().map(|instruction| {
        let sources = instruction.sources.iter().map(|source| (numbers[source.file], source.line));
        files.note(sources.clone());
        json!([instruction.address, printable(&instruction.text), sources.collect::<Vec<_>>()])
    });
    json!({
        "size": explanation.function.size,
        "lost": totals.causes().iter().map(|(cause, loss)| (wording(*cause).name, loss.bytes)).collect::<Vec<_>>(),
        "instructions": instructions.collect::<Vec<_>>(),
        "variables": lanes(explanation).map(variable).collect::<Vec<_>>(),
    })
}

fn variable(lane: Lane) -> Value {
    let spans = lane.spans().into_iter().map(|span| match span {
        Span::Located(each) => {
            json!([each.addresses.start, each.addresses.end, kind_name(each.kind), printable(&each.place)])
        }
        Span::Missing(gap) => {
            let (cause, keeping) = (wording(gap.cause).name, keeping_name(gap.keeping));
            json!([gap.addresses.start, gap.addresses.end, "gap", cause, gap.culprit, keeping])
        }
    });
    let variable = lane.variable;
    let calls = variable.inlined.iter().map(|call| (printable(&shortened(&call.callee)), call.line));
    json!({
        "name": printable(&variable.name),
        "line": variable.line,
        "isParameter": variable.is_parameter,
        "inlined": calls.collect::<Vec<_>>(),
        "percent": Totals::of([lane]).percent(),
        "spans": spans.collect::<Vec<_>>(),
    })
}

impl<'a> Files<'a> {
    fn number(&mut self, file: &'a SourceFile) -> usize {
        *self.numbers.entry((&file.directory, &file.name)).or_insert_with(|| {
            self.used.push((file, BTreeSet::new()));
            self.used.len() - 1
        })
    }

    fn note(&mut self, sources: impl Iterator<Item = (usize, u32)>) {
        sources.filter(|&(_, line)| line != 0).for_each(|(file, line)| _ = self.used[file].1.insert(line));
    }
}

/// Looks where the front end ran, and then from the current folder, for a tree that has moved since.
fn read_source(file: &SourceFile) -> Option<String> {
    let paths = [Path::new(&file.directory).join(&file.name), file.name.clone().into()];
    // A device or a pipe might never end.
    let bytes = paths.iter().filter(|path| path.is_file()).find_map(|path| std::fs::read(path).ok())?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

/// The lines around those in `used`. Where the file cannot be read, there are only those, and without text.
fn excerpt(file: &SourceFile, used: &BTreeSet<u32>) -> Value {
    let text = file.text.clone().or_else(|| read_source(file));
    let mut lines: BTreeMap<u32, &str> = used.iter().map(|&line| (line, "")).collect();
    let is_near_code = |&(number, _): &(u32, &str)| {
        used.range(number.saturating_sub(CONTEXT_LINES)..=number.saturating_add(CONTEXT_LINES)).next().is_some()
    };
    lines.extend((1..).zip(text.iter().flat_map(|text| text.lines())).filter(is_near_code));
    json!({ "name": printable(&file.name), "isFound": text.is_some(), "lines": lines.into_iter().collect::<Vec<_>>() })
}
