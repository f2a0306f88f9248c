//! Register allocation.
//!
//! This crate is internal to Limpid and has no stable interface.
//!
//! It works in two steps, one that sees the whole function and one that sees every instruction.
//!
//! 1. [`plan`] gives the most valuable values a *home*: a register that is theirs throughout their life, or
//!    throughout one loop. It is only advice, and is skipped without optimisation.
//! 2. [`walk`] goes through the blocks in order and puts each operand in a register, its home if it can. It spills
//!    what is in the way and reloads on demand, so a value can be in a register on the hot path and in memory around
//!    a cold call. Constants are made where they are needed and kept while their register is not.
//!
//! Then [`edges`] reconciles each block's exit with its successor's entry, and [`finish`] stores each spilled value
//! either once at its definition or wherever it was evicted, whichever runs less often.

mod checker;
mod edges;
mod entries;
mod finish;
mod liveness;
mod moves;
mod occupancy;
mod operands;
mod plan;
mod walk;

pub use checker::check;
use limpid_machine::{Flow, MachineFunction, RegisterSet};

/// Buffers that are reused between functions.
#[derive(Default)]
pub struct Allocator {
    liveness: liveness::Liveness,
    plan: plan::Plan,
    buffers: walk::Buffers,
}

impl Allocator {
    pub fn run(&mut self, function: &mut MachineFunction, flow: &Flow, optimize: bool) {
        let description = function.description;
        let reserved =
            if function.frame.uses_frame_pointer { description.frame_pointer.into() } else { RegisterSet::EMPTY };
        let allocatable = description.allocatable - reserved;
        // After a second return, only a slot that was never reused is sure to hold its value.
        let has_plan = optimize && !function.frame.returns_twice;
        self.liveness.compute(function, flow, has_plan);
        self.plan.compute(function, flow, &self.liveness, allocatable, has_plan);
        let mut walk = walk::Walk::new(function, flow, &self.liveness, &mut self.plan, &mut self.buffers, allocatable);
        walk.visit_blocks();
        walk.connect_edges();
        walk.finish();
        function.is_allocated = true;
        limpid_machine::passes::store_wanted_values(function, flow);
    }
}
