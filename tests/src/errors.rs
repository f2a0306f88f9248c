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
fn hardening_is_never_dropped_silently() {
    let ir = "!llvm.module.flags = !{!0}\n!0 = !{i32 8, !\"kcfi\", i32 1}";
    let error = limpid::compile(ir.as_bytes(), &Target::X86_64.optimized()).unwrap_err();
    assert_eq!(error.message(), "the module flag 'kcfi' is not supported");
}

#[test]
fn an_unsupported_target_is_named() {
    let ir = "target triple = \"riscv64-unknown-linux-gnu\"\ndefine void @f() { ret void }";
    let error = limpid::compile(ir.as_bytes(), &limpid::Options::default()).unwrap_err();
    assert!(error.message().contains("riscv64"), "{error}");
}
