//! Writes small modules and reads them back with `object`'s reader.

use std::fmt::Write;

use insta::assert_snapshot;
use limpid_ir::{Align, GlobalId, Module, Result};
use limpid_machine::{Blob, Code, InfoSection, Literal, RelocationKind, Symbol};
use limpid_object::{CompiledFunction, Options, write_object};
use object::read::elf::{ElfFile64, Rela, SectionHeader, Sym};
use object::{LittleEndian as Little, Object, ObjectSection, ObjectSymbol, elf};

fn module(architecture: &str, text: &str) -> Module {
    let text = format!("target triple = \"{architecture}-linux-gnu\"\n{text}");
    let (module, _) = limpid_reader::read_module(text.as_bytes(), &Default::default()).unwrap();
    module
}

fn options() -> Options {
    Options { is_position_independent: true, producer: "Limpid".into(), ..Options::default() }
}

fn named(module: &Module, name: &str) -> GlobalId {
    module.globals.entries().find(|(_, global)| *global.name == *name.as_bytes()).unwrap().0
}

/// Four bytes for each relocation, and then `end`.
fn blob(relocations: &[(RelocationKind, Symbol, i64)], end: &[u8]) -> Blob {
    let mut blob = Blob::default();
    for &(kind, symbol, addend) in relocations {
        blob.relocate(kind, symbol, addend);
        blob.bytes.extend([0; 4]);
    }
    blob.bytes.extend(end);
    blob
}

fn function(id: GlobalId, text: Blob) -> CompiledFunction {
    CompiledFunction { id, code: Code { text, align: Align::of(8), ..Code::default() }, exception_table: None }
}

/// The object for a module whose functions only return.
fn compile(text: &str, options: &Options) -> Result<Vec<u8>> {
    let module = module("x86_64", text);
    let defined = module.globals.entries().filter(|(_, global)| global.function().is_some() && global.is_defined());
    let mut functions: Vec<_> = defined.map(|(id, _)| function(id, blob(&[], &[0x90, 0x90, 0xc3]))).collect();
    for (position, (label, &owner)) in module.labels.entries().enumerate() {
        functions.iter_mut().find(|function| function.id == owner).unwrap().code.labels.push((label, position as u32));
    }
    write_object(&module, &functions, &[], &Default::default(), options)
}

/// Each section with its flags, contents and relocations, then the symbols.
fn dump(bytes: &[u8]) -> String {
    let file = ElfFile64::<Little>::parse(bytes).unwrap();
    let section_name = |index| file.section_by_index(index).unwrap().name().unwrap().to_owned();
    let symbol_name = |index: u32| {
        let symbol = file.symbol_by_index(object::SymbolIndex(index as usize)).unwrap();
        let is_section = symbol.elf_symbol().st_type() == elf::STT_SECTION;
        if is_section { section_name(symbol.section_index().unwrap()) } else { symbol.name().unwrap().to_owned() }
    };
    let mut out = String::new();
    for section in file.sections() {
        let (header, name) = (section.elf_section_header(), section.name().unwrap());
        if let Some((flags, members)) = header.group(Little, bytes).unwrap() {
            let members = members.iter().map(|index| section_name(object::SectionIndex(index.get(Little) as usize)));
            let (signature, members) = (symbol_name(header.sh_info(Little)), members.collect::<Vec<_>>().join(" "));
            writeln!(out, "group {signature} ({}): {members}", flags.0).unwrap();
        } else if let Some((relocations, _)) = header.rela(Little, bytes).unwrap() {
            for rela in relocations {
                let (ty, symbol) = (rela.r_type(Little, false).0, symbol_name(rela.r_sym(Little, false)));
                writeln!(out, "  at {}: type {ty} {symbol}{:+}", rela.r_offset(Little), rela.r_addend(Little)).unwrap();
            }
        } else if ![".symtab", ".strtab", ".comment", ".note.GNU-stack"].contains(&name) {
            let letters =
                [(1, 'W'), (2, 'A'), (4, 'X'), (0x10, 'M'), (0x20, 'S'), (0x200, 'G'), (0x400, 'T'), (1 << 21, 'R')];
            let flags: String =
                letters.iter().filter(|flag| header.sh_flags(Little).0 & flag.0 != 0).map(|flag| flag.1).collect();
            let data: String = section.data().unwrap().iter().map(|byte| format!("{byte:02x}")).collect();
            let (ty, size, align) = (header.sh_type(Little), section.size(), section.align());
            writeln!(out, "{}", format!("{name} {ty:?} {flags} size {size} align {align} {data}").trim_end()).unwrap();
        }
    }
    for symbol in file.symbols().filter(|symbol| symbol.elf_symbol().st_type() != elf::STT_SECTION) {
        let raw = symbol.elf_symbol();
        let section = symbol.section_index().map_or(format!("{:?}", symbol.section()), section_name);
        let (name, value, size) = (symbol.name().unwrap(), raw.st_value(Little), symbol.size());
        let kinds = format!("{:?} {:?} {:?}", raw.st_bind(), raw.st_type(), raw.st_visibility());
        writeln!(out, "{name}: {} {section}+{value} size {size}", kinds.replace(" STV_DEFAULT", "")).unwrap();
    }
    out
}

