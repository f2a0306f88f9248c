//! The one error type of every stage.

/// A position in the input, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceOffset(pub u32);

/// Why a module cannot be compiled. Boxed, so that results stay small on the paths that succeed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    offset: Option<SourceOffset>,
    message: String,
    culprit: Culprit,
}

/// Whose fault an error is. It is the input's unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Culprit {
    Input,
    Options,
    Assembler,
    System,
    Limpid,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    #[cold]
    pub fn new(message: impl Into<String>) -> Error {
        Error(Box::new(Details { offset: None, message: message.into(), culprit: Culprit::Input }))
    }

    #[cold]
    pub fn at(offset: SourceOffset, message: impl Into<String>) -> Error {
        Error::new(message).or_at(offset)
    }

    /// Gives the error a position, unless it has one.
    #[cold]
    pub fn or_at(mut self, offset: SourceOffset) -> Error {
        self.0.offset.get_or_insert(offset);
        self
    }

    #[cold]
    pub fn blaming(mut self, culprit: Culprit) -> Error {
        self.0.culprit = culprit;
        self
    }

    pub fn culprit(&self) -> Culprit {
        self.0.culprit
    }

    pub fn offset(&self) -> Option<SourceOffset> {
        self.0.offset
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// The documented limits on input.
pub mod limits {
    pub const INPUT_BYTES: usize = 1 << 31;
    pub const INTEGER_BITS: u32 = 8192;
    pub const VECTOR_LANES: u32 = 4096;
    pub const ADDRESS_SPACE: u32 = (1 << 14) - 1;
    /// Of types, of constants, and of metadata that is written in line.
    pub const NESTING: u32 = 512;
    pub const TYPE_BYTES: u64 = 1 << 62;
    /// Of a global that takes space in the object file.
    pub const INITIALIZED_BYTES: u64 = 1 << 31;
    /// Of all the sections that take space in the object file.
    pub const OBJECT_BYTES: u64 = 1 << 32;
    pub const ZEROED_BYTES: u64 = 1 << 47;
    pub const FRAME_BYTES: u64 = (1 << 31) - (1 << 20);
    pub const ALIGNMENT: u64 = 1 << 28;
    /// The registers that one aggregate or vector value is split into.
    pub const VALUE_PARTS: u64 = 1 << 16;
}
