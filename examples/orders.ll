; Made from orders.c by clang -O2 -g. It names no target, so it compiles for any.

source_filename = "examples/orders.c"

%struct.order = type { ptr, i32, i32 }

@main.orders = internal constant [3 x %struct.order] [%struct.order { ptr @.str, i32 3, i32 40 }, %struct.order { ptr @.str.1, i32 2, i32 55 }, %struct.order { ptr @.str.2, i32 12, i32 15 }], align 16, !dbg !0
@.str = private unnamed_addr constant [7 x i8] c"apples\00", align 1, !dbg !9
@.str.1 = private unnamed_addr constant [6 x i8] c"pears\00", align 1, !dbg !15
@.str.2 = private unnamed_addr constant [6 x i8] c"plums\00", align 1, !dbg !20
@.str.3 = private unnamed_addr constant [11 x i8] c"total: %d\0A\00", align 1, !dbg !22
@.str.4 = private unnamed_addr constant [11 x i8] c"%d %s: %d\0A\00", align 1, !dbg !27

define dso_local i32 @bill(ptr noundef readonly captures(none) %orders, i32 noundef %length, i32 noundef %discount) local_unnamed_addr #0 !dbg !52 {
entry:
    #dbg_value(ptr %orders, !57, !DIExpression(), !63)
    #dbg_value(i32 %length, !58, !DIExpression(), !63)
    #dbg_value(i32 %discount, !59, !DIExpression(), !63)
    #dbg_value(i32 0, !60, !DIExpression(), !63)
    #dbg_value(i32 0, !61, !DIExpression(), !64)
  %cmp4 = icmp sgt i32 %length, 0, !dbg !65
  br i1 %cmp4, label %for.body.preheader, label %for.cond.cleanup, !dbg !67

for.body.preheader:                               ; preds = %entry
  %wide.trip.count = zext nneg i32 %length to i64, !dbg !68
  br label %for.body, !dbg !69

for.cond.cleanup:                                 ; preds = %for.body, %entry
  %total.0.lcssa = phi i32 [ 0, %entry ], [ %add, %for.body ], !dbg !63
  ret i32 %total.0.lcssa, !dbg !70

for.body:                                         ; preds = %for.body.preheader, %for.body
  %indvars.iv = phi i64 [ 0, %for.body.preheader ], [ %indvars.iv.next, %for.body ]
  %total.05 = phi i32 [ 0, %for.body.preheader ], [ %add, %for.body ]
    #dbg_value(i64 %indvars.iv, !61, !DIExpression(), !64)
    #dbg_value(i32 %total.05, !60, !DIExpression(), !63)
  %arrayidx = getelementptr inbounds nuw %struct.order, ptr %orders, i64 %indvars.iv, !dbg !71
  %0 = load ptr, ptr %arrayidx, align 8, !dbg !72
  %1 = getelementptr inbounds nuw i8, ptr %arrayidx, i64 8, !dbg !72
  %2 = load i64, ptr %1, align 8, !dbg !72
    #dbg_value(ptr %0, !73, !DIExpression(DW_OP_LLVM_fragment, 0, 64), !81)
  %order.sroa.2.8.extract.trunc.i = trunc i64 %2 to i32
  %order.sroa.5.8.extract.shift.i = lshr i64 %2, 32
  %order.sroa.5.8.extract.trunc.i = trunc nuw i64 %order.sroa.5.8.extract.shift.i to i32
    #dbg_value(i32 %order.sroa.2.8.extract.trunc.i, !73, !DIExpression(DW_OP_LLVM_fragment, 64, 32), !81)
    #dbg_value(i32 %order.sroa.5.8.extract.trunc.i, !73, !DIExpression(DW_OP_LLVM_fragment, 96, 32), !81)
    #dbg_value(i32 %discount, !78, !DIExpression(), !81)
  %mul.i = mul nsw i32 %order.sroa.5.8.extract.trunc.i, %order.sroa.2.8.extract.trunc.i, !dbg !83
    #dbg_value(i32 %mul.i, !79, !DIExpression(), !81)
  %mul1.i = mul nsw i32 %mul.i, %discount, !dbg !84
  %div.neg.i = sdiv i32 %mul1.i, -100, !dbg !85
    #dbg_value(i32 %mul1.i, !80, !DIExpression(DW_OP_constu, 100, DW_OP_div, DW_OP_stack_value), !81)
  %sub.i = add i32 %div.neg.i, %mul.i, !dbg !86
  %call.i = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.4, i32 noundef %order.sroa.2.8.extract.trunc.i, ptr noundef %0, i32 noundef %sub.i), !dbg !87
  %add = add nsw i32 %sub.i, %total.05, !dbg !88
    #dbg_value(i32 %add, !60, !DIExpression(), !63)
  %indvars.iv.next = add nuw nsw i64 %indvars.iv, 1, !dbg !89
    #dbg_value(i64 %indvars.iv.next, !61, !DIExpression(), !64)
  %exitcond.not = icmp eq i64 %indvars.iv.next, %wide.trip.count, !dbg !68
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body, !dbg !90, !llvm.loop !91
}