#[test]
fn variables_go_to_the_sections_of_their_kind() {
    let text = r#"
        source_filename = "directory/kinds.c"
        @zero = global [1099511627776 x i8] zeroinitializer
        @data = hidden global i16 258
        @constant = protected constant i32 0
        @string = private unnamed_addr constant [3 x i8] c"ab\00"
        @wide = private unnamed_addr constant [2 x i16] [i16 65, i16 0]
        @inner_null = internal unnamed_addr constant [3 x i8] c"a\00\00"
        @0 = private unnamed_addr constant double 1.0
        @pointers = constant [4 x ptr] [ptr @string, ptr getelementptr (i8, ptr @string, i64 1), ptr @0, ptr @maybe]
        @thread = weak thread_local global i8 1
        @thread_zero = internal thread_local global i64 0
        @common = common global [3 x i32] zeroinitializer, align 8
        @"\01verbatim" = global i8 0, section "custom"
        @cleared = global i8 0, section ".bss.cleared"
        @note = constant i32 1, section ".note.mine"
        @maybe = extern_weak global i8
        @unused = external global i8
        @elsewhere = available_externally global i8 1
    "#;
    assert_snapshot!(dump(&compile(text, &options()).unwrap()));
}

#[test]
fn initializers_are_packed_and_differences_resolved() {
    let text = r#"
        @bits = global <10 x i1> <i1 1, i1 0, i1 1, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 1>, section "bits"
        @odd = global <3 x i12> <i12 1, i12 -1, i12 291>, section "odd"
        @mixed = global { i8, i72, half } { i8 1, i72 -2, half 0xH3C00 }, section "mixed"
        @relative = constant [2 x i32] [
          i32 trunc (i64 sub (i64 ptrtoint (ptr @bits to i64), i64 ptrtoint (ptr @relative to i64)) to i32),
          i32 trunc (i64 sub (i64 ptrtoint (ptr @odd to i64), i64 ptrtoint (ptr @relative to i64)) to i32)]
        @labels = global { ptr, i16 } { ptr blockaddress(@f, %a),
          i16 trunc (i64 sub (i64 ptrtoint (ptr blockaddress(@f, %a) to i64),
                              i64 ptrtoint (ptr blockaddress(@f, %b) to i64)) to i16) }
        define void @f() {
          br label %a
        a:
          br label %b
        b:
          ret void
        }
    "#;
    assert_snapshot!(dump(&compile(text, &options()).unwrap()));
}

#[test]
fn aliases_constructors_and_retained_globals() {
    let text = r#"
        $keyed = comdat any
        @keyed = linkonce_odr global i32 0, comdat
        @kept = internal global [2 x i32] [i32 1, i32 2]
        @annotation = private constant i8 1, section "llvm.metadata"
        @llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"
        @llvm.global_ctors = appending global [3 x { i32, ptr, ptr }] [
          { i32, ptr, ptr } { i32 65535, ptr @f, ptr @keyed },
          { i32, ptr, ptr } { i32 65535, ptr @g, ptr null },
          { i32, ptr, ptr } { i32 101, ptr @f, ptr null }]
        @llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 7, ptr @g, ptr null }]
        @outer = weak alias i32, ptr @inner
        @inner = alias i32, getelementptr (i8, ptr @kept, i64 4)
        @same = alias void (), ptr @g
        @chosen = ifunc void (), ptr @g
        define internal void @f() { ret void }
        define void @g() { ret void }
    "#;
    assert_snapshot!(dump(&compile(text, &options()).unwrap()));
}

#[test]
fn a_function_takes_its_tables_into_its_group() {
    use RelocationKind::*;
    let text = "$f = comdat any
        @type = external global i8
        @local_type = internal constant i8 0
        define linkonce_odr void @f() comdat { ret void }
        define dso_local void @memcpy() { ret void }
        define private void @p() { ret void }";
    let module = module("aarch64", text);
    let [f, memcpy, p, ty, local_type] = ["f", "memcpy", "p", "type", "local_type"].map(|name| named(&module, name));
    let (one, two) = (Literal { bits: 1, size: 4 }, Literal { bits: 2, size: 4 });
    let references = [
        (Call, Symbol::External(0), 0),
        (Jump, Symbol::External(1), 0),
        (Call, Symbol::Global(memcpy), 0),
        (Call, Symbol::Global(p), 0),
        (GotPage, Symbol::Global(p), 0),
        (Page, Symbol::FunctionData(f), 4),
        (PageOffset { shift: 2 }, Symbol::Literal(0), 0),
    ];
    let mut first = function(f, blob(&references, &[]));
    first.code.externals = vec!["memcpy".into(), "fmod".into()];
    first.code.literals = vec![two];
    first.code.data = blob(&[(Relative32, Symbol::Definition(f), 8)], &[]);
    let types = [ty, local_type].map(|global| (Relative32, Symbol::Indirect(global), 0));
    first.exception_table = Some(blob(&types, &[]));
    let mut second = function(memcpy, blob(&[(Page, Symbol::Literal(0), 0), (Page, Symbol::Literal(1), 0)], &[]));
    second.code.literals = vec![one, two];
    let unwind = blob(&[(Relative32, Symbol::Definition(f), 0), (Relative32, Symbol::ExceptionTable(f), 0)], &[]);
    let info = [
        (InfoSection::Unwind, unwind),
        (InfoSection::Info, blob(&[(Absolute32, Symbol::Section(InfoSection::Strings), 2)], &[])),
        (InfoSection::Strings, blob(&[], b"a\0b\0")),
    ];
    let functions = [first, second, function(p, blob(&[], &[1; 4]))];
    assert_snapshot!(dump(&write_object(&module, &functions, &info, &Default::default(), &options()).unwrap()));
}

