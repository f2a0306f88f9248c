//! What the library promises to the program that embeds it.

use std::path::Path;
use std::sync::Arc;

use limpid::{Assembler, Emit, ErrorKind, Options};

use crate::support::{TARGETS, Target, compile, example, path};

fn sources(folder: &Path, found: &mut Vec<String>) {
    for entry in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if entry.is_dir() {
            sources(&entry, found);
        } else if entry.extension() == Some("rs".as_ref()) && !entry.ends_with("tests.rs") {
            found.push(entry.display().to_string());
        }
    }
}

#[test]
fn no_crate_of_the_library_prints_exits_or_touches_files() {
    const FORBIDDEN: [&str; 9] =
        ["print!(", "println!(", "dbg!(", "stdout(", "stderr(", "std::fs", "std::process", "std::env", "std::net"];
    let mut files = Vec::new();
    let crates = ["../crates", "../targets"].into_iter().flat_map(|parent| std::fs::read_dir(path(parent)).unwrap());
    for folder in crates.map(|entry| entry.unwrap().path()).filter(|folder| !folder.ends_with("cli")) {
        sources(&folder.join("src"), &mut files);
    }
    assert!(files.iter().any(|file| file.ends_with("pipeline.rs")));
    for file in files {
        let text = std::fs::read_to_string(&file).unwrap();
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for line in product.lines().filter(|line| !line.trim_start().starts_with("//")) {
            assert!(!FORBIDDEN.iter().any(|word| line.contains(word)), "{file}: {line}");
        }
    }
}

#[test]
fn what_it_takes_and_returns_can_cross_threads() {
    fn check<T: Send + Sync + 'static>() {}
    check::<(Options, limpid::Output, limpid::Error, limpid::builder::Module)>();
}

#[derive(Debug)]
struct Faulty(fn() -> Result<Vec<u8>, String>);

impl Assembler for Faulty {
    fn assemble(&self, _: &str, _: &str) -> Result<Vec<u8>, String> {
        self.0()
    }
}

#[test]
fn an_error_says_where_the_fault_lies() {
    let kind = |ir: &str, change: fn(&mut Options)| {
        let mut options = Target::X86_64.optimized();
        change(&mut options);
        limpid::compile(ir.as_bytes(), &options).unwrap_err().kind()
    };
    let assembly = "module asm \"nop\"";
    assert_eq!(kind("define", |_| {}), ErrorKind::Input);
    assert_eq!(kind("define ghccc void @f() { ret void }", |_| {}), ErrorKind::Input);
    assert_eq!(kind("", |options| options.architecture = Some("abacus".into())), ErrorKind::Options);
    assert_eq!(kind(assembly, |_| {}), ErrorKind::Options);
    let failing = |options: &mut Options| options.assembler = Some(Arc::new(Faulty(|| Err("no".into()))));
    assert_eq!(kind(assembly, failing), ErrorKind::Assembler);
    let panicking = |options: &mut Options| options.assembler = Some(Arc::new(Faulty(|| panic!("on purpose"))));
    assert_eq!(kind(assembly, panicking), ErrorKind::Internal);
}

#[test]
fn emitted_locations_are_the_text_of_the_returned_ones() {
    for target in TARGETS {
        let mut options = target.optimized();
        let plain = compile(&example(), &options);
        options.locations = true;
        let output = limpid::compile(example().as_bytes(), &options).unwrap();
        assert!(output.bytes == plain);
        (options.locations, options.emit) = (false, Emit::Locations);
        let text = String::from_utf8(compile(&example(), &options)).unwrap();
        assert_eq!(text, output.locations.unwrap().to_string());
        assert!(text.contains("  saved (line 12, in cost at line 20)\n"), "{text}");
    }
}
