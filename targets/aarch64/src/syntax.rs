//! The constraints and operand modifiers of inline assembly.

use limpid_ir::low_mask;
use limpid_machine::assembly::{Choice, Placed, Syntax};
use limpid_machine::{Address, Bank, MCRegister, MachineFunction};

use crate::AArch64;
use crate::immediates::{is_arithmetic, logical, steps};
use crate::registers::*;

fn named_register(text: &str) -> Option<Choice> {
    let (prefix, number) = text.split_at(text.find(|next: char| next.is_ascii_digit()).unwrap_or(text.len()));
    let register = match (prefix, number.parse::<u8>().ok()) {
        ("x" | "w" | "r", Some(number @ ..31)) => x(number),
        ("v" | "b" | "h" | "s" | "d" | "q" | "z", Some(number @ ..32)) => v(number),
        ("fp", None) => FRAME_POINTER,
        ("lr", None) => LINK,
        ("sp" | "wsp", None) => STACK_POINTER,
        ("p" | "pn" | "zt", Some(_)) | ("ffr" | "nzcv" | "za" | "fpcr" | "fpsr" | "fpmr", None) => {
            return Some(Choice::Foreign);
        }
        _ => return None,
    };
    Some(Choice::Registers(register.into()))
}

fn is_one_move(value: u64) -> bool {
    steps(value).1.len() == 1
}

impl Syntax for AArch64 {
    fn choice(&self, code: &str) -> Option<Choice> {
        Some(match code {
            "r" | "p" => Choice::Registers(DESCRIPTION.allocatable & Bank::General.registers()),
            "Uci" => Choice::Registers(span(Bank::General, 8, 11)),
            "Ucj" => Choice::Registers(span(Bank::General, 12, 15)),
            "w" => Choice::Registers(Bank::Vector.registers()),
            "x" => Choice::Registers(span(Bank::Vector, 0, 15)),
            "y" => Choice::Registers(span(Bank::Vector, 0, 7)),
            "Q" | "Ump" => Choice::Memory,
            "S" => Choice::Symbol,
            "I" => Choice::Integer(|value, _| is_arithmetic(value as u64)),
            "J" => Choice::Integer(|value, _| is_arithmetic(value.wrapping_neg() as u64)),
            "K" => Choice::Integer(|value, _| logical(value as u64 & low_mask(32), 4).is_some()),
            "L" => Choice::Integer(|value, _| logical(value as u64, 8).is_some()),
            "M" => Choice::Integer(|value, _| is_one_move(value as u64 & low_mask(32))),
            "N" => Choice::Integer(|value, _| is_one_move(value as u64)),
            _ => return named_register(&code.strip_prefix('{')?.strip_suffix('}')?.to_ascii_lowercase()),
        })
    }

    fn flag_output(&self, condition: &str, index: usize) -> String {
        format!("cset ${{{index}:w}}, {condition}\n")
    }

    fn copy(&self, to: usize, from: usize) -> String {
        format!("mov ${to}, ${from}\n")
    }

    fn folds_addresses(&self) -> bool {
        false
    }

    fn frame_address(&self, function: &MachineFunction, address: &Address) -> (MCRegister, i64) {
        crate::frame::resolve(function, address, |_| true)
    }

    fn argument(&self, argument: &Placed, modifier: Option<char>, _: bool) -> Option<String> {
        let general = |register, bytes| (DESCRIPTION.register_name)(register, bytes);
        Some(match (argument, modifier) {
            (&Placed::Register(register, _), _) if register.bank() == Bank::Vector => {
                let prefix = modifier.map_or(Some('v'), |letter| "bhsdqz".contains(letter).then_some(letter))?;
                format!("{prefix}{}", register.number())
            }
            (&Placed::Register(register, _), Some('w')) => general(register, 4),
            (&Placed::Register(register, _), Some('x') | None) => general(register, 8),
            (&Placed::Register(base, _), Some('a')) | (&Placed::Memory(base, 0), _) => {
                format!("[{}]", general(base, 8))
            }
            (Placed::Integer(0), Some(prefix @ ('w' | 'x'))) => format!("{prefix}zr"),
            (Placed::Integer(value), Some('n')) => value.wrapping_neg().to_string(),
            (Placed::Integer(value), _) => value.to_string(),
            (Placed::Symbol(symbol), _) => symbol.clone(),
            _ => return None,
        })
    }

    /// `#` marks immediates.
    fn comment_start(&self) -> Option<char> {
        None
    }

    /// The front end has checked the features, and code behind a run-time test may use more.
    fn preamble(&self, _: bool) -> &'static str {
        ".arch armv8.6-a+crypto+sha3+sm4+fp16+rng+memtag+sve2"
    }
}
