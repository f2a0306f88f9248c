//! The types of values, their layout, and the signatures of functions.

use std::fmt::{self, Display};

use limpid_ir::limits;

use super::Module;
use super::table::{Checked, Handle, require};

/// The type of a [`Value`](super::Value). An integer has no sign: the operations on it do.
///
/// Scalar types are constants. [`Module::structure`] and [`Module::array`] make the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(pub(super) Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Void,
    Integer(u8),
    Float(u8),
    Pointer,
    Aggregate(Handle),
}

impl Type {
    /// The result of a function that has none.
    pub const VOID: Type = Type(Kind::Void);
    /// The result of a comparison. It takes a byte in memory.
    pub const BOOL: Type = Type(Kind::Integer(1));
    /// An 8-bit integer.
    pub const I8: Type = Type(Kind::Integer(8));
    /// A 16-bit integer.
    pub const I16: Type = Type(Kind::Integer(16));
    /// A 32-bit integer.
    pub const I32: Type = Type(Kind::Integer(32));
    /// A 64-bit integer.
    pub const I64: Type = Type(Kind::Integer(64));
    /// A 128-bit integer.
    pub const I128: Type = Type(Kind::Integer(128));
    /// IEEE 754's binary32.
    pub const F32: Type = Type(Kind::Float(32));
    /// IEEE 754's binary64.
    pub const F64: Type = Type(Kind::Float(64));
    /// The address of data or code.
    pub const POINTER: Type = Type(Kind::Pointer);

    pub(super) fn is_integer(self) -> bool {
        matches!(self.0, Kind::Integer(_))
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self.0, Kind::Float(_))
    }

    /// As the IR and messages spell it.
    pub(super) fn text(self) -> impl Display {
        fmt::from_fn(move |out| match self.0 {
            Kind::Void => out.write_str("void"),
            Kind::Integer(bits) => write!(out, "i{bits}"),
            Kind::Float(bits) => out.write_str(if bits == 32 { "float" } else { "double" }),
            Kind::Pointer => out.write_str("ptr"),
            Kind::Aggregate(handle) => write!(out, "%type{}", handle.index()),
        })
    }

    /// Checks that `what`, which has this type, was meant to.
    pub(super) fn expect(self, wanted: Type, what: impl Display) -> Checked<()> {
        require!(self == wanted, "{what} has type {}, and must have type {}", self.text(), wanted.text());
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    Structure(Box<[Type]>),
    Array(Type, u64),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub bytes: u64,
    pub align: u64,
}

#[derive(Debug)]
pub(super) struct Aggregate {
    pub shape: Shape,
    layout: Layout,
    /// Of a structure's fields.
    offsets: Vec<u64>,
    pub site: super::Site,
}

impl Module {
    /// The type of a structure that is laid out as in C. The same fields give the same type.
    ///
    /// ```
    /// # use limpid::builder::*;
    /// let mut module = Module::new();
    /// let entry = module.structure(&[Type::I8, Type::POINTER]);
    /// let table = module.array(entry, 4);
    /// assert_eq!((module.offset_of(entry, 1), module.size_of(table)), (8, 64));
    /// ```
    #[track_caller]
    pub fn structure(&mut self, fields: &[Type]) -> Type {
        self.attempt(Type::VOID, |module| module.intern(Shape::Structure(fields.into())))
    }

    /// The type of an array. The same element and length give the same type.
    #[track_caller]
    pub fn array(&mut self, element: Type, length: u64) -> Type {
        self.attempt(Type::VOID, |module| module.intern(Shape::Array(element, length)))
    }

    /// The bytes that a value of this type takes in memory, padding included.
    #[track_caller]
    pub fn size_of(&self, ty: Type) -> u64 {
        self.or_note(0, self.layout(ty).map(|layout| layout.bytes))
    }

    /// The bytes from the start of a structure or array to its field or element `index`.
    #[track_caller]
    pub fn offset_of(&self, ty: Type, index: u64) -> u64 {
        self.or_note(0, self.member(ty, index).map(|(_, offset)| offset))
    }

    pub(super) fn intern(&mut self, shape: Shape) -> Checked<Type> {
        if let Some(&known) = self.interned.get(&shape) {
            return Ok(known);
        }
        let (mut end, mut align, mut offsets) = (0u128, 1, Vec::new());
        match shape {
            Shape::Array(element, length) => {
                let element = self.layout(element)?;
                (end, align) = (u128::from(element.bytes) * u128::from(length), element.align);
            }
            Shape::Structure(ref fields) => {
                for &field in fields {
                    let field = self.layout(field)?;
                    let start = end.next_multiple_of(field.align.into());
                    offsets.push(start as u64);
                    (end, align) = (start + u128::from(field.bytes), align.max(field.align));
                }
            }
        }
        require!(end <= limits::ZEROED_BYTES.into(), "the type is larger than the limit of 128 TiB");
        let layout = Layout { bytes: (end as u64).next_multiple_of(align), align };
        let handle = self.aggregates.add(Aggregate { shape: shape.clone(), layout, offsets, site: self.site });
        self.interned.insert(shape, Type(Kind::Aggregate(handle)));
        Ok(Type(Kind::Aggregate(handle)))
    }

    /// It is the same on all of Limpid's targets. This is also the check that a value can have the type.
    pub(super) fn layout(&self, ty: Type) -> Checked<Layout> {
        let bytes = match ty.0 {
            Kind::Void => return Err("no value or variable can have type void".to_owned()),
            Kind::Integer(bits) | Kind::Float(bits) => bits.div_ceil(8).into(),
            Kind::Pointer => 8,
            Kind::Aggregate(_) => return Ok(self.aggregate_of(ty)?.layout),
        };
        Ok(Layout { bytes, align: bytes })
    }

