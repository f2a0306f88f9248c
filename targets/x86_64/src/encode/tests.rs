//! Encodes every opcode in each of its forms, and compares what iced-x86 decodes with the expected text.
//!
//! A row has an opcode, its sizes, its operands and its text. These operands are varied:
//!
//! | Operand | Is each of |
//! |---|---|
//! | `a`, `b`, `c` | Three different general registers |
//! | `x`, `y` | Two different vector registers |
//! | `m`, `slot` | The addresses and the spill slot; only the slot |
//! | `B`, `Y` | `b` and `m`; `y` and `m` |
//! | `i` | The immediates that fit the size |
//! | `cc` | The conditions |
//!
//! The others are a register's name, a number, `@` for a symbol and `frame` for a frame object. In the text, `{a}` is
//! an operand at the row's size and `{a4}` at four bytes; `{m0}` has no size. `{s}`, `{l}` and `{u}` are the size's
//! suffixes for floats, lanes and unpacking.

use limpid_ir::{Align, GlobalId, Id};
use limpid_machine::generic::{self, CALL, COPY, EPILOGUE, INVOKE, PROLOGUE, RETURN, TAIL_CALL};
use limpid_machine::{
    Address, Branch, Encoder, FrameIndex, FrameObjectKind, InstructionSet, MCRegister, MachineFunction, Opcode,
    Operand, Operands, RegisterClass, RegisterSet, RelocationKind, Role, Symbol, SymbolId, VReg,
};

use crate::X86_64;
use crate::opcodes::*;
use crate::registers::{Condition, DESCRIPTION, R12, RBP, RBX};

const ALL: &[u8] = &[1, 2, 4, 8];
const WORDS: &[u8] = &[4, 8];
const NARROW: &[u8] = &[1, 2];
const WHOLE: &[u8] = &[16];
const NONE: &[u8] = &[0];

/// Opcodes with their mnemonics, which `{}` stands for; then sizes, operands and text.
type Family = (&'static [(Opcode, &'static str)], &'static [u8], &'static str, &'static str);

const ARITHMETIC: &[(Opcode, &str)] =
    &[(ADD_TIED, "add"), (OR, "or"), (ADC, "adc"), (SBB, "sbb"), (AND, "and"), (SUB, "sub"), (XOR, "xor")];
const IN_PLACE: &[(Opcode, &str)] =
    &[(ADD_TO, "add"), (OR_TO, "or"), (AND_TO, "and"), (SUB_FROM, "sub"), (XOR_TO, "xor"), (STORE, "mov")];
const COMPARISONS: &[(Opcode, &str)] = &[(CMP_REVERSED, "cmp"), (TEST, "test")];
const SHIFTS: &[(Opcode, &str)] = &[(ROL, "rol"), (ROR, "ror"), (SHL, "shl"), (SHR, "shr"), (SAR, "sar")];
const DOUBLE_SHIFTS: &[(Opcode, &str)] = &[(SHLD, "shld"), (SHRD, "shrd")];
const CALLS: &[(Opcode, &str)] = &[(CALL, "call"), (INVOKE, "call"), (TAIL_CALL, "jmp")];

