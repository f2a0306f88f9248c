; What the coroutines of `cargo xtask fuzz` need. An async context starts with its continuation, or null if it is done.

declare ptr @malloc(i64)
declare void @free(ptr)
declare void @finish(ptr)
declare void @scribble()

define internal ptr @own_context(ptr %context) {
  ret ptr %context
}

define internal swifttailcc void @park(ptr %context, ptr %continuation) {
  store ptr %continuation, ptr %context
  ret void
}

define internal void @finish_async(ptr %context) {
entry:
  br label %poll
poll:
  %continuation = load ptr, ptr %context
  %is_done = icmp eq ptr %continuation, null
  br i1 %is_done, label %done, label %resume
resume:
  call void @scribble()
  call swifttailcc void %continuation(ptr swiftasync %context)
  br label %poll
done:
  call void @llvm.coro.async.context.dealloc(ptr %context)
  ret void
}

declare token @llvm.coro.id(i32, ptr, ptr, ptr)
declare i64 @llvm.coro.size.i64()
declare ptr @llvm.coro.begin(token, ptr)
declare i8 @llvm.coro.suspend(token, i1)
declare ptr @llvm.coro.free(token, ptr)
declare void @llvm.coro.end(ptr, i1, token)
declare token @llvm.coro.id.async(i32, i32, i32, ptr)
declare ptr @llvm.coro.async.resume()
declare { ptr } @llvm.coro.suspend.async.sl_p0s(i32, ptr, ptr, ...)
declare void @llvm.coro.end.async(ptr, i1, ...)
declare ptr @llvm.coro.async.context.alloc(ptr, ptr)
declare void @llvm.coro.async.context.dealloc(ptr)
