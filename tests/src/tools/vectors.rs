//! Runs vector operations, and the idioms that legalisation looks for, beside llc's build at each level of features.

use std::fmt::Write;

use super::intrinsics::{Case, compare_with_llc, load};
use super::{Workshop, output};
use crate::support::{LEVELS, Target, compile, path};

/// A case from steps that `;` separates. Step `n` defines `%n`, and `%a0` and so on have the types of `operands`.
/// Unless `result` is empty, it is the type of the last step, which is stored with any NaN made zero.
fn body(operands: &[&str], steps: &str, result: &str) -> String {
    let mut text: String = operands.iter().enumerate().map(|(index, ty)| load(index, ty)).collect();
    let mut last = 0;
    for (number, step) in (1..).zip(steps.split(';').map(str::trim)) {
        let has_value = !step.starts_with("call void");
        writeln!(text, "{}{step}", if has_value { format!("%{number} = ") } else { String::new() }).unwrap();
        last = number;
    }
    if !result.contains('{') && ["half", "float", "double"].iter().any(|name| result.contains(name)) {
        let mask = result.split_once('x').map_or("i1".to_owned(), |(lanes, _)| format!("{lanes}x i1>"));
        writeln!(text, "%is_number = fcmp ord {result} %{last}, %{last}").unwrap();
        writeln!(text, "%number = select {mask} %is_number, {result} %{last}, {result} zeroinitializer").unwrap();
        writeln!(text, "store {result} %number, ptr %out").unwrap();
    } else if !result.is_empty() {
        writeln!(text, "store {result} %{last}, ptr %out").unwrap();
    }
    text
}

#[derive(Default)]
struct Cases(Vec<Case>);

impl Cases {
    fn add(&mut self, operands: &[&str], steps: &str, result: &str) {
        self.0.push(Case { name: steps.replace('"', ""), body: body(operands, steps, result) });
    }

    fn integers(&mut self, lanes: u32, bits: u32) {
        let (t, m, e) = (&format!("<{lanes} x i{bits}>"), &format!("<{lanes} x i1>"), &format!("i{bits}"));
        let all = |number: i64| format!("splat ({e} {number})");
        for op in ["smin", "smax", "umin", "umax"] {
            self.add(&[t, t], &format!("call {t} @llvm.{op}({t} %a0, {t} %a1)"), t);
        }
        self.add(&[t], &format!("call {t} @llvm.abs({t} %a0, i1 false)"), t);
        self.add(&[t, t], &format!("mul {t} %a0, %a1"), t);
        self.add(&[t, t], &format!("xor {t} %a0, {}; and {t} %a1, %1", all(-1)), t);
        for (op, number) in [("udiv", 7), ("sdiv", 7), ("sdiv", 10), ("mul", -3)] {
            self.add(&[t], &format!("{op} {t} %a0, {}", all(number)), t);
        }
        let amounts = format!("and {t} %a1, {}", all(i64::from(bits) - 1));
        for op in ["shl", "lshr", "ashr"] {
            self.add(&[t, t], &format!("{amounts}; {op} {t} %a0, %1"), t);
            let splat = format!("shufflevector {t} %1, {t} poison, <{lanes} x i32> zeroinitializer");
            self.add(&[t, t], &format!("{amounts}; {splat}; {op} {t} %a0, %2"), t);
        }
        for amount in [3, 8] {
            self.add(&[t], &format!("call {t} @llvm.fshl({t} %a0, {t} %a0, {t} {})", all(amount)), t);
        }
        for test in [
            "eq {t} %a0, %a1",
            "sgt {t} %a0, %a1",
            "slt {t} %a0, zeroinitializer",
            "ult {t} %a0, {k}",
            "ugt {t} %a0, {k}",
        ] {
            let test = "icmp ".to_owned() + &test.replace("{t}", t).replace("{k}", &all(26));
            self.add(&[t, t, t], &format!("{test}; select {m} %1, {t} %a1, {t} %a2"), t);
        }
        let test = format!("icmp ne {t} %a0, zeroinitializer");
        self.add(&[t, t], &format!("{test}; zext {m} %1 to {t}; add {t} %a1, %2"), t);
        self.add(&[t], &format!("{test}; bitcast {m} %1 to i{lanes}; zext i{lanes} %2 to i128"), "i128");
        for number in [0, -1] {
            self.add(
                &[t],
                &format!("{test}; bitcast {m} %1 to i{lanes}; icmp eq i{lanes} %2, {number}; zext i1 %3 to i8"),
                "i8",
            );
        }
        for op in ["and", "or"] {
            self.add(&[t], &format!("{test}; call i1 @llvm.vector.reduce.{op}({m} %1); zext i1 %2 to i8"), "i8");
        }
        let inserts = format!("insertelement {t} %a0, {e} %a1, i32 0; insertelement {t} %1, {e} %a2, i32 1");
        self.add(&[t, e, e], &inserts, t);
        self.add(&[t], &format!("add {t} %a0, %a0; extractelement {t} %1, i32 {}", lanes - 1), e);
        let sources: [&dyn Fn(u32) -> u32; 5] = [
            &|lane| lane + 1,
            &|lane| (lane + lanes - 1) % lanes,
            &|lane| lane + lane / 2 % 2 * lanes,
            &|lane| 2 * lane,
            &|lane| (7 * lane + 3) % (2 * lanes),
        ];
        for (source, second) in sources.iter().flat_map(|source| [(source, "%a1"), (source, "zeroinitializer")]) {
            let mask: Vec<String> = (0..lanes).map(|lane| format!("i32 {}", source(lane))).collect();
            self.add(
                &[t, t],
                &format!("shufflevector {t} %a0, {t} {second}, <{lanes} x i32> <{}>", mask.join(", ")),
                t,
            );
        }
    }

