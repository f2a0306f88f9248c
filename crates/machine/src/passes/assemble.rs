//! Turns laid-out code into bytes.
//!
//! Each block's body is encoded once. Branches start short and grow until all reach their targets; then the bodies
//! are copied into place between them.

use std::collections::BTreeMap;
use std::ops::Range;

use limpid_ir::{Align, Error, Id, IndexVec, Result};

use super::unwind::Unwinder;
use crate::{
    Blob, Branch, Code, Encoder, GuardedCall, InstructionId, InstructionSet, MachineBlock, MachineFunction,
    OpcodeFlags, PlacedStatement, Relocation, RelocationKind, Symbol, assembly, generic,
};

/// After this many rounds all branches are made long, so that a contrived function cannot make relaxation quadratic.
const MOST_ROUNDS: usize = 24;

/// Where the code of each instruction of the layout ended up.
#[derive(Default)]
pub struct Addresses {
    pub instructions: IndexVec<InstructionId, Range<u32>>,
    /// For each call whose callee pops its arguments, the length of the code that then restores the stack pointer.
    pub after_return: BTreeMap<InstructionId, u32>,
    pub size: u32,
}

impl Addresses {
    #[inline]
    pub fn return_address(&self, call: InstructionId) -> u32 {
        self.instructions[call].end - self.after_return.get(&call).unwrap_or(&0)
    }
}

struct Site {
    target: MachineBlock,
    is_conditional: bool,
    is_inverted: bool,
    is_long: bool,
    size: u32,
    address: u32,
}

/// One block of the layout, or the part of it that starts at aligned assembly. Its ranges index the encoder's output.
struct Chunk {
    block: MachineBlock,
    instructions: Range<usize>,
    align: Align,
    address: u32,
    bytes: Range<usize>,
    relocations: Range<usize>,
    unwind: Range<usize>,
    sites: Range<usize>,
}

struct Assembler<'a> {
    function: &'a MachineFunction,
    target: &'a dyn InstructionSet,
    encoder: Encoder<'a>,
    chunks: Vec<Chunk>,
    sites: Vec<Site>,
    starts: IndexVec<MachineBlock, u32>,
}

pub fn assemble(
    function: &MachineFunction,
    target: &dyn InstructionSet,
    align: Align,
    addresses: &mut Addresses,
) -> Result<Code> {
    let mut assembler = Assembler {
        function,
        target,
        encoder: Encoder::new(function),
        chunks: Vec::with_capacity(function.layout.len()),
        sites: Vec::with_capacity(function.layout.len()),
        starts: IndexVec::filled(function.blocks.len(), 0),
    };
    assembler.encoder.text.bytes.reserve(3 * function.instructions.len());
    assembler.encoder.text.relocations.reserve(function.instructions.len() / 8);
    assembler.encoder.unwind.reserve(32);
    addresses.instructions.reset(function.instructions.len(), 0..0);
    addresses.after_return.clear();
    for (position, &block) in function.layout.iter().enumerate() {
        assembler.encode_block(block, function.layout.get(position + 1).copied(), addresses);
    }
    addresses.size = assembler.relax()?;
    let mut code = assembler.place_blocks(addresses);
    code.align = function.statements.iter().fold(align, |align, statement| align.max(statement.code.align));
    assembler.add_tables(&mut code, addresses);
    if function.frame.is_apple {
        code.compact_unwind = target.compact_unwind(&function.frame, &code);
    }
    Ok(code)
}

impl<'a> Assembler<'a> {
    fn start_chunk(&mut self, block: MachineBlock, first: usize, align: Align) {
        let empty = |start: usize| start..start;
        self.encoder.scratch = None;
        self.chunks.push(Chunk {
            block,
            instructions: empty(first),
            align,
            address: 0,
            bytes: empty(self.encoder.text.bytes.len()),
            relocations: empty(self.encoder.text.relocations.len()),
            unwind: empty(self.encoder.unwind.len()),
            sites: empty(self.sites.len()),
        });
    }

    fn end_chunk(&mut self, end: usize) {
        let chunk = self.chunks.last_mut().expect("a chunk has been started");
        (chunk.instructions.end, chunk.sites.end, chunk.unwind.end) =
            (end, self.sites.len(), self.encoder.unwind.len());
        (chunk.bytes.end, chunk.relocations.end) = (self.encoder.text.bytes.len(), self.encoder.text.relocations.len());
    }

