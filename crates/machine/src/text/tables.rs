//! Prints what stands before a function's blocks.

use std::fmt;

use limpid_ir::print::{quoted, separated};
use limpid_ir::{Align, Id, IndexVec};

use super::print::{Printer, block_name, global_name};
use super::settings::{self, SIGNINGS, Setting};
use crate::assembly::Argument;
use crate::debug::{DebugInfo, MachineRecord, Step, VariableAddress};
use crate::{Clause, MachineBlock, MachineFunction, Operand, RegisterClass, VReg};

/// What the rest of the text says about a value.
#[derive(Clone, Copy, Default)]
struct Mention {
    is_named: bool,
    has_class: bool,
    has_slot: bool,
}

/// Writes nothing if there are no items.
fn write_list(out: &mut fmt::Formatter, keyword: &str, items: impl Iterator<Item = String>) -> fmt::Result {
    let items: Vec<String> = items.collect();
    if items.is_empty() { Ok(()) } else { writeln!(out, "  {keyword} {}", separated(&items)) }
}

impl Printer<'_> {
    /// `blocks` are those that are printed.
    pub fn write_tables(self, out: &mut fmt::Formatter, blocks: &[MachineBlock]) -> fmt::Result {
        // Without `..`, so that a new field cannot be left out of the text.
        let MachineFunction {
            id: _,
            description: _,
            is_allocated: _,
            layout: _,
            blocks: _,
            instructions: _,
            operands: _,
            successors: _,
            symbols: _,
            externals: _,
            frame: _,
            statements: _,
            debug: _,
            values,
            literals,
            jump_table_entries,
            jump_tables,
            labels,
            landing_pads,
            exception_types,
            kept,
            wanted,
        } = self.function;
        self.write_frame(out)?;
        write_list(out, "literals", literals.iter().map(|literal| format!("{} {:#x}", literal.size, literal.bits)))?;
        for table in jump_tables {
            writeln!(out, "  jump-table {}", separated(table.of(jump_table_entries).iter().copied().map(block_name)))?;
        }
        write_list(
            out,
            "labels",
            labels.iter().map(|&(label, block)| format!("{} {}", label.index(), block_name(block))),
        )?;
        let type_name = |ty: &Option<_>| ty.map_or("null".to_owned(), |global| global_name(self.module, global));
        write_list(out, "exception-types", exception_types.iter().map(type_name))?;
        for (block, clauses) in landing_pads {
            let clauses = clauses.iter().map(|clause| match clause {
                Clause::Catch(index) => format!("catch({index})"),
                Clause::Filter(indices) => format!("filter({})", separated(indices)),
                Clause::Cleanup => "cleanup".to_owned(),
            });
            writeln!(out, "  landing-pad {}: {}", block_name(*block), separated(clauses))?;
        }
        self.write_statements(out)?;
        write_list(out, "kept", kept.iter().map(|value| format!("%{}", value.index())))?;
        write_list(
            out,
            "wanted",
            wanted.iter().map(|&(value, block)| format!("%{} {}", value.index(), block_name(block))),
        )?;
        self.write_values(out, blocks)?;
        self.write_variables(out)?;
        for constant in values.iter().filter_map(|data| data.constant) {
            writeln!(out, "  constant {}", self.instruction(&self.function.instructions[constant]))?;
        }
        for (keyword, recipes) in [("recipe", &self.function.debug.recipes), ("loaded", &self.function.debug.loads)] {
            for recipe in recipes {
                writeln!(out, "  {keyword} %{} {}", recipe.value.index(), self.steps(recipe.expression))?;
            }
        }
        Ok(())
    }

    fn write_frame(self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut frame = self.function.frame.clone();
        let words = settings::of_frame(&mut frame).into_iter().filter_map(|(word, setting)| match setting {
            Setting::Flag(is_set) => is_set.then(|| word.to_owned()),
            Setting::Bytes(bytes) => (*bytes != 0).then(|| format!("{word}({bytes})")),
            Setting::Align(align) => (*align != Align::BYTE).then(|| format!("{word}({})", align.bytes())),
            Setting::Signing(when) => {
                SIGNINGS.iter().find(|row| row.1 == *when).map(|row| format!("{word}({})", row.0))
            }
            Setting::Registers(set) => {
                let names: Vec<String> = set.iter().map(|register| self.register(register, 8)).collect();
                (!names.is_empty()).then(|| format!("{word}({})", names.join(" ")))
            }
        });
        write_list(out, "frame", words)?;
        frame.objects.entries().try_for_each(|(id, object)| {
            let (size, align, offset) = (object.size, object.align.bytes(), object.offset);
            writeln!(out, "  frame.{} {} size {size} align {align} offset {offset}", id.index(), object.kind)
        })
    }

    fn write_statements(self, out: &mut fmt::Formatter) -> fmt::Result {
        for (index, statement) in self.function.statements.iter().enumerate() {
            let dialect = if statement.is_intel { "intel " } else { "" };
            write!(out, "  statement {index} {dialect}{}", quoted(statement.template.as_bytes()))?;
            for argument in &statement.arguments {
                match *argument {
                    Argument::Operand(index, bytes) => write!(out, ", operand({index} {bytes})"),
                    Argument::Reserved(register, bytes) => {
                        write!(out, ", reserved({} {bytes})", self.register(register, 8))
                    }
                    Argument::FloatStack(depth) => write!(out, ", float-stack({depth})"),
                    Argument::Integer(value) => write!(out, ", integer({value})"),
                    Argument::Symbol(symbol, addend) => write!(out, ", {}", self.symbol(symbol, addend)),
                    Argument::Exit(exit) => write!(out, ", exit({exit})"),
                }?;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    /// The classes and slots that no operand shows.
    fn write_values(self, out: &mut fmt::Formatter, blocks: &[MachineBlock]) -> fmt::Result {
        let (function, debug) = (self.function, &self.function.debug);
        let mut mentions = IndexVec::<VReg, Mention>::filled(function.values.len(), Mention::default());
        let constants = function.values.iter().filter_map(|data| Some(&function.instructions[data.constant?]));
        let instructions = blocks.iter().flat_map(|&block| function.instructions(block)).chain(constants);
        let parameters = blocks.iter().flat_map(|&block| function.parameters(block));
        for &operand in instructions.flat_map(|instruction| function.operands(instruction)).chain(parameters) {
            if let Operand::Register { value, .. } | Operand::Spilled { value, .. } | Operand::Passed(value) = operand {
                let mention = &mut mentions[value];
                mention.is_named = true;
                mention.has_class |= operand.is_def();
                mention.has_slot |= matches!(operand, Operand::Spilled { .. });
            }
        }
        let mut expressions: Vec<_> =
            debug.recipes.iter().chain(&debug.loads).map(|recipe| recipe.expression).collect();
        for record in
            blocks.iter().flat_map(|&block| &debug.records[debug.records_in(function.blocks[block].positions)])
        {
            match record.kind {
                MachineRecord::InstrRef { expression, .. } | MachineRecord::Equal { expression, .. } => {
                    expressions.push(expression)
                }
                MachineRecord::Phi { value, .. } => mentions[value].is_named = true,
                MachineRecord::Label(_) => {}
            }
        }
        for step in expressions.into_iter().flat_map(|expression| expression.of(&debug.steps)) {
            if let Step::Value(value) = *step {
                mentions[value].is_named = true;
            }
        }
        let missing = function.values.entries().filter(|&(value, data)| {
            let Mention { is_named, has_class, has_slot } = mentions[value];
            is_named && ((!has_class && data.class != RegisterClass::General64) || (!has_slot && data.slot.is_some()))
        });
        let missing = missing.map(|(value, data)| {
            let slot = data.slot.map(|slot| format!(":frame.{}", slot.index()));
            format!("%{}:{}{}", value.index(), data.class, slot.unwrap_or_default())
        });
        write_list(out, "values", missing)
    }

    fn write_variables(self, out: &mut fmt::Formatter) -> fmt::Result {
        let DebugInfo { variables, variable_info, entry_rules, records: _, recipes: _, loads: _, steps: _ } =
            &self.function.debug;
        write_list(out, "variables", variables.ids().map(|id| self.variable(id, None).to_string()))?;
        let rules = entry_rules.iter().map(|&(id, rule)| format!("{} {rule}", self.variable(id, None)));
        write_list(out, "entry-rules", rules)?;
        variable_info.iter().try_for_each(|info| {
            let address = match info.address {
                VariableAddress::StackSlot(slot) => format!("stack-slot frame.{}", slot.index()),
                VariableAddress::EntryValue(register) => format!("entry-value {}", self.register(register, 8)),
            };
            let (variable, steps) = (self.variable(info.variable, info.fragment), self.steps(info.expression));
            writeln!(out, "  variable {variable} {address} {steps}")
        })
    }
}
