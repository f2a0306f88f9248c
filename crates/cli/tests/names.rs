//! The command under llc's name, and under a shell's completion.

#![cfg(unix)]

use std::fs;
use std::process::{Command, Stdio};

use tempfile::TempDir;

const LIMPID: &str = env!("CARGO_BIN_EXE_limpid");
const MODULE: &str = "target triple = \"aarch64-linux-gnu\"\ndefine void @leaf() {\n  ret void\n}\n";

#[test]
fn as_llc_it_names_the_output_after_the_input() {
    for (program, arguments, output) in [
        ("llc", "-filetype=obj in.ll", "in.o"),
        ("llc-22", "-filetype=obj in.bc", "in.o"),
        ("llc", "-filetype=obj in.txt", "in.txt.o"),
        ("llc", "-filetype=asm in.ll", "in.s"),
        ("llc", "-filetype=obj -o named in.ll", "named"),
        ("llc", "-filetype=obj", "printed"),
    ] {
        let folder = TempDir::new().unwrap();
        let path = |name: &str| folder.path().join(name);
        std::os::unix::fs::symlink(LIMPID, path(program)).unwrap();
        ["in.ll", "in.bc", "in.txt"].into_iter().for_each(|name| fs::write(path(name), MODULE).unwrap());
        let mut llc = Command::new(path(program));
        llc.args(arguments.split(' ')).current_dir(&folder).stdin(fs::File::open(path("in.ll")).unwrap());
        assert!(llc.stdout(fs::File::create(path("printed")).unwrap()).status().unwrap().success(), "{arguments}");
        let start: &[u8] = if output == "in.s" { b"leaf:" } else { b"\x7fELF" };
        assert!(fs::read(path(output)).unwrap().starts_with(start), "{arguments}");
    }
}

#[test]
fn each_shell_gets_a_script_with_the_options_of_subcommands() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = Command::new(LIMPID).args(["completions", shell]).stderr(Stdio::inherit()).output().unwrap();
        let script = String::from_utf8(script.stdout).unwrap();
        assert!(["keep-variables", "explain", "html"].iter().all(|word| script.contains(word)), "{shell}");
    }
}

#[cfg(feature = "tools")]
#[test]
fn bash_completes_commands_options_and_values() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(limpid "$@"); COMP_CWORD=$#
        _limpid limpid "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [("expl", "explain\n"), ("explain --var", "--variable\n"), ("--emit loc", "locations\n")] {
        let output = Command::new("bash").args(["-c", script, LIMPID]).args(typed.split(' ')).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), offered);
    }
}
