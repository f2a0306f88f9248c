//! The figures of a benchmark run, and their tables.

use crate::table::markdown;

/// How a figure's two values are set against each other.
#[derive(Clone, Copy)]
pub enum Comparison {
    /// The first over the second.
    Ratio,
    /// The second over the first.
    Speedup,
    /// The first less the second.
    Points,
}

#[derive(Clone, Copy)]
pub struct Figure {
    pub name: &'static str,
    pub decimals: usize,
    pub comparison: Comparison,
}

/// One figure for one program.
pub struct Entry {
    figure: Figure,
    values: [f64; 2],
    compared: f64,
}

impl Figure {
    pub const fn ratio(name: &'static str, decimals: usize) -> Self {
        Self { name, decimals, comparison: Comparison::Ratio }
    }

    pub const fn speedup(name: &'static str) -> Self {
        Self { name, decimals: 3, comparison: Comparison::Speedup }
    }

    pub const fn percentage(name: &'static str) -> Self {
        Self { name, decimals: 1, comparison: Comparison::Points }
    }

    pub fn of(self, values @ [first, second]: [f64; 2]) -> Entry {
        let compared = match self.comparison {
            Comparison::Ratio => first / second,
            Comparison::Speedup => second / first,
            Comparison::Points => first - second,
        };
        self.compared_as(values, compared)
    }

    /// For a comparison that was measured in its own right.
    pub fn compared_as(self, values: [f64; 2], compared: f64) -> Entry {
        Entry { figure: self, values, compared }
    }
}

impl Comparison {
    fn mean(self, values: &[f64]) -> f64 {
        let count = values.len() as f64;
        match self {
            Self::Ratio | Self::Speedup => (values.iter().map(|value| value.ln()).sum::<f64>() / count).exp(),
            Self::Points => values.iter().sum::<f64>() / count,
        }
    }

    fn show(self, value: f64) -> String {
        match self {
            _ if !value.is_finite() => "n/a".into(),
            Self::Ratio => format!("{value:.3}x"),
            Self::Speedup => format!("{value:.2}x as fast"),
            Self::Points => format!("{value:+.1} points"),
        }
    }
}

/// A row for each figure, a column for each program, and the mean of the comparisons.
pub fn table(title: &str, programs: &[(&str, Vec<Entry>)]) -> String {
    let header = [title].into_iter().chain(programs.iter().map(|&(name, _)| name)).chain(["mean"]);
    let mut rows = vec![header.map(String::from).collect::<Vec<_>>()];
    for Entry { figure, .. } in programs.iter().flat_map(|(_, entries)| entries) {
        let Figure { name, decimals, comparison } = *figure;
        if rows.iter().any(|row| row[0] == name) {
            continue;
        }
        let entries: Vec<_> =
            programs.iter().map(|(_, entries)| entries.iter().find(|entry| entry.figure.name == name)).collect();
        let cell = |Entry { values: [first, second], compared, .. }: &Entry| {
            format!("{first:.decimals$} / {second:.decimals$} ({})", comparison.show(*compared))
        };
        let comparisons: Vec<_> = entries.iter().flatten().map(|entry| entry.compared).collect();
        let cells = entries.iter().map(|entry| entry.map(cell).unwrap_or_default());
        rows.push(
            [name.to_owned()]
                .into_iter()
                .chain(cells)
                .chain([comparison.show(comparison.mean(&comparisons))])
                .collect(),
        );
    }
    markdown(&rows)
}
