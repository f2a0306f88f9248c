//! What a value is: a constant, a parameter or an instruction.

use crate::{
    Align, CallingConvention, FunctionFlags, GlobalId, InstructionFlags, Intrinsic, Label, List, NodeId,
    ParameterAttributes, RuntimeFunction, SourceOffset, Type, define_index, spelled_enum,
};

define_index! {
    /// A constant, parameter or instruction in one [`Values`](crate::Values) arena.
    pub struct Value;
}

define_index! {
    pub struct CallId;
}

define_index! {
    pub struct AssemblyId;
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub kind: Kind,
    pub ty: Type,
    pub flags: InstructionFlags,
    /// Its `DILocation`.
    pub location: Option<NodeId>,
    pub offset: SourceOffset,
}

impl Instruction {
    #[inline]
    pub fn new(kind: Kind, ty: Type) -> Instruction {
        Instruction { kind, ty, flags: InstructionFlags::empty(), location: None, offset: SourceOffset(0) }
    }
}

/// The operation and its operands. A terminator's targets are its block's successors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The bits of an integer, float or pointer of up to 64 bits, zero-extended.
    Bits(u64),
    /// The bits of a wider scalar: words, lowest first.
    WideBits(List),
    Undefined,
    Poison,
    /// `zeroinitializer` of a vector or aggregate, or `none`.
    Zero,
    /// An address, as a pointer or as an integer of its width.
    Global(GlobalId, i64),
    Runtime(RuntimeFunction),
    BlockAddress(Label),
    /// A constant vector or aggregate.
    Elements(List),
    /// A constant array of integers or floats, as its bytes.
    Data(List),
    Assembly(AssemblyId),
    /// A metadata operand of an intrinsic.
    Node(NodeId),
    Parameter(u32),

    Cast(CastOp, Value),
    Unary(UnaryOp, Value),
    Binary(BinaryOp, Value, Value),
    Ternary(TernaryOp, Value, Value, Value),
    /// Gives the result and whether it overflowed.
    Overflow(OverflowOp, Value, Value),
    Compare(Predicate, Value, Value),
    Select(Value, Value, Value),
    /// `base + index * scale`, with `index` sign-extended. A `getelementptr` is a chain of these.
    Offset {
        base: Value,
        index: Value,
        scale: u32,
    },
    /// The blocks are a list of the same length in the function's `phi_blocks`.
    Phi {
        values: List,
        first_block: u32,
    },
    ExtractElement(Value, Value),
    /// Vector, element and index.
    InsertElement(Value, Value, Value),
    /// The mask starts at this word and has one word for each lane of the result.
    Shuffle(Value, Value, u32),
    /// Combines a vector's lanes, in order.
    Reduce(BinaryOp, Value),
    /// One member: a path of several indices is a chain of these.
    ExtractValue(Value, u32),
    InsertValue(Value, Value, u32),
    /// One register of a parameter or result that takes several. Only legalisation creates it.
    Part(Value, u32),
    /// An argument or returned value, from its registers. Only legalisation creates it.
    Pack(List),

    Alloca {
        element: Type,
        count: Value,
        align: Align,
    },
    Load(Value, Access),
    Store {
        value: Value,
        address: Value,
        access: Access,
    },
    Atomic {
        op: AtomicOp,
        address: Value,
        value: Value,
        access: Access,
    },
    /// Gives the old value and whether it was replaced. The ordering covers both success and failure.
    CompareExchange {
        address: Value,
        expected: Value,
        replacement: Value,
        ordering: Ordering,
    },
    Fence {
        ordering: Ordering,
        single_thread: bool,
    },
    VaArg(Value),
    /// The callee, then the arguments.
    Call(List, CallId),
    Intrinsic(Intrinsic, List),
    /// The clauses: a pointer is caught, an array is a filter.
    LandingPad {
        clauses: List,
        is_cleanup: bool,
    },

    Jump,
    Branch(Value),
    /// The default is the first successor, and the cases match the others.
    Switch(Value, List),
    /// Goes to the successor with this index, which is in range. Only switch lowering creates it.
    JumpTable(Value),
    IndirectBranch(Value),
    /// A call with a normal and an unwinding successor.
    Invoke(List, CallId),
    /// A call of assembly that falls through to its first successor or jumps to another.
    CallBranch(List, CallId),
    Return(Option<Value>),
    Resume(Value),
    Unreachable,
}

