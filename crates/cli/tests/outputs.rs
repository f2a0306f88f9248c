//! Nothing is lost when the output cannot be written, and whatever can be written to works as one.

#![cfg(target_os = "linux")]

use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;

const EARLIER: &str = "an earlier output";

/// Runs a script in a folder that holds `in.ll`, whose object is larger than a pipe's buffer, and an earlier `out.o`.
fn shell(script: &str) -> (TempDir, Output) {
    let folder = TempDir::new().unwrap();
    let ir = "target triple = \"x86_64-linux-gnu\"\n@table = constant [2000000 x i8] zeroinitializer";
    fs::write(folder.path().join("in.ll"), ir).unwrap();
    fs::write(folder.path().join("out.o"), EARLIER).unwrap();
    let mut shell = Command::new("sh");
    let output = shell.args(["-c", script, env!("CARGO_BIN_EXE_limpid")]).current_dir(&folder).output().unwrap();
    (folder, output)
}

#[test]
fn a_failed_write_leaves_the_earlier_output_and_no_other_file() {
    // A limit on the size of files fails a write halfway, as a full disk does. Its signal kills the writer there.
    for (script, expected) in [
        ("trap '' XFSZ; ulimit -f 64; $0 in.ll -o out.o", "out.o: error: cannot write the output"),
        ("ulimit -c 0; ulimit -f 64; $0 in.ll -o out.o; kill -l $? >&2", "XFSZ"),
        ("$0 in.ll -o /dev/full", "/dev/full: error: cannot write the output"),
        ("$0 in.ll -o - >/dev/full", "<stdout>: error: cannot write the output"),
        ("$0 in.ll -o - | true", "<stdout>: error: cannot write the output"),
        ("$0 in.ll -o out.o/inner.o", "out.o/inner.o: error: cannot write the output"),
        ("$0 in.ll -o .", ".: error: cannot write the output"),
    ] {
        let (folder, output) = shell(script);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains(expected), "{script}: {message}");
        assert_eq!(fs::read_to_string(folder.path().join("out.o")).unwrap(), EARLIER, "{script}");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2, "{script}");
    }
}

#[test]
fn the_output_may_be_a_device_a_pipe_or_a_link() {
    let object = shell("$0 in.ll -o -").1.stdout;
    assert!(object.starts_with(b"\x7fELF"));
    for script in [
        "$0 in.ll -o /dev/stdout",
        "$0 in.ll -o /dev/stdout >out.o && cat out.o",
        "mkfifo pipe; cat pipe & $0 in.ll -o pipe && wait && test -p pipe",
        "ln -s out.o link; $0 in.ll -o link && test -L link && cat out.o",
    ] {
        let (_, output) = shell(script);
        assert!(output.status.success() && output.stdout == object, "{script}: {:?}", output.status);
    }
}
