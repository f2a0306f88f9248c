//! Coroutines run, debuggers print their variables after a resume, and LLVM accepts their funclets.

use std::fs;
use std::path::Path;

use limpid::{OptimizationLevel, Pass};

use super::debuggers::{Stops, assert_gdb_answers, assert_lldb_answers, gdb};
use super::{Workshop, output};
use crate::support::{LEVELS, Target, case, configurations, ir_after, path, read};

/// Builds `program`, and checks that it prints `expected`.
fn build(ir: &str, target: Target, level: OptimizationLevel, driver: Option<&Path>, expected: &str) -> Workshop {
    let workshop = Workshop::new(target);
    workshop.compile(ir, &target.options(level), "program.o");
    let mut clang = workshop.clang();
    output(clang.args(["-fuse-ld=lld", "-static", "-g", "program.o"]).args(driver).args(["-lstdc++", "-o", "program"]));
    assert_eq!(workshop.run("program"), read(expected), "{target:?}, {level:?}");
    workshop
}

fn build_async_case(target: Target, level: OptimizationLevel) -> Workshop {
    build(&case("async-coro"), target, level, Some(&path("cases/async-coro-driver.c")), "cases/async-coro.expected")
}

fn unsplit(source: &str, target: Target, level: OptimizationLevel) -> String {
    let level = if level == OptimizationLevel::None { "-O0" } else { "-O2" };
    Workshop::new(target).ir(&path(source), &["-std=c++20", level, "-Xclang", "-disable-llvm-passes"])
}

/// Asks gdb, and on x86-64 lldb as well.
fn assert_debuggers_show(workshop: Workshop, level: OptimizationLevel, probe: &str, stops: Stops) {
    if workshop.target == Target::X86_64 {
        assert_lldb_answers(&workshop, probe, stops, level);
    }
    assert_gdb_answers(workshop, probe, stops, level);
}

#[test]
fn the_async_case_runs_and_shows_its_variables() {
    let (scaled, once) = (("scaled", &["21"][..]), ("once", &["21"][..]));
    let stops: Stops = &[
        &[("total", &["8"]), scaled, once],
        &[("total", &["115"]), scaled, once],
        &[("total", &["329"]), scaled, once],
    ];
    for (target, level) in configurations() {
        assert_debuggers_show(build_async_case(target, level), level, "note", stops);
    }
}

#[test]
fn async_variables_are_right_or_unavailable_at_every_instruction() {
    const EXPECTED: [&str; 6] = [
        "work.resume.0 total: 8 115",
        "work.resume.0 scaled: 21",
        "work.resume.0 once: 21",
        "work.resume.1 total: 115 329",
        "work.resume.1 scaled: 21",
        "work.resume.1 once: 21",
    ];
    let script = format!("source {}", path("coroutines/stepping.py").display());
    for (target, level) in configurations() {
        let transcript = gdb(build_async_case(target, level), &[&script]).replace(" unavailable", "");
        let shown: Vec<&str> = transcript.lines().filter(|line| line.starts_with("work.resume.")).collect();
        assert_eq!(shown, EXPECTED, "{target:?}, {level:?}\n{transcript}");
    }
}

#[test]
fn async_coroutines_of_many_shapes_run_and_show_their_variables() {
    let (count, first) = (("count", &["3"][..]), ("page[0]", &["7"][..]));
    let stops: Stops = &[
        &[("round", &["0"]), ("total", &["1.5"]), ("wide", &["18446744073709551617"]), ("lanes[3]", &["4"]), count],
        &[("quarter", &["0.625"])],
        &[
            ("round", &["1"]),
            ("total", &["2.5"]),
            ("wide", &["55340232221128654851"]),
            ("page[1]", &["1"]),
            count,
            first,
        ],
        &[("round", &["2"]), ("total", &["9.125"]), ("lanes[2]", &["12"]), ("page[1]", &["2"]), count, first],
    ];
    for (target, level) in configurations() {
        let workshop = build(&read("coroutines/awaits.ll"), target, level, None, "coroutines/awaits.expected");
        assert_debuggers_show(workshop, level, "probe", stops);
    }
}

