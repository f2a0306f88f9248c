//! Shapes with many blocks and edges.

use super::module::{Module, emit, joined, list};

super::shapes! {
    diamonds: 2000,
    loop_nest: 2000,
    loop_nest_with_exits: 2000,
    nest_tested_first: 2000,
    loop_sequence: 2000,
    loop_with_many_latches: 3000,
    irreducible_ladder: 2000,
    irreducible_tangle: 2000,
    interpreter: 2000,
    computed_gotos: 2000,
    indirect_branches: 2000,
    sparse_switch: 10000,
    early_exits: 4000,
    returns: 3000,
    assertions: 2000,
    side_exits: 2000,
    empty_blocks: 10000,
    landing_pads: 2000,
    shared_landing_pad: 3000,
    catch_clauses: 3000,
    far_branches: 3000,
    setjmps: 2000,
    suspends: 500,
}

/// Each arm changes one of a few variables.
fn diamonds(module: &mut Module, size: usize) {
    module.function("f");
    let mut variables = module.sources(32);
    for index in 0..size {
        let variable = &mut variables[index % 32];
        let old = variable.value.clone();
        module.branch(format_args!("test{index}"), format_args!("then{index}"), format_args!("else{index}"));
        module.label(format_args!("then{index}"));
        emit!(module, "%called{index} = call i64 @source(i64 {old})");
        module.assign(variable, format_args!("%called{index}"));
        emit!(module, "br label %join{index}");
        module.label(format_args!("else{index}"));
        emit!(module, "%flipped{index} = xor i64 {old}, %x");
        module.assign(variable, format_args!("%flipped{index}"));
        module.fall_into(format_args!("join{index}"));
        emit!(module, "%joined{index} = phi i64 [%called{index}, %then{index}], [%flipped{index}, %else{index}]");
        module.assign(variable, format_args!("%joined{index}"));
    }
    module.finish(&variables);
}

fn open_loop(module: &mut Module, index: usize) {
    module.fall_into(format_args!("before{index}"));
    module.fall_into(format_args!("header{index}"));
    emit!(module, "%count{index} = phi i64 [0, %before{index}], [%next{index}, %latch{index}]");
    module.variable(format_args!("%count{index}"));
}

fn close_loop(module: &mut Module, index: usize) {
    module.fall_into(format_args!("latch{index}"));
    emit!(module, "%next{index} = add i64 %count{index}, 1");
    emit!(module, "%again{index} = icmp ult i64 %next{index}, %x");
    emit!(module, "br i1 %again{index}, label %header{index}, label %after{index}");
    module.label(format_args!("after{index}"));
}

fn loop_nest(module: &mut Module, size: usize) {
    module.function("f");
    for index in 0..size {
        open_loop(module, index);
        emit!(module, "call void @sink(i64 %count{index})");
    }
    (0..size).rev().for_each(|index| close_loop(module, index));
    module.finish(&[]);
}

/// Every level can leave the whole nest.
fn loop_nest_with_exits(module: &mut Module, size: usize) {
    module.function("f");
    for index in 0..size {
        open_loop(module, index);
        module.branch(format_args!("test{index}"), "done", format_args!("body{index}"));
        module.label(format_args!("body{index}"));
    }
    (0..size).rev().for_each(|index| close_loop(module, index));
    module.fall_into("done");
    module.finish(&[]);
}

/// Each loop leaves from its header, and changes a variable of its own.
fn nest_tested_first(module: &mut Module, size: usize) {
    module.function("f");
    let mut variables = module.sources(size);
    for (index, variable) in variables.iter_mut().enumerate() {
        module.fall_into(format_args!("header{index}"));
        module.branch(format_args!("test{index}"), format_args!("body{index}"), format_args!("after{index}"));
        module.label(format_args!("body{index}"));
        emit!(module, "%value{index} = call i64 @source(i64 {})", variable.value);
        module.assign(variable, format_args!("%value{index}"));
    }
    for index in (0..size).rev() {
        emit!(module, "br label %header{index}");
        module.label(format_args!("after{index}"));
    }
    module.finish(&[]);
}

/// Each loop has an invariant of its own, which is alive across all earlier ones.
fn loop_sequence(module: &mut Module, size: usize) {
    module.function("f");
    let variables = module.sources(size);
    for (index, variable) in variables.iter().enumerate() {
        open_loop(module, index);
        emit!(module, "%product{index} = mul i64 {}, %count{index}", variable.value);
        emit!(module, "%masked{index} = xor i64 %product{index}, 81985529216486895");
        emit!(module, "store volatile i64 %masked{index}, ptr %p");
        close_loop(module, index);
    }
    module.finish(&[]);
}