#[rustfmt::skip]
const FAMILIES: &[Family] = &[
    (ARITHMETIC, ALL, "a a B", "{} {a}, {B}"),
    (ARITHMETIC, ALL, "a a i", "{} {a}, {i}"),
    (IN_PLACE, ALL, "a m", "{} {m}, {a}"),
    (IN_PLACE, ALL, "i m", "{} {m}, {i}"),
    (COMPARISONS, ALL, "a B", "{} {B}, {a}"),
    (COMPARISONS, ALL, "i B", "{} {B}, {i}"),
    (SHIFTS, ALL, "a a rcx", "{} {a}, cl"),
    (SHIFTS, ALL, "a a 1", "{} {a}, 1"),
    (SHIFTS, ALL, "a a 7", "{} {a}, 7"),
    (DOUBLE_SHIFTS, &[2, 4, 8], "a a b rcx", "{} {a}, {b}, cl"),
    (DOUBLE_SHIFTS, &[2, 4, 8], "a a b 5", "{} {a}, {b}, 5"),
    (CALLS, NONE, "a 0", "{} {a8}"),
    (CALLS, NONE, "@ 0", "{} 5"),
    (&[(NOT, "not"), (NEG, "neg")], ALL, "a a", "{} {a}"),
    (&[(MUL_WIDE, "mul"), (IMUL_WIDE, "imul")], WORDS, "rax rdx rax B", "{} {B}"),
    (&[(SHLX, "shlx"), (SARX, "sarx"), (SHRX, "shrx")], WORDS, "a c B", "{} {a}, {B}, {c}"),
    (&[(BSF, "bsf"), (BSR, "bsr"), (POPCNT, "popcnt"), (TZCNT, "tzcnt"), (LZCNT, "lzcnt")], WORDS, "a B", "{} {a}, {B}"),
    (&[(XCHG, "xchg"), (LOCK_XADD, "lock xadd")], ALL, "a a m", "{} {m}, {a}"),
    (&[(ADDS, "add"), (MULS, "mul"), (SUBS, "sub"), (MINS, "min"), (DIVS, "div"), (MAXS, "max")], WORDS, "x x Y", "{}s{s} {x}, {Y}"),
    (&[(MOVMSKP, "movmskp")], WORDS, "a y", "{}{s} {a4}, {y}"),
    (&[(PMOVMSKB, "pmovmskb")], &[1], "a y", "{} {a4}, {y}"),
    (&[(MOVS, "mov"), (SQRTS, "sqrt")], WORDS, "x x y", "{}s{s} {x}, {y}"),
    (&[(ROUNDSS, "roundss"), (ROUNDSD, "roundsd")], WORDS, "x x 9 y", "{} {x}, {y}, 9"),
    (&[(CVTSI2SS, "cvtsi2ss"), (CVTSI2SD, "cvtsi2sd")], WORDS, "x x B", "{} {x}, {B}"),
    (&[(ANDPS, "andps"), (ANDNPS, "andnps"), (ORPS, "orps"), (XORPS, "xorps")], &[4, 8, 16], "x x y", "{} {x}, {y}"),
    (&[(ADDP, "add"), (MULP, "mul"), (SUBP, "sub"), (DIVP, "div"), (MINP, "min"), (MAXP, "max")], WORDS, "x x Y", "{}p{s} {x}, {Y16}"),
    (&[(CVTTPS2DQ, "cvttps2dq")], &[4], "x Y", "{} {x}, {Y16}"),
    (&[(PSHUFD, "pshufd"), (PSHUFLW, "pshuflw"), (PSHUFHW, "pshufhw")], ALL, "x 228 Y", "{} {x}, {Y16}, 0xe4"),
    (&[(PSHUFB, "pshufb"), (PMULLD, "pmulld")], ALL, "x x Y", "{} {x}, {Y16}"),
    (&[(PADD, "padd"), (PSUB, "psub")], ALL, "x x Y", "{}{l} {x}, {Y16}"),
    (&[(PADDS, "padds"), (PADDUS, "paddus"), (PSUBS, "psubs"), (PSUBUS, "psubus")], NARROW, "x x Y", "{}{l} {x}, {Y16}"),
    (&[(PMINU, "pminub"), (PMAXU, "pmaxub")], &[1], "x x Y", "{} {x}, {Y16}"),
    (&[(PMINS, "pminsw"), (PMAXS, "pmaxsw"), (PMULL, "pmullw")], &[2], "x x Y", "{} {x}, {Y16}"),
    (&[(PACKSS, "packsswb"), (PACKUS, "packuswb")], &[2], "x x Y", "{} {x}, {Y16}"),
    (&[(PCMPEQ, "pcmpeq"), (PCMPGT, "pcmpgt")], &[1, 2, 4], "x x Y", "{}{l} {x}, {Y16}"),
    (&[(PUNPCKL, "punpckl"), (PUNPCKH, "punpckh")], ALL, "x x Y", "{}{u} {x}, {Y16}"),
    (&[(PSRL, "psrl"), (PSLL, "psll")], &[2, 4, 8], "x x 3", "{}{l} {x}, 3"),
    (&[(PSRLDQ, "psrldq"), (PSLLDQ, "pslldq")], &[8], "x x 3", "{} {x}, 3"),
    (&[(FADDP, "faddp"), (FMULP, "fmulp"), (FSUBP, "fsubp"), (FDIVP, "fdivp")], NONE, "", "{}"),
    (&[(FCHS, "fchs"), (FABS, "fabs"), (FSQRT, "fsqrt")], NONE, "", "{}"),
    (&[(UD2, "ud2"), (INT3, "int3"), (MFENCE, "mfence"), (VZEROUPPER, "vzeroupper"), (RETURN, "ret")], NONE, "", "{}"),
];

