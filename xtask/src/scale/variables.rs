//! Shapes with many variables, records and scopes in one function.

use super::module::{LONG, Module, Node, emit};

super::shapes! {
    nested_scopes: 3000,
    sibling_scopes: 3000,
    nested_inlining: 3000,
    repeated_inlining: 3000,
    aliases_of_one_value: 4000,
    constant_variables: 4000,
    disagreeing_paths: 2000,
    dead_chain: 5000,
    inverse_chain: 5000,
    dead_loads: 4000,
    fragments: 4000,
    fragments_in_turn: 4000,
    tracked_slots: 2000,
    tracked_stores: 3000,
    tracked_fields: 3000,
    labels: 5000,
    source_files: 5000,
}

fn nested_scopes(module: &mut Module, size: usize) {
    module.function("f");
    let mut open = Vec::new();
    for index in 0..size {
        module.enter_block(module.scope);
        emit!(module, "%value{index} = call i64 @source(i64 {index})");
        open.push((module.scope, module.variable(format_args!("%value{index}"))));
    }
    for (scope, variable) in open.into_iter().rev() {
        module.scope = scope;
        emit!(module, "call void @sink(i64 {})", variable.value);
    }
    module.finish(&[]);
}

/// Each scope has code in two places.
fn sibling_scopes(module: &mut Module, size: usize) {
    module.function("f");
    let (outer, mut open) = (module.scope, Vec::new());
    for index in 0..size {
        module.enter_block(outer);
        emit!(module, "%value{index} = call i64 @source(i64 {index})");
        open.push((module.scope, module.variable(format_args!("%value{index}"))));
    }
    for (scope, variable) in open {
        module.scope = scope;
        emit!(module, "call void @sink(i64 {})", variable.value);
    }
    module.finish(&[]);
}

fn nested_inlining(module: &mut Module, size: usize) {
    module.function("f");
    let mut open = vec![(module.scope, None)];
    for index in 0..size {
        module.inlined_at = Some(module.location());
        module.enter_subprogram(format_args!("inlined{index}"));
        module.variable("%x");
        emit!(module, "call void @sink(i64 %x)");
        open.push((module.scope, module.inlined_at));
    }
    for place in open.into_iter().rev() {
        (module.scope, module.inlined_at) = place;
        emit!(module, "call void @sink(i64 %x)");
    }
    module.finish(&[]);
}

/// One function is inlined many times.
fn repeated_inlining(module: &mut Module, size: usize) {
    module.enter_subprogram("inlined");
    let (callee, variable) = (module.scope, module.variable_of(LONG));
    module.function("f");
    let caller = module.scope;
    for index in 0..size {
        (module.scope, module.inlined_at) = (caller, None);
        (module.inlined_at, module.scope) = (Some(module.location()), callee);
        emit!(module, "%value{index} = call i64 @source(i64 {index})");
        module.record("value", format_args!("i64 %value{index}, {variable}, !DIExpression()"));
        module.branch(format_args!("test{index}"), format_args!("then{index}"), format_args!("step{index}"));
        module.label(format_args!("then{index}"));
        emit!(module, "call void @sink(i64 %value{index})");
        module.fall_into(format_args!("step{index}"));
    }
    module.variable_count = size;
    module.finish(&[]);
}

/// Variables in short scopes, whose one value keeps changing its place.
fn aliases_of_one_value(module: &mut Module, size: usize) {
    module.function("f");
    emit!(module, "%shared = call i64 @source(i64 0)");
    let outer = module.scope;
    for _ in 0..size {
        module.enter_block(outer);
        module.variable("%shared");
        emit!(module, "call void @sink(i64 %shared)");
    }
    module.finish(&[]);
}

fn constant_variables(module: &mut Module, size: usize) {
    module.function("f");
    (0..size).for_each(|index| _ = module.variable(index));
    for index in 0..size {
        module.branch(format_args!("test{index}"), format_args!("then{index}"), format_args!("step{index}"));
        module.label(format_args!("then{index}"));
        emit!(module, "call void @sink(i64 {index})");
        module.fall_into(format_args!("step{index}"));
    }
    module.finish(&[]);
}

/// Each variable changes on one path, and no phi merges its values.
fn disagreeing_paths(module: &mut Module, size: usize) {
    module.function("f");
    let mut variables = module.sources(size);
    for (index, variable) in variables.iter_mut().enumerate() {
        module.branch(format_args!("test{index}"), format_args!("then{index}"), format_args!("step{index}"));
        module.label(format_args!("then{index}"));
        emit!(module, "%changed{index} = call i64 @source(i64 {})", variable.value);
        module.assign(variable, format_args!("%changed{index}"));
        module.fall_into(format_args!("step{index}"));
    }
    module.finish(&[]);
}

/// No code computes the values, so each recipe builds on the one before.
fn dead_chain(module: &mut Module, size: usize) {
    module.function("f");
    let mut variable = module.variable("%x");
    for index in 0..size {
        emit!(module, "%dead{index} = add i64 {}, 3", variable.value);
        module.assign(&mut variable, format_args!("%dead{index}"));
        emit!(module, "call void @sink(i64 %x)");
    }
    module.finish(&[]);
    // Recipes go only a few steps deep at any size, so only the cost is judged.
    module.variable_count = 0;
}

/// Each value is overwritten by the next, from which it could be worked out.
fn inverse_chain(module: &mut Module, size: usize) {
    module.function("f");
    let outer = module.scope;
    emit!(module, "%value0 = call i64 @source(i64 0)");
    for index in 0..size {
        if index % 4 == 0 {
            module.enter_block(outer);
        }
        module.variable(format_args!("%value{index}"));
        emit!(module, "store volatile i64 %value{index}, ptr %p");
        emit!(module, "%value{} = add i64 %value{index}, 3", index + 1);
    }
    module.finish(&[]);
}

