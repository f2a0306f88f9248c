//! The sum of a program's stack frames.
//!
//! The unwind table gives a frame's size, up to where the function sets up a frame pointer. It is silent about the
//! stack pointer from there on, so the rest is read from the prologue's instructions.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use gimli::{AArch64, BaseAddresses, CfaRule, CieOrFde, EhFrame, LittleEndian, UnwindContext, UnwindSection, X86_64};
use object::{Object, ObjectSection};
use regex_lite::Regex;

use crate::elf::Elf;
use crate::process::Run;
use crate::toolchain::{Target, llvm};

/// The bytes in the frames of all functions that `objects` brought to `executable`.
pub fn total(target: Target, executable: &Path, objects: &[PathBuf]) -> Result<i64> {
    let mut names = HashSet::new();
    for object in objects {
        names.extend(Elf::open(object)?.symbols()?.into_iter().map(|symbol| symbol.name));
    }
    let elf = Elf::open(executable)?;
    let own = elf.symbols()?.into_iter().filter(|symbol| symbol.is_function && names.contains(&symbol.name));
    let starts: HashSet<_> = own.map(|symbol| symbol.addresses.start).collect();
    let listing =
        llvm("llvm-objdump").args(["-d", "--no-show-raw-insn", "--no-print-imm-hex"]).arg(executable).read()?;
    let instructions = Instructions::parse(&listing);
    let (stack_pointer, return_address) = match target {
        Target::X86_64 => (X86_64::RSP, 8),
        Target::AArch64 => (AArch64::SP, 0),
    };

    let file = elf.parse()?;
    let section = file.section_by_name(".eh_frame").context("the program has no unwind table")?;
    let table = EhFrame::new(section.data()?, LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(section.address());
    let (mut entries, mut context, mut total) = (table.entries(&bases), UnwindContext::new(), 0);
    while let Some(entry) = entries.next()? {
        let CieOrFde::Fde(entry) = entry else { continue };
        let function = entry.parse(EhFrame::cie_from_offset)?;
        if !starts.contains(&function.initial_address()) {
            continue;
        }
        let (mut rows, mut size, mut switch) = (function.rows(&table, &bases, &mut context)?, 0, None);
        while let Some(row) = rows.next_row()? {
            match *row.cfa() {
                CfaRule::RegisterAndOffset { register, offset } if register == stack_pointer => size = size.max(offset),
                _ => switch = switch.or(Some(row.start_address())),
            }
        }
        let addresses = function.initial_address()..function.end_address();
        total += size.max(switch.map_or(0, |switch| return_address + instructions.allocated_around(addresses, switch)));
    }
    Ok(total)
}

struct Instructions<'a>(Vec<(u64, &'a str)>);

impl<'a> Instructions<'a> {
    fn parse(listing: &'a str) -> Self {
        let parse = |line: &'a str| {
            let (address, text) = line.split_once(':')?;
            Some((u64::from_str_radix(address.trim(), 16).ok()?, text.trim()))
        };
        Self(listing.lines().filter_map(parse).collect())
    }

    /// How far the straight run of instructions around `address` lowers the stack pointer.
    fn allocated_around(&self, function: Range<u64>, address: u64) -> i64 {
        let index = |address| self.0.partition_point(|&(at, _)| at < address);
        let is_straight = |(_, text): &&(u64, &str)| !is_branch(text);
        let before = self.0[index(function.start)..index(address)].iter().rev().take_while(is_straight);
        let after = self.0[index(address)..index(function.end)].iter().take_while(is_straight);
        before.chain(after).map(|(_, text)| allocation(text)).sum()
    }
}

fn is_branch(instruction: &str) -> bool {
    static BRANCH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(j\w+|callq?|retq?|b|bl|br|blr|b\.\w+|[ct]bn?z)(\s|$)").expect("the pattern is valid")
    });
    BRANCH.is_match(instruction)
}

fn allocation(instruction: &str) -> i64 {
    static SUBTRACTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^subq\s+\$(\d+), %rsp|^sub\s+sp, sp, #(\d+)|\[sp, #-(\d+)\]!").expect("the pattern is valid")
    });
    if instruction.starts_with("push") {
        return 8;
    }
    let bytes =
        SUBTRACTION.captures(instruction).and_then(|found| found.iter().flatten().last()?.as_str().parse().ok());
    bytes.unwrap_or(0) << if instruction.contains("lsl #12") { 12 } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::Instructions;

    #[test]
    fn only_the_prologue_counts() {
        let x86 = "10:\tpushq\t%rbp\n11:\tmovq\t%rsp, %rbp\n14:\tsubq\t$48, %rsp\n18:\tcallq\t0x40\n1d:\tpushq\t%rax";
        assert_eq!(Instructions::parse(x86).allocated_around(0x10..0x20, 0x14), 56);
        let aarch64 = "0:\tstp\tx29, x30, [sp, #-32]!\n4:\tmov\tx29, sp\n8:\tsub\tsp, sp, #1, lsl #12\nc:\tret";
        assert_eq!(Instructions::parse(aarch64).allocated_around(0..0x10, 8), 32 + 4096);
    }
}
