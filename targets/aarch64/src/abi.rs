//! AAPCS64 as Linux and Apple have it, applied to the types that clang leaves in IR.
//!
//! An array of one type stands for a C structure: it takes consecutive registers or goes wholly on the stack. The
//! members of any other aggregate are passed as if each were an argument.
//!
//! | | Linux | Apple |
//! |---|---|---|
//! | A named argument on the stack | Takes at least eight bytes | Takes its own size |
//! | An unnamed argument | Is passed like a named one | Takes at least eight bytes of the stack |
//! | An `i128` in registers | Starts in an even one | Starts in any but the last |

use limpid_ir::{Align, CallingConvention, Error, Parameter, ParameterFlags, Result, Shape, Type, Types};
use limpid_lower::{ArgumentPlace, Assignment, CallRegisters};
use limpid_machine::{Bank, MCRegister, RegisterClass, RegisterSet, STACK_ALIGN};
use limpid_transform::{Part, for_each_part, is_legal};
use smallvec::SmallVec;

use crate::registers::{HALF_PRESERVED, span, v, x};

/// In each bank.
pub const ARGUMENT_REGISTERS: usize = 8;
const SLOT: Align = Align::of(8);

pub static CALL_REGISTERS: CallRegisters = CallRegisters {
    general_arguments: &[x(0), x(1), x(2), x(3), x(4), x(5), x(6), x(7)],
    vector_arguments: &[v(0), v(1), v(2), v(3), v(4), v(5), v(6), v(7)],
    exception: [x(0), x(1)],
    returned_pointer: None,
    vector_count: None,
    tail_callee: x(9),
    swift_error: SWIFT_ERROR,
};

const SWIFT_SELF: MCRegister = x(20);
const SWIFT_ERROR: MCRegister = x(21);
pub const SWIFT_ASYNC: MCRegister = x(22);

const DEDICATED_REGISTERS: [(ParameterFlags, MCRegister); 5] = [
    (ParameterFlags::STRUCT_RETURN, x(8)),
    (ParameterFlags::NEST, x(15)),
    (ParameterFlags::SWIFT_SELF, SWIFT_SELF),
    (ParameterFlags::SWIFT_ERROR, SWIFT_ERROR),
    (ParameterFlags::SWIFT_ASYNC, SWIFT_ASYNC),
];

pub fn preserved(convention: CallingConvention) -> Result<RegisterSet> {
    use CallingConvention::*;
    let usual = span(Bank::General, 19, 28) | HALF_PRESERVED;
    Ok(match convention {
        C | Fast | Cold | Tail | Swift => usual,
        SwiftTail => usual - SWIFT_SELF - SWIFT_ASYNC,
        PreserveMost => usual | span(Bank::General, 9, 15),
        PreserveAll => usual | span(Bank::General, 9, 15) | span(Bank::Vector, 8, 31),
        ThreadLocalAccess => {
            usual | span(Bank::General, 1, 8) | span(Bank::General, 10, 14) | span(Bank::Vector, 0, 31)
        }
        VectorPcs => usual | span(Bank::Vector, 8, 23),
        _ => return Err(Error::new(format!("the calling convention '{convention}' is not supported on AArch64"))),
    })
}

