//! Gives every definition a section and an offset in it.
//!
//! Sections refer to the bytes of functions and debug information where they are, so those are copied only once, into
//! the file. Everything is in the order of the input.

mod functions;
mod variables;

use std::borrow::Cow;

use hashbrown::HashMap;
use limpid_ir::{
    Align, Architecture, ComdatId, Error, GlobalId, GlobalKind, IndexVec, Label, Module, Result, define_index,
};
use limpid_machine::{Blob, Code, InfoSection, Literal, RelocationKind, Symbol};

use crate::assembly::{Assembled, Home};
use crate::class::Class;
use crate::data::{Difference, check_initializers, check_object_size};
use crate::special::{Associate, Directives, Structor, is_special};
use crate::{CompiledFunction, Format, Options, global_error, macho};

define_index! {
    pub struct SectionId;
}

/// Sections that the linker keeps or drops together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    Comdat(ComdatId),
    /// The cell that holds this global's address, of which a program needs only one.
    Cell(GlobalId),
    /// The assembler's symbol for it, and whether it is a comdat.
    Assembled(u32, bool),
}

/// What the contents of one section have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SectionKey<'a> {
    pub class: Class,
    /// The name that the input gives it.
    pub name: Option<&'a [u8]>,
    /// The global that has the section to itself.
    pub owner: Option<GlobalId>,
    pub group: Option<Group>,
    pub is_retained: bool,
    pub associate: Option<Associate>,
}

impl SectionKey<'_> {
    fn shared(class: Class) -> Self {
        SectionKey { class, name: None, owner: None, group: None, is_retained: false, associate: None }
    }
}

pub struct Chunk<'a> {
    pub offset: u64,
    /// Zeros follow its bytes, if it has fewer than its size.
    pub blob: Cow<'a, Blob>,
    /// The function whose literals and externals its relocations name.
    pub code: Option<&'a Code>,
}

pub struct Section<'a> {
    pub key: SectionKey<'a>,
    pub size: u64,
    pub align: Align,
    pub chunks: Vec<Chunk<'a>>,
}

impl Section<'_> {
    /// Appends the contents, with an instruction that traps between functions. On AArch64, zeros are one already.
    pub fn append_to(&self, file: &mut Vec<u8>, architecture: Architecture) {
        const INT3: u8 = 0xcc;
        let (start, is_x86_code) = (file.len(), self.key.class == Class::Text && architecture == Architecture::X86_64);
        for chunk in &self.chunks {
            file.resize(start + chunk.offset as usize, if is_x86_code { INT3 } else { 0 });
            file.extend_from_slice(&chunk.blob.bytes);
        }
        file.resize(start + self.size as usize, 0);
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub section: SectionId,
    pub offset: u64,
}

