//! Shapes with many functions, globals, sections and types.

use super::module::{LONG, Module, Node, UNIT, emit, list};

super::shapes! {
    functions: 1000,
    comdat_functions: 1000,
    attribute_groups: 1000,
    units: 1000,
    coroutines: 250,
    described_globals: 5000,
    named_sections: 5000,
    strings: 10000,
    tables: 100000,
    alias_chain: 10000,
    constructors: 3000,
    named_types: 10000,
    linked_structures: 4000,
    typedef_chain: 4000,
    members: 10000,
    enumerators: 20000,
    nested_namespaces: 5000,
    methods: 2000,
    macros: 10000,
}

fn small_body(module: &mut Module) {
    let variables = module.sources(2);
    module.finish(&variables);
}

fn functions(module: &mut Module, size: usize) {
    for index in 0..size {
        module.function(format_args!("f{index}"));
        small_body(module);
    }
}

/// Each has a section group with an exception table in it.
fn comdat_functions(module: &mut Module, size: usize) {
    for index in 0..size {
        module.line(format_args!("$f{index} = comdat any"));
        module.define(
            format_args!("f{index}"),
            format_args!("linkonce_odr i64 @f{index}(i64 %x) comdat personality ptr @__gxx_personality_v0"),
        );
        emit!(module, "invoke void @sink(i64 %x) to label %done unwind label %pad");
        module.label("pad");
        emit!(module, "%thrown = landingpad {{ ptr, i32 }} catch ptr null");
        module.fall_into("done");
        small_body(module);
    }
}

fn attribute_groups(module: &mut Module, size: usize) {
    for index in 0..size {
        module.line(format_args!("attributes #{index} = {{ nounwind \"number\"=\"{index}\" }}"));
        module.define(format_args!("f{index}"), format_args!("i64 @f{index}() #{index}"));
        small_body(module);
    }
}

/// As after link-time optimisation.
fn units(module: &mut Module, size: usize) {
    for index in 0..size {
        let unit = module.node(format_args!("{UNIT})"));
        module.units.push(unit);
        module.function(format_args!("f{index}"));
        small_body(module);
    }
}

fn coroutines(module: &mut Module, size: usize) {
    module.line(super::control::COROUTINE_INTRINSICS);
    (0..size).for_each(|index| super::control::coroutine(module, &format!("f{index}"), 2));
}

/// Defines a global with debug information, which is returned.
fn described_global(module: &mut Module, name: &str, ty: Node, scope: impl std::fmt::Display) -> Node {
    let variable = module.node(format_args!(
        "distinct !DIGlobalVariable(name: \"{name}\", scope: {scope}, file: !1, type: {ty}, isDefinition: true)"
    ));
    let described = module.node(format_args!("!DIGlobalVariableExpression(var: {variable}, expr: !DIExpression())"));
    module.line(format_args!("@{name} = global i64 1, !dbg {described}"));
    described
}

/// Makes a type or a scope reachable from the unit.
fn only_global(module: &mut Module, ty: Node, scope: impl std::fmt::Display) {
    module.unit_fields = format!(", globals: !{{{}}}", described_global(module, "global", ty, scope));
}

fn described_globals(module: &mut Module, size: usize) {
    let globals = list(size, |index| described_global(module, &format!("global{index}"), LONG, "!0"));
    module.unit_fields = format!(", globals: !{{{globals}}}");
}

fn named_sections(module: &mut Module, size: usize) {
    for index in 0..size {
        module
            .line(format_args!("@global{index} = global ptr @global{}, section \".data.{index}\"", (index + 1) % size));
    }
}

/// They share long prefixes and suffixes, as do their names.
fn strings(module: &mut Module, size: usize) {
    let padding = "x".repeat(30);
    for index in 0..size {
        module.line(format_args!(
            "@{padding}{index}{padding} = unnamed_addr constant [69 x i8] c\"{padding}{index:08}{padding}\\00\""
        ));
    }
}

fn tables(module: &mut Module, size: usize) {
    module.line(format_args!("@words = constant [{size} x i32] [{}]", list(size, |index| format!("i32 {index}"))));
    let pointers = list(size / 4, |index| format!("ptr getelementptr (i32, ptr @words, i64 {index})"));
    module.line(format_args!("@pointers = constant [{} x ptr] [{pointers}]", size / 4));
}

fn alias_chain(module: &mut Module, size: usize) {
    (0..size).for_each(|index| module.line(format_args!("@name{index} = alias i64, ptr @name{}", index + 1)));
    module.line(format_args!("@name{size} = global i64 0"));
}

/// Each has a priority of its own, and is also in `llvm.used`.
fn constructors(module: &mut Module, size: usize) {
    (0..size).for_each(|index| module.line(format_args!("define internal void @f{index}() {{ ret void }}")));
    let entries =
        list(size, |index| format!("{{ i32, ptr, ptr }} {{ i32 {}, ptr @f{index}, ptr null }}", index % 65536));
    module.line(format_args!("@llvm.global_ctors = appending global [{size} x {{ i32, ptr, ptr }}] [{entries}]"));
    let used = list(size, |index| format!("ptr @f{index}"));
    module.line(format_args!("@llvm.used = appending global [{size} x ptr] [{used}], section \"llvm.metadata\""));
}

