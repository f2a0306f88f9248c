//! Restates the IR's debug records as `VariableDbgInfo`, `DBG_INSTR_REF`, `DBG_PHI`, `DBG_EQUAL` and recipes.

mod equalities;
pub mod expression;
mod recipes;

use hashbrown::{HashMap, HashSet};
use limpid_ir::expression::{ENTRY_VALUE, Fragment};
use limpid_ir::{
    DebugRecord, Function, Groups, Id, IndexVec, Intrinsic, Kind, List, Module, RecordKind, Type, Value, clear_map,
};
use limpid_lower::{ArgumentHome, Constant, Delay, Selection};
use limpid_machine::debug::{
    DebugInfo, MachineRecord, Operator, Record, Step, Variable, VariableAddress, VariableDbgInfo, VariableId,
};
use limpid_machine::{MachineFunction, Operand, RegisterClass, Symbol, VReg, generic};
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

/// Whether a record computes with a zero that may only stand in for another value. The optimiser replaces an operand
/// with zero when no user needs its bits, and a variable's expression can need them all the same.
pub fn has_stand_in(values: &limpid_ir::Values, record: &DebugRecord) -> bool {
    let is_arithmetic = |operation: limpid_ir::expression::Operation| {
        operation.standard().is_some_and(|op| op != gimli::DW_OP_stack_value)
    };
    values[record.operands]
        .iter()
        .any(|&operand| values.kind(operand) == Kind::Bits(0) && values[operand].location.is_none())
        && limpid_ir::expression::operations(record.expression.of(&values.words)).any(is_arithmetic)
}

struct Emitter<'a> {
    module: &'a Module,
    function: &'a Function,
    selection: &'a Selection,
    machine: &'a mut MachineFunction,
    buffers: &'a mut Buffers,
    position: u32,
}

/// A `#dbg_declare` whose address never changes.
#[derive(Clone, Copy)]
struct Home {
    info: VariableDbgInfo,
    record: usize,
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
        let variable =
            Variable { node: record.subject, inlined_at: self.module.metadata.location(record.location?).inlined_at };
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
            // If that block is in a cycle, the variable would also follow each new instance.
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
    /// wherever the optimiser has sunk them to, and however often they run.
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

    fn fixed_address(&mut self, record: &DebugRecord) -> Option<(VariableAddress, List)> {
        let (values, words) = (&self.function.values, record.expression.of(&self.function.values.words));
        let (RecordKind::Declare, &[operand]) = (record.kind, &values[record.operands]) else { return None };
        let (words, entry_register) = match words {
            [ENTRY_VALUE, 1, rest @ ..] => (rest, Some(self.entry_register(operand)?)),
            _ => (words, None),
        };
        let base = if entry_register.is_some() {
            Steps::from_slice(&[Step::Constant(0)])
        } else {
            self.frame_address(operand)?
        };
        let steps = expression::address(base, words)?;
        let address = match (entry_register, steps[0]) {
            (Some(register), _) => VariableAddress::EntryValue(register),
            (None, Step::Frame(slot)) => VariableAddress::StackSlot(slot),
            _ => return None,
        };
        Some((address, List::append(&mut self.machine.debug.steps, steps[1..].iter().copied())))
    }

    fn entry_register(&self, parameter: Value) -> Option<limpid_machine::MCRegister> {
        self.selection.arguments.iter().find_map(|argument| match argument.home {
            ArgumentHome::Register(register)
                if argument.parameter == parameter && argument.ty.is_integer_or_pointer() =>
            {
                Some(register)
            }
            _ => None,
        })
    }

