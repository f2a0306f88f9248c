//! Each operation at many types, on edge cases and random inputs.

use fastrand::Rng;
use limpid_ir::Type;

use crate::arithmetic::{float_bits, ones};
use crate::interpreter::{Buffer, run};
use crate::targets::Target;
use crate::{legalize, read};

const ROUNDS: usize = 12;
const WIDTHS: [u32; 14] = [1, 2, 7, 8, 13, 16, 24, 32, 48, 63, 64, 65, 96, 128];
const PREDICATES: [&str; 10] = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

fn name(ty: Type) -> String {
    match ty.float_format() {
        _ if ty.is_vector() => format!("<{} x {}>", ty.lanes(), name(ty.element())),
        Some(format) => format.to_string(),
        None if ty.is_pointer() => "ptr".to_owned(),
        None => format!("i{}", ty.bits()),
    }
}

fn integers() -> impl Iterator<Item = Type> + Clone {
    let shapes =
        [(1, 4), (1, 19), (8, 3), (8, 16), (16, 8), (16, 11), (32, 2), (32, 8), (64, 1), (64, 3), (5, 3), (72, 2)];
    WIDTHS.map(Type::integer).into_iter().chain(shapes.map(|(bits, lanes)| Type::integer(bits).vector(lanes)))
}

fn floats() -> [Type; 7] {
    [Type::F32, Type::F64, Type::F32.vector(2), Type::V4F32, Type::F32.vector(7), Type::V2F64, Type::F64.vector(3)]
}

fn edge_case(random: &mut Rng, element: Type) -> u128 {
    let bits = element.bits().min(128);
    if matches!(element, Type::F32 | Type::F64) && random.u8(..4) != 0 {
        let special = [0.0, 0.5, 1.5, f64::NAN, f64::INFINITY, 1e-40, 1e-310];
        let power = 2f64.powi(random.choice([0, 1, 7, 8, 15, 16, 31, 32, 63, 64, 127]).unwrap());
        let magnitude = [special[random.usize(..7)], power, power - 1.0, power * random.f64()][random.usize(..4)];
        return float_bits(if random.bool() { magnitude } else { -magnitude }, element);
    }
    let (power, any) = (1u128 << random.u32(..bits), random.u128(..));
    let cases = [
        0,
        1,
        power,
        power - 1,
        1 << (bits - 1),
        any,
        any >> random.u32(..128),
        any % u128::from(bits),
        any % u128::from(bits),
    ];
    let case = random.choice(cases).unwrap();
    (if random.u8(..4) == 0 { !case } else { case }) & ones(bits)
}

/// The bytes of a value of this type. One of more than 128 bits is made of several edge cases.
fn random_buffer(random: &mut Rng, ty: Type) -> Buffer {
    let mut bits = Vec::new();
    for _ in 0..ty.lanes() {
        for start in (0..ty.element_bits()).step_by(128) {
            let case = edge_case(random, ty.element());
            bits.extend((0..(ty.element_bits() - start).min(128)).map(|bit| (case >> bit) as u8 & 1));
        }
    }
    bits.chunks(8).map(|byte| Some(byte.iter().rev().fold(0, |byte, bit| byte << 1 | bit))).collect()
}

/// `body` computes `%r` of type `result` from `%a`, `%b` and `%c`, which were loaded from `%pa`, `%pb` and `%pc`.
fn program(ty: Type, result: Type, body: &str) -> String {
    let body = body.replace("$T", &name(ty)).replace("$E", &name(ty.element())).replace("$R", &name(result));
    let body = body.replace("$M", &name(ty.with_element(Type::I1)));
    let loads = ["a", "b", "c"].map(|input| format!("%{input} = load {}, ptr %p{input}\n", name(ty))).concat();
    format!(
        "declare i32 @memcmp(ptr, ptr, i64)
        define void @f(ptr %pa, ptr %pb, ptr %pc, ptr %out) {{\nentry:\n{loads}{body}\nstore {} %r, ptr %out
        ret void\n}}",
        name(result)
    )
}

fn inputs(random: &mut Rng, ty: Type, result: Type) -> Vec<Buffer> {
    let mut buffers = [ty, ty, ty, result].map(|ty| random_buffer(random, ty)).to_vec();
    if random.u8(..8) == 0 {
        buffers[1] = buffers[0].clone();
    }
    buffers
}

