//! The instructions that [intrinsics](crate::intrinsics) name.
//!
//! Those that need consecutive registers have fixed ones, which calls need not preserve and no argument is in.

use limpid_ir::{List, Type, Value};
use limpid_lower::{fixed_def, fixed_use};
use limpid_machine::{MCRegister, Operand, Role};
use smallvec::SmallVec;

use super::Matcher;
use crate::intrinsics::Form;
use crate::opcodes::*;
use crate::registers::{v, x};

const FIRST_LOADED: u8 = 20;
const FIRST_STORED: u8 = 24;
const FIRST_TABLE: u8 = 28;

type Registers = SmallVec<[Operand; 4]>;

impl Matcher<'_, '_> {
    fn consecutive(&mut self, sources: &[Value], first: u8) -> Registers {
        (first..).zip(sources).map(|(number, &source)| fixed_use(self.register(source), v(number))).collect()
    }

    fn plain_uses(&mut self, sources: &[Value]) -> Registers {
        sources.iter().map(|&source| self.register(source).into()).collect()
    }

    pub fn native(&mut self, value: Value, operands: List) {
        let (code, sources) = self.0.values[operands].split_first().expect("the first operand is the code");
        let (form, word) = Form::decode(self.values.unsigned(*code).expect("the code is a constant"));
        let (word, ty) = (word as i32, self.ty(value));
        match form {
            Form::Plain => {
                let (result, sources) = (self.register(value), self.plain_uses(sources));
                self.emit(NATIVE, 0, (result, word, &sources[..]));
            }
            Form::Tied => {
                let (result, sources) = (self.register(value), self.plain_uses(sources));
                self.emit(NATIVE_TIED, 0, (result, sources[0], word, &sources[1..]));
            }
            Form::System if ty != Type::VOID => {
                let result = Operand::new(self.register(value), Role::Def, MCRegister::NONE);
                self.emit(NATIVE_SYSTEM, 0, (result, word));
            }
            Form::System => {
                // Register zero leaves the field as the instruction has it.
                let register = sources.first().map_or(x(0).into(), |&source| Operand::from(self.register(source)));
                self.emit(NATIVE_SYSTEM, 0, (register, word));
            }
            Form::Lookup | Form::TiedLookup => {
                let (start, last) = (usize::from(form == Form::TiedLookup), sources.len() - 1);
                let (result, kept) = (self.register(value), self.plain_uses(&sources[..start]));
                let (table, indices) =
                    (self.consecutive(&sources[start..last], FIRST_TABLE), self.register(sources[last]));
                let opcode = if form == Form::Lookup { NATIVE_LOOKUP } else { NATIVE_TIED };
                self.emit(opcode, 0, (result, &kept[..], word, table[0], indices, &table[1..]));
            }
            Form::Load => {
                let (mut results, address) = ([Operand::None; 4], self.register(sources[0]));
                for index in 0..limpid_transform::part_count(&self.module.types, ty) {
                    results[index as usize] = fixed_def(self.part(value, index), v(FIRST_LOADED + index as u8));
                }
                self.emit(NATIVE_LOAD, 0, (results, word | i32::from(FIRST_LOADED), address));
            }
            Form::Store => {
                let (&address, stored) = sources.split_last().expect("a store has an address");
                let word = if stored.is_empty() { word } else { word | i32::from(FIRST_STORED) };
                let (address, stored) = (self.register(address), self.consecutive(stored, FIRST_STORED));
                self.emit(NATIVE_STORE, 0, (word, address, &stored[..]));
            }
        }
    }
}
