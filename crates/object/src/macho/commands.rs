//! What a module tells the linker through its triple and its metadata.

use limpid_ir::metadata::Field;
use limpid_ir::{Error, Module, Result, Triple};
use limpid_machine::Blob;
use object::macho;
use object::write::macho::BuildVersionCommand;

/// The linker learns the SDK's version from its command line.
pub fn build_version(triple: &Triple) -> BuildVersionCommand {
    let (major, minor, update) = triple.macos_version();
    let minos = macho::Version::new(major, minor, update);
    BuildVersionCommand { platform: macho::PLATFORM_MACOS, minos, sdk: macho::Version(0), ntools: 0 }
}

/// The contents of a load command for each option, by which a module asks for libraries and frameworks.
pub fn linker_options(module: &Module) -> Result<Vec<Vec<u8>>> {
    let options = module.metadata.named("llvm.linker.options").iter().map(|&id| {
        let node = module.metadata.node(id);
        let mut bytes = (node.items().count() as u32).to_le_bytes().to_vec();
        for word in node.items() {
            match word {
                Field::Text(word) if !word.contains(&0) => bytes.extend(word.iter().chain([&0])),
                _ => return Err(Error::at(node.offset(), "a linker option must be a list of strings")),
            }
        }
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        Ok(bytes)
    });
    options.collect()
}

/// The section that says how Objective-C and Swift were compiled, with its name, if the module's flags ask for it.
pub fn image_info(module: &Module) -> Option<(&[u8], Blob)> {
    const SHIFTS: [(&str, u32); 8] = [
        ("Objective-C Garbage Collection", 0),
        ("Objective-C GC Only", 0),
        ("Objective-C Is Simulated", 0),
        ("Objective-C Class Properties", 0),
        ("Objective-C Image Swift Version", 0),
        ("Swift ABI Version", 8),
        ("Swift Minor Version", 16),
        ("Swift Major Version", 24),
    ];
    let name = module.metadata.named("llvm.module.flags").iter().find_map(|&flag| {
        let mut items = module.metadata.node(flag).items().skip(1);
        match (items.next()?, items.next()?) {
            (Field::Text(b"Objective-C Image Info Section"), Field::Text(name)) => Some(name),
            _ => None,
        }
    })?;
    let number = |flag| module.flag(flag).unwrap_or(0) as u32;
    let flags = SHIFTS.iter().fold(0, |flags, &(flag, shift)| flags | number(flag) << shift);
    let bytes = [number("Objective-C Image Info Version"), flags].map(u32::to_le_bytes).concat();
    Some((name, Blob { bytes, relocations: Vec::new() }))
}
