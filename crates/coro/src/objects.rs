//! Decides which allocas and `byval` parameters move to the frame.
//!
//! | The object | Moves if |
//! |---|---|
//! | Has lifetime markers | It is alive at a suspend |
//! | Has none, and its address escapes | A use of it can be followed by a suspend |
//! | Has none, and is only read and written | As above, and it is then read before it is wholly overwritten |
//!
//! The promise always moves, and so does an object whose address is itself kept in the frame.

use std::ops::Range;

use hashbrown::HashSet;
use limpid_ir::{
    Align, Block, CastOp, Error, Id, IndexVec, InstructionFlags, Intrinsic, Kind, Module, ParameterFlags, Result,
    Value, define_index,
};

use crate::crossing::{Crossing, is_lifetime_marker};
use crate::flow::{Access, Paths, Problem, live_at_entries};
use crate::funclet::Funclet;
use crate::shape::{Coroutine, Form};

define_index! {
    pub struct ObjectId;
}

#[derive(Clone, Copy, PartialEq)]
pub enum UseKind {
    Start,
    End,
    Read,
    Write,
    /// Writes all of it.
    Overwrite,
    Escape,
}

#[derive(Clone, Copy)]
pub struct Use {
    pub kind: UseKind,
    pub block: Block,
    pub position: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Residence {
    Stack,
    /// On the stack, although a suspend can come between its uses. Its contents are lost there.
    StackUntilSuspend,
    Frame,
}

pub struct Object {
    pub address: Value,
    /// `None` if it is known only at run time.
    pub size: Option<u64>,
    pub align: Align,
    pub residence: Residence,
    pub uses: Vec<Use>,
    /// Whether it has contents before the frame exists. The ramp then has it on the stack first, and copies it.
    pub is_early: bool,
    /// If it may share a field, positions that include every start of a lifetime at which it is alive.
    pub lifetime: Option<Range<u32>>,
}

impl Object {
    pub fn uses(&self, kind: UseKind) -> impl Iterator<Item = &Use> {
        self.uses.iter().filter(move |item| item.kind == kind)
    }

    fn escapes(&self) -> bool {
        self.uses(UseKind::Escape).next().is_some()
    }

    /// An address that escapes outside one lifetime may be used in another, and so must not change between them.
    fn obeys_markers(&self, coroutine: &Coroutine) -> bool {
        let mut starts = self.uses(UseKind::Start);
        let Some(start) = starts.next() else { return false };
        let is_within = |escape: &Use| match escape.block == start.block {
            true => start.position < escape.position,
            false => coroutine.dominators.dominates(start.block, escape.block),
        };
        !self.escapes() || (starts.next().is_none() && self.uses(UseKind::Escape).all(is_within))
    }
}

pub struct Objects {
    pub all: IndexVec<ObjectId, Object>,
    /// The object that each address is computed from.
    pub roots: IndexVec<Value, Option<ObjectId>>,
}

impl Objects {
    pub fn find(
        module: &Module,
        coroutine: &Coroutine,
        funclets: &[Funclet],
        crossing: &Crossing,
        may_share: bool,
    ) -> Result<Objects> {
        let values = &coroutine.function.values;
        let mut objects = Objects { all: IndexVec::default(), roots: IndexVec::filled(values.count(), None) };
        objects.collect(module, coroutine);
        let has_markers: Vec<bool> = objects.all.iter().map(|object| object.obeys_markers(coroutine)).collect();
        let is_held = objects.held_at_suspends(coroutine, &has_markers);
        let is_read_later = objects.read_after_suspends(coroutine, funclets, &has_markers);
        for (index, object) in objects.all.iter_mut().enumerate() {
            let is_outside = values[object.address].flags.contains(InstructionFlags::OUTSIDE_FRAME);
            let is_wanted = has_markers[index] || object.escapes() || is_read_later[index];
            object.residence = match is_held[index] {
                true if is_wanted && !is_outside && object.size.is_some() => Residence::Frame,
                true => Residence::StackUntilSuspend,
                false => Residence::Stack,
            };
        }
        if may_share {
            objects.find_lifetimes(coroutine, &has_markers);
        }
        let promise = if let Form::Switch { promise, .. } = coroutine.form { promise } else { None };
        let placed = coroutine.function.parameters.iter().chain(&coroutine.function.order).copied();
        for value in placed.filter(|&value| crossing.crosses[value]).chain(promise) {
            let is_stack_pointer = matches!(values.kind(value), Kind::Intrinsic(Intrinsic::StackSave, _));
            let object = objects.roots[value].map(|id| &mut objects.all[id]);
            if is_stack_pointer || object.as_ref().is_some_and(|object| object.size.is_none()) {
                return Err(Error::at(values[value].offset, "an alloca of variable size cannot live across a suspend"));
            }
            if let Some(object) = object {
                object.residence = Residence::Frame;
                object.lifetime.take_if(|_| Some(value) == promise);
            }
        }
        Ok(objects)
    }

