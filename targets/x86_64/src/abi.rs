//! The System V convention, as LLVM applies it to the IR that front ends have already lowered C's rules to.

use limpid_ir::{Align, CallingConvention, Error, Parameter, ParameterFlags, Result, Type, Types};
use limpid_lower::{ArgumentPlace, Assignment, CallRegisters, UpperPart};
use limpid_machine::{MCRegister, RegisterSet};
use limpid_transform::{Part, for_each_part, part_count};

use crate::features::{AVX, AVX512};
use crate::registers::*;

const XMM_BYTES: u32 = 16;

pub static CALL_REGISTERS: CallRegisters = CallRegisters {
    general_arguments: &[RDI, RSI, RDX, RCX, R8, R9],
    vector_arguments: &[xmm(0), xmm(1), xmm(2), xmm(3), xmm(4), xmm(5), xmm(6), xmm(7)],
    exception: [RAX, RDX],
    returned_pointer: Some(RAX),
    vector_count: Some(RAX),
    tail_callee: R11,
    swift_error: R12,
};

pub fn preserved(convention: CallingConvention) -> Result<RegisterSet> {
    use CallingConvention::*;
    const PRESERVED: RegisterSet = RegisterSet::of(&[RBX, RBP, R12, R13, R14, R15]);
    match convention {
        C | Fast | Cold | Tail | Swift | SystemV => Ok(PRESERVED),
        SwiftTail => Ok(PRESERVED - R13 - R14),
        PreserveMost => Ok(PRESERVED | RegisterSet::of(&[RAX, RCX, RDX, RSI, RDI, R8, R9, R10])),
        ThreadLocalAccess => Ok(PRESERVED | RegisterSet::of(&[RCX, RDX, RSI, R8, R9, R10, R11])),
        _ => Err(Error::new(format!("the calling convention '{convention}' is not supported on x86-64"))),
    }
}

fn is_swift(assignment: &Assignment) -> bool {
    matches!(assignment.convention, CallingConvention::Swift | CallingConvention::SwiftTail)
}

pub fn assign_argument(types: &Types, argument: Parameter, assignment: &mut Assignment) {
    let Parameter { ty, attributes } = argument;
    let special = [
        (ParameterFlags::NEST, R10),
        (ParameterFlags::SWIFT_SELF, R13),
        (ParameterFlags::SWIFT_ASYNC, R14),
        (ParameterFlags::SWIFT_ERROR, R12),
    ];
    if let Some(&(_, register)) = special.iter().find(|row| attributes.flags.contains(row.0) && ty.is_pointer()) {
        return assignment.places.push((ty, ArgumentPlace::Register(register)));
    }
    if attributes.flags.contains(ParameterFlags::STRUCT_RETURN) && is_swift(assignment) {
        return assignment.places.push((ty, ArgumentPlace::Register(RAX)));
    }
    if let Some(pointee) = attributes.pointee.filter(|_| attributes.flags.contains(ParameterFlags::BY_VALUE)) {
        let (size, align) = (
            types.size(pointee),
            attributes.stack_align.or(attributes.align).unwrap_or(types.align(pointee)).max(Align::of(8)),
        );
        let offset = assignment.reserve(size.next_multiple_of(8).max(8), align);
        return assignment.places.push((ty, ArgumentPlace::Copied { offset, size: size.min(i32::MAX as u64) as u32 }));
    }
    for_each_part(types, ty, |part| {
        let bytes = vector_bytes(types, &part, assignment);
        let place = continued(&part, bytes, assignment)
            .unwrap_or_else(|| argument_place(&part, ty == Type::I128, bytes, assignment));
        assignment.places.push((part.ty, place));
    });
}

/// The size of the vector register that a part travels in. LLVM uses the narrowest that holds the whole vector, or else
/// the widest that the function's features give it.
fn vector_bytes(types: &Types, part: &Part, assignment: &Assignment) -> u32 {
    if !part.ty.is_vector() || !assignment.features.has(AVX) {
        return XMM_BYTES;
    }
    let widest = if assignment.features.has(AVX512) { 64 } else { 32 };
    widest.min(XMM_BYTES * part_count(types, part.source).next_power_of_two())
}

