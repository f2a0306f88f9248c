//! What the checks and measures read from objects and executables.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use gimli::{EndianSlice, LittleEndian};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

use crate::process::{Run, command};
use crate::toolchain::llvm;

pub struct Elf {
    bytes: Vec<u8>,
}

pub struct Symbol {
    pub name: String,
    pub addresses: Range<u64>,
    pub is_function: bool,
    pub is_global: bool,
}

/// A row of the line table.
pub struct LineRow {
    pub address: u64,
    /// The source file's name without its folder, which backends are free to spell differently.
    pub file: String,
    /// Zero for code that belongs to no line.
    pub line: u64,
    pub is_statement: bool,
    pub ends_prologue: bool,
}

impl Elf {
    pub fn open(path: &Path) -> Result<Self> {
        let elf = Self { bytes: fs::read(path).with_context(|| format!("cannot read {}", path.display()))? };
        elf.parse().with_context(|| format!("{} is not an ELF file", path.display()))?;
        Ok(elf)
    }

    pub fn parse(&self) -> Result<object::File<'_>> {
        Ok(object::File::parse(&*self.bytes)?)
    }

    /// The contents of all executable sections.
    pub fn code(&self) -> Result<Vec<u8>> {
        let file = self.parse()?;
        let sections = file.sections().filter(|section| section.kind() == SectionKind::Text);
        Ok(sections.map(|section| section.data()).collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub fn debug_size(&self) -> Result<u64> {
        let file = self.parse()?;
        let sections = file.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(".debug_")));
        Ok(sections.map(|section| section.size()).sum())
    }

    /// The functions and variables that this file defines.
    pub fn symbols(&self) -> Result<Vec<Symbol>> {
        let file = self.parse()?;
        let defined = file.symbols().filter(|symbol| symbol.is_definition() && symbol.size() > 0);
        defined
            .map(|symbol| {
                Ok(Symbol {
                    name: symbol.name()?.to_owned(),
                    addresses: symbol.address()..symbol.address() + symbol.size(),
                    is_function: symbol.kind() == SymbolKind::Text,
                    is_global: symbol.is_global(),
                })
            })
            .collect()
    }

    /// The line table of a linked program, by rising address.
    pub fn line_rows(&self) -> Result<Vec<LineRow>> {
        let file = self.parse()?;
        let dwarf = gimli::Dwarf::load(|id| {
            let data = file.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data());
            data.map(|data| EndianSlice::new(data, LittleEndian))
        })?;
        let mut table = Vec::new();
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            let Some(program) = unit.line_program.clone() else { continue };
            let mut rows = program.rows();
            while let Some((header, row)) = rows.next_row()? {
                if row.end_sequence() {
                    continue;
                }
                let entry = row.file(header).context("a row of the line table names no file")?;
                let path = dwarf.attr_string(&unit, entry.path_name())?.to_string_lossy();
                table.push(LineRow {
                    address: row.address(),
                    file: path.rsplit('/').next().unwrap_or_default().to_owned(),
                    line: row.line().map_or(0, u64::from),
                    is_statement: row.is_stmt(),
                    ends_prologue: row.prologue_end(),
                });
            }
        }
        table.sort_by_key(|row| row.address);
        Ok(table)
    }
}

impl Symbol {
    /// The rows of `table` that lie in this function.
    pub fn rows<'table>(&self, table: &'table [LineRow]) -> &'table [LineRow] {
        let index = |address| table.partition_point(|row| row.address < address);
        &table[index(self.addresses.start)..index(self.addresses.end)]
    }
}

pub fn verify_dwarf(object: &Path) -> Result<()> {
    llvm("llvm-dwarfdump").arg("--verify").arg(object).read()?;
    Ok(())
}

/// How much of their scopes a linked program's variables have a location for.
pub struct Coverage {
    pub percent: f64,
    pub percent_without_entry_values: f64,
    pub variables_with_location: f64,
    pub variables_processed: f64,
}

impl Coverage {
    pub fn of(executable: &Path) -> Result<Self> {
        // The tool recurses on the depth of scopes.
        let deep = command!("prlimit", "--stack=unlimited");
        let statistics = llvm("llvm-dwarfdump").arg("--statistics").arg(executable).under(deep).read()?;
        let statistics: serde_json::Value = serde_json::from_str(&statistics)?;
        let figure = |name: &str| statistics[name].as_f64().with_context(|| format!("no figure for `{name}`"));
        let scope = figure("sum_all_variables(#bytes in parent scope)")?;
        ensure!(scope > 0.0, "{} describes no variables", executable.display());
        let covered = figure("sum_all_variables(#bytes in parent scope covered by DW_AT_location)")?;
        let entry_values = figure("sum_all_variables(#bytes in parent scope covered by DW_OP_entry_value)")?;
        Ok(Self {
            percent: 100.0 * covered / scope,
            percent_without_entry_values: 100.0 * (covered - entry_values) / scope,
            variables_with_location: figure("#source variables with location")?,
            variables_processed: figure("#variables processed by location statistics")?,
        })
    }
}
