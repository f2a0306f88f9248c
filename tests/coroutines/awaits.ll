; Async coroutines as Swift writes them: the caller allocates its callee's context and frees it after the resume.
; `outer` suspends in a loop and in both arms of a branch, with floats, wide values, a vector, an error and an alloca
; that is more aligned than any context. A context starts with { parent context, continuation }.
;
; The program prints awaits.expected. Stopped in probe() and one frame up, a debugger prints:
;   round  count  total  wide                 lanes           page
;   0      3      1.5    0x10000000000000001  {1, 2, 3, 4}    {7, 0, 9}
;   1      3      2.5    0x30000000000000003  {2, 4, 6, 8}    {7, 1, 9}
;   2      3      9.125  0x90000000000000009  {4, 8, 12, 16}  {7, 2, 9}
; Between the first two it stops in `inner`, where quarter=0.625.

@outer_descriptor = global <{ i32, i32 }> <{
  i32 trunc (i64 sub (i64 ptrtoint (ptr @outer to i64), i64 ptrtoint (ptr @outer_descriptor to i64)) to i32), i32 16 }>
@inner_descriptor = global <{ i32, i32 }> <{
  i32 trunc (i64 sub (i64 ptrtoint (ptr @inner to i64), i64 ptrtoint (ptr @inner_descriptor to i64)) to i32), i32 16 }>
; It takes its size from `inner_descriptor`.
@thunk_descriptor = global <{ i32, i32 }> <{ i32 0, i32 0 }>

@parked = internal global { ptr, ptr } zeroinitializer
@bonus = internal constant double 8.5
@line = private constant [48 x i8] c"round %ld: %g %lx:%lx %g %ld at %ld, error %ld\0A\00"
@last = private constant [11 x i8] c"result %g\0A\00"

declare i32 @printf(ptr, ...)
declare ptr @aligned_alloc(i64, i64)
declare void @free(ptr)

define void @probe() noinline {
  ret void
}

define internal swiftcc void @fail_in_round_one(i64 %round, ptr swifterror %error) noinline {
  %fails = icmp eq i64 %round, 1
  br i1 %fails, label %fail, label %done
fail:
  store ptr inttoptr (i64 77 to ptr), ptr %error
  br label %done
done:
  ret void
}

define swifttailcc void @outer(ptr swiftasync %context, i64 %count) presplitcoroutine #0 !dbg !10 {
entry:
  %page = alloca [3 x i64], align 256
  %error = alloca swifterror ptr
  %id = call token @llvm.coro.id.async(i32 16, i32 16, i32 0, ptr @outer_descriptor)
  %frame = call ptr @llvm.coro.begin(token %id, ptr null)
    #dbg_value(i64 %count, !11, !DIExpression(), !21)
    #dbg_declare(ptr %page, !16, !DIExpression(), !21)
  call void @llvm.coro.async.size.replace(ptr @thunk_descriptor, ptr @inner_descriptor), !dbg !21
  store [3 x i64] [i64 7, i64 8, i64 9], ptr %page, !dbg !21
  store ptr null, ptr %error, !dbg !21
  %middle = getelementptr i64, ptr %page, i64 1, !dbg !21
  br label %loop, !dbg !21

loop:
  %round = phi i64 [ 0, %entry ], [ %next_round, %join ]
  %total = phi double [ 1.5, %entry ], [ %next_total, %join ]
  %wide = phi i128 [ 18446744073709551617, %entry ], [ %next_wide, %join ]
  %lanes = phi <4 x float> [ <float 1.0, float 2.0, float 3.0, float 4.0>, %entry ], [ %next_lanes, %join ]
    #dbg_value(i64 %round, !12, !DIExpression(), !22)
    #dbg_value(double %total, !13, !DIExpression(), !22)
    #dbg_value(i128 %wide, !14, !DIExpression(), !22)
    #dbg_value(<4 x float> %lanes, !15, !DIExpression(), !22)
  store i64 %round, ptr %middle, !dbg !22
  call swiftcc void @fail_in_round_one(i64 %round, ptr swifterror %error), !dbg !22
  %is_odd = trunc i64 %round to i1, !dbg !22
  br i1 %is_odd, label %await, label %wait, !dbg !22

