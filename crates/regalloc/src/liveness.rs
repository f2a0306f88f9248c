//! Where each value is alive, how much it is used, and which registers it would like.
//!
//! Blocks are numbered along one line, on which loops are contiguous. Each instruction has three points: where it
//! reads, where it clobbers, and where it writes. Constants have no life of their own.

use limpid_ir::graph::PLAIN_ROUNDS;
use limpid_ir::loops::{Loop, Loops};
use limpid_ir::{Groups, Id, IndexVec};
use limpid_machine::persistent::{Map, Sets};
use limpid_machine::{
    Flow, MCRegister, MachineBlock, MachineFunction, MachineInstruction, OpcodeFlags, Operand, RegisterSet, Role, VReg,
    generic,
};

pub type Point = u32;
pub const POINTS_PER_INSTRUCTION: Point = 3;
const CLOBBER: Point = 1;
const WRITE: Point = 2;

/// What every use counts for besides its frequency, since it also takes space.
const SIZE_WEIGHT: f32 = 0.04;
/// A value has a hole at each side path that does not need it. If there are more than so many for each point, and so
/// many in all, side paths go to the end of the line.
const MOST_HOLES_PER_POINT: usize = 16;
const MOST_HOLES: usize = 1 << 19;

/// From `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: Point,
    pub end: Point,
}

#[derive(Clone, Copy)]
pub struct ValueInfo {
    pub block: Option<MachineBlock>,
    /// Its number in live sets, if it is used outside its block.
    member: Option<u32>,
    /// The end of the span that is being built.
    open_end: Option<Point>,
    /// The cost of keeping it in memory.
    pub weight: f32,
    pub hint: MCRegister,
    hint_frequency: f32,
    /// Whether it is a block's parameter, or could overwrite such a value.
    follows_parameter: bool,
}

impl ValueInfo {
    #[inline]
    pub fn is_global(&self) -> bool {
        self.member.is_some()
    }
}

/// Two values that need a copy unless they share a register.
#[derive(Clone, Copy)]
pub struct Affinity {
    /// The one that is defined, and its source.
    pub values: [VReg; 2],
    pub frequency: f32,
    is_on_edge: bool,
}

#[derive(Default)]
pub struct Liveness {
    pub order: Vec<MachineBlock>,
    /// The point at which each block's parameters are written. Its instructions follow.
    pub starts: IndexVec<MachineBlock, Point>,
    pub point_count: Point,
    /// Each block's place in `order`, if that is not the order of the loops.
    moved: IndexVec<MachineBlock, u32>,
    pub values: IndexVec<VReg, ValueInfo>,
    /// Disjoint, and in descending order.
    pub spans: Groups<VReg, Span>,
    pub affinities: Vec<Affinity>,
    /// The source whose register a value would slightly rather have.
    pub relatives: IndexVec<VReg, Option<VReg>>,
    /// The uses of each value in loops that it is defined outside of, with their frequency.
    pub loop_uses: Groups<VReg, (Loop, f32)>,
    /// The clobbering point and frequency of each call, descending.
    pub calls: Vec<(Point, f32)>,
    pub call_clobbers: RegisterSet,
    /// The registers that instructions other than calls need for themselves.
    pub reservations: Vec<(Point, RegisterSet)>,
    sets: Sets,
    live_in: IndexVec<MachineBlock, Map>,
    members: Vec<VReg>,
    /// For each block, the members that it defines, and those that it uses without defining them.
    events: Vec<(MachineBlock, (u32, bool))>,
    found_spans: Vec<(VReg, Span)>,
    found_loop_uses: Vec<(VReg, (Loop, f32))>,
}

