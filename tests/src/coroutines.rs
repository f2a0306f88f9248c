//! What `coro-split` writes, and how the variables of its funclets reach MIR and DWARF.

use limpid::{Emit, EntryValues, Options, Pass};

use crate::dwarf::DebugInfo;
use crate::support::{TARGETS, Target, case, compile, configurations, definition, ir_after, read};

const RESUME_FUNCLETS: [&str; 2] = ["work.resume.0", "work.resume.1"];
const ENTRY_VALUE: &str = "DW_OP_LLVM_entry_value";

fn split(ir: &str, triple: &str) -> String {
    ir_after(Pass::SplitCoroutines, ir, triple)
}

fn records(function: &str) -> Vec<&str> {
    let records: Vec<&str> = function.lines().filter(|line| line.contains("#dbg_")).collect();
    assert!(!records.is_empty(), "{function}");
    records
}

/// `%biased` is recomputed from the parameter, so the frame holds only that, `%total` and `%scaled`.
#[test]
fn the_async_case_is_split() {
    let module = split(&case("async-coro"), "x86_64-linux-gnu");
    let funclets = ["work"].iter().chain(&RESUME_FUNCLETS).map(|name| definition(&module, name));
    let descriptor = module.lines().filter(|line| line.starts_with("@work_descriptor"));
    insta::assert_snapshot!(descriptor.chain(funclets).collect::<Vec<_>>().join("\n\n"));
}

#[test]
fn only_resume_funclets_use_entry_values() {
    for triple in ["x86_64", "arm64-", "aarch64-linux-gnu", "arm64-apple-macosx"] {
        let module = split(&case("async-coro"), triple);
        assert!(records(definition(&module, "work")).iter().all(|record| !record.contains(ENTRY_VALUE)), "{module}");
        for funclet in RESUME_FUNCLETS {
            assert!(
                records(definition(&module, funclet)).iter().all(|record| record.contains(ENTRY_VALUE)),
                "{module}"
            );
        }
    }
}

#[test]
fn a_target_without_a_context_register_keeps_the_argument_in_a_slot() {
    for triple in ["i386-", "armv7-", "i386-linux-gnu", "armv7-linux-gnueabihf"] {
        let module = split(&case("async-coro"), triple);
        assert!(!module.contains(ENTRY_VALUE), "{module}");
        // The first funclet is given its callee's context, which starts with a pointer to its own.
        for (name, path) in [("work", ""), (RESUME_FUNCLETS[0], "DW_OP_deref, "), (RESUME_FUNCLETS[1], "")] {
            let funclet = definition(&module, name);
            let slot = funclet.lines().find_map(|line| line.split_once(" = alloca ptr")).expect(funclet).0.trim();
            assert!(funclet.contains(&format!("store ptr %v0, ptr {slot},")), "{funclet}");
            let total = records(funclet)[0];
            assert!(total.contains(&format!("#dbg_declare(ptr {slot},")), "{funclet}");
            assert!(total.contains(&format!("(DW_OP_deref, {path}DW_OP_plus_uconst, 16)")), "{funclet}");
        }
    }
}

#[test]
fn an_entry_value_ends_where_the_callees_context_is_released() {
    let mut options = Target::X86_64.optimized();
    options.stop = Some(limpid::Stop::After(Pass::SplitCoroutines));
    for entry_values in [EntryValues::Auto, EntryValues::Always] {
        options.entry_values = entry_values;
        let module = String::from_utf8(compile(&read("coroutines/awaits.ll"), &options)).unwrap();
        let (before, after) = definition(&module, "outer.resume.0").split_once("call void @free").unwrap();
        assert!(records(before)[0].contains(ENTRY_VALUE), "{before}");
        assert_eq!(records(before).last().unwrap().contains(ENTRY_VALUE), entry_values == EntryValues::Always);
        assert_eq!(after.contains(ENTRY_VALUE), entry_values == EntryValues::Always, "{after}");
    }
}

#[test]
fn a_frame_object_in_a_list_of_operands_is_found_from_the_frame() {
    let sum = "DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value";
    let list =
        format!("!DIArgList(ptr %total, i64 %got1), !13, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_deref, {sum}), !28");
    let ir = case("async-coro").replace("i64 %scaled, !12, !DIExpression(), !28", &list);
    let module = split(&ir, "x86_64");
    let moved = format!("(DW_OP_LLVM_arg, 0, DW_OP_plus_uconst, 16, DW_OP_deref, {sum})");
    let is_moved = |record: &&str| record.contains("!DIArgList(ptr %v0, i64 ") && record.contains(&moved);
    assert!(records(definition(&module, RESUME_FUNCLETS[1])).iter().any(is_moved), "{module}");
}

