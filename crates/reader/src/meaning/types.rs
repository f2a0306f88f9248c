//! The limits on types.

use limpid_ir::{Error, Result, SourceOffset, Type, limits};

pub(crate) fn integer(bits: u64, offset: SourceOffset) -> Result<Type> {
    match bits {
        0 => Err(Error::at(offset, "an integer type needs at least one bit")),
        _ if bits <= limits::INTEGER_BITS.into() => Ok(Type::integer(bits as u32)),
        _ => Err(Error::at(offset, format!("'i{bits}' is wider than the limit of {} bits", limits::INTEGER_BITS))),
    }
}

pub(crate) fn address_space(number: u64, offset: SourceOffset) -> Result<u32> {
    let space = number.try_into().ok().filter(|&space| space <= limits::ADDRESS_SPACE);
    space.ok_or_else(|| Error::at(offset, format!("the address space is above the limit of {}", limits::ADDRESS_SPACE)))
}

/// Checks a type that an array or structure holds.
pub(crate) fn member(ty: Type, offset: SourceOffset) -> Result<Type> {
    match ty {
        Type::VOID | Type::LABEL | Type::TOKEN | Type::METADATA => {
            Err(Error::at(offset, "an aggregate cannot hold this type"))
        }
        _ => Ok(ty),
    }
}

pub(crate) fn vector(element: Type, lanes: u64, offset: SourceOffset) -> Result<Type> {
    if !element.is_scalar() {
        return Err(Error::at(offset, "a vector can hold only integers, floats or pointers"));
    }
    if !(1..=limits::VECTOR_LANES.into()).contains(&lanes) {
        return Err(Error::at(offset, format!("a vector needs from 1 to the limit of {} lanes", limits::VECTOR_LANES)));
    }
    Ok(element.vector(lanes as u32))
}