/// Checks that legalisation keeps what a body does.
fn check(ty: Type, result: Type, body: &str) {
    let text = program(ty, result, body);
    let (module, functions) = read(&text, "x86_64-linux-gnu");
    let legal = Target::ALL.map(|target| {
        (target, legalize(&module, &functions[0], target).unwrap_or_else(|error| panic!("{error}\n{text}")))
    });
    let (mut random, mut compared) = (Rng::with_seed(text.bytes().map(u64::from).sum()), 0);
    for _ in 0..40 * ROUNDS {
        let buffers = inputs(&mut random, ty, result);
        let Ok(expected) = run(&module, &functions[0], &buffers, false) else { continue };
        for (target, function) in &legal {
            let actual = run(&module, function, &buffers, true).unwrap_or_else(|_| panic!("{target:?} traps\n{text}"));
            let agrees = expected
                .concat()
                .iter()
                .zip(actual.concat())
                .all(|(&expected, actual)| expected.is_none() || expected == actual);
            assert!(
                agrees,
                "{target:?}\n{text}\ninputs {buffers:02x?}\nexpected {expected:02x?}\nactual {actual:02x?}"
            );
        }
        compared += usize::from(expected[3].iter().any(Option::is_some));
        if compared == ROUNDS {
            break;
        }
    }
    assert!(compared > 0, "no input gives a defined result\n{text}");
}

/// Checks that a body gives true, for types that are too wide for the reference.
fn check_true(ty: Type, body: &str) {
    let text = program(ty, Type::I1, body);
    let (module, functions) = read(&text, "x86_64-linux-gnu");
    for target in [Target::Baseline, Target::Generous] {
        let (function, mut random) = (legalize(&module, &functions[0], target).unwrap(), Rng::with_seed(7));
        for _ in 0..ROUNDS / 2 {
            let buffers = inputs(&mut random, ty, Type::I1);
            assert_eq!(
                run(&module, &function, &buffers, true).unwrap()[3],
                [Some(1)],
                "{target:?}\n{text}\n{buffers:02x?}"
            );
        }
    }
}

fn constant(ty: Type, value: impl std::fmt::Display) -> String {
    if ty.is_vector() { format!("splat ($E {value})") } else { value.to_string() }
}

#[test]
fn integer_arithmetic() {
    for ty in integers() {
        for op in ["add", "sub", "mul", "and", "or", "xor"] {
            check(ty, ty, &format!("%r = {op} $T %a, %b"));
        }
        for op in ["udiv", "urem", "sdiv", "srem"].into_iter().filter(|op| ty.element_bits() > 1 || op.starts_with('u'))
        {
            check(ty, ty, &format!("%d = or $T %b, {}\n%r = {op} $T %a, %d", constant(ty, 1)));
        }
        for op in
            ["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat", "sshl.sat", "ushl.sat"]
        {
            check(ty, ty, &format!("%r = call $T @llvm.{op}($T %a, $T %b)"));
        }
        check(ty, ty, "%r = freeze $T %a");
    }
}

#[test]
fn shifts_and_bits() {
    for ty in integers() {
        let bits = ty.element_bits();
        for amount in [0, 1, bits / 2, 64, bits - 1]
            .into_iter()
            .filter(|&amount| amount < bits)
            .map(|amount| constant(ty, amount))
            .chain(["%c".to_owned()])
        {
            for op in ["shl", "lshr", "ashr"] {
                check(ty, ty, &format!("%r = {op} $T %a, {amount}"));
            }
            for (op, low) in [("fshl", "%a"), ("fshl", "%b"), ("fshr", "%a"), ("fshr", "%b")] {
                check(ty, ty, &format!("%r = call $T @llvm.{op}($T %a, $T {low}, $T {amount})"));
            }
        }
        for op in ["abs", "ctlz", "cttz"] {
            check(ty, ty, &format!("%r = call $T @llvm.{op}($T %a, i1 false)"));
        }
        for op in ["ctpop", "bitreverse", "bswap"].into_iter().filter(|&op| op != "bswap" || bits % 16 == 0) {
            check(ty, ty, &format!("%r = call $T @llvm.{op}($T %a)"));
        }
    }
    check(Type::V4I32, Type::V4I32, "%r = shl $T %a, <i32 0, i32 31, i32 poison, i32 5>");
}

