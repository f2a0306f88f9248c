//! Runs and debugs what the builder makes, starting with the example `toy`.

#[path = "../../../crates/limpid/examples/toy/generate.rs"]
mod generate;
#[path = "../../../crates/limpid/examples/toy/syntax.rs"]
mod syntax;

use std::fmt::Write;

use limpid::OptimizationLevel;
use limpid::builder::*;

use super::debuggers::gdb;
use super::{Workshop, output};
use crate::support::{TARGETS, Target, configurations, path, read};

/// Makes `program`, with these C files.
fn link(module: &Module, target: Target, level: OptimizationLevel, sources: &[&str]) -> Workshop {
    let workshop = Workshop::new(target);
    std::fs::write(workshop.path("program.o"), module.compile(&target.options(level)).unwrap().bytes).unwrap();
    output(workshop.tool("llvm-dwarfdump-22").args(["--verify", "program.o"]));
    let sources = sources.iter().map(|source| path(source));
    output(workshop.clang().args(["-fuse-ld=lld", "-static", "program.o", "-o", "program", "-lm"]).args(sources));
    workshop
}

/// The frames and values in a transcript.
fn answers(transcript: &str) -> String {
    transcript.lines().filter(|line| line.starts_with(['#', '$'])).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_toy_language_runs_and_gdb_shows_its_variables() {
    // The third call of `steps` starts from 3, and goes on to 10, 5 and 16.
    const EXPECTED: &str = "
#0  steps (n=5) at collatz.toy:12
#1  main () at collatz.toy:24
$1 = 15
$2 = 2
$3 = 3
$4 = {3, 2, 1}
#0  main () at collatz.toy:31
$5 = {9, 19}
$6 = 111";
    let commands = [
        "set print entry-values no",
        "break collatz.toy:12",
        "continue",
        "continue",
        "backtrace",
        "print tripled",
        "print count",
        "print calls",
        "up-silently",
        "print {start, best, longest}",
        "delete",
        "break collatz.toy:31",
        "continue",
        "frame",
        "print {best, longest}",
        "print steps(27)",
    ];
    let folder = "../crates/limpid/examples/toy";
    let source = read(&format!("{folder}/collatz.toy"));
    let module =
        generate::module(&syntax::parse(&source).unwrap(), path(folder).to_str().unwrap(), "collatz.toy").unwrap();
    for (target, level) in configurations() {
        let workshop = link(&module, target, level, &[]);
        assert_eq!(workshop.run("program"), "9\n19\n9\n");
        let transcript = gdb(workshop, &commands);
        assert_eq!(answers(&transcript), EXPECTED.trim(), "{target:?}, {level:?}\n{transcript}");
    }
}

#[test]
fn gdb_shows_each_kind_of_type_and_description() {
    let mut module = Module::new();
    let file = module.debug_file("/", "kinds.toy");
    let int = module.debug_scalar("int", Type::I64, Encoding::Signed);
    let byte = module.debug_scalar("char", Type::I8, Encoding::Character);
    let real = module.debug_scalar("real", Type::F64, Encoding::Float);
    let truth = module.debug_scalar("bool", Type::BOOL, Encoding::Boolean);
    let sign = module.debug_enumeration("Sign", int, &[("Minus", -1), ("Plus", 1)]);
    let node = module.debug_structure("Node");
    let (text, link_type) = (module.debug_pointer(Some(byte)), module.debug_pointer(Some(node)));
    module.debug_members(node, 16, &[("name", text, 0), ("next", link_type, 8)]);
    let (metres, pair) = (module.debug_alias("Metres", real), module.debug_array(int, 2));

    let layout = module.structure(&[Type::POINTER; 2]);
    let ring = module.global("ring", layout, Storage::ReadOnly, Linkage::Internal);
    let name = module.string("only");
    let contents = module.aggregate(layout, &[name.into(), ring.into()]);
    module.initialize(ring, contents);
    module.debug_global(ring, "ring", node, file, 1);

    let probe = module.function("probe", &Signature::new(&[Type::POINTER], Type::VOID), Linkage::Weak);
    module.define(probe).return_void();
    let signature = Signature::new(&[Type::POINTER, Type::I64], Type::I32).passing(0, Passing::AsyncContext);
    let task = module.function("task", &signature, Linkage::Internal);
    let mut body = module.define(task);
    let scope = body.debug_function("task", file, 2, None);
    let [given, saved, distance, flag, direction, halves, moved] = [
        ("given", int),
        ("saved", text),
        ("distance", metres),
        ("flag", truth),
        ("direction", sign),
        ("halves", pair),
        ("moved", int),
    ]
    .map(|(name, ty)| body.debug_variable(scope, name, ty, 2));
    let (context, number, slot) = (body.parameter(0), body.parameter(1), body.slot(Type::F64));
    body.store(2.5, slot);
    body.debug_declare(distance, slot);
    body.debug_declare(saved, Expression::entry_value(context).plus(8).load());
    body.debug_value(given, Expression::entry_value(number).plus(-2));
    body.debug_value(flag, true);
    body.debug_value(direction, -1_i64);
    body.debug_value(halves.piece(0, 8), number);
    body.debug_value(halves.piece(8, 8), 7_i64);
    body.debug_value(moved, 1_i64);
    body.debug_forget(moved);
    body.debug_position(scope, 3, 1);
    body.call(probe, &[slot]);
    body.return_value(0);

    let main = module.function("main", &Signature::new(&[], Type::I32), Linkage::External);
    let mut body = module.define(main);
    let scope = body.debug_function("main", file, 5, None);
    body.debug_position(scope, 6, 1);
    let status = body.call(task, &[ring.into(), 42_i64.into()]);
    body.return_value(status);

    let questions = [
        ("ring.next->next->name", "\"only\""),
        ("given", "40"),
        ("saved", "\"only\""),
        ("distance", "2.5"),
        ("flag", "true"),
        ("direction", "Minus"),
        ("halves", "{42, 7}"),
        ("moved", "<optimized out>"),
    ];
    let prints = questions.map(|(question, _)| format!("print {question}"));
    let commands = ["break probe", "continue", "up-silently"].into_iter().chain(prints.iter().map(String::as_str));
    let expected: Vec<_> = (1..).zip(questions).map(|(number, (_, answer))| format!("${number} = {answer}")).collect();
    for target in TARGETS {
        let transcript =
            gdb(link(&module, target, OptimizationLevel::Full, &[]), &commands.clone().collect::<Vec<_>>());
        assert_eq!(answers(&transcript), expected.join("\n"), "{target:?}\n{transcript}");
    }
}

/// Builds a `main` that prints values, beside the text that it must print.
struct Printer<'a> {
    body: Body<'a>,
    printf: Function,
    expected: String,
}

