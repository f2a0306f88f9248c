//! Finds a coroutine's intrinsics, and how they belong together.

use hashbrown::{HashMap, HashSet};
use limpid_ir::graph::Graph;
use limpid_ir::{
    Align, Block, Builder, CallingConvention, CastOp, CoroutineIntrinsic as Intrinsic, Error, Function, IndexVec,
    Instruction, Kind, Module, Result, Type, Value,
};

use crate::handles::{alignment, redirect};
use crate::shape::Form;
use crate::symbols::global_of;

/// The calls of intrinsics in reachable blocks.
fn intrinsics<'a>(
    module: &'a Module,
    function: &'a Function,
    graph: &'a Graph<Block>,
) -> impl Iterator<Item = (Value, Intrinsic, &'a [Value])> {
    graph.reverse_postorder.iter().flat_map(|&block| function.instructions(block)).filter_map(|&value| {
        let (intrinsic, arguments) = Intrinsic::called_by(module, &function.values, value)?;
        Some((value, intrinsic, &function.values[arguments]))
    })
}

/// The coroutine's form, and its `llvm.coro.begin`.
pub fn identify(module: &Module, function: &Function, graph: &Graph<Block>) -> Result<(Form, Value)> {
    let values = &function.values;
    let only = |wanted: &[Intrinsic]| {
        let mut found = intrinsics(module, function, graph).filter(|call| wanted.contains(&call.1));
        found
            .next()
            .filter(|_| found.next().is_none())
            .ok_or_else(|| Error::new(format!("a coroutine must reach exactly one call of '{}'", wanted[0])))
    };
    let (id, intrinsic, arguments) = only(&[Intrinsic::Id, Intrinsic::IdAsync])?;
    let fail = |problem| Error::at(values[id].offset, problem);
    let number = |index: usize| values.unsigned(arguments[index]).expect("it is a constant");
    let stated_align =
        |index: usize| alignment(values, arguments[index]).ok_or_else(|| fail("the alignment is not valid"));
    let form = if intrinsic == Intrinsic::Id {
        let source = |&value: &Value| match values.kind(value) {
            Kind::Cast(CastOp::Bit, source) => Some(source),
            Kind::Offset { base, index, .. } if values.unsigned(index) == Some(0) => Some(base),
            _ => None,
        };
        let promise =
            std::iter::successors(Some(arguments[1]), source).last().filter(|&last| values.unsigned(last) != Some(0));
        let is_static =
            |value: Value| matches!(values.kind(value), Kind::Alloca { count, .. } if values.unsigned(count).is_some());
        if promise.is_some_and(|promise| !is_static(promise)) {
            return Err(fail("the promise must be an alloca of fixed size"));
        }
        let align = if number(0) == 0 { Align::of(2 * module.types.size(Type::PTR)) } else { stated_align(0)? };
        Form::Switch { promise, align }
    } else {
        if module.header(function.id).signature.result.ty != Type::VOID {
            return Err(fail("an async coroutine cannot have a result"));
        }
        let context = function.parameters.get(number(2) as usize).filter(|&&context| values.ty(context) == Type::PTR);
        Form::Async {
            context: *context.ok_or_else(|| fail("the context must be a parameter that is a pointer"))?,
            header_size: number(0).min(u32::MAX.into()),
            align: if number(1) == 0 { Align::BYTE } else { stated_align(1)? },
            descriptor: global_of(values, arguments[3])
                .ok_or_else(|| fail("the async function pointer must be a global"))?,
        }
    };
    Ok((form, only(&[Intrinsic::Begin])?.0))
}

/// Turns each `llvm.coro.await.suspend.handle` into a call that gives the handle, and pairs it with its suspend.
pub fn find_transfers(module: &Module, function: &mut Function, graph: &Graph<Block>) -> Result<HashMap<Value, Value>> {
    let mut transfers = HashMap::new();
    // The handle that is waiting for its suspend at the start of a block.
    let mut waiting = IndexVec::filled(function.blocks.len(), None);
    for &block in &graph.reverse_postorder {
        let mut handle: Option<Value> = waiting[block];
        for position in function.blocks[block].instructions.range() {
            let value = function.order[position];
            match Intrinsic::called_by(module, &function.values, value) {
                Some((Intrinsic::AwaitHandle, _)) if handle.is_some() => return Err(unpaired(function, value)),
                Some((Intrinsic::AwaitHandle, arguments)) => {
                    let arguments = function.values[arguments].to_vec();
                    let kind = redirect(
                        &mut Builder::new(function),
                        value,
                        arguments[2],
                        &arguments[..2],
                        CallingConvention::C,
                    );
                    function.values[value] = Instruction { kind, ty: Type::PTR, ..function.values[value] };
                    handle = Some(value);
                }
                Some((Intrinsic::Suspend, _)) => transfers.extend(handle.take().map(|handle| (value, handle))),
                _ => {}
            }
        }
        let Some(handle) = handle else { continue };
        let goes_on =
            function.terminator(block).is_some_and(|last| last == handle || function.values.kind(last) == Kind::Jump);
        match function.successors(block).first() {
            Some(next) if goes_on && graph.predecessors[next.target].len() == 1 => waiting[next.target] = Some(handle),
            _ => return Err(unpaired(function, handle)),
        }
    }
    Ok(transfers)
}

fn unpaired(function: &Function, call: Value) -> Error {
    Error::at(function.values[call].offset, "'llvm.coro.await.suspend.handle' must lead straight to a suspend")
}

/// The saves that belong to a suspend.
pub fn used_saves(module: &Module, function: &Function, graph: &Graph<Block>) -> Result<HashSet<Value>> {
    let (values, mut saves) = (&function.values, HashSet::new());
    for (suspend, _, arguments) in intrinsics(module, function, graph).filter(|call| call.1 == Intrinsic::Suspend) {
        let is_save =
            Intrinsic::called_by(module, values, arguments[0]).is_some_and(|called| called.0 == Intrinsic::Save);
        if !(values.kind(arguments[0]).is_constant() || is_save && saves.insert(arguments[0])) {
            return Err(Error::at(values[suspend].offset, "a suspend needs an 'llvm.coro.save' of its own, or none"));
        }
    }
    Ok(saves)
}

/// The switch-form suspends whose only use is a switch right after them, each edge of which some outcome takes.
pub fn threaded_switches(module: &Module, function: &Function) -> HashSet<Value> {
    let values = &function.values;
    let mut uses = IndexVec::<Value, u32>::filled(values.count(), 0);
    function.order.iter().for_each(|&user| values.for_each_operand(user, |operand| uses[operand] += 1));
    let threaded = function.order.windows(2).filter(|pair| {
        let Kind::Switch(selector, cases) = values.kind(pair[1]) else { return false };
        (selector == pair[0] && uses[selector] == 1)
            && (cases.len() < 3 && values[cases].iter().all(|&case| matches!(values.signed(case), Some(-1..=1))))
            && Intrinsic::called_by(module, values, pair[0]).is_some_and(|called| called.0 == Intrinsic::Suspend)
    });
    threaded.map(|pair| pair[0]).collect()
}
