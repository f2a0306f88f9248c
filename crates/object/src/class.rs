//! The kinds of section, and which one a variable belongs in.

use limpid_ir::{Align, Global, Module, Shape, Type};
use limpid_machine::InfoSection;

use crate::data::Data;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Text,
    ReadOnly,
    /// Strings that the linker may merge, with characters of this many bytes.
    Strings {
        width: u8,
        align: Align,
    },
    /// Constants of this many bytes that the linker may merge.
    Constants(u8),
    /// Read-only once the loader has filled in its addresses.
    Relocated,
    Data,
    Zeroed,
    ThreadData,
    ThreadZeroed,
    /// What Mach-O's code calls to find each thread-local.
    ThreadDescriptors,
    ExceptionTables,
    /// Pointers to functions that run at start-up, with their priority.
    Constructors(u16),
    Destructors(u16),
    Info(InfoSection),
    /// The section with this index among those that the assembler made.
    Assembled {
        index: u32,
        is_zeroed: bool,
    },
}

impl Class {
    pub fn is_zeroed(self) -> bool {
        matches!(self, Class::Zeroed | Class::ThreadZeroed | Class::Assembled { is_zeroed: true, .. })
    }

    /// Whether the linker moves the parts of the section separately.
    pub fn is_mergeable(self) -> bool {
        matches!(self, Class::Strings { .. } | Class::Constants(_))
    }
}

/// A defined variable with its initializer.
pub struct Variable<'a> {
    pub global: &'a Global,
    pub ty: Type,
    pub is_constant: bool,
    pub data: &'a Data,
}

impl Variable<'_> {
    pub fn align(&self, module: &Module) -> Align {
        let natural = module.types.align(self.ty);
        match self.global.align {
            // Padding would break an array that the linker assembles from a named section.
            Some(stated) if self.global.section.is_some() => stated,
            Some(stated) => stated.max(natural),
            None if module.types.size(self.ty) > 16 => natural.max(Align::of(16)),
            None => natural,
        }
    }

    pub fn class(&self, module: &Module, is_position_independent: bool) -> Class {
        let can_be_zeroed = self.data.is_zero() && !self.is_constant && self.global.section.is_none();
        match (self.global.thread_local.is_some(), can_be_zeroed) {
            (true, true) => Class::ThreadZeroed,
            (true, false) => Class::ThreadData,
            (false, true) => Class::Zeroed,
            _ if !self.is_constant => Class::Data,
            _ if is_position_independent && !self.data.blob.relocations.is_empty() => Class::Relocated,
            _ if self.data.holds_addresses() || !self.global.is_mergeable => Class::ReadOnly,
            _ => self.mergeable_class(module).unwrap_or(Class::ReadOnly),
        }
    }

    fn mergeable_class(&self, module: &Module) -> Option<Class> {
        let (size, align) = (module.types.size(self.ty), self.align(module));
        if let Some(&Shape::Array { element: element @ (Type::I8 | Type::I16 | Type::I32), length: length @ 1.. }) =
            module.types.aggregate(self.ty).map(|aggregate| &aggregate.shape)
        {
            let width = element.bits() as u8 / 8;
            let mut characters = self.data.blob.bytes.chunks(width.into());
            let end = characters.position(|character| character.iter().all(|&byte| byte == 0));
            let end = if self.data.is_zero() { Some(0) } else { end };
            if end == Some(length as usize - 1) && align.bytes() >= width.into() {
                return Some(Class::Strings { width, align });
            }
        }
        let is_entry = matches!(size, 4 | 8 | 16 | 32) && align.bytes() <= size && self.global.section.is_none();
        is_entry.then_some(Class::Constants(size as u8))
    }
}