    /// The object that `value` is the address of, or points into.
    pub fn root(&self, value: Value) -> Option<&Object> {
        self.roots[value].map(|id| &self.all[id])
    }

    pub fn in_frame(&self, value: Value) -> Option<&Object> {
        self.root(value).filter(|object| object.residence == Residence::Frame)
    }

    fn add(&mut self, address: Value, size: Option<u64>, align: Align) -> &mut Object {
        let object = Object {
            address,
            size,
            align,
            residence: Residence::Stack,
            uses: Vec::new(),
            is_early: false,
            lifetime: None,
        };
        let id = self.all.push(object);
        self.roots[address] = Some(id);
        &mut self.all[id]
    }

    fn collect(&mut self, module: &Module, coroutine: &Coroutine) {
        let (function, values, types) = (&coroutine.function, &coroutine.function.values, &module.types);
        for (&value, parameter) in function.parameters.iter().zip(&module.header(function.id).signature.parameters) {
            let attributes = parameter.attributes;
            if let Some(ty) = attributes.pointee.filter(|_| attributes.flags.contains(ParameterFlags::BY_VALUE)) {
                let object = self.add(value, Some(types.size(ty)), attributes.align.unwrap_or(types.align(ty)));
                let position = function.blocks[Block::FIRST].instructions.start;
                object.uses.push(Use { kind: UseKind::Overwrite, block: Block::FIRST, position });
            }
        }
        let mut is_inner = HashSet::new();
        for value in coroutine.allocas.iter().copied().chain(coroutine.instructions().map(|(_, _, value)| value)) {
            match values.kind(value) {
                Kind::Alloca { element, count, align } => {
                    self.add(
                        value,
                        values.unsigned(count).map(|count| types.size(element).saturating_mul(count)),
                        align,
                    );
                }
                Kind::Offset { base, .. } | Kind::Cast(CastOp::Bit, base) if values.ty(value).is_pointer() => {
                    self.roots[value] = self.roots[base];
                    let is_moved = matches!(values.kind(value), Kind::Offset { .. }) || is_inner.contains(&base);
                    is_inner.extend(self.roots[base].filter(|_| is_moved).map(|_| value));
                }
                _ => {}
            }
        }
        for (block, position, user) in coroutine.instructions().filter(|&(_, _, user)| self.roots[user].is_none()) {
            let mut index = 0;
            values.for_each_operand(user, |operand| {
                if let Some(id) = self.roots[operand] {
                    let object = &mut self.all[id];
                    let covers =
                        |bytes: Option<u64>| object.address == operand && object.size.is_some() && bytes >= object.size;
                    let write = |bytes| if covers(bytes) { UseKind::Overwrite } else { UseKind::Write };
                    let kind = match (values.kind(user), index) {
                        (Kind::Load(..), _) => UseKind::Read,
                        (Kind::Store { value, .. }, 1) => write(Some(types.store_size(values.ty(value)))),
                        // Older IR may mark a part of an object, which says nothing about the rest.
                        _ if is_lifetime_marker(values, user) && is_inner.contains(&operand) => UseKind::Escape,
                        (Kind::Intrinsic(Intrinsic::LifetimeStart, _), _) => UseKind::Start,
                        (Kind::Intrinsic(Intrinsic::LifetimeEnd, _), _) => UseKind::End,
                        (Kind::Intrinsic(intrinsic, operands), 0) if is_bulk(intrinsic) => {
                            write(values.unsigned(values[operands][2]))
                        }
                        (Kind::Intrinsic(intrinsic, _), _) if is_bulk(intrinsic) => UseKind::Read,
                        _ => UseKind::Escape,
                    };
                    object.uses.push(Use { kind, block, position });
                }
                index += 1;
            });
        }
        for object in self.all.iter_mut() {
            let is_access = |item: &&Use| !matches!(item.kind, UseKind::Start | UseKind::End);
            object.is_early = object.uses.iter().filter(is_access).any(|item| !coroutine.has_frame(item.block));
        }
    }

