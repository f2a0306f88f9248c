//! Checks what passes take for granted of one another, and so only MIR from outside can get wrong.

use limpid_ir::verify::VerifiedMetadata;
use limpid_ir::{Error, Module, Result, limits};

use super::Places;
use crate::assembly::Argument;
use crate::{
    Address, Bank, InstructionSet, MCRegister, MachineBlock, MachineFunction, MachineInstruction, OpcodeFlags, Operand,
    RegisterSet, Role, Symbol, forms, generic, verify,
};

type Complaint = std::result::Result<(), String>;

fn require(holds: bool, problem: &str) -> Complaint {
    if holds { Ok(()) } else { Err(problem.to_owned()) }
}

/// Checks a function that has been read, the verifier's rules included.
pub fn check_input(
    module: &Module,
    metadata: &VerifiedMetadata,
    target: &dyn InstructionSet,
    function: &MachineFunction,
    places: &Places,
) -> Result<()> {
    if !matches!(places.blocks.first(), Some(Some(_))) {
        return Err(Error::at(places.function, "the function has no 'bb.0'"));
    }
    let (graph, mut is_encoded) = (function.graph(), vec![true; function.instructions.len()]);
    let checker = Checker { function, target, registers: existing_registers(function) };
    checker.frame().map_err(|problem| Error::at(places.function, problem))?;
    let defined = || places.blocks.entries().filter_map(|(block, place)| Some((block, (*place)?)));
    for (block, place) in defined() {
        let is_entry = block == MachineBlock::FIRST;
        let is_plain = graph.predecessors[block].is_empty() && function.parameters(block).is_empty();
        let is_first = function.layout.first().is_none_or(|&first| first == block);
        require(graph.is_reachable(block), "nothing leads to the block")
            .and(require(!is_entry || is_plain, "the entry can have no predecessors or parameters"))
            .and(require(!is_entry || is_first, "the entry must be placed first"))
            .and_then(|()| checker.block(block))
            .map_err(|problem| Error::at(place, problem))?;
        is_encoded[function.blocks[block].instructions.range()].fill(function.blocks[block].forwards_to != Some(block));
    }
    for ((id, instruction), is_encoded) in function.instructions.entries().zip(is_encoded) {
        let place = places.instructions[id];
        if is_encoded {
            checker.instruction(instruction).map_err(|problem| Error::at(place, problem))?;
        }
        instruction
            .location
            .map(|location| metadata.check_location(module, function.id, location, place))
            .transpose()?;
    }
    for (id, variable) in function.debug.variables.entries() {
        metadata.check_variable(module, function.id, variable.node, variable.inlined_at, places.variables[id])?;
    }
    verify(function).map_err(|fault| places.locate(function, fault))?;
    defined().try_for_each(|(block, place)| checker.successors(block).map_err(|problem| Error::at(place, problem)))
}

impl Places {
    pub fn locate(&self, function: &MachineFunction, fault: crate::Fault) -> Error {
        let instruction = fault.instruction.and_then(|index| function.instruction_ids(fault.block).nth(index));
        let place = instruction.map(|id| self.instructions[id]).or(self.blocks[fault.block]);
        Error::at(place.unwrap_or(self.function), fault.problem)
    }
}

/// In each bank, all up to the last that the target is known to use.
fn existing_registers(function: &MachineFunction) -> RegisterSet {
    let known = function.description.allocatable | function.description.stack_pointer;
    let [general, vector] = [Bank::General, Bank::Vector]
        .map(|bank| RegisterSet::of_bank(bank, u32::MAX.unbounded_shr(known.mask(bank).leading_zeros())));
    general | vector
}

/// The limit lets two such moves be added.
fn check_stack_move(bytes: u32) -> Complaint {
    require(bytes.is_multiple_of(8) && bytes < 1 << 30, "the stack must move by whole words, and less than 1 GiB")
}

struct Checker<'a> {
    function: &'a MachineFunction,
    target: &'a dyn InstructionSet,
    registers: RegisterSet,
}

