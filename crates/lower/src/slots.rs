//! Gives static allocas their stack slots.
//!
//! An alloca that only receives a stack argument takes over the argument's slot. When optimising, allocas whose
//! lifetimes never overlap share one.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use limpid_ir::graph::Graph;
use limpid_ir::loops::Loops;
use limpid_ir::{Align, Block, Function, Groups, Id, IndexVec, Intrinsic, Kind, Module, Value, define_index};
use limpid_machine::persistent::{Map, Sets};
use limpid_machine::{FrameIndex, FrameObjectKind};

use crate::prepare::has_array;
use crate::{ArgumentHome, Lowering};

define_index! {
    struct Candidate;
}

/// The size and alignment of an alloca in the entry block, if its size is constant.
pub fn static_layout(module: &Module, function: &Function, value: Value) -> Option<(u64, Align)> {
    let Kind::Alloca { element, count, align } = function.values.kind(value) else { return None };
    Some((module.types.size(element).saturating_mul(function.values.unsigned(count)?), align))
}

pub fn assign_slots(lowering: &mut Lowering, graph: &Graph<Block>) {
    let (module, function) = (lowering.module, lowering.function);
    elide_argument_copies(lowering);
    let entry = function.instructions(Block::FIRST).iter().filter(|&&value| lowering.selection.slots[value].is_none());
    let allocas: IndexVec<Candidate, (Value, u64, Align)> = entry
        .filter_map(|&value| static_layout(module, function, value).map(|(size, align)| (value, size.max(1), align)))
        .collect();
    let may_share = lowering.settings.optimize && allocas.len() > 1 && !lowering.machine.frame.returns_twice;
    let lifetimes =
        if may_share { find_lifetimes(function, graph, &allocas) } else { IndexVec::filled(allocas.len(), None) };
    let mut order: Vec<Candidate> = allocas.ids().collect();
    order.sort_by_key(|&id| lifetimes[id].as_ref().map(|lifetime| lifetime.start));
    // A sweep over the lifetimes, in which each alloca takes the free slot that is nearest to its size.
    let mut free = BTreeSet::<(u64, FrameIndex)>::new();
    let mut busy = std::collections::BinaryHeap::<Reverse<(u32, FrameIndex)>>::new();
    let mut tenants = IndexVec::<FrameIndex, u32>::default();
    let objects = &mut lowering.machine.frame;
    for id in order {
        let (value, size, align) = allocas[id];
        let Some(lifetime) = &lifetimes[id] else {
            lowering.selection.slots[value] = Some(objects.add(FrameObjectKind::Local, size, align));
            continue;
        };
        while let Some(&Reverse((_, slot))) = busy.peek().filter(|ended| ended.0.0 <= lifetime.start) {
            busy.pop();
            free.insert((objects.objects[slot].size, slot));
        }
        let nearest = free.range((size, FrameIndex::FIRST)..).next().or(free.last()).copied();
        let slot = nearest
            .inspect(|taken| _ = free.remove(taken))
            .map_or_else(|| objects.add(FrameObjectKind::Local, size, align), |taken| taken.1);
        let object = &mut objects.objects[slot];
        (object.size, object.align) = (object.size.max(size), object.align.max(align));
        busy.push(Reverse((lifetime.end, slot)));
        *tenants.grow_to(slot) += 1;
        lowering.selection.slots[value] = Some(slot);
    }
    let selection = &mut *lowering.selection;
    let is_shared = |&value: &Value| {
        selection.slots[value].and_then(|slot| tenants.get(slot.index())).is_some_and(|&count| count > 1)
    };
    selection.shared_allocas.extend(allocas.iter().map(|alloca| alloca.0).filter(is_shared));
    for &(value, ..) in allocas.iter().filter(|_| selection.guard.is_some()) {
        let (Kind::Alloca { element, count, .. }, Some(slot)) = (function.values.kind(value), selection.slots[value])
        else {
            unreachable!("every static alloca has a slot")
        };
        if Some(value) == selection.guard {
            objects.objects[slot].kind = FrameObjectKind::Guard;
        } else if function.values.unsigned(count) != Some(1) || has_array(module, element, &|_, _| true) {
            objects.objects[slot].kind = FrameObjectKind::Buffer;
        }
    }
}

