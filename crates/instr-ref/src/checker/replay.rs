//! Runs the instructions and records of one path, and checks each location wherever a debugger could stop.

use hashbrown::HashMap;
use limpid_ir::expression::Fragment;
use limpid_ir::{Id, IndexVec, List};
use limpid_machine::debug::{MachineRecord, Step, VariableId};
use limpid_machine::text::display_steps;
use limpid_machine::{
    FrameObjectKind, InstructionId, MCRegister, MachineBlock, MachineInstruction, OpcodeFlags, Operand, RegisterMap,
    RegisterSet, VReg, generic,
};
use smallvec::SmallVec;

use super::compare::{Access, Reading, Search, constant, read_location};
use super::instances::{Instances, Moment, Time};
use super::{Home, Subject, scramble};
use crate::{CallSite, Callee, Piece};

/// What a register or spill slot holds. The word stands for a whole value, of which only the lowest `bytes` are there.
#[derive(Clone, Copy, Default)]
pub struct Held {
    pub word: u64,
    pub bytes: u8,
}

/// What a record said about some bits of a variable, and when.
#[derive(Clone, Copy)]
struct Binding<'a> {
    fragment: Option<Fragment>,
    steps: &'a [Step],
    time: Time,
}

pub struct Replay<'a> {
    pub subject: &'a Subject<'a>,
    /// The word of each value whose instances are all equal.
    pub constants: IndexVec<VReg, Option<u64>>,
    pub instances: Instances,
    pub registers: RegisterMap<Held>,
    pub entry_registers: RegisterMap<Held>,
    pub is_frame_released: bool,
    /// When an instruction that may write memory last ran.
    pub last_store: Time,
    /// The `DBG_EQUAL`s that this walk has passed, and when it last did.
    pub equalities: HashMap<VReg, SmallVec<[(List, Time); 2]>>,
    /// Whether locations are checked, or the code is only run.
    pub is_checking: bool,
    pub work: usize,
    /// Each spill slot by its offset, with the time when it was written.
    slots: HashMap<i32, (Held, Time)>,
    /// When this walk began. Older bindings and contents of slots are void.
    start: Time,
    /// In order of their fragments, which are disjoint.
    bindings: IndexVec<VariableId, SmallVec<[Binding<'a>; 1]>>,
    /// For each piece, a digest of the binding and the reading that were last found to agree.
    confirmed: Vec<Option<u64>>,
}

