//! Turns an expression over values into one over registers and slots, at one point of the code.
//!
//! A value is read from a place that holds it; failing that it is computed by a recipe; failing that, if it comes
//! from arguments, it is left to the debugger to ask the caller for those.
//!
//! A recipe never reads the wrong instance of an operand. Where a value is bound or held, its definition has run
//! since that of anything it was computed from, so both are the latest instances.

use limpid_ir::{Groups, Id, IndexVec, List};
use limpid_machine::contents::{Contents, Place, State};
use limpid_machine::debug::{MachineRecord, Step};
use limpid_machine::{Bank, FrameObjectKind, MCRegister, MachineFunction, RegisterSet, VReg};

use crate::facts::{Facts, Known};

/// How many recipes deep, how many values in all, and how many steps a location may take.
const DEEPEST_RECIPE: u32 = 4;
const MOST_LOOKUPS: u32 = 24;
const MOST_STEPS: usize = 32;

/// All that is known about values beside their places.
#[derive(Default)]
pub struct Recipes {
    expressions: Groups<VReg, List>,
    /// For a value that never changes, the one step that gives it.
    constants: IndexVec<VReg, Option<Step>>,
    /// The register that a value was in when the function was entered.
    entry_registers: IndexVec<VReg, MCRegister>,
    pub arguments: Vec<(MCRegister, VReg)>,
}

impl Recipes {
    pub fn collect(&mut self, function: &MachineFunction) {
        let (debug, count) = (&function.debug, function.values.len());
        self.expressions = Groups::new(count, debug.recipes.iter().map(|recipe| (recipe.value, recipe.expression)));
        self.constants.reset(count, None);
        self.entry_registers.reset(count, MCRegister::NONE);
        self.arguments.clear();
        for recipe in &debug.recipes {
            if let &[constant @ (Step::Constant(_) | Step::Global(_) | Step::Frame(_))] =
                recipe.expression.of(&debug.steps)
            {
                self.constants[recipe.value] = Some(constant);
            }
        }
        for record in &debug.records {
            match record.kind {
                // DWARF has no number for this register: its encoding is the stack pointer's.
                MachineRecord::Phi { register: MCRegister::ZERO, value, .. } => {
                    self.constants[value] = Some(Step::Constant(0))
                }
                MachineRecord::Phi { register, value, .. } => {
                    self.entry_registers[value] = register;
                    self.arguments.push((register, value));
                }
                _ => {}
            }
        }
    }

    #[inline]
    pub fn constant(&self, value: VReg) -> Option<Step> {
        self.constants.get(value.index()).copied().flatten()
    }
}

pub struct Resolver<'a> {
    pub function: &'a MachineFunction,
    pub recipes: &'a Recipes,
    pub contents: &'a Contents,
    pub state: &'a State,
    pub facts: &'a Facts,
    pub known: Known,
    /// Whether the epilogue has released the function's own slots.
    pub is_frame_gone: bool,
    /// Whether the expression is read in an inlined call's frame. There gdb takes the function that holds the call
    /// for the caller, and computes entry values from the wrong registers, so none may be used.
    pub is_inlined: bool,
    /// The register that each value was last found in. Staying with it keeps location lists short.
    pub last_registers: &'a mut IndexVec<VReg, MCRegister>,
    /// Receives each value whose movement could change the result, and the place that it was read from.
    pub consulted: &'a mut Vec<(VReg, Option<Place>)>,
    pub output: &'a mut Vec<Step>,
}

/// The state of one try at an expression.
struct Attempt {
    start: usize,
    lookups: u32,
    allows_entry_values: bool,
    wants_entry_values: bool,
}

