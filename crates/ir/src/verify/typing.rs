//! Checks the types of one value's operands and result.

use crate::{
    AtomicOp, CastOp, Class, Error, Intrinsic, Kind, Module, Ordering, Parameter, ParameterAttributes, ParameterFlags,
    Result, TernaryOp, Type, Types, UnaryOp, Value, Values, limits,
};

pub(super) fn check_part_count(module: &Module, ty: Type) -> Result<()> {
    if module.types.leaf_count(ty) > limits::VALUE_PARTS {
        return Err(Error::new(format!("a value has more scalars in it than the limit of {}", limits::VALUE_PARTS)));
    }
    Ok(())
}

#[inline]
pub(super) fn check(module: &Module, values: &Values, value: Value) -> Result<()> {
    let types = &module.types;
    let ty = values.ty(value);
    let of = |operand: Value| values.ty(operand);
    let is_numeric = |is_float: bool| if is_float { ty.element().is_float() } else { ty.element().is_integer() };
    let (is_valid, rule) = match values.kind(value) {
        Kind::Global(global, _) => (
            !ty.is_pointer() || ty == Type::pointer(module.globals[global].address_space),
            "a global's address must be in its address space",
        ),
        Kind::Cast(op, source) => {
            (is_valid_cast(types, op, of(source), ty), "this cast cannot convert between these types")
        }
        Kind::Unary(UnaryOp::Freeze, source) => {
            (of(source) == ty && types.is_sized(ty), "freeze needs a value with a size")
        }
        Kind::Unary(op, source) => (
            of(source) == ty
                && is_numeric(op.is_float())
                && (op != UnaryOp::SwapBytes || ty.element_bits().is_multiple_of(16)),
            "the operand has the wrong type for this operation",
        ),
        Kind::Binary(op, left, right) => (
            of(left) == ty && of(right) == ty && is_numeric(op.is_float()),
            "the operands have the wrong type for this operation",
        ),
        Kind::Ternary(op, first, second, third) => (
            [first, second, third].map(of) == [ty; 3] && is_numeric(op >= TernaryOp::FusedMultiplyAdd),
            "the operands have the wrong type for this operation",
        ),
        Kind::Overflow(_, left, right) => (
            of(left) == of(right)
                && of(left).element().is_integer()
                && is_pair(types, ty, of(left), of(left).with_element(Type::I1)),
            "an overflow intrinsic takes two integers and gives an integer and a flag",
        ),
        Kind::Compare(predicate, left, right) => {
            let element = of(left).element();
            let is_comparable = if predicate.is_float() { element.is_float() } else { element.is_integer_or_pointer() };
            (of(left) == of(right) && is_comparable, "the operands have the wrong type for this comparison")
        }
        Kind::Select(condition, left, right) => (
            of(left) == ty
                && of(right) == ty
                && types.is_sized(ty)
                && [Type::I1, ty.with_element(Type::I1)].contains(&of(condition)),
            "select needs an i1 condition and two values of one type",
        ),
        Kind::Offset { base, index, .. } => (
            of(base).element().is_pointer()
                && of(index).element().is_integer()
                && [base, index].iter().all(|&operand| !of(operand).is_vector() || of(operand).lanes() == ty.lanes()),
            "getelementptr needs a pointer and integer indices",
        ),
        Kind::Phi { .. } => (types.is_sized(ty), "a phi needs a type with a size"),
        Kind::ExtractElement(vector, index) => {
            (of(vector).is_vector() && of(index).is_integer(), "extractelement needs a vector and an integer")
        }
        Kind::InsertElement(_, element, index) => (
            ty.is_vector() && ty.element() == of(element) && of(index).is_integer(),
            "insertelement needs a vector, an element of it and an integer",
        ),
        Kind::Shuffle(first, second, mask) => (
            of(first).is_vector()
                && of(first) == of(second)
                && values
                    .shuffle_mask(mask, ty)
                    .iter()
                    .all(|&lane| lane == crate::ANY_LANE || lane < u64::from(2 * of(first).lanes())),
            "shufflevector needs two vectors of one type and lanes within them",
        ),
        Kind::Reduce(op, vector) => (
            of(vector).is_vector() && of(vector).element() == ty && is_numeric(op.is_float()),
            "a reduction takes a vector and gives its element type",
        ),
        Kind::InsertValue(_, member, index) => (
            types.member(ty, index.into()).is_some_and(|expected| expected.0 == of(member)),
            "the inserted value does not have the member's type",
        ),
        Kind::Alloca { element, .. } if types.size(element) > limits::FRAME_BYTES => {
            (false, "the alloca is larger than the limit of a frame, just under 2^31 bytes")
        }
        Kind::Alloca { element, count, .. } => {
            (types.is_sized(element) && of(count).is_integer(), "alloca needs a type with a size and an integer count")
        }
        Kind::Load(address, access) => (
            of(address).is_pointer()
                && is_accessible(types, ty, access.ordering)
                && !matches!(access.ordering, Ordering::Release | Ordering::AcquireRelease),
            "a load needs a pointer, and a type and ordering that can be loaded",
        ),
        Kind::Store { value, address, access } => (
            of(address).is_pointer()
                && is_accessible(types, of(value), access.ordering)
                && !matches!(access.ordering, Ordering::Acquire | Ordering::AcquireRelease),
            "a store needs a pointer, and a type and ordering that can be stored",
        ),
        Kind::Atomic { op, address, access, .. } => (
            of(address).is_pointer()
                && is_accessible(types, ty, access.ordering)
                && (op == AtomicOp::Exchange || is_numeric(op >= AtomicOp::FloatAdd)),
            "the operands have the wrong type for this atomic operation",
        ),
        Kind::CompareExchange { address, expected, replacement, ordering } => (
            of(address).is_pointer()
                && of(expected) == of(replacement)
                && of(expected).is_integer_or_pointer()
                && is_accessible(types, of(expected), ordering),
            "cmpxchg needs a pointer and two integers or pointers of one type",
        ),
        Kind::VaArg(list) => {
            (of(list).is_pointer() && types.is_sized(ty), "va_arg needs a pointer and a type with a size")
        }
        Kind::Call(operands, _) | Kind::Invoke(operands, _) | Kind::CallBranch(operands, _)
            if let Kind::Assembly(id) = values.kind(values[operands][0])
                && !fits_constraints(types, &values.assembly[id].constraints, operands.len() - 1, ty) =>
        {
            (false, "the constraints of the assembly are malformed, or do not match its operands and result")
        }
        Kind::Call(operands, id) | Kind::Invoke(operands, id) | Kind::CallBranch(operands, id) => {
            let (&callee, arguments) = values[operands].split_first().expect("a call has a callee");
            let passed = arguments.iter().enumerate().map(|(position, &argument)| Parameter {
                ty: of(argument),
                attributes: values.argument_attributes(id, position),
            });
            let is_passable = |ty: Type| types.is_sized(ty) || matches!(ty, Type::TOKEN | Type::METADATA);
            let has_result_size = types.is_sized(ty) || matches!(ty, Type::VOID | Type::TOKEN);
            match broken_attribute_rule(types, passed) {
                Some(rule) => (false, rule),
                None if !of(callee).is_pointer() => (false, "what is called must be a pointer"),
                None => (
                    has_result_size && arguments.iter().all(|&argument| is_passable(of(argument))),
                    "an argument or the result has no size",
                ),
            }
        }
        Kind::Intrinsic(intrinsic, operands) => (
            is_valid_intrinsic(module, values, intrinsic, &values[operands], ty),
            "the intrinsic is called with the wrong types",
        ),
        Kind::LandingPad { .. } => (is_pair(types, ty, Type::PTR, Type::I32), "a landingpad must give { ptr, i32 }"),
        Kind::Resume(exception) => (is_pair(types, of(exception), Type::PTR, Type::I32), "resume needs a { ptr, i32 }"),
        Kind::Branch(condition) => (of(condition) == Type::I1, "a branch's condition must be an i1"),
        Kind::Switch(selector, cases) => (
            of(selector).is_integer()
                && values[cases].iter().all(|&case| {
                    of(case) == of(selector) && matches!(values.kind(case), Kind::Bits(_) | Kind::WideBits(_))
                }),
            "a switch needs an integer, and constant cases of its type",
        ),
        Kind::IndirectBranch(address) => (of(address).is_pointer(), "indirectbr needs a pointer"),
        _ => (true, ""),
    };
    if is_valid { Ok(()) } else { Err(Error::at(values[value].offset, rule)) }
}