    fn widths(&mut self, lanes: u32, bits: u32, wide: u32) {
        let (t, w, m) = (&format!("<{lanes} x i{bits}>"), &format!("<{lanes} x i{wide}>"), &format!("<{lanes} x i1>"));
        let all = |number: i64| format!("splat (i{wide} {number})");
        self.add(&[w], &format!("trunc {w} %a0 to {t}"), t);
        self.add(&[w, t], &format!("icmp slt {w} %a0, {}; select {m} %1, {t} %a1, {t} splat (i{bits} 5)", all(9)), t);
        for (shift, promise, amount) in [("lshr", "nuw", wide - bits), ("ashr", "nsw", wide - bits), ("ashr", "", 3)] {
            self.add(&[w], &format!("{shift} {w} %a0, {}; trunc {promise} {w} %1 to {t}", all(amount.into())), t);
        }
        for (low, high, op) in
            [(-1 << (bits - 1), (1 << (bits - 1)) - 1, "smin"), (0, (1 << bits) - 1, "umin"), (1, 99, "smin")]
        {
            let bounds = format!(
                "call {w} @llvm.smax({w} %a0, {w} {}); call {w} @llvm.{op}({w} %1, {w} {})",
                all(low),
                all(high)
            );
            self.add(&[w], &format!("{bounds}; trunc {w} %2 to {t}"), t);
        }
        for (first, second) in [("zext", "zext"), ("sext", "sext"), ("zext", "sext")] {
            let both = format!("{first} {t} %a0 to {w}; {second} {t} %a1 to {w}");
            let halved = |sum: u32| format!("lshr {w} %{sum}, {}; trunc {w} %{} to {t}", all(1), sum + 1);
            self.add(&[t, t], &format!("{both}; mul {w} %1, %2"), w);
            self.add(&[t, t], &format!("{both}; mul {w} %2, {}", all(-77)), w);
            self.add(
                &[t, t],
                &format!("{both}; mul {w} %1, %2; lshr {w} %3, {}; trunc {w} %4 to {t}", all(bits.into())),
                t,
            );
            self.add(&[t, t], &format!("{both}; sub {w} %1, %2; call {w} @llvm.abs({w} %3, i1 false)"), w);
            self.add(&[t, t], &format!("{both}; add {w} %1, %2; {}", halved(3)), t);
            self.add(&[t, t], &format!("{both}; add {w} %1, {}; add {w} %3, %2; {}", all(1), halved(4)), t);
        }
    }

