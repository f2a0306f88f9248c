//! Finds the variables that have assignments, and cuts them into cells.

use hashbrown::{HashMap, HashSet};
use limpid_ir::expression::Fragment;
use limpid_ir::{DebugRecord, RecordKind};
use limpid_machine::debug::Variable;

use super::{Cell, Link, Subject, Tracker};

/// A variable with more cells than this is taken as one, which keeps the cost linear.
const MOST_CELLS: usize = 64;

impl Tracker<'_> {
    pub(super) fn find_subjects(&mut self) {
        let records = &self.function.records;
        let variable_of = |record| Variable::of(&self.module.metadata, record);
        let mut numbers = HashMap::new();
        let mut assigned_nodes = HashSet::new();
        for (index, record) in records.iter().enumerate() {
            let ((RecordKind::Assign { id, .. }, _) | (RecordKind::Stored, id)) = (record.kind, record.subject) else {
                continue;
            };
            let number = self.links.len() as u32;
            let link = self.links.entry(id).or_insert_with(|| Link { number, ..Link::default() });
            if record.kind == RecordKind::Stored {
                link.has_store = true;
            } else {
                link.assignments.push(index);
                assigned_nodes.insert(record.subject);
                let number = numbers.len();
                numbers.entry(variable_of(record)).or_insert(number);
            }
        }
        self.subjects.resize_with(numbers.len(), Subject::default);
        for (index, record) in records.iter().enumerate() {
            let is_candidate = matches!(record.kind, RecordKind::Value | RecordKind::Assign { .. })
                && assigned_nodes.contains(&record.subject);
            let subject = is_candidate.then(|| numbers.get(&variable_of(record)).copied()).flatten();
            subject.into_iter().for_each(|subject| self.subjects[subject].records.push(index));
            self.subject_of.push(subject);
        }
    }

    pub(super) fn cut_into_cells(&mut self, subject: usize) {
        let indices = std::mem::take(&mut self.subjects[subject].records);
        let records = || indices.iter().map(|&index| &self.function.records[index]);
        let variable = self.module.metadata.node(self.function.records[indices[0]].subject);
        let whole = Fragment { offset: 0, size: variable.variable_bits().unwrap_or(u32::MAX) };
        let fragments: Vec<Fragment> = records().map(|record| record.fragment.unwrap_or(whole)).collect();
        let mut edges: Vec<u32> = fragments.iter().flat_map(|bits| [bits.offset, bits.end()]).collect();
        edges.sort_unstable();
        edges.dedup();
        if edges.len() > MOST_CELLS {
            edges = vec![edges[0], edges[edges.len() - 1]];
        }
        let (first, mut is_regular) = (self.cells.len(), indices.iter().all(|&index| self.follows_store(index)));
        for bits in edges.windows(2).map(|pair| Fragment { offset: pair[0], size: pair[1] - pair[0] }) {
            let overlapping = || records().zip(&fragments).filter(|(_, fragment)| fragment.overlaps(bits));
            let Some((template, _)) = overlapping().next() else { continue };
            // Each assignment says where the variable's first bit would be. They must agree.
            let origin = |(record, fragment): (&DebugRecord, &Fragment)| {
                self.home_of(record).map(|(base, offset)| (base, i128::from(offset) * 8 - i128::from(fragment.offset)))
            };
            let home = overlapping()
                .find_map(origin)
                .filter(|&first| overlapping().filter_map(origin).all(|other| other == first));
            let start =
                home.map(|(base, origin)| (base, origin + i128::from(bits.offset))).filter(|start| start.1 % 8 == 0);
            let home = start.and_then(|(base, start)| Some((base, u64::try_from(start / 8).ok()?)));
            let is_lost = |(record, _): (&DebugRecord, _)| matches!(record.kind, RecordKind::Assign { id, .. } if !self.links[&id].has_store || self.home_of(record).is_none());
            let has_lost_store = overlapping().any(is_lost);
            is_regular &= home.is_some() && !has_lost_store;
            let fragment = (edges.len() > 2 || template.fragment.is_some() && bits != whole).then_some(bits);
            self.cells.push(Cell {
                template: DebugRecord { kind: RecordKind::Value, fragment, ..*template },
                bits,
                home,
                has_lost_store,
            });
        }
        for cell in (first..self.cells.len()).filter(|_| !is_regular) {
            self.cells[cell].home.into_iter().for_each(|(base, _)| self.cells_in.entry(base).or_default().push(cell));
        }
        self.subjects[subject] =
            Subject { records: indices, whole: Some(whole), cells: first..self.cells.len(), is_declared: is_regular };
    }
}