impl Resolver<'_> {
    /// Appends the resolved expression to the output. With `prefers_entry_values`, an argument is not looked for.
    pub fn resolve(&mut self, expression: &[Step], prefers_entry_values: bool) -> Option<List> {
        let start = self.output.len();
        let mut attempt = Attempt { start, lookups: 0, allows_entry_values: false, wants_entry_values: false };
        let is_found = match expression {
            [Step::Value(value), rest @ ..]
                if prefers_entry_values
                    && !self.is_inlined
                    && let Some(register) =
                        self.recipes.entry_registers.get(value.index()).and_then(|own| own.get())
                    && register.bank() == Bank::General =>
            {
                self.output.push(Step::EntryValue(register));
                self.substitute(rest, 0, false, &mut attempt)
            }
            _ => {
                self.substitute(expression, 0, true, &mut attempt) || {
                    self.output.truncate(start);
                    (attempt.lookups, attempt.allows_entry_values) = (0, true);
                    attempt.wants_entry_values && !self.is_inlined && self.substitute(expression, 0, true, &mut attempt)
                }
            }
        };
        let reads_released_frame = self.is_frame_gone
            && self.output[start..].iter().any(|step| matches!(step, Step::CallFrame(..0)))
            && self.output[start..].iter().any(|step| matches!(step, Step::InMemory | Step::Load(_)));
        if !is_found || reads_released_frame {
            self.output.truncate(start);
            return None;
        }
        Some(List::since(start, self.output))
    }

    /// `is_whole` says that nothing is done with the result of these steps.
    fn substitute(&mut self, steps: &[Step], depth: u32, is_whole: bool, attempt: &mut Attempt) -> bool {
        for &step in steps {
            match step {
                Step::Value(value) if !self.value(value, depth, is_whole && steps.len() == 1, attempt) => return false,
                Step::Value(_) => {}
                Step::Frame(object) => self.output.push(Step::CallFrame(self.function.frame.objects[object].offset)),
                _ => step.fold_into(self.output, attempt.start),
            }
        }
        self.output.len() - attempt.start <= MOST_STEPS
    }

    fn value(&mut self, value: VReg, depth: u32, is_whole: bool, attempt: &mut Attempt) -> bool {
        if let Some(constant) = self.recipes.constant(value) {
            return self.substitute(&[constant], depth, false, attempt);
        }
        attempt.lookups += 1;
        let place = self.read_place(value, is_whole);
        self.consulted.push((value, place));
        if place.is_some() {
            return true;
        } else if value.index() >= self.function.values.len() {
            return false;
        }
        let entry_register =
            self.recipes.entry_registers[value].get().filter(|register| is_whole || register.bank() == Bank::General);
        attempt.wants_entry_values |= entry_register.is_some();
        if let Some(register) = entry_register.filter(|_| attempt.allows_entry_values) {
            self.output.push(Step::EntryValue(register));
            return true;
        }
        let length = self.output.len();
        if depth == DEEPEST_RECIPE {
            return false;
        }
        // A load comes last, since the next store ends it.
        let [equality, load] = self.facts.recipes(self.function, self.known, value);
        for recipe in equality.iter().chain(&self.recipes.expressions[value]).chain(&load) {
            if attempt.lookups >= MOST_LOOKUPS {
                break;
            }
            // A recipe starts by pushing an operand, so folding never reaches back into what was there before.
            if self.substitute(recipe.of(&self.function.debug.steps), depth + 1, is_whole, attempt) {
                return true;
            }
            self.output.truncate(length);
        }
        false
    }

    /// Prefers the place that is likely to last longest: a slot, then a register that calls preserve.
    #[inline]
    fn read_place(&mut self, value: VReg, is_whole: bool) -> Option<Place> {
        let (function, state) = (self.function, self.state);
        let data = function.values.get(value.index());
        let slot = data
            .and_then(|data| data.slot)
            .filter(|&slot| !self.is_frame_gone && self.contents.read(state, Place::Slot(slot)) == Some(value));
        if let (Some(slot), Some(data)) = (slot, data) {
            let object = function.frame.objects[slot];
            debug_assert_eq!(object.kind, FrameObjectKind::Spill);
            self.output.extend([
                Step::CallFrame(object.offset),
                if is_whole { Step::InMemory } else { Step::Load(data.class.bytes().min(8)) },
            ]);
            return Some(Place::Slot(slot));
        }
        let usable = if is_whole { state.occupied } else { state.occupied & Bank::General.registers() };
        let last = self.last_registers.get(value.index()).copied().unwrap_or(MCRegister::NONE);
        let register = if usable.contains(last) && state.registers[last] == Some(value) {
            last
        } else {
            let holders = usable.iter().filter(|&register| state.registers[register] == Some(value));
            holders.fold(RegisterSet::EMPTY, |set, register| set | register).prefer(function.frame.preserved).first()?
        };
        if let Some(last) = self.last_registers.get_mut(value.index()) {
            *last = register;
        }
        self.output.push(Step::Register(register));
        Some(Place::Register(register))
    }
}
