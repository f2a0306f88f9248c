//! Each kind of misuse is an error that names the call.

use limpid::ErrorKind;
use limpid::builder::*;

use crate::support::Target;

/// The body of `i64 f(i64, ptr)`, with debug information, and things to misuse in it.
struct Scene<'a> {
    body: Body<'a>,
    own: Function,
    file: File,
    scope: Scope,
    int: DebugType,
    variable: Variable,
    other: Foreign,
}

/// Handles from another function of another module.
struct Foreign {
    function: Function,
    ty: Type,
    value: Value,
    block: Block,
    local: Local,
    scope: Scope,
    variable: Variable,
}

fn foreign() -> Foreign {
    let mut module = Module::new();
    let (file, ty) = (module.debug_file("/", "other"), module.structure(&[]));
    let int = module.debug_scalar("int", Type::I64, Encoding::Signed);
    let function = module.function("f", &Signature::new(&[Type::I64], Type::I64), Linkage::External);
    let mut body = module.define(function);
    let scope = body.debug_function("f", file, 1, None);
    let (variable, local) = (body.debug_variable(scope, "x", int, 1), body.local(Type::I64, None));
    Foreign { function, ty, value: body.parameter(0), block: body.current_block(), local, scope, variable }
}

impl Scene<'_> {
    #[track_caller]
    fn declare(&mut self, name: &str, signature: Signature) -> Function {
        self.body.module().function(name, &signature, Linkage::External)
    }

    /// Defines a value on only one of two paths to the current block.
    fn on_one_path(&mut self, local: Option<Local>) -> Value {
        let [side, join] = [(); 2].map(|()| self.body.block());
        let condition = self.body.load(Type::BOOL, self.body.parameter(1));
        self.body.branch(condition, side, join);
        self.body.switch_to(side);
        let value = self.body.negate(self.body.parameter(0));
        local.into_iter().for_each(|local| self.body.set(local, value));
        self.body.jump(join);
        self.body.switch_to(join);
        value
    }
}

/// `line` is that of the call which must be blamed.
fn assert_refused(expected: &str, line: u32, misuse: impl FnOnce(&mut Scene)) {
    let mut module = Module::new();
    let file = module.debug_file("/", "file");
    let int = module.debug_scalar("int", Type::I64, Encoding::Signed);
    let own = module.function("f", &Signature::new(&[Type::I64, Type::POINTER], Type::I64), Linkage::External);
    let mut body = module.define(own);
    let scope = body.debug_function("f", file, 1, Some(int));
    let variable = body.debug_variable(scope, "x", int, 1);
    let mut scene = Scene { body, own, file, scope, int, variable, other: foreign() };
    misuse(&mut scene);
    scene.body.return_value(0_i64);

    let error = module.compile(&Target::X86_64.optimized()).expect_err(expected);
    assert!(error.message().contains(expected), "line {line}: {error}");
    let site = error.call_site().map(|site| (site.file(), site.line()));
    assert_eq!((error.kind(), site), (ErrorKind::Input, Some((file!(), line))), "{error}");
}

/// Each use is on one line.
macro_rules! refused {
    ($expected:literal, $misuse:expr) => {
        assert_refused($expected, line!(), $misuse)
    };
}

#[test]
#[rustfmt::skip]
fn wrong_types() {
    refused!("right operand has type i32", |s| _ = s.body.binary(Operation::Add, 1_i64, 1));
    refused!("Xor does not apply to double", |s| _ = s.body.binary(Operation::Xor, 1.0, 1.0));
    refused!("Less does not apply to ptr", |s| _ = s.body.compare(Comparison::Less, s.own, s.own));
    refused!("Bits does not convert i32 to double", |s| _ = s.body.convert(Conversion::Bits, 1, Type::F64));
    refused!("the condition has type i32", |s| _ = s.body.select(1, 2, 3));
    refused!("the address has type i64", |s| _ = s.body.load(Type::I8, 0_i64));
    refused!("type void", |s| _ = s.body.slot(Type::VOID));
    refused!("256 does not fit in i8", |s| _ = s.body.negate(Value::integer(Type::I8, 256)));
    refused!("not a structure or array", |s| _ = s.body.extract(1.into(), 0));
    refused!("no parameter 2", |s| _ = s.body.parameter(2));
    refused!("takes 2 arguments, but 0", |s| _ = s.body.call(s.own, &[]));
    refused!("argument 1 has type i64", |s| _ = s.body.call(s.own, &[0_i64.into(); 2]));
    refused!("must return a value", |s| s.body.return_void());
    refused!("limit of 128 TiB", |s| _ = s.body.module().array(Type::I64, u64::MAX));
    refused!("only an integer can be extended", |s| _ = s.declare("g", Signature::new(&[Type::F32], Type::VOID).passing(0, Passing::SignExtended)));
    refused!("the caller's signature", |s| { let g = s.declare("g", Signature::new(&[], Type::I64)); s.body.tail_call(g, &[]) });
}

