//! The opcode table.
//!
//! A row that is one instruction is named for its mnemonic, and lists the field that each operand goes in. Trailing
//! operands that are left out encode as zero. An instruction that only sets flags has the zero register as its result.

use limpid_machine::table::*;
use limpid_machine::{Opcode, Operand, Operands, generic, opcode_table};

use self::Encoding::*;
use self::Field::*;
use self::Width::*;
use crate::registers::x;

/// The operand of the `brk` that stops the program.
pub const TRAP_CODE: i32 = 1;

#[derive(Clone, Copy, Debug)]
pub enum Encoding {
    /// One word: its fixed bits, where its size goes, and where its operands go.
    Word(u32, Width, &'static [Field]),
    /// A register and an [`Address`](limpid_machine::Address). The bits say what is done.
    Access(u32),
    /// Two registers and an address.
    Pair(u32),
    /// A register, the base's new and old values, and the step.
    Indexed(u32),
    /// A conditional branch: its bits, the bit that inverts it, and the width of its distance in words.
    Test { bits: u32, width: Width, fields: &'static [Field], inverting_bit: u8, distance_bits: u8 },
    /// The encoder has code for it.
    Expanded,
}

/// How an instruction's size is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Fixed,
    /// Bit 31 is set for eight bytes.
    General,
    /// Bits 31 and 22 are set for eight bytes.
    Doubled,
    /// Bits 22 and 23 name a half, single or double.
    Float,
    /// Bits 22 and 23 hold the logarithm.
    Lanes,
    /// Bit 22 is set for eight bytes.
    FloatLanes,
    /// Bits 30 and 31 hold the logarithm.
    Memory,
    /// Bits 16 to 20 hold the size beside a [`Field::Lane`], and bit 30 is set for eight bytes.
    Element,
    /// Bits 19 to 22 hold the size beside a [`Field::Left`] or [`Field::Right`].
    Shifted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// A register's number, from this bit on.
    Register(u8),
    /// An immediate or a condition: its first bit and its width.
    Bits(u8, u8),
    /// An operand that the encoding implies.
    Implied,
    /// Twelve bits, perhaps shifted by twelve.
    Arithmetic,
    /// The number of the bit that a branch tests.
    BitNumber,
    Lane,
    SourceLane,
    /// The amount by which lanes are shifted.
    Left,
    Right,
    /// The eight bits of a vector immediate, which are in two pieces.
    VectorByte,
    /// All the bits that the other fields do not give.
    Rest,
}

/// How the last register of an arithmetic or logical instruction is shifted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Left,
    Right,
    RightSigned,
    Rotate,
}

impl Operands for Shift {
    #[inline]
    fn append_to(self, pool: &mut Vec<Operand>) {
        pool.push(self.into());
    }
}

impl From<Shift> for Operand {
    fn from(shift: Shift) -> Operand {
        Operand::Immediate(shift as i32)
    }
}

/// The operand that extends the low 8, 16, 32 or 64 bits of an instruction's last register.
pub const fn extension(bits: u32, is_signed: bool) -> i32 {
    (bits / 8).ilog2() as i32 + 4 * is_signed as i32
}

#[inline]
pub fn encoding(opcode: Opcode) -> &'static Encoding {
    &ENCODINGS[usize::from(opcode.0) - generic::OPCODES.len()]
}

const D: Field = Register(0);
const N: Field = Register(5);
const A: Field = Register(10);
const M: Field = Register(16);
const CONDITION: Field = Bits(12, 4);
const FLAGS: Field = Bits(0, 4);
/// Whether the integer has 64 bits.
const IS_WIDE: Field = Bits(31, 1);
/// Whether the upper halves of the sources are read.
const IS_UPPER: Field = Bits(30, 1);
const IS_UNSIGNED: Field = Bits(29, 1);

