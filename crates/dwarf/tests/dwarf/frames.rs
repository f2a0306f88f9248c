//! Unwind tables and exception tables.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, LittleEndian, Pointer, Register, RegisterRule, UnwindContext, UnwindSection,
};
use limpid_dwarf::{exception_table, unwind_tables};
use limpid_ir::GlobalId;
use limpid_machine::{Blob, Clause, Code, GuardedCall, MCRegister, RelocationKind, Symbol, UnwindRule};

use crate::support::{TARGET, link, named, read};

fn code(calls: Vec<(u32, u32, Vec<Clause>)>) -> Code {
    let call = |(start, landing_pad, clauses)| GuardedCall { range: start..start + 5, landing_pad, clauses };
    let text = Blob { bytes: vec![0; 100], relocations: Vec::new() };
    Code { text, guarded_calls: calls.into_iter().map(call).collect(), ..Code::default() }
}

#[test]
fn unwind_rules_hold_from_their_offsets() {
    let module = read(
        "define void @plain() { ret void }
         define void @guarded() personality ptr @personality { ret void }
         declare i32 @personality(...)",
    );
    let (stack, frame) = (TARGET.stack_pointer, TARGET.frame_pointer);
    let mut plain = code(Vec::new());
    plain.unwind = vec![
        (1, UnwindRule::Frame(stack, 16)),
        (1, UnwindRule::Saved(frame, -16)),
        (4, UnwindRule::Frame(frame, 16)),
        (99, UnwindRule::Frame(stack, 8)),
        (99, UnwindRule::Restored(frame)),
    ];
    let guarded = code(vec![(0, 50, vec![Clause::Cleanup])]);
    let functions = [(named(&module, "plain"), &plain), (named(&module, "guarded"), &guarded)];
    let bytes = link(&unwind_tables(&module, &TARGET, functions.into_iter()).unwrap()[0].1);
    let (section, bases) = (EhFrame::new(&bytes, LittleEndian), BaseAddresses::default().set_eh_frame(0));
    let entry = |address| section.fde_for_address(&bases, address, EhFrame::cie_from_offset).unwrap();

    let (column, mut context) = (|register: MCRegister| Register(register.index() as u16), UnwindContext::new());
    for (at, base, offset, is_saved) in
        [(0, stack, 8, false), (3, stack, 16, true), (98, frame, 16, true), (99, stack, 8, false)]
    {
        let row = entry(0x1000).unwind_info_for_address(&section, &bases, &mut context, 0x1000 + at).unwrap();
        assert_eq!(*row.cfa(), CfaRule::RegisterAndOffset { register: column(base), offset });
        assert_eq!(row.register(Register(16)), Some(RegisterRule::Offset(-8)));
        assert_eq!(row.register(column(frame)), is_saved.then_some(RegisterRule::Offset(-16)));
    }
    assert_eq!((entry(0x1000).personality(), entry(0x1000).lsda()), (None, None));
    assert_eq!(entry(0x2000).personality(), Some(Pointer::Indirect(0x3f00)));
    assert_eq!(entry(0x2000).lsda(), Some(Pointer::Direct(0x2800)));
    assert!(unwind_tables(&module, &TARGET, [(functions[0].0, &guarded)].into_iter()).unwrap_err().offset().is_some());
}

#[test]
fn cleanups_need_no_actions_or_types() {
    assert_eq!(exception_table(&code(Vec::new())), None);
    let table = exception_table(&code(vec![(10, 50, vec![Clause::Cleanup])])).unwrap();
    let sites = [[0, 10, 0, 0], [10, 5, 50, 0], [15, 85, 0, 0]];
    assert_eq!(table.bytes, [[0xff, 0xff, 1, 12], sites[0], sites[1], sites[2]].concat());
}

#[test]
fn clauses_become_shared_chains_of_actions() {
    let catches = vec![Clause::Catch(0), Clause::Catch(1)];
    let filter = vec![Clause::Filter(vec![0]), Clause::Cleanup];
    let mut code = code(vec![(0, 50, catches.clone()), (5, 60, filter), (95, 70, catches)]);
    code.exception_types = vec![Some(GlobalId::FIRST), None];
    let table = exception_table(&code).unwrap();
    let expected: [&[u8]; 5] = [
        // The distance to the end of the types is 34, padded so that they are aligned.
        &[0xff, 0x9b, 0x80 | 34, 0x80, 0x80, 0, 1, 16],
        &[0, 5, 50, 1, 5, 5, 60, 5, 10, 85, 0, 0, 95, 5, 70, 1],
        &[1, 1, 2, 0, 0x7f, 1, 0, 0],
        &[0; 8],
        &[1, 0],
    ];
    assert_eq!(table.bytes, expected.concat());
    let relocations: Vec<_> = table.relocations.iter().map(|field| (field.offset, field.kind, field.symbol)).collect();
    assert_eq!(relocations, [(36, RelocationKind::Relative32, Symbol::Indirect(GlobalId::FIRST))]);
}
