//! Finds the records that name a value of a loop from before that loop.
//!
//! A record may name a value that is defined later, and means its next instance. The analysis knows values only by
//! name, and relies on the way into a loop to end every binding of a name that the loop defines. Such a record
//! would carry the binding in, so that it followed each new instance.

use limpid_ir::loops::Loops;
use limpid_ir::{Block, Function};
use limpid_lower::Selection;

/// Their indices, in ascending order.
pub fn premature_records(function: &Function, selection: &Selection) -> Vec<usize> {
    let (mut found, mut cycles) = (Vec::new(), None);
    for (index, record) in function.records.iter().enumerate() {
        let Some(&next) = function.order.get(record.position as usize) else { continue };
        let is_premature = |&operand| {
            selection.blocks_in_order(next, operand).is_some_and(|(block, definition)| {
                cycles.get_or_insert_with(|| Cycles::of(function)).may_repeat_without(definition, block)
            })
        };
        if function.values[record.operands].iter().any(is_premature) {
            found.push(index);
        }
    }
    found
}

struct Cycles {
    loops: Loops<Block>,
    /// Whether some cycle has several entries, and so is none of the loops.
    is_irreducible: bool,
}

impl Cycles {
    fn of(function: &Function) -> Cycles {
        let graph = function.graph();
        let loops = Loops::new(&graph);
        let is_irreducible = graph.reverse_postorder.iter().any(|&to| {
            let closes_loop = |from| loops.headed_by(to).is_some_and(|headed| loops.contains(headed, from));
            graph.predecessors[to].iter().any(|&from| graph.is_retreating(from, to) && !closes_loop(from))
        });
        Cycles { loops, is_irreducible }
    }

    fn may_repeat_without(&self, repeated: Block, other: Block) -> bool {
        self.is_irreducible || self.loops.innermost[repeated].is_some_and(|inner| !self.loops.contains(inner, other))
    }
}
