//! MIR as text: what the passes print.

use limpid::{Options, Pass, Stop};
use limpid_ir::Id;
use limpid_machine::MCRegister;
use limpid_machine::debug::{VariableAddress, VariableDbgInfo};
use limpid_machine::text::parse_function;

use crate::support::{TARGETS, Target, case, compile};

const SELECTED: Stop = Stop::Before(Pass::FinalizeSelection);

/// The text of each function.
fn functions(ir: &str, mut options: Options, stop: Stop) -> Vec<String> {
    options.stop = Some(stop);
    let text = String::from_utf8(compile(ir, &options)).unwrap();
    text.split("---\n").next().unwrap().split_terminator("\n\n").map(|function| format!("{function}\n")).collect()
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