    fn floats(&mut self, lanes: u32, element: &str) {
        let of = |element: &str| if lanes == 1 { element.to_owned() } else { format!("<{lanes} x {element}>") };
        let (t, m) = (&of(element), &of("i1"));
        for op in ["floor", "ceil", "trunc", "round", "roundeven", "rint"] {
            self.add(&[t], &format!("call {t} @llvm.{op}({t} %a0)"), t);
        }
        self.add(&[t, t], &format!("call {t} @llvm.copysign({t} %a0, {t} %a1)"), t);
        for test in ["olt", "ogt", "ule"] {
            self.add(&[t, t], &format!("fcmp {test} {t} %a0, %a1; select {m} %1, {t} %a0, {t} %a1"), t);
        }
        let two = if lanes == 1 { "2.0".to_owned() } else { format!("splat ({element} 2.0)") };
        self.add(&[t], &format!("fadd {t} %a0, {two}; call {t} @llvm.minnum({t} %1, {t} {two})"), t);
        for [left, right, addend] in
            [["%a0", "%a1", "%a2"], ["%1", "%a1", "%a2"], ["%a1", "%a2", "%1"], ["%1", "%1", "%2"]]
        {
            let call = format!("call {t} @llvm.fma({t} {left}, {t} {right}, {t} {addend})");
            self.add(&[t, t, t], &format!("fneg {t} %a0; fsub {t} %a1, %a2; {call}"), t);
        }
        for (integer, sign) in [("i8", 'u'), ("i16", 's'), ("i32", 's'), ("i32", 'u')] {
            let (i, short) = (&of(integer), &of("i8"));
            self.add(&[i], &format!("{sign}itofp {i} %a0 to {t}"), t);
            self.add(
                &[short],
                &format!("{sign}itofp {short} %a0 to {t}; fdiv {t} %1, {two}; fpto{sign}i {t} %2 to {i}"),
                i,
            );
        }
        let narrow = &of(if element == "float" { "half" } else { "float" });
        self.add(&[narrow], &format!("fpext {narrow} %a0 to {t}"), t);
        self.add(&[t], &format!("fptrunc {t} %a0 to {narrow}"), narrow);
        let (modes, prefix) =
            ("metadata !\"round.dynamic\", metadata !\"fpexcept.ignore\"", "@llvm.experimental.constrained");
        self.add(&[t, t], &format!("call {t} {prefix}.fdiv({t} %a0, {t} %a1, {modes})"), t);
        self.add(&[t], &format!("call {t} {prefix}.sqrt({t} %a0, {modes})"), t);
        self.add(&[&of("i32")], &format!("call {t} {prefix}.uitofp({} %a0, {modes})", of("i32")), t);
        let test =
            format!("call {m} {prefix}.fcmps({t} %a0, {t} %a1, metadata !\"olt\", metadata !\"fpexcept.ignore\")");
        self.add(&[t, t], &format!("{test}; zext {m} %1 to {}", of("i8")), &of("i8"));
    }

