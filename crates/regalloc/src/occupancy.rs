//! The registers that are planned at each point, and over spans of points.

use limpid_machine::RegisterSet;

use crate::liveness::Span;

const CHUNK: usize = 64;

#[derive(Default)]
pub struct Occupancy {
    /// A set for each point; then the union of each chunk of those; and so on.
    levels: [Vec<RegisterSet>; 3],
}

impl Occupancy {
    pub fn reset(&mut self, mut count: usize) {
        for level in &mut self.levels {
            level.clear();
            level.resize(count, RegisterSet::EMPTY);
            count = count.div_ceil(CHUNK);
        }
    }

    /// The registers that are planned anywhere in `span`.
    #[inline]
    pub fn during(&self, span: Span) -> RegisterSet {
        let union = |sets: &[RegisterSet]| sets.iter().fold(RegisterSet::EMPTY, |all, &set| all | set);
        let mut end = self.levels[0].len().min(span.end as usize);
        let (mut start, mut busy) = (end.min(span.start as usize), RegisterSet::EMPTY);
        let [lower @ .., top] = &self.levels;
        for level in lower {
            let (first_whole, last_whole) = (start.div_ceil(CHUNK), end / CHUNK);
            if first_whole >= last_whole {
                return busy | union(&level[start..end]);
            }
            busy |= union(&level[start..first_whole * CHUNK]) | union(&level[last_whole * CHUNK..end]);
            (start, end) = (first_whole, last_whole);
        }
        busy | union(&top[start..end])
    }

    #[inline]
    pub fn fill(&mut self, span: Span, registers: RegisterSet) {
        let (mut start, mut end) = (span.start as usize, span.end as usize);
        for level in &mut self.levels {
            level[start..end].iter_mut().for_each(|set| *set |= registers);
            (start, end) = (start / CHUNK, end.div_ceil(CHUNK));
        }
    }
}

#[cfg(test)]
mod tests {
    use limpid_machine::MCRegister;

    use super::*;

    #[test]
    fn a_span_sees_exactly_the_spans_that_it_meets() {
        let edges = [0, 1, 63, 64, 65, 200, 4095, 4096, 4097, 8192, 12_300, 20_000];
        let spans = || edges.into_iter().flat_map(|start| edges.map(|end| Span { start, end }));
        let mut occupancy = Occupancy::default();
        for filled in spans().filter(|span| span.start < span.end) {
            occupancy.reset(20_000);
            occupancy.fill(filled, MCRegister::general(3).into());
            for asked in spans().filter(|span| span.start < span.end) {
                let meets = asked.start < filled.end && filled.start < asked.end;
                assert_eq!(occupancy.during(asked).contains(MCRegister::general(3)), meets);
            }
        }
    }
}