/// Finds the allocas whose first use is to be filled with a stack argument that has no other.
fn elide_argument_copies(lowering: &mut Lowering) {
    let (module, function, values) = (lowering.module, lowering.function, lowering.values);
    let signature = &module.header(function.id).signature;
    let is_on_stack = |argument: &&crate::Argument| matches!(argument.home, ArgumentHome::Slot(_));
    let stacked: hashbrown::HashMap<Value, ArgumentHome> = lowering
        .selection
        .arguments
        .iter()
        .filter(is_on_stack)
        .map(|argument| (argument.parameter, argument.home))
        .collect();
    if stacked.is_empty()
        || signature.convention.guarantees_tail_calls()
            && values.calls.iter().any(|call| call.tail != limpid_ir::TailKind::None)
    {
        return;
    }
    let mut touched = hashbrown::HashSet::new();
    for &user in function.instructions(Block::FIRST) {
        if let Kind::Store { value, address, access } = values.kind(user)
            && let Some(&ArgumentHome::Slot(slot)) = stacked.get(&value)
            && let Some((size, align)) = static_layout(module, function, address)
            && access.is_plain()
            && lowering.has_one_use(value)
            && !touched.contains(&address)
            && limpid_transform::is_legal(values.ty(value))
            && values.ty(value) != limpid_ir::Type::I1
            && size == lowering.machine.frame.objects[slot].size
            && align <= lowering.machine.frame.objects[slot].align
            && values.calls.iter().all(|call| call.tail != limpid_ir::TailKind::Required)
        {
            lowering.selection.slots[address] = Some(slot);
            lowering.selection.elided_stores.push(user);
            lowering.selection.reused_argument_slots.push(slot);
        }
        if !crate::usage::is_lifetime_marker(&values[user].kind) {
            values.for_each_operand(user, |operand| _ = touched.insert(operand));
        }
    }
}

/// For each alloca with lifetime markers, a stretch of the linear order outside which it is never alive.
fn find_lifetimes(
    function: &Function,
    graph: &Graph<Block>,
    allocas: &IndexVec<Candidate, (Value, u64, Align)>,
) -> IndexVec<Candidate, Option<Range<u32>>> {
    let values = &function.values;
    let mut lifetimes = IndexVec::<Candidate, Option<Range<u32>>>::filled(allocas.len(), None);
    let candidates: hashbrown::HashMap<Value, Candidate> =
        allocas.entries().map(|(id, alloca)| (alloca.0, id)).collect();
    let mut markers = Vec::new();
    let mut is_started = IndexVec::filled(allocas.len(), false);
    for &block in &graph.reverse_postorder {
        for &value in function.instructions(block) {
            if let Kind::Intrinsic(intrinsic @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd), operands) =
                values.kind(value)
            {
                // A marker on anything but a whole alloca could stand for any of them.
                let Some(&id) = candidates.get(&values[operands][0]) else {
                    if matches!(values.kind(values[operands][0]), Kind::Alloca { .. } | Kind::Poison | Kind::Undefined)
                    {
                        continue;
                    }
                    return lifetimes;
                };
                is_started[id] |= intrinsic == Intrinsic::LifetimeStart;
                markers.push((block, (id, intrinsic == Intrinsic::LifetimeStart)));
            }
        }
    }
    if markers.is_empty() {
        return lifetimes;
    }
    let markers = Groups::new(function.blocks.len(), markers.iter().copied());
    let mut sets = Sets::default();
    sets.reset(allocas.len());
    let mut entries = IndexVec::filled(function.blocks.len(), Map::EMPTY);
    let mut exits = IndexVec::<Block, Option<Map>>::filled(function.blocks.len(), None);
    graph.iterate_forwards(|block| {
        let mut alive = graph.predecessors[block]
            .iter()
            .filter_map(|&from| exits[from])
            .fold(Map::EMPTY, |alive, other| sets.union(alive, other));
        entries[block] = alive;
        markers[block].iter().for_each(|&(id, starts)| sets.assign(&mut alive, id.index() as u32, starts));
        sets.freeze();
        exits[block].replace(alive).is_none_or(|old| !sets.are_equal(old, alive))
    });
    let (mut time, mut previous) = (0, Map::EMPTY);
    let mut note = |id: Candidate, starts: bool, time: u32| match &mut lifetimes[id] {
        Some(lifetime) => lifetime.end = if starts { u32::MAX } else { time },
        unseen if starts && is_started[id] => *unseen = Some(time..u32::MAX),
        None => {}
    };
    // Blocks that lead nowhere keep their place here: moving them last would stretch every lifetime that they end.
    for &block in &Loops::new(graph).order {
        time += 1;
        sets.for_each_difference(previous, entries[block], |member, starts| {
            note(Candidate::new(member as usize), starts, time)
        });
        for &(id, starts) in &markers[block] {
            time += 1;
            note(id, starts, time);
        }
        previous = exits[block].expect("the block has been visited");
    }
    lifetimes
}