impl Place {
    fn plus(self, offset: i64) -> Place {
        Place { offset: self.offset.wrapping_add_signed(offset), ..self }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Definition {
    #[default]
    None,
    /// The linker allocates it.
    Common { size: u64, align: Align },
    /// `base` is the function, variable or indirect function that it names, through any aliases.
    Placed { place: Place, size: u64, base: GlobalId },
}

/// A difference in a variable, and the chunk that holds it.
pub struct PendingDifference {
    pub variable: GlobalId,
    pub section: SectionId,
    pub chunk: usize,
    pub difference: Difference,
}

pub struct Layout<'a> {
    pub module: &'a Module,
    pub format: Format,
    pub assembled: &'a Assembled,
    pub sections: IndexVec<SectionId, Section<'a>>,
    pub definitions: IndexVec<GlobalId, Definition>,
    /// The globals whose cells are shared with other objects.
    pub shared_cells: Vec<GlobalId>,
    /// Mach-O: the differences, which are all left to the writer since its linker moves each definition separately.
    pub differences: Vec<PendingDifference>,
    /// Mach-O: each thread-local, which is placed at its descriptor, with the place of its initial value.
    pub thread_values: Vec<(GlobalId, Place)>,
    section_ids: HashMap<SectionKey<'a>, SectionId>,
    pub is_retained: IndexVec<GlobalId, bool>,
    associates: HashMap<GlobalId, Associate>,
    labels: IndexVec<Label, Option<Place>>,
    literals: HashMap<Literal, Place>,
    /// Function data, exception tables, cells and the sections that describe the code.
    others: HashMap<Symbol, Place>,
    /// The assembler's sections, and where its statements and their exits are in the code.
    homes: HashMap<Home, Place>,
}

impl<'a> Layout<'a> {
    pub fn new(
        module: &'a Module,
        format: Format,
        functions: &'a [CompiledFunction],
        info: &'a [(InfoSection, Blob)],
        assembled: &'a Assembled,
        options: &Options,
    ) -> Result<Layout<'a>> {
        let directives = Directives::new(module)?;
        check_initializers(module)?;
        let mut layout = Layout {
            module,
            format,
            differences: Vec::new(),
            thread_values: Vec::new(),
            sections: IndexVec::default(),
            definitions: IndexVec::filled(module.globals.len(), Definition::None),
            shared_cells: Vec::new(),
            section_ids: HashMap::new(),
            is_retained: IndexVec::filled(module.globals.len(), false),
            associates: directives.associates,
            labels: IndexVec::filled(module.labels.len(), None),
            literals: HashMap::new(),
            others: HashMap::new(),
            homes: HashMap::new(),
            assembled,
        };
        directives.retained.iter().for_each(|&global| layout.is_retained[global] = true);
        for function in functions.iter().filter(|function| module.globals[function.id].is_defined()) {
            layout.add_function(function, options)?;
        }
        let mut differences = Vec::new();
        for (id, global) in module.globals.entries().filter(|(_, global)| global.is_defined() && !is_special(global)) {
            if let GlobalKind::Variable { ty, initializer: Some(initializer), is_constant } = global.kind {
                let added = layout.add_variable(id, ty, initializer, is_constant, options, &mut differences);
                added.map_err(|error| error.or_at(global.offset))?;
            }
        }
        layout.add_aliases()?;
        match format {
            Format::Elf => differences.iter().try_for_each(|pending| layout.resolve_difference(pending))?,
            Format::MachO => {
                layout.differences = differences;
                if let Some((name, blob)) = macho::image_info(module) {
                    let key = SectionKey { name: Some(name), ..SectionKey::shared(Class::Data) };
                    layout.add_blob(key, Align::of(4), Cow::Owned(blob), None);
                }
            }
        }
        layout.add_structors(&directives.constructors, Class::Constructors);
        layout.add_structors(&directives.destructors, Class::Destructors);
        layout.add_assembled_sections();
        for (section, blob) in info {
            let align =
                Align::of(if matches!(section, InfoSection::Unwind | InfoSection::CompactUnwind) { 8 } else { 1 });
            let place = layout.add_blob(SectionKey::shared(Class::Info(*section)), align, Cow::Borrowed(blob), None);
            layout.others.insert(Symbol::Section(*section), place);
            if *section == InfoSection::Unwind {
                layout.add_cells(blob);
            }
        }
        let in_file = layout.sections.iter().filter(|section| !section.key.class.is_zeroed());
        check_object_size(in_file.map(|section| section.size)).map(|()| layout)
    }

    /// Where this object has what a symbol names. `code` is the function that refers to it.
    #[inline]
    pub fn place(&self, symbol: Symbol, code: Option<&Code>) -> Option<Place> {
        match symbol {
            Symbol::Global(id) | Symbol::Definition(id) => match self.definitions[id] {
                Definition::Placed { place, .. } => Some(place),
                Definition::None | Definition::Common { .. } => None,
            },
            Symbol::External(_) => None,
            Symbol::Literal(index) => self.literals.get(&code?.literals[index as usize]).copied(),
            Symbol::Label(label) => self.labels[label],
            Symbol::Assembled(index) => {
                let symbol = self.assembled.symbols.get(index as usize)?;
                Some(self.place_of_home(symbol.home)?.plus(symbol.value as i64))
            }
            _ => self.others.get(&symbol).copied(),
        }
    }

