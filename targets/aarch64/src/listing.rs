//! Decodes machine code for listings.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

pub fn disassemble(bytes: &[u8]) -> Vec<(u32, String)> {
    let decoder = InstDecoder::default();
    let text = |word: &[u8; 4]| match decoder.decode(&mut U8Reader::new(word)) {
        Ok(instruction) => instruction.to_string(),
        Err(_) => format!(".inst {:#010x}", u32::from_le_bytes(*word)),
    };
    (0..).step_by(4).zip(bytes.as_chunks().0.iter().map(text)).collect()
}
