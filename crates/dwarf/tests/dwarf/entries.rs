//! The tree of entries: types, scopes, inlined calls, call sites and units.

use insta::assert_snapshot;
use limpid_dwarf::{DebugWriter, PreparedFunction};
use limpid_instr_ref::{CallArgument, CallSite, Callee, LocatedLabel, ScopeId};
use limpid_ir::{Id, List, NodeId};
use limpid_machine::MCRegister;
use limpid_machine::debug::Step;

use crate::support::{C, Facts, SIZE, dump, module, named, read, register, with_dwarf, write};

const TOP: ScopeId = ScopeId::FIRST;

#[test]
fn globals_and_types_of_c() {
    let text = r#"
        @s = global i64 0, !dbg !10
        @t = thread_local global i32 0, !dbg !11
        @high = internal global i32 0, !dbg !12
        !10 = !DIGlobalVariableExpression(var: !20, expr: !DIExpression())
        !11 = !DIGlobalVariableExpression(var: !21, expr: !DIExpression())
        !12 = !DIGlobalVariableExpression(var: !22, expr: !DIExpression(DW_OP_LLVM_fragment, 64, 32))
        !13 = !DIGlobalVariableExpression(var: !22,
                expr: !DIExpression(DW_OP_constu, 7, DW_OP_stack_value, DW_OP_LLVM_fragment, 0, 32))
        !14 = !DIGlobalVariableExpression(var: !23, expr: !DIExpression(DW_OP_constu, 4294967295, DW_OP_stack_value))
        !20 = distinct !DIGlobalVariable(name: "s", scope: !0, file: !1, line: 1, type: !30, align: 128)
        !21 = distinct !DIGlobalVariable(name: "thread", scope: !0, type: !2)
        !22 = distinct !DIGlobalVariable(name: "split", scope: !0, type: !34, isLocal: true)
        !23 = distinct !DIGlobalVariable(name: "folded", scope: !0, type: !36, isLocal: true)
        !30 = !DICompositeType(tag: DW_TAG_structure_type, name: "node", size: 128, elements: !{!31, !32, !37})
        !31 = !DIDerivedType(tag: DW_TAG_member, name: "next", scope: !30, baseType: !33, size: 64)
        !32 = !DIDerivedType(tag: DW_TAG_member, name: "bits", scope: !30, baseType: !2, size: 3, offset: 66,
                             flags: DIFlagBitField, extraData: i64 64)
        !33 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !30, size: 64)
        !34 = !DICompositeType(tag: DW_TAG_array_type, baseType: !2, size: 128, flags: DIFlagVector,
                               elements: !{!DISubrange(count: 4)})
        !35 = !DICompositeType(tag: DW_TAG_array_type, baseType: !38, elements: !{!DISubrange(count: -1)})
        !36 = !DICompositeType(tag: DW_TAG_enumeration_type, name: "e", baseType: !2, size: 32,
                               elements: !{!DIEnumerator(name: "minus", value: -1)})
        !37 = !DIDerivedType(tag: DW_TAG_member, name: "tail", scope: !30, baseType: !35, offset: 128)
        !38 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !DISubroutineType(types: !{null, !2, null}), size: 64)
    "#;
    let module = module(5, &format!("{C}, globals: !{{!10, !11, !12, !13, !14}}"), text);
    assert_snapshot!(dump(&write(&module, &[]).unwrap()));
}

