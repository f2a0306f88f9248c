//! MIR as an input: it loses nothing, lets one pass be tested alone, and is refused at the place of any mistake.

use limpid::{Emit, ErrorKind, OptimizationLevel, Options, Pass, Start, Stop};

use crate::support::{TARGETS, Target, case, compile, configurations, example, modules, read};

fn print(ir: &[u8], options: &Options, pass: Pass) -> String {
    let mut options = options.clone();
    options.stop = Some(Stop::After(pass));
    String::from_utf8(limpid::compile(ir, &options).unwrap().bytes).unwrap()
}

/// Stopping after each of the passes and going on from the text must give the object that one run gives.
pub fn assert_resumes(name: &str, ir: &[u8], options: &Options, passes: &[Pass]) {
    let object = limpid::compile(ir, options).unwrap().bytes;
    for &pass in passes {
        let (mir, mut options) = (print(ir, options, pass), options.clone());
        let context = format!("{name}, {:?}, {:?}, after {}", options.target, options.optimization, pass.name());
        options.start = Some(Start::After(pass));
        let resumed = limpid::compile(mir.as_bytes(), &options).unwrap_or_else(|error| {
            panic!("{context}: {error}\n{}", error.position().map_or("", |position| &position.text))
        });
        assert!(resumed.bytes == object, "{context}: the objects differ");
    }
}

#[test]
fn going_on_from_mir_gives_the_same_object() {
    let passes: Vec<Pass> = Pass::ALL.iter().copied().filter(|&pass| pass >= Pass::InstrRef).collect();
    for triple in ["arm64-apple-macos", "x86_64-apple-macos"] {
        let mut options = Options::default();
        options.target = Some(triple.parse().unwrap());
        assert_resumes("funclet", case("entry-value-declare").as_bytes(), &options, &passes);
    }
    for (target, level) in configurations() {
        for (name, ir) in modules().chain([("async-coro", case("async-coro"))]) {
            assert_resumes(name, ir.as_bytes(), &target.options(level), &passes);
        }
        let mut options = target.options(level);
        options.keep_variables = true;
        assert_resumes("kept", read("fixtures/kept.ll").as_bytes(), &options, &[Pass::InstrRef]);
    }
}

#[test]
fn printing_what_was_read_changes_nothing() {
    for target in TARGETS {
        for pass in [Pass::InstrRef, Pass::Allocate, Pass::LayOutBlocks] {
            let (mir, mut options) = (print(example().as_bytes(), &target.optimized(), pass), Options::default());
            (options.start, options.stop) = (Some(Start::After(pass)), Some(Stop::After(pass)));
            let commented = format!("\u{feff}; A comment.\n{}", mir.replace("\n}\n\n", " ; And another.\n}\n"));
            for text in [mir.clone(), commented.replace('\n', "\r\n").replace("\n  ", "\n\t")] {
                assert_eq!(String::from_utf8(compile(&text, &options)).unwrap(), mir);
            }
        }
    }
}

fn run_pass(mir: &str, target: Target, pass: Pass) -> Result<String, limpid::Error> {
    let mut options = target.optimized();
    (options.start, options.stop) = (Some(Start::Before(pass)), Some(Stop::After(pass)));
    let text = String::from_utf8(limpid::compile(mir.as_bytes(), &options)?.bytes).unwrap();
    Ok(text.split("---\n").next().unwrap().to_owned())
}

#[test]
fn one_pass_runs_alone_on_written_mir() {
    let mir = "function @f allocated {
        bb.0():
          %0:g64:$x0 = ARRIVE
          %1:g64:$x1 = LOAD.8 address(0), %0:$x0, _
          %2:g64:$x2 = LOAD.8 address(8), %0:$x0, _
          RETURN %1:$x1, %2:$x2
        }";
    let improved = run_pass(mir, Target::AArch64, Pass::Peephole).unwrap();
    assert!(improved.contains("%1:g64:$x1, %2:g64:$x2 = LOAD_PAIR.8 address(0), %0:$x0, _"), "{improved}");
    assert!(!run_pass(mir, Target::AArch64, Pass::InsertFrame).unwrap().contains("LOAD_PAIR"));
}

/// `^` marks the position.
#[track_caller]
fn assert_refused(marked: &str, pass: Pass, expected: &str) {
    let error = run_pass(&marked.replace('^', ""), Target::X86_64, pass).expect_err(marked);
    assert!(error.message().contains(expected), "{marked}\n{error}");
    assert_eq!((error.kind(), error.offset()), (ErrorKind::Input, marked.find('^')), "{marked}\n{error}");
}

