//! Chooses the target, and each function's settings on it.

use limpid_ir::{Architecture, Error, FunctionFlags, GlobalId, Module, Result, Triple};
use limpid_lower::{Selector, Settings};
use limpid_machine::InstructionSet;
use limpid_reader::TargetChoice;

use crate::{FramePointer, OptimizationLevel, Options, RelocationModel};

/// Module flags that ask for hardening that Limpid does not generate, and must not drop silently.
const UNSUPPORTED_FLAGS: [&str; 3] = ["cf-protection-branch", "cf-protection-return", "kcfi"];

#[derive(Clone, Copy)]
pub struct Target {
    pub selector: &'static dyn Selector,
    pub instructions: &'static dyn InstructionSet,
}

pub fn choice(options: &Options) -> Result<TargetChoice> {
    Ok(match (options.target.as_deref().map(Triple::parse).transpose()?, &options.architecture) {
        (Some(triple), Some(architecture)) => TargetChoice::Triple(triple.with_architecture(architecture)?),
        (Some(triple), None) => TargetChoice::Triple(triple),
        (None, Some(architecture)) => TargetChoice::Architecture(architecture.clone()),
        (None, None) => TargetChoice::FromModule,
    })
}

impl Target {
    pub fn of(module: &Module) -> Result<Target> {
        if let Some(flag) = UNSUPPORTED_FLAGS.iter().find(|flag| module.flag(flag).is_some_and(|value| value != 0)) {
            return Err(Error::new(format!("the module flag '{flag}' is not supported")));
        }
        if module.flag("Code Model").is_some_and(|model| model > 1) {
            return Err(Error::new("only the small code model is supported"));
        }
        match (module.triple.architecture(), module.triple.is_elf()) {
            (Architecture::X86_64, true) => {
                Ok(Target { selector: &limpid_x86_64::X86_64, instructions: &limpid_x86_64::X86_64 })
            }
            (Architecture::AArch64, true) => {
                Ok(Target { selector: &limpid_aarch64::AArch64, instructions: &limpid_aarch64::AArch64 })
            }
            _ => Err(Error::new(format!(
                "cannot generate code for '{}': the targets are x86-64 and AArch64, with ELF",
                module.triple
            ))),
        }
    }

    pub fn settings(self, module: &Module, function: GlobalId, options: &Options) -> Settings {
        use limpid_lower::FramePointer as Keep;
        let attributes = &module.header(function).attributes;
        let cpu = attributes.setting("target-cpu").or(options.cpu.as_deref()).unwrap_or_default();
        let own_features = attributes.setting("target-features").unwrap_or_default();
        let features = match &options.features {
            Some(added) => self.selector.features(cpu, &format!("{own_features},{added}")),
            None => self.selector.features(cpu, own_features),
        };
        let is_position_independent = options.relocation_model == RelocationModel::PositionIndependent;
        Settings {
            optimize: options.optimization != OptimizationLevel::None
                && !attributes.flags.contains(FunctionFlags::OPTIMIZE_NONE),
            features,
            frame_pointer: match (attributes.setting("frame-pointer"), options.frame_pointer) {
                (Some("all" | "reserved"), _) | (None, FramePointer::Always) => Keep::Always,
                (Some("non-leaf" | "non-leaf-no-reserve"), _) | (None, FramePointer::NonLeaf) => Keep::NonLeaf,
                _ => Keep::IfNeeded,
            },
            is_position_independent,
            is_executable: !is_position_independent || module.flag("PIE Level").is_some_and(|level| level != 0),
        }
    }
}