    fn named(&mut self, lanes: u32, element: &str) {
        let of = |element: &str| format!("<{lanes} x {element}>");
        let (t, m, b, p) = (&of(element), &of("i1"), &of("i8"), &of("ptr"));
        let mask = format!("icmp slt {b} %a1, zeroinitializer");
        let addresses = format!("getelementptr {element}, ptr %memory, {b} %a1");
        for name in ["load", "expandload"] {
            self.add(&[t, b], &format!("{mask}; call {t} @llvm.masked.{name}(ptr %memory, {m} %1, {t} %a0)"), t);
        }
        for name in ["store", "compressstore"] {
            self.add(&[t, b], &format!("{mask}; call void @llvm.masked.{name}({t} %a0, ptr %memory, {m} %1)"), "");
        }
        // A lane that is not picked has an address that would fault.
        let guarded = format!("{mask}; {addresses}; select {m} %1, {p} %2, {p} zeroinitializer");
        self.add(&[t, b], &format!("{guarded}; call {t} @llvm.masked.gather({p} %3, {m} %1, {t} %a0)"), t);
        self.add(&[t, b], &format!("{guarded}; call void @llvm.masked.scatter({t} %a0, {p} %3, {m} %1)"), "");
        let (whole, half) = (&format!("<{} x {element}>", 2 * lanes), &format!("<{} x {element}>", lanes / 2));
        self.add(&[t], &format!("call {t} @llvm.vector.reverse({t} %a0)"), t);
        self.add(&[t, t], &format!("call {whole} @llvm.vector.interleave2({t} %a0, {t} %a1)"), whole);
        let both = format!("call {{ {t}, {t} }} @llvm.vector.deinterleave2({whole} %a0)");
        self.add(&[whole], &format!("{both}; extractvalue {{ {t}, {t} }} %1, 1"), t);
        self.add(&[t, t], &format!("call {t} @llvm.vector.splice({t} %a0, {t} %a1, i32 -1)"), t);
        self.add(&[t], &format!("call {half} @llvm.vector.extract({t} %a0, i64 {})", lanes / 2), half);
        self.add(&[t, half], &format!("call {t} @llvm.vector.insert({t} %a0, {half} %a1, i64 {})", lanes / 2), t);
        let compress = format!("call {t} @llvm.experimental.vector.compress({t} %a0, {m} %1, {t} zeroinitializer)");
        self.add(&[t, b], &format!("{mask}; {compress}"), t);
        self.add(&[t, b], &format!("{mask}; call i32 @llvm.experimental.cttz.elts({m} %1, i1 false)"), "i32");
        let active = format!("call {m} @llvm.get.active.lane.mask(i32 %1, i32 40)");
        self.add(&["i32"], &format!("and i32 %a0, 63; {active}; zext {m} %2 to {b}"), b);
    }
}

fn cases() -> Vec<Case> {
    let mut cases = Cases::default();
    for (lanes, bits) in [(16, 8), (8, 8), (32, 8), (8, 16), (4, 32), (2, 64), (4, 64)] {
        cases.integers(lanes, bits);
    }
    for (lanes, bits, wide) in
        [(16, 8, 16), (4, 8, 32), (16, 8, 32), (4, 16, 32), (8, 16, 32), (4, 32, 64), (3, 16, 64)]
    {
        cases.widths(lanes, bits, wide);
    }
    for (lanes, element) in [(1, "float"), (1, "double"), (8, "float"), (2, "double"), (4, "double")] {
        cases.floats(lanes, element);
    }
    for (lanes, element) in [(16, "i8"), (8, "i32"), (2, "i64")] {
        cases.named(lanes, element);
    }
    let (t, low) = ("<2 x i64>", "splat (i64 4294967295)");
    cases.add(&[t, t], &format!("and {t} %a0, {low}; lshr {t} %a1, splat (i64 32); mul {t} %1, %2"), t);
    cases.add(&[t, t], &format!("and {t} %a0, {low}; mul {t} %1, %a1"), t);
    let signed = format!("shl {t} %a0, splat (i64 32); ashr {t} %1, splat (i64 32); ashr {t} %a1, splat (i64 32)");
    cases.add(&[t, t], &format!("{signed}; mul {t} %2, %3"), t);
    cases.add(&["i128", "i128"], "mul i128 %a0, %a1", "i128");
    cases.0
}

#[test]
fn x86_64_vectors_compute_what_llvms_do() {
    compare_with_llc(Target::X86_64, &["", "+sse4.2", "+avx2,+fma,+f16c"], &cases());
}

