//! `limpid cargo` on a workspace with each kind of crate.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::{Folder, Run};

impl Folder {
    fn cargo(&self, arguments: &str) -> Command {
        let mut cargo = self.limpid(&format!("cargo {arguments}"));
        cargo.current_dir(self.path().join("workspace"));
        cargo
    }

    /// A program that notes its arguments in `NAME.log`, and then runs `rest` with them.
    fn spy(&self, name: &str, rest: &str) {
        self.write(name, &format!("#!/bin/sh\necho \"$@\" >> \"$0.log\"\nexec {rest} \"$@\"\n"));
        fs::set_permissions(self.path().join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }

    fn assert_debugs_and_unwinds(&self, profile: &str) {
        let app = format!("workspace/target/{profile}/app");
        let commands = ["p numbers", "p text", "p some", "p none", "p token", "continue", "up", "p resumed"];
        let expected = "\
Vec(size=3) = {1, 2, 9}
\"limpid\"
core::option::Option<u16>::Some(5)
core::option::Option<alloc::boxed::Box<u8, alloc::alloc::Global>>::None
app::Token::Pair{left: 3, right: 0.5}
43
";
        assert_eq!(self.debug("rust-gdb", &app, &commands), expected);
        self.command("llvm-dwarfdump-22", "--verify")
            .arg(format!("workspace/target/{profile}/libshapes.rlib"))
            .succeed();
        self.assert_backtrace(&app);

        let expected = "Rust drops 9\nC++ catches 7\nRust drops 18\nC++ destroys\nRust catches 42\n";
        for library in ["libnative.a", "libnative.so"] {
            let library = self.path().join("workspace/target").join(profile).join(library);
            self.command("g++", "workspace/native/client.cpp -o client").arg(&library).succeed();
            assert_eq!(self.command("./client", "").succeed(), expected);
        }
    }

    fn assert_backtrace(&self, app: &str) {
        let trace = self.command(app, "panic").env("RUST_BACKTRACE", "1").run().errors;
        let places: Vec<_> =
            trace.lines().filter_map(|line| line.trim().strip_prefix("at ")?.split_once("app/src/")).collect();
        assert_eq!(
            places.iter().map(|place| place.1).collect::<Vec<_>>(),
            ["main.rs:40:5", "main.rs:45:5", "main.rs:50:19"],
            "{trace}"
        );
    }
}

#[test]
fn a_dev_build_keeps_the_users_configuration_and_passes_its_tests() {
    let folder = Folder::new();
    folder.spy("linker", "cc");
    folder.spy("wrapper", "");
    folder.write(
        ".cargo/config.toml",
        "build.rustflags = ['--cfg', 'users_flag']\nbuild.rustc-wrapper = './wrapper'\n\
         target.x86_64-unknown-linux-gnu.linker = './linker'\n",
    );
    folder.cargo("build").succeed();
    assert_eq!(folder.cargo("run -q").succeed(), "Pending Ready(43), built by script, flag true\n");
    let tests = folder.cargo("test -p shapes").succeed();
    assert_eq!(tests.matches("test result: ok. 1 passed").count(), 2, "{tests}");
    for log in ["linker.log", "wrapper.log"] {
        assert!(String::from_utf8_lossy(&folder.read(log)).contains("build_script_build"), "{log}");
    }
    for file in ["app", "libnative.so", "libnative.a", "libshapes.rlib"] {
        assert!(folder.is_limpids(&format!("workspace/target/debug/{file}")), "{file}");
    }
    folder.assert_debugs_and_unwinds("debug");
    // It lives in the future, across the suspension. Optimised IR no longer says where that is.
    assert_eq!(
        folder.debug("gdb", "workspace/target/debug/app", &["continue", "up", "p total"]).lines().next(),
        Some("42")
    );

    // Neither backend may take the other's files for its own.
    folder.command("cargo", "build -p app").current_dir(folder.path().join("workspace")).succeed();
    assert!(!folder.is_limpids("workspace/target/debug/app"));
    let again = folder.cargo("build").run().errors;
    assert!(!again.contains("Compiling"), "{again}");
    assert!(folder.is_limpids("workspace/target/debug/app"));
}

#[test]
fn a_release_build_for_a_named_target_debugs_and_unwinds() {
    let folder = Folder::new();
    let mut cargo = folder.cargo("build --release --target x86_64-unknown-linux-gnu");
    cargo.env("RUSTFLAGS", "-Cdebuginfo=2 -Cstrip=none").succeed();
    folder.assert_debugs_and_unwinds("x86_64-unknown-linux-gnu/release");
}

#[test]
fn builds_share_the_cache_and_repair_it() {
    let folder = Folder::new();
    folder.write("workspace/Cargo.toml", "[package]\nname = 'one'\nedition = '2024'\n");
    folder.write("workspace/src/main.rs", "fn main() { println!(\"{}\", 6 * 7); }");
    let run = |target: &str| {
        let mut cargo = folder.cargo(&format!("run --target-dir {target}"));
        assert_eq!(cargo.env("CARGO_INCREMENTAL", "0").succeed(), "42\n");
    };
    let entries = || {
        let mut paths: Vec<_> =
            fs::read_dir(folder.path().join("cache/objects")).unwrap().flatten().map(|entry| entry.path()).collect();
        paths.sort();
        paths.into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect::<Vec<_>>()
    };
    std::thread::scope(|scope| ["first", "second"].map(|target| _ = scope.spawn(move || run(target))));
    let whole = entries();
    assert!(!whole.is_empty());
    for (contents, path) in &whole {
        fs::write(path, &contents[..contents.len() / 2]).unwrap();
    }
    run("third");
    assert!(entries() == whole);
}

#[test]
fn a_refused_crate_goes_to_clang_only_on_request() {
    let folder = Folder::new();
    folder.write("workspace/Cargo.toml", "[package]\nname = 'odd'\nedition = '2024'\n");
    let source = "extern \"win64\" fn six() -> i32 { 6 }\nfn main() { println!(\"{}\", six() * 7); }";
    folder.write("workspace/src/main.rs", source);
    let refused = folder.cargo("run").run();
    assert!(!refused.is_success && refused.errors.contains("\nlimpid: error: crate odd: "), "{}", refused.errors);
    assert!(refused.errors.contains("LIMPID_FALLBACK=1"));
    let left = folder.cargo("run").env("LIMPID_FALLBACK", "1").run();
    assert!(left.errors.contains("limpid: warning: crate odd is left to clang: "), "{}", left.errors);
    assert_eq!(left.output, "42\n");
}
