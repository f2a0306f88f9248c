//! Mach-O objects link with `ld64.lld` and dsymutil, look like llc's, and run under the loader in `apple`.

use std::collections::BTreeSet;
use std::fs;
use std::num::NonZeroUsize;
use std::process::Command;

use limpid::{OptimizationLevel, Options};
use object::{Object, ObjectSection};

use super::{Workshop, output};
use crate::support::{LEVELS, TARGETS, Target, case, compile, path, read};

/// clang asks for DWARF 4 before macOS 15, and for DWARF 5 from then on.
const VERSIONS: [u32; 2] = [14, 15];

/// A workshop for macOS.
struct Mac {
    workshop: Workshop,
    architecture: &'static str,
}

impl Mac {
    fn new(target: Target) -> Mac {
        Mac { workshop: Workshop::new(target), architecture: if target == Target::X86_64 { "x86_64" } else { "arm64" } }
    }

    fn with_loader(target: Target) -> Mac {
        let mac = Mac::new(target);
        let sources = ["loader", "adapters", "unwinder"].map(|name| path(&format!("apple/{name}.c")));
        output(mac.workshop.gnu("gcc").args(sources).args(["-rdynamic", "-lm", "-o", "loader"]));
        mac
    }

    fn triple(&self, version: u32) -> String {
        format!("{}-apple-macos{version}", self.architecture)
    }

    fn options(&self, level: OptimizationLevel) -> Options {
        let mut options = self.workshop.target.options(level);
        options.target = Some(self.triple(VERSIONS[0]).parse().unwrap());
        options
    }

    fn llvm(&self, name: &str) -> Command {
        self.workshop.tool(format!("{name}-22"))
    }

    fn clang(&self, version: u32) -> Command {
        let mut clang = self.llvm("clang");
        clang.arg(format!("--target={}", self.triple(version)));
        clang
    }

    fn link_and_run(&self, objects: &[&str]) -> String {
        let mut linker = self.llvm("ld64.lld");
        linker.args(["-arch", self.architecture, "-platform_version", "macos", "15", "15", "-fatal_warnings"]);
        output(
            linker
                .args(["-fixup_chains", "-undefined", "dynamic_lookup", "-dead_strip", "-o", "program"])
                .args(objects),
        );
        match self.workshop.target {
            Target::X86_64 => output(self.workshop.tool("./loader").arg("program")),
            Target::AArch64 => {
                output(self.workshop.tool("qemu-aarch64").args(["-L", "/usr/aarch64-linux-gnu", "loader", "program"]))
            }
        }
    }

    /// Links the program's debug information, which must give no warning and must verify.
    fn link_debug_information(&self) {
        let result = self.llvm("dsymutil").arg("program").output().unwrap();
        let printed = String::from_utf8_lossy(&[result.stdout, result.stderr].concat()).into_owned();
        assert!(result.status.success() && printed.is_empty(), "{printed}");
        output(self.llvm("llvm-dwarfdump").args(["--verify", "program.dSYM"]));
    }
}

#[test]
fn a_program_runs_with_either_file_from_clang() {
    for target in TARGETS {
        let mac = Mac::with_loader(target);
        let source = |name| path(&format!("apple/{name}.cpp"));
        for name in ["tour", "library"] {
            output(mac.clang(VERSIONS[0]).args(["-O2", "-c", "-o", &format!("clang-{name}.o")]).arg(source(name)));
        }
        let expected = mac.link_and_run(&["clang-tour.o", "clang-library.o"]);
        assert!(expected.matches("caught").count() == 6 && expected.ends_with("left the program\n"), "{expected}");
        let [unoptimized, optimized] = LEVELS;
        for (level, version, flags) in [
            (unoptimized, VERSIONS[1], &["-O0"][..]),
            (optimized, VERSIONS[0], &["-O2"]),
            (optimized, VERSIONS[1], &["-O2", "-fomit-frame-pointer", "-fstack-clash-protection", "-fdebug-macro"]),
        ] {
            for name in ["tour", "library"] {
                let ir = output(
                    mac.clang(version).args(["-g", "-S", "-emit-llvm", "-o", "-"]).args(flags).arg(source(name)),
                );
                mac.workshop.compile(&ir, &mac.options(level), &format!("{name}.o"));
            }
            for objects in [["clang-tour.o", "library.o"], ["tour.o", "clang-library.o"], ["tour.o", "library.o"]] {
                assert_eq!(mac.link_and_run(&objects), expected, "{objects:?}, {target:?}, {flags:?}");
            }
            mac.link_debug_information();
        }
    }
}

