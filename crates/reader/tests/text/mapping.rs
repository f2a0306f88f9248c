//! What text becomes.

use limpid_ir::expression::Fragment;
use limpid_ir::{Kind, RecordKind};

use crate::{TOUR, function, outcome, read};

const DEBUG_INFO: &str = r#"
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !DIFile(filename: "a.c", directory: "/"))
!1 = distinct !DISubprogram(name: "f", unit: !0)
!2 = !DILocalVariable(name: "v", scope: !1)
!3 = !DILocation(line: 1, scope: !1)
!4 = !DIExpression(DW_OP_plus_uconst, 4, DW_OP_LLVM_fragment, 0, 8)
!5 = !{}"#;

/// Checks that `expected` is a run of lines of the printed module.
#[track_caller]
fn check(input: &str, expected: &[&str]) {
    let printed = outcome(input).unwrap();
    let lines: Vec<&str> = printed.lines().map(str::trim).collect();
    assert!(lines.windows(expected.len()).any(|window| window == expected), "{printed}");
}

#[test]
fn addresses_become_chains_with_the_constant_last() {
    check(
        &function("%a = getelementptr { i8, [4 x { i32, i32 }] }, ptr %p, i32 %x, i32 1, i32 %x, i32 1"),
        &[
            "%v2 = getelementptr [36 x i8], ptr %v0, i32 %v1",
            "%v3 = getelementptr [8 x i8], ptr %v2, i32 %v1",
            "%v4 = getelementptr i8, ptr %v3, i64 8",
        ],
    );
    check(
        &function("%a = getelementptr [8589934592 x i8], ptr %p, i32 %x"),
        &[
            "%v2 = sext i32 %v1 to i64",
            "%v3 = mul i64 %v2, 8589934592",
            "%v4 = getelementptr i8, ptr %v0, i64 %v3",
            "ret void",
        ],
    );
}

#[test]
fn member_paths_become_chains() {
    check(
        &function("%a = insertvalue { i8, [2 x i32] } poison, i32 %x, 1, 0"),
        &[
            "%v2 = extractvalue { i8, [2 x i32] } poison, 1",
            "%v3 = insertvalue [2 x i32] %v2, i32 %v1, 0",
            "%v4 = insertvalue { i8, [2 x i32] } poison, [2 x i32] %v3, 1",
        ],
    );
}

#[test]
fn constant_expressions_fold() {
    let input = "@a = global i64 ptrtoint (i32* getelementptr (i32, i32* bitcast (i64* @a to i32*), i8 -3) to i64)
        @b = global i16 ptrtoint (ptr getelementptr ({ i8, i64 }, ptr null, i32 1, i32 1) to i16)";
    check(input, &["@a = global i64 ptrtoint (ptr getelementptr (i8, ptr @a, i64 -12) to i64)", "@b = global i16 24"]);
}

#[test]
fn arrays_of_literals_need_no_value_for_each_element() {
    let (module, _) = read("@a = global [2 x i16] [i16 258, i16 -1] @b = global [1 x float] [float 1.0]").unwrap();
    assert_eq!(module.constants.count(), 2);
    assert_eq!(module.constants.bytes, [2, 1, 255, 255, 0, 0, 0x80, 0x3f]);
}

#[test]
fn named_types_may_come_late_and_point_to_themselves() {
    let input =
        "@a = global %a zeroinitializer\n%a = type { %b, void (%a)*, [2 x %a]* }\n%b = type { %c }\n%c = type i16";
    check(input, &["%b = type { i16 }", "%a = type { %b, ptr, ptr }"]);
}

