//! Functions of C++ and Rust are found by the names that their users know, in text and in bitcode.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::{TARGETS, each, error, items, json, printed};

const CXX: &str = "
int source(); void sink(int);
namespace shapes {
struct Circle {
    int area(int scale) const;
    int area(double) const;
    static int halve(int whole) { sink(whole); return whole / 2; }
};
struct Square { static int halve(int side) { sink(side); return side >> 1; } };
int Circle::area(int scale) const {
    int radius = source(); sink(radius); sink(0); return halve(scale) + Square::halve(source());
}
int Circle::area(double) const { return 0; }
}";

const RUST: &str = "
#![no_std]
unsafe extern \"C\" { safe fn source() -> i32; safe fn sink(value: i32); }
pub struct Circle;
pub struct Square;
impl Square { #[inline(always)] fn halve(side: i32) -> i32 { sink(side); side >> 1 } }
impl Circle {
    #[inline(always)] fn halve(whole: i32) -> i32 { sink(whole); whole / 2 }
    #[inline(never)] pub fn area(scale: i32) -> i32 {
        let radius = source(); sink(radius); sink(0); Self::halve(scale) + Square::halve(source())
    }
}";

fn check(module: &str, target: &str, area: &str) {
    let report = json(&[module, target, "--function", area, "--variable", "radius"]);
    let ([symbol], [name]) = (&each(&report["functions"], "symbol")[..], &each(&report["functions"], "name")[..])
    else {
        panic!("{report}")
    };
    assert!(symbol.starts_with('_') && name.contains("shapes::Circle"), "{symbol} {name}");
    let ranges = items(&report["functions"][0]["variables"][0]["ranges"]);
    let clobbered = ranges.iter().find(|range| range["cause"] == "clobbered").unwrap();
    let call = clobbered["culprit"]["instruction"].as_str().unwrap();
    assert!(call.starts_with(if target == TARGETS[0] { "call " } else { "bl" }), "{clobbered}");
    for spelling in [symbol, name, "area", "shapes::Circle::area"] {
        assert_eq!(json(&[module, target, "--function", spelling, "--variable", "radius"]), report, "{spelling}");
    }
    for (inlined, parameter) in [("Circle::halve", "whole"), ("shapes::Square::halve", "side")] {
        assert_eq!(
            each(&json(&[module, target, "--function", inlined])["functions"][0]["variables"], "name"),
            [parameter]
        );
    }
    let message = error(&[module, target, "--function", "shapes::Cirlce::area"]);
    assert!(message.contains("did you mean") && message.contains("shapes::Circle"), "{message}");
}

#[test]
fn cxx_names_match_mangled_or_not() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("shapes.cpp"), CXX).unwrap();
    for (target, form) in TARGETS.into_iter().zip(["-S", "-c"]) {
        let mut clang = Command::new("clang++-22");
        printed(
            clang.args([target, form, "-O2", "-g", "-emit-llvm", "shapes.cpp", "-o", "module"]).current_dir(&folder),
        );
        let module = folder.path().join("module").display().to_string();
        check(&module, target, "Circle::area(int)");
        assert_eq!(items(&json(&[&module, "--function", "area"])["functions"]).len(), 2);
    }
}

/// Nothing runs, so the host's IR serves both targets.
#[test]
fn rust_names_match_in_both_manglings() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("shapes.rs"), RUST).unwrap();
    let forms = ["--emit=llvm-ir", "--emit=llvm-bc -Csymbol-mangling-version=v0"];
    for (target, form) in TARGETS.into_iter().zip(forms) {
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "--crate-type=lib", "-O", "-g", "shapes.rs", "-o", "module"]);
        printed(rustc.args(form.split(' ')).current_dir(&folder));
        check(&folder.path().join("module").display().to_string(), target, "Circle::area");
    }
}
