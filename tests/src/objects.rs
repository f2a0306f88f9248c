//! What must hold of every object: that neither threads nor debug information change it, and that it names Limpid.

use std::fmt::Write;
use std::num::NonZeroUsize;

use object::{Architecture, Object, ObjectSection};

use crate::support::{TARGETS, compile, configurations, example, modules};

fn section(object: &[u8], name: &str) -> Option<Vec<u8>> {
    let file = object::File::parse(object).unwrap();
    file.section_by_name(name).map(|section| section.data().unwrap().to_vec())
}

/// Functions of uneven sizes, each with types, constants, run-time calls and variables of its own, so that the order
/// in which threads meet them would show.
fn large_module() -> String {
    const FUNCTIONS: usize = 120;
    let mut ir = r#"
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, isOptimized: true, emissionKind: FullDebug)
!1 = !DIFile(filename: "large.c", directory: ".")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !DISubroutineType(types: !{null})
"#
    .to_owned();
    for index in 0..FUNCTIONS {
        let (scope, callee, width) = (10 + index, (index * 7 + 1) % FUNCTIONS, 65 + index % 60);
        let (variable, ty) = (scope + FUNCTIONS, scope + 2 * FUNCTIONS);
        let routine = ["sin", "cos", "exp", "log"][index % 4];
        let at = |line| format!("!DILocation(line: {line}, scope: !{scope})");
        writeln!(ir, "define i64 @f{index}(i64 %v0, double %x, ptr %out) !dbg !{scope} {{").unwrap();
        let steps = 1 + index * 5 % 11;
        for step in 1..=steps {
            let (previous, at) = (step - 1, at(step));
            writeln!(ir, "  %c{step} = call i64 @f{callee}(i64 %v{previous}, double {index}.5, ptr %out), !dbg {at}")
                .unwrap();
            writeln!(ir, "  %v{step} = add i64 %c{step}, %v{previous}, !dbg {at}").unwrap();
            writeln!(ir, "    #dbg_value(i64 %v{step}, !{variable}, !DIExpression(), {at})").unwrap();
        }
        writeln!(
            ir,
            r#"  %real = call double @llvm.{routine}.f64(double %x)
  %scaled = fmul double %real, {index}.25
  %wide = fptosi double %scaled to i{width}
  store i{width} %wide, ptr %out
  ret i64 %v{steps}
}}
!{scope} = distinct !DISubprogram(name: "f{index}", file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!{variable} = !DILocalVariable(name: "v{index}", scope: !{scope}, file: !1, type: !{ty})
!{ty} = !DIBasicType(name: "t{index}", size: 64, encoding: DW_ATE_signed)"#
        )
        .unwrap();
    }
    ir + &["sin", "cos", "exp", "log"].map(|name| format!("declare double @llvm.{name}.f64(double)\n")).concat()
}

/// Removes the records, the attachments and the list of units. The nodes stay, but nothing refers to them.
fn without_debug_info(ir: &str) -> String {
    let mut stripped = String::new();
    for line in ir.lines().filter(|line| !line.contains("#dbg_") && !line.contains("llvm.dbg.")) {
        match line.split_once(" !dbg !") {
            Some((before, after)) => {
                let end =
                    if after.starts_with("DI") { after.find(')').map(|end| end + 1) } else { after.find([',', ' ']) };
                writeln!(stripped, "{}{}", before.trim_end_matches(','), &after[end.unwrap_or(after.len())..])
            }
            None => writeln!(stripped, "{line}"),
        }
        .unwrap();
    }
    stripped
}

#[test]
fn the_object_is_the_same_on_any_number_of_threads() {
    let ir = large_module();
    assert!(ir.len() > 128 << 10, "a thread starts only for each 32 KiB, and the input has {} bytes", ir.len());
    for (target, level) in configurations() {
        let on_threads = |count| {
            let mut options = target.options(level);
            options.threads = NonZeroUsize::new(count);
            compile(&ir, &options)
        };
        let expected = on_threads(1);
        for count in [2, 3, 16] {
            assert!(on_threads(count) == expected, "{count} threads, {target:?}, {level:?}");
        }
    }
}

#[test]
fn debug_information_changes_no_code() {
    for (name, ir) in modules().chain([("large", large_module())]) {
        let stripped = without_debug_info(&ir);
        for (target, level) in configurations() {
            let [with, without] = [&ir, &stripped].map(|ir| compile(ir, &target.options(level)));
            assert!(section(&with, ".debug_info").is_some() && section(&without, ".debug_info").is_none(), "{name}");
            let code = section(&with, ".text").filter(|code| !code.is_empty()).expect("the object has code");
            assert!(section(&without, ".text") == Some(code), "{name}, {target:?}, {level:?}");
        }
    }
}

#[test]
fn objects_name_their_target_and_their_producer() {
    for (target, architecture) in TARGETS.into_iter().zip([Architecture::X86_64, Architecture::Aarch64]) {
        for ir in [example(), String::new()] {
            let object = compile(&ir, &target.optimized());
            assert_eq!(object::File::parse(&*object).unwrap().architecture(), architecture);
            let comment = String::from_utf8(section(&object, ".comment").unwrap()).unwrap();
            assert!(comment.split('\0').any(|text| text == format!("Limpid {}", limpid::VERSION)), "{comment:?}");
        }
    }
}
