//! What `programs/assembly.c` cannot show: the other assembler, Intel's dialect, symbol versions, and errors.

use std::sync::Arc;

use super::{Assembler, Workshop, output};
use crate::support::{TARGETS, Target, path};

#[test]
fn both_assemblers_give_the_same_program() {
    for target in TARGETS {
        let workshop = Workshop::new(target);
        let ir = workshop.ir(&path("programs/assembly.c"), &["-O2"]);
        let printed = [Assembler::Gnu, Assembler::Clang].map(|assembler| {
            let mut options = target.optimized();
            options.assembler = Some(Arc::new(assembler));
            options.function_sections = true;
            workshop.compile(&ir, &options, "program.o");
            output(workshop.clang().args(["-fuse-ld=lld", "program.o", "-o", "program"]));
            workshop.run("program")
        });
        assert!(printed[0].ends_with("text\n") && printed[0] == printed[1], "{printed:#?}");
    }
}

#[test]
fn intel_syntax_and_symbol_versions_reach_the_object() {
    const IR: &str = r#"
module asm ".intel_syntax"
module asm ".pushsection .text.naked,\22axG\22,@progbits,naked,comdat"
module asm ".weak naked\0Anaked: lea rax, [rdi + 2] // as rustc writes it\0Aret\0A.popsection\0A.att_syntax"
module asm ".symver main, main@@VERSION_2"
@format = private constant [4 x i8] c"%ld\00"
declare i32 @printf(ptr, ...)
declare i64 @naked(i64)
define i32 @main() {
  %cell = alloca i64
  store i64 30, ptr %cell
  %sum = call i64 asm alignstack inteldialect "mov ${0:q}, $1\0Aadd ${0:q}, $2", "=&r,*m,i,~{dirflag}"(ptr elementtype(i64) %cell, i64 10)
  %text = call ptr asm inteldialect "lea ${0:q}, [rip + ${1:c}]", "=r,s"(ptr @format)
  %result = call i64 @naked(i64 %sum)
  call i32 (ptr, ...) @printf(ptr %text, i64 %result)
  ret i32 0
}"#;
    let workshop = Workshop::new(Target::X86_64);
    for assembler in [Assembler::Gnu, Assembler::Clang] {
        let mut options = Target::X86_64.optimized();
        options.assembler = Some(Arc::new(assembler));
        workshop.compile(IR, &options, "program.o");
        assert!(output(workshop.tool("llvm-nm-22").arg("program.o")).contains(" T main@@VERSION_2"));
        workshop.compile(&IR.replace(".symver", "#"), &options, "program.o");
        output(workshop.gnu("gcc").args(["program.o", "-o", "program"]));
        assert_eq!(workshop.run("program"), "42");
    }
}

#[test]
fn a_fault_in_assembly_is_reported_at_its_statement() {
    let many = |text: &str| [text; 40].join(",");
    let faults = [
        (r#"asm "frobnicate", ""()"#.to_owned(), "frobnicate"),
        (r#"asm "nop $3", ""()"#.to_owned(), "invalid operand '${3}'"),
        (r#"asm ".data", ""()"#.to_owned(), "must end in the section that it starts in"),
        (r#"asm "nop", "i"(i64 %value)"#.to_owned(), "the constraint 'i'"),
        (r#"asm "nop", "r,r"(i64 %value)"#.to_owned(), "do not match"),
        (r#"asm "nop", "{FIRST},{FIRST}"(i64 %value, i64 1)"#.to_owned(), "need the same register"),
        (format!(r#"asm "nop", "{}"({})"#, many("r"), many("i64 %value")), "more registers than there are"),
    ];
    for target in TARGETS {
        for (call, cause) in &faults {
            let call = call.replace("FIRST", if target == Target::X86_64 { "rax" } else { "x0" });
            let ir =
                format!("define void @f(i64 %value) {{\ncall void asm \"nop\", \"\"()\ncall void {call}\nret void\n}}");
            let mut options = target.optimized();
            options.assembler = Some(Arc::new(Assembler::Gnu));
            let error = limpid::compile(ir.as_bytes(), &options).unwrap_err();
            assert!(error.message().contains(cause), "{error}");
            assert_eq!(error.position().map(|position| position.line), Some(3), "{error}");
        }
    }
}
