//! The variables of an object, as gimli reads them.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result, bail};
use gimli::{AttributeValue, DwAt, EndianSlice, LittleEndian, UnitRef};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionFlags};

pub type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// All that is told of a variable but its locations. Addresses are from its function's start.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub name: String,
    pub line: u64,
    pub is_parameter: bool,
    /// Each callee and the line of its call, outermost first.
    pub inlined: Vec<(String, u64)>,
    pub scope: Vec<Range<u64>>,
}

pub struct Variable {
    pub identity: Identity,
    pub bytes: Option<u64>,
    /// Cut to its scope.
    pub locations: Vec<(Range<u64>, Description)>,
}

#[derive(Clone, Debug)]
pub enum Description {
    Constant(u64),
    Expression(Vec<u8>, gimli::Encoding),
}

pub struct DebugInfo {
    /// As if each section were linked at an address of its own.
    pub symbols: HashMap<String, u64>,
    /// By the address of their function.
    pub variables: HashMap<u64, Vec<Variable>>,
}

/// What an entry hands down to its children.
#[derive(Clone)]
struct Surroundings {
    function: u64,
    inlined: Vec<(String, u64)>,
    scope: Vec<Range<u64>>,
}

impl DebugInfo {
    pub fn read(file: &object::File) -> Result<Self> {
        let sections = gimli::DwarfSections::load(|id| relocated(file, id.name()))?;
        let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
        let (mut headers, mut variables) = (dwarf.units(), HashMap::new());
        let mut units = Vec::new();
        while let Some(header) = headers.next()? {
            units.push(dwarf.unit(header)?);
        }
        let units = Units(units.iter().map(|unit| unit.unit_ref(&dwarf)).collect());
        units.0.iter().try_for_each(|&unit| units.collect(unit, &mut variables))?;
        let defined = file.symbols().filter(|symbol| symbol.section_index().is_some());
        let symbols = defined.map(|symbol| Ok((symbol.name()?.to_owned(), address_of(file, &symbol)?)));
        Ok(Self { symbols: symbols.collect::<Result<_>>()?, variables })
    }
}

fn address_of(file: &object::File, symbol: &object::Symbol) -> Result<u64> {
    let Some(index) = symbol.section_index() else { return Ok(symbol.address()) };
    let flags = file.section_by_index(index)?.flags();
    let is_loaded = matches!(flags, SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(object::elf::SHF_ALLOC));
    Ok(symbol.address() + if is_loaded { (index.0 as u64) << 32 } else { 0 })
}

fn relocated(file: &object::File, name: &str) -> Result<Vec<u8>> {
    let Some(section) = file.section_by_name(name) else { return Ok(Vec::new()) };
    let mut bytes = section.data()?.to_vec();
    for (offset, relocation) in section.relocations() {
        let RelocationTarget::Symbol(symbol) = relocation.target() else { bail!("{relocation:?} has no symbol") };
        let value = address_of(file, &file.symbol_by_index(symbol)?)?.wrapping_add_signed(relocation.addend());
        let size = usize::from(relocation.size() / 8);
        bytes[offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
    }
    Ok(bytes)
}

struct Units<'a>(Vec<UnitRef<'a, Reader<'a>>>);

/// An entry, with the unit that its references are relative to.
type Placed<'a> = (UnitRef<'a, Reader<'a>>, Entry<'a>);

impl<'a> Units<'a> {
    fn collect(&self, unit: UnitRef<'a, Reader<'a>>, variables: &mut HashMap<u64, Vec<Variable>>) -> Result<()> {
        let (mut entries, mut path) = (unit.entries(), Vec::<Option<Surroundings>>::new());
        while let Some(entry) = entries.next_dfs()? {
            path.truncate(entry.depth() as usize);
            let placed = (unit, entry.clone());
            let inner = match (entry.tag(), path.last().and_then(Option::as_ref)) {
                (gimli::DW_TAG_subprogram, _) => ranges(&placed, 0)?.first().map(|code| Surroundings {
                    function: code.start,
                    inlined: Vec::new(),
                    scope: Vec::from_iter(Some(0..code.end - code.start)),
                }),
                (gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine, Some(outer)) => {
                    let mut inner = Surroundings { scope: ranges(&placed, outer.function)?, ..outer.clone() };
                    if entry.tag() == gimli::DW_TAG_inlined_subroutine {
                        inner.inlined.push((self.name(&placed)?, self.number(&placed, gimli::DW_AT_call_line)?));
                    }
                    Some(inner)
                }
                (gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter, Some(outer)) => {
                    if !outer.scope.is_empty() {
                        variables.entry(outer.function).or_default().push(self.variable(&placed, outer)?);
                    }
                    None
                }
                _ => None,
            };
            path.push(inner);
        }
        Ok(())
    }

