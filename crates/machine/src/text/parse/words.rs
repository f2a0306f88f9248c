//! Punctuation, numbers and names.

use std::str::FromStr;

use limpid_ir::{Align, Error, GlobalId, Id, Result, SourceOffset, limits};

use super::Parser;
use crate::{FrameIndex, MCRegister, MachineBlock, RegisterClass, VReg};

impl<'a> Parser<'a> {
    pub fn offset(&self) -> SourceOffset {
        SourceOffset((self.rest.as_ptr().addr() - self.text.as_ptr().addr()) as u32)
    }

    pub fn error(&self, expected: &str) -> Error {
        Error::at(self.offset(), format!("expected {expected}"))
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty() || self.rest.starts_with(';')
    }

    pub fn accept(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).inspect(|rest| self.rest = rest.trim_start()).is_some()
    }

    pub fn expect(&mut self, prefix: &str) -> Result<()> {
        if self.accept(prefix) { Ok(()) } else { Err(self.error(&format!("'{prefix}'"))) }
    }

    /// Takes the next word, if `read` makes something of it.
    pub fn word<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let length = match self.rest.strip_prefix('@').unwrap_or(self.rest).strip_prefix('"') {
            Some(quoted) => self.rest.len() - quoted.split_once('"')?.1.len(),
            None => self.rest.find([' ', '\t', ',', '(', ')', ':', ';', '{']).unwrap_or(self.rest.len()),
        };
        read(&self.rest[..length]).inspect(|_| self.rest = self.rest[length..].trim_start())
    }

    pub fn keyword(&mut self, keyword: &str) -> bool {
        self.word(|word| (word == keyword).then_some(())).is_some()
    }

    pub fn require<T>(&mut self, expected: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        self.word(read).ok_or_else(|| self.error(expected))
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        self.require("a number", |word| word.parse().ok())
    }

    pub fn number_where<T: FromStr>(&mut self, expected: &str, is_allowed: impl Fn(&T) -> bool) -> Result<T> {
        self.require(expected, |word| word.parse().ok().filter(is_allowed))
    }

    pub fn hexadecimal<T: TryFrom<u128>>(&mut self) -> Result<T> {
        self.require("a hexadecimal number", |word| {
            u128::from_str_radix(word.strip_prefix("0x")?, 16).ok()?.try_into().ok()
        })
    }

    pub fn align(&mut self) -> Result<Align> {
        let is_allowed = |bytes: &u64| bytes.is_power_of_two() && *bytes <= limits::ALIGNMENT;
        self.number_where("an alignment", is_allowed).map(Align::of)
    }

    /// Text between quotes, with LLVM's escapes.
    pub fn string(&mut self) -> Result<String> {
        self.require("a string", |word| {
            let mut parts = word.strip_prefix('"')?.strip_suffix('"')?.split('\\');
            let mut bytes = Vec::from(parts.next()?);
            for part in parts {
                let (digits, plain) = part.split_at_checked(2)?;
                bytes.push(u8::from_str_radix(digits, 16).ok()?);
                bytes.extend(plain.bytes());
            }
            String::from_utf8(bytes).ok()
        })
    }

    pub fn enclosed<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let inner = self.expect("(").and_then(|()| read(self))?;
        self.expect(")").map(|()| inner)
    }

    /// Items up to `end`, or to the end of the line. Commas between them are optional.
    pub fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.is_at_end() && !self.rest.starts_with(end) {
            items.push(item(self)?);
            self.accept(",");
        }
        Ok(items)
    }

    pub fn rest_of_line<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.list(";", item)
    }

    fn index<I: Id>(&mut self) -> Result<I> {
        let limit = self.index_limit;
        self.number_where("an index", |&index| index < limit).map(I::new)
    }

    /// A value's number, without its `%`.
    pub fn value(&mut self) -> Result<VReg> {
        let value: VReg = self.index()?;
        while self.function.values.len() <= value.index() {
            self.function.new_value(RegisterClass::General64);
        }
        Ok(value)
    }

    /// It need not be defined, since a block that nothing leads to is not printed.
    pub fn block(&mut self) -> Result<MachineBlock> {
        let block = self.expect("bb.").and_then(|()| self.index())?;
        self.function.blocks.grow_to(block);
        self.places.blocks.grow_to(block);
        Ok(block)
    }

    /// A block that control goes to.
    pub fn target(&mut self) -> Result<MachineBlock> {
        let offset = self.offset();
        self.block().inspect(|&block| self.targets.push((block, offset)))
    }

    pub fn global(&mut self) -> Result<GlobalId> {
        let names = self.names;
        self.require("a global of the module", |word| names.globals.get(word).copied())
    }

    pub fn frame_index(&mut self) -> Result<FrameIndex> {
        let count = self.function.frame.objects.len();
        self.require("a frame object", |word| {
            word.strip_prefix("frame.")?.parse().ok().filter(|&index| index < count).map(FrameIndex::new)
        })
    }

    /// A register, and the size that its name implies.
    pub fn sized_register(&mut self) -> Result<(MCRegister, u8)> {
        let names = self.names;
        self.require("a register", |word| names.registers.get(word).copied())
    }

    pub fn register(&mut self) -> Result<MCRegister> {
        self.sized_register().map(|(register, _)| register)
    }
}
