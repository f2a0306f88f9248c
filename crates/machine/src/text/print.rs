//! Prints MIR.

use std::fmt::{self, Display};

use limpid_ir::expression::Fragment;
use limpid_ir::print::{display_node, separated};
use limpid_ir::{GlobalId, Id, List, Module};

use super::settings;
use crate::debug::{MachineRecord, Step, VariableId};
use crate::{
    Description, IndexExtension, MCRegister, MachineBlock, MachineFunction, MachineInstruction, Operand, Role, Symbol,
};

pub fn display_function<'a>(module: &'a Module, function: &'a MachineFunction) -> impl Display + 'a {
    fmt::from_fn(move |out| Printer { module, function }.write(out))
}

pub fn global_name(module: &Module, global: GlobalId) -> String {
    limpid_ir::print::global_name(&module.globals[global]).to_string()
}

pub(super) fn block_name(block: MachineBlock) -> String {
    format!("bb.{}", block.index())
}

/// An expression, in brackets.
pub fn display_steps<'a>(module: &'a Module, description: &'a Description, steps: &'a [Step]) -> impl Display + 'a {
    let register = |register| (description.register_name)(register, 8);
    let words = steps.iter().map(|&step| match step {
        Step::Value(value) => format!("dbg-instr-ref({})", value.index()),
        Step::Frame(object) => format!("frame.{}", object.index()),
        Step::Constant(value) => format!("const.{}", value as i64),
        Step::Register(which) => format!("${}", register(which)),
        Step::EntryValue(which) => format!("entry(${})", register(which)),
        Step::CallFrame(offset) => format!("cfa.{offset}"),
        Step::Global(global) => global_name(module, global),
        Step::Load(bytes) => format!("load.{bytes}"),
        Step::ZeroExtend(bits) => format!("zext.{bits}"),
        Step::SignExtend(bits) => format!("sext.{bits}"),
        Step::Apply(operator) => operator.to_string(),
        Step::InMemory => "in-memory".to_owned(),
    });
    format!("({})", words.collect::<Vec<_>>().join(" "))
}

#[derive(Clone, Copy)]
pub(super) struct Printer<'a> {
    pub module: &'a Module,
    pub function: &'a MachineFunction,
}

