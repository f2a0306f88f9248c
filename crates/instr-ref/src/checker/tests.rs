//! Each test gives the checker a location that is right, and then the same with one fault.

use std::ops::Range;

use limpid_ir::expression::Fragment;
use limpid_ir::{Align, Architecture, Id, List, NodeId};
use limpid_machine::debug::Operator::{Add, Subtract};
use limpid_machine::debug::Step::{self, Apply, CallFrame, Constant, EntryValue, InMemory, Load, ZeroExtend};
use limpid_machine::passes::Addresses;
use limpid_machine::table::{DEF, USE};
use limpid_machine::{Description, MCRegister, OpcodeFlags, OpcodeInfo, RegisterSet, generic, text};

use super::check_locations;
use crate::{CallArgument, CallSite, Callee, FunctionDebug, LocatedVariable, LocationRange, Locations, Piece, Scope};

static TARGET: Description = Description {
    architecture: Architecture::X86_64,
    opcodes: &generic::followed_by::<{ generic::OPCODES.len() + 2 }>(&[
        OpcodeInfo { name: "COMPUTE", constraints: &[DEF, USE], flags: OpcodeFlags::empty() },
        OpcodeInfo { name: "BRANCH", constraints: &[], flags: OpcodeFlags::TERMINATOR.union(OpcodeFlags::CONDITIONAL) },
    ]),
    register_name: |register, _| format!("r{}", register.index()),
    dwarf_number: |register| register.index() as u16,
    return_address_column: 16,
    return_address_bytes: 8,
    allocatable: RegisterSet::EMPTY,
    half_preserved: RegisterSet::of(&[MCRegister::vector(8)]),
    stack_pointer: MCRegister::general(7),
    frame_pointer: MCRegister::general(6),
    has_zero_register: false,
    prologue_clobbers: RegisterSet::EMPTY,
    red_zone_bytes: 0,
    function_align: Align::BYTE,
    loop_align: Align::BYTE,
    instruction_align: Align::BYTE,
    syntax: &limpid_x86_64::X86_64,
};

/// The variable `!1` has sixteen bytes, so that any value fits.
const MODULE: &str = r#"
    target triple = "x86_64-linux-gnu"
    declare void @f()
    !0 = distinct !DISubprogram(name: "f")
    !1 = !DILocalVariable(name: "x", scope: !0, type: !2)
    !2 = !DIBasicType(name: "wide", size: 128, encoding: DW_ATE_unsigned)"#;

fn register(number: u8) -> Step {
    Step::Register(MCRegister::general(number))
}

/// Instruction `n` of `body` is at address `10n`.
fn check(body: &str, locate: impl FnOnce(&mut FunctionDebug) -> Locations) -> Result<(), String> {
    let (module, _) = limpid_reader::read_module(MODULE.as_bytes(), &Default::default()).unwrap();
    let function = text::parse_function(&format!("function @f allocated {{\n{body}\n}}"), &module, &TARGET).unwrap();
    let count = function.instructions.len() as u32;
    let instructions = (0..count).map(|index| 10 * index..10 * index + 10).collect();
    let mut output = FunctionDebug::default();
    let scope = output.scopes.push(Scope { node: NodeId::new(0), inlined_at: None, parent: None, ranges: List::EMPTY });
    let locations = locate(&mut output);
    output.variables.push(LocatedVariable { node: NodeId::new(1), scope, locations });
    check_locations(&module, &function, &Addresses { instructions, size: 10 * count, ..Addresses::default() }, &output)
}

fn piece(output: &mut FunctionDebug, fragment: Option<Fragment>, steps: &[Step]) -> List {
    let expression = List::append(&mut output.steps, steps.iter().copied());
    List::append(&mut output.pieces, [Piece { fragment, expression }])
}

fn claim_bits(body: &str, addresses: Range<u32>, fragment: Option<Fragment>, steps: &[Step]) -> Result<(), String> {
    check(body, |output| {
        let pieces = piece(output, fragment, steps);
        Locations::Ranges(List::append(&mut output.location_ranges, [LocationRange { addresses, pieces }]))
    })
}

fn claim(body: &str, addresses: Range<u32>, steps: &[Step]) -> Result<(), String> {
    claim_bits(body, addresses, None, steps)
}