#[test]
fn classes_and_variants() {
    let text = r#"
        define void @_ZN1n1D1mEv() !dbg !20 { ret void }
        !10 = !DINamespace(name: "n", scope: null)
        !11 = !DICompositeType(tag: DW_TAG_class_type, name: "D", scope: !10, size: 64, vtableHolder: !11,
                flags: DIFlagTypePassByReference, elements: !{!13, !14, !15}, templateParams: !{!17, !18})
        !12 = !DICompositeType(tag: DW_TAG_structure_type, name: "B", flags: DIFlagFwdDecl)
        !13 = !DIDerivedType(tag: DW_TAG_inheritance, scope: !11, baseType: !12, offset: 24,
                             flags: DIFlagPublic | DIFlagVirtual)
        !14 = !DIDerivedType(tag: DW_TAG_variable, name: "half", scope: !11, flags: DIFlagStaticMember,
                baseType: !DIBasicType(name: "float", size: 32, encoding: DW_ATE_float), extraData: float 5.0e-01)
        !15 = !DISubprogram(name: "m", linkageName: "_ZN1n1D1mEv", scope: !11, file: !1, line: 2, containingType: !11,
                            type: !DISubroutineType(types: !{null, !16}), virtualIndex: 1, spFlags: DISPFlagVirtual)
        !16 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !11, flags: DIFlagArtificial | DIFlagObjectPointer)
        !17 = !DITemplateTypeParameter(name: "T", type: !19, defaulted: true)
        !18 = !DITemplateValueParameter(tag: DW_TAG_GNU_template_parameter_pack, name: "N",
                                        value: !{!DITemplateValueParameter(type: !2, value: i32 -3)})
        !19 = !DIDerivedType(tag: DW_TAG_ptr_to_member_type, baseType: !2, size: 64, extraData: !12)
        !20 = distinct !DISubprogram(name: "m", linkageName: "_ZN1n1D1mEv", scope: !11, file: !1, line: 9, unit: !0,
                                     declaration: !15, spFlags: DISPFlagDefinition, retainedNodes: !{!21})
        !21 = !DILocalVariable(name: "this", arg: 1, scope: !20, type: !16, flags: DIFlagObjectPointer)
        !22 = !DIImportedEntity(tag: DW_TAG_imported_module, scope: !0, entity: !10, file: !1, line: 3)
        !30 = !DICompositeType(tag: DW_TAG_structure_type, name: "Option", size: 64, elements: !{!31})
        !31 = !DICompositeType(tag: DW_TAG_variant_part, scope: !30, discriminator: !32, elements: !{!33, !34})
        !32 = !DIDerivedType(tag: DW_TAG_member, scope: !30, flags: DIFlagArtificial,
                             baseType: !DIBasicType(name: "u8", size: 8, encoding: DW_ATE_unsigned))
        !33 = !DIDerivedType(tag: DW_TAG_member, name: "None", scope: !31, baseType: !12, extraData: i8 -1)
        !34 = !DIDerivedType(tag: DW_TAG_member, name: "Some", scope: !31, baseType: !2, offset: 32)
    "#;
    let unit = "language: DW_LANG_C_plus_plus_14, emissionKind: FullDebug, imports: !{!22}, retainedTypes: !{!30}";
    assert_snapshot!(dump(&write(&module(5, unit, text), &[("_ZN1n1D1mEv", &Facts::new(20))]).unwrap()));
}

const INLINING: &str = r#"
    define internal void @inner() !dbg !10 { ret void }
    define void @outer() !dbg !20 { ret void }
    declare !dbg !30 void @declared()
    declare void @bare()
    !10 = distinct !DISubprogram(name: "inner", file: !1, line: 1, unit: !0, retainedNodes: !{!12, !11, !15},
                                 spFlags: DISPFlagDefinition | DISPFlagLocalToUnit)
    !11 = !DILocalVariable(name: "first", arg: 1, scope: !10, type: !2)
    !12 = !DILocalVariable(name: "second", arg: 2, scope: !10, type: !2)
    !13 = distinct !DILexicalBlock(scope: !10, file: !1)
    !14 = distinct !DILexicalBlock(scope: !13, file: !1)
    !15 = !DILocalVariable(name: "nested", scope: !14, type: !2)
    !20 = distinct !DISubprogram(name: "outer", file: !1, line: 5, unit: !0, spFlags: DISPFlagDefinition,
                                 flags: DIFlagAllCallsDescribed, type: !DISubroutineType(types: !{!2, null}))
    !21 = distinct !DILocation(line: 6, column: 3, scope: !20)
    !23 = !DILocalVariable(name: "length", scope: !20, type: !2, flags: DIFlagArtificial)
    !24 = !DILocalVariable(name: "array", scope: !20,
            type: !DICompositeType(tag: DW_TAG_array_type, baseType: !2, elements: !{!DISubrange(count: !23)}))
    !25 = !DILabel(scope: !20, name: "done", file: !1, line: 7)
    !30 = !DISubprogram(name: "declared", scope: !1, spFlags: 0)
