//! The intrinsics that one target has, by name and type.
//!
//! A call is expanded only if its types are exactly those of a declaration, so an expansion never has to check them.

use limpid_ir::{Type, Value};
use smallvec::SmallVec;

use crate::Expander;

/// What one operand of an intrinsic must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Value(Type),
    /// A constant from the first number to the second, inclusive.
    Between(Type, u64, u64),
    OneOf(Type, &'static [u64]),
}

impl Parameter {
    pub fn ty(self) -> Type {
        let (Parameter::Value(ty) | Parameter::Between(ty, ..) | Parameter::OneOf(ty, _)) = self;
        ty
    }

    fn allows(self, constant: Option<u64>) -> bool {
        match self {
            Parameter::Value(_) => true,
            Parameter::Between(_, first, last) => constant.is_some_and(|number| (first..=last).contains(&number)),
            Parameter::OneOf(_, numbers) => constant.is_some_and(|number| numbers.contains(&number)),
        }
    }
}

/// One intrinsic at one choice of types.
#[derive(Clone, Debug)]
pub struct Declaration {
    /// Without the target's prefix, and without type suffixes.
    pub name: String,
    /// Several are the members of a structure.
    pub results: SmallVec<[Type; 4]>,
    pub parameters: SmallVec<[Parameter; 4]>,
}

/// Declarations, each with what the target needs to expand it.
pub struct Catalog<Recipe> {
    prefix: &'static str,
    /// In order of name.
    entries: Vec<(Declaration, Recipe)>,
}

impl<Recipe> Catalog<Recipe> {
    pub fn new(prefix: &'static str, mut entries: Vec<(Declaration, Recipe)>) -> Catalog<Recipe> {
        entries.sort_by(|left, right| left.0.name.cmp(&right.0.name));
        Catalog { prefix, entries }
    }

    pub fn entries(&self) -> &[(Declaration, Recipe)] {
        &self.entries
    }

    /// The positions of the entries that have this name.
    pub fn named(&self, name: &str) -> std::ops::Range<usize> {
        let start = self.entries.partition_point(|entry| entry.0.name.as_str() < name);
        start..start + self.entries[start..].iter().take_while(|entry| entry.0.name == name).count()
    }

    /// Gives `expand` the position of the entry for a call, or records an error if none fits. Gives `None` if the
    /// name is unknown.
    pub fn expand(
        &self,
        expander: &mut Expander,
        call: &NamedCall,
        expand: impl FnOnce(&mut Expander, usize) -> Value,
    ) -> Option<Value> {
        let mut candidates = Some(self.named(call.stem().strip_prefix(self.prefix)?)).filter(|all| !all.is_empty())?;
        let results = expander.member_types(call.ty);
        let fits = |&position: &usize| {
            let declaration = &self.entries[position].0;
            let accepts = |(parameter, &operand): (&Parameter, &Value)| {
                parameter.ty() == expander.ty(operand) && parameter.allows(expander.constant(operand))
            };
            declaration.results == results
                && call.ty.is_aggregate() == (results.len() > 1)
                && declaration.parameters.len() == call.operands.len()
                && declaration.parameters.iter().zip(call.operands).all(accepts)
        };
        Some(match candidates.find(fits) {
            Some(position) => expand(expander, position),
            None => expander.refuse(call, "with these types or operands"),
        })
    }
}

/// A call of an `llvm.` function that the reader has not made an operation of.
#[derive(Clone, Copy)]
pub struct NamedCall<'a> {
    pub name: &'a str,
    pub operands: &'a [Value],
    pub ty: Type,
}

impl NamedCall<'_> {
    /// The name without its type suffixes.
    pub fn stem(&self) -> &str {
        let is_type = |word: &str| {
            matches!(word.as_bytes(), [b'i' | b'f' | b'p' | b'v', b'0'..=b'9', ..] | [b'b', b'f', b'1', b'6'])
        };
        let mut stem = self.name;
        while let Some((rest, _)) = stem.rsplit_once('.').filter(|split| is_type(split.1)) {
            stem = rest;
        }
        stem
    }
}