#[test]
fn a_declared_variable_reaches_mir_as_an_entry_value() {
    for (target, register) in TARGETS.into_iter().zip(["r14", "x22"]) {
        let mut options = target.optimized();
        options.emit = Emit::Mir;
        let mir = String::from_utf8(compile(&case("async-coro"), &options)).unwrap();
        let homes = mir.lines().filter(|line| line.contains("entry") && line.contains(&format!("${register}")));
        assert_eq!(homes.count(), RESUME_FUNCLETS.len(), "{mir}");
    }
}

/// Each funclet's locations for a variable.
fn expressions(options: &Options, variable: &str) -> Vec<Vec<String>> {
    let info = DebugInfo::read(&compile(&case("async-coro"), options));
    let instances = info.variables.into_iter().filter(|found| found.name == variable);
    instances.map(|found| found.locations.into_iter().map(|location| location.expression).collect()).collect()
}

#[test]
fn the_context_is_in_its_register_then_in_the_frame_and_then_an_entry_value() {
    for (target, level) in configurations() {
        let number = if target == Target::X86_64 { 14 } else { 22 };
        let [ramp, _, last] = &expressions(&target.options(level), "total")[..] else { panic!("three funclets") };
        assert!(ramp.iter().all(|expression| !expression.contains("entry_value")), "{ramp:?}");
        let [register, slot, entry] = &last[..] else { panic!("{target:?}, {level:?}: {last:?}") };
        assert_eq!(*register, format!("breg{number} 16"));
        assert!(slot.starts_with("fbreg -") && slot.ends_with(", deref 8, plus_uconst 16"), "{slot}");
        assert_eq!(*entry, format!("entry_value(reg{number}), plus_uconst 16"));
    }
}

#[test]
fn entry_values_can_be_asked_for_throughout() {
    for (target, level) in configurations() {
        let mut options = target.options(level);
        options.entry_values = EntryValues::Always;
        let context = format!("entry_value(reg{})", if target == Target::X86_64 { 14 } else { 22 });
        for (variable, offset) in [("total", 16), ("scaled", 32)] {
            let funclets = expressions(&options, variable);
            assert!(funclets[0].iter().all(|expression| !expression.contains("entry_value")), "{funclets:?}");
            assert_eq!(funclets[1], [format!("{context}, deref 8, plus_uconst {offset}")]);
            assert_eq!(funclets[2], [format!("{context}, plus_uconst {offset}")]);
        }
    }
}

#[test]
fn apples_targets_use_entry_values_throughout_and_note_the_context_in_the_frame_record() {
    let mut options = Target::AArch64.optimized();
    options.target = Some("arm64-apple-macosx".parse().unwrap());
    options.stop = Some(limpid::Stop::After(Pass::Legalize));
    let module = String::from_utf8(compile(&read("coroutines/awaits.ll"), &options)).unwrap();
    let funclet = definition(&module, "outer.resume.0");
    assert!(funclet.contains("@llvm.frameaddress") && funclet.contains("i64 -8"), "{funclet}");
    assert!(records(funclet).last().unwrap().contains(ENTRY_VALUE), "{funclet}");
}

/// A coroutine of the switch form in which each of `count` values lives across all later suspends.
fn long_coroutine(count: usize) -> String {
    let mut ir = "declare i64 @input()\ndeclare void @sink(i64)\n\
        declare token @llvm.coro.id(i32, ptr, ptr, ptr)\ndeclare ptr @llvm.coro.begin(token, ptr)\n\
        declare i8 @llvm.coro.suspend(token, i1)\ndeclare void @llvm.coro.end(ptr, i1, token)\n\
        define ptr @f(ptr %memory) presplitcoroutine {\n\
        %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)\n\
        %frame = call ptr @llvm.coro.begin(token %id, ptr %memory)\n"
        .to_owned();
    for index in 0..count {
        ir += &format!(
            "%value{index} = call i64 @input()\n%outcome{index} = call i8 @llvm.coro.suspend(token none, i1 false)\n\
             switch i8 %outcome{index}, label %end [ i8 0, label %resumed{index} ]\nresumed{index}:\n"
        );
    }
    ir.extend((0..count).map(|index| format!("call void @sink(i64 %value{index})\n")));
    ir + "br label %end\nend:\ncall void @llvm.coro.end(ptr %frame, i1 false, token none)\nret ptr %frame\n}"
}