    /// Follows constant offsets and masks down to an alloca or `byval` parameter, adding to `steps` last first.
    fn slot_owner(&self, mut value: Value, steps: &mut Steps) -> Option<Value> {
        use limpid_ir::{BinaryOp, CastOp};
        let values = &self.function.values;
        for _ in 0..16 {
            if self.selection.slots[value].is_some() {
                return Some(value);
            }
            value = match values.kind(value) {
                Kind::Cast(CastOp::Bit | CastOp::PointerToInteger | CastOp::IntegerToPointer, source) => source,
                Kind::Offset { base, index, scale } => {
                    steps.extend([
                        Step::Apply(Operator::Add),
                        Step::Constant(values.signed(index)?.wrapping_mul(scale.into()) as u64),
                    ]);
                    base
                }
                Kind::Binary(BinaryOp::And, source, mask) => {
                    steps.extend([Step::Apply(Operator::And), Step::Constant(values.unsigned(mask)?)]);
                    source
                }
                _ => return None,
            };
        }
        None
    }

    fn frame_address(&self, value: Value) -> Option<Steps> {
        let mut steps = Steps::new();
        let owner = self.slot_owner(value, &mut steps)?;
        steps.push(Step::Frame(self.selection.slots[owner]?));
        steps.reverse();
        Some(steps)
    }

    /// Fills in `VariableDbgInfo`, and says for each variable whether that is all there is to say about it.
    fn find_homes(&mut self, variables: &[Option<VariableId>]) -> IndexVec<VariableId, bool> {
        let mut is_settled = IndexVec::filled(self.machine.debug.variables.len(), true);
        let mut homes = Vec::new();
        for (index, (record, variable)) in self.function.records.iter().zip(variables).enumerate() {
            let Some(variable) = *variable else { continue };
            match self.fixed_address(record) {
                Some((address, expression)) => homes.push(Home {
                    info: VariableDbgInfo { variable, fragment: record.fragment, address, expression },
                    record: index,
                }),
                // A declaration whose address has been deleted says nothing about the others.
                None if record.kind == RecordKind::Declare && record.operands.is_empty() => {}
                None => is_settled[variable] = false,
            }
        }
        homes.sort_by_key(|home| (home.info.variable, home.info.fragment, home.record));
        let steps = &self.machine.debug.steps;
        homes.dedup_by(|next, kept| {
            let (next, kept) = (next.info, kept.info);
            let is_same = (next.variable, next.fragment, next.address) == (kept.variable, kept.fragment, kept.address)
                && next.expression.of(steps) == kept.expression.of(steps);
            let is_apart = next.fragment.zip(kept.fragment).is_some_and(|(next, kept)| !next.overlaps(kept));
            let is_same_kind = std::mem::discriminant(&next.address) == std::mem::discriminant(&kept.address);
            is_settled[next.variable] &= next.variable != kept.variable || is_same || (is_apart && is_same_kind);
            is_same
        });
        self.machine
            .debug
            .variable_info
            .extend(homes.iter().map(|home| home.info).filter(|info| is_settled[info.variable]));
        is_settled
    }

