//! Turns laid-out code into bytes.
//!
//! Each block's body is encoded once. Branches start short and grow until all reach their targets; then the bodies
//! are copied into place between them.

use std::ops::Range;

use limpid_ir::{Align, Error, Id, IndexVec, Result};

use crate::{
    Blob, Branch, Code, Encoder, GuardedCall, InstructionId, InstructionSet, MCRegister, MachineBlock, MachineFunction,
    OpcodeFlags, Relocation, RelocationKind, Symbol, UnwindRule, generic,
};

/// After this many rounds all branches are made long, so that a contrived function cannot make relaxation quadratic.
const MOST_ROUNDS: usize = 24;

/// Where the code of each instruction of the layout ended up.
#[derive(Default)]
pub struct Addresses {
    pub instructions: IndexVec<InstructionId, Range<u32>>,
    pub size: u32,
}

struct Site {
    target: MachineBlock,
    is_conditional: bool,
    is_inverted: bool,
    is_long: bool,
    size: u32,
    address: u32,
}

/// One block of the layout. Its ranges index the encoder's output.
struct Chunk {
    block: MachineBlock,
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
    assembler.encoder.text.bytes.reserve(2 * function.instructions.len());
    addresses.instructions.reset(function.instructions.len(), 0..0);
    for (position, &block) in function.layout.iter().enumerate() {
        assembler.encode_block(block, function.layout.get(position + 1).copied(), addresses);
    }
    addresses.size = assembler.relax()?;
    let mut code = assembler.place_blocks(addresses);
    code.align = align;
    assembler.add_tables(&mut code, addresses);
    Ok(code)
}

impl<'a> Assembler<'a> {
    fn encode_block(&mut self, block: MachineBlock, next: Option<MachineBlock>, addresses: &mut Addresses) {
        let function = self.function;
        let marks =
            |encoder: &Encoder| (encoder.text.bytes.len(), encoder.text.relocations.len(), encoder.unwind.len());
        let (start, first_site) = (marks(&self.encoder), self.sites.len());
        for id in function.instruction_ids(block) {
            let (instruction, begin) = (&function.instructions[id], self.encoder.text.bytes.len());
            match instruction.opcode {
                generic::JUMP | generic::ARRIVE | generic::UNDEFINED | generic::BARRIER => {}
                // A return address must lie inside its function and in a frame that has not been released, and an
                // empty block or function still needs an address of its own.
                generic::UNREACHABLE if next.is_none() || begin == start.0 => {
                    self.target.trap(&mut self.encoder.text.bytes)
                }
                generic::UNREACHABLE => {}
                _ if function.flags(instruction).contains(OpcodeFlags::CONDITIONAL) => {}
                _ => self.target.encode(instruction, &mut self.encoder),
            }
            addresses.instructions[id] = (begin - start.0) as u32..(self.encoder.text.bytes.len() - start.0) as u32;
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
        } else if matches!(terminator.opcode, generic::JUMP | generic::INVOKE)
            || function.flags(terminator).contains(OpcodeFlags::CONDITIONAL)
        {
            add(successor(0), false, false);
        }
        let end = marks(&self.encoder);
        let sites = first_site..self.sites.len();
        self.chunks.push(Chunk {
            block,
            bytes: start.0..end.0,
            relocations: start.1..end.1,
            unwind: start.2..end.2,
            sites,
        });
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
            for chunk in &self.chunks {
                if self.function.blocks[chunk.block].is_aligned {
                    address = self.function.description.loop_align.round_up(address);
                }
                self.starts[chunk.block] = address as u32;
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
        let mut unwinder = Unwinder::new(self);
        for chunk in &self.chunks {
            let start = self.starts[chunk.block];
            let moved = |offset: u32| start + (offset - chunk.bytes.start as u32);
            self.target.pad(start as usize - text.bytes.len(), &mut text.bytes);
            text.bytes.extend_from_slice(&self.encoder.text.bytes[chunk.bytes.clone()]);
            let relocations = self.encoder.text.relocations[chunk.relocations.clone()].iter();
            text.relocations
                .extend(relocations.map(|relocation| Relocation { offset: moved(relocation.offset), ..*relocation }));
            unwinder.enter_block(function.blocks[chunk.block].has_frame, start, &mut code.unwind);
            for &(offset, rule) in &self.encoder.unwind[chunk.unwind.clone()] {
                unwinder.current.apply(rule);
                code.unwind.push((moved(offset), rule));
            }
            for site in &self.sites[chunk.sites.clone()] {
                self.target.encode_branch(self.branch(chunk.block, site), &mut text.bytes);
            }
            for id in function.instruction_ids(chunk.block) {
                let range = &mut addresses.instructions[id];
                *range = start + range.start..start + range.end;
            }
            // The branches are the terminator's code, except that a call must end at its return address.
            let last = InstructionId::new(function.blocks[chunk.block].instructions.end() as usize - 1);
            if function.instructions[last].opcode != generic::INVOKE {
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

#[derive(Clone, PartialEq)]
struct UnwindState {
    frame: (MCRegister, i32),
    saved: Vec<(MCRegister, i32)>,
}

impl UnwindState {
    fn apply(&mut self, rule: UnwindRule) {
        match rule {
            UnwindRule::Frame(register, offset) => self.frame = (register, offset),
            UnwindRule::Saved(register, offset) if !self.saved.contains(&(register, offset)) => {
                self.saved.push((register, offset))
            }
            UnwindRule::Saved(..) => {}
            UnwindRule::Restored(register) => self.saved.retain(|saved| saved.0 != register),
        }
    }
}

/// Unwind rules follow addresses, not edges, so each block restates whatever differs from the code before it.
struct Unwinder {
    bare: UnwindState,
    framed: UnwindState,
    current: UnwindState,
}

impl Unwinder {
    fn new(assembler: &Assembler) -> Unwinder {
        let (function, description) = (assembler.function, assembler.function.description);
        let bare = UnwindState {
            frame: (description.stack_pointer, description.return_address_bytes as i32),
            saved: Vec::new(),
        };
        let mut framed = bare.clone();
        let mut starts = function
            .layout
            .iter()
            .filter(|&&block| !function.blocks[block].has_frame)
            .flat_map(|&block| function.instructions(block));
        if let Some(prologue) = starts.find(|instruction| instruction.opcode == generic::PROLOGUE) {
            let mut encoder = Encoder::new(function);
            assembler.target.encode(prologue, &mut encoder);
            encoder.unwind.into_iter().for_each(|(_, rule)| framed.apply(rule));
        }
        Unwinder { current: bare.clone(), bare, framed }
    }

    fn enter_block(&mut self, has_frame: bool, address: u32, rules: &mut Vec<(u32, UnwindRule)>) {
        let (current, wanted) = (&mut self.current, if has_frame { &self.framed } else { &self.bare });
        if current == wanted {
            return;
        }
        let frame = (current.frame != wanted.frame).then_some(UnwindRule::Frame(wanted.frame.0, wanted.frame.1));
        let restored = current
            .saved
            .iter()
            .filter(|saved| !wanted.saved.contains(saved))
            .map(|saved| UnwindRule::Restored(saved.0));
        let saved = wanted
            .saved
            .iter()
            .filter(|saved| !current.saved.contains(saved))
            .map(|saved| UnwindRule::Saved(saved.0, saved.1));
        rules.extend(frame.into_iter().chain(restored).chain(saved).map(|rule| (address, rule)));
        current.clone_from(wanted);
    }
}