    pub(super) fn aggregate_of(&self, ty: Type) -> Checked<&Aggregate> {
        let Kind::Aggregate(handle) = ty.0 else { return Err(format!("{} is not a structure or array", ty.text())) };
        self.aggregates.find(handle, "the type belongs to another module")
    }

    /// The type and offset of a field or element.
    pub(super) fn member(&self, ty: Type, index: u64) -> Checked<(Type, u64)> {
        let aggregate = self.aggregate_of(ty)?;
        let count = aggregate.shape.count();
        require!(index < count, "there is no member {index} in a type that has {count}");
        Ok(match aggregate.shape {
            Shape::Structure(ref fields) => (fields[index as usize], aggregate.offsets[index as usize]),
            Shape::Array(element, _) => (element, index * self.layout(element)?.bytes),
        })
    }

    pub(super) fn check_signature(&self, signature: &Signature) -> Checked<()> {
        if let Some(index) = signature.missing_parameter {
            return Err(format!("the signature says how to pass parameter {index}, which it does not have"));
        }
        for &(ty, passing) in signature.parameters.iter().chain([&signature.result]) {
            match passing {
                None => {}
                Some(Passing::SignExtended | Passing::ZeroExtended) => {
                    require!(ty.is_integer(), "only an integer can be extended, not {}", ty.text());
                }
                Some(Passing::Copy(pointee) | Passing::ResultAddress(pointee)) => {
                    self.layout(pointee).and(ty.expect(Type::POINTER, "a parameter that is passed in memory"))?;
                }
                Some(Passing::AsyncContext) => ty.expect(Type::POINTER, "an async context")?,
            }
        }
        signature.parameters.iter().try_for_each(|&(ty, _)| self.layout(ty).map(drop))?;
        let passings = || signature.parameters.iter().filter_map(|&(_, passing)| passing);
        let contexts = passings().filter(|&passing| passing == Passing::AsyncContext).count();
        let results = passings().filter(|passing| matches!(passing, Passing::ResultAddress(_))).count();
        require!(contexts <= 1, "a function can have only one async context");
        let (result, extension) = signature.result;
        let is_first = matches!(signature.parameters.first(), Some((_, Some(Passing::ResultAddress(_)))));
        require!(
            results == usize::from(is_first && result == Type::VOID),
            "a result's address must be the first parameter of a function that returns void"
        );
        require!(extension.is_none() || result.is_integer(), "a result can only be extended");
        require!(
            !signature.is_variadic || signature.convention == Convention::C,
            "only a function with C's convention can be variadic"
        );
        if result == Type::VOID { Ok(()) } else { self.layout(result).map(drop) }
    }
}

impl Shape {
    pub fn count(&self) -> u64 {
        match self {
            Shape::Structure(fields) => fields.len() as u64,
            Shape::Array(_, length) => *length,
        }
    }
}

/// What a function takes and returns.
///
/// Scalars are passed as the target's C ABI says. For a structure or array that C must understand, apply that ABI's
/// rules yourself, as a front end for LLVM does: split it into scalars, or pass it in memory with [`Passing`].
///
/// ```
/// # use limpid::builder::*;
/// let printf = Signature::new(&[Type::POINTER], Type::I32).variadic();
/// let is_digit = Signature::new(&[Type::I8], Type::BOOL)
///     .passing(0, Passing::ZeroExtended)
///     .returning(Passing::ZeroExtended);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub(super) parameters: Vec<(Type, Option<Passing>)>,
    pub(super) result: (Type, Option<Passing>),
    pub(super) is_variadic: bool,
    pub(super) convention: Convention,
    /// A mistake, which is reported when the signature is used.
    missing_parameter: Option<usize>,
}

impl Signature {
    /// A signature with C's calling convention.
    pub fn new(parameters: &[Type], result: Type) -> Signature {
        Signature {
            parameters: parameters.iter().map(|&ty| (ty, None)).collect(),
            result: (result, None),
            is_variadic: false,
            convention: Convention::C,
            missing_parameter: None,
        }
    }

    /// Lets calls pass more arguments, as those of `printf` do.
    #[must_use]
    pub fn variadic(self) -> Signature {
        Signature { is_variadic: true, ..self }
    }

    /// Replaces the calling convention.
    #[must_use]
    pub fn convention(self, convention: Convention) -> Signature {
        Signature { convention, ..self }
    }

    /// Says how the parameter `index` is passed.
    #[must_use]
    pub fn passing(mut self, index: usize, passing: Passing) -> Signature {
        match self.parameters.get_mut(index) {
            Some(parameter) => parameter.1 = Some(passing),
            None => self.missing_parameter = Some(index),
        }
        self
    }

    /// Says how an integer result is extended.
    #[must_use]
    pub fn returning(self, passing: Passing) -> Signature {
        Signature { result: (self.result.0, Some(passing)), ..self }
    }
}

/// A calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Convention {
    /// The target's own.
    C,
    /// Allows a [tail call](super::Body::tail_call) between functions whose parameters differ.
    Tail,
    /// That of Swift's async functions, which allows the same.
    SwiftTail,
}

/// How a parameter is passed, where its type does not say it all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Passing {
    /// An integer that is widened by its sign, as C's `signed char` is.
    SignExtended,
    /// An integer that is widened with zeros, as C's `bool` is.
    ZeroExtended,
    /// A pointer to a value of this type, of which the callee gets a copy on the stack.
    Copy(Type),
    /// A pointer to where the callee writes a result of this type.
    ResultAddress(Type),
    /// A pointer to an async function's state. It has a register of its own and is saved in the frame, so a debugger
    /// can always find its [entry value](super::Expression::entry_value).
    AsyncContext,
}