const UNARY: &[Field] = &[D, N];
const BINARY: &[Field] = &[D, N, M];
const TERNARY: &[Field] = &[D, N, M, A];
const ACCUMULATING: &[Field] = &[D, Implied, N, M];
const SHIFTED: &[Field] = &[D, N, M, Bits(22, 2), Bits(10, 6)];
const EXTENDED: &[Field] = &[D, N, M, Bits(13, 3), Bits(10, 3)];
const IMMEDIATE: &[Field] = &[D, N, Arithmetic];
const MASKED: &[Field] = &[D, N, Bits(10, 13)];
const BIT_FIELD: &[Field] = &[D, N, Bits(16, 6), Bits(10, 6)];
const PIECE: &[Field] = &[D, Bits(5, 16), Bits(21, 2)];
const CHOICE: &[Field] = &[D, N, M, CONDITION];
const CONVERSION: &[Field] = &[D, N, IS_WIDE];
const LONG: &[Field] = &[D, N, M, IS_UPPER, IS_UNSIGNED];
const ACCUMULATING_LONG: &[Field] = &[D, Implied, N, M, IS_UPPER, IS_UNSIGNED];
/// The old value, the operand, the address, and whether it acquires and releases.
const ATOMIC: &[Field] = &[D, M, N, Bits(23, 1), Bits(22, 1)];

