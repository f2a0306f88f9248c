//! What the linker calls each global.

use std::borrow::Cow;

use hashbrown::HashMap;
use limpid_ir::{GlobalId, IndexVec, Linkage, Module, Result};

use crate::{Format, global_error};

pub struct Names<'a>(IndexVec<GlobalId, Cow<'a, [u8]>>);

/// The symbol for a name in the IR. One that starts with `\01` is spelled out already.
pub fn mangle(format: Format, name: &[u8], is_private: bool) -> Cow<'_, [u8]> {
    let prefix: &[u8] = match (name, format, is_private) {
        ([1, verbatim @ ..], ..) => return Cow::Borrowed(verbatim),
        (_, Format::Elf, false) => return Cow::Borrowed(name),
        (_, Format::Elf, true) => b".L",
        (_, Format::MachO, false) => b"_",
        (_, Format::MachO, true) => b"l_",
    };
    Cow::Owned([prefix, name].concat())
}

impl<'a> Names<'a> {
    pub fn new(module: &'a Module, format: Format) -> Result<Names<'a>> {
        let mut unnamed_count = 0;
        let names = module.globals.entries().map(|(id, global)| {
            if global.name.contains(&0) || global.section.as_ref().is_some_and(|name| name.contains(&0)) {
                return Err(global_error(module, id, "has a null byte in its name or in that of its section"));
            }
            let is_private = global.linkage == Linkage::Private;
            if !global.is_numbered && !global.name.is_empty() {
                return Ok(mangle(format, &global.name, is_private));
            }
            unnamed_count += 1;
            Ok(mangle(format, format!("__unnamed_{unnamed_count}").as_bytes(), is_private).into_owned().into())
        });
        names.collect::<Result<_>>().map(Names)
    }

    pub fn of(&self, global: GlobalId) -> &[u8] {
        &self.0[global]
    }

    pub fn of_cell(&self, global: GlobalId) -> Vec<u8> {
        [b"DW.ref.", self.of(global)].concat()
    }

    /// The global of each name that is not private. Two have the same if only one of them starts with `\01`, and then
    /// this has the one that is defined.
    pub fn index(&self, module: &Module) -> Result<HashMap<&[u8], GlobalId>> {
        let mut index = HashMap::with_capacity(module.globals.len());
        for (id, global) in module.globals.entries().filter(|(_, global)| global.linkage != Linkage::Private) {
            let known = index.entry(self.of(id)).or_insert(id);
            if *known != id && global.is_defined() && module.globals[std::mem::replace(known, id)].is_defined() {
                return Err(global_error(module, id, "has the same symbol as another definition"));
            }
        }
        Ok(index)
    }
}