impl Checker<'_> {
    fn frame(&self) -> Complaint {
        let frame = &self.function.frame;
        require(
            ((frame.preserved | frame.saved) - self.registers).is_empty(),
            "the frame names a register that the target lacks",
        )?;
        require(frame.uses_frame_pointer || !frame.is_dynamic, "a dynamic frame needs 'uses-frame-pointer'")?;
        require(
            frame.anchor.is_empty()
                || frame.is_dynamic && (frame.anchor - (frame.saved & crate::Bank::General.registers())).is_empty(),
            "an anchor must be a saved general register of a dynamic frame",
        )?;
        let is_near = |distance: u32| u64::from(distance) <= limits::FRAME_BYTES;
        let offsets = frame.objects.iter().map(|object| object.offset.unsigned_abs());
        require(offsets.chain([frame.size]).all(is_near), "the frame is larger than its limit")?;
        require(frame.size.is_multiple_of(8), "the frame's size must be whole words")?;
        [frame.popped_bytes, frame.tail_call_bytes].into_iter().try_for_each(check_stack_move)?;
        let mut planned = frame.clone();
        self.target.plan_saves(&mut planned);
        if frame.is_laid_out {
            require(frame.saved_bytes == planned.saved_bytes, "'saved-size' is not the size of what the frame saves")?;
            require(frame.size >= frame.saved_bytes, "the frame is smaller than what it saves")?;
        }
        Ok(())
    }

    fn block(&self, block: MachineBlock) -> Complaint {
        let function = self.function;
        for &parameter in function.parameters(block) {
            let is_unused = parameter == Operand::None && function.is_allocated;
            require(parameter.is_def() || is_unused, "a parameter must define a value")?;
            require(
                !function.is_allocated
                    || parameter.register().is_some()
                    || !matches!(parameter, Operand::Register { .. }),
                "a parameter has no place",
            )?;
            self.operand(parameter)?;
        }
        match function.blocks[block].forwards_to {
            // A block that forwards to itself only holds the edges that copies of an indirect branch share.
            Some(next) if next != block => {
                require(function.blocks[next].forwards_to.is_none(), "the block forwards to one that has no code")?;
                require(!function.layout.is_empty(), "the block forwards, and the function is not 'placed'")
            }
            _ => Ok(()),
        }
    }

    /// The verifier has found the block to have a terminator.
    fn successors(&self, block: MachineBlock) -> Complaint {
        let function = self.function;
        let (terminator, successors) = (function.terminator(block), function.successors(block));
        let leaves =
            function.flags(terminator).contains(OpcodeFlags::EXIT) || terminator.opcode == generic::UNREACHABLE;
        require(!leaves || successors.is_empty(), "the terminator leaves the function, and so has no successors")?;
        require(
            terminator.opcode != generic::ASSEMBLY_BRANCH || !successors.is_empty(),
            "the terminator needs a successor",
        )?;
        require(!function.blocks[block].is_edge || !successors.is_empty(), "an edge needs a successor")?;
        let has_pad = || function.landing_pads.binary_search_by_key(&successors[1].block, |pad| pad.0).is_ok();
        require(terminator.opcode != generic::INVOKE || has_pad(), "the second successor must be a 'landing-pad'")?;
        let is_pair_in_one_bank = |(argument, parameter): (&Operand, &Operand)| {
            let bank = |operand: &Operand| operand.value().map(|value| function.values[value].class.bank());
            function.is_allocated || bank(argument) == bank(parameter)
        };
        let parameters = successors.first().map_or(&[][..], |successor| function.parameters(successor.block));
        let mut pairs = function.operands(terminator).iter().zip(parameters);
        require(pairs.all(is_pair_in_one_bank), "each argument must be a value in its parameter's bank")
    }

    fn instruction(&self, instruction: &MachineInstruction) -> Complaint {
        let (function, operands) = (self.function, self.function.operands(instruction));
        require(instruction.size <= 16, "no operation has this size")?;
        for (index, &operand) in operands.iter().enumerate() {
            self.operand(operand)?;
            match operand {
                Operand::Register { role: Role::TiedDef, .. } => {
                    let is_use = matches!(operands.get(index + 1), Some(Operand::Register { role: Role::Use, .. }));
                    require(is_use, "a tied result must be followed by a value that is used in a register")?;
                }
                Operand::Memory { .. } => {
                    let address = Address::from_operands(&operands[index..]);
                    require(
                        address.is_some_and(forms::is_address),
                        "an address must be followed by its base and index",
                    )?;
                }
                Operand::Passed(_) => require(instruction.opcode == generic::JUMP, "only a jump passes values")?,
                _ => {}
            }
        }
        forms::check(function, self.target, instruction)?;
        let is_call = matches!(instruction.opcode, generic::CALL | generic::INVOKE);
        require(!is_call || function.frame.has_calls, "a call needs a frame that says 'has-calls'")?;
        if is_call || instruction.opcode == generic::TAIL_CALL {
            let moved = operands[function.result_range(instruction).len() + 1].immediate();
            check_stack_move(moved.unsigned_abs())?;
        }
        let builds_frame = matches!(instruction.opcode, generic::PROLOGUE | generic::EPILOGUE);
        require(!builds_frame || function.frame.is_laid_out, "this needs a frame that says 'laid-out'")?;
        if matches!(instruction.opcode, generic::ASSEMBLY | generic::ASSEMBLY_BRANCH) {
            let statement = function.statements.get(operands[0].immediate() as usize);
            let is_missing =
                |argument: &Argument| matches!(*argument, Argument::Operand(index, _) if index >= operands.len());
            let arguments = &statement.ok_or("there is no such statement")?.arguments;
            require(!arguments.iter().any(is_missing), "the statement names an operand that this does not have")?;
        }
        Ok(())
    }

    fn operand(&self, operand: Operand) -> Complaint {
        let register = operand.register().filter(|&register| register != MCRegister::ZERO);
        require(register.is_none_or(|register| self.registers.contains(register)), "the target has no such register")?;
        require(operand.value().is_none() || operand.register() == register, "a value cannot be in the zero register")?;
        let MachineFunction { symbols, jump_tables, .. } = self.function;
        let names_tables = matches!(operand, Operand::Symbol(id) if matches!(symbols[id].0, Symbol::FunctionData(_)));
        require(!names_tables || jump_tables.iter().any(|table| !table.is_empty()), "there is no 'jump-table'")?;
        let needs_allocation = matches!(operand, Operand::Spilled { .. } | Operand::Passed(_));
        require(self.function.is_allocated || !needs_allocation, "only an 'allocated' function has values in slots")
    }
}
