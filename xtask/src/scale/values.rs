//! Shapes with many values, operands and stack slots in one function.

use super::module::{LONG, Module, emit, list};

super::shapes! {
    straight_line: 5000,
    live_across_calls: 4000,
    live_without_calls: 4000,
    live_across_blocks: 2000,
    rotating_phis: 4000,
    phi_chain: 4000,
    parameters: 4000,
    arguments: 5000,
    address_chain: 10000,
    condition_chain: 5000,
    select_chain: 5000,
    constants: 5000,
    neighbouring_stores: 10000,
    wide_integers: 1000,
    vectors: 500,
    built_aggregate: 6000,
    passed_aggregate: 6000,
    disjoint_slots: 2000,
    nested_slots: 2000,
    dynamic_slots: 3000,
    inline_assembly: 1000,
}

fn straight_line(module: &mut Module, size: usize) {
    module.function("f");
    let mut variables = module.sources(16);
    for index in 0..size {
        let other = variables[(index + 5) % 16].value.clone();
        emit!(module, "%address{index} = getelementptr i64, ptr %p, i64 {}", index % 500);
        emit!(module, "%loaded{index} = load i64, ptr %address{index}");
        emit!(module, "%sum{index} = add i64 {}, %loaded{index}", variables[index % 16].value);
        module.assign(&mut variables[index % 16], format_args!("%sum{index}"));
        emit!(module, "store i64 {other}, ptr %address{index}");
    }
    module.finish(&variables);
}

fn live_across_calls(module: &mut Module, size: usize) {
    module.function("f");
    let variables = module.sources(size);
    module.finish(&variables);
}

fn live_without_calls(module: &mut Module, size: usize) {
    module.function("f");
    for index in 0..size {
        emit!(module, "%value{index} = load volatile i64, ptr %p");
        module.variable(format_args!("%value{index}"));
    }
    (0..size).for_each(|index| emit!(module, "store volatile i64 %value{index}, ptr %p"));
    module.finish(&[]);
}

/// As many variables as blocks, all in one loop, and each changed in one of them.
fn live_across_blocks(module: &mut Module, size: usize) {
    module.function("f");
    let mut variables = module.sources(size);
    module.fall_into("header");
    (0..size).for_each(|index| emit!(module, "%old{index} = phi i64 [%source{index}, %entry], [%new{index}, %latch]"));
    variables.iter_mut().enumerate().for_each(|(index, variable)| module.assign(variable, format_args!("%old{index}")));
    for (index, variable) in variables.iter_mut().enumerate() {
        module.fall_into(format_args!("before{index}"));
        module.branch(format_args!("test{index}"), format_args!("then{index}"), format_args!("join{index}"));
        module.label(format_args!("then{index}"));
        emit!(module, "%changed{index} = call i64 @source(i64 %old{index})");
        module.assign(variable, format_args!("%changed{index}"));
        module.fall_into(format_args!("join{index}"));
        emit!(module, "%new{index} = phi i64 [%old{index}, %before{index}], [%changed{index}, %then{index}]");
        module.assign(variable, format_args!("%new{index}"));
    }
    module.fall_into("latch");
    module.branch("again", "header", "done");
    module.label("done");
    module.finish(&variables);
}

/// The back edge is one long cycle of copies.
fn rotating_phis(module: &mut Module, size: usize) {
    module.function("f");
    let mut variables = module.sources(size);
    module.fall_into("header");
    for index in 0..size {
        emit!(module, "%turned{index} = phi i64 [%source{index}, %entry], [%turned{}, %header]", (index + 1) % size);
    }
    variables
        .iter_mut()
        .enumerate()
        .for_each(|(index, variable)| module.assign(variable, format_args!("%turned{index}")));
    module.branch("again", "header", "done");
    module.label("done");
    module.finish(&variables);
}

/// Phis that all want one register.
fn phi_chain(module: &mut Module, size: usize) {
    module.function("f");
    let mut variable = module.variable("%x");
    module.fall_into("step0");
    for index in 0..size {
        let old = variable.value.clone();
        module.branch(format_args!("test{index}"), format_args!("then{index}"), format_args!("step{}", index + 1));
        module.label(format_args!("then{index}"));
        emit!(module, "%scaled{index} = mul i64 {old}, %x");
        module.fall_into(format_args!("step{}", index + 1));
        emit!(module, "%merged{index} = phi i64 [{old}, %step{index}], [%scaled{index}, %then{index}]");
        module.assign(&mut variable, format_args!("%merged{index}"));
    }
    module.finish(&[variable]);
}