await:
  %child = call ptr @llvm.coro.async.context.alloc(ptr null, ptr @thunk_descriptor), !dbg !23
  %back = call ptr @llvm.coro.async.resume(), !dbg !23
  %back_slot = getelementptr i8, ptr %child, i64 8, !dbg !23
  store ptr %context, ptr %child, !dbg !23
  store ptr %back, ptr %back_slot, !dbg !23
  %awaited = call { ptr, double } (i32, ptr, ptr, ...) @llvm.coro.suspend.async.sl_p0f64s(
      i32 0, ptr %back, ptr @parent_of, ptr @call_method, ptr @inner, ptr %child, double %total, ptr @bonus), !dbg !23
  %answer = extractvalue { ptr, double } %awaited, 1, !dbg !23
  call void @llvm.coro.async.context.dealloc(ptr %child), !dbg !23
  br label %join, !dbg !23

wait:
  %again = call ptr @llvm.coro.async.resume(), !dbg !24
  %woken = call { ptr } (i32, ptr, ptr, ...) @llvm.coro.suspend.async.sl_p0s(
      i32 0, ptr %again, ptr @itself, ptr @park, ptr %context, ptr %again), !dbg !24
  %stepped = fadd double %total, 1.0, !dbg !24
  br label %join, !dbg !24

join:
  %next_total = phi double [ %answer, %await ], [ %stepped, %wait ]
  call void @probe(), !dbg !25
  %low = trunc i128 %wide to i64, !dbg !26
  %shifted = lshr i128 %wide, 64, !dbg !26
  %high = trunc i128 %shifted to i64, !dbg !26
  %lane = extractelement <4 x float> %lanes, i64 %round, !dbg !26
  %long_lane = fpext float %lane to double, !dbg !26
  %word = load i64, ptr %middle, !dbg !26
  %address = ptrtoint ptr %page to i64, !dbg !26
  %misalignment = and i64 %address, 255, !dbg !26
  %thrown = load ptr, ptr %error, !dbg !26
  call i32 (ptr, ...) @printf(ptr @line, i64 %round, double %total, i64 %high, i64 %low, double %long_lane, i64 %word,
      i64 %misalignment, ptr %thrown), !dbg !26
  %next_wide = mul i128 %wide, 3, !dbg !27
  %next_lanes = fadd <4 x float> %lanes, %lanes, !dbg !27
  %next_round = add i64 %round, 1, !dbg !27
  %has_more = icmp ult i64 %next_round, %count, !dbg !27
  br i1 %has_more, label %loop, label %done, !dbg !27

done:
  call i32 (ptr, ...) @printf(ptr @last, double %next_total), !dbg !28
  ; The older spelling, which has a result.
  %is_resumed = call i1 @llvm.coro.end(ptr %frame, i1 false), !dbg !28
  unreachable
}

define swifttailcc void @inner(ptr swiftasync %context, double %whole, ptr swiftself %self) presplitcoroutine #0 !dbg !30 {
  %id = call token @llvm.coro.id.async(i32 16, i32 16, i32 0, ptr @inner_descriptor)
  %frame = call ptr @llvm.coro.begin(token %id, ptr null)
  %quarter = fdiv double %whole, 4.0, !dbg !32
    #dbg_value(double %quarter, !31, !DIExpression(), !32)
  %again = call ptr @llvm.coro.async.resume(), !dbg !32
  %woken = call { ptr } (i32, ptr, ptr, ...) @llvm.coro.suspend.async.sl_p0s(
      i32 0, ptr %again, ptr @itself, ptr @park, ptr %context, ptr %again), !dbg !32
  call void @probe(), !dbg !33
  %extra = load double, ptr %self, !dbg !34
  %sum = fadd double %quarter, %extra, !dbg !34
  call void (ptr, i1, ...) @llvm.coro.end.async(ptr %frame, i1 false, ptr @give_back, ptr %context, double %sum), !dbg !34
  unreachable
}

define internal ptr @parent_of(ptr %context) alwaysinline {
  %parent = load ptr, ptr %context
  %noted = call ptr @llvm.swift.async.context.addr()
  store ptr %parent, ptr %noted
  ret ptr %parent
}

define internal ptr @itself(ptr %context) alwaysinline {
  ret ptr %context
}

define internal swifttailcc void @call_method(ptr %method, ptr %context, double %argument, ptr %self) alwaysinline {
  musttail call swifttailcc void %method(ptr swiftasync %context, double %argument, ptr swiftself %self)
  ret void
}

define internal swifttailcc void @give_back(ptr %context, double %result) alwaysinline {
  %slot = getelementptr i8, ptr %context, i64 8
  %continuation = load ptr, ptr %slot
  musttail call swifttailcc void %continuation(ptr swiftasync %context, double %result)
  ret void
}

