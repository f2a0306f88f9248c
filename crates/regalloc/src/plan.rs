//! Chooses homes: registers that values keep for their whole life, or for the whole of a loop.
//!
//! Values that copies would connect are first joined into bundles. Bundles then take registers in order of their
//! worth, each one that is free along all its spans. A bundle that finds none falls apart into its values, and a
//! value that finds none tries again for each loop that uses it. Constants ask only for loops, which hoists them.

use std::collections::BinaryHeap;

use limpid_ir::IndexVec;
use limpid_ir::loops::Loop;
use limpid_machine::{Flow, MCRegister, MachineBlock, MachineFunction, RegisterClass, RegisterSet, VReg, generic};
use smallvec::SmallVec;

use crate::liveness::{Liveness, Point, Span};
use crate::occupancy::Occupancy;

/// A preserved register is taken into use only for values that are worth saving and restoring it.
const SAVE_COST: f32 = 0.3;
/// Making a constant costs less than loading a value.
const CONSTANT_DISCOUNT: f32 = 0.6;

/// Values that are never alive together, and so can share a register and a spill slot.
struct Bundle {
    members: SmallVec<[VReg; 4]>,
    /// Descending, like a value's.
    spans: SmallVec<[Span; 4]>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Request {
    Bundle(u32),
    Value(VReg),
    InLoop(VReg, Loop),
}

/// A value that is in its home on entry to a loop.
#[derive(Clone, Copy)]
pub struct Resident {
    pub value: VReg,
    pub register: MCRegister,
    /// Whether that is its home only in this loop.
    pub is_guest: bool,
}

#[derive(Default)]
pub struct Plan {
    pub exists: bool,
    pub homes: IndexVec<VReg, MCRegister>,
    /// For each value, the one whose spill slot it shares.
    pub leaders: IndexVec<VReg, VReg>,
    /// Whether a value stays within its block and crosses no call, so that any free register serves.
    pub is_brief: IndexVec<VReg, bool>,
    pub residents: IndexVec<Loop, SmallVec<[Resident; 8]>>,
    pub occupancy: Occupancy,
    /// The preserved registers that are in use, and so will be saved anyway.
    pub opened: RegisterSet,
}

struct Planner<'a> {
    plan: &'a mut Plan,
    function: &'a MachineFunction,
    flow: &'a Flow,
    liveness: &'a Liveness,
    allocatable: RegisterSet,
    /// Those that arguments arrive in. Other values avoid them, so that arguments need not move early.
    arrivals: RegisterSet,
    /// The header of each loop, in ascending order.
    headers: Vec<(Point, Loop)>,
    /// For each point, how many calls come after it; and for each such count, their total frequency.
    later_calls: Vec<u32>,
    call_frequencies: Vec<f64>,
    /// For each value, one that it would gain from sharing a register with.
    partners: IndexVec<VReg, Option<VReg>>,
    /// By the bits of their worth, which is never negative.
    queue: BinaryHeap<(u32, Request, u32)>,
}

impl Plan {
    pub fn compute(
        &mut self,
        function: &MachineFunction,
        flow: &Flow,
        liveness: &Liveness,
        allocatable: RegisterSet,
        exists: bool,
    ) {
        let count = function.values.len();
        self.exists = exists;
        self.homes.reset(count, MCRegister::NONE);
        self.is_brief.reset(count, true);
        self.leaders.clear();
        self.leaders.extend(function.values.ids());
        self.residents.reset(flow.loops.loops.len(), SmallVec::new());
        self.occupancy.reset(if exists { liveness.point_count as usize } else { 0 });
        self.opened = function.frame.saved;
        if exists {
            Planner::new(self, function, flow, liveness, allocatable).run();
        }
        if !function.kept.is_empty() {
            self.separate_slots(&function.kept);
        }
    }

    /// Takes each of `values` out of its bundle's slot, which the others would overwrite.
    fn separate_slots(&mut self, values: &[VReg]) {
        let mut is_separate = IndexVec::filled(self.leaders.len(), false);
        values.iter().for_each(|&value| is_separate[value] = true);
        let mut new_leaders = IndexVec::filled(self.leaders.len(), None);
        for value in self.leaders.ids() {
            self.leaders[value] =
                if is_separate[value] { value } else { *new_leaders[self.leaders[value]].get_or_insert(value) };
        }
    }
}

