//! What gdb and lldb show. The cases' answers are those in their headers.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use limpid::OptimizationLevel;

use super::{Workshop, output};
use crate::support::{LEVELS, TARGETS, Target, case, configurations, example, path};

const UNAVAILABLE: &str = "<optimized out>";

/// A program in qemu that waits for gdb on the socket `stub`.
struct Emulator(Child);

impl Emulator {
    fn start(workshop: &Workshop) -> Emulator {
        let mut qemu = Command::new("qemu-aarch64");
        // The default processor has wide vector registers, which slow every stop.
        qemu.args(["-cpu", "neoverse-n1", "-g"]).args(["stub", "program"].map(|name| workshop.path(name)));
        let mut emulator = Emulator(
            qemu.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("qemu is installed"),
        );
        while !workshop.path("stub").exists() {
            assert_eq!(emulator.0.try_wait().unwrap(), None, "qemu ended at once");
            std::thread::sleep(Duration::from_millis(10));
        }
        emulator
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Builds `program`. It is static, so that a debugger needs no system root and loads no libraries.
pub(super) fn build(ir: &str, target: Target, level: OptimizationLevel) -> Workshop {
    let workshop = Workshop::new(target);
    workshop.compile(ir, &target.options(level), "program.o");
    output(workshop.clang().args(["-fuse-ld=lld", "-static", "program.o", "-o", "program"]));
    workshop
}

/// Gives gdb the commands, with the program stopped at its first instruction. Errors are part of the transcript.
pub(super) fn gdb(workshop: Workshop, commands: &[&str]) -> String {
    let (program, start, _emulator) = match workshop.target {
        Target::X86_64 => ("gdb", "starti".to_owned(), None),
        Target::AArch64 => {
            let connect = format!("target remote {}", workshop.path("stub").display());
            ("gdb-multiarch", connect, Some(Emulator::start(&workshop)))
        }
    };
    let mut gdb = workshop.tool(program);
    gdb.args(["-nx", "-batch", "-iex", "set debuginfod enabled off", "program"]);
    for command in ["set print address off", &start].iter().chain(commands) {
        gdb.args(["-ex", command]);
    }
    let result = gdb.output().unwrap();
    String::from_utf8_lossy(&[result.stdout, result.stderr].concat()).into_owned()
}

/// For each call of `probe`, expressions to print in its caller, and the answers that are right.
pub(super) type Stops<'a> = &'a [&'a [(&'a str, &'a [&'a str])]];

#[track_caller]
fn assert_answers(stops: Stops, answers: &[&str], context: &str) {
    let questions = stops.concat();
    assert_eq!(answers.len(), questions.len(), "{context}");
    for ((question, right), answer) in questions.iter().zip(answers) {
        assert!(right.contains(answer), "`{question}` is {answer}, not one of {right:?}: {context}");
    }
}

fn assert_gdb_shows(name: &str, stops: Stops) {
    for (target, level) in configurations() {
        assert_gdb_answers(build(&case(name), target, level), "probe", stops, level);
    }
}

fn assert_lldb_shows(name: &str, stops: Stops) {
    for level in LEVELS {
        assert_lldb_answers(&build(&case(name), Target::X86_64, level), "probe", stops, level);
    }
}

pub(super) fn assert_gdb_answers(workshop: Workshop, probe: &str, stops: Stops, level: OptimizationLevel) {
    let (mut commands, target) = (vec![format!("break {probe}")], workshop.target);
    for stop in stops {
        commands.extend(["continue", "up"].map(str::to_owned));
        commands.extend(stop.iter().map(|question| format!("print {}", question.0)));
    }
    let transcript = gdb(workshop, &commands.iter().map(String::as_str).collect::<Vec<_>>());
    let values = transcript.lines().filter_map(|line| Some(line.strip_prefix('$')?.split_once(" = ")?.1));
    assert_answers(stops, &values.collect::<Vec<_>>(), &format!("{target:?}, {level:?}\n{transcript}"));
}