#[test]
fn async_functions_have_extended_records_and_entry_values() {
    for target in TARGETS {
        let mac = Mac::with_loader(target);
        let driver = read("cases/async-coro-driver.c").replace("#include", "//");
        let prelude = "#define NULL 0\nint printf(const char *, ...);\nvoid *aligned_alloc(unsigned long, unsigned long), free(void *);\n";
        fs::write(mac.workshop.path("driver.c"), format!("{prelude}{driver}")).unwrap();
        output(mac.clang(VERSIONS[0]).args(["-c", "driver.c"]));
        for level in LEVELS {
            mac.workshop.compile(&read("apple/record.ll"), &mac.options(level), "record.o");
            assert_eq!(mac.link_and_run(&["record.o"]), "1 1 1\n", "{target:?}, {level:?}");

            mac.workshop.compile(&case("async-coro"), &mac.options(level), "async.o");
            assert_eq!(mac.link_and_run(&["driver.o", "async.o"]), read("cases/async-coro.expected"));
            mac.link_debug_information();
            let register = if target == Target::X86_64 { "DW_OP_reg14" } else { "DW_OP_reg22" };
            for variable in ["total", "scaled"] {
                let entries = output(mac.llvm("llvm-dwarfdump").args(["--name", variable, "program.dSYM"]));
                let uses_entry_value = |entry: &&str| entry.contains(&format!("DW_OP_entry_value({register}"));
                let resumed: Vec<_> = entries.split("DW_TAG_variable").filter(uses_entry_value).collect();
                assert_eq!(resumed.len(), 2, "{target:?}, {level:?}: {entries}");
                // Apple's debugger gets nothing but the entry value, even while the frame holds the context.
                assert!(resumed.iter().all(|entry| !entry.contains("DW_OP_fbreg")), "{entries}");
            }
        }
    }
}

/// What llvm-objdump and llvm-nm say of an object, without the addresses and the made-up names.
fn facts(mac: &Mac, object: &str) -> BTreeSet<String> {
    let dump = |flags: &[&str]| output(mac.llvm("llvm-objdump").args(flags).arg(object));
    let words = |line: &str, skipped| line.split_whitespace().skip(skipped).collect::<Vec<_>>().join(" ");
    let (mut facts, mut section) = (BTreeSet::new(), "");
    let relocations = dump(&["--reloc"]);
    for line in relocations.lines() {
        section = line.strip_prefix("RELOCATION RECORDS FOR ").unwrap_or(section);
        // For x86-64, llc also describes every function in `__eh_frame`.
        if line.contains("_RELOC_") && section != "[__eh_frame]:" {
            facts.insert(format!("{section} {}", words(line, 1)));
        }
    }
    let symbols = output(mac.llvm("llvm-nm").args(["-m", object]));
    let named =
        symbols.lines().filter(|line| !line.contains(" ltmp") && !line.contains(" l_") && !line.contains("GCC_"));
    facts.extend(named.map(|line| words(&line[16..], 0)));
    // One function to a line. On arm64, llc's name for the first is a made-up one.
    let unwind = dump(&["--unwind-info"]);
    for (index, entry) in unwind.split("Entry at").skip(1).enumerate() {
        let field = |name| entry.lines().find(|line| line.contains(name)).and_then(|line| line.split(' ').next_back());
        facts.insert(format!("unwind {index} {:?} {:?}", field("encoding"), field("personality")));
    }
    let commands = dump(&["--macho", "--private-headers"]);
    let is_compared =
        |line: &&str| ["minos", "platform", "string #", "SUBSECTIONS"].iter().any(|key| line.contains(key));
    facts
        .extend(commands.lines().filter(is_compared).map(|line| words(line, if line.contains("MH_") { 7 } else { 0 })));
    let bytes = fs::read(mac.workshop.path(object)).unwrap();
    for section in object::File::parse(&*bytes).unwrap().sections() {
        let name = format!("{},{}", section.segment_name().unwrap().unwrap(), section.name().unwrap());
        // The contents of data show the addends.
        let is_data = name.starts_with("__DATA") || name == "__TEXT,__const";
        if name != "__TEXT,__eh_frame" {
            facts.insert(format!("{name} {:x?} {:?}", section.flags(), is_data.then(|| section.data().unwrap())));
        }
    }
    facts
}

