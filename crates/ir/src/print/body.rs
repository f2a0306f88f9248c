//! Prints function bodies.

use std::fmt::{self, Display};

use hashbrown::{HashMap, HashSet};

use super::{Printer, display_expression, display_node, function_flags, separated};
use crate::{
    ANY_LANE, Access, BinaryOp, Block, CallId, CallingConvention, CastOp, DebugRecord, Function, Id, InstructionFlags,
    Kind, Label, List, Module, Ordering, RecordKind, TailKind, Type, UnaryOp, Value, expression,
};

pub(super) fn convention(convention: CallingConvention) -> String {
    if convention == CallingConvention::C { String::new() } else { format!("{convention} ") }
}

pub(super) fn display_body<'a>(module: &'a Module, function: &'a Function) -> impl Display + 'a {
    fmt::from_fn(move |out| {
        let mut names = vec![None; function.values.count()];
        let named = function.parameters.iter().chain(&function.constant_expressions).chain(&function.order);
        for (number, value) in named.enumerate() {
            names[value.index()] = Some(number as u32);
        }
        let labels = &function.labels.iter().map(|&(label, block)| (block, label)).collect();
        let body = Body {
            printer: Printer { module, values: &function.values, names: &names },
            function,
            labels,
            error_slots: &error_slots(function),
        };
        function.blocks.ids().try_for_each(|block| body.write_block(out, block))
    })
}

#[derive(Clone, Copy)]
struct Body<'a> {
    printer: Printer<'a>,
    function: &'a Function,
    labels: &'a HashMap<Block, Label>,
    error_slots: &'a HashSet<Value>,
}

/// What is passed as `swifterror`. LLVM wants such an alloca to say so.
fn error_slots(function: &Function) -> HashSet<Value> {
    let values = &function.values;
    let calls = function.order.iter().filter_map(|&value| values.kind(value).call());
    let arguments = calls.flat_map(|(operands, id)| {
        values[operands][1..]
            .iter()
            .enumerate()
            .map(move |(index, &argument)| (argument, values.argument_attributes(id, index)))
    });
    arguments
        .filter(|(_, attributes)| attributes.flags.contains(crate::ParameterFlags::SWIFT_ERROR))
        .map(|(argument, _)| argument)
        .collect()
}

