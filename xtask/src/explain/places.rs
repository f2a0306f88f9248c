//! Whether a place as `explain` spells it means what a DWARF location does: both are evaluated in made-up processes.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use gimli::{EndianSlice, EvaluationResult, LittleEndian, Location, Operation, Value};

use super::dwarf::Description;
use crate::toolchain::Target;

/// Words are cut down in some, so that comparisons go both ways and shifts are not all by too much. In one they are
/// all negative.
const PROCESSES: [Process; 4] = [
    Process { mask: u64::MAX, ones: 0 },
    Process { mask: u64::MAX, ones: 1 << 63 | 1 << 31 },
    Process { mask: 0x8000_003f, ones: 0 },
    Process { mask: 1, ones: 0 },
];

#[derive(Debug, PartialEq)]
enum Meaning {
    Register(u16),
    Memory(u64),
    Value(u64),
}

/// The available pieces with their bits, which a whole variable does not have.
type Pieces = Vec<(Option<Range<u64>>, Meaning)>;

#[derive(Hash)]
enum Cell {
    Register(u16),
    Entry(u16),
    Frame,
    Memory(u64),
}

#[derive(Clone, Copy)]
struct Process {
    mask: u64,
    ones: u64,
}

impl Process {
    fn read(self, cell: Cell) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.mask, cell).hash(&mut hasher);
        hasher.finish() & self.mask | self.ones
    }
}

fn low(value: u64, bits: u64) -> u64 {
    if bits < 64 { value & ((1 << bits) - 1) } else { value }
}

pub struct Spelled<'a> {
    pub target: Target,
    pub symbols: &'a HashMap<String, u64>,
    pub kind: &'a str,
    pub place: &'a str,
}

impl Spelled<'_> {
    /// Fails unless it is the same kind of place as `description`, and the same place, for a variable of this size.
    pub fn compare(&self, description: &Description, bytes: Option<u64>) -> Result<()> {
        for process in PROCESSES {
            let written = match Written::evaluate(description, process) {
                Err(error)
                    if process.mask != u64::MAX && error.downcast_ref() == Some(&gimli::Error::DivisionByZero) =>
                {
                    continue;
                }
                result => result?,
            };
            ensure!(self.kind == written.kind, "the kind is {}", written.kind);
            let mut parser = Parser { spelled: self, rest: self.place, process, addresses: &written.addresses };
            let (mut spelled, mut written) = (parser.place(bytes)?, written.pieces);
            ensure!(parser.rest.is_empty(), "cannot read `{}`", parser.rest);
            for (bits, meaning) in spelled.iter_mut().chain(&mut written) {
                if let Meaning::Value(value) = meaning {
                    *value = low(*value, bits.as_ref().map_or(8 * bytes.unwrap_or(8), |bits| bits.end - bits.start));
                }
            }
            ensure!(spelled == written, "it means {spelled:x?}, and the object says {written:x?}");
        }
        Ok(())
    }
}

struct Written {
    kind: &'static str,
    pieces: Pieces,
    /// Those of globals, in order.
    addresses: Vec<u64>,
}

