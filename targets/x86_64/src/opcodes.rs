//! The opcode table.
//!
//! Where the hardware takes a register or memory, so does the opcode: that operand comes last, and is a register, a
//! spill slot or an address. An immediate or condition comes just before it.

use limpid_machine::table::*;
use limpid_machine::{Opcode, Role, generic, opcode_table};

use crate::registers::{RAX, RBX, RCX, RDX};

/// What selects the width of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// The size: an operand-size prefix for 2, REX.W for 8, and the opcode before this one for 1.
    Integer,
    /// This mandatory prefix, or none for zero, and REX.W if the size is 8.
    Prefixed(u8),
    /// This mandatory prefix, or none for zero, whatever the size.
    Fixed(u8),
    /// `ss` or `sd`.
    Scalar,
    /// `ps` or `pd`.
    Packed,
}

#[derive(Clone, Copy, Debug)]
pub enum Encoding {
    /// The first operand is in the `reg` field.
    Register(Width, u32),
    /// The first operand is in the `r/m` field, and the next that is not tied is in `reg`.
    Reversed(Width, u32),
    /// The opcode is extended by this digit. With an immediate it is a shift.
    Digit(Width, u32, u8),
    /// An SSE2 integer operation, with an opcode after `66 0f` for each lane size.
    Lanes([u8; 4]),
    /// A shift of each lane by an immediate, with this digit.
    LaneShift(u8),
    /// One of the eight classic operations, with a register as its destination.
    Arithmetic(u8),
    /// The same, with its last operand as the destination and a register or immediate as the first.
    ArithmeticInPlace(u8),
    /// A BMI2 shift, with this value of the VEX prefix's `pp` field.
    FlaglessShift(u8),
    /// An x87 access: opcode and digit for sizes 4, 8 and 10.
    X87([(u8, u8); 3]),
    Bytes(&'static [u8]),
    /// An immediate operand holds the encoding: see [`carried`](crate::encode::carried).
    Carried,
    /// The encoder has a case for it.
    Special,
}

/// Whether one of this table's instructions overwrites its first source.
#[inline]
pub fn ties_result(opcode: Opcode) -> bool {
    let constraints = OPCODES[usize::from(opcode.0) - generic::OPCODES.len()].constraints;
    constraints.first().is_some_and(|result| result.role == Role::TiedDef)
}

use Encoding::*;
use Width::*;

opcode_table! {
    first = generic::OPCODES.len(), encoding = Encoding;

    /// Takes a 64-bit immediate.
    MOV_IMMEDIATE [DEF] [] => Special;
    ZERO [DEF] [WRITES_FLAGS] => Special;
    /// The size is the source's. The whole register is set.
    MOVZX [DEF, ANY] [] => Special;
    MOVSX32 [DEF, ANY] [] => Special;
    MOVSX64 [DEF, ANY] [] => Special;
    STORE [USE] [STORES] => Special;
    LEA [DEF] [] => Register(Integer, 0x8d);
    /// Loads a symbol's address from the global offset table, and adds an immediate.
    LOAD_GOT [DEF] [SEQUENCE] => Special;

    /// Becomes `lea` unless the result is in the register of a source.
    ADD [DEF, USE, ANY] [COMMUTES PREFERS_TIE WRITES_FLAGS] => Special;
    /// Always `add`, for the flags or an operand in memory.
    ADD_TIED [TIED, USE, ANY] [COMMUTES WRITES_FLAGS] => Arithmetic(0);
    OR [TIED, USE, ANY] [COMMUTES WRITES_FLAGS] => Arithmetic(1);
    ADC [TIED, USE, ANY] [READS_FLAGS WRITES_FLAGS] => Arithmetic(2);
    SBB [TIED, USE, ANY] [READS_FLAGS WRITES_FLAGS] => Arithmetic(3);
    AND [TIED, USE, ANY] [COMMUTES WRITES_FLAGS] => Arithmetic(4);
    SUB [TIED, USE, ANY] [WRITES_FLAGS] => Arithmetic(5);
    XOR [TIED, USE, ANY] [COMMUTES WRITES_FLAGS] => Arithmetic(6);
    CMP [USE, ANY] [WRITES_FLAGS] => Arithmetic(7);
    ADD_TO [USE] [WRITES_FLAGS STORES] => ArithmeticInPlace(0);
    OR_TO [USE] [WRITES_FLAGS STORES] => ArithmeticInPlace(1);
    AND_TO [USE] [WRITES_FLAGS STORES] => ArithmeticInPlace(4);
    SUB_FROM [USE] [WRITES_FLAGS STORES] => ArithmeticInPlace(5);
    XOR_TO [USE] [WRITES_FLAGS STORES] => ArithmeticInPlace(6);
    /// Compares its last operand with its first.
    CMP_REVERSED [USE, ANY] [WRITES_FLAGS] => ArithmeticInPlace(7);
    TEST [USE, ANY] [WRITES_FLAGS] => Special;
    /// The value, then the index of the bit.
    BT [USE, USE] [WRITES_FLAGS] => Reversed(Integer, 0x0fa3);
    NOT [TIED, USE] [] => Digit(Integer, 0xf7, 2);
    NEG [TIED, USE] [WRITES_FLAGS] => Digit(Integer, 0xf7, 3);
    IMUL [TIED, USE, ANY] [COMMUTES WRITES_FLAGS] => Register(Integer, 0x0faf);
    IMUL_IMMEDIATE [DEF, OTHER, ANY] [WRITES_FLAGS] => Special;
    MUL_WIDE [DEF.at(RAX), DEF.at(RDX), USE.at(RAX), ANY] [WRITES_FLAGS] => Digit(Integer, 0xf7, 4);
    IMUL_WIDE [DEF.at(RAX), DEF.at(RDX), USE.at(RAX), ANY] [WRITES_FLAGS] => Digit(Integer, 0xf7, 5);
    /// Extends the dividend first, as does the next.
    DIV [DEF.at(RAX), EARLY.at(RDX), USE.at(RAX), ANY] [SEQUENCE WRITES_FLAGS] => Special;
    IDIV [DEF.at(RAX), EARLY.at(RDX), USE.at(RAX), ANY] [SEQUENCE WRITES_FLAGS] => Special;

    /// By an immediate, or by `cl`.
    ROL [TIED, USE, USE.at(RCX)] [WRITES_FLAGS] => Digit(Integer, 0xd3, 0);
    ROR [TIED, USE, USE.at(RCX)] [WRITES_FLAGS] => Digit(Integer, 0xd3, 1);
    SHL [TIED, USE, USE.at(RCX)] [WRITES_FLAGS] => Digit(Integer, 0xd3, 4);
    SHR [TIED, USE, USE.at(RCX)] [WRITES_FLAGS] => Digit(Integer, 0xd3, 5);
    SAR [TIED, USE, USE.at(RCX)] [WRITES_FLAGS] => Digit(Integer, 0xd3, 7);
    SHLD [TIED, USE, USE, USE.at(RCX)] [WRITES_FLAGS] => Reversed(Integer, 0x0fa5);
    SHRD [TIED, USE, USE, USE.at(RCX)] [WRITES_FLAGS] => Reversed(Integer, 0x0fad);
    /// The result, the amount, the source.
    SHLX [DEF, USE, ANY] [] => FlaglessShift(1);
    SARX [DEF, USE, ANY] [] => FlaglessShift(2);
    SHRX [DEF, USE, ANY] [] => FlaglessShift(3);
    BSWAP [TIED, USE] [] => Special;
    BSF [DEF, ANY] [WRITES_FLAGS] => Register(Integer, 0x0fbc);
    BSR [DEF, ANY] [WRITES_FLAGS] => Register(Integer, 0x0fbd);
    POPCNT [DEF, ANY] [WRITES_FLAGS] => Register(Prefixed(0xf3), 0x0fb8);
    /// A processor without it runs it as `bsf`.
    TZCNT [DEF, ANY] [WRITES_FLAGS] => Register(Prefixed(0xf3), 0x0fbc);
    LZCNT [DEF, ANY] [WRITES_FLAGS] => Register(Prefixed(0xf3), 0x0fbd);

    SETCC [DEF] [READS_FLAGS] => Special;
    CMOV [TIED, USE, OTHER, ANY] [READS_FLAGS] => Register(Integer, 0x0f40);
    /// A copy between vector registers with a branch around it.
    FLOAT_CMOV [TIED, USE, OTHER, USE] [READS_FLAGS SEQUENCE] => Special;
    JCC [] [TERMINATOR CONDITIONAL READS_FLAGS] => Special;
    JMP_INDIRECT [ANY] [TERMINATOR] => Digit(Fixed(0), 0xff, 4);
    UD2 [] [] => Bytes(&[0x0f, 0x0b]);
    /// Its immediate is left in the encoding for the trap's handler.
    UD1 [] [] => Special;
    INT3 [] [] => Bytes(&[0xcc]);
    RDTSC [DEF.at(RAX), DEF.at(RDX)] [] => Bytes(&[0x0f, 0x31]);
    /// The immediate is the digit that selects the hint.
    PREFETCH [] [] => Special;

    XCHG [TIED, USE] [STORES] => Register(Integer, 0x87);
    LOCK_XADD [TIED, USE] [WRITES_FLAGS STORES] => Special;
    LOCK_CMPXCHG [DEF.at(RAX), USE.at(RAX), USE] [WRITES_FLAGS STORES] => Special;
    LOCK_CMPXCHG16B [DEF.at(RAX), DEF.at(RDX), USE.at(RAX), USE.at(RDX), USE.at(RBX), USE.at(RCX)] [WRITES_FLAGS STORES] => Special;
    MFENCE [] [STORES] => Bytes(&[0x0f, 0xae, 0xf0]);

    THREAD_POINTER [DEF] [] => Special;
    TLS_LOCAL_EXEC [DEF] [SEQUENCE] => Special;
    TLS_INITIAL_EXEC [DEF] [SEQUENCE WRITES_FLAGS] => Special;
    /// The variable, `__tls_get_addr`, and clobbers.
    TLS_GENERAL_DYNAMIC [DEF.at(RAX)] [CALL SEQUENCE WRITES_FLAGS] => Special;
    /// The variable and clobbers, on Apple's systems.
    THREAD_VARIABLE_CALL [DEF.at(RAX)] [CALL SEQUENCE WRITES_FLAGS] => Special;
    ALLOCA [EARLY, USE] [SEQUENCE WRITES_FLAGS STORES] => Special;
    /// The stack pointer, then its new value.
    SET_STACK [OTHER, USE] [] => Register(Integer, 0x8b);

    /// Of 4, 8 or 16 bytes, as is the store.
    VECTOR_LOAD [DEF] [] => Special;
    VECTOR_STORE [USE] [STORES] => Special;
    /// The source, the register that gets it, and which 128 bits of that. The size is that register's, as for the next.
    INSERT_UPPER [USE] [STORES] => Special;
    /// The pointer, then the register.
    STORE_WIDE [USE] [STORES] => Special;
    VZEROUPPER [] [STORES] => Bytes(&[0xc5, 0xf8, 0x77]);
    VECTOR_ZERO [DEF] [] => Special;
    VECTOR_ONES [DEF] [] => Special;
    MOVD_TO_VECTOR [DEF, ANY] [] => Register(Prefixed(0x66), 0x0f6e);
    MOVD_FROM_VECTOR [DEF, USE] [] => Reversed(Prefixed(0x66), 0x0f7e);
    /// Replaces the lowest lane.
    MOVS [TIED, USE, USE] [] => Register(Scalar, 0x0f10);
    ADDS [TIED, USE, ANY] [COMMUTES] => Register(Scalar, 0x0f58);
    MULS [TIED, USE, ANY] [COMMUTES] => Register(Scalar, 0x0f59);
    SUBS [TIED, USE, ANY] [] => Register(Scalar, 0x0f5c);
    MINS [TIED, USE, ANY] [] => Register(Scalar, 0x0f5d);
    DIVS [TIED, USE, ANY] [] => Register(Scalar, 0x0f5e);
    MAXS [TIED, USE, ANY] [] => Register(Scalar, 0x0f5f);
    /// These three keep the rest of their destination. Tying it to the source avoids waiting for an older value.
    SQRTS [TIED, USE, USE] [] => Register(Scalar, 0x0f51);
    CVTS2S [TIED, USE, USE] [] => Register(Scalar, 0x0f5a);
    ROUNDSS [TIED, USE, OTHER, USE] [] => Register(Fixed(0x66), 0x0f3a0a);
    ROUNDSD [TIED, USE, OTHER, USE] [] => Register(Fixed(0x66), 0x0f3a0b);
    UCOMIS [USE, ANY] [WRITES_FLAGS] => Register(Packed, 0x0f2e);
    /// The size of these four is the integer's.
    CVTSI2SS [TIED, USE, ANY] [] => Register(Prefixed(0xf3), 0x0f2a);
    CVTSI2SD [TIED, USE, ANY] [] => Register(Prefixed(0xf2), 0x0f2a);
    CVTTSS2SI [DEF, ANY] [] => Register(Prefixed(0xf3), 0x0f2c);
    CVTTSD2SI [DEF, ANY] [] => Register(Prefixed(0xf2), 0x0f2c);

    ANDPS [TIED, USE, USE] [COMMUTES] => Register(Fixed(0), 0x0f54);
    ANDNPS [TIED, USE, USE] [] => Register(Fixed(0), 0x0f55);
    ORPS [TIED, USE, USE] [COMMUTES] => Register(Fixed(0), 0x0f56);
    XORPS [TIED, USE, USE] [COMMUTES] => Register(Fixed(0), 0x0f57);
    SQRTP [DEF, ANY] [] => Register(Packed, 0x0f51);
    ADDP [TIED, USE, ANY] [COMMUTES] => Register(Packed, 0x0f58);
    MULP [TIED, USE, ANY] [COMMUTES] => Register(Packed, 0x0f59);
    SUBP [TIED, USE, ANY] [] => Register(Packed, 0x0f5c);
    DIVP [TIED, USE, ANY] [] => Register(Packed, 0x0f5e);
    MINP [TIED, USE, ANY] [] => Register(Packed, 0x0f5d);
    MAXP [TIED, USE, ANY] [] => Register(Packed, 0x0f5f);
    CMPP [TIED, USE, OTHER, ANY] [] => Register(Packed, 0x0fc2);
    CVTTPS2DQ [DEF, ANY] [] => Register(Fixed(0xf3), 0x0f5b);
    SHUFPS [TIED, USE, OTHER, ANY] [] => Register(Fixed(0), 0x0fc6);
    PSHUFD [DEF, OTHER, ANY] [] => Register(Fixed(0x66), 0x0f70);
    PSHUFLW [DEF, OTHER, ANY] [] => Register(Fixed(0xf2), 0x0f70);
    PSHUFHW [DEF, OTHER, ANY] [] => Register(Fixed(0xf3), 0x0f70);
    PSHUFB [TIED, USE, ANY] [] => Register(Fixed(0x66), 0x0f3800);
    PINSRW [TIED, USE, OTHER, ANY] [] => Register(Fixed(0x66), 0x0fc4);
    /// `pinsrw` into a register whose other lanes do not matter.
    LOAD_WORD [DEF] [] => Register(Fixed(0x66), 0x0fc4);
    PEXTRW [DEF, OTHER, USE] [] => Register(Fixed(0x66), 0x0fc5);
    PMULLD [TIED, USE, ANY] [COMMUTES] => Register(Fixed(0x66), 0x0f3840);
    PADD [TIED, USE, ANY] [COMMUTES] => Lanes([0xfc, 0xfd, 0xfe, 0xd4]);
    PSUB [TIED, USE, ANY] [] => Lanes([0xf8, 0xf9, 0xfa, 0xfb]);
    PADDS [TIED, USE, ANY] [COMMUTES] => Lanes([0xec, 0xed, 0, 0]);
    PADDUS [TIED, USE, ANY] [COMMUTES] => Lanes([0xdc, 0xdd, 0, 0]);
    PSUBS [TIED, USE, ANY] [] => Lanes([0xe8, 0xe9, 0, 0]);
    PSUBUS [TIED, USE, ANY] [] => Lanes([0xd8, 0xd9, 0, 0]);
    PMINU [TIED, USE, ANY] [COMMUTES] => Lanes([0xda, 0, 0, 0]);
    PMAXU [TIED, USE, ANY] [COMMUTES] => Lanes([0xde, 0, 0, 0]);
    PMINS [TIED, USE, ANY] [COMMUTES] => Lanes([0, 0xea, 0, 0]);
    PMAXS [TIED, USE, ANY] [COMMUTES] => Lanes([0, 0xee, 0, 0]);
    PMULL [TIED, USE, ANY] [COMMUTES] => Lanes([0, 0xd5, 0, 0]);
    /// The full products of the lower halves of 64-bit lanes.
    PMULUDQ [TIED, USE, ANY] [COMMUTES] => Lanes([0, 0, 0, 0xf4]);
    PCMPEQ [TIED, USE, ANY] [COMMUTES] => Lanes([0x74, 0x75, 0x76, 0]);
    PCMPGT [TIED, USE, ANY] [] => Lanes([0x64, 0x65, 0x66, 0]);
    PUNPCKL [TIED, USE, ANY] [] => Lanes([0x60, 0x61, 0x62, 0x6c]);
    PUNPCKH [TIED, USE, ANY] [] => Lanes([0x68, 0x69, 0x6a, 0x6d]);
    /// The size of these two is the source's.
    PACKSS [TIED, USE, ANY] [] => Lanes([0, 0x63, 0x6b, 0]);
    PACKUS [TIED, USE, ANY] [] => Lanes([0, 0x67, 0, 0]);
    PSRL [TIED, USE] [] => LaneShift(2);
    PSRA [TIED, USE] [] => LaneShift(4);
    PSLL [TIED, USE] [] => LaneShift(6);
    /// These two shift the whole register by bytes. Their size is 8.
    PSRLDQ [TIED, USE] [] => LaneShift(3);
    PSLLDQ [TIED, USE] [] => LaneShift(7);

    /// The instruction of an intrinsic. Selection gives each operand its role.
    NATIVE [] [WRITES_FLAGS] => Carried;
    NATIVE_EFFECT [] [WRITES_FLAGS STORES] => Carried;
    /// Its bytes, as many as its size, are its last operand.
    NATIVE_BYTES [] [WRITES_FLAGS STORES] => Carried;
    MOVMSKP [DEF, USE] [] => Register(Packed, 0x0f50);
    PMOVMSKB [DEF, USE] [] => Register(Fixed(0x66), 0x0fd7);

    /// The x87 stack is empty between the code of one IR instruction and the next.
    FLD [SLOT] [] => X87([(0xd9, 0), (0xdd, 0), (0xdb, 5)]);
    FILD [SLOT] [] => X87([(0xdb, 0), (0xdf, 5), (0, 0)]);
    FSTP [TO_SLOT] [STORES] => X87([(0xd9, 3), (0xdd, 3), (0xdb, 7)]);
    /// Rounds to zero. Its second operand is four bytes of the frame for the control word.
    FISTP [TO_SLOT] [SEQUENCE WRITES_FLAGS STORES] => Special;
    FADDP [] [] => Bytes(&[0xde, 0xc1]);
    FMULP [] [] => Bytes(&[0xde, 0xc9]);
    FSUBP [] [] => Bytes(&[0xde, 0xe9]);
    FDIVP [] [] => Bytes(&[0xde, 0xf9]);
    FCHS [] [] => Bytes(&[0xd9, 0xe0]);
    FABS [] [] => Bytes(&[0xd9, 0xe1]);
    FSQRT [] [] => Bytes(&[0xd9, 0xfa]);
    /// Compares the top of the stack with what is below it, and pops both.
    FUCOMIPP [] [WRITES_FLAGS] => Bytes(&[0xdf, 0xe9, 0xdd, 0xd8]);
    FNSTCW [] [STORES] => Digit(Fixed(0), 0xd9, 7);
}
