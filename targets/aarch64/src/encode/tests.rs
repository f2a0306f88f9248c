//! Checks the encoder against an independent decoder.

use std::fmt::Write;

use limpid_ir::{Align, GlobalId};
use limpid_machine::{Address, IndexExtension, MachineFunction, Operands, RegisterSet, Symbol};

use super::*;
use crate::condition::Condition;
use crate::listing::disassemble;
use crate::opcodes::*;
use crate::registers::{DESCRIPTION, LINK, STACK_POINTER, ZERO, v, x};

fn empty_function() -> MachineFunction {
    MachineFunction::new(GlobalId::FIRST, &DESCRIPTION)
}

fn text(bytes: &[u8]) -> String {
    disassemble(bytes).into_iter().map(|line| line.1).collect::<Vec<_>>().join("; ")
}

/// The decoded words of one instruction, each followed by its relocation and unwind rules.
fn decoded(function: &mut MachineFunction, opcode: Opcode, size: u8, operands: impl Operands) -> String {
    let instruction = function.build(opcode, size, operands);
    let mut encoder = Encoder::new(function);
    encode(&instruction, &mut encoder);
    let annotated = |(offset, mut line): (u32, String)| {
        for relocation in encoder.text.relocations.iter().filter(|relocation| relocation.offset == offset) {
            write!(line, " <{:?}>", relocation.kind).unwrap();
        }
        for (_, rule) in encoder.unwind_rules().iter().filter(|rule| rule.0 == offset + 4) {
            let name = |register| (DESCRIPTION.register_name)(register, 8);
            match *rule {
                limpid_machine::UnwindRule::Frame(base, offset) => write!(line, " <cfa {}{offset:+}>", name(base)),
                limpid_machine::UnwindRule::Saved(saved, offset) => write!(line, " <{} at {offset}>", name(saved)),
                limpid_machine::UnwindRule::Restored(restored) => write!(line, " <{} back>", name(restored)),
                limpid_machine::UnwindRule::ToggleSigning => write!(line, " <signing toggles>"),
            }
            .unwrap();
        }
        line
    };
    disassemble(&encoder.text.bytes).into_iter().map(annotated).collect::<Vec<_>>().join("; ")
}

/// Distinct registers, and ones for everything else.
fn sample_operands(fields: &[Field]) -> Vec<Operand> {
    let sample = |(number, field): (u8, &Field)| match field {
        Field::Register(_) => x(number).into(),
        Field::Bits(5, 15) => Operand::Immediate(0x5e82),
        Field::Bits(12, 4) => Operand::Immediate(2),
        _ => Operand::Immediate(1),
    };
    (1..).zip(fields).map(sample).collect()
}

#[test]
fn every_row_decodes_as_its_name_says() {
    let (mut function, mut report) = (empty_function(), String::new());
    for (row, info) in OPCODES.iter().enumerate() {
        let opcode = Opcode((generic::OPCODES.len() + row) as u16);
        let mut forms = Vec::new();
        match *encoding(opcode) {
            // The tests of intrinsics run these.
            Encoding::Word(_, _, fields) if fields.contains(&Field::Rest) => continue,
            Encoding::Word(_, width, fields) => {
                let sizes: &[u8] = match width {
                    _ if opcode == FCVT_TO_SINGLE => &[2, 8],
                    _ if opcode == FCVT_TO_DOUBLE => &[2, 4],
                    _ if opcode == REV16_VECTOR => &[1],
                    Width::Fixed => &[8],
                    Width::General | Width::Doubled | Width::Float | Width::FloatLanes => &[4, 8],
                    Width::Memory | Width::Element => &[1, 8],
                    Width::Lanes | Width::Shifted => &[1, 2],
                };
                forms.extend(
                    sizes.iter().map(|&size| text(&word(opcode, size, &sample_operands(fields)).to_le_bytes())),
                );
            }
            Encoding::Test { fields, .. } => forms.extend([false, true].map(|is_inverted| {
                text(&test_word(opcode, 8, &sample_operands(fields), is_inverted, -2).0.to_le_bytes())
            })),
            Encoding::Access(_) if opcode == PREFETCH => {
                forms.push(decoded(&mut function, opcode, 8, (1, Address::new(x(2), 8))))
            }
            Encoding::Access(_) => forms.push(decoded(&mut function, opcode, 2, (x(1), Address::new(x(2), 8)))),
            Encoding::Pair(_) => forms.push(decoded(&mut function, opcode, 4, (x(1), x(2), Address::new(x(3), -8)))),
            Encoding::Indexed(_) => forms.push(decoded(&mut function, opcode, 2, (x(1), x(2), x(2), -8))),
            Encoding::Expanded => continue,
        }
        writeln!(report, "{}: {}", info.name, forms.join(" | ")).unwrap();
    }
    assert!(!report.contains(".inst"), "{report}");
    insta::assert_snapshot!(report);
}

