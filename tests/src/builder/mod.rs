//! The builder, as a front end uses and misuses it. `tools::builder` runs and debugs what it builds.

mod mistakes;
mod random;

use limpid::builder::*;

use crate::support::{TARGETS, Target, compile};

/// One variable of each kind of description, across a call.
fn described() -> Module {
    let mut module = Module::new();
    let file = module.debug_file("/", "task.toy");
    let int = module.debug_scalar("int", Type::I64, Encoding::Signed);
    let pair = module.debug_array(int, 2);
    let probe = module.function("probe", &Signature::new(&[Type::POINTER], Type::VOID), Linkage::External);
    let signature = Signature::new(&[Type::POINTER, Type::I64], Type::I64).passing(0, Passing::AsyncContext);
    let task = module.function("task", &signature, Linkage::External);

    let mut body = module.define(task);
    let scope = body.debug_function("task", file, 1, Some(int));
    let number = body.debug_parameter("number", int, 1);
    let [saved, next, moved, stored] = [("saved", 2), ("next", 3), ("moved", 4), ("stored", 5)]
        .map(|(name, line)| body.debug_variable(scope, name, int, line));
    let halves = body.debug_variable(scope, "halves", pair, 6);
    let (context, argument, slot) = (body.parameter(0), body.parameter(1), body.slot(Type::I64));
    body.debug_value(number, argument);
    body.debug_declare(saved, Expression::entry_value(context).plus(24));
    body.debug_value(next, Expression::from(argument).plus(1));
    body.debug_value(moved, -5_i64);
    body.debug_declare(stored, slot);
    body.debug_value(halves.piece(8, 8), argument);
    body.debug_position(scope, 7, 1);
    body.call(probe, &[slot]);
    body.debug_forget(moved);
    body.debug_position(scope, 8, 1);
    body.return_value(argument);
    module
}

#[test]
fn the_text_form_of_locations_stays_as_it_is() {
    let mut options = Target::X86_64.optimized();
    options.locations = true;
    insta::assert_snapshot!(described().compile(&options).unwrap().locations.unwrap());
}

#[test]
fn the_text_of_a_module_compiles_to_the_same_object() {
    for target in TARGETS {
        let (module, options) = (described(), target.optimized());
        assert!(module.compile(&options).unwrap().bytes == compile(&module.to_ir().unwrap(), &options));
    }
}

#[test]
fn names_stay_names_whatever_they_hold() {
    let name = "a \"b\"\n\\5C) !0 ; é";
    let mut module = Module::new();
    let file = module.debug_file(name, name);
    let ty = module.debug_scalar(name, Type::I32, Encoding::Signed);
    let function = module.function(name, &Signature::new(&[], Type::VOID), Linkage::External);
    // It must not be taken for the first string, which has only a number.
    let zero = module.global("0", Type::POINTER, Storage::Mutable, Linkage::External);
    let string = module.string(name);
    module.initialize(zero, string);
    let mut body = module.define(function);
    let scope = body.debug_function(name, file, 1, None);
    let variable = body.debug_variable(scope, name, ty, 1);
    body.debug_value(variable, 1);
    body.debug_position(scope, 2, 1);
    body.return_void();

    let mut options = Target::AArch64.optimized();
    options.locations = true;
    let function = module.compile(&options).unwrap().locations.unwrap().functions.remove(0);
    assert_eq!([&function.symbol, &function.name, &function.variables[0].name], [name; 3]);
}
