//! Prints IR as text that LLVM and Limpid's reader accept, until legalisation has added operations of its own.
//!
//! Hints for the optimiser are not kept in the IR, and so are not printed.

mod body;
mod node;

use std::fmt::{self, Display, Write};

pub use node::{display_expression, display_node};

use crate::{
    BinaryOp, CastOp, FloatFormat, Function, FunctionAttributes, FunctionFlags, Global, GlobalId, GlobalKind, Id, Kind,
    Linkage, Module, ParameterAttributes, ParameterFlags, Shape, ThreadLocalModel, Type, TypeKind, Types, Value,
    Values, Visibility, limits, sign_extend,
};

/// Bytes between double quotes, with LLVM's escapes.
pub fn quoted(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |out| {
        out.write_char('"')?;
        for &byte in bytes {
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' => out.write_char(byte.into())?,
                _ => write!(out, "\\{byte:02X}")?,
            }
        }
        out.write_char('"')
    })
}

/// A name after its sigil, in quotes if it needs them.
pub fn identifier(name: &[u8]) -> impl Display {
    let is_plain = name.first().is_some_and(|first| !first.is_ascii_digit())
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-$._".contains(byte));
    fmt::from_fn(
        move |out| if is_plain { out.write_str(&String::from_utf8_lossy(name)) } else { quoted(name).fmt(out) },
    )
}

/// The items with commas between them.
pub fn separated<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    fmt::from_fn(move |out| {
        items
            .clone()
            .into_iter()
            .enumerate()
            .try_for_each(|(position, item)| write!(out, "{}{item}", if position == 0 { "" } else { ", " }))
    })
}

impl Types {
    pub fn display(&self, ty: Type) -> impl Display {
        fmt::from_fn(move |out| self.write(out, ty))
    }

    fn write(&self, out: &mut fmt::Formatter, ty: Type) -> fmt::Result {
        match ty.kind() {
            TypeKind::Void => out.write_str("void"),
            TypeKind::Label => out.write_str("label"),
            TypeKind::Token => out.write_str("token"),
            TypeKind::Metadata => out.write_str("metadata"),
            TypeKind::Integer(bits) => write!(out, "i{bits}"),
            TypeKind::Float(format) => format.fmt(out),
            TypeKind::Pointer { address_space: 0 } => out.write_str("ptr"),
            TypeKind::Pointer { address_space } => write!(out, "ptr addrspace({address_space})"),
            TypeKind::Vector { element, lanes } => write!(out, "<{lanes} x {}>", self.display(element)),
            TypeKind::Aggregate => {
                let aggregate = self.aggregate(ty).expect("the type is an aggregate");
                match &aggregate.name {
                    Some(name) => write!(out, "%{}", identifier(name)),
                    None => self.write_shape(out, &aggregate.shape),
                }
            }
        }
    }

    fn write_shape(&self, out: &mut fmt::Formatter, shape: &Shape) -> fmt::Result {
        match shape {
            Shape::Array { element, length } => write!(out, "[{length} x {}]", self.display(*element)),
            Shape::Struct { fields, packed } => {
                let fields = separated(fields.iter().map(|&field| self.display(field)));
                if *packed { write!(out, "<{{ {fields} }}>") } else { write!(out, "{{ {fields} }}") }
            }
            Shape::Opaque => out.write_str("opaque"),
        }
    }
}

/// Prints the values of one arena.
#[derive(Clone, Copy)]
struct Printer<'a> {
    module: &'a Module,
    values: &'a Values,
    /// The number in each value's name: its place in the text, which debug records do not affect. A value without
    /// one is printed in line.
    names: &'a [Option<u32>],
}