pub(super) fn assert_lldb_answers(workshop: &Workshop, probe: &str, stops: Stops, level: OptimizationLevel) {
    let mut commands = vec![format!("breakpoint set --name {probe}")];
    for (index, stop) in stops.iter().enumerate() {
        commands.extend([if index == 0 { "run" } else { "continue" }, "up"].map(str::to_owned));
        commands.extend(stop.iter().map(|question| format!("frame variable {}", question.0)));
    }
    let mut lldb = workshop.tool("lldb-22");
    lldb.args(["--no-lldbinit", "--batch", "-O", "settings set symbols.enable-external-lookup false"]);
    // A container may forbid turning it off.
    lldb.args(["-O", "settings set target.disable-aslr false", "program"]);
    let transcript = output(lldb.args(commands.iter().flat_map(|command| ["-o", command])));
    let replies = transcript.split("(lldb) ").filter(|reply| reply.starts_with("frame variable "));
    let values = replies.filter_map(|reply| Some(reply.split_once(" = ")?.1.trim()));
    let values = values.map(|value| if value.starts_with("<no location") { UNAVAILABLE } else { value });
    assert_answers(stops, &values.collect::<Vec<_>>(), &format!("{level:?}\n{transcript}"));
}

#[test]
fn gdb_stops_in_an_inlined_call_of_the_example() {
    const EXPECTED: &str = r#"
#0  cost (order=..., discount=10) at ./examples/orders.c:13
#1  bill (orders=<main[orders]>, length=3, discount=10) at ./examples/orders.c:20
#2  main () at ./examples/orders.c:26
$1 = {item = "pears", count = 2, price = 55}
$2 = 110
$3 = 11
$4 = 1
$5 = 108"#;
    let commands = [
        "set print entry-values no",
        "break orders.c:13",
        "continue",
        "continue",
        "backtrace",
        "print order",
        "print full",
        "print saved",
        "up-silently",
        "print index",
        "print total",
    ];
    for target in TARGETS {
        let transcript = gdb(build(&example(), target, OptimizationLevel::Full), &commands);
        let shown: Vec<&str> = transcript.lines().filter(|line| line.starts_with(['#', '$'])).collect();
        assert_eq!(shown.join("\n"), EXPECTED.trim(), "{target:?}\n{transcript}");
    }
}

#[test]
fn gdb_shows_const_zero() {
    assert_gdb_shows("const-zero", &[&[("zero", &["0"][..])][..]; 4]);
}

#[test]
fn gdb_shows_entry_value_declare() {
    let answers: &[(&str, &[&str])] = &[("whole", &["103"]), ("halves", &["{a = 105, b = 101}"]), ("local", &["77"])];
    assert_gdb_shows("entry-value-declare", &[answers, answers]);
}

#[test]
fn gdb_shows_stack_sharing() {
    let kept = ("kept", &["202"][..]);
    let stops: Stops = &[&[("early[0]", &["11"]), kept], &[("late[0]", &["22"]), kept], &[("tenth", &["10"]), kept]];
    assert_gdb_shows("stack-sharing", stops);
}

#[test]
fn lldb_shows_stack_sharing() {
    let kept = ("kept", &["202"][..]);
    let stops: Stops = &[&[("early[0]", &["11"]), kept], &[("late[0]", &["22"]), kept], &[("tenth", &["10"]), kept]];
    assert_lldb_shows("stack-sharing", stops);
}

#[test]
fn gdb_shows_fragments() {
    let stops: Stops = &[
        &[("/x v", &["0x20000000000000001"])],
        &[("v", &["{1, 0, 2, 0, 3}"])],
        &[("v", &["{a = 1, b = 2}"])],
        &[("v", &["{7, 1, 2}"])],
        &[("/x v", &["0x30000000000000000", UNAVAILABLE])],
        &[("/x v", &["0x20000000000000002", UNAVAILABLE])],
    ];
    assert_gdb_shows("fragments", stops);
}