#[rustfmt::skip]
const ROWS: &[(Opcode, &[u8], &str, &str)] = &[
    (COPY, WORDS, "a b", "mov {a}, {b}"),
    (COPY, WORDS, "a slot", "mov {a}, {slot}"),
    (COPY, WORDS, "slot a", "mov {slot}, {a}"),
    (COPY, &[4, 8, 16], "x y", "movaps {x}, {y}"),
    (COPY, WORDS, "x slot", "movs{s} {x}, {slot}"),
    (COPY, WORDS, "slot x", "movs{s} {slot}, {x}"),
    (COPY, WHOLE, "x slot", "movups {x}, {slot}"),
    (COPY, WHOLE, "slot x", "movups {slot}, {x}"),
    (CALL, NONE, "slot 24", "call {slot8}; sub rsp, 0x18"),
    (MOV_IMMEDIATE, WORDS, "a -1 0", "mov {a4}, 0xffffffff"),
    (MOV_IMMEDIATE, &[8], "a -2 -1", "mov {a}, 0xfffffffffffffffe"),
    (MOV_IMMEDIATE, &[8], "a 0 1", "mov {a}, 0x100000000"),
    (MOV_IMMEDIATE, &[8], "a 2147483647 -1", "mov {a}, 0xffffffff7fffffff"),
    (INSERT_UPPER, &[32], "x 7 1", "vinsertf128 ymm7, ymm7, {x}, 1"),
    (INSERT_UPPER, &[64], "x 2 3", "vinsertf32x4 zmm2, zmm2, {x}, 3"),
    (STORE_WIDE, &[32], "a 7", "vmovups [{a8}], ymm7"),
    (STORE_WIDE, &[64], "a 2", "vmovups [{a8}], zmm2"),
    (ZERO, WORDS, "a", "xor {a4}, {a4}"),
    (MOVZX, NARROW, "a B", "movzx {a4}, {B}"),
    (MOVZX, WORDS, "a B", "mov {a}, {B}"),
    (MOVSX32, NARROW, "a B", "movsx {a4}, {B}"),
    (MOVSX64, NARROW, "a B", "movsx {a8}, {B}"),
    (MOVSX64, &[4], "a B", "movsxd {a8}, {B}"),
    (LEA, WORDS, "a m", "lea {a}, {m0}"),
    (LOAD_GOT, &[8], "a @ 0", "mov {a}, [rip]"),
    (LOAD_GOT, &[8], "a @ -8", "mov {a}, [rip]; lea {a}, [{a}-8]"),
    (ADD, WORDS, "a a b", "add {a}, {b}"),
    (ADD, WORDS, "a a slot", "add {a}, {slot}"),
    (ADD, WORDS, "a b a", "add {a}, {b}"),
    (ADD, WORDS, "a a 1", "inc {a}"),
    (ADD, WORDS, "a a -1", "dec {a}"),
    (ADD, WORDS, "a a 127", "add {a}, 0x7f"),
    (ADD, WORDS, "a a 128", "add {a}, 0x80"),
    (ADD, WORDS, "a b -129", "lea {a}, [{b8}-0x81]"),
    (ADD, WORDS, "a b b", "lea {a}, [{b8}+{b8}]"),
    (ADD, WORDS, "rax r12 r13", "lea {rax}, [r12+r13]"),
    (ADD, WORDS, "rax r13 r12", "lea {rax}, [r12+r13]"),
    (ADD, WORDS, "r8 rbp r13", "lea {r8}, [r13+rbp]"),
    (CMP, ALL, "a B", "cmp {a}, {B}"),
    (CMP, ALL, "a i", "cmp {a}, {i}"),
    (BT, WORDS, "a b", "bt {a}, {b}"),
    (IMUL, WORDS, "a a B", "imul {a}, {B}"),
    (IMUL_IMMEDIATE, WORDS, "a i B", "imul {a}, {B}, {i}"),
    (DIV, WORDS, "rax rdx rax B", "xor edx, edx; div {B}"),
    (IDIV, &[4], "rax rdx rax B", "cdq; idiv {B}"),
    (IDIV, &[8], "rax rdx rax B", "cqo; idiv {B}"),
    (BSWAP, WORDS, "a a", "bswap {a}"),
    (SETCC, &[1], "a cc", "set{cc} {a}"),
    (CMOV, WORDS, "a a cc B", "cmov{cc} {a}, {B}"),
    (FLOAT_CMOV, WORDS, "xmm0 xmm0 4 xmm1", "jne 5; movaps xmm0, xmm1"),
    (FLOAT_CMOV, WORDS, "xmm8 xmm8 3 xmm15", "jb 6; movaps xmm8, xmm15"),
    (JMP_INDIRECT, &[8], "B", "jmp {B}"),
    (UD1, NONE, "21", "ud1 eax, [eax+0x15]"),
    (RDTSC, NONE, "rax rdx", "rdtsc"),
    (PREFETCH, NONE, "0 m", "prefetchnta {m1}"),
    (PREFETCH, NONE, "1 m", "prefetcht0 {m1}"),
    (PREFETCH, NONE, "2 m", "prefetcht1 {m1}"),
    (PREFETCH, NONE, "3 m", "prefetcht2 {m1}"),
    (LOCK_CMPXCHG, ALL, "rax rax a m", "lock cmpxchg {m}, {a}"),
    (LOCK_CMPXCHG16B, &[8], "rax rdx rax rdx rbx rcx m", "lock cmpxchg16b {m16}"),
    (THREAD_POINTER, &[8], "a", "mov {a}, fs:[0]"),
    (TLS_LOCAL_EXEC, &[8], "a @", "mov {a}, fs:[0]; lea {a}, [{a}]"),
    (TLS_INITIAL_EXEC, &[8], "a @", "mov {a}, fs:[0]; add {a}, [rip]"),
    (TLS_GENERAL_DYNAMIC, &[8], "rax @ @", "lea rdi, [rip]; call 0x10"),
    (THREAD_VARIABLE_CALL, &[8], "rax @", "mov rdi, [rip]; call qword ptr [rdi]"),
    (ALLOCA, &[8], "a b", "mov {a}, rsp; sub {a}, {b}; mov rsp, {a}"),
    (SET_STACK, &[8], "rsp a", "mov rsp, {a}"),
    (VECTOR_LOAD, WORDS, "x m", "movs{s} {x}, {m}"),
    (VECTOR_LOAD, WHOLE, "x m", "movups {x}, {m}"),
    (VECTOR_STORE, WORDS, "x m", "movs{s} {m}, {x}"),
    (VECTOR_STORE, WHOLE, "x m", "movups {m}, {x}"),
    (VECTOR_ZERO, &[4, 8, 16], "x", "xorps {x}, {x}"),
    (VECTOR_ONES, &[4, 8, 16], "x", "pcmpeqd {x}, {x}"),
    (MOVD_TO_VECTOR, WORDS, "x B", "mov{l} {x}, {B}"),
    (MOVD_FROM_VECTOR, WORDS, "a x", "mov{l} {a}, {x}"),
    (CVTS2S, &[4], "x x y", "cvtss2sd {x}, {y}"),
    (CVTS2S, &[8], "x x y", "cvtsd2ss {x}, {y}"),
    (UCOMIS, WORDS, "x Y", "ucomis{s} {x}, {Y}"),
    (CVTTSS2SI, WORDS, "a Y", "cvttss2si {a}, {Y4}"),
    (CVTTSD2SI, WORDS, "a Y", "cvttsd2si {a}, {Y8}"),
    (SQRTP, WORDS, "x Y", "sqrtp{s} {x}, {Y16}"),
    (CMPP, WORDS, "x x 1 Y", "cmpltp{s} {x}, {Y16}"),
    (CMPP, WORDS, "x x 7 Y", "cmpordp{s} {x}, {Y16}"),
    (SHUFPS, WORDS, "x x 228 Y", "shufps {x}, {Y16}, 0xe4"),
    (PINSRW, &[2], "x x 7 b", "pinsrw {x}, {b4}, 7"),
    (PINSRW, &[2], "x x 7 m", "pinsrw {x}, {m}, 7"),
    (LOAD_WORD, &[2], "x 0 m", "pinsrw {x}, {m}, 0"),
    (PEXTRW, &[2], "a 7 x", "pextrw {a4}, {x}, 7"),
    (PMULUDQ, &[8], "x x Y", "pmuludq {x}, {Y16}"),
    (PACKSS, &[4], "x x Y", "packssdw {x}, {Y16}"),
    (PSRA, &[2, 4], "x x 3", "psra{l} {x}, 3"),
    (FLD, &[4, 8, 10], "m", "fld st, {m}"),
    (FSTP, &[4, 8, 10], "m", "fstp {m}, st"),
    (FILD, WORDS, "m", "fild st, {m}"),
    (FISTP, WORDS, "slot frame", "fnstcw [rsp+8]; fnstcw [rsp+0xa]; or word ptr [rsp+0xa], 0xc00; fldcw [rsp+0xa]; fistp {slot}, st; fldcw [rsp+8]"),
    (FUCOMIPP, NONE, "", "fucomip st, st(1); fstp st(0), st"),
    (FNSTCW, &[2], "m", "fnstcw {m}"),
];