#[test]
fn overflow() {
    for ty in integers() {
        for op in ["sadd", "uadd", "ssub", "usub", "smul", "umul"] {
            for (member, result) in [ty, ty.with_element(Type::I1)].into_iter().enumerate() {
                let call = format!("%p = call {{ $T, $M }} @llvm.{op}.with.overflow($T %a, $T %b)");
                check(ty, result, &format!("{call}\n%r = extractvalue {{ $T, $M }} %p, {member}"));
            }
        }
    }
    check(Type::I64, Type::I128, "%x = sext i64 %a to i128\n%y = sext i64 %b to i128\n%r = mul i128 %x, %y");
    check(Type::I64, Type::I128, "%x = sext i64 %a to i128\n%r = mul i128 %x, -77");
}

#[test]
fn division_by_constants() {
    let mut random = Rng::with_seed(3);
    for ty in [
        Type::I8,
        Type::I16,
        Type::integer(24),
        Type::I32,
        Type::I64,
        Type::I128,
        Type::V16I8,
        Type::V8I16,
        Type::I32.vector(3),
        Type::V2I64,
    ] {
        let chosen = [1, 2, 3, 7, 10, 14, 64, 641, 1 << 63, u128::MAX - 1, u128::MAX - 6, 1 << (ty.element_bits() - 1)];
        for divisor in chosen.into_iter().chain((0..12).map(|_| edge_case(&mut random, ty.element()))) {
            let divisor = constant(ty, (divisor & ones(ty.element_bits())).max(1));
            for op in ["udiv", "urem", "sdiv", "srem"] {
                check(ty, ty, &format!("%r = {op} $T %a, {divisor}"));
            }
            for sign in ["u", "s"] {
                check(
                    ty,
                    ty,
                    &format!(
                        "%m = {sign}rem $T %a, {divisor}\n%x = sub $T %a, %m\n%r = {sign}div exact $T %x, {divisor}"
                    ),
                );
            }
        }
    }
}

#[test]
fn comparisons_and_selects() {
    for ty in integers() {
        for predicate in PREDICATES {
            check(ty, ty, &format!("%m = icmp {predicate} $T %a, %b\n%r = select $M %m, $T %c, $T %b"));
            for right in [0, -1] {
                check(ty, ty.with_element(Type::I1), &format!("%r = icmp {predicate} $T %a, {}", constant(ty, right)));
            }
        }
        for op in ["scmp", "ucmp"] {
            check(ty, ty.with_element(Type::integer(2)), &format!("%r = call $R @llvm.{op}($T %a, $T %b)"));
        }
        for arms in [
            "$T %c, $T zeroinitializer".to_owned(),
            "$T zeroinitializer, $T %c".to_owned(),
            format!("$T {}, $T %c", constant(ty, -1)),
        ] {
            let cast = if ty.element_bits() == 1 { "bitcast" } else { "trunc" };
            check(ty, ty, &format!("%m = {cast} $T %a to $M\n%r = select $M %m, {arms}"));
        }
    }
    for ty in floats() {
        for predicate in [
            "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une",
            "true",
        ] {
            check(ty, ty, &format!("%m = fcmp {predicate} $T %a, %b\n%r = select $M %m, $T %c, $T %b"));
        }
    }
}

#[test]
fn integer_casts() {
    for ty in integers() {
        for bits in WIDTHS.into_iter().filter(|&bits| bits != ty.element_bits()) {
            for op in if bits < ty.element_bits() { &["trunc"][..] } else { &["zext", "sext"] } {
                check(ty, ty.with_element(Type::integer(bits)), &format!("%r = {op} $T %a to $R"));
            }
        }
        let (pointers, words) = (name(ty.with_element(Type::PTR)), ty.with_element(Type::I32));
        check(
            ty,
            words,
            &format!(
                "%p = inttoptr $T %a to {pointers}\n%q = getelementptr [3 x i32], {pointers} %p, $T %b
                %r = ptrtoint {pointers} %q to $R"
            ),
        );
    }
}