#[test]
fn old_intrinsics_are_upgraded() {
    let body = "%a = alloca i32\n%b = bitcast i32* %a to i8*
        call void @llvm.lifetime.start.p0i8(i64 4, i8* %b)
        call void @llvm.memset.p0i8.i32(i8* %p, i8 0, i32 %x, i32 4, i1 true)
        %c = call i32 @llvm.expect.with.probability(i32 %x, i32 1, double 0.5)
        call void @llvm.assume(i1 true) [ \"align\"(ptr %p, i64 8) ]";
    let expected = [
        "call void @llvm.lifetime.start(ptr %v2)",
        "call void @llvm.memset(ptr %v0, i8 0, i32 %v1, i1 true)",
        "%v6 = call i32 @llvm.expect(i32 %v1, i32 1)",
        "call void @llvm.assume(i1 true)",
    ];
    check(&function(body), &expected);
}

#[test]
fn a_reduction_keeps_its_start_first() {
    let reduce = |start| function(&format!("call float @llvm.vector.reduce.fadd(float {start}, <2 x float> undef)"));
    check(
        &reduce("0.0"),
        &["%v2 = extractelement <2 x float> undef, i64 0", "%v3 = fadd float 0x0000000000000000, %v2"],
    );
    check(&reduce("-0.0"), &["b0:", "%v2 = call float @llvm.vector.reduce.fadd(float -0.0, <2 x float> undef)"]);
}

#[test]
fn debug_intrinsics_become_records() {
    let body = "call void @llvm.dbg.value(metadata i32 %x, i64 0, metadata !2, metadata !DIExpression()), !dbg !3
        call void @llvm.dbg.addr(metadata i8* %p, metadata !2, metadata !4), !dbg !3
        call void @llvm.dbg.declare(metadata !5, metadata !2, metadata !4), !dbg !3";
    let expected = [
        "#dbg_value(i32 %v1, !2, !DIExpression(), !3)",
        "#dbg_value(ptr %v0, !2, !DIExpression(DW_OP_plus_uconst, 4, DW_OP_deref, DW_OP_LLVM_fragment, 0, 8), !3)",
        "#dbg_declare(ptr poison, !2, !DIExpression(DW_OP_LLVM_fragment, 0, 8), !3)",
    ];
    check(&(function(body) + DEBUG_INFO), &expected);
}

#[test]
fn a_record_adds_no_code() {
    let input = function("#dbg_value(i32 ptrtoint (ptr @f to i32), !2, !DIExpression(), !3)") + DEBUG_INFO;
    let (_, functions) = read(&input).unwrap();
    assert_eq!((functions[0].order.len(), functions[0].constant_expressions.len()), (1, 0));
    check(&input, &["#dbg_value(i32 ptrtoint (ptr @f to i32), !2, !DIExpression(), !3)"]);
}

#[test]
fn a_record_adds_no_label() {
    let body =
        "#dbg_value(ptr blockaddress(@f, %blockaddress), !2, !DIExpression(), !3) br label %blockaddress blockaddress:";
    let (module, functions) = read(function(body) + DEBUG_INFO).unwrap();
    assert!(module.labels.is_empty() && functions[0].records[0].operands.is_empty());
}

#[test]
fn records_weights_and_labels_of_the_tour() {
    let (_, functions) = read(TOUR).unwrap();
    let [stored, assign, value, label] = functions[0].records[..] else { panic!("there are four records") };
    assert_eq!([stored, assign, value, label].map(|record| record.position), [1, 1, 2, 2]);
    assert_eq!((stored.kind, label.kind), (RecordKind::Stored, RecordKind::Label));
    assert!(assign.operands.is_empty());
    assert_eq!(value.fragment, Some(Fragment { offset: 0, size: 16 }));
    assert_eq!(functions[0].values[value.operands], functions[0].order[1..3]);
    let control = &functions[1];
    assert_eq!(control.edges[..3].iter().map(|edge| edge.weight).collect::<Vec<_>>(), [2000, 1, u32::MAX]);
    assert!(matches!(control.values.kind(control.instructions(control.labels[0].1)[0]), Kind::CallBranch(..)));
}

#[test]
fn a_later_body_may_take_the_address_of_a_block() {
    let input =
        "define void @g() { br label %7 7: ret void }".to_owned() + &function("store ptr blockaddress(@g, %7), ptr %p");
    check(&input, &["br label %label0", "label0:"]);
}

#[test]
fn a_call_inherits_the_attributes_of_its_callee() {
    let input =
        function("call void @g(i8 1, ptr align 8 %p) #0") + "declare void @g(i8 zeroext, ptr) attributes #0 = { cold }";
    check(&input, &["call void @g(i8 zeroext 1, ptr %v0) cold"]);
}

#[test]
fn an_invoke_of_nothing_becomes_a_jump() {
    let input = "define void @f() personality ptr @f {
        a: invoke void @llvm.donothing() to label %b unwind label %pad
        b: invoke void @f() to label %c unwind label %pad
        c: ret void
        pad: phi i32 [1, %a], [2, %b] landingpad { ptr, i32 } cleanup unreachable }";
    check(input, &["b0:", "br label %b1"]);
    check(input, &["%v3 = phi i32 [ 2, %b1 ]"]);
}

#[test]
fn numbers_may_have_gaps() {
    check(
        &function("%4000000000 = add i32 %x, 1\nadd i32 %4000000000, 2\nadd i32 %4000000001, 3"),
        &["%v4 = add i32 %v3, 3"],
    );
}
