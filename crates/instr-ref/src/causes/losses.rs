//! Why a value is nowhere: the instruction or join that took its last place, or that of the last recipe for it.

use hashbrown::{HashMap, HashSet};
use limpid_ir::{Groups, Id, IndexVec, List};
use limpid_machine::contents::{Contents, Place, State};
use limpid_machine::debug::Step;
use limpid_machine::persistent::{Map, Maps, Unmatched};
use limpid_machine::{
    FrameIndex, InstructionId, MCRegister, MachineBlock, MachineFunction, OpcodeFlags, Operand, RegisterSet, VReg,
    generic,
};

use super::{Blame, Cause, Layout};
use crate::resolve::Recipes;

/// How far recipes are followed. This only chooses among losses that have all happened.
const DEEPEST_RECIPE: u32 = 4;
const MOST_LOOKUPS: u32 = 64;

/// When a value stopped being available: an index into `blames`, which are in the order of the visit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Time(u32);

impl Time {
    const NEVER_HELD: Time = Time(0);
    const STILL_HELD: Time = Time(u32::MAX);
}

/// The first instruction of a loop that writes each place.
#[derive(Default)]
struct Writers {
    registers: HashMap<MCRegister, InstructionId>,
    slots: HashMap<FrameIndex, InstructionId>,
}

/// The search for one variable's blame, and what its result depends on.
pub struct Inquiry {
    is_inlined: bool,
    lookups: u32,
    pub values: Vec<VReg>,
    pub depends_on_epilogue: bool,
}

impl Inquiry {
    pub fn new(is_inlined: bool) -> Inquiry {
        Inquiry { is_inlined, lookups: 0, values: Vec::new(), depends_on_epilogue: false }
    }
}

pub struct Losses<'a> {
    layout: &'a Layout<'a>,
    recipes: Recipes,
    expressions: Groups<VReg, List>,
    contents: Contents,
    blames: Vec<Blame>,
    /// Each map gives the time at which a value last lost its last place.
    maps: Maps,
    exits: IndexVec<MachineBlock, Map>,
    current: Map,
    state: State,
    /// The instruction that has released the frame, in this block.
    epilogue: Option<InstructionId>,
    moved: Vec<VReg>,
    /// `current` and `state` as they were when changes were last listed.
    listed: (Map, State),
}

