//! Which variables get stack slots, and where the slots go.

use limpid::Emit;

use crate::support::{TARGETS, Target, case, compile, read};

/// The names of the variables in each slot that has any, with the slot's kind.
fn tenants(ir: &str, target: Target, keep_variables: bool) -> Vec<String> {
    let mut options = target.optimized();
    (options.emit, options.keep_variables) = (Emit::FrameLayout, keep_variables);
    let layout = String::from_utf8(compile(ir, &options)).unwrap();
    let slots = layout.split("\n  offset ").skip(1).filter_map(|slot| {
        let kind = slot.lines().next()?.rsplit(' ').next()?;
        let variables: Vec<&str> = slot.lines().filter_map(|line| line.strip_prefix("    ")).collect();
        (!variables.is_empty()).then(|| format!("{kind}: {}", variables.join(", ")))
    });
    let mut slots: Vec<String> = slots.collect();
    slots.sort();
    slots
}

#[test]
fn the_layout_names_shared_and_incoming_slots_but_no_entry_value() {
    let expected = [
        "argument: tenth at stack-sharing.src:20",
        "local: early at stack-sharing.src:12, late at stack-sharing.src:13",
    ];
    for target in TARGETS {
        assert_eq!(tenants(&case("stack-sharing"), target, false), expected, "{target:?}");
    }
}

#[test]
fn variables_that_would_be_lost_get_slots_only_when_they_are_kept() {
    let ir = read("fixtures/kept.ll");
    let expected = ["spill: dead at kept.c:2", "spill: folded at kept.c:3", "spill: merged at kept.c:4"];
    for target in TARGETS {
        assert_eq!(tenants(&ir, target, false), [""; 0], "{target:?}");
        assert_eq!(tenants(&ir, target, true), expected, "{target:?}");
    }
}

#[test]
fn kept_variables_of_different_scopes_share_slots() {
    const SCOPES: usize = 100;
    let (mut body, mut metadata) = (String::new(), String::new());
    for index in 0..SCOPES {
        let [scope, variable, location] = [0, 1, 2].map(|offset| 100 + 3 * index + offset);
        body += &format!(
            "step{index}:
  %value{index} = call i64 @source(), !dbg !{location}
    #dbg_value(i64 %value{index}, !{variable}, !DIExpression(), !{location})
  call void @probe(i64 0), !dbg !{location}
  %again{index} = load volatile i1, ptr %pointer, !dbg !{location}
  br i1 %again{index}, label %step0, label %step{}, !dbg !{location}\n",
            index + 1
        );
        metadata += &format!(
            "!{scope} = distinct !DILexicalBlock(scope: !4, file: !1, line: 6)
!{variable} = !DILocalVariable(name: \"inner{index}\", scope: !{scope}, file: !1, line: 6, type: !3)
!{location} = !DILocation(line: 6, scope: !{scope})\n"
        );
    }
    let steps = format!("br label %step0\n{body}step{SCOPES}:\n  call void @probe(i64 %sum)");
    let ir = read("fixtures/kept.ll").replace("call void @probe(i64 %sum)", &steps) + &metadata;
    for target in TARGETS {
        let slots = tenants(&ir, target, true);
        assert!(slots.len() < SCOPES / 2, "{target:?}: {slots:?}");
        assert!(slots.contains(&"spill: dead at kept.c:2".to_owned()), "{target:?}: {slots:?}");
        assert_eq!(slots.concat().matches("inner").count(), SCOPES, "{target:?}: {slots:?}");
    }
}

#[test]
fn a_much_used_slot_of_a_large_frame_has_a_short_offset_wherever_it_is_declared() {
    const SLOTS: usize = 5000;
    let module = |favorite: usize| {
        let slots: String = (0..SLOTS).map(|slot| format!("%slot{slot} = alloca i64\n")).collect();
        let stores = (0..SLOTS).chain([favorite; 100]).map(|slot| format!("store volatile i64 0, ptr %slot{slot}\n"));
        format!("define void @f() {{\n{slots}{}ret void\n}}", stores.collect::<String>())
    };
    for target in TARGETS {
        let [first, last] = [0, SLOTS - 1].map(|favorite| compile(&module(favorite), &target.optimized()).len());
        assert_eq!(first, last, "{target:?}");
    }
}

#[test]
fn far_slots_share_their_page_until_a_call_or_a_join() {
    let stores = "store volatile i64 0, ptr %first\nstore volatile i32 0, ptr %second";
    let ir = format!(
        "declare void @other(...)
        define void @f(ptr %large, i1 %again) {{
            %first = alloca i64
            %second = alloca i32
            call void (...) @other(ptr byval([9000 x i64]) %large)
            {stores}
            call void (...) @other()
            {stores}
            br label %join
        join:
            {stores}
            br i1 %again, label %join, label %done
        done:
            ret void
        }}"
    );
    let mut options = Target::AArch64.optimized();
    options.emit = Emit::Listing;
    let listing = String::from_utf8(compile(&ir, &options)).unwrap();
    assert_eq!(["add x16", "[x16"].map(|text| listing.matches(text).count()), [3, 6], "{listing}");
}

#[test]
fn the_least_offset_from_a_slot_is_added_in_a_register() {
    let ir = "define ptr @f() {
        %slot = alloca i64
        %far = getelementptr i8, ptr %slot, i32 -2147483648
        ret ptr %far
    }";
    for target in TARGETS {
        let mut options = target.optimized();
        options.emit = Emit::Listing;
        let listing = String::from_utf8(compile(ir, &options)).unwrap();
        assert!(listing.contains("80000000"), "{listing}");
    }
}

#[test]
fn an_empty_async_context_takes_no_slot() {
    let module = |context: &str| format!("define swifttailcc void @f({context}) {{\nret void\n}}");
    for target in TARGETS {
        let [none, empty, real] = ["", "{} swiftasync %context", "ptr swiftasync %context"]
            .map(|each| compile(&module(each), &target.optimized()));
        assert!(empty == none && real != none, "{target:?}");
    }
}
