//! Lays out the frame, and inserts prologues and epilogues.
//!
//! With shrink-wrapping, the frame is built only on the paths that need it: the blocks that have one are those that
//! use it and all that they lead to.

use std::cmp::Reverse;

use limpid_ir::{Error, Id, IndexVec, Result, limits};

use crate::{
    Bank, Flow, FrameIndex, FrameObjectKind, InstructionSet, MachineBlock, MachineFunction, MachineInstruction,
    OpcodeFlags, Operand, RegisterSet, STACK_ALIGN, Signing, generic,
};

/// Each prologue costs code, so a function that would need more than this gets one, at its entry.
const MOST_PROLOGUES: usize = 1;
/// With fewer objects than this, their order matters too little to pay for counting their uses.
const MANY_OBJECTS: usize = 256;

pub fn insert_frame(
    function: &mut MachineFunction,
    target: &dyn InstructionSet,
    flow: &Flow,
    optimize: bool,
) -> Result<()> {
    let mut needs_frame = IndexVec::filled(function.blocks.len(), false);
    let mut written = RegisterSet::EMPTY;
    for &block in &flow.loops.order {
        for instruction in function.instructions(block) {
            let (registers, uses_stack) = footprint(function, instruction);
            written |= registers;
            needs_frame[block] |= uses_stack || !(registers & function.frame.preserved).is_empty();
        }
    }
    let description = function.description;
    if function.frame.is_dynamic && !optimize {
        function.frame.anchor = choose_anchor(function, written);
    }
    let frame = &mut function.frame;
    frame.saved |= written & frame.preserved | frame.anchor;
    target.plan_saves(frame);
    assign_offsets(function, flow)?;
    let frame = &function.frame;
    let always_signs = frame.signing == Signing::Always;
    if frame.size == description.return_address_bytes && frame.saved_bytes == frame.size && !always_signs {
        return Ok(());
    }
    let moves_arguments = frame.popped_bytes != 0 || frame.tail_call_bytes != 0;
    let needs_entry_state = moves_arguments || always_signs || frame.has_async_record;
    let is_simple = !(frame.is_dynamic || frame.returns_twice || frame.probes_stack || needs_entry_state);
    let starts = (optimize && is_simple).then(|| find_starts(function, flow, &mut needs_frame)).flatten();
    if starts.is_none() {
        needs_frame.fill(true);
    }
    let starts = starts.unwrap_or_else(|| vec![MachineBlock::FIRST]);
    for &block in flow.loops.order.iter().filter(|&&block| needs_frame[block]) {
        let is_start = starts.contains(&block);
        function.blocks[block].has_frame = !is_start;
        wrap(function, block, is_start);
    }
    Ok(())
}

/// A script in gdb 13 reads a variable-length array's bound in the selected frame, which may be a callee's. There the
/// frame base and the frame pointer are the callee's own, but the last preserved register has seldom been touched.
fn choose_anchor(function: &MachineFunction, written: RegisterSet) -> RegisterSet {
    let description = function.description;
    let named = function.operands.iter().filter_map(|operand| operand.register());
    let usable = function.frame.preserved & description.allocatable & Bank::General.registers();
    let free = named.fold(usable - written - description.frame_pointer, |free, register| free - register);
    free.last().map_or(RegisterSet::EMPTY, RegisterSet::from)
}

/// The registers that an instruction writes, and whether it needs the stack.
#[inline]
fn footprint(function: &MachineFunction, instruction: &MachineInstruction) -> (RegisterSet, bool) {
    let mut written = RegisterSet::EMPTY;
    let mut uses_stack = function.flags(instruction).contains(OpcodeFlags::CALL);
    for &operand in function.operands(instruction) {
        match operand {
            Operand::Register { role, register, .. } if role.is_def() && instruction.opcode != generic::ARRIVE => {
                written |= register
            }
            Operand::Clobbers(bank, mask) => written |= RegisterSet::of_bank(bank, mask),
            Operand::Spilled { .. } | Operand::Frame(_) => uses_stack = true,
            Operand::Physical(register) => uses_stack |= register != crate::MCRegister::ZERO,
            _ => {}
        }
    }
    (written, uses_stack)
}

/// How many operands name each object, in a frame that has many.
fn count_uses(function: &MachineFunction, flow: &Flow) -> Option<IndexVec<FrameIndex, u32>> {
    if function.frame.objects.len() < MANY_OBJECTS {
        return None;
    }
    let mut uses = IndexVec::filled(function.frame.objects.len(), 0);
    let instructions = flow.loops.order.iter().flat_map(|&block| function.instructions(block));
    for &operand in instructions.flat_map(|instruction| function.operands(instruction)) {
        if let Some(object) = function.frame_object(operand) {
            uses[object] += 1;
        }
    }
    Some(uses)
}

