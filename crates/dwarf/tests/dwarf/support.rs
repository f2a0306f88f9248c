//! Builds the writer's inputs by hand, links its output, and prints it.

use std::fmt::Write;
use std::ops::Range;

use gimli::{AttributeValue, EndianSlice, LittleEndian, Operation, SectionId, UnitRef};
use limpid_dwarf::{DebugWriter, prepare_function};
use limpid_instr_ref::{FunctionDebug, LocatedVariable, LocationRange, Locations, Piece, Scope, ScopeId};
use limpid_ir::expression::Fragment;
use limpid_ir::{Align, Architecture, GlobalId, Id, List, Module, NodeId, Result};
use limpid_machine::debug::Step;
use limpid_machine::{Blob, Description, InfoSection, MCRegister, RegisterSet, RelocationKind, Symbol};

pub type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// Every function has this size.
pub const SIZE: u32 = 0x100;

pub static TARGET: Description = Description {
    architecture: Architecture::X86_64,
    opcodes: &[],
    register_name: |register, _| format!("r{}", register.index()),
    dwarf_number: |register| register.index() as u16,
    return_address_column: 16,
    return_address_bytes: 8,
    allocatable: RegisterSet::EMPTY,
    half_preserved: RegisterSet::EMPTY,
    stack_pointer: MCRegister::general(7),
    frame_pointer: MCRegister::general(6),
    has_zero_register: false,
    prologue_clobbers: RegisterSet::EMPTY,
    red_zone_bytes: 0,
    function_align: Align::BYTE,
    loop_align: Align::BYTE,
    instruction_align: Align::BYTE,
    syntax: &limpid_x86_64::X86_64,
};

pub fn read(text: &str) -> Module {
    let text = format!("target triple = \"x86_64-linux-gnu\"\n{text}");
    let (module, _) = limpid_reader::read_module(text.as_bytes(), &Default::default()).unwrap();
    limpid_ir::verify::verify_module(&module).unwrap();
    module
}

/// A module whose unit is `!0`, with more fields. `!1` is its file, and `!2` the type `int`.
pub fn module(version: u8, unit: &str, text: &str) -> Module {
    read(&format!(
        r#"{text}
        !llvm.dbg.cu = !{{!0}}
        !llvm.module.flags = !{{!3, !4}}
        !0 = distinct !DICompileUnit(file: !1, {unit})
        !1 = !DIFile(filename: "a.c", directory: "/src", checksumkind: CSK_MD5, checksum: "{:032x}")
        !2 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
        !3 = !{{i32 2, !"Debug Info Version", i32 3}}
        !4 = !{{i32 7, !"Dwarf Version", i32 {version}}}"#,
        0xabcd
    ))
}

pub const C: &str = "language: DW_LANG_C11, emissionKind: FullDebug";

pub fn named(module: &Module, name: &str) -> GlobalId {
    module.globals.entries().find(|(_, global)| *global.name == *name.as_bytes()).unwrap().0
}

pub fn register(number: u8) -> Step {
    Step::Register(MCRegister::general(number))
}

/// Some bits of a variable, as an offset and a size, and where they are.
pub type Part<'a> = (Option<(u32, u32)>, &'a [Step]);

/// What the analysis would find out about a function. Nodes are given by their numbers.
pub struct Facts(pub FunctionDebug);

impl Facts {
    pub fn new(subprogram: usize) -> Facts {
        let mut facts = Facts(FunctionDebug::default());
        facts.scope(subprogram, None, None, &[(0, SIZE)]);
        facts
    }

    pub fn scope(
        &mut self,
        node: usize,
        call: Option<usize>,
        parent: Option<ScopeId>,
        ranges: &[(u32, u32)],
    ) -> ScopeId {
        let ranges = List::append(&mut self.0.ranges, ranges.iter().map(|&(start, end)| start..end));
        self.0.scopes.push(Scope { node: NodeId::new(node), inlined_at: call.map(NodeId::new), parent, ranges })
    }