    /// Each wanted object's bit is set while it may hold something.
    fn holding(&self, has_markers: &[bool], is_wanted: impl Fn(&Object) -> bool) -> Problem {
        let mut problem = Problem::default();
        for (bit, object) in self.all.iter().enumerate().filter(|(_, object)| is_wanted(object)) {
            for item in &object.uses {
                match item.kind {
                    UseKind::Start | UseKind::End if has_markers[bit] => {
                        problem.assign(bit, item.position, item.kind == UseKind::Start)
                    }
                    UseKind::Start | UseKind::End => {}
                    _ if !has_markers[bit] => problem.assign(bit, item.position, true),
                    _ => {}
                }
            }
        }
        problem
    }

    fn held_at_suspends(&self, coroutine: &Coroutine, has_markers: &[bool]) -> Vec<bool> {
        let (mut problem, mut is_held) = (self.holding(has_markers, |_| true), vec![false; self.all.len()]);
        // The suspend may itself be the use that lets the address escape, so this is the terminator after it.
        coroutine
            .suspends
            .iter()
            .for_each(|suspend| problem.observe(coroutine.function.blocks[suspend.block].instructions.start + 1));
        // The first suspend that an object meets settles the question.
        problem.stop_at(
            coroutine.suspends.iter().flat_map(|suspend| suspend.destroyed.into_iter().chain([suspend.resumed])),
        );
        problem
            .solve(coroutine, self.all.len(), Paths::Any, |batch| batch.for_each_extreme(|bit, _| is_held[bit] = true));
        is_held
    }

    /// Which objects without markers may be read before a resumed funclet has overwritten them.
    ///
    /// A cleanup is shared by the paths that resume and that destroy, and what follows it belongs to only one of
    /// them. So each is followed through its own funclets alone.
    fn read_after_suspends(&self, coroutine: &Coroutine, funclets: &[Funclet], has_markers: &[bool]) -> Vec<bool> {
        let candidates: Vec<ObjectId> =
            self.all.ids().filter(|&id| !has_markers[id.index()] && !self.all[id].escapes()).collect();
        let mut is_read = vec![false; self.all.len()];
        for destroys in [false, true] {
            let own = funclets[1..].iter().filter(|funclet| funclet.role.destroys() == destroys);
            let region = own.flat_map(|funclet| funclet.nodes.keys().copied()).collect();
            let suspends = coroutine.suspends.iter();
            let entries =
                suspends.filter_map(|suspend| if destroys { suspend.destroyed } else { Some(suspend.resumed) });
            let accesses = candidates.iter().map(|&id| {
                let uses =
                    self.all[id].uses.iter().filter(|item| matches!(item.kind, UseKind::Read | UseKind::Overwrite));
                uses.map(|&Use { kind, block, position }| Access { block, position, is_read: kind == UseKind::Read })
            });
            let answers = live_at_entries(&coroutine.graph, &region, &entries.collect(), accesses);
            candidates.iter().zip(answers).for_each(|(id, is_live)| is_read[id.index()] |= is_live);
        }
        is_read
    }

    /// Two objects are alive together only if one is alive where the other starts. Cleanups start no lifetimes, so
    /// it does not matter that they lie far from the code that they belong to.
    fn find_lifetimes(&mut self, coroutine: &Coroutine, has_markers: &[bool]) {
        let mut starts = Vec::new();
        let include = |lifetime: &mut Option<Range<u32>>, position: u32| {
            let known = lifetime.get_or_insert(position..position + 1);
            *known = known.start.min(position)..known.end.max(position + 1);
        };
        for (object, &has_markers) in self.all.iter_mut().zip(has_markers) {
            if has_markers && object.residence == Residence::Frame && !object.is_early {
                for start in object.uses.iter().filter(|item| item.kind == UseKind::Start) {
                    starts.push(start.position);
                    include(&mut object.lifetime, start.position);
                }
            }
        }
        let mut problem = self.holding(has_markers, |object| object.lifetime.is_some());
        starts.into_iter().for_each(|position| problem.observe(position));
        problem.solve(coroutine, self.all.len(), Paths::Any, |batch| {
            batch.for_each_extreme(|bit, position| include(&mut self.all[ObjectId::new(bit)].lifetime, position));
        });
    }
}

fn is_bulk(intrinsic: Intrinsic) -> bool {
    (Intrinsic::MemoryCopy..=Intrinsic::MemorySetInline).contains(&intrinsic)
}
