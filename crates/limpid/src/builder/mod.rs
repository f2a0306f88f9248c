//! Builds a module by calls, for a front end that would rather not write LLVM IR.
//!
//! A [`Module`] holds types, globals and functions. [`Module::define`] gives a function a [`Body`], to which you add
//! blocks and instructions. A mutable variable is a [`Local`]: set it and get it anywhere, and the builder puts it in
//! SSA form. Give it a [`Variable`] as well, and a debugger shows it. Each method whose name starts with `debug_` adds
//! debug information, and none of them changes the code.
//!
//! ```
//! use limpid::builder::*;
//!
//! // 1  fn triangle(n) {
//! // 2      let total = 0;
//! // 3      while n > 0 { total += n; n -= 1; }
//! // 4      return total;
//! // 5  }
//! let mut module = Module::new();
//! let file = module.debug_file("/home/ada", "triangle.toy");
//! let int = module.debug_scalar("int", Type::I64, Encoding::Signed);
//! let triangle = module.function("triangle", &Signature::new(&[Type::I64], Type::I64), Linkage::External);
//!
//! let mut body = module.define(triangle);
//! let scope = body.debug_function("triangle", file, 1, Some(int));
//! let variables = [body.debug_parameter("n", int, 1), body.debug_variable(scope, "total", int, 2)];
//! let [n, total] = variables.map(|variable| body.local(Type::I64, Some(variable)));
//! let [test, step, done] = [(); 3].map(|()| body.block());
//!
//! body.set(n, body.parameter(0));
//! body.debug_position(scope, 2, 5);
//! body.set(total, 0_i64);
//! body.jump(test);
//!
//! body.switch_to(test);
//! body.debug_position(scope, 3, 5);
//! let (count, so_far) = (body.get(n), body.get(total));
//! let is_positive = body.compare(Comparison::Greater, count, 0_i64);
//! body.branch(is_positive, step, done);
//!
//! body.switch_to(step);
//! let sum = body.binary(Operation::Add, so_far, count);
//! body.set(total, sum);
//! let less = body.binary(Operation::Subtract, count, 1_i64);
//! body.set(n, less);
//! body.jump(test);
//!
//! body.switch_to(done);
//! body.debug_position(scope, 4, 5);
//! body.return_value(so_far);
//!
//! let mut options = limpid::Options::default();
//! options.target = Some(limpid::Target::X86_64_LINUX);
//! let object = module.compile(&options)?.bytes;
//! assert!(object.starts_with(b"\x7fELF"));
//! # Ok::<(), limpid::Error>(())
//! ```
//!
//! # Mistakes
//!
//! No method panics or returns a `Result`. The module remembers the first mistake, and [`Module::compile`] returns it.
//! Whether the builder or the verifier found it, the error names [the call in your code](crate::Error::call_site).
//!
//! ```
//! # use limpid::builder::*;
//! let mut module = Module::new();
//! let answer = module.function("answer", &Signature::new(&[], Type::I64), Linkage::External);
//! module.define(answer).return_value(42_i32);
//! # let line = line!() - 1;
//!
//! let error = module.compile(&limpid::Options::default()).unwrap_err();
//! assert_eq!(error.message(), "the returned value has type i32, and must have type i64");
//! assert_eq!(error.call_site().unwrap().line(), line);
//! ```
//!
//! The crate's example `toy` is a whole compiler for a small language.
//!
//! # What it leaves out
//!
//! Limpid selects instructions and allocates registers, but does not inline, fold constants or promote memory to
//! registers. The builder has no vectors, atomics, exceptions, assembly or inlined scopes:
//! [`compile`](crate::compile) takes those as LLVM IR. An LLVM intrinsic, such as `llvm.memcpy.p0.p0.i64`, is a
//! function that you declare by that name.

// The builder writes IR text for the one reader and verifier that all input goes through. It checks types itself
// only where that gives a better message, or where LLVM's language would let a mistake pass.

mod body;
mod control;
mod debug;
mod instructions;
mod locals;
mod print;
mod table;
mod types;
mod value;
mod variables;

use std::collections::HashMap;
use std::panic::Location;
use std::sync::OnceLock;

pub use body::{Block, Body};
pub use control::Callee;
pub use debug::{DebugType, Encoding, File, Language};
pub use instructions::{Comparison, Conversion, Operation};
pub use locals::Local;
use table::{Checked, Handle, Table, require};
pub use types::{Convention, Passing, Signature, Type};
pub use value::Value;
pub use variables::{Expression, Scope, Variable};

use crate::{Error, Options, Output};

/// A call of the builder in the front end's source.
type Site = &'static Location<'static>;

/// Functions and data that become one object file. It is for no particular target until it is compiled.
#[derive(Debug)]
pub struct Module {
    aggregates: Table<types::Aggregate>,
    interned: HashMap<types::Shape, Type>,
    /// The text of each aggregate constant.
    constants: Table<String>,
    symbols: Table<Symbol>,
    /// How many symbols have no name.
    anonymous: usize,
    bodies: Vec<body::Definition>,
    debug: debug::Nodes,
    /// The call that is being served.
    site: Site,
    mistake: OnceLock<Error>,
}

/// A function of a [`Module`], which it defines or imports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function(Handle);

/// Data of a [`Module`], which it defines or imports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Global(Handle);