"#;

/// A numbered location is how the writer learns in advance that a function is inlined.
const INLINED_LOCATION: &str = "!22 = !DILocation(line: 2, scope: !14, inlinedAt: !21)";

fn inlining(version: u8, unit: &str, more: &str) -> String {
    let module = module(version, unit, &format!("{INLINING}{more}"));
    let mut inner = Facts::new(10);
    inner.variable(12, TOP, &[(0..SIZE, &[(None, &[register(4)])])]);
    let mut outer = Facts::new(20);
    let call = outer.scope(10, Some(21), Some(TOP), &[(8, 16), (32, 48)]);
    let empty = outer.scope(13, Some(21), Some(call), &[(32, 48)]);
    let block = outer.scope(14, Some(21), Some(empty), &[(32, 40)]);
    outer.variable(15, block, &[(30..40, &[(None, &[register(0)])])]);
    outer.variable(24, TOP, &[(0..SIZE, &[(None, &[register(3), Step::InMemory])])]);
    outer.variable(23, TOP, &[(0..SIZE, &[(None, &[register(12)])])]);
    outer.0.labels.push(LocatedLabel { node: NodeId::new(25), scope: TOP, address: 64 });
    let argument = CallArgument { register: MCRegister::general(5), expression: outer.steps(&[register(3)]) };
    outer.0.call_arguments.push(argument);
    let direct = ["inner", "declared", "bare"].map(|name| Callee::Direct(named(&module, name)));
    let callees = direct.into_iter().chain([Callee::Indirect(outer.steps(&[register(12)]))]);
    for (position, callee) in (0..).zip(callees) {
        let start = if position == 0 { 40 } else { 64 * position };
        let arguments = List { start: 0, length: u32::from(position == 0) };
        outer.0.call_sites.push(CallSite { addresses: start..start + 5, is_tail: position == 3, callee, arguments });
    }
    dump(&write(&module, &[("inner", &inner), ("outer", &outer)]).unwrap())
}

#[test]
fn inlined_copies_and_call_sites() {
    assert_snapshot!(inlining(5, C, INLINED_LOCATION));
}

#[test]
fn version_4_has_the_gnu_call_sites() {
    let dump = inlining(4, C, INLINED_LOCATION);
    let lines: Vec<_> = dump.lines().filter(|line| line.contains("GNU")).collect();
    assert_snapshot!(lines.join("\n"));
}

#[test]
fn line_tables_keep_only_functions_and_inlined_calls() {
    assert_snapshot!(inlining(5, "language: DW_LANG_C11, emissionKind: LineTablesOnly", INLINED_LOCATION));
}

#[test]
fn unforeseen_inlining_never_inherits_places() {
    let dump = inlining(5, C, "");
    let origins = dump.split("abstract_origin=").skip(1).map(|rest| rest.split_inclusive('>').next().unwrap());
    assert_eq!(origins.clone().count(), 5);
    for origin in origins {
        let line = dump.lines().find(|line| line.trim_start().starts_with(origin)).unwrap();
        assert!(!line.contains("location") && !line.contains("low_pc"), "{line}");
    }
}