#[test]
#[rustfmt::skip]
fn handles_from_elsewhere() {
    refused!("another module", |s| _ = s.body.call(s.other.function, &[0_i64.into()]));
    refused!("another module", |s| _ = s.body.slot(s.other.ty));
    refused!("another function", |s| _ = s.body.negate(s.other.value));
    refused!("another function", |s| s.body.jump(s.other.block));
    refused!("another function", |s| _ = s.body.get(s.other.local));
    refused!("another function", |s| s.body.debug_position(s.other.scope, 1, 1));
    refused!("another function", |s| s.body.debug_forget(s.other.variable));
}

#[test]
#[rustfmt::skip]
fn broken_control_flow() {
    refused!("already ended", |s| { s.body.unreachable(); s.body.negate(1); });
    refused!("never ends", |s| { let [open, rest] = [s.body.block(), s.body.block()]; s.body.branch(true, open, rest); s.body.switch_to(rest) });
    refused!("has not set it", |s| { let local = s.body.local(Type::I64, None); s.on_one_path(Some(local)); s.body.get(local); });
    refused!("not defined on every path", |s| { let value = s.on_one_path(None); s.body.negate(value); });
    refused!("two cases", |s| { let next = s.body.block(); s.body.switch(1_u8, &[(255, next), (-1, next)], next); s.body.switch_to(next) });
}

#[test]
#[rustfmt::skip]
fn wrong_symbols() {
    refused!("already defined", |s| _ = s.body.module().define(s.own));
    refused!("defined twice", |s| _ = s.declare("f", Signature::new(&[], Type::VOID)));
    refused!("cannot be empty", |s| _ = s.declare("", Signature::new(&[], Type::VOID)));
    refused!("never defined", |s| _ = s.body.module().global("g", Type::I8, Storage::Mutable, Linkage::Internal));
    refused!("a constant is needed", |s| { let (value, module) = (s.body.parameter(0), s.body.module()); let g = module.global("g", Type::I64, Storage::Mutable, Linkage::External); module.initialize(g, value) });
    refused!("the intrinsic is called with the wrong operands", |s| { let g = s.declare("llvm.ctpop.i64", Signature::new(&[], Type::F32)); s.body.call(g, &[]); });
}

#[test]
#[rustfmt::skip]
fn wrong_debug_information() {
    refused!("already described", |s| _ = s.body.debug_function("f", s.file, 1, None));
    refused!("has 8 bytes, but the value has 4", |s| s.body.debug_value(s.variable, 1));
    refused!("past the variable's end", |s| s.body.debug_value(s.variable.piece(6, 4), 1));
    refused!("both values and a declared address", |s| { s.body.debug_value(s.variable, 1_i64); s.body.debug_declare(s.variable, s.body.parameter(1)) });
    refused!("already has an address", |s| (0..2).for_each(|_| s.body.debug_declare(s.variable, s.body.parameter(1))));
    refused!("belongs to a local", |s| { s.body.local(Type::I64, Some(s.variable)); s.body.debug_value(s.variable.piece(0, 4), 1) });
    refused!("only a parameter", |s| s.body.debug_value(s.variable, Expression::entry_value(1_i64.into())));
    refused!("can only be pointed to", |s| { let open = s.body.module().debug_structure("S"); s.body.debug_variable(s.scope, "y", open, 1); });
    refused!("past the structure's end", |s| { let open = s.body.module().debug_structure("S"); s.body.module().debug_members(open, 8, &[("a", s.int, 1)]) });
}
