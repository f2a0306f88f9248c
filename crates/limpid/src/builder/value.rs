//! Values, and the constants that initialise globals.

use limpid_ir::limits;

use super::table::{Checked, Handle, require};
use super::types::{Kind, Shape};
use super::{Function, Global, Module, Type};

/// A constant, a parameter, or the result of an instruction.
///
/// Rust's numbers and `bool` convert to constants of the same width, and a [`Function`] or [`Global`] to its address.
/// A parameter or result may be used only in its own function, where every path has defined it.
///
/// ```
/// # use limpid::builder::*;
/// assert_eq!(Value::from(7_i64), Value::integer(Type::I64, 7));
/// assert_eq!(Value::from(0.5).ty(), Type::F64);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub(super) ty: Type,
    pub(super) source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Integer(i128),
    /// The bits of an `f32` or `f64`.
    Float(u64),
    Zero,
    Address(Handle),
    Constant(Handle),
    /// Among a body's values.
    Computed(Handle),
}

impl Value {
    /// The result of a call that has none, and of a mistake.
    pub(super) const VOID: Value = Value::zero(Type::VOID);

    /// An integer constant, which must fit `ty` as a signed or as an unsigned number.
    pub const fn integer(ty: Type, value: i128) -> Value {
        Value { ty, source: Source::Integer(value) }
    }

    /// The constant of any type whose bits are all zero, such as the null pointer.
    pub const fn zero(ty: Type) -> Value {
        Value { ty, source: Source::Zero }
    }

    /// Its type.
    pub const fn ty(self) -> Type {
        self.ty
    }
}

macro_rules! conversions {
    ($($from:ty: $ty:ident, $source:expr;)*) => {$(
        impl From<$from> for Value {
            fn from(from: $from) -> Value {
                Value { ty: Type::$ty, source: $source(from) }
            }
        }
    )*};
}

fn integer(value: impl Into<i128>) -> Source {
    Source::Integer(value.into())
}

conversions! {
    bool: BOOL, integer;
    i8: I8, integer;
    u8: I8, integer;
    i16: I16, integer;
    u16: I16, integer;
    i32: I32, integer;
    u32: I32, integer;
    i64: I64, integer;
    u64: I64, integer;
    i128: I128, integer;
    f32: F32, |value: f32| Source::Float(value.to_bits().into());
    f64: F64, |value: f64| Source::Float(value.to_bits());
    Function: POINTER, |function: Function| Source::Address(function.0);
    Global: POINTER, |global: Global| Source::Address(global.0);
}

impl Module {
    /// A constant structure or array, from one constant for each field or element.
    ///
    /// ```
    /// # use limpid::builder::*;
    /// let mut module = Module::new();
    /// let greeting = module.string("hello");
    /// let slice = module.structure(&[Type::POINTER, Type::I64]);
    /// let contents = module.aggregate(slice, &[greeting.into(), 5_i64.into()]);
    /// let global = module.global("greeting", slice, Storage::ReadOnly, Linkage::External);
    /// module.initialize(global, contents);
    /// # module.to_ir()?;
    /// # Ok::<(), limpid::Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate(&mut self, ty: Type, members: &[Value]) -> Value {
        self.attempt(Value::VOID, |module| {
            let shape = &module.aggregate_of(ty)?.shape;
            let (given, count) = (members.len(), shape.count());
            require!(given as u64 == count, "the type has {count} members, but {given} are given");
            let (open, close) = if let Shape::Array(..) = shape { ('[', ']') } else { ('{', '}') };
            let mut text = String::from(open);
            for (index, &member) in (0..).zip(members) {
                module.check_constant(member)?;
                member.ty.expect(module.member(ty, index)?.0, format_args!("member {index}"))?;
                text += &format!("{}{} {}", if index == 0 { "" } else { ", " }, member.ty.text(), module.text(member));
                require!(text.len() < limits::INPUT_BYTES, "the constant is larger than the limit of 2 GiB");
            }
            text.push(close);
            Ok(Value { ty, source: Source::Constant(module.constants.add(text)) })
        })
    }

    /// A constant array of bytes.
    #[track_caller]
    pub fn bytes(&mut self, bytes: &[u8]) -> Value {
        let ty = self.array(Type::I8, bytes.len() as u64);
        Value { ty, source: Source::Constant(self.constants.add(format!("c{}", limpid_ir::print::quoted(bytes)))) }
    }

    pub(super) fn check_constant(&self, value: Value) -> Checked<()> {
        self.layout(value.ty)?;
        match (value.source, value.ty.0) {
            (Source::Integer(number), Kind::Integer(bits)) => {
                let fits = bits == 128 || (-1 << (bits - 1)..1 << bits).contains(&number);
                require!(fits, "{number} does not fit in {}", value.ty.text());
            }
            (Source::Integer(_), _) => return Err(format!("an integer cannot have type {}", value.ty.text())),
            (Source::Float(_) | Source::Zero, _) => {}
            (Source::Address(handle), _) => _ = self.symbol(handle)?,
            (Source::Constant(handle), _) => {
                _ = self.constants.find(handle, "the constant belongs to another module")?
            }
            (Source::Computed(_), _) => return Err("a constant is needed here, not a value of a function".to_owned()),
        }
        Ok(())
    }
}
