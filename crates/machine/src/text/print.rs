//! Prints MIR.

use std::fmt::{self, Display};

use limpid_ir::expression::Fragment;
use limpid_ir::print::{display_node, identifier, separated};
use limpid_ir::{GlobalId, Id, List, Module};

use crate::debug::{MachineRecord, Step, VariableAddress, VariableId};
use crate::{Description, IndexExtension, MachineBlock, MachineFunction, MachineInstruction, Operand, Role, Symbol};

pub fn display_function<'a>(module: &'a Module, function: &'a MachineFunction) -> impl Display + 'a {
    fmt::from_fn(move |out| Printer { module, function }.write(out))
}

pub(super) fn global_name(module: &Module, global: GlobalId) -> String {
    format!("@{}", identifier(&module.globals[global].name))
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
struct Printer<'a> {
    module: &'a Module,
    function: &'a MachineFunction,
}

impl Printer<'_> {
    fn write(self, out: &mut fmt::Formatter) -> fmt::Result {
        let (function, debug) = (self.function, &self.function.debug);
        writeln!(
            out,
            "function {}{} {{",
            global_name(self.module, function.id),
            if function.is_allocated { " allocated" } else { "" }
        )?;
        for (id, object) in function.frame.objects.entries() {
            writeln!(
                out,
                "  frame.{} {} size {} align {} offset {}",
                id.index(),
                object.kind,
                object.size,
                object.align.bytes(),
                object.offset
            )?;
        }
        for info in &debug.variable_info {
            let address = match info.address {
                VariableAddress::StackSlot(slot) => format!("stack-slot frame.{}", slot.index()),
                VariableAddress::EntryValue(register) => {
                    format!("entry-value ${}", (function.description.register_name)(register, 8))
                }
            };
            writeln!(
                out,
                "  variable {} {address} {}",
                self.variable(info.variable, info.fragment),
                self.steps(info.expression)
            )?;
        }
        for constant in function.values.iter().filter_map(|data| data.constant) {
            writeln!(out, "  constant {}", self.instruction(&function.instructions[constant]))?;
        }
        for recipe in &debug.recipes {
            writeln!(out, "  recipe %{} {}", recipe.value.index(), self.steps(recipe.expression))?;
        }
        let graph = function.graph();
        let skipped = function
            .blocks
            .ids()
            .filter(|&block| function.layout.is_empty() || function.blocks[block].forwards_to.is_some());
        for block in function.layout.iter().copied().chain(skipped).filter(|&block| graph.is_reachable(block)) {
            self.write_block(out, block)?;
        }
        writeln!(out, "}}")
    }

    fn write_block(self, out: &mut fmt::Formatter, block: MachineBlock) -> fmt::Result {
        let function = self.function;
        write!(out, "bb.{}({}):", block.index(), self.operands(function.parameters(block)))?;
        let successors =
            function.successors(block).iter().map(|edge| format!("bb.{}({})", edge.block.index(), edge.weight));
        writeln!(out, "{}{}", if successors.len() > 0 { " -> " } else { "" }, separated(successors))?;
        let mut records =
            function.debug.records[function.debug.records_in(function.blocks[block].positions)].iter().peekable();
        for instruction in function.instructions(block) {
            while let Some(record) = records.next_if(|record| record.position <= instruction.position) {
                self.write_record(out, record.kind)?;
            }
            writeln!(out, "  {}", self.instruction(instruction))?;
        }
        records.try_for_each(|record| self.write_record(out, record.kind))
    }

    fn write_record(self, out: &mut fmt::Formatter, record: MachineRecord) -> fmt::Result {
        match record {
            MachineRecord::InstrRef { variable, fragment, expression } => {
                writeln!(out, "  DBG_INSTR_REF {}, {}", self.variable(variable, fragment), self.steps(expression))
            }
            MachineRecord::Phi { register, bytes, value } => {
                writeln!(
                    out,
                    "  DBG_PHI ${}, {}",
                    (self.function.description.register_name)(register, bytes),
                    value.index()
                )
            }
            MachineRecord::Label(label) => writeln!(out, "  DBG_LABEL {}", self.variable(label, None)),
        }
    }

    fn variable(self, id: VariableId, fragment: Option<Fragment>) -> impl Display {
        fmt::from_fn(move |out| {
            let (variable, metadata) = (self.function.debug.variables[id], &self.module.metadata);
            display_node(metadata, variable.node).fmt(out)?;
            variable.inlined_at.map_or(Ok(()), |call| write!(out, " inlined-at {}", display_node(metadata, call)))?;
            fragment.map_or(Ok(()), |fragment| write!(out, " fragment {} {}", fragment.offset, fragment.size))
        })
    }

    fn steps(self, expression: List) -> impl Display {
        display_steps(self.module, self.function.description, expression.of(&self.function.debug.steps)).to_string()
    }

    fn instruction(self, instruction: &MachineInstruction) -> impl Display {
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
            Operand::Symbol(id) => {
                let (symbol, addend) = function.symbols[id];
                let name = match symbol {
                    Symbol::Global(global) => global_name(self.module, global),
                    Symbol::Definition(_) => "start".to_owned(),
                    Symbol::External(index) => format!("runtime {}", function.externals[index as usize]),
                    Symbol::Literal(index) => format!(
                        "literal {} {:#x}",
                        function.literals[index as usize].size, function.literals[index as usize].bits
                    ),
                    Symbol::Label(label) => format!("label {}", label.index()),
                    Symbol::FunctionData(_) => "tables".to_owned(),
                    Symbol::ExceptionTable(_) | Symbol::Indirect(_) | Symbol::Section(_) | Symbol::Assembled(_) => {
                        unreachable!("code does not refer to these")
                    }
                };
                if addend == 0 { format!("symbol({name})") } else { format!("symbol({name} {addend})") }
            }
        }
    }
}
