//! The forms for a terminal. They are written with colours, which the stream removes where they are not wanted.

use std::fmt::{self, Display, Formatter};

use anstream::adapter::strip_str;
use clap::builder::styling::{AnsiColor, Style};
use limpid::explain::{Cause, Explanation, Gap, Keeping};
use limpid::locations::Kind;

use super::names::{FunctionName, printable, shortened};
use super::report::{Lane, Span, Totals, kind_name, lanes, opening, wording, worst_first};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const LOST: Style = AnsiColor::Red.on_default();
const HELP: Style = AnsiColor::Green.on_default();

const MOST_FUNCTIONS: usize = 20;
/// Of a longer chain of inlined calls, only the ends are told.
const MOST_CALLS: usize = 3;

fn style_of(kind: Kind) -> Style {
    let color = match kind {
        Kind::Register => AnsiColor::Blue,
        Kind::Slot | Kind::Memory => AnsiColor::Green,
        Kind::Constant => AnsiColor::Yellow,
        Kind::EntryValue => AnsiColor::Magenta,
        Kind::Recipe => AnsiColor::Cyan,
        _ => return Style::new(),
    };
    color.on_default()
}

fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn name_of(explanation: &Explanation) -> String {
    printable(&FunctionName::new(&explanation.function.symbol, &explanation.function.name).brief())
}

fn width_of(cell: &str) -> usize {
    strip_str(cell).map(|part| part.chars().count()).sum()
}

/// Writes rows in columns, of which the first `numbers` are aligned to the right.
fn write_table<const N: usize>(out: &mut Formatter, numbers: usize, rows: &[[String; N]]) -> fmt::Result {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| width_of(&row[column])).max().unwrap_or(0));
    for row in rows {
        let cells = row.iter().zip(widths).enumerate().map(|(column, (cell, width))| {
            let padding = " ".repeat(width - width_of(cell));
            if column < numbers { format!("  {padding}{cell}") } else { format!("  {cell}{padding}") }
        });
        writeln!(out, "{}", cells.collect::<String>().trim_end())?;
    }
    Ok(())
}

/// The module's lost bytes by cause, and its worst functions.
pub fn summary(input: &str, explanations: &[Explanation], is_keeping: bool) -> impl Display {
    fmt::from_fn(move |out| {
        let totals = Totals::of(explanations.iter().flat_map(lanes));
        let counts = [count(explanations.len(), "function"), count(totals.variables, "variable")].join(", ");
        let share = paint(BOLD, format!("{}%", totals.percent()));
        writeln!(out, "{}: {counts}, {share} of {} bytes of scope covered", printable(input), totals.scope)?;
        if totals.lost_bytes() == 0 {
            return Ok(());
        }
        let closes = if is_keeping { String::new() } else { paint(DIM, "--keep-variables would close") };
        let mut rows = vec![[paint(DIM, "lost"), paint(DIM, "share"), paint(DIM, "cause"), closes]];
        rows.extend(totals.causes().into_iter().map(|(cause, loss)| {
            let share = format!("{:.1}%", 100.0 * loss.bytes as f64 / totals.lost_bytes() as f64);
            let closable = if loss.closable == 0 { String::new() } else { paint(HELP, loss.closable) };
            [loss.bytes.to_string(), share, wording(cause).title.to_owned(), closable]
        }));
        writeln!(out)?;
        write_table(out, 2, &rows)?;

        let mut ranked = worst_first(explanations);
        ranked.retain(|(_, totals)| totals.lost_bytes() != 0);
        let mut rows = vec![["lost", "covered", "main cause", "function"].map(|word| paint(DIM, word))];
        rows.extend(ranked.iter().take(MOST_FUNCTIONS).map(|(explanation, totals)| {
            let cause = wording(totals.causes()[0].0).title.to_owned();
            [
                totals.lost_bytes().to_string(),
                format!("{}%", totals.percent()),
                cause,
                paint(BOLD, name_of(explanation)),
            ]
        }));
        writeln!(out)?;
        write_table(out, 2, &rows)?;
        if ranked.len() > MOST_FUNCTIONS {
            writeln!(out, "  and {} more with gaps", ranked.len() - MOST_FUNCTIONS)?;
        }
        writeln!(out, "\n{}", paint(DIM, "Add --function NAME for its variables, or --html OUT for a page."))
    })
}

