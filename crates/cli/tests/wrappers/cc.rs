//! `limpid cc` and `limpid c++` take what clang takes.

use std::fs::File;

use crate::{Folder, LIMPID, Run, TARGETS};

const ANSWER: &str = "int answer(void) { return 42; }\n";

#[test]
fn one_command_compiles_and_links_sources_of_several_kinds() {
    let folder = Folder::new();
    folder.write("my answer.txt", ANSWER);
    folder.write("data.S", ".data\n.globl data\ndata: .long VALUE\n.section .note.GNU-stack,\"\",%progbits\n");
    folder.write(
        "main.c",
        "#include <stdio.h>\nint answer(void); extern int data;\n\
         int main(void) { printf(\"%s %d %d\\n\", TEXT, answer(), data); }",
    );
    folder.write("arguments", r#"main.c data.S -DVALUE=5 '-DTEXT="a $b\\\\"' -x c "my answer.txt""#);
    for target in TARGETS {
        for flags in ["-O2 -g", "-fno-pic -no-pie -fno-integrated-as"] {
            let ran = folder.limpid(&format!("cc --target={target} {flags} @arguments -o program")).run();
            assert_eq!((ran.is_success, &*ran.errors), (true, ""));
            assert!(folder.is_limpids("program"));
            assert_eq!(folder.run_on(target, "./program"), "a $b\\ 42 5\n");
        }
    }
}

#[test]
fn flags_for_the_backend_reach_limpid() {
    let folder = Folder::new();
    folder.write("a.c", "int near = 1, *const p = &near; int f(unsigned x) { return __builtin_popcount(x); }");
    let listing = |flags: &str| {
        folder.limpid(&format!("cc -c a.c {flags}")).succeed();
        folder.command("objdump", "-dhr a.o").succeed()
    };
    let usual = listing("-O2");
    for (flags, sign) in [
        ("-O2 -ffunction-sections", ".text.f"),
        ("-O2 -fdata-sections", ".data.near"),
        ("-O2 -fno-pic", ".rodata"),
        ("-O2 -march=haswell", "popcnt"),
        ("-O2 -O0", "%rbp"),
    ] {
        assert!(listing(flags).contains(sign) && !usual.contains(sign), "{flags}");
    }
}

#[test]
fn loops_are_vectorised_at_a_fixed_length_on_processors_with_sve() {
    let folder = Folder::new();
    folder.write("a.c", "void f(int *a, int n) { for (int i = 0; i < n; i++) a[i] *= a[i]; }");
    folder.limpid("cc --target=aarch64-linux-gnu -mcpu=neoverse-v1 -O2 -c a.c").succeed();
    assert!(folder.command("aarch64-linux-gnu-objdump", "-d a.o").succeed().contains(".4s"));
}

#[test]
fn objects_are_those_of_the_plain_command() {
    let folder = Folder::new();
    folder.command("clang-22", "-O2 -g -c -emit-llvm faults.c").succeed();
    for flag in ["", "--keep-variables"] {
        folder.limpid(&format!("cc -O2 -g {flag} -c faults.c")).succeed();
        folder.limpid(&format!("faults.bc {flag} -o plain.o")).succeed();
        assert!(folder.read("faults.o") == folder.read("plain.o"), "{flag}");
    }
}

#[test]
fn dependencies_preprocessing_and_standard_input_work() {
    let folder = Folder::new();
    folder.write("answer.h", ANSWER);
    folder.write("a.c", "#include \"answer.h\"\n");
    folder.limpid("cc -c a.c -MMD -MP -o out.o").succeed();
    assert_eq!(folder.read("out.d"), b"out.o: a.c answer.h\nanswer.h:\n");
    assert_eq!(folder.limpid("cc -MM a.c").succeed(), "a.o: a.c answer.h\n");
    assert_eq!(folder.limpid("cc -E -P a.c").succeed().trim(), ANSWER.trim());
    folder.limpid("c++ -c -x c++ - -o piped.o").stdin(File::open(folder.path().join("a.c")).unwrap()).succeed();
    assert!(folder.is_limpids("piped.o") && folder.command("nm", "piped.o").succeed().contains("_Z6answerv"));
}

#[test]
fn what_is_not_honoured_gets_a_warning() {
    let folder = Folder::new();
    for flag in ["-flto", "-gsplit-dwarf", "-gz", "-fdebug-types-section", "-frecord-command-line"] {
        let ran = folder.limpid(&format!("cc -O2 -g {flag} faults.c -o program")).run();
        assert!(ran.errors.starts_with(&format!("limpid: warning: {flag} is ignored")), "{}", ran.errors);
        assert!(ran.is_success && ran.errors.lines().count() == 1 && folder.is_limpids("program"), "{}", ran.errors);
    }
    folder.write("plain.c", "int f(void) { return 1; }");
    for target in ["aarch64-linux-gnu", "arm64-apple-macos15", "x86_64-apple-macos15"] {
        let ran = folder.limpid(&format!("cc --target={target} -O2 -g -c plain.c")).run();
        assert!(ran.is_success && ran.errors.is_empty(), "{target}: {}", ran.errors);
    }
    assert!(folder.limpid("cc -S faults.c").run().errors.contains("-S: the assembly is clang's own"));
    assert!(folder.read("faults.s").starts_with(b"\t."));
}

#[test]
fn clangs_diagnostics_and_failures_come_through() {
    let folder = Folder::new();
    folder.write("broken.c", "int f(void) { return absent; }");
    for arguments in ["-c broken.c", "-c absent.c faults.c", "-c faults.c -lm", "-fnonsense -c faults.c"] {
        let [own, clangs] =
            [folder.limpid(&format!("cc {arguments}")).run(), folder.command("clang-22", arguments).run()];
        assert_eq!((own.is_success, own.errors), (clangs.is_success, clangs.errors));
    }
}

#[test]
fn a_refused_module_goes_to_clang_only_on_request() {
    let folder = Folder::new();
    folder.write("odd.c", ANSWER);
    folder.write("odd.o", "earlier");
    let refused = folder.limpid("cc -m32 -c odd.c").run();
    assert!(!refused.is_success && refused.errors.starts_with("limpid: error: odd.c: "), "{}", refused.errors);
    assert!(refused.errors.contains("LIMPID_FALLBACK=1"));
    assert_eq!(folder.read("odd.o"), b"earlier");

    let left = folder.limpid("cc -m32 -c odd.c").env("LIMPID_FALLBACK", "1").run();
    assert!(left.is_success && left.errors.starts_with("limpid: warning: odd.c is left to clang: "), "{}", left.errors);
    assert!(folder.command("nm", "odd.o").succeed().contains("T answer") && !folder.is_limpids("odd.o"));
}

#[test]
fn a_missing_clang_is_explained() {
    let folder = Folder::new();
    let errors = |setting: &str| folder.command("env", setting).args([LIMPID, "cc", "faults.c"]).run().errors;
    assert!(errors("PATH=/absent").contains("apt install clang-22"));
    assert!(errors("LIMPID_CLANG=absent").contains("LIMPID_CLANG is absent"));
}

#[test]
fn exceptions_unwind_through_every_order_of_three_compilers() {
    let folder = Folder::new();
    for (target, level) in TARGETS.into_iter().zip(["-O2", "-O1"]) {
        let gcc = format!("{target}-g++");
        let compile = |name: &str| format!("{level} -c relay.cpp -DNAME={name} -o {name}.o");
        folder.command(&gcc, &compile("first")).arg("-DMAIN").succeed();
        folder.command("clang-22", &compile("second")).arg(format!("--target={target}")).succeed();
        let [expected, printed] = [folder.command("clang-22", ""), folder.limpid("c++")].map(|mut third| {
            third.args(compile("third").split(' ')).arg(format!("--target={target}")).succeed();
            folder.command(&gcc, "first.o second.o third.o -o program").succeed();
            folder.run_on(target, "./program")
        });
        assert!(expected.contains("third caught first at 2, 6\n") && folder.is_limpids("program"));
        assert_eq!(printed, expected);
    }
}