#[test]
fn bit_casts() {
    for bits in [3, 16, 24, 32, 64, 72, 96, 128, 192, 320] {
        let elements =
            [1, 3, 8, 16, 24, 32, 64, 96].map(Type::integer).into_iter().chain([Type::HALF, Type::F32, Type::F64]);
        let vectors =
            elements.filter(|element| bits % element.bits() == 0).map(|element| element.vector(bits / element.bits()));
        let scalars = [Type::integer(bits), Type::HALF, Type::F32, Type::F64]
            .into_iter()
            .filter(|ty| ty.bits() == bits && bits <= 128);
        let types: Vec<Type> = vectors.chain(scalars).collect();
        types.iter().for_each(|&from| types.iter().for_each(|&to| check(from, to, "%r = bitcast $T %a to $R")));
    }
}

#[test]
fn float_operations() {
    for ty in floats() {
        for op in ["fadd", "fsub", "fmul", "fdiv", "frem"] {
            check(ty, ty, &format!("%r = {op} $T %a, %b"));
        }
        for op in ["copysign", "minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum"] {
            check(ty, ty, &format!("%r = call $T @llvm.{op}($T %a, $T %b)"));
        }
        for op in ["fabs", "sqrt", "floor"] {
            check(ty, ty, &format!("%n = fneg $T %a\n%r = call $T @llvm.{op}($T %n)"));
        }
        for classes in (0..1024).step_by(37).chain((0..10).map(|bit| 1 << bit)) {
            check(ty, ty.with_element(Type::I1), &format!("%r = call $M @llvm.is.fpclass($T %a, i32 {classes})"));
        }
    }
}

#[test]
fn float_conversions() {
    for ty in floats() {
        for integer in WIDTHS.map(|bits| ty.with_element(Type::integer(bits))) {
            for sign in ["u", "s"] {
                check(integer, ty, &format!("%r = {sign}itofp $T %a to $R"));
                // In memory, one poison lane would spoil the bytes that it shares with others.
                let (result, extend) = (name(integer), if integer.element_bits() == 128 { "bitcast" } else { "zext" });
                check(
                    ty,
                    ty.with_element(Type::I128),
                    &format!("%i = fpto{sign}i $T %a to {result}\n%r = {extend} {result} %i to $R"),
                );
                check(ty, integer, &format!("%r = call $R @llvm.fpto{sign}i.sat($T %a)"));
            }
        }
        let (op, other) = if ty.element() == Type::F32 { ("fpext", Type::F64) } else { ("fptrunc", Type::F32) };
        check(ty, ty.with_element(other), &format!("%r = {op} $T %a to $R"));
    }
}

#[test]
fn lanes_and_shuffles() {
    let mut random = Rng::with_seed(5);
    for ty in integers().chain(floats()).chain([Type::PTR.vector(3), Type::HALF.vector(5)]).filter(|ty| ty.is_vector())
    {
        let lanes = ty.lanes();
        for index in ["0".to_owned(), (lanes - 1).to_string(), "%i".to_owned()] {
            let variable = format!("%j = load i8, ptr %pc\n%i = urem i8 %j, {lanes}");
            check(ty, ty.element(), &format!("{variable}\n%r = extractelement $T %a, i8 {index}"));
            check(
                ty,
                ty,
                &format!("{variable}\n%e = extractelement $T %b, i8 0\n%r = insertelement $T %a, $E %e, i8 {index}"),
            );
        }
        let patterns: [&dyn Fn(u32) -> u32; 6] = [
            &|_| 0,
            &|lane| lanes - 1 - lane,
            &|lane| 2 * lane + 1,
            &|lane| lane + 1,
            &|lane| lane + lane % 2 * lanes,
            &|lane| lane / 2,
        ];
        let mut masks: Vec<Vec<u32>> = patterns.iter().map(|pattern| (0..lanes).map(pattern).collect()).collect();
        masks.extend(
            (0..12).map(|_| {
                (0..random.u32(1..=2 * lanes)).map(|lane| random.u32(..2 * lanes + lane % 2 * lanes)).collect()
            }),
        );
        for mask in masks {
            let text =
                mask.iter().map(|&lane| if lane < 2 * lanes { format!("i32 {lane}") } else { "i32 poison".to_owned() });
            let shuffle = format!(
                "%s = shufflevector $T %a, $T %b, <{} x i32> <{}>",
                mask.len(),
                text.collect::<Vec<_>>().join(", ")
            );
            let shuffled = ty.element().vector(mask.len() as u32);
            match ty.element().is_integer() && ty.element_bits() < 8 {
                true => check(
                    ty,
                    shuffled.with_element(Type::I8),
                    &format!("{shuffle}\n%r = sext {} %s to $R", name(shuffled)),
                ),
                false => check(ty, shuffled, &format!("{shuffle}\n%r = freeze $R %s")),
            }
        }
    }
}