impl<'a> Losses<'a> {
    pub fn new(layout: &'a Layout<'a>) -> Losses<'a> {
        let function = layout.function;
        let (mut recipes, mut contents, mut maps) = (Recipes::default(), Contents::default(), Maps::default());
        recipes.collect(function);
        contents.compute(function, &layout.graph, &recipes.arguments);
        // The names of merged values follow those of real ones.
        maps.reset(function.values.len() + function.blocks.len() * MCRegister::COUNT);
        let expressions = function.debug.recipes.iter().map(|recipe| (recipe.value, recipe.expression));
        Losses {
            layout,
            recipes,
            expressions: Groups::new(function.values.len(), expressions),
            contents,
            blames: vec![Cause::NotComputed.into()],
            maps,
            exits: IndexVec::filled(function.blocks.len(), Map::EMPTY),
            current: Map::EMPTY,
            state: State::default(),
            epilogue: None,
            moved: Vec::new(),
            listed: (Map::EMPTY, State::default()),
        }
    }

    fn places(&self, state: &State, value: VReg) -> impl Iterator<Item = Place> {
        let slot = self.layout.function.values.get(value.index()).and_then(|data| data.slot);
        let places = state.occupied.iter().map(Place::Register).chain(slot.map(Place::Slot));
        places.filter(move |&place| self.contents.read(state, place) == Some(value))
    }

    fn is_held(&self, state: &State, value: VReg) -> bool {
        self.places(state, value).next().is_some()
    }

    fn lose(&mut self, value: VReg, blame: Blame) {
        self.maps.set(&mut self.current, value.index() as u32, self.blames.len() as u32);
        self.blames.push(blame);
    }

    fn blame_instruction(&self, id: InstructionId) -> Blame {
        let instruction = &self.layout.function.instructions[id];
        let cause = match instruction.opcode {
            generic::EPILOGUE => Cause::Epilogue,
            _ if self.layout.function.flags(instruction).contains(OpcodeFlags::CALL) => Cause::Clobbered,
            _ => Cause::Overwritten,
        };
        Blame { cause, culprit: Some(self.layout.addresses.instructions[id].start) }
    }

    pub fn enter(&mut self, block: MachineBlock) {
        let predecessors = self.layout.forward_predecessors(block);
        let incoming = predecessors.clone().map(|from| self.exits[from]);
        let joined = incoming.reduce(|left, right| self.maps.merge(left, right, Unmatched::Drop, |_, a, b| a.max(b)));
        (self.current, self.state, self.epilogue) = (joined.unwrap_or_default(), *self.contents.entry(block), None);

        let mut vanished = Vec::new();
        for exit in predecessors.clone().map(|from| self.contents.exit(from)) {
            let changed = exit.registers.differences(&self.state.registers);
            vanished.extend(changed.iter().filter_map(|register| exit.registers[register]));
            self.contents.for_each_moved_slot_value(exit, &self.state, |value| vanished.push(value));
        }
        vanished.sort_unstable();
        vanished.dedup();
        vanished.retain(|&value| !self.is_held(&self.state, value));
        let mut writers = None;
        for value in vanished {
            let lacking = predecessors.clone().filter(|&from| !self.is_held(self.contents.exit(from), value));
            match lacking.map(|from| self.maps.get(self.exits[from], value.index() as u32)).max() {
                Some(time) => self.maps.set(&mut self.current, value.index() as u32, time),
                None => {
                    let writers = writers.get_or_insert_with(|| Writers::of_loop(self.layout, block));
                    self.lose(value, self.blame_join(block, value, writers));
                }
            }
        }
    }

    /// For a value that every way into a block, or into the loop that it heads, still had.
    fn blame_join(&self, block: MachineBlock, value: VReg, writers: &Writers) -> Blame {
        let exits = self.layout.forward_predecessors(block).map(|from| self.contents.exit(from));
        let is_common = |&place: &Place| exits.clone().all(|exit| self.contents.read(exit, place) == Some(value));
        let common = exits.clone().take(1).flat_map(|exit| self.places(exit, value)).filter(is_common);
        let blames = common.filter_map(|place| writers.of(place)).map(|writer| self.blame_instruction(writer));
        let at_join = || Blame { cause: Cause::PathsDisagree, culprit: self.layout.start(block) };
        blames.max_by_key(|blame| blame.culprit).unwrap_or_else(at_join)
    }

    /// Comes to an instruction's first byte.
    pub fn approach(&mut self, id: InstructionId) {
        let function = self.layout.function;
        if function.flags(&function.instructions[id]).contains(OpcodeFlags::EXIT) {
            self.epilogue.get_or_insert(id);
        }
    }

    pub fn begin(&mut self, id: InstructionId) {
        let (function, instruction) = (self.layout.function, &self.layout.function.instructions[id]);
        self.contents.begin(function, instruction, &mut self.state, |value| self.moved.push(value));
        if instruction.opcode == generic::EPILOGUE {
            self.epilogue = Some(id);
        }
        self.settle(id);
    }

    pub fn complete(&mut self, id: InstructionId) {
        let (function, instruction) = (self.layout.function, &self.layout.function.instructions[id]);
        self.contents.complete(function, instruction, &mut self.state, |value| self.moved.push(value));
        self.settle(id);
    }

    fn settle(&mut self, id: InstructionId) {
        while let Some(value) = self.moved.pop() {
            if !self.is_held(&self.state, value) {
                self.lose(value, self.blame_instruction(id));
            }
        }
    }

    pub fn leave(&mut self, block: MachineBlock) {
        self.maps.freeze();
        self.exits[block] = self.current;
    }

    /// Tells of each value whose places or loss differ from the last call's.
    pub fn for_each_change(&mut self, mut visit: impl FnMut(VReg)) {
        self.maps.freeze();
        self.contents.freeze();
        let (losses, state) = std::mem::replace(&mut self.listed, (self.current, self.state));
        self.maps.for_each_difference(losses, self.current, |value, _, _| visit(VReg::new(value as usize)));
        for register in state.registers.differences(&self.state.registers).iter() {
            [state.registers[register], self.state.registers[register]].into_iter().flatten().for_each(&mut visit);
        }
        self.contents.for_each_moved_slot_value(&state, &self.state, visit);
    }

    /// Why an expression gives no location here.
    pub fn blame(&self, expression: &[Step], inquiry: &mut Inquiry) -> Blame {
        let blame_at = |depth: u32, inquiry: &mut Inquiry| {
            inquiry.lookups = 0;
            let Time(time) = self.time_of(expression, depth, inquiry);
            self.blames.get(time as usize).copied()
        };
        if let Some(blame) = blame_at(DEEPEST_RECIPE, inquiry) {
            return blame;
        }
        inquiry.depends_on_epilogue = true;
        let in_epilogue = || {
            let culprit = Some(self.layout.addresses.instructions[self.epilogue?].start);
            Some(Blame { cause: Cause::Epilogue, culprit })
        };
        // If a recipe has all its operands, it reads the released frame or is beyond the resolver's limits.
        in_epilogue().or_else(|| blame_at(0, inquiry)).unwrap_or(Cause::Inexpressible.into())
    }

    /// An expression lasts until its first operand is lost, and a value until its last recipe is.
    fn time_of(&self, expression: &[Step], depth: u32, inquiry: &mut Inquiry) -> Time {
        let mut earliest = Time::STILL_HELD;
        for &step in expression {
            let Step::Value(value) = step else { continue };
            inquiry.values.push(value);
            let has_entry_value =
                depth > 0 && !inquiry.is_inlined && self.recipes.arguments.iter().any(|argument| argument.1 == value);
            if self.recipes.constant(value).is_some() || has_entry_value || self.is_held(&self.state, value) {
                continue;
            }
            let mut latest = Time(self.maps.get(self.current, value.index() as u32));
            let is_real = value.index() < self.layout.function.values.len();
            for recipe in if is_real && depth > 0 { &self.expressions[value] } else { &[][..] } {
                inquiry.lookups += 1;
                if inquiry.lookups > MOST_LOOKUPS {
                    break;
                }
                let steps = recipe.of(&self.layout.function.debug.steps);
                latest = latest.max(self.time_of(steps, depth - 1, inquiry));
            }
            earliest = earliest.min(latest);
            if earliest == Time::NEVER_HELD {
                break;
            }
        }
        earliest
    }
}