#[test]
fn sections_symbols_relocations_and_unwind_words_are_those_of_llc() {
    // On x86-64 the two push several registers in opposite orders.
    for (target, saved) in TARGETS.into_iter().zip(["~{r13}", "~{x19},~{x24},~{d10}"]) {
        let (mac, ir) = (Mac::new(target), read("apple/shapes.ll").replace("SAVED", saved));
        fs::write(mac.workshop.path("shapes.ll"), &ir).unwrap();
        output(mac.llvm("llc").args([
            "-filetype=obj",
            "-mtriple",
            &mac.triple(VERSIONS[0]),
            "shapes.ll",
            "-o",
            "llc.o",
        ]));
        mac.workshop.compile(&ir, &mac.options(OptimizationLevel::Full), "own.o");
        let (own, expected) = (facts(&mac, "own.o"), facts(&mac, "llc.o"));
        assert!(expected.len() > 80, "{expected:#?}");
        let (extra, missing): (Vec<_>, Vec<_>) =
            (own.difference(&expected).collect(), expected.difference(&own).collect());
        assert!(own == expected, "{target:?} has {extra:#?} and lacks {missing:#?}");
    }
}

#[test]
fn neither_debug_information_nor_threads_change_the_code() {
    for target in TARGETS {
        let mac = Mac::new(target);
        let ir = output(
            mac.clang(VERSIONS[1]).args(["-O2", "-g", "-S", "-emit-llvm", "-o", "-"]).arg(path("apple/tour.cpp")),
        );
        fs::write(mac.workshop.path("tour.ll"), &ir).unwrap();
        let stripped = output(mac.llvm("opt").args(["-strip-debug", "-S", "tour.ll"]));
        let object = |ir: &str, threads| {
            let mut options = mac.options(OptimizationLevel::Full);
            options.threads = NonZeroUsize::new(threads);
            mac.workshop.compile(ir, &options, "tour.o");
            fs::read(mac.workshop.path("tour.o")).unwrap()
        };
        let code = |bytes: &[u8]| {
            object::File::parse(bytes).unwrap().section_by_name("__text").unwrap().data().unwrap().to_vec()
        };
        let alone = object(&ir, 1);
        assert!(ir.len() > 32 << 10 && alone == object(&ir, 4));
        assert!(code(&alone) == code(&object(&stripped, 1)));
    }
}

#[test]
fn what_mach_o_cannot_hold_is_refused_at_its_place() {
    for (line, cause) in [
        (r#"@a = global i32 1, section ".data""#, "not of Mach-O's form"),
        (r#"@a = global i32 1, section "__DATA,__a_name_that_is_too_long""#, "not of Mach-O's form"),
        (r#"@a = global i32 1, section "__DATA,__bss""#, "can hold only zeros"),
        ("@a = global i32 ptrtoint (ptr @far to i32)", "fewer than 64 bits"),
        ("@a = global i64 sub (i64 ptrtoint (ptr @a to i64), i64 ptrtoint (ptr @far to i64))", "no relocation"),
        ("@a = common global i8 0, align 65536", "cannot be aligned"),
        ("@a = ifunc void (), ptr @b\ndefine ptr @b() { ret ptr null }", "ifunc"),
        (r#"module asm "nop""#, "module assembly"),
    ] {
        for target in TARGETS {
            let options = Mac::new(target).options(OptimizationLevel::Full);
            assert!(!compile("", &options).is_empty());
            let error = limpid::compile(format!("@far = external global i8\n{line}").as_bytes(), &options).unwrap_err();
            assert!(error.message().contains(cause), "{error}");
            assert_eq!(error.position().map(|position| position.line), Some(2), "{error}");
        }
    }
}
