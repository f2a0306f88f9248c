//! Rules of the language reference and the ABIs, and faults that other backends have had: see docs/conformance.md.

use limpid::OptimizationLevel;

use super::debuggers::{build, gdb};
use super::{Workshop, output};
use crate::support::{LEVELS, TARGETS, Target, compile, path, read};

#[test]
fn programs_that_know_their_answers_get_them() {
    for target in TARGETS {
        let workshop = Workshop::new(target);
        let programs = [
            (workshop.ir(&path("conformance/miscompiles.c"), &["-O2"]), "9 checks\n"),
            (workshop.ir(&path("conformance/rounding.c"), &["-O2", "-frounding-math"]), "6 checks\n"),
            (read("conformance/semantics.ll"), "27 checks\n"),
        ];
        for ((ir, expected), level) in programs.iter().flat_map(|program| LEVELS.map(|level| (program, level))) {
            workshop.compile(ir, &target.options(level), "program.o");
            output(workshop.gnu("gcc").args(["program.o", "-lm", "-o", "program"]));
            assert_eq!(workshop.run("program"), *expected, "{target:?}, {level:?}");
        }
    }
}

#[test]
fn symbols_and_relocations_say_what_the_abis_ask() {
    let listing = |triple: &str| {
        let (workshop, mut options) = (Workshop::new(Target::X86_64), Target::X86_64.optimized());
        options.target = Some(triple.parse().unwrap());
        std::fs::write(workshop.path("object.o"), compile(&read("conformance/objects.ll"), &options)).unwrap();
        output(workshop.tool("llvm-readobj-22").args(["--symbols", "--relocations", "object.o"]))
    };
    for (triple, present, absent) in [
        ("x86_64-linux-gnu", &["R_X86_64_PLT32 virtual", "memcmp"][..], "__stack_chk_guard"),
        ("x86_64-unknown-freebsd", &["__stack_chk_guard"], "memset_pattern16"),
        ("aarch64-linux-gnu", &["R_AARCH64_PLT32 virtual", "memcmp", "STO_AARCH64_VARIANT_PCS"], "memset_pattern16"),
        ("arm64-apple-macos", &["memset_pattern16"], "STO_AARCH64_VARIANT_PCS"),
    ] {
        let listing = listing(triple);
        assert!(present.iter().all(|text| listing.contains(text)) && !listing.contains(absent), "{triple}: {listing}");
    }
}

#[test]
fn fake_uses_keep_variables_to_the_end_of_their_scope() {
    for target in TARGETS {
        let workshop = Workshop::new(target);
        let ir = workshop.ir(&path("conformance/lifetimes.c"), &["-Og"]);
        let workshop = build(&ir, target, OptimizationLevel::Full);
        let printed = gdb(workshop, &["break stop", "continue", "up", "info locals"]);
        let expected = "word = 1\nfraction = 0.5\nwide = 55340232221128654848\n";
        assert!(printed.contains(expected), "{target:?}: {printed}");
    }
}