pub fn assign_argument(types: &Types, argument: Parameter, assignment: &mut Assignment) {
    let Parameter { ty, attributes } = argument;
    if attributes.flags.contains(ParameterFlags::BY_VALUE) {
        let pointee = attributes.pointee.unwrap_or(Type::I8);
        let align = attributes.stack_align.or(attributes.align).unwrap_or_else(|| types.align(pointee)).max(SLOT);
        let size = types.size(pointee);
        let offset = assignment.reserve(SLOT.round_up(size.max(1)), align);
        return assignment.places.push((ty, ArgumentPlace::Copied { offset, size: size.min(i32::MAX as u64) as u32 }));
    }
    let is_free = |register| assignment.places.iter().all(|place| place.1 != ArgumentPlace::Register(register));
    let dedicated = DEDICATED_REGISTERS.iter().find(|row| attributes.flags.contains(row.0) && is_free(row.1));
    if let Some(&(_, register)) = dedicated.filter(|_| ty.is_integer_or_pointer() && ty.bits() == 64) {
        return assignment.places.push((ty, ArgumentPlace::Register(register)));
    }
    if assignment.is_apple && assignment.is_past_named {
        (assignment.general_used, assignment.vector_used) = (ARGUMENT_REGISTERS, ARGUMENT_REGISTERS);
    }
    if is_legal(ty) {
        return assign_part(Part { ty, offset: 0, source: ty, index: 0 }, false, assignment);
    }
    let mut parts = SmallVec::<[Part; 8]>::new();
    for_each_part(types, ty, |part| parts.push(part));
    if is_block(types, ty, &parts) {
        let align = attributes.stack_align.unwrap_or_else(|| types.align(parts[0].source));
        let align = match (assignment.is_apple, assignment.is_past_named) {
            (true, true) => SLOT,
            (true, false) => align.min(STACK_ALIGN),
            (false, _) => align.clamp(SLOT, STACK_ALIGN),
        };
        assign_block(&parts, align, assignment);
    } else {
        parts.into_iter().for_each(|part| assign_part(part, true, assignment));
    }
}

/// Whether `ty` is an array whose parts stay together.
fn is_block(types: &Types, ty: Type, parts: &[Part]) -> bool {
    let is_array = types.aggregate(ty).is_some_and(|aggregate| matches!(aggregate.shape, Shape::Array { .. }));
    let plain = |part: &Part| if part.source.is_pointer() { Type::I64 } else { part.source };
    let is_uniform = |first: &Part| {
        RegisterClass::of(first.ty) != RegisterClass::General32 && parts.iter().all(|part| plain(part) == plain(first))
    };
    is_array && parts.first().is_some_and(is_uniform)
}

fn assign_block(parts: &[Part], align: Align, assignment: &mut Assignment) {
    let bank = RegisterClass::of(parts[0].ty).bank();
    if *used(assignment, bank) + parts.len() > ARGUMENT_REGISTERS {
        *used(assignment, bank) = ARGUMENT_REGISTERS;
        assignment.reserve(0, align);
    }
    for &part in parts {
        if !take_register(part.ty, assignment) {
            let ty = stack_type(part);
            let offset = assignment.reserve(u64::from(ty.bits() / 8), Align::BYTE);
            assignment.places.push((ty, ArgumentPlace::Stack(offset)));
        }
    }
}

fn assign_part(part: Part, is_member: bool, assignment: &mut Assignment) {
    let starts_wide_integer = part.index == 0 && part.source.is_integer() && part.source.bits() > 64;
    if starts_wide_integer && (!assignment.is_apple || assignment.general_used == ARGUMENT_REGISTERS - 1) {
        assignment.general_used = assignment.general_used.next_multiple_of(2);
    }
    if !take_register(part.ty, assignment) {
        let ty = stack_type(part);
        let least = match part.source {
            _ if !assignment.is_apple || assignment.is_past_named => SLOT,
            Type::HALF | Type::BFLOAT => Align::BYTE,
            // LLVM widens any other narrow integer before it looks for a place.
            Type::I1 | Type::I8 | Type::I16 if !is_member => Align::BYTE,
            _ => Align::of(4),
        };
        let size = Align::of(ty.bits().div_ceil(8).into()).max(least);
        let offset = assignment.reserve(size.bytes(), if starts_wide_integer { STACK_ALIGN } else { size });
        assignment.places.push((ty, ArgumentPlace::Stack(offset)));
    }
}

/// A short vector fills a whole register, but only eight bytes of the stack.
fn stack_type(part: Part) -> Type {
    let is_short = match part.source.element() {
        Type::I1 => matches!(part.source.lanes(), 2 | 4 | 8),
        _ => part.ty.is_vector() && part.source.bits() <= 64,
    };
    if is_short { Type::F64 } else { part.ty }
}