const CONDITIONS: [&str; 16] = ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"];

/// rax has short forms; rbp, r12 and r13 are special in addresses; the bytes of rbp, rsi and rdi need a prefix.
const GENERAL: [u8; 9] = [0, 3, 5, 6, 7, 8, 12, 13, 15];
const VECTOR: [u8; 5] = [0, 5, 7, 8, 15];
const IMMEDIATES: [i32; 10] = [0, 1, -1, 127, -128, 128, -129, 0x7fff, i32::MAX, i32::MIN];

/// Base, index, shift, offset and text.
const ADDRESSES: &[(&str, &str, u8, i32, &str)] = &[
    ("rax", "", 0, 0, "[rax]"),
    ("rsp", "", 0, 0, "[rsp]"),
    ("rbp", "", 0, 0, "[rbp]"),
    ("r12", "", 0, 0, "[r12]"),
    ("r13", "", 0, 0, "[r13]"),
    ("rsp", "", 0, 127, "[rsp+0x7f]"),
    ("r12", "", 0, 128, "[r12+0x80]"),
    ("rbp", "", 0, -128, "[rbp-0x80]"),
    ("r13", "", 0, -129, "[r13-0x81]"),
    ("r15", "", 0, i32::MIN, "[r15-0x80000000]"),
    ("rsp", "rbp", 0, 0, "[rsp+rbp]"),
    ("rbp", "r12", 1, 0, "[rbp+r12*2]"),
    ("r13", "rax", 2, 0, "[r13+rax*4]"),
    ("r12", "r13", 3, 0x1000, "[r12+r13*8+0x1000]"),
    ("", "r12", 3, 8, "[r12*8+8]"),
    ("", "rbp", 1, 0, "[rbp*2]"),
    ("", "", 0, 0x1000, "[0x1000]"),
    ("frame", "rsi", 2, 4, "[rsp+rsi*4+0xc]"),
    ("@", "", 0, 0, "[rip]"),
];

