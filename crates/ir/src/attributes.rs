//! The attributes that affect code generation. Those that only inform the optimiser are not kept.

use bitflags::bitflags;

use crate::{Align, Type, spelled_enum};

spelled_enum! {
    #[derive(Default)]
    pub enum CallingConvention {
        #[default]
        C = b"ccc",
        Fast = b"fastcc",
        Cold = b"coldcc",
        Tail = b"tailcc",
        Swift = b"swiftcc",
        SwiftTail = b"swifttailcc",
        PreserveMost = b"preserve_mostcc",
        PreserveAll = b"preserve_allcc",
        PreserveNone = b"preserve_nonecc",
        /// Of the functions through which C++ reaches a thread-local on Apple's systems.
        ThreadLocalAccess = b"cxx_fast_tlscc",
        Win64 = b"win64cc",
        SystemV = b"x86_64_sysvcc",
        VectorPcs = b"aarch64_vector_pcs",
        AmdGpuKernel = b"amdgpu_kernel",
        AmdGpuGraphics = b"amdgpu_gfx",
    }
}

impl CallingConvention {
    /// Whether every tail call is guaranteed, which makes the callee release its stack arguments.
    pub fn guarantees_tail_calls(self) -> bool {
        matches!(self, CallingConvention::Tail | CallingConvention::SwiftTail)
    }
}

/// Defines a set of flags together with the spelling of each.
macro_rules! spelled_flags {
    ($(#[$attribute:meta])* $name:ident: $bits:ty { $($flag:ident = $bit:literal, $spelling:literal;)* }) => {
        bitflags! {
            $(#[$attribute])*
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct $name: $bits {
                $(const $flag = 1 << $bit;)*
            }
        }

        impl $name {
            #[inline]
            pub fn from_spelling(spelling: &[u8]) -> Option<Self> {
                match spelling {
                    $($spelling => Some(Self::$flag),)*
                    _ => None,
                }
            }

            pub fn spellings(self) -> impl Iterator<Item = &'static str> {
                let all: &[(Self, &[u8])] = &[$((Self::$flag, $spelling),)*];
                all.iter().filter(move |row| self.contains(row.0)).filter_map(|row| std::str::from_utf8(row.1).ok())
            }
        }
    };
}

spelled_flags! {
    /// Promises that an instruction makes about its operands.
    InstructionFlags: u16 {
        NO_UNSIGNED_WRAP = 0, b"nuw";
        NO_SIGNED_WRAP = 1, b"nsw";
        EXACT = 2, b"exact";
        DISJOINT = 3, b"disjoint";
        NON_NEGATIVE = 4, b"nneg";
        NO_NANS = 5, b"nnan";
        REASSOCIATE = 6, b"reassoc";
        ZERO_IS_POISON = 7, b"zero_is_poison";
        OUTSIDE_FRAME = 8, b"coro.outside.frame";
NO_SIGNED_ZEROS = 9, b"nsz";
    }
}

spelled_flags! {
    ParameterFlags: u16 {
        ZERO_EXTEND = 0, b"zeroext";
        SIGN_EXTEND = 1, b"signext";
        BY_VALUE = 2, b"byval";
        STRUCT_RETURN = 3, b"sret";
        NEST = 4, b"nest";
        SWIFT_SELF = 5, b"swiftself";
        SWIFT_ASYNC = 6, b"swiftasync";
        SWIFT_ERROR = 7, b"swifterror";
        IN_REGISTER = 8, b"inreg";
    }
}

spelled_flags! {
    FunctionFlags: u32 {
        ALWAYS_INLINE = 0, b"alwaysinline";
        COLD = 1, b"cold";
        MINIMUM_SIZE = 2, b"minsize";
        NAKED = 3, b"naked";
        NO_INLINE = 4, b"noinline";
        NO_MERGE = 5, b"nomerge";
        NON_LAZY_BIND = 6, b"nonlazybind";
        NO_RED_ZONE = 7, b"noredzone";
        NO_RETURN = 8, b"noreturn";
        NO_UNWIND = 9, b"nounwind";
        OPTIMIZE_NONE = 10, b"optnone";
        OPTIMIZE_SIZE = 11, b"optsize";
        PRESPLIT_COROUTINE = 12, b"presplitcoroutine";
        RETURNS_TWICE = 13, b"returns_twice";
        STACK_PROTECT = 14, b"ssp";
        STACK_PROTECT_STRONG = 15, b"sspstrong";
        STACK_PROTECT_REQUIRED = 16, b"sspreq";
        UNWIND_TABLE = 17, b"uwtable";
        SAFE_STACK = 18, b"safestack";
        SHADOW_CALL_STACK = 19, b"shadowcallstack";
        SPECULATIVE_LOAD_HARDENING = 20, b"speculative_load_hardening";
        NO_CF_CHECK = 21, b"nocf_check";
        NO_IMPLICIT_FLOAT = 22, b"noimplicitfloat";
        RETURN_THUNK_EXTERN = 23, b"fn_ret_thunk_extern";
        STACK_REALIGN = 24, b"stackrealign";
NO_BUILTIN = 25, b"nobuiltin";
MUST_NOT_BE_CALLED = 26, b"dontcall-error";
        CONVERGENT = 31, b"convergent";
    }
}

impl FunctionFlags {
    /// Those that repeat a `"key"="value"`, so that a call need not search for it.
    pub const SETTINGS: FunctionFlags = FunctionFlags::STACK_REALIGN.union(FunctionFlags::MUST_NOT_BE_CALLED);
}

/// Of one parameter, argument or result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ParameterAttributes {
    pub flags: ParameterFlags,
    pub align: Option<Align>,
    pub stack_align: Option<Align>,
    /// The type of a `byval`, `sret` or `elementtype`.
    pub pointee: Option<Type>,
    /// `readnone`, `writeonly` or `initializes`: callers may have left out stores to what it points to.
    pub is_unread: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub ty: Type,
    pub attributes: ParameterAttributes,
}

impl From<Type> for Parameter {
    fn from(ty: Type) -> Parameter {
        Parameter { ty, attributes: ParameterAttributes::default() }
    }
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub convention: CallingConvention,
    pub result: Parameter,
    pub parameters: Vec<Parameter>,
    pub is_variadic: bool,
}

impl Signature {
    /// A signature without attributes.
    pub fn plain(convention: CallingConvention, result: Type, parameters: impl IntoIterator<Item = Type>) -> Signature {
        let parameters = parameters.into_iter().map(Parameter::from).collect();
        Signature { convention, result: result.into(), parameters, is_variadic: false }
    }
}

#[derive(Clone, Debug, Default)]
pub struct FunctionAttributes {
    pub flags: FunctionFlags,
    /// `"key"="value"` pairs.
    pub settings: Vec<(String, String)>,
}

impl FunctionAttributes {
    pub fn setting(&self, key: &str) -> Option<&str> {
        self.settings.iter().rev().find(|setting| setting.0 == key).map(|setting| setting.1.as_str())
    }

    pub fn merge(&mut self, other: &FunctionAttributes) {
        self.flags |= other.flags;
        self.settings.extend_from_slice(&other.settings);
    }
}
