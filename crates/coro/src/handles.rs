//! Checks calls of the intrinsics, and lowers those that need no frame layout, in any function.
//!
//! A handle points to a frame of the switch form, which starts as it does in every other compiler:
//!
//! ```text
//! { resume function, or null once the coroutine is done; destroy function; promise }
//! ```

use hashbrown::HashSet;
use limpid_ir::CoroutineIntrinsic::{self, *};
use limpid_ir::{
    Access, Build, Builder, CallInfo, CallingConvention, CastOp, Error, Function, Kind, List, Module, Predicate,
    Result, Rewrite, Type, Types, Value, Values, limits,
};

use crate::symbols::Symbols;

/// The convention of resume and destroy functions.
pub const CONVENTION: CallingConvention = CallingConvention::Fast;

pub fn destroy_offset(types: &Types) -> u64 {
    types.size(Type::PTR)
}

pub fn promise_offset(types: &Types, align: limpid_ir::Align) -> u64 {
    align.round_up(2 * types.size(Type::PTR))
}

pub fn load_pointer(builder: &mut Builder, types: &Types, base: Value, offset: u64) -> Value {
    let address = builder.offset(base, offset as i64);
    builder.load(Type::PTR, address, Access::aligned(types.align(Type::PTR)))
}

/// The alignment that a constant operand states.
pub fn alignment(values: &Values, operand: Value) -> Option<limpid_ir::Align> {
    let bytes = values.unsigned(operand).filter(|&bytes| bytes.is_power_of_two() && bytes <= limits::ALIGNMENT)?;
    Some(limpid_ir::Align::of(bytes))
}

/// Whether this is the `llvm.coro.id` of a ramp that LLVM has split. Its last operand then lists the funclets.
pub fn is_split_id(module: &Module, values: &Values, value: Value) -> bool {
    CoroutineIntrinsic::called_by(module, values, value).is_some_and(|(intrinsic, arguments)| {
        intrinsic == Id && values[arguments].last().is_some_and(|&funclets| values.unsigned(funclets) != Some(0))
    })
}

pub fn lower(module: &mut Module, symbols: &mut Symbols, function: &mut Function, is_coroutine: bool) -> Result<()> {
    // A coroutine's leftovers are those of the ramps that LLVM has inlined into it.
    let (mut has_intrinsics, mut leftovers) = (false, HashSet::new());
    for &value in &function.order {
        if let Some((intrinsic, arguments)) = CoroutineIntrinsic::called_by(module, &function.values, value) {
            check(module, &function.values, value, intrinsic, &function.values[arguments])?;
            has_intrinsics = true;
            let id = if matches!(intrinsic, Allocate | Begin | Free) { function.values[arguments][0] } else { value };
            leftovers.extend((!is_coroutine || is_split_id(module, &function.values, id)).then_some(value));
        }
    }
    if !has_intrinsics {
        return Ok(());
    }
    let mut rewrite = Rewrite::default();
    rewrite.start(function);
    let mut builder = Builder::new(function);
    for block in builder.function.blocks.ids() {
        rewrite.enter(&mut builder, block);
        while let Some(value) = rewrite.next(&mut builder) {
            if let Some((intrinsic, arguments)) = CoroutineIntrinsic::called_by(module, builder.values(), value) {
                let lowered = match lower_anywhere(module, symbols, &mut builder, value, intrinsic, arguments) {
                    Ok(None) if leftovers.contains(&value) => {
                        lower_leftover(builder.values(), intrinsic, arguments).map(Some)
                    }
                    lowered => lowered,
                };
                if let Some(kind) = lowered.map_err(|error| error.or_at(builder.offset))? {
                    builder.values()[value].kind = kind;
                }
            }
            if !builder.values().kind(value).is_constant() {
                builder.place(value);
            }
        }
    }
    rewrite.finish(function);
    Ok(())
}

/// What a call becomes. A constant takes it out of its block.
fn lower_anywhere(
    module: &mut Module,
    symbols: &mut Symbols,
    builder: &mut Builder,
    call: Value,
    intrinsic: CoroutineIntrinsic,
    arguments: List,
) -> Result<Option<Kind>> {
    let arguments = builder.values()[arguments].to_vec();
    let types = &module.types;
    Ok(Some(match intrinsic {
        Resume | Destroy => {
            let offset = if intrinsic == Resume { 0 } else { destroy_offset(types) };
            let callee = load_pointer(builder, types, arguments[0], offset);
            redirect(builder, call, callee, &arguments, CONVENTION)
        }
        FuncletAddress => {
            let is_resume = builder.values().unsigned(arguments[1]) == Some(0);
            let address = builder.offset(arguments[0], if is_resume { 0 } else { destroy_offset(types) as i64 });
            Kind::Load(address, Access::aligned(types.align(Type::PTR)))
        }
        Done => {
            Kind::Compare(Predicate::EQ, load_pointer(builder, types, arguments[0], 0), builder.integer(Type::PTR, 0))
        }
        Promise => {
            let align = alignment(builder.values(), arguments[1]);
            let offset = promise_offset(types, align.ok_or_else(|| Error::new("the alignment is not valid"))?) as i64;
            let is_from_promise = builder.values().unsigned(arguments[2]) != Some(0);
            let index = builder.integer(Type::I64, if is_from_promise { -offset } else { offset });
            Kind::Offset { base: arguments[0], index, scale: 1 }
        }
        Noop => Kind::Global(symbols.noop_frame(module), 0),
        // `AwaitHandle` waits for the suspend that it belongs to.
        AwaitVoid | AwaitBool => redirect(builder, call, arguments[2], &arguments[..2], CallingConvention::C),
        PrepareAsync => Kind::Cast(CastOp::Bit, arguments[0]),
        AllocateContext => {
            let word = Type::integer(types.bits(Type::PTR));
            let address = builder.offset(arguments[1], 4);
            let size = builder.load(Type::I32, address, Access::aligned(types.align(Type::I32)));
            let size = builder.resize(size, word, false);
            let callee =
                builder.values().add(Kind::Global(symbols.library(module, "malloc", Type::PTR, word), 0), Type::PTR);
            redirect(builder, call, callee, &[size], CallingConvention::C)
        }
        FreeContext => {
            let free = symbols.library(module, "free", Type::VOID, Type::PTR);
            let callee = builder.values().add(Kind::Global(free, 0), Type::PTR);
            redirect(builder, call, callee, &arguments[..1], CallingConvention::C)
        }
        ReplaceSize => {
            let [target, source] = [0, 1].map(|index| crate::symbols::global_of(builder.values(), arguments[index]));
            let pair = target.zip(source).ok_or_else(|| Error::new("the operands must be async function pointers"))?;
            symbols.size_replacements.push(pair);
            Kind::Poison
        }
        _ => return Ok(None),
    }))
}

