//! Stack protectors stop an overflow, and code with branch protection runs where the processor checks it.

use super::{Workshop, output};
use crate::support::{Target, configurations, path};

#[test]
fn hardened_code_runs_and_stops_an_overflow() {
    const EXPECTED: &str = "14 38 -1 caught 3 22 25 1\nneighbor 5\nneighbor 5\nstopped\n";
    for (target, level) in configurations() {
        let (workshop, is_x86) = (Workshop::new(target), target == Target::X86_64);
        let protection = if is_x86 { "-fcf-protection" } else { "-mbranch-protection=standard" };
        let ir = workshop.ir(
            &path("fixtures/hardened.cpp"),
            &["-O1", "-fPIC", "-Dmain=run", "-fstack-protector-strong", protection],
        );
        workshop.compile(&ir, &target.options(level), "hardened.o");
        // A library without start files keeps its object's properties, and qemu enforces those.
        output(workshop.gnu("g++").args(["-shared", "-nostartfiles", "hardened.o", "-o", "libhardened.so"]));
        let notes = output(workshop.tool("llvm-readelf-22").args(["--notes", "libhardened.so"]));
        assert!(notes.contains(if is_x86 { "IBT, SHSTK" } else { "BTI, PAC" }), "{notes}");
        std::fs::write(workshop.path("main.cpp"), "int run(int, char **);\nint main() { return run(1, 0); }").unwrap();
        output(workshop.gnu("g++").args(["main.cpp", "-L.", "-lhardened", "-Wl,-rpath,$ORIGIN", "-o", "program"]));
        assert_eq!(workshop.run("program"), EXPECTED, "{target:?}, {level:?}");
        if is_x86 {
            let listing = output(workshop.tool("llvm-objdump-22").args(["-d", "--no-show-raw-insn", "hardened.o"]));
            let starts: Vec<_> = listing.split(">:\n").skip(1).filter_map(|body| body.lines().next()).collect();
            assert!(starts.iter().all(|line| line.contains("endbr64")), "{listing}");
            // Six cases, two labels, a landing pad, and the return from `setjmp`.
            assert!(listing.matches("endbr64").count() >= starts.len() + 10, "{listing}");
        }
    }
}