/// The attributes that change how a parameter is passed must fit its type, and not compete for one register.
#[inline]
pub(super) fn broken_attribute_rule(
    types: &Types,
    parameters: impl Iterator<Item = Parameter>,
) -> Option<&'static str> {
    use ParameterFlags as Flags;
    let for_pointers = Flags::BY_VALUE | Flags::STRUCT_RETURN | Flags::NEST | Flags::SWIFT_ERROR;
    let single = Flags::STRUCT_RETURN | Flags::NEST | Flags::SWIFT_ERROR | Flags::SWIFT_SELF | Flags::SWIFT_ASYNC;
    let mut seen = Flags::empty();
    for Parameter { ty, attributes: ParameterAttributes { flags, pointee, .. } } in parameters {
        if flags.intersects(for_pointers) && !ty.is_pointer() {
            return Some("only a pointer can be byval, sret, nest or swifterror");
        }
        if flags.contains(Flags::BY_VALUE) && !pointee.is_some_and(|pointee| types.is_sized(pointee)) {
            return Some("byval needs a type with a size");
        }
        if seen.intersects(flags & single) || (flags & (single | for_pointers)).bits().count_ones() > 1 {
            return Some("byval, sret, nest, swifterror, swiftself and swiftasync each need a parameter of their own");
        }
        seen |= flags;
    }
    None
}

