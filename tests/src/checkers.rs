//! The machine verifier and the allocation checker accept a right function, and reject each mistake made in it.

use limpid_machine::text::parse_function;
use limpid_machine::{Fault, MachineFunction, verify};

use crate::support::Target;

const SELECTED: &str = "
function @f {
bb.0(): -> bb.1(1), bb.2(1)
  %0:g64:$rdi, %1:g64:$rsi = ARRIVE
  CMP.8 %0, any %1
  JCC condition(4)
bb.1(): -> bb.3(1)
  tied %2:g64 = SUB.8 %0, any %1
  JUMP %2
bb.2(): -> bb.3(1)
  JUMP %1
bb.3(%3:g64):
  RETURN %3:$rax
}";

/// `%0` crosses the call in a slot, and `%1` in a preserved register.
const ALLOCATED: &str = "
function @f allocated {
  frame.0 spill size 8 align 8 offset 0
bb.0(): -> bb.1(1), bb.2(1)
  %0:g64:$rdi, %1:g64:$rsi = ARRIVE
  %0:g64:frame.0 = COPY.8 any %0:$rdi
  %1:g64:$rbx = COPY.8 any %1:$rsi
  CMP.8 %0:$rdi, any %1:$rsi
  JCC condition(4)
bb.1(): -> bb.3(1)
  %2:g64:$rax = CALL symbol(@f), 0, %0:$rdi, %1:$rsi, clobbers(general 0xfc7), clobbers(vector 0xffff)
  %2:g64:$rcx = COPY.8 any %2:$rax
  JUMP %2:$rcx
bb.2(): -> bb.3(1)
  %4:g64:$rcx = MOV_IMMEDIATE.8 1, 0
  JUMP %4:$rcx
bb.3(%3:g64:$rcx):
  %0:g64:$rax = COPY.8 any %0:frame.0
  tied %5:g64:$rax = SHL.8 %0:$rax, %3:$rcx
  tied %6:g64:$rax = SUB.8 %5:$rax, any %1:$rbx
  RETURN %6:$rax
}";

fn parse(text: &str) -> MachineFunction {
    let module = Target::X86_64.module("declare i64 @f(i64, i64)");
    parse_function(text, &module, Target::X86_64.description()).unwrap_or_else(|error| panic!("{error:?} in {text}"))
}

/// Each mistake is some text, its replacement, and a part of the complaint.
fn assert_rejects(checker: fn(&MachineFunction) -> Result<(), Fault>, text: &str, mistakes: &[(&str, &str, &str)]) {
    assert_eq!(checker(&parse(text)), Ok(()));
    for (right, wrong, expected) in mistakes {
        assert_eq!(text.matches(right).count(), 1, "{right}");
        let complaint = checker(&parse(&text.replace(right, wrong))).expect_err(expected).to_string();
        assert!(complaint.contains(expected), "`{wrong}` for `{right}` gives: {complaint}");
    }
}

#[test]
fn the_verifier_rejects_broken_ssa() {
    let mistakes = [
        ("JUMP %1", "JUMP %2", "bb.2: %2 is used where it is not defined"),
        ("RETURN %3", "RETURN %9", "bb.3: %9 is used where it is not defined"),
        ("JUMP %1", "%1:g64 = ZERO.8\nJUMP %1", "bb.2: %1 is defined twice"),
        ("JUMP %1", "JUMP", "bb.2: the arguments do not match"),
        ("JUMP %1", "", "bb.2: a block needs exactly one terminator"),
        ("CMP.8", "RETURN\nCMP.8", "bb.0: a block needs exactly one terminator"),
        ("-> bb.1(1), bb.2(1)", "-> bb.1(1)", "bb.0: the terminator has the wrong number of successors"),
        ("-> bb.1(1), bb.2(1)", "-> bb.1(1), bb.1(1)", "bb.0: an edge has no block of its own"),
        ("tied %2:g64 = SUB.8", "SUB.8 %0,", "bb.1: an operand does not have the role"),
        ("%3:$rax", "%3:$xmm0", "bb.3: a value is in a register of the wrong bank"),
    ];
    assert_rejects(verify, SELECTED, &mistakes);
}

#[test]
fn the_verifier_rejects_broken_constraints() {
    let mistakes = [
        ("RETURN %6:$rax", "RETURN %6", "bb.3: an operand has no register"),
        ("%6:g64:$rax", "%6:g64:$rdx", "bb.3: tied operands are in different registers"),
        ("%3:$rcx", "%3:$rdx", "bb.3: an operand is not in its fixed register"),
        ("%1:g64:$rsi", "%1:g64:$rdi", "bb.0: a definition shares its register"),
        ("any %1:$rbx", "memory %1:$rbx", "bb.3: an operand that must be in memory is in a register"),
    ];
    assert_rejects(verify, ALLOCATED, &mistakes);
}

#[test]
fn the_allocation_checker_rejects_values_that_are_not_in_their_place() {
    let mistakes = [
        // The wrong register.
        ("CMP.8 %0:$rdi", "CMP.8 %0:$rsi", "should hold %0"),
        // A register that the call clobbers on one of two paths.
        ("any %1:$rbx", "any %1:$rsi", "should hold %1"),
        // A register that is overwritten on one of two paths.
        ("JUMP %4", "%7:g64:$rbx = ZERO.8\nJUMP %4", "should hold %1"),
        // No spill, no reload, and a slot that another value takes.
        ("%0:g64:frame.0 = COPY.8 any %0:$rdi", "", "should hold %0"),
        ("%0:g64:$rax = COPY.8 any %0:frame.0", "", "should hold %0"),
        ("JUMP %4", "%4:g64:frame.0 = COPY.8 any %4:$rcx\nJUMP %4", "should hold %0"),
        // A copy from the wrong place.
        ("COPY.8 any %2:$rax", "COPY.8 any %2:$rbx", "should hold %2"),
        ("JUMP %2:$rcx", "JUMP %2:$rax", "an argument is not in its parameter's place"),
    ];
    assert_rejects(limpid_regalloc::check, ALLOCATED, &mistakes);
}
