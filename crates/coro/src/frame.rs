//! Lays out the frame.
//!
//! Offsets count from the frame's *base*. That is the memory given to `llvm.coro.begin`, or the async context, unless
//! an alloca needs more alignment than those have. The base is then rounded up at run time, within a larger block.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use hashbrown::{HashMap, HashSet};
use limpid_ir::{Access, Align, Error, IndexVec, Module, Result, Type, Value, define_index, limits};
use smallvec::{SmallVec, smallvec};

use crate::crossing::Crossing;
use crate::handles::promise_offset;
use crate::objects::{Objects, Residence};
use crate::shape::{Coroutine, Form};

define_index! {
    struct FieldId;
}

#[derive(Clone, Copy)]
enum Tenant {
    Object(Value),
    Spill(Value),
    Index,
    Allocation,
}

struct Field {
    size: u64,
    align: Align,
    tenants: SmallVec<[Tenant; 1]>,
}

#[derive(Default)]
pub struct Frame {
    /// What must be allocated.
    pub size: u64,
    /// Of the base.
    pub align: Align,
    /// If the base is rounded up, the bytes that are skipped first.
    pub realigned_after: Option<u64>,
    /// Where the fields end.
    pub end: u64,
    pub objects: HashMap<Value, u64>,
    /// The objects whose field is another's at other times.
    pub shared: HashSet<Value>,
    pub spills: HashMap<Value, u64>,
    /// In the switch form, the number of the suspend that the coroutine is at.
    pub index: Option<(u64, Type)>,
    /// In the switch form with a base that is rounded up, the pointer to free.
    pub allocation: Option<u64>,
}

impl Frame {
    pub fn lay_out(module: &Module, coroutine: &Coroutine, crossing: &Crossing, objects: &Objects) -> Result<Frame> {
        let (types, function) = (&module.types, &coroutine.function);
        let (Form::Switch { align: given, .. } | Form::Async { align: given, .. }) = coroutine.form;
        let promise = if let Form::Switch { promise, .. } = coroutine.form {
            promise.and_then(|promise| objects.root(promise))
        } else {
            None
        };
        let too_large = || Error::new("the coroutine's frame is larger than the limit of just under 2^31 bytes");
        let mut fields = object_fields(objects, promise.map(|promise| promise.address));
        if fields
            .iter()
            .map(|field| field.size)
            .chain(promise.and_then(|promise| promise.size))
            .any(|size| size > limits::FRAME_BYTES)
        {
            return Err(too_large());
        }
        let field_for = |ty: Type, tenant| Field {
            size: types.store_size(ty),
            align: types.align(ty).min(given),
            tenants: smallvec![tenant],
        };
        for &value in function.parameters.iter().chain(&function.order).filter(|&&value| crossing.crosses[value]) {
            if !types.is_sized(function.values.ty(value)) {
                return Err(Error::at(function.values[value].offset, "a token cannot live across a suspend"));
            }
            if objects.root(value).is_none_or(|object| object.address != value) {
                fields.push(field_for(function.values.ty(value), Tenant::Spill(value)));
            }
        }
        let pointer_align = types.align(Type::PTR);
        let wanted = fields
            .iter()
            .map(|field| field.align)
            .chain(promise.map(|promise| promise.align))
            .max()
            .unwrap_or_default();
        let mut frame = Frame { align: wanted.max(pointer_align.min(given)), ..Frame::default() };
        match coroutine.form {
            Form::Switch { .. } => {
                let ty = [Type::I8, Type::I16]
                    .into_iter()
                    .find(|ty| coroutine.suspends.len() <= 1 << ty.bits())
                    .unwrap_or(Type::I32);
                frame.index = Some((0, ty));
                fields.push(field_for(ty, Tenant::Index));
                // A coroutine that asks for the frame's alignment passes it to its allocator.
                let is_allocated_aligned = !coroutine.alignments.is_empty();
                if wanted > given && !is_allocated_aligned {
                    frame.realigned_after = Some(0);
                    fields.push(field_for(Type::PTR, Tenant::Allocation));
                }
                let mut unplaced = by_alignment(fields);
                let mut end = 2 * types.size(Type::PTR);
                if let Some(promise) = promise {
                    let offset = promise_offset(types, promise.align);
                    frame.fill(&mut unplaced, end, offset);
                    frame.objects.insert(promise.address, offset);
                    end = offset + promise.size.expect("the promise has a fixed size");
                }
                frame.end = frame.fill(&mut unplaced, end, u64::MAX);
                // A class's own `operator new` often aligns only for a pointer.
                let slack = frame.realigned_after.map_or(0, |_| wanted.bytes() - pointer_align.min(given).bytes());
                frame.size = if is_allocated_aligned { frame.align } else { pointer_align }.round_up(frame.end) + slack;
            }
            Form::Async { header_size, .. } => {
                frame.realigned_after = (wanted > given).then_some(header_size);
                frame.end =
                    frame.fill(&mut by_alignment(fields), if wanted > given { 0 } else { header_size }, u64::MAX);
                let slack =
                    frame.realigned_after.map_or(0, |skipped| given.round_up(skipped) + wanted.bytes() - given.bytes());
                frame.size = given.round_up(frame.end) + slack;
            }
        }
        if frame.size > limits::FRAME_BYTES { Err(too_large()) } else { Ok(frame) }
    }