    pub fn steps(&mut self, steps: &[Step]) -> List {
        List::append(&mut self.0.steps, steps.iter().copied())
    }

    pub fn variable(&mut self, node: usize, scope: ScopeId, ranges: &[(Range<u32>, &[Part])]) {
        let start = self.0.location_ranges.len();
        for (addresses, parts) in ranges {
            let first = self.0.pieces.len();
            for &(fragment, steps) in *parts {
                let (fragment, expression) =
                    (fragment.map(|(offset, size)| Fragment { offset, size }), self.steps(steps));
                self.0.pieces.push(Piece { fragment, expression });
            }
            let pieces = List::since(first, &self.0.pieces);
            self.0.location_ranges.push(LocationRange { addresses: addresses.clone(), pieces });
        }
        let locations = Locations::Ranges(List::since(start, &self.0.location_ranges));
        self.0.variables.push(LocatedVariable { node: NodeId::new(node), scope, locations });
    }
}

pub fn write(module: &Module, functions: &[(&str, &Facts)]) -> Result<Vec<(InfoSection, Blob)>> {
    let mut writer = DebugWriter::new(module, &TARGET)?;
    for (name, facts) in functions {
        writer.add_function(prepare_function(module, &TARGET, named(module, name), SIZE, &facts.0))?;
    }
    writer.finish()
}

