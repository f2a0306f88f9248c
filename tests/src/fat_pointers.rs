//! What `split-fat-pointers` writes. The cases' answers are those in their headers.

use limpid::Pass;

use crate::support::{case, definition, ir_after, read};

pub fn split(ir: &str) -> String {
    ir_after(Pass::SplitFatPointers, ir, "amdgcn-amd-amdhsa")
}

#[test]
fn a_record_becomes_two_fragments() {
    insta::assert_snapshot!(definition(&split(&case("fat-pointer")), "pick"));
}

#[test]
fn a_record_that_cannot_be_split_becomes_unavailable() {
    insta::assert_snapshot!(definition(&split(&case("fat-pointer-arith")), "pick"));
}

#[test]
fn every_use_is_split() {
    let module = split(&read("fixtures/buffers.ll"));
    let functions =
        ["walk", "integers", "in_memory", "lanes", "loops", "atomics"].map(|name| definition(&module, name));
    assert!(!module.contains("addrspace(7)"), "{module}");
    insta::assert_snapshot!(functions.join("\n\n"));
}