/// The place of a part that goes on where the one before it ends, in a vector of `bytes` bytes.
fn continued(part: &Part, bytes: u32, assignment: &Assignment) -> Option<ArgumentPlace> {
    let index = Some(part.index % (bytes / XMM_BYTES)).filter(|&index| index != 0)?;
    Some(match assignment.places.last()?.1 {
        ArgumentPlace::Register(register) | ArgumentPlace::Upper(UpperPart { register, .. }) => {
            ArgumentPlace::Upper(UpperPart { register, index: index as u8, bytes: bytes as u8 })
        }
        ArgumentPlace::Stack(offset) => ArgumentPlace::Stack(offset + XMM_BYTES),
        place => unreachable!("a vector is never in {place:?}"),
    })
}

/// `is_pair` says that the part is half of an `i128`, which goes wholly in registers or wholly on the stack.
fn argument_place(part: &Part, is_pair: bool, vector_bytes: u32, assignment: &mut Assignment) -> ArgumentPlace {
    let take = |registers: &[MCRegister], used: &mut usize| {
        *used += 1;
        ArgumentPlace::Register(registers[*used - 1])
    };
    let (general, vector) = (CALL_REGISTERS.general_arguments, CALL_REGISTERS.vector_arguments);
    if part.ty.is_integer_or_pointer() {
        let needed = if is_pair && part.index == 0 { 2 } else { 1 };
        let follows_stack =
            is_pair && part.index == 1 && matches!(assignment.places.last(), Some((_, ArgumentPlace::Stack(_))));
        if assignment.general_used + needed <= general.len() && !follows_stack {
            return take(general, &mut assignment.general_used);
        }
        return ArgumentPlace::Stack(assignment.reserve(8, Align::of(8 * needed as u64)));
    }
    // A variadic callee saves only 128 bits of each register.
    let is_too_wide = assignment.is_variadic && vector_bytes > XMM_BYTES;
    if part.ty != Type::F80 && !is_too_wide && assignment.vector_used < vector.len() {
        return take(vector, &mut assignment.vector_used);
    }
    let size = if part.ty.bits() > 64 { vector_bytes.into() } else { 8 };
    ArgumentPlace::Stack(assignment.reserve(size, Align::of(size)))
}

pub fn assign_result(types: &Types, ty: Type, assignment: &mut Assignment) -> bool {
    let is_swift = is_swift(assignment);
    let is_fast = matches!(assignment.convention, CallingConvention::Fast | CallingConvention::Tail);
    let general = &[RAX, RDX, RCX, R8][..if is_swift { 4 } else { 3 }];
    let (mut x87_used, mut fits) = (0, true);
    for_each_part(types, ty, |part| {
        if !fits {
            return;
        }
        let is_scalar_float = matches!(part.ty, Type::F32 | Type::F64);
        let vector_limit = match part.ty {
            Type::HALF | Type::BFLOAT => 3,
            Type::F32 | Type::F64 if is_fast => 3,
            Type::F32 | Type::F64 | Type::F128 if !is_swift => 2,
            _ => 4,
        };
        let place = if let Some(place) = continued(&part, vector_bytes(types, &part, assignment), assignment) {
            Some(place)
        } else if part.ty.is_integer_or_pointer() {
            assignment.general_used += 1;
            general.get(assignment.general_used - 1).map(|&register| ArgumentPlace::Register(register))
        } else if part.ty != Type::F80 && assignment.vector_used < vector_limit {
            assignment.vector_used += 1;
            Some(ArgumentPlace::Register(xmm(assignment.vector_used as u8 - 1)))
        } else {
            // Floats for which no vector register is left go on the x87 stack too.
            x87_used += 1;
            (x87_used <= 2 && (is_scalar_float || part.ty == Type::F80)).then_some(ArgumentPlace::Special)
        };
        fits &= place.is_some();
        assignment.places.extend(place.map(|place| (part.ty, place)));
    });
    fits
}

/// Keeps the stack aligned once the return address is counted.
pub fn popped_bytes(stack_bytes: u32) -> u32 {
    (stack_bytes + 8).next_multiple_of(16) - 8
}