#[test]
fn the_cxx_case_runs_and_shows_its_variables_promise_and_frame() {
    let limit = ("limit", &["3"][..]);
    let stops: Stops = &[
        &[("i", &["1"]), ("sum", &["1"]), limit],
        &[("i", &["2"]), ("sum", &["5"]), limit, ("__promise.current", &["5"])],
        &[
            ("i", &["3"]),
            ("sum", &["14"]),
            limit,
            ("__coro_frame.sum", &["14"]),
            ("__coro_frame.__promise.current", &["14"]),
        ],
        &[("seed", &["5"]), ("first", &["15"]), ("second", &["25"])],
    ];
    for (target, level) in configurations() {
        let workshop =
            build(&unsplit("cases/cxx-coro.cpp", target, level), target, level, None, "cases/cxx-coro.expected");
        assert_debuggers_show(workshop, level, "probe", stops);
    }
}

#[test]
fn cxx_coroutines_of_many_shapes_run() {
    for (target, level) in configurations() {
        let ir = unsplit("coroutines/tour.cpp", target, level);
        build(&ir, target, level, None, "coroutines/tour.expected");
        assert_llvm_accepts(&ir, target.triple());
    }
}

fn assert_llvm_accepts(ir: &str, triple: &str) {
    let workshop = Workshop::new(Target::X86_64);
    fs::write(workshop.path("split.ll"), ir_after(Pass::SplitCoroutines, ir, triple)).unwrap();
    let verdict = workshop.tool("opt-22").args(["-passes=verify", "-disable-output", "split.ll"]).output().unwrap();
    // Faulty debug information gets only a warning.
    assert_eq!((verdict.status.success(), &*String::from_utf8_lossy(&verdict.stderr)), (true, ""), "{triple}");
}

#[test]
fn llvm_accepts_the_async_funclets() {
    for triple in ["x86_64-linux-gnu", "aarch64-linux-gnu", "i386-linux-gnu", "armv7-linux-gnueabihf"] {
        assert_llvm_accepts(&case("async-coro"), triple);
        assert_llvm_accepts(&read("coroutines/awaits.ll"), triple);
    }
}

/// What each coroutine allocates, in the order of the module: its async context, or the operand of `operator new`.
fn frame_sizes(module: &str) -> Vec<u64> {
    let sizes = module.lines().filter_map(|line| match line.split_once("@_Znwm(i64 ") {
        Some((_, rest)) => rest.trim_start_matches("noundef ").split_once(')')?.0.parse().ok(),
        None => line.strip_prefix("@work_descriptor")?.rsplit_once("i32 ")?.1.trim_end_matches(" }>").parse().ok(),
    });
    sizes.collect()
}

#[test]
fn no_frame_is_larger_than_llvms() {
    let (target, workshop) = (Target::X86_64, Workshop::new(Target::X86_64));
    let cxx = |level| (unsplit("cases/cxx-coro.cpp", target, level), level, 3);
    for (ir, level, count) in LEVELS.map(cxx).into_iter().chain([(case("async-coro"), OptimizationLevel::Full, 1)]) {
        fs::write(workshop.path("unsplit.ll"), &ir).unwrap();
        // As in LLVM's own pipelines, fields are shared only in optimised code.
        let sharing = if level == OptimizationLevel::Full { "<reuse-storage>" } else { "" };
        let passes = format!("-passes=coro-early,cgscc(coro-split{sharing}),coro-cleanup");
        let llvms =
            frame_sizes(&output(workshop.tool("opt-22").args([&passes, "-mtriple=x86_64", "-S", "unsplit.ll"])));
        let own = frame_sizes(&ir_after(Pass::SplitCoroutines, &ir, target.triple()));
        assert_eq!((own.len(), llvms.len()), (count, count));
        assert!(own.iter().zip(&llvms).all(|(own, llvms)| own <= llvms), "{own:?} and LLVM's {llvms:?}");
    }
}
