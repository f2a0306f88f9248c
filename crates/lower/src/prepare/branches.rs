//! Reshapes branches: short-circuit conditions, returns after tail calls, and shared targets of computed gotos.

use limpid_ir::{BinaryOp, Block, Build, Edge, Function, Id, IndexVec, Kind, Predicate, TailKind, Type, Value};

use super::Splitter;
use crate::usage::is_lifetime_marker;

/// How often each value is used, or nothing if the function has no condition that could be split.
pub fn count_condition_uses(function: &Function) -> IndexVec<Value, u8> {
    let values = &function.values;
    let may_split = |block: Block| {
        matches!(function.terminator(block).map(|last| values.kind(last)), Some(Kind::Branch(condition))
            if matches!(values.kind(condition), Kind::Binary(..) | Kind::Select(..)))
    };
    let mut counts = IndexVec::default();
    if function.blocks.ids().any(may_split) {
        counts.reset(values.count(), 0u8);
        // The commonest instructions cannot use a condition.
        let users =
            function.order.iter().filter(|&&user| !matches!(values.kind(user), Kind::Offset { .. } | Kind::Load(..)));
        users.for_each(|&user| {
            values.for_each_operand(user, |operand| counts[operand] = counts[operand].saturating_add(1))
        });
    }
    counts
}

/// Turns a branch on `a && b` or `a || b` into two branches. Returns whether it did.
pub fn split_condition(splitter: &mut Splitter, block: Block, use_counts: &IndexVec<Value, u8>) -> bool {
    let terminator = splitter.terminator(block);
    let (function, values) = (&*splitter.builder.function, &splitter.builder.function.values);
    let Kind::Branch(condition) = values.kind(terminator) else { return false };
    let has_one_use = |value: Value| use_counts.get(value.index()) == Some(&1);
    let (is_conjunction, first, second) = match values.kind(condition) {
        Kind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => (op == BinaryOp::And, left, right),
        Kind::Select(left, right, otherwise) if values.unsigned(otherwise) == Some(0) => (true, left, right),
        Kind::Select(left, otherwise, right) if values.unsigned(otherwise) == Some(1) => (false, left, right),
        _ => return false,
    };
    if !has_one_use(condition) || values.kind(first).is_constant() || values.kind(second).is_constant() {
        return false;
    }
    let &[if_true, if_false] = function.successors(block) else { unreachable!("a branch has two successors") };
    let next = splitter.split_off(block);
    // The early exit is taken to account for half of its target's weight.
    let (early, other) = if is_conjunction { (if_false, if_true) } else { (if_true, if_false) };
    let halved = Edge { weight: early.weight.div_ceil(2), ..early };
    let onward = Edge { target: next, weight: other.weight.saturating_add(halved.weight) };
    let builder = &mut splitter.builder;
    builder.function.values[terminator].kind = Kind::Branch(first);
    builder.function.set_successors(block, if is_conjunction { [onward, halved] } else { [halved, onward] });
    builder.begin(next);
    builder.terminate(Kind::Branch(second), if is_conjunction { [other, halved] } else { [halved, other] });
    true
}

/// Makes a branch a jump to one of its successors. Code that `llvm.is.constant` rules out may name a function that
/// does not exist, or hold assembly that needs a constant.
pub fn take_only(function: &mut Function, block: Block, successor: usize) {
    let (branch, edge) =
        (function.terminator(block).expect("the block ends in a branch"), function.successors(block)[successor]);
    function.values[branch].kind = Kind::Jump;
    function.set_successors(block, [edge]);
}

/// Replaces a jump to a block that only returns the result of the call before it, so that this can be a tail call.
pub fn copy_return(function: &mut Function, block: Block) {
    /// Looking through a phi costs its length for each of its predecessors.
    const WIDEST_PHI: usize = 256;
    let values = &function.values;
    let is_marker = |value: &&Value| is_lifetime_marker(&values[**value].kind);
    let mut last = function.instructions(block).iter().rev().filter(|value| !is_marker(value));
    let (Some(&jump), Some(&call)) = (last.next(), last.next()) else { return };
    if !matches!(values.kind(call), Kind::Call(operands, id) if values.calls[id].tail == TailKind::Allowed && operands.len() <= 7)
    {
        return;
    }
    let mut target =
        function.instructions(function.successors(block)[0].target).iter().take(16).filter(|value| !is_marker(value));
    let result = match [(); 2].map(|()| target.next().map(|&value| (value, values.kind(value)))) {
        [Some((_, Kind::Return(None))), None] => None,
        [Some((phi, Kind::Phi { .. })), Some((_, Kind::Return(Some(result))))]
            if result == phi && function.incoming(phi).take(WIDEST_PHI).any(|edge| edge == (block, call)) =>
        {
            Some(call)
        }
        _ => return,
    };
    function.values[jump].kind = Kind::Return(result);
    function.set_successors(block, []);
}

/// A label's address is that of an edge's block, so only one indirect branch can jump to it. Any other tests for it.
pub fn claim_labels(splitter: &mut Splitter, block: Block, address: Value) {
    let edges = splitter.builder.function.successors(block).to_vec();
    let (own, taken): (Vec<Edge>, Vec<Edge>) =
        edges.iter().partition(|edge| *splitter.label_owners.grow_to(edge.target).get_or_insert(block) == block);
    if taken.is_empty() {
        return;
    }
    if splitter.labels.is_empty() {
        splitter.labels.extend(splitter.builder.function.labels.iter().map(|&(label, target)| (target, label)));
    }
    let mut current = splitter.divert(block);
    for edge in taken {
        let Some(&label) = splitter.labels.get(&edge.target) else { continue };
        let next = splitter.split_off(block);
        let builder = &mut splitter.builder;
        builder.begin(current);
        let label = builder.values().add(Kind::BlockAddress(label), Type::PTR);
        let is_it = builder.compare(Predicate::EQ, address, label);
        builder.terminate(Kind::Branch(is_it), [edge.target.into(), next.into()]);
        current = next;
    }
    own.iter().for_each(|edge| splitter.label_owners[edge.target] = Some(current));
    splitter.builder.begin(current);
    splitter.builder.terminate(if own.is_empty() { Kind::Unreachable } else { Kind::IndirectBranch(address) }, own);
}
