//! `--keep-variables`: decides from trial compilations which values to keep, and where they are wanted.
//!
//! A value that a trial loses is computed from then on, and wanted in the blocks that lost it, which leaves the
//! places of its stores to `limpid_machine::passes::store_wanted_values`. If that fails, it is stored where it is
//! defined.

mod joins;
mod losses;
mod merged;

use hashbrown::HashSet;
use limpid_ir::graph::Dominators;
use limpid_ir::{Block, Function, IndexVec, Value};
use limpid_lower::Kept;
use limpid_machine::MachineFunction;
use limpid_machine::passes::{Addresses, find_tied};
pub use losses::Loss;
pub use merged::add_missing_phis;

use crate::Analysis;

/// Keeping a value changes the code a little, so that may lose others.
const MOST_TRIALS: usize = 3;

/// What follows a trial.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// There is nothing more to keep, so the trial's code can stand.
    Accept,
    TryAgain,
    /// The code must be made once more, and is then final.
    Finish,
}

/// What the trials of one function have settled.
#[derive(Default)]
pub struct Keeper {
    trials: usize,
    /// The values that are stored where they are defined.
    pinned: HashSet<Value>,
}

impl Keeper {
    /// Adds to `kept` what the code that `analysis` last located has lost.
    pub fn learn(
        &mut self,
        analysis: &Analysis,
        function: &Function,
        machine: &MachineFunction,
        addresses: &Addresses,
        kept: &mut Kept,
    ) -> Verdict {
        self.trials += 1;
        let mut lost = losses::find(analysis, function, machine, addresses);
        if lost.is_empty() {
            return Verdict::Accept;
        }
        let graph = function.graph();
        let (dominators, mut homes) =
            (Dominators::new(&graph), IndexVec::filled(function.values.count(), Block::FIRST));
        for &block in &graph.reverse_postorder {
            function.instructions(block).iter().for_each(|&value| homes[value] = block);
        }
        // A copy of a block may know more of a variable than the block itself.
        lost.retain(|&(value, block)| dominators.dominates(homes[value], block) && !self.pinned.contains(&value));
        if lost.is_empty() {
            return Verdict::Accept;
        }
        let is_last = self.trials == MOST_TRIALS;
        let failed = lost.iter().filter(|loss| is_last || kept.wanted.binary_search(loss).is_ok());
        self.pinned.extend(failed.map(|loss| loss.0));
        // The next trial would only show that no store can keep these.
        let is_tied = find_tied(machine);
        let tied = analysis.emitter.names().filter(|&(_, name)| is_tied[name]).map(|(value, _)| value);
        self.pinned.extend(tied.filter(|value| lost.binary_search_by_key(value, |loss| loss.0).is_ok()));
        kept.values.extend(lost.iter().map(|loss| loss.0));
        kept.values.sort_unstable();
        kept.values.dedup();
        kept.wanted.extend(&lost);
        kept.wanted.retain(|(value, _)| !self.pinned.contains(value));
        // This sort only merges the two sorted runs.
        kept.wanted.sort();
        kept.wanted.dedup();
        if is_last { Verdict::Finish } else { Verdict::TryAgain }
    }
}
