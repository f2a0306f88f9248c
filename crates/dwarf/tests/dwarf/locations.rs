//! Location lists, expressions and line rows.

use gimli::{EvaluationResult, Location, Value};
use insta::assert_snapshot;
use limpid_instr_ref::{LineRow, ScopeId};
use limpid_ir::{Id, NodeId, low_mask, sign_extend};
use limpid_machine::MCRegister;
use limpid_machine::debug::Operator::*;
use limpid_machine::debug::Step::{self, *};

use crate::support::{C, Facts, SIZE, dump, module, named, register, with_dwarf, write};

const FUNCTION: &str = r#"
    define void @f() !dbg !10 { ret void }
    !10 = distinct !DISubprogram(name: "f", file: !1, unit: !0, spFlags: DISPFlagDefinition)
    !11 = !DIBasicType(name: "u128", size: 128, encoding: DW_ATE_unsigned)
    !12 = !DIBasicType(name: "u64", size: 64, encoding: DW_ATE_unsigned)
    !13 = !DIBasicType(name: "float", size: 32, encoding: DW_ATE_float)
"#;

fn lists(version: u8) -> String {
    let variables = [
        ("moving", 2),
        ("ends_early", 2),
        ("whole", 2),
        ("constant", 2),
        ("real", 13),
        ("pieces", 11),
        ("address", 12),
        ("foreign", 12),
    ];
    let mut text = format!("@here = global i8 0\n@elsewhere = external global i8\n{FUNCTION}");
    for (index, (name, ty)) in variables.iter().enumerate() {
        text += &format!("!{} = !DILocalVariable(name: \"{name}\", scope: !10, type: !{ty})\n", 20 + index);
    }
    let module = module(version, C, &text);
    let (mut facts, top) = (Facts::new(10), ScopeId::FIRST);
    facts.variable(
        20,
        top,
        &[
            (4..8, &[(None, &[register(5)])]),
            (8..16, &[(None, &[CallFrame(-24), InMemory])]),
            (16..17, &[(None, &[register(3), Constant(-4i64 as u64), Apply(Add)])]),
            (17..18, &[(None, &[EntryValue(MCRegister::general(5)), Constant(9), Apply(Add)])]),
            (18..19, &[(None, &[register(3), ZeroExtend(32), Constant(4), Apply(Less)])]),
            (19..20, &[(None, &[register(3), SignExtend(8), Constant(4), Apply(ShiftRightSigned)])]),
            (20..21, &[(None, &[register(3), register(4), Apply(Greater)])]),
            (21..SIZE, &[(None, &[Register(MCRegister::ZERO)])]),
        ],
    );
    facts.variable(21, top, &[(0..SIZE - 1, &[(None, &[register(3)])])]);
    facts.variable(22, top, &[(0..SIZE, &[(None, &[register(3)])])]);
    facts.variable(23, top, &[(0..SIZE, &[(None, &[Constant(0xffff_fffe)])])]);
    facts.variable(24, top, &[(0..SIZE, &[(None, &[Constant(0x3f80_0000)])])]);
    facts.variable(
        25,
        top,
        &[
            (0..1, &[(Some((0, 64)), &[register(0)]), (Some((64, 64)), &[Constant(0)])]),
            (1..2, &[(Some((32, 32)), &[register(0)])]),
            (2..3, &[(Some((3, 8)), &[register(0)])]),
            (3..4, &[(None, &[register(0)])]),
            (4..5, &[(None, &[Register(MCRegister::vector(1))])]),
        ],
    );
    facts.variable(26, top, &[(0..SIZE, &[(None, &[Global(named(&module, "here")), Constant(1), Apply(Add)])])]);
    facts.variable(27, top, &[(0..SIZE, &[(None, &[Global(named(&module, "elsewhere"))])])]);
    dump(&write(&module, &[("f", &facts)]).unwrap())
}

#[test]
fn version_5_lists() {
    assert_snapshot!(lists(5));
}

#[test]
fn version_4_lists_say_the_same() {
    let ranges = |dump: String| dump.lines().filter(|line| line.starts_with("        ")).collect::<Vec<_>>().join("\n");
    assert_eq!(ranges(lists(4)), ranges(lists(5)).replace("entry_value", "GNU_entry_value"));
    assert!(ranges(lists(4)).contains("GNU_entry_value(reg5)"));
}

const REGISTERS: [u64; 4] = [5, -7i64 as u64, 1 << 63, 0x1234_5678_f000_0081];

