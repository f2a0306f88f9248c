//! Writes a module as LLVM IR text, and remembers which call each line came from.

use std::fmt::{self, Display, Write};

use limpid_ir::print::separated;

use super::body::{Definition, Item, items};
use super::locals::Form;
use super::types::{Kind, Shape};
use super::value::Source;
use super::{Contents, Linkage, Module, Signature, Site, Storage, Symbol, Value, mistake};
use crate::Error;

#[derive(Default)]
pub(super) struct Text {
    pub ir: String,
    /// One for each line.
    pub sites: Vec<Option<Site>>,
}

impl Text {
    fn line(&mut self, site: impl Into<Option<Site>>, line: impl Display) {
        writeln!(self.ir, "{line}").expect("a string can be written to");
        self.sites.push(site.into());
    }
}

impl Module {
    pub(super) fn print(&self) -> Result<Text, Error> {
        if let Some(mistake) = self.mistake.get() {
            return Err(mistake.clone());
        }
        let mut text = Text::default();
        for (index, aggregate) in self.aggregates.iter().enumerate() {
            let shape = match &aggregate.shape {
                Shape::Structure(fields) => format!("{{{}}}", separated(fields.iter().map(|field| field.text()))),
                Shape::Array(element, length) => format!("[{length} x {}]", element.text()),
            };
            text.line(aggregate.site, format_args!("%type{index} = type {shape}"));
        }
        for symbol in self.symbols.iter() {
            self.print_symbol(symbol, &mut text)?;
        }
        self.debug.lines().for_each(|(line, site)| text.line(site, line));
        Ok(text)
    }

    fn print_symbol(&self, symbol: &Symbol, text: &mut Text) -> Result<(), Error> {
        let Symbol { name, site, .. } = symbol;
        let is_import =
            matches!(symbol.contents, Contents::Code { body: None, .. } | Contents::Data { value: None, .. });
        let linkage = match symbol.linkage {
            Linkage::External => "",
            _ if is_import => return Err(mistake(format!("{name} is not external, and is never defined"), site)),
            Linkage::Internal => "internal ",
            Linkage::Weak => "weak ",
        };
        match symbol.contents {
            Contents::String(value) => {
                let (ty, value) = (value.ty.text(), self.text(value));
                text.line(*site, format_args!("{name} = private unnamed_addr constant {ty} {value}, align 1"));
            }
            Contents::Data { value: None, debug: Some(_), .. } => {
                return Err(mistake(format!("{name} has debug information, and is never defined"), site));
            }
            Contents::Data { ty, storage, value, debug } => {
                let storage = match storage {
                    Storage::Mutable => "global",
                    Storage::ReadOnly => "constant",
                    Storage::ThreadLocal => "thread_local global",
                };
                let linkage = if is_import { "external " } else { linkage };
                let value = value.map(|value| format!(" {}", self.text(value))).unwrap_or_default();
                let debug = debug.map(|node| format!(", !dbg {node}")).unwrap_or_default();
                text.line(*site, format_args!("{name} = {linkage}{storage} {}{value}{debug}", ty.text()));
            }
            Contents::Code { ref signature, body: None } => {
                text.line(*site, format_args!("declare {}", self.header(name, signature, &[])));
            }
            Contents::Code { ref signature, body: Some(index) } => {
                let body = &self.bodies[index];
                let parameters = signature.parameters.iter().enumerate();
                let parameters = parameters
                    .map(|(index, &(ty, _))| Value { ty, source: Source::Computed(body.values.handle(index)) });
                let header = self.header(name, signature, &parameters.collect::<Vec<_>>());
                let debug = body.debug.node().map(|node| format!(" !dbg {node}")).unwrap_or_default();
                text.line(*site, format_args!("define {linkage}{header} uwtable{debug} {{"));
                self.print_body(body, text)?;
                text.line(body.site, '}');
            }
        }
        Ok(())
    }

    fn header(&self, name: &str, signature: &Signature, parameters: &[Value]) -> String {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        signature.write_prefix(&mut before);
        signature.write_parameters(parameters, &mut after);
        let (before, after) = (self.items(&before), self.items(&after));
        format!("{before}{} {name}({after}{}", signature.result.0.text(), signature.closing())
    }

