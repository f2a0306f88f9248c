//! Limpid's objects work with other compilers' objects, with both linkers, and in shared libraries.

use limpid::RelocationModel;

use super::{Workshop, output};
use crate::support::{LEVELS, TARGETS, configurations, path, read};

#[test]
fn executables_and_shared_libraries_link_with_both_linkers() {
    const EXPECTED: &str = "\
main thread: 11 1 7 -> 12 2 8
new thread: 11 1 7 -> 12 2 8
main thread: 13 3 9 -> 14 4 10
pointers: 42 -21 63, same function 1, same data 1
data: 2 30 shared, overridden 2, absent 1
";
    for target in TARGETS {
        let workshop = Workshop::new(target);
        let ir = |source, flag| workshop.ir(&path(source), &["-O2", flag]);
        let mut fixed = target.optimized();
        fixed.relocation_model = RelocationModel::Static;
        let mut split = target.optimized();
        (split.function_sections, split.data_sections) = (true, true);
        workshop.compile(&ir("fixtures/library.c", "-fPIC"), &split, "library.o");
        workshop.compile(&ir("fixtures/client.c", "-fPIE"), &target.optimized(), "movable.o");
        workshop.compile(&ir("fixtures/client.c", "-fno-pic"), &fixed, "fixed.o");
        for linker in ["-fuse-ld=bfd", "-fuse-ld=lld"] {
            let link = |arguments: &[&str], result| {
                let strict = "-Wl,--fatal-warnings,-z,text,-rpath,$ORIGIN";
                output(workshop.clang().args([linker, strict, "-o", result]).args(arguments));
            };
            link(&["-shared", "library.o"], "libshared.so");
            for arguments in [
                ["-pie", "movable.o", "-L.", "-lshared"],
                ["-no-pie", "fixed.o", "-L.", "-lshared"],
                // Here the linker rewrites the library's accesses to thread-locals.
                ["-pie", "movable.o", "library.o", "-Wl,--gc-sections"],
                ["-static", "fixed.o", "library.o", "-Wl,--gc-sections"],
            ] {
                link(&arguments, "client");
                assert_eq!(workshop.run("client"), EXPECTED, "{target:?}, {linker}, {arguments:?}");
            }
        }
    }
}

#[test]
fn exceptions_pass_through_frames_and_run_their_cleanups() {
    const EXPECTED: &str = "\
destroyed 2
caught long 1
destroyed 1
returned 1, kept 3 5 7 2.5
destroyed 2
destroyed 1
caught int 2, kept 3 5 7 2.5
";
    for target in TARGETS {
        let workshop = Workshop::new(target);
        output(workshop.gnu("g++").args(["-O2", "-c", "-o", "thrower.o"]).arg(path("fixtures/thrower.cpp")));
        for (level, flag) in LEVELS.into_iter().zip(["-O0", "-O2"]) {
            workshop.compile(&workshop.ir(&path("fixtures/passage.cpp"), &[flag]), &target.options(level), "passage.o");
            output(workshop.gnu("g++").args(["thrower.o", "passage.o", "-o", "program"]));
            assert_eq!(workshop.run("program"), EXPECTED, "{target:?}, {level:?}");
        }
    }
}

/// A mistake that caller and callee share would not show within one compiler's code.
#[test]
fn halves_on_the_stack_and_results_in_memory_agree_with_clang() {
    const EXPECTED: &str = "halves 3c00 4800 4880 4900 4980 4a00\nrecord 1 2 3 11 12 13 14 15 16 17\n";
    for (target, level) in configurations() {
        let workshop = Workshop::new(target);
        for side in ["caller", "callee"] {
            let source = format!("fixtures/{side}.ll");
            workshop.compile(&read(&source), &target.options(level), &format!("{side}.o"));
            output(workshop.clang().args(["-c", "-o", &format!("clang-{side}.o")]).arg(path(&source)));
        }
        for objects in [["caller.o", "clang-callee.o"], ["clang-caller.o", "callee.o"], ["caller.o", "callee.o"]] {
            output(workshop.gnu("gcc").args(objects).args(["-o", "program"]));
            assert_eq!(workshop.run("program"), EXPECTED, "{objects:?}, {target:?}, {level:?}");
        }
    }
}
