//! Which version of DWARF a module gets, and what differs between the versions.

use gimli::{Encoding, Format};
use limpid_ir::Module;
use limpid_machine::InfoSection;

/// Whether a module gets debug sections at all.
pub fn has_debug_information(module: &Module) -> bool {
    !module.metadata.named("llvm.dbg.cu").is_empty() && module.flag("Debug Info Version").is_some()
}

/// Versions before 4 cannot describe a computed value, so modules that ask for them get 4.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Version {
    #[default]
    Four,
    Five,
}

impl Version {
    pub fn of(module: &Module) -> Version {
        if module.flag("Dwarf Version").is_some_and(|version| version >= 5) { Version::Five } else { Version::Four }
    }

    pub fn encoding(self) -> Encoding {
        Encoding { format: Format::Dwarf32, version: self.choose(5, 4), address_size: 8 }
    }

    /// Picks between version 5's spelling of something and the older one, which is often a GNU extension.
    #[inline]
    pub fn choose<T>(self, standard: T, older: T) -> T {
        if self == Version::Five { standard } else { older }
    }

    pub fn location_section(self) -> InfoSection {
        self.choose(InfoSection::LocationLists, InfoSection::Locations)
    }

    pub fn range_section(self) -> InfoSection {
        self.choose(InfoSection::RangeLists, InfoSection::Ranges)
    }
}
