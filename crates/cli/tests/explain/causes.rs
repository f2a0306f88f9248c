//! Each cause has a function in `causes.ll` that provokes it.

use serde_json::Value;

use crate::{CAUSES, TARGETS, items, json};

/// A cause, a line at which it has the variable missing, the line that is to blame, and what keeping variables does.
const EXPECTED: [(&str, u64, Option<u64>, &str); 11] = [
    ("not-assigned", 11, None, "leaves"),
    ("partly-assigned", 23, Some(23), "leaves"),
    ("dropped", 32, None, "leaves"),
    ("overwritten", 43, Some(42), "closes"),
    ("clobbered", 53, Some(52), "closes"),
    ("paths-disagree", 63, Some(63), "closes"),
    ("not-computed", 72, None, "closes"),
    ("stale-memory", 83, None, "leaves"),
    ("not-alive", 93, None, "leaves"),
    ("epilogue", 104, Some(104), "leaves"),
    ("inexpressible", 112, None, "leaves"),
];

/// The gap at a line of the function that is named after `cause`.
fn gap_at<'a>(report: &'a Value, cause: &str, line: u64) -> Option<&'a Value> {
    let function = items(&report["functions"]).iter().find(|function| function["name"] == cause.replace('-', "_"));
    let ranges = items(&function.unwrap()["variables"][0]["ranges"]);
    ranges.iter().find(|range| range["kind"] == "gap" && items(&range["lines"]).contains(&line.into()))
}

#[test]
fn each_cause_is_found_and_blamed_on_its_line() {
    for target in TARGETS {
        let report = json(&[CAUSES, target]);
        for (cause, line, culprit, _) in EXPECTED {
            let gap = gap_at(&report, cause, line).unwrap_or_else(|| panic!("no gap for {cause}, {target}"));
            assert!(gap["cause"] == cause && gap["culprit"]["line"].as_u64() == culprit, "{cause}, {target}: {gap}");
        }
    }
}

#[test]
fn the_instruction_that_takes_the_value_is_named() {
    for (target, product, call) in
        [(TARGETS[0], "imul rax, rax", "call sink"), (TARGETS[1], "mul x0, x0, x0", "bl sink")]
    {
        let report = json(&[CAUSES, target]);
        assert_eq!(gap_at(&report, "overwritten", 43).unwrap()["culprit"]["instruction"], product);
        assert_eq!(gap_at(&report, "clobbered", 53).unwrap()["culprit"]["instruction"], call);
    }
}

#[test]
fn keeping_variables_closes_the_gaps_that_it_is_said_to() {
    for target in TARGETS {
        let (plain, kept) = (json(&[CAUSES, target]), json(&[CAUSES, target, "--keep-variables"]));
        for (cause, line, _, keeping) in EXPECTED {
            assert_eq!(gap_at(&plain, cause, line).unwrap()["keep_variables"], keeping, "{cause}, {target}");
            assert_eq!(gap_at(&kept, cause, line).is_none(), keeping == "closes", "{cause}, {target}");
        }
    }
}