impl Printer<'_> {
    fn ty(self, ty: Type) -> impl Display {
        self.module.types.display(ty)
    }

    fn typed(self, value: Value) -> impl Display {
        fmt::from_fn(move |out| write!(out, "{} {}", self.ty(self.values.ty(value)), self.value(value)))
    }

    fn value(self, value: Value) -> impl Display {
        fmt::from_fn(move |out| self.write_value(out, value))
    }

    fn write_value(self, out: &mut fmt::Formatter, value: Value) -> fmt::Result {
        let ty = self.values.ty(value);
        match self.values.kind(value) {
            _ if let Some(Some(number)) = self.names.get(value.index()) => write!(out, "%v{number}"),
            Kind::Bits(bits) => self.write_bits(out, ty, &[bits]),
            Kind::WideBits(words) => self.write_bits(out, ty, words.of(&self.values.words)),
            Kind::Undefined => out.write_str("undef"),
            Kind::Zero => out.write_str(if ty == Type::TOKEN { "none" } else { "zeroinitializer" }),
            Kind::Global(id, offset) => {
                let global = &self.module.globals[id];
                let pointer = self.ty(Type::pointer(global.address_space));
                let mut address = global_name(global).to_string();
                if offset != 0 {
                    address = format!("getelementptr (i8, {pointer} {address}, i64 {offset})");
                }
                if ty.is_pointer() {
                    address.fmt(out)
                } else {
                    write!(out, "ptrtoint ({pointer} {address} to {})", self.ty(ty))
                }
            }
            Kind::Runtime(function) => write!(out, "@{}", self.values.runtime_name(function)),
            Kind::BlockAddress(label) => {
                let function = global_name(&self.module.globals[self.module.labels[label]]);
                write!(out, "blockaddress({function}, %label{})", label.index())
            }
            Kind::Elements(elements) => {
                let (open, close) = match self.module.types.aggregate(ty).map(|aggregate| &aggregate.shape) {
                    None => ("<", ">"),
                    Some(Shape::Array { .. }) => ("[", "]"),
                    Some(Shape::Struct { packed: true, .. }) => ("<{ ", " }>"),
                    Some(_) => ("{ ", " }"),
                };
                write!(out, "{open}{}{close}", separated(self.values[elements].iter().map(|&item| self.typed(item))))
            }
            Kind::Data(bytes) => self.write_data(out, ty, bytes.of(&self.values.bytes)),
            Kind::Assembly(id) => {
                let assembly = &self.values.assembly[id];
                let effect = if assembly.has_effect { "sideeffect " } else { "" };
                let dialect = if assembly.is_intel { "inteldialect " } else { "" };
                let stack = if assembly.aligns_stack { "alignstack " } else { "" };
                write!(
                    out,
                    "asm {effect}{stack}{dialect}{}, {}",
                    quoted(&assembly.template),
                    quoted(&assembly.constraints)
                )
            }
            Kind::Node(id) => display_node(&self.module.metadata, id).fmt(out),
            // A constant expression, or an operation that was deleted and remains only for debug records.
            _ if !self.is_constant(value, limits::NESTING) => out.write_str("poison"),
            Kind::Cast(op, source) => {
                write!(out, "{op} ({} to {})", self.typed(source), self.ty(ty))
            }
            Kind::Binary(op, left, right) => {
                write!(out, "{op} ({}, {})", self.typed(left), self.typed(right))
            }
            Kind::Offset { base, index, scale } => {
                write!(out, "getelementptr ([{scale} x i8], {}, {})", self.typed(base), self.typed(index))
            }
            _ => out.write_str("poison"),
        }
    }

    /// Whether the value can be written in line. A module's arena holds nothing else.
    fn is_constant(self, value: Value, depth: u32) -> bool {
        use {BinaryOp::*, CastOp::*};
        let is_leaf = |operand: Value| self.values.kind(operand).is_constant();
        let is_inner = |operand: Value| depth > 0 && self.is_constant(operand, depth - 1);
        match self.values.kind(value) {
            _ if self.names.is_empty() => true,
            _ if self.names[value.index()].is_some() => false,
            Kind::Cast(Truncate | PointerToInteger | IntegerToPointer | Bit | AddressSpace, source) => is_inner(source),
            // Following only one operand keeps this linear where operations share operands.
            Kind::Binary(Add | Subtract | Xor, left, right) | Kind::Offset { base: left, index: right, .. } => {
                is_leaf(right) && is_inner(left)
            }
            kind => kind.is_constant(),
        }
    }

    fn write_bits(self, out: &mut fmt::Formatter, ty: Type, words: &[u64]) -> fmt::Result {
        match (ty.kind(), words) {
            (TypeKind::Integer(1), _) => (words[0] != 0).fmt(out),
            (TypeKind::Integer(bits), &[word]) => sign_extend(word, bits).fmt(out),
            (TypeKind::Integer(_), [low, rest @ ..]) if rest.iter().all(|&word| word == 0) => low.fmt(out),
            (TypeKind::Pointer { .. }, [0]) => out.write_str("null"),
            (TypeKind::Pointer { .. }, &[word]) => write!(out, "inttoptr (i64 {} to {})", word as i64, self.ty(ty)),
            (TypeKind::Float(FloatFormat::Half), [word]) => write!(out, "0xH{word:04X}"),
            (TypeKind::Float(FloatFormat::BFloat), [word]) => write!(out, "0xR{word:04X}"),
            (TypeKind::Float(FloatFormat::Single), &[word]) => {
                let single = f32::from_bits(word as u32);
                // Converting would quieten a signalling NaN.
                let nan = word >> 31 << 63 | 0x7ff << 52 | (word & 0x7f_ffff) << 29;
                write!(out, "0x{:016X}", if single.is_nan() { nan } else { f64::from(single).to_bits() })
            }
            (TypeKind::Float(FloatFormat::Double), [word]) => write!(out, "0x{word:016X}"),
            (TypeKind::Float(FloatFormat::X87), [low, high]) => write!(out, "0xK{high:04X}{low:016X}"),
            (TypeKind::Float(_), [low, high]) => write!(out, "0xL{low:016X}{high:016X}"),
            _ => {
                out.write_str("u0x")?;
                words.iter().rev().try_for_each(|word| write!(out, "{word:016X}"))
            }
        }
    }

    fn write_data(self, out: &mut fmt::Formatter, ty: Type, bytes: &[u8]) -> fmt::Result {
        let element = self.module.types.member(ty, 0).map_or(Type::I8, |member| member.0);
        if element == Type::I8 {
            return write!(out, "c{}", quoted(bytes));
        }
        let items = bytes.chunks(element.bits() as usize / 8).map(|item| {
            let bits = item.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            fmt::from_fn(move |out| {
                write!(out, "{} ", self.ty(element)).and_then(|()| self.write_bits(out, element, &[bits]))
            })
        });
        write!(out, "[{}]", separated(items))
    }

    /// Each attribute, followed by a space.
    fn attributes(self, attributes: ParameterAttributes) -> impl Display {
        fmt::from_fn(move |out| {
            let typed = ParameterFlags::BY_VALUE | ParameterFlags::STRUCT_RETURN;
            attributes.flags.difference(typed).spellings().try_for_each(|flag| write!(out, "{flag} "))?;
            if let Some(pointee) = attributes.pointee {
                let name = attributes.flags.intersection(typed).spellings().next().unwrap_or("elementtype");
                write!(out, "{name}({}) ", self.ty(pointee))?;
            }

            attributes.align.map_or(Ok(()), |align| write!(out, "align {} ", align.bytes()))?;
            attributes.stack_align.map_or(Ok(()), |align| write!(out, "alignstack({}) ", align.bytes()))
        })
    }
}