/// Types of the IR, each of which is used before its definition.
fn named_types(module: &mut Module, size: usize) {
    for index in 0..size {
        module.line(format_args!(
            "%outer{index} = type {{ %inner{index}, [{index} x i8] }}\n%inner{index} = type {{ i32, ptr }}"
        ));
        module.line(format_args!("@global{index} = external global %outer{index}"));
    }
}

/// A ring of structures, each with a pointer to the next.
fn linked_structures(module: &mut Module, size: usize) {
    const NODES_EACH: usize = 3;
    let first = module.later_node(0);
    for index in 0..size {
        let next = if index + 1 < size { module.later_node(NODES_EACH) } else { first };
        let (member, pointer) = (module.later_node(1), module.later_node(2));
        let owner = module.node(format_args!("distinct !DICompositeType(tag: DW_TAG_structure_type, name: \"S{index}\", size: 64, elements: !{{{member}}})"));
        module.node(format_args!(
            "!DIDerivedType(tag: DW_TAG_member, name: \"next\", scope: {owner}, baseType: {pointer}, size: 64)"
        ));
        module.node(format_args!("!DIDerivedType(tag: DW_TAG_pointer_type, baseType: {next}, size: 64)"));
    }
    only_global(module, first, "!0");
}

/// Each typedef names the one before, and is the type of a variable.
fn typedef_chain(module: &mut Module, size: usize) {
    module.function("f");
    let mut ty = LONG;
    for index in 0..size {
        ty = module.node(format_args!("!DIDerivedType(tag: DW_TAG_typedef, name: \"T{index}\", baseType: {ty})"));
        let variable = module.variable_of(ty);
        module.record("value", format_args!("i64 %x, {variable}, !DIExpression()"));
    }
    module.finish(&[]);
}

fn members(module: &mut Module, size: usize) {
    let owner = module.later_node(size);
    let members = list(size, |index| {
        module.node(format_args!(
            "!DIDerivedType(tag: DW_TAG_member, name: \"m{index}\", scope: {owner}, baseType: {LONG}, size: 64, offset: {})",
            64 * index
        ))
    });
    module.node(format_args!(
        "distinct !DICompositeType(tag: DW_TAG_structure_type, size: {}, elements: !{{{members}}})",
        64 * size
    ));
    only_global(module, owner, "!0");
}

fn enumerators(module: &mut Module, size: usize) {
    let enumerators =
        list(size, |index| module.node(format_args!("!DIEnumerator(name: \"E{index}\", value: {index})")));
    let ty = module.node(format_args!(
        "!DICompositeType(tag: DW_TAG_enumeration_type, baseType: {LONG}, size: 64, elements: !{{{enumerators}}})"
    ));
    only_global(module, ty, "!0");
}

/// There is a global at every depth.
fn nested_namespaces(module: &mut Module, size: usize) {
    let mut scope = "null".to_owned();
    let globals = list(size, |index| {
        scope = module.node(format_args!("!DINamespace(name: \"n{index}\", scope: {scope})")).to_string();
        described_global(module, &format!("global{index}"), LONG, &scope)
    });
    module.unit_fields = format!(", globals: !{{{globals}}}");
}

/// One class declares all the functions.
fn methods(module: &mut Module, size: usize) {
    let class = module.later_node(size);
    let declarations: Vec<_> = (0..size)
        .map(|index| {
            module
                .node(format_args!("!DISubprogram(name: \"f{index}\", scope: {class}, file: !1, type: !3, spFlags: 0)"))
        })
        .collect();
    let elements = list(size, |index| declarations[index]);
    module.node(format_args!(
        "distinct !DICompositeType(tag: DW_TAG_class_type, name: \"C\", size: 8, elements: !{{{elements}}})"
    ));
    for (index, declaration) in declarations.into_iter().enumerate() {
        let scope = module.node(format_args!("distinct !DISubprogram(name: \"f{index}\", scope: {class}, file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0, declaration: {declaration})"));
        module.line(format_args!("define i64 @f{index}() !dbg {scope} {{"));
        module.scope = scope;
        small_body(module);
    }
}

/// Each is in a header of its own.
fn macros(module: &mut Module, size: usize) {
    let headers = list(size, |index| {
        let defined = module.node(format_args!("!DIMacro(type: DW_MACINFO_define, name: \"M{index}\")"));
        let file = module.node(format_args!("!DIFile(filename: \"{index}.h\", directory: \"/\")"));
        module.node(format_args!("!DIMacroFile(file: {file}, nodes: !{{{defined}}})"))
    });
    module.unit_fields = format!(", macros: !{{{headers}}}");
}