opcode_table! {
    first = generic::OPCODES.len(), encoding = Encoding;

    ADD [DEF] [] => Word(0x0b00_0000, General, SHIFTED);
    ADDS [DEF] [WRITES_FLAGS] => Word(0x2b00_0000, General, SHIFTED);
    SUB [DEF] [] => Word(0x4b00_0000, General, SHIFTED);
    SUBS [DEF] [WRITES_FLAGS] => Word(0x6b00_0000, General, SHIFTED);
    ADD_EXTENDED [DEF] [] => Word(0x0b20_0000, General, EXTENDED);
    ADDS_EXTENDED [DEF] [WRITES_FLAGS] => Word(0x2b20_0000, General, EXTENDED);
    SUB_EXTENDED [DEF] [] => Word(0x4b20_0000, General, EXTENDED);
    SUBS_EXTENDED [DEF] [WRITES_FLAGS] => Word(0x6b20_0000, General, EXTENDED);
    ADD_IMMEDIATE [DEF] [] => Word(0x1100_0000, General, IMMEDIATE);
    ADDS_IMMEDIATE [DEF] [WRITES_FLAGS] => Word(0x3100_0000, General, IMMEDIATE);
    SUB_IMMEDIATE [DEF] [] => Word(0x5100_0000, General, IMMEDIATE);
    SUBS_IMMEDIATE [DEF] [WRITES_FLAGS] => Word(0x7100_0000, General, IMMEDIATE);
    ADC [DEF] [READS_FLAGS] => Word(0x1a00_0000, General, BINARY);
    SBC [DEF] [READS_FLAGS] => Word(0x5a00_0000, General, BINARY);

    AND [DEF] [] => Word(0x0a00_0000, General, SHIFTED);
    BIC [DEF] [] => Word(0x0a20_0000, General, SHIFTED);
    ORR [DEF] [] => Word(0x2a00_0000, General, SHIFTED);
    ORN [DEF] [] => Word(0x2a20_0000, General, SHIFTED);
    EOR [DEF] [] => Word(0x4a00_0000, General, SHIFTED);
    EON [DEF] [] => Word(0x4a20_0000, General, SHIFTED);
    ANDS [DEF] [WRITES_FLAGS] => Word(0x6a00_0000, General, SHIFTED);
    BICS [DEF] [WRITES_FLAGS] => Word(0x6a20_0000, General, SHIFTED);
    AND_IMMEDIATE [DEF] [] => Word(0x1200_0000, General, MASKED);
    ORR_IMMEDIATE [DEF] [] => Word(0x3200_0000, General, MASKED);
    EOR_IMMEDIATE [DEF] [] => Word(0x5200_0000, General, MASKED);
    ANDS_IMMEDIATE [DEF] [WRITES_FLAGS] => Word(0x7200_0000, General, MASKED);

    SBFM [DEF] [] => Word(0x1300_0000, Doubled, BIT_FIELD);
    UBFM [DEF] [] => Word(0x5300_0000, Doubled, BIT_FIELD);
    BFM [TIED] [] => Word(0x3300_0000, Doubled, &[D, Implied, N, Bits(16, 6), Bits(10, 6)]);
    EXTR [DEF] [] => Word(0x1380_0000, Doubled, &[D, N, M, Bits(10, 6)]);
    LSLV [DEF] [] => Word(0x1ac0_2000, General, BINARY);
    LSRV [DEF] [] => Word(0x1ac0_2400, General, BINARY);
    ASRV [DEF] [] => Word(0x1ac0_2800, General, BINARY);
    RORV [DEF] [] => Word(0x1ac0_2c00, General, BINARY);
    RBIT [DEF] [] => Word(0x5ac0_0000, General, UNARY);
    REV16 [DEF] [] => Word(0x5ac0_0400, General, UNARY);
    REV32 [DEF] [] => Word(0x5ac0_0800, General, UNARY);
    REV64 [DEF] [] => Word(0xdac0_0c00, Fixed, UNARY);
    CLZ [DEF] [] => Word(0x5ac0_1000, General, UNARY);

    MADD [DEF] [] => Word(0x1b00_0000, General, TERNARY);
    MSUB [DEF] [] => Word(0x1b00_8000, General, TERNARY);
    SMADDL [DEF] [] => Word(0x9b20_0000, Fixed, TERNARY);
    SMSUBL [DEF] [] => Word(0x9b20_8000, Fixed, TERNARY);
    UMADDL [DEF] [] => Word(0x9ba0_0000, Fixed, TERNARY);
    UMSUBL [DEF] [] => Word(0x9ba0_8000, Fixed, TERNARY);
    SMULH [DEF] [] => Word(0x9b40_7c00, Fixed, BINARY);
    UMULH [DEF] [] => Word(0x9bc0_7c00, Fixed, BINARY);
    UDIV [DEF] [] => Word(0x1ac0_0800, General, BINARY);
    SDIV [DEF] [] => Word(0x1ac0_0c00, General, BINARY);

    CSEL [DEF] [READS_FLAGS] => Word(0x1a80_0000, General, CHOICE);
    CSINC [DEF] [READS_FLAGS] => Word(0x1a80_0400, General, CHOICE);
    CSINV [DEF] [READS_FLAGS] => Word(0x5a80_0000, General, CHOICE);
    CSNEG [DEF] [READS_FLAGS] => Word(0x5a80_0400, General, CHOICE);
    CCMP [] [READS_FLAGS WRITES_FLAGS] => Word(0x7a40_0000, General, &[N, M, FLAGS, CONDITION]);
    CCMP_IMMEDIATE [] [READS_FLAGS WRITES_FLAGS] => Word(0x7a40_0800, General, &[N, Bits(16, 5), FLAGS, CONDITION]);
    CCMN_IMMEDIATE [] [READS_FLAGS WRITES_FLAGS] => Word(0x3a40_0800, General, &[N, Bits(16, 5), FLAGS, CONDITION]);

    MOVZ [DEF] [] => Word(0x5280_0000, General, PIECE);
    MOVN [DEF] [] => Word(0x1280_0000, General, PIECE);
    /// Only within sequences, since it reads its result.
    MOVK [DEF] [] => Word(0x7280_0000, General, PIECE);
    /// The page of a symbol.
    ADRP [DEF] [] => Word(0x9000_0000, Fixed, &[D, Implied]);
    /// A wide immediate, into either bank.
    CONSTANT [DEF] [SEQUENCE] => Expanded;
    /// A base and an offset, added.
    ADDRESS [DEF] [SEQUENCE] => Expanded;
    SYMBOL_ADDRESS [DEF] [SEQUENCE] => Expanded;
    /// A symbol's entry in the global offset table, plus an offset.
    GOT_ADDRESS [DEF] [SEQUENCE] => Expanded;
    LOAD_LITERAL [DEF] [SEQUENCE] => Expanded;

    /// Into either bank, zero-extending. An address whose index is a symbol adds that symbol's offset in its page.
    LOAD [DEF] [] => Access(0x0040_0000);
    LOAD_SIGNED32 [DEF] [] => Access(0x00c0_0000);
    LOAD_SIGNED64 [DEF] [] => Access(0x0080_0000);
    STORE [] [STORES] => Access(0);
    /// Volatile or atomic, and so never moved or paired; likewise the next.
    LOAD_EXACT [DEF] [STORES] => Access(0x0040_0000);
    STORE_EXACT [] [STORES] => Access(0);
    /// The kind of prefetch takes the register's place.
    PREFETCH [] [] => Access(0x0080_0000);
    /// Where the second access is to a spill slot, that follows the address.
    LOAD_PAIR [DEF, DEF] [] => Pair(0x0040_0000);
    LOAD_SIGNED_PAIR [DEF, DEF] [] => Pair(0x4040_0000);
    STORE_PAIR [] [STORES LATE_RESULTS] => Pair(0);
    LOAD_PRE [DEF, TIED] [] => Indexed(0x0040_0c00);
    LOAD_POST [DEF, TIED] [] => Indexed(0x0040_0400);
    LOAD_SIGNED32_PRE [DEF, TIED] [] => Indexed(0x00c0_0c00);
    LOAD_SIGNED32_POST [DEF, TIED] [] => Indexed(0x00c0_0400);
    LOAD_SIGNED64_PRE [DEF, TIED] [] => Indexed(0x0080_0c00);
    LOAD_SIGNED64_POST [DEF, TIED] [] => Indexed(0x0080_0400);
    STORE_PRE [USE, TIED] [STORES LATE_RESULTS] => Indexed(0x0000_0c00);
    STORE_POST [USE, TIED] [STORES LATE_RESULTS] => Indexed(0x0000_0400);

    LDAR [DEF] [STORES] => Word(0x08df_fc00, Memory, UNARY);
    STLR [] [STORES] => Word(0x089f_fc00, Memory, UNARY);
    /// The last operand says whether it acquires or releases; likewise the next three.
    LDXR [DEF] [STORES] => Word(0x085f_7c00, Memory, &[D, N, Bits(15, 1)]);
    STXR [EARLY] [STORES] => Word(0x0800_7c00, Memory, &[M, D, N, Bits(15, 1)]);
    LDXP [DEF, DEF] [STORES] => Word(0xc87f_0000, Fixed, &[D, A, N, Bits(15, 1)]);
    STXP [EARLY] [STORES] => Word(0xc820_0000, Fixed, &[M, D, A, N, Bits(15, 1)]);
    LDADD [DEF] [STORES] => Word(0x3820_0000, Memory, ATOMIC);
    LDCLR [DEF] [STORES] => Word(0x3820_1000, Memory, ATOMIC);
    LDEOR [DEF] [STORES] => Word(0x3820_2000, Memory, ATOMIC);
    LDSET [DEF] [STORES] => Word(0x3820_3000, Memory, ATOMIC);
    LDSMAX [DEF] [STORES] => Word(0x3820_4000, Memory, ATOMIC);
    LDSMIN [DEF] [STORES] => Word(0x3820_5000, Memory, ATOMIC);
    LDUMAX [DEF] [STORES] => Word(0x3820_6000, Memory, ATOMIC);
    LDUMIN [DEF] [STORES] => Word(0x3820_7000, Memory, ATOMIC);
    SWP [DEF] [STORES] => Word(0x3820_8000, Memory, ATOMIC);
    CAS [TIED] [STORES] => Word(0x08a0_7c00, Memory, &[M, Implied, D, N, Bits(22, 1), Bits(15, 1)]);
    /// The operands of an [`ATOMIC`], then the row of [`LOOP_OPERATIONS`](crate::encode::LOOP_OPERATIONS).
    ATOMIC_LOOP [EARLY] [SEQUENCE STORES WRITES_FLAGS] => Expanded;
    /// The operands of `CAS`. Leaves the flags equal if it stored.
    EXCHANGE_LOOP [EARLY] [SEQUENCE STORES WRITES_FLAGS] => Expanded;
    /// The same, with two registers for each value.
    EXCHANGE_PAIR_LOOP [EARLY, EARLY] [SEQUENCE STORES WRITES_FLAGS] => Expanded;
    DMB [] [STORES] => Word(0xd503_30bf, Fixed, &[Bits(8, 4)]);

    MRS [DEF] [] => Word(0xd530_0000, Fixed, &[D, Bits(5, 15)]);
    BRK [] [STORES] => Word(0xd420_0000, Fixed, &[Bits(5, 16)]);
    NOP [] [] => Word(0xd503_201f, Fixed, &[]);
    /// The address of a thread-local, from the thread pointer and its symbol.
    LOCAL_EXEC [DEF] [SEQUENCE] => Expanded;
    /// The offset of a thread-local from the thread pointer; likewise the next, which overwrites the link register.
    INITIAL_EXEC [DEF] [SEQUENCE] => Expanded;
    DESCRIPTOR_CALL [DEF.at(x(0))] [SEQUENCE WRITES_FLAGS STORES] => Expanded;
    /// The address of a thread-local on Apple's systems. It overwrites the link register.
    THREAD_VARIABLE_CALL [DEF.at(x(0))] [SEQUENCE WRITES_FLAGS STORES] => Expanded;
    /// Makes a plain address of a signed one. It overwrites the link register.
    STRIP_SIGNATURE [DEF] [SEQUENCE] => Expanded;
    /// Takes this many bytes from the stack.
    ALLOCATE [DEF] [SEQUENCE WRITES_FLAGS STORES] => Expanded;

    B [] [TERMINATOR] => Word(0x1400_0000, Fixed, &[Bits(0, 26)]);
    BL [] [CALL] => Word(0x9400_0000, Fixed, &[Bits(0, 26)]);
    BLR [] [CALL] => Word(0xd63f_0000, Fixed, &[N]);
    RET [] [TERMINATOR] => Word(0xd65f_03c0, Fixed, &[]);
    /// The second operand is the jump table, if there is one.
    BR [] [TERMINATOR] => Word(0xd61f_0000, Fixed, &[N, Implied]);
    B_CONDITION [] [TERMINATOR CONDITIONAL READS_FLAGS] =>
        Test { bits: 0x5400_0000, width: Fixed, fields: &[FLAGS], inverting_bit: 0, distance_bits: 19 };
    CBZ [] [TERMINATOR CONDITIONAL] =>
        Test { bits: 0x3400_0000, width: General, fields: &[D], inverting_bit: 24, distance_bits: 19 };
    CBNZ [] [TERMINATOR CONDITIONAL] =>
        Test { bits: 0x3500_0000, width: General, fields: &[D], inverting_bit: 24, distance_bits: 19 };
    TBZ [] [TERMINATOR CONDITIONAL] =>
        Test { bits: 0x3600_0000, width: Fixed, fields: &[D, BitNumber], inverting_bit: 24, distance_bits: 14 };
    TBNZ [] [TERMINATOR CONDITIONAL] =>
        Test { bits: 0x3700_0000, width: Fixed, fields: &[D, BitNumber], inverting_bit: 24, distance_bits: 14 };

    FMUL [DEF] [] => Word(0x1e20_0800, Float, BINARY);
    FDIV [DEF] [] => Word(0x1e20_1800, Float, BINARY);
    FADD [DEF] [] => Word(0x1e20_2800, Float, BINARY);
    FSUB [DEF] [] => Word(0x1e20_3800, Float, BINARY);
    FMAX [DEF] [] => Word(0x1e20_4800, Float, BINARY);
    FMIN [DEF] [] => Word(0x1e20_5800, Float, BINARY);
    FMAXNM [DEF] [] => Word(0x1e20_6800, Float, BINARY);
    FMINNM [DEF] [] => Word(0x1e20_7800, Float, BINARY);
    FNMUL [DEF] [] => Word(0x1e20_8800, Float, BINARY);
    FMOV [DEF] [] => Word(0x1e20_4000, Float, UNARY);
    FABS [DEF] [] => Word(0x1e20_c000, Float, UNARY);
    FNEG [DEF] [] => Word(0x1e21_4000, Float, UNARY);
    FSQRT [DEF] [] => Word(0x1e21_c000, Float, UNARY);
    FRINTN [DEF] [] => Word(0x1e24_4000, Float, UNARY);
    FRINTP [DEF] [] => Word(0x1e24_c000, Float, UNARY);
    FRINTM [DEF] [] => Word(0x1e25_4000, Float, UNARY);
    FRINTZ [DEF] [] => Word(0x1e25_c000, Float, UNARY);
    FRINTA [DEF] [] => Word(0x1e26_4000, Float, UNARY);
    FRINTX [DEF] [] => Word(0x1e27_4000, Float, UNARY);
    FRINTI [DEF] [] => Word(0x1e27_c000, Float, UNARY);
    FMADD [DEF] [] => Word(0x1f00_0000, Float, TERNARY);
    FMSUB [DEF] [] => Word(0x1f00_8000, Float, TERNARY);
    FNMADD [DEF] [] => Word(0x1f20_0000, Float, TERNARY);
    FNMSUB [DEF] [] => Word(0x1f20_8000, Float, TERNARY);
    FCMP [] [WRITES_FLAGS] => Word(0x1e20_2000, Float, &[N, M]);
    FCMP_ZERO [] [WRITES_FLAGS] => Word(0x1e20_2008, Float, &[N]);
    FCCMP [] [READS_FLAGS WRITES_FLAGS] => Word(0x1e20_0400, Float, &[N, M, FLAGS, CONDITION]);
    FCSEL [DEF] [READS_FLAGS] => Word(0x1e20_0c00, Float, CHOICE);
    FMOV_IMMEDIATE [DEF] [] => Word(0x1e20_1000, Float, &[D, Bits(13, 8)]);
    FMOV_TO_GENERAL [DEF] [] => Word(0x1e26_0000, Doubled, UNARY);
    FMOV_FROM_GENERAL [DEF] [] => Word(0x1e27_0000, Doubled, UNARY);
    /// The size of these three is the source's.
    FCVT_TO_SINGLE [DEF] [] => Word(0x1e22_4000, Float, UNARY);
    FCVT_TO_DOUBLE [DEF] [] => Word(0x1e22_c000, Float, UNARY);
    FCVT_TO_HALF [DEF] [] => Word(0x1e23_c000, Float, UNARY);
    /// The size of a conversion is the float's.
    SCVTF [DEF] [] => Word(0x1e22_0000, Float, CONVERSION);
    UCVTF [DEF] [] => Word(0x1e23_0000, Float, CONVERSION);
    FCVTZS [DEF] [] => Word(0x1e38_0000, Float, CONVERSION);
    FCVTZU [DEF] [] => Word(0x1e39_0000, Float, CONVERSION);
    FCVTAS [DEF] [] => Word(0x1e24_0000, Float, CONVERSION);
    FCVTMS [DEF] [] => Word(0x1e30_0000, Float, CONVERSION);
    FCVTPS [DEF] [] => Word(0x1e28_0000, Float, CONVERSION);

    ADD_VECTOR [DEF] [] => Word(0x4e20_8400, Lanes, BINARY);
    SUB_VECTOR [DEF] [] => Word(0x6e20_8400, Lanes, BINARY);
    MUL_VECTOR [DEF] [] => Word(0x4e20_9c00, Lanes, BINARY);
    MLA [TIED] [] => Word(0x4e20_9400, Lanes, ACCUMULATING);
    MLS [TIED] [] => Word(0x6e20_9400, Lanes, ACCUMULATING);
    /// A widening instruction has the size of its narrow lanes. An operand gives its mnemonic's first letter.
    MULL [DEF] [] => Word(0x0e20_c000, Lanes, LONG);
    MLAL [TIED] [] => Word(0x0e20_8000, Lanes, ACCUMULATING_LONG);
    MLSL [TIED] [] => Word(0x0e20_a000, Lanes, ACCUMULATING_LONG);
    ADDL [DEF] [] => Word(0x0e20_0000, Lanes, LONG);
    ADDW [DEF] [] => Word(0x0e20_1000, Lanes, LONG);
    SUBL [DEF] [] => Word(0x0e20_2000, Lanes, LONG);
    SUBW [DEF] [] => Word(0x0e20_3000, Lanes, LONG);
    SHLL [DEF] [] => Word(0x0f00_a400, Shifted, &[D, N, Left, IS_UPPER, IS_UNSIGNED]);
    AND_VECTOR [DEF] [] => Word(0x4e20_1c00, Fixed, BINARY);
    BIC_VECTOR [DEF] [] => Word(0x4e60_1c00, Fixed, BINARY);
    ORR_VECTOR [DEF] [] => Word(0x4ea0_1c00, Fixed, BINARY);
    ORN_VECTOR [DEF] [] => Word(0x4ee0_1c00, Fixed, BINARY);
    EOR_VECTOR [DEF] [] => Word(0x6e20_1c00, Fixed, BINARY);
    BSL [TIED] [] => Word(0x6e60_1c00, Fixed, ACCUMULATING);
    BIT [TIED] [] => Word(0x6ea0_1c00, Fixed, ACCUMULATING);
    MVN_VECTOR [DEF] [] => Word(0x6e20_5800, Fixed, UNARY);
    SMAX [DEF] [] => Word(0x4e20_6400, Lanes, BINARY);
    SMIN [DEF] [] => Word(0x4e20_6c00, Lanes, BINARY);
    UMAX [DEF] [] => Word(0x6e20_6400, Lanes, BINARY);
    UMIN [DEF] [] => Word(0x6e20_6c00, Lanes, BINARY);
    SQADD [DEF] [] => Word(0x4e20_0c00, Lanes, BINARY);
    UQADD [DEF] [] => Word(0x6e20_0c00, Lanes, BINARY);
    SQSUB [DEF] [] => Word(0x4e20_2c00, Lanes, BINARY);
    UQSUB [DEF] [] => Word(0x6e20_2c00, Lanes, BINARY);
    SSHL [DEF] [] => Word(0x4e20_4400, Lanes, BINARY);
    USHL [DEF] [] => Word(0x6e20_4400, Lanes, BINARY);
    SHL [DEF] [] => Word(0x4f00_5400, Shifted, &[D, N, Left]);
    SSHR [DEF] [] => Word(0x4f00_0400, Shifted, &[D, N, Right]);
    USHR [DEF] [] => Word(0x6f00_0400, Shifted, &[D, N, Right]);
    SSRA [TIED] [] => Word(0x4f00_1400, Shifted, &[D, Implied, N, Right]);
    USRA [TIED] [] => Word(0x6f00_1400, Shifted, &[D, Implied, N, Right]);
    CMEQ [DEF] [] => Word(0x6e20_8c00, Lanes, BINARY);
    CMGT [DEF] [] => Word(0x4e20_3400, Lanes, BINARY);
    CMGE [DEF] [] => Word(0x4e20_3c00, Lanes, BINARY);
    CMHI [DEF] [] => Word(0x6e20_3400, Lanes, BINARY);
    CMHS [DEF] [] => Word(0x6e20_3c00, Lanes, BINARY);
    CMTST [DEF] [] => Word(0x4e20_8c00, Lanes, BINARY);
    ABS [DEF] [] => Word(0x4e20_b800, Lanes, UNARY);
    NEG_VECTOR [DEF] [] => Word(0x6e20_b800, Lanes, UNARY);
    CNT [DEF] [] => Word(0x4e20_5800, Fixed, UNARY);
    CLZ_VECTOR [DEF] [] => Word(0x6e20_4800, Lanes, UNARY);
    RBIT_VECTOR [DEF] [] => Word(0x6e60_5800, Fixed, UNARY);
    REV16_VECTOR [DEF] [] => Word(0x4e20_1800, Lanes, UNARY);
    REV32_VECTOR [DEF] [] => Word(0x6e20_0800, Lanes, UNARY);
    REV64_VECTOR [DEF] [] => Word(0x4e20_0800, Lanes, UNARY);
    UADDLP [DEF] [] => Word(0x6e20_2800, Lanes, UNARY);
    ADDV [DEF] [] => Word(0x4e31_b800, Lanes, UNARY);
    ADDP [DEF] [] => Word(0x5ef1_b800, Fixed, UNARY);
    SMAXV [DEF] [] => Word(0x4e30_a800, Lanes, UNARY);
    SMINV [DEF] [] => Word(0x4e31_a800, Lanes, UNARY);
    UMAXV [DEF] [] => Word(0x6e30_a800, Lanes, UNARY);
    UMINV [DEF] [] => Word(0x6e31_a800, Lanes, UNARY);

    ZIP1 [DEF] [] => Word(0x4e00_3800, Lanes, BINARY);
    ZIP2 [DEF] [] => Word(0x4e00_7800, Lanes, BINARY);
    UZP1 [DEF] [] => Word(0x4e00_1800, Lanes, BINARY);
    UZP2 [DEF] [] => Word(0x4e00_5800, Lanes, BINARY);
    TRN1 [DEF] [] => Word(0x4e00_2800, Lanes, BINARY);
    TRN2 [DEF] [] => Word(0x4e00_6800, Lanes, BINARY);
    EXT [DEF] [] => Word(0x6e00_0000, Fixed, &[D, N, M, Bits(11, 4)]);
    TBL [DEF] [] => Word(0x4e00_0000, Fixed, BINARY);
    TBX [TIED] [] => Word(0x4e00_1000, Fixed, ACCUMULATING);
    DUP_LANE [DEF] [] => Word(0x4e00_0400, Element, &[D, N, Lane]);
    DUP_GENERAL [DEF] [] => Word(0x4e00_0c00, Element, UNARY);
    DUP_SCALAR [DEF] [] => Word(0x5e00_0400, Element, &[D, N, Lane]);
    INS_LANE [TIED] [] => Word(0x6e00_0400, Element, &[D, Implied, Lane, N, SourceLane]);
    INS_GENERAL [TIED] [] => Word(0x4e00_1c00, Element, &[D, Implied, Lane, N]);
    UMOV [DEF] [] => Word(0x0e00_3c00, Element, &[D, N, Lane]);
    /// The operands come from [`immediates::vector`](crate::immediates::vector).
    MOVI [DEF] [] => Word(0x4f00_0400, Fixed, &[D, Bits(29, 1), Bits(12, 4), VectorByte]);

    FADD_VECTOR [DEF] [] => Word(0x4e20_d400, FloatLanes, BINARY);
    FSUB_VECTOR [DEF] [] => Word(0x4ea0_d400, FloatLanes, BINARY);
    FMUL_VECTOR [DEF] [] => Word(0x6e20_dc00, FloatLanes, BINARY);
    FDIV_VECTOR [DEF] [] => Word(0x6e20_fc00, FloatLanes, BINARY);
    FMAX_VECTOR [DEF] [] => Word(0x4e20_f400, FloatLanes, BINARY);
    FMIN_VECTOR [DEF] [] => Word(0x4ea0_f400, FloatLanes, BINARY);
    FMAXNM_VECTOR [DEF] [] => Word(0x4e20_c400, FloatLanes, BINARY);
    FMINNM_VECTOR [DEF] [] => Word(0x4ea0_c400, FloatLanes, BINARY);
    FMLA [TIED] [] => Word(0x4e20_cc00, FloatLanes, ACCUMULATING);
    FMLS [TIED] [] => Word(0x4ea0_cc00, FloatLanes, ACCUMULATING);
    FCMEQ [DEF] [] => Word(0x4e20_e400, FloatLanes, BINARY);
    FCMGE [DEF] [] => Word(0x6e20_e400, FloatLanes, BINARY);
    FCMGT [DEF] [] => Word(0x6ea0_e400, FloatLanes, BINARY);
    FABS_VECTOR [DEF] [] => Word(0x4ea0_f800, FloatLanes, UNARY);
    FNEG_VECTOR [DEF] [] => Word(0x6ea0_f800, FloatLanes, UNARY);
    FSQRT_VECTOR [DEF] [] => Word(0x6ea1_f800, FloatLanes, UNARY);
    FRINTN_VECTOR [DEF] [] => Word(0x4e21_8800, FloatLanes, UNARY);
    FRINTP_VECTOR [DEF] [] => Word(0x4ea1_8800, FloatLanes, UNARY);
    FRINTM_VECTOR [DEF] [] => Word(0x4e21_9800, FloatLanes, UNARY);
    FRINTZ_VECTOR [DEF] [] => Word(0x4ea1_9800, FloatLanes, UNARY);
    FRINTA_VECTOR [DEF] [] => Word(0x6e21_8800, FloatLanes, UNARY);
    FRINTX_VECTOR [DEF] [] => Word(0x6e21_9800, FloatLanes, UNARY);
    FRINTI_VECTOR [DEF] [] => Word(0x6ea1_9800, FloatLanes, UNARY);
    SCVTF_VECTOR [DEF] [] => Word(0x4e21_d800, FloatLanes, UNARY);
    UCVTF_VECTOR [DEF] [] => Word(0x6e21_d800, FloatLanes, UNARY);
    FCVTZS_VECTOR [DEF] [] => Word(0x4ea1_b800, FloatLanes, UNARY);
    FCVTZU_VECTOR [DEF] [] => Word(0x6ea1_b800, FloatLanes, UNARY);
    FCVTL [DEF] [] => Word(0x0e61_7800, Fixed, &[D, N, IS_UPPER]);
    FCVTN [DEF] [] => Word(0x0e61_6800, Fixed, UNARY);

    /// These are the instructions of intrinsics, one for each [`Form`](crate::intrinsics::Form).
    NATIVE [DEF] [WRITES_FLAGS] => Word(0, Fixed, &[D, Rest, N, M, A]);
    NATIVE_TIED [TIED] [] => Word(0, Fixed, &[D, Implied, Rest, N, M]);
    NATIVE_SYSTEM [] [STORES] => Word(0, Fixed, &[D, Rest]);
    /// The table's other registers come last, as do those that the store reads.
    NATIVE_LOOKUP [DEF] [] => Word(0, Fixed, &[D, Rest, N, M]);
    NATIVE_LOAD [] [STORES] => Word(0, Fixed, &[Implied, Implied, Implied, Implied, Rest, N]);
    NATIVE_STORE [] [STORES] => Word(0, Fixed, &[Rest, N]);
}
