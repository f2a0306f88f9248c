//! What legalised functions look like: their records, their calls, their size and their errors.

use insta::assert_snapshot;
use limpid_ir::print::display_module;

use crate::targets::Target;
use crate::{legalize, read};

/// The printed bodies of the legalised functions.
fn legalized(text: &str, triple: &str) -> String {
    let (module, functions) = read(text, triple);
    let functions: Vec<_> =
        functions.iter().map(|function| legalize(&module, function, Target::Sparse).unwrap()).collect();
    let printed = display_module(&module, &functions).to_string();
    let is_code = |line: &&str| line.starts_with("define") || line.starts_with(' ') || line.ends_with(':');
    printed.lines().filter(is_code).map(|line| format!("{line}\n")).collect()
}

const RECORDS: &str = r#"
declare i32 @memcmp(ptr, ptr, i64)

define i1 @f(ptr %p, i128 %wide, i160 %wider, { i64, i32 } %record, i24 %odd, <6 x float> %floats, <4 x i1> %mask) !dbg !3 {
    #dbg_value(i128 %wide, !128, !DIExpression(), !4)
    #dbg_value(i160 %wider, !160, !DIExpression(), !4)
    #dbg_value(i160 %wider, !128, !DIExpression(), !4)
    #dbg_value({ i64, i32 } %record, !128, !DIExpression(), !4)
    #dbg_value(i128 %wide, !192, !DIExpression(DW_OP_LLVM_fragment, 64, 128), !4)
    #dbg_value(i128 %wide, !192, !DIExpression(DW_OP_LLVM_fragment, 8, 72), !4)
    #dbg_value(<6 x float> %floats, !192, !DIExpression(), !4)
    #dbg_value(i128 36893488147419103233, !128, !DIExpression(), !4)
    #dbg_value({ ptr, i64 } { ptr @f, i64 poison }, !128, !DIExpression(), !4)
    #dbg_value(i128 %later, !128, !DIExpression(), !4)
  store volatile i8 1, ptr %p
    #dbg_value(i24 %odd, !32, !DIExpression(), !4)
    #dbg_value(i24 %odd, !32, !DIExpression(DW_OP_LLVM_convert, 24, DW_ATE_signed, DW_OP_LLVM_convert, 32, DW_ATE_signed, DW_OP_stack_value), !4)
    #dbg_value(!DIArgList(i32 1, i24 %odd), !32, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value), !4)
    #dbg_value(i128 %wide, !32, !DIExpression(DW_OP_LLVM_convert, 128, DW_ATE_unsigned, DW_OP_LLVM_convert, 32, DW_ATE_unsigned, DW_OP_stack_value), !4)
    #dbg_value(i160 %wider, !128, !DIExpression(DW_OP_LLVM_convert, 160, DW_ATE_unsigned, DW_OP_LLVM_convert, 128, DW_ATE_unsigned, DW_OP_stack_value), !4)
  store volatile i8 2, ptr %p
    #dbg_value(i128 %wide, !128, !DIExpression(DW_OP_plus_uconst, 1, DW_OP_stack_value), !4)
    #dbg_value(<4 x i1> %mask, !32, !DIExpression(), !4)
    #dbg_value(<2 x ptr> <ptr @f, ptr null>, !128, !DIExpression(), !4)
    #dbg_value(i24 undef, !32, !DIExpression(), !4)
  %order = call i32 @memcmp(ptr %p, ptr @f, i64 4)
    #dbg_value(i32 %order, !32, !DIExpression(), !4)
  %same = icmp eq i32 %order, 0
  %later = load i128, ptr %p
  store i128 %later, ptr %p, !DIAssignID !5
    #dbg_assign(i128 %later, !128, !DIExpression(), !5, ptr %p, !DIExpression(), !4)
  ret i1 %same
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "f.c", directory: ".")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", spFlags: DISPFlagDefinition, unit: !0)
!4 = !DILocation(line: 1, scope: !3)
!5 = distinct !DIAssignID()
!32 = !DILocalVariable(name: "a", scope: !3, type: !DIBasicType(size: 32))
!128 = !DILocalVariable(name: "b", scope: !3, type: !DIBasicType(size: 128))
!160 = !DILocalVariable(name: "c", scope: !3, type: !DIBasicType(size: 160))
!192 = !DILocalVariable(name: "d", scope: !3, type: !DIBasicType(size: 192))
"#;

#[test]
fn records() {
    assert_snapshot!(legalized(RECORDS, "x86_64-linux-gnu"));
}

