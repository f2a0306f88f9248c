//! Code that moves the stack pointer, with its unwind rules.

use limpid_machine::{ASYNC_FRAME_BIT, Address, Encoder, Frame, MCRegister, Operand, STACK_ALIGN, UnwindRule};

use super::form::{Form, Target, emit_arithmetic_immediate, emit_short, number};
use crate::registers::{Condition, R11, R14, RBP, RSP};

const PAGE: i32 = 4096;
const ADD: u8 = 0;
const OR: u8 = 1;
const AND: u8 = 4;
const SUB: u8 = 5;
const BTS: u8 = 5;
const BTR: u8 = 6;

/// How far the frame pointer is below the call frame address.
pub fn frame_pointer_depth(frame: &Frame) -> i32 {
    16 + frame.tail_call_bytes as i32
}

fn push(encoder: &mut Encoder, register: MCRegister) {
    emit_short(encoder, false, &[0x50], register.number());
}

fn pop(encoder: &mut Encoder, register: MCRegister) {
    emit_short(encoder, false, &[0x58], register.number());
}

fn lea(encoder: &mut Encoder, result: u8, base: MCRegister, offset: i32) {
    Form::integer(8, if offset == 0 { 0x8b } else { 0x8d }).emit(
        encoder,
        result,
        if offset == 0 { Target::from(base) } else { Address::new(base, offset).into() },
    );
}

/// Starts a short branch, which [`land`] completes.
pub fn forward_branch(encoder: &mut Encoder, condition: Condition) -> usize {
    encoder.text.bytes.extend([0x70 + condition.0, 0]);
    encoder.text.bytes.len()
}

pub fn land(encoder: &mut Encoder, branch_end: usize) {
    encoder.text.bytes[branch_end - 1] = (encoder.text.bytes.len() - branch_end) as u8;
}

/// Lowers the stack pointer to `limit` a page at a time, so that it cannot skip a guard page.
fn probe_down_to(encoder: &mut Encoder, limit: u8) {
    let top = encoder.text.bytes.len();
    emit_arithmetic_immediate(encoder, OR, 4, Address::new(RSP, 0), 0);
    emit_arithmetic_immediate(encoder, SUB, 8, RSP, PAGE);
    Form::integer(8, 0x3b).emit(encoder, RSP.number(), Target::Register(limit));
    let end = forward_branch(encoder, Condition::ABOVE);
    encoder.text.bytes[end - 1] = top.wrapping_sub(end) as u8;
    Form::integer(8, 0x8b).emit(encoder, RSP.number(), Target::Register(limit));
    emit_arithmetic_immediate(encoder, OR, 4, Address::new(RSP, 0), 0);
}

fn realign(encoder: &mut Encoder, register: u8) {
    let align = encoder.function.frame.outgoing_align;
    if align > STACK_ALIGN {
        emit_arithmetic_immediate(encoder, AND, 8, Target::Register(register), -(align.bytes() as i32));
    }
}

fn change_async_bit(encoder: &mut Encoder, operation: u8) {
    Form::integer(8, 0x0fba).with_immediate(1, ASYNC_FRAME_BIT.into()).emit_digit(encoder, operation, RBP);
}

pub fn prologue(encoder: &mut Encoder) {
    let frame = &encoder.function.frame;
    let mut depth = 8 + frame.tail_call_bytes as i32;
    if frame.tail_call_bytes != 0 {
        emit_arithmetic_immediate(encoder, SUB, 8, RSP, depth - 8);
        encoder.unwind(UnwindRule::Frame(RSP, depth));
    }
    if frame.has_async_record {
        change_async_bit(encoder, BTS);
    }
    if frame.uses_frame_pointer {
        push(encoder, RBP);
        depth += 8;
        encoder.unwind(UnwindRule::Frame(RSP, depth));
        encoder.unwind(UnwindRule::Saved(RBP, -depth));
        lea(encoder, RBP.number(), RSP, 0);
        encoder.unwind(UnwindRule::Frame(RBP, depth));
    }
    if frame.has_async_record {
        push(encoder, R14);
        depth += 8;
    }
    let track = |encoder: &mut Encoder, register: MCRegister, depth: i32| {
        if !frame.uses_frame_pointer {
            encoder.unwind(UnwindRule::Frame(register, depth));
        }
    };
    for register in frame.saved.iter() {
        push(encoder, register);
        depth += 8;
        track(encoder, RSP, depth);
        encoder.unwind(UnwindRule::Saved(register, -depth));
    }
    frame.anchor.iter().for_each(|anchor| lea(encoder, anchor.number(), RBP, frame_pointer_depth(frame)));
    let (size, remaining) = (frame.size as i32, frame.size as i32 - depth);
    match remaining {
        0 => return realign(encoder, RSP.number()),
        8 => push(encoder, MCRegister::general(0)),
        PAGE.. if frame.probes_stack => {
            lea(encoder, R11.number(), RSP, -remaining);
            track(encoder, R11, size);
            probe_down_to(encoder, R11.number());
        }
        _ => emit_arithmetic_immediate(encoder, SUB, 8, RSP, remaining),
    }
    track(encoder, RSP, size);
    realign(encoder, RSP.number());
}

