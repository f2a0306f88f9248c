//! The `limpid` command as a user runs it: its flags, its files and its messages.

use std::fs;
use std::io::Write;
use std::num::NonZeroUsize;
use std::process::{Command, Output, Stdio};

use limpid::{Emit, FramePointer, OptimizationLevel, Options, Pass, RelocationModel, Stop};
use tempfile::TempDir;

const EXAMPLE: &str = include_str!("../../../examples/orders.ll");

/// On x86-64, every option of code generation changes its object.
const MODULE: &str = "\
target triple = \"x86_64-linux-gnu\"
@counter = global i32 1
define i32 @count(i32 %value) {
  %old = load i32, ptr @counter
  %bits = call i32 @llvm.ctpop.i32(i32 %old)
  %more = call i32 @count(i32 %bits)
  %sum = add i32 %more, %value
  ret i32 %sum
}
define void @leaf() {
  ret void
}
declare i32 @llvm.ctpop.i32(i32)
";

const BROKEN: &str = "define i32 @f() {\n  ret i32 %absent\n}\n";

/// A folder that holds `in.ll`.
struct Folder(TempDir);

impl Folder {
    fn with(input: &str) -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        folder.write("in.ll", input);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_limpid"));
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command
    }

    /// Gives the command `in.ll` through a pipe.
    fn pipe(&self, arguments: &str) -> Output {
        let mut command = self.command(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(&self.read("in.ll")).unwrap();
        child.wait_with_output().unwrap()
    }

    /// Returns the standard output of a command that must succeed without a message.
    #[track_caller]
    fn succeed(&self, arguments: &str) -> Vec<u8> {
        let output = self.command(arguments).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{arguments}");
        assert!(output.status.success(), "{arguments}");
        output.stdout
    }

    #[track_caller]
    fn text(&self, arguments: &str) -> String {
        String::from_utf8(self.succeed(arguments)).unwrap()
    }

    /// Returns the message of a command that must fail, neither by a panic nor by a signal, and write nothing else.
    #[track_caller]
    fn fail(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)), "{arguments}: {}", output.status);
        assert!(output.stdout.is_empty(), "{arguments}");
        String::from_utf8(output.stderr).unwrap()
    }
}

type Change = fn(&mut Options);

/// What the library makes of `MODULE`.
fn compiled(change: Change) -> Vec<u8> {
    let mut options = Options::default();
    change(&mut options);
    limpid::compile(MODULE.as_bytes(), &options).unwrap().bytes
}

#[test]
fn llc_spellings_set_their_options_with_one_dash_or_two() {
    let flags: [(&str, Change); 14] = [
        ("mtriple=aarch64-linux-gnu", |options| options.target = Some(limpid::Target::AARCH64_LINUX)),
        ("mtriple aarch64-linux-gnu", |options| options.target = Some(limpid::Target::AARCH64_LINUX)),
        ("march=aarch64", |options| options.architecture = Some("aarch64".into())),
        ("mcpu=x86-64-v3", |options| options.cpu = Some("x86-64-v3".into())),
        ("mattr=+popcnt,-bmi2", |options| options.features = Some("+popcnt,-bmi2".into())),
        ("mattr -bmi2 -mattr=+popcnt", |options| options.features = Some("-bmi2,+popcnt".into())),
        ("filetype=asm", |options| options.emit = Emit::Listing),
        ("relocation-model=static", |options| options.relocation_model = RelocationModel::Static),
        ("function-sections", |options| options.function_sections = true),
        ("data-sections=true", |options| options.data_sections = true),
        ("frame-pointer=all", |options| options.frame_pointer = FramePointer::Always),
        ("frame-pointer=non-leaf", |options| options.frame_pointer = FramePointer::NonLeaf),
        ("stop-before=regalloc", |options| options.stop = Some(Stop::Before(Pass::Allocate))),
        ("stop-after=regalloc", |options| options.stop = Some(Stop::After(Pass::Allocate))),
    ];
    let (folder, plain) = (Folder::with(MODULE), compiled(|_| {}));
    for (flag, change) in flags {
        let expected = compiled(change);
        assert!(expected != plain, "{flag} changes nothing");
        for dashes in ["-", "--"] {
            assert!(folder.succeed(&format!("{dashes}{flag} in.ll -o -")) == expected, "{dashes}{flag}");
        }
    }
}

