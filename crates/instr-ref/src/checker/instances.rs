//! The instances of each value on one walk, and which of them a name means at a given time.
//!
//! When the walk returns to a block, whatever has been defined since it last entered that block *expires*: it belongs
//! to an earlier trip round the loop. Its word stays in the places that hold it, and in the variables that took it,
//! but its name now means the next instance. Those that have not expired lie on a path without cycles, so they were
//! computed from each other, and the recipes hold among them.

use hashbrown::HashMap;
use limpid_ir::{IndexVec, define_index};
use limpid_machine::{MachineBlock, MachineFunction, VReg};

define_index! {
    struct InstanceId;
}

/// Counts events, and is never reset.
pub type Time = u64;

#[derive(Clone, Copy)]
pub struct Instance {
    pub value: VReg,
    pub word: u64,
    pub defined: Time,
    expired: Time,
    previous: Option<InstanceId>,
    /// For a block parameter, the one before it that took the same word.
    alias: Option<InstanceId>,
}

/// The time at which a name is used, and that by which its definition must have run.
#[derive(Clone, Copy)]
pub struct Moment {
    pub named: Time,
    pub deadline: Time,
}

impl Moment {
    pub fn at(time: Time) -> Moment {
        Moment { named: time, deadline: time }
    }
}

pub struct Instances {
    pub now: Time,
    all: IndexVec<InstanceId, Instance>,
    latest: IndexVec<VReg, Option<InstanceId>>,
    /// Those that have not expired, oldest first.
    current: Vec<InstanceId>,
    /// For a word, the last current parameter that took it.
    parameters: HashMap<u64, InstanceId>,
    /// The walk with its cycles cut out: each block, and the length of `current` on entry to it.
    path: Vec<(MachineBlock, usize)>,
    is_on_path: IndexVec<MachineBlock, bool>,
}

impl Instances {
    pub fn new(function: &MachineFunction) -> Instances {
        Instances {
            now: 0,
            all: IndexVec::default(),
            latest: IndexVec::filled(function.values.len(), None),
            current: Vec::new(),
            parameters: HashMap::new(),
            path: Vec::new(),
            is_on_path: IndexVec::filled(function.blocks.len(), false),
        }
    }

    pub fn restart(&mut self) {
        self.all.drain(..).for_each(|instance| self.latest[instance.value] = None);
        self.path.drain(..).for_each(|(block, _)| self.is_on_path[block] = false);
        self.current.clear();
        self.parameters.clear();
    }

    pub fn tick(&mut self) -> Time {
        self.now += 1;
        self.now
    }

    pub fn enter(&mut self, block: MachineBlock) {
        let mut kept = self.current.len();
        while self.is_on_path[block] {
            let (last, length) = self.path.pop().expect("the block is on the path");
            (self.is_on_path[last], kept) = (false, length);
        }
        let now = self.tick();
        for id in self.current.drain(kept..).rev() {
            let instance = &mut self.all[id];
            instance.expired = now;
            if self.parameters.get(&instance.word) == Some(&id) {
                self.parameters.remove(&instance.word);
                self.parameters.extend(instance.alias.map(|alias| (instance.word, alias)));
            }
        }
        self.is_on_path[block] = true;
        self.path.push((block, kept));
    }

    pub fn define(&mut self, value: VReg, word: u64) {
        self.add(value, word, None);
    }

    pub fn define_parameter(&mut self, value: VReg, word: u64) {
        let alias = self.parameters.insert(word, self.all.next_id());
        self.add(value, word, alias);
    }

    fn add(&mut self, value: VReg, word: u64, alias: Option<InstanceId>) {
        let (defined, previous) = (self.tick(), self.latest[value]);
        if let Some(previous) = previous {
            self.all[previous].expired = self.all[previous].expired.min(defined);
        }
        let id = self.all.push(Instance { value, word, defined, expired: Time::MAX, previous, alias });
        self.latest[value] = Some(id);
        self.current.push(id);
    }

    /// The instance that was current when the value was named, or else the first one after that.
    pub fn find(&self, value: VReg, moment: Moment) -> Option<&Instance> {
        self.chain(self.latest[value], |instance| instance.previous)
            .take_while(|instance| instance.expired > moment.named)
            .last()
            .filter(|instance| instance.defined <= moment.deadline)
    }

    /// The last moment at which `instance` was current, which settles what the names in its recipes mean.
    pub fn last_moment(&self, instance: &Instance) -> Moment {
        Moment::at(self.now.min(instance.expired - 1))
    }

    /// The current block parameters that took `word`.
    pub fn parameters_with(&self, word: u64) -> impl Iterator<Item = &Instance> {
        self.chain(self.parameters.get(&word).copied(), |instance| instance.alias)
    }

    fn chain(
        &self,
        first: Option<InstanceId>,
        next: impl Fn(&Instance) -> Option<InstanceId>,
    ) -> impl Iterator<Item = &Instance> {
        std::iter::successors(first.map(|id| &self.all[id]), move |instance| next(instance).map(|id| &self.all[id]))
    }
}