impl Written {
    fn evaluate(description: &Description, process: Process) -> Result<Self> {
        let mut addresses = Vec::new();
        let (bytes, encoding) = match description {
            Description::Expression(bytes, encoding) => (bytes, *encoding),
            &Description::Constant(value) => {
                return Ok(Self { kind: "constant", pieces: vec![(None, Meaning::Value(value))], addresses });
            }
        };
        let expression = gimli::Expression(EndianSlice::new(bytes, LittleEndian));
        let (mut evaluation, mut reads, mut has_entry_value) = (expression.evaluation(encoding), false, false);
        let mut state = evaluation.evaluate()?;
        while state != EvaluationResult::Complete {
            reads |= !matches!(state, EvaluationResult::RequiresRelocatedAddress(_));
            state = match state {
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(process.read(Cell::Register(register.0))))
                }
                EvaluationResult::RequiresMemory { address, size, .. } => {
                    let word = low(process.read(Cell::Memory(address)), 8 * u64::from(size));
                    evaluation.resume_with_memory(Value::Generic(word))
                }
                EvaluationResult::RequiresFrameBase => evaluation.resume_with_frame_base(process.read(Cell::Frame)),
                EvaluationResult::RequiresEntryValue(inner) => {
                    let Some(Operation::Register { register }) = inner.operations(encoding).next()? else {
                        bail!("an entry value is not of a register")
                    };
                    has_entry_value = true;
                    evaluation.resume_with_entry_value(Value::Generic(process.read(Cell::Entry(register.0))))
                }
                EvaluationResult::RequiresRelocatedAddress(address) => {
                    addresses.push(address);
                    evaluation.resume_with_relocated_address(address)
                }
                other => bail!("cannot evaluate {other:?}"),
            }?;
        }
        let (mut pieces, mut end) = (Pieces::new(), 0);
        for piece in evaluation.result() {
            let bits = piece.size_in_bits.map(|size| end..end + size);
            end += piece.size_in_bits.unwrap_or(0);
            pieces.push(match piece.location {
                Location::Empty => continue,
                Location::Register { register } => (bits, Meaning::Register(register.0)),
                Location::Address { address } => (bits, Meaning::Memory(address)),
                Location::Value { value } => (bits, Meaning::Value(value.to_u64(u64::MAX)?)),
                other => bail!("cannot compare {other:?}"),
            });
        }
        let mut operations = expression.operations(encoding);
        let is_slot = matches!((operations.next()?, operations.next()?), (Some(Operation::FrameOffset { .. }), None));
        let kind = match pieces[..] {
            [(None, Meaning::Register(_))] => "register",
            [(None, _)] if is_slot => "slot",
            [(None, _)] if has_entry_value => "entry-value",
            [(None, Meaning::Memory(_))] => "memory",
            [(None, _)] if reads => "recipe",
            [(None, _)] => "constant",
            _ => "pieces",
        };
        Ok(Self { kind, pieces, addresses })
    }
}

/// Evaluates a place while it reads it.
struct Parser<'a> {
    spelled: &'a Spelled<'a>,
    rest: &'a str,
    process: Process,
    /// For the private globals, which have no symbol, the object's word must be taken.
    addresses: &'a [u64],
}

impl<'a> Parser<'a> {
    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        ensure!(self.eat(text), "expected `{text}` at `{}`", self.rest);
        Ok(())
    }

    fn word(&mut self) -> &'a str {
        let word;
        (word, self.rest) =
            self.rest.split_at(self.rest.find([' ', '(', ')', ']', ',', '}']).unwrap_or(self.rest.len()));
        word
    }

    fn place(&mut self, bytes: Option<u64>) -> Result<Pieces> {
        if let (Err(_), Ok(float)) = (self.rest.parse::<i128>(), self.rest.parse::<f64>()) {
            let bits = if bytes == Some(4) { self.word().parse::<f32>()?.to_bits().into() } else { float.to_bits() };
            self.rest = "";
            return Ok(vec![(None, Meaning::Value(bits))]);
        } else if !self.eat("{") {
            return Ok(vec![(None, self.meaning()?)]);
        }
        let mut pieces = Pieces::new();
        while !self.eat("}") {
            let (start, end) = self.word().trim_end_matches(':').split_once("..").context("a piece has no bits")?;
            if !self.eat(" unavailable") {
                self.expect(" ")?;
                pieces.push((Some(start.parse()?..end.parse()?), self.meaning()?));
            }
            self.eat(", ");
        }
        Ok(pieces)
    }

    fn meaning(&mut self) -> Result<Meaning> {
        if self.eat("[") {
            return self.enclosed("]").map(Meaning::Memory);
        }
        let start = self.rest;
        match register(self.spelled.target, self.word()) {
            Some(number) if !self.rest.starts_with(' ') => Ok(Meaning::Register(number)),
            _ => {
                self.rest = start;
                self.expression().map(Meaning::Value)
            }
        }
    }

    fn enclosed(&mut self, end: &str) -> Result<u64> {
        let value = self.expression()?;
        self.expect(end).map(|()| value)
    }

    fn expression(&mut self) -> Result<u64> {
        let left = self.term()?;
        if !self.eat(" ") {
            return Ok(left);
        }
        let operator = self.word();
        self.expect(" ")?;
        let right = self.term()?;
        let (signed_left, signed_right, shift) = (left as i64, right as i64, right.min(64) as u32);
        Ok(match operator {
            "+" => left.wrapping_add(right),
            "-" => left.wrapping_sub(right),
            "*" => left.wrapping_mul(right),
            "/" if right != 0 => signed_left.wrapping_div(signed_right) as u64,
            "&" => left & right,
            "|" => left | right,
            "^" => left ^ right,
            "<<" => left.unbounded_shl(shift),
            ">>" => left.unbounded_shr(shift),
            ">>s" => signed_left.unbounded_shr(shift) as u64,
            "==" => (left == right).into(),
            "!=" => (left != right).into(),
            "<" => (signed_left < signed_right).into(),
            "<=" => (signed_left <= signed_right).into(),
            ">" => (signed_left > signed_right).into(),
            ">=" => (signed_left >= signed_right).into(),
            _ => bail!("cannot evaluate {left} {operator} {right}"),
        })
    }

    fn term(&mut self) -> Result<u64> {
        let (word, Spelled { target, symbols, .. }) = (self.word(), self.spelled);
        if let Some(global) = word.strip_prefix('&') {
            let written = self.addresses.split_off_first().context("the object names no global here")?;
            return Ok(*symbols.get(global).unwrap_or(written));
        } else if word == "entry" {
            self.expect("(")?;
            let number = register(*target, self.word()).context("an entry value is not of a register")?;
            return self.expect(")").map(|()| self.process.read(Cell::Entry(number)));
        } else if self.eat("(") {
            let (value, (name, bits)) = (self.enclosed(")")?, word.split_at(word.len().min(4)));
            return Ok(match (name, bits.parse::<u64>()) {
                ("", _) => value,
                ("load", Ok(bits)) => low(self.process.read(Cell::Memory(value)), bits),
                ("zext", Ok(bits)) => low(value, bits),
                ("sext", Ok(bits @ 1..=64)) => ((value << (64 - bits)) as i64 >> (64 - bits)) as u64,
                _ => bail!("`{word}` is no function"),
            });
        }
        Ok(match (register(*target, word), word.strip_prefix("0x")) {
            _ if word == "cfa" => self.process.read(Cell::Frame),
            (Some(number), _) => self.process.read(Cell::Register(number)),
            (None, Some(digits)) => u64::from_str_radix(digits, 16)?,
            (None, None) => word.parse::<i128>().with_context(|| format!("`{word}` is no operand"))? as u64,
        })
    }
}