impl Kind {
    #[inline]
    pub fn is_constant(&self) -> bool {
        use Kind::*;
        matches!(self, Bits(_) | WideBits(_) | Undefined | Poison | Zero | Global(..) | Runtime(_) | BlockAddress(_))
            || matches!(self, Elements(_) | Data(_) | Assembly(_) | Node(_))
    }

    #[inline]
    pub fn is_undefined(&self) -> bool {
        matches!(self, Kind::Undefined | Kind::Poison)
    }

    #[inline]
    pub fn is_terminator(&self) -> bool {
        use Kind::*;
        matches!(self, Jump | Branch(_) | Switch(..) | JumpTable(_) | IndirectBranch(_) | Invoke(..))
            || matches!(self, CallBranch(..) | Return(_) | Resume(_) | Unreachable)
    }

    /// Whether the instruction must run even if its result is unused.
    #[inline]
    pub fn has_effect(&self) -> bool {
        use Kind::*;
        match self {
            Load(_, access) => !access.is_plain(),
            Intrinsic(intrinsic, _) => intrinsic.has_effect(),
            Store { .. } | Atomic { .. } | CompareExchange { .. } | Fence { .. } | VaArg(_) | Call(..) => true,
            LandingPad { .. } => true,
            _ => self.is_terminator(),
        }
    }

    #[inline]
    pub fn call(&self) -> Option<(List, CallId)> {
        match *self {
            Kind::Call(operands, id) | Kind::Invoke(operands, id) | Kind::CallBranch(operands, id) => {
                Some((operands, id))
            }
            _ => None,
        }
    }

    /// Visits the operands that are stored in line, and returns the list of any others.
    #[inline]
    pub fn visit_operands(&mut self, mut visit: impl FnMut(&mut Value)) -> List {
        use Kind::*;
        match self {
            Cast(_, only) | Unary(_, only) | Reduce(_, only) | ExtractValue(only, _) | Part(only, _) => visit(only),
            Alloca { count: only, .. } | Load(only, _) | VaArg(only) | Branch(only) | Switch(only, _) => visit(only),
            JumpTable(only) | IndirectBranch(only) | Return(Some(only)) | Resume(only) => visit(only),
            Binary(_, first, second)
            | Overflow(_, first, second)
            | Compare(_, first, second)
            | Offset { base: first, index: second, .. }
            | ExtractElement(first, second)
            | Shuffle(first, second, _)
            | InsertValue(first, second, _)
            | Store { value: first, address: second, .. }
            | Atomic { address: first, value: second, .. } => {
                visit(first);
                visit(second);
            }
            Ternary(_, first, second, third)
            | Select(first, second, third)
            | InsertElement(first, second, third)
            | CompareExchange { address: first, expected: second, replacement: third, .. } => {
                visit(first);
                visit(second);
                visit(third);
            }
            Elements(list) | Phi { values: list, .. } | Pack(list) | Call(list, _) | Intrinsic(_, list) => {
                return *list;
            }
            LandingPad { clauses: list, .. } | Invoke(list, _) | CallBranch(list, _) => return *list,
            _ => {}
        }
        List::EMPTY
    }
}

spelled_enum! {
    pub enum CastOp {
        Truncate = b"trunc",
        ZeroExtend = b"zext",
        SignExtend = b"sext",
        FloatTruncate = b"fptrunc",
        FloatExtend = b"fpext",
        FloatToUnsigned = b"fptoui",
        FloatToSigned = b"fptosi",
        UnsignedToFloat = b"uitofp",
        SignedToFloat = b"sitofp",
        PointerToInteger = b"ptrtoint",
        IntegerToPointer = b"inttoptr",
        Bit = b"bitcast",
        AddressSpace = b"addrspacecast",
        FloatToUnsignedSaturating = b"llvm.fptoui.sat",
        FloatToSignedSaturating = b"llvm.fptosi.sat",
    }
}

spelled_enum! {
    pub enum UnaryOp {
        FloatNegate = b"fneg",
        Freeze = b"freeze",
        Absolute = b"llvm.abs",
        CountOnes = b"llvm.ctpop",
        LeadingZeros = b"llvm.ctlz",
        TrailingZeros = b"llvm.cttz",
        SwapBytes = b"llvm.bswap",
        ReverseBits = b"llvm.bitreverse",
        FloatAbsolute = b"llvm.fabs",
        SquareRoot = b"llvm.sqrt",
        Floor = b"llvm.floor",
        Ceiling = b"llvm.ceil",
        RoundToZero = b"llvm.trunc",
        RoundInexact = b"llvm.rint",
        RoundQuietly = b"llvm.nearbyint",
        RoundAway = b"llvm.round",
        RoundEven = b"llvm.roundeven",
    }
}

