//! Arithmetic, conversions and memory.

use super::body::{Item, items};
use super::table::require;
use super::types::Kind;
use super::{Body, Type, Value};

/// What [`Body::binary`] computes. Integers wrap.
///
/// As in LLVM, dividing an integer by zero, or the least signed one by -1, is undefined behaviour, and a shift by the
/// width or more has no defined result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// On integers or floats.
    Add,
    /// On integers or floats.
    Subtract,
    /// On integers or floats.
    Multiply,
    /// On floats, or on signed integers, where it rounds towards zero.
    Divide,
    /// What [`Operation::Divide`] leaves, with the dividend's sign. On floats it calls `fmod`.
    Remainder,
    /// On unsigned integers.
    DivideUnsigned,
    /// On unsigned integers.
    RemainderUnsigned,
    /// Bit by bit.
    And,
    /// Bit by bit.
    Or,
    /// Bit by bit.
    Xor,
    /// Fills with zeros.
    ShiftLeft,
    /// Fills with the sign.
    ShiftRight,
    /// Fills with zeros.
    ShiftRightUnsigned,
}

/// What [`Body::compare`] asks. With a float that is not a number, only [`Comparison::NotEqual`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Comparison {
    /// Of any scalars.
    Equal,
    /// Of any scalars.
    NotEqual,
    /// Of floats or signed integers.
    Less,
    /// Of floats or signed integers.
    LessOrEqual,
    /// Of floats or signed integers.
    Greater,
    /// Of floats or signed integers.
    GreaterOrEqual,
    /// Of pointers or unsigned integers.
    Below,
    /// Of pointers or unsigned integers.
    BelowOrEqual,
    /// Of pointers or unsigned integers.
    Above,
    /// Of pointers or unsigned integers.
    AboveOrEqual,
}

/// What [`Body::convert`] keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Conversion {
    /// The number, between integers and floats of any width, with integers as signed. A narrower integer keeps the low
    /// bits. A float rounds towards zero, and has no defined result if the integer cannot hold it.
    Signed,
    /// The same, with integers as unsigned. It makes zero or one of a [`Type::BOOL`].
    Unsigned,
    /// The bits, between an integer and a float or pointer of the same width.
    Bits,
}

