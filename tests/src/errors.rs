//! What Limpid cannot compile is an error that names the construct, on the line that has it.

use crate::support::{Target, configurations};

/// A part of the message, and a module whose second line has the construct.
const UNSUPPORTED: &[(&str, &str)] = &[
    ("the constraint", "define void @f() {\n call void asm \"nop\", \"r\"(i256 0)\n ret void }"),
    ("scalable vector", "\ndefine void @f(<vscale x 4 x i32> %v) { ret void }"),
    (
        "llvm.unheard.of",
        "define void @f() {\n call void @llvm.unheard.of()\n ret void }\ndeclare void @llvm.unheard.of()",
    ),
    ("deopt", "define void @f() {\n call void @f() [\"deopt\"()]\n ret void }"),
    ("ghccc", "\ndefine ghccc void @f() { ret void }"),
    ("inalloca", "\ndefine void @f(ptr inalloca(i32) %p) { ret void }"),
    ("+soft-float", "\ndefine void @f() \"target-features\"=\"+soft-float\" { ret void }"),
    ("+strict-align", "\ndefine void @f() \"target-features\"=\"+strict-align\" { ret void }"),
    ("patchable-function", "\ndefine void @f() \"patchable-function\"=\"prologue-short-redirect\" { ret void }"),
    ("stack-probe-size", "\ndefine void @f() \"stack-probe-size\"=\"512\" { ret void }"),
    ("-neon", "\ndefine void @f() \"target-features\"=\"-neon\" { ret void }"),
    (
        "aarch64_pstate_sm_enabled",
        "define void @f(ptr %p) {\n call void %p() \"aarch64_pstate_sm_enabled\"\n ret void }",
    ),
    ("trap-func-name", "define void @f() {\n call void @llvm.trap() \"trap-func-name\"=\"stop\"\n ret void }"),
    ("no_callee_saved_registers", "\ndeclare void @f() \"no_callee_saved_registers\""),
    (
        "musttail",
        "define swiftcc void @f(ptr swiftself %p) {\n musttail call swiftcc void @f(ptr swiftself null)\n ret void }",
    ),
    (
        "traps",
        "define void @f(float %x) {\n call float @llvm.experimental.constrained.floor.f32(float %x, \
         metadata !\"fpexcept.maytrap\")\n ret void }\n\
         declare float @llvm.experimental.constrained.floor.f32(float, metadata)",
    ),
    ("returning <1500 x i24>", "define void @f(ptr %p) {\n call <1500 x i24> %p()\n ret void }"),
    ("safestack", "\ndefine void @f() safestack { ret void }"),
    ("cleanuppad", "define void @f() personality ptr @f {\n %pad = cleanuppad within none []\n unreachable }"),
    ("x86_amx", "\ndeclare void @f(x86_amx)"),
];

#[test]
fn unsupported_constructs_are_named() {
    for (construct, ir) in UNSUPPORTED {
        for (target, level) in configurations() {
            let error = limpid::compile(ir.as_bytes(), &target.options(level)).expect_err(construct);
            let message = error.message();
            assert!(message.contains(construct) && message.contains("not supported"), "{construct}: {error}");
            assert_eq!(error.position().map(|position| position.line), Some(2), "{error}");
        }
    }
}

#[test]
fn a_call_that_must_not_remain_is_an_error() {
    let ir = "declare void @g() \"dontcall-error\"=\"too long\"\ndefine void @f() {\n tail call void @g()\n ret void }";
    for (target, level) in configurations() {
        let error = limpid::compile(ir.as_bytes(), &target.options(level)).unwrap_err();
        assert_eq!(error.message(), "'g' must not be called: too long");
    }
}

#[test]
fn a_cold_function_for_other_modules_is_refused_where_it_would_lose_their_registers() {
    let compile = |ir: &str, target: Target| limpid::compile(ir.as_bytes(), &target.optimized());
    let exported = "define coldcc void @f() { ret void }";
    assert!(compile(exported, Target::X86_64).unwrap_err().message().contains("coldcc"));
    assert!(compile(exported, Target::AArch64).is_ok());
    assert!(compile("define internal coldcc void @f() { ret void }", Target::X86_64).is_ok());
}

#[test]
fn hardening_is_never_dropped_silently() {
    let ir = "!llvm.module.flags = !{!0}\n!0 = !{i32 8, !\"kcfi\", i32 1}";
    let error = limpid::compile(ir.as_bytes(), &Target::X86_64.optimized()).unwrap_err();
    assert_eq!(error.message(), "the module flag 'kcfi' is not supported");
}

#[test]
fn a_module_flag_is_refused_at_its_line() {
    for (name, value) in [("kcfi", 1), ("Code Model", 4), ("override-stack-alignment", 32)] {
        let ir = format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"{name}\", i32 {value}}}");
        let error = limpid::compile(ir.as_bytes(), &Target::X86_64.optimized()).unwrap_err();
        assert!(error.offset() > ir.find('\n'), "{error}");
    }
}

#[test]
fn an_unsupported_target_is_named() {
    let ir = "target triple = \"riscv64-unknown-linux-gnu\"\ndefine void @f() { ret void }";
    let error = limpid::compile(ir.as_bytes(), &limpid::Options::default()).unwrap_err();
    assert!(error.message().contains("riscv64"), "{error}");
}

#[test]
fn a_target_without_code_is_an_error_at_its_triple() {
    let ir = b"source_filename = \"kernel\"\ntarget triple = \"amdgcn-amd-amdhsa\"\n";
    let error = limpid::compile(ir, &limpid::Options::default()).unwrap_err();
    assert!(error.message().starts_with("cannot generate code for"), "{error}");
    assert_eq!(error.position().map(|position| (position.line, position.column)), Some((2, 17)));
}