    /// A slot that allocas share is a variable's only from the start of its lifetime to the end.
    fn bound_by_lifetimes(&mut self, variables: &[Option<VariableId>], is_settled: &IndexVec<VariableId, bool>) {
        let (function, values) = (self.function, &self.function.values);
        if self.selection.shared_allocas.is_empty() {
            return;
        }
        let mut is_shared = IndexVec::filled(values.count(), false);
        self.selection.shared_allocas.iter().for_each(|&alloca| is_shared[alloca] = true);
        let mut tenants = Vec::new();
        let mut is_listed = HashSet::new();
        for (index, (record, variable)) in function.records.iter().zip(variables).enumerate() {
            let reads_memory =
                record.kind == RecordKind::Declare || expression::reads_memory(record.expression.of(&values.words));
            for &operand in values[record.operands].iter().filter(|_| reads_memory) {
                let owner = self.slot_owner(operand, &mut Steps::new()).filter(|&owner| is_shared[owner]);
                if let (Some(owner), Some(variable)) = (owner, *variable)
                    && is_listed.insert((owner, variable, record.fragment))
                {
                    tenants.push((owner, (variable, index)));
                }
            }
        }
        let mut has_shared_home = IndexVec::filled(is_settled.len(), false);
        tenants.iter().for_each(|&(_, (variable, _))| has_shared_home[variable] = is_settled[variable]);
        // Any other fragments of such a variable hold from the start.
        self.position = function.blocks[limpid_ir::Block::FIRST].instructions.start;
        for (record, variable) in function.records.iter().zip(variables) {
            let is_private =
                |&operand: &Value| self.slot_owner(operand, &mut Steps::new()).is_some_and(|owner| !is_shared[owner]);
            if let Some(variable) =
                variable.filter(|&variable| has_shared_home[variable] && values[record.operands].iter().any(is_private))
            {
                self.bind(variable, record);
            }
        }
        let tenants = Groups::new(values.count(), tenants.iter().copied());
        for (position, &value) in (0..).zip(&function.order) {
            let Kind::Intrinsic(marker @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd), operands) =
                values.kind(value)
            else {
                continue;
            };
            self.position = position;
            for &(variable, index) in &tenants[values[operands][0]] {
                let record = &function.records[index];
                match marker {
                    Intrinsic::LifetimeStart if record.kind == RecordKind::Declare && is_settled[variable] => {
                        self.bind(variable, record)
                    }
                    Intrinsic::LifetimeStart => {}
                    _ => self.refer(variable, record.fragment, &[]),
                }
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
            .filter(|_| (are_parameters || !is_entry_value) && !has_stand_in(values, record))
            .and_then(|terms| expression::describe(&terms, words, is_declare, shape, fragment));
        match pieces.as_deref() {
            Some([(only, steps)]) if *only == fragment => self.refer(variable, fragment, steps),
            pieces => {
                self.refer(variable, fragment, &[]);
                pieces.into_iter().flatten().for_each(|(part, steps)| self.refer(variable, *part, steps));
            }
        }
    }

    /// Gives recipes to constants, and to what calls pass, so that callees' entry values can be resolved.
    /// Returns the values that are passed zero-extended under their own name, each with its width.
    fn name_call_operands(&mut self) -> Vec<(VReg, u8)> {
        let mut constants: Vec<(VReg, Constant)> = self.selection.constants().collect();
        constants.sort_unstable_by_key(|constant| constant.0);
        for (register, constant) in constants {
            let (base, offset) = match constant {
                Constant::Bits(bits) if self.machine.values[register].class != RegisterClass::Vector128 => {
                    (Step::Constant(bits as u64), 0)
                }
                Constant::Frame(slot, offset) => (Step::Frame(slot), offset),
                Constant::Symbol { symbol: Symbol::Global(global), offset, .. }
                    if self.module.globals[global].is_defined() && !self.module.triple.is_apple() =>
                {
                    (Step::Global(global), offset)
                }
                _ => continue,
            };
            self.add_recipe(register, &[base, Step::Constant(i64::from(offset) as u64), Step::Apply(Operator::Add)]);
        }
        let (values, mut widened) = (&self.function.values, Vec::new());
        for (operands, _) in self.function.order.iter().filter_map(|&value| values[value].kind.call()) {
            for &operand in values[operands].iter().filter(|&&operand| {
                matches!(values.kind(operand), Kind::Offset { .. } | Kind::Binary(..) | Kind::Cast(..))
            }) {
                let mut steps = Steps::new();
                self.steps_of(operand, recipes::DEEPEST - 1, &mut steps);
                if let [Step::Value(name), Step::ZeroExtend(bits), ..] = steps[..] {
                    widened.push((name, bits));
                }
            }
        }
        widened
    }

    /// A callee reads the upper bits of these values, which their registers have clear, so their recipes must too.
    fn widen_recipes(&mut self, mut widened: Vec<(VReg, u8)>) {
        widened.sort_unstable();
        let DebugInfo { recipes, steps, .. } = &mut self.machine.debug;
        for recipe in recipes {
            if let Ok(index) = widened.binary_search_by_key(&recipe.value, |entry| entry.0) {
                let start = steps.len();
                steps.extend_from_within(recipe.expression.range());
                Step::ZeroExtend(widened[index].1).fold_into(steps, start);
                recipe.expression = List::since(start, steps);
            }
        }
    }
}