/// Appends a random expression and returns its value, unless that is undefined.
fn random_expression(random: &mut fastrand::Rng, depth: u32, steps: &mut Vec<Step>) -> Option<u64> {
    let (step, value) = match if depth == 0 { random.u8(..2) } else { random.u8(..10) } {
        0 => {
            let number = random.u8(..4);
            (register(number), REGISTERS[usize::from(number)])
        }
        1 => {
            let value = (random.i64(..) >> random.u32(..64)) as u64;
            (Constant(value), value)
        }
        choice @ (2 | 3) => {
            let (value, bits) = (random_expression(random, depth - 1, steps)?, random.u8(1..=64));
            match choice {
                2 => (ZeroExtend(bits), value & low_mask(bits.into())),
                _ => (SignExtend(bits), sign_extend(value, bits.into()) as u64),
            }
        }
        _ => {
            let arithmetic = [Add, Subtract, Multiply, Divide, And, Or, Xor, ShiftLeft, ShiftRight, ShiftRightSigned];
            let comparisons = [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual];
            let operator = random.choice([&arithmetic[..], &comparisons].concat())?;
            let left = random_expression(random, depth - 1, steps)?;
            (Apply(operator), operator.apply(left, random_expression(random, depth - 1, steps)?)?)
        }
    };
    steps.push(step);
    Some(value)
}

#[test]
fn gimli_evaluates_expressions_to_what_their_steps_mean() {
    let module = module(5, C, &format!("{FUNCTION}!20 = !DILocalVariable(name: \"v\", scope: !10, type: !12)"));
    let mut random = fastrand::Rng::with_seed(1);
    let cases = std::iter::repeat_with(|| {
        let mut steps = Vec::new();
        random_expression(&mut random, 3, &mut steps).filter(|_| steps.len() > 1).map(|value| (steps, value))
    });
    let cases: Vec<_> = cases.flatten().take(2000).collect();
    let parts: Vec<_> = cases.iter().map(|case| [(None, &case.0[..])]).collect();
    let mut facts = Facts::new(10);
    facts.variable(
        20,
        ScopeId::FIRST,
        &(0..).zip(&parts).map(|(at, part)| (at..at + 1, &part[..])).collect::<Vec<_>>(),
    );
    with_dwarf(&write(&module, &[("f", &facts)]).unwrap(), |dwarf| {
        let unit = dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
        // The only list follows the section's header.
        let mut list = dwarf.locations(&unit, gimli::LocationListsOffset(12)).unwrap();
        for (steps, expected) in &cases {
            let mut evaluation = list.next().unwrap().unwrap().data.evaluation(unit.encoding());
            let mut state = evaluation.evaluate().unwrap();
            while let EvaluationResult::RequiresRegister { register, .. } = state {
                state = evaluation.resume_with_register(Value::Generic(REGISTERS[usize::from(register.0)])).unwrap();
            }
            assert_eq!(
                evaluation.result()[0].location,
                Location::Value { value: Value::Generic(*expected) },
                "{steps:?}"
            );
        }
    });
}

#[test]
fn rows_keep_their_files_and_flags() {
    let header = r#"!20 = !DIFile(filename: "b.h", directory: "/include", checksumkind: CSK_MD5,
                                   checksum: "000102030405060708090a0b0c0d0e0f")
                    !21 = !DILexicalBlockFile(scope: !10, file: !20, discriminator: 3)"#;
    let module = module(5, C, &format!("{FUNCTION}{header}"));
    let mut facts = Facts::new(10);
    for (address, scope, line) in [(0, 10, 7), (4, 10, 8), (9, 21, 2), (30, 21, 0), (40, 10, 9)] {
        let (is_statement, is_prologue_end, is_epilogue_begin) = (line != 0, address == 4, address == 40);
        let (scope, column) = (NodeId::new(scope), line as u16);
        facts.0.lines.push(LineRow { address, scope, line, column, is_statement, is_prologue_end, is_epilogue_begin });
    }
    let rows = with_dwarf(&write(&module, &[("f", &facts)]).unwrap(), |dwarf| {
        let unit = dwarf.unit(dwarf.units().next().unwrap().unwrap()).unwrap();
        let (mut rows, mut out) = (unit.line_program.clone().unwrap().rows(), String::new());
        while let Some((header, row)) = rows.next_row().unwrap() {
            let file = row.file(header).unwrap();
            let text = |value| dwarf.attr_string(&unit, value).unwrap().to_string_lossy();
            let (directory, name) = (text(file.directory(header).unwrap()), text(file.path_name()));
            let (line, checksum) = (row.line().map_or(0, u64::from), &file.md5()[14..]);
            out += &format!("{:x} {directory}/{name} {checksum:02x?} {line} #{}", row.address(), row.discriminator());
            let flags = [row.is_stmt(), row.prologue_end(), row.epilogue_begin(), row.end_sequence()];
            let names = [" statement", " prologue", " epilogue", " end"];
            out.extend(names.into_iter().zip(flags).filter(|flag| flag.1).map(|flag| flag.0).chain(["\n"]));
        }
        out
    });
    assert_snapshot!(rows);
}
