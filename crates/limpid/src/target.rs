//! Chooses the target, and each function's settings on it.

use limpid_ir::metadata::Field;
use limpid_ir::{Architecture, Culprit, Error, FunctionFlags, GlobalId, Module, Result, Triple};
use limpid_lower::{Selector, Settings};
use limpid_machine::{InstructionSet, STACK_ALIGN, Signing};
use limpid_reader::TargetChoice;

use crate::{FramePointer, OptimizationLevel, Options, RelocationModel};

/// The starts of the names of module flags that ask for hardening that Limpid does not generate.
const UNSUPPORTED_FLAGS: [&str; 4] = ["kcfi", "stack-protector-guard", "sign-return-address-with-bkey", "ptrauth-"];

/// Where Linux's C libraries for x86-64 keep the stack protector's secret, from the thread pointer.
const STACK_GUARD_OFFSET: i64 = 0x28;

#[derive(Clone, Copy)]
pub struct Target {
    pub selector: &'static dyn Selector,
    pub instructions: &'static dyn InstructionSet,
    /// What the module's flags ask of functions that do not say themselves.
    defaults: Settings,
}

pub fn choice(options: &Options) -> Result<TargetChoice> {
    if let Some(architecture) = &options.architecture {
        Triple::host().with_architecture(architecture).map_err(|error| error.blaming(Culprit::Options))?;
    }
    Ok(match (options.target.as_ref().map(crate::Target::triple).transpose()?, &options.architecture) {
        (Some(triple), Some(architecture)) => TargetChoice::Triple(triple.with_architecture(architecture)?),
        (Some(triple), None) => TargetChoice::Triple(triple),
        (None, Some(architecture)) => TargetChoice::Architecture(architecture.clone()),
        (None, None) => TargetChoice::FromModule,
    })
}

/// Refuses the module flags that ask for code which Limpid does not generate.
fn check_flags(module: &Module) -> Result<()> {
    for &flag in module.metadata.named("llvm.module.flags") {
        let flag = module.metadata.node(flag);
        let mut items = flag.items().skip(1);
        let (Some(Field::Text(name)), Some(value)) = (items.next(), items.next()) else { continue };
        let problem = match (name, value) {
            (_, Field::Integer(0)) | (b"Code Model", Field::Integer(1)) => continue,
            (b"Code Model", Field::Integer(_)) => "only the small code model is supported".into(),
            (b"override-stack-alignment", Field::Integer(bytes)) if bytes as u64 != STACK_ALIGN.bytes() => {
                "a stack alignment other than 16 bytes is not supported".into()
            }
            _ if UNSUPPORTED_FLAGS.iter().any(|start| name.starts_with(start.as_bytes())) => {
                format!("the module flag '{}' is not supported", String::from_utf8_lossy(name))
            }
            _ => continue,
        };
        return Err(Error::at(flag.offset(), problem));
    }
    Ok(())
}

impl Target {
    pub fn of(module: &Module) -> Result<Target> {
        check_flags(module)?;
        let is_set = |flag| module.flag(flag).is_some_and(|value| value != 0);
        let defaults = Settings { is_executable: is_set("PIE Level"), ..Settings::default() };
        let is_elf = module.triple.is_elf();
        match (module.triple.architecture(), is_elf || module.triple.is_apple()) {
            (Architecture::X86_64, true) => {
                let (marks_landings, stack_guard_offset) =
                    (is_set("cf-protection-branch"), module.triple.is_linux().then_some(STACK_GUARD_OFFSET));
                let defaults = Settings { marks_landings, stack_guard_offset, ..defaults };
                Ok(Target { selector: &limpid_x86_64::X86_64, instructions: &limpid_x86_64::X86_64, defaults })
            }
            (Architecture::AArch64, true) => {
                // A value of two says that each function has its own attributes.
                let is_inherited = |flag| module.flag(flag) == Some(1);
                let signing = match (is_inherited("sign-return-address"), is_set("sign-return-address-all")) {
                    (false, _) => Signing::Never,
                    (true, false) => Signing::IfSaved,
                    (true, true) => Signing::Always,
                };
                let defaults = Settings { marks_landings: is_set("branch-target-enforcement"), signing, ..defaults };
                Ok(Target { selector: &limpid_aarch64::AArch64, instructions: &limpid_aarch64::AArch64, defaults })
            }
            _ => {
                let error = Error::new(format!(
                    "cannot generate code for '{}': the targets are x86-64 and AArch64, with ELF or for macOS",
                    module.triple
                ));
                Err(module.triple_offset.into_iter().fold(error, Error::or_at))
            }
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
            is_executable: !is_position_independent || self.defaults.is_executable,
            signing: match attributes.setting("sign-return-address") {
                None => self.defaults.signing,
                Some("none") => Signing::Never,
                Some("all") => Signing::Always,
                Some(_) => Signing::IfSaved,
            },
            marks_landings: attributes
                .setting("branch-target-enforcement")
                .map_or(self.defaults.marks_landings, |value| value != "false"),
            ..self.defaults
        }
    }
}