impl UnaryOp {
    pub fn is_float(self) -> bool {
        self == UnaryOp::FloatNegate || self >= UnaryOp::FloatAbsolute
    }
}

spelled_enum! {
    pub enum BinaryOp {
        Add = b"add",
        Subtract = b"sub",
        Multiply = b"mul",
        UnsignedDivide = b"udiv",
        SignedDivide = b"sdiv",
        UnsignedRemainder = b"urem",
        SignedRemainder = b"srem",
        ShiftLeft = b"shl",
        ShiftRight = b"lshr",
        ShiftRightSigned = b"ashr",
        And = b"and",
        Or = b"or",
        Xor = b"xor",
        SignedMinimum = b"llvm.smin",
        SignedMaximum = b"llvm.smax",
        UnsignedMinimum = b"llvm.umin",
        UnsignedMaximum = b"llvm.umax",
        SignedAddSaturating = b"llvm.sadd.sat",
        UnsignedAddSaturating = b"llvm.uadd.sat",
        SignedSubtractSaturating = b"llvm.ssub.sat",
        UnsignedSubtractSaturating = b"llvm.usub.sat",
        SignedShiftSaturating = b"llvm.sshl.sat",
        UnsignedShiftSaturating = b"llvm.ushl.sat",
        /// The upper half of the full product. Only legalisation creates this and the next.
        SignedMultiplyHigh = b"limpid.smulh",
        UnsignedMultiplyHigh = b"limpid.umulh",
        FloatAdd = b"fadd",
        FloatSubtract = b"fsub",
        FloatMultiply = b"fmul",
        FloatDivide = b"fdiv",
        FloatRemainder = b"frem",
        CopySign = b"llvm.copysign",
        /// Gives the other operand where one is a NaN.
        MinimumNumber = b"llvm.minnum",
        MaximumNumber = b"llvm.maxnum",
        /// Gives a NaN where either operand is one, and orders the zeros.
        Minimum = b"llvm.minimum",
        Maximum = b"llvm.maximum",
/// Gives the other operand where one is a NaN, even a signalling one, and orders the zeros.
LesserNumber = b"llvm.minimumnum",
GreaterNumber = b"llvm.maximumnum",
    }
}

impl BinaryOp {
    pub fn is_float(self) -> bool {
        self >= BinaryOp::FloatAdd
    }

    pub fn is_division(self) -> bool {
        (BinaryOp::UnsignedDivide..=BinaryOp::SignedRemainder).contains(&self)
    }

    pub fn is_shift(self) -> bool {
        (BinaryOp::ShiftLeft..=BinaryOp::ShiftRightSigned).contains(&self)
    }

    pub fn is_bitwise(self) -> bool {
        (BinaryOp::And..=BinaryOp::Xor).contains(&self)
    }

    /// The result, with junk above its width, of one of the simplest operations on integers of up to 64 bits.
    pub fn evaluate(self, left: u64, right: u64, bits: u32) -> Option<u64> {
        Some(match self {
            BinaryOp::Add => left.wrapping_add(right),
            BinaryOp::Subtract => left.wrapping_sub(right),
            BinaryOp::Multiply => left.wrapping_mul(right),
            BinaryOp::And => left & right,
            BinaryOp::Or => left | right,
            BinaryOp::Xor => left ^ right,
            BinaryOp::ShiftLeft => left.wrapping_shl(right as u32),
            BinaryOp::ShiftRight => left.wrapping_shr(right as u32),
            BinaryOp::ShiftRightSigned => crate::sign_extend(left, bits).wrapping_shr(right as u32) as u64,
            _ => return None,
        })
    }

    pub fn is_commutative(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | Multiply | And | Or | Xor | FloatAdd | FloatMultiply)
    }
}

spelled_enum! {
    pub enum TernaryOp {
        FunnelLeft = b"llvm.fshl",
        FunnelRight = b"llvm.fshr",
        FusedMultiplyAdd = b"llvm.fma",
        MultiplyAdd = b"llvm.fmuladd",
    }
}

