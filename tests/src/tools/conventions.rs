//! The rarer calling conventions agree with clang's code, whichever side Limpid compiles.

use std::fs;

use super::{Workshop, output};
use crate::support::{LEVELS, TARGETS, read};

#[test]
fn guaranteed_tail_calls_errors_and_thunks_agree_with_clang() {
    const EXPECTED: &str = "5000017000000 8 0 14 7 -42 14\n3 2.5 %d %.1f %s";
    let source = |side: &str| read(&format!("fixtures/swift_{side}.ll"));
    for target in TARGETS {
        let workshop = Workshop::new(target);
        // LLVM 22 cannot compile the thunk for AArch64, and on x86-64 it drops the stack arguments of a `musttail`
        // call in `swifttailcc`. That convention guarantees a plain tail call as well, which LLVM gets right.
        for side in ["caller", "callee"] {
            let file = format!("clang-{side}.ll");
            fs::write(workshop.path(&file), source(side).replace("musttail call swifttailcc", "tail call swifttailcc"))
                .unwrap();
            output(workshop.clang().args(["-O1", "-Xclang", "-disable-llvm-passes", "-c", &file]));
        }
        for level in LEVELS {
            for side in ["caller", "callee", "thunk"] {
                workshop.compile(&source(side), &target.options(level), &format!("{side}.o"));
            }
            for objects in [["caller.o", "callee.o"], ["clang-caller.o", "callee.o"], ["caller.o", "clang-callee.o"]] {
                output(workshop.gnu("gcc").args(objects).args(["thunk.o", "-o", "program", "-lm"]));
                assert_eq!(workshop.run("program"), EXPECTED, "{objects:?}, {target:?}, {level:?}");
            }
        }
    }
}
