; A function for each cause of a gap, named after it. Each has one variable, and its own ten lines and metadata numbers.

declare i64 @source()
declare void @sink(i64)
declare void @touch(ptr)

; The first call comes before any record.
define void @not_assigned() !dbg !10 {
  call void @sink(i64 0), !dbg !11
    #dbg_value(i64 7, !19, !DIExpression(), !12)
  call void @sink(i64 0), !dbg !12
  ret void, !dbg !13
}
!10 = distinct !DISubprogram(name: "not_assigned", file: !1, line: 10, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!11 = !DILocation(line: 11, scope: !10)
!12 = !DILocation(line: 12, scope: !10)
!13 = !DILocation(line: 13, scope: !10)
!19 = !DILocalVariable(name: "value", scope: !10, file: !1, line: 11, type: !3)

; Only one way to the join has a record.
define void @partly_assigned(i1 %way) !dbg !20 {
  br i1 %way, label %assign, label %join, !dbg !21
assign:
    #dbg_value(i64 7, !29, !DIExpression(), !22)
  call void @sink(i64 1), !dbg !22
  br label %join, !dbg !22
join:
  call void @sink(i64 2), !dbg !23
  call void @sink(i64 3), !dbg !23
  ret void, !dbg !24
}
!20 = distinct !DISubprogram(name: "partly_assigned", file: !1, line: 20, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!21 = !DILocation(line: 21, scope: !20)
!22 = !DILocation(line: 22, scope: !20)
!23 = !DILocation(line: 23, scope: !20)
!24 = !DILocation(line: 24, scope: !20)
!29 = !DILocalVariable(name: "value", scope: !20, file: !1, line: 21, type: !3)

; The optimiser has left poison for the second value.
define void @dropped() !dbg !30 {
    #dbg_value(i64 7, !39, !DIExpression(), !31)
  call void @sink(i64 0), !dbg !31
    #dbg_value(i64 poison, !39, !DIExpression(), !32)
  call void @sink(i64 0), !dbg !32
  ret void, !dbg !33
}
!30 = distinct !DISubprogram(name: "dropped", file: !1, line: 30, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!31 = !DILocation(line: 31, scope: !30)
!32 = !DILocation(line: 32, scope: !30)
!33 = !DILocation(line: 33, scope: !30)
!39 = !DILocalVariable(name: "value", scope: !30, file: !1, line: 31, type: !3)

; The square must go into the register that the value came in.
define i64 @overwritten(ptr %out) !dbg !40 {
  %value = call i64 @source(), !dbg !41
    #dbg_value(i64 %value, !49, !DIExpression(), !41)
  %square = mul i64 %value, %value, !dbg !42
  store volatile i64 %square, ptr %out, !dbg !43
  ret i64 %square, !dbg !44
}
!40 = distinct !DISubprogram(name: "overwritten", file: !1, line: 40, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!41 = !DILocation(line: 41, scope: !40)
!42 = !DILocation(line: 42, scope: !40)
!43 = !DILocation(line: 43, scope: !40)
!44 = !DILocation(line: 44, scope: !40)
!49 = !DILocalVariable(name: "value", scope: !40, file: !1, line: 41, type: !3)

; Nothing needs the value after the call that it is passed to.
define void @clobbered() !dbg !50 {
  %value = call i64 @source(), !dbg !51
    #dbg_value(i64 %value, !59, !DIExpression(), !51)
  call void @sink(i64 %value), !dbg !52
  call void @sink(i64 1), !dbg !53
  ret void, !dbg !54
}
!50 = distinct !DISubprogram(name: "clobbered", file: !1, line: 50, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!51 = !DILocation(line: 51, scope: !50)
!52 = !DILocation(line: 52, scope: !50)
!53 = !DILocation(line: 53, scope: !50)
!54 = !DILocation(line: 54, scope: !50)
!59 = !DILocalVariable(name: "value", scope: !50, file: !1, line: 51, type: !3)

; There is no phi for the two values.
define void @paths_disagree(i1 %way) !dbg !60 {
    #dbg_value(i64 7, !69, !DIExpression(), !61)
  br i1 %way, label %assign, label %join, !dbg !61
assign:
    #dbg_value(i64 8, !69, !DIExpression(), !62)
  call void @sink(i64 1), !dbg !62
  br label %join, !dbg !62
join:
  call void @sink(i64 2), !dbg !63
  call void @sink(i64 3), !dbg !63
  ret void, !dbg !64
}
!60 = distinct !DISubprogram(name: "paths_disagree", file: !1, line: 60, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!61 = !DILocation(line: 61, scope: !60)
!62 = !DILocation(line: 62, scope: !60)
!63 = !DILocation(line: 63, scope: !60)
!64 = !DILocation(line: 64, scope: !60)
!69 = !DILocalVariable(name: "value", scope: !60, file: !1, line: 61, type: !3)

; The conversion has no use, and DWARF cannot do it.
define void @not_computed(double %real) !dbg !70 {
  %value = fptosi double %real to i64, !dbg !71
    #dbg_value(i64 %value, !79, !DIExpression(), !71)
  call void @sink(i64 0), !dbg !72
  ret void, !dbg !73
}
!70 = distinct !DISubprogram(name: "not_computed", file: !1, line: 70, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!71 = !DILocation(line: 71, scope: !70)
!72 = !DILocation(line: 72, scope: !70)
!73 = !DILocation(line: 73, scope: !70)
!79 = !DILocalVariable(name: "value", scope: !70, file: !1, line: 71, type: !3)

; The callee may change the variable, but the store that should come first is gone.
define void @stale_memory() !dbg !80 {
  %home = alloca i64, !DIAssignID !6
    #dbg_assign(i1 poison, !89, !DIExpression(), !6, ptr %home, !DIExpression(), !81)
    #dbg_assign(i64 7, !89, !DIExpression(), !7, ptr %home, !DIExpression(), !81)
  call void @touch(ptr %home), !dbg !82
  call void @sink(i64 0), !dbg !83
  ret void, !dbg !84
}
!80 = distinct !DISubprogram(name: "stale_memory", file: !1, line: 80, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!81 = !DILocation(line: 81, scope: !80)
!82 = !DILocation(line: 82, scope: !80)
!83 = !DILocation(line: 83, scope: !80)
!84 = !DILocation(line: 84, scope: !80)
!89 = !DILocalVariable(name: "value", scope: !80, file: !1, line: 81, type: !3)

; Its slot goes to another alloca.
define void @not_alive() !dbg !90 {
  %home = alloca i64
  %other = alloca i64
  call void @llvm.lifetime.start.p0(ptr %home), !dbg !91
    #dbg_declare(ptr %home, !99, !DIExpression(), !91)
  call void @touch(ptr %home), !dbg !91
  call void @llvm.lifetime.end.p0(ptr %home), !dbg !92
  call void @llvm.lifetime.start.p0(ptr %other), !dbg !93
  call void @touch(ptr %other), !dbg !93
  call void @llvm.lifetime.end.p0(ptr %other), !dbg !94
  ret void, !dbg !94
}
!90 = distinct !DISubprogram(name: "not_alive", file: !1, line: 90, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!91 = !DILocation(line: 91, scope: !90)
!92 = !DILocation(line: 92, scope: !90)
!93 = !DILocation(line: 93, scope: !90)
!94 = !DILocation(line: 94, scope: !90)
!99 = !DILocalVariable(name: "value", scope: !90, file: !1, line: 91, type: !3)

; The value is in a preserved register, which the caller must get back.
define void @epilogue() !dbg !100 {
  %value = call i64 @source(), !dbg !101
    #dbg_value(i64 %value, !109, !DIExpression(), !101)
  call void @sink(i64 0), !dbg !102
  call void @sink(i64 %value), !dbg !103
  ret void, !dbg !104
}
!100 = distinct !DISubprogram(name: "epilogue", file: !1, line: 100, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!101 = !DILocation(line: 101, scope: !100)
!102 = !DILocation(line: 102, scope: !100)
!103 = !DILocation(line: 103, scope: !100)
!104 = !DILocation(line: 104, scope: !100)
!109 = !DILocalVariable(name: "value", scope: !100, file: !1, line: 101, type: !3)

; The expression does not say whether the comparison is signed.
define void @inexpressible(i32 %left, i32 %right) !dbg !110 {
    #dbg_value(!DIArgList(i32 %left, i32 %right), !119,
               !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_lt, DW_OP_stack_value), !111)
  call void @sink(i64 0), !dbg !112
  ret void, !dbg !113
}
!110 = distinct !DISubprogram(name: "inexpressible", file: !1, line: 110, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!111 = !DILocation(line: 111, scope: !110)
!112 = !DILocation(line: 112, scope: !110)
!113 = !DILocation(line: 113, scope: !110)
!119 = !DILocalVariable(name: "value", scope: !110, file: !1, line: 111, type: !3)

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !5}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug)
!1 = !DIFile(filename: "causes.c", directory: ".")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
!4 = !DISubroutineType(types: !{null})
!5 = !{i32 7, !"debug-info-assignment-tracking", i1 true}
!6 = distinct !DIAssignID()
!7 = distinct !DIAssignID()
