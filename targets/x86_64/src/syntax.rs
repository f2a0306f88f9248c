//! The constraints and operand modifiers of inline assembly, in AT&T's dialect and Intel's.

use limpid_ir::low_mask;
use limpid_machine::assembly::{Choice, Placed, Syntax};
use limpid_machine::{Address, Bank, MCRegister, MachineFunction, Operand, RegisterSet};

use crate::X86_64;
use crate::encode::frame_pointer_depth;
use crate::registers::*;

/// The name of a register's lowest `bytes`.
fn name(register: MCRegister, bytes: u8) -> String {
    let number = register.number();
    let classic = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].get(usize::from(number));
    match (register.bank(), classic, bytes) {
        (Bank::Vector, _, 64) => format!("zmm{number}"),
        (Bank::Vector, _, 32) => format!("ymm{number}"),
        (Bank::Vector, ..) => format!("xmm{number}"),
        (_, Some(name), 1) => format!("{}l", name.trim_end_matches('x')),
        (_, Some(name), 2) => (*name).to_owned(),
        (_, None, 1) => format!("r{number}b"),
        (_, None, 2) => format!("r{number}w"),
        _ => (DESCRIPTION.register_name)(register, bytes),
    }
}

fn high_byte(register: MCRegister) -> Option<&'static str> {
    ["ah", "ch", "dh", "bh"].get(register.index()).copied()
}

fn named_register(text: &str) -> Option<Choice> {
    let numbered = |prefix: &str| text.strip_prefix(prefix).and_then(|number| number.parse::<u8>().ok());
    let is_named = |&register: &MCRegister| {
        [1, 2, 4, 8, 32, 64].iter().any(|&bytes| name(register, bytes) == text) || high_byte(register) == Some(text)
    };
    let stack_depth = text.strip_prefix("st(").and_then(|rest| rest.strip_suffix(')')?.parse().ok());
    match text {
        "st" => Some(Choice::FloatStack(Some(0))),
        _ if let Some(depth @ 0..8) = stack_depth => Some(Choice::FloatStack(Some(depth))),
        "flags" | "eflags" | "dirflag" | "df" | "fpsr" | "fpcr" | "fpsw" | "mxcsr" | "redzone" => Some(Choice::Foreign),
        _ if let Some(register) = (DESCRIPTION.allocatable | RSP).iter().find(is_named) => {
            Some(Choice::Registers(register.into()))
        }
        _ => ["xmm", "ymm", "zmm", "mm", "tmm", "k", "r"].into_iter().find_map(numbered).map(|_| Choice::Foreign),
    }
}

impl Syntax for X86_64 {
    fn choice(&self, code: &str) -> Option<Choice> {
        let general = |mask| Choice::Registers(RegisterSet::of_bank(Bank::General, mask) & DESCRIPTION.allocatable);
        let only = |register: MCRegister| Choice::Registers(register.into());
        Some(match code {
            "r" | "q" | "l" | "p" => general(u32::MAX),
            "R" => general(0xff),
            "Q" => general(0xf),
            "a" | "A" => only(RAX),
            "b" => only(RBX),
            "c" => only(RCX),
            "d" => only(RDX),
            "S" => only(RSI),
            "D" => only(RDI),
            "x" | "v" | "Y2" | "Yi" | "Yt" => Choice::Registers(DESCRIPTION.allocatable & Bank::Vector.registers()),
            "Yz" => only(xmm(0)),
            "f" => Choice::FloatStack(None),
            "t" => Choice::FloatStack(Some(0)),
            "u" => Choice::FloatStack(Some(1)),
            "I" => Choice::Integer(|value, _| (0..32).contains(&value)),
            "J" => Choice::Integer(|value, _| (0..64).contains(&value)),
            "K" => Choice::Integer(|value, _| i8::try_from(value).is_ok()),
            "L" => Choice::Integer(|value, bits| matches!(value as u64 & low_mask(bits), 0xff | 0xffff | 0xffff_ffff)),
            "M" => Choice::Integer(|value, _| (0..4).contains(&value)),
            "N" => Choice::Integer(|value, bits| value as u64 & low_mask(bits) < 256),
            "O" => Choice::Integer(|value, _| (0..128).contains(&value)),
            "e" => Choice::Integer(|value, _| i32::try_from(value).is_ok()),
            "Z" => Choice::Integer(|value, bits| u32::try_from(value as u64 & low_mask(bits)).is_ok()),
            "Ws" => Choice::Symbol,
            _ => return named_register(&code.strip_prefix('{')?.strip_suffix('}')?.to_ascii_lowercase()),
        })
    }