#[test]
fn units_share_types_and_abstract_subprograms() {
    let module = read(
        r#"
        define void @f() !dbg !10 { ret void }
        define void @g() !dbg !20 { ret void }
        define void @silent() !dbg !30 { ret void }
        !llvm.dbg.cu = !{!0, !1, !2}
        !llvm.module.flags = !{!3}
        !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !4, emissionKind: FullDebug)
        !1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !5, emissionKind: FullDebug)
        !2 = distinct !DICompileUnit(language: DW_LANG_C11, file: !5, emissionKind: NoDebug)
        !3 = !{i32 2, !"Debug Info Version", i32 3}
        !4 = !DIFile(filename: "f.c", directory: "")
        !5 = !DIFile(filename: "g.c", directory: "")
        !6 = !DISubroutineType(types: !{!DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)})
        !10 = distinct !DISubprogram(name: "f", file: !4, type: !6, unit: !0, spFlags: DISPFlagDefinition)
        !11 = distinct !DILocation(line: 3, scope: !10)
        !12 = !DILocation(line: 1, scope: !20, inlinedAt: !11)
        !20 = distinct !DISubprogram(name: "g", file: !5, type: !6, unit: !1, spFlags: DISPFlagDefinition)
        !30 = distinct !DISubprogram(name: "silent", file: !5, unit: !2, spFlags: DISPFlagDefinition)"#,
    );
    let mut caller = Facts::new(10);
    caller.scope(20, Some(11), Some(TOP), &[(4, 8)]);
    let sections = write(&module, &[("f", &caller), ("g", &Facts::new(20)), ("silent", &Facts::new(30))]).unwrap();
    let mut out = dump(&sections);
    with_dwarf(&sections, |dwarf| {
        let mut headers = dwarf.debug_aranges.headers();
        while let Some(header) = headers.next().unwrap() {
            let range = header.entries().next().unwrap().unwrap().range();
            out += &format!("unit at {:x}: {:x}..{:x}\n", header.debug_info_offset().0, range.begin, range.end);
        }
    });
    assert_snapshot!(out);
}

#[test]
fn a_module_without_the_version_flag_gets_no_sections() {
    let unit = r#"!llvm.dbg.cu = !{!0}
        !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
        !1 = !DIFile(filename: "a.c", directory: "/")"#;
    assert!(write(&read(unit), &[]).unwrap().is_empty());
}

#[test]
fn deep_inlining_and_long_type_chains_need_little_stack() {
    const DEPTH: usize = 30_000;
    let mut text = String::from(
        "define void @f() !dbg !10 { ret void }
         !10 = distinct !DISubprogram(name: \"f\", file: !1, unit: !0, spFlags: DISPFlagDefinition)
         !11 = !DILocation(line: 1, scope: !10)\n",
    );
    let mut facts = Facts::new(10);
    for level in 0..DEPTH {
        let base = if level + 1 == DEPTH { 2 } else { 101 + level };
        text += &format!("!{} = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !{base})\n", 100 + level);
        facts.scope(10, Some(11), Some(ScopeId::new(level)), &[(0, SIZE)]);
    }
    let module = module(5, &format!("{C}, retainedTypes: !{{!100}}"), &text);
    let sections = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(128 << 10);
        thread.spawn_scoped(scope, || write(&module, &[("f", &facts)]).unwrap()).unwrap().join().unwrap()
    });
    with_dwarf(&sections, |dwarf| {
        let unit = dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
        let (mut entries, mut count, mut deepest) = (unit.entries(), 0, 0);
        while let Some(entry) = entries.next_dfs().unwrap() {
            (count, deepest) = (count + 1, deepest.max(entry.depth() as usize));
        }
        assert!(count > 2 * DEPTH);
        assert_eq!(deepest, DEPTH + 1);
    });
}

#[test]
fn misplaced_nodes_are_errors_with_a_position() {
    for (text, message) in [
        ("!10 = !DICompositeType(tag: DW_TAG_array_type, elements: !{!2})", "DIBasicType"),
        ("!10 = !DICompositeType(tag: DW_TAG_structure_type, elements: !{!1})", "DIFile"),
        ("!10 = !DIDerivedType(tag: DW_TAG_ptr_to_member_type, baseType: !2, extraData: !{})", "tuple"),
        (
            "!10 = !DICompositeType(tag: DW_TAG_structure_type, templateParams: !{!11})
             !11 = !DITemplateValueParameter(tag: DW_TAG_GNU_template_parameter_pack, value: !{!11})",
            "DITemplateValueParameter",
        ),
    ] {
        let error = write(&module(5, &format!("{C}, retainedTypes: !{{!10}}"), text), &[]).unwrap_err();
        assert!(error.message().contains(message) && error.offset().is_some(), "{text}: {error}");
    }
}

#[test]
fn work_can_move_between_threads() {
    fn assert_send<T: Send>() {}
    assert_send::<PreparedFunction>();
    assert_send::<DebugWriter>();
}