/// Each step assigns a new variable, and may start the loop again.
fn loop_with_many_latches(module: &mut Module, size: usize) {
    module.function("f");
    module.fall_into("step0");
    let outer = module.scope;
    for index in 0..size {
        module.enter_block(outer);
        emit!(module, "%value{index} = call i64 @source(i64 {index})");
        module.variable(format_args!("%value{index}"));
        emit!(module, "call void @sink(i64 %value{index})");
        module.branch(format_args!("test{index}"), "step0", format_args!("step{}", index + 1));
        module.label(format_args!("step{}", index + 1));
    }
    module.finish(&[]);
}

/// Blocks that go on or to `other(index)`, in a cycle with two entries. Each uses a value of its own from outside.
fn irreducible(module: &mut Module, size: usize, other: impl Fn(usize) -> usize) {
    module.function("f");
    let mut variables = module.sources(size);
    module.branch("start", "step0", format_args!("step{}", size / 2));
    for (index, variable) in variables.iter_mut().enumerate() {
        module.label(format_args!("step{index}"));
        emit!(module, "%value{index} = call i64 @source(i64 {})", variable.value);
        module.assign(variable, format_args!("%value{index}"));
        module.branch(
            format_args!("test{index}"),
            format_args!("step{}", other(index)),
            format_args!("step{}", index + 1),
        );
    }
    module.label(format_args!("step{size}"));
    module.finish(&[]);
}

fn irreducible_ladder(module: &mut Module, size: usize) {
    irreducible(module, size, |index| index.saturating_sub(1));
}

fn irreducible_tangle(module: &mut Module, size: usize) {
    irreducible(module, size, |index| index * 7919 % size);
}

/// Handlers that share eight registers. `dispatch` ends the block that picks one.
fn handlers(module: &mut Module, size: usize, dispatch: impl Fn(&mut Module)) {
    const REGISTERS: usize = 8;
    module.function("f");
    let mut variables = module.sources(REGISTERS);
    module.fall_into("dispatch");
    for register in 0..REGISTERS {
        let incoming = list(size, |index| match index % REGISTERS == register {
            true => format!("[%result{index}, %handler{index}]"),
            false => format!("[%register{register}, %handler{index}]"),
        });
        emit!(module, "%register{register} = phi i64 [%source{register}, %entry], {incoming}");
    }
    for (register, variable) in variables.iter_mut().enumerate() {
        module.assign(variable, format_args!("%register{register}"));
    }
    dispatch(module);
    for index in 0..size {
        module.label(format_args!("handler{index}"));
        match index % 5 {
            0 => emit!(module, "%result{index} = call i64 @source(i64 %register{})", index / 5 % REGISTERS),
            _ => emit!(module, "%result{index} = mul i64 %register{}, {index}", index / 5 % REGISTERS),
        }
        module.assign(&mut variables[index % REGISTERS].clone(), format_args!("%result{index}"));
        emit!(module, "br label %dispatch");
    }
    module.label("done");
    module.finish(&variables);
}

fn interpreter(module: &mut Module, size: usize) {
    handlers(module, size, |module| {
        emit!(module, "%code = load volatile i32, ptr %p");
        emit!(
            module,
            "switch i32 %code, label %done [{}]",
            joined(size, " ", |index| format!("i32 {index}, label %handler{index}"))
        );
    });
}

fn computed_gotos(module: &mut Module, size: usize) {
    handlers(module, size, |module| {
        emit!(module, "%code = load volatile ptr, ptr %p");
        emit!(module, "indirectbr ptr %code, [label %done, {}]", list(size, |index| format!("label %handler{index}")));
    });
    let labels = list(size, |index| format!("ptr blockaddress(@f, %handler{index})"));
    module.line(format_args!("@labels = constant [{size} x ptr] [{labels}]"));
}

/// Many indirect branches, each to the next two labels.
fn indirect_branches(module: &mut Module, size: usize) {
    module.function("f");
    let variables = module.sources(4);
    module.fall_into("step0");
    for index in 0..size {
        emit!(module, "%target{index} = load volatile ptr, ptr %p");
        emit!(module, "indirectbr ptr %target{index}, [label %step{}, label %step{}]", index + 1, index + 2);
        module.label(format_args!("step{}", index + 1));
    }
    module.fall_into(format_args!("step{}", size + 1));
    module.finish(&variables);
    let labels = list(size, |index| format!("ptr blockaddress(@f, %step{})", index + 1));
    module.line(format_args!("@labels = constant [{size} x ptr] [{labels}]"));
}

