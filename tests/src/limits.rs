//! The limits that only code generation can meet. The reader's tests have the others.

use limpid::ErrorKind;

use crate::support::{TARGETS, compile};

const GIB: u64 = 1 << 30;

fn function(parameters: &str, body: &str) -> String {
    format!("declare void @use(...)\ndefine void @f({parameters}) {{\n{body}\nret void\n}}")
}

fn two_slots(bytes: u64) -> String {
    function(
        "",
        &format!("%a = alloca [{bytes} x i8]\n%b = alloca [{bytes} x i8]\ncall void (...) @use(ptr %a, ptr %b)"),
    )
}

fn after_copy(bytes: u64) -> String {
    function(&format!("ptr byval([{bytes} x i8]) %a, ptr byval(i64) %b"), "call void (...) @use(ptr %b)")
}

fn many(definition: &str) -> String {
    (0..64).map(|index| definition.replace('#', &index.to_string()) + "\n").collect()
}

#[test]
fn frames_and_objects_past_the_limits_are_refused() {
    let (frame, object) = ("limit of 2,047 MiB", "limit of 2^32 bytes");
    for (ir, expected) in [
        (two_slots(GIB), frame),
        (after_copy(2 * GIB), frame),
        (after_copy(4 * GIB), frame),
        (function("ptr %a", &format!("call void (...) @use(ptr byval([{} x i8]) %a)", 2 * GIB)), frame),
        (format!("@a = constant [{} x i8] zeroinitializer", 4 * GIB), "limit of 2^31 bytes"),
        (many(&format!("@a# = global {{i8, [{GIB} x i8]}} {{i8 1, [{GIB} x i8] zeroinitializer}}")), object),
        (many(&format!("@a# = constant [{GIB} x i8] zeroinitializer, section \"s#\"")), object),
        (many(&format!("@a# = global i8 1, align {}", GIB / 4)), object),
        (many(&format!("define void @f#() align {} {{ ret void }}", GIB / 4)), object),
    ] {
        for target in TARGETS {
            let error = limpid::compile(ir.as_bytes(), &target.optimized()).map(drop).expect_err(&ir);
            assert!(error.kind() == ErrorKind::Input && error.message().contains(expected), "{ir:.200}\n{error}");
        }
    }
}

#[test]
fn those_within_them_make_small_objects() {
    let zeros = format!("@a = global [{} x i8] zeroinitializer", 1_u64 << 47);
    for ir in [two_slots(GIB - (1 << 20)), after_copy(GIB), zeros] {
        for target in TARGETS {
            assert!(compile(&ir, &target.optimized()).len() < 4096, "{ir}");
        }
    }
}