impl Liveness {
    /// Also marks each value's last use. Without `has_plan`, it leaves out what only the plan needs.
    pub fn compute(&mut self, function: &mut MachineFunction, flow: &Flow, has_plan: bool) {
        let blank = ValueInfo {
            block: None,
            member: None,
            open_end: None,
            weight: 0.0,
            hint: MCRegister::NONE,
            hint_frequency: 0.0,
            follows_parameter: false,
        };
        self.values.reset(function.values.len(), blank);
        self.relatives.reset(function.values.len(), None);
        self.affinities.clear();
        self.calls.clear();
        self.reservations.clear();
        self.call_clobbers = RegisterSet::EMPTY;
        self.find_live_sets(function, flow);
        self.number_points(function, flow);
        self.build_spans(function, flow, has_plan);
        self.favor_accumulators();
        self.spans = Groups::new(function.values.len(), self.found_spans.iter().copied());
        self.loop_uses =
            Groups::new(if has_plan { function.values.len() } else { 0 }, self.found_loop_uses.iter().copied());
        self.found_spans.clear();
        self.found_loop_uses.clear();
    }

    #[inline]
    pub fn is_live_in(&self, block: MachineBlock, value: VReg) -> bool {
        self.values[value].member.is_some_and(|member| self.sets.contains(self.live_in[block], member))
    }

    /// The point just after the block's last.
    pub fn end(&self, function: &MachineFunction, block: MachineBlock) -> Point {
        self.starts[block] + POINTS_PER_INSTRUCTION * (function.blocks[block].instructions.length + 1)
    }

    fn find_live_sets(&mut self, function: &MachineFunction, flow: &Flow) {
        self.members.clear();
        let events = &mut self.events;
        events.clear();
        for &block in &flow.loops.order {
            let mut visit = |operand: &Operand| {
                let Operand::Register { value, role, .. } = *operand else { return };
                let info = &mut self.values[value];
                match info.block {
                    _ if role.is_def() => info.block = Some(block),
                    Some(home) if home != block => {
                        let member = *info.member.get_or_insert_with(|| {
                            events.push((home, (self.members.len() as u32, false)));
                            self.members.push(value);
                            self.members.len() as u32 - 1
                        });
                        events.push((block, (member, true)));
                    }
                    _ => {}
                }
            };
            function.parameters(block).iter().for_each(&mut visit);
            function.instructions(block).iter().for_each(|each| function.operands(each).iter().for_each(&mut visit));
        }
        self.sets.reset(self.members.len());
        self.live_in.reset(function.blocks.len(), Map::EMPTY);
        if events.is_empty() {
            return;
        }
        let events = Groups::new(function.blocks.len(), events.iter().copied());
        self.sweep_backwards(flow, &flow.loops.order, &events, false);
        // In SSA form, whatever is alive at a loop's header is alive throughout the loop.
        let loops = &flow.loops;
        let mut is_reducible = true;
        for &block in &loops.order {
            let enclosing = loops.headed_by(block).map_or(loops.innermost[block], |own| loops.loops[own].parent);
            if let Some(enclosing) = enclosing {
                self.live_in[block] = self.sets.union(self.live_in[block], self.live_in[loops.loops[enclosing].header]);
            }
            let closes_loop =
                |&from: &MachineBlock| loops.headed_by(block).is_some_and(|own| loops.contains(own, from));
            is_reducible &= flow.graph.predecessors[block]
                .iter()
                .filter(|&&from| flow.graph.is_retreating(from, block))
                .all(closes_loop);
        }
        let mut round = 0;
        while !is_reducible && self.sweep_backwards(flow, &loops.order, &events, true) {
            round += 1;
            if round >= PLAIN_ROUNDS {
                self.sweep_backwards(flow, &flow.graph.homeward_order(), &events, false);
            }
        }
    }

    fn live_out(&mut self, flow: &Flow, block: MachineBlock) -> Map {
        flow.graph.successors[block]
            .iter()
            .fold(Map::EMPTY, |live, &successor| self.sets.union(live, self.live_in[successor]))
    }

    /// Returns whether any set has changed, which it takes for granted unless it `compares`.
    fn sweep_backwards(
        &mut self,
        flow: &Flow,
        order: &[MachineBlock],
        events: &Groups<MachineBlock, (u32, bool)>,
        compares: bool,
    ) -> bool {
        let mut has_changed = !compares;
        for &block in order.iter().rev() {
            let mut live = self.live_out(flow, block);
            events[block].iter().for_each(|&(member, is_used)| self.sets.assign(&mut live, member, is_used));
            self.sets.freeze();
            has_changed = has_changed || !self.sets.are_equal(live, self.live_in[block]);
            self.live_in[block] = live;
        }
        has_changed
    }