/// A function with a symbol, a frame object at `rsp+8`, and a value whose slot is at `rsp+0x28`.
fn function() -> MachineFunction {
    let mut function = MachineFunction::new(GlobalId::FIRST, &DESCRIPTION);
    function.symbols.push((Symbol::Global(GlobalId::FIRST), 0));
    let value = function.new_value(RegisterClass::General64);
    function.frame.size = 64;
    for (kind, offset) in [(FrameObjectKind::Local, -56), (FrameObjectKind::Spill, -24)] {
        let object = function.frame.add(kind, 16, Align::of(8));
        function.frame.objects[object].offset = offset;
    }
    function.values[value].slot = Some(FrameIndex::new(1));
    function
}

fn general_name(number: u8, size: u8) -> String {
    let Some(stem) = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].get(usize::from(number)) else {
        return format!("r{number}{}", ["b", "w", "d", ""][size.ilog2() as usize]);
    };
    match size {
        1 => format!("{}l", stem.trim_end_matches('x')),
        2 => (*stem).to_owned(),
        4 => format!("e{stem}"),
        _ => format!("r{stem}"),
    }
}

fn number_text(value: u64) -> String {
    if value < 10 { value.to_string() } else { format!("{value:#x}") }
}

const SIZE_KEYWORDS: [(u8, &str); 6] = [
    (16, "xmmword ptr "),
    (10, "tbyte ptr "),
    (8, "qword ptr "),
    (4, "dword ptr "),
    (2, "word ptr "),
    (1, "byte ptr "),
];

/// One choice for an operand.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Choice {
    General(u8),
    Vector(u8),
    Address(usize),
    Slot,
    Immediate(i32),
    Condition(u8),
    Other(Operand),
}