#[test]
fn lldb_shows_fragments() {
    let stops: Stops = &[
        &[("--format hex v", &["0x00000000000000020000000000000001"])],
        &[("v", &["([0] = 1, [1] = 0, [2] = 2, [3] = 0, [4] = 3)"])],
        &[("v", &["(a = 1, b = 2)"])],
        &[("v", &["([0] = 7, [1] = 1, [2] = 2)"])],
        &[("--format hex v", &["0x00000000000000030000000000000000", UNAVAILABLE])],
        &[("--format hex v", &["0x00000000000000020000000000000002", UNAVAILABLE])],
    ];
    assert_lldb_shows("fragments", stops);
}

#[test]
fn gdb_finds_an_entry_value_where_the_callee_pops_its_arguments() {
    for target in TARGETS {
        let workshop = build(&crate::support::read("fixtures/popping.ll"), target, OptimizationLevel::Full);
        let transcript = gdb(workshop, &["break probe", "continue", "up", "print first"]);
        assert!(transcript.contains("$1 = 77"), "{target:?}\n{transcript}");
    }
}

#[test]
fn gdb_shows_legacy() {
    assert_gdb_shows("legacy", &[&[("box", &[r#"{tag = 40, name = "legacy"}"#]), ("answer", &["42"])]]);
}

#[test]
fn the_backtrace_is_right_at_every_instruction() {
    let script = format!("source {}", path("fixtures/unwinding.py").display());
    for target in TARGETS {
        for frame_pointer in ["-fomit-frame-pointer", "-fno-omit-frame-pointer"] {
            let ir = Workshop::new(target).ir(&path("fixtures/unwinding.c"), &["-O2", frame_pointer]);
            let transcript = gdb(build(&ir, target, OptimizationLevel::Full), &["break *main", "continue", &script]);
            // `guarded` is shrink-wrapped: one of its calls must return without having built a frame.
            for line in ["guarded ran without a frame", "guarded ran with a frame", "main returned 0"] {
                assert!(transcript.contains(line), "no `{line}` for {target:?}, {frame_pointer}:\n{transcript}");
            }
        }
    }
}

#[test]
fn a_gdb_script_reads_a_variable_length_array_of_a_frame_that_is_not_selected() {
    let script = "python outer = gdb.newest_frame().older().older(); print('shown', outer.read_var('squares'))";
    for target in TARGETS {
        let ir = Workshop::new(target).ir(&path("fixtures/variable-length.c"), &["-O0"]);
        let commands = ["break innermost", "continue", script, "up 2", "print squares"];
        let transcript = gdb(build(&ir, target, OptimizationLevel::None), &commands);
        for line in ["shown {0, 1, 4, 9, 16}", "$1 = {0, 1, 4, 9, 16}"] {
            assert!(transcript.contains(line), "no `{line}` for {target:?}:\n{transcript}");
        }
    }
}

#[test]
fn variables_without_a_place_are_listed_in_order_and_an_empty_one_has_its_value() {
    const FRAMES: [&str; 2] = [
        "inner (first=<optimized out>, second=7, third=<optimized out>, fourth=<optimized out>)",
        "middle (only=<optimized out>)",
    ];
    let gone = &[UNAVAILABLE][..];
    let answers = [("first", gone), ("second", &["7"]), ("fourth", gone), ("local", gone), ("nothing", &["{}"])];
    for language in ["-xc", "-xc++"] {
        let ir = Workshop::new(Target::X86_64).ir(&path("fixtures/placeless.c"), &["-O2", language]);
        let workshop = build(&ir, Target::X86_64, OptimizationLevel::Full);
        assert_lldb_answers(&workshop, "probe", &[&answers], OptimizationLevel::Full);
        let transcript = gdb(workshop, &["break probe", "continue", "backtrace", "up", "info locals"]);
        for line in FRAMES.into_iter().chain(["nothing = {<No data fields>}", "local = <optimized out>"]) {
            assert!(transcript.contains(line), "no `{line}` for {language}:\n{transcript}");
        }
    }
}
