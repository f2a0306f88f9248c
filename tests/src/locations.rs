//! The locations that the objects of the cases give their variables.

use limpid::Options;

use crate::dwarf::DebugInfo;
use crate::support::{TARGETS, Target, case, compile, configurations, example, read};

fn debug_info(name: &str, options: &Options) -> DebugInfo {
    DebugInfo::read(&compile(&case(name), options))
}

/// The entry value of r14 or x22.
fn context(target: Target) -> &'static str {
    match target {
        Target::X86_64 => "entry_value(reg14)",
        Target::AArch64 => "entry_value(reg22)",
    }
}

/// The offset from the frame base of a variable that is only ever in one slot.
#[track_caller]
fn slot(info: &DebugInfo, function: &str, name: &str) -> i64 {
    let mut expressions = info.expressions(function, name);
    expressions.dedup();
    match expressions[..] {
        [only] if let Some(Ok(offset)) = only.strip_prefix("fbreg ").map(str::parse) => offset,
        _ => panic!("`{name}` is not in one slot:\n{info}"),
    }
}

/// To a debugger, AArch64's register 31 is the stack pointer.
#[test]
fn a_copy_of_the_zero_register_is_the_constant_zero() {
    for (target, level) in configurations() {
        let info = debug_info("const-zero", &target.options(level));
        for function in ["wide_in_entry", "narrow_in_entry", "wide_in_later_block", "narrow_in_later_block"] {
            for expression in info.expressions(function, "zero") {
                assert_eq!(expression, "const 0, stack_value", "{function}, {target:?}, {level:?}");
            }
        }
    }
}

#[test]
fn variables_in_an_async_context_are_found_from_its_entry_value() {
    for (target, level) in configurations() {
        let (info, context) = (debug_info("entry-value-declare", &target.options(level)), context(target));
        let whole = format!("{context}, plus_uconst 24");
        let halves = format!("{context}, plus_uconst 40, piece 8, {context}, plus_uconst 8, piece 8");
        assert!(info.expressions("funclet", "whole").contains(&&*whole), "{target:?}, {level:?}:\n{info}");
        assert!(info.expressions("funclet", "halves").contains(&&*halves), "{target:?}, {level:?}:\n{info}");
        assert!(slot(&info, "funclet", "local") < 0, "{target:?}, {level:?}:\n{info}");
    }
}

#[test]
fn variables_follow_shared_slots_and_elided_copies() {
    for target in TARGETS {
        let info = debug_info("stack-sharing", &target.optimized());
        assert_eq!(slot(&info, "share", "early"), slot(&info, "share", "late"), "{target:?}");
        // The frame base is the call frame address. Six integers go in registers on x86-64, and eight on AArch64.
        let incoming = if target == Target::X86_64 { 24 } else { 8 };
        assert_eq!(slot(&info, "elide", "tenth"), incoming, "{target:?}");
        let kept = format!("{}, plus_uconst 16", context(target));
        for function in ["share", "elide"] {
            assert!(info.expressions(function, "kept").contains(&&*kept), "{target:?}:\n{info}");
        }
    }
}

#[test]
fn the_module_chooses_the_dwarf_version() {
    for (target, level) in configurations() {
        let legacy = debug_info("legacy", &target.options(level));
        assert_eq!(legacy.version, 4);
        assert!(slot(&legacy, "main", "box") < 0);
        assert_eq!(DebugInfo::read(&compile(&example(), &target.options(level))).version, 5);
    }
}

#[test]
fn wide_values_become_pieces() {
    insta::assert_snapshot!(debug_info("fragments", &Target::X86_64.optimized()));
}

#[test]
fn entry_values_stand_beside_a_stack_slot() {
    insta::assert_snapshot!(debug_info("entry-value-declare", &Target::AArch64.optimized()));
}

#[test]
fn a_record_before_a_loop_does_not_follow_the_loops_value() {
    for (target, fixture) in
        TARGETS.into_iter().flat_map(|target| ["premature", "irreducible"].map(|name| (target, name)))
    {
        let mut options = target.optimized();
        options.emit = limpid::Emit::Listing;
        let listing = String::from_utf8(compile(&read(&format!("fixtures/{fixture}.ll")), &options)).unwrap();
        assert!(listing.contains("; current is ") && !listing.contains("; first is "), "{listing}");
    }
}

#[test]
fn a_value_that_is_named_too_early_is_not_computed_ahead() {
    for target in TARGETS {
        let info = DebugInfo::read(&compile(&read("fixtures/early.ll"), &target.optimized()));
        let expressions = info.expressions("early", "sum");
        assert!(!expressions.is_empty() && expressions.iter().all(|each| each.starts_with("reg")), "{info}");
    }
}

#[test]
fn values_in_no_place_are_known_from_branches_and_memory() {
    insta::assert_snapshot!(DebugInfo::read(&compile(&read("fixtures/facts.ll"), &Target::X86_64.optimized())));
}

/// The gaps of a variable of the only function, and that function's listing.
fn gaps_and_listing(ir: &str, mut options: Options, name: &str) -> (Vec<std::ops::Range<u32>>, String) {
    (options.emit, options.locations) = (limpid::Emit::Listing, true);
    let output = limpid::compile(ir.as_bytes(), &options).unwrap();
    let variables = &output.locations.as_ref().unwrap().functions[0].variables;
    let gaps = variables.iter().find(|variable| variable.name == name).unwrap().gaps();
    (gaps, String::from_utf8(output.bytes).unwrap())
}