impl Choice {
    fn all(word: &str, size: u8) -> Vec<Choice> {
        let fits = |&value: &i32| size >= 4 || matches!(value >> (8 * size - 1), 0 | -1);
        match word {
            "a" | "b" | "c" => GENERAL.map(Choice::General).into(),
            "x" | "y" => VECTOR.map(Choice::Vector).into(),
            "m" => (0..ADDRESSES.len()).map(Choice::Address).chain([Choice::Slot]).collect(),
            "B" => [Choice::all("b", size), Choice::all("m", size)].concat(),
            "Y" => [Choice::all("y", size), Choice::all("m", size)].concat(),
            "i" => IMMEDIATES.into_iter().filter(fits).map(Choice::Immediate).collect(),
            "cc" => (0..16).map(Choice::Condition).collect(),
            _ => vec![Choice::named(word)],
        }
    }

    fn named(word: &str) -> Choice {
        match word {
            "" => Choice::Other(Operand::None),
            "@" => Choice::Other(SymbolId::FIRST.into()),
            "frame" => Choice::Other(FrameIndex::FIRST.into()),
            "slot" => Choice::Slot,
            _ if let Some(number) = word.strip_prefix("xmm") => Choice::Vector(number.parse().unwrap()),
            _ if let Ok(value) = word.parse() => Choice::Immediate(value),
            _ => Choice::General((0..16).find(|&number| general_name(number, 8) == word).expect(word)),
        }
    }

    fn operands(self) -> Vec<Operand> {
        let in_register = |register| Operand::new(VReg::FIRST, Role::Use, register);
        vec![match self {
            Choice::General(number) => in_register(MCRegister::general(number)),
            Choice::Vector(number) => in_register(MCRegister::vector(number)),
            Choice::Slot => Operand::Spilled { value: VReg::FIRST, is_def: false },
            Choice::Immediate(value) => Operand::Immediate(value),
            Choice::Condition(code) => Operand::Condition(code),
            Choice::Other(operand) => operand,
            Choice::Address(row) => {
                let (base, index, shift, offset, _) = ADDRESSES[row];
                let [base, index] = [base, index].map(|word| Choice::named(word).operands()[0]);
                let mut operands = Vec::new();
                Address { index, shift, ..Address::new(base, offset) }.append_to(&mut operands);
                return operands;
            }
        }]
    }

    fn text(self, size: u8) -> String {
        let keyword = SIZE_KEYWORDS.iter().find(|keyword| keyword.0 == size).map_or("", |keyword| keyword.1);
        match self {
            Choice::General(number) => general_name(number, size),
            Choice::Vector(number) => format!("xmm{number}"),
            Choice::Address(row) => format!("{keyword}{}", ADDRESSES[row].4),
            Choice::Slot => format!("{keyword}[rsp+0x28]"),
            Choice::Immediate(value) => number_text(value as u64 & limpid_ir::low_mask((8 * size).into())),
            Choice::Condition(code) => CONDITIONS[usize::from(code)].to_owned(),
            Choice::Other(operand) => unreachable!("{operand:?} has no text"),
        }
    }
}

type Choices<'a> = Vec<(&'a str, Choice)>;

/// Every way to choose the operands, in which two varied ones are never the same register.
fn combinations(pattern: &str, size: u8) -> Vec<Choices<'_>> {
    let mut combinations = vec![Choices::new()];
    for word in pattern.split_whitespace() {
        let candidates = Choice::all(word, size);
        let extend = |earlier: &Choices<'_>| match earlier.iter().find(|known| known.0 == word) {
            Some(known) => vec![known.1],
            None => {
                let is_taken = |choice| earlier.iter().any(|known| known.0.len() == 1 && known.1 == choice);
                candidates.iter().copied().filter(|&choice| candidates.len() == 1 || !is_taken(choice)).collect()
            }
        };
        combinations = (combinations.iter())
            .flat_map(|earlier| extend(earlier).into_iter().map(|choice| [earlier, &[(word, choice)][..]].concat()))
            .collect();
    }
    combinations
}