spelled_enum! {
    pub enum OverflowOp {
        SignedAdd = b"llvm.sadd.with.overflow",
        UnsignedAdd = b"llvm.uadd.with.overflow",
        SignedSubtract = b"llvm.ssub.with.overflow",
        UnsignedSubtract = b"llvm.usub.with.overflow",
        SignedMultiply = b"llvm.smul.with.overflow",
        UnsignedMultiply = b"llvm.umul.with.overflow",
    }
}

impl OverflowOp {
    pub fn operation(self) -> BinaryOp {
        [BinaryOp::Add, BinaryOp::Subtract, BinaryOp::Multiply][self as usize / 2]
    }

    pub fn is_signed(self) -> bool {
        (self as usize).is_multiple_of(2)
    }
}

/// A comparison, as the set of outcomes for which it is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Predicate(u8);

impl Predicate {
    const EQUAL_BIT: u8 = 1;
    const GREATER_BIT: u8 = 2;
    const LESS_BIT: u8 = 4;
    const UNORDERED_BIT: u8 = 8;
    const INTEGER_BIT: u8 = 16;
    const SIGNED_BIT: u8 = 32;

    pub const FALSE: Predicate = Predicate(0);
    pub const OEQ: Predicate = Predicate(1);
    pub const OGT: Predicate = Predicate(2);
    pub const OGE: Predicate = Predicate(3);
    pub const OLT: Predicate = Predicate(4);
    pub const OLE: Predicate = Predicate(5);
    pub const ONE: Predicate = Predicate(6);
    pub const ORD: Predicate = Predicate(7);
    pub const UNO: Predicate = Predicate(8);
    pub const UEQ: Predicate = Predicate(9);
    pub const UNE: Predicate = Predicate(14);
    pub const TRUE: Predicate = Predicate(15);
    pub const EQ: Predicate = Predicate(17);
    pub const UGT: Predicate = Predicate(18);
    pub const UGE: Predicate = Predicate(19);
    pub const ULT: Predicate = Predicate(20);
    pub const ULE: Predicate = Predicate(21);
    pub const NE: Predicate = Predicate(22);
    pub const SGT: Predicate = Predicate(50);
    pub const SGE: Predicate = Predicate(51);
    pub const SLT: Predicate = Predicate(52);
    pub const SLE: Predicate = Predicate(53);

    const FLOAT_SPELLINGS: [&str; 16] = [
        "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une",
        "true",
    ];
    const INTEGER_SPELLINGS: [(Predicate, &str); 10] = [
        (Self::EQ, "eq"),
        (Self::NE, "ne"),
        (Self::SGT, "sgt"),
        (Self::SLT, "slt"),
        (Self::UGT, "ugt"),
        (Self::ULT, "ult"),
        (Self::SGE, "sge"),
        (Self::SLE, "sle"),
        (Self::UGE, "uge"),
        (Self::ULE, "ule"),
    ];

    pub fn from_spelling(is_float: bool, spelling: &[u8]) -> Option<Predicate> {
        if is_float {
            let position = Self::FLOAT_SPELLINGS.iter().position(|known| known.as_bytes() == spelling);
            return position.map(|bits| Predicate(bits as u8));
        }
        Self::INTEGER_SPELLINGS.iter().find(|known| known.1.as_bytes() == spelling).map(|known| known.0)
    }

    pub fn spelling(self) -> &'static str {
        let integer = Self::INTEGER_SPELLINGS.iter().find(|known| known.0 == self);
        integer.map_or(Self::FLOAT_SPELLINGS[usize::from(self.0 & 15)], |known| known.1)
    }

    pub fn is_float(self) -> bool {
        self.0 & Self::INTEGER_BIT == 0
    }

    pub fn is_signed(self) -> bool {
        self.0 & Self::SIGNED_BIT != 0
    }

    pub fn is_equality(self) -> bool {
        self == Self::EQ || self == Self::NE
    }

    pub fn accepts_equal(self) -> bool {
        self.0 & Self::EQUAL_BIT != 0
    }

    pub fn accepts_greater(self) -> bool {
        self.0 & Self::GREATER_BIT != 0
    }

    pub fn accepts_less(self) -> bool {
        self.0 & Self::LESS_BIT != 0
    }

    pub fn accepts_unordered(self) -> bool {
        self.0 & Self::UNORDERED_BIT != 0
    }

    pub fn inverse(self) -> Predicate {
        Predicate(self.0 ^ if self.is_float() { 15 } else { 7 })
    }

    /// The same comparison with its operands exchanged.
    pub fn swapped(self) -> Predicate {
        let order = Self::GREATER_BIT | Self::LESS_BIT;
        if self.accepts_greater() == self.accepts_less() { self } else { Predicate(self.0 ^ order) }
    }

    pub fn unsigned(self) -> Predicate {
        Predicate(self.0 & !Self::SIGNED_BIT)
    }

    /// The signed form of an ordering of integers.
    pub fn signed(self) -> Predicate {
        Predicate(self.0 | Self::SIGNED_BIT)
    }

    /// An ordering with its answer for equal operands reversed: `<` for `<=`, and the other way round.
    pub fn toggle_equal(self) -> Predicate {
        Predicate(self.0 ^ Self::EQUAL_BIT)
    }
}

