//! The `llvm.coro.*` intrinsics. They stay calls of declared functions until `coro-split` removes them all.

use crate::{Kind, List, Module, Value, Values, spelled_enum};

spelled_enum! {
    pub enum CoroutineIntrinsic {
        Id = b"llvm.coro.id",
        Allocate = b"llvm.coro.alloc",
        Begin = b"llvm.coro.begin",
        Frame = b"llvm.coro.frame",
        Size = b"llvm.coro.size",
        Align = b"llvm.coro.align",
        Free = b"llvm.coro.free",
        Save = b"llvm.coro.save",
        Suspend = b"llvm.coro.suspend",
        AwaitVoid = b"llvm.coro.await.suspend.void",
        AwaitBool = b"llvm.coro.await.suspend.bool",
        AwaitHandle = b"llvm.coro.await.suspend.handle",
        End = b"llvm.coro.end",
        IsInRamp = b"llvm.coro.is_in_ramp",
        Resume = b"llvm.coro.resume",
        Destroy = b"llvm.coro.destroy",
        Done = b"llvm.coro.done",
        Promise = b"llvm.coro.promise",
        Noop = b"llvm.coro.noop",
        FuncletAddress = b"llvm.coro.subfn.addr",
        IdAsync = b"llvm.coro.id.async",
        Continuation = b"llvm.coro.async.resume",
        SuspendAsync = b"llvm.coro.suspend.async",
        EndAsync = b"llvm.coro.end.async",
        AllocateContext = b"llvm.coro.async.context.alloc",
        FreeContext = b"llvm.coro.async.context.dealloc",
        ReplaceSize = b"llvm.coro.async.size.replace",
        PrepareAsync = b"llvm.coro.prepare.async",
        Unsupported = b"llvm.coro.*",
    }
}

impl CoroutineIntrinsic {
    pub fn from_name(name: &[u8]) -> Option<CoroutineIntrinsic> {
        use CoroutineIntrinsic::*;
        let has_type_suffix = |intrinsic: &CoroutineIntrinsic| {
            name.strip_prefix(intrinsic.spelling().as_bytes()).is_some_and(|suffix| suffix.starts_with(b"."))
        };
        name.starts_with(b"llvm.coro.").then(|| {
            let overloaded = || [Size, Align, SuspendAsync].into_iter().find(has_type_suffix);
            CoroutineIntrinsic::from_spelling(name).or_else(overloaded).unwrap_or(Unsupported)
        })
    }

    /// The intrinsic that `value` calls or invokes, with its arguments.
    pub fn called_by(module: &Module, values: &Values, value: Value) -> Option<(CoroutineIntrinsic, List)> {
        let (operands, _) = values.kind(value).call()?;
        let Kind::Global(callee, 0) = values.kind(values[operands][0]) else { return None };
        let arguments = List { start: operands.start + 1, length: operands.length - 1 };
        Some((CoroutineIntrinsic::from_name(&module.globals[callee].name)?, arguments))
    }

    pub fn is_suspend(self) -> bool {
        matches!(self, CoroutineIntrinsic::Suspend | CoroutineIntrinsic::SuspendAsync)
    }
}