    fn print_body(&self, body: &Definition, text: &mut Text) -> Result<(), Error> {
        let predecessors = find_predecessors(body)?;
        let mut form = Form::new(body, &predecessors)?;
        let (phis, mut resolved) = (form.take_phis(), Vec::new());
        let mut write = |text: &mut Text, site: Site, line: &[Item]| {
            resolved.clear();
            resolved.extend(line.iter().map(|&item| match item {
                Item::Typed(value) => Item::Typed(form.resolve(value)),
                Item::Bare(value) => Item::Bare(form.resolve(value)),
                other => other,
            }));
            text.line(site, format_args!("  {}", self.items(&resolved)));
        };
        // Nothing may lead to LLVM's entry block.
        let needs_own_entry = predecessors[0].as_ref().is_some_and(|edges| !edges.is_empty());
        text.line(body.site, if needs_own_entry { "entry:" } else { "b0:" });
        // What is said of the parameters before the slots are made holds in the prologue too.
        let early = body.blocks[0].lines.iter().take_while(|line| !needs_own_entry && body.describes_parameter(line));
        early.clone().chain(&body.slots).for_each(|line| write(text, line.site, &body.items[line.items.clone()]));
        if needs_own_entry {
            text.line(body.site, "  br label %b0");
        }
        let mut phis = &phis[..];
        for (index, (block, edges)) in body.blocks.iter().zip(&predecessors).enumerate() {
            let Some(edges) = edges else { continue };
            if index != 0 || needs_own_entry {
                text.line(block.site, format_args!("b{index}:"));
            }
            let own;
            (own, phis) = phis.split_at(phis.partition_point(|phi| phi.block == index));
            for phi in own {
                let mut line = items![Item::Bare(phi.value), " = phi ", phi.value.ty].to_vec();
                for (position, (&input, &from)) in phi.inputs.iter().zip(edges).enumerate() {
                    let open = if position == 0 { " [" } else { ", [" };
                    line.extend(items![open, Item::Bare(input), ", %b", from as u64, "]"]);
                }
                write(text, phi.site, &line);
            }
            for phi in own {
                if let Some(variable) = body.locals.variable(phi.local) {
                    write(text, phi.site, &body.debug.assignment(variable, phi.value));
                }
            }
            let written = if index == 0 { early.clone().count() } else { 0 };
            block.lines[written..].iter().for_each(|line| write(text, line.site, &body.items[line.items.clone()]));
        }
        Ok(())
    }

    fn items(&self, items: &[Item]) -> impl Display {
        fmt::from_fn(move |out| {
            items.iter().try_for_each(|&item| match item {
                Item::Text(text) => out.write_str(text),
                Item::Number(number) => number.fmt(out),
                Item::Type(ty) => ty.text().fmt(out),
                Item::Typed(value) => write!(out, "{} {}", value.ty.text(), self.text(value)),
                Item::Bare(value) => self.text(value).fmt(out),
                Item::Block(block) => write!(out, "label %b{}", block.0.index()),
                Item::Node(node) => node.fmt(out),
            })
        })
    }

    /// A value that has been checked, without its type.
    pub(super) fn text(&self, value: Value) -> impl Display {
        fmt::from_fn(move |out| match (value.source, value.ty.0) {
            (Source::Integer(number), Kind::Integer(1)) => (number != 0).fmt(out),
            (Source::Integer(number), _) => number.fmt(out),
            (Source::Float(bits), Kind::Float(32)) => write!(out, "0x{:016X}", widen(f32::from_bits(bits as u32))),
            (Source::Float(bits), _) => write!(out, "0x{bits:016X}"),
            (Source::Zero, _) => out.write_str("zeroinitializer"),
            (Source::Address(handle), _) => out.write_str(&self.symbols[handle.index()].name),
            (Source::Constant(handle), _) => out.write_str(&self.constants[handle.index()]),
            (Source::Computed(handle), _) => write!(out, "%v{}", handle.index()),
        })
    }
}

/// The bits of the `double` by which the IR spells a `float`. The processor's conversion may change a NaN's.
fn widen(value: f32) -> u64 {
    let bits = u64::from(value.to_bits());
    if value.is_nan() { bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29 } else { f64::from(value).to_bits() }
}

/// For each block that the entry leads to, the source of each edge into it.
fn find_predecessors(body: &Definition) -> Result<Vec<Option<Vec<usize>>>, Error> {
    let mut predecessors = vec![None; body.blocks.len()];
    predecessors[0] = Some(Vec::new());
    let mut work = vec![0];
    while let Some(from) = work.pop() {
        let block = &body.blocks[from];
        let successors = block.successors.as_ref();
        for &to in successors.ok_or_else(|| mistake("the block that is made here never ends", block.site))? {
            work.extend(predecessors[to].is_none().then_some(to));
            predecessors[to].get_or_insert_default().push(from);
        }
    }
    predecessors.iter_mut().flatten().for_each(|edges| edges.sort_unstable());
    Ok(predecessors)
}