fn used(assignment: &mut Assignment, bank: Bank) -> &mut usize {
    match bank {
        Bank::General => &mut assignment.general_used,
        Bank::Vector => &mut assignment.vector_used,
    }
}

/// Places a part in the next register of its bank, if there is one.
fn take_register(ty: Type, assignment: &mut Assignment) -> bool {
    let bank = RegisterClass::of(ty).bank();
    let number = *used(assignment, bank);
    if number < ARGUMENT_REGISTERS {
        *used(assignment, bank) += 1;
        let register = if bank == Bank::General { x(number as u8) } else { v(number as u8) };
        assignment.places.push((ty, ArgumentPlace::Register(register)));
    }
    number < ARGUMENT_REGISTERS
}

pub fn assign_result(types: &Types, ty: Type, assignment: &mut Assignment) -> bool {
    if is_legal(ty) {
        return take_register(ty, assignment);
    }
    let mut fits = true;
    for_each_part(types, ty, |part| fits &= take_register(part.ty, assignment));
    fits
}

#[cfg(test)]
mod tests {
    use limpid_ir::{DataLayout, ParameterAttributes, Triple};

    use super::*;
    use crate::registers::DESCRIPTION;

    fn types() -> Types {
        Types::new(DataLayout::new(&Triple::parse("aarch64-linux-gnu").unwrap(), None).unwrap())
    }

    fn array(types: &Types, element: Type, length: u64) -> Parameter {
        types.intern(Shape::Array { element, length }).unwrap().into()
    }

    /// Each part's register, or its offset on the stack.
    fn places(types: &Types, arguments: &[Parameter]) -> String {
        let mut assignment = Assignment::default();
        arguments.iter().for_each(|&argument| assign_argument(types, argument, &mut assignment));
        let name = |&(_, place): &(Type, ArgumentPlace)| match place {
            ArgumentPlace::Register(register) => (DESCRIPTION.register_name)(register, 8),
            ArgumentPlace::Stack(offset) | ArgumentPlace::Copied { offset, .. } => offset.to_string(),
            ArgumentPlace::Upper(_) | ArgumentPlace::Special => unreachable!(),
        };
        assignment.places.iter().map(name).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn wide_integers_start_in_even_registers_unless_in_an_array() {
        let types = &types();
        let [word, wide, wider] = [64, 160, 256].map(|bits| Parameter::from(Type::integer(bits)));
        let arguments = [word, array(types, Type::I128, 1), wide, wider, Type::I8.into()];
        assert_eq!(places(types, &arguments), "x0 x1 x2 x4 x5 x6 0 8 16 24 32");
    }

    #[test]
    fn an_array_that_does_not_fit_is_packed_on_the_stack_and_closes_its_bank() {
        let types = &types();
        let short_vector = Type::I32.vector(2);
        let arguments = [
            array(types, Type::F64, 7),
            array(types, Type::F32, 3),
            Type::HALF.into(),
            array(types, Type::HALF, 3),
            short_vector.into(),
            array(types, short_vector, 2),
            Type::V4I32.into(),
        ];
        assert_eq!(places(types, &arguments), "d0 d1 d2 d3 d4 d5 d6 0 4 8 16 24 26 28 32 40 48 64");
    }

    #[test]
    fn attributes_choose_their_own_places() {
        let types = &types();
        let pointer = |flags, align| Parameter {
            ty: Type::PTR,
            attributes: ParameterAttributes {
                flags,
                align: Some(Align::of(align)),
                pointee: Some(Type::I16),
                ..ParameterAttributes::default()
            },
        };
        let mut arguments = [1, 32, 1].map(|align| pointer(ParameterFlags::BY_VALUE, align)).to_vec();
        arguments.extend(DEDICATED_REGISTERS.map(|row| pointer(row.0, 1)));
        arguments.push(Type::PTR.into());
        assert_eq!(places(types, &arguments), "0 32 40 x8 x15 x20 x21 x22 x0");
    }
}