impl Body<'_> {
    /// Computes with two values of one type, which the result has too.
    #[track_caller]
    pub fn binary(&mut self, operation: Operation, left: impl Into<Value>, right: impl Into<Value>) -> Value {
        self.attempt(Value::VOID, |body| {
            let left = body.operand(left)?;
            let right = body.typed_operand(right, left.ty, "the right operand")?;
            let (on_integers, on_floats) = match operation {
                Operation::Add => ("add ", Some("fadd ")),
                Operation::Subtract => ("sub ", Some("fsub ")),
                Operation::Multiply => ("mul ", Some("fmul ")),
                Operation::Divide => ("sdiv ", Some("fdiv ")),
                Operation::Remainder => ("srem ", Some("frem ")),
                Operation::DivideUnsigned => ("udiv ", None),
                Operation::RemainderUnsigned => ("urem ", None),
                Operation::And => ("and ", None),
                Operation::Or => ("or ", None),
                Operation::Xor => ("xor ", None),
                Operation::ShiftLeft => ("shl ", None),
                Operation::ShiftRight => ("ashr ", None),
                Operation::ShiftRightUnsigned => ("lshr ", None),
            };
            let name = if left.ty.is_float() { on_floats } else { left.ty.is_integer().then_some(on_integers) };
            let name = name.ok_or_else(|| format!("{operation:?} does not apply to {}", left.ty.text()))?;
            body.instruction(left.ty, items![name, left, ", ", Item::Bare(right)])
        })
    }

    /// Changes the sign of an integer or a float.
    #[track_caller]
    pub fn negate(&mut self, value: impl Into<Value>) -> Value {
        self.attempt(Value::VOID, |body| {
            let value = body.operand(value)?;
            match value.ty.0 {
                Kind::Float(_) => body.instruction(value.ty, items!["fneg ", value]),
                Kind::Integer(_) => body.instruction(value.ty, items!["sub ", value.ty, " 0, ", Item::Bare(value)]),
                _ => Err(format!("{} has no sign to change", value.ty.text())),
            }
        })
    }

    /// Compares two values of one type, and gives a [`Type::BOOL`].
    #[track_caller]
    pub fn compare(&mut self, comparison: Comparison, left: impl Into<Value>, right: impl Into<Value>) -> Value {
        self.attempt(Value::VOID, |body| {
            let left = body.operand(left)?;
            let right = body.typed_operand(right, left.ty, "the right operand")?;
            let (on_integers, on_floats) = match comparison {
                Comparison::Equal => ("icmp eq ", Some("fcmp oeq ")),
                Comparison::NotEqual => ("icmp ne ", Some("fcmp une ")),
                Comparison::Less => ("icmp slt ", Some("fcmp olt ")),
                Comparison::LessOrEqual => ("icmp sle ", Some("fcmp ole ")),
                Comparison::Greater => ("icmp sgt ", Some("fcmp ogt ")),
                Comparison::GreaterOrEqual => ("icmp sge ", Some("fcmp oge ")),
                Comparison::Below => ("icmp ult ", None),
                Comparison::BelowOrEqual => ("icmp ule ", None),
                Comparison::Above => ("icmp ugt ", None),
                Comparison::AboveOrEqual => ("icmp uge ", None),
            };
            let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
            let name = match left.ty.0 {
                Kind::Float(_) => on_floats,
                Kind::Integer(_) => Some(on_integers),
                Kind::Pointer if is_equality || on_floats.is_none() => Some(on_integers),
                _ => None,
            };
            let name = name.ok_or_else(|| format!("{comparison:?} does not apply to {}", left.ty.text()))?;
            body.instruction(Type::BOOL, items![name, left, ", ", Item::Bare(right)])
        })
    }

    /// Gives a scalar another type. A value that has the type already is returned as it is.
    #[track_caller]
    pub fn convert(&mut self, conversion: Conversion, value: impl Into<Value>, ty: Type) -> Value {
        self.attempt(Value::VOID, |body| {
            use Conversion::{Bits, Signed, Unsigned};
            use Kind::{Float, Integer, Pointer};
            let value = body.operand(value)?;
            let by_width = |from: u8, to: u8, narrow, widen| if to < from { narrow } else { widen };
            let name = match (conversion, value.ty.0, ty.0) {
                _ if value.ty == ty => return Ok(value),
                (Signed, Integer(from), Integer(to)) => by_width(from, to, "trunc ", "sext "),
                (Unsigned, Integer(from), Integer(to)) => by_width(from, to, "trunc ", "zext "),
                (Signed | Unsigned, Float(from), Float(to)) => by_width(from, to, "fptrunc ", "fpext "),
                (Signed, Integer(_), Float(_)) => "sitofp ",
                (Unsigned, Integer(_), Float(_)) => "uitofp ",
                (Signed, Float(_), Integer(_)) => "fptosi ",
                (Unsigned, Float(_), Integer(_)) => "fptoui ",
                (Bits, Integer(from), Float(to)) | (Bits, Float(from), Integer(to)) if from == to => "bitcast ",
                (Bits, Integer(64), Pointer) => "inttoptr ",
                (Bits, Pointer, Integer(64)) => "ptrtoint ",
                _ => return Err(format!("{conversion:?} does not convert {} to {}", value.ty.text(), ty.text())),
            };
            body.instruction(ty, items![name, value, " to ", ty])
        })
    }

    /// Chooses between two values of one type by a [`Type::BOOL`].
    #[track_caller]
    pub fn select(
        &mut self,
        condition: impl Into<Value>,
        then: impl Into<Value>,
        otherwise: impl Into<Value>,
    ) -> Value {
        self.attempt(Value::VOID, |body| {
            let (condition, then) = (body.typed_operand(condition, Type::BOOL, "the condition")?, body.operand(then)?);
            let otherwise = body.typed_operand(otherwise, then.ty, "the second choice")?;
            body.instruction(then.ty, items!["select ", condition, ", ", then, ", ", otherwise])
        })
    }

    /// The field or element `index` of a structure or array.
    #[track_caller]
    pub fn extract(&mut self, aggregate: Value, index: u32) -> Value {
        self.attempt(Value::VOID, |body| {
            let (ty, _) = body.module.member(body.operand(aggregate)?.ty, index.into())?;
            body.instruction(ty, items!["extractvalue ", aggregate, ", ", u64::from(index)])
        })
    }

    /// A copy of a structure or array, with `member` as its field or element `index`. Start from [`Value::zero`].
    #[track_caller]
    pub fn insert(&mut self, aggregate: Value, index: u32, member: impl Into<Value>) -> Value {
        self.attempt(Value::VOID, |body| {
            let (ty, _) = body.module.member(body.operand(aggregate)?.ty, index.into())?;
            let member = body.typed_operand(member, ty, "the member")?;
            body.instruction(aggregate.ty, items!["insertvalue ", aggregate, ", ", member, ", ", u64::from(index)])
        })
    }

    /// The address of room on the stack for a `ty`, which is the same throughout one call of the function.
    ///
    /// It is for what must have an address. A [`Local`](super::Local) can stay in a register.
    ///
    /// ```
    /// # use limpid::builder::*;
    /// # let mut module = Module::new();
    /// # let function = module.function("f", &Signature::new(&[], Type::F64), Linkage::External);
    /// # let mut body = module.define(function);
    /// let point = body.module().structure(&[Type::F64, Type::F64]);
    /// let origin = body.slot(point);
    /// body.store(Value::zero(point), origin);
    /// let address = body.field_address(point, origin, 1);
    /// let y = body.load(Type::F64, address);
    /// # body.return_value(y);
    /// # module.to_ir()?;
    /// # Ok::<(), limpid::Error>(())
    /// ```
    #[track_caller]
    pub fn slot(&mut self, ty: Type) -> Value {
        self.attempt(Value::VOID, |body| {
            let (align, address) = (body.module.layout(ty)?.align, body.new_value(Type::POINTER));
            let line = body.new_line(items![Item::Bare(address), " = alloca ", ty, ", align ", align]);
            body.data_mut().slots.push(line);
            Ok(address)
        })
    }

    /// Reads a `ty` from an address that is aligned for it.
    #[track_caller]
    pub fn load(&mut self, ty: Type, address: impl Into<Value>) -> Value {
        self.attempt(Value::VOID, |body| {
            let address = body.typed_operand(address, Type::POINTER, "the address")?;
            body.instruction(ty, items!["load ", ty, ", ", address, ", align ", body.module.layout(ty)?.align])
        })
    }

    /// Writes a value to an address that is aligned for it.
    #[track_caller]
    pub fn store(&mut self, value: impl Into<Value>, address: impl Into<Value>) {
        self.attempt(Value::VOID, |body| {
            let (value, address) = (body.operand(value)?, body.typed_operand(address, Type::POINTER, "the address")?);
            let align = body.module.layout(value.ty)?.align;
            body.instruction(Type::VOID, items!["store ", value, ", ", address, ", align ", align])
        });
    }

    /// The address of the field `index` of the `structure` at `address`.
    #[track_caller]
    pub fn field_address(&mut self, structure: Type, address: impl Into<Value>, index: u32) -> Value {
        self.attempt(Value::VOID, |body| {
            let address = body.typed_operand(address, Type::POINTER, "the address")?;
            let (_, offset) = body.module.member(structure, index.into())?;
            body.instruction(Type::POINTER, items!["getelementptr i8, ", address, ", i64 ", offset])
        })
    }

    /// The address that lies `index` values of type `element` after `address`. The index is a signed integer.
    #[track_caller]
    pub fn element_address(&mut self, element: Type, address: impl Into<Value>, index: impl Into<Value>) -> Value {
        self.attempt(Value::VOID, |body| {
            let (address, index) = (body.typed_operand(address, Type::POINTER, "the address")?, body.operand(index)?);
            body.module.layout(element)?;
            require!(index.ty.is_integer(), "the index has type {}, and must be an integer", index.ty.text());
            body.instruction(Type::POINTER, items!["getelementptr ", element, ", ", address, ", ", index])
        })
    }
}