/// Says that the call at address 20, or the tail call there, passes `steps` in `r0`.
fn claim_argument(body: &str, steps: &[Step]) -> Result<(), String> {
    check(body, |output| {
        let expression = List::append(&mut output.steps, steps.iter().copied());
        let argument = CallArgument { register: MCRegister::general(0), expression };
        let arguments = List::append(&mut output.call_arguments, [argument]);
        let is_tail = body.contains("TAIL_CALL");
        output.call_sites.push(CallSite { addresses: 20..30, is_tail, callee: Callee::Runtime, arguments });
        Locations::Ranges(List::EMPTY)
    })
}

#[track_caller]
fn rejects(result: Result<(), String>, address: u32, reason: &str) {
    let problem = result.unwrap_err();
    assert!(problem.contains(&format!("{address:#x}:")) && problem.contains(reason), "{problem}");
}

const WRONG: &str = "does not give";
const UNBOUND: &str = "has no binding";

#[test]
fn register_must_hold_the_value() {
    let body = "bb.0():
        %0:$r0 = COMPUTE
        DBG_INSTR_REF !1, (dbg-instr-ref(0))
        %0:$r1 = COPY.8 %0:$r0
        %1:$r0 = COMPUTE
        %0:$r2 = COPY.4 %0:$r1
        RETURN";
    claim(body, 10..30, &[register(0)]).unwrap();
    claim(body, 20..50, &[register(1)]).unwrap();
    rejects(claim(body, 10..40, &[register(0)]), 30, WRONG);
    rejects(claim(body, 10..50, &[register(1)]), 10, WRONG);
    rejects(claim(body, 40..50, &[register(2)]), 40, WRONG);
}

#[test]
fn range_must_lie_within_its_binding() {
    let body = "bb.0():
        %0:$r0 = COMPUTE
        %1:$r1 = COMPUTE
        DBG_INSTR_REF !1 fragment 0 64, (dbg-instr-ref(0))
        BARRIER
        DBG_INSTR_REF !1 fragment 32 64, ()
        RETURN";
    let low = Some(Fragment { offset: 0, size: 64 });
    claim_bits(body, 20..30, low, &[register(0)]).unwrap();
    rejects(claim_bits(body, 10..30, low, &[register(0)]), 10, UNBOUND);
    rejects(claim_bits(body, 20..40, low, &[register(0)]), 30, UNBOUND);
    rejects(claim_bits(body, 20..30, Some(Fragment { offset: 64, size: 64 }), &[register(0)]), 20, UNBOUND);
    rejects(claim(body, 20..30, &[register(0)]), 20, UNBOUND);
}

#[test]
fn call_clobbers_before_its_return_address() {
    let body = "bb.0():
        %0:$r0, %1:v128:$r40 = COMPUTE
        DBG_INSTR_REF !1, (dbg-instr-ref(0))
        CALL symbol(@f), 0, clobbers(general 0x1)
        DBG_INSTR_REF !1, (dbg-instr-ref(1))
        RETURN";
    let vector = [Step::Register(MCRegister::vector(8))];
    claim(body, 10..19, &[register(0)]).unwrap();
    rejects(claim(body, 10..20, &[register(0)]), 19, WRONG);
    claim(&body.replace("v128", "f64"), 20..30, &vector).unwrap();
    rejects(claim(body, 20..30, &vector), 20, WRONG);
}

#[test]
fn slot_must_hold_the_value_in_a_live_frame() {
    let body = "frame.0 spill size 8 align 8 offset -16
        frame.1 spill size 8 align 8 offset -24
        bb.0():
        %0:$r0 = COMPUTE
        DBG_INSTR_REF !1, (dbg-instr-ref(0))
        %0:frame.0 = COPY.8 %0:$r0
        %2:frame.1 = COPY.8 %0:$r0
        %1:frame.1 = COMPUTE
        EPILOGUE
        RETURN";
    claim(body, 20..41, &[CallFrame(-16), InMemory]).unwrap();
    claim(body, 30..40, &[CallFrame(-24), InMemory]).unwrap();
    rejects(claim(body, 10..41, &[CallFrame(-16), InMemory]), 10, WRONG);
    rejects(claim(body, 30..41, &[CallFrame(-24), InMemory]), 40, WRONG);
    rejects(claim(body, 20..30, &[CallFrame(-16), Load(4)]), 20, WRONG);
    rejects(claim(body, 20..60, &[CallFrame(-16), InMemory]), 41, "released");
}

