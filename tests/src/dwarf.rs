//! Decodes variables' locations from an object, with readers that share no code with Limpid.

use std::fmt;
use std::ops::Range;

use gimli::{AttributeValue, EndianSlice, LittleEndian, Operation, UnitRef};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

pub struct DebugInfo {
    pub version: u16,
    pub variables: Vec<Variable>,
}

pub struct Variable {
    /// The function whose code it is in, after inlining.
    pub function: String,
    pub name: String,
    pub locations: Vec<Location>,
}

pub struct Location {
    /// From the function's start. `None` is the variable's whole scope.
    pub range: Option<Range<u64>>,
    /// Such as `reg3`, or `const 0, stack_value`. A `DW_AT_const_value` is written like the latter.
    pub expression: String,
}

impl DebugInfo {
    /// Reads an object that has one unit.
    pub fn read(object: &[u8]) -> DebugInfo {
        let file = object::File::parse(object).unwrap();
        let sections = gimli::DwarfSections::load(|id| Ok::<_, ()>(relocated(&file, id.name()))).unwrap();
        let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
        let unit = dwarf.unit(dwarf.units().next().unwrap().expect("the object has a unit")).unwrap();
        let unit = unit.unit_ref(&dwarf);
        let (mut entries, mut function, mut variables) = (unit.entries(), None, Vec::new());
        while let Some(entry) = entries.next_dfs().unwrap() {
            if entry.depth() == 1 {
                let start = entry.attr_value(gimli::DW_AT_low_pc).and_then(|start| unit.attr_address(start).unwrap());
                function = start.map(|start| (name(unit, entry), start));
            } else if let Some((function, start)) = &function
                && matches!(entry.tag(), gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter)
            {
                let (name, locations) = (name(unit, entry), locations(unit, entry, *start));
                variables.push(Variable { function: function.clone(), name, locations });
            }
        }
        DebugInfo { version: unit.encoding().version, variables }
    }

    /// The variable's expressions, of which there must be at least one.
    #[track_caller]
    pub fn expressions(&self, function: &str, name: &str) -> Vec<&str> {
        let variables = self.variables.iter().filter(|variable| variable.function == function && variable.name == name);
        let expressions: Vec<&str> =
            variables.flat_map(|variable| &variable.locations).map(|location| &*location.expression).collect();
        assert!(!expressions.is_empty(), "`{name}` has no location in `{function}`:\n{self}");
        expressions
    }
}

impl fmt::Display for DebugInfo {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for variable in &self.variables {
            writeln!(out, "{}, {}:", variable.function, variable.name)?;
            for Location { range, expression } in &variable.locations {
                match range {
                    Some(Range { start, end }) => writeln!(out, "  {start:#04x}..{end:#04x}: {expression}")?,
                    None => writeln!(out, "  always: {expression}")?,
                }
            }
        }
        Ok(())
    }
}

/// A section's bytes, as if every section were linked at address zero.
fn relocated(file: &object::File, name: &str) -> Vec<u8> {
    let Some(section) = file.section_by_name(name) else { return Vec::new() };
    let mut bytes = section.data().unwrap().to_vec();
    for (offset, relocation) in section.relocations() {
        let RelocationTarget::Symbol(symbol) = relocation.target() else { panic!("{relocation:?} has no symbol") };
        let value = file.symbol_by_index(symbol).unwrap().address().wrapping_add_signed(relocation.addend());
        let size = usize::from(relocation.size() / 8);
        bytes[offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
    }
    bytes
}

fn name<'a>(unit: UnitRef<Reader<'a>>, entry: &Entry<'a>) -> String {
    match (entry.attr_value(gimli::DW_AT_name), entry.attr_value(gimli::DW_AT_abstract_origin)) {
        (Some(name), _) => unit.attr_string(name).unwrap().to_string_lossy().into_owned(),
        (None, Some(AttributeValue::UnitRef(origin))) => name(unit, &unit.entry(origin).unwrap()),
        _ => panic!("an entry has no name"),
    }
}

fn locations<'a>(unit: UnitRef<Reader<'a>>, entry: &Entry<'a>, start: u64) -> Vec<Location> {
    if let Some(value) = entry.attr_value(gimli::DW_AT_const_value) {
        let value = value.udata_value().map(i128::from).or(value.sdata_value().map(i128::from)).unwrap();
        return vec![Location { range: None, expression: format!("const {value}, stack_value") }];
    }
    match entry.attr_value(gimli::DW_AT_location) {
        None => Vec::new(),
        Some(AttributeValue::Exprloc(bytes)) => vec![Location { range: None, expression: describe(unit, bytes) }],
        Some(list) => {
            let mut list = unit.attr_locations(list).unwrap().expect("a location is an expression or a list");
            let locations = std::iter::from_fn(|| list.next().unwrap()).map(|entry| Location {
                range: Some(entry.range.begin - start..entry.range.end - start),
                expression: describe(unit, entry.data),
            });
            locations.collect()
        }
    }
}

fn describe<'a>(unit: UnitRef<Reader<'a>>, expression: gimli::Expression<Reader<'a>>) -> String {
    let mut operations = expression.operations(unit.encoding());
    let words = std::iter::from_fn(|| operations.next().unwrap()).map(|operation| match operation {
        Operation::Register { register } => format!("reg{}", register.0),
        Operation::RegisterOffset { register, offset, .. } => format!("breg{} {offset}", register.0),
        Operation::FrameOffset { offset } => format!("fbreg {offset}"),
        Operation::UnsignedConstant { value } => format!("const {value}"),
        Operation::SignedConstant { value } => format!("const {value}"),
        Operation::PlusConstant { value } => format!("plus_uconst {value}"),
        Operation::Deref { size, .. } => format!("deref {size}"),
        Operation::Piece { size_in_bits, bit_offset: None } => format!("piece {}", size_in_bits / 8),
        Operation::EntryValue { expression } => {
            format!("entry_value({})", describe(unit, gimli::Expression(expression)))
        }
        Operation::StackValue => "stack_value".to_owned(),
        other => format!("{other:?}").to_lowercase(),
    });
    words.collect::<Vec<_>>().join(", ")
}