impl Printer<'_> {
    fn check(&mut self, label: impl std::fmt::Debug, value: Value, expected: i64) {
        let value = match value.ty() {
            Type::F64 | Type::POINTER => self.body.convert(Conversion::Bits, value, Type::I64),
            Type::BOOL => self.body.convert(Conversion::Unsigned, value, Type::I64),
            _ => self.body.convert(Conversion::Signed, value, Type::I64),
        };
        let format = self.body.module().string(&format!("{label:?} %ld\n"));
        self.body.call(self.printf, &[format.into(), value]);
        writeln!(self.expected, "{label:?} {expected}").unwrap();
    }

    fn check_float(&mut self, label: impl std::fmt::Debug, value: Value, expected: f64) {
        let value = self.body.convert(Conversion::Signed, value, Type::F64);
        self.check(label, value, expected.to_bits() as i64);
    }
}

fn assert_prints(sources: &[&str], fill: impl FnOnce(&mut Printer)) {
    let mut module = Module::new();
    let printf = module.function("printf", &Signature::new(&[Type::POINTER], Type::I32).variadic(), Linkage::External);
    let main = module.function("main", &Signature::new(&[], Type::I32), Linkage::External);
    let mut printer = Printer { body: module.define(main), printf, expected: String::new() };
    fill(&mut printer);
    printer.body.return_value(0);
    let expected = printer.expected;
    for (target, level) in configurations() {
        assert_eq!(link(&module, target, level, sources).run("program"), expected, "{target:?}, {level:?}");
    }
}

