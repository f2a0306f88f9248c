//! Debuggers, sanitizers and coverage say of Limpid's programs what they say of LLVM's.

use crate::{Folder, Run};

/// What `observe` finds in clang's build of `faults.c`, having checked that it finds the same in Limpid's.
#[track_caller]
fn agreed(flags: &str, observe: impl Fn(&Folder) -> String) -> String {
    let folder = Folder::new();
    let [expected, found] = [folder.command("clang-22", ""), folder.limpid("cc")].map(|mut compiler| {
        compiler.args(flags.split(' ')).args(["faults.c", "-o", "program"]).succeed();
        observe(&folder)
    });
    assert!(folder.is_limpids("program"));
    assert_eq!(found, expected, "{flags}");
    expected
}

/// Each place in `faults.c` that a report names, with the word before it.
fn places(report: &str) -> String {
    let words: Vec<_> = report.split_whitespace().collect();
    let place =
        |pair: &[&str]| Some(format!("{} {}; ", pair[0], pair[1].split_once("faults.c:")?.1.trim_end_matches(')')));
    words.windows(2).filter_map(place).collect()
}

#[test]
fn gdb_prints_cxx_values() {
    let folder = Folder::new();
    let questions = [
        ("p numbers", "std::vector of length 3, capacity 3 = {1, 2, 3}"),
        ("p text", "\"limpid\""),
        ("p names", "std::map with 1 element = {[1] = \"one\"}"),
        ("p tile.id", "7"),
        ("p tile.name", "\"square\""),
        ("p tile.flags", "5"),
        ("p tile.*field", "4"),
        ("p shape->area()", "48"),
        ("p side", "geometry::v1::Side::right"),
        ("p add", "{count = 1}"),
        ("p origin", "11"),
        ("p short_name::origin", "11"),
    ];
    for level in ["-O0", "-O2"] {
        folder.limpid(&format!("c++ -std=c++20 -g {level} -c tour.cpp")).succeed();
        folder.command("llvm-dwarfdump-22", "--verify tour.o").succeed();
        folder.limpid("c++ tour.o -o program").succeed();
        let expected: String = questions.iter().map(|(_, answer)| format!("{answer}\n")).collect();
        assert_eq!(folder.debug("gdb", "program", &questions.map(|(question, _)| question)), expected, "{level}");
    }
}

#[test]
fn gdb_expands_the_macros_that_are_defined_at_a_stop() {
    let folder = Folder::new();
    folder.write("twice.h", "#define TWICE(x) (2 * (x))\n#define GONE 1\n");
    folder.write("first.c", "#define SEVEN 1\nvoid probe(void) {}\n");
    folder.write(
        "main.c",
        "#include \"twice.h\"\n#undef GONE\n#define SEVEN 7\nvoid probe(void);\nint main(void) { probe(); }\n",
    );
    folder.write("empty.c", "#define SEVEN 2\n");
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        // Joined, they are one module with several units.
        folder.command("clang-22", "-fdebug-macro -c -emit-llvm first.c empty.c main.c").arg(version).succeed();
        folder.command("llvm-link-22", "first.bc empty.bc main.bc -o all.bc").succeed();
        folder.limpid("cc all.bc -o program").succeed();
        let answers = folder.debug("gdb", "program", &["p TWICE(SEVEN)", "p GONE", "down", "p SEVEN"]);
        assert_eq!(answers, "14\n1\nNo symbol \"GONE\" in current context.\n", "{version}");
    }
}

#[test]
fn address_sanitizer_reports_the_same_faults() {
    let reports = agreed("-O1 -g -fsanitize=address", |folder| {
        let report = |fault| {
            let report = folder.command("./program", fault).env("ASAN_OPTIONS", "detect_leaks=0").run().errors;
            let kind = report.split_once("AddressSanitizer: ").and_then(|(_, rest)| rest.split(' ').next());
            format!("{}: {}\n", kind.unwrap_or("none"), places(&report))
        };
        ["h", "s", "g", "f", "n"].map(report).concat()
    });
    let kinds: Vec<_> = reports.lines().filter_map(|line| line.split(':').next()).collect();
    assert_eq!(
        kinds,
        ["heap-buffer-overflow", "stack-buffer-overflow", "global-buffer-overflow", "heap-use-after-free", "none"]
    );
    assert!(reports.contains("inner 8:12; middle 12:12; main 22:24; "), "{reports}");
}

#[test]
fn undefined_behaviour_sanitizer_reports_the_same_faults() {
    let report = agreed("-O2 -g -fsanitize=undefined", |folder| folder.command("./program", "o").run().errors);
    assert!(report.starts_with("faults.c:26:35: runtime error: signed integer overflow"), "{report}");
}

#[test]
fn source_coverage_has_the_same_counts() {
    let report = agreed("-O2 -fprofile-instr-generate -fcoverage-mapping -Wl,--gc-sections", |folder| {
        folder.command("./program", "n").succeed();
        folder.command("llvm-profdata-22", "merge default.profraw -o counts").succeed();
        folder.command("llvm-cov-22", "show program -instr-profile=counts --show-branches=count").succeed()
    });
    assert!(report.contains("4|    return numbers[index];") && report.contains("0|int never_called"), "{report}");
}

#[test]
fn source_coverage_of_rust_has_the_same_counts() {
    let (folder, program) = (Folder::new(), "faults/target/release/program");
    let [expected, found] = [folder.command("cargo", ""), folder.limpid("cargo")].map(|mut cargo| {
        cargo.args(["run", "--release", "--manifest-path=faults/Cargo.toml"]);
        cargo.env("RUSTFLAGS", "-Cinstrument-coverage").env("LLVM_PROFILE_FILE", "raw").succeed();
        folder.command("llvm-profdata-22", "merge raw -o counts").succeed();
        folder.command("llvm-cov-22", "show -instr-profile=counts").arg(program).succeed()
    });
    assert!(folder.is_limpids(program));
    assert!(
        expected.contains("1|    inner(numbers, index)") && expected.contains("0|        Some(\"u\")"),
        "{expected}"
    );
    assert_eq!(found, expected);
}