#[test]
fn sequences_and_far_addresses_decode() {
    let function = &mut empty_function();
    let symbol = function.symbols.push((Symbol::Global(GlobalId::FIRST), 0));
    let indexed = Address { index: x(3).into(), shift: 3, extension: IndexExtension::Sign32, ..Address::new(x(2), 0) };
    let mut lines = vec![
        decoded(function, LOAD, 8, (v(1), indexed)),
        decoded(function, STORE_PAIR, 16, (v(1), v(2), Address::new(STACK_POINTER, 1008))),
        decoded(function, CONSTANT, 8, (x(1), Operand::wide(0xffff_1234_ffff_5678))),
        decoded(function, CONSTANT, 8, (v(1), Operand::wide(0x4059 << 48))),
        decoded(function, SYMBOL_ADDRESS, 8, (x(1), symbol)),
        decoded(function, GOT_ADDRESS, 8, (x(1), symbol, -5000)),
        decoded(function, LOAD_LITERAL, 16, (v(1), symbol)),
        decoded(function, LOCAL_EXEC, 8, (x(1), x(2), symbol)),
        decoded(function, INITIAL_EXEC, 8, (x(1), symbol)),
        decoded(function, DESCRIPTOR_CALL, 8, (x(0), symbol, LINK)),
        decoded(function, THREAD_VARIABLE_CALL, 8, (x(0), symbol, LINK)),
        decoded(function, ALLOCATE, 8, (x(1), x(2))),
        decoded(function, EXCHANGE_LOOP, 1, (x(1), x(2), x(3), x(4), 1, 0)),
        decoded(function, EXCHANGE_PAIR_LOOP, 8, ([1, 2, 3, 4, 5, 6, 7].map(|number| Operand::from(x(number))), 0, 1)),
        decoded(function, generic::CALL, 0, (symbol, 16)),
        decoded(function, generic::TAIL_CALL, 0, (x(9), 0)),
        decoded(function, generic::COPY, 4, (x(1), ZERO)),
        decoded(function, generic::COPY, 16, (v(1), v(2))),
    ];
    for offset in [-257, -256, 255, 257, 65520, 65536, i32::MAX - 15] {
        lines.push(decoded(function, STORE, 16, (v(1), Address::new(STACK_POINTER, offset))));
    }
    for row in 0..LOOP_OPERATIONS.len() as i32 {
        lines.push(decoded(function, ATOMIC_LOOP, 2, (x(1), x(2), x(3), 1, 1, row)));
    }
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn frames_unwind_after_every_word() {
    let mut report = String::new();
    let saved = RegisterSet::of(&[x(19), x(20), x(21), v(8)]);
    let frames =
        [(RegisterSet::EMPTY, false, 0), (saved, true, 32), (saved, false, 0x1_2340), (saved, true, 0x7000_0ff0)];
    for (saved, uses_frame_pointer, local_bytes) in frames {
        let function = &mut empty_function();
        let frame = &mut function.frame;
        (frame.saved, frame.uses_frame_pointer, frame.has_calls) = (saved, uses_frame_pointer, true);
        crate::frame::plan_saves(frame);
        frame.size = frame.saved_bytes + local_bytes;
        if local_bytes > 1 << 24 {
            (frame.probes_stack, frame.outgoing_align, frame.popped_bytes) = (true, Align::of(64), 16);
        }
        for opcode in [generic::PROLOGUE, generic::EPILOGUE, generic::RETURN] {
            writeln!(report, "{}", decoded(function, opcode, 0, ()).replace("; ", "\n")).unwrap();
        }
        report.push('\n');
    }
    insta::assert_snapshot!(report);
}

#[test]
fn branches_grow_exactly_at_the_end_of_their_reach() {
    let function = &mut empty_function();
    let [bit, flags] = [function.build(TBZ, 8, (x(1), 40)), function.build(B_CONDITION, 0, Condition::LT)];
    let encoded = |test: Option<&MachineInstruction>, is_long, distance| {
        let (test, mut bytes) = (test.map(|test| (test, function.operands(test))), Vec::new());
        encode_branch(Branch { test, is_inverted: false, is_long, distance }, &mut bytes).then(|| text(&bytes))
    };
    for (test, reach) in [(Some(&bit), 1 << 15), (Some(&flags), 1 << 20), (None, 1 << 27)] {
        let reaches = [-reach - 4, -reach, reach - 4, reach].map(|distance| encoded(test, false, distance).is_some());
        assert_eq!(reaches, [false, true, true, false]);
    }
    assert_eq!(encoded(Some(&bit), true, 1 << 15).unwrap(), "tbnz x1, #0x28, $+0x8; b $+0x7ffc");
}
