//! Arguments and results of types that C does not produce are where LLVM has them, whichever side Limpid compiles.

use std::fmt::Write;

use super::{Workshop, output};
use crate::support::{TARGETS, Target};

#[rustfmt::skip]
const TYPES: &[&str] = &[
    "i24", "i128", "i160", "half", "bfloat", "fp128",
    "<2 x i1>", "<4 x i1>", "<8 x i1>", "<16 x i1>", "<2 x i8>", "<4 x i8>", "<2 x i16>", "<2 x half>", "<8 x float>",
    "[2 x i128]", "[3 x i32]", "[5 x i64]", "[9 x i64]", "[3 x float]", "[4 x half]", "[3 x fp128]", "[3 x <2 x float>]",
    "{ i64, i128 }", "{ i8, double, i128 }",
];
/// How many integers and floats come first: few, nearly enough to fill each target's registers, and more.
const LEADING: [usize; 4] = [1, 5, 7, 9];
const VALUE_BYTES: usize = 128;
/// A case records four arguments and a result.
const CASE_BYTES: usize = 5 * VALUE_BYTES;

struct Case {
    convention: &'static str,
    ty: &'static str,
    leading: usize,
    has_result_pointer: bool,
}

fn cases() -> Vec<Case> {
    let case = |convention, ty, leading| Case { convention, ty, leading, has_result_pointer: false };
    let mut cases: Vec<_> = TYPES.iter().flat_map(|ty| LEADING.map(|leading| case("ccc", ty, leading))).collect();
    for convention in ["fastcc", "tailcc", "swiftcc", "swifttailcc", "preserve_mostcc"] {
        cases.extend(["[4 x i64]", "[9 x i64]", "[4 x double]"].map(|ty| case(convention, ty, 5)));
        cases.push(Case { has_result_pointer: true, ..case(convention, "i64", 5) });
    }
    cases
}

/// Lines that define `name` from the bytes of `@input`.
fn produce(name: &str, ty: &str, start: usize) -> String {
    let address = format!("ptr getelementptr (i8, ptr @input, i64 {start}), align 1");
    match ty.strip_suffix("i1>") {
        Some(lanes) => {
            format!("{name}.bytes = load {lanes}i8>, {address}\n{name} = trunc {lanes}i8> {name}.bytes to {ty}\n")
        }
        None => format!("{name} = load {ty}, {address}\n"),
    }
}

fn place(case: usize, index: usize) -> String {
    format!("getelementptr (i8, ptr @output, i64 {})", case * CASE_BYTES + index * VALUE_BYTES)
}

fn record(name: &str, ty: &str, place: &str) -> String {
    match ty.strip_suffix("i1>") {
        Some(lanes) => format!(
            "{name}.bytes = zext {ty} {name} to {lanes}i8>\nstore {lanes}i8> {name}.bytes, ptr {place}, align 1\n"
        ),
        None => format!("store {ty} {name}, ptr {place}, align 1\n"),
    }
}

/// The callers, which end by printing all that was recorded, and the callees.
fn modules(cases: &[Case]) -> [String; 2] {
    let total = cases.len() * CASE_BYTES;
    let input: String = (0..256).map(|index| char::from(b'#' + (index * index / 3 % 29) as u8)).collect();
    let mut callers =
        format!("@input = constant [256 x i8] c\"{input}\"\n@output = global [{total} x i8] zeroinitializer\n");
    let mut callees = format!("@input = external constant [256 x i8]\n@output = external global [{total} x i8]\n");
    let mut main = String::new();
    for (number, &Case { convention, ty, leading, has_result_pointer }) in cases.iter().enumerate() {
        let types = [vec!["i32"; leading], vec!["double"; leading], vec![ty, "i32", "double", ty]].concat();
        let list: Vec<_> = types.iter().enumerate().map(|(index, ty)| format!("{ty} %a{index}")).collect();
        let (list, result_place) = (list.join(", "), place(number, 4));
        let (result, pointer) =
            if has_result_pointer { ("void", format!("ptr sret({ty}) %result, ")) } else { (ty, String::new()) };
        let call = format!("{convention} {result} @callee{number}({pointer}{list})");

        writeln!(callees, "define {call} {{").unwrap();
        for (index, ty) in types.iter().enumerate().skip(2 * leading) {
            callees += &record(&format!("%a{index}"), ty, &place(number, index - 2 * leading));
        }
        callees += &produce("%value", ty, 100);
        writeln!(callers, "declare {call}\ndefine void @caller{number}() {{").unwrap();
        callers.extend(types.iter().enumerate().map(|(index, ty)| produce(&format!("%a{index}"), ty, 3 * index)));
        if has_result_pointer {
            callees += &format!("{}ret void\n}}\n", record("%value", ty, "%result"));
            callers += &format!("call {}\n", call.replace("%result", &result_place));
        } else {
            callees += &format!("ret {ty} %value\n}}\n");
            callers += &format!("%value = call {call}\n{}", record("%value", ty, &result_place));
        }
        callers += "ret void\n}\n";
        writeln!(main, "call void @caller{number}()").unwrap();
    }
    callers += "declare i64 @write(i32, ptr, i64)\n";
    writeln!(callers, "define i32 @main() {{\n{main}call i64 @write(i32 1, ptr @output, i64 {total})\nret i32 0\n}}")
        .unwrap();
    [callers, callees]
}

fn check(target: Target) {
    let (workshop, cases) = (Workshop::new(target), cases());
    for (side, ir) in ["callers", "callees"].into_iter().zip(modules(&cases)) {
        let source = format!("clang-{side}.ll");
        std::fs::write(workshop.path(&source), &ir).unwrap();
        output(workshop.clang().args(["-O1", "-Xclang", "-disable-llvm-passes", "-c", &source]));
        workshop.compile(&ir, &target.optimized(), &format!("{side}.o"));
    }
    let run = |objects: [&str; 2]| {
        output(workshop.gnu("gcc").args(objects).args(["-o", "program"]));
        workshop.run("program").into_bytes()
    };
    let expected = run(["clang-callers.o", "clang-callees.o"]);
    assert_eq!(expected.len(), cases.len() * CASE_BYTES);
    for objects in [["callers.o", "clang-callees.o"], ["clang-callers.o", "callees.o"]] {
        let found = run(objects);
        let pairs = found.chunks(CASE_BYTES).zip(expected.chunks(CASE_BYTES));
        let wrong = cases.iter().zip(pairs).filter(|(_, pair)| pair.0 != pair.1);
        let wrong: Vec<_> = wrong.map(|(case, _)| (case.convention, case.ty, case.leading)).collect();
        assert!(found == expected, "{target:?}, {objects:?}: {wrong:?}");
    }
}

#[test]
fn rare_types_are_passed_and_returned_as_llvm_does() {
    TARGETS.into_iter().for_each(check);
}
