//! What is chosen, and how it is written. The snapshots are of the smallest functions, whose code seldom changes.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::{CAUSES, EXAMPLE, TARGETS, command, each, error, items, json, printed, text};

#[test]
fn a_module_gets_a_summary() {
    insta::assert_snapshot!(text(&[CAUSES, TARGETS[1]]));
}

#[test]
fn a_variable_gets_its_ranges_in_every_function() {
    insta::assert_snapshot!(text(&[CAUSES, TARGETS[1], "--variable", "value"]));
}

/// Only additions may change this snapshot, unless the version does.
#[test]
fn json_has_its_documented_shape() {
    insta::assert_snapshot!(format!("{:#}", json(&[CAUSES, TARGETS[1], "--function", "overwritten"])));
}

#[test]
fn totals_add_up_and_the_worst_function_comes_first() {
    let number = |value: &Value| value.as_u64().unwrap();
    let lost = |part: &Value| part["lost_bytes"].as_object().unwrap().values().map(number).sum::<u64>();
    for (input, target) in [CAUSES, EXAMPLE].into_iter().flat_map(|input| TARGETS.map(|target| (input, target))) {
        let report = json(&[input, target]);
        let functions = items(&report["functions"]);
        assert!(functions.iter().rev().map(lost).is_sorted() && lost(&functions[0]) > 0);
        for (whole, parts) in
            functions.iter().map(|each| (each, items(&each["variables"]))).chain([(&report, functions)])
        {
            assert_eq!(lost(whole), parts.iter().map(lost).sum::<u64>());
            assert_eq!(lost(whole), number(&whole["scope_bytes"]) - number(&whole["covered_bytes"]));
        }
    }
}

#[test]
fn colour_is_only_for_a_terminal_or_on_request() {
    let arguments = [EXAMPLE, TARGETS[0], "--function", "bill"];
    let (plain, coloured) = (text(&arguments), printed(command(&arguments).env("CLICOLOR_FORCE", "1")));
    assert!(!plain.contains('\x1b') && coloured.contains('\x1b'));
    assert_eq!(anstream::adapter::strip_str(&coloured).to_string(), plain);
}

#[test]
fn an_inlined_function_is_found_in_its_callers() {
    let report = json(&[EXAMPLE, TARGETS[0], "--function", "cost"]);
    assert_eq!(each(&report["functions"], "name"), ["bill"]);
    assert_eq!(each(&report["functions"][0]["variables"], "name"), ["order", "discount", "full", "saved"]);
    for (function, lines) in [("cost", &[10][..]), ("bill", &[17, 10])] {
        let report = json(&[EXAMPLE, TARGETS[0], "--function", function, "--variable", "discount"]);
        assert_eq!(Vec::from_iter(items(&report["functions"][0]["variables"]).iter().map(|each| &each["line"])), lines);
    }
}

#[test]
fn a_wrong_name_is_an_error_with_a_suggestion() {
    for (flags, message) in [
        ("--function bil", "no function is named 'bil'; did you mean 'bill'?"),
        ("--function Cost", "no function is named 'Cost'; did you mean 'cost'?"),
        ("--function quux", "no function is named 'quux'"),
        ("--variable totl", "no variable is named 'totl'; did you mean 'total'?"),
        ("--function bill --variable lenght", "no variable in 'bill' is named 'lenght'; did you mean 'length'?"),
        ("--function cost --variable index", "no variable in 'cost' is named 'index'"),
    ] {
        let arguments: Vec<&str> = [EXAMPLE, TARGETS[0]].into_iter().chain(flags.split(' ')).collect();
        assert_eq!(error(&arguments), format!("{EXAMPLE}: error: {message}\n"));
    }
}

#[test]
fn bad_input_leaves_an_earlier_page_alone() {
    let folder = TempDir::new().unwrap();
    let [input, page] = ["in.ll", "out.html"].map(|name| folder.path().join(name).display().to_string());
    fs::write(&page, "earlier").unwrap();
    for (ir, message) in [
        ("define void @f() {\n  ret void\n}\n", "in.ll: error: no function has debug information"),
        ("define i32 @f() {\n  ret i32 %absent\n}\n", "in.ll:2:11: error: "),
    ] {
        fs::write(&input, ir).unwrap();
        let printed = error(&[&input, TARGETS[0], "--html", &page]);
        assert!(printed.contains(message), "{printed}");
        assert_eq!(fs::read_to_string(&page).unwrap(), "earlier");
    }
}

#[test]
fn names_are_never_markup_or_terminal_commands() {
    let folder = TempDir::new().unwrap();
    let input = folder.path().join("in.ll").display().to_string();
    let ir = include_str!("causes.ll").replace("\"value\"", r#""</script><!--<img>\1B[2J""#);
    fs::write(&input, ir.replace("causes.c", "<img>.c").replace("\"dropped\"", "\"<img>\"")).unwrap();
    let page = text(&[&input, TARGETS[0], "--html", "-"]);
    assert!(page.contains(r"\u003cimg>") && !page.contains("<img") && !page.contains("<!--"));
    assert_eq!(page.matches("</script>").count(), page.matches("<script").count());
    let details = printed(command(&[&input, TARGETS[0], "--function", "clobbered"]).env("CLICOLOR_FORCE", "1"));
    assert!(details.contains(r"<img>\u{1b}[2J") && !details.contains("\x1b[2J"), "{details}");
    assert_eq!(json(&[&input, TARGETS[0]])["functions"][0]["variables"][0]["name"], "</script><!--<img>\x1b[2J");
}

#[test]
fn the_page_holds_the_source_and_refers_to_nothing() {
    let page = text(&[EXAMPLE, TARGETS[0], "--html", "-"]);
    assert!(page.contains("int saved = full * discount / 100;"));
    assert!(!["src=", "href=", "url(", "@import", "://"].iter().any(|reference| page.contains(reference)));
}