    fn encode_block(&mut self, block: MachineBlock, next: Option<MachineBlock>, addresses: &mut Addresses) {
        let (function, data) = (self.function, &self.function.blocks[block]);
        let align = if data.is_aligned { function.description.loop_align } else { Align::BYTE };
        self.start_chunk(block, data.instructions.start as usize, align);
        let mut start = self.encoder.text.bytes.len();
        for id in function.instruction_ids(block) {
            let (instruction, begin) = (&function.instructions[id], self.encoder.text.bytes.len());
            match instruction.opcode {
                generic::JUMP | generic::ARRIVE | generic::UNDEFINED | generic::BARRIER => {}
                generic::ASSEMBLY | generic::ASSEMBLY_BRANCH => {
                    let code = &function.statements[assembly::index_of(function, instruction) as usize].code;
                    if code.align > function.description.instruction_align {
                        self.end_chunk(id.index());
                        self.start_chunk(block, id.index(), code.align);
                        start = begin;
                    }
                    self.encoder.text.append(&code.text);
                }
                // A return address must lie inside its function and in a frame that has not been released, and an
                // empty block or function still needs an address of its own.
                generic::UNREACHABLE if next.is_none() || begin == start => {
                    self.target.trap(&mut self.encoder.text.bytes)
                }
                generic::UNREACHABLE => {}
                _ if function.flags(instruction).contains(OpcodeFlags::CONDITIONAL) => {}
                _ => self.target.encode(instruction, &mut self.encoder),
            }
            if let Some(address) = self.encoder.return_address.take() {
                addresses.after_return.insert(id, (self.encoder.text.bytes.len() - address) as u32);
            }
            addresses.instructions[id] = (begin - start) as u32..(self.encoder.text.bytes.len() - start) as u32;
        }
        let terminator = function.terminator(block);
        let successor = |index: usize| function.destination(function.successors(block)[index].block);
        let mut add = |target, is_conditional, is_inverted| {
            if is_conditional || Some(target) != next {
                self.sites.push(Site { target, is_conditional, is_inverted, is_long: false, size: 0, address: 0 });
            }
        };
        if function.flags(terminator).contains(OpcodeFlags::CONDITIONAL) && successor(0) != successor(1) {
            let weight = |index: usize| function.successors(block)[index].weight;
            let is_inverted = Some(successor(0)) == next || (Some(successor(1)) != next && weight(1) > weight(0));
            add(successor(usize::from(is_inverted)), true, is_inverted);
            add(successor(usize::from(!is_inverted)), false, false);
        } else if generic::falls_through(terminator.opcode)
            || function.flags(terminator).contains(OpcodeFlags::CONDITIONAL)
        {
            add(successor(0), false, false);
        }
        self.end_chunk(data.instructions.end() as usize);
    }

