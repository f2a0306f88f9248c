//! Profilers, memory checkers, symbolisers and backtraces find the frames of optimised programs in each language.

use crate::{Folder, Run};

/// How much a build says about its frames.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    /// Full debug information, and no frame pointer.
    Full,
    /// Line tables, frame pointers, and only the sections that are used.
    Lines,
}

/// The functions of the fixture that a report names, in order. Each tool spells qualified names in its own way.
fn functions(report: &str) -> Vec<&str> {
    let words = report.split(|character: char| !character.is_alphanumeric() && character != '_');
    words.filter(|word| ["inner", "middle", "main"].contains(word)).take(3).collect()
}

/// The lines of the fixture that a report names, in order.
fn lines(report: &str) -> Vec<u32> {
    let line = |place: &str| place.split([':', ')', '\n', ' ']).nth(1)?.parse().ok();
    report.split("faults.").skip(1).filter_map(line).collect()
}

/// Checks what each tool says of a fault in `inner`, which is inlined in `middle`, which `main` calls. Returns
/// addr2line's names for the frames.
fn check_frames(folder: &Folder, program: &str, detail: Detail, expected: [u32; 3]) -> String {
    assert!(folder.is_limpids(program));
    let report = folder.command("valgrind", "-q").args([program, "h"]).run().errors;
    assert_eq!(functions(&report), ["inner", "middle", "main"], "{report}");
    assert!(lines(&report).windows(3).any(|lines| lines == expected), "{report}");

    let method = if detail == Detail::Full { "--call-graph=dwarf,512" } else { "--call-graph=fp" };
    let mut record = folder.command("perf", "record -q -N -B --no-bpf-event -e page-faults:u -c 1 -o samples");
    record.args([method, program, "p"]).succeed();
    let samples = folder.command("perf", "script -i samples -F ip,sym --no-inline").succeed();
    let sample = samples.split("\n\n").filter(|sample| sample.contains("middle")).last().expect(&samples);
    assert_eq!(functions(sample)[..2], ["middle", "main"], "{sample}");

    let address = report.split_whitespace().find_map(|word| word.strip_prefix("0x")?.strip_suffix(':'));
    let symbolised = folder.command("addr2line", "-f -i -C -e").args([program, address.unwrap()]).succeed();
    assert!(lines(&symbolised).ends_with(&expected[..2]), "{symbolised}");
    functions(&symbolised).join(" ")
}

#[test]
fn tools_find_the_frames_of_c_and_cxx() {
    let folder = Folder::new();
    let lean = "-gline-tables-only -fno-omit-frame-pointer -ffunction-sections -Wl,--gc-sections";
    for (wrapper, detail, flags) in
        [("cc", Detail::Lines, lean), ("c++ -x c++", Detail::Full, "-ffunction-sections -Wl,--gc-sections")]
    {
        // valgrind 3.19 has no name for file 0 of DWARF 5.
        folder.limpid(&format!("{wrapper} -O2 -no-pie -gdwarf-4 {flags} faults.c -o program")).succeed();
        assert_eq!(check_frames(&folder, "./program", detail, [8, 12, 22]), "inner middle");
    }
}

#[test]
fn addr2line_reads_dwarf_5() {
    let folder = Folder::new();
    for debug in ["-g", "-gline-tables-only"] {
        folder.limpid(&format!("cc -O2 {debug} -ffunction-sections -Wl,--gc-sections faults.c -o program")).succeed();
        let symbolised = folder.command("addr2line", "-f -i -e program middle+4").succeed();
        assert_eq!((functions(&symbolised), lines(&symbolised)), (vec!["inner", "middle"], vec![8, 12]));
    }
}

#[test]
fn tools_find_the_frames_of_rust() {
    let folder = Folder::new();
    for (detail, debug, pointers) in [(Detail::Full, "full", "no"), (Detail::Lines, "line-tables-only", "yes")] {
        let mut cargo = folder.limpid("cargo build --release --manifest-path faults/Cargo.toml");
        cargo.env("RUSTFLAGS", format!("-Crelocation-model=static -Cforce-frame-pointers={pointers}"));
        cargo.env("CARGO_PROFILE_RELEASE_DEBUG", debug).succeed();
        let program = "faults/target/release/program";
        // Line tables have no linkage names, as in LLVM, so addr2line names the innermost frame by the symbol table.
        let names = if detail == Detail::Full { "inner middle" } else { "middle middle" };
        assert_eq!(check_frames(&folder, program, detail, [8, 13, 25]), names);

        let report = folder.command(program, "u").env("RUST_BACKTRACE", "1").run().errors;
        let (_, backtrace) = report.split_once("stack backtrace:").expect(&report);
        assert_eq!((functions(backtrace), lines(backtrace)), (vec!["inner", "middle", "main"], vec![7, 13, 25]));
    }
}
