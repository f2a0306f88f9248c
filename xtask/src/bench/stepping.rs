//! What it is like to step through a program: where breakpoints can go, and which steps mislead.
//!
//! A step leads from one statement of the line table to the next that the same call reaches. An unoptimised build
//! that runs the same workload says which lines ran, and which steps back are the source's own.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result};
use object::{Object, ObjectSection};

use super::plugin::Plugin;
use crate::elf::{Elf, LineRow, Symbol};
use crate::toolchain::Target;

/// A file's name and a line in it.
type Line = (String, u64);

pub struct Stepping {
    pub breakpoint_lines: usize,
    /// Distinct steps to an earlier line of the same function, which the source does not make.
    pub backward_steps: Vec<(Line, Line)>,
    /// Distinct steps to a line that the unoptimised build did not run.
    pub false_steps: Vec<(Option<Line>, Line)>,
}

impl Stepping {
    /// The misleading steps, one on each line.
    pub fn listing(&self) -> String {
        let backward =
            self.backward_steps.iter().map(|(from, to)| format!("{}:{} goes back to {}\n", from.0, from.1, to.1));
        let untrue = self.false_steps.iter().map(|(_, to)| format!("{}:{} did not run\n", to.0, to.1));
        let mut lines: Vec<String> = backward.chain(untrue).collect();
        lines.sort();
        lines.concat()
    }
}

/// One run of a program, in terms of source lines.
pub struct Walk {
    /// Each line that has a row, with the address of a function that holds it.
    lines: HashMap<Line, u64>,
    /// For each line that was reached, the lines that came just before. A call's first line has none.
    steps: HashSet<(Option<Line>, Line)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rows {
    All,
    Statements,
}

/// Every place in `function` where a return instruction would start, if an instruction starts there.
fn returns(target: Target, elf: &Elf, function: &Symbol) -> Result<Vec<u64>> {
    let encoding: &[u8] = match target {
        Target::X86_64 => &[0xc3],
        Target::AArch64 => &[0xc0, 0x03, 0x5f, 0xd6],
    };
    let (file, start, end) = (elf.parse()?, function.addresses.start, function.addresses.end);
    let code = file.sections().find_map(|section| section.data_range(start, end - start).ok()?);
    let words = code.context("a function lies in no section")?.chunks(encoding.len());
    Ok((start..).step_by(encoding.len()).zip(words).filter(|&(_, word)| word == encoding).map(|(at, _)| at).collect())
}

impl Walk {
    pub fn take(plugin: &Plugin, target: Target, executable: &Path, argument: &str, rows: Rows) -> Result<Self> {
        let elf = Elf::open(executable)?;
        let table = elf.line_rows()?;
        let counts = |row: &&LineRow| row.line != 0 && (row.is_statement || rows == Rows::All);
        let (mut lines, mut lines_at) = (HashMap::new(), HashMap::<u64, Vec<Line>>::new());
        // At one address, the entry comes before a statement and a statement before the return.
        let mut marks = BTreeSet::new();
        for function in elf.symbols()?.iter().filter(|symbol| symbol.is_function && !symbol.rows(&table).is_empty()) {
            let start = function.addresses.start;
            marks.insert((start, 0, start, 'e'));
            for row in function.rows(&table).iter().filter(counts) {
                marks.insert((row.address, 1, start, 's'));
                lines.insert((row.file.clone(), row.line), start);
                lines_at.entry(row.address).or_default().push((row.file.clone(), row.line));
            }
            marks.extend(returns(target, &elf, function)?.into_iter().map(|address| (address, 2, start, 'r')));
        }
        let marks: String =
            marks.iter().map(|(address, _, function, kind)| format!("{address} {function} {kind}\n")).collect();

        let mut steps = HashSet::new();
        for pair in plugin.run(target, executable, argument, &marks)?.lines() {
            let (from, to) = pair.split_once(' ').context("the plugin wrote a broken line")?;
            // Several rows at one address are passed in their order.
            let mut previous = lines_at.get(&from.parse()?).and_then(|lines| lines.last()).cloned();
            for line in &lines_at[&to.parse()?] {
                let from = previous.replace(line.clone());
                if from.as_ref() != Some(line) {
                    steps.insert((from, line.clone()));
                }
            }
        }
        Ok(Self { lines, steps })
    }

    /// Judges this walk through statements by the `source`, which is a walk through all rows of unoptimised code.
    pub fn beside(&self, source: &Self) -> Stepping {
        let mut successors = HashMap::<&Line, Vec<&Line>>::new();
        for (from, to) in &source.steps {
            from.iter().for_each(|from| successors.entry(from).or_default().push(to));
        }
        // The source may get there by way of lines at which this build cannot stop.
        let source_leads = |from: &Line, to: &Line| {
            let (mut pending, mut seen) = (vec![from], HashSet::new());
            while let Some(line) = pending.pop() {
                let next = successors.get(line).map_or(&[][..], Vec::as_slice);
                if next.contains(&to) {
                    return true;
                }
                pending.extend(next.iter().filter(|&&line| !self.lines.contains_key(line) && seen.insert(line)));
            }
            false
        };
        let is_backward = |from: &Line, to: &Line| {
            let same_function = source.lines.contains_key(to) && source.lines.get(to) == source.lines.get(from);
            same_function && to.0 == from.0 && to.1 < from.1 && !source_leads(from, to)
        };
        let ran: HashSet<_> = source.steps.iter().map(|(_, to)| to).collect();
        Stepping {
            breakpoint_lines: self.lines.len(),
            backward_steps: self
                .steps
                .iter()
                .filter_map(|(from, to)| Some((from.clone()?, to.clone())))
                .filter(|(from, to)| is_backward(from, to))
                .collect(),
            false_steps: self
                .steps
                .iter()
                .filter(|(_, to)| source.lines.contains_key(to) && !ran.contains(to))
                .cloned()
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn walk(lines: &[u64], path: &[u64]) -> Walk {
        let line = |number: u64| ("a.c".to_owned(), number);
        let steps = path.windows(2).map(|pair| (Some(line(pair[0])), line(pair[1]))).chain([(None, line(path[0]))]);
        Walk { lines: lines.iter().map(|&number| (line(number), 0)).collect(), steps: steps.collect() }
    }

    #[test]
    fn loops_are_not_backward_steps_but_reordered_lines_are() {
        let source = walk(&[1, 2, 3, 4, 5, 6], &[1, 2, 3, 4, 2, 3, 4, 2, 6]);
        let rotated = walk(&[1, 3, 4, 6], &[1, 3, 4, 3, 4, 6]).beside(&source);
        assert_eq!((rotated.breakpoint_lines, &*rotated.listing()), (4, ""));
        let shuffled = walk(&[1, 2, 3, 4, 5, 6], &[2, 1, 5, 3, 4, 6]).beside(&source);
        assert_eq!(shuffled.listing(), "a.c:2 goes back to 1\na.c:5 did not run\na.c:5 goes back to 3\n");
    }
}
