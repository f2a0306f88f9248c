//! Which calls become jumps, and where their stack arguments go.
//!
//! Under a convention that guarantees tail calls, the callee releases its arguments. They end where the function's own
//! did, so the callee's call frame address is shifted by the difference in size, and the return address with it.

use limpid_ir::{Block, CallingConvention, Error, FunctionFlags, Kind, Result, TailKind, Type};
use limpid_machine::{Address, Bank, FrameObjectKind, Operand, RegisterSet, STACK_ALIGN, generic};

use crate::call::Call;
use crate::usage::is_lifetime_marker;
use crate::weights::call_flags;
use crate::{Argument, ArgumentHome, Constant, Lowering, fixed_use};

impl Lowering<'_> {
    /// The position of the call that ends `block`, if it can replace the return after it.
    pub(crate) fn tail_call(&mut self, block: Block) -> Option<usize> {
        let (function, values) = (self.function, self.values);
        let mut positions = function.blocks[block].instructions.range().rev();
        let Kind::Return(result) = values.kind(function.order[positions.next()?]) else { return None };
        let is_passed_over = |kind: Kind| !kind.has_effect() || is_lifetime_marker(&kind);
        let position = positions.find(|&position| !is_passed_over(values.kind(function.order[position])))?;
        let value = function.order[position];
        let Kind::Call(operands, id) = values.kind(value) else { return None };
        let (info, header) = (values.calls[id], self.module.header(function.id));
        if matches!(values.kind(values[operands][0]), Kind::Assembly(_))
            || !matches!(info.tail, TailKind::Allowed | TailKind::Required)
        {
            return None;
        } else if info.tail == TailKind::Required {
            return Some(position);
        }
        let returns_it = match result.map(|result| (result, values.kind(result))) {
            None => {
                values.ty(value) == Type::VOID
                    || limpid_transform::is_legal(values.ty(value)) && values.ty(value) != Type::F80
            }
            Some((result, Kind::Pack(parts))) => {
                values.ty(result) == values.ty(value)
                    && (0..).zip(&values[parts]).all(|(index, &part)| values.kind(part) == Kind::Part(value, index))
            }
            Some((result, _)) => result == value,
        };
        let signature = &header.signature;
        let is_guaranteed = signature.convention.guarantees_tail_calls();
        let is_plain = |convention| matches!(convention, CallingConvention::C | CallingConvention::Fast);
        let has_same_convention =
            info.convention == signature.convention || (is_plain(info.convention) && is_plain(signature.convention));
        let keeps_extension = result.is_none() || info.result.flags.contains(signature.result.attributes.flags);
        // A call that never returns stays in the backtrace, which then says which check failed.
        let is_wanted = (self.settings.optimize || is_guaranteed)
            && header.attributes.setting("disable-tail-calls") != Some("true")
            && !call_flags(self.module, function, value).intersects(FunctionFlags::NO_RETURN | FunctionFlags::NO_MERGE);
        if !(returns_it && has_same_convention && keeps_extension && is_wanted)
            || (self.result_pointer.is_some() && !is_guaranteed)
            || self.machine.frame.returns_twice
        {
            return None;
        }
        let call = self.analyze_call(value);
        let fits = !call.is_demoted
            && if is_guaranteed { self.tail_call_shift(&call).is_some() } else { call.arguments.stack_bytes == 0 };
        let fits = fits && self.restored_arguments(&call).is_empty();
        self.recycle(call);
        fits.then_some(position)
    }

    /// The registers of arguments that the epilogue would restore.
    fn restored_arguments(&self, call: &Call) -> RegisterSet {
        call.arguments.registers() & self.machine.frame.preserved
    }

    /// Whether each argument in such a register is what the function received there, so that restoring it does no harm.
    fn forwards_restored_arguments(&self, call: &Call) -> bool {
        let restored = self.restored_arguments(call);
        let arguments = &self.values[call.operands][1..];
        let is_forwarded = |received: &&Argument| match self.kind(received.parameter) {
            Kind::Parameter(position) => arguments.get(position as usize) == Some(&received.parameter),
            _ => false,
        };
        restored.iter().all(|register| {
            self.selection
                .arguments
                .iter()
                .filter(is_forwarded)
                .any(|received| received.home == ArgumentHome::Register(register))
        })
    }

    /// The operand for the callee. Its register must be one that the epilogue leaves alone.
    fn tail_callee(&mut self, call: &Call, uses: &[Operand]) -> Result<Operand> {
        let callee = self.callee(self.values[call.operands][0]);
        let Some(address) = callee.value() else { return Ok(callee) };
        let general = self.machine.description.allocatable & Bank::General.registers();
        let free = uses
            .iter()
            .filter_map(|operand| operand.register())
            .fold(general - self.machine.frame.preserved, |free, taken| free - taken);
        let register = free.prefer(self.target.call_registers().tail_callee).last();
        let register = register
            .ok_or_else(|| Error::new("an indirect tail call that leaves no register free is not supported"))?;
        Ok(fixed_use(address, register))
    }

    /// How far the callee's call frame address lies above the function's own, if its arguments can go there.
    fn tail_call_shift(&self, call: &Call) -> Option<i32> {
        let own = self.module.header(self.function.id).signature.convention;
        let (bytes, is_aligned) = (call.arguments.stack_bytes, call.arguments.stack_align <= STACK_ALIGN);
        match [own, self.values.calls[call.id].convention].map(CallingConvention::guarantees_tail_calls) {
            [true, true] if is_aligned => {
                i32::try_from(i64::from(self.machine.frame.popped_bytes) - i64::from(self.target.popped_bytes(bytes)))
                    .ok()
            }
            [false, false] if bytes <= self.incoming_stack_bytes => Some(0),
            _ => None,
        }
    }

    pub(crate) fn emit_tail_call(&mut self, call: &Call) -> Result<()> {
        if !self.forwards_restored_arguments(call) {
            return Err(Error::new(
                "a musttail call that changes a register that its caller preserves is not supported",
            ));
        }
        let shift = self.tail_call_shift(call).filter(|_| !call.is_demoted || self.result_pointer.is_some());
        let shift = shift.ok_or_else(|| Error::new("this musttail call's arguments cannot replace its caller's"))?;
        let (frame, pushed) = (&mut self.machine.frame, self.machine.description.return_address_bytes as i32);
        frame.tail_call_bytes = frame.tail_call_bytes.max(shift.min(0).unsigned_abs());
        let return_address = (shift != 0 && pushed != 0).then(|| {
            let slot = self.machine.frame.add_argument(8, -pushed);
            self.load_from(Type::PTR, Address::new(slot, 0))
        });
        let hidden_pointer = self.result_pointer.filter(|_| call.is_demoted);
        let mut uses = self.pass_arguments(call, hidden_pointer, Some(shift))?;
        if self.values.calls[call.id].fixed_arguments.is_some() && self.values.calls[call.id].tail == TailKind::Required
        {
            let unnamed = &self.unnamed_arguments;
            uses.retain(|operand| unnamed.iter().all(|&(_, register)| operand.register() != Some(register)));
            uses.extend(unnamed.iter().map(|&(value, register)| fixed_use(value, register)));
        }
        // A callee that takes no error preserves its register, and so returns the function's own.
        if let (Some(slot), None) = (self.error_slot, self.error_argument(call)) {
            let error = self.load_from(Type::PTR, Address::new(slot, 0));
            uses.push(fixed_use(error, self.target.call_registers().swift_error));
        }
        if let Some(address) = return_address {
            let slot = self.machine.frame.add_argument(8, shift - pushed);
            self.target.store(self, address, Type::PTR, Address::new(slot, 0));
        }
        let callee = self.tail_callee(call, &uses)?;
        self.emit(generic::TAIL_CALL, 0, (callee, shift, &uses[..]));
        Ok(())
    }

    /// Copies a tail call's `byval` argument out of the way, since it may lie where another argument goes.
    pub(crate) fn stage_copy(&mut self, source: limpid_machine::VReg, size: u32) -> Result<limpid_machine::VReg> {
        let slot = self.machine.frame.add(FrameObjectKind::Local, size.max(1).into(), STACK_ALIGN);
        self.copy_bytes(source, Address::new(slot, 0), size)?;
        Ok(self.constant(Type::PTR, Constant::Frame(slot, 0)))
    }
}