/// The variable takes each instance of `%1` before it is defined.
const LOOP: &str = "recipe %2 (dbg-instr-ref(1) const.4 add)
    bb.0(): -> bb.1(1)
    JUMP
    bb.1(): -> bb.2(1), bb.3(1)
    DBG_INSTR_REF !1, (dbg-instr-ref(1))
    %1:$r1 = COMPUTE
    %1:$r2 = COPY.8 %1:$r1
    BRANCH
    bb.2(): -> bb.1(1)
    JUMP
    bb.3():
    RETURN";

#[test]
fn value_that_is_defined_later_holds_from_then() {
    claim(LOOP, 20..60, &[register(1)]).unwrap();
    rejects(claim(LOOP, 10..60, &[register(1)]), 10, WRONG);
    let body = &LOOP.replace("(dbg-instr-ref(1))", "(dbg-instr-ref(2))");
    claim(body, 30..60, &[register(2), Constant(4), Apply(Add)]).unwrap();
    rejects(claim(body, 20..60, &[register(2), Constant(4), Apply(Add)]), 20, WRONG);
}

/// Each claim that is rejected holds on the first trip round the loop.
#[test]
fn instances_in_a_loop_are_told_apart() {
    let body = "recipe %1 (dbg-instr-ref(2) const.1 sub)
        bb.0(): -> bb.1(1)
        %0:$r0 = COMPUTE
        DBG_INSTR_REF !1, (dbg-instr-ref(0))
        %0:$r3 = COPY.8 %0:$r0
        JUMP %0:$r0
        bb.1(%1:$r0): -> bb.2(1), bb.3(1)
        %2:$r0 = COMPUTE %1:$r0
        BRANCH
        bb.2(): -> bb.1(1)
        DBG_INSTR_REF !1, (dbg-instr-ref(2))
        JUMP %2:$r0
        bb.3():
        RETURN";
    let undone = [register(0), Constant(u64::MAX), Apply(Add)];
    claim(body, 10..40, &[register(0)]).unwrap();
    claim(body, 40..50, &undone).unwrap();
    rejects(claim(body, 30..40, &[register(3)]), 30, WRONG);
    let unchanging = &body.replace("DBG_INSTR_REF !1, (dbg-instr-ref(2))", "");
    claim(unchanging, 20..70, &[register(3)]).unwrap();
    rejects(claim(unchanging, 30..40, &[register(0)]), 30, WRONG);
    rejects(claim(unchanging, 40..50, &undone), 40, WRONG);
}

#[test]
fn every_way_into_a_join_counts() {
    let body = "recipe %1 (const.7)
        bb.0(): -> bb.1(1), bb.2(1)
        BRANCH
        bb.1(): -> bb.3(1)
        %0:$r0 = COMPUTE
        DBG_INSTR_REF !1, (dbg-instr-ref(0))
        JUMP
        bb.2(): -> bb.3(1)
        %1:$r0 = COMPUTE
        DBG_INSTR_REF !1, (const.7)
        JUMP
        bb.3():
        RETURN";
    claim(body, 50..60, &[register(0)]).unwrap();
    rejects(claim(body, 50..60, &[Constant(7)]), 50, WRONG);
    rejects(claim(&body.replace("!1, (const.7)", "!1, (const.8)"), 50..60, &[register(0)]), 50, WRONG);
}

#[test]
fn computed_location_must_follow_the_recipes() {
    let body = "recipe %2 (dbg-instr-ref(0) zext.32 dbg-instr-ref(1) sub)
        bb.0():
        DBG_PHI $r0, 0
        %0:$r0 = ARRIVE
        %1:$r1 = COMPUTE
        DBG_INSTR_REF !1, (dbg-instr-ref(2))
        RETURN";
    let difference = |left, right| claim(body, 20..30, &[left, ZeroExtend(32), right, Apply(Subtract)]);
    difference(register(0), register(1)).unwrap();
    difference(EntryValue(MCRegister::general(0)), register(1)).unwrap();
    rejects(difference(register(1), register(0)), 20, WRONG);
    rejects(difference(register(0), EntryValue(MCRegister::general(1))), 20, WRONG);
    rejects(claim(body, 20..30, &[register(0), register(1), Apply(Subtract)]), 20, WRONG);
}