spelled_enum! {
    #[derive(Default)]
    pub enum Ordering {
        #[default]
        NotAtomic = b"",
        Unordered = b"unordered",
        Monotonic = b"monotonic",
        Acquire = b"acquire",
        Release = b"release",
        AcquireRelease = b"acq_rel",
        SequentiallyConsistent = b"seq_cst",
    }
}

impl Ordering {
    pub fn acquires(self) -> bool {
        self == Ordering::Acquire || self >= Ordering::AcquireRelease
    }

    pub fn releases(self) -> bool {
        self >= Ordering::Release
    }

    /// The weakest ordering that is as strong as both.
    pub fn join(self, other: Ordering) -> Ordering {
        match (self.min(other), self.max(other)) {
            (Ordering::Acquire, Ordering::Release) => Ordering::AcquireRelease,
            (_, stronger) => stronger,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    pub align: Align,
    pub ordering: Ordering,
    pub is_volatile: bool,
}

impl Access {
    pub fn aligned(align: Align) -> Access {
        Access { align, ..Access::default() }
    }

    #[inline]
    pub fn is_plain(self) -> bool {
        !self.is_volatile && !self.is_atomic()
    }

    #[inline]
    pub fn is_atomic(self) -> bool {
        self.ordering != Ordering::NotAtomic
    }

    pub fn at_offset(self, offset: u64) -> Access {
        Access { align: self.align.at_offset(offset), ..self }
    }
}

spelled_enum! {
    pub enum AtomicOp {
        Exchange = b"xchg",
        Add = b"add",
        Subtract = b"sub",
        And = b"and",
        Nand = b"nand",
        Or = b"or",
        Xor = b"xor",
        SignedMaximum = b"max",
        SignedMinimum = b"min",
        UnsignedMaximum = b"umax",
        UnsignedMinimum = b"umin",
        IncrementWrapping = b"uinc_wrap",
        DecrementWrapping = b"udec_wrap",
        SubtractConditionally = b"usub_cond",
        SubtractSaturating = b"usub_sat",
        FloatAdd = b"fadd",
        FloatSubtract = b"fsub",
        MaximumNumber = b"fmax",
        MinimumNumber = b"fmin",
        Maximum = b"fmaximum",
        Minimum = b"fminimum",
    }
}

spelled_enum! {
    #[derive(Default)]
    pub enum TailKind {
        #[default]
        None = b"",
        Allowed = b"tail",
        Required = b"musttail",
        Forbidden = b"notail",
    }
}

/// What a call says beside its operands.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallInfo {
    pub convention: CallingConvention,
    pub tail: TailKind,
    pub flags: FunctionFlags,
    pub result: ParameterAttributes,
    /// One for each argument, or empty if none has any.
    pub arguments: List,
    /// For a variadic callee, the arguments that its signature names.
    pub fixed_arguments: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct InlineAssembly {
    pub template: Box<[u8]>,
    pub constraints: Box<[u8]>,
    pub has_effect: bool,
    /// It may push or call, so the stack must be aligned and the red zone unused.
    pub aligns_stack: bool,
    pub is_intel: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hot_types_stay_small() {
        assert_eq!(size_of::<Kind>(), 16);
        assert_eq!(size_of::<Instruction>(), 32);
        assert_eq!(size_of::<Option<Value>>(), 4);
    }

    #[test]
    fn predicates_invert_and_swap() {
        assert_eq!(Predicate::SLT.inverse(), Predicate::SGE);
        assert_eq!(Predicate::EQ.inverse(), Predicate::NE);
        assert_eq!(Predicate::OEQ.inverse(), Predicate::UNE);
        assert_eq!(Predicate::ULE.swapped(), Predicate::UGE);
        assert_eq!(Predicate::NE.swapped(), Predicate::NE);
        assert_eq!(Predicate::OLT.inverse().spelling(), "uge");
    }
}