impl Writers {
    /// There are none if `header` heads no loop.
    fn of_loop(layout: &Layout, header: MachineBlock) -> Writers {
        let (graph, mut body, mut pending) = (&layout.graph, HashSet::new(), vec![header]);
        while let Some(block) = pending.pop() {
            let inside = graph.predecessors[block].iter().copied().filter(|&from| graph.is_retreating(from, header));
            pending.extend(inside.filter(|&from| body.insert(from)));
        }
        let mut body: Vec<MachineBlock> = body.into_iter().collect();
        body.sort_unstable_by_key(|&block| graph.rank[block]);
        let mut writers = Writers::default();
        for id in body.into_iter().flat_map(|block| layout.function.instruction_ids(block)) {
            writers.add(layout.function, id);
        }
        writers
    }

    fn add(&mut self, function: &MachineFunction, id: InstructionId) {
        for &operand in function.operands(&function.instructions[id]) {
            let registers = match (operand, Place::of(function, operand).filter(|_| operand.is_def())) {
                (Operand::Clobbers(bank, mask), _) => RegisterSet::of_bank(bank, mask),
                (_, Some(Place::Register(register))) => register.into(),
                (_, Some(Place::Slot(slot))) => {
                    self.slots.entry(slot).or_insert(id);
                    continue;
                }
                (_, None) => continue,
            };
            registers.iter().for_each(|register| _ = self.registers.entry(register).or_insert(id));
        }
    }

    fn of(&self, place: Place) -> Option<InstructionId> {
        match place {
            Place::Register(register) => self.registers.get(&register).copied(),
            Place::Slot(slot) => self.slots.get(&slot).copied(),
        }
    }
}
