//! Finds the records that name a value of a loop from before that loop.
//!
//! A record may name a value that is defined later, and means its next instance. The analysis knows values only by
//! name, and relies on the way into a loop to end every binding of a name that the loop defines. Such a record
//! would carry the binding in, so that it followed each new instance.

use limpid_ir::loops::Loops;
use limpid_ir::{Block, Function, IndexVec, Value};

/// Their indices, in ascending order.
pub fn premature_records(function: &Function, blocks: &mut IndexVec<Value, Option<Block>>) -> Vec<usize> {
    let mut found = Vec::new();
    if function.blocks.len() < 2 || function.records.is_empty() {
        return found;
    }
    let (graph, mut loops) = (function.graph(), None);
    blocks.reset(function.values.count(), None);
    for &block in &graph.reverse_postorder {
        function.instructions(block).iter().for_each(|&value| blocks[value] = Some(block));
    }
    for (index, record) in function.records.iter().enumerate() {
        let Some(block) = function.order.get(record.position as usize).and_then(|&next| blocks[next]) else { continue };
        let is_in_later_loop = |definition: Block| {
            !graph.is_retreating(block, definition) && {
                let loops = loops.get_or_insert_with(|| Loops::new(&graph));
                loops.innermost[definition].is_some_and(|inner| !loops.contains(inner, block))
            }
        };
        if function.values[record.operands].iter().filter_map(|&operand| blocks[operand]).any(is_in_later_loop) {
            found.push(index);
        }
    }
    found
}
