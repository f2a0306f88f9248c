//! Walks the final code in order of address, and writes each variable's ranges and each call's arguments.
//!
//! A variable is looked at again only when its binding changes, when a value that its location depended on moves,
//! or when its scope resumes. The cost therefore follows the output, not variables times instructions.

mod calls;
mod variables;
mod watches;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use limpid_ir::expression::Fragment;
use limpid_ir::graph::Graph;
use limpid_ir::{Id, IndexVec, List, Module};
use limpid_machine::contents::{Contents, Place, State};
use limpid_machine::debug::{EntryRule, Step, VariableId};
use limpid_machine::passes::Addresses;
use limpid_machine::persistent::Map;
use limpid_machine::{InstructionId, MCRegister, MachineBlock, MachineFunction, OpcodeFlags, VReg, generic};

use self::watches::Watches;
use crate::bindings::{Binding, Bindings, Key, decode};
use crate::bound::Bound;
use crate::facts::{Facts, Known};
use crate::keep::Loss;
use crate::resolve::{Recipes, Resolver};
use crate::scopes::ScopeTree;
use crate::{FunctionDebug, Piece, ScopeId};

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub module: &'a Module,
    pub function: &'a MachineFunction,
    pub graph: &'a Graph<MachineBlock>,
    pub addresses: &'a Addresses,
    pub scopes: &'a ScopeTree,
    pub describes_calls: bool,
}

#[derive(Clone, Copy, Default)]
struct Tracked {
    scope: Option<ScopeId>,
    /// The ranges of its scope that have not ended.
    remaining: List,
    /// Where its current location began, and its pieces. It has none if they are empty.
    start: u32,
    pieces: List,
    /// Whether it is due to be looked at: now, or when its scope resumes.
    is_due: bool,
    has_records: bool,
    /// The size of a number that is described in fragments. It is shown whole or not at all: gdb makes nothing of a
    /// part, and lldb fills in zeros.
    indivisible_bits: Option<u32>,
    is_entry_value: bool,
    entry_rule: Option<EntryRule>,
}

#[derive(Default)]
pub struct Buffers {
    recipes: Recipes,
    facts: Facts,
    watches: Watches,
    bound: Bound,
    sleeping: BinaryHeap<Reverse<(u32, VariableId)>>,
    last_registers: IndexVec<VReg, MCRegister>,
    consulted: Vec<(VReg, Option<Place>)>,
    pub notes_losses: bool,
    pub losses: Vec<Loss>,
    finished: Vec<(VariableId, (u32, u32, List))>,
}

struct Tracker<'a> {
    inputs: Inputs<'a>,
    contents: &'a mut Contents,
    bindings: &'a mut Bindings,
    buffers: &'a mut Buffers,
    output: &'a mut FunctionDebug,
    state: State,
    known: Known,
    is_frame_gone: bool,
}

pub fn track(
    inputs: Inputs,
    contents: &mut Contents,
    bindings: &mut Bindings,
    buffers: &mut Buffers,
    output: &mut FunctionDebug,
) {
    let Inputs { function, graph, .. } = inputs;
    let (state, known) = Default::default();
    let mut tracker = Tracker { inputs, contents, bindings, buffers, output, state, known, is_frame_gone: false };
    tracker.find_scopes();
    tracker.place_labels();
    let variables = &tracker.buffers.watches.variables;
    let needs_walk =
        inputs.describes_calls || variables.iter().any(|variable| variable.has_records || variable.is_entry_value);
    if needs_walk {
        let Buffers { recipes, facts, watches, .. } = &mut *tracker.buffers;
        recipes.collect(function);
        let initial = entry_value_bindings(function, recipes, &watches.variables);
        let initial =
            tracker.bindings.prepare(function, &initial, |variable| watches.variables[variable].scope.is_some());
        tracker.contents.compute(function, graph, &recipes.arguments);
        tracker.bindings.solve(function, graph, tracker.contents, recipes, initial);
        facts.solve(function, graph, &tracker.bindings.records);
        tracker.walk();
    }
    tracker.list_variables();
}

/// An entry-value variable is found from the argument itself, for as long as the function has that.
fn entry_value_bindings(
    function: &MachineFunction,
    recipes: &Recipes,
    variables: &IndexVec<VariableId, Tracked>,
) -> Vec<(VariableId, Option<Fragment>, Vec<Step>)> {
    let bindings =
        function.debug.entry_value_variables().filter(|(_, info)| variables[info.variable].is_entry_value).filter_map(
            |(register, info)| {
                let &(_, argument) = recipes.arguments.iter().find(|argument| argument.0 == register)?;
                let steps = [&[Step::Value(argument)], info.expression.of(&function.debug.steps), &[Step::InMemory]];
                Some((info.variable, info.fragment, steps.concat()))
            },
        );
    bindings.collect()
}