#[test]
fn an_associated_global_is_linked_to_the_section_of_its_associate() {
    let text = r#"
        @first = private global i8 1, section "counters", !associated !{ptr @f}
        @second = private global i8 2, section "counters", !associated !{ptr @"\01g h"}
        @orphan = private global i8 3, section "counters", !associated !{null}
        @plain = global i8 4, !associated !{ptr @"f"}
        define void @f() { ret void }
        define void @"\01g h"() { ret void }
    "#;
    let bytes = compile(text, &Options { function_sections: true, ..options() }).unwrap();
    let file = ElfFile64::<Little>::parse(&*bytes).unwrap();
    let ordered =
        file.sections().filter(|each| each.elf_section_header().sh_flags(Little).contains(elf::SHF_LINK_ORDER));
    let links = ordered.map(|section| {
        let linked = file.section_by_index(section.elf_section_header().link(Little));
        format!("{} {}", section.name().unwrap(), linked.map_or("none", |linked| linked.name().unwrap()))
    });
    assert_eq!(
        links.collect::<Vec<_>>(),
        ["counters .text.f", "counters .text.g h", "counters none", ".data.plain .text.f"]
    );
}

#[test]
fn a_type_check_ends_where_its_aligned_function_starts() {
    let text = "define void @f() { ret void }
        define void @g() align 16 !func_sanitize !{i32 -1056584962, i32 7} { ret void }";
    let bytes = compile(text, &options()).unwrap();
    let file = ElfFile64::<Little>::parse(&*bytes).unwrap();
    assert_eq!(file.symbol_by_name("g").unwrap().address(), 32);
    assert_eq!(file.section_by_name(".text").unwrap().data().unwrap()[24..32], [0xfe, 0xca, 0x05, 0xc1, 7, 0, 0, 0]);
}

#[test]
fn comment_names_the_front_end_and_the_producer() {
    let bytes = compile("!llvm.ident = !{!0}\n!0 = !{!\"clang\"}", &options()).unwrap();
    let file = ElfFile64::<Little>::parse(&*bytes).unwrap();
    assert_eq!(file.section_by_name(".comment").unwrap().data().unwrap(), b"\0clang\0Limpid\0");
    assert!(file.section_by_name(".note.GNU-stack").is_some());
}

#[test]
fn section_indices_go_beyond_sixteen_bits() {
    let text: String = (0..66_000).map(|number| format!("@v{number} = global i32 {}\n", number + 1)).collect();
    let bytes = compile(&text, &Options { data_sections: true, ..options() }).unwrap();
    let file = ElfFile64::<Little>::parse(&*bytes).unwrap();
    let section = file.section_by_index(file.symbol_by_name("v65999").unwrap().section_index().unwrap()).unwrap();
    assert_eq!((section.name().unwrap(), section.data().unwrap()), (".data.v65999", &66_000u32.to_le_bytes()[..]));
}

#[test]
fn what_an_object_cannot_hold_is_an_error_with_a_position() {
    for (text, message) in [
        ("@a = external global i8\n@b = global i16 ptrtoint (ptr @a to i16)", "no relocation can express"),
        (
            "@a = external global i8\n@b = global i64 sub (i64 ptrtoint (ptr @b to i64), i64 ptrtoint (ptr @a to i64))",
            "difference",
        ),
        ("@a = global { i8, [4294967296 x i8] } { i8 1, [4294967296 x i8] zeroinitializer }", "limit of 2^31"),
        ("@a = constant [4294967296 x i8] zeroinitializer", "limit of 2^31"),
        ("@a = global i8 1, section \".bss\"", "only zeros"),
        ("@a = alias i8, ptr @b\n@b = alias i8, ptr @a", "cycle of aliases"),
        ("@a = external global i8\n@b = alias i8, ptr @a", "must refer to a definition"),
        ("@a = global i8 1\n@\"\\01a\" = global i8 1", "same symbol"),
        ("$a = comdat largest\n@a = global i8 1, comdat", "'largest'"),
        ("@a = appending global [1 x i8] [i8 1]", "appending"),
        ("@a = global i8 1, !associated !{i32 1}", "associated with one global"),
        ("define void @f() !func_sanitize !{} { ret void }", "two integers"),
    ] {
        let error = compile(text, &options()).unwrap_err();
        assert!(error.message().contains(message) && error.offset().is_some(), "{text}: {error}");
    }
}
