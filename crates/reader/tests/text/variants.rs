//! Differences in the input, or in the threads, that must not change the result.

use limpid_ir::{Architecture, SourceOffset, Triple};
use limpid_reader::{Position, TargetChoice, locate, read_module};

use crate::{TOUR, outcome};

#[test]
fn formatting_changes_nothing() {
    let expected = outcome(TOUR).unwrap();
    let one_line: Vec<&str> = TOUR.lines().skip(1).map(|line| line.split(" ; ").next().unwrap()).collect();
    for variant in [
        format!("\u{feff}{TOUR}"),
        TOUR.replace('\n', "\r\n"),
        TOUR.replace("\n  ", "\n\t").replace(" = ", "\t=\t"),
        TOUR.replace(", !", " /* \"} */ ,!").replace(", ptr", " ; {\n,ptr"),
        TOUR.trim_end().to_owned(),
        one_line.join(" "),
        TOUR.replace("%loop", "%\"l\\6Fop\"").replace("@print", "@\"print\""),
        TOUR.replace("unreachable\n", "unreachable\nuselistorder i32 %n, { 1, 0 }\n")
            + "^0 = module: (path: \")\") ^1 = flags: 8",
    ] {
        assert_eq!(outcome(&variant).unwrap(), expected);
    }
}

#[test]
fn printed_text_reads_back_as_itself() {
    let printed = outcome(TOUR).unwrap();
    assert_eq!(outcome(&printed).unwrap(), printed);
}

#[test]
fn numbers_of_every_length() {
    for number in
        (0..19).flat_map(|digits| [10u64.pow(digits), 10u64.pow(digits) - 1, 1234567890123456789 / 10u64.pow(digits)])
    {
        let node = format!("!0 = !DIBasicType(size: {number}, num_extra_inhabitants: {number})\n");
        assert!(outcome(&node).unwrap().ends_with(&node), "{number}");
    }
}

#[test]
fn threads_change_neither_the_result_nor_the_first_error() {
    let nodes = |numbers: std::ops::Range<u32>| -> String {
        numbers
            .map(|number| format!("!{number} = !{{!{}, !{{i32 {number}}}, !\"some padding\"}}\n", number / 2))
            .collect()
    };
    let (first, second, third) = (nodes(0..12_000), nodes(12_000..24_000), nodes(24_000..36_000));
    let in_string = format!("!50000 = !{{!\"{}\"}}\n", "\n!7 = wrong".repeat(40_000));
    let cases = [
        (format!("{first}{second}@a = global i8 0\n{third}"), None),
        (format!("{first}{in_string}{second}"), None),
        (format!("{first}!50000 = !{{,}}\n{second}!50001 = ?\n{third}"), Some("12001:12: expected metadata")),
        (format!("{first}{second}!3 = !{{}}\n{third}"), Some("24001:1: this node's number is defined twice")),
    ];
    for (input, error) in cases {
        let with =
            |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| outcome(&input));
        let alone = with(1);
        match error {
            Some(error) => assert!(alone.as_ref().unwrap_err().starts_with(error), "{alone:?}"),
            None => assert!(alone.as_ref().unwrap().contains(&second)),
        }
        assert!(with(3) == alone);
    }
}

#[test]
fn the_target_is_the_flags_else_the_modules_else_the_hosts() {
    let triple = |input: &str, choice| read_module(input.as_bytes(), &choice).map(|read| read.0.triple);
    let arm = Triple::parse("aarch64-linux-gnu").unwrap();
    assert_eq!(triple("", TargetChoice::FromModule), Ok(Triple::host()));
    assert_eq!(triple(TOUR, TargetChoice::FromModule).unwrap().architecture(), Architecture::X86_64);
    assert_eq!(triple(TOUR, TargetChoice::Triple(arm.clone())), Ok(arm));
    assert_eq!(triple(TOUR, TargetChoice::Architecture("aarch64".into())), Triple::parse("aarch64-unknown-linux-gnu"));
    let unknown = triple("target triple = \"pdp11-none\"", TargetChoice::FromModule);
    assert_eq!(unknown.unwrap_err().offset(), Some(SourceOffset(16)));
}

#[test]
fn positions_count_characters_and_ignore_line_endings() {
    let at = |offset| locate("\u{feff}ab\r\nöx\r\n".as_bytes(), SourceOffset(offset));
    assert_eq!(at(4), Position { line: 1, column: 2, text: "ab".into() });
    assert_eq!(at(9), Position { line: 2, column: 2, text: "öx".into() });
    assert_eq!(at(99), Position { line: 3, column: 1, text: String::new() });
}