    /// The error for a reference to something that should have a place.
    pub fn missing(&self, symbol: Symbol) -> Error {
        let module = self.module;
        match symbol {
            Symbol::Global(id) if is_special(&module.globals[id]) => {
                global_error(module, id, "is referred to, but is not part of the object file")
            }
            Symbol::Global(id) => global_error(module, id, "was not compiled"),
            Symbol::Label(label) => {
                global_error(module, module.labels[label], "has no code for a block whose address is taken")
            }
            _ => Error::new(format!("a relocation refers to {symbol:?}, which is not in the object")),
        }
    }

    pub fn place_of_home(&self, home: Home) -> Option<Place> {
        match home {
            Home::Global(global) => self.place(Symbol::Global(global), None),
            Home::Label(label) => self.labels[label],
            _ => self.homes.get(&home).copied(),
        }
    }

    /// The section without which the linker must not keep this one.
    pub fn linked_section(&self, key: &SectionKey) -> Option<SectionId> {
        let home = match key.class {
            Class::Assembled { index, .. } => self.assembled.sections[index as usize].link?,
            _ => Home::Global(key.associate?.0?),
        };
        Some(self.place_of_home(home)?.section)
    }

    /// Leaves out the empty sections that an assembler always makes.
    fn add_assembled_sections(&mut self) {
        let assembled = self.assembled;
        let named = assembled.symbols.iter().filter(|symbol| !symbol.name.is_empty());
        let inhabited: hashbrown::HashSet<Home> = named.map(|symbol| symbol.home).collect();
        for (index, section) in (0..).zip(&assembled.sections) {
            let is_usual = matches!(&section.name[..], b".text" | b".data" | b".bss");
            if section.size != 0 || !is_usual || inhabited.contains(&Home::Section(index)) {
                let class = Class::Assembled { index, is_zeroed: section.blob.bytes.len() as u64 != section.size };
                let group = section.group.map(|(symbol, is_comdat)| Group::Assembled(symbol, is_comdat));
                let key = SectionKey { name: Some(&section.name), group, ..SectionKey::shared(class) };
                let chunk = Chunk { offset: 0, blob: Cow::Borrowed(&section.blob), code: None };
                let place = self.add(key, section.align, section.size, chunk);
                self.homes.insert(Home::Section(index), place);
            }
        }
    }

    fn add(&mut self, key: SectionKey<'a>, align: Align, size: u64, mut chunk: Chunk<'a>) -> Place {
        let new_section = || self.sections.push(Section { key, size: 0, align, chunks: Vec::new() });
        let id = *self.section_ids.entry(key).or_insert_with(new_section);
        let section = &mut self.sections[id];
        let offset = align.round_up(section.size);
        section.size = offset + size;
        section.align = section.align.max(align);
        chunk.offset = offset;
        section.chunks.push(chunk);
        Place { section: id, offset }
    }

    fn add_blob(&mut self, key: SectionKey<'a>, align: Align, blob: Cow<'a, Blob>, code: Option<&'a Code>) -> Place {
        self.add(key, align, blob.bytes.len() as u64, Chunk { offset: 0, blob, code })
    }

    fn add_pointer(&mut self, key: SectionKey<'a>, target: GlobalId) -> Place {
        let mut blob = Blob::default();
        blob.relocate(RelocationKind::Absolute64, Symbol::Global(target), 0);
        blob.bytes.extend([0; 8]);
        self.add_blob(key, Align::of(8), Cow::Owned(blob), None)
    }

    /// The section for a global's own definition.
    fn key(&self, id: GlobalId, class: Class, wants_own_section: bool) -> SectionKey<'a> {
        let global = &self.module.globals[id];
        let (name, group, is_retained) =
            (global.section.as_deref(), global.comdat.map(Group::Comdat), self.is_retained[id]);
        let associate = self.associates.get(&id).copied();
        let is_alone = name.is_none() && (wants_own_section || group.is_some() || is_retained || associate.is_some());
        SectionKey { class, name, owner: is_alone.then_some(id), group, is_retained, associate }
    }

    fn add_structors(&mut self, structors: &[Structor], class: fn(u16) -> Class) {
        for structor in structors {
            let group = structor.key.and_then(|key| self.module.globals[key].comdat).map(Group::Comdat);
            self.add_pointer(SectionKey { group, ..SectionKey::shared(class(structor.priority)) }, structor.function);
        }
    }
}
