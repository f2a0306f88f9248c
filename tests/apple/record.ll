; Prints whether an async function's frame record is marked, whether the context lies below it, and whether its caller
; gets its own frame pointer back. Each is 1.

@format = private constant [10 x i8] c"%d %d %d\0A\00"
@seen = internal global { i1, i1 } zeroinitializer

declare i32 @printf(ptr, ...)

define internal void @inspect(ptr %context) noinline {
  %record = call ptr @llvm.frameaddress(i32 1)
  %saved = load i64, ptr %record
  %top = lshr i64 %saved, 60
  %is_marked = icmp eq i64 %top, 1
  store i1 %is_marked, ptr @seen
  %below = getelementptr i8, ptr %record, i64 -8
  %found = load ptr, ptr %below
  %is_there = icmp eq ptr %found, %context
  store i1 %is_there, ptr getelementptr (i8, ptr @seen, i64 1)
  ret void
}

define internal swifttailcc i64 @work(ptr swiftasync %context, i64 %kept) noinline {
  call void @inspect(ptr %context)
  ret i64 %kept
}

define i32 @main() {
  %before = call ptr @llvm.frameaddress(i32 0)
  %bits = ptrtoint ptr %before to i64
  %kept = call swifttailcc i64 @work(ptr swiftasync @format, i64 %bits)
  %after = call ptr @llvm.frameaddress(i32 0)
  %now = ptrtoint ptr %after to i64
  %is_back = icmp eq i64 %now, %kept
  %is_marked = load i1, ptr @seen
  %is_there = load i1, ptr getelementptr (i8, ptr @seen, i64 1)
  %first = zext i1 %is_marked to i32
  %second = zext i1 %is_there to i32
  %third = zext i1 %is_back to i32
  call i32 (ptr, ...) @printf(ptr @format, i32 %first, i32 %second, i32 %third)
  ret i32 0
}