#[test]
fn records_do_not_change_code() {
    let without_records =
        |text: &str| text.lines().filter(|line| !line.contains("#dbg_")).collect::<Vec<_>>().join("\n");
    let [with, without] =
        [RECORDS, &without_records(RECORDS)].map(|text| without_records(&legalized(text, "x86_64-linux-gnu")));
    assert_eq!(with, without);
}

/// The parts of a tail call or an invoke are not placed, and the printer shows such a value as `poison`.
#[test]
fn calls() {
    let text = "
        declare i24 @g(i24 signext, { ptr, [2 x float] })
        declare i32 @personality()

        define signext i24 @tail(i24 signext %a, { ptr, [2 x float] } %b) {
          %r = musttail call signext i24 @g(i24 signext %a, { ptr, [2 x float] } %b)
          ret i24 %r
        }

        define <2 x ptr> @unwinding(i1 %skips) personality ptr @personality {
        entry:
          br i1 %skips, label %join, label %call
        call:
          %r = invoke i24 @g(i24 signext -1, { ptr, [2 x float] } zeroinitializer) to label %join unwind label %pad
        join:
          %number = phi i24 [ 5, %entry ], [ %r, %call ]
          %pointers = phi <2 x ptr> [ <ptr @g, ptr null>, %entry ], [ zeroinitializer, %call ]
          store i24 %number, ptr @g
          ret <2 x ptr> %pointers
        pad:
          %exception = landingpad { ptr, i32 } cleanup
          resume { ptr, i32 } %exception
        }";
    assert_snapshot!(legalized(text, "x86_64-linux-gnu"));
}

#[test]
fn vectorised_loop_bodies() {
    let text = "
        define void @widen_and_sum(ptr %p) {
          %bytes = load <4 x i8>, ptr %p
          %words = zext <4 x i8> %bytes to <4 x i32>
          %sum = call i32 @llvm.vector.reduce.add(<4 x i32> %words)
          store i32 %sum, ptr %p
          ret void
        }

        define void @choose(ptr %p, <2 x float> %limit) {
          %floats = load <2 x float>, ptr %p
          %is_less = fcmp olt <2 x float> %floats, %limit
          %least = select <2 x i1> %is_less, <2 x float> %floats, <2 x float> %limit
          store <2 x float> %least, ptr %p
          ret void
        }

        define i128 @carry(i128 %a, i128 %b, i64 %c) {
          %wide = zext i64 %c to i128
          %product = mul i128 %wide, %wide
          %sum = add i128 %a, %product
          %difference = sub i128 %sum, %b
          ret i128 %difference
        }";
    assert_snapshot!(legalized(text, "x86_64-linux-gnu"));
}

#[test]
fn code_for_the_widest_integers_is_linear() {
    let operations = ["add", "mul", "sdiv", "urem", "shl", "ashr"].map(|op| format!("%r = {op} i8192 %a, %b"));
    let others = [
        "%f = sitofp i8192 %a to fp128\n%r = fptosi fp128 %f to i8192",
        "%p = call { i8192, i1 } @llvm.smul.with.overflow(i8192 %a, i8192 %b)\n%r = extractvalue { i8192, i1 } %p, 0",
    ];
    for body in operations.iter().map(String::as_str).chain(others) {
        let (module, functions) =
            read(&format!("define i8192 @f(i8192 %a, i8192 %b) {{\n{body}\nret i8192 %r\n}}"), "aarch64");
        let count = legalize(&module, &functions[0], Target::Sparse).unwrap().order.len();
        assert!(count < 100 * 128, "{count} instructions for {body}");
    }
}

#[test]
fn unsupported_constructs_are_named() {
    for (line, message) in [
        ("load i32, ptr addrspace(257) null", "accesses through the fs segment (address space 257) are not supported"),
        ("load ptr addrspace(270), ptr %p", "32-bit pointers (address spaces 270 and 271) are not supported"),
        ("load { ptr addrspace(271) }, ptr %p", "32-bit pointers (address spaces 270 and 271) are not supported"),
        ("va_arg ptr %p, { i32, i32 }", "va_arg of type { i32, i32 } is not supported"),
        ("fadd x86_fp80 undef, undef", "'fadd' on x86_fp80 is not supported on this target"),
    ] {
        let text = format!("define void @f(ptr %p) {{\n%r = {line}\nret void\n}}");
        let (module, functions) = read(&text, "x86_64-linux-gnu");
        let error = legalize(&module, &functions[0], Target::Baseline).unwrap_err();
        assert_eq!(error.message(), message);
        assert_eq!(text[..error.offset().unwrap().0 as usize].matches('\n').count(), 1, "{line}");
    }
}
