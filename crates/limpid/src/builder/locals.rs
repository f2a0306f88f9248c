//! Mutable variables, and how they are put in SSA form.
//!
//! Reading a local that the current block has not set gives an *arrival*: a name for what the local holds when the
//! block is entered. Once all edges are known, each arrival asks the block's predecessors for their last values, which
//! may be arrivals in turn. One whose answers all agree is replaced by that answer, and the others become phis. This is
//! the method of Braun and others, with work lists in place of recursion. It costs as much as the locals are live.

use std::collections::HashMap;

use super::body::Definition;
use super::table::{Handle, Table};
use super::value::Source;
use super::variables::Way;
use super::{Body, Site, Type, Value, Variable, mistake};
use crate::Error;

/// A variable of a [`Body`] that can be set any number of times, in any block. It has no address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Local(Handle);

#[derive(Debug, Default)]
pub(super) struct Locals {
    pub locals: Table<(Type, Option<Variable>)>,
    /// What a local holds at the end of a block, if the block sets or reads it.
    last_values: HashMap<(Local, usize), Value>,
    arrivals: Vec<Arrival>,
}

#[derive(Clone, Debug)]
pub(super) struct Arrival {
    pub local: Local,
    pub block: usize,
    pub value: Value,
    /// One for each edge into the block.
    pub inputs: Vec<Value>,
    /// The read that needs it.
    pub site: Site,
}

const FOREIGN: &str = "the local belongs to another function";

impl Body<'_> {
    /// Makes a local, which has no value until it is set. If it stands for a `variable` of the source, a debugger
    /// shows each value that it is set to.
    ///
    /// A local also carries the result of a conditional expression out of its branches:
    ///
    /// ```
    /// # use limpid::builder::*;
    /// # let mut module = Module::new();
    /// # let function = module.function("f", &Signature::new(&[Type::BOOL], Type::I32), Linkage::External);
    /// # let mut body = module.define(function);
    /// let result = body.local(Type::I32, None);
    /// let [then, otherwise, end] = [(); 3].map(|()| body.block());
    /// body.branch(body.parameter(0), then, otherwise);
    /// for (block, value) in [(then, 1), (otherwise, 2)] {
    ///     body.switch_to(block);
    ///     body.set(result, value);
    ///     body.jump(end);
    /// }
    /// body.switch_to(end);
    /// let chosen = body.get(result);
    /// body.return_value(chosen);
    /// assert!(module.to_ir()?.contains("phi i32 [1, %b1], [2, %b2]"));
    /// # Ok::<(), limpid::Error>(())
    /// ```
    #[track_caller]
    pub fn local(&mut self, ty: Type, variable: Option<Variable>) -> Local {
        Local(self.attempt(Handle::NONE, |body| {
            body.module.layout(ty)?;
            variable.map(|variable| body.claim(variable, Way::Local, Some(ty))).transpose()?;
            Ok(body.data_mut().locals.locals.add((ty, variable)))
        }))
    }

    /// Gives a local a new value.
    #[track_caller]
    pub fn set(&mut self, local: Local, value: impl Into<Value>) {
        self.attempt((), |body| {
            let &(ty, variable) = body.data().locals.locals.find(local.0, FOREIGN)?;
            let (value, block) = (body.typed_operand(value, ty, "the value")?, body.block);
            body.require_open_block()?;
            body.data_mut().locals.last_values.insert((local, block), value);
            variable.map_or(Ok(()), |variable| body.append(body.data().debug.assignment(variable, value)))
        })
    }

    /// The value that a local has here. Every path to here must have set it.
    #[track_caller]
    pub fn get(&mut self, local: Local) -> Value {
        self.attempt(Value::VOID, |body| {
            let (ty, block, site) = (body.data().locals.locals.find(local.0, FOREIGN)?.0, body.block, body.module.site);
            if let Some(&value) = body.data().locals.last_values.get(&(local, block)) {
                return Ok(value);
            }
            let value = body.new_value(ty);
            let locals = &mut body.data_mut().locals;
            locals.last_values.insert((local, block), value);
            locals.arrivals.push(Arrival { local, block, value, inputs: Vec::new(), site });
            Ok(value)
        })
    }
}