    fn branch(&self, block: MachineBlock, site: &Site) -> Branch<'a> {
        let terminator = self.function.terminator(block);
        Branch {
            test: site.is_conditional.then(|| (terminator, self.function.operands(terminator))),
            is_inverted: site.is_inverted,
            is_long: site.is_long,
            distance: i64::from(self.starts[site.target]) - i64::from(site.address),
        }
    }

    /// Settles the size of each branch and the address of each block, and returns the function's size.
    fn relax(&mut self) -> Result<u32> {
        let too_large = || Error::new("the function is too large for its branches to reach across it");
        let mut scratch = Vec::new();
        for round in 0.. {
            let mut address = 0u64;
            let mut previous = None;
            for chunk in &mut self.chunks {
                address = chunk.align.round_up(address);
                chunk.address = address as u32;
                if previous.replace(chunk.block) != Some(chunk.block) {
                    self.starts[chunk.block] = chunk.address;
                }
                address += chunk.bytes.len() as u64;
                for site in &mut self.sites[chunk.sites.clone()] {
                    site.address = address as u32;
                    address += u64::from(site.size);
                }
            }
            let mut has_grown = false;
            for (block, index) in
                self.chunks.iter().flat_map(|chunk| chunk.sites.clone().map(|index| (chunk.block, index)))
            {
                let mut branch = self.branch(block, &self.sites[index]);
                scratch.clear();
                if !self.target.encode_branch(branch, &mut scratch) || round == MOST_ROUNDS {
                    scratch.clear();
                    branch.is_long = true;
                    self.target.encode_branch(branch, &mut scratch).then_some(()).ok_or_else(too_large)?;
                }
                let site = &mut self.sites[index];
                has_grown |= site.size != scratch.len() as u32;
                (site.is_long, site.size) = (branch.is_long, scratch.len() as u32);
            }
            if !has_grown {
                return i32::try_from(address).map(|size| size as u32).map_err(|_| too_large());
            }
        }
        unreachable!("branches only grow")
    }

    fn place_blocks(&self, addresses: &mut Addresses) -> Code {
        let function = self.function;
        let mut code = Code::default();
        let text = &mut code.text;
        text.bytes.reserve_exact(addresses.size as usize);
        text.relocations.reserve_exact(self.encoder.text.relocations.len());
        code.unwind.reserve(self.encoder.unwind.len());
        let (mut unwinder, mut previous) = (Unwinder::new(self.function, self.target), None);
        for chunk in &self.chunks {
            let (start, data) = (chunk.address, &function.blocks[chunk.block]);
            let moved = |offset: u32| start + (offset - chunk.bytes.start as u32);
            self.target.pad(start as usize - text.bytes.len(), &mut text.bytes);
            text.bytes.extend_from_slice(&self.encoder.text.bytes[chunk.bytes.clone()]);
            let relocations = self.encoder.text.relocations[chunk.relocations.clone()].iter();
            text.relocations
                .extend(relocations.map(|relocation| Relocation { offset: moved(relocation.offset), ..*relocation }));
            if previous.replace(chunk.block) != Some(chunk.block) {
                unwinder.enter_block(data.has_frame, start, &mut code.unwind);
            }
            for &(offset, rule) in &self.encoder.unwind[chunk.unwind.clone()] {
                unwinder.apply(rule);
                code.unwind.push((moved(offset), rule));
            }
            for site in &self.sites[chunk.sites.clone()] {
                self.target.encode_branch(self.branch(chunk.block, site), &mut text.bytes);
            }
            for id in chunk.instructions.clone().map(InstructionId::new) {
                let range = &mut addresses.instructions[id];
                *range = start + range.start..start + range.end;
            }
            // The branches are the terminator's code, except that a call must end at its return address.
            let last = InstructionId::new(data.instructions.end() as usize - 1);
            if chunk.instructions.contains(&last.index()) && function.instructions[last].opcode != generic::INVOKE {
                addresses.instructions[last].end = text.bytes.len() as u32;
            }
        }
        code
    }

    fn add_tables(&self, code: &mut Code, addresses: &Addresses) {
        let function = self.function;
        let start_of = |block: MachineBlock| self.starts[function.destination(block)];
        code.data = self.jump_tables(start_of);
        code.labels = function.labels.iter().map(|&(label, block)| (label, start_of(block))).collect();
        for (block, id) in assembly::instructions(function) {
            let (instruction, offset) = (&function.instructions[id], addresses.instructions[id].start);
            let exits = if instruction.opcode == generic::ASSEMBLY { &[] } else { &function.successors(block)[1..] };
            let exits = exits.iter().map(|exit| start_of(exit.block)).collect();
            code.statements.push(PlacedStatement { index: assembly::index_of(function, instruction), offset, exits });
        }
        code.externals.clone_from(&function.externals);
        code.literals.clone_from(&function.literals);
        code.exception_types.clone_from(&function.exception_types);
        for &block in function.layout.iter().filter(|&&block| function.terminator(block).opcode == generic::INVOKE) {
            let pad = function.successors(block)[1].block;
            let index =
                function.landing_pads.binary_search_by_key(&pad, |known| known.0).expect("an invoke has a landing pad");
            let call = function.instruction_ids(block).next_back().expect("the block has a terminator");
            let (range, clauses) = (addresses.instructions[call].clone(), function.landing_pads[index].1.clone());
            code.guarded_calls.push(GuardedCall { range, landing_pad: start_of(pad), clauses });
        }
    }

    fn jump_tables(&self, start_of: impl Fn(MachineBlock) -> u32) -> Blob {
        let mut data = Blob::default();
        for table in &self.function.jump_tables {
            for (index, &block) in table.of(&self.function.jump_table_entries).iter().enumerate() {
                let mut entry = start_of(block);
                if !self.target.has_function_relative_tables() {
                    data.relocate(
                        RelocationKind::Relative32,
                        Symbol::Definition(self.function.id),
                        i64::from(entry) + 4 * index as i64,
                    );
                    entry = 0;
                }
                data.bytes.extend(entry.to_le_bytes());
            }
        }
        data
    }
}
