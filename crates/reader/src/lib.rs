//! Reads LLVM IR, as text or as bitcode, into Limpid's IR.
//!
//! This crate is internal to Limpid and has no stable interface.
//!
//! [`read_module`] reads everything except function bodies, which it only delimits. Each body is then read by the
//! worker that compiles it, against the frozen [`Module`]. Older spellings are upgraded here, so no later stage sees
//! them. The reader checks syntax and names; the caller must run the verifier, which checks the rest.

mod bitcode;
mod errors;
mod meaning;
mod position;
mod text;

use limpid_ir::{Error, Function, GlobalId, Label, Module, Result, SourceOffset, Triple, limits};

pub use bitcode::{is_bitcode, newer_producer};
pub use position::{Position, locate};
pub use text::read_inline_node;

/// How the module's target is chosen.
#[derive(Clone, Debug, Default)]
pub enum TargetChoice {
    /// The module's triple, else the host's.
    #[default]
    FromModule,
    Triple(Triple),
    /// As `FromModule`, with the architecture replaced as by llc's `-march`.
    Architecture(String),
}

impl TargetChoice {
    /// `written` is the module's triple, with its position.
    fn resolve(&self, written: Option<(&str, SourceOffset)>) -> Result<Triple> {
        let implied = || match written {
            None | Some(("", _)) => Ok(Triple::host()),
            Some((text, offset)) => Triple::parse(text).map_err(|error| error.or_at(offset)),
        };
        match self {
            TargetChoice::FromModule => implied(),
            TargetChoice::Triple(triple) => Ok(triple.clone()),
            TargetChoice::Architecture(name) => implied()?.with_architecture(name),
        }
    }
}

/// Reads all but the function bodies. Large inputs use the current rayon pool; the result does not depend on it.
pub fn read_module<'a>(input: &'a [u8], target: &TargetChoice) -> Result<(Module, Bodies<'a>)> {
    if input.len() >= limits::INPUT_BYTES {
        return Err(Error::new("the input is larger than the limit of 2 GiB"));
    }
    if is_bitcode(input) {
        return bitcode::read_module(input, target)
            .map(|(module, bodies)| (module, Bodies(Form::Bitcode(bodies.into()))));
    }
    text::read_module(input, target).map(|(module, bodies)| (module, Bodies(Form::Text(bodies.into()))))
}

/// The function bodies of a module, not yet read.
pub struct Bodies<'a>(Form<'a>);

enum Form<'a> {
    Text(Box<text::Bodies<'a>>),
    Bitcode(Box<bitcode::Bodies<'a>>),
}

impl Bodies<'_> {
    /// The functions that have a body, in input order, each with the size of that body in the input.
    pub fn functions(&self) -> impl Iterator<Item = (GlobalId, usize)> {
        let functions: Vec<_> = match &self.0 {
            Form::Text(bodies) => bodies.functions().collect(),
            Form::Bitcode(bodies) => bodies.functions().collect(),
        };
        functions.into_iter()
    }

    /// The blocks whose address is taken, by their names in text.
    pub fn labels(&self) -> Vec<(Box<[u8]>, Label)> {
        match &self.0 {
            Form::Text(bodies) => bodies.labels().collect(),
            Form::Bitcode(_) => Vec::new(),
        }
    }

    /// Makes `function` the body of `id`, which must be one of [`Bodies::functions`].
    pub fn read(&self, module: &Module, id: GlobalId, scratch: &mut Scratch, function: &mut Function) -> Result<()> {
        function.reset(id);
        match &self.0 {
            Form::Text(bodies) => bodies.read(module, &mut scratch.text, function),
            Form::Bitcode(bodies) => bodies.read(module, &mut scratch.bitcode, function),
        }
    }
}

/// Buffers that one thread reuses between the bodies of one module.
#[derive(Default)]
pub struct Scratch {
    text: text::Scratch,
    bitcode: bitcode::Scratch,
}