pub fn global_name(global: &Global) -> impl Display {
    fmt::from_fn(|out| match global.is_numbered {
        true => write!(out, "@{}", global.display_name()),
        false => write!(out, "@{}", identifier(&global.name)),
    })
}

/// The text of a module. A defined function that is not among `bodies` gets a body that only has its labels.
pub fn display_module<'a>(module: &'a Module, bodies: &'a [Function]) -> impl Display + 'a {
    fmt::from_fn(move |out| {
        if let Some(name) = &module.source_name {
            writeln!(out, "source_filename = {}", quoted(name))?;
        }
        writeln!(
            out,
            "target datalayout = \"{}\"\ntarget triple = \"{}\"\n",
            module.types.layout.text(),
            module.triple
        )?;
        module.assembly.iter().try_for_each(|line| writeln!(out, "module asm {}", quoted(&line.1)))?;
        for (_, aggregate) in module.types.named() {
            write!(out, "%{} = type ", identifier(aggregate.name.as_deref().unwrap_or_default()))?;
            module.types.write_shape(out, &aggregate.shape)?;
            writeln!(out)?;
        }
        module
            .comdats
            .iter()
            .try_for_each(|comdat| writeln!(out, "${} = comdat {}", identifier(&comdat.name), comdat.kind))?;
        let bodies: hashbrown::HashMap<_, _> = bodies.iter().map(|body| (body.id, body)).collect();
        let mut globals: Vec<_> = module.globals.entries().collect();
        // A coroutine's parts follow it. Beside MIR they keep their own order, which is that of the object's symbols.
        if !bodies.is_empty() {
            globals.sort_by_key(|(_, global)| global.offset);
        }
        globals.into_iter().try_for_each(|(id, _)| write_global(out, module, id, bodies.get(&id).copied()))?;
        node::write_all(out, &module.metadata)
    })
}