/// Lowers what LLVM leaves in a ramp that it has split, and wherever it has inlined one.
fn lower_leftover(values: &Values, intrinsic: CoroutineIntrinsic, arguments: List) -> Result<Kind> {
    Ok(match intrinsic {
        Id => Kind::Zero,
        Allocate => Kind::Bits(1),
        Begin | Free => Kind::Cast(CastOp::Bit, values[arguments][1]),
        _ => return Err(Error::new(format!("'{intrinsic}' is only allowed in a coroutine"))),
    })
}

/// A call or invoke like `call`, of another function.
pub fn redirect(
    builder: &mut Builder,
    call: Value,
    callee: Value,
    arguments: &[Value],
    convention: CallingConvention,
) -> Kind {
    let values = builder.values();
    let old = values.kind(call);
    let flags = old.call().map(|(_, id)| values.calls[id].flags).unwrap_or_default();
    match (old, builder.call_kind(callee, arguments, CallInfo { convention, flags, ..CallInfo::default() })) {
        (Kind::Invoke(..), Kind::Call(operands, id)) => Kind::Invoke(operands, id),
        (_, kind) => kind,
    }
}

/// What an operand must be.
#[derive(Clone, Copy)]
enum Operand {
    Pointer,
    Token,
    /// A constant integer.
    Immediate,
}

fn check(
    module: &Module,
    values: &Values,
    call: Value,
    intrinsic: CoroutineIntrinsic,
    arguments: &[Value],
) -> Result<()> {
    use Operand::*;
    let fail = |problem: &str| {
        let (operands, _) = values.kind(call).call().expect("it is a call");
        let callee = crate::symbols::global_of(values, values[operands][0]).expect("it is an intrinsic");
        Err(Error::at(values[call].offset, format!("'@{}' {problem}", module.globals[callee].display_name())))
    };
    let ty = values.ty(call);
    let (has_result, leading): (bool, &[Operand]) = match intrinsic {
        Id => (ty == Type::TOKEN, &[Immediate, Pointer, Pointer, Pointer]),
        IdAsync => (ty == Type::TOKEN, &[Immediate, Immediate, Immediate, Pointer]),
        Allocate => (ty == Type::I1, &[Token]),
        Begin | Free => (ty == Type::PTR, &[Token, Pointer]),
        Frame | Noop | Continuation => (ty == Type::PTR, &[]),
        Size | Align => (ty == Type::I32 || ty == Type::I64, &[]),
        Save => (ty == Type::TOKEN, &[]),
        Suspend => (ty == Type::I8, &[Token, Immediate]),
        SuspendAsync => (ty.is_aggregate(), &[Immediate, Pointer, Pointer, Pointer]),
        AwaitVoid | AwaitHandle => (ty == Type::VOID, &[Pointer; 3]),
        AwaitBool => (ty == Type::I1, &[Pointer; 3]),
        End | EndAsync => (ty == Type::VOID || ty == Type::I1, &[Pointer, Immediate]),
        IsInRamp => (ty == Type::I1, &[]),
        Resume | Destroy | FreeContext => (ty == Type::VOID, &[Pointer]),
        Done => (ty == Type::I1, &[Pointer]),
        Promise => (ty == Type::PTR, &[Pointer, Immediate, Immediate]),
        FuncletAddress => (ty == Type::PTR, &[Pointer, Immediate]),
        AllocateContext => (ty == Type::PTR, &[Pointer; 2]),
        ReplaceSize => (ty == Type::VOID, &[Pointer; 2]),
        PrepareAsync => (ty == Type::PTR, &[Pointer]),
        Unsupported => {
            return fail("is not supported: Limpid splits switch and async coroutines, not returned continuations");
        }
    };
    let fits = |(operand, &value): (&Operand, &Value)| match operand {
        Pointer => values.ty(value) == Type::PTR,
        Token => values.ty(value) == Type::TOKEN,
        Immediate => values.ty(value).is_integer() && values.unsigned(value).is_some(),
    };
    if !has_result || arguments.len() < leading.len() || !leading.iter().zip(arguments).all(fits) {
        return fail("is called with the wrong types");
    }
    let may_unwind = matches!(intrinsic, Resume | Destroy | AwaitVoid | AwaitBool | AwaitHandle);
    if !may_unwind && values.kind(call).is_terminator() {
        return fail("can only be called");
    }
    Ok(())
}