/// How the linker treats a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Linkage {
    /// Exported if the module defines it, and imported if not.
    External,
    /// Defined here, and unknown to other objects.
    Internal,
    /// Defined here, unless the linker takes another object's definition.
    Weak,
}

/// Where a [`Global`] lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Storage {
    /// In memory that the program may write.
    Mutable,
    /// In memory that it may only read.
    ReadOnly,
    /// In a copy for each thread.
    ThreadLocal,
}

#[derive(Debug)]
struct Symbol {
    /// As the IR spells it.
    name: String,
    linkage: Linkage,
    contents: Contents,
    site: Site,
}

#[derive(Debug)]
enum Contents {
    Code { signature: Signature, body: Option<usize> },
    Data { ty: Type, storage: Storage, value: Option<Value>, debug: Option<debug::Node> },
    String(Value),
}

impl Default for Module {
    fn default() -> Module {
        Module::new()
    }
}

impl Module {
    /// An empty module.
    #[track_caller]
    pub fn new() -> Module {
        Module {
            aggregates: Table::default(),
            interned: HashMap::new(),
            constants: Table::default(),
            symbols: Table::default(),
            anonymous: 0,
            bodies: Vec::new(),
            debug: debug::Nodes::default(),
            site: Location::caller(),
            mistake: OnceLock::new(),
        }
    }

    /// Declares a function, whose `name` is its symbol. It can be called before [`Module::define`] gives it a body.
    #[track_caller]
    pub fn function(&mut self, name: &str, signature: &Signature, linkage: Linkage) -> Function {
        Function(self.attempt(Handle::NONE, |module| {
            module.check_signature(signature)?;
            module.declare(name, linkage, Contents::Code { signature: signature.clone(), body: None })
        }))
    }

    /// Declares data, whose `name` is its symbol. [`Module::initialize`] makes that a definition.
    #[track_caller]
    pub fn global(&mut self, name: &str, ty: Type, storage: Storage, linkage: Linkage) -> Global {
        Global(self.attempt(Handle::NONE, |module| {
            module.layout(ty)?;
            module.declare(name, linkage, Contents::Data { ty, storage, value: None, debug: None })
        }))
    }

    /// Defines a global, with a constant of its type as its first value.
    #[track_caller]
    pub fn initialize(&mut self, global: Global, constant: impl Into<Value>) {
        self.attempt((), |module| {
            let constant = constant.into();
            module.symbol(global.0).and(module.check_constant(constant))?;
            let Contents::Data { ty, value: value @ None, .. } = &mut module.symbols[global.0.index()].contents else {
                return Err("the global is already initialised".to_owned());
            };
            constant.ty.expect(*ty, "the constant")?;
            *value = Some(constant);
            Ok(())
        })
    }

    /// Defines read-only data without a name, which holds `text` and then a zero byte.
    #[track_caller]
    pub fn string(&mut self, text: &str) -> Global {
        let contents = Contents::String(self.bytes(&[text.as_bytes(), &[0]].concat()));
        let name = format!("@{}", self.anonymous);
        self.anonymous += 1;
        Global(self.symbols.add(Symbol { name, linkage: Linkage::Internal, contents, site: Location::caller() }))
    }

    /// Verifies and compiles the module, as [`compile`](crate::compile) does its input.
    ///
    /// The target is the host unless `options` name one.
    pub fn compile(&self, options: &Options) -> Result<Output, Error> {
        let text = self.print()?;
        crate::compile(text.ir.as_bytes(), options).map_err(|error| {
            let site = error.position().and_then(|position| text.sites.get(position.line - 1).copied().flatten());
            error.made_at(site)
        })
    }

    /// The module as LLVM IR text: to read, to send with a report, or to give to an optimiser.
    ///
    /// The error is the first mistake that the builder has found. The verifier has not run.
    pub fn to_ir(&self) -> Result<String, Error> {
        Ok(self.print()?.ir)
    }

    fn declare(&mut self, name: &str, linkage: Linkage, contents: Contents) -> Checked<Handle> {
        require!(!name.is_empty() && !name.contains('\0'), "a symbol's name cannot be empty or hold a zero byte");
        let name = format!("@{}", limpid_ir::print::identifier(name.as_bytes()));
        Ok(self.symbols.add(Symbol { name, linkage, contents, site: self.site }))
    }

    fn symbol(&self, handle: Handle) -> Checked<&Symbol> {
        self.symbols.find(handle, "the function or global belongs to another module")
    }

    fn signature(&self, function: Function) -> Checked<&Signature> {
        match &self.symbol(function.0)?.contents {
            Contents::Code { signature, .. } => Ok(signature),
            _ => Err("the function belongs to another module".to_owned()),
        }
    }

    /// Serves a call, which returns `otherwise` if it is a mistake.
    #[track_caller]
    fn attempt<T>(&mut self, otherwise: T, serve: impl FnOnce(&mut Module) -> Checked<T>) -> T {
        self.site = Location::caller();
        let result = serve(self);
        self.or_note(otherwise, result)
    }

    #[track_caller]
    fn or_note<T>(&self, otherwise: T, result: Checked<T>) -> T {
        let site = Location::caller();
        result.unwrap_or_else(|problem| {
            self.mistake.get_or_init(|| mistake(problem, site));
            otherwise
        })
    }
}

fn mistake(problem: impl Into<String>, site: Site) -> Error {
    Error::new(&limpid_ir::Error::new(problem), &[]).made_at(Some(site))
}
