//! LLVM takes what `split-fat-pointers` writes.

use std::fs;

use super::{Workshop, output};
use crate::fat_pointers::split;
use crate::support::{Target, case, read};

#[test]
fn llc_compiles_the_result_for_gfx900() {
    let workshop = Workshop::new(Target::X86_64);
    for ir in [case("fat-pointer"), case("fat-pointer-arith"), read("fixtures/buffers.ll")] {
        fs::write(workshop.path("split.ll"), split(&ir)).unwrap();
        let code = output(workshop.tool("llc-22").args(["-mcpu=gfx900", "split.ll", "-o", "-"]));
        assert!(code.contains("buffer_load_dword"), "{code}");
    }
}