impl Tracker<'_> {
    fn walk(&mut self) {
        let Inputs { function, addresses, .. } = self.inputs;
        let Buffers { watches, bound, sleeping, last_registers, .. } = &mut *self.buffers;
        watches.reset(function.values.len());
        bound.reset(self.bindings.keys.len());
        sleeping.clear();
        last_registers.reset(function.values.len(), MCRegister::NONE);
        let mut previous = Map::EMPTY;
        for &block in &function.layout {
            self.enter_block(block, previous);
            let mut records = self.bindings.records[block].range().peekable();
            for id in function.instruction_ids(block) {
                while let Some(record) = records
                    .next_if(|&record| function.debug.records[record].position <= function.instructions[id].position)
                {
                    self.apply_record(record);
                }
                self.run_instruction(id);
            }
            records.for_each(|record| self.apply_record(record));
            previous = self.bindings.exit(block);
        }
        self.buffers.watches.variables.ids().for_each(|variable| self.close(variable, addresses.size));
    }

    fn enter_block(&mut self, block: MachineBlock, previous: Map) {
        let Buffers { watches, bound, facts, .. } = &mut *self.buffers;
        facts.enter(block, &mut self.known, |value| watches.moved(value));
        self.bindings.maps.for_each_difference(previous, self.bindings.entries[block], |key, _, binding| {
            bound.set(Key::new(key as usize), decode(binding));
            watches.mark(self.bindings.keys[Key::new(key as usize)].0);
        });
        let entry = self.contents.entry(block);
        for register in self.state.registers.differences(&entry.registers).iter() {
            [self.state.registers[register], entry.registers[register]]
                .into_iter()
                .flatten()
                .for_each(|value| watches.moved(value));
        }
        self.contents.for_each_moved_slot_value(&self.state, entry, |value| watches.moved(value));
        self.state = *entry;
        self.set_frame_gone(false);
    }

    fn set_frame_gone(&mut self, is_gone: bool) {
        if std::mem::replace(&mut self.is_frame_gone, is_gone) != is_gone {
            self.buffers.watches.notify(self.buffers.watches.frame_list());
        }
    }

    #[inline]
    fn apply_record(&mut self, record: usize) {
        let Buffers { watches, bound, facts, .. } = &mut *self.buffers;
        let Some(update) = self.bindings.updates[record] else {
            return facts.pass_record(self.inputs.function, record, &mut self.known, |value| watches.moved(value));
        };
        self.bindings.overlaps[update.key].iter().for_each(|&other| bound.set(other, None));
        bound.set(update.key, update.binding);
        watches.mark(self.bindings.keys[update.key].0);
    }

    #[inline]
    fn run_instruction(&mut self, id: InstructionId) {
        let function = self.inputs.function;
        let (instruction, range) = (&function.instructions[id], self.inputs.addresses.instructions[id].clone());
        let flags = function.flags(instruction);
        if flags.contains(OpcodeFlags::EXIT) {
            self.set_frame_gone(true);
        }
        if !range.is_empty() {
            self.flush(range.start);
        }
        let Buffers { watches, facts, .. } = &mut *self.buffers;
        facts.begin(function, instruction, &mut self.known, |value| watches.moved(value));
        if flags.intersects(OpcodeFlags::CALL | OpcodeFlags::SEQUENCE) || instruction.opcode == generic::TAIL_CALL {
            let watches = &mut self.buffers.watches;
            self.contents.begin(function, instruction, &mut self.state, |value| watches.moved(value));
            self.set_frame_gone(self.is_frame_gone || instruction.opcode == generic::EPILOGUE);
            // A debugger looks up a caller's frame one byte before the return address.
            let is_plain_call = matches!(instruction.opcode, generic::CALL | generic::INVOKE | generic::TAIL_CALL);
            if range.len() > 1 {
                self.flush(if is_plain_call { self.inputs.addresses.return_address(id) - 1 } else { range.start + 1 });
            }
            if is_plain_call && self.inputs.describes_calls {
                self.describe_call(id);
            }
        }
        let Buffers { watches, facts, .. } = &mut *self.buffers;
        self.contents.complete(function, instruction, &mut self.state, |value| watches.moved(value));
        facts.complete(function, instruction, &mut self.known);
    }

    /// Brings every variable that is due up to date, from `address` on.
    #[inline]
    fn flush(&mut self, address: u32) {
        self.buffers.watches.settle(self.inputs.function, self.contents, &self.state);
        while let Some(&Reverse((_, variable))) = self.buffers.sleeping.peek().filter(|first| first.0.0 <= address) {
            self.buffers.sleeping.pop();
            self.buffers.watches.due.push(variable);
        }
        while let Some(variable) = self.buffers.watches.due.pop() {
            let tracked = &mut self.buffers.watches.variables[variable];
            let ended =
                tracked.remaining.of(&self.output.ranges).iter().take_while(|range| range.end <= address).count()
                    as u32;
            tracked.remaining =
                List { start: tracked.remaining.start + ended, length: tracked.remaining.length - ended };
            match tracked.remaining.of(&self.output.ranges).first().map(|range| range.start) {
                Some(start) if start <= address => {
                    tracked.is_due = false;
                    self.update(variable, address);
                }
                resumes => {
                    self.buffers.sleeping.extend(resumes.map(|start| Reverse((start, variable))));
                    self.close(variable, address);
                }
            }
        }
    }

    fn close(&mut self, variable: VariableId, address: u32) {
        let tracked = &mut self.buffers.watches.variables[variable];
        let pieces = std::mem::take(&mut tracked.pieces);
        if !pieces.is_empty() && tracked.start < address {
            self.buffers.finished.push((variable, (tracked.start, address, pieces)));
        }
    }

    fn resolver<'s>(&'s mut self, state: Option<&'s State>, is_inlined: bool) -> (Resolver<'s>, &'s Bindings) {
        let resolver = Resolver {
            function: self.inputs.function,
            recipes: &self.buffers.recipes,
            contents: self.contents,
            state: state.unwrap_or(&self.state),
            facts: &self.buffers.facts,
            known: self.known,
            is_frame_gone: self.is_frame_gone,
            is_inlined,
            last_registers: &mut self.buffers.last_registers,
            consulted: &mut self.buffers.consulted,
            output: &mut self.output.steps,
        };
        (resolver, self.bindings)
    }

    fn update(&mut self, variable: VariableId, address: u32) {
        let (first_piece, first_step, tracked) =
            (self.output.pieces.len(), self.output.steps.len(), self.buffers.watches.variables[variable]);
        let follows_frame = tracked.is_entry_value || tracked.entry_rule == Some(EntryRule::InEpilogue);
        let prefers_entry_values = tracked.entry_rule == Some(EntryRule::Always) || follows_frame && self.is_frame_gone;
        let shuns_entry_values = tracked.entry_rule == Some(EntryRule::Never)
            || self.inputs.function.debug.variables[variable].inlined_at.is_some();
        let mut is_bound = false;
        if let Some(scope) = tracked.scope.filter(|_| self.buffers.notes_losses) {
            self.buffers.losses.push(Loss { variable, scope, address, value: None });
        }
        let mut keys = self.bindings.keys_of[variable].range();
        while let Some((key, binding)) = self.buffers.bound.take_first(&mut keys) {
            is_bound = true;
            let (mut resolver, bindings) = self.resolver(None, shuns_entry_values);
            let resolved = resolver.resolve(bindings.expression(binding), prefers_entry_values);
            if self.buffers.notes_losses {
                self.note_losses(variable, address, binding, resolved);
            }
            if let Some(expression) = resolved {
                add_piece(self.output, first_piece, Piece { fragment: self.bindings.keys[key].1, expression });
            }
        }
        if let Some(bits) = tracked.indivisible_bits {
            let sizes =
                self.output.pieces[first_piece..].iter().map(|piece| piece.fragment.map_or(bits, |part| part.size));
            if sizes.sum::<u32>() < bits {
                self.output.pieces.truncate(first_piece);
            }
        }
        let Buffers { watches, consulted, .. } = &mut *self.buffers;
        for (value, place) in consulted.drain(..) {
            watches.watch(watches.list_of(value), variable);
            if let Some(known) = watches.places.get_mut(value.index()) {
                *known = place;
            }
        }
        let uses_frame = self.output.steps[first_step..].iter().any(|step| matches!(step, Step::CallFrame(_)));
        if is_bound && (uses_frame || self.is_frame_gone || follows_frame) {
            watches.watch(watches.frame_list(), variable);
        }
        let (pieces, output) = (List::since(first_piece, &self.output.pieces), &mut *self.output);
        let spelled = |pieces: List| {
            pieces.of(&output.pieces).iter().map(|piece| (piece.fragment, piece.expression.of(&output.steps)))
        };
        if spelled(pieces).eq(spelled(tracked.pieces)) {
            output.pieces.truncate(first_piece);
            return output.steps.truncate(first_step);
        }
        self.close(variable, address);
        let tracked = &mut self.buffers.watches.variables[variable];
        (tracked.start, tracked.pieces) = (address, pieces);
    }

    /// An entry value counts as lost, since the debugger may not find it.
    #[cold]
    fn note_losses(&mut self, variable: VariableId, address: u32, binding: Binding, resolved: Option<List>) {
        let asks_caller =
            |steps: List| steps.of(&self.output.steps).iter().any(|step| matches!(step, Step::EntryValue(_)));
        let is_lost = !self.is_frame_gone && resolved.is_none_or(asks_caller);
        let Some(scope) = self.buffers.watches.variables[variable].scope.filter(|_| is_lost) else { return };
        for &step in self.bindings.expression(binding) {
            if let Step::Value(value) = step {
                self.buffers.losses.push(Loss { variable, scope, address, value: Some(value) });
            }
        }
    }
}

/// Appends a piece, or extends the one before if it continues that in the frame.
fn add_piece(output: &mut FunctionDebug, first: usize, piece: Piece) {
    if let Some(Piece { fragment: Some(last), expression }) = output.pieces[first..].last_mut()
        && let Some(next) = piece.fragment.filter(|next| next.offset == last.end() && last.size.is_multiple_of(8))
        && let &[Step::CallFrame(start), Step::InMemory] = expression.of(&output.steps)
        && piece.expression.of(&output.steps)
            == [Step::CallFrame(start.wrapping_add((last.size / 8) as i32)), Step::InMemory]
    {
        last.size += next.size;
    } else {
        output.pieces.push(piece);
    }
}
