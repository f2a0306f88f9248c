//! The `llvm.aarch64.*` intrinsics.
//!
//! A row of the [`table`] holds for each of a list of *base* types, from which its other types follow. Its expansion
//! works out the whole instruction but for the registers. A scalar is worked on as the lowest lane of a vector.

mod expansions;
pub(crate) mod idioms;
mod table;

use std::sync::LazyLock;

use limpid_ir::{Build, Kind, Type, Value};
use limpid_transform::{Catalog, Declaration, Expander, NamedCall, Parameter, Parts};

/// Where an instruction has its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// A result and up to three sources.
    Plain,
    /// The first source is also the result.
    Tied,
    /// It has an effect, and at most one register, in the result's field.
    System,
    /// Consecutive registers, then the indices.
    Lookup,
    /// The same, after the lanes that are kept where an index is out of range.
    TiedLookup,
    /// An address; gives consecutive registers.
    Load,
    /// Any consecutive registers, then an address.
    Store,
}

impl Form {
    const ALL: [Form; 7] =
        [Form::Plain, Form::Tied, Form::System, Form::Lookup, Form::TiedLookup, Form::Load, Form::Store];

    /// The form and the bits of the instruction that an expansion has named by `code`.
    pub(crate) fn decode(code: u64) -> (Form, u32) {
        (Form::ALL[(code >> 32) as usize], code as u32)
    }

    /// Emits the instruction, on operands that are legal.
    fn emit(self, ir: &mut Expander, word: u32, operands: &[Value], ty: Type) -> Value {
        ir.native((self as u64) << 32 | u64::from(word), matches!(self, Form::System | Form::Store), operands, ty)
    }

    /// Emits the instruction with every operand, and its result, in a vector register.
    fn emit_on_vectors(self, ir: &mut Expander, word: u32, operands: &[Value], ty: Type) -> Value {
        let registers: Parts = operands.iter().map(|&operand| vector_register(ir, operand)).collect();
        let result = self.emit(ir, word, &registers, register_type(ty));
        if ty.is_vector() { ir.assemble(ty, &[result]) } else { ir.extract_lane(result, 0) }
    }
}

fn register_type(ty: Type) -> Type {
    ty.element().vector(128 / ty.element_bits())
}

fn vector_register(ir: &mut Expander, value: Value) -> Value {
    let (ty, register) = (ir.ty(value), register_type(ir.ty(value)));
    match ir.arena().kind(value) {
        _ if ty.is_vector() => ir.parts(value)[0],
        Kind::ExtractElement(vector, lane) if ir.constant(lane) == Some(0) => vector,
        _ => ir.splat(register, value),
    }
}

/// How the base type is encoded.
#[derive(Clone, Copy)]
enum Size {
    Fixed,
    /// Only the bit for a whole register.
    Whole,
    /// That, and the logarithm of the lanes' size.
    Lanes,
    /// That, and the bit for doubles.
    Floats,
    /// That, and the lanes' size together with the last operand, which is the amount of a shift.
    Left,
    Right,
}

impl Size {
    /// A lone 64-bit lane takes a whole register, since only scalar instructions have that arrangement.
    fn bits(self, base: Type, amount: u64) -> u32 {
        let (bits, amount) = (base.element_bits(), amount as u32);
        let whole = u32::from(base.bits() == 128 || bits == 64) << 30;
        match self {
            Size::Fixed => 0,
            Size::Whole => whole,
            Size::Lanes => whole | (bits / 8).ilog2() << 22,
            Size::Floats => whole | u32::from(bits == 64) << 22,
            Size::Left => whole | (bits + amount) << 16,
            Size::Right => whole | (2 * bits - amount) << 16,
        }
    }
}

/// A call that fits a row.
#[derive(Clone, Copy)]
struct Call<'a> {
    operands: &'a [Value],
    ty: Type,
    base: Type,
}

#[derive(Clone, Copy)]
enum Recipe {
    Vector(Form, u32, Size),
    /// On general registers. A last operand that is a constant goes in the instruction, from the given bit on.
    General(Form, u32, Option<u8>),
    /// Is given the row's number too.
    Built(fn(&mut Expander, Call, u32) -> Value, u32),
}

/// The type of an operand or result, from the base type.
type Shape = fn(Type) -> Parameter;

struct Row {
    name: &'static str,
    bases: &'static [&'static [Type]],
    results: &'static [Shape],
    parameters: &'static [Shape],
    recipe: Recipe,
}

static CATALOG: LazyLock<Catalog<(Recipe, Type)>> = LazyLock::new(|| {
    let instances = |row: &'static Row| {
        row.bases.iter().copied().flatten().map(move |&base| {
            let declaration = Declaration {
                name: row.name.to_owned(),
                results: row.results.iter().map(|shape| shape(base).ty()).collect(),
                parameters: row.parameters.iter().map(|shape| shape(base)).collect(),
            };
            (declaration, (row.recipe, base))
        })
    };
    Catalog::new("llvm.aarch64.", table::ROWS.iter().flat_map(instances).collect())
});

/// Every intrinsic that is supported, for the tests.
pub fn declarations() -> impl Iterator<Item = &'static Declaration> {
    CATALOG.entries().iter().map(|entry| &entry.0)
}

pub(crate) fn expand(ir: &mut Expander, call: &NamedCall) -> Option<Value> {
    CATALOG.expand(ir, call, |ir, position| {
        let ((recipe, base), NamedCall { operands, ty, .. }) = (CATALOG.entries()[position].1, *call);
        let last = operands.last().and_then(|&last| ir.constant(last)).unwrap_or(0);
        match recipe {
            Recipe::Vector(form, word, size) => {
                let count = operands.len() - usize::from(matches!(size, Size::Left | Size::Right));
                form.emit_on_vectors(ir, word | size.bits(base, last), &operands[..count], ty)
            }
            Recipe::General(form, word, None) => form.emit(ir, word, operands, ty),
            Recipe::General(form, word, Some(start)) => form.emit(ir, word | (last as u32) << start, &[], ty),
            Recipe::Built(build, number) => build(ir, Call { operands, ty, base }, number),
        }
    })
}