impl Printer<'_> {
    fn write(self, out: &mut fmt::Formatter) -> fmt::Result {
        let function = self.function;
        let allocated = if function.is_allocated { " allocated" } else { "" };
        let placed = if function.layout.is_empty() { "" } else { " placed" };
        writeln!(out, "function {}{allocated}{placed} {{", global_name(self.module, function.id))?;
        let graph = function.graph();
        let is_unplaced = |&block: &MachineBlock| placed.is_empty() || function.blocks[block].forwards_to.is_some();
        let mut blocks = function.layout.clone();
        blocks.extend(function.blocks.ids().filter(is_unplaced).filter(|&block| graph.is_reachable(block)));
        self.write_tables(out, &blocks)?;
        blocks.into_iter().try_for_each(|block| self.write_block(out, block))?;
        writeln!(out, "}}")
    }

    fn write_block(self, out: &mut fmt::Formatter, block: MachineBlock) -> fmt::Result {
        let function = self.function;
        let mut data = function.blocks[block];
        write!(out, "{}({})", block_name(block), self.operands(function.parameters(block)))?;
        settings::of_block(&mut data).iter().filter(|row| *row.1).try_for_each(|row| write!(out, " {}", row.0))?;
        data.copy_of.map_or(Ok(()), |original| write!(out, " copy-of {}", block_name(original)))?;
        data.forwards_to.map_or(Ok(()), |next| write!(out, " forwards-to {}", block_name(next)))?;
        let successors =
            function.successors(block).iter().map(|edge| format!("bb.{}({})", edge.block.index(), edge.weight));
        writeln!(out, ":{}{}", if successors.len() > 0 { " -> " } else { "" }, separated(successors))?;
        let mut records =
            function.debug.records[function.debug.records_in(function.blocks[block].positions)].iter().peekable();
        let mut previous = None;
        for instruction in function.instructions(block) {
            while let Some(record) = records.next_if(|record| record.position <= instruction.position) {
                self.write_record(out, record.kind)?;
            }
            let continues = previous.replace(instruction.position) == Some(instruction.position);
            writeln!(out, "{} {}", if continues { '&' } else { ' ' }, self.instruction(instruction))?;
        }
        records.try_for_each(|record| self.write_record(out, record.kind))
    }

    fn write_record(self, out: &mut fmt::Formatter, record: MachineRecord) -> fmt::Result {
        match record {
            MachineRecord::InstrRef { variable, fragment, expression } => {
                writeln!(out, "  DBG_INSTR_REF {}, {}", self.variable(variable, fragment), self.steps(expression))
            }
            MachineRecord::Phi { register, bytes, value } => {
                writeln!(out, "  DBG_PHI {}, {}", self.register(register, bytes), value.index())
            }
            MachineRecord::Equal { value, expression } => {
                writeln!(out, "  DBG_EQUAL %{}, {}", value.index(), self.steps(expression))
            }
            MachineRecord::Label(label) => writeln!(out, "  DBG_LABEL {}", self.variable(label, None)),
        }
    }

    pub fn variable(self, id: VariableId, fragment: Option<Fragment>) -> impl Display {
        fmt::from_fn(move |out| {
            let (variable, metadata) = (self.function.debug.variables[id], &self.module.metadata);
            display_node(metadata, variable.node).fmt(out)?;
            variable.inlined_at.map_or(Ok(()), |call| write!(out, " inlined-at {}", display_node(metadata, call)))?;
            fragment.map_or(Ok(()), |fragment| write!(out, " fragment {} {}", fragment.offset, fragment.size))
        })
    }

    pub fn steps(self, expression: List) -> impl Display {
        display_steps(self.module, self.function.description, expression.of(&self.function.debug.steps)).to_string()
    }

    pub fn instruction(self, instruction: &MachineInstruction) -> impl Display {
        fmt::from_fn(move |out| {
            let operands = self.function.operands(instruction);
            let (results, sources) = operands.split_at(operands.iter().take_while(|operand| operand.is_def()).count());
            if !results.is_empty() {
                write!(out, "{} = ", self.operands(results))?;
            }
            out.write_str(self.function.description.info(instruction.opcode).name)?;
            if instruction.size != 0 {
                write!(out, ".{}", instruction.size)?;
            }
            let location =
                instruction.location.map(|location| format!("!dbg {}", display_node(&self.module.metadata, location)));
            let rest = sources.iter().map(|&operand| self.operand(operand, false, instruction.size)).chain(location);
            write!(
                out,
                "{}{}",
                if sources.is_empty() && instruction.location.is_none() { "" } else { " " },
                separated(rest.collect::<Vec<_>>())
            )
        })
    }

    fn operands(self, definitions: &[Operand]) -> impl Display {
        separated(definitions.iter().map(|&operand| self.operand(operand, true, 8)).collect::<Vec<_>>())
    }

    /// Among results the role that goes without saying is `def`, and elsewhere `use`.
    fn operand(self, operand: Operand, is_result: bool, size: u8) -> String {
        let (function, register_name) = (self.function, self.function.description.register_name);
        let role_prefix = |role: Role| {
            if role == if is_result { Role::Def } else { Role::Use } { String::new() } else { format!("{role} ") }
        };
        let value_name = |value: crate::VReg| match operand.is_def() {
            true => format!("%{}:{}", value.index(), function.values[value].class),
            false => format!("%{}", value.index()),
        };
        match operand {
            Operand::None => "_".to_owned(),
            Operand::Register { value, role, register, .. } => {
                let register = register
                    .get()
                    .map(|register| format!(":${}", register_name(register, function.values[value].class.bytes())));
                format!("{}{}{}", role_prefix(role), value_name(value), register.unwrap_or_default())
            }
            Operand::Spilled { value, is_def } => {
                format!(
                    "{}{}:frame.{}",
                    role_prefix(if is_def { Role::Def } else { Role::Use }),
                    value_name(value),
                    function.slot(value).index()
                )
            }
            Operand::Passed(value) => format!("passed({})", value.index()),
            Operand::Physical(register) => format!("${}", register_name(register, size)),
            Operand::Immediate(value) => value.to_string(),
            Operand::Memory { offset, shift: 0, extension: IndexExtension::None } => format!("address({offset})"),
            Operand::Memory { offset, shift, extension } => format!("address({offset} {shift} {extension})"),
            Operand::Frame(object) => format!("frame.{}", object.index()),
            Operand::Condition(code) => format!("condition({code})"),
            Operand::Clobbers(bank, mask) => format!("clobbers({bank} {mask:#x})"),
            Operand::Symbol(id) => self.symbol(function.symbols[id].0, function.symbols[id].1),
        }
    }

    pub fn symbol(self, symbol: Symbol, addend: i64) -> String {
        let function = self.function;
        let name = match symbol {
            Symbol::Global(global) => global_name(self.module, global),
            Symbol::Definition(_) => "start".to_owned(),
            Symbol::External(index) => format!("runtime {}", function.externals[index as usize]),
            Symbol::Literal(index) => {
                let literal = function.literals[index as usize];
                format!("literal {} {:#x}", literal.size, literal.bits)
            }
            Symbol::Label(label) => format!("label {}", label.index()),
            Symbol::FunctionData(_) => "tables".to_owned(),
            Symbol::ExceptionTable(_) | Symbol::Indirect(_) | Symbol::Section(_) | Symbol::Assembled(_) => {
                unreachable!("code does not refer to these")
            }
        };
        if addend == 0 { format!("symbol({name})") } else { format!("symbol({name} {addend})") }
    }

    pub fn register(self, register: MCRegister, bytes: u8) -> String {
        format!("${}", (self.function.description.register_name)(register, bytes))
    }
}