#[test]
fn flags_that_name_the_defaults_change_nothing() {
    let (folder, plain) = (Folder::with(MODULE), compiled(|_| {}));
    for flag in [
        "filetype=obj",
        "relocation-model=pic",
        "frame-pointer=none",
        "function-sections=false",
        "verify-machineinstrs",
        "emit-call-site-info",
        "experimental-debug-variable-locations",
    ] {
        for dashes in ["-", "--"] {
            assert!(folder.succeed(&format!("{dashes}{flag} in.ll -o -")) == plain, "{dashes}{flag}");
        }
    }
}

#[test]
fn levels_threads_and_the_target_have_their_own_spellings() {
    let (folder, plain) = (Folder::with(MODULE), compiled(|options| options.threads = NonZeroUsize::new(1)));
    let run = |flags: &str| folder.succeed(&format!("{flags} in.ll -o -"));
    for flags in ["", "-O1", "-O2", "-O3", "-Os", "-Oz", "-O0 -O2", "-j1", "-j 3", "-j128", "--emit obj"] {
        assert!(run(flags) == plain, "{flags}");
    }
    assert!(run("-O0") == compiled(|options| options.optimization = OptimizationLevel::None));
    assert!(run("-O0") != plain);
    assert!(run("--target aarch64-linux-gnu") == run("-march=aarch64"));
}

#[test]
fn a_wrong_command_line_is_an_error_that_names_the_mistake() {
    let folder = Folder::with(MODULE);
    for (arguments, named) in [
        ("-enable-magic in.ll -o out.o", "enable-magic"),
        ("--enable-magic in.ll -o out.o", "enable-magic"),
        ("-optimize-regalloc in.ll", "optimize-regalloc"),
        ("-O7 in.ll -o out.o", "'7'"),
        ("-j0 in.ll -o out.o", "'0'"),
        ("-filetype=exe in.ll -o out.o", "'exe'"),
        ("-stop-after=lunch in.ll -o out.o", "'lunch'"),
        ("-march=vax in.ll -o out.o", "vax"),
        ("in.ll", "-o <OUT>"),
        ("-o out.o", "<IN>"),
        ("absent.ll -o out.o", "absent.ll: error: cannot read the input"),
        ("in.ll -o absent/out.o", "absent/out.o: error: cannot write the output"),
    ] {
        let message = folder.fail(arguments);
        assert!(message.contains(named), "{arguments}: {message}");
        assert_eq!(folder.names(), ["in.ll"], "{arguments}");
    }
}

#[test]
fn a_dash_is_standard_input_or_output() {
    let (folder, expected) = (Folder::with(MODULE), compiled(|_| {}));
    assert!(folder.pipe("- -o -").stdout == expected);
    assert_eq!(folder.names(), ["in.ll"]);
    assert!(folder.pipe("- -o out.o").status.success());
    assert!(folder.read("out.o") == expected);
}

#[test]
fn an_error_shows_its_position_and_its_line() {
    let folder = Folder::with(BROKEN);
    let message = folder.fail("in.ll -o -");
    let [first, line, caret] = message.lines().collect::<Vec<_>>()[..] else { panic!("{message}") };
    assert!(first.starts_with("in.ll:2:11: error: ") && first.contains("%absent"), "{message}");
    assert_eq!([line, caret], ["  ret i32 %absent", "          ^"]);
    assert_eq!(String::from_utf8_lossy(&folder.pipe("- -o -").stderr), message.replace("in.ll", "<stdin>"));
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let folder = Folder::with("");
    fs::File::create(folder.0.path().join("in.ll")).unwrap().set_len(1 << 31).unwrap();
    let message = folder.fail("in.ll -o -");
    assert_eq!(message, "in.ll: error: cannot read the input: it is larger than the limit of 2 GiB\n");
}

#[test]
fn output_is_written_whole_or_not_at_all() {
    let folder = Folder::with(&format!("{MODULE}{BROKEN}"));
    folder.fail("in.ll -o out.o");
    assert_eq!(folder.names(), ["in.ll"]);

    let earlier = "earlier".repeat(1000);
    folder.write("out.o", &earlier);
    folder.fail("in.ll -o out.o");
    assert!(folder.read("out.o") == earlier.as_bytes());

    folder.write("in.ll", MODULE);
    folder.succeed("in.ll -o out.o");
    assert!(folder.read("out.o") == compiled(|_| {}));
    assert_eq!(folder.names(), ["in.ll", "out.o"]);
}

