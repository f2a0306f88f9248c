//! Runs the pass on short blocks, and reads the result through the decoder.

use limpid_ir::GlobalId;
use limpid_machine::{Encoder, RegisterClass, Role};

use super::*;
use crate::condition::Condition;
use crate::encode::encode;
use crate::listing::disassemble;
use crate::registers::{DESCRIPTION, ZERO, x};

/// Allocated code, with one position for each instruction.
struct Listing {
    function: MachineFunction,
    code: Vec<MachineInstruction>,
}

impl Listing {
    fn new() -> Listing {
        Listing { function: MachineFunction::new(GlobalId::FIRST, &DESCRIPTION), code: Vec::new() }
    }

    fn registers<const N: usize>(&mut self, numbers: [u8; N]) -> [Operand; N] {
        numbers.map(|number| Operand::new(self.function.new_value(RegisterClass::General64), Role::Use, x(number)))
    }

    fn add(mut self, opcode: Opcode, size: u8, operands: impl Operands) -> Listing {
        let position = self.code.len() as u32;
        self.code.push(MachineInstruction { position, ..self.function.build(opcode, size, operands) });
        self
    }

    fn access(mut self, opcode: Opcode, data: u8, base: u8, offset: i32) -> Listing {
        let [data, base] = self.registers([data, base]);
        self.add(opcode, 8, (data, Address::new(base, offset)))
    }

    fn immediate(mut self, opcode: Opcode, result: u8, source: u8, amount: i32) -> Listing {
        let registers = self.registers([result, source]);
        self.add(opcode, 8, (registers, amount))
    }

    fn compare(mut self, source: u8, amount: i32) -> Listing {
        let source = self.registers([source]);
        self.add(SUBS_IMMEDIATE, 8, (ZERO, source, amount))
    }

    fn set_if(mut self, condition: Condition) -> Listing {
        let result = self.registers([9]);
        self.add(CSINC, 8, (result, ZERO, ZERO, condition.inverse()))
    }

    /// Each instruction that is left, after its position.
    fn improved(self) -> String {
        let Listing { mut function, code } = self.add(generic::RETURN, 0, ());
        let block = function.new_block();
        function.set_instructions(block, code);
        run(&mut function);
        let text = |instruction: &MachineInstruction| {
            let mut encoder = Encoder::new(&function);
            encode(instruction, &mut encoder);
            format!("{}: {}", instruction.position, disassemble(&encoder.text.bytes)[0].1)
        };
        let code = function.instructions(block);
        code[..code.len() - 1].iter().map(text).collect::<Vec<_>>().join("; ")
    }
}

#[test]
fn loads_pair_unless_a_store_or_their_base_is_in_the_way() {
    let around_store = |base| Listing::new().access(LOAD, 1, 0, 8).access(STORE, 3, base, 32).access(LOAD, 2, 0, 0);
    assert_eq!(around_store(0).improved(), "0: ldp x2, x1, [x0]; 1: str x3, [x0, #0x20]");
    assert!(!around_store(4).improved().contains("ldp"));
    assert!(!Listing::new().access(LOAD, 0, 0, 0).access(LOAD, 2, 0, 8).improved().contains("ldp"));
    assert!(!Listing::new().access(LOAD_EXACT, 1, 0, 0).access(LOAD_EXACT, 2, 0, 8).improved().contains("ldp"));
}

#[test]
fn a_delayed_store_keeps_its_position() {
    let stores = Listing::new().access(STORE, 1, 0, 0).immediate(ADD_IMMEDIATE, 2, 1, 1).access(STORE, 2, 0, 8);
    assert_eq!(stores.improved(), "0: add x2, x1, #0x1; 0: stp x1, x2, [x0]");
}

#[test]
fn stores_of_zero_grow() {
    let clear = |listing: Listing, (size, offset)| listing.add(STORE, size, (ZERO, Address::new(x(0), offset)));
    let listing = [(4, 4), (2, 2), (1, 0), (1, 1)].into_iter().fold(Listing::new(), clear);
    assert_eq!(listing.improved(), "0: str xzr, [x0]");
}

#[test]
fn steps_fold_into_accesses_of_another_register() {
    let stepped = |data| Listing::new().access(STORE, data, 0, 0).immediate(SUB_IMMEDIATE, 0, 0, 8).improved();
    assert_eq!(stepped(1), "0: str x1, [x0], #-0x8");
    assert_eq!(stepped(0), "0: str x0, [x0]; 1: sub x0, x0, #0x8");
    assert_eq!(
        Listing::new().immediate(ADD_IMMEDIATE, 0, 0, 8).access(LOAD, 1, 0, 0).improved(),
        "1: ldr x1, [x0, #0x8]!"
    );
}

#[test]
fn comparisons_go_only_where_the_flags_agree() {
    let tested =
        |condition| Listing::new().immediate(SUB_IMMEDIATE, 0, 0, 1).compare(0, 0).set_if(condition).improved();
    assert_eq!(tested(Condition::EQ), "0: subs x0, x0, #0x1; 2: cset x9, eq");
    assert!(tested(Condition::GT).contains("cmp"));
    let repeated =
        |source| Listing::new().compare(source, 5).set_if(Condition::LO).compare(source, 5).set_if(Condition::GT);
    assert_eq!([0, 9].map(|source| repeated(source).improved().matches("cmp").count()), [1, 2]);
}
