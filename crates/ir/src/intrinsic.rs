//! Intrinsics that are not operations of their own, and the run-time functions that legalisation calls.

use crate::{FloatFormat, spelled_enum};

spelled_enum! {
    pub enum Intrinsic {
        LifetimeStart = b"llvm.lifetime.start",
        LifetimeEnd = b"llvm.lifetime.end",
        /// Destination, source, length and whether it is volatile; likewise the next two.
        MemoryCopy = b"llvm.memcpy",
        MemoryCopyInline = b"llvm.memcpy.inline",
        MemoryMove = b"llvm.memmove",
        MemorySet = b"llvm.memset",
        MemorySetInline = b"llvm.memset.inline",
        Prefetch = b"llvm.prefetch",
        StackSave = b"llvm.stacksave",
        StackRestore = b"llvm.stackrestore",
        VaStart = b"llvm.va_start",
        VaEnd = b"llvm.va_end",
        VaCopy = b"llvm.va_copy",
        Trap = b"llvm.trap",
        DebugTrap = b"llvm.debugtrap",
        SanitizerTrap = b"llvm.ubsantrap",
        ClearCache = b"llvm.clear_cache",
        ReadCycleCounter = b"llvm.readcyclecounter",
        GetRounding = b"llvm.get.rounding",
        UnwindInit = b"llvm.eh.unwind.init",
/// Keeps its operand alive up to here, for a debugger's sake.
FakeUse = b"llvm.fake.use",
        /// One instruction of the target, which the first operand names. Only legalisation creates the intrinsics
        /// that start with `limpid.`.
        NativeEffect = b"limpid.native.effect",
        Assume = b"llvm.assume",
        DoNothing = b"llvm.donothing",
        SideEffect = b"llvm.sideeffect",

        ScopeDeclaration = b"llvm.experimental.noalias.scope.decl",
        InvariantStart = b"llvm.invariant.start",
        InvariantEnd = b"llvm.invariant.end",
        VariableAnnotation = b"llvm.var.annotation",
        Annotation = b"llvm.annotation",
        PointerAnnotation = b"llvm.ptr.annotation",
        LaunderInvariant = b"llvm.launder.invariant.group",
        StripInvariant = b"llvm.strip.invariant.group",
        Expect = b"llvm.expect",
        ArithmeticFence = b"llvm.arithmetic.fence",
        IsConstant = b"llvm.is.constant",
        ObjectSize = b"llvm.objectsize",
        ThreadLocalAddress = b"llvm.threadlocal.address",
        ThreadPointer = b"llvm.thread.pointer",
        LoadRelative = b"llvm.load.relative",
        PointerMask = b"llvm.ptrmask",
        FrameAddress = b"llvm.frameaddress",
        ReturnAddress = b"llvm.returnaddress",
        CallFrameAddress = b"llvm.eh.dwarf.cfa",
        TypeIdFor = b"llvm.eh.typeid.for",
        SignedCompare = b"llvm.scmp",
        UnsignedCompare = b"llvm.ucmp",
        IsFloatClass = b"llvm.is.fpclass",
        Canonicalize = b"llvm.canonicalize",
        /// As `NativeEffect`, for an instruction that only computes its results.
        Native = b"limpid.native",
        /// The highest bit of each lane of a register, as the low bits of an `i32`.
        SignBits = b"limpid.sign.bits",
        /// The unsigned product of two `i64`s, as an `i128`.
        FullProduct = b"limpid.full.product",
        PowerInteger = b"llvm.powi",
        SplitExponent = b"llvm.frexp",
        SplitFraction = b"llvm.modf",
        SineCosine = b"llvm.sincos",
        /// This and all that follow are the C function of the same name.
        Sine = b"llvm.sin",
        Cosine = b"llvm.cos",
        Tangent = b"llvm.tan",
        ArcSine = b"llvm.asin",
        ArcCosine = b"llvm.acos",
        ArcTangent = b"llvm.atan",
        HyperbolicSine = b"llvm.sinh",
        HyperbolicCosine = b"llvm.cosh",
        HyperbolicTangent = b"llvm.tanh",
        Exponential = b"llvm.exp",
        Exponential2 = b"llvm.exp2",
        Exponential10 = b"llvm.exp10",
        Logarithm = b"llvm.log",
        Logarithm2 = b"llvm.log2",
        Logarithm10 = b"llvm.log10",
        RoundToLong = b"llvm.lround",
        RoundToLongLong = b"llvm.llround",
        RintToLong = b"llvm.lrint",
        RintToLongLong = b"llvm.llrint",
        ArcTangent2 = b"llvm.atan2",
        Power = b"llvm.pow",
        ScaleExponent = b"llvm.ldexp",
    }
}

