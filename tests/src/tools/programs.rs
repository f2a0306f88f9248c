//! Every program prints what clang's build of it prints, and has debug information that verifies.

use std::fs;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{Workshop, output};
use crate::support::{CASES, LEVELS, Target, case, configurations, example, path};

const LIBRARIES: [&str; 3] = ["-lm", "-latomic", "-lpthread"];

fn check(program: &Path, target: Target) {
    let workshop = Workshop::new(target);
    let inputs = match program.extension().is_some_and(|extension| extension == "ll") {
        true => vec![("IR", fs::read_to_string(program).unwrap())],
        // `optnone` would make Limpid's two levels the same.
        false => vec![
            ("-O0", workshop.ir(program, &["-O0", "-Xclang", "-disable-O0-optnone"])),
            ("-O2", workshop.ir(program, &["-O2"])),
        ],
    };
    output(workshop.clang().arg(program).args(LIBRARIES).args(["-o", "reference"]));
    let expected = workshop.run("reference");
    assert!(!expected.is_empty(), "the program prints nothing");
    for (input, ir) in &inputs {
        for level in LEVELS {
            workshop.compile(ir, &target.options(level), "program.o");
            output(workshop.gnu("gcc").arg("program.o").args(LIBRARIES).args(["-o", "program"]));
            let printed = workshop.run("program");
            let differences: Vec<_> =
                printed.lines().zip(expected.lines()).filter(|(own, right)| own != right).collect();
            assert!(printed == expected, "{} from {input}, {target:?}, {level:?}: {differences:#?}", program.display());
        }
    }
}

fn check_all(target: Target) {
    let files = fs::read_dir(path("programs")).unwrap().map(|entry| entry.unwrap().path());
    let programs: Vec<PathBuf> =
        files.filter(|file| file.extension().is_some_and(|extension| extension != "h")).collect();
    assert!(!programs.is_empty());
    let (waiting, failed) = (Mutex::new(programs.iter()), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(program) = next() {
                    if catch_unwind(|| check(program, target)).is_err() {
                        failed.lock().unwrap().push(program);
                    }
                }
            });
        }
    });
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "{failed:#?}");
}

#[test]
fn all_print_what_clang_prints_on_x86_64() {
    check_all(Target::X86_64);
}

#[test]
fn all_print_what_clang_prints_on_aarch64() {
    check_all(Target::AArch64);
}

#[test]
fn the_example_and_the_cases_run() {
    let cases = CASES.map(|name| (case(name), if name == "legacy" { "legacy 42 legacy\n" } else { "" }));
    let example = (example(), "3 apples: 108\n2 pears: 99\n12 plums: 162\ntotal: 369\n");
    for (target, level) in configurations() {
        let workshop = Workshop::new(target);
        for (ir, expected) in cases.iter().chain([&example]) {
            workshop.compile(ir, &target.options(level), "program.o");
            output(workshop.gnu("gcc").args(["program.o", "-o", "program"]));
            assert_eq!(workshop.run("program"), *expected, "{target:?}, {level:?}");
        }
    }
}