#[test]
fn reductions() {
    for ty in integers().filter(|ty| ty.is_vector()) {
        for op in ["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"] {
            check(ty, ty.element(), &format!("%r = call $E @llvm.vector.reduce.{op}($T %a)"));
        }
    }
    for ty in floats().into_iter().filter(|ty| ty.is_vector()) {
        check(ty, ty.element(), "%r = call $E @llvm.vector.reduce.fadd($E -0.0, $T %a)");
        check(ty, ty.element(), "%r = call $E @llvm.vector.reduce.fmaximum($T %a)");
    }
}

#[test]
fn control_flow_and_aggregates() {
    for ty in integers() {
        check(
            ty,
            ty,
            &format!(
                "%first = icmp ult $T %a, %b
            %both = insertvalue {{ i8, [2 x $T] }} zeroinitializer, $T %a, 1, 0
            br label %loop
            dead:
            %never = add $T %a, %b
            br label %loop
            loop:
            %round = phi i8 [0, %entry], [0, %dead], [%next, %loop]
            %mask = phi $M [%first, %entry], [poison, %dead], [%again, %loop]
            %sum = phi $T [{}, %entry], [%never, %dead], [%r, %loop]
            %state = phi {{ i8, [2 x $T] }} [%both, %entry], [undef, %dead], [%changed, %loop]
            %old = extractvalue {{ i8, [2 x $T] }} %state, 1, 1
            %chosen = select $M %mask, $T %old, $T %c
            %r = add $T %sum, %chosen
            %changed = insertvalue {{ i8, [2 x $T] }} %state, $T %r, 1, 1
            %again = icmp slt $T %r, %b
            %next = add i8 %round, 1
            %done = icmp eq i8 %next, 3
            br i1 %done, label %exit, label %loop
            exit:",
                constant(ty, 1)
            ),
        );
    }
    for (ty, case) in integers().filter(|ty| !ty.is_vector()).flat_map(|ty| [(ty, 1), (ty, -1)]) {
        check(
            ty,
            Type::I8,
            &format!(
                "switch $T %a, label %exit [$T 0, label %zero $T {case}, label %other]\nzero:\nbr label %exit\nother:
            br label %exit
            exit:\n%r = phi i8 [1, %entry], [2, %zero], [3, %other]"
            ),
        );
    }
    let record = "{ i8, <3 x i16>, <{ i24, i65, <9 x i1> }>, [2 x float], {} }";
    check(
        Type::I8.vector(64),
        Type::I8,
        &format!("%v = load {record}, ptr %pa\nstore {record} %v, ptr %pb\n%r = extractvalue {record} %v, 0"),
    );
}

#[test]
fn atomics() {
    for (ty, align) in
        [(Type::I8, 1), (Type::I32, 4), (Type::I32, 2), (Type::I64, 8), (Type::I128, 16), (Type::I128, 8)]
    {
        for op in [
            "xchg",
            "add",
            "sub",
            "and",
            "nand",
            "or",
            "xor",
            "max",
            "umin",
            "uinc_wrap",
            "udec_wrap",
            "usub_cond",
            "usub_sat",
        ] {
            check(ty, ty, &format!("%r = atomicrmw {op} ptr %pa, $T %b seq_cst, align {align}"));
        }
        check(
            ty,
            ty,
            &format!(
                "%r = load atomic $T, ptr %pa acquire, align {align}
                store atomic $T %r, ptr %pb release, align {align}"
            ),
        );
        check(ty, Type::I1, "%p = cmpxchg ptr %pa, $T %b, $T %c seq_cst acquire\n%r = extractvalue { $T, i1 } %p, 1");
    }
    for ty in [Type::F32, Type::F64] {
        check(
            ty,
            ty,
            "%x = atomicrmw fadd ptr %pa, $T %b monotonic\n%late = alloca i8
            %r = atomicrmw xchg ptr %pb, $T %c monotonic",
        );
    }
}