/// What an operand or result of an intrinsic must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Any,
    Void,
    Pointer,
    Integer,
    /// A constant integer.
    Immediate,
    /// An integer, or a vector of them.
    Integers,
    Floats,
    /// The type of the first operand.
    First,
    Aggregate,
}

impl Intrinsic {
    pub fn has_effect(self) -> bool {
        self < Intrinsic::Assume
    }

    /// The class of the result and of the leading operands. Any other operands are ignored.
    pub fn signature(self) -> (Class, &'static [Class]) {
        use Class::*;
        use Intrinsic::*;
        match self {
            LifetimeStart | LifetimeEnd | StackRestore | VaStart | VaEnd => (Void, &[Pointer]),
            MemoryCopy | MemoryMove => (Void, &[Pointer, Pointer, Integer, Immediate]),
            MemoryCopyInline => (Void, &[Pointer, Pointer, Immediate, Immediate]),
            MemorySet => (Void, &[Pointer, Integer, Integer, Immediate]),
            MemorySetInline => (Void, &[Pointer, Integer, Immediate, Immediate]),
            Prefetch => (Void, &[Pointer, Immediate, Immediate, Immediate]),
            StackSave | ThreadPointer | InvariantStart | CallFrameAddress => (Pointer, &[]),
            VaCopy | ClearCache => (Void, &[Pointer, Pointer]),
            NativeEffect | Native => (Any, &[Immediate]),
            SignBits => (Integer, &[Integers]),
            FullProduct => (Integer, &[Integer, First]),
            SanitizerTrap => (Void, &[Immediate]),
            Trap | DebugTrap | UnwindInit | Assume | DoNothing | SideEffect | FakeUse | ScopeDeclaration => (Void, &[]),
            InvariantEnd | VariableAnnotation => (Void, &[]),
            ReadCycleCounter | GetRounding | IsConstant => (Integer, &[]),
            Annotation | PointerAnnotation | LaunderInvariant | StripInvariant | Expect | ArithmeticFence => {
                (First, &[Any])
            }
            ObjectSize => (Integer, &[Pointer, Immediate]),
            ThreadLocalAddress => (First, &[Pointer]),
            LoadRelative | PointerMask => (First, &[Pointer, Integer]),
            FrameAddress | ReturnAddress => (Pointer, &[Immediate]),
            TypeIdFor => (Integer, &[Pointer]),
            SignedCompare | UnsignedCompare => (Integers, &[Integers, First]),
            IsFloatClass => (Integers, &[Floats, Immediate]),
            PowerInteger | ScaleExponent => (First, &[Floats, Integers]),
            SplitExponent | SplitFraction | SineCosine => (Aggregate, &[Floats]),
            RoundToLong | RoundToLongLong | RintToLong | RintToLongLong => (Integers, &[Floats]),
            ArcTangent2 | Power => (First, &[Floats, First]),
            _ => (First, &[Floats]),
        }
    }
}

/// A function of the C library or the compiler's run-time library. Indexes its function's list of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RuntimeFunction(pub u32);

impl FloatFormat {
    /// The name of this format's machine mode, as in `__addtf3`.
    pub fn mode(self) -> &'static str {
        ["hf", "bf", "sf", "df", "xf", "tf"][self as usize]
    }
}
