//! Restates the IR's debug records as `VariableDbgInfo`, `DBG_INSTR_REF`, `DBG_PHI`, `DBG_EQUAL` and recipes.

mod calls;
mod equalities;
pub mod expression;
mod homes;
mod recipes;

use hashbrown::{HashMap, HashSet};
use limpid_ir::expression::{ENTRY_VALUE, Fragment};
use limpid_ir::{DebugRecord, Function, Id, IndexVec, Kind, List, Module, RecordKind, Type, Value, clear_map};
use limpid_lower::{ArgumentHome, Delay, Selection};
use limpid_machine::debug::{MachineRecord, Record, Step, Variable, VariableId};
use limpid_machine::{MachineFunction, Operand, RegisterClass, VReg, generic};
use smallvec::SmallVec;

use self::expression::Shape;

pub type Steps = SmallVec<[Step; 8]>;

#[derive(Default)]
pub struct Buffers {
    variables: HashMap<Variable, VariableId>,
    /// Each variable's size in bits, if its type states one.
    sizes: IndexVec<VariableId, Option<u32>>,
    record_counts: IndexVec<VariableId, u32>,
    /// For each value that has been named, its name and how many recipes lie between it and a record.
    names: IndexVec<Value, Option<(VReg, u8)>>,
    /// Named values that may still need a recipe.
    unexplained: std::collections::VecDeque<Value>,
    /// The value that each of selection's copies is made from.
    sources: IndexVec<VReg, Option<VReg>>,
    /// Values that a record names too early. Their own operation is no recipe for them, as it would show them then.
    awaited: HashSet<VReg>,
    /// The names of the parts of parameters.
    parts: HashMap<(Value, u32), VReg>,
}

impl Buffers {
    /// Each named value, with the name that it has once selection's copies are gone.
    pub fn names(&self) -> impl Iterator<Item = (Value, VReg)> {
        let source = |name: &VReg| self.sources.get(name.index()).copied().flatten();
        self.names
            .entries()
            .filter_map(move |(value, name)| Some((value, std::iter::successors(Some((*name)?.0), source).last()?)))
    }
}

struct Emitter<'a> {
    module: &'a Module,
    function: &'a Function,
    selection: &'a Selection,
    machine: &'a mut MachineFunction,
    buffers: &'a mut Buffers,
    position: u32,
}

pub fn emit_records(
    module: &Module,
    function: &Function,
    selection: &Selection,
    optimize: bool,
    machine: &mut MachineFunction,
    buffers: &mut Buffers,
) {
    clear_map(&mut buffers.variables);
    clear_map(&mut buffers.parts);
    buffers.sizes.clear();
    buffers.awaited.clear();
    buffers.unexplained.clear();
    buffers.names.reset(function.values.count(), None);
    buffers.sources.reset(machine.values.len(), None);
    for instruction in machine.instructions.iter().filter(|instruction| instruction.opcode == generic::COPY) {
        if let [Operand::Register { value: result, .. }, Operand::Register { value: source, .. }] =
            *machine.operands(instruction)
        {
            buffers.sources[result] = Some(source);
        }
    }
    let position = function.blocks[limpid_ir::Block::FIRST].instructions.start;
    let mut emitter = Emitter { module, function, selection, machine, buffers, position };
    emitter.name_arguments();
    let variables: Vec<Option<VariableId>> = function.records.iter().map(|record| emitter.variable(record)).collect();
    emitter.buffers.record_counts.reset(emitter.machine.debug.variables.len(), 0);
    variables.iter().flatten().for_each(|&variable| emitter.buffers.record_counts[variable] += 1);
    let is_settled = emitter.find_homes(&variables);
    // Slots take no code, so a parameter whose first record follows only those has its value in the prologue too.
    let entry = function.instructions(limpid_ir::Block::FIRST);
    let after_slots = position + entry.iter().take_while(|&&value| selection.slots[value].is_some()).count() as u32;
    let mut has_record = IndexVec::filled(is_settled.len(), false);
    for (record, variable) in function.records.iter().zip(&variables) {
        let is_from_start = (position..=after_slots).contains(&record.position)
            && variable.is_some_and(|variable| !std::mem::replace(&mut has_record[variable], true))
            && record.kind == RecordKind::Value
            && matches!(function.values[record.operands], [only] if matches!(function.values.kind(only), Kind::Parameter(_)));
        emitter.position = if is_from_start { position } else { record.position };
        match (record.kind, *variable) {
            (RecordKind::Label, Some(label)) => emitter.push(MachineRecord::Label(label)),
            (_, Some(variable)) if !is_settled[variable] => emitter.bind_in_time(variable, record),
            _ => {}
        }
    }
    emitter.bound_by_lifetimes(&variables, &is_settled);
    let widened = if optimize { emitter.name_call_operands() } else { Vec::new() };
    emitter.write_recipes();
    if optimize {
        emitter.widen_recipes(widened);
        emitter.write_equalities();
    }
    machine.debug.records.sort_by_key(|record| record.position);
}