/// Applies relocations as if the blob were at zero, and the n-th global at `n * 0x1000`.
pub fn link(blob: &Blob) -> Vec<u8> {
    let mut bytes = blob.bytes.clone();
    for relocation in &blob.relocations {
        let start = |global: GlobalId| 0x1000 * (global.index() as i64 + 1);
        let value = relocation.addend
            + match relocation.symbol {
                Symbol::Section(_) => 0,
                Symbol::Global(global) | Symbol::Definition(global) => start(global),
                Symbol::ExceptionTable(global) => start(global) + 0x800,
                Symbol::Indirect(global) => start(global) + 0xf00,
                other => panic!("unexpected {other:?}"),
            };
        let (value, size) = match relocation.kind {
            RelocationKind::Absolute32 => (value, 4),
            RelocationKind::Relative32 => (value - i64::from(relocation.offset), 4),
            _ => (value, 8),
        };
        bytes[relocation.offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
    }
    bytes
}

pub fn with_dwarf<T>(sections: &[(InfoSection, Blob)], visit: impl FnOnce(&gimli::Dwarf<Reader>) -> T) -> T {
    let linked: Vec<_> = sections.iter().map(|(section, blob)| (*section, link(blob))).collect();
    let load = |id| {
        let wanted = match id {
            SectionId::DebugAbbrev => InfoSection::Abbreviations,
            SectionId::DebugAranges => InfoSection::AddressRanges,
            SectionId::DebugInfo => InfoSection::Info,
            SectionId::DebugLine => InfoSection::Line,
            SectionId::DebugLineStr => InfoSection::LineStrings,
            SectionId::DebugStr => InfoSection::Strings,
            SectionId::DebugLoc => InfoSection::Locations,
            SectionId::DebugLocLists => InfoSection::LocationLists,
            SectionId::DebugRanges => InfoSection::Ranges,
            SectionId::DebugRngLists => InfoSection::RangeLists,
            _ => InfoSection::Unwind,
        };
        let bytes = linked.iter().find(|section| section.0 == wanted).map_or(&[][..], |section| &section.1);
        Ok::<_, ()>(EndianSlice::new(bytes, LittleEndian))
    };
    visit(&gimli::Dwarf::load(load).unwrap())
}

/// One line for each entry, labelled with its offset in the section, and one for each range of a location list.
pub fn dump(sections: &[(InfoSection, Blob)]) -> String {
    with_dwarf(sections, |dwarf| {
        let (mut out, mut headers) = (String::new(), dwarf.units());
        while let Some(header) = headers.next().unwrap() {
            let unit = dwarf.unit(header).unwrap();
            let (unit, mut entries) = (unit.unit_ref(dwarf), unit.entries());
            while let Some(entry) = entries.next_dfs().unwrap() {
                let indent = "  ".repeat(entry.depth() as usize);
                let offset = entry.offset().to_debug_info_offset(&unit.header).unwrap().0;
                write!(out, "{indent}<{offset:x}> {}", entry.tag()).unwrap();
                let values = entry
                    .attrs()
                    .iter()
                    .map(|attribute| format!(" {}{}", attribute.name(), value(unit, attribute.value(), &indent)));
                let (lists, others): (Vec<_>, Vec<_>) = values.partition(|text| text.contains('\n'));
                out.extend(others.into_iter().chain(lists));
                out.push('\n');
            }
        }
        out.replace("DW_TAG_", "").replace("DW_AT_", "")
    })
}

fn value<'a>(unit: UnitRef<Reader<'a>>, value: AttributeValue<Reader<'a>>, indent: &str) -> String {
    let mut out = String::new();
    if let Some(mut list) = unit.attr_locations(value).unwrap() {
        while let Some(entry) = list.next().unwrap() {
            let (range, text) = (entry.range, expression(unit, entry.data));
            write!(out, "\n{indent}    {:x}..{:x} {text}", range.begin, range.end).unwrap();
        }
        return out;
    }
    if let Some(mut list) = unit.attr_ranges(value).unwrap() {
        while let Some(range) = list.next().unwrap() {
            write!(out, "[{:x}..{:x}]", range.begin, range.end).unwrap();
        }
        return out;
    }
    match value {
        _ if let Ok(text) = unit.attr_string(value) => format!("={:?}", text.to_string_lossy()),
        AttributeValue::Flag(true) | AttributeValue::DebugLineRef(_) => out,
        AttributeValue::UnitRef(offset) => format!("=<{:x}>", offset.to_debug_info_offset(&unit.header).unwrap().0),
        AttributeValue::DebugInfoRef(offset) => format!("=<<{:x}>>", offset.0),
        AttributeValue::Addr(address) => format!("={address:#x}"),
        AttributeValue::Exprloc(bytes) => format!("={}", expression(unit, bytes)),
        AttributeValue::Block(bytes) => format!("={:02x?}", bytes.slice()),
        AttributeValue::Sdata(number) => format!("={number:+}"),
        AttributeValue::Udata(number) | AttributeValue::FileIndex(number) => format!("={number}"),
        AttributeValue::Language(name) => format!("={name}"),
        AttributeValue::Encoding(name) => format!("={name}"),
        AttributeValue::Accessibility(name) => format!("={name}"),
        AttributeValue::Virtuality(name) => format!("={name}"),
        AttributeValue::CallingConvention(name) => format!("={name}"),
        AttributeValue::Inline(name) => format!("={name}"),
        other => format!("={other:?}"),
    }
}

fn expression(unit: UnitRef<Reader>, gimli::Expression(mut bytes): gimli::Expression<Reader>) -> String {
    let mut parts = Vec::new();
    while let Some(&code) = bytes.slice().first() {
        let operands = match Operation::parse(&mut bytes, unit.encoding()).unwrap() {
            _ if (gimli::DW_OP_lit0.0..=gimli::DW_OP_reg31.0).contains(&code) => String::new(),
            Operation::Register { register } => format!(" {}", register.0),
            Operation::RegisterOffset { offset, .. } | Operation::FrameOffset { offset } => format!(" {offset}"),
            Operation::SignedConstant { value } => format!(" {value}"),
            Operation::UnsignedConstant { value } | Operation::PlusConstant { value } => format!(" {value:#x}"),
            Operation::Address { address } => format!(" {address:#x}"),
            Operation::Deref { size, .. } => format!(" {size}"),
            Operation::Piece { size_in_bits, .. } => format!(" {size_in_bits} bits"),
            Operation::EntryValue { expression: inner } => expression(unit, gimli::Expression(inner)),
            _ => String::new(),
        };
        parts.push(format!("{}{operands}", gimli::DwOp(code)).replace("DW_OP_", ""));
    }
    format!("({})", parts.join(", "))
}