#[test]
fn a_mistake_is_an_error_at_its_position() {
    let module = case("entry-value-declare").replace('^', "");
    let printed = print(module.as_bytes(), &Target::X86_64.optimized(), Pass::InstrRef);
    let (before, rest) = printed.split_once("function @funclet {").unwrap();
    let after = rest.split_once("\n}\n").unwrap().1;
    for (body, expected) in [
        ("^RETURN", "expected a block"),
        ("bb.0():\n^FLY 1", "expected an opcode"),
        ("bb.0():\n%0:g64:^$x0 = ARRIVE", "expected a register"),
        ("bb.0():\nCALL symbol(^@absent), 0", "expected a global of the module"),
        ("bb.0():\nRETURN ^what", "expected an operand"),
        ("bb.0():\nRETURN %^99999999", "expected an index"),
        ("bb.0():\nRETURN !dbg ^!11", "expected the number of a DILocation"),
        ("bb.0():\nDBG_PHI $rax, 0 ^1", "expected the end of the line"),
        ("bb.0():\nDBG_INSTR_REF !11, (const.1 ^rotate)", "expected a step of an expression"),
        ("bb.0():\nDBG_INSTR_REF !11, ^(const.1 add)", "leave one result"),
        ("bb.0(): -> bb.1(^often)", "expected a number"),
        ("frame.^1 local size 8 align 8 offset 0", "expected the next frame object's number"),
        ("frame.0 local size 8 align ^3 offset 0", "expected an alignment"),
        ("frame ^roomy", "expected a setting of the frame"),
        ("variable !13 stack-slot ^frame.0 ()", "expected a frame object"),
        ("variable !13 ^heap ()", "expected 'stack-slot'"),
        ("variable !11 entry-value ^$x22 ()", "expected a register"),
        ("variable ^!14 entry-value $r14 ()", "expected the number of a DILocalVariable"),
        ("bb.0(): -> ^bb.1(1)\nJUMP", "'bb.1' is used but never defined"),
        ("bb.0():\nRETURN\n^bb.0():\nRETURN", "'bb.0' is defined twice"),
        ("bb.0():\nRETURN\n^bb.1():\nRETURN", "nothing leads to the block"),
        ("^bb.0():\nUD2", "exactly one terminator"),
        ("bb.0():\n^RETURN %4", "%4 is used where it is not defined"),
        ("bb.0():\n^%0:g64:$r20 = ARRIVE\nRETURN", "no such register"),
        ("bb.0():\n^%0:g64 = MOV_IMMEDIATE.8 1\nRETURN", "must be (register, immediate, immediate)"),
        ("bb.0():\n^%0:g64 = LEA.8 address(8)\nRETURN", "its base and index"),
        ("bb.0():\n^CALL symbol(@probe), 0\nRETURN", "'has-calls'"),
        ("bb.0():\n%0:g64:$rdi = ARRIVE\n^%1:g64 = SHR.8 %0, 1\nRETURN", "must be 'tied'"),
        ("bb.0():\n^%0:g64:$rdi, %1:g64:$rdi = ARRIVE\nRETURN", "in the same register"),
        ("bb.0():\n%0:g64:$rdi = ARRIVE\n^PREFETCH 0, any %0\nRETURN", "must be (immediate, address)"),
        ("bb.0():\n%0:g64:$rdi = ARRIVE\n^tied %1:g64 = MOVZX.1 %0\nRETURN", "cannot be 'tied'"),
        ("bb.0():\n^TAIL_CALL symbol(@probe), 3", "whole words"),
        ("bb.0():\n^TAIL_CALL symbol(tables), 0", "no 'jump-table'"),
        ("constant %0:g64 = MOV_IMMEDIATE.8 4, 0\nbb.0():\n^%0:g64:$rdi = ARRIVE\nRETURN", "defined twice"),
        ("bb.0():\n^%0:g64 = SETCC.1 255\nRETURN", "needs a condition"),
        ("bb.0():\n^NATIVE.16 0, 0\nRETURN", "the operands that this names"),
        ("bb.0():\n^ASSEMBLY 0\nRETURN", "no such statement"),
    ] {
        assert_refused(&format!("{before}function @funclet {{\n{body}\n}}\n{after}"), Pass::Allocate, expected);
    }
    let (plain, allocated) = ("function @f {\nbb.0():\nRETURN\n}\n", "function @f allocated {\nbb.0():\n");
    for (marked, pass, expected) in [
        (format!("^{plain}"), Pass::Peephole, "has not been through 'regalloc'"),
        (format!("^{allocated}RETURN\n}}"), Pass::Allocate, "has been through 'regalloc'"),
        (format!("^{allocated}RETURN"), Pass::Peephole, "no closing '}'"),
        (format!("{allocated}%0:g64:$rdi = ARRIVE\n^RETURN %0:$rax\n}}"), Pass::Peephole, "$rax should hold %0"),
        (format!("^{}", plain.replace("{", "{\nframe tail-call(3)")), Pass::Allocate, "whole words"),
        (format!("^{}", plain.replace("{", "{\nframe laid-out, size(16)")), Pass::Allocate, "'saved-size'"),
        (format!("{plain}function ^@f {{"), Pass::Allocate, "defined twice"),
        (format!("{plain}---\ndeclare void @f()").replace("n @f", "n ^@f"), Pass::Allocate, "that the module defines"),
        (format!("{plain}---\n@x = global i8 ^maybe"), Pass::Allocate, "expected"),
        (printed.replace("function @funclet", "^function @funclet"), Pass::InstrRef, "must start after it"),
    ] {
        assert_refused(&marked, pass, expected);
    }
}

