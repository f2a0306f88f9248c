//! The word of Apple's compact unwind table that describes a frame.

use limpid_machine::{Code, Frame, MCRegister, UnwindRule};

use crate::registers::{R12, R13, R14, R15, RBP, RBX, RSP};

const MODE_FRAME: u32 = 0x0100_0000;
const MODE_STATED_SIZE: u32 = 0x0200_0000;
/// The size is too large for the word, which says where the code has it.
const MODE_SIZE_IN_CODE: u32 = 0x0300_0000;

/// The registers that the word can name, which it numbers from one.
const REGISTERS: [MCRegister; 6] = [RBX, R12, R13, R14, R15, RBP];
/// `sub rsp`, before an immediate of four bytes.
const LONG_SUBTRACTION: [u8; 3] = [0x48, 0x81, 0xec];

pub fn encode(frame: &Frame, code: &Code) -> Option<u32> {
    let number = |saved| REGISTERS.iter().position(|&register| register == saved).map(|index| index as u32);
    let mut numbers: Vec<u32> = frame.saved.iter().map(number).collect::<Option<_>>()?;
    // The word lists them from the last that was pushed.
    numbers.reverse();
    let count = numbers.len() as u32;
    if frame.tail_call_bytes != 0 {
        return None;
    } else if frame.uses_frame_pointer {
        let depth = if count == 0 { 0 } else { count + u32::from(frame.has_async_record) };
        return Some(MODE_FRAME | depth << 16 | numbers.iter().rev().fold(0, |list, number| list << 3 | (number + 1)));
    }
    let saves = count << 10 | permutation(&numbers);
    if let Ok(words) = u8::try_from(frame.size / 8) {
        return Some(MODE_STATED_SIZE | u32::from(words) << 16 | saves);
    }
    let &(end, _) = code.unwind.iter().find(|rule| rule.1 == UnwindRule::Frame(RSP, frame.size as i32))?;
    let subtraction = [&LONG_SUBTRACTION[..], &(frame.size - frame.saved_bytes).to_le_bytes()].concat();
    code.text.bytes[..end as usize].ends_with(&subtraction).then_some(())?;
    let immediate = u8::try_from(end - 4).ok()?;
    Some(MODE_SIZE_IN_CODE | u32::from(immediate) << 16 | (frame.saved_bytes / 8) << 13 | saves)
}

/// A number with one digit for each register: its rank among those that are not listed before it.
fn permutation(numbers: &[u32]) -> u32 {
    numbers.iter().enumerate().fold(0, |digits, (index, &number)| {
        let rank = number - numbers[..index].iter().filter(|&&earlier| earlier < number).count() as u32;
        digits * (REGISTERS.len() - index) as u32 + rank
    })
}