fn write_global(out: &mut fmt::Formatter, module: &Module, id: GlobalId, body: Option<&Function>) -> fmt::Result {
    let global = &module.globals[id];
    let printer = Printer { module, values: &module.constants, names: &[] };
    let is_declared_variable = matches!(global.kind, GlobalKind::Variable { initializer: None, .. });
    let mut prefix = String::new();
    if global.linkage != Linkage::External || is_declared_variable {
        write!(prefix, "{} ", global.linkage)?;
    }
    if global.is_dso_local {
        prefix += "dso_local ";
    }
    if global.visibility != Visibility::Default {
        write!(prefix, "{} ", global.visibility)?;
    }
    match global.thread_local {
        Some(ThreadLocalModel::GeneralDynamic) => prefix += "thread_local ",
        Some(model) => write!(prefix, "thread_local({model}) ")?,
        None => {}
    }
    let unnamed = if global.is_mergeable { "unnamed_addr " } else { "" };
    let space = if global.address_space == 0 { String::new() } else { format!("addrspace({}) ", global.address_space) };
    let placement: Vec<String> = [
        global.section.as_ref().map(|section| format!("section {}", quoted(section))),
        global.comdat.map(|comdat| format!("comdat(${})", identifier(&module.comdats[comdat].name))),
        global.align.map(|align| format!("align {}", align.bytes())),
    ]
    .into_iter()
    .flatten()
    .collect();
    let attached = [
        ("dbg", &*global.debug),
        ("associated", global.associated.as_slice()),
        ("func_sanitize", global.type_check.as_slice()),
    ];
    let attachments: Vec<String> = attached
        .iter()
        .flat_map(|&(kind, nodes)| {
            nodes.iter().map(move |&id| format!("!{kind} {}", display_node(&module.metadata, id)))
        })
        .collect();
    let name = global_name(global);
    match &global.kind {
        GlobalKind::Pending => Ok(()),
        GlobalKind::Variable { ty, initializer, is_constant } => {
            write!(out, "{name} = {prefix}{unnamed}{space}")?;
            write!(out, "{} {}", if *is_constant { "constant" } else { "global" }, printer.ty(*ty))?;
            initializer.map_or(Ok(()), |value| write!(out, " {}", printer.value(value)))?;
            placement.iter().chain(&attachments).try_for_each(|item| write!(out, ", {item}"))?;
            writeln!(out)
        }
        GlobalKind::Alias { ty, target } => {
            let ty = ty.map_or("void ()".to_owned(), |ty| printer.ty(ty).to_string());
            writeln!(out, "{name} = {prefix}{unnamed}alias {ty}, {}", printer.typed(*target))
        }
        GlobalKind::IndirectFunction { resolver } => {
            writeln!(out, "{name} = {prefix}ifunc void (), {}", printer.typed(*resolver))
        }
        GlobalKind::Function(header) => {
            let signature = &header.signature;
            let parameters = signature.parameters.iter().enumerate().map(|(position, parameter)| {
                let name = if header.has_body { format!("%v{position}") } else { String::new() };
                format!("{} {}{name}", printer.ty(parameter.ty), printer.attributes(parameter.attributes))
                    .trim_end()
                    .to_owned()
            });
            write!(
                out,
                "\n{} {prefix}{}{}{} {name}({}) {unnamed}{space}{}",
                if header.has_body {
                    "define".to_owned()
                } else {
                    attachments.iter().fold("declare".to_owned(), |text, item| text + " " + item)
                },
                body::convention(signature.convention),
                printer.attributes(signature.result.attributes),
                printer.ty(signature.result.ty),
                separated(parameters.chain(signature.is_variadic.then(|| "...".to_owned()))),
                function_attributes(&header.attributes),
            )?;
            placement.iter().try_for_each(|item| write!(out, "{item} "))?;
            header.personality.map_or(Ok(()), |value| write!(out, "personality {} ", printer.typed(value)))?;
            match body {
                Some(body) => writeln!(out, "{} {{\n{}}}", attachments.join(" "), body::display_body(module, body)),
                None if header.has_body => writeln!(out, "{} {{\n{}}}", attachments.join(" "), empty_body(module, id)),
                None => writeln!(out),
            }
        }
    }
}

fn empty_body(module: &Module, function: GlobalId) -> impl Display {
    let name = global_name(&module.globals[function]);
    let labels = module.labels.entries().filter(move |label| *label.1 == function).map(|label| label.0.index());
    fmt::from_fn(move |out| {
        labels
            .clone()
            .try_for_each(|label| writeln!(out, "  store ptr blockaddress({name}, %label{label}), ptr null"))?;
        writeln!(out, "  unreachable")?;
        labels.clone().try_for_each(|label| writeln!(out, "label{label}:\n  unreachable"))
    })
}

fn function_attributes(attributes: &FunctionAttributes) -> impl Display {
    fmt::from_fn(|out| {
        function_flags(attributes.flags).try_for_each(|flag| write!(out, "{flag} "))?;
        let mut settings = attributes.settings.iter();
        settings.try_for_each(|(key, value)| match key.as_str() {
            "alignstack" => write!(out, "alignstack({value}) "),
            _ => write!(out, "{}={} ", quoted(key.as_bytes()), quoted(value.as_bytes())),
        })
    })
}

/// The flags that are keywords. Realignment is written as the setting that it came from.
fn function_flags(flags: FunctionFlags) -> impl Iterator<Item = &'static str> {
    flags.difference(FunctionFlags::SETTINGS).spellings()
}
