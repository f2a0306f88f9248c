; A little of everything that the reader accepts.
source_filename = "tour.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

module asm "nop"

%outer = type { i8, [3 x %inner], <{ i8, i32 }> }
%inner = type { i32, double }
%hidden = type opaque

$shared = comdat any

@text = private unnamed_addr constant [6 x i8] c"a\22}\\;\00", align 1
@numbers = global [3 x i16] [i16 1, i16 -2, i16 3], section ".numbers", !dbg !20
@mixed = global [2 x float] [float 1.5, float undef]
@floats = global { half, bfloat, x86_fp80, fp128 } { half 0xH3C00, bfloat 2.0, x86_fp80 0xK4000C000000000000000, fp128 0xL00000000000000014000000000000000 }
@wide = global i200 -5
@0 = internal thread_local(initialexec) global %outer zeroinitializer
@shared = linkonce_odr hidden global ptr getelementptr inbounds nuw (i8, ptr @numbers, i64 2), comdat
@relative = constant i32 trunc (i64 sub (i64 ptrtoint (ptr @text to i64), i64 ptrtoint (ptr @relative to i64)) to i32)
@targets = constant [1 x ptr] [ptr blockaddress(@control, %"far away")]
@outside = extern_weak global %hidden
@other = alias i16, getelementptr (i8, ptr @numbers, i64 4)

define dso_local signext i16 @arithmetic(i32 noundef %0, double %x, <4 x float> %v, ptr byval(%inner) align 8 %p) #0 !dbg !10 {
  %slot = alloca i32, align 4, !DIAssignID !14
    #dbg_assign(i1 poison, !11, !DIExpression(), !14, ptr %slot, !DIExpression(), !12)
  %2 = add nuw nsw i32 %0, 1, !dbg !12
    #dbg_value(!DIArgList(i32 %2, i32 %later), !11, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value, DW_OP_LLVM_fragment, 0, 16), !12)
    #dbg_label(!15, !12)
  %later = tail call i32 @llvm.ctlz.i32(i32 %2, i1 true), !dbg !13
  %7 = fmul fast double %x, 2.5e-01
  %8 = fcmp olt double %7, 0x7FF8000000000000
  %pair = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %later, i32 7)
  %sum = extractvalue { i32, i1 } %pair, 0
  %chosen = select i1 %8, i32 %sum, i32 ptrtoint (ptr @text to i32)
  %mixed = shufflevector <4 x float> %v, <4 x float> splat (float 1.0), <2 x i32> <i32 5, i32 poison>
  %total = call float @llvm.vector.reduce.fadd.v2f32(float 3.0, <2 x float> %mixed)
  %field = getelementptr inbounds %outer, ptr %p, i32 %sum, i32 1, i32 %0, i32 1
  store volatile float %total, ptr %field, align 4, !tbaa !30
  %old = atomicrmw volatile add ptr %p, i32 1 syncscope("singlethread") acq_rel
  %swap = cmpxchg weak ptr %p, i32 %old, i32 %chosen release acquire, align 4
  %seen = load atomic i32, ptr %p acquire, align 4
  fence seq_cst
  %short = trunc nuw i32 %seen to i16
  ret i16 %short
}

define void @control(i32 %n, ptr %to) personality ptr @personality {
entry:
  switch i32 %n, label %loop [ ; a "quote and a } brace
    i32 1, label %"far away"
    i32 2, label %loop
  ], !prof !31
loop:
  %i = phi i32 [ 0, %entry ], [ 0, %entry ], [ %next, %again ]
  %next = invoke i32 (ptr, ...) @print(ptr nonnull @text, i32 %i) cold to label %again unwind label %pad
again:
  call void asm sideeffect alignstack inteldialect "mov {eax}, 1", "~{eax}"()
  indirectbr ptr %to, [label %loop, label %"far away"]
pad:
  %exception = landingpad { ptr, i32 } cleanup catch ptr null filter [0 x ptr] zeroinitializer
  resume { ptr, i32 } %exception
"far away":
  callbr void asm "", "!i"() to label %done [label %done2]
done:
  ret void
done2:
  unreachable
}

declare i32 @personality(...)
declare noundef i32 @print(ptr noundef readonly captures(none), ...) #1

attributes #0 = { nounwind uwtable(sync) alignstack=32 memory(read, argmem: readwrite) "frame-pointer"="all" }
attributes #1 = { nofree "stackrealign" }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug, globals: !{!20})
!1 = !DIFile(filename: "tour.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!10 = distinct !DISubprogram(name: "arithmetic", file: !1, line: 1, type: !DISubroutineType(types: !{null}), flags: DIFlagPrototyped, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, keyInstructions: true)
!11 = !DILocalVariable(name: "v", scope: !10, file: !1, line: 2, type: !3)
!12 = !DILocation(line: 2, column: 3, scope: !10, atomGroup: 1, atomRank: 2)
!13 = !DILocation(scope: !10, line: 123456789)
!14 = distinct !DIAssignID()
!15 = !DILabel(scope: !10, name: "here", file: !1, line: 3)
!20 = !DIGlobalVariableExpression(var: !21, expr: !DIExpression())
!21 = distinct !DIGlobalVariable(name: "numbers", scope: !0, file: !1, type: !3, isLocal: false, isDefinition: true)
!22 = !DIEnumerator(name: "most", value: 340282366920938463463374607431768211455, isUnsigned: true)
!23 = !DITemplateValueParameter(name: "address", type: !3, value: ptr @numbers)
!30 = !{!32, !32, i64 0}
!31 = !{!"branch_weights", !"expected", i32 2000, i32 0, i32 -1}
!32 = !{!"float", !{!"root"}, i64 0}