define dso_local noundef i32 @main() local_unnamed_addr #1 !dbg !2 {
entry:
  %call = tail call i32 @bill(ptr noundef nonnull @main.orders, i32 noundef 3, i32 noundef 10), !dbg !94
  %call1 = tail call i32 (ptr, ...) @printf(ptr noundef nonnull dereferenceable(1) @.str.3, i32 noundef %call), !dbg !95
  ret i32 0, !dbg !96
}

declare !dbg !97 noundef i32 @printf(ptr noundef readonly captures(none), ...) local_unnamed_addr #2

attributes #0 = { nofree noinline nounwind uwtable }
attributes #1 = { nofree nounwind uwtable }
attributes #2 = { nofree nounwind }

!llvm.dbg.cu = !{!7}
!llvm.module.flags = !{!40, !41, !42, !43, !44, !45, !46}
!llvm.ident = !{!47}
!llvm.errno.tbaa = !{!48}

!0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression())
!1 = distinct !DIGlobalVariable(name: "orders", scope: !2, file: !3, line: 25, type: !29, isLocal: true, isDefinition: true)
!2 = distinct !DISubprogram(name: "main", scope: !3, file: !3, line: 24, type: !4, scopeLine: 24, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !7, keyInstructions: true)
!3 = !DIFile(filename: "examples/orders.c", directory: ".", checksumkind: CSK_MD5, checksum: "205a48c2e9984deb37935db1530a1ed6")
!4 = !DISubroutineType(types: !5)
!5 = !{!6}
!6 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!7 = distinct !DICompileUnit(language: DW_LANG_C11, file: !3, producer: "Debian clang version 22.1.8 (1~deb12u1)", isOptimized: true, runtimeVersion: 0, emissionKind: FullDebug, globals: !8, splitDebugInlining: false, nameTableKind: None)
!8 = !{!9, !15, !20, !0, !22, !27}
!9 = !DIGlobalVariableExpression(var: !10, expr: !DIExpression())
!10 = distinct !DIGlobalVariable(scope: null, file: !3, line: 25, type: !11, isLocal: true, isDefinition: true)
!11 = !DICompositeType(tag: DW_TAG_array_type, baseType: !12, size: 56, elements: !13)
!12 = !DIBasicType(name: "char", size: 8, encoding: DW_ATE_signed_char)
!13 = !{!14}
!14 = !DISubrange(count: 7)
!15 = !DIGlobalVariableExpression(var: !16, expr: !DIExpression())
!16 = distinct !DIGlobalVariable(scope: null, file: !3, line: 25, type: !17, isLocal: true, isDefinition: true)
!17 = !DICompositeType(tag: DW_TAG_array_type, baseType: !12, size: 48, elements: !18)
!18 = !{!19}
!19 = !DISubrange(count: 6)
!20 = !DIGlobalVariableExpression(var: !21, expr: !DIExpression())
!21 = distinct !DIGlobalVariable(scope: null, file: !3, line: 25, type: !17, isLocal: true, isDefinition: true)
!22 = !DIGlobalVariableExpression(var: !23, expr: !DIExpression())
!23 = distinct !DIGlobalVariable(scope: null, file: !3, line: 26, type: !24, isLocal: true, isDefinition: true)
!24 = !DICompositeType(tag: DW_TAG_array_type, baseType: !12, size: 88, elements: !25)
!25 = !{!26}
!26 = !DISubrange(count: 11)
!27 = !DIGlobalVariableExpression(var: !28, expr: !DIExpression())
!28 = distinct !DIGlobalVariable(scope: null, file: !3, line: 13, type: !24, isLocal: true, isDefinition: true)
!29 = !DICompositeType(tag: DW_TAG_array_type, baseType: !30, size: 384, elements: !38)
!30 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !31)
!31 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "order", file: !3, line: 5, size: 128, elements: !32)
!32 = !{!33, !36, !37}
!33 = !DIDerivedType(tag: DW_TAG_member, name: "item", scope: !31, file: !3, line: 6, baseType: !34, size: 64)
!34 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !35, size: 64)
!35 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !12)
!36 = !DIDerivedType(tag: DW_TAG_member, name: "count", scope: !31, file: !3, line: 7, baseType: !6, size: 32, offset: 64)
!37 = !DIDerivedType(tag: DW_TAG_member, name: "price", scope: !31, file: !3, line: 7, baseType: !6, size: 32, offset: 96)
!38 = !{!39}
!39 = !DISubrange(count: 3)
!40 = !{i32 7, !"Dwarf Version", i32 5}
!41 = !{i32 2, !"Debug Info Version", i32 3}
!42 = !{i32 1, !"wchar_size", i32 4}
!43 = !{i32 8, !"PIC Level", i32 2}
!44 = !{i32 7, !"PIE Level", i32 2}
!45 = !{i32 7, !"uwtable", i32 2}
!46 = !{i32 7, !"debug-info-assignment-tracking", i1 true}
!47 = !{!"Debian clang version 22.1.8 (1~deb12u1)"}
!48 = !{!49, !49, i64 0}
!49 = !{!"int", !50, i64 0}
!50 = !{!"omnipotent char", !51, i64 0}
!51 = !{!"Simple C/C++ TBAA"}
!52 = distinct !DISubprogram(name: "bill", scope: !3, file: !3, line: 17, type: !53, scopeLine: 17, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !7, retainedNodes: !56, keyInstructions: true)
!53 = !DISubroutineType(types: !54)
!54 = !{!6, !55, !6, !6}
!55 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !30, size: 64)
!56 = !{!57, !58, !59, !60, !61}
!57 = !DILocalVariable(name: "orders", arg: 1, scope: !52, file: !3, line: 17, type: !55)
!58 = !DILocalVariable(name: "length", arg: 2, scope: !52, file: !3, line: 17, type: !6)
!59 = !DILocalVariable(name: "discount", arg: 3, scope: !52, file: !3, line: 17, type: !6)
!60 = !DILocalVariable(name: "total", scope: !52, file: !3, line: 18, type: !6)
!61 = !DILocalVariable(name: "index", scope: !62, file: !3, line: 19, type: !6)
!62 = distinct !DILexicalBlock(scope: !52, file: !3, line: 19, column: 5)
!63 = !DILocation(line: 0, scope: !52)
!64 = !DILocation(line: 0, scope: !62)
!65 = !DILocation(line: 19, column: 31, scope: !66, atomGroup: 10, atomRank: 1)
!66 = distinct !DILexicalBlock(scope: !62, file: !3, line: 19, column: 5)
!67 = !DILocation(line: 19, column: 5, scope: !62, atomGroup: 11, atomRank: 1)
!68 = !DILocation(line: 19, column: 31, scope: !66, atomGroup: 3, atomRank: 1)
!69 = !DILocation(line: 19, column: 5, scope: !62)
!70 = !DILocation(line: 21, column: 5, scope: !52, atomGroup: 9, atomRank: 1)
!71 = !DILocation(line: 20, column: 23, scope: !66)
!72 = !DILocation(line: 20, column: 18, scope: !66)
!73 = !DILocalVariable(name: "order", arg: 1, scope: !74, file: !3, line: 10, type: !31)
!74 = distinct !DISubprogram(name: "cost", scope: !3, file: !3, line: 10, type: !75, scopeLine: 10, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition | DISPFlagOptimized, unit: !7, retainedNodes: !77, keyInstructions: true)
!75 = !DISubroutineType(types: !76)
!76 = !{!6, !31, !6}
!77 = !{!73, !78, !79, !80}
!78 = !DILocalVariable(name: "discount", arg: 2, scope: !74, file: !3, line: 10, type: !6)
!79 = !DILocalVariable(name: "full", scope: !74, file: !3, line: 11, type: !6)
!80 = !DILocalVariable(name: "saved", scope: !74, file: !3, line: 12, type: !6)
!81 = !DILocation(line: 0, scope: !74, inlinedAt: !82)
!82 = distinct !DILocation(line: 20, column: 18, scope: !66)
!83 = !DILocation(line: 11, column: 28, scope: !74, inlinedAt: !82, atomGroup: 1, atomRank: 2)
!84 = !DILocation(line: 12, column: 22, scope: !74, inlinedAt: !82)
!85 = !DILocation(line: 12, column: 33, scope: !74, inlinedAt: !82, atomGroup: 2, atomRank: 2)
!86 = !DILocation(line: 13, column: 57, scope: !74, inlinedAt: !82)
!87 = !DILocation(line: 13, column: 5, scope: !74, inlinedAt: !82)
!88 = !DILocation(line: 20, column: 15, scope: !66, atomGroup: 5, atomRank: 2)
!89 = !DILocation(line: 19, column: 46, scope: !66, atomGroup: 6, atomRank: 2)
!90 = !DILocation(line: 19, column: 5, scope: !62, atomGroup: 4, atomRank: 1)
!91 = distinct !{!91, !69, !92, !93}
!92 = !DILocation(line: 20, column: 46, scope: !62)
!93 = !{!"llvm.loop.mustprogress"}
!94 = !DILocation(line: 26, column: 27, scope: !2)
!95 = !DILocation(line: 26, column: 5, scope: !2)
!96 = !DILocation(line: 27, column: 1, scope: !2, atomGroup: 1, atomRank: 1)
!97 = !DISubprogram(name: "printf", scope: !3, file: !3, line: 3, type: !98, flags: DIFlagPrototyped, spFlags: DISPFlagOptimized)
!98 = !DISubroutineType(types: !99)
!99 = !{!6, !34, null}