/// Its number in DWARF, from gimli's tables, which have only each register's widest name.
fn register(target: Target, name: &str) -> Option<u16> {
    let (first, rest) = name.split_at_checked(1)?;
    let register = match (target, first) {
        (Target::X86_64, "e") => gimli::X86_64::name_to_register(&format!("r{rest}")),
        (Target::X86_64, _) => gimli::X86_64::name_to_register(name.strip_suffix('d').unwrap_or(name)),
        (Target::AArch64, _) if name == "sp" => Some(gimli::AArch64::SP),
        (Target::AArch64, "w" | "x") => gimli::AArch64::name_to_register(&format!("X{rest}")),
        (Target::AArch64, "s" | "d" | "q") => gimli::AArch64::name_to_register(&format!("V{rest}")),
        (Target::AArch64, _) => None,
    };
    register.map(|register| register.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_place_agrees() {
        let encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 5, address_size: 8 };
        let cases: [(&[u8], &str, &str, &[&str]); 5] = [
            (&[0x53], "register", "ebx", &["ecx", "rbx + 0", "[rbx]"]),
            (&[0x91, 0x68], "slot", "[cfa - 24]", &["[cfa + 24]", "cfa - 24"]),
            (&[0x73, 0, 0x32, 0x25, 0x9f], "recipe", "rbx >> 2", &["rbx >>s 2", "rbx << 2", "zext32(rbx) >> 2"]),
            (&[0xa3, 1, 0x54, 0x9f], "entry-value", "entry(rsi)", &["entry(rdi)", "rsi"]),
            (&[0x93, 4, 0x50, 0x93, 4], "pieces", "{0..32: unavailable, 32..64: eax}", &["{0..32: eax}", "rax"]),
        ];
        for (bytes, kind, right, wrong) in cases {
            let agrees = |kind, place| {
                let spelled = Spelled { target: Target::X86_64, symbols: &HashMap::new(), kind, place };
                spelled.compare(&Description::Expression(bytes.to_vec(), encoding), Some(8)).is_ok()
            };
            assert!(agrees(kind, right) && !agrees("constant", right), "{right}");
            assert!(!wrong.iter().any(|place| agrees(kind, place)), "{wrong:?}");
        }
    }
}