impl<'a> Replay<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        let (function, debug) = (subject.function, &subject.function.debug);
        let constant_word = |value: VReg| {
            let known = subject.recipes[value].iter().find_map(|recipe| constant(function, recipe.of(&debug.steps)));
            known.or(function.values[value].constant.map(|_| scramble(1 << 62 | value.index() as u64)))
        };
        let mut constants: IndexVec<VReg, Option<u64>> = function.values.ids().map(constant_word).collect();
        for record in &debug.records {
            if let MachineRecord::Phi { register: MCRegister::ZERO, value, .. } = record.kind {
                constants[value] = Some(0);
            }
        }
        let spills = function.frame.objects.iter().filter(|object| object.kind == FrameObjectKind::Spill);
        Replay {
            subject,
            constants,
            instances: Instances::new(function),
            registers: RegisterMap::default(),
            entry_registers: RegisterMap::default(),
            is_frame_released: false,
            last_store: 0,
            equalities: HashMap::new(),
            is_checking: true,
            work: 0,
            slots: spills.map(|object| (object.offset, Default::default())).collect(),
            start: 0,
            bindings: IndexVec::filled(debug.variables.len(), SmallVec::new()),
            confirmed: vec![None; subject.output.pieces.len()],
        }
    }

    /// A variable that is in one place throughout must be in its declared slots, and no record may say otherwise.
    pub fn check_declared_slots(&mut self) -> Result<(), String> {
        let subject = self.subject;
        self.bind_homes(&subject.slot_homes);
        for record in &subject.function.debug.records {
            if let MachineRecord::InstrRef { variable, .. } = record.kind {
                self.bindings[variable].clear();
            }
        }
        subject.settled.iter().try_for_each(|&(variable, pieces)| self.check_pieces(variable, pieces))
    }

    pub fn restart(&mut self) {
        self.instances.restart();
        self.start = self.instances.tick();
        self.destroy(RegisterSet::ALL);
        self.entry_registers = self.registers;
        self.is_frame_released = false;
        limpid_ir::clear_map(&mut self.equalities);
        self.bind_homes(&self.subject.entry_homes);
        self.instances.enter(MachineBlock::FIRST);
    }

    /// `None` if no spill slot starts at this offset from the call frame address.
    pub fn slot(&self, offset: i32) -> Option<Held> {
        let junk = Held { word: scramble(!self.start), bytes: 0 };
        self.slots.get(&offset).map(|&(held, written)| if written > self.start { held } else { junk })
    }

    fn fresh_word(&mut self) -> u64 {
        scramble(self.instances.tick())
    }

    fn destroy(&mut self, registers: RegisterSet) {
        for register in registers.iter() {
            self.registers[register] = Held { word: self.fresh_word(), bytes: 16 };
        }
    }

    fn slot_offset(&self, value: VReg) -> i32 {
        self.subject.function.frame.objects[self.subject.function.slot(value)].offset
    }

    fn read(&self, operand: Operand) -> Option<Held> {
        match operand {
            Operand::Register { register, .. } => Some(self.registers[register]),
            Operand::Spilled { value, .. } => self.slot(self.slot_offset(value)),
            _ => None,
        }
    }

    fn write(&mut self, operand: Operand, held: Held) {
        match operand {
            Operand::Register { register, .. } => self.registers[register] = held,
            Operand::Spilled { value, .. } => {
                self.slots.insert(self.slot_offset(value), (held, self.instances.tick()));
            }
            _ => {}
        }
    }

    fn current_word(&self, value: VReg) -> Option<u64> {
        let instance = || self.instances.find(value, Moment::at(self.instances.now));
        self.constants[value].or_else(|| instance().map(|instance| instance.word))
    }

    pub fn take_edge(&mut self, from: MachineBlock, to: MachineBlock) {
        let function = self.subject.function;
        let word_of = |argument: Operand| match argument {
            Operand::Passed(value) => self.current_word(value),
            _ => self.current_word(argument.value()?),
        };
        let passed: SmallVec<[(Operand, Option<u64>); 16]> = (function.parameters(to).iter())
            .zip(function.operands(function.terminator(from)))
            .map(|(&parameter, &argument)| (parameter, word_of(argument)))
            .collect();
        self.work += passed.len();
        // The copies of a dispatch block define the same values, so they count as one block: the hub that they share.
        let is_hub = |block: MachineBlock| function.blocks[block].forwards_to == Some(block);
        match function.successors(to) {
            _ if is_hub(to) => {}
            [only] if is_hub(only.block) => self.instances.enter(only.block),
            _ => self.instances.enter(to),
        }
        for (parameter, word) in passed {
            let Some(value) = parameter.value() else { continue };
            let word = word.unwrap_or_else(|| self.fresh_word());
            self.instances.define_parameter(value, word);
            // The place is not written, for no code runs. But a narrower argument is all that the parameter has.
            if let Some(held) = self.read(parameter).filter(|held| held.word == word) {
                self.write(parameter, Held { word, bytes: held.bytes.max(function.values[value].class.bytes()) });
            }
        }
    }

    pub fn run_block(&mut self, block: MachineBlock) -> Result<(), String> {
        let function = self.subject.function;
        let debug = &function.debug;
        let mut records = debug.records[debug.records_in(function.blocks[block].positions)].iter().peekable();
        for id in function.instruction_ids(block) {
            while let Some(record) = records.next_if(|record| record.position <= function.instructions[id].position) {
                self.pass_record(record.kind);
            }
            self.run_instruction(id).map_err(|problem| format!("bb.{}, {problem}", block.index()))?;
        }
        records.for_each(|record| self.pass_record(record.kind));
        Ok(())
    }

    fn pass_record(&mut self, record: MachineRecord) {
        self.work += 1;
        match record {
            MachineRecord::InstrRef { variable, fragment, expression } => {
                self.bind(variable, fragment, expression.of(&self.subject.function.debug.steps))
            }
            MachineRecord::Equal { value, expression } => {
                let passed = self.equalities.entry(value).or_default();
                self.work += passed.len();
                passed.retain(|other| other.0 != expression);
                passed.push((expression, self.instances.tick()));
            }
            MachineRecord::Phi { register: MCRegister::ZERO, .. } | MachineRecord::Label(_) => {}
            MachineRecord::Phi { register, value, .. } => self.instances.define(value, self.registers[register].word),
        }
    }

    fn bind_homes(&mut self, homes: &'a [Home]) {
        self.work += homes.len();
        homes.iter().for_each(|home| self.bind(home.variable, home.fragment, &home.steps));
    }

    fn bind(&mut self, variable: VariableId, fragment: Option<Fragment>, steps: &'a [Step]) {
        let (time, bindings) = (self.instances.tick(), &mut self.bindings[variable]);
        self.work += bindings.len();
        bindings.retain(|old| {
            old.time > self.start && old.fragment.zip(fragment).is_some_and(|(old, new)| !old.overlaps(new))
        });
        if !steps.is_empty() {
            bindings.insert(bindings.partition_point(|old| old.fragment < fragment), Binding { fragment, steps, time });
        }
    }

    fn run_instruction(&mut self, id: InstructionId) -> Result<(), String> {
        let subject = self.subject;
        let (instruction, bytes) = (&subject.function.instructions[id], subject.addresses.instructions[id].clone());
        let (flags, operands) = (subject.function.flags(instruction), subject.function.operands(instruction));
        self.work += 1;
        if !bytes.is_empty() {
            self.check_address(bytes.start)?;
        }
        let is_call = flags.contains(OpcodeFlags::CALL);
        if is_call || flags.contains(OpcodeFlags::STORES) || instruction.opcode == generic::TAIL_CALL {
            self.last_store = self.instances.tick();
        }
        if is_call || flags.contains(OpcodeFlags::SEQUENCE) {
            self.clobber(instruction);
        }
        if bytes.len() > 1 && flags.contains(OpcodeFlags::SEQUENCE) {
            self.check_address(bytes.start + 1)?;
        }
        let return_address = subject.addresses.return_address(id);
        if return_address < bytes.end {
            self.check_address(return_address - 1)?;
        }
        if instruction.opcode == generic::TAIL_CALL {
            self.destroy(RegisterSet::ALL);
            self.is_frame_released = true;
        }
        if bytes.len() > 1 && flags.intersects(OpcodeFlags::CALL | OpcodeFlags::SEQUENCE | OpcodeFlags::TERMINATOR) {
            self.check_address(bytes.end - 1)?;
        }

        if (is_call || instruction.opcode == generic::TAIL_CALL)
            && self.is_checking
            && let Some(site) = subject.call_sites.get(&return_address)
        {
            self.check_call(site, operands).map_err(|problem| format!("call at {:#x}: {problem}", bytes.start))?;
        }
        self.write_results(instruction);
        Ok(())
    }

    /// Destroys all that an instruction may overwrite before it ends.
    fn clobber(&mut self, instruction: &MachineInstruction) {
        let function = self.subject.function;
        for &operand in function.operands(instruction) {
            match operand {
                Operand::Clobbers(bank, mask) => self.destroy(RegisterSet::of_bank(bank, mask)),
                Operand::Register { role, register, .. } if role.is_def() => self.destroy(register.into()),
                _ => {}
            }
        }
        if function.flags(instruction).contains(OpcodeFlags::CALL) {
            for register in function.description.half_preserved.iter() {
                self.registers[register].bytes = self.registers[register].bytes.min(8);
            }
        }
        self.is_frame_released |= instruction.opcode == generic::EPILOGUE;
    }

    fn write_results(&mut self, instruction: &MachineInstruction) {
        let function = self.subject.function;
        let operands = function.operands(instruction);
        let moved = |source: Held| Held { bytes: source.bytes.min(instruction.size), ..source };
        if instruction.opcode == generic::COPY
            && let Some(source) = self.read(operands[1])
        {
            return self.write(operands[0], moved(source));
        }
        // An instruction that reads a value and also writes it, such as a pair of spills, only moves it.
        let source_of = |result: Operand| {
            let mut sources = operands.iter().filter(|source| !source.is_def() && source.value() == result.value());
            sources.find_map(|&source| self.read(source))
        };
        let results = operands.iter().filter(|operand| operand.is_def());
        let results: SmallVec<[_; 8]> = results.map(|&result| (result, source_of(result))).collect();
        for (result, source) in results {
            if let Some(source) = source {
                self.write(result, moved(source));
                continue;
            }
            let value = result.value().expect("a definition has a value");
            // An argument that a `DBG_PHI` has named is already in its register.
            if instruction.opcode == generic::ARRIVE && self.current_word(value).is_some() {
                continue;
            }
            let word = self.constants[value].unwrap_or_else(|| self.fresh_word());
            self.instances.define(value, word);
            self.write(result, Held { word, bytes: function.values[value].class.bytes() });
        }
    }

    fn check_address(&mut self, address: u32) -> Result<(), String> {
        if !self.is_checking {
            return Ok(());
        }
        let subject = self.subject;
        subject
            .claims_at(address)
            .try_for_each(|(variable, pieces)| self.check_pieces(variable, pieces))
            .map_err(|problem| format!("address {address:#x}: {problem}"))
    }

    fn check_pieces(&mut self, variable: VariableId, pieces: List) -> Result<(), String> {
        let subject = self.subject;
        for index in pieces.range() {
            self.check_piece(variable, index).map_err(|problem| {
                let Piece { fragment, expression } = subject.output.pieces[index];
                let bits = fragment.map(|bits| format!("bits {}..{} of ", bits.offset, bits.end())).unwrap_or_default();
                let node = subject.function.debug.variables[variable].node.index();
                let location = self.spell(expression.of(&subject.output.steps));
                format!("the location {location} of {bits}variable !{node} {problem}")
            })?;
        }
        Ok(())
    }

    /// A piece is one binding's bits, or, in memory, those of several that follow each other.
    fn check_piece(&mut self, variable: VariableId, index: usize) -> Result<(), String> {
        let subject = self.subject;
        let piece = subject.output.pieces[index];
        let location = piece.expression.of(&subject.output.steps);
        let bounds = |fragment: Option<Fragment>| fragment.map_or((0, u32::MAX), |bits| (bits.offset, bits.end()));
        let (first, last) = bounds(piece.fragment);
        let mut next = first;
        loop {
            self.work += 1;
            let bindings = &self.bindings[variable];
            let found = bindings.get(bindings.partition_point(|binding| bounds(binding.fragment).0 < next));
            let fits = |binding: &&Binding| {
                let (start, end) = bounds(binding.fragment);
                let may_be_part = location.last() == Some(&Step::InMemory) && (start - first).is_multiple_of(8);
                start == next && end <= last && (may_be_part || binding.fragment == piece.fragment)
            };
            let binding = *found.filter(fits).filter(|found| found.time > self.start).ok_or("has no binding")?;
            let address = binding.steps.strip_suffix(&[Step::InMemory]);
            let access = Access { offset: (next - first) / 8, wants_address: address.is_some() };
            let reading = read_location(self, location, access)?;
            // A store can make the same reading wrong.
            let digest = Some(reading.digest(binding.time) ^ scramble(self.last_store));
            if self.confirmed[index] != digest {
                let bits = binding.fragment.map(|fragment| fragment.size).or(subject.variable_bits[variable]);
                let bytes = if address.is_some() { 8 } else { bits.map_or(16, |bits| bits.div_ceil(8).min(16) as u8) };
                self.compare(&reading, address.unwrap_or(binding.steps), binding.time, bytes)?;
                self.confirmed[index] = digest;
            }
            next = bounds(binding.fragment).1;
            if next == last {
                return Ok(());
            }
        }
    }

    fn check_call(&mut self, site: &CallSite, operands: &[Operand]) -> Result<(), String> {
        let output = self.subject.output;
        let mut uses = operands.iter().filter(|operand| !operand.is_def());
        let callee = uses.next();
        let target = match site.callee {
            Callee::Indirect(expression) if !expression.is_empty() => Some((callee, expression)),
            _ => None,
        };
        let arguments = site.arguments.of(&output.call_arguments).iter().map(|argument| {
            (uses.clone().find(|operand| operand.register() == Some(argument.register)), argument.expression)
        });
        for (operand, expression) in target.into_iter().chain(arguments) {
            let steps = expression.of(&output.steps);
            self.check_call_operand(operand.and_then(|operand| operand.value()), steps)
                .map_err(|problem| format!("the expression {} {problem}", self.spell(steps)))?;
        }
        Ok(())
    }

    fn check_call_operand(&mut self, value: Option<VReg>, steps: &[Step]) -> Result<(), String> {
        let value = value.ok_or("is for an operand that the call does not have")?;
        if steps.last() == Some(&Step::InMemory) {
            return Err("is not a value".to_owned());
        }
        let reading = read_location(self, steps, Access { offset: 0, wants_address: false })?;
        self.compare(&reading, &[Step::Value(value)], self.instances.now, 8)
    }

    fn compare(&mut self, reading: &Reading, steps: &[Step], named: Time, bytes: u8) -> Result<(), String> {
        let mut search = Search::new(self, reading);
        let is_right = search.confirms(steps, Moment { named, deadline: self.instances.now }, bytes);
        self.work += search.tries;
        if is_right { Ok(()) } else { Err(format!("does not give {}", self.spell(steps))) }
    }

    fn spell(&self, steps: &[Step]) -> String {
        display_steps(self.subject.module, self.subject.function.description, steps).to_string()
    }
}
