//! Runs every intrinsic in the targets' tables beside llc's build of the same call.
//!
//! LLVM reads each call too, so it checks the declarations of those that cannot be run.

use std::fmt::Write;
use std::fs;
use std::sync::LazyLock;

use limpid::{OptimizationLevel, Pass};
use limpid_ir::{Module, Type};
use limpid_transform::{Declaration, Parameter};

use super::{Workshop, output};
use crate::mir_input::assert_resumes;
use crate::support::{Target, compile, path};

/// The bytes between one operand or result and the next, as `twins.c` has them.
const SLOT: usize = 128;

/// A function's body, which has `%in`, `%out` and `%memory`.
pub struct Case {
    pub name: String,
    pub body: String,
}

/// A module with the cases, and tables of them whose names start with `side`.
fn module(target: Target, side: &str, features: &str, cases: &[Case]) -> String {
    let (mut text, count) = (format!("target triple = \"{}\"\n", target.triple()), cases.len());
    let (mut functions, mut names) = (String::new(), String::new());
    for (index, case) in cases.iter().enumerate() {
        let Case { name, body } = case;
        writeln!(text, "define internal void @case{index}(ptr %in, ptr %out, ptr %memory) #0 {{\n{body}ret void\n}}")
            .unwrap();
        writeln!(text, "@name{index} = internal constant [{} x i8] c\"{name}\\00\"", name.len() + 1).unwrap();
        write!(functions, "ptr @case{index}, ").unwrap();
        write!(names, "ptr @name{index}, ").unwrap();
    }
    for (table, entries) in [("cases", functions), ("names", names)] {
        writeln!(text, "@{side}_{table} = constant [{} x ptr] [{entries}ptr null]", count + 1).unwrap();
    }
    text + &format!("attributes #0 = {{ nounwind \"target-features\"=\"{features}\" }}\n")
}

/// The module as LLVM prints it, with its declarations and their full names.
fn canonical(workshop: &Workshop, ir: &str) -> String {
    fs::write(workshop.path("written.ll"), ir).unwrap();
    output(workshop.tool("opt-22").args(["-S", "written.ll"]))
}

/// Asserts that Limpid's builds with each list of features do what llc's does with the last.
pub fn compare_with_llc(target: Target, feature_lists: &[&str], cases: &[Case]) {
    let workshop = Workshop::new(target);
    fs::write(workshop.path("expected.ll"), module(target, "expected", feature_lists[feature_lists.len() - 1], cases))
        .unwrap();
    output(workshop.tool("llc-22").args(["-O1", "-relocation-model=pic", "-filetype=obj", "expected.ll"]));
    output(workshop.gnu("gcc").args(["-O1", "-c"]).arg(path("fixtures/twins.c")));
    let ir = canonical(&workshop, &module(target, "actual", "", cases));
    let optimized = feature_lists.iter().map(|&features| (features, OptimizationLevel::Full));
    for (features, level) in optimized.chain([(feature_lists[0], OptimizationLevel::None)]) {
        let mut options = target.options(level);
        options.features = Some(features.to_owned());
        fs::write(workshop.path("actual.o"), compile(&ir, &options)).unwrap();
        output(workshop.gnu("gcc").args(["twins.o", "actual.o", "expected.o", "-lm", "-o", "twins"]));
        let differences = workshop.run("twins");
        assert!(differences.is_empty(), "with '{features}' at {level:?}:\n{differences}");
        // The checks of MIR must accept every instruction that selection can make.
        options.verify = false;
        assert_resumes(features, ir.as_bytes(), &options, &[Pass::InstrRef, Pass::LayOutBlocks]);
    }
}

fn text(ty: Type) -> String {
    static MODULE: LazyLock<Module> = LazyLock::new(|| Target::X86_64.module(""));
    MODULE.types.display(ty).to_string()
}

/// Instructions that load `%a0`, `%a1` and so on.
pub fn load(index: usize, ty: &str) -> String {
    format!(
        "%p{index} = getelementptr i8, ptr %in, i64 {}\n%a{index} = load {ty}, ptr %p{index}, align 16\n",
        SLOT * index
    )
}