fn parameters(module: &mut Module, size: usize) {
    module.define("f", format_args!("i64 @f({})", list(size, |index| format!("i64 signext %parameter{index}"))));
    let variables: Vec<_> = (0..size).map(|index| module.variable(format_args!("%parameter{index}"))).collect();
    module.finish(&variables);
}

fn arguments(module: &mut Module, size: usize) {
    module.line("declare i64 @variadic(...)");
    module.function("f");
    module.sources(size);
    emit!(module, "call i64 (...) @variadic({})", list(size, |index| format!("i64 %source{index}")));
    module.finish(&[]);
}

/// Each address could be folded into the next.
fn address_chain(module: &mut Module, size: usize) {
    module.function("f");
    emit!(module, "%address0 = getelementptr i8, ptr %p, i64 %x");
    for index in 0..size {
        emit!(module, "%address{} = getelementptr i8, ptr %address{index}, i64 1", index + 1);
        emit!(module, "store volatile i8 0, ptr %address{index}");
    }
    module.finish(&[]);
}

/// One branch on a long conjunction.
fn condition_chain(module: &mut Module, size: usize) {
    module.function("f");
    emit!(module, "%all0 = icmp ne i64 %x, 0");
    for index in 0..size {
        emit!(module, "%word{index} = load volatile i64, ptr %p");
        emit!(module, "%test{index} = icmp ne i64 %word{index}, {index}");
        emit!(
            module,
            "%all{} = {} i1 %all{index}, %test{index}",
            index + 1,
            if index < size / 2 { "or" } else { "and" }
        );
    }
    emit!(module, "br i1 %all{size}, label %then, label %done");
    module.label("then");
    emit!(module, "call void @sink(i64 0)");
    module.fall_into("done");
    module.finish(&[]);
}

fn select_chain(module: &mut Module, size: usize) {
    module.function("f");
    emit!(module, "%test = icmp ne i64 %x, 0");
    emit!(module, "%chosen0 = load double, ptr %p");
    for index in 0..size {
        emit!(module, "%sum{index} = fadd double %chosen{index}, 1.0");
        emit!(module, "%chosen{} = select i1 %test, double %sum{index}, double %chosen{index}", index + 1);
    }
    emit!(module, "store double %chosen{size}, ptr %p");
    module.finish(&[]);
}

/// Distinct floats, vectors, wide integers and addresses, in a loop.
fn constants(module: &mut Module, size: usize) {
    (0..size).for_each(|index| module.line(format_args!("@global{index} = external global i64")));
    module.function("f");
    module.fall_into("header");
    for index in 0..size {
        emit!(module, "%float{index} = load volatile double, ptr @global{index}");
        emit!(module, "%sum{index} = fadd double %float{index}, {index}.5");
        emit!(module, "store volatile double %sum{index}, ptr %p");
        emit!(module, "store volatile <2 x i64> <i64 {index}, i64 {}>, ptr %p", index << 33);
    }
    module.branch("again", "header", "done");
    module.label("done");
    module.finish(&[]);
}

/// Candidates for pairing and merging.
fn neighbouring_stores(module: &mut Module, size: usize) {
    module.function("f");
    for index in 0..size {
        emit!(module, "%address{index} = getelementptr i64, ptr %p, i64 {}", index * 3 % 61);
        emit!(module, "store i64 {}, ptr %address{index}", if index % 3 == 0 { "%x" } else { "0" });
    }
    module.finish(&[]);
}

/// A chain of operations on a type that legalisation splits, with a variable that follows it.
fn split_chain(module: &mut Module, size: usize, ty: &str, bits: usize) {
    module.function("f");
    let described = module.node(format_args!("!DIBasicType(name: \"wide\", size: {bits}, encoding: DW_ATE_unsigned)"));
    let variable = module.variable_of(described);
    emit!(module, "%value0 = load {ty}, ptr %p");
    for index in 0..size {
        emit!(module, "%other{index} = load volatile {ty}, ptr %p");
        emit!(
            module,
            "%value{} = {} {ty} %value{index}, %other{index}",
            index + 1,
            ["add", "mul", "xor", "lshr"][index % 4]
        );
        module.record("value", format_args!("{ty} %value{}, {variable}, !DIExpression()", index + 1));
    }
    emit!(module, "store {ty} %value{size}, ptr %p");
    module.finish(&[]);
}

