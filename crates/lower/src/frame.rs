//! What a function's attributes and code ask of its frame.

use limpid_ir::{Architecture, CallingConvention, Error, FunctionFlags, Result, Value};
use limpid_machine::{RegisterSet, Signing};

use crate::weights::call_flags;
use crate::{ArgumentPlace, Assignment, FramePointer, Lowering};

/// Attributes that ask for code that Limpid does not generate. Dropping them would weaken or break the program.
const UNSUPPORTED_FLAGS: FunctionFlags = FunctionFlags::PRESPLIT_COROUTINE
    .union(FunctionFlags::SAFE_STACK)
    .union(FunctionFlags::SHADOW_CALL_STACK)
    .union(FunctionFlags::SPECULATIVE_LOAD_HARDENING)
    .union(FunctionFlags::RETURN_THUNK_EXTERN)
    .union(FunctionFlags::STACK_REALIGN);

const UNSUPPORTED_SETTINGS: &[&str] = &[
    "patchable-function",
    "ptrauth-indirect-gotos",
    "aarch64-jump-table-hardening",
    "branch-protection-pauth-lr",
    "ptrauth-returns",
    "ptrauth-calls",
    "zero-call-used-regs",
    "split-stack",
    "stackrealign",
    "patchable-function-entry",
    "fentry-call",
    "instrument-function-exit-inlined",
    "xray-instruction-threshold",
    "patchable-function-prefix",
    "function-instrument",
    "use-soft-float",
    "no_caller_saved_registers",
];

/// The starts of target features that ask for hardening, or keep registers or instructions from the compiler.
const UNSUPPORTED_FEATURES: &[&str] = &[
    "+retpoline",
    "+harden-sls",
    "+lvi-",
    "+seses",
    "+soft-float",
    "-sse2",
    "-fp-armv8",
    "-neon",
    "+tagged-globals",
    "+reserve-",
    "+call-saved-",
    "+strict-align",
    "+execute-only",
    "+tpidr",
];
/// It is never allocated anyway.
const HARMLESS_FEATURE: &str = "+reserve-x18";
/// The distance between the stack probes of both targets.
const PROBED_BYTES: u64 = 4096;

impl Lowering<'_> {
    pub(crate) fn describe_frame(&mut self) -> Result<()> {
        let header = self.module.header(self.function.id);
        let attributes = &header.attributes;
        let refused = attributes.settings.iter().find_map(|(key, value)| match (key.as_str(), value.as_str()) {
            (_, "false" | "none" | "skip" | "0") => None,
            ("sign-return-address-key", "b_key") => Some("sign-return-address-key=b_key"),
            ("instrument-function-entry-inlined", name) if !name.contains("mcount") => Some(key),
            ("stack-probe-size", bytes) if bytes.parse().is_ok_and(|bytes: u64| bytes < PROBED_BYTES) => Some(key),
            ("target-features", list) => list
                .split(',')
                .filter(|&name| name != HARMLESS_FEATURE)
                .find(|&name| name == "-sse" || UNSUPPORTED_FEATURES.iter().any(|start| name.starts_with(start))),
            (key, _) => UNSUPPORTED_SETTINGS.contains(&key).then_some(key),
        });
        if let Some(name) = (attributes.flags & UNSUPPORTED_FLAGS).spellings().next().or(refused) {
            return Err(Error::new(format!("the function attribute '{name}' is not supported")));
        }
        // LLVM's callers expect it to preserve nearly all registers, vector ones included.
        if header.signature.convention == CallingConvention::Cold
            && self.module.triple.architecture() == Architecture::X86_64
            && !self.module.globals[self.function.id].linkage.is_local()
        {
            return Err(Error::new("a 'coldcc' function that other modules can call is not supported on x86-64"));
        }
        let mut preserved = self.target.preserved(header.signature.convention)?;
        let mut result = std::mem::take(&mut self.scratch.results);
        self.fits_in_registers(header.signature.convention, header.signature.result.ty, &mut result);
        preserved -= result.registers();
        self.scratch.results = result;

        let frame = &mut self.machine.frame;
        frame.preserved = preserved;
        frame.is_apple = self.module.triple.is_apple();
        frame.may_use_red_zone = !attributes.flags.contains(FunctionFlags::NO_RED_ZONE);
        frame.probes_stack = attributes.setting("probe-stack").is_some();
        (frame.signing, frame.marks_landings) = (self.settings.signing, self.settings.marks_landings);
        let returns_twice =
            |&value: &Value| call_flags(self.module, self.function, value).contains(FunctionFlags::RETURNS_TWICE);
        frame.returns_twice = self.function.order.iter().any(returns_twice);
        Ok(())
    }

    /// Decides what depends on all of the code.
    pub(crate) fn settle_frame(&mut self) -> Result<()> {
        let (frame, description) = (&mut self.machine.frame, self.machine.description);
        if self.module.header(self.function.id).attributes.flags.contains(FunctionFlags::NAKED) {
            (frame.preserved, frame.has_calls, frame.signing) = (RegisterSet::EMPTY, false, Signing::Never);
            frame.has_async_record = false;
            return Ok(());
        }
        frame.uses_frame_pointer |= frame.is_dynamic
            || frame.has_async_record
            || self.settings.frame_pointer == FramePointer::Always
            || (self.settings.frame_pointer == FramePointer::NonLeaf && frame.has_calls);
        if frame.uses_frame_pointer && self.named_registers.contains(description.frame_pointer) {
            let name = (description.register_name)(description.frame_pointer, 8);
            return Err(Error::new(format!("inline assembly needs {name}, which is this function's frame pointer")));
        }
        Ok(())
    }
}

impl Assignment {
    pub(crate) fn registers(&self) -> RegisterSet {
        self.places.iter().fold(RegisterSet::EMPTY, |set, place| match place.1 {
            ArgumentPlace::Register(register) => set | register,
            _ => set,
        })
    }
}
