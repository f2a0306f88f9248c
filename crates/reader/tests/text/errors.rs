//! What is refused, and where.

use limpid_ir::Type;
use limpid_ir::verify::{verify_function, verify_module};

use crate::{TOUR, function, outcome, read};

#[track_caller]
fn check(input: &str, expected: &str) {
    let error = outcome(input).expect_err(input);
    assert!(error.starts_with(expected), "{input:.200}\ngave     {error}\nexpected {expected}");
}

#[test]
fn mistakes_in_a_body() {
    for (body, expected) in [
        ("store i32 %y, ptr %p", "2:11: '%y' is used but never defined"),
        ("br label %gone", "2:10: '%gone' is used but never defined"),
        ("call void @g()", "2:11: '@g' is used but never defined"),
        ("%a = alloca %t", "2:13: expected a type, but no type is named '%t'"),
        ("fence acquire, !hint !9", "2:22: '!9' is used but never defined"),
        ("fence acquire, !dbg !9", "2:1: '!9' is used but never defined"),
        ("%a = add i64 %x, 1", "2:14: this has the type 'i32', but 'i64' is expected"),
        ("%a = add i8 %b, 1\n%b = add i32 %x, 1", "2:13: this has the type 'i32', but 'i8' is expected"),
        ("%a = add i32 %b, 1\n%b = add i32 %x, 1", "2:1: an operand is not defined on every path"),
        ("call void asm \"\", \"=r,r\"(i32 %x)", "2:1: the constraints of the assembly are malformed, or do not match"),
        ("load i8, ptr %p, !tbaa !{!{!\"a\"}, !{!\"b\"}, i64 0}", "2:24: expected a well-formed TBAA access tag"),
        ("%x = add i32 1, 1", "2:1: '%x' is defined twice"),
        ("%5 = add i32 1, 1\n%4 = add i32 1, 1", "3:1: numbers must rise: expected '%6'"),
        ("%a = fence acquire", "2:1: an instruction without a result cannot have a name"),
        ("%a = llvm.smin i32 1, 1", "2:6: expected an instruction, found 'llvm.smin'"),
        ("%a = xor nsw i32 1, 1", "2:10: expected a type, found 'nsw'"),
        ("%a = fneg float 0.1", "2:17: this constant is not exactly a value of type 'float'"),
        ("store i32 1, ptr %p, align 3", "2:28: an alignment must be a power of two"),
        ("call void (ptr) @f(ptr %p, i32 1)", "2:19: the call has 2 arguments"),
        ("call void @f(ptr %p, i32 nonnull 1)", "2:26: the attribute does not apply"),
        ("call void %p(i32 swifterror %x)", "2:1: only a pointer can be byval, sret, nest or swifterror"),
        ("call void %p(ptr nest %p, ptr nest %p)", "2:1: byval, sret, nest, swifterror, swiftself and swiftasync"),
        ("call i32 @llvm.smin(i32 1)", "2:1: the intrinsic is called with the wrong operands"),
        ("getelementptr { i8 }, ptr %p, i32 0, i32 %x", "2:1: getelementptr needs a constant i32"),
    ] {
        check(&function(body), expected);
    }
}

/// Only bitcode can say this.
#[test]
fn a_callee_that_is_no_pointer() {
    let (module, mut functions) = read(function("call void %p()")).unwrap();
    let callee = functions[0].parameters[0];
    functions[0].values[callee].ty = Type::I64;
    let error = verify_function(&module, &verify_module(&module).unwrap(), &functions[0]).unwrap_err();
    assert_eq!(error.to_string(), "what is called must be a pointer");
}

#[test]
fn mistakes_at_the_top_level() {
    for (input, expected) in [
        ("int main() {}", "1:1: expected a definition or declaration of LLVM IR, found 'int'"),
        ("@a = global ptr @b", "1:17: '@b' is used but never defined"),
        ("@a = global i8 0\n@a = global i8 0", "2:1: '@a' is defined twice"),
        ("@a = global i8 0, comdat($c)", "1:26: '$c' is used but never defined"),
        ("@a = global [2 x i8] [i8 1]", "1:22: the constant must have 2 elements"),
        ("@a = global [2 x i8] c\"a\"", "1:22: this has the type '[1 x i8]'"),
        ("@a = alias i8, ptr @b\n@b = alias i8, ptr @a", "1:1: '@a' must lead to a function or variable"),
        ("%a = type { %b* }", "1:13: '%b' is used but never defined"),
        ("%a = type { %b }\n%b = type { %a }", "2:13: the type '%a' contains itself"),
        ("%a = type {}\n%a = type {}", "2:1: '%a' is defined twice"),
        ("attributes #0 = { nounwind quickly }", "1:28: expected a function attribute or '}', found 'quickly'"),
        ("define void @f() {\nret void", "1:18: this body has no closing '}'"),
        ("declare void @f(<2 x ptr> sret(i8))", "1:14: '@f' is invalid: only a pointer can be"),
        ("!0 = !{}\n!0 = !{}", "2:1: this node's number is defined twice"),
        ("!0 = !{ptr @gone}", "1:12: '@gone' is used but never defined"),
        ("!0 = !DIBasicType(size: 1, size: 1)", "1:28: the field 'size' is given twice"),
        ("!0 = !DIBasicType(line: 1)", "1:19: expected a field of DIBasicType, found 'line'"),
        ("!0 = !DIBasicType(encoding: DW_TAG_member)", "1:29: expected a number or a name that fits"),
        ("!0 = !DILocation(line: 1)", "1:17: a DILocation needs the field 'scope'"),
        ("!0 = !DIAssignID()", "1:1: this DIAssignID must be distinct"),
        ("!0 = !DILexicalBlock(scope: !0)", "1:1: this node is, through others, its own scope"),
    ] {
        check(input, expected);
    }
}

