//! Finds what keeping variables does for each gap, from a second compilation that keeps them.
//!
//! Keeping adds stores and moves every address, so the two are compared by source position.

use std::collections::{HashMap, HashSet};

use super::{Cause, Explanation, Found, Gap, Keeping};

/// A number for a position in the source, with the calls through which it was inlined.
type Position = usize;

/// Whether the input gives the variable a value, which the code loses.
fn is_loss(gap: &Gap) -> bool {
    matches!(gap.cause, Cause::Overwritten | Cause::Clobbered | Cause::PathsDisagree | Cause::NotComputed)
}

pub fn could_help(explanation: &Explanation) -> bool {
    explanation.gaps.iter().flatten().any(is_loss)
}

/// Each instruction's position. One without a line goes with the one before it.
fn positions<'a>(
    explanation: &'a Explanation,
    numbers: &mut HashMap<Vec<(&'a str, u32, u32)>, Position>,
) -> Vec<Position> {
    let mut position = Position::MAX;
    let positions = explanation.instructions.iter().map(|instruction| {
        if instruction.sources.last().is_some_and(|source| source.line != 0) {
            let sources = instruction.sources.iter();
            let key = sources.map(|source| (&*explanation.files[source.file].name, source.line, source.column));
            let next = numbers.len();
            position = *numbers.entry(key.collect()).or_insert(next);
        }
        position
    });
    positions.collect()
}

pub fn compare(plain: &mut Found, kept: &Found) {
    let mut numbers = HashMap::new();
    let plain_positions = positions(&plain.explanation, &mut numbers);
    let kept_positions = positions(&kept.explanation, &mut numbers);
    let kept_gaps: HashMap<_, _> = kept.identities.iter().zip(&kept.explanation.gaps).collect();
    let mut gaps = std::mem::take(&mut plain.explanation.gaps);
    for (identity, gaps) in plain.identities.iter().zip(&mut gaps) {
        let Some(remaining) = kept_gaps.get(identity).filter(|_| gaps.iter().any(is_loss)) else { continue };
        let positions_of = |is_wanted: fn(&Gap) -> bool| -> HashSet<Position> {
            let wanted = remaining.iter().filter(|gap| is_wanted(gap));
            wanted.flat_map(|gap| &kept_positions[kept.explanation.instructions_in(&gap.addresses)]).copied().collect()
        };
        let (lost, released) = (positions_of(is_loss), positions_of(|gap| gap.cause == Cause::Epilogue));
        for gap in gaps.iter_mut().filter(|gap| is_loss(gap)) {
            let own = &plain_positions[plain.explanation.instructions_in(&gap.addresses)];
            gap.keeping = if own.iter().all(|position| lost.contains(position) || released.contains(position)) {
                Keeping::Leaves
            } else if !lost.is_empty() && own.iter().any(|position| lost.contains(position)) {
                Keeping::Narrows
            } else {
                Keeping::Closes
            };
        }
    }
    plain.explanation.gaps = gaps;
}