define internal swifttailcc void @park(ptr %context, ptr %continuation) alwaysinline {
  store ptr %continuation, ptr @parked
  store ptr %context, ptr getelementptr (i8, ptr @parked, i64 8)
  ret void
}

; The context is aligned to 16 bytes and no more.
define i32 @main() #0 {
entry:
  %size = load i32, ptr getelementptr (i8, ptr @outer_descriptor, i64 4)
  %long_size = zext i32 %size to i64
  %padded = add i64 %long_size, 16
  %memory = call ptr @aligned_alloc(i64 256, i64 %padded)
  %context = getelementptr i8, ptr %memory, i64 16
  call swifttailcc void @outer(ptr swiftasync %context, i64 3)
  br label %poll
poll:
  %continuation = load ptr, ptr @parked
  %is_idle = icmp eq ptr %continuation, null
  br i1 %is_idle, label %done, label %run
run:
  %waiting = load ptr, ptr getelementptr (i8, ptr @parked, i64 8)
  store ptr null, ptr @parked
  call swifttailcc void %continuation(ptr swiftasync %waiting)
  br label %poll
done:
  call void @free(ptr %memory)
  ret i32 0
}

declare token @llvm.coro.id.async(i32, i32, i32, ptr)
declare ptr @llvm.coro.begin(token, ptr)
declare ptr @llvm.coro.async.resume()
declare ptr @llvm.coro.async.context.alloc(ptr, ptr)
declare void @llvm.coro.async.context.dealloc(ptr)
declare void @llvm.coro.async.size.replace(ptr, ptr)
declare { ptr } @llvm.coro.suspend.async.sl_p0s(i32, ptr, ptr, ...)
declare { ptr, double } @llvm.coro.suspend.async.sl_p0f64s(i32, ptr, ptr, ...)
declare ptr @llvm.swift.async.context.addr()
declare i1 @llvm.coro.end(ptr, i1)
declare void @llvm.coro.end.async(ptr, i1, ...)

attributes #0 = { nounwind uwtable }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug)
!1 = !DIFile(filename: "awaits.src", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
!5 = !DISubroutineType(types: !{null})
!6 = !DIBasicType(name: "double", size: 64, encoding: DW_ATE_float)
!7 = !DIBasicType(name: "unsigned __int128", size: 128, encoding: DW_ATE_unsigned)
!8 = !DICompositeType(tag: DW_TAG_array_type, size: 128, elements: !{!DISubrange(count: 4)},
                      baseType: !DIBasicType(name: "float", size: 32, encoding: DW_ATE_float))
!9 = !DICompositeType(tag: DW_TAG_array_type, size: 192, elements: !{!DISubrange(count: 3)}, baseType: !4)
!10 = distinct !DISubprogram(name: "outer", scope: !1, file: !1, line: 10, type: !5, scopeLine: 10, unit: !0,
                             spFlags: DISPFlagDefinition | DISPFlagOptimized, retainedNodes: !{!11, !12, !13, !14, !15, !16})
!11 = !DILocalVariable(name: "count", arg: 1, scope: !10, file: !1, line: 10, type: !4)
!12 = !DILocalVariable(name: "round", scope: !10, file: !1, line: 12, type: !4)
!13 = !DILocalVariable(name: "total", scope: !10, file: !1, line: 12, type: !6)
!14 = !DILocalVariable(name: "wide", scope: !10, file: !1, line: 12, type: !7)
!15 = !DILocalVariable(name: "lanes", scope: !10, file: !1, line: 12, type: !8)
!16 = !DILocalVariable(name: "page", scope: !10, file: !1, line: 11, type: !9)
!21 = !DILocation(line: 11, scope: !10)
!22 = !DILocation(line: 12, scope: !10)
!23 = !DILocation(line: 13, scope: !10)
!24 = !DILocation(line: 14, scope: !10)
!25 = !DILocation(line: 15, scope: !10)
!26 = !DILocation(line: 16, scope: !10)
!27 = !DILocation(line: 17, scope: !10)
!28 = !DILocation(line: 18, scope: !10)
!30 = distinct !DISubprogram(name: "inner", scope: !1, file: !1, line: 30, type: !5, scopeLine: 30, unit: !0,
                             spFlags: DISPFlagDefinition | DISPFlagOptimized, retainedNodes: !{!31})
!31 = !DILocalVariable(name: "quarter", scope: !30, file: !1, line: 31, type: !6)
!32 = !DILocation(line: 31, scope: !30)
!33 = !DILocation(line: 32, scope: !30)
!34 = !DILocation(line: 33, scope: !30)