#[test]
fn aarch64_vectors_compute_what_llvms_do() {
    compare_with_llc(Target::AArch64, &["+neon"], &cases());
}

#[test]
fn aarch64_passes_short_vectors_as_llvm_does() {
    let workshop = Workshop::new(Target::AArch64);
    let types = [(4, 8), (2, 8), (2, 16), (2, 1), (4, 1), (8, 1)];
    let [mut caller, mut callee] = [(); 2].map(|()| "target triple = \"aarch64-linux-gnu\"\n".to_owned());
    let mut main = "define i32 @main() {\n%bad0 = or i1 false, false\n".to_owned();
    for (index, (lanes, bits)) in types.into_iter().enumerate() {
        let (t, i) = (format!("<{lanes} x i{bits}>"), format!("i{}", lanes * bits));
        let number = 0x6b5a_4936 & ((1u64 << (lanes * bits)) - 1);
        // The callee's own view of the lanes decides its result.
        writeln!(callee, "define {t} @add{index}({t} %v) {{\n%n = bitcast {t} %v to {i}\n%s = add {i} %n, 3").unwrap();
        writeln!(callee, "%r = bitcast {i} %s to {t}\nret {t} %r\n}}").unwrap();
        writeln!(caller, "declare {t} @add{index}({t})").unwrap();
        writeln!(main, "%v{index} = bitcast {i} {number} to {t}\n%r{index} = call {t} @add{index}({t} %v{index})")
            .unwrap();
        writeln!(main, "%n{index} = bitcast {t} %r{index} to {i}\n%s{index} = sub {i} %n{index}, 3").unwrap();
        writeln!(main, "%c{index} = icmp ne {i} %s{index}, {number}\n%bad{} = or i1 %bad{index}, %c{index}", index + 1)
            .unwrap();
    }
    writeln!(caller, "{main}%status = zext i1 %bad{} to i32\nret i32 %status\n}}", types.len()).unwrap();
    for (ours, theirs) in [(&caller, &callee), (&callee, &caller)] {
        std::fs::write(workshop.path("ours.o"), compile(ours, &Target::AArch64.optimized())).unwrap();
        std::fs::write(workshop.path("theirs.ll"), theirs).unwrap();
        output(workshop.tool("llc-22").args(["-relocation-model=pic", "-filetype=obj", "theirs.ll"]));
        output(workshop.gnu("gcc").args(["ours.o", "theirs.o", "-o", "short"]));
        workshop.run("short");
    }
}

/// On a processor without AVX-512, that half is only compiled and linked.
#[test]
fn x86_64_passes_wide_vectors_as_llvm_does() {
    let workshop = Workshop::new(Target::X86_64);
    let source = path("fixtures/wide_vectors.cpp");
    for (flags, can_run) in
        [(["-mavx2", "-DBYTES=32"], true), (["-mavx512f", "-DBYTES=64"], is_x86_feature_detected!("avx512f"))]
    {
        for side in ["CALLER", "CALLEE"] {
            let flags = [flags[0], flags[1], "-O1", &format!("-D{side}")];
            output(workshop.clang().args(flags).args(["-c", "-o", &format!("clang-{side}.o")]).arg(&source));
            let ir = workshop.ir(&source, &flags);
            for level in LEVELS {
                workshop.compile(&ir, &Target::X86_64.options(level), &format!("{level:?}-{side}.o"));
            }
        }
        for [caller, callee] in [["clang", "None"], ["clang", "Full"], ["None", "clang"], ["Full", "clang"]] {
            output(
                workshop
                    .gnu("g++")
                    .args([format!("{caller}-CALLER.o"), format!("{callee}-CALLEE.o")])
                    .args(["-o", "wide"]),
            );
            if can_run {
                assert_eq!(workshop.run("wide"), "done\n", "{flags:?}, {caller}, {callee}");
            }
        }
    }
}