/// A call of the intrinsic. `turn` picks its constants.
fn call(prefix: &str, declaration: &Declaration, turn: u64) -> Case {
    let Declaration { name, results, parameters } = declaration;
    let (mut body, mut arguments) = (String::new(), Vec::new());
    for (index, &parameter) in parameters.iter().enumerate() {
        let (ty, spelling) = (parameter.ty(), text(parameter.ty()));
        let constant = |number: u64| {
            if ty.is_vector() { format!("splat ({} {number})", text(ty.element())) } else { number.to_string() }
        };
        let operand = match parameter {
            Parameter::Value(Type::PTR) => "%memory".to_owned(),
            // An index must stay within the memory.
            Parameter::Value(_) if index == 2 && (name.contains("gather") || name.contains("scatter")) => {
                body += &load(index, &spelling);
                writeln!(body, "%index = srem {spelling} %a{index}, {}", constant(128)).unwrap();
                "%index".to_owned()
            }
            Parameter::Value(_) => {
                body += &load(index, &spelling);
                format!("%a{index}")
            }
            Parameter::Between(_, first, last) => {
                constant([first + (last - first) * 5 / 7, last, first][turn as usize])
            }
            Parameter::OneOf(_, numbers) => constant(numbers[(turn as usize + 2) % numbers.len()]),
        };
        arguments.push(format!("{spelling} {operand}"));
    }
    let members: Vec<String> = results.iter().map(|&ty| text(ty)).collect();
    let callee = format!("@{prefix}{name}({})", arguments.join(", "));
    match &members[..] {
        [] => writeln!(body, "call void {callee}"),
        // Which of two NaNs an operation that commutes gives depends on the registers.
        [only] if ["fmadd", "avx512.add.", "avx512.mul."].iter().any(|part| name.contains(part)) => writeln!(
            body,
            "%any = call {only} {callee}\n%is_number = fcmp ord {only} %any, %any\n\
             %result = select {} %is_number, {only} %any, {only} zeroinitializer\nstore {only} %result, ptr %out",
            text(results[0].with_element(Type::I1))
        ),
        [only] => writeln!(body, "%result = call {only} {callee}\nstore {only} %result, ptr %out"),
        _ => {
            let whole = format!("{{ {} }}", members.join(", "));
            writeln!(body, "%result = call {whole} {callee}\nstore {whole} %result, ptr %out")
        }
    }
    .unwrap();
    Case { name: format!("{name}({})", arguments.join(", ")), body }
}

/// The calls that can be compared. Any others are only compiled.
fn calls(
    target: Target,
    prefix: &str,
    declarations: impl Iterator<Item = &'static Declaration>,
    can_run: impl Fn(&Declaration) -> bool,
) -> Vec<Case> {
    let (mut run, mut compiled) = (Vec::new(), Vec::new());
    for declaration in declarations {
        let has_constants = declaration.parameters.iter().any(|parameter| !matches!(parameter, Parameter::Value(_)));
        let turns = if has_constants && !declaration.name.ends_with("lane") { 3 } else { 1 };
        let cases = if can_run(declaration) { &mut run } else { &mut compiled };
        cases.extend((0..turns).map(|turn| call(prefix, declaration, turn)));
        cases.dedup_by(|first, second| first.name == second.name);
    }
    compile(&canonical(&Workshop::new(target), &module(target, "actual", "", &compiled)), &target.optimized());
    run
}

#[test]
fn x86_64_intrinsics_do_what_llvms_do() {
    const FEATURES: &str = "+avx2,+fma,+f16c,+bmi,+bmi2,+aes,+pclmul,+crc32,+xsave";
    /// These depend on the time or on chance, need privileges or valid state, or are in few processors.
    const UNREPEATABLE: &str =
        "rd xsave xrstor fxsave fxrstor sse.ldmxcsr xgetbv sse3.monitor sse3.mwait serialize clwb clflushopt cldemote";
    let optional = [
        (is_x86_feature_detected!("sha"), "sha", ",+sha"),
        (is_x86_feature_detected!("gfni"), "vgf2p8", ",+gfni"),
        (is_x86_feature_detected!("vaes"), "aesni.aes", ",+vaes"),
        (is_x86_feature_detected!("vpclmulqdq"), "pclmulqdq.", ",+vpclmulqdq"),
    ];
    let can_run = |declaration: &Declaration| {
        let name = &declaration.name;
        !name.contains("512")
            && !UNREPEATABLE.split(' ').any(|prefix| name.starts_with(prefix))
            && optional.iter().all(|&(is_present, prefix, _)| is_present || !name.starts_with(prefix))
    };
    let declarations = limpid_x86_64::intrinsics::declarations().filter(|each| !each.name.starts_with("avx512."));
    let cases = calls(Target::X86_64, "llvm.x86.", declarations, can_run);
    let features = optional.iter().filter(|row| row.0).fold(FEATURES.to_owned(), |all, row| all + row.2);
    compare_with_llc(Target::X86_64, &["+sse4.2", &features], &cases);
}

