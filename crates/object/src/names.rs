//! What the linker calls each global.

use std::borrow::Cow;
use std::hash::BuildHasher;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use limpid_ir::{GlobalId, IndexVec, Linkage, Module, Result};

use crate::{Format, global_error};

pub struct Names<'a> {
    spellings: IndexVec<GlobalId, Cow<'a, [u8]>>,
    /// The globals that own a symbol which is not private.
    owners: HashTable<GlobalId>,
    hasher: DefaultHashBuilder,
    /// Two globals have the same symbol if only one of them starts with `\01`. The one that is defined owns it.
    namesakes: HashMap<GlobalId, GlobalId>,
}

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
        let mut names = Names {
            spellings: names.collect::<Result<_>>()?,
            owners: HashTable::with_capacity(module.globals.len()),
            hasher: DefaultHashBuilder::default(),
            namesakes: HashMap::new(),
        };
        // Definitions come first, so that they are the owners.
        for is_defined in [true, false] {
            let public = module.globals.entries().filter(|(_, global)| global.linkage != Linkage::Private);
            for (id, _) in public.filter(|(_, global)| global.is_defined() == is_defined) {
                let Some(owner) = names.claim(id) else { continue };
                if is_defined {
                    return Err(global_error(module, id, "has the same symbol as another definition"));
                }
                names.namesakes.insert(id, owner);
            }
        }
        Ok(names)
    }

    /// Makes `global` the owner of its symbol, or else returns the owner.
    fn claim(&mut self, global: GlobalId) -> Option<GlobalId> {
        let hash = |&id: &GlobalId| self.hasher.hash_one(&*self.spellings[id]);
        match self.owners.entry(hash(&global), |&id| self.spellings[id] == self.spellings[global], hash) {
            Entry::Occupied(owner) => return Some(*owner.get()),
            Entry::Vacant(place) => _ = place.insert(global),
        }
        None
    }

    pub fn of(&self, global: GlobalId) -> &[u8] {
        &self.spellings[global]
    }

    pub fn of_cell(&self, global: GlobalId) -> Vec<u8> {
        [b"DW.ref.", self.of(global)].concat()
    }

    /// The global that owns a symbol, unless that is private.
    pub fn find(&self, symbol: &[u8]) -> Option<GlobalId> {
        self.owners.find(self.hasher.hash_one(symbol), |&id| self.of(id) == symbol).copied()
    }

    /// The global whose symbol stands for this one too, which is usually itself.
    pub fn owner(&self, global: GlobalId) -> GlobalId {
        self.namesakes.get(&global).copied().unwrap_or(global)
    }
}
