//! The `llvm.x86.*` intrinsics.
//!
//! A row of the [`table`] is one instruction, or a function that builds IR. Only 128-bit registers are used, so an
//! instruction is repeated for each part of a wider vector.

mod avx512;
mod expansions;
pub(crate) mod idioms;
mod permutations;
mod table;

use std::sync::LazyLock;

use limpid_ir::{Build, CastOp, Type, Value};
use limpid_lower::Features;
use limpid_machine::MCRegister;
use limpid_transform::{Catalog, Declaration, Expander, NamedCall, Parameter, Parts, is_legal};

use crate::encode::carried::Code;
use crate::features;
use crate::registers::Condition;

/// Where an instruction has its operands. A trailing constant is its immediate, if it has one.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Native {
    Unary(Code),
    /// Overwrites its first source, unless it has a VEX prefix. A third source is in `xmm0`.
    Binary(Code),
    /// The same with a predicate, of which only the first eight need no VEX prefix.
    Compare(Code),
    /// Replaces the lowest lane of its only source.
    Merging(Code),
    /// A VEX instruction whose first source is in `r/m`.
    Swapped(Code),
    /// Compares two sources, and gives an `i1`.
    Test(Code, Condition),
    /// Compares strings, with or without their lengths. Gives `ecx`, `xmm0` or an `i1`.
    Strings(Code, Option<Condition>),
    /// An address, then a mask and any value to store.
    Masked(Code),
    /// An address, then any values for `edx` and `eax`.
    Memory(Code),
    /// Gives a register, and any second result is the carry flag.
    Read(Code),
    /// A carry and two sources; gives a carry and the result.
    Carrying {
        is_subtraction: bool,
    },
    /// Its bytes, first byte highest, with the registers of its results and of its sources.
    Fixed(u32, &'static [MCRegister], &'static [MCRegister]),
}

impl Native {
    fn has_effect(self, ty: Type) -> bool {
        match self {
            Native::Memory(_) | Native::Read(_) | Native::Fixed(..) => true,
            _ => ty == Type::VOID,
        }
    }
}

/// Is given a call's operands and the type of its result.
type Builder = fn(&mut Expander, &[Value], Type) -> Value;

#[derive(Clone, Copy)]
enum Recipe {
    Native(Native),
    Built(Builder),
}

/// The type of an operand or result in a row, which may stand for three widths of vector.
#[derive(Clone, Copy)]
enum Shape {
    /// As many of these as fill the row's width.
    Lanes(Type),
    /// An `i1` for each lane of this type.
    Mask(Type),
    /// An integer of at least eight bits, with one for each lane of this type.
    MaskBits(Type),
    /// A lane of the second type for each of the first, in at least 128 bits.
    Narrowed(Type, Type),
    /// The operand that asks for the current rounding mode, which only the 512-bit form has.
    Rounding,
    Exactly(Parameter),
}

struct Row {
    /// The names at 128, 256 and 512 bits, with `-` for one that does not exist. `*` stands for all three numbers.
    names: &'static str,
    results: &'static [Shape],
    parameters: &'static [Shape],
    recipe: Recipe,
}

static CATALOG: LazyLock<Catalog<Recipe>> = LazyLock::new(|| {
    let mut entries = Vec::new();
    for row in table::ROWS.iter().chain(avx512::ROWS) {
        let repeats = if row.names.ends_with('*') { 3 } else { 1 };
        let names = row.names.split(' ').flat_map(|name| std::iter::repeat_n(name, repeats));
        for (name, bits) in names.zip([128, 256, 512]).filter(|&(name, _)| name != "-") {
            let parameter = |shape: &Shape| match *shape {
                Shape::Lanes(element) => Parameter::Value(element.vector(bits / element.bits())),
                Shape::Mask(element) => Parameter::Value(Type::I1.vector(bits / element.bits())),
                Shape::MaskBits(element) => Parameter::Value(Type::integer((bits / element.bits()).max(8))),
                Shape::Narrowed(from, to) => Parameter::Value(to.vector((bits / from.bits()).max(128 / to.bits()))),
                Shape::Rounding => Parameter::OneOf(Type::I32, &[4]),
                Shape::Exactly(parameter) => parameter,
            };
            let is_present = |shape: &&Shape| bits == 512 || !matches!(shape, Shape::Rounding);
            let declaration = Declaration {
                name: name.strip_suffix('*').map_or_else(|| name.to_owned(), |stem| format!("{stem}{bits}")),
                results: row.results.iter().map(|shape| parameter(shape).ty()).collect(),
                parameters: row.parameters.iter().filter(is_present).map(parameter).collect(),
            };
            entries.push((declaration, row.recipe));
        }
    }
    Catalog::new("llvm.x86.", entries)
});

/// Every intrinsic that is supported, for the tests.
pub fn declarations() -> impl Iterator<Item = &'static Declaration> {
    CATALOG.entries().iter().map(|entry| &entry.0)
}

pub(crate) fn expand(features: Features, expander: &mut Expander, call: &NamedCall) -> Option<Value> {
    if call.name.starts_with("llvm.masked.") && features.has(features::AVX) {
        return expansions::generic_masked_move(expander, call);
    }
    CATALOG.expand(expander, call, |expander, position| follow(expander, position, call.operands, call.ty))
}

/// The instruction that an expansion has named by `code`.
pub(crate) fn native(code: u64) -> Native {
    let Recipe::Native(native) = CATALOG.entries()[code as usize].1 else { unreachable!("the row is an instruction") };
    native
}

/// Expands a call of another row, on operands of any width. Its result has type `ty`.
fn call(expander: &mut Expander, name: &str, operands: &[Value], ty: Type) -> Value {
    follow(expander, CATALOG.named(name).next().expect("the table has the name"), operands, ty)
}

fn follow(expander: &mut Expander, position: usize, operands: &[Value], ty: Type) -> Value {
    let native = match CATALOG.entries()[position].1 {
        Recipe::Built(build) => return build(expander, operands, ty),
        Recipe::Native(native) => native,
    };
    let operands: Vec<Parts> = operands.iter().map(|&operand| expander.parts(operand)).collect();
    let count = operands.iter().map(Parts::len).max().unwrap_or(1);
    let part_type = match native {
        Native::Test(..) | Native::Strings(_, Some(_)) => Type::I1,
        _ if ty.is_vector() => ty.element().vector(128 / ty.element_bits()),
        _ => ty,
    };
    let mut results = Parts::new();
    for index in 0..count {
        let mut sources: Parts = operands.iter().map(|parts| parts[index % parts.len()]).collect();
        if let Native::Masked(_) = native {
            sources[0] = expander.offset(sources[0], 16 * index as i64);
        }
        results.push(expander.native(position as u64, native.has_effect(ty), &sources, part_type));
    }
    match *results {
        [flag] if part_type == Type::I1 => expander.cast(CastOp::ZeroExtend, flag, ty),
        // A conversion to narrower lanes fills half of each register.
        [low, high] if is_legal(ty) => {
            let half = u64::from(ty.lanes() / 2);
            expander.shuffle(low, high, (0..half).chain(2 * half..3 * half))
        }
        _ if ty.is_vector() => expander.assemble(ty, &results),
        _ => results[0],
    }
}