fn expected_text(template: &str, choices: &Choices, size: u8) -> String {
    let chosen = |word: &str| choices.iter().find(|known| known.0 == word).map(|known| known.1);
    let fill = |field: &str| match field {
        "s" => if size == 4 { "s" } else { "d" }.to_owned(),
        "l" => ["b", "w", "d", "q"][size.ilog2() as usize].to_owned(),
        "u" => ["bw", "wd", "dq", "qdq"][size.ilog2() as usize].to_owned(),
        _ if let Some(choice) = chosen(field) => choice.text(size),
        _ => {
            let (word, size) = field.split_at(field.find(|digit: char| digit.is_ascii_digit()).expect(field));
            chosen(word).expect(word).text(size.parse().unwrap())
        }
    };
    let parts = template.split(['{', '}']).enumerate();
    parts.map(|(index, part)| if index % 2 == 0 { part.to_owned() } else { fill(part) }).collect()
}

fn decode(bytes: &[u8]) -> String {
    X86_64.disassemble(bytes).into_iter().map(|(_, text)| text).collect::<Vec<_>>().join("; ")
}

/// The decoder leaves a memory operand's size out where the rest of the instruction implies it.
fn agrees(decoded: &str, expected: &str) -> bool {
    let without_size = |text: &str| SIZE_KEYWORDS.iter().fold(text.to_owned(), |text, size| text.replace(size.1, ""));
    decoded.split("; ").count() == expected.split("; ").count()
        && decoded.split("; ").zip(expected.split("; ")).all(|(own, right)| own == right || own == without_size(right))
}

fn rows() -> impl Iterator<Item = (Opcode, &'static [u8], &'static str, String)> {
    let families = FAMILIES.iter().flat_map(|&(members, sizes, pattern, template)| {
        members.iter().map(move |&(opcode, mnemonic)| (opcode, sizes, pattern, template.replace("{}", mnemonic)))
    });
    families.chain(ROWS.iter().map(|&(opcode, sizes, pattern, template)| (opcode, sizes, pattern, template.to_owned())))
}

fn check(opcode: Opcode, size: u8, pattern: &str, template: &str) -> Result<(), String> {
    let (mut function, combinations) = (function(), combinations(pattern, size));
    assert!(!combinations.is_empty());
    for choices in combinations {
        let operands: Vec<Operand> = choices.iter().flat_map(|choice| choice.1.operands()).collect();
        let instruction = function.build(opcode, size, &operands[..]);
        let mut encoder = Encoder::new(&function);
        X86_64.encode(&instruction, &mut encoder);
        let (bytes, relocations) = (&encoder.text.bytes, &encoder.text.relocations);
        let (decoded, expected) = (decode(bytes), expected_text(template, &choices, size));
        let fail = |problem| Err(format!("{}.{size}: `{decoded}` {problem}", DESCRIPTION.info(opcode).name));
        if !agrees(&decoded, &expected) {
            return fail(format!("should be `{expected}`"));
        }
        // A relative field counts from the end of its instruction, which an immediate may lie before.
        let is_right = |relocation: &limpid_machine::Relocation| {
            let mut starts = X86_64.disassemble(bytes).into_iter().map(|(start, _)| start);
            let end = starts.find(|&start| start > relocation.offset).unwrap_or(bytes.len() as u32);
            let is_relative = relocation.kind != RelocationKind::LocalExec;
            relocation.addend == if is_relative { -i64::from(end - relocation.offset) } else { 0 }
        };
        let symbols = operands.iter().filter(|operand| matches!(operand, Operand::Symbol(_))).count();
        if relocations.len() != symbols || !relocations.iter().all(is_right) {
            return fail(format!("has the relocations {relocations:?}"));
        }
    }
    Ok(())
}