/// Clusters of every density, and half of all edges straight to one phi.
fn sparse_switch(module: &mut Module, size: usize) {
    module.function("f");
    let cases = joined(size, " ", |index| match index % 2 {
        0 => format!("i64 {}, label %join", index + (index / 16).pow(2)),
        _ => format!("i64 {}, label %case{}", index + (index / 16).pow(2), index / 2),
    });
    emit!(module, "switch i64 %x, label %join [{cases}]");
    for index in 0..size / 2 {
        module.label(format_args!("case{index}"));
        emit!(module, "br label %join");
    }
    module.label("join");
    let incoming =
        list(
            size,
            |index| if index % 2 == 0 { "[%x, %entry]".into() } else { format!("[{index}, %case{}]", index / 2) },
        );
    emit!(module, "%chosen = phi i64 [%x, %entry], {incoming}");
    module.enter_block(module.scope);
    let chosen = module.variable("%chosen");
    module.finish(&[chosen]);
}

/// One phi with an input from every block.
fn early_exits(module: &mut Module, size: usize) {
    module.function("f");
    let mut variable = module.variable("%x");
    module.fall_into("step0");
    for index in 0..size {
        emit!(module, "%value{index} = call i64 @source(i64 {})", variable.value);
        module.assign(&mut variable, format_args!("%value{index}"));
        module.branch(format_args!("test{index}"), "done", format_args!("step{}", index + 1));
        module.label(format_args!("step{}", index + 1));
    }
    module.fall_into("done");
    emit!(module, "%last = phi i64 [0, %step{size}], {}", list(size, |index| format!("[%value{index}, %step{index}]")));
    module.assign(&mut variable, "%last");
    module.finish(&[variable]);
}

fn returns(module: &mut Module, size: usize) {
    module.function("f");
    let variables = module.sources(8);
    for index in 0..size {
        module.branch(format_args!("test{index}"), format_args!("leave{index}"), format_args!("stay{index}"));
        module.label(format_args!("leave{index}"));
        emit!(module, "%result{index} = tail call i64 @source(i64 {index})");
        emit!(module, "ret i64 {}", if index % 2 == 0 { format!("%result{index}") } else { index.to_string() });
        module.label(format_args!("stay{index}"));
    }
    module.finish(&variables);
}

/// Many values are alive across many blocks that lead nowhere.
fn assertions(module: &mut Module, size: usize) {
    module.function("f");
    let variables = module.sources(size);
    for (index, variable) in variables.iter().enumerate() {
        module.branch(format_args!("test{index}"), format_args!("fail{index}"), format_args!("pass{index}"));
        module.label(format_args!("fail{index}"));
        emit!(module, "call void @sink(i64 {}) noreturn", variable.value);
        emit!(module, "unreachable");
        module.label(format_args!("pass{index}"));
    }
    module.finish(&variables);
}

/// The same, but those blocks meet again.
fn side_exits(module: &mut Module, size: usize) {
    module.function("f");
    let variables = module.sources(size);
    for (index, variable) in variables.iter().enumerate() {
        module.branch(format_args!("test{index}"), format_args!("fail{index}"), format_args!("pass{index}"));
        module.label(format_args!("fail{index}"));
        emit!(module, "call void @sink(i64 {})", variable.value);
        emit!(module, "br label %failed");
        module.label(format_args!("pass{index}"));
    }
    module.leave(&variables);
    module.label("failed");
    module.finish(&[]);
}

fn empty_blocks(module: &mut Module, size: usize) {
    module.function("f");
    let variable = module.variable("%x");
    emit!(
        module,
        "switch i64 %x, label %step0 [{}]",
        joined(size, " ", |index| format!("i64 {index}, label %step{index}"))
    );
    for index in 0..size {
        module.label(format_args!("step{index}"));
        emit!(module, "br label %step{}", index + 1);
    }
    module.label(format_args!("step{size}"));
    module.finish(&[variable]);
}

/// Constructors, each of whose pads destroys all earlier objects.
fn landing_pads(module: &mut Module, size: usize) {
    module.function("f");
    let mut variables = Vec::new();
    for index in 0..size {
        emit!(
            module,
            "%object{index} = invoke i64 @source(i64 {index}) to label %made{index} unwind label %pad{index}"
        );
        module.label(format_args!("made{index}"));
        variables.push(module.variable(format_args!("%object{index}")));
    }
    module.leave(&variables);
    for index in (0..size).rev() {
        module.label(format_args!("pad{index}"));
        emit!(module, "%thrown{index} = landingpad {{ ptr, i32 }} cleanup");
        module.fall_into(format_args!("unwind{index}"));
        let later = if index + 1 < size { format!(", [%passed{0}, %unwind{0}]", index + 1) } else { String::new() };
        emit!(module, "%passed{index} = phi {{ ptr, i32 }} [%thrown{index}, %pad{index}]{later}");
        if let Some(earlier) = index.checked_sub(1) {
            emit!(module, "call void @sink(i64 %object{earlier})");
            emit!(module, "br label %unwind{earlier}");
        }
    }
    emit!(module, "resume {{ ptr, i32 }} %passed0");
    module.line("}");
}