    fn variable(&self, placed: &Placed<'a>, surroundings: &Surroundings) -> Result<Variable> {
        let ((unit, entry), Surroundings { function, inlined, scope }) = (placed, surroundings.clone());
        let expression = |bytes: gimli::Expression<Reader>| Description::Expression(bytes.0.to_vec(), unit.encoding());
        let mut written = Vec::new();
        match (entry.attr_value(gimli::DW_AT_const_value), entry.attr_value(gimli::DW_AT_location)) {
            (Some(value), _) => {
                let value = value.udata_value().or(value.sdata_value().map(i64::cast_unsigned));
                written.push((0..u64::MAX, Description::Constant(value.context("a constant is no number")?)));
            }
            (None, Some(AttributeValue::Exprloc(bytes))) => written.push((0..u64::MAX, expression(bytes))),
            (None, Some(list)) => {
                let mut list = unit.attr_locations(list)?.context("a location is neither expression nor list")?;
                while let Some(item) = list.next()? {
                    written.push((item.range.begin - function..item.range.end - function, expression(item.data)));
                }
            }
            (None, None) => {}
        }
        let mut locations = Vec::new();
        for (range, description) in written {
            let parts = scope.iter().map(|part| part.start.max(range.start)..part.end.min(range.end));
            locations.extend(parts.filter(|part| !part.is_empty()).map(|part| (part, description.clone())));
        }
        let (name, line) = (self.name(placed)?, self.number(placed, gimli::DW_AT_decl_line)?);
        let is_parameter = entry.tag() == gimli::DW_TAG_formal_parameter;
        let bytes = self.holder(placed, gimli::DW_AT_byte_size, &[gimli::DW_AT_abstract_origin, gimli::DW_AT_type])?;
        let bytes = bytes.and_then(|(_, entry)| entry.attr_value(gimli::DW_AT_byte_size)?.udata_value());
        Ok(Variable { identity: Identity { name, line, is_parameter, inlined, scope }, bytes, locations })
    }

    /// The first entry that has an attribute, of this one and those that `links` lead to.
    fn holder(&self, placed: &Placed<'a>, name: DwAt, links: &[DwAt]) -> Result<Option<Placed<'a>>> {
        let (mut unit, mut entry) = placed.clone();
        while !entry.has_attr(name) {
            let is_pointer = matches!(entry.tag(), gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type);
            let offset;
            (unit, offset) = match links.iter().find_map(|&link| entry.attr_value(link)).filter(|_| !is_pointer) {
                Some(AttributeValue::UnitRef(offset)) => (unit, offset),
                Some(AttributeValue::DebugInfoRef(offset)) => {
                    let found = self.0.iter().find_map(|&unit| Some((unit, offset.to_unit_offset(&unit.header)?)));
                    found.context("a reference leads into no unit")?
                }
                _ => return Ok(None),
            };
            entry = unit.unit.entry(offset)?;
        }
        Ok(Some((unit, entry)))
    }

    fn inherited(&self, placed: &Placed<'a>, name: DwAt) -> Result<Option<Placed<'a>>> {
        self.holder(placed, name, &[gimli::DW_AT_abstract_origin, gimli::DW_AT_specification])
    }

    fn name(&self, placed: &Placed<'a>) -> Result<String> {
        let Some((unit, entry)) = self.inherited(placed, gimli::DW_AT_name)? else { return Ok(String::new()) };
        Ok(unit.attr_string(entry.attr_value(gimli::DW_AT_name).context("no name")?)?.to_string_lossy().into_owned())
    }

    fn number(&self, placed: &Placed<'a>, name: DwAt) -> Result<u64> {
        Ok(self.inherited(placed, name)?.and_then(|(_, entry)| entry.attr_value(name)?.udata_value()).unwrap_or(0))
    }
}

fn ranges((unit, entry): &Placed, start: u64) -> Result<Vec<Range<u64>>> {
    let (mut list, mut ranges) = (unit.die_ranges(entry)?, Vec::new());
    while let Some(range) = list.next()? {
        ranges.push(range.begin - start..range.end - start);
    }
    Ok(ranges)
}