#[test]
fn blocks_of_memory() {
    for length in (0..36).chain([63, 128, 129, 300]) {
        let ty = Type::I8.vector(length + 1);
        let end = "%r = add i8 0, 0";
        for (name, is_volatile) in [("memcpy", false), ("memcpy", true), ("memcpy.inline", false)] {
            check(
                ty,
                Type::I8,
                &format!("call void @llvm.{name}(ptr %pa, ptr %pb, i32 {length}, i1 {is_volatile})\n{end}"),
            );
        }
        for (to, from) in [("%pa", "%next"), ("%next", "%pa")] {
            check(
                ty,
                Type::I8,
                &format!(
                    "%next = getelementptr i8, ptr %pa, i64 1
                    call void @llvm.memmove(ptr {to}, ptr {from}, i64 {length}, i1 false)\n{end}"
                ),
            );
        }
        for (name, byte) in [("memset", "%r"), ("memset.inline", "%r"), ("memset", "-3")] {
            check(
                ty,
                Type::I8,
                &format!("%r = load i8, ptr %pb\ncall void @llvm.{name}(ptr %pa, i8 {byte}, i64 {length}, i1 false)"),
            );
        }
        let differ = format!(
            "store $T %a, ptr %pb\n%j = load i8, ptr %pc\n%k = zext i8 %j to i32\n%i = urem i32 %k, {}
            %p = getelementptr i8, ptr %pb, i32 %i\nstore i8 1, ptr %p",
            length + 1
        );
        for predicate in ["eq", "slt"] {
            check(
                ty,
                Type::I1,
                &format!(
                    "{differ}\n%d = call i32 @memcmp(ptr %pa, ptr %pb, i64 {length})\n%r = icmp {predicate} i32 %d, 0"
                ),
            );
        }
    }
}

#[test]
fn identities_of_very_wide_integers() {
    for bits in [129, 192, 256, 333, 512] {
        let ty = Type::integer(bits);
        let amount =
            format!("%w = trunc $T %c to i32\n%n = urem i32 %w, {bits}\n%s = zext i32 %n to $T\n%power = shl $T 1, %s");
        for sign in ["u", "s"] {
            let magnitude = |value| match sign {
                "u" => format!("freeze $T {value}"),
                _ => format!("call $T @llvm.abs($T {value}, i1 false)"),
            };
            check_true(
                ty,
                &format!(
                    "%d = or $T %b, 2\n%q = {sign}div $T %a, %d\n%m = {sign}rem $T %a, %d\n%p = mul $T %q, %d
                %x = add $T %p, %m\n%same = icmp eq $T %x, %a\n%am = {}\n%ad = {}
                %small = icmp ult $T %am, %ad\n%r = and i1 %same, %small",
                    magnitude("%m"),
                    magnitude("%d")
                ),
            );
            let (double, extend) = (format!("i{}", 2 * bits), if sign == "u" { "zext" } else { "sext" });
            check_true(
                ty,
                &format!(
                    "{amount}\n%y = ashr $T %b, %s\n%p = call {{ $T, i1 }} @llvm.{sign}mul.with.overflow($T %a, $T %y)
                %low = extractvalue {{ $T, i1 }} %p, 0\n%flag = extractvalue {{ $T, i1 }} %p, 1
                %wa = {extend} $T %a to {double}\n%wy = {extend} $T %y to {double}\n%full = mul {double} %wa, %wy
                %back = {extend} $T %low to {double}\n%lost = icmp ne {double} %back, %full
                %r = icmp eq i1 %lost, %flag"
                ),
            );
            for float in ["float", "double"] {
                check_true(
                    ty,
                    &format!(
                        "%x = trunc $T %a to i100\n%wide = {extend} i100 %x to $T\n%f = {sign}itofp $T %wide to {float}
                    %g = {sign}itofp i100 %x to {float}
                    %i = fpto{sign}i {float} %f to $T\n%j = fpto{sign}i {float} %g to i128
                    %k = {extend} i128 %j to $T\n%r = icmp eq $T %i, %k"
                    ),
                );
            }
            check_true(
                ty,
                &format!(
                    "%x = trunc $T %a to i128\n%wide = {extend} i128 %x to $T\n%high = shl $T %wide, {}
                %f = {sign}itofp $T %high to double
                %g = {sign}itofp i128 %x to double\n%h = fmul double %g, 0x{:016X}
                %r = fcmp oeq double %f, %h",
                    bits - 128,
                    2f64.powi(bits as i32 - 128).to_bits()
                ),
            );
        }
        check_true(ty, &format!("{amount}\n%x = shl $T %a, %s\n%y = mul $T %a, %power\n%r = icmp eq $T %x, %y"));
        check_true(ty, &format!("{amount}\n%x = lshr $T %a, %s\n%y = udiv $T %a, %power\n%r = icmp eq $T %x, %y"));
        check_true(
            ty,
            &format!(
                "{amount}\n%m = or $T %a, %power\n%v = call $T @llvm.bitreverse($T %m)
        %x = call $T @llvm.ctlz($T %v, i1 false)
            %u = sub $T %m, 1\n%z = xor $T %u, %m\n%o = call $T @llvm.ctpop($T %z)\n%y = sub $T %o, 1
            %r = icmp eq $T %x, %y"
            ),
        );
    }
}