    fn number_points(&mut self, function: &MachineFunction, flow: &Flow) {
        self.order.clone_from(&flow.loops.order);
        self.moved.clear();
        if self.has_many_holes(function, flow) {
            Loops { order: self.order, position: self.moved, .. } = flow.with_side_paths_last();
        }
        self.starts.reset(function.blocks.len(), 0);
        self.point_count = 0;
        for &block in &self.order {
            self.starts[block] = self.point_count;
            self.point_count = self.end(function, block);
        }
    }

    fn has_many_holes(&self, function: &MachineFunction, flow: &Flow) -> bool {
        let most = MOST_HOLES.max(MOST_HOLES_PER_POINT * POINTS_PER_INSTRUCTION as usize * function.instructions.len());
        let mut ends = 0;
        let mut exceeds = |pair: &[MachineBlock]| {
            self.sets.for_each_difference(self.live_in[pair[0]], self.live_in[pair[1]], |_, _| ends += 1);
            ends > 2 * most
        };
        flow.loops.order.len() * self.members.len() > most && flow.loops.order.windows(2).any(&mut exceeds)
    }

    fn build_spans(&mut self, function: &mut MachineFunction, flow: &Flow, has_plan: bool) {
        let mut following = Map::EMPTY;
        for index in (0..self.order.len()).rev() {
            let block = self.order[index];
            let (live_out, mut point) = (self.live_out(flow, block), self.end(function, block));
            self.sets.for_each_difference(following, live_out, |member, is_live| {
                let value = self.members[member as usize];
                let was_open = std::mem::replace(&mut self.values[value].open_end, is_live.then_some(point));
                self.found_spans.extend(was_open.map(|end| (value, Span { start: point, end })));
            });
            let frequency = flow.frequency[block];
            for id in function.instruction_ids(block).rev() {
                point -= POINTS_PER_INSTRUCTION;
                let instruction = function.instructions[id];
                self.scan_instruction(function, &instruction, point, frequency);
                if has_plan {
                    self.note_preferences(function, flow, block, &instruction, point);
                }
            }
            for operand in &mut function.operands[function.blocks[block].parameters.range()] {
                self.define(operand, self.starts[block], frequency);
            }
            following = self.live_in[block];
        }
    }

    #[inline]
    fn define(&mut self, operand: &mut Operand, start: Point, frequency: f32) {
        let Operand::Register { value, is_last, .. } = operand else { return };
        let info = &mut self.values[*value];
        *is_last = info.open_end.is_none();
        info.weight += frequency + SIZE_WEIGHT;
        let shortest = start - start % POINTS_PER_INSTRUCTION + POINTS_PER_INSTRUCTION;
        self.found_spans.push((*value, Span { start, end: info.open_end.take().unwrap_or(shortest) }));
    }

    #[inline]
    fn scan_instruction(
        &mut self,
        function: &mut MachineFunction,
        instruction: &MachineInstruction,
        point: Point,
        frequency: f32,
    ) {
        let commutes = function.flags(instruction).contains(OpcodeFlags::COMMUTES);
        let operands = &mut function.operands[instruction.operands.range()];
        let mut tied_source = None;
        for (index, operand) in operands.iter_mut().enumerate() {
            let Operand::Register { value, role, register, .. } = *operand else { continue };
            let info = &mut self.values[value];
            if register != MCRegister::NONE && frequency >= info.hint_frequency {
                (info.hint, info.hint_frequency) = (register, frequency);
            }
            if role.is_def() {
                tied_source = if role == Role::TiedDef && !commutes { Some(index + 1) } else { tied_source };
                self.define(operand, if role == Role::EarlyDef { point } else { point + WRITE }, frequency);
            } else if function.values[value].constant.is_none() {
                info.weight += frequency + SIZE_WEIGHT;
                // The result of a tied instruction may be written, by a copy, before its other sources are read.
                let end = if tied_source.is_some_and(|source| source != index) { point + WRITE + 1 } else { point + 1 };
                let is_last = info.open_end.is_none();
                info.open_end.get_or_insert(end);
                *operand = Operand::Register { value, role, register, is_last };
            }
        }
    }