/// Each variable's ranges and gaps.
pub fn details(explanations: &[Explanation], is_keeping: bool) -> impl Display {
    fmt::from_fn(move |out| {
        for (index, explanation) in explanations.iter().enumerate() {
            let (totals, separator) = (Totals::of(lanes(explanation)), if index == 0 { "" } else { "\n" });
            let place = opening(explanation).map(|(file, line)| format!(" at {}:{line}", printable(file)));
            write!(out, "{separator}{}{}: ", paint(BOLD, name_of(explanation)), place.unwrap_or_default())?;
            write!(out, "{} bytes of code, {}", explanation.function.size, count(totals.variables, "variable"))?;
            writeln!(out, ", {}% covered", totals.percent())?;
            lanes(explanation).try_for_each(|lane| write_variable(out, lane, is_keeping))?;
        }
        Ok(())
    })
}

fn write_variable(out: &mut Formatter, lane: Lane, is_keeping: bool) -> fmt::Result {
    let variable = lane.variable;
    let name = if variable.name.is_empty() { "(unnamed)".to_owned() } else { printable(&variable.name) };
    let role = if variable.is_parameter { "parameter, " } else { "" };
    let calls =
        variable.inlined.iter().rev().map(|call| format!(", in {} at line {}", shortened(&call.callee), call.line));
    let mut calls: Vec<String> = calls.collect();
    if calls.len() > MOST_CALLS {
        calls.splice(1..calls.len() - 1, [format!(", through {} more", calls.len() - 2)]);
    }
    let origin = printable(&format!("({role}line {}{})", variable.line, calls.concat()));
    writeln!(out, "\n{} {} {}%", paint(BOLD, name), paint(DIM, origin), Totals::of([lane]).percent())?;
    let rows = lane.spans().into_iter().map(|span| {
        let addresses = span.addresses();
        let lines = match lane.lines(addresses)[..] {
            [] => "no line".to_owned(),
            [only] => format!("line {only}"),
            [first, .., last] => format!("lines {first}-{last}"),
        };
        let (kind, text) = match span {
            Span::Located(each) => (paint(style_of(each.kind), kind_name(each.kind)), printable(&each.place)),
            Span::Missing(gap) => (paint(LOST.bold(), "missing"), describe_gap(lane, gap, is_keeping)),
        };
        [paint(DIM, format!("{:#x}..{:#x}", addresses.start, addresses.end)), lines, kind, text]
    });
    write_table(out, 0, &rows.collect::<Vec<_>>())
}

fn describe_gap(lane: Lane, gap: &Gap, is_keeping: bool) -> String {
    let words = wording(gap.cause);
    let cause = lane.culprit(gap).map_or(words.title.to_owned(), |culprit| {
        let is_instruction = matches!(gap.cause, Cause::Overwritten | Cause::Clobbered);
        let text = is_instruction.then(|| format!(" `{}` at", printable(&culprit.instruction.text)));
        let line = culprit.line.map(|(_, line)| format!(", line {line}"));
        let address = culprit.instruction.address;
        format!("{}{} {address:#x}{}", words.lead, text.unwrap_or_default(), line.unwrap_or_default())
    });
    let advice = match gap.keeping {
        _ if is_keeping => return paint(LOST, cause),
        Keeping::Closes => paint(HELP, "(--keep-variables would close it)"),
        Keeping::Narrows => paint(HELP, "(--keep-variables would narrow it)"),
        _ => paint(DIM, "(--keep-variables would not help)"),
    };
    format!("{} {advice}", paint(LOST, cause))
}