/// Many values that only memory holds, until one of many stores.
fn dead_loads(module: &mut Module, size: usize) {
    module.function("f");
    emit!(module, "%sum0 = add i64 %x, 1");
    for index in 0..size {
        emit!(module, "%address{index} = getelementptr i64, ptr %p, i64 {index}");
        emit!(module, "%dead{index} = load i64, ptr %address{index}");
        module.variable(format_args!("%dead{index}"));
        emit!(module, "%square{index} = mul i64 %dead{index}, %dead{index}");
        emit!(module, "%sum{} = add i64 %sum{index}, %square{index}", index + 1);
    }
    (0..size).for_each(|index| emit!(module, "store i64 %sum{size}, ptr %address{index}"));
    module.finish(&[]);
}

fn array_variable(module: &mut Module, length: usize) -> Node {
    let ty = module.node(format_args!(
        "!DICompositeType(tag: DW_TAG_array_type, baseType: {LONG}, size: {}, elements: !{{!DISubrange(count: {length})}})",
        64 * length
    ));
    module.variable_of(ty)
}

fn element(index: usize) -> String {
    format!("!DIExpression(DW_OP_LLVM_fragment, {}, 64)", 64 * index)
}

/// One variable in many pieces, which all arrive at once.
fn fragments(module: &mut Module, size: usize) {
    module.function("f");
    let variable = array_variable(module, size);
    (0..size).for_each(|index| module.record("value", format_args!("i64 {index}, {variable}, {}", element(index))));
    (0..size).for_each(|_| emit!(module, "call void @sink(i64 %x)"));
    module.finish(&[]);
}

/// One variable in many pieces, of which one is known at a time.
fn fragments_in_turn(module: &mut Module, size: usize) {
    module.function("f");
    let variable = array_variable(module, size);
    for index in 0..size {
        module.record("value", format_args!("i64 {index}, {variable}, {}", element(index)));
        emit!(module, "call void @sink(i64 %x)");
        module.record("value", format_args!("i64 poison, {variable}, {}", element(index)));
    }
    module.finish(&[]);
}

/// Writes an instruction that assigns `value` to `part` of a variable at `address`, and its record.
fn track(module: &mut Module, instruction: &str, value: &str, part: &str, address: &str) {
    let id = module.node("distinct !DIAssignID()");
    emit!(module, "{instruction}, !DIAssignID {id}");
    module.record("assign", format_args!("i64 {value}, {part}, {id}, ptr {address}, !DIExpression()"));
}

/// Returns the variable and expression of each slot.
fn track_slots(module: &mut Module, count: usize) -> Vec<String> {
    module.function("f");
    let slot = |index| {
        let whole = format!("{}, !DIExpression()", module.variable_of(LONG));
        track(module, &format!("%slot{index} = alloca i64"), "poison", &whole, &format!("%slot{index}"));
        whole
    };
    (0..count).map(slot).collect()
}

/// Stores on one path, of which every other one has been optimised away.
fn track_stores(module: &mut Module, size: usize, variables: &[String]) {
    for index in 0..size {
        let (slot, whole) = (format!("%slot{}", index % variables.len()), &variables[index % variables.len()]);
        module.branch(format_args!("test{index}"), format_args!("then{index}"), format_args!("step{index}"));
        module.label(format_args!("then{index}"));
        let store =
            if index % 2 == 0 { format!("store i64 {index}, ptr {slot}") } else { "store i64 0, ptr %p".into() };
        track(module, &store, &index.to_string(), whole, &slot);
        emit!(module, "call void @fill(ptr {slot})");
        module.fall_into(format_args!("step{index}"));
    }
    module.finish(&[]);
}

fn tracked_slots(module: &mut Module, size: usize) {
    let variables = track_slots(module, size);
    track_stores(module, size, &variables);
}

fn tracked_stores(module: &mut Module, size: usize) {
    let variables = track_slots(module, 3);
    track_stores(module, size, &variables);
}

/// One variable in memory, whose many fields are each assigned.
fn tracked_fields(module: &mut Module, size: usize) {
    module.function("f");
    let variable = array_variable(module, size);
    track(
        module,
        &format!("%slot = alloca [{size} x i64]"),
        "poison",
        &format!("{variable}, !DIExpression()"),
        "%slot",
    );
    for index in 0..size {
        let (field, part) = (format!("%field{index}"), format!("{variable}, {}", element(index)));
        emit!(module, "{field} = getelementptr i64, ptr %slot, i64 {index}");
        track(module, &format!("store i64 %x, ptr {field}"), "%x", &part, &field);
        emit!(module, "call void @fill(ptr %slot)");
    }
    module.finish(&[]);
}

fn labels(module: &mut Module, size: usize) {
    module.function("f");
    let scope = module.scope;
    for index in 0..size {
        let label =
            module.node(format_args!("!DILabel(scope: {scope}, name: \"label{index}\", file: !1, line: {index})"));
        module.record("label", label);
        emit!(module, "call void @sink(i64 {index})");
    }
    module.finish(&[]);
}

fn source_files(module: &mut Module, size: usize) {
    module.function("f");
    let outer = module.scope;
    for index in 0..size {
        let file =
            module.node(format_args!("!DIFile(filename: \"folder{index}/file.h\", directory: \"/root{index}\")"));
        module.scope = module.node(format_args!("!DILexicalBlockFile(scope: {outer}, file: {file}, discriminator: 0)"));
        emit!(module, "call void @sink(i64 {index})");
    }
    module.finish(&[]);
}