/// A register's rule still names its slot after it is popped, which is safe because of the red zone.
pub fn epilogue(encoder: &mut Encoder) {
    let frame = &encoder.function.frame;
    let mut depth = frame.saved_bytes as i32;
    let track = |encoder: &mut Encoder, depth: i32| {
        if !frame.uses_frame_pointer {
            encoder.unwind(UnwindRule::Frame(RSP, depth));
        }
    };
    if frame.is_dynamic {
        lea(encoder, RSP.number(), RBP, frame_pointer_depth(frame) - depth);
    } else if frame.size != frame.saved_bytes {
        emit_arithmetic_immediate(encoder, ADD, 8, RSP, frame.size as i32 - depth);
        track(encoder, depth);
    }
    let mut remaining = frame.saved;
    while let Some(register) = remaining.last() {
        remaining -= register;
        pop(encoder, register);
        depth -= 8;
        track(encoder, depth);
    }
    if frame.has_async_record {
        emit_arithmetic_immediate(encoder, ADD, 8, RSP, 8);
        depth -= 8;
    }
    if frame.uses_frame_pointer {
        pop(encoder, RBP);
        encoder.unwind(UnwindRule::Frame(RSP, depth - 8));
    }
    if frame.has_async_record {
        change_async_bit(encoder, BTR);
        encoder.unwind(UnwindRule::Restored(RBP));
    }
}

/// Takes the stack pointer from where the epilogue left it to a return address `shift` bytes above the function's own.
pub fn leave(encoder: &mut Encoder, shift: i32) {
    let distance = encoder.function.frame.tail_call_bytes as i32 + shift;
    if distance != 0 {
        emit_arithmetic_immediate(encoder, ADD, 8, RSP, distance);
    }
    if distance != 0 || shift != 0 {
        encoder.unwind(UnwindRule::Frame(RSP, 8));
    }
}

pub fn return_and_pop(encoder: &mut Encoder, popped: u32) {
    if let Ok(popped) = u16::try_from(popped) {
        encoder.text.bytes.push(0xc2);
        return encoder.text.bytes.extend(popped.to_le_bytes());
    }
    // Too much for `ret`: move the return address up over the arguments.
    Form::integer(8, 0x8b).emit(encoder, R11.number(), Address::new(RSP, 0));
    Form::integer(8, 0x89).emit(encoder, R11.number(), Address::new(RSP, popped as i32));
    emit_arithmetic_immediate(encoder, ADD, 8, RSP, popped as i32);
    encoder.text.bytes.push(0xc3);
}

/// A dynamic alloca. Its memory lies above the outgoing arguments, which move down.
pub fn allocate(encoder: &mut Encoder, result: Operand, bytes: Operand) {
    let (frame, register) = (&encoder.function.frame, number(result));
    lea(encoder, register, RSP, 0);
    Form::integer(8, 0x2b).emit(encoder, register, Target::Register(number(bytes)));
    realign(encoder, register);
    if frame.probes_stack {
        probe_down_to(encoder, register);
    } else {
        Form::integer(8, 0x8b).emit(encoder, RSP.number(), Target::Register(register));
    }
    if frame.outgoing_bytes > 0 {
        lea(encoder, register, RSP, STACK_ALIGN.round_up(frame.outgoing_bytes.into()) as i32);
    }
}