impl<'a> Planner<'a> {
    fn new(
        plan: &'a mut Plan,
        function: &'a MachineFunction,
        flow: &'a Flow,
        liveness: &'a Liveness,
        allocatable: RegisterSet,
    ) -> Self {
        let arrive = function.instructions(MachineBlock::FIRST).first().filter(|first| first.opcode == generic::ARRIVE);
        let arrivals =
            arrive.map_or(&[][..], |arrive| function.operands(arrive)).iter().filter_map(|operand| operand.register());
        let mut headers: Vec<_> =
            flow.loops.loops.entries().map(|(id, data)| (liveness.starts[data.header], id)).collect();
        headers.sort_unstable();
        let (mut later_calls, mut call_frequencies) = (vec![0; liveness.point_count as usize + 1], vec![0.0]);
        call_frequencies.reserve(liveness.calls.len());
        let mut end = later_calls.len();
        for (index, &(point, frequency)) in liveness.calls.iter().enumerate() {
            later_calls[point as usize + 1..end].fill(index as u32);
            end = point as usize + 1;
            call_frequencies.push(call_frequencies[index] + f64::from(frequency));
        }
        later_calls[..end].fill(liveness.calls.len() as u32);
        for &(point, registers) in &liveness.reservations {
            plan.occupancy.fill(Span { start: point, end: point + 1 }, registers);
        }
        Planner {
            plan,
            function,
            flow,
            liveness,
            allocatable,
            arrivals: arrivals.fold(RegisterSet::EMPTY, |set, register| set | register),
            headers,
            later_calls,
            call_frequencies,
            partners: liveness.relatives.clone(),
            queue: BinaryHeap::with_capacity(function.values.len() / 2),
        }
    }

    fn run(&mut self) {
        let (function, liveness) = (self.function, self.liveness);
        let bundles = self.form_bundles();
        let mut leads_bundle = IndexVec::filled(function.values.len(), false);
        bundles.iter().filter_map(|bundle| bundle.members.first()).for_each(|&leader| leads_bundle[leader] = true);
        let [mut urgent, mut brief] = [(); 2].map(|()| Vec::with_capacity(function.values.len()));
        let singles =
            function.values.ids().filter(|&value| !leads_bundle[self.plan.leaders[value]]).map(Request::Value);
        let mut requests = Vec::with_capacity(function.values.len());
        requests.extend(singles.chain((0..bundles.len() as u32).map(Request::Bundle)));
        for request in requests {
            let single;
            let (members, spans) = match request {
                Request::Bundle(index) => (&bundles[index as usize].members[..], &bundles[index as usize].spans[..]),
                Request::Value(value) | Request::InLoop(value, _) => {
                    single = [value];
                    (&single[..], &liveness.spans[value])
                }
            };
            let Some(first) = spans.last() else {
                members.iter().for_each(|&constant| self.request_loops(constant));
                continue;
            };
            let crosses_call = self.calls_in(spans).0 > 0;
            let block = liveness.values[members[0]].block;
            let is_brief = !crosses_call
                && members
                    .iter()
                    .all(|&member| liveness.values[member].block == block && !liveness.values[member].is_global());
            members.iter().for_each(|&member| self.plan.is_brief[member] = is_brief);
            if !crosses_call && members.iter().any(|&member| liveness.values[member].hint != MCRegister::NONE) {
                urgent.push((spans.iter().map(|span| span.end - span.start).sum::<u32>(), request));
            } else if is_brief {
                brief.push((first.start, request));
            } else {
                self.enqueue(request, members.iter().map(|&member| liveness.values[member].weight).sum(), spans);
            }
        }
        // What must be in a register comes first: the walk would otherwise evict something for it.
        urgent.sort_unstable();
        brief.sort_unstable();
        urgent.into_iter().chain(brief).for_each(|(_, request)| self.serve(request, f32::INFINITY, &bundles));
        while let Some((_, request, weight)) = self.queue.pop() {
            self.serve(request, f32::from_bits(weight), &bundles);
        }
    }