    /// How to read or write a value of type `ty` at `offset`.
    pub fn access(&self, module: &Module, ty: Type, offset: u64) -> Access {
        Access::aligned(self.align.at_offset(offset).min(module.types.align(ty)))
    }

    /// Places fields from `end` on while they fit below `limit`, and returns where they end. The next is always the
    /// one that needs least padding, and among those the most aligned.
    fn fill(&mut self, unplaced: &mut BTreeMap<Align, Vec<Field>>, mut end: u64, limit: u64) -> u64 {
        loop {
            let fits = |fields: &Vec<Field>| {
                fields.last().is_some_and(|field| field.align.round_up(end) + field.size <= limit)
            };
            let candidates = unplaced.iter_mut().rev().filter(|(_, fields)| fits(fields));
            let Some(field) =
                candidates.min_by_key(|(align, _)| align.round_up(end)).and_then(|(_, fields)| fields.pop())
            else {
                return end;
            };
            let offset = field.align.round_up(end);
            end = offset + field.size;
            for &tenant in &field.tenants {
                match tenant {
                    Tenant::Object(address) => {
                        self.objects.insert(address, offset);
                        self.shared.extend((field.tenants.len() > 1).then_some(address));
                    }
                    Tenant::Spill(value) => _ = self.spills.insert(value, offset),
                    Tenant::Index => self.index = self.index.map(|(_, ty)| (offset, ty)),
                    Tenant::Allocation => self.allocation = Some(offset),
                }
            }
        }
    }
}

/// Groups fields so that the last of a group is the one to place first: those that end aligned, in their own order.
fn by_alignment(fields: IndexVec<FieldId, Field>) -> BTreeMap<Align, Vec<Field>> {
    let mut groups = BTreeMap::<Align, Vec<Field>>::new();
    for field in fields.iter().rev() {
        groups.entry(field.align).or_default().push(Field { tenants: field.tenants.clone(), ..*field });
    }
    groups.values_mut().for_each(|fields| fields.sort_by_key(|field| field.size.is_multiple_of(field.align.bytes())));
    groups
}

/// A sweep over the lifetimes, in which each object takes the free field that is nearest to its size.
fn object_fields(objects: &Objects, promise: Option<Value>) -> IndexVec<FieldId, Field> {
    let mut moved: Vec<_> = objects
        .all
        .iter()
        .filter(|object| object.residence == Residence::Frame && Some(object.address) != promise)
        .collect();
    moved.sort_by_key(|object| object.lifetime.as_ref().map(|lifetime| lifetime.start));
    let mut fields = IndexVec::<FieldId, Field>::default();
    let (mut free, mut busy) = (BTreeSet::new(), BinaryHeap::<Reverse<(u32, FieldId)>>::new());
    for object in moved {
        let size = object.size.expect("only objects of fixed size move").max(1);
        let mut nearest = None;
        if let Some(lifetime) = &object.lifetime {
            while let Some(&Reverse((_, id))) = busy.peek().filter(|ended| ended.0.0 <= lifetime.start) {
                busy.pop();
                free.insert((fields[id].size, id));
            }
            nearest = free
                .range((size, FieldId::FIRST)..)
                .next()
                .or(free.last())
                .copied()
                .inspect(|taken| _ = free.remove(taken));
        }
        let id = nearest.map_or_else(
            || fields.push(Field { size, align: object.align, tenants: SmallVec::new() }),
            |taken| taken.1,
        );
        let field = &mut fields[id];
        (field.size, field.align) = (field.size.max(size), field.align.max(object.align));
        field.tenants.push(Tenant::Object(object.address));
        busy.extend(object.lifetime.as_ref().map(|lifetime| Reverse((lifetime.end, id))));
    }
    fields
}
