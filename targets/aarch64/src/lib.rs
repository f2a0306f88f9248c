//! The AArch64 target: Armv8.0 with NEON, under AAPCS64 or Apple's variant of it.
//!
//! This crate is internal to Limpid and has no stable interface.
//!
//! `x16` and `x17` are never allocated. They belong to the encoder, which uses them within one machine instruction
//! for offsets that are out of range and for sequences that must stay together.

mod abi;
mod apple;
mod condition;
mod encode;
mod forms;
mod frame;
mod immediates;
pub mod intrinsics;
mod listing;
mod opcodes;
mod peephole;
mod registers;
mod select;
mod syntax;

use limpid_ir::{CallingConvention, FloatFormat, Kind, Parameter, Result, Type, Types, Value, Values};
use limpid_lower::{Assignment, CallRegisters, Constant, Features, Lowering, Selector};
use limpid_machine::{
    Address, Branch, Code, Description, Encoder, Forms, Frame, InstructionSet, MachineFunction, MachineInstruction,
    Opcode, Operand, RegisterSet, STACK_ALIGN, VReg,
};

use limpid_transform::{Expander, Idiom, NamedCall};
use select::Matcher;

pub struct AArch64;

impl Selector for AArch64 {
    fn features(&self, cpu: &str, list: &str) -> Features {
        select::features(cpu, list)
    }

    fn supports(&self, _: Features, values: &Values, kind: &Kind, ty: Type) -> bool {
        select::supports(values, kind, ty)
    }

    fn expand_intrinsic(&self, _: Features, expander: &mut Expander, call: &NamedCall) -> Option<Value> {
        intrinsics::expand(expander, call)
    }

    fn expand_idiom(&self, _: Features, expander: &mut Expander, idiom: Idiom) -> Option<Value> {
        intrinsics::idioms::expand(expander, idiom)
    }

    fn long_double(&self) -> FloatFormat {
        FloatFormat::Quad
    }

    fn call_registers(&self) -> &'static CallRegisters {
        &abi::CALL_REGISTERS
    }

    fn preserved(&self, convention: CallingConvention) -> Result<RegisterSet> {
        abi::preserved(convention)
    }

    fn packs_apple_arguments(&self) -> bool {
        true
    }

    fn assign_argument(&self, types: &Types, argument: Parameter, assignment: &mut Assignment) {
        abi::assign_argument(types, argument, assignment);
    }

    fn assign_result(&self, types: &Types, ty: Type, assignment: &mut Assignment) -> bool {
        abi::assign_result(types, ty, assignment)
    }

    fn popped_bytes(&self, stack_bytes: u32) -> u32 {
        STACK_ALIGN.round_up(stack_bytes.into()) as u32
    }

    fn select(&self, lowering: &mut Lowering, value: Value) -> Result<()> {
        Matcher(lowering).select(value)
    }

    fn constant(&self, lowering: &mut Lowering, result: VReg, ty: Type, constant: Constant) -> MachineInstruction {
        Matcher(lowering).build_constant(result, ty, constant)
    }

    fn load(&self, lowering: &mut Lowering, result: VReg, ty: Type, address: Address) -> MachineInstruction {
        lowering.machine.build(opcodes::LOAD, select::access_size(ty), (result, address))
    }

    fn store(&self, lowering: &mut Lowering, source: VReg, ty: Type, address: Address) {
        let source = Matcher(lowering).or_zero_register(source);
        lowering.emit(opcodes::STORE, select::access_size(ty), (source, address));
    }

    fn address(&self, lowering: &mut Lowering, result: VReg, address: Address) {
        lowering.emit(opcodes::ADDRESS, 8, (result, address));
    }

    fn extend(&self, lowering: &mut Lowering, result: VReg, source: VReg, bits: u32, is_signed: bool) {
        Matcher(lowering).extract_field(result, 4, source, 0, bits, is_signed);
    }
}

impl InstructionSet for AArch64 {
    fn description(&self) -> &'static Description {
        &registers::DESCRIPTION
    }

    fn plan_saves(&self, frame: &mut Frame) {
        frame::plan_saves(frame);
    }

    fn compact_unwind(&self, frame: &Frame, _: &Code) -> Option<u32> {
        apple::compact_unwind(frame)
    }

    fn peephole(&self, function: &mut MachineFunction) {
        peephole::run(function);
    }

    fn operand_forms(&self, opcode: Opcode) -> Forms {
        forms::of(opcode)
    }

    fn check_encoding(&self, instruction: &MachineInstruction, operands: &[Operand]) -> Result<(), &'static str> {
        forms::check(instruction, operands)
    }

    fn encode(&self, instruction: &MachineInstruction, encoder: &mut Encoder) {
        encode::encode(instruction, encoder);
    }

    fn encode_branch(&self, branch: Branch, bytes: &mut Vec<u8>) -> bool {
        encode::encode_branch(branch, bytes)
    }

    fn pad(&self, count: usize, bytes: &mut Vec<u8>) {
        bytes.extend(encode::word(opcodes::NOP, 0, &[]).to_le_bytes().into_iter().cycle().take(count));
    }

    fn trap(&self, bytes: &mut Vec<u8>) {
        bytes.extend(encode::word(opcodes::BRK, 0, &[opcodes::TRAP_CODE.into()]).to_le_bytes());
    }

    fn has_function_relative_tables(&self) -> bool {
        false
    }

    fn disassemble(&self, bytes: &[u8]) -> Vec<(u32, String)> {
        listing::disassemble(bytes)
    }
}