    fn form_bundles(&mut self) -> Vec<Bundle> {
        let mut affinities = self.liveness.affinities.clone();
        // Frequencies are never negative, so their bits order them.
        affinities.sort_by_key(|affinity| std::cmp::Reverse(affinity.frequency.to_bits()));
        let mut bundles: Vec<Bundle> = Vec::with_capacity(2 * affinities.len());
        let mut bundle_of = IndexVec::<VReg, Option<u32>>::filled(self.function.values.len(), None);
        for affinity in affinities {
            let [first, second] = affinity.values;
            let [mut large, mut small] = affinity.values.map(|value| {
                *bundle_of[value].get_or_insert_with(|| {
                    bundles.push(Bundle {
                        members: SmallVec::from_slice(&[value]),
                        spans: SmallVec::from_slice(&self.liveness.spans[value]),
                    });
                    bundles.len() as u32 - 1
                }) as usize
            });
            self.partners[first].get_or_insert(second);
            self.partners[second].get_or_insert(first);
            if bundles[large].spans.len() < bundles[small].spans.len() {
                (large, small) = (small, large);
            }
            let Ok([into, from]) = bundles.get_disjoint_mut([large, small]) else { continue };
            let place_of = |spans: &[Span], span: &Span| spans.partition_point(|other| other.start >= span.end);
            if from
                .spans
                .iter()
                .any(|span| into.spans.get(place_of(&into.spans, span)).is_some_and(|other| other.end > span.start))
            {
                continue;
            }
            if from.spans.len() > 8 {
                into.spans.append(&mut from.spans);
                into.spans.sort_by_key(|span| std::cmp::Reverse(span.start));
            }
            for span in from.spans.drain(..) {
                into.spans.insert(place_of(&into.spans, &span), span);
            }
            from.members.iter().for_each(|&member| bundle_of[member] = Some(large as u32));
            into.members.append(&mut from.members);
        }
        bundles.retain(|bundle| bundle.members.len() > 1);
        for bundle in &bundles {
            bundle.members.iter().for_each(|&member| self.plan.leaders[member] = bundle.members[0]);
        }
        bundles
    }

    /// How many calls the spans cross, and how often those run.
    #[inline]
    fn calls_in(&self, spans: &[Span]) -> (u32, f32) {
        spans.iter().fold((0, 0.0), |(count, frequency), span| {
            let (from, to) = (self.later_calls[span.end as usize], self.later_calls[span.start as usize]);
            (
                count + to - from,
                frequency + (self.call_frequencies[to as usize] - self.call_frequencies[from as usize]).max(0.0) as f32,
            )
        })
    }

    fn enqueue(&mut self, request: Request, weight: f32, spans: &[Span]) {
        // A long life keeps a register from more other values, but far from in proportion.
        let length: u32 = spans.iter().map(|span| span.end - span.start).sum();
        let worth = weight / (length as f32 + 60.0).sqrt().sqrt();
        self.queue.push((worth.to_bits(), request, weight.to_bits()));
    }

    #[inline]
    fn request_loops(&mut self, value: VReg) {
        if !self.liveness.loop_uses[value].is_empty() {
            self.request_each_loop(value);
        }
    }

    fn request_each_loop(&mut self, value: VReg) {
        let mut uses = SmallVec::<[(Loop, f32); 8]>::from_slice(&self.liveness.loop_uses[value]);
        uses.sort_by_key(|entry| entry.0);
        let discount = if self.function.values[value].constant.is_some() { CONSTANT_DISCOUNT } else { 1.0 };
        for same_loop in uses.chunk_by(|left, right| left.0 == right.0) {
            let (inner, flow) = (same_loop[0].0, self.flow);
            let entries = flow.graph.predecessors[flow.loops.loops[inner].header]
                .iter()
                .take_while(|&&from| !flow.loops.contains(inner, from));
            let gain = same_loop.iter().map(|entry| entry.1).sum::<f32>()
                - 1.5 * entries.map(|&from| flow.frequency[from]).sum::<f32>();
            if gain > 0.0 {
                self.enqueue(
                    Request::InLoop(value, inner),
                    gain * discount,
                    &[self.liveness.loop_span(self.function, flow, inner)],
                );
            }
        }
    }

