//! `limpid explain` as a user runs it. `cargo xtask explain` compares it with the DWARF, and `cargo xtask page` tries
//! its page in a browser.

mod causes;
mod forms;
#[cfg(feature = "tools")]
mod languages;

use std::process::{Command, Output};

use serde_json::Value;

const TARGETS: [&str; 2] = ["--target=x86_64-linux-gnu", "--target=aarch64-linux-gnu"];
const CAUSES: &str = "crates/cli/tests/explain/causes.ll";
const EXAMPLE: &str = "examples/orders.ll";

/// The command, at the repository's root, without the settings that choose colours.
fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_limpid"));
    command.arg("explain").args(arguments).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
    command
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success() && stderr.is_empty(), "{command:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[track_caller]
fn text(arguments: &[&str]) -> String {
    printed(&mut command(arguments))
}

#[track_caller]
fn json(arguments: &[&str]) -> Value {
    serde_json::from_str(&printed(command(arguments).arg("--json"))).unwrap()
}

#[track_caller]
fn error(arguments: &[&str]) -> String {
    let Output { status, stdout, stderr } = command(arguments).output().unwrap();
    assert!(status.code() == Some(1) && stdout.is_empty(), "{arguments:?}: {status}");
    String::from_utf8(stderr).unwrap()
}

#[track_caller]
fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

/// One field of each object in an array.
#[track_caller]
fn each<'a>(array: &'a Value, field: &str) -> Vec<&'a str> {
    items(array).iter().map(|item| item[field].as_str().unwrap()).collect()
}