#[test]
fn equality_holds_only_on_the_paths_through_it() {
    let body = "bb.0(): -> bb.1(1), bb.2(1)
        %0:$r0 = COMPUTE
        DBG_INSTR_REF !1, (dbg-instr-ref(0))
        BRANCH
        bb.1(): -> bb.3(1)
        DBG_EQUAL %0, (const.7)
        JUMP
        bb.2(): -> bb.3(1)
        JUMP
        bb.3():
        RETURN";
    claim(body, 20..30, &[Constant(7)]).unwrap();
    rejects(claim(body, 20..30, &[Constant(8)]), 20, WRONG);
    rejects(claim(body, 20..40, &[Constant(7)]), 30, WRONG);
    rejects(claim(body, 40..50, &[Constant(7)]), 40, WRONG);
}

#[test]
fn loaded_value_is_in_memory_until_a_store() {
    let body = "loaded %1 (dbg-instr-ref(0) load.8)
        bb.0():
        %0:$r0 = COMPUTE
        DBG_INSTR_REF !1, (dbg-instr-ref(1))
        %1:$r1 = COMPUTE %0:$r0
        BARRIER
        RETURN";
    claim(body, 20..30, &[register(0), Load(8)]).unwrap();
    rejects(claim(body, 10..30, &[register(0), Load(8)]), 10, WRONG);
    rejects(claim(body, 20..40, &[register(0), Load(8)]), 30, WRONG);
}

#[test]
fn call_argument_must_last_through_the_call() {
    let body = "bb.0():
        DBG_PHI $r0, 0
        %0:$r0 = ARRIVE
        DBG_INSTR_REF !1, (dbg-instr-ref(0))
        %0:$r3 = COPY.8 %0:$r0
        CALL symbol(@f), 0, %0:$r0, clobbers(general 0x7)
        RETURN";
    claim_argument(body, &[register(3)]).unwrap();
    rejects(claim_argument(body, &[register(0)]), 20, WRONG);
    let tail = &body.replace("CALL", "TAIL_CALL").replace("RETURN", "");
    claim_argument(tail, &[EntryValue(MCRegister::general(0))]).unwrap();
    rejects(claim_argument(tail, &[register(3)]), 20, WRONG);
}

#[test]
fn entry_value_variable_follows_its_argument() {
    let body = "variable !1 entry-value $r0 (const.24 add)
        bb.0():
        DBG_PHI $r0, 0
        %0:$r0 = ARRIVE
        %1:$r0 = COMPUTE
        RETURN";
    let field = |base| [base, Constant(24), Apply(Add), InMemory];
    claim(body, 0..20, &field(register(0))).unwrap();
    claim(body, 0..30, &field(EntryValue(MCRegister::general(0)))).unwrap();
    rejects(claim(body, 0..30, &field(register(0))), 20, WRONG);
    rejects(claim(body, 0..20, &field(register(0))[..3]), 0, "in memory");
}

#[test]
fn declared_slots_may_be_merged_only_if_adjacent() {
    let body = "frame.0 local size 8 align 8 offset -24
        frame.1 local size 8 align 8 offset -16
        variable !1 fragment 0 64 stack-slot frame.0 ()
        variable !1 fragment 64 64 stack-slot frame.1 ()
        bb.0():
        RETURN";
    let both = Some(Fragment { offset: 0, size: 128 });
    let everywhere = |body: &str, offset| {
        check(body, |output| Locations::Everywhere(piece(output, both, &[CallFrame(offset), InMemory])))
    };
    everywhere(body, -24).unwrap();
    assert!(everywhere(body, -16).unwrap_err().contains(WRONG));
    assert!(everywhere(&body.replace("-16", "-32"), -24).unwrap_err().contains(WRONG));
    assert!(everywhere(&body.replace("RETURN", "DBG_INSTR_REF !1, ()\nRETURN"), -24).unwrap_err().contains(UNBOUND));
}