impl Locals {
    pub fn variable(&self, local: Local) -> Option<Variable> {
        self.locals[local.0.index()].1
    }
}

/// A body's locals in SSA form.
pub(super) struct Form {
    arrivals: Vec<Arrival>,
    /// For each value that is an arrival and no phi, what stands for it.
    replacements: Vec<Option<Value>>,
}

fn number(value: Value) -> Option<usize> {
    if let Source::Computed(handle) = value.source { Some(handle.index()) } else { None }
}

impl Form {
    /// `predecessors` has one for each edge from a reachable block, and `None` for a block that is not reachable.
    pub fn new(body: &Definition, predecessors: &[Option<Vec<usize>>]) -> Result<Form, Error> {
        let mut arrivals = body.locals.arrivals.clone();
        arrivals.retain(|arrival| predecessors[arrival.block].is_some());
        let (mut last_values, mut value_count) = (body.locals.last_values.clone(), body.values.len());
        let mut next = 0;
        while let Some(&Arrival { local, block, value: Value { ty, .. }, site, .. }) = arrivals.get(next) {
            if block == 0 {
                return Err(mistake("the local is read here, and some path to here has not set it", site));
            }
            for &block in predecessors[block].iter().flatten() {
                let input = *last_values.entry((local, block)).or_insert_with(|| {
                    let value = Value { ty, source: Source::Computed(body.values.handle(value_count)) };
                    value_count += 1;
                    arrivals.push(Arrival { local, block, value, inputs: Vec::new(), site });
                    value
                });
                arrivals[next].inputs.push(input);
            }
            next += 1;
        }
        let mut form = Form { arrivals, replacements: vec![None; value_count] };
        form.replace_agreements();
        Ok(form)
    }

    fn replace_agreements(&mut self) {
        // For each value, the arrivals that were kept because it differed from another of their inputs.
        let mut watchers = vec![Vec::new(); self.replacements.len()];
        let (mut work, mut is_waiting) = (Vec::from_iter(0..self.arrivals.len()), vec![true; self.arrivals.len()]);
        let mut later = Vec::new();
        while let Some(index) = work.pop() {
            is_waiting[index] = false;
            let (value, inputs) = (self.arrivals[index].value, std::mem::take(&mut self.arrivals[index].inputs));
            let mut others = inputs.iter().map(|&input| self.resolve(input)).filter(|&input| input != value);
            let first = others.next();
            match (first, others.find(|&other| Some(other) != first), number(value)) {
                (Some(first), Some(second), _) => {
                    [first, second].into_iter().filter_map(number).for_each(|input| watchers[input].push(index));
                }
                (Some(only), None, Some(own)) if self.replacements[own].is_none() => {
                    self.replacements[own] = Some(only);
                    let woken = std::mem::take(&mut watchers[own]).into_iter();
                    later.extend(woken.filter(|&watcher| !std::mem::replace(&mut is_waiting[watcher], true)));
                }
                _ => {}
            }
            self.arrivals[index].inputs = inputs;
            // Waking in rounds keeps a join of many edges from being looked at once for each of them.
            if work.is_empty() {
                std::mem::swap(&mut work, &mut later);
            }
        }
    }

    /// The parameter, constant, result or phi that `value` stands for.
    pub fn resolve(&mut self, value: Value) -> Value {
        let mut root = value;
        while let Some(next) = number(root).and_then(|index| self.replacements[index]) {
            root = next;
        }
        let mut link = value;
        while let Some(next) = number(link).and_then(|index| self.replacements[index].as_mut()) {
            link = std::mem::replace(next, root);
        }
        root
    }

    /// Takes the arrivals that are phis, sorted by block.
    pub fn take_phis(&mut self) -> Vec<Arrival> {
        let mut phis = std::mem::take(&mut self.arrivals);
        phis.retain(|arrival| self.resolve(arrival.value) == arrival.value);
        phis.sort_by_key(|phi| (phi.block, phi.local.0.index()));
        phis
    }
}