#[test]
fn operations_compute_what_rust_does() {
    use {Comparison::*, Operation::*};
    assert_prints(&[], |printer| {
        let (left, right) = (-23_i32, 5_i32);
        let unsigned = |operation: fn(u32, u32) -> u32| operation(left as u32, right as u32) as i32;
        for (operation, integer, float) in [
            (Add, left + right, Some(-18.0)),
            (Subtract, left - right, Some(-28.0)),
            (Multiply, left * right, Some(-115.0)),
            (Divide, left / right, Some(-4.6)),
            (Remainder, left % right, Some(-3.0)),
            (DivideUnsigned, unsigned(|left, right| left / right), None),
            (RemainderUnsigned, unsigned(|left, right| left % right), None),
            (And, left & right, None),
            (Or, left | right, None),
            (Xor, left ^ right, None),
            (ShiftLeft, left << right, None),
            (ShiftRight, left >> right, None),
            (ShiftRightUnsigned, unsigned(|left, right| left >> right), None),
        ] {
            let value = printer.body.binary(operation, left, right);
            printer.check(operation, value, integer.into());
            if let Some(float) = float {
                let value = printer.body.binary(operation, f64::from(left), f64::from(right));
                printer.check_float(operation, value, float);
            }
        }
        fn relations<T: PartialOrd>(left: T, right: T) -> [bool; 6] {
            [left < right, left <= right, left > right, left >= right, left == right, left != right]
        }
        let signed = [Less, LessOrEqual, Greater, GreaterOrEqual, Equal, NotEqual];
        for (left, right) in [(-1, 1), (1, -1), (1, 1)] {
            let unsigned =
                [Below, BelowOrEqual, Above, AboveOrEqual].into_iter().zip(relations(left as u32, right as u32));
            for (comparison, holds) in signed.into_iter().zip(relations(left, right)).chain(unsigned) {
                let value = printer.body.compare(comparison, left, right);
                printer.check(comparison, value, holds.into());
            }
        }
        for left in [0.0, 1.0, 2.0, f32::NAN] {
            for (comparison, holds) in signed.into_iter().zip(relations(left, 1.0)) {
                let value = printer.body.compare(comparison, left, 1.0_f32);
                printer.check(comparison, value, holds.into());
            }
        }
        for (conversion, value, ty, expected) in [
            (Conversion::Signed, Value::from(200_u8), Type::I32, -56),
            (Conversion::Unsigned, (-56_i8).into(), Type::I32, 200),
            (Conversion::Signed, (-1_i128 << 64 | 5).into(), Type::I16, 5),
            (Conversion::Signed, (-2.75).into(), Type::I32, -2),
            (Conversion::Unsigned, 1e19.into(), Type::I64, 10_u64.pow(19) as i64),
            (Conversion::Unsigned, u32::MAX.into(), Type::F64, f64::from(u32::MAX).to_bits() as i64),
            (Conversion::Bits, f32::from_bits(0x7fa0_0001).into(), Type::I32, 0x7fa0_0001),
            (Conversion::Bits, u64::MAX.into(), Type::POINTER, -1),
        ] {
            let converted = printer.body.convert(conversion, value, ty);
            printer.check(conversion, converted, expected);
        }
        let (zero, choice) = (printer.body.negate(0.0_f32), printer.body.select(false, 1, 2));
        printer.check_float("negate", zero, -0.0);
        printer.check("select", choice, 2);
    });
}