#[test]
fn bfloat_is_rounded_once() {
    // Each is just above a tie, by less than `float` can hold.
    for (conversion, expected) in [
        ("fptrunc double 0x3FF0100000000001", 0x3f81),
        ("uitofp i32 2155872257", 0x4f01),
        ("sitofp i64 -4629700416936869889", 0xde81),
    ] {
        check_true(
            Type::I8,
            &format!("%x = {conversion} to bfloat\n%y = bitcast bfloat %x to i16\n%r = icmp eq i16 %y, {expected}"),
        );
    }
}

/// Sets up a list by hand, with one general and one float register left, and checks where four arguments come from.
#[test]
fn variable_arguments() {
    let system_v = "{ i32, i32, ptr, ptr } { i32 40, i32 160, ptr null, ptr null }";
    let aapcs = "{ ptr, ptr, ptr, i32, i32 } { ptr null, ptr null, ptr null, i32 -8, i32 -16 }";
    // The fields that point to the stack and into the saved registers, and the offsets of the two that are left.
    for (triple, list, stack, areas, [general, float]) in
        [("x86_64", system_v, 8, &[(16, 0)][..], [40, 160]), ("aarch64", aapcs, 0, &[(8, 64), (16, 192)], [56, 176])]
    {
        let mut body = format!("store {list}, ptr %list\n");
        for (field, base, offset) in areas.iter().map(|area| (area.0, "%saved", area.1)).chain([(stack, "%stack", 0)]) {
            body += &format!("%f{field} = getelementptr i8, ptr %list, i64 {field}\n");
            body += &format!("%p{field} = getelementptr i8, ptr {base}, i64 {offset}\n");
            body += &format!("store ptr %p{field}, ptr %f{field}\n");
        }
        for (index, ty) in ["i64", "double", "double", "i128"].into_iter().enumerate() {
            body += &format!("%a{index} = va_arg ptr %list, {ty}\n");
            body += &format!("%o{index} = getelementptr i64, ptr %out, i64 {index}\n");
            body += &format!("store {ty} %a{index}, ptr %o{index}\n");
        }
        let text = format!("define void @f(ptr %list, ptr %saved, ptr %stack, ptr %out) {{\n{body}ret void\n}}");
        let (module, functions) = read(&text, triple);
        let function = legalize(&module, &functions[0], Target::Baseline).unwrap();
        let [saved, on_stack]: [Buffer; 2] = [(0..192).map(Some).collect(), (200..232).map(Some).collect()];
        let expected = [&saved[general..][..8], &saved[float..][..8], &on_stack[..8], &on_stack[16..]].concat();
        let buffers = [vec![None; 32], saved, on_stack, vec![None; 40]];
        assert_eq!(run(&module, &function, &buffers, true).unwrap()[3], expected, "{triple}");
    }
}