    fn flag_output(&self, condition: &str, index: usize) -> String {
        let [byte, word] = ['b', 'k'].map(|modifier| format!("${{{index}:{modifier}}}"));
        format!("set{condition} {byte}\n$(movzbl {byte}, {word}$|movzx {word}, {byte}$)\n")
    }

    fn copy(&self, to: usize, from: usize) -> String {
        format!("mov $(${from}, ${to}$|${to}, ${from}$)\n")
    }

    fn float_stack_transfer(&self, pops: bool, memory: Option<(usize, u8)>) -> String {
        let Some((index, bytes)) = memory else { return "fstp $(%$|$)st(0)\n".to_owned() };
        let (suffix, size) = match bytes {
            4 => ('s', "dword"),
            8 => ('l', "qword"),
            _ => ('t', "tbyte"),
        };
        format!("{}$({suffix}$| {size} ptr$) ${index}\n", if pops { "fstp" } else { "fld" })
    }

    fn folds_addresses(&self) -> bool {
        true
    }

    fn frame_address(&self, function: &MachineFunction, address: &Address) -> (MCRegister, i64) {
        let Operand::Frame(object) = address.base else { unreachable!("the address is in the frame") };
        let frame = &function.frame;
        let (base, depth) =
            if frame.uses_frame_pointer { (RBP, frame_pointer_depth(frame)) } else { (RSP, frame.size as i32) };
        (base, [frame.objects[object].offset, depth, address.offset].map(i64::from).iter().sum())
    }

    fn argument(&self, argument: &Placed, modifier: Option<char>, is_intel: bool) -> Option<String> {
        let (percent, dollar) = if is_intel { ("", "") } else { ("%", "$") };
        let memory = |base: &str, offset: &str| match is_intel {
            true => format!("[{base}+{offset}]").replace("+-", "-"),
            false => format!("{offset}(%{base})"),
        };
        let extra = if modifier == Some('H') { "+8" } else { "" };
        Some(match (argument, modifier) {
            (&Placed::Register(register, _), Some('h')) => format!("{percent}{}", high_byte(register)?),
            (&Placed::Register(register, bytes), Some('V')) => name(register, bytes.max(8)),
            (&Placed::Register(register, _), Some('a')) => memory(&name(register, 8), "0"),
            (&Placed::Register(register, _), Some('A')) => {
                format!("{}{}", if is_intel { "" } else { "*%" }, name(register, 8))
            }
            (&Placed::Register(register, own), _) => {
                let sizes =
                    [('b', 1), ('w', 2), ('k', 4), ('q', 8), ('x', 16), ('t', 32), ('g', 64), ('c', own), ('P', own)];
                let bytes =
                    modifier.map_or(Some(own), |letter| sizes.iter().find(|row| row.0 == letter).map(|row| row.1))?;
                format!("{percent}{}", name(register, bytes))
            }
            (Placed::FloatStack(depth), _) => format!("{percent}st({depth})"),
            (&Placed::Memory(base, offset), _) => memory(&name(base, 8), &format!("{offset}{extra}")),
            (Placed::SymbolMemory(symbol), Some('P')) => symbol.clone(),
            (Placed::SymbolMemory(symbol), _) | (Placed::Symbol(symbol), Some('a')) => {
                memory("rip", &format!("{symbol}{extra}"))
            }
            (Placed::Integer(value), Some('n')) => value.wrapping_neg().to_string(),
            (Placed::Integer(value), Some('a' | 'c' | 'p' | 'P')) => value.to_string(),
            (Placed::Integer(value), _) => format!("{dollar}{value}"),
            (Placed::Symbol(symbol), Some('c' | 'p' | 'P')) => symbol.clone(),
            (Placed::Symbol(symbol), _) => format!("{}{symbol}", if is_intel { "offset " } else { "$" }),
        })
    }

    fn comment_start(&self) -> Option<char> {
        Some('#')
    }

    fn preamble(&self, is_intel: bool) -> &'static str {
        if is_intel { ".intel_syntax noprefix" } else { ".att_syntax" }
    }
}