#[test]
fn the_funclets_grow_in_step_with_suspends_and_values() {
    let [short, long] = [30, 300].map(|count| split(&long_coroutine(count), "x86_64").lines().count());
    assert!(long <= 10 * short, "{short} lines, and then {long}");
}

/// `long_coroutine(1)`, with code before and after its suspend.
fn around_a_suspend(declarations: &str, before: &str, after: &str) -> String {
    let ir = long_coroutine(1).replace("%value0 = call i64 @input()", before);
    split(&format!("{declarations}\n{}", ir.replace("call void @sink(i64 %value0)", after)), "x86_64")
}

#[test]
fn the_lifetime_of_a_part_says_nothing_about_its_object() {
    let before = "%pair = alloca [2 x i64]\n%second = getelementptr i64, ptr %pair, i64 1\nstore i64 5, ptr %pair\n\
        call void @llvm.lifetime.start.p0(i64 8, ptr %second)\ncall void @llvm.lifetime.end.p0(i64 8, ptr %second)";
    let module = around_a_suspend("", before, "%kept = load i64, ptr %pair\ncall void @sink(i64 %kept)");
    assert!(!module.contains("alloca [2 x i64]"), "{module}");
}

#[test]
fn a_ramp_that_llvm_has_inlined_keeps_its_own_frame() {
    let before = "%inner.id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr @funclets)\n\
        %inner = call ptr @llvm.coro.begin(token %inner.id, ptr @storage)";
    let globals = "@funclets = external global i8\n@storage = external global i8";
    let module = around_a_suspend(globals, before, "store i8 1, ptr %inner");
    assert!(definition(&module, "f.resume").contains("@storage"), "{module}");
}

#[test]
fn a_suspend_may_stand_behind_an_edge_that_no_outcome_takes() {
    let usual = "label %end [ i8 0, label %resumed0 ]";
    for switch in [
        "label %end [ i8 3, label %resumed0 ]",
        "label %resumed0 [ i8 -1, label %end  i8 0, label %end  i8 1, label %end ]",
    ] {
        let ir = long_coroutine(2).replace(usual, switch);
        assert!(!definition(&split(&ir, "x86_64"), "f").contains("@sink"), "{switch}");
        configurations().for_each(|(target, level)| _ = compile(&ir, &target.options(level)));
    }
}

#[test]
fn what_cannot_be_split_is_refused_where_it_stands() {
    let plain = long_coroutine(1);
    let returned_continuation = "declare token @llvm.coro.id.retcon.once(i32, i32, ptr, ptr, ptr, ptr)\n\
        define void @f(ptr %p) presplitcoroutine {\n\
        %id = call token @llvm.coro.id.retcon.once(i32 8, i32 8, ptr %p, ptr @f, ptr @f, ptr @f)\nret void\n}";
    let variable_size = plain
        .replace("%outcome0 =", "%buffer = alloca i8, i64 %value0\n%outcome0 =")
        .replace("call void @sink(i64 %value0)", "store i8 0, ptr %buffer");
    for (ir, problem, culprit) in [
        (returned_continuation, "returned continuations", "%id = call"),
        (&variable_size, "variable size", "%buffer = alloca"),
        (&plain.replace("coro.id(i32 0", "coro.id(i32 3"), "alignment", "%id = call"),
    ] {
        let error = limpid::compile(ir.as_bytes(), &Target::X86_64.optimized()).unwrap_err();
        assert!(error.message().contains(problem), "{error}");
        let line = ir.lines().nth(error.position().expect("it has a place").line as usize - 1).unwrap();
        assert!(line.starts_with(culprit), "{error}");
    }
}

#[test]
fn a_target_without_an_emitter_gets_no_object() {
    for (name, triple) in [("async-coro", "armv7-linux-gnueabihf"), ("fat-pointer", "amdgcn-amd-amdhsa")] {
        let mut options = Options::default();
        options.target = Some(triple.parse().unwrap());
        let error = limpid::compile(case(name).as_bytes(), &options).unwrap_err();
        assert!(error.message().contains(&format!("cannot generate code for '{triple}'")), "{error}");
    }
}