    fn serve(&mut self, request: Request, weight: f32, bundles: &[Bundle]) {
        let liveness = self.liveness;
        match request {
            Request::Bundle(index) => {
                let Bundle { members, spans } = &bundles[index as usize];
                match self.choose(members, spans, weight) {
                    Some(register) => {
                        members.iter().for_each(|&member| self.assign(member, register, &liveness.spans[member], None))
                    }
                    None => members.iter().for_each(|&member| {
                        self.enqueue(Request::Value(member), liveness.values[member].weight, &liveness.spans[member])
                    }),
                }
            }
            Request::Value(value) => match self.choose(&[value], &liveness.spans[value], weight) {
                Some(register) => self.assign(value, register, &liveness.spans[value], None),
                None => self.request_loops(value),
            },
            Request::InLoop(value, inner) => {
                let span = [liveness.loop_span(self.function, self.flow, inner)];
                let is_resident = self.plan.residents[inner].iter().any(|resident| resident.value == value);
                if let Some(register) = self.choose(&[value], &span, weight).filter(|_| !is_resident) {
                    self.assign(value, register, &span, Some(inner));
                }
            }
        }
    }

    fn choose(&self, members: &[VReg], spans: &[Span], weight: f32) -> Option<MCRegister> {
        let (function, plan) = (self.function, &*self.plan);
        let class = members.iter().map(|&member| function.values[member].class).max()?;
        let mut free = self.allocatable & class.bank().registers();
        for &span in spans {
            free -= plan.occupancy.during(span);
            if free.is_empty() {
                return None;
            }
        }
        let unopened = function.frame.preserved - plan.opened;
        let (call_count, call_frequency) = self.calls_in(spans);
        let mut candidates = if weight > SAVE_COST { free } else { free - unopened };
        if call_count > 0 {
            let half_kept = if class == RegisterClass::Vector128 {
                function.description.half_preserved
            } else {
                RegisterSet::EMPTY
            };
            let (safe, is_constant) =
                (candidates - self.liveness.call_clobbers - half_kept, function.values[members[0]].constant.is_some());
            let is_worth_moving = weight > call_frequency * if is_constant { 1.5 } else { 2.5 };
            // Saving around one rare call is cheaper than saving in the prologue.
            let is_rarely_crossed =
                is_worth_moving && call_count == 1 && call_frequency < 0.05 && (safe - unopened).is_empty();
            candidates = match safe.is_empty() || is_rarely_crossed {
                true if is_worth_moving => candidates,
                true => return None,
                false => safe,
            };
        }
        for &member in members {
            let partner = self.partners[member].map_or(MCRegister::NONE, |partner| plan.homes[partner]);
            if let Some(liked) =
                [self.liveness.values[member].hint, partner].into_iter().find(|&liked| candidates.contains(liked))
            {
                return Some(liked);
            }
        }
        candidates
            .prefer(RegisterSet::ALL - function.frame.preserved)
            .prefer(RegisterSet::ALL - unopened)
            .prefer(RegisterSet::ALL - self.arrivals)
            .first()
    }

    fn assign(&mut self, value: VReg, register: MCRegister, spans: &[Span], only_in: Option<Loop>) {
        self.plan.opened |= register;
        if only_in.is_none() {
            self.plan.homes[value] = register;
        }
        for &span in spans {
            self.plan.occupancy.fill(span, register.into());
            let first = self.headers.partition_point(|header| header.0 < span.start);
            for &(_, inner) in self.headers[first..].iter().take_while(|header| header.0 < span.end) {
                let residents = &mut self.plan.residents[inner];
                if only_in.is_none() || residents.iter().all(|resident| resident.value != value) {
                    residents.push(Resident { value, register, is_guest: only_in.is_some() });
                }
            }
        }
    }
}
