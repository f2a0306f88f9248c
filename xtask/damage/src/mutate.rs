//! Changes that an input often survives, so that it gets past the parser. libFuzzer's own work on bytes.

use fastrand::Rng;

const NUMBERS: &str = "0 1 2 3 4 7 8 9 16 31 32 33 63 64 65 127 128 255 256 4095 4096 32768 65535 65536 16777216 \
    268435456 2147483647 2147483648 4294967295 4294967296 9223372036854775807 9223372036854775808 \
    18446744073709551615 -1 -2 -129 -2147483648 -2147483649 -9223372036854775808";
const TYPES: &str = "i1|i2|i7|i8|i16|i24|i32|i33|i64|i65|i128|i200|ptr|ptr addrspace(1)|ptr addrspace(7)|\
    ptr addrspace(270)|half|bfloat|float|double|x86_fp80|fp128|void|token|metadata|label|{}|[0 x i8]|{ i8, double }|\
    [3 x float]|<1 x i1>|<1 x i64>|<3 x i8>|<4 x i1>|<4 x i32>|<2 x ptr>|<2 x double>|<16 x float>|<2 x i128>";
const CONSTANTS: &str = "undef poison zeroinitializer null none true 0 1 -1 1.0";

/// A changed `input`, with any new material from `donor`. `None` leaves the change to libFuzzer.
pub fn mutate(input: &[u8], donor: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    if random.u8(..12) == 0 || input.is_empty() || donor.is_empty() {
        None
    } else if input.starts_with(b"BC\xc0\xde") {
        Some(change_field(input, random))
    } else {
        // What follows MIR is IR, whose reader has runs of its own.
        let length = input.windows(5).position(|window| window == b"\n---\n").filter(|_| random.u8(..10) > 0);
        let (head, tail) = input.split_at(length.map_or(input.len(), |length| length + 1));
        let mut changed =
            if random.u8(..4) == 0 { change_line(head, donor, random) } else { change_word(head, donor, random)? };
        changed.extend(tail);
        Some(changed)
    }
}

/// Overwrites a few bits. The length stays, and with it the extent of every block.
fn change_field(input: &[u8], random: &mut Rng) -> Vec<u8> {
    let (mut output, start) = (input.to_vec(), random.usize(..8 * input.len()));
    for bit in (start..8 * input.len()).take(random.usize(1..=5)).filter(|&bit| bit == start || random.bool()) {
        output[bit / 8] ^= 1 << (bit % 8);
    }
    output
}

fn change_line(input: &[u8], donor: &[u8], random: &mut Rng) -> Vec<u8> {
    let [mut lines, others] = [input, donor].map(|text| Vec::from_iter(text.split_inclusive(|&byte| byte == b'\n')));
    let index = random.usize(..lines.len());
    let near = (index + random.usize(1..6)).min(lines.len() - 1);
    let is_alike = |other: &&[u8]| other.first() == lines[index].first();
    let other = random.choice(others.into_iter().filter(is_alike).collect::<Vec<_>>()).unwrap_or(lines[near]);
    match random.u8(..5) {
        0 | 1 => _ = lines.remove(index),
        2 => lines.swap(index, near),
        3 => lines.insert(index, other),
        _ => lines[index] = other,
    }
    lines.concat()
}

/// Names, numbers and keywords, and each other byte by itself.
fn words(text: &[u8]) -> Vec<&[u8]> {
    let is_inner = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
    text.chunk_by(|left, right| (is_inner(left) || b"%@!#$".contains(left)) && is_inner(right)).collect()
}

/// Words of one class can often stand for each other.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Number,
    Type,
    /// A name with this sigil, or a numbered thing of MIR with this initial.
    Name(u8),
    /// With whether it starts with a capital.
    Keyword(bool),
}

fn class(word: &[u8]) -> Option<Class> {
    Some(match word {
        [b'0'..=b'9' | b'-', ..] => Class::Number,
        [b'i', b'0'..=b'9', ..] | b"ptr" | b"float" | b"double" | b"void" => Class::Type,
        [sigil @ (b'%' | b'@' | b'!' | b'#' | b'$'), _, ..] => Class::Name(*sigil),
        _ if word.starts_with(b"bb.") || word.starts_with(b"frame.") => Class::Name(word[0]),
        [first, ..] if first.is_ascii_alphabetic() => Class::Keyword(first.is_ascii_uppercase()),
        _ => return None,
    })
}

fn change_word(input: &[u8], donor: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let (mut own, others) = (words(input), words(donor));
    let (index, kind) =
        (0..32).map(|_| random.usize(..own.len())).find_map(|index| Some((index, class(own[index])?)))?;
    let among = |list: &'static str, separator, random: &mut Rng| {
        random.choice(list.split(separator).collect::<Vec<_>>()).map(str::as_bytes)
    };
    let new = match kind {
        Class::Number if random.u8(..4) > 0 => among(NUMBERS, ' ', random)?,
        Class::Type if random.u8(..4) > 0 => among(TYPES, '|', random)?,
        Class::Name(_) if random.u8(..5) == 0 => among(CONSTANTS, ' ', random)?,
        Class::Keyword(_) if random.u8(..6) == 0 => b"",
        _ => {
            let is_alike = |other: &usize| class(others[*other]) == Some(kind) && others[*other] != own[index];
            let mut alike: Vec<usize> = (0..others.len()).filter(is_alike).collect();
            // One that follows the same word is likelier still to fit.
            let follows_same = |other: &usize| *other.min(&index) >= 2 && others[other - 2] == own[index - 2];
            if random.bool() && alike.iter().any(follows_same) {
                alike.retain(follows_same);
            }
            others[random.choice(alike)?]
        }
    };
    // A type, or a number of lanes, fits only if its other mentions change too.
    let (old, line) = (own[index], own[..index].iter().rposition(|word| *word == b"\n").unwrap_or(0));
    let reach = match random.u8(..if kind == Class::Type { 3 } else { 12 }) {
        0 => 0..own.len(),
        1 => line..own[index..].iter().position(|word| *word == b"\n").map_or(own.len(), |length| index + length),
        _ => index..index + 1,
    };
    own[reach].iter_mut().filter(|word| **word == old).for_each(|word| *word = new);
    Some(own.concat())
}