impl Body<'_> {
    fn block_name(self, block: Block) -> String {
        match self.labels.get(&block) {
            Some(label) => format!("label{}", label.index()),
            None => format!("b{}", block.index()),
        }
    }

    fn write_block(self, out: &mut fmt::Formatter, block: Block) -> fmt::Result {
        let (function, metadata) = (self.function, &self.printer.module.metadata);
        let positions = function.blocks[block].instructions;
        writeln!(out, "{}:", self.block_name(block))?;
        if positions.is_empty() {
            return writeln!(out, "  unreachable");
        }
        for &value in function.constant_expressions.iter().filter(|_| block == Block::FIRST) {
            self.write_instruction(out, block, value)?;
            writeln!(out)?;
        }
        let records_at = |position: usize| {
            &function.records[Function::records_in(&function.records, List { start: position as u32, length: 1 })]
        };
        for position in positions.range() {
            records_at(position).iter().try_for_each(|record| self.write_record(out, record))?;
            let value = function.order[position];
            self.write_instruction(out, block, value)?;
            if let Some(location) = function.values[value].location {
                write!(out, ", !dbg {}", display_node(metadata, location))?;
            }
            let edges = if function.terminator(block) == Some(value) { function.successors(block) } else { &[] };
            if edges.len() > 1 && edges.iter().all(|edge| edge.weight != 0) {
                let weights = separated(edges.iter().map(|edge| format!("i32 {}", edge.weight)));
                write!(out, ", !prof !{{!\"branch_weights\", {weights}}}")?;
            }
            if let Some(link) = records_at(position + 1).iter().find(|record| record.kind == RecordKind::Stored) {
                write!(out, ", !DIAssignID {}", display_node(metadata, link.subject))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    fn write_record(self, out: &mut fmt::Formatter, record: &DebugRecord) -> fmt::Result {
        let (printer, values) = (self.printer, self.printer.values);
        let node = |id| display_node(&printer.module.metadata, id);
        let Some(location) = record.location.map(node) else { return Ok(()) };
        let words = record.expression.of(&values.words);
        let operands = match values[record.operands] {
            [] if words.is_empty() => "ptr poison".to_owned(),
            [only] if !expression::names_arguments(words) => printer.typed(only).to_string(),
            ref several => format!("!DIArgList({})", separated(several.iter().map(|&value| printer.typed(value)))),
        };
        let described = format!("{operands}, {}, {}", node(record.subject), display_expression(words, record.fragment));
        match record.kind {
            RecordKind::Value => writeln!(out, "    #dbg_value({described}, {location})"),
            RecordKind::Declare => writeln!(out, "    #dbg_declare({described}, {location})"),
            RecordKind::Assign { id, address, address_expression } => {
                let expression = display_expression(address_expression.of(&values.words), None);
                writeln!(
                    out,
                    "    #dbg_assign({described}, {}, {}, {expression}, {location})",
                    node(id),
                    printer.typed(address)
                )
            }
            RecordKind::Label => writeln!(out, "    #dbg_label({}, {location})", node(record.subject)),
            RecordKind::Stored => Ok(()),
        }
    }

    fn write_instruction(self, out: &mut fmt::Formatter, block: Block, value: Value) -> fmt::Result {
        let (printer, values) = (self.printer, self.printer.values);
        let instruction = values[value];
        let (ty, typed, bare) =
            (printer.ty(instruction.ty), |value| printer.typed(value), |value| printer.value(value));
        let list = |operands: &[Value]| separated(operands.iter().map(|&value| printer.typed(value))).to_string();
        let labels: Vec<String> = match instruction.kind.is_terminator() {
            true => self
                .function
                .successors(block)
                .iter()
                .map(|edge| format!("label %{}", self.block_name(edge.target)))
                .collect(),
            false => Vec::new(),
        };
        let is_intrinsic = |spelling: &str| spelling.contains('.');
        let flags: String = (instruction.flags & printable_flags(instruction.kind))
            .spellings()
            .map(|flag| format!("{flag} "))
            .collect();
        out.write_str("  ")?;
        if instruction.ty != Type::VOID {
            write!(out, "{} = ", bare(value))?;
        }
        match instruction.kind {
            Kind::Cast(op, source) if is_intrinsic(op.spelling()) => write!(out, "call {ty} @{op}({})", typed(source)),
            Kind::Cast(op, source) => write!(out, "{op} {flags}{} to {ty}", typed(source)),
            Kind::Unary(op @ (UnaryOp::Absolute | UnaryOp::LeadingZeros | UnaryOp::TrailingZeros), source) => {
                let is_poison = instruction.flags.contains(InstructionFlags::ZERO_IS_POISON);
                write!(out, "call {ty} @{op}({}, i1 {is_poison})", typed(source))
            }
            Kind::Unary(op, source) if is_intrinsic(op.spelling()) => write!(out, "call {ty} @{op}({})", typed(source)),
            Kind::Unary(op, source) => write!(out, "{op} {}", typed(source)),
            Kind::Binary(op, left, right) if is_intrinsic(op.spelling()) => {
                write!(out, "call {ty} @{op}({})", list(&[left, right]))
            }
            Kind::Binary(op, left, right) => write!(out, "{op} {flags}{}, {}", typed(left), bare(right)),
            Kind::Ternary(op, first, second, third) => {
                write!(out, "call {ty} @{op}({})", list(&[first, second, third]))
            }
            Kind::Overflow(op, left, right) => write!(out, "call {ty} @{op}({})", list(&[left, right])),
            Kind::Compare(predicate, left, right) => {
                let name = if predicate.is_float() { "fcmp" } else { "icmp" };
                write!(out, "{name} {flags}{} {}, {}", predicate.spelling(), typed(left), bare(right))
            }
            Kind::Select(condition, left, right) => write!(out, "select {}", list(&[condition, left, right])),
            Kind::Offset { base, index, scale: 1 } => write!(out, "getelementptr i8, {}", list(&[base, index])),
            Kind::Offset { base, index, scale } => {
                write!(out, "getelementptr [{scale} x i8], {}", list(&[base, index]))
            }
            Kind::Phi { .. } => {
                let incoming =
                    self.function.incoming(value).filter(|&(from, _)| !self.function.successors(from).is_empty());
                write!(
                    out,
                    "phi {ty} {}",
                    separated(incoming.map(|(from, value)| format!("[ {}, %{} ]", bare(value), self.block_name(from))))
                )
            }
            Kind::ExtractElement(vector, index) => write!(out, "extractelement {}", list(&[vector, index])),
            Kind::InsertElement(vector, element, index) => {
                write!(out, "insertelement {}", list(&[vector, element, index]))
            }
            Kind::Shuffle(first, second, mask) => {
                let mask = values.shuffle_mask(mask, instruction.ty);
                let lanes = mask
                    .iter()
                    .map(|&lane| if lane == ANY_LANE { "i32 poison".to_owned() } else { format!("i32 {lane}") });
                write!(out, "shufflevector {}, <{} x i32> <{}>", list(&[first, second]), mask.len(), separated(lanes))
            }
            Kind::Reduce(op, vector) => {
                let (name, start) = match op {
                    BinaryOp::FloatAdd => ("fadd", format!("{ty} -0.0, ")),
                    BinaryOp::FloatMultiply => ("fmul", format!("{ty} 1.0, ")),
                    BinaryOp::MinimumNumber => ("fmin", String::new()),
                    BinaryOp::MaximumNumber => ("fmax", String::new()),
                    BinaryOp::Minimum => ("fminimum", String::new()),
                    BinaryOp::Maximum => ("fmaximum", String::new()),
                    _ => (op.spelling().trim_start_matches("llvm."), String::new()),
                };
                write!(out, "call {ty} @llvm.vector.reduce.{name}({start}{})", typed(vector))
            }
            Kind::ExtractValue(aggregate, index) => write!(out, "extractvalue {}, {index}", typed(aggregate)),
            Kind::InsertValue(aggregate, member, index) => {
                write!(out, "insertvalue {}, {index}", list(&[aggregate, member]))
            }
            Kind::Part(whole, index) => write!(out, "call {ty} @limpid.part({}, i32 {index})", typed(whole)),
            Kind::Pack(parts) => write!(out, "call {ty} @limpid.pack({})", list(&values[parts])),
            Kind::Alloca { element, count, align } => {
                let mark = if self.error_slots.contains(&value) { "swifterror " } else { "" };
                write!(out, "alloca {mark}{}, {}, align {}", printer.ty(element), typed(count), align.bytes())?;
                if instruction.ty == Type::PTR { Ok(()) } else { write!(out, ",{}", &ty.to_string()["ptr".len()..]) }
            }
            Kind::Load(address, access) => {
                write!(out, "load {}{ty}, {}{}", prefix(access), typed(address), suffix(access))
            }
            Kind::Store { value, address, access } => {
                write!(out, "store {}{}{}", prefix(access), list(&[value, address]), suffix(access))
            }
            Kind::Atomic { op, address, value, access } => {
                write!(
                    out,
                    "atomicrmw {}{op} {}{}",
                    if access.is_volatile { "volatile " } else { "" },
                    list(&[address, value]),
                    suffix(access)
                )
            }
            Kind::CompareExchange { address, expected, replacement, ordering } => {
                let on_failure = match ordering {
                    Ordering::Release => Ordering::Monotonic,
                    Ordering::AcquireRelease => Ordering::Acquire,
                    other => other,
                };
                write!(out, "cmpxchg {} {ordering} {on_failure}", list(&[address, expected, replacement]))
            }
            Kind::Fence { ordering, single_thread: true } => {
                write!(out, "fence syncscope(\"singlethread\") {ordering}")
            }
            Kind::Fence { ordering, .. } => write!(out, "fence {ordering}"),
            Kind::VaArg(list) => write!(out, "va_arg {}, {ty}", typed(list)),
            Kind::Call(operands, info) => match values.calls[info].tail {
                TailKind::None => write!(out, "call {}", self.call(value, operands, info)),
                tail => write!(out, "{tail} call {}", self.call(value, operands, info)),
            },
            Kind::Intrinsic(intrinsic, operands) => write!(out, "call {ty} @{intrinsic}({})", list(&values[operands])),
            Kind::LandingPad { clauses, is_cleanup } => {
                write!(out, "landingpad {ty}{}", if is_cleanup { " cleanup" } else { "" })?;
                values[clauses].iter().try_for_each(|&clause| {
                    write!(
                        out,
                        " {} {}",
                        if values.ty(clause).is_pointer() { "catch" } else { "filter" },
                        typed(clause)
                    )
                })
            }
            Kind::Jump => write!(out, "br {}", labels[0]),
            Kind::Branch(condition) => write!(out, "br {}, {}", typed(condition), labels.join(", ")),
            Kind::Switch(selector, cases) => {
                write!(out, "switch {}, {} [", typed(selector), labels[0])?;
                values[cases]
                    .iter()
                    .zip(&labels[1..])
                    .try_for_each(|(&case, label)| write!(out, "\n    {}, {label}", typed(case)))?;
                out.write_str("\n  ]")
            }
            Kind::JumpTable(index) => write!(out, "limpid.jumptable {}, [{}]", typed(index), labels.join(", ")),
            Kind::IndirectBranch(address) => write!(out, "indirectbr {}, [{}]", typed(address), labels.join(", ")),
            Kind::Invoke(operands, info) => {
                write!(out, "invoke {} to {} unwind {}", self.call(value, operands, info), labels[0], labels[1])
            }
            Kind::CallBranch(operands, info) => {
                write!(out, "callbr {} to {} [{}]", self.call(value, operands, info), labels[0], labels[1..].join(", "))
            }
            Kind::Return(None) => out.write_str("ret void"),
            Kind::Return(Some(result)) => write!(out, "ret {}", typed(result)),
            Kind::Resume(exception) => write!(out, "resume {}", typed(exception)),
            Kind::Unreachable => out.write_str("unreachable"),
            _ => unreachable!("constants and parameters are not placed in blocks"),
        }
    }

    fn call(self, value: Value, operands: List, id: CallId) -> impl Display {
        fmt::from_fn(move |out| {
            let (printer, values) = (self.printer, self.printer.values);
            let (info, (callee, arguments)) =
                (values.calls[id], values[operands].split_first().expect("a call has a callee"));
            write!(
                out,
                "{}{}{} ",
                convention(info.convention),
                printer.attributes(info.result),
                printer.ty(values.ty(value))
            )?;
            if let Some(fixed) = info.fixed_arguments {
                let types =
                    arguments[..fixed as usize].iter().map(|&argument| printer.ty(values.ty(argument)).to_string());
                write!(out, "({}) ", separated(types.chain(["...".to_owned()])))?;
            }
            let arguments = arguments.iter().enumerate().map(|(position, &argument)| {
                let attributes = printer.attributes(values.argument_attributes(id, position));
                format!("{} {attributes}{}", printer.ty(values.ty(argument)), printer.value(argument))
            });
            write!(out, "{}({})", printer.value(*callee), separated(arguments))?;
            function_flags(info.flags).try_for_each(|flag| write!(out, " {flag}"))
        })
    }
}

/// The flags that the instruction's syntax has room for.
fn printable_flags(kind: Kind) -> InstructionFlags {
    use BinaryOp::*;
    let wrapping = InstructionFlags::NO_UNSIGNED_WRAP | InstructionFlags::NO_SIGNED_WRAP;
    let fast_math = InstructionFlags::NO_NANS | InstructionFlags::REASSOCIATE | InstructionFlags::NO_SIGNED_ZEROS;
    match kind {
        Kind::Binary(Add | Subtract | Multiply | ShiftLeft, ..) | Kind::Cast(CastOp::Truncate, _) => wrapping,
        Kind::Binary(UnsignedDivide | SignedDivide | ShiftRight | ShiftRightSigned, ..) => InstructionFlags::EXACT,
        Kind::Binary(Or, ..) => InstructionFlags::DISJOINT,
        Kind::Cast(CastOp::ZeroExtend | CastOp::UnsignedToFloat, _) => InstructionFlags::NON_NEGATIVE,
        Kind::Binary(op, ..) if op.is_float() => fast_math,
        Kind::Compare(predicate, ..) if predicate.is_float() => fast_math,
        _ => InstructionFlags::empty(),
    }
}

fn prefix(access: Access) -> String {
    format!("{}{}", if access.is_atomic() { "atomic " } else { "" }, if access.is_volatile { "volatile " } else { "" })
}

fn suffix(access: Access) -> String {
    format!("{}{}, align {}", if access.is_atomic() { " " } else { "" }, access.ordering, access.align.bytes())
}