/// Puts small and much used objects nearest the register that addresses them, where offsets are shortest.
fn assign_offsets(function: &mut MachineFunction, flow: &Flow) -> Result<()> {
    let uses = count_uses(function, flow);
    let frame = &mut function.frame;
    let mut order: Vec<FrameIndex> =
        frame.objects.ids().filter(|&id| frame.objects[id].kind != FrameObjectKind::Argument).collect();
    order.sort_by_key(|&id| {
        let object = &frame.objects[id];
        (Reverse(object.size.max(16)), Reverse(object.align), uses.as_ref().map(|uses| uses[id]), id)
    });
    if frame.is_dynamic || (frame.uses_frame_pointer && function.description.return_address_bytes != 0) {
        order.reverse();
    }
    order.sort_by_key(|&id| match frame.objects[id].kind {
        FrameObjectKind::Guard => 0,
        FrameObjectKind::Buffer => 1,
        _ => 2,
    });
    let mut depth = u64::from(frame.saved_bytes);
    let too_large = || Error::new("the stack frame is larger than the limit of 2,047 MiB");
    for id in order {
        let object = &mut frame.objects[id];
        depth = object.align.round_up(depth + object.size.min(limits::FRAME_BYTES));
        object.offset = -i32::try_from(depth).map_err(|_| too_large())?;
    }
    let local_bytes = depth - u64::from(frame.saved_bytes);
    let is_leaf = !frame.has_calls && !frame.is_dynamic;
    let fits_red_zone = frame.may_use_red_zone && local_bytes <= function.description.red_zone_bytes.into();
    let size = match is_leaf && (local_bytes == 0 || fits_red_zone) {
        true => frame.saved_bytes.into(),
        false => STACK_ALIGN.round_up(depth + u64::from(frame.outgoing_bytes)),
    };
    // Incoming arguments are addressed from the same register as all else.
    let arguments = frame.objects.iter().filter(|object| object.kind == FrameObjectKind::Argument);
    let reach = arguments.map(|object| object.size.saturating_add_signed(object.offset.into())).max().unwrap_or(0);
    frame.size = u32::try_from(size).ok().filter(|_| size + reach <= limits::FRAME_BYTES).ok_or_else(too_large)?;
    frame.is_laid_out = true;
    Ok(())
}

/// Extends `has_frame` to every block that must have one, and finds the blocks at whose start it is built.
fn find_starts(
    function: &MachineFunction,
    flow: &Flow,
    has_frame: &mut IndexVec<MachineBlock, bool>,
) -> Option<Vec<MachineBlock>> {
    let graph = &flow.graph;
    let mut work: Vec<MachineBlock> = flow.loops.order.iter().copied().filter(|&block| has_frame[block]).collect();
    if work.is_empty() || has_frame[MachineBlock::FIRST] {
        return None;
    }
    // The frame starts at the nearest block that dominates all that need it. It must also dominate all that those
    // lead to, or a path without a frame would join one with.
    while let Some(block) = work.pop() {
        let predecessors = &graph.predecessors[block];
        let is_entered_by_unwinding = function.instructions(block)[0].opcode == generic::ARRIVE;
        let is_start = predecessors.len() == 1 && !is_entered_by_unwinding;
        for &neighbor in graph.successors[block].iter().chain(if is_start { &[] } else { predecessors }) {
            if !std::mem::replace(&mut has_frame[neighbor], true) {
                work.push(neighbor);
            }
        }
    }
    let is_start = |block: MachineBlock, has_frame: &IndexVec<_, bool>| {
        has_frame[block] && graph.predecessors[block].iter().any(|&from| !has_frame[from])
    };
    let mut starts: Vec<MachineBlock> =
        flow.loops.order.iter().copied().filter(|&block| is_start(block, has_frame)).collect();
    while starts.len() > MOST_PROLOGUES && !has_frame[MachineBlock::FIRST] {
        // Take in the predecessor of the latest start, with all that it leads to.
        work.extend(starts.pop().map(|latest| graph.predecessors[latest][0]));
        while let Some(block) = work.pop() {
            if std::mem::replace(&mut has_frame[block], true) {
                continue;
            }
            work.extend(&graph.successors[block]);
            match graph.predecessors[block] {
                [_] => starts.push(block),
                ref several => work.extend(several),
            }
        }
        starts.sort_unstable_by_key(|&block| flow.loops.position[block]);
        while starts.last().is_some_and(|&block| !is_start(block, has_frame)) {
            starts.pop();
        }
        if starts.len() > 64 {
            return None;
        }
        starts.retain(|&block| is_start(block, has_frame));
    }
    let is_worthwhile = !has_frame[MachineBlock::FIRST]
        && starts.iter().all(|&start| start.index() != 0 && flow.frequency[start] < 0.95);
    let is_scratch_free = function.frame.size < 1 << 12;
    (is_worthwhile && is_scratch_free).then_some(starts)
}

/// Gives `block` the epilogue if it leaves the function, and the prologue if `is_start`.
fn wrap(function: &mut MachineFunction, block: MachineBlock, is_start: bool) {
    let terminator = *function.terminator(block);
    let is_exit = function.flags(&terminator).contains(OpcodeFlags::EXIT);
    if !is_start && !is_exit {
        return;
    }
    let mut instructions = function.instructions(block).to_vec();
    let (description, frame) = (function.description, &function.frame);
    let frame_pointer = if frame.uses_frame_pointer { description.frame_pointer.into() } else { RegisterSet::EMPTY };
    let scratch = if frame.size < 1 << 12 { RegisterSet::EMPTY } else { description.prologue_clobbers };
    let set_up = frame_pointer | frame.anchor | scratch;
    if is_exit {
        let restored = Operand::clobbers(frame.saved | frame_pointer);
        instructions.insert(instructions.len() - 1, function.build_beside(&terminator, generic::EPILOGUE, 0, restored));
    }
    if is_start {
        let index = usize::from(instructions[0].opcode == generic::ARRIVE);
        let mut prologue = function.build_beside(&instructions[index], generic::PROLOGUE, 0, Operand::clobbers(set_up));
        prologue.location = function.first_location(block).filter(|_| block != MachineBlock::FIRST);
        instructions.insert(index, prologue);
    }
    function.set_instructions(block, instructions);
}