#[test]
fn what_no_pass_leaves_is_still_encoded() {
    let far_pair = "%0:g64:$x0 = ARRIVE\nSTORE_PAIR.8 %0:$x0, %0:$x0, address(4096), %0:$x0, _";
    let sum = "%0:g64:$rdi = ARRIVE\n%1:g64:$rax = ADD.8 %0:$rdi, address(8), %0:$rdi, _";
    for (target, code, expected) in [
        (Target::AArch64, far_pair, ["add x16, x0, #0x1, lsl #12", "stp x0, x0, [x16]"]),
        (Target::X86_64, sum, ["mov rax, [rdi+8]", "add rax, rdi"]),
    ] {
        let mut options = target.optimized();
        (options.start, options.emit) = (Some(Start::After(Pass::Allocate)), Emit::Listing);
        let listing = compile(&format!("function @f allocated {{\nbb.0():\n{code}\nRETURN\n}}"), &options);
        let listing = String::from_utf8(listing).unwrap();
        assert!(expected.iter().all(|line| listing.contains(line)), "{listing}");
    }
}

#[test]
fn the_passes_must_suit_the_input() {
    let (ir, mir) = ("define void @f() { ret void }", "function @f {\nbb.0():\nRETURN\n}");
    for (input, start, stop) in [
        (mir, None, None),
        (mir, Some(Start::Before(Pass::Select)), None),
        (mir, Some(Start::After(Pass::Select)), Some(Stop::Before(Pass::Select))),
        (ir, Some(Start::Before(Pass::Allocate)), None),
    ] {
        let mut options = Target::X86_64.optimized();
        (options.start, options.stop) = (start, stop);
        assert_eq!(limpid::compile(input.as_bytes(), &options).unwrap_err().kind(), ErrorKind::Options);
    }
}

/// Deletes, repeats or replaces one line or word of one function.
fn damage(mir: &str, random: &mut fastrand::Rng) -> String {
    let (code, module) = mir.split_once("---\n").unwrap();
    let separators: &[char] = if random.u32(..4) == 0 { &['\n'] } else { &['\n', ' ', '.', ':', '(', ')', ','] };
    let mut parts: Vec<&str> = code.split_inclusive(separators).collect();
    let [index, other] = [(); 2].map(|()| random.usize(..parts.len()));
    // A part that ends alike is more often of the same kind, and so gets past the parser.
    let ending = |part: &str| (part.chars().next().map(char::is_numeric), part.chars().last());
    let like = parts[other..].iter().copied().find(|part| ending(part) == ending(parts[index]));
    match random.u32(..6) {
        0 => _ = parts.remove(index),
        1 => parts.insert(index, parts[other]),
        _ => parts[index] = like.unwrap_or("0"),
    }
    format!("{}---\n{module}", parts.concat())
}

/// Returns how many of the damaged copies were refused, and how many of those by a pass and not by a check.
fn assert_damage_is_located(ir: &[u8], options: &Options, rounds: u64) -> (u64, u64) {
    let (mut refused, mut late) = (0, 0);
    for pass in [Pass::InstrRef, Pass::Allocate, Pass::LayOutBlocks] {
        let (mir, mut options) = (print(ir, options, pass), options.clone());
        options.start = Some(Start::After(pass));
        for seed in 0..rounds {
            let damaged = damage(&mir, &mut fastrand::Rng::with_seed(seed));
            let Err(error) = limpid::compile(damaged.as_bytes(), &options) else { continue };
            let changed = damaged.lines().zip(mir.lines()).find(|(new, old)| new != old);
            let is_located = error.position().is_some() || error.kind() == ErrorKind::Options;
            assert!(is_located && error.kind() != ErrorKind::Internal, "{pass:?}, seed {seed}: {error}\n{changed:?}");
            refused += 1;
            if error.message().contains("breaks an assumption") {
                println!("{pass:?}, seed {seed}: {error}\n  {changed:?}");
                late += 1;
            }
        }
    }
    (refused, late)
}

#[test]
fn damaged_mir_compiles_or_is_refused_with_a_position() {
    let rounds = std::env::var("LIMPID_SEEDS").map_or(40, |count| count.parse().unwrap());
    for target in TARGETS {
        let options = target.options(OptimizationLevel::Full);
        let (refused, late) = assert_damage_is_located(example().as_bytes(), &options, rounds);
        println!("{target:?}: {refused} of {} refused, {late} late", 3 * rounds);
        assert!(refused > rounds && late * 20 <= refused, "{target:?}: {refused} refused, {late} late");
    }
}
