//! Bitcode means what its text means, and a fault in it has a place.

use std::fs;
use std::sync::Arc;

use limpid::{Emit, OptimizationLevel};

use super::{Assembler, Workshop, output, tool};
use crate::support::{LEVELS, TARGETS, Target, compile, path};

/// Compiles `module.bc`, and what LLVM prints for it.
fn assert_same_object(workshop: &Workshop, source: &str, level: OptimizationLevel) {
    let mut options = workshop.target.options(level);
    options.assembler = Some(Arc::new(Assembler::Gnu));
    let from_text = compile(&output(workshop.tool("llvm-dis-22").args(["module.bc", "-o", "-"])), &options);
    let from_bitcode = limpid::compile(&fs::read(workshop.path("module.bc")).unwrap(), &options).unwrap().bytes;
    assert!(from_bitcode == from_text, "{source}, {:?}, {level:?}", workshop.target);
}

fn clang_bitcode(workshop: &Workshop, source: &str, flags: &[&str]) -> Vec<u8> {
    output(workshop.clang().args(["-g", "-c", "-emit-llvm", "-o", "module.bc"]).args(flags).arg(path(source)));
    fs::read(workshop.path("module.bc")).unwrap()
}

#[test]
fn clangs_text_and_bitcode_give_the_same_object() {
    for target in TARGETS {
        let workshop = Workshop::new(target);
        for source in ["fixtures/rarities.c", "programs/control.c", "fixtures/passage.cpp"] {
            for (level, flag) in LEVELS.into_iter().zip(["-O0", "-O2"]) {
                clang_bitcode(&workshop, source, &[flag, "-fsanitize=function"]);
                assert_same_object(&workshop, source, level);
            }
        }
    }
}

#[test]
fn rustcs_text_and_bitcode_give_the_same_object() {
    let (workshop, source) = (Workshop::new(Target::X86_64), "fixtures/rarities.rs");
    for (level, flag) in LEVELS.into_iter().zip(["-Copt-level=0", "-Copt-level=3"]) {
        let mut rustc = tool("rustc");
        rustc.args(["-g", "--edition=2024", "--crate-type=lib", "--emit=llvm-bc", flag, "-o"]);
        output(rustc.arg(workshop.path("module.bc")).arg(path(source)));
        assert_same_object(&workshop, source, level);
    }
}

#[test]
fn damaged_bitcode_is_an_error_with_an_offset() {
    let bitcode = clang_bitcode(&Workshop::new(Target::X86_64), "fixtures/rarities.c", &["-O2"]);
    let mut options = Target::X86_64.optimized();
    options.emit = Emit::Ir;
    for length in (8..bitcode.len() - 8).step_by(97) {
        let error = limpid::compile(&bitcode[..length], &options).unwrap_err();
        let offset = error.offset().filter(|&offset| offset <= length).unwrap_or_else(|| panic!("{length}: {error}"));
        assert!(error.message().contains(&format!("(at byte {offset})")), "{error}");
    }
    let refused = (32..8 * bitcode.len()).step_by(211).filter(|bit| {
        let mut damaged = bitcode.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        limpid::compile(&damaged, &options).is_err()
    });
    assert!(refused.count() > 100);
}

#[test]
fn an_error_names_a_producer_that_is_newer() {
    let workshop = Workshop::new(Target::X86_64);
    fs::write(workshop.path("in.ll"), "declare ghccc void @f()").unwrap();
    output(workshop.tool("llvm-as-22").arg("in.ll"));
    let mut bitcode = fs::read(workshop.path("in.bc")).unwrap();
    let message = |bitcode: &[u8]| limpid::compile(bitcode, &Target::X86_64.optimized()).unwrap_err().to_string();
    assert!(!message(&bitcode).contains("written by"));
    // The producer's name is near the start, in characters of six bits. One bit makes its `22` a `32`.
    let is_newer = (64..256).any(|bit| {
        bitcode[bit / 8] ^= 1 << (bit % 8);
        let found = message(&bitcode);
        bitcode[bit / 8] ^= 1 << (bit % 8);
        found.contains("'cc 10' is not supported (at byte") && found.contains("written by 'LLVM32.")
    });
    assert!(is_newer);
}