#[test]
fn a_value_that_an_outer_loop_merges_survives_an_inner_one() {
    for target in TARGETS {
        let (gaps, listing) = gaps_and_listing(&read("fixtures/nested.ll"), target.optimized(), "count");
        let (start, end) = (address_of(&listing, "cmp"), address_of(&listing, "probe"));
        assert!(gaps.iter().all(|gap| gap.end <= start || end < gap.start), "{gaps:?}\n{listing}");
    }
}

#[test]
fn what_a_loop_leaves_behind_is_kept_by_stores_after_it() {
    for (target, name) in TARGETS.into_iter().flat_map(|target| [(target, "last"), (target, "best")]) {
        for keep_variables in [false, true] {
            let mut options = target.optimized();
            options.keep_variables = keep_variables;
            let (gaps, listing) = gaps_and_listing(&read("fixtures/nested.ll"), options, name);
            let after_call = address_of(&listing, "probe") + 5;
            assert_eq!(gaps.iter().any(|gap| gap.contains(&after_call)), !keep_variables, "{name}\n{listing}");
            let lines: Vec<&str> = listing.lines().collect();
            let first = lines.iter().position(|line| line.contains("*8]") || line.contains("lsl #3]")).unwrap();
            let last = lines.iter().rposition(|line| line.contains("cmp")).unwrap();
            assert!(!lines[first..last].iter().any(|line| line.contains("[rsp") || line.contains("[sp")), "{listing}");
        }
    }
}

#[test]
fn a_sunk_value_is_shown_only_for_a_variable_with_one_record() {
    for (target, name) in TARGETS.into_iter().flat_map(|target| [(target, "once"), (target, "twice")]) {
        let (gaps, listing) = gaps_and_listing(&read("fixtures/sunk.ll"), target.optimized(), name);
        let is_missing = |address: u32| gaps.iter().any(|gap| gap.contains(&address));
        assert!(is_missing(0), "{name}: {gaps:?}\n{listing}");
        assert_eq!(is_missing(address_of(&listing, "probe")), name == "twice", "{name}: {gaps:?}\n{listing}");
    }
}

#[test]
fn a_value_that_is_sunk_into_a_loop_is_not_shown() {
    let ir = read("fixtures/sunk.ll").replace("  br label %done", "  br label %later");
    for target in TARGETS {
        let (gaps, listing) = gaps_and_listing(&ir, target.optimized(), "once");
        assert!(gaps.iter().any(|gap| gap.contains(&address_of(&listing, "probe"))), "{gaps:?}\n{listing}");
    }
}

#[test]
fn a_record_that_is_sunk_past_an_assignment_is_not_believed() {
    let variables = [("restated", true), ("poisoned", true), ("argument", true), ("kept", false), ("last", false)];
    for (target, (name, is_stale)) in TARGETS.into_iter().flat_map(|target| variables.map(|each| (target, each))) {
        let (gaps, listing) = gaps_and_listing(&read("fixtures/overtaken.ll"), target.optimized(), name);
        let is_missing = gaps.iter().any(|gap| gap.contains(&address_of(&listing, "probe")));
        assert_eq!(is_missing, is_stale, "{name}: {gaps:?}\n{listing}");
    }
}

#[test]
fn records_are_followed_through_blocks_that_were_written_out_of_order() {
    for target in TARGETS {
        let (gaps, listing) = gaps_and_listing(&read("fixtures/resumed.ll"), target.optimized(), "last");
        assert!(gaps.iter().all(|gap| !gap.contains(&address_of(&listing, "ret"))), "{gaps:?}\n{listing}");
    }
}

#[test]
fn an_expression_that_may_have_lost_bits_is_not_believed() {
    let expressions = [
        ("DW_OP_lit0, DW_OP_or,", true),
        ("DW_OP_constu, 0, DW_OP_xor,", true),
        ("", true),
        ("DW_OP_lit1, DW_OP_or,", false),
    ];
    for (target, (steps, is_suspect)) in TARGETS.into_iter().flat_map(|target| expressions.map(|each| (target, each))) {
        let ir = read("fixtures/divided.ll").replace("Expression()", &format!("Expression({steps} DW_OP_stack_value)"));
        let (gaps, listing) = gaps_and_listing(&ir, target.optimized(), "word");
        let is_missing = gaps.iter().any(|gap| gap.contains(&address_of(&listing, "mul")));
        assert_eq!(is_missing, is_suspect, "{steps}: {gaps:?}\n{listing}");
    }
}

#[test]
fn only_a_store_ends_what_is_known_from_memory() {
    for target in TARGETS {
        let (gaps, listing) = gaps_and_listing(&read("fixtures/divided.ll"), target.optimized(), "word");
        let is_missing = |word| gaps.iter().any(|gap| gap.contains(&address_of(&listing, word)));
        assert!(!is_missing("mul") && is_missing("ret"), "{gaps:?}\n{listing}");
    }
}

/// Of the first instruction in a listing that mentions `word`.
fn address_of(listing: &str, word: &str) -> u32 {
    let (address, _) =
        listing.lines().filter(|line| line.contains(word)).find_map(|line| line.split_once(':')).unwrap();
    u32::from_str_radix(address.trim(), 16).unwrap()
}