#[test]
fn layout_and_calls_agree_with_c() {
    assert_prints(&["fixtures/built.c"], |printer| {
        let module = printer.body.module();
        let triple = module.array(Type::I16, 3);
        let record = module.structure(&[Type::BOOL, Type::I128, triple, Type::F64]);
        let returning = Signature::new(&[Type::POINTER, Type::I8], Type::VOID)
            .passing(0, Passing::ResultAddress(record))
            .passing(1, Passing::SignExtended);
        let make = module.function("make_record", &returning, Linkage::External);
        let size = module.global("record_size", Type::I64, Storage::ThreadLocal, Linkage::External);
        let own_size = module.size_of(record) as i64;

        // Ten million frames would overflow the stack.
        let counting = Signature::new(&[Type::I64; 2], Type::I64).convention(Convention::Tail);
        let count = module.function("count", &counting, Linkage::Internal);
        let mut body = module.define(count);
        let [again, done] = [(); 2].map(|()| body.block());
        body.switch(body.parameter(0), &[(0, done)], again);
        body.switch_to(again);
        let arguments =
            [(0, -1_i64), (1, 2)].map(|(index, step)| body.binary(Operation::Add, body.parameter(index), step));
        body.tail_call(Callee::Indirect(count.into(), &counting), &arguments);
        body.switch_to(done);
        body.return_value(body.parameter(1));

        let body = &mut printer.body;
        let (counted, size) = (body.call(count, &[10_000_000_i64.into(), 0_i64.into()]), body.load(Type::I64, size));
        let slot = body.slot(record);
        body.call(make, &[slot, (-3_i8).into()]);
        let elements = body.field_address(record, slot, 2);
        let last = body.element_address(Type::I16, elements, 2);
        let (last, whole) = (body.load(Type::I16, last), body.load(record, slot));
        let changed = body.insert(whole, 1, 9_i128);
        let [wide, real] = [1, 3].map(|index| body.extract(changed, index));
        printer.check("count", counted, 20_000_000);
        printer.check("size", size, own_size);
        printer.check("element", last, -3);
        printer.check("wide", wide, 9);
        printer.check_float("real", real, 0.5);
    });
}

/// Each block changes two locals and goes on by one of them, so most graphs have loops with several entries.
#[test]
fn locals_keep_their_values_through_any_control_flow() {
    const LOCALS: usize = 5;
    const BLOCKS: usize = 7;
    const STEPS: i64 = 40;
    assert_prints(&[], |printer| {
        for seed in 0..30 {
            let mut random = fastrand::Rng::with_seed(seed);
            let plan = [(); BLOCKS]
                .map(|()| ([(); 3].map(|()| random.usize(..LOCALS)), [(); 2].map(|()| random.usize(..BLOCKS))));
            let (mut values, mut block) = ([1_i64, 2, 3, 4, 5], 0);
            for _ in 0..STEPS {
                let ([target, source, copy], successors) = plan[block];
                (values[copy], values[target]) = (values[target], values[source].wrapping_mul(3) ^ values[target]);
                block = successors[usize::from(values[target] & 2 == 0)];
            }

            let module = printer.body.module();
            let function = module.function(&format!("f{seed}"), &Signature::new(&[], Type::I64), Linkage::Internal);
            let mut body = module.define(function);
            let (locals, fuel) = ([(); LOCALS].map(|()| body.local(Type::I64, None)), body.local(Type::I64, None));
            (1_i64..).zip(locals).for_each(|(value, local)| body.set(local, value));
            body.set(fuel, STEPS);
            let (blocks, exit) = ([(); BLOCKS].map(|()| body.block()), body.block());
            body.jump(blocks[0]);
            for (block, ([target, source, copy], successors)) in blocks.into_iter().zip(plan) {
                body.switch_to(block);
                let [old, factor, left] = [locals[target], locals[source], fuel].map(|local| body.get(local));
                let product = body.binary(Operation::Multiply, factor, 3_i64);
                let (new, left) =
                    (body.binary(Operation::Xor, product, old), body.binary(Operation::Add, left, -1_i64));
                [(locals[copy], old), (locals[target], new), (fuel, left)]
                    .into_iter()
                    .for_each(|(local, value)| body.set(local, value));
                let (bit, is_over) =
                    (body.binary(Operation::And, new, 2_i64), body.compare(Comparison::Equal, left, 0_i64));
                let choice = body.select(is_over, 1_i64, bit);
                body.switch(choice, &[(2, blocks[successors[0]]), (0, blocks[successors[1]])], exit);
            }
            body.switch_to(exit);
            let sum = locals.into_iter().fold(0_i64.into(), |sum: Value, local| {
                let (shifted, value) = (body.binary(Operation::Multiply, sum, 31_i64), body.get(local));
                body.binary(Operation::Add, shifted, value)
            });
            body.return_value(sum);
            let result = printer.body.call(function, &[]);
            printer.check(
                seed,
                result,
                values.into_iter().fold(0, |sum, value| sum.wrapping_mul(31).wrapping_add(value)),
            );
        }
    });
}
