//! Checks the form in which a coroutine is cut apart.

use crate::{CoroutineIntrinsic, Error, Function, Module, Result};

/// A suspend must be alone in its block, apart from the terminator, and that block must have one predecessor.
///
/// The cut goes through that block, so anything else in it would belong to neither side. Input need not have this
/// form: `coro-split` establishes it, and checks it once values have been rematerialised.
pub fn verify_suspends(module: &Module, function: &Function) -> Result<()> {
    let graph = function.graph();
    for &block in &graph.reverse_postorder {
        let instructions = function.instructions(block);
        for &value in instructions {
            let called = CoroutineIntrinsic::called_by(module, &function.values, value);
            let fail = |rule| Err(Error::at(function.values[value].offset, rule));
            if !called.is_some_and(|(intrinsic, _)| intrinsic.is_suspend()) {
                continue;
            }
            if instructions.len() != 2 || instructions[0] != value {
                return fail("a suspend must be alone in its block");
            }
            if graph.predecessors[block].len() != 1 {
                return fail("a suspend's block must have one predecessor");
            }
        }
    }
    Ok(())
}