#[test]
fn the_null_file_type_checks_the_input_and_writes_nothing() {
    let folder = Folder::with(MODULE);
    assert_eq!(folder.text("-filetype=null in.ll"), "");
    assert_eq!(folder.text("-filetype=null in.ll -o out.o"), "");
    assert_eq!(folder.names(), ["in.ll"]);
    Folder::with(BROKEN).fail("-filetype=null in.ll");
}

#[test]
fn help_lists_the_passes_and_each_can_end_the_pipeline() {
    let folder = Folder::with(MODULE);
    let help = folder.text("--help");
    for pass in Pass::ALL {
        let name = format!("{}:", pass.name());
        assert!(help.lines().any(|line| line.contains(&name) && line.contains(pass.description())), "{name}\n{help}");
        let start = if *pass < Pass::Select { "define i32 @count(" } else { "function @count " };
        assert!(folder.text(&format!("--stop-after {} in.ll -o -", pass.name())).contains(start), "{name}");
    }
    assert_eq!(folder.text("--version"), format!("limpid {}\n", limpid::VERSION));
}

#[test]
fn passes_that_are_run_one_by_one_give_the_same_object() {
    let folder = Folder::with(EXAMPLE);
    for target in ["x86_64-linux-gnu", "aarch64-linux-gnu"] {
        let object = folder.succeed(&format!("-mtriple={target} in.ll -o -"));
        folder.succeed(&format!("-mtriple={target} -run-pass=legalize in.ll -o legal.ll"));
        assert!(String::from_utf8_lossy(&folder.read("legal.ll")).contains("@bill(ptr"));
        folder.succeed(&format!("-mtriple={target} -stop-after=instr-ref in.ll -o step.mir"));
        assert!(folder.succeed("-start-before=finalize-isel step.mir -o -") == object);
        assert!(folder.succeed("-run-pass=none step.mir -o -") == folder.read("step.mir"));
        for pass in Pass::ALL.iter().filter(|&&pass| pass > Pass::InstrRef).map(|pass| pass.name()) {
            folder.succeed(&format!("-run-pass={pass} -verify-machineinstrs step.mir -o step.mir"));
            assert!(folder.succeed(&format!("-start-after={pass} step.mir -o -")) == object, "{target}, {pass}");
        }
    }
}

#[test]
fn each_kind_of_text_can_be_emitted() {
    let folder = Folder::with(EXAMPLE);
    for (target, call) in [("x86_64-linux-gnu", ": call "), ("aarch64-linux-gnu", ": bl ")] {
        let emit = |kind: &str| folder.text(&format!("--target {target} --emit {kind} in.ll -o -"));
        let (listing, mir) = (emit("asm"), emit("mir"));
        for part in ["bill:\n", call, "; printf", "; examples/orders.c:13:5\n", "; discount is ("] {
            assert!(listing.contains(part), "no `{part}` in\n{listing}");
        }
        for part in ["function @bill allocated placed {", "DBG_INSTR_REF", "PROLOGUE"] {
            assert!(mir.contains(part), "no `{part}` in\n{mir}");
        }
        folder.write("printed.ll", &emit("ir"));
        assert_eq!(folder.text("--emit asm printed.ll -o -"), listing);
    }
}

#[test]
fn windows_line_ends_and_a_byte_order_mark_change_nothing() {
    let variants = |text: &str| {
        let windows = text.replace('\n', "\r\n");
        [format!("\u{feff}{text}"), format!("\u{feff}{windows}"), windows].map(|text| Folder::with(&text))
    };
    let arguments = "--target x86_64-linux-gnu in.ll -o -";
    let object = Folder::with(EXAMPLE).succeed(arguments);
    assert!(variants(EXAMPLE).iter().all(|folder| folder.succeed(arguments) == object));
    for broken in [BROKEN, "@first = global i32 maybe\n"] {
        let message = Folder::with(broken).fail(arguments);
        for folder in variants(broken) {
            assert_eq!(folder.fail(arguments), message);
        }
    }
}
