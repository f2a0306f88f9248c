//! Which variables must be looked at again, and when.

use limpid_ir::{Id, IndexVec};
use limpid_machine::contents::{Contents, Place, State};
use limpid_machine::debug::VariableId;
use limpid_machine::{MCRegister, MachineFunction, VReg};

use super::Tracked;

/// For each value, a linked list of the variables to look at when it moves.
#[derive(Default)]
pub(super) struct Watches {
    heads: Vec<Option<u32>>,
    links: Vec<(VariableId, Option<u32>)>,
    pub variables: IndexVec<VariableId, Tracked>,
    pub due: Vec<VariableId>,
    /// The watched values that have gained or lost a place, and where each value's watchers last found it.
    moved: Vec<VReg>,
    pub places: IndexVec<VReg, Option<Place>>,
}

impl Watches {
    pub fn reset(&mut self, value_count: usize) {
        self.heads.clear();
        self.heads.resize(value_count + MCRegister::COUNT + 1, None);
        self.links.clear();
        self.due.clear();
        self.moved.clear();
        self.places.reset(value_count, None);
    }

    /// The names of merged values share a few lists, after those of real values and before the frame's.
    #[inline]
    pub fn list_of(&self, value: VReg) -> usize {
        let real = self.heads.len() - 1 - MCRegister::COUNT;
        if value.index() < real { value.index() } else { real + (value.index() - real) % MCRegister::COUNT }
    }

    pub fn frame_list(&self) -> usize {
        self.heads.len() - 1
    }

    #[inline]
    pub fn watch(&mut self, list: usize, variable: VariableId) {
        if self.heads[list].is_none_or(|head| self.links[head as usize].0 != variable) {
            self.links.push((variable, self.heads[list].replace(self.links.len() as u32)));
        }
    }

    #[inline]
    pub fn mark(&mut self, variable: VariableId) {
        if !std::mem::replace(&mut self.variables[variable].is_due, true) {
            self.due.push(variable);
        }
    }

    #[inline]
    pub fn moved(&mut self, value: VReg) {
        if self.heads[self.list_of(value)].is_some() {
            self.moved.push(value);
        }
    }

    /// Marks the watchers of the values that have moved, except where the place that they read is still the best.
    /// Otherwise each passing copy of a value would cost as much as the value has variables.
    #[inline]
    pub fn settle(&mut self, function: &MachineFunction, contents: &Contents, state: &State) {
        while let Some(value) = self.moved.pop() {
            let holds = |place: Place| contents.read(state, place) == Some(value);
            let is_undisturbed = match self.places.get(value.index()).copied().flatten() {
                Some(place @ Place::Register(_)) => {
                    holds(place) && !function.values[value].slot.map(Place::Slot).is_some_and(holds)
                }
                place => place.is_some_and(holds),
            };
            if !is_undisturbed {
                self.notify(self.list_of(value));
            }
        }
    }

    #[inline]
    pub fn notify(&mut self, list: usize) {
        let mut next = self.heads[list].take();
        while let Some((variable, rest)) = next.map(|link| self.links[link as usize]) {
            self.mark(variable);
            next = rest;
        }
    }
}
