//! The stack protector: a secret between a function's arrays and its return address, checked before it leaves.

use limpid_ir::{
    Access, Align, Block, Build, Builder, Edge, Function, FunctionFlags, IndexVec, Intrinsic, Kind, List, Module,
    Predicate, Rewrite, Shape, TailKind, Type, Value,
};

use crate::Settings;
use crate::slots::static_layout;
use crate::usage::is_lifetime_marker;
use crate::weights::call_flags;

/// The smallest array of characters that plain `ssp` protects, unless the function says otherwise.
const USUAL_BUFFER_BYTES: u64 = 8;
const SECRET: Access = Access { align: Align::of(8), ordering: limpid_ir::Ordering::NotAtomic, is_volatile: true };

/// Adds the checks that the function's attributes ask for, and returns the alloca that holds the secret.
pub fn protect_stack(module: &Module, function: &mut Function, settings: Settings) -> Option<Value> {
    if !needs_protection(module, function) {
        return None;
    }
    let blocks: Vec<Block> = function.blocks.ids().filter(|&block| function.terminator(block).is_some()).collect();
    let exits: Vec<Option<Value>> = blocks.iter().map(|&block| exit_of(module, function, block)).collect();
    let mut rewrite = Rewrite::default();
    rewrite.start(function);
    let mut builder = Builder::new(function);
    let count = builder.integer(Type::I64, 1);
    let guard = builder.create(Kind::Alloca { element: Type::I64, count, align: SECRET.align }, Type::PTR);
    for (block, exit) in blocks.into_iter().zip(exits) {
        rewrite.enter(&mut builder, block);
        if block == Block::FIRST {
            builder.place(guard);
            let secret = load_secret(&mut builder, settings);
            builder.store(secret, guard, SECRET);
        }
        while let Some(value) = rewrite.next(&mut builder) {
            if Some(value) == exit {
                check(&mut builder, guard, settings);
            }
            builder.place(value);
        }
    }
    rewrite.finish(function);
    Some(guard)
}

fn load_secret(builder: &mut Builder, settings: Settings) -> Value {
    let address = match settings.stack_guard_offset {
        Some(offset) => {
            let thread = builder.emit(Kind::Intrinsic(Intrinsic::ThreadPointer, List::EMPTY), Type::PTR);
            builder.offset(thread, offset)
        }
        None => builder.values().runtime_function("__stack_chk_guard"),
    };
    builder.load(Type::I64, address, SECRET)
}

fn check(builder: &mut Builder, guard: Value, settings: Settings) {
    let (found, secret) = (builder.load(Type::I64, guard, SECRET), load_secret(builder, settings));
    let (is_intact, failed, onward) =
        (builder.compare(Predicate::EQ, found, secret), builder.new_block(), builder.new_block());
    builder.terminate(
        Kind::Branch(is_intact),
        [Edge { target: onward, weight: 1 << 20 }, Edge { target: failed, weight: 1 }],
    );
    builder.begin(failed);
    builder.call_runtime("__stack_chk_fail", &[], Type::VOID);
    builder.terminate(Kind::Unreachable, []);
    builder.begin(onward);
}

/// The instruction of `block` by which the function is left: a return, a possible tail call, or a call that throws.
fn exit_of(module: &Module, function: &Function, block: Block) -> Option<Value> {
    let values = &function.values;
    let acts = |value: &Value| values.kind(*value).has_effect() && !is_lifetime_marker(&values.kind(*value));
    let mut last = function.instructions(block).iter().rev().copied().filter(acts);
    let (terminator, call) = (last.next()?, last.next().filter(|&value| matches!(values.kind(value), Kind::Call(..))));
    let tail = call.and_then(|call| values.kind(call).call()).map(|(_, id)| values.calls[id].tail);
    match values.kind(terminator) {
        Kind::Return(_) if matches!(tail, Some(TailKind::Allowed | TailKind::Required)) => call,
        Kind::Return(_) => Some(terminator),
        Kind::Unreachable => call.filter(|&call| {
            call_flags(module, function, call) & (FunctionFlags::NO_RETURN | FunctionFlags::NO_UNWIND)
                == FunctionFlags::NO_RETURN
        }),
        _ => None,
    }
}

fn needs_protection(module: &Module, function: &Function) -> bool {
    let (attributes, values) = (&module.header(function.id).attributes, &function.values);
    let is_strong = attributes.flags.contains(FunctionFlags::STACK_PROTECT_STRONG);
    if attributes.flags.contains(FunctionFlags::NAKED) {
        return false;
    } else if attributes.flags.contains(FunctionFlags::STACK_PROTECT_REQUIRED) {
        return true;
    } else if !is_strong && !attributes.flags.contains(FunctionFlags::STACK_PROTECT) {
        return false;
    }
    let stated = attributes.setting("stack-protector-buffer-size").and_then(|size| size.parse().ok());
    let least = stated.unwrap_or(USUAL_BUFFER_BYTES);
    let is_watched = |element: Type, length: u64| is_strong || (element == Type::I8 && length >= least);
    let is_buffer = |&value: &Value| match values.kind(value) {
        Kind::Alloca { element, count, .. } => match (values.unsigned(count), static_layout(module, function, value)) {
            (Some(1), _) => has_array(module, element, &is_watched),
            (_, layout) => layout.is_none_or(|(size, _)| is_watched(Type::I8, size)),
        },
        _ => false,
    };
    function.order.iter().any(is_buffer) || (is_strong && exposes_local(function))
}

/// Whether a type has an array in it that `accepts` takes, given its element and length.
pub fn has_array(module: &Module, ty: Type, accepts: &impl Fn(Type, u64) -> bool) -> bool {
    match module.types.aggregate(ty).map(|aggregate| &aggregate.shape) {
        Some(&Shape::Array { element, length }) => accepts(element, length) || has_array(module, element, accepts),
        Some(Shape::Struct { fields, .. }) => fields.iter().any(|&field| has_array(module, field, accepts)),
        _ => false,
    }
}

/// Whether the address of a local is used for more than an access at a constant offset.
fn exposes_local(function: &Function) -> bool {
    let values = &function.values;
    let mut is_local = IndexVec::filled(values.count(), false);
    function.order.iter().any(|&value| {
        let mut is_exposed = false;
        match values.kind(value) {
            Kind::Alloca { .. } => is_local[value] = true,
            Kind::Offset { base, index, .. } if values.signed(index).is_some() => is_local[value] = is_local[base],
            Kind::Store { value, .. } => is_exposed = is_local[value],
            Kind::Load(..) => {}
            kind if is_lifetime_marker(&kind) => {}
            _ => values.for_each_operand(value, |operand| is_exposed |= is_local[operand]),
        }
        is_exposed
    })
}