fn wide_integers(module: &mut Module, size: usize) {
    split_chain(module, size, "i256", 256);
}

fn vectors(module: &mut Module, size: usize) {
    split_chain(module, size, "<16 x i32>", 512);
}

/// A structure with many fields, put together and taken apart one field at a time.
fn built_aggregate(module: &mut Module, size: usize) {
    module.line(format_args!("%large = type {{ {} }}", list(size, |_| "i64")));
    module.function("f");
    emit!(module, "%whole = load %large, ptr %p");
    emit!(module, "%partial0 = freeze %large poison");
    for index in 0..size {
        emit!(module, "%field{index} = extractvalue %large %whole, {}", (index + 1) % size);
        emit!(module, "%partial{} = insertvalue %large %partial{index}, i64 %field{index}, {index}", index + 1);
    }
    emit!(module, "store %large %partial{size}, ptr %p");
    module.finish(&[]);
}

/// A long array as an argument, in a phi, and as a result.
fn passed_aggregate(module: &mut Module, size: usize) {
    let ty = format!("[{size} x i64]");
    module.define("f", format_args!("{ty} @f(ptr %p, i64 %x, {ty} %given)"));
    module.branch("start", "then", "done");
    module.label("then");
    emit!(module, "%made = call {ty} @f(ptr %p, i64 0, {ty} %given)");
    module.fall_into("done");
    emit!(module, "%result = phi {ty} [%given, %entry], [%made, %then]");
    emit!(module, "ret {ty} %result");
    module.line("}");
}

fn declare_slots(module: &mut Module, size: usize) {
    module.line("declare void @llvm.lifetime.start.p0(ptr)\ndeclare void @llvm.lifetime.end.p0(ptr)");
    module.function("f");
    (0..size).for_each(|index| module.line(format_args!("  %slot{index} = alloca [{} x i64]", 1 + index % 8)));
}

fn start_slot(module: &mut Module, index: usize) {
    emit!(module, "call void @llvm.lifetime.start.p0(ptr %slot{index})");
    let variable = module.variable_of(LONG);
    module.record("declare", format_args!("ptr %slot{index}, {variable}, !DIExpression()"));
    emit!(module, "call void @fill(ptr %slot{index})");
}

/// Slots that can all share one place.
fn disjoint_slots(module: &mut Module, size: usize) {
    declare_slots(module, size);
    let outer = module.scope;
    for index in 0..size {
        module.enter_block(outer);
        start_slot(module, index);
        emit!(module, "call void @llvm.lifetime.end.p0(ptr %slot{index})");
        module.branch(format_args!("test{index}"), "done", format_args!("step{index}"));
        module.label(format_args!("step{index}"));
    }
    module.fall_into("done");
    module.finish(&[]);
}

/// Slots that are all alive at once, across many joins.
fn nested_slots(module: &mut Module, size: usize) {
    declare_slots(module, size);
    for index in 0..size {
        start_slot(module, index);
        module.branch(format_args!("test{index}"), format_args!("then{index}"), format_args!("step{index}"));
        module.label(format_args!("then{index}"));
        emit!(module, "call void @sink(i64 {index})");
        module.fall_into(format_args!("step{index}"));
    }
    (0..size).rev().for_each(|index| emit!(module, "call void @llvm.lifetime.end.p0(ptr %slot{index})"));
    module.finish(&[]);
}

fn dynamic_slots(module: &mut Module, size: usize) {
    module.function("f");
    for index in 0..size {
        emit!(module, "%slot{index} = alloca i64, i64 %x");
        let variable = module.variable_of(LONG);
        module.record("declare", format_args!("ptr %slot{index}, {variable}, !DIExpression()"));
    }
    (0..size).for_each(|index| emit!(module, "call void @fill(ptr %slot{index})"));
    module.finish(&[]);
}

fn inline_assembly(module: &mut Module, size: usize) {
    module.function("f");
    let mut variable = module.variable("%x");
    for index in 0..size {
        emit!(module, "%value{index} = call i64 asm sideeffect \"nop\", \"=r,0\"(i64 {})", variable.value);
        module.assign(&mut variable, format_args!("%value{index}"));
    }
    module.finish(&[variable]);
}