impl Emitter<'_> {
    fn push(&mut self, kind: MachineRecord) {
        self.machine.debug.records.push(Record { position: self.position, kind });
    }

    fn list(&mut self, steps: &[Step]) -> List {
        let pool = &mut self.machine.debug.steps;
        let start = pool.len();
        steps.iter().for_each(|step| step.fold_into(pool, start));
        List::since(start, pool)
    }

    fn variable(&mut self, record: &DebugRecord) -> Option<VariableId> {
        let variable = Variable::of(&self.module.metadata, record)?;
        (record.kind != RecordKind::Stored).then(|| {
            *self.buffers.variables.entry(variable).or_insert_with(|| {
                self.buffers.sizes.push(self.module.metadata.node(variable.node).variable_bits());
                self.machine.debug.variables.push(variable)
            })
        })
    }

    /// The optimiser may leave a record ahead of the value that it names, and of assignments that come first.
    fn bind_in_time(&mut self, variable: VariableId, record: &DebugRecord) {
        let Some(&next) = self.function.order.get(record.position as usize) else { return self.bind(variable, record) };
        let operands = &self.function.values[record.operands];
        // A variable's only record cannot be out of order with another.
        let is_harmless = || {
            self.buffers.record_counts[variable] == 1 && operands.iter().all(|&each| self.is_settled_at(next, each, 3))
        };
        match operands.iter().map(|&operand| self.selection.delay(next, operand)).max() {
            // The variable would follow each new instance.
            Some(Delay::LaterCycle) => self.refer(variable, record.fragment, &[]),
            Some(Delay::LaterBlock) if !is_harmless() => self.refer(variable, record.fragment, &[]),
            Some(Delay::PastEffect | Delay::LaterBlock) => {
                let first = self.machine.debug.steps.len();
                self.bind(variable, record);
                for &step in &self.machine.debug.steps[first..] {
                    if let Step::Value(name) = step {
                        self.buffers.awaited.insert(name);
                    }
                }
            }
            _ => self.bind(variable, record),
        }
    }

    /// Whether `value` exists at `start`, or is at most `depth` operations on values that do. Those give the same
    /// wherever the optimiser has sunk them to.
    fn is_settled_at(&self, start: Value, value: Value, depth: u8) -> bool {
        let is_settled = |operand: Value| depth > 0 && self.is_settled_at(start, operand, depth - 1);
        match self.function.values.kind(value) {
            _ if self.selection.delay(start, value) == Delay::None => true,
            Kind::Cast(_, source) | Kind::Unary(_, source) => is_settled(source),
            Kind::Binary(_, left, right) | Kind::Offset { base: left, index: right, .. } => {
                is_settled(left) && is_settled(right)
            }
            _ => false,
        }
    }

    /// Nothing need define an argument, so a `DBG_PHI` names it.
    fn name_arguments(&mut self) {
        for argument in &self.selection.arguments {
            let first = self.selection.registers[argument.parameter];
            let class = RegisterClass::of(argument.ty);
            let name = first.map_or_else(
                || self.machine.new_value(class),
                |first| VReg::new(first.index() + argument.part as usize),
            );
            self.buffers.parts.insert((argument.parameter, argument.part), name);
            // Only the lowest bit of an `i1` is certain to have been passed.
            let arrived = if argument.ty == Type::I1 { self.machine.new_value(class) } else { name };
            match argument.home {
                ArgumentHome::Register(register) => {
                    self.push(MachineRecord::Phi { register, bytes: class.bytes(), value: arrived })
                }
                ArgumentHome::Slot(slot) if argument.ty.bits() <= 64 => {
                    self.add_recipe(arrived, &[Step::Frame(slot), Step::Load(argument.ty.bits().div_ceil(8) as u8)]);
                }
                _ => {}
            }
            if arrived != name {
                self.add_recipe(name, &[Step::Value(arrived), Step::ZeroExtend(1)]);
            }
        }
    }

    fn refer(&mut self, variable: VariableId, fragment: Option<Fragment>, steps: &[Step]) {
        let expression = self.list(steps);
        self.push(MachineRecord::InstrRef { variable, fragment, expression });
    }

    fn bind(&mut self, variable: VariableId, record: &DebugRecord) {
        let values = &self.function.values;
        let shape = Shape { variable: self.module.metadata.node(record.subject), bits: self.buffers.sizes[variable] };
        let (operands, words) = (&values[record.operands], record.expression.of(&values.words));
        let is_declare = record.kind == RecordKind::Declare;
        if is_declare && operands.is_empty() {
            return;
        }
        // A fragment that is the whole variable is none, and one that lies outside it describes nothing.
        let fragment = record.fragment.filter(|fragment| fragment.offset != 0 || Some(fragment.size) != shape.bits);
        if fragment.is_some_and(|fragment| fragment.size == 0 || shape.bits.is_some_and(|bits| fragment.end() > bits)) {
            return self.refer(variable, None, &[]);
        }
        // Most records give a variable one value as it is.
        if let (&[operand], [], false) = (operands, words, is_declare)
            && let ty = values.ty(operand)
            && ty.is_integer_or_pointer()
            && fragment.map(|fragment| fragment.size).or(shape.bits).is_some_and(|wanted| wanted <= ty.bits())
            && ty.bits() <= 64
        {
            let mut steps = Steps::new();
            let is_found = self.record_operand(operand, &mut steps).is_some();
            return self.refer(variable, fragment, if is_found { &steps } else { &[] });
        }
        let (words, is_entry_value) = words.strip_prefix(&[ENTRY_VALUE, 1]).map_or((words, false), |rest| (rest, true));
        let are_parameters = operands.iter().all(|&operand| matches!(values.kind(operand), Kind::Parameter(_)));
        let terms: Option<SmallVec<[_; 2]>> = operands.iter().map(|&operand| self.term(operand)).collect();
        let pieces = terms
            .filter(|_| are_parameters || !is_entry_value)
            .and_then(|terms| expression::describe(&terms, words, is_declare, shape, fragment));
        match pieces.as_deref() {
            Some([(only, steps)]) if *only == fragment => self.refer(variable, fragment, steps),
            pieces => {
                self.refer(variable, fragment, &[]);
                pieces.into_iter().flatten().for_each(|(part, steps)| self.refer(variable, *part, steps));
            }
        }
    }
}
