//! MIR as text: what the passes print, and that the parser reads it back.

use limpid::{Options, Pass, Stop};
use limpid_ir::Id;
use limpid_machine::debug::{VariableAddress, VariableDbgInfo};
use limpid_machine::text::{display_function, parse_function};
use limpid_machine::{MCRegister, verify};

use crate::support::{TARGETS, Target, case, compile, configurations, modules, read};

const SELECTED: Stop = Stop::Before(Pass::FinalizeSelection);

/// The text of each function.
fn functions(ir: &str, mut options: Options, stop: Stop) -> Vec<String> {
    options.stop = Some(stop);
    let text = String::from_utf8(compile(ir, &options)).unwrap();
    text.split_terminator("\n\n").map(|function| format!("{function}\n")).collect()
}

fn function(ir: &str, target: Target, stop: Stop, name: &str) -> String {
    let header = format!("function @{name} ");
    functions(ir, target.optimized(), stop).into_iter().find(|text| text.starts_with(&header)).unwrap()
}

#[test]
fn a_copy_of_the_zero_register_gets_a_dbg_phi() {
    let ir = case("const-zero");
    let selected = |name| function(&ir, Target::AArch64, SELECTED, name);
    for (name, register) in [
        ("wide_in_entry", "$xzr"),
        ("narrow_in_entry", "$wzr"),
        ("wide_in_later_block", "$xzr"),
        ("narrow_in_later_block", "$wzr"),
    ] {
        let text = selected(name);
        let (_, rest) = text.split_once(&format!("DBG_PHI {register}, ")).unwrap_or_else(|| panic!("{text}"));
        let (number, rest) = rest.split_once('\n').unwrap();
        let reference = format!("(dbg-instr-ref({number}))");
        assert!(rest.lines().any(|line| line.contains("DBG_INSTR_REF") && line.ends_with(&reference)), "{text}");
    }
    insta::assert_snapshot!(selected("wide_in_entry") + &selected("narrow_in_later_block"));
}

#[test]
fn both_kinds_of_variable_address_are_printed() {
    insta::assert_snapshot!(function(&case("entry-value-declare"), Target::X86_64, SELECTED, "funclet"));
}

#[test]
fn allocation_keeps_the_names_of_values() {
    insta::assert_snapshot!(function(&case("fragments"), Target::X86_64, Stop::After(Pass::Allocate), "wide128"));
}

#[test]
fn printed_mir_parses_to_the_same_and_passes_the_checkers() {
    let programs = ["programs/odd_vectors.ll", "programs/rare_instructions.ll"].map(|name| (name, read(name)));
    for (name, ir) in modules().chain(programs) {
        for (target, level) in configurations() {
            let module = target.module(&ir);
            for stop in [SELECTED, Stop::Before(Pass::Allocate), Stop::After(Pass::Allocate)] {
                let texts = functions(&ir, target.options(level), stop);
                assert_eq!(texts.len(), ir.lines().filter(|line| line.starts_with("define ")).count());
                for text in texts {
                    let context = format!("{name}, {target:?}, {level:?}, {stop:?}:\n{text}");
                    let parsed = parse_function(&text, &module, target.description())
                        .unwrap_or_else(|error| panic!("{error:?} in {context}"));
                    let printed = display_function(&module, &parsed).to_string();
                    assert!(printed == text, "{context}\nbecomes\n{printed}");
                    assert_eq!(parsed.is_allocated, stop == Stop::After(Pass::Allocate), "{context}");
                    assert_eq!(verify(&parsed), Ok(()), "{context}");
                    if parsed.is_allocated {
                        assert_eq!(limpid_regalloc::check(&parsed), Ok(()), "{context}");
                    }
                }
            }
        }
    }
}

#[test]
fn variable_addresses_can_be_walked_whole_or_by_kind() {
    let ir = case("entry-value-declare");
    for (target, context) in TARGETS.into_iter().zip([14, 22].map(MCRegister::general)) {
        for stop in [SELECTED, Stop::After(Pass::InsertFrame)] {
            let text = function(&ir, target, stop, "funclet");
            let parsed = parse_function(&text, &target.module(&ir), target.description()).unwrap();
            let debug = &parsed.debug;
            let identify = |info: &VariableDbgInfo| {
                (debug.variables[info.variable].node.index(), info.fragment.map(|fragment| fragment.offset))
            };

            let mut whole: Vec<_> = debug.variable_info.iter().map(identify).collect();
            whole.sort();
            assert_eq!(whole, [(11, None), (12, Some(0)), (12, Some(64)), (13, None)]);

            let entry_values: Vec<_> =
                debug.entry_value_variables().map(|(register, info)| (register, identify(info))).collect();
            assert_eq!(entry_values, [(context, (11, None)), (context, (12, Some(0))), (context, (12, Some(64)))]);

            let [(slot, local)] = debug.stack_slot_variables().collect::<Vec<_>>()[..] else { panic!("{text}") };
            assert_eq!((identify(local), local.address), ((13, None), VariableAddress::StackSlot(slot)));
            assert_eq!(parsed.frame.objects[slot].size, 8);
        }
    }
}

#[test]
fn bad_mir_is_an_error_at_its_position() {
    let target = Target::X86_64;
    let module = target.module(&case("entry-value-declare"));
    // `^` marks the position.
    for (body, expected) in [
        ("^RETURN", "a block"),
        ("bb.0():\n^FLY 1", "an opcode"),
        ("bb.0():\n%0:g64:^$x0 = ARRIVE", "a register"),
        ("bb.0():\nCALL symbol(^@absent), 0", "a global of the module"),
        ("bb.0():\nRETURN ^what", "an operand"),
        ("bb.0():\nRETURN %^99999999", "an index"),
        ("bb.0():\nRETURN !dbg ^!11", "the number of a DILocation"),
        ("bb.0():\nDBG_PHI $rax, 0 ^1", "the end of the line"),
        ("bb.0():\nDBG_INSTR_REF !11, (const.1 ^rotate)", "a step of an expression"),
        ("bb.0(): -> bb.1(^often)", "a number"),
        ("frame.^1 local size 8 align 8 offset 0", "the next frame object's number"),
        ("variable !13 stack-slot ^frame.0 ()", "a frame object"),
        ("variable !13 ^heap ()", "'stack-slot'"),
        ("variable !11 entry-value ^$x22 ()", "a register"),
        ("variable ^!14 entry-value $r14 ()", "the number of a DILocalVariable"),
    ] {
        let marked = format!("function @funclet {{\n{body}\n}}\n");
        let error = parse_function(&marked.replace('^', ""), &module, target.description()).expect_err(body);
        assert_eq!(error.message(), format!("expected {expected}"), "{body}");
        assert_eq!(error.offset().map(|offset| offset.0 as usize), marked.find('^'), "{body}");
    }
}