/// Whether there is one argument for each input and indirect output, and one result for each other output.
fn fits_constraints(types: &Types, constraints: &[u8], argument_count: usize, result: Type) -> bool {
    let (mut inputs, mut outputs) = (0, 0);
    for constraint in constraints.split(|&byte| byte == b',').filter(|_| !constraints.is_empty()) {
        let count = |bracket: u8| constraint.iter().filter(|&&byte| byte == bracket).count();
        match constraint {
            _ if count(b'{') > count(b'}') => return false,
            [b'~', b'{', ..] | [b'!', _, ..] => {}
            [] | [b'~' | b'!', ..] | [b'='] => return false,
            [b'=', next, ..] if *next != b'*' => outputs += 1,
            _ => inputs += 1,
        }
    }
    let results = match types.aggregate(result) {
        Some(aggregate) if outputs > 1 => aggregate.member_count(),
        _ => u64::from(result != Type::VOID),
    };
    inputs == argument_count && outputs == results
}

fn is_pair(types: &Types, ty: Type, first: Type, second: Type) -> bool {
    types.members(ty).map(|member| member.0).eq([first, second])
}

#[inline]
fn is_accessible(types: &Types, ty: Type, ordering: Ordering) -> bool {
    if ordering == Ordering::NotAtomic { types.is_sized(ty) } else { ty.bits() >= 8 && ty.bits().is_power_of_two() }
}

fn is_valid_cast(types: &Types, op: CastOp, from: Type, to: Type) -> bool {
    use CastOp::*;
    let (source, target) = (from.element(), to.element());
    let has_same_lanes = from.is_vector() == to.is_vector() && from.lanes() == to.lanes();
    let elements_fit = match op {
        Bit if source.is_pointer() || target.is_pointer() => return source == target && from.lanes() == to.lanes(),
        Bit => return from == to || (from.bits() == to.bits() && from.bits() > 0),
        Truncate => source.is_integer() && target.is_integer() && source.bits() > target.bits(),
        ZeroExtend | SignExtend => source.is_integer() && target.is_integer() && source.bits() < target.bits(),
        FloatTruncate => source.is_float() && target.is_float() && source.bits() > target.bits(),
        FloatExtend => source.is_float() && target.is_float() && source.bits() < target.bits(),
        FloatToUnsigned | FloatToSigned | FloatToUnsignedSaturating | FloatToSignedSaturating => {
            source.is_float() && target.is_integer()
        }
        UnsignedToFloat | SignedToFloat => source.is_integer() && target.is_float(),
        PointerToInteger => source.is_pointer() && target.is_integer(),
        IntegerToPointer => source.is_integer() && target.is_pointer(),
        AddressSpace => source.is_pointer() && target.is_pointer() && source != target,
    };
    has_same_lanes && elements_fit && types.is_sized(to)
}

fn is_valid_intrinsic(
    module: &Module,
    values: &Values,
    intrinsic: Intrinsic,
    operands: &[Value],
    result: Type,
) -> bool {
    let first = operands.first().map(|&operand| values.ty(operand));
    let fits = |class: Class, ty: Type| match class {
        Class::Any => module.types.is_sized(ty),
        Class::Void => ty == Type::VOID,
        Class::Pointer => ty.is_pointer(),
        Class::Integer | Class::Immediate => ty.is_integer(),
        Class::Integers => {
            ty.element().is_integer()
                && (!ty.is_vector() || first.is_some_and(|first| first.is_vector() && first.lanes() == ty.lanes()))
        }
        Class::Floats => ty.element().is_float(),
        Class::First => Some(ty) == first,
        Class::Aggregate => {
            let second = module.types.member(ty, 1).map_or(Type::VOID, |member| member.0);
            let is_second_right = match intrinsic {
                Intrinsic::SplitExponent => {
                    second.element().is_integer()
                        && first.is_some_and(|first| first.with_element(second.element()) == second)
                }
                _ => Some(second) == first,
            };
            is_second_right && first.is_some_and(|first| is_pair(&module.types, ty, first, second))
        }
    };
    let (result_class, classes) = intrinsic.signature();
    let has_result_lanes =
        result_class != Class::Integers || first.is_some_and(|first| first.with_element(result.element()) == result);
    let has_flag_result = intrinsic != Intrinsic::IsFloatClass || result.element() == Type::I1;
    let has_fill_byte = !matches!(intrinsic, Intrinsic::MemorySet | Intrinsic::MemorySetInline)
        || operands.get(1).is_some_and(|&byte| values.ty(byte) == Type::I8);
    operands.len() >= classes.len()
        && has_fill_byte
        && has_result_lanes
        && has_flag_result
        && fits(result_class, result)
        && classes.iter().zip(operands).all(|(&class, &operand)| {
            fits(class, values.ty(operand)) && (class != Class::Immediate || values.unsigned(operand).is_some())
        })
}
