//! Sizes and alignments of scalars: the part of LLVM's data layout string that differs between targets.

use crate::{Architecture, Error, Result, Triple};

/// A power of two, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(u8);

impl Align {
    pub const BYTE: Align = Align(0);

    /// The smallest alignment that is at least `bytes`.
    pub const fn of(bytes: u64) -> Align {
        Align(bytes.next_power_of_two().trailing_zeros() as u8)
    }

    pub fn bytes(self) -> u64 {
        1 << self.0
    }

    pub fn round_up(self, offset: u64) -> u64 {
        offset.next_multiple_of(self.bytes())
    }

    /// The alignment of an address that lies `offset` bytes from one with this alignment.
    pub fn at_offset(self, offset: u64) -> Align {
        Align(self.0.min(offset.trailing_zeros() as u8))
    }
}

#[derive(Clone, Copy, Debug)]
struct PointerLayout {
    address_space: u32,
    bits: u32,
    align: Align,
}

#[derive(Clone, Debug)]
pub struct DataLayout {
    text: String,
    pointers: Vec<PointerLayout>,
    /// Widths in bits, ascending.
    integers: Vec<(u32, Align)>,
    floats: Vec<(u32, Align)>,
}

impl DataLayout {
    /// The layout for `triple`. A target with an emitter has only one, which overrides the module's, as in llc.
    pub fn new(triple: &Triple, written: Option<&str>) -> Result<DataLayout> {
        DataLayout::parse(match (triple.architecture(), written) {
            (Architecture::X86_64, _) if triple.is_apple() => {
                "e-m:o-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
            }
            (Architecture::AArch64, _) if triple.is_apple() => {
                "e-m:o-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-n32:64-S128-Fn32"
            }
            (Architecture::X86_64, _) => {
                "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
            }
            (Architecture::AArch64, _) => {
                "e-m:e-p270:32:32-p271:32:32-p272:64:64-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32"
            }
            (Architecture::Other, Some(text)) => text,
            (Architecture::Other, None) if let Some(usual) = triple.usual_layout() => usual,
            (Architecture::Other, None) if triple.pointer_bits() == 32 => "e-p:32:32",
            (Architecture::Other, None) => "e-i64:64",
        })
    }

    fn parse(text: &str) -> Result<DataLayout> {
        let mut layout = DataLayout {
            text: text.to_owned(),
            pointers: vec![PointerLayout { address_space: 0, bits: 64, align: Align::of(8) }],
            integers: [(8, 1), (16, 2), (32, 4), (64, 4)].map(|(bits, bytes)| (bits, Align::of(bytes))).into(),
            floats: Vec::new(),
        };
        for item in text.split('-') {
            let Some((letter @ ("p" | "i" | "f" | "E"), rest)) = item.split_at_checked(1) else { continue };
            let number = |text: &str| if text.is_empty() { Some(0) } else { text.parse::<u16>().ok().map(u32::from) };
            let numbers: Option<Vec<u32>> = rest.split(':').map(number).collect();
            let align = |bits: u32| Align::of(u64::from(bits / 8));
            match (letter, numbers.as_deref()) {
                ("E", _) => return Err(Error::new("big-endian data layouts are not supported")),
                ("p", Some(&[address_space, bits @ 1..=512, abi, ..])) => {
                    layout.pointers.insert(0, PointerLayout { address_space, bits, align: align(abi) });
                }
                ("i", Some(&[bits, abi, ..])) => {
                    layout.integers.retain(|known| known.0 != bits);
                    layout.integers.push((bits, align(abi)));
                }
                ("f", Some(&[bits, abi, ..])) => layout.floats.push((bits, align(abi))),
                _ => return Err(Error::new(format!("malformed data layout item '{item}'"))),
            }
        }
        layout.integers.sort();
        Ok(layout)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    fn pointer(&self, address_space: u32) -> PointerLayout {
        let find = |space| self.pointers.iter().find(|pointer| pointer.address_space == space);
        *find(address_space).or_else(|| find(0)).expect("address space zero has a default")
    }

    pub fn pointer_bits(&self, address_space: u32) -> u32 {
        self.pointer(address_space).bits
    }

    pub fn pointer_align(&self, address_space: u32) -> Align {
        self.pointer(address_space).align
    }

    pub fn integer_align(&self, bits: u32) -> Align {
        let fitting = self.integers.iter().find(|known| known.0 >= bits);
        fitting.or(self.integers.last()).map_or(Align::BYTE, |known| known.1)
    }

    pub fn float_align(&self, bits: u32) -> Align {
        self.floats.iter().find(|known| known.0 == bits).map_or(Align::of(u64::from(bits / 8)), |known| known.1)
    }
}