#[test]
fn what_cannot_be_dropped_is_refused_by_name() {
    for (input, expected) in [
        ("declare ghccc void @f()", "1:9: the calling convention 'ghccc' is not supported"),
        ("declare void @f() gc \"shadow-stack\"", "1:19: 'gc' is not supported"),
        ("declare void @f() prefix i32 1", "1:19: 'prefix' is not supported"),
        ("declare void @f(ptr inalloca(i8))", "1:21: 'inalloca' is not supported"),
        ("declare void @f(<vscale x 1 x i8>)", "1:18: a scalable vector is not supported"),
        ("declare void @f(ppc_fp128)", "1:17: the type 'ppc_fp128' is not supported"),
        ("declare !kcfi_type !{i32 1} void @f()", "1:9: the attachment 'kcfi_type' is not supported"),
        (&function("call void %p() [ \"deopt\"() ]"), "2:18: the operand bundle 'deopt' is not supported"),
        (&function("cleanuppad within none []"), "2:1: the funclet instruction 'cleanuppad' is not supported"),
        (&function("call void @llvm.novel()"), "2:11: the undeclared intrinsic '@llvm.novel' is not supported"),
    ] {
        check(input, expected);
    }
    assert!(read(b"BC\xc0\xde\x35\x14").unwrap_err().message().contains("bitcode"));
}

#[test]
fn limits() {
    let nest = |open: &str, middle: &str, close: &str, depth| open.repeat(depth) + middle + &close.repeat(depth);
    let chain: String = (0..100_000).map(|index| format!("%{index} = type {{ %{} }}\n", index + 1)).collect();
    for input in [
        format!("@a = global {} undef", nest("[1 x ", "i8", "]", 100_000)),
        format!("@a = global {} undef", nest("void (", "i8", ")*", 100_000)),
        format!("@a = global ptr {}", nest("getelementptr (i8, ptr ", "@a", ", i64 1)", 100_000)),
        format!("!0 = {}", nest("!{", "", "}", 100_000)),
        chain + "%100000 = type {}",
        "!2000000000 = !{}".to_owned(),
        "@a = global i8193 0".to_owned(),
        "@a = global <4097 x i8> undef".to_owned(),
        "@a = global [4611686018427387904 x i64] undef".to_owned(),
        function("alloca [4294967296 x i8]"),
        function("alloca i8, align 536870912"),
        function("load i8, ptr %p, align 8589934592"),
        "declare void @f(ptr byval(i8) align 536870912)".to_owned(),
        "declare void @f() align 536870912".to_owned(),
        function("store [1099511627776 x i8] zeroinitializer, ptr %p"),
    ] {
        let error = outcome(&input).unwrap_err();
        assert!(error.contains("the limit of"), "{input:.60}: {error}");
    }
    // Checking a list and then its items must not double the work at each level.
    outcome(&format!("!0 = {}", nest("!DISubroutineType(types: !{", "null", "})", 200))).unwrap();
}

#[test]
fn damaged_input_never_panics() {
    let mut random = fastrand::Rng::with_seed(1);
    let words: Vec<&str> = TOUR.split_inclusive([' ', ',', '(', ')', '\n']).collect();
    let mut refused = 0;
    for round in 0..6000 {
        let mut damaged = words.clone();
        let (first, second) = (random.usize(..words.len()), random.usize(..words.len()));
        match round % 4 {
            0 => damaged.truncate(first),
            1 => damaged[first] = "",
            2 => damaged[first] = &words[first][..words[first].len() / 2],
            _ => damaged.swap(first, second),
        }
        refused += usize::from(outcome(&damaged.concat()).is_err());
    }
    assert!(refused > 4500, "{refused}");
}