#[test]
fn every_form_decodes_to_its_text() {
    let mut failures = Vec::new();
    for (opcode, sizes, pattern, template) in rows() {
        failures.extend(sizes.iter().filter_map(|&size| check(opcode, size, pattern, &template).err()));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn no_opcode_is_left_out() {
    let opcodes = (generic::OPCODES.len()..).map(|row| Opcode(row as u16)).take(OPCODES.len());
    // `JCC` is encoded as a branch, and the tests of intrinsics run the others.
    let is_tested_elsewhere = |opcode| matches!(opcode, JCC | NATIVE | NATIVE_EFFECT | NATIVE_BYTES);
    let missing = opcodes.filter(|&opcode| !is_tested_elsewhere(opcode) && rows().all(|row| row.0 != opcode));
    assert_eq!(missing.map(|opcode| DESCRIPTION.info(opcode).name).collect::<Vec<_>>(), [""; 0]);
}

/// The decoded branch, if it reaches.
fn branch(condition: Option<Condition>, is_inverted: bool, is_long: bool, distance: i64) -> Option<String> {
    let mut function = function();
    let instruction = condition.map(|condition| function.build(JCC, 0, condition));
    let test = instruction.as_ref().map(|instruction| (instruction, function.operands(instruction)));
    // The distance is from the branch, not from the start of the buffer.
    let mut bytes = vec![0; 3];
    X86_64.encode_branch(Branch { test, is_inverted, is_long, distance }, &mut bytes).then(|| decode(&bytes[3..]))
}

#[test]
fn branches_go_to_their_target() {
    for (is_long, distance) in [(false, 0x40), (false, -0x40), (true, 0x40), (true, 0x12345), (true, -0x12345)] {
        let target = number_text(distance as u64);
        assert_eq!(branch(None, false, is_long, distance), Some(format!("jmp {target}")));
        for is_inverted in [false, true] {
            let text = |condition| branch(Some(condition), is_inverted, is_long, distance).unwrap();
            for code in 0..16 {
                let name = CONDITIONS[usize::from(code ^ u8::from(is_inverted))];
                assert_eq!(text(Condition(code)), format!("j{name} {target}"));
            }
            let either = format!("jne {target}; jp {target}");
            let both = format!("jp {}; je {target}", if is_long { 8 } else { 4 });
            let expected = if is_inverted { [both, either] } else { [either, both] };
            assert_eq!([Condition::NOT_EQUAL_OR_PARITY, Condition::EQUAL_AND_NO_PARITY].map(text), expected);
        }
    }
}

#[test]
fn branches_know_their_reach() {
    let (far_back, far_ahead) = (i64::from(i32::MIN), i64::from(i32::MAX));
    for (condition, is_long, first, last) in [
        (None, false, -126, 129),
        (Some(Condition::LESS), false, -126, 129),
        (Some(Condition::NOT_EQUAL_OR_PARITY), false, -124, 129),
        (Some(Condition::EQUAL_AND_NO_PARITY), false, -124, 131),
        (None, true, far_back + 5, far_ahead + 5),
        (Some(Condition::LESS), true, far_back + 6, far_ahead + 6),
    ] {
        let reaches = |distance| branch(condition, false, is_long, distance).is_some();
        assert_eq!([first - 1, first, last, last + 1].map(reaches), [false, true, true, false], "{condition:?}");
    }
}

#[test]
fn frames_are_built_and_released() {
    let code = |uses_frame_pointer, popped_bytes| {
        let mut function = function();
        let frame = &mut function.frame;
        (frame.uses_frame_pointer, frame.is_dynamic) = (uses_frame_pointer, uses_frame_pointer);
        (frame.saved, frame.popped_bytes) = (RegisterSet::of(&[RBX, RBP, R12]), popped_bytes);
        X86_64.plan_saves(frame);
        let local = function.build(NOT, 4, Address::new(FrameIndex::FIRST, 0));
        let [prologue, epilogue, exit] = [PROLOGUE, EPILOGUE, RETURN].map(|opcode| function.build(opcode, 0, ()));
        let mut encoder = Encoder::new(&function);
        for instruction in [prologue, local, epilogue, exit] {
            X86_64.encode(&instruction, &mut encoder);
        }
        decode(&encoder.text.bytes)
    };
    assert_eq!(
        code(false, 0),
        "push rbx; push rbp; push r12; sub rsp, 0x20; not dword ptr [rsp+8]; \
         add rsp, 0x20; pop r12; pop rbp; pop rbx; ret"
    );
    assert_eq!(
        code(true, 24),
        "push rbp; mov rbp, rsp; push rbx; push r12; sub rsp, 0x20; not dword ptr [rbp-0x28]; \
         lea rsp, [rbp-0x10]; pop r12; pop rbx; pop rbp; ret 0x18"
    );
}

#[test]
fn padding_of_any_length_does_nothing() {
    for count in 0..32 {
        let mut bytes = Vec::new();
        X86_64.pad(count, &mut bytes);
        assert_eq!(bytes.len(), count);
        let is_nop = |text: &str| text.starts_with("nop") || text == "xchg ax, ax";
        assert!(X86_64.disassemble(&bytes).iter().all(|(_, text)| is_nop(text)), "{}", decode(&bytes));
    }
}