/// On a processor without these extensions, the calls are only compiled.
#[test]
fn avx512_intrinsics_do_what_llvms_do() {
    const FEATURES: &str = "+avx512vl,+avx512bw,+avx512dq,+avx512cd,+avx512vbmi,+avx512vbmi2,+avx512ifma,+avx512vnni,\
                            +avx512bitalg,+f16c";
    let is_present = is_x86_feature_detected!("avx512vbmi2") && is_x86_feature_detected!("avx512bitalg");
    let declarations = limpid_x86_64::intrinsics::declarations().filter(|each| each.name.starts_with("avx512."));
    // The processor's estimates are less exact than Limpid's.
    let cases = calls(Target::X86_64, "llvm.x86.", declarations, |each| is_present && !each.name.contains("14."));
    compare_with_llc(Target::X86_64, &[FEATURES], &cases);
}

/// No processor is needed that has AVX-512, since Limpid uses none of its instructions.
#[test]
fn avx512_intrinsics_do_what_their_descriptions_say() {
    let workshop = Workshop::new(Target::X86_64);
    let features =
        ["f", "vl", "bw", "dq", "cd", "vbmi", "vbmi2", "ifma", "vnni", "bitalg"].map(|name| format!("-mavx512{name}"));
    let flags: Vec<&str> = features.iter().map(String::as_str).chain(["-O1"]).collect();
    workshop.compile(&workshop.ir(&path("fixtures/avx512.c"), &flags), &Target::X86_64.optimized(), "avx512.o");
    output(workshop.gnu("gcc").args(["avx512.o", "-o", "avx512"]));
    assert_eq!(workshop.run("avx512"), "done\n");
}

#[test]
fn aarch64_intrinsics_do_what_llvms_do() {
    const FEATURES: &str = "+v8.6a,+neon,+aes,+sha2,+sha3,+sm4,+crc,+dotprod,+i8mm";
    /// These stop the program or change its state.
    const UNREPEATABLE: [&str; 6] = ["break", "hlt", "hint", "set.fpcr", "set.fpsr", "get.fpsr"];
    let can_run = |declaration: &Declaration| !UNREPEATABLE.contains(&declaration.name.as_str());
    let cases = calls(Target::AArch64, "llvm.aarch64.", limpid_aarch64::intrinsics::declarations(), can_run);
    compare_with_llc(Target::AArch64, &[FEATURES], &cases);
}

#[test]
fn a_wrongly_declared_intrinsic_is_an_error() {
    for (target, callee, arguments) in [
        (Target::X86_64, "llvm.x86.ssse3.pshuf.b.128", "<16 x i8> %v"),
        (Target::X86_64, "llvm.x86.sse42.pcmpistrm128", "<16 x i8> %v, <16 x i8> %v, i8 %n"),
        (Target::X86_64, "llvm.masked.load.v16i8.p0", "ptr null, <16 x i8> %v, <16 x i8> %v"),
        (Target::AArch64, "llvm.aarch64.neon.vsri.v16i8", "<16 x i8> %v, <16 x i8> %v, i32 9"),
        (Target::AArch64, "llvm.vector.splice.v16i8", "<16 x i8> %v, <16 x i8> %v, i32 17"),
    ] {
        let ir = format!(
            "declare <16 x i8> @{callee}({arguments})\n\
             define <16 x i8> @user(<16 x i8> %v, i8 %n) {{\n%r = call <16 x i8> @{callee}({arguments})\nret <16 x i8> %r\n}}"
        );
        let ir = ir.replacen(&format!("({arguments})"), "(...)", 1);
        let message = limpid::compile(ir.as_bytes(), &target.optimized()).unwrap_err().to_string();
        assert!(message.contains(&format!("'{callee}', in the function 'user', is not supported with")), "{message}");
    }
}
