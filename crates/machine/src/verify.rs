//! Checks the invariants of machine code. A failure is a fault in Limpid, or in MIR that was written by hand.

use std::fmt::{self, Display};

use limpid_ir::graph::Dominators;
use limpid_ir::{Id, IndexVec};

use crate::{MachineBlock, MachineFunction, MachineInstruction, OpcodeFlags, Operand, Role, VReg, generic};

/// What is wrong with a function, and where.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub block: MachineBlock,
    /// Its index in the block.
    pub instruction: Option<usize>,
    pub problem: String,
}

impl Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instruction = self.instruction.map(|index| format!(" (instruction {index})"));
        write!(out, "bb.{}: {}{}", self.block.index(), self.problem, instruction.unwrap_or_default())
    }
}

pub fn verify(function: &MachineFunction) -> Result<(), Fault> {
    let graph = function.graph();
    for &block in &graph.reverse_postorder {
        let fail = |problem: &str| Err(Fault { block, instruction: None, problem: problem.to_owned() });
        let instructions = function.instructions(block);
        let is_terminator =
            |instruction: &MachineInstruction| function.flags(instruction).contains(OpcodeFlags::TERMINATOR);
        if instructions.is_empty() || instructions.iter().position(is_terminator) != Some(instructions.len() - 1) {
            return fail("a block needs exactly one terminator, at its end");
        }
        if !instructions.is_sorted_by_key(|instruction| instruction.position) {
            return fail("positions go backwards");
        }
        let (terminator, successors) = (function.terminator(block), function.successors(block));
        let is_two_way =
            function.flags(terminator).contains(OpcodeFlags::CONDITIONAL) || terminator.opcode == generic::INVOKE;
        if (is_two_way && successors.len() != 2) || (terminator.opcode == generic::JUMP && successors.len() != 1) {
            return fail("the terminator has the wrong number of successors");
        }
        for successor in successors {
            let arguments = if terminator.opcode == generic::JUMP { terminator.operands.len() } else { 0 };
            if function.parameters(successor.block).len() != arguments {
                return fail("the arguments do not match the successor's parameters");
            }
            if !function.is_allocated
                && terminator.opcode != generic::JUMP
                && graph.predecessors[successor.block].len() > 1
            {
                return fail("an edge has no block of its own for copies");
            }
        }
        for (index, instruction) in instructions.iter().enumerate() {
            check_operands(function, instruction).map_err(|problem| Fault {
                block,
                instruction: Some(index),
                problem: problem.to_owned(),
            })?;
        }
    }
    if function.is_allocated {
        Ok(())
    } else {
        check_dominance(function, &graph.reverse_postorder, &Dominators::new(&graph))
    }
}

fn check_operands(function: &MachineFunction, instruction: &MachineInstruction) -> Result<(), &'static str> {
    let operands = function.operands(instruction);
    let constraints = function.description.info(instruction.opcode).constraints;
    if operands[function.result_range(instruction).len()..].iter().any(|operand| operand.is_def()) {
        return Err("a result comes after an operand that is not one");
    }
    for (index, &operand) in operands.iter().enumerate() {
        let constraint = constraints.get(index);
        if constraint
            .is_some_and(|constraint| operand.value().is_some() && constraint.role.is_def() != operand.is_def())
        {
            return Err("an operand does not have the role that its opcode gives it");
        }
        let Operand::Register { value, role, register, .. } = operand else { continue };
        if register.get().is_some_and(|register| register.bank() != function.values[value].class.bank()) {
            return Err("a value is in a register of the wrong bank");
        }
        if constraint.is_some_and(|constraint| constraint.fixed.get().is_some_and(|fixed| fixed != register)) {
            return Err("an operand is not in its fixed register");
        }
        if !function.is_allocated {
            let is_rival = |other: &Operand| {
                other.register() == Some(register)
                    && other.is_def() == role.is_def()
                    && other.value().is_some_and(|other| other != value)
            };
            if register.get().is_some() && operands[..index].iter().any(is_rival) {
                return Err("two values must be in the same register");
            }
            continue;
        }
        let shares_register = operands.iter().enumerate().any(|(other_index, other)| {
            other_index != index && other.register() == Some(register) && (other.is_def() || role == Role::EarlyDef)
        });
        match role {
            _ if register.get().is_none() => return Err("an operand has no register"),
            Role::SlotUse | Role::SlotDef => return Err("an operand that must be in memory is in a register"),
            Role::TiedDef if operands[index + 1].register() != Some(register) => {
                return Err("tied operands are in different registers");
            }
            _ if role.is_def() && shares_register => return Err("a definition shares its register"),
            _ => {}
        }
    }
    Ok(())
}

fn check_dominance(
    function: &MachineFunction,
    blocks: &[MachineBlock],
    dominators: &Dominators<MachineBlock>,
) -> Result<(), Fault> {
    let mut homes = IndexVec::<VReg, Option<MachineBlock>>::filled(function.values.len(), None);
    for &block in blocks {
        let lists = function.instructions(block).iter().map(|instruction| function.operands(instruction));
        for (index, operands) in std::iter::once(function.parameters(block)).chain(lists).enumerate() {
            let fail = |problem| Err(Fault { block, instruction: index.checked_sub(1), problem });
            let values = |is_def| {
                operands.iter().filter(move |operand| operand.is_def() == is_def).filter_map(|operand| operand.value())
            };
            let is_defined = |value: VReg| {
                function.values[value].constant.is_some()
                    || homes[value].is_some_and(|home| dominators.dominates(home, block))
            };
            if let Some(value) = values(false).find(|&value| !is_defined(value)) {
                return fail(format!("%{} is used where it is not defined", value.index()));
            }
            let is_constant = |value: VReg| function.values[value].constant.is_some();
            if let Some(value) = values(true).find(|&value| homes[value].replace(block).is_some() || is_constant(value))
            {
                return fail(format!("%{} is defined twice", value.index()));
            }
        }
    }
    Ok(())
}