fn shared_landing_pad(module: &mut Module, size: usize) {
    module.function("f");
    let mut variable = module.variable("%x");
    module.fall_into("step0");
    for index in 0..size {
        emit!(
            module,
            "%value{index} = invoke i64 @source(i64 {}) to label %step{} unwind label %pad",
            variable.value,
            index + 1
        );
        module.label(format_args!("step{}", index + 1));
        module.assign(&mut variable, format_args!("%value{index}"));
    }
    module.leave(&[variable]);
    module.label("pad");
    emit!(module, "%state = phi i64 {}", list(size, |index| format!("[{index}, %step{index}]")));
    emit!(module, "%thrown = landingpad {{ ptr, i32 }} cleanup");
    emit!(module, "call void @sink(i64 %state)");
    emit!(module, "resume {{ ptr, i32 }} %thrown");
    module.line("}");
}

/// Each pad catches a type of its own.
fn catch_clauses(module: &mut Module, size: usize) {
    (0..size).for_each(|index| module.line(format_args!("@type{index} = external constant ptr")));
    module.function("f");
    for index in 0..size {
        emit!(module, "invoke void @sink(i64 {index}) to label %step{index} unwind label %pad{index}");
        module.label(format_args!("pad{index}"));
        emit!(module, "%thrown{index} = landingpad {{ ptr, i32 }} catch ptr @type{index} catch ptr null");
        emit!(module, "%number{index} = call i32 @llvm.eh.typeid.for.p0(ptr @type{index})");
        emit!(module, "store volatile i32 %number{index}, ptr %p");
        module.fall_into(format_args!("step{index}"));
    }
    module.finish(&[]);
    module.line("declare i32 @llvm.eh.typeid.for.p0(ptr)");
}

/// Branches over every distance, so that lengthening one pushes others out of range.
fn far_branches(module: &mut Module, size: usize) {
    module.function("f");
    module.fall_into("step0");
    for index in 0..size {
        let target = (index + if index % 2 == 0 { 11 } else { index }).min(size);
        emit!(module, "%word{index} = load volatile i64, ptr %p");
        emit!(module, "%test{index} = icmp slt i64 %word{index}, 0");
        emit!(module, "br i1 %test{index}, label %step{target}, label %step{}", index + 1);
        module.label(format_args!("step{}", index + 1));
    }
    module.finish(&[]);
}

fn setjmps(module: &mut Module, size: usize) {
    module.line("declare i32 @setjmp(ptr) returns_twice");
    module.function("f");
    let variables = module.sources(size);
    for _ in 0..size {
        emit!(module, "call i32 @setjmp(ptr %p) returns_twice");
    }
    module.finish(&variables);
}

pub const COROUTINE_INTRINSICS: &str = "declare token @llvm.coro.id(i32, ptr, ptr, ptr)
declare ptr @llvm.coro.begin(token, ptr)
declare i8 @llvm.coro.suspend(token, i1)
declare void @llvm.coro.end(ptr, i1, token)";

fn suspends(module: &mut Module, size: usize) {
    module.line(COROUTINE_INTRINSICS);
    coroutine(module, "f", size);
}

/// A coroutine with so many suspends, and as many values that cross the rest of them.
pub fn coroutine(module: &mut Module, name: &str, size: usize) {
    module.define(name, format_args!("ptr @{name}(ptr %p) presplitcoroutine"));
    emit!(module, "%id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)");
    emit!(module, "%frame = call ptr @llvm.coro.begin(token %id, ptr %p)");
    let outer = module.scope;
    for index in 0..size {
        // Each funclet has to list all the variables in its scopes.
        module.enter_block(outer);
        emit!(module, "%value{index} = call i64 @source(i64 {index})");
        module.variable(format_args!("%value{index}"));
        emit!(module, "%outcome{index} = call i8 @llvm.coro.suspend(token none, i1 false)");
        emit!(module, "switch i8 %outcome{index}, label %end [i8 0, label %resumed{index} i8 1, label %end]");
        module.label(format_args!("resumed{index}"));
    }
    module.scope = outer;
    (0..size).for_each(|index| emit!(module, "call void @sink(i64 %value{index})"));
    module.fall_into("end");
    emit!(module, "call void @llvm.coro.end(ptr %frame, i1 false, token none)");
    emit!(module, "ret ptr %frame");
    module.line("}");
}
