//! Target triples.

use std::str::FromStr;

use target_lexicon as lexicon;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    AArch64,
    X86_64,
    /// IR passes work for it, but there is no emitter.
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Triple {
    text: String,
    parsed: lexicon::Triple,
}

impl Triple {
    pub fn host() -> Triple {
        Triple { text: lexicon::HOST.to_string(), parsed: lexicon::HOST }
    }

    pub fn parse(text: &str) -> Result<Triple> {
        let spelled = if text.contains("-macosx") { text.to_owned() } else { text.replace("-macos", "-macosx") };
        let known: Vec<&str> = spelled.split('-').filter(|part| !part.is_empty()).collect();
        // target-lexicon knows neither the versions that clang appends to some components nor trailing dashes.
        let unversioned = known.iter().enumerate().map(|(position, part)| match position {
            0 => part,
            _ => part.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.'),
        });
        let parsed = lexicon::Triple::from_str(&known.join("-"))
            .or_else(|_| lexicon::Triple::from_str(&unversioned.collect::<Vec<_>>().join("-")))
            .or_else(|error| known.first().and_then(|name| without_emitter(name)).ok_or(error))
            .map_err(|error| Error::new(format!("unknown target triple '{text}': {error}")))?;
        Ok(Triple { text: text.to_owned(), parsed })
    }

    /// This triple with its architecture replaced, as by llc's `-march`.
    pub fn with_architecture(&self, name: &str) -> Result<Triple> {
        let name = if name == "x86-64" { "x86_64" } else { name };
        Triple::parse(&format!("{name}{}", self.text.find('-').map_or("", |dash| &self.text[dash..])))
    }

    pub fn architecture(&self) -> Architecture {
        match self.parsed.architecture {
            _ if self.pointer_bits() != 64 => Architecture::Other,
            lexicon::Architecture::Aarch64(lexicon::Aarch64Architecture::Aarch64) => Architecture::AArch64,
            lexicon::Architecture::X86_64 | lexicon::Architecture::X86_64h => Architecture::X86_64,
            _ => Architecture::Other,
        }
    }

    /// Whether the system is any of Apple's, even one for which there is no emitter.
    pub fn has_apple_vendor(&self) -> bool {
        self.parsed.vendor == lexicon::Vendor::Apple
    }

    pub fn is_amdgpu(&self) -> bool {
        self.parsed.architecture == lexicon::Architecture::AmdGcn
    }

    /// The data layout of a target without an emitter, for a module that states none.
    pub(crate) fn usual_layout(&self) -> Option<&'static str> {
        Some(match self.parsed.architecture {
            _ if self.is_amdgpu() => concat!(
                "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-",
                "p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-",
                "v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
            ),
            _ if !self.is_elf() => return None,
            lexicon::Architecture::X86_32(_) => {
                "e-m:e-p:32:32-p270:32:32-p271:32:32-p272:64:64-i128:128-f64:32:64-f80:32-n8:16:32-S128"
            }
            lexicon::Architecture::Arm(_) if self.parsed.endianness() == Ok(lexicon::Endianness::Little) => {
                "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"
            }
            _ => return None,
        })
    }

    pub fn pointer_bits(&self) -> u32 {
        self.parsed.pointer_width().map_or(64, |width| width.bits().into())
    }

    /// Whether objects for this triple are ELF. A triple that names no system is taken to be, as in LLVM.
    pub fn is_elf(&self) -> bool {
        matches!(self.parsed.binary_format, lexicon::BinaryFormat::Elf | lexicon::BinaryFormat::Unknown)
    }

    pub fn is_linux(&self) -> bool {
        self.parsed.operating_system == lexicon::OperatingSystem::Linux
    }

    /// Whether the system is macOS, which has Apple's conventions and Mach-O objects.
    #[inline]
    pub fn is_apple(&self) -> bool {
        use lexicon::OperatingSystem::{Darwin, MacOSX};
        matches!(self.parsed.operating_system, Darwin(_) | MacOSX(_))
            && self.parsed.binary_format == lexicon::BinaryFormat::Macho
    }

    /// The oldest macOS that the code must run on. None before 11 has run on AArch64.
    pub fn macos_version(&self) -> (u16, u8, u8) {
        use lexicon::OperatingSystem::{Darwin, MacOSX};
        let stated = match self.parsed.operating_system {
            MacOSX(Some(version)) => (version.major, version.minor, version.patch),
            // The kernel's number has been tied to the system's in three ways.
            Darwin(Some(kernel)) => match kernel.major {
                major @ ..20 => (10, major.saturating_sub(4) as u8, 0),
                major @ 20..25 => (major - 9, 0, 0),
                major => (major.saturating_add(1), 0, 0),
            },
            _ => (10, 14, 0),
        };
        if self.architecture() == Architecture::AArch64 { stated.max((11, 0, 0)) } else { stated }
    }

    pub fn is_haswell(&self) -> bool {
        self.parsed.architecture == lexicon::Architecture::X86_64h
    }
}

/// IR passes need only the architecture, so the system may be unknown if no code is generated for it anyway.
fn without_emitter(architecture: &str) -> Option<lexicon::Triple> {
    use lexicon::Architecture::{Aarch64, X86_64, X86_64h};
    if architecture == "arm64e" {
        return Some(lexicon::Triple { vendor: lexicon::Vendor::Apple, ..lexicon::Triple::unknown() });
    }
    lexicon::Triple::from_str(architecture)
        .ok()
        .filter(|own| !matches!(own.architecture, Aarch64(_) | X86_64 | X86_64h))
}

impl std::fmt::Display for Triple {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_that_front_ends_emit() {
        for (text, architecture, is_elf) in [
            ("x86_64-linux-gnu", Architecture::X86_64, true),
            ("x86_64", Architecture::X86_64, true),
            ("x86_64--", Architecture::X86_64, true),
            ("x86_64-unknown-freebsd14", Architecture::X86_64, true),
            ("x86_64-unknown-linux-gnux32", Architecture::Other, true),
            ("x86_64-pc-windows-msvc19.33.0", Architecture::X86_64, false),
            ("aarch64-unknown-linux-android21", Architecture::AArch64, true),
            ("arm64-", Architecture::AArch64, true),
            ("arm64-apple-macosx14.0.0", Architecture::AArch64, false),
            ("i386-linux-gnu", Architecture::Other, true),
            ("amdgcn-mesa-mesa3d", Architecture::Other, true),
        ] {
            let triple = Triple::parse(text).unwrap();
            assert_eq!((triple.architecture(), triple.is_elf()), (architecture, is_elf), "{text}");
        }
        assert!(Triple::parse("pdp11-unknown-none").is_err());
    }

    #[test]
    fn each_spelling_of_macos_gives_its_version() {
        for (text, version) in [
            ("arm64-apple-macosx14.2.1", (14, 2, 1)),
            ("arm64-apple-macos15", (15, 0, 0)),
            ("arm64-apple-macos", (11, 0, 0)),
            ("aarch64-apple-darwin", (11, 0, 0)),
            ("x86_64-apple-macos10.15", (10, 15, 0)),
            ("x86_64-apple-darwin19.6.0", (10, 15, 0)),
            ("x86_64-apple-darwin23", (14, 0, 0)),
            ("arm64-apple-darwin25.1.0", (26, 0, 0)),
        ] {
            let triple = Triple::parse(text).unwrap();
            assert_eq!((triple.is_apple(), triple.macos_version()), (true, version), "{text}");
        }
        assert!(!Triple::parse("arm64-apple-ios17").unwrap().is_apple());
    }
}
