//! The x86-64 target: the System V convention, SSE2, and a few later extensions where a function allows them.
//!
//! This crate is internal to Limpid and has no stable interface.

mod abi;
mod compact_unwind;
mod encode;
mod features;
mod forms;
pub mod intrinsics;
mod opcodes;
mod peephole;
mod registers;
mod select;
mod syntax;

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};
use limpid_machine::{
    Branch, Code, Description, Encoder, Forms, Frame, InstructionSet, MachineFunction, MachineInstruction, Opcode,
    Operand,
};

pub struct X86_64;

impl InstructionSet for X86_64 {
    fn description(&self) -> &'static Description {
        &registers::DESCRIPTION
    }

    fn plan_saves(&self, frame: &mut Frame) {
        if frame.uses_frame_pointer {
            frame.saved -= registers::RBP;
        }
        let record = 1 + u32::from(frame.uses_frame_pointer) + u32::from(frame.has_async_record);
        frame.saved_bytes = 8 * (record + frame.saved.count()) + frame.tail_call_bytes;
    }

    fn compact_unwind(&self, frame: &Frame, code: &Code) -> Option<u32> {
        compact_unwind::encode(frame, code)
    }

    fn peephole(&self, function: &mut MachineFunction) {
        peephole::run(function);
    }

    fn operand_forms(&self, opcode: Opcode) -> Forms {
        forms::of(opcode).into()
    }

    fn check_encoding(&self, instruction: &MachineInstruction, operands: &[Operand]) -> Result<(), &'static str> {
        forms::check(instruction, operands)
    }

    fn encode(&self, instruction: &MachineInstruction, encoder: &mut Encoder) {
        encode::instruction(instruction, encoder);
    }

    fn encode_branch(&self, branch: Branch, bytes: &mut Vec<u8>) -> bool {
        encode::branch(branch, bytes)
    }

    fn pad(&self, count: usize, bytes: &mut Vec<u8>) {
        encode::pad(count, bytes);
    }

    fn trap(&self, bytes: &mut Vec<u8>) {
        bytes.push(encode::BREAKPOINT);
    }

    fn has_function_relative_tables(&self) -> bool {
        false
    }

    fn disassemble(&self, bytes: &[u8]) -> Vec<(u32, String)> {
        let mut formatter = IntelFormatter::new();
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_show_branch_size(false);
        options.set_rip_relative_addresses(true);
        options.set_space_after_operand_separator(true);
        let decoded = Decoder::new(64, bytes, DecoderOptions::NONE).into_iter().map(|instruction| {
            let mut text = String::new();
            formatter.format(&instruction, &mut text);
            (instruction.ip() as u32, text)
        });
        decoded.collect()
    }
}
