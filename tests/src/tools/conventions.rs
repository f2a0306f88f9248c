//! The rarer calling conventions agree with clang's code, whichever side Limpid compiles.

use super::{Workshop, output};
use crate::support::{configurations, path, read};

#[test]
fn guaranteed_tail_calls_errors_and_thunks_agree_with_clang() {
    const EXPECTED: &str = "5000017000000 8 0 14 7 -42 14\n3 2.5 %d %.1f %s";
    for (target, level) in configurations() {
        let workshop = Workshop::new(target);
        for side in ["caller", "callee"] {
            let source = format!("fixtures/swift_{side}.ll");
            workshop.compile(&read(&source), &target.options(level), &format!("{side}.o"));
            output(workshop.clang().args(["-O1", "-c", "-o", &format!("clang-{side}.o")]).arg(path(&source)));
        }
        for objects in [["caller.o", "callee.o"], ["clang-caller.o", "callee.o"], ["caller.o", "clang-callee.o"]] {
            output(workshop.gnu("gcc").args(objects).args(["-o", "program", "-lm"]));
            assert_eq!(workshop.run("program"), EXPECTED, "{objects:?}, {target:?}, {level:?}");
        }
    }
}