    #[inline]
    fn note_preferences(
        &mut self,
        function: &MachineFunction,
        flow: &Flow,
        block: MachineBlock,
        instruction: &MachineInstruction,
        point: Point,
    ) {
        let (flags, operands, frequency) =
            (function.flags(instruction), function.operands(instruction), flow.frequency[block]);
        let is_variable = |value: VReg| function.values[value].constant.is_none();
        if instruction.opcode == generic::JUMP {
            for (parameter, argument) in function.parameters(flow.graph.successors[block][0]).iter().zip(operands) {
                if let (Some(parameter), Some(argument)) =
                    (parameter.value(), argument.value().filter(|&value| is_variable(value)))
                {
                    self.affinities.push(Affinity { values: [parameter, argument], frequency, is_on_edge: true });
                }
            }
            return;
        }
        let (mut reserved, innermost) = (RegisterSet::EMPTY, flow.loops.innermost[block]);
        for (index, &operand) in operands.iter().enumerate() {
            match operand {
                Operand::Clobbers(bank, mask) => reserved |= RegisterSet::of_bank(bank, mask),
                Operand::Register { register, .. } if register != MCRegister::NONE => reserved |= register,
                Operand::Register { value, role, .. }
                    if role == Role::TiedDef || (index == 0 && flags.contains(OpcodeFlags::PREFERS_TIE)) =>
                {
                    let sources =
                        operands[index + 1..].iter().take(if flags.contains(OpcodeFlags::COMMUTES) { 2 } else { 1 });
                    for &source in sources {
                        match source {
                            Operand::Register { value: source, is_last: true, .. } if role == Role::TiedDef => {
                                self.affinities.push(Affinity {
                                    values: [value, source],
                                    frequency,
                                    is_on_edge: false,
                                });
                            }
                            Operand::Register { value: source, is_last: true, .. } => {
                                _ = self.relatives[value].get_or_insert(source)
                            }
                            _ => {}
                        }
                    }
                }
                Operand::Register { value, role: Role::Use | Role::UseOrSlot, .. } => {
                    let is_invariant =
                        |&inner: &Loop| self.values[value].block.is_none_or(|home| !flow.loops.contains(inner, home));
                    self.found_loop_uses
                        .extend(innermost.filter(is_invariant).map(|inner| (value, (inner, frequency))));
                }
                _ => {}
            }
        }
        if flags.contains(OpcodeFlags::CALL) {
            self.calls.push((point + CLOBBER, frequency));
            self.call_clobbers |= reserved;
        } else if !reserved.is_empty() && instruction.opcode != generic::ARRIVE {
            self.reservations.push((point + CLOBBER, reserved));
        }
    }

    /// A commutative operation may overwrite either source. In a chain of them that goes round a loop, only the choice
    /// of the source that comes from the loop's parameter needs no copy.
    fn favor_accumulators(&mut self) {
        for affinity in self.affinities.iter().filter(|affinity| affinity.is_on_edge) {
            self.values[affinity.values[0]].follows_parameter = true;
        }
        for Affinity { values: [result, source], frequency, is_on_edge } in self.affinities.iter_mut().rev() {
            if *is_on_edge || self.values[*source].follows_parameter {
                self.values[*result].follows_parameter = true;
                *frequency *= 1.25;
            }
        }
    }

    /// The stretch of the line that a loop covers.
    pub fn loop_span(&self, function: &MachineFunction, flow: &Flow, of: Loop) -> Span {
        let mut blocks = flow.loops.blocks(of);
        if let Some(&start) = self.moved.get(blocks[0].index()) {
            blocks = &self.order[start as usize..][..blocks.len()];
        }
        Span { start: self.starts[blocks[0]], end: self.end(function, blocks[blocks.len() - 1]) }
    }
}
