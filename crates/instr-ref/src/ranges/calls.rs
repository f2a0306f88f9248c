//! Describes each call's callee and arguments, from which a debugger finds entry values.

use limpid_ir::List;
use limpid_machine::contents::State;
use limpid_machine::debug::Step;
use limpid_machine::{Bank, InstructionId, Operand, Symbol, VReg, generic};

use super::{Inputs, Tracker};
use crate::{CallArgument, CallSite, Callee};

impl Tracker<'_> {
    /// Runs once the call's clobbers have been applied, so that what it finds lasts throughout the call.
    pub(super) fn describe_call(&mut self, id: InstructionId) {
        let Inputs { module, function, addresses, .. } = self.inputs;
        let instruction = &function.instructions[id];
        let is_tail = instruction.opcode == generic::TAIL_CALL;
        let location = instruction.location.map(|location| module.metadata.location(location));
        // A call without a location goes with its neighbours, which may be inlined.
        let is_inlined = location.is_none_or(|location| location.inlined_at.is_some());
        // A tail call leaves no register of the caller's.
        let nothing = is_tail.then(State::default);
        let value_of = |tracker: &mut Self, value: VReg| {
            let expression = tracker
                .resolver(nothing.as_ref(), is_inlined)
                .0
                .resolve(&[Step::Value(value), Step::ZeroExtend(64)], false);
            tracker.buffers.consulted.clear();
            expression
        };
        let mut uses = function.operands(instruction).iter().filter(|operand| !operand.is_def());
        let callee = match *uses.next().expect("a call has a callee") {
            Operand::Symbol(symbol) if let Symbol::Global(global) = function.symbols[symbol].0 => {
                Callee::Direct(global)
            }
            Operand::Register { value, .. } => Callee::Indirect(value_of(self, value).unwrap_or_default()),
            _ => Callee::Runtime,
        };
        let first = self.output.call_arguments.len();
        for &operand in uses.filter(|_| callee != Callee::Runtime) {
            if let Operand::Register { value, register, .. } = operand
                && (register.bank() == Bank::General || function.values[value].class.bytes() <= 8)
                && let Some(expression) = value_of(self, value)
            {
                self.output.call_arguments.push(CallArgument { register, expression });
            }
        }

        let arguments = List::since(first, &self.output.call_arguments);
        self.output.call_sites.push(CallSite {
            addresses: addresses.instructions[id].start..addresses.return_address(id),
            is_tail,
            callee,
            arguments,
        });
    }
}
